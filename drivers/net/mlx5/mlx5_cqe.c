/* SPDX-License-Identifier: BSD-3-Clause */
/* Reading mlx5 CQEs. */
#include <string.h>

#include "net/mlx5/mlx5_cqe.h"
#include "queue/paths.h"

#define ARM_ANY 0
#define ARM_SOLICITED 1

#define PAGE_FAULT_VENDOR_ERR 0x93

#define FIELD(member, bytes, mask) RDV_BE_FIELD(struct rdv_mlx5_cqe, member, 0, bytes, mask)

/* Half a record. It is kept in a register, since loading what narrower stores wrote would stall. */
typedef uint16_t half_record __attribute__((vector_size(sizeof(union rdv_cqe) / 2), may_alias));
typedef uint32_t four_words __attribute__((vector_size(sizeof(half_record))));

/* What is left of a compressed run. Its slots go back as we go, so this holds copies. */
struct __attribute__((may_alias)) run {
	union {
		union rdv_cqe next; /* Its record, but for what the mini says. */
		half_record halves[2];
	};
	struct rdv_mlx5_mini minis[RDV_MLX5_MINIS];
	uint32_t used; /* Of those minis. */
	bool solicited;
};

static_assert(sizeof(struct run) <= sizeof(((struct rdmadev_cq *)0)->run_state), "a run fits");

static __rte_always_inline uint32_t
load_control(const void *slot)
{
	return __atomic_load_n(&((const struct rdv_mlx5_cqe *)slot)->control, __ATOMIC_ACQUIRE);
}

static enum rdv_class
class_of(enum rdv_mlx5_opcode opcode)
{
	static const uint8_t classes[] = {
		[RDV_MLX5_SENT] = RDV_CLASS_SENT,
		[RDV_MLX5_RECV_WRITE_IMM] = RDV_CLASS_RECV_WRITE_IMM,
		[RDV_MLX5_RECV] = RDV_CLASS_RECV,
		[RDV_MLX5_RECV_IMM] = RDV_CLASS_RECV_IMM,
		[RDV_MLX5_RECV_INV] = RDV_CLASS_RECV_INV,
	};

	return opcode < RTE_DIM(classes) ? classes[opcode] : RDV_CLASS_UNUSUAL;
}

static enum rdv_class
classify(const struct rdmadev_cq *cq __rte_unused, uint8_t control, bool odd_lap)
{
	enum rdv_mlx5_opcode opcode = control >> RDV_MLX5_OPCODE_SHIFT;

	if (opcode == RDV_MLX5_INVALID || (control & RDV_MLX5_OWNER) != odd_lap)
		return RDV_CLASS_EMPTY;
	return (control & RDV_MLX5_FORMAT_MASK) == RDV_MLX5_PLAIN ? class_of(opcode)
								  : RDV_CLASS_UNUSUAL;
}

static __rte_always_inline bool
by_user_index(const struct rdmadev_cq *cq)
{
	return (cq->ring_flags & RDMADEV_RING_USER_INDEX) != 0;
}

static void
describe_layout(const struct rdmadev_cq *cq, struct rdv_layout *layout)
{
	*layout = (struct rdv_layout){
		.big_endian = true,
		.number = by_user_index(cq) ? FIELD(srq_or_index, 3, 0) : FIELD(qp, 3, 0),
		.counter_low = FIELD(counter, 2, 0),
		.byte_len = FIELD(byte_len, 4, 0),
		.qp_num = FIELD(qp, 3, 0),
		.imm = FIELD(imm, 4, 0),
		.src_qp = FIELD(source, 3, 0),
		.slid = FIELD(slid, 2, 0),
		.pkey_index = FIELD(imm, 2, 0),
		.path_bits = FIELD(path_bits, 1, MLX_PATH_BITS_MASK),
		.sl = RDV_BE_FIELD(struct rdv_mlx5_cqe, source, 3, 1, RDV_MLX5_SL_MASK),
		.grh = RDV_BE_FIELD(struct rdv_mlx5_cqe, source, 3, 1, RDV_MLX5_GRH_MASK),
	};
}

