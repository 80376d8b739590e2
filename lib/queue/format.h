/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A CQE format knows bytes only: which slots are ready, what a CQE says, how slots go back, how to
 * arm, and how to write one. All that concerns requests is done once, outside the formats.
 */
#ifndef RDV_FORMAT_H
#define RDV_FORMAT_H

#include <assert.h>
#include <sys/queue.h>

#include <rte_byteorder.h>

#include "queue/writer.h"

static_assert(RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN, "records are assembled as little-endian words");

/*
 * A decoded CQE: the completion, with the means to find its id in the id's place. It is made in
 * the caller's array and then finished where it lies.
 */
union __attribute__((may_alias)) rdv_cqe {
	struct rdmadev_wc wc;
	struct {
		uint32_t key; /* Of its work queue: rdv_key(). */
		union {
			uint32_t counter; /* Names the request, as the queue's rdv_naming says. */
			uint16_t position;
		};
		union {
			uint32_t summary; /* wc.status to wc.flags. */
			uint16_t status_and_sl;
		};
		uint32_t others[3];
		uint32_t source; /* wc.src_qp and wc.dlid_path_bits. */
		uint32_t slid_and_pkey;
	};
	uint64_t words[4];
};

static_assert(sizeof(union rdv_cqe) == 32, "a completion is half a cache line");

/* A key is a 24-bit number above a byte of these. */
#define RDV_KEY_RECV RDMADEV_WC_RECV
#define RDV_KEY_SRQ_NUMBER 0x40 /* The number is an SRQ's. */
#define RDV_KEY_ALIAS 0x20	/* See rdv_wq.alias. */
/* No queue has these, so a record with one leaves the usual path at no cost to the others. */
#define RDV_KEY_FAILED 0x01	/* The device says that the request failed. */
#define RDV_KEY_UNREADABLE 0x02 /* We fail the request, but its QP lives on. */
#define RDV_KEY_VOID 0x04	/* The CQE concerns no request. */

static __rte_always_inline uint32_t
rdv_key(uint32_t number, uint8_t kind)
{
	return number << 8 | kind;
}

/* How a CQE's counter names a request of one kind of queue. */
enum rdv_naming {
	RDV_BY_POSITION, /* It is the position; on an SRQ, the slot. */
	RDV_BY_ORDER,	 /* It does not: the oldest is meant. */
	RDV_BY_ADDRESS,	 /* It is the WQE's address: the geometry's offset + slot * stride. */
	RDV_BY_SLOT,	 /* Its low half is the slot. */
	RDV_BY_TAG,	 /* Its high half is the slot + 1. */
};

struct rdv_namings {
	enum rdv_naming send, recv, srq;
};

/* Which CQEs the adapter writes for a failed QP. */
enum rdv_flush_style {
	RDV_FLUSH_BY_REQUEST, /* One for each. */
	RDV_FLUSH_BY_CHAIN,   /* One covers the rest of its doorbell and `wc.slid` further ones. */
	RDV_FLUSH_BY_QP,      /* One covers all of both queues. */
};

enum rdv_resize_style {
	RDV_RESIZE_LOGICAL,	 /* The ring stays. */
	RDV_RESIZE_MARKER,	 /* A CQE ends the old ring, and the index runs on. */
	RDV_RESIZE_SAME_INDEX,	 /* Nothing ends it, and the index runs on. */
	RDV_RESIZE_WRAPPED_INDEX /* Likewise, but from the index modulo the old size. */
};

/* What a format says of a slot from its control byte alone. */
enum rdv_class {
	RDV_CLASS_EMPTY,
	RDV_CLASS_UNUSUAL, /* Ready, and for the format's `decode_unusual`. */
	/* The successes, which every path decodes. */
	RDV_CLASS_SENT,
	RDV_CLASS_RECV,
	RDV_CLASS_RECV_IMM,
	RDV_CLASS_RECV_INV,
	RDV_CLASS_RECV_WRITE_IMM,
	RDV_CLASSES
};

/* Where a field lies in a CQE. */
struct rdv_field {
	uint8_t offset; /* Of its least significant byte. */
	uint8_t bytes;	/* 0 if the format lacks it. */
	uint32_t mask;	/* Of the bits that count; 0 for all. */
};

/* `bytes` bytes of a big-endian member, above its `skipped` least significant ones. */
#define RDV_BE_FIELD(type, member, skipped, bytes, mask)                                           \
	((struct rdv_field){offsetof(type, member) + RTE_SIZEOF_FIELD(type, member) - 1 -          \
				    (skipped),                                                     \
			    bytes, mask})
#define RDV_LE_FIELD(type, member)                                                                 \
	((struct rdv_field){offsetof(type, member), RTE_SIZEOF_FIELD(type, member), 0})

/* Where the fields of a successful CQE lie. The vector kernels' tables are compiled from this. */
struct rdv_layout {
	bool big_endian;
	struct rdv_field number, counter_low, counter_high, byte_len, qp_num, imm, src_qp, slid,
		pkey_index, path_bits;
	struct rdv_field sl;  /* One byte, to be masked and then shifted down. */
	struct rdv_field grh; /* One byte, not 0 under the mask if there is a GRH. */
};

