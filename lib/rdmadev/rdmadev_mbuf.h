/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Sending from mbufs and receiving into them.
 *
 * A request's `wr_id` is its mbuf, or 0 if it has none. Pass every completion of these queues to
 * rdmadev_mbuf_complete(), and every mbuf either reaches the application or goes back to its pool.
 * Senders and receivers own no mbufs. Their burst calls are for the queue's producer.
 */
#ifndef RDMADEV_MBUF_H
#define RDMADEV_MBUF_H

#include <rdmadev_memory.h>

RDMADEV_API_BEGIN

struct rte_mbuf;
struct rdmadev_mbuf_sender;
struct rdmadev_mbuf_receiver;

/** The most mbufs in the chain of one message. */
#define RDMADEV_MBUF_MAX_SEGMENTS 64
#define RDMADEV_MBUF_MAX_REGIONS 16

/**
 * Frees a request's mbuf. It must be the `hand_back` of each QP and SRQ that is used here, or be
 * called by it. A QP that sends also needs RDMADEV_QP_HAND_BACK_UNSIGNALED.
 */
void rdmadev_mbuf_hand_back(void *context, uint64_t wr_id, uint8_t opcode);

/** `regions` must cover the data of every mbuf to be sent, and outlive the sender. */
int rdmadev_mbuf_sender_create(struct rdmadev_qp *qp, struct rdmadev_mr *const *regions,
			       unsigned int region_count, struct rdmadev_mbuf_sender **created);
void rdmadev_mbuf_sender_destroy(struct rdmadev_mbuf_sender *sender);

/**
 * Sends each mbuf chain as one message, and returns how many it took; the rest stay the caller's.
 * The last one is signalled, so that all come back to their pools.
 *
 * `wr` is NULL for plain sends. Otherwise wr[i] gives mbufs[i] its opcode (a send or a write),
 * flags, immediate and destination. A short count leaves a reason of rdmadev_post_send_burst()'s in
 * rte_errno, or EFAULT for data outside the regions.
 */
uint16_t rdmadev_mbuf_send_burst(struct rdmadev_mbuf_sender *sender, struct rte_mbuf **mbufs,
				 const struct rdmadev_send_wr *wr, uint16_t n);

struct rdmadev_mbuf_receiver_attr {
	struct rdmadev_qp *qp; /**< The queue to fill: this QP's, or else `srq`. */
	struct rdmadev_srq *srq;
	/** NULL posts receives with no buffer, which is all that writes with immediate need. */
	struct rte_mempool *pool;
	struct rdmadev_mr *region; /**< From rdmadev_mr_register_mempool(). */
	uint32_t message_size;	   /**< Default: one mbuf's room. Larger ones arrive as chains. */
	bool datagrams;		   /**< The SRQ serves UD QPs. */
};

int rdmadev_mbuf_receiver_create(const struct rdmadev_mbuf_receiver_attr *attr,
				 struct rdmadev_mbuf_receiver **created);
void rdmadev_mbuf_receiver_destroy(struct rdmadev_mbuf_receiver *receiver);

/**
 * Posts as many receives as the queue and the pool allow, and returns how many. rte_errno says what
 * stopped it: ENOSPC (the queue is full), ENOBUFS (the pool is empty) or EPIPE (the QP has failed).
 * Call it in every loop, so that a queue that an empty pool has stalled resumes.
 */
uint32_t rdmadev_mbuf_refill(struct rdmadev_mbuf_receiver *receiver);

/** How many refills found the pool empty. Any thread may ask. */
uint64_t rdmadev_mbuf_stalls(const struct rdmadev_mbuf_receiver *receiver);

/**
 * Finishes a burst of completions. Messages that were received go to `received`, which has room
 * for n, cut to their length; it returns how many, and they are the caller's. A datagram's network
 * header is left in the headroom, just before the data.
 *
 * All other mbufs are freed and their `wr_id` set to 0: those that were sent, failed or were
 * flushed, or that a write with immediate used up. Injected and retirement entries are left alone.
 */
uint16_t rdmadev_mbuf_complete(struct rdmadev_wc *wc, uint16_t n, struct rte_mbuf **received);

RDMADEV_API_END

#endif
