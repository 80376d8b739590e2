/* SPDX-License-Identifier: BSD-3-Clause */
/* The send loop of the mlx5 and mlx4 drivers, which each specialises with its own writers. */
#ifndef RDV_VERBS_DIRECT_SEND_H
#define RDV_VERBS_DIRECT_SEND_H

#include <string.h>

#include "net/verbs/direct.h"
#include "net/verbs/run.h"

/* A shorter burst is written a request at a time. */
#define RDV_LONG_BURST 4

/* A request that has passed the checks and is in the id ring. */
struct rdv_send {
	const struct rdmadev_send_wr *wr;
	const struct rdv_direct_op *op;
	uint32_t length;
	uint16_t position;
	uint8_t flags; /* RDV_CONTROL_FLAGS, with any signal that the queue added. */
};

struct rdv_send_writers {
	uint16_t segments; /* In a slot; 0 if that depends on the QP. */
	uint16_t prefetch; /* The most slots past the head to fetch for the next post. */
	/* A control segment, all but what differs within a run: the position and the immediate. */
	union rdv_segment (*control)(const struct rdv_direct_sq *sq, const struct rdv_send *send,
				     uint32_t segments);
	/* Completes that segment and stores it, once the rest of the WQE is written. */
	void (*hand_over)(const struct rdv_direct_sq *sq, union rdv_segment *wqe,
			  union rdv_segment control, uint16_t position, rte_be32_t imm);
	/* Writes what follows the control segment of any request. Returns the WQE's segments. */
	uint32_t (*body)(const struct rdv_direct_sq *sq, const struct rdv_send *send,
			 bool datagram);
	/* `last` is the position of the last request, and `head` the one after its slots. */
	void (*ring)(const struct rdv_direct_sq *sq, uint16_t last, uint16_t head);
};

static __rte_always_inline size_t
rdv_send_stride(const struct rdv_direct_sq *sq, const struct rdv_send_writers *writers)
{
	return writers->segments != 0 ? writers->segments : sq->segments;
}

static __rte_always_inline union rdv_segment *
rdv_send_wqe(const struct rdv_direct_sq *sq, uint16_t position,
	     const struct rdv_send_writers *writers)
{
	return sq->wqes + (position & sq->mask) * rdv_send_stride(sq, writers);
}

static __rte_always_inline void
rdv_send_finish(const struct rdv_direct_sq *sq, const struct rdv_send *send, uint32_t segments,
		const struct rdv_send_writers *writers)
{
	writers->hand_over(sq, rdv_send_wqe(sq, send->position, writers),
			   writers->control(sq, send, segments), send->position,
			   rte_cpu_to_be_32(send->wr->imm & send->op->imm_mask));
}

static __rte_always_inline struct rdv_send
rdv_send_record(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
		const struct rdv_direct_op *op, uint32_t length)
{
	uint8_t flags = wr->flags | qp->send_limits.forced_flags;
	struct rdv_send send = {wr, op, length, post->head, flags & RDV_CONTROL_FLAGS};

	if (rdv_post_send(&qp->sq, post, wr->wr_id, length, op->wc_opcode, op->wc_flags,
			  (flags & RDMADEV_SEND_SIGNALED) != 0))
		send.flags |= RDMADEV_SEND_SIGNALED;
	return send;
}

static __rte_always_inline void
rdv_send_write_run(const struct rdv_direct_sq *sq, struct rdv_run *run,
		   const struct rdv_send *first, bool remote, uint32_t imm_mask,
		   const struct rdv_send_writers *writers)
{
	const size_t stride = rdv_send_stride(sq, writers);
	const union rdv_segment control = writers->control(sq, first, 2u + remote);
	const struct rdmadev_send_wr *wr = first->wr;
	union rdv_segment *wqe = rdv_send_wqe(sq, first->position, writers);

	do {
		if (remote)
			rdv_write_remote(&wqe[1], wr);
		rdv_write_data_wide(&wqe[1 + remote], &wr->sge);
		writers->hand_over(sq, wqe, control, (uint16_t)run->position,
				   rte_cpu_to_be_32(wr->imm & imm_mask));
		wqe += stride;
	} while (rdv_run_step(run, wr++));
}

/* Posts a simple request, and those like it that follow. Returns how many, at most n. */
static __rte_always_inline uint32_t
rdv_send_run(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
	     uint32_t n, const struct rdv_send_writers *writers)
{
	const struct rdv_direct_sq *sq = &rdv_direct_qp(qp)->sq;
	struct rdv_run run = rdv_run_begin(qp, post, wr, n, sq->mask);
	struct rdv_send first = {wr, &rdv_direct_ops[wr->opcode], 0, post->head, run.flags};

	if (wr->opcode == RDMADEV_WR_SEND)
		rdv_send_write_run(sq, &run, &first, false, 0, writers);
	else if (first.op->data_at > 1)
		rdv_send_write_run(sq, &run, &first, true, first.op->imm_mask, writers);
	else
		rdv_send_write_run(sq, &run, &first, false, UINT32_MAX, writers);
	return rdv_run_end(qp, post, &run);
}

static __rte_always_inline void
rdv_send_one_as(struct rdmadev_qp *qp, const struct rdv_direct_sq *sq, struct rdv_post *post,
		const struct rdmadev_send_wr *wr, uint8_t opcode,
		const struct rdv_send_writers *writers)
{
	struct rdv_send send =
		rdv_send_record(qp, post, wr, &rdv_direct_ops[opcode], wr->sge.length);
	union rdv_segment *wqe = rdv_send_wqe(sq, send.position, writers);

	if (send.op->data_at > 1)
		rdv_write_remote(&wqe[1], wr);
	rdv_write_data(&wqe[send.op->data_at], &wr->sge);
	rdv_send_finish(sq, &send, send.op->data_at + 1u, writers);
}

