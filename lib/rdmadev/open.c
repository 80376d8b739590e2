/* SPDX-License-Identifier: BSD-3-Clause */
/* From device arguments to an open device, and the list of those. */
#include <stdio.h>

#include <rte_eal.h>
#include <rte_malloc.h>
#include <rte_string_fns.h>

#include "rdmadev/devargs.h"
#include "rdmadev/port.h"
#include "rdmadev/registry.h"

static TAILQ_HEAD(, rdmadev) devices = TAILQ_HEAD_INITIALIZER(devices);

/* What some device arguments ask for. */
struct request {
	const struct rdv_driver *driver;
	struct rdmadev_adapter adapter; /* Nameless for a software device. */
	char args[RDV_DEVARGS_MAX];	/* Those that are left for the driver. */
};

/* Takes the value of "name=" for *id, unless that is set, and keeps the other arguments. */
static void
take_name(char *args, const char **id, struct request *request)
{
	for (char *pair; (pair = strsep(&args, ",")) != NULL;) {
		size_t key_length;

		pair = rdv_trim(pair);
		key_length = strcspn(pair, "= \t");
		if (*id == NULL && strchr(pair, '=') != NULL && key_length == strlen("name") &&
		    strncasecmp(pair, "name", key_length) == 0)
			*id = rdv_trim(strchr(pair, '=') + 1);
		else if (pair[0] != '\0')
			snprintf(strchr(request->args, '\0'),
				 sizeof(request->args) - strlen(request->args), "%s%s",
				 request->args[0] != '\0' ? "," : "", pair);
	}
}

/* The first word is a driver, or an adapter that is to get its default driver. */
static int
parse(char *devargs, struct request *request)
{
	const char *first = rdv_trim(strsep(&devargs, ","));
	const struct rdv_driver *driver = rdv_driver_find(first);
	const char *id = driver != NULL ? NULL : first;
	int ret;

	request->driver = driver;
	if (driver != NULL && driver->scope == RDV_DRIVES_NO_ADAPTER) {
		rte_strlcpy(request->args, devargs != NULL ? devargs : "", sizeof(request->args));
		return 0;
	}
	take_name(devargs, &id, request);
	ret = rdv_adapter_choose(driver, id, &request->adapter);
	if (ret == 0 && driver == NULL)
		request->driver = rdv_driver_find(request->adapter.driver);
	return ret;
}

static struct rdmadev *
find_shared(const struct request *request)
{
	struct rdmadev *dev;

	if (request->driver->scope == RDV_DRIVES_NO_ADAPTER)
		return NULL;
	TAILQ_FOREACH(dev, &devices, link) {
		if (!rdv_adapter_same(&dev->adapter, &request->adapter) ||
		    dev->driver != request->driver || strcasecmp(dev->args, request->args) != 0)
			continue;
		/* It may be dead, of an earlier removal that nobody has polled for. */
		rdv_device_lock(dev);
		dev->ops->collect_events(dev);
		rdv_device_unlock(dev);
		if (!rdv_device_has_failed(dev))
			break;
	}
	return dev;
}

static bool
name_is_taken(const char *name)
{
	const struct rdmadev *dev;

	TAILQ_FOREACH(dev, &devices, link)
		if (strcmp(dev->info.name, name) == 0)
			break;
	return dev != NULL;
}

static void
set_name(struct rdmadev *dev)
{
	struct rdmadev_info *info = &dev->info;
	unsigned int number = 0;

	if (dev->adapter.name[0] != '\0') {
		rte_strlcpy(info->name, dev->adapter.name, sizeof(info->name));
		return;
	}
	do
		snprintf(info->name, sizeof(info->name), "%s%u", info->driver, number++);
	while (name_is_taken(info->name));
}

static void
destroy(struct rdmadev *dev)
{
	pthread_mutex_destroy(&dev->mutex);
	rte_free(dev->port_cache);
	rte_free(dev);
}

