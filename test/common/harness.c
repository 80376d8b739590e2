/* SPDX-License-Identifier: BSD-3-Clause */
#include <dirent.h>
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "harness.h"

static long allocations_until_failure;
static long live_allocations;
static void *(*eal_zmalloc)(const char *type, size_t size, unsigned int align, int socket);
static void (*eal_free)(void *ptr);

/* Lies just before each of the library's allocations, and tells it from EAL's others. */
struct prefix {
	void *start;
	uintptr_t check;
};

static uintptr_t
check_for(const void *ptr)
{
	return (uintptr_t)ptr ^ 0x72646d61646576;
}

RTE_INIT_PRIO(find_eal_allocator, LOG)
{
	eal_zmalloc = dlsym(RTLD_NEXT, "rte_zmalloc_socket");
	eal_free = dlsym(RTLD_NEXT, "rte_free");
}

bool
harness_refuses_allocation(void)
{
	return __atomic_load_n(&allocations_until_failure, __ATOMIC_RELAXED) > 0 &&
	       __atomic_sub_fetch(&allocations_until_failure, 1, __ATOMIC_RELAXED) == 0;
}

/*
 * These two stand in front of EAL's, to count and fail the library's allocations. Sanitizers cannot
 * see into EAL's heap, so under them the memory comes from libc.
 */
void *
rte_zmalloc_socket(const char *type, size_t size, unsigned int align, int socket)
{
	size_t lead = RTE_MAX((size_t)align, (size_t)RTE_CACHE_LINE_SIZE);
	void *start = NULL;
	uint8_t *ptr;

	if (type == NULL || strcmp(type, "rdmadev") != 0)
		return eal_zmalloc(type, size, align, socket);
	if (harness_refuses_allocation())
		return NULL;
	if (!HARNESS_SANITIZED)
		start = eal_zmalloc(type, lead + size, align, socket);
	else if (posix_memalign(&start, lead, lead + size) == 0)
		memset(start, 0, lead + size);
	if (start == NULL)
		return NULL;
	ptr = (uint8_t *)start + lead;
	((struct prefix *)ptr)[-1] = (struct prefix){start, check_for(ptr)};
	__atomic_add_fetch(&live_allocations, 1, __ATOMIC_RELAXED);
	return ptr;
}

void
rte_free(void *ptr)
{
	struct prefix *prefix;

	if (ptr == NULL)
		return;
	prefix = (struct prefix *)ptr - 1;
	if (prefix->check != check_for(ptr)) {
		eal_free(ptr);
		return;
	}
	prefix->check = 0;
	__atomic_sub_fetch(&live_allocations, 1, __ATOMIC_RELAXED);
	(HARNESS_SANITIZED ? free : eal_free)(prefix->start);
}

void
harness_fail_allocation(long n)
{
	__atomic_store_n(&allocations_until_failure, n, __ATOMIC_RELAXED);
}

bool
harness_allocation_failed(void)
{
	return __atomic_load_n(&allocations_until_failure, __ATOMIC_RELAXED) == 0;
}

long
harness_live_allocations(void)
{
	return __atomic_load_n(&live_allocations, __ATOMIC_RELAXED);
}

long
harness_open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	long count = 0;

	if (directory == NULL)
		err(1, "/proc/self/fd");
	while (readdir(directory) != NULL)
		count++;
	closedir(directory);
	return count;
}

uint64_t
harness_seed(void)
{
	const char *text = getenv("RDMADEV_TEST_SEED");

	return text != NULL ? strtoull(text, NULL, 0) : 1;
}

void
harness_init(unsigned int lcores)
{
	static char lcore_map[CPU_SETSIZE * 6];
	char *argv[] = {"test",	       "--no-huge",	 "-m1024",	  "--no-pci",
			"--no-shconf", "--no-telemetry", "--log-level=3", lcore_map};
	int length = snprintf(lcore_map, sizeof(lcore_map), "--lcores=(0-%u)@(", lcores - 1);
	cpu_set_t cpus;

	/* Every lcore may use every allowed CPU, so that tests run on a machine of any size. */
	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus))
			length += snprintf(lcore_map + length, sizeof(lcore_map) - length, "%d,",
					   cpu);
	lcore_map[length - 1] = ')';
	if (rte_eal_init(RTE_DIM(argv), argv) < 0)
		errx(1, "EAL did not start: %s", rte_strerror(rte_errno));
	cmocka_set_message_output(CM_OUTPUT_TAP);
}
