/* SPDX-License-Identifier: BSD-3-Clause */
#include <search.h>

#include <rte_malloc.h>

#include "queue/consumer.h"

#define FIRST_BUCKETS 64u
#define BUCKETS_PER_KEY 4u /* More than the 3.24 that consecutive QPs are apart. */
/* Scattered numbers collide, at a mispredict each. So tables are sparser while that is cheap. */
#define SPARE_BUCKETS_PER_KEY 28u
#define MOST_SPARE_BUCKETS 32768u

struct rdv_wq rdv_no_wq = {.key = RDV_NO_KEY, .open_keys = {RDV_NO_KEY, RDV_NO_KEY}};

/* An array of buckets, which is also the message that moves the consumer to it. */
struct rdv_buckets {
	struct rdv_message message;
	struct rdv_buckets *older;
	uint32_t count;
	bool in_use; /* The consumer has left the older ones; atomic. */
	struct rdv_wq *heads[];
};

void
rdv_table_insert(struct rdv_table table, struct rdv_wq *wq)
{
	struct rdv_wq **bucket = rdv_table_bucket(table, wq->key);

	wq->next = *bucket;
	*bucket = wq;
}

void
rdv_table_remove(struct rdv_table table, struct rdv_wq *wq)
{
	struct rdv_wq **link = rdv_table_bucket(table, wq->key);

	while (*link != wq)
		link = &(*link)->next;
	*link = wq->next;
}

static void
move_to_buckets(struct rdmadev_cq *cq, struct rdv_message *message)
{
	struct rdv_buckets *buckets = container_of(message, struct rdv_buckets, message);
	struct rdv_table old = cq->table;

	cq->table = (struct rdv_table){buckets->heads, buckets->count - 1};
	for (uint32_t i = 0; old.buckets != NULL && i <= old.mask; i++) {
		for (struct rdv_wq *wq = old.buckets[i], *next; wq != &rdv_no_wq; wq = next) {
			next = wq->next;
			rdv_table_insert(cq->table, wq);
		}
	}
	__atomic_store_n(&buckets->in_use, true, __ATOMIC_RELEASE);
}

static struct rdv_buckets *
add_buckets(struct rdmadev_cq *cq, uint32_t count)
{
	struct rdv_buckets *buckets =
		rdv_alloc("a CQ's table of QPs", sizeof(*buckets) + count * sizeof(struct rdv_wq *),
			  0, cq->dev->info.socket_id);

	if (buckets == NULL)
		return NULL;
	buckets->message.run = move_to_buckets;
	buckets->older = cq->table_owner.newest;
	buckets->count = count;
	for (uint32_t i = 0; i < count; i++)
		buckets->heads[i] = &rdv_no_wq;
	cq->table_owner.newest = buckets;
	return buckets;
}

static void
free_buckets(struct rdv_buckets *buckets)
{
	while (buckets != NULL) {
		struct rdv_buckets *older = buckets->older;

		rte_free(buckets);
		buckets = older;
	}
}

int
rdv_table_create(struct rdmadev_cq *cq)
{
	struct rdv_buckets *buckets = add_buckets(cq, FIRST_BUCKETS);

	if (buckets == NULL)
		return -ENOMEM;
	move_to_buckets(cq, &buckets->message);
	return 0;
}

void
rdv_table_destroy(struct rdmadev_cq *cq)
{
	free_buckets(cq->table_owner.newest);
	cq->table_owner.newest = NULL;
}

void
rdv_table_tidy(struct rdmadev_cq *cq)
{
	struct rdv_buckets *buckets = cq->table_owner.newest;

	while (!__atomic_load_n(&buckets->in_use, __ATOMIC_ACQUIRE))
		buckets = buckets->older;
	free_buckets(buckets->older);
	buckets->older = NULL;
}

static int
compare_keys(const void *a, const void *b)
{
	uint32_t x = ((const struct rdv_wq *)a)->key, y = ((const struct rdv_wq *)b)->key;

	return (x > y) - (x < y);
}

static uint32_t
buckets_for(uint32_t keys)
{
	return keys * BUCKETS_PER_KEY + RTE_MIN(keys * SPARE_BUCKETS_PER_KEY, MOST_SPARE_BUCKETS);
}

int
rdv_table_claim(struct rdmadev_cq *cq, struct rdv_wq *wq)
{
	struct rdv_table_owner *owner = &cq->table_owner;
	struct rdv_wq **found;

	if (buckets_for(owner->count + 1) > owner->newest->count) {
		struct rdv_buckets *buckets = add_buckets(cq, owner->newest->count * 2);

		if (buckets == NULL)
			return -ENOMEM;
		rdv_cq_send(cq, &buckets->message);
	}
	found = tsearch(wq, &owner->keys, compare_keys);
	if (found == NULL)
		return rdv_fail(ENOMEM, "no memory for a CQ's list of QPs");
	if (*found != wq)
		return rdv_fail(EEXIST, "the CQ already has a queue with the number %#x",
				wq->key >> 8);
	owner->count++;
	return 0;
}

void
rdv_table_unclaim(struct rdmadev_cq *cq, struct rdv_wq *wq)
{
	struct rdv_table_owner *owner = &cq->table_owner;
	struct rdv_wq **found = tfind(wq, &owner->keys, compare_keys);

	if (found != NULL && *found == wq) {
		tdelete(wq, &owner->keys, compare_keys);
		owner->count--;
	}
}
