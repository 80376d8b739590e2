/* SPDX-License-Identifier: BSD-3-Clause */
/* From an address to the headers and the lane that reach it. */
#include <arpa/inet.h>

#include "net/soft/port.h"
#include "net/soft/qp.h"

/* RoCE takes its source ports from the top quarter, so that routers spread its flows. */
#define FIRST_SOURCE_PORT 0xc000
#define SOURCE_PORTS 0x4000

#define PATH_LIFE_NS NS_PER_S
#define PARKING_LOOK_NS 1000000
#define PARKING_NS NS_PER_S
#define CROWDED_PARKING_NS 20000000 /* So that dead neighbours cannot hold the living up. */

static const struct rdv_soft_subnet *
subnet_for(const struct rdv_soft_device *device, const struct rdmadev_gid *gid)
{
	return rdv_soft_gid_is_ipv4(gid) ? &device->ipv4 : &device->ipv6;
}

static bool
is_own(const struct rdv_soft_device *device, const struct rdmadev_gid *gid)
{
	const struct rdv_soft_subnet *subnet = subnet_for(device, gid);

	return subnet->present && rdv_soft_gid_equal(gid, &subnet->gid);
}

bool
rdv_soft_is_on_link(const struct rdv_soft_subnet *subnet, const struct rdmadev_gid *gid)
{
	unsigned int bytes = subnet->prefix / CHAR_BIT, bits = subnet->prefix % CHAR_BIT;
	struct in6_addr address;

	memcpy(&address, gid, sizeof(address));
	return IN6_IS_ADDR_LINKLOCAL(&address) ||
	       (memcmp(gid, &subnet->gid, bytes) == 0 &&
		(bits == 0 ||
		 (gid->bytes[bytes] ^ subnet->gid.bytes[bytes]) >> (CHAR_BIT - bits) == 0));
}

bool
rdv_soft_is_unicast(const struct rdmadev_gid *gid)
{
	uint32_t ipv4 = rte_be_to_cpu_32(rdv_soft_gid_ipv4(gid));
	struct in6_addr ipv6;

	if (rdv_soft_gid_is_ipv4(gid))
		return ipv4 != INADDR_ANY && ipv4 < INADDR_UNSPEC_GROUP;
	memcpy(&ipv6, gid, sizeof(ipv6));
	return !IN6_IS_ADDR_UNSPECIFIED(&ipv6) && !IN6_IS_ADDR_MULTICAST(&ipv6);
}

static const struct rdmadev_gid *
next_hop(const struct rdv_soft_device *device, const struct rdmadev_gid *gid)
{
	const struct rdv_soft_subnet *subnet = subnet_for(device, gid);

	return rdv_soft_is_on_link(subnet, gid) ? gid : &subnet->gateway;
}

bool
rdv_soft_reaches(const struct rdv_soft_device *device, const struct rdmadev_gid *gid)
{
	const struct rdv_soft_subnet *subnet = subnet_for(device, gid);

	return is_own(device, gid) ||
	       (rdv_soft_is_unicast(gid) && rdv_soft_has_port(device) && subnet->present &&
		(subnet->has_gateway || rdv_soft_is_on_link(subnet, gid)));
}

int
rdv_soft_address_check(const struct rdv_soft_device *device, const struct rdmadev_address *address)
{
	const struct rdmadev_gid *gid = &address->gid;
	const struct rdv_soft_subnet *subnet = subnet_for(device, gid);
	const char *name = device->dev->info.name;
	bool ipv4 = rdv_soft_gid_is_ipv4(gid);
	char text[INET6_ADDRSTRLEN];

	if (rdv_soft_reaches(device, gid))
		return 0;
	inet_ntop(ipv4 ? AF_INET : AF_INET6,
		  &gid->bytes[ipv4 ? offsetof(struct rdv_soft_mapped, ipv4) : 0], text,
		  sizeof(text));
	if (!rdv_soft_is_unicast(gid))
		return rdv_fail(EINVAL, "%s is not the address of one host", text);
	if (!rdv_soft_has_port(device))
		return rdv_fail(EHOSTUNREACH,
				"%s has no port=, so it reaches only itself and not %s", name,
				text);
	if (!subnet->present)
		return rdv_fail(EHOSTUNREACH, "%s has no %s=, so it cannot reach %s", name,
				ipv4 ? "ip" : "ip6", text);
	return rdv_fail(EHOSTUNREACH, "%s has no %s=, and %s is outside its subnet", name,
			ipv4 ? "gateway" : "gateway6", text);
}

