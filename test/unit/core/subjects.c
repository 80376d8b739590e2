/* SPDX-License-Identifier: BSD-3-Clause */
/* Running a test on every variant of every format. */
#include <err.h>
#include <stdlib.h>

#include "puppet.h"

const struct variant variants[] = {
	{"mlx5", "mlx5", 64, 0},      {"mlx5 version 1", "mlx5", 64, RDMADEV_RING_USER_INDEX},
	{"mlx5 128", "mlx5", 128, 0}, {"mlx5 128 version 1", "mlx5", 128, RDMADEV_RING_USER_INDEX},
	{"mlx4", "mlx4", 32, 0},      {"mlx4 64 Ethernet", "mlx4", 64, RDMADEV_RING_ETHERNET},
	{"tavor", "tavor", 32, 0},    {"arbel", "arbel", 32, 0},
	{"ocrdma", "ocrdma", 16, 0},  {"ocrdma cleared", "ocrdma", 16, RDMADEV_RING_CLEAR_VALID},
};
const unsigned int variant_count = RTE_DIM(variants);

struct run {
	const struct subject_test *test;
	struct subject subject;
	char name[160];
};

unsigned int
subject_count(void)
{
	unsigned int paths = 0;

	for (int path = RDMADEV_PATH_SCALAR; path < RDMADEV_PATH_COUNT; path++)
		paths += rdmadev_path_supported(path);
	return paths * RTE_DIM(variants);
}

/* Of another architecture, so that its absence is not worth a word. */
static bool
is_foreign(enum rdmadev_path path)
{
	return path > RDMADEV_PATH_SCALAR &&
	       (path == RDMADEV_PATH_NEON) != rdmadev_path_supported(RDMADEV_PATH_NEON);
}

static void
run_one(void **state)
{
	const struct run *run = *state;
	long allocations = harness_live_allocations();

	if (!rdmadev_path_supported(run->subject.path))
		harness_skip("CPU lacks %s", rdmadev_path_name(run->subject.path));
	run->test->run(&run->subject);
	assert_int_equal(harness_live_allocations(), allocations);
}

int
run_on_subjects(const struct subject_test *tests, size_t count)
{
	size_t most = count * RTE_DIM(variants) * RDMADEV_PATH_COUNT, n = 0;
	struct CMUnitTest *cases = calloc(most, sizeof(*cases));
	struct run *runs = calloc(most, sizeof(*runs));
	int failures;

	if (cases == NULL || runs == NULL)
		err(1, "cannot list the tests");
	harness_init(1);
	for (const struct subject_test *test = tests; test < tests + count; test++) {
		for (size_t i = 0; i < RTE_DIM(variants); i++) {
			for (uint32_t path = test->first_path; path <= test->last_path; path++) {
				if (is_foreign(path))
					continue;
				runs[n] = (struct run){test, {&variants[i], path}, ""};
				snprintf(runs[n].name, sizeof(runs[n].name), "%s [%s, %s]",
					 test->name, variants[i].name, rdmadev_path_name(path));
				cases[n] = (struct CMUnitTest){runs[n].name, run_one, NULL, NULL,
							       &runs[n]};
				n++;
			}
		}
	}
	failures = _cmocka_run_group_tests("subjects", cases, n, NULL, NULL);
	free(cases);
	free(runs);
	return failures != 0;
}
