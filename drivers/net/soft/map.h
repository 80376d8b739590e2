/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Objects by a 32-bit key, for one writer and readers that take no lock. A reader may still be on
 * a node that was removed, so the writer waits for them all before it frees one.
 */
#ifndef RDV_SOFT_MAP_H
#define RDV_SOFT_MAP_H

#include <stddef.h>
#include <stdint.h>

struct rdv_soft_node {
	struct rdv_soft_node *next;
	uint32_t key;
};

struct rdv_soft_map {
	struct rdv_soft_node **buckets; /* The owner's, and at first all NULL. */
	uint32_t bits;			/* log2 of their number. */
};

/* Consecutive keys get neighbouring buckets, and keys that differ only higher up still spread. */
static inline struct rdv_soft_node **
rdv_soft_map_bucket(const struct rdv_soft_map *map, uint32_t key)
{
	return &map->buckets[(key + (key >> map->bits)) & ((UINT32_C(1) << map->bits) - 1)];
}

static inline struct rdv_soft_node *
rdv_soft_map_find(const struct rdv_soft_map *map, uint32_t key)
{
	/* Both pair with the releases below. */
	struct rdv_soft_node *node =
		__atomic_load_n(rdv_soft_map_bucket(map, key), __ATOMIC_ACQUIRE);

	while (node != NULL && node->key != key)
		node = __atomic_load_n(&node->next, __ATOMIC_ACQUIRE);
	return node;
}

/* The node's key must be new. */
static inline void
rdv_soft_map_add(struct rdv_soft_map *map, struct rdv_soft_node *node)
{
	struct rdv_soft_node **bucket = rdv_soft_map_bucket(map, node->key);

	node->next = *bucket;
	__atomic_store_n(bucket, node, __ATOMIC_RELEASE);
}

static inline void
rdv_soft_map_remove(struct rdv_soft_map *map, struct rdv_soft_node *node)
{
	struct rdv_soft_node **link = rdv_soft_map_bucket(map, node->key);

	while (*link != node)
		link = &(*link)->next;
	__atomic_store_n(link, node->next, __ATOMIC_RELEASE);
}

#endif
