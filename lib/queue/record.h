/* SPDX-License-Identifier: BSD-3-Clause */
/* Making the records that pass from a poll's first pass to its second. */
#ifndef RDV_RECORD_H
#define RDV_RECORD_H

#include <endian.h>

#include <rte_byteorder.h>

#include "queue/cq.h"

/* As rte_be_to_cpu_16(), whose x86 version swaps two byte registers, which is slow. */
static __rte_always_inline uint16_t
rdv_be16(rte_be16_t value)
{
	return be16toh(value);
}

/* What a successful CQE says. A send's record keeps only the numbers and the counter. */
struct rdv_fields {
	uint32_t number; /* Of the queue: its QP number or user index. */
	uint32_t counter;
	uint32_t byte_len;
	uint32_t qp_num;
	uint32_t imm;
	uint32_t src_qp;
	uint16_t slid;
	uint16_t pkey_index;
	uint8_t path_bits;
	uint8_t sl;
	bool grh;
};

static __rte_always_inline void
rdv_cqe_make_send(union rdv_cqe *out, struct rdv_fields f)
{
	out->key = rdv_key(f.number, 0);
	out->counter = f.counter;
	out->words[1] = 0;
	out->words[2] = f.qp_num;
	out->words[3] = 0;
}

static __rte_always_inline void
rdv_cqe_make_recv(union rdv_cqe *out, enum rdv_class class, struct rdv_fields f)
{
	/* The opcode, and above it the flags. */
	static const uint16_t meanings[RDV_CLASSES] = {
		[RDV_CLASS_RECV] = RDMADEV_WC_RECV,
		[RDV_CLASS_RECV_IMM] = RDMADEV_WC_RECV | RDMADEV_WC_WITH_IMM << 8,
		[RDV_CLASS_RECV_INV] = RDMADEV_WC_RECV | RDMADEV_WC_WITH_INV << 8,
		[RDV_CLASS_RECV_WRITE_IMM] = RDMADEV_WC_RECV_WRITE_IMM | RDMADEV_WC_WITH_IMM << 8,
	};

	out->key = rdv_key(f.number, RDV_KEY_RECV);
	out->counter = f.counter;
	out->summary =
		(uint32_t)f.sl << 8 | (uint32_t)meanings[class] << 16 | (uint32_t)f.grh << 24;
	out->wc.byte_len = f.byte_len;
	out->wc.qp_num = f.qp_num;
	out->wc.imm = f.imm;
	out->source = f.src_qp | (uint32_t)f.path_bits << 24;
	out->slid_and_pkey = f.slid | (uint32_t)f.pkey_index << 16;
}

static __rte_always_inline void
rdv_cqe_make(union rdv_cqe *out, enum rdv_class class, struct rdv_fields f)
{
	if (class == RDV_CLASS_SENT)
		rdv_cqe_make_send(out, f);
	else
		rdv_cqe_make_recv(out, class, f);
}

/* Makes the record of an error CQE, of which only the numbers and the counter mean anything. */
static inline void
rdv_cqe_make_error(union rdv_cqe *out, bool send, struct rdv_fields f, uint8_t status,
		   uint8_t vendor_err)
{
	rdv_cqe_make(
		out, send ? RDV_CLASS_SENT : RDV_CLASS_RECV,
		(struct rdv_fields){.number = f.number, .counter = f.counter, .qp_num = f.qp_num});
	out->key |= RDV_KEY_FAILED;
	out->wc.status = status;
	out->wc.vendor_err = vendor_err;
}

/* Fails a record's request for a reason of our own. Dropping it would lose its buffer. */
static inline void
rdv_cqe_spoil(union rdv_cqe *cqe, uint8_t status)
{
	cqe->key |= RDV_KEY_UNREADABLE;
	cqe->wc.status = status;
	cqe->wc.vendor_err = 0;
}

/* Makes the record of a CQE that tells which request has ended, but not how. */
static inline void
rdv_cqe_make_unknown(struct rdmadev_cq *cq, union rdv_cqe *out, bool send, struct rdv_fields f)
{
	rdv_cq_bad_entry(cq, &cq->stats.bad_opcode);
	rdv_cqe_make(out, send ? RDV_CLASS_SENT : RDV_CLASS_RECV, f);
	rdv_cqe_spoil(out, RDMADEV_WC_GENERAL_ERR);
}

static inline void
rdv_cqe_make_void(union rdv_cqe *out)
{
	*out = (union rdv_cqe){.key = RDV_KEY_VOID};
}

#endif
