/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating, describing and destroying a CQ. */
#include <rte_malloc.h>

#include "queue/consumer.h"
#include "queue/qp.h"
#include "queue/resolve.h"

#define FORMAT_FLAGS (RDMADEV_CQ_TIMESTAMPS | RDMADEV_CQ_COMPRESSION | RDMADEV_CQ_INLINE_SCATTER)
#define KNOWN_FLAGS (FORMAT_FLAGS | RDMADEV_CQ_OVERSUBSCRIBE | RDMADEV_CQ_MANUAL_PROGRESS)
#define MAX_INJECT_DEPTH (1u << 20)

static const struct {
	uint32_t flag, capability;
	const char *name;
} features[] = {
	{RDMADEV_CQ_TIMESTAMPS, RDMADEV_CAP_TIMESTAMPS, "timestamps"},
	{RDMADEV_CQ_COMPRESSION, RDMADEV_CAP_COMPRESSION, "compression"},
	{RDMADEV_CQ_INLINE_SCATTER, RDMADEV_CAP_INLINE_SCATTER, "inline scatter"},
};

static int
check_attr(const struct rdmadev *dev, struct rdmadev_cq_attr *attr, uint32_t max_size)
{
	const uint32_t exclusive = RDMADEV_CQ_TIMESTAMPS | RDMADEV_CQ_COMPRESSION;
	int ret = rdv_check_range("a CQ's size", attr->size, 1, max_size);

	if (attr->max_size == 0)
		attr->max_size = attr->size;
	if (ret == 0)
		ret = rdv_check_range("a CQ's max_size", attr->max_size, attr->size, max_size);
	if (ret == 0)
		ret = rdv_check_flags("a CQ's flags", attr->flags, KNOWN_FLAGS);
	if (ret == 0)
		ret = rdv_check_range("a CQ's inject_depth", attr->inject_depth, 0,
				      MAX_INJECT_DEPTH);
	if (ret == 0)
		ret = rdv_check_range("a CQ's engine", attr->engine, 0,
				      RTE_MAX(dev->info.engines, 1) - 1);
	if (ret == 0)
		ret = rdv_check_range("a CQ's path", attr->path, 0, RDMADEV_PATH_COUNT - 1);
	if (ret == 0 && (attr->flags & exclusive) == exclusive)
		ret = rdv_fail(EINVAL, "a CQ cannot have both timestamps and compression");
	return ret;
}

