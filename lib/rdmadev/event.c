/* SPDX-License-Identifier: BSD-3-Clause */
/* Events wait as bits in their objects: so they merge, take no memory, and die with the object. */
#include "rdmadev/driver.h"

static enum rdv_source_kind
kind_of(enum rdmadev_event_type type)
{
	if (type >= RDMADEV_EVENT_CQ_OVERRUN)
		return RDV_SOURCE_CQ;
	if (type >= RDMADEV_EVENT_SRQ_ERROR)
		return RDV_SOURCE_SRQ;
	return type >= RDMADEV_EVENT_QP_FATAL ? RDV_SOURCE_QP : RDV_SOURCE_PORT;
}

void
rdv_source_add(struct rdv_source *source, struct rdmadev *dev, enum rdv_source_kind kind,
	       struct rdmadev_event event)
{
	source->dev = dev;
	source->kind = kind;
	source->id = dev->next_ids[kind]++;
	source->event = event;
	TAILQ_INSERT_TAIL(&dev->sources[kind], source, link);
}

void
rdv_source_remove(struct rdv_source *source)
{
	TAILQ_REMOVE(&source->dev->sources[source->kind], source, link);
}

void
rdv_event_raise(struct rdv_source *source, enum rdmadev_event_type type)
{
	__atomic_fetch_add(&source->dev->events_raised[type], 1, __ATOMIC_RELAXED);
	__atomic_fetch_or(&source->raised, 1u << type, __ATOMIC_RELAXED);
	__atomic_fetch_or(&source->pending, 1u << type, __ATOMIC_RELEASE);
	__atomic_fetch_or(&source->dev->types_pending, 1u << type, __ATOMIC_RELEASE);
}

static bool
take_bit(uint32_t *bits, uint32_t bit)
{
	return (__atomic_load_n(bits, __ATOMIC_RELAXED) & bit) != 0 &&
	       (__atomic_fetch_and(bits, ~bit, __ATOMIC_ACQUIRE) & bit) != 0;
}

static uint16_t
take_events(struct rdmadev *dev, enum rdmadev_event_type type, struct rdmadev_event *events,
	    uint16_t n)
{
	struct rdv_source *source;
	uint16_t done = 0;

	if (n == 0 || !take_bit(&dev->types_pending, 1u << type))
		return 0;
	TAILQ_FOREACH(source, &dev->sources[kind_of(type)], link) {
		if (!take_bit(&source->pending, 1u << type))
			continue;
		events[done] = source->event;
		events[done].type = type;
		if (++done == n) {
			__atomic_fetch_or(&dev->types_pending, 1u << type, __ATOMIC_RELAXED);
			break;
		}
	}
	return done;
}

uint16_t
rdmadev_event_poll(struct rdmadev *dev, struct rdmadev_event *events, uint16_t n)
{
	uint16_t done = 0;

	if (dev == NULL)
		dev = rdv_attached_device();
	if (pthread_mutex_trylock(&dev->mutex) != 0)
		return 0;
	if (dev->ops != NULL && dev->ops->collect_events != NULL)
		dev->ops->collect_events(dev);
	for (enum rdmadev_event_type type = 0; type < RDMADEV_EVENT_TYPE_COUNT; type++)
		done += take_events(dev, type, events + done, n - done);
	pthread_mutex_unlock(&dev->mutex);
	return done;
}
