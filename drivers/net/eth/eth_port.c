/* SPDX-License-Identifier: BSD-3-Clause */
/* The ethdev operations, and the alarm that looks after a started port. */
#include <stdarg.h>

#include <ethdev_vdev.h>
#include <rte_alarm.h>

#include "eth.h"

#define TICK_US 5000
#define DEFAULT_DESCRIPTORS 512
#define MIN_DESCRIPTORS 16
#define MAX_DESCRIPTORS 8192

RTE_LOG_REGISTER(rdv_eth_logtype, pmd.net.rdma, NOTICE);

void
rdv_eth_log(const struct rte_eth_dev *eth, uint32_t level, const char *format, ...)
{
	char message[512];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	rte_log(level, (uint32_t)rdv_eth_logtype, "%s: %s\n", eth->data->name, message);
}

/* Returns whether that is a change. */
static bool
publish_link(struct rdv_eth_port *port, uint32_t rate_mbps)
{
	struct rte_eth_link link = {.link_duplex = RTE_ETH_LINK_FULL_DUPLEX};

	if (port->link.up) {
		link.link_status = RTE_ETH_LINK_UP;
		link.link_speed = rate_mbps != 0 ? rate_mbps : RTE_ETH_SPEED_NUM_UNKNOWN;
	}
	return rte_eth_linkstatus_set(port->eth, &link) == 0;
}

/* Returns whether the link has gone up or down. */
static bool
look_after(struct rdv_eth_port *port)
{
	const struct rte_eth_dev_data *data = port->eth->data;
	struct rdmadev_port_info info = {0};

	/* A software device must answer its peer even while the application makes no burst. */
	rdmadev_progress(port->dev, RDMADEV_ALL_ENGINES);
	rdmadev_port_info(port->dev, port->args.port, &info);
	rdv_eth_link_run(port, info.active && !port->disabled);
	for (uint16_t i = 0; i < data->nb_tx_queues; i++) {
		struct rdv_eth_txq *txq = data->tx_queues[i];
		struct rte_mempool *pool = __atomic_load_n(&txq->wanted, __ATOMIC_RELAXED);

		if (pool != NULL)
			rdv_eth_txq_add_pool(port, txq, pool);
	}
	return publish_link(port, info.rate_mbps);
}

static void
on_alarm(void *arg)
{
	struct rdv_eth_port *port = arg;
	bool changed = false;

	pthread_mutex_lock(&port->mutex);
	if (port->running) {
		changed = look_after(port);
		if (rte_eal_alarm_set(TICK_US, on_alarm, port) != 0)
			rdv_eth_log(port->eth, RTE_LOG_ERR, "no alarm: restart the port");
	}
	pthread_mutex_unlock(&port->mutex);
	/* Last, since a callback may stop or close the port. */
	if (changed && port->eth->data->dev_conf.intr_conf.lsc)
		rte_eth_dev_callback_process(port->eth, RTE_ETH_EVENT_INTR_LSC, NULL);
}

static int
stop(struct rte_eth_dev *eth)
{
	struct rdv_eth_port *port = rdv_eth_port_of(eth);

	pthread_mutex_lock(&port->mutex);
	port->running = false;
	rdv_eth_link_stop(port);
	publish_link(port, 0);
	pthread_mutex_unlock(&port->mutex);
	rte_eal_alarm_cancel(on_alarm, port);
	rdv_eth_pools_forget(port);
	rdv_eth_queues_stop(port);
	return 0;
}

static int
start(struct rte_eth_dev *eth)
{
	struct rdv_eth_port *port = rdv_eth_port_of(eth);
	int ret = rdv_eth_queues_start(port);

	if (ret == 0)
		ret = rdv_eth_pools_watch(port);
	pthread_mutex_lock(&port->mutex);
	if (ret == 0)
		ret = rdv_eth_link_start(port);
	if (ret == 0)
		ret = rte_eal_alarm_set(TICK_US, on_alarm, port);
	port->running = ret == 0;
	if (port->running)
		look_after(port);
	pthread_mutex_unlock(&port->mutex);
	if (ret != 0)
		stop(eth);
	return ret;
}

static int
set_disabled(struct rte_eth_dev *eth, bool disabled)
{
	struct rdv_eth_port *port = rdv_eth_port_of(eth);

	pthread_mutex_lock(&port->mutex);
	port->disabled = disabled;
	pthread_mutex_unlock(&port->mutex);
	return 0;
}

static int
set_link_up(struct rte_eth_dev *eth)
{
	return set_disabled(eth, false);
}

static int
set_link_down(struct rte_eth_dev *eth)
{
	return set_disabled(eth, true);
}

/* The alarm keeps it up to date. */
static int
link_update(struct rte_eth_dev *eth __rte_unused, int wait __rte_unused)
{
	return 0;
}

/* ethdev has checked the configuration against describe(). */
static int
configure(struct rte_eth_dev *eth __rte_unused)
{
	return 0;
}

