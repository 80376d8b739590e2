/* SPDX-License-Identifier: BSD-3-Clause */
/* The suite on the fake kernel, which can also pull an adapter out and take its port down. */
#include "bed.h"
#include "common/crew.h"
#include "rig/adapter.h"

#define MESSAGES_BEFORE_REMOVAL 2000

RTE_INIT(start_rig)
{
	setenv("MLX5_DEBUG_FILE", "/dev/null", 1); /* libmlx5 prints error CQEs. */
	rig_start();
}

RTE_FINI(stop_rig)
{
	rig_stop();
}

static bool
has_event(enum rdmadev_event_type type)
{
	struct rdmadev_event event;

	return take_event(type, &event);
}

/* The device must be closed, stay away, and work once it is back. */
static void
replace_device(void)
{
	char name[RDMADEV_NAME_MAX];
	struct rdmadev *dev;

	snprintf(name, sizeof(name), "%s", bed.info->name);
	bed_tear_down();
	bed_close();
	assert_refused(rdmadev_open(bed.devargs, &dev), ENODEV, "%s", name);
	rig_restore(name);
	bed_set_up();
	deliver(make_pair(RDMADEV_QP_RC), DEPTH);
}

static void
keep_busy(struct pair pair, struct shared *shared)
{
	if (shared != NULL)
		share_many(shared, rdmadev_srq_room(shared->srq));
	else
		recv_many(pair.b, rdmadev_qp_recv_room(pair.b->qp));
	send_many(pair.a, rdmadev_qp_send_room(pair.a->qp));
}

static bool
is_idle(const struct end *end)
{
	return end->sends.count[OUTSTANDING] + end->recvs.count[OUTSTANDING] == 0;
}

static void
a_device_that_vanishes_under_load_flushes_everything(void)
{
	struct shared *shared = make_shared(DEPTH, 1);
	struct pair plain = make_pair(RDMADEV_QP_RC), stuck = make_pair(RDMADEV_QP_RC);
	struct pair pooled = make_pair_to(receiver_attr(NULL, 0, shared));
	struct rdmadev_send_wr wr = send_wr(bed.scratch, 1);
	struct rdmadev_cq_attr attr = {.size = 1};
	struct rdmadev_cq *cq;

	send_many(stuck.a, DEPTH);
	recv_many(stuck.a, DEPTH);
	for (uint64_t limit = deadline();
	     plain.a->sends.successes < scaled(MESSAGES_BEFORE_REMOVAL);) {
		pump_before(limit, "traffic", __FILE__, __LINE__);
		keep_busy(plain, NULL);
		keep_busy(pooled, shared);
	}
	rig_remove(bed.info->name);
	wait_until(has_event(RDMADEV_EVENT_DEVICE_FATAL));
	wait_until(is_idle(plain.a) && is_idle(plain.b) && is_idle(pooled.a) && is_idle(stuck.a));
	assert_int_equal(stuck.a->sends.flushes, DEPTH);
	assert_int_equal(stuck.a->recvs.flushes, DEPTH);
	assert_int_equal(post_sends(plain.a, &wr, 1), 0);
	assert_int_equal(rte_errno, EPIPE);
	assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), EIO, "failed");
	replace_device();
}

static void
a_vanished_device_is_torn_down_with_its_event_unread(void)
{
	struct pair drained = make_pair(RDMADEV_QP_RC), discarded = make_pair(RDMADEV_QP_RC);

	send_many(drained.a, DEPTH);
	send_many(discarded.a, DEPTH);
	rig_remove(bed.info->name);
	retire(drained.a, RDMADEV_RETIRE_DRAIN);
	retire(discarded.a, RDMADEV_RETIRE_DISCARD);
	assert_int_equal(drained.a->sends.flushes, DEPTH);
	assert_int_equal(discarded.a->sends.count[HANDED_BACK], DEPTH);
	replace_device();
}

/* Numbered writes from one QP, which go on until a post is refused. */
struct writer {
	struct end *end;
	struct rdmadev_send_wr wr;
	uint64_t posted; /* The producer's; atomic. */
	bool refused;	 /* Likewise. */
	uint64_t ended;	 /* The consumer's; atomic. */
	bool flushing;
};

#define WRITERS 2

static bool
write_more(void *arg)
{
	struct writer *writer = arg;

	writer->wr.wr_id = writer->posted;
	if (rdmadev_post_send_burst(writer->end->qp, &writer->wr, 1) == 1) {
		__atomic_store_n(&writer->posted, writer->posted + 1, __ATOMIC_RELAXED);
		return true;
	}
	if (rte_errno != ENOSPC && crew_check(rte_errno == EPIPE))
		__atomic_store_n(&writer->refused, true, __ATOMIC_RELEASE);
	return false;
}

