/* SPDX-License-Identifier: BSD-3-Clause */
/* Nothing in a ring is trusted: a bad CQE is counted, and costs no other request its completion. */
#include "puppet.h"

#define SLOTS 128u
#define QUEUE_SLOTS 8u
#define NEIGHBOURS 5 /* Good CQEs on each side of a bad one. */

/* A bad CQE for `victim` or `stranger` goes among the bystander's good ones. */
struct scene {
	struct puppet puppet, elsewhere;
	struct rdmadev_srq *srq;
	struct rdmadev_qp *bystander, *victim, *sharer, *stranger;
	uint16_t good;
};

static void
set_scene(struct scene *scene, const struct subject *subject)
{
	*scene = (struct scene){.srq = puppet_srq(QUEUE_SLOTS)};
	puppet_start(&scene->puppet, subject, SLOTS, 0, 0);
	puppet_start(&scene->elsewhere, subject, SLOTS, 0, 0);
	scene->bystander = puppet_qp(&scene->puppet, 0x10, 2 * QUEUE_SLOTS, NULL);
	scene->victim = puppet_qp(&scene->puppet, 0x20, QUEUE_SLOTS, NULL);
	scene->sharer = puppet_qp(&scene->puppet, 0x30, QUEUE_SLOTS, scene->srq);
	scene->stranger = puppet_qp(&scene->elsewhere, 0x40, QUEUE_SLOTS, NULL);
}

static void
strike_scene(struct scene *scene)
{
	drop_qp(scene->bystander);
	drop_qp(scene->victim);
	drop_qp(scene->sharer);
	drop_qp(scene->stranger);
	puppet_stop(&scene->puppet);
	puppet_stop(&scene->elsewhere);
	assert_done(rdmadev_srq_destroy(scene->srq));
}

static void
write_neighbours(struct scene *scene)
{
	for (int i = 0; i < NEIGHBOURS; i++, scene->good++) {
		struct rdv_report report = success_of(scene->bystander, false, scene->good);

		record_request(scene->bystander, false, scene->good);
		puppet_write(&scene->puppet, &report);
	}
}

/* Returns the bad CQE, which may yet be made worse. */
static uint8_t *
write_among_neighbours(struct scene *scene, struct rdv_report bad)
{
	uint8_t *cqe;

	write_neighbours(scene);
	cqe = puppet_write(&scene->puppet, &bad);
	write_neighbours(scene);
	return cqe;
}

/* One poll must give every neighbour. Returns how many others it gave, and the last of them. */
static uint16_t
poll_past(struct scene *scene, struct rdmadev_wc *other)
{
	struct rdmadev_wc wc[4 * NEIGHBOURS];
	uint16_t count = rdmadev_cq_poll_burst(scene->puppet.cq, wc, RTE_DIM(wc));
	uint16_t next = scene->good - 2 * NEIGHBOURS;

	for (uint16_t i = 0; i < count; i++) {
		if (wc[i].qp_num != rdmadev_qp_num(scene->bystander)) {
			*other = wc[i];
			continue;
		}
		assert_int_equal(wc[i].status, RDMADEV_WC_SUCCESS);
		assert_int_equal(wc[i].wr_id, next++);
	}
	assert_int_equal(next, scene->good);
	return count - 2 * NEIGHBOURS;
}

static void
assert_dropped(struct scene *scene, struct rdv_report bad)
{
	struct rdmadev_wc other;

	write_among_neighbours(scene, bad);
	assert_int_equal(poll_past(scene, &other), 0);
}

static void
an_unknown_qp_is_counted(const struct subject *subject)
{
	struct scene scene;

	set_scene(&scene, subject);
	for (int i = 0; i < 4; i++) {
		struct rdv_report bad = success_of(scene.stranger, i % 2 != 0, 0);

		bad.status = i < 2 ? RDMADEV_WC_SUCCESS : RDMADEV_WC_LOC_PROT_ERR;
		assert_dropped(&scene, bad);
		assert_int_equal(puppet_stats(&scene.puppet).unknown_qp, i + 1);
	}
	strike_scene(&scene);
}

