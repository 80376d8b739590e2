/* SPDX-License-Identifier: BSD-3-Clause */
/* One round of the poll benchmark: post, complete, and time the polling. */
#include <stdlib.h>
#include <string.h>

#include <rte_random.h>

#include "poll.h"
#include "report.h"

#define RUN_LENGTH 16
#define EMPTY_POLLS 1000

/* One completion. */
static struct step {
	uint32_t qp;
	bool send;
	bool with_imm;
	uint32_t run;	  /* Completions of this QP that start here; 0 inside such a run. */
	uint32_t request; /* The step that posts its request: another only on an SRQ. */
	uint32_t length;
} steps[POLL_MAX_SLOTS];

static uint32_t step_count;
static uint64_t first_id;

union poll_burst poll_burst __rte_cache_aligned;

static uint32_t
sends_a_step(const struct poll_shape *shape)
{
	return shape->traffic == POLL_MIXED ? POLL_MIXED_SENDS : 1;
}

/* A random QP with room in its queue. Each side keeps one slot of that free. */
static uint32_t
draw_qp(uint32_t *load, uint32_t qps, uint32_t need, uint32_t depth)
{
	uint32_t qp;

	do
		qp = rte_rand_max(qps);
	while (load[qp] + need >= depth);
	return qp;
}

static void
shuffle_requests(void)
{
	for (uint32_t i = step_count - 1; i > 0; i--) {
		uint32_t other = rte_rand_max(i + 1), request = steps[other].request;

		steps[other].request = steps[i].request;
		steps[i].request = request;
	}
}

void
poll_plan_round(const struct poll_shape *shape)
{
	static uint32_t loads[2][POLL_MAX_QPS];
	bool mixed = shape->traffic == POLL_MIXED;

	memset(loads[false], 0, shape->qps * sizeof(uint32_t));
	memset(loads[true], 0, shape->qps * sizeof(uint32_t));
	step_count = shape->lead_in + shape->timed;
	first_id = rte_rand();
	for (uint32_t i = 0, run; i < step_count; i += run) {
		bool visit = shape->visits && i < shape->qps * (mixed ? 2 : 1);
		bool send = mixed ? (visit ? i >= shape->qps : rte_rand() & 1)
				  : shape->traffic == POLL_SENDS;
		uint32_t depth =
			send ? shape->send_depth : RTE_MAX(shape->recv_depth, shape->srq_depth);
		uint32_t need, qp;

		run = shape->traffic == POLL_RUNS && !visit
			      ? RTE_MIN(step_count - i, (uint32_t)RUN_LENGTH)
			      : 1;
		need = send ? sends_a_step(shape) : run;
		qp = visit ? i % shape->qps : draw_qp(loads[send], shape->qps, need, depth);
		loads[send][qp] += need;
		for (uint32_t k = 0; k < run; k++)
			steps[i + k] = (struct step){
				.qp = qp,
				.send = send,
				.with_imm = mixed && !send && (rte_rand() & 1),
				.run = k == 0 ? run : 0,
				.request = i + k,
				.length = send ? POLL_SEND_BYTES
					       : 1 + rte_rand_max(RTE_SIZEOF_FIELD(
							     struct rig_device, data)),
			};
	}
	if (shape->traffic == POLL_SHARED)
		shuffle_requests();
}

/* The slot that the n-th post of this round takes. */
static uint16_t *
srq_slot(struct poll_side *side, uint32_t n)
{
	return &side->srq_list[(side->srq_head + n) % (side->shape->srq_depth + 1)];
}

/* The libraries take slots from the head of a list, and append them as they complete. */
static void
recycle_srq_slots(struct poll_side *side)
{
	static uint16_t freed[POLL_MAX_SLOTS];

	for (uint32_t i = 0; i < step_count; i++)
		freed[i] = *srq_slot(side, steps[i].request);
	for (uint32_t i = 0; i < step_count; i++)
		*srq_slot(side, i) = freed[i];
	side->srq_head += step_count;
}

