/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses, neighbours, impairments and the arguments that ask for them. */
#include <rte_arp.h>

#include "soft/wiretap.h"

/* The last frame of each kind that A sent, and how many. */
static struct {
	unsigned int arps, packets;
	uint8_t arp[RTE_ETHER_MIN_LEN], packet[RTE_ETHER_MIN_LEN];
} seen;

static void
watch_a(bool from_a, struct rte_mbuf *frame)
{
	struct rdv_soft_packet packet;
	bool roce = cable_parse(frame, &packet);

	if (!from_a)
		return;
	memcpy(roce ? seen.packet : seen.arp, rte_pktmbuf_mtod(frame, void *),
	       RTE_MIN(frame->data_len, sizeof(seen.arp)));
	*(roce ? &seen.packets : &seen.arps) += 1;
}

static void
open_watched(const char *a_args, const char *b_args)
{
	memset(&seen, 0, sizeof(seen));
	cable_open(a_args, b_args);
	cable.watch = watch_a;
}

static void
write_and_check(uint32_t length)
{
	site_fill(A->memory, length);
	memset(B->memory, 0, length);
	site_post(A, site_request(A, B, RDMADEV_WR_WRITE, length));
	cable_expect(A, OK, RDMADEV_WC_WRITE, length);
	assert_memory_equal(A->memory, B->memory, length);
}

static void
bad_arguments_are_refused_by_name(void **state __rte_unused)
{
	static const struct {
		const char *args;
		int error;
		const char *words;
	} cases[] = {
		{"cqe=mlx6", EINVAL, "ocrdma"},
		{"mtu=1500", EINVAL, "1024"},
		{"engines=0", EINVAL, "engines=0"},
		{"fragment=3", EINVAL, "power of two"},
		{"loss=101", EINVAL, "loss=101"},
		{"colour=red", EINVAL, "capture"},
		{"port=net_ring_z,ip=192.0.2.1", ENODEV, "net_ring_a"},
		{"port=net_ring_a", EINVAL, "ip="},
		{"port=net_ring_b,ip=192.0.2.1", EBUSY, "owner"},
		{"port=net_ring_a,ip=192.0.2.1,engines=2,queues=2", EINVAL, "at most 1"},
		{"port=net_ring_a,ip=192.0.2.1,queues=2", EINVAL, "engines=1"},
		{"port=net_ring_a,ip=192.0.2.1,share=1,txq=1", EINVAL, "transmit queues"},
		{"port=net_ring_a,ip=192.0.2.1,txq=1", EINVAL, "share=1"},
		{"port=net_ring_a,ip=192.0.2.1,port_mtu=1500,mtu=2048", EINVAL, "carries 1500"},
		{"port=net_ring_a,ip=192.0.2.1,port_mtu=300", EINVAL, "carries 300"},
		{"port=net_ring_a,ip=192.0.2.1,neighbours=192.0.2.2", EINVAL, "IP@MAC"},
		{"port=net_ring_a,ip=192.0.2.1,neighbours=192.0.2.2@ff:ff:ff:ff:ff:ff", EINVAL,
		 "unicast"},
		{"share=1", EINVAL, "port="},
		{"ip=192.0.2.1/33", EINVAL, "ip=192.0.2.1/33"},
		{"ip=2001:db8::1", EINVAL, "192.0.2.1/24"},
		{"ip=224.0.0.1", EINVAL, "host's address"},
		{"ip6=192.0.2.1", EINVAL, "2001:db8::1/64"},
		{"ip=192.0.2.1/25,gateway=192.0.2.129", EINVAL, "subnet"},
		{"mac=02:00", EINVAL, "MAC"},
		{"vlan=4095", EINVAL, "4094"},
		{"capture=/dev/null", EEXIST, "/dev/null"},
	};

	cable_open(NULL, CABLE_B);
	for (unsigned int i = 0; i < RTE_DIM(cases); i++) {
		struct rdmadev *dev;
		char text[128];

		snprintf(text, sizeof(text), "soft,%s", cases[i].args);
		assert_refused(rdmadev_open(text, &dev), cases[i].error, "%s", cases[i].words);
	}
}

static void
arguments_may_be_typed_loosely(void **state __rte_unused)
{
	open_watched(" IP = 192.0.2.1/24 , Loss = 0% ,Neighbours= 192.0.2.9 @ 02:00:00:00:00:09 + "
		     "192.0.2.2@02:00:00:00:00:0A\r\n",
		     CABLE_B);
	cable_join(RDMADEV_QP_RC, untimed);
	write_and_check(8);
	assert_int_equal(((struct rte_ether_hdr *)seen.packet)->dst_addr.addr_bytes[5], 0x0a);
}

static void
opening_unwinds_when_memory_runs_out(void **state __rte_unused)
{
	cable_open(NULL, NULL);
	despite_each_failed_allocation(
		rdmadev_open("soft,port=net_ring_a,engines=2," CABLE_A, &cable.a.dev));
}

