/* SPDX-License-Identifier: BSD-3-Clause */
#include <endian.h>
#include <string.h>

#include <infiniband/mlx4dv.h>
#include <infiniband/mlx5dv.h>
#include <rte_common.h>

#include "internal.h"
#include "wqe.h"

#define SEGMENT_COUNT_MASK 0x3f
#define OPCODE_MASK 0x1f
#define QP_MASK 0xffffff
#define INLINE_LENGTH_MASK 0x3ff

#define MLX5_INDEX_SHIFT 8
#define MLX5_QP_SHIFT 8
#define MLX5_SL_MASK 0xf
#define MLX5_GRH (1u << 30)

#define MLX4_OWNER (1u << 31)
#define MLX4_SL_SHIFT 28
#define MLX4_PRIORITY_SHIFT 29
#define MLX4_GRH 0x80

struct mthca_link {
	__be32 next_address;
};

struct ocrdma_receive {
	__le32 control;
	__le32 tag;
};

uint32_t
rig_send_slots(const struct rig_qp *qp, uint32_t position)
{
	const struct mlx5_wqe_ctrl_seg *control = rig_wqe(&qp->sq, position);
	uint32_t bytes;

	if (qp->object.model->family != RIG_MLX5)
		return 1;
	bytes = (be32toh(control->qpn_ds) & SEGMENT_COUNT_MASK) * RIG_SEGMENT_BYTES;
	return rig_round_up(bytes, qp->sq.stride) / qp->sq.stride;
}

uint32_t
rig_srq_take(struct rig_srq *srq)
{
	enum rig_family family = srq->object.model->family;
	uint32_t slot = srq->head, position = srq->wq.next++;
	const struct mlx5_wqe_srq_next_seg *link = rig_wqe(&srq->wq, slot); /* mlx4's too. */
	const struct mthca_link *mthca = rig_wqe(&srq->wq, slot);
	const struct ocrdma_receive *ocrdma = rig_wqe(&srq->wq, position);

	if (family == RIG_OCRDMA)
		return le32toh(ocrdma->tag) - 1;
	if (family == RIG_MTHCA)
		srq->head = be32toh(mthca->next_address) / srq->wq.stride;
	else
		srq->head = be16toh(link->next_wqe_index);
	return slot;
}

/* A copy of a send WQE, in one piece even if it wraps. */
struct reader {
	_Alignas(uint64_t) uint8_t bytes[RIG_MAX_WQE_BYTES];
	uint32_t size, at;
};

/* Reading past the end gives zeros, and leaves `at` beyond `size`. */
static const void *
next_segment(struct reader *reader, uint32_t bytes)
{
	static const uint64_t zeros[RIG_MAX_WQE_BYTES / sizeof(uint64_t)];

	reader->at += bytes;
	return reader->at <= reader->size ? reader->bytes + reader->at - bytes
					  : (const void *)zeros;
}

/* The two families share these codes. */
static bool
read_opcode(struct rig_work *work, uint32_t opcode)
{
	static const uint8_t opcodes[] = {
		[IBV_WR_RDMA_WRITE] = MLX5_OPCODE_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = MLX5_OPCODE_RDMA_WRITE_IMM,
		[IBV_WR_SEND] = MLX5_OPCODE_SEND,
		[IBV_WR_SEND_WITH_IMM] = MLX5_OPCODE_SEND_IMM,
		[IBV_WR_RDMA_READ] = MLX5_OPCODE_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = MLX5_OPCODE_ATOMIC_CS,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = MLX5_OPCODE_ATOMIC_FA,
		[IBV_WR_SEND_WITH_INV] = MLX5_OPCODE_SEND_INVAL,
	};

	for (size_t i = 0; opcode != MLX5_OPCODE_NOP && i < RTE_DIM(opcodes); i++)
		if (opcodes[i] == opcode) {
			work->operation = i;
			return true;
		}
	return false;
}

