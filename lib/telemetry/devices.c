/* SPDX-License-Identifier: BSD-3-Clause */
/* What telemetry tells of devices and ports. */
#include <inttypes.h>
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"
#include "telemetry/telemetry.h"

struct namesakes {
	const struct rdmadev *dev;
	unsigned int count; /* Up to that device, which is included. */
};

static int
count_namesake(struct rdmadev *other, void *arg)
{
	struct namesakes *namesakes = arg;

	namesakes->count += strcmp(other->info.name, namesakes->dev->info.name) == 0;
	return other == namesakes->dev;
}

struct labelled_walk {
	rdv_labelled_fn *visit;
	void *arg;
};

static int
visit_labelled(struct rdmadev *dev, void *arg)
{
	const struct labelled_walk *walk = arg;
	struct namesakes namesakes = {dev, 0};
	char label[RDV_LABEL_MAX];
	int ret;

	rdmadev_walk(count_namesake, &namesakes);
	if (namesakes.count > 1)
		snprintf(label, sizeof(label), "%s#%u", dev->info.name, namesakes.count);
	else
		snprintf(label, sizeof(label), "%s", dev->info.name);
	rdv_device_lock(dev);
	ret = walk->visit(dev, label, walk->arg);
	rdv_device_unlock(dev);
	return ret;
}

int
rdv_walk_labelled(rdv_labelled_fn *visit, void *arg)
{
	struct rdmadev *attached = rdv_attached_device();
	int ret = rdmadev_walk(visit_labelled, &(struct labelled_walk){visit, arg});

	if (ret != 0)
		return ret;
	rdv_device_lock(attached);
	if (!TAILQ_EMPTY(&attached->sources[RDV_SOURCE_CQ]))
		ret = visit(attached, attached->info.name, arg);
	rdv_device_unlock(attached);
	return ret;
}

static int
list_device(struct rdmadev *dev __rte_unused, const char *label, void *reply)
{
	return rte_tel_data_add_array_string(reply, label);
}

void
rdv_tell_devices(const struct rdv_query *query)
{
	rte_tel_data_start_array(query->reply, RTE_TEL_STRING_VAL);
	rdv_walk_labelled(list_device, query->reply);
}

void
rdv_tell_device(const struct rdv_query *query)
{
	static const char *const capabilities[] = {
		"atomics",	  "timestamps",	    "compression",     "inline_scatter",
		"last_wqe_event", "chosen_numbers", "fault_injection", "cq_growth",
		"invalidate",	  "iova",	    "dmabuf",
	};
	const struct rdmadev *dev = query->dev;
	const struct rdmadev_info *info = &dev->info;
	struct rte_tel_data *reply = query->reply;

	static_assert(RDMADEV_CAP_DMABUF == 1 << (RTE_DIM(capabilities) - 1), "a word a bit");
	rdv_reply_text(reply, "name", "%s", info->name);
	if (dev == rdv_attached_device())
		return;
	rdv_reply_text(reply, "driver", "%s", info->driver);
	rdv_reply_text(reply, "arguments", "%s", dev->args);
	rdv_reply_text(reply, "cqe_format", "%s", info->cqe_format);
	rdv_reply_text(reply, "guid", "0x%016" PRIx64, info->guid);
	rdv_reply_text(reply, "pci_address", "%s", dev->adapter.pci_address);
	rte_tel_data_add_dict_int(reply, "socket_id", info->socket_id);
	rdv_reply_number(reply, "failed", rdv_device_has_failed(dev));
	rdv_reply_number(reply, "ports", info->ports);
	rdv_reply_number(reply, "engines", info->engines);
	rdv_reply_flags(reply, "capabilities", info->capabilities, capabilities,
			RTE_DIM(capabilities));
	rdv_reply_number(reply, "max_qps", info->max_qps);
	rdv_reply_number(reply, "max_cq_size", info->max_cq_size);
	rdv_reply_number(reply, "max_queue_depth", info->max_queue_depth);
	rdv_reply_number(reply, "max_srq_depth", info->max_srq_depth);
	rdv_reply_number(reply, "max_message", info->max_message);
	rdv_reply_number(reply, "max_inline", info->max_inline);
	rdv_reply_number(reply, "max_sge", info->max_sge);
	rdv_reply_number(reply, "max_reads", info->max_reads);
}

