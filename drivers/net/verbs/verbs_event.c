/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An adapter's asynchronous events. Each is acknowledged before the device's mutex is released: so
 * its object exists while it is handled, and no destroy call ever waits for it.
 */
#include <poll.h>

#include <rte_cycles.h>

#include "net/verbs/verbs.h"

#define EVENTS_A_CALL 256
#define LAST_WQE_WAIT_MS 200
/* For a provider that seems never to give the event, as Linux 6.1's Soft-RoCE does not. */
#define LAST_WQE_GRACE_MS 1

/* An adapter that has failed, but is still there, might go on writing. */
static void
on_fatal(struct rdmadev *dev)
{
	struct rdv_source *source;

	TAILQ_FOREACH(source, &dev->sources[RDV_SOURCE_QP], link)
		rdv_verbs_qp_abort(source->event.qp);
	rdv_device_failed(dev);
}

static void
on_port_event(struct rdmadev *dev, int port, enum rdmadev_event_type type)
{
	if (port >= 1 && port <= dev->info.ports)
		rdv_port_changed(dev, (uint8_t)port, type);
}

static void
on_qp_event(struct rdmadev_qp *qp, enum rdmadev_event_type type)
{
	struct rdv_verbs_qp *own = qp->priv;

	if (type == RDMADEV_EVENT_QP_LAST_WQE) {
		own->last_wqe = true;
		rdv_verbs_of(qp->dev)->missed_last_wqe = false;
	}
	if (type != RDMADEV_EVENT_QP_ESTABLISHED) {
		rdv_qp_failed(qp);
		rdv_verbs_qp_failed(qp);
	}
	rdv_event_raise(&qp->source, type);
}

static void
on_srq_event(struct rdmadev_srq *srq, enum rdmadev_event_type type)
{
	rdv_event_raise(&srq->source, type);
}

/* The adapter writes nothing more to such a CQ, not even flushes. */
static void
on_cq_error(struct rdmadev_cq *cq)
{
	struct rdv_source *source;

	if (cq == NULL) /* The idle CQ. */
		return;
	rdv_cq_overran(cq);
	TAILQ_FOREACH(source, &cq->dev->sources[RDV_SOURCE_QP], link) {
		struct rdmadev_qp *qp = source->event.qp;

		if (qp->attr.send_cq == cq || qp->attr.recv_cq == cq)
			rdv_verbs_qp_abort(qp);
	}
}

static void
dispatch(struct rdmadev *dev, const struct ibv_async_event *event)
{
	static const enum rdmadev_event_type types[] = {
		[IBV_EVENT_PORT_ACTIVE] = RDMADEV_EVENT_PORT_UP,
		[IBV_EVENT_PORT_ERR] = RDMADEV_EVENT_PORT_DOWN,
		[IBV_EVENT_QP_FATAL] = RDMADEV_EVENT_QP_FATAL,
		[IBV_EVENT_QP_REQ_ERR] = RDMADEV_EVENT_QP_INVALID_REQUEST,
		[IBV_EVENT_QP_ACCESS_ERR] = RDMADEV_EVENT_QP_ACCESS_ERROR,
		[IBV_EVENT_COMM_EST] = RDMADEV_EVENT_QP_ESTABLISHED,
		[IBV_EVENT_QP_LAST_WQE_REACHED] = RDMADEV_EVENT_QP_LAST_WQE,
		[IBV_EVENT_SRQ_ERR] = RDMADEV_EVENT_SRQ_ERROR,
		[IBV_EVENT_SRQ_LIMIT_REACHED] = RDMADEV_EVENT_SRQ_LIMIT,
	};

	switch (event->event_type) {
	case IBV_EVENT_DEVICE_FATAL:
		on_fatal(dev);
		break;
	case IBV_EVENT_PORT_ACTIVE:
	case IBV_EVENT_PORT_ERR:
		on_port_event(dev, event->element.port_num, types[event->event_type]);
		break;
	case IBV_EVENT_LID_CHANGE:
	case IBV_EVENT_PKEY_CHANGE:
	case IBV_EVENT_GID_CHANGE:
	case IBV_EVENT_SM_CHANGE:
	case IBV_EVENT_CLIENT_REREGISTER:
		on_port_event(dev, event->element.port_num, RDMADEV_EVENT_PORT_CHANGED);
		break;
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		on_qp_event(event->element.qp->qp_context, types[event->event_type]);
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		on_srq_event(event->element.srq->srq_context, types[event->event_type]);
		break;
	case IBV_EVENT_CQ_ERR:
		on_cq_error(event->element.cq->cq_context);
		break;
	default: /* Of features that we do not use. */
		break;
	}
}

void
rdv_verbs_collect_events(struct rdmadev *dev)
{
	struct ibv_async_event event;

	for (int i = 0; i < EVENTS_A_CALL && !rdv_device_has_failed(dev); i++) {
		errno = 0;
		if (ibv_get_async_event(rdv_verbs_of(dev)->context, &event) != 0) {
			if (errno == EIO)
				on_fatal(dev);
			return;
		}
		dispatch(dev, &event);
		ibv_ack_async_event(&event);
	}
}

void
rdv_verbs_await_last_wqe(struct rdmadev_qp *qp)
{
	struct rdv_verbs *verbs = rdv_verbs_of(qp->dev);
	const struct rdv_verbs_qp *own = qp->priv;
	struct pollfd events = {.fd = verbs->context->async_fd, .events = POLLIN};
	uint64_t wait_ms = verbs->missed_last_wqe ? LAST_WQE_GRACE_MS : LAST_WQE_WAIT_MS;
	uint64_t deadline = rte_get_timer_cycles() + rte_get_timer_hz() * wait_ms / MS_PER_S;

	while (!own->last_wqe && !rdv_device_has_failed(qp->dev)) {
		if (rte_get_timer_cycles() > deadline) {
			verbs->missed_last_wqe = true;
			return;
		}
		poll(&events, 1, LAST_WQE_GRACE_MS);
		rdv_verbs_collect_events(qp->dev);
	}
}
