/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include <rte_icmp.h>

#include "peer.h"

#define PEER_IPV4 "192.0.2.2"
#define PEER_IPV6 "2001:db8::2"
#define ADAPTER_IPV4 "192.0.2.1"
#define ADAPTER_IPV6 "2001:db8::1"
#define ADAPTER_ARGS                                                                               \
	"mtu=256,mac=02:00:00:00:00:01,ip=" ADAPTER_IPV4 ",ip6=" ADAPTER_IPV6                      \
	",neighbours=" PEER_IPV4 "@02:00:00:00:00:02+" PEER_IPV6 "@02:00:00:00:00:02"
#define VLAN 5
#define MOST_PASSES 16
#define MOST_FLIPS 4

struct peer peer;

void
peer_start(void)
{
	cable_open(ADAPTER_ARGS ",cqe=mlx5,engines=2",
		   ADAPTER_ARGS ",cqe=tavor,vlan=" RTE_STR(VLAN));
}

void
peer_stop(void)
{
	cable_close(NULL);
}

void
peer_choose(struct fuzz_input *input)
{
	peer.vlan = fuzz_one_in(input, 4) ? VLAN : 0;
	peer.site = peer.vlan != 0 ? &cable.b : &cable.a;
	peer.ipv6 = fuzz_one_in(input, 2);
	peer.gid = site_gid(peer.ipv6 ? PEER_IPV6 : PEER_IPV4);
	peer.adapter_gid = site_gid(peer.ipv6 ? ADAPTER_IPV6 : ADAPTER_IPV4);
}

/* Returns the `length` bytes that it adds. */
static void *
extend(struct frame *frame, uint32_t length)
{
	frame->length += length;
	assert_true(frame->length <= sizeof(frame->bytes));
	return frame->bytes + frame->length - length;
}

void *
frame_begin(struct frame *frame, uint16_t ether_type, uint32_t length)
{
	*frame = (struct frame){0};
	*(struct rte_ether_hdr *)extend(frame,
					sizeof(struct rte_ether_hdr)) = (struct rte_ether_hdr){
		.dst_addr = {{2, 0, 0, 0, 0, 1}},
		.src_addr = {{2, 0, 0, 0, 0, 2}},
		.ether_type = rte_cpu_to_be_16(peer.vlan != 0 ? RTE_ETHER_TYPE_VLAN : ether_type),
	};
	if (peer.vlan != 0)
		*(struct rte_vlan_hdr *)extend(frame, sizeof(struct rte_vlan_hdr)) =
			(struct rte_vlan_hdr){rte_cpu_to_be_16(peer.vlan),
					      rte_cpu_to_be_16(ether_type)};
	frame->network_offset = frame->length;
	return extend(frame, length);
}

void *
frame_begin_ip(struct frame *frame, uint8_t protocol, uint32_t length)
{
	if (peer.ipv6) {
		struct rte_ipv6_hdr *ip = frame_begin(frame, RTE_ETHER_TYPE_IPV6, sizeof(*ip));

		ip->vtc_flow = RTE_BE32(RDV_SOFT_IPV6_VERSION);
		ip->payload_len = rte_cpu_to_be_16(length);
		ip->proto = protocol;
		ip->hop_limits = UINT8_MAX;
		memcpy(&ip->src_addr, &peer.gid, sizeof(peer.gid));
		memcpy(&ip->dst_addr, &peer.adapter_gid, sizeof(peer.gid));
	} else {
		struct rte_ipv4_hdr *ip = frame_begin(frame, RTE_ETHER_TYPE_IPV4, sizeof(*ip));

		ip->version_ihl = RTE_IPV4_VHL_DEF;
		ip->total_length = rte_cpu_to_be_16(sizeof(*ip) + length);
		ip->next_proto_id = protocol;
		ip->time_to_live = UINT8_MAX;
		ip->src_addr = rdv_soft_gid_ipv4(&peer.gid);
		ip->dst_addr = rdv_soft_gid_ipv4(&peer.adapter_gid);
	}
	return extend(frame, length);
}

struct roce_bth *
frame_begin_roce(struct frame *frame, uint8_t opcode, uint32_t dest_qp, uint32_t psn,
		 uint32_t payload)
{
	uint32_t pad = -payload % 4;
	uint32_t length = sizeof(struct rte_udp_hdr) + sizeof(struct roce_bth) +
			  rdv_soft_opcodes[opcode].header_bytes + payload + pad + ROCE_ICRC_BYTES;
	struct rte_udp_hdr *udp = frame_begin_ip(frame, IPPROTO_UDP, length);
	struct roce_bth *bth = (struct roce_bth *)(udp + 1);

	udp->dst_port = RTE_BE16(ROCE_UDP_PORT);
	udp->dgram_len = rte_cpu_to_be_16(length);
	bth->opcode = opcode;
	bth->flags = pad << ROCE_BTH_PAD_SHIFT;
	bth->pkey = RTE_BE16(ROCE_DEFAULT_PKEY);
	bth->dest_qp = rte_cpu_to_be_32(dest_qp);
	bth->psn = rte_cpu_to_be_32(psn & ROCE_24_BITS);
	return bth;
}

