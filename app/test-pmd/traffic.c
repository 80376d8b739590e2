/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The data path. Completions set the pace: a QP posts again when its CQ's handler has made room.
 * So a QP's traffic follows its CQ from lcore to lcore with nothing more to arrange.
 */
#include "testpmd.h"

static bool had_failures; /* Atomic. */

/* For the counters that another lcore reads. */
static void
add(uint64_t *counter, uint64_t n)
{
	__atomic_store_n(counter, *counter + n, __ATOMIC_RELAXED);
}

static void
spend(uint64_t *allowance, uint64_t n)
{
	if (*allowance != ENDLESS)
		*allowance -= RTE_MIN(n, *allowance);
}

static uint16_t
next_burst(const struct qp *qp)
{
	return (uint16_t)RTE_MIN(qp->txd - (qp->posted - qp->ended), qp->burst);
}

/* Numbers the i-th request of the next post, and remembers what its end must undo. */
static void
enrol(struct qp *qp, struct rdmadev_send_wr *wr, uint16_t i, uint32_t buffer)
{
	wr->wr_id = qp->posted + i;
	qp->requests[wr->wr_id & qp->request_mask] = (struct request){buffer, wr->sge.length};
}

static uint16_t
post(struct qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	uint16_t posted = rdmadev_post_send_burst(qp->qp, wr, n);

	qp->posted += posted;
	return posted;
}

bool
traffic_post_one(struct qp *qp, struct rdmadev_send_wr *wr, uint32_t buffer)
{
	enrol(qp, wr, 0, buffer);
	return post(qp, wr, 1) == 1;
}

/* The checks at the start leave only one reason for a short post: the QP has failed. */
static void
generate(struct qp *qp)
{
	struct rdmadev_send_wr wr[MAX_BURST];
	uint16_t n;

	while ((n = (uint16_t)RTE_MIN(next_burst(qp), qp->to_generate)) > 0) {
		for (uint16_t i = 0; i < n; i++) {
			wr[i] = qp->model;
			enrol(qp, &wr[i], i, NO_BUFFER);
		}
		wr[n - 1].flags |= RDMADEV_SEND_SIGNALED;
		spend(&qp->to_generate, n);
		if (unlikely(post(qp, wr, n) < n))
			traffic_cease(qp);
	}
}

static uint32_t
next_echo(struct qp *qp, struct rdmadev_send_wr *wr)
{
	const struct pool *pool = qp->pool;
	const struct echo *echo = STAILQ_FIRST(&qp->echoes);
	uint32_t buffer = (uint32_t)(echo - pool->echoes);

	STAILQ_REMOVE_HEAD(&qp->echoes, link);
	*wr = qp->model;
	wr->opcode = echo->has_imm ? RDMADEV_WR_SEND_IMM : RDMADEV_WR_SEND;
	wr->flags = 0;
	wr->imm = echo->imm;
	wr->sge = (struct rdmadev_sge){(uintptr_t)pool_buffer(pool, buffer) + pool->header,
				       echo->length, pool->lkey};
	return buffer;
}

/* Each message goes back from the buffer that it arrived in. */
static void
send_echoes(struct qp *qp)
{
	struct rdmadev_send_wr wr[MAX_BURST];
	uint16_t room, n, posted;

	while (!STAILQ_EMPTY(&qp->echoes) && (room = next_burst(qp)) > 0) {
		for (n = 0; n < room && !STAILQ_EMPTY(&qp->echoes); n++)
			enrol(qp, &wr[n], n, next_echo(qp, &wr[n]));
		wr[n - 1].flags |= RDMADEV_SEND_SIGNALED;
		posted = post(qp, wr, n);
		if (likely(posted == n))
			continue;
		for (uint16_t i = posted; i < n; i++)
			pool_put(qp->pool, qp->requests[wr[i].wr_id & qp->request_mask].buffer);
		traffic_cease(qp);
	}
}

void
traffic_cease(struct qp *qp)
{
	const struct echo *echo;

	STAILQ_FOREACH(echo, &qp->echoes, link)
		pool_put(qp->pool, (uint32_t)(echo - qp->pool->echoes));
	STAILQ_INIT(&qp->echoes);
	qp->to_generate = qp->to_echo = qp->to_receive = 0;
	__atomic_store_n(&qp->busy, false, __ATOMIC_RELEASE);
}

void
traffic_push(struct qp *qp)
{
	if (!qp->stocking)
		return;
	pool_post(qp->pool, UINT32_MAX, qp->pool->size);
	generate(qp);
	send_echoes(qp);
	if (qp->busy && qp->posted == qp->ended &&
	    (qp->to_generate | qp->to_echo | qp->to_receive) == 0)
		__atomic_store_n(&qp->busy, false, __ATOMIC_RELEASE);
}

