/* SPDX-License-Identifier: BSD-3-Clause */
/* The CQE of ConnectX to ConnectX-3 (Hermon). In a 64-byte slot it is the second half. */
#include <string.h>

#include "net/mlx4/mlx4_cqe.h"
#include "queue/paths.h"

#define FIELD(member, bytes, mask) RDV_BE_FIELD(struct mlx4_cqe, member, 0, bytes, mask)

#define ARM_SOLICITED 1
#define ARM_ANY 2

static __rte_always_inline uint32_t
load_control(const void *slot)
{
	return __atomic_load_n(&((const struct mlx4_cqe *)slot)->control, __ATOMIC_ACQUIRE);
}

static enum rdv_class
class_of(uint8_t control)
{
	static const uint8_t receives[] = {
		[RECV_WRITE_IMM] = RDV_CLASS_RECV_WRITE_IMM,
		[RECV] = RDV_CLASS_RECV,
		[RECV_IMM] = RDV_CLASS_RECV_IMM,
		[RECV_INV] = RDV_CLASS_RECV_INV,
	};
	uint8_t opcode = control & OPCODE_MASK;

	if ((control & IS_SEND) != 0)
		return rdv_mlx_is_send_opcode(opcode) ? RDV_CLASS_SENT : RDV_CLASS_UNUSUAL;
	return opcode < RTE_DIM(receives) ? receives[opcode] : RDV_CLASS_UNUSUAL;
}

static enum rdv_class
classify(const struct rdmadev_cq *cq __rte_unused, uint8_t control, bool odd_lap)
{
	return ((control & OWNER) != 0) == odd_lap ? class_of(control) : RDV_CLASS_EMPTY;
}

/* A timestamp takes the place of the SL and the LID. */
static __rte_always_inline bool
is_stamped(const struct rdmadev_cq *cq)
{
	return (cq->attr.flags & RDMADEV_CQ_TIMESTAMPS) != 0;
}

static uint8_t
level_mask(const struct rdmadev_cq *cq)
{
	return (cq->ring_flags & RDMADEV_RING_ETHERNET) != 0 ? PRIORITY_MASK : SL_MASK;
}

static void
describe_layout(const struct rdmadev_cq *cq, struct rdv_layout *layout)
{
	*layout = (struct rdv_layout){
		.big_endian = true,
		.number = FIELD(qp, 3, 0),
		.counter_low = FIELD(counter, 2, 0),
		.byte_len = FIELD(byte_len, 4, 0),
		.qp_num = FIELD(qp, 3, 0),
		.imm = FIELD(imm, 4, 0),
		.src_qp = FIELD(source, 3, 0),
		.pkey_index = FIELD(imm, 1, PKEY_INDEX_MASK),
		.path_bits = RDV_BE_FIELD(struct mlx4_cqe, source, 3, 1, MLX_PATH_BITS_MASK),
		.grh = RDV_BE_FIELD(struct mlx4_cqe, source, 3, 1, GRH),
	};
	if (!is_stamped(cq)) {
		layout->slid = FIELD(slid, 2, 0);
		layout->sl = RDV_BE_FIELD(struct mlx4_cqe, level, 1, 1, level_mask(cq));
	}
}

static __rte_always_inline struct rdv_fields
decode(const struct rdmadev_cq *cq, const void *slot)
{
	const struct mlx4_cqe *cqe = slot;
	uint32_t source = rte_be_to_cpu_32(cqe->source);
	uint32_t qp_num = rte_be_to_cpu_32(cqe->qp) & MLX_NUMBER_MASK;
	uint32_t imm = rte_be_to_cpu_32(cqe->imm);
	uint32_t address = is_stamped(cq) ? 0 : rte_be_to_cpu_32(cqe->ticks_high);

	return (struct rdv_fields){
		.number = qp_num,
		.counter = rdv_be16(cqe->counter),
		.byte_len = rte_be_to_cpu_32(cqe->byte_len),
		.qp_num = qp_num,
		.imm = imm,
		.src_qp = source & MLX_NUMBER_MASK,
		.slid = (uint16_t)address,
		.pkey_index = imm & PKEY_INDEX_MASK,
		.path_bits = source >> SOURCE_SHIFT & MLX_PATH_BITS_MASK,
		.sl = address >> SOURCE_SHIFT >> cq->tables.sl_shift,
		.grh = (source >> SOURCE_SHIFT & GRH) != 0,
	};
}

