/* SPDX-License-Identifier: BSD-3-Clause */
/* mlx5 CQEs in words, with the fields that a poll has no use for. */
#include <inttypes.h>
#include <stdio.h>

#include "common/mlx/mlx_explain.h"
#include "net/mlx5/mlx5_cqe.h"

/* A CQE's `offloads`. */
struct __attribute__((may_alias)) offloads {
	uint8_t packet;
	uint8_t reserved;
	rte_be16_t wqe_id;
	uint8_t lro_flags, lro_ttl;
	rte_be16_t lro_window;
	rte_be32_t lro_ack;
};

static_assert(sizeof(struct offloads) == RTE_SIZEOF_FIELD(struct rdv_mlx5_cqe, offloads), "mlx5");

struct __attribute__((may_alias)) signature_error {
	uint8_t reserved[16];
	struct {
		rte_be16_t guard, application_tag;
	} expected, actual;
	rte_be32_t expected_reference, actual_reference;
	rte_be16_t syndrome;
	uint8_t type, domain;
	rte_be32_t key;
	rte_be64_t offset;
};

static_assert(offsetof(struct signature_error, syndrome) == 0x20, "mlx5 signature error");
static_assert(offsetof(struct signature_error, offset) == 0x28, "mlx5 signature error");

#define VLAN_STRIPPED 0x01 /* In `header_types`. */
#define LRO_PUSH 0x40
#define LRO_SEGMENTS_SHIFT 24 /* In `srq_or_index`. */
#define ROCE_HEADER_MASK 0x03 /* In the SL's place. */
#define TAG_MATCHING 1	      /* In `application`. */

static const char *
request_name(uint8_t opcode)
{
	static const char *const names[] = {
		[0x20] = "set signature state", [0x25] = "UMR memory registration",
		[0x28] = "tag matching",	[0x29] = "multi-packet send",
		[0x2c] = "flow table access",	[0x2f] = "memory-to-memory offload",
	};

	return opcode < RTE_DIM(names) && names[opcode] != NULL ? names[opcode]
								: rdv_mlx_request_name(opcode);
}

static void
explain_hash(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe)
{
	static const struct rdv_meaning inputs[] = {
		RDV_BITS_MEAN(3, 2, 1, "IPv4 addresses"), RDV_BITS_MEAN(3, 2, 2, "IPv6 addresses"),
		RDV_BITS_MEAN(7, 6, 1, "TCP ports"),	  RDV_BITS_MEAN(7, 6, 2, "UDP ports"),
		RDV_BITS_MEAN(7, 6, 3, "IPsec SPI"),	  {0},
	};
	uint32_t hash = rte_be_to_cpu_32(cqe->hash);

	rdv_explain_field(explainer, "rss_hash", hash, "0x%08x", hash);
	rdv_explain_bits(explainer, "hashed_over", cqe->hash_type, inputs);
}

static void
explain_headers(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe)
{
	static const struct rdv_meaning headers[] = {
		RDV_BIT_MEANS(0, "VLAN tag stripped"),
		RDV_BITS_MEAN(3, 2, 1, "IPv6"),
		RDV_BITS_MEAN(3, 2, 2, "IPv4"),
		RDV_BIT_MEANS(1, "IP options"),
		RDV_BIT_MEANS(7, "fragment"),
		RDV_BITS_MEAN(6, 4, 1, "TCP"),
		RDV_BITS_MEAN(6, 4, 2, "UDP"),
		RDV_BITS_MEAN(6, 4, 3, "TCP, a bare ACK"),
		RDV_BITS_MEAN(6, 4, 4, "TCP, an ACK with data"),
		{0},
	};
	static const struct rdv_meaning checks[] = {
		RDV_BIT_MEANS(0, "L2 good"),
		RDV_BITS_MEAN(0, 0, 0, "L2 bad or unchecked"),
		RDV_BIT_MEANS(1, "L3 good"),
		RDV_BITS_MEAN(1, 1, 0, "L3 bad or unchecked"),
		RDV_BIT_MEANS(2, "L4 good"),
		RDV_BITS_MEAN(2, 2, 0, "L4 bad or unchecked"),
		{0},
	};
	uint16_t checksum = rte_be_to_cpu_16(cqe->checksum);

	rdv_explain_bits(explainer, "headers", cqe->header_types, headers);
	rdv_explain_bits(explainer, "checksums", cqe->checksum_flags, checks);
	rdv_explain_field(explainer, "checksum", checksum, "0x%04x", checksum);
	if ((cqe->header_types & VLAN_STRIPPED) != 0)
		rdv_explain_vlan(explainer, rte_be_to_cpu_16(cqe->vlan));
}

