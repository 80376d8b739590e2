/* SPDX-License-Identifier: BSD-3-Clause */
#include "net/soft/packet.h"

#define ONLY (ROCE_STARTS | ROCE_ENDS)
#define SEND (ROCE_IS_SEND | ROCE_HAS_PAYLOAD)
#define WRITE (ROCE_IS_WRITE | ROCE_HAS_PAYLOAD)
#define READ_DATA (ROCE_IS_RESPONSE | ROCE_IS_READ | ROCE_HAS_PAYLOAD)
#define ANSWER (ROCE_IS_RESPONSE | ROCE_HAS_AETH)
#define IMM_BYTES sizeof(struct roce_immediate)
#define RETH_BYTES sizeof(struct roce_reth)
#define AETH_BYTES sizeof(struct roce_aeth)
#define DETH_BYTES sizeof(struct roce_deth)

/* clang-format off */
#define SENDS_AND_WRITES(transport) \
	[(transport) | ROCE_SEND_FIRST] = {SEND | ROCE_STARTS, 0}, \
	[(transport) | ROCE_SEND_MIDDLE] = {SEND, 0}, \
	[(transport) | ROCE_SEND_LAST] = {SEND | ROCE_ENDS, 0}, \
	[(transport) | ROCE_SEND_LAST_IMM] = {SEND | ROCE_ENDS | ROCE_HAS_IMM, IMM_BYTES}, \
	[(transport) | ROCE_SEND_ONLY] = {SEND | ONLY, 0}, \
	[(transport) | ROCE_SEND_ONLY_IMM] = {SEND | ONLY | ROCE_HAS_IMM, IMM_BYTES}, \
	[(transport) | ROCE_WRITE_FIRST] = {WRITE | ROCE_STARTS, RETH_BYTES}, \
	[(transport) | ROCE_WRITE_MIDDLE] = {WRITE, 0}, \
	[(transport) | ROCE_WRITE_LAST] = {WRITE | ROCE_ENDS, 0}, \
	[(transport) | ROCE_WRITE_LAST_IMM] = {WRITE | ROCE_ENDS | ROCE_HAS_IMM, IMM_BYTES}, \
	[(transport) | ROCE_WRITE_ONLY] = {WRITE | ONLY, RETH_BYTES}, \
	[(transport) | ROCE_WRITE_ONLY_IMM] = {WRITE | ONLY | ROCE_HAS_IMM, RETH_BYTES + IMM_BYTES}
/* clang-format on */

const struct roce_opcode rdv_soft_opcodes[UINT8_MAX + 1] = {
	SENDS_AND_WRITES(ROCE_RC),
	SENDS_AND_WRITES(ROCE_UC),
	[ROCE_READ_REQUEST] = {ROCE_IS_READ | ONLY, RETH_BYTES},
	[ROCE_READ_FIRST] = {READ_DATA | ROCE_HAS_AETH | ROCE_STARTS, AETH_BYTES},
	[ROCE_READ_MIDDLE] = {READ_DATA, 0},
	[ROCE_READ_LAST] = {READ_DATA | ROCE_HAS_AETH | ROCE_ENDS, AETH_BYTES},
	[ROCE_READ_ONLY] = {READ_DATA | ROCE_HAS_AETH | ONLY, AETH_BYTES},
	[ROCE_ACKNOWLEDGE] = {ANSWER | ONLY, AETH_BYTES},
	[ROCE_ATOMIC_ACKNOWLEDGE] = {ANSWER | ROCE_IS_ATOMIC | ONLY,
				     sizeof(struct roce_atomic_ack)},
	[ROCE_COMPARE_SWAP] = {ROCE_IS_ATOMIC | ONLY, sizeof(struct roce_atomic_eth)},
	[ROCE_FETCH_ADD] = {ROCE_IS_ATOMIC | ONLY, sizeof(struct roce_atomic_eth)},
	[ROCE_SEND_LAST_INV] = {SEND | ROCE_ENDS | ROCE_HAS_INV, IMM_BYTES},
	[ROCE_SEND_ONLY_INV] = {SEND | ONLY | ROCE_HAS_INV, IMM_BYTES},
	[ROCE_UD | ROCE_SEND_ONLY] = {SEND | ONLY, DETH_BYTES},
	[ROCE_UD | ROCE_SEND_ONLY_IMM] = {SEND | ONLY | ROCE_HAS_IMM, DETH_BYTES + IMM_BYTES},
	[ROCE_CNP] = {ROCE_IS_CNP, ROCE_CNP_RESERVED_BYTES},
};

