/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A seeded random walk: the application's moves, among the adapter's, on two CQs and an SRQ.
 * The one argument is how many moves to make in all; RDMADEV_TEST_SEED picks the walk.
 */
#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

#include "model.h"

#define LONGEST_POLL 100
#define LONGEST_WQE 3u
#define QP_NUMBERS 10u /* Few, so that each is soon used again. */
#define FIRST_NUMBER 0x100u
#define SETTLING_POLLS 4 /* That give nothing, after which nothing more may come. */

struct model model;
static uint64_t total_moves = 3000000;

/* Hand-backs wait here, because they may come on another thread than cmocka's. */
static struct {
	uint64_t id;
	uint8_t opcode;
} handed_back[2 * MAX_QPS * REMEMBERED];
static uint32_t handed_back_count;

static void
note_hand_back(__rte_unused void *context, uint64_t id, uint8_t opcode)
{
	if (handed_back_count == RTE_DIM(handed_back))
		errx(1, "more requests were handed back than were posted");
	handed_back[handed_back_count].id = id;
	handed_back[handed_back_count++].opcode = opcode;
}

static void
book_hand_backs(void)
{
	for (uint32_t i = 0; i < handed_back_count; i++)
		book_hand_back(handed_back[i].id, handed_back[i].opcode);
	handed_back_count = 0;
}

struct poll {
	struct rdmadev_cq *cq;
	uint16_t burst, count;
	bool waiting;
	struct rdmadev_wc wc[LONGEST_POLL];
};

static void *
run_poll(void *arg)
{
	struct poll *poll = arg;

	poll->waiting = poll->burst % 4 != 0 || rdmadev_cq_peek(poll->cq, 1) != 0;
	poll->count = rdmadev_cq_poll_burst(poll->cq, poll->wc, poll->burst);
	return NULL;
}

static uint16_t
poll_cq(struct cq *cq)
{
	struct poll poll;
	pthread_t thread;

	poll.cq = cq->puppet.cq;
	poll.burst = (uint16_t)(1 + below(below(2) == 0 ? 4 : LONGEST_POLL));
	if (cq->elsewhere) {
		assert_int_equal(pthread_create(&thread, NULL, run_poll, &poll), 0);
		assert_int_equal(pthread_join(thread, NULL), 0);
		cq->elsewhere = below(2) == 0;
	} else {
		run_poll(&poll);
	}
	book_hand_backs();
	assert_true(poll.count <= (poll.waiting ? poll.burst : 0));
	for (uint16_t i = 0; i < poll.count; i++)
		book_completion(cq, &poll.wc[i]);
	if (poll.count < poll.burst && cq->owed != 0)
		fail_here("a poll for %u gave %u, and left %u", poll.burst, poll.count, cq->owed);
	return poll.count;
}

static void
move_cq(struct cq *cq)
{
	rdmadev_cq_release(cq->puppet.cq);
	cq->elsewhere = true;
	model.tally.moved++;
}

/* The room that QPs have reserved on a CQ. Those that are on their way out may have let go. */
static uint32_t
reserved_on(const struct cq *cq, enum life last_life)
{
	uint32_t room = 0, srq_room = 0;

	for (const struct qp *qp = model.qps; qp < model.qps + MAX_QPS; qp++) {
		if (qp->life == ABSENT || qp->life > last_life)
			continue;
		room += qp->sends.cq == cq ? qp->sends.depth : 0;
		room += qp->recvs.cq == cq ? qp->recvs.depth : 0;
		srq_room = qp->srq_cq == cq ? SRQ_SLOTS : srq_room;
	}
	return room + srq_room;
}

/* Polls until nothing comes. Every retirement must then be over. */
static void
settle(void)
{
	for (int quiet = 0; quiet < SETTLING_POLLS;)
		quiet = poll_cq(&model.cqs[0]) + poll_cq(&model.cqs[1]) == 0 ? quiet + 1 : 0;
	for (struct qp *qp = model.qps; qp < model.qps + MAX_QPS; qp++) {
		if (qp->life == ABANDONED)
			close_qp(qp);
		assert_true(qp->life <= WORKING);
	}
	for (const struct cq *cq = model.cqs; cq < model.cqs + CQS; cq++) {
		struct rdmadev_cq_stats stats = puppet_stats(&cq->puppet);

		assert_int_equal(puppet_info(&cq->puppet).reserved, reserved_on(cq, WORKING));
		assert_int_equal(stats.unknown_qp + stats.bad_counter + stats.bad_opcode, 0);
	}
}

