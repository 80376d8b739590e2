/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter on an ethdev port, and who owns which mbuf. */
#include <sys/mman.h>
#include <unistd.h>

#include <rte_ethdev.h>
#include <rte_malloc.h>

#include "soft/wiretap.h"

static void
the_mtu_follows_the_port(void **state __rte_unused)
{
	struct rdmadev_endpoint peer;
	struct rdmadev_qp_params params;

	cable_open(CABLE_A, CABLE_B ",port_mtu=9000");
	A->qp = site_make_qp(A, (struct rdmadev_qp_attr){0});
	B->qp = site_make_qp(B, (struct rdmadev_qp_attr){0});
	assert_done(rdmadev_qp_endpoint(B->qp, &peer));
	assert_int_equal(peer.mtu, 4096);
	assert_done(rdmadev_qp_default_params(A->qp, &peer, &params));
	assert_int_equal(params.mtu, 1024);
	params.mtu = 2048;
	assert_refused(rdmadev_qp_modify(A->qp, RDMADEV_QP_RTS, &params), EINVAL, "1024");
}

static void
a_port_that_takes_nothing_ends_in_retry_exceeded(void **state __rte_unused)
{
	uint64_t deadline = site_deadline();
	struct rdmadev_wc wc;

	cable_connect(RDMADEV_QP_RC, hasty);
	while (rte_ring_enqueue(cable.plugs[0].tx, NULL) == 0)
		;
	site_post(A, site_request(A, B, RDMADEV_WR_WRITE, SITE_BYTES));
	while (!rdmadev_cq_poll_one(A->cq, &wc))
		site_be_patient(deadline);
	assert_int_equal(wc.status, RDMADEV_WC_RETRY_EXC_ERR);
	assert_true(site_counter(A, "drop_port_stalled") > 0);
}

/* As an application would get it: in two segments, and with its VLAN tag taken out. */
static struct rte_mbuf *
as_an_adapter_delivers(struct rte_mbuf *whole)
{
	const uint8_t *bytes = rte_pktmbuf_mtod(whole, uint8_t *);
	uint16_t first = RTE_MIN(whole->data_len, 100);
	struct rte_mbuf *frame = cable_frame(bytes, first);

	assert_int_equal(rte_vlan_strip(frame), 0);
	if (first < whole->data_len)
		rte_pktmbuf_chain(frame, cable_frame(bytes + first, whole->data_len - first));
	rte_pktmbuf_free(whole);
	return frame;
}

static void
a_shared_port_gives_back_what_is_not_the_adapters(void **state __rte_unused)
{
	static const uint8_t foreign[RTE_ETHER_MIN_LEN] = {[12] = 0x88, 0xb5};
	uint64_t deadline = site_deadline();
	struct rte_eth_conf conf = {0};
	unsigned int arps = 0;
	struct rdmadev_wc wc;
	struct rdmadev *dev;
	uint16_t port;

	cable_open(CABLE_A ",vlan=5", NULL);
	port = cable.plugs[1].port;
	assert_done(rte_eth_dev_configure(port, 1, 1, &conf));
	assert_done(rte_eth_rx_queue_setup(port, 0, 512, 0, NULL, cable.pool));
	assert_done(rte_eth_tx_queue_setup(port, 0, 512, 0, NULL));
	assert_done(rte_eth_dev_start(port));
	assert_refused(rdmadev_open("soft,port=net_ring_b," CABLE_B, &dev), EBUSY, "share=1");
	assert_refused(rdmadev_open("soft,port=net_ring_b,share=1,mtu=2048," CABLE_B, &dev), EINVAL,
		       "carries 1500");
	site_open(B, "soft,port=%u,share=1,vlan=5," CABLE_B, port);
	cable_join(RDMADEV_QP_RC, untimed);
	site_fill(A->memory, 10000);
	site_post(A, site_request(A, B, RDMADEV_WR_WRITE, 10000));
	while (cable_step(), !rdmadev_cq_poll_one(A->cq, &wc)) {
		struct rte_mbuf *mine = cable_frame(foreign, sizeof(foreign));
		struct rte_mbuf *frames[32] = {mine};
		uint16_t n = 1 + rte_eth_rx_burst(port, 0, frames + 1, RTE_DIM(frames) - 1);

		for (uint16_t i = 1; i < n; i++)
			frames[i] = as_an_adapter_delivers(frames[i]);
		n = rdmadev_soft_input(B->dev, 0, frames, n);
		assert_true(n >= 1 && frames[0] == mine);
		for (uint16_t i = 1; i < n; i++, arps++)
			assert_int_equal(
				rte_pktmbuf_mtod(frames[i], struct rte_ether_hdr *)->ether_type,
				RTE_BE16(RTE_ETHER_TYPE_ARP));
		rte_pktmbuf_free_bulk(frames, n);
		site_be_patient(deadline);
	}
	assert_int_equal(wc.status, OK);
	assert_memory_equal(A->memory, B->memory, 10000);
	assert_true(arps > 0);
	site_close(B);
	assert_done(rte_eth_dev_stop(port));
}

