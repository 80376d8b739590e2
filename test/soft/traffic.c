/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter under load: a bad link, many engines, many QPs. usage: traffic [LOSSY_OPERATIONS] */
#include <sched.h>
#include <stdlib.h>

#include <rte_malloc.h>

#include "net/soft/qp.h"
#include "soft/flow.h"

#define FLOWS 4
#define THREADS 8
#define MANY_QPS 10000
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

static void
ten_thousand_qps_work_and_are_small(void **state __rte_unused)
{
	static struct rdmadev_qp *qps[MANY_QPS];
	const size_t most_lines = 64;
	struct rdmadev_qp_attr attr = {.send_depth = 4, .recv_depth = 4};
	struct rte_malloc_socket_stats before, after;
	struct site *site = &cable.a;
	struct rdv_soft_engine *engine;
	uint64_t *words;

	site_open(site, "soft");
	assert_done(rdmadev_cq_resize(
		site->cq,
		MANY_QPS * rdmadev_qp_cq_room(&(struct rdmadev_qp_attr){.send_cq = site->cq,
									.recv_cq = site->cq,
									.send_depth = 4,
									.recv_depth = 4})));
	cable_expect_nothing(site);
	words = (uint64_t *)site->memory;
	rte_malloc_get_socket_stats((int)rte_socket_id(), &before);
	for (unsigned int i = 0; i < MANY_QPS; i++) {
		qps[i] = site_make_qp(site, attr);
		if (i % 2 == 1)
			site_connect(qps[i - 1], qps[i], NULL);
	}
	rte_malloc_get_socket_stats((int)rte_socket_id(), &after);
	print_message("# %zu bytes a QP, with its queues\n",
		      (after.heap_allocsz_bytes - before.heap_allocsz_bytes) / MANY_QPS);
	assert_true(after.heap_allocsz_bytes - before.heap_allocsz_bytes <
		    MANY_QPS * most_lines * RTE_CACHE_LINE_SIZE);

	for (unsigned int i = 0; i < MANY_QPS; i++) {
		struct rdmadev_send_wr wr = site_request(site, site, RDMADEV_WR_WRITE, 8);

		words[i] = i + 1;
		wr.sge.addr += i * sizeof(*words);
		wr.remote_addr += (MANY_QPS + i) * sizeof(*words);
		assert_int_equal(rdmadev_post_send_burst(qps[i], &wr, 1), 1);
	}
	for (unsigned int i = 0; i < MANY_QPS; i++)
		cable_expect(site, RDMADEV_WC_SUCCESS, RDMADEV_WC_WRITE, 8);
	assert_memory_equal(words, words + MANY_QPS, MANY_QPS * sizeof(*words));

	/* Once idle they are on no list, so a poll does not even enter the engine. */
	cable_expect_nothing(site);
	engine = ((struct rdv_soft_device *)site->dev->priv)->engines[0];
	assert_int_equal(engine->attention, 0);
	assert_false(rdv_soft_bells_rung(&engine->send_bells));
	rdmadev_cq_release(site->cq);
	for (unsigned int i = 0; i < MANY_QPS; i++)
		site_drop_qp(qps[i]);
}

/* Every entry of both lists is the same 64 MiB, but for a last one that shows the offsets. */
static void
a_message_of_2_gib_arrives(void **state __rte_unused)
{
	const uint32_t piece = ROCE_MAX_MESSAGE / 32;
	struct site *site = &cable.a;
	struct rdmadev_qp_attr attr = {.max_send_sge = 32, .max_recv_sge = 32};
	struct rdmadev_sge sources[32], sinks[32];
	uint8_t *memory = calloc(1, 2 * (size_t)piece + 4096);
	struct rdmadev_qp *receiver;
	struct rdmadev_mr *mr;

	site_open(site, "soft");
	assert_done(rdmadev_mr_register(site->pd, memory, 2 * (size_t)piece + 4096, 0, &mr));
	site_fill(memory, piece + 4096);
	for (unsigned int i = 0; i < RTE_DIM(sources); i++) {
		sources[i] = rdmadev_mr_sge(mr, memory + i, piece);
		sinks[i] = rdmadev_mr_sge(mr, memory + piece + 4096, piece);
	}
	site->qp = site_make_qp(site, attr);
	receiver = site_make_qp(site, attr);
	site_connect(site->qp, receiver, NULL);
	assert_int_equal(
		rdmadev_post_recv_burst(receiver,
					&(struct rdmadev_recv_wr){0, sinks[0], sinks + 1, 31}, 1),
		1);
	site_post(site, (struct rdmadev_send_wr){.opcode = RDMADEV_WR_SEND,
						 .flags = RDMADEV_SEND_SIGNALED,
						 .sge = sources[0],
						 .more = sources + 1,
						 .num_more = 31});
	cable_expect(site, RDMADEV_WC_SUCCESS, RDMADEV_WC_RECV, ROCE_MAX_MESSAGE);
	cable_expect(site, RDMADEV_WC_SUCCESS, RDMADEV_WC_SEND, ROCE_MAX_MESSAGE);
	assert_int_equal(memcmp(memory + piece + 4096, memory + 31, piece), 0);
	site_drop_qp(receiver);
	assert_done(rdmadev_mr_deregister(mr));
	free(memory);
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
		cable_test(ten_thousand_qps_work_and_are_small),
		cable_test(a_message_of_2_gib_arrives),
	};

	if (argc > 1)
		lossy_operations = strtoull(argv[1], NULL, 10);
	harness_init(1);
	/* The last two are about size, and too slow for sanitizers. */
	return _cmocka_run_group_tests("tests", tests, RTE_DIM(tests) - (SCALE == 1 ? 2 : 0), NULL,
				       NULL);
}
