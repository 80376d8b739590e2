/* SPDX-License-Identifier: BSD-3-Clause */
/* The mbuf helpers. After every test, both pools must be full again. */
#include <pthread.h>

#include <rte_errno.h>
#include <rte_mbuf.h>

#include "fixture.h"

#define ROOM 256u
#define POOL_SIZE 600u
#define DEPTH 128u
#define SEGMENTS 4u
#define BURST 32

static struct peer {
	struct rte_mempool *pool;
	struct rdmadev_mr *mr;
	struct rdmadev_cq *cq;
	struct rdmadev_qp *qp;
} tx, rx;

static struct rdmadev_srq *srq;
static struct rdmadev_mbuf_sender *sender;
static struct rdmadev_mbuf_receiver *receiver;

/* What has come in. */
static struct rte_mbuf *received[POOL_SIZE];
static struct rdmadev_wc last_receive;
static unsigned int received_count, receive_completions, send_completions;

static void
open_peer(struct peer *peer, const char *name, uint16_t engine)
{
	*peer = (struct peer){.cq = make_cq(engine)};
	peer->pool = rte_pktmbuf_pool_create(name, POOL_SIZE, 0, 0, RTE_PKTMBUF_HEADROOM + ROOM,
					     SOCKET_ID_ANY);
	assert_non_null(peer->pool);
	assert_done(rdmadev_mr_register_mempool(pd, peer->pool, RDMADEV_ACCESS_REMOTE_WRITE,
						&peer->mr));
}

static int
set_up(void **state)
{
	open_device(state);
	open_peer(&tx, "tx", 0);
	open_peer(&rx, "rx", 1);
	srq = NULL;
	sender = NULL;
	receiver = NULL;
	received_count = receive_completions = send_completions = 0;
	return 0;
}

static int
tear_down(void **state)
{
	struct peer *peers[] = {&tx, &rx};

	rte_pktmbuf_free_bulk(received, received_count);
	rdmadev_mbuf_sender_destroy(sender);
	rdmadev_mbuf_receiver_destroy(receiver);
	for (size_t i = 0; i < RTE_DIM(peers); i++) {
		if (peers[i]->qp != NULL)
			discard_qp(peers[i]->qp);
		assert_done(rdmadev_cq_destroy(peers[i]->cq));
	}
	assert_done(rdmadev_srq_destroy(srq));
	for (size_t i = 0; i < RTE_DIM(peers); i++) {
		assert_int_equal(rte_mempool_avail_count(peers[i]->pool), POOL_SIZE);
		assert_done(rdmadev_mr_deregister(peers[i]->mr));
		rte_mempool_free(peers[i]->pool);
	}
	return close_device(state);
}

static struct rdmadev_qp_attr
sender_attr(enum rdmadev_qp_type type)
{
	return (struct rdmadev_qp_attr){
		.type = type,
		.send_cq = tx.cq,
		.send_depth = DEPTH,
		.max_send_sge = SEGMENTS,
		.flags = RDMADEV_QP_HAND_BACK_UNSIGNALED,
		.hand_back = rdmadev_mbuf_hand_back,
	};
}

/* Connects tx to rx, which receives through `srq` if there is one. */
static void
connect_peers(enum rdmadev_qp_type type, struct rte_mempool *pool, uint32_t message_size)
{
	struct rdmadev_mbuf_receiver_attr attr = {
		.srq = srq,
		.pool = pool,
		.region = rx.mr,
		.message_size = message_size,
	};

	tx.qp = make_qp(sender_attr(type));
	rx.qp = make_qp((struct rdmadev_qp_attr){
		.type = type,
		.recv_cq = rx.cq,
		.srq = srq,
		.recv_depth = srq == NULL ? DEPTH : 0,
		.max_recv_sge = srq == NULL ? SEGMENTS : 0,
		.access = type == RDMADEV_QP_UD ? 0 : RDMADEV_ACCESS_REMOTE_WRITE,
		.qkey = type == RDMADEV_QP_UD ? QKEY : 0,
		.hand_back = rdmadev_mbuf_hand_back,
	});
	if (type != RDMADEV_QP_UD)
		connect_qps(tx.qp, rx.qp);
	attr.qp = srq == NULL ? rx.qp : NULL;
	assert_done(rdmadev_mbuf_sender_create(tx.qp, &tx.mr, 1, &sender));
	assert_done(rdmadev_mbuf_receiver_create(&attr, &receiver));
}

