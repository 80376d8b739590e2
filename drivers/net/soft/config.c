/* SPDX-License-Identifier: BSD-3-Clause */
/* The device's arguments. */
#include <arpa/inet.h>
#include <stdlib.h>

#include <rte_lcore.h>
#include <rte_string_fns.h>

#include "net/soft/link.h"
#include "rdmadev/devargs.h"

#define DEFAULT_MAX_QPS 16384
#define MOST_QPS (UINT32_C(1) << 20)
#define UNSET UINT32_MAX
#define GID_BITS 128u
#define ADDRESS_TEXT 64
#define DSCP_SHIFT 2
#define ECN_CAPABLE 2
#define LONGEST_ACK_DELAY_US 1000

struct subnet_arguments {
	char address[ADDRESS_TEXT], gateway[ADDRESS_TEXT];
};

/* As they were typed. */
struct arguments {
	char cqe[RDMADEV_NAME_MAX];
	uint32_t cqe_size, cqe_version, valid, mini, pad, fragment, first_ci, first_index;
	uint32_t engines, socket, mtu, max_qps;
	char port[RDMADEV_NAME_MAX], mac[ADDRESS_TEXT];
	uint32_t share, queues, txq, port_mtu;
	struct subnet_arguments ipv4, ipv6;
	uint32_t vlan, dscp, ecn, ack_delay, seed;
};

static int
parse(const char *args, struct arguments *to, struct rdv_soft_extras *extras)
{
	static const char *const valid[] = {"phase", "clear", NULL};
	static const char *const mini[] = {[RDV_MINI_HASH] = "hash",
					   [RDV_MINI_CHECKSUM] = "checksum",
					   [RDV_MINI_CHECKSUM_STRIDE] = "stride",
					   NULL};
	static const char *const mtus[] = {"256", "512", "1024", "2048", "4096", NULL};
	const struct rdv_devarg table[] = {
		{"cqe", .text = to->cqe, .most = sizeof(to->cqe)},
		{"cqe_size", .number = &to->cqe_size, .least = 1, .most = UINT16_MAX},
		{"cqe_version", .number = &to->cqe_version, .most = 1},
		{"valid", .number = &to->valid, .choices = valid},
		{"mini", .number = &to->mini, .choices = mini},
		{"pad", .number = &to->pad, .most = 1},
		{"fragment", .number = &to->fragment, .least = 1, .most = INT32_MAX},
		{"first_ci", .number = &to->first_ci, .most = UINT32_MAX},
		{"first_index", .number = &to->first_index, .most = UINT16_MAX},
		{"engines", .number = &to->engines, .least = 1, .most = RDV_SOFT_MAX_ENGINES},
		{"socket", .number = &to->socket, .most = RTE_MAX_NUMA_NODES - 1},
		{"mtu", .number = &to->mtu, .choices = mtus},
		{"max_qps", .number = &to->max_qps, .least = 1, .most = MOST_QPS},
		{"port", .text = to->port, .most = sizeof(to->port)},
		{"share", .number = &to->share, .most = 1},
		{"queues", .number = &to->queues, .least = 1, .most = RDV_SOFT_MAX_ENGINES},
		{"txq", .number = &to->txq, .most = RTE_MAX_QUEUES_PER_PORT - 1},
		{"port_mtu", .number = &to->port_mtu, .least = 1, .most = UINT16_MAX},
		{"mac", .text = to->mac, .most = ADDRESS_TEXT},
		{"ip", .text = to->ipv4.address, .most = ADDRESS_TEXT},
		{"ip6", .text = to->ipv6.address, .most = ADDRESS_TEXT},
		{"gateway", .text = to->ipv4.gateway, .most = ADDRESS_TEXT},
		{"gateway6", .text = to->ipv6.gateway, .most = ADDRESS_TEXT},
		{"neighbours", .text = extras->neighbours, .most = sizeof(extras->neighbours)},
		{"vlan", .number = &to->vlan, .most = RTE_ETHER_MAX_VLAN_ID - 1},
		{"dscp", .number = &to->dscp, .most = UINT8_MAX >> DSCP_SHIFT},
		{"ecn", .number = &to->ecn, .most = 1},
		{"ack_delay", .number = &to->ack_delay, .most = LONGEST_ACK_DELAY_US},
		{"loss", .percent = &extras->impairments.loss},
		{"duplicate", .percent = &extras->impairments.duplicate},
		{"reorder", .percent = &extras->impairments.reorder},
		{"corrupt", .percent = &extras->impairments.corrupt},
		{"seed", .number = &to->seed, .most = UINT32_MAX},
		{"capture", .text = extras->capture, .most = sizeof(extras->capture)},
	};

	*to = (struct arguments){
		.cqe = "mlx5",
		.engines = 1,
		.socket = UNSET,
		.mtu = UNSET,
		.max_qps = DEFAULT_MAX_QPS,
	};
	return rdv_devargs_parse(args, table, RTE_DIM(table));
}

