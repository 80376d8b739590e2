/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The soak. It runs in rounds, each of which ends with every client gone and the server still up.
 * The process must then hold as much memory as after the first.
 */
#include <inttypes.h>
#include <malloc.h>
#include <sched.h>

#include <rte_cycles.h>
#include <rte_malloc.h>
#include <rte_mempool.h>

#include "soak.h"

#define SHORT_ROUNDS 2
#define LONG_ROUNDS 5
#define CRASHES_PER_ROUND 2 /* At least. */

/* Upsets are paced by the traffic, so that a slow machine sees the same mix. */
#define ECHOES_PER_UPSET 50
#define ECHOES_PER_CRASH 20000

/* The connection manager answers for a connection for 20 s after its end. */
#define LINGER_MS 25000

/* A CQ's table stays as large as its most QPs have needed, and that number is random. */
#define EAL_SLACK_BYTES (1 << 20)
#define LIBC_SLACK_BYTES (1 << 16)

struct history history;

static const char *server_devargs = "soft";
static unsigned long seconds;
static uint64_t random_state;

uint32_t
below(uint32_t limit)
{
	return harness_below(&random_state, limit);
}

uint64_t
now_ms(void)
{
	return rte_get_timer_cycles() / (rte_get_timer_hz() / MS_PER_S);
}

void
describe(const char *whose, struct rdmadev_qp *qp)
{
	struct rdmadev_qp_status status;
	struct rdmadev_qp_stats stats;

	assert_done(rdmadev_qp_status(qp, &status));
	rdmadev_qp_stats(qp, &stats);
	printf("# %s QP is in %s and waits for %s; %" PRIu64 " sends, %u outstanding; error: %s\n",
	       whose, rdmadev_qp_state_name(status.state), rdmadev_qp_wait_name(status.wait),
	       stats.send.posted, stats.send.outstanding,
	       rdmadev_wc_status_name(status.error.status));
}

static void
step(bool clients_wanted)
{
	if (network_step(host_is_up) + peers_step(clients_wanted) + server_step() == 0)
		sched_yield();
}

