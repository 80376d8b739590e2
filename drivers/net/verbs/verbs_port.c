/* SPDX-License-Identifier: BSD-3-Clause */
/* What an adapter says of its ports. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_malloc.h>

#include "net/verbs/verbs.h"

static int
query(struct rdmadev *dev, uint8_t port, struct ibv_port_attr *attr)
{
	int error = ibv_query_port(rdv_verbs_of(dev)->context, port, attr);

	return error == 0 ? 0 : rdv_verbs_fail(dev, "describe its port", error);
}

/* Width and speed are each one bit, in the order in which InfiniBand added them. */
static uint32_t
rate_mbps(const struct ibv_port_attr *attr)
{
	static const uint32_t lanes[CHAR_BIT] = {1, 4, 8, 12, 2};
	static const uint32_t lane_mbps[CHAR_BIT] = {2500,  5000,  10000, 10000,
						     14000, 25000, 50000, 100000};

	if (attr->active_width == 0 || attr->active_speed == 0)
		return 0;
	return lanes[rte_bsf32(attr->active_width)] * lane_mbps[rte_bsf32(attr->active_speed)];
}

int
rdv_verbs_port_info(struct rdmadev *dev, uint8_t port, struct rdmadev_port_info *info)
{
	struct rdv_verbs *verbs = rdv_verbs_of(dev);
	struct ibv_port_attr attr;
	int ret = query(dev, port, &attr);

	if (ret != 0)
		return ret;
	verbs->grh_required[port] = (attr.flags & IBV_QPF_GRH_REQUIRED) != 0;
	*info = (struct rdmadev_port_info){
		.active = attr.state == IBV_PORT_ACTIVE,
		.ethernet = attr.link_layer == IBV_LINK_LAYER_ETHERNET,
		.lid = attr.state == IBV_PORT_ACTIVE ? attr.lid : 0,
		.mtu = (uint16_t)(256 << (attr.active_mtu - IBV_MTU_256)),
		.rate_mbps = rate_mbps(&attr),
		.gid_index = verbs->gid_index == RDV_VERBS_UNSET ? RDV_BEST_GID
								 : (uint16_t)verbs->gid_index,
	};
	return 0;
}

/* The kernel gives the tables of all ports at once. Returns their total length. */
static int
gid_table_length(struct rdmadev *dev)
{
	unsigned int ports = rdv_verbs_of(dev)->attr.orig_attr.phys_port_cnt;
	int length = 0;

	for (unsigned int port = 1; port <= ports; port++) {
		struct ibv_port_attr attr;
		int ret = query(dev, (uint8_t)port, &attr);

		if (ret != 0)
			return ret;
		length += attr.gid_tbl_len;
	}
	return length;
}

static struct rdmadev_gid_entry
gid_entry(const struct ibv_gid_entry *from)
{
	static const uint8_t types[] = {
		[IBV_GID_TYPE_IB] = RDMADEV_GID_INFINIBAND,
		[IBV_GID_TYPE_ROCE_V1] = RDMADEV_GID_ROCE_V1,
		[IBV_GID_TYPE_ROCE_V2] = RDMADEV_GID_ROCE_V2,
	};
	struct rdmadev_gid_entry entry = {
		.index = (uint16_t)from->gid_index,
		.type = types[from->gid_type],
	};

	memcpy(entry.gid.bytes, from->gid.raw, sizeof(entry.gid.bytes));
	return entry;
}

int
rdv_verbs_gid_table(struct rdmadev *dev, uint8_t port, struct rdmadev_gid_entry *gids,
		    unsigned int n)
{
	int length = gid_table_length(dev);
	struct ibv_gid_entry *table;
	unsigned int count = 0;
	ssize_t valid;

	if (length <= 0)
		return length;
	table = rdv_alloc("a GID table", (size_t)length * sizeof(*table), 0, SOCKET_ID_ANY);
	if (table == NULL)
		return -ENOMEM;
	valid = ibv_query_gid_table(rdv_verbs_of(dev)->context, table, (size_t)length, 0);
	for (ssize_t i = 0; i < valid && count < n; i++)
		if (table[i].port_num == port && table[i].gid_type <= IBV_GID_TYPE_ROCE_V2)
			gids[count++] = gid_entry(&table[i]);
	rte_free(table);
	return valid < 0 ? rdv_verbs_fail(dev, "list its GIDs", (int)-valid) : (int)count;
}

int
rdv_verbs_pkey_table(struct rdmadev *dev, uint8_t port, uint16_t *pkeys, unsigned int n)
{
	struct ibv_port_attr attr;
	int ret = query(dev, port, &attr);
	int count;

	if (ret != 0)
		return ret;
	count = RTE_MIN((int)attr.pkey_tbl_len, (int)n);
	for (int i = 0; i < count; i++) {
		__be16 pkey;

		if (ibv_query_pkey(rdv_verbs_of(dev)->context, port, i, &pkey) != 0)
			return rdv_verbs_fail(dev, "list its P_Keys", errno);
		pkeys[i] = rte_be_to_cpu_16(pkey);
	}
	return count;
}

/* "lifespan" lies among the counters, but is how long the kernel caches them. */
static int
is_counter(const struct dirent *entry)
{
	return entry->d_name[0] != '.' && strcmp(entry->d_name, "lifespan") != 0;
}

static void
add_counters(const struct ibv_device *device, uint8_t port, const char *group,
	     struct rdv_stats *stats)
{
	char path[PATH_MAX], text[32];
	struct dirent **entries;
	int count;

	snprintf(path, sizeof(path), "%s/ports/%u/%s", device->ibdev_path, port, group);
	count = scandir(path, &entries, is_counter, alphasort);
	if (count < 0) /* An adapter may lack either group. */
		return;
	for (int i = 0; i < count; i++) {
		snprintf(path, sizeof(path), "ports/%u/%s/%s", port, group, entries[i]->d_name);
		if (rdv_verbs_sysfs(device, path, text, sizeof(text))) {
			char *end;
			uint64_t value = strtoull(text, &end, 10);

			if (end != text) /* Otherwise "N/A". */
				rdv_stats_add(stats, entries[i]->d_name, value);
		}
		free(entries[i]);
	}
	free(entries);
}

void
rdv_verbs_port_stats(struct rdmadev *dev, uint8_t port, struct rdv_stats *stats)
{
	const struct ibv_device *device = rdv_verbs_of(dev)->context->device;

	add_counters(device, port, "counters", stats);
	add_counters(device, port, "hw_counters", stats);
}
