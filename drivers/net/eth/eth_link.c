/* SPDX-License-Identifier: BSD-3-Clause */
/* The link's life. It is up while all its lanes are; the end of any ends them all. */
#include <string.h>

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "eth.h"

#define RETRY_MS 250
#define HANDSHAKE_MS 30000 /* Against a peer that connects only some lanes. */
#define KEEPALIVE_MS 500
#define LINGER_MS 1000
#define LINGER_NAP_US 100
#define EVENTS_A_RUN 256 /* So that a flood of requests cannot hold EAL's thread. */

static uint64_t
after_ms(uint64_t milliseconds)
{
	return rte_get_timer_cycles() + rte_get_timer_hz() / MS_PER_S * milliseconds;
}

static bool
has_begun(const struct rdv_eth_link *link)
{
	return link->up || link->lanes[RDV_ETH_CONTROL_LANE].qp != NULL;
}

static void
close_lanes(struct rdv_eth_port *port)
{
	struct rdv_eth_link *link = &port->link;
	struct rdmadev_wc wc;

	for (unsigned int i = 0; i < RDV_ETH_MAX_QUEUES; i++)
		rdv_eth_lane_close(port, i, link->established > 1 || link->up);
	rdv_eth_lane_close(port, RDV_ETH_CONTROL_LANE, false);
	if (link->control_cq != NULL)
		rdmadev_cq_poll_one(link->control_cq, &wc);
	link->established = 0;
	link->up = false;
}

static void
go_down(struct rdv_eth_port *port, const char *cause)
{
	struct rdv_eth_link *link = &port->link;

	if (strncmp(cause, link->cause, sizeof(link->cause) - 1) != 0) {
		rte_strlcpy(link->cause, cause, sizeof(link->cause));
		rdv_eth_log(port->eth, RTE_LOG_NOTICE, "the link is down: %s", cause);
	}
	close_lanes(port);
	link->due = after_ms(RETRY_MS);
}

/* This and the next four return why the link must end, or NULL. */
static const char *
go_up(struct rdv_eth_port *port)
{
	struct rdv_eth_link *link = &port->link;

	for (unsigned int i = 0; i < rdv_eth_lane_count(link); i++)
		if (rdv_eth_lane_enable(port, i) != 0)
			return rdmadev_last_error();
	link->up = true;
	link->cause[0] = '\0';
	link->due = after_ms(KEEPALIVE_MS);
	rdv_eth_log(port->eth, RTE_LOG_INFO, "the link is up");
	return NULL;
}

/* Each QP is its own peer, which needs no IP address. */
static const char *
loop_back(struct rdv_eth_port *port)
{
	struct rdv_eth_link *link = &port->link;
	struct rdmadev_endpoint self;

	link->peer = link->own;
	for (unsigned int i = 0; i < rdv_eth_lane_count(link); i++)
		if (rdv_eth_lane_open(port, i) != 0 ||
		    rdmadev_qp_endpoint(link->lanes[i].qp, &self) != 0 ||
		    rdmadev_qp_connect(link->lanes[i].qp, &self) != 0)
			return rdmadev_last_error();
	return go_up(port);
}

/* A peer that has died says nothing, and only a request that fails shows it. */
static const char *
keep_alive(struct rdv_eth_link *link, bool due)
{
	static const struct rdmadev_send_wr nothing = {.opcode = RDMADEV_WR_WRITE,
						       .flags = RDMADEV_SEND_SIGNALED};
	struct rdmadev_wc wc;

	if (rdmadev_cq_poll_one(link->control_cq, &wc) && wc.status == RDMADEV_WC_RETRY_EXC_ERR)
		return "the peer does not answer";
	if (due) /* It is refused while the one before is outstanding. */
		rdmadev_post_send_burst(link->lanes[RDV_ETH_CONTROL_LANE].qp, &nothing, 1);
	return NULL;
}

static const char *
watch(struct rdv_eth_port *port, bool due)
{
	struct rdv_eth_link *link = &port->link;
	const char *cause = link->cm != NULL ? keep_alive(link, due) : NULL;
	struct rdmadev_qp_info info;

	if (cause != NULL || !due)
		return cause;
	link->due = after_ms(KEEPALIVE_MS);
	for (size_t i = 0; i < RTE_DIM(link->lanes); i++) {
		if (link->lanes[i].qp == NULL)
			continue;
		rdmadev_qp_info(link->lanes[i].qp, &info);
		if (info.state != RDMADEV_QP_RTS)
			return "a queue pair has failed";
	}
	return NULL;
}