uint8_t *
rdv_soft_write_ethernet(const struct rdv_soft_device *device, uint8_t *frame,
			const struct rte_ether_addr *to, uint16_t ether_type, uint8_t priority)
{
	struct rte_ether_hdr *ether = (struct rte_ether_hdr *)frame;
	struct rte_vlan_hdr *tag = (struct rte_vlan_hdr *)(ether + 1);

	*ether = (struct rte_ether_hdr){*to, device->mac, rte_cpu_to_be_16(ether_type)};
	if (device->vlan == 0)
		return (uint8_t *)tag;
	tag->vlan_tci = rte_cpu_to_be_16(
		(uint16_t)(device->vlan | priority << RDV_SOFT_VLAN_PRIORITY_SHIFT));
	tag->eth_proto = ether->ether_type;
	ether->ether_type = RTE_BE16(RTE_ETHER_TYPE_VLAN);
	return (uint8_t *)(tag + 1);
}

static struct rte_udp_hdr *
write_ip(const struct rdv_soft_device *device, struct rdv_soft_path *path, uint8_t *ip)
{
	const struct rdmadev_address *address = &path->address;
	struct rte_ipv4_hdr *ipv4 = (struct rte_ipv4_hdr *)ip;
	struct rte_ipv6_hdr *ipv6 = (struct rte_ipv6_hdr *)ip;
	uint8_t class =
		address->traffic_class != 0 ? address->traffic_class : device->traffic_class;

	if (path->ipv4) {
		*ipv4 = (struct rte_ipv4_hdr){
			.version_ihl = RTE_IPV4_VHL_DEF,
			.type_of_service = class,
			.fragment_offset = RTE_BE16(RTE_IPV4_HDR_DF_FLAG),
			.time_to_live = address->hop_limit,
			.next_proto_id = IPPROTO_UDP,
			.src_addr = rdv_soft_gid_ipv4(&device->ipv4.gid),
			.dst_addr = rdv_soft_gid_ipv4(&address->gid),
		};
		path->ipv4_sum = rte_raw_cksum(ipv4, sizeof(*ipv4));
		return (struct rte_udp_hdr *)(ipv4 + 1);
	}
	ipv6->vtc_flow =
		rte_cpu_to_be_32(RDV_SOFT_IPV6_VERSION | (uint32_t) class << RTE_IPV6_HDR_TC_SHIFT);
	ipv6->proto = IPPROTO_UDP;
	ipv6->hop_limits = address->hop_limit;
	memcpy(&ipv6->src_addr, &device->ipv6.gid, sizeof(ipv6->src_addr));
	memcpy(&ipv6->dst_addr, &address->gid, sizeof(ipv6->dst_addr));
	return (struct rte_udp_hdr *)(ipv6 + 1);
}

void
rdv_soft_path_init(struct rdv_soft_engine *engine, struct rdv_soft_path *path,
		   const struct rdmadev_address *address, uint32_t source_qp)
{
	const struct rdv_soft_device *device = engine->device;
	struct rte_udp_hdr *udp;
	uint8_t *ip;

	*path = (struct rdv_soft_path){
		.ipv4 = rdv_soft_gid_is_ipv4(&address->gid),
		.remote = !is_own(device, &address->gid),
		.lane = engine->port_lane,
		.address = *address,
	};
	ip = rdv_soft_write_ethernet(device, path->header, &device->mac,
				     path->ipv4 ? RTE_ETHER_TYPE_IPV4 : RTE_ETHER_TYPE_IPV6,
				     address->sl);
	udp = write_ip(device, path, ip);
	udp->src_port = rte_cpu_to_be_16(FIRST_SOURCE_PORT + source_qp % SOURCE_PORTS);
	udp->dst_port = RTE_BE16(ROCE_UDP_PORT);
	((struct roce_bth *)(udp + 1))->pkey = RTE_BE16(ROCE_DEFAULT_PKEY);
	path->ip_offset = (uint8_t)(ip - path->header);
	path->bth_offset = (uint8_t)((uint8_t *)(udp + 1) - path->header);
}

