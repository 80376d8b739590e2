/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the running adapter share. All of it is used under the rig's mutex. */
#ifndef RIG_EXECUTE_H
#define RIG_EXECUTE_H

#include "cqe.h"
#include "internal.h"
#include "wqe.h"

#pragma GCC visibility push(hidden)

/* A request on its way, with the bytes that it carries or that it will bring back. */
struct rig_message {
	const struct rig_qp *from;
	const struct rig_work *work;
	uint8_t *bytes;
	uint32_t length;
};

/*
 * Has the target act on a message, and returns the status that a reliable requester gets.
 * IBV_WC_RNR_RETRY_EXC_ERR means that there was no receive, and that nothing has happened.
 */
enum ibv_wc_status rig_respond(struct rig_qp *target, const struct rig_message *message);

/* Writes a request's CQE, or holds it back for compression until rig_deliver_held(). */
void rig_deliver(struct rig_qp *qp, struct rig_cqe cqe, enum ibv_wc_status status);
void rig_deliver_held(void);

/* The longest payload that a CQE of this QP may carry. */
uint32_t rig_payload_room(const struct rig_qp *qp, const struct rig_cq *cq);

/* Turns a scatter list's addresses into the CPU's, for the software adapter's memory code. */
struct rdv_soft_list rig_translate(struct rig_list *list);

#pragma GCC visibility pop

#endif