/* The address is only for the application to put in frames: none is filtered. */
static int
set_mac(struct rte_eth_dev *eth __rte_unused, struct rte_ether_addr *mac __rte_unused)
{
	return 0;
}

static int
set_mtu(struct rte_eth_dev *eth, uint16_t mtu)
{
	uint32_t capacity = rdv_eth_port_of(eth)->link.own.capacity;

	if (eth->data->dev_started && mtu + RDV_ETH_OVERHEAD > capacity)
		return rdv_eth_fail(eth, EBUSY,
				    "the posted buffers hold frames of %u bytes; stop the port to "
				    "set an MTU of %u",
				    capacity, mtu);
	return 0;
}

static struct rte_eth_desc_lim
descriptor_limits(const struct rdv_eth_port *port, uint32_t most)
{
	return (struct rte_eth_desc_lim){
		.nb_max = (uint16_t)RTE_MIN(most, (uint32_t)MAX_DESCRIPTORS),
		.nb_min = MIN_DESCRIPTORS,
		.nb_align = 1,
		.nb_seg_max = rdv_eth_max_segments(port),
		.nb_mtu_seg_max = rdv_eth_max_segments(port),
	};
}

static int
describe(struct rte_eth_dev *eth, struct rte_eth_dev_info *info)
{
	const struct rdv_eth_port *port = rdv_eth_port_of(eth);
	const struct rdmadev_info *device = rdmadev_info(port->dev);

	info->max_rx_queues = info->max_tx_queues = RDV_ETH_MAX_QUEUES;
	info->max_mac_addrs = 1;
	/* What a copy can hold. */
	info->max_rx_pktlen = (uint32_t)rdv_eth_max_segments(port) * RTE_MBUF_DEFAULT_DATAROOM;
	info->min_mtu = RTE_ETHER_MIN_MTU;
	info->max_mtu = (uint16_t)(info->max_rx_pktlen - RDV_ETH_OVERHEAD);
	info->min_rx_bufsize = RTE_ETHER_MIN_LEN;
	info->rx_offload_capa = info->rx_queue_offload_capa = RTE_ETH_RX_OFFLOAD_SCATTER;
	info->tx_offload_capa = info->tx_queue_offload_capa = RTE_ETH_TX_OFFLOAD_MULTI_SEGS;
	info->rx_desc_lim = descriptor_limits(port, device->max_srq_depth);
	info->tx_desc_lim = descriptor_limits(port, device->max_queue_depth);
	info->default_rxportconf.ring_size = RTE_MIN(info->rx_desc_lim.nb_max, DEFAULT_DESCRIPTORS);
	info->default_txportconf.ring_size = RTE_MIN(info->tx_desc_lim.nb_max, DEFAULT_DESCRIPTORS);
	return 0;
}

static int
set_up_rx(struct rte_eth_dev *eth, uint16_t index, uint16_t depth, unsigned int socket,
	  const struct rte_eth_rxconf *conf, struct rte_mempool *pool)
{
	uint64_t offloads = conf->offloads | eth->data->dev_conf.rxmode.offloads;
	struct rdv_eth_rxq *rxq;

	if (conf->rx_deferred_start)
		return rdv_eth_fail(eth, ENOTSUP, "queues start with their port, and no later");
	rxq = rte_zmalloc_socket("net_rdma", sizeof(*rxq), RTE_CACHE_LINE_SIZE, (int)socket);
	if (rxq == NULL)
		return rdv_eth_fail(eth, ENOMEM, "no EAL memory for a queue on socket %d",
				    (int)socket);
	rxq->data = eth->data;
	rxq->pool = pool;
	rxq->depth = depth;
	rxq->may_scatter = (offloads & RTE_ETH_RX_OFFLOAD_SCATTER) != 0;
	eth->data->rx_queues[index] = rxq;
	return 0;
}

static int
set_up_tx(struct rte_eth_dev *eth, uint16_t index, uint16_t depth, unsigned int socket,
	  const struct rte_eth_txconf *conf)
{
	struct rdv_eth_txq *txq;

	if (conf->tx_deferred_start)
		return rdv_eth_fail(eth, ENOTSUP, "queues start with their port, and no later");
	txq = rte_zmalloc_socket("net_rdma", sizeof(*txq), RTE_CACHE_LINE_SIZE, (int)socket);
	if (txq == NULL)
		return rdv_eth_fail(eth, ENOMEM, "no EAL memory for a queue on socket %d",
				    (int)socket);
	rte_spinlock_init(&txq->lock);
	txq->dev = rdv_eth_port_of(eth)->dev;
	txq->data = eth->data;
	txq->depth = depth;
	eth->data->tx_queues[index] = txq;
	return 0;
}

static void
release_rx(struct rte_eth_dev *eth, uint16_t index)
{
	rte_free(eth->data->rx_queues[index]);
}

static void
release_tx(struct rte_eth_dev *eth, uint16_t index)
{
	rte_free(eth->data->tx_queues[index]);
}

