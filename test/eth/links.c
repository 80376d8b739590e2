/* SPDX-License-Identifier: BSD-3-Clause */
/* Two net_rdma ports on software devices: making, losing and refusing links; and bad arguments. */
#include <pthread.h>

#include "ends.h"

#define FRAMES 2000
#define NAP_US 1000
#define LONGEST RTE_ETHER_MAX_LEN
#define LISTEN "listen=192.0.2.1"
#define CONNECT "connect=192.0.2.1"

static const struct end_shape one_queue = {1, 1, RTE_ETHER_MTU, false};
static struct end listener, connector, third;

static void
start_both(struct end_shape listening, struct end_shape connecting)
{
	end_start_on_hub(&listener, 0, "soft", LISTEN, listening);
	end_start_on_hub(&connector, 1, "soft", CONNECT, connecting);
	wait_until(end_is_up(&listener) && end_is_up(&connector));
}

static void
exchange(unsigned int count)
{
	end_transfer(&connector, &listener, count, LONGEST);
	end_transfer(&listener, &connector, count, LONGEST);
}

static unsigned int
link_changes(const struct end *end)
{
	return __atomic_load_n(&end->link_changes, __ATOMIC_RELAXED);
}

static bool
offer_one(struct end *end)
{
	return end_offer(end, 0, end_frame(end, 0, ends_pool, 60, 60));
}

static void
the_ends_may_have_different_numbers_of_queues(void **state __rte_unused)
{
	end_start_on_hub(&listener, 0, "soft,engines=2", LISTEN,
			 (struct end_shape){3, 4, RTE_ETHER_MTU, false});
	end_start_on_hub(&connector, 1, "soft,cqe=tavor", CONNECT,
			 (struct end_shape){1, 7, RTE_ETHER_MTU, false});
	exchange(FRAMES);
}

static void
an_end_may_only_send_or_only_receive(void **state __rte_unused)
{
	start_both((struct end_shape){2, 1, RTE_ETHER_MTU, false},
		   (struct end_shape){0, 2, RTE_ETHER_MTU, false});
	end_transfer(&connector, &listener, END_DEPTH, LONGEST);
	assert_false(offer_one(&listener));
	assert_int_equal(rte_eth_dev_stop(listener.id), 0);
	assert_int_equal(end_try_start(&listener, (struct end_shape){1, 0, RTE_ETHER_MTU, false}),
			 0);
	wait_until(link_changes(&connector) == 3);
	end_transfer(&connector, &listener, END_DEPTH, LONGEST);
}

static void
no_frame_is_lost_on_a_lossy_network(void **state __rte_unused)
{
	end_start_on_hub(&listener, 0, "soft,loss=1,reorder=1,corrupt=1", LISTEN, one_queue);
	end_start_on_hub(&connector, 1, "soft", CONNECT, one_queue);
	exchange(FRAMES / 4);
}

static void
a_frame_too_long_for_the_peer_costs_only_itself(void **state __rte_unused)
{
	const uint32_t room = RTE_MBUF_DEFAULT_DATAROOM;

	start_both(one_queue, (struct end_shape){1, 1, 9000, true});
	assert_true(end_offer(&connector, 0, end_frame(&connector, 0, ends_pool, room, room)));
	assert_true(end_offer(&connector, 0, end_frame(&connector, 0, ends_pool, room + 1, room)));
	listener.received[0] = 2;
	exchange(END_DEPTH);
	assert_int_equal(end_xstat(&listener, "rx_oversize_errors"), 1);
	assert_int_equal(end_xstat(&connector, "tx_oversize_errors"), 1);
	assert_int_equal(link_changes(&connector), 1);
}

static void
the_connector_waits_for_the_listener(void **state __rte_unused)
{
	end_start_on_hub(&listener, 0, "soft", LISTEN, one_queue);
	assert_int_equal(rte_eth_dev_set_link_down(listener.id), 0);
	end_start_on_hub(&connector, 1, "soft", CONNECT, one_queue);
	wait_until(ends_logged("net_rdma1: the link is down: the peer's link is set down"));
	assert_false(end_is_up(&connector));
	assert_false(offer_one(&connector));
	assert_int_equal(rte_eth_dev_set_link_up(listener.id), 0);
	exchange(END_DEPTH);
}

