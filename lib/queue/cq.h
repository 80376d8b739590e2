/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A completion queue, as the library, the formats and the drivers see it.
 *
 * A poll has two passes. The first (read.h) is the format's: it turns CQEs into records in the
 * caller's array and gives the slots back. The second (resolve.h) is the same for every format: it
 * finds each record's id and publishes the work queue's tail. So no producer can reuse a request's
 * room before its CQE's slot is free again.
 */
#ifndef RDV_CQ_H
#define RDV_CQ_H

#include <rte_ring.h>

#include "queue/membership.h"
#include "queue/ring.h"
#include "queue/table.h"
#include "rdmadev/driver.h"

/* The most records that are between the two passes at once. */
#define RDV_CHUNK 64

/* Both passes take this many at a time while they can, which saves most of the bookkeeping. */
#define RDV_GROUP 4
#define RDV_UNROLLED _Pragma("GCC unroll 4")

/* Scaled so that an x86 addressing mode can turn it into an rdv_class_row. */
#define RDV_ROW(class) ((class) * 8u)

/* How a class finishes a record. Byte i of a table is for byte i of the record. */
struct rdv_class_row {
	uint8_t keep[32];      /* The bits of the CQE that count. */
	uint8_t constants[32]; /* What it adds: key kind, opcode and flags. */
};

/* A format's layout, compiled for the kernels. Byte i of a table is for byte i of a record. */
struct rdv_tables {
	alignas(64) uint8_t source[64]; /* Its byte of the CQE; twice, for two records. */
	struct rdv_class_row rows[RDV_CLASSES];
	uint8_t ceiling[32];	 /* Turns any GRH bits into the flag. */
	uint8_t shifted[32];	 /* The bits taken from `sl_shift` higher up instead. */
	uint8_t shuffles[4][32]; /* `source` within each 16 bytes of the CQE, or 0x80. */
	/* With rdv_reader.few_words: which words of the last 32 bytes, and which bytes. */
	uint32_t words[8];
	uint8_t word_shuffle[32];
	uint8_t classes[2][256]; /* By lap and control byte: the RDV_ROW() of a class. */
	uint32_t sl_shift;
};

/* Records that were read from the ring and could not be finished in that poll. */
struct rdv_backlog {
	uint16_t first; /* It fills from the end, so it is empty at RDV_CHUNK. */
	uint64_t ticks[RDV_CHUNK];
	union rdv_cqe cqes[RDV_CHUNK];
};

enum rdv_resize_phase {
	RDV_RESIZE_NONE,
	RDV_RESIZE_BEGUN, /* The device may end the ring at any time. */
	RDV_RESIZE_ENDED, /* It has, and `next_ring` is set. */
};

TAILQ_HEAD(rdv_wq_list, rdv_wq);

struct rdmadev_cq {
	/* The consumer's: first what every poll touches. */
	struct rdmadev_cq_burst burst;
	/* The consumer, while it has only the ring to read. Anyone may clear it; atomic. */
	void *gate;
	uint8_t *cursor;	/* The next CQE. */
	const uint8_t *classes; /* For the cursor's lap. */
	uint32_t span;		/* Slots from the cursor to the end of its fragment; never 0. */
	uint32_t slot_size;
	uint64_t consumed; /* Slots given back, from the first index on. Stored with release. */
	void *doorbell;
	rdv_read_fn *read;
	rdv_resolve_fn *resolve;

	struct rdv_table table;
	uint32_t mixed_spans; /* See RDV_MIXED_SPANS. */
	uint32_t ring_flags;
	uint32_t cq_number;
	struct rdmadev_cq_stats stats; /* `cqes` is derived from `consumed`. */

	struct rdv_ring *ring;
	struct rdv_place span_end;
	/* Format state: slots left in an entry that covers several, and room to remember it. */
	uint32_t run_left;
	alignas(32) uint8_t run_state[128];
	struct rdv_wq_list queues[RDV_WQ_UNBOUND]; /* By phase, in the order of reaching it. */
	struct rdv_wq_list held;		   /* Those with records set aside. */
	unsigned int needs_lookup; /* Bound queues whose CQEs cannot be decoded by tables. */
	uint32_t reads;		   /* Counts rdv_cq_read_on() calls, modulo 2^32. */
	uint32_t switches;	   /* Likewise for changes of ring. */
	bool holding;		   /* The caller has yet to see the previous poll's entries. */
	bool ring_first;	   /* Injected entries filled the last burst. */
	bool has_wide_windows;	   /* Some send CQE may pass over requests without reading them. */
	struct rdmadev_cq_moderation moderation;
	uint64_t waiting_since,
		waiting_at; /* When, in cycles, entries were seen after which burst. */
	struct rdmadev_clock clock;
	struct rdv_tables tables;
	struct rdv_backlog backlog;

