/* SPDX-License-Identifier: BSD-3-Clause */
/* The two sides of the WQE comparison. */
#include <endian.h>

#include "wqe.h"

#define CQ_SLOTS 64

static struct {
	struct rig_driven device;
	struct rdmadev_cq *cq;
	struct rdmadev_srq *srq;
	struct rdmadev_qp *qp;
} ours;

static struct {
	struct rig_device device;
	struct ibv_qp *qp;
} theirs;

/* The rig gives the lowest free number, so the second side can get the one that the first had. */
static uint32_t our_qp_num;

static struct ibv_qp *
driver_open(const struct wqe_shape *shape)
{
	struct rdmadev_srq_attr srq = {.depth = WQE_DEPTH - 1, .max_sge = shape->max_sge};
	struct rdmadev_qp_attr attr = {
		.type = shape->type,
		.send_depth = WQE_DEPTH,
		.max_send_sge = shape->max_sge,
		.max_inline = shape->max_inline,
	};

	rig_driven_open(&ours.device, rig_model(shape->model)->format, shape->model);
	RIG_MUST(rdmadev_cq_create(ours.device.dev, &(struct rdmadev_cq_attr){.size = CQ_SLOTS - 1},
				   &ours.cq));
	ours.srq = NULL;
	if (shape->queue == WQE_SHARED) {
		RIG_MUST(rdmadev_srq_create(ours.device.pd, &srq, &ours.srq));
	} else {
		attr.recv_depth = WQE_DEPTH;
		attr.max_recv_sge = shape->max_sge;
	}
	attr.send_cq = attr.recv_cq = ours.cq;
	attr.srq = ours.srq;
	ours.qp = rig_driven_qp(&ours.device, &attr);
	our_qp_num = rdmadev_qp_num(ours.qp);
	return rdmadev_verbs_qp(ours.qp);
}

static void
driver_post(const struct wqe_shape *shape, struct rdmadev_send_wr *wr, uint16_t n)
{
	struct rdmadev_recv_wr receives[WQE_MAX_BURST];

	for (uint16_t i = 0; i < n; i++) {
		receives[i] = (struct rdmadev_recv_wr){wr[i].wr_id, wr[i].sge, wr[i].more,
						       wr[i].num_more};
		if (shape->type == RDMADEV_QP_UD)
			wr[i].ah = ours.device.ah;
	}
	if (shape->queue == WQE_SENDS)
		assert_int_equal(rdmadev_post_send_burst(ours.qp, wr, n), n);
	else if (shape->queue == WQE_RECEIVES)
		assert_int_equal(rdmadev_post_recv_burst(ours.qp, receives, n), n);
	else
		assert_int_equal(rdmadev_post_srq_burst(ours.srq, receives, n), n);
}

static uint64_t
driver_poll(void)
{
	struct rdmadev_wc wc[2];

	assert_int_equal(rdmadev_cq_poll_burst(ours.cq, wc, 2), 1);
	assert_int_equal(wc->status, RDMADEV_WC_SUCCESS);
	return wc->wr_id;
}

static void
driver_close(void)
{
	rig_driven_discard(ours.qp);
	RIG_MUST(rdmadev_srq_destroy(ours.srq));
	RIG_MUST(rdmadev_cq_destroy(ours.cq));
	rig_driven_close(&ours.device);
}

const struct wqe_poster wqe_driver = {driver_open, driver_post, driver_poll, driver_close};

/* Without these, libmlx5 sizes its ring for kinds of WQE that rdmadev does not post. */
static uint64_t
operations(enum rdmadev_qp_type type)
{
	uint64_t sends = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM;
	uint64_t writes = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM;

	if (type != RDMADEV_QP_RC)
		return type == RDMADEV_QP_UD ? sends : sends | writes;
	return sends | writes | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP;
}

