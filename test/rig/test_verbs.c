/* SPDX-License-Identifier: BSD-3-Clause */
/* Proves the running rig with plain verbs on the real libmlx5 and libmlx4. No rdmadev code runs. */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <rte_common.h>

#include "common/harness.h"
#include "rig.h"

#define DEPTH 16
#define MAX_SGE 3
#define MAX_INLINE 200
#define PATIENCE_S 20
#define RNR_FOR_EVER 7

/* Where messages start and end in the device's buffer. */
#define SOURCE 0
#define TARGET 2048

static struct rig_device device;
static struct ibv_srq *srq;
static struct end {
	struct ibv_cq *cq;
	struct ibv_qp *qp;
} a, b;
static uint64_t random_state;

static void
make_end(struct end *end, enum ibv_qp_type type, struct ibv_srq *shared, uint32_t slots)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = type,
		.srq = shared,
		.cap = {DEPTH, DEPTH, MAX_SGE, MAX_SGE, MAX_INLINE},
	};

	attr.send_cq = attr.recv_cq = end->cq = rig_make_cq(&device, slots);
	end->qp = ibv_create_qp(device.pd, &attr);
	assert_non_null(end->qp);
}

static void
make_pair(enum ibv_qp_type type, uint8_t rnr_retry)
{
	make_end(&a, type, NULL, 4 * DEPTH);
	make_end(&b, type, srq, DEPTH / 2);
	rig_connect(a.qp, b.qp->qp_num, rnr_retry);
	rig_connect(b.qp, a.qp->qp_num, rnr_retry);
}

static struct ibv_sge
bytes_at(uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){(uintptr_t)device.data + offset, length, device.mr->lkey};
}

/* Cuts some bytes into one to three entries. */
static int
cut(struct ibv_sge *list, uint32_t offset, uint32_t length)
{
	int count = 0;

	while (length > 0) {
		uint32_t piece =
			count == MAX_SGE - 1 ? length : 1 + harness_below(&random_state, length);

		list[count++] = bytes_at(offset, piece);
		offset += piece;
		length -= piece;
	}
	return count;
}

static void
post_recv(const struct end *end, uint64_t id, uint32_t length)
{
	struct ibv_sge list[MAX_SGE];
	struct ibv_recv_wr wr = {id, NULL, list, cut(list, TARGET, length)}, *bad;

	if (end->qp->srq != NULL)
		assert_int_equal(ibv_post_srq_recv(end->qp->srq, &wr, &bad), 0);
	else
		assert_int_equal(ibv_post_recv(end->qp, &wr, &bad), 0);
}

/* A signalled request from SOURCE, to TARGET or to b. */
static struct ibv_send_wr
request(enum ibv_wr_opcode opcode, uint64_t id, uint32_t length)
{
	static struct ibv_sge list[MAX_SGE];
	struct ibv_send_wr wr = {
		id, NULL, list, cut(list, SOURCE, length), opcode, .send_flags = IBV_SEND_SIGNALED};

	wr.wr.rdma.remote_addr = (uintptr_t)device.data + TARGET;
	wr.wr.rdma.rkey = device.mr->rkey;
	if (a.qp->qp_type == IBV_QPT_UD) {
		wr.wr.ud.ah = device.ah;
		wr.wr.ud.remote_qpn = b.qp->qp_num;
		wr.wr.ud.remote_qkey = RIG_QKEY;
	}
	return wr;
}

static void
post_send(struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	assert_int_equal(ibv_post_send(a.qp, &wr, &bad), 0);
}

static struct ibv_wc
expect(const struct end *end, uint64_t id, enum ibv_wc_status status)
{
	time_t deadline = time(NULL) + PATIENCE_S;
	struct ibv_wc wc = {0};

	while (ibv_poll_cq(end->cq, 1, &wc) == 0) {
		assert_true(time(NULL) < deadline);
		sched_yield();
	}
	assert_int_equal(wc.wr_id, id);
	assert_int_equal(wc.status, status);
	assert_int_equal(wc.qp_num, end->qp->qp_num);
	return wc;
}

static void
await_event(void)
{
	struct pollfd events = {device.context->async_fd, POLLIN, 0};

	assert_int_equal(poll(&events, 1, PATIENCE_S * 1000), 1);
}

static struct ibv_async_event
expect_event(enum ibv_event_type type)
{
	struct ibv_async_event event;

	await_event();
	assert_int_equal(ibv_get_async_event(device.context, &event), 0);
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, type);
	return event;
}

static void
fill_at_random(void)
{
	for (size_t i = 0; i < sizeof(device.data); i++)
		device.data[i] = harness_random(&random_state);
}

