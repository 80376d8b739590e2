/* SPDX-License-Identifier: BSD-3-Clause */
/* What the Mellanox families' CQEs and doorbells have in common. */
#ifndef RDV_MLX_CODES_H
#define RDV_MLX_CODES_H

#include <rte_io.h>

#include "queue/cq.h"

#define MLX_NUMBER_MASK 0xffffffu /* Of a QP, SRQ or CQ number, or a consumer index. */
#define MLX_PATH_BITS_MASK 0x7f
#define MLX_MAX_SLOTS (1u << 22)
#define MLX_END_OF_LIST_KEY 0x100 /* Ends a receive WQE that its entries do not fill. */

enum mlx_send_opcode {
	MLX_OP_NOP = 0x00,
	MLX_OP_SEND_INV = 0x01,
	MLX_OP_WRITE = 0x08,
	MLX_OP_WRITE_IMM = 0x09,
	MLX_OP_SEND = 0x0a,
	MLX_OP_SEND_IMM = 0x0b,
	MLX_OP_TSO = 0x0e,
	MLX_OP_READ = 0x10,
	MLX_OP_COMPARE_SWAP = 0x11,
	MLX_OP_FETCH_ADD = 0x12,
	MLX_OP_MASKED_COMPARE_SWAP = 0x14,
	MLX_OP_MASKED_FETCH_ADD = 0x15,
	MLX_OP_BIND_MW = 0x18,
	MLX_OP_FAST_REGISTER = 0x19,
	MLX_OP_LOCAL_INV = 0x1b,
	MLX_OP_CONFIGURE = 0x1f,
};

/* The adapter's opcode for an enum rdmadev_wr_opcode. */
uint8_t rdv_mlx_send_opcode(uint8_t wr_opcode);

/* Whether a five-bit opcode is that of some send. */
bool rdv_mlx_is_send_opcode(uint8_t opcode);

/* `ee` says that the family has the syndromes of reliable datagrams, as Tavor and Arbel do. */
uint8_t rdv_mlx_status(uint8_t syndrome, bool ee);
uint8_t rdv_mlx_syndrome(uint8_t status);

static inline bool
rdv_mlx_carries_status(uint8_t status, bool ee)
{
	return rdv_mlx_status(rdv_mlx_syndrome(status), ee) == status;
}

#define MLX_COMMAND_SHIFT 24
#define MLX_SEQUENCE_SHIFT 28
#define MLX_SEQUENCE_MASK 3u

/* The top byte of an arm doorbell, in place. */
static inline uint32_t
rdv_mlx_arm_word(uint32_t sequence, uint32_t command)
{
	return (sequence & MLX_SEQUENCE_MASK) << MLX_SEQUENCE_SHIFT | command << MLX_COMMAND_SHIFT;
}

/* A doorbell record is a word of host memory that the adapter reads. */
static __rte_always_inline void
rdv_mlx_write_record(void *record, uint32_t value)
{
	*(volatile rte_be32_t *)record = rte_cpu_to_be_32(value);
}

/* The register takes both words in one store. */
static __rte_always_inline void
rdv_mlx_write_register(void *reg, uint32_t first, uint32_t second)
{
	rte_write64_relaxed(rte_cpu_to_be_64((uint64_t)first << 32 | second), reg);
}

/* The `give_back` of mlx4 and mlx5. */
static __rte_always_inline void
rdv_mlx_give_back(struct rdmadev_cq *cq, uint32_t slots __rte_unused)
{
	rdv_mlx_write_record(cq->doorbell, (uint32_t)cq->consumed & MLX_NUMBER_MASK);
}

#endif
