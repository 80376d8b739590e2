/* SPDX-License-Identifier: BSD-3-Clause */
/* The second pass of a poll: from records to completions, through the id rings. */
#ifndef RDV_RESOLVE_H
#define RDV_RESOLVE_H

#include "queue/cq.h"
#include "queue/srq.h"

static inline uint32_t
rdv_cqe_queue_key(const union rdv_cqe *cqe)
{
	return cqe->key & ~(uint32_t)(RDV_KEY_FAILED | RDV_KEY_UNREADABLE);
}

/* The slot or position that a counter names; above wq->last_slot if none. */
static __rte_always_inline uint32_t
rdv_wq_named(const struct rdv_wq *wq, uint32_t counter)
{
	return (counter >> wq->shift & wq->field) - wq->base;
}

static __rte_always_inline void
rdv_wq_set_tail(struct rdv_wq *wq, uint16_t tail)
{
	/* Pairs with the acquire in rdv_wq_refresh(). */
	__atomic_store_n(&wq->tail, tail, __ATOMIC_RELEASE);
}

/* Marks an SRQ's slot as on its way back, once its id has been read. */
static __rte_always_inline void
rdv_srq_end_slot(struct rdv_entry *entries, uint32_t slot)
{
	__atomic_store_n(&entries[slot].info, RDV_SRQ_ENDED, __ATOMIC_RELAXED);
}

static __rte_always_inline void
rdv_srq_link_give(struct rdv_srq_link *link, uint16_t given)
{
	/* Pairs with the acquire in the producer's take_back(). */
	__atomic_store_n(&link->given, given, __ATOMIC_RELEASE);
}

static __rte_always_inline void
rdv_wq_return_slot(struct rdv_wq *wq, uint32_t slot)
{
	struct rdv_srq_link *link = wq->link;
	uint16_t given = link->given;

	rdv_srq_end_slot(wq->entries, slot);
	link->slots[given & wq->mask] = (uint16_t)slot;
	rdv_srq_link_give(link, given + 1);
}

/* Starts to load what the records will need, so that the misses of a whole burst overlap. */
void rdv_prefetch_queues(struct rdv_table table, const union rdv_cqe *cqes, uint32_t count);

/* The second pass of a source whose counters are all positions, and that has none of its own. */
rdv_resolve_fn rdv_resolve_by_position;

/*
 * Finishes `count` records in place and returns how many completions they gave, at most `room`.
 * What does not fit goes to the backlog. `ticks`, if not NULL, is kept parallel.
 */
uint16_t rdv_resolve(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t count,
		     uint16_t room);

/* The same, from a record that is not usual. */
uint16_t rdv_resolve_from(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t at,
			  uint16_t count, uint16_t room);

/* Finishes a poll for n that has read `got` records and resolved `done` of them. */
uint16_t rdv_cq_finish_burst(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint16_t done,
			     uint16_t got, uint16_t n);

static __rte_always_inline uint16_t
rdv_cq_count_burst(struct rdmadev_cq *cq, uint16_t count)
{
	if (likely(count != 0)) {
		rdv_count(&cq->stats.completions, count);
		rdv_count(&cq->stats.bursts, 1);
	}
	return count;
}

/* As rdv_cq_finish_burst(), which the usual burst does not need. */
static __rte_always_inline uint16_t
rdv_cq_end_burst(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint16_t done, uint16_t got,
		 uint16_t n)
{
	if (unlikely(done != got || n > RDV_CHUNK))
		return rdv_cq_finish_burst(cq, cqes, done, got, n);
	return rdv_cq_count_burst(cq, done);
}

struct rdv_step {
	bool shown; /* A completion was written. */
	bool again; /* The record, which was updated, ends further requests. */
};

/* Ends the next request that any kind of record ends. A hold keeps `tick` with the record. */
struct rdv_step rdv_resolve_step(struct rdmadev_cq *cq, union rdv_cqe *cqe, uint64_t tick,
				 struct rdmadev_wc *wc);

/* The same, once the record's queue is known. */
struct rdv_step rdv_resolve_on(struct rdv_wq *wq, union rdv_cqe *cqe, struct rdmadev_wc *wc);

/* Finds the position, or SRQ slot, of the outstanding request that a counter names. */
bool rdv_wq_locate(const struct rdv_wq *wq, uint32_t counter, uint16_t *position);

/* Moves the tail over slots that hold no request. Returns whether one is outstanding. */
bool rdv_wq_has_work(struct rdv_wq *wq);

/* Ends the request at the tail as flushed. Returns whether that wrote a completion. */
bool rdv_wq_flush_one(struct rdv_wq *wq, struct rdmadev_wc *wc);

#endif
