/* SPDX-License-Identifier: BSD-3-Clause */
/* A queue pair, as the library and the drivers see it. */
#ifndef RDV_QP_H
#define RDV_QP_H

#include "queue/request.h"
#include "queue/wq.h"
#include "rdmadev/driver.h"

struct rdmadev_qp {
	/* Read by every post, and written only at creation. */
	struct rdmadev_qp_burst burst;
	void *priv;
	struct rdv_limits send_limits, recv_limits;

	struct rdv_wq sq, rq;

	struct rdmadev *dev;
	struct rdmadev_pd *pd; /* NULL if attached. */
	struct rdmadev_qp_attr attr;
	uint16_t engine;
	uint32_t first_psn;
	enum rdmadev_qp_state state; /* Only grows; atomic. */
	enum rdmadev_retire_mode retire_mode;
	uint32_t holds; /* Its bound directions, and whether the user has it; see retire.c. Atomic.
			 */
	bool by_srq_number;
	bool destroyed; /* By the user; under the mutex. */
	struct rdmadev_qp *next_dead;
	struct rdv_source source;
};

static inline enum rdmadev_qp_state
rdv_qp_state(const struct rdmadev_qp *qp)
{
	return __atomic_load_n(&qp->state, __ATOMIC_ACQUIRE);
}

/* Moves on to a state, unless the QP is past it. Any thread. */
void rdv_qp_advance(struct rdmadev_qp *qp, enum rdmadev_qp_state state);

/* The device's QP is in the error state: posts are refused from now on. Any thread. */
void rdv_qp_failed(struct rdmadev_qp *qp);

/*
 * A failed QP will get no more CQEs: each of its CQs is to read what was written, and then flush
 * the rest from the id rings. Any thread.
 */
void rdv_qp_flush(struct rdmadev_qp *qp);

/* Frees the QPs that were destroyed before their CQs had let go of them. Under the mutex. */
void rdv_qp_reap(struct rdmadev *dev);

/* Frees a QP that no CQ knows. Under the mutex. */
void rdv_qp_free(struct rdmadev_qp *qp);

/* Takes a new UD QP to RTS. Under the mutex. */
int rdv_qp_start_datagram(struct rdmadev_qp *qp);

#endif
