/* SPDX-License-Identifier: BSD-3-Clause */
/* Runs of like packets take short cuts at both ends, which must skip no check. */
#include "soft/wiretap.h"

#define CARS 12u
#define ODD_ONE 5u
#define SLOT 200u

/* Each message is the bytes of A's memory from its own index on. */
static void
describe_train(struct rdmadev_send_wr *wr, uint8_t opcode, uint32_t length)
{
	site_fill(A->memory, 4096);
	for (uint32_t i = 0; i < CARS; i++) {
		wr[i] = site_request(A, B, opcode, length);
		wr[i].imm = i;
		wr[i].sge.addr += i;
		wr[i].remote_addr += (uint64_t)i * SLOT;
	}
}

static void
post_train(const struct rdmadev_send_wr *wr)
{
	assert_int_equal(rdmadev_post_send_burst(A->qp, wr, CARS), CARS);
}

static void
post_receives(uint32_t first, uint32_t end)
{
	for (uint32_t i = first; i < end; i++)
		site_post_recv(B, i * SLOT, SLOT);
}

/* The first `count` succeed at both ends, and nothing else is written. */
static void
expect_arrivals(const struct rdmadev_send_wr *wr, uint32_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t length = wr[i].sge.length;
		bool send = wr[i].opcode == RDMADEV_WR_SEND || wr[i].opcode == RDMADEV_WR_SEND_IMM;

		cable_expect(A, OK, send ? RDMADEV_WC_SEND : RDMADEV_WC_WRITE, length);
		if (wr[i].opcode != RDMADEV_WR_WRITE) {
			struct rdmadev_wc wc = cable_await(B);

			assert_int_equal(wc.status, OK);
			assert_int_equal(wc.wr_id, i * SLOT);
			assert_int_equal(wc.byte_len, length);
			if (wr[i].opcode != RDMADEV_WR_SEND)
				assert_int_equal(wc.imm, i);
		}
		assert_memory_equal(B->memory + i * SLOT, A->memory + i, length);
		assert_all(B->memory + i * SLOT + length, SLOT - length, 0);
	}
	assert_all(B->memory + (size_t)count * SLOT, (size_t)(CARS - count) * SLOT, 0);
}

/* By itself, so that the train's shared part of the CRC plays no role. */
static bool
check_alone(bool from_a __rte_unused, struct rte_mbuf *frame, struct rdv_soft_packet *packet)
{
	const uint8_t *padding = packet->payload + packet->length;
	struct rdv_soft_span span;

	rdv_soft_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, packet, &span);
	assert_int_equal(rdv_soft_verify(&span, 1), 0);
	assert_all(padding, -packet->length % 4, 0);
	return true;
}

static void
trains_of_every_length_arrive(void **state)
{
	static const uint8_t opcodes[] = {RDMADEV_WR_SEND, RDMADEV_WR_SEND_IMM, RDMADEV_WR_WRITE,
					  RDMADEV_WR_WRITE_IMM};
	const struct rdmadev_qp_attr attr = {.max_inline = SLOT};
	struct rdmadev_send_wr wr[CARS];

	for (unsigned int i = 0; i < 2 * RTE_DIM(opcodes); i++) {
		if (i < RTE_DIM(opcodes))
			cable_open(CABLE_A, CABLE_B);
		else
			cable_open("ip6=2001:db8::1,vlan=7", "ip6=2001:db8::2,vlan=7");
		A->qp = site_make_qp(A, attr);
		B->qp = site_make_qp(B, attr);
		cable_join(RDMADEV_QP_RC, untimed);
		cable.filter = check_alone;
		for (uint32_t length = SLOT; length-- != 0;) {
			describe_train(wr, opcodes[i % RTE_DIM(opcodes)], length);
			for (unsigned int car = 0; car < CARS && length % 3 == 0; car++)
				wr[car].flags |= RDMADEV_SEND_INLINE;
			memset(B->memory, 0, (size_t)CARS * SLOT);
			post_receives(0, wr->opcode != RDMADEV_WR_WRITE ? CARS : 0);
			post_train(wr);
			expect_arrivals(wr, CARS);
		}
		assert_int_equal(site_counter(A, "resent_packets"), 0);
		cable_close(state);
	}
}

static uint32_t damaged_byte; /* Counted from the end. */

static bool
damage_one(bool from_a, struct rte_mbuf *frame, struct rdv_soft_packet *packet __rte_unused)
{
	if (from_a && memo.seen++ == memo.psn)
		rte_pktmbuf_mtod(frame, uint8_t *)[frame->data_len - 1 - damaged_byte] ^= 0x10;
	return true;
}

