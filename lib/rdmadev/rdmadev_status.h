/* SPDX-License-Identifier: BSD-3-Clause */
/* Why a QP is not getting anywhere. */
#ifndef RDMADEV_STATUS_H
#define RDMADEV_STATUS_H

#include <rdmadev_qp.h>

RDMADEV_API_BEGIN

/** What a QP waits for. A healthy one passes through POLL, ADAPTER, ENGINE and ACK all the time. */
enum rdmadev_qp_wait {
	RDMADEV_WAIT_NOTHING,
	RDMADEV_WAIT_CONNECTION,
	RDMADEV_WAIT_TEARDOWN, /**< It has failed or retired, and all its requests have ended. */
	RDMADEV_WAIT_POLL,     /**< Requests have finished or been flushed; nobody has polled. */
	RDMADEV_WAIT_PORT,     /**< It has sends outstanding, and the port is down. */
	RDMADEV_WAIT_ADAPTER,  /**< Or a poll: an adapter does not say which. */
	/* Only the software adapter can tell the rest. */
	RDMADEV_WAIT_ENGINE,	   /**< To be run, or to find room on the link. */
	RDMADEV_WAIT_NEIGHBOUR,	   /**< The next hop has not given its MAC address. */
	RDMADEV_WAIT_ACK,	   /**< Or a read's or atomic's response. */
	RDMADEV_WAIT_SILENT_PEER,  /**< The same, after a timeout. */
	RDMADEV_WAIT_PEER_RECEIVE, /**< The peer has answered "receiver not ready". */
	RDMADEV_WAIT_RECEIVE,	   /**< It has given that answer, and still has no receive. */
	RDMADEV_WAIT_COUNT
};

/** The first request of a QP that failed, other than by being flushed. */
struct rdmadev_qp_error {
	uint32_t vendor_err;
	uint8_t status; /**< enum rdmadev_wc_status; success if there is none. */
	bool recv;
};

struct rdmadev_qp_status {
	enum rdmadev_qp_state state;
	enum rdmadev_qp_wait wait;
	/** How long calls of rdmadev_qp_status() have found it waiting, and no further on. */
	uint64_t stalled_us;
	struct rdmadev_qp_error error;
	/** Bit i: it, its CQs or its device had a failure with the event type i, polled or not. */
	uint32_t failure_events;
	struct rdmadev_qp_params params; /**< As far as it has been given them; otherwise zeros. */

	bool has_psns;
	uint32_t send_psn; /**< Of the next new packet. */
	uint32_t recv_psn; /**< Expected next. */

	bool has_transport; /**< The rest, which the software adapter has for RC. */
	uint32_t unacked_psn;
	uint32_t window;	/**< Packets that may be unacknowledged. */
	uint32_t timeouts;	/**< Since the last progress. */
	uint64_t round_trip_ns; /**< 0 until measured. */
	uint32_t retries;	/**< Times that it has gone back for a loss, ever... */
	uint32_t rnr_retries;	/**< ...and for "receiver not ready". */
};

/** On an adapter this asks the kernel; on the software adapter it holds up the engine briefly. */
int rdmadev_qp_status(struct rdmadev_qp *qp, struct rdmadev_qp_status *status);

/** Words that follow "waits for". Never NULL. */
const char *rdmadev_qp_wait_name(enum rdmadev_qp_wait wait);

RDMADEV_API_END

#endif
