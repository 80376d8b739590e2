/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Holding a QP's receive completions back until its connection has been announced.
 *
 * The records of a held queue are set aside unresolved, so their requests stay outstanding and the
 * rest of the CQ flows past them. A hold can begin at any moment before the queue's first CQE,
 * because that one always takes the slow step, which looks.
 */
#ifndef RDV_HOLD_H
#define RDV_HOLD_H

#include "queue/cq.h"

/* The control path's, under the mutex. A hold begins only in the INIT state. */
int rdv_hold_begin(struct rdmadev_qp *qp);
void rdv_hold_end(struct rdmadev_qp *qp);

/* Whether a completion waits behind the hold. */
bool rdv_hold_is_occupied(const struct rdmadev_qp *qp);

/* Sends a new queue's first record to rdv_hold_take(). */
void rdv_hold_allow(struct rdv_wq *wq);

/* The consumer's, for a queue that is `guarded`. Returns whether the record was set aside. */
bool rdv_hold_take(struct rdv_wq *wq, const union rdv_cqe *cqe, uint64_t tick);

/* Whether the queue must show nothing now, not even a flush. */
bool rdv_hold_blocks(const struct rdv_wq *wq);

/* Resolves what the holds that have ended set aside. As rdv_cq_flush(). */
uint16_t rdv_hold_replay(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint64_t *ticks, uint16_t n);

#endif
