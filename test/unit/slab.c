/* SPDX-License-Identifier: BSD-3-Clause */
/* The slabs that hold QPs and id rings. */
#include <string.h>

#include <rte_memory.h>
#include <rte_random.h>

#include "common/harness.h"
#include "rdmadev/slab.h"

#define CACHE_SETS 64

static void
objects_are_zeroed_apart_and_all_given_back(void **state __rte_unused)
{
	static const size_t sizes[] = {1, 64, 1000, 1024, 40000, 200000};
	const long allocations = harness_live_allocations();
	struct {
		uint8_t *bytes;
		size_t size;
	} objects[255] = {0};

	rte_srand(1);
	for (unsigned int step = 0; step < 5000; step++) {
		const uint8_t i = (uint8_t)rte_rand_max(RTE_DIM(objects));
		size_t size = sizes[rte_rand_max(rte_rand_max(RTE_DIM(sizes)) + 1)];
		uint8_t *bytes = objects[i].bytes;

		if (bytes != NULL) {
			assert_int_equal(bytes[0], i + 1);
			assert_int_equal(memcmp(bytes, bytes + 1, objects[i].size - 1), 0);
		}
		rdv_slab_free(bytes);
		bytes = rdv_slab_alloc("an object", size, SOCKET_ID_ANY);
		assert_non_null(bytes);
		assert_true(rte_is_aligned(bytes, RTE_CACHE_LINE_SIZE));
		assert_int_equal(bytes[0] | bytes[size - 1], 0);
		objects[i].bytes = memset(bytes, i + 1, size);
		objects[i].size = size;
	}
	for (size_t i = 0; i < RTE_DIM(objects); i++)
		rdv_slab_free(objects[i].bytes);
	assert_int_equal(harness_live_allocations(), allocations);
}

static void
neighbours_use_every_cache_set(void **state __rte_unused)
{
	void *objects[CACHE_SETS];
	uint64_t sets = 0;

	for (size_t i = 0; i < CACHE_SETS; i++) {
		objects[i] = rdv_slab_alloc("an object", 3 * RTE_CACHE_LINE_SIZE, SOCKET_ID_ANY);
		sets |= UINT64_C(1) << (uintptr_t)objects[i] / RTE_CACHE_LINE_SIZE % CACHE_SETS;
	}
	assert_int_equal(sets, UINT64_MAX);
	for (size_t i = 0; i < CACHE_SETS; i++)
		rdv_slab_free(objects[i]);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(objects_are_zeroed_apart_and_all_given_back),
		cmocka_unit_test(neighbours_use_every_cache_set),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