static int
start(struct rdmadev *dev)
{
	int ret = dev->driver->open(dev, dev->args);

	if (ret != 0)
		return ret;
	dev->port_cache = rdv_alloc("a port cache", dev->info.ports * sizeof(*dev->port_cache), 0,
				    SOCKET_ID_ANY);
	if (dev->port_cache == NULL) {
		dev->ops->close(dev);
		return -ENOMEM;
	}
	return 0;
}

static int
create(const struct request *request, struct rdmadev **result)
{
	struct rdmadev *dev = rdv_alloc("a device", sizeof(*dev), 0, SOCKET_ID_ANY);
	int ret;

	if (dev == NULL)
		return -ENOMEM;
	rdv_device_init(dev);
	dev->driver = request->driver;
	dev->adapter = request->adapter;
	dev->info.driver = request->driver->name;
	rte_strlcpy(dev->args, request->args, sizeof(dev->args));
	set_name(dev);
	rdv_device_lock(dev);
	ret = start(dev);
	rdv_device_unlock(dev);
	if (ret != 0) {
		destroy(dev);
		return ret;
	}
	TAILQ_INSERT_TAIL(&devices, dev, link);
	*result = dev;
	return 0;
}

static int
open_device(char *devargs, struct rdmadev **result)
{
	struct request request = {0};
	struct rdmadev *dev;
	int ret = parse(devargs, &request);

	if (ret != 0)
		return ret;
	dev = find_shared(&request);
	if (dev == NULL)
		ret = create(&request, &dev);
	if (ret != 0)
		return ret;
	dev->opens++;
	*result = dev;
	return 0;
}

int
rdmadev_open(const char *devargs, struct rdmadev **dev)
{
	char copy[RDV_DEVARGS_MAX];
	int ret;

	if (devargs == NULL || dev == NULL)
		return rdv_fail(EINVAL,
				"opening needs device arguments and a place for the handle");
	if (rte_strlcpy(copy, devargs, sizeof(copy)) >= sizeof(copy))
		return rdv_fail(EINVAL, "the device arguments are longer than %zu characters",
				sizeof(copy) - 1);
	if (rte_eal_process_type() != RTE_PROC_PRIMARY)
		return rdv_fail(ENOTSUP, "a secondary process cannot open an RDMA device");
	rdv_registry_lock();
	ret = open_device(copy, dev);
	rdv_registry_unlock();
	return ret;
}

static int
close_last(struct rdmadev *dev)
{
	int ret = 0;

	rdv_device_lock(dev);
	if (dev->cm != NULL)
		ret = rdv_fail(EBUSY, "%s still has a connection channel; destroy that first",
			       dev->info.name);
	else if (dev->pds != 0 || !TAILQ_EMPTY(&dev->sources[RDV_SOURCE_CQ]))
		ret = rdv_fail(EBUSY,
			       "%s still has a CQ or a protection domain; destroy those first",
			       dev->info.name);
	else
		dev->ops->close(dev);
	rdv_device_unlock(dev);
	if (ret != 0)
		return ret;
	TAILQ_REMOVE(&devices, dev, link);
	destroy(dev);
	return 0;
}

int
rdmadev_close(struct rdmadev *dev)
{
	int ret = 0;

	if (dev == NULL)
		return 0;
	rdv_registry_lock();
	if (dev->opens > 1)
		dev->opens--;
	else
		ret = close_last(dev);
	rdv_registry_unlock();
	return ret;
}

unsigned int
rdv_adapter_users(const struct rdmadev_adapter *adapter)
{
	const struct rdmadev *dev;
	unsigned int users = 0;

	TAILQ_FOREACH(dev, &devices, link)
		if (rdv_adapter_same(&dev->adapter, adapter))
			users += dev->opens;
	return users;
}

int
rdmadev_walk(int (*visit)(struct rdmadev *dev, void *arg), void *arg)
{
	struct rdmadev *dev;
	int ret = 0;

	if (visit == NULL)
		return rdv_fail(EINVAL, "a walk needs a function");
	rdv_registry_lock();
	for (dev = TAILQ_FIRST(&devices); dev != NULL && ret == 0; dev = TAILQ_NEXT(dev, link))
		ret = visit(dev, arg);
	rdv_registry_unlock();
	return ret;
}
