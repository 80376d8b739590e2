/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Doorbells: a flag for each QP of an engine, one for each group of 64 and one for them all.
 * Producers only store, and the engine clears, so a QP that posts nothing is never looked at.
 */
#ifndef RDV_SOFT_BELLS_H
#define RDV_SOFT_BELLS_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>

#define RDV_SOFT_BELL_GROUP 64u

/* Read a word of flags at a time, so each array is aligned and padded to one. */
struct rdv_soft_bells {
	uint8_t *any;
	uint8_t *groups;
	uint8_t *flags;
};

/* The flags of `any` share a cache line with the first groups'. */
static inline size_t
rdv_soft_bells_size(uint32_t slots)
{
	size_t groups = slots / RDV_SOFT_BELL_GROUP + 1;

	return RTE_CACHE_LINE_ROUNDUP(sizeof(uint64_t) + groups) + groups * RDV_SOFT_BELL_GROUP;
}

/* `memory` is zeroed, and aligned to a cache line. */
static inline struct rdv_soft_bells
rdv_soft_bells_at(uint8_t *memory, uint32_t slots)
{
	size_t flags = ((size_t)slots / RDV_SOFT_BELL_GROUP + 1) * RDV_SOFT_BELL_GROUP;

	return (struct rdv_soft_bells){memory, memory + sizeof(uint64_t),
				       memory + rdv_soft_bells_size(slots) - flags};
}

/* From the bottom up, while the engine clears from the top down: no ring is missed. */
static __rte_always_inline void
rdv_soft_bell_ring(const struct rdv_soft_bells *bells, uint32_t slot)
{
	const struct rdv_soft_bells at = *bells;

	/* Each pairs with the exchange that clears it. */
	__atomic_store_n(&at.flags[slot], 1, __ATOMIC_RELEASE);
	__atomic_store_n(&at.groups[slot / RDV_SOFT_BELL_GROUP], 1, __ATOMIC_RELEASE);
	__atomic_store_n(at.any, 1, __ATOMIC_RELEASE);
}

static __rte_always_inline bool
rdv_soft_bells_rung(const struct rdv_soft_bells *bells)
{
	return __atomic_load_n(bells->any, __ATOMIC_RELAXED) != 0;
}

/* Clears eight flags, and returns what they were. */
static __rte_always_inline uint64_t
rdv_soft_bells_take_word(uint8_t *flags)
{
	uint64_t *word = (uint64_t *)flags;

	if (__atomic_load_n(word, __ATOMIC_RELAXED) == 0)
		return 0;
	return __atomic_exchange_n(word, 0, __ATOMIC_ACQ_REL);
}

/* Calls `visit` with the index of each flag that is set, from `first` up to `end`. */
static __rte_always_inline void
rdv_soft_bells_scan(uint8_t *flags, uint32_t first, uint32_t end,
		    void (*visit)(void *context, uint32_t index), void *context)
{
	for (uint32_t i = first; i < end; i += sizeof(uint64_t))
		for (uint64_t set = rdv_soft_bells_take_word(&flags[i]); set != 0; set &= set - 1)
			visit(context, i + rte_bsf64(set) / CHAR_BIT);
}

struct rdv_soft_bell_listener {
	const struct rdv_soft_bells *bells;
	void (*answer)(void *context, uint32_t slot);
	void *context;
};

static inline void
rdv_soft_bells_scan_group(void *context, uint32_t group)
{
	const struct rdv_soft_bell_listener *listener = context;

	rdv_soft_bells_scan(listener->bells->flags, group * RDV_SOFT_BELL_GROUP,
			    (group + 1) * RDV_SOFT_BELL_GROUP, listener->answer, listener->context);
}

/* Answers, once, each bell below `slots` that was rung since the last call. */
static inline void
rdv_soft_bells_answer(struct rdv_soft_bell_listener listener, uint32_t slots)
{
	if (rdv_soft_bells_take_word(listener.bells->any) != 0)
		rdv_soft_bells_scan(listener.bells->groups, 0, slots / RDV_SOFT_BELL_GROUP + 1,
				    rdv_soft_bells_scan_group, &listener);
}

#endif
