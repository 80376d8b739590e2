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

static __rte_always_inline void
deliver(struct rdv_soft_engine *engine, struct rdv_soft_qp *qp,
	const struct rdv_soft_packet *packet)
{
	enum rdv_soft_counter verdict =
		likely(qp != NULL) ? admit(qp, packet) : RDV_SOFT_DROP_UNKNOWN_QP;

	if (unlikely(verdict != RDV_SOFT_RX_PACKETS)) {
		rdv_soft_count(engine, verdict);
		return;
	}
	if (unlikely((packet->traits & ROCE_IS_CNP) != 0)) {
		rdv_soft_take_cnp(qp);
		return;
	}
	if (unlikely((rdv_soft_traffic_class(packet->ip) & RDV_SOFT_ECN_MASK) ==
		     RDV_SOFT_ECN_MASK) &&
	    qp->transport != ROCE_UD)
		rdv_soft_note_congestion(qp);
	if ((packet->traits & ROCE_IS_RESPONSE) != 0)
		rdv_soft_take_response(qp, packet);
	else
		rdv_soft_take_request(qp, packet);
}

/* The frames of a burst that are this engine's. */
struct burst {
	unsigned int count;
	struct rdv_soft_packet packets[RDV_SOFT_BURST];
	struct rdv_soft_span spans[RDV_SOFT_BURST];
	struct rdv_soft_qp *qps[RDV_SOFT_BURST];
};

/* Adds a frame to the burst, or counts why not. Returns false if it has gone to another engine. */
static __rte_always_inline bool
sort_frame(struct rdv_soft_engine *engine, struct rte_mbuf *frame, struct burst *burst)
{
	const struct rdv_soft_device *device = engine->device;
	struct rdv_soft_packet *packet = &burst->packets[burst->count];
	enum rdv_soft_verdict verdict =
		rdv_soft_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, packet,
			       &burst->spans[burst->count]);
	struct rdv_soft_qp *qp;

	if (unlikely(verdict == RDV_SOFT_NOT_ROCE ||
		     !is_for_us(device, packet, packet->vlan_tci & RDV_SOFT_VLAN_ID_MASK))) {
		if (!rdv_soft_has_port(device) ||
		    rdv_soft_host_input(engine, frame) == RDV_SOFT_FOREIGN)
			rdv_soft_count(engine, RDV_SOFT_DROP_NOT_OURS);
		return true;
	}
	if (unlikely(verdict != RDV_SOFT_ROCE)) {
		rdv_soft_count(engine, verdict == RDV_SOFT_MALFORMED ? RDV_SOFT_DROP_MALFORMED
								     : RDV_SOFT_DROP_OPCODE);
		return true;
	}
	qp = rdv_soft_qp_find(device, rdv_soft_dest_qp(packet));
	if (qp != NULL && qp->engine != engine) {
		rdv_soft_hand_over(engine, qp->engine_index, frame);
		return false;
	}
	burst->qps[burst->count++] = qp;
	return true;
}

void
rdv_soft_input(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n)
{
	struct burst burst;
	unsigned int kept = 0;
	uint64_t bytes = 0;
	uint64_t corrupt;

	burst.count = 0;
	for (unsigned int i = 0; i < n; i++) {
		if (sort_frame(engine, frames[i], &burst)) {
			bytes += frames[i]->data_len;
			frames[kept++] = frames[i];
		}
	}
	corrupt = rdv_soft_verify(burst.spans, burst.count);
	for (unsigned int i = 0; i < burst.count; i++) {
		if (unlikely((corrupt & RTE_BIT64(i)) != 0))
			rdv_soft_count(engine, RDV_SOFT_DROP_ICRC);
		else
			deliver(engine, burst.qps[i], &burst.packets[i]);
	}
	rdv_count(&engine->counters[RDV_SOFT_RX_PACKETS], kept);
	rdv_count(&engine->counters[RDV_SOFT_RX_BYTES], bytes);
	rdv_soft_frames_free(engine, frames, kept);
}
