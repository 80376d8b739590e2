/* SPDX-License-Identifier: BSD-3-Clause */
/* What a transport owes a bad wire, a slow one and a silent peer. */
#include <rte_cycles.h>

#include "rdmadev/driver.h"
#include "soft/wiretap.h"

static void
a_packet_that_is_not_the_peers_is_counted_and_changes_nothing(void **state __rte_unused)
{
	static const char *const reasons[] = {"drop_pkey",	 "drop_source",
					      "drop_unknown_qp", "drop_not_ours",
					      "drop_opcode",	 "drop_out_of_sequence"};
	struct rdv_soft_packet packet;

	start(RDMADEV_QP_RC, untimed, keep_request);
	memset(A->memory, GUARD, 64);
	post(RDMADEV_WR_WRITE, 64);
	cable_settle();
	for (unsigned int i = 0; i < RTE_DIM(reasons); i++) {
		struct rte_mbuf *frame = kept_copy(&packet);
		struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)(uintptr_t)packet.ip;
		struct roce_bth *bth = (struct roce_bth *)(uintptr_t)packet.bth;

		bth->pkey ^= i == 0 ? RTE_BE16(1) : 0;
		ip->src_addr ^= i == 1 ? RTE_BE32(8) : 0;
		bth->dest_qp ^= i == 2 ? RTE_BE32(0x100) : 0;
		ip->dst_addr ^= i == 3 ? RTE_BE32(8) : 0;
		bth->opcode |= i == 4 ? ROCE_UC : 0;
		bth->psn ^= i == 5 ? RTE_BE32(1) : 0;
		cable_reseal(frame, 0);
		cable_inject(B, frame);
		cable_settle();
		assert_int_equal(site_counter(B, reasons[i]), 1);
		assert_all(B->memory, 64, 0);
	}
	cable_inject(B, memo.frame);
	cable_settle();
	assert_all(B->memory, 64, GUARD);
}

static void
a_datagram_with_another_qkey_is_dropped(void **state __rte_unused)
{
	struct rdmadev_send_wr wr;

	start(RDMADEV_QP_UD, NULL, NULL);
	site_post_recv(B, 0, 128);
	wr = site_request(A, B, RDMADEV_WR_SEND, 8);
	wr.remote_qkey++;
	site_post(A, wr);
	cable_expect_nothing(B);
	assert_int_equal(site_counter(B, "drop_qkey"), 1);
}

static const struct rdv_device_ops *soft_ops;
static unsigned int early_datagrams;

/* Stands for a peer and for another lcore, both at work while a QP is being created. */
static int
modify_amid_traffic(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
		    const struct rdmadev_qp_params *params)
{
	struct rdmadev_send_wr wr = site_request(A, B, RDMADEV_WR_SEND, 8);
	int ret = soft_ops->qp_modify(qp, state, params);
	struct rdmadev_wc wc;

	if (state == RDMADEV_QP_RTR) {
		wr.remote_qp_num = rdmadev_qp_num(qp);
		site_post(A, wr);
		cable_settle();
		early_datagrams += rdmadev_cq_poll_one(B->cq, &wc);
	}
	return ret;
}

static void
a_datagram_for_a_qp_that_is_being_created_loses_no_shared_receive(void **state __rte_unused)
{
	struct rdmadev_recv_wr recv = {0};
	struct rdv_device_ops ops;
	struct rdmadev_srq *srq;
	struct rdmadev_qp *qp;

	start(RDMADEV_QP_UD, NULL, NULL);
	assert_done(rdmadev_srq_create(B->pd, &(struct rdmadev_srq_attr){.depth = 1}, &srq));
	recv.sge = rdmadev_mr_sge(B->mr, B->memory, 128);
	assert_int_equal(rdmadev_post_srq_burst(srq, &recv, 1), 1);
	soft_ops = B->dev->ops;
	ops = *soft_ops;
	ops.qp_modify = modify_amid_traffic;
	B->dev->ops = &ops;
	qp = site_make_qp(B, (struct rdmadev_qp_attr){.type = RDMADEV_QP_UD, .srq = srq});
	B->dev->ops = soft_ops;
	site_drop_qp(qp);
	assert_done(rdmadev_srq_destroy(srq));
	assert_int_equal(early_datagrams, 1);
}

