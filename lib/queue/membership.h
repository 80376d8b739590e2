/* SPDX-License-Identifier: BSD-3-Clause */
/* A CQ's place in a poller. It lies in the CQ so that joining and leaving allocate nothing. */
#ifndef RDV_MEMBERSHIP_H
#define RDV_MEMBERSHIP_H

#include <rdmadev_poller.h>

/* Only lib/poller/ changes it; membership.c there has the protocol. */
struct rdv_membership {
	uintptr_t order;	       /* 0 while the CQ is in no poller; atomic. */
	struct rdmadev_poller *poller; /* The one that has it, or is about to; atomic. */
	struct rdmadev_cq *next;       /* In that poller's inbox. */
	struct rdmadev_handler handler;
};

/* Pairs with the release that is a poller's last touch of a CQ. */
static inline bool
rdv_in_poller(const struct rdv_membership *membership)
{
	return __atomic_load_n(&membership->order, __ATOMIC_ACQUIRE) != 0;
}

#endif
