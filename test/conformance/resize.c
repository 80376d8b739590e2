/* SPDX-License-Identifier: BSD-3-Clause */
/* Resizing a CQ. */
#include "bed.h"

#define LARGEST 500u

static struct rdmadev_cq *
make_elastic_cq(uint32_t size)
{
	return make_cq_with((struct rdmadev_cq_attr){.size = size, .max_size = LARGEST});
}

static void
resize(struct rdmadev_cq *cq, uint32_t size)
{
	int ret;

	wait_until((ret = rdmadev_cq_resize(cq, size)) != -EAGAIN);
	assert_done(ret);
	assert_true(cq_info(cq).size >= size);
}

static void
a_wrapped_half_full_cq_grows_and_can_then_be_filled(void)
{
	for (uint32_t skew = 0; skew < 2 * DEPTH; skew += 9) {
		struct rdmadev_cq *cq = make_elastic_cq(DEPTH - 1);
		struct pair old = make_pair_to(receiver_attr(cq, DEPTH - 1, NULL)), added;
		uint32_t rest;

		for (uint32_t i = 1; i <= skew; i++) {
			deliver(old, 1);
			wait_until(old.b->recvs.successes == i);
		}
		watch(cq, false);
		deliver(old, DEPTH / 2);
		resize(cq, 100);
		rest = cq_info(cq).size - (DEPTH - 1);
		added = make_pair_to(receiver_attr(cq, rest, NULL));
		deliver(old, DEPTH / 2 - 1);
		deliver(added, rest);
		watch(cq, true);
		wait_until(old.b->recvs.successes == skew + DEPTH - 1 &&
			   added.b->recvs.successes == rest);
		assert_false(cq_info(cq).overrun);
	}
}

static void
a_cq_shrinks_to_what_is_reserved_and_no_further(void)
{
	struct rdmadev_cq *cq = make_elastic_cq(LARGEST);
	struct pair pair = make_pair_to(receiver_attr(cq, 31, NULL));

	for (int lap = 0; lap < 3; lap++) {
		watch(cq, false);
		deliver(pair, 31);
		if (lap == 1) {
			assert_refused(rdmadev_cq_resize(cq, 30), ENOSPC, "31");
			resize(cq, 31);
			assert_true(cq_info(cq).size < LARGEST);
		}
		watch(cq, true);
		wait_until(pair.b->recvs.count[OUTSTANDING] == 0);
	}
	assert_int_equal(pair.b->recvs.successes, 3 * 31);
}

static void
a_refused_resize_leaves_the_cq_as_it_was(void)
{
	struct rdmadev_cq *cq = make_elastic_cq(DEPTH);
	struct pair pair = make_pair_to(receiver_attr(cq, DEPTH, NULL));
	uint32_t size = cq_info(cq).size;
	int ret;

	watch(cq, false);
	deliver(pair, 5);
	assert_refused(rdmadev_cq_resize(cq, 0), EINVAL, "size");
	assert_refused(rdmadev_cq_resize(cq, bed.info->max_cq_size + 1), EINVAL, "%u",
		       bed.info->max_cq_size);
	if (!capable(RDMADEV_CAP_CQ_GROWTH))
		assert_refused(rdmadev_cq_resize(cq, 4 * LARGEST), ENOTSUP, "%u", 4 * LARGEST);
	assert_int_equal(cq_info(cq).size, size);

	/* A logical resize allocates nothing, and so succeeds. */
	harness_fail_allocation(1);
	ret = rdmadev_cq_resize(cq, LARGEST);
	assert_int_equal(ret, harness_allocation_failed() ? -ENOMEM : 0);
	harness_fail_allocation(0);
	assert_int_equal(cq_info(cq).size == size, ret != 0);
	deliver(pair, 5);
	watch(cq, true);
	wait_until(pair.b->recvs.successes == 10);
}

static void
a_cq_can_outgrow_its_stated_maximum(void)
{
	struct rdmadev_cq *cq = make_cq(1);

	resize(cq, LARGEST);
	watch(cq, false);
	deliver(make_pair_to(receiver_attr(cq, LARGEST, NULL)), LARGEST);
	watch(cq, true);
	wait_until(cq_stats(cq).completions == LARGEST);
}

static void
resizing_up_and_down_under_traffic_loses_nothing(void)
{
	const uint32_t least = 4 * DEPTH;
	struct rdmadev_cq *cq = make_elastic_cq(least);
	struct pair pair =
		join(make_end(qp_attr(RDMADEV_QP_RC, cq)), make_end(qp_attr(RDMADEV_QP_RC, cq)));
	uint32_t sent = 0;

	for (uint32_t round = scaled(300); round != 0; round--) {
		uint32_t count = harness_below(&bed.random, rdmadev_qp_send_room(pair.a->qp) + 1);

		recv_many(pair.b, rdmadev_qp_recv_room(pair.b->qp));
		send_many(pair.a, count);
		sent += count;
		rdmadev_progress(bed.dev, RDMADEV_ALL_ENGINES);
		resize(cq, least + harness_below(&bed.random, LARGEST - least));
		bed.burst = (uint16_t)(1 + harness_below(&bed.random, MAX_BURST));
		pump();
	}
	while (pair.b->recvs.successes != sent) {
		uint32_t before = pair.b->recvs.successes;

		recv_many(pair.b, rdmadev_qp_recv_room(pair.b->qp));
		wait_until(pair.b->recvs.successes != before);
	}
	wait_until(pair.a->sends.successes == sent);
}

static void
a_qp_retires_across_a_resize(void)
{
	struct rdmadev_cq *cq = make_elastic_cq(DEPTH);
	struct pair pair = make_pair_to(receiver_attr(cq, DEPTH, NULL));

	watch(cq, false);
	deliver(pair, 10);
	resize(cq, LARGEST);
	deliver(pair, 10);
	wait_until(rdmadev_cq_peek(cq, DEPTH) >= 20);
	recv_many(pair.b, 10);
	watch(cq, true);
	bed.burst = 3;
	retire(pair.b, RDMADEV_RETIRE_DRAIN);
	assert_int_equal(pair.b->recvs.successes, 20);
	assert_int_equal(pair.b->recvs.flushes, 10);
}

const struct test resize_tests[] = {
	TEST(a_wrapped_half_full_cq_grows_and_can_then_be_filled, 0),
	TEST(a_cq_shrinks_to_what_is_reserved_and_no_further, 0),
	TEST(a_refused_resize_leaves_the_cq_as_it_was, ONE_PATH),
	TEST(a_cq_can_outgrow_its_stated_maximum, RDMADEV_CAP_CQ_GROWTH),
	TEST(resizing_up_and_down_under_traffic_loses_nothing, 0),
	TEST(a_qp_retires_across_a_resize, 0),
	{0},
};
