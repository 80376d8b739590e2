/* SPDX-License-Identifier: BSD-3-Clause */
/* What an application does with a connection. */
#include <rte_bitops.h>

#include "cm/cm.h"
#include "queue/hold.h"
#include "queue/qp.h"
#include "rdmadev/port.h"

#define DEFAULT_TIMEOUT_MS 10000

static const struct rdmadev_conn_params all_defaults;

static int
check_data(const void *data, uint16_t length, uint16_t most)
{
	if (data == NULL && length != 0)
		return rdv_fail(EINVAL, "the private data has a length, and no address");
	return rdv_check_range("the length of the private data", length, 0, most);
}

static int
check_term(const char *what, uint8_t value, uint8_t most)
{
	return value == RDMADEV_CM_ZERO ? 0 : rdv_check_range(what, value, 0, most);
}

static int
check_params(const struct rdmadev *dev, const struct rdmadev_conn_params *params,
	     uint16_t most_data)
{
	int ret = check_data(params->private_data, params->private_len, most_data);

	if (ret == 0)
		ret = check_term("responder_reads", params->responder_reads, dev->info.max_reads);
	if (ret == 0)
		ret = check_term("initiator_reads", params->initiator_reads, dev->info.max_reads);
	if (ret == 0)
		ret = check_term("retries", params->retries, RDV_MAX_RETRIES);
	if (ret == 0)
		ret = check_term("rnr_retries", params->rnr_retries, RDV_MAX_RETRIES);
	return ret != 0 ? ret : check_term("ack_timeout", params->ack_timeout, RDV_MAX_TIMER_CODE);
}

static int
check_qp(const struct rdmadev *dev, const struct rdmadev_qp *qp)
{
	uint32_t number = qp->attr.qp_num;

	if (qp->dev != dev)
		return rdv_fail(EINVAL, "QP %u is not on %s, the channel's device", number,
				dev->info.name);
	if (qp->attr.type != RDMADEV_QP_RC)
		return rdv_fail(EINVAL, "QP %u is %s; a connection needs RC", number,
				rdmadev_qp_type_name(qp->attr.type));
	if (qp->conn != NULL && qp->conn->info.state != RDMADEV_CONN_CLOSED)
		return rdv_fail(EISCONN, "QP %u has a connection already", number);
	if (rdv_qp_state(qp) != RDMADEV_QP_INIT)
		return rdv_fail(EINVAL, "QP %u is in the state %s; a connection needs INIT", number,
				rdmadev_qp_state_name(rdv_qp_state(qp)));
	return rdv_device_check(dev);
}

static uint8_t
term(uint8_t given, uint8_t usual)
{
	if (given == RDMADEV_CM_ZERO)
		return 0;
	return given != 0 ? given : usual;
}

/* The terms that the connection has are the defaults. */
static void
apply_params(struct rdmadev_conn *conn, const struct rdmadev_conn_params *params)
{
	struct rdmadev_conn_info *terms = &conn->info;

	terms->responder_reads =
		RTE_MIN(term(params->responder_reads, UINT8_MAX), terms->responder_reads);
	terms->initiator_reads =
		RTE_MIN(term(params->initiator_reads, UINT8_MAX), terms->initiator_reads);
	terms->retries = term(params->retries, terms->retries);
	terms->ack_timeout = term(params->ack_timeout, terms->ack_timeout);
	terms->tos = term(params->tos, terms->tos);
	if (params->context != NULL)
		terms->context = params->context;
	conn->peer_rnr_retries = term(params->rnr_retries, RDV_MAX_RETRIES);
	conn->timeout_ms = params->timeout_ms != 0 ? params->timeout_ms : DEFAULT_TIMEOUT_MS;
	rdv_private_data_set(&conn->own_data, params->private_data, params->private_len);
}

static void
lose_qp(struct rdmadev_conn *conn)
{
	rdv_device_lock(conn->manager->dev);
	rdv_conn_drop_qp(conn);
	rdv_conn_hang_up(conn);
	rdv_cm_manager_unlock(conn->manager);
}

