/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * net_rdma: an ethdev port whose frames are RC sends. It uses only rdmadev's public API.
 *
 * A receive queue is an SRQ and a CQ, which outlive connections. A transmit queue is a CQ, and
 * while the link is up a QP. Applications know nothing of connections, so an EAL alarm looks after
 * them. It and the ethdev control calls hold the port's mutex.
 */
#ifndef RDV_ETH_H
#define RDV_ETH_H

#include <pthread.h>

#include <ethdev_driver.h>
#include <rte_spinlock.h>

#include <rdmadev.h>

#define RDV_ETH_MAX_QUEUES 64
#define RDV_ETH_MAX_SEGMENTS 8
#define RDV_ETH_OVERHEAD (RTE_ETHER_HDR_LEN + 2u * RTE_VLAN_HLEN) /* Frames have no CRC. */
#define RDV_ETH_MAX_POOLS (2 * RDV_ETH_MAX_QUEUES)

extern int rdv_eth_logtype;

void rdv_eth_log(const struct rte_eth_dev *eth, uint32_t level, const char *format, ...)
	__rte_format_printf(3, 4);

/* Logs the cause, and is -error. */
#define rdv_eth_fail(eth, error, ...) (rdv_eth_log(eth, RTE_LOG_ERR, __VA_ARGS__), -(error))

enum rdv_eth_role {
	RDV_ETH_LOOPBACK,
	RDV_ETH_LISTEN,
	RDV_ETH_CONNECT,
};

struct rdv_eth_args {
	char text[4096];
	const char *device; /* Its arguments. */
	uint8_t port;
	enum rdv_eth_role role;
	struct rdmadev_cm_addr addr;
	struct rte_ether_addr mac;
};

enum rdv_eth_counter {
	RDV_ETH_FRAMES,
	RDV_ETH_BYTES,
	RDV_ETH_TOO_LONG,
	RDV_ETH_FAILED,
	RDV_ETH_COPIED,	 /* Transmit queues. */
	RDV_ETH_NO_MBUF, /* Receive queues. */
	RDV_ETH_COUNTERS
};

struct rdv_eth_counters {
	uint64_t now[RDV_ETH_COUNTERS]; /* One writer at a time; atomic. */
	uint64_t at_reset[RDV_ETH_COUNTERS];
};

static inline void
rdv_eth_count(struct rdv_eth_counters *counters, enum rdv_eth_counter which, uint64_t amount)
{
	__atomic_store_n(&counters->now[which], counters->now[which] + amount, __ATOMIC_RELAXED);
}

/* A queue's rdmadev objects exist while the port is started. */
struct rdv_eth_rxq {
	struct rdmadev_cq *cq;
	struct rdmadev_mbuf_receiver *receiver;
	const struct rte_eth_dev_data *data;
	bool starved; /* The pool could not fill it. */
	struct rdv_eth_counters counters;

	struct rdmadev_srq *srq;
	struct rte_mempool *pool;
	uint32_t capacity; /* The longest frame that its buffers hold. */
	uint16_t depth;
	bool may_scatter;
};

struct rdv_eth_txq {
	/* Held for a burst. The control path takes it to change or poll the queue. */
	rte_spinlock_t lock;
	struct rdmadev_cq *cq;
	struct rdmadev_mbuf_sender *sender; /* NULL while the link is down. */
	struct rdmadev *dev;
	const struct rte_eth_dev_data *data;
	uint32_t peer_capacity;
	uint16_t engine;
	struct rdv_eth_counters counters;

	struct rdmadev_qp *qp;
	uint16_t depth;
	/* The pools that it sends from in place. The first is its own, for copies of the rest. */
	unsigned int pool_count;
	struct rte_mempool *pools[RDMADEV_MBUF_MAX_REGIONS];
	struct rdmadev_mr *regions[RDMADEV_MBUF_MAX_REGIONS];
	struct rte_mempool *wanted; /* One that it had to copy from; atomic. */
};

/* What one end of a link tells the other. */
struct rdv_eth_shape {
	uint32_t capacity;
	uint16_t rx_queues, tx_queues;
};

/* One connection. Lane i carries both ends' transmit queue i. */
struct rdv_eth_lane {
	struct rdmadev_conn *conn;
	struct rdmadev_qp *qp;
	/* That of the link before, kept so that what it had received can still be read. */
	struct rdmadev_qp *spent;
};

/* After the others: it carries the handshake and the keepalives, and no frames. */
#define RDV_ETH_CONTROL_LANE RDV_ETH_MAX_QUEUES

struct rdv_eth_link {
	struct rdmadev_cm *cm;
	struct rdmadev_listener *listener;
	struct rdmadev_cq *control_cq;
	struct rdv_eth_shape own, peer;
	uint64_t session;	  /* Names the lanes of one link. */
	unsigned int established; /* Lanes. */
	bool up;
	uint64_t due;	 /* Of the next attempt, the handshake's end or the next keepalive. */
	char cause[160]; /* Why it was last down, so that repeats are not logged. */
	struct rdv_eth_lane lanes[RDV_ETH_MAX_QUEUES + 1];
};

