/* SPDX-License-Identifier: BSD-3-Clause */
/* Seeded random traffic of every kind between two RC QPs, with each byte and its order checked. */
#ifndef TEST_FLOW_H
#define TEST_FLOW_H

#include "soft/site.h"

#define FLOW_DEPTH 64u
#define FLOW_MOST_BYTES 3000u
#define FLOW_SLOT_BYTES 3072u

/* Each request has a slot of its own in each array, until it is known to have ended. */
struct flow_memory {
	uint64_t counter; /* The target of the atomics. */
	uint8_t pattern[2 * FLOW_SLOT_BYTES];
	uint8_t results[FLOW_DEPTH][FLOW_SLOT_BYTES]; /* Of reads and atomics. */
	uint8_t written[FLOW_DEPTH][FLOW_SLOT_BYTES];
	uint8_t received[FLOW_DEPTH][FLOW_SLOT_BYTES];
};

/* One thread at a time uses a flow. */
struct flow {
	struct flow_end {
		struct rdmadev_qp *qp;
		struct rdmadev_cq *cq;
		struct rdmadev_mr *mr;
		uint32_t lkey, rkey;
	} from, to;
	struct flow_memory *memory;
	uint64_t seed, total;
	uint64_t posted, completed; /* Requests. */
	uint64_t delivered;	    /* The requests before it that use a receive have had it. */
	uint64_t receives;	    /* Completed. */
	uint64_t atomics_posted, atomics_completed;
	uint64_t progressed; /* When, in timer cycles. */
	const char *fault;   /* What went wrong, or NULL. */
};

/* Returns 0 or a negative errno, and uses no assertion, so that any thread may call. */
int flow_open(struct flow *flow, const struct site *from, uint16_t from_engine,
	      const struct site *to, uint16_t to_engine, uint8_t ack_timeout);
int flow_close(struct flow *flow);

/* Posts and polls once. Returns false when `total` requests are done, or at a fault. */
bool flow_step(struct flow *flow);

#endif
