/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection API on a network that loses nothing. An argument names an adapter to test. */
#include <poll.h>
#include <pthread.h>

#include "cm/ends.h"

static struct rdmadev_conn_info
info_of(const struct end *end)
{
	struct rdmadev_conn_info info;

	rdmadev_conn_info(end->conn, &info);
	return info;
}

static enum rdmadev_qp_state
qp_state(const struct end *end)
{
	struct rdmadev_qp_info info;

	rdmadev_qp_info(end->qp, &info);
	return info.state;
}

static void
assert_addr(struct rdmadev_cm_addr addr, const char *wanted)
{
	char text[RDMADEV_CM_ADDR_TEXT];

	assert_string_equal(rdmadev_cm_addr_text(&addr, text), wanted);
}

static void
addresses_are_read_as_people_write_them(void **state __rte_unused)
{
	static const char *const good[][2] = {
		{"192.0.2.1", "192.0.2.1:4420"},
		{" 192.0.2.1 : 7\r\n", "192.0.2.1:7"},
		{"2001:DB8::1", "[2001:db8::1]:4420"},
		{"[2001:db8::1]", "[2001:db8::1]:4420"},
		{"[2001:db8::1]:65535", "[2001:db8::1]:65535"},
		{":9", "[::]:9"},
		{"::", "[::]:4420"},
		{"0.0.0.0:0", "0.0.0.0:0"},
	};
	static const char *const bad[] = {
		"",	"host", "192.0.2.1:",  "192.0.2.1:65536", "192.0.2.1:-1",
		"[::1", "[",	"192.0.2.1:x", "192.0.2",	  "[::1]:1:2",
	};
	struct rdmadev_cm_addr addr;

	for (size_t i = 0; i < RTE_DIM(good); i++)
		assert_addr(addr_of(good[i][0]), good[i][1]);
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		assert_refused(rdmadev_cm_addr_parse(bad[i], PORT, &addr), EINVAL, "\"%s\"",
			       bad[i]);
}

static void
a_device_connects_to_itself(void **state __rte_unused)
{
	ends_open_loopback("");
	ends_establish();
	ends_talk();
	assert_int_equal(stats_of(&client).established, 2);
}

static void
both_ends_know_both_addresses(void **state __rte_unused)
{
	static const char *const cases[][2] = {
		{"192.0.2.2:4420", "192.0.2.1:0"},
		{"[2001:db8::2]:4420", "[2001:db8::1]:0"},
	};

	ends_open();
	for (size_t i = 0; i < RTE_DIM(cases); i++) {
		server_addr = addr_of(cases[i][0]);
		client_connect(&(struct rdmadev_conn_params){.source = addr_of(cases[i][1]).ip});
		server_accept(NULL);
		expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
		expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
		ends_talk();
		assert_addr(info_of(&client).peer, cases[i][0]);
		assert_addr(info_of(&server).local, cases[i][0]);
		assert_addr((struct rdmadev_cm_addr){info_of(&client).local.ip, 0}, cases[i][1]);
		assert_addr((struct rdmadev_cm_addr){info_of(&server).peer.ip, 0}, cases[i][1]);
		assert_int_equal(info_of(&server).peer.port, info_of(&client).local.port);
		assert_int_equal(info_of(&server).peer_qp_num, rdmadev_qp_num(client.qp));
		end_reset(&client);
		end_reset(&server);
	}
}

static void
assert_data(struct rdmadev_cm_event event, const uint8_t *data, size_t given, size_t whole)
{
	static const uint8_t zeros[RDMADEV_CM_ACCEPT_DATA];

	assert_int_equal(event.private_len, whole);
	assert_memory_equal(event.private_data, data, given);
	assert_memory_equal((const uint8_t *)event.private_data + given, zeros, whole - given);
}

