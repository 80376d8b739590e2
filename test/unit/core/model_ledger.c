/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks what the library says against the model. */
#include <inttypes.h>

#include "model.h"

/* An id is a serial number above the request's place in the model. */
#define PLACE_BITS 24
static_assert(sizeof(model) < 1u << PLACE_BITS, "the model is too large for its ids");

uint64_t
id_for(const struct request *request)
{
	return (uint64_t)harness_random(&model.random) << PLACE_BITS |
	       (uint64_t)((const char *)request - (const char *)&model);
}

static struct request *
end_request(uint64_t id)
{
	size_t place = id & ((1u << PLACE_BITS) - 1);
	struct request *request = RTE_PTR_ADD(&model, place);

	if (place + sizeof(*request) > sizeof(model) || place % alignof(struct request) != 0 ||
	    request->id != id || request->qp == NULL)
		fail_here("%#" PRIx64 " is no request that a QP has", id);
	if (request->ended)
		fail_here("%#" PRIx64 " ended twice", id);
	request->ended = true;
	return request;
}

static bool
is_shared(const struct request *request)
{
	return request >= model.shared && request < model.shared + SRQ_SLOTS;
}

static bool
is_silent(const struct request *request)
{
	return request->status == RDMADEV_WC_SUCCESS && !request->shown;
}

static bool
is_owed(const struct request *request)
{
	return request->cqe != 0 && !is_silent(request);
}

void
seal(struct cq *cq, struct request *request, uint8_t status)
{
	request->status = status;
	request->cqe = model.cqes;
	cq->owed += is_owed(request);
}

void
forgive(struct qp *qp)
{
	for (struct queue *queue = &qp->sends; queue <= &qp->recvs; queue++)
		for (uint64_t i = queue->ended; i < queue->posted; i++)
			queue->cq->owed -= is_owed(request_at(queue, i));
	for (const struct request *r = model.shared; r < model.shared + SRQ_SLOTS; r++)
		if (r->qp == qp && !r->ended)
			qp->srq_cq->owed--;
}

/* Passes the requests before `stop`, or all. Only a silent success may end without a word. */
static void
pass_over(struct queue *queue, const struct request *stop)
{
	while (queue->ended != queue->posted) {
		struct request *request = request_at(queue, queue->ended++);

		if (request == stop)
			return;
		if (request->ended)
			continue;
		if (!is_silent(request) || request->qp->hands_back_unsignaled)
			fail_here("%#" PRIx64 " was lost", request->id);
		request->ended = true;
		model.tally.implied++;
	}
}

void
close_qp(struct qp *qp)
{
	pass_over(&qp->sends, NULL);
	pass_over(&qp->recvs, NULL);
	for (const struct request *r = model.shared; r < model.shared + SRQ_SLOTS; r++)
		assert_true(r->qp != qp || r->ended);
	qp->life = ABSENT;
}

static void
book_retirement(const struct rdmadev_wc *wc)
{
	struct qp *qp = (struct qp *)(uintptr_t)wc->wr_id;

	assert_in_range(qp - model.qps, 0, MAX_QPS - 1);
	assert_true(qp->life == DRAINING || qp->life == DISCARDING);
	assert_int_equal(wc->qp_num, qp->geometry.qp_num);
	close_qp(qp);
	assert_done(rdmadev_qp_destroy(qp->handle));
	model.tally.retired++;
}

static void
check_fields(const struct request *request, const struct rdmadev_wc *wc)
{
	if (wc->status != request->status)
		fail_here("%#" PRIx64 " ended with \"%s\", not \"%s\"", request->id,
			  rdmadev_wc_status_name(wc->status),
			  rdmadev_wc_status_name(request->status));
	assert_false(is_silent(request));
	assert_int_equal(wc->qp_num, request->qp->geometry.qp_num);
	assert_int_equal(wc->opcode, request->opcode);
	assert_int_equal(wc->byte_len, request->length);
	if (request->imm != 0) {
		assert_true(wc->flags & RDMADEV_WC_WITH_IMM);
		assert_int_equal(wc->imm, request->imm);
	}
}

void
book_completion(struct cq *cq, const struct rdmadev_wc *wc)
{
	struct request *request;
	struct queue *queue;
	struct qp *qp;

	if (wc->opcode == RDMADEV_WC_QP_RETIRED) {
		book_retirement(wc);
		return;
	}
	request = end_request(wc->wr_id);
	qp = request->qp;
	queue = request->opcode == RDMADEV_WC_RECV ? &qp->recvs : &qp->sends;
	check_fields(request, wc);
	assert_true(qp->life == WORKING || qp->life == DRAINING);
	assert_ptr_equal(cq, is_shared(request) ? qp->srq_cq : queue->cq);
	assert_ptr_equal(rdmadev_cq_qp_context(cq->puppet.cq, wc), qp);
	if (!is_shared(request))
		pass_over(queue, request);
	if (request->cqe != 0) {
		assert_true(request->cqe >= cq->last_cqe);
		cq->last_cqe = request->cqe;
		cq->owed--;
	} else {
		assert_true(qp->failed || qp->life == DRAINING);
	}
	qp->failure_seen |= wc->status != RDMADEV_WC_SUCCESS;
	if (wc->status == RDMADEV_WC_SUCCESS)
		model.tally.succeeded++;
	else if (wc->status == RDMADEV_WC_WR_FLUSH_ERR)
		model.tally.flushed++;
	else
		model.tally.failed++;
}

void
book_hand_back(uint64_t id, uint8_t opcode)
{
	const struct request *request = end_request(id);

	assert_int_equal(opcode, request->opcode);
	assert_true(request->qp->life >= DISCARDING ||
		    (request->qp->hands_back_unsignaled && is_silent(request)));
	model.tally.handed_back++;
}
