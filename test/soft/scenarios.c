/* SPDX-License-Identifier: BSD-3-Clause */
/* Faults that other RoCE stacks have shipped, and what a transport owes a bad wire. */
#include <sys/mman.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "soft/site.h"

#define A (&cable.a)
#define B (&cable.b)
#define OK RDMADEV_WC_SUCCESS
#define GUARD 0xa5
#define NEVER 0	 /* As an ACK timeout. */
#define ONE_MS 8 /* Likewise. */
#define RNR_123_MS 27

/* What the filters remember. */
static struct {
	unsigned int dropped, seen;
	uint32_t psn;
	struct rte_mbuf *frame;
} memo;

static void
start(enum rdmadev_qp_type type, void (*adjust)(struct rdmadev_qp_params *),
      bool (*filter)(bool, struct rte_mbuf *, struct rdv_soft_packet *))
{
	memset(&memo, 0, sizeof(memo));
	cable_connect(type, adjust);
	cable.filter = filter;
}

static void
hasty(struct rdmadev_qp_params *params)
{
	params->send_psn = params->recv_psn = 100;
	params->ack_timeout = ONE_MS;
}

static void
untimed(struct rdmadev_qp_params *params)
{
	hasty(params);
	params->ack_timeout = NEVER;
}

static void
post(uint8_t opcode, uint32_t length)
{
	site_post(A, site_request(A, B, opcode, length));
}

static void
post_at(uint8_t opcode, uint32_t offset, uint32_t length)
{
	struct rdmadev_send_wr wr = site_request(A, B, opcode, length);

	wr.sge.addr += offset;
	wr.remote_addr += offset;
	site_post(A, wr);
}

static void
assert_all(const uint8_t *bytes, size_t length, uint8_t value)
{
	for (size_t i = 0; i < length; i++)
		assert_int_equal(bytes[i], value);
}

/* Takes a request's only packet off the wire. */
static bool
keep_request(bool from_a, struct rte_mbuf *frame, struct rdv_soft_packet *packet __rte_unused)
{
	if (from_a && memo.frame == NULL)
		memo.frame = cable_frame(rte_pktmbuf_mtod(frame, void *), frame->data_len);
	return false;
}

static struct rte_mbuf *
kept_copy(struct rdv_soft_packet *packet)
{
	struct rte_mbuf *frame =
		cable_frame(rte_pktmbuf_mtod(memo.frame, void *), memo.frame->data_len);

	assert_true(cable_parse(frame, packet));
	return frame;
}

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
	params->ack_timeout = NEVER;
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

/* Has B take a frame whose last byte lies just before `end`. */
static void
arrive_at_the_edge(struct rte_mbuf *frame, uint8_t *end)
{
	void *buffer = frame->buf_addr;

	memcpy(end - frame->data_len, rte_pktmbuf_mtod(frame, void *), frame->data_len);
	frame->buf_addr = end - frame->data_len - frame->data_off;
	rte_mbuf_refcnt_update(frame, 1);
	cable_inject(B, frame);
	rdmadev_progress(B->dev, 0);
	assert_int_equal(rte_mbuf_refcnt_read(frame), 1);
	frame->buf_addr = buffer;
	rte_pktmbuf_free(frame);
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
window_after(bool (*filter)(bool, struct rte_mbuf *, struct rdv_soft_packet *), const char *counter)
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

static void
one_ack_covers_many_packets(void **state __rte_unused)
{
	start(RDMADEV_QP_RC, untimed, NULL);
	post(RDMADEV_WR_WRITE, SITE_BYTES);
	cable_expect(A, OK, RDMADEV_WC_WRITE, SITE_BYTES);
	assert_int_equal(site_counter(A, "tx_packets"), SITE_BYTES / 1024);
	assert_in_range(site_counter(B, "tx_acks"), 1, SITE_BYTES / 1024 / 16);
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
		cable_test(w7_a_repeated_atomic_runs_once),
		cable_test(w8_the_ack_timer_does_not_cut_an_rnr_wait_short),
		cable_test(w9_the_icrc_covers_only_what_is_invariant),
		cable_test(a_packet_that_is_not_the_peers_is_counted_and_changes_nothing),
		cable_test(a_datagram_with_another_qkey_is_dropped),
		cable_test(a_key_stops_working_in_the_middle_of_a_message),
		cable_test(a_dead_peer_ends_in_retry_exceeded_and_stalls_no_other_qp),
		cable_test(uc_resumes_at_the_next_message),
		cable_test(reads_past_the_agreed_depth_wait_their_turn),
		cable_test(the_window_backs_off_on_loss_and_on_congestion),
		cable_test(one_ack_covers_many_packets),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
