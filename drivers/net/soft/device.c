/* SPDX-License-Identifier: BSD-3-Clause */
/* The driver: opening and closing a device. */
#include <sys/random.h>

#include "net/soft/cm.h"
#include "net/soft/port.h"
#include "net/soft/qp.h"
#include "rdmadev/port.h"

#define MAX_SGE 32
#define LEAST_MAP_BITS 13u
#define MAX_INLINE (1024 - sizeof(struct rdv_soft_wqe))

int
rdv_soft_random(void *bytes, size_t length)
{
	if (getrandom(bytes, length, 0) != (ssize_t)length)
		return rdv_fail(EIO, "the kernel gave no random numbers: %s", strerror(errno));
	return 0;
}

static int
ah_create(struct rdmadev_ah *ah)
{
	return rdv_soft_address_check(ah->pd->dev->priv, &ah->address);
}

static int
port_info(struct rdmadev *dev, uint8_t port __rte_unused, struct rdmadev_port_info *info)
{
	const struct rdv_soft_device *device = dev->priv;

	*info = (struct rdmadev_port_info){
		.active = !rdv_soft_has_port(device) || device->port.was_up,
		.ethernet = true,
		.mtu = device->mtu,
		.gid = device->ipv4.present ? device->ipv4.gid : device->ipv6.gid,
	};
	return 0;
}

static int
gid_table(struct rdmadev *dev, uint8_t port __rte_unused, struct rdmadev_gid_entry *gids,
	  unsigned int n)
{
	const struct rdv_soft_device *device = dev->priv;
	const struct rdv_soft_subnet *subnets[] = {&device->ipv4, &device->ipv6};
	uint16_t count = 0;

	for (size_t i = 0; i < RTE_DIM(subnets) && count < n; i++) {
		if (!subnets[i]->present)
			continue;
		gids[count] =
			(struct rdmadev_gid_entry){subnets[i]->gid, count, RDMADEV_GID_ROCE_V2};
		count++;
	}
	return count;
}

static void
collect_events(struct rdmadev *dev)
{
	struct rdv_soft_device *device = dev->priv;

	if (!rdv_soft_has_port(device) || rdv_soft_port_is_up(device) == device->port.was_up)
		return;
	device->port.was_up = !device->port.was_up;
	rdv_port_changed(dev, 1,
			 device->port.was_up ? RDMADEV_EVENT_PORT_UP : RDMADEV_EVENT_PORT_DOWN);
}

static void
fail(struct rdmadev *dev)
{
	struct rdv_soft_device *device = dev->priv;

	for (unsigned int i = 0; i < device->engine_count; i++) {
		struct rdv_soft_engine *engine = device->engines[i];

		rdv_soft_lock(engine);
		engine->dead = true;
		for (uint32_t slot = 0; slot < engine->slots_used; slot++)
			if (engine->qps[slot] != NULL)
				rdv_soft_stop(engine->qps[slot]);
		rdv_soft_ring_mail_bell(engine);
		rdv_soft_unlock(engine);
	}
}

static void
close_device(struct rdmadev *dev)
{
	struct rdv_soft_device *device = dev->priv;

	rdv_soft_link_close(device);
	for (unsigned int i = 0; i < device->engine_count; i++)
		rdv_soft_engine_destroy(device->engines[i]);
	rte_free(device->qps.buckets);
	rte_free(device->regions.buckets);
	rte_free(device);
}

static const struct rdv_device_ops ops = {
	.close = close_device,
	.port_info = port_info,
	.ah_create = ah_create,
	.mr_register = rdv_soft_mr_register,
	.mr_deregister = rdv_soft_mr_deregister,
	.cq_create = rdv_soft_cq_create,
	.cq_resize = rdv_soft_cq_resize,
	.cq_destroy = rdv_soft_cq_destroy,
	.srq_create = rdv_soft_srq_create,
	.srq_set_limit = rdv_soft_srq_set_limit,
	.srq_destroy = rdv_soft_srq_destroy,
	.qp_create = rdv_soft_qp_create,
	.qp_modify = rdv_soft_qp_modify,
	.qp_silence = rdv_soft_qp_silence,
	.qp_destroy = rdv_soft_qp_destroy,
	.progress = rdv_soft_progress,
	.collect_events = collect_events,
	.gid_table = gid_table,
	.port_stats = rdv_soft_port_stats,
	.qp_status = rdv_soft_qp_status,
	.qp_inject_fault = rdv_soft_qp_inject_fault,
	.fail = fail,
	.cm = &rdv_soft_cm_ops,
};

