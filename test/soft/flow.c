/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include <rte_cycles.h>

#include "soft/flow.h"

#define RECEIVES 6 /* Few, so that the sender often finds none, however slow the link. */
#define BURST 32

/* What the n-th request is: both ends work it out from the seed. */
struct plan {
	uint8_t opcode;
	bool signaled, split;
	uint32_t offset, length; /* Within the pattern. */
};

static bool
is_atomic(uint8_t opcode)
{
	return opcode == RDMADEV_WR_FETCH_ADD || opcode == RDMADEV_WR_COMPARE_SWAP;
}

static bool
uses_a_receive(uint8_t opcode)
{
	return opcode == RDMADEV_WR_SEND || opcode == RDMADEV_WR_SEND_IMM ||
	       opcode == RDMADEV_WR_WRITE_IMM;
}

static struct plan
plan_of(const struct flow *flow, uint64_t n)
{
	uint64_t state = flow->seed << 40 ^ n;
	struct plan plan = {.opcode = (uint8_t)harness_below(&state, RDMADEV_WR_FETCH_ADD + 1)};

	plan.signaled = harness_below(&state, 4) == 0 || n % 16 == 15 || n == flow->total - 1;
	plan.offset = harness_below(&state, FLOW_SLOT_BYTES);
	plan.length = harness_below(&state, harness_below(&state, 4) == 0 ? FLOW_MOST_BYTES : 80);
	plan.split = harness_below(&state, 4) == 0 && !is_atomic(plan.opcode);
	if (is_atomic(plan.opcode))
		plan.length = sizeof(uint64_t);
	return plan;
}

static int
open_end(struct flow *flow, struct flow_end *end, const struct site *site, uint16_t engine)
{
	struct rdmadev_cq_attr cq = {.size = 4 * FLOW_DEPTH, .engine = engine};
	struct rdmadev_qp_attr qp = {.send_depth = FLOW_DEPTH,
				     .recv_depth = FLOW_DEPTH,
				     .max_send_sge = 2,
				     .access = SITE_ALL_ACCESS};
	int ret = rdmadev_mr_register(site->pd, flow->memory, sizeof(*flow->memory),
				      SITE_ALL_ACCESS, &end->mr);

	if (ret == 0)
		ret = rdmadev_cq_create(site->dev, &cq, &end->cq);
	if (ret != 0)
		return ret;
	end->lkey = rdmadev_mr_lkey(end->mr, flow->memory);
	end->rkey = rdmadev_mr_rkey(end->mr, flow->memory);
	qp.send_cq = qp.recv_cq = end->cq;
	return rdmadev_qp_create(site->pd, &qp, &end->qp);
}

static int
connect_end(struct rdmadev_qp *qp, struct rdmadev_qp *other, uint8_t ack_timeout)
{
	struct rdmadev_qp_params params;
	struct rdmadev_endpoint peer;
	int ret = rdmadev_qp_endpoint(other, &peer);

	if (ret == 0)
		ret = rdmadev_qp_default_params(qp, &peer, &params);
	params.ack_timeout = ack_timeout;
	params.rnr_timer = 1;
	params.rnr_retries = ROCE_RNR_RETRY_FOR_EVER;
	return ret != 0 ? ret : rdmadev_qp_modify(qp, RDMADEV_QP_RTS, &params);
}

static void
post_receive(struct flow *flow, uint64_t n)
{
	struct rdmadev_recv_wr wr = {
		.wr_id = n,
		.sge = {(uintptr_t)flow->memory->received[n % FLOW_DEPTH], FLOW_SLOT_BYTES,
			flow->to.lkey},
	};

	if (rdmadev_post_recv_burst(flow->to.qp, &wr, 1) != 1)
		flow->fault = "a receive was refused";
}

int
flow_open(struct flow *flow, const struct site *from, uint16_t from_engine, const struct site *to,
	  uint16_t to_engine, uint8_t ack_timeout)
{
	uint64_t state = flow->seed;
	int ret;

	*flow = (struct flow){.seed = flow->seed, .total = flow->total};
	flow->memory = calloc(1, sizeof(*flow->memory));
	if (flow->memory == NULL)
		return -ENOMEM;
	for (size_t i = 0; i < sizeof(flow->memory->pattern); i++)
		flow->memory->pattern[i] = (uint8_t)harness_random(&state);
	ret = open_end(flow, &flow->from, from, from_engine);
	if (ret == 0)
		ret = open_end(flow, &flow->to, to, to_engine);
	if (ret == 0)
		ret = connect_end(flow->from.qp, flow->to.qp, ack_timeout);
	if (ret == 0)
		ret = connect_end(flow->to.qp, flow->from.qp, ack_timeout);
	for (uint64_t n = 0; ret == 0 && n < RECEIVES; n++)
		post_receive(flow, n);
	flow->progressed = rte_get_timer_cycles();
	return ret;
}

static int
close_end(struct flow_end *end)
{
	int ret;

	rdmadev_cq_release(end->cq);
	ret = rdmadev_qp_retire(end->qp, RDMADEV_RETIRE_DISCARD);
	if (ret == 0)
		ret = rdmadev_qp_destroy(end->qp);
	if (ret == 0)
		ret = rdmadev_cq_destroy(end->cq);
	return ret != 0 ? ret : rdmadev_mr_deregister(end->mr);
}

int
flow_close(struct flow *flow)
{
	int ret = close_end(&flow->from);

	if (ret == 0)
		ret = close_end(&flow->to);
	free(flow->memory);
	return ret;
}

