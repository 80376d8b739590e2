/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The AVX2 kernel. A record is one register. A byte shuffle cannot cross 16-byte lanes, so each
 * lane of the CQE is loaded into both halves, shuffled, and the results are merged.
 */
#ifndef RDV_KERNEL_AVX2_H
#define RDV_KERNEL_AVX2_H

#include <immintrin.h>

#include "queue/read.h"

#define RDV_AVX2 __attribute__((target("avx2,bmi2")))

static __rte_always_inline RDV_AVX2 __m256i
rdv_avx2_row(const uint8_t *row)
{
	return _mm256_load_si256((const __m256i *)row);
}

/* An rdv_kernel_fn. */
static __rte_always_inline RDV_AVX2 uint32_t
rdv_kernel_avx2(const struct rdmadev_cq *cq, const struct rdv_reader *reader, union rdv_cqe *out,
		uint32_t n)
{
	const struct rdv_tables *tables = &cq->tables;
	const __m256i keep = rdv_avx2_row(tables->keep), ceiling = rdv_avx2_row(tables->ceiling);
	const __m256i shifted = rdv_avx2_row(tables->shifted);
	const __m256i sl_shift = _mm256_set1_epi32((int)tables->sl_shift);
	const uint32_t lanes = reader->cqe_size / sizeof(__m128i);
	const uint8_t *classes = cq->classes, *cqe = cq->cursor;
	const size_t slot_size = cq->slot_size;
	__m256i shuffles[RTE_DIM(tables->shuffles)];
	uint32_t i;

	for (uint32_t lane = reader->first_lane; lane < lanes; lane++)
		shuffles[lane] = rdv_avx2_row(tables->shuffles[lane]);
#pragma GCC unroll 4
	for (i = 0; i < n; i++, cqe += slot_size) {
		size_t row = classes[reader->control(cqe)];
		__m256i bytes = _mm256_setzero_si256(), record;

		if (unlikely(!rdv_row_is_usual(row)))
			break;
		rte_io_rmb();
		for (uint32_t lane = reader->first_lane; lane < lanes; lane++) {
			__m128i part = _mm_load_si128((const __m128i *)cqe + lane);

			bytes |= _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(part),
						     shuffles[lane]);
		}
		record = _mm256_min_epu8(bytes & keep, ceiling) |
			 rdv_avx2_row(rdv_row_constants(cq, row));
		if (reader->shifts_sl)
			record |= _mm256_srlv_epi32(bytes, sl_shift) & shifted;
		_mm256_storeu_si256((__m256i *)&out[i], record);
	}
	return i;
}

#endif
