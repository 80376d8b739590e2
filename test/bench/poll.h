/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll benchmark: two sides drain equal rings that the fake kernel has filled. */
#ifndef BENCH_POLL_H
#define BENCH_POLL_H

#include <rte_common.h>

#include "rig/driven.h"

#define POLL_MAX_BURST 32
#define POLL_MAX_QPS 4096
#define POLL_MAX_SLOTS 8192
#define POLL_MIXED_SENDS 8 /* Sends to a completion in mixed traffic. */
#define POLL_SEND_BYTES 64

enum poll_traffic {
	POLL_RECEIVES,
	POLL_SENDS,
	POLL_MIXED,
	POLL_SHARED, /* Receives from an SRQ. */
	POLL_RUNS,   /* Receives, several of one QP in a row. */
	POLL_NOTHING,
};

/* The conditions of one cell, the same for both sides. */
struct poll_shape {
	const char *model;
	enum poll_traffic traffic;
	bool evicted;
	uint16_t burst;
	uint32_t qps;
	uint32_t slots;
	uint32_t send_depth, recv_depth, srq_depth;
	bool visits;	  /* The lead-in uses every queue, to warm all but the ring. */
	uint32_t lead_in; /* Completions that are polled before the clock starts... */
	uint32_t timed;	  /* ...and while it runs. */
};

struct poll_request {
	uint64_t wr_id;
	uint32_t qp; /* From 0. */
	bool send;
	bool signaled;
	uint32_t position; /* In its queue; on an SRQ, the slot. */
};

struct poll_side;

struct poll_ops {
	const char *name;
	/* Creates the queues, and fills in the adapter's view of them. */
	void (*open)(struct poll_side *side);
	void (*close)(struct poll_side *side);
	void (*post)(struct poll_side *side, const struct poll_request *request);
	/* Takes this many completions, and copies them to `kept` unless that is NULL. */
	void (*drain)(struct poll_side *side, uint32_t count, struct rdmadev_wc *kept);
	/* Polls an empty ring this many times. */
	void (*spin)(struct poll_side *side, uint32_t count);
	bool blind; /* It gives no completions to check. */
};

struct poll_side {
	const struct poll_ops *ops;
	const struct poll_shape *shape;
	enum rdmadev_path path;
	bool compressed;

	/* The adapter's view. */
	struct rig_cq *ring;
	struct rig_qp *adapter_qps[POLL_MAX_QPS];
	uint32_t posted[2][POLL_MAX_QPS], completed[2][POLL_MAX_QPS]; /* Receives, sends. */
	uint16_t srq_list[POLL_MAX_SLOTS]; /* Free slots, as a ring of srq_depth + 1. */
	uint32_t srq_head;

	/* The vendor library's objects. */
	struct rig_device device;
	struct ibv_cq *verbs_cq;
	struct ibv_srq *verbs_srq;
	struct ibv_qp *verbs_qps[POLL_MAX_QPS];

	/* Ours. */
	struct rig_driven driven;
	struct rdmadev_cq *cq;
	struct rdmadev_srq *srq;
	struct rdmadev_qp *qps[POLL_MAX_QPS];

	void *state; /* Of any other side. */
};

extern const struct poll_ops poll_library, poll_driven, poll_attached, poll_plain, poll_floor;

/* The queues of every side that is not one of our drivers. */
void poll_verbs_open(struct poll_side *side);
void poll_verbs_close(struct poll_side *side);

/* Dirties the WQE that a direct user would write, so that all sides' posts touch as much. */
void poll_touch_wqe(const struct poll_side *side, const struct poll_request *request);

/* Where every side's bursts go. */
extern union poll_burst {
	struct rdmadev_wc records[POLL_MAX_BURST];
	struct ibv_wc verbs[POLL_MAX_BURST];
} poll_burst;

/* The timed loop, written once. `keep` turns entry i of the burst into a record. */
static __rte_always_inline void
poll_drain(void *cq, uint32_t count, uint32_t burst, struct rdmadev_wc *kept,
	   uint32_t (*poll)(void *cq, uint32_t n), struct rdmadev_wc (*keep)(uint32_t i))
{
	while (count > 0) {
		uint32_t n = RTE_MIN(count, burst);

		RIG_CHECK(poll(cq, n) == n);
		for (uint32_t i = 0; kept != NULL && i < n; i++)
			*kept++ = keep(i);
		count -= n;
	}
}

static inline struct rdmadev_wc
poll_keep_record(uint32_t i)
{
	return poll_burst.records[i];
}

/* Draws the next round's traffic, which both sides then get. */
void poll_plan_round(const struct poll_shape *shape);

/* Runs it on one side, and returns nanoseconds a completion. A checked round's time is no use. */
double poll_run_round(struct poll_side *side, bool checked);

#endif
