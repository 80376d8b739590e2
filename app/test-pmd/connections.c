/* SPDX-License-Identifier: BSD-3-Clause */
/* Listening and connecting through the connection manager. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include <rte_byteorder.h>

#include "testpmd.h"

#define CARD_MAGIC 0x74706d31 /* "tpm1" */
/* The largest buffers that a peer can make a listener allocate. */
#define LARGEST_ASKED_BUFFER (UINT32_C(8) << 20)
/*
 * A memif port that stops can crash a peer that is polling or stopping its own. So the peer gets
 * time to stop its lcores, and two ends that leave together do so one after the other.
 */
#define LINGER_MS 100
#define LISTENER_LINGER_MS 300
#define HANG_UP_S 1.0
#define EVENT_BURST 32
#define EVENT_TEXT 160

/* The private data between two of these programs. Any other peer can still send and receive. */
struct card {
	rte_be32_t magic, rkey;
	rte_be64_t address;
	rte_be32_t size, unused;
};

struct table listeners = {.noun = "listener", .listing = "listeners"};

/* The `connect` that is waiting. */
static struct {
	unsigned int pending;
	char failure[EVENT_TEXT];
} dialling;

static struct card
card_of(const struct qp *qp)
{
	return (struct card){
		.magic = RTE_BE32(CARD_MAGIC),
		.rkey = rte_cpu_to_be_32(qp->window.rkey),
		.address = rte_cpu_to_be_64(qp->window.address),
		.size = rte_cpu_to_be_32(qp->window.size),
	};
}

static struct window
window_in(const struct rdmadev_cm_event *event)
{
	const struct card *card = event->private_data;

	if (event->private_len < sizeof(*card) || card->magic != RTE_BE32(CARD_MAGIC))
		return (struct window){0};
	return (struct window){rte_be_to_cpu_64(card->address), rte_be_to_cpu_32(card->rkey),
			       rte_be_to_cpu_32(card->size)};
}

static struct qp *
create_for_request(const struct listener *listener, struct rdmadev_conn *conn, struct window remote)
{
	struct qp_plan plan = listener->plan;
	struct rdmadev_conn_info info;

	rdmadev_conn_info(conn, &info);
	plan.port = device_port(listener->device, info.port);
	if (plan.cq == NULL && (plan.cq = cq_least_used(listener->device)) == NULL)
		return NULL;
	if (plan.buffer == 0 && remote.size > qp_plan_in_full(&plan).buffer)
		plan.buffer = RTE_MIN(remote.size, LARGEST_ASKED_BUFFER);
	/* A peer that is told no key has no use for access. */
	plan.closed |= remote.size == 0;
	return qp_create(&plan);
}

static void
accept_request(const struct rdmadev_cm_event *event)
{
	struct listener *listener = event->context;
	struct window remote = window_in(event);
	struct qp *qp = create_for_request(listener, event->conn, remote);
	struct rdmadev_conn_params terms = {.context = qp};
	struct card card;

	if (qp == NULL) {
		check(rdmadev_reject(event->conn, NULL, 0), "reject the request");
		return;
	}
	qp->conn = event->conn;
	qp->remote = remote;
	qp->accepted = true;
	card = card_of(qp);
	terms.private_data = &card;
	terms.private_len = remote.size != 0 ? sizeof(card) : 0;
	forwarding_join(qp);
	if (check(rdmadev_accept(qp->conn, qp->qp, &terms), "accept the request"))
		qp_destroy(qp);
	else
		listener->accepted++;
}

static void
establish(struct qp *qp, const struct rdmadev_cm_event *event)
{
	char peer[RDMADEV_CM_ADDR_TEXT];
	struct rdmadev_conn_info info;

	rdmadev_conn_info(qp->conn, &info);
	log_event("QP %u: connected %s %s", qp->id, qp->accepted ? "from" : "to",
		  rdmadev_cm_addr_text(&info.peer, peer));
	qp->connected = true;
	if (memcmp(&info.peer.ip, &info.local.ip, sizeof(info.peer.ip)) != 0)
		qp->plan.cq->device->linger_ms = qp->accepted ? LISTENER_LINGER_MS : LINGER_MS;
	if (qp->accepted) {
		forwarding_join(qp);
	} else {
		qp->remote = window_in(event);
		dialling.pending--;
	}
}

