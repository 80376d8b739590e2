/* SPDX-License-Identifier: BSD-3-Clause */
/* Whatever the input, no request may end twice, and none may be lost. */
#ifndef TEST_FUZZ_LEDGER_H
#define TEST_FUZZ_LEDGER_H

#include "fuzz.h"

/* Whether there is an id for another request. */
bool ledger_has_room(void);

/* The id for the next post. If that is taken, call ledger_posted(). */
uint64_t ledger_next_id(void);

/* `shown`: it must be seen to end, which an unsignalled send need not. */
void ledger_posted(bool shown);

/* An rdmadev_hand_back_fn. */
void ledger_hand_back(void *context, uint64_t id, uint8_t opcode);

/* Enters a poll's completions, and returns how many of them are a QP's last. */
uint32_t ledger_complete(const struct rdmadev_wc *wc, uint16_t count);

/* Checks that every request has ended, and starts afresh. */
void ledger_close(void);

#endif