static __rte_noinline uint16_t
decode_unusual(struct rdmadev_cq *cq, union rdv_cqe *out, uint16_t n __rte_unused)
{
	const struct mlx4_cqe *cqe = (const void *)cq->cursor;
	struct rdv_fields fields = decode(cq, cqe);
	enum rdv_class class = class_of(cqe->control);
	uint8_t opcode = cqe->control & OPCODE_MASK;
	bool send = (cqe->control & IS_SEND) != 0;

	if (opcode == RESIZE)
		return rdv_cq_pass_marker(cq, out);
	if (opcode == ERROR)
		rdv_cqe_make_error(out, send, fields, rdv_mlx_status(cqe->syndrome, false),
				   cqe->vendor_err);
	else if (class == RDV_CLASS_UNUSUAL)
		rdv_cqe_make_unknown(cq, out, send, fields);
	else
		rdv_cqe_make(out, class, fields);
	if (cq->needs_lookup != 0)
		rdv_cqe_try_srq(cq, out, fields.src_qp);
	rdv_cq_advance(cq, 1);
	return 1;
}

static __rte_always_inline uint64_t
read_ticks(const void *slot)
{
	const struct mlx4_cqe *cqe = slot;

	if ((cqe->control & OPCODE_MASK) == ERROR)
		return 0;
	return (uint64_t)rte_be_to_cpu_32(cqe->ticks_high) << 16 | cqe->ticks_low[0] << 8 |
	       cqe->ticks_low[1];
}

static struct rdv_glance
glance(const struct rdmadev_cq *cq, const void *slot, bool odd_lap, uint32_t ahead __rte_unused)
{
	uint8_t control = load_control(slot);
	struct rdv_glance seen = rdv_glance_of(classify(cq, control, odd_lap));

	seen.marker = seen.slots != 0 && (control & OPCODE_MASK) == RESIZE;
	return seen;
}

static void
explain(struct rdv_explainer *explainer, const void *slot)
{
	rdv_mlx4_explain(explainer, slot, class_of(load_control(slot)), decode(explainer->cq, slot),
			 read_ticks(slot));
}

static void
arm(struct rdmadev_cq *cq, bool solicited_only, uint32_t events)
{
	uint32_t command = rdv_mlx_arm_word(events + 1, solicited_only ? ARM_SOLICITED : ARM_ANY);
	uint32_t index = (uint32_t)cq->consumed & MLX_NUMBER_MASK;

	rdv_mlx_write_record(cq->arm_record, command | index);
	rte_wmb();
	rdv_mlx_write_register(cq->arm_register, command | cq->cq_number, index);
}

static void
publish(struct mlx4_cqe *cqe, uint8_t control, bool odd_lap)
{
	__atomic_store_n(&cqe->control, control | (odd_lap ? OWNER : 0), __ATOMIC_RELEASE);
}

static void
write_empty(void *slot, bool odd_lap, uint32_t ring_flags __rte_unused)
{
	publish(slot, UNUSED_FILL, !odd_lap);
}

static void
write_marker(void *slot, bool odd_lap)
{
	memset(slot, 0, offsetof(struct mlx4_cqe, control));
	publish(slot, RESIZE, odd_lap);
}

