/* SPDX-License-Identifier: BSD-3-Clause */
/* Every operation moves the right bytes and says so. */
#include "bed.h"

#define LARGE 40001u /* Many packets at any MTU. */
#define IMM 0x01020384u

/* Around each boundary of a CQE's payload and of a packet. */
static void
for_each_length(struct pair pair, void (*check)(struct pair pair, uint32_t length))
{
	const uint32_t mtu = bed.port.mtu;
	const uint32_t lengths[] = {0,	1,  2,	     3,	  4,	   31,	    32,	  33,
				    64, 65, mtu - 1, mtu, mtu + 1, 2 * mtu, LARGE};

	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		check(pair, lengths[i]);
}

static void
assert_copied(const uint8_t *to, const uint8_t *from, uint32_t length)
{
	assert_memory_equal(to, from, length);
	assert_int_equal(to[length], UNTOUCHED);
}

static void
check_send(struct pair pair, uint32_t length)
{
	uint8_t *from = random_buffer(length);

	for (int with_imm = 0; with_imm <= 1; with_imm++) {
		uint8_t *to = buffer(length + 8);
		uint64_t recv = post_recv(pair.b, to, length + 8);
		struct rdmadev_send_wr wr = send_wr(from, length);
		struct rdmadev_wc wc;

		wr.opcode = with_imm ? RDMADEV_WR_SEND_IMM : RDMADEV_WR_SEND;
		wr.imm = IMM + length;
		expect_success(post_send(pair.a, wr));
		wc = expect_success(recv);
		assert_int_equal(wc.opcode, RDMADEV_WC_RECV);
		assert_int_equal(wc.byte_len, length);
		assert_int_equal(wc.flags & ~RDMADEV_WC_GRH, with_imm ? RDMADEV_WC_WITH_IMM : 0);
		assert_true(!with_imm || wc.imm == IMM + length);
		assert_copied(to, from, length);
	}
}

/* The receive has no buffer. It also shows, on UC, that the plain write before it has landed. */
static void
check_write(struct pair pair, uint32_t length)
{
	uint8_t *from = random_buffer(length), *plain = buffer(length), *marked = buffer(length);
	struct rdmadev_send_wr wr = rdma_wr(RDMADEV_WR_WRITE_IMM, from, marked, length);
	struct rdmadev_recv_wr recv = {0};
	struct rdmadev_wc wc;

	assert_int_equal(post_recvs(pair.b, &recv, 1), 1);
	expect_success(post_send(pair.a, rdma_wr(RDMADEV_WR_WRITE, from, plain, length)));
	assert_int_equal(ledger_find(recv.wr_id)->outcome, OUTSTANDING);
	wr.imm = IMM;
	assert_true(expect_success(post_send(pair.a, wr)).flags & RDMADEV_WC_WITH_IMM);
	wc = expect_success(recv.wr_id);
	assert_int_equal(wc.opcode, RDMADEV_WC_RECV_WRITE_IMM);
	assert_int_equal(wc.byte_len, length);
	assert_int_equal(wc.flags & ~RDMADEV_WC_GRH, RDMADEV_WC_WITH_IMM);
	assert_int_equal(wc.imm, IMM);
	assert_copied(plain, from, length);
	assert_copied(marked, from, length);
}

static void
check_read(struct pair pair, uint32_t length)
{
	uint8_t *from = random_buffer(length), *to = buffer(length);

	expect_success(post_send(pair.a, rdma_wr(RDMADEV_WR_READ, to, from, length)));
	assert_copied(to, from, length);
}

static void
rc_sends(void)
{
	for_each_length(make_pair(RDMADEV_QP_RC), check_send);
}

static void
rc_writes(void)
{
	for_each_length(make_pair(RDMADEV_QP_RC), check_write);
}

static void
rc_reads(void)
{
	for_each_length(make_pair(RDMADEV_QP_RC), check_read);
}

static void
uc_sends(void)
{
	for_each_length(make_pair(RDMADEV_QP_UC), check_send);
}

static void
uc_writes(void)
{
	for_each_length(make_pair(RDMADEV_QP_UC), check_write);
}

static void
a_qp_can_be_its_own_peer(void)
{
	struct end *end = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_endpoint self;

	assert_done(rdmadev_qp_endpoint(end->qp, &self));
	assert_done(rdmadev_qp_connect(end->qp, &self));
	check_send((struct pair){end, end}, 100);
}

/* Returns what the remote word held. */
static uint64_t
atomically(struct pair pair, uint8_t opcode, uint64_t *word, uint64_t compare_add, uint64_t swap)
{
	uint64_t *old = (uint64_t *)buffer(sizeof(*old));
	struct rdmadev_send_wr wr = rdma_wr(opcode, old, word, sizeof(*old));

	wr.compare_add = compare_add;
	wr.swap = swap;
	expect_success(post_send(pair.a, wr));
	return *old;
}

