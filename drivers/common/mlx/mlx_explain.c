/* SPDX-License-Identifier: BSD-3-Clause */
#include "common/mlx/mlx_explain.h"
#include "common/mlx/mlx_codes.h"

const char *
rdv_mlx_request_name(uint8_t opcode)
{
	static const char *const names[] = {
		[MLX_OP_NOP] = "no-op",
		[MLX_OP_SEND_INV] = "send with invalidate",
		[MLX_OP_WRITE] = "RDMA write",
		[MLX_OP_WRITE_IMM] = "RDMA write with immediate",
		[MLX_OP_SEND] = "send",
		[MLX_OP_SEND_IMM] = "send with immediate",
		[MLX_OP_TSO] = "segmentation offload",
		[MLX_OP_READ] = "RDMA read",
		[MLX_OP_COMPARE_SWAP] = "compare and swap",
		[MLX_OP_FETCH_ADD] = "fetch and add",
		[MLX_OP_MASKED_COMPARE_SWAP] = "masked compare and swap",
		[MLX_OP_MASKED_FETCH_ADD] = "masked fetch and add",
		[MLX_OP_BIND_MW] = "memory window bind",
		[MLX_OP_FAST_REGISTER] = "fast registration",
		[MLX_OP_LOCAL_INV] = "local invalidate",
		[MLX_OP_CONFIGURE] = "configuration command",
	};

	return opcode < RTE_DIM(names) ? names[opcode] : NULL;
}

void
rdv_mlx_explain_request(struct rdv_explainer *explainer, uint8_t opcode, const char *name)
{
	rdv_explain_field(explainer, "request", opcode, "%s (opcode 0x%02x)",
			  name != NULL ? name : "unknown", opcode);
}

void
rdv_mlx_explain_syndrome(struct rdv_explainer *explainer, uint8_t syndrome)
{
	rdv_explain_number(explainer, "syndrome", syndrome, "the adapter's number for the status");
}

void
rdv_mlx_explain_marker(struct rdv_explainer *explainer)
{
	rdv_explain_other(explainer, RDMADEV_CQE_OTHER,
			  "resize marker: later CQEs are in the new ring");
}

void
rdv_mlx_explain_lap(struct rdv_explainer *explainer, bool owner)
{
	rdv_explain_number(explainer, "owner", owner,
			   owner ? "written on an odd lap of the ring"
				 : "written on an even lap of the ring");
}
