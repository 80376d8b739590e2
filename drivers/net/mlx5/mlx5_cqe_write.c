/* SPDX-License-Identifier: BSD-3-Clause */
/* Writing mlx5 CQEs, as the software adapter does. */
#include <string.h>

#include "net/mlx5/mlx5_cqe.h"

static void
publish(struct rdv_mlx5_cqe *cqe, enum rdv_mlx5_opcode opcode, uint8_t flags, bool odd_lap)
{
	__atomic_store_n(&cqe->control, opcode << RDV_MLX5_OPCODE_SHIFT | flags | odd_lap,
			 __ATOMIC_RELEASE);
}

void
rdv_mlx5_write_empty(void *slot, bool odd_lap __rte_unused, uint32_t ring_flags __rte_unused)
{
	publish(slot, RDV_MLX5_INVALID, 0, false);
}

void
rdv_mlx5_write_marker(void *slot, bool odd_lap)
{
	memset(slot, 0, offsetof(struct rdv_mlx5_cqe, control));
	publish(slot, RDV_MLX5_RESIZE, 0, odd_lap);
}

static __rte_always_inline enum rdv_mlx5_opcode
write_receive(struct rdv_mlx5_cqe *cqe, const struct rdv_report *report)
{
	static const uint8_t opcodes[RDV_CLASSES] = {
		[RDV_CLASS_RECV] = RDV_MLX5_RECV,
		[RDV_CLASS_RECV_IMM] = RDV_MLX5_RECV_IMM,
		[RDV_CLASS_RECV_INV] = RDV_MLX5_RECV_INV,
		[RDV_CLASS_RECV_WRITE_IMM] = RDV_MLX5_RECV_WRITE_IMM,
	};
	enum rdv_class class = rdv_report_class(report);
	uint32_t grh = (report->flags & RDMADEV_WC_GRH) != 0 ? RDV_MLX5_GRH_IN_BUFFER : 0;

	cqe->source =
		rte_cpu_to_be_32((grh | report->sl) << RDV_MLX5_SOURCE_SHIFT | report->src_qp);
	cqe->imm = rte_cpu_to_be_32(class == RDV_CLASS_RECV ? report->pkey_index : report->imm);
	return opcodes[class];
}

/* Writes all but the control byte, and returns the opcode for that. */
static __rte_always_inline enum rdv_mlx5_opcode
write_body(const struct rdmadev_cq *cq, struct rdv_mlx5_cqe *cqe, const struct rdv_report *report)
{
	const struct rdv_wq *wq = report->wq;
	bool send = rdv_report_is_send(report);
	uint32_t opcode = send ? rdv_mlx_send_opcode(report->wr_opcode) : 0;

	memset(cqe, 0, offsetof(struct rdv_mlx5_cqe, control));
	/* Version 0 readers go by this to find an SRQ, and ours have their QP's number. */
	if ((cq->ring_flags & RDMADEV_RING_USER_INDEX) != 0 || wq->name.shared)
		cqe->srq_or_index = rte_cpu_to_be_32(wq->name.number);
	cqe->qp = rte_cpu_to_be_32(opcode << RDV_MLX5_SEND_OPCODE_SHIFT | wq->name.qp_num);
	cqe->counter = rte_cpu_to_be_16(report->position);
	if (unlikely(report->status != RDMADEV_WC_SUCCESS)) {
		cqe->error.syndrome = rdv_mlx_syndrome(report->status);
		cqe->error.vendor_err = report->vendor_err;
		return send ? RDV_MLX5_SEND_ERROR : RDV_MLX5_RECV_ERROR;
	}
	cqe->byte_len = rte_cpu_to_be_32(report->byte_len);
	if (unlikely((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0))
		cqe->timestamp = rte_cpu_to_be_64(rdv_writer_ticks());
	return send ? RDV_MLX5_SENT : write_receive(cqe, report);
}

void
rdv_mlx5_write(const struct rdmadev_cq *cq, void *slot, bool odd_lap,
	       const struct rdv_report *report)
{
	struct rdv_mlx5_cqe *cqe = slot;
	enum rdv_mlx5_opcode opcode = write_body(cq, cqe, report);
	uint8_t flags = report->solicited ? RDV_MLX5_SOLICITED : 0;

	if (unlikely(report->payload != NULL)) {
		bool is_short = report->byte_len <= RDV_MLX5_SHORT_INLINE;

		memcpy(is_short ? cqe : cqe - 1, report->payload, report->byte_len);
		flags |= is_short ? RDV_MLX5_INLINE_32 : RDV_MLX5_INLINE_64;
	}
	publish(cqe, opcode, flags, odd_lap);
}

static void
write_minis(struct rdv_mlx5_cqe *slot, const struct rdv_report *reports, uint32_t n,
	    enum rdv_mini_format mini_format)
{
	union {
		struct rdv_mlx5_mini minis[RDV_MLX5_MINIS];
		struct rdv_mlx5_cqe cqe;
	} array = {0};

	/* Hashes and checksums are an Ethernet queue's; an RDMA receive has none. */
	for (uint32_t i = 0; i < n; i++) {
		array.minis[i].byte_len = rte_cpu_to_be_32(reports[i].byte_len);
		if (mini_format == RDV_MINI_CHECKSUM_STRIDE)
			array.minis[i].stride_index = rte_cpu_to_be_16(reports[i].position);
	}
	memcpy(slot, &array, offsetof(struct rdv_mlx5_cqe, control));
	/* A kernel may glance at this byte before it knows that the slot is an array. */
	__atomic_store_n(&slot->control, array.cqe.control, __ATOMIC_RELAXED);
}

void
rdv_mlx5_write_compressed(const struct rdmadev_cq *cq, const struct rdv_ring *ring,
			  struct rdv_place first, const struct rdv_report *reports, uint32_t n,
			  enum rdv_mini_format mini_format)
{
	struct rdv_mlx5_cqe *title = rdv_ring_cqe(ring, first.slot);
	enum rdv_mlx5_opcode opcode = write_body(cq, title, reports);

	for (uint32_t i = 0; i < n; i += RDV_MLX5_MINIS)
		write_minis(rdv_ring_cqe(ring, rdv_ring_step(ring, first, RTE_MAX(i, 1u)).slot),
			    reports + i, RTE_MIN(n - i, RDV_MLX5_MINIS), mini_format);
	title->byte_len = rte_cpu_to_be_32(n);
	publish(title, opcode, RDV_MLX5_COMPRESSED, first.odd_lap);
}
