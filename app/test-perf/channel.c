/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <sched.h>

#include <rte_errno.h>
#include <rte_malloc.h>

#include "channel.h"
#include "waiting.h"

#define RETRY_MS 200
/* memif can crash a process whose peer stops its port while it polls, or stops its own. */
#define CLIENT_PARTING_MS 200
#define SERVER_PARTING_MS 500
#define POLLS_BEFORE_YIELD 1024

struct channel_buffers {
	uint8_t out[CHANNEL_SLOTS][CHANNEL_MESSAGE_BYTES];
	uint8_t in[CHANNEL_SLOTS][CHANNEL_MESSAGE_BYTES];
};

static const char BUSY[] = "it is serving another client";
static const char STRANGER[] = "it is the server of another program, or another version";

static bool
greets_us(const struct channel *channel, const struct rdmadev_cm_event *request)
{
	const char *greeting = channel->greeting;

	return greeting == NULL || (request->private_len > strlen(greeting) &&
				    strcmp(request->private_data, greeting) == 0);
}

static void
take_event(struct channel *channel, const struct rdmadev_cm_event *event)
{
	if (event->type == RDMADEV_CM_REQUEST) {
		if (!greets_us(channel, event))
			rdmadev_reject(event->conn, STRANGER, sizeof(STRANGER));
		else if (channel->conn != NULL)
			rdmadev_reject(event->conn, BUSY, sizeof(BUSY));
		else
			channel->conn = event->conn;
	} else if (event->type == RDMADEV_CM_ESTABLISHED) {
		channel->established = true;
	} else {
		channel->ended = true;
		channel->ending = *event;
	}
}

bool
channel_poll(struct channel *channel)
{
	struct rdmadev_wc wc[2 * CHANNEL_SLOTS];
	struct rdmadev_cm_event event;
	uint16_t n;

	if (rdmadev_cm_poll(channel->cm, &event, 1) > 0)
		take_event(channel, &event);
	n = rdmadev_cq_poll_burst(channel->cq, wc, RTE_DIM(wc));
	for (uint16_t i = 0; i < n && channel->status == RDMADEV_WC_SUCCESS; i++) {
		if (wc[i].status != RDMADEV_WC_SUCCESS)
			channel->status = wc[i].status;
		else if (wc[i].opcode & RDMADEV_WC_RECV)
			channel->lengths[channel->arrived++ % CHANNEL_SLOTS] = wc[i].byte_len;
		else
			channel->completed++;
	}
	/* A flush is the doing of something else, so its event is waited for. */
	return !channel->ended && (channel->status == RDMADEV_WC_SUCCESS ||
				   channel->status == RDMADEV_WC_WR_FLUSH_ERR);
}

bool
channel_was_closed(struct channel *channel)
{
	return channel->ended && channel->ending.type == RDMADEV_CM_DISCONNECTED &&
	       (channel->status == RDMADEV_WC_SUCCESS ||
		channel->status == RDMADEV_WC_WR_FLUSH_ERR);
}

int
channel_explain(const struct channel *channel)
{
	const struct rdmadev_cm_event *ending = &channel->ending;
	char text[256];

	if (channel->status != RDMADEV_WC_SUCCESS && channel->status != RDMADEV_WC_WR_FLUSH_ERR)
		warnx("the connection failed: %s", rdmadev_wc_status_name(channel->status));
	else if (ending->type == RDMADEV_CM_DISCONNECTED)
		warnx("the peer has disconnected");
	else if (ending->private_len >= sizeof(BUSY) && strcmp(ending->private_data, BUSY) == 0)
		warnx("the server refused: %s", BUSY);
	else if (ending->private_len >= sizeof(STRANGER) &&
		 strcmp(ending->private_data, STRANGER) == 0)
		warnx("the server refused: %s", STRANGER);
	else
		warnx("the connection was %s", rdmadev_cm_event_text(ending, text, sizeof(text)));
	return -1;
}

/* Keeps the device going until `done`, the end of the connection, or the deadline. */
static bool
poll_until(struct channel *channel, bool (*done)(const struct channel *), uint64_t deadline)
{
	for (unsigned int polls = 1; !done(channel); polls++) {
		if (!channel_poll(channel) || has_passed(deadline))
			break;
		rdmadev_progress(channel->session->dev, RDMADEV_ALL_ENGINES);
		if (polls % POLLS_BEFORE_YIELD == 0)
			sched_yield();
	}
	return done(channel);
}

static int
explain_silence(const struct channel *channel)
{
	warnx("the peer has said nothing for %u s; see --timeout", channel->patience_s);
	return -1;
}

