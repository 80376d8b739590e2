/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Runs of sends. Most bursts repeat one kind of request with one buffer each, so the checks, the
 * signalling and most of each id entry are worked out once for all of them.
 */
#ifndef RDV_VERBS_RUN_H
#define RDV_VERBS_RUN_H

#include <string.h>

#include "queue/qp.h"

/* All but RDMADEV_SEND_INLINE. */
#define RDV_CONTROL_FLAGS (RDMADEV_SEND_FENCE | RDMADEV_SEND_SIGNALED | RDMADEV_SEND_SOLICITED)

struct rdv_run {
	struct rdv_entry *entry; /* The next one. */
	uint32_t position, end;	 /* The next one, and the first that it cannot have. */
	uint64_t info;		 /* With the mark in place of the tag, and no length. */
	uint32_t kind;
	uint32_t max_length;
	uint8_t flags; /* With any signal that the queue adds. */
};

/* A request's opcode, flags and num_more, as one word. */
static __rte_always_inline uint32_t
rdv_send_kind(const struct rdmadev_send_wr *wr)
{
	uint32_t kind;

	static_assert(offsetof(struct rdmadev_send_wr, imm) ==
			      offsetof(struct rdmadev_send_wr, opcode) + sizeof(kind),
		      "those three lie together");
	memcpy(&kind, &wr->opcode, sizeof(kind));
	return kind;
}

/* Whether it can start a run: it is a valid send, write or read of one buffer. */
static __rte_always_inline bool
rdv_send_is_simple(const struct rdv_limits *limits, const struct rdmadev_send_wr *wr)
{
	const uint32_t atomics = 1u << RDMADEV_WR_COMPARE_SWAP | 1u << RDMADEV_WR_FETCH_ADD;
	const struct rdmadev_send_wr most = {.opcode = RDV_WR_OPCODES - 1,
					     .flags = RDV_CONTROL_FLAGS};

	return (rdv_send_kind(wr) & ~rdv_send_kind(&most)) == 0 &&
	       ((limits->opcodes & ~atomics) >> wr->opcode & 1) != 0 &&
	       wr->sge.length - 1 < limits->max_length;
}

/* Starts a run of at most n, which stops at the end of a ring with this mask. */
static __rte_always_inline struct rdv_run
rdv_run_begin(const struct rdmadev_qp *qp, const struct rdv_post *post,
	      const struct rdmadev_send_wr *wr, uint32_t n, uint16_t mask)
{
	uint8_t flags = wr->flags | qp->send_limits.forced_flags;
	bool shown = (flags & RDMADEV_SEND_SIGNALED) != 0;

	n = RTE_MIN(n, mask + 1u - (post->head & mask));
	if (!shown && unlikely(post->until_signal <= n)) {
		/* The request that the queue must signal is a run of its own. */
		n = RTE_MAX(post->until_signal - 1u, 1u);
		flags |= post->until_signal == 1 ? RDMADEV_SEND_SIGNALED : 0;
	}
	return (struct rdv_run){
		.entry = &post->entries[post->head & post->mask],
		.position = post->head,
		.end = post->head + n,
		.info = rdv_info_make(shown ? RDV_MARK_NONE : RDV_MARK_SILENT,
				      rdv_wr_wc_opcode(wr->opcode), rdv_wr_wc_flags(wr->opcode), 0)
				.word,
		.kind = rdv_send_kind(wr),
		.max_length = qp->send_limits.max_length,
		.flags = flags,
	};
}

/* Puts a request in the id ring. Returns whether the one after it is of the run too. */
static __rte_always_inline bool
rdv_run_step(struct rdv_run *run, const struct rdmadev_send_wr *wr)
{
	uint64_t info = (uint64_t)wr->sge.length << 32 | (run->info ^ run->position);

	rdv_entry_write(run->entry++, wr->wr_id, (union rdv_info){.word = info});
	return ++run->position != run->end &&
	       likely(rdv_send_kind(wr + 1) == run->kind && wr[1].sge.length - 1 < run->max_length);
}

/* Returns how many requests it had. */
static __rte_always_inline uint32_t
rdv_run_end(const struct rdmadev_qp *qp, struct rdv_post *post, const struct rdv_run *run)
{
	uint32_t count = run->position - post->head;

	post->head = (uint16_t)run->position;
	if ((run->flags & RDMADEV_SEND_SIGNALED) != 0)
		post->until_signal = qp->sq.producer.signal_interval;
	else
		post->until_signal -= count;
	return count;
}

#endif
