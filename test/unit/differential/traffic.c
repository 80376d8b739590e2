/* SPDX-License-Identifier: BSD-3-Clause */
/* Random requests for the library and the mirrors, and the CQEs with which an adapter ends them. */
#include <endian.h>
#include <string.h>

#include <rte_common.h>

#include "rig/cqe_layout.h"
#include "twin.h"

#define MAX_LIST 8
#define MAX_UNSIGNALED 3
#define MAX_SGE_BYTES 200
#define MAX_RUN 64
#define MLX5_PAGE_FAULT 0x93

static struct twin_request *
request_at(struct twin_queue *queue, uint32_t ordinal)
{
	return &queue->requests[ordinal % TWIN_MAX_DEPTH];
}

static uint32_t
queue_room(const struct twin_queue *queue)
{
	return queue->depth - (queue->posted - queue->completed);
}

/* Returns how many entries it made, and their total length. */
static int
draw_list(struct twin *twin, struct ibv_sge *list, uint32_t longest, uint32_t *length)
{
	int count = 1 + (int)twin_below(twin, TWIN_MAX_SGE);

	*length = 0;
	for (int i = 0; i < count; i++) {
		uint32_t offset = twin_below(twin, sizeof(twin->device.data) - MAX_SGE_BYTES);

		list[i] = (struct ibv_sge){(uintptr_t)twin->device.data + offset,
					   1 + twin_below(twin, longest), twin->device.mr->lkey};
		*length += list[i].length;
	}
	return count;
}

enum ibv_wr_opcode
twin_draw_operation(struct twin *twin, const struct ibv_qp *qp)
{
	static const enum ibv_wr_opcode operations[] = {
		IBV_WR_SEND,
		IBV_WR_SEND_WITH_IMM,
		IBV_WR_RDMA_WRITE,
		IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_RDMA_READ,
		IBV_WR_ATOMIC_CMP_AND_SWP,
		IBV_WR_ATOMIC_FETCH_AND_ADD,
		IBV_WR_SEND_WITH_INV,
		IBV_WR_LOCAL_INV,
		IBV_WR_BIND_MW,
	};
	static const uint32_t on_rc[] = {
		[RIG_MLX5] = 10, [RIG_MLX4] = 10, [RIG_MTHCA] = 7, [RIG_OCRDMA] = 5};
	enum ibv_qp_type type = qp->qp_type;

	return operations[twin_below(twin, type == IBV_QPT_UD	? 2
					   : type == IBV_QPT_UC ? 4
								: on_rc[twin->model->family])];
}

static void
draw_send(struct twin *twin, struct twin_qp *qp, struct twin_request *request,
	  struct ibv_send_wr *wr)
{
	static struct ibv_mw window = {.type = IBV_MW_TYPE_2};
	enum ibv_wr_opcode operation = twin_draw_operation(twin, qp->verbs);
	bool on_a_key = operation == IBV_WR_LOCAL_INV || operation == IBV_WR_BIND_MW;
	bool fetches = operation == IBV_WR_RDMA_READ || rig_is_atomic(operation);
	bool inlined = !on_a_key && !fetches && twin_below(twin, 4) == 0;

	*request = (struct twin_request){qp->adapter->number * 2 + 1, .send = true,
					 .operation = operation};
	request->signaled = qp->sq.unsignaled == MAX_UNSIGNALED || twin_below(twin, 4) != 0;
	qp->sq.unsignaled = request->signaled ? 0 : qp->sq.unsignaled + 1;
	wr->wr_id = (uintptr_t)request;
	wr->opcode = operation;
	wr->send_flags =
		(request->signaled ? IBV_SEND_SIGNALED : 0) | (inlined ? IBV_SEND_INLINE : 0);
	if (rig_is_atomic(operation)) {
		draw_list(twin, wr->sg_list, 1, &request->length);
		request->length = wr->sg_list->length = sizeof(uint64_t);
		wr->num_sge = 1;
	} else if (!on_a_key) {
		uint32_t longest = inlined || twin_below(twin, 2) ? TWIN_MAX_INLINE / TWIN_MAX_SGE
								  : MAX_SGE_BYTES;

		wr->num_sge = draw_list(twin, wr->sg_list, longest, &request->length);
	}
	if (qp->adapter->type == IBV_QPT_UD)
		wr->wr.ud.ah = twin->device.ah;
	if (operation == IBV_WR_BIND_MW) {
		wr->bind_mw.mw = &window;
		wr->bind_mw.bind_info = (struct ibv_mw_bind_info){
			twin->device.mr, (uintptr_t)twin->device.data, 1, 0};
	}
}