static void
private_data_and_contexts_arrive(void **state __rte_unused)
{
	uint8_t data[RDMADEV_CM_ACCEPT_DATA + 1];
	struct rdmadev_cm_event event;

	site_fill(data, sizeof(data));
	ends_open();
	client_connect(&(struct rdmadev_conn_params){
		.private_data = data + 1, .private_len = 32, .context = &client});
	event = expect_event(&server, RDMADEV_CM_REQUEST, 0);
	assert_data(event, data + 1, 32, RDMADEV_CM_CONNECT_DATA);
	assert_ptr_equal(event.context, &listener);
	assert_null(event.qp);

	end_make_qp(&server);
	assert_done(
		rdmadev_accept(server.conn, server.qp,
			       &(struct rdmadev_conn_params){.private_data = data,
							     .private_len = RDMADEV_CM_ACCEPT_DATA,
							     .context = &server}));
	event = expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	assert_data(event, data, RDMADEV_CM_ACCEPT_DATA, RDMADEV_CM_ACCEPT_DATA);
	assert_ptr_equal(event.context, &client);
	event = expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	assert_ptr_equal(event.context, &server);
	assert_ptr_equal(event.qp, server.qp);
}

static uint8_t classes[2];

static bool
note_class(bool from_a, struct rte_mbuf *frame __rte_unused, struct rdv_soft_packet *packet)
{
	if (message_in(packet) == NULL)
		classes[from_a] = rdv_soft_traffic_class(packet->ip);
	return true;
}

static void
the_terms_are_agreed_and_kept(void **state __rte_unused)
{
	struct rdmadev_conn_info info;

	ends_open();
	cable.filter = note_class;
	client_connect(&(struct rdmadev_conn_params){.responder_reads = 5,
						     .initiator_reads = 9,
						     .retries = 6,
						     .rnr_retries = 3,
						     .ack_timeout = 19,
						     .tos = 0x68});
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	info = info_of(&server);
	assert_int_equal(info.state, RDMADEV_CONN_REQUESTED);
	assert_int_equal(info.responder_reads, 9);
	assert_int_equal(info.initiator_reads, 5);
	assert_int_equal(info.retries, 6);
	assert_int_equal(info.rnr_retries, 3);
	assert_int_equal(info.ack_timeout, 19);

	end_make_qp(&server);
	assert_done(rdmadev_accept(server.conn, server.qp,
				   &(struct rdmadev_conn_params){.responder_reads = 2,
								 .initiator_reads = 16,
								 .rnr_retries = RDMADEV_CM_ZERO}));
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	assert_int_equal(info_of(&server).initiator_reads, 5);
	assert_int_equal(info_of(&client).responder_reads, 5);
	assert_int_equal(info_of(&client).initiator_reads, 2);
	ends_talk();
	assert_int_equal(info_of(&server).tos, 0x68);
	assert_true(adapter != NULL || (classes[0] == 0x68 && classes[1] == 0x68));
	end_post_send(&client, 1);
	expect_completion(&client, RDMADEV_WC_RNR_RETRY_EXC_ERR);
}

static void
a_rejection_carries_data_and_spares_the_qp(void **state __rte_unused)
{
	struct rdmadev_cm_event event;
	char text[128];

	ends_open();
	client_connect(NULL);
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	assert_done(rdmadev_reject(server.conn, "full", 4));
	event = expect_event(&client, RDMADEV_CM_REJECTED, -ECONNREFUSED);
	assert_data(event, (const uint8_t *)"full", 4, RDMADEV_CM_REJECT_DATA);
	assert_string_equal(rdmadev_cm_event_text(&event, text, sizeof(text)),
			    "rejected: the peer's application refused (reason 28)");
	assert_int_equal(qp_state(&client), RDMADEV_QP_INIT);
	ends_establish();
	assert_done(rdmadev_conn_destroy(event.conn));
	ends_talk();
}

