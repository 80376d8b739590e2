/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults that other RoCE stacks have shipped. */
#include <stdalign.h>
#include <sys/mman.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "soft/wiretap.h"

#define RNR_123_MS 27

static bool
drop_each_first_reply(bool from_a, struct rte_mbuf *frame __rte_unused,
		      struct rdv_soft_packet *packet)
{
	if (from_a) {
		memo.seen = RTE_MAX(memo.seen, packet->psn);
		return true;
	}
	if (packet->psn <= memo.psn)
		return true;
	memo.psn = packet->psn;
	memo.dropped++;
	return false;
}

static void
w1_an_empty_message_takes_one_psn(void **state __rte_unused)
{
	const uint8_t opcodes[] = {RDMADEV_WR_SEND, RDMADEV_WR_WRITE, RDMADEV_WR_READ};

	start(RDMADEV_QP_RC, hasty, drop_each_first_reply);
	site_post_recv(B, 0, 8);
	site_post_recv(B, 8, 8);
	for (unsigned int i = 0; i < RTE_DIM(opcodes); i++) {
		struct rdmadev_send_wr wr = site_request(A, B, opcodes[i], 0);

		wr.rkey ^= 1;
		site_post(A, wr);
		assert_int_equal(cable_await(A).status, OK);
		assert_int_equal(memo.seen, 100 + i);
		assert_int_equal(memo.dropped, 1 + i);
	}
	cable_expect(B, OK, RDMADEV_WC_RECV, 0);
	cable_expect_nothing(B);
}

static void
near_the_wrap(struct rdmadev_qp_params *params)
{
	params->send_psn = params->recv_psn = 0xfffffe;
	params->ack_timeout = 0;
}

static bool
drop_psn_0_once(bool from_a __rte_unused, struct rte_mbuf *frame __rte_unused,
		struct rdv_soft_packet *packet)
{
	return packet->psn != 0 || packet->length == 0 || memo.dropped++ != 0;
}

static void
w2_psns_wrap_at_24_bits(void **state)
{
	for (unsigned int read = 0; read < 2; read++) {
		start(RDMADEV_QP_RC, near_the_wrap, drop_psn_0_once);
		site_fill(read ? B->memory : A->memory, 5000);
		post(read ? RDMADEV_WR_READ : RDMADEV_WR_WRITE, 5000);
		cable_expect(A, OK, read ? RDMADEV_WC_READ : RDMADEV_WC_WRITE, 5000);
		cable_expect_nothing(A);
		assert_memory_equal(A->memory, B->memory, 8192);
		assert_int_equal(memo.dropped, 2);
		cable_close(state);
	}
}

static void
w3_range_checks_do_not_overflow(void **state)
{
	const uint8_t opcodes[] = {RDMADEV_WR_WRITE, RDMADEV_WR_READ, RDMADEV_WR_FETCH_ADD};

	for (unsigned int i = 0; i < 3 * RTE_DIM(opcodes); i++) {
		uint8_t opcode = opcodes[i / 3];
		bool atomic = opcode == RDMADEV_WR_FETCH_ADD;
		uint32_t length = atomic ? 8 : 2048, step = atomic ? 8 : 1;
		struct rdmadev_send_wr wr;
		struct rdmadev_mr *mr;

		start(RDMADEV_QP_RC, untimed, NULL);
		uint8_t *region = B->memory + 4096;
		const uint64_t addresses[] = {UINT64_MAX - 7, (uintptr_t)region - step,
					      (uintptr_t)region + 4096 - length + step};

		assert_done(rdmadev_mr_register(B->pd, region, 4096, SITE_ALL_ACCESS, &mr));
		memset(A->memory, GUARD, length);
		wr = site_request(A, B, opcode, length);
		wr.remote_addr = addresses[i % 3];
		wr.rkey = rdmadev_mr_rkey(mr, region);
		wr.compare_add = atomic;
		site_post(A, wr);
		assert_int_equal(cable_await(A).status, RDMADEV_WC_REM_ACCESS_ERR);
		assert_all(A->memory, length, GUARD);
		assert_all(B->memory, 3 * 4096, 0);
		assert_int_equal(site_counter(B, "drop_access"), 1);
		assert_done(rdmadev_mr_deregister(mr));
		cable_close(state);
	}
}

