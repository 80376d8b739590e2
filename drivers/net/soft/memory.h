/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Executing requests against registered memory: keys, range and access checks, scatter lists and
 * atomics. It knows nothing of packets, queues or EAL, so any model of an adapter can use it.
 */
#ifndef RDV_SOFT_MEMORY_H
#define RDV_SOFT_MEMORY_H

#include <stdbool.h>
#include <string.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include <rdmadev_memory.h>

#include "net/soft/map.h"

/* What memory is wanted for: one of these, or one RDMADEV_ACCESS_REMOTE_* flag. */
enum rdv_soft_use {
	RDV_SOFT_LOCAL_READ = 1 << 8,
	RDV_SOFT_LOCAL_WRITE = 1 << 9,
};

#define RDV_SOFT_LOCAL_USES ((uint32_t)(RDV_SOFT_LOCAL_READ | RDV_SOFT_LOCAL_WRITE))

/* The caller owns it, and adds it to a map under its key, which is both lkey and rkey. */
struct rdv_soft_region {
	struct rdv_soft_node node;
	const void *pd;
	uint64_t start, length;
	uint64_t displacement; /* From an address under this key to the memory's. */
	uint32_t uses;	       /* Atomic, because a peer can take the remote ones away. */
};

/* The memory that one protection domain can reach. */
struct rdv_soft_domain {
	const struct rdv_soft_map *regions;
	const void *pd;
};

/* A scatter list. Entries of length 0 are passed over. */
struct rdv_soft_list {
	const struct rdmadev_sge *entries;
	uint32_t count;
};

/* `access` is enum rdmadev_access. */
void rdv_soft_region_init(struct rdv_soft_region *region, uint32_t key, const void *pd,
			  uint64_t start, uint64_t length, uint32_t access);

/* NULL if the key, domain or use is wrong. */
static __rte_always_inline const struct rdv_soft_region *
rdv_soft_region_find(const struct rdv_soft_domain *domain, uint32_t key, uint32_t use)
{
	const struct rdv_soft_region *region =
		(const struct rdv_soft_region *)rdv_soft_map_find(domain->regions, key);

	if (unlikely(region == NULL || region->pd != domain->pd ||
		     (__atomic_load_n(&region->uses, __ATOMIC_RELAXED) & use) == 0))
		return NULL;
	return region;
}

static __rte_always_inline bool
rdv_soft_region_holds(const struct rdv_soft_region *region, uint64_t address, uint64_t length)
{
	/* No sum, which could wrap; an address below the start gives a huge offset. */
	return length <= region->length && address - region->start <= region->length - length;
}

/* The bytes, or NULL if the key, domain, range or use is wrong. */
static __rte_always_inline void *
rdv_soft_reach(const struct rdv_soft_domain *domain, uint32_t key, uint64_t address,
	       uint64_t length, uint32_t use)
{
	const struct rdv_soft_region *region = rdv_soft_region_find(domain, key, use);

	if (unlikely(region == NULL || !rdv_soft_region_holds(region, address, length)))
		return NULL;
	return (void *)(uintptr_t)(address + region->displacement);
}

/* Short payloads are not worth a call. */
static __rte_always_inline void
rdv_soft_copy(void *to, const void *from, uint32_t length)
{
	const uint32_t piece = 32;

	if (length >= piece && length <= 2 * piece) {
		memcpy(to, from, piece);
		memcpy((uint8_t *)to + length - piece, (const uint8_t *)from + length - piece,
		       piece);
	} else {
		memcpy(to, from, length);
	}
}

/* The sum of the entries' lengths. */
static inline uint64_t
rdv_soft_list_length(struct rdv_soft_list list)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < list.count; i++)
		length += list.entries[i].length;
	return length;
}

/* Whether the entries that hold the list's first `length` bytes allow a use. */
bool rdv_soft_list_allows(const struct rdv_soft_domain *domain, struct rdv_soft_list list,
			  uint32_t length, uint32_t use);

/* What the next two do, for any list. */
bool rdv_soft_list_copy(const struct rdv_soft_domain *domain, struct rdv_soft_list list,
			uint32_t offset, void *bytes, uint32_t length, enum rdv_soft_use use);

/* The usual case: all in the first entry. NULL if not, or if that entry is bad. */
static __rte_always_inline uint8_t *
rdv_soft_list_first(const struct rdv_soft_domain *domain, struct rdv_soft_list list,
		    uint32_t offset, uint32_t length, uint32_t use)
{
	const struct rdmadev_sge *first = list.entries;
	uint8_t *memory;

	if (unlikely((uint64_t)offset + length > first->length))
		return NULL;
	memory = rdv_soft_reach(domain, first->lkey, first->addr, first->length, use);
	return likely(memory != NULL) ? memory + offset : NULL;
}

/*
 * Both copy the bytes that start `offset` into a list of at least one entry. They return false,
 * perhaps with part of it done, at an entry that is not allowed or if the list is too short.
 */
static __rte_always_inline bool
rdv_soft_gather(const struct rdv_soft_domain *domain, struct rdv_soft_list list, uint32_t offset,
		void *to, uint32_t length)
{
	const void *from = rdv_soft_list_first(domain, list, offset, length, RDV_SOFT_LOCAL_READ);

	if (unlikely(from == NULL))
		return rdv_soft_list_copy(domain, list, offset, to, length, RDV_SOFT_LOCAL_READ);
	rdv_soft_copy(to, from, length);
	return true;
}

static __rte_always_inline bool
rdv_soft_scatter(const struct rdv_soft_domain *domain, struct rdv_soft_list list, uint32_t offset,
		 const void *from, uint32_t length)
{
	void *to = rdv_soft_list_first(domain, list, offset, length, RDV_SOFT_LOCAL_WRITE);

	if (unlikely(to == NULL))
		return rdv_soft_list_copy(domain, list, offset, (void *)(uintptr_t)from, length,
					  RDV_SOFT_LOCAL_WRITE);
	rdv_soft_copy(to, from, length);
	return true;
}

struct rdv_soft_atomic {
	uint64_t address;
	uint32_t rkey;
	bool compare_swap; /* Otherwise fetch and add. */
	uint64_t compare;
	uint64_t swap_add;
};

/*
 * Runs an atomic on a word in the host's byte order, atomically for the CPUs too. Returns the
 * requester's status: success, RDMADEV_WC_REM_INV_REQ_ERR if misaligned, or ..._REM_ACCESS_ERR.
 */
enum rdmadev_wc_status rdv_soft_run_atomic(const struct rdv_soft_domain *domain,
					   const struct rdv_soft_atomic *atomic,
					   uint64_t *original);

/* Ends all remote use of a key. Returns false if the region does not allow that. */
bool rdv_soft_invalidate(const struct rdv_soft_domain *domain, uint32_t rkey);

#endif
