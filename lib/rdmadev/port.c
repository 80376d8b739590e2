/* SPDX-License-Identifier: BSD-3-Clause */
/* The port cache, and look-ups in it. */
#include <arpa/inet.h>
#include <string.h>

#include "rdmadev/port.h"

#define DEFAULT_PKEY 0xffff

static struct in6_addr
as_ipv6(const struct rdmadev_gid *gid)
{
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	return address;
}

bool
rdv_gid_is_ipv4(const struct rdmadev_gid *gid)
{
	struct in6_addr address = as_ipv6(gid);

	return IN6_IS_ADDR_V4MAPPED(&address);
}

/* Higher reaches more peers. */
static int
gid_rank(const struct rdmadev_gid_entry *entry)
{
	struct in6_addr address = as_ipv6(&entry->gid);

	if (entry->type != RDMADEV_GID_ROCE_V2)
		return 0;
	if (IN6_IS_ADDR_V4MAPPED(&address))
		return 3;
	return IN6_IS_ADDR_LINKLOCAL(&address) ? 1 : 2;
}

/* Among the entries with this GID, or with NULL among all. NULL if there is none. */
static const struct rdmadev_gid_entry *
best_gid(const struct rdv_port *port, const struct rdmadev_gid *gid)
{
	const struct rdmadev_gid_entry *best = NULL;

	for (unsigned int i = 0; i < port->gid_count; i++) {
		const struct rdmadev_gid_entry *entry = &port->gids[i];

		if ((gid == NULL || memcmp(&entry->gid, gid, sizeof(*gid)) == 0) &&
		    (best == NULL || gid_rank(entry) > gid_rank(best)))
			best = entry;
	}
	return best;
}

const struct rdmadev_gid_entry *
rdv_port_gid(const struct rdv_port *port, uint16_t index)
{
	for (unsigned int i = 0; i < port->gid_count; i++)
		if (port->gids[i].index == index)
			return &port->gids[i];
	return NULL;
}

static bool
pkey_is_valid(uint16_t pkey)
{
	return (pkey & ~RDMADEV_PKEY_FULL_MEMBER) != 0;
}

static void
choose_defaults(struct rdv_port *port)
{
	struct rdmadev_port_info *info = &port->info;
	bool choose = info->gid_index == RDV_BEST_GID;
	const struct rdmadev_gid_entry *gid =
		choose ? best_gid(port, NULL) : rdv_port_gid(port, info->gid_index);

	if (gid != NULL)
		info->gid = gid->gid;
	if (choose)
		info->gid_index = gid != NULL ? gid->index : 0;
	for (uint16_t i = port->pkey_count; i-- != 0;)
		if (pkey_is_valid(port->pkeys[i]) &&
		    (port->pkeys[i] & RDMADEV_PKEY_FULL_MEMBER) != 0)
			info->pkey_index = i;
}

static int
ask_driver(struct rdmadev *dev, uint8_t number, struct rdv_port *port)
{
	const struct rdv_device_ops *ops = dev->ops;
	int ret = ops->port_info(dev, number, &port->info);
	int gids = 1, pkeys = 1;

	if (ret != 0)
		return ret;
	if (ops->gid_table != NULL)
		gids = ops->gid_table(dev, number, port->gids, RTE_DIM(port->gids));
	else
		port->gids[0] = (struct rdmadev_gid_entry){port->info.gid, port->info.gid_index,
							   RDMADEV_GID_ROCE_V2};
	if (ops->pkey_table != NULL)
		pkeys = ops->pkey_table(dev, number, port->pkeys, RTE_DIM(port->pkeys));
	else
		port->pkeys[0] = DEFAULT_PKEY;
	if (gids < 0 || pkeys < 0)
		return RTE_MIN(gids, pkeys);
	port->gid_count = (uint16_t)gids;
	port->pkey_count = (uint16_t)pkeys;
	choose_defaults(port);
	return 0;
}

static bool
same(const struct rdv_port *a, const struct rdv_port *b)
{
	return a->info.active == b->info.active && a->info.lid == b->info.lid &&
	       a->info.mtu == b->info.mtu && a->info.rate_mbps == b->info.rate_mbps &&
	       memcmp(a->gids, b->gids, sizeof(a->gids)) == 0 &&
	       memcmp(a->pkeys, b->pkeys, sizeof(a->pkeys)) == 0;
}

static int
refresh(struct rdmadev *dev, uint8_t number, struct rdv_port *cached)
{
	struct rdv_port port = {.fresh = true};
	int ret = ask_driver(dev, number, &port);

	if (ret != 0)
		return ret;
	port.info.generation = cached->info.generation + !same(&port, cached);
	*cached = port;
	return 0;
}

int
rdv_port_get(struct rdmadev *dev, uint8_t number, const struct rdv_port **port)
{
	struct rdv_port *cached;
	int ret = rdv_port_check(dev, &number);

	if (ret != 0)
		return ret;
	*port = cached = &dev->port_cache[number - 1];
	if (rdv_device_has_failed(dev)) {
		cached->info.generation += cached->info.active;
		cached->info.active = false;
		cached->info.lid = 0;
		return 0;
	}
	return cached->fresh ? 0 : refresh(dev, number, cached);
}

void
rdv_port_changed(struct rdmadev *dev, uint8_t number, enum rdmadev_event_type type)
{
	const uint32_t link = 1u << RDMADEV_EVENT_PORT_UP | 1u << RDMADEV_EVENT_PORT_DOWN;

	dev->port_cache[number - 1].fresh = false;
	/* Events come in order of priority, so only the latest of these two may wait. */
	if ((1u << type & link) != 0)
		__atomic_fetch_and(&dev->ports[number].pending, ~link, __ATOMIC_RELAXED);
	rdv_event_raise(&dev->ports[number], type);
}

