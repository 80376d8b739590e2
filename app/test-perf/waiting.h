/* SPDX-License-Identifier: BSD-3-Clause */
/* Deadlines, and what is said while waiting for a peer. */
#ifndef PERF_WAITING_H
#define PERF_WAITING_H

#include <err.h>

#include <rte_cycles.h>

#include "perf.h"

static inline uint64_t
deadline_in(unsigned int seconds)
{
	return rte_rdtsc() + seconds * rte_get_tsc_hz();
}

static inline uint64_t
deadline_in_ms(unsigned int ms)
{
	return rte_rdtsc() + ms * rte_get_tsc_hz() / MS_PER_S;
}

static inline bool
has_passed(uint64_t deadline)
{
	return rte_rdtsc() > deadline;
}

static inline void
nap_ms(unsigned int ms)
{
	rte_delay_us_sleep(ms * (US_PER_S / MS_PER_S));
}

static inline void
announce_listening(const struct options *options)
{
	fprintf(stderr, "listening at %s port %u\n", options->listen, options->port);
}

static inline void
explain_missing_peer(const struct options *options)
{
	if (options->listen != NULL)
		warnx("no client came to %s port %u in %u s; see --timeout", options->listen,
		      options->port, options->peer_timeout_s);
	else
		warnx("no server answered at %s port %u in %u s; see --timeout", options->connect,
		      options->port, options->peer_timeout_s);
}

#endif
