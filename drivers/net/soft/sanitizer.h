/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Mempools and ports pass frames between threads inside DPDK's libraries, where ThreadSanitizer
 * cannot look. These tell it of that ordering, one frame at a time, and otherwise do nothing.
 */
#ifndef RDV_SOFT_SANITIZER_H
#define RDV_SOFT_SANITIZER_H

#include <rte_mbuf.h>

#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#define RDV_SOFT_TSAN(call) call
#else
#define RDV_SOFT_TSAN(call) RTE_SET_USED(frames)
#endif

static inline void
rdv_soft_frames_released(struct rte_mbuf *const *frames, unsigned int n)
{
	for (unsigned int i = 0; i < n; i++)
		RDV_SOFT_TSAN(__tsan_release(frames[i]));
}

static inline void
rdv_soft_frames_acquired(struct rte_mbuf *const *frames, unsigned int n)
{
	for (unsigned int i = 0; i < n; i++)
		RDV_SOFT_TSAN(__tsan_acquire(frames[i]));
}

#endif
