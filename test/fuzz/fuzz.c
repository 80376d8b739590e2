/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_log.h>

#include "fuzz.h"

#define NOISE_SEEDS 64

const struct fuzz_target *const fuzz_targets[] = {
	&fuzz_cqe, &fuzz_roce, &fuzz_cm, &fuzz_devargs, &fuzz_dumps, NULL,
};

static uint32_t goals_reached;

void
fuzz_init(void)
{
	harness_init(1);
	rte_log_set_level_pattern("*", RTE_LOG_CRIT);
}

void
fuzz_run(const struct fuzz_target *target, const uint8_t *bytes, size_t length)
{
	long allocations = harness_live_allocations();

	target->run(&(struct fuzz_input){bytes, bytes + length});
	assert_int_equal(harness_live_allocations(), allocations);
}

void
fuzz_reach(unsigned int goal, bool reached)
{
	goals_reached |= (uint32_t)reached << goal;
}

uint32_t
fuzz_take_reached(void)
{
	uint32_t reached = goals_reached;

	goals_reached = 0;
	return reached;
}

void
fuzz_sow_noise(fuzz_seed_fn *add)
{
	uint64_t random = harness_seed();
	uint8_t bytes[FUZZ_MAX_BYTES / 4];

	for (size_t seed = 1; seed <= NOISE_SEEDS; seed++) {
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = harness_random(&random);
		add(bytes, sizeof(bytes) * seed / NOISE_SEEDS);
	}
}
