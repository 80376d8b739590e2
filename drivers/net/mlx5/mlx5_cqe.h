/* SPDX-License-Identifier: BSD-3-Clause */
/* The CQE of ConnectX-4 and later adapters. In a 128-byte slot it is the second half. */
#ifndef RDV_MLX5_CQE_H
#define RDV_MLX5_CQE_H

#include "common/mlx/mlx_codes.h"
#include "queue/explain.h"

struct rdv_mlx5_cqe {
	/* A payload of up to 32 bytes may take the place of all before `srq_or_index`. */
	uint8_t offloads[12];
	rte_be32_t hash;
	uint8_t hash_type;
	uint8_t path_bits;
	uint8_t reserved[2];
	rte_be16_t checksum;
	rte_be16_t slid;
	rte_be32_t source; /* GRH, SL and QP number. */
	uint8_t checksum_flags;
	uint8_t header_types;
	rte_be16_t vlan;

	rte_be32_t srq_or_index; /* The SRQ's number in version 0; the user index in version 1. */
	rte_be32_t imm;		 /* Or the invalidated key, or the P_Key index. */
	uint8_t application[4];
	rte_be32_t byte_len; /* In a title: how many CQEs were compressed. */
	union {
		rte_be64_t timestamp;
		struct {
			uint8_t reserved[4];
			uint8_t hardware_syndrome, hardware_syndrome_type;
			uint8_t vendor_err, syndrome;
		} error;
	};
	rte_be32_t qp; /* The send opcode, above the QP number. */
	rte_be16_t counter;
	uint8_t signature;
	uint8_t control;
};

static_assert(offsetof(struct rdv_mlx5_cqe, source) == 0x18, "mlx5 CQE");
static_assert(offsetof(struct rdv_mlx5_cqe, srq_or_index) == 0x20, "mlx5 CQE");
static_assert(offsetof(struct rdv_mlx5_cqe, error.syndrome) == 0x37, "mlx5 CQE");
static_assert(sizeof(struct rdv_mlx5_cqe) == 0x40, "mlx5 CQE");

/* In `source`. */
#define RDV_MLX5_SOURCE_SHIFT 24
#define RDV_MLX5_SL_MASK 0x0f
#define RDV_MLX5_GRH_MASK 0x30
#define RDV_MLX5_GRH_IN_BUFFER 0x10

#define RDV_MLX5_SEND_OPCODE_SHIFT 24

/* In `control`. */
#define RDV_MLX5_OWNER 0x01
#define RDV_MLX5_SOLICITED 0x02
#define RDV_MLX5_FORMAT_MASK 0x0c
#define RDV_MLX5_OPCODE_SHIFT 4

enum rdv_mlx5_format {
	RDV_MLX5_PLAIN = 0x00,
	RDV_MLX5_INLINE_32 = 0x04,
	RDV_MLX5_INLINE_64 = 0x08, /* In the first half of a 128-byte slot. */
	RDV_MLX5_COMPRESSED = 0x0c,
};

enum rdv_mlx5_opcode {
	RDV_MLX5_SENT = 0,
	RDV_MLX5_RECV_WRITE_IMM = 1,
	RDV_MLX5_RECV = 2,
	RDV_MLX5_RECV_IMM = 3,
	RDV_MLX5_RECV_INV = 4,
	RDV_MLX5_RESIZE = 5,
	RDV_MLX5_NO_PACKET = 6,
	RDV_MLX5_SIGNATURE_ERROR = 12,
	RDV_MLX5_SEND_ERROR = 13,
	RDV_MLX5_RECV_ERROR = 14,
	RDV_MLX5_INVALID = 15,
};

#define RDV_MLX5_EMPTY (RDV_MLX5_INVALID << RDV_MLX5_OPCODE_SHIFT)
#define RDV_MLX5_SHORT_INLINE offsetof(struct rdv_mlx5_cqe, srq_or_index)

/*
 * A compressed run of n CQEs covers n slots. The first is the title, which has what they share.
 * Arrays of eight minis lie in the slots 1, 8, 16 and so on.
 */
struct rdv_mlx5_mini {
	union {
		rte_be32_t hash;
		struct {
			rte_be16_t checksum;
			rte_be16_t stride_index;
		};
		rte_be16_t send_counter;
	};
	rte_be32_t byte_len;
};

#define RDV_MLX5_MINIS (sizeof(struct rdv_mlx5_cqe) / sizeof(struct rdv_mlx5_mini))

/* mlx5_cqe_write.c */
void rdv_mlx5_write_empty(void *slot, bool odd_lap, uint32_t ring_flags);
void rdv_mlx5_write_marker(void *slot, bool odd_lap);
void rdv_mlx5_write(const struct rdmadev_cq *cq, void *slot, bool odd_lap,
		    const struct rdv_report *report);
void rdv_mlx5_write_compressed(const struct rdmadev_cq *cq, const struct rdv_ring *ring,
			       struct rdv_place first, const struct rdv_report *reports, uint32_t n,
			       enum rdv_mini_format mini_format);

/* mlx5_cqe_explain.c */
void rdv_mlx5_explain(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe,
		      enum rdv_class class, struct rdv_fields fields);

/* mlx5_cqe_scatter.c */
rdv_scatter_fn rdv_mlx5_scatter;

#endif
