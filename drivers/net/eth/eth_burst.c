/* SPDX-License-Identifier: BSD-3-Clause */
/* Receiving and transmitting. */
#include <rte_errno.h>

#include "eth.h"

#define COMPLETIONS 64 /* In one poll. */

void
rdv_eth_refill(struct rdv_eth_rxq *rxq)
{
	rdmadev_mbuf_refill(rxq->receiver);
	rxq->starved = rte_errno == ENOBUFS;
	if (unlikely(rxq->starved))
		rdv_eth_count(&rxq->counters, RDV_ETH_NO_MBUF, 1);
}

/* Returns how many frames are left. */
static __rte_noinline uint16_t
drop_too_long(struct rdv_eth_rxq *rxq, struct rte_mbuf **frames, uint16_t n, uint32_t longest)
{
	uint16_t kept = 0;

	for (uint16_t i = 0; i < n; i++) {
		if (frames[i]->pkt_len <= longest)
			frames[kept++] = frames[i];
		else
			rte_pktmbuf_free(frames[i]);
	}
	rdv_eth_count(&rxq->counters, RDV_ETH_TOO_LONG, n - kept);
	return kept;
}

/* Turns completions into frames, and returns how many. */
static uint16_t
admit(struct rdv_eth_rxq *rxq, struct rdmadev_wc *wc, uint16_t polled, struct rte_mbuf **frames)
{
	const uint32_t longest = rdv_eth_max_frame(rxq->data);
	const uint16_t port_id = rxq->data->port_id;
	uint16_t n = rdmadev_mbuf_complete(wc, polled, frames);
	uint64_t bytes = 0;
	uint32_t most = 0;

	if (unlikely(n < polled))
		rdv_eth_count(&rxq->counters, RDV_ETH_FAILED, polled - n);
	for (uint16_t i = 0; i < polled; i++) {
		uint32_t length = wc[i].wr_id != 0 ? wc[i].byte_len : 0;

		most = RTE_MAX(most, length);
		bytes += length <= longest ? length : 0;
	}
	if (unlikely(most > longest))
		n = drop_too_long(rxq, frames, n, longest);
	for (uint16_t i = 0; i < n; i++)
		frames[i]->port = port_id;
	rdv_eth_count(&rxq->counters, RDV_ETH_FRAMES, n);
	rdv_eth_count(&rxq->counters, RDV_ETH_BYTES, bytes);
	return n;
}

uint16_t
rdv_eth_rx_burst(void *queue, struct rte_mbuf **frames, uint16_t n)
{
	struct rdv_eth_rxq *rxq = queue;
	struct rdmadev_wc wc[COMPLETIONS];
	uint16_t done = 0, polled;
	bool used_buffers = false;

	do {
		polled = rdmadev_cq_poll_burst(rxq->cq, wc, RTE_MIN(n - done, COMPLETIONS));
		if (polled == 0)
			break;
		used_buffers = true;
		done += admit(rxq, wc, polled, &frames[done]);
	} while (polled == COMPLETIONS && done < n);
	if (used_buffers || unlikely(rxq->starved))
		rdv_eth_refill(rxq);
	return done;
}

void
rdv_eth_reap(struct rdv_eth_txq *txq)
{
	struct rdmadev_wc wc[COMPLETIONS];
	uint16_t polled;

	do {
		polled = rdmadev_cq_poll_burst(txq->cq, wc, COMPLETIONS);
		for (uint16_t i = 0; i < polled; i++) {
			if (unlikely(wc[i].status != RDMADEV_WC_SUCCESS))
				rdv_eth_count(&txq->counters, RDV_ETH_FAILED, 1);
			rdmadev_mbuf_hand_back(NULL, wc[i].wr_id, wc[i].opcode);
		}
	} while (polled == COMPLETIONS);
}

uint32_t
rdv_eth_outstanding(const struct rdv_eth_txq *txq)
{
	struct rdmadev_qp_stats stats = {0};

	if (txq->qp != NULL)
		rdmadev_qp_stats(txq->qp, &stats);
	return stats.send.outstanding;
}

