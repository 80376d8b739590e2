/* SPDX-License-Identifier: BSD-3-Clause */
/* What a post takes and refuses, and how sends are signalled. */
#include "bed.h"

#define assert_short(taken, count, error)                                                          \
	do {                                                                                       \
		rte_errno = 0;                                                                     \
		assert_int_equal(taken, count);                                                    \
		assert_int_equal(rte_errno, error);                                                \
	} while (0)

static struct rdmadev_send_wr
small_write(void)
{
	return rdma_wr(RDMADEV_WR_WRITE, bed.scratch, bed.scratch + SCRATCH_BYTES / 2, 8);
}

/* The request before the bad one is taken, the one after is not, and the queue stays usable. */
static void
assert_send_refused(struct end *end, struct rdmadev_send_wr good, struct rdmadev_send_wr bad,
		    int error)
{
	struct rdmadev_send_wr wr[] = {good, bad, good};

	assert_short(post_sends(end, wr, 3), 1, error);
	expect_success(wr[0].wr_id);
	expect_success(post_send(end, good));
	assert_int_equal(rdmadev_qp_send_room(end->qp), end->attr.send_depth);
}

static void
a_queue_takes_exactly_its_depth(void)
{
	const uint16_t depth = 5;
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
	struct rdmadev_send_wr sends[8];
	struct rdmadev_recv_wr recvs[8];
	struct pair pair;

	attr.send_depth = attr.recv_depth = depth;
	pair = make_pair_to(attr);
	for (size_t i = 0; i < RTE_DIM(sends); i++) {
		sends[i] = small_write();
		recvs[i] = (struct rdmadev_recv_wr){.sge = sge_of(buffer(8), 8)};
	}
	for (int lap = 0; lap < 8; lap++) {
		assert_int_equal(rdmadev_qp_send_room(pair.b->qp), depth);
		assert_int_equal(rdmadev_qp_recv_room(pair.b->qp), depth);
		assert_int_equal(post_sends(pair.b, sends, 0), 0);
		assert_int_equal(post_recvs(pair.b, recvs, 0), 0);
		assert_short(post_sends(pair.b, sends, 8), depth, ENOSPC);
		assert_short(post_recvs(pair.b, recvs, 8), depth, ENOSPC);
		assert_short(post_sends(pair.b, sends, 1), 0, ENOSPC);
		assert_int_equal(rdmadev_qp_send_room(pair.b->qp), 0);
		assert_int_equal(rdmadev_qp_recv_room(pair.b->qp), 0);
		send_many(pair.a, depth);
		wait_until(pair.b->sends.count[OUTSTANDING] + pair.b->recvs.count[OUTSTANDING] +
				   pair.a->sends.count[OUTSTANDING] ==
			   0);
	}
}

static void
sends_wait_for_rts_and_receives_do_not(void)
{
	struct end *a = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct end *b = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params forth = params_towards(a, b), back = params_towards(b, a);
	struct rdmadev_send_wr wr = small_write();
	uint64_t recv = post_recv(b, buffer(8), 8);

	assert_short(post_sends(b, &wr, 1), 0, ENOTCONN);
	assert_done(rdmadev_qp_modify(b->qp, RDMADEV_QP_RTR, &back));
	assert_short(post_sends(b, &wr, 1), 0, ENOTCONN);
	assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTS, &forth));
	expect_success(post_send(a, send_wr(bed.scratch, 8)));
	expect_success(recv);
	assert_done(rdmadev_qp_modify(b->qp, RDMADEV_QP_RTS, &back));
	expect_success(post_send(b, wr));
}

static void
a_failed_or_retiring_qp_refuses_posts(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	struct end *ends[] = {pair.a, pair.b};
	struct rdmadev_send_wr send = small_write();
	struct rdmadev_recv_wr recv = {0};

	assert_done(rdmadev_qp_modify(pair.a->qp, RDMADEV_QP_ERROR, NULL));
	assert_done(rdmadev_qp_retire(pair.b->qp, RDMADEV_RETIRE_DRAIN));
	for (size_t i = 0; i < RTE_DIM(ends); i++) {
		assert_short(post_sends(ends[i], &send, 1), 0, EPIPE);
		assert_short(post_recvs(ends[i], &recv, 1), 0, EPIPE);
		assert_int_equal(rdmadev_qp_send_room(ends[i]->qp), 0);
		assert_int_equal(rdmadev_qp_recv_room(ends[i]->qp), 0);
	}
}

