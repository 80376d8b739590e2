/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and registered memory on an adapter. */
#include <stdio.h>

#include "net/verbs/verbs.h"

int
rdv_verbs_pd_create(struct rdmadev_pd *pd)
{
	pd->priv = ibv_alloc_pd(rdv_verbs_of(pd->dev)->context);
	return pd->priv != NULL ? 0 : rdv_verbs_fail(pd->dev, "create a protection domain", errno);
}

void
rdv_verbs_pd_destroy(struct rdmadev_pd *pd)
{
	rdv_verbs_destroyed(pd->dev, "a protection domain", ibv_dealloc_pd(pd->priv));
}

unsigned int
rdv_verbs_remote_access(uint32_t access)
{
	return ((access & RDMADEV_ACCESS_REMOTE_WRITE) != 0 ? IBV_ACCESS_REMOTE_WRITE : 0) |
	       ((access & RDMADEV_ACCESS_REMOTE_READ) != 0 ? IBV_ACCESS_REMOTE_READ : 0) |
	       ((access & RDMADEV_ACCESS_REMOTE_ATOMIC) != 0 ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

int
rdv_verbs_mr_register(struct rdmadev_mr *mr, struct rdv_mr_range *range)
{
	unsigned int access = rdv_verbs_remote_access(mr->access);
	uint64_t backing = range->start + mr->displacement;
	struct ibv_mr *handle;

	if ((mr->access & RDMADEV_ACCESS_READ_ONLY) == 0)
		access |= IBV_ACCESS_LOCAL_WRITE;
	if ((mr->access & RDMADEV_ACCESS_RELAXED_ORDERING) != 0)
		access |= IBV_ACCESS_RELAXED_ORDERING;
	if (mr->dmabuf_fd >= 0)
		handle = ibv_reg_dmabuf_mr(mr->pd->priv, backing, range->length, range->start,
					   mr->dmabuf_fd, (int)access);
	else
		handle = ibv_reg_mr_iova2(mr->pd->priv, (void *)(uintptr_t)backing, range->length,
					  range->start, access);
	if (handle == NULL) {
		int error = errno;
		char action[64];

		snprintf(action, sizeof(action), "register %zu bytes of %s", range->length,
			 mr->dmabuf_fd >= 0 ? "a dma-buf" : "memory");
		return rdv_verbs_fail(mr->pd->dev, action, error);
	}
	range->priv = handle;
	range->lkey = handle->lkey;
	range->rkey = handle->rkey;
	return 0;
}

void
rdv_verbs_mr_deregister(struct rdmadev_mr *mr, struct rdv_mr_range *range)
{
	rdv_verbs_destroyed(mr->pd->dev, "registered memory", ibv_dereg_mr(range->priv));
}
