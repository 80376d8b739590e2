/* SPDX-License-Identifier: BSD-3-Clause */
/* Verbs boilerplate for programs that run on the fake kernel. Any failure ends the program. */
#ifndef RIG_H
#define RIG_H

#include <err.h>

#include <rdmadev_attach.h>

#include "adapter.h"
#include "cqe.h"
#include "wqe.h"

#define RIG_CHECK(condition)                                                                       \
	((condition) ? (void)0 : errx(1, "%s:%d: failed: %s", __FILE__, __LINE__, #condition))

#define RIG_QKEY 0x1234abcd

struct rig_device {
	const struct rig_model *model;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_ah *ah; /* To the device's own port. */
	struct ibv_mr *mr; /* Over `data`, with every access. */
	_Alignas(uint64_t) uint8_t data[4096];
};

void rig_open(struct rig_device *device, const char *model);
void rig_close(struct rig_device *device);

/* `slots` is a power of two. */
struct ibv_cq *rig_make_cq(struct rig_device *device, uint32_t slots);
struct ibv_srq *rig_make_srq(struct rig_device *device, uint32_t depth, uint32_t max_sge);

/* Creates a QP, and takes it to RTS with itself as its peer. */
struct ibv_qp *rig_make_qp(struct rig_device *device, struct ibv_qp_init_attr attr);

/* Takes a QP from RESET to RTS. `rnr_retry` is in the verbs' encoding. */
void rig_connect(struct ibv_qp *qp, uint32_t peer, uint8_t rnr_retry);

/* What rdmadev must be told in order to attach to these. */
struct rdmadev_ring rig_ring(const struct rig_cq *cq);
struct rdmadev_queue_geometry rig_queue_geometry(const struct rig_wq *wq);
struct rdmadev_qp_geometry rig_qp_geometry(const struct rig_qp *qp);

#endif