static void
an_impossible_counter_is_counted(const struct subject *subject)
{
	struct rdmadev_record shared = {.wr_id = 88, .index = 3};
	struct rdmadev_wc wc = {0};
	struct scene scene;

	set_scene(&scene, subject);
	/* Nothing is outstanding. */
	assert_dropped(&scene, success_of(scene.victim, false, 0));
	assert_dropped(&scene, success_of(scene.victim, true, 0));
	/* Something is, but not that. */
	record_request(scene.victim, true, 77);
	assert_int_equal(rdmadev_srq_record(scene.srq, &shared, 1), 1);
	assert_dropped(&scene, success_of(scene.victim, true, 1));
	assert_dropped(&scene, success_of(scene.victim, true, UINT16_MAX));
	assert_dropped(&scene, success_of(scene.sharer, false, 2));
	assert_dropped(&scene, success_of(scene.sharer, false, UINT16_MAX));
	/* It was, until the same CQE came the first time. */
	for (int i = 0; i < 2; i++) {
		struct rdv_report real = i == 0 ? success_of(scene.victim, true, 0)
						: success_of(scene.sharer, false, shared.index);

		write_among_neighbours(&scene, real);
		assert_int_equal(poll_past(&scene, &wc), 1);
		assert_int_equal(wc.wr_id, i == 0 ? 77 : 88);
		assert_dropped(&scene, real);
	}
	assert_int_equal(puppet_stats(&scene.puppet).bad_counter, 8);
	strike_scene(&scene);
}

/* ocrdma's CQE has no opcode; false there. */
static bool
spoil_opcode(const struct puppet *puppet, uint8_t *cqe)
{
	const char *format = puppet->format->name;
	uint8_t *last = cqe + puppet->format->cqe_size - 1;

	if (strcmp(format, "mlx5") == 0)
		*last = (*last & 0x0f) | 0x90;
	else if (strcmp(format, "mlx4") == 0)
		*last |= 0x0c;
	else if (strcmp(format, "ocrdma") != 0)
		last[-3] = 0x1d;
	return strcmp(format, "ocrdma") != 0;
}

static void
an_unknown_opcode_is_counted_and_loses_no_buffer(const struct subject *subject)
{
	struct rdmadev_wc wc = {0};
	struct scene scene;
	bool spoiled;

	set_scene(&scene, subject);
	record_request(scene.victim, false, 77);
	spoiled = spoil_opcode(&scene.puppet,
			       write_among_neighbours(&scene, success_of(scene.victim, false, 0)));
	/* Where the CQE does not even say which queue it is for, the request waits for a flush. */
	if (poll_past(&scene, &wc) == 0) {
		struct rdmadev_qp *victim = scene.victim;
		struct rdmadev_wc last;

		assert_done(rdmadev_qp_retire(victim, RDMADEV_RETIRE_DRAIN));
		assert_true(rdmadev_cq_poll_one(scene.puppet.cq, &wc));
		assert_true(rdmadev_cq_poll_one(scene.puppet.cq, &last));
		assert_done(rdmadev_qp_destroy(victim));
		scene.victim = puppet_qp(&scene.puppet, 0x20, QUEUE_SLOTS, NULL);
	}
	assert_int_equal(wc.wr_id, 77);
	assert_int_equal(wc.status != RDMADEV_WC_SUCCESS, spoiled);
	assert_int_equal(puppet_stats(&scene.puppet).bad_opcode, spoiled);
	strike_scene(&scene);
}

/* Only an unsignalled send may end without a word when a later one completes. */
static void
a_send_whose_cqe_was_dropped_is_shown_with_the_next(const struct subject *subject)
{
	struct rdmadev_wc wc[4];
	struct scene scene;

	for (int damage = 0; damage < 3; damage++) {
		struct rdv_report damaged, next;
		uint8_t *cqe;

		set_scene(&scene, subject);
		damaged = success_of(scene.victim, true, 0);
		next = success_of(scene.victim, true, 1);
		record_request(scene.victim, true, 0);
		record_request(scene.victim, true, 1);
		if (damage == 0)
			damaged.wq = &scene.stranger->sq;
		else if (damage == 1)
			damaged.position += 2;
		cqe = puppet_write(&scene.puppet, &damaged);
		if (damage == 2 && strcmp(scene.puppet.format->name, "mlx5") == 0)
			spoil_opcode(&scene.puppet, cqe);
		puppet_write(&scene.puppet, &next);
		assert_int_equal(rdmadev_cq_poll_burst(scene.puppet.cq, wc, RTE_DIM(wc)), 2);
		assert_int_equal(wc[0].wr_id, 0);
		assert_int_equal(wc[1].wr_id, 1);
		strike_scene(&scene);
	}
}