static struct ibv_qp *
library_open(const struct wqe_shape *shape)
{
	static const enum ibv_qp_type types[] = {IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD};
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = types[shape->type],
		.cap = {WQE_DEPTH, WQE_DEPTH, shape->max_sge, shape->max_sge, shape->max_inline},
		.comp_mask = IBV_QP_INIT_ATTR_PD,
	};
	struct ibv_port_attr port;
	struct ibv_ah_attr address = {.port_num = 1, .grh.hop_limit = 64};

	rig_open(&theirs.device, shape->model);
	RIG_CHECK(ibv_query_port(theirs.device.context, 1, &port) == 0);
	RIG_CHECK(ibv_query_gid(theirs.device.context, 1, 0, &address.grh.dgid) == 0);
	address.dlid = port.lid;
	address.is_global = theirs.device.model->ethernet;
	RIG_CHECK(ibv_destroy_ah(theirs.device.ah) == 0);
	theirs.device.ah = ibv_create_ah(theirs.device.pd, &address);
	attr.pd = theirs.device.pd;
	attr.send_cq = attr.recv_cq = rig_make_cq(&theirs.device, CQ_SLOTS);
	if (shape->queue == WQE_SHARED)
		attr.srq = rig_make_srq(&theirs.device, WQE_DEPTH - 1, shape->max_sge);
	if (theirs.device.model->family == RIG_MLX5) {
		attr.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
		attr.send_ops_flags = operations(shape->type);
	}
	theirs.qp = ibv_create_qp_ex(theirs.device.context, &attr);
	RIG_CHECK(theirs.device.ah != NULL && theirs.qp != NULL);
	RIG_CHECK(theirs.qp->qp_num == our_qp_num);
	rig_connect(theirs.qp, theirs.qp->qp_num, 7);
	return theirs.qp;
}

/* Verbs leave the meaning of an empty entry to the adapter, so those are left out. */
static int
list_of(const struct rdmadev_send_wr *wr, struct ibv_sge *list)
{
	int count = 0;

	for (int i = 0; i <= wr->num_more; i++) {
		const struct rdmadev_sge *sge = i == 0 ? &wr->sge : &wr->more[i - 1];

		if (sge->length != 0)
			list[count++] = (struct ibv_sge){sge->addr, sge->length, sge->lkey};
	}
	return count;
}

static struct ibv_send_wr
send_of(const struct wqe_shape *shape, const struct rdmadev_send_wr *wr)
{
	struct ibv_send_wr send = {
		.wr_id = wr->wr_id, .opcode = wr->opcode, .send_flags = wr->flags};

	send.imm_data = send.opcode == IBV_WR_SEND_WITH_INV ? wr->imm : htobe32(wr->imm);
	if (shape->type == RDMADEV_QP_UD) {
		send.wr.ud.ah = theirs.device.ah;
		send.wr.ud.remote_qpn = wr->remote_qp_num;
		send.wr.ud.remote_qkey = wr->remote_qkey;
	} else if (rig_is_atomic(send.opcode)) {
		send.wr.atomic.remote_addr = wr->remote_addr;
		send.wr.atomic.rkey = wr->rkey;
		send.wr.atomic.compare_add = wr->compare_add;
		send.wr.atomic.swap = wr->swap;
	} else {
		send.wr.rdma.remote_addr = wr->remote_addr;
		send.wr.rdma.rkey = wr->rkey;
	}
	return send;
}

static void
library_post(const struct wqe_shape *shape, struct rdmadev_send_wr *wr, uint16_t n)
{
	struct ibv_sge lists[WQE_MAX_BURST][WQE_MAX_SGE];
	struct ibv_send_wr sends[WQE_MAX_BURST], *bad_send;
	struct ibv_recv_wr receives[WQE_MAX_BURST], *bad;

	for (uint16_t i = 0; i < n; i++) {
		sends[i] = send_of(shape, &wr[i]);
		sends[i].next = i + 1 < n ? &sends[i + 1] : NULL;
		sends[i].sg_list = lists[i];
		sends[i].num_sge = list_of(&wr[i], lists[i]);
		receives[i] = (struct ibv_recv_wr){wr[i].wr_id, i + 1 < n ? &receives[i + 1] : NULL,
						   lists[i], sends[i].num_sge};
	}
	if (shape->queue == WQE_SENDS)
		assert_int_equal(ibv_post_send(theirs.qp, sends, &bad_send), 0);
	else if (shape->queue == WQE_RECEIVES)
		assert_int_equal(ibv_post_recv(theirs.qp, receives, &bad), 0);
	else
		assert_int_equal(ibv_post_srq_recv(theirs.qp->srq, receives, &bad), 0);
}

static uint64_t
library_poll(void)
{
	struct ibv_wc wc[2];

	assert_int_equal(ibv_poll_cq(theirs.qp->send_cq, 2, wc), 1);
	assert_int_equal(wc->status, IBV_WC_SUCCESS);
	return wc->wr_id;
}

static void
library_close(void)
{
	struct ibv_srq *srq = theirs.qp->srq;
	struct ibv_cq *cq = theirs.qp->send_cq;

	RIG_CHECK(ibv_destroy_qp(theirs.qp) == 0 && ibv_destroy_cq(cq) == 0);
	RIG_CHECK(srq == NULL || ibv_destroy_srq(srq) == 0);
	rig_close(&theirs.device);
}

const struct wqe_poster wqe_library = {library_open, library_post, library_poll, library_close};
