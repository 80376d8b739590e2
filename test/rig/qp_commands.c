/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Commands on queue pairs and shared receive queues. A request does not say everything about the
 * layout of a queue: the rest follows the rules that each library and its kernel driver share.
 */
#include <errno.h>
#include <string.h>

#include <rdma/mlx4-abi.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mthca-abi.h>
#include <rdma/ocrdma-abi.h>
#include <rte_bitops.h>
#include <rte_common.h>

#include "internal.h"

#define MELLANOX_FIRST_QP 0x0a0000 /* A multiple of RIG_MAX_OBJECTS. */
#define MLX4_XRC_QP (1u << 23)
#define OCRDMA_MAX_QPS 2048
#define FIRST_SRQ_NUMBER 0x030200

#define OCRDMA_SQ_REGISTER 0x60
#define OCRDMA_RQ_REGISTER 0xe0
#define OCRDMA_COUNT_SHIFT 16

static uint32_t
wq_bytes(const struct rig_wq *wq)
{
	return wq->slots * wq->stride;
}

static void
wq_place(struct rig_wq *wq, void *buffer, uint32_t offset)
{
	wq->wqes = (uint8_t *)buffer + offset;
	wq->offset = offset;
}

/* The stride of a WQE that has a link before its scatter entries. */
static uint32_t
linked_stride(uint32_t entries, uint32_t least)
{
	return RTE_MAX(rte_align32pow2((1 + entries) * RIG_SEGMENT_BYTES), least);
}

/* ocrdma keeps one slot empty, and maps a queue as one large "page". Returns its offset, or 0. */
static uint64_t
ocrdma_wq(struct rig_context *context, struct rig_wq *wq, uint32_t depth, uint32_t stride)
{
	uint64_t offset;

	*wq = (struct rig_wq){.slots = rte_align32pow2(depth + 1), .stride = stride};
	offset = rig_memory_reserve(context, wq_bytes(wq));
	wq->wqes = context->memory + offset;
	return offset;
}

static void
lay_out_mlx5(struct rig_qp *qp, const struct mlx5_ib_create_qp *request,
	     struct mlx5_ib_create_qp_resp *response)
{
	qp->user_index = request->uidx;
	qp->scatter_to_cqe = request->flags & MLX5_QP_FLAG_SCATTER_CQE;
	qp->scatter_replies = qp->signal_all || (request->flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE);
	qp->sq = (struct rig_wq){.slots = request->sq_wqe_count, .stride = 64};
	qp->rq = (struct rig_wq){.slots = request->rq_wqe_count,
				 .stride = 1u << request->rq_wqe_shift};
	wq_place(&qp->rq, rig_pointer(request->buf_addr), 0);
	wq_place(&qp->sq, rig_pointer(request->buf_addr), wq_bytes(&qp->rq));
	qp->rq.record = rig_pointer(request->db_addr);
	qp->sq.record = qp->rq.record + 1;
	response->bfreg_index = 1; /* Register 0 has no BlueFlame buffer. */
}

static void
lay_out_mlx4(struct rig_qp *qp, const struct ib_uverbs_ex_create_qp *in,
	     const struct mlx4_ib_create_qp *request)
{
	bool rq_first;

	qp->sq.slots = 1u << request->log_sq_bb_count;
	qp->sq.stride = 1u << request->log_sq_stride;
	qp->rq.slots = rte_align32pow2(in->max_recv_wr);
	qp->rq.stride = rte_align32pow2(RTE_MAX(in->max_recv_sge, 1u)) * RIG_SEGMENT_BYTES;
	qp->rq.record = rig_pointer(request->db_addr);
	rq_first = qp->rq.stride > qp->sq.stride;
	wq_place(&qp->rq, rig_pointer(request->buf_addr), rq_first ? 0 : wq_bytes(&qp->sq));
	wq_place(&qp->sq, rig_pointer(request->buf_addr), rq_first ? wq_bytes(&qp->rq) : 0);
}

