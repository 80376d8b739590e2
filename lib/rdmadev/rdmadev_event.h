/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events. Nothing interrupts: they wait until they are polled. */
#ifndef RDMADEV_EVENT_H
#define RDMADEV_EVENT_H

#include <rdmadev_common.h>

RDMADEV_API_BEGIN

/** In order of priority. */
enum rdmadev_event_type {
	RDMADEV_EVENT_DEVICE_FATAL,
	RDMADEV_EVENT_PORT_DOWN,
	RDMADEV_EVENT_PORT_UP,
	RDMADEV_EVENT_PORT_CHANGED, /**< Its LID, GIDs or P_Keys. */
	RDMADEV_EVENT_QP_FATAL,
	RDMADEV_EVENT_QP_INVALID_REQUEST, /**< A peer broke the protocol; the QP has failed. */
	RDMADEV_EVENT_QP_ACCESS_ERROR,	  /**< A peer used a bad key; the QP has failed. */
	RDMADEV_EVENT_QP_ESTABLISHED,	  /**< A packet arrived in the RTR state. */
	RDMADEV_EVENT_QP_LAST_WQE,	  /**< A failed QP takes no more from its SRQ. */
	RDMADEV_EVENT_SRQ_ERROR,
	RDMADEV_EVENT_SRQ_LIMIT,
	RDMADEV_EVENT_CQ_OVERRUN,   /**< An oversubscribed CQ was full; its QPs have failed. */
	RDMADEV_EVENT_CQ_BAD_ENTRY, /**< The CQ's statistics say what was wrong with it. */
	RDMADEV_EVENT_TYPE_COUNT
};

struct rdmadev_event {
	enum rdmadev_event_type type;
	union {
		uint8_t port;
		struct rdmadev_qp *qp;
		struct rdmadev_srq *srq;
		struct rdmadev_cq *cq;
	};
	void *context; /**< Of that QP, SRQ or CQ. */
};

/**
 * Takes up to n events and returns how many. Repeats of an event on one object are merged, and an
 * object's unread events are destroyed with it. Any thread may call; it never waits.
 * The device NULL has the events of attached queues.
 */
uint16_t rdmadev_event_poll(struct rdmadev *dev, struct rdmadev_event *events, uint16_t n);

const char *rdmadev_event_name(enum rdmadev_event_type type);

RDMADEV_API_END

#endif