static void
explain_offloads(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe)
{
	static const struct rdv_meaning packet[] = {
		RDV_BIT_MEANS(0, "tunnelled"),
		RDV_BIT_MEANS(1, "outer L3 type set"),
		RDV_BITS_MEAN(4, 3, 1, "TLS decrypted"),
		RDV_BITS_MEAN(4, 3, 2, "TLS needs a resync"),
		RDV_BITS_MEAN(4, 3, 3, "TLS error"),
		{0},
	};
	const struct offloads *offloads = (const void *)cqe->offloads;
	uint8_t segments = rte_be_to_cpu_32(cqe->srq_or_index) >> LRO_SEGMENTS_SHIFT;

	if (offloads->packet != 0)
		rdv_explain_bits(explainer, "offloads", offloads->packet, packet);
	if (offloads->wqe_id != 0)
		rdv_explain_number(explainer, "wqe_id", rte_be_to_cpu_16(offloads->wqe_id),
				   "on a striding receive queue");
	if (segments > 1)
		rdv_explain_field(explainer, "lro", segments,
				  "%u TCP segments merged; least TTL %u, window %u, ACK %u%s",
				  segments, offloads->lro_ttl,
				  rte_be_to_cpu_16(offloads->lro_window),
				  rte_be_to_cpu_32(offloads->lro_ack),
				  (offloads->lro_flags & LRO_PUSH) != 0 ? ", push" : "");
}

static void
explain_packet(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe,
	       struct rdv_fields fields)
{
	static const char *const roce_headers[] = {"GRH", "IPv6", "IPv4", "unknown"};
	uint8_t header = fields.sl & ROCE_HEADER_MASK;

	rdv_explain_source(explainer, fields);
	if (explainer->ethernet)
		rdv_explain_field(explainer, "roce_header", header, "%s", roce_headers[header]);
	else
		rdv_explain_lid(explainer, fields);
	explain_hash(explainer, cqe);
	explain_headers(explainer, cqe);
	explain_offloads(explainer, cqe);
}

static void
explain_tag_matching(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe)
{
	static const char *const steps[] = {
		"unknown",
		"tag consumed",
		"expected message",
		"unexpected message",
		"message without a tag",
		"tag appended",
		"tag removed",
		"no-op",
		"unknown",
		"tag consumed, for a software rendezvous",
		"tag consumed, with its message",
		"tag consumed, with its message, for a software rendezvous",
		"cancelled",
	};
	uint8_t step = cqe->application[1];

	if (cqe->application[0] == TAG_MATCHING)
		rdv_explain_field(explainer, "tag_matching", step, "%s; tag index %u",
				  steps[step < RTE_DIM(steps) ? step : 0],
				  cqe->application[2] << 8 | cqe->application[3]);
}

static void
explain_payload(struct rdv_explainer *explainer, const uint8_t *data, uint32_t room,
		uint32_t length)
{
	char hex[2 * sizeof(struct rdv_mlx5_cqe) + 1] = "none";

	length = RTE_MIN(length, room);
	for (size_t i = 0; i < length; i++)
		snprintf(&hex[2 * i], 3, "%02x", data[i]);
	rdv_explain_field(explainer, "inline_data", length, "%s",
			  room != 0 ? hex : "in the first half of the 128-byte slot, not given");
}

static void
explain_success(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe,
		enum rdv_class class, struct rdv_fields fields, const char *request)
{
	enum rdv_mlx5_format format = cqe->control & RDV_MLX5_FORMAT_MASK;
	uint32_t first_half = explainer->cq->slot_size - sizeof(*cqe);

	if (format == RDV_MLX5_COMPRESSED) {
		rdv_explain_other(explainer, RDMADEV_CQE_OTHER,
				  "title of a compressed run: the next slots hold mini CQEs");
		explainer->out->qp_num = fields.qp_num;
		rdv_explain_number(explainer, "qp_num", fields.qp_num, NULL);
		rdv_explain_number(explainer, "run_length", fields.byte_len, "completions");
	} else {
		rdv_explain_success(explainer, class, fields, request);
	}
	if (format == RDV_MLX5_INLINE_32)
		explain_payload(explainer, (const void *)cqe, RDV_MLX5_SHORT_INLINE,
				fields.byte_len);
	else if (class != RDV_CLASS_SENT)
		explain_packet(explainer, cqe, fields);
	if (format == RDV_MLX5_INLINE_64)
		explain_payload(explainer, (const uint8_t *)cqe - first_half, first_half,
				fields.byte_len);
	explain_tag_matching(explainer, cqe);
	rdv_explain_number(explainer, "timestamp", rte_be_to_cpu_64(cqe->timestamp),
			   "the adapter's clock");
}

static void
explain_failure(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe, bool send,
		struct rdv_fields fields, const char *request)
{
	rdv_explain_failure(explainer, send, fields.qp_num, request,
			    rdv_mlx_status(cqe->error.syndrome, false), cqe->error.vendor_err);
	rdv_mlx_explain_syndrome(explainer, cqe->error.syndrome);
	rdv_explain_field(explainer, "hw_syndrome", cqe->error.hardware_syndrome,
			  "0x%02x, of type 0x%02x: the hardware's own code",
			  cqe->error.hardware_syndrome, cqe->error.hardware_syndrome_type);
}

