/* SPDX-License-Identifier: BSD-3-Clause */
/* What an end posts, and what it makes of its completions. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>

#include <rte_cycles.h>
#include <rte_errno.h>

#include "side.h"

#define ERRORS_DESCRIBED 5
#define REQUESTS_IN_A_LOOP 64

/* For the counters that another lcore reads. */
static void
add(uint64_t *counter, uint64_t n)
{
	__atomic_store_n(counter, *counter + n, __ATOMIC_RELAXED);
}

void
end_error(struct end *end, const char *format, ...)
{
	char text[256];
	va_list args;

	add(&end->errors, 1);
	if (end->errors > ERRORS_DESCRIBED)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	warnx("%s: %s", end->side->client ? "client" : "server", text);
}

/* Only the first failure counts, since what follows is its flush. */
static void
fail(struct end *end, const char *what, const char *why)
{
	if (!end->failed)
		end_error(end, "%s failed: %s", what, why);
	__atomic_store_n(&end->failed, true, __ATOMIC_RELAXED);
}

static void
check_post(struct end *end, uint16_t posted, uint16_t wanted)
{
	/* A QP that has failed explains itself through its completions. */
	if (unlikely(posted < wanted) && rte_errno != EPIPE)
		fail(end, "a post", rte_strerror(rte_errno));
}

static uint64_t
payload_key(const struct flow *flow, uint64_t message)
{
	return (uint64_t)flow->index << 32 | (uint32_t)message;
}

/* The last byte of a write that is watched for. */
static uint8_t
marker(uint64_t message)
{
	return (uint8_t)(message % UINT8_MAX + 1);
}

static uint8_t *
local_buffer(const struct side *side, const struct flow *flow, uint64_t message)
{
	return flow->local + message % side->local_slots * side->stride;
}

static size_t
landing_offset(const struct side *side, uint64_t message)
{
	return message % side->landing_slots * side->stride;
}

/* A receive's id is its buffer. */
static void
receive_into(const struct end *end, uint64_t buffer, struct rdmadev_recv_wr *wr)
{
	const struct side *side = end->side;
	uint32_t length = side->opcode == RDMADEV_WR_WRITE_IMM ? 0 : side->job.size + side->header;

	/* By field, since a copy of the whole would wait for these narrower stores. */
	wr->wr_id = wr->sge.addr = buffer;
	wr->sge.length = length;
	wr->sge.lkey = end->lkey;
	wr->more = NULL;
	wr->num_more = 0;
}

static void
post_receives(struct end *end, struct flow *flow, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	check_post(end,
		   end->srq != NULL ? rdmadev_post_srq_burst(end->srq, wr, n)
				    : rdmadev_post_recv_burst(flow->qp, wr, n),
		   n);
}

int
end_stock(struct end *end, struct flow *flow, uint32_t receives)
{
	const struct side *side = end->side;
	uint8_t *landing = flow->landing;
	size_t step = side->job.verify ? side->stride : 0;

	for (uint32_t i = 0; i < receives && !end->failed; i++) {
		struct rdmadev_recv_wr wr;

		receive_into(end, (uintptr_t)(landing + i * step), &wr);
		post_receives(end, flow, &wr, 1);
	}
	if (side->opcode == RDMADEV_WR_READ && !side->client)
		for (uint32_t slot = 0; slot < side->landing_slots; slot++)
			payload_fill(landing + slot * side->stride, side->job.size,
				     payload_key(flow, slot));
	return end->failed ? -1 : 0;
}

static void
wake(struct end *end, struct flow *flow)
{
	if (flow->ready)
		return;
	flow->ready = true;
	end->ready_count++;
	STAILQ_INSERT_TAIL(&end->ready, flow, link);
}

void
end_allow(struct end *end, struct flow *flow, uint64_t messages)
{
	end->limit += flow->posted + messages - flow->limit;
	flow->limit = flow->posted + messages;
	wake(end, flow);
}

void
end_wind_down(struct end *end)
{
	/* One more, because only a signalled request tells that those before it are done. */
	for (struct flow *flow = end->flows; flow < &end->flows[end->flow_count]; flow++)
		if (flow->posted < flow->limit)
			end_allow(end, flow, 1);
}

