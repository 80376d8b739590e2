/* SPDX-License-Identifier: BSD-3-Clause */
/* A CQ's room, and what a poll returns. */
#include "bed.h"

static void
bad_cq_attributes_are_refused_with_the_limit(void)
{
	const uint32_t most = bed.info->max_cq_size;
	struct rdmadev_cq_attr attr = {0};
	struct rdmadev_cq *cq;

	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EINVAL, "%u", most);
	attr.size = most + 1;
	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EINVAL, "%u", most);
	attr = (struct rdmadev_cq_attr){.size = 77, .max_size = 76};
	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EINVAL, "77");
	attr = (struct rdmadev_cq_attr){.size = 1, .flags = 1u << 30};
	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EINVAL, "0x40000000");
	attr = (struct rdmadev_cq_attr){.size = 1, .engine = bed.info->engines + 1};
	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EINVAL, "engine");
	attr = (struct rdmadev_cq_attr){.size = 1, .path = RDMADEV_PATH_COUNT};
	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EINVAL, "path");
}

static void
a_cq_describes_itself(void)
{
	struct rdmadev_cq_attr attr = {.size = 100, .context = &bed};
	struct rdmadev_cq_info info = cq_info(make_cq_with(attr));

	assert_true(rdmadev_path_supported(info.path));
	assert_int_equal(info.path, bed.path);
	assert_true(info.size >= 100);
	assert_int_equal(info.reserved, 0);
	assert_false(info.overrun);
	assert_ptr_equal(info.context, &bed);
	if (info.ring != NULL) {
		assert_true(info.slots > info.size);
		assert_int_equal((uintptr_t)info.ring % info.slot_size, 0);
	}
}

static void
binding_reserves_room_or_says_what_is_needed(void)
{
	struct rdmadev_cq *cq = make_cq(100);
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, cq);
	uint32_t size = cq_info(cq).size;
	struct end *first, *second;

	assert_int_equal(rdmadev_qp_cq_room(&attr), 2 * DEPTH);
	first = make_end(attr);
	assert_int_equal(cq_info(cq).reserved, 2 * DEPTH);
	attr.send_depth = size - 3 * DEPTH + 1;
	assert_refused(try_make_end(attr, &second), ENOSPC, "%u", size + 1);
	assert_int_equal(cq_info(cq).reserved, 2 * DEPTH);
	attr.send_depth--;
	make_end(attr);
	assert_int_equal(cq_info(cq).reserved, size);
	destroy_end(first);
	wait_until(cq_info(cq).reserved == size - 2 * DEPTH);
	make_end(qp_attr(RDMADEV_QP_RC, cq));
}

static void
a_cq_holds_its_whole_size_unpolled(void)
{
	const uint32_t sizes[] = {1, 31, 32, 33, 127};

	for (size_t i = 0; i < RTE_DIM(sizes); i++) {
		struct rdmadev_cq *cq = make_cq(sizes[i]);
		uint32_t size = cq_info(cq).size;
		struct pair pair = make_pair_to(receiver_attr(cq, size, NULL));

		for (uint32_t lap = 1; lap <= 3; lap++) {
			watch(cq, false);
			deliver(pair, size);
			watch(cq, true);
			wait_until(pair.b->recvs.successes == lap * size);
		}
		assert_false(cq_info(cq).overrun);
	}
}

static void
an_oversubscribed_cq_reports_its_overrun_and_loses_no_request(void)
{
	struct rdmadev_cq *cq = make_cq_with((struct rdmadev_cq_attr){
		.size = 7, .flags = RDMADEV_CQ_OVERSUBSCRIBE, .context = &bed});
	struct rdmadev_cq_info info = cq_info(cq);
	struct pair pair = make_pair_to(receiver_attr(cq, info.size + DEPTH, NULL));
	struct rdmadev_event event;

	watch(cq, false);
	deliver(pair, info.size);
	assert_false(take_event(RDMADEV_EVENT_CQ_OVERRUN, &event));
	recv_many(pair.b, DEPTH);
	/* An adapter may have more room than it says. */
	send_many(pair.a, bed.info->engines != 0 ? 1 : DEPTH);
	wait_until(take_event(RDMADEV_EVENT_CQ_OVERRUN, &event));
	assert_ptr_equal(event.cq, cq);
	assert_ptr_equal(event.context, &bed);
	assert_true(cq_info(cq).overrun);
	watch(cq, true);
	wait_until(pair.b->recvs.count[OUTSTANDING] == 0);
	assert_in_range(pair.b->recvs.successes, info.size, info.size + DEPTH - 1);
	assert_int_equal(state_of(pair.b), RDMADEV_QP_ERROR);
}

