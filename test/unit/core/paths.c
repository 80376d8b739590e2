/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every vector path equals the scalar one. Two CQs, one on each path, get the same requests and the
 * same CQE bytes, which are random wherever they do not say whose CQE it is.
 */
#include "puppet.h"

#define MAX_BURST 64u
#define QUEUE_SLOTS 128u
#define CONTROL_BYTES 4 /* Every format keeps its ownership and opcode in its last word. */
#define UNTOUCHED 0xee

enum {
	SCALAR,
	VECTOR,
	SIDES
};

enum {
	FIRST_QP,
	SECOND_QP,
	SRQ_QP,
	QPS
};

/* A direction of a QP is number 2 * QP + send. */
#define QUEUES (2 * QPS)
#define SRQ_QUEUE (2 * SRQ_QP)

struct twins {
	struct side {
		struct puppet puppet;
		struct rdmadev_srq *srq;
		struct rdmadev_qp *qps[QPS];
		struct rdmadev_wc *output; /* MAX_BURST of them, and then a guard page. */
	} sides[SIDES];
	uint64_t structure[8]; /* The bits of a CQE that must stay as they were written. */
	uint16_t positions[QUEUES];
	uint64_t written, polled; /* A request's id is its number in the ring's order. */
	uint64_t random;
};

static void
find_structure(struct twins *twins)
{
	const struct puppet *puppet = &twins->sides[SCALAR].puppet;
	uint8_t *mask = (uint8_t *)twins->structure;
	struct rdv_layout layout = {0};
	const struct rdv_field *fields[] = {&layout.number, &layout.counter_low,
					    &layout.counter_high};

	puppet->format->layout(puppet->cq, &layout);
	memset(mask + puppet->format->cqe_size - CONTROL_BYTES, UINT8_MAX, CONTROL_BYTES);
	for (size_t i = 0; i < RTE_DIM(fields); i++)
		for (int byte = 0; byte < fields[i]->bytes; byte++)
			mask[fields[i]->offset + (layout.big_endian ? -byte : byte)] = UINT8_MAX;
}

static void
start_twins(struct twins *twins, const struct subject *subject, uint32_t slots, uint32_t first)
{
	*twins = (struct twins){.random = harness_seed()};
	for (struct side *side = twins->sides; side < twins->sides + SIDES; side++) {
		bool scalar = side == &twins->sides[SCALAR];
		struct subject own = {subject->variant,
				      scalar ? RDMADEV_PATH_SCALAR : subject->path};

		puppet_start(&side->puppet, &own, slots, first, RDMADEV_CQ_OVERSUBSCRIBE);
		side->srq = puppet_srq(QUEUE_SLOTS);
		for (uint32_t i = 0; i < QPS; i++)
			side->qps[i] = puppet_qp(&side->puppet, 0x8123 + 0x1111 * i, QUEUE_SLOTS,
						 i == SRQ_QP ? side->srq : NULL);
		side->output = guarded_alloc(MAX_BURST * sizeof(*side->output));
	}
	find_structure(twins);
}

static void
stop_twins(struct twins *twins)
{
	assert_int_equal(puppet_stats(&twins->sides[SCALAR].puppet).vector_cqes, 0);
	for (struct side *side = twins->sides; side < twins->sides + SIDES; side++) {
		for (uint32_t i = 0; i < QPS; i++)
			drop_qp(side->qps[i]);
		puppet_stop(&side->puppet);
		assert_done(rdmadev_srq_destroy(side->srq));
		guarded_free(side->output, MAX_BURST * sizeof(*side->output));
	}
}

/* Returns the request's position. */
static uint16_t
record_on_both(struct twins *twins, uint32_t queue)
{
	uint16_t position = twins->positions[queue]++;

	for (struct side *side = twins->sides; side < twins->sides + SIDES; side++) {
		struct rdmadev_record record = {.wr_id = twins->written,
						.index = position % QUEUE_SLOTS};
		uint16_t reclaimed;

		if (queue != SRQ_QUEUE) {
			record_request(side->qps[queue / 2], queue % 2 != 0, twins->written);
			continue;
		}
		rdmadev_srq_reclaim(side->srq, &reclaimed, 1);
		assert_int_equal(rdmadev_srq_record(side->srq, &record, 1), 1);
	}
	return queue == SRQ_QUEUE ? position % QUEUE_SLOTS : position;
}

static void
write_on_both(struct twins *twins, uint32_t queue)
{
	struct side *scalar = &twins->sides[SCALAR];
	uint32_t size = scalar->puppet.format->cqe_size;
	struct rdv_report report =
		success_of(scalar->qps[queue / 2], queue % 2 != 0, record_on_both(twins, queue));
	uint32_t kind = harness_below(&twins->random, 4);
	uint64_t *cqe;

	report.opcode = kind == 0 ? RDMADEV_WC_RECV_WRITE_IMM : RDMADEV_WC_RECV;
	report.flags = kind <= 1 ? RDMADEV_WC_WITH_IMM : kind == 2 ? RDMADEV_WC_WITH_INV : 0;
	report.solicited = twins->written % 5 == 0;
	cqe = puppet_write(&scalar->puppet, &report);
	for (uint32_t i = 0; i < size / sizeof(*cqe); i++)
		cqe[i] ^= harness_random(&twins->random) & ~twins->structure[i];
	memcpy(puppet_claim(&twins->sides[VECTOR].puppet), cqe, size);
	twins->written++;
}

/* All for one queue, or each for any. */
static void
write_many(struct twins *twins, uint32_t count)
{
	uint32_t only = harness_below(&twins->random, 2 * QUEUES);

	while (count-- != 0)
		write_on_both(twins, only < QUEUES ? only : harness_below(&twins->random, QUEUES));
}

