/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decoding a completion ring that someone else created.
 *
 * The caller owns the adapter's queues and writes its own WQEs. It describes each queue once and
 * records each request before ringing the doorbell. Polling, statistics, retirement and destruction
 * are then as for any other CQ, QP or SRQ. Before retiring an attached QP, stop it in the adapter.
 */
#ifndef RDMADEV_ATTACH_H
#define RDMADEV_ATTACH_H

#include <rdmadev_cq.h>
#include <rdmadev_qp.h>
#include <rdmadev_srq.h>

RDMADEV_API_BEGIN

/** What the adapter was told, and a CQE does not say. A format refuses those that it lacks. */
enum rdmadev_ring_flags {
	RDMADEV_RING_USER_INDEX = 1 << 0,  /**< Find queues by user index (mlx5 CQE version 1). */
	RDMADEV_RING_CLEAR_VALID = 1 << 1, /**< The valid bit is cleared, not flipped (ocrdma). */
	RDMADEV_RING_ETHERNET = 1 << 2,	   /**< The service level is a VLAN priority. */
};

struct rdmadev_ring {
	const char *format; /**< "mlx5", "mlx4", "tavor", "arbel" or "ocrdma". */
	uint32_t flags;	    /**< enum rdmadev_ring_flags */
	uint32_t slots;
	uint32_t slot_size; /**< Default: the format's smallest. Slots are aligned to it. */
	void *base;	    /**< The first slot; NULL for a ring of fragments. */
	void *const *fragments;
	uint32_t fragment_slots; /**< A power of two. */
	uint32_t consumer_index; /**< Slots consumed before attaching, modulo 2^32. */
	uint32_t cq_number;
	void *doorbell;	    /**< The record or register through which slots go back. */
	void *arm_record;   /**< Optional, for rdmadev_cq_arm(). */
	void *arm_register; /**< Likewise. */
};

/** Marks every slot as empty from `consumer_index` on, as the adapter expects of a new ring. */
int rdmadev_ring_format(const struct rdmadev_ring *ring);

/** The ring stays the caller's, and must outlive the CQ. `attr` may be NULL, its size 0. */
int rdmadev_cq_attach(const struct rdmadev_ring *ring, const struct rdmadev_cq_attr *attr,
		      struct rdmadev_cq **cq);

/**
 * Brackets the adapter's resize command. Give the end call the new ring, of which only the memory
 * and `slots` are read, or NULL if the command failed. The old ring is in use until
 * rdmadev_cq_info() shows the new one. The errors are rdmadev_cq_resize()'s.
 */
int rdmadev_cq_resize_begin(struct rdmadev_cq *cq, uint32_t slots);
int rdmadev_cq_resize_end(struct rdmadev_cq *cq, const struct rdmadev_ring *ring);

/** A reading of the adapter's clock: ns = `ns` + (((ticks - `ticks`) * mult + frac) >> shift). */
struct rdmadev_clock {
	uint64_t ticks, ns, frac;
	uint64_t mask; /**< Of the counter's bits. */
	uint32_t mult, shift;
	bool real_time; /**< Instead, ticks are seconds << 32 | nanoseconds. */
};

/** Sets what rdmadev_cq_ticks_to_ns() goes by. For the consumer, or before polling starts. */
int rdmadev_cq_set_clock(struct rdmadev_cq *cq, const struct rdmadev_clock *clock);

/** Where a work queue's WQEs lie, as far as its CQEs refer to that. */
struct rdmadev_queue_geometry {
	uint32_t slots;	      /**< WQEs, or 64-byte blocks in an mlx5 send queue; at most 32768. */
	uint32_t stride;      /**< Bytes a slot: for Tavor, Arbel and inline scatter. */
	uint32_t offset;      /**< Tavor and Arbel: the address that CQEs give slot 0. */
	uint16_t first_index; /**< The adapter's counter for the first request to be recorded. */
	void *wqes;	      /**< Slot 0, for inline scatter. */
	uint32_t null_lkey;   /**< Inline scatter skips segments with this key, unless it is 0. */
	bool signatures;      /**< Receive WQEs start with a signature segment. */
};

struct rdmadev_qp_geometry {
	uint32_t qp_num;
	uint32_t user_index; /**< With RDMADEV_RING_USER_INDEX. */
	/** Receives name the SRQ, not a QP: XRC. `qp_num` is then the SRQ's number. */
	bool by_srq_number;
	struct rdmadev_queue_geometry send, recv;
};

/**
 * Binds a QP to attached CQs. Of `attr` it reads the type, CQs, SRQ, depths (default: the slots),
 * flags, context and `hand_back`. An RSS work queue is a QP with no send CQ, and a DC target or
 * XRC SRQ one with an SRQ as well. The errors are rdmadev_qp_create()'s.
 */
int rdmadev_qp_attach(const struct rdmadev_qp_geometry *geometry,
		      const struct rdmadev_qp_attr *attr, struct rdmadev_qp **qp);

int rdmadev_srq_attach(const struct rdmadev_queue_geometry *geometry,
		       const struct rdmadev_srq_attr *attr, struct rdmadev_srq **srq);

enum rdmadev_record_flags {
	RDMADEV_RECORD_SIGNALED = 1 << 0,
	RDMADEV_RECORD_WITH_IMM = 1 << 1,
	/** Set by the library: signal this WQE, so that the queue drains. It is not shown. */
	RDMADEV_RECORD_ADD_SIGNAL = 1 << 2,
};

/** What a request leaves behind. */
struct rdmadev_record {
	uint64_t wr_id;
	uint32_t length;
	uint8_t opcode; /**< Sends: enum rdmadev_wc_opcode. */
	uint8_t flags;	/**< Sends: enum rdmadev_record_flags. */
	union {
		uint16_t slots; /**< Sends: how many the WQE fills; default 1. */
		uint16_t index; /**< SRQ: its slot, which must be unused or reclaimed. */
	};
};

/** One call stands for one doorbell. They return and fail like the post calls. */
uint16_t rdmadev_qp_record_sends(struct rdmadev_qp *qp, struct rdmadev_record *records, uint16_t n);
uint16_t rdmadev_qp_record_recvs(struct rdmadev_qp *qp, const struct rdmadev_record *records,
				 uint16_t n);
uint16_t rdmadev_srq_record(struct rdmadev_srq *srq, const struct rdmadev_record *records,
			    uint16_t n);

/** Takes up to n slots whose receives have ended, and returns how many. For the producer. */
uint16_t rdmadev_srq_reclaim(struct rdmadev_srq *srq, uint16_t *indices, uint16_t n);

RDMADEV_API_END

#endif
