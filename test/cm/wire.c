/* SPDX-License-Identifier: BSD-3-Clause */
/* Handshakes whose messages are lost, repeated, late, damaged or far too many. */
#include "cm/ends.h"

#define FLOOD 20000
#define CROWD 10000
#define BACKLOG 128
#define MOST_REMEMBERED 2048
#define OTHER_QP 0x777777
#define FRAME_ROOM 512
#define LONG_MS (SITE_PATIENCE_S * MS_PER_S)

static void
disconnect(void)
{
	assert_done(rdmadev_disconnect(client.conn));
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
	expect_event(&client, RDMADEV_CM_DISCONNECTED, 0);
}

static void
step_until_seen(enum cm_attribute attribute, unsigned int count)
{
	for (uint64_t deadline = site_deadline(); seen(attribute) < count; ends_step())
		site_be_patient(deadline);
}

static void
each_message_may_be_lost(void **state __rte_unused)
{
	static const enum cm_attribute kinds[] = {CM_REQ, CM_REP, CM_RTU, CM_DREQ, CM_DREP};

	for (size_t i = 0; i < RTE_DIM(kinds); i++) {
		ends_open_cable("", "");
		lose(kinds[i], 2);
		ends_establish();
		ends_talk();
		disconnect();
		assert_true(seen(kinds[i]) >= 3);
		assert_int_equal(stats_of(&server).requests, 1);
		expect_no_event(&client);
		expect_no_event(&server);
		ends_close(NULL);
	}
}

static void
a_lost_rejection_is_repeated_with_its_data(void **state __rte_unused)
{
	ends_open_cable("", "");
	lose(CM_REJ, 2);
	client_connect(NULL);
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	assert_done(rdmadev_reject(server.conn, "no", 2));
	server.conn = NULL;
	assert_string_equal(expect_event(&client, RDMADEV_CM_REJECTED, -ECONNREFUSED).private_data,
			    "no");
	expect_no_event(&server);
}

static void
a_slow_listener_asks_for_more_time(void **state __rte_unused)
{
	ends_open_cable("", "");
	client_connect(NULL);
	step_until_seen(CM_MRA, 2);
	server_accept(NULL);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	assert_int_equal(stats_of(&server).requests, 1);
}

static void
disconnecting_stands_in_for_a_lost_confirmation(void **state __rte_unused)
{
	ends_open_cable("", "");
	lose(CM_RTU, UINT32_MAX);
	client_connect(NULL);
	server_accept(NULL);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	assert_done(rdmadev_disconnect(client.conn));
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
}

static void
a_server_that_gives_up_takes_the_client_down(void **state __rte_unused)
{
	ends_open_cable("", "");
	lose(CM_RTU, UINT32_MAX);
	client_connect(NULL);
	server_accept(NULL);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	assert_done(rdmadev_disconnect(server.conn));
	expect_event(&server, RDMADEV_CM_FAILED, -ECANCELED);
	expect_event(&client, RDMADEV_CM_DISCONNECTED, -ECONNRESET);
}

static void
a_qp_that_fails_before_the_confirmation_is_still_announced(void **state __rte_unused)
{
	struct rdmadev_send_wr wr;

	ends_open_cable("", "");
	lose(CM_RTU, UINT32_MAX);
	end_post_recv(&server, 1);
	client_connect(NULL);
	server_accept(NULL);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	wr = site_request(&cable.a, &cable.b, RDMADEV_WR_WRITE, 8);
	wr.rkey ^= 1;
	assert_int_equal(rdmadev_post_send_burst(client.qp, &wr, 1), 1);
	expect_completion(&client, RDMADEV_WC_REM_ACCESS_ERR);
	lose(CM_RTU, 0);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	expect_completion(&server, RDMADEV_WC_WR_FLUSH_ERR);
	assert_int_equal(rdmadev_qp_send_room(server.qp), 0);
}

static void
disconnecting_from_a_dead_peer_ends(void **state __rte_unused)
{
	ends_open_cable("", "");
	client_connect(NULL);
	server_accept(&(struct rdmadev_conn_params){.timeout_ms = 1000});
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	lose(CM_DREQ, UINT32_MAX);
	assert_done(rdmadev_disconnect(server.conn));
	expect_event(&server, RDMADEV_CM_DISCONNECTED, -ETIMEDOUT);
}

static void
a_destroyed_connection_goes_on_disconnecting(void **state __rte_unused)
{
	ends_open_cable("", "");
	ends_establish();
	lose(CM_DREQ, 2);
	end_reset(&client);
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
}

