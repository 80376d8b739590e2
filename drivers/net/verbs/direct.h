/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the mlx5 and mlx4 drivers share. Both take their rings over from the vendor's library, and
 * their receive WQEs and most segments of their send WQEs are the same.
 */
#ifndef RDV_VERBS_DIRECT_H
#define RDV_VERBS_DIRECT_H

#include <rte_atomic.h>
#include <rte_vect.h>

#include "common/mlx/mlx_codes.h"
#include "net/verbs/verbs.h"

#define RDV_SEGMENT_BYTES 16
#define RDV_BLOCK_BYTES 64 /* The adapter reads send WQEs in these. */
#define RDV_BLOCK_SEGMENTS (RDV_BLOCK_BYTES / RDV_SEGMENT_BYTES)
#define RDV_INLINE_SEGMENT (UINT32_C(1) << 31)

/* One 16-byte piece of a WQE. */
union __attribute__((may_alias)) rdv_segment {
	struct {
		rte_be32_t length; /* On mlx5, 0 means 2 GiB. */
		rte_be32_t lkey;
		rte_be64_t addr;
	} data;
	struct {
		rte_be64_t addr;
		rte_be32_t rkey;
		rte_be32_t reserved;
	} remote;
	struct {
		rte_be64_t swap_add;
		rte_be64_t compare;
	} atomic;
	struct {
		rte_be16_t reserved;
		rte_be16_t next;
	} link; /* The first of an SRQ's WQE. */
	rte_be32_t inline_header;
	uint64_t words[2];
	xmm_t vector;
};

static_assert(sizeof(union rdv_segment) == RDV_SEGMENT_BYTES, "WQEs are counted in segments");

/* A receive queue's or an SRQ's WQEs. */
struct rdv_direct_rq {
	union rdv_segment *wqes;
	rte_be32_t *record;
	uint16_t mask;
	uint16_t segments; /* In one WQE. */
};

struct rdv_direct_sq {
	union rdv_segment *wqes;
	rte_be32_t *record; /* mlx5. */
	void *doorbell;
	uint32_t qp_word; /* Its number, as a WQE (mlx5) or doorbell (mlx4) has it. */
	uint16_t mask;
	uint16_t segments; /* In one slot. */
	uint16_t spare;	   /* mlx4: slots ahead of the head that the adapter may prefetch. */
};

/* Two big-endian fields, as the word that holds them in this order. */
static __rte_always_inline uint64_t
rdv_field_pair(rte_be32_t first, rte_be32_t second)
{
	return (uint64_t)second << 32 | first;
}

/* Both adapters take this much addressing in a UD WQE, after its control segment. */
#define RDV_DATAGRAM_SEGMENTS 3

struct __attribute__((may_alias)) rdv_direct_qp {
	struct rdv_direct_sq sq;
	struct rdv_direct_rq rq;
};

static_assert(sizeof(struct rdv_direct_qp) <= RTE_SIZEOF_FIELD(struct rdmadev_qp, driver_line),
	      "it lies in the QP itself");

static __rte_always_inline struct rdv_direct_qp *
rdv_direct_qp(struct rdmadev_qp *qp)
{
	return (struct rdv_direct_qp *)qp->driver_line;
}

/* The `priv` of these two objects. */
struct rdv_direct_srq {
	struct rdv_verbs_srq verbs;
	struct rdv_direct_rq rq;
};

struct rdv_direct_ah {
	struct rdv_verbs_ah verbs;
	union rdv_segment datagram[RDV_DATAGRAM_SEGMENTS]; /* All but the QP number and Q_Key. */
};

/* What an enum rdmadev_wr_opcode puts in a WQE and in the id ring. */
struct rdv_direct_op {
	uint32_t imm_mask; /* All ones if the control segment carries `imm`. */
	uint8_t opcode;	   /* The adapter's. */
	uint8_t data_at;   /* On a connected QP, the segments before the data. */
	uint8_t wc_opcode, wc_flags;
};

static const struct rdv_direct_op rdv_direct_ops[RDV_WR_OPCODES] = {
	[RDMADEV_WR_SEND] = {0, MLX_OP_SEND, 1, RDMADEV_WC_SEND, 0},
	[RDMADEV_WR_SEND_IMM] = {UINT32_MAX, MLX_OP_SEND_IMM, 1, RDMADEV_WC_SEND,
				 RDMADEV_WC_WITH_IMM},
	[RDMADEV_WR_SEND_INV] = {UINT32_MAX, MLX_OP_SEND_INV, 1, RDMADEV_WC_SEND, 0},
	[RDMADEV_WR_WRITE] = {0, MLX_OP_WRITE, 2, RDMADEV_WC_WRITE, 0},
	[RDMADEV_WR_WRITE_IMM] = {UINT32_MAX, MLX_OP_WRITE_IMM, 2, RDMADEV_WC_WRITE,
				  RDMADEV_WC_WITH_IMM},
	[RDMADEV_WR_READ] = {0, MLX_OP_READ, 2, RDMADEV_WC_READ, 0},
	[RDMADEV_WR_COMPARE_SWAP] = {0, MLX_OP_COMPARE_SWAP, 3, RDMADEV_WC_COMPARE_SWAP, 0},
	[RDMADEV_WR_FETCH_ADD] = {0, MLX_OP_FETCH_ADD, 3, RDMADEV_WC_FETCH_ADD, 0},
};

