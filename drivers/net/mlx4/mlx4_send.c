/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * mlx4 send WQEs, one a slot. The adapter reads ahead of the doorbell, a block at a time, and takes
 * a block for valid by its first word: so that word is always written last.
 */
#include <infiniband/mlx4dv.h>

#include "net/mlx4/mlx4_send.h"
#include "net/verbs/direct_send.h"

#define PREFETCH_SLOTS 4 /* Few, since the adapter reads them back. */
#define ODD_LAP (UINT32_C(1) << 31)
#define SEGMENTS_MASK 0x3f
#define STAMP UINT32_MAX /* Starts a later block that is not valid. */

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
static inline void
stamp(union rdv_segment *wqe)
{
	unsigned int used = ((const struct mlx4_wqe_ctrl_seg *)wqe)->fence_size & SEGMENTS_MASK;

	for (unsigned int i = RDV_BLOCK_SEGMENTS; i < used; i += RDV_BLOCK_SEGMENTS)
		wqe[i].inline_header = STAMP;
}

/* struct mlx4_wqe_ctrl_seg: owner and opcode, fence and segments; flags, immediate. */
static __rte_always_inline union rdv_segment
make_control(const struct rdv_direct_sq *sq, const struct rdv_send *send, uint32_t segments)
{
	uint32_t owner = (send->position & (sq->mask + 1)) != 0 ? ODD_LAP : 0;
	uint32_t fence = (send->flags & RDMADEV_SEND_FENCE) != 0 ? MLX4_WQE_CTRL_FENCE : 0;
	uint32_t flags =
		((send->flags & RDMADEV_SEND_SIGNALED) != 0 ? MLX4_WQE_CTRL_CQ_UPDATE : 0) |
		((send->flags & RDMADEV_SEND_SOLICITED) != 0 ? MLX4_WQE_CTRL_SOLICIT : 0);

	return (union rdv_segment){
		.words = {rdv_field_pair(rte_cpu_to_be_32(owner | send->op->opcode),
					 rte_cpu_to_be_32(fence | segments)),
			  rte_cpu_to_be_32(flags)}};
}

static __rte_always_inline void
hand_over(const struct rdv_direct_sq *sq __rte_unused, union rdv_segment *wqe,
	  union rdv_segment control, uint16_t position __rte_unused, rte_be32_t imm)
{
	wqe->words[1] = control.words[1] | rdv_field_pair(0, imm);
	rte_io_wmb();
	__atomic_store_n(&wqe->words[0], control.words[0], __ATOMIC_RELEASE);
}

static __rte_always_inline void
hand_over_and_stamp(const struct rdv_direct_sq *sq, union rdv_segment *wqe,
		    union rdv_segment control, uint16_t position, rte_be32_t imm)
{
	hand_over(sq, wqe, control, position, imm);
	stamp(wqe_at(sq, position + sq->spare));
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

static uint32_t
write_body(const struct rdv_direct_sq *sq, const struct rdv_send *send, bool datagram)
{
	union rdv_segment *wqe = wqe_at(sq, send->position);
	unsigned int segments =
		datagram ? write_datagram(wqe, send->wr) : rdv_write_target(wqe, send->wr);

	if ((send->wr->flags & RDMADEV_SEND_INLINE) != 0)
		return segments + write_inline(wqe + segments, send);
	return segments + write_list(wqe + segments, send->wr);
}

/* The register is uncached, so the store leaves in order and at once. */
static __rte_always_inline void
ring_doorbell(const struct rdv_direct_sq *sq, uint16_t last __rte_unused,
	      uint16_t head __rte_unused)
{
	rte_io_wmb();
	__atomic_store_n((uint32_t *)sq->doorbell, sq->qp_word, __ATOMIC_RELEASE);
}

static const struct rdv_send_writers one_block = {
	RDV_BLOCK_SEGMENTS, PREFETCH_SLOTS, make_control, hand_over, write_body, ring_doorbell};
static const struct rdv_send_writers any_stride = {
	0, PREFETCH_SLOTS, make_control, hand_over_and_stamp, write_body, ring_doorbell};

static __rte_noinline uint16_t
post_any(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_burst(qp, wr, n, false, &one_block);
}

uint16_t
rdv_mlx4_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_is_short(qp, wr, n) ? rdv_send_short_burst(qp, wr, n, &one_block)
					    : post_any(qp, wr, n);
}

uint16_t
rdv_mlx4_post_wide_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_burst(qp, wr, n, false, &any_stride);
}

uint16_t
rdv_mlx4_post_datagram(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_burst(qp, wr, n, true, &any_stride);
}
