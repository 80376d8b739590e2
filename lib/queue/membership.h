/* SPDX-License-Identifier: BSD-3-Clause */
/* A CQ's place in a poller. It lies in the CQ so that joining and leaving allocate nothing. */
#ifndef RDV_MEMBERSHIP_H
#define RDV_MEMBERSHIP_H

#include <rdmadev_poller.h>

/*
 * A poller's quiet CQs that a software engine has just written, and that so need not wait for their
 * turn. Only an engine that the poller's own thread is running adds to it, so it takes no atomics.
 */
struct rdv_wakings {
	struct rdmadev_cq *first;
};

/* Those of the poller that this thread runs, while it can take them; otherwise NULL. */
extern _Thread_local struct rdv_wakings *rdv_own_wakings;

/* Only a poller's thread changes it; lib/poller/membership.c has the protocol. */
struct rdv_membership {
	uintptr_t order;	       /* 0 while the CQ is in no poller; atomic. */
	struct rdmadev_poller *poller; /* The one that has it, or is about to; atomic. */
	struct rdmadev_cq *next;       /* In that poller's inbox. */
	struct rdmadev_handler handler;
	uint32_t seat;		     /* Its index there, if it has one. */
	struct rdv_wakings *wakings; /* Its poller's while it is quiet, or NULL; atomic. */
	struct rdmadev_cq *next_woken;
};

/* Pairs with the release that is a poller's last touch of a CQ. */
static inline bool
rdv_in_poller(const struct rdv_membership *membership)
{
	return __atomic_load_n(&membership->order, __ATOMIC_ACQUIRE) != 0;
}

#endif
