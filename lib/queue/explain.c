/* SPDX-License-Identifier: BSD-3-Clause */
/* CQEs in words: the public calls, and the wording that formats share. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_string_fns.h>

#include "queue/explain.h"
#include "queue/qp.h"

#define VLAN_PRIORITY_SHIFT 13

void
rdv_explain_field(struct rdv_explainer *explainer, const char *name, uint64_t value,
		  const char *format, ...)
{
	struct rdmadev_cqe_explanation *out = explainer->out;
	struct rdmadev_cqe_field *field;
	va_list args;

	RTE_VERIFY(out->field_count < RDMADEV_CQE_MAX_FIELDS);
	field = &out->fields[out->field_count++];
	field->name = name;
	field->value = value;
	va_start(args, format);
	vsnprintf(field->text, sizeof(field->text), format, args);
	va_end(args);
}

void
rdv_explain_number(struct rdv_explainer *explainer, const char *name, uint64_t value,
		   const char *words)
{
	char hex[sizeof(" (0x1234567812345678)")] = "";

	if (value > 9)
		snprintf(hex, sizeof(hex), " (%#" PRIx64 ")", value);
	rdv_explain_field(explainer, name, value, "%" PRIu64 "%s%s%s", value, hex,
			  words != NULL ? ": " : "", words != NULL ? words : "");
}

void
rdv_explain_bits(struct rdv_explainer *explainer, const char *name, uint32_t value,
		 const struct rdv_meaning *meanings)
{
	char list[RDMADEV_CQE_TEXT_MAX] = "";

	for (; meanings->mask != 0; meanings++)
		if ((value & meanings->mask) == meanings->value)
			rdv_list_append(list, sizeof(list), meanings->words);
	rdv_explain_field(explainer, name, value, "%s", list[0] != '\0' ? list : "none");
}

void
rdv_explain_vlan(struct rdv_explainer *explainer, uint16_t tag)
{
	rdv_explain_field(explainer, "vlan", tag, "id %u, priority %u", tag & RTE_ETHER_MAX_VLAN_ID,
			  tag >> VLAN_PRIORITY_SHIFT);
}

static void
explain_outcome(struct rdv_explainer *explainer, bool send, uint32_t qp_num, const char *request,
		uint8_t status)
{
	struct rdmadev_cqe_explanation *out = explainer->out;

	out->kind = send ? RDMADEV_CQE_SEND : RDMADEV_CQE_RECV;
	out->qp_num = qp_num;
	out->status = status;
	out->causes = rdmadev_wc_status_causes(status);
	if (request == NULL)
		request = send ? "send request" : "receive";
	snprintf(out->summary, sizeof(out->summary), "%s on QP %#x: %s", request, qp_num,
		 rdmadev_wc_status_name(status));
	rdv_explain_number(explainer, "qp_num", qp_num, send ? "send queue" : "receive queue");
	rdv_explain_field(explainer, "status", status, "%s (verbs status %u)",
			  rdmadev_wc_status_name(status), status);
}

void
rdv_explain_success(struct rdv_explainer *explainer, enum rdv_class class, struct rdv_fields fields,
		    const char *request)
{
	static const char *const receives[RDV_CLASSES] = {
		[RDV_CLASS_RECV] = "receive",
		[RDV_CLASS_RECV_IMM] = "receive with immediate",
		[RDV_CLASS_RECV_INV] = "receive with invalidate",
		[RDV_CLASS_RECV_WRITE_IMM] = "receive of a write with immediate",
	};
	bool send = class == RDV_CLASS_SENT;

	explain_outcome(explainer, send, fields.qp_num, send ? request : receives[class],
			RDMADEV_WC_SUCCESS);
	rdv_explain_number(explainer, "byte_len", fields.byte_len,
			   send ? "valid only for a read" : NULL);
	if (class == RDV_CLASS_RECV_IMM || class == RDV_CLASS_RECV_WRITE_IMM)
		rdv_explain_number(explainer, "imm", fields.imm, NULL);
	else if (class == RDV_CLASS_RECV_INV)
		rdv_explain_number(explainer, "invalidated_rkey", fields.imm, NULL);
	else if (!send)
		rdv_explain_number(explainer, "pkey_index", fields.pkey_index,
				   "valid only on QP 1");
}

void
rdv_explain_failure(struct rdv_explainer *explainer, bool send, uint32_t qp_num,
		    const char *request, uint8_t status, uint8_t vendor_err)
{
	explain_outcome(explainer, send, qp_num, request, status);
	explainer->out->vendor_err = vendor_err;
	rdv_explain_number(explainer, "vendor_err", vendor_err,
			   vendor_err != 0 ? "the firmware's own code" : NULL);
}

void
rdv_explain_other(struct rdv_explainer *explainer, enum rdmadev_cqe_kind kind, const char *summary)
{
	explainer->out->kind = kind;
	rte_strlcpy(explainer->out->summary, summary, sizeof(explainer->out->summary));
}

void
rdv_explain_unknown(struct rdv_explainer *explainer, uint32_t qp_num, uint8_t opcode)
{
	struct rdmadev_cqe_explanation *out = explainer->out;

	out->kind = RDMADEV_CQE_OTHER;
	out->qp_num = qp_num;
	out->status = RDMADEV_WC_GENERAL_ERR;
	out->causes = "These bytes may be no CQE, or one of another format, or lie in another "
		      "size of slot.";
	snprintf(out->summary, sizeof(out->summary), "unknown opcode %#x", opcode);
	rdv_explain_number(explainer, "qp_num", qp_num, NULL);
}

void
rdv_explain_source(struct rdv_explainer *explainer, struct rdv_fields fields)
{
	rdv_explain_number(explainer, "src_qp", fields.src_qp, "the sender's QP, on UD");
	rdv_explain_field(explainer, "grh", fields.grh, "%s",
			  fields.grh ? "a network header came with it" : "none");
}

void
rdv_explain_lid(struct rdv_explainer *explainer, struct rdv_fields fields)
{
	rdv_explain_number(explainer, "slid", fields.slid, "the sender's LID");
	rdv_explain_number(explainer, "sl", fields.sl, "service level");
	rdv_explain_number(explainer, "path_bits", fields.path_bits, "of our LID");
}

int
rdmadev_format_info(const char *name, struct rdmadev_format_info *info)
{
	const struct rdv_format *format = rdv_format_find(name);
	const struct rdmadev_cq blank = {0};
	struct rdv_layout layout;

	if (format == NULL)
		return -EINVAL;
	if (info == NULL)
		return rdv_fail(EINVAL, "no place for the format's description was given");
	format->layout(&blank, &layout);
	*info = (struct rdmadev_format_info){
		.name = format->name,
		.cqe_size = format->cqe_size,
		.max_slot_size = format->cqe_size * (format->double_slots ? 2 : 1),
		.big_endian = layout.big_endian,
	};
	return 0;
}

static int
explain(const struct rdv_format *format, const void *slot, uint32_t size, uint32_t flags,
	struct rdmadev_cqe_explanation *out)
{
	static const uint8_t zeros[RDMADEV_SLOT_MAX];
	alignas(RDMADEV_SLOT_MAX) uint8_t copy[RDMADEV_SLOT_MAX];
	struct rdmadev_cq cq = {.format = format, .slot_size = size};
	struct rdv_explainer explainer = {
		.cq = &cq,
		.ethernet = (flags & RDMADEV_EXPLAIN_ETHERNET) != 0,
		.datagram = (flags & RDMADEV_EXPLAIN_DATAGRAM) != 0,
		.out = out,
	};

	if (format->explain == NULL)
		return rdv_fail(ENOTSUP, "CQEs of the format %s cannot be explained", format->name);
	cq.ring_flags = explainer.ethernet ? RDMADEV_RING_ETHERNET : 0;
	cq.attr.flags = (flags & RDMADEV_EXPLAIN_TIMESTAMPS) != 0 ? RDMADEV_CQ_TIMESTAMPS : 0;
	rdv_tables_compile(&cq);
	memcpy(copy, slot, size);
	memset(out, 0, sizeof(*out));
	if (memcmp(copy, zeros, size) == 0)
		rdv_explain_other(&explainer, RDMADEV_CQE_EMPTY, "empty: all zeros");
	else
		format->explain(&explainer, copy + size - format->cqe_size);
	return 0;
}

int
rdmadev_cqe_explain(const char *name, const void *slot, size_t size, uint32_t flags,
		    struct rdmadev_cqe_explanation *explanation)
{
	const uint32_t known =
		RDMADEV_EXPLAIN_ETHERNET | RDMADEV_EXPLAIN_TIMESTAMPS | RDMADEV_EXPLAIN_DATAGRAM;
	const struct rdv_format *format = rdv_format_find(name);
	uint32_t slot_size = (uint32_t)size;

	if (format == NULL)
		return -EINVAL;
	if (slot == NULL || explanation == NULL)
		return rdv_fail(EINVAL, "a CQE needs its bytes, and a place for the explanation");
	if (rdv_check_range("the slot size", size, 1, RDMADEV_SLOT_MAX) != 0 ||
	    rdv_format_check(format, &slot_size, 0) != 0 ||
	    rdv_check_flags("the flags", flags, known) != 0)
		return -EINVAL;
	return explain(format, slot, slot_size, flags, explanation);
}

/* Ownership bits alone would not do: the slots of a compressed run have none. */
static bool
is_waiting(const struct rdmadev_cq *cq, uint32_t ahead)
{
	for (uint32_t seen = 0; seen <= ahead;) {
		struct rdv_place place = rdv_ring_step(cq->ring, rdv_cq_place(cq), seen);
		struct rdv_glance glance = cq->format->glance(
			cq, rdv_ring_cqe(cq->ring, place.slot), place.odd_lap, seen);

		if (glance.slots == 0)
			return false;
		seen += glance.slots;
	}
	return true;
}