static struct rdmadev_record
record_of(const struct twin_request *request)
{
	struct rdmadev_record record = {.wr_id = (uintptr_t)request, .length = request->length};

	if (request->send) {
		record.opcode = twin_wc_opcode(request->operation);
		record.flags = (request->signaled ? RDMADEV_RECORD_SIGNALED : 0) |
			       (twin_has_imm(request->operation) ? RDMADEV_RECORD_WITH_IMM : 0);
	}
	return record;
}

/* One list, and so one doorbell. */
static void
post_sends(struct twin *twin, struct twin_qp *qp, uint16_t n)
{
	struct ibv_sge lists[MAX_LIST][TWIN_MAX_SGE];
	struct rdmadev_record records[MAX_LIST];
	struct ibv_send_wr wrs[MAX_LIST], *bad;

	for (uint32_t i = 0; i < n; i++) {
		wrs[i] = (struct ibv_send_wr){.next = i + 1 < n ? &wrs[i + 1] : NULL,
					      .sg_list = lists[i]};
		draw_send(twin, qp, request_at(&qp->sq, qp->sq.posted + i), &wrs[i]);
	}
	assert_int_equal(ibv_post_send(qp->verbs, wrs, &bad), 0);
	for (uint32_t i = 0; i < n; i++) {
		struct twin_request *request = request_at(&qp->sq, qp->sq.posted++);

		request->starts_chain = i == 0;
		request->position = qp->sq.next_position;
		records[i] = record_of(request);
		records[i].slots = rig_send_slots(qp->adapter, request->position);
		qp->sq.next_position += records[i].slots;
	}
	TWIN_FOREACH(twin, m) {
		assert_int_equal(rdmadev_qp_record_sends(qp->ours[m], records, n), n);
		for (uint32_t i = 0; i < n; i++)
			assert_false(records[i].flags & RDMADEV_RECORD_ADD_SIGNAL);
	}
}

static void
post_receive(struct twin *twin, struct twin_qp *qp)
{
	struct twin_srq *srq = qp->srq;
	struct twin_request *request =
		srq != NULL ? srq->order[srq->waiting++] : request_at(&qp->rq, qp->rq.posted++);
	struct ibv_sge list[TWIN_MAX_SGE];
	struct ibv_recv_wr wr = {.wr_id = (uintptr_t)request, .sg_list = list}, *bad;
	uint16_t reclaimed[TWIN_MAX_DEPTH];
	struct rdmadev_record record;

	*request = (struct twin_request){.starts_chain = true, .position = qp->rq.posted - 1};
	wr.num_sge =
		draw_list(twin, list, twin_below(twin, 2) ? 30 : MAX_SGE_BYTES, &request->length);
	record = record_of(request);
	if (srq == NULL) {
		assert_int_equal(ibv_post_recv(qp->verbs, &wr, &bad), 0);
		TWIN_FOREACH(twin, m)
			assert_int_equal(rdmadev_qp_record_recvs(qp->ours[m], &record, 1), 1);
		return;
	}
	assert_int_equal(ibv_post_srq_recv(srq->verbs, &wr, &bad), 0);
	record.index = request->position = rig_srq_take(srq->adapter);
	/* The library chose the slot, and a mirror refuses one that it has not given back too. */
	TWIN_FOREACH(twin, m) {
		rdmadev_srq_reclaim(srq->ours[m], reclaimed, RTE_DIM(reclaimed));
		assert_int_equal(rdmadev_srq_record(srq->ours[m], &record, 1), 1);
	}
}

void
twin_post(struct twin *twin, struct twin_qp *qp)
{
	uint32_t sends = twin_below(twin, queue_room(&qp->sq) + 1);
	uint32_t room = qp->srq != NULL ? qp->srq->depth - qp->srq->waiting : queue_room(&qp->rq);

	for (uint32_t n; sends > 0; sends -= n) {
		n = 1 + twin_below(twin, RTE_MIN(sends, (uint32_t)MAX_LIST));
		post_sends(twin, qp, n);
	}
	for (uint32_t n = twin_below(twin, room + 1); n > 0; n--)
		post_receive(twin, qp);
}

/* A slot's worth of random bytes. */
union noise {
	uint64_t words[RIG_MAX_SLOT_SIZE / sizeof(uint64_t)];
	struct mlx5_cqe64 mlx5[2];
	struct mlx5_err_cqe mlx5_error[2];
	struct rig_ocrdma_cqe ocrdma;
};

/* Which half of an mlx5 slot is the CQE. */
static size_t
mlx5_half(const struct twin *twin)
{
	return twin->adapter->slot_size > sizeof(struct mlx5_cqe64);
}

