/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A work queue's life on its CQ, as the consumer sees it: bound, fenced, flushed and unbound.
 *
 * A fence is set when the device is known to write no more CQEs for the queue. It has passed once
 * every CQE that was in the ring then has been resolved. Only after that is the id ring flushed, so
 * no success is ever reported as a flush, and no ring is ever compacted.
 */
#include <rte_tailq.h>

#include "queue/consumer.h"
#include "queue/hold.h"
#include "queue/qp.h"
#include "queue/resolve.h"

/* Whether the format needs to know the queue to decode its CQEs. */
static bool
needs_lookup(const struct rdv_wq *wq)
{
	return (wq->key & RDV_KEY_SRQ_NUMBER) != 0 ||
	       (wq == &wq->qp->rq && wq->qp->attr.type == RDMADEV_QP_UD &&
		wq->cq->format->datagram_layout);
}

void
rdv_wq_on_bind(struct rdmadev_cq *cq, struct rdv_message *message)
{
	struct rdv_wq *wq = container_of(message, struct rdv_wq, bind_message);

	rdv_wq_set_window(wq, wq->window);
	cq->has_wide_windows |= wq->window > 1;
	if (wq == &wq->qp->rq && wq->qp->pd != NULL && wq->qp->attr.type == RDMADEV_QP_RC)
		rdv_hold_allow(wq);
	rdv_table_insert(cq->table, wq);
	if (wq->alias != NULL)
		rdv_table_insert(cq->table, wq->alias);
	TAILQ_INSERT_TAIL(&cq->queues[RDV_WQ_LIVE], wq, phase_link);
	if (needs_lookup(wq) && cq->needs_lookup++ == 0)
		rdv_tables_classify(cq);
}

static void
set_phase(struct rdmadev_cq *cq, struct rdv_wq *wq, enum rdv_wq_phase phase)
{
	TAILQ_REMOVE(&cq->queues[wq->phase], wq, phase_link);
	wq->phase = phase;
	if (phase != RDV_WQ_UNBOUND)
		TAILQ_INSERT_TAIL(&cq->queues[phase], wq, phase_link);
}

static void
set_fence(struct rdmadev_cq *cq, struct rdv_wq *wq)
{
	set_phase(cq, wq, RDV_WQ_FENCED);
	wq->failed = true;
	wq->fence = cq->consumed + __atomic_load_n(&cq->most_pending, __ATOMIC_RELAXED);
	wq->fence_read = cq->reads;
}

static void
discard(struct rdv_wq *wq)
{
	wq->discarding = true;
	rdv_wq_set_window(wq, 0);
	wq->plain_srq = false;
}

void
rdv_cq_narrow_windows(struct rdmadev_cq *cq)
{
	struct rdv_wq *wq;

	if (!cq->has_wide_windows)
		return;
	cq->has_wide_windows = false;
	for (enum rdv_wq_phase phase = RDV_WQ_LIVE; phase < RDV_WQ_UNBOUND; phase++)
		TAILQ_FOREACH(wq, &cq->queues[phase], phase_link)
			rdv_wq_set_window(wq, RTE_MIN(wq->window, 1));
}

void
rdv_cq_discard_all(struct rdmadev_cq *cq)
{
	struct rdv_wq *wq;

	for (enum rdv_wq_phase phase = RDV_WQ_LIVE; phase < RDV_WQ_UNBOUND; phase++)
		TAILQ_FOREACH(wq, &cq->queues[phase], phase_link)
			discard(wq);
}

void
rdv_wq_on_retire(struct rdmadev_cq *cq, struct rdv_message *message)
{
	struct rdv_wq *wq = container_of(message, struct rdv_wq, retire_message);

	wq->retiring = true;
	if (wq->qp->retire_mode == RDMADEV_RETIRE_DISCARD)
		discard(wq);
	set_fence(cq, wq);
}

static void
want_flush(struct rdv_wq *wq)
{
	if (wq->cq == NULL)
		return;
	__atomic_store_n(&wq->flush_wanted, true, __ATOMIC_RELEASE);
	(void)__atomic_exchange_n(&wq->cq->flush_wanted, true, __ATOMIC_RELEASE);
	rdv_cq_close_gate(wq->cq);
}

void
rdv_qp_flush(struct rdmadev_qp *qp)
{
	rdv_qp_failed(qp);
	want_flush(&qp->sq);
	want_flush(&qp->rq);
}

