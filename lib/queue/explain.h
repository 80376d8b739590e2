/* SPDX-License-Identifier: BSD-3-Clause */
/* What formats use to put a CQE into words. Their decoders supply the class and the fields. */
#ifndef RDV_EXPLAIN_H
#define RDV_EXPLAIN_H

#include "queue/read.h"

struct rdv_explainer {
	const struct rdmadev_cq *cq; /* Has only a format, flags, a slot size and tables. */
	bool ethernet;
	bool datagram;
	struct rdmadev_cqe_explanation *out;
};

/* A list of these ends with a mask of 0. */
struct rdv_meaning {
	uint32_t mask, value;
	const char *words;
};

#define RDV_BIT_MEANS(bit, words)                                                                  \
	{                                                                                          \
		1u << (bit), 1u << (bit), words                                                    \
	}
#define RDV_BITS_MEAN(high, low, value, words)                                                     \
	{                                                                                          \
		((2u << ((high) - (low))) - 1) << (low), (value) << (low), words                   \
	}

__rte_format_printf(4, 5) void rdv_explain_field(struct rdv_explainer *explainer, const char *name,
						 uint64_t value, const char *format, ...);

/* In decimal and hexadecimal, then `words`, which may be NULL. */
void rdv_explain_number(struct rdv_explainer *explainer, const char *name, uint64_t value,
			const char *words);

/* Lists the meanings that a value has. */
void rdv_explain_bits(struct rdv_explainer *explainer, const char *name, uint32_t value,
		      const struct rdv_meaning *meanings);

void rdv_explain_vlan(struct rdv_explainer *explainer, uint16_t tag);

/* Each CQE gets one of the next four, which also write its summary. */
void rdv_explain_success(struct rdv_explainer *explainer, enum rdv_class class,
			 struct rdv_fields fields, const char *request);
void rdv_explain_failure(struct rdv_explainer *explainer, bool send, uint32_t qp_num,
			 const char *request, uint8_t status, uint8_t vendor_err);
void rdv_explain_unknown(struct rdv_explainer *explainer, uint32_t qp_num, uint8_t opcode);
void rdv_explain_other(struct rdv_explainer *explainer, enum rdmadev_cqe_kind kind,
		       const char *summary);

/* Who sent what was received. */
void rdv_explain_source(struct rdv_explainer *explainer, struct rdv_fields fields);

/* The same for InfiniBand's link layer. */
void rdv_explain_lid(struct rdv_explainer *explainer, struct rdv_fields fields);

#endif