static void
an_unbound_direction_refuses_posts_and_reserves_nothing(void)
{
	struct rdmadev_qp_attr sender = qp_attr(RDMADEV_QP_RC, make_cq(DEPTH));
	struct rdmadev_qp_attr receiver = qp_attr(RDMADEV_QP_RC, make_cq(DEPTH));
	struct rdmadev_send_wr send = small_write();
	struct rdmadev_recv_wr recv = {0};
	struct pair pair;

	sender.recv_cq = receiver.send_cq = NULL;
	sender.recv_depth = receiver.send_depth = 0;
	pair = join(make_end(sender), make_end(receiver));
	assert_short(post_recvs(pair.a, &recv, 1), 0, ENOTSUP);
	assert_short(post_sends(pair.b, &send, 1), 0, ENOTSUP);
	assert_int_equal(cq_info(sender.send_cq).reserved, DEPTH);
	deliver(pair, DEPTH);
	wait_until(pair.b->recvs.successes == DEPTH);
}

static void
each_qp_type_refuses_the_opcodes_that_it_lacks(void)
{
	struct pair rc = make_pair(RDMADEV_QP_RC), uc = make_pair(RDMADEV_QP_UC);
	struct pair ud = make_pair(RDMADEV_QP_UD);
	struct rdmadev_send_wr datagram = datagram_wr(ud.b, bed.scratch, 8);
	struct rdmadev_send_wr bad = small_write();
	const uint8_t unknown[] = {7, 8, 10, 16, UINT8_MAX};

	for (size_t i = 0; i < RTE_DIM(unknown); i++) {
		bad.opcode = unknown[i];
		assert_send_refused(rc.a, small_write(), bad, EINVAL);
	}
	for (bad.opcode = RDMADEV_WR_READ; bad.opcode <= RDMADEV_WR_FETCH_ADD; bad.opcode++)
		assert_send_refused(uc.a, small_write(), bad, EINVAL);
	assert_send_refused(ud.a, datagram, small_write(), EINVAL);
	bad = datagram;
	bad.ah = NULL;
	assert_send_refused(ud.a, datagram, bad, EINVAL);
	assert_send_refused(ud.a, datagram, datagram_wr(ud.b, buffer(8192), bed.port.mtu + 1),
			    EMSGSIZE);
}

static void
an_address_of_another_protection_domain_is_refused(void)
{
	struct rdmadev_address self = {.gid = bed.port.gid, .lid = bed.port.lid};
	struct pair ud = make_pair(RDMADEV_QP_UD);
	struct rdmadev_send_wr good = datagram_wr(ud.b, bed.scratch, 8), bad = good;
	struct rdmadev_ah *foreign;

	assert_done(rdmadev_ah_create(make_pd(), &self, &foreign));
	bad.ah = foreign;
	assert_send_refused(ud.a, good, bad, EINVAL);
	assert_done(rdmadev_ah_destroy(foreign));
}

static void
bad_scatter_lists_are_refused(void)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
	struct rdmadev_sge more[] = {sge_of(bed.scratch, 1), sge_of(bed.scratch, 1)};
	struct rdmadev_recv_wr recv = {.sge = more[0], .more = more, .num_more = 2};
	struct rdmadev_send_wr bad = small_write();
	struct pair pair;

	attr.max_send_sge = attr.max_recv_sge = 2;
	pair = make_pair_to(attr);
	bad.more = more;
	bad.num_more = 2;
	assert_send_refused(pair.b, small_write(), bad, E2BIG);
	assert_short(post_recvs(pair.b, &recv, 1), 0, E2BIG);

	/* The sum wraps to a length that would do. */
	bad.num_more = recv.num_more = 1;
	more[0].length = UINT32_MAX;
	assert_send_refused(pair.b, small_write(), bad, EMSGSIZE);
	assert_short(post_recvs(pair.b, &recv, 1), 0, EMSGSIZE);

	bad.more = recv.more = NULL;
	assert_send_refused(pair.b, small_write(), bad, EINVAL);
	assert_short(post_recvs(pair.b, &recv, 1), 0, EINVAL);
	deliver(pair, 1);
}

