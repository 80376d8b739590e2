/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Connections that come and go under traffic: 8 lcores, each with an engine on each of two devices
 * that share a cable with one queue. An argument gives the connections that each lcore makes.
 */
#include <stdlib.h>

#include "common/crew.h"
#include "soft/site.h"

#define LCORES 8
#define AT_ONCE 4
#define DEPTH 8
#define MOST_MESSAGES 48
#define MESSAGE_BYTES 1500
#define BURST 16
#define PORT 4420
/* Room for destroyed QPs and ended connections that the other device has yet to hear of. */
#define CQ_SIZE 8192
#define PATIENCE_S 60

struct message {
	uint32_t serial;
	uint8_t filler[MESSAGE_BYTES];
};

struct link {
	struct rdmadev_conn *conn;
	struct rdmadev_qp *qp;
	struct rdmadev_mr *mr;
	bool client, established;
	bool abrupt; /* It ends with messages in flight. */
	uint32_t wanted, sent, received;
	uint32_t outstanding;
	struct message messages[DEPTH];
};

/* An lcore's share of one device. */
struct post {
	struct site *site;
	struct rdmadev_cm *cm;
	struct rdmadev_cq *cq;
};

struct worker {
	struct post client, server;
	uint64_t random;
	unsigned int started, live, next_owner;
	uint64_t echoes;
};

static struct site sites[2];
static struct worker workers[LCORES];
static struct rdmadev_cm_addr server_addr;
#ifdef __SANITIZE_THREAD__
static unsigned int connections = 15;
#else
static unsigned int connections = 60;
#endif
/* Atomic. */
static unsigned int clients_done, links;

static void
post_receive(struct link *link, unsigned int i)
{
	struct rdmadev_recv_wr wr = {
		.wr_id = i,
		.sge = rdmadev_mr_sge(link->mr, &link->messages[i], sizeof(struct message))};

	link->outstanding += rdmadev_post_recv_burst(link->qp, &wr, 1);
}

static void
post_send(struct link *link, unsigned int i)
{
	struct rdmadev_send_wr wr = {
		.wr_id = i,
		.opcode = RDMADEV_WR_SEND,
		.flags = RDMADEV_SEND_SIGNALED,
		.sge = rdmadev_mr_sge(link->mr, &link->messages[i], sizeof(struct message)),
	};

	link->outstanding += rdmadev_post_send_burst(link->qp, &wr, 1);
}

/* A client sends from the first half of its buffers, and hears the echoes in the second. */
static void
send_next(struct link *link, unsigned int i)
{
	if (link->sent == link->wanted)
		return;
	link->messages[i].serial = link->sent++;
	memset(link->messages[i].filler, (int)link->messages[i].serial, MESSAGE_BYTES);
	post_send(link, i);
}

static struct link *
new_link(struct post *post, bool client)
{
	struct link *link = calloc(1, sizeof(*link));
	struct rdmadev_qp_attr attr = {.send_cq = post->cq,
				       .recv_cq = post->cq,
				       .send_depth = DEPTH,
				       .recv_depth = DEPTH,
				       .context = link};

	if (link == NULL ||
	    rdmadev_mr_register(post->site->pd, link->messages, sizeof(link->messages), 0,
				&link->mr) != 0 ||
	    rdmadev_qp_create(post->site->pd, &attr, &link->qp) != 0)
		abort();
	link->client = client;
	__atomic_fetch_add(&links, 1, __ATOMIC_RELAXED);
	for (unsigned int i = client ? DEPTH / 2 : 0; i < DEPTH; i++)
		post_receive(link, i);
	return link;
}

static void
free_link(struct worker *worker, struct link *link)
{
	crew_check(link->outstanding == 0);
	crew_check(!link->client || link->abrupt || link->received == link->wanted);
	crew_check(rdmadev_qp_destroy(link->qp) == 0);
	crew_check(rdmadev_mr_deregister(link->mr) == 0);
	worker->live -= link->client;
	if (link->client)
		__atomic_fetch_add(&clients_done, 1, __ATOMIC_RELAXED);
	__atomic_fetch_sub(&links, 1, __ATOMIC_RELAXED);
	free(link);
}