static bool
is_datagram(const struct rdmadev_cq *cq, uint32_t qp_num)
{
	const struct rdv_source *source;

	TAILQ_FOREACH(source, &cq->dev->sources[RDV_SOURCE_QP], link) {
		const struct rdmadev_qp *qp = source->event.qp;

		if (qp->attr.recv_cq == cq && rdmadev_qp_num(qp) == qp_num)
			return qp->attr.type == RDMADEV_QP_UD;
	}
	return false;
}

static int
explain_slot(const struct rdmadev_cq *cq, int32_t ahead, struct rdmadev_slot *slot)
{
	const struct rdv_ring *ring = cq->ring;
	uint32_t flags = 0;
	int ret;

	if (ring == NULL)
		return rdv_fail(ENOTSUP, "the ring of this CQ belongs to the adapter's library");
	if (ahead >= (int32_t)ring->slots || ahead < -(int32_t)ring->slots)
		return rdv_fail(ERANGE, "the ring has only %u slots", ring->slots);
	slot->index = (rdv_cq_place(cq).slot + ring->slots + ahead) % ring->slots;
	slot->waiting = is_waiting(cq, ahead >= 0 ? (uint32_t)ahead : ring->slots + ahead);
	slot->size = ring->slot_size;
	rte_io_rmb();
	memcpy(slot->bytes, (uint8_t *)rdv_ring_cqe(ring, slot->index) - ring->cqe_offset,
	       slot->size);
	if ((cq->ring_flags & RDMADEV_RING_ETHERNET) != 0)
		flags |= RDMADEV_EXPLAIN_ETHERNET;
	if ((cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0)
		flags |= RDMADEV_EXPLAIN_TIMESTAMPS;
	ret = explain(cq->format, slot->bytes, slot->size, flags, &slot->explanation);
	if (ret != 0 || !cq->format->datagram_layout || !is_datagram(cq, slot->explanation.qp_num))
		return ret;
	return explain(cq->format, slot->bytes, slot->size, flags | RDMADEV_EXPLAIN_DATAGRAM,
		       &slot->explanation);
}

int
rdmadev_cq_explain_slot(struct rdmadev_cq *cq, int32_t ahead, struct rdmadev_slot *slot)
{
	int ret;

	if (cq == NULL || slot == NULL)
		return rdv_fail(EINVAL, "a slot needs its CQ, and a place for the copy");
	rdv_device_lock(cq->dev);
	ret = explain_slot(cq, ahead, slot);
	rdv_device_unlock(cq->dev);
	return ret;
}
