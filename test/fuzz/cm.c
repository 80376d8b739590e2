/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The software adapter's connection manager. The input is a script of the peer's messages and the
 * application's calls. Every connection's events must come in the promised order.
 */
#include "net/soft/cm.h"
#include "peer.h"

#define PORT 4420
#define BACKLOG 3
#define SLOTS 4
#define MEMORY 4 /* How many of the adapter's messages the peer can refer to. */
#define PEER_QP 0x77
#define PEER_IDS 4
#define MAX_STEPS 96

enum goal {
	ACCEPTED,
	CONNECTED,
	DISCONNECTED,
	REJECTED,
	GOALS
};

static const char *const goals[GOALS + 1] = {
	[ACCEPTED] = "a connection that the peer asked for",
	[CONNECTED] = "a connection that the application asked for",
	[DISCONNECTED] = "a disconnection",
	[REJECTED] = "a rejection",
};

enum progress {
	UNANSWERED,
	CONNECTING,
	ESTABLISHED,
	OVER
};

static struct scene {
	struct rdmadev_cq *cq;
	struct rdmadev_cm *cm;
	struct rdmadev_listener *listener;
	struct slot {
		struct rdmadev_conn *conn; /* NULL if it is free. */
		struct rdmadev_qp *qp;
		enum progress progress;
		bool active;
	} slots[SLOTS];
	struct cm_message heard[MEMORY]; /* The latest first. */
} scene;

static void
remember(const struct rdv_soft_packet *packet)
{
	const struct cm_message *message = (const void *)packet->payload;

	if (rdv_soft_dest_qp(packet) != ROCE_MANAGEMENT_QP)
		return;
	assert_int_equal(packet->length, sizeof(*message));
	assert_int_equal(message->class, CM_CLASS);
	assert_in_range(rte_be_to_cpu_16(message->attribute), CM_REQ, CM_DREP);
	memmove(scene.heard + 1, scene.heard, sizeof(scene.heard) - sizeof(*message));
	scene.heard[0] = *message;
}

/* The adapter's QP number and first expected PSN, if the message names them. */
static void
terms_of(const struct cm_message *message, struct cm_u24 *qp_num, struct cm_u24 *psn)
{
	bool request = message->attribute == RTE_BE16(CM_REQ);

	*qp_num = request ? message->req.qp_num : message->rep.qp_num;
	*psn = request ? message->req.psn : message->rep.psn;
}

static void
draw_request(struct fuzz_input *input, struct cm_req *req)
{
	req->service_id = rte_cpu_to_be_64(CM_SERVICE_TCP + PORT + fuzz_one_in(input, 16));
	req->qp_num = cm_u24_of(PEER_QP + fuzz_below(input, SLOTS));
	req->pkey = RTE_BE16(ROCE_DEFAULT_PKEY);
	req->mtu = cm_mtu_code(PEER_MTU) + fuzz_one_in(input, 16);
	req->responder_resources = fuzz_byte(input);
	req->initiator_depth = fuzz_byte(input);
	req->primary.ack_timeout = req->retries = req->rnr_retries = fuzz_byte(input);
}

/* Sound, and mostly in answer to something that the adapter has said. */
static void
draw_message(struct fuzz_input *input, struct cm_message *message)
{
	const struct cm_message *heard = &FUZZ_PICK(input, scene.heard);
	enum cm_attribute attribute = CM_REQ + fuzz_below(input, CM_DREP - CM_REQ + 1);
	struct cm_u24 psn;

	*message = (struct cm_message){CM_BASE_VERSION,
				       CM_CLASS,
				       CM_CLASS_VERSION,
				       CM_METHOD_SEND,
				       .attribute = rte_cpu_to_be_16(attribute),
				       .transaction = heard->transaction,
				       .sender_id = heard->receiver_id};
	if (attribute == CM_REQ || message->sender_id == 0 || fuzz_one_in(input, 8))
		message->sender_id = 1 + fuzz_below(input, PEER_IDS);
	if (attribute != CM_REQ && !fuzz_one_in(input, 8))
		message->receiver_id = heard->sender_id;
	if (attribute == CM_REQ) {
		draw_request(input, &message->req);
	} else if (attribute == CM_REP) {
		message->rep.qp_num = cm_u24_of(PEER_QP + fuzz_below(input, SLOTS));
		message->rep.responder_resources = fuzz_byte(input);
		message->rep.initiator_depth = fuzz_byte(input);
	} else if (attribute == CM_REJ) {
		message->rej.reason = rte_cpu_to_be_16(fuzz_below(input, 32));
		message->rej.info_length = message->rej.info.mtu = fuzz_byte(input);
	} else if (attribute == CM_DREQ) {
		terms_of(heard, &message->dreq.remote_qp_num, &psn);
	}
}