bool
rdv_soft_is_soft(const struct rdmadev *dev)
{
	return dev != NULL && dev->ops == &ops;
}

struct rdv_soft_device *
rdv_soft_device_of(const struct rdmadev *dev)
{
	if (rdv_soft_is_soft(dev))
		return dev->priv;
	rdv_explain("%s is not a software adapter", dev != NULL ? dev->info.name : "a null device");
	return NULL;
}

static uint32_t
capabilities(const struct rdv_format *format)
{
	uint32_t has = RDMADEV_CAP_ATOMICS | RDMADEV_CAP_LAST_WQE_EVENT |
		       RDMADEV_CAP_CHOSEN_NUMBERS | RDMADEV_CAP_FAULT_INJECTION |
		       RDMADEV_CAP_INVALIDATE;

	if ((format->cq_flags & RDMADEV_CQ_TIMESTAMPS) != 0)
		has |= RDMADEV_CAP_TIMESTAMPS;
	if ((format->cq_flags & RDMADEV_CQ_COMPRESSION) != 0)
		has |= RDMADEV_CAP_COMPRESSION;
	if ((format->cq_flags & RDMADEV_CQ_INLINE_SCATTER) != 0)
		has |= RDMADEV_CAP_INLINE_SCATTER;
	if (format->resize_style != RDV_RESIZE_LOGICAL)
		has |= RDMADEV_CAP_CQ_GROWTH;
	return has;
}

static void
describe(const struct rdv_soft_device *device, struct rdmadev_info *info)
{
	info->cqe_format = device->format->name;
	memcpy(&info->guid, &device->mac, sizeof(device->mac));
	info->socket_id = device->socket_id;
	info->capabilities = capabilities(device->format);
	info->ports = 1;
	info->engines = device->engine_count;
	info->max_qps = device->max_qps;
	info->max_cq_size = device->format->max_slots - 1;
	info->max_queue_depth = RDV_MAX_SLOTS;
	info->max_srq_depth = RDV_MAX_SLOTS - 1;
	info->max_message = ROCE_MAX_MESSAGE;
	info->max_inline = MAX_INLINE;
	info->max_sge = MAX_SGE;
	info->max_reads = RDV_SOFT_MAX_READS;
}

/* A bucket for each QP, and as many for regions. */
static int
create_map(const struct rdv_soft_device *device, struct rdv_soft_map *map)
{
	map->bits = RTE_MAX(rte_log2_u32(device->max_qps), LEAST_MAP_BITS);
	map->buckets = rdv_alloc("a table of QPs or keys",
				 sizeof(struct rdv_soft_node *) << map->bits, 0, device->socket_id);
	return map->buckets != NULL ? 0 : -ENOMEM;
}

static int
open_device(struct rdmadev *dev, const char *args)
{
	struct rdv_soft_device *device =
		rdv_alloc("a software adapter", sizeof(*device), 0, SOCKET_ID_ANY);
	struct rdv_soft_extras extras = {0};
	int ret;

	if (device == NULL)
		return -ENOMEM;
	device->dev = dev;
	dev->priv = device;
	dev->ops = &ops;
	ret = rdv_soft_configure(device, args, &extras);
	if (ret == 0 && rdv_soft_has_port(device))
		ret = rdv_soft_port_claim(device);
	if (ret == 0)
		ret = create_map(device, &device->qps);
	if (ret == 0)
		ret = create_map(device, &device->regions);
	for (uint16_t i = 0; ret == 0 && i < device->engine_count; i++)
		ret = rdv_soft_engine_create(device, i);
	if (ret == 0)
		ret = rdv_soft_link_open(device);
	if (ret == 0)
		ret = rdv_soft_apply_extras(device, &extras);
	if (ret != 0) {
		close_device(dev);
		return ret;
	}
	describe(device, &dev->info);
	return 0;
}

RTE_INIT(register_soft_driver)
{
	static struct rdv_driver driver = {.name = "soft", .open = open_device};

	rdv_driver_register(&driver);
}