/* Frees all that it can, since one completion ends a whole burst. */
int
rdv_eth_tx_done_cleanup(void *queue, uint32_t most __rte_unused)
{
	struct rdv_eth_txq *txq = queue;
	uint32_t freed = 0;

	rte_spinlock_lock(&txq->lock);
	if (txq->cq != NULL) {
		freed = rdv_eth_outstanding(txq);
		rdmadev_progress(txq->dev, txq->engine);
		rdv_eth_reap(txq);
		freed -= rdv_eth_outstanding(txq);
	}
	rte_spinlock_unlock(&txq->lock);
	return (int)freed;
}

/* The device may have the mbufs once they are sent, but only our next poll frees them. */
static uint16_t
send_in_place(struct rdv_eth_txq *txq, struct rte_mbuf **frames, uint16_t n, uint64_t bytes)
{
	uint16_t sent = rdmadev_mbuf_send_burst(txq->sender, frames, NULL, n);

	for (uint16_t i = sent; i < n; i++)
		bytes -= frames[i]->pkt_len;
	rdv_eth_count(&txq->counters, RDV_ETH_FRAMES, sent);
	rdv_eth_count(&txq->counters, RDV_ETH_BYTES, bytes);
	return sent;
}

/* Registering takes milliseconds, so it is left to the alarm. */
static void
ask_for_pool(struct rdv_eth_txq *txq, struct rte_mbuf *segment)
{
	struct rte_mempool *pool;

	if (RTE_MBUF_HAS_EXTBUF(segment) || txq->pool_count == RTE_DIM(txq->pools))
		return;
	pool = (RTE_MBUF_CLONED(segment) ? rte_mbuf_from_indirect(segment) : segment)->pool;
	for (unsigned int i = 0; i < txq->pool_count; i++)
		if (txq->pools[i] == pool)
			return;
	__atomic_store_n(&txq->wanted, pool, __ATOMIC_RELAXED);
}

/* For a frame in memory that is not registered, or in too many pieces. */
static __rte_noinline bool
send_copy(struct rdv_eth_txq *txq, struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = rte_pktmbuf_copy(frame, txq->pools[0], 0, UINT32_MAX);

	for (struct rte_mbuf *segment = frame; segment != NULL; segment = segment->next)
		ask_for_pool(txq, segment);
	if (copy == NULL || send_in_place(txq, &copy, 1, copy->pkt_len) == 0) {
		rte_pktmbuf_free(copy);
		return false;
	}
	rdv_eth_count(&txq->counters, RDV_ETH_COPIED, 1);
	rte_pktmbuf_free(frame);
	return true;
}

static uint16_t
transmit(struct rdv_eth_txq *txq, struct rte_mbuf **frames, uint16_t n)
{
	/* A frame that overflowed the peer's buffer would end the connection. */
	const uint32_t longest = RTE_MIN(rdv_eth_max_frame(txq->data), txq->peer_capacity);
	uint16_t done = 0;

	while (done < n) {
		uint16_t end = done;
		uint64_t bytes = 0;

		while (end < n && likely(frames[end]->pkt_len <= longest))
			bytes += frames[end++]->pkt_len;
		if (unlikely(end == done)) {
			rdv_eth_count(&txq->counters, RDV_ETH_TOO_LONG, 1);
			rte_pktmbuf_free(frames[done++]);
			continue;
		}
		done += send_in_place(txq, &frames[done], end - done, bytes);
		if (likely(done == end))
			continue;
		if ((rte_errno != EFAULT && rte_errno != E2BIG) || !send_copy(txq, frames[done]))
			break;
		done++;
	}
	return done;
}

uint16_t
rdv_eth_tx_burst(void *queue, struct rte_mbuf **frames, uint16_t n)
{
	struct rdv_eth_txq *txq = queue;
	uint16_t done = 0;

	rte_spinlock_lock(&txq->lock);
	rdv_eth_reap(txq);
	if (likely(txq->sender != NULL))
		done = transmit(txq, frames, n);
	rte_spinlock_unlock(&txq->lock);
	/* A software device sends only while it is run. */
	rdmadev_progress(txq->dev, txq->engine);
	return done;
}
