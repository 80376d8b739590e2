/* SPDX-License-Identifier: BSD-3-Clause */
#include <rdmadev_verbs.h>

#include "net/verbs/verbs.h"

static bool
is_adapter(const struct rdmadev *dev)
{
	return dev->ops == &rdv_verbs_ops;
}

struct ibv_context *
rdmadev_verbs_context(const struct rdmadev *dev)
{
	return is_adapter(dev) ? rdv_verbs_of(dev)->context : NULL;
}

struct ibv_pd *
rdmadev_verbs_pd(const struct rdmadev_pd *pd)
{
	return is_adapter(pd->dev) ? pd->priv : NULL;
}

struct ibv_ah *
rdmadev_verbs_ah(const struct rdmadev_ah *ah)
{
	return is_adapter(ah->pd->dev) ? ((const struct rdv_verbs_ah *)ah->priv)->handle : NULL;
}

struct ibv_cq *
rdmadev_verbs_cq(const struct rdmadev_cq *cq)
{
	return is_adapter(cq->dev) ? cq->priv : NULL;
}

struct ibv_qp *
rdmadev_verbs_qp(const struct rdmadev_qp *qp)
{
	return is_adapter(qp->dev) ? ((const struct rdv_verbs_qp *)qp->priv)->handle : NULL;
}

struct ibv_srq *
rdmadev_verbs_srq(const struct rdmadev_srq *srq)
{
	return is_adapter(srq->dev) ? ((const struct rdv_verbs_srq *)srq->priv)->handle : NULL;
}

struct ibv_mr *
rdmadev_verbs_mr(const struct rdmadev_mr *mr, const void *addr)
{
	const struct rdv_mr_range *range = rdv_mr_find(mr, addr);

	return range != NULL && is_adapter(mr->pd->dev) ? range->priv : NULL;
}
