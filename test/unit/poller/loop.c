/* SPDX-License-Identifier: BSD-3-Clause */
/* Pollers in the application's own loop, where every step can be counted. */
#include <pthread.h>

#include <rte_ring.h>

#include "probe.h"

#define DEFAULTS ((struct rdmadev_poller_attr){0})

static void
run_loops(struct rdmadev_poller *poller, unsigned int loops)
{
	while (loops-- > 0)
		rdmadev_poller_run_once(poller);
}

static void
each_cq_gets_its_budget_in_every_loop(void **state __rte_unused)
{
	static const uint16_t budgets[] = {1, 5, 0, RDMADEV_POLLER_MAX_BUDGET};
	struct rdmadev_poller *poller = make_poller(DEFAULTS);
	struct probe probes[RTE_DIM(budgets)];

	for (size_t i = 0; i < RTE_DIM(probes); i++) {
		struct rdmadev_handler handler = probe_handler(&probes[i]);

		handler.budget = budgets[i];
		probe_open(&probes[i], poller, handler);
		probe_feed(&probes[i], 1000);
	}
	for (unsigned int loop = 1; loop <= 3; loop++) {
		assert_int_equal(rdmadev_poller_run_once(poller), 1 + 5 + 32 + 256);
		for (size_t i = 0; i < RTE_DIM(probes); i++)
			assert_int_equal(probes[i].seen, loop * (budgets[i] ? budgets[i] : 32));
	}
	run_loops(poller, 1000);
	assert_int_equal(stats_of(poller).completions, 4000);
	assert_int_equal(stats_of(poller).cqs, RTE_DIM(probes));
	for (size_t i = 0; i < RTE_DIM(probes); i++)
		probe_close(&probes[i]);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
quiet_cqs_take_turns_and_none_starves(void **state __rte_unused)
{
	enum {
		COUNT = 100,
		TURN = 8
	};
	struct rdmadev_poller *poller =
		make_poller((struct rdmadev_poller_attr){.quiet_per_loop = TURN});
	static struct probe probes[COUNT];
	struct probe busy;

	for (size_t i = 0; i < COUNT; i++)
		probe_open(&probes[i], poller, probe_handler(&probes[i]));
	probe_open(&busy, poller, probe_handler(&busy));
	for (size_t i = 0; i < COUNT; i++) {
		/* Long enough for the last one to fall quiet again, at any point of the round. */
		for (size_t loop = 0; loop < 100 + i; loop++) {
			probe_feed(&busy, 1);
			rdmadev_poller_run_once(poller);
			assert_int_equal(busy.seen, busy.fed);
		}
		probe_feed(&probes[i], 1);
		run_loops(poller, COUNT / TURN + 2);
		assert_int_equal(probes[i].seen, 1);
	}
	run_loops(poller, 100);
	for (size_t i = 0; i < COUNT; i++)
		probe_feed(&probes[i], 1);
	assert_in_range(rdmadev_poller_run_once(poller), 1, TURN);
	run_loops(poller, 2 * (COUNT / TURN + 1));
	for (size_t i = 0; i < COUNT; i++)
		probe_close(&probes[i]);
	probe_close(&busy);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
a_poller_runs_the_engines_of_its_cqs(void **state __rte_unused)
{
	struct rdmadev_poller *poller = make_poller(DEFAULTS);
	struct probe sends = {.cq = make_cq(0), .fed = 1}, receives = {.cq = make_cq(1), .fed = 1};
	struct rdmadev_qp *a =
		make_qp((struct rdmadev_qp_attr){.send_cq = sends.cq, .send_depth = 4});
	struct rdmadev_qp *b =
		make_qp((struct rdmadev_qp_attr){.recv_cq = receives.cq, .recv_depth = 4});
	struct rdmadev_send_wr send = {.opcode = RDMADEV_WR_SEND, .flags = RDMADEV_SEND_SIGNALED};
	struct rdmadev_handler handlers[] = {probe_handler(&sends), probe_handler(&receives)};

	connect_qps(a, b);
	assert_done(rdmadev_poller_add(poller, sends.cq, &handlers[0]));
	assert_int_equal(rdmadev_post_recv_burst(b, &(struct rdmadev_recv_wr){0}, 1), 1);
	assert_int_equal(rdmadev_post_send_burst(a, &send, 1), 1);
	run_loops(poller, 100);
	assert_int_equal(sends.seen, 0);
	assert_done(rdmadev_poller_add(poller, receives.cq, &handlers[1]));
	repeat_until(sends.seen == 1 && receives.seen == 1, rdmadev_poller_run_once(poller));
	discard_qp(a);
	discard_qp(b);
	probe_close(&sends);
	probe_close(&receives);
	assert_done(rdmadev_poller_destroy(poller));
}

/* Numbers its receives as a probe expects. */
static void
send_to(struct probe *probe, struct rdmadev_qp *from, struct rdmadev_qp *to)
{
	struct rdmadev_recv_wr recv = {.wr_id = probe->fed++};
	struct rdmadev_send_wr send = {.opcode = RDMADEV_WR_SEND};

	assert_int_equal(rdmadev_post_recv_burst(to, &recv, 1), 1);
	assert_int_equal(rdmadev_post_send_burst(from, &send, 1), 1);
}

static void
a_quiet_cq_that_the_pollers_engine_writes_does_not_wait_its_turn(void **state __rte_unused)
{
	enum {
		COUNT = 100,
		ROUNDS = 20,
		UNTIL_QUIET = 70,
		SOON = 4
	};
	struct rdmadev_poller *poller =
		make_poller((struct rdmadev_poller_attr){.quiet_per_loop = 1});
	static struct probe probes[COUNT];
	struct probe *probe = &probes[COUNT / 2];
	struct rdmadev_qp *a, *b;

	for (size_t i = 0; i < COUNT; i++)
		probe_open(&probes[i], poller, probe_handler(&probes[i]));
	a = make_qp((struct rdmadev_qp_attr){.send_cq = probes[0].cq, .send_depth = 4 * ROUNDS});
	b = make_qp((struct rdmadev_qp_attr){.recv_cq = probe->cq, .recv_depth = 4});
	connect_qps(a, b);
	for (unsigned int round = 0; round < ROUNDS; round++) {
		run_loops(poller, UNTIL_QUIET + round);
		send_to(probe, a, b);
		run_loops(poller, SOON);
		assert_int_equal(probe->seen, probe->fed);
		/* Others' seats change under it. */
		probe_close(&probes[COUNT - 1 - round]);
	}
	/* Whoever else runs the engine, its turn still comes. */
	run_loops(poller, UNTIL_QUIET);
	send_to(probe, a, b);
	while (rdmadev_progress(dev, 0) > 0)
		;
	run_loops(poller, COUNT);
	discard_qp(a);
	discard_qp(b);
	for (size_t i = 0; i < COUNT - ROUNDS; i++)
		probe_close(&probes[i]);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
remove_self(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	probe_take(context, cq, wc, n);
	assert_done(rdmadev_poller_remove(cq));
	assert_refused(rdmadev_poller_remove(cq), EALREADY, "being removed");
	assert_refused(rdmadev_cq_destroy(cq), EBUSY, "poller");
}

static void
destroy_self(void *context, struct rdmadev_cq *cq)
{
	probe_removed(context, cq);
	assert_done(rdmadev_cq_destroy(cq));
}

static void
a_handler_can_remove_and_destroy_its_cq(void **state __rte_unused)
{
	struct rdmadev_poller *poller = make_poller(DEFAULTS);
	struct probe doomed, neighbours[2];

	probe_open(&neighbours[0], poller, probe_handler(&neighbours[0]));
	probe_open(&doomed, poller,
		   (struct rdmadev_handler){remove_self, NULL, destroy_self, &doomed, .budget = 2});
	probe_open(&neighbours[1], poller, probe_handler(&neighbours[1]));
	probe_feed(&doomed, 10);
	probe_feed(&neighbours[0], 100);
	probe_feed(&neighbours[1], 100);
	run_loops(poller, 4);
	assert_int_equal(doomed.seen, 2);
	assert_int_equal(doomed.removals, 1);
	probe_close(&neighbours[0]);
	probe_close(&neighbours[1]);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
a_stopped_poller_obeys_at_once_and_leaves_the_entries(void **state __rte_unused)
{
	struct rdmadev_poller *first = make_poller(DEFAULTS), *second = make_poller(DEFAULTS);
	struct rdmadev_wc wc[64];
	struct probe probe;

	probe_open(&probe, first, probe_handler(&probe));
	probe_feed(&probe, 100);
	assert_int_equal(rdmadev_poller_run_once(first), 32);
	assert_done(rdmadev_poller_move(probe.cq, second));
	assert_ptr_equal(rdmadev_cq_poller(probe.cq), second);
	assert_int_equal(rdmadev_poller_run_once(first), 0);
	assert_done(rdmadev_poller_destroy(first));
	assert_int_equal(rdmadev_poller_run_once(second), 32);
	assert_done(rdmadev_poller_remove(probe.cq));
	assert_int_equal(probe.removals, 1);
	assert_int_equal(rdmadev_poller_run_once(second), 0);
	probe_take(&probe, probe.cq, wc, rdmadev_cq_poll_burst(probe.cq, wc, RTE_DIM(wc)));
	probe_close(&probe);
	assert_done(rdmadev_poller_destroy(second));
}

static void *
remove_cq(void *cq)
{
	return (void *)(intptr_t)rdmadev_poller_remove(cq);
}

static void
remove_from_another_thread(struct rdmadev_cq *cq)
{
	pthread_t thread;
	void *result;

	assert_int_equal(pthread_create(&thread, NULL, remove_cq, cq), 0);
	assert_int_equal(pthread_join(thread, &result), 0);
	assert_null(result);
}

static void
other_threads_wait_for_a_loop_only_until_it_is_released(void **state __rte_unused)
{
	struct rdmadev_poller *poller = make_poller(DEFAULTS);
	struct probe early, late;

	probe_open(&early, poller, probe_handler(&early));
	probe_open(&late, poller, probe_handler(&late));
	rdmadev_poller_run_once(poller);
	remove_from_another_thread(early.cq);
	assert_int_equal(early.removals, 0);
	rdmadev_poller_release(poller);
	assert_int_equal(early.removals, 1);
	remove_from_another_thread(late.cq);
	assert_int_equal(late.removals, 1);
	probe_close(&early);
	probe_close(&late);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
a_full_ring_leaves_completions_in_the_cq(void **state __rte_unused)
{
	struct rdmadev_poller *poller = make_poller(DEFAULTS);
	struct rdmadev_wc wc[7];
	struct rte_ring *ring, *same;
	struct probe probe;

	assert_done(rdmadev_wc_ring_create("workers", 50, SOCKET_ID_ANY, &ring));
	assert_refused(rdmadev_wc_ring_create("workers", 50, SOCKET_ID_ANY, &same), EEXIST,
		       "workers");
	probe_open(&probe, poller, (struct rdmadev_handler){.ring = ring});
	probe_feed(&probe, 200);
	run_loops(poller, 10);
	assert_int_equal(rte_ring_count(ring), 50);
	assert_int_equal(stats_of(poller).ring_full, 8);
	while (!rte_ring_empty(ring)) {
		probe_take(&probe, probe.cq, wc,
			   rte_ring_dequeue_burst_elem(ring, wc, sizeof(*wc), RTE_DIM(wc), NULL));
		rdmadev_poller_run_once(poller);
	}
	probe_close(&probe);
	rte_ring_free(ring);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
a_moderated_cq_waits_for_its_count(void **state __rte_unused)
{
	struct rdmadev_poller *poller = make_poller(DEFAULTS);
	struct probe probe = {.cq = make_cq(0)};
	struct rdmadev_cq *sends = make_cq(0);
	struct rdmadev_qp *a =
		make_qp((struct rdmadev_qp_attr){.send_cq = sends, .send_depth = 16});
	struct rdmadev_qp *b =
		make_qp((struct rdmadev_qp_attr){.recv_cq = probe.cq, .recv_depth = 16});
	struct rdmadev_handler handler = probe_handler(&probe);

	connect_qps(a, b);
	rdmadev_cq_moderate(probe.cq, &(struct rdmadev_cq_moderation){.count = 8});
	handler.moderated = true;
	assert_done(rdmadev_poller_add(poller, probe.cq, &handler));
	for (; probe.fed < 8; probe.fed++) {
		struct rdmadev_recv_wr receive = {.wr_id = probe.fed};
		struct rdmadev_send_wr send = {.opcode = RDMADEV_WR_SEND};

		assert_int_equal(probe.seen, 0);
		assert_int_equal(rdmadev_post_recv_burst(b, &receive, 1), 1);
		assert_int_equal(rdmadev_post_send_burst(a, &send, 1), 1);
		run_loops(poller, 10);
	}
	discard_qp(a);
	discard_qp(b);
	probe_close(&probe);
	assert_done(rdmadev_cq_destroy(sends));
	assert_done(rdmadev_poller_destroy(poller));
}

static void
note_event(void *context, struct rdmadev *from, const struct rdmadev_event *event)
{
	assert_ptr_equal(from, dev);
	*(bool *)context |= event->type == RDMADEV_EVENT_DEVICE_FATAL;
}

static void
events_reach_the_callback(void **state __rte_unused)
{
	bool fatal = false;
	struct rdmadev_poller *poller = make_poller(
		(struct rdmadev_poller_attr){.on_event = note_event, .context = &fatal});
	struct probe probe;

	probe_open(&probe, poller, probe_handler(&probe));
	assert_done(rdmadev_fail(dev));
	repeat_until(LOAD(fatal), rdmadev_poller_run_once(poller));
	assert_int_not_equal(stats_of(poller).events, 0);
	probe_close(&probe);
	assert_done(rdmadev_poller_destroy(poller));
}

static unsigned int
work_while_any_is_left(void *context)
{
	unsigned int *left = context;

	return *left > 0 && (*left)-- > 0;
}

static void
loops_are_counted_as_busy_or_idle(void **state __rte_unused)
{
	unsigned int left = 3;
	struct rdmadev_poller *poller = make_poller(
		(struct rdmadev_poller_attr){.on_loop = work_while_any_is_left, .context = &left});
	struct rdmadev_poller_stats stats;

	run_loops(poller, 3);
	stats = stats_of(poller);
	assert_true(stats.busy_loops == 3 && stats.busy_cycles > 0);
	assert_true(stats.idle_loops == 0 && stats.idle_cycles == 0);
	run_loops(poller, 7);
	assert_true(stats_of(poller).idle_loops == 7 && stats_of(poller).idle_cycles > 0);
	assert_int_equal(stats_of(poller).busy_cycles, stats.busy_cycles);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
bad_handlers_are_refused(void **state __rte_unused)
{
	struct rte_ring *of_pointers =
		rte_ring_create("pointers", 64, SOCKET_ID_ANY, RING_F_SP_ENQ);
	struct rdmadev_handler greedy = {probe_take, .budget = RDMADEV_POLLER_MAX_BUDGET + 1};
	struct rdmadev_handler both = {probe_take, .ring = of_pointers};
	struct rdmadev_handler narrow = {.ring = of_pointers};
	struct rdmadev_poller *poller = make_poller(DEFAULTS);
	struct rdmadev_cq *cq = make_cq(0);

	assert_refused(rdmadev_poller_add(poller, cq, NULL), EINVAL, "on_burst or a ring");
	assert_refused(rdmadev_poller_add(poller, cq, &both), EINVAL, "on_burst or a ring");
	assert_refused(rdmadev_poller_add(poller, cq, &narrow), EINVAL, "rdmadev_wc_ring_create");
	assert_refused(rdmadev_poller_add(poller, cq, &greedy), EINVAL, "budget");
	assert_refused(rdmadev_poller_remove(cq), ENOENT, "no poller");
	assert_refused(rdmadev_poller_move(cq, poller), ENOENT, "no poller");
	assert_done(rdmadev_cq_destroy(cq));
	assert_done(rdmadev_poller_destroy(poller));
	rte_ring_free(of_pointers);
}

static void
what_is_full_or_in_use_is_refused(void **state __rte_unused)
{
	struct rdmadev_poller *small = make_poller((struct rdmadev_poller_attr){.max_cqs = 1});
	struct rdmadev_poller *large = make_poller(DEFAULTS), *none;
	struct probe first, second;
	struct rdmadev_handler handler = probe_handler(&second);

	probe_open(&first, small, probe_handler(&first));
	probe_open(&second, large, handler);
	assert_refused(rdmadev_poller_add(large, first.cq, &handler), EEXIST, "already");
	assert_refused(rdmadev_poller_move(second.cq, small), ENOSPC, "max_cqs");
	assert_ptr_equal(rdmadev_cq_poller(second.cq), large);
	assert_done(rdmadev_poller_move(first.cq, small));
	assert_refused(rdmadev_poller_destroy(small), EBUSY, "1 CQs");
	assert_refused(rdmadev_cq_destroy(first.cq), EBUSY, "poller");
	assert_refused(rdmadev_poller_create(&(struct rdmadev_poller_attr){.idle = 9}, &none),
		       EINVAL, "idle policy");
	harness_fail_allocation(1);
	assert_refused(rdmadev_poller_create(NULL, &none), ENOMEM, "poller");
	probe_close(&first);
	probe_close(&second);
	assert_done(rdmadev_poller_destroy(small));
	assert_done(rdmadev_poller_destroy(large));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(each_cq_gets_its_budget_in_every_loop),
		DEVICE_TEST(quiet_cqs_take_turns_and_none_starves),
		DEVICE_TEST(a_poller_runs_the_engines_of_its_cqs),
		DEVICE_TEST(a_quiet_cq_that_the_pollers_engine_writes_does_not_wait_its_turn),
		DEVICE_TEST(a_handler_can_remove_and_destroy_its_cq),
		DEVICE_TEST(a_stopped_poller_obeys_at_once_and_leaves_the_entries),
		DEVICE_TEST(other_threads_wait_for_a_loop_only_until_it_is_released),
		DEVICE_TEST(a_full_ring_leaves_completions_in_the_cq),
		DEVICE_TEST(a_moderated_cq_waits_for_its_count),
		DEVICE_TEST(events_reach_the_callback),
		DEVICE_TEST(loops_are_counted_as_busy_or_idle),
		DEVICE_TEST(bad_handlers_are_refused),
		DEVICE_TEST(what_is_full_or_in_use_is_refused),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
