/* SPDX-License-Identifier: BSD-3-Clause */
/* Our decoders against the vendors' libraries. doc/testing.md lists the exceptions. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <infiniband/mlx5dv.h>
#include <rte_common.h>

#include "soft.h"

#define SLOTS 512
#define FAILING_DEPTH 48 /* Of every QP but the first, which lives to see its counters wrap. */
#define FLUSH_ROOM (2 * FAILING_DEPTH + 1)
#define SYNDROMES 255

#define FAMILY(family) (1u << (family))
#define CONNECTX (FAMILY(RIG_MLX5) | FAMILY(RIG_MLX4))
#define MELLANOX (CONNECTX | FAMILY(RIG_MTHCA))
#define EVERY (MELLANOX | FAMILY(RIG_OCRDMA))

/* What a test's QPs are, and what happens to them. */
struct mix {
	uint64_t completions;
	bool datagrams;
	bool shared;
	bool xrc;
	uint32_t episodes_a_failure; /* 0 for no failures. */
	bool resizes;
};

static void
create_qp(struct twin *twin, struct twin_qp *qp, const struct mix *mix)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};
	enum ibv_qp_type type = types[twin_below(twin, mix->datagrams ? 4 : 3)];
	uint32_t index = qp - twin->qps;
	struct twin_srq *srq = &twin->srqs[index % TWIN_SRQS];

	if (index == 0)
		twin_create_qp(twin, qp, IBV_QPT_RC, 200, NULL);
	else if (mix->xrc && index <= TWIN_SRQS)
		twin_create_qp(twin, qp, IBV_QPT_XRC_RECV, 0, srq);
	else
		twin_create_qp(twin, qp, type, 17 + twin_below(twin, FAILING_DEPTH - 16),
			       mix->shared && index > 2 && type != IBV_QPT_UC ? srq : NULL);
}

static void
resize_at_random(struct twin *twin)
{
	uint32_t slots;

	do
		slots = SLOTS / 2 << twin_below(twin, 4);
	while (slots == twin->adapter->slots);
	twin_resize(twin, slots);
}

/* Takes the syndromes in turn, on a send and on a receive. */
static void
fail_at_random(struct twin *twin)
{
	twin_fail(twin, &twin->qps[1 + twin_below(twin, TWIN_QPS - 1)], twin->failures % 2,
		  1 + twin->failures / 2 % SYNDROMES);
}

/* Posts, then writes CQEs and polls in turn. Some episodes keep to one QP or one direction. */
static void
run_episode(struct twin *twin, const struct mix *mix)
{
	uint32_t limit = 1 + twin_below(twin, SLOTS / 2 - FLUSH_ROOM - 2);
	uint32_t qps = twin_below(twin, 4) == 0 ? 1 : TWIN_QPS;
	uint32_t send_quarters = twin_below(twin, 5);
	bool coalesce = twin->model->family == RIG_OCRDMA && twin_below(twin, 4) == 0;
	bool fails = mix->episodes_a_failure != 0 && twin_below(twin, mix->episodes_a_failure) == 0;
	uint32_t failure_step = fails ? twin_below(twin, limit) : limit;
	uint32_t resize_step = mix->resizes ? twin_below(twin, limit) : limit;

	twin->singly = mix->resizes && twin_below(twin, 4) == 0;
	for (uint32_t i = 0; i < qps; i++)
		twin_post(twin, &twin->qps[i]);
	for (uint32_t step = 0; step < limit && twin->written < limit; step++) {
		struct twin_qp *qp = &twin->qps[twin_below(twin, qps)];

		if (!qp->failed && twin_below(twin, 4) < send_quarters)
			twin_complete_send(twin, qp, coalesce);
		else if (!qp->failed)
			twin_complete_receives(twin, qp, limit - twin->written);
		if (step == failure_step)
			fail_at_random(twin);
		if (step == resize_step)
			resize_at_random(twin);
		if (twin_below(twin, 32) == 0)
			twin_poll(twin, 1 + twin_below(twin, TWIN_MAX_BURST));
	}
	twin_settle(twin);
	for (struct twin_qp *qp = twin->qps; qp < twin->qps + TWIN_QPS; qp++)
		if (qp->failed) {
			twin_destroy_qp(twin, qp);
			create_qp(twin, qp, mix);
		}
}

static struct twin *
run_traffic(const struct twin_config *config, const struct mix *mix)
{
	struct twin *twin = twin_open(config, SLOTS);

	for (int i = 0; (mix->shared || mix->xrc) && i < TWIN_SRQS; i++)
		twin_create_srq(twin, &twin->srqs[i], 100 + i * 27, mix->xrc);
	for (int i = 0; i < TWIN_QPS; i++)
		create_qp(twin, &twin->qps[i], mix);
	while (twin->completions < mix->completions)
		run_episode(twin, mix);
	TWIN_FOREACH(twin, m) {
		struct rdmadev_cq_stats stats;

		rdmadev_cq_stats(twin->mirrors[m].cq, &stats);
		assert_int_equal(stats.unknown_qp + stats.bad_counter + stats.bad_opcode, 0);
	}
	return twin;
}

