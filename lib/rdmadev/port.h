/* SPDX-License-Identifier: BSD-3-Clause */
/* The port cache. All of it is under the device's mutex. */
#ifndef RDV_PORT_H
#define RDV_PORT_H

#include "rdmadev/driver.h"

/* As a driver's `gid_index`: the library is to choose. */
#define RDV_BEST_GID UINT16_MAX

struct rdv_port {
	struct rdmadev_port_info info;
	bool fresh;
	uint16_t gid_count, pkey_count;
	struct rdmadev_gid_entry gids[RDMADEV_MAX_GIDS];
	uint16_t pkeys[RDMADEV_MAX_PKEYS];
};

/* A port as of the last event that was collected. It collects none, so drivers may call it. */
int rdv_port_get(struct rdmadev *dev, uint8_t number, const struct rdv_port **port);

/* The entry with this index, or NULL. */
const struct rdmadev_gid_entry *rdv_port_gid(const struct rdv_port *port, uint16_t index);

/* Raises a port's event, and has the cache ask the driver again. */
void rdv_port_changed(struct rdmadev *dev, uint8_t number, enum rdmadev_event_type type);

bool rdv_gid_is_ipv4(const struct rdmadev_gid *gid);

#endif