/* What a look at one slot shows. */
struct rdv_glance {
	uint32_t slots; /* That the entry covers; 0 if it is not ready. */
	bool error;
	bool receive;
	bool solicited;
	bool marker; /* It ends the ring for a resize. */
};

static inline struct rdv_glance rdv_glance_of(enum rdv_class class)
{
	return (struct rdv_glance){.slots = class != RDV_CLASS_EMPTY,
				   .error = class == RDV_CLASS_UNUSUAL,
				   .receive = class >= RDV_CLASS_RECV};
}

static inline bool
rdv_report_is_send(const struct rdv_report *report)
{
	return report->wq->name.send;
}

/* Of a receive. */
static inline enum rdv_class
rdv_report_class(const struct rdv_report *report)
{
	if (report->opcode == RDMADEV_WC_RECV_WRITE_IMM)
		return RDV_CLASS_RECV_WRITE_IMM;
	if ((report->flags & RDMADEV_WC_WITH_IMM) != 0)
		return RDV_CLASS_RECV_IMM;
	return (report->flags & RDMADEV_WC_WITH_INV) != 0 ? RDV_CLASS_RECV_INV : RDV_CLASS_RECV;
}

struct rdv_ring;
struct rdv_explainer;

/* A slot, and which pass over the ring it is on. */
struct rdv_place {
	uint32_t slot;
	bool odd_lap;
};

typedef uint16_t rdv_poll_fn(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);

/*
 * Decodes up to n CQEs, gives their slots back and returns how many. Fewer than n means that the
 * ring was found empty. `ticks` may be NULL.
 */
typedef uint16_t rdv_read_fn(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks,
			     uint16_t n);

/* Finishes records until one is not usual, and returns how many. */
typedef uint32_t rdv_resolve_fn(const struct rdmadev_cq *cq, union rdv_cqe *cqes, uint32_t count);

struct rdv_format {
	TAILQ_ENTRY(rdv_format) link;
	const char *name;

	uint32_t cqe_size;
	bool double_slots;   /* A slot may be twice that, with the CQE in its second half. */
	bool any_slot_count; /* Otherwise a ring is a power of two. */
	bool any_queue_size; /* Likewise for a work queue. */
	uint32_t max_slots;
	uint32_t max_qp_num;
	uint32_t ring_flags; /* The enum rdmadev_ring_flags that it knows. */
	uint32_t cq_flags;   /* Which of timestamps, compression and inline scatter it has. */
	uint32_t doorbell_align, arm_register_align;
	uint64_t tick_mask;
	struct rdv_namings namings;
	enum rdv_flush_style flush_style;
	enum rdv_resize_style resize_style;
	bool coalesces;	      /* One CQE may cover several signalled sends. */
	bool solicited_bit;   /* Its CQEs say whether a receive was solicited. */
	bool srq_numbers;     /* Its receives can name an SRQ instead of a QP. */
	bool datagram_layout; /* A UD receive has a layout of its own. */
	bool has_arm_record;
	bool tombstones; /* A CQE for QP 0 is to be skipped. */

	/* Reading. */
	rdv_read_fn *read[RDMADEV_PATH_COUNT];
	rdv_poll_fn *poll[RDMADEV_PATH_COUNT]; /* Optional: both passes in one piece. */
	rdv_resolve_fn *resolve;	       /* Optional if all is named by position. */
	enum rdv_class (*classify)(const struct rdmadev_cq *cq, uint8_t control, bool odd_lap);
	void (*layout)(const struct rdmadev_cq *cq, struct rdv_layout *layout);
	/* Looks at the entry that starts `ahead` slots after the consumer's. */
	struct rdv_glance (*glance)(const struct rdmadev_cq *cq, const void *cqe, bool odd_lap,
				    uint32_t ahead);
	void (*arm)(struct rdmadev_cq *cq, bool solicited_only, uint32_t events);
	void (*explain)(struct rdv_explainer *explainer, const void *cqe); /* Optional. */
	rdv_scatter_fn *scatter; /* Through the vendor's WQEs. */

	/* Writing. Each stores the ownership last, with release. */
	void (*write_empty)(void *cqe, bool odd_lap, uint32_t ring_flags);
	void (*write)(const struct rdmadev_cq *cq, void *cqe, bool odd_lap,
		      const struct rdv_report *report);
	void (*write_marker)(void *cqe, bool odd_lap);
	/* Writes n > 1 receives that differ only in length and position, from a place on. */
	void (*write_compressed)(const struct rdmadev_cq *cq, const struct rdv_ring *ring,
				 struct rdv_place first, const struct rdv_report *reports,
				 uint32_t n, enum rdv_mini_format mini_format);
	bool (*carries_status)(uint8_t status, bool datagram_recv);
};

/* Call from an RTE_INIT constructor. */
void rdv_format_register(struct rdv_format *format);

/* By name, in any case. Explains, listing the formats, and returns NULL if there is none. */
const struct rdv_format *rdv_format_find(const char *name);

/* Returns 0, or fails if the format has no such slot size or ring flags. 0 becomes the default. */
int rdv_format_check(const struct rdv_format *format, uint32_t *slot_size, uint32_t ring_flags);

/* Turns RDMADEV_PATH_BEST into a path. Fails if the CPU or the format lacks the one named. */
int rdv_format_pick_path(const struct rdv_format *format, enum rdmadev_path *path);

#endif