void
rdv_cq_fence_wanted(struct rdmadev_cq *cq)
{
	struct rdv_wq *wq, *next;

	if (!__atomic_load_n(&cq->flush_wanted, __ATOMIC_RELAXED) ||
	    !__atomic_exchange_n(&cq->flush_wanted, false, __ATOMIC_ACQUIRE))
		return;
	/* The queue may have been bound after this poll ran its messages. */
	rdv_cq_run_messages(cq);
	RTE_TAILQ_FOREACH_SAFE(wq, &cq->queues[RDV_WQ_LIVE], phase_link, next)
		if (__atomic_load_n(&wq->flush_wanted, __ATOMIC_RELAXED) &&
		    __atomic_exchange_n(&wq->flush_wanted, false, __ATOMIC_ACQUIRE))
			set_fence(cq, wq);
}

void
rdv_cq_pass_fences(struct rdmadev_cq *cq, bool drained)
{
	struct rdv_wq *wq;

	/* An empty ring proves nothing about a fence that was set after the read had begun. */
	while ((wq = TAILQ_FIRST(&cq->queues[RDV_WQ_FENCED])) != NULL &&
	       ((drained && wq->fence_read != cq->reads) || cq->consumed >= wq->fence))
		set_phase(cq, wq, RDV_WQ_FLUSHING);
}

uint16_t
rdv_cq_flush(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint64_t *ticks, uint16_t n)
{
	struct rdv_wq *wq, *next;
	struct rdmadev_wc unshown;
	uint16_t held = rdv_hold_replay(cq, wc, ticks, n), done = held;

	RTE_TAILQ_FOREACH_SAFE(wq, &cq->queues[RDV_WQ_FLUSHING], phase_link, next) {
		if (rdv_hold_blocks(wq))
			continue;
		while ((done < n || wq->discarding) && rdv_wq_has_work(wq))
			done += rdv_wq_flush_one(wq, wq->discarding ? &unshown : &wc[done]);
		if (!rdv_wq_has_work(wq))
			set_phase(cq, wq, wq->retiring ? RDV_WQ_FLUSHED : RDV_WQ_LIVE);
		else if (wc != NULL)
			break;
	}
	return held + rdv_unstamped(ticks, held, done - held);
}

static void
bury(struct rdmadev_qp *qp)
{
	struct rdmadev_qp **dead = &qp->dev->dead_qps;

	qp->next_dead = __atomic_load_n(dead, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(dead, &qp->next_dead, qp, true, __ATOMIC_RELEASE,
					    __ATOMIC_RELAXED))
		;
}

/* Returns whether this was the QP's last queue, and `wc` now says so. */
static bool
unbind(struct rdmadev_cq *cq, struct rdv_wq *wq, struct rdmadev_wc *wc)
{
	struct rdmadev_qp *qp = wq->qp;
	uint32_t holds;

	rdv_table_remove(cq->table, wq);
	if (wq->alias != NULL)
		rdv_table_remove(cq->table, wq->alias);
	set_phase(cq, wq, RDV_WQ_UNBOUND);
	if (needs_lookup(wq) && --cq->needs_lookup == 0)
		rdv_tables_classify(cq);
	rdv_wq_unreserve(wq);
	*wc = (struct rdmadev_wc){
		.wr_id = (uintptr_t)qp->attr.context,
		.opcode = RDMADEV_WC_QP_RETIRED,
		.qp_num = qp->attr.qp_num,
	};
	/* From here on the QP may be freed, unless ours was its last hold. */
	holds = __atomic_sub_fetch(&qp->holds, 1, __ATOMIC_ACQ_REL);
	if (holds == 0)
		bury(qp);
	return holds == RDV_HOLD_USER;
}

uint16_t
rdv_cq_unbind_flushed(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	struct rdv_wq *wq;
	uint16_t done = 0;

	while (done < n && (wq = TAILQ_FIRST(&cq->queues[RDV_WQ_FLUSHED])) != NULL)
		done += unbind(cq, wq, &wc[done]);
	return done;
}

static void
unbind_if_dead(struct rdmadev_cq *cq, struct rdv_wq *wq)
{
	struct rdmadev_wc unshown;

	if (wq->cq == cq && wq->phase == RDV_WQ_FLUSHED &&
	    (__atomic_load_n(&wq->qp->holds, __ATOMIC_RELAXED) & RDV_HOLD_USER) == 0)
		unbind(cq, wq, &unshown);
}

void
rdv_cq_unbind_dead(struct rdmadev_cq *cq, struct rdmadev_qp *only)
{
	struct rdv_wq *wq, *next;

	if (only != NULL) {
		unbind_if_dead(cq, &only->sq);
		unbind_if_dead(cq, &only->rq);
		return;
	}
	RTE_TAILQ_FOREACH_SAFE(wq, &cq->queues[RDV_WQ_FLUSHED], phase_link, next)
		unbind_if_dead(cq, wq);
}