/* Polls both into arrays that end at their guard pages. Returns the vector side's. */
static const struct rdmadev_wc *
poll_both(struct twins *twins, uint16_t burst, bool stamped)
{
	uint32_t expected = RTE_MIN(twins->written - twins->polled, (uint64_t)burst);
	struct rdmadev_wc *wc[SIDES];
	uint64_t ticks[MAX_BURST];

	for (int i = 0; i < SIDES; i++) {
		struct rdmadev_cq *cq = twins->sides[i].puppet.cq;

		wc[i] = twins->sides[i].output + MAX_BURST - burst;
		memset(wc[i], UNTOUCHED, burst * sizeof(*wc[i]));
		assert_int_equal(stamped ? rdmadev_cq_poll_burst_stamped(cq, wc[i], ticks, burst)
					 : rdmadev_cq_poll_burst(cq, wc[i], burst),
				 expected);
	}
	for (uint32_t i = 0; i < expected; i++, twins->polled++)
		if (wc[VECTOR][i].wr_id != twins->polled ||
		    wc[VECTOR][i].status != RDMADEV_WC_SUCCESS)
			fail_here("entry %u of %u is not the next success", i, burst);
	if (memcmp(wc[VECTOR], wc[SCALAR], expected * sizeof(*wc[0])) != 0)
		assert_memory_equal(wc[VECTOR], wc[SCALAR], expected * sizeof(*wc[0]));
	assert_memory_equal(twins->sides[VECTOR].puppet.doorbell,
			    twins->sides[SCALAR].puppet.doorbell, sizeof(uint64_t));
	return wc[VECTOR];
}

static uint64_t
vector_cqes(const struct twins *twins)
{
	return rdv_counter_read(&twins->sides[VECTOR].puppet.cq->stats.vector_cqes);
}

static void
assert_same_rings(const struct twins *twins)
{
	const struct rdmadev_ring *desc = &twins->sides[SCALAR].puppet.desc;

	assert_memory_equal(twins->sides[VECTOR].puppet.desc.base, desc->base,
			    (size_t)desc->slots * desc->slot_size);
}

static void
every_burst_size_offset_and_lap_agree(const struct subject *subject)
{
	const uint32_t slots = 128, places = 2 * slots;
	struct twins twins;

	start_twins(&twins, subject, slots, 0);
	for (uint16_t burst = 1; burst <= MAX_BURST; burst++) {
		bool started_at[2 * 128] = {false};

		for (uint32_t round = 0; round < places; round++) {
			uint64_t before = vector_cqes(&twins);

			assert_false(started_at[twins.polled % places]);
			started_at[twins.polled % places] = true;
			/* An odd step visits every place. */
			write_many(&twins, burst | 1);
			/* A plain poll for one needs no kernel. */
			poll_both(&twins, burst, burst == 1);
			assert_int_equal(vector_cqes(&twins) - before, burst);
			poll_both(&twins, 1, false);
		}
		assert_same_rings(&twins);
	}
	stop_twins(&twins);
}

static void
bursts_agree_whatever_is_ready(const struct subject *subject)
{
	bool any_count = rdv_format_find(subject->variant->format)->any_slot_count;
	const uint32_t slots = any_count ? 101 : 128;
	struct twins twins;

	start_twins(&twins, subject, slots, any_count ? 0 : UINT32_MAX - 1000);
	for (int round = 0; round < 3000; round++) {
		uint32_t room = slots - (uint32_t)(twins.written - twins.polled);

		write_many(&twins, harness_below(&twins.random, RTE_MIN(room + 1, MAX_BURST - 8)));
		poll_both(&twins, 1 + harness_below(&twins.random, MAX_BURST), false);
	}
	assert_same_rings(&twins);
	assert_true(vector_cqes(&twins) > twins.polled * 9 / 10);
	stop_twins(&twins);
}

static bool
is_untouched(const void *memory, size_t size)
{
	const uint8_t *bytes = memory;

	return size == 0 || (bytes[0] == UNTOUCHED && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* The ring and the output end at guard pages, and the entries that are ready end there too. */
static void
a_poll_touches_only_what_is_ready(const struct subject *subject)
{
	const uint32_t slots = 16, slot_size = subject->variant->slot_size;

	for (uint32_t i = 0; i < 3 * slots * 2; i++) {
		uint32_t ready = 1 + i % 3, first = i / 3 % slots;
		uint16_t burst = i < 3 * slots ? ready : MAX_BURST;
		uint8_t before[16 * 128], *ring;
		const struct rdmadev_wc *wc;
		struct twins twins;

		start_twins(&twins, subject, slots, first);
		poll_both(&twins, burst, false);
		write_many(&twins, ready);
		ring = twins.sides[VECTOR].puppet.desc.base;
		memcpy(before, ring, slots * slot_size);
		wc = poll_both(&twins, burst, false);
		assert_true(is_untouched(wc + ready, (burst - ready) * sizeof(*wc)));
		for (uint32_t ahead = ready; ahead < slots; ahead++) {
			size_t at = (first + ahead) % slots * slot_size;

			assert_memory_equal(ring + at, before + at, slot_size);
		}
		stop_twins(&twins);
	}
}

int
main(void)
{
	static const struct subject_test tests[] = {
		ON_VECTOR_PATHS(every_burst_size_offset_and_lap_agree),
		ON_VECTOR_PATHS(bursts_agree_whatever_is_ready),
		ON_VECTOR_PATHS(a_poll_touches_only_what_is_ready),
	};

	return run_on_subjects(tests, RTE_DIM(tests));
}
