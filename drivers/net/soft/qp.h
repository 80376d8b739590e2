/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's side of QPs, SRQs and CQs. */
#ifndef RDV_SOFT_QP_H
#define RDV_SOFT_QP_H

#include "net/soft/link.h"
#include "queue/cq.h"
#include "queue/qp.h"
#include "queue/srq.h"

/* In a WQE's flags, beside enum rdmadev_send_flags: the first request of a doorbell. */
#define RDV_SOFT_WQE_DOORBELL 0x80

struct rdv_soft_wqe {
	uint8_t opcode; /* enum rdmadev_wr_opcode */
	uint8_t flags;
	uint16_t count; /* Of `entries`. */
	uint32_t imm;
	uint32_t length;
	uint32_t psn; /* Of its first packet; the engine writes it. */
	union {
		uint64_t remote_addr;
		const struct rdmadev_ah *ah;
	};
	union {
		uint32_t rkey;
		uint32_t remote_qp_num;
	};
	uint32_t remote_qkey;
	uint64_t compare_add, swap;
	struct rdmadev_sge entries[]; /* Or the inline data. */
};

/* An array of WQEs. A receive's is `max_sge` scatter entries, of which the unused are empty. */
struct rdv_soft_wqes {
	uint8_t *base;
	uint16_t mask;
	uint16_t max_sge;
	uint8_t shift; /* log2 of the bytes in one. */
};

struct rdv_soft_cq {
	struct rdv_writer *writer;
	struct rdv_soft_engine *engine;
	struct rdv_soft_cq *next_unflushed;
	uint32_t inline_room;
	bool unflushed;
	bool overran;
};

struct rdv_soft_srq {
	struct rdv_soft_wqes wqes;
	uint16_t *order; /* The slots, as they were posted. */
	struct rdmadev_srq *srq;
	struct rdv_soft_engine *engine;

	alignas(RTE_CACHE_LINE_SIZE) uint16_t head; /* The producer's; stored with release. */

	alignas(RTE_CACHE_LINE_SIZE) uint16_t tail; /* The engine's, like the rest. */
	uint16_t seen_head;
	uint32_t limit;
	uint16_t returned_count;
	uint16_t *returned; /* Slots that were taken by a QP that could not write their CQE. */
};

enum rdv_soft_wait {
	RDV_SOFT_WAIT_NONE,
	RDV_SOFT_WAIT_ACK,
	RDV_SOFT_WAIT_PROBE, /* For an ACK too, but less long, and without using a retry. */
	RDV_SOFT_WAIT_RNR,   /* Nothing is sent during this one. */
};

/* A request to fail, once `after` more have succeeded. */
struct rdv_soft_fault {
	uint32_t after;
	uint8_t status; /* Success if there is none. */
	uint8_t vendor_err;
};

/* Positions run done <= next <= fresh <= head, and PSNs unacked <= psn <= fresh_psn. */
struct rdv_soft_requester {
	uint16_t done;	/* The oldest request that has not completed. */
	uint16_t next;	/* The one that `psn` belongs to. */
	uint16_t fresh; /* The first that has no PSN yet. */
	uint16_t head;	/* When the doorbell was last answered. */
	uint32_t unacked;
	uint32_t psn;	    /* Of the next packet to send. */
	uint32_t fresh_psn; /* The first that was never sent. */
	struct rdv_soft_fault fault;

	uint16_t window; /* Packets. */
	uint16_t growth; /* Packets acknowledged since the window last grew. */
	uint16_t strays; /* Useless responses that have put a probe off, since the last progress. */
	bool congested;	 /* The window has shrunk, and not yet grown back. */
	bool recovering; /* Everything from `unacked` on was already sent again. */
	uint8_t reads, max_reads;
	uint8_t timeouts, probes, rnr_naks; /* Since the last progress. */
	uint8_t max_retries, max_rnr_retries;

	uint8_t wait; /* enum rdv_soft_wait */
	uint64_t deadline;
	uint64_t timeout;     /* Cycles, like the next two; 0 for none. */
	uint64_t round_trip;  /* Smoothed; 0 until measured. */
	uint64_t sample_time; /* When the packet before `sample_psn` left; 0 for no sample. */
	uint32_t sample_psn;
	uint32_t calm_psn; /* Congestion before this PSN was already answered. */

	/* Only for rdv_soft_qp_status(). */
	uint32_t not_ready_psn; /* Of the last RNR NAK. */
	uint32_t retries, rnr_retries;
};

/* A read or atomic that was accepted: what is still to be sent, and how to send it again. */
struct rdv_soft_reply {
	uint32_t first_psn, end_psn; /* As first asked for. */
	uint32_t psn;		     /* Of its next packet. */
	uint32_t msn;
	uint64_t value; /* A read's next address, or what an atomic found. */
	uint32_t rkey;
	uint32_t left; /* Bytes. */
	bool atomic;
	bool begun; /* The next packet is not the first. */
};

