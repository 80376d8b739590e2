/* SPDX-License-Identifier: BSD-3-Clause */
/* 64-bit statistics with one writer and any number of readers. */
#ifndef RDV_COUNTER_H
#define RDV_COUNTER_H

#include <stdint.h>

#include <rte_common.h>

/* A plain add: only the store is atomic, so that a reader never sees half of it. */
static __rte_always_inline void
rdv_count(uint64_t *counter, uint64_t n)
{
	__atomic_store_n(counter, *counter + n, __ATOMIC_RELAXED);
}

static inline uint64_t
rdv_counter_read(const uint64_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

#endif
