/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing an adapter, and explaining its refusals. */
#include <string.h>
#include <sys/resource.h>

#include <rte_malloc.h>

#include "net/verbs/verbs.h"
#include "rdmadev/devargs.h"

#define MAX_INLINE 512
#define MIN_INLINE 16

static const char *
advice(int error)
{
	switch (error) {
	case ETIMEDOUT:
	case EHOSTUNREACH:
	case ENETUNREACH:
		return "; check that the peer's address answers a ping from this port";
	case EFAULT:
		return "; the memory must be mapped, and writable unless it is read-only";
	case EPERM:
		return "; note that a Q_Key with its top bit set needs CAP_NET_RAW";
	case EIO:
		return "; if the adapter was removed, close the device";
	default:
		return "";
	}
}

int
rdv_verbs_fail(struct rdmadev *dev, const char *action, int error)
{
	struct rdv_verbs *verbs = rdv_verbs_of(dev);
	const char *name = dev->adapter.name;
	struct rlimit limit;

	if (verbs->out_of_eal_memory) { /* The allocator has explained. */
		verbs->out_of_eal_memory = false;
		return -ENOMEM;
	}
	/* Some providers return -1, or fail and leave errno alone. */
	if (error <= 0)
		error = EINVAL;
	if (error == EPROTONOSUPPORT || error == ENOSYS || error == ENOTTY)
		error = ENOTSUP;
	/* The kernel says EPERM for a limit of 0. */
	if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
	    (error == ENOMEM ? limit.rlim_cur != RLIM_INFINITY
			     : error == EPERM && limit.rlim_cur == 0))
		return rdv_fail(ENOMEM,
				"%s could not %s: %s; locked memory is limited to %ju KiB, so "
				"raise that with \"ulimit -l unlimited\" or LimitMEMLOCK=infinity",
				name, action, strerror(error), (uintmax_t)limit.rlim_cur / 1024);
	return rdv_fail(error, "%s could not %s: %s%s", name, action, strerror(error),
			advice(error));
}

void
rdv_verbs_destroyed(const struct rdmadev *dev, const char *what, int error)
{
	if (error != 0)
		RDV_LOG(WARNING, "%s keeps %s until it is closed: %s", dev->adapter.name, what,
			strerror(error));
}

static int
parse_args(struct rdmadev *dev, const char *args)
{
	static const char *const cqe_sizes[] = {"64", "128", NULL};
	struct rdv_verbs *verbs = rdv_verbs_of(dev);
	uint32_t socket = RDV_VERBS_UNSET, cqe_size = RDV_VERBS_UNSET;
	const struct rdv_devarg table[] = {
		{"gid_index", .number = &verbs->gid_index, .most = UINT8_MAX},
		{"socket", .number = &socket, .most = RTE_MAX_NUMA_NODES - 1},
		{"cqe_size", .number = &cqe_size, .choices = cqe_sizes},
	};
	int ret;

	verbs->gid_index = RDV_VERBS_UNSET;
	ret = rdv_devargs_parse(args, table, RTE_DIM(table) - !verbs->path->has_cqe_size);
	verbs->cqe_size = cqe_size == RDV_VERBS_UNSET ? cqe_size : 64u << cqe_size;
	dev->info.socket_id = socket == RDV_VERBS_UNSET ? dev->adapter.socket_id : (int)socket;
	return ret;
}

/* One limit serves every queue and opcode, so it is the least of those that the adapter states. */
static uint16_t
max_sge(const struct ibv_device_attr *attr)
{
	int most = RTE_MIN(attr->max_sge, RDV_VERBS_MAX_SGE);

	if (attr->max_sge_rd > 0)
		most = RTE_MIN(most, attr->max_sge_rd);
	if (attr->max_srq_sge > 0)
		most = RTE_MIN(most, attr->max_srq_sge);
	return (uint16_t)most;
}

static int
query_limits(struct rdmadev *dev)
{
	struct rdv_verbs *verbs = rdv_verbs_of(dev);
	const struct ibv_device_attr *attr = &verbs->attr.orig_attr;
	struct rdmadev_info *info = &dev->info;
	struct ibv_port_attr port;
	int error = ibv_query_device_ex(verbs->context, NULL, &verbs->attr);
	int reads = RTE_MIN(attr->max_qp_rd_atom, attr->max_qp_init_rd_atom);

	if (error == 0)
		error = ibv_query_port(verbs->context, 1, &port);
	if (error != 0)
		return rdv_verbs_fail(dev, "state its limits", error);
	info->cqe_format = verbs->path->driver.name;
	info->guid = dev->adapter.guid;
	info->capabilities = RDMADEV_CAP_IOVA | RDMADEV_CAP_DMABUF;
	if (attr->atomic_cap != IBV_ATOMIC_NONE)
		info->capabilities |= RDMADEV_CAP_ATOMICS;
	info->ports = RTE_MIN(attr->phys_port_cnt, RDV_MAX_PORTS);
	info->max_qps = (uint32_t)attr->max_qp;
	info->max_cq_size = (uint32_t)attr->max_cqe;
	info->max_queue_depth = RTE_MIN((uint32_t)attr->max_qp_wr, RDV_MAX_SLOTS);
	info->max_srq_depth = RTE_MIN((uint32_t)attr->max_srq_wr, RDV_MAX_SLOTS - 1);
	/* In a Mellanox data segment, bit 31 of the length means inline data. */
	info->max_message = RTE_MIN(port.max_msg_sz, (uint32_t)INT32_MAX);
	info->max_sge = max_sge(attr);
	info->max_reads = (uint8_t)RTE_MIN(reads, UINT8_MAX);
	return 0;
}

