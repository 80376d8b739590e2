/* SPDX-License-Identifier: BSD-3-Clause */
/* A net_rdma port that is looped back, on each device named: frames, mbufs, MTUs and statistics. */
#include "ends.h"

#define FRAMES 600
#define JUMBO_MTU 9000
#define OVERHEAD (RTE_ETHER_HDR_LEN + 2 * RTE_VLAN_HLEN)
#define LONGEST (RTE_ETHER_MTU + OVERHEAD)

static const struct end_shape one_queue = {1, 1, RTE_ETHER_MTU, false};
static struct end end;

static void
start(void **state, struct end_shape shape)
{
	char args[128];

	snprintf(args, sizeof(args), "dev=%s", (const char *)*state);
	end_start(&end, args, shape);
	assert_true(end_is_up(&end));
}

static void
pass(struct rte_mbuf *frame)
{
	assert_true(end_offer(&end, 0, frame));
	wait_until((end_take(&end), end_has_all(&end, &end)));
}

static void
frames_arrive_whole_and_in_order_on_their_queues(void **state)
{
	struct rte_eth_stats stats;

	start(state, (struct end_shape){3, 5, RTE_ETHER_MTU, false});
	end_transfer(&end, &end, FRAMES, LONGEST);
	stats = end_stats(&end);
	assert_true(stats.opackets == FRAMES && stats.ipackets == FRAMES);
	assert_true(stats.obytes == end.sent_bytes && stats.ibytes == end.sent_bytes);
	assert_int_equal(stats.oerrors + stats.ierrors + stats.rx_nombuf, 0);
	assert_int_equal(stats.q_opackets[4], end.sent[4]);
	assert_int_equal(stats.q_ipackets[1], end.sent[1] + end.sent[4]);
	assert_int_equal(rte_eth_stats_reset(end.id), 0);
	end_transfer(&end, &end, 3, LONGEST);
	assert_int_equal(end_stats(&end).ipackets, 3);
}

static void
jumbo_frames_arrive_as_chains(void **state)
{
	start(state, (struct end_shape){1, 1, JUMBO_MTU, true});
	end_transfer(&end, &end, FRAMES / 4, JUMBO_MTU + OVERHEAD);
	pass(end_frame(&end, 0, ends_pool, JUMBO_MTU + OVERHEAD, RTE_MBUF_DEFAULT_DATAROOM));
}

static void
a_frame_over_the_mtu_is_dropped_and_the_rest_pass(void **state)
{
	struct rte_mbuf *frames[3];

	start(state, one_queue);
	frames[0] = end_frame(&end, 0, ends_pool, LONGEST, LONGEST);
	frames[1] = end_frame(&end, 0, ends_pool, LONGEST + 1, LONGEST + 1);
	end.sent[0]++;
	frames[2] = end_frame(&end, 0, ends_pool, 60, 60);
	end.sent[0]++;
	assert_int_equal(rte_eth_tx_burst(end.id, 0, frames, 3), 3);
	wait_until((end_take(&end), end_has_all(&end, &end)));
	assert_true(end_stats(&end).opackets == 2 && end_stats(&end).oerrors == 1);
	assert_int_equal(end_xstat(&end, "tx_oversize_errors"), 1);
}

static void
the_mtu_changes_while_the_buffers_hold_it(void **state)
{
	const uint16_t most = RTE_MBUF_DEFAULT_DATAROOM - OVERHEAD;

	start(state, one_queue);
	assert_int_equal(rte_eth_dev_set_mtu(end.id, most), 0);
	pass(end_frame(&end, 0, ends_pool, most + OVERHEAD, LONGEST));
	assert_int_equal(rte_eth_dev_set_mtu(end.id, most + 1), -EBUSY);
	assert_true(ends_logged("stop the port"));
	assert_int_equal(rte_eth_dev_stop(end.id), 0);
	assert_int_equal(rte_eth_dev_set_mtu(end.id, most + 1), 0);
	assert_int_equal(rte_eth_dev_start(end.id), -EINVAL);
	assert_true(ends_logged("RTE_ETH_RX_OFFLOAD_SCATTER"));
	assert_int_equal(end_try_start(&end, (struct end_shape){2, 2, most + 1, true}), 0);
	end_transfer(&end, &end, END_DEPTH, most + 1 + OVERHEAD);
}

static bool
passes_in_place(struct rte_mempool *pool)
{
	uint64_t copied = end_xstat(&end, "tx_copied_packets");

	pass(end_frame(&end, 0, pool, 100, 100));
	return end_xstat(&end, "tx_copied_packets") == copied;
}

/* More pools than a queue can know at once, each where the one before was. */
static void
a_new_pool_is_copied_from_only_until_it_is_registered(void **state)
{
	start(state, one_queue);
	assert_true(passes_in_place(ends_pool));
	for (int i = 0; i < 20; i++) {
		struct rte_mempool *pool = rte_pktmbuf_pool_create("new", 63, 0, 0, 512, 0);

		assert_false(passes_in_place(pool));
		wait_until(passes_in_place(pool));
		wait_until((rte_eth_tx_done_cleanup(end.id, 0, 0), rte_mempool_full(pool)));
		rte_mempool_free(pool);
	}
}

