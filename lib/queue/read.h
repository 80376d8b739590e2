/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The first pass of a poll: from CQEs to records. It is written once, here, and each format
 * specialises it with a constant rdv_reader.
 */
#ifndef RDV_READ_H
#define RDV_READ_H

#include <rte_atomic.h>
#include <rte_prefetch.h>

#include "queue/consumer.h"
#include "queue/resolve.h"

/* What a successful CQE says. Every path must give the same, also where it means nothing. */
struct rdv_fields {
	uint32_t number; /* Of the queue: its QP number or user index. */
	uint32_t counter;
	uint32_t byte_len;
	uint32_t qp_num;
	uint32_t imm;
	uint32_t src_qp;
	uint16_t slid;
	uint16_t pkey_index;
	uint8_t path_bits;
	uint8_t sl;
	bool grh;
};

/* A format's inline steps. `cqe` is what the cursor points at. */
struct rdv_reader {
	uint32_t cqe_size;
	uint32_t first_lane; /* The first 16 bytes of a CQE that its layout uses. */
	bool shifts_sl;	     /* Its layout may have the SL in a byte's high bits. */
	bool by_position;    /* All its namings are RDV_BY_POSITION. */

	/* Loads with acquire the byte that says whether the CQE is ready, and what it is. */
	uint8_t (*control)(const void *cqe);
	struct rdv_fields (*decode)(const struct rdmadev_cq *cq, const void *cqe);
	/*
	 * Decodes 1 to n records from the unusual CQE at the cursor, and calls rdv_cq_advance()
	 * past one slot for each. Returns how many, or 0 if it must wait.
	 */
	uint16_t (*decode_unusual)(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint16_t n);
	uint64_t (*ticks)(const void *cqe);			/* Optional. */
	void (*clear)(const struct rdmadev_cq *cq, uint32_t n); /* Optional: from the cursor on. */
	void (*give_back)(struct rdmadev_cq *cq, uint32_t slots);
};

static __rte_always_inline void
rdv_cqe_make(union rdv_cqe *out, enum rdv_class class, struct rdv_fields f)
{
	/* The opcode, and above it the flags. */
	static const uint16_t meanings[RDV_CLASSES] = {
		[RDV_CLASS_RECV] = RDMADEV_WC_RECV,
		[RDV_CLASS_RECV_IMM] = RDMADEV_WC_RECV | RDMADEV_WC_WITH_IMM << 8,
		[RDV_CLASS_RECV_INV] = RDMADEV_WC_RECV | RDMADEV_WC_WITH_INV << 8,
		[RDV_CLASS_RECV_WRITE_IMM] = RDMADEV_WC_RECV_WRITE_IMM | RDMADEV_WC_WITH_IMM << 8,
	};
	uint32_t meaning = meanings[class];

	out->key = rdv_key(f.number, meaning & RDV_KEY_RECV);
	out->counter = f.counter;
	out->summary = (uint32_t)f.sl << 8 | meaning << 16 | (uint32_t)f.grh << 24;
	out->wc.byte_len = f.byte_len;
	out->wc.qp_num = f.qp_num;
	out->wc.imm = f.imm;
	out->source = f.src_qp | (uint32_t)f.path_bits << 24;
	out->wc.slid = f.slid;
	out->wc.pkey_index = f.pkey_index;
}

/* Makes the record of an error CQE, of which only the numbers and the counter mean anything. */
static inline void
rdv_cqe_make_error(union rdv_cqe *out, bool send, struct rdv_fields f, uint8_t status,
		   uint8_t vendor_err)
{
	rdv_cqe_make(
		out, send ? RDV_CLASS_SENT : RDV_CLASS_RECV,
		(struct rdv_fields){.number = f.number, .counter = f.counter, .qp_num = f.qp_num});
	out->key |= RDV_KEY_FAILED;
	out->wc.status = status;
	out->wc.vendor_err = vendor_err;
}

/* Fails a record's request for a reason of our own. Dropping it would lose its buffer. */
static inline void
rdv_cqe_spoil(union rdv_cqe *cqe, uint8_t status)
{
	cqe->key |= RDV_KEY_UNREADABLE;
	cqe->wc.status = status;
	cqe->wc.vendor_err = 0;
}

/* Makes the record of a CQE that tells which request has ended, but not how. */
static inline void
rdv_cqe_make_unknown(struct rdmadev_cq *cq, union rdv_cqe *out, bool send, struct rdv_fields f)
{
	rdv_cq_bad_entry(cq, &cq->stats.bad_opcode);
	rdv_cqe_make(out, send ? RDV_CLASS_SENT : RDV_CLASS_RECV, f);
	rdv_cqe_spoil(out, RDMADEV_WC_GENERAL_ERR);
}

static inline void
rdv_cqe_make_void(union rdv_cqe *out)
{
	*out = (union rdv_cqe){.key = RDV_KEY_VOID};
}

/* Sends a receive to the queue that is bound under an SRQ's number, if there is one. */
void rdv_cqe_try_srq(struct rdmadev_cq *cq, union rdv_cqe *cqe, uint32_t srq_number);

/* Copies a payload of up to `room` bytes from the CQE to the request's buffers. */
void rdv_cqe_scatter(struct rdmadev_cq *cq, union rdv_cqe *cqe, const void *data, uint32_t room);

