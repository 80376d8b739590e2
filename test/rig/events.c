/* SPDX-License-Identifier: BSD-3-Clause */
/* Asynchronous events, and the faults that a test can cause. */
#include <err.h>
#include <string.h>
#include <sys/socket.h>

#include <rte_common.h>

#include "adapter.h"
#include "internal.h"

#define MAX_UNREAD_EVENTS 4096

struct rig_faults rig_faults;
struct rig_context_list rig_contexts;

static void
send_event(const struct rig_context *context, struct ib_uverbs_async_event_desc event)
{
	if (send(context->event_writer, &event, sizeof(event), MSG_DONTWAIT) != sizeof(event))
		err(1, "%s: too many events are unread", context->model->name);
}

void
rig_raise(struct rig_object *object, enum ibv_event_type type)
{
	object->events++;
	send_event(object->context,
		   (struct ib_uverbs_async_event_desc){object->user_handle, type, 0});
}

uint32_t
rig_withdraw_events(struct rig_object *object)
{
	static struct ib_uverbs_async_event_desc unread[MAX_UNREAD_EVENTS];
	size_t count = 0;

	while (object->events > 0 && count < RTE_DIM(unread) &&
	       recv(object->context->event_reader, &unread[count], sizeof(*unread), MSG_DONTWAIT) >
		       0)
		count++;
	for (size_t i = 0; i < count; i++) {
		if (unread[i].element == object->user_handle)
			object->events--;
		else
			send_event(object->context, unread[i]);
	}
	return object->events;
}

const struct rig_model *
rig_model(const char *name)
{
	for (const struct rig_model *model = rig_models; model->name != NULL; model++)
		if (strcmp(model->name, name) == 0)
			return model;
	errx(1, "the rig has no model %s", name);
}

static void
tell_contexts(const struct rig_model *model, enum ibv_event_type type)
{
	struct rig_context *context;

	LIST_FOREACH(context, &rig_contexts, link) {
		if (context->model != model || context->removed || context->event_writer < 0)
			continue;
		context->removed = type == IBV_EVENT_DEVICE_FATAL;
		if (context->removed)
			rig_objects_release(context);
		/* The element is the port. */
		send_event(context, (struct ib_uverbs_async_event_desc){1, type, 0});
	}
}

void
rig_set_port(const char *model, bool active)
{
	pthread_mutex_lock(&rig_mutex);
	rig_faults.port_down[rig_model(model) - rig_models] = !active;
	tell_contexts(rig_model(model), active ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	pthread_mutex_unlock(&rig_mutex);
}

void
rig_remove(const char *model)
{
	rig_sysfs_show(rig_model(model), false);
	pthread_mutex_lock(&rig_mutex);
	tell_contexts(rig_model(model), IBV_EVENT_DEVICE_FATAL);
	pthread_mutex_unlock(&rig_mutex);
}

void
rig_restore(const char *model)
{
	rig_sysfs_show(rig_model(model), true);
}

void
rig_refuse_open(int error)
{
	__atomic_store_n(&rig_faults.open_error, error, __ATOMIC_RELAXED);
}

void
rig_refuse_command(uint32_t command, int error)
{
	pthread_mutex_lock(&rig_mutex);
	rig_faults.command = command;
	rig_faults.command_error = error;
	pthread_mutex_unlock(&rig_mutex);
}
