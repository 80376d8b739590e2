/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting without interrupts, and software completions. */
#include "bed.h"

/* A pair whose receiving CQ only the test polls. */
static struct pair
make_held_pair(struct rdmadev_cq **cq)
{
	struct pair pair;

	*cq = make_cq_with((struct rdmadev_cq_attr){.size = DEPTH, .inject_depth = 5});
	pair = make_pair_to(receiver_attr(*cq, DEPTH, NULL));
	watch(*cq, false);
	return pair;
}

static void
deliver_until(struct pair pair, uint32_t waiting)
{
	struct rdmadev_cq *cq = pair.b->attr.recv_cq;

	deliver(pair, waiting - rdmadev_cq_peek(cq, DEPTH));
	wait_until(rdmadev_cq_peek(cq, DEPTH) == waiting);
}

static void
empty(struct rdmadev_cq *cq)
{
	struct rdmadev_wc wc[DEPTH];

	assert_int_not_equal(poll_cq(cq, wc, DEPTH), 0);
	assert_false(rdmadev_cq_ready(cq));
}

static void
a_peek_counts_across_laps_and_takes_nothing(void)
{
	struct rdmadev_cq *cq;
	struct pair pair = make_held_pair(&cq);
	struct rdmadev_wc wc;

	for (int round = 0; round < 12; round++) {
		assert_int_equal(rdmadev_cq_peek(cq, DEPTH), 0);
		deliver_until(pair, 13);
		assert_int_equal(rdmadev_cq_peek(cq, 0), 0);
		assert_int_equal(rdmadev_cq_peek(cq, 5), 5);
		assert_int_equal(rdmadev_cq_peek(cq, UINT32_MAX), 13);
		assert_true(rdmadev_cq_poll_one(cq, &wc));
		book(cq, &wc, 1);
		assert_int_equal(rdmadev_cq_peek(cq, DEPTH), 12);
		empty(cq);
		assert_false(rdmadev_cq_poll_one(cq, &wc));
	}
}

static void
a_wait_ends_at_its_count_or_its_deadline(void)
{
	const uint64_t short_us = 2000;
	struct rdmadev_cq *cq;
	struct pair pair = make_held_pair(&cq);
	struct rdmadev_wc wc[8];
	uint64_t start;

	assert_int_equal(rdmadev_cq_poll_wait(cq, wc, 0, 8, UINT64_MAX), 0);
	recv_many(pair.b, 8);
	send_many(pair.a, 8);
	assert_int_equal(rdmadev_cq_poll_wait(cq, wc, 8, 8, deadline() - now_us()), 8);
	book(cq, wc, 8);

	deliver_until(pair, 5);
	assert_int_equal(rdmadev_cq_poll_wait(cq, wc, 1, 3, 0), 3);
	book(cq, wc, 3);
	start = now_us();
	assert_int_equal(rdmadev_cq_poll_wait(cq, wc, 3, 8, short_us), 2);
	/* The two clocks need not agree exactly. */
	assert_true(now_us() - start >= short_us / 2);
	book(cq, wc, 2);
}

static void
a_moderated_cq_is_ready_at_its_count_or_age(void)
{
	struct rdmadev_cq_moderation moderation = {.count = 4};
	struct rdmadev_cq *cq;
	struct pair pair = make_held_pair(&cq);
	uint64_t start;

	assert_false(rdmadev_cq_ready(cq));
	deliver_until(pair, 1);
	assert_true(rdmadev_cq_ready(cq));
	rdmadev_cq_moderate(cq, &moderation);
	deliver_until(pair, 3);
	assert_false(rdmadev_cq_ready(cq));
	deliver_until(pair, 4);
	assert_true(rdmadev_cq_ready(cq));
	empty(cq);

	moderation.age_us = 2000;
	rdmadev_cq_moderate(cq, &moderation);
	for (int round = 0; round < 2; round++) {
		deliver_until(pair, 1);
		start = now_us();
		wait_until(rdmadev_cq_ready(cq));
		assert_true(now_us() - start >= moderation.age_us / 2);
		empty(cq);
	}
}

