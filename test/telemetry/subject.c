/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A process for telemetry.py to look at: one connection with traffic, QPs that are stalled in every
 * way, and a thread that creates and destroys everything. It takes EAL's options, prints its QPs'
 * numbers as JSON, and then obeys single characters on its input until that ends.
 */
#include <poll.h>
#include <pthread.h>
#include <stdalign.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "rig/driven.h"

#define DEPTH 8
#define CROWD 600 /* More than a page of either list. */
#define PORT 4420

struct site {
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	struct rdmadev_mr *mr;
	struct rdmadev_cq *cq;
	uint64_t bytes[8];
};

static struct site busy, crowded, wired;
static struct rdmadev_qp *sender, *receiver, *starved;
static struct rdmadev_srq *empty_srq;
static bool churning, done; /* Atomic. */

static struct rdmadev_cq *
make_cq(const struct site *site)
{
	struct rdmadev_cq *cq;

	RIG_MUST(rdmadev_cq_create(site->dev, &(struct rdmadev_cq_attr){.size = 20 * CROWD}, &cq));
	return cq;
}

static void
open_site(struct site *site, const char *devargs)
{
	RIG_MUST(rdmadev_open(devargs, &site->dev));
	RIG_MUST(rdmadev_pd_create(site->dev, &site->pd));
	RIG_MUST(rdmadev_mr_register(site->pd, site->bytes, sizeof(site->bytes), 0, &site->mr));
	site->cq = make_cq(site);
}

static void
close_site(const struct site *site)
{
	RIG_MUST(rdmadev_cq_destroy(site->cq));
	RIG_MUST(rdmadev_mr_deregister(site->mr));
	RIG_MUST(rdmadev_pd_destroy(site->pd));
	RIG_MUST(rdmadev_close(site->dev));
}

/* Completes the attributes; a name makes it known to the test. */
static struct rdmadev_qp *
make_qp(const struct site *site, const char *name, struct rdmadev_qp_attr attr)
{
	struct rdmadev_qp *qp;

	attr.send_cq = attr.recv_cq = attr.send_cq != NULL ? attr.send_cq : site->cq;
	attr.send_depth = attr.recv_depth = DEPTH;
	RIG_MUST(rdmadev_qp_create(site->pd, &attr, &qp));
	if (name != NULL)
		printf("\"%s\": %u, ", name, rdmadev_qp_num(qp));
	return qp;
}

static struct rdmadev_qp *
plain_qp(const struct site *site, const char *name)
{
	return make_qp(site, name, (struct rdmadev_qp_attr){0});
}

/* With no ACK timeout, so that a stall lasts. */
static void
aim(struct rdmadev_qp *qp, const struct rdmadev_endpoint *peer)
{
	struct rdmadev_qp_params params;

	RIG_MUST(rdmadev_qp_default_params(qp, peer, &params));
	params.ack_timeout = 0;
	RIG_MUST(rdmadev_qp_modify(qp, RDMADEV_QP_RTS, &params));
}

static void
aim_at(struct rdmadev_qp *qp, struct rdmadev_qp *peer)
{
	struct rdmadev_endpoint endpoint;

	RIG_MUST(rdmadev_qp_endpoint(peer, &endpoint));
	aim(qp, &endpoint);
}

static struct rdmadev_qp *
join(struct rdmadev_qp *a, struct rdmadev_qp *b)
{
	aim_at(a, b);
	aim_at(b, a);
	return a;
}

static uint16_t
post(const struct site *site, struct rdmadev_qp *qp, uint8_t opcode)
{
	struct rdmadev_send_wr wr = {.opcode = opcode,
				     .flags = RDMADEV_SEND_SIGNALED,
				     .sge = rdmadev_mr_sge(site->mr, site->bytes, 8)};

	return rdmadev_post_send_burst(qp, &wr, 1);
}

static struct rdmadev_recv_wr
recv_wr(const struct site *site)
{
	return (struct rdmadev_recv_wr){.sge = rdmadev_mr_sge(site->mr, &site->bytes[1], 8)};
}

static void
ignore(void *context __rte_unused, struct rdmadev_cq *cq __rte_unused,
       struct rdmadev_wc *wc __rte_unused, uint16_t n __rte_unused)
{
}

