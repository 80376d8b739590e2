/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The second pass for usual records: successes that end one shown request each. The loops are
 * written once and specialised by a format's namings, which must be constant.
 */
#ifndef RDV_RESOLVE_USUAL_H
#define RDV_RESOLVE_USUAL_H

#include <string.h>

#include "queue/resolve.h"

/* Below this, treating records as a run costs more than it saves. */
#define RDV_SHORTEST_RUN 4

/* As rdv_wq_named(), for a naming that is known and names something. */
static __rte_always_inline uint32_t
rdv_named(const struct rdv_wq *wq, uint32_t counter, enum rdv_naming naming)
{
	switch (naming) {
	case RDV_BY_ADDRESS:
		return (counter >> wq->shift) - wq->base;
	case RDV_BY_SLOT:
		return (uint16_t)counter;
	case RDV_BY_TAG:
		return (counter >> 16) - 1;
	default:
		return counter;
	}
}

/* The tag alone, which can be compared straight from memory. Pairs as rdv_entry_info() does. */
static __rte_always_inline uint16_t
rdv_entry_tag(const struct rdv_entry *entry)
{
	typedef uint16_t __attribute__((may_alias)) tag_t;

	return __atomic_load_n((const tag_t *)&entry->info, __ATOMIC_ACQUIRE);
}

/* An entry is the first half of its send's completion, but for the tag. */
static __rte_always_inline void
rdv_show_send(union rdv_cqe *cqe, const struct rdv_entry *entry, enum rdv_naming naming)
{
	memcpy(cqe, entry, sizeof(*entry));
	cqe->status_and_sl = 0;
	if (naming == RDV_BY_ADDRESS)
		cqe->wc.flags &= ~RDV_ENTRY_DOORBELL;
}

/* These three finish a record of a queue that is open to them, or return false and leave it. */

static __rte_always_inline bool
rdv_resolve_recv(struct rdv_wq *wq, union rdv_cqe *cqe, enum rdv_naming naming)
{
	uint32_t position = naming == RDV_BY_POSITION ? cqe->counter : wq->tail;
	uint32_t index = position & wq->mask;
	const struct rdv_entry *entry = &wq->entries[index];

	if (naming == RDV_BY_POSITION && unlikely((uint16_t)position != wq->tail))
		return false;
	if (naming != RDV_BY_POSITION && naming != RDV_BY_ORDER &&
	    unlikely(rdv_named(wq, cqe->counter, naming) != index))
		return false;
	if (unlikely(rdv_entry_tag(entry) != (uint16_t)position))
		return false;
	cqe->wc.wr_id = entry->id;
	rdv_wq_set_tail(wq, (uint16_t)(position + 1));
	return true;
}

static __rte_always_inline bool
rdv_resolve_send(struct rdv_wq *wq, union rdv_cqe *cqe, enum rdv_naming naming)
{
	uint32_t named = rdv_named(wq, cqe->counter, naming);
	uint32_t index = named & wq->mask;
	const struct rdv_entry *entry = &wq->entries[index];
	uint16_t tag = rdv_entry_tag(entry);

	/* A mark changes the tag's low bits, so a marked entry is not where its tag says. */
	if (unlikely(naming == RDV_BY_POSITION ? tag != (uint16_t)named
					       : (tag & wq->mask) != named))
		return false;
	if (unlikely((uint16_t)(tag - wq->tail) >= wq->window))
		return false;
	rdv_show_send(cqe, entry, naming);
	rdv_wq_set_tail(wq, (uint16_t)((naming == RDV_BY_POSITION ? named : tag) + 1));
	return true;
}

/* Leaves the slot for the caller to give back. */
static __rte_always_inline bool
rdv_resolve_slot(struct rdv_entry *entries, uint32_t last_slot, union rdv_cqe *cqe, uint32_t slot)
{
	if (unlikely(slot > last_slot || rdv_entry_tag(&entries[slot]) != RDV_SRQ_POSTED))
		return false;
	cqe->wc.wr_id = entries[slot].id;
	return true;
}