static void
explain_tag(struct rdv_explainer *explainer, const char *name, uint32_t expected, uint32_t actual)
{
	rdv_explain_field(explainer, name, actual, "found %#x, expected %#x", actual, expected);
}

static void
explain_signature(struct rdv_explainer *explainer, const struct signature_error *error,
		  uint32_t qp_num)
{
	static const struct rdv_meaning wrong[] = {
		RDV_BIT_MEANS(13, "guard"),
		RDV_BIT_MEANS(12, "application tag"),
		RDV_BIT_MEANS(11, "reference tag"),
		{0},
	};

	rdv_explain_other(explainer, RDMADEV_CQE_OTHER,
			  "signature error: a block failed its integrity check");
	explainer->out->qp_num = qp_num;
	explainer->out->status = RDMADEV_WC_GENERAL_ERR;
	explainer->out->causes = "A wrong guard means damaged data, or ends that disagree on the "
				 "block size or the kind of checksum. A wrong reference tag means "
				 "the wrong block, or a wrong first tag.";
	rdv_explain_number(explainer, "qp_num", qp_num, NULL);
	rdv_explain_bits(explainer, "mismatch", rte_be_to_cpu_16(error->syndrome), wrong);
	explain_tag(explainer, "guard", rte_be_to_cpu_16(error->expected.guard),
		    rte_be_to_cpu_16(error->actual.guard));
	explain_tag(explainer, "application_tag", rte_be_to_cpu_16(error->expected.application_tag),
		    rte_be_to_cpu_16(error->actual.application_tag));
	explain_tag(explainer, "reference_tag", rte_be_to_cpu_32(error->expected_reference),
		    rte_be_to_cpu_32(error->actual_reference));
	rdv_explain_number(explainer, "key", rte_be_to_cpu_32(error->key), "of the memory");
	rdv_explain_number(explainer, "offset", rte_be_to_cpu_64(error->offset), "of the block");
	rdv_explain_number(explainer, "signature_type", error->type, NULL);
	rdv_explain_number(explainer, "signature_domain", error->domain, NULL);
}

static void
explain_completion(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe,
		   enum rdv_class class, struct rdv_fields fields)
{
	bool send = class == RDV_CLASS_SENT ||
		    cqe->control >> RDV_MLX5_OPCODE_SHIFT == RDV_MLX5_SEND_ERROR;
	uint8_t opcode = rte_be_to_cpu_32(cqe->qp) >> RDV_MLX5_SEND_OPCODE_SHIFT;
	const char *request = send ? request_name(opcode) : NULL;
	bool solicited = (cqe->control & RDV_MLX5_SOLICITED) != 0;

	if (class == RDV_CLASS_UNUSUAL)
		explain_failure(explainer, cqe, send, fields, request);
	else
		explain_success(explainer, cqe, class, fields, request);
	if (send)
		rdv_mlx_explain_request(explainer, opcode, request);
	rdv_explain_number(explainer, "wqe_counter", fields.counter,
			   send ? "the request's first 64-byte block, modulo 65536"
				: "which receive, modulo 65536; on an SRQ, its slot");
	rdv_explain_number(explainer, "srq_or_user_index",
			   rte_be_to_cpu_32(cqe->srq_or_index) & MLX_NUMBER_MASK,
			   "an SRQ's number in CQE version 0, the driver's index in version 1");
	rdv_explain_field(explainer, "solicited", solicited, "%s", solicited ? "yes" : "no");
}

void
rdv_mlx5_explain(struct rdv_explainer *explainer, const struct rdv_mlx5_cqe *cqe,
		 enum rdv_class class, struct rdv_fields fields)
{
	enum rdv_mlx5_opcode opcode = cqe->control >> RDV_MLX5_OPCODE_SHIFT;

	if (opcode == RDV_MLX5_INVALID) {
		rdv_explain_other(explainer, RDMADEV_CQE_EMPTY, "empty");
		return;
	}
	if (class != RDV_CLASS_UNUSUAL || opcode == RDV_MLX5_SEND_ERROR ||
	    opcode == RDV_MLX5_RECV_ERROR) {
		explain_completion(explainer, cqe, class, fields);
	} else if (opcode == RDV_MLX5_SIGNATURE_ERROR) {
		explain_signature(explainer, (const void *)cqe, fields.qp_num);
	} else if (opcode == RDV_MLX5_RESIZE) {
		rdv_mlx_explain_marker(explainer);
	} else if (opcode == RDV_MLX5_NO_PACKET) {
		rdv_explain_other(explainer, RDMADEV_CQE_OTHER, "tag matching, with no packet");
		explain_tag_matching(explainer, cqe);
	} else {
		rdv_explain_unknown(explainer, fields.qp_num, opcode);
	}
	rdv_explain_number(explainer, "cqe_opcode", opcode, NULL);
	rdv_explain_number(explainer, "signature", cqe->signature, "a check byte");
	rdv_mlx_explain_lap(explainer, (cqe->control & RDV_MLX5_OWNER) != 0);
}
