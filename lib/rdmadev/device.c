/* SPDX-License-Identifier: BSD-3-Clause */
/* What every device has, whatever its driver. */
#include <string.h>

#include <rte_memory.h>

#include "queue/qp.h"
#include "queue/srq.h"

#define MAX_SL 15

static struct rdmadev attached;

void
rdv_device_init(struct rdmadev *dev)
{
	dev->mutex = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
	dev->info.socket_id = SOCKET_ID_ANY;
	for (unsigned int kind = 0; kind < RDV_SOURCE_KINDS; kind++)
		TAILQ_INIT(&dev->sources[kind]);
	for (uint8_t port = 0; port <= RDV_MAX_PORTS; port++)
		rdv_source_add(&dev->ports[port], dev, RDV_SOURCE_PORT,
			       (struct rdmadev_event){.port = port});
}

RTE_INIT(init_attached_device)
{
	rdv_device_init(&attached);
	strcpy(attached.info.name, "attached");
	attached.info.max_cq_size = UINT32_MAX;
}

struct rdmadev *
rdv_attached_device(void)
{
	return &attached;
}

const struct rdmadev_info *
rdmadev_info(const struct rdmadev *dev)
{
	return &dev->info;
}

void
rdv_device_lock(struct rdmadev *dev)
{
	pthread_mutex_lock(&dev->mutex);
	/* Not in a nested call, whose caller may be using one of them. */
	if (dev->lock_depth++ == 0)
		rdv_qp_reap(dev);
}

void
rdv_device_unlock(struct rdmadev *dev)
{
	dev->lock_depth--;
	pthread_mutex_unlock(&dev->mutex);
}

int
rdv_device_check(const struct rdmadev *dev)
{
	if (rdv_device_has_failed(dev))
		return rdv_fail(EIO, "%s has failed; destroy what is on it and close it",
				dev->info.name);
	return 0;
}

int
rdv_device_require(const struct rdmadev *dev, uint32_t capability, const char *what)
{
	if ((dev->info.capabilities & capability) == 0)
		return rdv_fail(ENOTSUP, "%s does not support %s", dev->info.name, what);
	return 0;
}

int
rdv_port_check(const struct rdmadev *dev, uint8_t *port)
{
	if (*port == 0)
		*port = 1;
	return rdv_check_range("the port", *port, 1, dev->info.ports);
}

int
rdv_address_complete(struct rdmadev *dev, struct rdmadev_address *address)
{
	struct rdmadev_port_info port;
	int ret = rdv_port_check(dev, &address->port);

	if (ret == 0)
		ret = rdv_check_range("an address's sl", address->sl, 0, MAX_SL);
	if (ret == 0)
		ret = rdmadev_port_info(dev, address->port, &port);
	if (ret != 0)
		return ret;
	if (address->hop_limit == 0)
		address->hop_limit = RDV_DEFAULT_HOP_LIMIT;
	if (!address->has_gid_index)
		address->gid_index = port.gid_index;
	return 0;
}

unsigned int
rdmadev_progress(struct rdmadev *dev, uint16_t engine)
{
	unsigned int done = 0;

	if (engine < dev->info.engines)
		return dev->ops->progress(dev, engine);
	for (uint16_t i = 0; engine == RDMADEV_ALL_ENGINES && i < dev->info.engines; i++)
		done += dev->ops->progress(dev, i);
	return done;
}

void
rdv_device_failed(struct rdmadev *dev)
{
	struct rdv_source *source;

	if (__atomic_exchange_n(&dev->failed, true, __ATOMIC_RELEASE))
		return;
	TAILQ_FOREACH(source, &dev->sources[RDV_SOURCE_SRQ], link)
		__atomic_store_n(&source->event.srq->refusal, EPIPE, __ATOMIC_RELAXED);
	TAILQ_FOREACH(source, &dev->sources[RDV_SOURCE_QP], link)
		rdv_qp_flush(source->event.qp);
	rdv_event_raise(&dev->ports[0], RDMADEV_EVENT_DEVICE_FATAL);
}

int
rdmadev_fail(struct rdmadev *dev)
{
	int ret = dev != NULL
			  ? rdv_device_require(dev, RDMADEV_CAP_FAULT_INJECTION, "fault injection")
			  : rdv_fail(EINVAL, "no device was given");

	if (ret != 0)
		return ret;
	rdv_device_lock(dev);
	dev->ops->fail(dev);
	rdv_device_failed(dev);
	rdv_device_unlock(dev);
	return 0;
}
