/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that arrive: every check that comes before a QP's own state is touched. */
#include "net/soft/port.h"
#include "net/soft/qp.h"

static __rte_always_inline bool
is_for_us(const struct rdv_soft_device *device, const struct rdv_soft_packet *packet, uint16_t vlan)
{
	if (vlan != device->vlan)
		return false;
	if (rdv_soft_is_ipv4(packet->ip))
		return device->ipv4.present &&
		       ((const struct rte_ipv4_hdr *)packet->ip)->dst_addr ==
			       rdv_soft_gid_ipv4(&device->ipv4.gid);
	return device->ipv6.present &&
	       rdv_soft_gid_equal(&((const struct rte_ipv6_hdr *)packet->ip)->dst_addr,
				  &device->ipv6.gid);
}

bool
rdv_soft_is_our_roce(const struct rdv_soft_device *device, struct rte_mbuf *frame)
{
	struct rdv_soft_packet packet;
	struct rdv_soft_span span;

	return rdv_soft_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, &packet,
			      &span) != RDV_SOFT_NOT_ROCE &&
	       is_for_us(device, &packet, rdv_soft_vlan_of(frame, packet.vlan_tci));
}

static __rte_always_inline bool
is_from_peer(const struct rdv_soft_path *path, const uint8_t *ip)
{
	if (rdv_soft_is_ipv4(ip))
		return path->ipv4 && ((const struct rte_ipv4_hdr *)ip)->src_addr ==
					     rdv_soft_gid_ipv4(&path->address.gid);
	return !path->ipv4 &&
	       rdv_soft_gid_equal(&((const struct rte_ipv6_hdr *)ip)->src_addr, &path->address.gid);
}

/* Why the QP must not see a packet, or RDV_SOFT_RX_PACKETS if it may. */
static __rte_always_inline enum rdv_soft_counter
admit(const struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	bool cnp = (packet->traits & ROCE_IS_CNP) != 0;
	bool for_requester = cnp || (packet->traits & ROCE_IS_RESPONSE) != 0;

	if (unlikely(qp->state != RDMADEV_QP_RTS) && (qp->state != RDMADEV_QP_RTR || for_requester))
		return RDV_SOFT_DROP_QP_STATE;
	if (unlikely(qp->transport != (cnp ? ROCE_RC : packet->bth->opcode & ROCE_TRANSPORT_MASK)))
		return RDV_SOFT_DROP_OPCODE;
	if (unlikely((packet->bth->pkey & RTE_BE16(ROCE_PKEY_PARTITION)) !=
		     RTE_BE16(ROCE_DEFAULT_PKEY & ROCE_PKEY_PARTITION)))
		return RDV_SOFT_DROP_PKEY;
	if (qp->transport != ROCE_UD && unlikely(!is_from_peer(&qp->path, packet->ip)))
		return RDV_SOFT_DROP_SOURCE;
	return RDV_SOFT_RX_PACKETS;
}

/* Returns whether it was a request that the QP was allowed to see. */
static __rte_always_inline bool
deliver(struct rdv_soft_engine *engine, struct rdv_soft_qp *qp,
	const struct rdv_soft_packet *packet)
{
	enum rdv_soft_counter verdict =
		likely(qp != NULL) ? admit(qp, packet) : RDV_SOFT_DROP_UNKNOWN_QP;

	if (unlikely(verdict != RDV_SOFT_RX_PACKETS)) {
		rdv_soft_count(engine, verdict);
		return false;
	}
	if (unlikely((packet->traits & ROCE_IS_CNP) != 0)) {
		rdv_soft_take_cnp(qp);
		return false;
	}
	if (unlikely((rdv_soft_traffic_class(packet->ip) & RDV_SOFT_ECN_MASK) ==
		     RDV_SOFT_ECN_MASK) &&
	    qp->transport != ROCE_UD)
		rdv_soft_note_congestion(qp);
	if ((packet->traits & ROCE_IS_RESPONSE) != 0) {
		rdv_soft_take_response(qp, packet);
		return false;
	}
	rdv_soft_take_request(qp, packet);
	return true;
}

/* The frames of a burst that are this engine's. Only the leaders of trains are taken apart. */
struct burst {
	unsigned int count, trains;
	struct rdv_soft_span spans[RDV_SOFT_BURST];
	struct train {
		struct rdv_soft_packet leader;
		struct rdv_soft_qp *qp;
		unsigned int end; /* In `spans`. */
	} train[RDV_SOFT_BURST];
};

enum destiny {
	LEADS,
	SPENT,
	HANDED_OVER,
};

static __rte_always_inline enum destiny
sort_frame(struct rdv_soft_engine *engine, struct rte_mbuf *frame, struct train *train,
	   struct rdv_soft_span *span)
{
	const struct rdv_soft_device *device = engine->device;
	struct rdv_soft_packet *packet = &train->leader;
	enum rdv_soft_verdict verdict =
		rdv_soft_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, packet, span);

	if (unlikely(verdict == RDV_SOFT_NOT_ROCE ||
		     !is_for_us(device, packet, packet->vlan_tci & RDV_SOFT_VLAN_ID_MASK))) {
		if (!rdv_soft_has_port(device) ||
		    rdv_soft_host_input(engine, frame) == RDV_SOFT_FOREIGN)
			rdv_soft_count(engine, RDV_SOFT_DROP_NOT_OURS);
		return SPENT;
	}
	if (unlikely(verdict != RDV_SOFT_ROCE)) {
		rdv_soft_count(engine, verdict == RDV_SOFT_MALFORMED ? RDV_SOFT_DROP_MALFORMED
								     : RDV_SOFT_DROP_OPCODE);
		return SPENT;
	}
	train->qp = rdv_soft_qp_find(device, rdv_soft_dest_qp(packet));
	if (train->qp == NULL || train->qp->engine == engine)
		return LEADS;
	rdv_soft_hand_over(engine, train->qp->engine_index, frame);
	return HANDED_OVER;
}

