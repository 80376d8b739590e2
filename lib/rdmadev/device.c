/* SPDX-License-Identifier: BSD-3-Clause */
/* What every device has, whatever its driver. */
#include <string.h>
#include <strings.h>

#include <rte_eal.h>
#include <rte_malloc.h>

#include "queue/qp.h"
#include "queue/srq.h"
#include "rdmadev/devargs.h"

#define DEFAULT_HOP_LIMIT 64
#define MAX_SL 15

static TAILQ_HEAD(, rdv_driver) drivers = TAILQ_HEAD_INITIALIZER(drivers);
static struct rdmadev attached;

void
rdv_driver_register(struct rdv_driver *driver)
{
	TAILQ_INSERT_TAIL(&drivers, driver, link);
}

static void
init_device(struct rdmadev *dev)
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
	init_device(&attached);
	strcpy(attached.info.name, "attached");
	attached.info.max_cq_size = UINT32_MAX;
}

struct rdmadev *
rdv_attached_device(void)
{
	return &attached;
}

static const struct rdv_driver *
find_driver(const char *devargs)
{
	char text[RDMADEV_NAME_MAX], valid[128] = "";
	const struct rdv_driver *driver;
	const char *name;

	snprintf(text, sizeof(text), "%.*s", (int)strcspn(devargs, ","), devargs);
	name = rdv_trim(text);
	TAILQ_FOREACH(driver, &drivers, link) {
		if (strcasecmp(name, driver->name) == 0)
			return driver;
		rdv_list_append(valid, sizeof(valid), driver->name);
	}
	rdv_explain("no driver or device is called \"%s\"; the drivers are: %s", name, valid);
	return NULL;
}

int
rdmadev_open(const char *devargs, struct rdmadev **dev)
{
	static unsigned int opened;
	const struct rdv_driver *driver;
	const char *args;
	struct rdmadev *made;
	int ret;

	if (devargs == NULL || dev == NULL)
		return rdv_fail(EINVAL, "opening a device needs its arguments and a result");
	if (rte_eal_process_type() == RTE_PROC_SECONDARY)
		return rdv_fail(ENOTSUP, "a secondary process cannot open a device");
	driver = find_driver(devargs);
	if (driver == NULL)
		return -ENODEV;
	made = rdv_alloc("a device", sizeof(*made), 0, SOCKET_ID_ANY);
	if (made == NULL)
		return -ENOMEM;
	init_device(made);
	made->info.driver = driver->name;
	snprintf(made->info.name, sizeof(made->info.name), "%s%u", driver->name,
		 __atomic_fetch_add(&opened, 1, __ATOMIC_RELAXED));
	args = strchr(devargs, ',');
	ret = driver->open(made, args != NULL ? args + 1 : "");
	if (ret != 0)
		rte_free(made);
	else
		*dev = made;
	return ret;
}

int
rdmadev_close(struct rdmadev *dev)
{
	bool busy;

	if (dev == NULL)
		return 0;
	rdv_device_lock(dev);
	busy = dev->pds != 0 || !TAILQ_EMPTY(&dev->sources[RDV_SOURCE_CQ]);
	rdv_device_unlock(dev);
	if (busy)
		return rdv_fail(EBUSY, "%s still has a protection domain or a CQ", dev->info.name);
	dev->ops->close(dev);
	pthread_mutex_destroy(&dev->mutex);
	rte_free(dev);
	return 0;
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
	if (__atomic_load_n(&dev->failed, __ATOMIC_ACQUIRE))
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
rdmadev_port_info(struct rdmadev *dev, uint8_t port, struct rdmadev_port_info *info)
{
	int ret;

	if (dev == NULL || info == NULL)
		return rdv_fail(EINVAL, "describing a port needs a device and a result");
	rdv_device_lock(dev);
	ret = rdv_port_check(dev, &port);
	if (ret == 0)
		ret = dev->ops->port_info(dev, port, info);
	rdv_device_unlock(dev);
	return ret;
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
		address->hop_limit = DEFAULT_HOP_LIMIT;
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