static const char *
advance(struct rdv_eth_port *port)
{
	struct rdv_eth_link *link = &port->link;
	bool due = rte_get_timer_cycles() >= link->due;

	if (link->up)
		return watch(port, due);
	if (has_begun(link) && link->established == 1 + rdv_eth_lane_count(link))
		return go_up(port);
	if (has_begun(link))
		return due ? "the peer did not connect all its queues" : NULL;
	if (!due || port->args.role == RDV_ETH_LISTEN)
		return NULL;
	link->due = after_ms(HANDSHAKE_MS);
	return port->args.role == RDV_ETH_LOOPBACK ? loop_back(port)
						   : rdv_eth_handshake_begin(port);
}

/* One at a time, since ending the link destroys the connections of any others. */
static void
take_events(struct rdv_eth_port *port, bool usable)
{
	struct rdv_eth_link *link = &port->link;
	struct rdmadev_cm_event event;

	for (int i = 0; i < EVENTS_A_RUN && rdmadev_cm_poll(link->cm, &event, 1) == 1; i++) {
		bool had_begun = has_begun(link);
		const char *cause = rdv_eth_handshake_event(port, &event, usable);

		if (cause != NULL)
			go_down(port, cause);
		else if (!had_begun)
			link->due = after_ms(HANDSHAKE_MS);
	}
}

void
rdv_eth_link_run(struct rdv_eth_port *port, bool usable)
{
	const char *cause = NULL;

	if (port->link.cm != NULL)
		take_events(port, usable);
	if (usable)
		cause = advance(port);
	else if (has_begun(&port->link))
		cause = port->disabled ? "it was set down" : "the device's port is down";
	if (cause != NULL)
		go_down(port, cause);
}

int
rdv_eth_link_start(struct rdv_eth_port *port)
{
	const struct rte_eth_dev_data *data = port->eth->data;
	struct rdv_eth_link *link = &port->link;
	struct rdmadev_listen_attr listen = {.addr = port->args.addr};
	int ret;

	link->own = (struct rdv_eth_shape){UINT32_MAX, data->nb_rx_queues, data->nb_tx_queues};
	for (uint16_t i = 0; i < data->nb_rx_queues; i++) {
		const struct rdv_eth_rxq *rxq = data->rx_queues[i];

		link->own.capacity = RTE_MIN(link->own.capacity, rxq->capacity);
	}
	if (port->args.role == RDV_ETH_LOOPBACK)
		return 0;
	ret = rdmadev_cq_create(port->dev, &(struct rdmadev_cq_attr){.size = 2}, &link->control_cq);
	if (ret == 0)
		ret = rdmadev_cm_create(port->dev, &link->cm);
	if (ret == 0 && port->args.role == RDV_ETH_LISTEN)
		ret = rdmadev_listen(link->cm, &listen, &link->listener);
	return ret;
}

static bool
is_sending(struct rdv_eth_txq *txq)
{
	rdv_eth_reap(txq);
	return rdv_eth_outstanding(txq) != 0;
}

/* Gives the frames that were accepted time to reach a peer. */
static void
linger(struct rdv_eth_port *port)
{
	uint64_t deadline = after_ms(LINGER_MS);

	for (uint16_t i = 0; i < port->link.own.tx_queues; i++)
		while (is_sending(port->eth->data->tx_queues[i]) &&
		       rte_get_timer_cycles() < deadline)
			if (rdmadev_progress(port->dev, RDMADEV_ALL_ENGINES) == 0)
				rte_delay_us_sleep(LINGER_NAP_US);
}

void
rdv_eth_link_stop(struct rdv_eth_port *port)
{
	struct rdv_eth_link *link = &port->link;

	if (link->up && link->cm != NULL)
		linger(port);
	close_lanes(port);
	for (unsigned int i = 0; i < RDV_ETH_MAX_QUEUES; i++)
		rdv_eth_lane_drop_spent(port, i);
	rdmadev_listener_destroy(link->listener);
	rdmadev_cm_destroy(link->cm);
	rdmadev_cq_destroy(link->control_cq);
	memset(link, 0, sizeof(*link));
}