static void
the_link_going_down_and_up_is_an_event(void **state __rte_unused)
{
	struct rdmadev_event event;

	cable_open(CABLE_A, NULL);
	assert_int_equal(rdmadev_event_poll(A->dev, &event, 1), 0);
	for (unsigned int up = 0; up < 2; up++) {
		struct rdmadev_port_info info;

		assert_done((up ? rte_eth_dev_set_link_up
				: rte_eth_dev_set_link_down)(cable.plugs[0].port));
		assert_int_equal(rdmadev_event_poll(A->dev, &event, 1), 1);
		assert_int_equal(event.type, up ? RDMADEV_EVENT_PORT_UP : RDMADEV_EVENT_PORT_DOWN);
		assert_done(rdmadev_port_info(A->dev, 0, &info));
		assert_int_equal(info.active, up);
	}
}

static void
an_owned_port_gets_its_filters_back(void **state __rte_unused)
{
	uint16_t port;

	cable_open(NULL, NULL);
	port = cable.plugs[0].port;
	assert_done(rte_eth_promiscuous_disable(port));
	assert_done(rte_eth_allmulticast_disable(port));
	cable_open(CABLE_A ",ip6=2001:db8::1", NULL);
	assert_int_equal(rte_eth_promiscuous_get(port) + rte_eth_allmulticast_get(port), 2);
	site_close(A);
	assert_int_equal(rte_eth_promiscuous_get(port) + rte_eth_allmulticast_get(port), 0);
}

static void
count_release(void *buffer __rte_unused, void *context __rte_unused)
{
	memo.seen++;
}

/* Its bytes are in a read-only page, so that even a write that is undone again shows. */
static void
a_frame_that_others_hold_is_not_written_to(void **state __rte_unused)
{
	struct rte_mbuf_ext_shared_info external = {.free_cb = count_release, .refcnt = 1};
	uint16_t size = 4096;
	void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rte_mbuf *frame;
	void *buffer;

	start(RDMADEV_QP_UD, NULL, keep_request);
	post(RDMADEV_WR_SEND, 8);
	cable_settle();
	frame = memo.frame;
	memcpy(page, rte_pktmbuf_mtod(frame, void *), frame->data_len);
	assert_int_equal(mprotect(page, size, PROT_READ), 0);
	site_post_recv(B, 0, 64);
	site_post_recv(B, 0, 64);

	buffer = frame->buf_addr;
	frame->buf_addr = RTE_PTR_SUB(page, frame->data_off);
	rte_mbuf_refcnt_update(frame, 1);
	cable_inject(B, frame);
	cable_expect(B, OK, RDMADEV_WC_RECV, RDMADEV_GRH_BYTES + 8);
	assert_int_equal(rte_mbuf_refcnt_read(frame), 1);
	frame->buf_addr = buffer;

	rte_pktmbuf_attach_extbuf(frame, page, RTE_BAD_IOVA, size, &external);
	frame->data_len = (uint16_t)frame->pkt_len;
	cable_inject(B, frame);
	cable_expect(B, OK, RDMADEV_WC_RECV, RDMADEV_GRH_BYTES + 8);
	assert_int_equal(memo.seen, 1);
	munmap(page, size);
}

static uint16_t
take_three(uint16_t port __rte_unused, uint16_t queue __rte_unused,
	   struct rte_mbuf **frames __rte_unused, uint16_t n, void *context __rte_unused)
{
	return ++memo.seen % 4 == 0 ? 0 : RTE_MIN(n, 3);
}

static void
what_a_port_does_not_take_is_offered_again_in_order(void **state __rte_unused)
{
	const struct rte_eth_rxtx_callback *callback;

	start(RDMADEV_QP_RC, untimed, NULL);
	callback = rte_eth_add_tx_callback(cable.plugs[0].port, 0, take_three, NULL);
	assert_non_null(callback);
	site_fill(A->memory, SITE_BYTES);
	post(RDMADEV_WR_WRITE, SITE_BYTES);
	cable_expect(A, OK, RDMADEV_WC_WRITE, SITE_BYTES);
	assert_memory_equal(A->memory, B->memory, SITE_BYTES);
	assert_int_equal(site_counter(B, "rx_packets"), SITE_BYTES / 1024);
	assert_true(memo.seen > SITE_BYTES / 1024 / 3);
	assert_done(rte_eth_remove_tx_callback(cable.plugs[0].port, 0, callback));
	rte_free((void *)(uintptr_t)callback);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cable_test(the_mtu_follows_the_port),
		cable_test(a_port_that_takes_nothing_ends_in_retry_exceeded),
		cable_test(a_shared_port_gives_back_what_is_not_the_adapters),
		cable_test(the_link_going_down_and_up_is_an_event),
		cable_test(an_owned_port_gets_its_filters_back),
		cable_test(a_frame_that_others_hold_is_not_written_to),
		cable_test(what_a_port_does_not_take_is_offered_again_in_order),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
