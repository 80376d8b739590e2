/* SPDX-License-Identifier: BSD-3-Clause */
/* Indices, counters and doorbells, where they wrap and where they meet. */
#include <endian.h>

#include "puppet.h"

#define SLOTS 64u
#define QP_NUMBER 0x4321

static void
complete_recvs(struct puppet *puppet, struct rdmadev_qp *qp, uint64_t *next, uint32_t count)
{
	for (; count != 0; count--, ++*next) {
		struct rdv_report report = success_of(qp, false, (uint16_t)*next);

		record_request(qp, false, *next);
		puppet_write(puppet, &report);
	}
}

static void
expect_ids(struct puppet *puppet, uint16_t burst, uint64_t first, uint16_t count)
{
	struct rdmadev_wc wc[2 * SLOTS];

	assert_int_equal(rdmadev_cq_poll_burst(puppet->cq, wc, burst), count);
	for (uint16_t i = 0; i < count; i++) {
		assert_int_equal(wc[i].wr_id, first + i);
		assert_int_equal(wc[i].status, RDMADEV_WC_SUCCESS);
	}
}

static void
a_full_ring_is_read_once(const struct subject *subject)
{
	struct puppet puppet;
	struct rdmadev_qp *qp;
	uint64_t next = 0;
	uint32_t size;

	puppet_start(&puppet, subject, SLOTS, 0, RDMADEV_CQ_OVERSUBSCRIBE);
	qp = puppet_qp(&puppet, QP_NUMBER, SLOTS, NULL);
	size = puppet_info(&puppet).size;
	assert_int_equal(size, SLOTS - 1);
	/* What it says that it holds, and then the spare slot too. */
	for (uint32_t lap = 0; lap < 2 * SLOTS; lap++) {
		uint32_t count = size + lap % 2;

		complete_recvs(&puppet, qp, &next, count);
		assert_int_equal(rdmadev_cq_peek(puppet.cq, UINT32_MAX), count);
		expect_ids(&puppet, 2 * SLOTS, next - count, count);
		expect_ids(&puppet, 2 * SLOTS, 0, 0);
	}
	drop_qp(qp);
	puppet_stop(&puppet);
}

static void
the_consumer_never_passes_the_producer(const struct subject *subject)
{
	struct puppet puppet;
	struct rdmadev_qp *qp;

	puppet_start(&puppet, subject, 4, 0, 0);
	qp = puppet_qp(&puppet, QP_NUMBER, 1, NULL);
	for (uint64_t next = 0; next < 20;) {
		complete_recvs(&puppet, qp, &next, 1);
		expect_ids(&puppet, 2, next - 1, 1);
		expect_ids(&puppet, 2, 0, 0);
		assert_int_equal(puppet_stats(&puppet).cqes, next);
	}
	drop_qp(qp);
	puppet_stop(&puppet);
}

static void
sparse_signals_keep_their_ids_past_16_bits(const struct subject *subject)
{
	const uint64_t interval = 7, total = 200004;
	uint64_t shown = 0;
	struct rdmadev_wc wc[SLOTS];
	struct puppet puppet;
	struct rdmadev_qp *qp;

	puppet_start(&puppet, subject, 4 * SLOTS, 0, 0);
	qp = puppet_qp(&puppet, QP_NUMBER, SLOTS, NULL);
	for (uint64_t id = 0; id < total;) {
		struct rdv_report report = success_of(qp, true, (uint16_t)id);
		bool signaled = ++id % interval == 0;
		struct rdmadev_record record = {.wr_id = id,
						.flags = signaled ? RDMADEV_RECORD_SIGNALED : 0};

		assert_int_equal(rdmadev_qp_record_sends(qp, &record, 1), 1);
		assert_false(record.flags & RDMADEV_RECORD_ADD_SIGNAL);
		if (signaled)
			puppet_write(&puppet, &report);
		if (rdmadev_qp_send_room(qp) != 0 && id != total)
			continue;
		for (uint16_t i = 0, n = rdmadev_cq_poll_burst(puppet.cq, wc, SLOTS); i < n; i++)
			assert_int_equal(wc[i].wr_id, ++shown * interval);
	}
	assert_int_equal(shown, total / interval);
	assert_int_equal(rdmadev_qp_send_room(qp), SLOTS);
	assert_done(rdmadev_qp_destroy(qp));
	puppet_stop(&puppet);
}

