/* SPDX-License-Identifier: BSD-3-Clause */
/* The way to a peer, in verbs' terms. */
#include <string.h>

#include <rte_malloc.h>

#include "net/verbs/verbs.h"

static bool
in_another_subnet(const union ibv_gid *peer, const struct rdmadev_gid *own)
{
	const __be64 *prefix = &peer->global.subnet_prefix;

	return *prefix != 0 && memcmp(prefix, own->bytes, sizeof(*prefix)) != 0;
}

/* The kernel would refuse these too, but with only an errno. */
static int
check_way(const struct rdmadev *dev, const struct rdv_port *port,
	  const struct rdmadev_address *address)
{
	const struct rdmadev_gid_entry *source = rdv_port_gid(port, address->gid_index);
	const char *name = dev->info.name;

	if (!port->info.active)
		return rdv_fail(ENETDOWN, "port %u of %s is down: check its cable, and %s",
				address->port, name,
				port->info.ethernet ? "bring its interface up with \"ip link set\""
						    : "that a subnet manager runs");
	if (source == NULL || address->gid_index > UINT8_MAX)
		return rdv_fail(EINVAL,
				"port %u of %s has no GID at index %u; \"ibv_devinfo -v\" lists "
				"those that it has",
				address->port, name, address->gid_index);
	if (!port->info.ethernet && address->lid == 0)
		return rdv_fail(EINVAL, "port %u of %s is InfiniBand, so an address needs a LID",
				address->port, name);
	if (source->type == RDMADEV_GID_ROCE_V2 &&
	    rdv_gid_is_ipv4(&source->gid) != rdv_gid_is_ipv4(&address->gid))
		return rdv_fail(EINVAL,
				"the peer's address and GID %u of %s are of different IP versions; "
				"choose another with gid_index",
				address->gid_index, name);
	return 0;
}

int
rdv_verbs_address(struct rdmadev *dev, const struct rdmadev_address *address,
		  struct ibv_ah_attr *attr)
{
	const struct rdv_port *port;
	int ret = rdv_port_get(dev, address->port, &port);

	if (ret == 0)
		ret = check_way(dev, port, address);
	if (ret != 0)
		return ret;
	*attr = (struct ibv_ah_attr){
		.grh.sgid_index = (uint8_t)address->gid_index,
		.grh.hop_limit = address->hop_limit,
		.grh.traffic_class = address->traffic_class,
		.dlid = address->lid,
		.sl = address->sl,
		.port_num = address->port,
	};
	memcpy(attr->grh.dgid.raw, address->gid.bytes, sizeof(attr->grh.dgid.raw));
	attr->is_global = port->info.ethernet || rdv_verbs_of(dev)->grh_required[address->port] ||
			  in_another_subnet(&attr->grh.dgid, &port->info.gid);
	return 0;
}

int
rdv_verbs_ah_create(struct rdmadev_ah *ah)
{
	struct rdmadev *dev = ah->pd->dev;
	const struct rdv_verbs_path *path = rdv_verbs_of(dev)->path;
	struct rdv_verbs_ah *own;
	struct ibv_ah_attr attr;
	int ret = rdv_verbs_address(dev, &ah->address, &attr);

	if (ret != 0)
		return ret;
	own = rdv_alloc("an address handle", path->ah_size, 0, dev->info.socket_id);
	if (own == NULL)
		return -ENOMEM;
	ah->priv = own;
	own->handle = ibv_create_ah(ah->pd->priv, &attr);
	if (own->handle == NULL)
		ret = rdv_verbs_fail(dev, "create an address handle", errno);
	else if (path->adopt_ah != NULL)
		ret = path->adopt_ah(ah);
	if (ret != 0)
		rdv_verbs_ah_destroy(ah);
	return ret;
}

void
rdv_verbs_ah_destroy(struct rdmadev_ah *ah)
{
	struct rdv_verbs_ah *own = ah->priv;

	if (own->handle != NULL)
		rdv_verbs_destroyed(ah->pd->dev, "an address handle", ibv_destroy_ah(own->handle));
	rte_free(own);
}