#define step_until(clients_wanted, condition)                                                      \
	for (uint64_t limit = now_ms() + PATIENCE_S * MS_PER_S; !(condition);                      \
	     step(clients_wanted))                                                                 \
		if (now_ms() > limit)                                                              \
	fail_here("still not so: %s", #condition)

static void
talk_and_upset(uint64_t echoes)
{
	static void (*const upsets[])(void) = {server_resize_a_cq, server_move_a_cq,
					       peers_hang_one_up};

	for (uint64_t end = history.echoes + echoes; history.echoes < end;) {
		uint64_t next = history.echoes + ECHOES_PER_UPSET;

		step_until(true, history.echoes >= next);
		upsets[below(RTE_DIM(upsets))]();
	}
}

static bool
any_host_is_up(void)
{
	return memchr(host_is_up, true, sizeof(host_is_up)) != NULL;
}

static void
run_round(uint64_t duration_ms)
{
	uint64_t end = now_ms() + duration_ms, crashes = history.crashes + CRASHES_PER_ROUND;

	while (history.crashes < crashes || now_ms() < end) {
		step_until(true, peers_connected() == CLIENTS);
		talk_and_upset(ECHOES_PER_CRASH);
		peers_crash_a_host();
	}
	step_until(false, !any_host_is_up());
	step_until(false, (server_end_sessions(), server_sessions() == 0));
}

struct holdings {
	long allocations, pools, descriptors;
	size_t eal_bytes, libc_bytes;
};

static void
count_pool(struct rte_mempool *pool __rte_unused, void *count)
{
	++*(long *)count;
}

static struct holdings
holdings(void)
{
	struct holdings held = {0};
	struct rte_malloc_socket_stats heap;
	struct rdmadev *sweeper;

	/* A closed device's pool waits for its frames, and then for any device to be closed. */
	assert_done(rdmadev_open("soft,max_qps=1", &sweeper));
	assert_done(rdmadev_close(sweeper));
	rte_mempool_walk(count_pool, &held.pools);
	held.descriptors = harness_open_descriptors();
	assert_int_equal(rte_malloc_get_socket_stats(0, &heap), 0);
	held.allocations = harness_live_allocations();
	held.eal_bytes = heap.heap_allocsz_bytes;
	held.libc_bytes = mallinfo2().uordblks;
	return held;
}

static bool
no_more_than(struct holdings now, struct holdings then)
{
	return now.allocations <= then.allocations && now.pools <= then.pools &&
	       now.descriptors <= then.descriptors &&
	       now.eal_bytes <= then.eal_bytes + EAL_SLACK_BYTES &&
	       now.libc_bytes <= then.libc_bytes + LIBC_SLACK_BYTES;
}

static void
report(const char *when, struct holdings held)
{
	printf("# %s: %ld allocations, %ld mempools, %ld descriptors, %zu bytes of EAL's and %zu "
	       "of "
	       "libc's\n",
	       when, held.allocations, held.pools, held.descriptors, held.eal_bytes,
	       held.libc_bytes);
	fflush(stdout);
}

/* A short run has no time to wait for the connection manager to forget, and starts another. */
static void
come_to_rest(void)
{
	uint64_t end = now_ms() + (seconds != 0 ? LINGER_MS : 0);

	step_until(false, now_ms() >= end && (server_end_sessions(), server_sessions() == 0));
	if (seconds == 0) {
		server_stop_listening();
		server_listen();
	}
	step_until(false, server_restore_sizes());
}

/* The last old rings, and frames of closed devices, may still be on their way. */
static void
settle_to(struct holdings limit)
{
	uint64_t end = now_ms() + PATIENCE_S * MS_PER_S;
	struct holdings held;

	do {
		step_until(false, server_restore_sizes());
		step(false);
		held = holdings();
	} while (!no_more_than(held, limit) && now_ms() < end);
	report("at rest", held);
	assert_true(no_more_than(held, limit));
}

static void
assert_balanced(const char *whose, const struct ledger *ledger)
{
	printf("# %s: %" PRIu64 " requests: %" PRIu64 " succeeded, %" PRIu64 " failed, %" PRIu64
	       " handed back\n",
	       whose, ledger->posted, ledger->succeeded, ledger->failed, ledger->handed_back);
	assert_int_equal(ledger->succeeded + ledger->failed + ledger->handed_back, ledger->posted);
	assert_true(ledger->succeeded && ledger->failed && ledger->handed_back);
}

static void
nothing_is_lost_and_nothing_grows(void **state __rte_unused)
{
	const unsigned int rounds = seconds != 0 ? LONG_ROUNDS : SHORT_ROUNDS;
	struct holdings before, first = {0};

	network_build();
	before = holdings();
	server_start(server_devargs);
	server_listen();
	for (unsigned int round = 0; round < rounds; round++) {
		run_round(seconds * MS_PER_S / rounds);
		come_to_rest();
		if (round == 0)
			first = holdings();
		settle_to(first);
	}
	printf("# %" PRIu64 " echoes over %" PRIu64 " connections; %" PRIu64 " hang-ups, %" PRIu64
	       " crashes and %" PRIu64 " mishaps; %" PRIu64 " resizes and %" PRIu64
	       " moves; the server lost %" PRIu64 " frames and resent %" PRIu64 "\n",
	       history.echoes, history.connections, history.hangups, history.crashes,
	       history.mishaps, history.resizes, history.moves, server_counter("injected_losses"),
	       server_counter("resent_packets"));
	assert_true(history.hangups && history.resizes && history.moves &&
		    server_counter("resent_packets"));
	server_stop_listening();
	server_stop();
	network_clear();
	report("at first", before);
	report("at last", holdings());
	assert_true(no_more_than(holdings(), before));
	assert_balanced("the server", &history.server);
	assert_balanced("the clients", &history.peers);
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_is_lost_and_nothing_grows)};
	char *end = NULL;

	if (argc > 1)
		seconds = strtoul(argv[1], &end, 10);
	if (argc > 3 || (end != NULL && (end == argv[1] || *end != '\0')) || seconds > UINT32_MAX)
		errx(2, "usage: soak [SECONDS [SERVER_DEVARGS]]; 0 seconds is the short form");
	if (argc > 2)
		server_devargs = argv[2];
	harness_init(3);
	random_state = harness_seed();
	/* Full CQs and resizes in progress are expected refusals. */
	rte_log_set_level_pattern("lib.rdmadev", RTE_LOG_CRIT);
	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
