/* SPDX-License-Identifier: BSD-3-Clause */
/* An adapter's queue pairs, from creation to destruction. */
#include <stdio.h>

#include <rte_malloc.h>

#include "net/verbs/verbs.h"

/* Verbs want a CQ for an unused direction too. Nothing is posted there, so any will do. */
static struct ibv_cq *
cq_handle(const struct rdmadev_qp *qp, const struct rdmadev_cq *own, const struct rdmadev_cq *other)
{
	if (own != NULL)
		return own->priv;
	return other != NULL ? other->priv : rdv_verbs_of(qp->dev)->idle_cq;
}

static int
create_handle(struct rdmadev_qp *qp)
{
	static const enum ibv_qp_type types[] = {
		[RDMADEV_QP_RC] = IBV_QPT_RC,
		[RDMADEV_QP_UC] = IBV_QPT_UC,
		[RDMADEV_QP_UD] = IBV_QPT_UD,
	};
	const struct rdv_verbs *verbs = rdv_verbs_of(qp->dev);
	const struct rdmadev_qp_attr *attr = &qp->attr;
	struct rdv_verbs_qp *own = qp->priv;
	struct ibv_qp_init_attr_ex init = {
		.qp_context = qp,
		.qp_type = types[attr->type],
		.send_cq = cq_handle(qp, attr->send_cq, attr->recv_cq),
		.recv_cq = cq_handle(qp, attr->recv_cq, attr->send_cq),
		.cap.max_send_wr = RTE_MAX(attr->send_depth, 1u),
		.cap.max_send_sge = RTE_MAX(attr->max_send_sge, 1),
		.cap.max_inline_data = attr->max_inline,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = qp->pd->priv,
	};
	char action[128];

	if (attr->srq != NULL) {
		init.srq = ((const struct rdv_verbs_srq *)attr->srq->priv)->handle;
	} else {
		init.cap.max_recv_wr = RTE_MAX(attr->recv_depth, 1u);
		init.cap.max_recv_sge = RTE_MAX(attr->max_recv_sge, 1);
	}
	/* Their product is limited too, so name all three. */
	snprintf(action, sizeof(action),
		 "create a QP for %u sends of %u scatter entries or %u inline bytes",
		 attr->send_depth, attr->max_send_sge, attr->max_inline);
	own->handle = verbs->path->create_qp != NULL ? verbs->path->create_qp(qp, &init)
						     : ibv_create_qp_ex(verbs->context, &init);
	return own->handle != NULL ? 0 : rdv_verbs_fail(qp->dev, action, errno);
}

static int
modify(struct rdmadev_qp *qp, struct ibv_qp_attr *attr, int mask, const char *action)
{
	const struct rdv_verbs_qp *own = qp->priv;
	int error = ibv_modify_qp(own->handle, attr, mask | IBV_QP_STATE);

	return error == 0 ? 0 : rdv_verbs_fail(qp->dev, action, error);
}

static int
enter_init(struct rdmadev_qp *qp)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = qp->attr.port,
		.pkey_index = qp->attr.pkey_index,
		.qkey = qp->attr.qkey,
		.qp_access_flags = rdv_verbs_remote_access(qp->attr.access),
	};
	int by_type = qp->attr.type == RDMADEV_QP_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;

	return modify(qp, &attr, IBV_QP_PORT | IBV_QP_PKEY_INDEX | by_type,
		      "give a QP its port and keys");
}

static int
enter_rtr(struct rdmadev_qp *qp, const struct rdmadev_qp_params *params)
{
	struct rdv_verbs_qp *own = qp->priv;
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTR};
	int mask = 0;
	int ret;

	if (qp->attr.type != RDMADEV_QP_UD) {
		ret = rdv_verbs_address(qp->dev, &params->address, &attr.ah_attr);
		if (ret != 0)
			return ret;
		attr.path_mtu = IBV_MTU_256 + rte_log2_u32(params->mtu / 256);
		attr.dest_qp_num = params->remote_qp_num;
		attr.rq_psn = params->recv_psn;
		mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	}
	if (qp->attr.type == RDMADEV_QP_RC) {
		attr.max_dest_rd_atomic = params->responder_reads;
		attr.min_rnr_timer = params->rnr_timer;
		mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	}
	ret = modify(qp, &attr, mask, "make a QP ready to receive");
	own->receiving = ret == 0;
	return ret;
}

