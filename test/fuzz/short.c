/* SPDX-License-Identifier: BSD-3-Clause */
/* A short run of every target on its seeds and on blind mutations of them, with any compiler. */
#include <stdlib.h>

#include "fuzz.h"

#define MAX_SEEDS 128
#define MAX_TARGETS 8
#define MAX_MUTATIONS 4
#define MAX_PIECE 32

static struct sample {
	uint8_t bytes[FUZZ_MAX_BYTES];
	size_t length;
} seeds[MAX_SEEDS];
static uint32_t seed_count;

static void
keep_seed(const void *bytes, size_t length)
{
	assert_true(seed_count < MAX_SEEDS && length > 0 && length <= FUZZ_MAX_BYTES);
	memcpy(seeds[seed_count].bytes, bytes, length);
	seeds[seed_count++].length = length;
}

/* Replaces a piece with one from any seed, or with a random byte. Either may be empty. */
static void
mutate(struct sample *sample, uint64_t *random)
{
	const struct sample *donor = &seeds[harness_below(random, seed_count)];
	size_t from = harness_below(random, donor->length);
	size_t at = harness_below(random, sample->length + 1);
	size_t added = harness_below(random, RTE_MIN(donor->length - from, (size_t)MAX_PIECE));
	size_t removed = harness_below(random, RTE_MIN(sample->length - at, (size_t)MAX_PIECE) + 1);

	if (at < sample->length && harness_below(random, 2) == 0) {
		sample->bytes[at] = harness_random(random);
	} else if (sample->length + added - removed <= FUZZ_MAX_BYTES) {
		memmove(sample->bytes + at + added, sample->bytes + at + removed,
			sample->length - at - removed);
		memcpy(sample->bytes + at, donor->bytes + from, added);
		sample->length += added - removed;
	}
}

static void
run_target(void **state)
{
	const struct fuzz_target *target = *state;
	uint64_t random = harness_seed();
	uint32_t reached;

	if (target->start != NULL)
		target->start();
	seed_count = 0;
	target->sow(keep_seed);
	for (uint32_t i = 0; i < target->short_run; i++) {
		struct sample sample = seeds[i % seed_count];
		uint32_t mutations = i < seed_count ? 0 : 1 + harness_below(&random, MAX_MUTATIONS);

		while (mutations-- > 0)
			mutate(&sample, &random);
		fuzz_run(target, sample.bytes, sample.length);
	}
	if (target->stop != NULL)
		target->stop();
	reached = fuzz_take_reached();
	for (unsigned int i = 0; target->goals[i] != NULL; i++)
		if ((reached >> i & 1) == 0)
			fail_here("no input led to %s", target->goals[i]);
}

int
main(void)
{
	struct CMUnitTest tests[MAX_TARGETS];
	size_t count = 0;

	for (; fuzz_targets[count] != NULL; count++)
		tests[count] = (struct CMUnitTest){fuzz_targets[count]->name, run_target,
						   .initial_state = (void *)fuzz_targets[count]};
	fuzz_init();
	return _cmocka_run_group_tests("fuzz", tests, count, NULL, NULL) != 0;
}