/* The send stride is the one that accounts for the buffer's length. */
static int
lay_out_mthca(struct rig_qp *qp, const struct ib_uverbs_ex_create_qp *in,
	      const struct mthca_create_qp *request)
{
	const struct rig_mr *buffer = rig_mr_by_key(request->lkey);
	bool rounded = qp->object.model->mem_free;

	qp->sq.slots = rounded ? rte_align32pow2(in->max_send_wr) : in->max_send_wr;
	qp->rq.slots = rounded ? rte_align32pow2(in->max_recv_wr) : in->max_recv_wr;
	qp->rq.stride = linked_stride(in->max_recv_sge, 64);
	wq_place(&qp->rq, buffer->start, 0);
	for (qp->sq.stride = 64; qp->sq.stride <= RIG_PAGE; qp->sq.stride *= 2) {
		wq_place(&qp->sq, buffer->start, rig_round_up(wq_bytes(&qp->rq), qp->sq.stride));
		if (qp->sq.offset + wq_bytes(&qp->sq) == buffer->region.length)
			return 0;
	}
	return EINVAL;
}

static int
lay_out_ocrdma(struct rig_qp *qp, const struct ib_uverbs_ex_create_qp *in,
	       struct ocrdma_create_qp_uresp *response)
{
	uint64_t sq = ocrdma_wq(qp->object.context, &qp->sq, in->max_send_wr, OCRDMA_WQE_BYTES);
	uint64_t rq = ocrdma_wq(qp->object.context, &qp->rq, in->max_recv_wr, OCRDMA_RQE_BYTES);

	qp->number = qp->object.handle;
	*response = (struct ocrdma_create_qp_uresp){
		.qp_id = qp->number,
		.sq_dbid = qp->number,
		.rq_dbid = qp->number,
		.num_wqe_allocated = qp->sq.slots,
		.num_rqe_allocated = qp->rq.slots,
		.num_sq_pages = 1,
		.num_rq_pages = 1,
		.sq_page_size = rig_round_up(wq_bytes(&qp->sq), RIG_PAGE),
		.rq_page_size = rig_round_up(wq_bytes(&qp->rq), RIG_PAGE),
		.sq_page_addr = {sq},
		.rq_page_addr = {rq},
		.db_page_size = RIG_PAGE,
		.db_sq_offset = OCRDMA_SQ_REGISTER,
		.db_rq_offset = OCRDMA_RQ_REGISTER,
		.db_shift = OCRDMA_COUNT_SHIFT,
	};
	return sq != 0 && rq != 0 && qp->number < OCRDMA_MAX_QPS ? 0 : ENOMEM;
}

static int
lay_out(struct rig_qp *qp, const struct ib_uverbs_ex_create_qp *in, const void *request,
	void *response)
{
	/* An XRC target has no queues of its own. */
	if (qp->type == IBV_QPT_XRC_RECV) {
		qp->number |= MLX4_XRC_QP;
		return 0;
	}
	qp->send_cq = rig_cq(in->send_cq_handle);
	qp->recv_cq = rig_cq(in->recv_cq_handle);
	qp->srq = in->is_srq ? rig_srq(in->srq_handle) : NULL;
	switch (qp->object.model->family) {
	case RIG_MLX5:
		lay_out_mlx5(qp, request, response);
		return 0;
	case RIG_MLX4:
		lay_out_mlx4(qp, in, request);
		return 0;
	case RIG_MTHCA:
		return lay_out_mthca(qp, in, request);
	case RIG_OCRDMA:
		return lay_out_ocrdma(qp, in, response);
	}
	return EINVAL;
}

static int
create_qp(const struct rig_command *command, const struct ib_uverbs_ex_create_qp *in,
	  const void *request, void *response)
{
	struct ib_uverbs_create_qp_resp *out = command->out;
	struct rig_qp *qp = rig_object_new(command->context, RIG_QP, sizeof(*qp));
	enum rig_family family = command->model->family;
	int error;

	if (qp == NULL)
		return ENOMEM;
	qp->object.pd = in->pd_handle;
	qp->object.user_handle = in->user_handle;
	qp->number = MELLANOX_FIRST_QP + qp->object.handle;
	qp->type = in->qp_type;
	qp->signal_all = in->sq_sig_all;
	error = lay_out(qp, in, request, response);
	if (error != 0) {
		rig_object_free(RIG_QP, qp->object.handle);
		return error;
	}
	/* libmlx4 and libmthca adopt these as ring sizes, so they must match their own rounding. */
	out->max_send_wr = family == RIG_MTHCA ? qp->sq.slots : in->max_send_wr;
	out->max_recv_wr = family == RIG_OCRDMA ? in->max_recv_wr : qp->rq.slots;
	out->max_send_sge = in->max_send_sge;
	out->max_recv_sge =
		family == RIG_MLX4 ? qp->rq.stride / RIG_SEGMENT_BYTES : in->max_recv_sge;
	out->max_inline_data = in->max_inline_data;
	out->qp_handle = qp->object.handle;
	out->qpn = qp->number;
	return 0;
}

