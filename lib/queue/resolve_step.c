/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Ending requests one at a time, whatever the record: errors and their expansion, hidden signals,
 * coalesced sends, receives out of order, discarded QPs, and CQEs that make no sense.
 */
#include <rte_mbuf.h>

#include "queue/consumer.h"
#include "queue/hold.h"
#include "queue/qp.h"
#include "queue/resolve.h"

static const struct rdv_step nothing = {false, false};

static struct rdv_entry *
entry_at(const struct rdv_wq *wq, uint16_t position)
{
	return &wq->entries[position & wq->mask];
}

static enum rdv_mark
mark_at(const struct rdv_wq *wq, uint16_t position)
{
	return rdv_info_mark(rdv_entry_info(entry_at(wq, position)), position);
}

static bool
is_send_queue(const struct rdv_wq *wq)
{
	return wq == &wq->qp->sq;
}

bool
rdv_wq_locate(const struct rdv_wq *wq, uint32_t counter, uint16_t *position)
{
	uint32_t named = rdv_wq_named(wq, counter);
	uint16_t skipped = (uint16_t)(named - wq->tail) & wq->modulus;

	if (named > wq->last_slot)
		return false;
	if (wq->link != NULL) {
		*position = (uint16_t)named;
		return rdv_entry_info(entry_at(wq, *position)).tag == RDV_SRQ_POSTED;
	}
	*position = wq->tail + skipped;
	/* The head is read afresh: nothing is called impossible on the word of a cached one. */
	return skipped < (uint16_t)(rdv_wq_head(wq) - wq->tail) &&
	       mark_at(wq, *position) <= RDV_MARK_SILENT;
}

bool
rdv_wq_has_work(struct rdv_wq *wq)
{
	uint16_t head = rdv_wq_head(wq);

	while (wq->tail != head && mark_at(wq, wq->tail) > RDV_MARK_SILENT)
		rdv_wq_set_tail(wq, wq->tail + 1);
	return wq->tail != head;
}

/* Frees a request's entry, after which it must not be read. */
static void
release_entry(struct rdv_wq *wq, uint16_t position)
{
	if (wq->link != NULL) {
		rdv_wq_return_slot(wq, position);
		return;
	}
	if (position == wq->tail) {
		rdv_wq_set_tail(wq, position + 1);
	} else {
		/* The tail must wait for the requests before it, and then pass over this one. */
		__atomic_store_n(&entry_at(wq, position)->info, position ^ RDV_MARK_ENDED,
				 __ATOMIC_RELAXED);
		rdv_wq_set_window(wq, 0);
		wq->ended_early++;
	}
	while (wq->ended_early != 0 && mark_at(wq, wq->tail) > RDV_MARK_SILENT) {
		if (mark_at(wq, wq->tail) == RDV_MARK_ENDED && --wq->ended_early == 0)
			rdv_wq_set_window(wq, !wq->discarding);
		rdv_wq_set_tail(wq, wq->tail + 1);
	}
}

static void
hand_back(const struct rdv_wq *wq, uint64_t id, uint8_t opcode)
{
	const struct rdmadev_qp_attr *attr = &wq->qp->attr;

	if (attr->hand_back != NULL)
		attr->hand_back(attr->context, id, opcode);
	else if (wq->link != NULL && attr->srq->attr.hand_back != NULL)
		attr->srq->attr.hand_back(attr->srq->attr.context, id, opcode);
}

/*
 * Ends a request. `wc` holds the status and what else the CQE said. Returns whether it is now a
 * completion to show.
 */
static bool
end_request(struct rdv_wq *wq, uint16_t position, struct rdmadev_wc *wc)
{
	const struct rdmadev_qp_attr *attr = &wq->qp->attr;
	const struct rdv_entry *entry = entry_at(wq, position);
	union rdv_info info = rdv_entry_info(entry);
	bool failed = wc->status != RDMADEV_WC_SUCCESS;
	bool silent =
		!failed && is_send_queue(wq) && rdv_info_mark(info, position) == RDV_MARK_SILENT;
	bool wanted_back = silent && (attr->flags & RDMADEV_QP_HAND_BACK_UNSIGNALED) != 0;

	wc->wr_id = entry->id;
	release_entry(wq, position);
	if (wq->discarding || wanted_back)
		hand_back(wq, wc->wr_id, info.opcode);
	if (wq->discarding || silent)
		return false;
	if (failed || is_send_queue(wq)) {
		wc->sl = 0;
		wc->opcode = info.opcode;
		wc->flags = info.flags & ~RDV_ENTRY_DOORBELL;
		wc->byte_len = info.length;
	}
	if (failed) {
		rdv_qp_note_error(wq->qp, (struct rdmadev_qp_error){wc->vendor_err, wc->status,
								    !is_send_queue(wq)});
		rdv_count(&wq->errors, 1);
		rdv_count(&wq->cq->stats.errors[wc->status], 1);
	}
	return true;
}

