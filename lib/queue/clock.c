/* SPDX-License-Identifier: BSD-3-Clause */
/* From a device's ticks to the time of day. */
#include <rte_cycles.h>

#include "queue/cq.h"

#define MAX_SHIFT 63

int
rdmadev_cq_set_clock(struct rdmadev_cq *cq, const struct rdmadev_clock *clock)
{
	if (cq == NULL || clock == NULL)
		return rdv_fail(EINVAL, "setting a clock needs a CQ and a reading");
	if (!clock->real_time && (clock->mult == 0 || clock->shift > MAX_SHIFT ||
				  clock->mask == 0 || (clock->mask & (clock->mask + 1)) != 0))
		return rdv_fail(
			EINVAL,
			"a clock needs a mult above 0, a shift up to %u and a mask of low bits",
			MAX_SHIFT);
	cq->clock = *clock;
	cq->read_clock = NULL;
	return 0;
}

uint64_t
rdmadev_cq_ticks_to_ns(const struct rdmadev_cq *cq, uint64_t ticks)
{
	struct rdmadev_clock clock = cq->clock;
	uint64_t ahead;
	__int128 delta;

	if (ticks == 0 || (cq->read_clock != NULL && !cq->read_clock(cq->dev, &clock)))
		return 0;
	if (clock.real_time)
		return (ticks >> 32) * NS_PER_S + (uint32_t)ticks;
	if (clock.mult == 0)
		return 0;
	ahead = (ticks - clock.ticks) & clock.mask;
	delta = ahead > clock.mask / 2 ? (__int128)ahead - clock.mask - 1 : ahead;
	return clock.ns + (uint64_t)((delta * clock.mult + clock.frac) >> clock.shift);
}
