/* SPDX-License-Identifier: BSD-3-Clause */
/* The "mlx4" driver: libmlx4 creates the queues of a ConnectX to ConnectX-3; we take them over. */
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <infiniband/mlx4dv.h>

#include <rte_cycles.h>
#include <rte_ether.h>

#include <rdmadev_verbs.h>

#include "net/mlx4/mlx4_send.h"
#include "net/verbs/direct.h"

#define PREFETCH_BYTES 2048 /* How far past a send queue's head the adapter may read. */
#define MOST_SPARE_SLOTS (PREFETCH_BYTES / RDV_BLOCK_BYTES + 1)
#define CLOCK_SHIFT 24

/* In an address vector's `port_pd`. */
#define AV_PORT_SHIFT 24
#define AV_PORT_MASK 0x3
#define AV_HAS_VLAN (1u << 29)

/* libmlx4 has no call for this, so go by the PCI device. */
static bool
is_mlx4(struct ibv_device *device)
{
	static const char prefix[] = "pci:v000015B3d";
	static const uint16_t before_connectx3[] = {0x6340, 0x634a, 0x6354, 0x6368, 0x6372, 0x6732,
						    0x673c, 0x6746, 0x6750, 0x675a, 0x6764, 0x676e};
	const unsigned long first_connectx3 = 0x1002, last_connectx3 = 0x1010;
	char alias[128];
	unsigned long id;

	if (!rdv_verbs_sysfs(device, "device/modalias", alias, sizeof(alias)) ||
	    strncasecmp(alias, prefix, strlen(prefix)) != 0)
		return false;
	id = strtoul(alias + strlen(prefix), NULL, 16);
	for (size_t i = 0; i < RTE_DIM(before_connectx3); i++)
		if (id == before_connectx3[i])
			return true;
	return id >= first_connectx3 && id <= last_connectx3;
}

static int
prepare_device(struct rdmadev *dev)
{
	struct mlx4dv_ctx_allocators allocators = {rdv_direct_alloc, rdv_direct_free, dev};
	int error = mlx4dv_set_context_attr(rdv_verbs_of(dev)->context,
					    MLX4DV_SET_CTX_ATTR_BUF_ALLOCATORS, &allocators);

	if (error != 0)
		return rdv_verbs_fail(dev, "be driven directly", error);
	rdv_direct_describe(dev);
	dev->info.max_queue_depth =
		RTE_MIN(dev->info.max_queue_depth, RDV_MAX_SLOTS - MOST_SPARE_SLOTS);
	return 0;
}

static struct ibv_cq *
create_cq(struct rdmadev_cq *cq)
{
	struct ibv_context *context = rdv_verbs_of(cq->dev)->context;
	struct ibv_cq_init_attr_ex init = {
		.cqe = rdv_verbs_cq_capacity(cq),
		.cq_context = cq,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	};
	struct ibv_cq_ex *handle;

	if ((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) == 0)
		return ibv_create_cq(context, (int)init.cqe, cq, NULL, 0);
	handle = ibv_create_cq_ex(context, &init);
	return handle != NULL ? ibv_cq_ex_to_cq(handle) : NULL;
}

