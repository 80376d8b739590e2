/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The CQE decoders. The input is a script of posts, CQEs, damage to the ring, polls, resizes and
 * retirements. It is played on the scalar path, and then every vector path must do just the same.
 */
#include <stdlib.h>

#include "ledger.h"
#include "unit/core/puppet.h"

#define QPS 4
#define DATAGRAM_QP 1
#define FIRST_SHARING_QP 2 /* From here on they receive from the SRQ. */
#define MAX_QUEUE_SLOTS 32
#define MAX_RING_SLOTS 128
#define MAX_BURST 80 /* More than a CQ's backlog. */
#define MAX_RUN 40
#define MAX_STEPS 256
#define SEGMENTS (WQE_STRIDE / sizeof(struct segment))
#define BUFFER_BYTES 16
#define MLX5_READ 0x10
#define TRANSCRIPT_BYTES (4 << 20)

enum goal {
	KERNEL,
	COMPRESSED,
	SCATTERED,
	REFUSED,
	GOALS
};

static const char *const goals[GOALS + 1] = {
	[KERNEL] = "a vector kernel, if the CPU has one",
	[COMPRESSED] = "a compressed run",
	[SCATTERED] = "a payload from a CQE",
	[REFUSED] = "an impossible counter",
};

/* The positions of the requests for which no CQE has been written, oldest first. */
struct waiting {
	uint16_t positions[MAX_QUEUE_SLOTS];
	uint32_t count;
	uint16_t next;
};

static struct scene {
	struct puppet puppet;
	uint32_t queue_slots;
	struct rdmadev_srq *srq;
	struct waiting shared;
	struct end {
		struct rdmadev_qp *qp;
		struct waiting sends, receives;
		bool shows_all, xrc, retiring;
	} ends[QPS];
	uint32_t retired;
} scene;

/* Of an mlx5 WQE, for inline scatter. */
struct segment {
	rte_be32_t length, lkey;
	rte_be64_t addr;
};

static struct segment send_wqes[MAX_QUEUE_SLOTS][SEGMENTS], recv_wqes[MAX_QUEUE_SLOTS][SEGMENTS];
/* A guard page follows each of these. */
static uint8_t *buffers[SEGMENTS];
static struct rdmadev_wc *output;
static uint64_t *output_ticks;

static bool has_vector_path;

/* All that the scalar path has shown. */
static struct {
	uint8_t bytes[TRANSCRIPT_BYTES];
	size_t at;
	enum rdmadev_path path;
} transcript;

/* Records some bytes on the scalar path, and returns them on any. */
static const void *
as_on_scalar(const void *bytes, size_t length)
{
	uint8_t *recorded = transcript.bytes + transcript.at;

	transcript.at += length;
	assert_true(transcript.at <= sizeof(transcript.bytes));
	return transcript.path == RDMADEV_PATH_SCALAR ? memcpy(recorded, bytes, length) : recorded;
}

static void
must_agree(const char *what, const void *bytes, size_t length)
{
	const void *expected = as_on_scalar(bytes, length);

	if (memcmp(bytes, expected, length) != 0) {
		print_error("%s differs between scalar and %s on %s\n", what,
			    rdmadev_path_name(transcript.path), scene.puppet.desc.format);
		assert_memory_equal(bytes, expected, length);
	}
}

static void
hand_back(void *context, uint64_t id, uint8_t opcode)
{
	must_agree("an id that is handed back", &id, sizeof(id));
	ledger_hand_back(context, id, opcode);
}

