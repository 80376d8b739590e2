/* SPDX-License-Identifier: BSD-3-Clause */
/* The connection manager's messages as they arrive, which may be lost, repeated, late or false. */
#include "net/soft/cm.h"
#include "queue/qp.h"

#define TRANSPORT_RC 0
#define STALE_REJECTIONS 8 /* About 3 s of repeats. */
#define SERVICE_TIMEOUT 20 /* 4.3 s more, for a requester whose listener is slow. */

static void
count_bad(struct rdv_soft_cm *cm)
{
	cm->manager->stats.bad_messages++;
}

/* Starts an answer that needs no exchange. */
static void
begin_answer(struct cm_message *answer, enum cm_attribute attribute,
	     const struct rdv_soft_letter *letter)
{
	const struct cm_message *message = letter->message;
	bool named = message->attribute != RTE_BE16(CM_REQ);

	rdv_soft_cm_head(answer, attribute, message->transaction, named ? message->receiver_id : 0,
			 message->sender_id);
}

static void
send_answer(struct rdv_soft_cm *cm, const struct rdv_soft_letter *letter,
	    const struct cm_message *answer)
{
	rdv_soft_mailbox_send(cm->mailbox, &(struct rdmadev_address){.gid = letter->from}, answer);
}

static void
reject(struct rdv_soft_cm *cm, const struct rdv_soft_letter *letter, enum rdmadev_cm_reason reason)
{
	bool request = letter->message->attribute == RTE_BE16(CM_REQ);
	struct cm_message answer;

	begin_answer(&answer, CM_REJ, letter);
	answer.rej.answers = request ? CM_ANSWERS_REQ : CM_ANSWERS_REP;
	answer.rej.reason = rte_cpu_to_be_16(reason);
	if (reason == RDMADEV_CM_REASON_MTU) {
		answer.rej.info_length = 1;
		answer.rej.info.mtu = cm_mtu_code(cm->device->mtu);
	}
	send_answer(cm, letter, &answer);
}

static struct rdv_cm_offer
read_request(const struct rdv_soft_letter *letter, const struct rdmadev_cm_addr *local)
{
	const struct cm_req *req = &letter->message->req;

	/* The addresses are the packet's, which are the ones that the QP will check. */
	return (struct rdv_cm_offer){
		.local = *local,
		.peer = {letter->from, rte_be_to_cpu_16(req->ip.source_port)},
		.path = {.gid = letter->from,
			 .port = 1,
			 .sl = req->primary.sl,
			 .traffic_class = req->primary.traffic_class},
		.peer_qp_num = cm_u24_value(req->qp_num),
		.send_psn = cm_u24_value(req->psn),
		.mtu = (uint16_t)cm_mtu_bytes(req->mtu),
		.responder_reads = req->initiator_depth,
		.initiator_reads = req->responder_resources,
		.rnr_retries = req->rnr_retries,
		.retries = req->retries,
		.ack_timeout = req->primary.ack_timeout,
		.data = req->data,
		.data_length = sizeof(req->data),
	};
}

/* One that finds no room gets no answer: its sender repeats it, and may find room then. */
static void
admit(struct rdv_soft_cm *cm, const struct rdv_soft_letter *letter,
      struct rdmadev_listener *listener, struct rdv_cm_offer offer)
{
	struct rdv_soft_exchange *exchange;

	if (!rdv_listener_admits(listener) ||
	    rdv_soft_random(&offer.recv_psn, sizeof(offer.recv_psn)) != 0 ||
	    rdv_soft_exchange_new(cm, &offer.path, letter->message->sender_id, &exchange) != 0)
		return;
	offer.recv_psn &= RDMADEV_PSN_MAX;
	exchange->stage = RDV_SOFT_REQ_TAKEN;
	exchange->transaction = letter->message->transaction;
	exchange->conn = rdv_conn_requested(listener, &offer);
	if (exchange->conn != NULL)
		exchange->conn->priv = exchange;
	else
		rdv_soft_exchange_free(cm, exchange);
}