/* Whatever differs from one message to the next. */
static void
personalise(const struct side *side, const struct flow *flow, struct rdmadev_send_wr *wr)
{
	uint64_t message = wr->wr_id;
	uint8_t *buffer = local_buffer(side, flow, message);

	wr->sge.addr = (uintptr_t)buffer;
	switch (side->opcode) {
	case RDMADEV_WR_COMPARE_SWAP:
		wr->compare_add = message;
		wr->swap = message + 1;
		return;
	case RDMADEV_WR_FETCH_ADD:
		wr->compare_add = 1;
		return;
	case RDMADEV_WR_READ:
		wr->remote_addr += landing_offset(side, message);
		return;
	case RDMADEV_WR_WRITE_IMM:
		wr->remote_addr += landing_offset(side, message);
		break;
	default:
		break;
	}
	wr->imm = (uint32_t)message;
	if (side->job.verify)
		payload_fill(buffer, side->job.size, payload_key(flow, message));
	if (side->watches)
		buffer[side->job.size - 1] = marker(message);
}

static uint16_t
next_burst(const struct side *side, const struct flow *flow)
{
	uint64_t until = RTE_MIN(flow->limit, flow->completed + side->job.depth);

	/* In an echo the client is one message ahead. */
	if (side->echoes)
		until = RTE_MIN(until, flow->received + side->client);
	return (uint16_t)RTE_MIN(until - flow->posted, side->job.burst);
}

static uint16_t
post_requests(struct end *end, struct flow *flow)
{
	const struct side *side = end->side;
	uint32_t signal_every = side->job.signal_every;
	uint16_t n = next_burst(side, flow), posted;
	struct rdmadev_send_wr wr[MAX_BURST];

	if (n == 0)
		return 0;
	for (uint16_t i = 0; i < n; i++) {
		wr[i] = flow->model;
		wr[i].wr_id = flow->posted + i;
	}
	if (side->job.verify || side->watches || side->opcode >= RDMADEV_WR_COMPARE_SWAP)
		for (uint16_t i = 0; i < n; i++)
			personalise(side, flow, &wr[i]);
	for (uint32_t i = signal_every - 1 - flow->posted % signal_every; i < n; i += signal_every)
		wr[i].flags |= RDMADEV_SEND_SIGNALED;
	if (flow->posted + n == flow->limit)
		wr[n - 1].flags |= RDMADEV_SEND_SIGNALED;
	if (end->latency != NULL) {
		end->vacancies--;
		flow->posted_at = rte_rdtsc();
	}
	posted = rdmadev_post_send_burst(flow->qp, wr, n);
	check_post(end, posted, n);
	flow->posted += posted;
	return posted;
}

static void
note_latency(struct end *end, const struct flow *flow)
{
	if (end->latency != NULL) {
		histogram_add(end->latency, rte_rdtsc() - flow->posted_at);
		end->vacancies++;
	}
}

static void
check_payload(struct end *end, const struct flow *flow, uint64_t message, const uint8_t *payload,
	      uint32_t length, uint64_t key)
{
	if (!payload_matches(payload, length, payload_key(flow, key)))
		end_error(end, "message %" PRIu64 " of QP %u has the wrong payload", message,
			  flow->index);
}

static void
count_arrivals(struct end *end, struct flow *flow, uint16_t n)
{
	flow->received += n;
	add(&end->received, n);
	if (end->side->echoes)
		wake(end, flow);
}

static unsigned int
watch_landing(struct end *end, struct flow *flow)
{
	uint32_t last = end->side->job.size - 1;

	if (__atomic_load_n(&flow->landing[last], __ATOMIC_ACQUIRE) != marker(flow->received))
		return 0;
	note_latency(end, flow);
	if (end->side->job.verify)
		check_payload(end, flow, flow->received, flow->landing, last, flow->received);
	count_arrivals(end, flow, 1);
	return 1;
}

/* Gives each flow that is ready one turn, until `enough` has been done. */
static unsigned int
take_turns(struct end *end, unsigned int enough)
{
	const struct side *side = end->side;
	unsigned int work = 0;

	for (uint32_t left = end->ready_count; left > 0 && work < enough && end->vacancies > 0;
	     left--) {
		struct flow *flow = STAILQ_FIRST(&end->ready);

		STAILQ_REMOVE_HEAD(&end->ready, link);
		end->ready_count--;
		flow->ready = false;
		if (side->watches)
			work += watch_landing(end, flow);
		work += post_requests(end, flow);
		if (side->watches || next_burst(side, flow) > 0)
			wake(end, flow);
	}
	return work;
}