static int
take_qp(struct rdmadev_conn *conn, struct rdmadev_qp *qp)
{
	int ret;

	if (qp->conn != NULL)
		rdv_conn_drop_qp(qp->conn);
	ret = rdv_hold_begin(qp);
	if (ret != 0)
		return ret;
	conn->info.qp = qp;
	qp->conn = conn;
	qp->leave_conn = lose_qp;
	return 0;
}

static int
start(struct rdmadev_conn *conn, struct rdmadev_qp *qp, const struct rdmadev_cm_addr *peer,
      const struct rdmadev_conn_params *params)
{
	struct rdmadev_endpoint local;
	int ret = rdmadev_qp_endpoint(qp, &local);

	if (ret != 0)
		return ret;
	conn->info = (struct rdmadev_conn_info){
		.local.ip = params->source,
		.peer = {rdv_cm_ip_is_any(&peer->ip) ? local.gid : peer->ip, peer->port},
		.mtu = local.mtu,
		.port = qp->attr.port,
		.responder_reads = (uint8_t)local.max_reads,
		.initiator_reads = (uint8_t)local.max_reads,
		.retries = RDV_MAX_RETRIES,
		.ack_timeout = RDV_DEFAULT_ACK_TIMEOUT,
	};
	if (!rdv_cm_ip_is_any(&params->source) &&
	    rdv_gid_is_ipv4(&params->source) != rdv_gid_is_ipv4(&conn->info.peer.ip))
		return rdv_fail(EINVAL, "the source and the peer are of different IP versions");
	conn->known = true;
	apply_params(conn, params);
	ret = take_qp(conn, qp);
	if (ret != 0)
		return ret;
	rdv_conn_enter(conn, RDMADEV_CONN_CONNECTING);
	return conn->manager->ops->connect(conn);
}

int
rdmadev_connect(struct rdmadev_cm *cm, struct rdmadev_qp *qp, const struct rdmadev_cm_addr *peer,
		const struct rdmadev_conn_params *params, struct rdmadev_conn **conn)
{
	struct rdmadev_conn *made = NULL;
	struct rdmadev *dev;
	int ret;

	if (cm == NULL || qp == NULL || peer == NULL || conn == NULL)
		return rdv_fail(EINVAL, "connecting needs a channel, a QP, a peer and a result");
	if (peer->port == 0)
		return rdv_fail(EINVAL, "the peer's address has no port");
	dev = cm->manager->dev;
	params = params != NULL ? params : &all_defaults;
	rdv_device_lock(dev);
	ret = check_params(dev, params, RDMADEV_CM_CONNECT_DATA);
	if (ret == 0)
		ret = check_qp(dev, qp);
	if (ret == 0) {
		made = rdv_conn_new(cm);
		ret = made != NULL ? start(made, qp, peer, params) : -ENOMEM;
	}
	if (ret == 0)
		*conn = made;
	else if (made != NULL)
		rdv_conn_free(made);
	rdv_cm_manager_unlock(cm->manager);
	return ret;
}

static int
check_answerable(const struct rdmadev_conn *conn)
{
	if (conn->answerable)
		return 0;
	return rdv_fail(EALREADY, "the connection is not a request that awaits its answer");
}

static int
check_acceptable(const struct rdmadev_conn *conn, const struct rdmadev_qp *qp)
{
	int ret = check_answerable(conn);

	if (ret == 0)
		ret = check_qp(conn->manager->dev, qp);
	if (ret != 0)
		return ret;
	if (conn->info.state != RDMADEV_CONN_REQUESTED)
		return rdv_fail(ECONNRESET, "the request has been withdrawn");
	if (qp->attr.port != conn->info.port)
		return rdv_fail(EINVAL, "QP %u is on port %u, and the request came in on port %u",
				qp->attr.qp_num, qp->attr.port, conn->info.port);
	return 0;
}

