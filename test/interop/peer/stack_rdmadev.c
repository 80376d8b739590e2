/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer on rdmadev. Its arguments start with EAL's, "--" and the device. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_eal.h>
#include <rte_errno.h>

#include <rdmadev.h>
#include <rdmadev_soft.h>

#include "stack.h"

#define PATIENCE_MS 100000
#define REMOTE_ACCESS                                                                              \
	(RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_REMOTE_READ | RDMADEV_ACCESS_REMOTE_ATOMIC)

static struct rdmadev *dev;
static struct rdmadev_pd *pd;
static struct rdmadev_mr *mr, *revocable;
static struct rdmadev_cm *cm;
static struct rdmadev_cq *cq;
static struct rdmadev_qp *qp;
static struct rdmadev_conn *conn;
static void *start;
static bool unannounced; /* There is a QP, and no event has said what became of it. */

static void
check(int ret)
{
	if (ret != 0)
		errx(1, "%s", rdmadev_last_error());
}

static bool
is_soft(void)
{
	return rdmadev_info(dev)->engines != 0;
}

int
stack_open(int argc, char **argv, void *memory, size_t bytes)
{
	int taken = rte_eal_init(argc, argv) + 1;

	if (taken <= 0 || taken == argc)
		errx(2, "EAL's options, \"--\" and a device must come first");
	check(rdmadev_open(argv[taken], &dev));
	check(rdmadev_pd_create(dev, &pd));
	check(rdmadev_mr_register(pd, memory, bytes, REMOTE_ACCESS, &mr));
	check(rdmadev_cm_create(dev, &cm));
	start = memory;
	return taken;
}

void
stack_close(void)
{
	check(rdmadev_cm_destroy(cm));
	check(rdmadev_mr_deregister(mr));
	check(rdmadev_pd_destroy(pd));
	check(rdmadev_close(dev));
	rte_eal_cleanup();
}

void
stack_listen(uint16_t port)
{
	struct rdmadev_listener *listener;

	check(rdmadev_listen(cm, &(struct rdmadev_listen_attr){.addr.port = port}, &listener));
}

struct keys
stack_create_qp(void)
{
	struct rdmadev_qp_attr attr = {
		.send_depth = QUEUE_DEPTH,
		.recv_depth = QUEUE_DEPTH,
		.max_send_sge = MAX_SGE,
		.max_recv_sge = MAX_SGE,
		.max_inline = MAX_INLINE,
		.access = REMOTE_ACCESS,
	};

	check(rdmadev_cq_create(dev, &(struct rdmadev_cq_attr){.size = rdmadev_qp_cq_room(&attr)},
				&cq));
	attr.send_cq = attr.recv_cq = cq;
	check(rdmadev_qp_create(pd, &attr, &qp));
	unannounced = true;
	if (is_soft())
		check(rdmadev_mr_register(
			pd, start, 1, RDMADEV_ACCESS_REMOTE_READ | RDMADEV_ACCESS_REMOTE_INVALIDATE,
			&revocable));
	return (struct keys){rdmadev_mr_lkey(mr, start), rdmadev_mr_rkey(mr, start),
			     is_soft() ? rdmadev_mr_rkey(revocable, start) : 0};
}

void
stack_destroy_qp(void)
{
	check(rdmadev_conn_destroy(conn));
	check(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD));
	check(rdmadev_qp_destroy(qp));
	check(rdmadev_cq_destroy(cq));
	check(rdmadev_mr_deregister(revocable));
}

static struct rdmadev_conn_params
conn_params(struct terms terms, const void *data, uint16_t length)
{
	return (struct rdmadev_conn_params){
		.private_data = data,
		.private_len = length,
		.responder_reads = terms.responder_reads,
		.initiator_reads = terms.initiator_reads,
		.retries = terms.retries,
		.ack_timeout = terms.ack_timeout,
		.tos = terms.tos,
		.timeout_ms = PATIENCE_MS,
	};
}

void
stack_connect(const char *ip, uint16_t port, struct terms terms, const void *data)
{
	struct rdmadev_conn_params params = conn_params(terms, data, CONNECT_DATA);
	struct rdmadev_cm_addr peer;

	check(rdmadev_cm_addr_parse(ip, port, &peer));
	check(rdmadev_connect(cm, qp, &peer, &params, &conn));
}

void
stack_confirm(void)
{
}

void
stack_accept(void *request, struct terms terms, const void *data)
{
	struct rdmadev_conn_params params = conn_params(terms, data, ACCEPT_DATA);

	conn = request;
	check(rdmadev_accept(conn, qp, &params));
}

void
stack_reject(void *request, const void *data)
{
	check(rdmadev_reject(request, data, REJECT_DATA));
}