static void
only_a_devices_own_addresses_can_be_used(void **state __rte_unused)
{
	struct rdmadev_listen_attr attr = {.addr = addr_of("192.0.2.2")};
	struct rdmadev_conn_params params = {.source = addr_of("192.0.2.3").ip};
	struct rdmadev_listener *other;

	ends_open();
	end_make_qp(&client);
	assert_refused(rdmadev_connect(client.cm, client.qp, &server_addr, &params, &client.conn),
		       EADDRNOTAVAIL, "192.0.2.3 is not");
	params.source = addr_of("2001:db8::1").ip;
	assert_refused(rdmadev_connect(client.cm, client.qp, &server_addr, &params, &client.conn),
		       EINVAL, "IP versions");
	assert_refused(rdmadev_listen(server.cm, &attr, &other), EADDRINUSE, "192.0.2.2:4420");
	attr.addr = addr_of("::");
	assert_refused(rdmadev_listen(server.cm, &attr, &other), EADDRINUSE, "[::]:4420");
	attr.addr = addr_of("192.0.2.3:1");
	assert_refused(rdmadev_listen(server.cm, &attr, &other), EADDRNOTAVAIL, "192.0.2.3");
	attr.addr = addr_of("0.0.0.0:0");
	assert_done(rdmadev_listen(server.cm, &attr, &other));

	server_addr = addr_of("2001:db8::2");
	server_addr.port = rdmadev_listener_addr(other).port;
	client_connect(NULL);
	/* Linux blames the application if the port has a listener on some other address. */
	assert_int_equal(expect_event(&client, RDMADEV_CM_REJECTED, -ECONNREFUSED).reason,
			 adapter != NULL ? RDMADEV_CM_REASON_APPLICATION
					 : RDMADEV_CM_REASON_NO_LISTENER);
	end_reset(&client);
	server_addr.ip = addr_of("192.0.2.2").ip;
	ends_establish();
	assert_done(rdmadev_listener_destroy(other));
	ends_talk();
}

static void
a_closing_listener_rejects_what_nobody_saw(void **state __rte_unused)
{
	ends_open();
	client_connect(NULL);
	for (uint64_t deadline = site_deadline(); stats_of(&server).requests == 0; ends_step())
		site_be_patient(deadline);
	assert_done(rdmadev_listener_destroy(listener));
	listener = NULL;
	expect_event(&client, RDMADEV_CM_REJECTED, -ECONNREFUSED);
	expect_no_event(&server);
}

static void
the_backlog_bounds_unanswered_requests(void **state __rte_unused)
{
	struct rdmadev_listen_attr attr = {.addr.port = PORT, .backlog = 1};
	struct end second;

	ends_open();
	assert_done(rdmadev_listener_destroy(listener));
	assert_done(rdmadev_listen(server.cm, &attr, &listener));
	second = client;
	client_connect(NULL);
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	end_make_qp(&second);
	assert_done(rdmadev_connect(second.cm, second.qp, &server_addr, NULL, &second.conn));
	for (uint64_t deadline = site_deadline(); stats_of(&server).turned_away == 0; ends_step())
		site_be_patient(deadline);
	expect_no_event(&server);
	end_reset(&second);
}

static void
silence_and_no_route_are_events(void **state __rte_unused)
{
	ends_open();
	server_addr = addr_of("192.0.2.77");
	client_connect(&(struct rdmadev_conn_params){.timeout_ms = 50});
	expect_event(&client, RDMADEV_CM_FAILED, -ETIMEDOUT);
	assert_int_equal(stats_of(&client).timeouts, 1);
	end_reset(&client);
	server_addr = addr_of("198.51.100.1");
	client_connect(NULL);
	expect_event(&client, RDMADEV_CM_FAILED, -EHOSTUNREACH);
	assert_explained("198.51.100.1");
}

static void
a_withdrawn_request_cannot_be_accepted(void **state __rte_unused)
{
	ends_open();
	client_connect(NULL);
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	assert_done(rdmadev_disconnect(client.conn));
	expect_event(&client, RDMADEV_CM_FAILED, -ECANCELED);
	assert_int_equal(expect_event(&server, RDMADEV_CM_REJECTED, -ECONNREFUSED).reason,
			 RDMADEV_CM_REASON_TIMEOUT);
	end_make_qp(&server);
	assert_refused(rdmadev_accept(server.conn, server.qp, NULL), ECONNRESET, "withdrawn");
	assert_int_equal(qp_state(&server), RDMADEV_QP_INIT);
}

