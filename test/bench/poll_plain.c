/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two references on an mlx5 ring. The plain loop is what a careful user of direct verbs would
 * write: scalar, without locks, fences or statistics, trusting the ring, and filling all of the
 * same record as we do. The floor reads only the ownership bytes.
 */
#include <endian.h>

#include <infiniband/mlx5dv.h>
#include <rte_branch_prediction.h>
#include <rte_malloc.h>

#include "poll.h"
#include "rig/cqe_layout.h"

#define CONSUMER_INDEX_MASK 0xffffff
#define PATH_BITS_MASK 0x7f
#define SL_MASK 0xf
#define GRH_MASK (3 * RIG_MLX5_GRH_IN_BUFFER)

struct sent {
	uint64_t wr_id;
	uint32_t length;
	uint8_t opcode, flags;
};

struct plain_qp {
	struct sent *sends;
	uint64_t *receives;
	uint16_t send_mask, recv_mask;
	uint16_t send_tail, recv_tail; /* From which a post would know its room. */
};

struct plain_cq {
	const struct mlx5_cqe64 *ring;
	__be32 *record;
	uint32_t slots, index;
	struct plain_qp qps[POLL_MAX_QPS]; /* By the low bits of the number. */
};

static __rte_always_inline bool
is_ready(uint8_t op_own, uint32_t index, uint32_t slots)
{
	return (op_own & MLX5_CQE_OWNER_MASK) == !!(index & slots) &&
	       op_own >> RIG_MLX5_OPCODE_SHIFT != MLX5_CQE_INVALID;
}

static __rte_always_inline void
fill_receive(struct rdmadev_wc *wc, const struct mlx5_cqe64 *cqe, uint8_t opcode)
{
	static const uint8_t flags[] = {
		[MLX5_CQE_RESP_WR_IMM] = RDMADEV_WC_WITH_IMM,
		[MLX5_CQE_RESP_SEND_IMM] = RDMADEV_WC_WITH_IMM,
		[MLX5_CQE_RESP_SEND_INV] = RDMADEV_WC_WITH_INV,
	};
	uint32_t source = be32toh(cqe->flags_rqpn), imm = be32toh(cqe->imm_inval_pkey);

	wc->sl = source >> RIG_MLX5_SL_SHIFT & SL_MASK;
	wc->opcode = opcode == MLX5_CQE_RESP_WR_IMM ? RDMADEV_WC_RECV_WRITE_IMM : RDMADEV_WC_RECV;
	wc->flags = flags[opcode] | (source & GRH_MASK ? RDMADEV_WC_GRH : 0);
	wc->byte_len = be32toh(cqe->byte_cnt);
	wc->imm = imm;
	wc->src_qp = source;
	wc->dlid_path_bits = cqe->ml_path & PATH_BITS_MASK;
	wc->slid = be16toh(cqe->slid);
	wc->pkey_index = imm;
}

static __rte_noinline uint32_t
plain_poll(struct plain_cq *restrict cq, struct rdmadev_wc *restrict wc, uint32_t n)
{
	uint32_t done;

	for (done = 0; done < n; done++, wc++) {
		uint32_t index = cq->index + done, number;
		const struct mlx5_cqe64 *cqe = &cq->ring[index & (cq->slots - 1)];
		uint8_t op_own = __atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE);
		uint8_t opcode = op_own >> RIG_MLX5_OPCODE_SHIFT;
		struct plain_qp *qp;
		uint16_t counter;

		if (!is_ready(op_own, index, cq->slots))
			break;
		if (unlikely(opcode > MLX5_CQE_RESP_SEND_INV))
			errx(1, "the plain loop met an error CQE");
		number = be32toh(cqe->sop_drop_qpn) & RIG_QP_MASK;
		counter = be16toh(cqe->wqe_counter);
		qp = &cq->qps[number % POLL_MAX_QPS];
		if (opcode == MLX5_CQE_REQ) {
			const struct sent *sent = &qp->sends[counter & qp->send_mask];

			*wc = (struct rdmadev_wc){sent->wr_id, .opcode = sent->opcode,
						  .flags = sent->flags, .byte_len = sent->length};
			qp->send_tail = counter + 1;
		} else {
			wc->wr_id = qp->receives[counter & qp->recv_mask];
			wc->status = RDMADEV_WC_SUCCESS;
			fill_receive(wc, cqe, opcode);
			qp->recv_tail = counter + 1;
		}
		wc->qp_num = number;
	}
	if (done > 0) {
		cq->index += done;
		__atomic_store_n(cq->record, htobe32(cq->index & CONSUMER_INDEX_MASK),
				 __ATOMIC_RELEASE);
	}
	return done;
}