static uint8_t
byte_at(uint32_t length, uint32_t offset)
{
	return (uint8_t)(length * 31 + offset * 7 + offset / 256);
}

/* A message whose bytes follow from its length, in segments of `piece` bytes. */
static struct rte_mbuf *
make_message(uint32_t length, uint32_t piece)
{
	struct rte_mbuf *head = rte_pktmbuf_alloc(tx.pool);

	for (uint32_t offset = 0; offset < length; offset++) {
		if (offset > 0 && offset % piece == 0)
			rte_pktmbuf_chain(head, rte_pktmbuf_alloc(tx.pool));
		*(uint8_t *)rte_pktmbuf_append(head, 1) = byte_at(length, offset);
	}
	return head;
}

static bool
is_message(const struct rte_mbuf *mbuf, uint32_t length)
{
	uint8_t copy[SEGMENTS * ROOM];
	const uint8_t *bytes = rte_pktmbuf_read(mbuf, 0, length, copy);
	bool matches = mbuf->pkt_len == length && mbuf->l2_len == 0 &&
		       rte_mbuf_check(mbuf, true, &(const char *){NULL}) == 0 &&
		       mbuf->nb_segs == (length == 0 ? 1 : (length + ROOM - 1) / ROOM);

	for (uint32_t offset = 0; matches && offset < length; offset++)
		matches = bytes[offset] == byte_at(length, offset);
	return matches;
}

static void
send_message(uint32_t length, uint32_t piece, const struct rdmadev_send_wr *wr)
{
	struct rte_mbuf *mbuf = make_message(length, piece);

	assert_int_equal(rdmadev_mbuf_send_burst(sender, &mbuf, wr, 1), 1);
}

/* Offers n messages of lengths 1 to n in one burst, and returns how many were taken. */
static uint16_t
send_series(uint16_t n)
{
	struct rte_mbuf *mbufs[2 * DEPTH];
	uint16_t sent;

	for (uint16_t i = 0; i < n; i++)
		mbufs[i] = make_message(i + 1, ROOM / 2);
	sent = rdmadev_mbuf_send_burst(sender, mbufs, NULL, n);
	rte_pktmbuf_free_bulk(&mbufs[sent], n - sent);
	return sent;
}

static void
pump_sender(void)
{
	struct rte_mbuf *none[BURST];
	struct rdmadev_wc wc[BURST];
	uint16_t n = rdmadev_cq_poll_burst(tx.cq, wc, BURST);

	send_completions += n + rdmadev_mbuf_complete(wc, n, none);
}

static void
pump(void)
{
	struct rdmadev_wc wc[BURST];
	uint16_t n = rdmadev_cq_poll_burst(rx.cq, wc, BURST);

	received_count += rdmadev_mbuf_complete(wc, n, &received[received_count]);
	receive_completions += n;
	if (n > 0)
		last_receive = wc[n - 1];
	pump_sender();
}

static void
chains_of_every_length_arrive_cut_to_it(void **state __rte_unused)
{
	connect_peers(RDMADEV_QP_RC, rx.pool, SEGMENTS * ROOM);
	for (uint32_t length = 0; length <= SEGMENTS * ROOM; length++) {
		assert_int_equal(rdmadev_mbuf_refill(receiver), length == 0 ? DEPTH : 1);
		assert_int_equal(rte_errno, ENOSPC);
		send_message(length,
			     RTE_MIN(length / (length % SEGMENTS + 1) + 1 + length / 4, ROOM),
			     NULL);
		repeat_until(received_count == 1 && rte_mempool_full(tx.pool), pump());
		assert_true(is_message(received[0], length));
		rte_pktmbuf_free(received[--received_count]);
	}
}

static void
a_burst_takes_what_fits_and_frees_its_unsignalled_sends(void **state __rte_unused)
{
	connect_peers(RDMADEV_QP_RC, rx.pool, 0);
	rdmadev_mbuf_refill(receiver);
	assert_int_equal(send_series(DEPTH + 10), DEPTH);
	assert_int_equal(rte_errno, ENOSPC);
	repeat_until(received_count == DEPTH && rte_mempool_full(tx.pool), pump());
	assert_in_range(send_completions, 1, DEPTH / 16);
	for (uint32_t i = 0; i < DEPTH; i++)
		assert_true(is_message(received[i], i + 1));
}