static int
configure_rings(struct rdv_soft_device *device, const struct arguments *args)
{
	struct rdmadev_ring *ring = &device->writer.ring;

	device->format = rdv_format_find(args->cqe);
	if (device->format == NULL)
		return -EINVAL;
	if (args->fragment != 0 && !rte_is_power_of_2(args->fragment))
		return rdv_fail(EINVAL, "fragment=%u is not valid; give a power of two",
				args->fragment);
	*ring = (struct rdmadev_ring){
		.format = device->format->name,
		.flags = (args->cqe_version != 0 ? RDMADEV_RING_USER_INDEX : 0) |
			 (args->valid != 0 ? RDMADEV_RING_CLEAR_VALID : 0) |
			 (device->format->ring_flags & RDMADEV_RING_ETHERNET),
		.slot_size = args->cqe_size,
		.fragment_slots = args->fragment,
		.consumer_index = args->first_ci,
	};
	device->writer.mini_format = args->mini;
	device->writer.padded = args->pad != 0;
	device->first_index = (uint16_t)args->first_index;
	return rdv_format_check(device->format, &ring->slot_size, ring->flags);
}

static int
configure_socket(struct rdv_soft_device *device, uint32_t socket)
{
	device->socket_id = socket == UNSET ? SOCKET_ID_ANY : (int)socket;
	for (unsigned int i = 0; i < rte_socket_count(); i++)
		if (socket == UNSET || rte_socket_id_by_idx(i) == device->socket_id)
			return 0;
	return rdv_fail(EINVAL, "socket=%u is not valid; this machine has %u NUMA sockets", socket,
			rte_socket_count());
}

int
rdmadev_soft_gid_parse(const char *text, struct rdmadev_gid *gid)
{
	char copy[ADDRESS_TEXT];
	const char *address;
	rte_be32_t ipv4;

	if (text == NULL || gid == NULL)
		return rdv_fail(EINVAL, "an address needs a text, and a place for its GID");
	address = rte_strscpy(copy, text, sizeof(copy)) >= 0 ? rdv_trim(copy) : "";
	if (inet_pton(AF_INET, address, &ipv4) == 1)
		*gid = rdv_soft_gid_of_ipv4(ipv4);
	else if (inet_pton(AF_INET6, address, gid) != 1)
		return rdv_fail(EINVAL, "\"%s\" is not an IPv4 or IPv6 address", text);
	return 0;
}

/* What differs between the arguments for the two versions of IP. */
struct family {
	const char *address_key, *gateway_key, *example;
	bool ipv4;
	uint32_t bits, usual_prefix;
};

static bool
parse_host(const struct family *family, const char *text, struct rdmadev_gid *gid)
{
	return rdmadev_soft_gid_parse(text, gid) == 0 &&
	       rdv_soft_gid_is_ipv4(gid) == family->ipv4 && rdv_soft_is_unicast(gid);
}

static bool
parse_subnet(const struct family *family, const char *text, struct rdv_soft_subnet *subnet)
{
	unsigned long prefix = family->usual_prefix;
	char host[ADDRESS_TEXT];
	char *slash, *end;

	rte_strscpy(host, text, sizeof(host));
	slash = strchr(host, '/');
	if (slash != NULL) {
		*slash++ = '\0';
		prefix = strtoul(slash, &end, 10);
		if (end == slash || *end != '\0' || prefix > family->bits)
			return false;
	}
	subnet->prefix = (uint8_t)(GID_BITS - family->bits + prefix);
	return parse_host(family, host, &subnet->gid);
}

static int
configure_subnet(const struct family *family, const struct subnet_arguments *args,
		 struct rdv_soft_subnet *subnet)
{
	subnet->present = args->address[0] != '\0';
	subnet->has_gateway = args->gateway[0] != '\0';
	if (subnet->present && !parse_subnet(family, args->address, subnet))
		return rdv_fail(EINVAL, "%s=%s is not valid; give a host's address, like %s",
				family->address_key, args->address, family->example);
	if (subnet->has_gateway &&
	    (!subnet->present || !parse_host(family, args->gateway, &subnet->gateway) ||
	     !rdv_soft_is_on_link(subnet, &subnet->gateway)))
		return rdv_fail(EINVAL, "%s=%s is not valid; give an address in the subnet of %s=",
				family->gateway_key, args->gateway, family->address_key);
	return 0;
}

static int
parse_mac(const char *text, struct rte_ether_addr *mac)
{
	if (rte_ether_unformat_addr(text, mac) != 0 || !rte_is_valid_assigned_ether_addr(mac))
		return rdv_fail(EINVAL,
				"\"%s\" is not a unicast MAC address like 02:00:00:00:00:01", text);
	return 0;
}

