/* SPDX-License-Identifier: BSD-3-Clause */
/* Sending from mbufs and receiving into them. */
#include <rte_errno.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>

#include <rdmadev.h>

#include "queue/counter.h"
#include "queue/qp.h"
#include "queue/srq.h"
#include "rdmadev/alloc.h"
#include "rdmadev/log.h"

/* One post takes at most this many requests, with this many mbufs among them. */
#define BATCH 64
#define BATCH_SEGMENTS (2 * RDMADEV_MBUF_MAX_SEGMENTS)

struct keys {
	struct rdv_mr_range
		recent; /* Where the last buffer was, and so the next is likely to be. */
	unsigned int count;
	struct rdmadev_mr *regions[RDMADEV_MBUF_MAX_REGIONS];
};

struct rdmadev_mbuf_sender {
	struct rdmadev_qp *qp;
	uint16_t max_segments;
	struct keys keys;
};

struct rdmadev_mbuf_receiver {
	struct rdmadev_mbuf_receiver_attr attr;
	uint16_t segments;	/* In each receive; 0 without a pool. */
	uint16_t segment_bytes; /* In each of those. */
	uint16_t header_bytes;	/* Received into the headroom. */
	uint64_t stalls;
	struct keys keys;
};

static struct rte_mbuf *
mbuf_of(uint64_t wr_id)
{
	return (struct rte_mbuf *)(uintptr_t)wr_id;
}

void
rdmadev_mbuf_hand_back(void *context __rte_unused, uint64_t wr_id, uint8_t opcode __rte_unused)
{
	rte_pktmbuf_free(mbuf_of(wr_id));
}

static int
check_hand_back(rdmadev_hand_back_fn *hand_back)
{
	if (hand_back == NULL)
		return rdv_fail(EINVAL, "the queue would leak mbufs: create it with "
					"hand_back = rdmadev_mbuf_hand_back");
	return 0;
}

int
rdmadev_mbuf_sender_create(struct rdmadev_qp *qp, struct rdmadev_mr *const *regions,
			   unsigned int region_count, struct rdmadev_mbuf_sender **created)
{
	struct rdmadev_mbuf_sender *sender;
	struct rdmadev_qp_info info;

	if (qp == NULL || regions == NULL || created == NULL)
		return rdv_fail(EINVAL, "a sender needs a QP, regions and a place to be returned");
	rdmadev_qp_info(qp, &info);
	if (info.attr.send_cq == NULL)
		return rdv_fail(EINVAL, "the QP has no send queue");
	if (rdv_check_range("the number of regions", region_count, 1, RDMADEV_MBUF_MAX_REGIONS) ||
	    check_hand_back(info.attr.hand_back))
		return -EINVAL;
	if (!(info.attr.flags & (RDMADEV_QP_HAND_BACK_UNSIGNALED | RDMADEV_QP_SIGNAL_ALL)))
		return rdv_fail(EINVAL, "the QP would leak mbufs: create it with "
					"RDMADEV_QP_HAND_BACK_UNSIGNALED");
	for (unsigned int i = 0; i < region_count; i++)
		if (regions[i] == NULL)
			return rdv_fail(EINVAL, "region %u is NULL", i);
	sender = rdv_alloc("an mbuf sender", sizeof(*sender), 0, SOCKET_ID_ANY);
	if (sender == NULL)
		return -ENOMEM;
	sender->qp = qp;
	sender->max_segments = RTE_MIN(info.attr.max_send_sge, RDMADEV_MBUF_MAX_SEGMENTS);
	sender->keys.count = region_count;
	memcpy(sender->keys.regions, regions, region_count * sizeof(*regions));
	*created = sender;
	return 0;
}

void
rdmadev_mbuf_sender_destroy(struct rdmadev_mbuf_sender *sender)
{
	rte_free(sender);
}

static __rte_noinline uint32_t
search_key(struct keys *keys, const void *data)
{
	for (unsigned int i = 0; i < keys->count; i++) {
		const struct rdv_mr_range *range = rdv_mr_find(keys->regions[i], data);

		if (range != NULL) {
			keys->recent = *range;
			return range->lkey;
		}
	}
	return RDMADEV_NO_KEY;
}

/* Its key is RDMADEV_NO_KEY if the data is in none of the regions. */
static __rte_always_inline struct rdmadev_sge
describe(struct keys *keys, const void *data, uint32_t length)
{
	bool recent = (uintptr_t)data - keys->recent.start < keys->recent.length;

	return (struct rdmadev_sge){(uintptr_t)data, length,
				    likely(recent) ? keys->recent.lkey : search_key(keys, data)};
}