/*
 * A field at a time. A wider load of fields that the caller has only just stored must wait for all
 * earlier stores to finish, which pays only in a long burst.
 */
static __rte_always_inline void
rdv_write_data(union rdv_segment *segment, const struct rdmadev_sge *sge)
{
	segment->data.length = rte_cpu_to_be_32(sge->length);
	segment->data.lkey = rte_cpu_to_be_32(sge->lkey);
	segment->data.addr = rte_cpu_to_be_64(sge->addr);
}

/* The shuffle that makes a data segment of a scatter entry. */
#define RDV_DATA_ORDER _mm_setr_epi8(11, 10, 9, 8, 15, 14, 13, 12, 7, 6, 5, 4, 3, 2, 1, 0)

static __rte_always_inline void
rdv_write_data_wide(union rdv_segment *segment, const struct rdmadev_sge *sge)
{
#ifdef RTE_ARCH_X86
	segment->vector = _mm_shuffle_epi8(_mm_loadu_si128((const void *)sge), RDV_DATA_ORDER);
#else
	rdv_write_data(segment, sge);
#endif
}

static __rte_always_inline void
rdv_write_remote(union rdv_segment *segment, const struct rdmadev_send_wr *wr)
{
	segment->remote.addr = rte_cpu_to_be_64(wr->remote_addr);
	segment->words[1] = rdv_field_pair(rte_cpu_to_be_32(wr->rkey), 0);
}

/* Asks for a line that is about to be written. DPDK's baseline CPU would make it a read. */
static __rte_always_inline void
rdv_prefetch_for_write(const void *line)
{
#ifdef RTE_ARCH_X86_64
	__asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
	__builtin_prefetch(line, 1);
#endif
}

/* Writes what lies between a connected QP's control segment and its data. Returns where that is. */
static inline unsigned int
rdv_write_target(union rdv_segment *wqe, const struct rdmadev_send_wr *wr)
{
	bool swap = wr->opcode == RDMADEV_WR_COMPARE_SWAP;
	unsigned int data_at = rdv_direct_ops[wr->opcode].data_at;

	if (data_at > 1)
		rdv_write_remote(&wqe[1], wr);
	if (rdv_wr_is_atomic(wr->opcode)) {
		wqe[2].atomic.swap_add = rte_cpu_to_be_64(swap ? wr->swap : wr->compare_add);
		wqe[2].atomic.compare = rte_cpu_to_be_64(swap ? wr->compare_add : 0);
	}
	return data_at;
}

/* The i-th of a request's 1 + num_more scatter entries. */
static __rte_always_inline const struct rdmadev_sge *
rdv_send_sge(const struct rdmadev_send_wr *wr, unsigned int i)
{
	return i == 0 ? &wr->sge : &wr->more[i - 1];
}

/* Tells the adapter how far a queue's WQEs are written. */
static __rte_always_inline void
rdv_write_record(rte_be32_t *record, uint16_t count)
{
	rte_io_wmb();
	__atomic_store_n(record, rte_cpu_to_be_32(count), __ATOMIC_RELEASE);
}

/* direct_queue.c */

/* The vendor libraries' buffer allocators, for EAL memory. `device` is the struct rdmadev. */
void *rdv_direct_alloc(size_t size, void *device);
void rdv_direct_free(void *buffer, void *device);

/* Adds what both families can do to dev->info. */
void rdv_direct_describe(struct rdmadev *dev);

/* Gives the CQ a ring that the vendor's library has made. */
int rdv_direct_adopt_cq(struct rdmadev_cq *cq, struct rdmadev_ring *ring);

/* These two take over receive WQEs. */
void rdv_direct_adopt_rq(struct rdmadev_qp *qp, const struct rdmadev_queue_geometry *geometry,
			 rte_be32_t *record);
void rdv_direct_adopt_srq(struct rdmadev_srq *srq, const struct rdmadev_queue_geometry *geometry,
			  rte_be32_t *record);

void rdv_direct_mute_qp(struct rdmadev_qp *qp);

/* direct_recv.c */

/* Sets the post_recv of a QP whose receive queue has been taken over. */
void rdv_direct_pick_recv(struct rdmadev_qp *qp);
uint16_t rdv_direct_post_srq(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n);

#endif