static int
wait_for(struct channel *channel, bool (*done)(const struct channel *))
{
	if (poll_until(channel, done, deadline_in(channel->patience_s)))
		return 0;
	return channel_poll(channel) ? explain_silence(channel) : channel_explain(channel);
}

static bool
has_room(const struct channel *channel)
{
	return channel->posted - channel->completed < CHANNEL_SLOTS;
}

static bool
is_flushed(const struct channel *channel)
{
	return channel->posted == channel->completed;
}

static bool
has_ended(const struct channel *channel)
{
	return channel->ended;
}

static bool
is_established(const struct channel *channel)
{
	return channel->established || app_interrupted();
}

static bool
is_interrupted(const struct channel *channel __rte_unused)
{
	return app_interrupted();
}

int
channel_post(struct channel *channel, struct rdmadev_send_wr wr)
{
	if (wait_for(channel, has_room) != 0)
		return -1;
	wr.flags = RDMADEV_SEND_SIGNALED;
	if (rdmadev_post_send_burst(channel->qp, &wr, 1) == 1) {
		channel->posted++;
		return 0;
	}
	if (rte_errno == EPIPE)
		return wait_for(channel, has_ended) != 0 ? -1 : channel_explain(channel);
	warnx("cannot post: %s", rte_strerror(rte_errno));
	return -1;
}

int
channel_send(struct channel *channel, const void *message, uint32_t length)
{
	uint8_t *buffer = channel->buffers->out[channel->posted % CHANNEL_SLOTS];

	if (wait_for(channel, has_room) != 0)
		return -1;
	memcpy(buffer, message, length);
	return channel_post(channel, (struct rdmadev_send_wr){
					     .opcode = RDMADEV_WR_SEND,
					     .sge = rdmadev_mr_sge(channel->mr, buffer, length),
				     });
}

int
channel_flush(struct channel *channel)
{
	return wait_for(channel, is_flushed);
}

/* It can fail only if the QP has, which the next poll shows. */
static void
post_receive(struct channel *channel, unsigned int slot)
{
	struct rdmadev_recv_wr wr = {
		.sge = rdmadev_mr_sge(channel->mr, channel->buffers->in[slot],
				      CHANNEL_MESSAGE_BYTES),
	};

	rdmadev_post_recv_burst(channel->qp, &wr, 1);
}

int
channel_wait(struct channel *channel)
{
	uint64_t deadline = deadline_in(channel->patience_s);

	if (poll_until(channel, channel_has_message, deadline) || !channel_poll(channel))
		return 0;
	return explain_silence(channel);
}

int
channel_receive(struct channel *channel, void *message, uint32_t length)
{
	unsigned int slot = channel->taken % CHANNEL_SLOTS;

	if (wait_for(channel, channel_has_message) != 0)
		return -1;
	if (channel->lengths[slot] != length) {
		warnx("the peer sent %u bytes where %u were due", channel->lengths[slot], length);
		return -1;
	}
	memcpy(message, channel->buffers->in[slot], length);
	channel->taken++;
	post_receive(channel, slot);
	return 0;
}

static int
create_qp(struct channel *channel)
{
	struct rdmadev_qp_attr attr = {
		.send_cq = channel->cq,
		.recv_cq = channel->cq,
		.send_depth = CHANNEL_SLOTS,
		.recv_depth = CHANNEL_SLOTS,
		.access = channel->access,
	};

	channel->patience_s = channel->session->options->timeout_s;
	if (app_check(rdmadev_qp_create(channel->pd, &attr, &channel->qp), "create a QP"))
		return -1;
	for (unsigned int slot = 0; slot < CHANNEL_SLOTS; slot++)
		post_receive(channel, slot);
	return 0;
}

/* Leaves the channel ready for another connection. */
static void
hang_up(struct channel *channel)
{
	if (channel->established && rdmadev_disconnect(channel->conn) == 0) {
		channel->status = RDMADEV_WC_WR_FLUSH_ERR;
		poll_until(channel, has_ended, deadline_in(1));
	}
	app_check(rdmadev_conn_destroy(channel->conn), "destroy a connection");
	if (channel->qp != NULL)
		app_check(rdmadev_qp_retire(channel->qp, RDMADEV_RETIRE_DISCARD), "retire a QP");
	app_check(rdmadev_qp_destroy(channel->qp), "destroy a QP");
	memset(&channel->conn, 0, sizeof(*channel) - offsetof(struct channel, conn));
}

