/* SPDX-License-Identifier: BSD-3-Clause */
/* The post benchmark: rdmadev and plain verbs do the same work on equal queues of the fake kernel.
 */
#ifndef BENCH_POST_H
#define BENCH_POST_H

#include "rig/driven.h"

#define POST_BURST 32
#define POST_MAX_QPS 1000
#define POST_BYTES 64
#define POST_WRITE_BYTES 4096
#define POST_LKEY 0x1234
#define POST_RKEY 0x5678

/* The queues of one cell, the same for both sides. */
struct post_shape {
	const char *model;
	const char *driver;
	uint32_t qps;
	uint32_t depth;	    /* Of each work queue. */
	uint32_t srq_depth; /* 0 for none. */
	uint32_t cq_slots;
	bool signal_all; /* Otherwise only the last send of a burst is signalled. */
	bool prefetch;	 /* `serve` first prefetches what it can of the commands' QPs. */
};

/* Request i of every burst has the id i and this address. Nothing reads it. */
static inline uint64_t
post_address(uint64_t i)
{
	return 0x10000000 + i * POST_WRITE_BYTES;
}

/* Each call that posts or polls does one burst, and ends the program if it falls short. */
struct post_side {
	/* Gives the adapter's view of the QPs. */
	void (*open)(const struct post_shape *shape, struct rig_qp **qps);
	void (*close)(void);
	void (*send)(uint32_t qp);
	void (*receive)(uint32_t qp);
	void (*poll)(uint32_t n);
	/* The id of the last poll's i-th completion, which must be a success. */
	uint64_t (*id)(uint32_t i);

	/*
	 * A storage target. A receive's id is its buffer's number. `serve` polls commands, and
	 * answers each on its QP with a write and a signalled send. `recycle` polls those sends,
	 * and gives their buffers back to the SRQ, which `stock` first fills.
	 */
	void (*stock)(uint32_t first_id);
	void (*serve)(void);
	void (*recycle)(void);
};

extern const struct post_side post_ours, post_library;

struct post_queues {
	const struct post_side *side;
	const struct post_shape *shape;
	struct rig_qp *qps[POST_MAX_QPS];
	bool evicted;
};

/* Each runs one round of work drawn from `seed`, checks it, and returns nanoseconds a request. */
typedef double post_round_fn(struct post_queues *queues, uint64_t seed);

post_round_fn post_round_send, post_round_receive, post_round_cycle, post_round_split;
/* These two time the poll as well. */
post_round_fn post_round_send_and_poll, post_round_receive_and_poll;

#endif
