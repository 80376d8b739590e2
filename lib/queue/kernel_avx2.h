/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The AVX2 kernel. A record is one register. A byte shuffle cannot cross 16-byte lanes, so each
 * lane of the CQE is loaded into both halves, shuffled, and the results are merged. Where
 * few words are needed, one permute brings those of two lanes into place.
 */
#ifndef RDV_KERNEL_AVX2_H
#define RDV_KERNEL_AVX2_H

#include <immintrin.h>

#include "queue/kernel.h"

#define RDV_AVX2 __attribute__((target("avx2,bmi2")))

static __rte_always_inline RDV_AVX2 __m256i
rdv_avx2_row(const void *row)
{
	return _mm256_load_si256((const __m256i *)row);
}

struct rdv_avx2_tables {
	__m256i shuffles[RTE_DIM(((struct rdv_tables *)0)->shuffles)];
	__m256i words, word_shuffle, keep, constants, ceiling, shifted, sl_shift;
};

/* The bytes of a record, in place but not yet masked. */
static __rte_always_inline RDV_AVX2 __m256i
rdv_avx2_gather(const struct rdv_reader *reader, const struct rdv_avx2_tables *t,
		const uint8_t *cqe, enum rdv_mode mode)
{
	uint32_t lanes = reader->cqe_size / sizeof(__m128i);
	__m256i bytes = _mm256_setzero_si256();

	if (reader->few_words) {
		lanes -= 2;
		bytes = _mm256_permutevar8x32_epi32(rdv_avx2_row(cqe + lanes * sizeof(__m128i)),
						    t->words);
		bytes = _mm256_shuffle_epi8(bytes, t->word_shuffle);
		if (mode == RDV_SENDS)
			return bytes;
	}
	for (uint32_t lane = reader->first_lane; lane < lanes; lane++) {
		__m128i part = _mm_load_si128((const __m128i *)cqe + lane);

		bytes |= _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(part), t->shuffles[lane]);
	}
	return bytes;
}

static __rte_always_inline RDV_AVX2 __m256i
rdv_avx2_finish(const struct rdv_reader *reader, const struct rdv_avx2_tables *t, __m256i bytes,
		enum rdv_mode mode, const struct rdv_class_row *row)
{
	__m256i record = bytes & (mode == RDV_MIXED ? rdv_avx2_row(row->keep) : t->keep);

	if (mode == RDV_SENDS)
		return record;
	record = _mm256_min_epu8(record, t->ceiling) |
		 (mode == RDV_MIXED ? rdv_avx2_row(row->constants) : t->constants);
	if (reader->shifts_sl)
		record |= _mm256_srlv_epi32(bytes, t->sl_shift) & t->shifted;
	return record;
}

/* An rdv_group_fn. */
static __rte_always_inline RDV_AVX2 void
rdv_avx2_group(const struct rdmadev_cq *cq, const struct rdv_reader *reader, const void *state,
	       struct rdv_span span, enum rdv_mode mode, size_t n, const size_t *rows,
	       union rdv_cqe *out)
{
	RDV_UNROLLED
	for (size_t i = 0; i < n; i++) {
		__m256i bytes = rdv_avx2_gather(reader, state, span.cqe + i * span.slot_size, mode);

		_mm256_storeu_si256(
			(__m256i *)&out[i],
			rdv_avx2_finish(reader, state, bytes, mode, rdv_class_row(cq, rows[i])));
	}
}

/* An rdv_kernel_fn. */
static __rte_always_inline RDV_AVX2 size_t
rdv_kernel_avx2(const struct rdmadev_cq *cq, const struct rdv_reader *reader, struct rdv_span span,
		enum rdv_mode mode, union rdv_cqe *out)
{
	const struct rdv_tables *tables = &cq->tables;
	const struct rdv_avx2_tables t = {
		.shuffles = {rdv_avx2_row(tables->shuffles[0]), rdv_avx2_row(tables->shuffles[1]),
			     rdv_avx2_row(tables->shuffles[2]), rdv_avx2_row(tables->shuffles[3])},
		.words = rdv_avx2_row(tables->words),
		.word_shuffle = rdv_avx2_row(tables->word_shuffle),
		.keep = rdv_avx2_row(rdv_class_row(cq, span.row)->keep),
		.constants = rdv_avx2_row(rdv_class_row(cq, span.row)->constants),
		.ceiling = rdv_avx2_row(tables->ceiling),
		.shifted = rdv_avx2_row(tables->shifted),
		.sl_shift = _mm256_set1_epi32((int)tables->sl_shift),
	};

	return rdv_kernel_loop(cq, reader, &t, span, mode, out, rdv_avx2_group);
}

#endif
