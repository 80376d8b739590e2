/* SPDX-License-Identifier: BSD-3-Clause */
/* The hosts: each has a CQE format of its own, and clients that check every byte of every echo. */
#include "soak.h"

#define SEND_DEPTH (2 * WINDOW) /* An echo can overtake its message's ACK. */
#define BURST 64
#define MOST_CONNECTING 32
#define QP_NUMBERS 60000 /* Every format has these. */

enum phase {
	DOWN,
	CONNECTING,
	TALKING,
	RETIRING,
};

struct client {
	enum phase phase;
	struct host *host;
	struct rdmadev_qp *qp;
	struct rdmadev_conn *conn;
	struct hello hello;
	uint32_t sent, sends_ended, recvs_posted, recvs_ended; /* Each is the next id. */
	uint64_t last_news_ms;
	uint8_t out[SEND_DEPTH][MAX_MESSAGE], in[WINDOW][MAX_MESSAGE];
	uint32_t lengths[SEND_DEPTH];
};

static struct host {
	struct rdmadev *dev; /* NULL while it is down. */
	struct rdmadev_pd *pd;
	struct rdmadev_mr *mr;
	struct rdmadev_cq *cq;
	struct rdmadev_cm *cm;
	bool crashed;
	unsigned int in_phase[RETIRING + 1];
	unsigned int next; /* Client to look after. */
	struct client clients[CLIENTS_PER_HOST];
} hosts[HOSTS];

bool host_is_up[HOSTS];

static void
enter(struct client *client, enum phase phase)
{
	client->host->in_phase[client->phase]--;
	client->host->in_phase[phase]++;
	client->phase = phase;
	client->last_news_ms = now_ms();
}

/* Requests end in order, each once. */
static void
end_request(struct client *client, uint64_t id, uint8_t opcode, uint64_t *fate)
{
	require(id == (opcode == RDMADEV_WC_SEND ? client->sends_ended++ : client->recvs_ended++));
	tally(fate, 1);
}

static void
hand_back(void *client, uint64_t id, uint8_t opcode)
{
	end_request(client, id, opcode, &history.peers.handed_back);
}

static void
start_host(struct host *host)
{
	static const char *const devargs[HOSTS] = {"soft,cqe=mlx4", "soft,cqe=tavor",
						   "soft,cqe=arbel", "soft,cqe=ocrdma"};
	struct rdmadev_cq_attr cq = {.size = CLIENTS_PER_HOST * (SEND_DEPTH + WINDOW)};
	unsigned int index = host - hosts;

	network_open(index, devargs[index], &host->dev);
	assert_done(rdmadev_pd_create(host->dev, &host->pd));
	assert_done(
		rdmadev_mr_register(host->pd, host->clients, sizeof(host->clients), 0, &host->mr));
	assert_done(rdmadev_cq_create(host->dev, &cq, &host->cq));
	assert_done(rdmadev_cm_create(host->dev, &host->cm));
	for (unsigned int i = 0; i < CLIENTS_PER_HOST; i++) {
		host->clients[i].host = host;
		host->clients[i].hello.client = index * CLIENTS_PER_HOST + i;
	}
	host->in_phase[DOWN] = CLIENTS_PER_HOST;
	host->crashed = false;
	host_is_up[index] = true;
}

static void
stop_host(struct host *host)
{
	assert_done(rdmadev_cm_destroy(host->cm));
	assert_done(rdmadev_cq_destroy(host->cq));
	assert_done(rdmadev_mr_deregister(host->mr));
	assert_done(rdmadev_pd_destroy(host->pd));
	assert_done(rdmadev_close(host->dev));
	host->dev = NULL;
	host_is_up[host - hosts] = false;
}

static bool
post_recv(struct client *client)
{
	struct rdmadev_recv_wr wr = {
		.wr_id = client->recvs_posted,
		.sge = rdmadev_mr_sge(client->host->mr, client->in[client->recvs_posted % WINDOW],
				      MAX_MESSAGE)};

	if (rdmadev_post_recv_burst(client->qp, &wr, 1) == 0) {
		assert_int_equal(rte_errno, EPIPE);
		return false;
	}
	client->recvs_posted++;
	tally(&history.peers.posted, 1);
	return true;
}

static bool
post_message(struct client *client)
{
	const struct header header = {client->hello.connection, client->sent};
	uint32_t slot = client->sent % SEND_DEPTH;
	uint32_t length =
		sizeof(header) + below((below(4) == 0 ? MAX_MESSAGE : 80) - sizeof(header));
	uint8_t *bytes = client->out[slot], salt = (uint8_t)below(256);
	struct rdmadev_send_wr wr = {.wr_id = client->sent,
				     .opcode = RDMADEV_WR_SEND,
				     .flags = RDMADEV_SEND_SIGNALED,
				     .sge = rdmadev_mr_sge(client->host->mr, bytes, length)};

	memcpy(bytes, &header, sizeof(header));
	for (uint32_t i = sizeof(header); i < length; i++)
		bytes[i] = (uint8_t)(salt + i + (i >> 8));
	client->lengths[slot] = length;
	if (rdmadev_post_send_burst(client->qp, &wr, 1) == 0) {
		assert_int_equal(rte_errno, EPIPE);
		return false;
	}
	client->sent++;
	tally(&history.peers.posted, 1);
	return true;
}

static void
talk(struct client *client)
{
	while (client->phase == TALKING && client->sent - client->recvs_ended < WINDOW &&
	       client->sent - client->sends_ended < SEND_DEPTH && post_recv(client) &&
	       post_message(client))
		;
}

