/* SPDX-License-Identifier: BSD-3-Clause */
/* The send loop of the mlx5 and mlx4 drivers, which each specialises with its own writers. */
#ifndef RDV_VERBS_DIRECT_SEND_H
#define RDV_VERBS_DIRECT_SEND_H

#include <string.h>

#include "net/verbs/direct.h"

/* The flags that a control segment carries. */
#define RDV_CONTROL_FLAGS (RDMADEV_SEND_FENCE | RDMADEV_SEND_SIGNALED | RDMADEV_SEND_SOLICITED)

/* A request that has passed the checks and is in the id ring. */
struct rdv_send {
	const struct rdmadev_send_wr *wr;
	const struct rdv_direct_op *op;
	uint32_t length;
	uint16_t position;
	uint8_t flags; /* RDV_CONTROL_FLAGS, with any signal that the queue added. */
};

struct rdv_send_writers {
	/* For a send, write or read of one buffer on a connected QP, which fills one block. */
	void (*simple)(const struct rdv_direct_sq *sq, const struct rdv_send *send);
	/* For any request. Returns how many slots it filled. */
	uint16_t (*any)(const struct rdv_direct_sq *sq, const struct rdv_send *send, bool datagram);
	/* `last` is the position of the last request, and `head` the one after its slots. */
	void (*ring)(const struct rdv_direct_sq *sq, uint16_t last, uint16_t head);
};

static __rte_always_inline struct rdv_send
rdv_send_record(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
		uint8_t flags, uint32_t length)
{
	const struct rdv_direct_op *op = &rdv_direct_ops[wr->opcode];
	struct rdv_send send = {wr, op, length, post->head, flags & RDV_CONTROL_FLAGS};

	if (rdv_post_send(&qp->sq, post, wr->wr_id, length, op->wc_opcode, op->wc_flags,
			  (flags & RDMADEV_SEND_SIGNALED) != 0))
		send.flags |= RDMADEV_SEND_SIGNALED;
	return send;
}

/* Posts the leading requests that are simple, and returns how many. */
static __rte_always_inline uint16_t
rdv_send_simple(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
		uint16_t n, const struct rdv_send_writers *writers)
{
	const uint32_t atomics = 1u << RDMADEV_WR_COMPARE_SWAP | 1u << RDMADEV_WR_FETCH_ADD;
	const struct rdv_direct_sq sq = ((const struct rdv_direct_qp *)qp->priv)->sq;
	const struct rdv_limits limits = qp->send_limits;
	uint32_t opcodes = limits.opcodes & ~atomics;
	uint16_t i;

	for (i = 0; i < n; i++, wr++) {
		struct rdv_send send;

		if (unlikely(wr->opcode >= RDV_WR_OPCODES || (opcodes >> wr->opcode & 1) == 0 ||
			     (wr->flags & ~RDV_CONTROL_FLAGS) != 0 || wr->num_more != 0 ||
			     wr->sge.length - 1 >= limits.max_length))
			break;
		send = rdv_send_record(qp, post, wr, wr->flags | limits.forced_flags,
				       wr->sge.length);
		writers->simple(&sq, &send);
	}
	return i;
}

/* Posts one request of any kind. False, with rte_errno set, if it is not valid. */
static __rte_always_inline bool
rdv_send_any(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
	     bool datagram, const struct rdv_send_writers *writers)
{
	struct rdv_send send;
	uint32_t length;
	uint16_t slots;
	int error = rdv_send_check(&qp->send_limits, wr, &length);

	if (datagram && error == 0)
		error = rdv_datagram_check(qp, wr);
	if (unlikely(error != 0)) {
		rte_errno = error;
		return false;
	}
	send = rdv_send_record(qp, post, wr, wr->flags | qp->send_limits.forced_flags, length);
	slots = writers->any(&((const struct rdv_direct_qp *)qp->priv)->sq, &send, datagram);
	if (slots > 1)
		rdv_post_fill(&qp->sq, post, slots - 1);
	return true;
}

static __rte_always_inline uint16_t
rdv_send_burst(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n, bool datagram,
	       const struct rdv_send_writers *writers)
{
	struct rdv_post post;
	uint16_t done = 0, last = 0;

	n = rdv_post_begin(&qp->sq, &post, n);
	while (done < n) {
		uint16_t simple =
			datagram ? 0 : rdv_send_simple(qp, &post, wr + done, n - done, writers);
		uint16_t position = post.head;

		if (likely(simple != 0))
			last = position - 1;
		done += simple;
		if (likely(done == n) || !rdv_send_any(qp, &post, wr + done, datagram, writers))
			break;
		last = position;
		done++;
	}
	if (likely(done != 0)) {
		rdv_post_end(&qp->sq, &post, done);
		writers->ring(&((const struct rdv_direct_qp *)qp->priv)->sq, last, post.head);
	}
	return done;
}

/* Copies the addressing of a UD request, after the control segment. */
static inline void *
rdv_write_address(union rdv_segment *wqe, const struct rdmadev_send_wr *wr)
{
	const struct rdv_direct_ah *ah = wr->ah->priv;

	return memcpy(&wqe[1], ah->datagram, sizeof(ah->datagram));
}

#endif
