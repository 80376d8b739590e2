/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Connections through librdmacm. Its QP calls would need its own context, so the identifiers have
 * no QP: the kernel says what the QP's attributes should be, and the library applies them.
 */
#include <fcntl.h>
#include <string.h>

#include <rdma/rdma_cma.h>

#include "cm/cm.h"
#include "net/verbs/verbs.h"

#define EVENTS_IN_A_RUN 64
#define IPV4_OFFSET 12
#define MTU_UNIT 128u /* Verbs' codes 1 to 5 stand for 256 to 4096 bytes. */

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

static union socket_address
to_socket(const struct rdmadev_cm_addr *addr)
{
	union socket_address to = {
		.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(addr->port)}};

	if (rdv_gid_is_ipv4(&addr->ip)) {
		to.ipv4.sin_family = AF_INET;
		memcpy(&to.ipv4.sin_addr, &addr->ip.bytes[IPV4_OFFSET], sizeof(to.ipv4.sin_addr));
	} else {
		memcpy(&to.ipv6.sin6_addr, &addr->ip, sizeof(addr->ip));
	}
	return to;
}

static struct rdmadev_cm_addr
from_socket(const struct sockaddr *address)
{
	const union socket_address *from = (const union socket_address *)address;
	struct rdmadev_cm_addr addr = {{{[10] = 0xff, [11] = 0xff}}, ntohs(from->ipv4.sin_port)};

	if (address->sa_family == AF_INET)
		memcpy(&addr.ip.bytes[IPV4_OFFSET], &from->ipv4.sin_addr, sizeof(struct in_addr));
	else
		memcpy(&addr.ip, &from->ipv6.sin6_addr, sizeof(addr.ip));
	return addr;
}

static int
refused(const char *action)
{
	int error = errno != 0 ? errno : EIO;

	return rdv_fail(error, "the kernel's connection manager could not %s: %s", action,
			strerror(error));
}

static int
open_cm(struct rdv_cm_manager *manager)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (channel == NULL)
		return rdv_fail(ENOTSUP,
				"the kernel's connection manager cannot be opened (%s); load the "
				"module rdma_ucm, and check access to /dev/infiniband/rdma_cm",
				strerror(errno));
	fcntl(channel->fd, F_SETFL, O_NONBLOCK);
	manager->priv = channel;
	manager->input_fd = channel->fd;
	return 0;
}

static void
close_cm(struct rdv_cm_manager *manager)
{
	rdma_destroy_event_channel(manager->priv);
}

static bool
is_on_adapter(const struct rdv_cm_manager *manager, const struct rdma_cm_id *id)
{
	return id->verbs != NULL &&
	       strcmp(ibv_get_device_name(id->verbs->device), manager->dev->adapter.name) == 0;
}

static int
bind_address(const struct rdv_cm_manager *manager, struct rdma_cm_id *id,
	     const struct rdmadev_cm_addr *addr)
{
	union socket_address address = to_socket(addr);
	union socket_address any_port = to_socket(&(struct rdmadev_cm_addr){.ip = addr->ip});
	int error = rdma_bind_addr(id, &address.any) == 0 ? 0 : errno;
	char text[RDMADEV_CM_ADDR_TEXT];

	/* The kernel also says EADDRNOTAVAIL if one of the two listeners is on every address. */
	if (error == EADDRINUSE ||
	    (error == EADDRNOTAVAIL && rdma_bind_addr(id, &any_port.any) == 0))
		return rdv_fail(EADDRINUSE, "%s already has a listener",
				rdmadev_cm_addr_text(addr, text));
	if (error != 0 && error != ENODEV && error != EADDRNOTAVAIL)
		return refused("bind that address");
	if (error != 0 || (!rdv_cm_ip_is_any(&addr->ip) && !is_on_adapter(manager, id)))
		return rdv_cm_foreign_address(manager->dev, addr);
	return 0;
}

