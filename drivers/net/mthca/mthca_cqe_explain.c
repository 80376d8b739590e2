/* SPDX-License-Identifier: BSD-3-Clause */
/* Tavor and Arbel CQEs in words. */
#include "common/mlx/mlx_explain.h"
#include "net/mthca/mthca_cqe.h"

static void
explain_failure(struct rdv_explainer *explainer, const struct mthca_cqe *cqe, uint32_t qp_num)
{
	rdv_explain_failure(explainer, (cqe->control & ERROR_IS_SEND) != 0, qp_num, NULL,
			    rdv_mlx_status(cqe->syndrome, true), cqe->vendor_err);
	rdv_mlx_explain_syndrome(explainer, cqe->syndrome);
	if (explainer->cq->format->flush_style == RDV_FLUSH_BY_CHAIN)
		rdv_explain_number(explainer, "doorbells", rte_be_to_cpu_16(cqe->doorbells),
				   "later doorbells whose requests this CQE flushes too");
}

void
rdv_mthca_explain(struct rdv_explainer *explainer, const struct mthca_cqe *cqe,
		  enum rdv_class class, struct rdv_fields fields)
{
	bool returned = (cqe->control & HARDWARE_OWNS) != 0;
	uint8_t opcode = cqe->control & OPCODE_MASK;

	if (cqe->control == HARDWARE_OWNS) {
		rdv_explain_other(explainer, RDMADEV_CQE_EMPTY, "empty");
		return;
	}
	if ((cqe->control & ERROR_MASK) == ERROR_MASK) {
		explain_failure(explainer, cqe, fields.qp_num);
	} else if (class == RDV_CLASS_UNUSUAL) {
		rdv_explain_unknown(explainer, fields.qp_num, opcode);
	} else if (class == RDV_CLASS_SENT) {
		rdv_explain_success(explainer, class, fields, rdv_mlx_request_name(opcode));
		rdv_mlx_explain_request(explainer, opcode, rdv_mlx_request_name(opcode));
	} else {
		rdv_explain_success(explainer, class, fields, NULL);
		rdv_explain_number(explainer, "packet_opcode", opcode,
				   "of the message's last packet");
		rdv_explain_source(explainer, fields);
		rdv_explain_lid(explainer, fields);
	}
	rdv_explain_number(explainer, "wqe_address", fields.counter & ~WQE_SIZE_MASK,
			   "in the QP's buffer");
	rdv_explain_number(explainer, "wqe_size", (fields.counter & WQE_SIZE_MASK) * WQE_SIZE_UNIT,
			   "bytes");
	rdv_explain_number(explainer, "owner", returned,
			   returned ? "given back to the adapter" : "software's");
}