static const struct rdv_format *honest_format;

static void
write_spoiled_marker(void *cqe, bool odd_lap)
{
	uint32_t size = honest_format->cqe_size;

	honest_format->write_marker(cqe, odd_lap);
	((uint8_t *)cqe)[size - 1] ^= size == 64 ? 0x20 : 0x01; /* To an unknown opcode. */
}

static void
a_spoiled_resize_marker_stalls_nobody(const struct subject *subject)
{
	struct rdv_format spoiling;
	struct rdmadev_wc other;
	struct scene scene;

	set_scene(&scene, subject);
	honest_format = scene.puppet.format;
	spoiling = *honest_format;
	spoiling.write_marker = write_spoiled_marker;
	scene.puppet.format = &spoiling;
	write_neighbours(&scene);
	if (spoiling.resize_style != RDV_RESIZE_LOGICAL)
		assert_done(puppet_resize(&scene.puppet, 2 * SLOTS));
	write_neighbours(&scene);
	assert_int_equal(poll_past(&scene, &other), 0);
	assert_int_equal(puppet_stats(&scene.puppet).bad_opcode != 0,
			 spoiling.resize_style == RDV_RESIZE_MARKER);
	strike_scene(&scene);
}

/* Requests by id, under a rain of damaged CQEs. */
struct storm {
	struct puppet puppet;
	struct rdmadev_srq *srq;
	struct rdmadev_qp *qps[3];
	uint8_t endings[3 * 2 * QUEUE_SLOTS];
	uint64_t random;
};

static void
note_ending(void *context, uint64_t id, __rte_unused uint8_t opcode)
{
	struct storm *storm = context;

	assert_in_range(id, 0, RTE_DIM(storm->endings) - 1);
	assert_int_equal(storm->endings[id]++, 0);
}

/* An RC QP, a UD one and one on an SRQ, with every queue full. */
static void
start_storm(struct storm *storm, const struct subject *subject)
{
	struct rdmadev_queue_geometry shared = {.slots = QUEUE_SLOTS, .stride = WQE_STRIDE};
	struct rdmadev_srq_attr srq_attr = {.context = storm, .hand_back = note_ending};
	uint32_t compression =
		rdv_format_find(subject->variant->format)->cq_flags & RDMADEV_CQ_COMPRESSION;
	uint64_t id = 0;

	memset(storm->endings, 0, sizeof(storm->endings));
	puppet_start(&storm->puppet, subject, SLOTS, harness_below(&storm->random, 2 * SLOTS),
		     harness_below(&storm->random, 2) != 0 ? compression : 0);
	srq_attr.depth = QUEUE_SLOTS;
	assert_done(rdmadev_srq_attach(&shared, &srq_attr, &storm->srq));
	for (uint32_t i = 0; i < RTE_DIM(storm->qps); i++) {
		struct rdmadev_qp_geometry geometry = puppet_geometry(0x10 + i, QUEUE_SLOTS, 0);
		/* Stepwise, so that a CQE that skips sends leaves a trace of them. */
		struct rdmadev_qp_attr attr = {.type = i == 1 ? RDMADEV_QP_UD : RDMADEV_QP_RC,
					       .send_cq = storm->puppet.cq,
					       .recv_cq = storm->puppet.cq,
					       .srq = i == 2 ? storm->srq : NULL,
					       .flags = RDMADEV_QP_HAND_BACK_UNSIGNALED,
					       .context = storm,
					       .hand_back = note_ending};

		assert_done(rdmadev_qp_attach(&geometry, &attr, &storm->qps[i]));
		for (uint16_t slot = 0; slot < QUEUE_SLOTS; slot++, id += 2) {
			struct rdmadev_record record = {.wr_id = id + 1, .index = slot};

			record_request(storm->qps[i], true, id);
			if (attr.srq == NULL)
				record_request(storm->qps[i], false, id + 1);
			else
				assert_int_equal(rdmadev_srq_record(storm->srq, &record, 1), 1);
		}
	}
}

