/* SPDX-License-Identifier: BSD-3-Clause */
/* mlx5 send WQEs. One fills as many 64-byte blocks as it needs, and may wrap round the ring. */
#include <infiniband/mlx5dv.h>

#include "net/mlx5/mlx5_send.h"
#include "net/verbs/direct_send.h"

#define PREFETCH_SLOTS 32

static __rte_always_inline union rdv_segment *
block_at(const struct rdv_direct_sq *sq, uint16_t position)
{
	return sq->wqes + (size_t)(position & sq->mask) * RDV_BLOCK_SEGMENTS;
}

/* struct mlx5_wqe_ctrl_seg: position and opcode, QP number and segments; flags, immediate. */
static __rte_always_inline union rdv_segment
make_control(const struct rdv_direct_sq *sq, const struct rdv_send *send, uint32_t segments)
{
	enum {
		FENCE = MLX5_WQE_CTRL_FENCE,
		SIGNAL = MLX5_WQE_CTRL_CQ_UPDATE,
		SOLICIT = MLX5_WQE_CTRL_SOLICITED
	};
	static const rte_be32_t flags[RDV_CONTROL_FLAGS + 1] = {
		0,
		RTE_BE32(FENCE),
		RTE_BE32(SIGNAL),
		RTE_BE32(SIGNAL | FENCE),
		RTE_BE32(SOLICIT),
		RTE_BE32(SOLICIT | FENCE),
		RTE_BE32(SOLICIT | SIGNAL),
		RTE_BE32(SOLICIT | SIGNAL | FENCE),
	};
	rte_be32_t qp_segments = sq->qp_word | rte_cpu_to_be_32(segments);

	return (union rdv_segment){
		.words = {rdv_field_pair(rte_cpu_to_be_32(send->op->opcode), qp_segments),
			  flags[send->flags]}};
}

static __rte_always_inline void
hand_over(const struct rdv_direct_sq *sq __rte_unused, union rdv_segment *wqe,
	  union rdv_segment control, uint16_t position, rte_be32_t imm)
{
	wqe->words[0] = control.words[0] | rte_cpu_to_be_32((uint32_t)position << CHAR_BIT);
	wqe->words[1] = control.words[1] | rdv_field_pair(0, imm);
}

static union rdv_segment *
segment_at(const struct rdv_direct_sq *sq, uint16_t position, unsigned int i)
{
	return block_at(sq, (uint16_t)(position + i / RDV_BLOCK_SEGMENTS)) + i % RDV_BLOCK_SEGMENTS;
}

/* These two write the data from the WQE's segment `at` on, and return where it ends. */
static unsigned int
write_list(const struct rdv_direct_sq *sq, const struct rdv_send *send, unsigned int at)
{
	for (unsigned int i = 0; i <= send->wr->num_more; i++) {
		const struct rdmadev_sge *sge = rdv_send_sge(send->wr, i);

		if (sge->length != 0)
			rdv_write_data(segment_at(sq, send->position, at++), sge);
	}
	return at;
}

static unsigned int
write_inline(const struct rdv_direct_sq *sq, const struct rdv_send *send, unsigned int at)
{
	union rdv_segment *first = segment_at(sq, send->position, at);
	size_t ring_bytes = ((size_t)sq->mask + 1) * RDV_BLOCK_BYTES;
	size_t offset = RTE_PTR_DIFF(first, sq->wqes) + sizeof(first->inline_header);
	size_t bytes = sizeof(first->inline_header) + send->length;

	first->inline_header = rte_cpu_to_be_32(RDV_INLINE_SEGMENT | send->length);
	for (unsigned int i = 0; i <= send->wr->num_more; i++) {
		const struct rdmadev_sge *sge = rdv_send_sge(send->wr, i);
		const uint8_t *data = (const uint8_t *)(uintptr_t)sge->addr;
		size_t before_end = RTE_MIN((size_t)sge->length, ring_bytes - offset);

		if (before_end != 0)
			memcpy(RTE_PTR_ADD(sq->wqes, offset), data, before_end);
		if (unlikely(before_end < sge->length))
			memcpy(sq->wqes, data + before_end, sge->length - before_end);
		offset = (offset + sge->length) & (ring_bytes - 1);
	}
	return at + (unsigned int)RTE_ALIGN_CEIL(bytes, RDV_SEGMENT_BYTES) / RDV_SEGMENT_BYTES;
}

static unsigned int
write_datagram(union rdv_segment *wqe, const struct rdmadev_send_wr *wr)
{
	struct mlx5_wqe_av *av = rdv_write_address(wqe, wr);

	av->key.qkey.qkey = rte_cpu_to_be_32(wr->remote_qkey);
	av->dqp_dct = rte_cpu_to_be_32(wr->remote_qp_num | MLX5_EXTENDED_UD_AV);
	return 1 + RDV_DATAGRAM_SEGMENTS;
}

static uint32_t
write_body(const struct rdv_direct_sq *sq, const struct rdv_send *send, bool datagram)
{
	union rdv_segment *wqe = block_at(sq, send->position);
	unsigned int segments =
		datagram ? write_datagram(wqe, send->wr) : rdv_write_target(wqe, send->wr);

	if ((send->wr->flags & RDMADEV_SEND_INLINE) != 0 && send->length != 0)
		return write_inline(sq, send, segments);
	return write_list(sq, send, segments);
}

/*
 * The register is write-combined. On x86 only a full store fence keeps the store to it behind the
 * record, and only another pushes it out. No BlueFlame copy: QPs share registers under libmlx5's
 * lock, whereas one 64-bit store needs none.
 */
static __rte_always_inline void
ring_doorbell(const struct rdv_direct_sq *sq, uint16_t last, uint16_t head)
{
	uint64_t doorbell = block_at(sq, last)->words[0];

	rdv_write_record(sq->record, head);
	rte_wmb();
	__atomic_store_n((uint64_t *)sq->doorbell, doorbell, __ATOMIC_RELAXED);
	rte_wmb();
}

static const struct rdv_send_writers writers = {RDV_BLOCK_SEGMENTS, PREFETCH_SLOTS, make_control,
						hand_over,	    write_body,	    ring_doorbell};

static __rte_noinline uint16_t
post_any(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_burst(qp, wr, n, false, &writers);
}

uint16_t
rdv_mlx5_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_is_short(qp, wr, n) ? rdv_send_short_burst(qp, wr, n, &writers)
					    : post_any(qp, wr, n);
}

uint16_t
rdv_mlx5_post_datagram(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return rdv_send_burst(qp, wr, n, true, &writers);
}