static void
what_arrived_can_be_read_after_the_peer_has_stopped(void **state __rte_unused)
{
	start_both(one_queue, one_queue);
	for (int i = 0; i < END_DEPTH; i++)
		assert_true(offer_one(&connector));
	wait_until((rte_eth_tx_done_cleanup(connector.id, 0, 0),
		    rte_mempool_in_use_count(ends_pool) == 2 * END_DEPTH));
	assert_int_equal(rte_eth_dev_stop(connector.id), 0);
	wait_until(link_changes(&listener) == 2);
	assert_false(end_is_up(&listener));
	wait_until((end_take(&listener), end_has_all(&listener, &connector)));
	assert_int_equal(rte_eth_dev_start(connector.id), 0);
	exchange(END_DEPTH);
}

static void
a_silent_peer_is_noticed_and_another_may_then_connect(void **state __rte_unused)
{
	start_both(one_queue, one_queue);
	end_start_on_hub(&third, 2, "soft", CONNECT, one_queue);
	wait_until(ends_logged("net_rdma2: the link is down: the peer has a link already"));
	exchange(END_DEPTH);
	hub_plug(1, false);
	assert_true(offer_one(&listener));
	/* The connector is idle, so only its keepalive can tell it. */
	wait_until((rte_delay_us_sleep(NAP_US),
		    ends_logged("net_rdma1: the link is down: the peer does not answer")));
	wait_until((rte_delay_us_sleep(NAP_US), end_is_up(&third) && end_is_up(&listener)));
	third.sent[0] = listener.received[0];
	third.received[0] = listener.sent[0];
	end_transfer(&third, &listener, END_DEPTH, LONGEST);
	end_transfer(&listener, &third, END_DEPTH, LONGEST);
	assert_int_equal(end_xstat(&listener, "tx_link_errors"), 1);
}

static bool flapping; /* Atomic. */

static void *
flap(void *arg __rte_unused)
{
	for (unsigned int changes = 2; changes <= 7; changes++) {
		if (changes % 2 == 0)
			rte_eth_dev_set_link_down(listener.id);
		else
			rte_eth_dev_set_link_up(listener.id);
		while (link_changes(&connector) < changes || link_changes(&listener) < changes)
			rte_delay_us_sleep(NAP_US);
	}
	__atomic_store_n(&flapping, false, __ATOMIC_RELAXED);
	return NULL;
}

static bool
keep_busy(void)
{
	struct end *ends[] = {&listener, &connector};
	struct rte_mbuf *frames[END_DEPTH];

	for (size_t i = 0; i < RTE_DIM(ends); i++) {
		for (int k = 0; k < 8; k++)
			offer_one(ends[i]);
		rte_pktmbuf_free_bulk(frames, rte_eth_rx_burst(ends[i]->id, 0, frames, END_DEPTH));
	}
	return __atomic_load_n(&flapping, __ATOMIC_RELAXED);
}

static void
the_link_goes_and_comes_back_under_traffic(void **state __rte_unused)
{
	pthread_t flapper;

	start_both(one_queue, one_queue);
	flapping = true;
	assert_int_equal(pthread_create(&flapper, NULL, flap, NULL), 0);
	wait_until(!keep_busy());
	pthread_join(flapper, NULL);
	assert_int_equal(rte_eth_stats_reset(listener.id), 0);
	wait_until((keep_busy(), end_stats(&listener).ipackets > FRAMES));
	assert_int_equal(link_changes(&connector), 7);
}