static void
resize_cq(struct cq *cq)
{
	struct puppet *puppet = &cq->puppet;
	uint32_t slots = 32u << below(4), size = slots - 1;
	int ret;

	if (puppet->format->resize_style == RDV_RESIZE_LOGICAL)
		ret = rdmadev_cq_resize(puppet->cq, size);
	else
		ret = puppet_resize(puppet, slots);
	if (ret == 0) {
		assert_true(puppet_info(puppet).size >= RTE_MAX(size, reserved_on(cq, WORKING)));
		model.tally.resized++;
	} else if (ret != -EAGAIN) {
		assert_int_equal(ret, -ENOSPC);
		assert_true(reserved_on(cq, ABANDONED) > size);
	}
}

static bool
has_long_wqes(void)
{
	return strcmp(model.cqs[0].puppet.format->name, "mlx5") == 0;
}

static struct rdmadev_cq *
shape_queue(struct queue *queue, struct rdmadev_queue_geometry *geometry, uint32_t wqe_slots)
{
	const struct rdv_format *format = model.cqs[0].puppet.format;

	queue->cq = &model.cqs[below(CQS)];
	queue->depth = 1 + below(MAX_DEPTH);
	geometry->slots = queue->depth * wqe_slots + below(2);
	if (!format->any_queue_size)
		geometry->slots = rte_align32pow2(geometry->slots);
	queue->next_slot = geometry->first_index = (uint16_t)-below(200);
	return queue->cq->puppet.cq;
}

static bool
number_in_use(const struct qp *qp)
{
	for (const struct qp *other = model.qps; other < model.qps + MAX_QPS; other++)
		if (other->life != ABSENT && other->geometry.qp_num == qp->geometry.qp_num)
			return true;
	return false;
}

static void
create_qp(struct qp *qp)
{
	struct rdmadev_qp_attr attr = {.context = qp, .hand_back = note_hand_back};
	uint32_t shape = below(8); /* 0 only receives, 1 only sends, and 2 to 4 use the SRQ. */
	int ret;

	*qp = (struct qp){.geometry = puppet_geometry(FIRST_NUMBER + below(QP_NUMBERS), 32, 0),
			  .hands_back_unsignaled = below(4) == 0};
	if (shape != 0)
		attr.send_cq = shape_queue(&qp->sends, &qp->geometry.send,
					   has_long_wqes() ? LONGEST_WQE : 1);
	if (shape >= 2 && shape <= 4) {
		qp->srq_cq = &model.cqs[below(CQS)];
		attr.recv_cq = qp->srq_cq->puppet.cq;
		attr.srq = model.srq;
	} else if (shape != 1) {
		attr.recv_cq = shape_queue(&qp->recvs, &qp->geometry.recv, 1);
	}
	attr.send_depth = qp->sends.depth;
	attr.recv_depth = qp->recvs.depth;
	attr.flags = qp->hands_back_unsignaled ? RDMADEV_QP_HAND_BACK_UNSIGNALED : 0;
	/* An adapter has one QP of a number; it may give it out again once that one is stopped. */
	for (const struct qp *other = model.qps; other < model.qps + MAX_QPS; other++)
		if (other->life == WORKING && other->geometry.qp_num == qp->geometry.qp_num)
			return;
	ret = rdmadev_qp_attach(&qp->geometry, &attr, &qp->handle);
	if (ret == -EEXIST) {
		assert_true(number_in_use(qp));
		return;
	}
	model.tally.reused += ret == 0 && number_in_use(qp);
	qp->life = WORKING;
	if (ret == -ENOSPC) {
		assert_true(reserved_on(&model.cqs[0], ABANDONED) >
				    puppet_info(&model.cqs[0].puppet).size ||
			    reserved_on(&model.cqs[1], ABANDONED) >
				    puppet_info(&model.cqs[1].puppet).size);
		qp->life = ABSENT;
		return;
	}
	assert_done(ret);
}

static void
retire_qp(struct qp *qp)
{
	qp->life = DRAINING + below(3);
	if (qp->life != DRAINING)
		forgive(qp);
	assert_done(rdmadev_qp_retire(qp->handle, qp->life == DRAINING ? RDMADEV_RETIRE_DRAIN
								       : RDMADEV_RETIRE_DISCARD));
	if (qp->life == ABANDONED)
		assert_done(rdmadev_qp_destroy(qp->handle));
}

