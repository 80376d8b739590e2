/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive WQEs for mlx5 and mlx4: a scatter list, with an end mark if it does not fill its slot. */
#include "net/verbs/direct.h"

static __rte_always_inline void
write_end_mark(union rdv_segment *segment)
{
	*segment = (union rdv_segment){.data.lkey = RTE_BE32(MLX_END_OF_LIST_KEY)};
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

/* The same, quickly for one buffer, which no limit forbids. */
static __rte_always_inline int64_t
write_receive(const struct rdv_limits *limits, const struct rdmadev_recv_wr *wr,
	      union rdv_segment *list, unsigned int room)
{
	uint32_t length = wr->sge.length;

	if (unlikely(wr->num_more != 0 || length == 0))
		return write_list(limits, wr, list, room);
	rdv_write_data_wide(list, &wr->sge);
	if (room > 1)
		write_end_mark(list + 1);
	return length;
}

/* Writes any requests, up to the first that is not valid. Returns how many. */
static uint32_t
write_receives(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_recv_wr *wr,
	       uint32_t n)
{
	const struct rdv_direct_rq rq = rdv_direct_qp(qp)->rq;
	uint32_t i;

	for (i = 0; i < n; i++, wr++) {
		union rdv_segment *wqe = rq.wqes + (size_t)(post->head & rq.mask) * rq.segments;
		int64_t length = write_receive(&qp->recv_limits, wr, wqe, rq.segments);

		if (unlikely(length < 0))
			break;
		rdv_post_recv(post, wr->wr_id, (uint32_t)length);
	}
	return i;
}

static __rte_always_inline uint16_t
publish(struct rdmadev_qp *qp, const struct rdv_post *post, uint32_t count)
{
	if (likely(count != 0)) {
		rdv_post_end(&qp->rq, post, (uint16_t)count);
		rdv_write_record(rdv_direct_qp(qp)->rq.record, post->head);
	}
	return (uint16_t)count;
}

static uint16_t
post_recv(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	struct rdv_post post;

	n = rdv_post_begin(&qp->rq, &post, n);
	return publish(qp, &post, write_receives(qp, &post, wr, n));
}

/* The thread sanitizer cannot see that the doorbell orders these wide stores of id entries. */
#if defined(RTE_ARCH_X86_64) && !defined(__SANITIZE_THREAD__)
#include "queue/kernel_avx2.h"

#define GROUP 4

/* Sixteen bytes of each of two requests. */
static __rte_always_inline RDV_AVX2 __m256i
load_pair(const void *field)
{
	return _mm256_loadu2_m128i(RTE_PTR_ADD(field, sizeof(struct rdmadev_recv_wr)), field);
}

static __rte_always_inline RDV_AVX2 void
write_pair(const struct rdmadev_recv_wr *wr, __m256i sges, __m256i infos, void *wqes, void *entries)
{
	const __m256i order = _mm256_broadcastsi128_si256(RDV_DATA_ORDER);
	__m256i lengths = _mm256_slli_epi64(sges, 32);

	_mm256_storeu_si256(wqes, _mm256_shuffle_epi8(sges, order));
	_mm256_storeu_si256(
		entries, _mm256_blend_epi32(_mm256_or_si256(lengths, infos), load_pair(wr), 0x33));
}

/* Writes whole groups of single buffers, short of the ring's end. Returns how many requests. */
static __rte_always_inline RDV_AVX2 uint32_t
write_groups(const struct rdv_direct_rq *rq, struct rdv_post *post,
	     const struct rdmadev_recv_wr *wr, uint32_t n)
{
	const uint32_t slot = post->head & rq->mask;
	const int64_t info =
		(int64_t)rdv_info_make(post->head, RDMADEV_WC_RECV, RDV_ENTRY_DOORBELL, 0).word;
	const __m256i two = _mm256_set1_epi64x(2),
		      length_bits = _mm256_setr_epi32(0, 0, -1, 0, 0, 0, -1, 0);
	__m256i infos = _mm256_setr_epi64x(0, info, 0, info + 1);
	struct rdv_entry *entries = &post->entries[post->head & post->mask];
	union rdv_segment *wqes = &rq->wqes[slot];
	uint32_t i;

	n = RTE_ALIGN_FLOOR(RTE_MIN(n, rq->mask + 1 - slot), GROUP);
	for (i = 0; i < n; i += GROUP, wr += GROUP) {
		__m256i first = load_pair(&wr[0].sge), second = load_pair(&wr[2].sge);
		__m256i empty =
			_mm256_cmpeq_epi32(_mm256_min_epu32(first, second), _mm256_setzero_si256());

		if (unlikely((wr[0].num_more | wr[1].num_more | wr[2].num_more | wr[3].num_more) !=
				     0 ||
			     !_mm256_testz_si256(empty, length_bits)))
			break;
		write_pair(&wr[0], first, infos, &wqes[i], &entries[i]);
		infos = _mm256_add_epi64(infos, two);
		write_pair(&wr[2], second, infos, &wqes[i + 2], &entries[i + 2]);
		infos = _mm256_add_epi64(infos, two);
	}
	post->head += i;
	return i;
}

/* Takes over from a group that could not be written as one. */
static __rte_noinline uint16_t
finish_post(struct rdmadev_qp *qp, struct rdv_post post, const struct rdmadev_recv_wr *wr,
	    uint32_t done, uint32_t n)
{
	return publish(qp, &post, done + write_receives(qp, &post, wr + done, n - done));
}

static RDV_AVX2 uint16_t
post_recv_avx2(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	const struct rdv_direct_rq *rq = &rdv_direct_qp(qp)->rq;
	struct rdv_post post;
	uint32_t done;

	n = rdv_post_begin(&qp->rq, &post, n);
	done = write_groups(rq, &post, wr, n);
	return done == n ? publish(qp, &post, done) : finish_post(qp, post, wr, done, n);
}
#endif

void
rdv_direct_pick_recv(struct rdmadev_qp *qp)
{
	qp->burst.post_recv = post_recv;
#ifdef GROUP
	/* The CQ's path has been chosen from the CPU and EAL's limit. */
	if (qp->rq.cq != NULL && qp->rq.cq->attr.path >= RDMADEV_PATH_AVX2 &&
	    rdv_direct_qp(qp)->rq.segments == 1)
		qp->burst.post_recv = post_recv_avx2;
#endif
}

uint16_t
rdv_direct_post_srq(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	const struct rdv_direct_rq rq = ((const struct rdv_direct_srq *)srq->priv)->rq;
	uint16_t i, slot;

	n = rdv_srq_post_begin(srq, n);
	if (unlikely(n == 0))
		return 0;
	slot = rdv_srq_slot(srq, 0);
	for (i = 0; i < n; i++, wr++) {
		union rdv_segment *wqe = rq.wqes + (size_t)slot * rq.segments;
		int64_t length = write_receive(&srq->limits, wr, wqe + 1, rq.segments - 1);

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