static int
refuse_to_send(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
	       const struct rdmadev_qp_params *params)
{
	return state == RDMADEV_QP_RTS ? rdv_fail(EIO, "the device refuses")
				       : soft_ops->qp_modify(qp, state, params);
}

static void
a_ud_qp_that_cannot_start_gives_back_its_room_and_number(void **state __rte_unused)
{
	struct rdmadev_qp_attr attr = {.type = RDMADEV_QP_UD, .recv_depth = 8, .qp_num = 77};
	struct rdmadev_cq_info before, after;
	struct rdmadev_qp *qp = NULL;
	struct rdv_device_ops ops;
	int ret;

	start(RDMADEV_QP_UD, NULL, NULL);
	attr.recv_cq = B->cq;
	rdmadev_cq_info(B->cq, &before);
	soft_ops = B->dev->ops;
	ops = *soft_ops;
	ops.qp_modify = refuse_to_send;
	B->dev->ops = &ops;
	ret = rdmadev_qp_create(B->pd, &attr, &qp);
	B->dev->ops = soft_ops;
	assert_int_equal(ret, -EIO);
	assert_null(qp);
	rdmadev_cq_info(B->cq, &after);
	assert_int_equal(after.reserved, before.reserved);
	cable_expect_nothing(B);
	assert_done(rdmadev_qp_create(B->pd, &attr, &qp));
	site_drop_qp(qp);
}

static bool
deregister_after_one_packet(bool from_a, struct rte_mbuf *frame __rte_unused,
			    struct rdv_soft_packet *packet __rte_unused)
{
	if (from_a && ++memo.seen == 2) {
		rdmadev_progress(B->dev, 0);
		assert_done(rdmadev_mr_deregister(B->mr));
		B->mr = NULL;
	}
	return true;
}

static void
a_key_stops_working_in_the_middle_of_a_message(void **state __rte_unused)
{
	start(RDMADEV_QP_RC, untimed, deregister_after_one_packet);
	memset(A->memory, GUARD, 4096);
	post(RDMADEV_WR_WRITE, 4096);
	cable_expect(A, RDMADEV_WC_REM_ACCESS_ERR, RDMADEV_WC_WRITE, 4096);
	assert_all(B->memory, 1024, GUARD);
	assert_all(B->memory + 1024, 3072, 0);
}

static void
three_retries(struct rdmadev_qp_params *params)
{
	hasty(params);
	params->retries = 3;
}

static bool
silence_the_first_qp(bool from_a, struct rte_mbuf *frame __rte_unused,
		     struct rdv_soft_packet *packet)
{
	if (!from_a || rdv_soft_dest_qp(packet) != rdmadev_qp_num(B->qp))
		return true;
	memo.seen += packet->psn == 100;
	return false;
}

static void
a_dead_peer_ends_in_retry_exceeded_and_stalls_no_other_qp(void **state __rte_unused)
{
	struct rdmadev_qp *from, *to;
	struct rdmadev_send_wr wr;

	start(RDMADEV_QP_RC, three_retries, silence_the_first_qp);
	from = site_make_qp(A, (struct rdmadev_qp_attr){0});
	to = site_make_qp(B, (struct rdmadev_qp_attr){0});
	site_connect(from, to, untimed);
	post(RDMADEV_WR_WRITE, SITE_BYTES);
	post(RDMADEV_WR_READ, 16);
	wr = site_request(A, B, RDMADEV_WR_WRITE, 8);
	assert_int_equal(rdmadev_post_send_burst(from, &wr, 1), 1);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 8);
	cable_expect(A, RDMADEV_WC_RETRY_EXC_ERR, RDMADEV_WC_WRITE, SITE_BYTES);
	cable_expect(A, RDMADEV_WC_WR_FLUSH_ERR, RDMADEV_WC_READ, 16);
	cable_expect_nothing(A);
	assert_int_equal(memo.seen, 1 + 3);
	assert_int_equal(site_counter(A, "retry_timeout"), 3);
	assert_int_equal(site_counter(A, "retries_exceeded"), 1);
	site_drop_qp(from);
	site_drop_qp(to);
}