static struct rdmadev_record
make_record(struct request *request, bool send, uint32_t signal_odds)
{
	struct rdmadev_record record = {.wr_id = id_for(request), .length = below(1 << 20)};

	if (send) {
		record.opcode = (uint8_t)below(RDMADEV_WC_FETCH_ADD + 1);
		record.flags = below(signal_odds) == 0 ? RDMADEV_RECORD_SIGNALED : 0;
		record.slots = has_long_wqes() ? 1 + below(LONGEST_WQE) : 1;
	}
	return record;
}

static void
enter(struct request *request, const struct rdmadev_record *record, bool send, uint16_t position)
{
	*request = (struct request){
		.id = record->wr_id,
		.length = record->length,
		.position = position,
		.opcode = send ? record->opcode : RDMADEV_WC_RECV,
		.status = RDMADEV_WC_WR_FLUSH_ERR,
		.shown = !send || (record->flags & RDMADEV_RECORD_SIGNALED) != 0,
		.signaled = !send || record->flags != 0,
	};
	model.tally.posted++;
}

/* The library has seen at least what the application has, and at most what the adapter has done. */
static void
check_post(const struct qp *qp, const struct queue *queue, uint16_t asked, uint16_t taken)
{
	if (taken == 0 && rte_errno == EPIPE) {
		assert_true(qp->failed);
		return;
	}
	assert_false(qp->failure_seen);
	assert_true(queue->posted - queue->executed <= queue->depth);
	if (taken < asked) {
		assert_int_equal(rte_errno, ENOSPC);
		assert_true(queue->posted - queue->ended >= queue->depth);
	}
}

static void
post(struct qp *qp, struct queue *queue)
{
	bool send = queue == &qp->sends;
	uint32_t slots = send ? qp->geometry.send.slots : qp->geometry.recv.slots;
	uint32_t signal_odds = 1 + below(2) * below(12);
	uint16_t asked = (uint16_t)(1 + below(queue->depth + 1)), taken;
	struct rdmadev_record records[MAX_DEPTH + 1];

	if (queue->cq == NULL)
		return;
	/* So that the ledger has room, one is shown now and then. */
	if (queue->posted - queue->ended > REMEMBERED / 2)
		signal_odds = 1;
	for (uint16_t i = 0; i < asked; i++)
		records[i] = make_record(request_at(queue, queue->posted + i), send, signal_odds);
	taken = send ? rdmadev_qp_record_sends(qp->handle, records, asked)
		     : rdmadev_qp_record_recvs(qp->handle, records, asked);
	for (uint16_t i = 0; i < taken; i++) {
		struct request *request = request_at(queue, queue->posted++);

		enter(request, &records[i], send,
		      (uint16_t)(rte_is_power_of_2(slots) ? queue->next_slot
							  : queue->next_slot % slots));
		request->qp = qp;
		request->starts_doorbell = i == 0 || !send;
		queue->next_slot += send ? records[i].slots : 1;
		queue->unsignaled = request->signaled ? 0 : queue->unsignaled + 1;
		/* Or a full queue would never drain. */
		assert_true(queue->unsignaled < queue->depth);
	}
	assert_true(queue->posted - queue->ended <= REMEMBERED);
	check_post(qp, queue, asked, taken);
}

static void
reclaim_slots(uint16_t most)
{
	uint16_t slots[SRQ_SLOTS];

	for (uint16_t i = 0, n = rdmadev_srq_reclaim(model.srq, slots, most); i < n; i++) {
		assert_in_range(slots[i], 0, SRQ_SLOTS - 1);
		assert_true(model.slot_states[slots[i]] == SLOT_TAKEN &&
			    model.shared[slots[i]].ended);
		model.slot_states[slots[i]] = SLOT_FREE;
	}
}

static void
refill_srq(void)
{
	reclaim_slots((uint16_t)(1 + below(SRQ_SLOTS)));
	for (uint16_t slot = 0; slot < SRQ_SLOTS; slot++) {
		struct rdmadev_record record;

		if (model.slot_states[slot] != SLOT_FREE || below(4) == 0)
			continue;
		record = make_record(&model.shared[slot], false, 1);
		record.index = slot;
		assert_int_equal(rdmadev_srq_record(model.srq, &record, 1), 1);
		enter(&model.shared[slot], &record, false, slot);
		model.slot_states[slot] = SLOT_POSTED;
	}
}

