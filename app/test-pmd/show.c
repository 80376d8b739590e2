/* SPDX-License-Identifier: BSD-3-Clause */
/* What there is, and the state that it is in. */
#include <rte_bitops.h>
#include <rte_lcore.h>

#include "testpmd.h"

#define MOST_ADAPTERS 64
#define CELL RDMADEV_CM_ADDR_TEXT

static void
print_capabilities(uint32_t capabilities)
{
	/* By bit. */
	static const char *const names[] = {
		"atomics",	  "timestamps",	    "compression",     "inline_scatter",
		"last_wqe_event", "chosen_numbers", "fault_injection", "cq_growth",
		"invalidate",	  "iova",	    "dmabuf",
	};

	printf("  Capabilities:");
	for (unsigned int bit = 0; bit < RTE_DIM(names); bit++)
		if (capabilities & RTE_BIT32(bit))
			printf(" %s", names[bit]);
	putchar('\n');
}

static int
show_devices(const struct value *args __rte_unused)
{
	struct rdmadev_adapter adapters[MOST_ADAPTERS];
	int count = rdmadev_list(adapters, RTE_DIM(adapters));
	const struct device *device;

	FOR_EACH(device, &devices) {
		const struct rdmadev_info *info = device->info;

		printf("Device %u: %s\n", device->id, info->name);
		printf("  Driver: %s  CQE format: %s  GUID: %016" PRIx64 "\n", info->driver,
		       info->cqe_format, info->guid);
		printf("  Ports: %u  Engines: %u  Socket: %d\n", info->ports, info->engines,
		       info->socket_id);
		printf("  At most: %u QPs, %u requests in a queue, %u entries in a CQ, %u bytes "
		       "inline\n",
		       info->max_qps, info->max_queue_depth, info->max_cq_size, info->max_inline);
		print_capabilities(info->capabilities);
	}
	printf("Adapters in this machine:%s\n", count > 0 ? "" : " none");
	for (int i = 0; i < RTE_MIN(count, MOST_ADAPTERS); i++)
		printf("  %-16s%-8s%016" PRIx64 "  %s\n", adapters[i].name, adapters[i].driver,
		       adapters[i].guid, adapters[i].pci_address);
	return 0;
}

static int
show_ports(const struct value *args)
{
	const struct port *port;

	puts("Port  Device        State  Link        MTU   Mb/s    LID    GID");
	FOR_CHOSEN(port, &ports, args[P_PORTS].object) {
		char name[RDMADEV_NAME_MAX + sizeof("/255")], gid[GID_TEXT];
		struct rdmadev_port_info info;

		if (check(rdmadev_port_info(port->device->dev, port->number, &info),
			  "read the port"))
			return -1;
		snprintf(name, sizeof(name), "%s/%u", port->device->info->name, port->number);
		printf("%-5u %-13s %-6s %-11s %-5u %-7u %-6u %s\n", port->id, name,
		       info.active ? "up" : "down", info.ethernet ? "Ethernet" : "InfiniBand",
		       info.mtu, info.rate_mbps, info.lid, gid_text(&info.gid, gid));
	}
	return 0;
}

static int
show_gids(const struct value *args)
{
	struct rdmadev_gid_entry entries[RDMADEV_MAX_GIDS];
	const struct port *port;
	char gid[GID_TEXT];

	puts("Port  Index  Type        GID");
	FOR_CHOSEN(port, &ports, args[P_PORTS].object) {
		int count = rdmadev_port_gids(port->device->dev, port->number, entries,
					      RTE_DIM(entries));

		if (check(count, "read the GIDs"))
			return -1;
		for (int i = 0; i < count; i++)
			printf("%-5u %-6u %-11s %s\n", port->id, entries[i].index,
			       rdmadev_gid_type_name(entries[i].type),
			       gid_text(&entries[i].gid, gid));
	}
	return 0;
}

static int
show_pkeys(const struct value *args)
{
	uint16_t pkeys[RDMADEV_MAX_PKEYS];
	const struct port *port;

	puts("Port  Index  P_Key   Member");
	FOR_CHOSEN(port, &ports, args[P_PORTS].object) {
		int count =
			rdmadev_port_pkeys(port->device->dev, port->number, pkeys, RTE_DIM(pkeys));

		if (check(count, "read the P_Keys"))
			return -1;
		for (int i = 0; i < count; i++)
			if ((pkeys[i] & ~RDMADEV_PKEY_FULL_MEMBER) != 0)
				printf("%-5u %-6d 0x%04x  %s\n", port->id, i, pkeys[i],
				       pkeys[i] & RDMADEV_PKEY_FULL_MEMBER ? "full" : "limited");
	}
	return 0;
}