static __rte_always_inline struct rdv_fields
decode(const struct rdmadev_cq *cq, const void *slot)
{
	const struct rdv_mlx5_cqe *cqe = slot;
	uint32_t source = rte_be_to_cpu_32(cqe->source);
	uint32_t qp_num = rte_be_to_cpu_32(cqe->qp) & MLX_NUMBER_MASK;
	uint32_t imm = rte_be_to_cpu_32(cqe->imm);

	return (struct rdv_fields){
		.number = by_user_index(cq) ? rte_be_to_cpu_32(cqe->srq_or_index) & MLX_NUMBER_MASK
					    : qp_num,
		.counter = rdv_be16(cqe->counter),
		.byte_len = rte_be_to_cpu_32(cqe->byte_len),
		.qp_num = qp_num,
		.imm = imm,
		.src_qp = source & MLX_NUMBER_MASK,
		.slid = rdv_be16(cqe->slid),
		.pkey_index = (uint16_t)imm,
		.path_bits = cqe->path_bits & MLX_PATH_BITS_MASK,
		.sl = source >> RDV_MLX5_SOURCE_SHIFT & RDV_MLX5_SL_MASK,
		.grh = (source >> RDV_MLX5_SOURCE_SHIFT & RDV_MLX5_GRH_MASK) != 0,
	};
}

static __rte_always_inline void
find_xrc(struct rdmadev_cq *cq, const struct rdv_mlx5_cqe *cqe, union rdv_cqe *out)
{
	if (cq->needs_lookup != 0)
		rdv_cqe_try_srq(cq, out, rte_be_to_cpu_32(cqe->srq_or_index) & MLX_NUMBER_MASK);
}

static __rte_always_inline void
decode_success(struct rdmadev_cq *cq, const struct rdv_mlx5_cqe *cqe, enum rdv_class class,
	       union rdv_cqe *out)
{
	enum rdv_mlx5_format format = cqe->control & RDV_MLX5_FORMAT_MASK;
	struct rdv_fields fields = decode(cq, cqe);

	if (format == RDV_MLX5_INLINE_32) {
		fields.src_qp = fields.slid = fields.path_bits = fields.sl = 0;
		fields.grh = false;
	}
	rdv_cqe_make(out, class, fields);
	find_xrc(cq, cqe, out);
	if (format == RDV_MLX5_INLINE_32)
		rdv_cqe_scatter(cq, out, cqe, RDV_MLX5_SHORT_INLINE);
	else if (format == RDV_MLX5_INLINE_64)
		rdv_cqe_scatter(cq, out, (const uint8_t *)cqe - cq->ring->cqe_offset,
				cq->ring->cqe_offset);
}

static void
decode_error(struct rdmadev_cq *cq, const struct rdv_mlx5_cqe *cqe, bool send, union rdv_cqe *out)
{
	uint8_t status = rdv_mlx_status(cqe->error.syndrome, false);

	rdv_cqe_make_error(out, send, decode(cq, cqe), status, cqe->error.vendor_err);
	find_xrc(cq, cqe, out);
	/* A paging fault in an SRQ's buffer costs that receive only. */
	if (!send && status == RDMADEV_WC_REM_ABORT_ERR &&
	    cqe->error.vendor_err == PAGE_FAULT_VENDOR_ERR)
		out->key ^= RDV_KEY_FAILED | RDV_KEY_UNREADABLE;
}

/* The length of the run that a CQE is the title of; 0 if it is none, or an impossible one. */
static __rte_always_inline uint32_t
run_length(const struct rdmadev_cq *cq, const struct rdv_mlx5_cqe *cqe)
{
	uint32_t length = rte_be_to_cpu_32(cqe->byte_len);

	if ((cqe->control & RDV_MLX5_FORMAT_MASK) != RDV_MLX5_COMPRESSED ||
	    class_of(cqe->control >> RDV_MLX5_OPCODE_SHIFT) == RDV_CLASS_UNUSUAL ||
	    (cq->attr.flags & RDMADEV_CQ_COMPRESSION) == 0)
		return 0;
	return length > 1 && length < __atomic_load_n(&cq->most_pending, __ATOMIC_RELAXED) ? length
											   : 0;
}