static void
disconnecting_flushes_both_ends(void **state __rte_unused)
{
	ends_open();
	ends_establish();
	end_post_recv(&client, 1);
	end_post_recv(&server, 2);
	assert_done(rdmadev_disconnect(server.conn));
	assert_int_equal(info_of(&server).state, RDMADEV_CONN_DISCONNECTING);
	assert_int_equal(expect_completion(&server, RDMADEV_WC_WR_FLUSH_ERR).wr_id, 2);
	assert_int_equal(expect_completion(&client, RDMADEV_WC_WR_FLUSH_ERR).wr_id, 1);
	expect_event(&client, RDMADEV_CM_DISCONNECTED, 0);
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
	assert_done(rdmadev_disconnect(server.conn));
	expect_no_event(&server);
	expect_no_event(&client);
}

static void
both_ends_disconnect_at_once(void **state __rte_unused)
{
	ends_open();
	ends_establish();
	assert_done(rdmadev_disconnect(client.conn));
	assert_done(rdmadev_disconnect(server.conn));
	expect_event(&client, RDMADEV_CM_DISCONNECTED, 0);
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
	expect_no_event(&client);
}

static void
destroying_the_qp_or_everything_tells_the_peer(void **state __rte_unused)
{
	ends_open();
	ends_establish();
	assert_done(rdmadev_qp_destroy(client.qp));
	client.qp = NULL;
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
	assert_null(expect_event(&client, RDMADEV_CM_DISCONNECTED, 0).qp);
	end_reset(&client);
	end_reset(&server);

	ends_establish();
	end_reset(&client);
	assert_done(rdmadev_cm_destroy(client.cm));
	assert_done(rdmadev_cm_create(client.site->dev, &client.cm));
	expect_event(&server, RDMADEV_CM_DISCONNECTED, 0);
}

static void
a_request_moves_to_the_channel_that_will_own_it(void **state __rte_unused)
{
	struct end owner;

	ends_open();
	client_connect(&(struct rdmadev_conn_params){.private_data = "hello", .private_len = 5});
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	owner = (struct end){.site = server.site, .cq = server.cq};
	assert_done(rdmadev_cm_create(server.site->dev, &owner.cm));
	assert_done(rdmadev_conn_move(server.conn, owner.cm));
	server.conn = NULL;
	assert_string_equal(expect_event(&owner, RDMADEV_CM_REQUEST, 0).private_data, "hello");
	end_make_qp(&owner);
	assert_done(rdmadev_accept(owner.conn, owner.qp, NULL));
	expect_event(&owner, RDMADEV_CM_ESTABLISHED, 0);
	expect_no_event(&server);
	assert_refused(rdmadev_cm_destroy(owner.cm), EBUSY, "connections");
	end_reset(&owner);
	assert_done(rdmadev_cm_destroy(owner.cm));
}

static void
the_smaller_mtu_is_found(void **state __rte_unused)
{
	ends_open_cable("mtu=1024", "mtu=256");
	ends_establish();
	assert_int_equal(info_of(&client).mtu, 256);
	assert_int_equal(info_of(&server).mtu, 256);
	ends_talk();
}

static void
a_failed_device_ends_every_connection(void **state __rte_unused)
{
	struct rdmadev_conn *conn;

	ends_open_loopback("");
	ends_establish();
	assert_done(rdmadev_fail(cable.a.dev));
	expect_event(&client, RDMADEV_CM_DISCONNECTED, -EIO);
	expect_event(&server, RDMADEV_CM_DISCONNECTED, -EIO);
	assert_int_not_equal(rdmadev_connect(client.cm, client.qp, &server_addr, NULL, &conn), 0);
}

static bool
is_readable(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) == 1;
}

/* As a control thread would: nothing but the descriptor makes it poll. */
static struct rdmadev_cm_event
sleep_for_event(struct end *end)
{
	struct rdmadev_cm_event event;

	do
		assert_true(is_readable(rdmadev_cm_fd(end->cm), SITE_PATIENCE_S * MS_PER_S));
	while (rdmadev_cm_poll(end->cm, &event, 1) == 0);
	return event;
}

