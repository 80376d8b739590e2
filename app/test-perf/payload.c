/* SPDX-License-Identifier: BSD-3-Clause */
/* Payloads that show a lost, repeated, misplaced or damaged byte. */
#include <limits.h>
#include <string.h>

#include "perf.h"

/* Odd, with every byte set, so that successive words differ all over. */
#define STEP UINT64_C(0x9e3779b97f4a7c15)

/* Folded, so that even a one-byte payload does not repeat with the depth of a queue. */
static uint64_t
first_word(uint64_t key)
{
	uint64_t word = (key + 1) * UINT64_C(0xbf58476d1ce4e5b9);

	return word ^ word >> 32;
}

void
payload_fill(uint8_t *payload, size_t length, uint64_t key)
{
	uint64_t word = first_word(key);
	size_t words = length / sizeof(word);

	for (size_t i = 0; i < words; i++, word += STEP)
		memcpy(&payload[i * sizeof(word)], &word, sizeof(word));
	for (size_t i = words * sizeof(word); i < length; i++, word >>= CHAR_BIT)
		payload[i] = (uint8_t)word;
}

bool
payload_matches(const uint8_t *payload, size_t length, uint64_t key)
{
	uint64_t word = first_word(key), difference = 0;
	size_t words = length / sizeof(word);

	for (size_t i = 0; i < words; i++, word += STEP) {
		uint64_t found;

		memcpy(&found, &payload[i * sizeof(word)], sizeof(word));
		difference |= found ^ word;
	}
	for (size_t i = words * sizeof(word); i < length; i++, word >>= CHAR_BIT)
		difference |= payload[i] ^ (uint8_t)word;
	return difference == 0;
}
