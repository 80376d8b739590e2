/* SPDX-License-Identifier: BSD-3-Clause */
/* Registering the application's pools as they turn up, and letting go of those that it frees. */
#include <rte_errno.h>

#include "eth.h"

struct rdmadev_mr *
rdv_eth_region(struct rdv_eth_port *port, struct rte_mempool *pool)
{
	struct rdv_eth_pool *known;

	for (unsigned int i = 0; i < port->pool_count; i++)
		if (port->pools[i].pool == pool)
			return port->pools[i].region;
	if (port->pool_count == RTE_DIM(port->pools))
		return NULL;
	known = &port->pools[port->pool_count++];
	*known = (struct rdv_eth_pool){.pool = pool};
	rdmadev_mr_register_mempool(port->pd, pool, 0, &known->region);
	return known->region;
}

/* One that cannot be registered is listed too, so that the queue does not ask again. */
void
rdv_eth_txq_add_pool(struct rdv_eth_port *port, struct rdv_eth_txq *txq, struct rte_mempool *pool)
{
	struct rdmadev_mr *region = rdv_eth_region(port, pool);

	rte_spinlock_lock(&txq->lock);
	txq->pools[txq->pool_count] = pool;
	txq->regions[txq->pool_count++] = region;
	__atomic_store_n(&txq->wanted, NULL, __ATOMIC_RELAXED);
	rdv_eth_txq_use(txq, txq->qp);
	rte_spinlock_unlock(&txq->lock);
}

static void
remove_from_queue(struct rdv_eth_txq *txq, const struct rte_mempool *pool)
{
	rte_spinlock_lock(&txq->lock);
	if (txq->wanted == pool)
		__atomic_store_n(&txq->wanted, NULL, __ATOMIC_RELAXED);
	for (unsigned int i = 1; i < txq->pool_count; i++) {
		if (txq->pools[i] != pool)
			continue;
		txq->pool_count--;
		txq->pools[i] = txq->pools[txq->pool_count];
		txq->regions[i] = txq->regions[txq->pool_count];
		rdv_eth_txq_use(txq, txq->qp);
	}
	rte_spinlock_unlock(&txq->lock);
}

/* An adapter would go on reading the old pages, whatever is later mapped at their addresses. */
static void
on_pool_event(enum rte_mempool_event event, struct rte_mempool *pool, void *arg)
{
	struct rdv_eth_port *port = arg;
	const struct rte_eth_dev_data *data = port->eth->data;

	if (event != RTE_MEMPOOL_EVENT_DESTROY)
		return;
	pthread_mutex_lock(&port->mutex);
	for (uint16_t i = 0; i < data->nb_tx_queues; i++)
		remove_from_queue(data->tx_queues[i], pool);
	for (unsigned int i = 0; i < port->pool_count; i++) {
		if (port->pools[i].pool != pool)
			continue;
		rdmadev_mr_deregister(port->pools[i].region);
		port->pools[i] = port->pools[--port->pool_count];
	}
	pthread_mutex_unlock(&port->mutex);
}

int
rdv_eth_pools_watch(struct rdv_eth_port *port)
{
	if (rte_mempool_event_callback_register(on_pool_event, port) != 0)
		return rdv_eth_fail(port->eth, ENOMEM, "cannot watch the pools: %s",
				    rte_strerror(rte_errno));
	return 0;
}

void
rdv_eth_pools_forget(struct rdv_eth_port *port)
{
	rte_mempool_event_callback_unregister(on_pool_event, port);
}