static bool
take_completions(void *arg)
{
	struct writer *writers = arg;
	struct rdmadev_wc wc[MAX_BURST];
	uint16_t n = rdmadev_cq_poll_burst(writers->end->attr.send_cq, wc, RTE_DIM(wc));
	unsigned int done = 0;

	for (uint16_t i = 0; i < n; i++) {
		struct writer *writer = &writers[wc[i].qp_num != writers[0].end->num];

		writer->flushing |= wc[i].status != RDMADEV_WC_SUCCESS;
		crew_check(wc[i].wr_id == writer->ended);
		crew_check(!writer->flushing || wc[i].status == RDMADEV_WC_WR_FLUSH_ERR);
		__atomic_store_n(&writer->ended, writer->ended + 1, __ATOMIC_RELAXED);
	}
	for (const struct writer *writer = writers; writer < writers + WRITERS; writer++)
		done += __atomic_load_n(&writer->refused, __ATOMIC_ACQUIRE) &&
			writer->ended == __atomic_load_n(&writer->posted, __ATOMIC_RELAXED);
	if (done == WRITERS) {
		rdmadev_cq_release(writers->end->attr.send_cq);
		crew_finish();
	}
	return n != 0;
}

struct remover {
	const struct writer *writer;
	bool removed;
};

static bool
remove_and_read_events(void *arg)
{
	struct remover *remover = arg;
	struct rdmadev_event event;

	if (!remover->removed && __atomic_load_n(&remover->writer->ended, __ATOMIC_RELAXED) >=
					 scaled(MESSAGES_BEFORE_REMOVAL)) {
		rig_remove(bed.info->name);
		remover->removed = true;
	}
	return rdmadev_event_poll(bed.dev, &event, 1) != 0;
}

static void
a_device_vanishes_while_lcores_post_and_poll(void)
{
	struct rdmadev_cq *cq = make_cq(WRITERS * 2 * DEPTH);
	struct writer writers[WRITERS];
	struct remover remover = {.writer = writers};
	const struct crew_job jobs[] = {{write_more, &writers[0]},
					{write_more, &writers[1]},
					{take_completions, writers},
					{remove_and_read_events, &remover}};

	for (int i = 0; i < WRITERS; i++)
		writers[i] = (struct writer){
			.end = make_pair_to(qp_attr(RDMADEV_QP_RC, cq)).b,
			.wr = rdma_wr(RDMADEV_WR_WRITE, buffer(8), buffer(8), 8),
		};
	crew_run(jobs, RTE_DIM(jobs), bed.patience);
	assert_true(remover.removed);
	replace_device();
}

static bool
port_is_active(void)
{
	struct rdmadev_port_info port;

	assert_done(rdmadev_port_info(bed.dev, 1, &port));
	return port.active;
}

static void
a_port_that_goes_down_fails_its_traffic_and_comes_back(void)
{
	struct end *a = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct end *b = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params forth = params_towards(a, b), back = params_towards(b, a);
	uint64_t first, second;

	forth.ack_timeout = 8;
	assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTS, &forth));
	assert_done(rdmadev_qp_modify(b->qp, RDMADEV_QP_RTS, &back));
	deliver((struct pair){a, b}, DEPTH);
	first = post_send(a, send_wr(bed.scratch, 1));
	second = post_send(a, send_wr(bed.scratch, 1));
	rig_set_port(bed.info->name, false);
	expect(first, RDMADEV_WC_RETRY_EXC_ERR);
	expect_flush(second);
	wait_until(has_event(RDMADEV_EVENT_PORT_DOWN));
	assert_false(port_is_active());
	rig_set_port(bed.info->name, true);
	wait_until(has_event(RDMADEV_EVENT_PORT_UP));
	assert_true(port_is_active());
	deliver(make_pair(RDMADEV_QP_RC), DEPTH);
}

const struct test rig_tests[] = {
	TEST(a_device_that_vanishes_under_load_flushes_everything, 0),
	TEST(a_vanished_device_is_torn_down_with_its_event_unread, ONE_PATH),
	TEST(a_device_vanishes_while_lcores_post_and_poll, ONE_PATH),
	TEST(a_port_that_goes_down_fails_its_traffic_and_comes_back, ONE_PATH),
	{0},
};
