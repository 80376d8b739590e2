/* SPDX-License-Identifier: BSD-3-Clause */
/* Has an adapter capture every kind of frame that it sends. usage: record FILE ARGS ARGS */
#include <err.h>

#include "soft/wiretap.h"

static char **arguments;

static bool
mark_congestion_and_lose_one(bool from_a, struct rte_mbuf *frame __rte_unused,
			     struct rdv_soft_packet *packet)
{
	static bool lost;
	uint8_t *ip = (uint8_t *)(uintptr_t)packet->ip;

	if (!from_a || packet->bth->opcode != ROCE_WRITE_MIDDLE)
		return true;
	ip[1] |= rdv_soft_is_ipv4(ip) ? RDV_SOFT_ECN_MASK : RDV_SOFT_ECN_MASK << 4;
	return lost || !(lost = true);
}

static void
transfer(uint8_t opcode, uint32_t length)
{
	struct rdmadev_send_wr wr = site_request(A, B, opcode, length);
	struct rdmadev_mr *mr;

	assert_done(
		rdmadev_mr_register(B->pd, B->memory, 8, RDMADEV_ACCESS_REMOTE_INVALIDATE, &mr));
	wr.imm = opcode == RDMADEV_WR_SEND_INV ? rdmadev_mr_rkey(mr, B->memory) : 0x11223344;
	site_fill(A->memory, length);
	site_fill(B->memory, length);
	site_post_recv(B, 0, 4096);
	site_post(A, wr);
	assert_int_equal(cable_await(A).status, RDMADEV_WC_SUCCESS);
	cable_settle();
	assert_done(rdmadev_mr_deregister(mr));
}

static void
use_transport(enum rdmadev_qp_type type, const uint8_t *opcodes, size_t count)
{
	cable_join(type, untimed);
	for (size_t i = 0; i < count; i++) {
		for (uint32_t length = 0; length < 8; length++)
			transfer(opcodes[i], length);
		transfer(opcodes[i], type == RDMADEV_QP_UD ? 1024 : 4001);
	}
	if (type == RDMADEV_QP_RC) {
		transfer(RDMADEV_WR_FETCH_ADD, 8);
		transfer(RDMADEV_WR_COMPARE_SWAP, 8);
	}
	for (struct site *site = A; site != NULL; site = site == A ? B : NULL) {
		rdmadev_cq_release(site->cq);
		site_drop_qp(site->qp);
		site->qp = NULL;
	}
}

static void
record(void **state __rte_unused)
{
	static const uint8_t opcodes[] = {RDMADEV_WR_SEND,  RDMADEV_WR_SEND_IMM,
					  RDMADEV_WR_WRITE, RDMADEV_WR_WRITE_IMM,
					  RDMADEV_WR_READ,  RDMADEV_WR_SEND_INV};

	cable_open(NULL, arguments[3]);
	site_open(A, "soft,port=net_ring_a,capture=%s,%s", arguments[1], arguments[2]);
	cable.filter = mark_congestion_and_lose_one;
	use_transport(RDMADEV_QP_RC, opcodes, 6);
	cable.filter = NULL;
	use_transport(RDMADEV_QP_UC, opcodes, 4);
	use_transport(RDMADEV_QP_UD, opcodes, 2);
	printf("frames: %lu\n", site_counter(A, "tx_packets") + site_counter(A, "rx_packets"));
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {cable_test(record)};

	if (argc != 4)
		errx(2, "usage: %s FILE DEVARGS DEVARGS", argv[0]);
	arguments = argv;
	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
