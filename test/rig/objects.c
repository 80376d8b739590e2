/* SPDX-License-Identifier: BSD-3-Clause */
/* The tables of everything that has a handle. */
#include <stdlib.h>

#include "internal.h"

pthread_mutex_t rig_mutex = PTHREAD_MUTEX_INITIALIZER;

static struct table {
	struct rig_object *objects[RIG_MAX_OBJECTS];
	uint32_t taken; /* Every handle up to this one is in use. */
	uint32_t limit;
} tables[RIG_KINDS];

void *
rig_object_new(struct rig_context *context, enum rig_kind kind, size_t size)
{
	struct table *table = &tables[kind];
	uint32_t handle = table->taken + 1;
	struct rig_object *object;

	while (handle < RIG_MAX_OBJECTS && table->objects[handle] != NULL)
		handle++;
	object = handle < RIG_MAX_OBJECTS ? calloc(1, size) : NULL;
	if (object == NULL)
		return NULL;
	*object = (struct rig_object){context, context->model, .handle = handle};
	table->objects[handle] = object;
	table->taken = handle;
	if (handle >= table->limit)
		table->limit = handle + 1;
	return object;
}

void *
rig_object_find(enum rig_kind kind, uint32_t handle)
{
	return handle < RIG_MAX_OBJECTS ? tables[kind].objects[handle] : NULL;
}

void
rig_object_free(enum rig_kind kind, uint32_t handle)
{
	struct table *table = &tables[kind];

	if (kind == RIG_MR)
		rdv_soft_map_remove(&rig_regions,
				    &((struct rig_mr *)table->objects[handle])->region.node);
	free(table->objects[handle]);
	table->objects[handle] = NULL;
	if (handle <= table->taken)
		table->taken = handle - 1;
}

uint32_t
rig_object_limit(enum rig_kind kind)
{
	return tables[kind].limit;
}

void
rig_objects_release(const struct rig_context *context)
{
	for (enum rig_kind kind = 0; kind < RIG_KINDS; kind++)
		for (uint32_t handle = 1; handle < tables[kind].limit; handle++) {
			const struct rig_object *object = tables[kind].objects[handle];

			if (object != NULL && object->context == context)
				rig_object_free(kind, handle);
		}
}

uint64_t
rig_memory_reserve(struct rig_context *context, uint32_t bytes)
{
	uint64_t offset = context->memory_used;

	if (offset + rig_round_up(bytes, RIG_PAGE) > RIG_MEMORY_BYTES)
		return 0;
	context->memory_used += rig_round_up(bytes, RIG_PAGE);
	return offset;
}

struct rig_cq *
rig_cq(uint32_t handle)
{
	return rig_object_find(RIG_CQ, handle);
}

struct rig_srq *
rig_srq(uint32_t handle)
{
	return rig_object_find(RIG_SRQ, handle);
}

struct rig_qp *
rig_qp(uint32_t handle)
{
	return rig_object_find(RIG_QP, handle);
}

struct rig_qp *
rig_qp_by_number(uint32_t number)
{
	struct rig_qp *qp = rig_qp(number % RIG_MAX_OBJECTS);

	return qp != NULL && qp->number == number ? qp : NULL;
}