static void
move_on_qp(struct qp *qp)
{
	uint32_t dice = below(200);

	if (dice < (qp->failed ? 20 : 1))
		retire_qp(qp);
	else if (dice < 4)
		fail_one(qp);
	else if (dice < 100)
		post(qp, below(2) == 0 ? &qp->sends : &qp->recvs);
	else
		complete_some(qp);
}

/* Picks again until it finds something to do. */
static void
make_move(void)
{
	for (;;) {
		struct qp *qp = &model.qps[below(MAX_QPS)];
		struct cq *cq = &model.cqs[below(CQS)];
		uint32_t dice = below(2000);

		if (dice < 1)
			move_cq(cq);
		else if (dice < 8)
			settle();
		else if (dice < 18)
			resize_cq(cq);
		else if (dice < 140)
			refill_srq();
		else if (dice < 500)
			poll_cq(cq);
		else if (qp->life == WORKING)
			move_on_qp(qp);
		else if (qp->life == ABSENT && dice < 800)
			create_qp(qp);
		else
			continue;
		book_hand_backs();
		return;
	}
}

static void
take_back_shared(__rte_unused void *context, uint64_t id, __rte_unused uint8_t opcode)
{
	for (uint32_t slot = 0; slot < SRQ_SLOTS; slot++) {
		if (model.shared[slot].id == id) {
			assert_int_equal(model.slot_states[slot], SLOT_POSTED);
			model.slot_states[slot] = SLOT_FREE;
		}
	}
	model.tally.handed_back++;
}

static void
start_model(const struct subject *subject)
{
	static uint64_t walks;
	struct rdmadev_queue_geometry geometry = {.slots = SRQ_SLOTS, .stride = WQE_STRIDE};
	struct rdmadev_srq_attr attr = {.depth = SRQ_SLOTS, .hand_back = take_back_shared};
	const struct rdv_format *format = rdv_format_find(subject->variant->format);

	model = (struct model){.random = harness_seed() << 32 | walks++};
	handed_back_count = 0;
	for (uint32_t i = 0; i < CQS; i++)
		puppet_start(&model.cqs[i].puppet, subject, format->any_slot_count ? 256 + i : 256,
			     -below(1000), format->cq_flags & RDMADEV_CQ_COMPRESSION);
	assert_done(rdmadev_srq_attach(&geometry, &attr, &model.srq));
}

static void
stop_model(void)
{
	for (struct qp *qp = model.qps; qp < model.qps + MAX_QPS; qp++)
		if (qp->life == WORKING)
			retire_qp(qp);
	settle();
	reclaim_slots(SRQ_SLOTS);
	for (uint32_t i = 0; i < CQS; i++)
		puppet_stop(&model.cqs[i].puppet);
	assert_done(rdmadev_srq_destroy(model.srq));
	for (uint32_t slot = 0; slot < SRQ_SLOTS; slot++)
		assert_int_equal(model.slot_states[slot], SLOT_FREE);
}

static void
every_request_ends_once_as_the_model_says(const struct subject *subject)
{
	const struct tally *t = &model.tally;
	uint64_t moves = (total_moves - 1) / subject_count() + 1;

	start_model(subject);
	for (uint64_t move = 0; move < moves; move++)
		make_move();
	stop_model();
	printf("# %" PRIu64 " moves; %" PRIu64 " requests: %" PRIu64 " succeeded, %" PRIu64
	       " implied, %" PRIu64 " failed, %" PRIu64 " flushed, %" PRIu64 " handed back\n",
	       moves, t->posted, t->succeeded, t->implied, t->failed, t->flushed, t->handed_back);
	assert_int_equal(t->succeeded + t->implied + t->failed + t->flushed + t->handed_back,
			 t->posted);
	/* A walk that missed one of these would prove little. */
	assert_true(t->succeeded && t->implied && t->failed && t->flushed && t->handed_back);
	assert_true(t->retired && t->reused && t->resized && t->moved);
}

int
main(int argc, char **argv)
{
	static const struct subject_test tests[] = {
		ON_EVERY_PATH(every_request_ends_once_as_the_model_says),
	};
	const uint64_t fewest = 1000000;
	char *end = NULL;

	if (argc > 1)
		total_moves = strtoull(argv[1], &end, 10);
	if (argc > 2 || (end != NULL && *end != '\0') || (int64_t)total_moves < (int64_t)fewest)
		errx(2, "the one argument is a number of moves, from %" PRIu64 " up", fewest);
	return run_on_subjects(tests, RTE_DIM(tests));
}