/* Posts one simple request, with the two commonest kinds compiled apart. */
static __rte_always_inline void
rdv_send_one(struct rdmadev_qp *qp, const struct rdv_direct_sq *sq, struct rdv_post *post,
	     const struct rdmadev_send_wr *wr, const struct rdv_send_writers *writers)
{
	if (wr->opcode == RDMADEV_WR_SEND)
		rdv_send_one_as(qp, sq, post, wr, RDMADEV_WR_SEND, writers);
	else if (wr->opcode == RDMADEV_WR_WRITE)
		rdv_send_one_as(qp, sq, post, wr, RDMADEV_WR_WRITE, writers);
	else
		rdv_send_one_as(qp, sq, post, wr, wr->opcode, writers);
}

/* Posts one request of any kind. False, with rte_errno set, if it is not valid. */
static __rte_always_inline bool
rdv_send_any(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
	     bool datagram, const struct rdv_send_writers *writers)
{
	const struct rdv_direct_sq *sq = &rdv_direct_qp(qp)->sq;
	struct rdv_send send;
	uint32_t length, segments;
	int error = rdv_send_check(&qp->send_limits, wr, &length);

	if (datagram && error == 0)
		error = rdv_datagram_check(qp, wr);
	if (unlikely(error != 0)) {
		rte_errno = error;
		return false;
	}
	send = rdv_send_record(qp, post, wr, &rdv_direct_ops[wr->opcode], length);
	segments = writers->body(sq, &send, datagram);
	rdv_send_finish(sq, &send, segments, writers);
	if (segments > sq->segments)
		rdv_post_fill(&qp->sq, post, (uint16_t)((segments - 1) / sq->segments));
	return true;
}

/* The next post's lines were last read by the adapter and the consumer, a whole lap ago. */
static __rte_always_inline void
rdv_send_prepare_next(const struct rdv_direct_sq *sq, const struct rdv_post *post, uint32_t count,
		      const struct rdv_send_writers *writers)
{
	count = RTE_MIN(count, (uint32_t)writers->prefetch);
	for (uint32_t i = 0; i < count; i++)
		rdv_prefetch_for_write(rdv_send_wqe(sq, (uint16_t)(post->head + i), writers));
	for (uint32_t i = 0; i < count; i += RTE_CACHE_LINE_SIZE / sizeof(struct rdv_entry))
		rdv_prefetch_for_write(&post->entries[(post->head + i + 1) & post->mask]);
}

static __rte_always_inline uint16_t
rdv_send_burst(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n, bool datagram,
	       const struct rdv_send_writers *writers)
{
	const struct rdv_direct_sq *sq = &rdv_direct_qp(qp)->sq;
	struct rdv_post post;
	uint32_t done = 0;
	uint16_t last = 0;

	n = rdv_post_begin(&qp->sq, &post, n);
	while (done < n) {
		uint16_t position = post.head;

		if (datagram || unlikely(!rdv_send_is_simple(&qp->send_limits, &wr[done]))) {
			if (!rdv_send_any(qp, &post, &wr[done], datagram, writers))
				break;
			done++;
		} else if (n - done < RDV_LONG_BURST) {
			rdv_send_one(qp, sq, &post, &wr[done++], writers);
		} else {
			done += rdv_send_run(qp, &post, &wr[done], n - done, writers);
			position = post.head - 1;
		}
		last = position;
	}
	if (likely(done != 0)) {
		rdv_post_end(&qp->sq, &post, (uint16_t)done);
		writers->ring(sq, last, post.head);
		rdv_send_prepare_next(sq, &post, done, writers);
	}
	return (uint16_t)done;
}

/* Whether a burst is short, fits, and has only simple requests. */
static __rte_always_inline bool
rdv_send_is_short(const struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	if (n - 1u >= RDV_LONG_BURST - 1 || !rdv_post_fits(&qp->sq, n))
		return false;
	for (uint16_t i = 0; i < n; i++)
		if (unlikely(!rdv_send_is_simple(&qp->send_limits, &wr[i])))
			return false;
	return true;
}

/*
 * A server answers each of many QPs with a request or two, and misses the cache on each. The fewer
 * instructions that takes, the more of those misses overlap.
 */
static __rte_always_inline uint16_t
rdv_send_short_burst(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n,
		     const struct rdv_send_writers *writers)
{
	const struct rdv_direct_sq sq = rdv_direct_qp(qp)->sq;
	struct rdv_post post = rdv_post_view(&qp->sq);

	post.doorbell = 0; /* Only Tavor has a use for it. */
	for (const struct rdmadev_send_wr *end = wr + n; wr != end; wr++)
		rdv_send_one(qp, &sq, &post, wr, writers);
	rdv_post_end(&qp->sq, &post, n);
	writers->ring(&rdv_direct_qp(qp)->sq, post.head - 1, post.head);
	rdv_prefetch_for_write(rdv_send_wqe(&sq, post.head, writers));
	rdv_prefetch_for_write(rdv_send_wqe(&sq, post.head + n - 1, writers));
	rdv_prefetch_for_write(&post.entries[(post.head + n - 1) & post.mask]);
	return n;
}

/* Copies the addressing of a UD request, after the control segment. */
static inline void *
rdv_write_address(union rdv_segment *wqe, const struct rdmadev_send_wr *wr)
{
	const struct rdv_direct_ah *ah = wr->ah->priv;

	return memcpy(&wqe[1], ah->datagram, sizeof(ah->datagram));
}

#endif