static bool
drop_psn_101(bool from_a __rte_unused, struct rte_mbuf *frame __rte_unused,
	     struct rdv_soft_packet *packet)
{
	return packet->psn != 101;
}

static void
uc_resumes_at_the_next_message(void **state __rte_unused)
{
	start(RDMADEV_QP_UC, untimed, drop_psn_101);
	site_fill(A->memory, 4096);
	site_post_recv(B, 0, 4096);
	site_post_recv(B, 4096, 4096);
	post(RDMADEV_WR_SEND, 4000);
	post_at(RDMADEV_WR_SEND, 7, 2000);
	cable_expect(B, OK, RDMADEV_WC_RECV, 2000);
	cable_expect_nothing(B);
	assert_memory_equal(B->memory, A->memory + 7, 2000);
	assert_int_equal(site_counter(B, "uc_losses"), 1);
}

static void
two_reads(struct rdmadev_qp_params *params)
{
	untimed(params);
	params->initiator_reads = params->responder_reads = 2;
}

static bool
count_reads_in_flight(bool from_a, struct rte_mbuf *frame __rte_unused,
		      struct rdv_soft_packet *packet)
{
	if (from_a)
		assert_in_range(++memo.seen, 1, 2);
	else
		memo.seen -= (packet->traits & ROCE_ENDS) != 0;
	return true;
}

static void
reads_past_the_agreed_depth_wait_their_turn(void **state __rte_unused)
{
	start(RDMADEV_QP_RC, two_reads, count_reads_in_flight);
	site_fill(B->memory, 50 * 3000);
	for (unsigned int i = 0; i < 50; i++)
		post_at(RDMADEV_WR_READ, i * 3000, 3000);
	for (unsigned int i = 0; i < 50; i++)
		cable_expect(A, OK, RDMADEV_WC_READ, 3000);
	assert_memory_equal(A->memory, B->memory, 50 * 3000);
}

static bool
count_and_drop(bool from_a, struct rte_mbuf *frame __rte_unused,
	       struct rdv_soft_packet *packet __rte_unused)
{
	memo.seen += from_a;
	return false;
}

static bool
mark_congestion(bool from_a, struct rte_mbuf *frame __rte_unused, struct rdv_soft_packet *packet)
{
	if (from_a)
		((struct rte_ipv4_hdr *)(uintptr_t)packet->ip)->type_of_service |=
			RDV_SOFT_ECN_MASK;
	return true;
}

static bool
drop_psn_101_once(bool from_a, struct rte_mbuf *frame, struct rdv_soft_packet *packet)
{
	return drop_psn_101(from_a, frame, packet) || memo.dropped++ != 0;
}

/* How many packets leave unanswered, after a first message has passed the filter. */
static unsigned int
window_after(cable_filter_fn *filter, const char *counter)
{
	start(RDMADEV_QP_RC, untimed, filter);
	post(RDMADEV_WR_WRITE, 4096);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 4096);
	assert_true(site_counter(A, counter) > 0);
	cable.filter = count_and_drop;
	post(RDMADEV_WR_WRITE, SITE_BYTES);
	cable_settle();
	cable_close(NULL);
	return memo.seen;
}

static void
the_window_backs_off_on_loss_and_on_congestion(void **state __rte_unused)
{
	unsigned int calm = window_after(NULL, "tx_packets");

	assert_in_range(calm, 64, SITE_BYTES / 1024 - 1);
	assert_in_range(window_after(drop_psn_101_once, "retry_sequence_nak"), 1, calm * 2 / 3);
	assert_in_range(window_after(mark_congestion, "rx_cnps"), 1, calm * 2 / 3);
}