static void
atomics_return_the_old_value(void)
{
	const uint64_t start = 0x01020304fffffffe, other = 0xa1a2a3a4a5a6a7a8;
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint64_t *word = (uint64_t *)buffer(sizeof(*word));

	*word = start;
	assert_int_equal(atomically(pair, RDMADEV_WR_FETCH_ADD, word, 5, 0), start);
	assert_int_equal(*word, start + 5);
	assert_int_equal(atomically(pair, RDMADEV_WR_COMPARE_SWAP, word, start, other), start + 5);
	assert_int_equal(*word, start + 5);
	assert_int_equal(atomically(pair, RDMADEV_WR_COMPARE_SWAP, word, start + 5, other),
			 start + 5);
	assert_int_equal(*word, other);
}

static void
more_reads_than_may_be_in_flight_wait_their_turn(void)
{
	const uint32_t length = 300;
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint8_t *from = random_buffer((size_t)DEPTH * length), *to = buffer((size_t)DEPTH * length);
	struct rdmadev_send_wr wr[DEPTH];

	for (size_t i = 0; i < DEPTH; i++)
		wr[i] = rdma_wr(RDMADEV_WR_READ, to + i * length, from + i * length, length);
	assert_int_equal(post_sends(pair.a, wr, DEPTH), DEPTH);
	wait_until(pair.a->sends.successes == DEPTH);
	assert_copied(to, from, DEPTH * length);
}

/* Four entries, one of them empty, that lie apart and hold LIST_BYTES between them. */
struct list {
	struct rdmadev_sge sges[4];
};

#define LIST_BYTES 5003u

static struct list
make_list(uint32_t first, uint32_t third, uint8_t *(*make_buffer)(size_t length))
{
	const uint32_t lengths[] = {first, 0, third, LIST_BYTES - first - third};
	struct list list;

	for (size_t i = 0; i < RTE_DIM(lengths); i++)
		list.sges[i] = sge_of(make_buffer(lengths[i]), lengths[i]);
	return list;
}

static uint8_t *
gathered(const struct list *list)
{
	uint8_t *bytes = buffer(LIST_BYTES), *at = bytes;

	for (size_t i = 0; i < RTE_DIM(list->sges); i++) {
		const uint8_t *piece = (const uint8_t *)(uintptr_t)list->sges[i].addr;

		at = mempcpy(at, piece, list->sges[i].length);
		assert_int_equal(piece[list->sges[i].length], UNTOUCHED);
	}
	return bytes;
}

static struct rdmadev_send_wr
with_list(struct rdmadev_send_wr wr, const struct list *list)
{
	wr.sge = list->sges[0];
	wr.more = &list->sges[1];
	wr.num_more = RTE_DIM(list->sges) - 1;
	return wr;
}

static struct end *
make_wide_end(uint32_t max_inline)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);

	attr.max_send_sge = attr.max_recv_sge = 4;
	attr.max_inline = max_inline;
	return make_end(attr);
}

static void
scatter_lists_are_gathered_and_scattered(void)
{
	struct pair pair = join(make_wide_end(0), make_wide_end(0));
	struct list from = make_list(1, 4097, random_buffer);
	struct list received = make_list(700, 3, buffer), read = make_list(4096, 900, buffer);
	struct rdmadev_recv_wr recv = {
		.sge = received.sges[0], .more = &received.sges[1], .num_more = 3};
	uint8_t *whole = gathered(&from), *written = buffer(LIST_BYTES);

	assert_int_equal(post_recvs(pair.b, &recv, 1), 1);
	post_send(pair.a, with_list(send_wr(whole, 0), &from));
	post_send(pair.a, with_list(rdma_wr(RDMADEV_WR_WRITE, whole, written, 0), &from));
	post_send(pair.a, with_list(rdma_wr(RDMADEV_WR_READ, whole, whole, 0), &read));
	wait_until(pair.a->sends.successes == 3);
	assert_int_equal(expect_success(recv.wr_id).byte_len, LIST_BYTES);
	assert_memory_equal(gathered(&received), whole, LIST_BYTES);
	assert_copied(written, whole, LIST_BYTES);
	assert_memory_equal(gathered(&read), whole, LIST_BYTES);
}

