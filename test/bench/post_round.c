/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The rounds of the post benchmark. This file also plays the adapter, with the clock stopped: it
 * reads every WQE, checks it, and writes the CQEs.
 */
#include <stdalign.h>

#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_pause.h>
#include <rte_random.h>

#include "post.h"
#include "report.h"

#define MAX_BURSTS 64
#define CYCLE_BURSTS 7
#define SPLIT_BURSTS 2000

/* Takes the next send WQE and checks it. Writes its CQE, if it asks for one. */
static void
execute_send(struct rig_qp *qp, enum ibv_wr_opcode operation, uint64_t id, uint32_t bytes)
{
	static struct rig_work work;
	struct rig_cqe cqe = {.send = true, .operation = operation, .position = qp->sq.next};

	RIG_CHECK(rig_read_send(qp, &work) && !work.malformed && work.operation == operation);
	RIG_CHECK(work.list.length == bytes && work.list.entries[0].addr == post_address(id));
	qp->sq.next += work.slots;
	if (work.signaled)
		rig_cq_write(qp->send_cq, qp, &cqe);
}

/* Fills the next receive, and returns its id. */
static uint64_t
execute_receive(struct rig_qp *qp)
{
	static struct rig_list list;
	struct rig_cqe cqe = {.operation = IBV_WR_SEND, .byte_len = POST_BYTES};

	RIG_CHECK(rig_receives_waiting(qp) != 0);
	cqe.position = rig_take_receive(qp, &list);
	RIG_CHECK(list.length == POST_BYTES && list.entries[0].lkey == POST_LKEY);
	rig_cq_write(qp->recv_cq, qp, &cqe);
	return (list.entries[0].addr - post_address(0)) / POST_WRITE_BYTES;
}

static void
execute_burst(struct rig_qp *qp, bool send)
{
	for (uint32_t i = 0; i < POST_BURST; i++)
		if (send)
			execute_send(qp, IBV_WR_SEND, i, POST_BYTES);
		else
			RIG_CHECK(execute_receive(qp) == i);
}

static void
check_ids(const struct post_side *side, uint32_t n)
{
	for (uint32_t i = 0; i < n; i++)
		RIG_CHECK(side->id(i) == POST_BURST - n + i);
}

/* The clock starts, and stops, only once every store has left the core. */
static uint64_t
start_clock(const struct post_queues *queues)
{
	if (queues->evicted)
		bench_evict();
	rte_mb();
	return bench_clock();
}

static double
stop_clock(uint64_t start)
{
	rte_mb();
	return bench_ns_since(start);
}

/* One QP gets all the bursts that fit; many get one each, in random order. Returns how many. */
static uint32_t
plan_bursts(const struct post_shape *shape, uint32_t *order)
{
	uint32_t count = shape->qps == 1 ? shape->depth / POST_BURST - 1 : shape->qps;

	RIG_CHECK(count <= MAX_BURSTS);
	for (uint32_t i = 0; i < count; i++) {
		uint32_t other = (uint32_t)rte_rand_max(i + 1);

		order[i] = order[other];
		order[other] = i % shape->qps;
	}
	return count;
}

static double
run_bursts(struct post_queues *queues, uint64_t seed, bool send, bool time_polls)
{
	const struct post_side *side = queues->side;
	void (*post)(uint32_t qp) = send ? side->send : side->receive;
	uint32_t completions = send && !queues->shape->signal_all ? 1 : POST_BURST;
	uint32_t order[MAX_BURSTS] = {0}, count;
	uint64_t start;
	double ns;

	rte_srand(seed);
	count = plan_bursts(queues->shape, order);
	start = start_clock(queues);
	for (uint32_t i = 0; i < count; i++)
		post(order[i]);
	ns = stop_clock(start);
	for (uint32_t i = 0; i < count; i++)
		execute_burst(queues->qps[order[i]], send);
	start = time_polls ? start_clock(queues) : 0;
	for (uint32_t i = 0; i < count; i++)
		side->poll(completions);
	ns += time_polls ? stop_clock(start) : 0;
	check_ids(side, completions);
	return ns / (count * POST_BURST);
}