/* Small bursts are repeated to keep the queues full, but only RC waits for a slow receiver. */
unsigned int
end_post(struct end *end)
{
	bool repeats = end->side->job.transport == RDMADEV_QP_RC && !end->side->watches;
	unsigned int work = take_turns(end, MAX_BURST), more = work;

	while (repeats && more > 0 && work < REQUESTS_IN_A_LOOP) {
		more = take_turns(end, REQUESTS_IN_A_LOOP - work);
		work += more;
	}
	return work;
}

/* Checks what a read or an atomic brought back. */
static void
check_answer(struct end *end, const struct flow *flow, uint64_t message)
{
	const struct side *side = end->side;
	const uint8_t *buffer = local_buffer(side, flow, message);
	uint64_t found;

	if (side->opcode == RDMADEV_WR_READ) {
		check_payload(end, flow, message, buffer, side->job.size,
			      message % side->landing_slots);
		return;
	}
	memcpy(&found, buffer, sizeof(found));
	if (found != message)
		end_error(end, "atomic %" PRIu64 " of QP %u found %" PRIu64, message, flow->index,
			  found);
}

/* A request's completion stands for all before it. */
static void
complete_requests(struct end *end, struct flow *flow, uint64_t last)
{
	const struct side *side = end->side;

	if (unlikely(last < flow->completed || last >= flow->posted)) {
		fail(end, "a completion", "its id is that of no outstanding request");
		return;
	}
	if (!side->echoes)
		note_latency(end, flow);
	if (side->job.verify && side->opcode >= RDMADEV_WR_READ)
		for (uint64_t message = flow->completed; message <= last; message++)
			check_answer(end, flow, message);
	add(&end->completed, last + 1 - flow->completed);
	flow->completed = last + 1;
	wake(end, flow);
}

static void
check_receive(struct end *end, const struct flow *flow, const struct rdmadev_wc *wc,
	      uint64_t message)
{
	const struct side *side = end->side;
	const uint8_t *payload = (const uint8_t *)(uintptr_t)wc->wr_id + side->header;

	if (side->opcode == RDMADEV_WR_SEND_IMM)
		message = wc->imm;
	if (side->opcode == RDMADEV_WR_WRITE_IMM)
		payload = flow->landing + landing_offset(side, message);
	if (wc->byte_len != side->job.size + side->header)
		end_error(end, "message %" PRIu64 " of QP %u has %u bytes", message, flow->index,
			  wc->byte_len - side->header);
	else
		check_payload(end, flow, message, payload, side->job.size, message);
}

static void
complete_receives(struct end *end, struct flow *flow, const struct rdmadev_wc *wc, uint16_t n)
{
	struct rdmadev_recv_wr wr[MAX_BURST];

	note_latency(end, flow);
	if (end->side->job.verify)
		for (uint16_t i = 0; i < n; i++)
			check_receive(end, flow, &wc[i], flow->received + i);
	for (uint16_t i = 0; i < n; i++)
		receive_into(end, wc[i].wr_id, &wr[i]);
	post_receives(end, flow, wr, n);
	count_arrivals(end, flow, n);
}

/* How many completions from the first on are successes of the same queue. */
static uint16_t
run_length(const struct rdmadev_wc *wc, uint16_t n)
{
	uint16_t length = 0;

	while (length < n && wc[length].status == RDMADEV_WC_SUCCESS &&
	       wc[length].qp_num == wc->qp_num && wc[length].opcode == wc->opcode)
		length++;
	return length;
}

void
end_complete(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	struct end *end = context;

	for (uint16_t length; n > 0; wc += length, n -= length) {
		struct flow *flow = rdmadev_cq_qp_context(cq, wc);

		length = run_length(wc, n);
		if (unlikely(length == 0)) {
			fail(end, rdmadev_wc_opcode_name(wc->opcode),
			     rdmadev_wc_status_name(wc->status));
			return;
		}
		if (wc->opcode & RDMADEV_WC_RECV)
			complete_receives(end, flow, wc, length);
		else
			complete_requests(end, flow, wc[length - 1].wr_id);
	}
}