static void
flip_bits(struct fuzz_input *input, struct frame *frame)
{
	for (uint32_t flips = 1 + fuzz_below(input, MOST_FLIPS); flips > 0; flips--) {
		uint32_t at = fuzz_below(input, frame->length);

		frame->bytes[at] ^= fuzz_byte(input);
	}
}

static void
seal_ipv4(struct rte_ipv4_hdr *ip, uint32_t room)
{
	struct rte_icmp_hdr *icmp = (struct rte_icmp_hdr *)(ip + 1);
	uint32_t length = rte_be_to_cpu_16(ip->total_length);

	ip->hdr_checksum = 0;
	ip->hdr_checksum = ~rte_raw_cksum(ip, sizeof(*ip));
	if (ip->next_proto_id == IPPROTO_ICMP && length >= sizeof(*ip) && length <= room) {
		icmp->icmp_cksum = 0;
		icmp->icmp_cksum = ~rte_raw_cksum(icmp, length - sizeof(*ip));
	}
}

static void
seal_ipv6(struct rte_ipv6_hdr *ip, uint32_t room)
{
	struct rte_icmp_hdr *icmp = (struct rte_icmp_hdr *)(ip + 1);

	if (ip->proto == IPPROTO_ICMPV6 &&
	    sizeof(*ip) + rte_be_to_cpu_16(ip->payload_len) <= room) {
		icmp->icmp_cksum = 0;
		icmp->icmp_cksum = rte_ipv6_udptcp_cksum(ip, icmp);
	}
}

static void
seal(struct frame *frame)
{
	uint8_t *ip = frame->bytes + frame->network_offset;
	struct rdv_soft_packet packet;
	struct rdv_soft_span span;

	if (rdv_soft_is_ipv4(ip))
		seal_ipv4((void *)ip, frame->length - frame->network_offset);
	else if (rdv_soft_is_ipv6(ip))
		seal_ipv6((void *)ip, frame->length - frame->network_offset);
	if (rdv_soft_parse(frame->bytes, frame->length, &packet, &span) == RDV_SOFT_ROCE)
		rdv_soft_seal(&span, 1);
}

static void
free_buffer(void *bytes, void *shared_info)
{
	free(bytes);
	free(shared_info);
}

/* From libc and of just the frame's size, so that the sanitizer sees any access past its end. */
static struct rte_mbuf *
exact_mbuf(const struct frame *frame)
{
	struct rte_mbuf_ext_shared_info *info = malloc(sizeof(*info));
	struct rte_mbuf *mbuf = rte_pktmbuf_alloc(cable.pool);
	void *bytes = malloc(frame->length);

	if (info == NULL || mbuf == NULL || bytes == NULL)
		abort();
	*info = (struct rte_mbuf_ext_shared_info){free_buffer, info, .refcnt = 1};
	rte_pktmbuf_attach_extbuf(mbuf, bytes, RTE_BAD_IOVA, frame->length, info);
	memcpy(rte_pktmbuf_append(mbuf, frame->length), frame->bytes, frame->length);
	return mbuf;
}

static struct plug *
plug(void)
{
	return &cable.plugs[peer.site == &cable.b];
}

void
peer_send(struct fuzz_input *input, struct frame frame)
{
	enum {
		BEFORE_SEALING = 27,
		AFTER_SEALING = 30,
		CUT = 31,
		FATES
	};
	uint32_t fate = fuzz_below(input, FATES);

	if (fate >= BEFORE_SEALING && fate < AFTER_SEALING)
		flip_bits(input, &frame);
	seal(&frame);
	if (fate == AFTER_SEALING)
		flip_bits(input, &frame);
	if (fate == CUT)
		frame.length = 1 + fuzz_below(input, frame.length + RTE_ETHER_MIN_LEN);
	if (rte_ring_count(plug()->rx) < 2 * RDV_SOFT_BURST)
		cable_inject(peer.site, exact_mbuf(&frame));
}

static void
hear(struct rte_mbuf *frame, void (*heard)(const struct rdv_soft_packet *packet))
{
	struct rdv_soft_packet packet;
	struct rdv_soft_span span;
	enum rdv_soft_verdict verdict =
		rdv_soft_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, &packet, &span);

	if (verdict == RDV_SOFT_NOT_ROCE)
		return;
	assert_int_equal(verdict, RDV_SOFT_ROCE);
	assert_int_equal(rdv_soft_verify(&span, 1), 0);
	assert_true(packet.length <= PEER_MTU);
	if (heard != NULL)
		heard(&packet);
}

void
peer_listen(void (*heard)(const struct rdv_soft_packet *packet))
{
	void *frame;

	for (unsigned int passes = 0, work = 1; work != 0 && passes < MOST_PASSES; passes++) {
		work = rdmadev_progress(peer.site->dev, RDMADEV_ALL_ENGINES);
		while (rte_ring_dequeue(plug()->tx, &frame) == 0) {
			hear(frame, heard);
			rte_pktmbuf_free(frame);
		}
	}
}

void
peer_finish(void)
{
	peer_listen(NULL);
	assert_true(rte_mempool_full(cable.pool));
}
