/* SPDX-License-Identifier: BSD-3-Clause */
/* A poller's insides. */
#ifndef RDV_POLLER_H
#define RDV_POLLER_H

#include "queue/cq.h"

/* What a loop needs to find a CQ empty, side by side for all of them. */
struct rdv_seat {
	struct rdmadev_cq *cq;
	rdv_poll_fn *poll;
	uint16_t budget;
	uint16_t empty_polls; /* In a row. */
	bool to_ring;
};

/* For the CQs of an adapter, and those whose engine somebody else runs. */
#define RDV_NO_ENGINE UINT16_MAX

/* A device, and one engine of it, that some of the poller's CQs are on. */
struct rdv_poller_engine {
	struct rdmadev *dev;
	uint32_t cqs;
	uint16_t engine;
};

enum rdv_poller_mode {
	RDV_POLLER_FREE, /* Stopped, or in the application's loop. */
	RDV_POLLER_RUN,
	RDV_POLLER_SERVICE,
};

struct rdmadev_poller {
	/* Fixed at creation. */
	struct rdmadev_poller_attr attr;
	uint64_t event_interval; /* Cycles. */
	struct rdv_poller_engine *engines;
	uint32_t id;			  /* Counts the process's pollers, from 0. */
	TAILQ_ENTRY(rdmadev_poller) link; /* Under the list's mutex. */

	/* Shared between threads; all atomic. */
	alignas(RTE_CACHE_LINE_SIZE) void *runner; /* A thread, RDV_BORROWED or NULL. */
	struct rdmadev_cq *inbox; /* A stack of CQs that arrive or have an order. */
	uint32_t claims;	  /* Seats taken, or promised to CQs on their way. */
	uint32_t visitors;	  /* Threads that are delivering to the inbox. */
	enum rdv_poller_mode mode;
	bool stop;

	/* Of whoever set the mode. */
	unsigned int lcore; /* LCORE_ID_ANY unless it was launched. */
	uint32_t service_id;

	/* The runner's. */
	alignas(RTE_CACHE_LINE_SIZE) bool looping; /* Atomic. */
	uint32_t seated;
	uint32_t lively;     /* The first seats, polled in every loop. The rest are quiet. */
	uint32_t next_quiet; /* Whose turn it is. */
	uint32_t engine_count;
	struct rdv_wakings wakings;
	uint64_t events_due;
	struct rdmadev_poller_stats stats;
	alignas(RTE_CACHE_LINE_SIZE) struct rdmadev_wc burst[RDMADEV_POLLER_MAX_BUDGET];
	struct rdv_seat seats[];
};

/* The runner of a poller whose inbox another thread is emptying. No thread has this name. */
#define RDV_BORROWED(poller) ((void *)(poller))

/* As rdmadev_walk(). `visit` may take no mutex, but its caller may hold any. */
int rdv_walk_pollers(int (*visit)(const struct rdmadev_poller *poller, void *arg), void *arg);

/* Carries out what is in the inbox. For the runner, between bursts. */
void rdv_poller_empty_inbox(struct rdmadev_poller *poller);

/* The same from any thread, unless a runner is going to. */
void rdv_poller_settle(struct rdmadev_poller *poller);

/* Both for the runner. Unseating a CQ that has no seat, or seating one that has, does nothing. */
void rdv_poller_seat(struct rdmadev_poller *poller, struct rdmadev_cq *cq);
void rdv_poller_unseat(struct rdmadev_poller *poller, struct rdmadev_cq *cq);

/* Leaves a CQ with no consumer, so that control calls do at once what it would have done. */
void rdv_poller_let_go(struct rdmadev_cq *cq);

/* Makes this thread the runner. False while the poller is borrowed. */
bool rdv_poller_take(struct rdmadev_poller *poller);

/* One loop by the runner, which began at *now; sets *now to its end. Returns the work done. */
unsigned int rdv_poller_loop(struct rdmadev_poller *poller, uint64_t *now);

#endif
