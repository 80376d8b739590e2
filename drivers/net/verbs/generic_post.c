/* SPDX-License-Identifier: BSD-3-Clause */
/* Turning a burst into the linked lists that libibverbs takes. */
#include "net/verbs/generic.h"
#include "net/verbs/run.h"

/* A longer burst, or one with more scatter entries, takes several lists and doorbells. */
#define LIST_REQUESTS 64
#define LIST_ENTRIES 256

static_assert(sizeof(struct rdmadev_sge) == sizeof(struct ibv_sge) &&
		      offsetof(struct rdmadev_sge, lkey) == offsetof(struct ibv_sge, lkey),
	      "a provider reads a lone scatter entry where it lies");
static_assert((int)RDMADEV_WR_SEND_INV == (int)IBV_WR_SEND_WITH_INV &&
		      (int)RDMADEV_SEND_INLINE == (int)IBV_SEND_INLINE,
	      "requests have verbs' numbers");

/* Room for the scatter lists of one list of requests. */
struct entries {
	unsigned int used;
	struct ibv_sge sges[LIST_ENTRIES];
};

static __rte_always_inline bool
has_room(const struct entries *entries, uint16_t num_more)
{
	return likely(num_more == 0) || entries->used + RDV_VERBS_MAX_SGE <= LIST_ENTRIES;
}

/* Makes one list without the empty entries, which some adapters take for 2 GiB. */
static __rte_always_inline int
join(struct entries *entries, const struct rdmadev_sge *first, const struct rdmadev_sge *more,
     uint16_t num_more, struct ibv_sge **list)
{
	int count = 0;

	if (likely(num_more == 0)) {
		*list = (struct ibv_sge *)(uintptr_t)first;
		return first->length != 0;
	}
	*list = &entries->sges[entries->used];
	for (uint16_t i = 0; i <= num_more; i++) {
		const struct rdmadev_sge *sge = i == 0 ? first : &more[i - 1];

		if (sge->length != 0)
			(*list)[count++] = (struct ibv_sge){sge->addr, sge->length, sge->lkey};
	}
	entries->used += (unsigned int)count;
	return count;
}

static __rte_always_inline uint64_t
ticket(uint64_t first, uint8_t kind, uint16_t position)
{
	return first | (union rdv_ticket){.kind = kind, .position = position}.wr_id;
}

/*
 * The requests had passed our checks and are in the id ring, where the consumer may already have
 * seen them. Some providers also fail without saying which they took. So all end as flushed.
 */
static __rte_cold __rte_noinline void
on_refusal(struct rdmadev_qp *qp)
{
	if (rdv_qp_state(qp) < RDMADEV_QP_ERROR)
		rdv_event_raise(&qp->source, RDMADEV_EVENT_QP_FATAL);
	rdv_verbs_qp_abort(qp);
}

/* A QP that failed during the post may have been flushed before it was published. */
static __rte_always_inline void
check_post(const struct rdv_wq *wq, struct rdmadev_qp *qp, int error)
{
	if (unlikely((error | __atomic_load_n(&wq->producer.refusal, __ATOMIC_RELAXED)) != 0))
		on_refusal(qp);
}

static __rte_always_inline void
convert_target(const struct rdmadev_send_wr *wr, struct ibv_send_wr *out, bool datagram)
{
	if (datagram) {
		out->wr.ud.ah = ((const struct rdv_verbs_ah *)wr->ah->priv)->handle;
		out->wr.ud.remote_qpn = wr->remote_qp_num;
		out->wr.ud.remote_qkey = wr->remote_qkey;
	} else if (unlikely(rdv_wr_is_atomic(wr->opcode))) {
		out->wr.atomic.remote_addr = wr->remote_addr;
		out->wr.atomic.compare_add = wr->compare_add;
		out->wr.atomic.swap = wr->swap;
		out->wr.atomic.rkey = wr->rkey;
	} else {
		out->wr.rdma.remote_addr = wr->remote_addr;
		out->wr.rdma.rkey = wr->rkey;
	}
	out->imm_data = wr->opcode == RDMADEV_WR_SEND_INV ? wr->imm : rte_cpu_to_be_32(wr->imm);
}