static void
attach_cq(struct fuzz_input *input, enum rdmadev_path path)
{
	const struct variant *variant = &variants[fuzz_below(input, variant_count)];
	const struct rdv_format *format = rdv_format_find(variant->format);
	struct rdmadev_cq_attr attr = {
		.flags = (fuzz_byte(input) & format->cq_flags) | RDMADEV_CQ_OVERSUBSCRIBE,
		.path = path,
	};
	uint32_t slots = MAX_RING_SLOTS >> fuzz_below(input, 5);
	void *fragments[MAX_RING_SLOTS];
	struct rdmadev_ring ring;

	if ((attr.flags & RDMADEV_CQ_COMPRESSION) != 0)
		attr.flags &= ~(uint32_t)RDMADEV_CQ_TIMESTAMPS;
	slots -= format->any_slot_count ? fuzz_below(input, 4) : 0;
	puppet_make_ring(&scene.puppet, variant, slots, fuzz_word(input));
	ring = scene.puppet.desc;
	if (fuzz_one_in(input, 4) && rte_is_power_of_2(slots)) {
		ring.fragment_slots = slots >> fuzz_below(input, 4);
		for (size_t i = 0; i < slots / ring.fragment_slots; i++)
			fragments[i] =
				RTE_PTR_ADD(ring.base, i * ring.fragment_slots * ring.slot_size);
		ring.fragments = fragments;
		ring.base = NULL;
	}
	assert_done(rdmadev_cq_attach(&ring, &attr, &scene.puppet.cq));
}

static void
attach_qp(struct fuzz_input *input, uint32_t index)
{
	struct end *end = &scene.ends[index];
	uint16_t first = rte_is_power_of_2(scene.queue_slots) ? -fuzz_byte(input) : 0;
	/* Alike in their low bits, so that they crowd the CQ's table. */
	struct rdmadev_qp_geometry geometry =
		puppet_geometry(0x10 + (index << 12), scene.queue_slots, first);
	struct rdmadev_qp_attr attr = {
		.type = index == DATAGRAM_QP ? RDMADEV_QP_UD : RDMADEV_QP_RC,
		.send_cq = scene.puppet.cq,
		.recv_cq = scene.puppet.cq,
		.srq = index >= FIRST_SHARING_QP ? scene.srq : NULL,
		.flags = fuzz_one_in(input, 4) ? RDMADEV_QP_HAND_BACK_UNSIGNALED : 0,
		.hand_back = hand_back,
	};

	/* XRC takes all of a CQ's receives off the kernels, so it is rare. */
	if (index == QPS - 1 && scene.puppet.format->srq_numbers && fuzz_one_in(input, 8)) {
		geometry.by_srq_number = end->xrc = true;
		attr.send_cq = NULL;
	}
	geometry.send.wqes = send_wqes;
	geometry.recv.wqes = recv_wqes;
	assert_done(rdmadev_qp_attach(&geometry, &attr, &end->qp));
	end->shows_all = attr.flags != 0;
	end->sends.next = end->receives.next = first;
}

static void
set_scene(struct fuzz_input *input, enum rdmadev_path path)
{
	struct rdmadev_queue_geometry geometry = {.stride = WQE_STRIDE, .wqes = recv_wqes};
	struct rdmadev_srq_attr attr = {.hand_back = hand_back};

	scene = (struct scene){.queue_slots = MAX_QUEUE_SLOTS >> fuzz_below(input, 3)};
	transcript.path = path;
	transcript.at = 0;
	for (size_t i = 0; i < SEGMENTS; i++)
		memset(buffers[i], 0, BUFFER_BYTES);
	attach_cq(input, path);
	scene.queue_slots -= scene.puppet.format->any_queue_size ? fuzz_below(input, 4) : 0;
	geometry.slots = attr.depth = scene.queue_slots;
	assert_done(rdmadev_srq_attach(&geometry, &attr, &scene.srq));
	for (uint32_t i = 0; i < QPS; i++)
		attach_qp(input, i);
}

static struct waiting *
queue_of(struct end *end, bool send)
{
	if (send)
		return &end->sends;
	return end >= &scene.ends[FIRST_SHARING_QP] ? &scene.shared : &end->receives;
}

static bool
record_shared(struct rdmadev_record *record)
{
	record->index = scene.shared.next;
	if (scene.shared.next < scene.queue_slots)
		scene.shared.next++;
	else if (rdmadev_srq_reclaim(scene.srq, &record->index, 1) == 0)
		return false;
	assert_int_equal(rdmadev_srq_record(scene.srq, record, 1), 1);
	return true;
}

