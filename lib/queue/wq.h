/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Work queues: what posted requests leave behind, until their CQ ends them.
 *
 * A position is a free-running 16-bit count of WQE slots. The id ring has an entry for each slot,
 * tagged with its position. So the consumer learns from the one entry that it must read anyway
 * whether a CQE names an outstanding request, and never reads the producer's cache line.
 */
#ifndef RDV_WQ_H
#define RDV_WQ_H

#include <stdalign.h>
#include <sys/queue.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>
#include <rte_errno.h>

#include <rdmadev.h>

#include "queue/counter.h"

#define RDV_MAX_SLOTS 32768u  /* Half the range of a position. */
#define RDV_NO_KEY UINT32_MAX /* No record has it. */
#define RDV_MIN_ENTRIES 4u    /* Leaves a position's low bits free for the marks. */

/* XORed into a tag, so that a plain comparison with the position finds only the usual entry. */
enum rdv_mark {
	RDV_MARK_NONE,
	RDV_MARK_SILENT, /* Its success is not shown. */
	RDV_MARK_FILLER, /* No request: the rest of a long WQE, or a slot that the queue lacks. */
	RDV_MARK_ENDED,	 /* Written by the consumer: it ended out of order. */
	RDV_MARK_MASK = 3
};

/* In an entry's flags, beside the completion's: the first request of a doorbell. Only queues
 * that are named by address need it, and only theirs have it on sends. */
#define RDV_ENTRY_DOORBELL 0x80

/* Laid out like the second word of a completion, with the tag in place of its status and SL. */
union rdv_info {
	struct {
		uint16_t tag;
		uint8_t opcode;
		uint8_t flags;
		uint32_t length;
	};
	uint64_t word;
};

struct rdv_entry {
	uint64_t id;
	uint64_t info; /* union rdv_info; atomic. */
};

struct rdv_srq_link;
struct rdv_wq;

/* Copies a payload that arrived in a CQE to the buffers of the WQE in a slot. Returns a status. */
typedef uint8_t rdv_scatter_fn(const struct rdv_wq *wq, uint16_t slot, const void *data,
			       uint32_t length);

/* How far the consumer has got with ending a queue in software. */
enum rdv_wq_phase {
	RDV_WQ_LIVE,
	RDV_WQ_FENCED,	 /* Waiting for the CQEs that were already written. */
	RDV_WQ_FLUSHING, /* Ending what is left in the id ring. */
	RDV_WQ_FLUSHED,	 /* Retiring: to be unbound once the caller has seen the last burst. */
	RDV_WQ_UNBOUND,
};

/* Something for a CQ's consumer to do between bursts. */
struct rdv_message {
	struct rdv_message *next;
	void (*run)(struct rdmadev_cq *cq, struct rdv_message *message);
};

enum rdv_hold_state {
	RDV_HOLD_OFF,
	RDV_HOLD_EMPTY,
	RDV_HOLD_OCCUPIED,
};

/* See hold.h. */
struct rdv_hold {
	enum rdv_hold_state state; /* Atomic. */
	bool guarded;		   /* The queue's next record may have to be set aside. */
	struct rdv_hold_room *room;
	STAILQ_HEAD(, rdv_held) records;
	TAILQ_ENTRY(rdv_wq) link; /* In cq->held, while it has records. */
};

struct rdv_wq {
	/* The consumer's, and all that a usual completion reads. */
	alignas(RTE_CACHE_LINE_SIZE) uint32_t key;
	uint16_t tail; /* Everything before it has ended. Stored with release, for the producer. */
	uint16_t window; /* Positions from the tail on that a usual CQE may name. */
	/* For receives and for sends: its key if it has a window for those, otherwise no key. */
	uint32_t open_keys[2];
	struct rdv_entry *entries;
	uint32_t mask; /* Of an index into `entries`. */
	/* A CQE's counter names ((counter >> shift) & field) - base, modulo `modulus` + 1. */
	uint32_t base;
	uint16_t last_slot;
	uint8_t shift;
	uint8_t sends;		   /* 1 in a send queue. */
	bool plain_srq;		   /* It has an SRQ, and its successes need nothing special. */
	struct rdv_srq_link *link; /* With an SRQ, whose entries `entries` then are. */
	void *context;
	struct rdv_wq *next; /* In its bucket of the CQ's table. */

