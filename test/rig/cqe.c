/* SPDX-License-Identifier: BSD-3-Clause */
/* The CQE encoders. Each fills a copy of the slot, which is then published, last byte last. */
#include <endian.h>
#include <string.h>

#include <infiniband/opcode.h>

#include "cqe.h"
#include "cqe_layout.h"
#include "internal.h"

#define UNKNOWN_SYNDROME 0xff

/* What the three Mellanox families share. */
static const uint8_t syndromes[] = {
	[IBV_WC_LOC_LEN_ERR] = 0x01,	    [IBV_WC_LOC_QP_OP_ERR] = 0x02,
	[IBV_WC_LOC_EEC_OP_ERR] = 0x03,	    [IBV_WC_LOC_PROT_ERR] = 0x04,
	[IBV_WC_WR_FLUSH_ERR] = 0x05,	    [IBV_WC_MW_BIND_ERR] = 0x06,
	[IBV_WC_BAD_RESP_ERR] = 0x10,	    [IBV_WC_LOC_ACCESS_ERR] = 0x11,
	[IBV_WC_REM_INV_REQ_ERR] = 0x12,    [IBV_WC_REM_ACCESS_ERR] = 0x13,
	[IBV_WC_REM_OP_ERR] = 0x14,	    [IBV_WC_RETRY_EXC_ERR] = 0x15,
	[IBV_WC_RNR_RETRY_EXC_ERR] = 0x16,  [IBV_WC_LOC_RDD_VIOL_ERR] = 0x20,
	[IBV_WC_REM_INV_RD_REQ_ERR] = 0x21, [IBV_WC_REM_ABORT_ERR] = 0x22,
	[IBV_WC_INV_EECN_ERR] = 0x23,	    [IBV_WC_INV_EEC_STATE_ERR] = 0x24,
};

static const uint8_t send_opcodes[] = {
	[IBV_WR_RDMA_WRITE] = MLX4_OPCODE_RDMA_WRITE,
	[IBV_WR_RDMA_WRITE_WITH_IMM] = MLX4_OPCODE_RDMA_WRITE_IMM,
	[IBV_WR_SEND] = MLX4_OPCODE_SEND,
	[IBV_WR_SEND_WITH_IMM] = MLX4_OPCODE_SEND_IMM,
	[IBV_WR_RDMA_READ] = MLX4_OPCODE_RDMA_READ,
	[IBV_WR_ATOMIC_CMP_AND_SWP] = MLX4_OPCODE_ATOMIC_CS,
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = MLX4_OPCODE_ATOMIC_FA,
	[IBV_WR_LOCAL_INV] = MLX4_OPCODE_LOCAL_INVAL,
	[IBV_WR_BIND_MW] = MLX4_OPCODE_BIND_MW,
	[IBV_WR_SEND_WITH_INV] = MLX4_OPCODE_SEND_INVAL,
};

/* How each family marks a receive. mthca gives the opcode of the message's last packet. */
static const struct receive_codes {
	uint8_t mlx5, mlx4, mthca_only, mthca_last;
	uint32_t ocrdma;
} receive_codes[] = {
	[IBV_WR_SEND] = {MLX5_CQE_RESP_SEND, MLX4_RECV_OPCODE_SEND, IBV_OPCODE_SEND_ONLY,
			 IBV_OPCODE_SEND_LAST, 0},
	[IBV_WR_SEND_WITH_IMM] = {MLX5_CQE_RESP_SEND_IMM, MLX4_RECV_OPCODE_SEND_IMM,
				  IBV_OPCODE_SEND_ONLY_WITH_IMMEDIATE,
				  IBV_OPCODE_SEND_LAST_WITH_IMMEDIATE, RIG_OCRDMA_IMM},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {MLX5_CQE_RESP_WR_IMM, MLX4_RECV_OPCODE_RDMA_WRITE_IMM,
					IBV_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE,
					IBV_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE,
					RIG_OCRDMA_WRITE_IMM},
	[IBV_WR_SEND_WITH_INV] = {MLX5_CQE_RESP_SEND_INV, MLX4_RECV_OPCODE_SEND_INVAL,
				  .ocrdma = RIG_OCRDMA_INVALIDATE},
};

