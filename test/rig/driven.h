/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmadev's own drivers on the fake kernel. Any failure ends the program. */
#ifndef RIG_DRIVEN_H
#define RIG_DRIVEN_H

#include <stdio.h>

#include <rdmadev.h>
#include <rdmadev_verbs.h>

#include "rig.h"

#define RIG_MUST(call) ((call) == 0 ? (void)0 : errx(1, "%s: %s", #call, rdmadev_last_error()))

struct rig_driven {
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	struct rdmadev_ah *ah; /* To the device's own port. */
};

static inline void
rig_driven_open(struct rig_driven *driven, const char *driver, const char *model)
{
	struct rdmadev_port_info port;
	char devargs[64];

	snprintf(devargs, sizeof(devargs), "%s,name=%s", driver, model);
	RIG_MUST(rdmadev_open(devargs, &driven->dev));
	RIG_MUST(rdmadev_pd_create(driven->dev, &driven->pd));
	RIG_MUST(rdmadev_port_info(driven->dev, 1, &port));
	RIG_MUST(rdmadev_ah_create(driven->pd,
				   &(struct rdmadev_address){.gid = port.gid, .lid = port.lid},
				   &driven->ah));
}

static inline void
rig_driven_close(struct rig_driven *driven)
{
	RIG_MUST(rdmadev_ah_destroy(driven->ah));
	RIG_MUST(rdmadev_pd_destroy(driven->pd));
	RIG_MUST(rdmadev_close(driven->dev));
}

/* Creates a QP, and takes it to RTS with itself as its peer. */
static inline struct rdmadev_qp *
rig_driven_qp(const struct rig_driven *driven, const struct rdmadev_qp_attr *attr)
{
	struct rdmadev_endpoint self;
	struct rdmadev_qp *qp;

	RIG_MUST(rdmadev_qp_create(driven->pd, attr, &qp));
	if (attr->type != RDMADEV_QP_UD) {
		RIG_MUST(rdmadev_qp_endpoint(qp, &self));
		RIG_MUST(rdmadev_qp_connect(qp, &self));
	}
	return qp;
}

/* Destroys a QP, whatever it has outstanding. */
static inline void
rig_driven_discard(struct rdmadev_qp *qp)
{
	RIG_MUST(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD));
	RIG_MUST(rdmadev_qp_destroy(qp));
}

#endif
