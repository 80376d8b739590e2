/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/soft/memory.h"

void
rdv_soft_region_init(struct rdv_soft_region *region, uint32_t key, const void *pd, uint64_t start,
		     uint64_t length, uint32_t access)
{
	uint32_t local = (access & RDMADEV_ACCESS_READ_ONLY) != 0 ? RDV_SOFT_LOCAL_READ
								  : RDV_SOFT_LOCAL_USES;

	*region = (struct rdv_soft_region){
		.node.key = key,
		.pd = pd,
		.start = start,
		.length = length,
		.uses = (access & ~(uint32_t)RDMADEV_ACCESS_READ_ONLY) | local,
	};
}

bool
rdv_soft_list_allows(const struct rdv_soft_domain *domain, struct rdv_soft_list list,
		     uint32_t length, uint32_t use)
{
	for (uint32_t i = 0; i < list.count && length != 0; i++) {
		const struct rdmadev_sge *entry = &list.entries[i];

		if (entry->length != 0 &&
		    rdv_soft_reach(domain, entry->lkey, entry->addr, entry->length, use) == NULL)
			return false;
		length -= RTE_MIN(length, entry->length);
	}
	return length == 0;
}

bool
rdv_soft_list_copy(const struct rdv_soft_domain *domain, struct rdv_soft_list list, uint32_t offset,
		   void *bytes, uint32_t length, enum rdv_soft_use use)
{
	for (uint32_t i = 0; i < list.count && length != 0; i++) {
		const struct rdmadev_sge *entry = &list.entries[i];
		uint8_t *memory;
		uint32_t piece;

		if (offset >= entry->length) {
			offset -= entry->length;
			continue;
		}
		memory = rdv_soft_reach(domain, entry->lkey, entry->addr, entry->length, use);
		if (memory == NULL)
			return false;
		piece = RTE_MIN(length, entry->length - offset);
		if (use == RDV_SOFT_LOCAL_WRITE)
			memcpy(memory + offset, bytes, piece);
		else
			memcpy(bytes, memory + offset, piece);
		bytes = (uint8_t *)bytes + piece;
		length -= piece;
		offset = 0;
	}
	return length == 0;
}

enum rdmadev_wc_status
rdv_soft_run_atomic(const struct rdv_soft_domain *domain, const struct rdv_soft_atomic *atomic,
		    uint64_t *original)
{
	uint64_t *word;

	if (atomic->address % sizeof(*word) != 0)
		return RDMADEV_WC_REM_INV_REQ_ERR;
	word = rdv_soft_reach(domain, atomic->rkey, atomic->address, sizeof(*word),
			      RDMADEV_ACCESS_REMOTE_ATOMIC);
	if (word == NULL)
		return RDMADEV_WC_REM_ACCESS_ERR;
	if (atomic->compare_swap) {
		*original = atomic->compare;
		__atomic_compare_exchange_n(word, original, atomic->swap_add, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	} else {
		*original = __atomic_fetch_add(word, atomic->swap_add, __ATOMIC_SEQ_CST);
	}
	return RDMADEV_WC_SUCCESS;
}

bool
rdv_soft_invalidate(const struct rdv_soft_domain *domain, uint32_t rkey)
{
	struct rdv_soft_region *region =
		(struct rdv_soft_region *)rdv_soft_map_find(domain->regions, rkey);

	if (region == NULL || region->pd != domain->pd ||
	    (__atomic_load_n(&region->uses, __ATOMIC_RELAXED) & RDMADEV_ACCESS_REMOTE_INVALIDATE) ==
		    0)
		return false;
	__atomic_fetch_and(&region->uses, RDV_SOFT_LOCAL_USES, __ATOMIC_RELAXED);
	return true;
}