static __rte_always_inline bool
rdv_resolve_shared(struct rdv_wq *wq, union rdv_cqe *cqe, enum rdv_naming naming)
{
	uint32_t slot = rdv_named(wq, cqe->counter, naming);

	if (!wq->plain_srq || !rdv_resolve_slot(wq->entries, wq->last_slot, cqe, slot))
		return false;
	rdv_wq_return_slot(wq, slot);
	return true;
}

/* A bucket's queue with that key, if it is open to the usual path for the direction; or NULL. */
static __rte_always_inline struct rdv_wq *
rdv_open_in(struct rdv_wq *bucket, uint32_t key, bool send)
{
	while (unlikely(bucket->open_keys[send] != key)) {
		if (bucket == &rdv_no_wq)
			return NULL;
		bucket = bucket->next;
	}
	return bucket;
}

static __rte_always_inline struct rdv_wq *
rdv_find_open(struct rdv_table table, uint32_t key, bool send)
{
	return rdv_open_in(*rdv_table_bucket(table, key), key, send);
}

static __rte_always_inline bool
rdv_resolve_one(struct rdv_table table, union rdv_cqe *cqe, struct rdv_namings namings, bool send)
{
	struct rdv_wq *wq = rdv_find_open(table, cqe->key, send);

	if (unlikely(wq == NULL))
		return !send &&
		       rdv_resolve_shared(rdv_table_find(table, cqe->key), cqe, namings.srq);
	return send ? rdv_resolve_send(wq, cqe, namings.send)
		    : rdv_resolve_recv(wq, cqe, namings.recv);
}

/*
 * Either direction without a branch, which a mix would mispredict. A send takes its second word
 * from the entry; a receive stores that where the id is about to overwrite it.
 */
static __rte_always_inline bool
rdv_resolve_either(struct rdv_table table, union rdv_cqe *cqe)
{
	struct rdv_wq *wq = rdv_table_find(table, cqe->key);
	uint32_t position = cqe->counter;
	const struct rdv_entry *entry;
	union rdv_info info;

	if (unlikely((uint16_t)(position - wq->tail) >= wq->window))
		return rdv_resolve_shared(wq, cqe, RDV_BY_POSITION);
	entry = &wq->entries[position & wq->mask];
	info = rdv_entry_info(entry);
	if (unlikely(info.tag != (uint16_t)position))
		return false;
	cqe->words[wq->sends] = info.word ^ position;
	cqe->wc.wr_id = entry->id;
	rdv_wq_set_tail(wq, (uint16_t)(position + 1));
	return true;
}

/* The loops below finish records from `cqe` on, and return the first that they leave. */

/* What the records of one queue's next requests look like. Key and counter are one word. */
struct rdv_expected_run {
	const struct rdv_entry *entry;
	uint64_t expected, step, compared;
	uint16_t position;
};

/* Finishes n records and moves the run on, if all are as it expects. */
static __rte_always_inline bool
rdv_run_take(struct rdv_expected_run *run, union rdv_cqe *cqes, size_t n, enum rdv_naming naming,
	     bool send)
{
	uint64_t expected = run->expected;

	RDV_UNROLLED
	for (size_t i = 0; i < n; i++, expected += run->step) {
		if (unlikely((cqes[i].words[0] & run->compared) != expected))
			return false;
		/* Receives have no marks and no gaps, so the last one's tag answers for all. */
		if ((send || i == n - 1) &&
		    unlikely(rdv_entry_tag(&run->entry[i]) != (uint16_t)(run->position + i)))
			return false;
	}
	RDV_UNROLLED
	for (size_t i = 0; i < n; i++) {
		if (send)
			rdv_show_send(&cqes[i], &run->entry[i], naming);
		else
			cqes[i].wc.wr_id = run->entry[i].id;
	}
	run->entry += n;
	run->expected = expected;
	run->position += n;
	return true;
}