static void
unreachable_addresses_are_refused(void **state __rte_unused)
{
	struct rdmadev_ah *ah;

	cable_open("ip=192.0.2.1/25", NULL);
	site_open(B, "soft");
#define TRY(site, text)                                                                            \
	rdmadev_ah_create((site)->pd, &(struct rdmadev_address){.gid = site_gid(text)}, &ah)
	assert_refused(TRY(A, "192.0.2.128"), EHOSTUNREACH, "gateway=");
	assert_refused(TRY(A, "2001:db8::2"), EHOSTUNREACH, "ip6=");
	assert_refused(TRY(A, "224.0.0.1"), EINVAL, "one host");
	assert_refused(TRY(B, "192.0.2.1"), EHOSTUNREACH, "port=");
#undef TRY
}

/* With no timer to fall back on, so nothing may be lost while the neighbour is asked for. */
static void
neighbours_are_asked_for_once(void **state)
{
	for (unsigned int ipv6 = 0; ipv6 < 2; ipv6++) {
		open_watched(ipv6 ? "ip6=2001:db8::1" : CABLE_A,
			     ipv6 ? "ip6=2001:db8::2,mac=02:00:00:00:00:02" : CABLE_B);
		cable_join(RDMADEV_QP_RC, untimed);
		write_and_check(30000);
		assert_in_range(seen.arps, 1, 8);
		seen.arps = 0;
		write_and_check(SITE_BYTES);
		assert_int_equal(seen.arps, 0);
		assert_int_equal(((struct rte_ether_hdr *)seen.packet)->dst_addr.addr_bytes[5], 2);
		assert_int_equal(site_counter(B, "neighbour_queries"), 0);
		cable_close(state);
	}
}

static void
announce(const char *ip, uint8_t mac_end)
{
	struct rdmadev_gid gid = site_gid(ip);
	struct {
		struct rte_ether_hdr ether;
		struct rte_arp_hdr arp;
	} __rte_packed __rte_aligned(2) frame = {
		.ether.ether_type = RTE_BE16(RTE_ETHER_TYPE_ARP),
		.arp = {RTE_BE16(RTE_ARP_HRD_ETHER),
			RTE_BE16(RTE_ETHER_TYPE_IPV4),
			6,
			4,
			RTE_BE16(RTE_ARP_OP_REPLY),
			{.arp_sha = {{2, [5] = mac_end}}, .arp_sip = rdv_soft_gid_ipv4(&gid)}},
	};

	cable_inject(A, cable_frame(&frame, sizeof(frame)));
	cable_settle();
}

static uint8_t
datagram_goes_to(void)
{
	site_post(A, site_request(A, A, RDMADEV_WR_SEND, 8));
	cable_expect(A, OK, RDMADEV_WC_SEND, 8);
	cable_settle();
	return ((struct rte_ether_hdr *)seen.packet)->dst_addr.addr_bytes[5];
}

static void
aim_datagrams(struct rdmadev_address address)
{
	if (A->qp == NULL)
		A->qp = site_make_qp(A, (struct rdmadev_qp_attr){.type = RDMADEV_QP_UD});
	assert_done(rdmadev_ah_destroy(A->ah));
	assert_done(rdmadev_ah_create(A->pd, &address, &A->ah));
}

static void
far_addresses_go_through_the_gateway_whose_mac_may_change(void **state __rte_unused)
{
	struct rdmadev_gid gateway = site_gid("192.0.2.254");
	const struct rte_arp_hdr *arp = (const void *)(seen.arp + RTE_ETHER_HDR_LEN);

	open_watched(CABLE_A ",gateway=192.0.2.254", NULL);
	aim_datagrams((struct rdmadev_address){.gid = site_gid("198.51.100.7")});
	datagram_goes_to();
	assert_int_equal(seen.packets, 0);
	assert_int_equal(arp->arp_data.arp_tip, rdv_soft_gid_ipv4(&gateway));
	announce("192.0.2.254", 0x11);
	assert_int_equal(seen.packets + site_counter(A, "drop_no_neighbour"), 1);
	assert_int_equal(datagram_goes_to(), 0x11);
	announce("192.0.2.254", 0x22);
	assert_int_equal(datagram_goes_to(), 0x22);

	assert_done(rdmadev_soft_neighbour_set(A->dev, &gateway,
					       &(struct rte_ether_addr){{2, [5] = 0x33}}));
	announce("192.0.2.254", 0x44);
	assert_int_equal(datagram_goes_to(), 0x33);
}

