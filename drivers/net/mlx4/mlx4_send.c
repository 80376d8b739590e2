/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * mlx4 send WQEs, one a slot. The adapter reads ahead of the doorbell, a block at a time, and takes
 * a block for valid by its first word: so that word is always written last.
 */
#include <infiniband/mlx4dv.h>

#include "net/mlx4/mlx4_send.h"
#include "net/verbs/direct_send.h"

#define BLOCK_SEGMENTS (RDV_BLOCK_BYTES / RDV_SEGMENT_BYTES)
#define ODD_LAP (UINT32_C(1) << 31)
#define SEGMENTS_MASK 0x3f
#define STAMP UINT32_MAX /* Starts a later block that is not valid. */

/* struct mlx4_wqe_ctrl_seg, in the words that we store. */
struct __attribute__((may_alias)) control {
	rte_be32_t owner_opcode;
	rte_be32_t fence_segments;
	rte_be32_t flags;
	rte_be32_t imm;
};

static_assert(sizeof(struct control) == sizeof(struct mlx4_wqe_ctrl_seg), "it is that segment");

static __rte_always_inline union rdv_segment *
wqe_at(const struct rdv_direct_sq *sq, uint16_t position)
{
	return sq->wqes + (size_t)(position & sq->mask) * sq->segments;
}

static __rte_always_inline void
write_last(void *word, uint32_t value)
{
	rte_io_wmb();
	__atomic_store_n((rte_be32_t *)word, rte_cpu_to_be_32(value), __ATOMIC_RELEASE);
}

/* Invalidates the later blocks of an old WQE, before the adapter's reading ahead gets there. */
static __rte_noinline void
stamp(union rdv_segment *wqe)
{
	unsigned int used =
		rte_be_to_cpu_32(((struct control *)wqe)->fence_segments) & SEGMENTS_MASK;

	for (unsigned int i = BLOCK_SEGMENTS; i < used; i += BLOCK_SEGMENTS)
		wqe[i].inline_header = STAMP;
}

/* Writes the control segment, which hands the WQE over. */
static __rte_always_inline void
write_control(const struct rdv_direct_sq *sq, const struct rdv_send *send, uint32_t segments)
{
	struct control *control = (struct control *)wqe_at(sq, send->position);
	bool odd_lap = (send->position & (sq->mask + 1)) != 0;
	uint32_t fence = (send->flags & RDMADEV_SEND_FENCE) != 0 ? MLX4_WQE_CTRL_FENCE : 0;
	uint32_t flags =
		((send->flags & RDMADEV_SEND_SIGNALED) != 0 ? MLX4_WQE_CTRL_CQ_UPDATE : 0) |
		((send->flags & RDMADEV_SEND_SOLICITED) != 0 ? MLX4_WQE_CTRL_SOLICIT : 0);

	control->fence_segments = rte_cpu_to_be_32(fence | segments);
	control->flags = rte_cpu_to_be_32(flags);
	control->imm = rte_cpu_to_be_32(send->wr->imm & send->op->imm_mask);
	write_last(control, send->op->opcode | (odd_lap ? ODD_LAP : 0));
	if (unlikely(sq->segments > BLOCK_SEGMENTS))
		stamp(wqe_at(sq, send->position + sq->spare));
}

/* For a send, the data segment overwrites the remote address: that costs less than a branch. */
static __rte_always_inline void
write_simple(const struct rdv_direct_sq *sq, const struct rdv_send *send)
{
	union rdv_segment *wqe = wqe_at(sq, send->position);
	unsigned int data_at = send->op->data_at;

	rdv_write_remote(&wqe[1], send->wr);
	rdv_write_data(&wqe[data_at], &send->wr->sge);
	write_control(sq, send, data_at + 1);
}

/* These two write the data, and return how many segments it took. */
static unsigned int
write_list(union rdv_segment *list, const struct rdmadev_send_wr *wr)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i <= wr->num_more; i++)
		count += rdv_send_sge(wr, i)->length != 0;
	list += count;
	for (unsigned int i = wr->num_more + 1; i-- != 0;) {
		const struct rdmadev_sge *sge = rdv_send_sge(wr, i);

		if (sge->length == 0)
			continue;
		list--;
		list->data.lkey = rte_cpu_to_be_32(sge->lkey);
		list->data.addr = rte_cpu_to_be_64(sge->addr);
		write_last(list, sge->length);
	}
	return count;
}

/* Inline data comes in pieces, each with a header, that do not cross a block's end. */
static unsigned int
write_inline(union rdv_segment *first, const struct rdv_send *send)
{
	const size_t header_bytes = sizeof(first->inline_header);
	const struct rdmadev_sge *sge = &send->wr->sge;
	uint8_t *cursor = (uint8_t *)first;
	uint32_t next_sge = 1, taken = 0;

	for (uint32_t left = send->length; left != 0;) {
		uint8_t *header = cursor;
		size_t room = RDV_BLOCK_BYTES - (uintptr_t)header % RDV_BLOCK_BYTES - header_bytes;
		uint32_t piece = RTE_MIN(left, (uint32_t)room);

		cursor += header_bytes;
		for (uint32_t wanted = piece, bytes; wanted != 0; wanted -= bytes) {
			for (; taken == sge->length; taken = 0)
				sge = rdv_send_sge(send->wr, next_sge++);
			bytes = RTE_MIN(wanted, sge->length - taken);
			cursor = mempcpy(cursor, (const void *)(uintptr_t)(sge->addr + taken),
					 bytes);
			taken += bytes;
		}
		write_last(header, RDV_INLINE_SEGMENT | piece);
		left -= piece;
	}
	return (unsigned int)(RTE_PTR_DIFF(cursor, first) + RDV_SEGMENT_BYTES - 1) /
	       RDV_SEGMENT_BYTES;
}

static unsigned int
write_datagram(union rdv_segment *wqe, const struct rdmadev_send_wr *wr)
{
	struct mlx4_wqe_datagram_seg *datagram = rdv_write_address(wqe, wr);

	datagram->dqpn = rte_cpu_to_be_32(wr->remote_qp_num);
	datagram->qkey = rte_cpu_to_be_32(wr->remote_qkey);
	return 1 + RDV_DATAGRAM_SEGMENTS;
}

static uint16_t
write_any(const struct rdv_direct_sq *sq, const struct rdv_send *send, bool datagram)
{
	union rdv_segment *wqe = wqe_at(sq, send->position);
	unsigned int segments =
		datagram ? write_datagram(wqe, send->wr) : rdv_write_target(wqe, send->wr);

	if ((send->wr->flags & RDMADEV_SEND_INLINE) != 0)
		segments += write_inline(wqe + segments, send);
	else
		segments += write_list(wqe + segments, send->wr);
	write_control(sq, send, segments);
	return 1;
}

/* The register is uncached, so the store leaves in order and at once. */
static __rte_always_inline void
ring_doorbell(const struct rdv_direct_sq *sq, uint16_t last __rte_unused,
	      uint16_t head __rte_unused)
{
	rte_io_wmb();
	__atomic_store_n((uint32_t *)sq->doorbell, sq->qp_word, __ATOMIC_RELEASE);
}

static const struct rdv_send_writers writers = {write_simple, write_any, ring_doorbell};

uint16_t
rdv_mlx4_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_burst(qp, wr, n, false, &writers);
}

uint16_t
rdv_mlx4_post_datagram(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_burst(qp, wr, n, true, &writers);
}
