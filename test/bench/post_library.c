/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer of the post benchmark: plain verbs on the vendor's library. */
#include <string.h>

#include <rte_common.h>

#include "post.h"

/* A QP's handle, and the provider's state that follows it. Its rings cannot be reached. */
#define HANDLE_BYTES 768

static struct rig_device device;
static struct ibv_cq *cq;
static struct ibv_srq *srq;
static struct ibv_qp *qps[POST_MAX_QPS];
static uint32_t qp_count;
static bool prefetch;

static struct ibv_sge sges[POST_BURST] __rte_cache_aligned, answer_sges[2];
static struct ibv_send_wr sends[POST_BURST] __rte_cache_aligned, answer[2] __rte_cache_aligned;
static struct ibv_recv_wr receives[POST_BURST] __rte_cache_aligned;
static struct ibv_wc wc[POST_BURST] __rte_cache_aligned;

static void
prepare_requests(bool signal_all)
{
	for (uint32_t i = 0; i < POST_BURST; i++) {
		bool last = i == POST_BURST - 1;

		sges[i] = (struct ibv_sge){post_address(i), POST_BYTES, POST_LKEY};
		receives[i] = (struct ibv_recv_wr){i, last ? NULL : &receives[i + 1], &sges[i], 1};
		sends[i] = (struct ibv_send_wr){i, last ? NULL : &sends[i + 1], &sges[i], 1,
						.opcode = IBV_WR_SEND};
		if (signal_all || last)
			sends[i].send_flags = IBV_SEND_SIGNALED;
	}
	answer_sges[0] = (struct ibv_sge){0, POST_WRITE_BYTES, POST_LKEY};
	answer_sges[1] = sges[0];
	answer[0] = (struct ibv_send_wr){0,
					 &answer[1],
					 &answer_sges[0],
					 1,
					 .opcode = IBV_WR_RDMA_WRITE,
					 .wr.rdma.rkey = POST_RKEY};
	answer[1] = sends[POST_BURST - 1];
	answer[1].sg_list = &answer_sges[1];
}

static void
open_queues(const struct post_shape *shape, struct rig_qp **views)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_RC,
		.cap = {shape->depth, shape->depth, 1, 1, 0},
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.send_ops_flags = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE,
	};

	/* Then its send rings are as small as those of our mlx5 driver. */
	if (strcmp(shape->driver, "mlx5") == 0)
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	rig_open(&device, shape->model);
	attr.pd = device.pd;
	attr.send_cq = attr.recv_cq = cq = rig_make_cq(&device, shape->cq_slots);
	attr.srq = srq = shape->srq_depth != 0 ? rig_make_srq(&device, shape->srq_depth, 1) : NULL;
	for (qp_count = 0; qp_count < shape->qps; qp_count++) {
		struct ibv_qp_init_attr_ex granted = attr;

		qps[qp_count] = ibv_create_qp_ex(device.context, &granted);
		RIG_CHECK(qps[qp_count] != NULL);
		rig_connect(qps[qp_count], qps[qp_count]->qp_num, 0);
		views[qp_count] = rig_qp(qps[qp_count]->handle);
		/* So that a QP number is an index, the cheapest look-up that there is. */
		RIG_CHECK(qps[qp_count]->qp_num == qps[0]->qp_num + qp_count);
	}
	prepare_requests(shape->signal_all);
	prefetch = shape->prefetch;
}

static void
close_queues(void)
{
	for (uint32_t i = 0; i < qp_count; i++)
		RIG_CHECK(ibv_destroy_qp(qps[i]) == 0);
	RIG_CHECK(ibv_destroy_cq(cq) == 0 && (srq == NULL || ibv_destroy_srq(srq) == 0));
	rig_close(&device);
}

static void
post_sends(uint32_t qp)
{
	struct ibv_send_wr *bad;

	RIG_CHECK(ibv_post_send(qps[qp], sends, &bad) == 0);
}

static void
post_receives(uint32_t qp)
{
	struct ibv_recv_wr *bad;

	RIG_CHECK(ibv_post_recv(qps[qp], receives, &bad) == 0);
}

static void
poll_burst(uint32_t n)
{
	RIG_CHECK(ibv_poll_cq(cq, (int)n, wc) == (int)n);
}

static uint64_t
completion_id(uint32_t i)
{
	RIG_CHECK(wc[i].status == IBV_WC_SUCCESS);
	return wc[i].wr_id;
}

static void
set_receive(uint32_t i, uint64_t id)
{
	receives[i].wr_id = id;
	sges[i].addr = post_address(id);
}

static void
post_shared(void)
{
	struct ibv_recv_wr *bad;

	RIG_CHECK(ibv_post_srq_recv(srq, receives, &bad) == 0);
}

static void
stock(uint32_t first_id)
{
	for (uint32_t i = 0; i < POST_BURST; i++)
		set_receive(i, first_id + i);
	post_shared();
}

static void
serve(void)
{
	uint32_t first_number = qps[0]->qp_num;
	struct ibv_send_wr *bad;

	poll_burst(POST_BURST);
	for (uint32_t i = 0; prefetch && i < POST_BURST; i++)
		for (size_t at = 0; at < HANDLE_BYTES; at += RTE_CACHE_LINE_SIZE)
			__builtin_prefetch(RTE_PTR_ADD(qps[wc[i].qp_num - first_number], at));
	for (uint32_t i = 0; i < POST_BURST; i++) {
		uint64_t id = completion_id(i);

		answer_sges[0].addr = answer_sges[1].addr = post_address(id);
		answer[0].wr.rdma.remote_addr = post_address(id);
		answer[1].wr_id = id;
		RIG_CHECK(ibv_post_send(qps[wc[i].qp_num - first_number], answer, &bad) == 0);
	}
}

static void
recycle(void)
{
	poll_burst(POST_BURST);
	for (uint32_t i = 0; i < POST_BURST; i++)
		set_receive(i, completion_id(i));
	post_shared();
}

const struct post_side post_library = {
	open_queues,   close_queues, post_sends, post_receives, poll_burst,
	completion_id, stock,	     serve,	 recycle,
};
