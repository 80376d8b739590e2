/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The CQEs as the rig writes them. These share no definition with the library's decoders, so that
 * a mistake in one does not hide the same mistake in the other.
 */
#ifndef RIG_CQE_LAYOUT_H
#define RIG_CQE_LAYOUT_H

#include <assert.h>
#include <stddef.h>

#include <infiniband/mlx4dv.h>
#include <infiniband/mlx5dv.h>

/* mlx5 and mlx4 publish theirs, but for the parts below. */

#define RIG_QP_MASK 0xffffffu

#define RIG_MLX5_OPCODE_SHIFT 4
#define RIG_MLX5_COMPRESSED (MLX5_INLINE_SCATTER_32 | MLX5_INLINE_SCATTER_64)
#define RIG_MLX5_SOLICITED 0x02
#define RIG_MLX5_SEND_OPCODE_SHIFT 24
#define RIG_MLX5_SL_SHIFT 24
#define RIG_MLX5_GRH_IN_BUFFER (1u << 28)
#define RIG_MLX5_MINIS_A_SLOT 8

struct rig_mlx5_mini {
	union {
		__be32 hash;
		struct {
			__be16 checksum;
			__be16 stride_index;
		};
	};
	__be32 byte_count;
};

#define RIG_MLX4_GRH (1u << 31)
#define RIG_SL_SHIFT 12
#define RIG_MLX4_PRIORITY_SHIFT 13

struct rig_mthca_cqe {
	__be32 qp;
	__be32 ee_context;
	__be32 remote_qp;
	__be16 sl_grh_path;
	__be16 remote_lid;
	union {
		__be32 imm;
		struct {
			uint8_t syndrome;
			uint8_t vendor_err;
			__be16 doorbells;
		};
	};
	__be32 byte_count;
	__be32 wqe;
	uint8_t opcode;
	uint8_t direction;
	uint8_t reserved;
	uint8_t owner;
};

static_assert(sizeof(struct rig_mthca_cqe) == 32, "an mthca CQE");

#define RIG_MTHCA_GRH 0x80
#define RIG_MTHCA_SEND 0x80
#define RIG_MTHCA_HARDWARE_OWNS 0x80
#define RIG_MTHCA_RECV_ERROR 0xfe
#define RIG_MTHCA_SEND_ERROR 0xff
#define RIG_MTHCA_WQE_SIZE_MASK 0x3fu

struct rig_ocrdma_cqe {
	union {
		struct {
			__le16 wqe;
			__le16 reserved;
		};
		__le32 imm;
	};
	union {
		__le32 length;
		struct {
			__le16 pkey;
			__le16 datagram_length;
		};
	};
	__le16 qp;
	__le16 tag;
	__le32 flags;
};

static_assert(sizeof(struct rig_ocrdma_cqe) == 16, "an ocrdma CQE");

#define RIG_OCRDMA_VALID (1u << 31)
#define RIG_OCRDMA_INVALIDATE (1u << 30)
#define RIG_OCRDMA_RECV (1u << 29)
#define RIG_OCRDMA_IMM (1u << 28)
#define RIG_OCRDMA_WRITE_IMM (1u << 27)
#define RIG_OCRDMA_STATUS_SHIFT 16
#define RIG_OCRDMA_STATUS_MASK (0xffu << RIG_OCRDMA_STATUS_SHIFT)
#define RIG_OCRDMA_DATAGRAM_STATUS_SHIFT 24
#define RIG_OCRDMA_DATAGRAM_STATUS_MASK (7u << RIG_OCRDMA_DATAGRAM_STATUS_SHIFT)
#define RIG_OCRDMA_DATAGRAM_LENGTH_MASK 0x1fffu

#endif
