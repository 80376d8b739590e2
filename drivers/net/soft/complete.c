/* SPDX-License-Identifier: BSD-3-Clause */
/* How requests end: CQEs for successes, and each format's way of flushing a failed QP. */
#include "net/soft/qp.h"

static void
flush_writers(struct rdv_soft_engine *engine)
{
	for (struct rdv_soft_cq *cq = engine->unflushed; cq != NULL; cq = cq->next_unflushed) {
		rdv_writer_flush(cq->writer);
		cq->unflushed = false;
	}
	engine->unflushed = NULL;
}

static void
enter_error_state(struct rdv_soft_qp *qp)
{
	if (qp->state == RDMADEV_QP_ERROR)
		return;
	qp->state = RDMADEV_QP_ERROR;
	qp->engine->failed_qps++;
	rdv_soft_wait(qp, RDV_SOFT_WAIT_NONE, 0);
}

void
rdv_soft_stop(struct rdv_soft_qp *qp)
{
	/* Also if it is silent: the request that overran its CQ has left it owing a NAK. */
	rdv_soft_unschedule(qp);
	if (qp->silent)
		return;
	enter_error_state(qp);
	qp->silent = true;
	qp->engine->failed_qps--;
	flush_writers(qp->engine);
	if (qp->srq != NULL && qp->responder.holding)
		qp->srq->returned[qp->srq->returned_count++] = qp->responder.position;
	qp->responder.holding = false;
}

/* No CQE can tell of this failure, so the library flushes. */
static void
stop_for_overrun(struct rdv_soft_qp *qp)
{
	rdv_soft_stop(qp);
	rdv_qp_failed(qp->qp);
	rdv_qp_flush(qp->qp);
}

void
rdv_soft_overran(struct rdv_soft_qp *qp, struct rdv_soft_cq *cq)
{
	cq->overran = qp->engine->overran = true;
	stop_for_overrun(qp);
}

static bool
has_overrun(const struct rdv_soft_cq *cq)
{
	return cq != NULL && cq->overran;
}

void
rdv_soft_settle(struct rdv_soft_engine *engine)
{
	flush_writers(engine);
	if (likely(!engine->overran))
		return;
	engine->overran = false;
	for (uint32_t slot = 0; slot < engine->slots_used; slot++) {
		struct rdv_soft_qp *qp = engine->qps[slot];

		if (qp != NULL && !qp->silent && qp->state != RDMADEV_QP_INIT &&
		    (has_overrun(qp->send_cq) || has_overrun(qp->recv_cq)))
			stop_for_overrun(qp);
	}
}

static __rte_always_inline struct rdv_report
send_report(const struct rdv_soft_qp *qp, uint16_t position)
{
	const struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&qp->sends, position);

	return (struct rdv_report){
		.wq = &qp->qp->sq,
		.position = position,
		.wr_opcode = wqe->opcode,
		.byte_len = wqe->length,
	};
}

bool
rdv_soft_complete_sends(struct rdv_soft_qp *qp, uint16_t end, const void *payload)
{
	struct rdv_soft_requester *req = &qp->requester;
	const struct rdv_soft_wqes wqes = qp->sends;
	bool coalesces = qp->engine->device->format->coalesces;
	uint16_t count = end - req->done;
	bool faulty = false;
	struct rdv_report report = {0};

	/* A fault that was injected after its request had left strikes here. */
	if (unlikely(req->fault.status != RDMADEV_WC_SUCCESS)) {
		faulty = count > req->fault.after;
		count = (uint16_t)RTE_MIN((uint32_t)count, req->fault.after);
		req->fault.after -= count;
	}
	for (uint16_t at = req->done, stop = at + count; at != stop; at++) {
		const struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&wqes, at);

		if ((wqe->flags & RDMADEV_SEND_SIGNALED) == 0)
			continue;
		report = send_report(qp, at);
		report.payload = payload;
		if (!coalesces && !rdv_soft_report(qp, qp->send_cq, &report))
			return false;
	}
	req->done += count;
	if (coalesces && report.wq != NULL && !rdv_soft_report(qp, qp->send_cq, &report))
		return false;
	if (unlikely(faulty))
		rdv_soft_fail(qp, (struct rdv_soft_failure){false, req->fault.status,
							    req->fault.vendor_err});
	return !faulty;
}

/* What one queue of a failed QP has outstanding. */
struct backlog {
	bool recv;
	uint16_t *position;
	uint16_t head;
};

