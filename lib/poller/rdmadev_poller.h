/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Pollers: one thread, usually an lcore, serves many CQs and calls a handler for each.
 *
 * Any thread may add, move and remove CQs, a handler too. Those calls take no lock and never wait:
 * a poller that is running carries them out between bursts, and otherwise the caller does.
 * A poller's callbacks may make any call but those that run, release or destroy a poller.
 */
#ifndef RDMADEV_POLLER_H
#define RDMADEV_POLLER_H

#include <rdmadev_event.h>
#include <rdmadev_work.h>

RDMADEV_API_BEGIN

struct rdmadev_poller;
struct rte_ring;

#define RDMADEV_POLLER_MAX_BUDGET 256
#define RDMADEV_POLLER_MAX_CQS 65536

/** What rdmadev_poller_run() does between loops once it has found nothing to do for a while. */
enum rdmadev_idle_policy {
	RDMADEV_IDLE_SPIN,
	RDMADEV_IDLE_YIELD, /**< Lets other threads have the CPU. */
	RDMADEV_IDLE_SLEEP, /**< In the kernel, for `idle_us`. */
	/** In a low-power state, for `idle_us`; an adapter's write to a lone CQ ends it sooner. */
	RDMADEV_IDLE_POWER,
};

struct rdmadev_poller_attr {
	uint32_t max_cqs; /**< Default 4096. */
	/** CQs that have been empty for a while take turns, this many in each loop. Default 64. */
	uint32_t quiet_per_loop;
	enum rdmadev_idle_policy idle;
	uint32_t idle_after;	    /**< Loops without work before that applies; default 256. */
	uint32_t idle_us;	    /**< Default 50. */
	uint32_t event_interval_us; /**< Between readings of events; default 1000. */
	/** Optional: gets the events of the CQs' devices. Without it they are left unread. */
	void (*on_event)(void *context, struct rdmadev *dev, const struct rdmadev_event *event);
	/** Optional: the application's own work in each loop. It returns how much it did. */
	unsigned int (*on_loop)(void *context);
	void *context;
};

/** Where a CQ's completions go: to `on_burst`, or into `ring`. */
struct rdmadev_handler {
	/** Gets at least one completion. It may change the array, which is valid until it returns.
	 */
	void (*on_burst)(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);
	/** From rdmadev_wc_ring_create(). While it is full, completions wait in the CQ. */
	struct rte_ring *ring;
	/** Optional: the CQ has been removed, and may now be destroyed, polled or added again. */
	void (*on_removed)(void *context, struct rdmadev_cq *cq);
	void *context;
	uint16_t budget; /**< The most completions in one loop; default 32. */
	bool moderated;	 /**< Poll only when rdmadev_cq_ready(). */
};

struct rdmadev_poller_stats {
	uint64_t busy_loops, busy_cycles; /**< Loops in which something was done; TSC cycles. */
	uint64_t idle_loops, idle_cycles; /**< The others, with the idle policy's waits. */
	uint64_t completions;
	uint64_t events;
	uint64_t ring_full; /**< Polls put off because a handler's ring was full. */
	uint32_t cqs;	    /**< Its CQs, with those on their way in or out. */
};

/** `attr` may be NULL. -ENOTSUP: the CPU lacks what RDMADEV_IDLE_POWER needs. */
int rdmadev_poller_create(const struct rdmadev_poller_attr *attr, struct rdmadev_poller **created);

/** -EBUSY: it has CQs, is in rdmadev_poller_run(), or is registered as a service. */
int rdmadev_poller_destroy(struct rdmadev_poller *poller);

/**
 * Makes the poller the CQ's consumer; nobody else may poll it until it is removed.
 * -EEXIST: the CQ is in a poller. -ENOSPC: this one has `max_cqs`.
 */
int rdmadev_poller_add(struct rdmadev_poller *poller, struct rdmadev_cq *cq,
		       const struct rdmadev_handler *handler);

/**
 * Sends a CQ to another poller. No completion is lost or reordered, and the handler never runs on
 * both at once. A move that has yet to start is replaced by a later move or removal.
 * -ENOENT: the CQ is in no poller. -EALREADY: it is being removed. -ENOSPC: `to` has `max_cqs`.
 */
int rdmadev_poller_move(struct rdmadev_cq *cq, struct rdmadev_poller *to);

/**
 * Takes a CQ out of its poller. The handler may run until `on_removed` does, which is before this
 * returns if the poller is not running. The errors are the first two of rdmadev_poller_move().
 */
int rdmadev_poller_remove(struct rdmadev_cq *cq);

/** The poller that has a CQ now, or NULL once it has been removed. Any thread may ask. */
struct rdmadev_poller *rdmadev_cq_poller(const struct rdmadev_cq *cq);

/**
 * One loop, for an application that has its own: runs `on_loop`, the CQs' software engines and the
 * handlers, and returns how much was done. Never blocks. One thread at a time may call, and the
 * poller counts as running on that thread until rdmadev_poller_release().
 */
unsigned int rdmadev_poller_run_once(struct rdmadev_poller *poller);

/** Says that nobody is calling rdmadev_poller_run_once(), so that nothing waits for it. */
void rdmadev_poller_release(struct rdmadev_poller *poller);

/** Loops on this thread until rdmadev_poller_stop(). -EBUSY: it runs, or is a service. */
int rdmadev_poller_run(struct rdmadev_poller *poller);

/** The same on a worker lcore, without waiting. -EBUSY also if that lcore is busy. */
int rdmadev_poller_launch(struct rdmadev_poller *poller, unsigned int lcore);

/** Ends the present run, or else the next. It does not wait, and is safe in a signal handler. */
void rdmadev_poller_stop(struct rdmadev_poller *poller);

/** Waits until a launched poller has stopped, and its lcore is free again. */
void rdmadev_poller_join(struct rdmadev_poller *poller);

/**
 * Makes the poller a DPDK service, for the application to map to service lcores and start.
 * -EBUSY: it runs, or is a service. -ENOSPC: EAL has no room for another service.
 */
int rdmadev_poller_service_register(struct rdmadev_poller *poller, const char *name,
				    uint32_t *service_id);

/** Stops the service, waits for its last loop, and removes it. -ENOENT: it is none. */
int rdmadev_poller_service_unregister(struct rdmadev_poller *poller);

/** Any thread may read the counters at any time. */
void rdmadev_poller_stats(const struct rdmadev_poller *poller, struct rdmadev_poller_stats *stats);

/**
 * A ring of `size` completions for any number of pollers and workers. Workers call
 * rte_ring_dequeue_burst_elem() with sizeof(struct rdmadev_wc). Free it with rte_ring_free().
 * -EEXIST: the name is taken.
 */
int rdmadev_wc_ring_create(const char *name, uint32_t size, int socket_id,
			   struct rte_ring **created);

RDMADEV_API_END

#endif
