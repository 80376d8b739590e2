/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer's frames that are not RoCE. */
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>

#include <rte_arp.h>

#include "peer.h"

static void
send_arp(struct fuzz_input *input)
{
	struct frame frame;
	struct rte_arp_hdr *arp = frame_begin(&frame, RTE_ETHER_TYPE_ARP, sizeof(*arp));
	rte_be32_t own = rdv_soft_gid_ipv4(&peer.adapter_gid);

	*arp = (struct rte_arp_hdr){RTE_BE16(RTE_ARP_HRD_ETHER),
				    RTE_BE16(RTE_ETHER_TYPE_IPV4),
				    RTE_ETHER_ADDR_LEN,
				    sizeof(own),
				    rte_cpu_to_be_16(RTE_ARP_OP_REQUEST + fuzz_below(input, 2)),
				    {.arp_sha = {{2}}, .arp_tip = own}};
	arp->arp_data.arp_sip = own ^ rte_cpu_to_be_32(fuzz_byte(input));
	peer_send(input, frame);
}

/* An echo request or a discovery message, with a target and then any options. */
static void
send_icmp(struct fuzz_input *input)
{
	static const uint8_t types[] = {ICMP6_ECHO_REQUEST, ND_NEIGHBOR_SOLICIT,
					ND_NEIGHBOR_ADVERT};
	uint32_t options = fuzz_below(input, 32);
	uint32_t length = sizeof(struct nd_neighbor_solicit) + options;
	struct frame frame;
	uint8_t *message =
		frame_begin_ip(&frame, peer.ipv6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP, length);
	struct rdmadev_gid target = peer.adapter_gid;

	message[0] = peer.ipv6 ? FUZZ_PICK(input, types) : ICMP_ECHO;
	target.bytes[sizeof(target) - 1] ^= fuzz_below(input, 4);
	memcpy(message + offsetof(struct nd_neighbor_solicit, nd_ns_target), &target,
	       sizeof(target));
	fuzz_fill(input, message + length - options, options);
	peer_send(input, frame);
}

void
peer_send_other(struct fuzz_input *input)
{
	static const uint16_t types[] = {RTE_ETHER_TYPE_IPV4, RTE_ETHER_TYPE_IPV6,
					 RTE_ETHER_TYPE_ARP, RTE_ETHER_TYPE_VLAN};
	uint32_t length = fuzz_below(input, 128);
	struct frame frame;

	if (!fuzz_one_in(input, 4)) {
		(!peer.ipv6 && fuzz_one_in(input, 2) ? send_arp : send_icmp)(input);
		return;
	}
	fuzz_fill(input, frame_begin(&frame, FUZZ_PICK(input, types), length), length);
	peer_send(input, frame);
}
