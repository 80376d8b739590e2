/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The libibverbs handles behind an adapter's objects. Installed only if the library was built with
 * libibverbs. Each call returns NULL for an object of another kind of device.
 *
 * The handles stay the library's. You may query them, join a UD QP to multicast groups, and
 * register memory in a PD. Never post to, poll, arm, resize, modify or destroy them, create a CQ,
 * QP or SRQ on the context, or read its asynchronous events.
 */
#ifndef RDMADEV_VERBS_H
#define RDMADEV_VERBS_H

#include <rdmadev_common.h>

RDMADEV_API_BEGIN

struct ibv_context *rdmadev_verbs_context(const struct rdmadev *dev);
struct ibv_pd *rdmadev_verbs_pd(const struct rdmadev_pd *pd);
struct ibv_ah *rdmadev_verbs_ah(const struct rdmadev_ah *ah);
struct ibv_cq *rdmadev_verbs_cq(const struct rdmadev_cq *cq);
struct ibv_qp *rdmadev_verbs_qp(const struct rdmadev_qp *qp);
struct ibv_srq *rdmadev_verbs_srq(const struct rdmadev_srq *srq);

/** The registration that covers an address; NULL outside the region. */
struct ibv_mr *rdmadev_verbs_mr(const struct rdmadev_mr *mr, const void *addr);

RDMADEV_API_END

#endif
