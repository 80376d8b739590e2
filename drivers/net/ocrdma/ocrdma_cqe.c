/* SPDX-License-Identifier: BSD-3-Clause */
/* The CQE of Emulex OneConnect adapters. */
#include <rte_io.h>

#include "net/ocrdma/ocrdma_cqe.h"
#include "queue/paths.h"
#include "queue/qp.h"

#define FIELD(member) RDV_LE_FIELD(struct ocrdma_cqe, member)

/* A summary of `control` is its top byte, with this in place of the bits below the flags. */
#define SUMMARY_SHIFT 24
#define SUMMARY_HAS_STATUS 1

/* In the doorbell. */
#define ID_LOW_MASK 0x3ffu
#define ID_HIGH_MASK 0xc00u /* Lies one bit higher. */
#define COUNT_SHIFT 16
#define COUNT_MAX 0x1fffu
#define ARM (1u << 29)
#define ARM_SOLICITED (1u << 31)

static_assert(RDV_CHUNK <= COUNT_MAX, "one doorbell returns the slots of any read");

#define MAX_SLOTS (1u << 22)

static __rte_always_inline uint32_t
load_control(const void *slot)
{
	return __atomic_load_n(&((const struct ocrdma_cqe *)slot)->control, __ATOMIC_ACQUIRE);
}

static __rte_always_inline uint8_t
summarise(uint32_t control)
{
	/* Any status carries into the bit above it. */
	return ((control & (FLAGS | STATUS_MASK)) + STATUS_MASK) >> SUMMARY_SHIFT;
}

static uint32_t
valid_bit(uint32_t ring_flags, bool odd_lap)
{
	return !odd_lap || (ring_flags & RDMADEV_RING_CLEAR_VALID) != 0 ? VALID : 0;
}

static enum rdv_class
class_of(uint32_t control)
{
	if ((control & IS_RECV) == 0)
		return RDV_CLASS_SENT;
	if ((control & IMM) != 0)
		return RDV_CLASS_RECV_IMM;
	if ((control & WRITE_IMM) != 0)
		return RDV_CLASS_RECV_WRITE_IMM;
	return (control & INVALIDATE) != 0 ? RDV_CLASS_RECV_INV : RDV_CLASS_RECV;
}

static enum rdv_class
classify(const struct rdmadev_cq *cq, uint8_t summary, bool odd_lap)
{
	uint32_t control = (uint32_t)summary << SUMMARY_SHIFT;

	if ((control & VALID) != valid_bit(cq->ring_flags, odd_lap))
		return RDV_CLASS_EMPTY;
	return (summary & SUMMARY_HAS_STATUS) != 0 ? RDV_CLASS_UNUSUAL : class_of(control);
}

static void
describe_layout(const struct rdmadev_cq *cq __rte_unused, struct rdv_layout *layout)
{
	*layout = (struct rdv_layout){
		.number = FIELD(qp_num),
		.counter_low = FIELD(send_slot),
		.counter_high = FIELD(srq_tag),
		.byte_len = FIELD(byte_len),
		.qp_num = FIELD(qp_num),
		.imm = FIELD(imm),
	};
}

static __rte_always_inline struct rdv_fields
decode(const struct rdmadev_cq *cq __rte_unused, const void *slot)
{
	const struct ocrdma_cqe *cqe = slot;

	return (struct rdv_fields){
		.number = cqe->qp_num,
		.counter = (uint32_t)cqe->srq_tag << 16 | cqe->send_slot,
		.byte_len = cqe->byte_len,
		.qp_num = cqe->qp_num,
		.imm = cqe->imm,
	};
}

/* Drivers that discard a QP's CQEs go by the number alone, so a used slot must have none. */
static __rte_always_inline void
clear(const struct rdmadev_cq *cq, uint32_t n)
{
	struct ocrdma_cqe *cqes = (void *)cq->cursor;

	if ((cq->ring_flags & RDMADEV_RING_CLEAR_VALID) != 0) {
#pragma GCC unroll 4
		for (size_t i = 0; i < n; i++)
			cqes[i].queue = cqes[i].control = 0;
	} else {
#pragma GCC unroll 4
		for (size_t i = 0; i < n; i++)
			cqes[i].queue = 0;
	}
}