static int
accept_request(struct rdmadev_conn *conn, struct rdmadev_qp *qp,
	       const struct rdmadev_conn_params *params)
{
	struct rdmadev_conn_info asked = conn->info;
	int ret = take_qp(conn, qp);

	if (ret != 0)
		return ret;
	apply_params(conn, params);
	/* All the way, since the peer can make the QP fail before we hear from it again. */
	ret = rdv_conn_start_qp(conn);
	if (ret != 0) {
		rdv_conn_drop_qp(conn);
		conn->info = asked;
		conn->own_data = (struct rdv_private_data){0};
		return ret;
	}
	/* A send would overtake the reply, be dropped, and cost an ACK timeout. */
	rdv_wq_refuse(&qp->sq, ENOTCONN);
	conn->answerable = false;
	conn->accepted = true;
	rdv_conn_set_pending(conn, 0);
	rdv_conn_enter(conn, RDMADEV_CONN_CONNECTING);
	/* The QP has moved and cannot go back, so from here on a failure is an event. */
	ret = conn->manager->ops->accept(conn);
	if (ret != 0)
		rdv_conn_failed(conn, ret);
	return 0;
}

int
rdmadev_accept(struct rdmadev_conn *conn, struct rdmadev_qp *qp,
	       const struct rdmadev_conn_params *params)
{
	int ret;

	if (conn == NULL || qp == NULL)
		return rdv_fail(EINVAL, "accepting needs a connection and a QP");
	params = params != NULL ? params : &all_defaults;
	rdv_device_lock(conn->manager->dev);
	ret = check_params(conn->manager->dev, params, RDMADEV_CM_ACCEPT_DATA);
	if (ret == 0)
		ret = check_acceptable(conn, qp);
	if (ret == 0)
		ret = accept_request(conn, qp, params);
	rdv_cm_manager_unlock(conn->manager);
	return ret;
}

int
rdmadev_reject(struct rdmadev_conn *conn, const void *private_data, uint16_t private_len)
{
	struct rdmadev *dev;
	int ret;

	if (conn == NULL)
		return rdv_fail(EINVAL, "no connection was given");
	dev = conn->manager->dev;
	rdv_device_lock(dev);
	ret = check_data(private_data, private_len, RDMADEV_CM_REJECT_DATA);
	if (ret == 0)
		ret = check_answerable(conn);
	if (ret == 0) {
		rdv_private_data_set(&conn->own_data, private_data, private_len);
		rdmadev_conn_destroy(conn);
	}
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_conn_move(struct rdmadev_conn *conn, struct rdmadev_cm *to)
{
	uint8_t pending;

	if (conn == NULL || to == NULL || to->manager != conn->manager)
		return rdv_fail(EINVAL, "a connection can move only to a channel of its device");
	rdv_device_lock(to->manager->dev);
	/* Even one that was withdrawn meanwhile: its new owner must hear of it before its end. */
	pending = conn->pending | (conn->answerable ? RTE_BIT32(RDMADEV_CM_REQUEST) : 0);
	rdv_conn_set_pending(conn, 0);
	conn->cm->users--;
	conn->cm = to;
	to->users++;
	rdv_conn_set_pending(conn, pending);
	rdv_device_unlock(to->manager->dev);
	return 0;
}

int
rdmadev_disconnect(struct rdmadev_conn *conn)
{
	struct rdv_cm_manager *manager;

	if (conn == NULL)
		return rdv_fail(EINVAL, "no connection was given");
	manager = conn->manager;
	rdv_device_lock(manager->dev);
	rdv_conn_hang_up(conn);
	rdv_cm_manager_unlock(manager);
	return 0;
}

int
rdmadev_conn_destroy(struct rdmadev_conn *conn)
{
	struct rdv_cm_manager *manager;

	if (conn == NULL)
		return 0;
	manager = conn->manager;
	rdv_device_lock(manager->dev);
	rdv_conn_hang_up(conn);
	rdv_conn_free(conn);
	rdv_cm_manager_unlock(manager);
	return 0;
}

void
rdmadev_conn_set_context(struct rdmadev_conn *conn, void *context)
{
	rdv_device_lock(conn->manager->dev);
	conn->info.context = context;
	rdv_device_unlock(conn->manager->dev);
}

void
rdmadev_conn_info(struct rdmadev_conn *conn, struct rdmadev_conn_info *info)
{
	rdv_device_lock(conn->manager->dev);
	*info = conn->info;
	rdv_device_unlock(conn->manager->dev);
}