static __rte_noinline uint32_t
floor_poll(void *state, uint32_t n)
{
	struct plain_cq *cq = state;
	const struct mlx5_cqe64 *ring = cq->ring;
	uint32_t slots = cq->slots, first = cq->index, index = first;

	while (index - first < n &&
	       is_ready(__atomic_load_n(&ring[index & (slots - 1)].op_own, __ATOMIC_RELAXED), index,
			slots))
		index++;
	cq->index = index;
	return index - first;
}

static struct plain_qp *
plain_qp(const struct poll_side *side, uint32_t i)
{
	struct plain_cq *cq = side->state;

	return &cq->qps[side->adapter_qps[i]->number % POLL_MAX_QPS];
}

static void
plain_open(struct poll_side *side)
{
	struct plain_cq *cq = side->state = rte_zmalloc(NULL, sizeof(*cq), 0);

	RIG_CHECK(cq != NULL);
	poll_verbs_open(side);
	cq->ring = (const void *)side->ring->ring;
	cq->record = side->ring->doorbell;
	cq->slots = side->ring->slots;
	for (uint32_t i = 0; i < side->shape->qps; i++) {
		const struct rig_qp *adapter = side->adapter_qps[i];
		struct plain_qp *qp = plain_qp(side, i);

		RIG_CHECK(qp->sends == NULL);
		qp->sends = rte_calloc(NULL, adapter->sq.slots, sizeof(*qp->sends), 0);
		qp->receives = rte_calloc(NULL, adapter->rq.slots, sizeof(*qp->receives), 0);
		qp->send_mask = adapter->sq.slots - 1;
		qp->recv_mask = adapter->rq.slots - 1;
		RIG_CHECK(qp->sends != NULL && qp->receives != NULL);
	}
}

static void
plain_close(struct poll_side *side)
{
	for (uint32_t i = 0; i < side->shape->qps; i++) {
		rte_free(plain_qp(side, i)->sends);
		rte_free(plain_qp(side, i)->receives);
	}
	rte_free(side->state);
	poll_verbs_close(side);
}

static void
post(struct poll_side *side, const struct poll_request *request)
{
	struct plain_qp *qp = plain_qp(side, request->qp);

	poll_touch_wqe(side, request);
	if (request->send)
		qp->sends[request->position & qp->send_mask] =
			(struct sent){request->wr_id, POLL_SEND_BYTES, RDMADEV_WC_SEND, 0};
	else
		qp->receives[request->position & qp->recv_mask] = request->wr_id;
}

static __rte_always_inline uint32_t
poll_once(void *cq, uint32_t n)
{
	return plain_poll(cq, poll_burst.records, n);
}

static void
plain_drain(struct poll_side *side, uint32_t count, struct rdmadev_wc *kept)
{
	poll_drain(side->state, count, side->shape->burst, kept, poll_once, poll_keep_record);
}

static void
floor_drain(struct poll_side *side, uint32_t count, struct rdmadev_wc *kept __rte_unused)
{
	poll_drain(side->state, count, side->shape->burst, NULL, floor_poll, poll_keep_record);
}

const struct poll_ops poll_plain = {
	.name = "a plain loop",
	.open = plain_open,
	.close = plain_close,
	.post = post,
	.drain = plain_drain,
};

const struct poll_ops poll_floor = {
	.name = "reading only the ownership bytes",
	.open = plain_open,
	.close = plain_close,
	.post = post,
	.drain = floor_drain,
	.blind = true,
};