static void
loopback_connects_through_loss_repeats_and_reordering(void **state __rte_unused)
{
	const struct rdmadev_conn_params params = {.timeout_ms = LONG_MS, .ack_timeout = 13};

	ends_open_loopback("loss=10,duplicate=30,reorder=30,seed=5");
	for (unsigned int i = 1; i <= 40; i++) {
		client_connect(&params);
		server_accept(&params);
		expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
		expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
		ends_talk();
		disconnect();
		end_reset(&client);
		end_reset(&server);
		assert_int_equal(stats_of(&server).requests, i);
	}
	assert_true(stats_of(&server).resent > 0);
}

/* The last of each kind of message that the client sent. */
static struct recording {
	uint8_t bytes[FRAME_ROOM];
	uint16_t length;
} recordings[CM_DREP + 1];

static void
record(bool from_a, struct rte_mbuf *frame)
{
	struct rdv_soft_packet packet;
	struct recording *recording;

	if (!from_a || !cable_parse(frame, &packet) || message_in(&packet) == NULL)
		return;
	recording = &recordings[rte_be_to_cpu_16(message_in(&packet)->attribute)];
	recording->length = frame->data_len;
	memcpy(recording->bytes, rte_pktmbuf_mtod(frame, void *), frame->data_len);
}

struct forgery {
	struct rte_mbuf *frame;
	struct rte_ipv4_hdr *ip;
	struct cm_message *message;
};

static struct forgery
forge(enum cm_attribute attribute)
{
	struct rte_mbuf *frame =
		cable_frame(recordings[attribute].bytes, recordings[attribute].length);
	struct rdv_soft_packet packet;

	assert_true(cable_parse(frame, &packet));
	return (struct forgery){frame, (void *)(uintptr_t)packet.ip, message_in(&packet)};
}

/* Returns whether the server has had an event of it. */
static bool
deliver(struct forgery forgery, int extra_bytes, struct rdmadev_cm_event *event)
{
	cable_reseal(forgery.frame, extra_bytes);
	cable_inject(&cable.b, forgery.frame);
	cable_step();
	return rdmadev_cm_wait(server.cm, event, 0) == 0;
}

static void
record_a_connection(void)
{
	ends_open_cable("", "");
	cable.watch = record;
	ends_establish();
}

static void
late_copies_start_nothing(void **state __rte_unused)
{
	static const enum cm_attribute kinds[] = {CM_REQ, CM_RTU, CM_DREQ};
	struct rdmadev_cm_event event;

	record_a_connection();
	disconnect();
	end_reset(&client);
	end_reset(&server);
	cable.watch = NULL;
	ends_establish();
	for (size_t i = 0; i < RTE_DIM(kinds); i++)
		assert_false(deliver(forge(kinds[i]), 0, &event));
	expect_no_event(&client);
	ends_talk();
}

static void
only_the_peer_can_disconnect(void **state __rte_unused)
{
	struct rdmadev_cm_event event;
	struct forgery forgery;

	record_a_connection();
	lose(CM_DREQ, UINT32_MAX);
	end_reset(&client);
	step_until_seen(CM_DREQ, 1);

	forgery = forge(CM_DREQ);
	forgery.ip->src_addr = RTE_BE32(RTE_IPV4(192u, 0, 2, 3));
	assert_false(deliver(forgery, 0, &event));
	forgery = forge(CM_DREQ);
	forgery.message->sender_id ^= 1;
	assert_false(deliver(forgery, 0, &event));
	forgery = forge(CM_DREQ);
	forgery.message->receiver_id = 0;
	assert_false(deliver(forgery, 0, &event));
	forgery = forge(CM_DREQ);
	forgery.message->dreq.remote_qp_num.bytes[2] ^= 1;
	assert_false(deliver(forgery, 0, &event));
	assert_false(deliver(forge(CM_DREQ), -4, &event));
	assert_int_equal(stats_of(&server).bad_messages, 3);
	assert_true(deliver(forge(CM_DREQ), 0, &event));
}

static uint16_t last_reason;

static bool
note_rejection(bool from_a, struct rte_mbuf *frame __rte_unused, struct rdv_soft_packet *packet)
{
	const struct cm_message *message = message_in(packet);

	if (!from_a && message != NULL && message->attribute == RTE_BE16(CM_REJ))
		last_reason = rte_be_to_cpu_16(message->rej.reason);
	return true;
}

static void
expect_rejection(struct forgery forgery, uint16_t reason)
{
	struct rdmadev_cm_event event;

	last_reason = 0;
	forgery.message->sender_id++;
	assert_false(deliver(forgery, 0, &event));
	cable_settle();
	assert_int_equal(last_reason, reason);
}

