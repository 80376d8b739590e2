/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The MAC addresses of the neighbours: a cache of fixed size, so that no flood can make it grow.
 * Paths keep what they find here, so engines seldom take its mutex.
 */
#include <rte_jhash.h>

#include "net/soft/port.h"

#define SETS 512u
#define WAYS 8u

#define FIRST_QUERY_GAP_NS 10000000
#define QUERY_GAP_DOUBLINGS 7
#define FRESH_NS (UINT64_C(30) * NS_PER_S)

/* The lowest, and then the longest unused, is evicted. */
enum standing {
	EMPTY,
	UNRESOLVED,
	RESOLVED,
	STATIC,
};

struct neighbour {
	struct rdmadev_gid gid;
	struct rte_ether_addr mac;
	uint8_t standing;
	uint8_t queries;		     /* Since the last answer. */
	uint64_t used, stale_at, next_query; /* TSC cycles. */
};

struct rdv_soft_neighbours {
	pthread_mutex_t mutex;
	uint32_t hash_seed;
	struct neighbour sets[SETS][WAYS];
};

int
rdv_soft_neighbours_create(struct rdv_soft_device *device)
{
	device->neighbours = rdv_alloc("a table of neighbours", sizeof(*device->neighbours), 0,
				       device->socket_id);
	if (device->neighbours == NULL)
		return -ENOMEM;
	pthread_mutex_init(&device->neighbours->mutex, NULL);
	return rdv_soft_random(&device->neighbours->hash_seed, sizeof(uint32_t));
}

void
rdv_soft_neighbours_destroy(struct rdv_soft_device *device)
{
	rte_free(device->neighbours);
}

/* NULL if it is absent and not to be created, or if its set is all static. */
static struct neighbour *
look_up(struct rdv_soft_neighbours *table, const struct rdmadev_gid *gid, bool create)
{
	uint32_t words[sizeof(*gid) / sizeof(uint32_t)];
	struct neighbour *set, *victim;

	memcpy(words, gid, sizeof(words));
	set = victim = table->sets[rte_jhash_32b(words, RTE_DIM(words), table->hash_seed) % SETS];
	for (struct neighbour *entry = set; entry != set + WAYS; entry++) {
		if (entry->standing != EMPTY && rdv_soft_gid_equal(&entry->gid, gid))
			return entry;
		if (entry->standing < victim->standing ||
		    (entry->standing == victim->standing && entry->used < victim->used))
			victim = entry;
	}
	if (!create || victim->standing == STATIC)
		return NULL;
	*victim = (struct neighbour){.gid = *gid, .standing = UNRESOLVED};
	return victim;
}

/* Sends every path back to the table. */
static void
announce_change(struct rdv_soft_device *device)
{
	__atomic_store_n(&device->neighbours_version, device->neighbours_version + 1,
			 __ATOMIC_RELAXED);
}

bool
rdv_soft_neighbour_find(struct rdv_soft_engine *engine, const struct rdmadev_gid *gid, bool doubt,
			struct rte_ether_addr *mac)
{
	struct rdv_soft_neighbours *table = engine->device->neighbours;
	uint64_t now = rdv_soft_now(engine);
	bool known = false, ask = false;
	struct neighbour *entry;

	pthread_mutex_lock(&table->mutex);
	entry = look_up(table, gid, true);
	if (entry != NULL) {
		entry->used = now;
		known = entry->standing >= RESOLVED;
		ask = entry->standing != STATIC && (doubt || now >= entry->stale_at) &&
		      now >= entry->next_query;
		if (known)
			*mac = entry->mac;
		if (ask) {
			entry->next_query =
				now + (rdv_soft_cycles(FIRST_QUERY_GAP_NS) << entry->queries);
			entry->queries += entry->queries < QUERY_GAP_DOUBLINGS;
		}
	}
	pthread_mutex_unlock(&table->mutex);
	if (ask)
		rdv_soft_ask_neighbour(engine, gid);
	return known;
}

void
rdv_soft_neighbour_learn(struct rdv_soft_engine *engine, const struct rdmadev_gid *gid,
			 const struct rte_ether_addr *mac, bool keep)
{
	struct rdv_soft_neighbours *table = engine->device->neighbours;
	struct neighbour *entry;

	if (!rte_is_valid_assigned_ether_addr(mac))
		return;
	pthread_mutex_lock(&table->mutex);
	entry = look_up(table, gid, keep);
	if (entry != NULL && entry->standing != STATIC) {
		if (!rte_is_same_ether_addr(&entry->mac, mac))
			announce_change(engine->device);
		entry->mac = *mac;
		entry->standing = RESOLVED;
		entry->queries = 0;
		entry->stale_at = rdv_soft_now(engine) + rdv_soft_cycles(FRESH_NS);
	}
	pthread_mutex_unlock(&table->mutex);
}

int
rdmadev_soft_neighbour_set(struct rdmadev *dev, const struct rdmadev_gid *gid,
			   const struct rte_ether_addr *mac)
{
	struct rdv_soft_device *device = rdv_soft_device_of(dev);
	struct neighbour *entry;

	if (device == NULL)
		return -ENOTSUP;
	if (device->neighbours == NULL)
		return rdv_fail(ENOTSUP, "a device without a port has no neighbours");
	if (gid == NULL || (mac != NULL && !rte_is_valid_assigned_ether_addr(mac)))
		return rdv_fail(EINVAL,
				"a neighbour needs an IP address and a unicast MAC address");
	pthread_mutex_lock(&device->neighbours->mutex);
	entry = look_up(device->neighbours, gid, mac != NULL);
	if (entry != NULL) {
		*entry = (struct neighbour){.standing = EMPTY};
		if (mac != NULL)
			*entry = (struct neighbour){.gid = *gid, .mac = *mac, .standing = STATIC};
		announce_change(device);
	}
	pthread_mutex_unlock(&device->neighbours->mutex);
	if (entry == NULL && mac != NULL)
		return rdv_fail(ENOSPC,
				"the table of neighbours has no room for another fixed one");
	return 0;
}
