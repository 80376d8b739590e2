/* SPDX-License-Identifier: BSD-3-Clause */
/* The CQE of InfiniHost (Tavor) and InfiniHost III (Arbel). Their doorbells and flushes differ. */
#include <string.h>

#include "net/mthca/mthca_cqe.h"
#include "queue/paths.h"

#define FIELD(member, bytes, mask) RDV_BE_FIELD(struct mthca_cqe, member, 0, bytes, mask)

enum {
	TAVOR_RETURN_SLOTS = 1,
	TAVOR_ARM_ANY,
	TAVOR_ARM_SOLICITED
};
enum {
	ARBEL_ARM_SOLICITED = 1,
	ARBEL_ARM_ANY
};

/* The second word of Arbel's arm record. */
#define ARBEL_RECORD_NUMBER_SHIFT 8
#define ARBEL_RECORD_IS_ARM (2u << 5)
#define ARBEL_RECORD_SEQUENCE_SHIFT 3

static __rte_always_inline uint32_t
load_control(const void *slot)
{
	return __atomic_load_n(&((const struct mthca_cqe *)slot)->control, __ATOMIC_ACQUIRE);
}

static __rte_always_inline uint8_t
summarise(uint32_t control)
{
	/* One multiplication moves the three parts to the top byte, where no others land. */
	const uint32_t gather = 1u << 24 | (SUMMARY_IS_SEND << 24) / IS_SEND | 1u;

	return (control & (HARDWARE_OWNS | IS_SEND | OPCODE_MASK)) * gather >> 24;
}

static enum rdv_class
classify(const struct rdmadev_cq *cq __rte_unused, uint8_t summary, bool odd_lap __rte_unused)
{
	uint8_t opcode = summary & OPCODE_MASK;

	if ((summary & SUMMARY_HARDWARE_OWNS) != 0)
		return RDV_CLASS_EMPTY;
	if ((summary & SUMMARY_IS_SEND) != 0)
		return opcode <= MLX_OP_BIND_MW && rdv_mlx_is_send_opcode(opcode)
			       ? RDV_CLASS_SENT
			       : RDV_CLASS_UNUSUAL;
	switch (opcode) {
	case SEND_LAST:
	case SEND_ONLY:
		return RDV_CLASS_RECV;
	case SEND_LAST_IMM:
	case SEND_ONLY_IMM:
		return RDV_CLASS_RECV_IMM;
	case SEND_LAST_INV:
	case SEND_ONLY_INV:
		return RDV_CLASS_RECV_INV;
	case WRITE_LAST_IMM:
	case WRITE_ONLY_IMM:
		return RDV_CLASS_RECV_WRITE_IMM;
	default:
		return RDV_CLASS_UNUSUAL;
	}
}

static void
describe_layout(const struct rdmadev_cq *cq __rte_unused, struct rdv_layout *layout)
{
	*layout = (struct rdv_layout){
		.big_endian = true,
		.number = FIELD(qp, 3, 0),
		.counter_low = FIELD(wqe, 2, 0),
		.counter_high = RDV_BE_FIELD(struct mthca_cqe, wqe, 2, 2, 0),
		.byte_len = FIELD(byte_len, 4, 0),
		.qp_num = FIELD(qp, 3, 0),
		.imm = FIELD(imm, 4, 0),
		.src_qp = FIELD(src_qp, 3, 0),
		.slid = FIELD(slid, 2, 0),
		.pkey_index = FIELD(pkey_index, 2, 0),
		.path_bits = FIELD(path, 1, MLX_PATH_BITS_MASK),
		.sl = FIELD(level, 1, UINT8_MAX << SL_SHIFT),
		.grh = FIELD(path, 1, GRH),
	};
}

static __rte_always_inline struct rdv_fields
decode(const struct rdmadev_cq *cq __rte_unused, const void *slot)
{
	const struct mthca_cqe *cqe = slot;
	uint32_t qp_num = rte_be_to_cpu_32(cqe->qp) & MLX_NUMBER_MASK;

	return (struct rdv_fields){
		.number = qp_num,
		.counter = rte_be_to_cpu_32(cqe->wqe),
		.byte_len = rte_be_to_cpu_32(cqe->byte_len),
		.qp_num = qp_num,
		.imm = rte_be_to_cpu_32(cqe->imm),
		.src_qp = rte_be_to_cpu_32(cqe->src_qp) & MLX_NUMBER_MASK,
		.slid = rdv_be16(cqe->slid),
		.pkey_index = rdv_be16(cqe->pkey_index),
		.path_bits = cqe->path & MLX_PATH_BITS_MASK,
		.sl = cqe->level >> SL_SHIFT,
		.grh = (cqe->path & GRH) != 0,
	};
}