static void
write_request(struct flow *flow, uint64_t n, struct rdmadev_send_wr *wr, struct rdmadev_sge *second)
{
	struct flow_memory *memory = flow->memory;
	struct plan plan = plan_of(flow, n);
	void *local = memory->pattern + plan.offset, *remote = memory->written[n % FLOW_DEPTH];

	if (plan.opcode == RDMADEV_WR_READ || is_atomic(plan.opcode)) {
		remote = is_atomic(plan.opcode) ? &memory->counter : local;
		local = memory->results[n % FLOW_DEPTH];
	}
	*wr = (struct rdmadev_send_wr){
		.wr_id = n,
		.opcode = plan.opcode,
		.flags = plan.signaled ? RDMADEV_SEND_SIGNALED : 0,
		.imm = (uint32_t)n,
		.sge = {(uintptr_t)local, plan.length, flow->from.lkey},
		.remote_addr = (uintptr_t)remote,
		.rkey = flow->to.rkey,
	};
	if (is_atomic(plan.opcode)) {
		/* Each adds one: a swap only if all before it ran exactly once. */
		wr->compare_add = plan.opcode == RDMADEV_WR_FETCH_ADD ? 1 : flow->atomics_posted;
		wr->swap = ++flow->atomics_posted;
	} else if (plan.split) {
		wr->sge.length /= 3;
		*second = (struct rdmadev_sge){wr->sge.addr + wr->sge.length,
					       plan.length - wr->sge.length, flow->from.lkey};
		wr->more = second;
		wr->num_more = 1;
	}
}

static void
post_requests(struct flow *flow)
{
	struct rdmadev_send_wr wr[BURST];
	struct rdmadev_sge seconds[BURST];
	uint64_t end = RTE_MIN(flow->total, flow->completed + FLOW_DEPTH);
	uint16_t count = 0;

	for (; count < BURST && flow->posted < end; count++)
		write_request(flow, flow->posted++, &wr[count], &seconds[count]);
	if (count != 0 && rdmadev_post_send_burst(flow->from.qp, wr, count) != count)
		flow->fault = "a request was refused";
}

/* Wipes the data, so that the slot's next user cannot pass on the strength of it. */
static void
check_data(struct flow *flow, uint8_t *data, struct plan plan)
{
	if (memcmp(data, flow->memory->pattern + plan.offset, plan.length) != 0)
		flow->fault = "data is wrong";
	memset(data, 0, plan.length);
}

static void
check_request(struct flow *flow, uint64_t n)
{
	struct plan plan = plan_of(flow, n);
	uint8_t *result = flow->memory->results[n % FLOW_DEPTH];

	if (plan.opcode == RDMADEV_WR_READ)
		check_data(flow, result, plan);
	else if (plan.opcode == RDMADEV_WR_WRITE || plan.opcode == RDMADEV_WR_WRITE_IMM)
		check_data(flow, flow->memory->written[n % FLOW_DEPTH], plan);
	else if (is_atomic(plan.opcode) && *(uint64_t *)result != flow->atomics_completed++)
		flow->fault = "an atomic found the wrong value";
}

static void
take_send_completion(struct flow *flow, const struct rdmadev_wc *wc)
{
	while (flow->completed < flow->posted && !plan_of(flow, flow->completed).signaled)
		check_request(flow, flow->completed++);
	if (wc->wr_id != flow->completed || wc->byte_len != plan_of(flow, wc->wr_id).length)
		flow->fault = "a request completed out of turn";
	check_request(flow, flow->completed++);
}

static void
skip_to_a_receive(struct flow *flow)
{
	while (flow->delivered < flow->total &&
	       !uses_a_receive(plan_of(flow, flow->delivered).opcode))
		flow->delivered++;
}

static void
take_receive(struct flow *flow, const struct rdmadev_wc *wc)
{
	struct plan plan;

	skip_to_a_receive(flow);
	plan = plan_of(flow, flow->delivered);
	if (flow->delivered >= flow->posted || wc->wr_id != flow->receives ||
	    wc->byte_len != plan.length ||
	    (plan.opcode != RDMADEV_WR_SEND && wc->imm != (uint32_t)flow->delivered))
		flow->fault = "a message arrived out of turn";
	if (plan.opcode != RDMADEV_WR_WRITE_IMM)
		check_data(flow, flow->memory->received[flow->receives % FLOW_DEPTH], plan);
	flow->delivered++;
	post_receive(flow, flow->receives++ + RECEIVES);
}

static void
poll_end(struct flow *flow, struct rdmadev_cq *cq,
	 void (*take)(struct flow *flow, const struct rdmadev_wc *wc))
{
	struct rdmadev_wc wc[BURST];
	uint16_t n = rdmadev_cq_poll_burst(cq, wc, BURST);

	for (uint16_t i = 0; i < n && flow->fault == NULL; i++) {
		if (wc[i].status != RDMADEV_WC_SUCCESS)
			flow->fault = rdmadev_wc_status_name(wc[i].status);
		else
			take(flow, &wc[i]);
	}
	if (n != 0)
		flow->progressed = rte_get_timer_cycles();
}

bool
flow_step(struct flow *flow)
{
	post_requests(flow);
	poll_end(flow, flow->from.cq, take_send_completion);
	poll_end(flow, flow->to.cq, take_receive);
	skip_to_a_receive(flow);
	if (rte_get_timer_cycles() - flow->progressed > SITE_PATIENCE_S * rte_get_timer_hz())
		flow->fault = "it stalled";
	if (flow->fault != NULL)
		return false;
	if (flow->completed < flow->total || flow->delivered < flow->total)
		return true;
	if (flow->memory->counter != flow->atomics_posted)
		flow->fault = "an atomic ran twice";
	return false;
}