static void
take_new_request(struct rdv_soft_cm *cm, const struct rdv_soft_letter *letter)
{
	const struct cm_req *req = &letter->message->req;
	uint64_t port = rte_be_to_cpu_64(req->service_id) - CM_SERVICE_TCP;
	struct rdmadev_cm_addr local = {letter->to, (uint16_t)port};
	struct rdmadev_listener *listener = port <= UINT16_MAX && req->ip.major_version == 0
						    ? rdv_soft_cm_listener(cm, &local)
						    : NULL;
	uint32_t mtu = cm_mtu_bytes(req->mtu);

	if (letter->message->sender_id == 0 || cm_u24_value(req->qp_num) <= ROCE_MANAGEMENT_QP)
		count_bad(cm);
	else if (listener == NULL)
		reject(cm, letter, RDMADEV_CM_REASON_NO_LISTENER);
	else if (req->transport != TRANSPORT_RC || req->extended_transport != 0)
		reject(cm, letter, RDMADEV_CM_REASON_TRANSPORT);
	else if ((rte_be_to_cpu_16(req->pkey) & ROCE_PKEY_PARTITION) != ROCE_PKEY_PARTITION)
		reject(cm, letter, RDMADEV_CM_REASON_UNSUPPORTED);
	else if (mtu < ROCE_MIN_MTU || mtu > cm->device->mtu)
		reject(cm, letter, RDMADEV_CM_REASON_MTU);
	else
		admit(cm, letter, listener, read_request(letter, &local));
}

static void
take_repeated_request(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	if (exchange->stage == RDV_SOFT_REQ_TAKEN) {
		rdv_soft_cm_begin(exchange, CM_MRA)->mra.service_timeout = SERVICE_TIMEOUT;
		rdv_soft_exchange_say(cm, exchange, RDV_SOFT_REQ_TAKEN);
	} else if (exchange->stage == RDV_SOFT_REP_SENT) {
		rdv_soft_exchange_repeat(cm, exchange);
	}
}

static void
take_reply(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
	   const struct cm_message *message)
{
	struct rdmadev_conn *conn = exchange->conn;
	const struct cm_rep *rep = &message->rep;
	struct rdv_cm_offer offer;

	if (exchange->stage == RDV_SOFT_CONNECTED && !exchange->passive)
		rdv_soft_exchange_repeat(cm, exchange);
	if (exchange->stage != RDV_SOFT_REQ_SENT)
		return;
	if (message->sender_id == 0 || cm_u24_value(rep->qp_num) <= ROCE_MANAGEMENT_QP) {
		count_bad(cm);
		return;
	}
	offer = (struct rdv_cm_offer){
		.local = conn->info.local,
		.peer = conn->info.peer,
		.path = conn->path,
		.peer_qp_num = cm_u24_value(rep->qp_num),
		.send_psn = cm_u24_value(rep->psn),
		.recv_psn = conn->info.qp->first_psn,
		.mtu = conn->info.mtu,
		.responder_reads = rep->initiator_depth,
		.initiator_reads = rep->responder_resources,
		.rnr_retries = rep->rnr_retries,
		.data = rep->data,
		.data_length = sizeof(rep->data),
	};
	exchange->peer_id = message->sender_id;
	if (!rdv_conn_replied(conn, &offer))
		return;
	rdv_soft_cm_take_peer_qp(conn);
	rdv_soft_cm_begin(exchange, CM_RTU);
	rdv_soft_exchange_say(cm, exchange, RDV_SOFT_CONNECTED);
	rdv_conn_established(conn);
}

/* Each such request has a smaller MTU than the last, so this ends. */
static bool
ask_again_with_mtu(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange, uint32_t mtu)
{
	struct rdmadev_conn *conn = exchange->conn;

	if (mtu < ROCE_MIN_MTU || mtu >= conn->info.mtu)
		return false;
	conn->info.mtu = (uint16_t)mtu;
	if (rdv_soft_cm_request(conn) != 0)
		return false;
	rdv_soft_exchange_release(cm, exchange);
	return true;
}

