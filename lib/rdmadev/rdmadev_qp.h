/* SPDX-License-Identifier: BSD-3-Clause */
/* Queue pairs, and the addresses that they send to. */
#ifndef RDMADEV_QP_H
#define RDMADEV_QP_H

#include <rdmadev_device.h>
#include <rdmadev_work.h>

RDMADEV_API_BEGIN

#define RDMADEV_QP_NUM_MAX 0xffffffu
#define RDMADEV_PSN_MAX 0xffffffu

/** The way to a peer. */
struct rdmadev_address {
	struct rdmadev_gid gid;
	uint16_t lid; /**< InfiniBand only. */
	uint8_t port; /**< Ours. */
	uint8_t sl;
	uint8_t traffic_class;
	uint8_t hop_limit; /**< Default 64. */
	bool has_gid_index;
	uint16_t gid_index; /**< Our GID, if not the port's default. */
};

/** An address handle, for the UD sends of QPs in the same protection domain. */
int rdmadev_ah_create(struct rdmadev_pd *pd, const struct rdmadev_address *address,
		      struct rdmadev_ah **ah);
int rdmadev_ah_destroy(struct rdmadev_ah *ah);

enum rdmadev_qp_type {
	RDMADEV_QP_RC, /**< Reliable connection. */
	RDMADEV_QP_UC, /**< Unreliable connection: sends and writes. */
	RDMADEV_QP_UD, /**< Unreliable datagrams: sends of up to one MTU. */
};

/** A QP only ever moves down this list. To start afresh, create another. */
enum rdmadev_qp_state {
	RDMADEV_QP_INIT,  /**< A new RC or UC QP. Receives can be posted. */
	RDMADEV_QP_RTR,	  /**< Ready to receive. */
	RDMADEV_QP_RTS,	  /**< Ready to send too. A UD QP starts here. */
	RDMADEV_QP_ERROR, /**< Outstanding work is flushed and posts are refused. */
	RDMADEV_QP_RETIRING,
	RDMADEV_QP_RETIRED,
};

enum rdmadev_qp_flags {
	RDMADEV_QP_SIGNAL_ALL = 1 << 0,
	/** `hand_back` also gets each unsignalled send, once it is known to have succeeded. */
	RDMADEV_QP_HAND_BACK_UNSIGNALED = 1 << 1,
};

struct rdmadev_qp_attr {
	enum rdmadev_qp_type type;
	struct rdmadev_cq *send_cq; /**< NULL for a QP that never posts sends. */
	struct rdmadev_cq *recv_cq; /**< NULL for a QP that never receives sends. */
	struct rdmadev_srq *srq;    /**< Replaces the receive queue. */
	uint32_t send_depth;	    /**< Requests outstanding at once. */
	uint32_t recv_depth;
	uint16_t max_send_sge; /**< Default 1. */
	uint16_t max_recv_sge; /**< Default 1. */
	uint32_t max_inline;   /**< Bytes. */
	uint32_t flags;	       /**< enum rdmadev_qp_flags */
	uint32_t access;       /**< The RDMADEV_ACCESS_REMOTE_* that peers have; default none. */
	uint32_t qkey;	       /**< UD. */
	uint32_t qp_num;       /**< Default: the device's choice. */
	uint8_t port;
	uint16_t pkey_index;
	void *context;
	rdmadev_hand_back_fn *hand_back; /**< Gets the requests of a discarded QP. */
};

struct rdmadev_qp_info {
	struct rdmadev_qp_attr attr; /**< With the defaults and the QP number filled in. */
	enum rdmadev_qp_state state;
};

struct rdmadev_queue_stats {
	uint64_t posted;
	uint64_t errors;      /**< Failed or flushed. */
	uint32_t outstanding; /**< Posted, and not known by the consumer to have ended. */
};

struct rdmadev_qp_stats {
	struct rdmadev_queue_stats send, recv;
};

/**
 * The room that a QP reserves on one CQ that serves both its directions. An SRQ's depth is
 * included, though a CQ reserves it only once for all the SRQ's QPs.
 */
uint32_t rdmadev_qp_cq_room(const struct rdmadev_qp_attr *attr);

/**
 * Creates a QP on the engine of its CQs, which other lcores may be polling.
 * -ENOSPC: a CQ lacks room; the message says what size it needs. -EEXIST: `qp_num` is taken.
 */
int rdmadev_qp_create(struct rdmadev_pd *pd, const struct rdmadev_qp_attr *attr,
		      struct rdmadev_qp **qp);

/** What a peer must know to connect to a QP. It holds no pointer and no padding. */
struct rdmadev_endpoint {
	struct rdmadev_gid gid;
	uint32_t qp_num;
	uint32_t psn; /**< Of the first packet that it will send. */
	uint16_t lid;
	uint16_t mtu;	    /**< Bytes. */
	uint32_t max_reads; /**< Reads and atomics that it serves at once. */
};

