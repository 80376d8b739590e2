/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's operations: the messages that the application makes us send. */
#include "net/soft/cm.h"
#include "net/soft/link.h"
#include "queue/qp.h"

#define FIRST_FREE_PORT 32768
#define FREE_PORTS 28232

/* What a request tells the peer about repeating its own messages: 15 times, 1.07 s apart. */
#define RESPONSE_TIMEOUT 18
#define CM_RETRIES 15
#define ACK_DELAY 15 /* 134 ms: an lcore may be busy elsewhere. */
#define RATE_10_GBPS 3

static int
open_cm(struct rdv_cm_manager *manager)
{
	struct rdv_soft_cm *cm = rdv_alloc("a connection manager", sizeof(*cm), 0, SOCKET_ID_ANY);
	int ret;

	if (cm == NULL)
		return -ENOMEM;
	cm->manager = manager;
	cm->device = manager->dev->priv;
	TAILQ_INIT(&cm->resending);
	TAILQ_INIT(&cm->released);
	for (size_t i = 0; i < RTE_DIM(cm->turns); i++)
		TAILQ_INIT(&cm->turns[i].waiting);
	manager->priv = cm;
	ret = rdv_soft_random(&cm->hash_seed, sizeof(cm->hash_seed));
	if (ret == 0)
		ret = rdv_soft_mailbox_open(manager, &cm->mailbox);
	if (ret != 0)
		rte_free(cm);
	return ret;
}

static void
close_cm(struct rdv_cm_manager *manager)
{
	struct rdv_soft_cm *cm = manager->priv;

	while (!TAILQ_EMPTY(&cm->released))
		rdv_soft_exchange_free(cm, TAILQ_FIRST(&cm->released));
	rdv_soft_mailbox_close(cm->mailbox);
	rte_free(cm);
}

static bool
run(struct rdv_cm_manager *manager, bool tick)
{
	struct rdv_soft_cm *cm = manager->priv;
	bool busy = rdv_soft_mailbox_run(cm->mailbox);

	if (tick)
		rdv_soft_exchanges_tick(cm);
	return busy || !TAILQ_EMPTY(&cm->resending);
}

static void
woken(struct rdv_cm_manager *manager)
{
	rdv_soft_mailbox_woken(((struct rdv_soft_cm *)manager->priv)->mailbox);
}

/* "::" stands for every address, and "0.0.0.0" for every one of IPv4. */
static bool
covers(const struct rdmadev_gid *bound, const struct rdmadev_gid *ip)
{
	if (!rdv_cm_ip_is_any(bound))
		return rdv_soft_gid_equal(bound, ip);
	return !rdv_soft_gid_is_ipv4(bound) || rdv_soft_gid_is_ipv4(ip);
}

struct rdmadev_listener *
rdv_soft_cm_listener(const struct rdv_soft_cm *cm, const struct rdmadev_cm_addr *addr)
{
	struct rdmadev_listener *listener;

	TAILQ_FOREACH(listener, &cm->manager->listeners, link) {
		const struct rdmadev_cm_addr *bound = &listener->attr.addr;

		if (bound->port == addr->port &&
		    (covers(&bound->ip, &addr->ip) || covers(&addr->ip, &bound->ip)))
			break;
	}
	return listener;
}

static uint16_t
next_port(struct rdv_soft_cm *cm)
{
	cm->next_port = (cm->next_port + 1) % FREE_PORTS;
	return FIRST_FREE_PORT + cm->next_port;
}

static struct rdmadev_gid
own_ip(const struct rdv_soft_device *device, const struct rdmadev_gid *like)
{
	return rdv_soft_gid_is_ipv4(like) ? device->ipv4.gid : device->ipv6.gid;
}

static int
check_own(const struct rdv_soft_device *device, const struct rdmadev_cm_addr *addr)
{
	struct rdmadev_gid own = own_ip(device, &addr->ip);

	if (rdv_cm_ip_is_any(&addr->ip) || rdv_soft_gid_equal(&addr->ip, &own))
		return 0;
	return rdv_cm_foreign_address(device->dev, addr);
}

static int
start_listening(struct rdmadev_listener *listener)
{
	struct rdv_soft_cm *cm = listener->cm->manager->priv;
	struct rdmadev_cm_addr *addr = &listener->attr.addr;
	const char *name = cm->device->dev->info.name;
	unsigned int tries = addr->port == 0 ? FREE_PORTS : 0;
	char text[RDMADEV_CM_ADDR_TEXT];
	int ret = check_own(cm->device, addr);

	if (ret != 0)
		return ret;
	while (tries-- != 0 && (addr->port == 0 || rdv_soft_cm_listener(cm, addr) != NULL))
		addr->port = next_port(cm);
	if (rdv_soft_cm_listener(cm, addr) != NULL)
		return rdv_fail(EADDRINUSE, "%s already has a listener on %s", name,
				rdmadev_cm_addr_text(addr, text));
	return 0;
}

