/* SPDX-License-Identifier: BSD-3-Clause */
#include "cm/ends.h"
#include "net/soft/roce.h"

#define CQ_SIZE (4 * SITE_DEPTH)
#define MESSAGE_ROOM 4096
#define QUIET_STEPS 64

struct end client, server;
struct rdmadev_listener *listener;
struct rdmadev_cm_addr server_addr;
const char *adapter;

static unsigned int to_lose[CM_DREP + 1], sightings[CM_DREP + 1];

struct rdmadev_cm_addr
addr_of(const char *text)
{
	struct rdmadev_cm_addr addr;

	assert_done(rdmadev_cm_addr_parse(text, PORT, &addr));
	return addr;
}

struct cm_message *
message_in(const struct rdv_soft_packet *packet)
{
	return rdv_soft_dest_qp(packet) == ROCE_MANAGEMENT_QP ? (void *)(uintptr_t)packet->payload
							      : NULL;
}

static bool
filter(bool from_a __rte_unused, struct rte_mbuf *frame __rte_unused,
       struct rdv_soft_packet *packet)
{
	const struct cm_message *message = message_in(packet);
	uint16_t attribute;

	if (message == NULL)
		return true;
	attribute = rte_be_to_cpu_16(message->attribute);
	assert_in_range(attribute, CM_REQ, CM_DREP);
	sightings[attribute]++;
	if (to_lose[attribute] == 0)
		return true;
	to_lose[attribute]--;
	return false;
}

void
lose(enum cm_attribute attribute, unsigned int count)
{
	to_lose[attribute] = count;
}

unsigned int
seen(enum cm_attribute attribute)
{
	return sightings[attribute];
}

static void
end_open(struct end *end, struct site *site)
{
	end->site = site;
	assert_done(rdmadev_cm_create(site->dev, &end->cm));
	assert_done(
		rdmadev_cq_create(site->dev, &(struct rdmadev_cq_attr){.size = CQ_SIZE}, &end->cq));
}

static void
open_ends(struct site *server_site, const char *address)
{
	end_open(&client, &cable.a);
	end_open(&server, server_site);
	server_addr = addr_of(address);
	assert_done(rdmadev_listen(
		server.cm, &(struct rdmadev_listen_attr){.addr.port = PORT, .context = &listener},
		&listener));
}

void
ends_open_loopback(const char *args)
{
	/* It makes the rings that cable_step() looks at. */
	cable_open(NULL, NULL);
	site_open(&cable.a, "soft,%s", args);
	open_ends(&cable.a, "::");
}

void
ends_open_cable(const char *client_args, const char *server_args)
{
	char a[256], b[256];

	snprintf(a, sizeof(a), CABLE_A ",ip6=2001:db8::1,%s", client_args);
	snprintf(b, sizeof(b), CABLE_B ",ip6=2001:db8::2,%s", server_args);
	cable_open(a, b);
	cable.filter = filter;
	open_ends(&cable.b, "192.0.2.2");
}

void
ends_open(void)
{
	if (adapter == NULL) {
		ends_open_cable("", "");
		return;
	}
	cable_open(NULL, NULL);
	site_open(&cable.a, "%s", adapter);
	open_ends(&cable.a, "192.0.2.2");
}

void
end_reset(struct end *end)
{
	assert_done(rdmadev_conn_destroy(end->conn));
	site_drop_qp(end->qp);
	end->conn = NULL;
	end->qp = NULL;
}

static void
end_close(struct end *end)
{
	end_reset(end);
	assert_done(rdmadev_cm_destroy(end->cm));
	assert_done(rdmadev_cq_destroy(end->cq));
	assert_done(rdmadev_srq_destroy(end->srq));
	*end = (struct end){0};
}

int
ends_close(void **state)
{
	assert_done(rdmadev_listener_destroy(listener));
	listener = NULL;
	end_close(&client);
	end_close(&server);
	memset(to_lose, 0, sizeof(to_lose));
	memset(sightings, 0, sizeof(sightings));
	return cable_close(state);
}

void
ends_step(void)
{
	struct rdmadev_cm_event none;

	cable_step();
	rdmadev_cm_poll(client.cm, &none, 0);
	rdmadev_cm_poll(server.cm, &none, 0);
}

