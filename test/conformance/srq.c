/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues. */
#include "bed.h"

static void
bad_srq_attributes_are_refused_with_the_limit(void)
{
	const uint32_t most = bed.info->max_srq_depth;
	struct rdmadev_srq_attr attr = {0};
	struct rdmadev_srq *srq;

	assert_refused(rdmadev_srq_create(bed.pd, &attr, &srq), EINVAL, "%u", most);
	attr.depth = most + 1;
	assert_refused(rdmadev_srq_create(bed.pd, &attr, &srq), EINVAL, "%u", most);
	attr = (struct rdmadev_srq_attr){.depth = 1, .max_sge = bed.info->max_sge + 1};
	assert_refused(rdmadev_srq_create(bed.pd, &attr, &srq), EINVAL, "%u", bed.info->max_sge);
	assert_refused(rdmadev_srq_set_limit(make_shared(77, 1)->srq, 78), EINVAL, "77");
}

static void
an_srq_takes_exactly_its_depth_and_hands_back_the_rest(void)
{
	struct shared *shared = make_shared(5, 1);
	struct end *end = make_end(receiver_attr(NULL, 0, shared));
	struct rdmadev_recv_wr wr[8] = {0};

	assert_int_equal(post_recvs(end, wr, 1), 0);
	assert_int_equal(rte_errno, ENOTSUP);
	wr[1].more = &wr[0].sge;
	wr[1].num_more = 1;
	assert_int_equal(post_shared_recvs(shared, wr, 8), 1);
	assert_int_equal(rte_errno, E2BIG);
	assert_int_equal(rdmadev_srq_room(shared->srq), 4);
	assert_int_equal(post_shared_recvs(shared, wr + 2, 6), 4);
	assert_int_equal(rte_errno, ENOSPC);
	assert_int_equal(rdmadev_srq_room(shared->srq), 0);
	retire(end, RDMADEV_RETIRE_DRAIN);
	destroy_end(end);
	destroy_shared(shared);
	assert_int_equal(shared->recvs.count[HANDED_BACK], 5);
}

static void
a_cq_reserves_an_srq_once(void)
{
	struct shared *shared = make_shared(DEPTH, 1);
	struct rdmadev_cq *cq = make_cq(DEPTH), *small = make_cq(1);
	struct rdmadev_qp_attr attr = receiver_attr(cq, 0, shared);
	struct end *first = make_end(attr), *second = make_end(attr), *third;

	assert_int_equal(rdmadev_qp_cq_room(&attr), DEPTH);
	assert_int_equal(cq_info(cq).reserved, DEPTH);
	assert_refused(try_make_end(receiver_attr(small, 0, shared), &third), ENOSPC, "%u", DEPTH);
	destroy_end(first);
	settle();
	assert_int_equal(cq_info(cq).reserved, DEPTH);
	destroy_end(second);
	wait_until(cq_info(cq).reserved == 0);
}

/* Each buffer is taken by another QP, and their CQs are polled in a random order. */
static void
ids_follow_their_buffers_when_receives_end_out_of_order(void)
{
	enum {
		COUNT = 3,
		LENGTH = 48
	};
	struct shared *shared = make_shared(COUNT, 1);
	uint8_t *from[COUNT], *to[COUNT];
	struct pair pairs[COUNT];
	uint64_t ids[COUNT];

	for (int i = 0; i < COUNT; i++) {
		pairs[i] = make_pair_to(receiver_attr(NULL, 0, shared));
		watch(pairs[i].b->attr.recv_cq, false);
		from[i] = random_buffer(LENGTH);
		to[i] = buffer(LENGTH);
	}
	for (int round = 0; round < 30; round++) {
		uint32_t first = harness_below(&bed.random, COUNT);

		for (int i = 0; i < COUNT; i++)
			ids[i] = post_shared(shared, memset(to[i], UNTOUCHED, LENGTH), LENGTH);
		for (int i = 0; i < COUNT; i++)
			expect_success(post_send(pairs[(i + round) % COUNT].a,
						 send_wr(from[(i + round) % COUNT], LENGTH)));
		for (uint32_t i = 0; i < COUNT; i++) {
			uint32_t taker = (first + i) % COUNT;
			struct rdmadev_wc wc;

			wait_until(poll_cq(pairs[taker].b->attr.recv_cq, &wc, 1) == 1);
			assert_int_equal(wc.status, RDMADEV_WC_SUCCESS);
			for (int j = 0; j < COUNT; j++)
				assert_int_equal(memcmp(to[j], from[taker], LENGTH) == 0,
						 wc.wr_id == ids[j]);
		}
	}
}

