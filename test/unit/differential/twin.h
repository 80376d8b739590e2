/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The differential tests' fixture. A vendor's real library owns a CQ on the fake kernel, and each
 * of our decode paths has a mirror of it. All get the same requests and the same CQE bytes.
 */
#ifndef TEST_TWIN_H
#define TEST_TWIN_H

#include "common/refusal.h"
#include "rig/rig.h"

#define TWIN_QPS 8
#define TWIN_SRQS 2
#define TWIN_MAX_DEPTH 256
#define TWIN_MAX_SGE 3
#define TWIN_MAX_INLINE 60
#define TWIN_MAX_BURST 64
#define TWIN_MAX_STREAM 4096 /* Completions between two calls of twin_settle(). */

struct twin_config {
	const char *model;
	uint32_t slot_size; /* mlx5 only. */
	uint32_t cq_flags;  /* enum rdmadev_cq_flags */
	uint8_t mini_format;
};

/* A request's id is its address, so that a comparison can see what was posted and reported. */
struct twin_request {
	uint32_t queue; /* Tells the work queues apart. */
	bool send, signaled, starts_chain;
	bool datagram, xrc, scattered;
	enum ibv_wr_opcode operation;
	uint32_t position, length;
	uint32_t ocrdma_key; /* Word 0 of its CQE. */
};

struct twin_queue {
	struct twin_request requests[TWIN_MAX_DEPTH];
	uint32_t depth;
	uint32_t posted, completed; /* Counts of requests. */
	uint32_t next_position;
	uint32_t unsignaled; /* In a row, at the end. */
};

struct twin_srq {
	struct ibv_srq *verbs;
	struct rig_srq *adapter;
	struct rdmadev_srq *ours[RDMADEV_PATH_COUNT];
	struct twin_request requests[TWIN_MAX_DEPTH];
	/* The first `waiting` of these are posted, and the others are free. */
	struct twin_request *order[TWIN_MAX_DEPTH];
	uint32_t depth, waiting;
};

struct twin_qp {
	struct ibv_qp *verbs;
	struct rig_qp *adapter;
	struct rdmadev_qp *ours[RDMADEV_PATH_COUNT];
	struct twin_srq *srq;
	struct twin_queue sq, rq;
	bool failed;
};

struct twin_mirror {
	enum rdmadev_path path;
	struct rdmadev_cq *cq;
	struct rig_cq adapter;
	void *old_ring;
	uint32_t scribbled;
	uint32_t returned; /* Slots, through a register, since the last twin_settle(). */
	uint64_t doorbell, arm_record, arm_register;
	uint32_t count;
	struct rdmadev_wc stream[TWIN_MAX_STREAM + TWIN_MAX_BURST];
	uint64_t ticks[TWIN_MAX_STREAM + TWIN_MAX_BURST];
};

struct twin {
	struct twin_config config;
	uint64_t random;
	struct rig_device device;
	const struct rig_model *model;
	struct ibv_xrcd *xrcd;
	struct ibv_cq *cq;
	struct ibv_cq_ex *stamped_cq;
	struct rig_cq *adapter;
	struct twin_qp qps[TWIN_QPS];
	struct twin_srq srqs[TWIN_SRQS];
	unsigned int mirror_count;
	struct twin_mirror mirrors[RDMADEV_PATH_COUNT];

	/* Since the last twin_settle(). */
	uint32_t written, returned;
	bool singly;   /* Every burst is one. */
	bool expanded; /* A CQE gave several completions, so slots may go back at other times. */
	uint32_t count;
	struct ibv_wc stream[TWIN_MAX_STREAM + TWIN_MAX_BURST];
	uint64_t ticks[TWIN_MAX_STREAM + TWIN_MAX_BURST];

	bool rings_differ; /* For good: after a resize, or with compression. */
	uint64_t completions, scattered, failures;
};

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `m`. */
#define TWIN_FOREACH(twin, m) for (unsigned int m = 0; (m) < (twin)->mirror_count; (m)++)

static inline uint32_t
twin_below(struct twin *twin, uint32_t limit)
{
	return harness_below(&twin->random, limit);
}

/* queues.c: creating and destroying on every side at once. */
struct twin *twin_open(const struct twin_config *config, uint32_t slots);
void twin_close(struct twin *twin);
void twin_create_srq(struct twin *twin, struct twin_srq *srq, uint32_t depth, bool xrc);
void twin_create_qp(struct twin *twin, struct twin_qp *qp, enum ibv_qp_type type, uint32_t depth,
		    struct twin_srq *srq);
void twin_destroy_qp(struct twin *twin, struct twin_qp *qp);
void twin_resize(struct twin *twin, uint32_t slots);

/* traffic.c: random requests and CQEs. Post only after twin_settle(). */
void twin_post(struct twin *twin, struct twin_qp *qp);
/* Any that the QP's type and its library allow. */
enum ibv_wr_opcode twin_draw_operation(struct twin *twin, const struct ibv_qp *qp);
/* Each writes at most `room` slots, if the queue has work. */
void twin_complete_send(struct twin *twin, struct twin_qp *qp, bool coalesce);
void twin_complete_receives(struct twin *twin, struct twin_qp *qp, uint32_t room);
/* Fails a request and flushes the QP, as the model does. False: it has none that can fail. */
bool twin_fail(struct twin *twin, struct twin_qp *qp, bool send, uint8_t syndrome);

/* compare.c */
/* One poll on every side, after which the slots that each has returned must agree. */
uint32_t twin_poll(struct twin *twin, uint16_t burst);
/* Polls until the rings are empty, and compares all that each side has reported. */
void twin_settle(struct twin *twin);
/* Compares one completion with the library's, as far as verbs and that library define it. */
void twin_compare(const struct rig_model *model, const struct twin_request *request,
		  const struct ibv_wc *theirs, const struct rdmadev_wc *ours);
/* How many slots a register's last write gave back; 0 for a record, or if there was none. */
uint32_t twin_slots_in_register(const struct rig_cq *cq);
/* Appends to `twin->stream`. */
uint32_t twin_poll_library(struct twin *twin, uint16_t burst);
struct twin_request *twin_request_of(uint64_t wr_id);
/* Moves the first completion of a queue to the front. */
void twin_next_of_queue(struct rdmadev_wc *wc, const struct rdmadev_wc *end, uint32_t queue);
enum rdmadev_wc_opcode twin_wc_opcode(enum ibv_wr_opcode operation);
bool twin_has_imm(enum ibv_wr_opcode operation);

#endif