static void
send_message(struct fuzz_input *input)
{
	uint32_t length = fuzz_one_in(input, 32) ? fuzz_byte(input) : sizeof(struct cm_message);
	struct frame frame;
	struct roce_bth *bth =
		frame_begin_roce(&frame, ROCE_UD | ROCE_SEND_ONLY, ROCE_MANAGEMENT_QP, 0, length);
	struct roce_deth *deth = (struct roce_deth *)(bth + 1);
	struct cm_message message;

	*deth = (struct roce_deth){RTE_BE32(CM_QKEY), RTE_BE32(ROCE_MANAGEMENT_QP)};
	draw_message(input, &message);
	while (fuzz_one_in(input, 3)) {
		uint8_t at = fuzz_byte(input);

		((uint8_t *)&message)[at] ^= fuzz_byte(input);
	}
	memcpy(deth + 1, &message, length);
	peer_send(input, frame);
}

/* A packet on a connection's own QP, which may overtake the handshake's last message. */
static void
send_data(struct fuzz_input *input)
{
	struct cm_u24 qp_num, psn;
	struct frame frame;

	terms_of(&FUZZ_PICK(input, scene.heard), &qp_num, &psn);
	frame_begin_roce(&frame, fuzz_one_in(input, 4) ? ROCE_SEND_LAST : ROCE_SEND_ONLY,
			 cm_u24_value(qp_num), cm_u24_value(psn), 0);
	peer_send(input, frame);
}

static struct slot *
slot_of(const struct rdmadev_conn *conn)
{
	for (struct slot *slot = scene.slots; slot < scene.slots + SLOTS; slot++)
		if (slot->conn == conn)
			return slot;
	return NULL;
}

static struct rdmadev_qp *
make_qp(void)
{
	return site_make_qp(peer.site, (struct rdmadev_qp_attr){.send_cq = scene.cq,
								.recv_cq = scene.cq,
								.send_depth = 1,
								.recv_depth = 1});
}

static void
free_slot(struct slot *slot)
{
	assert_done(rdmadev_conn_destroy(slot->conn));
	site_drop_qp(slot->qp);
	*slot = (struct slot){0};
}

static void
check_terms(struct rdmadev_conn *conn)
{
	struct rdmadev_conn_info terms;

	rdmadev_conn_info(conn, &terms);
	assert_int_equal(terms.mtu, PEER_MTU);
	assert_in_range(terms.peer_qp_num, ROCE_MANAGEMENT_QP + 1, RDMADEV_QP_NUM_MAX);
	assert_true(terms.retries <= 7 && terms.rnr_retries <= 7 && terms.ack_timeout <= 31);
}

static void
take_event(const struct rdmadev_cm_event *event)
{
	uint8_t data[RDMADEV_CM_ACCEPT_DATA];
	struct slot *slot = slot_of(event->conn);
	char text[128];

	assert_true(event->private_len <= sizeof(data));
	memcpy(data, event->private_data, event->private_len);
	assert_true(rdmadev_cm_event_text(event, text, sizeof(text))[0] != '\0');
	if (event->type == RDMADEV_CM_REQUEST) {
		assert_null(slot);
		check_terms(event->conn);
		slot = slot_of(NULL);
		if (slot != NULL)
			slot->conn = event->conn;
		else
			assert_done(rdmadev_conn_destroy(event->conn));
		return;
	}
	if (slot == NULL)
		fail_here("an event names a connection that the application does not have");
	if (event->type == RDMADEV_CM_ESTABLISHED) {
		assert_int_equal(slot->progress, CONNECTING);
		check_terms(event->conn);
	} else if (event->type == RDMADEV_CM_DISCONNECTED) {
		assert_int_equal(slot->progress, ESTABLISHED);
	} else {
		assert_true(slot->progress < ESTABLISHED && event->error < 0);
	}
	fuzz_reach(slot->active ? CONNECTED : ACCEPTED, event->type == RDMADEV_CM_ESTABLISHED);
	fuzz_reach(DISCONNECTED, event->type == RDMADEV_CM_DISCONNECTED);
	fuzz_reach(REJECTED, event->type == RDMADEV_CM_REJECTED);
	slot->progress = event->type == RDMADEV_CM_ESTABLISHED ? ESTABLISHED : OVER;
}