uint8_t
rig_syndrome(const struct rig_model *model, enum ibv_wc_status status)
{
	if (model->family == RIG_OCRDMA)
		return status;
	return status < sizeof(syndromes) ? syndromes[status] : UNKNOWN_SYNDROME;
}

static uint32_t
with_bits(uint32_t word, uint32_t mask, uint32_t bits)
{
	return (word & ~mask) | (bits & mask);
}

static void
set_number(__be32 *word, uint32_t number)
{
	*word = htobe32(with_bits(be32toh(*word), RIG_QP_MASK, number));
}

static bool
has_length(const struct rig_cqe *c)
{
	bool fetches = c->operation == IBV_WR_RDMA_READ || rig_is_atomic(c->operation);

	return c->noise == NULL || c->payload != NULL || fetches;
}

static bool
odd_lap(const struct rig_cq *cq)
{
	return cq->produced & cq->slots;
}

static uint32_t
mlx5_queue_number(const struct rig_qp *qp, const struct rig_cqe *c)
{
	if (qp->object.model->user_index)
		return !c->send && qp->srq != NULL && qp->srq->xrc ? qp->srq->user_index
								   : qp->user_index;
	return !c->send && qp->srq != NULL ? qp->srq->number : 0;
}

static uint32_t
mlx5_send_opcode(enum ibv_wr_opcode operation)
{
	bool on_a_key = operation == IBV_WR_LOCAL_INV || operation == IBV_WR_BIND_MW;

	return on_a_key ? MLX5_OPCODE_UMR : send_opcodes[operation];
}

/* Up to 32 bytes go at the start of the CQE, and up to 64 in the half slot before it. */
static uint8_t
mlx5_scatter(struct mlx5_cqe64 *cqe, const struct rig_cqe *c)
{
	if (c->payload == NULL)
		return 0;
	memcpy(c->byte_len <= 32 ? cqe : cqe - 1, c->payload, c->byte_len);
	return c->byte_len <= 32 ? MLX5_INLINE_SCATTER_32 : MLX5_INLINE_SCATTER_64;
}

static void
encode_mlx5(const struct rig_cq *cq, struct mlx5_cqe64 *cqe, const struct rig_qp *qp,
	    const struct rig_cqe *c)
{
	uint8_t opcode = c->send ? MLX5_CQE_REQ : receive_codes[c->operation].mlx5;
	struct mlx5_err_cqe *error = (void *)cqe;

	if (c->noise == NULL) {
		cqe->imm_inval_pkey = htobe32(c->imm);
		cqe->slid = htobe16(c->slid);
		cqe->flags_rqpn = htobe32((c->grh ? RIG_MLX5_GRH_IN_BUFFER : 0) |
					  c->sl << RIG_MLX5_SL_SHIFT | c->src_qp);
		cqe->timestamp = htobe64(c->timestamp);
		cqe->op_own = c->solicited ? RIG_MLX5_SOLICITED : 0;
	}
	if (has_length(c))
		cqe->byte_cnt = htobe32(c->byte_len);
	if (c->send)
		cqe->sop_drop_qpn =
			htobe32(mlx5_send_opcode(c->operation) << RIG_MLX5_SEND_OPCODE_SHIFT);
	set_number(&cqe->sop_drop_qpn, qp->number);
	set_number(&cqe->srqn_uidx, mlx5_queue_number(qp, c));
	cqe->wqe_counter = htobe16(c->position);
	if (c->syndrome != 0) {
		opcode = c->send ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR;
		error->syndrome = c->syndrome;
		if (c->noise == NULL)
			error->vendor_err_synd = c->vendor_err;
	}
	cqe->op_own = opcode << RIG_MLX5_OPCODE_SHIFT | mlx5_scatter(cqe, c) |
		      (cqe->op_own & RIG_MLX5_SOLICITED) | odd_lap(cq);
}