static uint64_t
drops(const struct site *site)
{
	struct rdmadev_xstat counters[128];
	int count = rdmadev_port_xstats(site->dev, 0, counters, RTE_DIM(counters));
	uint64_t sum = 0;

	assert_in_range(count, 1, RTE_DIM(counters));
	for (int i = 0; i < count; i++)
		if (strncmp(counters[i].name, "drop_", strlen("drop_")) == 0)
			sum += counters[i].value;
	return sum;
}

/* Has B take a frame that lies as near to `end` as its alignment allows. */
static void
arrive_at_the_edge(struct rte_mbuf *frame, uint8_t *end)
{
	uint8_t *start = RTE_PTR_ALIGN_FLOOR(end - frame->data_len, alignof(struct rte_ether_hdr));
	void *buffer = frame->buf_addr;

	memcpy(start, rte_pktmbuf_mtod(frame, void *), frame->data_len);
	frame->buf_addr = start - frame->data_off;
	cable_inject(B, frame);
	rdmadev_progress(B->dev, 0);
	/* In its pool by now. Had we kept a reference, the adapter would have worked on a copy. */
	frame->buf_addr = buffer;
}

/* Between the BTH and the payload, by the specification's table of opcodes; -1 if not ours. */
static int
header_bytes(unsigned int opcode)
{
	static const int8_t connected[] = {0,  0, 0, 4, 0, 4, 16, 0,  0,  4,  16, 20,
					   16, 4, 0, 4, 4, 4, 12, 28, 28, -1, 4,  4};

	if (opcode < RTE_DIM(connected))
		return connected[opcode];
	if (opcode >= 0x20 && opcode <= 0x2b)
		return connected[opcode - 0x20];
	return opcode == 0x64 ? 8 : opcode == 0x65 ? 12 : opcode == 0x81 ? 16 : -1;
}

static void
w4_no_short_packet_is_read_past_its_end(void **state __rte_unused)
{
	const uint32_t bare = RTE_ETHER_HDR_LEN + 20 + 8 + 12 + 4;
	size_t page = (size_t)getpagesize();
	uint8_t *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rdv_soft_packet packet;
	uint64_t sent = 0;

	assert_int_equal(mprotect(pages + page, page, PROT_NONE), 0);
	start(RDMADEV_QP_RC, untimed, keep_request);
	site_post_recv(B, 0, 64);
	post(RDMADEV_WR_SEND, 32);
	cable_settle();
	for (unsigned int shape = 0; shape < 256 * 4; shape++) {
		unsigned int opcode = shape / 4, pad = shape % 4;

		for (uint32_t length = 0; length < memo.frame->data_len; length++) {
			/* Cut off behind its back, and then with lengths and an ICRC to match. */
			for (unsigned int matching = 0; matching <= (length >= bare); matching++) {
				struct rte_mbuf *frame;
				struct roce_bth *bth;

				if (matching && header_bytes(opcode) >= 0 &&
				    length >= bare + header_bytes(opcode) + pad && length % 4 == 2)
					continue;
				frame = kept_copy(&packet);
				bth = (struct roce_bth *)(uintptr_t)packet.bth;
				bth->opcode = (uint8_t)opcode;
				bth->flags = (uint8_t)(pad << ROCE_BTH_PAD_SHIFT);
				cable_reseal(frame, matching ? (int)length - frame->data_len : 0);
				frame->pkt_len = frame->data_len = (uint16_t)length;
				arrive_at_the_edge(frame, pages + page);
				sent++;
			}
		}
	}
	assert_int_equal(drops(B), sent);
	cable_expect_nothing(B);
	/* The QP is none the worse. */
	arrive_at_the_edge(memo.frame, pages + page);
	cable_expect(B, OK, RDMADEV_WC_RECV, 32);
	munmap(pages, 2 * page);
}

static bool
ask_for_twice_as_much(bool from_a, struct rte_mbuf *frame, struct rdv_soft_packet *packet)
{
	if (from_a) {
		((struct roce_reth *)(uintptr_t)rdv_soft_extension(packet))->length =
			RTE_BE32(8192);
		cable_reseal(frame, 0);
	}
	return true;
}

static bool
lengthen_the_last_response(bool from_a __rte_unused, struct rte_mbuf *frame,
			   struct rdv_soft_packet *packet)
{
	if (packet->bth->opcode == ROCE_READ_LAST)
		cable_reseal(frame, 512);
	return true;
}

