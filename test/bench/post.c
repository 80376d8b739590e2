/* SPDX-License-Identifier: BSD-3-Clause */
/* The rows of the post benchmark. */
#include <stdlib.h>

#include <rte_common.h>

#include "post.h"
#include "report.h"

#define MAX_ROUNDS 1000
#define WARM_ROUNDS 20
#define MANY_QPS 64

struct row {
	const char *name;
	double target;
	const char *peer;
	post_round_fn *rounds[2]; /* With two, each has its own cells. */
	struct post_shape shape;  /* Without `qps`, the cells have one and many. */
	bool split;
};

#define LISTS(model, driver, signal_all)                                                           \
	{                                                                                          \
		model, driver, 0, 256, 0, 4096, signal_all, false                                  \
	}
#define SERVER(prefetch)                                                                           \
	{                                                                                          \
		"mlx5_v1", "mlx5", POST_MAX_QPS, 32, 1024, 4096, false, prefetch                   \
	}

static const struct row rows[] = {
	{"post.mlx5.send",
	 2.5,
	 "ibv_post_send",
	 {post_round_send},
	 LISTS("mlx5_v1", "mlx5", false),
	 false},
	{"post.mlx5.recv",
	 2.5,
	 "ibv_post_recv",
	 {post_round_receive},
	 LISTS("mlx5_v1", "mlx5", false),
	 false},
	{"post.mlx4.send",
	 2.5,
	 "ibv_post_send",
	 {post_round_send},
	 LISTS("mlx4_64", "mlx4", false),
	 false},
	{"post.mlx4.recv",
	 2.5,
	 "ibv_post_recv",
	 {post_round_receive},
	 LISTS("mlx4_64", "mlx4", false),
	 false},
	{"post.mlx5.cycle", 3, "plain verbs", {post_round_cycle}, SERVER(true), false},
	{"post.mlx5.cycle.bare",
	 0,
	 "plain verbs, neither prefetching",
	 {post_round_cycle},
	 SERVER(false),
	 false},
	{"post.mlx5.split",
	 3,
	 "plain verbs",
	 {post_round_split},
	 LISTS("mlx5_v1", "mlx5", true),
	 true},
	{"post.verbs",
	 0.91,
	 "the same posts and polls in plain verbs",
	 {post_round_send_and_poll, post_round_receive_and_poll},
	 LISTS("mlx5_v1", "verbs", true),
	 false},
};

static struct bench_options options;

static void
open_side(struct post_queues *queues, const struct post_side *side, const struct post_shape *shape)
{
	queues->side = side;
	queues->shape = shape;
	side->open(shape, queues->qps);
	for (uint32_t id = 0; id < shape->srq_depth; id += POST_BURST)
		side->stock(id);
}

/* The sides take turns, each running an untimed round first so that it starts warm. */
static void
measure(struct post_queues *sides, post_round_fn *round, uint32_t rounds, struct bench_cell *cell)
{
	static double samples[2][MAX_ROUNDS];
	const uint32_t turn = 10;

	for (uint32_t first = 0; first < rounds; first += turn) {
		for (int side = 0; side < 2; side++) {
			for (uint32_t i = 0; i < RTE_MIN(rounds / turn, (uint32_t)WARM_ROUNDS); i++)
				round(&sides[side], MAX_ROUNDS + first + i);
			for (uint32_t i = first; i < first + turn; i++)
				samples[side][i] = round(&sides[side], i);
		}
	}
	cell->ours = bench_median(samples[0], rounds);
	cell->peer = bench_median(samples[1], rounds);
}

static void
add_cells(const struct row *row, const struct post_shape *shape, struct bench_row *result)
{
	static struct post_queues sides[2];

	open_side(&sides[0], &post_ours, shape);
	open_side(&sides[1], &post_library, shape);
	RIG_CHECK(sides[0].qps[0]->sq.slots == sides[1].qps[0]->sq.slots);
	for (int kind = 0; kind < 2 && row->rounds[kind] != NULL; kind++) {
		for (int evicted = 0; evicted <= !row->split; evicted++) {
			struct bench_cell *cell = &result->cells[result->count++];
			uint32_t rounds = row->split ? 40 : evicted ? 100 : 400;

			snprintf(cell->name, sizeof(cell->name), "%s%u QP%s, %s",
				 row->rounds[1] == NULL ? ""
				 : kind == 0		? "send, "
							: "receive, ",
				 shape->qps, shape->qps > 1 ? "s" : "",
				 evicted ? "evicted" : "hot");
			sides[0].evicted = sides[1].evicted = evicted;
			measure(sides, row->rounds[kind], options.quick ? 20 : rounds, cell);
		}
	}
	post_library.close();
	post_ours.close();
}

static void
run_row(const struct row *row)
{
	struct post_shape shape = row->shape;
	struct bench_row result = {
		.name = row->name,
		.ours = "rdmadev",
		.peer = row->peer,
		.unit = shape.srq_depth != 0 ? "ns/command" : "ns/request",
		.target = row->target,
	};

	if (shape.qps == 0) {
		shape.qps = 1;
		add_cells(row, &shape, &result);
		shape.qps = MANY_QPS;
	}
	add_cells(row, &shape, &result);
	bench_report(&result);
}

int
main(int argc, char **argv)
{
	bool two_lcores;

	options = bench_parse(argc, argv);
	/* The library's fastest mode, without locks. Our verbs driver gets it too. */
	setenv("MLX5_SINGLE_THREADED", "1", 1);
	two_lcores = bench_start_eal(2);
	for (size_t i = 0; i < RTE_DIM(rows); i++) {
		if (!bench_selected(rows[i].name))
			continue;
		if (rows[i].split && !two_lcores)
			bench_leave_out(rows[i].name, "it needs two CPUs");
		else
			run_row(&rows[i]);
	}
	return bench_finish();
}
