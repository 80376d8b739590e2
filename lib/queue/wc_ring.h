/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Filling a ring of completions in place.
 *
 * DPDK's ring publishes with a 64-bit store that its readers load 32 bits of, and reads the other
 * side's tail as a plain volatile. The thread sanitizer understands neither, so it is kept out of
 * the two ring calls and told what they guarantee. It still sees every access to the entries.
 */
#ifndef RDV_WC_RING_H
#define RDV_WC_RING_H

#include <rte_ring.h>

#include <rdmadev_work.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define RDV_RING_CALL __attribute__((no_sanitize_thread, noinline, unused))
#define RDV_TELL_SANITIZER(call) call
#else
#define RDV_RING_CALL inline
#define RDV_TELL_SANITIZER(call)
#endif

/* Reserves up to n entries that lie side by side. If it returns any, a publish must follow. */
static RDV_RING_CALL uint16_t
rdv_wc_ring_reserve(struct rte_ring *ring, uint16_t n, struct rdmadev_wc **entries)
{
	struct rte_ring_zc_data room = {0};

	rte_ring_enqueue_zc_burst_elem_start(ring, sizeof(**entries), n, &room, NULL);
	RDV_TELL_SANITIZER(__tsan_acquire((void *)(uintptr_t)&ring->cons.tail));
	/* What the last producer reserved and left unpublished is ours now. */
	RDV_TELL_SANITIZER(__tsan_acquire((void *)(uintptr_t)&ring->prod.tail));
	*entries = room.ptr1;
	return (uint16_t)room.n1;
}

static RDV_RING_CALL void
rdv_wc_ring_publish(struct rte_ring *ring, uint16_t n)
{
	RDV_TELL_SANITIZER(__tsan_release((void *)(uintptr_t)&ring->prod.tail));
	rte_ring_enqueue_zc_elem_finish(ring, n);
}

#endif
