/* SPDX-License-Identifier: BSD-3-Clause */
/* The second pass's loops, which finish the usual records and leave the rest to resolve_step.c. */
#include <string.h>

#include "queue/consumer.h"
#include "queue/resolve.h"

/* Below this, looking for a run costs more than it saves. */
#define SHORTEST_RUN 4

/*
 * Finishes the leading records that name one queue's requests one after another, with a single
 * look-up. Returns how many.
 */
static __rte_always_inline uint32_t
resolve_run(struct rdv_wq *wq, union rdv_cqe *cqes, uint32_t count, bool by_position, bool send)
{
	uint16_t position = wq->tail;
	uint32_t index = position & wq->mask;
	const struct rdv_entry *entries = &wq->entries[index];
	/* A record's key and counter are compared as one word. */
	uint64_t expected = (uint64_t)rdv_wq_counter(wq, position) << 32 | wq->key;
	uint64_t step = by_position ? UINT64_C(1) << 32 : UINT64_C(1) << (32 + wq->shift);
	uint64_t compared = (uint64_t)(wq->field << wq->shift) << 32 | UINT32_MAX;
	uint32_t i;

	count = RTE_MIN(count, wq->mask + 1 - index);
#pragma GCC unroll 4
	for (i = 0; i < count; i++, position++, expected += step) {
		uint64_t difference = cqes[i].words[0] ^ expected;
		union rdv_info info = rdv_entry_info(&entries[i]);

		if (unlikely((by_position ? difference : difference & compared) != 0 ||
			     info.tag != position))
			break;
		cqes[i].words[RDV_WORD_ID] = entries[i].id;
		if (send)
			cqes[i].words[RDV_WORD_INFO] = info.word & RDV_INFO_SHOWN;
	}
	rdv_wq_set_tail(wq, position);
	return i;
}

/* Finishes records until one is not usual. Returns how many. */
static __rte_always_inline uint32_t
resolve_usual(struct rdv_table table, union rdv_cqe *cqes, uint32_t count, bool by_position)
{
	uint32_t i = 0;

	while (count - i >= SHORTEST_RUN && cqes[i].key == cqes[count - 1].key) {
		struct rdv_wq *wq = rdv_table_find(table, cqes[i].key);
		uint32_t done;

		if (wq->window == 0)
			break;
		if (wq->info_word == RDV_WORD_INFO)
			done = resolve_run(wq, cqes + i, count - i, by_position, true);
		else
			done = resolve_run(wq, cqes + i, count - i, by_position, false);
		i += done;
		if (done < SHORTEST_RUN)
			break;
	}
#pragma GCC unroll 2
	for (; i < count; i++)
		if (unlikely(!rdv_resolve_usual(table, &cqes[i], by_position)))
			break;
	return i;
}

static __rte_noinline uint32_t
resolve_by_position(const struct rdmadev_cq *cq, union rdv_cqe *cqes, uint32_t count)
{
	return resolve_usual(cq->table, cqes, count, true);
}

static __rte_noinline uint32_t
resolve_by_any_naming(const struct rdmadev_cq *cq, union rdv_cqe *cqes, uint32_t count)
{
	return resolve_usual(cq->table, cqes, count, false);
}

static __rte_always_inline uint16_t
resolve_leading(const struct rdmadev_cq *cq, union rdv_cqe *cqes, uint32_t count)
{
	return (uint16_t)(cq->by_position ? resolve_by_position(cq, cqes, count)
					  : resolve_by_any_naming(cq, cqes, count));
}

/* Lets a record that ends several requests fill the output from `at` on. Returns the new end. */
static uint16_t
expand(struct rdmadev_cq *cq, union rdv_cqe *cqe, uint64_t tick, union rdv_cqe *out,
       uint64_t *ticks, uint16_t at, uint16_t room)
{
	while (at < room) {
		struct rdv_step step = rdv_resolve_step(cq, cqe, &out[at].wc);

		if (ticks != NULL)
			ticks[at] = tick;
		at += step.shown;
		if (!step.again)
			return at;
	}
	rdv_backlog_push(cq, cqe, &tick, 1);
	return at;
}

/* Carries on from a record that is not usual. */
static __rte_noinline uint16_t
resolve_from(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t at,
	     uint16_t count, uint16_t room)
{
	while (at < count) {
		union rdv_cqe cqe = cqes[at];
		struct rdv_step step = rdv_resolve_step(cq, &cqe, &cqes[at].wc);
		uint16_t later = count - at - 1;

		if (step.again) {
			rdv_backlog_push(cq, cqes + at + 1, ticks != NULL ? ticks + at + 1 : NULL,
					 later);
			return expand(cq, &cqe, ticks != NULL ? ticks[at] : 0, cqes, ticks,
				      at + step.shown, room);
		}
		if (step.shown) {
			at++;
		} else {
			memmove(cqes + at, cqes + at + 1, later * sizeof(*cqes));
			if (ticks != NULL)
				memmove(ticks + at, ticks + at + 1, later * sizeof(*ticks));
			count--;
		}
		at += resolve_leading(cq, cqes + at, count - at);
	}
	return count;
}

uint16_t
rdv_resolve(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t count,
	    uint16_t room)
{
	uint16_t done = resolve_leading(cq, cqes, count);

	return likely(done == count) ? count : resolve_from(cq, cqes, ticks, done, count, room);
}
