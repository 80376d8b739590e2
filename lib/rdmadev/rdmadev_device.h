/* SPDX-License-Identifier: BSD-3-Clause */
/* Devices and their ports. */
#ifndef RDMADEV_DEVICE_H
#define RDMADEV_DEVICE_H

#include <rdmadev_common.h>

RDMADEV_API_BEGIN

#define RDMADEV_NAME_MAX 64

/** What a device may lack. Asking it for one of these then gives -ENOTSUP. */
enum rdmadev_capability {
	RDMADEV_CAP_ATOMICS = 1 << 0,
	RDMADEV_CAP_TIMESTAMPS = 1 << 1,
	RDMADEV_CAP_COMPRESSION = 1 << 2,
	RDMADEV_CAP_INLINE_SCATTER = 1 << 3,
	RDMADEV_CAP_LAST_WQE_EVENT = 1 << 4,
	RDMADEV_CAP_CHOSEN_NUMBERS = 1 << 5,  /**< The caller may choose QP numbers and keys. */
	RDMADEV_CAP_FAULT_INJECTION = 1 << 6, /**< rdmadev_qp_inject_fault(), rdmadev_fail(). */
	RDMADEV_CAP_CQ_GROWTH = 1 << 7,	      /**< A CQ can grow past its `max_size`. */
	RDMADEV_CAP_INVALIDATE = 1 << 8,      /**< RDMADEV_ACCESS_REMOTE_INVALIDATE. */
	RDMADEV_CAP_IOVA = 1 << 9,	      /**< rdmadev_mr_register_iova(). */
	RDMADEV_CAP_DMABUF = 1 << 10, /**< If the kernel and the adapter's driver have it. */
};

struct rdmadev_info {
	char name[RDMADEV_NAME_MAX];
	const char *driver;
	const char *cqe_format;
	uint64_t guid;
	int socket_id;	       /**< Where its queues are allocated, or SOCKET_ID_ANY. */
	uint32_t capabilities; /**< enum rdmadev_capability */
	uint8_t ports;	       /**< Numbered from 1. */
	uint16_t engines;      /**< 0 for an adapter, which needs no rdmadev_progress(). */
	uint32_t max_qps;
	uint32_t max_cq_size;
	uint32_t max_queue_depth;
	uint32_t max_srq_depth;
	uint32_t max_message; /**< Bytes. */
	uint32_t max_inline;  /**< Bytes. */
	uint16_t max_sge;
	uint8_t max_reads; /**< Reads and atomics in flight on one QP. */
};

/** A port's address: an IPv6 address, or an IPv4 one mapped into it, on RoCE. */
struct rdmadev_gid {
	uint8_t bytes[16];
};

struct rdmadev_port_info {
	bool active;
	bool ethernet; /**< RoCE rather than InfiniBand. */
	uint16_t lid;
	uint16_t mtu;		/**< The largest path MTU, in bytes. */
	uint16_t gid_index;	/**< Of the GID that is used by default. */
	struct rdmadev_gid gid; /**< That GID. */
	uint16_t pkey_index;	/**< Of the first P_Key of a full member, or 0. */
	uint32_t rate_mbps;	/**< 0 if it is not known. */
	uint32_t generation;	/**< Changes with any of this, and with the GID and P_Key tables. */
};

/**
 * Opens a software device ("soft,cqe=mlx4"), or an adapter: by its name, GUID or PCI address
 * ("mlx5_0,gid_index=3"), or with a chosen driver ("verbs,name=mlx5_0"). Case and spaces around
 * names do not matter. Call it after rte_eal_init(). Opens of one adapter with the same driver and
 * arguments share a handle, and with it the events.
 * -ENODEV: no such driver or device. -EACCES: no permission. -ENOTSUP: this is a secondary process.
 */
int rdmadev_open(const char *devargs, struct rdmadev **dev);

/**
 * Undoes one open; NULL is allowed, as in every destroy call.
 * -EBUSY: it is the last, and a PD or CQ remains.
 */
int rdmadev_close(struct rdmadev *dev);

/** Valid until the device is closed. */
const struct rdmadev_info *rdmadev_info(const struct rdmadev *dev);

/** Port 0 means port 1, here and everywhere else. */
int rdmadev_port_info(struct rdmadev *dev, uint8_t port, struct rdmadev_port_info *info);

#define RDMADEV_ALL_ENGINES UINT16_MAX

/**
 * Lets one engine of a software device (or all) send and receive for a bounded time, and returns
 * how much it did. Does nothing on an adapter, or while another lcore is in that engine. A poll
 * that finds its CQ empty calls this itself. Never blocks.
 */
unsigned int rdmadev_progress(struct rdmadev *dev, uint16_t engine);

/**
 * Makes the device fail for good, as if it had been pulled out: all work is flushed, and only
 * retiring, destroying and closing remain possible. Needs RDMADEV_CAP_FAULT_INJECTION.
 */
int rdmadev_fail(struct rdmadev *dev);

RDMADEV_API_END

#endif