static uint8_t
write_receive(const struct rdmadev_cq *cq, struct mlx4_cqe *cqe, const struct rdv_report *report)
{
	static const uint8_t opcodes[RDV_CLASSES] = {
		[RDV_CLASS_RECV] = RECV,
		[RDV_CLASS_RECV_IMM] = RECV_IMM,
		[RDV_CLASS_RECV_INV] = RECV_INV,
		[RDV_CLASS_RECV_WRITE_IMM] = RECV_WRITE_IMM,
	};
	enum rdv_class class = rdv_report_class(report);
	uint32_t grh = (report->flags & RDMADEV_WC_GRH) != 0 ? GRH : 0;

	cqe->imm = rte_cpu_to_be_32(class == RDV_CLASS_RECV ? report->pkey_index : report->imm);
	cqe->source = rte_cpu_to_be_32(grh << SOURCE_SHIFT | report->src_qp);
	cqe->level = rte_cpu_to_be_16((uint16_t)(report->sl << rte_bsf32(level_mask(cq)) << 8));
	return opcodes[class];
}

static void
write_cqe(const struct rdmadev_cq *cq, void *slot, bool odd_lap, const struct rdv_report *report)
{
	struct mlx4_cqe *cqe = slot;
	uint8_t direction = rdv_report_is_send(report) ? IS_SEND : 0, opcode;

	memset(cqe, 0, offsetof(struct mlx4_cqe, control));
	cqe->qp = rte_cpu_to_be_32(report->wq->name.number);
	cqe->counter = rte_cpu_to_be_16(report->position);
	if (unlikely(report->status != RDMADEV_WC_SUCCESS)) {
		cqe->source = rte_cpu_to_be_32(report->src_qp); /* XRC needs it here too. */
		cqe->syndrome = rdv_mlx_syndrome(report->status);
		cqe->vendor_err = report->vendor_err;
		publish(cqe, direction | ERROR, odd_lap);
		return;
	}
	cqe->byte_len = rte_cpu_to_be_32(report->byte_len);
	opcode = direction != 0 ? rdv_mlx_send_opcode(report->wr_opcode)
				: write_receive(cq, cqe, report);
	if (unlikely(is_stamped(cq))) {
		uint64_t ticks = rdv_writer_ticks();

		cqe->ticks_high = rte_cpu_to_be_32((uint32_t)(ticks >> 16));
		cqe->ticks_low[0] = (uint8_t)(ticks >> 8);
		cqe->ticks_low[1] = (uint8_t)ticks;
	}
	publish(cqe, direction | opcode, odd_lap);
}

static bool
carries_status(uint8_t status, bool datagram_recv __rte_unused)
{
	return rdv_mlx_carries_status(status, false);
}

static const struct rdv_reader mlx4 = {
	.cqe_size = sizeof(struct mlx4_cqe),
	.shifts_sl = true,
	.double_slots = true,
	.namings = {.recv = RDV_BY_ORDER},
	.control = load_control,
	.decode = decode,
	.decode_unusual = decode_unusual,
	.ticks = read_ticks,
	.give_back = rdv_mlx_give_back,
};

RDV_DEFINE_PATHS(mlx4)

static struct rdv_format format = {
	.name = "mlx4",
	.max_slots = MLX_MAX_SLOTS,
	.max_qp_num = MLX_NUMBER_MASK,
	.ring_flags = RDMADEV_RING_ETHERNET,
	.cq_flags = RDMADEV_CQ_TIMESTAMPS,
	.doorbell_align = sizeof(uint32_t),
	.arm_register_align = sizeof(uint64_t),
	.tick_mask = TICK_MASK,
	.flush_style = RDV_FLUSH_BY_REQUEST,
	.resize_style = RDV_RESIZE_MARKER,
	.srq_numbers = true,
	.has_arm_record = true,
	RDV_PATHS(mlx4),
	.classify = classify,
	.layout = describe_layout,
	.glance = glance,
	.explain = explain,
	.arm = arm,
	.write_empty = write_empty,
	.write = write_cqe,
	.write_marker = write_marker,
	.carries_status = carries_status,
};

RTE_INIT(register_mlx4_format)
{
	rdv_format_register_with(&format, &mlx4);
}
