/* SPDX-License-Identifier: BSD-3-Clause */
/* Errors, and the flush that follows them. The ledger checks each one's opcode and length. */
#include "bed.h"

static struct rdmadev_send_wr
forbidden_write(uint32_t length)
{
	uint8_t *to = buffer(length);
	struct rdmadev_send_wr wr = rdma_wr(RDMADEV_WR_WRITE, buffer(length), to, length);

	wr.rkey = rdmadev_mr_rkey(make_mr(bed.pd, to, length, 0), to);
	return wr;
}

static void
a_failed_write_and_its_flushes_say_what_was_posted(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint8_t *bytes = buffer(4096);
	uint64_t recv = post_recv(pair.a, bytes, 777);
	struct rdmadev_send_wr wr[] = {
		unsignaled(rdma_wr(RDMADEV_WR_WRITE, bed.scratch, bed.scratch + 8, 8)),
		unsignaled(forbidden_write(4096)),
		rdma_wr(RDMADEV_WR_WRITE, bytes, bytes, 4096),
		unsignaled(rdma_wr(RDMADEV_WR_READ, bytes, bytes, 123)),
		send_wr(bytes, 0),
	};
	struct rdmadev_qp_stats stats;
	struct rdmadev_wc wc;

	assert_int_equal(post_sends(pair.a, wr, RTE_DIM(wr)), RTE_DIM(wr));
	wc = expect(wr[1].wr_id, RDMADEV_WC_REM_ACCESS_ERR);
	assert_int_equal(wc.opcode, RDMADEV_WC_WRITE);
	assert_int_equal(wc.byte_len, 4096);
	assert_int_equal(state_of(pair.a), RDMADEV_QP_ERROR);
	assert_int_equal(post_sends(pair.a, &wr[0], 1), 0);
	assert_int_equal(rte_errno, EPIPE);
	for (size_t i = 2; i < RTE_DIM(wr); i++)
		expect_flush(wr[i].wr_id);
	assert_int_equal(expect_flush(recv).byte_len, 777);
	assert_int_equal(pair.a->sends.count[IMPLIED], 1);

	rdmadev_qp_stats(pair.a->qp, &stats);
	assert_int_equal(stats.send.posted, RTE_DIM(wr));
	assert_int_equal(stats.send.errors, 4);
	assert_int_equal(stats.recv.errors, 1);
	assert_int_equal(stats.send.outstanding + stats.recv.outstanding, 0);
	assert_int_equal(cq_stats(pair.a->attr.send_cq).errors[RDMADEV_WC_REM_ACCESS_ERR], 1);
	assert_int_equal(cq_stats(pair.a->attr.send_cq).errors[RDMADEV_WC_WR_FLUSH_ERR], 4);
}

static void
the_target_of_a_bad_key_fails_and_is_told(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint64_t recv = post_recv(pair.b, bed.scratch, 8);
	struct rdmadev_event event;

	expect(post_send(pair.a, forbidden_write(8)), RDMADEV_WC_REM_ACCESS_ERR);
	expect_flush(recv);
	assert_int_equal(state_of(pair.b), RDMADEV_QP_ERROR);
	/* Not every provider raises the event: Linux 6.1's Soft-RoCE does not. */
	if (strcmp(bed.info->driver, "verbs") == 0)
		return;
	wait_until(take_event(RDMADEV_EVENT_QP_ACCESS_ERROR, &event));
	assert_ptr_equal(event.qp, pair.b->qp);
	assert_ptr_equal(event.context, pair.b);
}

static void
what_finished_before_an_error_is_delivered_and_the_rest_flushed(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	struct rdmadev_cq *cq = pair.a->attr.send_cq;

	watch(cq, false);
	for (uint32_t i = 1; i <= 2; i++) {
		recv_many(pair.b, 1);
		send_many(pair.a, 1);
		wait_until(rdmadev_cq_peek(cq, 8) == i);
	}
	send_many(pair.a, 6);
	settle();
	assert_done(rdmadev_qp_modify(pair.a->qp, RDMADEV_QP_ERROR, NULL));
	watch(cq, true);
	wait_until(pair.a->sends.count[OUTSTANDING] == 0);
	settle();
	assert_int_equal(pair.a->sends.successes, 2);
	assert_int_equal(pair.a->sends.flushes, 6);
	assert_int_equal(cq_stats(cq).completions, 8);
	assert_int_equal(rdmadev_cq_peek(cq, 8), 0);
}

/* Sends that wait for ever, in doorbells of 1, 2, 3... requests, and receives. All queues full. */
static void
fill_with_stuck_work(struct end *end)
{
	struct rdmadev_send_wr wr[DEPTH];

	for (uint32_t i = 0; i < DEPTH; i++)
		wr[i] = i % 3 != 0 ? unsignaled(send_wr(bed.scratch, i)) : send_wr(bed.scratch, i);
	for (uint16_t count = 1; post_sends(end, wr, count) == count;)
		count++;
	recv_many(end, DEPTH);
}

