/* SPDX-License-Identifier: BSD-3-Clause */
/* The way out to an Ethernet: an ethdev port, its neighbours, and a host's duties to them. */
#ifndef RDV_SOFT_PORT_H
#define RDV_SOFT_PORT_H

#include "net/soft/link.h"

/* port.c: finds the port, and settles the device's MTU, MAC address and socket. */
int rdv_soft_port_claim(struct rdv_soft_device *device);

/* The frames that the port may hold at once. */
unsigned int rdv_soft_port_frames(const struct rdv_soft_device *device);

/* Once the device has its frames. */
int rdv_soft_port_start(struct rdv_soft_device *device);
void rdv_soft_port_close(struct rdv_soft_device *device);
bool rdv_soft_port_is_up(const struct rdv_soft_device *device);

/* Takes a burst from the engine's receive queue, and acts on it. Returns how many frames came. */
unsigned int rdv_soft_port_receive(struct rdv_soft_engine *engine);

/* Sends a lane's sealed frames. Those that the port does not take stay, unless it has stalled. */
void rdv_soft_port_transmit(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane);

/* Sends a frame that is not RoCE ahead of the lane, or drops it. */
void rdv_soft_port_send_now(struct rdv_soft_engine *engine, struct rte_mbuf *frame);

/* neighbour.c */
int rdv_soft_neighbours_create(struct rdv_soft_device *device);
void rdv_soft_neighbours_destroy(struct rdv_soft_device *device);

/*
 * Returns whether the MAC address is known. It is asked for, at a limited rate, if it is not, if it
 * is old, or if the caller doubts it.
 */
bool rdv_soft_neighbour_find(struct rdv_soft_engine *engine, const struct rdmadev_gid *gid,
			     bool doubt, struct rte_ether_addr *mac);

/* A neighbour has told its MAC address. One that was not asked for is kept only with `keep`. */
void rdv_soft_neighbour_learn(struct rdv_soft_engine *engine, const struct rdmadev_gid *gid,
			      const struct rte_ether_addr *mac, bool keep);

/* host.c: sends an ARP request or a neighbour solicitation. */
void rdv_soft_ask_neighbour(struct rdv_soft_engine *engine, const struct rdmadev_gid *gid);

enum rdv_soft_interest {
	RDV_SOFT_FOREIGN,
	RDV_SOFT_OVERHEARD, /* Acted on, and of use to others on the port too. */
	RDV_SOFT_CONSUMED,
};

/* Learns from and answers ARP, neighbour discovery and echo. The frame stays the caller's. */
enum rdv_soft_interest rdv_soft_host_input(struct rdv_soft_engine *engine, struct rte_mbuf *frame);

/* The VLAN that a frame came on, given the tag that is in it or 0. */
static inline uint16_t
rdv_soft_vlan_of(const struct rte_mbuf *frame, uint16_t tci)
{
	return ((frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0 ? frame->vlan_tci : tci) &
	       RDV_SOFT_VLAN_ID_MASK;
}

#endif
