/* SPDX-License-Identifier: BSD-3-Clause */
/* The AVX-512 kernel. VBMI's byte permute makes two records at a time. */
#ifndef RDV_KERNEL_AVX512_H
#define RDV_KERNEL_AVX512_H

#include <immintrin.h>

#include "queue/read.h"

#define RDV_AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,bmi2")))

struct rdv_avx512_tables {
	__m512i source, keep, ceiling, shifted, sl_shift;
};

static __rte_always_inline RDV_AVX512 __m512i
rdv_avx512_halves(const void *low, const void *high)
{
	return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_load_si256(low)),
				  _mm256_load_si256(high), 1);
}

static __rte_always_inline RDV_AVX512 __m512i
rdv_avx512_twice(const void *row)
{
	return _mm512_broadcast_i64x4(_mm256_load_si256(row));
}

/* The bytes of two records, in place but not yet masked. */
static __rte_always_inline RDV_AVX512 __m512i
rdv_avx512_gather(const struct rdv_reader *reader, __m512i source, const void *a, const void *b)
{
	const __mmask64 high_half = (uint64_t)UINT32_MAX << 32;
	__m512i both;

	if (reader->cqe_size == sizeof(__m512i))
		return _mm512_mask_permutexvar_epi8(
			_mm512_permutexvar_epi8(source, _mm512_load_si512(a)), high_half, source,
			_mm512_load_si512(b));
	if (reader->cqe_size == sizeof(__m256i))
		both = rdv_avx512_halves(a, b);
	else
		both = _mm512_castsi256_si512(_mm256_loadu2_m128i(b, a));
	return _mm512_permutexvar_epi8(source, both);
}

static __rte_always_inline RDV_AVX512 __m512i
rdv_avx512_finish(const struct rdv_reader *reader, const struct rdv_avx512_tables *t, __m512i bytes,
		  __m512i constants)
{
	__m512i records = _mm512_min_epu8(bytes & t->keep, t->ceiling) | constants;

	if (reader->shifts_sl)
		records |= _mm512_srlv_epi32(bytes, t->sl_shift) & t->shifted;
	return records;
}

/* An rdv_kernel_fn. */
static __rte_always_inline RDV_AVX512 uint32_t
rdv_kernel_avx512(const struct rdmadev_cq *cq, const struct rdv_reader *reader, union rdv_cqe *out,
		  uint32_t n)
{
	const struct rdv_avx512_tables t = {
		.source = _mm512_load_si512(cq->tables.source),
		.keep = rdv_avx512_twice(cq->tables.keep),
		.ceiling = rdv_avx512_twice(cq->tables.ceiling),
		.shifted = rdv_avx512_twice(cq->tables.shifted),
		.sl_shift = _mm512_set1_epi32((int)cq->tables.sl_shift),
	};
	const uint8_t *classes = cq->classes, *cqe = cq->cursor;
	const size_t slot_size = cq->slot_size;
	size_t row, next_row;
	__m512i records;
	uint32_t i;

#pragma GCC unroll 2
	for (i = 0; i < (n & ~1u); i += 2, cqe += 2 * slot_size) {
		row = classes[reader->control(cqe)];
		next_row = classes[reader->control(cqe + slot_size)];
		if (unlikely(!rdv_row_is_usual(row) || !rdv_row_is_usual(next_row)))
			break;
		rte_io_rmb();
		records = rdv_avx512_finish(
			reader, &t, rdv_avx512_gather(reader, t.source, cqe, cqe + slot_size),
			rdv_avx512_halves(rdv_row_constants(cq, row),
					  rdv_row_constants(cq, next_row)));
		_mm512_storeu_si512(&out[i], records);
	}
	if (i == n)
		return i;

	/* An odd one is paired with itself. */
	row = classes[reader->control(cqe)];
	if (!rdv_row_is_usual(row))
		return i;
	rte_io_rmb();
	records = rdv_avx512_finish(reader, &t, rdv_avx512_gather(reader, t.source, cqe, cqe),
				    rdv_avx512_twice(rdv_row_constants(cq, row)));
	_mm256_storeu_si256((__m256i *)&out[i], _mm512_castsi512_si256(records));
	return i + 1;
}

#endif