/* Makes n records from n minis, moves `next` on, and marks the slots that they stand for. */
static __rte_always_inline void
expand_minis(half_record next[2], bool send, const struct rdv_mlx5_mini *minis, size_t n,
	     uint8_t *slot, size_t slot_size, union rdv_cqe *out)
{
	const half_record one_position = (half_record)(four_words){0, 1};

#pragma GCC unroll 8
	for (size_t i = 0; i < n; i++, next[0] += one_position) {
		memcpy(&out[i], &next[0], sizeof(next[0]));
		memcpy(&out[i].words[2], &next[1], sizeof(next[1]));
		out[i].wc.byte_len = rte_be_to_cpu_32(minis[i].byte_len);
	}
	for (size_t i = 0; unlikely(send) && i < n; i++)
		out[i].position = rdv_be16(minis[i].send_counter);
		/* The adapter wrote no owner here, and what is left could pass for one. */
#pragma GCC unroll 8
	for (size_t i = 0; i < n; i++, slot += slot_size)
		__atomic_store_n(&((struct rdv_mlx5_cqe *)slot)->control, RDV_MLX5_EMPTY,
				 __ATOMIC_RELAXED);
}

/* Begins the run whose title is at the cursor, if one is. */
static __rte_always_inline uint32_t
begin_run(struct rdmadev_cq *cq, struct run *run, half_record next[2])
{
	const struct rdv_mlx5_cqe *title = (const void *)cq->cursor;
	const uint32_t control = load_control(title);
	const void *minis = cq->cursor + cq->slot_size;
	union rdv_cqe record;
	uint32_t length;

	if (cq->classes[control] != RDV_ROW(RDV_CLASS_UNUSUAL))
		return 0;
	rte_io_rmb();
	length = run_length(cq, title);
	if (length == 0)
		return 0;
	if (unlikely(cq->span == 1))
		minis = rdv_ring_cqe(cq->ring, cq->span_end.slot);
	memcpy(run->minis, minis, sizeof(run->minis));
	run->solicited = (control & RDV_MLX5_SOLICITED) != 0;
	rdv_cqe_make(&record, class_of(control >> RDV_MLX5_OPCODE_SHIFT), decode(cq, title));
	if (unlikely(cq->needs_lookup != 0)) {
		run->next.key = record.key;
		find_xrc(cq, title, &run->next);
		record.key = run->next.key;
	}
	next[0] = (half_record)(four_words){record.key, record.counter, record.summary};
	next[1] = (half_record)(four_words){record.wc.qp_num, record.wc.imm, record.source,
					    record.slid_and_pkey};
	return length;
}

/* Decodes up to n records from the runs at the cursor, of which there may be none. */
static __rte_noinline uint32_t
expand_runs(struct rdmadev_cq *cq, union rdv_cqe *out, uint32_t n)
{
	struct run *run = (struct run *)cq->run_state;
	half_record next[2] = {run->halves[0], run->halves[1]};
	uint32_t left = cq->run_left, used = run->used, done = 0;
	const size_t slot_size = cq->slot_size;

	/* With no run recorded, the classes follow the lap, as begin_run() needs. */
	cq->run_left = 0;
	rdv_cq_pick_classes(cq);
	for (uint32_t step; done < n; done += step, left -= step, used += step) {
		bool send;

		if (left == 0) {
			left = begin_run(cq, run, next);
			if (left == 0)
				break;
			used = 0;
		} else if (used == RDV_MLX5_MINIS) {
			memcpy(run->minis, cq->cursor, sizeof(run->minis));
			used = 0;
		}
		send = (next[0][0] & RDV_KEY_RECV) == 0;
		step = RTE_MIN(RTE_MIN(n - done, left),
			       RTE_MIN((uint32_t)RDV_MLX5_MINIS - used, cq->span));
		if (step == RDV_MLX5_MINIS)
			expand_minis(next, send, run->minis, RDV_MLX5_MINIS, cq->cursor, slot_size,
				     out + done);
		else
			expand_minis(next, send, run->minis + used, step, cq->cursor, slot_size,
				     out + done);
		rdv_cq_advance(cq, step);
	}
	if (left != 0) {
		run->halves[0] = next[0];
		run->halves[1] = next[1];
		run->used = used;
		cq->run_left = left;
		rdv_cq_pick_classes(cq);
	}
	rdv_count(&cq->stats.compressed_cqes, done);
	return done;
}

