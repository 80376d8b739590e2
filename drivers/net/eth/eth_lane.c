/* SPDX-License-Identifier: BSD-3-Clause */
/* The QPs of a link, and how they join and leave the port's queues. */
#include "eth.h"

static unsigned int
sending_lanes(const struct rdv_eth_shape *from, const struct rdv_eth_shape *to)
{
	return to->rx_queues != 0 ? from->tx_queues : 0;
}

unsigned int
rdv_eth_lane_count(const struct rdv_eth_link *link)
{
	return RTE_MAX(sending_lanes(&link->own, &link->peer),
		       sending_lanes(&link->peer, &link->own));
}

static struct rdv_eth_txq *
txq_of(const struct rdv_eth_port *port, unsigned int index)
{
	return index < port->link.own.tx_queues ? port->eth->data->tx_queues[index] : NULL;
}

int
rdv_eth_lane_open(struct rdv_eth_port *port, unsigned int index)
{
	struct rdv_eth_link *link = &port->link;
	const struct rdv_eth_txq *txq = txq_of(port, index);
	struct rdmadev_qp_attr attr = {.port = port->args.port,
				       .hand_back = rdmadev_mbuf_hand_back};

	if (index == RDV_ETH_CONTROL_LANE) {
		attr.send_cq = link->control_cq;
		attr.send_depth = 1;
		/* A keepalive writes no bytes, and no region lets a peer write any. */
		attr.access = RDMADEV_ACCESS_REMOTE_WRITE;
	} else if (link->own.rx_queues != 0) {
		const struct rdv_eth_rxq *rxq =
			port->eth->data->rx_queues[index % link->own.rx_queues];

		attr.recv_cq = rxq->cq;
		attr.srq = rxq->srq;
	}
	if (txq != NULL) {
		attr.send_cq = txq->cq;
		attr.send_depth = txq->depth;
		attr.max_send_sge = rdv_eth_max_segments(port);
		attr.flags = RDMADEV_QP_HAND_BACK_UNSIGNALED;
	}
	return rdmadev_qp_create(port->pd, &attr, &link->lanes[index].qp);
}

int
rdv_eth_lane_enable(struct rdv_eth_port *port, unsigned int index)
{
	struct rdv_eth_txq *txq = txq_of(port, index);
	int ret;

	if (txq == NULL || port->link.peer.rx_queues == 0)
		return 0;
	rte_spinlock_lock(&txq->lock);
	txq->peer_capacity = port->link.peer.capacity;
	ret = rdv_eth_txq_use(txq, port->link.lanes[index].qp);
	rte_spinlock_unlock(&txq->lock);
	return ret;
}

/* Becomes the transmit CQ's consumer, since the room is needed back whether or not it is polled. */
static void
discard(struct rdv_eth_txq *txq, struct rdmadev_qp **qp)
{
	if (*qp == NULL)
		return;
	if (txq != NULL) {
		rte_spinlock_lock(&txq->lock);
		rdv_eth_reap(txq);
	}
	rdmadev_qp_retire(*qp, RDMADEV_RETIRE_DISCARD);
	rdmadev_qp_destroy(*qp);
	*qp = NULL;
	if (txq != NULL) {
		rdv_eth_reap(txq);
		rte_spinlock_unlock(&txq->lock);
	}
}

void
rdv_eth_lane_drop_spent(struct rdv_eth_port *port, unsigned int index)
{
	discard(txq_of(port, index), &port->link.lanes[index].spent);
}

void
rdv_eth_lane_close(struct rdv_eth_port *port, unsigned int index, bool keep)
{
	struct rdv_eth_lane *lane = &port->link.lanes[index];
	struct rdv_eth_txq *txq = txq_of(port, index);

	if (lane->qp == NULL)
		return;
	if (txq != NULL) {
		rte_spinlock_lock(&txq->lock);
		rdv_eth_txq_use(txq, NULL);
		rte_spinlock_unlock(&txq->lock);
	}
	rdmadev_conn_destroy(lane->conn);
	lane->conn = NULL;
	if (!keep) {
		discard(txq, &lane->qp);
		return;
	}
	rdmadev_qp_modify(lane->qp, RDMADEV_QP_ERROR, NULL);
	discard(txq, &lane->spent);
	lane->spent = lane->qp;
	lane->qp = NULL;
}