static int
make_inject_ring(struct rdmadev_cq *cq)
{
	uint32_t depth = cq->attr.inject_depth;
	ssize_t bytes =
		rte_ring_get_memsize_elem(sizeof(struct rdmadev_wc), rte_align32pow2(depth + 1));

	cq->injected = rdv_alloc("a CQ's ring of injected entries", (size_t)bytes, 0,
				 cq->dev->info.socket_id);
	if (cq->injected == NULL)
		return -ENOMEM;
	return rte_ring_init(cq->injected, "rdmadev_injected", depth,
			     RING_F_MP_HTS_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
}

static void
free_cq(struct rdmadev_cq *cq)
{
	if (cq->resize_phase == RDV_RESIZE_ENDED)
		rdv_ring_free(cq->next_ring);
	else if (cq->resize_phase == RDV_RESIZE_NONE)
		rdv_ring_free(cq->old_ring);
	rdv_ring_free(cq->ring);
	rdv_table_destroy(cq);
	rte_free(cq->injected);
	rte_free(cq);
}

/* Makes a CQ that has no ring yet. */
static int
new_cq(struct rdmadev *dev, const struct rdmadev_cq_attr *attr, struct rdmadev_cq **out)
{
	struct rdmadev_cq *cq = rdv_alloc("a CQ", sizeof(*cq), 0, dev->info.socket_id);
	int ret;

	if (cq == NULL)
		return -ENOMEM;
	cq->dev = dev;
	cq->attr = *attr;
	cq->size = attr->size;
	cq->references = 1;
	cq->backlog.first = RDV_CHUNK;
	for (size_t phase = 0; phase < RTE_DIM(cq->queues); phase++)
		TAILQ_INIT(&cq->queues[phase]);
	TAILQ_INIT(&cq->held);
	ret = rdv_table_create(cq);
	if (ret == 0 && attr->inject_depth != 0)
		ret = make_inject_ring(cq);
	if (ret != 0)
		free_cq(cq);
	else
		*out = cq;
	return ret;
}

/* Lists a CQ that got its ring, or frees one that did not. */
static int
finish_cq(struct rdmadev_cq *cq, int ret, struct rdmadev_cq **out)
{
	if (ret != 0) {
		free_cq(cq);
		return ret;
	}
	rdv_source_add(&cq->source, cq->dev, RDV_SOURCE_CQ,
		       (struct rdmadev_event){.cq = cq, .context = cq->attr.context});
	*out = cq;
	return 0;
}

int
rdv_cq_use_reader(struct rdmadev_cq *cq, const struct rdv_format *format, uint32_t capacity)
{
	const struct rdv_device_ops *ops = cq->dev->ops;
	int ret = rdv_format_pick_path(format, &cq->attr.path);

	if (ret != 0)
		return ret;
	cq->format = format;
	cq->read = format->read[cq->attr.path];
	cq->poll_ring = format->poll[cq->attr.path] != NULL ? format->poll[cq->attr.path]
							    : rdv_cq_poll_reader;
	cq->burst.poll = cq->poll_ring;
	if (ops != NULL && ops->progress != NULL &&
	    (cq->attr.flags & RDMADEV_CQ_MANUAL_PROGRESS) == 0)
		cq->burst.poll = rdv_cq_poll_with_progress;
	cq->resolve = format->resolve != NULL ? format->resolve : rdv_resolve_by_position;
	cq->capacity = capacity;
	cq->most_pending = capacity + 1;
	return 0;
}

static int
check_doorbell(const char *what, const void *doorbell, uint32_t align)
{
	if ((uintptr_t)doorbell % align == 0)
		return 0;
	return rdv_fail(EINVAL, "a ring's %s is at %p; it must be aligned to %u bytes", what,
			doorbell, align);
}

static int
check_ring(const struct rdmadev_cq *cq, const struct rdv_format *format,
	   const struct rdmadev_ring *desc)
{
	int ret;

	for (size_t i = 0; i < RTE_DIM(features); i++)
		if ((cq->attr.flags & features[i].flag & ~format->cq_flags) != 0)
			return rdv_fail(ENOTSUP, "%s CQEs have no %s", format->name,
					features[i].name);
	if (desc->doorbell == NULL)
		return rdv_fail(EINVAL, "a ring needs a doorbell");
	ret = check_doorbell("doorbell", desc->doorbell, format->doorbell_align);
	if (ret == 0)
		ret = check_doorbell("arm_record", desc->arm_record, sizeof(uint32_t));
	if (ret == 0)
		ret = check_doorbell("arm_register", desc->arm_register,
				     format->arm_register_align);
	return ret;
}

int
rdv_cq_take_ring(struct rdmadev_cq *cq, const struct rdmadev_ring *desc, struct rdv_ring *ring)
{
	const struct rdv_format *format = rdv_format_find(desc->format);
	int ret;

	cq->ring = ring;
	ret = check_ring(cq, format, desc);
	if (ret == 0)
		ret = rdv_cq_use_reader(cq, format, ring->slots - 1);
	if (ret != 0)
		return ret;
	cq->slot_size = ring->slot_size;
	cq->ring_flags = desc->flags;
	cq->cq_number = desc->cq_number;
	cq->doorbell = desc->doorbell;
	cq->arm_record = desc->arm_record;
	cq->arm_register = desc->arm_register;
	cq->consumed = cq->first_index = desc->consumer_index;
	rdv_tables_compile(cq);
	rdv_cq_seek(cq, rdv_ring_place(ring, desc->consumer_index));
	return 0;
}

int
rdv_cq_use_ring(struct rdmadev_cq *cq, const struct rdmadev_ring *desc)
{
	const struct rdv_format *format = rdv_format_find(desc->format);
	struct rdv_ring *ring;
	int ret;

	if (format == NULL)
		return -EINVAL;
	ret = rdv_ring_borrow(format, desc, cq->dev->info.socket_id, &ring);
	return ret != 0 ? ret : rdv_cq_take_ring(cq, desc, ring);
}

static int
create_cq(struct rdmadev *dev, struct rdmadev_cq_attr attr, struct rdmadev_cq **out)
{
	struct rdmadev_cq *cq;
	int ret = rdv_device_check(dev);

	if (ret == 0)
		ret = check_attr(dev, &attr, dev->info.max_cq_size);
	for (size_t i = 0; ret == 0 && i < RTE_DIM(features); i++)
		if ((attr.flags & features[i].flag) != 0)
			ret = rdv_device_require(dev, features[i].capability, features[i].name);
	if (ret == 0)
		ret = new_cq(dev, &attr, &cq);
	return ret != 0 ? ret : finish_cq(cq, dev->ops->cq_create(cq), out);
}

int
rdmadev_cq_create(struct rdmadev *dev, const struct rdmadev_cq_attr *attr, struct rdmadev_cq **cq)
{
	int ret;

	if (dev == NULL || attr == NULL || cq == NULL)
		return rdv_fail(EINVAL, "creating a CQ needs a device, attributes and a result");
	rdv_device_lock(dev);
	ret = create_cq(dev, *attr, cq);
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_cq_attach(const struct rdmadev_ring *ring, const struct rdmadev_cq_attr *attr,
		  struct rdmadev_cq **cq)
{
	struct rdmadev_cq_attr full = attr != NULL ? *attr : (struct rdmadev_cq_attr){0};
	struct rdmadev *dev = rdv_attached_device();
	const struct rdv_format *format;
	struct rdmadev_cq *made;
	int ret;

	if (ring == NULL || cq == NULL)
		return rdv_fail(EINVAL, "attaching a CQ needs a ring and a result");
	format = rdv_format_find(ring->format);
	ret = format != NULL ? rdv_ring_check_slots(format, ring->slots) : -EINVAL;
	if (full.size == 0)
		full.size = ring->slots - 1;
	if (full.max_size == 0)
		full.max_size = ring->slots - 1;
	if (ret == 0)
		ret = check_attr(dev, &full, ring->slots - 1);
	if (ret != 0)
		return ret;
	rdv_device_lock(dev);
	ret = new_cq(dev, &full, &made);
	if (ret == 0)
		ret = finish_cq(made, rdv_cq_use_ring(made, ring), cq);
	rdv_device_unlock(dev);
	return ret;
}

void
rdv_cq_put(struct rdmadev_cq *cq)
{
	if (--cq->references != 0)
		return;
	if (cq->dev->ops != NULL)
		cq->dev->ops->cq_destroy(cq);
	free_cq(cq);
}

int
rdmadev_cq_destroy(struct rdmadev_cq *cq)
{
	struct rdmadev *dev;
	int ret = 0;

	if (cq == NULL)
		return 0;
	dev = cq->dev;
	rdv_device_lock(dev);
	if (rdv_in_poller(&cq->membership)) {
		ret = rdv_fail(EBUSY, "the CQ is still in a poller; remove it first");
	} else if (cq->users != 0) {
		ret = rdv_fail(EBUSY, "the CQ still serves %u queues; destroy their QPs first",
			       cq->users);
	} else {
		rdv_cq_settle_last(cq);
		rdv_qp_reap(dev);
		rdv_source_remove(&cq->source);
		rdv_cq_put(cq);
	}
	rdv_device_unlock(dev);
	return ret;
}

void
rdv_cq_overran(struct rdmadev_cq *cq)
{
	if (!__atomic_exchange_n(&cq->overrun, true, __ATOMIC_RELAXED))
		rdv_event_raise(&cq->source, RDMADEV_EVENT_CQ_OVERRUN);
}

void
rdmadev_cq_info(struct rdmadev_cq *cq, struct rdmadev_cq_info *info)
{
	const struct rdv_ring *ring;

	rdv_device_lock(cq->dev);
	rdv_cq_tidy(cq);
	/* cq->ring is the consumer's to change until the old one has been freed. */
	ring = cq->old_ring != NULL ? cq->old_ring : cq->ring;
	*info = (struct rdmadev_cq_info){
		.format = cq->format->name,
		.path = cq->attr.path,
		.size = cq->size,
		.reserved = __atomic_load_n(&cq->reserved, __ATOMIC_RELAXED),
		.slots = ring != NULL ? ring->slots : 0,
		.slot_size = cq->slot_size,
		.ring = ring != NULL ? ring->fragments[0] : NULL,
		.engine = cq->attr.engine,
		.overrun = __atomic_load_n(&cq->overrun, __ATOMIC_RELAXED),
		.context = cq->attr.context,
	};
	rdv_device_unlock(cq->dev);
}

void
rdmadev_cq_stats(const struct rdmadev_cq *cq, struct rdmadev_cq_stats *stats)
{
	const uint64_t *from = (const uint64_t *)&cq->stats;
	uint64_t *to = (uint64_t *)stats;

	for (size_t i = 0; i < sizeof(*stats) / sizeof(*to); i++)
		to[i] = rdv_counter_read(&from[i]);
	stats->cqes = rdv_counter_read(&cq->consumed) - cq->first_index;
}
