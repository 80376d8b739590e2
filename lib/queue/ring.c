/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_malloc.h>

#include "queue/ring.h"
#include "rdmadev/alloc.h"
#include "rdmadev/log.h"

/* Fits a 2 MiB hugepage beside the allocator's own header. */
#define FRAGMENT_BYTES (1u << 20)

int
rdv_ring_check_slots(const struct rdv_format *format, uint32_t slots)
{
	int ret = rdv_check_range("a ring's slots", slots, 2, format->max_slots);

	if (ret == 0 && !format->any_slot_count && !rte_is_power_of_2(slots))
		ret = rdv_fail(EINVAL, "a ring has %u slots; %s needs a power of two", slots,
			       format->name);
	return ret;
}

static int
check_shape(const struct rdv_format *format, const struct rdmadev_ring *desc)
{
	int ret = rdv_ring_check_slots(format, desc->slots);

	if (ret == 0 && desc->fragment_slots != 0 && !rte_is_power_of_2(desc->fragment_slots))
		ret = rdv_fail(EINVAL, "a fragment has %u slots; it must be a power of two",
			       desc->fragment_slots);
	return ret;
}

static uint32_t
fragment_count(const struct rdv_ring *ring)
{
	return ((ring->slots - 1) >> ring->fragment_shift) + 1;
}

/* Makes a ring with no memory yet. */
static int
describe(const struct rdv_format *format, const struct rdmadev_ring *desc, uint32_t fragment_slots,
	 int socket_id, struct rdv_ring **ring)
{
	struct rdv_ring shape = {
		.slots = desc->slots, .slot_size = desc->slot_size, .flags = desc->flags};
	int ret = rdv_format_check(format, &shape.slot_size, desc->flags);

	if (ret == 0)
		ret = check_shape(format, desc);
	if (ret != 0)
		return ret;
	shape.cqe_offset = shape.slot_size - format->cqe_size;
	shape.fragment_shift = rte_log2_u32(RTE_MIN(fragment_slots, desc->slots));
	*ring = rdv_alloc("a ring's list of fragments",
			  sizeof(shape) + fragment_count(&shape) * sizeof(uint8_t *), 0, socket_id);
	if (*ring == NULL)
		return -ENOMEM;
	**ring = shape;
	return 0;
}

int
rdv_ring_borrow(const struct rdv_format *format, const struct rdmadev_ring *desc, int socket_id,
		struct rdv_ring **ring)
{
	bool whole = desc->base != NULL;
	int ret;

	if (whole == (desc->fragments != NULL) || (!whole && desc->fragment_slots == 0))
		return rdv_fail(EINVAL, "a ring needs either a base, or fragments and their slots");
	ret = describe(format, desc, whole ? desc->slots : desc->fragment_slots, socket_id, ring);
	for (uint32_t i = 0; ret == 0 && i < fragment_count(*ring); i++) {
		uint8_t *fragment = whole ? desc->base : desc->fragments[i];

		(*ring)->fragments[i] = fragment;
		if (fragment != NULL && (uintptr_t)fragment % (*ring)->slot_size == 0)
			continue;
		ret = rdv_fail(EINVAL, "a ring's memory is at %p; it must be aligned to %u bytes",
			       (void *)fragment, (*ring)->slot_size);
		rdv_ring_free(*ring);
	}
	return ret;
}

int
rdv_ring_alloc(const struct rdv_format *format, const struct rdmadev_ring *desc, int socket_id,
	       struct rdv_ring **ring)
{
	uint32_t fragment_slots = desc->fragment_slots;
	int ret;

	if (fragment_slots == 0)
		fragment_slots = FRAGMENT_BYTES / RTE_MAX(desc->slot_size, format->cqe_size);
	ret = describe(format, desc, fragment_slots, socket_id, ring);
	if (ret != 0)
		return ret;
	(*ring)->owned = true;
	for (uint32_t i = 0; i < fragment_count(*ring); i++) {
		size_t bytes = (size_t)(*ring)->slot_size << (*ring)->fragment_shift;

		(*ring)->fragments[i] =
			rdv_alloc("a completion ring", bytes, (*ring)->slot_size, socket_id);
		if ((*ring)->fragments[i] == NULL) {
			rdv_ring_free(*ring);
			return -ENOMEM;
		}
	}
	return 0;
}

void
rdv_ring_free(struct rdv_ring *ring)
{
	for (uint32_t i = 0; ring != NULL && ring->owned && i < fragment_count(ring); i++)
		rte_free(ring->fragments[i]);
	rte_free(ring);
}

void
rdv_ring_clear(const struct rdv_format *format, const struct rdv_ring *ring, struct rdv_place from)
{
	for (uint32_t i = 0; i < ring->slots; i++) {
		struct rdv_place place = rdv_ring_step(ring, from, i);

		format->write_empty(rdv_ring_cqe(ring, place.slot), place.odd_lap, ring->flags);
	}
}

int
rdmadev_ring_format(const struct rdmadev_ring *ring)
{
	const struct rdv_format *format;
	struct rdv_ring *borrowed;
	int ret;

	if (ring == NULL)
		return rdv_fail(EINVAL, "no ring was given");
	format = rdv_format_find(ring->format);
	if (format == NULL)
		return -EINVAL;
	ret = rdv_ring_borrow(format, ring, SOCKET_ID_ANY, &borrowed);
	if (ret != 0)
		return ret;
	rdv_ring_clear(format, borrowed, rdv_ring_place(borrowed, ring->consumer_index));
	rdv_ring_free(borrowed);
	return 0;
}
