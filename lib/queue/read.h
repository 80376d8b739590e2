/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The first pass of a poll, from CQEs to records, and the polls that are made of it. They are
 * written once, here, and each format specialises them with a constant rdv_reader.
 */
#ifndef RDV_READ_H
#define RDV_READ_H

#include "queue/consumer.h"
#include "queue/kernel.h"
#include "queue/resolve_usual.h"

/* Sends a receive to the queue that is bound under an SRQ's number, if there is one. */
void rdv_cqe_try_srq(struct rdmadev_cq *cq, union rdv_cqe *cqe, uint32_t srq_number);

/* Copies a payload of up to `room` bytes from the CQE to the request's buffers. */
void rdv_cqe_scatter(struct rdmadev_cq *cq, union rdv_cqe *cqe, const void *data, uint32_t room);

/* Passes the resize marker at the cursor. Returns as `decode_unusual` does. */
uint16_t rdv_cq_pass_marker(struct rdmadev_cq *cq, union rdv_cqe *out);

/* Moves the cursor past fewer than cq->span slots, which have been read and cleared. */
static __rte_always_inline void
rdv_cq_advance_within(struct rdmadev_cq *cq, uint32_t slots)
{
	/* Pairs with the acquire in the writer, which may then reuse the slots. */
	__atomic_store_n(&cq->consumed, cq->consumed + slots, __ATOMIC_RELEASE);
	cq->cursor += (size_t)slots * cq->slot_size;
	cq->span -= slots;
}

/* The same for up to cq->span slots. */
static __rte_always_inline void
rdv_cq_advance(struct rdmadev_cq *cq, uint32_t slots)
{
	rdv_cq_advance_within(cq, slots);
	if (unlikely(cq->span == 0))
		rdv_cq_seek(cq, cq->span_end);
}

static __rte_always_inline void
rdv_give_back(struct rdmadev_cq *cq, const struct rdv_reader *reader, uint32_t slots)
{
	/* The device must not reuse a slot before our loads from it and stores to it are done. */
	rte_io_rmb();
	rte_io_wmb();
	reader->give_back(cq, slots);
}

/* Whether a queue whose CQEs the tables cannot decode was bound while the kernel ran. */
static __rte_always_inline bool
rdv_cq_tables_changed(struct rdmadev_cq *cq)
{
	unsigned int before;

	if (likely(__atomic_load_n(&cq->inbox, __ATOMIC_RELAXED) == NULL))
		return false;
	before = cq->needs_lookup;
	rdv_cq_run_messages(cq);
	return before == 0 && cq->needs_lookup != 0;
}

/* Takes the timestamps of n decoded slots, and clears them. */
static __rte_always_inline void
rdv_finish_slots(struct rdmadev_cq *cq, const struct rdv_reader *reader, uint64_t *ticks,
		 uint32_t n)
{
	uint8_t *cqe = cq->cursor;
	size_t slot_size = cq->slot_size;

	for (uint32_t i = 0; unlikely(ticks != NULL) && reader->ticks != NULL && i < n; i++)
		ticks[i] = reader->ticks(cqe + i * slot_size);
	if (reader->clear != NULL)
		reader->clear(cq, n);
}

static __rte_always_inline struct rdv_span
rdv_span_at(const struct rdmadev_cq *cq, const struct rdv_reader *reader, const uint8_t *cqe,
	    size_t slots)
{
	uint32_t control = reader->control(cqe);

	return (struct rdv_span){
		.cqe = cqe,
		.slot_size = reader->double_slots ? cq->slot_size : reader->cqe_size,
		.slots = slots,
		.classes = cq->classes,
		.control = control,
		.row = rdv_row_of(reader, cq->classes, control),
	};
}

/* After a mix, this many spans are taken for mixes too, since each wrong guess is a mispredict. */
#define RDV_MIXED_SPANS 32

/* Runs a kernel with the slot's size as a constant, which spares it several registers. */
static __rte_always_inline size_t
rdv_decode_class(const struct rdmadev_cq *cq, const struct rdv_reader *reader, struct rdv_span span,
		 enum rdv_mode mode, union rdv_cqe *out, rdv_kernel_fn *kernel)
{
	if (span.slot_size != reader->cqe_size) {
		span.slot_size = 2 * reader->cqe_size;
		return kernel(cq, reader, span, mode, out);
	}
	span.slot_size = reader->cqe_size;
	return kernel(cq, reader, span, mode, out);
}

/* Decodes a span's successes, of which the first is one, and returns how many. */
static __rte_always_inline size_t
rdv_decode_span(struct rdmadev_cq *cq, const struct rdv_reader *reader, struct rdv_span span,
		union rdv_cqe *out, rdv_kernel_fn *kernel)
{
	size_t done = 0;

