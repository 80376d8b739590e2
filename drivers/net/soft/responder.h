/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two halves of a responder, taking requests and answering them, share. */
#ifndef RDV_SOFT_RESPONDER_H
#define RDV_SOFT_RESPONDER_H

#include "net/soft/qp.h"

/* A request's outcome is the syndrome that it would get on RC. */
#define RDV_SOFT_ACCEPTED ROCE_ACK

/*
 * Fails an RC QP over the request at its expected PSN, and owes the peer a NAK. An event tells the
 * application, unless the error of a receive already has.
 */
__rte_cold void rdv_soft_refuse(struct rdv_soft_qp *qp, uint8_t syndrome);

#endif
