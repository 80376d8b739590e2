/* SPDX-License-Identifier: BSD-3-Clause */
/* Receive buffers. A receive's id is the number of its buffer. */
#include <stdlib.h>

#include <rte_malloc.h>

#include "testpmd.h"

/* For requests that are posted by hand while the receive queue is full. */
#define MOST_SPARE_BUFFERS 16u

void *
allocate_buffers(const struct device *device, size_t bytes)
{
	void *memory =
		rte_zmalloc_socket("testpmd", bytes, RTE_CACHE_LINE_SIZE, device->info->socket_id);

	if (memory == NULL)
		refuse("no memory for %zu bytes of buffers; lower txpkts, buffer, rxd or the "
		       "number of QPs, or give EAL more (hugepages, or -m)",
		       bytes);
	return memory;
}

int
pool_create(struct pool *pool, struct device *device, uint32_t depth, uint32_t size)
{
	uint32_t count = depth + RTE_MIN(depth, MOST_SPARE_BUFFERS);

	pool->depth = depth;
	pool->size = size;
	/* The header's room also keeps buffers of a power of two out of each other's cache sets. */
	pool->stride = RTE_CACHE_LINE_ROUNDUP((size_t)size + RDMADEV_GRH_BYTES);
	pool->memory = allocate_buffers(device, count * pool->stride);
	if (pool->memory == NULL ||
	    check(rdmadev_mr_register(device->pd, pool->memory, count * pool->stride, 0, &pool->mr),
		  "register memory"))
		return -1;
	pool->lkey = rdmadev_mr_lkey(pool->mr, pool->memory);
	pool->free = allocate(count * sizeof(*pool->free));
	pool->echoes = allocate(count * sizeof(*pool->echoes));
	while (count > 0)
		pool_put(pool, --count);
	return 0;
}

int
pool_destroy(struct pool *pool)
{
	int rc = check(rdmadev_mr_deregister(pool->mr), "deregister memory");

	rte_free(pool->memory);
	free(pool->free);
	free(pool->echoes);
	return rc;
}

uint32_t
pool_post(struct pool *pool, uint32_t most, uint32_t size)
{
	uint32_t room = RTE_MIN(pool->depth - pool->posted, pool->free_count);
	uint32_t wanted = RTE_MIN(most, room), done = 0;
	struct rdmadev_recv_wr wr[MAX_BURST];

	while (done < wanted) {
		uint16_t n = (uint16_t)RTE_MIN(wanted - done, RTE_DIM(wr)), posted;
		const uint32_t *top = &pool->free[pool->free_count - 1];

		for (uint16_t i = 0; i < n; i++)
			wr[i] = (struct rdmadev_recv_wr){
				.wr_id = top[-i],
				.sge = {(uintptr_t)pool_buffer(pool, top[-i]), pool->header + size,
					pool->lkey},
			};
		posted = pool->srq != NULL ? rdmadev_post_srq_burst(pool->srq, wr, n)
					   : rdmadev_post_recv_burst(pool->qp, wr, n);
		pool->free_count -= posted;
		pool->posted += posted;
		done += posted;
		if (posted < n)
			break;
	}
	return done;
}