struct rdv_eth_port {
	pthread_mutex_t mutex;
	struct rte_eth_dev *eth;
	struct rdv_eth_args args;
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	bool running;
	bool disabled; /* By rte_eth_dev_set_link_down(). */
	struct rdv_eth_link link;
	unsigned int pool_count;
	struct rdv_eth_pool {
		struct rte_mempool *pool;
		struct rdmadev_mr *region; /* NULL if it could not be registered. */
	} pools[RDV_ETH_MAX_POOLS];
};

static inline struct rdv_eth_port *
rdv_eth_port_of(const struct rte_eth_dev *eth)
{
	return eth->data->dev_private;
}

/* The MTU may change during a burst. */
static inline uint32_t
rdv_eth_max_frame(const struct rte_eth_dev_data *data)
{
	return __atomic_load_n(&data->mtu, __ATOMIC_RELAXED) + RDV_ETH_OVERHEAD;
}

static inline uint16_t
rdv_eth_max_segments(const struct rdv_eth_port *port)
{
	return RTE_MIN(rdmadev_info(port->dev)->max_sge, RDV_ETH_MAX_SEGMENTS);
}

/* eth_args.c */

int rdv_eth_parse(const struct rte_eth_dev *eth, const char *text, struct rdv_eth_args *args);

/* eth_burst.c */

uint16_t rdv_eth_rx_burst(void *queue, struct rte_mbuf **frames, uint16_t n);
uint16_t rdv_eth_tx_burst(void *queue, struct rte_mbuf **frames, uint16_t n);
int rdv_eth_tx_done_cleanup(void *queue, uint32_t most);
void rdv_eth_refill(struct rdv_eth_rxq *rxq);

/* Frees the frames that have been sent. Under the queue's lock. */
void rdv_eth_reap(struct rdv_eth_txq *txq);

/* The frames that the link has yet to be seen to deliver. Under the queue's lock. */
uint32_t rdv_eth_outstanding(const struct rdv_eth_txq *txq);

/* eth_queue.c */

/* After a failed start, stop them. */
int rdv_eth_queues_start(struct rdv_eth_port *port);
void rdv_eth_queues_stop(struct rdv_eth_port *port);

/* Has the queue send on a QP, or on none, from the pools that it now has. Under its lock. */
int rdv_eth_txq_use(struct rdv_eth_txq *txq, struct rdmadev_qp *qp);

/* eth_pools.c */

/* Registers a pool, once. NULL if that cannot be done. */
struct rdmadev_mr *rdv_eth_region(struct rdv_eth_port *port, struct rte_mempool *pool);

/* Lets the queue send from a pool in place, if that can be done. */
void rdv_eth_txq_add_pool(struct rdv_eth_port *port, struct rdv_eth_txq *txq,
			  struct rte_mempool *pool);

/* These two run without the mutex. In between, a pool that is freed is deregistered first. */
int rdv_eth_pools_watch(struct rdv_eth_port *port);
void rdv_eth_pools_forget(struct rdv_eth_port *port);

/* eth_lane.c */

/* The lanes that carry frames, once the peer's shape is known. */
unsigned int rdv_eth_lane_count(const struct rdv_eth_link *link);

/* Creates the lane's QP. */
int rdv_eth_lane_open(struct rdv_eth_port *port, unsigned int index);

/* Lets its transmit queue, if any, use it. */
int rdv_eth_lane_enable(struct rdv_eth_port *port, unsigned int index);

/* With `keep`, its QP becomes the spent one. */
void rdv_eth_lane_close(struct rdv_eth_port *port, unsigned int index, bool keep);
void rdv_eth_lane_drop_spent(struct rdv_eth_port *port, unsigned int index);

/* eth_link.c */

/* After a failed start, stop it. */
int rdv_eth_link_start(struct rdv_eth_port *port);
void rdv_eth_link_stop(struct rdv_eth_port *port);

/* Makes, watches or ends the link. `usable`: the device's port is active, and ours enabled. */
void rdv_eth_link_run(struct rdv_eth_port *port, bool usable);

/* eth_handshake.c: these two return why the link must end, or NULL. */

const char *rdv_eth_handshake_begin(struct rdv_eth_port *port);
const char *rdv_eth_handshake_event(struct rdv_eth_port *port, const struct rdmadev_cm_event *event,
				    bool usable);

/* eth_stats.c */

int rdv_eth_stats_get(struct rte_eth_dev *eth, struct rte_eth_stats *stats);
int rdv_eth_stats_reset(struct rte_eth_dev *eth);
int rdv_eth_xstats_get(struct rte_eth_dev *eth, struct rte_eth_xstat *xstats, unsigned int n);
int rdv_eth_xstats_get_names(struct rte_eth_dev *eth, struct rte_eth_xstat_name *names,
			     unsigned int n);

#endif