static void
fill_mlx4(const struct rig_cq *cq, struct mlx4_cqe *cqe, const struct rig_cqe *c)
{
	cqe->immed_rss_invalid = htobe32(c->imm);
	cqe->g_mlpath_rqpn = htobe32((c->grh ? RIG_MLX4_GRH : 0) | c->src_qp);
	if (cq->timestamps) {
		cqe->ts_47_16 = htobe32(c->timestamp >> 16);
		cqe->ts_15_8 = c->timestamp >> 8;
		cqe->ts_7_0 = c->timestamp;
		return;
	}
	cqe->sl_vid = htobe16(
		c->sl << (cq->object.model->ethernet ? RIG_MLX4_PRIORITY_SHIFT : RIG_SL_SHIFT));
	cqe->rlid = htobe16(c->slid);
}

static void
encode_mlx4(const struct rig_cq *cq, struct mlx4_cqe *cqe, const struct rig_qp *qp,
	    const struct rig_cqe *c)
{
	uint8_t opcode = c->send ? send_opcodes[c->operation] : receive_codes[c->operation].mlx4;
	struct mlx4_err_cqe *error = (void *)cqe;

	if (c->noise == NULL)
		fill_mlx4(cq, cqe, c);
	if (has_length(c))
		cqe->byte_cnt = htobe32(c->byte_len);
	set_number(&cqe->vlan_my_qpn, qp->number);
	if (c->send || qp->srq != NULL)
		cqe->wqe_index = htobe16(c->position);
	if (!c->send && qp->srq != NULL && qp->srq->xrc)
		set_number(&cqe->g_mlpath_rqpn, qp->srq->number);
	if (c->syndrome != 0) {
		opcode = MLX4_CQE_OPCODE_ERROR;
		error->syndrome = c->syndrome;
		if (c->noise == NULL)
			error->vendor_err = c->vendor_err;
	}
	cqe->owner_sr_opcode = (odd_lap(cq) ? MLX4_CQE_OWNER_MASK : 0) |
			       (c->send ? MLX4_CQE_IS_SEND_MASK : 0) | opcode;
}

/* Noise chooses the transport, and whether the message had several packets. */
static uint8_t
mthca_receive_opcode(uint8_t noise, const struct rig_cqe *c)
{
	const struct receive_codes *codes = &receive_codes[c->operation];

	return (noise & IBV_OPCODE_UD) | (noise & 1 ? codes->mthca_last : codes->mthca_only);
}

static void
encode_mthca(struct rig_mthca_cqe *cqe, const struct rig_qp *qp, const struct rig_cqe *c)
{
	const struct rig_wq *wq = c->send ? &qp->sq : qp->srq != NULL ? &qp->srq->wq : &qp->rq;
	uint32_t address = wq->offset + c->position % wq->slots * wq->stride;

	if (c->noise == NULL) {
		cqe->remote_qp = htobe32(c->src_qp);
		cqe->sl_grh_path = htobe16(c->sl << RIG_SL_SHIFT | (c->grh ? RIG_MTHCA_GRH : 0));
		cqe->remote_lid = htobe16(c->slid);
		cqe->imm = htobe32(c->imm);
	}
	if (has_length(c))
		cqe->byte_count = htobe32(c->byte_len);
	cqe->qp = htobe32(qp->number);
	cqe->wqe = htobe32(address | (be32toh(cqe->wqe) & RIG_MTHCA_WQE_SIZE_MASK));
	cqe->owner &= ~RIG_MTHCA_HARDWARE_OWNS;
	if (c->syndrome == 0) {
		cqe->opcode =
			c->send ? send_opcodes[c->operation] : mthca_receive_opcode(cqe->opcode, c);
		cqe->direction =
			with_bits(cqe->direction, RIG_MTHCA_SEND, c->send ? RIG_MTHCA_SEND : 0);
		return;
	}
	cqe->opcode = c->send ? RIG_MTHCA_SEND_ERROR : RIG_MTHCA_RECV_ERROR;
	cqe->syndrome = c->syndrome;
	if (c->noise == NULL)
		cqe->vendor_err = c->vendor_err;
	if (rig_is_tavor(qp->object.model))
		cqe->doorbells = htobe16(c->doorbells);
	/* Some firmware names a receive queue's last slot as the one before the first. */
	else if (wq == &qp->rq && c->position % wq->slots == wq->slots - 1 && (cqe->reserved & 1))
		cqe->wqe = htobe32(-wq->stride);
}