static void
a_poll_never_passes_the_producer(void)
{
	struct rdmadev_cq *cq = make_cq(3);
	struct pair pair = make_pair_to(receiver_attr(cq, 3, NULL));
	struct rdmadev_cq_stats stats;
	struct rdmadev_wc wc[2];

	watch(cq, false);
	for (int i = 0; i < 20; i++) {
		deliver(pair, 1);
		wait_until(rdmadev_cq_peek(cq, 2) == 1);
		assert_int_equal(poll_cq(cq, NULL, 0), 0);
		assert_int_equal(poll_cq(cq, wc, 2), 1);
		assert_int_equal(poll_cq(cq, wc, 2), 0);
	}
	stats = cq_stats(cq);
	assert_int_equal(stats.completions, 20);
	assert_int_equal(stats.bursts, 20);
	assert_int_equal(stats.cqes, 20);
}

static void
a_burst_may_be_as_large_as_the_caller_likes(void)
{
	static struct rdmadev_wc wc[1000];
	const uint32_t count = 300;
	struct rdmadev_cq *cq = make_cq(count);
	struct pair pair = make_pair_to(receiver_attr(cq, count, NULL));

	watch(cq, false);
	deliver(pair, count);
	settle();
	assert_int_equal(poll_cq(cq, wc, RTE_DIM(wc)), count);
}

static void
an_unknown_qp_has_no_context(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	struct rdmadev_wc wc = {.qp_num = pair.b->num};

	settle();
	assert_ptr_equal(rdmadev_cq_qp_context(pair.b->attr.send_cq, &wc), pair.b);
	assert_null(rdmadev_cq_qp_context(pair.a->attr.send_cq, &wc));
}

static void
polling_runs_the_engine_unless_told_not_to(void)
{
	for (int manual = 0; manual <= 1; manual++) {
		struct rdmadev_cq *cq = make_cq_with((struct rdmadev_cq_attr){
			.size = 2 * DEPTH, .flags = manual ? RDMADEV_CQ_MANUAL_PROGRESS : 0});
		struct end *end = make_end(qp_attr(RDMADEV_QP_RC, cq));
		uint64_t id;
		struct rdmadev_wc wc;

		join(end, end);
		id = post_send(end, rdma_wr(RDMADEV_WR_WRITE, bed.scratch, bed.scratch + 8, 8));
		for (int i = 0; i < 100; i++)
			poll_cq(cq, &wc, 1);
		assert_int_equal(ledger_find(id)->outcome, manual ? OUTSTANDING : COMPLETED);
		assert_int_equal(rdmadev_progress(bed.dev, 0) != 0, manual);
		expect_success(id);
	}
}

static void
a_slot_is_explained_before_and_after_its_poll(void)
{
	struct rdmadev_cq *cq = make_cq(3);
	struct pair pair = make_pair_to(receiver_attr(cq, 3, NULL));
	uint32_t slots = cq_info(cq).slots, index;
	struct rdmadev_slot slot;
	struct rdmadev_wc wc;

	if (cq_info(cq).ring == NULL) {
		assert_refused(rdmadev_cq_explain_slot(cq, 0, &slot), ENOTSUP, "ring");
		return;
	}
	watch(cq, false);
	for (uint32_t i = 0; i <= 2 * slots; i++) {
		deliver(pair, 1);
		wait_until(rdmadev_cq_peek(cq, 2) == 1);
		assert_done(rdmadev_cq_explain_slot(cq, 1, &slot));
		assert_false(slot.waiting);
		assert_done(rdmadev_cq_explain_slot(cq, 0, &slot));
		assert_true(slot.waiting);
		assert_int_equal(slot.explanation.kind, RDMADEV_CQE_RECV);
		assert_int_equal(slot.explanation.qp_num, pair.b->num);
		index = slot.index;
		assert_int_equal(poll_cq(cq, &wc, 1), 1);
		assert_done(rdmadev_cq_explain_slot(cq, -1, &slot));
		assert_false(slot.waiting);
		assert_int_equal(slot.index, index);
	}
	assert_refused(rdmadev_cq_explain_slot(cq, (int32_t)slots, &slot), ERANGE, "%u", slots);
}

const struct test cq_tests[] = {
	TEST(a_slot_is_explained_before_and_after_its_poll, ONE_PATH),
	TEST(bad_cq_attributes_are_refused_with_the_limit, ONE_PATH),
	TEST(a_cq_describes_itself, 0),
	TEST(binding_reserves_room_or_says_what_is_needed, ONE_PATH),
	TEST(a_cq_holds_its_whole_size_unpolled, 0),
	TEST(an_oversubscribed_cq_reports_its_overrun_and_loses_no_request, 0),
	TEST(a_poll_never_passes_the_producer, 0),
	TEST(a_burst_may_be_as_large_as_the_caller_likes, 0),
	TEST(an_unknown_qp_has_no_context, ONE_PATH),
	TEST(polling_runs_the_engine_unless_told_not_to, NEEDS_ENGINE),
	{0},
};
