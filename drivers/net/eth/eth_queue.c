/* SPDX-License-Identifier: BSD-3-Clause */
/* The rdmadev objects behind a started port's queues. */
#include <stdio.h>

#include <rte_errno.h>

#include "eth.h"

#define COPY_MBUFS 255

/* A lane's QP has both CQs on one engine. Lane i feeds receive queue i, modulo their number. */
static uint16_t
engine_of(const struct rdv_eth_port *port, uint16_t queue)
{
	uint16_t rx_queues = port->eth->data->nb_rx_queues;

	return (rx_queues != 0 ? queue % rx_queues : queue) %
	       RTE_MAX(rdmadev_info(port->dev)->engines, 1);
}

static int
plan_buffers(const struct rdv_eth_port *port, struct rdv_eth_rxq *rxq, uint16_t *segments)
{
	const struct rte_eth_dev *eth = port->eth;
	uint32_t room = rte_pktmbuf_data_room_size(rxq->pool) - RTE_PKTMBUF_HEADROOM;
	uint32_t needed = (rdv_eth_max_frame(eth->data) + room - 1) / room;

	if (needed > 1 && !rxq->may_scatter)
		return rdv_eth_fail(eth, EINVAL,
				    "an MTU of %u needs mbufs of %u bytes, and pool '%s' has %u; "
				    "enlarge them, or enable RTE_ETH_RX_OFFLOAD_SCATTER",
				    eth->data->mtu, rdv_eth_max_frame(eth->data), rxq->pool->name,
				    room);
	if (needed > rdv_eth_max_segments(port))
		return rdv_eth_fail(
			eth, EINVAL,
			"an MTU of %u needs %u mbufs of pool '%s', and a frame may have %u",
			eth->data->mtu, needed, rxq->pool->name, rdv_eth_max_segments(port));
	*segments = (uint16_t)needed;
	rxq->capacity = needed * room;
	eth->data->scattered_rx |= needed > 1;
	return 0;
}

static int
start_rx(struct rdv_eth_port *port, uint16_t index)
{
	struct rdv_eth_rxq *rxq = port->eth->data->rx_queues[index];
	struct rdmadev_cq_attr cq = {.engine = engine_of(port, index)};
	struct rdmadev_srq_attr srq = {.engine = cq.engine, .hand_back = rdmadev_mbuf_hand_back};
	struct rdmadev_mbuf_receiver_attr receiver = {0};
	int ret;

	if (rxq == NULL)
		return rdv_eth_fail(port->eth, EINVAL, "receive queue %u was not set up", index);
	cq.size = srq.depth = rxq->depth;
	ret = plan_buffers(port, rxq, &srq.max_sge);
	if (ret == 0)
		ret = rdmadev_cq_create(port->dev, &cq, &rxq->cq);
	if (ret == 0)
		ret = rdmadev_srq_create(port->pd, &srq, &rxq->srq);
	if (ret != 0)
		return ret;
	receiver.srq = rxq->srq;
	receiver.pool = rxq->pool;
	receiver.region = rdv_eth_region(port, rxq->pool);
	receiver.message_size = rxq->capacity;
	if (receiver.region == NULL)
		return rdv_eth_fail(port->eth, ENOMEM, "pool '%s' could not be registered",
				    rxq->pool->name);
	ret = rdmadev_mbuf_receiver_create(&receiver, &rxq->receiver);
	if (ret == 0)
		rdv_eth_refill(rxq);
	port->eth->data->rx_queue_state[index] = RTE_ETH_QUEUE_STATE_STARTED;
	return ret;
}

static int
create_copy_pool(struct rdv_eth_port *port, struct rdv_eth_txq *txq, uint16_t index)
{
	char name[RTE_MEMPOOL_NAMESIZE];

	snprintf(name, sizeof(name), "net_rdma_%u_%u", txq->data->port_id, index);
	txq->pools[0] = rte_pktmbuf_pool_create(name, COPY_MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE,
						txq->data->numa_node);
	if (txq->pools[0] == NULL)
		return rdv_eth_fail(port->eth, ENOMEM,
				    "transmit queue %u could not have a pool: %s", index,
				    rte_strerror(rte_errno));
	txq->pool_count = 1;
	return rdmadev_mr_register_mempool(port->pd, txq->pools[0], 0, &txq->regions[0]);
}