static bool
all_flushed(const struct end *end)
{
	return end->sends.flushes == DEPTH && end->recvs.flushes == DEPTH;
}

static void
a_flush_resumes_in_mid_burst(void)
{
	const uint16_t bursts[] = {1, 2, 3, 5, MAX_BURST};

	for (size_t i = 0; i < RTE_DIM(bursts); i++) {
		struct end *end = make_pair(RDMADEV_QP_RC).a;

		bed.burst = bursts[i];
		fill_with_stuck_work(end);
		assert_done(rdmadev_qp_modify(end->qp, RDMADEV_QP_ERROR, NULL));
		wait_until(all_flushed(end));
	}
}

static void
each_of_two_cqs_flushes_its_own_queue_and_blocks_nobody(void)
{
	for (int send_first = 0; send_first <= 1; send_first++) {
		struct rdmadev_cq *busy = make_cq(3 * DEPTH), *idle = make_cq(DEPTH);
		struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, busy);
		struct pair bystanders = make_pair_to(attr);
		struct end *end;

		*(send_first ? &attr.recv_cq : &attr.send_cq) = idle;
		end = make_pair_to(attr).b;
		fill_with_stuck_work(end);
		watch(idle, false);
		assert_done(rdmadev_qp_modify(end->qp, RDMADEV_QP_ERROR, NULL));
		deliver(bystanders, 4);
		wait_until(bystanders.b->recvs.successes == 4);
		wait_until((send_first ? end->sends.flushes : end->recvs.flushes) == DEPTH);
		watch(idle, true);
		wait_until(all_flushed(end));
	}
}

static void
receives_are_flushed_from_a_qp_that_never_connected(void)
{
	for (int type = RDMADEV_QP_RC; type <= RDMADEV_QP_UD; type++) {
		struct end *end = make_end(qp_attr(type, NULL));

		recv_many(end, 5);
		assert_done(rdmadev_qp_modify(end->qp, RDMADEV_QP_ERROR, NULL));
		wait_until(end->recvs.flushes == 5);
	}
}

static void
a_short_receive_fails_both_ends(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint8_t *to = buffer(100);
	uint64_t recv = post_recv(pair.b, to, 99), next = post_recv(pair.b, buffer(100), 100);
	uint64_t send = post_send(pair.a, send_wr(random_buffer(100), 100));
	/* Devices differ in whose fault they call it. */
	const LargestIntegralType here[] = {RDMADEV_WC_LOC_LEN_ERR, RDMADEV_WC_REM_INV_REQ_ERR,
					    RDMADEV_WC_LOC_QP_OP_ERR};
	const LargestIntegralType there[] = {RDMADEV_WC_REM_INV_REQ_ERR, RDMADEV_WC_REM_OP_ERR};
	bool exact = bed.info->engines != 0;

	assert_in_set(await(recv).status, here, exact ? 1 : RTE_DIM(here));
	assert_in_set(await(send).status, there, exact ? 1 : RTE_DIM(there));
	expect_flush(next);
	assert_int_equal(to[99], UNTOUCHED);
}

static struct pair
make_impatient_pair(void)
{
	struct end *a = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct end *b = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params forth = params_towards(a, b), back = params_towards(b, a);

	forth.rnr_retries = 1;
	assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTS, &forth));
	assert_done(rdmadev_qp_modify(b->qp, RDMADEV_QP_RTS, &back));
	return (struct pair){a, b};
}

static void
a_send_that_finds_no_receive_gives_up(void)
{
	struct pair pair = make_impatient_pair();
	struct rdmadev_send_wr wr[] = {send_wr(bed.scratch, 5), send_wr(bed.scratch, 6)};

	assert_int_equal(post_sends(pair.a, wr, 2), 2);
	expect(wr[0].wr_id, RDMADEV_WC_RNR_RETRY_EXC_ERR);
	expect_flush(wr[1].wr_id);
	assert_int_equal(state_of(pair.b), RDMADEV_QP_RTS);
}

static void
a_send_to_a_dead_peer_gives_up(void)
{
	struct end *a = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct end *b = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params params = params_towards(a, b);

	params.ack_timeout = 8; /* 1 ms */
	params.retries = 1;
	assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTS, &params));
	assert_done(rdmadev_qp_modify(b->qp, RDMADEV_QP_ERROR, NULL));
	expect(post_send(a, send_wr(bed.scratch, 8)), RDMADEV_WC_RETRY_EXC_ERR);
}

static void
a_misaligned_atomic_fails(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint8_t *word = buffer(16);
	struct rdmadev_send_wr wr = rdma_wr(RDMADEV_WR_FETCH_ADD, bed.scratch, word + 4, 8);

	wr.compare_add = 1;
	/* Some providers refuse it at the post. */
	if (post_sends(pair.a, &wr, 1) == 1)
		expect(wr.wr_id, RDMADEV_WC_REM_INV_REQ_ERR);
	else
		assert_int_equal(rte_errno, EINVAL);
	assert_true(untouched(word, 16));
}