static bool
start_mlx5(const struct rig_qp *qp, struct rig_work *work, struct reader *reader)
{
	const struct mlx5_wqe_ctrl_seg *control = rig_wqe(&qp->sq, qp->sq.next);
	uint32_t first, second;

	if ((uint16_t)be32toh(__atomic_load_n(qp->sq.record, __ATOMIC_ACQUIRE)) ==
	    (uint16_t)qp->sq.next)
		return false;
	first = be32toh(control->opmod_idx_opcode);
	second = be32toh(control->qpn_ds);
	work->slots = RTE_MAX(rig_send_slots(qp, qp->sq.next), 1u);
	work->malformed = !read_opcode(work, (uint8_t)first) ||
			  second >> MLX5_QP_SHIFT != qp->number ||
			  (uint16_t)(first >> MLX5_INDEX_SHIFT) != (uint16_t)qp->sq.next;
	work->signaled = control->fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
	work->solicited = control->fm_ce_se & MLX5_WQE_CTRL_SOLICITED;
	work->imm = be32toh(control->imm);
	reader->size = (second & SEGMENT_COUNT_MASK) * RIG_SEGMENT_BYTES;
	for (uint32_t i = 0; i < work->slots; i++)
		memcpy(reader->bytes + (size_t)i * qp->sq.stride, rig_wqe(&qp->sq, qp->sq.next + i),
		       qp->sq.stride);
	return true;
}

/* mlx4 has no record for sends: the adapter reads on while the owner bit matches the lap. */
static bool
start_mlx4(const struct rig_qp *qp, struct rig_work *work, struct reader *reader)
{
	const struct mlx4_wqe_ctrl_seg *control = rig_wqe(&qp->sq, qp->sq.next);
	uint32_t first = be32toh(__atomic_load_n(&control->owner_opcode, __ATOMIC_ACQUIRE));

	if (!(first & MLX4_OWNER) != !(qp->sq.next & qp->sq.slots))
		return false;
	work->slots = 1;
	work->malformed = !read_opcode(work, first & OPCODE_MASK);
	work->signaled = be32toh(control->srcrb_flags) & MLX4_WQE_CTRL_CQ_UPDATE;
	work->solicited = be32toh(control->srcrb_flags) & MLX4_WQE_CTRL_SOLICIT;
	work->imm = be32toh(control->imm);
	reader->size = (control->fence_size & SEGMENT_COUNT_MASK) * RIG_SEGMENT_BYTES;
	if (reader->size > qp->sq.stride)
		reader->size = 0;
	memcpy(reader->bytes, control, reader->size);
	return true;
}

static void
read_mlx5_address(struct rig_work *work, const struct mlx5_wqe_av *address, bool ethernet)
{
	work->malformed |= !(be32toh(address->dqp_dct) & MLX5_EXTENDED_UD_AV);
	work->datagram.qp = be32toh(address->dqp_dct) & QP_MASK;
	work->datagram.qkey = be32toh(address->key.qkey.qkey);
	work->datagram.lid = be16toh(address->rlid);
	work->datagram.sl = (address->stat_rate_sl & MLX5_SL_MASK) >> ethernet;
	work->datagram.global = ethernet || (be32toh(address->grh_gid_fl) & MLX5_GRH);
}

static void
read_mlx4_address(struct rig_work *work, const struct mlx4_wqe_datagram_seg *segment, bool ethernet)
{
	work->datagram.qp = be32toh(segment->dqpn) & QP_MASK;
	work->datagram.qkey = be32toh(segment->qkey);
	work->datagram.lid = be16toh(segment->av.dlid);
	work->datagram.sl = be32toh(segment->av.sl_tclass_flowlabel) >>
			    (ethernet ? MLX4_PRIORITY_SHIFT : MLX4_SL_SHIFT);
	work->datagram.global = segment->av.g_slid & MLX4_GRH;
}

