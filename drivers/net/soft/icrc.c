/* SPDX-License-Identifier: BSD-3-Clause */
/* The invariant CRC, which covers an IP packet but for what routers may change. */
#include <stdalign.h>

#include <isa-l/crc.h>

#include "net/soft/packet.h"

/* Which trains are checked with one CRC: how many packets, and how many bytes of each. */
#define FEWEST_JOINED 4
#define LONGEST_JOINED 160u
#define JOINED_PIECE 16u

/* For less than a vector, ISA-L's tables are quicker than its multiplications. */
#define SHORTEST_FOLDED 16u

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

static __rte_always_inline uint8_t *
icrc_of(const struct rdv_soft_span *span)
{
	return span->ip + span->length - ROCE_ICRC_BYTES;
}

/* The n packets of a train, or one alone, and the CRC of the bytes that they have in common. */
struct train {
	const struct rdv_soft_span *spans;
	unsigned int n;
	uint32_t common, seed;
};

static __rte_always_inline struct train
find_train(const struct rdv_soft_span *spans, unsigned int most)
{
	/* The CRC of the 8 bytes of ones that stand in for InfiniBand's local route header. */
	struct train train = {spans, .n = 1, .seed = 0x2144df1c};

	while (train.n < most && spans[train.n].follows)
		train.n++;
	if (train.n > 1) {
		train.common = (uint32_t)(&transport_of(spans->ip)->bth.ack_request - spans->ip);
		train.seed = crc32_gzip_refl(train.seed, spans->ip, train.common);
		clean_vector_registers();
	}
	return train;
}

static __rte_always_inline rte_le32_t
compute_icrc(const struct train *train, unsigned int i)
{
	uint8_t *own = train->spans[i].ip + train->common;
	uint32_t length = train->spans->length - train->common - ROCE_ICRC_BYTES;

	return rte_cpu_to_le_32(length < SHORTEST_FOLDED
					? crc32_gzip_refl_base(train->seed, own, length)
					: crc32_gzip_refl(train->seed, own, length));
}

/* For the whole burst first, so that these stores have landed before the CRC's wide loads. */
static __rte_always_inline void
mask_variants(const struct rdv_soft_span *spans, unsigned int n, struct variant *saved)
{
	const struct variant ones = {
		RTE_BE32(RDV_SOFT_IPV6_VERSION | RTE_IPV6_HDR_TC_MASK | RTE_IPV6_HDR_FL_MASK),
		UINT16_MAX,
		UINT16_MAX,
		UINT8_MAX,
		UINT8_MAX,
		UINT8_MAX};

	for (unsigned int i = 0; i < n; i++)
		if (!spans[i].follows)
			saved[i] = exchange_variant(spans[i].ip, ones);
}

void
rdv_soft_seal(const struct rdv_soft_span *spans, unsigned int n)
{
	struct variant saved[RDV_SOFT_BURST];
	struct train train;

	mask_variants(spans, n, saved);
	for (unsigned int first = 0; first < n; first += train.n) {
		train = find_train(&spans[first], n - first);
		for (unsigned int i = 0; i < train.n; i++) {
			rte_le32_t icrc = compute_icrc(&train, i);

			memcpy(icrc_of(&train.spans[i]), &icrc, sizeof(icrc));
		}
		exchange_variant(spans[first].ip, saved[first]);
	}
	clean_vector_registers();
}

/*
 * A CRC of a few bytes is nearly all overhead, so short packets are checked with one. Any message
 * followed by its CRC leaves the same residue; so if each packet's first word is XORed with the
 * difference between that and the train's seed, sound packets laid end to end leave it too. Damage
 * to one packet is found as surely as by its own check, and to several with a chance of 1 - 2^-32.
 */
static bool
is_all_sound(const struct train *train)
{
	const uint32_t residue = 0x2144df1c;
	const uint32_t length = train->spans->length - train->common;
	const rte_le32_t difference = rte_cpu_to_le_32(train->seed ^ residue);
	alignas(RTE_CACHE_LINE_SIZE) uint8_t joined[RDV_SOFT_BURST * LONGEST_JOINED];
	uint8_t *to = joined;

	if (length < JOINED_PIECE || length > LONGEST_JOINED)
		return false;
	for (unsigned int i = 0; i < train->n; i++, to += length) {
		const uint8_t *from = train->spans[i].ip + train->common;
		rte_le32_t word;

		for (uint32_t at = 0; at < length - JOINED_PIECE; at += JOINED_PIECE)
			memcpy(to + at, from + at, JOINED_PIECE);
		memcpy(to + length - JOINED_PIECE, from + length - JOINED_PIECE, JOINED_PIECE);
		memcpy(&word, from, sizeof(word));
		word ^= difference;
		memcpy(to, &word, sizeof(word));
	}
	return crc32_gzip_refl(residue, joined, (uint64_t)(to - joined)) == residue;
}

uint64_t
rdv_soft_verify(const struct rdv_soft_span *spans, unsigned int n)
{
	struct variant saved[RDV_SOFT_BURST];
	struct train train;
	uint64_t wrong = 0;

	mask_variants(spans, n, saved);
	for (unsigned int first = 0; first < n; first += train.n) {
		bool sound;

		train = find_train(&spans[first], n - first);
		sound = train.n >= FEWEST_JOINED && is_all_sound(&train);
		for (unsigned int i = 0; !sound && i < train.n; i++) {
			rte_le32_t icrc = compute_icrc(&train, i);

			if (unlikely(memcmp(icrc_of(&train.spans[i]), &icrc, sizeof(icrc)) != 0))
				wrong |= RTE_BIT64(first + i);
		}
		exchange_variant(spans[first].ip, saved[first]);
	}
	clean_vector_registers();
	return wrong;
}
