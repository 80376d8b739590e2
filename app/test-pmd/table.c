/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "table.h"

void *
allocate(size_t bytes)
{
	/* In whole cache lines, since neighbours may belong to different lcores. */
	size_t size = RTE_CACHE_LINE_ROUNDUP(RTE_MAX(bytes, (size_t)1));
	void *memory = aligned_alloc(RTE_CACHE_LINE_SIZE, size);

	if (memory == NULL)
		err(EXIT_FAILURE, "cannot allocate %zu bytes", bytes);
	return memset(memory, 0, size);
}

void *
table_get(const struct table *table, unsigned int id)
{
	return id < table->room ? table->items[id] : NULL;
}

void
table_set(struct table *table, unsigned int id, void *item)
{
	if (id >= table->room) {
		unsigned int room = 2 * id + 1;
		void **items = allocate(room * sizeof(*items));

		for (unsigned int i = 0; i < table->room; i++)
			items[i] = table->items[i];
		free(table->items);
		table->items = items;
		table->room = room;
	}
	table->count += (item != NULL) - (table->items[id] != NULL);
	table->items[id] = item;
}

unsigned int
table_add(struct table *table, void *item)
{
	unsigned int id = 0;

	while (table_get(table, id) != NULL)
		id++;
	table_set(table, id, item);
	return id;
}

void *
table_next(const struct table *table, const void *chosen, unsigned int *at)
{
	while (*at < table->room) {
		void *item = table->items[(*at)++];

		if (item != NULL && (chosen == NULL || item == chosen))
			return item;
	}
	return NULL;
}

void *
table_first(const struct table *table)
{
	unsigned int at = 0;

	return table_next(table, NULL, &at);
}