/* Ends the requests before number `end`. Returns their bytes. */
static uint64_t
end_requests(struct qp *qp, uint64_t end)
{
	uint64_t bytes = 0;

	for (uint64_t number = qp->ended; number < end; number++) {
		const struct request *request = &qp->requests[number & qp->request_mask];

		bytes += request->length;
		if (request->buffer != NO_BUFFER)
			pool_put(qp->pool, request->buffer);
	}
	qp->ended = end;
	return bytes;
}

void
traffic_abandon_requests(struct qp *qp)
{
	end_requests(qp, qp->posted);
}

static void
count_sends(struct qp *qp, uint64_t end)
{
	add(&qp->counters.tx, end - qp->ended);
	add(&qp->counters.tx_bytes, end_requests(qp, end));
}

static void
queue_echo(struct qp *qp, const struct rdmadev_wc *wc)
{
	struct echo *echo = &qp->pool->echoes[wc->wr_id];

	echo->length = wc->byte_len - qp->pool->header;
	echo->imm = wc->imm;
	echo->has_imm = (wc->flags & RDMADEV_WC_WITH_IMM) != 0;
	STAILQ_INSERT_TAIL(&qp->echoes, echo, link);
}

static void
take_receives(struct qp *qp, const struct rdmadev_wc *wc, uint16_t n)
{
	struct pool *pool = qp->pool;
	/* A write's data is not in the receive's buffer. */
	uint16_t echoes = wc->opcode == RDMADEV_WC_RECV ? (uint16_t)RTE_MIN(qp->to_echo, n) : 0;
	uint64_t bytes = 0;

	for (uint16_t i = 0; i < n; i++)
		bytes += wc[i].byte_len - pool->header;
	for (uint16_t i = 0; i < echoes; i++)
		queue_echo(qp, &wc[i]);
	/* Backwards, so that they are posted again in the same order. */
	for (uint16_t i = n; i > echoes; i--)
		pool_put(pool, (uint32_t)wc[i - 1].wr_id);
	pool->posted -= n;
	spend(&qp->to_echo, echoes);
	spend(&qp->to_receive, n);
	add(&qp->counters.rx, n);
	add(&qp->counters.rx_bytes, bytes);
}

static __rte_cold void
take_failure(struct qp *qp, const struct rdmadev_wc *wc)
{
	bool flushed = wc->status == RDMADEV_WC_WR_FLUSH_ERR;

	if (wc->opcode & RDMADEV_WC_RECV) {
		pool_put(qp->pool, (uint32_t)wc->wr_id);
		qp->pool->posted--;
	} else {
		/* Those before it succeeded, or they would have been shown. */
		count_sends(qp, wc->wr_id);
		end_requests(qp, wc->wr_id + 1);
	}
	add(flushed ? &qp->counters.flushed : &qp->counters.errors, 1);
	if (!flushed && !qp->failed) {
		qp->failure = *wc;
		__atomic_store_n(&qp->failed, true, __ATOMIC_RELEASE);
		__atomic_store_n(&had_failures, true, __ATOMIC_RELEASE);
	}
	traffic_cease(qp);
}

bool
traffic_had_failures(void)
{
	return __atomic_exchange_n(&had_failures, false, __ATOMIC_ACQUIRE);
}

/* How many completions from the first on are successes of one kind on one QP. */
static uint16_t
run_length(const struct rdmadev_wc *wc, uint16_t n)
{
	uint16_t length = 1;

	while (length < n && wc[length].status == RDMADEV_WC_SUCCESS &&
	       wc[length].qp_num == wc->qp_num && wc[length].opcode == wc->opcode)
		length++;
	return length;
}

void
traffic_complete(void *context __rte_unused, struct rdmadev_cq *cq, struct rdmadev_wc *wc,
		 uint16_t n)
{
	for (uint16_t length; n > 0; wc += length, n -= length) {
		struct qp *qp = rdmadev_cq_qp_context(cq, wc);

		length = likely(wc->status == RDMADEV_WC_SUCCESS) ? run_length(wc, n) : 1;
		if (unlikely(wc->status != RDMADEV_WC_SUCCESS))
			take_failure(qp, wc);
		else if (wc->opcode & RDMADEV_WC_RECV)
			take_receives(qp, wc, length);
		else if (unlikely(wc->opcode == RDMADEV_WC_QP_RETIRED))
			qp->retired = true;
		else
			count_sends(qp, wc[length - 1].wr_id + 1);
		traffic_push(qp);
	}
}