static int
bind_listener(struct rdmadev_listener *listener, struct rdma_cm_id *id)
{
	struct rdmadev_cm_addr *addr = &listener->attr.addr;
	int one_family = rdv_gid_is_ipv4(&addr->ip), ret;

	if (rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &one_family,
			    sizeof(one_family)) != 0)
		return refused("choose the versions of IP");
	ret = bind_address(listener->cm->manager, id, addr);
	if (ret != 0)
		return ret;
	if (rdma_listen(id, (int)listener->attr.backlog) != 0)
		return refused("listen");
	addr->port = ntohs(rdma_get_src_port(id));
	return 0;
}

/* Its identifier has no context, which tells it from a connection's. */
static int
start_listening(struct rdmadev_listener *listener)
{
	struct rdma_cm_id *id;
	int ret;

	if (rdma_create_id(listener->cm->manager->priv, &id, NULL, RDMA_PS_TCP) != 0)
		return refused("create a listener");
	ret = bind_listener(listener, id);
	if (ret != 0)
		rdma_destroy_id(id);
	listener->priv = id;
	return ret;
}

static void
stop_listening(struct rdmadev_listener *listener)
{
	rdma_destroy_id(listener->priv);
}

static int
set_byte(struct rdma_cm_id *id, int option, uint8_t value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value));
}

/* Ends a connection that the kernel finds no way for. */
static void
give_up(struct rdmadev_conn *conn, int error)
{
	char text[RDMADEV_CM_ADDR_TEXT];

	rdv_explain("%s finds no way to %s: %s", conn->manager->dev->info.name,
		    rdmadev_cm_addr_text(&conn->info.peer, text), strerror(error));
	rdv_conn_failed(conn, error == ETIMEDOUT ? -ETIMEDOUT : -EHOSTUNREACH);
}

static int
patience_ms(const struct rdmadev_conn *conn)
{
	return (int)RTE_MIN(conn->timeout_ms, (uint32_t)INT32_MAX);
}

static int
start_connecting(struct rdmadev_conn *conn)
{
	union socket_address peer = to_socket(&conn->info.peer);
	struct rdma_cm_id *id;
	int ret = 0;

	if (rdma_create_id(conn->manager->priv, &id, conn, RDMA_PS_TCP) != 0)
		return refused("create a connection");
	conn->priv = id;
	if (set_byte(id, RDMA_OPTION_ID_ACK_TIMEOUT, conn->info.ack_timeout) != 0 ||
	    (conn->info.tos != 0 && set_byte(id, RDMA_OPTION_ID_TOS, conn->info.tos) != 0))
		return refused("set the ACK timeout and ToS");
	if (!rdv_cm_ip_is_any(&conn->info.local.ip))
		ret = bind_address(conn->manager, id, &conn->info.local);
	if (ret == 0 && rdma_resolve_addr(id, NULL, &peer.any, patience_ms(conn)) != 0)
		give_up(conn, errno);
	return ret;
}

static struct rdma_conn_param
own_terms(const struct rdmadev_conn *conn)
{
	return (struct rdma_conn_param){
		.private_data = conn->own_data.bytes,
		.private_data_len = (uint8_t)conn->own_data.length,
		.responder_resources = conn->info.responder_reads,
		.initiator_depth = conn->info.initiator_reads,
		.retry_count = conn->info.retries,
		.rnr_retry_count = conn->peer_rnr_retries,
		.srq = conn->info.qp->attr.srq != NULL,
		.qp_num = conn->info.qp->attr.qp_num,
	};
}

/* Until a request is accepted, the kernel raises no event for it. */
static bool
is_withdrawn(const struct rdmadev_conn *conn)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR};
	int mask;

	return rdma_init_qp_attr(conn->priv, &attr, &mask) != 0;
}

static int
send_reply(struct rdmadev_conn *conn)
{
	struct rdma_conn_param terms = own_terms(conn);

	if (is_withdrawn(conn))
		return -ECONNRESET;
	return rdma_accept(conn->priv, &terms) == 0 ? 0 : refused("accept");
}

