/* SPDX-License-Identifier: BSD-3-Clause */
/* What the engine knows of a QP that is not getting anywhere. */
#include "net/soft/qp.h"

static bool
lacks_receive(const struct rdv_soft_qp *qp)
{
	const struct rdv_soft_responder *resp = &qp->responder;
	const struct rdv_soft_srq *srq = qp->srq;

	if (!resp->not_ready || resp->not_ready_psn != resp->psn)
		return false;
	if (srq == NULL)
		return resp->position == rdv_wq_head(&qp->qp->rq);
	return srq->returned_count == 0 &&
	       srq->tail == __atomic_load_n(&srq->head, __ATOMIC_RELAXED);
}

static bool
has_unpolled_receive(const struct rdv_soft_qp *qp)
{
	const struct rdv_wq *rq = &qp->qp->rq;

	return qp->qp->attr.recv_depth != 0 &&
	       __atomic_load_n(&rq->tail, __ATOMIC_RELAXED) != qp->responder.position;
}

/* For a QP that has sends which the device has not finished. */
static enum rdmadev_qp_wait
requester_wait(const struct rdv_soft_qp *qp)
{
	const struct rdv_soft_requester *req = &qp->requester;

	if (qp->path.lane == qp->engine->parking.lane)
		return RDMADEV_WAIT_NEIGHBOUR;
	if (qp->transport != ROCE_RC || req->unacked == req->fresh_psn)
		return RDMADEV_WAIT_ENGINE;
	if (req->timeouts != 0)
		return RDMADEV_WAIT_SILENT_PEER;
	return req->rnr_retries != 0 && req->not_ready_psn == req->unacked
		       ? RDMADEV_WAIT_PEER_RECEIVE
		       : RDMADEV_WAIT_ACK;
}

/* `guess` is the library's. */
static enum rdmadev_qp_wait
wait_of(const struct rdv_soft_qp *qp, enum rdmadev_qp_wait guess)
{
	if (qp->send_cq != NULL && qp->requester.done != rdv_wq_head(&qp->qp->sq))
		return requester_wait(qp);
	if (guess == RDMADEV_WAIT_ADAPTER || has_unpolled_receive(qp))
		return RDMADEV_WAIT_POLL;
	return lacks_receive(qp) ? RDMADEV_WAIT_RECEIVE : guess;
}

void
rdv_soft_qp_status(struct rdmadev_qp *qp, struct rdmadev_qp_status *status)
{
	const struct rdv_soft_qp *soft = qp->priv;
	const struct rdv_soft_requester *req = &soft->requester;

	rdv_soft_lock(soft->engine);
	if (status->state < RDMADEV_QP_ERROR && soft->state != RDMADEV_QP_ERROR)
		status->wait = wait_of(soft, status->wait);
	status->has_psns = true;
	status->send_psn = (soft->transport == ROCE_RC ? req->fresh_psn : req->psn) & ROCE_24_BITS;
	status->recv_psn = soft->responder.psn & ROCE_24_BITS;
	status->has_transport = soft->transport == ROCE_RC;
	if (status->has_transport) {
		status->unacked_psn = req->unacked & ROCE_24_BITS;
		status->window = req->window;
		status->timeouts = req->timeouts;
		status->round_trip_ns =
			(uint64_t)((double)req->round_trip * NS_PER_S / (double)rte_get_tsc_hz());
		status->retries = req->retries;
		status->rnr_retries = req->rnr_retries;
	}
	rdv_soft_unlock(soft->engine);
}
