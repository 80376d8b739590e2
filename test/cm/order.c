/* SPDX-License-Identifier: BSD-3-Clause */
/* "Established" comes before the first completion, in every CQE format, with an SRQ or without. */
#include "cm/ends.h"

#define EARLY 200
#define SPARE 5

static unsigned int handed_back;

static void
count_handed_back(void *context __rte_unused, uint64_t id __rte_unused, uint8_t opcode __rte_unused)
{
	handed_back++;
}

static void
expect_no_completion(struct end *end)
{
	struct rdmadev_wc wc;

	for (unsigned int i = 0; i < EARLY; i++) {
		ends_step();
		assert_false(rdmadev_cq_poll_one(end->cq, &wc));
	}
}

/* Leaves the server with messages, and with an event that it has not polled for. */
static void
send_early(const char *format, bool shared)
{
	char args[64];

	snprintf(args, sizeof(args), "cqe=%s", format);
	ends_open_cable("", args);
	handed_back = 0;
	if (shared)
		assert_done(rdmadev_srq_create(cable.b.pd,
					       &(struct rdmadev_srq_attr){.depth = EARLY + SPARE},
					       &server.srq));
	server.qp =
		site_make_qp(&cable.b, (struct rdmadev_qp_attr){.send_cq = server.cq,
								.recv_cq = server.cq,
								.srq = server.srq,
								.hand_back = count_handed_back});
	for (unsigned int i = 0; i < EARLY + SPARE; i++)
		end_post_recv(&server, i);
	lose(CM_RTU, UINT32_MAX);
	client_connect(NULL);
	server_accept(NULL);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	for (unsigned int i = 0; i < EARLY; i++)
		end_post_send(&client, i);
	for (unsigned int i = 0; i < EARLY; i++)
		expect_completion(&client, RDMADEV_WC_SUCCESS);
	expect_no_completion(&server);
}

static void
expect_messages(unsigned int first, unsigned int end)
{
	for (unsigned int i = first; i < end; i++) {
		struct rdmadev_wc wc = expect_completion(&server, RDMADEV_WC_SUCCESS);

		assert_int_equal(wc.wr_id, i);
		assert_int_equal(wc.byte_len, i);
	}
}

static void
expect_flushes(void)
{
	for (unsigned int i = EARLY; server.srq == NULL && i < EARLY + SPARE; i++)
		assert_int_equal(expect_completion(&server, RDMADEV_WC_WR_FLUSH_ERR).wr_id, i);
}

static void
then_more_follow_in_order(void)
{
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	expect_messages(0, 1);
	for (unsigned int i = EARLY; i < EARLY + SPARE; i++) {
		end_post_send(&client, i);
		expect_completion(&client, RDMADEV_WC_SUCCESS);
	}
	expect_messages(1, EARLY + SPARE);
	ends_talk();
}

static void
then_the_peer_disconnects(void)
{
	assert_done(rdmadev_disconnect(client.conn));
	expect_event(&client, RDMADEV_CM_DISCONNECTED, 0);
	expect_no_completion(&server);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	expect_messages(0, EARLY);
	expect_flushes();
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
}

static void
then_the_qp_is_drained(void)
{
	assert_done(rdmadev_qp_retire(server.qp, RDMADEV_RETIRE_DRAIN));
	expect_messages(0, EARLY);
	expect_flushes();
	assert_int_equal(expect_completion(&server, RDMADEV_WC_SUCCESS).opcode,
			 RDMADEV_WC_QP_RETIRED);
	assert_done(rdmadev_qp_destroy(server.qp));
	server.qp = NULL;
}

static void
then_the_qp_is_discarded(void)
{
	site_drop_qp(server.qp);
	server.qp = NULL;
	expect_no_completion(&server);
	assert_int_equal(handed_back, EARLY + (server.srq == NULL ? SPARE : 0));
}

static void
then_other_qps_carry_on(void)
{
	struct end held_client = client, held_server = server;

	client.qp = server.qp = NULL;
	server.srq = NULL;
	end_make_qp(&client);
	end_make_qp(&server);
	site_connect(client.qp, server.qp, NULL);
	ends_talk();
	site_drop_qp(client.qp);
	site_drop_qp(server.qp);
	client = held_client;
	server = held_server;
	then_more_follow_in_order();
}

static void
in_every_format(void **state)
{
	void (*const *sequel)(void) = *state;

	for (unsigned int i = 0; rdmadev_format_name(i / 2) != NULL; i++) {
		send_early(rdmadev_format_name(i / 2), i % 2 != 0);
		(*sequel)();
		ends_close(NULL);
	}
}

static void
the_connecting_end_is_told_first_too(void **state __rte_unused)
{
	ends_open_loopback("");
	end_post_recv(&client, 1);
	client_connect(NULL);
	server_accept(NULL);
	assert_int_equal(rdmadev_qp_send_room(server.qp), 0);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	end_post_send(&server, 8);
	expect_completion(&server, RDMADEV_WC_SUCCESS);
	expect_no_completion(&client);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	expect_completion(&client, RDMADEV_WC_SUCCESS);
}

static void
receives_are_flushed_if_it_never_comes_about(void **state __rte_unused)
{
	ends_open_cable("", "");
	end_post_recv(&server, 1);
	lose(CM_REP, UINT32_MAX);
	client_connect(NULL);
	server_accept(&(struct rdmadev_conn_params){.timeout_ms = 20});
	expect_event(&client, RDMADEV_CM_REJECTED, -ECONNREFUSED);
	expect_no_completion(&server);
	expect_event(&server, RDMADEV_CM_FAILED, -ETIMEDOUT);
	expect_completion(&server, RDMADEV_WC_WR_FLUSH_ERR);
}

static void
early_messages_keep_their_timestamps(void **state __rte_unused)
{
	const struct rdmadev_cq_attr attr = {.size = 2 * SITE_DEPTH,
					     .flags = RDMADEV_CQ_TIMESTAMPS};
	struct rdmadev_wc wc[2];
	uint64_t ticks[2];

	ends_open_loopback("");
	assert_done(rdmadev_cq_destroy(client.cq));
	assert_done(rdmadev_cq_create(cable.a.dev, &attr, &client.cq));
	end_post_recv(&client, 0);
	end_post_recv(&client, 1);
	client_connect(NULL);
	server_accept(NULL);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	for (size_t i = 0; i < RTE_DIM(wc); i++) {
		end_post_send(&server, 8);
		expect_completion(&server, RDMADEV_WC_SUCCESS);
	}
	assert_int_equal(rdmadev_cq_poll_burst_stamped(client.cq, wc, ticks, RTE_DIM(wc)), 0);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	assert_int_equal(rdmadev_cq_poll_burst_stamped(client.cq, wc, ticks, RTE_DIM(wc)), 2);
	assert_int_not_equal(ticks[0], 0);
	assert_int_not_equal(ticks[1], 0);
	assert_int_not_equal(ticks[0], ticks[1]);
}

#define early_test(sequel)                                                                         \
	{                                                                                          \
		"early_messages_wait_" #sequel, in_every_format, NULL, ends_close,                 \
			&(void (*)(void))                                                          \
		{                                                                                  \
			sequel                                                                     \
		}                                                                                  \
	}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		early_test(then_more_follow_in_order),
		early_test(then_the_peer_disconnects),
		early_test(then_the_qp_is_drained),
		early_test(then_the_qp_is_discarded),
		early_test(then_other_qps_carry_on),
		ends_test(the_connecting_end_is_told_first_too),
		ends_test(receives_are_flushed_if_it_never_comes_about),
		ends_test(early_messages_keep_their_timestamps),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