	if (likely(cq->mixed_spans == 0)) {
		done = span.row == RDV_ROW(RDV_CLASS_SENT)
			       ? rdv_decode_class(cq, reader, span, RDV_SENDS, out, kernel)
			       : rdv_decode_class(cq, reader, span, RDV_RECVS, out, kernel);
		if (likely(done == span.slots))
			return done;
		span = rdv_span_at(cq, reader, span.cqe + done * span.slot_size, span.slots - done);
		if (!rdv_row_is_usual(span.row))
			return done;
		/* The same control again means only that the CQE was a moment late. */
		cq->mixed_spans = span.control == reader->control(cq->cursor) ? 1 : RDV_MIXED_SPANS;
	}
	cq->mixed_spans--;
	rte_io_rmb();
	return done + kernel(cq, reader, span, RDV_MIXED, out + done);
}

/* An rdv_read_fn. */
static __rte_always_inline uint16_t
rdv_read(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t n,
	 const struct rdv_reader *reader, rdv_kernel_fn *kernel, bool vector)
{
	uint32_t done = 0, got;

	for (; done < n; done += got) {
		struct rdv_span span =
			rdv_span_at(cq, reader, cq->cursor, RTE_MIN(n - done, cq->span));

		if (likely(rdv_row_is_usual(span.row))) {
			got = (uint32_t)rdv_decode_span(cq, reader, span, cqes + done, kernel);
			if (rdv_cq_tables_changed(cq))
				got = 0;
			rdv_finish_slots(cq, reader, ticks != NULL ? ticks + done : NULL, got);
			rdv_cq_advance(cq, got);
			if (vector)
				rdv_count(&cq->stats.vector_cqes, got);
			continue;
		}
		if (span.row == RDV_ROW(RDV_CLASS_EMPTY))
			break;
		rte_io_rmb();
		got = n - done;
		if (ticks != NULL && reader->ticks != NULL) {
			ticks[done] = reader->ticks(cq->cursor);
			got = 1;
		}
		got = reader->decode_unusual(cq, cqes + done, (uint16_t)got);
		if (got == 0)
			break;
	}
	if (likely(done != 0))
		rdv_give_back(cq, reader, done);
	return (uint16_t)done;
}

/* Both passes, with the gate open. */
static __rte_always_inline uint16_t
rdv_poll_burst(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n,
	       const struct rdv_reader *reader, rdv_kernel_fn *kernel, bool vector,
	       rdv_resolve_fn *resolve)
{
	union rdv_cqe *cqes = (union rdv_cqe *)wc;
	uint16_t got = rdv_read(cq, cqes, NULL, RTE_MIN(n, RDV_CHUNK), reader, kernel, vector);

	return rdv_cq_end_burst(cq, cqes, (uint16_t)resolve(cq, cqes, got), got, n);
}

/* Both passes for a span of one success, which is not the last slot of cq->span. */
static __rte_always_inline uint16_t
rdv_poll_one(struct rdmadev_cq *cq, union rdv_cqe *out, const struct rdv_reader *reader,
	     struct rdv_span span, enum rdv_mode mode, rdv_kernel_fn *kernel, bool vector)
{
	kernel(cq, reader, span, mode, out);
	rdv_finish_slots(cq, reader, NULL, 1);
	rdv_cq_advance_within(cq, 1);
	if (vector)
		rdv_count(&cq->stats.vector_cqes, 1);
	rdv_give_back(cq, reader, 1);
	if (unlikely(!rdv_resolve_one(cq->table, out, reader->namings, mode == RDV_SENDS)))
		return rdv_cq_finish_burst(cq, out, 0, 1, 1);
	return rdv_cq_count_burst(cq, 1);
}

/* An rdv_poll_fn. An empty ring and a burst of one are too short to be worth a burst's set-up. */
static __rte_always_inline uint16_t
rdv_poll(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n, const struct rdv_reader *reader,
	 rdv_kernel_fn *kernel, bool vector, rdv_poll_fn *burst)
{
	struct rdv_span span;

	if (unlikely(!rdv_cq_gate_open(cq)))
		return rdv_cq_poll_attentive(cq, wc, n);
	span = rdv_span_at(cq, reader, cq->cursor, 1);
	if (span.row == RDV_ROW(RDV_CLASS_EMPTY))
		return 0;
	rte_io_rmb();
	/* The gate again, in case this CQE is of a queue that has only just been bound. */
	if (n != 1 ||
	    unlikely(!rdv_row_is_usual(span.row) || cq->span == 1 || !rdv_cq_gate_open(cq)))
		return burst(cq, wc, n);
	if (span.row == RDV_ROW(RDV_CLASS_SENT))
		return rdv_poll_one(cq, (union rdv_cqe *)wc, reader, span, RDV_SENDS, kernel,
				    vector);
	return rdv_poll_one(cq, (union rdv_cqe *)wc, reader, span, RDV_RECVS, kernel, vector);
}

#endif
