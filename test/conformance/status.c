/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP says what it waits for. */
#include "bed.h"

#define STALL_US 2000

static struct rdmadev_qp_status
status_of(const struct end *end)
{
	struct rdmadev_qp_status status;

	assert_done(rdmadev_qp_status(end->qp, &status));
	return status;
}

/* Only a software device can tell more than that the adapter has the request. */
static enum rdmadev_qp_wait
or_adapter(enum rdmadev_qp_wait wait)
{
	return bed.info->engines != 0 ? wait : RDMADEV_WAIT_ADAPTER;
}

static void
a_qp_tells_its_peer_and_psns(void)
{
	struct end *a = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct end *b = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params params = params_towards(a, b);
	struct rdmadev_qp_status status = status_of(a);

	assert_int_equal(status.wait, RDMADEV_WAIT_CONNECTION);
	assert_int_equal(status.params.mtu, 0);
	assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTR, &params));
	assert_int_equal(status_of(a).wait, RDMADEV_WAIT_CONNECTION);
	assert_done(rdmadev_qp_modify(
		a->qp, RDMADEV_QP_RTS,
		&(struct rdmadev_qp_params){.send_psn = RDMADEV_PSN_MAX, .retries = 5}));
	status = status_of(a);
	assert_int_equal(status.state, RDMADEV_QP_RTS);
	assert_int_equal(status.wait, RDMADEV_WAIT_NOTHING);
	assert_int_equal(status.params.remote_qp_num, b->num);
	assert_int_equal(status.params.mtu, params.mtu);
	assert_int_equal(status.params.retries, 5);
	assert_true(status.has_psns);
	assert_int_equal(status.send_psn, RDMADEV_PSN_MAX);
	assert_int_equal(status.recv_psn, params.recv_psn);
	assert_int_equal(status.error.status, RDMADEV_WC_SUCCESS);
	assert_refused(rdmadev_qp_status(NULL, &status), EINVAL, "QP");
}

static void
a_send_without_a_receive_stalls_until_there_is_one(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint64_t id = post_send(pair.a, send_wr(bed.scratch, 8));

	wait_until(status_of(pair.a).wait == or_adapter(RDMADEV_WAIT_PEER_RECEIVE));
	wait_until(status_of(pair.a).stalled_us >= STALL_US);
	if (bed.info->engines != 0) {
		assert_int_equal(status_of(pair.b).wait, RDMADEV_WAIT_RECEIVE);
		wait_until(status_of(pair.a).rnr_retries > 1);
		assert_int_equal(status_of(pair.a).unacked_psn, status_of(pair.b).recv_psn);
	}
	recv_many(pair.b, 1);
	assert_int_not_equal(status_of(pair.b).wait, RDMADEV_WAIT_RECEIVE);
	expect_success(id);
	settle();
	assert_int_equal(status_of(pair.a).wait, RDMADEV_WAIT_NOTHING);
	assert_int_equal(status_of(pair.a).stalled_us, 0);
	assert_int_equal(status_of(pair.b).wait, RDMADEV_WAIT_NOTHING);
}

static void
an_empty_srq_is_what_its_qp_waits_for(void)
{
	struct shared *shared = make_shared(DEPTH, 1);
	struct pair pair = make_pair_to(receiver_attr(NULL, 0, shared));
	uint64_t id = post_send(pair.a, send_wr(bed.scratch, 8));

	wait_until(status_of(pair.b).wait == RDMADEV_WAIT_RECEIVE);
	share_many(shared, 1);
	expect_success(id);
	assert_int_equal(status_of(pair.b).wait, RDMADEV_WAIT_NOTHING);
}

static void
finished_work_waits_for_a_poll(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint64_t id;

	watch_none();
	recv_many(pair.b, 1);
	id = post_send(pair.a, send_wr(bed.scratch, 8));
	assert_int_equal(status_of(pair.a).wait, or_adapter(RDMADEV_WAIT_ENGINE));
	wait_until(status_of(pair.a).wait == or_adapter(RDMADEV_WAIT_POLL));
	if (bed.info->engines != 0)
		assert_int_equal(status_of(pair.b).wait, RDMADEV_WAIT_POLL);
	watch(pair.a->attr.send_cq, true);
	watch(pair.b->attr.recv_cq, true);
	expect_success(id);
	assert_int_equal(status_of(pair.a).wait, RDMADEV_WAIT_NOTHING);
}

