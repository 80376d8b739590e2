/* SPDX-License-Identifier: BSD-3-Clause */
/* The rows of the wire group. Each takes turns between its two sides, and reports their medians. */
#include <sched.h>
#include <stdio.h>

#include "wire.h"

#define ROUNDS 11
#define QUICK_ROUNDS 5
#define SECONDS 0.1
#define CROWD 10000
#define MTU 4096
#define FRAMING 58 /* Ethernet, IPv4, UDP, BTH and ICRC. */
#define FULL_FRAME (MTU + FRAMING)
#define MILLION 1e6
#define GBIT (1e9 / 8)

static double
sends(uint32_t qps, uint16_t burst)
{
	return partner_stream((struct load){RDMADEV_WR_SEND, WIRE_SMALL, qps, burst}, 0, SECONDS) /
	       MILLION;
}

static double
writes(uint32_t size, double loss)
{
	return partner_stream((struct load){RDMADEV_WR_WRITE, size, 1, WIRE_BURST}, loss, SECONDS) *
	       size / GBIT;
}

static double
one_qp(void)
{
	return sends(1, WIRE_BURST);
}

static double
many_qps(void)
{
	return sends(WIRE_MOST_QPS, WIRE_BURST);
}

static double
one_qp_singly(void)
{
	return sends(1, 1);
}

static double
many_qps_singly(void)
{
	return sends(WIRE_MOST_QPS, 1);
}

static double
latency(void)
{
	return partner_latency_ns(PROMPT_ACKS, SECONDS);
}

static double
latency_with_delayed_acks(void)
{
	return partner_latency_ns(DELAYED_ACKS, SECONDS);
}

static double
large_writes(void)
{
	return writes(WIRE_BUFFER_BYTES, 0);
}

static double
bare_memif(void)
{
	return partner_bare_memif(FULL_FRAME, SECONDS) * FULL_FRAME / GBIT;
}

static double
bare_rate(void)
{
	return partner_bare_memif(WIRE_SMALL + FRAMING, SECONDS) / MILLION;
}

static double
bare_latency(void)
{
	return partner_bare_latency_ns(WIRE_SMALL + FRAMING, SECONDS);
}

static double
lossless(void)
{
	return writes(MTU, 0);
}

static double
lossy(void)
{
	return writes(MTU, 1);
}

/* These two give 0 if UCX cannot be run. */
static double
ucx_rate(void)
{
	struct ucx_result result;

	return ucx_run("tag_bw", WIRE_SMALL, 3000000, &result) ? result.rate / MILLION : 0;
}

static double
ucx_latency(void)
{
	struct ucx_result result;

	return ucx_run("tag_lat", WIRE_SMALL, 500000, &result) ? result.latency_ns : 0;
}

static double
one_lcore(void)
{
	return loopback_rate((struct loopback){.lcores = 1}, SECONDS) / MILLION;
}

static double
two_lcores(void)
{
	return loopback_rate((struct loopback){.lcores = 2}, SECONDS) / MILLION;
}

static double
two_devices(void)
{
	return loopback_rate((struct loopback){.lcores = 2, .apart = true}, SECONDS) / MILLION;
}

static double
among_idle_qps(void)
{
	return loopback_rate((struct loopback){.lcores = 1, .idle_qps = CROWD}, SECONDS) / MILLION;
}

static double
large_crowd(void)
{
	return loopback_qp_life_ns(CROWD);
}

static double
small_crowd(void)
{
	return loopback_qp_life_ns(CROWD / 10);
}

