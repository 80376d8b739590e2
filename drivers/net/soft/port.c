/* SPDX-License-Identifier: BSD-3-Clause */
/* An ethdev port, which the adapter either owns or shares with the application. */
#include <rte_errno.h>
#include <rte_ethdev.h>

#include "net/soft/port.h"
#include "net/soft/sanitizer.h"

#define DESCRIPTORS 1024
#define STALL_NS 100000000 /* A port that takes no frame for this long is taken to be down. */

/* The longest IP packet at a path MTU. */
static uint32_t
packet_bytes(const struct rdv_soft_device *device, uint32_t mtu)
{
	return (device->ipv6.present ? sizeof(struct rte_ipv6_hdr) : sizeof(struct rte_ipv4_hdr)) +
	       sizeof(struct rte_udp_hdr) + ROCE_MAX_OVERHEAD + mtu;
}

static int
port_failed(const struct rdv_soft_port *port, const char *step, int ret)
{
	return rdv_fail(-ret, "port %s could not be %s: %s", port->name, step, rte_strerror(-ret));
}

/* By name, or by number. */
static int
find_port(struct rdv_soft_port *port)
{
	char known[256] = "";

	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) {
		char name[RTE_ETH_NAME_MAX_LEN], number[sizeof("65535")];

		if (!rte_eth_dev_is_valid_port(id))
			continue;
		rte_eth_dev_get_name_by_port(id, name);
		snprintf(number, sizeof(number), "%u", id);
		if (strcasecmp(port->name, name) == 0 || strcmp(port->name, number) == 0) {
			port->id = id;
			return 0;
		}
		rdv_list_append(known, sizeof(known), name);
	}
	return rdv_fail(ENODEV, "port=%s is not an ethdev port; EAL has: %s", port->name,
			known[0] != '\0' ? known : "none (give it one with --vdev or -a)");
}

static int
own_port(struct rdv_soft_port *port)
{
	struct rte_eth_dev_owner owner = {.name = "rdmadev"};

	if (rte_eth_dev_owner_new(&owner.id) != 0 || rte_eth_dev_owner_set(port->id, &owner) != 0)
		return rdv_fail(EBUSY, "port %s has an owner already", port->name);
	port->owner = owner.id;
	return 0;
}

static int
check_queues(const struct rdv_soft_port *port, const struct rte_eth_dev_info *info)
{
	uint32_t needed = (uint32_t)port->first_tx_queue + port->queues;

	if (port->shared && needed > info->nb_tx_queues)
		return rdv_fail(
			EINVAL,
			"port %s has %u transmit queues set up, and txq=%u,queues=%u needs %u",
			port->name, info->nb_tx_queues, port->first_tx_queue, port->queues, needed);
	if (!port->shared && port->queues > RTE_MIN(info->max_rx_queues, info->max_tx_queues))
		return rdv_fail(EINVAL, "queues=%u is not valid; port %s has at most %u",
				port->queues, port->name,
				RTE_MIN(info->max_rx_queues, info->max_tx_queues));
	return 0;
}

/* A port keeps the frames that it has sent until it needs their descriptors again. */
static int
settle_descriptors(struct rdv_soft_port *port)
{
	port->rx_descriptors = port->tx_descriptors = DESCRIPTORS;
	if (!port->shared) {
		int ret = rte_eth_dev_adjust_nb_rx_tx_desc(port->id, &port->rx_descriptors,
							   &port->tx_descriptors);

		return ret != 0 ? port_failed(port, "queried", ret) : 0;
	}
	for (uint16_t i = 0; i < port->queues; i++) {
		struct rte_eth_txq_info queue;

		if (rte_eth_tx_queue_info_get(port->id, port->first_tx_queue + i, &queue) == 0)
			port->tx_descriptors = RTE_MAX(port->tx_descriptors, queue.nb_desc);
	}
	return 0;
}

/* Without `mtu=`, the largest path MTU that the port carries as it is. */
static int
settle_mtu(struct rdv_soft_device *device, const struct rte_eth_dev_info *info)
{
	struct rdv_soft_port *port = &device->port;
	uint32_t carries, could_carry;

	rte_eth_dev_get_mtu(port->id, &port->mtu);
	carries = could_carry = port->promised_mtu != 0 ? port->promised_mtu : port->mtu;
	if (port->promised_mtu == 0 && !port->shared)
		could_carry = RTE_MIN((uint32_t)info->max_mtu,
				      info->max_rx_pktlen - RTE_ETHER_HDR_LEN - RTE_ETHER_CRC_LEN);
	if (device->mtu == 0)
		for (device->mtu = ROCE_MAX_MTU;
		     device->mtu > ROCE_MIN_MTU && packet_bytes(device, device->mtu) > carries;)
			device->mtu /= 2;
	if (packet_bytes(device, device->mtu) > could_carry)
		return rdv_fail(EINVAL, "mtu=%u needs packets of %u bytes, and port %s carries %u",
				device->mtu, packet_bytes(device, device->mtu), port->name,
				could_carry);
	if (packet_bytes(device, device->mtu) > carries)
		port->mtu = (uint16_t)packet_bytes(device, device->mtu);
	return 0;
}