static void
an_unsignalled_send_that_is_done_is_no_wait(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint64_t recv = post_recv(pair.b, bed.scratch, 8);

	post_send(pair.a, unsignaled(send_wr(bed.scratch, 8)));
	expect_success(recv);
	wait_until(status_of(pair.a).wait == RDMADEV_WAIT_NOTHING);
}

static void
progress_restarts_the_time_of_a_stall(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint64_t first = post_send(pair.a, send_wr(bed.scratch, 8));

	post_send(pair.a, send_wr(bed.scratch, 8));
	wait_until(status_of(pair.a).stalled_us >= STALL_US);
	recv_many(pair.b, 1);
	expect_success(first);
	assert_int_equal(status_of(pair.a).stalled_us, 0);
	wait_until(status_of(pair.a).stalled_us >= STALL_US);
}

static void
a_silent_peer_is_named_before_the_retries_run_out(void)
{
	struct end *a = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct end *b = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params params = params_towards(a, b);
	struct rdmadev_qp_status status;
	uint64_t id;

	params.ack_timeout = 8; /* 1 ms */
	assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTS, &params));
	id = post_send(a, send_wr(bed.scratch, 8));
	rdmadev_progress(bed.dev, 0);
	assert_in_range(status_of(a).wait, RDMADEV_WAIT_ACK, RDMADEV_WAIT_SILENT_PEER);
	wait_until(status_of(a).timeouts != 0);
	assert_int_equal(status_of(a).wait, RDMADEV_WAIT_SILENT_PEER);
	expect(id, RDMADEV_WC_RETRY_EXC_ERR);
	status = status_of(a);
	assert_int_equal(status.retries, params.retries);
	assert_int_equal(status.unacked_psn, params.send_psn);
	assert_int_equal(status.send_psn, (params.send_psn + 1) & RDMADEV_PSN_MAX);
}

static void
a_failed_qp_keeps_its_cause(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	struct rdmadev_send_wr wr[] = {rdma_wr(RDMADEV_WR_WRITE, bed.scratch, bed.scratch, 8),
				       send_wr(bed.scratch, 8)};
	struct rdmadev_qp_status status;
	struct rdmadev_event event;
	struct rdmadev_wc wc;

	wr[0].rkey ^= 0x55;
	assert_int_equal(post_sends(pair.a, wr, 2), 2);
	wc = expect(wr[0].wr_id, RDMADEV_WC_REM_ACCESS_ERR);
	expect_flush(wr[1].wr_id);
	status = status_of(pair.a);
	assert_int_equal(status.wait, RDMADEV_WAIT_TEARDOWN);
	assert_int_equal(status.error.status, RDMADEV_WC_REM_ACCESS_ERR);
	assert_int_equal(status.error.vendor_err, wc.vendor_err);
	assert_false(status.error.recv);
	if (bed.info->engines != 0) {
		assert_true(take_event(RDMADEV_EVENT_QP_ACCESS_ERROR, &event));
		assert_int_equal(status_of(pair.b).failure_events,
				 1 << RDMADEV_EVENT_QP_ACCESS_ERROR);
	}
	watch_none();
	assert_done(rdmadev_qp_retire(pair.a->qp, RDMADEV_RETIRE_DRAIN));
	assert_int_equal(status_of(pair.a).wait, RDMADEV_WAIT_POLL);
	watch(pair.a->attr.send_cq, true);
	wait_until(pair.a->retired);
	assert_int_equal(status_of(pair.a).wait, RDMADEV_WAIT_TEARDOWN);
}

const struct test status_tests[] = {
	TEST(a_qp_tells_its_peer_and_psns, ONE_PATH),
	TEST(a_send_without_a_receive_stalls_until_there_is_one, ONE_PATH),
	TEST(an_empty_srq_is_what_its_qp_waits_for, ONE_PATH | NEEDS_ENGINE),
	TEST(finished_work_waits_for_a_poll, ONE_PATH),
	TEST(an_unsignalled_send_that_is_done_is_no_wait, ONE_PATH),
	TEST(progress_restarts_the_time_of_a_stall, ONE_PATH),
	TEST(a_silent_peer_is_named_before_the_retries_run_out, ONE_PATH | NEEDS_ENGINE),
	TEST(a_failed_qp_keeps_its_cause, ONE_PATH),
	{0},
};
