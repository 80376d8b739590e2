/* SPDX-License-Identifier: BSD-3-Clause */
/* Taking a frame apart, and its invariant CRC. Nothing here knows of devices or QPs. */
#ifndef RDV_SOFT_PACKET_H
#define RDV_SOFT_PACKET_H

#include <stdbool.h>
#include <string.h>

#include <rte_ether.h>
#include <rte_ip.h>
#include <rte_udp.h>

#include <rdmadev_device.h>

#include "net/soft/roce.h"

#define RDV_SOFT_BURST 64 /* The most frames that are built, or taken in, at once. */

#define RDV_SOFT_IP_VERSION_SHIFT 4 /* In the first byte of either version's header. */
#define RDV_SOFT_IPV6_VERSION (UINT32_C(6) << 28)
#define RDV_SOFT_ECN_MASK 3 /* Of a traffic class; both bits mean "congestion met". */
#define RDV_SOFT_VLAN_ID_MASK 0xfff
#define RDV_SOFT_VLAN_PRIORITY_SHIFT 13

/*
 * An IP packet that holds RoCE, up to the end of its ICRC.
 *
 * A train is a run of packets whose headers are the same up to the BTH's last word, the PSN. What
 * follows from those headers, the first part of the ICRC too, is worked out for its leader only.
 */
struct rdv_soft_span {
	uint8_t *ip;
	uint32_t length;
	bool follows; /* It is in the train of the span before it. */
};

struct rdv_soft_packet {
	const uint8_t *ip;
	const struct roce_bth *bth;
	const uint8_t *payload;
	uint32_t length; /* Of the payload, without padding. */
	uint32_t psn;	 /* 24 bits. */
	uint16_t traits;
	uint16_t vlan_tci; /* 0 if there is no tag. */
};

/* What follows a frame's Ethernet header and VLAN tag. */
struct rdv_soft_network {
	uint8_t *start;
	uint32_t length;
	rte_be16_t ether_type;
	uint16_t vlan_tci;
};

enum rdv_soft_verdict {
	RDV_SOFT_ROCE,	    /* Sound, as far as one can tell without the ICRC. */
	RDV_SOFT_NOT_ROCE,  /* Not a whole UDP datagram to RoCE's port. */
	RDV_SOFT_MALFORMED, /* Its lengths disagree with each other or with its opcode. */
	RDV_SOFT_BAD_OPCODE,
};

static inline bool
rdv_soft_is_ipv4(const uint8_t *ip)
{
	return ip[0] >> RDV_SOFT_IP_VERSION_SHIFT == IPVERSION;
}

static inline bool
rdv_soft_is_ipv6(const uint8_t *ip)
{
	return ip[0] >> RDV_SOFT_IP_VERSION_SHIFT == 6;
}

/* With no options, and not a fragment. */
static inline bool
rdv_soft_is_plain_ipv4(const struct rte_ipv4_hdr *ip)
{
	return ip->version_ihl == RTE_IPV4_VHL_DEF &&
	       (ip->fragment_offset & RTE_BE16(RTE_IPV4_HDR_MF_FLAG | RTE_IPV4_HDR_OFFSET_MASK)) ==
		       0;
}

/* An IPv4 address within a GID. */
struct rdv_soft_mapped {
	uint8_t prefix[12];
	rte_be32_t ipv4;
} __rte_packed __attribute__((may_alias));

static inline struct rdmadev_gid
rdv_soft_gid_of_ipv4(rte_be32_t ipv4)
{
	struct rdmadev_gid gid = {{[10] = 0xff, [11] = 0xff}};

	((struct rdv_soft_mapped *)&gid)->ipv4 = ipv4;
	return gid;
}

static inline rte_be32_t
rdv_soft_gid_ipv4(const struct rdmadev_gid *gid)
{
	return ((const struct rdv_soft_mapped *)gid)->ipv4;
}

static inline bool
rdv_soft_gid_equal(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(struct rdmadev_gid)) == 0;
}

static inline bool
rdv_soft_gid_is_ipv4(const struct rdmadev_gid *gid)
{
	struct rdmadev_gid mapped = rdv_soft_gid_of_ipv4(0);

	return memcmp(gid, &mapped, offsetof(struct rdv_soft_mapped, ipv4)) == 0;
}