/* Records that name one queue's requests one after another need a single look-up. */
static __rte_always_inline union rdv_cqe *
rdv_resolve_run(struct rdv_wq *wq, union rdv_cqe *cqe, union rdv_cqe *end, enum rdv_naming naming,
		bool send)
{
	const uint32_t index = wq->tail & wq->mask;
	const unsigned int shift = naming == RDV_BY_ADDRESS ? 32 + wq->shift : 32;
	const uint64_t counter_bits = naming == RDV_BY_SLOT    ? UINT16_MAX
				      : naming == RDV_BY_ORDER ? 0
							       : UINT64_MAX;
	const uint64_t counter = naming == RDV_BY_POSITION  ? wq->tail
				 : naming == RDV_BY_ADDRESS ? index + wq->base
							    : index;
	struct rdv_expected_run run = {
		.entry = &wq->entries[index],
		.expected = (counter & counter_bits) << shift | wq->key,
		.step = (counter_bits & 1) << shift,
		.compared = counter_bits << shift | UINT32_MAX,
		.position = wq->tail,
	};
	union rdv_cqe *groups_end;

	end = cqe + RTE_MIN((size_t)(end - cqe), (size_t)wq->mask + 1 - index);
	groups_end = cqe + RTE_ALIGN_FLOOR((size_t)(end - cqe), RDV_GROUP);
	while (cqe != groups_end && rdv_run_take(&run, cqe, RDV_GROUP, naming, send))
		cqe += RDV_GROUP;
	while (cqe != end && rdv_run_take(&run, cqe, 1, naming, send))
		cqe++;
	rdv_wq_set_tail(wq, run.position);
	return cqe;
}

static __rte_always_inline bool
rdv_starts_run(const union rdv_cqe *cqe, const union rdv_cqe *end)
{
	static_assert(RDV_SHORTEST_RUN == 4, "every record of the shortest run is looked at");
	return end - cqe >= RDV_SHORTEST_RUN &&
	       ((cqe[0].key ^ cqe[1].key) | (cqe[0].key ^ cqe[2].key) |
		(cqe[0].key ^ cqe[3].key)) == 0;
}

static __rte_always_inline bool
rdv_resolve_in(struct rdv_wq *bucket, union rdv_cqe *cqe, enum rdv_naming naming, bool send)
{
	struct rdv_wq *wq = rdv_open_in(bucket, cqe->key, send);

	return wq != NULL &&
	       (send ? rdv_resolve_send(wq, cqe, naming) : rdv_resolve_recv(wq, cqe, naming));
}

/*
 * Records whose queues come in no order. Each is a long chain of dependent loads, and those fill
 * the CPU's scheduler, so buckets are read a group ahead.
 */
static __rte_always_inline union rdv_cqe *
rdv_resolve_scattered(struct rdv_table table, union rdv_cqe *cqe, union rdv_cqe *end,
		      enum rdv_naming naming, bool send)
{
	struct rdv_wq *buckets[RDV_GROUP];

	if (end - cqe >= RDV_GROUP) {
		union rdv_cqe *const last_group =
			cqe + RTE_ALIGN_FLOOR((size_t)(end - cqe), RDV_GROUP) - RDV_GROUP;

		RDV_UNROLLED
		for (size_t i = 0; i < RDV_GROUP; i++)
			buckets[i] = *rdv_table_bucket(table, cqe[i].key);
		for (; cqe != last_group; cqe += RDV_GROUP) {
			RDV_UNROLLED
			for (size_t i = 0; i < RDV_GROUP; i++) {
				if (unlikely(!rdv_resolve_in(buckets[i], &cqe[i], naming, send)))
					return &cqe[i];
				buckets[i] = *rdv_table_bucket(table, cqe[RDV_GROUP + i].key);
			}
		}
		RDV_UNROLLED
		for (size_t i = 0; i < RDV_GROUP; i++, cqe++)
			if (unlikely(!rdv_resolve_in(buckets[i], cqe, naming, send)))
				return cqe;
	}
	while (cqe != end &&
	       likely(rdv_resolve_in(*rdv_table_bucket(table, cqe->key), cqe, naming, send)))
		cqe++;
	return cqe;
}

/* Records of one direction, from any queues. */
static __rte_always_inline union rdv_cqe *
rdv_resolve_direction(struct rdv_table table, union rdv_cqe *cqe, union rdv_cqe *end,
		      enum rdv_naming naming, bool send)
{
	struct rdv_wq *wq;

