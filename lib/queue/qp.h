/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair, as the library and the drivers see it. */
#ifndef RDV_QP_H
#define RDV_QP_H

#include "queue/request.h"
#include "queue/wq.h"
#include "rdmadev/driver.h"

#define RDV_MAX_TIMER_CODE 31
#define RDV_MAX_RETRIES 7

#define RDV_DEFAULT_RNR_TIMER 12   /* 0.64 ms */
#define RDV_DEFAULT_ACK_TIMEOUT 17 /* 0.54 s: with seven retries, a silent peer has 4 s. */

struct rdmadev_qp {
	/* Read by every post, and written only at creation. */
	struct rdmadev_qp_burst burst;
	void *priv;
	struct rdv_limits send_limits, recv_limits;
	/* The driver's, for what its posts need: following `priv` would cost them a cache miss. */
	alignas(RTE_CACHE_LINE_SIZE) uint64_t driver_line[8];

	struct rdv_wq sq, rq;

	struct rdmadev *dev;
	struct rdmadev_pd *pd; /* NULL if attached. */
	struct rdmadev_qp_attr attr;
	uint16_t engine;
	uint32_t first_psn;
	enum rdmadev_qp_state state; /* Only grows; atomic. */
	enum rdmadev_retire_mode retire_mode;
	uint32_t holds; /* Its bound directions, and RDV_HOLD_USER; atomic. */
	bool by_srq_number;
	struct rdmadev_conn *conn; /* Or NULL; under the mutex. */
	void (*leave_conn)(struct rdmadev_conn *conn);
	struct rdmadev_qp *next_dead;
	struct rdv_source source;

	/* For rdmadev_qp_status(). */
	alignas(uint64_t) struct rdmadev_qp_error error; /* Atomic. */
	struct rdmadev_qp_params params;		 /* Under the mutex, like the rest. */
	uint64_t progress_seen;
	uint64_t stalled_since; /* TSC cycles; 0 if it was last found not to wait. */
};

static inline enum rdmadev_qp_state
rdv_qp_state(const struct rdmadev_qp *qp)
{
	return __atomic_load_n(&qp->state, __ATOMIC_ACQUIRE);
}

/* What a UD request needs beyond rdv_send_check(). Returns 0 or the errno for the post. */
static inline int
rdv_datagram_check(const struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr)
{
	bool valid =
		wr->ah != NULL && wr->ah->pd == qp->pd && wr->remote_qp_num <= RDMADEV_QP_NUM_MAX;

	return valid ? 0 : EINVAL;
}

/* Moves on to a state, unless the QP is past it. Any thread. */
void rdv_qp_advance(struct rdmadev_qp *qp, enum rdmadev_qp_state state);

/* The device's QP is in the error state: posts are refused from now on. Any thread. */
void rdv_qp_failed(struct rdmadev_qp *qp);

/* Remembers a failed request, unless it was only flushed or is not the first. Any thread. */
void rdv_qp_note_error(struct rdmadev_qp *qp, struct rdmadev_qp_error error);

/*
 * A failed QP will get no more CQEs: each of its CQs is to read what was written, and then flush
 * the rest from the id rings. Any thread.
 */
void rdv_qp_flush(struct rdmadev_qp *qp);

/* In qp->holds, above the count of bound directions: the user has not destroyed it. */
#define RDV_HOLD_USER 0x100u

static inline bool
rdv_qp_has_retired(const struct rdmadev_qp *qp)
{
	return __atomic_load_n(&qp->holds, __ATOMIC_ACQUIRE) == RDV_HOLD_USER;
}

/* Lists the directions that have a CQ, and returns how many. */
static inline unsigned int
rdv_qp_queues(struct rdmadev_qp *qp, struct rdv_wq *queues[2])
{
	unsigned int count = 0;

	if (qp->sq.cq != NULL)
		queues[count++] = &qp->sq;
	if (qp->rq.cq != NULL)
		queues[count++] = &qp->rq;
	return count;
}

/* For the message of a destroy call that a QP stands in the way of. */
#define RDV_DEAD_QP_ADVICE "a destroyed QP counts until its CQs are polled, released or destroyed"

/* Frees the QPs that were destroyed before their CQs had let go of them. Under the mutex. */
void rdv_qp_reap(struct rdmadev *dev);

/* Lets a CQ, if not NULL, let go of its destroyed QPs as far as it can without a poll. */
void rdv_qp_reap_from(struct rdmadev_cq *cq);

/* The same for every CQ of a device. */
void rdv_qp_reap_all(struct rdmadev *dev);

/* As rdmadev_qp_destroy(), whatever is outstanding. Under the mutex. */
void rdv_qp_destroy(struct rdmadev_qp *qp);

/* Frees a QP that no CQ knows. Under the mutex. */
void rdv_qp_free(struct rdmadev_qp *qp);

/* Takes a new UD QP to RTS. Under the mutex. */
int rdv_qp_start_datagram(struct rdmadev_qp *qp);

#endif
