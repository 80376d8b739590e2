/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer on librdmacm and libibverbs, with the QP attributes that the kernel works out. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netdb.h>
#include <stdio.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "stack.h"

#define RESOLVE_MS 60000
#define RNR_FOR_EVER 7
/* Soft-RoCE gives the kernel's number for this flag, which is not libibverbs'. */
#define KERNEL_WC_WITH_INV (1 << 2)
#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define must(condition) ((condition) ? (void)0 : err(1, "%s", #condition))

static struct rdma_event_channel *channel;
static struct ibv_pd *pd;
static struct ibv_mr *mr;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mw *window;
static struct rdma_cm_id *id;

/* Of the connect that is under way. */
static struct rdma_conn_param asking;

int
stack_open(int argc __attribute__((unused)), char **argv __attribute__((unused)), void *memory,
	   size_t bytes)
{
	struct ibv_context **devices = rdma_get_devices(NULL);

	must(devices != NULL && devices[0] != NULL);
	must(channel = rdma_create_event_channel());
	must(fcntl(channel->fd, F_SETFL, O_NONBLOCK) == 0);
	must(pd = ibv_alloc_pd(devices[0]));
	must(mr = ibv_reg_mr(pd, memory, bytes,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND | REMOTE_ACCESS));
	return 0;
}

void
stack_close(void)
{
	must(ibv_dereg_mr(mr) == 0);
}

void
stack_listen(uint16_t port)
{
	struct sockaddr_in6 any = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
	struct rdma_cm_id *listener;

	must(rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) == 0);
	must(rdma_bind_addr(listener, (struct sockaddr *)&any) == 0);
	must(rdma_listen(listener, 0) == 0);
}

struct keys
stack_create_qp(void)
{
	struct ibv_qp_init_attr wanted = {
		.qp_type = IBV_QPT_RC,
		.cap = {QUEUE_DEPTH, QUEUE_DEPTH, MAX_SGE, MAX_SGE, MAX_INLINE},
	};
	struct ibv_qp_attr init = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = REMOTE_ACCESS};

	must(cq = ibv_create_cq(pd->context, 2 * QUEUE_DEPTH, NULL, NULL, 0));
	wanted.send_cq = wanted.recv_cq = cq;
	must(qp = ibv_create_qp(pd, &wanted));
	must(ibv_modify_qp(qp, &init,
			   IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS) ==
	     0);
	must(window = ibv_alloc_mw(pd, IBV_MW_TYPE_2));
	return (struct keys){mr->lkey, mr->rkey, ibv_inc_rkey(window->rkey)};
}

void
stack_destroy_qp(void)
{
	must(ibv_dealloc_mw(window) == 0);
	must(ibv_destroy_qp(qp) == 0);
	must(ibv_destroy_cq(cq) == 0);
	must(rdma_destroy_id(id) == 0);
}

static struct ibv_qp_attr
kernel_attr(struct rdma_cm_id *of, enum ibv_qp_state state, int *mask)
{
	struct ibv_qp_attr attr = {.qp_state = state};

	must(rdma_init_qp_attr(of, &attr, mask) == 0);
	return attr;
}

/* Only a window's key can be invalidated from afar, and only a QP in RTS can bind one. */
static void
start_qp(uint8_t initiator_reads)
{
	struct ibv_send_wr bind = {
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = {window,
			    ibv_inc_rkey(window->rkey),
			    {mr, (uintptr_t)mr->addr, mr->length, IBV_ACCESS_REMOTE_READ}},
	};
	int mask;
	struct ibv_qp_attr attr = kernel_attr(id, IBV_QPS_RTR, &mask);

	must(ibv_modify_qp(qp, &attr, mask) == 0);
	attr = kernel_attr(id, IBV_QPS_RTS, &mask);
	attr.max_rd_atomic = initiator_reads;
	must(ibv_modify_qp(qp, &attr, mask) == 0);
	stack_post_send(&bind);
}