static int
show_cqs(const struct value *args __rte_unused)
{
	const struct cq *cq;

	puts("CQ    Device  Engine  Lcore  Format  Path    Entries  Reserved  QPs    Completions");
	FOR_EACH(cq, &cqs) {
		struct rdmadev_cq_stats stats;
		struct rdmadev_cq_info info;
		char lcore[CELL] = "none";

		rdmadev_cq_info(cq->cq, &info);
		rdmadev_cq_stats(cq->cq, &stats);
		if (cq->lcore != NULL)
			snprintf(lcore, sizeof(lcore), "%u", cq->lcore->id);
		printf("%-5u %-7u %-7u %-6s %-7s %-7s %-8u %-9u %-6u %" PRIu64 "%s\n", cq->id,
		       cq->device->id, info.engine, lcore, info.format,
		       rdmadev_path_name(info.path), info.size, info.reserved, cq->qp_count,
		       stats.completions, info.overrun ? "  overrun" : "");
	}
	return 0;
}

static int
show_srqs(const struct value *args __rte_unused)
{
	const struct srq *srq;

	puts("SRQ   CQ    Depth  Posted  Buffer");
	FOR_EACH(srq, &srqs)
		printf("%-5u %-5u %-6u %-7u %u\n", srq->id, srq->cq->id, srq->pool.depth,
		       srq->pool.posted, srq->pool.size);
	return 0;
}

static const char *
peer_text(const struct qp *qp, char text[CELL])
{
	struct rdmadev_conn_info info;

	if (qp->conn != NULL) {
		rdmadev_conn_info(qp->conn, &info);
		return rdmadev_cm_addr_text(&info.peer, text);
	}
	if (qp->peer != NULL)
		snprintf(text, CELL, "qp%u", qp->peer->id);
	else
		snprintf(text, CELL, qp->connected ? "%#x" : "none", qp->remote_qp_num);
	return text;
}

static int
show_qps(const struct value *args __rte_unused)
{
	const struct qp *qp;

	puts("QP    Number    Type  State    CQ   Mode    Sends  Recvs  TX-messages  RX-messages  "
	     "Errors  Peer");
	FOR_EACH(qp, &qps) {
		struct counters counters = {0};
		struct rdmadev_qp_stats stats;
		char peer[CELL];

		counters_add(&counters, &qp->counters);
		rdmadev_qp_stats(qp->qp, &stats);
		printf("%-5u %#-9x %-5s %-8s %-4u %-7s %-6u %-6u %-12" PRIu64 " %-12" PRIu64
		       " %-7" PRIu64 " %s\n",
		       qp->id, rdmadev_qp_num(qp->qp), rdmadev_qp_type_name(qp->plan.type),
		       rdmadev_qp_state_name(qp_state(qp)), qp->plan.cq->id, mode_name(qp->mode),
		       stats.send.outstanding, stats.recv.outstanding, counters.tx, counters.rx,
		       counters.errors, peer_text(qp, peer));
	}
	return 0;
}

static int
print_endpoint(const struct qp *qp)
{
	struct rdmadev_endpoint local;
	char gid[GID_TEXT];

	if (check(rdmadev_qp_endpoint(qp->qp, &local), "describe the QP"))
		return -1;
	printf("  For its peer: qp connect <qp> remote %s %#x %#x lid %u window %#" PRIx64
	       " rkey %#x buffer %u\n",
	       gid_text(&local.gid, gid), local.qp_num, local.psn, local.lid, qp->window.address,
	       qp->window.rkey, qp->window.size);
	return 0;
}

static int
print_status(const struct qp *qp)
{
	struct rdmadev_qp_status status;

	if (check(rdmadev_qp_status(qp->qp, &status), "read the QP's status"))
		return -1;
	printf("  Waits for: %s\n", rdmadev_qp_wait_name(status.wait));
	if (status.has_psns)
		printf("  Next PSNs: send %#x, receive %#x  MTU: %u\n", status.send_psn,
		       status.recv_psn, status.params.mtu);
	if (status.has_transport)
		printf("  Oldest unacknowledged PSN: %#x  Retries: %u  RNR retries: %u\n",
		       status.unacked_psn, status.retries, status.rnr_retries);
	return 0;
}

