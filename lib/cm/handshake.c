/* SPDX-License-Identifier: BSD-3-Clause */
/* A connection's states, and what each change does to its QP. */
#include <string.h>

#include <rte_bitops.h>
#include <rte_cycles.h>
#include <rte_malloc.h>

#include "cm/cm.h"
#include "queue/hold.h"
#include "queue/qp.h"

void
rdv_private_data_set(struct rdv_private_data *data, const void *bytes, uint16_t length)
{
	*data = (struct rdv_private_data){.length = RTE_MIN(length, sizeof(data->bytes))};
	if (data->length != 0)
		memcpy(data->bytes, bytes, data->length);
}

struct rdmadev_conn *
rdv_conn_new(struct rdmadev_cm *cm)
{
	struct rdmadev_conn *conn = rdv_alloc("a connection", sizeof(*conn), 0, SOCKET_ID_ANY);

	if (conn == NULL)
		return NULL;
	conn->manager = cm->manager;
	conn->cm = cm;
	cm->users++;
	TAILQ_INSERT_TAIL(&cm->manager->conns, conn, link);
	return conn;
}

void
rdv_conn_leave_listener(struct rdmadev_conn *conn)
{
	if (conn->listener == NULL)
		return;
	TAILQ_REMOVE(&conn->listener->requests, conn, request_link);
	conn->listener->request_count--;
	conn->listener = NULL;
}

void
rdv_conn_drop_qp(struct rdmadev_conn *conn)
{
	if (conn->info.qp == NULL)
		return;
	rdv_hold_end(conn->info.qp);
	conn->info.qp->conn = NULL;
	conn->info.qp = NULL;
}

void
rdv_conn_enter(struct rdmadev_conn *conn, enum rdmadev_conn_state state)
{
	if (conn->deadline != 0)
		TAILQ_REMOVE(&conn->manager->timed, conn, timed_link);
	conn->deadline = 0;
	if (state == RDMADEV_CONN_CONNECTING || state == RDMADEV_CONN_DISCONNECTING) {
		conn->deadline = rte_get_tsc_cycles() +
				 rdv_cm_cycles((uint64_t)conn->timeout_ms * US_PER_MS);
		TAILQ_INSERT_TAIL(&conn->manager->timed, conn, timed_link);
	}
	rdv_conn_leave_listener(conn);
	conn->info.state = state;
}

void
rdv_conn_free(struct rdmadev_conn *conn)
{
	if (conn->priv != NULL)
		conn->manager->ops->release(conn);
	rdv_conn_enter(conn, RDMADEV_CONN_CLOSED);
	rdv_conn_drop_qp(conn);
	rdv_conn_set_pending(conn, 0);
	TAILQ_REMOVE(&conn->manager->conns, conn, link);
	conn->cm->users--;
	rte_free(conn);
}

static void
announce(struct rdmadev_conn *conn, enum rdmadev_cm_event_type type)
{
	rdv_conn_set_pending(conn, conn->pending | RTE_BIT32(type));
}

int
rdv_conn_start_qp(struct rdmadev_conn *conn)
{
	const struct rdmadev_conn_info *terms = &conn->info;
	struct rdmadev_qp_params params = {
		.address = conn->path,
		.remote_qp_num = terms->peer_qp_num,
		.recv_psn = conn->recv_psn,
		.mtu = terms->mtu,
		.responder_reads = terms->responder_reads,
		.rnr_timer = RDV_DEFAULT_RNR_TIMER,
		.send_psn = conn->send_psn,
		.initiator_reads = terms->initiator_reads,
		.ack_timeout = terms->ack_timeout,
		.retries = terms->retries,
		.rnr_retries = terms->rnr_retries,
	};

	params.address.traffic_class = terms->tos;
	return rdmadev_qp_modify(terms->qp, RDMADEV_QP_RTS, &params);
}

static void
fail_qp(struct rdmadev_conn *conn)
{
	struct rdmadev_qp *qp = conn->info.qp;

	if (qp != NULL && rdv_qp_state(qp) != RDMADEV_QP_INIT &&
	    rdv_qp_state(qp) < RDMADEV_QP_ERROR)
		rdmadev_qp_modify(qp, RDMADEV_QP_ERROR, NULL);
}

/* A request of which the application never heard just vanishes. */
static void
end(struct rdmadev_conn *conn, enum rdmadev_cm_event_type type, int error)
{
	if (!conn->known) {
		rdv_conn_free(conn);
		return;
	}
	if (conn->info.state >= RDMADEV_CONN_ESTABLISHED)
		type = RDMADEV_CM_DISCONNECTED;
	fail_qp(conn);
	if (conn->priv != NULL)
		conn->manager->ops->release(conn);
	conn->priv = NULL;
	rdv_conn_enter(conn, RDMADEV_CONN_CLOSED);
	conn->error = error;
	announce(conn, type);
}

static void
break_off(struct rdmadev_conn *conn, enum rdmadev_cm_reason reason, int error)
{
	conn->manager->ops->refuse(conn, reason);
	end(conn, RDMADEV_CM_FAILED, error);
}

