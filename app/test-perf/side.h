/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A side is the client or the server of a job, and knows nothing of where the other is. It has an
 * end on each of its lcores, and each end has CQs and some of the QPs, which are called flows.
 */
#ifndef PERF_SIDE_H
#define PERF_SIDE_H

#include <sys/queue.h>

#include "perf.h"

/* More messages than a flow can post, yet few enough to add up over all of them. */
#define ENDLESS (UINT64_MAX / 2 / MAX_QPS)

/* What the other side must know of a flow. */
struct card {
	struct rdmadev_endpoint endpoint;
	uint64_t landing;
	uint32_t rkey, unused;
};

/* Messages are numbered from 0 in each flow. The number is also the request's id. */
struct flow {
	struct rdmadev_qp *qp;
	uint64_t posted, completed, received;
	uint64_t limit;	    /* What `posted` may reach. */
	uint64_t posted_at; /* In cycles. */
	STAILQ_ENTRY(flow) link;
	bool ready; /* It is listed. */
	uint32_t index;
	uint8_t *local;	  /* Buffers for its requests. */
	uint8_t *landing; /* Buffers for the other side's. */
	struct rdmadev_send_wr model;
	struct rdmadev_ah *ah;
};

struct end {
	alignas(RTE_CACHE_LINE_SIZE) const struct side *side;
	unsigned int worker;	 /* Which of the run's lcores it is on. */
	struct rdmadev_cq **cqs; /* The flows are dealt to them in turn. */
	struct rdmadev_srq *srq;
	struct rdmadev_mr *mr;
	uint8_t *memory;
	uint32_t lkey;
	uint32_t flow_count;
	struct flow *flows;
	STAILQ_HEAD(, flow) ready; /* Flows that may have something to post. */
	uint32_t ready_count;
	uint32_t vacancies; /* How many more timed messages may be in flight. */
	uint64_t limit;	    /* The sum of its flows'. */
	struct histogram *latency;

	/* Atomic, because the main lcore watches them. */
	uint64_t completed, received, errors;
	uint64_t finished_at; /* In cycles; 0 until it has reached its limit. */
	bool failed;
};

struct side {
	const struct session *session;
	struct job job;
	bool client;
	bool leads;	   /* It knows how many messages there will be. */
	uint32_t cq_flags; /* enum rdmadev_cq_flags */
	enum rdmadev_path path;
	uint32_t gid_index; /* Or UNSET, for the port's default. */
	unsigned int first_worker, end_count;

	/* Set by side_open(). */
	enum rdmadev_wr_opcode opcode;
	bool echoes;
	bool posts, receives;
	bool watches;			     /* Messages announce themselves by their last byte. */
	uint32_t header;		     /* Bytes before a received payload. */
	uint32_t local_slots, landing_slots; /* Buffers of each flow. */
	size_t stride;
	struct rdmadev_pd *pd;
	struct end *ends;
	struct card *cards;
};

/* A side that is ready for side_open(), on `lcores` of the run's from `first_worker` on. */
struct side side_plan(const struct session *session, const struct job *job, bool client,
		      unsigned int first_worker, unsigned int lcores);

/* Creates everything, posts the receives and fills in `cards`. It needs its close if it fails. */
int side_open(struct side *side);
int side_connect(struct side *side, const struct card *peer_cards);
int side_close(struct side *side);

/* Opens and connects both sides in this process. */
int sides_open(struct side *client, struct side *server);

/* The rest are for the end's lcore, or for the main one while no phase runs. */

/* Counts an error, and describes the first few. */
__rte_format_printf(2, 3) void end_error(struct end *end, const char *format, ...);

/* Posts a flow's first receives, to the SRQ if there is one, and fills what is to be read. */
int end_stock(struct end *end, struct flow *flow, uint32_t receives);

/* Lets a flow post this many more messages. */
void end_allow(struct end *end, struct flow *flow, uint64_t messages);

/* Ends every flow after its next message. */
void end_wind_down(struct end *end);

/* Posts what there is room for, and returns how much it did. */
unsigned int end_post(struct end *end);

/* A poller's handler, whose context is the end. */
void end_complete(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);

#endif