static void
a_program_that_is_no_port_is_refused(void **state __rte_unused)
{
	struct rdmadev_qp_attr attr = {.send_depth = 1};
	struct rdmadev_cm_event event;
	struct rdmadev_cm_addr addr;
	struct rdmadev_conn *conn;
	struct rdmadev_pd *pd;
	struct rdmadev_cm *cm;
	struct rdmadev_qp *qp;
	struct rdmadev *dev;

	end_start_on_hub(&listener, 0, "soft", "listen=:4420", one_queue);
	hub_plug(2, true);
	assert_done(rdmadev_open("soft,port=net_null2,ip=192.0.2.3", &dev));
	assert_done(rdmadev_pd_create(dev, &pd));
	assert_done(rdmadev_cq_create(dev, &(struct rdmadev_cq_attr){.size = 1}, &attr.send_cq));
	assert_done(rdmadev_qp_create(pd, &attr, &qp));
	assert_done(rdmadev_cm_create(dev, &cm));
	assert_done(rdmadev_cm_addr_parse("192.0.2.1", 4420, &addr));
	assert_done(rdmadev_connect(cm, qp, &addr, NULL, &conn));
	assert_done(rdmadev_cm_wait(cm, &event, END_PATIENCE_S * MS_PER_S));
	assert_true(event.type == RDMADEV_CM_REJECTED &&
		    event.reason == RDMADEV_CM_REASON_APPLICATION);
	assert_done(rdmadev_conn_destroy(conn) ?: rdmadev_cm_destroy(cm));
	assert_done(rdmadev_qp_destroy(qp) ?: rdmadev_cq_destroy(attr.send_cq));
	assert_done(rdmadev_pd_destroy(pd) ?: rdmadev_close(dev));
	end_start_on_hub(&connector, 1, "soft", "connect=192.0.2.1:4420", one_queue);
	exchange(END_DEPTH);
}

static void
bad_arguments_are_named(void **state __rte_unused)
{
	static const char *const cases[][2] = {
		{"cqe=mlx4,dev=soft", "unknown argument \"cqe\""},
		{"dev=soft,listen=:1", "all that follows dev="},
		{"dev=nothing", "nothing"},
		{"dev=soft,cqe=mlx6", "mlx6"},
		{"port=1,port=1", "port is given twice"},
		{"listen", "listen needs a value"},
		{"listen=:1,connect=192.0.2.1", "not both"},
		{"connect=somewhere", "connect: "},
		{"listen=:0", "other than 0"},
		{"mac=01:00:00:00:00:01", "unicast"},
		{"port=net_null0", "dev=soft,port=net_null0"},
		{"port=2", "port"},
	};

	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		ends_clear_log();
		if (end_try_create(&third, cases[i][0]) >= 0 || !ends_logged(cases[i][1]))
			fail_here("%s was not refused with \"%s\"", cases[i][0], cases[i][1]);
	}
	assert_int_equal(end_try_create(&third, "listen=192.0.2.77"), 0);
	assert_int_equal(end_try_start(&third, one_queue), -EADDRNOTAVAIL);
}

static void
case_and_spaces_do_not_matter(void **state __rte_unused)
{
	struct rte_ether_addr mac;

	end_start(&third, " Mac = 02:00:00:00:00:0A ,, DEV = Soft, cqe=MLX4 ,\r\n", one_queue);
	assert_int_equal(rte_eth_macaddr_get(third.id, &mac), 0);
	assert_int_equal(mac.addr_bytes[5], 10);
	end_transfer(&third, &third, END_DEPTH, LONGEST);
}

#define TEST(name) cmocka_unit_test_teardown(name, ends_remove)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(the_ends_may_have_different_numbers_of_queues),
		TEST(an_end_may_only_send_or_only_receive),
		TEST(no_frame_is_lost_on_a_lossy_network),
		TEST(a_frame_too_long_for_the_peer_costs_only_itself),
		TEST(the_connector_waits_for_the_listener),
		TEST(what_arrived_can_be_read_after_the_peer_has_stopped),
		TEST(a_silent_peer_is_noticed_and_another_may_then_connect),
		TEST(the_link_goes_and_comes_back_under_traffic),
		TEST(a_program_that_is_no_port_is_refused),
		TEST(bad_arguments_are_named),
		TEST(case_and_spaces_do_not_matter),
	};

	ends_init();
	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
