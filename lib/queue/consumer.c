/* SPDX-License-Identifier: BSD-3-Clause */
/* Who the consumer is, its messages and its backlog. */
#include <string.h>

#include "queue/consumer.h"
#include "queue/resolve.h"

/* In cq->consumer while a control call stands in for it. */
static char control_call;

void
rdv_cq_close_gate(struct rdmadev_cq *cq)
{
	/*
	 * An exchange, like the one that opens the gate: whichever comes second sees what was done
	 * before the first, so the gate never stays open on a request.
	 */
	(void)__atomic_exchange_n(&cq->gate, NULL, __ATOMIC_SEQ_CST);
}

void
rdv_cq_send(struct rdmadev_cq *cq, struct rdv_message *message)
{
	message->next = __atomic_load_n(&cq->inbox, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(&cq->inbox, &message->next, message, true,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
	rdv_cq_close_gate(cq);
}

void
rdv_cq_run_messages(struct rdmadev_cq *cq)
{
	struct rdv_message *newest, *oldest = NULL, *next;

	if (__atomic_load_n(&cq->inbox, __ATOMIC_RELAXED) == NULL)
		return;
	for (newest = __atomic_exchange_n(&cq->inbox, NULL, __ATOMIC_ACQUIRE); newest != NULL;
	     newest = next) {
		next = newest->next;
		newest->next = oldest;
		oldest = newest;
	}
	for (; oldest != NULL; oldest = next) {
		next = oldest->next;
		oldest->run(cq, oldest);
	}
}

struct rdv_wq *
rdv_cq_find(struct rdmadev_cq *cq, uint32_t key)
{
	struct rdv_wq *wq = rdv_table_find(cq->table, key);

	if (wq == &rdv_no_wq) {
		rdv_cq_run_messages(cq);
		wq = rdv_table_find(cq->table, key);
	}
	return wq != &rdv_no_wq ? wq : NULL;
}

void *
rdmadev_cq_qp_context(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc)
{
	if (wc->opcode == RDMADEV_WC_QP_RETIRED)
		return (void *)(uintptr_t)wc->wr_id;
	return rdv_cq_queue_of(cq, wc)->context;
}

bool
rdv_cq_attend(struct rdmadev_cq *cq)
{
	void *consumer = __atomic_load_n(&cq->consumer, __ATOMIC_RELAXED);

	if (unlikely(consumer != rdv_self())) {
		if (consumer == &control_call ||
		    !__atomic_compare_exchange_n(&cq->consumer, &consumer, rdv_self(), false,
						 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return false;
		rdv_cq_close_gate(cq);
	}
	rdv_cq_run_messages(cq);
	rdv_cq_fence_wanted(cq);
	return true;
}

void
rdmadev_cq_release(struct rdmadev_cq *cq)
{
	void *self = rdv_self();

	rdv_cq_close_gate(cq);
	__atomic_compare_exchange_n(&cq->consumer, &self, NULL, false, __ATOMIC_RELEASE,
				    __ATOMIC_RELAXED);
}

void
rdv_backlog_push(struct rdmadev_cq *cq, const union rdv_cqe *cqes, const uint64_t *ticks,
		 uint16_t n)
{
	struct rdv_backlog *backlog = &cq->backlog;

	if (n == 0)
		return;
	backlog->first -= n;
	memcpy(&backlog->cqes[backlog->first], cqes, n * sizeof(*cqes));
	for (uint16_t i = 0; i < n; i++)
		backlog->ticks[backlog->first + i] = ticks != NULL ? ticks[i] : 0;
	/* Only the consumer opens the gate, so this needs no exchange. */
	__atomic_store_n(&cq->gate, NULL, __ATOMIC_RELAXED);
}

uint16_t
rdv_cq_read_on(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t n,
	       bool *drained)
{
	/* Before the read: once the resize has ended, an old ring that is empty stays so. */
	enum rdv_resize_phase phase = __atomic_load_n(&cq->resize_phase, __ATOMIC_ACQUIRE);
	uint32_t switches = cq->switches;
	uint16_t got;

	if (ticks != NULL)
		memset(ticks, 0, n * sizeof(*ticks));
	if ((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) == 0)
		ticks = NULL;
	cq->reads++;
	got = cq->read(cq, cqes, ticks, n);
	if (got < n && phase == RDV_RESIZE_ENDED && cq->switches == switches) {
		/* A marker that was spoiled must not keep every QP waiting at the old ring. */
		if (cq->format->resize_style == RDV_RESIZE_MARKER)
			rdv_cq_bad_entry(cq, &cq->stats.bad_opcode);
		rdv_cq_switch_ring(cq);
		got += cq->read(cq, cqes + got, ticks != NULL ? ticks + got : NULL, n - got);
	}
	*drained =
		got < n && __atomic_load_n(&cq->resize_phase, __ATOMIC_ACQUIRE) == RDV_RESIZE_NONE;
	return got;
}

bool
rdv_backlog_fill(struct rdmadev_cq *cq)
{
	struct rdv_backlog old = cq->backlog;
	uint16_t waiting = rdv_backlog_count(cq), got;
	bool drained;

	if (old.first == 0)
		return false;
	got = rdv_cq_read_on(cq, old.cqes, old.ticks, old.first, &drained);
	cq->backlog.first = RDV_CHUNK;
	rdv_backlog_push(cq, old.cqes, old.ticks, got);
	rdv_backlog_push(cq, old.cqes + old.first, old.ticks + old.first, waiting);
	return drained;
}

/* Resolves the backlog as far as that shows nothing. Returns whether it is empty. */
static bool
drop_unwanted(struct rdmadev_cq *cq)
{
	while (rdv_backlog_count(cq) != 0) {
		union rdv_cqe *cqe = &cq->backlog.cqes[cq->backlog.first];
		const struct rdv_wq *wq = rdv_cq_find(cq, rdv_cqe_queue_key(cqe));
		struct rdmadev_wc unshown;

		if (wq != NULL && !wq->discarding)
			return false;
		if (!rdv_resolve_step(cq, cqe, 0, &unshown).again)
			cq->backlog.first++;
	}
	return true;
}

/* Reads past the CQEs of discarded QPs and past a resize. Returns whether that left nothing. */
static bool
read_past_unwanted(struct rdmadev_cq *cq)
{
	uint64_t enough = cq->consumed + __atomic_load_n(&cq->most_pending, __ATOMIC_RELAXED);
	bool drained = false;
	uint64_t before;

	do {
		before = cq->consumed;
		drop_unwanted(cq);
		drained = rdv_backlog_fill(cq);
	} while (!drained && cq->consumed != before && cq->consumed < enough);
	return drained;
}

void
rdv_cq_settle(struct rdmadev_cq *cq, struct rdmadev_qp *only)
{
	void *consumer = __atomic_load_n(&cq->consumer, __ATOMIC_RELAXED);

	if ((consumer != NULL && consumer != rdv_self()) ||
	    !__atomic_compare_exchange_n(&cq->consumer, &consumer, &control_call, false,
					 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return;
	rdv_cq_close_gate(cq);
	rdv_cq_run_messages(cq);
	if (!TAILQ_EMPTY(&cq->queues[RDV_WQ_FENCED]) ||
	    __atomic_load_n(&cq->resize_phase, __ATOMIC_RELAXED) == RDV_RESIZE_ENDED) {
		bool drained = read_past_unwanted(cq);

		if (drop_unwanted(cq))
			rdv_cq_pass_fences(cq, drained);
	}
	rdv_cq_flush(cq, NULL, NULL, 0);
	rdv_cq_unbind_dead(cq, only);
	__atomic_store_n(&cq->consumer, consumer, __ATOMIC_RELEASE);
}

void
rdv_cq_settle_last(struct rdmadev_cq *cq)
{
	rdv_cq_run_messages(cq);
	rdv_cq_discard_all(cq);
	if (rdv_cq_has_endings(cq)) {
		read_past_unwanted(cq);
		drop_unwanted(cq);
	}
	cq->reads++;
	rdv_cq_pass_fences(cq, true);
	rdv_cq_flush(cq, NULL, NULL, 0);
	rdv_cq_unbind_dead(cq, NULL);
}