static __rte_always_inline void
clear(const struct rdmadev_cq *cq, uint32_t n)
{
	uint8_t *owner = cq->cursor + sizeof(struct mthca_cqe) - 1;

#pragma GCC unroll 4
	for (size_t i = 0; i < n; i++)
		owner[i * sizeof(struct mthca_cqe)] = SUMMARY_HARDWARE_OWNS;
}

static __rte_noinline uint16_t
decode_unusual(struct rdmadev_cq *cq, union rdv_cqe *out, uint16_t n __rte_unused)
{
	const struct mthca_cqe *cqe = (const void *)cq->cursor;

	if ((cqe->control & ERROR_MASK) == ERROR_MASK) {
		rdv_cqe_make_error(out, (cqe->control & ERROR_IS_SEND) != 0, decode(cq, cqe),
				   rdv_mlx_status(cqe->syndrome, true), cqe->vendor_err);
		out->wc.slid = rdv_be16(cqe->doorbells); /* See RDV_FLUSH_BY_CHAIN. */
	} else {
		rdv_cqe_make_unknown(cq, out, (cqe->control & IS_SEND) != 0, decode(cq, cqe));
	}
	clear(cq, 1);
	rdv_cq_advance(cq, 1);
	return 1;
}

static struct rdv_glance
glance(const struct rdmadev_cq *cq, const void *slot, bool odd_lap, uint32_t ahead __rte_unused)
{
	return rdv_glance_of(classify(cq, summarise(load_control(slot)), odd_lap));
}

static void
explain(struct rdv_explainer *explainer, const void *slot)
{
	uint8_t summary = summarise(load_control(slot)) & ~SUMMARY_HARDWARE_OWNS;

	rdv_mthca_explain(explainer, slot, classify(explainer->cq, summary, false),
			  decode(explainer->cq, slot));
}

static __rte_always_inline void
tavor_give_back(struct rdmadev_cq *cq, uint32_t slots)
{
	rdv_mlx_write_register(cq->doorbell,
			       TAVOR_RETURN_SLOTS << MLX_COMMAND_SHIFT | cq->cq_number, slots - 1);
}

static __rte_always_inline void
arbel_give_back(struct rdmadev_cq *cq, uint32_t slots __rte_unused)
{
	rdv_mlx_write_record(cq->doorbell, (uint32_t)cq->consumed);
}

static void
tavor_arm(struct rdmadev_cq *cq, bool solicited_only, uint32_t events __rte_unused)
{
	uint32_t command = solicited_only ? TAVOR_ARM_SOLICITED : TAVOR_ARM_ANY;

	rdv_mlx_write_register(cq->arm_register, command << MLX_COMMAND_SHIFT | cq->cq_number,
			       UINT32_MAX);
}

static void
arbel_arm(struct rdmadev_cq *cq, bool solicited_only, uint32_t events)
{
	uint32_t command = solicited_only ? ARBEL_ARM_SOLICITED : ARBEL_ARM_ANY;
	uint32_t sequence = (events + 1) & MLX_SEQUENCE_MASK, index = (uint32_t)cq->consumed;

	rdv_mlx_write_register(cq->arm_record, index,
			       cq->cq_number << ARBEL_RECORD_NUMBER_SHIFT | ARBEL_RECORD_IS_ARM |
				       sequence << ARBEL_RECORD_SEQUENCE_SHIFT | command);
	rte_wmb();
	rdv_mlx_write_register(cq->arm_register,
			       rdv_mlx_arm_word(sequence, command) | cq->cq_number, index);
}

static void
publish(struct mthca_cqe *cqe, uint32_t control)
{
	__atomic_store_n(&cqe->control, control, __ATOMIC_RELEASE);
}

static void
write_empty(void *slot, bool odd_lap __rte_unused, uint32_t ring_flags __rte_unused)
{
	publish(slot, HARDWARE_OWNS);
}