struct rdv_soft_responder {
	uint32_t psn;	    /* Expected next. */
	uint32_t acked_psn; /* What `psn` was at the last ACK. */
	uint32_t msn;
	uint16_t message;  /* ROCE_IS_SEND or ROCE_IS_WRITE between a first and last packet. */
	uint16_t position; /* Of the next receive; with an SRQ, the slot that is held. */
	uint16_t seen_head;
	bool holding; /* A receive is taken, and not yet completed. */
	bool established;
	bool refusing; /* A NAK for `psn` was given, so later packets get none. */
	bool owes_cnp;
	uint8_t owed; /* The syndrome to send after the replies, or 0. */
	uint8_t rnr_timer;
	uint32_t offset; /* Bytes of the message so far. */
	uint32_t left;	 /* Of a write, like the next two. */
	uint32_t rkey;
	uint64_t address;
	struct rdv_soft_fault fault;

	/* The last replies, in a ring. The masks have a bit for each. */
	uint16_t unsent;     /* Some packet is due. */
	uint16_t unanswered; /* Its last packet was never sent. */
	uint8_t oldest_reply;
	uint8_t max_reads;
	bool not_ready; /* It has sent an RNR NAK, the last for `not_ready_psn`. */
	uint32_t not_ready_psn;
	uint32_t fetches_start, fetches_end; /* The PSNs of the last run of reads and atomics. */
	uint64_t next_cnp;
};

struct rdv_soft_qp {
	/* Fixed, and read by producers and other engines. */
	struct rdv_soft_node node; /* Its key is the QP number. */
	struct rdv_soft_engine *engine;
	struct rdv_soft_wqes sends, recvs;
	uint32_t slot;
	uint16_t engine_index;
	uint8_t transport; /* enum roce_transport */

	/* The engine's. */
	alignas(RTE_CACHE_LINE_SIZE) struct rdmadev_qp *qp;
	struct rdv_soft_cq *send_cq, *recv_cq;
	struct rdv_soft_srq *srq;
	struct rdv_soft_domain domain;
	uint8_t state; /* enum rdmadev_qp_state, up to the error state. */
	bool silent;   /* It writes no more CQEs, and sends nothing. */
	uint8_t mtu_shift;
	uint32_t access;
	uint32_t qkey;
	/* The lanes on whose lists it is, or NULL. */
	struct rdv_soft_lane *requesting, *answering;
	TAILQ_ENTRY(rdv_soft_qp) requesting_link, answering_link, timed_link;
	struct rdv_soft_path path; /* On UD, that of the last send. */
	struct rdv_soft_requester requester;
	struct rdv_soft_responder responder;
	struct rdv_soft_reply replies[RDV_SOFT_MAX_READS];
};

static __rte_always_inline void *
rdv_soft_wqe_at(const struct rdv_soft_wqes *wqes, uint16_t position)
{
	return wqes->base + ((size_t)(position & wqes->mask) << wqes->shift);
}

static __rte_always_inline struct rdv_soft_list
rdv_soft_send_list(const struct rdv_soft_wqe *wqe)
{
	return (struct rdv_soft_list){wqe->entries, wqe->count};
}

static __rte_always_inline struct rdv_soft_list
rdv_soft_recv_list(const struct rdv_soft_wqes *wqes, uint16_t position)
{
	return (struct rdv_soft_list){rdv_soft_wqe_at(wqes, position), wqes->max_sge};
}

/* Whether a request is answered with data. */
static __rte_always_inline bool
rdv_soft_fetches(const struct rdv_soft_wqe *wqe)
{
	return wqe->opcode == RDMADEV_WR_READ || rdv_wr_is_atomic(wqe->opcode);
}

static inline struct rdv_soft_qp *
rdv_soft_qp_find(const struct rdv_soft_device *device, uint32_t number)
{
	return (struct rdv_soft_qp *)rdv_soft_map_find(&device->qps, number);
}

/* Both queue the QP for a turn on its path's lane. */
static inline void
rdv_soft_want_to_request(struct rdv_soft_qp *qp)
{
	if (qp->requesting != NULL)
		return;
	qp->requesting = qp->path.lane;
	TAILQ_INSERT_TAIL(&qp->requesting->requesting, qp, requesting_link);
	qp->engine->busy_lanes |= qp->requesting->bit;
}

static inline void
rdv_soft_want_to_answer(struct rdv_soft_qp *qp)
{
	if (qp->answering == qp->engine->delay_lane)
		TAILQ_REMOVE(&qp->answering->answering, qp, answering_link);
	else if (qp->answering != NULL)
		return;
	qp->answering = qp->path.lane;
	TAILQ_INSERT_TAIL(&qp->answering->answering, qp, answering_link);
	qp->engine->busy_lanes |= qp->answering->bit;
}

/* engine.c: replaces what the requester waits for; rdv_soft_timer_expired() follows. */
void rdv_soft_wait(struct rdv_soft_qp *qp, enum rdv_soft_wait wait, uint64_t cycles);

