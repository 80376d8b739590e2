/* SPDX-License-Identifier: BSD-3-Clause */
/* The second pass of a poll: from records to completions, through the id rings. */
#ifndef RDV_RESOLVE_H
#define RDV_RESOLVE_H

#include "queue/cq.h"
#include "queue/srq.h"

/*
 * Words of a record. A send takes its second word from the entry, and a receive keeps the CQE's. To
 * do both without a branch, a receive stores the entry's where the id is about to overwrite it.
 */
#define RDV_WORD_ID 0
#define RDV_WORD_INFO 1

/* The bits of an entry's info that a completion shows. */
#define RDV_INFO_SHOWN (~rdv_info_make(UINT16_MAX, 0, RDV_ENTRY_DOORBELL, 0).word)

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

/* Gives a slot back to the SRQ's producer, once its id has been read. */
static __rte_always_inline void
rdv_wq_return_slot(struct rdv_wq *wq, uint32_t slot)
{
	struct rdv_srq_link *link = wq->link;
	uint16_t given = link->given;

	__atomic_store_n(&wq->entries[slot].info, RDV_SRQ_ENDED, __ATOMIC_RELAXED);
	link->slots[given & wq->mask] = (uint16_t)slot;
	/* Pairs with the acquire in the producer's reclaim. */
	__atomic_store_n(&link->given, (uint16_t)(given + 1), __ATOMIC_RELEASE);
}

static __rte_always_inline bool
rdv_resolve_shared(struct rdv_wq *wq, union rdv_cqe *cqe, uint32_t slot)
{
	if (unlikely(!wq->plain_srq || slot > wq->last_slot ||
		     rdv_entry_info(&wq->entries[slot]).tag != RDV_SRQ_POSTED))
		return false;
	cqe->wc.wr_id = wq->entries[slot].id;
	rdv_wq_return_slot(wq, slot);
	return true;
}

/* Finishes the record of a success that ends one shown request. False, untouched, for any other. */
static __rte_always_inline bool
rdv_resolve_usual(struct rdv_table table, union rdv_cqe *cqe, bool by_position)
{
	struct rdv_wq *wq = rdv_table_find(table, cqe->key);
	uint32_t named = by_position ? cqe->counter : rdv_wq_named(wq, cqe->counter);
	uint16_t tail = wq->tail;
	uint16_t skipped = (uint16_t)(named - tail) & (by_position ? UINT16_MAX : wq->modulus);
	uint32_t position = by_position ? named : (uint32_t)tail + skipped;
	const struct rdv_entry *entry;
	union rdv_info info;

	if (unlikely(skipped >= wq->window))
		return rdv_resolve_shared(wq, cqe, named);
	entry = &wq->entries[position & wq->mask];
	info = rdv_entry_info(entry);
	if (unlikely(info.tag != (uint16_t)position || (!by_position && named > wq->last_slot)))
		return false;
	cqe->words[wq->info_word] = info.word & RDV_INFO_SHOWN;
	cqe->words[RDV_WORD_ID] = entry->id;
	rdv_wq_set_tail(wq, (uint16_t)(position + 1));
	return true;
}

/*
 * Finishes `count` records in place and returns how many completions they gave, at most `room`.
 * What does not fit goes to the backlog. `ticks`, if not NULL, is kept parallel.
 */
uint16_t rdv_resolve(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t count,
		     uint16_t room);

/* Finishes a poll for one, whose record is not usual. */
uint16_t rdv_cq_finish_one(struct rdmadev_cq *cq, union rdv_cqe *cqe);

static __rte_always_inline uint16_t
rdv_cq_count_burst(struct rdmadev_cq *cq, uint16_t count)
{
	if (likely(count != 0)) {
		rdv_count(&cq->stats.completions, count);
		rdv_count(&cq->stats.bursts, 1);
	}
	return count;
}

struct rdv_step {
	bool shown; /* A completion was written. */
	bool again; /* The record, which was updated, ends further requests. */
};

/* Ends the next request that any kind of record ends. */
struct rdv_step rdv_resolve_step(struct rdmadev_cq *cq, union rdv_cqe *cqe, struct rdmadev_wc *wc);

/* Finds the position, or SRQ slot, of the outstanding request that a counter names. */
bool rdv_wq_locate(const struct rdv_wq *wq, uint32_t counter, uint16_t *position);

/* Moves the tail over slots that hold no request. Returns whether one is outstanding. */
bool rdv_wq_has_work(struct rdv_wq *wq);

/* Ends the request at the tail as flushed. Returns whether that wrote a completion. */
bool rdv_wq_flush_one(struct rdv_wq *wq, struct rdmadev_wc *wc);

#endif