static void
start_client(struct worker *worker)
{
	struct link *link = new_link(&worker->client, true);
	struct rdmadev_conn_params params = {.timeout_ms = PATIENCE_S * MS_PER_S, .context = link};

	link->wanted = 1 + harness_below(&worker->random, MOST_MESSAGES);
	link->abrupt = harness_below(&worker->random, 2) != 0;
	crew_check(rdmadev_connect(worker->client.cm, link->qp, &server_addr, &params,
				   &link->conn) == 0);
	worker->started++;
	worker->live++;
}

static void
take_request(struct worker *worker, const struct rdmadev_cm_event *event)
{
	struct link *link;

	if (event->context == NULL) {
		struct worker *owner = &workers[worker->next_owner++ % LCORES];

		rdmadev_conn_set_context(event->conn, owner);
		crew_check(rdmadev_conn_move(event->conn, owner->server.cm) == 0);
		return;
	}
	crew_check(event->context == worker);
	link = new_link(&worker->server, false);
	link->conn = event->conn;
	crew_check(rdmadev_accept(link->conn, link->qp,
				  &(struct rdmadev_conn_params){.timeout_ms = PATIENCE_S * MS_PER_S,
								.context = link}) == 0);
}

static void
take_event(struct worker *worker, const struct rdmadev_cm_event *event)
{
	struct link *link = event->context;

	if (event->type == RDMADEV_CM_REQUEST) {
		take_request(worker, event);
	} else if (event->type == RDMADEV_CM_ESTABLISHED) {
		crew_check(!link->established);
		link->established = true;
		for (unsigned int i = 0; link->client && i < DEPTH / 2; i++)
			send_next(link, i);
	} else {
		crew_check(event->type == RDMADEV_CM_DISCONNECTED && event->error == 0);
		crew_check(link->established);
		crew_check(rdmadev_conn_destroy(link->conn) == 0);
		link->conn = NULL;
		crew_check(rdmadev_qp_retire(link->qp, RDMADEV_RETIRE_DRAIN) == 0);
	}
}

static void
take_message(struct worker *worker, struct link *link, unsigned int i)
{
	const struct message *message = &link->messages[i];

	crew_check(message->serial == link->received++);
	crew_check(message->filler[MESSAGE_BYTES - 1] == (uint8_t)message->serial);
	if (!link->client) {
		post_send(link, i);
		return;
	}
	worker->echoes++;
	post_receive(link, i);
	if (link->conn != NULL &&
	    link->received == (link->abrupt ? (link->wanted + 1) / 2 : link->wanted))
		crew_check(rdmadev_disconnect(link->conn) == 0);
}

static void
take_completion(struct worker *worker, struct link *link, const struct rdmadev_wc *wc)
{
	crew_check(link->established);
	if (wc->opcode == RDMADEV_WC_QP_RETIRED) {
		free_link(worker, link);
		return;
	}
	link->outstanding--;
	if (wc->status != RDMADEV_WC_SUCCESS)
		crew_check(wc->status == RDMADEV_WC_WR_FLUSH_ERR);
	else if (wc->opcode == RDMADEV_WC_RECV)
		take_message(worker, link, (unsigned int)wc->wr_id);
	else if (link->client)
		send_next(link, (unsigned int)wc->wr_id);
	else
		post_receive(link, (unsigned int)wc->wr_id);
}

/* The CQ first, so that a completion would be seen if it could overtake its event. */
static bool
serve(struct worker *worker, struct post *post)
{
	struct rdmadev_cm_event events[BURST];
	struct rdmadev_wc wc[BURST];
	uint16_t completions = rdmadev_cq_poll_burst(post->cq, wc, BURST), count;

	for (uint16_t i = 0; i < completions; i++)
		take_completion(worker, rdmadev_cq_qp_context(post->cq, &wc[i]), &wc[i]);
	count = rdmadev_cm_poll(post->cm, events, BURST);
	for (uint16_t i = 0; i < count; i++)
		take_event(worker, &events[i]);
	return completions + count != 0;
}

