/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The record of every request that a test posts. It fails the test if one ends twice, out of order
 * or untruthfully, or never ends.
 */
#ifndef TEST_LEDGER_H
#define TEST_LEDGER_H

#include <rdmadev.h>

enum outcome {
	OUTSTANDING,
	COMPLETED,   /* With any status. */
	IMPLIED,     /* An unsignalled send that was never shown. */
	HANDED_BACK, /* Through the callback. */
	OUTCOMES
};

/* One send queue, receive queue or SRQ. Zero it to start. */
struct account {
	bool shared; /* An SRQ: no order, and no one QP. */
	bool failed;
	uint32_t qp_num;
	uint32_t oldest, newest; /* Request numbers, which start at 1. */
	uint32_t count[OUTCOMES];
	uint32_t successes, flushes; /* Of those completed. */
};

struct request {
	struct account *account;
	uint32_t next;
	uint32_t length;
	uint8_t opcode; /* enum rdmadev_wc_opcode */
	bool signaled;
	enum outcome outcome;
	struct rdmadev_wc wc; /* If completed. */
};

/* The id for the i-th request from now. Ids use all 64 bits. */
uint64_t ledger_id(uint32_t i);

/* Enters the request that was posted with ledger_id(0). */
void ledger_enter(struct account *account, uint8_t opcode, uint32_t length, bool signaled);

/* Valid until the next entry. */
const struct request *ledger_find(uint64_t id);

void ledger_complete(const struct rdmadev_wc *wc);
rdmadev_hand_back_fn ledger_hand_back;

/* The queue is gone, so only unsignalled sends that succeeded may be unaccounted for. */
void ledger_close(struct account *account);

void ledger_reset(void);

#endif
