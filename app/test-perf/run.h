/* SPDX-License-Identifier: BSD-3-Clause */
/* Running one phase of a job on the sides that are in this process. */
#ifndef PERF_RUN_H
#define PERF_RUN_H

#include "side.h"

enum {
	CLIENT,
	SERVER,
	SIDES
};

enum news {
	NEWS_NONE,
	NEWS_ALIVE,
	NEWS_FINISHED, /* The peer's tally has been filled in. */
	NEWS_LOST,     /* It has been said why. */
};

struct run {
	const struct session *session;
	const struct job *job;
	struct side *sides[SIDES]; /* NULL if it is elsewhere. */
	/* Optional: attends to the peer now and then, on the main lcore. It must not wait. */
	enum news (*attend)(struct run *run);
	void *context;

	/* Of the last phase. */
	struct tally tallies[SIDES];
	struct result result;
	struct histogram latency;
};

/* Returns -1 if it could not start; what went wrong later is in the tallies. */
int run_phase(struct run *run, struct phase phase);

/* Whether neither side had to stop, and the user has not asked to. */
bool run_can_go_on(const struct run *run);

/* Prints the result of the tallies, and returns -1 if it shows a fault. */
int run_report(struct run *run);

/* Warms up and measures, by calls to `step`, which does the same as run_phase(); then reports. */
int run_job(struct run *run, int (*step)(struct run *run, struct phase phase));

/* Calls `measure` for each size that was asked for, until one fails. */
int for_each_size(const struct session *session, void *context,
		  int (*measure)(const struct session *session, const struct job *job,
				 void *context));

#endif
