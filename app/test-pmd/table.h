/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects of one kind, by the small numbers that commands use for them. */
#ifndef TESTPMD_TABLE_H
#define TESTPMD_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table {
	const char *noun;
	const char *listing; /* What follows "show" to list them. */
	void **items;
	unsigned int room, count;
};

/* Returns the item's number, which is the lowest that is free. */
unsigned int table_add(struct table *table, void *item);

/* NULL removes what is there. */
void table_set(struct table *table, unsigned int id, void *item);
void *table_get(const struct table *table, unsigned int id);

/* The first item from number *at on, which must be `chosen` unless that is NULL; or NULL. */
void *table_next(const struct table *table, const void *chosen, unsigned int *at);
void *table_first(const struct table *table);

/* The body may add and remove items. */
#define FOR_CHOSEN(item, table, chosen)                                                            \
	for (unsigned int item##_at = 0; ((item) = table_next(table, chosen, &item##_at)) != NULL;)
#define FOR_EACH(item, table) FOR_CHOSEN(item, table, NULL)

/* Zeroed memory for the program's own small records. It exits if there is none. */
void *allocate(size_t bytes);

#endif
