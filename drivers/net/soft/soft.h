/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The software adapter: a device, its engines, and the lanes on which their frames leave.
 *
 * Whoever holds an engine's lock owns the engine and the device's side of its QPs, SRQs and CQs.
 * Engines share only the device, which they read, and the rings between them.
 */
#ifndef RDV_SOFT_H
#define RDV_SOFT_H

#include <stdio.h>

#include <rte_cycles.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_ring.h>

#include <rdmadev_soft.h>

#include "net/soft/bells.h"
#include "net/soft/counters.h"
#include "net/soft/memory.h"
#include "net/soft/packet.h"
#include "queue/format.h"
#include "rdmadev/driver.h"

#define RDV_SOFT_MAX_ENGINES 16
#define RDV_SOFT_MAX_READS 16
#define RDV_SOFT_STASH (3 * RDV_SOFT_BURST)

struct rdv_soft_qp;
struct rdv_soft_cq;

TAILQ_HEAD(rdv_soft_qp_list, rdv_soft_qp);

/* The way to one engine, which may be the sender, to the port, or to wait for a neighbour. */
struct rdv_soft_lane {
	struct rte_ring *ring; /* NULL unless it leads to an engine. */
	uint32_t bit;	       /* In the engine's `busy_lanes`. */
	uint16_t count;	       /* Frames staged. */
	uint16_t sealed;       /* Of those, how many only wait for the port to take them. */
	uint16_t limit;	       /* How many were last known to fit. */
	/* QPs with something to send this way, each served in turn. */
	struct rdv_soft_qp_list answering, requesting;
	struct rte_mbuf *frames[RDV_SOFT_BURST];
	struct rdv_soft_span spans[RDV_SOFT_BURST];
};

/* Why an engine must run although no send doorbell was rung and no frame has come. */
enum rdv_soft_attention {
	RDV_SOFT_HAS_WORK = 1 << 0,
	RDV_SOFT_HAS_FAILED_QPS = 1 << 1, /* So its receive doorbells matter. */
};

/* Of each impairment, out of 2^32. */
struct rdv_soft_chances {
	uint64_t loss, duplicate, reorder, corrupt;
	uint64_t state; /* Of the random numbers. */
};

/* The frames that wait for their next hop's MAC address. */
struct rdv_soft_parking {
	struct rdv_soft_lane *lane;
	uint32_t version; /* Of the neighbours, when they were last looked up. */
	uint64_t next_look;
	uint16_t dated;			/* Frames that have a time below. */
	uint64_t since[RDV_SOFT_BURST]; /* TSC cycles. */
};

struct rdv_soft_engine {
	/* Fixed. */
	struct rdv_soft_device *device;
	struct rdv_soft_bells send_bells, recv_bells;
	struct rdv_soft_qp **qps; /* By doorbell slot. */
	uint16_t index;
	bool polls_port;
	struct rdv_soft_lane *port_lane;
	struct rdv_soft_lane *delay_lane; /* Holds no frames, only QPs whose ACK can wait. */
	struct rte_ring *inbound[RDV_SOFT_MAX_ENGINES]; /* By the engine that sends. */

	alignas(RTE_CACHE_LINE_SIZE) bool locked; /* Atomic. */
	uint32_t waiters;   /* For the lock, which keep progress out; atomic. */
	uint32_t attention; /* Set on unlocking; atomic. */
	uint32_t busy_lanes;
	uint32_t slots_used; /* No QP has had a slot from here on. */
	uint32_t first_free; /* No slot below this is free. */
	uint32_t failed_qps; /* That are not yet silent. */
	bool overran;	     /* A CQ has, and not all its QPs are stopped. */
	bool dead;
	bool impaired;
	uint64_t now; /* In TSC cycles; 0 until someone asks in this pass. */
	uint64_t next_scan;
	uint64_t acks_due;	 /* Those on the delay lane. */
	uint64_t stall_deadline; /* For the port to take a frame; 0 while it does. */
	uint32_t last_train_qp;	 /* Its number. */
	struct rdv_soft_qp_list timed;
	struct rdv_soft_cq *unflushed; /* CQs that this pass has written. */

	uint32_t stashed;
	struct rte_mbuf *stash[RDV_SOFT_STASH]; /* Free frames, the warmest last. */
	uint64_t counters[RDV_SOFT_COUNTERS];
	const int *mail_bell; /* An eventfd, if the connection manager's thread may be asleep. */
	struct rdv_soft_chances chances;
	struct rdv_soft_parking parking;
	struct rdv_soft_lane lanes[]; /* One for each engine, and then the three above. */
};

/* The device's address in one version of IP. */
struct rdv_soft_subnet {
	bool present, has_gateway;
	uint8_t prefix; /* Bits of a GID that all its neighbours have in common. */
	struct rdmadev_gid gid, gateway;
};