/* From here on the two families' segments are alike. */
static void
read_remote_segments(struct rig_work *work, struct reader *reader)
{
	const struct mlx5_wqe_raddr_seg *remote = next_segment(reader, sizeof(*remote));

	work->remote_address = be64toh(remote->raddr);
	work->rkey = be32toh(remote->rkey);
	if (rig_is_atomic(work->operation)) {
		const struct mlx5_wqe_atomic_seg *atomic = next_segment(reader, sizeof(*atomic));

		work->swap_add = be64toh(atomic->swap_add);
		work->compare = be64toh(atomic->compare);
	}
}

static void
add_entry(struct rig_list *list, const struct mlx5_wqe_data_seg *segment)
{
	struct rdmadev_sge *entry = &list->entries[list->count++];

	*entry = (struct rdmadev_sge){be64toh(segment->addr), be32toh(segment->byte_count),
				      be32toh(segment->lkey)};
	/* The adapters read a length of 0 as 2 GiB. */
	if (entry->length == 0)
		entry->length = 1u << 31;
	list->length += entry->length;
}

static void
read_data_segments(struct rig_work *work, struct reader *reader)
{
	while (reader->at < reader->size) {
		const struct mlx5_wqe_data_seg *segment =
			(const void *)(reader->bytes + reader->at);
		uint32_t count = be32toh(segment->byte_count), length = count & INLINE_LENGTH_MASK;
		const void *data;

		if (!(count & MLX5_INLINE_SEG)) {
			add_entry(&work->list, next_segment(reader, sizeof(*segment)));
			continue;
		}
		next_segment(reader, sizeof(segment->byte_count));
		data = next_segment(reader, length);
		if (reader->at > reader->size)
			return;
		memcpy(work->inline_data + work->inline_length, data, length);
		work->inline_length += length;
		reader->at = rig_round_up(reader->at, RIG_SEGMENT_BYTES);
	}
}

bool
rig_read_send(const struct rig_qp *qp, struct rig_work *work)
{
	const struct rig_model *model = qp->object.model;
	struct reader reader;

	if (qp->sq.slots == 0 ||
	    !(model->family == RIG_MLX5 ? start_mlx5 : start_mlx4)(qp, work, &reader))
		return false;
	reader.at = sizeof(struct mlx5_wqe_ctrl_seg);
	work->list.count = work->list.length = work->inline_length = 0;
	if (work->malformed)
		work->operation = IBV_WR_SEND;
	if (qp->type == IBV_QPT_UD && model->family == RIG_MLX5)
		read_mlx5_address(work, next_segment(&reader, sizeof(struct mlx5_wqe_av)),
				  model->ethernet);
	else if (qp->type == IBV_QPT_UD)
		read_mlx4_address(work, next_segment(&reader, sizeof(struct mlx4_wqe_datagram_seg)),
				  model->ethernet);
	else if (!rig_is_send(work->operation))
		read_remote_segments(work, &reader);
	read_data_segments(work, &reader);
	work->malformed |=
		reader.at > reader.size || (work->inline_length > 0 && work->list.count > 0);
	return true;
}

uint32_t
rig_receives_waiting(const struct rig_qp *qp)
{
	const struct rig_wq *wq = qp->srq != NULL ? &qp->srq->wq : &qp->rq;

	if (wq->slots == 0)
		return 0;
	return (uint16_t)(be32toh(__atomic_load_n(wq->record, __ATOMIC_ACQUIRE)) - wq->next);
}

uint32_t
rig_take_receive(struct rig_qp *qp, struct rig_list *list)
{
	const struct rig_wq *wq = qp->srq != NULL ? &qp->srq->wq : &qp->rq;
	uint32_t position = qp->srq != NULL ? rig_srq_take(qp->srq) : qp->rq.next++;
	const struct mlx5_wqe_data_seg *segments = rig_wqe(wq, position);

	list->count = list->length = 0;
	/* An SRQ's WQE starts with its link. */
	for (uint32_t i = qp->srq != NULL; i < wq->stride / sizeof(*segments); i++) {
		if (be32toh(segments[i].lkey) == MLX5_INVALID_LKEY)
			break;
		add_entry(list, &segments[i]);
	}
	return position;
}