double
post_round_send(struct post_queues *queues, uint64_t seed)
{
	return run_bursts(queues, seed, true, false);
}

double
post_round_receive(struct post_queues *queues, uint64_t seed)
{
	return run_bursts(queues, seed, false, false);
}

double
post_round_send_and_poll(struct post_queues *queues, uint64_t seed)
{
	return run_bursts(queues, seed, true, true);
}

double
post_round_receive_and_poll(struct post_queues *queues, uint64_t seed)
{
	return run_bursts(queues, seed, false, true);
}

static double
time_bursts(const struct post_queues *queues, void (*burst)(void))
{
	uint64_t start = start_clock(queues);

	for (uint32_t i = 0; i < CYCLE_BURSTS; i++)
		burst();
	return stop_clock(start);
}

/* The result is for a whole command: two completions and three requests. */
double
post_round_cycle(struct post_queues *queues, uint64_t seed)
{
	struct {
		struct rig_qp *qp;
		uint64_t id;
	} commands[CYCLE_BURSTS * POST_BURST];
	double ns;

	rte_srand(seed);
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		commands[i].qp = queues->qps[rte_rand_max(queues->shape->qps)];
		commands[i].id = execute_receive(commands[i].qp);
	}
	ns = time_bursts(queues, queues->side->serve);
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		execute_send(commands[i].qp, IBV_WR_RDMA_WRITE, commands[i].id, POST_WRITE_BYTES);
		execute_send(commands[i].qp, IBV_WR_SEND, commands[i].id, POST_BYTES);
	}
	return (ns + time_bursts(queues, queues->side->recycle)) / (double)RTE_DIM(commands);
}

/* Bursts, counted by the two lcores of a split round. */
static struct {
	alignas(RTE_CACHE_LINE_MIN_SIZE * 2) uint32_t posted;
	alignas(RTE_CACHE_LINE_MIN_SIZE * 2) uint32_t polled;
	alignas(RTE_CACHE_LINE_MIN_SIZE * 2) double post_ns;
} split;

static int
post_elsewhere(void *arg)
{
	const struct post_queues *queues = arg;
	uint32_t window = queues->shape->depth / POST_BURST - 1;
	double ns = 0;

	for (uint32_t i = 0; i < SPLIT_BURSTS; i++) {
		uint64_t start;

		while (i - __atomic_load_n(&split.polled, __ATOMIC_ACQUIRE) >= window)
			rte_pause();
		start = start_clock(queues);
		queues->side->send(i % queues->shape->qps);
		ns += stop_clock(start);
		__atomic_store_n(&split.posted, i + 1, __ATOMIC_RELEASE);
	}
	split.post_ns = ns;
	return 0;
}

/*
 * There is no third core for the adapter, so it runs on the polling lcore. The result is the time
 * that both lcores spend in their calls, while they run side by side.
 */
double
post_round_split(struct post_queues *queues, uint64_t seed __rte_unused)
{
	unsigned int other = rte_get_next_lcore(rte_lcore_id(), true, true);
	double ns = 0;

	split.posted = split.polled = 0;
	RIG_CHECK(rte_eal_remote_launch(post_elsewhere, queues, other) == 0);
	for (uint32_t i = 0; i < SPLIT_BURSTS; i++) {
		uint64_t start;

		while (__atomic_load_n(&split.posted, __ATOMIC_ACQUIRE) == i)
			rte_pause();
		execute_burst(queues->qps[i % queues->shape->qps], true);
		start = start_clock(queues);
		queues->side->poll(POST_BURST);
		ns += stop_clock(start);
		check_ids(queues->side, POST_BURST);
		__atomic_store_n(&split.polled, i + 1, __ATOMIC_RELEASE);
	}
	rte_eal_wait_lcore(other);
	return (ns + split.post_ns) / (SPLIT_BURSTS * POST_BURST);
}