static int
configure_addresses(struct rdv_soft_device *device, const struct arguments *args)
{
	static const struct family ipv4 = {"ip", "gateway", "192.0.2.1/24", true, 32, 24};
	static const struct family ipv6 = {"ip6", "gateway6", "2001:db8::1/64", false, 128, 64};
	static uint32_t opened;
	int ret = configure_subnet(&ipv4, &args->ipv4, &device->ipv4);

	if (ret == 0)
		ret = configure_subnet(&ipv6, &args->ipv6, &device->ipv6);
	if (ret == 0 && args->mac[0] != '\0')
		ret = parse_mac(args->mac, &device->mac);
	else if (!rdv_soft_has_port(device))
		rte_eth_random_addr(device->mac.addr_bytes);
	device->vlan = (uint16_t)args->vlan;
	device->traffic_class = (uint8_t)(args->dscp << DSCP_SHIFT | args->ecn * ECN_CAPABLE);
	if (ret != 0 || device->ipv4.present || device->ipv6.present)
		return ret;
	if (rdv_soft_has_port(device))
		return rdv_fail(EINVAL, "port=%s needs an address: give ip= or ip6=", args->port);
	/* A loopback address of its own, so that no device mistakes another's for it. */
	device->ipv4.present = true;
	device->ipv4.gid = rdv_soft_gid_of_ipv4(rte_cpu_to_be_32(
		RTE_IPV4(127, 0, 0, 0) |
		(__atomic_add_fetch(&opened, 1, __ATOMIC_RELAXED) & IN_CLASSA_HOST)));
	return 0;
}

static int
configure_port(struct rdv_soft_port *port, const struct arguments *args)
{
	if (args->port[0] == '\0') {
		if ((args->share | args->queues | args->txq | args->port_mtu) != 0)
			return rdv_fail(EINVAL, "share=, queues=, txq= and port_mtu= need a port=");
		return 0;
	}
	if (args->txq != 0 && args->share == 0)
		return rdv_fail(EINVAL, "txq= needs share=1");
	if (args->queues > args->engines)
		return rdv_fail(EINVAL, "queues=%u is not valid; give no more than engines=%u",
				args->queues, args->engines);
	rte_strscpy(port->name, args->port, sizeof(port->name));
	port->shared = args->share != 0;
	port->queues = (uint16_t)RTE_MAX(args->queues, 1u);
	port->first_tx_queue = (uint16_t)args->txq;
	port->promised_mtu = (uint16_t)args->port_mtu;
	return 0;
}

int
rdv_soft_configure(struct rdv_soft_device *device, const char *text, struct rdv_soft_extras *extras)
{
	struct arguments args;
	int ret = parse(text, &args, extras);

	if (ret == 0)
		ret = configure_rings(device, &args);
	if (ret == 0)
		ret = configure_socket(device, args.socket);
	if (ret == 0)
		ret = configure_port(&device->port, &args);
	if (ret == 0)
		ret = configure_addresses(device, &args);
	if (ret != 0)
		return ret;
	device->engine_count = (uint16_t)args.engines;
	if (args.mtu != UNSET)
		device->mtu = (uint16_t)(ROCE_MIN_MTU << args.mtu);
	else if (!rdv_soft_has_port(device))
		device->mtu = ROCE_MAX_MTU;
	device->max_qps = RTE_MIN(args.max_qps, device->format->max_qp_num - ROCE_MANAGEMENT_QP);
	device->ack_delay = rdv_soft_cycles(args.ack_delay * (NS_PER_S / US_PER_S));
	extras->impairments.seed = args.seed;
	return 0;
}

/* "IP@MAC+IP@MAC..." */
static int
add_neighbours(struct rdmadev *dev, char *list)
{
	int ret = 0;

	for (char *rest, *item = strtok_r(list, "+", &rest); ret == 0 && item != NULL;
	     item = strtok_r(NULL, "+", &rest)) {
		char *at = strchr(item, '@');
		struct rte_ether_addr mac;
		struct rdmadev_gid gid;

		if (at == NULL)
			return rdv_fail(
				EINVAL,
				"the neighbour \"%s\" is not valid; give IP@MAC, with + between "
				"neighbours",
				item);
		*at = '\0';
		ret = rdmadev_soft_gid_parse(item, &gid);
		if (ret == 0)
			ret = parse_mac(rdv_trim(at + 1), &mac);
		if (ret == 0)
			ret = rdmadev_soft_neighbour_set(dev, &gid, &mac);
	}
	return ret;
}

int
rdv_soft_apply_extras(struct rdv_soft_device *device, struct rdv_soft_extras *extras)
{
	int ret = rdmadev_soft_impair(device->dev, &extras->impairments);

	if (ret == 0)
		ret = add_neighbours(device->dev, extras->neighbours);
	if (ret == 0 && extras->capture[0] != '\0')
		ret = rdv_soft_capture_open(device, extras->capture, 0);
	return ret;
}
