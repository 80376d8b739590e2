/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A port's GID and P_Key tables. Like rdmadev_port_info(), these calls read a cache that the
 * adapter's events keep fresh, whether or not the application polls for those.
 */
#ifndef RDMADEV_PORT_H
#define RDMADEV_PORT_H

#include <rdmadev_device.h>

RDMADEV_API_BEGIN

/** Entries past these are not seen. */
#define RDMADEV_MAX_GIDS 256
#define RDMADEV_MAX_PKEYS 256

#define RDMADEV_PKEY_FULL_MEMBER 0x8000

enum rdmadev_gid_type {
	RDMADEV_GID_INFINIBAND,
	RDMADEV_GID_ROCE_V1,
	RDMADEV_GID_ROCE_V2,
};

struct rdmadev_gid_entry {
	struct rdmadev_gid gid;
	uint16_t index;
	uint16_t type; /**< enum rdmadev_gid_type */
};

/** These fill in up to n entries and return how many there are. Unused GID entries are left out. */
int rdmadev_port_gids(struct rdmadev *dev, uint8_t port, struct rdmadev_gid_entry *entries,
		      unsigned int n);
int rdmadev_port_pkeys(struct rdmadev *dev, uint8_t port, uint16_t *pkeys, unsigned int n);

/** Look-ups both ways. -ENOENT: no such entry. A GID of both RoCE versions is found as version 2.
 */
int rdmadev_port_gid(struct rdmadev *dev, uint8_t port, uint16_t index,
		     struct rdmadev_gid_entry *entry);
int rdmadev_port_find_gid(struct rdmadev *dev, uint8_t port, const struct rdmadev_gid *gid,
			  struct rdmadev_gid_entry *entry);
int rdmadev_port_pkey(struct rdmadev *dev, uint8_t port, uint16_t index, uint16_t *pkey);
int rdmadev_port_find_pkey(struct rdmadev *dev, uint8_t port, uint16_t pkey, uint16_t *index);

/** Asks the adapter again, for a change that raises no event, such as a new MTU. */
int rdmadev_port_refresh(struct rdmadev *dev, uint8_t port);

const char *rdmadev_gid_type_name(enum rdmadev_gid_type type);

RDMADEV_API_END

#endif