	/* The consumer's too, for the unusual. */
	alignas(RTE_CACHE_LINE_SIZE) struct rdmadev_qp *qp;
	struct rdmadev_cq *cq; /* NULL for an unbound direction. */
	uint32_t field;
	uint16_t modulus; /* 0: a counter always means the tail. */
	enum rdv_wq_phase phase;
	bool failed;	   /* An error was seen: CQEs that name nothing are now to be expected. */
	bool retiring;	   /* The retire message has arrived. */
	bool discarding;   /* Its completions go to `hand_back`. */
	bool flush_wanted; /* Set by another CQ's consumer; atomic. */
	uint16_t ended_early; /* Entries marked RDV_MARK_ENDED that the tail has yet to pass. */
	uint64_t fence;	     /* The count of slots consumed by which the fence has surely passed. */
	uint32_t fence_read; /* cq->reads when the fence was set. */
	uint64_t errors;
	TAILQ_ENTRY(rdv_wq) phase_link;
	struct rdv_message bind_message, retire_message;
	struct rdv_hold hold;
	struct rdmadev_queue_geometry geometry;
	rdv_scatter_fn *scatter;
	struct rdv_wq *alias; /* Stands for it in the table by QP number, if its key is not that. */

	/* For a software device, which should not pull the consumer's lines to its lcore. */
	alignas(RTE_CACHE_LINE_SIZE) struct {
		uint32_t qp_num;
		uint32_t number; /* As in its key. */
		bool send, shared;
	} name;

	/* The producer's. */
	alignas(RTE_CACHE_LINE_SIZE) struct rdv_producer {
		struct rdv_entry *entries;
		uint16_t mask;
		uint16_t head;	       /* Stored with release. */
		uint16_t seen_tail;    /* The tail when it was last read. */
		uint16_t room;	       /* Requests that fit, going by `seen_tail`. */
		uint16_t fillers;      /* Between `seen_tail` and the head. */
		uint16_t until_signal; /* 1 if the next send must be signalled. */
		uint16_t signal_interval;
		uint16_t depth;
		uint8_t doorbell; /* RDV_ENTRY_DOORBELL or 0. */
		int refusal;	  /* The errno for every post, or 0. Set by others; atomic. */
		uint64_t posted;  /* A counter. */
		/* Only for prefetching; a driver may set `record` to its doorbell record. */
		uintptr_t wqes;
		const void *record;
		uint32_t stride;
	} producer;
};

/* Sets the window. 0 sends every record to rdv_resolve_step(), unless the queue is a plain SRQ. */
void rdv_wq_set_window(struct rdv_wq *wq, uint16_t window);

/* Reads the tail again. Returns the room. */
uint16_t rdv_wq_refresh(struct rdv_wq *wq);

/* One post call's view of the producer's state, which the compiler can keep in registers. */
struct rdv_post {
	struct rdv_entry *entries;
	uint16_t mask;
	uint16_t head; /* The position of the next request. */
	uint16_t until_signal;
	uint8_t doorbell;
};

static __rte_always_inline struct rdv_post
rdv_post_view(const struct rdv_wq *wq)
{
	const struct rdv_producer *p = &wq->producer;

	return (struct rdv_post){p->entries, p->mask, p->head, p->until_signal, p->doorbell};
}

/* Whether a post of n requests can start from rdv_post_view(), with no more ado. */
static __rte_always_inline bool
rdv_post_fits(const struct rdv_wq *wq, uint16_t n)
{
	return likely(__atomic_load_n(&wq->producer.refusal, __ATOMIC_ACQUIRE) == 0) &&
	       likely(wq->producer.room >= n);
}

/* Starts a post. Returns how many of n requests fit, with rte_errno set if that is fewer. */
static __rte_always_inline uint16_t
rdv_post_begin(struct rdv_wq *wq, struct rdv_post *post, uint16_t n)
{
	struct rdv_producer *p = &wq->producer;
	int refusal = __atomic_load_n(&p->refusal, __ATOMIC_ACQUIRE);

	if (unlikely(refusal != 0)) {
		rte_errno = refusal;
		n = 0;
	} else if (unlikely(p->room < n) && rdv_wq_refresh(wq) < n) {
		rte_errno = ENOSPC;
		n = p->room;
	}
	*post = rdv_post_view(wq);
	return n;
}

static __rte_always_inline void
rdv_entry_write(struct rdv_entry *entry, uint64_t id, union rdv_info info)
{
	entry->id = id;
	/* Pairs with the acquire in rdv_entry_info(). */
	__atomic_store_n(&entry->info, info.word, __ATOMIC_RELEASE);
}

static __rte_always_inline union rdv_info
rdv_entry_info(const struct rdv_entry *entry)
{
	return (union rdv_info){.word = __atomic_load_n(&entry->info, __ATOMIC_ACQUIRE)};
}

