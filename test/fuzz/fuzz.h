/* SPDX-License-Identifier: BSD-3-Clause */
/* Fuzz targets: each gives one of our parsers some bytes, and asserts what must hold for any. */
#ifndef TEST_FUZZ_H
#define TEST_FUZZ_H

#include <rte_common.h>

#include "common/refusal.h"

#define FUZZ_MAX_BYTES 2048

/* What is left of an input. Past its end it reads as zeros. */
struct fuzz_input {
	const uint8_t *next, *end;
};

typedef void fuzz_seed_fn(const void *bytes, size_t length);

struct fuzz_target {
	const char *name;
	void (*run)(struct fuzz_input *input);
	void (*sow)(fuzz_seed_fn *add); /* Makes the inputs from which mutation starts. */
	void (*start)(void);		/* Optional, like the next: for what all runs share. */
	void (*stop)(void);
	unsigned int short_run; /* How many inputs the test suite tries... */
	const char *const
		*goals; /* ...which must get this far; see fuzz_reach(). Ends with NULL. */
};

extern const struct fuzz_target fuzz_cm, fuzz_cqe, fuzz_devargs, fuzz_dumps, fuzz_roce;

/* Ends with NULL. */
extern const struct fuzz_target *const fuzz_targets[];

/* Starts EAL, and silences the library's complaints. */
void fuzz_init(void);

/* Also fails if the library has not freed what it allocated. */
void fuzz_run(const struct fuzz_target *target, const uint8_t *bytes, size_t length);

/* Notes that an input has met a goal. A target that is turned away at the door finds nothing. */
void fuzz_reach(unsigned int goal, bool reached);

/* Returns a bit for each goal that was met since the last call. */
uint32_t fuzz_take_reached(void);

/* Random bytes: enough for a target that reads its input as a script, in which all is valid. */
void fuzz_sow_noise(fuzz_seed_fn *add);

static inline size_t
fuzz_left(const struct fuzz_input *input)
{
	return input->end - input->next;
}

static inline uint8_t
fuzz_byte(struct fuzz_input *input)
{
	return fuzz_left(input) != 0 ? *input->next++ : 0;
}

static inline void
fuzz_fill(struct fuzz_input *input, void *to, size_t length)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)to)[i] = fuzz_byte(input);
}

static inline uint32_t
fuzz_word(struct fuzz_input *input)
{
	uint32_t word;

	fuzz_fill(input, &word, sizeof(word));
	return word;
}

/* `limit` is at most 65536. */
static inline uint32_t
fuzz_below(struct fuzz_input *input, uint32_t limit)
{
	uint32_t value = fuzz_byte(input);

	if (limit > UINT8_MAX + 1)
		value = value << 8 | fuzz_byte(input);
	return value % limit;
}

/* True for one byte value in n, and never for zero. */
static inline bool
fuzz_one_in(struct fuzz_input *input, uint32_t n)
{
	return fuzz_below(input, n) == n - 1;
}

#define FUZZ_PICK(input, array) ((array)[fuzz_below(input, RTE_DIM(array))])

#endif