int
rdv_soft_port_claim(struct rdv_soft_device *device)
{
	struct rdv_soft_port *port = &device->port;
	struct rte_eth_dev_info info;
	int ret = find_port(port);

	if (ret != 0)
		return ret;
	ret = rte_eth_dev_info_get(port->id, &info);
	if (ret != 0)
		return port_failed(port, "queried", ret);
	port->foreign_mac = !rte_is_zero_ether_addr(&device->mac);
	if (!port->foreign_mac)
		rte_eth_macaddr_get(port->id, &device->mac);
	/* Ports made of rings have none. */
	if (rte_is_zero_ether_addr(&device->mac))
		rte_eth_random_addr(device->mac.addr_bytes);
	if (device->socket_id == SOCKET_ID_ANY)
		device->socket_id = rte_eth_dev_socket_id(port->id);
	for (unsigned int i = 0; i < port->queues; i++)
		pthread_mutex_init(&port->tx_locks[i].mutex, NULL);
	ret = check_queues(port, &info);
	if (ret == 0)
		ret = settle_descriptors(port);
	if (ret == 0)
		ret = settle_mtu(device, &info);
	return ret != 0 || port->shared ? ret : own_port(port);
}

unsigned int
rdv_soft_port_frames(const struct rdv_soft_device *device)
{
	const struct rdv_soft_port *port = &device->port;

	return port->queues * ((unsigned int)port->rx_descriptors + port->tx_descriptors);
}

static int
start_owned(struct rdv_soft_device *device)
{
	struct rdv_soft_port *port = &device->port;
	struct rte_eth_conf conf = {.rxmode.mtu = port->mtu};
	struct rte_eth_dev_info info;
	int ret = rte_eth_dev_info_get(port->id, &info);

	if (ret == 0 && port->queues > 1 && info.flow_type_rss_offloads != 0) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf =
			(RTE_ETH_RSS_IP | RTE_ETH_RSS_UDP) & info.flow_type_rss_offloads;
	}
	if (ret == 0)
		ret = rte_eth_dev_configure(port->id, port->queues, port->queues, &conf);
	if (ret == -EBUSY)
		return rdv_fail(EBUSY, "port %s is running; stop it, or give share=1", port->name);
	for (uint16_t i = 0; ret == 0 && i < port->queues; i++) {
		ret = rte_eth_rx_queue_setup(port->id, i, port->rx_descriptors, device->socket_id,
					     NULL, device->pool);
		if (ret == 0)
			ret = rte_eth_tx_queue_setup(port->id, i, port->tx_descriptors,
						     device->socket_id, NULL);
	}
	if (ret != 0)
		return port_failed(port, "configured", ret);
	ret = rte_eth_dev_start(port->id);
	if (ret != 0)
		return port_failed(port, "started", ret);
	port->started = true;
	/* A port that lacks these has no filter to open. */
	if (device->ipv6.present && rte_eth_allmulticast_get(port->id) == 0)
		port->made_allmulticast = rte_eth_allmulticast_enable(port->id) == 0;
	if (port->foreign_mac && rte_eth_promiscuous_get(port->id) == 0)
		port->made_promiscuous = rte_eth_promiscuous_enable(port->id) == 0;
	return 0;
}

int
rdv_soft_port_start(struct rdv_soft_device *device)
{
	struct rdv_soft_port *port = &device->port;
	int ret = port->shared ? 0 : start_owned(device);

	for (unsigned int i = 0; i < port->queues; i++)
		device->engines[i]->polls_port = !port->shared;
	port->was_up = ret == 0 && rdv_soft_port_is_up(device);
	return ret;
}

void
rdv_soft_port_close(struct rdv_soft_device *device)
{
	struct rdv_soft_port *port = &device->port;

	if (port->made_allmulticast)
		rte_eth_allmulticast_disable(port->id);
	if (port->made_promiscuous)
		rte_eth_promiscuous_disable(port->id);
	if (port->started)
		rte_eth_dev_stop(port->id);
	if (port->owner != RTE_ETH_DEV_NO_OWNER)
		rte_eth_dev_owner_unset(port->id, port->owner);
}

bool
rdv_soft_port_is_up(const struct rdv_soft_device *device)
{
	struct rte_eth_link link;

	return rte_eth_link_get_nowait(device->port.id, &link) == 0 &&
	       link.link_status == RTE_ETH_LINK_UP;
}

/*
 * Puts each frame in one piece, with its VLAN tag in it, and where nobody else sees it: the ICRC's
 * check writes to it. Returns how many are left.
 */
