/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes a format's poll and read functions, one for each instruction set, from its rdv_reader. */
#ifndef RDV_PATHS_H
#define RDV_PATHS_H

#include "queue/read.h"

/* A macro because each needs a function of its own, to carry the compiler's target attribute. */
#define RDV_DEFINE_READ(reader, path, target, vector)                                              \
	static target uint16_t reader##_##path(struct rdmadev_cq *cq, union rdv_cqe *cqes,         \
					       uint64_t *ticks, uint16_t n)                        \
	{                                                                                          \
		return rdv_read(cq, cqes, ticks, n, &(reader), rdv_kernel_##path, vector);         \
	}

#ifdef RTE_ARCH_X86_64
#include "queue/kernel_avx2.h"
#include "queue/kernel_avx512.h"

#define RDV_DEFINE_VECTOR_READS(reader)                                                            \
	RDV_DEFINE_READ(reader, avx2, RDV_AVX2, true)                                              \
	RDV_DEFINE_READ(reader, avx512, RDV_AVX512, true)
#define RDV_VECTOR_READS(reader)                                                                   \
	[RDMADEV_PATH_AVX2] = reader##_avx2, [RDMADEV_PATH_AVX512] = reader##_avx512
#else
#define RDV_DEFINE_VECTOR_READS(reader)
#define RDV_VECTOR_READS(reader)
#endif

#define RDV_DEFINE_PATHS(reader)                                                                   \
	static uint16_t reader##_poll(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)    \
	{                                                                                          \
		return rdv_poll(cq, wc, n, &(reader));                                             \
	}                                                                                          \
	RDV_DEFINE_READ(reader, scalar, , false)                                                   \
	RDV_DEFINE_VECTOR_READS(reader)

/* The initialisers for an rdv_format. */
#define RDV_PATHS(reader)                                                                          \
	.poll = reader##_poll,                                                                     \
	.read = {[RDMADEV_PATH_SCALAR] = reader##_scalar, RDV_VECTOR_READS(reader)}

#endif
