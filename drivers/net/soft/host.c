/* SPDX-License-Identifier: BSD-3-Clause */
/* What any IP host owes its neighbours: ARP, neighbour discovery and echo. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <rte_arp.h>
#include <rte_icmp.h>

#include "net/soft/port.h"

#define DISCOVERY_HOPS 255 /* Shows that a message has passed no router. */
#define ECHO_HOPS 64
#define OPTION_UNIT 8u
#define SHORTEST_FRAME (RTE_ETHER_MIN_LEN - RTE_ETHER_CRC_LEN)

struct link_option {
	uint8_t type;
	uint8_t units;
	struct rte_ether_addr mac;
} __rte_packed __rte_aligned(2);

/* A solicitation or an advertisement. Options follow. */
struct discovery {
	uint8_t type, code;
	rte_be16_t checksum;
	rte_be32_t flags;
	struct rdmadev_gid target;
} __rte_packed;

static const struct rte_ether_addr broadcast = {{0xff, 0xff, 0xff, 0xff, 0xff, 0xff}};

/* A frame in the making, zeroed after its Ethernet header. */
struct reply {
	struct rte_mbuf *frame;
	void *network;
};

static bool
begin(struct rdv_soft_engine *engine, struct reply *reply, const struct rte_ether_addr *to,
      uint16_t ether_type, size_t length)
{
	const struct rdv_soft_device *device = engine->device;
	size_t header = sizeof(struct rte_ether_hdr) +
			(device->vlan != 0 ? sizeof(struct rte_vlan_hdr) : 0);
	size_t total = RTE_MAX(header + length, (size_t)SHORTEST_FRAME);
	uint8_t *bytes;

	reply->frame = rdv_soft_frame_take(engine, total);
	if (reply->frame == NULL)
		return false;
	bytes = memset(rte_pktmbuf_mtod(reply->frame, void *), 0, total);
	reply->network = rdv_soft_write_ethernet(device, bytes, to, ether_type, 0);
	return true;
}

static void
send_arp(struct rdv_soft_engine *engine, uint16_t opcode, const struct rte_ether_addr *to,
	 rte_be32_t target)
{
	const struct rdv_soft_device *device = engine->device;
	struct rte_arp_hdr *arp;
	struct reply reply;

	if (!begin(engine, &reply, to, RTE_ETHER_TYPE_ARP, sizeof(*arp)))
		return;
	arp = reply.network;
	arp->arp_hardware = RTE_BE16(RTE_ARP_HRD_ETHER);
	arp->arp_protocol = RTE_BE16(RTE_ETHER_TYPE_IPV4);
	arp->arp_hlen = RTE_ETHER_ADDR_LEN;
	arp->arp_plen = sizeof(target);
	arp->arp_opcode = rte_cpu_to_be_16(opcode);
	arp->arp_data.arp_sha = device->mac;
	arp->arp_data.arp_sip = rdv_soft_gid_ipv4(&device->ipv4.gid);
	if (opcode == RTE_ARP_OP_REPLY)
		arp->arp_data.arp_tha = *to;
	arp->arp_data.arp_tip = target;
	rdv_soft_port_send_now(engine, reply.frame);
}

static enum rdv_soft_interest
take_arp(struct rdv_soft_engine *engine, const struct rdv_soft_network *network)
{
	const struct rte_arp_hdr *arp = (const void *)network->start;
	struct rdmadev_gid sender;
	bool for_us;

	if (network->length < sizeof(*arp) || arp->arp_hardware != RTE_BE16(RTE_ARP_HRD_ETHER) ||
	    arp->arp_protocol != RTE_BE16(RTE_ETHER_TYPE_IPV4) ||
	    arp->arp_hlen != RTE_ETHER_ADDR_LEN || arp->arp_plen != sizeof(rte_be32_t))
		return RDV_SOFT_FOREIGN;
	sender = rdv_soft_gid_of_ipv4(arp->arp_data.arp_sip);
	for_us = arp->arp_data.arp_tip == rdv_soft_gid_ipv4(&engine->device->ipv4.gid);
	rdv_soft_neighbour_learn(engine, &sender, &arp->arp_data.arp_sha, for_us);
	if (for_us && arp->arp_opcode == RTE_BE16(RTE_ARP_OP_REQUEST)) {
		rdv_soft_count(engine, RDV_SOFT_NEIGHBOUR_ANSWERS);
		send_arp(engine, RTE_ARP_OP_REPLY, &arp->arp_data.arp_sha, arp->arp_data.arp_sip);
	}
	return for_us ? RDV_SOFT_OVERHEARD : RDV_SOFT_FOREIGN;
}

