/* SPDX-License-Identifier: BSD-3-Clause */
/* Pollers that run on other lcores while their CQs come and go. */
#include <pthread.h>

#include <rte_cpuflags.h>
#include <rte_ring.h>
#include <rte_service.h>

#include "probe.h"

#define WORKERS 2
#define DEPTH 64

/* Sleeping, so that the tests get on with fewer CPUs than lcores. */
static struct rdmadev_poller *
launch(unsigned int lcore)
{
	struct rdmadev_poller *poller = make_poller((struct rdmadev_poller_attr){
		.idle = RDMADEV_IDLE_SLEEP, .idle_after = 4, .idle_us = 1});

	assert_done(rdmadev_poller_launch(poller, lcore));
	return poller;
}

static void
finish(struct rdmadev_poller *poller)
{
	rdmadev_poller_stop(poller);
	rdmadev_poller_join(poller);
	assert_done(rdmadev_poller_destroy(poller));
}

static void
nap(void)
{
	rte_delay_us_sleep(1);
}

/* Posts a message and its receive, if there is room. */
static void
send_one(struct rdmadev_qp *from, struct rdmadev_qp *to, struct probe *receives)
{
	struct rdmadev_send_wr send = {
		.wr_id = receives->fed,
		.opcode = RDMADEV_WR_SEND,
		.flags = RDMADEV_SEND_SIGNALED,
	};

	if (rdmadev_qp_send_room(from) == 0 || rdmadev_qp_recv_room(to) == 0) {
		nap();
		return;
	}
	assert_int_equal(
		rdmadev_post_recv_burst(to, &(struct rdmadev_recv_wr){.wr_id = receives->fed}, 1),
		1);
	assert_int_equal(rdmadev_post_send_burst(from, &send, 1), 1);
	receives->fed++;
}

static void
moving_cqs_under_traffic_loses_and_reorders_nothing(void **state __rte_unused)
{
	struct rdmadev_poller *pollers[WORKERS] = {launch(1), launch(2)};
	uint64_t random = harness_seed();
	struct probe probes[2];
	struct rdmadev_qp *a, *b;

	for (size_t i = 0; i < RTE_DIM(probes); i++)
		probe_open(&probes[i], pollers[i], probe_handler(&probes[i]));
	a = make_qp((struct rdmadev_qp_attr){.send_cq = probes[0].cq, .send_depth = DEPTH});
	b = make_qp((struct rdmadev_qp_attr){.recv_cq = probes[1].cq, .recv_depth = DEPTH});
	connect_qps(a, b);
	for (unsigned int move = 0; move < 2000; move++) {
		uint64_t until = probes[1].fed + harness_below(&random, DEPTH / 2);

		repeat_until(probes[1].fed == until, send_one(a, b, &probes[1]));
		assert_done(rdmadev_poller_move(probes[harness_below(&random, 2)].cq,
						pollers[harness_below(&random, WORKERS)]));
	}
	probes[0].fed = probes[1].fed;
	for (size_t i = 0; i < RTE_DIM(probes); i++)
		repeat_until(LOAD(probes[i].seen) == probes[i].fed, nap());
	assert_done(rdmadev_qp_destroy(a));
	assert_done(rdmadev_qp_destroy(b));
	for (size_t i = 0; i < RTE_DIM(probes); i++) {
		probe_close(&probes[i]);
		assert_int_equal(probes[i].lcores, RTE_BIT64(1) | RTE_BIT64(2));
	}
	for (size_t i = 0; i < WORKERS; i++)
		finish(pollers[i]);
}

static void
destroying_an_idle_qp_shows_its_poller_nothing(void **state __rte_unused)
{
	struct rdmadev_poller *poller = make_poller((struct rdmadev_poller_attr){0});
	struct probe probe;

	probe_open(&probe, poller, probe_handler(&probe));
	assert_done(rdmadev_poller_launch(poller, 1));
	for (int i = 0; i < 500; i++) {
		struct rdmadev_qp_attr attr = {.send_cq = probe.cq, .send_depth = 1};

		assert_done(rdmadev_qp_destroy(make_qp(attr)));
		nap();
	}
	probe_close(&probe);
	finish(poller);
}

struct churn {
	struct rdmadev_poller *pollers[WORKERS + 1]; /* The last one never runs. */
	struct probe probes[8];
	uint64_t threads, surprises; /* Atomic. */
};

