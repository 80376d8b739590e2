/* SPDX-License-Identifier: BSD-3-Clause */
/* An adapter's completion queues and shared receive queues. */
#include <rte_malloc.h>

#include "net/verbs/verbs.h"

/* ibv_resize_cq() would corrupt a ring that we poll, so a CQ is made as large as it may get. */
uint32_t
rdv_verbs_cq_capacity(const struct rdmadev_cq *cq)
{
	return RTE_MAX(cq->attr.size, cq->attr.max_size);
}

int
rdv_verbs_cq_create(struct rdmadev_cq *cq)
{
	const struct rdv_verbs_path *path = rdv_verbs_of(cq->dev)->path;
	int ret;

	cq->priv = path->create_cq(cq);
	if (cq->priv == NULL)
		return rdv_verbs_fail(cq->dev, "create a CQ", errno);
	ret = path->adopt_cq(cq);
	if (ret != 0)
		rdv_verbs_cq_destroy(cq);
	return ret;
}

void
rdv_verbs_cq_destroy(struct rdmadev_cq *cq)
{
	rdv_verbs_destroyed(cq->dev, "a CQ", ibv_destroy_cq(cq->priv));
}

int
rdv_verbs_srq_create(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry)
{
	struct rdmadev *dev = srq->dev;
	const struct rdv_verbs_path *path = rdv_verbs_of(dev)->path;
	struct rdv_verbs_srq *own = rdv_alloc("an SRQ", path->srq_size, 0, dev->info.socket_id);
	struct ibv_srq_init_attr init = {
		.srq_context = srq,
		.attr = {.max_wr = srq->attr.depth, .max_sge = srq->attr.max_sge},
	};
	int ret;

	if (own == NULL)
		return -ENOMEM;
	srq->priv = own;
	own->handle = ibv_create_srq(srq->pd->priv, &init);
	if (own->handle == NULL)
		ret = rdv_verbs_fail(dev, "create an SRQ", errno);
	else
		ret = path->adopt_srq(srq, geometry);
	if (ret != 0)
		rdv_verbs_srq_destroy(srq);
	return ret;
}

int
rdv_verbs_srq_set_limit(struct rdmadev_srq *srq, uint32_t limit)
{
	const struct rdv_verbs_srq *own = srq->priv;
	struct ibv_srq_attr attr = {.srq_limit = limit};
	int error = ibv_modify_srq(own->handle, &attr, IBV_SRQ_LIMIT);

	return error == 0 ? 0 : rdv_verbs_fail(srq->dev, "set an SRQ's limit", error);
}

void
rdv_verbs_srq_destroy(struct rdmadev_srq *srq)
{
	struct rdv_verbs_srq *own = srq->priv;

	if (own->handle != NULL)
		rdv_verbs_destroyed(srq->dev, "an SRQ", ibv_destroy_srq(own->handle));
	rte_free(own);
}