int
rig_create_qp(const struct rig_command *command)
{
	const struct ib_uverbs_create_qp *in = command->in;
	struct ib_uverbs_create_qp_resp *out = command->out;
	struct ib_uverbs_ex_create_qp extended = {0};

	/* The extended request starts with the same fields. */
	memcpy(&extended, (const uint8_t *)in + sizeof(in->response),
	       offsetof(struct ib_uverbs_ex_create_qp, comp_mask));
	return create_qp(command, &extended, in->driver_data, out->driver_data);
}

int
rig_create_qp_ex(const struct rig_command *command)
{
	struct ib_uverbs_ex_create_qp_resp *out = command->out;

	out->response_length = sizeof(*out);
	return create_qp(command, command->in, command->vendor_in, command->vendor_out);
}

static void
keep_attributes(struct ibv_qp_attr *attr, const struct ib_uverbs_modify_qp *in)
{
	if (in->attr_mask & IBV_QP_STATE)
		attr->qp_state = in->qp_state;
	if (in->attr_mask & IBV_QP_ACCESS_FLAGS)
		attr->qp_access_flags = in->qp_access_flags;
	if (in->attr_mask & IBV_QP_PORT)
		attr->port_num = in->port_num;
	if (in->attr_mask & IBV_QP_AV)
		attr->ah_attr.dlid = in->dest.dlid;
	if (in->attr_mask & IBV_QP_RQ_PSN)
		attr->rq_psn = in->rq_psn;
	if (in->attr_mask & IBV_QP_SQ_PSN)
		attr->sq_psn = in->sq_psn;
	if (in->attr_mask & IBV_QP_MIN_RNR_TIMER)
		attr->min_rnr_timer = in->min_rnr_timer;
	if (in->attr_mask & IBV_QP_QKEY)
		attr->qkey = in->qkey;
	if (in->attr_mask & IBV_QP_DEST_QPN)
		attr->dest_qp_num = in->dest_qp_num;
	if (in->attr_mask & IBV_QP_TIMEOUT)
		attr->timeout = in->timeout;
	if (in->attr_mask & IBV_QP_RETRY_CNT)
		attr->retry_cnt = in->retry_cnt;
	if (in->attr_mask & IBV_QP_RNR_RETRY)
		attr->rnr_retry = in->rnr_retry;
}

static bool
may_move(enum ibv_qp_state from, enum ibv_qp_state to)
{
	if (to == IBV_QPS_RESET || to == IBV_QPS_ERR)
		return true;
	if (to == IBV_QPS_RTS)
		return from == IBV_QPS_RTR || from == IBV_QPS_RTS || from == IBV_QPS_SQE;
	return to < IBV_QPS_RTS && (to == from + 1 || (to == IBV_QPS_INIT && from == to));
}

int
rig_modify_qp(const struct rig_command *command)
{
	const struct ib_uverbs_modify_qp *in = command->in;
	struct rig_qp *qp = rig_qp(in->qp_handle);

	if (qp == NULL ||
	    ((in->attr_mask & IBV_QP_STATE) && !may_move(qp->attr.qp_state, in->qp_state)))
		return EINVAL;
	keep_attributes(&qp->attr, in);
	if (qp->attr.qp_state == IBV_QPS_RESET) {
		qp->attr = (struct ibv_qp_attr){0};
		qp->sq.next = qp->rq.next = 0;
		qp->established = qp->last_wqe_reached = false;
	}
	return 0;
}

int
rig_query_qp(const struct rig_command *command)
{
	const struct ib_uverbs_query_qp *in = command->in;
	struct ib_uverbs_query_qp_resp *out = command->out;
	const struct rig_qp *qp = rig_qp(in->qp_handle);

	if (qp == NULL)
		return EINVAL;
	out->qp_state = out->cur_qp_state = qp->attr.qp_state;
	out->qp_access_flags = qp->attr.qp_access_flags;
	out->qkey = qp->attr.qkey;
	out->dest_qp_num = qp->attr.dest_qp_num;
	out->sq_psn = qp->attr.sq_psn;
	out->rq_psn = qp->attr.rq_psn;
	out->sq_sig_all = qp->signal_all;
	out->port_num = 1;
	return 0;
}