struct totals {
	uint64_t completions, errors, flushes, bad_cqes;
	uint64_t sends_outstanding, qps[RDMADEV_QP_RETIRED + 1];
};

static int
add_cq(struct rdmadev_cq *cq, void *arg)
{
	struct totals *totals = arg;
	struct rdmadev_cq_stats stats;

	rdmadev_cq_stats(cq, &stats);
	totals->completions += stats.completions;
	totals->bad_cqes += stats.unknown_qp + stats.bad_counter + stats.bad_opcode;
	for (unsigned int status = 0; status < RDMADEV_WC_STATUS_COUNT; status++)
		*(status == RDMADEV_WC_WR_FLUSH_ERR ? &totals->flushes : &totals->errors) +=
			stats.errors[status];
	return 0;
}

static int
add_qp(struct rdmadev_qp *qp, void *arg)
{
	struct totals *totals = arg;
	struct rdmadev_qp_info info;

	rdmadev_qp_info(qp, &info);
	totals->qps[info.state]++;
	totals->sends_outstanding += rdv_wq_outstanding(&qp->sq);
	return 0;
}

void
rdv_tell_device_totals(const struct rdv_query *query)
{
	static const char *const states[] = {
		[RDMADEV_QP_INIT] = "qps_init",		[RDMADEV_QP_RTR] = "qps_rtr",
		[RDMADEV_QP_RTS] = "qps_rts",		[RDMADEV_QP_ERROR] = "qps_error",
		[RDMADEV_QP_RETIRING] = "qps_retiring", [RDMADEV_QP_RETIRED] = "qps_retired",
	};
	struct rte_tel_data *reply = query->reply;
	struct totals totals = {0};

	rdmadev_walk_cqs(query->dev, add_cq, &totals);
	rdmadev_walk_qps(query->dev, add_qp, &totals);
	rdv_reply_number(reply, "completions", totals.completions);
	rdv_reply_number(reply, "errors", totals.errors);
	rdv_reply_number(reply, "flushes", totals.flushes);
	rdv_reply_number(reply, "bad_cqes", totals.bad_cqes);
	rdv_reply_number(reply, "sends_outstanding", totals.sends_outstanding);
	for (size_t state = 0; state < RTE_DIM(states); state++)
		rdv_reply_number(reply, states[state], totals.qps[state]);
}

void
rdv_tell_device_xstats(const struct rdv_query *query)
{
	struct rdv_xstats xstats;

	rdv_reply_xstats(query->reply, &xstats,
			 rdmadev_xstats(query->dev, xstats.all, RTE_DIM(xstats.all)));
}

/* Checked here, so that a mistyped command does not reach the application's log. */
static bool
names_port(const struct rdv_query *query)
{
	const struct rdmadev_info *info = &query->dev->info;

	if (RTE_MAX(query->number, 1u) <= info->ports)
		return true;
	rdv_reply_error(query->reply, "%s has no port %u; it has %u", info->name,
			RTE_MAX(query->number, 1u), info->ports);
	return false;
}

void
rdv_tell_port(const struct rdv_query *query)
{
	struct rte_tel_data *reply = query->reply;
	struct rdmadev_port_info port;

	if (!names_port(query))
		return;
	if (rdmadev_port_info(query->dev, (uint8_t)query->number, &port) != 0) {
		rdv_reply_error(reply, "%s", rdmadev_last_error());
		return;
	}
	rdv_reply_number(reply, "active", port.active);
	rdv_reply_text(reply, "link_layer", "%s", port.ethernet ? "Ethernet" : "InfiniBand");
	rdv_reply_number(reply, "mtu", port.mtu);
	rdv_reply_number(reply, "rate_mbps", port.rate_mbps);
	rdv_reply_number(reply, "lid", port.lid);
	rdv_reply_gid(reply, "gid", &port.gid);
	rdv_reply_number(reply, "gid_index", port.gid_index);
	rdv_reply_number(reply, "pkey_index", port.pkey_index);
}

void
rdv_tell_port_xstats(const struct rdv_query *query)
{
	struct rdv_xstats xstats;

	if (names_port(query))
		rdv_reply_xstats(query->reply, &xstats,
				 rdmadev_port_xstats(query->dev, (uint8_t)query->number, xstats.all,
						     RTE_DIM(xstats.all)));
}