static void
a_solicited_receive_or_an_error_wakes_a_cq_that_waits_for_one(void)
{
	struct rdmadev_cq_moderation moderation = {.solicited_only = true};
	/* Where the device does not tell, any receive has to count. */
	bool tells = bed.info->engines != 0 || strcmp(bed.info->cqe_format, "mlx5") == 0;
	struct rdmadev_send_wr wr = send_wr(bed.scratch, 8);
	struct rdmadev_cq *cq;
	struct pair pair = make_held_pair(&cq);

	rdmadev_cq_moderate(cq, &moderation);
	wr.flags |= RDMADEV_SEND_SOLICITED;
	for (int round = 0; round < 2; round++) {
		deliver_until(pair, 3);
		assert_int_equal(rdmadev_cq_ready(cq), !tells);
		recv_many(pair.b, 1);
		expect_success(post_send(pair.a, wr));
		wait_until(rdmadev_cq_peek(cq, DEPTH) == 4);
		assert_true(rdmadev_cq_ready(cq));
		empty(cq);
	}
	recv_many(pair.b, 1);
	assert_done(rdmadev_qp_modify(pair.b->qp, RDMADEV_QP_ERROR, NULL));
	wait_until(rdmadev_cq_ready(cq));
}

static void
a_retirement_makes_a_moderated_cq_ready(void)
{
	struct rdmadev_cq_moderation moderation = {.count = DEPTH};
	struct rdmadev_cq *cq;
	struct pair pair = make_held_pair(&cq);
	struct rdmadev_wc wc;

	rdmadev_cq_moderate(cq, &moderation);
	recv_many(pair.b, 2);
	assert_done(rdmadev_qp_retire(pair.b->qp, RDMADEV_RETIRE_DRAIN));
	wait_until((rdmadev_cq_ready(cq) && poll_cq(cq, &wc, 1) != 0 && pair.b->retired));
}

static void
arming_says_whether_entries_wait(void)
{
	struct rdmadev_cq *cq;
	struct pair pair = make_held_pair(&cq);
	int ret = rdmadev_cq_arm(cq, false, 0);

	if (ret == -ENOTSUP) {
		assert_explained("arm");
		return;
	}
	assert_done(ret);
	deliver_until(pair, 1);
	assert_int_equal(rdmadev_cq_arm(cq, true, 1), 1);
	empty(cq);
}

static void
injected_entries_come_back_unchanged_among_real_ones(void)
{
	struct rdmadev_wc injected[8], wc;
	struct rdmadev_cq *cq;
	struct pair pair = make_held_pair(&cq);
	uint32_t seen = 0;

	memcpy(injected, random_buffer(sizeof(injected)), sizeof(injected));
	for (size_t i = 0; i < RTE_DIM(injected); i++)
		injected[i].opcode = RDMADEV_WC_USER;
	assert_int_equal(rdmadev_cq_inject(pair.a->attr.send_cq, injected, 1), 0);
	assert_int_equal(rte_errno, ENOTSUP);
	assert_int_equal(rdmadev_cq_inject(cq, injected, 8), 5);
	assert_int_equal(rte_errno, ENOSPC);
	assert_true(rdmadev_cq_ready(cq));
	deliver_until(pair, 9);
	for (int i = 0; i < 9; i++) {
		assert_int_equal(poll_cq(cq, &wc, 1), 1);
		if (wc.opcode == RDMADEV_WC_USER)
			assert_memory_equal(&wc, &injected[seen++], sizeof(wc));
	}
	assert_int_equal(seen, 5);
	assert_int_equal(rdmadev_cq_peek(cq, DEPTH), 0);
}

const struct test wait_tests[] = {
	TEST(a_peek_counts_across_laps_and_takes_nothing, 0),
	TEST(a_wait_ends_at_its_count_or_its_deadline, ONE_PATH),
	TEST(a_moderated_cq_is_ready_at_its_count_or_age, ONE_PATH),
	TEST(a_solicited_receive_or_an_error_wakes_a_cq_that_waits_for_one, ONE_PATH),
	TEST(a_retirement_makes_a_moderated_cq_ready, ONE_PATH),
	TEST(arming_says_whether_entries_wait, ONE_PATH),
	TEST(injected_entries_come_back_unchanged_among_real_ones, 0),
	{0},
};
