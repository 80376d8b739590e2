/* SPDX-License-Identifier: BSD-3-Clause */
/* The second pass over a burst that holds unusual records among the usual ones. */
#include <string.h>

#include "queue/consumer.h"
#include "queue/resolve_usual.h"

void
rdv_prefetch_queues(struct rdv_table table, const union rdv_cqe *cqes, uint32_t count)
{
	/* The second step needs what the first has loaded. */
	for (uint32_t i = 0; i < count; i++)
		__builtin_prefetch(rdv_table_bucket(table, cqes[i].key));
	for (uint32_t i = 0; i < count; i++)
		__builtin_prefetch(*rdv_table_bucket(table, cqes[i].key));
}

uint32_t
rdv_resolve_by_position(const struct rdmadev_cq *cq, union rdv_cqe *cqes, uint32_t count)
{
	return rdv_resolve_usual(cq, cqes, count, (struct rdv_namings){0});
}

/* Lets a record that ends several requests fill the output from `at` on. Returns the new end. */
static uint16_t
expand(struct rdmadev_cq *cq, union rdv_cqe *cqe, uint64_t tick, union rdv_cqe *out,
       uint64_t *ticks, uint16_t at, uint16_t room)
{
	while (at < room) {
		struct rdv_step step = rdv_resolve_step(cq, cqe, tick, &out[at].wc);

		if (ticks != NULL)
			ticks[at] = tick;
		at += step.shown;
		if (!step.again)
			return at;
	}
	rdv_backlog_push(cq, cqe, &tick, 1);
	return at;
}

uint16_t
rdv_resolve_from(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t at,
		 uint16_t count, uint16_t room)
{
	while (at < count) {
		union rdv_cqe cqe = cqes[at];
		uint64_t tick = ticks != NULL ? ticks[at] : 0;
		struct rdv_step step = rdv_resolve_step(cq, &cqe, tick, &cqes[at].wc);
		uint16_t later = count - at - 1;

		if (step.again) {
			rdv_backlog_push(cq, cqes + at + 1, ticks != NULL ? ticks + at + 1 : NULL,
					 later);
			return expand(cq, &cqe, tick, cqes, ticks, at + step.shown, room);
		}
		if (step.shown) {
			at++;
		} else {
			memmove(cqes + at, cqes + at + 1, later * sizeof(*cqes));
			if (ticks != NULL)
				memmove(ticks + at, ticks + at + 1, later * sizeof(*ticks));
			count--;
		}
		at += cq->resolve(cq, cqes + at, count - at);
	}
	return count;
}

uint16_t
rdv_resolve(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t count,
	    uint16_t room)
{
	uint16_t done = cq->resolve(cq, cqes, count);

	return likely(done == count) ? count : rdv_resolve_from(cq, cqes, ticks, done, count, room);
}