static bool
is_datagram(const struct rdv_wq *wq)
{
	return wq != NULL && wq == &wq->qp->rq && wq->qp->attr.type == RDMADEV_QP_UD;
}

static uint8_t
status_of(uint32_t control, bool datagram)
{
	uint32_t status = datagram ? control >> DATAGRAM_STATUS_SHIFT & DATAGRAM_STATUS_MAX
				   : (control & STATUS_MASK) >> STATUS_SHIFT;

	return RTE_MIN(status, (uint32_t)RDMADEV_WC_GENERAL_ERR);
}

static uint32_t
key_of(const struct ocrdma_cqe *cqe)
{
	return rdv_key(cqe->qp_num, (cqe->control & IS_RECV) != 0 ? RDV_KEY_RECV : 0);
}

static struct rdv_fields
decode_either(const struct rdmadev_cq *cq, const struct ocrdma_cqe *cqe, bool datagram)
{
	struct rdv_fields fields = decode(cq, cqe);

	if (datagram) {
		fields.byte_len = cqe->datagram.length & DATAGRAM_LENGTH_MASK;
		fields.pkey_index = cqe->datagram.pkey_index;
		fields.src_qp = cqe->control & DATAGRAM_SOURCE_MASK;
		fields.grh = true;
	}
	return fields;
}

static void
explain(struct rdv_explainer *explainer, const void *slot)
{
	const struct ocrdma_cqe *cqe = slot;
	bool datagram = explainer->datagram && (cqe->control & IS_RECV) != 0;

	rdv_ocrdma_explain(explainer, cqe, class_of(cqe->control),
			   status_of(cqe->control, datagram),
			   decode_either(explainer->cq, cqe, datagram));
}

static __rte_noinline uint16_t
decode_unusual(struct rdmadev_cq *cq, union rdv_cqe *out, uint16_t n __rte_unused)
{
	const struct ocrdma_cqe *cqe = (const void *)cq->cursor;
	bool datagram = is_datagram(rdv_cq_find(cq, key_of(cqe)));
	uint8_t status = status_of(cqe->control, datagram);
	struct rdv_fields fields = decode_either(cq, cqe, datagram);

	if (status == RDMADEV_WC_SUCCESS)
		rdv_cqe_make(out, class_of(cqe->control), fields);
	else
		rdv_cqe_make_error(out, (cqe->control & IS_RECV) == 0, fields, status, 0);
	clear(cq, 1);
	rdv_cq_advance(cq, 1);
	return 1;
}

static struct rdv_glance
glance(const struct rdmadev_cq *cq, const void *slot, bool odd_lap, uint32_t ahead __rte_unused)
{
	uint32_t control = load_control(slot);
	const struct rdv_wq *wq;

	if ((control & VALID) != valid_bit(cq->ring_flags, odd_lap))
		return (struct rdv_glance){0};
	rte_io_rmb();
	wq = rdv_table_find(cq->table, key_of(slot));
	return (struct rdv_glance){
		.slots = 1,
		.error = status_of(control, wq != &rdv_no_wq && is_datagram(wq)) !=
			 RDMADEV_WC_SUCCESS,
		.receive = (control & IS_RECV) != 0,
	};
}

static __rte_always_inline void
ring_doorbell(const struct rdmadev_cq *cq, void *doorbell, uint32_t request)
{
	rte_write32_relaxed((cq->cq_number & ID_LOW_MASK) | (cq->cq_number & ID_HIGH_MASK) << 1 |
				    request,
			    doorbell);
}

static __rte_always_inline void
give_back(struct rdmadev_cq *cq, uint32_t slots)
{
	ring_doorbell(cq, cq->doorbell, slots << COUNT_SHIFT);
}