static void
write_damaged(struct storm *storm)
{
	uint64_t *random = &storm->random;
	uint32_t size = storm->puppet.format->cqe_size;
	struct rdv_report report =
		success_of(storm->qps[harness_below(random, RTE_DIM(storm->qps))],
			   harness_below(random, 2) != 0, harness_below(random, QUEUE_SLOTS));
	uint32_t damage = harness_below(random, 8) == 0 ? size : harness_below(random, 3);
	uint8_t *cqe;

	if (harness_below(random, 8) == 0)
		report.status = RDMADEV_WC_LOC_PROT_ERR;
	cqe = puppet_write(&storm->puppet, &report);
	/* Mostly near the end, where the fields that matter are. The ownership bit stays. */
	for (; damage != 0; damage--) {
		uint32_t at = size - 1 - harness_below(random, 1 + harness_below(random, size));
		uint8_t ownership = size == 64 ? 0x01 : 0x80;

		cqe[at] ^= harness_random(random) & (at == size - 1 ? ~ownership : UINT8_MAX);
	}
}

/* Returns how many QPs retired. */
static uint32_t
poll_storm(struct storm *storm)
{
	struct rdmadev_wc wc[16];
	uint16_t burst = 1 + harness_below(&storm->random, RTE_DIM(wc));
	uint16_t count = rdmadev_cq_poll_burst(storm->puppet.cq, wc, burst);
	uint32_t retired = 0;

	assert_true(count <= burst);
	for (uint16_t i = 0; i < count; i++) {
		assert_in_range(wc[i].status, 0, RDMADEV_WC_STATUS_COUNT - 1);
		if (wc[i].opcode == RDMADEV_WC_QP_RETIRED)
			retired++;
		else
			note_ending(storm, wc[i].wr_id, wc[i].opcode);
	}
	return retired;
}

static void
damaged_cqes_end_no_request_twice_and_lose_none(const struct subject *subject)
{
	struct storm storm = {.random = harness_seed()};

	for (int round = 0; round < 300; round++) {
		uint32_t retired = 0;

		start_storm(&storm, subject);
		for (uint32_t i = 0; i < SLOTS / 2; i++)
			write_damaged(&storm);
		for (uint32_t i = harness_below(&storm.random, 20); i != 0; i--)
			poll_storm(&storm);
		for (uint32_t i = 0; i < RTE_DIM(storm.qps); i++)
			assert_done(
				rdmadev_qp_retire(storm.qps[i], harness_below(&storm.random, 2)));
		for (uint32_t polls = 0; retired != RTE_DIM(storm.qps); polls++) {
			assert_true(polls < 4 * SLOTS);
			retired += poll_storm(&storm);
		}
		for (uint32_t i = 0; i < RTE_DIM(storm.qps); i++)
			assert_done(rdmadev_qp_destroy(storm.qps[i]));
		puppet_stop(&storm.puppet);
		assert_done(rdmadev_srq_destroy(storm.srq));
		assert_null(memchr(storm.endings, 0, sizeof(storm.endings)));
	}
}

int
main(void)
{
	static const struct subject_test tests[] = {
		ON_EVERY_PATH(an_unknown_qp_is_counted),
		ON_EVERY_PATH(an_impossible_counter_is_counted),
		ON_EVERY_PATH(an_unknown_opcode_is_counted_and_loses_no_buffer),
		ON_EVERY_PATH(a_send_whose_cqe_was_dropped_is_shown_with_the_next),
		ON_EVERY_PATH(a_spoiled_resize_marker_stalls_nobody),
		ON_EVERY_PATH(damaged_cqes_end_no_request_twice_and_lose_none),
	};

	return run_on_subjects(tests, RTE_DIM(tests));
}