/* If there is room. */
static void
post(struct end *end, bool send, struct rdmadev_record record)
{
	struct waiting *queue = queue_of(end, send);
	uint16_t position = queue->next;

	record.wr_id = ledger_next_id();
	record.length = 2 * BUFFER_BYTES; /* What a read can scatter to. */
	if (!ledger_has_room() || queue->count == MAX_QUEUE_SLOTS)
		return;
	if (queue == &scene.shared) {
		if (!record_shared(&record))
			return;
		position = record.index;
	} else if ((send ? rdmadev_qp_record_sends(end->qp, &record, 1)
			 : rdmadev_qp_record_recvs(end->qp, &record, 1)) == 1) {
		queue->next += send ? RTE_MAX(record.slots, 1) : 1;
	} else {
		return;
	}
	/* A false CQE can pass over signalled sends too. */
	ledger_posted(!send || end->shows_all);
	queue->positions[queue->count++] = position;
}

static void
post_some(struct fuzz_input *input)
{
	struct end *end = &FUZZ_PICK(input, scene.ends);
	bool send = fuzz_one_in(input, 2),
	     in_blocks = strcmp(scene.puppet.desc.format, "mlx5") == 0;
	struct rdmadev_record record = {0};

	if (send) {
		record.opcode = fuzz_below(input, RDMADEV_WC_FETCH_ADD + 1);
		record.flags =
			fuzz_byte(input) & (RDMADEV_RECORD_SIGNALED | RDMADEV_RECORD_WITH_IMM);
		record.slots = in_blocks ? fuzz_below(input, 4) : 1;
	}
	for (uint32_t count = 1 + fuzz_below(input, MAX_QUEUE_SLOTS); count > 0; count--)
		post(end, send, record);
}

/*
 * Reports a success of the request that has `skipped` before it, after posting one if none waits.
 * Those are passed over on a send queue, and wait on in any other.
 */
static bool
report_on(struct end *end, bool send, uint32_t skipped, struct rdv_report *report)
{
	struct waiting *queue = queue_of(end, send);
	uint32_t kept;

	if (queue->count == 0)
		post(end, send,
		     (struct rdmadev_record){.flags = send ? RDMADEV_RECORD_SIGNALED : 0});
	if (queue->count == 0 || end->retiring)
		return false;
	skipped %= queue->count;
	*report = success_of(end->qp, send, queue->positions[skipped]);
	report->src_qp = end->xrc ? rdmadev_qp_num(end->qp) : 0; /* mlx4 names the SRQ there. */
	kept = send ? 0 : skipped;
	memmove(queue->positions + kept, queue->positions + skipped + 1,
		(queue->count - skipped - 1) * sizeof(queue->positions[0]));
	queue->count -= 1 + skipped - kept;
	return true;
}

static uint8_t *
write_cqe(const struct rdv_report *report)
{
	uint32_t size = scene.puppet.format->cqe_size;
	uint8_t *cqe = puppet_write(&scene.puppet, report);

	return memmove(cqe, as_on_scalar(cqe, size), size); /* It may hold the time. */
}

/* Plain successes, which is what the kernels take: of one queue, or of any. */
static void
write_run(struct fuzz_input *input)
{
	static const uint8_t flags[] = {0, RDMADEV_WC_GRH, RDMADEV_WC_WITH_IMM,
					RDMADEV_WC_WITH_INV};
	uint32_t count = 1 + fuzz_below(input, MAX_RUN), only = fuzz_below(input, 4 * QPS);
	uint64_t random = fuzz_byte(input);
	struct rdv_report report;

	for (; count > 0 && puppet_has_room(&scene.puppet); count--) {
		uint32_t queue = only < 2 * QPS ? only : harness_below(&random, 2 * QPS);

		if (!report_on(&scene.ends[queue / 2], queue % 2 != 0, 0, &report))
			continue;
		report.flags = flags[harness_below(&random, RTE_DIM(flags))];
		report.byte_len = harness_below(&random, 2 * SEGMENTS * BUFFER_BYTES);
		report.imm = harness_random(&random);
		write_cqe(&report);
	}
}