void
stack_disconnect(void)
{
	check(rdmadev_disconnect(conn));
}

bool
stack_news(struct news *news)
{
	static const enum news_type types[] = {
		[RDMADEV_CM_REQUEST] = NEWS_REQUEST,
		[RDMADEV_CM_ESTABLISHED] = NEWS_ESTABLISHED,
		[RDMADEV_CM_DISCONNECTED] = NEWS_DISCONNECTED,
		[RDMADEV_CM_REJECTED] = NEWS_REJECTED,
	};
	struct rdmadev_cm_event event;
	struct rdmadev_conn_info info;
	char text[128];

	if (unannounced && stack_poll(&(struct ibv_wc){0}))
		errx(1, "a completion came before the connection was announced");
	if (rdmadev_cm_poll(cm, &event, 1) == 0)
		return false;
	unannounced = false;
	if (event.error != 0 && event.type != RDMADEV_CM_REJECTED)
		errx(1, "%s", rdmadev_cm_event_text(&event, text, sizeof(text)));
	rdmadev_conn_info(event.conn, &info);
	*news = (struct news){
		.type = types[event.type],
		.conn = event.conn,
		.reason = event.reason,
		.terms = {info.responder_reads, info.initiator_reads, info.retries,
			  info.ack_timeout, info.tos},
	};
	memcpy(news->data, event.private_data, event.private_len);
	return true;
}

static struct rdmadev_sge
sge_of(const struct ibv_sge *list, int count, int i)
{
	return i < count ? (struct rdmadev_sge){list[i].addr, list[i].length, list[i].lkey}
			 : (struct rdmadev_sge){0};
}

void
stack_post_send(struct ibv_send_wr *wr)
{
	struct rdmadev_sge second = sge_of(wr->sg_list, wr->num_sge, 1);
	struct rdmadev_send_wr ours = {
		.wr_id = wr->wr_id,
		.opcode = wr->opcode,
		.flags = (uint8_t)wr->send_flags,
		.imm = wr->opcode == IBV_WR_SEND_WITH_INV ? wr->invalidate_rkey
							  : rte_be_to_cpu_32(wr->imm_data),
		.sge = sge_of(wr->sg_list, wr->num_sge, 0),
		.num_more = wr->num_sge > 1,
		.more = &second,
		.remote_addr = wr->wr.rdma.remote_addr,
		.rkey = wr->wr.rdma.rkey,
	};

	if (ours.opcode == RDMADEV_WR_COMPARE_SWAP || ours.opcode == RDMADEV_WR_FETCH_ADD) {
		ours.compare_add = wr->wr.atomic.compare_add;
		ours.swap = wr->wr.atomic.swap;
		ours.rkey = wr->wr.atomic.rkey;
	}
	if (rdmadev_post_send_burst(qp, &ours, 1) != 1)
		errx(1, "cannot post request %" PRIu64 ": %s", ours.wr_id, rte_strerror(rte_errno));
}

void
stack_post_recv(struct ibv_recv_wr *wr)
{
	struct rdmadev_sge second = sge_of(wr->sg_list, wr->num_sge, 1);
	struct rdmadev_recv_wr ours = {wr->wr_id, sge_of(wr->sg_list, wr->num_sge, 0), &second,
				       wr->num_sge > 1};

	if (rdmadev_post_recv_burst(qp, &ours, 1) != 1)
		errx(1, "cannot post a receive: %s", rte_strerror(rte_errno));
}

bool
stack_poll(struct ibv_wc *wc)
{
	struct rdmadev_wc ours;

	/* The peer may repeat its reply, if our confirmation was lost. */
	rdmadev_cm_poll(cm, &(struct rdmadev_cm_event){0}, 0);
	if (!rdmadev_cq_poll_one(cq, &ours))
		return false;
	*wc = (struct ibv_wc){
		.wr_id = ours.wr_id,
		.status = ours.status,
		.opcode = ours.opcode,
		.byte_len = ours.byte_len,
		.wc_flags = ours.flags,
		.imm_data = (ours.flags & RDMADEV_WC_WITH_INV) != 0 ? ours.invalidated_rkey
								    : rte_cpu_to_be_32(ours.imm),
	};
	return true;
}

void
stack_report(void)
{
	static const char *const names[] = {
		"injected_losses", "resent_packets", "duplicate_requests", "retry_rnr",
		"tx_rnr_naks",	   "drop_icrc",	     "drop_malformed",	   "drop_opcode",
	};

	for (size_t i = 0; is_soft() && i < RTE_DIM(names); i++) {
		uint64_t value;

		check(rdmadev_soft_counter(dev, names[i], &value));
		fprintf(stderr, "%s=%" PRIu64 "\n", names[i], value);
	}
}