static const struct comparison {
	const char *name, *ours_name, *peer_name, *unit;
	bool rate;
	double target;
	const char *conditions;
	double (*ours)(void), (*peer)(void);
} comparisons[] = {
	{"wire.send64", "RC sends over memif", "UCX tag_bw over shared memory", "M messages/s",
	 true, 1.5, "64 bytes", one_qp, ucx_rate},
	{"wire.send64.memif", "RC sends", "bare memif's frames", "M messages/s", true, 0,
	 "64 bytes", one_qp, bare_rate},
	{"wire.latency", "RC sends over memif", "UCX tag_lat over shared memory", "ns", false, 0.6,
	 "64 bytes, half a round trip", latency, ucx_latency},
	{"wire.latency.memif", "RC sends", "bare memif's frames", "ns", false, 0,
	 "64 bytes, half a round trip", latency, bare_latency},
	{"wire.latency.delayed", "RC sends with ack_delay=50", "UCX tag_lat over shared memory",
	 "ns", false, 0, "64 bytes, half a round trip", latency_with_delayed_acks, ucx_latency},
	{"wire.write64k", "the payload of RDMA writes", "bare memif's whole frames", "Gb/s", true,
	 0.5, "64 KiB, MTU 4096", large_writes, bare_memif},
	{"wire.1000qps", "1,000 QPs in turn", "one QP", "M messages/s", true, 0.7,
	 "64 bytes, bursts of 32", many_qps, one_qp},
	{"wire.1000qps.singly", "1,000 QPs in turn", "one QP", "M messages/s", true, 0,
	 "64 bytes, bursts of 1", many_qps_singly, one_qp_singly},
	{"wire.loss1", "1% loss each way", "none", "Gb/s", true, 0.5, "4 KiB writes", lossy,
	 lossless},
	{"wire.2lcores", "loopback on two lcores", "on one", "M messages/s", true, 1.8, "64 bytes",
	 two_lcores, one_lcore},
	{"wire.2lcores.apart", "one device on two lcores", "a device on each", "M messages/s", true,
	 0, "64 bytes", two_lcores, two_devices},
	{"wire.idle", "loopback beside 10,000 idle QPs", "beside none", "M messages/s", true, 0,
	 "64 bytes", among_idle_qps, one_lcore},
	{"wire.setup", "10,000 QPs", "1,000", "ns a QP", false, 0, "create, connect and destroy",
	 large_crowd, small_crowd},
};

static void
compare(const struct comparison *comparison, unsigned int rounds)
{
	struct bench_row row = {comparison->name, comparison->ours_name, comparison->peer_name,
				comparison->unit, comparison->rate,	 comparison->target,
				.count = 1};
	double ours[ROUNDS], peer[ROUNDS];

	for (unsigned int i = 0; i < rounds; i++) {
		peer[i] = comparison->peer();
		if (peer[i] == 0) {
			bench_leave_out(row.name, "ucx_perftest is missing, or does not run");
			return;
		}
		ours[i] = comparison->ours();
	}
	snprintf(row.cells[0].name, sizeof(row.cells[0].name), "%s", comparison->conditions);
	row.cells[0].ours = bench_median(ours, rounds);
	row.cells[0].peer = bench_median(peer, rounds);
	bench_report(&row);
}

/* The same two that bench_start_eal() takes. */
static bool
find_two_cpus(void)
{
	unsigned int found = 0;
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && found < RTE_DIM(wire_cpus); cpu--)
		if (CPU_ISSET(cpu, &cpus))
			wire_cpus[found++] = cpu;
	return found == RTE_DIM(wire_cpus);
}

int
main(int argc, char **argv)
{
	struct bench_options options = bench_parse(argc, argv);
	bool possible = find_two_cpus();

	if (possible) {
		partner_fork();
		bench_start_eal(2);
		partner_connect();
	}
	for (size_t i = 0; i < RTE_DIM(comparisons); i++) {
		if (!bench_selected(comparisons[i].name) ||
		    (options.json && comparisons[i].target == 0))
			continue;
		if (possible)
			compare(&comparisons[i], options.quick ? QUICK_ROUNDS : ROUNDS);
		else
			bench_leave_out(comparisons[i].name, "it needs two CPUs");
	}
	if (possible)
		partner_dismiss();
	return bench_finish();
}
