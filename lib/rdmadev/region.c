/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_malloc.h>
#include <rte_mempool.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define REMOTE_CHANGE (RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_REMOTE_ATOMIC)
#define KNOWN_ACCESS                                                                               \
	(RDMADEV_ACCESS_READ_ONLY | RDMADEV_ACCESS_REMOTE_READ |                                   \
	 RDMADEV_ACCESS_REMOTE_INVALIDATE | REMOTE_CHANGE | RDMADEV_ACCESS_RELAXED_ORDERING |      \
	 RDMADEV_ACCESS_DEVICE_MEMORY)

static int
check_access(const struct rdmadev *dev, uint32_t access)
{
	int ret = rdv_check_flags("a region's access flags", access, KNOWN_ACCESS);

	if (ret == 0 && (access & RDMADEV_ACCESS_READ_ONLY) != 0 && (access & REMOTE_CHANGE) != 0)
		ret = rdv_fail(EINVAL, "a read-only region cannot allow remote writes or atomics");
	if (ret == 0 && (access & RDMADEV_ACCESS_REMOTE_ATOMIC) != 0)
		ret = rdv_device_require(dev, RDMADEV_CAP_ATOMICS, "atomics");
	if (ret == 0 && (access & RDMADEV_ACCESS_REMOTE_INVALIDATE) != 0)
		ret = rdv_device_require(dev, RDMADEV_CAP_INVALIDATE, "remote invalidation");
	return ret;
}

/* Makes a region with room for some ranges, and none yet. */
static int
new_region(struct rdmadev_pd *pd, uint32_t access, unsigned int room, struct rdmadev_mr **mr)
{
	int ret = check_access(pd->dev, access);

	if (ret != 0)
		return ret;
	*mr = rdv_alloc("a memory region", sizeof(**mr) + room * sizeof(struct rdv_mr_range), 0,
			pd->dev->info.socket_id);
	if (*mr == NULL)
		return -ENOMEM;
	(*mr)->pd = pd;
	(*mr)->access = access;
	(*mr)->dmabuf_fd = -1;
	return 0;
}

static void
free_region(struct rdmadev_mr *mr, unsigned int registered)
{
	while (registered != 0)
		mr->pd->dev->ops->mr_deregister(mr, &mr->ranges[--registered]);
	rte_free(mr);
}

static bool
is_unreachable(const struct rdmadev_mr *mr)
{
	return (mr->access & RDMADEV_ACCESS_DEVICE_MEMORY) != 0;
}

static int
check_no_scatter(const struct rdmadev_pd *pd)
{
	const struct rdv_source *source;

	TAILQ_FOREACH(source, &pd->dev->sources[RDV_SOURCE_QP], link) {
		const struct rdmadev_qp *qp = source->event.qp;

		if (qp->pd == pd && (rdv_cq_scatters(qp->sq.cq) || rdv_cq_scatters(qp->rq.cq)))
			return rdv_fail(ENOTSUP,
					"the CPU cannot reach this memory, and QP %u has inline "
					"scatter; use another protection domain",
					qp->attr.qp_num);
	}
	return 0;
}

