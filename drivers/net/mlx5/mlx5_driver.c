/* SPDX-License-Identifier: BSD-3-Clause */
/* The "mlx5" driver: libmlx5 creates the queues of a ConnectX-4 or later, and we take them over. */
#include <stdlib.h>
#include <string.h>

#include <infiniband/mlx5dv.h>

#include <rdmadev_verbs.h>

#include "net/mlx5/mlx5_send.h"
#include "net/verbs/direct.h"

#define DOUBLE_SLOT 128

struct mlx5_device {
	struct rdv_verbs verbs;
	uint8_t mini_format; /* One that the adapter has. */
};

static int
prepare_device(struct rdmadev *dev)
{
	struct mlx5_device *mlx5 = dev->priv;
	struct ibv_context *context = mlx5->verbs.context;
	struct mlx5dv_ctx_allocators allocators = {rdv_direct_alloc, rdv_direct_free, dev};
	struct mlx5dv_context caps = {.comp_mask = MLX5DV_CONTEXT_MASK_CQE_COMPRESION};
	uint32_t formats;
	int error;

	if (getenv("MLX5_QP_SIGNATURE") != NULL || getenv("MLX5_SRQ_SIGNATURE") != NULL)
		return rdv_fail(ENOTSUP,
				"the mlx5 driver does not sign WQEs: unset MLX5_QP_SIGNATURE and "
				"MLX5_SRQ_SIGNATURE, or open \"verbs,name=%s\"",
				dev->info.name);
	error = mlx5dv_set_context_attr(context, MLX5DV_CTX_ATTR_BUF_ALLOCATORS, &allocators);
	if (error == 0)
		error = mlx5dv_query_device(context, &caps);
	if (error != 0)
		return rdv_verbs_fail(dev, "be driven directly", error);
	formats = caps.cqe_comp_caps.max_num != 0 ? caps.cqe_comp_caps.supported_format : 0;
	mlx5->mini_format = (uint8_t)(formats & -formats);
	rdv_direct_describe(dev);
	dev->info.capabilities |= RDMADEV_CAP_INLINE_SCATTER;
	if (formats != 0 && (mlx5->verbs.cqe_size != DOUBLE_SLOT ||
			     (caps.flags & MLX5DV_CONTEXT_FLAGS_CQE_128B_COMP) != 0))
		dev->info.capabilities |= RDMADEV_CAP_COMPRESSION;
	return 0;
}

/* The kernel keeps this in a shared page, so it costs no system call. */
static bool
read_clock(const struct rdmadev *dev, struct rdmadev_clock *clock)
{
	struct mlx5dv_clock_info info;

	if (mlx5dv_get_clock_info(rdv_verbs_of(dev)->context, &info) != 0)
		return false;
	*clock = (struct rdmadev_clock){
		.ticks = info.last_cycles,
		.ns = info.nsec,
		.frac = info.frac,
		.mask = info.mask,
		.mult = info.mult,
		.shift = info.shift,
	};
	return true;
}