/* Out of order, failed, with a payload, or with any bits flipped. */
static void
write_odd_one(struct fuzz_input *input)
{
	static const uint8_t payload[RDMADEV_SLOT_MAX / 2] = {1, 2, 3};
	const struct rdv_format *format = scene.puppet.format;
	uint32_t queue = fuzz_below(input, 2 * QPS), skipped = fuzz_below(input, 4);
	uint8_t status = fuzz_byte(input), *cqe;
	struct rdv_report report;

	if (!puppet_has_room(&scene.puppet) ||
	    !report_on(&scene.ends[queue / 2], queue % 2 != 0, skipped, &report))
		return;
	if (status < RDMADEV_WC_STATUS_COUNT &&
	    format->carries_status(status, queue == 2 * DATAGRAM_QP))
		report.status = status;
	if (status > INT8_MAX && format->scatter != NULL) {
		report.payload = payload;
		report.byte_len = status % (scene.puppet.desc.slot_size / 2 + 1);
	}
	cqe = write_cqe(&report);
	for (uint32_t flips = fuzz_below(input, 3); flips > 0; flips--) {
		/* The fields that matter most are near the end. */
		uint32_t back = fuzz_below(input, format->cqe_size);

		back >>= fuzz_below(input, 4);
		cqe[format->cqe_size - 1 - back] ^= fuzz_byte(input);
	}
}

