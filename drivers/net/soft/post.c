/* SPDX-License-Identifier: BSD-3-Clause */
/* The producers' side: requests become WQEs, and a doorbell tells the engine. */
#include "net/soft/qp.h"

/* From here to their ends, a request and a WQE are laid out alike. */
#define REMOTE_PART(object) offsetof(typeof(object), remote_addr)

static_assert(sizeof(struct rdv_soft_wqe) - REMOTE_PART(struct rdv_soft_wqe) ==
		      sizeof(struct rdmadev_send_wr) - REMOTE_PART(struct rdmadev_send_wr),
	      "the remote parts differ");

static __rte_always_inline void
copy_list(struct rdmadev_sge *to, const struct rdmadev_sge *first, const struct rdmadev_sge *more,
	  uint16_t num_more)
{
	to[0] = *first;
	for (uint16_t i = 0; unlikely(i < num_more); i++)
		to[i + 1] = more[i];
}

static void
copy_inline(uint8_t *to, const struct rdmadev_send_wr *wr)
{
	for (unsigned int i = 0; i <= wr->num_more; i++) {
		const struct rdmadev_sge *entry = i == 0 ? &wr->sge : &wr->more[i - 1];

		if (entry->length != 0)
			memcpy(to, (const void *)(uintptr_t)entry->addr, entry->length);
		to += entry->length;
	}
}

static __rte_always_inline void
write_send(struct rdv_soft_wqe *restrict wqe, const struct rdmadev_send_wr *restrict wr,
	   uint8_t flags, uint32_t length)
{
	wqe->opcode = wr->opcode;
	wqe->flags = flags;
	wqe->count = wr->num_more + 1;
	wqe->imm = wr->imm;
	wqe->length = length;
	memcpy(RTE_PTR_ADD(wqe, REMOTE_PART(*wqe)), RTE_PTR_ADD(wr, REMOTE_PART(*wr)),
	       sizeof(*wqe) - REMOTE_PART(*wqe));
	if ((flags & RDMADEV_SEND_INLINE) != 0)
		copy_inline((uint8_t *)wqe->entries, wr);
	else
		copy_list(wqe->entries, &wr->sge, wr->more, wr->num_more);
}

uint16_t
rdv_soft_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	const uint8_t kept = RDMADEV_SEND_FENCE | RDMADEV_SEND_SOLICITED | RDMADEV_SEND_INLINE;
	const struct rdv_soft_qp *soft = qp->priv;
	const struct rdv_soft_wqes wqes = soft->sends;
	const struct rdv_limits limits = qp->send_limits;
	const bool datagrams = soft->transport == ROCE_UD;
	struct rdv_post post;
	uint16_t i;

	n = rdv_post_begin(&qp->sq, &post, n);
	for (i = 0; i < n; i++, wr++) {
		struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&wqes, post.head);
		uint8_t flags = (wr->flags & kept) | (i == 0 ? RDV_SOFT_WQE_DOORBELL : 0);
		bool signaled = ((wr->flags | limits.forced_flags) & RDMADEV_SEND_SIGNALED) != 0;
		uint32_t length;
		int error = rdv_send_check(&limits, wr, &length);

		if (unlikely(datagrams) && error == 0)
			error = rdv_datagram_check(qp, wr);
		if (unlikely(error != 0)) {
			rte_errno = error;
			break;
		}
		if (rdv_post_send(&qp->sq, &post, wr->wr_id, length, rdv_wr_wc_opcode(wr->opcode),
				  rdv_wr_wc_flags(wr->opcode), signaled))
			flags |= RDMADEV_SEND_SIGNALED;
		write_send(wqe, wr, flags, length);
	}
	if (likely(i != 0)) {
		rdv_post_end(&qp->sq, &post, i);
		rdv_soft_bell_ring(&soft->engine->send_bells, soft->slot);
	}
	return i;
}

/* Returns false, with rte_errno set, if the request is not valid. */
static __rte_always_inline bool
write_recv(const struct rdv_soft_wqes *wqes, uint16_t position, const struct rdv_limits *limits,
	   const struct rdmadev_recv_wr *wr, uint32_t *length)
{
	struct rdmadev_sge *entries = rdv_soft_wqe_at(wqes, position);
	int error = rdv_recv_check(limits, wr, length);

	if (unlikely(error != 0)) {
		rte_errno = error;
		return false;
	}
	copy_list(entries, &wr->sge, wr->more, wr->num_more);
	for (unsigned int i = wr->num_more + 1; unlikely(i < wqes->max_sge); i++)
		entries[i].length = 0;
	return true;
}

uint16_t
rdv_soft_post_recv(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	const struct rdv_soft_qp *soft = qp->priv;
	const struct rdv_soft_wqes wqes = soft->recvs;
	struct rdv_post post;
	uint32_t length;
	uint16_t i;

	n = rdv_post_begin(&qp->rq, &post, n);
	for (i = 0; i < n && write_recv(&wqes, post.head, &qp->recv_limits, &wr[i], &length); i++)
		rdv_post_recv(&post, wr[i].wr_id, length);
	if (likely(i != 0)) {
		rdv_post_end(&qp->rq, &post, i);
		rdv_soft_bell_ring(&soft->engine->recv_bells, soft->slot);
	}
	return i;
}

uint16_t
rdv_soft_post_srq(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	struct rdv_soft_srq *soft = srq->priv;
	const struct rdv_soft_wqes wqes = soft->wqes;
	uint16_t head = soft->head;
	uint16_t i;

	n = rdv_srq_post_begin(srq, n);
	for (i = 0; i < n; i++) {
		uint16_t slot = rdv_srq_slot(srq, i);
		uint32_t length;

		if (!write_recv(&wqes, slot, &srq->limits, &wr[i], &length))
			break;
		rdv_srq_post(srq, slot, wr[i].wr_id, length);
		soft->order[head++ & wqes.mask] = slot;
	}
	rdv_srq_post_end(srq, i);
	/* Pairs with the acquire in the responder. */
	__atomic_store_n(&soft->head, head, __ATOMIC_RELEASE);
	return i;
}

/* The consumer's part of inline scatter. The engine has checked the keys. */
uint8_t
rdv_soft_scatter_from_cqe(const struct rdv_wq *wq, uint16_t slot, const void *data, uint32_t length)
{
	const struct rdv_soft_qp *soft = wq->qp->priv;
	const uint8_t *from = data;
	struct rdv_soft_list list;

	if (wq == &wq->qp->sq)
		list = rdv_soft_send_list(rdv_soft_wqe_at(&soft->sends, slot));
	else
		list = rdv_soft_recv_list(soft->srq != NULL ? &soft->srq->wqes : &soft->recvs,
					  slot);
	for (uint32_t i = 0; i < list.count && length != 0; i++) {
		uint32_t piece = RTE_MIN(length, list.entries[i].length);

		if (piece != 0)
			memcpy((void *)(uintptr_t)list.entries[i].addr, from, piece);
		from += piece;
		length -= piece;
	}
	return length == 0 ? RDMADEV_WC_SUCCESS : RDMADEV_WC_LOC_LEN_ERR;
}