struct rdv_soft_port {
	char name[RDMADEV_NAME_MAX]; /* Empty for none. */
	uint16_t id;
	bool shared, started, foreign_mac;
	bool made_promiscuous, made_allmulticast; /* To be undone. */
	bool was_up;				  /* Under the device's mutex. */
	uint16_t queues, first_tx_queue;
	uint16_t rx_descriptors, tx_descriptors; /* In each queue. */
	uint16_t mtu;				 /* The ethdev's. */
	uint16_t promised_mtu;			 /* What it carries whatever it says, or 0. */
	uint64_t owner;
	struct {
		alignas(RTE_CACHE_LINE_SIZE) pthread_mutex_t mutex;
	} tx_locks[RDV_SOFT_MAX_ENGINES];
};

struct rdv_soft_device {
	struct rdmadev *dev;
	const struct rdv_format *format;
	struct rdv_writer_config writer;
	uint16_t first_index;
	uint16_t engine_count;
	uint16_t mtu;
	int socket_id;
	uint32_t max_qps;

	struct rte_ether_addr mac;
	struct rdv_soft_subnet ipv4, ipv6;
	uint16_t vlan;	       /* 0 for no tag. */
	uint64_t ack_delay;    /* TSC cycles. */
	uint8_t traffic_class; /* For an address that has none. */

	struct rdv_soft_neighbours *neighbours; /* NULL without a port. */
	uint32_t neighbours_version;		/* Changes with any MAC address; atomic. */
	struct rdv_soft_capture *capture;	/* Atomic; or NULL. */
	struct rdv_soft_port port;

	struct rte_mempool *pool;
	struct rdv_soft_engine *engines[RDV_SOFT_MAX_ENGINES];
	struct rdv_soft_map qps, regions;

	/* Under the device's mutex. */
	alignas(RTE_CACHE_LINE_SIZE) uint32_t qp_count;
	uint32_t next_qp_num;
	uint32_t next_cq_num;
};

static __rte_always_inline void
rdv_soft_count(struct rdv_soft_engine *engine, enum rdv_soft_counter counter)
{
	rdv_count(&engine->counters[counter], 1);
}

/* The time of this pass; never 0. */
static inline uint64_t
rdv_soft_now(struct rdv_soft_engine *engine)
{
	if (engine->now == 0)
		engine->now = rte_get_tsc_cycles();
	return engine->now;
}

static inline uint64_t
rdv_soft_cycles(uint64_t nanoseconds)
{
	return (uint64_t)((double)nanoseconds * (double)rte_get_tsc_hz() / NS_PER_S);
}

static inline bool
rdv_soft_has_port(const struct rdv_soft_device *device)
{
	return device->port.name[0] != '\0';
}

/* The arguments that take effect only once the device's parts exist. */
struct rdv_soft_extras {
	struct rdmadev_soft_impairments impairments;
	char neighbours[1024];
	char capture[PATH_MAX];
};

/* config.c: fills the device in from its arguments. */
int rdv_soft_configure(struct rdv_soft_device *device, const char *text,
		       struct rdv_soft_extras *extras);
int rdv_soft_apply_extras(struct rdv_soft_device *device, struct rdv_soft_extras *extras);

/* engine.c */
int rdv_soft_engine_create(struct rdv_soft_device *device, uint16_t index);
void rdv_soft_engine_destroy(struct rdv_soft_engine *engine);
unsigned int rdv_soft_progress(struct rdmadev *dev, uint16_t index);

/* One pass, by the holder of the lock. */
unsigned int rdv_soft_run_locked(struct rdv_soft_engine *engine);

/* Gives QPs their turns, and sends the frames that come of that. Returns how much it did. */
unsigned int rdv_soft_transmit(struct rdv_soft_engine *engine);

/* For control calls: waits for the pass in progress, which is short. */
void rdv_soft_lock(struct rdv_soft_engine *engine);
void rdv_soft_unlock(struct rdv_soft_engine *engine);

/* On return no engine can still see what was removed from a map before the call. */
void rdv_soft_synchronize(struct rdv_soft_device *device);

/* input.c: takes up to RDV_SOFT_BURST frames over, and acts on them. */
void rdv_soft_input(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n);

/* Whether a frame is RoCE, sound or not, for one of the device's addresses. */
bool rdv_soft_is_our_roce(const struct rdv_soft_device *device, struct rte_mbuf *frame);

/* counters.c */
void rdv_soft_port_stats(struct rdmadev *dev, uint8_t port, struct rdv_stats *stats);

/* cm_mailbox.c: wakes the thread that waits for the connection manager, if there is one. */
void rdv_soft_ring_mail_bell(const struct rdv_soft_engine *engine);

/* region.c */
int rdv_soft_mr_register(struct rdmadev_mr *mr, struct rdv_mr_range *range);
void rdv_soft_mr_deregister(struct rdmadev_mr *mr, struct rdv_mr_range *range);

/* device.c */
bool rdv_soft_is_soft(const struct rdmadev *dev);

/* Explains, and returns NULL, if the device is not a software adapter. */
struct rdv_soft_device *rdv_soft_device_of(const struct rdmadev *dev);

/* Fills memory from the kernel's random numbers. */
int rdv_soft_random(void *bytes, size_t length);

#endif