static struct rdmadev_poller *
make_poller(struct rdmadev_cq *cq)
{
	struct rdmadev_poller *poller;

	RIG_MUST(rdmadev_poller_create(NULL, &poller));
	RIG_MUST(rdmadev_poller_add(poller, cq, &(struct rdmadev_handler){.on_burst = ignore}));
	return poller;
}

static void
connect_traffic(struct rdmadev_cm *cm)
{
	struct rdmadev_listen_attr attr = {.addr.port = PORT};
	struct rdmadev_listener *listener;
	struct rdmadev_cm_event event;
	struct rdmadev_conn *conn;

	sender = plain_qp(&busy, "sender");
	receiver = plain_qp(&busy, "receiver");
	RIG_MUST(rdmadev_listen(cm, &attr, &listener));
	RIG_MUST(rdmadev_connect(cm, sender, &attr.addr, NULL, &conn));
	for (int established = 0; established < 2;) {
		RIG_MUST(rdmadev_cm_wait(cm, &event, 60000));
		if (event.type == RDMADEV_CM_REQUEST)
			RIG_MUST(rdmadev_accept(event.conn, receiver, NULL));
		established += event.type == RDMADEV_CM_ESTABLISHED;
	}
}

static void
stall_in_every_way(void)
{
	struct rdmadev_qp_attr unpolled = {.send_cq = make_cq(&busy)};
	struct rdmadev_recv_wr recv = recv_wr(&busy);
	struct rdmadev_qp *qp, *peer;

	RIG_MUST(rdmadev_srq_create(busy.pd, &(struct rdmadev_srq_attr){.depth = 5}, &empty_srq));
	starved = plain_qp(&busy, "starved");
	peer = make_qp(&busy, "starver", (struct rdmadev_qp_attr){.srq = empty_srq});
	post(&busy, join(starved, peer), RDMADEV_WR_SEND);
	post(&busy, starved, RDMADEV_WR_SEND);

	qp = plain_qp(&busy, "unanswered");
	aim_at(qp, plain_qp(&busy, "unconnected"));
	post(&busy, qp, RDMADEV_WR_SEND);

	qp = plain_qp(&busy, "trespasser");
	peer = make_qp(&busy, "trespassed",
		       (struct rdmadev_qp_attr){.access = RDMADEV_ACCESS_REMOTE_WRITE});
	post(&busy, join(qp, peer), RDMADEV_WR_WRITE);

	qp = make_qp(&busy, "unpolled", unpolled);
	peer = plain_qp(&busy, "idle");
	rdmadev_post_recv_burst(peer, &recv, 1);
	post(&busy, join(qp, peer), RDMADEV_WR_SEND);
	make_qp(&busy, "datagrams", (struct rdmadev_qp_attr){.type = RDMADEV_QP_UD});
}

/* The port's frames come back to it, so nobody answers for another address. */
static uint16_t
stall_on_the_wire(void)
{
	struct rdmadev_endpoint nobody = {.qp_num = 9, .mtu = 1024};
	struct rdmadev_cm_addr addr;
	struct rdmadev_qp *qp;
	int port = rte_eth_from_ring(rte_ring_create("loop", 1024, 0, 0));

	RIG_CHECK(port >= 0);
	open_site(&wired, "soft,port=net_ring_loop,ip=192.0.2.1");
	RIG_MUST(rdmadev_cm_addr_parse("192.0.2.2", 0, &addr));
	nobody.gid = addr.ip;
	qp = plain_qp(&wired, "unresolved");
	aim(qp, &nobody);
	post(&wired, qp, RDMADEV_WR_SEND);
	return (uint16_t)port;
}

static void
add_adapters_and_a_ring(void)
{
	static alignas(64) uint8_t slots[16][32];
	static uint32_t doorbell;
	static struct site direct, generic;
	struct rdmadev_ring ring = {
		.format = "mlx4", .slots = RTE_DIM(slots), .base = slots, .doorbell = &doorbell};
	struct rdmadev_qp *qp;
	struct rdmadev_cq *cq;

	open_site(&direct, "mlx5_v1");
	open_site(&generic, "verbs,name=mlx5_v1");
	qp = plain_qp(&direct, "on_adapter");
	aim_at(qp, qp);
	post(&direct, qp, RDMADEV_WR_SEND);
	RIG_MUST(rdmadev_ring_format(&ring));
	RIG_MUST(rdmadev_cq_attach(&ring, NULL, &cq));
}