/* Built by arithmetic: compilers assemble a union's fields slowly. Assumes little-endian. */
static __rte_always_inline union rdv_info
rdv_info_make(uint16_t tag, uint8_t opcode, uint8_t flags, uint32_t length)
{
	return (union rdv_info){.word = (uint64_t)length << 32 | (uint32_t)flags << 24 |
					(uint32_t)opcode << 16 | tag};
}

/* Records a receive in the slot at post->head, and moves on. */
static __rte_always_inline void
rdv_post_recv(struct rdv_post *post, uint64_t id, uint32_t length)
{
	rdv_entry_write(&post->entries[post->head & post->mask], id,
			rdv_info_make(post->head, RDMADEV_WC_RECV, RDV_ENTRY_DOORBELL, length));
	post->head++;
}

/*
 * Records a send in the slot at post->head, and moves on. `opcode` and `flags` are those of its
 * completion. Returns whether the WQE must be signalled, for the caller's sake or the queue's.
 */
static __rte_always_inline bool
rdv_post_send(const struct rdv_wq *wq, struct rdv_post *post, uint64_t id, uint32_t length,
	      uint8_t opcode, uint8_t flags, bool signaled)
{
	uint16_t tag = post->head ^ (signaled ? RDV_MARK_NONE : RDV_MARK_SILENT);
	bool signal = signaled || post->until_signal == 1;

	rdv_entry_write(&post->entries[post->head & post->mask], id,
			rdv_info_make(tag, opcode, flags | post->doorbell, length));
	post->head++;
	post->doorbell = 0;
	post->until_signal = signal ? wq->producer.signal_interval : post->until_signal - 1;
	return signal;
}

/* Passes over slots that hold no request. The ring must be long enough for `depth` such WQEs. */
static inline void
rdv_post_fill(struct rdv_wq *wq, struct rdv_post *post, uint16_t slots)
{
	wq->producer.fillers += slots;
	for (; slots != 0; slots--, post->head++)
		rdv_entry_write(&post->entries[post->head & post->mask], 0,
				rdv_info_make(post->head ^ RDV_MARK_FILLER, 0, 0, 0));
}

/* Publishes `count` requests, once their WQEs are written. The doorbell comes after. */
static __rte_always_inline void
rdv_post_end(struct rdv_wq *wq, const struct rdv_post *post, uint16_t count)
{
	struct rdv_producer *p = &wq->producer;

	p->room -= count;
	p->until_signal = post->until_signal;
	rdv_count(&p->posted, count);
	/* Pairs with the acquire in rdv_wq_head(). */
	__atomic_store_n(&p->head, post->head, __ATOMIC_RELEASE);
}

/* The position after the last request posted. For a software device, and for flushing. */
static inline uint16_t
rdv_wq_head(const struct rdv_wq *wq)
{
	return __atomic_load_n(&wq->producer.head, __ATOMIC_ACQUIRE);
}

/* What the entry for a position holds, if it was written for this lap; otherwise a filler. */
static inline enum rdv_mark
rdv_info_mark(union rdv_info info, uint16_t position)
{
	uint16_t mark = info.tag ^ position;

	return mark <= RDV_MARK_MASK ? (enum rdv_mark)mark : RDV_MARK_FILLER;
}

/* The counter by which a CQE names a position, or a slot of the queue's SRQ. */
static inline uint32_t
rdv_wq_counter(const struct rdv_wq *wq, uint16_t position)
{
	return ((uint32_t)(position & wq->modulus) + wq->base) << wq->shift;
}

/* Gives a bound direction of a QP its id ring, or its SRQ's. */
int rdv_wq_init(struct rdv_wq *wq, const struct rdmadev_queue_geometry *geometry);

/* Returns 0, or fails if a queue of `depth` requests cannot have this geometry. */
int rdv_geometry_check(const struct rdmadev_queue_geometry *geometry, uint32_t depth);

/* Takes room on the queue's CQ, even if that makes it too small. Under the mutex. */
void rdv_wq_reserve(struct rdv_wq *wq);

/* Gives back the room that the queue reserved on its CQ. Any thread. */
void rdv_wq_unreserve(struct rdv_wq *wq);

/* Makes every later post fail with this errno; 0 allows them. Any thread. */
void rdv_wq_refuse(struct rdv_wq *wq, int error);

/* Requests between the tail and the head. Any thread; exact only while both stand still. */
uint32_t rdv_wq_outstanding(const struct rdv_wq *wq);

#endif