static bool
keep_an_ack(bool from_a, struct rte_mbuf *frame, struct rdv_soft_packet *packet __rte_unused)
{
	if (!from_a && memo.frame == NULL)
		memo.frame = cable_frame(rte_pktmbuf_mtod(frame, void *), frame->data_len);
	return true;
}

/* They put a probe off, but not for ever. */
static void
stale_acks_do_not_keep_a_qp_waiting(void **state __rte_unused)
{
	uint64_t deadline = site_deadline();
	struct rdv_soft_packet packet;
	struct rdmadev_wc wc;

	start(RDMADEV_QP_RC, hasty, keep_an_ack);
	post(RDMADEV_WR_WRITE, 8);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 8);
	cable.filter = drop_psn_101_once;
	post(RDMADEV_WR_WRITE, 4096);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 4096);
	cable.filter = count_and_drop;
	post(RDMADEV_WR_WRITE, 8);
	do {
		cable_inject(A, kept_copy(&packet));
		cable_step();
		site_be_patient(deadline);
	} while (!rdmadev_cq_poll_one(A->cq, &wc));
	assert_int_equal(wc.status, RDMADEV_WC_RETRY_EXC_ERR);
	rte_pktmbuf_free(memo.frame);
}

static void
one_ack_covers_many_packets(void **state __rte_unused)
{
	start(RDMADEV_QP_RC, untimed, NULL);
	post(RDMADEV_WR_WRITE, SITE_BYTES);
	cable_expect(A, OK, RDMADEV_WC_WRITE, SITE_BYTES);
	assert_int_equal(site_counter(A, "tx_packets"), SITE_BYTES / 1024);
	assert_in_range(site_counter(B, "tx_acks"), 1, SITE_BYTES / 1024 / 16);
}

static void
open_with_a_delay(void)
{
	cable_open(CABLE_A, CABLE_B ",ack_delay=1000");
	cable_join(RDMADEV_QP_RC, untimed);
	post(RDMADEV_WR_WRITE, 8);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 8);
}

/* Only a lower bound, which no load on the machine can break. */
static void
a_delayed_ack_comes_late(void **state __rte_unused)
{
	uint64_t began;

	open_with_a_delay();
	began = rte_get_timer_cycles();
	post(RDMADEV_WR_WRITE, 8);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 8);
	assert_true(rte_get_timer_cycles() - began >= rte_get_timer_hz() / MS_PER_S - 1);
}

/* B gets one pass, in which no time passes. */
static uint64_t
acks_at_once_for(uint32_t packets)
{
	uint64_t before = site_counter(B, "tx_acks");

	post(RDMADEV_WR_WRITE, packets * 1024);
	cable_step();
	return site_counter(B, "tx_acks") - before;
}

static void
an_ack_is_not_delayed_by_many_packets_or_past_the_qps_end(void **state __rte_unused)
{
	open_with_a_delay();
	assert_int_equal(acks_at_once_for(16), 1);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 16 * 1024);
	assert_int_equal(acks_at_once_for(15), 0);
	site_drop_qp(B->qp);
	B->qp = NULL;
	cable_expect(A, OK, RDMADEV_WC_WRITE, 15 * 1024);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cable_test(a_packet_that_is_not_the_peers_is_counted_and_changes_nothing),
		cable_test(a_datagram_with_another_qkey_is_dropped),
		cable_test(a_datagram_for_a_qp_that_is_being_created_loses_no_shared_receive),
		cable_test(a_ud_qp_that_cannot_start_gives_back_its_room_and_number),
		cable_test(a_key_stops_working_in_the_middle_of_a_message),
		cable_test(a_dead_peer_ends_in_retry_exceeded_and_stalls_no_other_qp),
		cable_test(uc_resumes_at_the_next_message),
		cable_test(reads_past_the_agreed_depth_wait_their_turn),
		cable_test(the_window_backs_off_on_loss_and_on_congestion),
		cable_test(stale_acks_do_not_keep_a_qp_waiting),
		cable_test(one_ack_covers_many_packets),
		cable_test(a_delayed_ack_comes_late),
		cable_test(an_ack_is_not_delayed_by_many_packets_or_past_the_qps_end),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
