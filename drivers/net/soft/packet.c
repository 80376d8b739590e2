/* SPDX-License-Identifier: BSD-3-Clause */
#include <isa-l/crc.h>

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
	*span = (struct rdv_soft_span){network.start, claimed};
	return RDV_SOFT_ROCE;
}

/* The fields that may change on the way, which the ICRC takes as all ones. */
struct variant {
	rte_be32_t class_and_flow; /* IPv6. */
	rte_be16_t ip_checksum, udp_checksum;
	uint8_t type_of_service, hops, congestion;
};

struct transport_headers {
	struct rte_udp_hdr udp;
	struct roce_bth bth;
} __rte_packed;

static __rte_always_inline struct transport_headers *
transport_of(uint8_t *ip)
{
	return (void *)(ip + (rdv_soft_is_ipv4(ip) ? sizeof(struct rte_ipv4_hdr)
						   : sizeof(struct rte_ipv6_hdr)));
}

/* Puts `next` into the packet, and returns what was there. */
static __rte_always_inline struct variant
exchange_variant(uint8_t *ip, struct variant next)
{
	struct transport_headers *transport = transport_of(ip);
	struct rte_ipv4_hdr *ipv4 = (void *)ip;
	struct rte_ipv6_hdr *ipv6 = (void *)ip;
	struct variant was = {.udp_checksum = transport->udp.dgram_cksum,
			      .congestion = transport->bth.congestion};

	if (rdv_soft_is_ipv4(ip)) {
		was.type_of_service = ipv4->type_of_service;
		was.hops = ipv4->time_to_live;
		was.ip_checksum = ipv4->hdr_checksum;
		ipv4->type_of_service = next.type_of_service;
		ipv4->time_to_live = next.hops;
		ipv4->hdr_checksum = next.ip_checksum;
	} else {
		was.class_and_flow = ipv6->vtc_flow;
		was.hops = ipv6->hop_limits;
		ipv6->vtc_flow = next.class_and_flow;
		ipv6->hop_limits = next.hops;
	}
	transport->udp.dgram_cksum = next.udp_checksum;
	transport->bth.congestion = next.congestion;
	return was;
}

/* ISA-L 2.30 leaves the upper halves of the vector registers dirty, which slows all SSE code. */
static __rte_always_inline void
clean_vector_registers(void)
{
#ifdef RTE_ARCH_X86
	if (__builtin_cpu_supports("avx"))
		__asm__ volatile("vzeroupper");
#endif
}

/* In three loops, so that the stores of the first have landed before the second's wide loads. */
static __rte_always_inline void
compute_icrcs(const struct rdv_soft_span *spans, unsigned int n, rte_le32_t *icrcs)
{
	/* The CRC of the 8 bytes of ones that stand in for InfiniBand's local route header. */
	const uint32_t after_route_header = 0x2144df1c;
	const struct variant ones = {
		RTE_BE32(RDV_SOFT_IPV6_VERSION | RTE_IPV6_HDR_TC_MASK | RTE_IPV6_HDR_FL_MASK),
		UINT16_MAX,
		UINT16_MAX,
		UINT8_MAX,
		UINT8_MAX,
		UINT8_MAX};
	struct variant saved[RDV_SOFT_BURST];

	for (unsigned int i = 0; i < n; i++)
		saved[i] = exchange_variant(spans[i].ip, ones);
	for (unsigned int i = 0; i < n; i++)
		icrcs[i] = rte_cpu_to_le_32(crc32_gzip_refl(after_route_header, spans[i].ip,
							    spans[i].length - ROCE_ICRC_BYTES));
	clean_vector_registers();
	for (unsigned int i = 0; i < n; i++)
		exchange_variant(spans[i].ip, saved[i]);
}

static __rte_always_inline uint8_t *
icrc_of(const struct rdv_soft_span *span)
{
	return span->ip + span->length - ROCE_ICRC_BYTES;
}

void
rdv_soft_seal(const struct rdv_soft_span *spans, unsigned int n)
{
	rte_le32_t icrcs[RDV_SOFT_BURST];

	compute_icrcs(spans, n, icrcs);
	for (unsigned int i = 0; i < n; i++)
		memcpy(icrc_of(&spans[i]), &icrcs[i], ROCE_ICRC_BYTES);
}

uint64_t
rdv_soft_verify(const struct rdv_soft_span *spans, unsigned int n)
{
	rte_le32_t icrcs[RDV_SOFT_BURST];
	uint64_t wrong = 0;

	compute_icrcs(spans, n, icrcs);
	for (unsigned int i = 0; i < n; i++)
		if (unlikely(memcmp(icrc_of(&spans[i]), &icrcs[i], ROCE_ICRC_BYTES) != 0))
			wrong |= UINT64_C(1) << i;
	return wrong;
}
