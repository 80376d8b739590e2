/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The interface between the library and its drivers.
 *
 * The library checks arguments against the device's info, fills in defaults, counts uses and holds
 * the device's mutex around every operation but `progress`. An operation that fails explains why
 * (rdv_fail) and leaves nothing behind. Each object has a `priv` pointer for its driver.
 */
#ifndef RDV_DRIVER_H
#define RDV_DRIVER_H

#include <pthread.h>
#include <sys/queue.h>

#include <rdmadev.h>

#include "rdmadev/alloc.h"
#include "rdmadev/log.h"

/* One contiguous piece of a memory region. */
struct rdv_mr_range {
	uintptr_t start;
	size_t length;
	uint32_t lkey, rkey; /* Set by the driver. */
	void *priv;
};

/* Where a driver puts its own statistics. */
struct rdv_stats;

void rdv_stats_add(struct rdv_stats *stats, const char *name, uint64_t value);

struct rdv_device_ops {
	void (*close)(struct rdmadev *dev);
	/* Cached until rdv_port_changed(); see port.h. */
	int (*port_info)(struct rdmadev *dev, uint8_t port, struct rdmadev_port_info *info);

	/* Optional, all four. */
	int (*pd_create)(struct rdmadev_pd *pd);
	void (*pd_destroy)(struct rdmadev_pd *pd);
	int (*ah_create)(struct rdmadev_ah *ah);
	void (*ah_destroy)(struct rdmadev_ah *ah);

	int (*mr_register)(struct rdmadev_mr *mr, struct rdv_mr_range *range);
	void (*mr_deregister)(struct rdmadev_mr *mr, struct rdv_mr_range *range);

	/* Reads cq->attr, and gives the CQ a ring: rdv_cq_use_ring() or rdv_writer_create(). */
	int (*cq_create)(struct rdmadev_cq *cq);
	/* Optional: without it a resize is logical, within the ring. */
	int (*cq_resize)(struct rdmadev_cq *cq, uint32_t size);
	void (*cq_destroy)(struct rdmadev_cq *cq);

	/* Reads srq->attr; sets srq->burst and the geometry, with more slots than the depth. */
	int (*srq_create)(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry);
	int (*srq_set_limit)(struct rdmadev_srq *srq, uint32_t limit);
	void (*srq_destroy)(struct rdmadev_srq *srq);

	/* Reads qp->attr; sets qp->burst and the geometry. The QP is left in INIT. */
	int (*qp_create)(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry);
	/* One step: to RTR, RTS or ERROR. A UD QP's parameters hold only `send_psn` and `mtu`. */
	int (*qp_modify)(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
			 const struct rdmadev_qp_params *params);
	/*
	 * On return, after a bounded wait at most, the device has written the QP's last CQE and
	 * touches none of its buffers. A receive that it took from an SRQ has had its CQE. The
	 * library flushes everything else.
	 */
	void (*qp_silence)(struct rdmadev_qp *qp);
	/* Adds the PSNs and the transport's state, and replaces a wait that it knows better. */
	void (*qp_status)(struct rdmadev_qp *qp, struct rdmadev_qp_status *status);
	/* Frees the QP's number, once no CQ can hold a CQE with it. */
	void (*qp_destroy)(struct rdmadev_qp *qp);

	/* Optional from here on. */
	unsigned int (*progress)(struct rdmadev *dev, uint16_t engine);
	/* Raises the events that the device has queued. Must not wait. */
	void (*collect_events)(struct rdmadev *dev);
	/* Each fills in up to n entries and returns how many. Default: one GID, and one P_Key. */
	int (*gid_table)(struct rdmadev *dev, uint8_t port, struct rdmadev_gid_entry *gids,
			 unsigned int n);
	int (*pkey_table)(struct rdmadev *dev, uint8_t port, uint16_t *pkeys, unsigned int n);
	/* Adds the same names every time. */
	void (*port_stats)(struct rdmadev *dev, uint8_t port, struct rdv_stats *stats);
	/* A consumer has met a queue's first failed CQE. Called without the mutex. */
	void (*qp_failed)(struct rdmadev_qp *qp);
	const struct rdv_cm_ops *cm; /* See cm/cm.h. */
	int (*qp_inject_fault)(struct rdmadev_qp *qp, const struct rdmadev_fault *fault);
	/* Stops the device dead; the library then calls rdv_device_failed(). */
	void (*fail)(struct rdmadev *dev);
};

/* Returns 0, or an error that ends the scan. */
typedef int rdv_adapter_fn(const struct rdmadev_adapter *adapter, void *arg);

enum rdv_driver_scope {
	RDV_DRIVES_NO_ADAPTER,	 /* Each open makes a new device. */
	RDV_DRIVES_OWN_ADAPTERS, /* Those that get it by default. */
	RDV_DRIVES_ANY_ADAPTER,
};