static struct rdma_conn_param
conn_param(struct terms terms, const void *data, uint8_t length)
{
	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = length,
		.responder_resources = terms.responder_reads,
		.initiator_depth = terms.initiator_reads,
		.retry_count = terms.retries,
		.rnr_retry_count = RNR_FOR_EVER,
		.qp_num = qp->qp_num,
	};
}

void
stack_connect(const char *ip, uint16_t port, struct terms terms, const void *data)
{
	struct addrinfo hints = {.ai_flags = AI_NUMERICHOST}, *peer;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	must(getaddrinfo(ip, service, &hints, &peer) == 0);
	must(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0);
	must(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &terms.tos, 1) == 0);
	must(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &terms.ack_timeout,
			     1) == 0);
	must(rdma_resolve_addr(id, NULL, peer->ai_addr, RESOLVE_MS) == 0);
	freeaddrinfo(peer);
	asking = conn_param(terms, data, CONNECT_DATA);
}

void
stack_confirm(void)
{
	must(rdma_establish(id) == 0);
}

void
stack_accept(void *request, struct terms terms, const void *data)
{
	struct rdma_conn_param reply = conn_param(terms, data, ACCEPT_DATA);

	id = request;
	start_qp(terms.initiator_reads);
	must(rdma_accept(id, &reply) == 0);
}

void
stack_reject(void *request, const void *data)
{
	must(rdma_reject(request, data, REJECT_DATA) == 0);
	must(rdma_destroy_id(request) == 0);
}

void
stack_disconnect(void)
{
	must(ibv_modify_qp(qp, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE) == 0);
	must(rdma_disconnect(id) == 0);
}

static struct terms
terms_in(const struct rdma_cm_event *event)
{
	int mask;
	struct ibv_qp_attr rtr = kernel_attr(event->id, IBV_QPS_RTR, &mask);
	struct ibv_qp_attr rts = kernel_attr(event->id, IBV_QPS_RTS, &mask);

	return (struct terms){event->param.conn.responder_resources,
			      event->param.conn.initiator_depth, rts.retry_cnt, rts.timeout,
			      rtr.ah_attr.grh.traffic_class};
}

static bool
take_event(const struct rdma_cm_event *event, struct news *news)
{
	*news = (struct news){.type = NEWS_ESTABLISHED, .conn = event->id, .reason = event->status};
	if (event->param.conn.private_data != NULL)
		memcpy(news->data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		must(rdma_resolve_route(id, RESOLVE_MS) == 0);
		return false;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		must(rdma_connect(id, &asking) == 0);
		return false;
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		news->type = NEWS_REQUEST;
		news->terms = terms_in(event);
		return true;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		news->terms = terms_in(event);
		start_qp(news->terms.initiator_reads);
		return true;
	case RDMA_CM_EVENT_ESTABLISHED:
		return true;
	case RDMA_CM_EVENT_REJECTED:
		news->type = NEWS_REJECTED;
		return true;
	case RDMA_CM_EVENT_DISCONNECTED:
		news->type = NEWS_DISCONNECTED;
		stack_disconnect();
		return true;
	default:
		errx(1, "%s, status %d", rdma_event_str(event->event), event->status);
	}
}

bool
stack_news(struct news *news)
{
	struct rdma_cm_event *event;
	bool told;

	if (rdma_get_cm_event(channel, &event) != 0)
		return false;
	told = take_event(event, news);
	rdma_ack_cm_event(event);
	return told;
}

void
stack_post_send(struct ibv_send_wr *wr)
{
	must(ibv_post_send(qp, wr, &wr) == 0);
}

void
stack_post_recv(struct ibv_recv_wr *wr)
{
	must(ibv_post_recv(qp, wr, &wr) == 0);
}

bool
stack_poll(struct ibv_wc *wc)
{
	if (ibv_poll_cq(cq, 1, wc) != 1)
		return false;
	if ((wc->wc_flags & KERNEL_WC_WITH_INV) != 0)
		wc->wc_flags |= IBV_WC_WITH_INV;
	return true;
}

void
stack_report(void)
{
}