static void *
give_random_orders(void *arg)
{
	struct churn *churn = arg;
	uint64_t random = harness_seed() + ADD(churn->threads, 1);

	for (unsigned int i = 0; i < 20000; i++) {
		struct rdmadev_poller *to = churn->pollers[harness_below(&random, WORKERS + 1)];
		struct probe *probe =
			&churn->probes[harness_below(&random, RTE_DIM(churn->probes))];
		struct rdmadev_handler handler = probe_handler(probe);
		int rc = i % 3 == 0   ? rdmadev_poller_add(to, probe->cq, &handler)
			 : i % 3 == 1 ? rdmadev_poller_move(probe->cq, to)
				      : rdmadev_poller_remove(probe->cq);

		if (rc != 0 && rc != -EEXIST && rc != -ENOENT && rc != -EALREADY)
			ADD(churn->surprises, 1);
		if (i % 32 == 0)
			nap();
	}
	return NULL;
}

/* Whether the CQ is now on its way to the poller. */
static bool
steer(struct probe *probe, struct rdmadev_poller *to)
{
	struct rdmadev_handler handler = probe_handler(probe);

	return rdmadev_poller_move(probe->cq, to) == 0 ||
	       rdmadev_poller_add(to, probe->cq, &handler) == 0;
}

static void
orders_from_several_threads_at_once_are_safe(void **state __rte_unused)
{
	static struct churn churn;
	pthread_t threads[2];

	churn = (struct churn){
		.pollers = {launch(1), launch(2), make_poller((struct rdmadev_poller_attr){0})}};
	for (size_t i = 0; i < RTE_DIM(churn.probes); i++)
		probe_open(&churn.probes[i], churn.pollers[0], probe_handler(&churn.probes[i]));
	/* Most orders are refused, and each refusal would be logged. */
	rte_log_set_level_pattern("lib.rdmadev", RTE_LOG_CRIT);
	for (size_t i = 0; i < RTE_DIM(threads); i++)
		assert_int_equal(pthread_create(&threads[i], NULL, give_random_orders, &churn), 0);
	for (size_t i = 0; i < RTE_DIM(threads); i++)
		for (size_t turn = 0; pthread_tryjoin_np(threads[i], NULL) != 0; turn++, nap())
			probe_feed(&churn.probes[turn % RTE_DIM(churn.probes)], 16);
	assert_int_equal(churn.surprises, 0);
	for (struct probe *probe = churn.probes; probe < &churn.probes[RTE_DIM(churn.probes)];
	     probe++) {
		repeat_until(steer(probe, churn.pollers[0]), nap());
		repeat_until(LOAD(probe->seen) == probe->fed, nap());
		assert_int_not_equal(LOAD(probe->removals), 0);
		probe_close(probe);
	}
	for (size_t i = 0; i < RTE_DIM(churn.pollers); i++)
		finish(churn.pollers[i]);
}

/* An entry's QP number says whose it is. */
static void
work_and_feed(struct rte_ring *ring, struct probe *probes, uint64_t total)
{
	struct rdmadev_wc wc[8];
	unsigned int n = rte_ring_dequeue_burst_elem(ring, wc, sizeof(*wc), RTE_DIM(wc), NULL);

	for (unsigned int i = 0; i < n; i++)
		probe_take(&probes[wc[i].qp_num], probes[wc[i].qp_num].cq, &wc[i], 1);
	for (uint32_t i = 0; i < WORKERS; i++) {
		struct rdmadev_wc entry = {probes[i].fed, .opcode = RDMADEV_WC_USER, .qp_num = i};

		while (entry.wr_id < total && rdmadev_cq_inject(probes[i].cq, &entry, 1) == 1)
			entry.wr_id = ++probes[i].fed;
	}
	if (n == 0)
		nap();
}

static void
two_pollers_feed_a_slow_worker_through_one_ring(void **state __rte_unused)
{
	struct rdmadev_poller *pollers[WORKERS] = {launch(1), launch(2)};
	const uint64_t total = 20000;
	struct probe probes[WORKERS];
	struct rte_ring *ring;

	assert_done(rdmadev_wc_ring_create("workers", 200, SOCKET_ID_ANY, &ring));
	for (size_t i = 0; i < WORKERS; i++)
		probe_open(&probes[i], pollers[i], (struct rdmadev_handler){.ring = ring});
	work_and_feed(ring, probes, total);
	repeat_until(stats_of(pollers[0]).ring_full > 0 && stats_of(pollers[1]).ring_full > 0,
		     nap());
	repeat_until(probes[0].seen + probes[1].seen == WORKERS * total,
		     work_and_feed(ring, probes, total));
	for (size_t i = 0; i < WORKERS; i++) {
		probe_close(&probes[i]);
		finish(pollers[i]);
	}
	rte_ring_free(ring);
}

