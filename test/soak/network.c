/* SPDX-License-Identifier: BSD-3-Clause */
/* Rings for cables. The hosts send straight to the server, whose frames go through a switch. */
#include <rte_eth_ring.h>
#include <rte_ethdev.h>

#include "soak.h"

#define RING_SIZE 512
#define BURST 64
#define FIRST_HOST 96 /* The last byte of its IP and MAC addresses. */

static struct rte_ring *to[HOSTS + 1], *from_server;
static int ports[HOSTS + 1];

static struct rte_ring *
make_ring(unsigned int number)
{
	char name[RTE_RING_NAMESIZE];
	struct rte_ring *ring;

	snprintf(name, sizeof(name), "cable%u", number);
	ring = rte_ring_create(name, RING_SIZE, 0, 0);
	assert_non_null(ring);
	return ring;
}

void
network_build(void)
{
	from_server = make_ring(HOSTS + 1);
	for (unsigned int host = 0; host <= HOSTS; host++)
		to[host] = make_ring(host);
	for (unsigned int host = 0; host <= HOSTS; host++) {
		ports[host] = rte_eth_from_rings(to[host]->name, &to[host], 1,
						 host == HOSTS ? &from_server : &to[HOSTS], 1, 0);
		assert_true(ports[host] >= 0);
	}
}

void
network_open(unsigned int host, const char *devargs, struct rdmadev **dev)
{
	char text[512];
	int length = snprintf(text, sizeof(text),
			      "%s,port=%d,ip=192.0.2.%u,mac=02:00:00:00:00:%02x,loss=0.5,"
			      "duplicate=0.1,reorder=0.1,corrupt=0.1,seed=%u,neighbours=",
			      devargs, ports[host], FIRST_HOST + host, FIRST_HOST + host,
			      below(UINT32_MAX));

	/* So that the switch needs no broadcast. */
	for (unsigned int other = 0; other <= HOSTS; other++)
		if (other != host)
			length += snprintf(text + length, sizeof(text) - length,
					   "192.0.2.%u@02:00:00:00:00:%02x+", FIRST_HOST + other,
					   FIRST_HOST + other);
	text[length - 1] = '\0';
	assert_done(rdmadev_open(text, dev));
}

static unsigned int
take(struct rte_ring *ring, struct rte_mbuf *frames[BURST])
{
	return rte_ring_dequeue_burst(ring, (void **)frames, BURST, NULL);
}

unsigned int
network_step(const bool up[HOSTS])
{
	struct rte_mbuf *frames[BURST];
	unsigned int count = take(from_server, frames);

	for (unsigned int i = 0; i < count; i++) {
		const struct rte_ether_hdr *ether = rte_pktmbuf_mtod(frames[i], void *);
		unsigned int host = ether->dst_addr.addr_bytes[RTE_ETHER_ADDR_LEN - 1] - FIRST_HOST;

		if (host >= HOSTS || rte_ring_enqueue(to[host], frames[i]) != 0)
			rte_pktmbuf_free(frames[i]);
	}
	for (unsigned int host = 0; host < HOSTS; host++) {
		unsigned int dropped = up[host] ? 0 : take(to[host], frames);

		rte_pktmbuf_free_bulk(frames, dropped);
		count += dropped;
	}
	return count;
}

void
network_clear(void)
{
	struct rte_mbuf *frames[BURST];

	while (network_step((bool[HOSTS]){0}) != 0)
		;
	while (!rte_ring_empty(to[HOSTS]))
		rte_pktmbuf_free_bulk(frames, take(to[HOSTS], frames));
}