static void
confirm(struct rdmadev_conn *conn)
{
	rdma_notify(conn->priv, IBV_EVENT_COMM_EST);
}

/* In any other state, destroying the identifier makes the kernel say what is right. */
static void
refuse(struct rdmadev_conn *conn, enum rdmadev_cm_reason reason __rte_unused)
{
	if (conn->info.state == RDMADEV_CONN_REQUESTED)
		rdma_reject(conn->priv, conn->own_data.bytes, (uint8_t)conn->own_data.length);
}

/* If this fails, the peer's own request has come first, and its event waits. */
static void
disconnect(struct rdmadev_conn *conn)
{
	rdma_disconnect(conn->priv);
}

static void
release(struct rdmadev_conn *conn)
{
	rdma_destroy_id(conn->priv);
}

/* An event that has been acknowledged, so that its identifier can be destroyed. */
struct event {
	struct rdma_cm_event what;
	struct rdv_private_data data;
};

static bool
read_offer(const struct event *event, struct rdv_cm_offer *offer)
{
	struct ibv_qp_attr rtr = {.qp_state = IBV_QPS_RTR}, rts = {.qp_state = IBV_QPS_RTS};
	const struct rdma_conn_param *terms = &event->what.param.conn;
	const struct ibv_ah_attr *way = &rtr.ah_attr;
	struct rdma_cm_id *id = event->what.id;
	int mask;

	if (rdma_init_qp_attr(id, &rtr, &mask) != 0 || rdma_init_qp_attr(id, &rts, &mask) != 0)
		return false;
	*offer = (struct rdv_cm_offer){
		.local = from_socket(rdma_get_local_addr(id)),
		.peer = from_socket(rdma_get_peer_addr(id)),
		.path = {.lid = way->dlid,
			 .port = id->port_num,
			 .sl = way->sl,
			 .traffic_class = way->grh.traffic_class,
			 .hop_limit = way->grh.hop_limit,
			 .has_gid_index = way->is_global != 0,
			 .gid_index = way->grh.sgid_index},
		.peer_qp_num = rtr.dest_qp_num,
		.send_psn = rts.sq_psn & RDMADEV_PSN_MAX,
		.recv_psn = rtr.rq_psn & RDMADEV_PSN_MAX,
		.mtu = (uint16_t)(MTU_UNIT << rtr.path_mtu),
		.responder_reads = terms->responder_resources,
		.initiator_reads = terms->initiator_depth,
		.rnr_retries = terms->rnr_retry_count,
		.retries = terms->retry_count,
		.ack_timeout = rts.timeout,
		.data = event->data.bytes,
		.data_length = event->data.length,
	};
	memcpy(&offer->path.gid, &way->grh.dgid, sizeof(offer->path.gid));
	return true;
}

/* A listener on every address also hears the requests for other adapters. */
static void
take_request(struct rdv_cm_manager *manager, const struct event *event)
{
	struct rdma_cm_id *id = event->what.id;
	struct rdmadev_listener *listener;
	struct rdv_cm_offer offer;

	TAILQ_FOREACH(listener, &manager->listeners, link)
		if (listener->priv == event->what.listen_id)
			break;
	if (listener != NULL && is_on_adapter(manager, id) && rdv_listener_admits(listener) &&
	    read_offer(event, &offer))
		id->context = rdv_conn_requested(listener, &offer);
	if (id->context != NULL) {
		((struct rdmadev_conn *)id->context)->priv = id;
		return;
	}
	rdma_reject(id, NULL, 0);
	rdma_destroy_id(id);
}

