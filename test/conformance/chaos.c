/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded random use of a device. The ledger is the judge. */
#include "bed.h"

#define PAIRS 5
#define CQS 2
#define LARGEST_CQ (2 * PAIRS * 2 * DEPTH + DEPTH)

struct chaos {
	struct rdmadev_cq *cqs[CQS];
	struct shared *shared;
	struct pair pairs[PAIRS];
	uint32_t closed_key;
	uint32_t successes, flushes; /* Of the QPs that are gone. */
};

static uint32_t
below(uint32_t limit)
{
	return harness_below(&bed.random, limit);
}

static int
try_resize(struct rdmadev_cq *cq, uint32_t size)
{
	int ret = rdmadev_cq_resize(cq, size);

	assert_true(ret == 0 || ret == -ENOSPC || ret == -EAGAIN);
	return ret;
}

static struct end *
make_any_end(struct chaos *chaos, enum rdmadev_qp_type type)
{
	struct rdmadev_qp_attr attr = qp_attr(type, chaos->cqs[below(CQS)]);
	struct end *end = NULL;
	int ret;

	attr.recv_cq = chaos->cqs[below(CQS)];
	attr.send_depth = 1 + below(DEPTH);
	attr.flags = below(4) == 0 ? RDMADEV_QP_HAND_BACK_UNSIGNALED : 0;
	attr.srq = below(3) == 0 ? chaos->shared->srq : NULL;
	attr.recv_depth = attr.srq == NULL ? 1 + below(DEPTH) : 0;
	for (uint64_t limit = deadline(); (ret = try_make_end(attr, &end)) == -ENOSPC;) {
		try_resize(chaos->cqs[below(CQS)], LARGEST_CQ);
		pump_before(limit, "room", __FILE__, __LINE__);
	}
	assert_done(ret);
	return end;
}

static void
end_life(struct chaos *chaos, struct end *end)
{
	retire(end, below(2));
	chaos->successes += end->sends.successes + end->recvs.successes;
	chaos->flushes += end->sends.flushes + end->recvs.flushes;
	destroy_end(end);
}

static void
renew(struct chaos *chaos, struct pair *pair)
{
	enum rdmadev_qp_type type = below(2) == 0 ? RDMADEV_QP_RC : below(RDMADEV_QP_UD + 1);
	struct end *first;

	if (pair->a != NULL) {
		end_life(chaos, pair->a);
		end_life(chaos, pair->b);
	}
	first = make_any_end(chaos, type);
	*pair = join(first, make_any_end(chaos, type));
}

static struct rdmadev_send_wr
any_request(const struct chaos *chaos, const struct end *end, const struct end *peer)
{
	const uint32_t half = SCRATCH_BYTES / 2;
	uint32_t opcodes = end->attr.type == RDMADEV_QP_RC ? RDMADEV_WR_READ + 1 : RDMADEV_WR_READ;
	struct rdmadev_send_wr wr = rdma_wr(below(2) == 0 ? RDMADEV_WR_SEND : below(opcodes),
					    bed.scratch, bed.scratch + half, below(half));

	if (end->attr.type == RDMADEV_QP_UD)
		wr = datagram_wr(peer, bed.scratch, below(half - RDMADEV_GRH_BYTES));
	else if (below(300) == 0)
		wr.rkey = chaos->closed_key;
	else if (below(300) == 0 && wr.opcode == RDMADEV_WR_SEND)
		wr.sge.length = SCRATCH_BYTES; /* Too long for its receive. */
	return below(3) == 0 ? unsignaled(wr) : wr;
}

static void
post_some(const struct chaos *chaos, struct end *end, const struct end *peer)
{
	struct rdmadev_send_wr sends[DEPTH];
	struct rdmadev_recv_wr recvs[DEPTH];
	uint16_t count = (uint16_t)(1 + below(DEPTH));

	for (uint16_t i = 0; i < count; i++) {
		sends[i] = any_request(chaos, end, peer);
		recvs[i] = scratch_recv_wr();
	}
	if (below(2) == 0)
		post_sends(end, sends, count);
	else if (end->attr.srq == NULL)
		post_recvs(end, recvs, count);
	else
		post_shared_recvs(chaos->shared, recvs, count);
}

static void
make_move(struct chaos *chaos)
{
	struct pair *pair = &chaos->pairs[below(PAIRS)];
	struct end *end = below(2) == 0 ? pair->a : pair->b;
	struct rdmadev_cq *cq = chaos->cqs[below(CQS)];
	struct rdmadev_wc wc[MAX_BURST];
	uint32_t dice = below(300);

	bed.burst = (uint16_t)(1 + below(below(2) == 0 ? 4 : MAX_BURST));
	if (dice < (state_of(end) == RDMADEV_QP_ERROR ? 30 : 2))
		renew(chaos, pair);
	else if (dice < 150)
		post_some(chaos, end, end == pair->a ? pair->b : pair->a);
	else if (dice < 151)
		assert_done(rdmadev_qp_modify(end->qp, RDMADEV_QP_ERROR, NULL));
	else if (dice < 156)
		try_resize(cq, cq_info(cq).reserved + 1);
	else if (dice < 200)
		rdmadev_progress(bed.dev, RDMADEV_ALL_ENGINES);
	else
		poll_cq(cq, wc, bed.burst);
}

static void
every_request_ends_once_whatever_happens(void)
{
	const uint32_t flags[CQS] = {capable(RDMADEV_CAP_COMPRESSION) ? RDMADEV_CQ_COMPRESSION : 0,
				     capable(RDMADEV_CAP_INLINE_SCATTER) ? RDMADEV_CQ_INLINE_SCATTER
									 : 0};
	struct chaos chaos = {
		.shared = make_shared(DEPTH, 1),
		.closed_key = rdmadev_mr_rkey(make_mr(bed.pd, bed.scratch, 1, 0), bed.scratch),
	};

	for (int i = 0; i < CQS; i++)
		chaos.cqs[i] = make_cq_with((struct rdmadev_cq_attr){
			.size = 1, .max_size = LARGEST_CQ + 1, .flags = flags[i]});
	for (int i = 0; i < PAIRS; i++)
		renew(&chaos, &chaos.pairs[i]);
	for (uint32_t move = scaled(20000); move != 0 || !chaos.successes || !chaos.flushes;) {
		make_move(&chaos);
		move -= move != 0;
	}
	for (int i = 0; i < CQS; i++)
		assert_false(cq_info(chaos.cqs[i]).overrun);
}

const struct test chaos_tests[] = {
	TEST(every_request_ends_once_whatever_happens, 0),
	{0},
};
