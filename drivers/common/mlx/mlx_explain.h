/* SPDX-License-Identifier: BSD-3-Clause */
/* Words for what the Mellanox families' CQEs have in common. */
#ifndef RDV_MLX_EXPLAIN_H
#define RDV_MLX_EXPLAIN_H

#include "queue/explain.h"

/* Of an enum mlx_send_opcode; NULL for another. */
const char *rdv_mlx_request_name(uint8_t opcode);

void rdv_mlx_explain_request(struct rdv_explainer *explainer, uint8_t opcode, const char *name);
void rdv_mlx_explain_syndrome(struct rdv_explainer *explainer, uint8_t syndrome);
void rdv_mlx_explain_marker(struct rdv_explainer *explainer);
void rdv_mlx_explain_lap(struct rdv_explainer *explainer, bool owner);

#endif
