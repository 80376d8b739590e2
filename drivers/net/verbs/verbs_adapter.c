/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the kernel's RDMA devices, and the driver for each. */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_memory.h>
#include <rte_pci.h>
#include <rte_string_fns.h>

#include "net/verbs/verbs.h"

static SLIST_HEAD(, rdv_verbs_path) direct_paths;

/*
 * Without this, nothing on a removed adapter can be destroyed. libibverbs reads it once, and only
 * a constructor can change the environment safely.
 */
RTE_INIT(allow_destroy_after_removal)
{
	setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0);
}

bool
rdv_verbs_sysfs(const struct ibv_device *device, const char *file, char *text, size_t size)
{
	char path[PATH_MAX];
	FILE *stream;
	bool found;

	snprintf(path, sizeof(path), "%s/%s", device->ibdev_path, file);
	stream = fopen(path, "re");
	if (stream == NULL)
		return false;
	found = fgets(text, (int)size, stream) != NULL;
	fclose(stream);
	return found;
}

static const char *
default_driver(struct ibv_device *device)
{
	const struct rdv_verbs_path *path;

	SLIST_FOREACH(path, &direct_paths, link)
		if (path->claims(device))
			return path->driver.name;
	return "verbs";
}

static int
numa_node(const struct ibv_device *device)
{
	char text[16];

	if (!rdv_verbs_sysfs(device, "device/numa_node", text, sizeof(text)))
		return SOCKET_ID_ANY;
	return (int)RTE_MAX(strtol(text, NULL, 10), (long)SOCKET_ID_ANY);
}

/* Leaves `name` empty for a device that is not on PCI. */
static void
pci_address(const struct ibv_device *device, char *name, size_t size)
{
	char link[PATH_MAX], target[PATH_MAX];
	struct rte_pci_addr address;

	snprintf(link, sizeof(link), "%s/device", device->ibdev_path);
	if (realpath(link, target) != NULL && rte_pci_addr_parse(basename(target), &address) == 0)
		rte_pci_device_name(&address, name, size);
}

static void
describe(struct ibv_device *device, struct rdmadev_adapter *adapter)
{
	*adapter = (struct rdmadev_adapter){
		.driver = default_driver(device),
		.guid = rte_be_to_cpu_64(ibv_get_device_guid(device)),
		.socket_id = numa_node(device),
	};
	rte_strlcpy(adapter->name, ibv_get_device_name(device), sizeof(adapter->name));
	pci_address(device, adapter->pci_address, sizeof(adapter->pci_address));
}

static int
scan(rdv_adapter_fn *found, void *arg)
{
	int count, ret = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);

	if (devices == NULL) {
		int error = errno;

		if (error == ENOSYS) /* The kernel has no RDMA support loaded. */
			return 0;
		return rdv_fail(error, "cannot list the RDMA adapters: %s", strerror(error));
	}
	for (int i = 0; i < count && ret == 0; i++) {
		struct rdmadev_adapter adapter;

		describe(devices[i], &adapter);
		ret = found(&adapter, arg);
	}
	ibv_free_device_list(devices);
	return ret;
}

void
rdv_verbs_register(struct rdv_verbs_path *path)
{
	path->driver.open = rdv_verbs_open;
	if (path->claims != NULL) {
		path->driver.scope = RDV_DRIVES_OWN_ADAPTERS;
		SLIST_INSERT_HEAD(&direct_paths, path, link);
	} else {
		path->driver.scope = RDV_DRIVES_ANY_ADAPTER;
		path->driver.scan = scan;
	}
	rdv_driver_register(&path->driver);
}

/* libibverbs tries several files and leaves the last one's errno, so ask about the usual one. */
static int
explain_open(struct rdmadev *dev, const struct ibv_device *device, int error)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", device->dev_name);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd >= 0)
		close(fd);
	else if (errno == EACCES || errno == EPERM)
		return rdv_fail(
			EACCES,
			"no permission to open %s: give this user read and write access to %s",
			dev->adapter.name, path);
	else if (errno == ENOENT)
		return rdv_fail(ENODEV, "%s has no device file %s; in a container, pass that in",
				dev->adapter.name, path);
	return rdv_verbs_fail(dev, "be opened", error);
}

static int
open_device(struct rdmadev *dev, struct ibv_device *device)
{
	struct ibv_context *context;

	/* The others have no RC, or cannot connect a QP by its peer's number. */
	if (device->transport_type != IBV_TRANSPORT_IB)
		return rdv_fail(ENOTSUP,
				"%s is neither InfiniBand nor RoCE, but of the kind \"%s\"",
				dev->adapter.name, ibv_node_type_str(device->node_type));
	context = ibv_open_device(device);
	if (context == NULL)
		return explain_open(dev, device, errno);
	rdv_verbs_of(dev)->context = context;
	/* Events are polled. */
	if (fcntl(context->async_fd, F_SETFL, O_NONBLOCK) != 0)
		return rdv_verbs_fail(dev, "give events without waiting", errno);
	return 0;
}

int
rdv_verbs_open_context(struct rdmadev *dev)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_device **device = devices;
	int ret;

	if (devices == NULL)
		return rdv_verbs_fail(dev, "be found", errno);
	while (*device != NULL && strcmp(ibv_get_device_name(*device), dev->adapter.name) != 0)
		device++;
	if (*device != NULL)
		ret = open_device(dev, *device);
	else
		ret = rdv_fail(ENODEV, "%s has just been removed", dev->adapter.name);
	ibv_free_device_list(devices);
	return ret;
}