	/* Fixed at creation. */
	const struct rdv_format *format;
	rdv_poll_fn *poll_ring; /* burst.poll, without running an engine. */
	struct rdmadev *dev;
	void *priv;
	struct rdmadev_cq_attr attr; /* With the path chosen. */
	uint32_t first_index;
	void *arm_record, *arm_register;
	struct rte_ring *injected;
	/* Optional: gives a fresh reading, which replaces `clock`. */
	bool (*read_clock)(const struct rdmadev *dev, struct rdmadev_clock *clock);
	bool device_marks_solicited; /* Through `solicited_until`. */

	/* Shared between threads; all atomic. */
	alignas(RTE_CACHE_LINE_SIZE) void *consumer;
	struct rdv_message *inbox; /* A stack. */
	bool flush_wanted;	   /* Some bound queue's is set. */
	bool overrun;
	enum rdv_resize_phase resize_phase;
	struct rdv_ring *next_ring;
	uint32_t most_pending;	  /* The most slots that ever can have waited at once. */
	uint32_t reserved;	  /* Raised under the mutex, lowered by the consumer. */
	uint64_t solicited_until; /* What `consumed` will be after the last solicited CQE. */

	struct rdv_membership membership;

	/* The control path's, under the mutex. */
	uint32_t size;
	uint32_t next_slots;	   /* Of an attached CQ's new ring, during a resize; otherwise 0. */
	uint32_t capacity;	   /* The most that the ring allows it to be. */
	struct rdv_ring *old_ring; /* To be freed once the consumer has left it. */
	unsigned int users;	   /* Directions of QPs that were not destroyed. */
	unsigned int references; /* The user's, and one for each direction of a QP not yet freed. */
	struct rdv_table_owner table_owner;
	struct rdv_source source;
};

/* Puts the CQ on a driver's ring, whose memory stays the driver's. Under the mutex. */
int rdv_cq_use_ring(struct rdmadev_cq *cq, const struct rdmadev_ring *desc);

/* The same for a ring that is already described; the CQ takes `ring` over, even on failure. */
int rdv_cq_take_ring(struct rdmadev_cq *cq, const struct rdmadev_ring *desc, struct rdv_ring *ring);

/* Puts the CQ on a source that is no ring, with a format that has only a `read`. */
int rdv_cq_use_reader(struct rdmadev_cq *cq, const struct rdv_format *format, uint32_t capacity);

/* Frees what the consumer has finished with. Under the mutex. */
void rdv_cq_tidy(struct rdmadev_cq *cq);

/* Whether the CQ has yet to let go of a destroyed QP. Under the mutex. */
static inline bool
rdv_cq_holds_dead(const struct rdmadev_cq *cq)
{
	return cq->references > cq->users + 1;
}

/* Drops one of cq->references, and frees the CQ with the last. Under the mutex. */
void rdv_cq_put(struct rdmadev_cq *cq);

/* Brackets a change of ring; the end takes the new one over, or NULL. Under the mutex. */
void rdv_cq_switch_begin(struct rdmadev_cq *cq, uint32_t slots);
void rdv_cq_switch_end(struct rdmadev_cq *cq, struct rdv_ring *ring);

/* Where the device carries on in the next ring, after `index` slots that ended at `place`. */
struct rdv_place rdv_cq_place_after_resize(const struct rdmadev_cq *cq, const struct rdv_ring *next,
					   uint32_t index, struct rdv_place place);

/* Compiles cq->tables, or only its classes, from the format. */
void rdv_tables_compile(struct rdmadev_cq *cq);
void rdv_tables_classify(struct rdmadev_cq *cq);

/* Marks the CQ as overrun and raises the event. Any thread. */
void rdv_cq_overran(struct rdmadev_cq *cq);

/* Whether a CQ, which may be NULL, copies payloads from its CQEs. */
static inline bool
rdv_cq_scatters(const struct rdmadev_cq *cq)
{
	return cq != NULL && (cq->attr.flags & RDMADEV_CQ_INLINE_SCATTER) != 0;
}

/* A cheap, unique name for the calling thread. */
static __rte_always_inline void *
rdv_self(void)
{
	return __builtin_thread_pointer();
}

/* Whether the caller is the consumer, and has only the ring to attend to. */
static __rte_always_inline bool
rdv_cq_gate_open(const struct rdmadev_cq *cq)
{
	return __atomic_load_n(&cq->gate, __ATOMIC_RELAXED) == rdv_self();
}

/* The poll of a source that has only a `read`. */
uint16_t rdv_cq_poll_reader(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);

/* A poll with the gate closed: also messages, the backlog, injected entries and flushes. */
uint16_t rdv_cq_poll_attentive(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);

/* Counts a bad CQE in one of cq->stats, and reports it. */
void rdv_cq_bad_entry(struct rdmadev_cq *cq, uint64_t *counter);

#endif