static unsigned int
flatten(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < n; i++) {
		struct rte_mbuf *frame = frames[i];
		bool stripped = (frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0;

		if (unlikely(!rdv_soft_is_private(frame) || stripped)) {
			struct rte_mbuf *original = frame;

			frame = rdv_soft_frame_copy(engine, original);
			if (frame != NULL && stripped) {
				frame->vlan_tci = original->vlan_tci;
				rte_vlan_insert(&frame);
			}
			rdv_soft_frames_free(engine, &original, 1);
			if (frame == NULL)
				continue;
		}
		frames[count++] = frame;
	}
	return count;
}

/* `frames` has room for RDV_SOFT_BURST. */
static void
take_from_port(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n)
{
	rdv_soft_frames_acquired(frames, n);
	n = flatten(engine, frames, n);
	n = rdv_soft_cross_link(engine, frames, n, RDV_SOFT_BURST, RDV_SOFT_INBOUND);
	rdv_soft_input(engine, frames, n);
}

unsigned int
rdv_soft_port_receive(struct rdv_soft_engine *engine)
{
	struct rte_mbuf *frames[RDV_SOFT_BURST];
	unsigned int n = rte_eth_rx_burst(engine->device->port.id, engine->index, frames,
					  rdv_soft_before_copies(engine, RDV_SOFT_BURST));

	if (n != 0)
		take_from_port(engine, frames, n);
	return n;
}

uint16_t
rdmadev_soft_input(struct rdmadev *dev, uint16_t engine_index, struct rte_mbuf **frames, uint16_t n)
{
	const struct rdv_soft_device *device = dev->priv;
	struct rte_mbuf *ours[RDV_SOFT_BURST];
	struct rdv_soft_engine *engine;
	unsigned int count = 0;
	uint16_t others = 0;

	if (n == 0 || !rdv_soft_is_soft(dev) || !device->port.shared ||
	    engine_index >= device->engine_count)
		return n;
	engine = device->engines[engine_index];
	rdv_soft_lock(engine);
	if (engine->dead) {
		rdv_soft_unlock(engine);
		return n;
	}
	for (uint16_t i = 0; i < n; i++) {
		if (rdv_soft_is_our_roce(device, frames[i]))
			ours[count++] = frames[i];
		else if (rdv_soft_host_input(engine, frames[i]) == RDV_SOFT_CONSUMED)
			rdv_soft_frames_free(engine, &frames[i], 1);
		else
			frames[others++] = frames[i];
		if (count == rdv_soft_before_copies(engine, RDV_SOFT_BURST) || i == n - 1) {
			take_from_port(engine, ours, count);
			rdv_soft_transmit(engine);
			count = 0;
		}
	}
	rdv_soft_unlock(engine);
	return others;
}

/* Engines that must share a queue take turns. Returns how many frames the port took. */
static unsigned int
transmit(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n)
{
	struct rdv_soft_port *port = &engine->device->port;
	bool contended = engine->device->engine_count > port->queues;
	uint16_t queue = contended ? engine->index % port->queues : engine->index;
	unsigned int sent;

	rdv_soft_frames_released(frames, n);
	if (contended)
		pthread_mutex_lock(&port->tx_locks[queue].mutex);
	sent = rte_eth_tx_burst(port->id, port->first_tx_queue + queue, frames, (uint16_t)n);
	if (contended)
		pthread_mutex_unlock(&port->tx_locks[queue].mutex);
	return sent;
}

void
rdv_soft_port_transmit(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane)
{
	unsigned int sent = transmit(engine, lane->frames, lane->count);
	unsigned int left = lane->count - sent;

	if (likely(sent != 0)) {
		engine->stall_deadline = 0;
	} else if (engine->stall_deadline == 0) {
		engine->stall_deadline = rdv_soft_now(engine) + rdv_soft_cycles(STALL_NS);
	} else if (rdv_soft_now(engine) > engine->stall_deadline) {
		/* So that the QPs behind these get their turns, and their timers run. */
		rdv_count(&engine->counters[RDV_SOFT_DROP_PORT_STALLED], left);
		rdv_soft_frames_free(engine, lane->frames, left);
		left = 0;
	}
	if (unlikely(left != 0))
		memmove(lane->frames, lane->frames + sent, left * sizeof(struct rte_mbuf *));
	lane->count = lane->sealed = (uint16_t)left;
}

void
rdv_soft_port_send_now(struct rdv_soft_engine *engine, struct rte_mbuf *frame)
{
	rdv_soft_count(engine, RDV_SOFT_TX_PACKETS);
	rdv_count(&engine->counters[RDV_SOFT_TX_BYTES], frame->data_len);
	if (rdv_soft_cross_link(engine, &frame, 1, 1, RDV_SOFT_OUTBOUND) != 0 &&
	    transmit(engine, &frame, 1) == 0) {
		rdv_soft_count(engine, RDV_SOFT_DROP_PORT_STALLED);
		rdv_soft_frames_free(engine, &frame, 1);
	}
}