static void
the_descriptor_wakes_for_messages_and_deadlines_only(void **state __rte_unused)
{
	uint64_t deadline = site_deadline();
	struct rdmadev_cm_event event;
	int fd;

	ends_open_cable("neighbours=192.0.2.2@02:00:00:00:00:02", "");
	fd = rdmadev_cm_fd(server.cm);
	assert_false(is_readable(fd, 20));
	client_connect(NULL);
	/* Stands for the lcores that run the engines. */
	cable_settle();
	assert_true(is_readable(fd, 0));
	event = sleep_for_event(&server);
	assert_int_equal(event.type, RDMADEV_CM_REQUEST);
	server.conn = event.conn;
	end_make_qp(&server);
	assert_done(rdmadev_accept(server.conn, server.qp,
				   &(struct rdmadev_conn_params){.timeout_ms = 20}));
	assert_int_equal(sleep_for_event(&server).error, -ETIMEDOUT);
	for (; is_readable(fd, 20); site_be_patient(deadline))
		assert_int_equal(rdmadev_cm_poll(server.cm, &event, 1), 0);
}

static void
the_descriptor_wakes_for_a_request(void **state __rte_unused)
{
	struct rdmadev_cm_event event;

	ends_open();
	assert_false(is_readable(rdmadev_cm_fd(server.cm), 0));
	client_connect(NULL);
	cable_settle();
	event = sleep_for_event(&server);
	assert_int_equal(event.type, RDMADEV_CM_REQUEST);
	server.conn = event.conn;
}

static void *
wait_for_request(void *event)
{
	return rdmadev_cm_wait(server.cm, event, SITE_PATIENCE_S * MS_PER_S) == 0 ? event : NULL;
}

static void
a_thread_sleeps_until_a_request_comes(void **state __rte_unused)
{
	struct rdmadev_cm_event event;
	pthread_t thread;
	void *result;

	if (adapter != NULL)
		ends_open();
	else
		ends_open_loopback("");
	assert_int_equal(rdmadev_cm_wait(server.cm, &event, 5), -ETIMEDOUT);
	assert_int_equal(pthread_create(&thread, NULL, wait_for_request, &event), 0);
	client_connect(NULL);
	pthread_join(thread, &result);
	assert_non_null(result);
	assert_int_equal(event.type, RDMADEV_CM_REQUEST);
	server.conn = event.conn;
}

static void
bad_arguments_are_named_and_change_nothing(void **state __rte_unused)
{
	static const uint8_t data[RDMADEV_CM_ACCEPT_DATA + 1];
	static const struct {
		struct rdmadev_conn_params params;
		const char *named;
	} bad[] = {
		{{.private_data = data, .private_len = RDMADEV_CM_CONNECT_DATA + 1},
		 "private data"},
		{{.private_len = 1}, "private data"},
		{{.responder_reads = 17}, "responder_reads"},
		{{.initiator_reads = 17}, "initiator_reads"},
		{{.retries = 8}, "retries"},
		{{.rnr_retries = 8}, "rnr_retries"},
		{{.ack_timeout = 32}, "ack_timeout"},
	};
	struct rdmadev_cm_addr no_port = {0};
	struct rdmadev_conn *conn;

	ends_open_cable("", "");
	end_make_qp(&client);
	end_make_qp(&server);
	cable.a.qp = site_make_qp(&cable.a, (struct rdmadev_qp_attr){.type = RDMADEV_QP_UC});
	for (size_t i = 0; i < RTE_DIM(bad); i++)
		assert_refused(
			rdmadev_connect(client.cm, client.qp, &server_addr, &bad[i].params, &conn),
			EINVAL, "%s", bad[i].named);
	assert_refused(rdmadev_connect(client.cm, client.qp, &no_port, NULL, &conn), EINVAL,
		       "port");
	assert_refused(rdmadev_connect(client.cm, server.qp, &server_addr, NULL, &conn), EINVAL,
		       "device");
	assert_refused(rdmadev_connect(client.cm, cable.a.qp, &server_addr, NULL, &conn), EINVAL,
		       "RC");
	client_connect(NULL);
	assert_refused(rdmadev_connect(client.cm, client.qp, &server_addr, NULL, &conn), EISCONN,
		       "already");
	assert_refused(rdmadev_reject(client.conn, NULL, 0), EALREADY, "request");

	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	assert_refused(rdmadev_conn_move(server.conn, client.cm), EINVAL, "its device");
	assert_refused(rdmadev_reject(server.conn, data, RDMADEV_CM_REJECT_DATA + 1), EINVAL,
		       "148");
	assert_refused(rdmadev_accept(server.conn, server.qp,
				      &(struct rdmadev_conn_params){.private_data = data,
								    .private_len = sizeof(data)}),
		       EINVAL, "196");
	assert_done(rdmadev_accept(server.conn, server.qp, NULL));
	assert_refused(rdmadev_accept(server.conn, server.qp, NULL), EALREADY, "request");
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	assert_refused(rdmadev_close(cable.a.dev), EBUSY, "channel");
	ends_talk();
}

