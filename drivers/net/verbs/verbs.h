/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The control path on libibverbs, which the verbs, mlx5 and mlx4 drivers share. A driver adds only
 * a data path. The `priv` of a PD, CQ or memory range is its verbs handle; that of a device, QP,
 * SRQ or address handle is one of the structures here, with the data path's own state behind it.
 */
#ifndef RDV_VERBS_H
#define RDV_VERBS_H

#include <infiniband/verbs.h>

#include "queue/cq.h"
#include "queue/qp.h"
#include "queue/srq.h"
#include "rdmadev/port.h"

#define RDV_VERBS_MAX_SGE 32
#define RDV_VERBS_UNSET UINT32_MAX /* A device argument that was not given. */

/* A driver on libibverbs. */
struct rdv_verbs_path {
	SLIST_ENTRY(rdv_verbs_path) link;
	struct rdv_driver driver; /* Give only its name, which is its CQE format's too. */
	/* Whether an adapter gets it by default. NULL in the driver that takes any. */
	bool (*claims)(struct ibv_device *device);

	/* Of the structures that start with the four below. */
	size_t device_size, qp_size, srq_size, ah_size;
	bool has_cqe_size; /* The device argument. */

	/* Runs before anything is created on the context, and completes dev->info. */
	int (*open)(struct rdmadev *dev);

	/* The two constructors fail as verbs do: NULL, and errno. `create_qp` is optional. */
	struct ibv_cq *(*create_cq)(struct rdmadev_cq *cq);
	struct ibv_qp *(*create_qp)(struct rdmadev_qp *qp, struct ibv_qp_init_attr_ex *init);

	/* Each takes over the data path of a new object. `adopt_ah` is optional. */
	int (*adopt_cq)(struct rdmadev_cq *cq);
	int (*adopt_qp)(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry);
	int (*adopt_srq)(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry);
	int (*adopt_ah)(struct rdmadev_ah *ah);

	/* No later flush of this QP, which is in the error state, may be seen. Never waits. */
	void (*mute_qp)(struct rdmadev_qp *qp);
	/* Optional: the QP is about to be destroyed. */
	void (*forget_qp)(struct rdmadev_qp *qp);
	/* The adapter flushes all that a failed QP was given, however late. */
	bool trusted_flush;
};

struct rdv_verbs {
	const struct rdv_verbs_path *path;
	struct ibv_context *context;
	struct ibv_device_attr_ex attr;
	struct ibv_cq *idle_cq; /* For a QP that has no CQ of its own: verbs want one. */
	uint32_t gid_index, cqe_size;
	bool grh_required[RDV_MAX_PORTS + 1];
	bool out_of_eal_memory; /* The provider was just refused a buffer. */
	bool missed_last_wqe;	/* One was waited for in vain, and none has come since. */
};

struct rdv_verbs_qp {
	struct ibv_qp *handle;
	bool receiving; /* It has reached RTR. */
	bool stopped;	/* It has been put in the error state; atomic. */
	bool muted;	/* Atomic. */
	bool last_wqe;
};

struct rdv_verbs_srq {
	struct ibv_srq *handle;
};

struct rdv_verbs_ah {
	struct ibv_ah *handle;
};

static inline struct rdv_verbs *
rdv_verbs_of(const struct rdmadev *dev)
{
	return dev->priv;
}

extern const struct rdv_device_ops rdv_verbs_ops;
extern const struct rdv_cm_ops rdv_verbs_cm_ops;

/* verbs_adapter.c: finding adapters. */

/* Call from an RTE_INIT constructor. */
void rdv_verbs_register(struct rdv_verbs_path *path);

/* Reads the first line of a file in the adapter's sysfs folder. */
bool rdv_verbs_sysfs(const struct ibv_device *device, const char *file, char *text, size_t size);

/* Opens the adapter in dev->adapter. */
int rdv_verbs_open_context(struct rdmadev *dev);

/* verbs_device.c */

int rdv_verbs_open(struct rdmadev *dev, const char *args);

/* Explains that the adapter could not `action`, and what to do about it. Returns -error. */
int rdv_verbs_fail(struct rdmadev *dev, const char *action, int error);

/* Logs the failure of a destroy call, which nobody can act on. */
void rdv_verbs_destroyed(const struct rdmadev *dev, const char *what, int error);

/* verbs_port.c */

int rdv_verbs_port_info(struct rdmadev *dev, uint8_t port, struct rdmadev_port_info *info);
int rdv_verbs_gid_table(struct rdmadev *dev, uint8_t port, struct rdmadev_gid_entry *gids,
			unsigned int n);
int rdv_verbs_pkey_table(struct rdmadev *dev, uint8_t port, uint16_t *pkeys, unsigned int n);
void rdv_verbs_port_stats(struct rdmadev *dev, uint8_t port, struct rdv_stats *stats);

/* verbs_address.c */

/* Translates an address whose defaults are filled in. */
int rdv_verbs_address(struct rdmadev *dev, const struct rdmadev_address *address,
		      struct ibv_ah_attr *attr);
int rdv_verbs_ah_create(struct rdmadev_ah *ah);
void rdv_verbs_ah_destroy(struct rdmadev_ah *ah);

/* verbs_memory.c */

/* The verbs flags for the RDMADEV_ACCESS_REMOTE_* among `access`. */
unsigned int rdv_verbs_remote_access(uint32_t access);
int rdv_verbs_pd_create(struct rdmadev_pd *pd);
void rdv_verbs_pd_destroy(struct rdmadev_pd *pd);
int rdv_verbs_mr_register(struct rdmadev_mr *mr, struct rdv_mr_range *range);
void rdv_verbs_mr_deregister(struct rdmadev_mr *mr, struct rdv_mr_range *range);

/* verbs_queue.c */

/* The completions that a CQ's ring must hold. */
uint32_t rdv_verbs_cq_capacity(const struct rdmadev_cq *cq);
int rdv_verbs_cq_create(struct rdmadev_cq *cq);
void rdv_verbs_cq_destroy(struct rdmadev_cq *cq);
int rdv_verbs_srq_create(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry);
int rdv_verbs_srq_set_limit(struct rdmadev_srq *srq, uint32_t limit);
void rdv_verbs_srq_destroy(struct rdmadev_srq *srq);

/* verbs_qp.c */

int rdv_verbs_qp_create(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry);
int rdv_verbs_qp_modify(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
			const struct rdmadev_qp_params *params);
void rdv_verbs_qp_status(struct rdmadev_qp *qp, struct rdmadev_qp_status *status);
void rdv_verbs_qp_silence(struct rdmadev_qp *qp);
void rdv_verbs_qp_destroy(struct rdmadev_qp *qp);

/* Sees to it that all the work of a QP that has failed by itself is flushed. Any thread. */
void rdv_verbs_qp_failed(struct rdmadev_qp *qp);

/*
 * Fails a QP and ends its work in software, without waiting for the adapter's flushes. Under the
 * mutex, or from any thread on a path whose `mute_qp` allows that.
 */
void rdv_verbs_qp_abort(struct rdmadev_qp *qp);

/* verbs_event.c */

void rdv_verbs_collect_events(struct rdmadev *dev);

/* Collects events until a stopped QP has left its SRQ, or for a bounded time. */
void rdv_verbs_await_last_wqe(struct rdmadev_qp *qp);

#endif
