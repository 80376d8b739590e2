/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's statistics. */
#include <rte_string_fns.h>

#include "eth.h"

enum direction {
	RX,
	TX
};

static const struct {
	const char *name;
	enum direction direction;
	enum rdv_eth_counter counter;
} named[] = {
	{"rx_oversize_errors", RX, RDV_ETH_TOO_LONG}, {"rx_link_errors", RX, RDV_ETH_FAILED},
	{"tx_oversize_errors", TX, RDV_ETH_TOO_LONG}, {"tx_link_errors", TX, RDV_ETH_FAILED},
	{"tx_copied_packets", TX, RDV_ETH_COPIED},
};

static uint16_t
queue_count(const struct rte_eth_dev *eth, enum direction direction)
{
	return direction == RX ? eth->data->nb_rx_queues : eth->data->nb_tx_queues;
}

/* NULL for a queue that has not been set up. */
static struct rdv_eth_counters *
counters_of(const struct rte_eth_dev *eth, enum direction direction, uint16_t index)
{
	struct rdv_eth_rxq *rxq;
	struct rdv_eth_txq *txq;

	if (index >= queue_count(eth, direction))
		return NULL;
	if (direction == RX) {
		rxq = eth->data->rx_queues[index];
		return rxq != NULL ? &rxq->counters : NULL;
	}
	txq = eth->data->tx_queues[index];
	return txq != NULL ? &txq->counters : NULL;
}

static uint64_t
since_reset(const struct rdv_eth_counters *counters, enum rdv_eth_counter which)
{
	if (counters == NULL)
		return 0;
	return __atomic_load_n(&counters->now[which], __ATOMIC_RELAXED) - counters->at_reset[which];
}

static uint64_t
total(const struct rte_eth_dev *eth, enum direction direction, enum rdv_eth_counter which)
{
	uint64_t sum = 0;

	for (uint16_t i = 0; i < queue_count(eth, direction); i++)
		sum += since_reset(counters_of(eth, direction, i), which);
	return sum;
}

int
rdv_eth_stats_get(struct rte_eth_dev *eth, struct rte_eth_stats *stats)
{
	stats->ipackets = total(eth, RX, RDV_ETH_FRAMES);
	stats->ibytes = total(eth, RX, RDV_ETH_BYTES);
	stats->ierrors = total(eth, RX, RDV_ETH_TOO_LONG) + total(eth, RX, RDV_ETH_FAILED);
	stats->rx_nombuf = total(eth, RX, RDV_ETH_NO_MBUF);
	stats->opackets = total(eth, TX, RDV_ETH_FRAMES);
	stats->obytes = total(eth, TX, RDV_ETH_BYTES);
	stats->oerrors = total(eth, TX, RDV_ETH_TOO_LONG) + total(eth, TX, RDV_ETH_FAILED);
	for (uint16_t i = 0; i < RTE_ETHDEV_QUEUE_STAT_CNTRS; i++) {
		const struct rdv_eth_counters *rx = counters_of(eth, RX, i);
		const struct rdv_eth_counters *tx = counters_of(eth, TX, i);

		stats->q_ipackets[i] = since_reset(rx, RDV_ETH_FRAMES);
		stats->q_ibytes[i] = since_reset(rx, RDV_ETH_BYTES);
		stats->q_errors[i] =
			since_reset(rx, RDV_ETH_TOO_LONG) + since_reset(rx, RDV_ETH_FAILED);
		stats->q_opackets[i] = since_reset(tx, RDV_ETH_FRAMES);
		stats->q_obytes[i] = since_reset(tx, RDV_ETH_BYTES);
	}
	return 0;
}

/* Leaves the counters to their writers, so that it is safe during traffic. */
int
rdv_eth_stats_reset(struct rte_eth_dev *eth)
{
	for (enum direction direction = RX; direction <= TX; direction++) {
		for (uint16_t i = 0; i < queue_count(eth, direction); i++) {
			struct rdv_eth_counters *counters = counters_of(eth, direction, i);

			for (int which = 0; counters != NULL && which < RDV_ETH_COUNTERS; which++)
				counters->at_reset[which] += since_reset(counters, which);
		}
	}
	return 0;
}

int
rdv_eth_xstats_get(struct rte_eth_dev *eth, struct rte_eth_xstat *xstats, unsigned int n)
{
	for (unsigned int i = 0; xstats != NULL && n >= RTE_DIM(named) && i < RTE_DIM(named); i++)
		xstats[i] =
			(struct rte_eth_xstat){i, total(eth, named[i].direction, named[i].counter)};
	return RTE_DIM(named);
}

int
rdv_eth_xstats_get_names(struct rte_eth_dev *eth __rte_unused, struct rte_eth_xstat_name *names,
			 unsigned int n)
{
	for (unsigned int i = 0; names != NULL && n >= RTE_DIM(named) && i < RTE_DIM(named); i++)
		rte_strlcpy(names[i].name, named[i].name, sizeof(names[i].name));
	return RTE_DIM(named);
}