static int
start_tx(struct rdv_eth_port *port, uint16_t index)
{
	struct rte_eth_dev_data *data = port->eth->data;
	struct rdv_eth_txq *txq = data->tx_queues[index];
	struct rdmadev_cq_attr cq = {.flags = RDMADEV_CQ_MANUAL_PROGRESS};
	int ret;

	if (txq == NULL)
		return rdv_eth_fail(port->eth, EINVAL, "transmit queue %u was not set up", index);
	txq->engine = cq.engine = engine_of(port, index);
	cq.size = 2u * txq->depth; /* For its lane's QP, and the spent one. */
	ret = rdmadev_cq_create(port->dev, &cq, &txq->cq);
	if (ret == 0)
		ret = create_copy_pool(port, txq, index);
	/* Most applications send what they receive, or from the same pool. */
	if (ret == 0 && data->nb_rx_queues != 0) {
		const struct rdv_eth_rxq *rxq = data->rx_queues[index % data->nb_rx_queues];

		rdv_eth_txq_add_pool(port, txq, rxq->pool);
	}
	data->tx_queue_state[index] = RTE_ETH_QUEUE_STATE_STARTED;
	return ret;
}

int
rdv_eth_queues_start(struct rdv_eth_port *port)
{
	struct rte_eth_dev_data *data = port->eth->data;
	int ret = 0;

	data->scattered_rx = false;
	for (uint16_t i = 0; ret == 0 && i < data->nb_rx_queues; i++)
		ret = start_rx(port, i);
	for (uint16_t i = 0; ret == 0 && i < data->nb_tx_queues; i++)
		ret = start_tx(port, i);
	return ret;
}

static void
stop_rx(struct rdv_eth_rxq *rxq)
{
	rdmadev_mbuf_receiver_destroy(rxq->receiver);
	rdmadev_cq_destroy(rxq->cq);
	rdmadev_srq_destroy(rxq->srq);
	rxq->receiver = NULL;
	rxq->cq = NULL;
	rxq->srq = NULL;
}

static void
stop_tx(struct rdv_eth_txq *txq)
{
	rdmadev_cq_destroy(txq->cq);
	rdmadev_mr_deregister(txq->regions[0]);
	rte_mempool_free(txq->pools[0]);
	txq->cq = NULL;
	txq->regions[0] = NULL;
	txq->pools[0] = txq->wanted = NULL;
	txq->pool_count = 0;
}

void
rdv_eth_queues_stop(struct rdv_eth_port *port)
{
	struct rte_eth_dev_data *data = port->eth->data;

	for (uint16_t i = 0; i < data->nb_rx_queues; i++) {
		if (data->rx_queues[i] != NULL)
			stop_rx(data->rx_queues[i]);
		data->rx_queue_state[i] = RTE_ETH_QUEUE_STATE_STOPPED;
	}
	for (uint16_t i = 0; i < data->nb_tx_queues; i++) {
		if (data->tx_queues[i] != NULL)
			stop_tx(data->tx_queues[i]);
		data->tx_queue_state[i] = RTE_ETH_QUEUE_STATE_STOPPED;
	}
	while (port->pool_count != 0)
		rdmadev_mr_deregister(port->pools[--port->pool_count].region);
}

int
rdv_eth_txq_use(struct rdv_eth_txq *txq, struct rdmadev_qp *qp)
{
	struct rdmadev_mr *regions[RTE_DIM(txq->regions)];
	unsigned int count = 0;

	rdmadev_mbuf_sender_destroy(txq->sender);
	txq->sender = NULL;
	txq->qp = qp;
	if (qp == NULL)
		return 0;
	/* A sender searches them in order, and the copies' pool is the least used. */
	for (unsigned int i = txq->pool_count; i-- != 0;)
		if (txq->regions[i] != NULL)
			regions[count++] = txq->regions[i];
	return rdmadev_mbuf_sender_create(qp, regions, count, &txq->sender);
}