static enum rdv_soft_interest
take_ipv4(struct rdv_soft_engine *engine, const struct rte_ether_addr *from,
	  const struct rdv_soft_network *network)
{
	const struct rte_ipv4_hdr *ip = (const void *)network->start;
	const struct rte_icmp_hdr *request = (const void *)(ip + 1);
	struct rte_ipv4_hdr *answer;
	struct rte_icmp_hdr *echo;
	struct reply reply;
	uint32_t length;

	if (network->length < sizeof(*ip) + sizeof(*request) || !rdv_soft_is_plain_ipv4(ip) ||
	    ip->next_proto_id != IPPROTO_ICMP || request->icmp_type != ICMP_ECHO ||
	    ip->dst_addr != rdv_soft_gid_ipv4(&engine->device->ipv4.gid))
		return RDV_SOFT_FOREIGN;
	length = rte_be_to_cpu_16(ip->total_length);
	if (length > network->length || length < sizeof(*ip) + sizeof(*request) ||
	    rte_raw_cksum(ip, sizeof(*ip)) != UINT16_MAX ||
	    rte_raw_cksum(request, length - sizeof(*ip)) != UINT16_MAX ||
	    !begin(engine, &reply, from, RTE_ETHER_TYPE_IPV4, length))
		return RDV_SOFT_FOREIGN;
	answer = memcpy(reply.network, ip, length);
	answer->src_addr = ip->dst_addr;
	answer->dst_addr = ip->src_addr;
	answer->time_to_live = ECHO_HOPS;
	answer->hdr_checksum = 0;
	answer->hdr_checksum = rte_ipv4_cksum(answer);
	echo = (struct rte_icmp_hdr *)(answer + 1);
	echo->icmp_type = ICMP_ECHOREPLY;
	echo->icmp_cksum = 0;
	echo->icmp_cksum = ~rte_raw_cksum(echo, length - sizeof(*ip));
	rdv_soft_count(engine, RDV_SOFT_ECHO_REPLIES);
	rdv_soft_port_send_now(engine, reply.frame);
	return RDV_SOFT_CONSUMED;
}

/* Sends an ICMPv6 message as one of `type`, and with its checksum. */
static void
send_icmp6(struct rdv_soft_engine *engine, const struct rte_ether_addr *mac,
	   const struct rdmadev_gid *to, uint8_t type, const void *message, uint16_t length)
{
	struct rte_ipv6_hdr *ip;
	struct rte_icmp_hdr *icmp;
	struct reply reply;

	if (!begin(engine, &reply, mac, RTE_ETHER_TYPE_IPV6, sizeof(*ip) + length))
		return;
	ip = reply.network;
	ip->vtc_flow = RTE_BE32(RDV_SOFT_IPV6_VERSION);
	ip->payload_len = rte_cpu_to_be_16(length);
	ip->proto = IPPROTO_ICMPV6;
	ip->hop_limits = type == ICMP6_ECHO_REPLY ? ECHO_HOPS : DISCOVERY_HOPS;
	memcpy(&ip->src_addr, &engine->device->ipv6.gid, sizeof(*to));
	memcpy(&ip->dst_addr, to, sizeof(*to));
	icmp = memcpy(ip + 1, message, length);
	icmp->icmp_type = type;
	icmp->icmp_cksum = 0;
	icmp->icmp_cksum = rte_ipv6_udptcp_cksum(ip, icmp);
	rdv_soft_port_send_now(engine, reply.frame);
}

/* To the MAC address of a multicast group, if `mac` is NULL. */
static void
send_discovery(struct rdv_soft_engine *engine, const struct rte_ether_addr *mac,
	       const struct rdmadev_gid *to, struct discovery head)
{
	struct rte_ether_addr group = {{0x33, 0x33}};
	struct {
		struct discovery head;
		struct link_option option;
	} message = {
		head,
		{head.type == ND_NEIGHBOR_SOLICIT ? ND_OPT_SOURCE_LINKADDR : ND_OPT_TARGET_LINKADDR,
		 sizeof(struct link_option) / OPTION_UNIT, engine->device->mac}};

	memcpy(&group.addr_bytes[2], &to->bytes[12], 4);
	send_icmp6(engine, mac != NULL ? mac : &group, to, head.type, &message, sizeof(message));
}

void
rdv_soft_ask_neighbour(struct rdv_soft_engine *engine, const struct rdmadev_gid *gid)
{
	/* The solicited-node group, ff02::1:ff00:0, ends with the address's last three bytes. */
	struct rdmadev_gid group = {{0xff, 0x02, [11] = 0x01, 0xff}};

	rdv_soft_count(engine, RDV_SOFT_NEIGHBOUR_QUERIES);
	if (rdv_soft_gid_is_ipv4(gid)) {
		send_arp(engine, RTE_ARP_OP_REQUEST, &broadcast, rdv_soft_gid_ipv4(gid));
		return;
	}
	memcpy(&group.bytes[13], &gid->bytes[13], 3);
	send_discovery(engine, NULL, &group,
		       (struct discovery){.type = ND_NEIGHBOR_SOLICIT, .target = *gid});
}

