/* SPDX-License-Identifier: BSD-3-Clause */
/* The vendor's library: its ibv_poll_cq is the usual peer, and other sides borrow its queues. */
#include <endian.h>
#include <string.h>

#include <infiniband/mlx4dv.h>
#include <infiniband/mlx5dv.h>
#include <rte_malloc.h>

#include "poll.h"

static void *
allocate(size_t size, void *unused __rte_unused)
{
	return rte_zmalloc(NULL, size, 4096);
}

static void
release(void *memory, void *unused __rte_unused)
{
	rte_free(memory);
}

/* Puts the rings in EAL memory, where the library can be told to. */
static void
use_eal_memory(const struct rig_device *device)
{
	struct mlx5dv_ctx_allocators mlx5 = {allocate, release, NULL};
	struct mlx4dv_ctx_allocators mlx4 = {allocate, release, NULL};

	if (device->model->family == RIG_MLX5)
		RIG_CHECK(!mlx5dv_set_context_attr(device->context, MLX5DV_CTX_ATTR_BUF_ALLOCATORS,
						   &mlx5));
	if (device->model->family == RIG_MLX4)
		RIG_CHECK(!mlx4dv_set_context_attr(device->context,
						   MLX4DV_SET_CTX_ATTR_BUF_ALLOCATORS, &mlx4));
}

void
poll_verbs_open(struct poll_side *side)
{
	const struct poll_shape *shape = side->shape;
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = {shape->send_depth, shape->recv_depth, .max_send_sge = 1, .max_recv_sge = 1},
	};

	rig_open(&side->device, shape->model);
	use_eal_memory(&side->device);
	/* This library adds the slot that it keeps free. */
	if (side->device.model->family == RIG_OCRDMA)
		attr.cap.max_send_wr--, attr.cap.max_recv_wr--;
	attr.send_cq = attr.recv_cq = side->verbs_cq = rig_make_cq(&side->device, shape->slots);
	side->ring = rig_cq(side->verbs_cq->handle);
	if (shape->srq_depth > 0)
		attr.srq = side->verbs_srq = rig_make_srq(&side->device, shape->srq_depth, 1);
	for (uint32_t i = 0; i < shape->qps; i++) {
		side->verbs_qps[i] = rig_make_qp(&side->device, attr);
		side->adapter_qps[i] = rig_qp(side->verbs_qps[i]->handle);
	}
}

void
poll_verbs_close(struct poll_side *side)
{
	struct rdmadev_ring ring = rig_ring(side->ring);

	/* The library searches the ring for each QP's CQEs, from where it last polled itself. */
	ring.consumer_index = 0;
	if (side->ops != &poll_library)
		RIG_CHECK(rdmadev_ring_format(&ring) == 0);
	for (uint32_t i = 0; i < side->shape->qps; i++)
		RIG_CHECK(ibv_destroy_qp(side->verbs_qps[i]) == 0);
	RIG_CHECK(side->verbs_srq == NULL || ibv_destroy_srq(side->verbs_srq) == 0);
	RIG_CHECK(ibv_destroy_cq(side->verbs_cq) == 0);
	rig_close(&side->device);
}

void
poll_touch_wqe(const struct poll_side *side, const struct poll_request *request)
{
	const struct rig_qp *qp = side->adapter_qps[request->qp];
	const struct rig_wq *wq = request->send ? &qp->sq : &qp->rq;
	volatile uint8_t *wqe = rig_wqe(wq, request->position);

	*wqe = *wqe;
}

static void
post(struct poll_side *side, const struct poll_request *request)
{
	struct rig_device *device = &side->device;
	struct ibv_qp *qp = side->verbs_qps[request->qp];
	struct ibv_sge sge = {(uintptr_t)device->data, sizeof(device->data), device->mr->lkey};
	struct ibv_recv_wr recv = {.wr_id = request->wr_id, .sg_list = &sge, .num_sge = 1};
	struct ibv_send_wr send = {
		.wr_id = request->wr_id,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.send_flags = request->signaled ? IBV_SEND_SIGNALED : 0,
	};
	struct ibv_recv_wr *bad_recv;
	struct ibv_send_wr *bad_send;

	if (request->send) {
		sge.length = POLL_SEND_BYTES;
		RIG_CHECK(ibv_post_send(qp, &send, &bad_send) == 0);
	} else if (qp->srq != NULL) {
		RIG_CHECK(ibv_post_srq_recv(qp->srq, &recv, &bad_recv) == 0);
	} else {
		RIG_CHECK(ibv_post_recv(qp, &recv, &bad_recv) == 0);
	}
}

static __rte_always_inline uint32_t
poll_once(void *cq, uint32_t n)
{
	return ibv_poll_cq(cq, (int)n, poll_burst.verbs);
}

static struct rdmadev_wc
keep(uint32_t i)
{
	const struct ibv_wc *wc = &poll_burst.verbs[i];

	return (struct rdmadev_wc){
		.wr_id = wc->wr_id,
		.status = wc->status,
		.opcode = wc->opcode,
		.flags = wc->wc_flags,
		.byte_len = wc->byte_len,
		.qp_num = wc->qp_num,
		.imm = be32toh(wc->imm_data),
	};
}

static void
drain(struct poll_side *side, uint32_t count, struct rdmadev_wc *kept)
{
	poll_drain(side->verbs_cq, count, side->shape->burst, kept, poll_once, keep);
}

static void
spin(struct poll_side *side, uint32_t count)
{
	struct ibv_cq *cq = side->verbs_cq;

	while (count-- > 0)
		RIG_CHECK(poll_once(cq, POLL_MAX_BURST) == 0);
}

const struct poll_ops poll_library = {
	.name = "ibv_poll_cq",
	.open = poll_verbs_open,
	.close = poll_verbs_close,
	.post = post,
	.drain = drain,
	.spin = spin,
};
