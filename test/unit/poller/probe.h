/* SPDX-License-Identifier: BSD-3-Clause */
/* A CQ whose completions are numbered, and a handler that checks that they come once, in order. */
#ifndef TEST_POLLER_PROBE_H
#define TEST_POLLER_PROBE_H

#include <rte_bitops.h>
#include <rte_lcore.h>

#include "fixture.h"

struct probe {
	struct rdmadev_cq *cq;
	uint64_t fed;
	/* Not atomic, so that the thread sanitizer notices a handler on two lcores at once. */
	uint64_t next;
	uint64_t lcores; /* One bit for each that has run the handler. */
	/* Atomic. */
	uint64_t seen, misplaced, removals;
};

static inline void
probe_take(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	struct probe *probe = context;

	for (uint16_t i = 0; i < n; i++)
		if (wc[i].wr_id != probe->next++ || wc[i].status != 0 || cq != probe->cq)
			ADD(probe->misplaced, 1);
	probe->lcores |= RTE_BIT64(rte_lcore_id() % 64);
	ADD(probe->seen, n);
}

static inline void
probe_removed(void *context, struct rdmadev_cq *cq __rte_unused)
{
	ADD(((struct probe *)context)->removals, 1);
}

static inline struct rdmadev_handler
probe_handler(struct probe *probe)
{
	return (struct rdmadev_handler){
		.on_burst = probe_take,
		.on_removed = probe_removed,
		.context = probe,
	};
}

static inline void
probe_open(struct probe *probe, struct rdmadev_poller *poller, struct rdmadev_handler handler)
{
	*probe = (struct probe){.cq = make_cq(0)};
	assert_done(rdmadev_poller_add(poller, probe->cq, &handler));
}

/* Injects up to n entries. */
static inline void
probe_feed(struct probe *probe, unsigned int n)
{
	for (; n > 0; n--) {
		struct rdmadev_wc wc = {.wr_id = probe->fed, .opcode = RDMADEV_WC_USER};

		probe->fed += rdmadev_cq_inject(probe->cq, &wc, 1);
	}
}

/* Checks that all that was fed has been seen. */
static inline void
probe_close(struct probe *probe)
{
	if (rdmadev_cq_poller(probe->cq) != NULL)
		assert_done(rdmadev_poller_remove(probe->cq));
	wait_until(rdmadev_cq_poller(probe->cq) == NULL);
	assert_int_equal(LOAD(probe->seen), probe->fed);
	assert_int_equal(LOAD(probe->misplaced), 0);
	assert_done(rdmadev_cq_destroy(probe->cq));
}

static inline struct rdmadev_poller *
make_poller(struct rdmadev_poller_attr attr)
{
	struct rdmadev_poller *poller;

	assert_done(rdmadev_poller_create(&attr, &poller));
	return poller;
}

static inline struct rdmadev_poller_stats
stats_of(const struct rdmadev_poller *poller)
{
	struct rdmadev_poller_stats stats;

	rdmadev_poller_stats(poller, &stats);
	return stats;
}

#endif
