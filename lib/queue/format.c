/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of CQE formats, and the choice of a path to decode them. */
#include <strings.h>

#include <rte_cpuflags.h>
#include <rte_vect.h>

#include "queue/format.h"
#include "rdmadev/log.h"

static TAILQ_HEAD(, rdv_format) formats = TAILQ_HEAD_INITIALIZER(formats);

void
rdv_format_register(struct rdv_format *format)
{
	TAILQ_INSERT_TAIL(&formats, format, link);
}

const char *
rdmadev_format_name(unsigned int i)
{
	const struct rdv_format *format;

	TAILQ_FOREACH(format, &formats, link)
		if (i-- == 0)
			return format->name;
	return NULL;
}

const struct rdv_format *
rdv_format_find(const char *name)
{
	const struct rdv_format *format;
	char valid[128] = "";

	TAILQ_FOREACH(format, &formats, link) {
		if (name != NULL && strcasecmp(name, format->name) == 0)
			return format;
		rdv_list_append(valid, sizeof(valid), format->name);
	}
	rdv_explain("unknown CQE format \"%s\"; choose from: %s", name != NULL ? name : "", valid);
	return NULL;
}

int
rdv_format_check(const struct rdv_format *format, uint32_t *slot_size, uint32_t ring_flags)
{
	uint32_t size = format->cqe_size;

	if (*slot_size == 0)
		*slot_size = size;
	if (format->double_slots && *slot_size != size && *slot_size != 2 * size)
		return rdv_fail(EINVAL, "the slot size (cqe_size) is %u; %s has %u or %u bytes",
				*slot_size, format->name, size, 2 * size);
	if (!format->double_slots && *slot_size != size)
		return rdv_fail(EINVAL, "the slot size (cqe_size) is %u; %s has only %u bytes",
				*slot_size, format->name, size);
	if ((ring_flags & ~format->ring_flags) != 0)
		return rdv_fail(EINVAL, "the ring's flags are %#x; the valid ones for %s are %#x",
				ring_flags, format->name, format->ring_flags);
	return 0;
}

static const struct {
	const char *name;
	uint16_t bits;
} paths[RDMADEV_PATH_COUNT] = {
	[RDMADEV_PATH_BEST] = {"best", 0},
	[RDMADEV_PATH_SCALAR] = {"scalar", 0},
	[RDMADEV_PATH_NEON] = {"neon", RTE_VECT_SIMD_128},
	[RDMADEV_PATH_AVX2] = {"avx2", RTE_VECT_SIMD_256},
	[RDMADEV_PATH_AVX512] = {"avx512", RTE_VECT_SIMD_512},
};

const char *
rdmadev_path_name(enum rdmadev_path path)
{
	return (unsigned int)path < RDMADEV_PATH_COUNT ? paths[path].name : "unknown";
}

bool
rdmadev_path_supported(enum rdmadev_path path)
{
	switch (path) {
	case RDMADEV_PATH_BEST:
	case RDMADEV_PATH_SCALAR:
		return true;
#ifdef RTE_ARCH_X86_64
	/* Unlike DPDK's CPU flags, these also ask whether the kernel saves the registers. */
	case RDMADEV_PATH_AVX2:
		return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
	case RDMADEV_PATH_AVX512:
		return __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vl");
#elif defined(RTE_ARCH_ARM64)
	case RDMADEV_PATH_NEON:
		return true;
#endif
	default:
		return false;
	}
}

int
rdv_format_pick_path(const struct rdv_format *format, enum rdmadev_path *path)
{
	if (*path == RDMADEV_PATH_BEST) {
		for (enum rdmadev_path p = RDMADEV_PATH_SCALAR; p < RDMADEV_PATH_COUNT; p++)
			if (format->read[p] != NULL && rdmadev_path_supported(p) &&
			    paths[p].bits <= rte_vect_get_max_simd_bitwidth())
				*path = p;
	}
	if (!rdmadev_path_supported(*path))
		return rdv_fail(ENOTSUP, "this CPU cannot run the %s path", paths[*path].name);
	if (format->read[*path] == NULL)
		return rdv_fail(ENOTSUP, "%s has no %s path", format->name, paths[*path].name);
	return 0;
}
