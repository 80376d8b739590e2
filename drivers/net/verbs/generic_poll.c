/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning what ibv_poll_cq() gives into the library's records. */
#include "net/verbs/generic.h"

#define SHOWN_FLAGS (RDMADEV_WC_GRH | RDMADEV_WC_WITH_IMM | RDMADEV_WC_WITH_INV)

static_assert((int)RDMADEV_WC_GENERAL_ERR == (int)IBV_WC_GENERAL_ERR &&
		      (int)RDMADEV_WC_RECV_WRITE_IMM == (int)IBV_WC_RECV_RDMA_WITH_IMM &&
		      SHOWN_FLAGS == (IBV_WC_GRH | IBV_WC_WITH_IMM | IBV_WC_WITH_INV),
	      "completions have verbs' numbers");

/* Of a failed completion, verbs define only the id, QP, status and vendor code. */
static __rte_cold __rte_noinline void
convert_failure(const struct rdmadev_cq *cq, const struct ibv_wc *wc, union rdv_cqe *cqe)
{
	union rdv_ticket ticket = {.wr_id = wc->wr_id};

	*cqe = (union rdv_cqe){
		.wc.status = RTE_MIN(wc->status, IBV_WC_GENERAL_ERR),
		.wc.qp_num = wc->qp_num,
		.wc.vendor_err = wc->vendor_err,
	};
	cqe->key = rdv_key(wc->qp_num, ticket.kind | RDV_KEY_FAILED);
	cqe->counter = ticket.position;
	if (wc->status == IBV_WC_WR_FLUSH_ERR && !rdv_generic_is_live(cq->dev->priv, ticket.serial))
		cqe->key = RDV_KEY_VOID;
}

/* Built a word at a time: compilers assemble a structure's fields slowly. */
static __rte_always_inline void
convert_success(const struct ibv_wc *wc, union rdv_cqe *cqe)
{
	const uint64_t kept = (union rdv_ticket){.kind = UINT8_MAX, .position = UINT16_MAX}.wr_id;
	const union rdv_ticket ticket = {.wr_id = wc->wr_id};
	const uint32_t qp_num = wc->qp_num;
	uint64_t summary = 0, imm = 0, source = 0; /* The id ring has the rest of a send's. */

	if ((ticket.kind & RDV_KEY_RECV) != 0) {
		uint32_t flags = wc->wc_flags & SHOWN_FLAGS;

		summary = (uint64_t)wc->byte_len << 32 | (uint32_t)wc->opcode << 16;
		if (unlikely(flags != 0)) {
			summary |= flags << 24;
			if ((flags & RDMADEV_WC_WITH_IMM) != 0)
				imm = rte_be_to_cpu_32(wc->imm_data);
			else if ((flags & RDMADEV_WC_WITH_INV) != 0)
				imm = wc->invalidated_rkey;
		}
		if (unlikely(!ticket.connected)) {
			summary |= (uint32_t)wc->sl << 8;
			source = (uint64_t)wc->pkey_index << 48 | (uint64_t)wc->slid << 32 |
				 (uint32_t)wc->dlid_path_bits << 24 |
				 (wc->src_qp & RDMADEV_QP_NUM_MAX);
		}
	}
	cqe->words[0] = (ticket.wr_id & kept) | rdv_key(qp_num, 0);
	cqe->words[1] = summary;
	cqe->words[2] = imm << 32 | qp_num;
	cqe->words[3] = source;
}

static uint16_t
read_completions(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks __rte_unused,
		 uint16_t n)
{
	struct ibv_wc wcs[RDV_CHUNK];
	int got = ibv_poll_cq(cq->priv, n, wcs);

	if (got <= 0) {
		if (unlikely(got < 0))
			rdv_cq_bad_entry(cq, &cq->stats.bad_opcode);
		return 0;
	}
	for (int i = 0; i < got; i++) {
		if (likely(wcs[i].status == IBV_WC_SUCCESS))
			convert_success(&wcs[i], &cqes[i]);
		else
			convert_failure(cq, &wcs[i], &cqes[i]);
	}
	__atomic_store_n(&cq->consumed, cq->consumed + (uint64_t)got, __ATOMIC_RELEASE);
	return (uint16_t)got;
}

const struct rdv_format rdv_generic_format = {
	.name = "verbs",
	.max_qp_num = RDMADEV_QP_NUM_MAX,
	.read = {[RDMADEV_PATH_SCALAR] = read_completions},
};
