/* SPDX-License-Identifier: BSD-3-Clause */
/* Compression, inline scatter and timestamps. */
#include <time.h>

#include "bed.h"

#define RUN 20u

static struct rdmadev_cq *
make_flagged_cq(uint32_t size, uint32_t flags)
{
	return make_cq_with((struct rdmadev_cq_attr){.size = size, .flags = flags});
}

/* Leaves a run of receives unpolled, the i-th with i + 1 bytes. */
static void
deliver_run(struct pair pair, struct shared *shared, uint64_t ids[RUN])
{
	struct rdmadev_send_wr wr[RUN];

	for (uint32_t i = 0; i < RUN; i++) {
		ids[i] = shared != NULL ? post_shared(shared, bed.scratch + RUN, RUN)
					: post_recv(pair.b, bed.scratch + RUN, RUN);
		wr[i] = send_wr(bed.scratch, i + 1);
	}
	watch(pair.b->attr.recv_cq, false);
	assert_int_equal(post_sends(pair.a, wr, RUN), RUN);
	wait_until(pair.a->sends.count[OUTSTANDING] == 0);
	wait_until(rdmadev_cq_peek(pair.b->attr.recv_cq, DEPTH) == RUN);
	watch(pair.b->attr.recv_cq, true);
}

/* An adapter compresses only when it is hurried. */
static void
assert_compressed(const struct rdmadev_cq *cq)
{
	assert_true(bed.info->engines == 0 || cq_stats(cq).compressed_cqes != 0);
}

/* Runs start at every fourth slot of the ring, so that some cross its end. */
static void
compressed_runs_read_like_plain_ones(void)
{
	for (int with_srq = 0; with_srq <= 1; with_srq++) {
		struct shared *shared = with_srq ? make_shared(RUN, 1) : NULL;
		struct rdmadev_cq *cq = make_flagged_cq(RUN, RDMADEV_CQ_COMPRESSION);
		struct pair pair = make_pair_to(receiver_attr(cq, with_srq ? 0 : RUN, shared));
		uint64_t ids[RUN];

		for (int round = 0; round < 34; round++) {
			bed.burst = round % 2 == 0 ? 3 : MAX_BURST;
			deliver_run(pair, shared, ids);
			for (uint32_t i = 0; i < RUN; i++)
				assert_int_equal(expect_success(ids[i]).byte_len, i + 1);
			assert_int_equal(rdmadev_cq_peek(cq, DEPTH), 0);
		}
		assert_int_equal(cq_stats(cq).completions, 34 * RUN);
		assert_compressed(cq);
	}
}

static void
a_qp_retires_and_a_cq_resizes_inside_a_compressed_run(void)
{
	for (int mode = RDMADEV_RETIRE_DRAIN; mode <= RDMADEV_RETIRE_DISCARD; mode++) {
		struct rdmadev_cq *cq = make_cq_with((struct rdmadev_cq_attr){
			.size = 2 * RUN, .max_size = 200, .flags = RDMADEV_CQ_COMPRESSION});
		struct pair doomed = make_pair_to(receiver_attr(cq, RUN, NULL));
		struct pair other = make_pair_to(receiver_attr(cq, RUN, NULL));
		struct rdmadev_wc wc[3];
		uint64_t ids[RUN];

		deliver_run(doomed, NULL, ids);
		assert_int_equal(poll_cq(cq, wc, 3), 3);
		assert_done(rdmadev_cq_resize(cq, 200));
		retire(doomed.b, mode);
		assert_int_equal(doomed.b->recvs.successes, mode == RDMADEV_RETIRE_DRAIN ? RUN : 3);
		deliver_run(other, NULL, ids);
		wait_until(other.b->recvs.successes == RUN);
		assert_compressed(cq);
	}
}

static void
compression_excludes_timestamps(void)
{
	struct rdmadev_cq_attr attr = {.size = 8,
				       .flags = RDMADEV_CQ_COMPRESSION | RDMADEV_CQ_TIMESTAMPS};
	struct rdmadev_cq *cq;

	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EINVAL, "timestamps");
}

/* Reads and receives a payload, each into two pieces. */
static void
check_small_payload(struct pair pair, struct shared *shared, uint32_t length)
{
	const uint32_t split = length / 2;
	uint8_t *from = random_buffer(length);

	for (int read = 0; read <= 1; read++) {
		uint8_t *head = buffer(split), *tail = buffer(length - split);
		struct rdmadev_sge more = sge_of(tail, length - split);
		struct rdmadev_recv_wr recv = {0, sge_of(head, split), &more, 1};
		struct rdmadev_send_wr wr = rdma_wr(RDMADEV_WR_READ, head, from, split);

		wr.more = &more;
		wr.num_more = 1;
		if (read) {
			expect_success(post_send(pair.b, wr));
		} else {
			assert_int_equal(shared != NULL ? post_shared_recvs(shared, &recv, 1)
							: post_recvs(pair.b, &recv, 1),
					 1);
			expect_success(post_send(pair.a, send_wr(from, length)));
			assert_int_equal(expect_success(recv.wr_id).byte_len, length);
		}
		assert_memory_equal(head, from, split);
		assert_memory_equal(tail, from + split, length - split);
		assert_true(untouched(head + split, 1) && untouched(tail + length - split, 1));
	}
}

