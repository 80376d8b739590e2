/* SPDX-License-Identifier: BSD-3-Clause */
/* A poller's seats, and one loop over them. */
#include <rte_cycles.h>

#include "poller/poller.h"
#include "queue/consumer.h"
#include "queue/counter.h"
#include "queue/wc_ring.h"

#define EMPTY_POLLS_UNTIL_QUIET 64
#define EVENT_BURST 16

static struct rdv_poller_engine *
engine_of(struct rdmadev_poller *poller, const struct rdmadev_cq *cq)
{
	bool ours = cq->dev->info.engines > 0 && !(cq->attr.flags & RDMADEV_CQ_MANUAL_PROGRESS);
	uint16_t engine = ours ? cq->attr.engine : RDV_NO_ENGINE;

	for (uint32_t i = 0; i < poller->engine_count; i++)
		if (poller->engines[i].dev == cq->dev && poller->engines[i].engine == engine)
			return &poller->engines[i];
	poller->engines[poller->engine_count] = (struct rdv_poller_engine){cq->dev, 0, engine};
	return &poller->engines[poller->engine_count++];
}

static bool
is_seated(const struct rdmadev_poller *poller, const struct rdmadev_cq *cq)
{
	return cq->membership.seat < poller->seated && poller->seats[cq->membership.seat].cq == cq;
}

static void
put_seat(struct rdmadev_poller *poller, uint32_t i, struct rdv_seat seat)
{
	poller->seats[i] = seat;
	seat.cq->membership.seat = i;
}

static void
swap_seats(struct rdmadev_poller *poller, uint32_t a, uint32_t b)
{
	struct rdv_seat seat = poller->seats[a];

	put_seat(poller, a, poller->seats[b]);
	put_seat(poller, b, seat);
}

static void
set_wakings(struct rdmadev_cq *cq, struct rdv_wakings *wakings)
{
	__atomic_store_n(&cq->membership.wakings, wakings, __ATOMIC_RELAXED);
}

static void
make_lively(struct rdmadev_poller *poller, uint32_t i)
{
	set_wakings(poller->seats[i].cq, NULL);
	poller->seats[i].empty_polls = 0;
	swap_seats(poller, i, poller->lively++);
}

static void
make_quiet(struct rdmadev_poller *poller, uint32_t i)
{
	set_wakings(poller->seats[i].cq, &poller->wakings);
	swap_seats(poller, i, --poller->lively);
}

static uint16_t
poll_when_ready(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	return rdv_cq_is_ready(cq) ? cq->poll_ring(cq, wc, n) : 0;
}

void
rdv_poller_seat(struct rdmadev_poller *poller, struct rdmadev_cq *cq)
{
	const struct rdmadev_handler *handler = &cq->membership.handler;

	if (is_seated(poller, cq))
		return;
	poller->seats[poller->seated] = (struct rdv_seat){
		.cq = cq,
		.poll = handler->moderated ? poll_when_ready : cq->poll_ring,
		.budget = handler->budget,
		.to_ring = handler->ring != NULL,
	};
	make_lively(poller, poller->seated++);
	engine_of(poller, cq)->cqs++;
}

void
rdv_poller_let_go(struct rdmadev_cq *cq)
{
	/* Only a consumer can release, and the last poll may have been another thread's. */
	if (rdv_cq_attend(cq))
		rdmadev_cq_release(cq);
}

void
rdv_poller_unseat(struct rdmadev_poller *poller, struct rdmadev_cq *cq)
{
	struct rdv_poller_engine *engine;

	if (!is_seated(poller, cq))
		return;
	if (cq->membership.seat < poller->lively)
		make_quiet(poller, cq->membership.seat);
	set_wakings(cq, NULL);
	put_seat(poller, cq->membership.seat, poller->seats[--poller->seated]);
	engine = engine_of(poller, cq);
	if (--engine->cqs == 0)
		*engine = poller->engines[--poller->engine_count];
	rdv_poller_let_go(cq);
}

/* Reserves room first, so that nothing leaves the CQ that the ring cannot take. */
static __rte_noinline uint16_t
poll_into_ring(struct rdmadev_poller *poller, const struct rdv_seat *seat)
{
	struct rte_ring *ring = seat->cq->membership.handler.ring;
	struct rdmadev_wc *wc;
	uint16_t n;

	/* A reservation holds up the ring's other producers, so an empty CQ makes none. */
	if (!rdv_cq_needs_poll(seat->cq))
		return 0;
	n = rdv_wc_ring_reserve(ring, seat->budget, &wc);
	if (n == 0) {
		rdv_count(&poller->stats.ring_full, 1);
		return 0;
	}
	n = seat->poll(seat->cq, wc, n);
	rdv_wc_ring_publish(ring, n);
	return n;
}

static __rte_always_inline uint16_t
serve(struct rdmadev_poller *poller, const struct rdv_seat *seat)
{
	struct rdmadev_cq *cq = seat->cq;
	const struct rdmadev_handler *handler = &cq->membership.handler;
	uint16_t n;

	if (unlikely(seat->to_ring))
		return poll_into_ring(poller, seat);
	n = seat->poll(cq, poller->burst, seat->budget);
	if (n > 0)
		handler->on_burst(handler->context, cq, poller->burst, n);
	return n;
}