static void
take_rejection(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange, const struct cm_rej *rej)
{
	uint16_t reason = rte_be_to_cpu_16(rej->reason);

	if (exchange->stage == RDV_SOFT_REQ_SENT && reason == RDMADEV_CM_REASON_MTU &&
	    rej->info_length != 0 && ask_again_with_mtu(cm, exchange, cm_mtu_bytes(rej->info.mtu)))
		return;
	/* The peer is now ending a connection of our previous life, and a repeat will succeed. */
	if (exchange->stage == RDV_SOFT_REQ_SENT && reason == RDMADEV_CM_REASON_STALE &&
	    exchange->stale_rejections++ < STALE_REJECTIONS)
		return;
	rdv_soft_exchange_enter(cm, exchange, RDV_SOFT_OVER);
	if (exchange->conn != NULL)
		rdv_conn_rejected(exchange->conn, reason, rej->data, sizeof(rej->data));
}

static void
finish(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	rdv_soft_exchange_enter(cm, exchange, RDV_SOFT_OVER);
	if (exchange->conn != NULL)
		rdv_conn_disconnected(exchange->conn);
}

/* Even one for no connection is answered: the first answer may have been lost. */
static void
take_disconnection(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
		   const struct rdv_soft_letter *letter)
{
	struct cm_message answer;

	if (exchange != NULL &&
	    (exchange->stage == RDV_SOFT_REQ_SENT || exchange->stage == RDV_SOFT_REQ_TAKEN ||
	     cm_u24_value(letter->message->dreq.remote_qp_num) != exchange->qp_num)) {
		count_bad(cm);
		return;
	}
	if (exchange != NULL)
		finish(cm, exchange);
	begin_answer(&answer, CM_DREP, letter);
	send_answer(cm, letter, &answer);
}

static void
take_known(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
	   const struct cm_message *message)
{
	uint16_t attribute = rte_be_to_cpu_16(message->attribute);

	if (exchange->stage == RDV_SOFT_REJ_SENT) {
		if (attribute == CM_REQ || attribute == CM_REP || attribute == CM_RTU)
			rdv_soft_exchange_repeat(cm, exchange);
		return;
	}
	switch (attribute) {
	case CM_REQ:
		take_repeated_request(cm, exchange);
		break;
	case CM_REP:
		take_reply(cm, exchange, message);
		break;
	case CM_RTU:
		if (exchange->stage != RDV_SOFT_REP_SENT)
			break;
		rdv_soft_exchange_enter(cm, exchange, RDV_SOFT_CONNECTED);
		rdv_conn_established(exchange->conn);
		break;
	case CM_REJ:
		take_rejection(cm, exchange, &message->rej);
		break;
	case CM_DREP:
		if (exchange->stage == RDV_SOFT_DREQ_SENT)
			finish(cm, exchange);
		break;
	case CM_MRA:
		/* The application has said how long it waits, and a later REJ may yet be lost. */
		break;
	default:
		count_bad(cm);
	}
}

static bool
is_sound(const struct cm_message *message)
{
	uint16_t attribute = rte_be_to_cpu_16(message->attribute);

	/* Only these two can come before our ID is known, which is what vouches for the others. */
	return message->base_version == CM_BASE_VERSION && message->class == CM_CLASS &&
	       message->class_version == CM_CLASS_VERSION && message->method == CM_METHOD_SEND &&
	       (message->receiver_id != 0 || attribute == CM_REQ || attribute == CM_REJ);
}

void
rdv_soft_cm_take(struct rdv_soft_cm *cm, const struct rdv_soft_letter *letter)
{
	const struct cm_message *message = letter->message;
	struct rdv_soft_exchange *exchange;

	if (!is_sound(message)) {
		count_bad(cm);
		return;
	}
	exchange = rdv_soft_exchange_find(cm, letter);
	if (message->attribute == RTE_BE16(CM_DREQ)) {
		take_disconnection(cm, exchange, letter);
	} else if (exchange != NULL) {
		take_known(cm, exchange, message);
	} else if (message->attribute == RTE_BE16(CM_REQ)) {
		take_new_request(cm, letter);
	} else {
		count_bad(cm);
		if (message->attribute == RTE_BE16(CM_REP))
			reject(cm, letter, RDMADEV_CM_REASON_NO_CONNECTION);
	}
}