/* engine.c: moves the QPs that wait on a lane to the port's. */
void rdv_soft_recall_qps(struct rdv_soft_engine *engine, struct rdv_soft_lane *from);

/* engine.c: takes the QP off every list of its engine. */
void rdv_soft_unschedule(struct rdv_soft_qp *qp);

/* post.c */
uint16_t rdv_soft_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n);
uint16_t rdv_soft_post_recv(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n);
uint16_t rdv_soft_post_srq(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n);
rdv_scatter_fn rdv_soft_scatter_from_cqe;

/* requester.c: sends what the lane and the window allow. Returns whether it wants another turn. */
bool rdv_soft_request(struct rdv_soft_qp *qp);

/* reliability.c: what an RC requester does with responses and with silence. */
void rdv_soft_requester_start(struct rdv_soft_qp *qp, const struct rdmadev_qp_params *params);
void rdv_soft_await_ack(struct rdv_soft_qp *qp, bool first_time);
void rdv_soft_take_response(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet);
void rdv_soft_take_cnp(struct rdv_soft_qp *qp);
void rdv_soft_timer_expired(struct rdv_soft_qp *qp);

/* responder.c */
void rdv_soft_take_request(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet);

/*
 * A short cut for the packets that follow one that was just taken. Returns how many it took: those
 * that are whole RC sends, as long as nothing is unusual about them.
 */
unsigned int rdv_soft_take_train(struct rdv_soft_qp *qp, const struct rdv_soft_packet *leader,
				 const struct rdv_soft_span *spans, unsigned int n);

/* reply.c: reads and atomics, and all that a responder sends. */
uint8_t rdv_soft_accept_fetch(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet);
void rdv_soft_repeat_fetch(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet,
			   uint32_t psn);
void rdv_soft_note_congestion(struct rdv_soft_qp *qp);

/* Sends until the lane holds `limit` frames. Returns whether it wants another turn. */
bool rdv_soft_answer(struct rdv_soft_qp *qp, unsigned int limit);

/* complete.c */
__rte_cold void rdv_soft_overran(struct rdv_soft_qp *qp, struct rdv_soft_cq *cq);

/* Writes a CQE. Returns false if the CQ has overrun, which has stopped the QP. */
static __rte_always_inline bool
rdv_soft_report(struct rdv_soft_qp *qp, struct rdv_soft_cq *cq, const struct rdv_report *report)
{
	if (unlikely(!cq->unflushed)) {
		cq->unflushed = true;
		cq->next_unflushed = qp->engine->unflushed;
		qp->engine->unflushed = cq;
	}
	if (likely(rdv_writer_put(cq->writer, report)))
		return true;
	rdv_soft_overran(qp, cq);
	return false;
}

/*
 * Completes the sends before `end`. `payload` is NULL, or the last one's data for its CQE.
 * Returns false if the QP has failed instead.
 */
bool rdv_soft_complete_sends(struct rdv_soft_qp *qp, uint16_t end, const void *payload);

/* Why a QP fails: the status of its oldest send, or of the receive that it holds. */
struct rdv_soft_failure {
	bool recv;
	uint8_t status;
	uint8_t vendor_err;
};

/* Moves the QP to the error state, and flushes it in its format's way. */
__rte_cold void rdv_soft_fail(struct rdv_soft_qp *qp, struct rdv_soft_failure failure);

/* Flushes what a failed QP has outstanding: a post may have raced with the failure. */
void rdv_soft_flush(struct rdv_soft_qp *qp);

/* Stops the QP where it is, with no further CQE. */
void rdv_soft_stop(struct rdv_soft_qp *qp);

/* Ends a batch of CQEs: writes those held back, and stops the QPs of CQs that have overrun. */
void rdv_soft_settle(struct rdv_soft_engine *engine);

/* status.c */
void rdv_soft_qp_status(struct rdmadev_qp *qp, struct rdmadev_qp_status *status);

/* queues.c: the driver's operations on queues. */
int rdv_soft_cq_create(struct rdmadev_cq *cq);
int rdv_soft_cq_resize(struct rdmadev_cq *cq, uint32_t size);
void rdv_soft_cq_destroy(struct rdmadev_cq *cq);
int rdv_soft_srq_create(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry);
int rdv_soft_srq_set_limit(struct rdmadev_srq *srq, uint32_t limit);
void rdv_soft_srq_destroy(struct rdmadev_srq *srq);
int rdv_soft_qp_create(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry);
int rdv_soft_qp_modify(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
		       const struct rdmadev_qp_params *params);
int rdv_soft_qp_inject_fault(struct rdmadev_qp *qp, const struct rdmadev_fault *fault);
void rdv_soft_qp_silence(struct rdmadev_qp *qp);
void rdv_soft_qp_destroy(struct rdmadev_qp *qp);

#endif
