/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter under load: a bad link, and many engines. usage: traffic [LOSSY_OPERATIONS] */
#include <sched.h>
#include <stdlib.h>

#include "soft/flow.h"

#define FLOWS 4
#define THREADS 8
#define PATIENT_TIMEOUT 17 /* Half a second, since the peer's thread may lose its CPU. */
#define LOSSY "loss=5,duplicate=2,reorder=2,corrupt=0.5"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SCALE 1
#else
#define SCALE 10
#endif

static uint64_t lossy_operations = 20000 * SCALE;

static void
run_flows(struct site *from, struct site *to, uint64_t operations, uint8_t ack_timeout)
{
	uint16_t engines = rdmadev_info(from->dev)->engines;
	struct flow flows[FLOWS];

	for (uint16_t i = 0; i < FLOWS; i++) {
		flows[i] = (struct flow){.seed = harness_seed() + i, .total = operations / FLOWS};
		assert_done(
			flow_open(&flows[i], from, i % engines, to, i / 2 % engines, ack_timeout));
	}
	for (bool busy = true; busy;) {
		busy = false;
		for (unsigned int i = 0; i < FLOWS; i++)
			busy |= flow_step(&flows[i]);
		if (from != to)
			cable_step();
	}
	for (unsigned int i = 0; i < FLOWS; i++) {
		assert_done(flow_close(&flows[i]));
		if (flows[i].fault != NULL)
			fail_here("flow %u, after %lu requests: %s", i, flows[i].completed,
				  flows[i].fault);
	}
}

static void
every_operation_works_in_every_format_and_mtu(void **state)
{
	for (unsigned int i = 0; rdmadev_format_name(i) != NULL; i++) {
		site_open(&cable.a, "soft,cqe=%s,mtu=%u,engines=2,first_index=65000",
			  rdmadev_format_name(i), ROCE_MIN_MTU << i % 5);
		run_flows(&cable.a, &cable.a, 4000 * SCALE, 0);
		assert_int_equal(site_counter(&cable.a, "retry_sequence_nak"), 0);
		cable_close(state);
	}
}

static void
assert_all_counted(const struct site *site)
{
	static const char *const names[] = {
		"injected_losses",	"injected_duplicates", "injected_reorders",
		"injected_corruptions", "drop_icrc",	       "retry_sequence_nak",
		"retry_probe",		"retry_rnr",	       "retry_missing_response",
		"resent_packets",	"duplicate_requests",
	};

	for (unsigned int i = 0; i < RTE_DIM(names); i++)
		if (site_counter(site, names[i]) == 0)
			fail_here("%s stayed at 0", names[i]);
}

static void
operations_arrive_intact_once_and_in_order_over_a_bad_link(void **state __rte_unused)
{
	struct site *site = &cable.a;

	site_open(site, "soft,mtu=1024,engines=2," LOSSY ",seed=%u", (uint32_t)harness_seed());
	run_flows(site, site, lossy_operations, 10);
	assert_all_counted(site);
	print_message("# %lu operations in %lu packets, of which %lu were lost\n", lossy_operations,
		      site_counter(site, "tx_packets"), site_counter(site, "injected_losses"));
	assert_in_range(site_counter(site, "injected_losses") * 1000 /
				site_counter(site, "tx_packets"),
			45, 55);
}

static void
and_so_they_do_between_two_ports(void **state __rte_unused)
{
	cable_open("ip6=2001:db8::1,vlan=7,engines=2," LOSSY, "ip6=2001:db8::2,vlan=7,engines=2");
	run_flows(&cable.a, &cable.b, 4000 * SCALE, 12);
	assert_true(site_counter(&cable.a, "injected_losses") > 0);
	assert_true(site_counter(&cable.b, "handed_over") > 0);
}

struct worker {
	pthread_t thread;
	uint16_t engine;
	struct site *to;
	struct flow flow;
	int error;
};

/* Makes one connection after another. Every other one is cut off in full flight. */
static void *
churn(void *argument)
{
	struct worker *worker = argument;
	struct flow *flow = &worker->flow;

	for (unsigned int round = 0; round < 4 + SCALE && flow->fault == NULL; round++) {
		*flow = (struct flow){.seed = harness_seed() + round, .total = 400};
		worker->error = flow_open(flow, &cable.a, worker->engine, worker->to,
					  (worker->engine + round) % THREADS, PATIENT_TIMEOUT);
		if (worker->error != 0)
			break;
		while (flow_step(flow) && (round % 2 == 0 || flow->completed < flow->total / 2)) {
			/* Engine 0 has the port's queue, and a thread that is running helps out. */
			if (rdmadev_progress(cable.a.dev, 0) +
				    rdmadev_progress(worker->to->dev, 0) ==
			    0)
				sched_yield();
		}
		worker->error = flow_close(flow);
	}
	return NULL;
}

static void
run_churn(struct site *to)
{
	struct worker workers[THREADS];

	for (uint16_t i = 0; i < THREADS; i++) {
		workers[i] = (struct worker){.engine = i, .to = to};
		assert_int_equal(pthread_create(&workers[i].thread, NULL, churn, &workers[i]), 0);
	}
	for (unsigned int i = 0; i < THREADS; i++)
		pthread_join(workers[i].thread, NULL);
	for (unsigned int i = 0; i < THREADS; i++) {
		assert_int_equal(workers[i].error, 0);
		if (workers[i].flow.fault != NULL)
			fail_here("thread %u: %s", i, workers[i].flow.fault);
	}
}

static void
connections_churn_between_eight_engines(void **state __rte_unused)
{
	site_open(&cable.a, "soft,engines=%u,mtu=1024", THREADS);
	run_churn(&cable.a);
}

static void
connections_churn_on_eight_engines_that_share_one_queue(void **state __rte_unused)
{
	static struct plug left, right;

	plug_create(&left, "left", NULL, NULL);
	plug_create(&right, "right", left.tx, left.rx);
	site_open(&cable.a, "soft,port=net_ring_left,engines=%u," CABLE_A, THREADS);
	site_open(&cable.b, "soft,port=net_ring_right,engines=%u," CABLE_B, THREADS);
	run_churn(&cable.b);
	assert_true(site_counter(&cable.b, "handed_over") > 0);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cable_test(every_operation_works_in_every_format_and_mtu),
		cable_test(operations_arrive_intact_once_and_in_order_over_a_bad_link),
		cable_test(and_so_they_do_between_two_ports),
		cable_test(connections_churn_between_eight_engines),
		cable_test(connections_churn_on_eight_engines_that_share_one_queue),
	};

	if (argc > 1)
		lossy_operations = strtoull(argv[1], NULL, 10);
	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
