/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes a format's functions for each instruction set from its rdv_reader. */
#ifndef RDV_PATHS_H
#define RDV_PATHS_H

#include "queue/read.h"

/*
 * Macros, because each needs a function of its own to carry the compiler's target attribute.
 * `single` is the kernel for a burst of one.
 */
#define RDV_DEFINE_PATH(reader, path, single, target, vector)                                      \
	static target uint16_t reader##_read_##path(struct rdmadev_cq *cq, union rdv_cqe *cqes,    \
						    uint64_t *ticks, uint16_t n)                   \
	{                                                                                          \
		return rdv_read(cq, cqes, ticks, n, &(reader), rdv_kernel_##path, vector);         \
	}                                                                                          \
	static target __rte_noinline uint16_t reader##_burst_##path(                               \
		struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)                          \
	{                                                                                          \
		return rdv_poll_burst(cq, wc, n, &(reader), rdv_kernel_##path, vector,             \
				      reader##_resolve);                                           \
	}                                                                                          \
	static target uint16_t reader##_poll_##path(struct rdmadev_cq *cq, struct rdmadev_wc *wc,  \
						    uint16_t n)                                    \
	{                                                                                          \
		return rdv_poll(cq, wc, n, &(reader), rdv_kernel_##single, vector,                 \
				reader##_burst_##path);                                            \
	}

#ifdef RTE_ARCH_X86_64
#include "queue/kernel_avx2.h"
#include "queue/kernel_avx512.h"

#define RDV_DEFINE_VECTOR_PATHS(reader)                                                            \
	RDV_DEFINE_PATH(reader, avx2, avx2, RDV_AVX2, true)                                        \
	RDV_DEFINE_PATH(reader, avx512, avx2, RDV_AVX512, true)
#define RDV_VECTOR_PATHS(prefix)                                                                   \
	[RDMADEV_PATH_AVX2] = prefix##_avx2, [RDMADEV_PATH_AVX512] = prefix##_avx512
#elif defined(RTE_ARCH_ARM64)
#include "queue/kernel_neon.h"

#define RDV_DEFINE_VECTOR_PATHS(reader) RDV_DEFINE_PATH(reader, neon, neon, , true)
#define RDV_VECTOR_PATHS(prefix) [RDMADEV_PATH_NEON] = prefix##_neon
#else
#define RDV_DEFINE_VECTOR_PATHS(reader)
#define RDV_VECTOR_PATHS(prefix)
#endif

#define RDV_DEFINE_PATHS(reader)                                                                   \
	static __rte_noinline uint32_t reader##_resolve(const struct rdmadev_cq *cq,               \
							union rdv_cqe *cqes, uint32_t count)       \
	{                                                                                          \
		return rdv_resolve_usual(cq, cqes, count, (reader).namings);                       \
	}                                                                                          \
	RDV_DEFINE_PATH(reader, scalar, scalar, , false)                                           \
	RDV_DEFINE_VECTOR_PATHS(reader)

/* The initialisers for an rdv_format. */
#define RDV_PATHS(reader)                                                                          \
	.read = {[RDMADEV_PATH_SCALAR] = reader##_read_scalar, RDV_VECTOR_PATHS(reader##_read)},   \
	.poll = {[RDMADEV_PATH_SCALAR] = reader##_poll_scalar, RDV_VECTOR_PATHS(reader##_poll)},   \
	.resolve = reader##_resolve

/* Registers a format, with what its reader has already said. */
static inline void
rdv_format_register_with(struct rdv_format *format, const struct rdv_reader *reader)
{
	format->cqe_size = reader->cqe_size;
	format->double_slots = reader->double_slots;
	format->namings = reader->namings;
	rdv_format_register(format);
}

#endif