/* Passes the resize marker at the cursor. Returns as `decode_unusual` does. */
uint16_t rdv_cq_pass_marker(struct rdmadev_cq *cq, union rdv_cqe *out);

/* Moves the cursor past at most cq->span slots, which have been read and cleared. */
static __rte_always_inline void
rdv_cq_advance(struct rdmadev_cq *cq, uint32_t slots)
{
	/* Pairs with the acquire in the writer, which may then reuse the slots. */
	__atomic_store_n(&cq->consumed, cq->consumed + slots, __ATOMIC_RELEASE);
	cq->cursor += (size_t)slots * cq->slot_size;
	cq->span -= slots;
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

/*
 * Decodes successful CQEs from the cursor on, up to n of them in one span, and returns how many.
 * It changes nothing but `out`.
 */
typedef uint32_t rdv_kernel_fn(const struct rdmadev_cq *cq, const struct rdv_reader *reader,
			       union rdv_cqe *out, uint32_t n);

static __rte_always_inline bool
rdv_row_is_usual(uint32_t row)
{
	return row >= RDV_ROW(RDV_CLASS_SENT);
}

static __rte_always_inline const uint8_t *
rdv_row_constants(const struct rdmadev_cq *cq, size_t row)
{
	return (const uint8_t *)cq->tables.constants + row * (sizeof(union rdv_cqe) / RDV_ROW(1));
}

static __rte_always_inline uint32_t
rdv_kernel_scalar(const struct rdmadev_cq *cq, const struct rdv_reader *reader, union rdv_cqe *out,
		  uint32_t n)
{
	const uint8_t *classes = cq->classes, *cqe = cq->cursor;
	size_t slot_size = cq->slot_size;
	uint32_t i;

	for (i = 0; i < n; i++, cqe += slot_size) {
		uint32_t row = classes[reader->control(cqe)];

		if (!rdv_row_is_usual(row))
			break;
		/* The rest of a CQE may be stale until its ownership has been seen. */
		rte_io_rmb();
		rdv_cqe_make(&out[i], row / RDV_ROW(1), reader->decode(cq, cqe));
	}
	return i;
}

/* Whether a queue whose CQEs the tables cannot decode was bound while the kernel ran. */
static __rte_always_inline bool
rdv_cq_tables_changed(struct rdmadev_cq *cq)
{
	unsigned int before = cq->needs_lookup;

	if (likely(__atomic_load_n(&cq->inbox, __ATOMIC_RELAXED) == NULL))
		return false;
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

/* An rdv_read_fn. */
static __rte_always_inline uint16_t
rdv_read(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t n,
	 const struct rdv_reader *reader, rdv_kernel_fn *kernel, bool vector)
{
	uint32_t done = 0;

	while (done < n) {
		uint32_t wanted = RTE_MIN(n - done, cq->span);
		uint32_t got = kernel(cq, reader, cqes + done, wanted);

		if (rdv_cq_tables_changed(cq))
			continue;
		rdv_finish_slots(cq, reader, ticks != NULL ? ticks + done : NULL, got);
		rdv_cq_advance(cq, got);
		if (vector)
			rdv_count(&cq->stats.vector_cqes, got);
		done += got;
		if (got == wanted)
			continue;
		if (cq->classes[reader->control(cq->cursor)] != RDV_ROW(RDV_CLASS_UNUSUAL))
			break;
		rte_io_rmb();
		if (ticks != NULL && reader->ticks != NULL)
			ticks[done] = reader->ticks(cq->cursor);
		got = reader->decode_unusual(cq, cqes + done, (uint16_t)(n - done));
		if (got == 0)
			break;
		done += got;
	}
	if (done != 0)
		rdv_give_back(cq, reader, done);
	return (uint16_t)done;
}

/* Both passes for the successful CQE at the cursor, which is not the last of its span. */
static __rte_always_inline uint16_t
rdv_poll_one(struct rdmadev_cq *cq, union rdv_cqe *out, uint32_t row,
	     const struct rdv_reader *reader)
{
	rte_io_rmb();
	rdv_cqe_make(out, row / RDV_ROW(1), reader->decode(cq, cq->cursor));
	rdv_finish_slots(cq, reader, NULL, 1);
	if (cq->span <= 1)
		__builtin_unreachable();
	rdv_cq_advance(cq, 1);
	rdv_give_back(cq, reader, 1);
	if (unlikely(!rdv_resolve_usual(cq->table, out, reader->by_position)))
		return rdv_cq_finish_one(cq, out);
	return rdv_cq_count_burst(cq, 1);
}

/* An rdv_poll_fn. An empty ring and a burst of one are too short to be worth a kernel. */
static __rte_always_inline uint16_t
rdv_poll(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n, const struct rdv_reader *reader)
{
	uint32_t row;

	if (unlikely(!rdv_cq_gate_open(cq)))
		return rdv_cq_poll_attentive(cq, wc, n);
	row = cq->classes[reader->control(cq->cursor)];
	if (row == RDV_ROW(RDV_CLASS_EMPTY))
		return 0;
	/* The gate again, in case this CQE is of a queue that has only just been bound. */
	if (n != 1 || unlikely(!rdv_row_is_usual(row) || cq->span == 1 || !rdv_cq_gate_open(cq)))
		return rdv_cq_poll_ring(cq, wc, n);
	return rdv_poll_one(cq, (union rdv_cqe *)wc, row, reader);
}

#endif