static inline struct rdmadev_gid
rdv_soft_source_gid(const uint8_t *ip)
{
	struct rdmadev_gid gid;

	if (rdv_soft_is_ipv4(ip))
		return rdv_soft_gid_of_ipv4(((const struct rte_ipv4_hdr *)ip)->src_addr);
	memcpy(&gid, &((const struct rte_ipv6_hdr *)ip)->src_addr, sizeof(gid));
	return gid;
}

static inline struct rdmadev_gid
rdv_soft_destination_gid(const uint8_t *ip)
{
	struct rdmadev_gid gid;

	if (rdv_soft_is_ipv4(ip))
		return rdv_soft_gid_of_ipv4(((const struct rte_ipv4_hdr *)ip)->dst_addr);
	memcpy(&gid, &((const struct rte_ipv6_hdr *)ip)->dst_addr, sizeof(gid));
	return gid;
}

static inline uint8_t
rdv_soft_traffic_class(const uint8_t *ip)
{
	if (rdv_soft_is_ipv4(ip))
		return ((const struct rte_ipv4_hdr *)ip)->type_of_service;
	return (uint8_t)(rte_be_to_cpu_32(((const struct rte_ipv6_hdr *)ip)->vtc_flow) >>
			 RTE_IPV6_HDR_TC_SHIFT);
}

static inline uint32_t
rdv_soft_dest_qp(const struct rdv_soft_packet *packet)
{
	return rte_be_to_cpu_32(packet->bth->dest_qp) & ROCE_24_BITS;
}

/* Its first header after the BTH. */
static inline const void *
rdv_soft_extension(const struct rdv_soft_packet *packet)
{
	return packet->bth + 1;
}

static inline uint32_t
rdv_soft_immediate(const struct rdv_soft_packet *packet)
{
	return rte_be_to_cpu_32(((const struct roce_immediate *)packet->payload - 1)->value);
}

/* A leader's packet, moved to a frame that lies `distance` bytes further on. */
static __rte_always_inline struct rdv_soft_packet
rdv_soft_follower(const struct rdv_soft_packet *leader, uintptr_t distance)
{
	struct rdv_soft_packet packet = *leader;

	packet.ip = RTE_PTR_ADD(packet.ip, distance);
	packet.bth = RTE_PTR_ADD(packet.bth, distance);
	packet.payload = RTE_PTR_ADD(packet.payload, distance);
	packet.psn = rte_be_to_cpu_32(packet.bth->psn) & ROCE_24_BITS;
	return packet;
}

/* Returns false if the frame is too short for its Ethernet header. */
static inline bool
rdv_soft_find_network(uint8_t *frame, uint32_t length, struct rdv_soft_network *network)
{
	uint32_t offset = sizeof(struct rte_ether_hdr);

	if (unlikely(length < offset + sizeof(struct rte_vlan_hdr)))
		return false;
	network->ether_type = ((const struct rte_ether_hdr *)frame)->ether_type;
	network->vlan_tci = 0;
	if (network->ether_type == RTE_BE16(RTE_ETHER_TYPE_VLAN)) {
		const struct rte_vlan_hdr *tag = (const void *)(frame + offset);

		network->ether_type = tag->eth_proto;
		network->vlan_tci = rte_be_to_cpu_16(tag->vlan_tci);
		offset += sizeof(*tag);
	}
	network->start = frame + offset;
	network->length = length - offset;
	return true;
}

/*
 * Reads nothing past the frame. Unless the verdict is RDV_SOFT_NOT_ROCE, the packet's `ip` and
 * `vlan_tci` are valid; the rest, and the span, only with RDV_SOFT_ROCE.
 */
enum rdv_soft_verdict rdv_soft_parse(uint8_t *frame, uint32_t length,
				     struct rdv_soft_packet *packet, struct rdv_soft_span *span);

/*
 * icrc.c. Both take up to RDV_SOFT_BURST packets, and write to their headers while they work. The
 * first stores each one's ICRC. The second returns a bit for each whose ICRC is wrong.
 */
void rdv_soft_seal(const struct rdv_soft_span *spans, unsigned int n);
uint64_t rdv_soft_verify(const struct rdv_soft_span *spans, unsigned int n);

#endif