static void
take_offer(struct rdmadev_conn *conn, const struct rdv_cm_offer *offer)
{
	uint8_t most = conn->manager->dev->info.max_reads;
	struct rdmadev_conn_info *terms = &conn->info;

	terms->local = offer->local;
	terms->peer = offer->peer;
	terms->peer_qp_num = offer->peer_qp_num;
	terms->mtu = offer->mtu;
	terms->port = offer->path.port;
	terms->responder_reads = RTE_MIN(offer->responder_reads, most);
	terms->initiator_reads = RTE_MIN(offer->initiator_reads, most);
	terms->rnr_retries = offer->rnr_retries;
	conn->path = offer->path;
	conn->send_psn = offer->send_psn;
	conn->recv_psn = offer->recv_psn;
	rdv_private_data_set(&conn->peer_data, offer->data, offer->data_length);
}

bool
rdv_listener_admits(struct rdmadev_listener *listener)
{
	bool full = listener->request_count == listener->attr.backlog;

	listener->cm->manager->stats.turned_away += full;
	return !full;
}

struct rdmadev_conn *
rdv_conn_requested(struct rdmadev_listener *listener, const struct rdv_cm_offer *offer)
{
	struct rdv_cm_manager *manager = listener->cm->manager;
	struct rdmadev_conn *conn = rdv_conn_new(listener->cm);

	if (conn == NULL) {
		manager->stats.turned_away++;
		return NULL;
	}
	manager->stats.requests++;
	take_offer(conn, offer);
	conn->info.retries = offer->retries;
	conn->info.ack_timeout = offer->ack_timeout;
	conn->info.tos = offer->path.traffic_class;
	conn->info.context = listener->attr.context;
	conn->answerable = true;
	conn->listener = listener;
	TAILQ_INSERT_TAIL(&listener->requests, conn, request_link);
	listener->request_count++;
	announce(conn, RDMADEV_CM_REQUEST);
	return conn;
}

bool
rdv_conn_replied(struct rdmadev_conn *conn, const struct rdv_cm_offer *offer)
{
	uint8_t wanted = conn->info.initiator_reads;
	int ret;

	take_offer(conn, offer);
	conn->info.initiator_reads = RTE_MIN(conn->info.initiator_reads, wanted);
	ret = rdv_conn_start_qp(conn);
	if (ret != 0)
		break_off(conn, RDMADEV_CM_REASON_NO_RESOURCES, ret);
	return ret == 0;
}

void
rdv_conn_established(struct rdmadev_conn *conn)
{
	if (conn->info.state != RDMADEV_CONN_CONNECTING)
		return;
	rdv_wq_refuse(&conn->info.qp->sq, 0);
	conn->manager->stats.established++;
	rdv_conn_enter(conn, RDMADEV_CONN_ESTABLISHED);
	announce(conn, RDMADEV_CM_ESTABLISHED);
}

void
rdv_conn_disconnected(struct rdmadev_conn *conn)
{
	/* A peer that disconnects was connected, though its confirmation was lost. */
	if (conn->accepted)
		rdv_conn_established(conn);
	if (conn->info.state != RDMADEV_CONN_CLOSED)
		end(conn, RDMADEV_CM_FAILED,
		    conn->info.state >= RDMADEV_CONN_ESTABLISHED ? 0 : -ECONNRESET);
}

void
rdv_conn_rejected(struct rdmadev_conn *conn, uint16_t reason, const void *data, uint16_t length)
{
	conn->reason = reason;
	rdv_private_data_set(&conn->reject_data, data, length);
	end(conn, RDMADEV_CM_REJECTED,
	    conn->info.state >= RDMADEV_CONN_ESTABLISHED ? -ECONNRESET : -ECONNREFUSED);
}

void
rdv_conn_failed(struct rdmadev_conn *conn, int error)
{
	conn->manager->stats.timeouts += error == -ETIMEDOUT;
	end(conn, RDMADEV_CM_FAILED, error);
}

void
rdv_conn_hang_up(struct rdmadev_conn *conn)
{
	if (conn->info.state == RDMADEV_CONN_REQUESTED) {
		break_off(conn,
			  conn->known ? RDMADEV_CM_REASON_APPLICATION
				      : RDMADEV_CM_REASON_NO_LISTENER,
			  -ECANCELED);
	} else if (conn->info.state == RDMADEV_CONN_CONNECTING) {
		break_off(conn,
			  conn->accepted ? RDMADEV_CM_REASON_APPLICATION
					 : RDMADEV_CM_REASON_TIMEOUT,
			  -ECANCELED);
	} else if (conn->info.state == RDMADEV_CONN_ESTABLISHED) {
		fail_qp(conn);
		rdv_conn_enter(conn, RDMADEV_CONN_DISCONNECTING);
		conn->manager->ops->disconnect(conn);
	}
}

void
rdv_conn_tick(struct rdmadev_conn *conn, uint64_t now)
{
	bool connecting = conn->info.state == RDMADEV_CONN_CONNECTING;

	if (connecting && conn->accepted && rdv_hold_is_occupied(conn->info.qp)) {
		conn->manager->ops->confirm(conn);
		rdv_conn_established(conn);
	} else if (now >= conn->deadline) {
		if (connecting)
			conn->manager->ops->refuse(conn, RDMADEV_CM_REASON_TIMEOUT);
		rdv_conn_failed(conn, -ETIMEDOUT);
	}
}
