/* SPDX-License-Identifier: BSD-3-Clause */
/* What a kernel is given, and the scalar one. A kernel makes records from successful CQEs. */
#ifndef RDV_KERNEL_H
#define RDV_KERNEL_H

#include <rte_atomic.h>

#include "queue/record.h"

/* A format's inline steps. `cqe` is what the cursor points at. */
struct rdv_reader {
	uint32_t cqe_size;
	bool double_slots;   /* As in its format. */
	uint32_t first_lane; /* The first 16 bytes of a CQE that its layout uses. */
	bool shifts_sl;	     /* Its layout may have the SL in a byte's high bits. */
	/* Each half of a record takes at most four 32-bit words from the CQE's last 32 bytes. */
	bool few_words;
	struct rdv_namings namings;

	/* Loads with acquire the part that says whether the CQE is ready, and what it is. */
	uint32_t (*control)(const void *cqe);
	uint8_t (*summary)(uint32_t control); /* Optional: reduces that to the byte to classify. */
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

/* Most bursts are all of one class, and a loop that knows it does far less. */
enum rdv_mode {
	RDV_SENDS, /* CQEs with the same control as the first. */
	RDV_RECVS, /* Likewise. */
	RDV_MIXED, /* Any successes. */
};

/* Slots that follow one another in memory. The first is known to hold a success. */
struct rdv_span {
	const uint8_t *cqe;
	size_t slot_size;
	size_t slots;
	const uint8_t *classes;
	uint32_t control; /* Of the first. */
	size_t row;	  /* Likewise. */
};

/* Decodes the leading CQEs that suit the mode, and returns how many. It writes only `out`. */
typedef size_t rdv_kernel_fn(const struct rdmadev_cq *cq, const struct rdv_reader *reader,
			     struct rdv_span span, enum rdv_mode mode, union rdv_cqe *out);

static __rte_always_inline size_t
rdv_row_of(const struct rdv_reader *reader, const uint8_t *classes, uint32_t control)
{
	return classes[reader->summary != NULL ? reader->summary(control) : control];
}

static __rte_always_inline bool
rdv_row_is_usual(size_t row)
{
	return row >= RDV_ROW(RDV_CLASS_SENT);
}

static __rte_always_inline const struct rdv_class_row *
rdv_class_row(const struct rdmadev_cq *cq, size_t row)
{
	return (const void *)((const uint8_t *)cq->tables.rows +
			      row * (sizeof(struct rdv_class_row) / RDV_ROW(1)));
}

/* Whether n CQEs all suit the mode, and if so their rows. Only then may they be decoded. */
static __rte_always_inline bool
rdv_admit(const struct rdv_reader *reader, const struct rdv_span *span, enum rdv_mode mode,
	  size_t n, size_t *rows)
{
	RDV_UNROLLED
	for (size_t i = 0; i < n; i++) {
		uint32_t control = reader->control(span->cqe + i * span->slot_size);

		rows[i] =
			mode == RDV_MIXED ? rdv_row_of(reader, span->classes, control) : span->row;
		if (unlikely(mode == RDV_MIXED ? !rdv_row_is_usual(rows[i])
					       : control != span->control))
			return false;
	}
	rte_io_rmb();
	return true;
}

/* Decodes n admitted CQEs, n being 1 or RDV_GROUP. `state` is the kernel's own. */
typedef void rdv_group_fn(const struct rdmadev_cq *cq, const struct rdv_reader *reader,
			  const void *state, struct rdv_span span, enum rdv_mode mode, size_t n,
			  const size_t *rows, union rdv_cqe *out);

/* The loop of every kernel. */
static __rte_always_inline size_t
rdv_kernel_loop(const struct rdmadev_cq *cq, const struct rdv_reader *reader, const void *state,
		struct rdv_span span, enum rdv_mode mode, union rdv_cqe *out, rdv_group_fn *decode)
{
	union rdv_cqe *const start = out, *const end = out + span.slots;
	union rdv_cqe *const groups_end = out + RTE_ALIGN_FLOOR(span.slots, RDV_GROUP);
	size_t rows[RDV_GROUP];

	if (__builtin_constant_p(span.slots) && span.slots == 1) {
		decode(cq, reader, state, span, mode, 1, &span.row, out);
		return 1;
	}
	for (; out != groups_end && rdv_admit(reader, &span, mode, RDV_GROUP, rows);
	     out += RDV_GROUP) {
		decode(cq, reader, state, span, mode, RDV_GROUP, rows, out);
		span.cqe += RDV_GROUP * span.slot_size;
	}
	for (; out != end && rdv_admit(reader, &span, mode, 1, rows); out++) {
		decode(cq, reader, state, span, mode, 1, rows, out);
		span.cqe += span.slot_size;
	}
	return (size_t)(out - start);
}

static __rte_always_inline void
rdv_scalar_group(const struct rdmadev_cq *cq, const struct rdv_reader *reader,
		 const void *state __rte_unused, struct rdv_span span, enum rdv_mode mode, size_t n,
		 const size_t *rows, union rdv_cqe *out)
{
	RDV_UNROLLED
	for (size_t i = 0; i < n; i++) {
		const void *cqe = span.cqe + i * span.slot_size;

		if (mode == RDV_SENDS || (mode == RDV_MIXED && rows[i] == RDV_ROW(RDV_CLASS_SENT)))
			rdv_cqe_make_send(&out[i], reader->decode(cq, cqe));
		else
			rdv_cqe_make_recv(&out[i], rows[i] / RDV_ROW(1), reader->decode(cq, cqe));
	}
}

/* An rdv_kernel_fn. */
static __rte_always_inline size_t
rdv_kernel_scalar(const struct rdmadev_cq *cq, const struct rdv_reader *reader,
		  struct rdv_span span, enum rdv_mode mode, union rdv_cqe *out)
{
	return rdv_kernel_loop(cq, reader, NULL, span, mode, out, rdv_scalar_group);
}

#endif