/* Returns the flags of a receive, given those that the noise supplied. */
static uint32_t
encode_ocrdma_receive(struct rig_ocrdma_cqe *cqe, const struct rig_qp *qp, const struct rig_cqe *c,
		      uint32_t flags)
{
	flags = with_bits(flags, RIG_OCRDMA_INVALIDATE | RIG_OCRDMA_IMM | RIG_OCRDMA_WRITE_IMM,
			  receive_codes[c->operation].ocrdma);
	if (qp->srq != NULL)
		cqe->tag = htole16(c->position + 1);
	if (c->noise == NULL) {
		cqe->imm = htole32(c->imm);
		cqe->length = htole32(c->byte_len);
	}
	if (qp->type != IBV_QPT_UD)
		return with_bits(flags, RIG_OCRDMA_STATUS_MASK,
				 c->syndrome << RIG_OCRDMA_STATUS_SHIFT);
	if (c->noise == NULL) {
		cqe->pkey = 0;
		cqe->datagram_length = htole16(c->byte_len);
		flags |= c->src_qp;
	}
	return with_bits(flags, RIG_OCRDMA_DATAGRAM_STATUS_MASK,
			 (uint32_t)c->syndrome << RIG_OCRDMA_DATAGRAM_STATUS_SHIFT);
}

static void
encode_ocrdma(const struct rig_cq *cq, struct rig_ocrdma_cqe *cqe, const struct rig_qp *qp,
	      const struct rig_cqe *c)
{
	bool valid = !cq->object.model->phase_change || !odd_lap(cq);
	uint32_t flags =
		with_bits(le32toh(cqe->flags), RIG_OCRDMA_VALID | RIG_OCRDMA_RECV,
			  (valid ? RIG_OCRDMA_VALID : 0) | (c->send ? 0 : RIG_OCRDMA_RECV));

	cqe->qp = htole16(qp->number);
	if (c->send) {
		cqe->wqe = htole16(c->position % qp->sq.slots);
		flags = with_bits(flags, RIG_OCRDMA_STATUS_MASK,
				  c->syndrome << RIG_OCRDMA_STATUS_SHIFT);
	} else {
		flags = encode_ocrdma_receive(cqe, qp, c, flags);
	}
	cqe->flags = htole32(flags);
}

/* In a slot of twice the size, the CQE is the second half. */
static void
encode(const struct rig_cq *cq, uint8_t *slot, const struct rig_qp *qp, const struct rig_cqe *c)
{
	uint8_t *end = slot + cq->slot_size;

	if (c->noise != NULL)
		memcpy(slot, c->noise, cq->slot_size);
	else
		memset(slot, 0, cq->slot_size);
	switch (cq->object.model->family) {
	case RIG_MLX5:
		encode_mlx5(cq, (struct mlx5_cqe64 *)end - 1, qp, c);
		break;
	case RIG_MLX4:
		encode_mlx4(cq, (struct mlx4_cqe *)end - 1, qp, c);
		break;
	case RIG_MTHCA:
		encode_mthca((void *)slot, qp, c);
		break;
	case RIG_OCRDMA:
		encode_ocrdma(cq, (void *)slot, qp, c);
		break;
	}
}

/* In every format the last byte of a slot says who owns it. */
static void
publish_owner(struct rig_cq *cq, uint8_t owner)
{
	__atomic_store_n(rig_slot(cq, cq->produced++) + cq->slot_size - 1, owner, __ATOMIC_RELEASE);
}