/* False if the segment's data is in none of the regions. */
static __rte_always_inline bool
describe_segment(struct rdmadev_mbuf_sender *sender, const struct rte_mbuf *segment,
		 struct rdmadev_sge *sge)
{
	*sge = describe(&sender->keys, rte_pktmbuf_mtod(segment, const void *), segment->data_len);
	return likely(sge->lkey != RDMADEV_NO_KEY) || sge->length == 0;
}

/* Points a request at an mbuf chain, using `more` for its later segments. Returns an errno. */
static __rte_always_inline int
describe_send(struct rdmadev_mbuf_sender *sender, struct rte_mbuf *mbuf, struct rdmadev_send_wr *wr,
	      struct rdmadev_sge *more)
{
	if (wr->opcode == RDMADEV_WR_READ || wr->opcode == RDMADEV_WR_COMPARE_SWAP ||
	    wr->opcode == RDMADEV_WR_FETCH_ADD)
		return EINVAL;
	wr->wr_id = (uintptr_t)mbuf;
	wr->more = more;
	wr->num_more = 0;
	if (!describe_segment(sender, mbuf, &wr->sge))
		return EFAULT;
	for (const struct rte_mbuf *segment = mbuf->next; segment != NULL;
	     segment = segment->next) {
		if (wr->num_more + 1 == sender->max_segments)
			return E2BIG;
		if (!describe_segment(sender, segment, &more[wr->num_more++]))
			return EFAULT;
	}
	return 0;
}

/* Posts up to BATCH messages. If it has to stop for good, it sets *error. */
static uint16_t
send_batch(struct rdmadev_mbuf_sender *sender, struct rte_mbuf **mbufs,
	   const struct rdmadev_send_wr *models, uint16_t n, int *error)
{
	struct rdmadev_sge more[BATCH_SEGMENTS];
	struct rdmadev_send_wr wr[BATCH];
	/* The signal must be on one that fits. With no room, the post itself says why. */
	uint32_t room = RTE_MAX(rdmadev_qp_send_room(sender->qp), 1u);
	uint16_t count = 0, posted;
	unsigned int used = 0;

	n = (uint16_t)RTE_MIN(room, (uint32_t)RTE_MIN(n, BATCH));
	while (count < n && used + sender->max_segments <= BATCH_SEGMENTS) {
		int fault;

		if (models != NULL)
			wr[count] = models[count];
		else
			wr[count] = (struct rdmadev_send_wr){.opcode = RDMADEV_WR_SEND};
		fault = describe_send(sender, mbufs[count], &wr[count], &more[used]);
		if (unlikely(fault != 0)) {
			*error = fault;
			break;
		}
		used += wr[count++].num_more;
	}
	if (count == 0)
		return 0;
	wr[count - 1].flags |= RDMADEV_SEND_SIGNALED;
	posted = rdmadev_post_send_burst(sender->qp, wr, count);
	if (posted < count)
		*error = rte_errno;
	return posted;
}

uint16_t
rdmadev_mbuf_send_burst(struct rdmadev_mbuf_sender *sender, struct rte_mbuf **mbufs,
			const struct rdmadev_send_wr *wr, uint16_t n)
{
	uint16_t sent = 0;
	int error = 0;

	while (sent < n && error == 0)
		sent += send_batch(sender, &mbufs[sent], wr != NULL ? &wr[sent] : NULL, n - sent,
				   &error);
	if (error != 0)
		rte_errno = error;
	return sent;
}

/* Enough to catch the region of another pool. */
static bool
covers(const struct rdmadev_mr *region, const struct rte_mempool *pool)
{
	const struct rte_mempool_objhdr *first = STAILQ_FIRST(&pool->elt_list);

	return first != NULL && rdmadev_mr_lkey(region, first + 1) != RDMADEV_NO_KEY;
}

/* Works out the shape of each receive, for a queue that takes `max_sge` entries. */
static int
plan_buffers(struct rdmadev_mbuf_receiver *plan, uint16_t max_sge)
{
	const struct rdmadev_mbuf_receiver_attr *attr = &plan->attr;
	uint32_t most = RTE_MIN(max_sge, RDMADEV_MBUF_MAX_SEGMENTS);
	uint64_t segments;

	if (attr->region == NULL || !covers(attr->region, attr->pool))
		return rdv_fail(EINVAL,
				"pool '%s' needs its region, from "
				"rdmadev_mr_register_mempool()",
				attr->pool->name);
	if (attr->pool->private_data_size < sizeof(struct rte_pktmbuf_pool_private) ||
	    rte_pktmbuf_data_room_size(attr->pool) <= RTE_PKTMBUF_HEADROOM)
		return rdv_fail(EINVAL, "pool '%s' has no mbufs with room for data",
				attr->pool->name);
	if ((rte_pktmbuf_priv_flags(attr->pool) & RTE_PKTMBUF_POOL_F_PINNED_EXT_BUF) != 0)
		return rdv_fail(EINVAL, "pool '%s' has external buffers, which its region lacks",
				attr->pool->name);
	plan->keys = (struct keys){.count = 1, .regions = {attr->region}};
	plan->segment_bytes = rte_pktmbuf_data_room_size(attr->pool) - RTE_PKTMBUF_HEADROOM;
	plan->header_bytes = attr->datagrams ? RDMADEV_GRH_BYTES : 0;
	segments = ((uint64_t)attr->message_size + plan->segment_bytes - 1) / plan->segment_bytes;
	if (segments > most)
		return rdv_fail(EINVAL,
				"a message of %u bytes needs %" PRIu64 " mbufs of pool '%s', "
				"but a receive of this queue takes %u",
				attr->message_size, segments, attr->pool->name, most);
	plan->segments = segments > 0 ? (uint16_t)segments : 1;
	return 0;
}

