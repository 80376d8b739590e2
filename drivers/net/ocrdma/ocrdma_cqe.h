/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout of an ocrdma CQE. Its names are short: it is for ocrdma_cqe*.c alone. */
#ifndef RDV_OCRDMA_CQE_H
#define RDV_OCRDMA_CQE_H

#include "queue/explain.h"

struct ocrdma_cqe {
	union {
		rte_le16_t send_slot; /* Of the last send that it covers. */
		rte_le32_t imm;	      /* Or the invalidated key. */
	};
	union {
		rte_le32_t byte_len;
		struct {
			rte_le16_t pkey_index;
			rte_le16_t length;
		} datagram;
	};
	union {
		struct {
			rte_le16_t qp_num;
			rte_le16_t srq_tag;
		};
		rte_le32_t queue;
	};
	rte_le32_t control;
};

static_assert(sizeof(struct ocrdma_cqe) == 0x10, "ocrdma CQE");

/* In `control`. A UD receive keeps the peer's QP number in the status's place. */
#define VALID (1u << 31)
#define INVALIDATE (1u << 30)
#define IS_RECV (1u << 29)
#define IMM (1u << 28)
#define WRITE_IMM (1u << 27)
#define FLAGS (VALID | INVALIDATE | IS_RECV | IMM | WRITE_IMM)
#define STATUS_SHIFT 16
#define STATUS_MASK (0xffu << STATUS_SHIFT)
#define DATAGRAM_STATUS_SHIFT 24
#define DATAGRAM_STATUS_MAX 7u
#define DATAGRAM_SOURCE_MASK 0xffffffu
#define DATAGRAM_LENGTH_MASK 0x1fff

/* ocrdma_cqe_explain.c */
void rdv_ocrdma_explain(struct rdv_explainer *explainer, const struct ocrdma_cqe *cqe,
			enum rdv_class class, uint8_t status, struct rdv_fields fields);

#endif
