/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing devices. */
#include <arpa/inet.h>
#include <stdlib.h>

#include "testpmd.h"

struct table devices = {.noun = "device", .listing = "devices"};
struct table ports = {.noun = "port", .listing = "ports"};

static bool
is_open(const struct rdmadev *dev)
{
	const struct device *device;

	FOR_EACH(device, &devices)
		if (device->dev == dev)
			return true;
	return false;
}

struct device *
device_open(const char *devargs)
{
	struct device *device;
	struct rdmadev_pd *pd;
	struct rdmadev *dev;

	if (check(app_open_device(devargs, settings.cores, &dev), "open the device"))
		return NULL;
	if (is_open(dev) ? refuse("%s is open already", rdmadev_info(dev)->name)
			 : check(rdmadev_pd_create(dev, &pd), "create a protection domain")) {
		rdmadev_close(dev);
		return NULL;
	}
	device = allocate(sizeof(*device));
	*device = (struct device){.dev = dev, .info = rdmadev_info(dev), .pd = pd};
	device->id = table_add(&devices, device);
	for (unsigned int number = 1; number <= device->info->ports; number++) {
		struct port *port = allocate(sizeof(*port));

		*port = (struct port){.device = device, .number = number, .shown_at = now()};
		port->id = table_add(&ports, port);
	}
	printf("Device %u: %s, driver %s, CQE format %s\n", device->id, device->info->name,
	       device->info->driver, device->info->cqe_format);
	return device;
}

static int
destroy_queues(const struct device *device)
{
	struct listener *listener;
	struct srq *srq;
	struct qp *qp;
	struct cq *cq;
	int rc = 0;

	FOR_EACH(listener, &listeners)
		if (listener->device == device)
			rc |= listener_destroy(listener);
	connections_hang_up(device);
	FOR_EACH(qp, &qps)
		if (qp->plan.cq->device == device)
			rc |= qp_destroy(qp);
	FOR_EACH(srq, &srqs)
		if (srq->cq->device == device)
			rc |= srq_destroy(srq);
	FOR_EACH(cq, &cqs)
		if (cq->device == device)
			rc |= cq_destroy(cq);
	return rc;
}

int
device_close(struct device *device)
{
	int rc = destroy_queues(device);
	struct port *port;

	if (device->capturing)
		rc |= capture_stop(device);
	rc |= check(rdmadev_cm_destroy(device->cm), "destroy the connection channel");
	rc |= check(rdmadev_pd_destroy(device->pd), "destroy the protection domain");
	rc |= check(rdmadev_close(device->dev), "close the device");
	FOR_EACH(port, &ports) {
		if (port->device == device) {
			table_set(&ports, port->id, NULL);
			free(port);
		}
	}
	table_set(&devices, device->id, NULL);
	free(device);
	return rc;
}

struct device *
device_chosen(const struct value *args)
{
	struct device *device =
		args[P_DEVICE].given ? args[P_DEVICE].object : table_first(&devices);

	if (device == NULL)
		refuse("no device is open; try 'device open soft'");
	return device;
}

struct port *
device_port(const struct device *device, uint8_t number)
{
	struct port *port;

	FOR_EACH(port, &ports)
		if (port->device == device && port->number == RTE_MAX(number, 1))
			break;
	return port;
}

const char *
gid_text(const struct rdmadev_gid *gid, char text[GID_TEXT])
{
	return inet_ntop(AF_INET6, gid, text, GID_TEXT);
}

static int
command_open(const struct value *args)
{
	return device_open(args[P_DEVARGS].text) != NULL ? 0 : -1;
}

static int
command_close(const struct value *args)
{
	return device_close(args[P_DEVICE].object);
}

const struct command device_commands[] = {
	{"device open <devargs>", "open another device", .run = command_open},
	{"device close <device>", "close it, with all its queues", command_close, ONLY_STOPPED},
	{0},
};