static int
enter_rts(struct rdmadev_qp *qp, const struct rdmadev_qp_params *params)
{
	struct ibv_qp_attr attr = {.qp_state = IBV_QPS_RTS, .sq_psn = params->send_psn};
	int mask = IBV_QP_SQ_PSN;

	if (qp->attr.type == RDMADEV_QP_RC) {
		attr.timeout = params->ack_timeout;
		attr.retry_cnt = params->retries;
		attr.rnr_retry = params->rnr_retries;
		attr.max_rd_atomic = params->initiator_reads;
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	}
	return modify(qp, &attr, mask, "make a QP ready to send");
}

int
rdv_verbs_qp_create(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry)
{
	const struct rdv_verbs_path *path = rdv_verbs_of(qp->dev)->path;
	struct rdv_verbs_qp *own = rdv_alloc("a QP", path->qp_size, 0, qp->dev->info.socket_id);
	int ret;

	if (own == NULL)
		return -ENOMEM;
	qp->priv = own;
	ret = create_handle(qp);
	if (ret == 0)
		ret = enter_init(qp);
	if (ret == 0) {
		geometry->qp_num = own->handle->qp_num;
		ret = path->adopt_qp(qp, geometry);
	}
	if (ret != 0)
		rdv_verbs_qp_destroy(qp);
	return ret;
}

/*
 * Moves the adapter's QP to the error state. Threads that race both ask, so that neither goes on
 * before it is done. It fails only if the QP has stopped anyway: it was reset, or the adapter is
 * gone.
 */
static void
stop(struct rdmadev_qp *qp)
{
	struct rdv_verbs_qp *own = qp->priv;

	if (__atomic_load_n(&own->stopped, __ATOMIC_ACQUIRE))
		return;
	ibv_modify_qp(own->handle, &(struct ibv_qp_attr){.qp_state = IBV_QPS_ERR}, IBV_QP_STATE);
	__atomic_store_n(&own->stopped, true, __ATOMIC_RELEASE);
}

static void
mute(struct rdmadev_qp *qp)
{
	struct rdv_verbs_qp *own = qp->priv;

	if (!__atomic_load_n(&own->muted, __ATOMIC_ACQUIRE))
		rdv_verbs_of(qp->dev)->path->mute_qp(qp);
	__atomic_store_n(&own->muted, true, __ATOMIC_RELEASE);
}

void
rdv_verbs_qp_abort(struct rdmadev_qp *qp)
{
	rdv_qp_failed(qp);
	stop(qp);
	mute(qp);
	rdv_qp_flush(qp);
}

/* After a failed send, an adapter keeps the receive queue of a UC or UD QP running. */
void
rdv_verbs_qp_failed(struct rdmadev_qp *qp)
{
	if (!rdv_verbs_of(qp->dev)->path->trusted_flush)
		rdv_verbs_qp_abort(qp);
	else if (qp->attr.type != RDMADEV_QP_RC)
		stop(qp);
}

int
rdv_verbs_qp_modify(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
		    const struct rdmadev_qp_params *params)
{
	if (state == RDMADEV_QP_RTR)
		return enter_rtr(qp, params);
	if (state == RDMADEV_QP_RTS)
		return enter_rts(qp, params);
	if (rdv_verbs_of(qp->dev)->path->trusted_flush)
		stop(qp);
	else
		rdv_verbs_qp_abort(qp);
	return 0;
}

/* Some kernel drivers give the PSNs that the QP was started with, not the present ones. */
void
rdv_verbs_qp_status(struct rdmadev_qp *qp, struct rdmadev_qp_status *status)
{
	const struct rdv_verbs_qp *own = qp->priv;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (ibv_query_qp(own->handle, &attr, IBV_QP_SQ_PSN | IBV_QP_RQ_PSN, &init) != 0)
		return;
	status->has_psns = true;
	status->send_psn = attr.sq_psn & RDMADEV_PSN_MAX;
	status->recv_psn = attr.rq_psn & RDMADEV_PSN_MAX;
}

void
rdv_verbs_qp_silence(struct rdmadev_qp *qp)
{
	const struct rdv_verbs_qp *own = qp->priv;

	stop(qp);
	if (qp->attr.srq != NULL && own->receiving)
		rdv_verbs_await_last_wqe(qp);
	mute(qp);
}

void
rdv_verbs_qp_destroy(struct rdmadev_qp *qp)
{
	const struct rdv_verbs_path *path = rdv_verbs_of(qp->dev)->path;
	struct rdv_verbs_qp *own = qp->priv;

	if (path->forget_qp != NULL)
		path->forget_qp(qp);
	if (own->handle != NULL)
		rdv_verbs_destroyed(qp->dev, "a QP", ibv_destroy_qp(own->handle));
	rte_free(own);
}
