/* SPDX-License-Identifier: BSD-3-Clause */
#include <string.h>

#include "rig.h"

#define ALL_ACCESS                                                                                 \
	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |               \
	 IBV_ACCESS_REMOTE_ATOMIC)

static struct ibv_ah_attr
own_address(struct ibv_context *context, const struct rig_model *model)
{
	struct ibv_ah_attr address = {.dlid = 1, .port_num = 1, .is_global = model->ethernet};

	RIG_CHECK(ibv_query_gid(context, 1, 0, &address.grh.dgid) == 0);
	return address;
}

void
rig_open(struct rig_device *device, const char *model)
{
	struct ibv_device **list = ibv_get_device_list(NULL);
	struct ibv_ah_attr address;

	RIG_CHECK(list != NULL);
	memset(device, 0, sizeof(*device));
	for (struct ibv_device **each = list; *each != NULL; each++)
		if (strcmp(ibv_get_device_name(*each), model) == 0)
			device->context = ibv_open_device(*each);
	ibv_free_device_list(list);
	if (device->context == NULL)
		errx(1, "cannot open %s: is its library (ibverbs-providers) installed?", model);
	device->model = rig_model(model);
	device->pd = ibv_alloc_pd(device->context);
	RIG_CHECK(device->pd != NULL);
	address = own_address(device->context, device->model);
	device->ah = ibv_create_ah(device->pd, &address);
	device->mr = ibv_reg_mr(device->pd, device->data, sizeof(device->data), ALL_ACCESS);
	RIG_CHECK(device->ah != NULL && device->mr != NULL);
}

void
rig_close(struct rig_device *device)
{
	RIG_CHECK(ibv_dereg_mr(device->mr) == 0);
	RIG_CHECK(ibv_destroy_ah(device->ah) == 0);
	RIG_CHECK(ibv_dealloc_pd(device->pd) == 0);
	RIG_CHECK(ibv_close_device(device->context) == 0);
}

struct ibv_cq *
rig_make_cq(struct rig_device *device, uint32_t slots)
{
	struct ibv_cq *cq = ibv_create_cq(device->context, (int)slots - 1, NULL, NULL, 0);

	RIG_CHECK(cq != NULL && rig_cq(cq->handle)->slots == slots);
	return cq;
}

struct ibv_srq *
rig_make_srq(struct rig_device *device, uint32_t depth, uint32_t max_sge)
{
	struct ibv_srq_init_attr attr = {.attr = {.max_wr = depth, .max_sge = max_sge}};
	struct ibv_srq *srq = ibv_create_srq(device->pd, &attr);

	RIG_CHECK(srq != NULL);
	return srq;
}

struct ibv_qp *
rig_make_qp(struct rig_device *device, struct ibv_qp_init_attr attr)
{
	struct ibv_qp *qp = ibv_create_qp(device->pd, &attr);

	RIG_CHECK(qp != NULL);
	rig_connect(qp, qp->qp_num, 7);
	return qp;
}

void
rig_connect(struct ibv_qp *qp, uint32_t peer, uint8_t rnr_retry)
{
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.qkey = RIG_QKEY,
		.qp_access_flags = ALL_ACCESS,
		.path_mtu = IBV_MTU_1024,
		.ah_attr = own_address(qp->context, rig_qp(qp->handle)->object.model),
		.dest_qp_num = peer,
		.max_rd_atomic = 1,
		.max_dest_rd_atomic = 1,
		.timeout = 8,
		.retry_cnt = 1,
		.rnr_retry = rnr_retry,
	};
	int init = IBV_QP_PKEY_INDEX | IBV_QP_PORT, receive = 0, send = IBV_QP_SQ_PSN;

	init |= qp->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	if (qp->qp_type != IBV_QPT_UD)
		receive |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (qp->qp_type == IBV_QPT_RC) {
		receive |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
		send |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	}
	attr.qp_state = IBV_QPS_INIT;
	RIG_CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | init) == 0);
	attr.qp_state = IBV_QPS_RTR;
	RIG_CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | receive) == 0);
	attr.qp_state = IBV_QPS_RTS;
	RIG_CHECK(ibv_modify_qp(qp, &attr, IBV_QP_STATE | send) == 0);
}

struct rdmadev_ring
rig_ring(const struct rig_cq *cq)
{
	const struct rig_model *model = cq->object.model;
	struct rdmadev_ring ring = {
		.format = model->format,
		.slots = cq->slots,
		.slot_size = cq->slot_size,
		.base = cq->ring,
		.consumer_index = cq->produced,
		.cq_number = cq->number,
		.doorbell = cq->doorbell,
		.arm_record = cq->arm_record,
		.arm_register = cq->arm_register,
	};

	if (model->user_index)
		ring.flags |= RDMADEV_RING_USER_INDEX;
	if (model->family == RIG_OCRDMA && !model->phase_change)
		ring.flags |= RDMADEV_RING_CLEAR_VALID;
	if (model->family == RIG_MLX4 && model->ethernet)
		ring.flags |= RDMADEV_RING_ETHERNET;
	return ring;
}

struct rdmadev_queue_geometry
rig_queue_geometry(const struct rig_wq *wq)
{
	return (struct rdmadev_queue_geometry){
		.slots = wq->slots,
		.stride = wq->stride,
		.offset = wq->offset,
		.wqes = wq->wqes,
	};
}

struct rdmadev_qp_geometry
rig_qp_geometry(const struct rig_qp *qp)
{
	return (struct rdmadev_qp_geometry){
		.qp_num = qp->number,
		.user_index = qp->user_index,
		.send = rig_queue_geometry(&qp->sq),
		.recv = rig_queue_geometry(&qp->rq),
	};
}