bool
rdv_wq_flush_one(struct rdv_wq *wq, struct rdmadev_wc *wc)
{
	*wc = (struct rdmadev_wc){.status = RDMADEV_WC_WR_FLUSH_ERR, .qp_num = wq->qp->attr.qp_num};
	return end_request(wq, wq->tail, wc);
}

/* Ends the unsignalled sends from the tail on, short of `position`. Mbufs are freed in bulk. */
static void
free_silent_mbufs(struct rdv_wq *wq, uint16_t position)
{
	struct rte_mbuf *mbufs[RDV_CHUNK];
	uint16_t tail = wq->tail;
	unsigned int count;

	do {
		for (count = 0; count < RTE_DIM(mbufs) && tail != position &&
				mark_at(wq, tail) == RDV_MARK_SILENT;)
			mbufs[count++] = (struct rte_mbuf *)(uintptr_t)entry_at(wq, tail++)->id;
		rte_pktmbuf_free_bulk(mbufs, count);
	} while (count == RTE_DIM(mbufs));
	rdv_wq_set_tail(wq, tail);
}

/*
 * A send's CQE also says that the sends before it succeeded. Ends those, stopping after one that
 * must be shown. Returns whether it did.
 */
static bool
end_earlier_sends(struct rdv_wq *wq, uint16_t position, const union rdv_cqe *cqe,
		  struct rdmadev_wc *wc)
{
	const struct rdmadev_qp_attr *attr = &wq->qp->attr;
	/* Elsewhere a signalled send has had a CQE of its own, unless that was lost. */
	bool one_by_one = wq->window <= 1;

	if (!one_by_one)
		rdv_wq_set_tail(wq, position);
	else if (attr->hand_back == rdmadev_mbuf_hand_back &&
		 (attr->flags & RDMADEV_QP_HAND_BACK_UNSIGNALED) != 0)
		free_silent_mbufs(wq, position);
	while (wq->tail != position) {
		*wc = (struct rdmadev_wc){.qp_num = cqe->wc.qp_num};
		if (mark_at(wq, wq->tail) > RDV_MARK_SILENT)
			rdv_wq_set_tail(wq, wq->tail + 1);
		else if (end_request(wq, wq->tail, wc))
			return true;
	}
	return false;
}

/* Points a record at the next request of a failed doorbell chain. False if it covers no more. */
static bool
follow_chain(struct rdv_wq *wq, union rdv_cqe *cqe)
{
	uint16_t *doorbells = &cqe->wc.slid;

	if (wq->link != NULL || !rdv_wq_has_work(wq))
		return false;
	if ((rdv_entry_info(entry_at(wq, wq->tail)).flags & RDV_ENTRY_DOORBELL) != 0) {
		if (*doorbells == 0)
			return false;
		--*doorbells;
	}
	cqe->counter = rdv_wq_counter(wq, wq->tail);
	cqe->wc.status = RDMADEV_WC_WR_FLUSH_ERR;
	return true;
}

/* Ends the located request, unless an earlier one comes first. */
static struct rdv_step
step_to(struct rdv_wq *wq, uint16_t position, union rdv_cqe *cqe, struct rdmadev_wc *wc)
{
	enum rdv_flush_style style = wq->cq->format->flush_style;
	struct rdv_step step = nothing;

	if (is_send_queue(wq) && end_earlier_sends(wq, position, cqe, wc))
		return (struct rdv_step){true, true};
	*wc = cqe->wc;
	step.shown = end_request(wq, position, wc);
	if ((cqe->key & RDV_KEY_FAILED) == 0)
		return step;
	wc->slid = 0;
	if (style == RDV_FLUSH_BY_CHAIN) {
		step.again = follow_chain(wq, cqe);
	} else if (style == RDV_FLUSH_BY_QP && wq->link != NULL) {
		/* The record must not wait: by the next poll its slot may hold another receive. */
		rdv_qp_flush(wq->qp);
	} else if (style == RDV_FLUSH_BY_QP) {
		cqe->wc.status = RDMADEV_WC_WR_FLUSH_ERR;
		step.again = true;
	}
	return step;
}