static void
live_briefly(void)
{
	struct rdmadev_listener *listener;
	struct rdmadev_poller *poller;
	struct rdmadev_recv_wr recv;
	struct rdmadev_srq *srq;
	struct rdmadev_cm *cm;
	struct site site = {0};

	open_site(&site, "soft,cqe=tavor,max_qps=16");
	recv = recv_wr(&site);
	poller = make_poller(site.cq);
	RIG_MUST(rdmadev_cm_create(site.dev, &cm));
	RIG_MUST(rdmadev_listen(cm, &(struct rdmadev_listen_attr){0}, &listener));
	RIG_MUST(rdmadev_srq_create(site.pd, &(struct rdmadev_srq_attr){.depth = DEPTH}, &srq));
	for (int round = 0; round < 20; round++) {
		struct rdmadev_qp *qp =
			make_qp(&site, NULL, (struct rdmadev_qp_attr){.srq = srq, .qp_num = 77});

		aim_at(qp, qp);
		rdmadev_post_srq_burst(srq, &recv, 1);
		post(&site, qp, RDMADEV_WR_SEND);
		rdmadev_poller_run_once(poller);
		RIG_MUST(rdmadev_cq_resize(site.cq, 64 << round % 2));
		usleep(50);
		rig_driven_discard(qp);
		for (int loop = 0; loop < 4; loop++)
			rdmadev_poller_run_once(poller);
	}
	RIG_MUST(rdmadev_poller_remove(site.cq));
	RIG_MUST(rdmadev_poller_destroy(poller));
	RIG_MUST(rdmadev_listener_destroy(listener));
	RIG_MUST(rdmadev_cm_destroy(cm));
	RIG_MUST(rdmadev_srq_destroy(srq));
	close_site(&site);
}

static void *
churn(void *arg)
{
	for (; !__atomic_load_n(&done, __ATOMIC_RELAXED); usleep(500))
		if (__atomic_load_n(&churning, __ATOMIC_RELAXED))
			live_briefly();
	return arg;
}

/* Waits a little for an order. Returns false at the end of the input. */
static bool
obey(uint16_t port)
{
	struct rdmadev_recv_wr recv = recv_wr(&busy);
	char order = 0;

	if (poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 1) == 1 &&
	    read(STDIN_FILENO, &order, 1) != 1)
		return false;
	if (order == 'r')
		RIG_CHECK(rdmadev_post_srq_burst(empty_srq, &recv, 1) == 1);
	if (order == 'd')
		RIG_CHECK(rte_eth_dev_set_link_down(port) == 0);
	if (order == 'c')
		__atomic_store_n(&churning, true, __ATOMIC_RELAXED);
	return true;
}

int
main(int argc, char **argv)
{
	struct rdmadev_poller *poller;
	struct rdmadev_cm *cm;
	pthread_t churner;
	uint16_t port;

	RIG_CHECK(rte_eal_init(argc, argv) >= 0);
	printf("{");
	open_site(&busy, "soft");
	open_site(&crowded, "soft,cqe=mlx4");
	poller = make_poller(busy.cq);
	stall_in_every_way();
	RIG_MUST(rdmadev_cm_create(busy.dev, &cm));
	connect_traffic(cm);
	for (uint32_t i = 1; i <= CROWD; i++)
		make_qp(&crowded, NULL, (struct rdmadev_qp_attr){.qp_num = i * 7919 % 100003 + 2});
	port = stall_on_the_wire();
	add_adapters_and_a_ring();
	RIG_CHECK(pthread_create(&churner, NULL, churn, NULL) == 0);
	printf("\"crowd\": %d}\n", CROWD);
	fflush(stdout);

	while (obey(port)) {
		struct rdmadev_recv_wr recv = recv_wr(&busy);

		rdmadev_post_recv_burst(receiver, &recv, 1);
		post(&busy, sender, RDMADEV_WR_SEND);
		rdmadev_poller_run_once(poller);
		rdmadev_progress(wired.dev, 0);
	}
	__atomic_store_n(&done, true, __ATOMIC_RELAXED);
	return pthread_join(churner, NULL);
}