/* Converts a simple request, and those like it that follow. Returns how many, at most n. */
static __rte_always_inline uint32_t
convert_run(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
	    uint32_t n, struct ibv_send_wr *out, bool plain)
{
	const struct rdv_generic_qp *own = qp->priv;
	struct rdv_run run = rdv_run_begin(qp, post, wr, n, post->mask);
	uint64_t next_ticket = ticket(own->ticket, 0, post->head);
	const uint8_t opcode = plain ? RDMADEV_WR_SEND : wr->opcode;

	do {
		out->wr_id = next_ticket;
		next_ticket += ticket(0, 0, 1);
		out->next = out + 1;
		out->sg_list = (struct ibv_sge *)(uintptr_t)&wr->sge;
		out->num_sge = 1;
		out->opcode = opcode;
		out->send_flags = run.flags;
		if (!plain)
			convert_target(wr, out, false);
		out++;
	} while (rdv_run_step(&run, wr++));
	return rdv_run_end(qp, post, &run);
}

/* Converts one request of any kind. False, with rte_errno set, if it is not valid. */
static __rte_always_inline bool
convert_send(struct rdmadev_qp *qp, struct rdv_post *post, const struct rdmadev_send_wr *wr,
	     struct entries *entries, struct ibv_send_wr *out, bool datagram)
{
	const struct rdv_generic_qp *own = qp->priv;
	uint8_t flags = (wr->flags | qp->send_limits.forced_flags) &
			(RDV_CONTROL_FLAGS | RDMADEV_SEND_INLINE);
	uint32_t length;
	int error = rdv_send_check(&qp->send_limits, wr, &length);

	if (datagram && error == 0)
		error = rdv_datagram_check(qp, wr);
	/* Some providers refuse this at the post, which would fail the QP with no telling why. */
	if (rdv_wr_is_atomic(wr->opcode) && wr->remote_addr % sizeof(uint64_t) != 0)
		error = EINVAL;
	if (unlikely(error != 0)) {
		rte_errno = error;
		return false;
	}
	out->wr_id = ticket(own->ticket, 0, post->head);
	if (rdv_post_send(&qp->sq, post, wr->wr_id, length, rdv_wr_wc_opcode(wr->opcode),
			  rdv_wr_wc_flags(wr->opcode), (flags & RDMADEV_SEND_SIGNALED) != 0))
		flags |= RDMADEV_SEND_SIGNALED;
	out->next = out + 1;
	out->num_sge = join(entries, &wr->sge, wr->more, wr->num_more, &out->sg_list);
	out->opcode = wr->opcode;
	out->send_flags = flags;
	convert_target(wr, out, datagram);
	return true;
}

/* Posts one list. Returns how many requests it took; 0, with rte_errno set, if none. */
static __rte_always_inline uint16_t
post_send_list(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n, bool datagram)
{
	const struct rdv_generic_qp *own = qp->priv;
	struct ibv_send_wr list[LIST_REQUESTS], *bad;
	struct entries entries;
	struct rdv_post post;
	uint16_t i = 0;

	entries.used = 0;
	n = rdv_post_begin(&qp->sq, &post, RTE_MIN(n, LIST_REQUESTS));
	while (i < n) {
		if (!datagram && likely(rdv_send_is_simple(&qp->send_limits, &wr[i])))
			i += wr[i].opcode == RDMADEV_WR_SEND
				     ? convert_run(qp, &post, &wr[i], n - i, &list[i], true)
				     : convert_run(qp, &post, &wr[i], n - i, &list[i], false);
		else if (has_room(&entries, wr[i].num_more) &&
			 convert_send(qp, &post, &wr[i], &entries, &list[i], datagram))
			i++;
		else
			break;
	}
	if (unlikely(i == 0))
		return 0;
	list[i - 1].next = NULL;
	rdv_post_end(&qp->sq, &post, i);
	check_post(&qp->sq, qp, ibv_post_send(own->verbs.handle, list, &bad));
	return i;
}

static __rte_always_inline uint16_t
post_sends(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n, bool datagram)
{
	uint16_t done = 0, taken;

	do {
		taken = post_send_list(qp, wr + done, n - done, datagram);
		done += taken;
	} while (unlikely(done < n) && taken != 0);
	return done;
}

uint16_t
rdv_generic_post_send(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return post_sends(qp, wr, n, false);
}

uint16_t
rdv_generic_post_datagram(struct rdmadev_qp *qp, const struct rdmadev_send_wr *wr, uint16_t n)
{
	return post_sends(qp, wr, n, true);
}

/* Returns false, with rte_errno set, for a request that is not valid. */
static __rte_always_inline bool
convert_recv(const struct rdv_limits *limits, const struct rdmadev_recv_wr *wr,
	     struct entries *entries, struct ibv_recv_wr *out, uint32_t *length)
{
	int error = rdv_recv_check(limits, wr, length);

	if (unlikely(error != 0)) {
		rte_errno = error;
		return false;
	}
	out->next = out + 1;
	out->num_sge = join(entries, &wr->sge, wr->more, wr->num_more, &out->sg_list);
	return true;
}

