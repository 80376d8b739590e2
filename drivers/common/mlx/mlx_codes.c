/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/mlx/mlx_codes.h"

#define UNLISTED_SYNDROME 0xff

uint8_t
rdv_mlx_send_opcode(uint8_t wr_opcode)
{
	static const uint8_t opcodes[] = {
		[RDMADEV_WR_WRITE] = MLX_OP_WRITE,
		[RDMADEV_WR_WRITE_IMM] = MLX_OP_WRITE_IMM,
		[RDMADEV_WR_SEND] = MLX_OP_SEND,
		[RDMADEV_WR_SEND_IMM] = MLX_OP_SEND_IMM,
		[RDMADEV_WR_READ] = MLX_OP_READ,
		[RDMADEV_WR_COMPARE_SWAP] = MLX_OP_COMPARE_SWAP,
		[RDMADEV_WR_FETCH_ADD] = MLX_OP_FETCH_ADD,
		[RDMADEV_WR_SEND_INV] = MLX_OP_SEND_INV,
	};

	return opcodes[wr_opcode];
}

bool
rdv_mlx_is_send_opcode(uint8_t opcode)
{
	switch (opcode) {
	case MLX_OP_NOP:
	case MLX_OP_SEND_INV:
	case MLX_OP_WRITE:
	case MLX_OP_WRITE_IMM:
	case MLX_OP_SEND:
	case MLX_OP_SEND_IMM:
	case MLX_OP_TSO:
	case MLX_OP_READ:
	case MLX_OP_COMPARE_SWAP:
	case MLX_OP_FETCH_ADD:
	case MLX_OP_MASKED_COMPARE_SWAP:
	case MLX_OP_MASKED_FETCH_ADD:
	case MLX_OP_BIND_MW:
	case MLX_OP_FAST_REGISTER:
	case MLX_OP_LOCAL_INV:
	case MLX_OP_CONFIGURE:
		return true;
	default:
		return false;
	}
}

static const struct {
	uint8_t syndrome, status;
	bool ee;
} syndromes[] = {
	{0x05, RDMADEV_WC_WR_FLUSH_ERR, false},	     {0x01, RDMADEV_WC_LOC_LEN_ERR, false},
	{0x02, RDMADEV_WC_LOC_QP_OP_ERR, false},     {0x03, RDMADEV_WC_LOC_EEC_OP_ERR, true},
	{0x04, RDMADEV_WC_LOC_PROT_ERR, false},	     {0x06, RDMADEV_WC_MW_BIND_ERR, false},
	{0x10, RDMADEV_WC_BAD_RESP_ERR, false},	     {0x11, RDMADEV_WC_LOC_ACCESS_ERR, false},
	{0x12, RDMADEV_WC_REM_INV_REQ_ERR, false},   {0x13, RDMADEV_WC_REM_ACCESS_ERR, false},
	{0x14, RDMADEV_WC_REM_OP_ERR, false},	     {0x15, RDMADEV_WC_RETRY_EXC_ERR, false},
	{0x16, RDMADEV_WC_RNR_RETRY_EXC_ERR, false}, {0x20, RDMADEV_WC_LOC_RDD_VIOL_ERR, true},
	{0x21, RDMADEV_WC_REM_INV_RD_REQ_ERR, true}, {0x22, RDMADEV_WC_REM_ABORT_ERR, false},
	{0x23, RDMADEV_WC_INV_EECN_ERR, true},	     {0x24, RDMADEV_WC_INV_EEC_STATE_ERR, true},
};

uint8_t
rdv_mlx_status(uint8_t syndrome, bool ee)
{
	for (size_t i = 0; i < RTE_DIM(syndromes); i++)
		if (syndromes[i].syndrome == syndrome && (ee || !syndromes[i].ee))
			return syndromes[i].status;
	return RDMADEV_WC_GENERAL_ERR;
}

uint8_t
rdv_mlx_syndrome(uint8_t status)
{
	for (size_t i = 0; i < RTE_DIM(syndromes); i++)
		if (syndromes[i].status == status)
			return syndromes[i].syndrome;
	return UNLISTED_SYNDROME;
}
