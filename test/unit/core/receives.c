/* SPDX-License-Identifier: BSD-3-Clause */
/* What only an attached queue can be: receives out of order, XRC, RSS and an adapter's clock. */
#include "puppet.h"

#define SLOTS 64u
#define DEPTH 8u

static void
expect_receive(struct puppet *puppet, struct rdv_report report, uint64_t id)
{
	struct rdmadev_wc wc[2];

	puppet_write(puppet, &report);
	assert_int_equal(rdmadev_cq_poll_burst(puppet->cq, wc, 2), 1);
	assert_int_equal(wc[0].wr_id, id);
	assert_int_equal(wc[0].status, report.status);
}

static void
shuffle(uint16_t *values, uint32_t count, uint64_t *random)
{
	for (uint32_t i = 0; i < count; i++) {
		uint32_t other = harness_below(random, i + 1);

		values[i] = values[other];
		values[other] = (uint16_t)i;
	}
}

/* A QP with no send CQ, as an RSS work queue is. The last round ends in a flush of the gaps. */
static void
receives_end_in_the_order_that_the_cqes_give(const struct subject *subject)
{
	struct rdmadev_qp_geometry geometry = puppet_geometry(9, DEPTH, UINT16_MAX - 2 * DEPTH);
	struct rdmadev_qp_attr attr = {0};
	uint16_t order[DEPTH] = {0}, first = geometry.recv.first_index;
	uint64_t random = harness_seed();
	struct rdmadev_wc wc[DEPTH];
	struct puppet puppet;
	struct rdmadev_qp *qp;
	uint32_t ended = 0;

	puppet_start(&puppet, subject, SLOTS, 0, 0);
	attr.recv_cq = puppet.cq;
	assert_done(rdmadev_qp_attach(&geometry, &attr, &qp));
	for (int round = 20; round >= 0; round--, first += DEPTH) {
		assert_int_equal(rdmadev_qp_recv_room(qp), DEPTH);
		for (uint32_t i = 0; i < DEPTH; i++)
			record_request(qp, false, i);
		shuffle(order, DEPTH, &random);
		ended = 0;
		for (uint32_t i = 0; i < (round != 0 ? DEPTH : DEPTH / 2); i++) {
			/* Some formats' CQEs do not say which receive they are for. */
			uint16_t id = puppet.format->namings.recv == RDV_BY_ORDER ? i : order[i];

			expect_receive(&puppet, success_of(qp, false, first + id), id);
			ended |= 1u << id;
		}
	}
	assert_done(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DRAIN));
	assert_int_equal(rdmadev_cq_poll_burst(puppet.cq, wc, DEPTH), DEPTH / 2);
	for (uint32_t i = 0; i < DEPTH / 2; i++)
		ended |= 1u << wc[i].wr_id;
	assert_int_equal(ended, (1u << DEPTH) - 1);
	assert_done(rdmadev_qp_destroy(qp));
	puppet_stop(&puppet);
}

static void
an_xrc_srq_outlives_an_error_or_is_refused(const struct subject *subject)
{
	struct rdmadev_qp_geometry geometry = {.qp_num = 9, .user_index = 7, .by_srq_number = true};
	struct rdmadev_qp_attr attr = {.srq = puppet_srq(DEPTH)};
	struct rdmadev_qp_info info;
	struct puppet puppet;
	struct rdmadev_qp *qp = NULL;

	puppet_start(&puppet, subject, SLOTS, 0, 0);
	attr.recv_cq = puppet.cq;
	if (!puppet.format->srq_numbers)
		assert_refused(rdmadev_qp_attach(&geometry, &attr, &qp), EINVAL, "XRC");
	else
		assert_done(rdmadev_qp_attach(&geometry, &attr, &qp));
	for (uint16_t i = 0; qp != NULL && i < 3 * DEPTH; i++) {
		struct rdmadev_record record = {.wr_id = i, .index = i * 3 % DEPTH};
		struct rdv_report report = success_of(qp, false, record.index);
		uint16_t slot;

		report.src_qp = geometry.qp_num; /* Where mlx4 puts the SRQ's number. */
		report.status = i % 4 == 1 ? RDMADEV_WC_LOC_LEN_ERR : RDMADEV_WC_SUCCESS;
		assert_int_equal(rdmadev_srq_record(attr.srq, &record, 1), 1);
		expect_receive(&puppet, report, i);
		assert_int_equal(rdmadev_srq_reclaim(attr.srq, &slot, 1), 1);
		assert_int_equal(slot, record.index);
		rdmadev_qp_info(qp, &info);
		assert_int_equal(info.state, RDMADEV_QP_RTS);
	}
	assert_done(rdmadev_qp_destroy(qp));
	puppet_stop(&puppet);
	assert_done(rdmadev_srq_destroy(attr.srq));
}

static void
ticks_convert_on_both_sides_of_the_reading(const struct subject *subject)
{
	/* 48 bits, about to wrap, at 6.5 ns a tick. */
	const uint64_t mask = (UINT64_C(1) << 48) - 1, epoch = UINT64_C(1700000000000000000);
	struct rdmadev_clock clock = {
		.ticks = mask - 9, .ns = epoch, .frac = 512, .mask = mask, .shift = 10};
	struct puppet puppet;

	puppet_start(&puppet, subject, SLOTS, 0, 0);
	assert_int_equal(rdmadev_cq_ticks_to_ns(puppet.cq, 5), 0);
	assert_refused(rdmadev_cq_set_clock(puppet.cq, &clock), EINVAL, "mult");
	clock.mult = 6656;
	assert_done(rdmadev_cq_set_clock(puppet.cq, &clock));
	assert_int_equal(rdmadev_cq_ticks_to_ns(puppet.cq, clock.ticks), epoch);
	assert_int_equal(rdmadev_cq_ticks_to_ns(puppet.cq, 11), epoch + 137);
	assert_int_equal(rdmadev_cq_ticks_to_ns(puppet.cq, clock.ticks - 101), epoch - 656);
	clock = (struct rdmadev_clock){.real_time = true};
	assert_done(rdmadev_cq_set_clock(puppet.cq, &clock));
	assert_int_equal(rdmadev_cq_ticks_to_ns(puppet.cq, UINT64_C(1700000000) << 32 | 42),
			 epoch + 42);
	puppet_stop(&puppet);
}

int
main(void)
{
	static const struct subject_test tests[] = {
		ON_EVERY_PATH(receives_end_in_the_order_that_the_cqes_give),
		ON_EVERY_PATH(an_xrc_srq_outlives_an_error_or_is_refused),
		ON_ONE_PATH(ticks_convert_on_both_sides_of_the_reading),
	};

	return run_on_subjects(tests, RTE_DIM(tests));
}