static void
w5_a_response_cannot_outrun_its_buffer(void **state)
{
	for (unsigned int i = 0; i < 2; i++) {
		start(RDMADEV_QP_RC, untimed,
		      i == 0 ? ask_for_twice_as_much : lengthen_the_last_response);
		memset(A->memory, GUARD, 16384);
		post(RDMADEV_WR_READ, 4096);
		cable_expect(A, RDMADEV_WC_BAD_RESP_ERR, RDMADEV_WC_READ, 4096);
		cable_expect_nothing(A);
		assert_all(A->memory + 4096, 12288, GUARD);
		cable_close(state);
	}
}

static bool
drop_the_first_responses(bool from_a, struct rte_mbuf *frame __rte_unused,
			 struct rdv_soft_packet *packet)
{
	return from_a || packet->length == 0 || memo.dropped++ >= 4;
}

static bool
drop_the_tail_twice(bool from_a, struct rte_mbuf *frame __rte_unused,
		    struct rdv_soft_packet *packet)
{
	return from_a || packet->length == 0 || packet->psn < 103 || memo.dropped++ >= 4;
}

static void
w6_a_later_ack_does_not_skip_a_read(void **state)
{
	for (unsigned int i = 0; i < 2; i++) {
		start(RDMADEV_QP_RC, hasty,
		      i == 0 ? drop_the_first_responses : drop_the_tail_twice);
		site_fill(A->memory, 128);
		site_fill(B->memory + 4096, 4000);
		post_at(RDMADEV_WR_WRITE, 0, 64);
		post_at(RDMADEV_WR_READ, 4096, 4000);
		post_at(RDMADEV_WR_WRITE, 64, 64);
		cable_expect(A, OK, RDMADEV_WC_WRITE, 64);
		cable_expect(A, OK, RDMADEV_WC_READ, 4000);
		assert_true(memo.dropped > 4);
		assert_memory_equal(A->memory + 4096, B->memory + 4096, 8192);
		cable_expect(A, OK, RDMADEV_WC_WRITE, 64);
		cable_expect_nothing(A);
		assert_memory_equal(A->memory, B->memory, 128);
		assert_true(site_counter(A, "retry_missing_response") > 0);
		cable_close(state);
	}
}

static bool
note_acks_and_drop_the_first_replies(bool from_a, struct rte_mbuf *frame __rte_unused,
				     struct rdv_soft_packet *packet)
{
	if (from_a)
		return true;
	if (packet->bth->opcode == ROCE_ACKNOWLEDGE)
		memo.seen = RTE_MAX(memo.seen, packet->psn);
	/* Until the write has come again, and been acknowledged. */
	return site_counter(B, "duplicate_requests") != 0 && memo.seen != 0;
}

/* Linux 6.1 would complete that read or atomic, without its data. */
static void
an_ack_never_has_the_psn_of_a_fetch(void **state __rte_unused)
{
	start(RDMADEV_QP_RC, hasty, note_acks_and_drop_the_first_replies);
	post(RDMADEV_WR_WRITE, 64);
	post(RDMADEV_WR_READ, 64);
	post(RDMADEV_WR_FETCH_ADD, 8);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 64);
	cable_expect(A, OK, RDMADEV_WC_READ, 64);
	cable_expect(A, OK, RDMADEV_WC_FETCH_ADD, 8);
	assert_int_equal(memo.seen, 100);
}

static bool
drop_the_third_and_note_the_first_answer(bool from_a, struct rte_mbuf *frame __rte_unused,
					 struct rdv_soft_packet *packet)
{
	if (!from_a && memo.seen == 0)
		memo.seen = packet->psn;
	return !from_a || packet->psn != 102 || memo.dropped++ != 0;
}

/* Only an ACK gives Linux its retries back. */
static void
progress_is_acknowledged_before_a_nak(void **state __rte_unused)
{
	start(RDMADEV_QP_RC, untimed, drop_the_third_and_note_the_first_answer);
	post(RDMADEV_WR_WRITE, 6000);
	cable_expect(A, OK, RDMADEV_WC_WRITE, 6000);
	assert_int_equal(memo.seen, 101);
	assert_int_equal(site_counter(B, "tx_sequence_naks"), 1);
}

