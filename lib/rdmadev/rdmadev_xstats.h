/* SPDX-License-Identifier: BSD-3-Clause */
/* Looking at a running process: what it has open, and statistics by name. */
#ifndef RDMADEV_XSTATS_H
#define RDMADEV_XSTATS_H

#include <rdmadev_common.h>

RDMADEV_API_BEGIN

#define RDMADEV_XSTAT_NAME_MAX 56

struct rdmadev_xstat {
	char name[RDMADEV_XSTAT_NAME_MAX];
	uint64_t value;
};

/**
 * Each fills in up to n statistics and returns how many there are, so n = 0 asks for the count. An
 * object always gives the same names in the same order. A port's include the adapter's own
 * counters, which count for every process.
 */
int rdmadev_xstats(struct rdmadev *dev, struct rdmadev_xstat *xstats, unsigned int n);
int rdmadev_port_xstats(struct rdmadev *dev, uint8_t port, struct rdmadev_xstat *xstats,
			unsigned int n);
int rdmadev_cq_xstats(struct rdmadev_cq *cq, struct rdmadev_xstat *xstats, unsigned int n);
int rdmadev_qp_xstats(struct rdmadev_qp *qp, struct rdmadev_xstat *xstats, unsigned int n);

/**
 * Each calls `visit` for every open device, or every CQ or QP of one, oldest first. It stops at the
 * first result that is not 0, and returns that. No thread can destroy the objects meanwhile:
 * `visit` may query them and walk a device's queues, but must not create, destroy, open or close
 * anything.
 */
int rdmadev_walk(int (*visit)(struct rdmadev *dev, void *arg), void *arg);
int rdmadev_walk_cqs(struct rdmadev *dev, int (*visit)(struct rdmadev_cq *cq, void *arg),
		     void *arg);
int rdmadev_walk_qps(struct rdmadev *dev, int (*visit)(struct rdmadev_qp *qp, void *arg),
		     void *arg);

RDMADEV_API_END

#endif
