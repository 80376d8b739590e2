/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking queues over from libmlx5 and libmlx4. */
#include <string.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "net/verbs/direct.h"

void *
rdv_direct_alloc(size_t size, void *device)
{
	struct rdmadev *dev = device;
	size_t page = (size_t)sysconf(_SC_PAGESIZE); /* The kernel pins and maps whole pages. */
	void *buffer = rdv_alloc("an adapter's ring", RTE_ALIGN_CEIL(RTE_MAX(size, page), page),
				 page, dev->info.socket_id);

	rdv_verbs_of(dev)->out_of_eal_memory |= buffer == NULL;
	return buffer;
}

void
rdv_direct_free(void *buffer, void *device __rte_unused)
{
	rte_free(buffer);
}

void
rdv_direct_describe(struct rdmadev *dev)
{
	dev->info.capabilities |= RDMADEV_CAP_LAST_WQE_EVENT;
	if (rdv_verbs_of(dev)->attr.completion_timestamp_mask != 0)
		dev->info.capabilities |= RDMADEV_CAP_TIMESTAMPS;
}

int
rdv_direct_adopt_cq(struct rdmadev_cq *cq, struct rdmadev_ring *ring)
{
	const struct rdv_format *format = rdv_format_find(cq->dev->info.cqe_format);
	const struct rdv_port *port;
	int ret = rdv_port_get(cq->dev, 1, &port);

	if (ret != 0)
		return ret;
	ring->format = format->name;
	ring->flags = port->info.ethernet ? format->ring_flags & RDMADEV_RING_ETHERNET : 0;
	/* libmlx4 leaves a ring zeroed, which reads as full. */
	ret = rdmadev_ring_format(ring);
	return ret != 0 ? ret : rdv_cq_use_ring(cq, ring);
}

static struct rdv_direct_rq
receive_queue(const struct rdmadev_queue_geometry *geometry, rte_be32_t *record)
{
	return (struct rdv_direct_rq){
		.wqes = geometry->wqes,
		.record = record,
		.mask = (uint16_t)(geometry->slots - 1),
		.segments = (uint16_t)(geometry->stride / RDV_SEGMENT_BYTES),
	};
}

void
rdv_direct_adopt_rq(struct rdmadev_qp *qp, const struct rdmadev_queue_geometry *geometry,
		    rte_be32_t *record)
{
	struct rdv_direct_qp *own = rdv_direct_qp(qp);

	own->rq = receive_queue(geometry, record);
	rdv_direct_pick_recv(qp);
}

void
rdv_direct_adopt_srq(struct rdmadev_srq *srq, const struct rdmadev_queue_geometry *geometry,
		     rte_be32_t *record)
{
	struct rdv_direct_srq *own = srq->priv;

	own->rq = receive_queue(geometry, record);
	srq->burst.post = rdv_direct_post_srq;
}

/* A QP in reset writes no CQE. Neither library cleans a ring that was taken over. */
void
rdv_direct_mute_qp(struct rdmadev_qp *qp)
{
	const struct rdv_verbs_qp *own = qp->priv;
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RESET};
	int error = ibv_modify_qp(own->handle, &attr, IBV_QP_STATE);

	if (error != 0 && error != EIO)
		RDV_LOG(WARNING, "%s could not reset QP %u: %s", qp->dev->info.name,
			own->handle->qp_num, strerror(error));
}