/* Otherwise a vector path could pass by leaving everything to the scalar one. */
static void
assert_kernels_worked(const struct twin *twin)
{
	TWIN_FOREACH(twin, m) {
		struct rdmadev_cq_stats stats;

		rdmadev_cq_stats(twin->mirrors[m].cq, &stats);
		if (twin->mirrors[m].path != RDMADEV_PATH_SCALAR)
			assert_in_range(stats.vector_cqes, stats.cqes / 2, stats.cqes);
	}
}

static void
a_million_completions_agree(void **state)
{
	struct mix connected = {.completions = 500000};
	struct mix any = {.completions = 500000, .datagrams = true, .episodes_a_failure = 4};
	struct twin *twin = run_traffic(*state, &connected);

	assert_kernels_worked(twin);
	assert_true(twin->qps[0].sq.next_position > UINT16_MAX &&
		    twin->qps[0].rq.posted > UINT16_MAX);
	twin_close(twin);
	twin = run_traffic(*state, &any);
	assert_true(twin->failures >= 2 * (uint64_t)SYNDROMES);
	twin_close(twin);
}

static void
shared_receives_agree(void **state)
{
	struct mix connected = {.completions = 50000, .shared = true};
	struct mix any = {
		.completions = 100000, .shared = true, .datagrams = true, .episodes_a_failure = 4};
	struct twin *twin = run_traffic(*state, &connected);

	assert_kernels_worked(twin);
	twin_close(twin);
	twin_close(run_traffic(*state, &any));
}

static void
xrc_receives_agree(void **state)
{
	struct mix mix = {.completions = 100000, .xrc = true, .episodes_a_failure = 4};

	twin_close(run_traffic(*state, &mix));
}

static void
resizing_under_traffic_agrees(void **state)
{
	struct mix mix = {.completions = 50000, .resizes = true, .episodes_a_failure = 8};

	twin_close(run_traffic(*state, &mix));
}

static void
payloads_in_cqes_reach_the_same_bytes(void **state)
{
	struct mix mix = {.completions = 100000, .shared = true, .datagrams = true};
	struct twin_config config = *(const struct twin_config *)*state;
	struct twin *twin;

	config.cq_flags = RDMADEV_CQ_INLINE_SCATTER;
	twin = run_traffic(&config, &mix);
	assert_true(twin->scattered > mix.completions / 10);
	twin_close(twin);
}

static void
timestamps_agree(void **state)
{
	struct mix mix = {.completions = 50000, .datagrams = true, .episodes_a_failure = 8};
	struct twin_config config = *(const struct twin_config *)*state;

	config.cq_flags = RDMADEV_CQ_TIMESTAMPS;
	twin_close(run_traffic(&config, &mix));
}

static void
ticks_convert_to_the_same_nanoseconds(void **state)
{
	struct twin_config config = *(const struct twin_config *)*state;
	struct twin *twin;

	config.cq_flags = RDMADEV_CQ_TIMESTAMPS;
	twin = twin_open(&config, SLOTS);
	for (int i = 0; i < 10000; i++) {
		struct mlx5dv_clock_info theirs = {
			.nsec = harness_random(&twin->random) >> 2,
			.mask = (UINT64_C(1) << 41) - 1,
			.shift = 20 + twin_below(twin, 4),
			.mult = 1 + twin_below(twin, 1 << 23),
		};
		struct rdmadev_clock ours = {.ns = theirs.nsec,
					     .mask = theirs.mask,
					     .mult = theirs.mult,
					     .shift = theirs.shift};
		uint64_t ticks = harness_random(&twin->random), ns;

		ours.ticks = theirs.last_cycles = harness_random(&twin->random) & theirs.mask;
		ours.frac = theirs.frac = twin_below(twin, 1u << theirs.shift);
		assert_done(rdmadev_cq_set_clock(twin->mirrors[0].cq, &ours));
		/* libmlx5 rounds a time before the clock's reading up, and we round all down. */
		ns = rdmadev_cq_ticks_to_ns(twin->mirrors[0].cq, ticks);
		assert_in_range(mlx5dv_ts_to_ns(&theirs, ticks), ns, ns + (ns < ours.ns));
	}
	twin_close(twin);
}

static void
compressed_runs_equal_the_plain_cqes(void **state)
{
	static const uint8_t formats[] = {MLX5DV_CQE_RES_FORMAT_HASH, MLX5DV_CQE_RES_FORMAT_CSUM,
					  MLX5DV_CQE_RES_FORMAT_CSUM_STRIDX};
	struct mix mix = {.completions = 100000, .datagrams = true, .episodes_a_failure = 8};
	struct twin_config config = *(const struct twin_config *)*state;

	config.cq_flags = RDMADEV_CQ_COMPRESSION;
	for (size_t i = 0; i < RTE_DIM(formats); i++) {
		struct twin *twin;

		config.mini_format = formats[i];
		twin = run_traffic(&config, &mix);
		TWIN_FOREACH(twin, m) {
			struct rdmadev_cq_stats stats;

			rdmadev_cq_stats(twin->mirrors[m].cq, &stats);
			assert_true(stats.compressed_cqes > mix.completions / 4);
		}
		twin_close(twin);
	}
}