/* Converts the leading requests of one buffer, short of the id ring's end. Returns how many. */
static __rte_always_inline uint32_t
convert_buffers(const struct rdv_generic_qp *own, struct rdv_post *post,
		const struct rdmadev_recv_wr *wr, uint32_t n, struct ibv_recv_wr *out)
{
	const uint32_t slot = post->head & post->mask;
	const uint64_t step = ticket(0, 0, 1);
	uint64_t next_ticket = ticket(own->ticket, RDV_KEY_RECV, post->head);
	uint64_t info = rdv_info_make(post->head, RDMADEV_WC_RECV, 0, 0).word;
	uint32_t i;

	n = RTE_MIN(n, post->mask + 1 - slot);
	for (i = 0; i < n && likely(wr->num_more == 0 && wr->sge.length != 0); i++, wr++, out++) {
		rdv_entry_write(&post->entries[slot + i], wr->wr_id,
				(union rdv_info){.word = (uint64_t)wr->sge.length << 32 | info++});
		*out = (struct ibv_recv_wr){next_ticket, out + 1,
					    (struct ibv_sge *)(uintptr_t)&wr->sge, 1};
		next_ticket += step;
	}
	post->head += i;
	return i;
}

static __rte_always_inline uint16_t
post_recv_list(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	const struct rdv_generic_qp *own = qp->priv;
	struct ibv_recv_wr list[LIST_REQUESTS], *bad;
	struct entries entries;
	struct rdv_post post;
	uint32_t length, i;

	entries.used = 0;
	n = rdv_post_begin(&qp->rq, &post, RTE_MIN(n, LIST_REQUESTS));
	i = convert_buffers(own, &post, wr, n, list);
	wr += i;
	for (; i < n && has_room(&entries, wr->num_more); i++, wr++) {
		if (!convert_recv(&qp->recv_limits, wr, &entries, &list[i], &length))
			break;
		list[i].wr_id = ticket(own->ticket, RDV_KEY_RECV, post.head);
		rdv_post_recv(&post, wr->wr_id, length);
	}
	if (unlikely(i == 0))
		return 0;
	list[i - 1].next = NULL;
	rdv_post_end(&qp->rq, &post, i);
	check_post(&qp->rq, qp, ibv_post_recv(own->verbs.handle, list, &bad));
	return i;
}

uint16_t
rdv_generic_post_recv(struct rdmadev_qp *qp, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	uint16_t done = 0, taken;

	do {
		taken = post_recv_list(qp, wr + done, n - done);
		done += taken;
	} while (unlikely(done < n) && taken != 0);
	return done;
}

/* Nothing but a CQE leads the consumer to an SRQ's entry, so a refused one can be taken back. */
static __rte_cold __rte_noinline void
withdraw(struct rdmadev_srq *srq, uint16_t from, uint16_t to, int error)
{
	for (uint16_t i = from; i < to; i++)
		rdv_entry_write(&srq->entries[rdv_srq_slot(srq, i)], 0,
				rdv_info_make(RDV_SRQ_FREE, 0, 0, 0));
	rte_errno = error == EINVAL ? EINVAL : ENOSPC;
}

static __rte_always_inline uint16_t
post_srq_list(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	const struct rdv_verbs_srq *own = srq->priv;
	struct ibv_recv_wr list[LIST_REQUESTS], *bad = list;
	struct entries entries;
	uint32_t length;
	uint16_t i;
	int error;

	entries.used = 0;
	n = rdv_srq_post_begin(srq, RTE_MIN(n, LIST_REQUESTS));
	for (i = 0; i < n && has_room(&entries, wr->num_more); i++, wr++) {
		uint16_t slot = rdv_srq_slot(srq, i);

		if (!convert_recv(&srq->limits, wr, &entries, &list[i], &length))
			break;
		list[i].wr_id = ticket(RDV_GENERIC_SRQ_SERIAL, RDV_KEY_RECV, slot);
		rdv_srq_post(srq, slot, wr->wr_id, length);
	}
	if (unlikely(i == 0))
		return 0;
	list[i - 1].next = NULL;
	error = ibv_post_srq_recv(own->handle, list, &bad);
	if (unlikely(error != 0)) {
		withdraw(srq, (uint16_t)(bad - list), i, error);
		i = (uint16_t)(bad - list);
	}
	rdv_srq_post_end(srq, i);
	return i;
}

uint16_t
rdv_generic_post_srq(struct rdmadev_srq *srq, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	uint16_t done = 0, taken;

	do {
		taken = post_srq_list(srq, wr + done, n - done);
		done += taken;
	} while (unlikely(done < n) && taken != 0);
	return done;
}