static void
publish(struct rig_cq *cq, const uint8_t *slot)
{
	memcpy(rig_slot(cq, cq->produced), slot, cq->slot_size - 1);
	publish_owner(cq, slot[cq->slot_size - 1]);
}

void
rig_cq_write(struct rig_cq *cq, const struct rig_qp *qp, const struct rig_cqe *cqe)
{
	_Alignas(uint64_t) uint8_t slot[RIG_MAX_SLOT_SIZE];

	encode(cq, slot, qp, cqe);
	publish(cq, slot);
}

/* The first array follows the title; each later one lies in the slot of its own first entry. */
struct rig_mlx5_mini *
rig_mini_of_run(const struct rig_cq *cq, uint32_t k)
{
	uint32_t ahead = k < RIG_MLX5_MINIS_A_SLOT ? 1 : k - k % RIG_MLX5_MINIS_A_SLOT;
	struct rig_mlx5_mini *end = (void *)(rig_slot(cq, cq->produced + ahead) + cq->slot_size);

	return end - RIG_MLX5_MINIS_A_SLOT + k % RIG_MLX5_MINIS_A_SLOT;
}

void
rig_cq_write_run(struct rig_cq *cq, const struct rig_qp *qp, const struct rig_cqe *title,
		 const uint32_t *lengths, uint32_t n)
{
	_Alignas(uint64_t) uint8_t slot[RIG_MAX_SLOT_SIZE];
	struct mlx5_cqe64 *cqe = (struct mlx5_cqe64 *)(slot + cq->slot_size) - 1;

	/* Arrays are written whole, and what lies past the last entry means nothing. */
	for (uint32_t k = 0; k < rig_round_up(n, RIG_MLX5_MINIS_A_SLOT); k++) {
		struct rig_mlx5_mini *mini = rig_mini_of_run(cq, k);
		uint32_t arbitrary = (cq->produced + k) * 2654435761u;

		*mini = (struct rig_mlx5_mini){.byte_count =
						       htobe32(k < n ? lengths[k] : arbitrary)};
		if (cq->mini_format == MLX5DV_CQE_RES_FORMAT_HASH)
			mini->hash = htobe32(arbitrary);
		else
			mini->checksum = htobe16(arbitrary);
		if (cq->mini_format == MLX5DV_CQE_RES_FORMAT_CSUM_STRIDX)
			mini->stride_index = htobe16(title->position + k);
	}
	encode(cq, slot, qp, title);
	cqe->byte_cnt = htobe32(n);
	cqe->op_own |= RIG_MLX5_COMPRESSED;
	publish(cq, slot);
	cq->produced += n - 1;
}

/* libmlx4 hands over a zeroed ring, in which every slot reads as a CQE. */
void
rig_cq_prepare(struct rig_cq *cq)
{
	if (cq->object.model->family != RIG_MLX4)
		return;
	for (uint32_t i = cq->produced; i != cq->produced + cq->slots; i++)
		rig_slot(cq, i)[cq->slot_size - 1] = i & cq->slots ? 0 : MLX4_CQE_OWNER_MASK;
}

void
rig_cq_switch(struct rig_cq *cq, void *ring, uint32_t slots)
{
	const struct rig_model *model = cq->object.model;

	if (model->family == RIG_MLX5)
		publish_owner(cq, MLX5_CQE_RESIZE_CQ << RIG_MLX5_OPCODE_SHIFT | odd_lap(cq));
	if (model->family == RIG_MLX4)
		publish_owner(cq, (odd_lap(cq) ? MLX4_CQE_OWNER_MASK : 0) | MLX4_CQE_OPCODE_RESIZE);
	/* Tavor keeps its indices modulo the ring's size. */
	if (rig_is_tavor(model))
		cq->produced &= cq->slots - 1;
	cq->ring = ring;
	cq->slots = slots;
	rig_cq_prepare(cq);
}
