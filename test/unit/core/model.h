/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A simple model of queues: each is a list of requests, and each request has a fate. It is also the
 * ledger, which fails the test if a request ends twice, untruthfully, out of order or never.
 */
#ifndef TEST_MODEL_H
#define TEST_MODEL_H

#include "puppet.h"

#define CQS 2
#define MAX_QPS 8
#define MAX_DEPTH 24u
#define SRQ_SLOTS 16u
#define REMEMBERED 128u /* Requests of one queue: its depth, and successes yet to be implied. */

struct request {
	uint64_t id;
	uint64_t cqe; /* The number of the CQE that ends it, from 1; 0 if there is none. */
	uint32_t length;
	uint16_t position;
	uint8_t opcode; /* enum rdmadev_wc_opcode */
	uint8_t status; /* Its fate. Until the adapter says otherwise, that is to be flushed. */
	bool shown;	/* Even if it succeeds. */
	bool signaled;	/* As the adapter sees it. */
	bool starts_doorbell;
	bool ended;
	uint32_t imm;
	struct qp *qp;
};

struct cq {
	struct puppet puppet;
	uint64_t last_cqe; /* The latest that has given a completion. */
	uint32_t owed;	   /* Requests with a CQE that must yet be shown. */
	bool elsewhere;	   /* Another thread polls it. */
};

struct queue {
	struct cq *cq; /* NULL if it is unbound, or if an SRQ stands in for it. */
	uint32_t depth;
	/* Counts of requests: ended <= posted, and executed <= posted. */
	uint64_t ended, executed, posted;
	uint32_t next_slot;
	uint32_t unsignaled; /* In a row. */
	struct request requests[REMEMBERED];
};

enum life {
	ABSENT,
	WORKING,
	DRAINING,
	DISCARDING,
	ABANDONED, /* Destroyed while it was being discarded. */
};

struct qp {
	struct rdmadev_qp *handle;
	enum life life;
	struct rdmadev_qp_geometry geometry;
	struct queue sends, recvs;
	struct cq *srq_cq; /* If it receives from the SRQ. */
	bool hands_back_unsignaled;
	bool failed;	   /* In the adapter. */
	bool failure_seen; /* By the application. */
};

enum slot_state {
	SLOT_FREE,
	SLOT_POSTED,
	SLOT_TAKEN, /* Until it is reclaimed. */
};

struct tally {
	uint64_t posted, succeeded, failed, flushed, implied, handed_back;
	uint64_t retired, reused, resized, moved;
};

struct model {
	struct cq cqs[CQS];
	struct qp qps[MAX_QPS];
	struct rdmadev_srq *srq;
	enum slot_state slot_states[SRQ_SLOTS];
	struct request shared[SRQ_SLOTS];
	struct tally tally;
	uint64_t cqes;
	uint64_t random;
};

extern struct model model;

static inline struct request *
request_at(struct queue *queue, uint64_t number)
{
	return &queue->requests[number % REMEMBERED];
}

static inline uint32_t
below(uint32_t limit)
{
	return harness_below(&model.random, limit);
}

/* model_ledger.c */

/* Enters a request that was posted. Its id leads back to it. */
uint64_t id_for(const struct request *request);
/* The adapter has decided a request's fate, and told it in the latest CQE. */
void seal(struct cq *cq, struct request *request, uint8_t status);
/* Nothing more of a discarded QP is to be shown. */
void forgive(struct qp *qp);
void book_completion(struct cq *cq, const struct rdmadev_wc *wc);
void book_hand_back(uint64_t id, uint8_t opcode);
/* The QP is gone, so all its requests must have ended. */
void close_qp(struct qp *qp);

/* model_adapter.c: each does nothing if it cannot. */

void complete_some(struct qp *qp);
void fail_one(struct qp *qp);

#endif