static void
draw_noise(struct twin *twin, union noise *noise)
{
	for (size_t i = 0; i < RTE_DIM(noise->words); i++)
		noise->words[i] = harness_random(&twin->random);
	if (twin->model->family == RIG_MLX5) {
		size_t half = mlx5_half(twin);

		/* libmlx5 would take these for tag matching and for on-demand paging. */
		if (twin->stamped_cq != NULL)
			noise->mlx5[half].app = 0;
		if (noise->mlx5_error[half].vendor_err_synd == MLX5_PAGE_FAULT)
			noise->mlx5_error[half].vendor_err_synd++;
	}
}

static struct rig_cqe
cqe_of(const struct twin_request *request)
{
	return (struct rig_cqe){
		.send = request->send,
		.operation = request->operation,
		.position = request->position,
		.byte_len = request->length,
	};
}

static void
write_everywhere(struct twin *twin, const struct twin_qp *qp, struct twin_request *request,
		 struct rig_cqe cqe)
{
	union noise noise;

	draw_noise(twin, &noise);
	cqe.noise = &noise;
	request->ocrdma_key = le32toh(noise.ocrdma.imm);
	rig_cq_write(twin->adapter, qp->adapter, &cqe);
	TWIN_FOREACH(twin, m)
		rig_cq_write(&twin->mirrors[m].adapter, qp->adapter, &cqe);
	twin->written++;
}

/* Now and then puts a successful request's payload in its CQE, where that is possible. */
static void
complete(struct twin *twin, const struct twin_qp *qp, struct twin_request *request)
{
	uint32_t room = twin->adapter->slot_size / 2;
	struct rig_cqe cqe = cqe_of(request);
	union noise payload;
	bool possible = !request->datagram && request->operation != IBV_WR_RDMA_WRITE_WITH_IMM;

	if (request->send) {
		possible =
			request->operation == IBV_WR_RDMA_READ || rig_is_atomic(request->operation);
		/* libmlx5 copies a requester's payload from the wrong half of a 128-byte slot. */
		possible &= request->length <= room && twin->adapter->slot_size == 64;
	}
	if ((twin->config.cq_flags & RDMADEV_CQ_INLINE_SCATTER) && possible &&
	    twin_below(twin, 2)) {
		draw_noise(twin, &payload);
		cqe.payload = &payload;
		if (!request->send)
			cqe.byte_len = 1 + twin_below(twin, RTE_MIN(request->length, room));
		request->scattered = true;
		twin->scattered++;
	}
	write_everywhere(twin, qp, request, cqe);
}

void
twin_complete_send(struct twin *twin, struct twin_qp *qp, bool coalesce)
{
	uint32_t signals = coalesce ? 1 + twin_below(twin, 6) : 1;

	for (uint32_t ordinal = qp->sq.completed; ordinal != qp->sq.posted; ordinal++) {
		struct twin_request *request = request_at(&qp->sq, ordinal);

		if (request->signaled && --signals == 0) {
			complete(twin, qp, request);
			qp->sq.completed = ordinal + 1;
			twin->expanded |= coalesce;
			return;
		}
	}
}

static uint32_t
receives_waiting(const struct twin_qp *qp)
{
	return qp->srq != NULL ? qp->srq->waiting : qp->rq.posted - qp->rq.completed;
}

/* The oldest of a receive queue, or any of an SRQ. */
static struct twin_request *
take_receive(struct twin *twin, struct twin_qp *qp)
{
	static const enum ibv_wr_opcode operations[] = {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
							IBV_WR_RDMA_WRITE_WITH_IMM,
							IBV_WR_SEND_WITH_INV};
	uint32_t on_connection = twin->model->family == RIG_MTHCA ? 3 : 4;
	bool datagram = qp->adapter->type == IBV_QPT_UD;
	struct twin_srq *srq = qp->srq;
	struct twin_request *request;

	if (srq != NULL) {
		uint32_t i = twin_below(twin, srq->waiting--);

		request = srq->order[i];
		srq->order[i] = srq->order[srq->waiting];
		srq->order[srq->waiting] = request;
	} else {
		request = request_at(&qp->rq, qp->rq.completed++);
	}
	request->queue = qp->adapter->number * 2;
	request->datagram = datagram;
	request->xrc = qp->adapter->type == IBV_QPT_XRC_RECV;
	request->operation = operations[twin_below(twin, datagram ? 2 : on_connection)];
	return request;
}