static void
a_wrong_request_is_told_why(void **state __rte_unused)
{
	struct forgery forgery;

	record_a_connection();
	cable.watch = NULL;
	cable.filter = note_rejection;
	forgery = forge(CM_REQ);
	forgery.message->req.service_id ^= RTE_BE64(1 << 16);
	expect_rejection(forgery, RDMADEV_CM_REASON_NO_LISTENER);
	forgery = forge(CM_REQ);
	forgery.message->req.transport = 1;
	expect_rejection(forgery, RDMADEV_CM_REASON_TRANSPORT);
	forgery = forge(CM_REQ);
	forgery.message->req.pkey = RTE_BE16(0x8001);
	expect_rejection(forgery, RDMADEV_CM_REASON_UNSUPPORTED);
	forgery = forge(CM_REQ);
	forgery.message->req.mtu = 0;
	expect_rejection(forgery, RDMADEV_CM_REASON_MTU);
	forgery = forge(CM_REQ);
	forgery.message->req.qp_num = cm_u24_of(1);
	expect_rejection(forgery, 0);
	assert_int_equal(stats_of(&server).bad_messages, 1);
	assert_int_equal(stats_of(&server).requests, 1);
}

/* Has an end forget its connection unheard, and get a QP with the same number. */
static void
restart(struct end *end)
{
	uint32_t number = rdmadev_qp_num(end->qp);

	lose(CM_DREQ, UINT32_MAX);
	end_reset(end);
	assert_false(rdmadev_cq_poll_one(end->cq, &(struct rdmadev_wc){0}));
	end->qp = site_make_qp(
		end->site,
		(struct rdmadev_qp_attr){.send_cq = end->cq, .recv_cq = end->cq, .qp_num = number});
}

static void
a_restarted_peer_replaces_its_old_connection(void **state __rte_unused)
{
	struct end *ends[] = {&client, &server};

	for (unsigned int i = 0; i < RTE_DIM(ends); i++) {
		struct end *survivor = ends[1 - i], old;

		ends_open_cable("", "");
		ends_establish();
		old = *survivor;
		assert_done(rdmadev_cm_create(old.site->dev, &old.cm));
		assert_done(rdmadev_conn_move(old.conn, old.cm));
		survivor->qp = NULL;
		restart(ends[i]);
		expect_no_event(&old);

		ends_establish();
		expect_event(&old, RDMADEV_CM_DISCONNECTED, -ECONNRESET);
		ends_talk();
		end_reset(&old);
		assert_done(rdmadev_cm_destroy(old.cm));
		ends_close(NULL);
	}
}

static void
damaged_requests_harm_nothing(void **state __rte_unused)
{
	uint64_t random = harness_seed();
	struct rdmadev_cm_event event;

	record_a_connection();
	cable.watch = NULL;
	for (uint32_t i = 1; i <= FLOOD / 4; i++) {
		struct forgery forgery = forge(CM_REQ);
		struct rdmadev_qp *qp;

		forgery.message->sender_id += i;
		forgery.message->req.qp_num = cm_u24_of(OTHER_QP);
		for (uint32_t flips = harness_below(&random, 8); flips != 0; flips--)
			((uint8_t *)forgery
				 .message)[harness_below(&random, sizeof(struct cm_message))] =
				(uint8_t)harness_random(&random);
		if (!deliver(forgery, 0, &event) || event.conn == server.conn)
			continue;
		/* Whatever is offered to the application can be accepted. */
		qp = site_make_qp(&cable.b, (struct rdmadev_qp_attr){0});
		assert_done(rdmadev_accept(event.conn, qp, NULL));
		assert_done(rdmadev_conn_destroy(event.conn));
		site_drop_qp(qp);
	}
	assert_in_range(stats_of(&server).requests, FLOOD / 8, FLOOD / 4 - 1);
	ends_talk();
}

static bool
drop_all(bool from_a __rte_unused, struct rte_mbuf *frame __rte_unused,
	 struct rdv_soft_packet *packet __rte_unused)
{
	return false;
}

static struct forgery
forge_stranger(uint32_t i)
{
	struct forgery forgery = forge(CM_REQ);

	forgery.message->sender_id += i;
	forgery.ip->src_addr = rte_cpu_to_be_32(RTE_IPV4(192u, 0, 2, 10) + i % 200);
	return forgery;
}