static bool
may_yet_start(const struct rdmadev_cm_event *ending)
{
	return ending->type == RDMADEV_CM_REJECTED
		       ? ending->reason == RDMADEV_CM_REASON_NO_LISTENER
		       : ending->error == -ETIMEDOUT || ending->error == -EHOSTUNREACH;
}

static int
reach_server(struct channel *channel, const struct rdmadev_cm_addr *server)
{
	const struct options *options = channel->session->options;
	uint64_t deadline = deadline_in(options->peer_timeout_s);
	struct rdmadev_conn_params params = {
		.private_data = channel->greeting,
		.private_len = channel->greeting != NULL ? strlen(channel->greeting) : 0,
	};

	while (!has_passed(deadline) && !app_interrupted()) {
		if (create_qp(channel) != 0 ||
		    app_check(rdmadev_connect(channel->cm, channel->qp, server, &params,
					      &channel->conn),
			      "connect"))
			return -1;
		if (poll_until(channel, is_established, deadline))
			return channel->established ? 0 : -1;
		if (channel->ended && !may_yet_start(&channel->ending))
			return channel_explain(channel);
		hang_up(channel);
		poll_until(channel, is_interrupted, deadline_in_ms(RETRY_MS));
	}
	explain_missing_peer(options);
	return -1;
}

/* Naps, so that a server that waits for minutes leaves the CPU to others. */
static int
accept_client(struct channel *channel)
{
	const struct options *options = channel->session->options;
	uint64_t deadline = deadline_in(options->peer_timeout_s);

	for (; channel->conn == NULL; nap_ms(1)) {
		if (app_interrupted())
			return -1;
		if (!options->forever && has_passed(deadline)) {
			explain_missing_peer(options);
			return -1;
		}
		channel_poll(channel);
	}
	if (create_qp(channel) != 0 ||
	    app_check(rdmadev_accept(channel->conn, channel->qp, NULL), "accept a client") ||
	    wait_for(channel, is_established) != 0)
		return -1;
	return channel->established ? 0 : -1;
}

static int
serve(struct channel *channel, const struct rdmadev_cm_addr *addr, int (*talk)(struct channel *))
{
	const struct options *options = channel->session->options;
	struct rdmadev_listen_attr attr = {.addr = *addr};
	int rc;

	if (app_check(rdmadev_listen(channel->cm, &attr, &channel->listener), "listen"))
		return -1;
	announce_listening(options);
	do {
		rc = accept_client(channel) != 0 ? -1 : talk(channel);
		hang_up(channel);
	} while (options->forever && !app_interrupted());
	/* That is the only way to end it. */
	return options->forever ? 0 : rc;
}

static int
open_channel(struct channel *channel)
{
	struct rdmadev_cq_attr attr = {.size = 4 * CHANNEL_SLOTS};
	struct rdmadev *dev = channel->session->dev;

	channel->buffers = allocate(channel->session, sizeof(*channel->buffers));
	if (channel->buffers == NULL ||
	    app_check(rdmadev_cm_create(dev, &channel->cm), "manage connections") ||
	    app_check(rdmadev_pd_create(dev, &channel->pd), "create a PD") ||
	    app_check(rdmadev_cq_create(dev, &attr, &channel->cq), "create a CQ"))
		return -1;
	return app_check(rdmadev_mr_register(channel->pd, channel->buffers,
					     sizeof(*channel->buffers), 0, &channel->mr),
			 "register memory");
}

int
channel_run(struct channel *channel, int (*talk)(struct channel *channel))
{
	const struct options *options = channel->session->options;
	const char *address = options->listen != NULL ? options->listen : options->connect;
	struct rdmadev_cm_addr addr;
	int rc = app_check(rdmadev_cm_addr_parse(address, options->port, &addr), "use the address");

	if (rc == 0)
		rc = open_channel(channel);
	if (rc == 0 && options->listen != NULL)
		rc = serve(channel, &addr, talk);
	else if (rc == 0)
		rc = reach_server(channel, &addr) != 0 ? -1 : talk(channel);
	hang_up(channel);
	nap_ms(options->listen != NULL ? SERVER_PARTING_MS : CLIENT_PARTING_MS);
	rc |= app_check(rdmadev_listener_destroy(channel->listener), "stop listening");
	rc |= app_check(rdmadev_cm_destroy(channel->cm), "destroy a channel");
	rc |= app_check(rdmadev_cq_destroy(channel->cq), "destroy a CQ");
	rc |= app_check(rdmadev_mr_deregister(channel->mr), "deregister memory");
	rc |= app_check(rdmadev_pd_destroy(channel->pd), "destroy a PD");
	rte_free(channel->buffers);
	return rc;
}
