/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive WQEs for mlx5 and mlx4: a scatter list, with an end mark if it does not fill its slot. */
#include "net/verbs/direct.h"

#define END_OF_LIST_KEY 0x100

static __rte_always_inline void
write_end_mark(union rdv_segment *segment)
{
	*segment = (union rdv_segment){.data.lkey = RTE_BE32(END_OF_LIST_KEY)};
}

/* Writes any list. Returns its length, or -1 with rte_errno set. */
static __rte_noinline int64_t
write_list(const struct rdv_limits *limits, const struct rdmadev_recv_wr *wr,
	   union rdv_segment *list, unsigned int room)
{
	unsigned int count = 0;
	uint32_t length;
	int error = rdv_recv_check(limits, wr, &length);

	if (error != 0) {
		rte_errno = error;
		return -1;
	}
	for (unsigned int i = 0; i <= wr->num_more; i++) {
		const struct rdmadev_sge *sge = i == 0 ? &wr->sge : &wr->more[i - 1];

		if (sge->length != 0)
			rdv_write_data(&list[count++], sge);
	}
	if (count < room)
		write_end_mark(&list[count]);
	return length;
}

/* The same, quickly for one buffer. */
static __rte_always_inline int64_t
write_receive(const struct rdv_limits *limits, uint32_t max_length,
	      const struct rdmadev_recv_wr *wr, union rdv_segment *list, unsigned int room)
{
	uint32_t length = wr->sge.length;

	if (unlikely(wr->num_more != 0 || length - 1 >= max_length))
		return write_list(limits, wr, list, room);
	rdv_write_data(list, &wr->sge);
	if (room > 1)
		write_end_mark(list + 1);
	return length;
}

static __rte_always_inline uint16_t
post_recv(struct rdmadev_qp *qp, const struct rdv_direct_rq *rq, unsigned int segments,
	  const struct rdmadev_recv_wr *wr, uint16_t n)
{
	uint32_t max_length = qp->recv_limits.max_length;
	union rdv_segment *wqes = rq->wqes;
	uint16_t mask = rq->mask;
	struct rdv_post post;
	uint16_t i;

	n = rdv_post_begin(&qp->rq, &post, n);
	for (i = 0; i < n; i++, wr++) {
		union rdv_segment *wqe = wqes + (size_t)(post.head & mask) * segments;
		int64_t length = write_receive(&qp->recv_limits, max_length, wr, wqe, segments);

		if (unlikely(length < 0))
			break;
		rdv_post_recv(&post, wr->wr_id, (uint32_t)length);
	}
	if (likely(i != 0)) {
		rdv_post_end(&qp->rq, &post, i);
		rdv_write_record(rq->record, post.head);
	}
	return i;
}

uint16_t
rdv_direct_post_recv(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	const struct rdv_direct_rq *rq = &((const struct rdv_direct_qp *)qp->priv)->rq;

	if (likely(rq->segments == 1))
		return post_recv(qp, rq, 1, wr, n);
	return post_recv(qp, rq, rq->segments, wr, n);
}

uint16_t
rdv_direct_post_srq(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	const struct rdv_direct_rq rq = ((const struct rdv_direct_srq *)srq->priv)->rq;
	uint32_t max_length = srq->limits.max_length;
	uint16_t i, slot;

	n = rdv_srq_post_begin(srq, n);
	if (unlikely(n == 0))
		return 0;
	slot = rdv_srq_slot(srq, 0);
	for (i = 0; i < n; i++, wr++) {
		union rdv_segment *wqe = rq.wqes + (size_t)slot * rq.segments;
		int64_t length =
			write_receive(&srq->limits, max_length, wr, wqe + 1, rq.segments - 1);

		if (unlikely(length < 0))
			break;
		rdv_srq_post(srq, slot, wr->wr_id, (uint32_t)length);
		slot = rdv_srq_slot(srq, i + 1);
		wqe->link.next = rte_cpu_to_be_16(slot);
	}
	if (likely(i != 0)) {
		rdv_srq_post_end(srq, i);
		rdv_write_record(rq.record, srq->free_head);
	}
	return i;
}
