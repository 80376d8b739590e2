/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's moves: completing and failing requests, as each format tells of it. */
#include "model.h"

#define LONGEST_RUN 20u

static const struct rdv_format *
format(void)
{
	return model.cqs[0].puppet.format;
}

static struct rdv_report
report_of(struct qp *qp, const struct request *request)
{
	return success_of(qp->handle, request->opcode != RDMADEV_WC_RECV, request->position);
}

static void
write_cqe(struct cq *cq, const struct rdv_report *report)
{
	puppet_write(&cq->puppet, report);
	model.cqes++;
}

/*
 * Picks a send for the next CQE to name, and returns how many come before it; -1 if there is none.
 * A success needs a signal. Only a format that coalesces may pass over one.
 */
static int
pick_send(struct queue *queue, bool success)
{
	int picked = -1;

	for (int i = 0; queue->executed + i < queue->posted; i++) {
		bool signaled = request_at(queue, queue->executed + i)->signaled;

		if (signaled || !success)
			picked = i;
		if ((signaled && !format()->coalesces) || (picked == i && below(3) == 0))
			break;
	}
	return picked;
}

static void
seal_next(struct queue *queue, int count, uint8_t status)
{
	while (count-- > 0)
		seal(queue->cq, request_at(queue, queue->executed++), status);
}

static void
complete_sends(struct qp *qp, uint32_t cqes)
{
	struct queue *queue = &qp->sends;

	for (int before; cqes-- != 0 && (before = pick_send(queue, true)) >= 0;) {
		struct rdv_report report =
			report_of(qp, request_at(queue, queue->executed + before));

		write_cqe(queue->cq, &report);
		seal_next(queue, before + 1, RDMADEV_WC_SUCCESS);
	}
}

static struct cq *
recv_cq(const struct qp *qp)
{
	return qp->srq_cq != NULL ? qp->srq_cq : qp->recvs.cq;
}

/* The QP's next receive, or any of the SRQ's. NULL if there is none. */
static struct request *
take_recv(struct qp *qp)
{
	uint32_t first = below(SRQ_SLOTS);

	if (qp->recvs.executed != qp->recvs.posted)
		return request_at(&qp->recvs, qp->recvs.executed++);
	for (uint32_t i = 0; qp->srq_cq != NULL && i < SRQ_SLOTS; i++) {
		uint32_t slot = (first + i) % SRQ_SLOTS;

		if (model.slot_states[slot] == SLOT_POSTED) {
			model.slot_states[slot] = SLOT_TAKEN;
			model.shared[slot].qp = qp;
			return &model.shared[slot];
		}
	}
	return NULL;
}

static void
complete_recvs(struct qp *qp, uint32_t most)
{
	struct rdv_report reports[LONGEST_RUN];
	bool compress = format()->write_compressed != NULL && qp->srq_cq == NULL && below(2) == 0;
	struct request *request;
	uint32_t count = 0;

	for (; count < most && (request = take_recv(qp)) != NULL; count++) {
		struct rdv_report *report = &reports[count];

		*report = report_of(qp, request);
		report->byte_len = request->length = below(request->length + 1);
		if (!compress && below(2) == 0) {
			report->flags = RDMADEV_WC_WITH_IMM;
			report->imm = request->imm = 1 + below(UINT32_MAX);
		}
		model.cqes++;
		seal(recv_cq(qp), request, RDMADEV_WC_SUCCESS);
	}
	if (compress && count > 1)
		puppet_write_compressed(&recv_cq(qp)->puppet, reports, count, below(3));
	else
		for (uint32_t i = 0; i < count; i++)
			puppet_write(&recv_cq(qp)->puppet, &reports[i]);
}

/* How many requests after the executed ones lie in the same doorbell, or in so many more. */
static int
chain_length(struct queue *queue, uint16_t *doorbells)
{
	uint16_t wanted = (uint16_t)below(3);
	int length = 0;

	for (*doorbells = 0; queue->executed + length < queue->posted; length++) {
		if (!request_at(queue, queue->executed + length)->starts_doorbell)
			continue;
		if (*doorbells == wanted)
			break;
		++*doorbells;
	}
	return length;
}

/* Writes an error CQE for a request that was just taken from the queue. */
static void
report_error(struct qp *qp, struct queue *queue, struct request *request, uint8_t status)
{
	struct cq *cq = queue == &qp->sends ? queue->cq : recv_cq(qp);
	struct rdv_report report = report_of(qp, request);
	int covered = 0;

	report.status = status;
	if (format()->flush_style == RDV_FLUSH_BY_CHAIN)
		covered = chain_length(queue, &report.doorbells);
	else if (format()->flush_style == RDV_FLUSH_BY_QP)
		covered = (int)(queue->posted - queue->executed);
	write_cqe(cq, &report);
	seal(cq, request, status);
	seal_next(queue, covered, RDMADEV_WC_WR_FLUSH_ERR);
}

/* An adapter's own flushes come late, or never. */
static void
flush_some(struct qp *qp, struct queue *queue, uint32_t cqes)
{
	while (format()->flush_style != RDV_FLUSH_BY_QP && queue->executed != queue->posted &&
	       cqes-- != 0)
		report_error(qp, queue, request_at(queue, queue->executed++),
			     RDMADEV_WC_WR_FLUSH_ERR);
}

void
complete_some(struct qp *qp)
{
	uint32_t count = 1 + below(below(2) == 0 ? 3 : LONGEST_RUN);
	bool sends = below(2) == 0;

	if (qp->failed)
		flush_some(qp, sends ? &qp->sends : &qp->recvs, count);
	else if (sends)
		complete_sends(qp, count);
	else
		complete_recvs(qp, count);
}

static uint8_t
pick_error(void)
{
	uint8_t status;

	do
		status = (uint8_t)(1 + below(RDMADEV_WC_STATUS_COUNT - 1));
	while (status == RDMADEV_WC_WR_FLUSH_ERR || !format()->carries_status(status, false));
	return status;
}

void
fail_one(struct qp *qp)
{
	struct queue *sends = &qp->sends;
	struct request *request;
	int before;

	if (qp->failed)
		return;
	if (below(2) == 0 && (before = pick_send(sends, false)) >= 0) {
		model.cqes++;
		seal_next(sends, before, RDMADEV_WC_SUCCESS);
		report_error(qp, sends, request_at(sends, sends->executed++), pick_error());
		qp->failed = true;
	} else if ((request = take_recv(qp)) != NULL) {
		report_error(qp, &qp->recvs, request, pick_error());
		qp->failed = true;
	}
}
