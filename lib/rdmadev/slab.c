/* SPDX-License-Identifier: BSD-3-Clause */
#include <pthread.h>
#include <stdalign.h>
#include <string.h>
#include <sys/queue.h>

#include <rte_common.h>
#include <rte_malloc.h>

#include "rdmadev/alloc.h"
#include "rdmadev/slab.h"

#define MOST_CELLS 64u /* One for each bit of `used`. */
#ifdef __SANITIZE_ADDRESS__
#define SLAB_BYTES 0u /* A slab for each object, so that the sanitizer sees each one freed. */
#else
#define SLAB_BYTES (64u << 10) /* At most, unless one object is larger. */
#endif

struct slab {
	LIST_ENTRY(slab) link;
	uint64_t used; /* A bit for each cell. Those past the last are set. */
	uint64_t used_when_empty;
	size_t stride;
	int socket_id;
	alignas(RTE_CACHE_LINE_SIZE) char cells[];
};

struct cell {
	struct slab *slab;
	unsigned int index;
	alignas(RTE_CACHE_LINE_SIZE) char object[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, slab) slabs_with_room;

static struct slab *
find_slab(const char *what, size_t stride, int socket_id)
{
	const size_t cells = RTE_MAX(RTE_MIN(SLAB_BYTES / stride, (size_t)MOST_CELLS), (size_t)1);
	struct slab *slab;

	LIST_FOREACH(slab, &slabs_with_room, link)
		if (slab->stride == stride && slab->socket_id == socket_id)
			return slab;
	slab = rdv_alloc(what, sizeof(*slab) + cells * stride, 0, socket_id);
	if (slab == NULL)
		return NULL;
	slab->used = slab->used_when_empty = ~(UINT64_MAX >> (MOST_CELLS - cells));
	slab->stride = stride;
	slab->socket_id = socket_id;
	LIST_INSERT_HEAD(&slabs_with_room, slab, link);
	return slab;
}

static struct cell *
take_cell(struct slab *slab)
{
	unsigned int index = (unsigned int)__builtin_ctzll(~slab->used);
	struct cell *cell = (struct cell *)&slab->cells[index * slab->stride];

	slab->used |= UINT64_C(1) << index;
	if (slab->used == UINT64_MAX)
		LIST_REMOVE(slab, link);
	cell->slab = slab;
	cell->index = index;
	return cell;
}

void *
rdv_slab_alloc(const char *what, size_t size, int socket_id)
{
	const size_t stride =
		RTE_CACHE_LINE_ROUNDUP(sizeof(struct cell) + size) | RTE_CACHE_LINE_SIZE;
	struct cell *cell = NULL;
	struct slab *slab;

	pthread_mutex_lock(&lock);
	slab = find_slab(what, stride, socket_id);
	if (slab != NULL)
		cell = take_cell(slab);
	pthread_mutex_unlock(&lock);
	return cell != NULL ? memset(cell->object, 0, size) : NULL;
}

void
rdv_slab_free(void *object)
{
	const struct cell *cell;
	struct slab *slab;

	if (object == NULL)
		return;
	cell = RTE_PTR_SUB(object, offsetof(struct cell, object));
	slab = cell->slab;
	pthread_mutex_lock(&lock);
	if (slab->used == UINT64_MAX)
		LIST_INSERT_HEAD(&slabs_with_room, slab, link);
	slab->used &= ~(UINT64_C(1) << cell->index);
	if (slab->used == slab->used_when_empty) {
		LIST_REMOVE(slab, link);
		rte_free(slab);
	}
	pthread_mutex_unlock(&lock);
}