static void
arm(struct rdmadev_cq *cq, bool solicited_only, uint32_t events __rte_unused)
{
	ring_doorbell(cq, cq->arm_register, ARM | (solicited_only ? ARM_SOLICITED : 0));
}

static void
write_empty(void *slot, bool odd_lap, uint32_t ring_flags)
{
	*(struct ocrdma_cqe *)slot =
		(struct ocrdma_cqe){.control = valid_bit(ring_flags, odd_lap) ^ VALID};
}

/* Returns its part of `control`. */
static uint32_t
write_receive(struct ocrdma_cqe *cqe, const struct rdv_report *report)
{
	static const uint32_t flags[RDV_CLASSES] = {
		[RDV_CLASS_RECV_IMM] = IMM,
		[RDV_CLASS_RECV_INV] = INVALIDATE,
		[RDV_CLASS_RECV_WRITE_IMM] = WRITE_IMM,
	};
	uint32_t control = IS_RECV | flags[rdv_report_class(report)];

	cqe->imm = report->imm;
	cqe->srq_tag = (uint16_t)(rdv_wq_counter(report->wq, report->position) >> 16);
	if (!is_datagram(report->wq))
		return control | (uint32_t)report->status << STATUS_SHIFT;
	cqe->datagram.pkey_index = report->pkey_index;
	cqe->datagram.length = (uint16_t)report->byte_len;
	return control | report->src_qp |
	       (report->status <= DATAGRAM_STATUS_MAX ? report->status : RDMADEV_WC_LOC_QP_OP_ERR)
		       << DATAGRAM_STATUS_SHIFT;
}

static void
write_cqe(const struct rdmadev_cq *cq, void *slot, bool odd_lap, const struct rdv_report *report)
{
	struct ocrdma_cqe *cqe = slot;
	uint32_t control = (uint32_t)report->status << STATUS_SHIFT;

	cqe->byte_len = report->byte_len;
	cqe->queue = report->wq->name.number;
	if (rdv_report_is_send(report))
		cqe->imm = rdv_wq_counter(report->wq, report->position);
	else
		control = write_receive(cqe, report);
	__atomic_store_n(&cqe->control, control | valid_bit(cq->ring_flags, odd_lap),
			 __ATOMIC_RELEASE);
}

static bool
carries_status(uint8_t status, bool datagram_recv)
{
	return !datagram_recv || status <= DATAGRAM_STATUS_MAX;
}

static const struct rdv_reader ocrdma = {
	.cqe_size = sizeof(struct ocrdma_cqe),
	.namings = {.send = RDV_BY_SLOT, .recv = RDV_BY_ORDER, .srq = RDV_BY_TAG},
	.summary = summarise,
	.control = load_control,
	.decode = decode,
	.decode_unusual = decode_unusual,
	.clear = clear,
	.give_back = give_back,
};

RDV_DEFINE_PATHS(ocrdma)

static struct rdv_format format = {
	.name = "ocrdma",
	.any_slot_count = true,
	.any_queue_size = true,
	.max_slots = MAX_SLOTS,
	.max_qp_num = UINT16_MAX,
	.ring_flags = RDMADEV_RING_CLEAR_VALID | RDMADEV_RING_ETHERNET,
	.doorbell_align = sizeof(uint32_t),
	.arm_register_align = sizeof(uint32_t),
	.flush_style = RDV_FLUSH_BY_QP,
	.resize_style = RDV_RESIZE_LOGICAL,
	.coalesces = true,
	.datagram_layout = true,
	.tombstones = true,
	RDV_PATHS(ocrdma),
	.classify = classify,
	.layout = describe_layout,
	.glance = glance,
	.explain = explain,
	.arm = arm,
	.write_empty = write_empty,
	.write = write_cqe,
	.carries_status = carries_status,
};

RTE_INIT(register_ocrdma_format)
{
	rdv_format_register_with(&format, &ocrdma);
}
