/* SPDX-License-Identifier: BSD-3-Clause */
/* mlx4 CQEs in words, with the fields that a poll has no use for. */
#include "common/mlx/mlx_explain.h"
#include "net/mlx4/mlx4_cqe.h"

#define VLAN_PRESENT (3u << 29) /* In `qp`. */

static void
explain_offloads(struct rdv_explainer *explainer, const struct mlx4_cqe *cqe)
{
	static const struct rdv_meaning outer[] = {
		RDV_BIT_MEANS(30, "service VLAN"),
		RDV_BIT_MEANS(29, "customer VLAN"),
		RDV_BIT_MEANS(27, "tunnelled"),
		RDV_BIT_MEANS(25, "tunnel IPv4"),
		RDV_BIT_MEANS(31, "tunnel IP good"),
		RDV_BIT_MEANS(26, "tunnel checksum good"),
		{0},
	};
	static const struct rdv_meaning headers[] = {
		RDV_BIT_MEANS(0, "LLC"),
		RDV_BIT_MEANS(1, "SNAP"),
		RDV_BIT_MEANS(22, "IPv4"),
		RDV_BIT_MEANS(25, "IP options"),
		RDV_BIT_MEANS(23, "fragment"),
		RDV_BIT_MEANS(24, "IPv6"),
		RDV_BIT_MEANS(26, "TCP"),
		RDV_BIT_MEANS(27, "UDP"),
		{0},
	};
	static const struct rdv_meaning checks[] = {
		RDV_BIT_MEANS(4, "FCS bad"),
		RDV_BIT_MEANS(28, "L3 good"),
		RDV_BITS_MEAN(28, 28, 0, "L3 bad or unchecked"),
		RDV_BIT_MEANS(2, "L4 good"),
		RDV_BITS_MEAN(2, 2, 0, "L4 bad or unchecked"),
		{0},
	};
	/* A success has it where an error has its codes. */
	uint16_t checksum = (uint16_t)(cqe->vendor_err << 8 | cqe->syndrome);

	rdv_explain_bits(explainer, "encapsulation", rte_be_to_cpu_32(cqe->qp) & ~MLX_NUMBER_MASK,
			 outer);
	rdv_explain_bits(explainer, "headers", rte_be_to_cpu_32(cqe->offloads), headers);
	rdv_explain_bits(explainer, "checksums", rte_be_to_cpu_32(cqe->offloads), checks);
	rdv_explain_field(explainer, "checksum", checksum, "0x%04x", checksum);
}

static void
explain_packet(struct rdv_explainer *explainer, const struct mlx4_cqe *cqe, enum rdv_class class,
	       struct rdv_fields fields, bool stamped)
{
	rdv_explain_source(explainer, fields);
	if (!stamped && (rte_be_to_cpu_32(cqe->qp) & VLAN_PRESENT) != 0)
		rdv_explain_vlan(explainer, rte_be_to_cpu_16(cqe->level));
	else if (!stamped && !explainer->ethernet)
		rdv_explain_lid(explainer, fields);
	if (class == RDV_CLASS_RECV)
		rdv_explain_field(explainer, "rss_hash", fields.imm, "0x%08x, on a QP with RSS",
				  fields.imm);
	explain_offloads(explainer, cqe);
}

void
rdv_mlx4_explain(struct rdv_explainer *explainer, const struct mlx4_cqe *cqe, enum rdv_class class,
		 struct rdv_fields fields, uint64_t ticks)
{
	bool stamped = (explainer->cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0;
	bool send = (cqe->control & IS_SEND) != 0;
	uint8_t opcode = cqe->control & OPCODE_MASK;

	if ((cqe->control & ~OWNER) == UNUSED_FILL) {
		rdv_explain_other(explainer, RDMADEV_CQE_EMPTY, "empty");
		return;
	}
	if (opcode == RESIZE) {
		rdv_mlx_explain_marker(explainer);
	} else if (opcode == ERROR) {
		rdv_explain_failure(explainer, send, fields.qp_num, NULL,
				    rdv_mlx_status(cqe->syndrome, false), cqe->vendor_err);
		rdv_mlx_explain_syndrome(explainer, cqe->syndrome);
	} else if (class == RDV_CLASS_UNUSUAL) {
		rdv_explain_unknown(explainer, fields.qp_num, opcode);
	} else {
		rdv_explain_success(explainer, class, fields, rdv_mlx_request_name(opcode));
		if (send)
			rdv_mlx_explain_request(explainer, opcode, rdv_mlx_request_name(opcode));
		else
			explain_packet(explainer, cqe, class, fields, stamped);
		if (stamped)
			rdv_explain_number(explainer, "timestamp", ticks, "the adapter's clock");
	}
	if (explainer->out->kind != RDMADEV_CQE_OTHER)
		rdv_explain_number(explainer, "wqe_counter", fields.counter,
				   send ? "which request, modulo 65536" : "on an SRQ, the slot");
	rdv_explain_number(explainer, "cqe_opcode", opcode, NULL);
	rdv_mlx_explain_lap(explainer, (cqe->control & OWNER) != 0);
}