static void
an_empty_pool_stalls_the_sender_until_mbufs_return(void **state __rte_unused)
{
	struct rte_mbuf *hoard[POOL_SIZE - 3];

	connect_peers(RDMADEV_QP_RC, rx.pool, 0);
	assert_int_equal(rte_pktmbuf_alloc_bulk(rx.pool, hoard, RTE_DIM(hoard)), 0);
	assert_int_equal(rdmadev_mbuf_refill(receiver), 3);
	assert_int_equal(rte_errno, ENOBUFS);
	assert_int_equal(send_series(10), 10);
	repeat_until(received_count == 3, pump());
	for (int i = 0; i < 100; i++, pump())
		assert_int_equal(rdmadev_mbuf_refill(receiver), 0);
	assert_int_equal(received_count, 3);
	assert_int_equal(rdmadev_mbuf_stalls(receiver), 101);

	rte_pktmbuf_free_bulk(hoard, RTE_DIM(hoard));
	assert_int_equal(rdmadev_mbuf_refill(receiver), DEPTH);
	repeat_until(received_count == 10, pump());
	for (uint32_t i = 0; i < received_count; i++)
		assert_true(is_message(received[i], i + 1));
}

static void
a_flush_frees_every_mbuf(void **state __rte_unused)
{
	struct rte_mbuf *late;

	connect_peers(RDMADEV_QP_RC, rx.pool, 2 * ROOM);
	rdmadev_mbuf_refill(receiver);
	assert_done(rdmadev_qp_modify(rx.qp, RDMADEV_QP_ERROR, NULL));
	assert_int_equal(send_series(DEPTH), DEPTH);
	assert_done(rdmadev_qp_modify(tx.qp, RDMADEV_QP_ERROR, NULL));
	repeat_until(rte_mempool_full(tx.pool) && rte_mempool_full(rx.pool), pump());
	assert_int_equal(receive_completions, DEPTH);
	assert_int_equal(last_receive.wr_id, 0);
	assert_int_equal(rdmadev_mbuf_refill(receiver), 0);
	assert_int_equal(rte_errno, EPIPE);
	late = make_message(1, ROOM);
	assert_int_equal(rdmadev_mbuf_send_burst(sender, &late, NULL, 1), 0);
	assert_int_equal(rte_errno, EPIPE);
	rte_pktmbuf_free(late);
}

static void
a_discard_frees_every_mbuf_even_if_it_was_filled(void **state __rte_unused)
{
	connect_peers(RDMADEV_QP_RC, rx.pool, 2 * ROOM);
	rdmadev_mbuf_refill(receiver);
	assert_int_equal(send_series(20), 20);
	repeat_until(rdmadev_cq_peek(rx.cq, 20) == 20, rdmadev_progress(dev, RDMADEV_ALL_ENGINES));
	assert_int_equal(send_series(20), 20);
	assert_done(rdmadev_qp_retire(tx.qp, RDMADEV_RETIRE_DISCARD));
	assert_done(rdmadev_qp_retire(rx.qp, RDMADEV_RETIRE_DISCARD));
	repeat_until(send_completions == 1 && receive_completions == 1, pump());
	assert_int_equal(last_receive.opcode, RDMADEV_WC_QP_RETIRED);
	assert_true(rte_mempool_full(tx.pool) && rte_mempool_full(rx.pool));
	assert_done(rdmadev_qp_destroy(tx.qp));
	assert_done(rdmadev_qp_destroy(rx.qp));
	tx.qp = rx.qp = NULL;
}

static void
a_message_that_is_too_long_fails_and_leaks_nothing(void **state __rte_unused)
{
	connect_peers(RDMADEV_QP_RC, rx.pool, 0);
	rdmadev_mbuf_refill(receiver);
	send_message(ROOM + 1, ROOM, NULL);
	repeat_until(rte_mempool_full(tx.pool) && rte_mempool_full(rx.pool), pump());
	assert_int_equal(received_count, 0);
}

