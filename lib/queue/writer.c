/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include <rte_cycles.h>
#include <rte_malloc.h>

#include "queue/cq.h"

#define LONGEST_RUN 32 /* Receives in one compressed entry. */

_Thread_local struct rdv_wakings *rdv_own_wakings;

struct rdv_writer {
	struct rdmadev_cq *cq;
	const struct rdv_format *format;
	const struct rdv_ring *ring;
	struct rdv_place place;
	uint64_t produced; /* Counts as cq->consumed does, and includes the held reports. */
	uint64_t limit;	   /* What `produced` may reach, going by the last look at the consumer. */
	uint64_t marker_end; /* `produced` after the last resize marker, which takes no room. */
	uint32_t size;
	bool compresses, overran;
	uint32_t held;
	struct rdv_report reports[LONGEST_RUN];
	struct rdv_writer_config config;

	/* The consumer writes these, as it would for an adapter. */
	alignas(RTE_CACHE_LINE_SIZE) uint64_t doorbell;
	uint64_t arm_record, arm_register;
};

uint64_t
rdv_writer_ticks(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

/* A tick is a nanosecond; the reading supplies the bits that a CQE lacks. */
static bool
read_clock(const struct rdmadev *dev, struct rdmadev_clock *clock)
{
	uint64_t now = rdv_writer_ticks();

	*clock = (struct rdmadev_clock){
		.ticks = now,
		.ns = now,
		.mask = rdv_format_find(dev->info.cqe_format)->tick_mask,
		.mult = 1,
	};
	return true;
}

static int
new_ring(struct rdv_writer *writer, uint32_t size, struct rdv_ring **ring)
{
	struct rdmadev_ring desc = writer->config.ring;

	desc.slots = rte_align32pow2(size + 1);
	return rdv_ring_alloc(writer->format, &desc, writer->cq->dev->info.socket_id, ring);
}

static void
start_ring(struct rdv_writer *writer, const struct rdv_ring *ring, struct rdv_place place)
{
	rdv_ring_clear(writer->format, ring, place);
	writer->ring = ring;
	writer->place = place;
}

int
rdv_writer_create(struct rdmadev_cq *cq, const struct rdv_writer_config *config,
		  struct rdv_writer **created)
{
	struct rdv_writer *writer =
		rdv_alloc("a CQ's writer", sizeof(*writer), 0, cq->dev->info.socket_id);
	struct rdmadev_ring desc = config->ring;
	struct rdv_ring *ring;
	int ret;

	if (writer == NULL)
		return -ENOMEM;
	writer->cq = cq;
	writer->format = rdv_format_find(desc.format);
	writer->config = *config;
	writer->size = cq->attr.size;
	writer->limit = writer->produced = desc.consumer_index;
	writer->compresses = (cq->attr.flags & RDMADEV_CQ_COMPRESSION) != 0;
	desc.doorbell = &writer->doorbell;
	desc.arm_record = &writer->arm_record;
	desc.arm_register = &writer->arm_register;
	ret = new_ring(writer,
		       writer->format->resize_style == RDV_RESIZE_LOGICAL ? cq->attr.max_size
									  : cq->attr.size,
		       &ring);
	if (ret == 0)
		ret = rdv_cq_take_ring(cq, &desc, ring);
	if (ret != 0) {
		rte_free(writer);
		return ret;
	}
	start_ring(writer, ring, rdv_ring_place(ring, desc.consumer_index));
	cq->device_marks_solicited = !writer->format->solicited_bit;
	if ((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0)
		cq->read_clock = read_clock;
	*created = writer;
	return 0;
}

void
rdv_writer_destroy(struct rdv_writer *writer)
{
	rte_free(writer);
}

/* Looks at the consumer again. Returns how many CQEs wait. */
static uint64_t
refresh(struct rdv_writer *writer)
{
	/* Pairs with the release in rdv_cq_advance_within(). */
	uint64_t consumed = __atomic_load_n(&writer->cq->consumed, __ATOMIC_ACQUIRE);
	bool marker_waits = consumed < writer->marker_end;

	writer->limit = consumed + marker_waits + writer->size;
	return writer->produced - consumed - marker_waits;
}

static __rte_always_inline void *
next_cqe(const struct rdv_writer *writer)
{
	return rdv_ring_cqe(writer->ring, writer->place.slot);
}

static __rte_always_inline void
write_one(struct rdv_writer *writer, const struct rdv_report *report)
{
	uint8_t *cqe = next_cqe(writer);

	if (unlikely(writer->config.padded))
		memset(cqe - writer->ring->cqe_offset, 0, writer->ring->cqe_offset);
	writer->format->write(writer->cq, cqe, writer->place.odd_lap, report);
	writer->place = rdv_ring_step(writer->ring, writer->place, 1);
}

static void
write_held(struct rdv_writer *writer)
{
	if (writer->held == 1) {
		write_one(writer, writer->reports);
	} else if (writer->held > 1) {
		writer->format->write_compressed(writer->cq, writer->ring, writer->place,
						 writer->reports, writer->held,
						 writer->config.mini_format);
		writer->place = rdv_ring_step(writer->ring, writer->place, writer->held);
	}
	writer->held = 0;
}

void
rdv_writer_flush(struct rdv_writer *writer)
{
	struct rdv_membership *membership = &writer->cq->membership;
	struct rdv_wakings *wakings = __atomic_load_n(&membership->wakings, __ATOMIC_RELAXED);

	write_held(writer);
	if (unlikely(wakings != NULL) && wakings == rdv_own_wakings) {
		__atomic_store_n(&membership->wakings, NULL, __ATOMIC_RELAXED);
		membership->next_woken = wakings->first;
		wakings->first = writer->cq;
	}
}

static bool
is_compressible(const struct rdv_report *report)
{
	return !rdv_report_is_send(report) && report->status == RDMADEV_WC_SUCCESS &&
	       report->payload == NULL && !report->solicited;
}

static bool
continues_run(const struct rdv_writer *writer, const struct rdv_report *report)
{
	const struct rdv_report *last = &writer->reports[writer->held - 1];

	return writer->held < LONGEST_RUN && report->wq == last->wq &&
	       report->position == (uint16_t)(last->position + 1) &&
	       report->opcode == last->opcode && report->flags == last->flags &&
	       report->imm == last->imm && report->src_qp == last->src_qp &&
	       report->pkey_index == last->pkey_index && report->sl == last->sl;
}

static void
write_or_hold(struct rdv_writer *writer, const struct rdv_report *report)
{
	bool compressible = is_compressible(report);

	if (writer->held != 0 && !(compressible && continues_run(writer, report)))
		write_held(writer);
	if (compressible)
		writer->reports[writer->held++] = *report;
	else
		write_one(writer, report);
}

static __rte_noinline bool
has_room(struct rdv_writer *writer)
{
	if (!writer->overran && refresh(writer) < writer->size)
		return true;
	writer->overran = true;
	writer->limit = writer->produced;
	write_held(writer);
	rdv_cq_overran(writer->cq);
	return false;
}

bool
rdv_writer_put(struct rdv_writer *writer, const struct rdv_report *report)
{
	if (unlikely(writer->produced == writer->limit) && !has_room(writer))
		return false;
	writer->produced++;
	if (unlikely(writer->compresses))
		write_or_hold(writer, report);
	else
		write_one(writer, report);
	if (unlikely(report->solicited) && writer->cq->device_marks_solicited)
		__atomic_store_n(&writer->cq->solicited_until, writer->produced, __ATOMIC_RELEASE);
	return true;
}

static int
switch_ring(struct rdv_writer *writer, uint32_t size)
{
	struct rdmadev_cq *cq = writer->cq;
	struct rdv_ring *ring;
	int ret = new_ring(writer, size, &ring);

	if (ret != 0)
		return ret;
	rdv_cq_switch_begin(cq, ring->slots);
	if (writer->format->resize_style == RDV_RESIZE_MARKER) {
		writer->format->write_marker(next_cqe(writer), writer->place.odd_lap);
		writer->marker_end = ++writer->produced;
	}
	start_ring(writer, ring,
		   rdv_cq_place_after_resize(cq, ring, (uint32_t)writer->produced, writer->place));
	rdv_cq_switch_end(cq, ring);
	return 0;
}

int
rdv_writer_resize(struct rdv_writer *writer, uint32_t size)
{
	uint64_t waiting;
	int ret = 0;

	write_held(writer);
	waiting = refresh(writer);
	if (waiting > size)
		ret = rdv_fail(ENOSPC, "%" PRIu64 " CQEs wait in the CQ; a size of %u is too small",
			       waiting, size);
	else if (writer->format->resize_style != RDV_RESIZE_LOGICAL)
		ret = switch_ring(writer, size);
	if (ret == 0)
		writer->size = size;
	writer->limit = writer->produced;
	return ret;
}

uint32_t
rdv_writer_inline_room(const struct rdv_writer *writer)
{
	/* Half of a plain slot, or the unused half of a double one. */
	return (writer->cq->attr.flags & RDMADEV_CQ_INLINE_SCATTER) != 0
		       ? writer->ring->slot_size / 2
		       : 0;
}