static void
check_fault(struct pair pair, struct rdmadev_fault fault)
{
	struct account *account = fault.recv ? &pair.b->recvs : &pair.a->sends;
	uint64_t chosen = ledger_id(fault.after + (fault.recv ? 0 : 5));
	struct rdmadev_wc wc;

	recv_many(pair.b, 5);
	send_many(pair.a, 5);
	wc = expect(chosen, fault.status);
	/* ocrdma's CQE has no place for a vendor code. */
	assert_int_equal(wc.vendor_err,
			 strcmp(bed.info->cqe_format, "ocrdma") != 0 ? fault.vendor_err : 0);
	wait_until(account->count[OUTSTANDING] == 0);
	assert_int_equal(account->successes, fault.after);
}

static void
a_chosen_request_fails_with_a_chosen_status(void)
{
	struct rdmadev_cq *cq = make_cq(4 * DEPTH);
	unsigned int carried = 0;

	for (unsigned int i = 2; i < 2 * RDMADEV_WC_STATUS_COUNT; i++) {
		struct pair pair = join(make_end(qp_attr(RDMADEV_QP_RC, cq)),
					make_end(qp_attr(RDMADEV_QP_RC, cq)));
		struct rdmadev_fault fault = {i % 2 != 0, i % 5, i / 2, (uint8_t)(0x80 + i)};

		if (rdmadev_qp_inject_fault((fault.recv ? pair.b : pair.a)->qp, &fault) == 0) {
			check_fault(pair, fault);
			carried++;
		} else {
			assert_explained("%s", bed.info->cqe_format);
		}
		retire(pair.a, RDMADEV_RETIRE_DISCARD);
		retire(pair.b, RDMADEV_RETIRE_DISCARD);
		destroy_end(pair.a);
		destroy_end(pair.b);
	}
	/* Every format has at least these many. */
	assert_true(carried >= 2 * 13);
}

static void
a_failed_device_flushes_everything_and_can_be_closed(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC), finished = make_pair(RDMADEV_QP_RC);
	struct rdmadev_cq_attr cq_attr = {.size = 1};
	struct rdmadev_event events[8];
	struct shared *shared = make_shared(DEPTH, 1);
	struct rdmadev_recv_wr recv = scratch_recv_wr();
	struct rdmadev_cq *cq;

	watch(finished.b->attr.recv_cq, false);
	deliver(finished, 3);
	wait_until(rdmadev_cq_peek(finished.b->attr.recv_cq, 8) == 3);
	recv_many(finished.b, 2);
	fill_with_stuck_work(pair.a);
	assert_done(rdmadev_fail(bed.dev));
	watch(finished.b->attr.recv_cq, true);
	wait_until(all_flushed(pair.a) && finished.b->recvs.flushes == 2);
	assert_int_equal(finished.b->recvs.successes, 3);
	assert_int_equal(state_of(pair.b), RDMADEV_QP_ERROR);
	assert_true(rdmadev_event_poll(bed.dev, events, RTE_DIM(events)) >= 1);
	assert_int_equal(events[0].type, RDMADEV_EVENT_DEVICE_FATAL);
	assert_refused(rdmadev_cq_create(bed.dev, &cq_attr, &cq), EIO, "failed");
	assert_int_equal(post_shared_recvs(shared, &recv, 1), 0);
	assert_int_equal(rte_errno, EPIPE);
	assert_int_equal(rdmadev_srq_room(shared->srq), 0);
	bed_tear_down();
	bed_close();
}

const struct test error_tests[] = {
	TEST(a_failed_write_and_its_flushes_say_what_was_posted, 0),
	TEST(the_target_of_a_bad_key_fails_and_is_told, ONE_PATH),
	TEST(what_finished_before_an_error_is_delivered_and_the_rest_flushed, 0),
	TEST(a_flush_resumes_in_mid_burst, 0),
	TEST(each_of_two_cqs_flushes_its_own_queue_and_blocks_nobody, 0),
	TEST(receives_are_flushed_from_a_qp_that_never_connected, 0),
	TEST(a_short_receive_fails_both_ends, 0),
	TEST(a_send_that_finds_no_receive_gives_up, 0),
	TEST(a_send_to_a_dead_peer_gives_up, ONE_PATH),
	TEST(a_misaligned_atomic_fails, RDMADEV_CAP_ATOMICS),
	TEST(a_chosen_request_fails_with_a_chosen_status, RDMADEV_CAP_FAULT_INJECTION),
	TEST(a_failed_device_flushes_everything_and_can_be_closed, RDMADEV_CAP_FAULT_INJECTION),
	{0},
};
