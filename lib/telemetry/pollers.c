/* SPDX-License-Identifier: BSD-3-Clause */
/* What telemetry tells of pollers. */
#include "poller/poller.h"
#include "telemetry/telemetry.h"

static int
list_poller(const struct rdmadev_poller *poller, void *page)
{
	rdv_page_add(page, poller->id, NULL);
	return 0;
}

void
rdv_tell_pollers(const struct rdv_query *query)
{
	struct rdv_page page = {.from = query->number, .size = RTE_TEL_MAX_ARRAY_ENTRIES};

	rdv_walk_pollers(list_poller, &page);
	rdv_reply_numbers(query->reply, "pollers", &page);
}

static const char *
driven_by(const struct rdmadev_poller *poller)
{
	switch (__atomic_load_n(&poller->mode, __ATOMIC_RELAXED)) {
	case RDV_POLLER_RUN:
		return "its own loop";
	case RDV_POLLER_SERVICE:
		return "a service";
	default:
		return __atomic_load_n(&poller->runner, __ATOMIC_RELAXED) != NULL
			       ? "the application"
			       : "nobody";
	}
}

static int
tell_if_named(const struct rdmadev_poller *poller, void *arg)
{
	const struct rdv_query *query = arg;
	struct rte_tel_data *reply = query->reply;
	struct rdmadev_poller_stats stats;

	if (poller->id != query->number)
		return 0;
	rdmadev_poller_stats(poller, &stats);
	rdv_reply_text(reply, "run_by", "%s", driven_by(poller));
	rdv_reply_number(reply, "cqs", stats.cqs);
	rdv_reply_number(reply, "completions", stats.completions);
	rdv_reply_number(reply, "events", stats.events);
	rdv_reply_number(reply, "ring_full", stats.ring_full);
	rdv_reply_number(reply, "busy_loops", stats.busy_loops);
	rdv_reply_number(reply, "busy_cycles", stats.busy_cycles);
	rdv_reply_number(reply, "idle_loops", stats.idle_loops);
	rdv_reply_number(reply, "idle_cycles", stats.idle_cycles);
	return 1;
}

void
rdv_tell_poller(const struct rdv_query *query)
{
	struct rdv_query copy = *query;

	if (rdv_walk_pollers(tell_if_named, &copy) == 0)
		rdv_reply_error(query->reply, "there is no poller %u", query->number);
}

struct search {
	struct rte_tel_data *reply;
	const struct rdmadev_poller *wanted; /* It may be gone, unless the walk comes to it. */
};

static int
name_if_wanted(const struct rdmadev_poller *poller, void *arg)
{
	const struct search *search = arg;

	if (poller == search->wanted)
		rdv_reply_number(search->reply, "poller", poller->id);
	return poller == search->wanted;
}

void
rdv_reply_poller_of(struct rte_tel_data *reply, const struct rdmadev_cq *cq)
{
	rdv_walk_pollers(name_if_wanted, &(struct search){reply, rdmadev_cq_poller(cq)});
}