static int
lay_out_ocrdma_srq(struct rig_srq *srq, uint32_t depth, struct ocrdma_create_srq_uresp *response)
{
	uint64_t offset = ocrdma_wq(srq->object.context, &srq->wq, depth, OCRDMA_RQE_BYTES);

	*response = (struct ocrdma_create_srq_uresp){
		.rq_dbid = srq->object.handle,
		.num_rqe_allocated = srq->wq.slots,
		.num_rq_pages = 1,
		.rq_page_size = rig_round_up(wq_bytes(&srq->wq), RIG_PAGE),
		.rq_page_addr = {offset},
		.db_page_size = RIG_PAGE,
		.db_rq_offset = OCRDMA_RQ_REGISTER,
		.db_shift = OCRDMA_COUNT_SHIFT,
	};
	return offset != 0 ? 0 : ENOMEM;
}

static void
lay_out_mellanox_srq(struct rig_srq *srq, const struct ib_uverbs_create_srq *in,
		     const void *request)
{
	const struct rig_model *model = srq->object.model;
	const struct mlx4_ib_create_srq *addresses = request; /* mlx5's starts the same. */

	srq->wq.slots = rig_is_tavor(model) ? in->max_wr + 1 : rte_align32pow2(in->max_wr + 1);
	srq->wq.stride = linked_stride(in->max_sge, model->family == RIG_MTHCA ? 64 : 32);
	if (model->family == RIG_MTHCA) {
		srq->wq.wqes =
			rig_mr_by_key(((const struct mthca_create_srq *)request)->lkey)->start;
		return;
	}
	srq->wq.wqes = rig_pointer(addresses->buf_addr);
	srq->wq.record = rig_pointer(addresses->db_addr);
	if (model->family == RIG_MLX5)
		srq->user_index = ((const struct mlx5_ib_create_srq *)request)->uidx;
}

static int
create_srq(const struct rig_command *command, const struct ib_uverbs_create_srq *in,
	   const void *request, bool xrc)
{
	struct ib_uverbs_create_srq_resp *out = command->out;
	struct rig_srq *srq = rig_object_new(command->context, RIG_SRQ, sizeof(*srq));

	if (srq == NULL)
		return ENOMEM;
	srq->object.pd = in->pd_handle;
	srq->object.user_handle = in->user_handle;
	srq->number = FIRST_SRQ_NUMBER + srq->object.handle;
	srq->xrc = xrc;
	if (command->model->family != RIG_OCRDMA) {
		lay_out_mellanox_srq(srq, in, request);
		out->driver_data[0] = srq->number; /* All three responses start with it. */
	} else if (lay_out_ocrdma_srq(srq, in->max_wr, (void *)out->driver_data) != 0) {
		rig_object_free(RIG_SRQ, srq->object.handle);
		return ENOMEM;
	}
	out->srq_handle = srq->object.handle;
	out->srqn = srq->number;
	out->max_wr = in->max_wr;
	out->max_sge = in->max_sge;
	return 0;
}

int
rig_create_srq(const struct rig_command *command)
{
	const struct ib_uverbs_create_srq *in = command->in;

	return create_srq(command, in, in->driver_data, false);
}

int
rig_create_xrc_srq(const struct rig_command *command)
{
	const struct ib_uverbs_create_xsrq *in = command->in;
	const struct ib_uverbs_create_srq basic = {
		.user_handle = in->user_handle,
		.pd_handle = in->pd_handle,
		.max_wr = in->max_wr,
		.max_sge = in->max_sge,
	};

	return create_srq(command, &basic, in->driver_data, in->srq_type == IBV_SRQT_XRC);
}

int
rig_modify_srq(const struct rig_command *command)
{
	const struct ib_uverbs_modify_srq *in = command->in;
	struct rig_srq *srq = rig_srq(in->srq_handle);

	if (srq == NULL || in->attr_mask != IBV_SRQ_LIMIT || in->srq_limit >= srq->wq.slots)
		return EINVAL;
	srq->limit = in->srq_limit;
	return 0;
}
