/* SPDX-License-Identifier: BSD-3-Clause */
/* Memory regions and their keys. */
#include "net/soft/soft.h"

struct keys {
	struct rdv_soft_region random; /* The lkey, and the rkey too unless one was chosen. */
	struct rdv_soft_region chosen;
};

static bool
is_free(const struct rdv_soft_device *device, uint32_t key)
{
	return key != RDMADEV_NO_KEY && rdv_soft_map_find(&device->regions, key) == NULL;
}

int
rdv_soft_mr_register(struct rdmadev_mr *mr, struct rdv_mr_range *range)
{
	struct rdv_soft_device *device = mr->pd->dev->priv;
	struct keys *keys;
	uint32_t key = 0;

	/* The key is all that keeps a peer out, so it must not be guessed. */
	while (key == 0 || !is_free(device, key))
		if (rdv_soft_random(&key, sizeof(key)) != 0)
			return -EIO;
	keys = rdv_alloc("a memory region", sizeof(*keys), 0, device->socket_id);
	if (keys == NULL)
		return -ENOMEM;
	rdv_soft_region_init(&keys->random, key, mr->pd, range->start, range->length, mr->access);
	rdv_soft_map_add(&device->regions, &keys->random.node);
	range->lkey = range->rkey = key;
	range->priv = keys;
	return 0;
}

void
rdv_soft_mr_deregister(struct rdmadev_mr *mr, struct rdv_mr_range *range)
{
	struct rdv_soft_device *device = mr->pd->dev->priv;
	struct keys *keys = range->priv;

	rdv_soft_map_remove(&device->regions, &keys->random.node);
	if (range->rkey != range->lkey)
		rdv_soft_map_remove(&device->regions, &keys->chosen.node);
	rdv_soft_synchronize(device);
	rte_free(keys);
}

static int
choose_rkey(struct rdv_soft_device *device, struct rdmadev_mr *mr, uint32_t rkey,
	    uint64_t remote_addr)
{
	struct rdv_mr_range *range = &mr->ranges[0];
	struct keys *keys = range->priv;

	if (mr->count != 1)
		return rdv_fail(EINVAL, "the region has %u pieces, and a key names one", mr->count);
	if (range->rkey != range->lkey)
		return rdv_fail(EINVAL, "the region's remote key was chosen before");
	if ((remote_addr - range->start) % sizeof(uint64_t) != 0)
		return rdv_fail(EINVAL, "the remote address must equal the region's, modulo 8");
	if (range->length != 0 && range->length - 1 > UINT64_MAX - remote_addr)
		return rdv_fail(EINVAL, "the region would reach past the last remote address");
	if (!is_free(device, rkey))
		return rdv_fail(EEXIST, "the key %#x is taken", rkey);
	rdv_soft_region_init(&keys->chosen, rkey, mr->pd, remote_addr, range->length, mr->access);
	keys->chosen.displacement = range->start - remote_addr;
	keys->chosen.uses &= ~RDV_SOFT_LOCAL_USES;
	__atomic_fetch_and(&keys->random.uses, RDV_SOFT_LOCAL_USES, __ATOMIC_RELAXED);
	rdv_soft_map_add(&device->regions, &keys->chosen.node);
	range->rkey = rkey;
	return 0;
}

int
rdmadev_soft_mr_set_rkey(struct rdmadev_mr *mr, uint32_t rkey, uint64_t remote_addr)
{
	struct rdv_soft_device *device;
	int ret;

	if (mr == NULL)
		return rdv_fail(EINVAL, "no region was given");
	device = rdv_soft_device_of(mr->pd->dev);
	if (device == NULL)
		return -ENOTSUP;
	rdv_device_lock(device->dev);
	ret = choose_rkey(device, mr, rkey, remote_addr);
	rdv_device_unlock(device->dev);
	return ret;
}
