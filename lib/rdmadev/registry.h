/* SPDX-License-Identifier: BSD-3-Clause */
/* The drivers, the adapters that they find, and the devices that are open. */
#ifndef RDV_REGISTRY_H
#define RDV_REGISTRY_H

#include <string.h>

#include "rdmadev/driver.h"

/* Recursive. Taken before any device's mutex, and held for all that is declared here. */
void rdv_registry_lock(void);
void rdv_registry_unlock(void);

/* By name, in any case; NULL if there is none. */
const struct rdv_driver *rdv_driver_find(const char *name);

/* Calls `found` for each adapter that has not been withdrawn. Returns 0 or the first error. */
int rdv_adapter_scan(rdv_adapter_fn *found, void *arg);

/* The adapter that a driver is to open: the one that `id` names, or with NULL its only one. */
int rdv_adapter_choose(const struct rdv_driver *driver, const char *id,
		       struct rdmadev_adapter *adapter);

/* Hides an adapter, until it is readmitted or vanishes. */
int rdv_adapter_withdraw(const struct rdmadev_adapter *adapter);
void rdv_adapter_readmit(const char *id);

/* Shows a withdrawn adapter, or hides it again, which cannot fail. False if there is none. */
bool rdv_adapter_reveal(const char *id, bool revealed);

/* How many opens of an adapter have not been closed. */
unsigned int rdv_adapter_users(const struct rdmadev_adapter *adapter);

static inline bool
rdv_adapter_same(const struct rdmadev_adapter *a, const struct rdmadev_adapter *b)
{
	return a->guid == b->guid && strcmp(a->name, b->name) == 0;
}

#endif