/* Decodes up to n successes that carry their payload, of which there may be none. */
static __rte_noinline uint32_t
scatter_payloads(struct rdmadev_cq *cq, union rdv_cqe *out, uint32_t n)
{
	uint32_t done = 0;

	for (; done < n; done++) {
		const struct rdv_mlx5_cqe *cqe = (const void *)cq->cursor;
		const uint32_t control = load_control(cqe);
		const enum rdv_mlx5_format format = control & RDV_MLX5_FORMAT_MASK;
		const enum rdv_class class = class_of(control >> RDV_MLX5_OPCODE_SHIFT);

		if (cq->classes[control] == RDV_ROW(RDV_CLASS_EMPTY) ||
		    class == RDV_CLASS_UNUSUAL ||
		    (format != RDV_MLX5_INLINE_32 && format != RDV_MLX5_INLINE_64))
			break;
		rte_io_rmb();
		decode_success(cq, cqe, class, &out[done]);
		rdv_cq_advance(cq, 1);
	}
	return done;
}

static __rte_noinline void
decode_other(struct rdmadev_cq *cq, const struct rdv_mlx5_cqe *cqe, union rdv_cqe *out)
{
	enum rdv_mlx5_opcode opcode = cqe->control >> RDV_MLX5_OPCODE_SHIFT;

	rdv_cqe_make_void(out);
	if (opcode == RDV_MLX5_SEND_ERROR || opcode == RDV_MLX5_RECV_ERROR)
		decode_error(cq, cqe, opcode == RDV_MLX5_SEND_ERROR, out);
	else if (opcode == RDV_MLX5_SIGNATURE_ERROR)
		rdv_cq_bad_entry(cq, &cq->stats.signature_errors);
	else if (opcode == RDV_MLX5_NO_PACKET)
		return;
	else if (class_of(opcode) == RDV_CLASS_UNUSUAL)
		rdv_cq_bad_entry(cq, &cq->stats.bad_opcode);
	else if ((cqe->control & RDV_MLX5_FORMAT_MASK) == RDV_MLX5_COMPRESSED)
		rdv_cqe_make_unknown(cq, out, opcode == RDV_MLX5_SENT, decode(cq, cqe));
	else
		decode_success(cq, cqe, class_of(opcode), out);
}

static uint16_t
decode_unusual(struct rdmadev_cq *cq, union rdv_cqe *out, uint16_t n)
{
	const struct rdv_mlx5_cqe *cqe = (const void *)cq->cursor;
	uint32_t done = 0;

	if ((cq->attr.flags & RDMADEV_CQ_COMPRESSION) != 0)
		done = expand_runs(cq, out, n);
	if (done == 0 && rdv_cq_scatters(cq))
		done = scatter_payloads(cq, out, n);
	if (done != 0)
		return (uint16_t)done;
	if (cqe->control >> RDV_MLX5_OPCODE_SHIFT == RDV_MLX5_RESIZE)
		return rdv_cq_pass_marker(cq, out);
	decode_other(cq, cqe, out);
	rdv_cq_advance(cq, 1);
	return 1;
}

static __rte_always_inline uint64_t
read_ticks(const void *slot)
{
	const struct rdv_mlx5_cqe *cqe = slot;

	/* An error's syndromes take the timestamp's place. */
	return cqe->control >> RDV_MLX5_OPCODE_SHIFT <= RDV_MLX5_RECV_INV
		       ? rte_be_to_cpu_64(cqe->timestamp)
		       : 0;
}

