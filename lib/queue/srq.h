/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shared receive queue, as the library and the drivers see it.
 *
 * Only the producer edits the list of free slots. Each CQ that the SRQ feeds has a link, through
 * whose single-producer ring it gives slots back.
 */
#ifndef RDV_SRQ_H
#define RDV_SRQ_H

#include "queue/request.h"
#include "queue/wq.h"
#include "rdmadev/driver.h"

/* An SRQ's entries have no position, so their tags say only who has the slot. */
enum rdv_srq_tag {
	RDV_SRQ_FREE,
	RDV_SRQ_POSTED,
	RDV_SRQ_ENDED, /* On its way back through a link. */
};

struct rdv_srq_link {
	/* The control path's, under the mutex. A link lasts as long as its SRQ, and is reused. */
	struct rdv_srq_link *next; /* Never changes once the link is listed. */
	struct rdmadev_cq *cq;
	unsigned int users;
	unsigned int bound; /* Of those, the ones that hold the CQ's room; atomic. */
	struct rdv_hold_room *hold_room;

	alignas(RTE_CACHE_LINE_SIZE) uint16_t taken; /* The producer's. */

	alignas(RTE_CACHE_LINE_SIZE) uint16_t given; /* The consumer's; stored with release. */
	uint16_t slots[];			     /* As many as the SRQ has entries. */
};

struct rdmadev_srq {
	struct rdmadev_srq_burst burst;
	void *priv;
	struct rdv_limits limits;
	struct rdv_entry *entries;
	uint16_t mask;
	int refusal; /* As in a work queue. */

	/* The producer's. The free list is first in, first out, as adapters link their WQEs. */
	alignas(RTE_CACHE_LINE_SIZE) uint16_t *free_slots;
	uint16_t free_head, free_tail;
	uint16_t room;

	alignas(RTE_CACHE_LINE_SIZE) struct rdv_srq_link *links; /* Stored with release. */
	struct rdmadev *dev;
	struct rdmadev_pd *pd; /* NULL if attached. */
	struct rdmadev_srq_attr attr;
	struct rdmadev_queue_geometry geometry;
	unsigned int users;
	struct rdv_source source;
};

/* Moves the slots that CQs have given back to the free list. Returns the room. */
uint16_t rdv_srq_refresh(struct rdmadev_srq *srq);

/* Starts a post. Returns how many of n requests fit, with rte_errno set if that is fewer. */
static __rte_always_inline uint16_t
rdv_srq_post_begin(struct rdmadev_srq *srq, uint16_t n)
{
	int refusal = __atomic_load_n(&srq->refusal, __ATOMIC_RELAXED);

	if (unlikely(refusal != 0)) {
		rte_errno = refusal;
		return 0;
	}
	if (srq->room < n && rdv_srq_refresh(srq) < n) {
		rte_errno = ENOSPC;
		return srq->room;
	}
	return n;
}

/*
 * The slot for the i-th request of this post. One more than fit may be asked for, to link a WQE to
 * its successor.
 */
static __rte_always_inline uint16_t
rdv_srq_slot(const struct rdmadev_srq *srq, uint16_t i)
{
	return srq->free_slots[(srq->free_head + i) & srq->mask];
}

static __rte_always_inline void
rdv_srq_post(struct rdmadev_srq *srq, uint16_t slot, uint64_t id, uint32_t length)
{
	rdv_entry_write(&srq->entries[slot], id,
			rdv_info_make(RDV_SRQ_POSTED, RDMADEV_WC_RECV, 0, length));
}

static __rte_always_inline void
rdv_srq_post_end(struct rdmadev_srq *srq, uint16_t count)
{
	srq->free_head += count;
	srq->room -= count;
}

/* Whether any receive is posted, and how many. Any thread. */
bool rdv_srq_has_work(const struct rdmadev_srq *srq);
uint32_t rdv_srq_outstanding(const struct rdmadev_srq *srq);

/* The link between an SRQ and a CQ, with one more user. NULL if out of memory. Under the mutex. */
struct rdv_srq_link *rdv_srq_link_get(struct rdmadev_srq *srq, struct rdmadev_cq *cq);

#endif