static void
move_to_error(const struct end *end)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_ERR};

	assert_int_equal(ibv_modify_qp(end->qp, &attr, IBV_QP_STATE), 0);
}

/* Long enough to wrap every queue many times. */
static void
exchange(uint32_t opcodes)
{
	static const enum ibv_wr_opcode choices[] = {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						     IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
						     IBV_WR_RDMA_READ};
	uint32_t header = a.qp->qp_type == IBV_QPT_UD ? sizeof(struct ibv_grh) : 0;

	for (uint32_t id = 0; id < 20 * DEPTH; id++) {
		enum ibv_wr_opcode opcode = choices[harness_below(&random_state, opcodes)];
		uint32_t length = harness_below(&random_state, id % 2 ? MAX_INLINE : 1500);
		struct ibv_send_wr wr = request(opcode, id, length);
		bool with_imm =
			opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
		uint8_t after;

		fill_at_random();
		after = device.data[TARGET + header + length];
		wr.imm_data = ~id;
		if (id % 4 == 1 && opcode != IBV_WR_RDMA_READ)
			wr.send_flags |= IBV_SEND_INLINE;
		if (with_imm || opcode == IBV_WR_SEND)
			post_recv(&b, id, header + length + id % 3);
		post_send(wr);
		expect(&a, id, IBV_WC_SUCCESS);
		if (with_imm || opcode == IBV_WR_SEND) {
			struct ibv_wc wc = expect(&b, id, IBV_WC_SUCCESS);

			assert_int_equal(wc.byte_len, header + length);
			assert_int_equal(wc.wc_flags & IBV_WC_WITH_IMM ? wc.imm_data : 0,
					 with_imm ? ~id : 0);
			assert_true(header == 0 || wc.src_qp == a.qp->qp_num);
		}
		assert_memory_equal(device.data + TARGET + header, device.data + SOURCE, length);
		assert_int_equal(device.data[TARGET + header + length], after);
	}
}

static void
rc_sends_writes_and_reads_move_their_bytes(void **state __rte_unused)
{
	make_pair(IBV_QPT_RC, RNR_FOR_EVER);
	exchange(5);
}

static void
uc_sends_and_writes_move_their_bytes(void **state __rte_unused)
{
	make_pair(IBV_QPT_UC, 0);
	exchange(4);
}

static void
datagrams_arrive_after_the_header(void **state __rte_unused)
{
	const struct ibv_grh *header = (const void *)&device.data[TARGET];
	union ibv_gid gid;

	make_pair(IBV_QPT_UD, 0);
	exchange(2);
	assert_int_equal(ibv_query_gid(device.context, 1, 0, &gid), 0);
	if (device.model->ethernet)
		assert_memory_equal(&header->sgid, &gid, sizeof(gid));
}

static void
an_srq_gives_its_buffers_and_its_two_events(void **state __rte_unused)
{
	struct ibv_srq_attr limit = {.srq_limit = 1};

	srq = rig_make_srq(&device, DEPTH, MAX_SGE);
	make_pair(IBV_QPT_RC, RNR_FOR_EVER);
	assert_int_equal(ibv_modify_srq(srq, &limit, IBV_SRQ_LIMIT), 0);
	exchange(5);
	assert_ptr_equal(expect_event(IBV_EVENT_SRQ_LIMIT_REACHED).element.srq, srq);
	move_to_error(&b);
	assert_ptr_equal(expect_event(IBV_EVENT_QP_LAST_WQE_REACHED).element.qp, b.qp);
}

static void
atomics_return_the_old_value(void **state __rte_unused)
{
	uint64_t *old = (uint64_t *)&device.data[SOURCE], *word = (uint64_t *)&device.data[TARGET];
	struct ibv_sge result = bytes_at(SOURCE, sizeof(*old));
	struct ibv_send_wr wr = {1,
				 NULL,
				 &result,
				 1,
				 IBV_WR_ATOMIC_FETCH_AND_ADD,
				 IBV_SEND_SIGNALED,
				 .wr.atomic = {(uintptr_t)word, 5, 77, device.mr->rkey}};

	make_pair(IBV_QPT_RC, 0);
	*word = 10;
	post_send(wr);
	expect(&a, 1, IBV_WC_SUCCESS);
	assert_true(*old == 10 && *word == 15);
	wr.opcode = IBV_WR_ATOMIC_CMP_AND_SWP;
	wr.wr.atomic.compare_add = 15;
	post_send(wr);
	expect(&a, 1, IBV_WC_SUCCESS);
	assert_true(*old == 15 && *word == 77);
}