	while (rdv_starts_run(cqe, end) && (wq = rdv_find_open(table, cqe->key, send)) != NULL) {
		union rdv_cqe *start = cqe;

		cqe = rdv_resolve_run(wq, cqe, end, naming, send);
		if (cqe == start)
			break;
	}
	return rdv_resolve_scattered(table, cqe, end, naming, send);
}

/* Receives from the SRQ of `first`, through any of its QPs. Their slots go back together. */
static __rte_always_inline union rdv_cqe *
rdv_resolve_srq(struct rdv_table table, const struct rdv_wq *first, union rdv_cqe *cqe,
		union rdv_cqe *end, enum rdv_naming naming, bool one_qp)
{
	const struct rdv_wq names = {.shift = first->shift, .base = first->base};
	const uint32_t key = first->key, last_slot = first->last_slot;
	struct rdv_entry *entries = first->entries;
	struct rdv_srq_link *link = first->link;
	const uint16_t given = link->given;
	uint16_t *returned = &link->slots[given & first->mask];
	const size_t count =
		RTE_MIN((size_t)(end - cqe), (size_t)first->mask + 1 - (given & first->mask));
	size_t i = 0;

	for (; i < count; i++) {
		uint32_t slot = rdv_named(&names, cqe[i].counter, naming);

		if (one_qp) {
			if (unlikely(cqe[i].key != key))
				break;
		} else {
			const struct rdv_wq *wq = rdv_table_find(table, cqe[i].key);

			if (unlikely(!wq->plain_srq || wq->link != link))
				break;
		}
		if (!rdv_resolve_slot(entries, last_slot, &cqe[i], slot))
			break;
		rdv_srq_end_slot(entries, slot);
		returned[i] = (uint16_t)slot;
	}
	rdv_srq_link_give(link, (uint16_t)(given + i));
	return cqe + i;
}

/* What the loop for one direction has left: an SRQ's receives, or a mix. */
static __rte_always_inline union rdv_cqe *
rdv_resolve_rest(struct rdv_table table, union rdv_cqe *cqe, union rdv_cqe *end,
		 struct rdv_namings namings)
{
	const bool alike = namings.send == RDV_BY_POSITION && namings.recv == RDV_BY_POSITION &&
			   namings.srq == RDV_BY_POSITION;
	const struct rdv_wq *first = rdv_table_find(table, cqe->key);

	if (first->plain_srq) {
		if (rdv_starts_run(cqe, end))
			cqe = rdv_resolve_srq(table, first, cqe, end, namings.srq, true);
		while (cqe != end) {
			union rdv_cqe *start = cqe;

			cqe = rdv_resolve_srq(table, first, cqe, end, namings.srq, false);
			if (cqe == start)
				break;
		}
	}
	for (; cqe != end; cqe++) {
		bool done;

		if (alike)
			done = rdv_resolve_either(table, cqe);
		else if ((cqe->key & RDV_KEY_RECV) != 0)
			done = rdv_resolve_one(table, cqe, namings, false);
		else
			done = rdv_resolve_one(table, cqe, namings, true);
		if (unlikely(!done))
			break;
	}
	return cqe;
}

/* An rdv_resolve_fn. */
static __rte_always_inline uint32_t
rdv_resolve_usual(const struct rdmadev_cq *cq, union rdv_cqe *cqes, uint32_t count,
		  struct rdv_namings namings)
{
	const struct rdv_table table = cq->table;
	union rdv_cqe *end = cqes + count, *cqe;

	if (unlikely(count == 0))
		return 0;
	if (unlikely(table.mask >= RDV_LARGE_TABLE))
		rdv_prefetch_queues(table, cqes, count);
	if (unlikely(cq->mixed_spans != 0))
		cqe = cqes;
	else if ((cqes->key & RDV_KEY_RECV) != 0)
		cqe = rdv_resolve_direction(table, cqes, end, namings.recv, false);
	else
		cqe = rdv_resolve_direction(table, cqes, end, namings.send, true);
	return likely(cqe == end) ? count
				  : (uint32_t)(rdv_resolve_rest(table, cqe, end, namings) - cqes);
}

#endif
