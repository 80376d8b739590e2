/* SPDX-License-Identifier: BSD-3-Clause */
/* What every test program shares: EAL, seeded randomness and a view of allocations. */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier): only clang has it. */
#endif

/* Under a sanitizer, what the library allocates comes from libc instead of EAL. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
	__has_feature(address_sanitizer)
#define HARNESS_SANITIZED true
#else
#define HARNESS_SANITIZED false
#endif

/* Starts EAL without hugepages, devices or root, with this many lcores, and selects TAP output. */
void harness_init(unsigned int lcores);

/*
 * Ends the running test as skipped, and says why. CI counts that as a failure unless the reason
 * starts with "CPU lacks", as in harness_skip("CPU lacks %s", rdmadev_path_name(path)).
 */
__attribute__((noreturn, format(printf, 1, 2))) void harness_skip(const char *format, ...);

/* The seed in RDMADEV_TEST_SEED, or a fixed one. */
uint64_t harness_seed(void);

/* splitmix64; any state will do. */
static inline uint64_t
harness_random(uint64_t *state)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

static inline uint32_t
harness_below(uint64_t *state, uint32_t limit)
{
	return (uint32_t)(harness_random(state) % limit);
}

/* Makes the library's n-th allocation from now fail, counting from 1; 0 cancels. */
void harness_fail_allocation(long n);

/* Counts an allocation, and says whether it is that one. For a test that watches other allocators.
 */
bool harness_refuses_allocation(void);

/* Whether that allocation has been reached. */
bool harness_allocation_failed(void);

/* The library's allocations that have not been freed. */
long harness_live_allocations(void);

long harness_open_descriptors(void);

#endif