static void
describe_rx(struct rte_eth_dev *eth, uint16_t index, struct rte_eth_rxq_info *info)
{
	const struct rdv_eth_rxq *rxq = eth->data->rx_queues[index];

	info->mp = rxq->pool;
	info->nb_desc = rxq->depth;
	info->scattered_rx = eth->data->scattered_rx;
	info->conf.offloads = rxq->may_scatter ? RTE_ETH_RX_OFFLOAD_SCATTER : 0;
}

static void
describe_tx(struct rte_eth_dev *eth, uint16_t index, struct rte_eth_txq_info *info)
{
	const struct rdv_eth_txq *txq = eth->data->tx_queues[index];

	info->nb_desc = txq->depth;
}

static int
close_port(struct rte_eth_dev *eth)
{
	struct rdv_eth_port *port = rdv_eth_port_of(eth);

	for (uint16_t i = 0; i < eth->data->nb_rx_queues; i++)
		release_rx(eth, i);
	for (uint16_t i = 0; i < eth->data->nb_tx_queues; i++)
		release_tx(eth, i);
	eth->data->nb_rx_queues = eth->data->nb_tx_queues = 0;
	eth->data->mac_addrs = NULL; /* It is ours, and ethdev would free it. */
	rdmadev_pd_destroy(port->pd);
	return rdmadev_close(port->dev);
}

static const struct eth_dev_ops ops = {
	.dev_configure = configure,
	.dev_start = start,
	.dev_stop = stop,
	.dev_close = close_port,
	.dev_set_link_up = set_link_up,
	.dev_set_link_down = set_link_down,
	.link_update = link_update,
	.dev_infos_get = describe,
	.mac_addr_set = set_mac,
	.mtu_set = set_mtu,
	.rx_queue_setup = set_up_rx,
	.tx_queue_setup = set_up_tx,
	.rx_queue_release = release_rx,
	.tx_queue_release = release_tx,
	.rxq_info_get = describe_rx,
	.txq_info_get = describe_tx,
	.tx_done_cleanup = rdv_eth_tx_done_cleanup,
	.stats_get = rdv_eth_stats_get,
	.stats_reset = rdv_eth_stats_reset,
	.xstats_get = rdv_eth_xstats_get,
	.xstats_get_names = rdv_eth_xstats_get_names,
};

static int
open_port(struct rte_eth_dev *eth, const char *args)
{
	struct rdv_eth_port *port = rdv_eth_port_of(eth);
	struct rdmadev_port_info info;
	int ret = rdv_eth_parse(eth, args, &port->args);

	if (ret != 0)
		return ret;
	ret = rdmadev_open(port->args.device, &port->dev);
	if (ret != 0)
		return rdv_eth_fail(
			eth, -ret,
			"could not open \"%s\", which is all that follows dev=", port->args.device);
	ret = rdmadev_port_info(port->dev, port->args.port, &info);
	if (ret == 0)
		ret = rdmadev_pd_create(port->dev, &port->pd);
	if (ret != 0)
		return ret;
	pthread_mutex_init(&port->mutex, NULL);
	port->eth = eth;
	eth->dev_ops = &ops;
	eth->rx_pkt_burst = rdv_eth_rx_burst;
	eth->tx_pkt_burst = rdv_eth_tx_burst;
	eth->data->numa_node = rdmadev_info(port->dev)->socket_id;
	eth->data->mac_addrs = &port->args.mac;
	eth->data->promiscuous = eth->data->all_multicast = true;
	eth->data->dev_flags = RTE_ETH_DEV_INTR_LSC | RTE_ETH_DEV_AUTOFILL_QUEUE_XSTATS;
	return 0;
}

static int
probe(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *eth;
	int ret;

	if (rte_eal_process_type() != RTE_PROC_PRIMARY) {
		rte_log(RTE_LOG_ERR, (uint32_t)rdv_eth_logtype,
			"%s: a secondary process cannot use it\n", rte_vdev_device_name(vdev));
		return -ENOTSUP;
	}
	eth = rte_eth_vdev_allocate(vdev, sizeof(struct rdv_eth_port));
	if (eth == NULL)
		return -ENOMEM;
	ret = open_port(eth, rte_vdev_device_args(vdev));
	if (ret == 0) {
		rte_eth_dev_probing_finish(eth);
		return 0;
	}
	close_port(eth);
	rte_eth_dev_release_port(eth);
	return ret;
}

static int
remove_port(struct rte_vdev_device *vdev)
{
	struct rte_eth_dev *eth = rte_eth_dev_allocated(rte_vdev_device_name(vdev));
	int ret;

	if (eth == NULL) /* It has been closed. */
		return 0;
	ret = rte_eth_dev_stop(eth->data->port_id);
	return ret != 0 ? ret : rte_eth_dev_close(eth->data->port_id);
}

static struct rte_vdev_driver driver = {.probe = probe, .remove = remove_port};

RTE_PMD_REGISTER_VDEV(net_rdma, driver);
RTE_PMD_REGISTER_PARAM_STRING(
	net_rdma, "listen=<address> connect=<address> mac=<mac> port=<int> dev=<devargs>");
