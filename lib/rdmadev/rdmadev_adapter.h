/* SPDX-License-Identifier: BSD-3-Clause */
/* The machine's adapters: finding them, and hearing of their arrival and removal. */
#ifndef RDMADEV_ADAPTER_H
#define RDMADEV_ADAPTER_H

#include <rdmadev_device.h>

RDMADEV_API_BEGIN

#define RDMADEV_PCI_ADDRESS_MAX 20

/** An RDMA device of the kernel's, open or not. */
struct rdmadev_adapter {
	char name[RDMADEV_NAME_MAX];
	char pci_address[RDMADEV_PCI_ADDRESS_MAX]; /**< "0000:3b:00.0", or empty. */
	int socket_id;				   /**< Or SOCKET_ID_ANY. */
	const char *driver;			   /**< The one that it gets by default. */
	uint64_t guid;
};

/** Fills in up to n adapters, and returns how many there are. */
int rdmadev_list(struct rdmadev_adapter *adapters, unsigned int n);

/** Finds an adapter by name, node GUID or PCI address. -ENODEV: there is none. */
int rdmadev_find(const char *id, struct rdmadev_adapter *adapter);

struct rdmadev_client;

/**
 * A client is a part of the application that wants to know of adapters. Its handlers are optional.
 * They run on the thread that made one of the calls below, and may make any call but those.
 */
struct rdmadev_client_attr {
	const char *name; /**< For messages. It is copied. */
	int priority;	  /**< Higher hears of an arrival earlier, and of a removal later. */
	void *context;
	void (*arrived)(void *context, const struct rdmadev_adapter *adapter);
	/** The first step of a removal: false vetoes it. It must change nothing. */
	bool (*may_leave)(void *context, const struct rdmadev_adapter *adapter);
	/** The second step, or the only one if the adapter has vanished: close it. */
	void (*leaving)(void *context, const struct rdmadev_adapter *adapter);
};

/** The new client hears at once of the adapters that are present. */
int rdmadev_client_attach(const struct rdmadev_client_attr *attr, struct rdmadev_client **client);
int rdmadev_client_detach(struct rdmadev_client *client);

/** Tells the clients of adapters that have come or gone. Nothing does so in the background. */
int rdmadev_rescan(void);

/**
 * Takes an adapter out of this process's use, before it is unplugged or reset: it is no longer
 * listed and cannot be opened. -EBUSY: a client vetoed; or it was left open, and so the clients
 * have heard it arrive again.
 */
int rdmadev_remove(const char *id);

/** Undoes rdmadev_remove(). An adapter that has vanished since needs none. */
int rdmadev_restore(const char *id);

RDMADEV_API_END

#endif