static uint32_t
write_receive(struct mthca_cqe *cqe, const struct rdv_report *report)
{
	static const uint8_t opcodes[RDV_CLASSES] = {
		[RDV_CLASS_RECV] = SEND_ONLY,
		[RDV_CLASS_RECV_IMM] = SEND_ONLY_IMM,
		[RDV_CLASS_RECV_INV] = SEND_ONLY_INV,
		[RDV_CLASS_RECV_WRITE_IMM] = WRITE_ONLY_IMM,
	};
	enum rdv_class class = rdv_report_class(report);

	if (class == RDV_CLASS_RECV)
		cqe->pkey_index = rte_cpu_to_be_16(report->pkey_index);
	else
		cqe->imm = rte_cpu_to_be_32(report->imm);
	cqe->src_qp = rte_cpu_to_be_32(report->src_qp);
	cqe->level = (uint8_t)(report->sl << SL_SHIFT);
	cqe->path = (report->flags & RDMADEV_WC_GRH) != 0 ? GRH : 0;
	return opcodes[class];
}

static void
write_cqe(const struct rdmadev_cq *cq __rte_unused, void *slot, bool odd_lap __rte_unused,
	  const struct rdv_report *report)
{
	struct mthca_cqe *cqe = slot;
	const struct rdv_wq *wq = report->wq;
	uint32_t size = RTE_MIN(wq->geometry.stride / WQE_SIZE_UNIT, WQE_SIZE_MASK);
	bool send = rdv_report_is_send(report);

	memset(cqe, 0, offsetof(struct mthca_cqe, control));
	cqe->qp = rte_cpu_to_be_32(wq->name.number);
	cqe->wqe = rte_cpu_to_be_32(rdv_wq_counter(wq, report->position) | size);
	if (unlikely(report->status != RDMADEV_WC_SUCCESS)) {
		cqe->syndrome = rdv_mlx_syndrome(report->status);
		cqe->vendor_err = report->vendor_err;
		cqe->doorbells = rte_cpu_to_be_16(report->doorbells);
		publish(cqe, ERROR_MASK | send);
		return;
	}
	cqe->byte_len = rte_cpu_to_be_32(report->byte_len);
	publish(cqe, send ? IS_SEND | rdv_mlx_send_opcode(report->wr_opcode)
			  : write_receive(cqe, report));
}

static bool
carries_status(uint8_t status, bool datagram_recv __rte_unused)
{
	return rdv_mlx_carries_status(status, true);
}

#define SHARED_STEPS                                                                               \
	.cqe_size = sizeof(struct mthca_cqe), .shifts_sl = true,                                   \
	.namings = {RDV_BY_ADDRESS, RDV_BY_ADDRESS, RDV_BY_ADDRESS}, .summary = summarise,         \
	.control = load_control, .decode = decode, .decode_unusual = decode_unusual,               \
	.clear = clear

static const struct rdv_reader tavor = {SHARED_STEPS, .give_back = tavor_give_back};
static const struct rdv_reader arbel = {SHARED_STEPS, .give_back = arbel_give_back};

RDV_DEFINE_PATHS(tavor)
RDV_DEFINE_PATHS(arbel)

static struct rdv_format formats[] = {
	{
		.name = "tavor",
		.any_queue_size = true,
		.doorbell_align = sizeof(uint64_t),
		.flush_style = RDV_FLUSH_BY_CHAIN,
		.resize_style = RDV_RESIZE_WRAPPED_INDEX,
		RDV_PATHS(tavor),
		.arm = tavor_arm,
	},
	{
		.name = "arbel",
		.doorbell_align = sizeof(uint32_t),
		.flush_style = RDV_FLUSH_BY_REQUEST,
		.resize_style = RDV_RESIZE_SAME_INDEX,
		.has_arm_record = true,
		RDV_PATHS(arbel),
		.arm = arbel_arm,
	},
};

RTE_INIT(register_mthca_formats)
{
	for (struct rdv_format *format = formats; format < formats + RTE_DIM(formats); format++) {
		format->max_slots = MLX_MAX_SLOTS;
		format->max_qp_num = MLX_NUMBER_MASK;
		format->ring_flags = RDMADEV_RING_ETHERNET;
		format->arm_register_align = sizeof(uint64_t);
		format->classify = classify;
		format->layout = describe_layout;
		format->glance = glance;
		format->explain = explain;
		format->write_empty = write_empty;
		format->write = write_cqe;
		format->carries_status = carries_status;
		rdv_format_register_with(format, &tavor);
	}
}