/* The length of the IP header before a UDP one, or 0. Gives the length that the packet claims. */
static inline uint32_t
find_udp(const struct rdv_soft_network *network, uint32_t *claimed)
{
	const struct rte_ipv4_hdr *ipv4 = (const void *)network->start;
	const struct rte_ipv6_hdr *ipv6 = (const void *)network->start;

	if (network->ether_type == RTE_BE16(RTE_ETHER_TYPE_IPV4)) {
		if (network->length < sizeof(*ipv4) + sizeof(struct rte_udp_hdr) ||
		    !rdv_soft_is_plain_ipv4(ipv4) || ipv4->next_proto_id != IPPROTO_UDP)
			return 0;
		*claimed = rte_be_to_cpu_16(ipv4->total_length);
		return sizeof(*ipv4);
	}
	if (network->ether_type != RTE_BE16(RTE_ETHER_TYPE_IPV6) ||
	    network->length < sizeof(*ipv6) + sizeof(struct rte_udp_hdr) ||
	    !rdv_soft_is_ipv6(network->start) || ipv6->proto != IPPROTO_UDP)
		return 0;
	*claimed = sizeof(*ipv6) + rte_be_to_cpu_16(ipv6->payload_len);
	return sizeof(*ipv6);
}

enum rdv_soft_verdict
rdv_soft_parse(uint8_t *frame, uint32_t length, struct rdv_soft_packet *packet,
	       struct rdv_soft_span *span)
{
	struct rdv_soft_network network;
	const struct rte_udp_hdr *udp;
	const struct roce_bth *bth;
	struct roce_opcode opcode;
	uint32_t ip_bytes, claimed, overhead;

	if (unlikely(!rdv_soft_find_network(frame, length, &network)))
		return RDV_SOFT_NOT_ROCE;
	ip_bytes = find_udp(&network, &claimed);
	udp = (const void *)(network.start + ip_bytes);
	if (unlikely(ip_bytes == 0 || udp->dst_port != RTE_BE16(ROCE_UDP_PORT)))
		return RDV_SOFT_NOT_ROCE;
	packet->ip = network.start;
	packet->vlan_tci = network.vlan_tci;

	/* The frame may be longer than the packet: Ethernet pads short ones. */
	overhead = ip_bytes + sizeof(*udp) + sizeof(*bth) + ROCE_ICRC_BYTES;
	if (unlikely(claimed > network.length || claimed < overhead || claimed % 4 != 0 ||
		     rte_be_to_cpu_16(udp->dgram_len) != claimed - ip_bytes))
		return RDV_SOFT_MALFORMED;
	bth = (const void *)(udp + 1);
	opcode = rdv_soft_opcodes[bth->opcode];
	if (unlikely(opcode.traits == 0 || (bth->flags & ROCE_BTH_VERSION_MASK) != 0))
		return RDV_SOFT_BAD_OPCODE;
	overhead += opcode.header_bytes + ((bth->flags & ROCE_BTH_PAD_MASK) >> ROCE_BTH_PAD_SHIFT);
	if (unlikely(claimed < overhead ||
		     (claimed > overhead && (opcode.traits & ROCE_HAS_PAYLOAD) == 0)))
		return RDV_SOFT_MALFORMED;

	packet->bth = bth;
	packet->payload = (const uint8_t *)(bth + 1) + opcode.header_bytes;
	packet->length = claimed - overhead;
	packet->psn = rte_be_to_cpu_32(bth->psn) & ROCE_24_BITS;
	packet->traits = opcode.traits;
	*span = (struct rdv_soft_span){network.start, claimed, false};
	return RDV_SOFT_ROCE;
}