struct rdmadev_cm_event
expect_event(struct end *end, enum rdmadev_cm_event_type type, int error)
{
	uint64_t deadline = site_deadline();
	struct rdmadev_cm_event event;
	char text[128];

	while (rdmadev_cm_poll(end->cm, &event, 1) == 0) {
		ends_step();
		site_be_patient(deadline);
	}
	if (event.type != type || event.error != error)
		fail_here("the %s got \"%s\", not \"%s\" with error %d",
			  end == &client ? "client" : "server",
			  rdmadev_cm_event_text(&event, text, sizeof(text)),
			  rdmadev_cm_event_name(type), error);
	if (type == RDMADEV_CM_REQUEST)
		end->conn = event.conn;
	assert_ptr_equal(event.conn, end->conn);
	return event;
}

/* Unlike a poll, a wait always runs the handshakes. */
void
expect_no_event(struct end *end)
{
	struct rdmadev_cm_event event;

	for (unsigned int i = 0; i < QUIET_STEPS; i++) {
		ends_step();
		assert_int_equal(rdmadev_cm_wait(end->cm, &event, 0), -ETIMEDOUT);
	}
}

struct rdmadev_wc
expect_completion(struct end *end, uint8_t status)
{
	uint64_t deadline = site_deadline();
	struct rdmadev_wc wc;

	while (!rdmadev_cq_poll_one(end->cq, &wc)) {
		ends_step();
		site_be_patient(deadline);
	}
	assert_string_equal(rdmadev_wc_status_name(wc.status), rdmadev_wc_status_name(status));
	return wc;
}

void
end_make_qp(struct end *end)
{
	if (end->qp == NULL)
		end->qp = site_make_qp(end->site, (struct rdmadev_qp_attr){.send_cq = end->cq,
									   .recv_cq = end->cq,
									   .srq = end->srq});
}

void
end_post_recv(struct end *end, uint64_t id)
{
	struct rdmadev_recv_wr wr = {
		.wr_id = id,
		.sge = rdmadev_mr_sge(end->site->mr, end->site->memory + MESSAGE_ROOM,
				      MESSAGE_ROOM),
	};

	end_make_qp(end);
	assert_int_equal(end->srq != NULL ? rdmadev_post_srq_burst(end->srq, &wr, 1)
					  : rdmadev_post_recv_burst(end->qp, &wr, 1),
			 1);
}

void
end_post_send(struct end *end, uint32_t length)
{
	struct rdmadev_send_wr wr = site_request(end->site, end->site, RDMADEV_WR_SEND, length);

	assert_int_equal(rdmadev_post_send_burst(end->qp, &wr, 1), 1);
}

void
client_connect(const struct rdmadev_conn_params *params)
{
	end_make_qp(&client);
	assert_done(rdmadev_connect(client.cm, client.qp, &server_addr, params, &client.conn));
}

void
server_accept(const struct rdmadev_conn_params *params)
{
	expect_event(&server, RDMADEV_CM_REQUEST, 0);
	end_make_qp(&server);
	assert_done(rdmadev_accept(server.conn, server.qp, params));
}

void
ends_establish(void)
{
	client_connect(NULL);
	server_accept(NULL);
	expect_event(&client, RDMADEV_CM_ESTABLISHED, 0);
	expect_event(&server, RDMADEV_CM_ESTABLISHED, 0);
}

static void
send_one(struct end *from, struct end *to, uint32_t length)
{
	site_fill(from->site->memory, length);
	memset(to->site->memory + MESSAGE_ROOM, 0, length);
	end_post_recv(to, length);
	end_post_send(from, length);
	assert_int_equal(expect_completion(to, RDMADEV_WC_SUCCESS).byte_len, length);
	assert_memory_equal(to->site->memory + MESSAGE_ROOM, from->site->memory, length);
	expect_completion(from, RDMADEV_WC_SUCCESS);
}

void
ends_talk(void)
{
	send_one(&client, &server, 3000);
	send_one(&server, &client, 77);
}

struct rdmadev_cm_stats
stats_of(const struct end *end)
{
	struct rdmadev_cm_stats stats;

	rdmadev_cm_stats(end->cm, &stats);
	return stats;
}