/* The MAC address in a message's option of this type, or NULL. */
static const struct rte_ether_addr *
find_link_option(const struct discovery *message, uint32_t length, uint8_t type)
{
	for (uint32_t at = sizeof(*message); at + sizeof(struct link_option) <= length;) {
		const struct link_option *option = RTE_PTR_ADD(message, at);

		if (option->units == 0)
			break;
		if (option->type == type)
			return &option->mac;
		at += option->units * OPTION_UNIT;
	}
	return NULL;
}

static enum rdv_soft_interest
take_discovery(struct rdv_soft_engine *engine, const struct rte_ether_addr *from,
	       const struct rdmadev_gid *sender, const struct discovery *message, uint32_t length)
{
	static const struct rdmadev_gid unspecified, all_nodes = {{0xff, 0x02, [15] = 1}};
	struct discovery answer = {.type = ND_NEIGHBOR_ADVERT,
				   .flags = ND_NA_FLAG_OVERRIDE,
				   .target = message->target};
	const struct rte_ether_addr *mac;

	if (message->type == ND_NEIGHBOR_ADVERT) {
		mac = find_link_option(message, length, ND_OPT_TARGET_LINKADDR);
		if (mac != NULL && !rdv_soft_gid_is_ipv4(&message->target))
			rdv_soft_neighbour_learn(engine, &message->target, mac, false);
		return RDV_SOFT_OVERHEARD;
	}
	if (!rdv_soft_gid_equal(&message->target, &engine->device->ipv6.gid))
		return RDV_SOFT_FOREIGN;
	rdv_soft_count(engine, RDV_SOFT_NEIGHBOUR_ANSWERS);
	/* A host that has no address yet, and is checking whether ours is free. */
	if (rdv_soft_gid_equal(sender, &unspecified)) {
		send_discovery(engine, NULL, &all_nodes, answer);
		return RDV_SOFT_OVERHEARD;
	}
	mac = find_link_option(message, length, ND_OPT_SOURCE_LINKADDR);
	if (mac != NULL && !rdv_soft_gid_is_ipv4(sender))
		rdv_soft_neighbour_learn(engine, sender, mac, true);
	answer.flags |= ND_NA_FLAG_SOLICITED;
	send_discovery(engine, mac != NULL ? mac : from, sender, answer);
	return RDV_SOFT_OVERHEARD;
}

static enum rdv_soft_interest
take_ipv6(struct rdv_soft_engine *engine, const struct rte_ether_addr *from,
	  const struct rdv_soft_network *network)
{
	const struct rte_ipv6_hdr *ip = (const void *)network->start;
	const struct rte_icmp_hdr *icmp = (const void *)(ip + 1);
	struct rdmadev_gid sender;
	uint16_t length;

	if (network->length < sizeof(*ip) + sizeof(*icmp) || !rdv_soft_is_ipv6(network->start) ||
	    ip->proto != IPPROTO_ICMPV6 || icmp->icmp_code != 0)
		return RDV_SOFT_FOREIGN;
	length = rte_be_to_cpu_16(ip->payload_len);
	if (length > network->length - sizeof(*ip) || length < sizeof(*icmp) ||
	    rte_ipv6_udptcp_cksum_verify(ip, icmp) != 0)
		return RDV_SOFT_FOREIGN;
	sender = rdv_soft_source_gid(network->start);
	if (icmp->icmp_type == ICMP6_ECHO_REQUEST &&
	    rdv_soft_gid_equal(&ip->dst_addr, &engine->device->ipv6.gid)) {
		rdv_soft_count(engine, RDV_SOFT_ECHO_REPLIES);
		send_icmp6(engine, from, &sender, ICMP6_ECHO_REPLY, icmp, length);
		return RDV_SOFT_CONSUMED;
	}
	if ((icmp->icmp_type != ND_NEIGHBOR_SOLICIT && icmp->icmp_type != ND_NEIGHBOR_ADVERT) ||
	    length < sizeof(struct discovery) || ip->hop_limits != DISCOVERY_HOPS)
		return RDV_SOFT_FOREIGN;
	return take_discovery(engine, from, &sender, (const void *)icmp, length);
}

enum rdv_soft_interest
rdv_soft_host_input(struct rdv_soft_engine *engine, struct rte_mbuf *frame)
{
	const struct rdv_soft_device *device = engine->device;
	struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frame, struct rte_ether_hdr *);
	struct rdv_soft_network network;

	if (!rdv_soft_find_network((uint8_t *)ether, frame->data_len, &network) ||
	    rdv_soft_vlan_of(frame, network.vlan_tci) != device->vlan)
		return RDV_SOFT_FOREIGN;
	if (device->ipv4.present && network.ether_type == RTE_BE16(RTE_ETHER_TYPE_ARP))
		return take_arp(engine, &network);
	if (device->ipv4.present && network.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4))
		return take_ipv4(engine, &ether->src_addr, &network);
	if (device->ipv6.present && network.ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV6))
		return take_ipv6(engine, &ether->src_addr, &network);
	return RDV_SOFT_FOREIGN;
}