static bool
step(void *arg)
{
	struct worker *worker = arg;
	bool busy = serve(worker, &worker->client);

	busy |= serve(worker, &worker->server);
	if (worker->live < AT_ONCE && worker->started < connections)
		start_client(worker);
	if (__atomic_load_n(&clients_done, __ATOMIC_RELAXED) == LCORES * connections &&
	    __atomic_load_n(&links, __ATOMIC_RELAXED) == 0)
		crew_finish();
	return busy;
}

static void
open_post(struct post *post, struct site *site, uint16_t engine)
{
	post->site = site;
	assert_done(rdmadev_cm_create(site->dev, &post->cm));
	assert_done(rdmadev_cq_create(site->dev,
				      &(struct rdmadev_cq_attr){.size = CQ_SIZE, .engine = engine},
				      &post->cq));
}

static void
close_post(struct post *post)
{
	assert_done(rdmadev_cm_destroy(post->cm));
	assert_done(rdmadev_cq_destroy(post->cq));
}

static void
churn(const char *impairments)
{
	static struct plug plugs[2];
	struct rdmadev_listener *listener;
	struct crew_job jobs[LCORES];
	struct rdmadev_cm_stats stats;
	uint64_t echoes = 0;
	void *frame;

	plug_create(&plugs[0], "a", NULL, NULL);
	plug_create(&plugs[1], "b", plugs[0].tx, plugs[0].rx);
	site_open(&sites[0], "soft,port=net_ring_a,engines=8," CABLE_A ",%s", impairments);
	site_open(&sites[1], "soft,port=net_ring_b,engines=8,cqe=mlx4," CABLE_B);
	clients_done = 0;
	for (uint16_t i = 0; i < LCORES; i++) {
		workers[i] = (struct worker){.random = harness_seed() + i};
		open_post(&workers[i].client, &sites[0], i);
		open_post(&workers[i].server, &sites[1], i);
		jobs[i] = (struct crew_job){step, &workers[i]};
	}
	assert_done(rdmadev_cm_addr_parse("192.0.2.2", PORT, &server_addr));
	assert_done(rdmadev_listen(workers[0].server.cm,
				   &(struct rdmadev_listen_attr){.addr = server_addr}, &listener));

	crew_run(jobs, LCORES, PATIENCE_S);

	rdmadev_cm_stats(workers[0].server.cm, &stats);
	assert_int_equal(stats.requests, LCORES * connections);
	assert_int_equal(stats.established, LCORES * connections);
	assert_true(site_counter(&sites[1], "handed_over") > 0);
	assert_done(rdmadev_listener_destroy(listener));
	for (unsigned int i = 0; i < LCORES; i++) {
		echoes += workers[i].echoes;
		close_post(&workers[i].client);
		close_post(&workers[i].server);
	}
	assert_true(echoes >= (uint64_t)LCORES * connections);
	while (rte_ring_dequeue(plugs[0].rx, &frame) == 0 ||
	       rte_ring_dequeue(plugs[0].tx, &frame) == 0)
		rte_pktmbuf_free(frame);
	site_close(&sites[0]);
	site_close(&sites[1]);
	assert_int_equal(harness_live_allocations(), 0);
}

static void
connections_come_and_go(void **state __rte_unused)
{
	churn("");
}

static void
connections_come_and_go_on_a_bad_cable(void **state __rte_unused)
{
	churn("loss=1,duplicate=2,reorder=2");
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(connections_come_and_go),
		cmocka_unit_test(connections_come_and_go_on_a_bad_cable),
	};

	if (argc > 1)
		connections = (unsigned int)strtoul(argv[1], NULL, 10);
	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
