/* SPDX-License-Identifier: BSD-3-Clause */
/* Working out what a QP waits for. The data path keeps no time for this: each call compares. */
#include <rte_cycles.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define FAILURES                                                                                   \
	(1u << RDMADEV_EVENT_DEVICE_FATAL | 1u << RDMADEV_EVENT_QP_FATAL |                         \
	 1u << RDMADEV_EVENT_QP_INVALID_REQUEST | 1u << RDMADEV_EVENT_QP_ACCESS_ERROR |            \
	 1u << RDMADEV_EVENT_CQ_OVERRUN)

void
rdv_qp_note_error(struct rdmadev_qp *qp, struct rdmadev_qp_error error)
{
	struct rdmadev_qp_error first;

	if (error.status == RDMADEV_WC_WR_FLUSH_ERR)
		return;
	__atomic_load(&qp->error, &first, __ATOMIC_RELAXED);
	if (first.status == RDMADEV_WC_SUCCESS)
		__atomic_store(&qp->error, &error, __ATOMIC_RELAXED);
}

static uint32_t
failure_events(struct rdmadev_qp *qp)
{
	uint32_t raised = __atomic_load_n(&qp->source.raised, __ATOMIC_RELAXED) |
			  __atomic_load_n(&qp->dev->ports[0].raised, __ATOMIC_RELAXED);
	struct rdv_wq *queues[2];

	for (unsigned int i = rdv_qp_queues(qp, queues); i-- != 0;)
		raised |= __atomic_load_n(&queues[i]->cq->source.raised, __ATOMIC_RELAXED);
	return raised & FAILURES;
}

/* Unsignalled sends stay outstanding until a later one completes, and that is no wait. */
static bool
awaits_send_completion(const struct rdv_wq *sq, uint32_t outstanding)
{
	uint16_t position = __atomic_load_n(&sq->tail, __ATOMIC_ACQUIRE);

	for (uint16_t head = rdv_wq_head(sq); position != head; position++)
		if (rdv_info_mark(rdv_entry_info(&sq->entries[position & sq->mask]), position) ==
		    RDV_MARK_NONE)
			return true;
	return outstanding != 0 && outstanding >= sq->producer.signal_interval;
}

/* As far as can be told without the device. */
static enum rdmadev_qp_wait
likely_wait(const struct rdmadev_qp *qp, enum rdmadev_qp_state state,
	    const struct rdmadev_qp_stats *stats)
{
	switch (state) {
	case RDMADEV_QP_INIT:
		return RDMADEV_WAIT_CONNECTION;
	case RDMADEV_QP_RTR:
		return qp->sq.cq != NULL ? RDMADEV_WAIT_CONNECTION : RDMADEV_WAIT_NOTHING;
	case RDMADEV_QP_RTS:
		return awaits_send_completion(&qp->sq, stats->send.outstanding)
			       ? RDMADEV_WAIT_ADAPTER
			       : RDMADEV_WAIT_NOTHING;
	case RDMADEV_QP_RETIRING:
		return RDMADEV_WAIT_POLL;
	default:
		return stats->send.outstanding + stats->recv.outstanding != 0
			       ? RDMADEV_WAIT_POLL
			       : RDMADEV_WAIT_TEARDOWN;
	}
}

static bool
needs_port(enum rdmadev_qp_wait wait)
{
	return wait >= RDMADEV_WAIT_ADAPTER && wait != RDMADEV_WAIT_RECEIVE;
}

static void
ask_device(struct rdmadev_qp *qp, struct rdmadev_qp_status *status)
{
	struct rdmadev_port_info port;

	qp->dev->ops->qp_status(qp, status);
	if (needs_port(status->wait) && rdmadev_port_info(qp->dev, qp->attr.port, &port) == 0 &&
	    !port.active)
		status->wait = RDMADEV_WAIT_PORT;
}

/* Changes whenever what the QP waits on does, so that traffic the other way hides no stall. */
static uint64_t
progress_of(const struct rdmadev_qp_status *status, const struct rdmadev_qp_stats *stats)
{
	uint64_t sends_ended = stats->send.posted - stats->send.outstanding;
	uint64_t psn = status->has_transport ? status->unacked_psn : status->send_psn;

	if (status->wait == RDMADEV_WAIT_RECEIVE || status->wait == RDMADEV_WAIT_CONNECTION)
		return (uint64_t)status->recv_psn << 32 | status->state;
	if (status->wait == RDMADEV_WAIT_POLL)
		return sends_ended + stats->recv.posted - stats->recv.outstanding;
	return (psn << 40) + sends_ended;
}

static uint64_t
time_stalled(struct rdmadev_qp *qp, const struct rdmadev_qp_status *status, uint64_t progress)
{
	uint64_t now = rte_get_tsc_cycles();

	if (status->wait == RDMADEV_WAIT_NOTHING) {
		qp->stalled_since = 0;
		return 0;
	}
	if (qp->stalled_since == 0 || progress != qp->progress_seen || now < qp->stalled_since)
		qp->stalled_since = now;
	qp->progress_seen = progress;
	return (uint64_t)((double)(now - qp->stalled_since) * US_PER_S / (double)rte_get_tsc_hz());
}

int
rdmadev_qp_status(struct rdmadev_qp *qp, struct rdmadev_qp_status *status)
{
	struct rdmadev_qp_stats stats;
	struct rdmadev_qp_info info;

	if (qp == NULL || status == NULL)
		return rdv_fail(EINVAL, "a status needs a QP and a place for the result");
	rdv_device_lock(qp->dev);
	rdmadev_qp_info(qp, &info);
	rdmadev_qp_stats(qp, &stats);
	*status = (struct rdmadev_qp_status){
		.state = info.state,
		.wait = likely_wait(qp, info.state, &stats),
		.failure_events = failure_events(qp),
		.params = qp->params,
	};
	if (qp->pd != NULL)
		ask_device(qp, status);
	__atomic_load(&qp->error, &status->error, __ATOMIC_RELAXED);
	status->stalled_us = time_stalled(qp, status, progress_of(status, &stats));
	rdv_device_unlock(qp->dev);
	return 0;
}
