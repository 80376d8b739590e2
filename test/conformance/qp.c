/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and connecting QPs. */
#include "bed.h"

/* Creating a QP with `attr` changed in one field must be refused. */
#define assert_bad_attr(field, value, ...)                                                         \
	do {                                                                                       \
		struct rdmadev_qp_attr bad = attr;                                                 \
		struct end *none;                                                                  \
		bad.field = (value);                                                               \
		assert_refused(try_make_end(bad, &none), EINVAL, __VA_ARGS__);                     \
	} while (0)

static void
bad_attributes_are_refused_with_the_limit(void)
{
	const struct rdmadev_info *info = bed.info;
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
	struct rdmadev_srq_attr srq_attr = {.depth = 1};
	struct rdmadev_srq *foreign;

	assert_bad_attr(type, 7, "type");
	assert_bad_attr(send_depth, 0, "send");
	assert_bad_attr(send_depth, info->max_queue_depth + 1, "%u", info->max_queue_depth);
	assert_bad_attr(recv_depth, info->max_queue_depth + 1, "%u", info->max_queue_depth);
	assert_bad_attr(max_send_sge, info->max_sge + 1, "%u", info->max_sge);
	assert_bad_attr(max_recv_sge, info->max_sge + 1, "%u", info->max_sge);
	assert_bad_attr(max_inline, info->max_inline + 1, "%u", info->max_inline);
	assert_bad_attr(flags, 1u << 30, "0x40000000");
	assert_bad_attr(access, 1u << 30, "0x40000000");
	assert_bad_attr(port, info->ports + 1, "port");

	assert_done(rdmadev_srq_create(make_pd(), &srq_attr, &foreign));
	assert_bad_attr(srq, foreign, "protection domain");
	assert_done(rdmadev_srq_destroy(foreign));
	assert_int_equal(cq_info(attr.send_cq).reserved, 0);
	attr.recv_cq = NULL;
	assert_bad_attr(send_cq, NULL, "CQ");
}

static void
a_qp_reports_its_attributes_with_the_defaults(void)
{
	struct end *end = make_end(qp_attr(RDMADEV_QP_UC, NULL));
	struct rdmadev_endpoint endpoint;
	struct rdmadev_qp_info info;

	rdmadev_qp_info(end->qp, &info);
	assert_int_equal(info.state, RDMADEV_QP_INIT);
	assert_int_equal(info.attr.type, RDMADEV_QP_UC);
	assert_int_equal(info.attr.qp_num, end->num);
	assert_int_equal(info.attr.send_depth, DEPTH);
	assert_int_equal(info.attr.max_send_sge, 1);
	assert_int_equal(info.attr.max_recv_sge, 1);
	assert_int_equal(info.attr.port, 1);
	assert_ptr_equal(info.attr.context, end);

	assert_done(rdmadev_qp_endpoint(end->qp, &endpoint));
	assert_int_equal(endpoint.qp_num, end->num);
	assert_int_equal(endpoint.mtu, bed.port.mtu);
	assert_in_range(endpoint.psn, 0, RDMADEV_PSN_MAX);
	assert_memory_equal(&endpoint.gid, &bed.port.gid, sizeof(endpoint.gid));
	assert_int_equal(state_of(make_end(qp_attr(RDMADEV_QP_UD, NULL))), RDMADEV_QP_RTS);
}

static void
a_qp_only_moves_forward(void)
{
	struct end *end = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params params = params_towards(end, end);

	assert_refused(rdmadev_qp_modify(end->qp, RDMADEV_QP_RTR, NULL), EINVAL, "param");
	for (int state = RDMADEV_QP_RTR; state <= RDMADEV_QP_ERROR; state++) {
		assert_refused(rdmadev_qp_modify(end->qp, RDMADEV_QP_RETIRED, &params), EINVAL,
			       "ERROR");
		assert_done(rdmadev_qp_modify(end->qp, state, &params));
		assert_refused(rdmadev_qp_modify(end->qp, state - 1, &params), EINVAL, "%s",
			       rdmadev_qp_state_name(state - 1));
		assert_int_equal(state_of(end), state);
	}
}

#define assert_bad_param(field, value, ...)                                                        \
	do {                                                                                       \
		struct rdmadev_qp_params bad = params;                                             \
		bad.field = (value);                                                               \
		assert_refused(rdmadev_qp_modify(end->qp, RDMADEV_QP_RTS, &bad), EINVAL,           \
			       __VA_ARGS__);                                                       \
		assert_int_equal(state_of(end), RDMADEV_QP_INIT);                                  \
	} while (0)

