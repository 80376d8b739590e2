/* SPDX-License-Identifier: BSD-3-Clause */
/* Retiring and destroying QPs. The ledger checks that the retired entry comes last. */
#include "bed.h"

/* Leaves `b` with 3 receives completed and unpolled, 4 more posted, and 5 sends that are stuck. */
static struct pair
make_busy_pair(struct rdmadev_qp_attr attr)
{
	struct pair pair = make_pair_to(attr);

	watch(attr.send_cq, false);
	watch(attr.recv_cq, false);
	deliver(pair, 3);
	wait_until(rdmadev_cq_peek(attr.recv_cq, 8) >= 3);
	recv_many(pair.b, 4);
	send_many(pair.b, 3);
	post_send(pair.b, unsignaled(send_wr(bed.scratch, 1)));
	post_send(pair.b, unsignaled(send_wr(bed.scratch, 2)));
	watch(attr.send_cq, true);
	watch(attr.recv_cq, true);
	return pair;
}

static struct rdmadev_qp_attr
one_or_two_cqs(bool two)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);

	if (two)
		attr.recv_cq = make_cq(DEPTH);
	return attr;
}

static void
draining_delivers_and_then_flushes(void)
{
	for (int i = 0; i < 4; i++) {
		struct end *end = make_busy_pair(one_or_two_cqs(i % 2 != 0)).b;

		bed.burst = i < 2 ? 1 : DEPTH;
		assert_refused(rdmadev_qp_destroy(end->qp), EBUSY, "retire");
		assert_refused(rdmadev_qp_retire(end->qp, 9), EINVAL, "mode");
		assert_done(rdmadev_qp_retire(end->qp, RDMADEV_RETIRE_DRAIN));
		assert_int_equal(state_of(end), RDMADEV_QP_RETIRING);
		assert_refused(rdmadev_qp_retire(end->qp, RDMADEV_RETIRE_DRAIN), EALREADY, "retir");
		assert_refused(rdmadev_qp_destroy(end->qp), EBUSY, "retir");
		wait_until(end->retired);
		assert_int_equal(state_of(end), RDMADEV_QP_RETIRED);
		assert_int_equal(end->recvs.successes, 3);
		assert_int_equal(end->recvs.flushes, 4);
		assert_int_equal(end->sends.flushes, 5);
		destroy_end(end);
	}
}

static void
discarding_hands_every_id_back(void)
{
	for (int two = 0; two <= 1; two++) {
		struct end *end = make_busy_pair(one_or_two_cqs(two)).b;

		retire(end, RDMADEV_RETIRE_DISCARD);
		assert_int_equal(end->recvs.count[HANDED_BACK], 7);
		assert_int_equal(end->sends.count[HANDED_BACK], 5);
	}
}

static void
a_qp_can_be_destroyed_while_it_is_discarded(void)
{
	for (int two = 0; two <= 1; two++) {
		struct end *end = make_busy_pair(one_or_two_cqs(two)).b;

		assert_done(rdmadev_qp_retire(end->qp, RDMADEV_RETIRE_DISCARD));
		destroy_end(end);
		wait_until(end->recvs.count[HANDED_BACK] == 7 &&
			   end->sends.count[HANDED_BACK] == 5);
		settle();
		assert_false(end->retired);
	}
}

static void
the_last_entry_waits_for_both_cqs(void)
{
	for (int i = 0; i < 2; i++) {
		struct end *end = make_busy_pair(one_or_two_cqs(true)).b;
		struct rdmadev_cq *late = i == 0 ? end->attr.send_cq : end->attr.recv_cq;

		watch(late, false);
		assert_done(rdmadev_qp_retire(end->qp, RDMADEV_RETIRE_DRAIN));
		settle();
		assert_false(end->retired);
		watch(late, true);
		wait_until(end->retired);
	}
}

static void
a_qp_retires_from_any_state_without_its_peer(void)
{
	for (int state = RDMADEV_QP_INIT; state <= RDMADEV_QP_ERROR; state++) {
		struct end *end = make_end(qp_attr(RDMADEV_QP_RC, NULL));
		struct end *peer = make_end(qp_attr(RDMADEV_QP_RC, NULL));
		struct rdmadev_qp_params params = params_towards(end, peer);

		destroy_end(peer);
		params.ack_timeout = 0;
		recv_many(end, 2);
		if (state != RDMADEV_QP_INIT)
			assert_done(rdmadev_qp_modify(end->qp, state, &params));
		if (state == RDMADEV_QP_RTS)
			send_many(end, 2);
		settle();
		retire(end, RDMADEV_RETIRE_DRAIN);
		assert_int_equal(end->recvs.flushes, 2);
		assert_int_equal(end->sends.flushes, state == RDMADEV_QP_RTS ? 2 : 0);
	}
}

