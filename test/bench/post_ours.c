/* SPDX-License-Identifier: BSD-3-Clause */
/* Our side of the post benchmark, through the public API. */
#include <stdint.h>

#include <rte_common.h>

#include "post.h"

static struct rig_driven device;
static struct rdmadev_cq *cq;
static struct rdmadev_srq *srq;
static struct rdmadev_qp *qps[POST_MAX_QPS];
static uint32_t qp_count;
static bool prefetch;

static struct rdmadev_send_wr sends[POST_BURST] __rte_cache_aligned, answer[2] __rte_cache_aligned;
static struct rdmadev_recv_wr receives[POST_BURST] __rte_cache_aligned;
static struct rdmadev_wc wc[POST_BURST] __rte_cache_aligned;

static void
prepare_requests(bool signal_all)
{
	for (uint32_t i = 0; i < POST_BURST; i++) {
		struct rdmadev_sge sge = {post_address(i), POST_BYTES, POST_LKEY};

		receives[i] = (struct rdmadev_recv_wr){.wr_id = i, .sge = sge};
		sends[i] =
			(struct rdmadev_send_wr){.wr_id = i, .opcode = RDMADEV_WR_SEND, .sge = sge};
		if (signal_all || i == POST_BURST - 1)
			sends[i].flags = RDMADEV_SEND_SIGNALED;
	}
	answer[0] = (struct rdmadev_send_wr){
		.opcode = RDMADEV_WR_WRITE,
		.sge = {0, POST_WRITE_BYTES, POST_LKEY},
		.rkey = POST_RKEY,
	};
	answer[1] = sends[POST_BURST - 1];
}

static void
open_queues(const struct post_shape *shape, struct rig_qp **views)
{
	struct rdmadev_cq_attr cq_attr = {.size = shape->cq_slots - 1,
					  .flags = RDMADEV_CQ_OVERSUBSCRIBE};
	struct rdmadev_qp_attr attr = {.send_depth = shape->depth};

	rig_driven_open(&device, shape->driver, shape->model);
	RIG_MUST(rdmadev_cq_create(device.dev, &cq_attr, &cq));
	srq = NULL;
	if (shape->srq_depth != 0)
		RIG_MUST(rdmadev_srq_create(
			device.pd, &(struct rdmadev_srq_attr){.depth = shape->srq_depth}, &srq));
	else
		attr.recv_depth = shape->depth;
	attr.send_cq = attr.recv_cq = cq;
	attr.srq = srq;
	for (qp_count = 0; qp_count < shape->qps; qp_count++) {
		attr.context = &qps[qp_count];
		qps[qp_count] = rig_driven_qp(&device, &attr);
		views[qp_count] = rig_qp(rdmadev_verbs_qp(qps[qp_count])->handle);
	}
	prepare_requests(shape->signal_all);
	prefetch = shape->prefetch;
}

static void
close_queues(void)
{
	for (uint32_t i = 0; i < qp_count; i++)
		rig_driven_discard(qps[i]);
	RIG_MUST(rdmadev_cq_destroy(cq));
	RIG_MUST(rdmadev_srq_destroy(srq));
	rig_driven_close(&device);
}

static void
post_sends(uint32_t qp)
{
	RIG_CHECK(rdmadev_post_send_burst(qps[qp], sends, POST_BURST) == POST_BURST);
}

static void
post_receives(uint32_t qp)
{
	RIG_CHECK(rdmadev_post_recv_burst(qps[qp], receives, POST_BURST) == POST_BURST);
}

static void
poll_burst(uint32_t n)
{
	RIG_CHECK(rdmadev_cq_poll_burst(cq, wc, (uint16_t)n) == n);
}

static uint64_t
completion_id(uint32_t i)
{
	RIG_CHECK(wc[i].status == RDMADEV_WC_SUCCESS);
	return wc[i].wr_id;
}

static void
set_receive(uint32_t i, uint64_t id)
{
	receives[i].wr_id = id;
	receives[i].sge.addr = post_address(id);
}

static void
stock(uint32_t first_id)
{
	for (uint32_t i = 0; i < POST_BURST; i++)
		set_receive(i, first_id + i);
	RIG_CHECK(rdmadev_post_srq_burst(srq, receives, POST_BURST) == POST_BURST);
}

static void
serve(void)
{
	poll_burst(POST_BURST);
	if (prefetch)
		rdmadev_cq_prefetch_sends(cq, wc, POST_BURST);
	for (uint32_t i = 0; i < POST_BURST; i++) {
		struct rdmadev_qp **qp = rdmadev_cq_qp_context(cq, &wc[i]);
		uint64_t id = completion_id(i);

		answer[0].sge.addr = answer[0].remote_addr = answer[1].sge.addr = post_address(id);
		answer[1].wr_id = id;
		RIG_CHECK(rdmadev_post_send_burst(*qp, answer, 2) == 2);
	}
}

static void
recycle(void)
{
	poll_burst(POST_BURST);
	for (uint32_t i = 0; i < POST_BURST; i++)
		set_receive(i, completion_id(i));
	RIG_CHECK(rdmadev_post_srq_burst(srq, receives, POST_BURST) == POST_BURST);
}

const struct post_side post_ours = {
	open_queues,   close_queues, post_sends, post_receives, poll_burst,
	completion_id, stock,	     serve,	 recycle,
};