static void
end_connection(struct qp *qp, const struct rdmadev_cm_event *event)
{
	char text[EVENT_TEXT];

	rdmadev_cm_event_text(event, text, sizeof(text));
	if (qp->dialled && !qp->connected)
		strlcpy(dialling.failure, text, sizeof(dialling.failure));
	else
		log_event("QP %u: %s", qp->id, text);
	qp->connected = false;
	/* Without traffic its completions are the user's to poll. */
	if (!qp->stocking || qp_drain(qp))
		return;
	/* So that a listener can run for ever. */
	if (qp->accepted)
		qp_destroy(qp);
}

void
connections_serve(struct device *device)
{
	struct rdmadev_cm_event events[EVENT_BURST];
	uint16_t n = device->cm != NULL ? rdmadev_cm_poll(device->cm, events, RTE_DIM(events)) : 0;

	if (n == 0)
		return;
	lcores_pause();
	for (const struct rdmadev_cm_event *event = events; event < &events[n]; event++) {
		if (event->type == RDMADEV_CM_REQUEST)
			accept_request(event);
		else if (event->type == RDMADEV_CM_ESTABLISHED)
			establish(event->context, event);
		else
			end_connection(event->context, event);
	}
	lcores_resume();
}

/* What listening and connecting have in common. Returns NULL if it has refused. */
static struct device *
prepare(const struct value *args, struct qp_plan *plan, struct rdmadev_cm_addr *address)
{
	struct device *device;

	*plan = qp_plan_from(args);
	plan->type = RDMADEV_QP_RC;
	device = plan->cq != NULL ? plan->cq->device : device_chosen(args);
	if (device == NULL || (plan->cq != NULL && qp_plan_check(plan)) ||
	    check(rdmadev_cm_addr_parse(args[P_ADDRESS].text, DEFAULT_CM_PORT, address),
		  "read the address"))
		return NULL;
	if (plan->cq != NULL && args[P_DEVICE].given && args[P_DEVICE].object != device) {
		refuse("CQ %u is on device %u", plan->cq->id, device->id);
		return NULL;
	}
	if (device->cm == NULL &&
	    check(rdmadev_cm_create(device->dev, &device->cm), "create a connection channel"))
		return NULL;
	return device;
}

int
connections_listen(const struct value *args)
{
	struct listener *listener = allocate(sizeof(*listener));
	struct rdmadev_listen_attr attr = {.context = listener};
	char text[RDMADEV_CM_ADDR_TEXT];

	listener->device = prepare(args, &listener->plan, &attr.addr);
	if (listener->device == NULL ||
	    check(rdmadev_listen(listener->device->cm, &attr, &listener->listener), "listen")) {
		free(listener);
		return -1;
	}
	listener->id = table_add(&listeners, listener);
	attr.addr = rdmadev_listener_addr(listener->listener);
	printf("Listener %u is listening at %s\n", listener->id,
	       rdmadev_cm_addr_text(&attr.addr, text));
	return 0;
}

int
listener_destroy(struct listener *listener)
{
	int rc = check(rdmadev_listener_destroy(listener->listener), "stop listening");

	table_set(&listeners, listener->id, NULL);
	free(listener);
	return rc;
}

static int
command_unlisten(const struct value *args)
{
	return listener_destroy(args[P_LISTENER].object);
}

static uint8_t
cm_term(const struct value *value)
{
	return value->given && value->number == 0 ? RDMADEV_CM_ZERO : value->number;
}

static int
dial(struct device *device, struct qp_plan plan, const struct rdmadev_cm_addr *address,
     const struct value *args)
{
	double timeout_ms = RTE_MIN(timeout_of(args) * MS_PER_S, (double)INT32_MAX);
	struct card card;
	struct rdmadev_conn_params terms = {
		.private_data = &card,
		.private_len = sizeof(card),
		.retries = cm_term(&args[P_RETRIES]),
		.ack_timeout = cm_term(&args[P_ACK_TIMEOUT]),
		.timeout_ms = RTE_MAX((uint32_t)timeout_ms, 1u),
	};
	struct qp *qp;

	if ((plan.cq == NULL && (plan.cq = cq_least_used(device)) == NULL) ||
	    (qp = qp_create(&plan)) == NULL)
		return -1;
	qp->dialled = true;
	card = card_of(qp);
	terms.context = qp;
	dialling.pending++;
	return check(rdmadev_connect(device->cm, qp->qp, address, &terms, &qp->conn), "connect");
}