static void
take_address(struct rdmadev_conn *conn, struct rdma_cm_id *id)
{
	char text[RDMADEV_CM_ADDR_TEXT];

	conn->info.local = from_socket(rdma_get_local_addr(id));
	if (!is_on_adapter(conn->manager, id) || id->port_num != conn->info.port) {
		rdv_explain("the route to %s leads through port %u of %s, not port %u of %s; give "
			    "a source address",
			    rdmadev_cm_addr_text(&conn->info.peer, text), id->port_num,
			    ibv_get_device_name(id->verbs->device), conn->info.port,
			    conn->manager->dev->info.name);
		rdv_conn_failed(conn, -EHOSTUNREACH);
	} else if (rdma_resolve_route(id, patience_ms(conn)) != 0) {
		give_up(conn, errno);
	}
}

static void
take_route(struct rdmadev_conn *conn, struct rdma_cm_id *id)
{
	struct rdma_conn_param terms = own_terms(conn);

	if (rdma_connect(id, &terms) != 0)
		rdv_conn_failed(conn, refused("connect"));
}

/* Where a call fails, the peer has hung up meanwhile, and the event that says so follows. */
static void
take_reply(struct rdmadev_conn *conn, const struct event *event)
{
	struct rdv_cm_offer offer;

	if (!read_offer(event, &offer))
		return;
	conn->info.tos = offer.path.traffic_class;
	if (rdv_conn_replied(conn, &offer) && rdma_establish(event->what.id) == 0)
		rdv_conn_established(conn);
}

static void
take_for_conn(struct rdmadev_conn *conn, const struct event *event)
{
	int status = event->what.status;

	switch (event->what.event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		take_address(conn, event->what.id);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		take_route(conn, event->what.id);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		give_up(conn, status < 0 ? -status : EHOSTUNREACH);
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		take_reply(conn, event);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		rdv_conn_established(conn);
		break;
	case RDMA_CM_EVENT_REJECTED:
		rdv_conn_rejected(conn, (uint16_t)status, event->data.bytes, event->data.length);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		rdma_disconnect(event->what.id);
		rdv_conn_disconnected(conn);
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		rdv_conn_failed(conn, status < 0 ? status : -EIO);
		break;
	default:
		break;
	}
}

/* Looks at one unanswered request, so that a long backlog costs no more than a short one. */
static void
look_for_withdrawal(struct rdmadev_listener *listener)
{
	struct rdmadev_conn *conn = TAILQ_FIRST(&listener->requests);

	if (conn == NULL)
		return;
	TAILQ_REMOVE(&listener->requests, conn, request_link);
	TAILQ_INSERT_TAIL(&listener->requests, conn, request_link);
	if (is_withdrawn(conn))
		rdv_conn_rejected(conn, RDMADEV_CM_REASON_TIMEOUT, NULL, 0);
}

static bool
run(struct rdv_cm_manager *manager, bool tick)
{
	struct rdmadev_listener *listener;
	struct rdma_cm_event *next;
	bool unanswered = false;

	for (unsigned int i = 0;
	     i < EVENTS_IN_A_RUN && rdma_get_cm_event(manager->priv, &next) == 0; i++) {
		struct event event = {.what = *next};

		rdv_private_data_set(&event.data, next->param.conn.private_data,
				     next->param.conn.private_data_len);
		rdma_ack_cm_event(next);
		if (event.what.event == RDMA_CM_EVENT_CONNECT_REQUEST)
			take_request(manager, &event);
		else if (event.what.id->context != NULL)
			take_for_conn(event.what.id->context, &event);
	}
	TAILQ_FOREACH(listener, &manager->listeners, link) {
		if (tick)
			look_for_withdrawal(listener);
		unanswered |= listener->request_count != 0;
	}
	return unanswered;
}

const struct rdv_cm_ops rdv_verbs_cm_ops = {
	.open = open_cm,
	.close = close_cm,
	.run = run,
	.listen = start_listening,
	.unlisten = stop_listening,
	.connect = start_connecting,
	.accept = send_reply,
	.confirm = confirm,
	.refuse = refuse,
	.disconnect = disconnect,
	.release = release,
};