static void
post_requests(struct poll_side *side)
{
	for (uint32_t i = 0; i < step_count; i++) {
		struct poll_request request = {.qp = steps[i].qp, .send = steps[i].send};
		uint32_t *posted = &side->posted[request.send][request.qp];

		for (uint32_t k = 1; request.send && k < sends_a_step(side->shape); k++) {
			request.position = (*posted)++;
			side->ops->post(side, &request);
		}
		request.wr_id = first_id + i;
		request.signaled = true;
		request.position =
			side->shape->traffic == POLL_SHARED ? *srq_slot(side, i) : (*posted)++;
		side->ops->post(side, &request);
	}
}

static uint32_t
take_position(struct poll_side *side, const struct step *step, uint32_t count)
{
	if (side->shape->traffic == POLL_SHARED)
		return *srq_slot(side, step->request);
	if (step->send)
		return (side->completed[true][step->qp] += sends_a_step(side->shape)) - 1;
	return (side->completed[false][step->qp] += count) - count;
}

static void
write_cqes(struct poll_side *side)
{
	for (uint32_t i = 0, count; i < step_count; i += count) {
		const struct step *step = &steps[i];
		const struct rig_qp *qp = side->adapter_qps[step->qp];
		struct rig_cqe cqe = {
			.send = step->send,
			.operation = step->with_imm ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND,
			.byte_len = step->length,
			.imm = step->with_imm ? ~step->length : 0,
		};
		uint32_t lengths[RUN_LENGTH];

		count = side->compressed ? step->run : 1;
		cqe.position = take_position(side, step, count);
		for (uint32_t k = 0; k < count; k++)
			lengths[k] = step[k].length;
		if (count > 1)
			rig_cq_write_run(side->ring, qp, &cqe, lengths, count);
		else
			rig_cq_write(side->ring, qp, &cqe);
	}
}

static void
check(const struct poll_side *side, const struct rdmadev_wc *kept)
{
	for (uint32_t i = 0; i < step_count; i++) {
		const struct rdmadev_wc *wc = &kept[i];
		const struct step *step = &steps[i];

		RIG_CHECK(wc->status == RDMADEV_WC_SUCCESS);
		RIG_CHECK(wc->wr_id == first_id + step->request);
		RIG_CHECK(wc->qp_num == side->adapter_qps[step->qp]->number);
		RIG_CHECK(wc->opcode == (step->send ? RDMADEV_WC_SEND : RDMADEV_WC_RECV));
		RIG_CHECK(wc->flags == (step->with_imm ? RDMADEV_WC_WITH_IMM : 0));
		RIG_CHECK(!step->with_imm || wc->imm == ~step->length);
		/* Verbs gives no length for a send. */
		RIG_CHECK(wc->byte_len == step->length ||
			  (step->send && side->ops == &poll_library));
	}
}

static double
time_empty_polls(struct poll_side *side)
{
	uint64_t start = bench_clock();

	side->ops->spin(side, EMPTY_POLLS);
	return bench_ns_since(start) / EMPTY_POLLS;
}

double
poll_run_round(struct poll_side *side, bool checked)
{
	static struct rdmadev_wc kept[POLL_MAX_SLOTS];
	const struct poll_shape *shape = side->shape;
	uint64_t start;
	double ns;

	if (shape->evicted) {
		write_cqes(side);
		bench_evict();
		post_requests(side);
	} else {
		post_requests(side);
		write_cqes(side);
	}
	side->ops->drain(side, shape->lead_in, checked ? kept : NULL);
	/* So that no earlier store is charged to the polling. */
	rte_mb();
	start = bench_clock();
	side->ops->drain(side, shape->timed, checked ? kept + shape->lead_in : NULL);
	ns = bench_ns_since(start) / shape->timed;
	if (checked && !side->ops->blind)
		check(side, kept);
	if (shape->traffic == POLL_SHARED)
		recycle_srq_slots(side);
	return shape->traffic == POLL_NOTHING ? time_empty_polls(side) : ns;
}