static struct ibv_cq *
create_cq(struct rdmadev_cq *cq)
{
	const struct mlx5_device *mlx5 = cq->dev->priv;
	struct ibv_cq_init_attr_ex init = {.cqe = rdv_verbs_cq_capacity(cq), .cq_context = cq};
	struct mlx5dv_cq_init_attr direct = {0};
	struct ibv_cq_ex *handle;

	if ((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0)
		init.wc_flags |= IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
	if (mlx5->verbs.cqe_size != RDV_VERBS_UNSET) {
		direct.comp_mask |= MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE;
		direct.cqe_size = (uint16_t)mlx5->verbs.cqe_size;
	}
	if ((cq->attr.flags & RDMADEV_CQ_COMPRESSION) != 0) {
		direct.comp_mask |= MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE;
		direct.cqe_comp_res_format = mlx5->mini_format;
	}
	handle = mlx5dv_create_cq(mlx5->verbs.context, &init, &direct);
	return handle != NULL ? ibv_cq_ex_to_cq(handle) : NULL;
}

static int
expose(struct rdmadev *dev, struct mlx5dv_obj *object, enum mlx5dv_obj_type type)
{
	int error = mlx5dv_init_obj(object, type);

	return error == 0 ? 0 : rdv_verbs_fail(dev, "hand a queue over", error);
}

/* Receives name their QP in both CQE versions, so the user index is not needed. */
static int
adopt_cq(struct rdmadev_cq *cq)
{
	struct mlx5dv_cq raw = {0};
	int ret = expose(cq->dev, &(struct mlx5dv_obj){.cq = {cq->priv, &raw}}, MLX5DV_OBJ_CQ);
	struct rdmadev_ring ring = {
		.base = raw.buf,
		.slots = raw.cqe_cnt,
		.slot_size = raw.cqe_size,
		.cq_number = raw.cqn,
		.doorbell = raw.dbrec,
	};

	if ((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0)
		cq->read_clock = read_clock;
	return ret != 0 ? ret : rdv_direct_adopt_cq(cq, &ring);
}

/* Naming them keeps libmlx5 from sizing every WQE for a memory window's, four times as large. */
static uint64_t
send_operations(const struct rdmadev_qp *qp)
{
	uint64_t operations = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;

	if (qp->attr.type != RDMADEV_QP_UD)
		operations |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;
	if (qp->attr.type != RDMADEV_QP_RC)
		return operations;
	operations |= IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_SEND_WITH_INV;
	if ((qp->dev->info.capabilities & RDMADEV_CAP_ATOMICS) != 0)
		operations |=
			IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD;
	return operations;
}

/* libmlx5 can turn inline scatter on for receives alone, but not for sends alone. */
static uint32_t
scatter_flags(const struct rdmadev_qp_attr *attr)
{
	bool for_sends = attr->type == RDMADEV_QP_RC && rdv_cq_scatters(attr->send_cq);

	if (for_sends && (attr->recv_cq == NULL || rdv_cq_scatters(attr->recv_cq)))
		return MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE;
	if (attr->type != RDMADEV_QP_UD && rdv_cq_scatters(attr->recv_cq))
		return 0;
	return MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE;
}

static struct ibv_qp *
create_qp(struct rdmadev_qp *qp, struct ibv_qp_init_attr_ex *init)
{
	struct mlx5dv_qp_init_attr direct = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
		.create_flags = scatter_flags(&qp->attr),
	};

	init->comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	init->send_ops_flags = send_operations(qp);
	return mlx5dv_create_qp(rdv_verbs_of(qp->dev)->context, init, &direct);
}

static int
adopt_qp(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry)
{
	struct rdv_direct_qp *own = rdv_direct_qp(qp);
	struct mlx5dv_qp raw = {0};
	struct mlx5dv_obj object = {.qp = {rdmadev_verbs_qp(qp), &raw}};
	bool datagram = qp->attr.type == RDMADEV_QP_UD;
	int ret = expose(qp->dev, &object, MLX5DV_OBJ_QP);

	if (ret != 0)
		return ret;
	geometry->send = (struct rdmadev_queue_geometry){
		.slots = raw.sq.wqe_cnt, .stride = raw.sq.stride, .wqes = raw.sq.buf};
	geometry->recv = (struct rdmadev_queue_geometry){
		.slots = raw.rq.wqe_cnt, .stride = raw.rq.stride, .wqes = raw.rq.buf};
	own->sq = (struct rdv_direct_sq){
		.wqes = raw.sq.buf,
		.record = &raw.dbrec[MLX5_SND_DBR],
		.doorbell = raw.bf.reg,
		.qp_word = rte_cpu_to_be_32(geometry->qp_num << CHAR_BIT),
		.mask = (uint16_t)(raw.sq.wqe_cnt - 1),
		.segments = RDV_BLOCK_SEGMENTS,
	};
	qp->sq.producer.record = own->sq.record;
	qp->burst.post_send = datagram ? rdv_mlx5_post_datagram : rdv_mlx5_post_send;
	rdv_direct_adopt_rq(qp, &geometry->recv, &raw.dbrec[MLX5_RCV_DBR]);
	return 0;
}

static int
adopt_srq(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry)
{
	const struct rdv_verbs_srq *own = srq->priv;
	struct mlx5dv_srq raw = {0};
	int ret =
		expose(srq->dev, &(struct mlx5dv_obj){.srq = {own->handle, &raw}}, MLX5DV_OBJ_SRQ);

	if (ret != 0)
		return ret;
	/* WQEs past the tail are libmlx5's reserve for page faults. */
	*geometry = (struct rdmadev_queue_geometry){
		.slots = raw.tail + 1, .stride = raw.stride, .wqes = raw.buf};
	rdv_direct_adopt_srq(srq, geometry, raw.dbrec);
	return 0;
}

static int
adopt_ah(struct rdmadev_ah *ah)
{
	struct rdv_direct_ah *own = ah->priv;
	struct mlx5dv_ah raw = {0};
	struct mlx5dv_obj object = {.ah = {own->verbs.handle, &raw}};
	int ret = expose(ah->pd->dev, &object, MLX5DV_OBJ_AH);

	static_assert(sizeof(*raw.av) == sizeof(own->datagram), "the vector is the whole segment");
	if (ret == 0)
		memcpy(own->datagram, raw.av, sizeof(own->datagram));
	return ret;
}

static struct rdv_verbs_path mlx5_path = {
	.driver.name = "mlx5",
	.claims = mlx5dv_is_supported,
	.device_size = sizeof(struct mlx5_device),
	.qp_size = sizeof(struct rdv_verbs_qp),
	.srq_size = sizeof(struct rdv_direct_srq),
	.ah_size = sizeof(struct rdv_direct_ah),
	.has_cqe_size = true,
	.open = prepare_device,
	.create_cq = create_cq,
	.create_qp = create_qp,
	.adopt_cq = adopt_cq,
	.adopt_qp = adopt_qp,
	.adopt_srq = adopt_srq,
	.adopt_ah = adopt_ah,
	.mute_qp = rdv_direct_mute_qp,
	.trusted_flush = true,
};

RTE_INIT(register_mlx5_driver)
{
	rdv_verbs_register(&mlx5_path);
}