static int
plan_receiver(struct rdmadev_mbuf_receiver *plan)
{
	struct rdmadev_mbuf_receiver_attr *attr = &plan->attr;
	struct rdmadev_qp_info info;

	if ((attr->qp == NULL) == (attr->srq == NULL))
		return rdv_fail(EINVAL, "a receiver needs either a QP or an SRQ");
	if (attr->srq != NULL) {
		info.attr.hand_back = attr->srq->attr.hand_back;
		info.attr.max_recv_sge = attr->srq->attr.max_sge;
	} else {
		rdmadev_qp_info(attr->qp, &info);
		if (info.attr.recv_cq == NULL || info.attr.srq != NULL)
			return rdv_fail(EINVAL, "the QP has no receive queue of its own");
		attr->datagrams = info.attr.type == RDMADEV_QP_UD;
	}
	if (attr->pool == NULL)
		return 0;
	if (check_hand_back(info.attr.hand_back) != 0)
		return -EINVAL;
	return plan_buffers(plan, info.attr.max_recv_sge);
}

int
rdmadev_mbuf_receiver_create(const struct rdmadev_mbuf_receiver_attr *attr,
			     struct rdmadev_mbuf_receiver **created)
{
	struct rdmadev_mbuf_receiver plan, *receiver;
	int rc;

	if (attr == NULL || created == NULL)
		return rdv_fail(EINVAL, "a receiver needs attributes and a place to be returned");
	plan = (struct rdmadev_mbuf_receiver){.attr = *attr};
	rc = plan_receiver(&plan);
	if (rc != 0)
		return rc;
	receiver = rdv_alloc("an mbuf receiver", sizeof(*receiver), 0, SOCKET_ID_ANY);
	if (receiver == NULL)
		return -ENOMEM;
	*receiver = plan;
	*created = receiver;
	return 0;
}

void
rdmadev_mbuf_receiver_destroy(struct rdmadev_mbuf_receiver *receiver)
{
	rte_free(receiver);
}

/* As rte_pktmbuf_reset(), but full, and without reading it. */
static __rte_always_inline void
prepare_buffer(struct rte_mbuf *mbuf, uint16_t bytes, uint16_t header_bytes)
{
	mbuf->data_off = RTE_PKTMBUF_HEADROOM;
	mbuf->port = RTE_MBUF_PORT_INVALID;
	mbuf->ol_flags = 0;
	mbuf->packet_type = 0;
	mbuf->pkt_len = bytes;
	mbuf->data_len = bytes;
	/* A completion does not say that it is a datagram's, so the mbuf remembers. */
	mbuf->vlan_tci = header_bytes;
	mbuf->vlan_tci_outer = 0;
	mbuf->tx_offload = 0;
}

static __rte_always_inline struct rdmadev_sge
describe_buffer(struct rdmadev_mbuf_receiver *receiver, const struct rte_mbuf *mbuf,
		uint16_t header_bytes)
{
	return describe(&receiver->keys,
			RTE_PTR_ADD(mbuf->buf_addr, RTE_PKTMBUF_HEADROOM - header_bytes),
			receiver->segment_bytes + header_bytes);
}

/* Gives a receive the mbufs that follow its head. */
static void
extend_receive(struct rdmadev_mbuf_receiver *receiver, struct rdmadev_recv_wr *wr,
	       struct rte_mbuf **rest, struct rdmadev_sge *more)
{
	struct rte_mbuf *head = mbuf_of(wr->wr_id), *last = head;

	wr->more = more;
	wr->num_more = receiver->segments - 1;
	for (uint16_t i = 0; i < wr->num_more; i++) {
		last = last->next = rest[i];
		prepare_buffer(last, receiver->segment_bytes, 0);
		more[i] = describe_buffer(receiver, last, 0);
	}
	head->nb_segs = receiver->segments;
	head->pkt_len *= receiver->segments;
}