/* Takes the mutex, unless it fails. `result` is the caller's output, to be checked. */
static int
lock_port(struct rdmadev *dev, uint8_t number, const void *result, const struct rdv_port **port)
{
	int ret;

	if (dev == NULL || result == NULL)
		return rdv_fail(EINVAL, "a port query needs a device and a place for the result");
	rdv_device_lock(dev);
	if (dev->ops->collect_events != NULL)
		dev->ops->collect_events(dev);
	ret = rdv_port_get(dev, number, port);
	if (ret != 0)
		rdv_device_unlock(dev);
	return ret;
}

static int
unlock_port(struct rdmadev *dev, int ret)
{
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_port_info(struct rdmadev *dev, uint8_t port, struct rdmadev_port_info *info)
{
	const struct rdv_port *cached;
	int ret = lock_port(dev, port, info, &cached);

	if (ret != 0)
		return ret;
	*info = cached->info;
	return unlock_port(dev, 0);
}

int
rdmadev_port_refresh(struct rdmadev *dev, uint8_t port)
{
	const struct rdv_port *cached;
	int ret = lock_port(dev, port, dev, &cached);

	if (ret != 0)
		return ret;
	dev->port_cache[cached - dev->port_cache].fresh = false;
	return unlock_port(dev, rdv_port_get(dev, port, &cached));
}

int
rdmadev_port_gids(struct rdmadev *dev, uint8_t port, struct rdmadev_gid_entry *entries,
		  unsigned int n)
{
	const struct rdv_port *cached;
	int ret = lock_port(dev, port, n != 0 ? (void *)entries : dev, &cached);

	if (ret != 0)
		return ret;
	for (unsigned int i = 0; i < n && i < cached->gid_count; i++)
		entries[i] = cached->gids[i];
	return unlock_port(dev, cached->gid_count);
}

int
rdmadev_port_pkeys(struct rdmadev *dev, uint8_t port, uint16_t *pkeys, unsigned int n)
{
	const struct rdv_port *cached;
	int ret = lock_port(dev, port, n != 0 ? (void *)pkeys : dev, &cached);

	if (ret != 0)
		return ret;
	for (unsigned int i = 0; i < n && i < cached->pkey_count; i++)
		pkeys[i] = cached->pkeys[i];
	return unlock_port(dev, cached->pkey_count);
}

int
rdmadev_port_gid(struct rdmadev *dev, uint8_t port, uint16_t index, struct rdmadev_gid_entry *entry)
{
	const struct rdmadev_gid_entry *found;
	const struct rdv_port *cached;
	int ret = lock_port(dev, port, entry, &cached);

	if (ret != 0)
		return ret;
	found = rdv_port_gid(cached, index);
	if (found != NULL)
		*entry = *found;
	else
		ret = rdv_fail(ENOENT, "the port of %s has no GID at index %u", dev->info.name,
			       index);
	return unlock_port(dev, ret);
}

int
rdmadev_port_find_gid(struct rdmadev *dev, uint8_t port, const struct rdmadev_gid *gid,
		      struct rdmadev_gid_entry *entry)
{
	const struct rdmadev_gid_entry *found;
	const struct rdv_port *cached;
	char text[INET6_ADDRSTRLEN];
	int ret = lock_port(dev, port, gid != NULL ? entry : NULL, &cached);

	if (ret != 0)
		return ret;
	found = best_gid(cached, gid);
	if (found != NULL)
		*entry = *found;
	else
		ret = rdv_fail(ENOENT, "the port of %s has no GID %s", dev->info.name,
			       inet_ntop(AF_INET6, gid, text, sizeof(text)));
	return unlock_port(dev, ret);
}

int
rdmadev_port_pkey(struct rdmadev *dev, uint8_t port, uint16_t index, uint16_t *pkey)
{
	const struct rdv_port *cached;
	int ret = lock_port(dev, port, pkey, &cached);

	if (ret != 0)
		return ret;
	if (index < cached->pkey_count && pkey_is_valid(cached->pkeys[index]))
		*pkey = cached->pkeys[index];
	else
		ret = rdv_fail(ENOENT, "the port of %s has no P_Key at index %u", dev->info.name,
			       index);
	return unlock_port(dev, ret);
}

int
rdmadev_port_find_pkey(struct rdmadev *dev, uint8_t port, uint16_t pkey, uint16_t *index)
{
	const struct rdv_port *cached;
	int ret = pkey_is_valid(pkey) ? lock_port(dev, port, index, &cached)
				      : rdv_fail(EINVAL, "0x%04x is not a valid P_Key", pkey);

	if (ret != 0)
		return ret;
	for (uint16_t i = 0; i < cached->pkey_count; i++) {
		if (cached->pkeys[i] == pkey) {
			*index = i;
			return unlock_port(dev, 0);
		}
	}
	return unlock_port(
		dev, rdv_fail(ENOENT, "the port of %s has no P_Key 0x%04x", dev->info.name, pkey));
}

const char *
rdmadev_gid_type_name(enum rdmadev_gid_type type)
{
	static const char *const names[] = {
		[RDMADEV_GID_INFINIBAND] = "InfiniBand",
		[RDMADEV_GID_ROCE_V1] = "RoCE v1",
		[RDMADEV_GID_ROCE_V2] = "RoCE v2",
	};

	return (size_t)type < RTE_DIM(names) ? names[type] : "unknown";
}