static void
write_compressed(struct fuzz_input *input)
{
	struct puppet *puppet = &scene.puppet;
	struct end *end = &scene.ends[fuzz_below(input, FIRST_SHARING_QP)];
	uint32_t count = 2 + fuzz_below(input, MAX_RUN - 1), n = 0;
	struct rdv_report reports[MAX_RUN];

	if (puppet->format->write_compressed == NULL || !puppet_has_room(puppet) ||
	    (puppet->cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0 ||
	    puppet->written + count - puppet->cq->consumed > puppet->desc.slots)
		return;
	for (; n < count && report_on(end, false, 0, &reports[n]); n++)
		reports[n].byte_len = n;
	if (n > 1)
		puppet_write_compressed(puppet, reports, n, fuzz_below(input, 3));
}

static void
write_raw(struct fuzz_input *input)
{
	if (puppet_has_room(&scene.puppet))
		fuzz_fill(input, puppet_claim(&scene.puppet), scene.puppet.format->cqe_size);
}

/* Any byte of the ring, counted back from the adapter's place. */
static void
damage_ring(struct fuzz_input *input)
{
	const struct rdmadev_ring *ring = &scene.puppet.desc;
	uint32_t size = ring->slots * ring->slot_size;
	uint32_t at =
		scene.puppet.place.slot * ring->slot_size + size - 1 - fuzz_below(input, size);

	((uint8_t *)ring->base)[at % size] ^= fuzz_byte(input);
}

static void
poll_burst(uint16_t burst, bool stamped)
{
	struct rdmadev_cq *cq = scene.puppet.cq;
	struct rdmadev_wc *wc = output + MAX_BURST - burst;
	uint64_t *ticks = output_ticks + MAX_BURST - burst;
	uint16_t count = stamped ? rdmadev_cq_poll_burst_stamped(cq, wc, ticks, burst)
				 : rdmadev_cq_poll_burst(cq, wc, burst);

	assert_true(count <= burst);
	must_agree("a count", &count, sizeof(count));
	must_agree("a completion", wc, count * sizeof(*wc));
	must_agree("a timestamp", ticks, stamped ? count * sizeof(*ticks) : 0);
	must_agree("the doorbell", scene.puppet.doorbell, sizeof(scene.puppet.doorbell));
	scene.retired += ledger_complete(wc, count);
}

static void
poll_once(struct fuzz_input *input)
{
	uint16_t burst = fuzz_below(input, MAX_BURST + 1);

	poll_burst(burst, fuzz_one_in(input, 4));
}

static void
look_ahead(struct fuzz_input *input)
{
	uint32_t limit = fuzz_byte(input), waiting = rdmadev_cq_peek(scene.puppet.cq, limit);
	struct rdmadev_cq_moderation moderation = {.count = limit, .solicited_only = limit % 2};
	bool ready;

	assert_true(waiting <= limit);
	must_agree("a peek", &waiting, sizeof(waiting));
	rdmadev_cq_moderate(scene.puppet.cq, &moderation);
	ready = rdmadev_cq_ready(scene.puppet.cq);
	must_agree("readiness", &ready, sizeof(ready));
}

static void
retire(struct end *end, enum rdmadev_retire_mode mode)
{
	if (!end->retiring)
		assert_done(rdmadev_qp_retire(end->qp, mode));
	end->retiring = true;
}

static void
resize_or_retire(struct fuzz_input *input)
{
	struct end *end = &FUZZ_PICK(input, scene.ends);

	if (fuzz_one_in(input, 4)) {
		retire(end, fuzz_below(input, 2));
		return;
	}
	if (scene.puppet.format->resize_style == RDV_RESIZE_LOGICAL)
		return;
	/* First one that fails: it may read the ring, where forged CQEs take it past the adapter.
	 */
	if (rdmadev_cq_resize_begin(scene.puppet.cq, MAX_RING_SLOTS) == 0)
		assert_done(rdmadev_cq_resize_end(scene.puppet.cq, NULL));
	if (puppet_has_room(&scene.puppet))
		puppet_resize(&scene.puppet, MAX_RING_SLOTS >> fuzz_below(input, 5));
}

static void
strike_scene(void)
{
	const struct rdmadev_ring *ring = &scene.puppet.desc;
	struct rdmadev_cq_stats stats;

	for (uint32_t i = 0; i < QPS; i++)
		retire(&scene.ends[i], RDMADEV_RETIRE_DRAIN);
	for (uint32_t polls = 0; scene.retired < QPS; polls++) {
		if (polls == MAX_RING_SLOTS)
			fail_here("a QP does not retire");
		poll_burst(MAX_BURST, false);
	}
	stats = puppet_stats(&scene.puppet);
	fuzz_reach(KERNEL, stats.vector_cqes != 0 || !has_vector_path);
	fuzz_reach(COMPRESSED, stats.compressed_cqes != 0);
	fuzz_reach(SCATTERED, buffers[0][0] != 0);
	fuzz_reach(REFUSED, stats.bad_counter != 0);
	stats.vector_cqes = 0;
	must_agree("a statistic", &stats, sizeof(stats));
	must_agree("the ring", ring->base, (size_t)ring->slots * ring->slot_size);
	for (size_t i = 0; i < SEGMENTS; i++)
		must_agree("a payload", buffers[i], BUFFER_BYTES);
	for (uint32_t i = 0; i < QPS; i++)
		assert_done(rdmadev_qp_destroy(scene.ends[i].qp));
	puppet_stop(&scene.puppet);
	assert_done(rdmadev_srq_destroy(scene.srq));
	ledger_close();
}

static void
run(struct fuzz_input *whole)
{
	static void (*const steps[])(struct fuzz_input *) = {
		post_some,     write_run,  write_run,	     write_run,	       write_odd_one,
		write_odd_one, write_raw,  write_compressed, poll_once,	       poll_once,
		poll_once,     look_ahead, damage_ring,	     resize_or_retire,
	};

	for (enum rdmadev_path path = RDMADEV_PATH_SCALAR; path < RDMADEV_PATH_COUNT; path++) {
		struct fuzz_input input = *whole;

		if (!rdmadev_path_supported(path))
			continue;
		set_scene(&input, path);
		for (int i = 0; i < MAX_STEPS && fuzz_left(&input) > 0; i++)
			FUZZ_PICK(&input, steps)(&input);
		strike_scene();
	}
}

/* Every receive scatters to all the buffers, and every send is a read into the last two. */
static void
start(void)
{
	const struct segment control = {RTE_BE32(MLX5_READ), RTE_BE32(SEGMENTS), 0};

	for (int path = RDMADEV_PATH_SCALAR + 1; path < RDMADEV_PATH_COUNT; path++)
		has_vector_path |= rdmadev_path_supported(path);
	output = guarded_alloc(MAX_BURST * sizeof(*output));
	output_ticks = guarded_alloc(MAX_BURST * sizeof(*output_ticks));
	for (size_t i = 0; i < SEGMENTS; i++) {
		struct segment data = {RTE_BE32(BUFFER_BYTES), RTE_BE32(1), 0};

		buffers[i] = guarded_alloc(BUFFER_BYTES);
		data.addr = rte_cpu_to_be_64((uintptr_t)buffers[i]);
		for (size_t slot = 0; slot < MAX_QUEUE_SLOTS; slot++) {
			recv_wqes[slot][i] = data;
			send_wqes[slot][i] = i == 0 ? control : data;
		}
	}
}

const struct fuzz_target fuzz_cqe = {"cqe", run, fuzz_sow_noise, start, .short_run = 2000, goals};