/* WQEs of every size, so that long ones also wrap round the end of the queue. */
static void
inline_data_is_copied_at_the_post_and_needs_no_key(void)
{
	uint8_t stack[200];
	const uint32_t most = RTE_MIN(bed.info->max_inline, (uint32_t)sizeof(stack));
	struct pair pair = join(make_wide_end(most), make_wide_end(0));
	uint8_t *from = random_buffer(most);

	assert_true(most >= 32);
	for (uint32_t length = 0; length <= most; length++) {
		uint32_t first = length / 3;
		struct rdmadev_sge rest = {(uintptr_t)stack + first, length - first,
					   RDMADEV_NO_KEY};
		uint8_t *to = buffer(length);
		struct rdmadev_send_wr wr = rdma_wr(RDMADEV_WR_WRITE, from, to, 0);
		uint64_t recv = 0, id;

		if (length % 2 == 0) {
			wr.opcode = RDMADEV_WR_SEND;
			recv = post_recv(pair.b, to, length);
		}
		wr.flags |= RDMADEV_SEND_INLINE;
		wr.sge = (struct rdmadev_sge){(uintptr_t)stack, first, RDMADEV_NO_KEY};
		wr.more = &rest;
		wr.num_more = 1;
		memcpy(stack, from, length);
		id = post_send(pair.a, wr);
		explicit_bzero(stack, sizeof(stack));
		expect_success(id);
		if (recv != 0)
			assert_int_equal(expect_success(recv).byte_len, length);
		assert_copied(to, from, length);
	}
}

static void
a_fenced_send_carries_what_the_read_before_it_fetched(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint8_t *from = random_buffer(LARGE), *via = buffer(LARGE), *to = buffer(LARGE);
	struct rdmadev_send_wr wr[] = {unsignaled(rdma_wr(RDMADEV_WR_READ, via, from, LARGE)),
				       send_wr(via, LARGE)};
	uint64_t recv = post_recv(pair.b, to, LARGE);

	wr[1].flags |= RDMADEV_SEND_FENCE;
	assert_int_equal(post_sends(pair.a, wr, 2), 2);
	expect_success(recv);
	assert_copied(to, from, LARGE);
}

static void
a_send_waits_for_its_receive(void)
{
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint8_t *from = random_buffer(50), *to = buffer(50);
	uint64_t send = post_send(pair.a, send_wr(from, 50));

	settle();
	assert_int_equal(ledger_find(send)->outcome, OUTSTANDING);
	expect_success(post_recv(pair.b, to, 50));
	expect_success(send);
	assert_copied(to, from, 50);
}

static void
datagrams_say_who_sent_them(void)
{
	const uint32_t lengths[] = {0, 1, 33, bed.port.mtu};
	struct pair pair = make_pair(RDMADEV_QP_UD);
	struct end *senders[] = {pair.a, make_end(qp_attr(RDMADEV_QP_UD, NULL))};

	for (size_t i = 0; i < 2 * RTE_DIM(lengths); i++) {
		uint32_t length = lengths[i / 2], total = RDMADEV_GRH_BYTES + length;
		uint8_t *from = random_buffer(length), *to = buffer(total);
		uint64_t recv = post_recv(pair.b, to, total);
		struct rdmadev_send_wr wr = datagram_wr(pair.b, from, length);
		bool with_imm = i % 2 != 0;
		struct rdmadev_wc wc;

		wr.opcode = with_imm ? RDMADEV_WR_SEND_IMM : RDMADEV_WR_SEND;
		wr.imm = IMM;
		expect_success(post_send(senders[i % 2], wr));
		wc = expect_success(recv);
		assert_int_equal(wc.byte_len, total);
		assert_int_equal(wc.src_qp, senders[i % 2]->num);
		assert_int_equal(wc.flags & ~RDMADEV_WC_GRH, with_imm ? RDMADEV_WC_WITH_IMM : 0);
		assert_true(!with_imm || wc.imm == IMM);
		assert_copied(to + RDMADEV_GRH_BYTES, from, length);
		if (!bed.port.ethernet) {
			assert_int_equal(wc.slid, bed.port.lid);
			continue;
		}
		/* An IPv4 header and an IPv6 one both end with the destination address. */
		assert_true(wc.flags & RDMADEV_WC_GRH);
		assert_memory_equal(to + RDMADEV_GRH_BYTES - 4, &bed.port.gid.bytes[12], 4);
	}
}

static void
a_datagram_with_the_wrong_qkey_is_dropped(void)
{
	struct pair pair = make_pair(RDMADEV_QP_UD);
	uint64_t recv = post_recv(pair.b, buffer(100), 100);
	struct rdmadev_send_wr wrong = datagram_wr(pair.b, bed.scratch, 1);

	wrong.remote_qkey = QKEY + 1;
	expect_success(post_send(pair.a, wrong));
	expect_success(post_send(pair.a, datagram_wr(pair.b, bed.scratch, 2)));
	assert_int_equal(expect_success(recv).byte_len, RDMADEV_GRH_BYTES + 2);
}