static void
check_small_payloads(uint32_t cq_flags, struct shared *shared)
{
	const uint32_t lengths[] = {1, 31, 32, 33, 63, 64, 65};
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, make_flagged_cq(2 * DEPTH, cq_flags));
	struct rdmadev_send_wr wr = rdma_wr(RDMADEV_WR_READ, buffer(32), bed.scratch, 32);
	struct pair pair;

	attr.max_send_sge = attr.max_recv_sge = 2;
	if (shared != NULL) {
		attr.srq = shared->srq;
		attr.recv_depth = 0;
	}
	pair = make_pair_to(attr);
	for (size_t i = 0; i < 6 * RTE_DIM(lengths); i++)
		check_small_payload(pair, shared, lengths[i % RTE_DIM(lengths)]);
	wr.rkey = rdmadev_mr_rkey(make_mr(bed.pd, bed.scratch, 32, 0), bed.scratch);
	expect(post_send(pair.b, wr), RDMADEV_WC_REM_ACCESS_ERR);
}

static void
small_payloads_and_errors_are_right_in_any_slot_size(void)
{
	check_small_payloads(0, NULL);
}

static void
payloads_in_the_cqe_reach_their_buffers(void)
{
	check_small_payloads(RDMADEV_CQ_INLINE_SCATTER, NULL);
	check_small_payloads(RDMADEV_CQ_INLINE_SCATTER, make_shared(4, 2));
}

static void
a_payload_in_the_cqe_never_overflows_its_buffer(void)
{
	struct rdmadev_cq *cq = make_flagged_cq(DEPTH, RDMADEV_CQ_INLINE_SCATTER);
	struct pair pair = make_pair_to(receiver_attr(cq, DEPTH, NULL));
	uint8_t *to = buffer(32);
	uint64_t recv = post_recv(pair.b, to, 16);

	post_send(pair.a, send_wr(random_buffer(32), 32));
	expect(recv, RDMADEV_WC_LOC_LEN_ERR);
	assert_true(untouched(to + 16, 16));
}

static uint64_t
wall_clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static void
timestamps_rise_and_convert_to_the_time_of_day(void)
{
	const uint64_t tolerance_ns = 1000000000;
	struct rdmadev_cq *cq = make_flagged_cq(RUN, RDMADEV_CQ_TIMESTAMPS);
	struct pair pair = make_pair_to(receiver_attr(cq, RUN, NULL));
	uint64_t ids[RUN], ticks[RUN], start = wall_clock_ns(), first = 0, previous = 0;
	struct rdmadev_wc wc[RUN];

	for (int round = 0; round < 3; round++) {
		deliver_run(pair, NULL, ids);
		assert_int_equal(rdmadev_cq_poll_burst_stamped(cq, wc, ticks, RUN), RUN);
		book(cq, wc, RUN);
		for (uint32_t i = 0; i < RUN; i++) {
			uint64_t ns = rdmadev_cq_ticks_to_ns(cq, ticks[i]);

			assert_int_equal(wc[i].byte_len, i + 1);
			assert_true(ticks[i] != 0 && ns >= previous);
			previous = ns;
			first = first != 0 ? first : ns;
		}
	}
	assert_true(previous > first);
	/* Nothing says that an adapter's clock has been set. */
	if (bed.info->engines != 0)
		assert_in_range(first, start - tolerance_ns, wall_clock_ns() + tolerance_ns);
}

static void
a_cq_without_timestamps_gives_zeros(void)
{
	struct pair pair = make_pair_to(receiver_attr(NULL, RUN, NULL));
	struct rdmadev_cq *cq = pair.b->attr.recv_cq;
	uint64_t ids[RUN], ticks[RUN];
	struct rdmadev_wc wc[RUN];

	memset(ticks, UNTOUCHED, sizeof(ticks));
	deliver_run(pair, NULL, ids);
	assert_int_equal(rdmadev_cq_poll_burst_stamped(cq, wc, ticks, RUN), RUN);
	book(cq, wc, RUN);
	for (uint32_t i = 0; i < RUN; i++)
		assert_int_equal(ticks[i], 0);
}

const struct test offload_tests[] = {
	TEST(compressed_runs_read_like_plain_ones, RDMADEV_CAP_COMPRESSION),
	TEST(a_qp_retires_and_a_cq_resizes_inside_a_compressed_run, RDMADEV_CAP_COMPRESSION),
	TEST(compression_excludes_timestamps,
	     ONE_PATH | RDMADEV_CAP_COMPRESSION | RDMADEV_CAP_TIMESTAMPS),
	TEST(small_payloads_and_errors_are_right_in_any_slot_size, 0),
	TEST(payloads_in_the_cqe_reach_their_buffers, RDMADEV_CAP_INLINE_SCATTER),
	TEST(a_payload_in_the_cqe_never_overflows_its_buffer, RDMADEV_CAP_INLINE_SCATTER),
	TEST(timestamps_rise_and_convert_to_the_time_of_day, RDMADEV_CAP_TIMESTAMPS),
	TEST(a_cq_without_timestamps_gives_zeros, 0),
	{0},
};