static void
connect_client(struct client *client)
{
	static uint32_t attempts;
	struct rdmadev_conn_params params = {
		.private_data = &client->hello,
		.private_len = sizeof(client->hello),
		.context = client,
	};
	struct rdmadev_qp_attr attr = {
		.send_cq = client->host->cq,
		.recv_cq = client->host->cq,
		.send_depth = SEND_DEPTH,
		.recv_depth = WINDOW,
		.context = client,
		.hand_back = hand_back,
	};
	struct rdmadev_cm_addr server;
	int ret;

	/* Else a restarted host would reuse its numbers while packets for them are still about. */
	do {
		attr.qp_num = 2 + attempts++ % QP_NUMBERS;
		ret = rdmadev_qp_create(client->host->pd, &attr, &client->qp);
	} while (ret == -EEXIST);
	assert_done(ret);
	client->hello.connection = attempts;
	client->sent = client->sends_ended = client->recvs_posted = client->recvs_ended = 0;
	assert_done(rdmadev_cm_addr_parse(SERVER_ADDRESS, 0, &server));
	assert_done(rdmadev_connect(client->host->cm, client->qp, &server, &params, &client->conn));
	enter(client, CONNECTING);
}

/* Returns whether there was a connection to end. */
static bool
hang_up(struct client *client)
{
	if (client->phase != CONNECTING && client->phase != TALKING)
		return false;
	assert_done(rdmadev_conn_destroy(client->conn));
	assert_done(rdmadev_qp_retire(client->qp, below(2)));
	enter(client, RETIRING);
	return true;
}

static void
lose(struct client *client)
{
	bool was_up = hang_up(client);

	history.mishaps += was_up && !client->host->crashed;
}

static void
bury(struct client *client)
{
	assert_int_equal(client->sends_ended, client->sent);
	assert_int_equal(client->recvs_ended, client->recvs_posted);
	assert_done(rdmadev_qp_destroy(client->qp));
	enter(client, DOWN);
}

static void
take_completion(struct client *client, const struct rdmadev_wc *wc)
{
	if (wc->status != RDMADEV_WC_SUCCESS) {
		if (wc->status != RDMADEV_WC_RETRY_EXC_ERR)
			assert_int_equal(wc->status, RDMADEV_WC_WR_FLUSH_ERR);
		end_request(client, wc->wr_id, wc->opcode, &history.peers.failed);
		lose(client);
		return;
	}
	end_request(client, wc->wr_id, wc->opcode, &history.peers.succeeded);
	if (wc->opcode == RDMADEV_WC_RECV) {
		uint32_t slot = wc->wr_id % SEND_DEPTH;

		assert_int_equal(wc->byte_len, client->lengths[slot]);
		require(memcmp(client->in[wc->wr_id % WINDOW], client->out[slot], wc->byte_len) ==
			0);
		client->last_news_ms = now_ms();
		history.echoes++;
	}
	talk(client);
}

static unsigned int
poll_host(struct host *host)
{
	struct rdmadev_cm_event events[BURST];
	struct rdmadev_wc wc[BURST];
	uint16_t event_count = rdmadev_cm_poll(host->cm, events, BURST), count;

	for (uint16_t i = 0; i < event_count; i++) {
		struct client *client = events[i].context;

		if (events[i].type == RDMADEV_CM_ESTABLISHED) {
			history.connections++;
			enter(client, TALKING);
			talk(client);
		} else {
			lose(client);
		}
	}
	count = rdmadev_cq_poll_burst(host->cq, wc, 1 + below(BURST));
	for (uint16_t i = 0; i < count; i++) {
		if (wc[i].opcode == RDMADEV_WC_QP_RETIRED)
			bury((struct client *)(uintptr_t)wc[i].wr_id);
		else
			take_completion(rdmadev_cq_qp_context(host->cq, &wc[i]), &wc[i]);
	}
	return event_count + count;
}

static void
look_after(struct client *client, bool wanted)
{
	const struct host *host = client->host;

	if (!wanted || host->crashed)
		hang_up(client);
	else if (client->phase == DOWN && host->in_phase[CONNECTING] < MOST_CONNECTING)
		connect_client(client);
	if (client->phase == DOWN || now_ms() - client->last_news_ms < PATIENCE_S * 1000 / 2)
		return;
	describe("the client's", client->qp);
	server_describe(client->hello.client);
	fail_here("client %u is stuck", client->hello.client);
}

unsigned int
peers_step(bool wanted)
{
	unsigned int done = 0;

	for (struct host *host = hosts; host < hosts + HOSTS; host++) {
		if (host->dev == NULL && wanted)
			start_host(host);
		if (host->dev == NULL)
			continue;
		done += poll_host(host);
		for (int i = 0; i < 8; i++, host->next = (host->next + 1) % CLIENTS_PER_HOST)
			look_after(&host->clients[host->next], wanted);
		if ((!wanted || host->crashed) && host->in_phase[DOWN] == CLIENTS_PER_HOST)
			stop_host(host);
	}
	return done;
}

void
peers_hang_one_up(void)
{
	history.hangups += hang_up(&hosts[below(HOSTS)].clients[below(CLIENTS_PER_HOST)]);
}

void
peers_crash_a_host(void)
{
	struct host *host = &hosts[below(HOSTS)];

	if (host->dev == NULL || host->crashed)
		return;
	assert_done(rdmadev_fail(host->dev));
	host->crashed = true;
	history.crashes++;
}

unsigned int
peers_connected(void)
{
	unsigned int count = 0;

	for (const struct host *host = hosts; host < hosts + HOSTS; host++)
		count += host->crashed ? 0 : host->in_phase[TALKING];
	return count;
}
