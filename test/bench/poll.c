/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll group's rows, and the cells that each is made of. doc/performance.md has the method. */
#include <stdio.h>
#include <stdlib.h>

#include <rte_random.h>

#include "poll.h"
#include "report.h"

#define MANY_QPS 64
#define ODD_LEAD_IN 7 /* So that bursts start at every offset in the ring. */
#define SIDES 2	      /* Ours, and the peer. */
#define PASSES 8      /* Visits to each cell, on fresh queues. */
#define QUICK_PASSES 2
#define MAX_SAMPLES 160 /* Of one visit. */
#define SAMPLE_ROUNDS 4 /* A round can be 200 ns, and some CPUs' clocks move in steps of 10. */

#define TRAFFIC(kind) (1u << (kind))

static const struct row {
	const char *name;
	double target;
	const char *model;
	enum rdmadev_path path;		    /* Default: the widest that the CPU has. */
	const struct poll_ops *ours, *peer; /* Default: our driver, and the library. */
	unsigned int traffic;		    /* Default: receives, and sends. */
	uint16_t burst;			    /* Default: 32. */
	uint32_t qps;			    /* Default: one, and 64. */
	bool compressed;		    /* Our side only. */
} rows[] = {
	{"poll.mlx5", 10, "mlx5_v1", .path = RDMADEV_PATH_AVX512},
	{"poll.mlx5.avx2", 8, "mlx5_v1", .path = RDMADEV_PATH_AVX2},
	{"poll.mlx5.scalar", 4.5, "mlx5_v1", .path = RDMADEV_PATH_SCALAR},
	{"poll.mlx5.plain", 2, "mlx5_v1", .peer = &poll_plain},
	{"poll.mlx4", 8, .model = "mlx4_64"},
	{"poll.tavor", 6, "tavor", .ours = &poll_attached},
	{"poll.arbel", 6, "arbel", .ours = &poll_attached},
	{"poll.ocrdma", 2.5, "ocrdma_phase", .ours = &poll_attached},
	{"poll.mlx5.burst1", 3, "mlx5_v1", .burst = 1},
	{"poll.mlx5.empty", 2, "mlx5_v1", .traffic = TRAFFIC(POLL_NOTHING), .qps = 1},
	{"poll.mlx5.mixed", 6, "mlx5_v1", .traffic = TRAFFIC(POLL_MIXED)},
	{"poll.mlx5.srq", 6, "mlx5_v1", .traffic = TRAFFIC(POLL_SHARED)},
	{"poll.mlx5.4096qps", 5, "mlx5_v1", .qps = POLL_MAX_QPS},
	{"poll.mlx5.compressed", 1, "mlx5_v1", .peer = &poll_driven, .traffic = TRAFFIC(POLL_RUNS),
	 .compressed = true},
	{"poll.mlx5.floor", 0, "mlx5_v1", .ours = &poll_floor},
};

static const char *const traffic_names[] = {
	[POLL_RECEIVES] = "receive",   [POLL_SENDS] = "send",	   [POLL_MIXED] = "mixed",
	[POLL_SHARED] = "SRQ receive", [POLL_RUNS] = "runs of 16", [POLL_NOTHING] = "empty",
};

struct cell {
	struct poll_shape shape;
	double samples[SIDES][PASSES * MAX_SAMPLES];
	size_t count;
};

static struct poll_shape
make_shape(const struct row *row, enum poll_traffic traffic, uint32_t qps, bool evicted)
{
	/* A hot ring fits L1, unless it must give thousands of QPs a completion each. */
	bool visits = evicted || qps > MANY_QPS;
	uint32_t least = RTE_MAX(qps, 256u), slots = visits ? 2 * least : least;
	uint32_t queues = RTE_MAX(qps, (uint32_t)MANY_QPS) * (traffic == POLL_MIXED ? 2 : 1);
	/* One QP holds a whole round, and each of many at least four times its share. */
	uint32_t depth = qps == 1 ? slots : RTE_MAX(4 * slots / qps, 8u);
	struct poll_shape shape = {
		.model = row->model,
		.traffic = traffic,
		.evicted = evicted,
		.burst = row->burst != 0 ? row->burst : POLL_MAX_BURST,
		.qps = qps,
		.slots = slots,
		.send_depth = traffic == POLL_MIXED ? depth * POLL_MIXED_SENDS : depth,
		.recv_depth = traffic == POLL_RUNS && qps > 1 ? 4 * depth : depth,
		.visits = visits,
		.lead_in = ODD_LEAD_IN + (visits ? queues : 0),
		.timed = least - POLL_MAX_BURST,
	};

	if (traffic == POLL_SHARED) {
		shape.srq_depth = slots - 1;
		shape.recv_depth = 0;
	}
	return shape;
}

static unsigned int
make_cells(const struct row *row, struct cell *cells)
{
	unsigned int traffic =
		row->traffic != 0 ? row->traffic : TRAFFIC(POLL_RECEIVES) | TRAFFIC(POLL_SENDS);
	uint32_t qps[] = {row->qps != 0 ? row->qps : 1, MANY_QPS};
	unsigned int count = 0;

	for (int evicted = 0; evicted <= (traffic != TRAFFIC(POLL_NOTHING)); evicted++)
		for (enum poll_traffic kind = 0; kind <= POLL_NOTHING; kind++)
			for (int i = 0; (traffic & TRAFFIC(kind)) && i <= (row->qps == 0); i++) {
				cells[count].shape = make_shape(row, kind, qps[i], evicted);
				cells[count++].count = 0;
			}
	return count;
}