void
rdv_soft_path_aim(struct rdv_soft_engine *engine, struct rdv_soft_path *path, uint32_t dest_qp)
{
	const struct rdv_soft_qp *peer;

	((struct roce_bth *)&path->header[path->bth_offset])->dest_qp = rte_cpu_to_be_32(dest_qp);
	if (path->remote)
		return;
	/* A QP that appears later, on another engine, gets its frames handed over. */
	peer = rdv_soft_qp_find(engine->device, dest_qp);
	path->lane = &engine->lanes[peer != NULL ? peer->engine_index : engine->index];
}

static uint32_t
neighbours_version(const struct rdv_soft_device *device)
{
	return __atomic_load_n(&device->neighbours_version, __ATOMIC_RELAXED);
}

static bool
address_frame(struct rdv_soft_engine *engine, void *frame, const struct rdmadev_gid *to, bool doubt)
{
	return rdv_soft_neighbour_find(engine, next_hop(engine->device, to), doubt,
				       &((struct rte_ether_hdr *)frame)->dst_addr);
}

void
rdv_soft_path_resolve(struct rdv_soft_engine *engine, struct rdv_soft_path *path, bool doubt)
{
	path->version = neighbours_version(engine->device);
	if (address_frame(engine, path->header, &path->address.gid, doubt)) {
		path->lane = engine->port_lane;
		path->expires = rdv_soft_now(engine) + rdv_soft_cycles(PATH_LIFE_NS);
	} else {
		path->lane = engine->parking.lane;
		path->expires = 0;
	}
}

/* Returns false if the frame has to stay. */
static bool
leave_parking(struct rdv_soft_engine *engine, unsigned int i, uint64_t patience)
{
	struct rdv_soft_lane *from = engine->parking.lane, *to = engine->port_lane;
	struct rdmadev_gid gid = rdv_soft_destination_gid(from->spans[i].ip);

	if (address_frame(engine, rte_pktmbuf_mtod(from->frames[i], void *), &gid, false)) {
		if (to->count == RDV_SOFT_BURST)
			rdv_soft_lane_flush(engine, to);
		if (to->count != RDV_SOFT_BURST) {
			to->spans[to->count] = from->spans[i];
			to->spans[to->count].follows = false;
			to->frames[to->count++] = from->frames[i];
			return true;
		}
	}
	if (rdv_soft_now(engine) - engine->parking.since[i] < patience)
		return false;
	rdv_soft_count(engine, RDV_SOFT_DROP_NO_NEIGHBOUR);
	rdv_soft_frames_free(engine, &from->frames[i], 1);
	return true;
}

void
rdv_soft_unpark(struct rdv_soft_engine *engine)
{
	struct rdv_soft_parking *parking = &engine->parking;
	struct rdv_soft_lane *lane = parking->lane;
	uint32_t version = neighbours_version(engine->device);
	uint64_t now = rdv_soft_now(engine);
	bool crowded = !TAILQ_EMPTY(&lane->requesting) || !TAILQ_EMPTY(&lane->answering);
	uint16_t kept = 0;

	for (; parking->dated < lane->count; parking->dated++)
		parking->since[parking->dated] = now;
	if (version == parking->version && now < parking->next_look)
		return;
	parking->version = version;
	parking->next_look = now + rdv_soft_cycles(PARKING_LOOK_NS);
	for (unsigned int i = 0; i < lane->count; i++) {
		if (leave_parking(engine, i,
				  rdv_soft_cycles(crowded ? CROWDED_PARKING_NS : PARKING_NS)))
			continue;
		lane->frames[kept] = lane->frames[i];
		lane->spans[kept] = lane->spans[i];
		parking->since[kept++] = parking->since[i];
	}
	lane->count = parking->dated = kept;
	/* Those that wait for room here may need it no longer. */
	rdv_soft_recall_qps(engine, lane);
}