/** Everything that the states RTR and RTS need. No field has a default. */
struct rdmadev_qp_params {
	/* RTR */
	struct rdmadev_address address;
	uint32_t remote_qp_num;
	uint32_t recv_psn;
	uint16_t mtu; /**< Bytes: 256, 512, 1024, 2048 or 4096. */
	uint8_t responder_reads;
	uint8_t rnr_timer; /**< InfiniBand's code, 0 to 31: 1 is 10 us, 31 is 492 ms. */
	/* RTS */
	uint32_t send_psn;
	uint8_t initiator_reads;
	uint8_t ack_timeout; /**< 4.096 us << this, 1 to 31; 0 waits for ever. */
	uint8_t retries;     /**< 0 to 7. */
	uint8_t rnr_retries; /**< 0 to 6; 7 retries for ever. */
};

int rdmadev_qp_endpoint(struct rdmadev_qp *qp, struct rdmadev_endpoint *local);

/** Takes a QP from INIT to RTS with default parameters, given the peer's endpoint. */
int rdmadev_qp_connect(struct rdmadev_qp *qp, const struct rdmadev_endpoint *peer);

/** The parameters that rdmadev_qp_connect() would use, to be adjusted for rdmadev_qp_modify(). */
int rdmadev_qp_default_params(struct rdmadev_qp *qp, const struct rdmadev_endpoint *peer,
			      struct rdmadev_qp_params *params);

/**
 * Moves a QP on to RTR, RTS or ERROR. From INIT to RTS it passes through RTR, and stays there if
 * the device refuses the second step. ERROR takes no parameters.
 */
int rdmadev_qp_modify(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
		      const struct rdmadev_qp_params *params);

enum rdmadev_retire_mode {
	RDMADEV_RETIRE_DRAIN,	/**< Deliver what has completed, and flush the rest. */
	RDMADEV_RETIRE_DISCARD, /**< Show nothing more; give every id to `hand_back`, if set. */
};

/**
 * Stops a QP for good, without the peer's help. Its producers must have stopped posting.
 * Polling its CQs then ends every request, and one of them gives a last entry,
 * RDMADEV_WC_QP_RETIRED. -EALREADY: it was retired before.
 */
int rdmadev_qp_retire(struct rdmadev_qp *qp, enum rdmadev_retire_mode mode);

/**
 * Destroys a QP that has retired, is being discarded, or has nothing outstanding; otherwise
 * -EBUSY. Its SRQ's receives count as outstanding, unless it or the SRQ has a `hand_back`.
 * Its CQ room and number are free once its CQs have been polled past its last CQE.
 */
int rdmadev_qp_destroy(struct rdmadev_qp *qp);

void rdmadev_qp_info(struct rdmadev_qp *qp, struct rdmadev_qp_info *info);

/** Any thread may call these two, and neither blocks. */
uint32_t rdmadev_qp_num(const struct rdmadev_qp *qp);
void rdmadev_qp_stats(const struct rdmadev_qp *qp, struct rdmadev_qp_stats *stats);

/** A request that the device is to fail. */
struct rdmadev_fault {
	bool recv;	/**< On the receive side rather than the send side. */
	uint32_t after; /**< How many more requests succeed first. */
	enum rdmadev_wc_status status;
	uint8_t vendor_err;
};

/** Needs RDMADEV_CAP_FAULT_INJECTION, and a status that the CQE format can carry. */
int rdmadev_qp_inject_fault(struct rdmadev_qp *qp, const struct rdmadev_fault *fault);

/** How many requests a post would take now. For that queue's producer. */
uint32_t rdmadev_qp_send_room(struct rdmadev_qp *qp);
uint32_t rdmadev_qp_recv_room(struct rdmadev_qp *qp);

/** The start of every QP. Not for applications. */
struct rdmadev_qp_burst {
	uint16_t (*post_send)(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n);
	uint16_t (*post_recv)(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n);
};

/**
 * Posts requests in order, rings one doorbell, and returns how many it took. Their buffers are the
 * device's until they end. If it took fewer than n, rte_errno says why it left the next:
 *   ENOSPC    the queue is full; poll its CQ
 *   ENOTCONN  the QP is not yet in RTS, or its connection is not yet established
 *   EPIPE     the QP has failed or is retiring
 *   ENOTSUP   the QP has no such queue
 *   EINVAL    its type or the opcode does not allow this request
 *   E2BIG     too many scatter entries
 *   EMSGSIZE  the message, or its inline data, is too long
 */
static inline uint16_t
rdmadev_post_send_burst(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return ((const struct rdmadev_qp_burst *)(const void *)qp)->post_send(qp, wr, n);
}

/** As rdmadev_post_send_burst(), but allowed from INIT on. */
static inline uint16_t
rdmadev_post_recv_burst(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	return ((const struct rdmadev_qp_burst *)(const void *)qp)->post_recv(qp, wr, n);
}

const char *rdmadev_qp_state_name(enum rdmadev_qp_state state);
const char *rdmadev_qp_type_name(enum rdmadev_qp_type type);

RDMADEV_API_END

#endif