static void
bad_parameters_are_refused_and_change_nothing(void)
{
	struct end *end = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params params = params_towards(end, end);

	assert_bad_param(mtu, 1500, "256");
	assert_bad_param(remote_qp_num, RDMADEV_QP_NUM_MAX + 1, "%u", RDMADEV_QP_NUM_MAX);
	assert_bad_param(recv_psn, RDMADEV_PSN_MAX + 1, "PSN");
	assert_bad_param(send_psn, RDMADEV_PSN_MAX + 1, "PSN");
	assert_bad_param(rnr_timer, 32, "31");
	assert_bad_param(ack_timeout, 32, "31");
	assert_bad_param(retries, 8, "7");
	assert_bad_param(rnr_retries, 8, "7");
	assert_bad_param(address.sl, 16, "15");
	if (bed.info->max_reads < UINT8_MAX)
		assert_bad_param(initiator_reads, UINT8_MAX, "%u", bed.info->max_reads);
	assert_done(rdmadev_qp_modify(end->qp, RDMADEV_QP_RTS, &params));
	deliver((struct pair){end, end}, 1);
}

static void
the_smaller_mtu_is_chosen_and_psns_wrap(void)
{
	struct end *end = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	uint8_t *from = random_buffer(2000), *to = buffer(2000);
	struct rdmadev_qp_params params;
	struct rdmadev_endpoint peer;

	assert_done(rdmadev_qp_endpoint(end->qp, &peer));
	peer.mtu = 256;
	assert_done(rdmadev_qp_default_params(end->qp, &peer, &params));
	assert_int_equal(params.mtu, 256);
	assert_int_equal(params.remote_qp_num, end->num);
	assert_int_equal(params.recv_psn, peer.psn);
	params.send_psn = params.recv_psn = RDMADEV_PSN_MAX - 1;
	assert_done(rdmadev_qp_modify(end->qp, RDMADEV_QP_RTS, &params));
	expect_success(post_send(end, rdma_wr(RDMADEV_WR_WRITE, from, to, 2000)));
	assert_memory_equal(to, from, 2000);
}

static void
a_packet_in_rtr_raises_an_event(void)
{
	struct end *a = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct end *b = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	struct rdmadev_qp_params forth = params_towards(a, b), back = params_towards(b, a);
	struct rdmadev_event event;

	assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTS, &forth));
	assert_done(rdmadev_qp_modify(b->qp, RDMADEV_QP_RTR, &back));
	deliver((struct pair){a, b}, 1);
	wait_until(take_event(RDMADEV_EVENT_QP_ESTABLISHED, &event));
	assert_ptr_equal(event.qp, b->qp);
}

static void
a_qp_number_can_be_chosen_once(void)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, make_cq(4 * DEPTH));
	struct pair pair;

	attr.qp_num = 0xabcd;
	pair = make_pair_to(attr);
	assert_int_equal(pair.b->num, attr.qp_num);
	assert_refused(try_make_end(attr, &pair.a), EEXIST, "QP");
	assert_bad_attr(qp_num, RDMADEV_QP_NUM_MAX + 1, "%u", RDMADEV_QP_NUM_MAX + 1);
	deliver(pair, 1);
}

static void
queues_of_different_engines_do_not_bind(void)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
	struct rdmadev_cq *far = make_cq_with((struct rdmadev_cq_attr){.size = 64, .engine = 1});
	struct shared *shared = make_shared(DEPTH, 1);

	assert_bad_attr(recv_cq, far, "engine");
	attr.send_cq = attr.recv_cq = far;
	assert_bad_attr(srq, shared->srq, "engine");
}

const struct test qp_tests[] = {
	TEST(bad_attributes_are_refused_with_the_limit, ONE_PATH),
	TEST(a_qp_reports_its_attributes_with_the_defaults, ONE_PATH),
	TEST(a_qp_only_moves_forward, ONE_PATH),
	TEST(bad_parameters_are_refused_and_change_nothing, ONE_PATH),
	TEST(the_smaller_mtu_is_chosen_and_psns_wrap, ONE_PATH),
	/* Not every device raises it. */
	TEST(a_packet_in_rtr_raises_an_event, ONE_PATH | NEEDS_ENGINE),
	TEST(a_qp_number_can_be_chosen_once, RDMADEV_CAP_CHOSEN_NUMBERS),
	TEST(queues_of_different_engines_do_not_bind, ONE_PATH | NEEDS_TWO_ENGINES),
	{0},
};