static void
w7_a_repeated_atomic_runs_once(void **state __rte_unused)
{
	struct rdmadev_send_wr wr;

	start(RDMADEV_QP_RC, hasty, drop_each_first_reply);
	*(uint64_t *)B->memory = 37;
	wr = site_request(A, B, RDMADEV_WR_FETCH_ADD, 8);
	wr.compare_add = 5;
	site_post(A, wr);
	cable_expect(A, OK, RDMADEV_WC_FETCH_ADD, 8);
	assert_int_equal(*(uint64_t *)A->memory, 37);
	assert_int_equal(*(uint64_t *)B->memory, 42);
	assert_true(site_counter(B, "duplicate_requests") > 0);
}

static void
long_rnr_wait(struct rdmadev_qp_params *params)
{
	hasty(params);
	params->rnr_timer = RNR_123_MS;
}

static void
w8_the_ack_timer_does_not_cut_an_rnr_wait_short(void **state __rte_unused)
{
	uint64_t began, ms = rte_get_timer_hz() / MS_PER_S;
	uint64_t deadline = site_deadline(), sent;

	start(RDMADEV_QP_RC, long_rnr_wait, NULL);
	began = rte_get_timer_cycles();
	post(RDMADEV_WR_SEND, 64);
	while (cable_step(), site_counter(A, "retry_rnr") == 0)
		site_be_patient(deadline);
	site_post_recv(B, 0, 64);
	site_post_recv(B, 64, 64);
	sent = site_counter(A, "tx_packets");
	while (rdmadev_progress(A->dev, 0), site_counter(A, "tx_packets") == sent)
		site_be_patient(deadline);
	/* Only a lower bound, which no load on the machine can break. */
	assert_true(rte_get_timer_cycles() - began >= 122 * ms);
	cable_expect(A, OK, RDMADEV_WC_SEND, 64);
	cable_expect(B, OK, RDMADEV_WC_RECV, 64);
	cable_expect_nothing(B);
}

/* That the ICRCs agree with scapy's is for dissect.py. */
static void
w9_the_icrc_covers_only_what_is_invariant(void **state __rte_unused)
{
	struct rdv_soft_packet packet;

	start(RDMADEV_QP_UD, NULL, keep_request);
	for (uint32_t length = 0; length < 8; length++) {
		post(RDMADEV_WR_SEND, length);
		cable_expect(A, OK, RDMADEV_WC_SEND, length);
		cable_settle();
		for (unsigned int change = 0; change < 3 + (length != 0); change++) {
			struct rte_mbuf *frame = kept_copy(&packet);
			struct rte_ipv4_hdr *ip = (struct rte_ipv4_hdr *)(uintptr_t)packet.ip;
			uint64_t before = site_counter(B, "drop_icrc");

			ip->time_to_live -= change == 0;
			ip->type_of_service |= change == 1 ? RDV_SOFT_ECN_MASK : 0;
			ip->packet_id += change == 2;
			if (change == 3)
				((uint8_t *)(uintptr_t)packet.payload)[length - 1] ^= 1;
			cable_inject(B, frame);
			if (change < 2) {
				site_post_recv(B, 0, 64);
				cable_expect(B, OK, RDMADEV_WC_RECV, RDMADEV_GRH_BYTES + length);
			}
			cable_expect_nothing(B);
			assert_int_equal(site_counter(B, "drop_icrc") - before, change >= 2);
		}
		rte_pktmbuf_free(memo.frame);
		memo.frame = NULL;
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cable_test(w1_an_empty_message_takes_one_psn),
		cable_test(w2_psns_wrap_at_24_bits),
		cable_test(w3_range_checks_do_not_overflow),
		cable_test(w4_no_short_packet_is_read_past_its_end),
		cable_test(w5_a_response_cannot_outrun_its_buffer),
		cable_test(w6_a_later_ack_does_not_skip_a_read),
		cable_test(an_ack_never_has_the_psn_of_a_fetch),
		cable_test(progress_is_acknowledged_before_a_nak),
		cable_test(w7_a_repeated_atomic_runs_once),
		cable_test(w8_the_ack_timer_does_not_cut_an_rnr_wait_short),
		cable_test(w9_the_icrc_covers_only_what_is_invariant),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
