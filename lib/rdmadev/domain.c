/* SPDX-License-Identifier: BSD-3-Clause */
/* Protection domains and address handles. */
#include <rte_malloc.h>

#include "queue/qp.h"

static int
create_pd(struct rdmadev *dev, struct rdmadev_pd **out)
{
	struct rdmadev_pd *pd =
		rdv_alloc("a protection domain", sizeof(*pd), 0, dev->info.socket_id);
	int ret;

	if (pd == NULL)
		return -ENOMEM;
	pd->dev = dev;
	ret = dev->ops->pd_create != NULL ? dev->ops->pd_create(pd) : 0;
	if (ret != 0) {
		rte_free(pd);
		return ret;
	}
	dev->pds++;
	*out = pd;
	return 0;
}

int
rdmadev_pd_create(struct rdmadev *dev, struct rdmadev_pd **pd)
{
	int ret;

	if (dev == NULL || pd == NULL)
		return rdv_fail(EINVAL, "creating a protection domain needs a device and a result");
	rdv_device_lock(dev);
	ret = rdv_device_check(dev);
	if (ret == 0)
		ret = create_pd(dev, pd);
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_pd_destroy(struct rdmadev_pd *pd)
{
	struct rdmadev *dev;
	int ret = 0;

	if (pd == NULL)
		return 0;
	dev = pd->dev;
	rdv_device_lock(dev);
	if (pd->users != 0)
		rdv_qp_reap_all(dev);
	if (pd->users != 0) {
		ret = rdv_fail(EBUSY,
			       "the protection domain still has %u regions, addresses, SRQs or "
			       "QPs; " RDV_DEAD_QP_ADVICE,
			       pd->users);
	} else {
		if (dev->ops->pd_destroy != NULL)
			dev->ops->pd_destroy(pd);
		dev->pds--;
		rte_free(pd);
	}
	rdv_device_unlock(dev);
	return ret;
}

static int
create_ah(struct rdmadev_pd *pd, struct rdmadev_address address, struct rdmadev_ah **out)
{
	struct rdmadev *dev = pd->dev;
	struct rdmadev_ah *ah;
	int ret = rdv_device_check(dev);

	if (ret == 0)
		ret = rdv_address_complete(dev, &address);
	if (ret != 0)
		return ret;
	ah = rdv_alloc("an address handle", sizeof(*ah), 0, dev->info.socket_id);
	if (ah == NULL)
		return -ENOMEM;
	*ah = (struct rdmadev_ah){.pd = pd, .address = address};
	ret = dev->ops->ah_create != NULL ? dev->ops->ah_create(ah) : 0;
	if (ret != 0) {
		rte_free(ah);
		return ret;
	}
	pd->users++;
	*out = ah;
	return 0;
}

int
rdmadev_ah_create(struct rdmadev_pd *pd, const struct rdmadev_address *address,
		  struct rdmadev_ah **ah)
{
	int ret;

	if (pd == NULL || address == NULL || ah == NULL)
		return rdv_fail(EINVAL, "creating an address handle needs a protection domain, an "
					"address and a result");
	rdv_device_lock(pd->dev);
	ret = create_ah(pd, *address, ah);
	rdv_device_unlock(pd->dev);
	return ret;
}

int
rdmadev_ah_destroy(struct rdmadev_ah *ah)
{
	struct rdmadev *dev;

	if (ah == NULL)
		return 0;
	dev = ah->pd->dev;
	rdv_device_lock(dev);
	if (dev->ops->ah_destroy != NULL)
		dev->ops->ah_destroy(ah);
	ah->pd->users--;
	rdv_device_unlock(dev);
	rte_free(ah);
	return 0;
}
