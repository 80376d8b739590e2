/* SPDX-License-Identifier: BSD-3-Clause */
/* The conformance suite's list of tests. */
#ifndef TEST_SUITE_H
#define TEST_SUITE_H

#include <stdint.h>

/* What a test needs, beside the bits of enum rdmadev_capability. */
enum need {
	NEEDS_ENGINE = 1 << 28,	     /* A software device. */
	NEEDS_TWO_ENGINES = 1 << 29, /* With at least two. */
	ONE_PATH = 1 << 30,	     /* Nothing: it is run on a device's widest path only. */
};

struct test {
	const char *name;
	void (*run)(void);
	uint32_t needs;
};

/* clang-format off */
#define TEST(function, needs) {#function, function, needs}
/* clang-format on */

/* One a file. Each ends with an entry of zeros. */
extern const struct test chaos_tests[], cq_tests[], device_tests[], error_tests[], lcore_tests[],
	memory_tests[], offload_tests[], post_tests[], qp_tests[], race_tests[], resize_tests[],
	retire_tests[], srq_tests[], status_tests[], transfer_tests[], wait_tests[];

/* Only in the program that runs on the fake kernel. */
extern const struct test rig_tests[] __attribute__((weak));

#endif