static void
check_write_with_immediate(struct rte_mempool *pool)
{
	struct rte_mbuf *target = rte_pktmbuf_alloc(rx.pool);
	char *bytes = rte_pktmbuf_append(target, 200);
	struct rdmadev_send_wr write = {
		.opcode = RDMADEV_WR_WRITE_IMM,
		.imm = 42,
		.remote_addr = (uintptr_t)bytes,
		.rkey = rdmadev_mr_rkey(rx.mr, bytes),
	};

	connect_peers(RDMADEV_QP_RC, pool, 0);
	assert_int_equal(rdmadev_mbuf_refill(receiver), DEPTH);
	send_message(200, 64, &write);
	repeat_until(receive_completions == 1, pump());
	assert_true(last_receive.status == 0 && last_receive.imm == 42 && last_receive.wr_id == 0);
	assert_int_equal(received_count, 0);
	assert_int_equal(rte_mempool_in_use_count(rx.pool), pool == NULL ? 1 : DEPTH);
	assert_true(is_message(target, 200));
	rte_pktmbuf_free(target);
}

static void
writes_with_immediate_need_no_buffers(void **state __rte_unused)
{
	check_write_with_immediate(NULL);
}

static void
a_write_with_immediate_frees_the_buffer_that_it_used_up(void **state __rte_unused)
{
	check_write_with_immediate(rx.pool);
}

static void
a_datagram_has_its_header_in_the_headroom(void **state __rte_unused)
{
	struct rdmadev_send_wr wr = {.opcode = RDMADEV_WR_SEND, .remote_qkey = QKEY};
	struct rdmadev_port_info port;
	struct rdmadev_ah *ah;

	connect_peers(RDMADEV_QP_UD, rx.pool, 2 * ROOM);
	assert_done(rdmadev_port_info(dev, 0, &port));
	assert_done(rdmadev_ah_create(pd, &(struct rdmadev_address){.gid = port.gid}, &ah));
	wr.ah = ah;
	wr.remote_qp_num = rdmadev_qp_num(rx.qp);
	rdmadev_mbuf_refill(receiver);
	send_message(2 * ROOM, ROOM, &wr);
	repeat_until(received_count == 1 && send_completions == 1, pump());
	assert_true(is_message(received[0], 2 * ROOM));
	/* An IPv4 header ends with the destination address, and so does its GID. */
	assert_memory_equal(rte_pktmbuf_mtod(received[0], char *) - 4, &port.gid.bytes[12], 4);
	assert_done(rdmadev_ah_destroy(ah));
}

static void
an_srq_is_filled_and_gives_the_rest_back(void **state __rte_unused)
{
	struct rdmadev_srq_attr attr = {DEPTH, 2, .engine = 1, .hand_back = rdmadev_mbuf_hand_back};

	assert_done(rdmadev_srq_create(pd, &attr, &srq));
	connect_peers(RDMADEV_QP_RC, rx.pool, 2 * ROOM);
	assert_int_equal(rdmadev_mbuf_refill(receiver), DEPTH);
	send_message(ROOM + 9, 100, NULL);
	repeat_until(received_count == 1, pump());
	assert_true(is_message(received[0], ROOM + 9));
	assert_int_equal(rdmadev_mbuf_refill(receiver), 1);
}

static void
check_second_is_left(struct rte_mbuf *second, uint8_t opcode, int error)
{
	struct rdmadev_send_wr wr[] = {{.opcode = RDMADEV_WR_SEND}, {.opcode = opcode}};
	struct rte_mbuf *mbufs[] = {make_message(1, ROOM), second};

	assert_int_equal(rdmadev_mbuf_send_burst(sender, mbufs, wr, 2), 1);
	assert_int_equal(rte_errno, error);
	rte_pktmbuf_free(second);
	repeat_until(rte_mempool_full(tx.pool), pump());
}

static void
an_mbuf_that_cannot_be_sent_stays_the_callers(void **state __rte_unused)
{
	struct rte_mbuf *foreign = rte_pktmbuf_alloc(rx.pool);

	connect_peers(RDMADEV_QP_RC, rx.pool, 0);
	rdmadev_mbuf_refill(receiver);
	rte_pktmbuf_append(foreign, 1);
	check_second_is_left(foreign, RDMADEV_WR_SEND, EFAULT);
	check_second_is_left(make_message(SEGMENTS + 1, 1), RDMADEV_WR_SEND, E2BIG);
	check_second_is_left(make_message(8, ROOM), RDMADEV_WR_READ, EINVAL);
}