static void
unreliable_sends_succeed_with_no_receive(void)
{
	struct pair uc = make_pair(RDMADEV_QP_UC), ud = make_pair(RDMADEV_QP_UD);

	expect_success(post_send(uc.a, send_wr(bed.scratch, 1)));
	expect_success(post_send(ud.a, datagram_wr(ud.b, bed.scratch, 1)));
	settle();
	assert_int_equal(state_of(uc.b), RDMADEV_QP_RTS);
	assert_int_equal(state_of(ud.b), RDMADEV_QP_RTS);
}

/* A request of a random kind, with its receive if it takes one. Returns that receive's id, or 0. */
static uint64_t
post_random(struct pair pair, struct rdmadev_send_wr *wr, bool signaled)
{
	static const uint8_t opcodes[] = {RDMADEV_WR_SEND, RDMADEV_WR_SEND_IMM,
					  RDMADEV_WR_WRITE_IMM, RDMADEV_WR_WRITE, RDMADEV_WR_READ};
	const uint32_t half = SCRATCH_BYTES / 2;
	uint8_t opcode = opcodes[harness_below(&bed.random, RTE_DIM(opcodes))];
	uint64_t recv = 0;

	if (opcode != RDMADEV_WR_WRITE && opcode != RDMADEV_WR_READ)
		recv = post_recv(pair.b, bed.scratch + half, half);
	*wr = rdma_wr(opcode, bed.scratch, bed.scratch + half, harness_below(&bed.random, half));
	wr->imm = (uint32_t)harness_random(&bed.random);
	post_send(pair.a, signaled ? *wr : unsignaled(*wr));
	return recv;
}

static void
many_qps_share_a_cq_at_every_burst_size(void)
{
	struct pair pairs[6];
	struct rdmadev_cq *cq = make_cq(4 * DEPTH * RTE_DIM(pairs));

	for (size_t i = 0; i < RTE_DIM(pairs); i++)
		pairs[i] = join(make_end(qp_attr(RDMADEV_QP_RC, cq)),
				make_end(qp_attr(RDMADEV_QP_RC, cq)));
	for (uint32_t round = 0; round < scaled(2 * MAX_BURST); round++) {
		struct rdmadev_send_wr wr[DEPTH];
		uint64_t recvs[DEPTH];

		bed.burst = MAX_BURST - round % MAX_BURST;
		for (uint32_t i = 0; i < DEPTH - 1; i++)
			recvs[i] = post_random(pairs[harness_below(&bed.random, RTE_DIM(pairs))],
					       &wr[i], harness_below(&bed.random, 4) != 0);
		for (size_t i = 0; i < RTE_DIM(pairs); i++)
			post_send(pairs[i].a,
				  rdma_wr(RDMADEV_WR_WRITE, bed.scratch, bed.scratch, 0));
		for (size_t i = 0; i < RTE_DIM(pairs); i++)
			wait_until(pairs[i].a->sends.count[OUTSTANDING] == 0);
		for (uint32_t i = 0; i < DEPTH - 1; i++) {
			struct rdmadev_wc wc;

			if (recvs[i] == 0)
				continue;
			wc = expect_success(recvs[i]);
			assert_int_equal(wc.byte_len, wr[i].sge.length);
			assert_true(wr[i].opcode == RDMADEV_WR_SEND || wc.imm == wr[i].imm);
		}
	}
	assert_int_equal(cq_stats(cq).vector_cqes != 0, bed.path != RDMADEV_PATH_SCALAR);
}

static void
qps_on_different_engines_reach_each_other(void)
{
	struct rdmadev_cq *far = make_cq_with((struct rdmadev_cq_attr){.size = 64, .engine = 1});
	struct pair pair = make_pair_to(qp_attr(RDMADEV_QP_RC, far));

	assert_int_equal(cq_info(far).engine, 1);
	check_send(pair, LARGE);
	check_read(pair, LARGE);
}

const struct test transfer_tests[] = {
	TEST(rc_sends, 0),
	TEST(rc_writes, 0),
	TEST(rc_reads, 0),
	TEST(uc_sends, 0),
	TEST(uc_writes, 0),
	TEST(a_qp_can_be_its_own_peer, 0),
	TEST(atomics_return_the_old_value, RDMADEV_CAP_ATOMICS),
	TEST(more_reads_than_may_be_in_flight_wait_their_turn, 0),
	TEST(scatter_lists_are_gathered_and_scattered, 0),
	TEST(inline_data_is_copied_at_the_post_and_needs_no_key, 0),
	TEST(a_fenced_send_carries_what_the_read_before_it_fetched, 0),
	TEST(a_send_waits_for_its_receive, 0),
	TEST(datagrams_say_who_sent_them, 0),
	TEST(a_datagram_with_the_wrong_qkey_is_dropped, 0),
	TEST(unreliable_sends_succeed_with_no_receive, 0),
	TEST(many_qps_share_a_cq_at_every_burst_size, 0),
	TEST(qps_on_different_engines_reach_each_other, NEEDS_TWO_ENGINES),
	{0},
};
