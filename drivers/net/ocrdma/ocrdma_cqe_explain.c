/* SPDX-License-Identifier: BSD-3-Clause */
/* ocrdma CQEs in words. */
#include "net/ocrdma/ocrdma_cqe.h"

#define DATAGRAM_HEADER_SHIFT 13 /* Above the length. */

void
rdv_ocrdma_explain(struct rdv_explainer *explainer, const struct ocrdma_cqe *cqe,
		   enum rdv_class class, uint8_t status, struct rdv_fields fields)
{
	bool send = class == RDV_CLASS_SENT;

	if (fields.qp_num == 0) {
		rdv_explain_other(explainer, RDMADEV_CQE_EMPTY, "empty, or wiped after use");
		return;
	}
	if (status != RDMADEV_WC_SUCCESS)
		rdv_explain_failure(explainer, send, fields.qp_num, NULL, status, 0);
	else
		rdv_explain_success(explainer, class, fields, NULL);
	if (status == RDMADEV_WC_SUCCESS && fields.grh) {
		rdv_explain_source(explainer, fields);
		rdv_explain_number(explainer, "header_type",
				   cqe->datagram.length >> DATAGRAM_HEADER_SHIFT, NULL);
	}
	if (send)
		rdv_explain_number(explainer, "wqe_index", cqe->send_slot,
				   "the last request that this CQE covers");
	else
		rdv_explain_number(explainer, "srq_tag", cqe->srq_tag, "on an SRQ, the slot + 1");
	rdv_explain_number(explainer, "valid", (cqe->control & VALID) != 0,
			   "most chips flip it on each lap of the ring");
}