void
rdv_soft_cm_head(struct cm_message *message, enum cm_attribute attribute, rte_be64_t transaction,
		 rte_be32_t own_id, rte_be32_t peer_id)
{
	memset(message, 0, sizeof(*message));
	message->base_version = CM_BASE_VERSION;
	message->class = CM_CLASS;
	message->class_version = CM_CLASS_VERSION;
	message->method = CM_METHOD_SEND;
	message->transaction = transaction;
	message->attribute = rte_cpu_to_be_16(attribute);
	message->sender_id = own_id;
	message->receiver_id = peer_id;
}

struct cm_message *
rdv_soft_cm_begin(struct rdv_soft_exchange *exchange, enum cm_attribute attribute)
{
	rdv_soft_cm_head(&exchange->last, attribute, exchange->transaction, exchange->own_id,
			 exchange->peer_id);
	return &exchange->last;
}

static rte_be64_t
guid_of(const struct rdmadev_conn *conn)
{
	return rte_cpu_to_be_64(conn->manager->dev->info.guid);
}

static struct rdmadev_gid
ip_field(struct rdmadev_gid ip)
{
	if (rdv_soft_gid_is_ipv4(&ip))
		memset(&ip, 0, offsetof(struct rdv_soft_mapped, ipv4));
	return ip;
}

static void
write_request(const struct rdmadev_conn *conn, struct cm_req *req)
{
	const struct rdmadev_conn_info *terms = &conn->info;

	req->service_id = rte_cpu_to_be_64(CM_SERVICE_TCP + terms->peer.port);
	req->guid = guid_of(conn);
	req->qp_num = cm_u24_of(terms->qp->attr.qp_num);
	req->responder_resources = terms->responder_reads;
	req->initiator_depth = terms->initiator_reads;
	req->remote_response_timeout = req->local_response_timeout = RESPONSE_TIMEOUT;
	/* Each side names the PSN that it expects, and the other starts from there. */
	req->psn = cm_u24_of(terms->qp->first_psn);
	req->retries = terms->retries;
	req->rnr_retries = conn->peer_rnr_retries;
	req->pkey = RTE_BE16(ROCE_DEFAULT_PKEY);
	req->mtu = cm_mtu_code(terms->mtu);
	req->srq = terms->qp->attr.srq != NULL;
	req->cm_retries = CM_RETRIES;

	req->primary.local_lid = req->primary.remote_lid = RTE_BE16(CM_PERMISSIVE_LID);
	req->primary.local_gid = terms->local.ip;
	req->primary.remote_gid = terms->peer.ip;
	req->primary.flow_label_and_rate = RTE_BE32(RATE_10_GBPS);
	req->primary.traffic_class = terms->tos;
	req->primary.hop_limit = RDV_DEFAULT_HOP_LIMIT;
	req->primary.ack_timeout = terms->ack_timeout;

	req->ip.ip_version = rdv_soft_gid_is_ipv4(&terms->peer.ip) ? 4 : 6;
	req->ip.source_port = rte_cpu_to_be_16(terms->local.port);
	req->ip.source = ip_field(terms->local.ip);
	req->ip.destination = ip_field(terms->peer.ip);
	memcpy(req->data, conn->own_data.bytes, sizeof(req->data));
}

int
rdv_soft_cm_request(struct rdmadev_conn *conn)
{
	struct rdv_soft_cm *cm = conn->manager->priv;
	struct rdv_soft_exchange *exchange;
	int ret = rdv_soft_exchange_new(cm, &conn->path, 0, &exchange);

	if (ret != 0)
		return ret;
	exchange->conn = conn;
	exchange->qp_num = conn->info.qp->attr.qp_num;
	conn->priv = exchange;
	write_request(conn, &rdv_soft_cm_begin(exchange, CM_REQ)->req);
	rdv_soft_exchange_say(cm, exchange, RDV_SOFT_REQ_SENT);
	return 0;
}