struct rdv_driver {
	TAILQ_ENTRY(rdv_driver) link;
	const char *name;
	/* Sets dev->ops, dev->priv and dev->info. `args` is what followed the driver's name. */
	int (*open)(struct rdmadev *dev, const char *args);
	enum rdv_driver_scope scope;
	/* Optional: finds adapters, for this driver or for others. */
	int (*scan)(rdv_adapter_fn *found, void *arg);
};

/* Call from an RTE_INIT constructor. */
void rdv_driver_register(struct rdv_driver *driver);

enum rdv_source_kind {
	RDV_SOURCE_PORT, /* The device's own events are those of its port 0. */
	RDV_SOURCE_QP,
	RDV_SOURCE_SRQ,
	RDV_SOURCE_CQ,
	RDV_SOURCE_KINDS
};

/* A port, QP, SRQ or CQ, as a member of its device and a source of events. */
struct rdv_source {
	TAILQ_ENTRY(rdv_source) link;
	struct rdmadev *dev;
	enum rdv_source_kind kind;
	uint32_t id;		    /* Counts the device's sources of this kind, from 0. */
	uint32_t pending;	    /* One bit an event type; atomic. */
	uint32_t raised;	    /* Likewise, but never cleared. */
	struct rdmadev_event event; /* The object and its context. */
};

TAILQ_HEAD(rdv_source_list, rdv_source);

#define RDV_MAX_PORTS 8
#define RDV_DEFAULT_HOP_LIMIT 64
#define RDV_DEVARGS_MAX 1024

struct rdmadev {
	const struct rdv_device_ops *ops; /* NULL in the stand-in that owns attached queues. */
	void *priv;
	struct rdmadev_info info;
	pthread_mutex_t mutex; /* Recursive. */
	unsigned int lock_depth;
	bool failed; /* Atomic. */
	unsigned int pds;
	uint32_t types_pending; /* One bit for each type of event that may wait; atomic. */
	struct rdv_source_list sources[RDV_SOURCE_KINDS];
	uint32_t next_ids[RDV_SOURCE_KINDS];
	struct rdv_source ports[RDV_MAX_PORTS + 1];
	struct rdmadev_qp *dead_qps; /* Destroyed, and now let go by their CQs; an atomic stack. */
	struct rdv_port *port_cache;
	struct rdv_cm_manager *cm;			  /* While it has a channel. */
	uint64_t events_raised[RDMADEV_EVENT_TYPE_COUNT]; /* Atomic. */

	/* The registry's. */
	TAILQ_ENTRY(rdmadev) link;
	const struct rdv_driver *driver;
	unsigned int opens;
	struct rdmadev_adapter adapter; /* Nameless for a software device. */
	char args[RDV_DEVARGS_MAX];
};

struct rdmadev_pd {
	struct rdmadev *dev;
	void *priv;
	unsigned int users;
	unsigned int unreachable; /* Regions with RDMADEV_ACCESS_DEVICE_MEMORY. */
};

struct rdmadev_mr {
	struct rdmadev_pd *pd;
	uint32_t access;
	int dmabuf_fd; /* Or -1. */
	uint64_t
		displacement; /* From a range's `start` to its address, or offset in the dma-buf. */
	unsigned int count;
	struct rdv_mr_range ranges[]; /* By address. */
};

struct rdmadev_ah {
	struct rdmadev_pd *pd;
	void *priv;
	struct rdmadev_address address;
};

/* The range that covers an address, or NULL. */
const struct rdv_mr_range *rdv_mr_find(const struct rdmadev_mr *mr, const void *addr);

/* Prepares a zeroed device for its driver. */
void rdv_device_init(struct rdmadev *dev);

static inline bool
rdv_device_has_failed(const struct rdmadev *dev)
{
	return __atomic_load_n(&dev->failed, __ATOMIC_ACQUIRE);
}

/* Takes the mutex, and frees the dead QPs. */
void rdv_device_lock(struct rdmadev *dev);
void rdv_device_unlock(struct rdmadev *dev);

/* The owner of queues that were attached. */
struct rdmadev *rdv_attached_device(void);

/* Returns 0, or fails with -EIO if the device has. */
int rdv_device_check(const struct rdmadev *dev);

/* Returns 0, or fails with -ENOTSUP if the device lacks the capability, called `what`. */
int rdv_device_require(const struct rdmadev *dev, uint32_t capability, const char *what);

/* Turns port 0 into 1, and refuses one that the device lacks. */
int rdv_port_check(const struct rdmadev *dev, uint8_t *port);

/* Checks an address and fills in its defaults. */
int rdv_address_complete(struct rdmadev *dev, struct rdmadev_address *address);

/* The device will write nothing more: flushes all work and raises the event. Under the mutex. */
void rdv_device_failed(struct rdmadev *dev);

/* Both under the mutex. */
void rdv_source_add(struct rdv_source *source, struct rdmadev *dev, enum rdv_source_kind kind,
		    struct rdmadev_event event);
void rdv_source_remove(struct rdv_source *source);

/* Any thread may raise an event, with or without the mutex. */
void rdv_event_raise(struct rdv_source *source, enum rdmadev_event_type type);

#endif