static void
bad_inline_and_atomic_requests_are_refused(void)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
	struct rdmadev_send_wr bad = rdma_wr(RDMADEV_WR_WRITE, bed.scratch, bed.scratch, 17);
	struct end *end;

	attr.max_inline = 16;
	end = make_pair_to(attr).b;
	bad.flags |= RDMADEV_SEND_INLINE;
	assert_send_refused(end, small_write(), bad, EMSGSIZE);
	bad.opcode = RDMADEV_WR_READ;
	bad.sge.length = 8;
	assert_send_refused(end, small_write(), bad, EINVAL);
	bad = rdma_wr(RDMADEV_WR_FETCH_ADD, bed.scratch, bed.scratch, 4);
	assert_send_refused(end, small_write(), bad, EINVAL);
}

/* Keeps the queue full until `total` writes are posted. One in `interval` is signalled, or none. */
static void
stream_writes(struct end *end, uint32_t total, uint32_t interval)
{
	struct rdmadev_send_wr wr[11];

	for (uint32_t posted = 0; posted < total;) {
		uint16_t count = (uint16_t)RTE_MIN(total - posted, RTE_DIM(wr));

		for (uint16_t i = 0; i < count; i++) {
			bool signaled = interval != 0 && (posted + i + 1) % interval == 0;

			wr[i] = signaled ? small_write() : unsignaled(small_write());
		}
		wait_until(rdmadev_qp_send_room(end->qp) != 0);
		posted += post_sends(end, wr, count);
	}
}

static void
sparse_signals_survive_the_wrap_of_the_counter(void)
{
	const uint32_t interval = 7, signals = scaled(200004 / interval);
	struct end *end = make_pair(RDMADEV_QP_RC).a;
	struct rdmadev_qp_stats stats;

	stream_writes(end, signals * interval, interval);
	wait_until(end->sends.count[OUTSTANDING] == 0);
	assert_int_equal(end->sends.successes, signals);
	assert_int_equal(rdmadev_qp_send_room(end->qp), DEPTH);
	rdmadev_qp_stats(end->qp, &stats);
	assert_int_equal(stats.send.posted, signals * interval);
	assert_int_equal(stats.send.outstanding, 0);
}

static void
a_queue_with_no_signalled_send_never_wedges(void)
{
	const uint32_t depths[] = {1, 2, 3, 7, DEPTH};

	for (size_t i = 0; i < RTE_DIM(depths); i++) {
		struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
		struct end *end;

		attr.send_depth = depths[i];
		end = make_pair_to(attr).b;
		stream_writes(end, 20 * depths[i], 0);
		settle();
		assert_int_equal(cq_stats(attr.send_cq).completions, 0);
		stream_writes(end, 1, 1);
		wait_until(end->sends.successes == 1);
		assert_int_equal(end->sends.count[IMPLIED], 20 * depths[i]);
	}
}

static struct end *
make_flagged_end(uint32_t flags)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);

	attr.flags = flags;
	return make_pair_to(attr).b;
}

static void
a_qp_can_signal_every_send(void)
{
	struct end *end = make_flagged_end(RDMADEV_QP_SIGNAL_ALL);

	stream_writes(end, 100, 0);
	wait_until(end->sends.successes == 100);
}

static void
unsignalled_sends_can_be_handed_back(void)
{
	struct end *end = make_flagged_end(RDMADEV_QP_HAND_BACK_UNSIGNALED);

	stream_writes(end, 100, 0);
	stream_writes(end, 100, 5);
	wait_until(end->sends.count[OUTSTANDING] == 0);
	assert_int_equal(end->sends.successes, 20);
	assert_int_equal(end->sends.count[HANDED_BACK], 180);
}

const struct test post_tests[] = {
	TEST(a_queue_takes_exactly_its_depth, 0),
	TEST(sends_wait_for_rts_and_receives_do_not, ONE_PATH),
	TEST(a_failed_or_retiring_qp_refuses_posts, ONE_PATH),
	TEST(an_unbound_direction_refuses_posts_and_reserves_nothing, 0),
	TEST(each_qp_type_refuses_the_opcodes_that_it_lacks, ONE_PATH),
	TEST(an_address_of_another_protection_domain_is_refused, ONE_PATH),
	TEST(bad_scatter_lists_are_refused, ONE_PATH),
	TEST(bad_inline_and_atomic_requests_are_refused, ONE_PATH),
	TEST(sparse_signals_survive_the_wrap_of_the_counter, 0),
	TEST(a_queue_with_no_signalled_send_never_wedges, 0),
	TEST(a_qp_can_signal_every_send, 0),
	TEST(unsignalled_sends_can_be_handed_back, 0),
	{0},
};
