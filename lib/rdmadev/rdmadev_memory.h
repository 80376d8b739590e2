/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and registered memory. */
#ifndef RDMADEV_MEMORY_H
#define RDMADEV_MEMORY_H

#include <rdmadev_work.h>

RDMADEV_API_BEGIN

struct rte_mempool;

/** A QP may use only the memory, address handles and SRQ of its own protection domain. */
int rdmadev_pd_create(struct rdmadev *dev, struct rdmadev_pd **pd);

/** -EBUSY: something in it remains. */
int rdmadev_pd_destroy(struct rdmadev_pd *pd);

/** Registered memory can always be read and written locally, unless it is read-only. */
enum rdmadev_access {
	RDMADEV_ACCESS_READ_ONLY = 1 << 0,
	RDMADEV_ACCESS_REMOTE_WRITE = 1 << 1,
	RDMADEV_ACCESS_REMOTE_READ = 1 << 2,
	RDMADEV_ACCESS_REMOTE_ATOMIC = 1 << 3,
	RDMADEV_ACCESS_REMOTE_INVALIDATE = 1 << 4, /**< A peer's send may revoke the rkey. */
	/** The adapter may reorder its writes to it. A device that cannot ignores this. */
	RDMADEV_ACCESS_RELAXED_ORDERING = 1 << 5,
	/**
	 * The CPU cannot reach it at the addresses that requests use. Such memory cannot be sent
	 * inline, and -ENOTSUP keeps it and QPs with inline scatter in separate protection domains.
	 */
	RDMADEV_ACCESS_DEVICE_MEMORY = 1 << 6,
};

/** Registers any mapped memory, which stays the caller's and must outlive the region. */
int rdmadev_mr_register(struct rdmadev_pd *pd, void *addr, size_t length, uint32_t access,
			struct rdmadev_mr **mr);

/**
 * Registers memory that requests, peers and the key look-ups below name by the addresses from
 * `iova` on. It must have the offset in a page that `addr` has. Implies
 * RDMADEV_ACCESS_DEVICE_MEMORY.
 */
int rdmadev_mr_register_iova(struct rdmadev_pd *pd, void *addr, size_t length, uint64_t iova,
			     uint32_t access, struct rdmadev_mr **mr);

/** The same for part of a dma-buf, whose descriptor stays the caller's. */
int rdmadev_mr_register_dmabuf(struct rdmadev_pd *pd, int fd, uint64_t offset, size_t length,
			       uint64_t iova, uint32_t access, struct rdmadev_mr **mr);

/** Registers every object of a populated mempool. */
int rdmadev_mr_register_mempool(struct rdmadev_pd *pd, struct rte_mempool *pool, uint32_t access,
				struct rdmadev_mr **mr);

/** Once this returns the device no longer touches the memory, and its keys are refused. */
int rdmadev_mr_deregister(struct rdmadev_mr *mr);

/** The key of no region. */
#define RDMADEV_NO_KEY UINT32_MAX

/**
 * The local or remote key for an address, or RDMADEV_NO_KEY outside the region. A mempool that is
 * not contiguous has several. Any lcore may call these; they do not block.
 */
uint32_t rdmadev_mr_lkey(const struct rdmadev_mr *mr, const void *addr);
uint32_t rdmadev_mr_rkey(const struct rdmadev_mr *mr, const void *addr);

/** The scatter entry for some bytes of a region. */
struct rdmadev_sge rdmadev_mr_sge(const struct rdmadev_mr *mr, const void *addr, uint32_t length);

RDMADEV_API_END

#endif
