/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The test bed: an open device, registered memory and queues whose traffic goes through the ledger.
 * Whatever a test makes here is torn down after it, when every request must have ended once.
 */
#ifndef TEST_BED_H
#define TEST_BED_H

#include <stdlib.h>

#include <rte_common.h>
#include <rte_errno.h>

#include "common/refusal.h"
#include "ledger.h"
#include "suite.h"

#define DEPTH 32u    /* Of a queue, unless a test says otherwise. */
#define MAX_BURST 64 /* Of a poll or a post. */
#define SCRATCH_BYTES 128
#define QKEY 0x1badcafe
#define UNTOUCHED 0xee /* What a new buffer holds. */

struct bed {
	/* Set by main(). */
	const char *devargs;
	enum rdmadev_path path;
	unsigned int scale;    /* The percentage of the long tests' rounds to run. */
	unsigned int patience; /* Seconds that any one wait may take. */

	struct rdmadev *dev;
	const struct rdmadev_info *info;
	struct rdmadev_port_info port;
	uint32_t remote_access; /* All that the device has, short of invalidation. */
	struct rdmadev_pd *pd;
	struct rdmadev_mr *mr; /* Of all buffers, open to peers. */
	uint8_t *scratch;      /* For messages whose content does not matter. */
	uint16_t burst;	       /* What each poll asks for. */
	uint64_t random;
};

extern struct bed bed;

/* A QP, which is its own context. */
struct end {
	struct rdmadev_qp *qp; /* NULL once destroyed. */
	struct rdmadev_qp_attr attr;
	uint32_t num;
	struct account sends, recvs;
	bool retired; /* Its last entry was seen. */
	struct end *next;
};

struct pair {
	struct end *a, *b;
};

/* An SRQ, likewise. */
struct shared {
	struct rdmadev_srq *srq;
	struct account recvs;
};

/* bed.c: objects. */

void bed_set_up(void);
void bed_tear_down(void);
/* Closes the device, which stays open from test to test otherwise. */
void bed_close(void);
/* Stops the queues of a test that failed, and leaves its device behind. */
void bed_abandon(void);

bool capable(uint32_t capabilities);
uint32_t scaled(uint32_t rounds);

/* Registered bytes, followed by at least one that is UNTOUCHED too. */
uint8_t *buffer(size_t length);
uint8_t *random_buffer(size_t length);
bool untouched(const uint8_t *bytes, size_t length);
struct rdmadev_mr *make_mr(struct rdmadev_pd *pd, void *addr, size_t length, uint32_t access);
struct rdmadev_pd *make_pd(void);
struct rdmadev_ah *make_ah(void);

struct rdmadev_cq *make_cq_with(struct rdmadev_cq_attr attr);
struct rdmadev_cq *make_cq(uint32_t size);
struct rdmadev_cq_info cq_info(struct rdmadev_cq *cq);
struct rdmadev_cq_stats cq_stats(const struct rdmadev_cq *cq);

struct shared *make_shared(uint32_t depth, uint16_t max_sge);
void destroy_shared(struct shared *shared);

/* Attributes for a QP with both queues on one CQ; or on a new one that is just large enough. */
struct rdmadev_qp_attr qp_attr(enum rdmadev_qp_type type, struct rdmadev_cq *cq);
/* Those of an RC QP that only receives: into its own queue, or from an SRQ if there is one. */
struct rdmadev_qp_attr receiver_attr(struct rdmadev_cq *cq, uint32_t depth,
				     const struct shared *shared);
/* Returns what rdmadev_qp_create() does. */
int try_make_end(struct rdmadev_qp_attr attr, struct end **result);
struct end *make_end(struct rdmadev_qp_attr attr);
enum rdmadev_qp_state state_of(const struct end *end);
/* Parameters with which a send waits for ever for a receive. */
struct rdmadev_qp_params params_towards(const struct end *end, const struct end *peer);
struct pair join(struct end *a, struct end *b);
/* Two connected QPs, each on its own CQ. */
struct pair make_pair(enum rdmadev_qp_type type);
/* A QP with these attributes as `b`, connected to a new one on its own CQ. */
struct pair make_pair_to(struct rdmadev_qp_attr attr);
/* Retires a QP, and polls until its last entry. */
void retire(struct end *end, enum rdmadev_retire_mode mode);
void destroy_end(struct end *end);

/* traffic.c: posting, polling and waiting. */

struct rdmadev_sge sge_of(const void *addr, uint32_t length);
/* Signalled requests. */
struct rdmadev_send_wr send_wr(const void *addr, uint32_t length);
struct rdmadev_send_wr rdma_wr(uint8_t opcode, const void *local, const void *remote,
			       uint32_t length);
struct rdmadev_send_wr datagram_wr(const struct end *to, const void *addr, uint32_t length);
struct rdmadev_send_wr unsignaled(struct rdmadev_send_wr wr);
/* A receive into the second half of the scratch bytes. */
struct rdmadev_recv_wr scratch_recv_wr(void);

/* These give each request its id, and return how many were taken. */
uint16_t post_sends(struct end *end, struct rdmadev_send_wr *wr, uint16_t n);
uint16_t post_recvs(struct end *end, struct rdmadev_recv_wr *wr, uint16_t n);
uint16_t post_shared_recvs(struct shared *shared, struct rdmadev_recv_wr *wr, uint16_t n);

/* These must succeed, and return the id. */
uint64_t post_send(struct end *end, struct rdmadev_send_wr wr);
uint64_t post_recv(struct end *end, void *addr, uint32_t length);
uint64_t post_shared(struct shared *shared, void *addr, uint32_t length);

/* n small messages, or buffers for them, in bursts. */
void send_many(struct end *end, uint32_t n);
void recv_many(struct end *end, uint32_t n);
void share_many(struct shared *shared, uint32_t n);

/* Sends n messages from `a` to `b` and waits for a's completions. b's CQ may be held. */
void deliver(struct pair pair, uint32_t n);

/* Waiting polls every CQ that is watched, as new ones are. */
void watch(struct rdmadev_cq *cq, bool watched);
void watch_none(void);

/* Puts completions that the test polled itself through the ledger. */
void book(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc, uint16_t n);
uint16_t poll_cq(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);

/* Runs the device and polls the watched CQs once. */
void pump(void);
/* Pumps for long enough that what should not happen would have. */
void settle(void);

uint64_t now_us(void);
uint64_t deadline(void);
void pump_before(uint64_t deadline_us, const char *what, const char *file, int line);

#define wait_until(condition)                                                                      \
	for (uint64_t limit = deadline(); !(condition);)                                           \
	pump_before(limit, #condition, __FILE__, __LINE__)

/* Waits for a request's completion. */
struct rdmadev_wc await_at(uint64_t id, const char *file, int line);
struct rdmadev_wc expect_at(uint64_t id, uint8_t status, const char *file, int line);

#define await(id) await_at((id), __FILE__, __LINE__)
#define expect(id, status) expect_at((id), (status), __FILE__, __LINE__)
#define expect_success(id) expect((id), RDMADEV_WC_SUCCESS)
#define expect_flush(id) expect((id), RDMADEV_WC_WR_FLUSH_ERR)

/* Reads events up to one of this type; false if there is none. */
bool take_event(enum rdmadev_event_type type, struct rdmadev_event *event);

#endif
