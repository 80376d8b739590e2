/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout of a Tavor or Arbel CQE. Its names are short: it is for mthca_cqe*.c alone. */
#ifndef RDV_MTHCA_CQE_H
#define RDV_MTHCA_CQE_H

#include "common/mlx/mlx_codes.h"
#include "queue/explain.h"

struct mthca_cqe {
	rte_be32_t qp;
	rte_be32_t ee_context;
	rte_be32_t src_qp;
	uint8_t level; /* The SL, at the top. */
	uint8_t path;  /* GRH and path bits. */
	rte_be16_t slid;
	union {
		rte_be32_t imm;
		rte_be16_t pkey_index;
		struct {
			uint8_t syndrome, vendor_err;
			rte_be16_t doorbells;
		};
	};
	rte_be32_t byte_len;
	rte_be32_t wqe;	    /* Its address, and in the low six bits its size. */
	rte_le32_t control; /* The bytes opcode, direction, reserved and owner. */
};

static_assert(offsetof(struct mthca_cqe, imm) == 0x10, "mthca CQE");
static_assert(sizeof(struct mthca_cqe) == 0x20, "mthca CQE");

#define SL_SHIFT 4
#define GRH 0x80
#define WQE_SIZE_UNIT 16u
#define WQE_SIZE_MASK 0x3fu

/* In `control`. */
#define OPCODE_MASK 0x1fu
#define ERROR_MASK 0xfeu /* All set in an error, whose direction is the bit below. */
#define ERROR_IS_SEND 0x01u
#define IS_SEND 0x8000u
#define HARDWARE_OWNS 0x80000000u

/* The bits of `control` that matter, as one byte. */
#define SUMMARY_IS_SEND 0x20
#define SUMMARY_HARDWARE_OWNS 0x80

/* A receive has the opcode of its message's last packet. */
enum {
	SEND_LAST = 0x02,
	SEND_LAST_IMM = 0x03,
	SEND_ONLY = 0x04,
	SEND_ONLY_IMM = 0x05,
	WRITE_LAST_IMM = 0x09,
	WRITE_ONLY_IMM = 0x0b,
	/* No InfiniHost invalidates. These let the software adapter say that it did. */
	SEND_LAST_INV = 0x16,
	SEND_ONLY_INV = 0x17,
};

/* mthca_cqe_explain.c */
void rdv_mthca_explain(struct rdv_explainer *explainer, const struct mthca_cqe *cqe,
		       enum rdv_class class, struct rdv_fields fields);

#endif