static void
running_out_of_memory_changes_nothing(void **state __rte_unused)
{
	struct rdmadev_listen_attr attr = {.addr.port = PORT};

	ends_open_cable("", "");
	assert_done(rdmadev_listener_destroy(listener));
	assert_done(rdmadev_cm_destroy(server.cm));
	despite_each_failed_allocation(rdmadev_cm_create(cable.b.dev, &server.cm));
	despite_each_failed_allocation(rdmadev_listen(server.cm, &attr, &listener));
	end_make_qp(&client);
	end_make_qp(&server);
	despite_each_failed_allocation(
		rdmadev_connect(client.cm, client.qp, &server_addr, NULL, &client.conn));
	/* The request that finds no memory is repeated. */
	harness_fail_allocation(2);
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	assert_int_equal(stats_of(&server).turned_away, 1);
	despite_each_failed_allocation(rdmadev_accept(server.conn, server.qp, NULL));
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
	ends_talk();
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest any_device[] = {
		ends_test(both_ends_know_both_addresses),
		ends_test(private_data_and_contexts_arrive),
		ends_test(the_terms_are_agreed_and_kept),
		ends_test(a_rejection_carries_data_and_spares_the_qp),
		ends_test(only_a_devices_own_addresses_can_be_used),
		ends_test(a_closing_listener_rejects_what_nobody_saw),
		ends_test(the_backlog_bounds_unanswered_requests),
		ends_test(silence_and_no_route_are_events),
		ends_test(a_withdrawn_request_cannot_be_accepted),
		ends_test(disconnecting_flushes_both_ends),
		ends_test(both_ends_disconnect_at_once),
		ends_test(destroying_the_qp_or_everything_tells_the_peer),
		ends_test(a_request_moves_to_the_channel_that_will_own_it),
		ends_test(a_thread_sleeps_until_a_request_comes),
		ends_test(the_descriptor_wakes_for_a_request),
	};
	const struct CMUnitTest software[] = {
		cmocka_unit_test(addresses_are_read_as_people_write_them),
		ends_test(a_device_connects_to_itself),
		ends_test(the_smaller_mtu_is_found),
		ends_test(a_failed_device_ends_every_connection),
		ends_test(the_descriptor_wakes_for_messages_and_deadlines_only),
		ends_test(bad_arguments_are_named_and_change_nothing),
		ends_test(running_out_of_memory_changes_nothing),
	};
	struct CMUnitTest all[RTE_DIM(any_device) + RTE_DIM(software)];

	harness_init(1);
	if (argc > 1) {
		adapter = argv[1];
		return cmocka_run_group_tests(any_device, NULL, NULL);
	}
	memcpy(all, any_device, sizeof(any_device));
	memcpy(all + RTE_DIM(any_device), software, sizeof(software));
	return cmocka_run_group_tests(all, NULL, NULL);
}
