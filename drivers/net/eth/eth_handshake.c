/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Connecting a link's lanes. The control lane goes first, and its private data tells each end the
 * other's shape. The connecting end then opens the rest together.
 */
#include <string.h>

#include <rte_random.h>

#include "eth.h"

#define MAGIC 0x72646531 /* "rde1"; the digit is the version. */
#define KEEPALIVE_TIMEOUT_268_MS 16

/* The private data of a request, an acceptance or a refusal. */
struct hello {
	rte_be32_t magic;
	rte_be32_t capacity;
	uint64_t session;
	rte_be16_t rx_queues, tx_queues;
	rte_be16_t lane;
	rte_be16_t refusal;
};

static_assert(sizeof(struct hello) == 24, "it has no padding");

enum refusal {
	NOT_REFUSED,
	STRANGER,
	DISABLED,
	TAKEN,
	NO_RESOURCES,
	REFUSALS
};

static const char *const refusals[REFUSALS] = {
	[STRANGER] = "the peer does not speak this version of net_rdma's protocol",
	[DISABLED] = "the peer's link is set down",
	[TAKEN] = "the peer has a link already",
	[NO_RESOURCES] = "the peer could not make a queue pair",
};

static struct hello
own_hello(const struct rdv_eth_link *link, unsigned int lane)
{
	return (struct hello){
		.magic = RTE_BE32(MAGIC),
		.capacity = rte_cpu_to_be_32(link->own.capacity),
		.session = link->session,
		.rx_queues = rte_cpu_to_be_16(link->own.rx_queues),
		.tx_queues = rte_cpu_to_be_16(link->own.tx_queues),
		.lane = rte_cpu_to_be_16((uint16_t)lane),
	};
}

/* NULL unless the peer is one of us. */
static const struct hello *
peer_hello(const struct rdmadev_cm_event *event)
{
	const struct hello *hello = event->private_data;

	if (event->private_len < sizeof(*hello) || hello->magic != RTE_BE32(MAGIC) ||
	    rte_be_to_cpu_16(hello->rx_queues) > RDV_ETH_MAX_QUEUES ||
	    rte_be_to_cpu_16(hello->tx_queues) > RDV_ETH_MAX_QUEUES ||
	    rte_be_to_cpu_16(hello->refusal) >= REFUSALS)
		return NULL;
	return hello;
}

static struct rdv_eth_shape
shape_in(const struct hello *hello)
{
	return (struct rdv_eth_shape){rte_be_to_cpu_32(hello->capacity),
				      rte_be_to_cpu_16(hello->rx_queues),
				      rte_be_to_cpu_16(hello->tx_queues)};
}

/* Accepts `request`, or without one connects. */
static int
join_lane(struct rdv_eth_port *port, unsigned int index, struct rdmadev_conn *request)
{
	struct rdv_eth_link *link = &port->link;
	struct rdv_eth_lane *lane = &link->lanes[index];
	struct hello hello = own_hello(link, index);
	struct rdmadev_conn_params params = {.private_data = &hello, .private_len = sizeof(hello)};
	int ret = rdv_eth_lane_open(port, index);

	if (ret != 0)
		return ret;
	if (index == RDV_ETH_CONTROL_LANE)
		params.ack_timeout = KEEPALIVE_TIMEOUT_268_MS;
	if (request == NULL)
		return rdmadev_connect(link->cm, lane->qp, &port->args.addr, &params, &lane->conn);
	ret = rdmadev_accept(request, lane->qp, &params);
	if (ret == 0)
		lane->conn = request;
	return ret;
}

const char *
rdv_eth_handshake_begin(struct rdv_eth_port *port)
{
	port->link.session = rte_rand();
	return join_lane(port, RDV_ETH_CONTROL_LANE, NULL) == 0 ? NULL : rdmadev_last_error();
}

static enum refusal
judge(const struct rdv_eth_link *link, const struct hello *hello, bool usable)
{
	bool has_peer = link->lanes[RDV_ETH_CONTROL_LANE].qp != NULL;
	unsigned int index;

	if (hello == NULL)
		return STRANGER;
	if (!usable)
		return DISABLED;
	index = rte_be_to_cpu_16(hello->lane);
	if (index == RDV_ETH_CONTROL_LANE)
		return has_peer ? TAKEN : NOT_REFUSED;
	if (!has_peer || hello->session != link->session)
		return TAKEN;
	if (index >= rdv_eth_lane_count(link) || link->lanes[index].qp != NULL)
		return STRANGER;
	return NOT_REFUSED;
}

static const char *
on_request(struct rdv_eth_port *port, const struct rdmadev_cm_event *event, bool usable)
{
	struct rdv_eth_link *link = &port->link;
	const struct hello *hello = peer_hello(event);
	enum refusal refusal = judge(link, hello, usable);
	struct hello answer = {.magic = RTE_BE32(MAGIC)};

	if (refusal == NOT_REFUSED) {
		unsigned int index = rte_be_to_cpu_16(hello->lane);

		if (index == RDV_ETH_CONTROL_LANE) {
			link->session = hello->session;
			link->peer = shape_in(hello);
		}
		if (join_lane(port, index, event->conn) == 0)
			return NULL;
		refusal = NO_RESOURCES;
	}
	answer.refusal = rte_cpu_to_be_16(refusal);
	if (rdmadev_reject(event->conn, &answer, sizeof(answer)) != 0)
		rdmadev_conn_destroy(event->conn);
	return refusal == NO_RESOURCES ? rdmadev_last_error() : NULL;
}

static const char *
on_established(struct rdv_eth_port *port, const struct rdmadev_cm_event *event)
{
	struct rdv_eth_link *link = &port->link;
	const struct hello *hello = peer_hello(event);

	link->established++;
	if (port->args.role == RDV_ETH_LISTEN ||
	    event->conn != link->lanes[RDV_ETH_CONTROL_LANE].conn)
		return NULL;
	if (hello == NULL)
		return refusals[STRANGER];
	link->peer = shape_in(hello);
	for (unsigned int i = 0; i < rdv_eth_lane_count(link); i++)
		if (join_lane(port, i, NULL) != 0)
			return rdmadev_last_error();
	return NULL;
}

const char *
rdv_eth_handshake_event(struct rdv_eth_port *port, const struct rdmadev_cm_event *event,
			bool usable)
{
	static _Thread_local char text[sizeof(port->link.cause)];
	const struct hello *hello = peer_hello(event);

	if (event->type == RDMADEV_CM_REQUEST)
		return on_request(port, event, usable);
	if (event->type == RDMADEV_CM_ESTABLISHED)
		return on_established(port, event);
	if (event->type == RDMADEV_CM_REJECTED && hello != NULL && hello->refusal != 0)
		return refusals[rte_be_to_cpu_16(hello->refusal)];
	return rdmadev_cm_event_text(event, text, sizeof(text));
}
