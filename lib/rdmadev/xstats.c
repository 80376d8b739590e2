/* SPDX-License-Identifier: BSD-3-Clause */
/* Statistics by name, and walks over a device's queues. */
#include <ctype.h>
#include <stdio.h>

#include <rte_string_fns.h>

#include "queue/cq.h"
#include "queue/qp.h"

struct rdv_stats {
	struct rdmadev_xstat *xstats;
	unsigned int room, count;
};

void
rdv_stats_add(struct rdv_stats *stats, const char *name, uint64_t value)
{
	if (stats->xstats != NULL && stats->count < stats->room) {
		struct rdmadev_xstat *xstat = &stats->xstats[stats->count];

		rte_strlcpy(xstat->name, name, sizeof(xstat->name));
		xstat->value = value;
	}
	stats->count++;
}

/* Makes a name from a prefix and some words. */
static void
add_worded(struct rdv_stats *stats, const char *prefix, const char *words, uint64_t value)
{
	char name[RDMADEV_XSTAT_NAME_MAX];

	snprintf(name, sizeof(name), "%s %s", prefix, words);
	for (char *c = name; *c != '\0'; c++)
		*c = isalnum((unsigned char)*c) ? (char)tolower((unsigned char)*c) : '_';
	rdv_stats_add(stats, name, value);
}

static uint64_t
count_sources(const struct rdmadev *dev, enum rdv_source_kind kind)
{
	const struct rdv_source *source;
	uint64_t count = 0;

	TAILQ_FOREACH(source, &dev->sources[kind], link)
		count++;
	return count;
}

int
rdmadev_xstats(struct rdmadev *dev, struct rdmadev_xstat *xstats, unsigned int n)
{
	struct rdv_stats stats = {xstats, n, 0};

	if (dev == NULL)
		return rdv_fail(EINVAL, "no device was given");
	rdv_device_lock(dev);
	rdv_stats_add(&stats, "failed", rdv_device_has_failed(dev));
	rdv_stats_add(&stats, "pds", dev->pds);
	rdv_stats_add(&stats, "cqs", count_sources(dev, RDV_SOURCE_CQ));
	rdv_stats_add(&stats, "qps", count_sources(dev, RDV_SOURCE_QP));
	rdv_stats_add(&stats, "srqs", count_sources(dev, RDV_SOURCE_SRQ));
	for (int type = 0; type < RDMADEV_EVENT_TYPE_COUNT; type++)
		add_worded(&stats, "event", rdmadev_event_name(type),
			   rdv_counter_read(&dev->events_raised[type]));
	rdv_device_unlock(dev);
	return (int)stats.count;
}

int
rdmadev_port_xstats(struct rdmadev *dev, uint8_t port, struct rdmadev_xstat *xstats, unsigned int n)
{
	struct rdv_stats stats = {xstats, n, 0};
	struct rdmadev_port_info info;
	int ret = rdmadev_port_info(dev, port, &info);

	if (ret != 0)
		return ret;
	rdv_stats_add(&stats, "active", info.active);
	rdv_stats_add(&stats, "mtu", info.mtu);
	rdv_stats_add(&stats, "rate_mbps", info.rate_mbps);
	rdv_device_lock(dev);
	if (dev->ops->port_stats != NULL)
		dev->ops->port_stats(dev, RTE_MAX(port, 1), &stats);
	rdv_device_unlock(dev);
	return (int)stats.count;
}

int
rdmadev_cq_xstats(struct rdmadev_cq *cq, struct rdmadev_xstat *xstats, unsigned int n)
{
	struct rdv_stats stats = {xstats, n, 0};
	struct rdmadev_cq_stats counters;
	struct rdmadev_cq_info info;

	if (cq == NULL)
		return rdv_fail(EINVAL, "no CQ was given");
	rdmadev_cq_info(cq, &info);
	rdmadev_cq_stats(cq, &counters);
	rdv_stats_add(&stats, "size", info.size);
	rdv_stats_add(&stats, "reserved", info.reserved);
	rdv_stats_add(&stats, "overrun", info.overrun);
	rdv_stats_add(&stats, "completions", counters.completions);
	rdv_stats_add(&stats, "bursts", counters.bursts);
	rdv_stats_add(&stats, "cqes", counters.cqes);
	rdv_stats_add(&stats, "vector_cqes", counters.vector_cqes);
	rdv_stats_add(&stats, "compressed_cqes", counters.compressed_cqes);
	rdv_stats_add(&stats, "unknown_qp", counters.unknown_qp);
	rdv_stats_add(&stats, "bad_counter", counters.bad_counter);
	rdv_stats_add(&stats, "bad_opcode", counters.bad_opcode);
	rdv_stats_add(&stats, "signature_errors", counters.signature_errors);
	for (unsigned int status = RDMADEV_WC_SUCCESS + 1; status < RDMADEV_WC_STATUS_COUNT;
	     status++)
		add_worded(&stats, "status", rdmadev_wc_status_name(status),
			   counters.errors[status]);
	return (int)stats.count;
}

static void
add_queue(struct rdv_stats *stats, const char *direction, const struct rdmadev_queue_stats *queue)
{
	add_worded(stats, direction, "posted", queue->posted);
	add_worded(stats, direction, "errors", queue->errors);
	add_worded(stats, direction, "outstanding", queue->outstanding);
}

int
rdmadev_qp_xstats(struct rdmadev_qp *qp, struct rdmadev_xstat *xstats, unsigned int n)
{
	struct rdv_stats stats = {xstats, n, 0};
	struct rdmadev_qp_stats counters;
	struct rdmadev_qp_status status;
	int ret = rdmadev_qp_status(qp, &status);

	if (ret != 0)
		return ret;
	rdmadev_qp_stats(qp, &counters);
	add_queue(&stats, "send", &counters.send);
	add_queue(&stats, "recv", &counters.recv);
	if (status.has_transport) {
		rdv_stats_add(&stats, "retries", status.retries);
		rdv_stats_add(&stats, "rnr_retries", status.rnr_retries);
	}
	return (int)stats.count;
}

/* One of the two functions is set. */
struct visitor {
	int (*cq)(struct rdmadev_cq *cq, void *arg);
	int (*qp)(struct rdmadev_qp *qp, void *arg);
	void *arg;
};

static int
walk(struct rdmadev *dev, struct visitor visit)
{
	const struct rdv_source *source;
	int ret = 0;

	if (dev == NULL || (visit.cq == NULL && visit.qp == NULL))
		return rdv_fail(EINVAL, "a walk needs a device and a function");
	rdv_device_lock(dev);
	TAILQ_FOREACH(source, &dev->sources[visit.cq != NULL ? RDV_SOURCE_CQ : RDV_SOURCE_QP],
		      link) {
		ret = visit.cq != NULL ? visit.cq(source->event.cq, visit.arg)
				       : visit.qp(source->event.qp, visit.arg);
		if (ret != 0)
			break;
	}
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_walk_cqs(struct rdmadev *dev, int (*visit)(struct rdmadev_cq *cq, void *arg), void *arg)
{
	return walk(dev, (struct visitor){.cq = visit, .arg = arg});
}

int
rdmadev_walk_qps(struct rdmadev *dev, int (*visit)(struct rdmadev_qp *qp, void *arg), void *arg)
{
	return walk(dev, (struct visitor){.qp = visit, .arg = arg});
}