static void
check_idle_policy(enum rdmadev_idle_policy idle)
{
	struct rdmadev_poller_attr attr = {.idle = idle, .idle_after = 2, .idle_us = 500};
	struct rdmadev_poller *poller = make_poller(attr);
	struct rdmadev_poller_stats stats;
	struct probe probe;

	probe_open(&probe, poller, probe_handler(&probe));
	assert_done(rdmadev_poller_launch(poller, 1));
	for (int round = 0; round < 3; round++) {
		uint64_t idle_loops = stats_of(poller).idle_loops;

		repeat_until(stats_of(poller).idle_loops > idle_loops + 10, nap());
		probe_feed(&probe, 100);
		repeat_until(LOAD(probe.seen) == probe.fed, nap());
	}
	stats = stats_of(poller);
	/* A lower bound, which no load on the machine can break. */
	if (idle == RDMADEV_IDLE_SLEEP)
		assert_true(stats.idle_cycles > 20 * attr.idle_us * rte_get_tsc_hz() / US_PER_S);
	probe_close(&probe);
	finish(poller);
}

static void
an_idle_poller_wakes_for_new_work(void **state __rte_unused)
{
	check_idle_policy(RDMADEV_IDLE_SPIN);
	check_idle_policy(RDMADEV_IDLE_YIELD);
	check_idle_policy(RDMADEV_IDLE_SLEEP);
}

static void
low_power_waiting_works_or_is_refused(void **state __rte_unused)
{
	struct rdmadev_poller_attr attr = {.idle = RDMADEV_IDLE_POWER};
	struct rte_cpu_intrinsics intrinsics;
	struct rdmadev_poller *poller;

	rte_cpu_get_intrinsics_support(&intrinsics);
	if (intrinsics.power_monitor && intrinsics.power_pause)
		check_idle_policy(RDMADEV_IDLE_POWER);
	else
		assert_refused(rdmadev_poller_create(&attr, &poller), ENOTSUP, "power intrinsics");
}

static void
a_running_poller_and_its_lcore_are_busy(void **state __rte_unused)
{
	struct rdmadev_poller *poller = launch(1);
	struct rdmadev_poller *other = make_poller((struct rdmadev_poller_attr){0});
	uint32_t id;

	repeat_until(stats_of(poller).idle_loops > 0, nap());
	assert_refused(rdmadev_poller_run(poller), EBUSY, "running");
	assert_refused(rdmadev_poller_launch(poller, 2), EBUSY, "running");
	assert_refused(rdmadev_poller_service_register(poller, "poller", &id), EBUSY, "running");
	assert_refused(rdmadev_poller_destroy(poller), EBUSY, "running");
	assert_refused(rdmadev_poller_launch(other, 1), EBUSY, "lcore 1");
	assert_refused(rdmadev_poller_launch(other, 0), EINVAL, "not a worker");
	assert_refused(rdmadev_poller_launch(other, RTE_MAX_LCORE), EINVAL, "not a worker");
	finish(poller);

	rdmadev_poller_stop(other);
	assert_done(rdmadev_poller_run(other));
	assert_done(rdmadev_poller_launch(other, 1));
	repeat_until(stats_of(other).idle_loops > 0, nap());
	finish(other);
}

static void
a_poller_runs_as_a_service(void **state __rte_unused)
{
	struct rdmadev_poller *poller = make_poller((struct rdmadev_poller_attr){0});
	const uint32_t lcore = WORKERS + 1;
	struct probe probe;
	uint32_t id;

	assert_refused(rdmadev_poller_service_unregister(poller), ENOENT, "not a service");
	assert_done(rdmadev_poller_service_register(poller, "poller", &id));
	assert_refused(rdmadev_poller_run(poller), EBUSY, "a service");
	assert_int_equal(rte_service_lcore_add(lcore), 0);
	assert_int_equal(rte_service_map_lcore_set(id, lcore, 1), 0);
	assert_int_equal(rte_service_runstate_set(id, 1), 0);
	assert_int_equal(rte_service_lcore_start(lcore), 0);
	probe_open(&probe, poller, probe_handler(&probe));
	probe_feed(&probe, 500);
	repeat_until(LOAD(probe.seen) == probe.fed, nap());
	assert_done(rdmadev_poller_service_unregister(poller));
	assert_int_equal(rte_service_get_by_name("poller", &id), -ENODEV);
	assert_int_equal(rte_service_lcore_stop(lcore), 0);
	probe_close(&probe);
	assert_int_equal(probe.lcores, RTE_BIT64(lcore));
	assert_done(rdmadev_poller_destroy(poller));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		DEVICE_TEST(moving_cqs_under_traffic_loses_and_reorders_nothing),
		DEVICE_TEST(destroying_an_idle_qp_shows_its_poller_nothing),
		DEVICE_TEST(orders_from_several_threads_at_once_are_safe),
		DEVICE_TEST(two_pollers_feed_a_slow_worker_through_one_ring),
		DEVICE_TEST(an_idle_poller_wakes_for_new_work),
		DEVICE_TEST(low_power_waiting_works_or_is_refused),
		DEVICE_TEST(a_running_poller_and_its_lcore_are_busy),
		DEVICE_TEST(a_poller_runs_as_a_service),
	};

	harness_init(WORKERS + 2);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