static void
a_flood_of_dead_neighbours_is_bounded_and_spares_the_living(void **state __rte_unused)
{
	enum {
		DEAD = 1000
	};
	long allocations;

	open_watched("ip=198.18.0.1/15", "ip=198.18.0.2/15");
	cable_join(RDMADEV_QP_UD, NULL);
	allocations = harness_live_allocations();
	for (uint32_t i = 0; i < DEAD; i++) {
		aim_datagrams((struct rdmadev_address){.gid = rdv_soft_gid_of_ipv4(rte_cpu_to_be_32(
							       RTE_IPV4(198u, 19, 0, 0) + i))});
		datagram_goes_to();
	}
	assert_in_range(site_counter(A, "drop_no_neighbour"), DEAD - RDV_SOFT_BURST, DEAD);
	assert_int_equal(site_counter(A, "no_mbuf"), 0);
	assert_int_equal(harness_live_allocations(), allocations);
	aim_datagrams((struct rdmadev_address){.gid = site_gid("198.18.0.2")});
	site_post_recv(B, 0, 128);
	site_post(A, site_request(A, B, RDMADEV_WR_SEND, 8));
	cable_expect(B, OK, RDMADEV_WC_RECV, RDMADEV_GRH_BYTES + 8);
}

static void
a_peer_on_another_vlan_is_not_there(void **state __rte_unused)
{
	cable_open(CABLE_A ",vlan=5", CABLE_B ",vlan=6");
	cable_join(RDMADEV_QP_RC, hasty);
	site_post(A, site_request(A, B, RDMADEV_WR_WRITE, SITE_BYTES));
	cable_expect(A, RDMADEV_WC_RETRY_EXC_ERR, RDMADEV_WC_WRITE, SITE_BYTES);
	assert_true(site_counter(B, "drop_not_ours") > 0);
}

/* Which of 64 datagrams arrive. */
static uint64_t
survivors(uint64_t seed)
{
	uint64_t arrived = 0;
	struct rdmadev_wc wc;

	cable_connect(RDMADEV_QP_UD, NULL);
	assert_done(rdmadev_soft_impair(
		A->dev, &(struct rdmadev_soft_impairments){.loss = 50, .seed = seed}));
	for (unsigned int i = 0; i < 64; i++) {
		struct rdmadev_send_wr wr = site_request(A, B, RDMADEV_WR_SEND_IMM, 0);

		wr.imm = i;
		site_post_recv(B, 0, 64);
		site_post(A, wr);
	}
	cable_settle();
	while (rdmadev_cq_poll_one(B->cq, &wc))
		arrived |= RTE_BIT64(wc.imm);
	assert_int_equal(__builtin_popcountll(arrived) + site_counter(A, "injected_losses"), 64);
	cable_close(NULL);
	return arrived;
}

static void
a_seed_decides_what_is_lost(void **state __rte_unused)
{
	assert_int_equal(survivors(7), survivors(7));
	assert_int_not_equal(survivors(7), survivors(8));
}

static void
a_chosen_key_replaces_the_random_one(void **state __rte_unused)
{
	struct rdmadev_send_wr wr;
	struct rdmadev_mr *other;

	cable_connect(RDMADEV_QP_RC, untimed);
	assert_refused(rdmadev_soft_mr_set_rkey(B->mr, 7, 0x1001), EINVAL, "modulo 8");
	assert_refused(rdmadev_soft_mr_set_rkey(B->mr, 7, UINT64_MAX - 7), EINVAL, "past");
	assert_done(rdmadev_soft_mr_set_rkey(B->mr, 7, 0x1000));
	assert_int_equal(rdmadev_mr_rkey(B->mr, B->memory), 7);
	assert_done(rdmadev_mr_register(B->pd, B->memory, 8, 0, &other));
	assert_refused(rdmadev_soft_mr_set_rkey(other, 7, 0), EEXIST, "0x7");
	assert_done(rdmadev_mr_deregister(other));

	site_fill(A->memory, 64);
	wr = site_request(A, B, RDMADEV_WR_WRITE, 64);
	wr.rkey = 7;
	wr.remote_addr = 0x1000 + 100;
	site_post(A, wr);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 64);
	assert_memory_equal(B->memory + 100, A->memory, 64);
	site_post(A, site_request(A, B, RDMADEV_WR_WRITE, 64));
	cable_expect(A, RDMADEV_WC_REM_ACCESS_ERR, RDMADEV_WC_WRITE, 64);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cable_test(bad_arguments_are_refused_by_name),
		cable_test(arguments_may_be_typed_loosely),
		cable_test(opening_unwinds_when_memory_runs_out),
		cable_test(unreachable_addresses_are_refused),
		cable_test(neighbours_are_asked_for_once),
		cable_test(far_addresses_go_through_the_gateway_whose_mac_may_change),
		cable_test(a_flood_of_dead_neighbours_is_bounded_and_spares_the_living),
		cable_test(a_peer_on_another_vlan_is_not_there),
		cable_test(a_seed_decides_what_is_lost),
		cable_test(a_chosen_key_replaces_the_random_one),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