static void
an_unanswered_flood_stops_at_the_backlog(void **state __rte_unused)
{
	struct rdmadev_cm_event none;
	long before;

	record_a_connection();
	before = harness_live_allocations();
	rdmadev_cm_fd(server.cm);
	for (uint32_t i = 1; i <= FLOOD; i++) {
		struct forgery forgery = forge_stranger(i);

		cable_reseal(forgery.frame, 0);
		cable_inject(&cable.b, forgery.frame);
		rdmadev_cm_poll(server.cm, &none, 0);
	}
	assert_int_equal(stats_of(&server).turned_away, FLOOD - BACKLOG);
	assert_int_equal(harness_live_allocations() - before, 2 * BACKLOG);
	ends_talk();
}

static void
a_rejected_flood_is_remembered_only_so_far(void **state __rte_unused)
{
	struct rdmadev_cm_event event;
	long before;

	record_a_connection();
	before = harness_live_allocations();
	cable.filter = drop_all;
	for (uint32_t i = 1; i <= FLOOD; i++) {
		assert_true(deliver(forge_stranger(i), 0, &event));
		assert_done(rdmadev_reject(event.conn, NULL, 0));
	}
	assert_true(harness_live_allocations() - before <= MOST_REMEMBERED);
	cable.filter = NULL;
	ends_talk();
	end_reset(&client);
	end_reset(&server);
	ends_establish();
}

static struct rdmadev_qp *
make_small_qp(struct end *end)
{
	return site_make_qp(end->site,
			    (struct rdmadev_qp_attr){.send_cq = end->cq, .send_depth = 1});
}

/* Accepts and destroys as events come. Returns how many were of this type. */
static unsigned int
serve_crowd(struct end *end, enum rdmadev_cm_event_type type)
{
	struct rdmadev_cm_event events[64];
	uint16_t n = rdmadev_cm_poll(end->cm, events, RTE_DIM(events));
	unsigned int count = 0;

	for (const struct rdmadev_cm_event *event = events; event < events + n; event++) {
		assert_int_equal(event->error, 0);
		count += event->type == type;
		if (event->type == RDMADEV_CM_REQUEST) {
			assert_done(rdmadev_accept(event->conn, make_small_qp(end), NULL));
		} else if (event->type == RDMADEV_CM_DISCONNECTED) {
			assert_done(rdmadev_conn_destroy(event->conn));
			site_drop_qp(event->qp);
		}
	}
	return count;
}

static void
await_crowd(enum rdmadev_cm_event_type type)
{
	uint64_t deadline = site_deadline();

	for (unsigned int count = 0; count < 2 * CROWD; site_be_patient(deadline)) {
		cable_step();
		count += serve_crowd(&client, type) + serve_crowd(&server, type);
	}
}

/* Far more than QP 1's queues and the backlog hold. */
static void
a_crowd_connects_and_leaves_at_once(void **state __rte_unused)
{
	static struct rdmadev_conn *conns[CROWD];
	struct end *ends[] = {&client, &server};

	ends_open_cable("", "");
	for (unsigned int i = 0; i < RTE_DIM(ends); i++) {
		assert_done(rdmadev_cq_destroy(ends[i]->cq));
		assert_done(rdmadev_cq_create(ends[i]->site->dev,
					      &(struct rdmadev_cq_attr){.size = 4 * CROWD},
					      &ends[i]->cq));
	}
	for (unsigned int i = 0; i < CROWD; i++)
		assert_done(rdmadev_connect(client.cm, make_small_qp(&client), &server_addr, NULL,
					    &conns[i]));
	await_crowd(RDMADEV_CM_ESTABLISHED);
	for (unsigned int i = 0; i < CROWD; i++)
		assert_done(rdmadev_disconnect(conns[i]));
	await_crowd(RDMADEV_CM_DISCONNECTED);
	assert_int_equal(stats_of(&server).requests, CROWD);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		ends_test(each_message_may_be_lost),
		ends_test(a_lost_rejection_is_repeated_with_its_data),
		ends_test(a_slow_listener_asks_for_more_time),
		ends_test(disconnecting_stands_in_for_a_lost_confirmation),
		ends_test(a_server_that_gives_up_takes_the_client_down),
		ends_test(a_qp_that_fails_before_the_confirmation_is_still_announced),
		ends_test(disconnecting_from_a_dead_peer_ends),
		ends_test(a_destroyed_connection_goes_on_disconnecting),
		ends_test(loopback_connects_through_loss_repeats_and_reordering),
		ends_test(late_copies_start_nothing),
		ends_test(only_the_peer_can_disconnect),
		ends_test(a_wrong_request_is_told_why),
		ends_test(a_restarted_peer_replaces_its_old_connection),
		ends_test(damaged_requests_harm_nothing),
		ends_test(an_unanswered_flood_stops_at_the_backlog),
		ends_test(a_rejected_flood_is_remembered_only_so_far),
		ends_test(a_crowd_connects_and_leaves_at_once),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