/* Verbs have no query for this: the only way to learn it is to ask for a QP. */
static int
probe_inline_limit(struct rdmadev *dev)
{
	struct rdv_verbs *verbs = rdv_verbs_of(dev);
	struct ibv_pd *pd = ibv_alloc_pd(verbs->context);

	if (pd == NULL)
		return rdv_verbs_fail(dev, "create a protection domain", errno);
	for (uint32_t bytes = MAX_INLINE; bytes >= MIN_INLINE; bytes /= 2) {
		struct ibv_qp_init_attr init = {
			.qp_type = IBV_QPT_RC,
			.send_cq = verbs->idle_cq,
			.recv_cq = verbs->idle_cq,
			.cap = {1, 1, 1, 1, .max_inline_data = bytes},
		};
		struct ibv_qp *qp = ibv_create_qp(pd, &init);

		if (qp != NULL) {
			dev->info.max_inline = bytes;
			rdv_verbs_destroyed(dev, "a QP", ibv_destroy_qp(qp));
			break;
		}
	}
	rdv_verbs_destroyed(dev, "a protection domain", ibv_dealloc_pd(pd));
	return verbs->out_of_eal_memory ? -ENOMEM : 0;
}

static int
start(struct rdmadev *dev, const char *args)
{
	struct rdv_verbs *verbs = rdv_verbs_of(dev);
	int ret = parse_args(dev, args);

	if (ret == 0)
		ret = rdv_verbs_open_context(dev);
	if (ret == 0)
		ret = query_limits(dev);
	if (ret == 0)
		ret = verbs->path->open(dev);
	if (ret != 0)
		return ret;
	verbs->idle_cq = ibv_create_cq(verbs->context, 1, NULL, NULL, 0);
	if (verbs->idle_cq == NULL)
		return rdv_verbs_fail(dev, "create a CQ", errno);
	return probe_inline_limit(dev);
}

static void
close_device(struct rdmadev *dev)
{
	struct rdv_verbs *verbs = rdv_verbs_of(dev);

	if (verbs->idle_cq != NULL)
		rdv_verbs_destroyed(dev, "a CQ", ibv_destroy_cq(verbs->idle_cq));
	if (verbs->context != NULL)
		ibv_close_device(verbs->context);
	rte_free(verbs);
}

int
rdv_verbs_open(struct rdmadev *dev, const char *args)
{
	const struct rdv_verbs_path *path =
		container_of(dev->driver, const struct rdv_verbs_path, driver);
	struct rdv_verbs *verbs = rdv_alloc("an adapter", path->device_size, 0, SOCKET_ID_ANY);
	int ret;

	if (verbs == NULL)
		return -ENOMEM;
	verbs->path = path;
	dev->priv = verbs;
	dev->ops = &rdv_verbs_ops;
	ret = start(dev, args);
	if (ret != 0)
		close_device(dev);
	return ret;
}

const struct rdv_device_ops rdv_verbs_ops = {
	.close = close_device,
	.port_info = rdv_verbs_port_info,
	.gid_table = rdv_verbs_gid_table,
	.pkey_table = rdv_verbs_pkey_table,
	.port_stats = rdv_verbs_port_stats,
	.pd_create = rdv_verbs_pd_create,
	.pd_destroy = rdv_verbs_pd_destroy,
	.ah_create = rdv_verbs_ah_create,
	.ah_destroy = rdv_verbs_ah_destroy,
	.mr_register = rdv_verbs_mr_register,
	.mr_deregister = rdv_verbs_mr_deregister,
	.cq_create = rdv_verbs_cq_create,
	.cq_destroy = rdv_verbs_cq_destroy,
	.srq_create = rdv_verbs_srq_create,
	.srq_set_limit = rdv_verbs_srq_set_limit,
	.srq_destroy = rdv_verbs_srq_destroy,
	.qp_create = rdv_verbs_qp_create,
	.qp_modify = rdv_verbs_qp_modify,
	.qp_silence = rdv_verbs_qp_silence,
	.qp_destroy = rdv_verbs_qp_destroy,
	.collect_events = rdv_verbs_collect_events,
	.qp_status = rdv_verbs_qp_status,
	.qp_failed = rdv_verbs_qp_failed,
	.cm = &rdv_verbs_cm_ops,
};
