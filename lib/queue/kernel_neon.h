/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The NEON kernel. A record is two registers. A table look-up takes bytes from up to four others,
 * so one makes each half; it costs more with each register, so it gets only the lanes in use.
 */
#ifndef RDV_KERNEL_NEON_H
#define RDV_KERNEL_NEON_H

#include <arm_neon.h>

#include "queue/kernel.h"

#define RDV_NEON_LANE sizeof(uint8x16_t)

static_assert(offsetof(struct rdmadev_wc, flags) < RDV_NEON_LANE &&
		      offsetof(struct rdmadev_wc, sl) < RDV_NEON_LANE &&
		      offsetof(struct rdmadev_wc, opcode) < RDV_NEON_LANE,
	      "a record's second half must need nothing but a mask");

struct rdv_neon_tables {
	uint8x16x2_t source, keep;
	uint8x16_t constants, ceiling, shifted;
	int8x16_t sl_shift; /* Negative, which is to the right. */
};

static __rte_always_inline uint32_t
rdv_neon_first_lane(const struct rdv_reader *reader, enum rdv_mode mode)
{
	return reader->few_words && mode == RDV_SENDS ? reader->cqe_size / RDV_NEON_LANE - 2
						      : reader->first_lane;
}

static __rte_always_inline uint8x16x2_t
rdv_neon_row(const uint8_t *row)
{
	return (uint8x16x2_t){{vld1q_u8(row), vld1q_u8(row + RDV_NEON_LANE)}};
}

/* The bytes of a record, in place but not yet masked. */
static __rte_always_inline uint8x16x2_t
rdv_neon_gather(const uint8_t *from, uint32_t lanes, uint8x16x2_t source)
{
	uint8x16_t low = source.val[0], high = source.val[1];

	if (lanes == 1) {
		uint8x16_t cqe = vld1q_u8(from);

		return (uint8x16x2_t){{vqtbl1q_u8(cqe, low), vqtbl1q_u8(cqe, high)}};
	}
	if (lanes == 2) {
		uint8x16x2_t cqe = vld1q_u8_x2(from);

		return (uint8x16x2_t){{vqtbl2q_u8(cqe, low), vqtbl2q_u8(cqe, high)}};
	}
	if (lanes == 3) {
		uint8x16x3_t cqe = vld1q_u8_x3(from);

		return (uint8x16x2_t){{vqtbl3q_u8(cqe, low), vqtbl3q_u8(cqe, high)}};
	}
	uint8x16x4_t cqe = vld1q_u8_x4(from);

	return (uint8x16x2_t){{vqtbl4q_u8(cqe, low), vqtbl4q_u8(cqe, high)}};
}

static __rte_always_inline void
rdv_neon_finish(const struct rdv_reader *reader, const struct rdv_neon_tables *t,
		uint8x16x2_t bytes, enum rdv_mode mode, const struct rdv_class_row *row,
		union rdv_cqe *out)
{
	uint8x16x2_t keep = mode == RDV_MIXED ? rdv_neon_row(row->keep) : t->keep;
	uint8x16_t low = bytes.val[0] & keep.val[0];

	if (mode != RDV_SENDS) {
		low = vminq_u8(low, t->ceiling) |
		      (mode == RDV_MIXED ? vld1q_u8(row->constants) : t->constants);
		if (reader->shifts_sl)
			low |= vshlq_u8(bytes.val[0], t->sl_shift) & t->shifted;
	}
	vst1q_u8((uint8_t *)out, low);
	vst1q_u8((uint8_t *)out + RDV_NEON_LANE, bytes.val[1] & keep.val[1]);
}

/* An rdv_group_fn. */
static __rte_always_inline void
rdv_neon_group(const struct rdmadev_cq *cq, const struct rdv_reader *reader, const void *state,
	       struct rdv_span span, enum rdv_mode mode, size_t n, const size_t *rows,
	       union rdv_cqe *out)
{
	const struct rdv_neon_tables *t = state;
	const uint32_t first = rdv_neon_first_lane(reader, mode);

	RDV_UNROLLED
	for (size_t i = 0; i < n; i++) {
		uint8x16x2_t bytes =
			rdv_neon_gather(span.cqe + i * span.slot_size + first * RDV_NEON_LANE,
					reader->cqe_size / RDV_NEON_LANE - first, t->source);

		rdv_neon_finish(reader, t, bytes, mode, rdv_class_row(cq, rows[i]), &out[i]);
	}
}

/* An rdv_kernel_fn. */
static __rte_always_inline size_t
rdv_kernel_neon(const struct rdmadev_cq *cq, const struct rdv_reader *reader, struct rdv_span span,
		enum rdv_mode mode, union rdv_cqe *out)
{
	const struct rdv_tables *tables = &cq->tables;
	/* A byte of a lane that is left out gets an index past the others, which gives zero. */
	const uint8x16_t skipped = vdupq_n_u8(rdv_neon_first_lane(reader, mode) * RDV_NEON_LANE);
	const uint8x16x2_t source = rdv_neon_row(tables->source);
	const struct rdv_neon_tables t = {
		.source = {{source.val[0] - skipped, source.val[1] - skipped}},
		.keep = rdv_neon_row(rdv_class_row(cq, span.row)->keep),
		.constants = vld1q_u8(rdv_class_row(cq, span.row)->constants),
		.ceiling = vld1q_u8(tables->ceiling),
		.shifted = vld1q_u8(tables->shifted),
		.sl_shift = vdupq_n_s8((int8_t)-tables->sl_shift),
	};

	return rdv_kernel_loop(cq, reader, &t, span, mode, out, rdv_neon_group);
}

#endif