static void
an_srq_feeds_the_vector_path_among_other_queues(void)
{
	struct shared *shared = make_shared(DEPTH, 1);
	struct rdmadev_cq *cq = make_cq(2 * DEPTH);
	struct pair pairs[] = {make_pair_to(receiver_attr(cq, 0, shared)),
			       make_pair_to(receiver_attr(cq, DEPTH, NULL)),
			       make_pair_to(receiver_attr(cq, 0, shared))};

	for (uint32_t round = 0; round < 8; round++) {
		watch(cq, false);
		share_many(shared, DEPTH);
		for (uint32_t i = 0; i < RTE_DIM(pairs) * DEPTH / 2; i++)
			deliver(pairs[i % RTE_DIM(pairs)], 1);
		watch(cq, true);
		wait_until(cq_stats(cq).completions == (round + 1) * RTE_DIM(pairs) * DEPTH / 2);
		assert_int_equal(rdmadev_srq_room(shared->srq), DEPTH);
	}
	assert_int_equal(shared->recvs.successes, 8 * DEPTH);
	if (bed.path != RDMADEV_PATH_SCALAR)
		assert_true(cq_stats(cq).vector_cqes > cq_stats(cq).cqes / 2);
}

static void
an_srq_scatters_and_serves_datagrams(void)
{
	struct shared *shared = make_shared(4, 2);
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_UD, NULL);
	uint8_t *from = random_buffer(99), *to = buffer(99);
	struct rdmadev_sge payload = sge_of(to, 99);
	struct rdmadev_recv_wr wr = {.sge = sge_of(buffer(RDMADEV_GRH_BYTES), RDMADEV_GRH_BYTES),
				     .more = &payload,
				     .num_more = 1};
	struct pair pair;

	attr.srq = shared->srq;
	attr.recv_depth = 0;
	pair = make_pair_to(attr);
	assert_int_equal(post_shared_recvs(shared, &wr, 1), 1);
	post_send(pair.a, datagram_wr(pair.b, from, 99));
	assert_int_equal(expect_success(wr.wr_id).src_qp, pair.a->num);
	assert_memory_equal(to, from, 99);
}

static void
the_limit_event_comes_once_when_few_are_left(void)
{
	struct shared *shared = make_shared(8, 1);
	struct pair pair = make_pair_to(receiver_attr(NULL, 0, shared));
	struct rdmadev_event event;

	share_many(shared, 8);
	assert_done(rdmadev_srq_set_limit(shared->srq, 5));
	deliver(pair, 3);
	settle();
	assert_false(take_event(RDMADEV_EVENT_SRQ_LIMIT, &event));
	deliver(pair, 1);
	wait_until(take_event(RDMADEV_EVENT_SRQ_LIMIT, &event));
	assert_ptr_equal(event.srq, shared->srq);
	assert_ptr_equal(event.context, shared);
	deliver(pair, 1);
	assert_done(rdmadev_srq_set_limit(shared->srq, 2));
	assert_done(rdmadev_srq_set_limit(shared->srq, 0));
	deliver(pair, 3);
	settle();
	assert_false(take_event(RDMADEV_EVENT_SRQ_LIMIT, &event));
}

static void
a_failed_receive_returns_its_slot_and_spares_the_others(void)
{
	struct shared *shared = make_shared(4, 1);
	struct rdmadev_cq *cq = make_cq(4);
	struct pair victim = make_pair_to(receiver_attr(cq, 0, shared));
	struct pair other = make_pair_to(receiver_attr(cq, 0, shared));
	uint64_t recv = post_shared(shared, buffer(99), 99);
	struct rdmadev_wc wc;

	share_many(shared, 3);
	post_send(victim.a, send_wr(buffer(100), 100));
	wc = await(recv);
	assert_int_not_equal(wc.status, RDMADEV_WC_SUCCESS);
	assert_int_equal(wc.qp_num, victim.b->num);
	retire(victim.b, RDMADEV_RETIRE_DRAIN);
	assert_int_equal(rdmadev_srq_room(shared->srq), 1);
	deliver(other, 3);
	wait_until(shared->recvs.successes == 3);
}