/* Registers a region's ranges, or frees it. */
static int
finish_region(struct rdmadev_mr *mr, struct rdmadev_mr **out)
{
	struct rdmadev *dev = mr->pd->dev;
	unsigned int done = 0;
	int ret;

	rdv_device_lock(dev);
	ret = rdv_device_check(dev);
	if (ret == 0 && is_unreachable(mr))
		ret = check_no_scatter(mr->pd);
	while (ret == 0 && done < mr->count) {
		ret = dev->ops->mr_register(mr, &mr->ranges[done]);
		done += ret == 0;
	}
	if (ret == 0) {
		mr->pd->users++;
		mr->pd->unreachable += is_unreachable(mr);
		*out = mr;
	} else {
		free_region(mr, done);
	}
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_mr_register(struct rdmadev_pd *pd, void *addr, size_t length, uint32_t access,
		    struct rdmadev_mr **mr)
{
	struct rdmadev_mr *made;
	int ret;

	if (pd == NULL || mr == NULL)
		return rdv_fail(EINVAL,
				"registering memory needs a protection domain and a result");
	if (addr == NULL || length == 0 || length > UINTPTR_MAX - (uintptr_t)addr)
		return rdv_fail(EINVAL, "%zu bytes at %p are no region of memory", length, addr);
	ret = new_region(pd, access, 1, &made);
	if (ret != 0)
		return ret;
	made->ranges[made->count++] =
		(struct rdv_mr_range){.start = (uintptr_t)addr, .length = length};
	return finish_region(made, mr);
}

/* `backing` is an address, or with a descriptor an offset. */
static int
register_displaced(struct rdmadev_pd *pd, int fd, uint64_t backing, struct rdv_mr_range range,
		   uint32_t access, struct rdmadev_mr **out)
{
	uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
	struct rdmadev_mr *mr;
	int ret;

	if (pd == NULL || out == NULL)
		return rdv_fail(EINVAL,
				"registering memory needs a protection domain and a result");
	ret = fd >= 0 ? rdv_device_require(pd->dev, RDMADEV_CAP_DMABUF, "dma-buf memory")
		      : rdv_device_require(pd->dev, RDMADEV_CAP_IOVA, "a chosen IOVA");
	if (ret != 0)
		return ret;
	if (range.length == 0 || range.length > UINT64_MAX - RTE_MAX(backing, range.start))
		return rdv_fail(EINVAL, "%zu bytes at IOVA %#" PRIxPTR " are no region of memory",
				range.length, range.start);
	if ((backing - range.start) % page != 0)
		return rdv_fail(EINVAL,
				"the IOVA %#" PRIxPTR " must lie %#" PRIx64
				" into a page, as the memory does",
				range.start, backing % page);
	ret = new_region(pd, access | RDMADEV_ACCESS_DEVICE_MEMORY, 1, &mr);
	if (ret != 0)
		return ret;
	mr->dmabuf_fd = fd;
	mr->displacement = backing - range.start;
	mr->ranges[mr->count++] = range;
	return finish_region(mr, out);
}

int
rdmadev_mr_register_iova(struct rdmadev_pd *pd, void *addr, size_t length, uint64_t iova,
			 uint32_t access, struct rdmadev_mr **mr)
{
	struct rdv_mr_range range = {.start = iova, .length = length};

	return register_displaced(pd, -1, (uintptr_t)addr, range, access, mr);
}

int
rdmadev_mr_register_dmabuf(struct rdmadev_pd *pd, int fd, uint64_t offset, size_t length,
			   uint64_t iova, uint32_t access, struct rdmadev_mr **mr)
{
	struct rdv_mr_range range = {.start = iova, .length = length};

	if (fd < 0)
		return rdv_fail(EINVAL, "%d is no dma-buf's descriptor", fd);
	return register_displaced(pd, fd, offset, range, access, mr);
}

static void
add_chunk(struct rte_mempool *pool __rte_unused, void *region, struct rte_mempool_memhdr *chunk,
	  unsigned int index __rte_unused)
{
	struct rdmadev_mr *mr = region;

	mr->ranges[mr->count++] =
		(struct rdv_mr_range){.start = (uintptr_t)chunk->addr, .length = chunk->len};
}

static int
compare_starts(const void *a, const void *b)
{
	uintptr_t x = ((const struct rdv_mr_range *)a)->start;
	uintptr_t y = ((const struct rdv_mr_range *)b)->start;

	return (x > y) - (x < y);
}

/* Chunks that touch become one range. Nothing between the others is exposed. */
static void
merge_ranges(struct rdmadev_mr *mr)
{
	struct rdv_mr_range *last = mr->ranges;

	qsort(mr->ranges, mr->count, sizeof(*mr->ranges), compare_starts);
	for (unsigned int i = 1; i < mr->count; i++) {
		if (mr->ranges[i].start == last->start + last->length)
			last->length += mr->ranges[i].length;
		else
			*++last = mr->ranges[i];
	}
	mr->count = (unsigned int)(last - mr->ranges) + 1;
}

int
rdmadev_mr_register_mempool(struct rdmadev_pd *pd, struct rte_mempool *pool, uint32_t access,
			    struct rdmadev_mr **mr)
{
	struct rdmadev_mr *made;
	int ret;

	if (pd == NULL || pool == NULL || mr == NULL)
		return rdv_fail(
			EINVAL,
			"registering a mempool needs a protection domain, the pool and a result");
	if (pool->nb_mem_chunks == 0)
		return rdv_fail(EINVAL, "the mempool \"%s\" is not populated", pool->name);
	ret = new_region(pd, access, pool->nb_mem_chunks, &made);
	if (ret != 0)
		return ret;
	rte_mempool_mem_iter(pool, add_chunk, made);
	merge_ranges(made);
	return finish_region(made, mr);
}

int
rdmadev_mr_deregister(struct rdmadev_mr *mr)
{
	struct rdmadev_pd *pd;
	struct rdmadev *dev;

	if (mr == NULL)
		return 0;
	pd = mr->pd;
	dev = pd->dev;
	rdv_device_lock(dev);
	pd->unreachable -= is_unreachable(mr);
	free_region(mr, mr->count);
	pd->users--;
	rdv_device_unlock(dev);
	return 0;
}

static const struct rdv_mr_range *
find_range(const struct rdmadev_mr *mr, const void *addr)
{
	static const struct rdv_mr_range none = {.lkey = RDMADEV_NO_KEY, .rkey = RDMADEV_NO_KEY};
	const struct rdv_mr_range *range = mr->ranges;

	for (unsigned int count = mr->count; count > 1; count -= count / 2)
		if (range[count / 2].start <= (uintptr_t)addr)
			range += count / 2;
	return (uintptr_t)addr - range->start < range->length ? range : &none;
}

const struct rdv_mr_range *
rdv_mr_find(const struct rdmadev_mr *mr, const void *addr)
{
	const struct rdv_mr_range *range = find_range(mr, addr);

	return range->length != 0 ? range : NULL;
}

uint32_t
rdmadev_mr_lkey(const struct rdmadev_mr *mr, const void *addr)
{
	return find_range(mr, addr)->lkey;
}

uint32_t
rdmadev_mr_rkey(const struct rdmadev_mr *mr, const void *addr)
{
	return find_range(mr, addr)->rkey;
}

struct rdmadev_sge
rdmadev_mr_sge(const struct rdmadev_mr *mr, const void *addr, uint32_t length)
{
	return (struct rdmadev_sge){(uintptr_t)addr, length, find_range(mr, addr)->lkey};
}
