/* SPDX-License-Identifier: BSD-3-Clause */
/* The layout of an mlx4 CQE. Its names are short: it is for mlx4_cqe*.c alone. */
#ifndef RDV_MLX4_CQE_H
#define RDV_MLX4_CQE_H

#include "common/mlx/mlx_codes.h"
#include "queue/explain.h"

struct mlx4_cqe {
	rte_be32_t qp;
	rte_be32_t imm;	   /* Or the invalidated key, or the P_Key index. */
	rte_be32_t source; /* GRH, path bits, and the peer's QP number or an XRC SRQ's. */
	union {
		struct {
			rte_be16_t level; /* The SL or VLAN priority, at the top. */
			rte_be16_t slid;
		};
		rte_be32_t ticks_high;
	};
	rte_be32_t offloads;
	rte_be32_t byte_len;
	rte_be16_t counter;
	uint8_t vendor_err, syndrome;
	uint8_t reserved;
	uint8_t ticks_low[2];
	uint8_t control;
};

static_assert(offsetof(struct mlx4_cqe, counter) == 0x18, "mlx4 CQE");
static_assert(sizeof(struct mlx4_cqe) == 0x20, "mlx4 CQE");

#define SOURCE_SHIFT 24
#define GRH 0x80
#define PKEY_INDEX_MASK 0x7f
#define SL_MASK 0xf0
#define PRIORITY_MASK 0xe0
#define TICK_MASK ((UINT64_C(1) << 48) - 1)

/* In `control`. */
#define OWNER 0x80
#define IS_SEND 0x40
#define OPCODE_MASK 0x1f
#define UNUSED_FILL 0x4c

enum {
	RECV_WRITE_IMM = 0x00,
	RECV = 0x01,
	RECV_IMM = 0x02,
	RECV_INV = 0x03,
	RESIZE = 0x16,
	ERROR = 0x1e,
};

/* mlx4_cqe_explain.c */
void rdv_mlx4_explain(struct rdv_explainer *explainer, const struct mlx4_cqe *cqe,
		      enum rdv_class class, struct rdv_fields fields, uint64_t ticks);

#endif