/* The kernel keeps no conversion for this adapter, so compare its counter with the time now. */
static void
set_clock(struct rdmadev_cq *cq)
{
	const struct rdv_verbs *verbs = rdv_verbs_of(cq->dev);
	struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
	uint64_t kilohertz = verbs->attr.hca_core_clock;
	struct timespec now;

	if (kilohertz == 0 || ibv_query_rt_values_ex(verbs->context, &values) != 0)
		return;
	clock_gettime(CLOCK_REALTIME, &now);
	cq->clock = (struct rdmadev_clock){
		.ticks = (uint64_t)values.raw_clock.tv_nsec,
		.ns = (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec,
		.mask = verbs->attr.completion_timestamp_mask,
		.mult = (uint32_t)(((uint64_t)US_PER_S << CLOCK_SHIFT) / kilohertz),
		.shift = CLOCK_SHIFT,
	};
}

static int
expose(struct rdmadev *dev, struct mlx4dv_obj *object, enum mlx4dv_obj_type type)
{
	int error = mlx4dv_init_obj(object, type);

	return error == 0 ? 0 : rdv_verbs_fail(dev, "hand a queue over", error);
}

static int
adopt_cq(struct rdmadev_cq *cq)
{
	struct mlx4dv_cq raw = {0};
	int ret = expose(cq->dev, &(struct mlx4dv_obj){.cq = {cq->priv, &raw}}, MLX4DV_OBJ_CQ);
	struct rdmadev_ring ring = {
		.base = raw.buf.buf,
		.slots = raw.cqe_cnt,
		.slot_size = (uint32_t)raw.cqe_size,
		.cq_number = raw.cqn,
		.doorbell = raw.set_ci_db,
	};

	if ((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0)
		set_clock(cq);
	return ret != 0 ? ret : rdv_direct_adopt_cq(cq, &ring);
}

static struct rdmadev_queue_geometry
queue_geometry(void *buffer, int offset, uint32_t slots, int shift)
{
	return (struct rdmadev_queue_geometry){
		.slots = slots, .stride = 1u << shift, .wqes = RTE_PTR_ADD(buffer, offset)};
}

static int
adopt_qp(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry)
{
	struct rdv_direct_qp *own = rdv_direct_qp(qp);
	struct mlx4dv_qp raw = {0};
	struct mlx4dv_obj object = {.qp = {rdmadev_verbs_qp(qp), &raw}};
	bool datagram = qp->attr.type == RDMADEV_QP_UD;
	int ret = expose(qp->dev, &object, MLX4DV_OBJ_QP);

	if (ret != 0)
		return ret;
	geometry->send =
		queue_geometry(raw.buf.buf, raw.sq.offset, raw.sq.wqe_cnt, raw.sq.wqe_shift);
	geometry->recv =
		queue_geometry(raw.buf.buf, raw.rq.offset, raw.rq.wqe_cnt, raw.rq.wqe_shift);
	own->sq = (struct rdv_direct_sq){
		.wqes = geometry->send.wqes,
		.doorbell = raw.sdb,
		.qp_word = raw.doorbell_qpn,
		.mask = (uint16_t)(raw.sq.wqe_cnt - 1),
		.segments = (uint16_t)(geometry->send.stride / RDV_SEGMENT_BYTES),
		.spare = (uint16_t)(PREFETCH_BYTES / geometry->send.stride + 1),
	};
	if (datagram)
		qp->burst.post_send = rdv_mlx4_post_datagram;
	else if (own->sq.segments == RDV_BLOCK_SEGMENTS)
		qp->burst.post_send = rdv_mlx4_post_send;
	else
		qp->burst.post_send = rdv_mlx4_post_wide_send;
	rdv_direct_adopt_rq(qp, &geometry->recv, raw.rdb);
	return 0;
}

static int
adopt_srq(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry)
{
	const struct rdv_verbs_srq *own = srq->priv;
	struct mlx4dv_srq raw = {0};
	int ret =
		expose(srq->dev, &(struct mlx4dv_obj){.srq = {own->handle, &raw}}, MLX4DV_OBJ_SRQ);

	if (ret != 0)
		return ret;
	*geometry = queue_geometry(raw.buf.buf, 0, (uint32_t)raw.tail + 1, raw.wqe_shift);
	rdv_direct_adopt_srq(srq, geometry, raw.db);
	return 0;
}

/*
 * libmlx4 exports neither an address vector nor the PD number that one holds. This is how it keeps
 * them behind the handle, which adopt_ah() checks against what it asked for.
 */
struct library_ah {
	struct ibv_ah handle;
	struct mlx4_av av;
	uint16_t vlan;
	uint8_t mac[RTE_ETHER_ADDR_LEN];
};

static int
adopt_ah(struct rdmadev_ah *ah)
{
	struct rdv_direct_ah *own = ah->priv;
	const struct library_ah *kept = (const void *)own->verbs.handle;
	struct mlx4_wqe_datagram_seg datagram = {.av = kept->av};
	const struct rdv_port *port;
	int ret = rdv_port_get(ah->pd->dev, ah->address.port, &port);

	if (ret != 0)
		return ret;
	if ((rte_be_to_cpu_32(kept->av.port_pd) >> AV_PORT_SHIFT & AV_PORT_MASK) !=
		    ah->address.port ||
	    (port->info.ethernet
		     ? memcmp(kept->av.dgid, &ah->address.gid, sizeof(kept->av.dgid)) != 0
		     : rte_be_to_cpu_16(kept->av.dlid) != ah->address.lid))
		return rdv_fail(
			ENOTSUP,
			"this libmlx4 keeps addresses in a way that the mlx4 driver does not "
			"know; for UD, open \"verbs,name=%s\"",
			ah->pd->dev->info.name);
	/* The library leaves these unset where they do not apply. */
	if (port->info.ethernet)
		memcpy(datagram.mac, kept->mac, sizeof(datagram.mac));
	if ((kept->av.port_pd & RTE_BE32(AV_HAS_VLAN)) != 0)
		datagram.vlan = rte_cpu_to_be_16(kept->vlan);
	static_assert(sizeof(datagram) == sizeof(own->datagram), "it fills three segments");
	memcpy(own->datagram, &datagram, sizeof(datagram));
	return 0;
}

static struct rdv_verbs_path mlx4_path = {
	.driver.name = "mlx4",
	.claims = is_mlx4,
	.device_size = sizeof(struct rdv_verbs),
	.qp_size = sizeof(struct rdv_verbs_qp),
	.srq_size = sizeof(struct rdv_direct_srq),
	.ah_size = sizeof(struct rdv_direct_ah),
	.open = prepare_device,
	.create_cq = create_cq,
	.adopt_cq = adopt_cq,
	.adopt_qp = adopt_qp,
	.adopt_srq = adopt_srq,
	.adopt_ah = adopt_ah,
	.mute_qp = rdv_direct_mute_qp,
	.trusted_flush = true,
};

RTE_INIT(register_mlx4_driver)
{
	rdv_verbs_register(&mlx4_path);
}