static void
note_freed(void *buffer __rte_unused, void *freed)
{
	*(bool *)freed = true;
}

static void
clones_and_external_buffers_are_sent(void **state)
{
	static uint8_t buffer[100];
	bool freed = false;
	struct rte_mbuf_ext_shared_info shared = {note_freed, &freed, 1};
	struct rte_mbuf *original, *frame = rte_pktmbuf_alloc(ends_pool);

	start(state, one_queue);
	original = end_frame(&end, 0, ends_pool, sizeof(buffer), sizeof(buffer));
	rte_pktmbuf_attach_extbuf(frame, buffer, RTE_BAD_IOVA, sizeof(buffer), &shared);
	memcpy(rte_pktmbuf_append(frame, sizeof(buffer)), rte_pktmbuf_mtod(original, void *),
	       sizeof(buffer));
	rte_pktmbuf_free(original);
	pass(frame);
	assert_true(freed);
	original = end_frame(&end, 0, ends_pool, 300, 100);
	pass(rte_pktmbuf_clone(original, ends_pool));
	wait_until((rte_eth_tx_done_cleanup(end.id, 0, 0), rte_mbuf_refcnt_read(original) == 1));
	rte_pktmbuf_free(original);
	assert_int_equal(end_xstat(&end, "tx_copied_packets"), 1);
}

static unsigned int
fill(void)
{
	unsigned int count = 0;

	while (end_offer(&end, 0, end_frame(&end, 0, ends_pool, 60, 60)))
		assert_true(++count <= 2 * END_DEPTH);
	return count;
}

static void
a_receiver_that_stalls_holds_the_sender_back(void **state)
{
	struct rte_mbuf *hoard = NULL, *mbuf, *frames[2 * END_DEPTH];
	uint16_t got = 0;

	start(state, one_queue);
	wait_until((fill(), end.sent[0] == 2 * END_DEPTH));
	while ((mbuf = rte_pktmbuf_alloc(ends_pool)) != NULL) {
		mbuf->next = hoard;
		hoard = mbuf;
	}
	wait_until((got += rte_eth_rx_burst(end.id, 0, &frames[got], END_DEPTH)) == END_DEPTH);
	assert_true(end_stats(&end).rx_nombuf > 0);
	rte_pktmbuf_free(hoard);
	rte_pktmbuf_free_bulk(frames, got);
	end.received[0] = got;
	wait_until((end_take(&end), end_has_all(&end, &end)));
}

static void
stopping_with_full_queues_frees_every_mbuf(void **state)
{
	start(state, one_queue);
	wait_until((fill(), end.sent[0] == 2 * END_DEPTH));
	assert_int_equal(rte_eth_dev_stop(end.id), 0);
	assert_false(end_is_up(&end));
	assert_true(rte_mempool_full(ends_pool));
	end.received[0] = end.sent[0];
	assert_int_equal(rte_eth_dev_start(end.id), 0);
	end_transfer(&end, &end, END_DEPTH, LONGEST);
}

static void
running_out_of_memory_leaves_nothing_behind(void **state)
{
	char args[128];
	bool ran_out = true;

	snprintf(args, sizeof(args), "dev=%s", (const char *)*state);
	for (long n = 1; ran_out; n++) {
		harness_fail_allocation(n);
		if (end_try_create(&end, args) == 0)
			end_try_start(&end, one_queue);
		ran_out = harness_allocation_failed();
		harness_fail_allocation(0);
		assert_true(ran_out ? ends_logged("memory") : end_is_up(&end));
		ends_remove(NULL);
	}
}

int
main(int argc, char **argv)
{
	struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_arrive_whole_and_in_order_on_their_queues),
		cmocka_unit_test(jumbo_frames_arrive_as_chains),
		cmocka_unit_test(a_frame_over_the_mtu_is_dropped_and_the_rest_pass),
		cmocka_unit_test(the_mtu_changes_while_the_buffers_hold_it),
		cmocka_unit_test(a_new_pool_is_copied_from_only_until_it_is_registered),
		cmocka_unit_test(clones_and_external_buffers_are_sent),
		cmocka_unit_test(a_receiver_that_stalls_holds_the_sender_back),
		cmocka_unit_test(stopping_with_full_queues_frees_every_mbuf),
		cmocka_unit_test(running_out_of_memory_leaves_nothing_behind),
	};
	enum {
		MAX_DEVICES = 8
	};
	static struct CMUnitTest trials[MAX_DEVICES * RTE_DIM(tests)];
	static char names[RTE_DIM(trials)][160];
	size_t count = (size_t)RTE_MIN(argc - 1, MAX_DEVICES) * RTE_DIM(tests);

	for (size_t i = 0; i < count; i++) {
		const struct CMUnitTest *test = &tests[i % RTE_DIM(tests)];
		char *device = argv[1 + i / RTE_DIM(tests)];

		snprintf(names[i], sizeof(names[i]), "%s [%s]", test->name, device);
		trials[i] =
			(struct CMUnitTest){names[i], test->test_func, NULL, ends_remove, device};
	}
	ends_init();
	return _cmocka_run_group_tests("frames", trials, count, NULL, NULL) != 0;
}