static int
show_qp(const struct value *args)
{
	const struct qp *qp = args[P_QP].object;
	enum rdmadev_qp_state state = qp_state(qp);
	struct counters counters = {0};
	struct rdmadev_qp_stats stats;
	char peer[CELL];

	counters_add(&counters, &qp->counters);
	rdmadev_qp_stats(qp->qp, &stats);
	printf("QP %u: %s, number %#x, state %s, mode %s\n", qp->id,
	       rdmadev_qp_type_name(qp->plan.type), rdmadev_qp_num(qp->qp),
	       rdmadev_qp_state_name(state), mode_name(qp->mode));
	printf("  Port: %u  CQ: %u  Peer: %s\n", qp->plan.port->id, qp->plan.cq->id,
	       peer_text(qp, peer));
	printf("  Sends outstanding: %u of %u\n", stats.send.outstanding, qp->txd);
	if (qp->plan.srq != NULL)
		printf("  Receives from SRQ %u\n", qp->plan.srq->id);
	else
		printf("  Receives outstanding: %u of %u\n", stats.recv.outstanding,
		       qp->pool->depth);
	printf("  TX-messages: %" PRIu64 "  RX-messages: %" PRIu64 "  Errors: %" PRIu64
	       "  Flushed: %" PRIu64 "\n",
	       counters.tx, counters.rx, counters.errors, counters.flushed);
	if (__atomic_load_n(&qp->failed, __ATOMIC_ACQUIRE))
		printf("  First error: %s: %s\n  Usual causes: %s\n",
		       rdmadev_wc_opcode_name(qp->failure.opcode),
		       rdmadev_wc_status_name(qp->failure.status),
		       rdmadev_wc_status_causes(qp->failure.status));
	return state < RDMADEV_QP_ERROR ? print_status(qp) | print_endpoint(qp) : 0;
}

static int
show_lcores(const struct value *args __rte_unused)
{
	const struct lcore *lcore;
	const struct cq *cq;

	puts("Lcore  Role    Socket  State    Busy   Completions   CQs");
	FOR_EACH(lcore, &lcores) {
		struct rdmadev_poller_stats stats;
		uint64_t cycles;

		rdmadev_poller_stats(lcore->poller, &stats);
		cycles = RTE_MAX(stats.busy_cycles + stats.idle_cycles, UINT64_C(1));
		printf("%-6u %-7s %-7u %-8s %3.0f%%   %-13" PRIu64, lcore->id,
		       lcore->id == rte_get_main_lcore() ? "main" : "worker",
		       rte_lcore_to_socket_id(lcore->id), lcore->launched ? "polling" : "idle",
		       100.0 * (double)stats.busy_cycles / (double)cycles, stats.completions);
		FOR_EACH(cq, &cqs)
			if (cq->lcore == lcore)
				printf(" %u", cq->id);
		putchar('\n');
	}
	return 0;
}

static int
show_listeners(const struct value *args __rte_unused)
{
	const struct listener *listener;
	char text[CELL];

	puts("Listener  Device  Accepted  Address");
	FOR_EACH(listener, &listeners) {
		struct rdmadev_cm_addr address = rdmadev_listener_addr(listener->listener);

		printf("%-9u %-7u %-9u %s\n", listener->id, listener->device->id,
		       listener->accepted, rdmadev_cm_addr_text(&address, text));
	}
	return 0;
}

static int
show_config(const struct value *args __rte_unused)
{
	printf("Traffic: %s\nfwd: %s\ntxpkts: %u\nburst: %u\ncount: %" PRIu64 "\nnbcore: %u\n",
	       forwarding() ? "running" : "stopped", mode_name(settings.mode), settings.size,
	       settings.burst, settings.count, settings.cores);
	return 0;
}

const struct command show_commands[] = {
	{"show devices", "the open devices, and the machine's adapters", .run = show_devices},
	{"show ports", "each port's state, MTU and address", .run = show_ports},
	{"show port info <port|all>", "the same, for a port", .run = show_ports},
	{"show gids [<port|all>]", "GID tables", .run = show_gids},
	{"show pkeys [<port|all>]", "P_Key tables", .run = show_pkeys},
	{"show cqs", "the CQs, with their lcores", .run = show_cqs},
	{"show srqs", "the shared receive queues", show_srqs, PAUSES},
	{"show qps", "the QPs, with outstanding requests and counters", .run = show_qps},
	{"show qp <qp>", "one QP in detail", .run = show_qp},
	{"show lcores", "each lcore's CQs and load", .run = show_lcores},
	{"show listeners", "where connections are accepted", .run = show_listeners},
	{"show config fwd", "the traffic settings", .run = show_config},
	{"show config", "the same", .run = show_config},
	{"show events", "device events, failures and connections so far", .run = events_show},
	{"clear events", "forget them", .run = events_clear},
	{0},
};