/* One step of a CQE that flushes a whole QP: its own queue now, and the other behind a fence. */
static struct rdv_step
step_whole_qp(struct rdv_wq *wq, struct rdmadev_wc *wc)
{
	if (wq->link == NULL && rdv_wq_has_work(wq))
		return (struct rdv_step){rdv_wq_flush_one(wq, wc), true};
	rdv_qp_flush(wq->qp);
	return nothing;
}

static void
fail_qp(struct rdmadev_qp *qp)
{
	const struct rdv_device_ops *ops = qp->dev->ops;

	rdv_qp_failed(qp);
	if (ops != NULL && ops->qp_failed != NULL)
		ops->qp_failed(qp);
}

static struct rdv_step
step_failure(struct rdv_wq *wq, union rdv_cqe *cqe, struct rdmadev_wc *wc)
{
	const struct rdv_format *format = wq->cq->format;
	bool flush = cqe->wc.status == RDMADEV_WC_WR_FLUSH_ERR;
	bool whole_qp = format->flush_style == RDV_FLUSH_BY_QP;
	uint16_t position = 0;
	bool found;

	/* Some firmware gives the address before the queue for a failure in its last slot. */
	if (!is_send_queue(wq) && format->namings.recv == RDV_BY_ADDRESS &&
	    (int32_t)(cqe->counter - wq->geometry.offset) < 0)
		cqe->counter = rdv_wq_counter(wq, wq->last_slot);
	found = rdv_wq_locate(wq, cqe->counter, &position);
	if (!found && !whole_qp) {
		if (!wq->failed)
			rdv_cq_bad_entry(wq->cq, &wq->cq->stats.bad_counter);
		return nothing;
	}
	if (!wq->failed) {
		wq->failed = true;
		if (!wq->qp->by_srq_number)
			fail_qp(wq->qp);
	}
	if (found && (!whole_qp || !flush || wq->link != NULL))
		return step_to(wq, position, cqe, wc);
	/* The QP has failed all the same, so the oldest request takes the blame. */
	if (!flush && wq->link == NULL && rdv_wq_has_work(wq)) {
		rdv_cq_bad_entry(wq->cq, &wq->cq->stats.bad_counter);
		return step_to(wq, wq->tail, cqe, wc);
	}
	return step_whole_qp(wq, wc);
}

struct rdv_step
rdv_resolve_on(struct rdv_wq *wq, union rdv_cqe *cqe, struct rdmadev_wc *wc)
{
	uint16_t position;

	/* The tail may rest on slots that the queue lacks, and a CQE can mean just "the oldest". */
	if (!is_send_queue(wq) && wq->link == NULL)
		rdv_wq_has_work(wq);
	if ((cqe->key & RDV_KEY_FAILED) != 0)
		return step_failure(wq, cqe, wc);
	if (rdv_wq_locate(wq, cqe->counter, &position))
		return step_to(wq, position, cqe, wc);
	if (!wq->failed)
		rdv_cq_bad_entry(wq->cq, &wq->cq->stats.bad_counter);
	return nothing;
}

struct rdv_step
rdv_resolve_step(struct rdmadev_cq *cq, union rdv_cqe *cqe, uint64_t tick, struct rdmadev_wc *wc)
{
	struct rdv_wq *wq;

	if (cqe->key == RDV_KEY_VOID || (cq->format->tombstones && cqe->wc.qp_num == 0))
		return nothing;
	wq = rdv_cq_find(cq, rdv_cqe_queue_key(cqe));
	if (wq == NULL && cq->format->flush_style == RDV_FLUSH_BY_QP &&
	    (cqe->key & RDV_KEY_FAILED) != 0) {
		/* The QP's one error CQE may name the direction that it does not use. */
		wq = rdv_cq_find(cq, rdv_cqe_queue_key(cqe) ^ RDV_KEY_RECV);
		if (wq != NULL) {
			rdv_qp_flush(wq->qp);
			return nothing;
		}
	}
	if (wq == NULL) {
		rdv_cq_bad_entry(cq, &cq->stats.unknown_qp);
		return nothing;
	}
	if (wq->hold.guarded && rdv_hold_take(wq, cqe, tick))
		return nothing;
	return rdv_resolve_on(wq, cqe, wc);
}