/* One connection's life: some traffic is polled, some is not, and some is still on its way. */
static void
connect_and_kill(struct shared *shared, struct rdmadev_cq *sender_cq, struct rdmadev_cq *cq)
{
	struct pair pair = join(make_end(qp_attr(RDMADEV_QP_RC, sender_cq)),
				make_end(receiver_attr(cq, 0, shared)));

	share_many(shared, rdmadev_srq_room(shared->srq));
	watch(cq, false);
	deliver(pair, harness_below(&bed.random, 4));
	send_many(pair.a, harness_below(&bed.random, 3));
	if (harness_below(&bed.random, 2) == 0)
		pump();
	assert_done(rdmadev_qp_retire(pair.b->qp, harness_below(&bed.random, 2)));
	assert_done(rdmadev_qp_retire(pair.a->qp, harness_below(&bed.random, 2)));
	watch(cq, true);
	wait_until(pair.a->retired && pair.b->retired);
	destroy_end(pair.a);
	destroy_end(pair.b);
}

static void
no_slot_is_lost_as_connections_come_and_go(void)
{
	const uint32_t depth = 8;
	struct shared *shared = make_shared(depth, 1);
	struct rdmadev_cq *sender_cq = make_cq(2 * DEPTH), *cq = make_cq(depth);

	for (uint32_t cycle = scaled(10000); cycle != 0; cycle--)
		connect_and_kill(shared, sender_cq, cq);
	/* Every buffer that the ledger misses is still the device's to fill. */
	share_many(shared, rdmadev_srq_room(shared->srq));
	assert_int_equal(shared->recvs.count[OUTSTANDING], depth);
	deliver(make_pair_to(receiver_attr(cq, 0, shared)), depth);
	wait_until(shared->recvs.count[OUTSTANDING] == 0);
	assert_int_equal(rdmadev_srq_room(shared->srq), depth);
}

static void
the_last_wqe_event_dies_with_its_qp(void)
{
	struct shared *shared = make_shared(4, 1);
	struct pair kept = make_pair_to(receiver_attr(NULL, 0, shared));
	struct pair gone = make_pair_to(receiver_attr(NULL, 0, shared));
	struct rdmadev_event event;

	assert_done(rdmadev_qp_modify(gone.b->qp, RDMADEV_QP_ERROR, NULL));
	assert_done(rdmadev_qp_modify(kept.b->qp, RDMADEV_QP_ERROR, NULL));
	settle();
	destroy_end(gone.b);
	make_pair_to(receiver_attr(NULL, 0, shared));
	wait_until(take_event(RDMADEV_EVENT_QP_LAST_WQE, &event));
	assert_ptr_equal(event.qp, kept.b->qp);
	assert_ptr_equal(event.context, kept.b);
	assert_false(take_event(RDMADEV_EVENT_QP_LAST_WQE, &event));
}

static void
the_srq_takes_back_what_a_discarded_qp_cannot(void)
{
	struct shared *shared = make_shared(DEPTH, 1);
	struct rdmadev_qp_attr attr = receiver_attr(NULL, 0, shared);
	struct pair pair;

	attr.hand_back = NULL;
	pair = make_pair_to(attr);
	share_many(shared, 5);
	watch(attr.recv_cq, false);
	send_many(pair.a, 3);
	wait_until(rdmadev_cq_peek(attr.recv_cq, DEPTH) == 3);
	watch(attr.recv_cq, true);
	retire(pair.b, RDMADEV_RETIRE_DISCARD);
	assert_int_equal(shared->recvs.count[HANDED_BACK], 3);
	assert_int_equal(rdmadev_srq_room(shared->srq), DEPTH - 2);
}

const struct test srq_tests[] = {
	TEST(the_srq_takes_back_what_a_discarded_qp_cannot, 0),
	TEST(bad_srq_attributes_are_refused_with_the_limit, ONE_PATH),
	TEST(an_srq_takes_exactly_its_depth_and_hands_back_the_rest, ONE_PATH),
	TEST(a_cq_reserves_an_srq_once, ONE_PATH),
	TEST(ids_follow_their_buffers_when_receives_end_out_of_order, 0),
	TEST(an_srq_feeds_the_vector_path_among_other_queues, 0),
	TEST(an_srq_scatters_and_serves_datagrams, 0),
	TEST(the_limit_event_comes_once_when_few_are_left, ONE_PATH),
	TEST(a_failed_receive_returns_its_slot_and_spares_the_others, 0),
	TEST(no_slot_is_lost_as_connections_come_and_go, 0),
	TEST(the_last_wqe_event_dies_with_its_qp, ONE_PATH | RDMADEV_CAP_LAST_WQE_EVENT),
	{0},
};
