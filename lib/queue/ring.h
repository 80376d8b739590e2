/* SPDX-License-Identifier: BSD-3-Clause */
/* The memory of a completion ring: one piece, or fragments of equal size. */
#ifndef RDV_RING_H
#define RDV_RING_H

#include "queue/format.h"

struct rdv_ring {
	uint32_t slots;
	uint32_t slot_size;
	uint32_t cqe_offset;	 /* Within a slot. */
	uint32_t fragment_shift; /* log2 of the slots in a fragment. */
	uint32_t flags;		 /* enum rdmadev_ring_flags */
	bool owned;		 /* The fragments are freed with it. */
	uint8_t *fragments[];
};

/* The CQE in a slot below ring->slots. */
static inline void *
rdv_ring_cqe(const struct rdv_ring *ring, uint32_t slot)
{
	uint32_t within = slot & ((1u << ring->fragment_shift) - 1);

	return ring->fragments[slot >> ring->fragment_shift] + (size_t)within * ring->slot_size +
	       ring->cqe_offset;
}

/* The place of a free-running index. */
static inline struct rdv_place
rdv_ring_place(const struct rdv_ring *ring, uint32_t index)
{
	return (struct rdv_place){index % ring->slots, (index / ring->slots & 1) != 0};
}

/* The place up to one lap further on. */
static inline struct rdv_place
rdv_ring_step(const struct rdv_ring *ring, struct rdv_place place, uint32_t slots)
{
	place.slot += slots;
	if (place.slot >= ring->slots) {
		place.slot -= ring->slots;
		place.odd_lap = !place.odd_lap;
	}
	return place;
}

/* Returns 0, or fails if the format has no ring of that many slots. */
int rdv_ring_check_slots(const struct rdv_format *format, uint32_t slots);

/* Checks someone else's ring, and describes it. */
int rdv_ring_borrow(const struct rdv_format *format, const struct rdmadev_ring *desc, int socket_id,
		    struct rdv_ring **ring);

/* Allocates a ring of desc->slots, in fragments if it is large or `desc` asks for them. */
int rdv_ring_alloc(const struct rdv_format *format, const struct rdmadev_ring *desc, int socket_id,
		   struct rdv_ring **ring);

void rdv_ring_free(struct rdv_ring *ring);

/* Marks one lap of slots as empty, from a place on. */
void rdv_ring_clear(const struct rdv_format *format, const struct rdv_ring *ring,
		    struct rdv_place from);

#endif