static void
poll_events(struct fuzz_input *input)
{
	struct rdmadev_cm_event events[SLOTS];
	uint16_t count;

	peer_listen(remember);
	scene.cm->manager->due = 0; /* Or a run would depend on how fast it goes. */
	count = rdmadev_cm_poll(scene.cm, events, SLOTS - fuzz_below(input, SLOTS));
	for (uint16_t i = 0; i < count; i++)
		take_event(&events[i]);
	peer_listen(remember);
}

static void
answer_request(struct fuzz_input *input, struct slot *slot,
	       const struct rdmadev_conn_params *params)
{
	int ret;

	if (fuzz_one_in(input, 4)) {
		assert_done(rdmadev_reject(slot->conn, "no", 2));
		*slot = (struct slot){0};
		return;
	}
	slot->qp = make_qp();
	ret = rdmadev_accept(slot->conn, slot->qp, params);
	/* No terms that were passed on to the application may be ones that it cannot accept. */
	if (ret != -ECONNRESET)
		assert_done(ret);
	slot->progress = CONNECTING;
}

/* The application's next move on one connection. */
static void
act(struct fuzz_input *input)
{
	struct slot *slot = &FUZZ_PICK(input, scene.slots);
	struct rdmadev_conn_params params = {.timeout_ms = fuzz_one_in(input, 16)};

	if (slot->conn == NULL) {
		slot->qp = make_qp();
		slot->progress = CONNECTING;
		slot->active = true;
		assert_done(rdmadev_connect(scene.cm, slot->qp,
					    &(struct rdmadev_cm_addr){peer.gid, PORT}, &params,
					    &slot->conn));
	} else if (slot->progress == OVER || fuzz_one_in(input, 8)) {
		free_slot(slot);
	} else if (slot->progress == UNANSWERED) {
		answer_request(input, slot, &params);
	} else if (fuzz_one_in(input, 4)) {
		site_drop_qp(slot->qp);
		slot->qp = NULL;
	} else if (slot->progress == ESTABLISHED || fuzz_one_in(input, 4)) {
		assert_done(rdmadev_disconnect(slot->conn));
	}
	peer_listen(remember);
}

static void
run(struct fuzz_input *input)
{
	static void (*const steps[])(struct fuzz_input *) = {
		send_message, send_message, send_message, send_data,
		poll_events,  poll_events,  act,	  act,
	};
	struct rdmadev_listen_attr listening = {.addr.port = PORT, .backlog = BACKLOG};

	scene = (struct scene){0};
	peer_choose(input);
	assert_done(rdmadev_cq_create(peer.site->dev, &(struct rdmadev_cq_attr){.size = 4 * SLOTS},
				      &scene.cq));
	assert_done(rdmadev_cm_create(peer.site->dev, &scene.cm));
	assert_done(rdmadev_listen(scene.cm, &listening, &scene.listener));
	for (int i = 0; i < MAX_STEPS && fuzz_left(input) > 0; i++)
		FUZZ_PICK(input, steps)(input);
	poll_events(input);
	for (struct slot *slot = scene.slots; slot < scene.slots + SLOTS; slot++)
		free_slot(slot);
	assert_done(rdmadev_listener_destroy(scene.listener));
	assert_done(rdmadev_cm_destroy(scene.cm));
	assert_done(rdmadev_cq_destroy(scene.cq));
	peer_finish();
}

const struct fuzz_target fuzz_cm = {"cm", run, fuzz_sow_noise, peer_start, peer_stop, 1000, goals};