/* Has the library read one event from a completion channel, which advances its sequence number. */
static void
deliver_event(struct twin *twin)
{
	struct ib_uverbs_comp_event_desc event = {.cq_handle = (uintptr_t)twin->cq};
	struct ibv_comp_channel channel = {.context = twin->device.context};
	struct ibv_cq *cq;
	void *context;
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	channel.fd = ends[0];
	assert_int_equal(write(ends[1], &event, sizeof(event)), sizeof(event));
	assert_int_equal(ibv_get_cq_event(&channel, &cq, &context), 0);
	close(ends[0]);
	close(ends[1]);
}

static void
compare_arming(struct twin *twin, bool solicited, uint32_t events)
{
	const struct rig_cq *theirs = twin->adapter;
	enum rig_family family = twin->model->family;
	struct ibv_wc wc;

	memset(theirs->arm_register, 0, sizeof(uint64_t));
	assert_int_equal(ibv_req_notify_cq(twin->cq, solicited), 0);
	/* libocrdma puts all but the first off until its next poll. */
	assert_int_equal(ibv_poll_cq(twin->cq, 1, &wc), 0);
	TWIN_FOREACH(twin, m) {
		struct twin_mirror *mirror = &twin->mirrors[m];

		mirror->arm_register = 0;
		assert_int_equal(rdmadev_cq_arm(mirror->cq, solicited, events), 0);
		assert_int_not_equal(mirror->arm_register, 0);
		assert_memory_equal(&mirror->arm_register, theirs->arm_register, sizeof(uint64_t));
		if (theirs->arm_record != NULL)
			assert_memory_equal(&mirror->arm_record, theirs->arm_record,
					    family == RIG_MTHCA ? sizeof(uint64_t)
								: sizeof(uint32_t));
	}
}

static void
arm_doorbells_have_the_same_bytes(void **state)
{
	struct mix mix = {0};
	struct twin *twin = run_traffic(*state, &mix);

	for (uint32_t events = 0; events < 100; events++) {
		compare_arming(twin, twin_below(twin, 2), events);
		deliver_event(twin);
		run_episode(twin, &mix);
	}
	twin_close(twin);
}

/* clang-format off */
#define TEST(function, families) {#function, function, families}
/* clang-format on */

static const struct {
	const char *name;
	CMUnitTestFunction run;
	unsigned int families;
} tests[] = {
	TEST(a_million_completions_agree, EVERY),
	TEST(shared_receives_agree, EVERY),
	TEST(xrc_receives_agree, CONNECTX),
	TEST(resizing_under_traffic_agrees, MELLANOX),
	TEST(payloads_in_cqes_reach_the_same_bytes, FAMILY(RIG_MLX5)),
	TEST(timestamps_agree, CONNECTX),
	TEST(ticks_convert_to_the_same_nanoseconds, FAMILY(RIG_MLX5)),
	TEST(compressed_runs_equal_the_plain_cqes, FAMILY(RIG_MLX5)),
	TEST(arm_doorbells_have_the_same_bytes, EVERY),
	TEST(the_library_reads_the_soft_adapters_successes, EVERY),
	TEST(the_library_reads_the_soft_adapters_errors, EVERY),
	TEST(the_library_reads_the_soft_adapters_payloads_and_runs, FAMILY(RIG_MLX5)),
};

/* mlx5 has two, and the same CQEs on either kind of link. */
static uint32_t
slot_sizes(const struct rig_model *model)
{
	if (model->family != RIG_MLX5)
		return 1;
	return model->ethernet ? 0 : 2;
}

/* The arguments are patterns, such as "*tavor": of the tests to run, and of those to leave out. */
int
main(int argc, char **argv)
{
	static struct twin_config configs[32];
	static struct CMUnitTest cases[RTE_DIM(configs) * RTE_DIM(tests)];
	static char names[RTE_DIM(cases)][96];
	struct twin_config *config = configs;
	size_t count = 0;

	setenv("MLX5_DEBUG_FILE", "/dev/null", 1); /* libmlx5 prints error CQEs. */
	harness_init(1);
	for (const struct rig_model *model = rig_models; model->name != NULL; model++)
		for (uint32_t doubled = 0; doubled < slot_sizes(model); doubled++, config++) {
			*config = (struct twin_config){model->name,
						       .slot_size = model->slot_size << doubled};
			for (size_t i = 0; i < RTE_DIM(tests); i++) {
				if (!(tests[i].families & FAMILY(model->family)))
					continue;
				snprintf(names[count], sizeof(names[count]), "%s on %s%s",
					 tests[i].name, model->name, doubled ? "_128" : "");
				cases[count] = (struct CMUnitTest){names[count], tests[i].run,
								   .initial_state = config};
				count++;
			}
		}
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	if (argc > 2)
		cmocka_set_skip_filter(argv[2]);
	return _cmocka_run_group_tests("differential", cases, count, NULL, NULL);
}
