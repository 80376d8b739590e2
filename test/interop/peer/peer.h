/* SPDX-License-Identifier: BSD-3-Clause */
#ifndef PEER_H
#define PEER_H

#include <err.h>

#include "stack.h"

#define ARENA_BYTES (1536 * 1024)

#define expect(condition)                                                                          \
	((condition) ? (void)0 : errx(1, "%s:%d: not so: %s", __FILE__, __LINE__, #condition))

/* Both sides have one. A request uses the same offset on both. */
struct memory {
	uint64_t sum, latch; /* The targets of the peer's atomics. */
	uint8_t source[ARENA_BYTES];
	uint8_t landing[ARENA_BYTES]; /* The peer's sends and writes. */
	uint8_t fetched[ARENA_BYTES]; /* What our reads and atomics return. */
};

struct side {
	uint64_t address; /* Of its memory. */
	struct keys keys;
	uint32_t salt; /* Of its data. */
};

extern struct memory memory;
extern struct side us, them;

/* main.c */
void fill(void *bytes, size_t length, uint32_t salt);
struct ibv_wc await_completion(enum ibv_wc_status status);

/* operations.c: every RC operation, at the sizes where packets begin and end. */

/* Fills `source`, and posts a receive for each of the peer's messages. */
void operations_prepare(bool empty_reads);

/* Posts all of ours, and checks the completions of both sides'. */
void operations_run(void);

/* Once the peer's have ended too. Checks every byte, and returns how many requests a side made. */
unsigned int operations_check(void);

#endif