static void
a_bad_key_fails_both_ends_and_flushes_them(void **state __rte_unused)
{
	struct ibv_send_wr wr;

	make_pair(IBV_QPT_RC, RNR_FOR_EVER);
	post_recv(&b, 3, 8);
	wr = request(IBV_WR_RDMA_WRITE, 1, 8);
	wr.wr.rdma.rkey++;
	wr.send_flags = 0;
	post_send(wr);
	post_send(request(IBV_WR_SEND, 2, 8));
	expect(&a, 1, IBV_WC_REM_ACCESS_ERR);
	expect(&a, 2, IBV_WC_WR_FLUSH_ERR);
	expect(&b, 3, IBV_WC_WR_FLUSH_ERR);
	/* The target's event is left unread: destroying the QP must withdraw it. */
	await_event();
}

static void
a_short_receive_fails_both_ends(void **state __rte_unused)
{
	make_pair(IBV_QPT_RC, RNR_FOR_EVER);
	post_send(request(IBV_WR_SEND, 1, 100));
	post_recv(&b, 2, 99);
	expect(&a, 1, IBV_WC_REM_INV_REQ_ERR);
	expect(&b, 2, IBV_WC_LOC_LEN_ERR);
}

static void
a_send_with_no_receive_gives_up(void **state __rte_unused)
{
	make_pair(IBV_QPT_RC, 0);
	post_send(request(IBV_WR_SEND, 1, 8));
	expect(&a, 1, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void
nothing_crosses_a_port_that_is_down(void **state __rte_unused)
{
	make_pair(IBV_QPT_RC, 0);
	rig_set_port(device.model->name, false);
	assert_int_equal(expect_event(IBV_EVENT_PORT_ERR).element.port_num, 1);
	post_send(request(IBV_WR_RDMA_WRITE, 1, 8));
	expect(&a, 1, IBV_WC_RETRY_EXC_ERR);
	rig_set_port(device.model->name, true);
	expect_event(IBV_EVENT_PORT_ACTIVE);
}

static void
a_full_cq_overruns(void **state __rte_unused)
{
	make_pair(IBV_QPT_RC, RNR_FOR_EVER);
	for (int id = 0; id <= DEPTH / 2; id++) {
		post_recv(&b, id, 8);
		post_send(request(IBV_WR_SEND, id, 8));
	}
	assert_ptr_equal(expect_event(IBV_EVENT_CQ_ERR).element.cq, b.cq);
	assert_ptr_equal(expect_event(IBV_EVENT_QP_FATAL).element.qp, b.qp);
}

static int
count_devices(void)
{
	int count;

	ibv_free_device_list(ibv_get_device_list(&count));
	return count;
}

static void
a_removed_device_refuses_commands_and_is_not_listed(void **state __rte_unused)
{
	int before = count_devices();

	make_pair(IBV_QPT_RC, 0);
	rig_remove(device.model->name);
	expect_event(IBV_EVENT_DEVICE_FATAL);
	assert_null(ibv_alloc_pd(device.context));
	assert_int_equal(errno, EIO);
	assert_int_equal(count_devices(), before - 1);
	rig_restore(device.model->name);
	assert_int_equal(count_devices(), before);
}

static const char *model;

static int
set_up(void **state __rte_unused)
{
	random_state = harness_seed();
	srq = NULL;
	rig_open(&device, model);
	return 0;
}

static int
tear_down(void **state __rte_unused)
{
	struct pollfd events = {device.context->async_fd, POLLIN, 0};
	int failed = ibv_destroy_qp(a.qp) | ibv_destroy_qp(b.qp);

	failed |= ibv_destroy_cq(a.cq) | ibv_destroy_cq(b.cq);
	failed |= srq != NULL && ibv_destroy_srq(srq) != 0;
	failed |= poll(&events, 1, 0);
	rig_close(&device);
	return failed;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(rc_sends_writes_and_reads_move_their_bytes),
		TEST(uc_sends_and_writes_move_their_bytes),
		TEST(datagrams_arrive_after_the_header),
		TEST(an_srq_gives_its_buffers_and_its_two_events),
		TEST(atomics_return_the_old_value),
		TEST(a_bad_key_fails_both_ends_and_flushes_them),
		TEST(a_short_receive_fails_both_ends),
		TEST(a_send_with_no_receive_gives_up),
		TEST(nothing_crosses_a_port_that_is_down),
		TEST(a_full_cq_overruns),
		TEST(a_removed_device_refuses_commands_and_is_not_listed),
	};
	int failures = 0;

	setenv("MLX5_DEBUG_FILE", "/dev/null", 1); /* libmlx5 prints error CQEs. */
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 1);
	harness_init(1);
	rig_start();
	for (const struct rig_model *each = rig_models; each->family <= RIG_MLX4; each++) {
		model = each->name;
		failures += cmocka_run_group_tests_name(model, tests, NULL, NULL);
	}
	rig_stop();
	return failures != 0;
}