/* UC, since it drops only that one. */
static void
damage_anywhere_in_a_train_is_found(void **state __rte_unused)
{
	const uint32_t length = 64;
	struct rdmadev_send_wr wr[CARS];
	uint64_t damaged = 0;

	start(RDMADEV_QP_UC, untimed, damage_one);
	describe_train(wr, RDMADEV_WR_WRITE, length);
	for (memo.psn = 0; memo.psn < CARS; memo.psn++) {
		for (damaged_byte = 0;
		     damaged_byte <
		     ROCE_ICRC_BYTES + length + sizeof(struct roce_reth) + sizeof(rte_be32_t);
		     damaged_byte++) {
			memo.seen = 0;
			memset(B->memory, 0, (size_t)CARS * SLOT);
			post_train(wr);
			for (size_t i = 0; i < CARS; i++)
				cable_expect(A, OK, RDMADEV_WC_WRITE, length);
			cable_settle();
			assert_int_equal(site_counter(B, "drop_icrc"), ++damaged);
			for (size_t i = 0; i < CARS; i++)
				assert_int_equal(
					memcmp(B->memory + i * SLOT, A->memory + i, length) != 0,
					i == memo.psn);
		}
	}
}

static bool
drop_one(bool from_a, struct rte_mbuf *frame __rte_unused,
	 struct rdv_soft_packet *packet __rte_unused)
{
	return !from_a || memo.seen++ != memo.psn;
}

static void
a_train_with_a_gap_is_sent_again_from_there(void **state)
{
	struct rdmadev_send_wr wr[CARS];

	for (unsigned int damage = 0; damage < 2; damage++) {
		start(RDMADEV_QP_RC, untimed, damage ? damage_one : drop_one);
		memo.psn = ODD_ONE;
		damaged_byte = 9;
		describe_train(wr, RDMADEV_WR_SEND_IMM, 64);
		post_receives(0, CARS);
		post_train(wr);
		expect_arrivals(wr, CARS);
		assert_int_equal(site_counter(A, "resent_packets"), CARS - ODD_ONE);
		cable_close(state);
	}
}

static void
a_train_waits_where_the_receives_run_out(void **state __rte_unused)
{
	struct rdmadev_send_wr wr[CARS];

	start(RDMADEV_QP_RC, untimed, NULL);
	describe_train(wr, RDMADEV_WR_SEND, 64);
	post_receives(0, ODD_ONE);
	post_train(wr);
	cable_step();
	assert_int_equal(site_counter(B, "tx_rnr_naks"), 1);
	post_receives(ODD_ONE, CARS);
	expect_arrivals(wr, CARS);
}

static void
a_bad_request_stops_its_train(void **state)
{
	struct rdmadev_send_wr wr[CARS];

	for (unsigned int i = 0; i < 2; i++) {
		start(RDMADEV_QP_RC, untimed, NULL);
		describe_train(wr, RDMADEV_WR_SEND, 64);
		if (i == 0)
			wr[ODD_ONE].sge.lkey ^= 1;
		else
			wr[ODD_ONE].sge.addr = (uintptr_t)A->memory + SITE_BYTES - 63;
		post_receives(0, CARS);
		post_train(wr);
		expect_arrivals(wr, ODD_ONE);
		cable_expect(A, RDMADEV_WC_LOC_PROT_ERR, RDMADEV_WC_SEND, 64);
		cable_expect_nothing(B);
		cable_close(state);
	}
}

static void
a_bad_receive_stops_a_train(void **state)
{
	struct rdmadev_send_wr wr[CARS];

	for (unsigned int i = 0; i < 3; i++) {
		struct rdmadev_recv_wr bad = {0};

		start(RDMADEV_QP_RC, untimed, NULL);
		describe_train(wr, RDMADEV_WR_SEND, 64);
		bad.sge =
			rdmadev_mr_sge(B->mr, B->memory + (size_t)ODD_ONE * SLOT, i == 0 ? 63 : 64);
		bad.sge.lkey ^= i == 1;
		if (i == 2)
			bad.sge.addr = (uintptr_t)B->memory + SITE_BYTES - 63;
		post_receives(0, ODD_ONE);
		assert_int_equal(rdmadev_post_recv_burst(B->qp, &bad, 1), 1);
		post_receives(ODD_ONE + 1, CARS);
		post_train(wr);
		cable_settle();
		/* A short receive may be filled as far as it goes. */
		memset(B->memory + (size_t)ODD_ONE * SLOT, 0, i == 0 ? 63 : 0);
		expect_arrivals(wr, ODD_ONE);
		assert_int_equal(cable_await(B).status,
				 i == 0 ? RDMADEV_WC_LOC_LEN_ERR : RDMADEV_WC_LOC_PROT_ERR);
		assert_int_equal(cable_await(A).status,
				 i == 0 ? RDMADEV_WC_REM_INV_REQ_ERR : RDMADEV_WC_REM_OP_ERR);
		cable_close(state);
	}
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cable_test(trains_of_every_length_arrive),
		cable_test(damage_anywhere_in_a_train_is_found),
		cable_test(a_train_with_a_gap_is_sent_again_from_there),
		cable_test(a_train_waits_where_the_receives_run_out),
		cable_test(a_bad_request_stops_its_train),
		cable_test(a_bad_receive_stops_a_train),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