/* The other two of the QP's three completions are already in the caller's array. */
static void
a_handler_can_retire_the_qp_whose_completion_it_holds(void)
{
	for (int mode = RDMADEV_RETIRE_DRAIN; mode <= RDMADEV_RETIRE_DISCARD; mode++) {
		struct rdmadev_cq *cq = make_cq(2 * DEPTH);
		struct pair doomed = make_pair_to(receiver_attr(cq, DEPTH, NULL));
		struct pair other = make_pair_to(receiver_attr(cq, DEPTH, NULL));
		struct rdmadev_wc wc[6];

		watch(cq, false);
		for (int i = 0; i < 4; i++) {
			deliver(doomed, 1);
			deliver(other, 1);
		}
		wait_until(rdmadev_cq_peek(cq, 9) == 8);
		assert_int_equal(rdmadev_cq_poll_burst(cq, wc, 6), 6);
		book(cq, wc, 1);
		assert_done(rdmadev_qp_retire(doomed.b->qp, mode));
		book(cq, wc + 1, 5);
		watch(cq, true);
		wait_until(doomed.b->retired && other.b->recvs.successes == 4);
		assert_int_equal(doomed.b->recvs.successes, mode == RDMADEV_RETIRE_DRAIN ? 4 : 3);
		destroy_end(doomed.b);
		deliver(other, 1);
	}
}

/* Where numbers cannot be chosen, a device usually gives out the one that was just freed. */
static struct end *
make_successor(struct rdmadev_qp_attr attr, uint32_t number)
{
	struct end *end = NULL;
	int ret;

	if (capable(RDMADEV_CAP_CHOSEN_NUMBERS))
		attr.qp_num = number;
	wait_until((ret = try_make_end(attr, &end)) != -EEXIST);
	assert_done(ret);
	return end;
}

static void
stale_entries_never_complete_a_new_qps_work(void)
{
	struct rdmadev_cq *cq = make_cq(4 * DEPTH);
	struct end *end = make_end(receiver_attr(cq, DEPTH, NULL));

	for (int round = 0; round < 6; round++) {
		struct pair pair = join(make_end(qp_attr(RDMADEV_QP_RC, NULL)), end);

		watch(cq, false);
		deliver(pair, 5);
		watch(cq, true);
		if (round % 2 == 0)
			retire(end, RDMADEV_RETIRE_DRAIN);
		else
			assert_done(rdmadev_qp_retire(end->qp, RDMADEV_RETIRE_DISCARD));
		destroy_end(end);
		end = make_successor(end->attr, end->num);
		recv_many(end, 5);
		settle();
		assert_int_equal(end->recvs.count[OUTSTANDING], 5);
		assert_int_equal(pair.b->recvs.count[OUTSTANDING], 0);
	}
}

/* With no consumer, or with this thread as it, destroying the CQ is what ends the work. */
static void
teardown_needs_no_poll(void)
{
	struct rdmadev_cq_attr cq_attr = {.size = 2 * DEPTH, .path = bed.path};
	struct rdmadev_cq *cq;
	struct pair pair;

	assert_done(rdmadev_cq_create(bed.dev, &cq_attr, &cq));
	pair = make_pair_to(qp_attr(RDMADEV_QP_RC, cq));
	deliver(pair, 3);
	send_many(pair.b, 2);
	assert_done(rdmadev_qp_retire(pair.b->qp, RDMADEV_RETIRE_DISCARD));
	destroy_end(pair.b);
	assert_done(rdmadev_cq_destroy(cq));
	assert_int_equal(pair.b->recvs.count[HANDED_BACK], 3);
	assert_int_equal(pair.b->sends.count[HANDED_BACK], 2);
}

const struct test retire_tests[] = {
	TEST(draining_delivers_and_then_flushes, 0),
	TEST(discarding_hands_every_id_back, 0),
	TEST(a_qp_can_be_destroyed_while_it_is_discarded, 0),
	TEST(the_last_entry_waits_for_both_cqs, 0),
	TEST(a_qp_retires_from_any_state_without_its_peer, 0),
	TEST(a_handler_can_retire_the_qp_whose_completion_it_holds, 0),
	TEST(stale_entries_never_complete_a_new_qps_work, 0),
	TEST(teardown_needs_no_poll, 0),
	{0},
};