/* The doorbells that were rung for the requests after the first. */
static uint16_t
later_doorbells(const struct rdv_soft_qp *qp, const struct backlog *backlog)
{
	uint16_t count = 0;

	for (uint16_t at = *backlog->position + 1; at != backlog->head; at++) {
		if (backlog->recv) {
			count++;
		} else {
			const struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&qp->sends, at);

			count += (wqe->flags & RDV_SOFT_WQE_DOORBELL) != 0;
		}
	}
	return count;
}

static struct rdv_report
error_report(const struct rdv_soft_qp *qp, bool recv, uint16_t position,
	     struct rdv_soft_failure *failure)
{
	struct rdv_report report = {
		.wq = &qp->qp->rq, .position = position, .opcode = RDMADEV_WC_RECV};

	if (!recv)
		report = send_report(qp, position);
	report.status = RDMADEV_WC_WR_FLUSH_ERR;
	/* The cause is told once. */
	if (recv == failure->recv) {
		report.status = failure->status;
		report.vendor_err = failure->vendor_err;
		*failure = (struct rdv_soft_failure){.status = RDMADEV_WC_WR_FLUSH_ERR};
	}
	return report;
}

/* Returns whether a CQE was written that covers the QP's other queue too. */
static bool
flush_backlog(struct rdv_soft_qp *qp, const struct backlog *backlog,
	      struct rdv_soft_failure *failure)
{
	enum rdv_flush_style style = qp->engine->device->format->flush_style;
	struct rdv_soft_cq *cq = backlog->recv ? qp->recv_cq : qp->send_cq;
	bool any = *backlog->position != backlog->head;

	while (*backlog->position != backlog->head && !qp->silent) {
		struct rdv_report report =
			error_report(qp, backlog->recv, *backlog->position, failure);

		if (style == RDV_FLUSH_BY_CHAIN)
			report.doorbells = later_doorbells(qp, backlog);
		*backlog->position =
			style == RDV_FLUSH_BY_REQUEST ? *backlog->position + 1 : backlog->head;
		rdv_soft_report(qp, cq, &report);
	}
	return any && style == RDV_FLUSH_BY_QP;
}

/* Of an SRQ, only the receive in progress is the QP's. */
static void
flush_held_receive(struct rdv_soft_qp *qp, struct rdv_soft_failure *failure)
{
	struct rdv_report report;

	if (qp->srq == NULL || !qp->responder.holding)
		return;
	report = error_report(qp, true, qp->responder.position, failure);
	if (rdv_soft_report(qp, qp->recv_cq, &report))
		qp->responder.holding = false;
}

static void
flush_queues(struct rdv_soft_qp *qp, struct rdv_soft_failure failure)
{
	struct backlog sends = {false, &qp->requester.done, qp->requester.done};
	struct backlog recvs = {true, &qp->responder.position, qp->responder.position};
	/* The queue at fault goes first. */
	struct backlog *first = failure.recv ? &recvs : &sends;
	struct backlog *second = failure.recv ? &sends : &recvs;

	/* Both heads before any CQE, which may make the consumer flush as far as it can see. */
	if (qp->send_cq != NULL)
		sends.head = rdv_wq_head(&qp->qp->sq);
	if (qp->qp->attr.recv_depth != 0)
		recvs.head = rdv_wq_head(&qp->qp->rq);
	if (failure.recv)
		flush_held_receive(qp, &failure);
	if (!flush_backlog(qp, first, &failure)) {
		flush_backlog(qp, second, &failure);
	} else if (*second->position != second->head) {
		*second->position = second->head;
		/* The other queue's consumer is not to wait until this CQ is polled. */
		if (qp->send_cq != qp->recv_cq)
			rdv_qp_flush(qp->qp);
	}
	flush_held_receive(qp, &failure);
}

void
rdv_soft_fail(struct rdv_soft_qp *qp, struct rdv_soft_failure failure)
{
	if (qp->state == RDMADEV_QP_ERROR)
		return;
	enter_error_state(qp);
	rdv_qp_note_error(qp->qp, (struct rdmadev_qp_error){failure.vendor_err, failure.status,
							    failure.recv});
	/* Whoever sees the error CQE must find posts refused, and every success written. */
	rdv_qp_failed(qp->qp);
	flush_writers(qp->engine);
	flush_queues(qp, failure);
	if (qp->srq != NULL)
		rdv_event_raise(&qp->qp->source, RDMADEV_EVENT_QP_LAST_WQE);
}

void
rdv_soft_flush(struct rdv_soft_qp *qp)
{
	if (!qp->silent)
		flush_queues(qp, (struct rdv_soft_failure){.status = RDMADEV_WC_WR_FLUSH_ERR});
}
