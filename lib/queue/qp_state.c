/* SPDX-License-Identifier: BSD-3-Clause */
/* Moving a QP through its states. */
#include <string.h>

#include "queue/cq.h"
#include "queue/qp.h"

#define MIN_MTU 256u
#define MAX_MTU 4096u

void
rdv_qp_advance(struct rdmadev_qp *qp, enum rdmadev_qp_state state)
{
	enum rdmadev_qp_state old = rdv_qp_state(qp);

	while (old < state && !__atomic_compare_exchange_n(&qp->state, &old, state, true,
							   __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
}

void
rdv_qp_failed(struct rdmadev_qp *qp)
{
	rdv_wq_refuse(&qp->sq, EPIPE);
	rdv_wq_refuse(&qp->rq, EPIPE);
	rdv_qp_advance(qp, RDMADEV_QP_ERROR);
}

static int
check_on_device(const struct rdmadev_qp *qp)
{
	if (qp == NULL)
		return rdv_fail(EINVAL, "no QP was given");
	if (qp->pd == NULL)
		return rdv_fail(ENOTSUP, "an attached QP's state is its owner's business");
	return rdv_device_check(qp->dev);
}

/* Each state reads only its own half of the parameters. */
static void
remember(struct rdmadev_qp_params *kept, enum rdmadev_qp_state state,
	 const struct rdmadev_qp_params *params)
{
	const size_t half = offsetof(struct rdmadev_qp_params, send_psn);

	if (state == RDMADEV_QP_RTR)
		memcpy(kept, params, half);
	else
		memcpy((char *)kept + half, (const char *)params + half, sizeof(*kept) - half);
}

static int
step(struct rdmadev_qp *qp, enum rdmadev_qp_state state, const struct rdmadev_qp_params *params)
{
	int ret = qp->dev->ops->qp_modify(qp, state, params);

	if (ret != 0)
		return ret;
	if (state == RDMADEV_QP_ERROR)
		rdv_qp_failed(qp);
	else
		remember(&qp->params, state, params);
	rdv_qp_advance(qp, state);
	if (state == RDMADEV_QP_RTS)
		rdv_wq_refuse(&qp->sq, 0);
	return 0;
}

int
rdv_qp_start_datagram(struct rdmadev_qp *qp)
{
	struct rdmadev_qp_params params = {.send_psn = qp->first_psn};
	struct rdmadev_port_info port;
	int ret = rdmadev_port_info(qp->dev, qp->attr.port, &port);

	if (ret != 0)
		return ret;
	params.mtu = port.mtu;
	qp->send_limits.max_length = port.mtu;
	ret = step(qp, RDMADEV_QP_RTR, &params);
	return ret != 0 ? ret : step(qp, RDMADEV_QP_RTS, &params);
}

static int
check_receiving(struct rdmadev_qp *qp, struct rdmadev_qp_params *params)
{
	int ret;

	if (params->mtu < MIN_MTU || params->mtu > MAX_MTU || !rte_is_power_of_2(params->mtu))
		return rdv_fail(EINVAL, "the MTU is %u; it must be 256, 512, 1024, 2048 or 4096",
				params->mtu);
	if (params->address.port == 0)
		params->address.port = qp->attr.port;
	ret = rdv_check_range("remote_qp_num", params->remote_qp_num, 0, RDMADEV_QP_NUM_MAX);
	if (ret == 0)
		ret = rdv_check_range("the receive PSN", params->recv_psn, 0, RDMADEV_PSN_MAX);
	if (ret == 0)
		ret = rdv_check_range("responder_reads", params->responder_reads, 0,
				      qp->dev->info.max_reads);
	if (ret == 0)
		ret = rdv_check_range("rnr_timer", params->rnr_timer, 0, RDV_MAX_TIMER_CODE);
	return ret != 0 ? ret : rdv_address_complete(qp->dev, &params->address);
}

static int
check_sending(const struct rdmadev_qp *qp, const struct rdmadev_qp_params *params)
{
	int ret = rdv_check_range("the send PSN", params->send_psn, 0, RDMADEV_PSN_MAX);

	if (ret == 0)
		ret = rdv_check_range("initiator_reads", params->initiator_reads, 0,
				      qp->dev->info.max_reads);
	if (ret == 0)
		ret = rdv_check_range("ack_timeout", params->ack_timeout, 0, RDV_MAX_TIMER_CODE);
	if (ret == 0)
		ret = rdv_check_range("retries", params->retries, 0, RDV_MAX_RETRIES);
	return ret != 0 ? ret
			: rdv_check_range("rnr_retries", params->rnr_retries, 0, RDV_MAX_RETRIES);
}

static int
modify(struct rdmadev_qp *qp, enum rdmadev_qp_state to, const struct rdmadev_qp_params *given)
{
	enum rdmadev_qp_state from = rdv_qp_state(qp);
	struct rdmadev_qp_params params;
	int ret = 0;

	/* A QP can fail by itself at any time, so asking for that twice is no mistake. */
	if (to == RDMADEV_QP_ERROR && from <= RDMADEV_QP_ERROR)
		return step(qp, to, NULL);
	if (to <= from || to > RDMADEV_QP_ERROR)
		return rdv_fail(EINVAL,
				"QP %u cannot go from %s to %s; a QP moves on through INIT, RTR, "
				"RTS and ERROR",
				qp->attr.qp_num, rdmadev_qp_state_name(from),
				rdmadev_qp_state_name(to));
	if (given == NULL)
		return rdv_fail(EINVAL, "the state %s needs parameters", rdmadev_qp_state_name(to));
	params = *given;
	if (from == RDMADEV_QP_INIT)
		ret = check_receiving(qp, &params);
	if (ret == 0 && to == RDMADEV_QP_RTS)
		ret = check_sending(qp, &params);
	while (ret == 0 && from < to)
		ret = step(qp, ++from, &params);
	return ret;
}

int
rdmadev_qp_modify(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
		  const struct rdmadev_qp_params *params)
{
	int ret = check_on_device(qp);

	if (ret != 0)
		return ret;
	rdv_device_lock(qp->dev);
	ret = modify(qp, state, params);
	rdv_device_unlock(qp->dev);
	return ret;
}

int
rdmadev_qp_endpoint(struct rdmadev_qp *qp, struct rdmadev_endpoint *local)
{
	struct rdmadev_port_info port;
	int ret = local != NULL ? check_on_device(qp) : rdv_fail(EINVAL, "no endpoint was given");

	if (ret == 0)
		ret = rdmadev_port_info(qp->dev, qp->attr.port, &port);
	if (ret != 0)
		return ret;
	*local = (struct rdmadev_endpoint){
		.gid = port.gid,
		.qp_num = qp->attr.qp_num,
		.psn = qp->first_psn,
		.lid = port.lid,
		.mtu = port.mtu,
		.max_reads = qp->dev->info.max_reads,
	};
	return 0;
}

int
rdmadev_qp_default_params(struct rdmadev_qp *qp, const struct rdmadev_endpoint *peer,
			  struct rdmadev_qp_params *params)
{
	struct rdmadev_endpoint local;
	int ret;

	if (peer == NULL || params == NULL)
		return rdv_fail(EINVAL, "connecting a QP needs its peer's endpoint");
	ret = rdmadev_qp_endpoint(qp, &local);
	if (ret != 0)
		return ret;
	*params = (struct rdmadev_qp_params){
		.address = {.gid = peer->gid, .lid = peer->lid, .port = qp->attr.port},
		.remote_qp_num = peer->qp_num,
		.recv_psn = peer->psn,
		.mtu = RTE_MIN(local.mtu, peer->mtu),
		.responder_reads = (uint8_t)local.max_reads,
		.rnr_timer = RDV_DEFAULT_RNR_TIMER,
		.send_psn = local.psn,
		.initiator_reads = (uint8_t)RTE_MIN(local.max_reads, peer->max_reads),
		.ack_timeout = RDV_DEFAULT_ACK_TIMEOUT,
		.retries = RDV_MAX_RETRIES,
		.rnr_retries = RDV_MAX_RETRIES,
	};
	return 0;
}

int
rdmadev_qp_connect(struct rdmadev_qp *qp, const struct rdmadev_endpoint *peer)
{
	struct rdmadev_qp_params params;
	int ret = rdmadev_qp_default_params(qp, peer, &params);

	return ret != 0 ? ret : rdmadev_qp_modify(qp, RDMADEV_QP_RTS, &params);
}

static int
check_fault(const struct rdmadev_qp *qp, const struct rdmadev_fault *fault)
{
	const struct rdmadev_cq *cq = fault->recv ? qp->rq.cq : qp->sq.cq;
	int ret = rdv_device_require(qp->dev, RDMADEV_CAP_FAULT_INJECTION, "fault injection");

	if (ret == 0)
		ret = rdv_check_range("a fault's status", fault->status, 1,
				      RDMADEV_WC_STATUS_COUNT - 1);
	if (ret != 0)
		return ret;
	if (cq == NULL)
		return rdv_fail(EINVAL, "QP %u has no such queue to fail", qp->attr.qp_num);
	if (!cq->format->carries_status(fault->status,
					fault->recv && qp->attr.type == RDMADEV_QP_UD))
		return rdv_fail(ENOTSUP, "%s CQEs cannot carry the status \"%s\"", cq->format->name,
				rdmadev_wc_status_name(fault->status));
	return 0;
}

int
rdmadev_qp_inject_fault(struct rdmadev_qp *qp, const struct rdmadev_fault *fault)
{
	int ret = fault != NULL ? check_on_device(qp) : rdv_fail(EINVAL, "no fault was given");

	if (ret == 0)
		ret = check_fault(qp, fault);
	if (ret != 0)
		return ret;
	rdv_device_lock(qp->dev);
	ret = qp->dev->ops->qp_inject_fault(qp, fault);
	rdv_device_unlock(qp->dev);
	return ret;
}
