/* SPDX-License-Identifier: BSD-3-Clause */
/* What the two halves of a requester, sending and hearing back, must agree on. */
#ifndef RDV_SOFT_REQUESTER_H
#define RDV_SOFT_REQUESTER_H

#include "net/soft/qp.h"

/*
 * A responder sends a read's data as fast as it can, so a long read is asked for in parts of this
 * many packets, which the window then paces.
 */
#define RDV_SOFT_READ_PART 64u

/* The PSN after a request's last. */
static __rte_always_inline uint32_t
rdv_soft_end_psn(const struct rdv_soft_qp *qp, const struct rdv_soft_wqe *wqe)
{
	return wqe->psn + roce_packets(wqe->length, qp->mtu_shift);
}

/* The packets from a fetch's `index`-th to the end of that part, which a retry keeps to. */
static inline uint32_t
rdv_soft_left_in_part(const struct rdv_soft_qp *qp, const struct rdv_soft_wqe *wqe, uint32_t index)
{
	return RTE_MIN(RDV_SOFT_READ_PART - index % RDV_SOFT_READ_PART,
		       roce_packets(wqe->length, qp->mtu_shift) - index);
}

#endif