/* Whether 32 to 64 bytes are equal. */
static __rte_always_inline bool
same_headers(const uint8_t *a, const uint8_t *b, size_t length)
{
	typedef uint64_t block __attribute__((vector_size(16), aligned(1), may_alias));
	const block *a_head = (const block *)a, *a_tail = (const block *)(a + length) - 2;
	const block *b_head = (const block *)b, *b_tail = (const block *)(b + length) - 2;
	block difference = (a_head[0] ^ b_head[0]) | (a_head[1] ^ b_head[1]) |
			   (a_tail[0] ^ b_tail[0]) | (a_tail[1] ^ b_tail[1]);

	return (difference[0] | difference[1]) == 0;
}

/* Gives the spans of the frames that follow the first, after its own. Returns how many do. */
static __rte_always_inline unsigned int
couple(struct rte_mbuf *const *frames, unsigned int n, const struct rdv_soft_packet *leader,
       struct rdv_soft_span *spans)
{
	const size_t start = offsetof(struct rte_ether_hdr, ether_type);
	const uint8_t *first = rte_pktmbuf_mtod(frames[0], uint8_t *);
	const size_t common = (size_t)(&leader->bth->ack_request - first) - start;
	const size_t ip_offset = (size_t)(leader->ip - first);
	const uint16_t frame_length = frames[0]->data_len;
	const uint32_t length = spans[0].length;
	unsigned int i;

	for (i = 1; i < n; i++) {
		uint8_t *frame = rte_pktmbuf_mtod(frames[i], uint8_t *);

		if (frames[i]->data_len != frame_length ||
		    !same_headers(frame + start, first + start, common))
			break;
		spans[i] = (struct rdv_soft_span){frame + ip_offset, length, true};
	}
	return i - 1;
}

/* With many busy QPs, the receives are out of the cache. They come while the ICRCs are checked. */
static __rte_always_inline void
expect_train(struct rdv_soft_engine *engine, const struct train *train, unsigned int count)
{
	const unsigned int per_line = RTE_CACHE_LINE_SIZE / sizeof(struct rdmadev_sge);
	const struct rdv_soft_qp *qp = train->qp;

	if (qp->node.key == engine->last_train_qp || qp->recvs.mask == 0 ||
	    (train->leader.traits & ROCE_IS_SEND) == 0)
		return;
	engine->last_train_qp = qp->node.key;
	for (unsigned int i = 0; i < count; i += per_line) {
		uint16_t position = qp->responder.position + i;

		rte_prefetch0(rdv_soft_wqe_at(&qp->recvs, position));
		/* For the poll, which is usually this lcore's next step. */
		rte_prefetch0(&qp->qp->rq.entries[position & qp->recvs.mask]);
	}
}

/* `corrupt` has a bit for each of the n spans. */
static __rte_always_inline void
deliver_train(struct rdv_soft_engine *engine, const struct train *train,
	      const struct rdv_soft_span *spans, unsigned int n, uint64_t corrupt)
{
	for (unsigned int i = 0; i < n;) {
		struct rdv_soft_packet follower;
		const struct rdv_soft_packet *packet = &train->leader;

		if (unlikely((corrupt >> i & 1) != 0)) {
			rdv_soft_count(engine, RDV_SOFT_DROP_ICRC);
			i++;
			continue;
		}
		if (i != 0) {
			follower = rdv_soft_follower(packet, (uintptr_t)spans[i].ip -
								     (uintptr_t)packet->ip);
			packet = &follower;
		}
		if (deliver(engine, train->qp, packet) && i + 1 < n && likely(corrupt >> i == 0))
			i += rdv_soft_take_train(train->qp, packet, &spans[i + 1], n - i - 1);
		i++;
	}
}

void
rdv_soft_input(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n)
{
	struct burst burst;
	unsigned int kept = 0;
	uint64_t bytes = 0;
	uint64_t corrupt;

	burst.count = burst.trains = 0;
	for (unsigned int i = 0; i < n;) {
		struct train *train = &burst.train[burst.trains];
		struct rdv_soft_span *spans = &burst.spans[burst.count];
		enum destiny destiny = sort_frame(engine, frames[i], train, spans);
		unsigned int count = 1;

		if (likely(destiny == LEADS)) {
			count += couple(&frames[i], n - i, &train->leader, spans);
			if (count > 1 && train->qp != NULL)
				expect_train(engine, train, count);
			train->end = burst.count += count;
			burst.trains++;
		}
		if (destiny != HANDED_OVER) {
			bytes += (uint64_t)count * frames[i]->data_len;
			if (unlikely(kept != i))
				memmove(&frames[kept], &frames[i],
					count * sizeof(struct rte_mbuf *));
			kept += count;
		}
		i += count;
	}
	corrupt = rdv_soft_verify(burst.spans, burst.count);
	for (unsigned int i = 0, first = 0; i < burst.trains; first = burst.train[i++].end)
		deliver_train(engine, &burst.train[i], &burst.spans[first],
			      burst.train[i].end - first, corrupt >> first);
	rdv_count(&engine->counters[RDV_SOFT_RX_PACKETS], kept);
	rdv_count(&engine->counters[RDV_SOFT_RX_BYTES], bytes);
	rdv_soft_frames_free(engine, frames, kept);
}