/* The mirrors get one compressed run, and the library the plain CQEs that it stands for. */
static void
complete_run(struct twin *twin, struct twin_qp *qp, uint32_t n)
{
	uint32_t lengths[MAX_RUN];
	struct rig_cqe title = {0};
	union noise noise;

	draw_noise(twin, &noise);
	for (uint32_t k = 0; k < n; k++) {
		struct twin_request *request = take_receive(twin, qp);
		struct rig_cqe cqe;

		request->operation = k == 0 ? request->operation : title.operation;
		cqe = cqe_of(request);
		cqe.noise = &noise;
		title = k == 0 ? cqe : title;
		lengths[k] = harness_random(&twin->random);
		noise.mlx5[mlx5_half(twin)].byte_cnt = htobe32(lengths[k]);
		rig_cq_write(twin->adapter, qp->adapter, &cqe);
	}
	TWIN_FOREACH(twin, m)
		rig_cq_write_run(&twin->mirrors[m].adapter, qp->adapter, &title, lengths, n);
	twin->written += n;
}

void
twin_complete_receives(struct twin *twin, struct twin_qp *qp, uint32_t room)
{
	uint32_t most = RTE_MIN(receives_waiting(qp), room);

	if (most > 1 && twin->config.mini_format != 0 && qp->srq == NULL && twin_below(twin, 2))
		complete_run(twin, qp, 2 + twin_below(twin, RTE_MIN(most, (uint32_t)MAX_RUN) - 1));
	else if (most > 0)
		complete(twin, qp, take_receive(twin, qp));
}

static void
write_error(struct twin *twin, struct twin_qp *qp, struct twin_request *request, uint8_t syndrome,
	    uint16_t doorbells)
{
	struct rig_cqe cqe = cqe_of(request);

	cqe.syndrome = syndrome;
	cqe.doorbells = doorbells;
	write_everywhere(twin, qp, request, cqe);
}

/* The first request gets the syndrome. On Tavor a CQE covers its own chain and a few more. */
static void
flush_queue(struct twin *twin, struct twin_qp *qp, struct twin_queue *queue, uint8_t syndrome)
{
	bool chains = rig_is_tavor(twin->model);

	while (queue->completed != queue->posted) {
		uint16_t doorbells = chains ? twin_below(twin, 4) : 0;

		write_error(twin, qp, request_at(queue, queue->completed++), syndrome, doorbells);
		syndrome = rig_syndrome(twin->model, IBV_WC_WR_FLUSH_ERR);
		while (chains && queue->completed != queue->posted &&
		       (!request_at(queue, queue->completed)->starts_chain || doorbells-- > 0))
			queue->completed++;
	}
}

/*
 * One CQE stands for both queues. libocrdma charges it to the oldest request, whatever its index,
 * and never reports an error on an SRQ.
 */
static bool
fail_ocrdma(struct twin *twin, struct twin_qp *qp, struct twin_queue *queue, uint8_t syndrome)
{
	if (queue->completed == queue->posted)
		return false;
	if (queue == &qp->rq && qp->adapter->type == IBV_QPT_UD)
		syndrome = 1 + syndrome % 7; /* The field has three bits. */
	write_error(twin, qp, request_at(queue, queue->completed), syndrome, 0);
	qp->sq.completed = qp->sq.posted;
	qp->rq.completed = qp->rq.posted;
	return true;
}

static bool
fail_mellanox(struct twin *twin, struct twin_qp *qp, struct twin_queue *queue, uint8_t syndrome)
{
	if (queue == &qp->rq && qp->srq != NULL && qp->srq->waiting > 0)
		write_error(twin, qp, take_receive(twin, qp), syndrome, twin_below(twin, 4));
	else if (queue->completed == queue->posted)
		return false;
	/* Unsignalled sends may have succeeded before it. */
	while (queue == &qp->sq && queue->posted - queue->completed > 1 &&
	       !request_at(queue, queue->completed)->signaled && twin_below(twin, 2))
		queue->completed++;
	flush_queue(twin, qp, queue, syndrome);
	flush_queue(twin, qp, queue == &qp->sq ? &qp->rq : &qp->sq,
		    rig_syndrome(twin->model, IBV_WC_WR_FLUSH_ERR));
	return true;
}

bool
twin_fail(struct twin *twin, struct twin_qp *qp, bool send, uint8_t syndrome)
{
	struct twin_queue *queue = send ? &qp->sq : &qp->rq;
	bool ocrdma = twin->model->family == RIG_OCRDMA;

	for (uint32_t ordinal = qp->rq.completed; ordinal != qp->rq.posted; ordinal++)
		request_at(&qp->rq, ordinal)->queue = qp->adapter->number * 2;
	if (!(ocrdma ? fail_ocrdma : fail_mellanox)(twin, qp, queue, syndrome))
		return false;
	twin->expanded |= ocrdma || rig_is_tavor(twin->model);
	twin->failures++;
	/* An XRC SRQ outlives any of the targets that feed it. */
	qp->failed = qp->adapter->type != IBV_QPT_XRC_RECV;
	return true;
}