static struct rdv_glance
glance(const struct rdmadev_cq *cq, const void *slot, bool odd_lap, uint32_t ahead)
{
	const struct run *run = (const struct run *)cq->run_state;
	enum rdv_mlx5_opcode opcode;
	uint8_t control;

	if (ahead < cq->run_left)
		return (struct rdv_glance){.slots = cq->run_left,
					   .receive = (run->next.key & RDV_KEY_RECV) != 0,
					   .solicited = run->solicited};
	control = load_control(slot);
	if (classify(cq, control, odd_lap) == RDV_CLASS_EMPTY)
		return (struct rdv_glance){0};
	rte_io_rmb();
	opcode = control >> RDV_MLX5_OPCODE_SHIFT;
	return (struct rdv_glance){
		.slots = RTE_MAX(run_length(cq, slot), 1u),
		.error = opcode > RDV_MLX5_NO_PACKET,
		.receive = class_of(opcode) >= RDV_CLASS_RECV,
		.solicited = (control & RDV_MLX5_SOLICITED) != 0,
		.marker = opcode == RDV_MLX5_RESIZE,
	};
}

static void
explain(struct rdv_explainer *explainer, const void *slot)
{
	rdv_mlx5_explain(explainer, slot, class_of(load_control(slot) >> RDV_MLX5_OPCODE_SHIFT),
			 decode(explainer->cq, slot));
}

static void
arm(struct rdmadev_cq *cq, bool solicited_only, uint32_t events)
{
	uint32_t word = rdv_mlx_arm_word(events, solicited_only ? ARM_SOLICITED : ARM_ANY) |
			((uint32_t)cq->consumed & MLX_NUMBER_MASK);

	rdv_mlx_write_record(cq->arm_record, word);
	rte_wmb();
	rdv_mlx_write_register(cq->arm_register, word, cq->cq_number);
}

static bool
carries_status(uint8_t status, bool datagram_recv __rte_unused)
{
	return rdv_mlx_carries_status(status, false);
}

static const struct rdv_reader mlx5 = {
	.cqe_size = sizeof(struct rdv_mlx5_cqe),
	.first_lane = offsetof(struct rdv_mlx5_cqe, path_bits) / 16,
	.double_slots = true,
	.few_words = true,
	.control = load_control,
	.decode = decode,
	.decode_unusual = decode_unusual,
	.ticks = read_ticks,
	.give_back = rdv_mlx_give_back,
};

RDV_DEFINE_PATHS(mlx5)

static struct rdv_format format = {
	.name = "mlx5",
	.max_slots = MLX_MAX_SLOTS,
	.max_qp_num = MLX_NUMBER_MASK,
	.ring_flags = RDMADEV_RING_USER_INDEX | RDMADEV_RING_ETHERNET,
	.cq_flags = RDMADEV_CQ_TIMESTAMPS | RDMADEV_CQ_COMPRESSION | RDMADEV_CQ_INLINE_SCATTER,
	.doorbell_align = sizeof(uint32_t),
	.arm_register_align = sizeof(uint64_t),
	.tick_mask = UINT64_MAX,
	.flush_style = RDV_FLUSH_BY_REQUEST,
	.resize_style = RDV_RESIZE_MARKER,
	.solicited_bit = true,
	.srq_numbers = true,
	.has_arm_record = true,
	RDV_PATHS(mlx5),
	.classify = classify,
	.layout = describe_layout,
	.glance = glance,
	.explain = explain,
	.arm = arm,
	.scatter = rdv_mlx5_scatter,
	.write_empty = rdv_mlx5_write_empty,
	.write = rdv_mlx5_write,
	.write_marker = rdv_mlx5_write_marker,
	.write_compressed = rdv_mlx5_write_compressed,
	.carries_status = carries_status,
};

RTE_INIT(register_mlx5_format)
{
	rdv_format_register_with(&format, &mlx5);
}