/* What each adapter wants to read once `count` more slots have taken it to `index`. */
static void
assert_doorbell(const struct puppet *puppet, uint32_t index, uint32_t count)
{
	const uint32_t tavor_increment = 1u << 24, ocrdma_count_shift = 16;
	const char *format = puppet->format->name;
	uint32_t words[2] = {0};

	if (strcmp(format, "tavor") == 0) {
		words[0] = htobe32(tavor_increment | PUPPET_CQ_NUMBER);
		words[1] = htobe32(count - 1);
	} else if (strcmp(format, "ocrdma") == 0) {
		words[0] = htole32(count << ocrdma_count_shift | PUPPET_CQ_NUMBER);
	} else {
		words[0] = htobe32(strcmp(format, "arbel") == 0 ? index : index & 0xffffff);
	}
	assert_memory_equal(puppet->doorbell, words, sizeof(words));
}

static void
the_doorbell_is_right_across_every_wrap(const struct subject *subject)
{
	const uint64_t wraps[] = {1u << 16, 1u << 24, 1u << 31, UINT64_C(1) << 32};

	for (size_t i = 0; i < RTE_DIM(wraps); i++) {
		uint32_t first = (uint32_t)(wraps[i] - 100);
		struct puppet puppet;
		struct rdmadev_qp *qp;
		uint64_t next = 0;

		puppet_start(&puppet, subject, SLOTS, first, 0);
		qp = puppet_qp(&puppet, QP_NUMBER, SLOTS / 4, NULL);
		for (uint16_t round = 0; next < 200; round++) {
			uint16_t count = 1 + round % 5;

			complete_recvs(&puppet, qp, &next, count);
			expect_ids(&puppet, count + round % 2, next - count, count);
			assert_doorbell(&puppet, (uint32_t)(first + next), count);
			/* Tavor would take a count of none for 2^32. */
			expect_ids(&puppet, 8, 0, 0);
			assert_doorbell(&puppet, (uint32_t)(first + next), count);
		}
		assert_int_equal(puppet_stats(&puppet).cqes, next);
		drop_qp(qp);
		puppet_stop(&puppet);
	}
}

/* The table grows while CQEs wait. The numbers are dense, or share their low bits. */
static void
any_qp_number_is_found(const struct subject *subject)
{
	enum {
		COUNT = 500
	};
	struct rdmadev_qp *qps[COUNT];
	struct puppet puppet;
	struct rdmadev_wc wc;

	for (int dense = 0; dense <= 1; dense++) {
		uint32_t most, step;

		puppet_start(&puppet, subject, 1024, 0, 0);
		most = puppet.format->max_qp_num;
		step = dense ? 1 : (most + 1) / 512;
		for (uint64_t i = 0; i < COUNT; i++) {
			uint64_t id = 0;

			qps[i] = puppet_qp(&puppet, most - i * step, 1, NULL);
			complete_recvs(&puppet, qps[i], &id, 1);
		}
		for (uint32_t i = 0; i < COUNT; i++) {
			assert_true(rdmadev_cq_poll_one(puppet.cq, &wc));
			assert_int_equal(wc.qp_num, most - i * step);
			assert_done(rdmadev_qp_destroy(qps[i]));
		}
		puppet_stop(&puppet);
	}
}

int
main(void)
{
	static const struct subject_test tests[] = {
		ON_EVERY_PATH(a_full_ring_is_read_once),
		ON_EVERY_PATH(the_consumer_never_passes_the_producer),
		ON_EVERY_PATH(sparse_signals_keep_their_ids_past_16_bits),
		ON_EVERY_PATH(the_doorbell_is_right_across_every_wrap),
		ON_ONE_PATH(any_qp_number_is_found),
	};

	return run_on_subjects(tests, RTE_DIM(tests));
}