static int
start_connecting(struct rdmadev_conn *conn)
{
	struct rdv_soft_cm *cm = conn->manager->priv;
	struct rdmadev_conn_info *terms = &conn->info;
	int ret = check_own(cm->device, &terms->local);

	if (ret != 0)
		return ret;
	if (terms->tos == 0)
		terms->tos = cm->device->traffic_class;
	conn->path = (struct rdmadev_address){
		.gid = terms->peer.ip, .port = terms->port, .traffic_class = terms->tos};
	if (rdv_soft_address_check(cm->device, &conn->path) != 0) {
		rdv_conn_failed(conn, -EHOSTUNREACH);
		return 0;
	}
	terms->local = (struct rdmadev_cm_addr){own_ip(cm->device, &terms->peer.ip), next_port(cm)};
	return rdv_soft_cm_request(conn);
}

static void
disconnect(struct rdmadev_conn *conn)
{
	struct rdv_soft_exchange *exchange = conn->priv;

	exchange->transaction = ~(rte_be64_t)exchange->own_id;
	rdv_soft_cm_begin(exchange, CM_DREQ)->dreq.remote_qp_num =
		cm_u24_of(conn->info.peer_qp_num);
	rdv_soft_exchange_say(conn->manager->priv, exchange, RDV_SOFT_DREQ_SENT);
}

void
rdv_soft_cm_take_peer_qp(struct rdmadev_conn *conn)
{
	struct rdv_soft_exchange *stale =
		rdv_soft_exchange_claim(conn->manager->priv, conn->priv, conn->info.peer_qp_num);

	if (stale == NULL || stale->stage != RDV_SOFT_CONNECTED)
		return;
	disconnect(stale->conn);
	rdv_conn_failed(stale->conn, -ECONNRESET);
}

static int
send_reply(struct rdmadev_conn *conn)
{
	const struct rdmadev_qp *qp = conn->info.qp;
	struct rdv_soft_exchange *exchange = conn->priv;
	struct cm_rep *rep = &rdv_soft_cm_begin(exchange, CM_REP)->rep;

	rdv_soft_cm_take_peer_qp(conn);
	exchange->qp_num = qp->attr.qp_num;
	rep->qp_num = cm_u24_of(qp->attr.qp_num);
	rep->psn = cm_u24_of(conn->recv_psn);
	rep->responder_resources = conn->info.responder_reads;
	rep->initiator_depth = conn->info.initiator_reads;
	rep->ack_delay = ACK_DELAY;
	rep->rnr_retries = conn->peer_rnr_retries;
	rep->srq = qp->attr.srq != NULL;
	rep->guid = guid_of(conn);
	memcpy(rep->data, conn->own_data.bytes, sizeof(rep->data));
	rdv_soft_exchange_say(conn->manager->priv, exchange, RDV_SOFT_REP_SENT);
	return 0;
}

static void
confirm(struct rdmadev_conn *conn)
{
	rdv_soft_exchange_enter(conn->manager->priv, conn->priv, RDV_SOFT_CONNECTED);
}

static void
refuse(struct rdmadev_conn *conn, enum rdmadev_cm_reason reason)
{
	struct rdv_soft_exchange *exchange = conn->priv;
	struct cm_rej *rej = &rdv_soft_cm_begin(exchange, CM_REJ)->rej;

	if (exchange->stage == RDV_SOFT_REQ_TAKEN)
		rej->answers = CM_ANSWERS_REQ;
	else if (exchange->stage == RDV_SOFT_REQ_SENT && exchange->peer_id != 0)
		rej->answers = CM_ANSWERS_REP;
	else
		rej->answers = CM_ANSWERS_OTHER;
	rej->reason = rte_cpu_to_be_16(reason);
	/* By this the peer finds a request whose reply we have not seen. */
	if (reason == RDMADEV_CM_REASON_TIMEOUT) {
		rej->info_length = sizeof(rej->info.guid);
		rej->info.guid = guid_of(conn);
	}
	if (exchange->stage == RDV_SOFT_REQ_TAKEN)
		memcpy(rej->data, conn->own_data.bytes, sizeof(rej->data));
	rdv_soft_exchange_say(conn->manager->priv, exchange, RDV_SOFT_REJ_SENT);
}

static void
release(struct rdmadev_conn *conn)
{
	rdv_soft_exchange_release(conn->manager->priv, conn->priv);
}

const struct rdv_cm_ops rdv_soft_cm_ops = {
	.open = open_cm,
	.close = close_cm,
	.run = run,
	.woken = woken,
	.listen = start_listening,
	.connect = start_connecting,
	.accept = send_reply,
	.confirm = confirm,
	.refuse = refuse,
	.disconnect = disconnect,
	.release = release,
};
