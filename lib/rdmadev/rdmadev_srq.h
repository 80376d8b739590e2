/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues: one pool of buffers for many QPs, whose CQs may be on several lcores. */
#ifndef RDMADEV_SRQ_H
#define RDMADEV_SRQ_H

#include <rdmadev_work.h>

RDMADEV_API_BEGIN

struct rdmadev_srq_attr {
	uint32_t depth;	  /**< Receives outstanding at once. Each CQ it feeds reserves as many. */
	uint16_t max_sge; /**< Default 1. */
	uint16_t engine;
	void *context;
	rdmadev_hand_back_fn *hand_back; /**< Gets the receives left at destruction. */
};

int rdmadev_srq_create(struct rdmadev_pd *pd, const struct rdmadev_srq_attr *attr,
		       struct rdmadev_srq **srq);

/** -EBUSY: a QP uses it. */
int rdmadev_srq_destroy(struct rdmadev_srq *srq);

/** Asks for one RDMADEV_EVENT_SRQ_LIMIT when fewer than `limit` receives are left; 0 cancels. */
int rdmadev_srq_set_limit(struct rdmadev_srq *srq, uint32_t limit);

/** How many receives a post would take now. For the producer. */
uint32_t rdmadev_srq_room(struct rdmadev_srq *srq);

/** The start of every SRQ. Not for applications. */
struct rdmadev_srq_burst {
	uint16_t (*post)(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n);
};

/** As rdmadev_post_recv_burst(). Receives may complete in any order. */
static inline uint16_t
rdmadev_post_srq_burst(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	return ((const struct rdmadev_srq_burst *)(const void *)srq)->post(srq, wr, n);
}

RDMADEV_API_END

#endif