static enum rdmadev_path
path_of(const struct row *row)
{
	enum rdmadev_path path = RDMADEV_PATH_COUNT - 1;

	while (!rdmadev_path_supported(path))
		path--;
	return row->path != RDMADEV_PATH_BEST ? row->path : path;
}

static const struct poll_ops *
ops_of(const struct row *row, bool peer)
{
	if (peer)
		return row->peer != NULL ? row->peer : &poll_library;
	return row->ours != NULL ? row->ours : &poll_driven;
}

static struct poll_side *
open_side(const struct row *row, const struct poll_shape *shape, bool peer)
{
	struct poll_side *side = calloc(1, sizeof(*side));

	RIG_CHECK(side != NULL);
	side->ops = ops_of(row, peer);
	side->shape = shape;
	side->path = path_of(row);
	side->compressed = row->compressed && !peer;
	for (uint32_t i = 0; i <= shape->srq_depth; i++)
		side->srq_list[i] = i;
	side->ops->open(side);
	return side;
}

static unsigned int
samples_a_visit(const struct poll_shape *shape)
{
	if (shape->qps == POLL_MAX_QPS)
		return MAX_SAMPLES / 20;
	return shape->evicted ? MAX_SAMPLES / 4 : MAX_SAMPLES;
}

/* The sides take turns round by round, and in going first. Gives each one's mean. */
static void
take_sample(struct poll_side *sides[SIDES], bool checked, double ns[SIDES])
{
	ns[0] = ns[1] = 0;
	for (unsigned int round = 0; round < SAMPLE_ROUNDS; round++) {
		poll_plan_round(sides[0]->shape);
		for (unsigned int turn = 0; turn < SIDES; turn++) {
			unsigned int i = (round + turn) % SIDES;

			ns[i] += poll_run_round(sides[i], checked) / SAMPLE_ROUNDS;
		}
	}
}

static void
visit(const struct row *row, struct cell *cell)
{
	struct poll_side *sides[] = {open_side(row, &cell->shape, false),
				     open_side(row, &cell->shape, true)};
	double ns[SIDES];

	/* Untimed: the first warms up, and the last shows that the timed rounds left all in order.
	 */
	take_sample(sides, true, ns);
	for (unsigned int n = samples_a_visit(&cell->shape); n > 0; n--, cell->count++) {
		take_sample(sides, false, ns);
		for (unsigned int i = 0; i < SIDES; i++)
			cell->samples[i][cell->count] = ns[i];
	}
	take_sample(sides, true, ns);
	for (unsigned int i = 0; i < SIDES; i++) {
		sides[i]->ops->close(sides[i]);
		free(sides[i]);
	}
}

static void
run_row(const struct row *row, unsigned int passes)
{
	static struct cell cells[BENCH_MAX_CELLS];
	char ours[64];
	struct bench_row report = {
		.name = row->name,
		.ours = row->ours == &poll_floor ? poll_floor.name : ours,
		.peer = row->compressed ? "the same uncompressed" : ops_of(row, true)->name,
		.unit = row->traffic == TRAFFIC(POLL_NOTHING) ? "ns/poll" : "ns/completion",
		.target = row->target,
		.count = make_cells(row, cells),
	};

	snprintf(ours, sizeof(ours), "%s (%s)", ops_of(row, false)->name,
		 rdmadev_path_name(path_of(row)));
	for (unsigned int pass = 0; pass < passes; pass++)
		for (unsigned int i = 0; i < report.count; i++)
			visit(row, &cells[i]);
	for (unsigned int i = 0; i < report.count; i++) {
		const struct poll_shape *shape = &cells[i].shape;
		struct bench_cell *cell = &report.cells[i];

		snprintf(cell->name, sizeof(cell->name), "%s, %s, %u QP%s",
			 shape->evicted ? "evicted" : "hot", traffic_names[shape->traffic],
			 shape->qps, shape->qps > 1 ? "s" : "");
		cell->ours = bench_median(cells[i].samples[0], cells[i].count);
		cell->peer = bench_median(cells[i].samples[1], cells[i].count);
	}
	bench_report(&report);
}

int
main(int argc, char **argv)
{
	struct bench_options options = bench_parse(argc, argv);

	/* libmlx5's fastest mode; the other libraries have only one. */
	setenv("MLX5_SINGLE_THREADED", "1", 1);
	setenv("MLX5_STALL_CQ_POLL", "0", 1);
	bench_start_eal(1);
	rte_srand(1);
	for (const struct row *row = rows; row < rows + RTE_DIM(rows); row++) {
		if (!bench_selected(row->name))
			continue;
		if (rdmadev_path_supported(path_of(row)))
			run_row(row, options.quick ? QUICK_PASSES : PASSES);
		else
			bench_leave_out(row->name, "the CPU lacks its instruction set");
	}
	return bench_finish();
}