/* Counts down, so that a seat that goes quiet is replaced by one that has had its turn. */
static unsigned int
serve_lively(struct rdmadev_poller *poller)
{
	unsigned int completions = 0;

	for (uint32_t i = poller->lively; i-- > 0;) {
		struct rdv_seat *seat = &poller->seats[i];
		uint16_t n = serve(poller, seat);

		completions += n;
		if (n > 0)
			seat->empty_polls = 0;
		else if (++seat->empty_polls == EMPTY_POLLS_UNTIL_QUIET)
			make_quiet(poller, i);
	}
	return completions;
}

/* A few quiet CQs in each loop, so that any number of them cost the lively ones the same. */
static unsigned int
serve_quiet(struct rdmadev_poller *poller)
{
	uint32_t first = poller->next_quiet;
	unsigned int completions = 0;
	uint32_t end;

	if (first < poller->lively || first >= poller->seated ||
	    poller->seated - poller->lively <= poller->attr.quiet_per_loop)
		first = poller->lively;
	end = RTE_MIN(first + poller->attr.quiet_per_loop, poller->seated);
	for (uint32_t i = first; i < end; i++) {
		uint16_t n = serve(poller, &poller->seats[i]);

		if (n > 0) {
			completions += n;
			make_lively(poller, i);
		}
	}
	poller->next_quiet = end;
	return completions;
}

/* The application's work, which may run an engine too, and then the engines'. */
static unsigned int
run_producers(struct rdmadev_poller *poller)
{
	unsigned int work = 0;

	if (poller->attr.on_loop != NULL)
		work += poller->attr.on_loop(poller->attr.context);
	for (uint32_t i = 0; i < poller->engine_count; i++)
		if (poller->engines[i].engine != RDV_NO_ENGINE)
			work += rdmadev_progress(poller->engines[i].dev, poller->engines[i].engine);
	return work;
}

/* With more quiet CQs than one loop polls, it pays to hear which of them are written. */
static __rte_noinline unsigned int
run_producers_and_wake(struct rdmadev_poller *poller)
{
	unsigned int work;

	rdv_own_wakings = &poller->wakings;
	work = run_producers(poller);
	rdv_own_wakings = NULL;
	for (struct rdmadev_cq *cq; (cq = poller->wakings.first) != NULL;) {
		poller->wakings.first = cq->membership.next_woken;
		make_lively(poller, cq->membership.seat);
	}
	return work;
}

/* One at a time, because the callback may destroy the object of the next. */
static __rte_noinline unsigned int
read_events(struct rdmadev_poller *poller)
{
	unsigned int events = 0;

	for (uint32_t i = 0; i < poller->engine_count; i++) {
		struct rdmadev *dev = poller->engines[i].dev;
		struct rdmadev_event event;

		for (int n = 0; n < EVENT_BURST && rdmadev_event_poll(dev, &event, 1) > 0; n++) {
			poller->attr.on_event(poller->attr.context, dev, &event);
			events++;
		}
	}
	rdv_count(&poller->stats.events, events);
	return events;
}

static __rte_always_inline void
check_inbox(struct rdmadev_poller *poller)
{
	if (unlikely(__atomic_load_n(&poller->inbox, __ATOMIC_RELAXED) != NULL))
		rdv_poller_empty_inbox(poller);
}

unsigned int
rdv_poller_loop(struct rdmadev_poller *poller, uint64_t *now)
{
	struct rdmadev_poller_stats *stats = &poller->stats;
	unsigned int completions, work;
	uint64_t start = *now;

	__atomic_store_n(&poller->looping, true, __ATOMIC_RELAXED);
	check_inbox(poller);
	if (poller->seated - poller->lively > poller->attr.quiet_per_loop)
		work = run_producers_and_wake(poller);
	else
		work = run_producers(poller);
	completions = serve_lively(poller);
	completions += serve_quiet(poller);
	work += completions;
	if (poller->attr.on_event != NULL && unlikely(start >= poller->events_due)) {
		poller->events_due = start + poller->event_interval;
		work += read_events(poller);
	}
	check_inbox(poller);

	*now = rte_rdtsc();
	rdv_count(&stats->completions, completions);
	rdv_count(work > 0 ? &stats->busy_loops : &stats->idle_loops, 1);
	rdv_count(work > 0 ? &stats->busy_cycles : &stats->idle_cycles, *now - start);
	/* Pairs with the acquire of the next thread to take the poller. */
	__atomic_store_n(&poller->looping, false, __ATOMIC_RELEASE);
	return work;
}

bool
rdv_poller_take(struct rdmadev_poller *poller)
{
	void *runner = __atomic_load_n(&poller->runner, __ATOMIC_RELAXED);

	if (likely(runner == rdv_self()))
		return true;
	return runner != RDV_BORROWED(poller) &&
	       !__atomic_load_n(&poller->looping, __ATOMIC_ACQUIRE) &&
	       __atomic_compare_exchange_n(&poller->runner, &runner, rdv_self(), false,
					   __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

unsigned int
rdmadev_poller_run_once(struct rdmadev_poller *poller)
{
	uint64_t now = rte_rdtsc();

	return rdv_poller_take(poller) ? rdv_poller_loop(poller, &now) : 0;
}
