/* SPDX-License-Identifier: BSD-3-Clause */
/* A CQ's work queues by key: a chained hash table that only the consumer touches. */
#ifndef RDV_TABLE_H
#define RDV_TABLE_H

#include "queue/wq.h"

struct rdv_table {
	struct rdv_wq **buckets;
	uint32_t mask;
};

/* From this mask on it has over 1,024 queues, which will seldom be in the nearest caches. */
#define RDV_LARGE_TABLE 32768u

/* Ends every chain. No key equals its own, so a look-up needs no test for NULL. */
extern struct rdv_wq rdv_no_wq;

/*
 * Keys of consecutive QPs and directions are 128 apart, and this spreads them 1.618 buckets apart:
 * the usual dense numbers never collide and share cache lines, and other strides scatter.
 */
static __rte_always_inline struct rdv_wq **
rdv_table_bucket(struct rdv_table table, uint32_t key)
{
	const uint64_t golden_ratio_q30 = 0x678dde6f;

	return &table.buckets[(key * golden_ratio_q30 >> (30 + 7)) & table.mask];
}

/* Returns &rdv_no_wq for an unknown key. */
static __rte_always_inline struct rdv_wq *
rdv_table_find(struct rdv_table table, uint32_t key)
{
	struct rdv_wq *wq = *rdv_table_bucket(table, key);

	while (unlikely(wq->key != key) && wq != &rdv_no_wq)
		wq = wq->next;
	return wq;
}

/* For the consumer. */
void rdv_table_insert(struct rdv_table table, struct rdv_wq *wq);
void rdv_table_remove(struct rdv_table table, struct rdv_wq *wq);

/* The control path's side of a table: it knows the keys, and allocates for the consumer. */
struct rdv_table_owner {
	void *keys; /* A tsearch() tree of work queues. */
	uint32_t count;
	struct rdv_buckets *newest;
};

/* The rest run under the mutex. */
int rdv_table_create(struct rdmadev_cq *cq);
void rdv_table_destroy(struct rdmadev_cq *cq);

/* Claims a queue's key, and sends the consumer more buckets if needed. -EEXIST: it is taken. */
int rdv_table_claim(struct rdmadev_cq *cq, struct rdv_wq *wq);
void rdv_table_unclaim(struct rdmadev_cq *cq, struct rdv_wq *wq);

/* Frees the buckets that the consumer has left. */
void rdv_table_tidy(struct rdmadev_cq *cq);

#endif