/* Describes up to n receives, fewer if the pool runs low, and returns how many. */
static uint16_t
take_buffers(struct rdmadev_mbuf_receiver *receiver, struct rdmadev_recv_wr *wr,
	     struct rdmadev_sge *sges, uint16_t n)
{
	const uint16_t bytes = receiver->segment_bytes, header_bytes = receiver->header_bytes;
	unsigned int segments = receiver->segments;
	struct rte_mbuf *mbufs[BATCH_SEGMENTS];

	if (segments == 0) {
		memset(wr, 0, n * sizeof(*wr));
		return n;
	}
	n = (uint16_t)RTE_MIN(n, BATCH_SEGMENTS / segments);
	while (n > 0 &&
	       rte_mempool_get_bulk(receiver->attr.pool, (void **)mbufs, n * segments) != 0)
		n /= 2;
	/* Loads first, and then stores: some CPUs hold a load until they know where those go. */
	for (uint16_t i = 0; i < n; i++) {
		wr[i].wr_id = (uintptr_t)mbufs[i];
		wr[i].sge = describe_buffer(receiver, mbufs[i], header_bytes);
		wr[i].num_more = 0;
	}
	for (uint16_t i = 0; i < n; i++)
		prepare_buffer(mbufs[i], bytes, header_bytes);
	for (unsigned int i = 0, at = n; segments > 1 && i < n; i++, at += segments - 1)
		extend_receive(receiver, &wr[i], &mbufs[at], &sges[at]);
	return n;
}

uint32_t
rdmadev_mbuf_refill(struct rdmadev_mbuf_receiver *receiver)
{
	struct rdmadev_srq *srq = receiver->attr.srq;
	struct rdmadev_qp *qp = receiver->attr.qp;
	uint32_t room = srq != NULL ? rdmadev_srq_room(srq) : rdmadev_qp_recv_room(qp);
	uint32_t filled = 0;
	int refusal;

	while (filled < room) {
		struct rdmadev_sge sges[BATCH_SEGMENTS];
		struct rdmadev_recv_wr wr[BATCH];
		uint16_t n =
			take_buffers(receiver, wr, sges, RTE_MIN(room - filled, (uint32_t)BATCH));
		uint16_t posted;

		if (n == 0) {
			rdv_count(&receiver->stalls, 1);
			rte_errno = ENOBUFS;
			return filled;
		}
		posted = srq != NULL ? rdmadev_post_srq_burst(srq, wr, n)
				     : rdmadev_post_recv_burst(qp, wr, n);
		filled += posted;
		if (unlikely(posted < n)) {
			while (posted < n)
				rte_pktmbuf_free(mbuf_of(wr[posted++].wr_id));
			return filled;
		}
	}
	/* A queue that refuses posts has no room either. */
	refusal = __atomic_load_n(srq != NULL ? &srq->refusal : &qp->rq.producer.refusal,
				  __ATOMIC_RELAXED);
	rte_errno = refusal != 0 ? refusal : ENOSPC;
	return filled;
}

uint64_t
rdmadev_mbuf_stalls(const struct rdmadev_mbuf_receiver *receiver)
{
	return rdv_counter_read(&receiver->stalls);
}

/*
 * Cuts a posted chain to what arrived, touching only the first cache line of a lone mbuf. False if
 * that is a length which it cannot have held.
 */
static bool
cut_to_length(struct rte_mbuf *head, uint32_t received)
{
	uint32_t left = received - head->vlan_tci;
	uint16_t posted_segments = head->nb_segs;
	struct rte_mbuf *last = head;

	if (unlikely(received < head->vlan_tci || left > head->pkt_len))
		return false;
	head->vlan_tci = 0;
	head->pkt_len = left;
	head->nb_segs = 1;
	while (left > last->data_len) {
		left -= last->data_len;
		last = last->next;
		head->nb_segs++;
	}
	last->data_len = (uint16_t)left;
	if (unlikely(posted_segments != head->nb_segs)) {
		rte_pktmbuf_free(last->next);
		last->next = NULL;
	}
	return true;
}

uint16_t
rdmadev_mbuf_complete(struct rdmadev_wc *wc, uint16_t n, struct rte_mbuf **received)
{
	uint16_t count = 0;

	for (uint16_t i = 0; i < n; i++) {
		struct rte_mbuf *mbuf = mbuf_of(wc[i].wr_id);

		if (mbuf == NULL || wc[i].opcode == RDMADEV_WC_USER ||
		    wc[i].opcode == RDMADEV_WC_QP_RETIRED)
			continue;
		if (wc[i].opcode == RDMADEV_WC_RECV && wc[i].status == RDMADEV_WC_SUCCESS) {
			if (likely(cut_to_length(mbuf, wc[i].byte_len))) {
				received[count++] = mbuf;
				continue;
			}
			wc[i].status = RDMADEV_WC_LOC_LEN_ERR;
			wc[i].vendor_err = 0;
		}
		rte_pktmbuf_free(mbuf);
		wc[i].wr_id = 0;
	}
	return count;
}
