/* SPDX-License-Identifier: BSD-3-Clause */
/* The AVX-512 kernel. VBMI's byte permute makes two records at a time. */
#ifndef RDV_KERNEL_AVX512_H
#define RDV_KERNEL_AVX512_H

#include <immintrin.h>

#include "queue/kernel.h"

#define RDV_AVX512 __attribute__((target("avx512f,avx512bw,avx512vl,avx512vbmi,bmi2")))

struct rdv_avx512_tables {
	__m512i source, keep, constants, ceiling, shifted, sl_shift;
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
		  enum rdv_mode mode)
{
	__m512i records = bytes & t->keep;

	if (mode == RDV_SENDS)
		return records;
	records = _mm512_min_epu8(records, t->ceiling) | t->constants;
	if (reader->shifts_sl)
		records |= _mm512_srlv_epi32(bytes, t->sl_shift) & t->shifted;
	return records;
}

/* An rdv_group_fn. A single CQE is paired with itself. */
static __rte_always_inline RDV_AVX512 void
rdv_avx512_group(const struct rdmadev_cq *cq, const struct rdv_reader *reader, const void *state,
		 struct rdv_span span, enum rdv_mode mode, size_t n, const size_t *rows,
		 union rdv_cqe *out)
{
	struct rdv_avx512_tables t = *(const struct rdv_avx512_tables *)state;

	RDV_UNROLLED
	for (size_t i = 0; i < n; i += 2) {
		const size_t next = i + (n != 1);
		__m512i records = rdv_avx512_gather(reader, t.source, span.cqe + i * span.slot_size,
						    span.cqe + next * span.slot_size);

		if (mode == RDV_MIXED) {
			const struct rdv_class_row *low = rdv_class_row(cq, rows[i]),
						   *high = rdv_class_row(cq, rows[next]);

			t.keep = rdv_avx512_halves(low->keep, high->keep);
			t.constants = rdv_avx512_halves(low->constants, high->constants);
		}
		records = rdv_avx512_finish(reader, &t, records, mode);
		if (n == 1)
			_mm256_storeu_si256((__m256i *)out, _mm512_castsi512_si256(records));
		else
			_mm512_storeu_si512(&out[i], records);
	}
}

/* An rdv_kernel_fn. */
static __rte_always_inline RDV_AVX512 size_t
rdv_kernel_avx512(const struct rdmadev_cq *cq, const struct rdv_reader *reader,
		  struct rdv_span span, enum rdv_mode mode, union rdv_cqe *out)
{
	const struct rdv_avx512_tables t = {
		.source = _mm512_load_si512(cq->tables.source),
		.keep = rdv_avx512_twice(rdv_class_row(cq, span.row)->keep),
		.constants = rdv_avx512_twice(rdv_class_row(cq, span.row)->constants),
		.ceiling = rdv_avx512_twice(cq->tables.ceiling),
		.shifted = rdv_avx512_twice(cq->tables.shifted),
		.sl_shift = _mm512_set1_epi32((int)cq->tables.sl_shift),
	};

	return rdv_kernel_loop(cq, reader, &t, span, mode, out, rdv_avx512_group);
}

#endif