static void
queues_that_would_leak_or_are_too_narrow_are_refused(void **state __rte_unused)
{
	struct rdmadev_mbuf_receiver_attr attr = {.pool = rx.pool, .region = rx.mr};
	struct rdmadev_qp_attr forgetful = sender_attr(RDMADEV_QP_RC);

	forgetful.flags = 0;
	forgetful.recv_cq = tx.cq;
	forgetful.recv_depth = 1;
	tx.qp = make_qp(forgetful);
	rx.qp = make_qp((struct rdmadev_qp_attr){.recv_cq = rx.cq, .recv_depth = 1});
	assert_refused(rdmadev_mbuf_sender_create(tx.qp, &tx.mr, 1, &sender), EINVAL, "UNSIGNALED");
	assert_refused(rdmadev_mbuf_sender_create(tx.qp, &tx.mr, 0, &sender), EINVAL, "regions");
	assert_refused(rdmadev_mbuf_sender_create(rx.qp, &tx.mr, 1, &sender), EINVAL, "send queue");
	assert_refused(rdmadev_mbuf_receiver_create(&attr, &receiver), EINVAL, "QP or an SRQ");
	attr.qp = rx.qp;
	assert_refused(rdmadev_mbuf_receiver_create(&attr, &receiver), EINVAL, "hand_back");
	attr.qp = tx.qp;
	attr.message_size = ROOM + 1;
	assert_refused(rdmadev_mbuf_receiver_create(&attr, &receiver), EINVAL, "needs 2 mbufs");
	attr.message_size = 0;
	attr.region = tx.mr;
	assert_refused(rdmadev_mbuf_receiver_create(&attr, &receiver), EINVAL, "region");
}

#define STREAM_MESSAGES 5000u
#define STREAM_LENGTH(message) ((message)*37 % (2 * ROOM))

static void *
send_stream(void *stop)
{
	for (uint32_t sent = 0; !LOAD(*(unsigned int *)stop); pump_sender()) {
		struct rte_mbuf *mbuf;

		if (sent == STREAM_MESSAGES || rdmadev_qp_send_room(tx.qp) == 0) {
			rte_delay_us_sleep(1);
			continue;
		}
		mbuf = make_message(STREAM_LENGTH(sent), ROOM);
		sent += rdmadev_mbuf_send_burst(sender, &mbuf, NULL, 1);
	}
	rdmadev_cq_release(tx.cq);
	return NULL;
}

static void
receive_stream(uint32_t *count, uint32_t *wrong)
{
	struct rte_mbuf *mbufs[BURST];
	struct rdmadev_wc wc[BURST];
	uint16_t n;

	rdmadev_mbuf_refill(receiver);
	n = rdmadev_mbuf_complete(wc, rdmadev_cq_poll_burst(rx.cq, wc, BURST), mbufs);
	for (uint16_t i = 0; i < n; i++, ++*count)
		*wrong += !is_message(mbufs[i], STREAM_LENGTH(*count));
	rte_pktmbuf_free_bulk(mbufs, n);
	if (n == 0)
		rte_delay_us_sleep(1);
}

static void
a_stream_crosses_from_one_thread_to_another(void **state __rte_unused)
{
	static unsigned int stop;
	uint32_t count = 0, wrong = 0;
	pthread_t thread;

	connect_peers(RDMADEV_QP_RC, rx.pool, 2 * ROOM);
	assert_int_equal(pthread_create(&thread, NULL, send_stream, &stop), 0);
	repeat_until(count == STREAM_MESSAGES, receive_stream(&count, &wrong));
	ADD(stop, 1);
	pthread_join(thread, NULL);
	assert_int_equal(wrong, 0);
}

#define MBUF_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		MBUF_TEST(chains_of_every_length_arrive_cut_to_it),
		MBUF_TEST(a_burst_takes_what_fits_and_frees_its_unsignalled_sends),
		MBUF_TEST(an_empty_pool_stalls_the_sender_until_mbufs_return),
		MBUF_TEST(a_flush_frees_every_mbuf),
		MBUF_TEST(a_discard_frees_every_mbuf_even_if_it_was_filled),
		MBUF_TEST(a_message_that_is_too_long_fails_and_leaks_nothing),
		MBUF_TEST(writes_with_immediate_need_no_buffers),
		MBUF_TEST(a_write_with_immediate_frees_the_buffer_that_it_used_up),
		MBUF_TEST(a_datagram_has_its_header_in_the_headroom),
		MBUF_TEST(an_srq_is_filled_and_gives_the_rest_back),
		MBUF_TEST(an_mbuf_that_cannot_be_sent_stays_the_callers),
		MBUF_TEST(queues_that_would_leak_or_are_too_narrow_are_refused),
		MBUF_TEST(a_stream_crosses_from_one_thread_to_another),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