static bool
is_answered(const void *context __rte_unused)
{
	return dialling.pending == 0 || dialling.failure[0] != '\0';
}

/* All the connections are kept, or none. */
static void
finish_dialling(bool keep)
{
	struct qp *qp;

	lcores_pause();
	FOR_EACH(qp, &qps) {
		if (!qp->dialled)
			continue;
		qp->dialled = false;
		if (keep)
			forwarding_join(qp);
		else
			qp_destroy(qp);
	}
	lcores_resume();
}

int
connections_connect(const struct value *args)
{
	struct rdmadev_cm_addr address;
	char text[RDMADEV_CM_ADDR_TEXT];
	struct qp_plan plan;
	struct device *device = prepare(args, &plan, &address);
	int rc = 0;

	if (device == NULL)
		return -1;
	memset(&dialling, 0, sizeof(dialling));
	for (uint32_t left = args[P_COUNT].number; left > 0 && rc == 0;) {
		/* A few at a time, so as not to overflow the listener's backlog. */
		lcores_pause();
		for (; left > 0 && rc == 0 && dialling.pending < EVENT_BURST; left--)
			rc = dial(device, plan, &address, args);
		lcores_resume();
		if (rc == 0)
			rc = serve_until(is_answered, NULL, INFINITY);
		if (rc == 0 && dialling.failure[0] != '\0')
			rc = refuse("cannot connect to %s: %s",
				    rdmadev_cm_addr_text(&address, text), dialling.failure);
	}
	finish_dialling(rc == 0);
	return rc == -EINTR ? 0 : rc;
}

static int
command_disconnect(const struct value *args)
{
	const struct qp *chosen = args[P_QPS].object;
	struct qp *qp;

	if (chosen != NULL && chosen->conn == NULL)
		return refuse("QP %u came from neither 'listen' nor 'connect'; try 'qp drain %u'",
			      chosen->id, chosen->id);
	FOR_CHOSEN(qp, &qps, chosen)
		if (qp->conn != NULL && check(rdmadev_disconnect(qp->conn), "disconnect"))
			return -1;
	return 0;
}

static unsigned int
count_connections(const struct device *device)
{
	unsigned int count = 0;
	const struct qp *qp;

	FOR_EACH(qp, &qps)
		count += qp->conn != NULL && qp->connected &&
			 (device == NULL || qp->plan.cq->device == device);
	return count;
}

static bool
has_connections(const void *wanted)
{
	uint64_t least = *(const uint64_t *)wanted;

	return least > 0 ? count_connections(NULL) >= least : count_connections(NULL) == 0;
}

void
connections_hang_up(const struct device *device)
{
	double deadline = now() + HANG_UP_S;
	const struct qp *qp;

	FOR_EACH(qp, &qps)
		if (qp->conn != NULL && qp->plan.cq->device == device)
			check(rdmadev_disconnect(qp->conn), "disconnect");
	while (count_connections(device) > 0 && now() < deadline)
		serve(-1, true);
	rte_delay_us_sleep(device->linger_ms * (US_PER_S / MS_PER_S));
}

static int
command_wait_connections(const struct value *args)
{
	if (serve_until(has_connections, &args[P_CONNECTIONS].number, timeout_of(args)) !=
	    -ETIMEDOUT)
		return 0;
	return refuse("timed out: there are %u connections after %g s, not %" PRIu64,
		      count_connections(NULL), timeout_of(args), args[P_CONNECTIONS].number);
}

#define QUEUES "[device] [cq] [txd] [rxd] [buffer] [inline] [srq] [closed]"

const struct command connection_commands[] = {
	{"listen <address> " QUEUES, "accept connections, each on a new RC QP",
	 .run = connections_listen},
	{"unlisten <listener>", "stop accepting; the connections stay", .run = command_unlisten},
	{"connect <address> [count] [timeout] [retries] [ack_timeout] [port] " QUEUES,
	 "connect new RC QPs to a listener", .run = connections_connect},
	{"disconnect <qp|all>", "end a connection, which flushes its QP",
	 .run = command_disconnect},
	{"wait connections <connections> [timeout]", "until there are that many; 0 waits for none",
	 .run = command_wait_connections},
	{0},
};
