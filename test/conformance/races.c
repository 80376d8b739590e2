/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's end, and a CQ's move, while other lcores are at work on them. */
#include <rte_bitops.h>

#include "bed.h"
#include "common/crew.h"

#define BURST 4u
#define MOST_POSTS 12u /* So that a word has a bit for each request of a queue. */

/* One QP, its own peer. Its queues' requests are numbered from 0. */
struct life {
	struct rdmadev_qp *qp;
	uint64_t posted[2]; /* By direction. The producer's. */
	/* Each its CQ's consumer's. Those shown come first, but a hand-back may overtake a burst.
	 */
	uint64_t shown[2];
	uint64_t handed_back[2]; /* A bit for each id. */
	uint32_t posts_left;
	bool failing;
};

struct lives {
	struct rdmadev_cq *cqs[2];
	struct life *all, *current; /* `current` is the producer's. */
	uint32_t count, begun;
	uint64_t total_posted;
	uint64_t total_ended; /* Relaxed, so that it orders nothing. */
	uint64_t random;
	uint32_t turn; /* Which of two lcores is to poll the first CQ. */
};

static struct lives lives;

static void
request_shown(struct life *life, const struct rdmadev_wc *wc)
{
	crew_check(life != NULL && wc->wr_id == life->shown[wc->opcode >= RDMADEV_WC_RECV]++);
	__atomic_add_fetch(&lives.total_ended, 1, __ATOMIC_RELAXED);
}

static void
request_handed_back(void *context, uint64_t wr_id, uint8_t opcode)
{
	uint64_t *bits = &((struct life *)context)->handed_back[opcode >= RDMADEV_WC_RECV];

	if (crew_check(wr_id < MOST_POSTS * BURST && (*bits & RTE_BIT64(wr_id)) == 0))
		*bits |= RTE_BIT64(wr_id);
	__atomic_add_fetch(&lives.total_ended, 1, __ATOMIC_RELAXED);
}

static bool
begin_life(struct life *life)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, lives.cqs[0]);
	struct rdmadev_endpoint self;
	int ret;

	attr.recv_cq = lives.cqs[1];
	attr.context = life;
	attr.hand_back = request_handed_back;
	ret = rdmadev_qp_create(bed.pd, &attr, &life->qp);
	/* The room is still that of QPs on their way out. */
	if (ret == -ENOSPC)
		return false;
	life->posts_left = 1 + harness_below(&lives.random, MOST_POSTS);
	life->failing = harness_below(&lives.random, 2) == 0;
	lives.current = life;
	lives.begun++;
	return crew_check(ret == 0 && rdmadev_qp_endpoint(life->qp, &self) == 0 &&
			  rdmadev_qp_connect(life->qp, &self) == 0);
}

/* A write with no key makes the QP fail, at a time of the device's choosing. */
static void
post_more(struct life *life)
{
	struct rdmadev_send_wr sends[BURST];
	struct rdmadev_recv_wr recvs[BURST];
	uint16_t received, sent;

	for (uint32_t i = 0; i < BURST; i++) {
		bool fatal = life->failing && harness_below(&lives.random, 8) == 0;

		sends[i] = fatal ? rdma_wr(RDMADEV_WR_WRITE, bed.scratch, NULL, 8)
				 : send_wr(bed.scratch, 0);
		sends[i].wr_id = life->posted[0] + i;
		recvs[i] = (struct rdmadev_recv_wr){.wr_id = life->posted[1] + i};
	}
	life->posted[1] += received = rdmadev_post_recv_burst(life->qp, recvs, BURST);
	life->posted[0] += sent = rdmadev_post_send_burst(life->qp, sends, BURST);
	lives.total_posted += received + sent;
	rdmadev_progress(bed.dev, RDMADEV_ALL_ENGINES);
}

static bool
live(__rte_unused void *arg)
{
	struct life *life = lives.current;

	if (life == NULL && lives.begun < lives.count)
		return begin_life(&lives.all[lives.begun]);
	if (life == NULL) {
		if (__atomic_load_n(&lives.total_ended, __ATOMIC_RELAXED) == lives.total_posted)
			crew_finish();
		return false;
	}
	if (life->posts_left-- != 0) {
		post_more(life);
		return harness_below(&lives.random, 4) != 0;
	}
	lives.current = NULL;
	return crew_check(rdmadev_qp_retire(life->qp, RDMADEV_RETIRE_DISCARD) == 0 &&
			  rdmadev_qp_destroy(life->qp) == 0);
}

static bool
consume(void *cq)
{
	struct rdmadev_wc wc[BURST];
	uint16_t count = rdmadev_cq_poll_burst(cq, wc, BURST);

	for (uint16_t i = 0; i < count; i++)
		if (wc[i].opcode != RDMADEV_WC_QP_RETIRED)
			request_shown(rdmadev_cq_qp_context(cq, &wc[i]), &wc[i]);
	return count != 0;
}

/* Between two turns the CQ has no consumer, so control calls stand in. */
static bool
consume_in_turn(void *arg)
{
	uint32_t me = arg != NULL;
	bool advanced;

	if (__atomic_load_n(&lives.turn, __ATOMIC_ACQUIRE) != me)
		return false;
	advanced = consume(lives.cqs[0]);
	rdmadev_cq_release(lives.cqs[0]);
	__atomic_store_n(&lives.turn, !me, __ATOMIC_RELEASE);
	return advanced;
}

static void
run_lives(const struct crew_job *first_consumers, size_t count)
{
	struct crew_job jobs[4] = {{live, NULL}, {consume, lives.cqs[1]}};

	lives.count = scaled(200);
	lives.all = calloc(lives.count, sizeof(*lives.all));
	lives.random = bed.random;
	assert_non_null(lives.all);
	memcpy(&jobs[2], first_consumers, count * sizeof(*jobs));
	crew_run(jobs, 2 + count, bed.patience);
	for (const struct life *life = lives.all; life < lives.all + lives.count; life++)
		for (int i = 0; i < 2; i++)
			assert_int_equal(life->handed_back[i],
					 RTE_BIT64(life->posted[i]) - RTE_BIT64(life->shown[i]));
	free(lives.all);
}

static void
qps_fail_and_are_destroyed_while_two_lcores_poll_them(void)
{
	lives = (struct lives){.cqs = {make_cq(4 * DEPTH), make_cq(4 * DEPTH)}};
	run_lives(&(struct crew_job){consume, lives.cqs[0]}, 1);
}

static void
a_cq_changes_lcores_while_its_qps_come_and_go(void)
{
	const struct crew_job consumers[] = {{consume_in_turn, NULL}, {consume_in_turn, &lives}};

	lives = (struct lives){.cqs = {make_cq(4 * DEPTH), make_cq(4 * DEPTH)}};
	run_lives(consumers, RTE_DIM(consumers));
}

const struct test race_tests[] = {
	TEST(qps_fail_and_are_destroyed_while_two_lcores_poll_them, ONE_PATH),
	TEST(a_cq_changes_lcores_while_its_qps_come_and_go, ONE_PATH),
	{0},
};
