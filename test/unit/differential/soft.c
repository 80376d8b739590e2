/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The software adapter's CQEs, read by the real libraries. A library gets queues of the same shape
 * and the same requests as the adapter, and then a copy of the ring that the traffic has filled.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdmadev.h>
#include <rte_common.h>

#include "rig/cqe_layout.h"
#include "soft.h"

#define SLOTS 128
#define QUEUE_SLOTS 32
#define MOST_REQUESTS 24 /* In a round. */
#define MAX_MESSAGE 120
#define CELL (RDMADEV_GRH_BYTES + MAX_MESSAGE) /* Each request of a round has its own. */
#define WQE_INLINE 150			       /* Gives both sides' send WQEs the same stride. */
#define IDLE_TURNS 4

#define REMOTE_ACCESS (RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_REMOTE_READ)

/* One QP of the adapter, and the library's like of it. */
struct end {
	struct rdmadev_qp *ours;
	struct ibv_qp *theirs;
};

static struct pairing {
	struct twin *twin; /* The library's side; its mirrors are not used. */
	struct rdmadev *dev;
	uint32_t capabilities;
	struct rdmadev_pd *pd;
	struct rdmadev_ah *ah;
	struct rdmadev_mr *mr, *revocable[MOST_REQUESTS];
	struct rdmadev_cq *cq;
	struct rdmadev_srq *srq;
	struct ibv_srq *their_srq;
	struct ibv_qp *spares[2];
	enum rdmadev_qp_type type;
	struct end sender, receiver;
	bool signal_all;

	/* This round. */
	struct twin_request sends[MOST_REQUESTS], receives[MOST_REQUESTS];
	uint32_t send_count, receive_count;
	struct {
		uint32_t length, imm;
	} messages[MOST_REQUESTS]; /* For each receive. */
	_Alignas(uint64_t) uint8_t source[CELL], remote[CELL], inbox[MOST_REQUESTS][CELL];
} soft;

static void
open_adapter(const struct twin_config *config)
{
	const struct rig_model *model = soft.twin->model;
	struct rdmadev_cq_attr attr = {
		.size = SLOTS - 1,
		.flags = config->cq_flags | RDMADEV_CQ_MANUAL_PROGRESS,
	};
	struct rdmadev_port_info port;
	struct rdmadev_cq_info info;
	char devargs[96];

	snprintf(devargs, sizeof(devargs), "soft,cqe=%s,cqe_size=%u%s%s", model->format,
		 config->slot_size, model->user_index ? ",cqe_version=1" : "",
		 model->family == RIG_OCRDMA && !model->phase_change ? ",valid=clear" : "");
	assert_done(rdmadev_open(devargs, &soft.dev));
	soft.capabilities = rdmadev_info(soft.dev)->capabilities;
	assert_done(rdmadev_pd_create(soft.dev, &soft.pd));
	assert_done(rdmadev_port_info(soft.dev, 1, &port));
	assert_done(
		rdmadev_ah_create(soft.pd, &(struct rdmadev_address){.gid = port.gid}, &soft.ah));
	assert_done(rdmadev_cq_create(soft.dev, &attr, &soft.cq));
	rdmadev_cq_info(soft.cq, &info);
	assert_int_equal(info.slots, SLOTS);
}

static uint32_t
remote_access(void)
{
	return REMOTE_ACCESS |
	       (soft.capabilities & RDMADEV_CAP_ATOMICS ? RDMADEV_ACCESS_REMOTE_ATOMIC : 0);
}

static struct ibv_qp *
create_library_qp(uint32_t send_depth, uint32_t recv_depth, struct ibv_srq *srq)
{
	static const enum ibv_qp_type types[] = {[RDMADEV_QP_RC] = IBV_QPT_RC,
						 [RDMADEV_QP_UC] = IBV_QPT_UC,
						 [RDMADEV_QP_UD] = IBV_QPT_UD};
	struct ibv_qp_init_attr attr = {
		.qp_type = types[soft.type],
		.send_cq = soft.twin->cq,
		.recv_cq = soft.twin->cq,
		.srq = srq,
		.cap = {send_depth, recv_depth, 1, 1,
			soft.twin->model->family == RIG_MTHCA ? WQE_INLINE : 0},
	};

	return rig_make_qp(&soft.twin->device, attr);
}

/* libocrdma adds the slot that it keeps free, and libmthca takes Tavor's depth as it is. */
static uint32_t
depth(void)
{
	return QUEUE_SLOTS - (soft.twin->model->family == RIG_OCRDMA);
}

/*
 * The QP number with which the adapter's CQEs name the library's queue. The adapter flips its
 * lowest bit to make a user index, and gives it as the number of the QP's SRQ too.
 */
static uint32_t
matching_number(const struct rig_qp *qp)
{
	const struct rig_model *model = qp->object.model;

	if (model->user_index)
		return qp->user_index ^ 1;
	return model->family == RIG_MLX5 && qp->srq != NULL ? qp->srq->number : qp->number;
}

static void
create_end(struct end *end, bool sends)
{
	struct rdmadev_qp_attr attr = {
		.type = soft.type,
		.send_cq = sends ? soft.cq : NULL,
		.recv_cq = sends ? NULL : soft.cq,
		.srq = sends ? NULL : soft.srq,
		.send_depth = sends ? depth() : 0,
		.recv_depth = sends || soft.srq != NULL ? 0 : depth(),
		.max_inline = sends ? WQE_INLINE : 0,
		.access = soft.type == RDMADEV_QP_RC   ? remote_access()
			  : soft.type == RDMADEV_QP_UC ? RDMADEV_ACCESS_REMOTE_WRITE
						       : 0,
		.qkey = soft.type == RDMADEV_QP_UD ? RIG_QKEY : 0,
	};

	end->theirs = create_library_qp(depth(), attr.recv_depth, sends ? NULL : soft.their_srq);
	attr.qp_num = matching_number(rig_qp(end->theirs->handle));
	assert_done(rdmadev_qp_create(soft.pd, &attr, &end->ours));
}

static void
connect_to(const struct end *end, const struct end *peer)
{
	struct rdmadev_endpoint endpoint;

	assert_done(rdmadev_qp_endpoint(peer->ours, &endpoint));
	assert_done(rdmadev_qp_connect(end->ours, &endpoint));
}

static void
open_pairing(const struct twin_config *config, enum rdmadev_qp_type type, bool shared)
{
	soft = (struct pairing){.twin = twin_open(config, SLOTS), .type = type};
	open_adapter(config);
	assert_done(rdmadev_mr_register(soft.pd, &soft, sizeof(soft), remote_access(), &soft.mr));
	if (shared) {
		struct rdmadev_srq_attr attr = {.depth = QUEUE_SLOTS - 1};

		assert_done(rdmadev_srq_create(soft.pd, &attr, &soft.srq));
		soft.their_srq = rig_make_srq(&soft.twin->device, attr.depth, 1);
	}
	/* These take the numbers and user indices that no QP of the adapter can have. */
	for (size_t i = 0; i < RTE_DIM(soft.spares); i++)
		soft.spares[i] = create_library_qp(1, 1, NULL);
	create_end(&soft.sender, true);
	create_end(&soft.receiver, false);
	if (type != RDMADEV_QP_UD) {
		connect_to(&soft.sender, &soft.receiver);
		connect_to(&soft.receiver, &soft.sender);
	}
}

static void
destroy_end(const struct end *end)
{
	assert_done(rdmadev_qp_retire(end->ours, RDMADEV_RETIRE_DISCARD));
	assert_done(rdmadev_qp_destroy(end->ours));
	assert_int_equal(ibv_destroy_qp(end->theirs), 0);
}

static void
drop_revocable_regions(void)
{
	for (size_t i = 0; i < RTE_DIM(soft.revocable); i++) {
		assert_done(rdmadev_mr_deregister(soft.revocable[i]));
		soft.revocable[i] = NULL;
	}
}

static void
close_pairing(void)
{
	drop_revocable_regions();
	destroy_end(&soft.sender);
	destroy_end(&soft.receiver);
	for (size_t i = 0; i < RTE_DIM(soft.spares); i++)
		assert_int_equal(ibv_destroy_qp(soft.spares[i]), 0);
	assert_true(soft.their_srq == NULL || ibv_destroy_srq(soft.their_srq) == 0);
	twin_close(soft.twin);
	assert_done(rdmadev_cq_destroy(soft.cq));
	assert_done(rdmadev_srq_destroy(soft.srq));
	assert_done(rdmadev_ah_destroy(soft.ah));
	assert_done(rdmadev_mr_deregister(soft.mr));
	assert_done(rdmadev_pd_destroy(soft.pd));
	assert_done(rdmadev_close(soft.dev));
}

static struct ibv_sge
their_bytes(uint32_t cell, uint32_t length)
{
	const struct rig_device *device = &soft.twin->device;

	return (struct ibv_sge){(uintptr_t)device->data + cell * CELL, length, device->mr->lkey};
}

static void
post_receive(const struct rdmadev_send_wr *message)
{
	uint32_t i = soft.receive_count++;
	struct rdmadev_recv_wr ours = {(uintptr_t)&soft.receives[i],
				       .sge = rdmadev_mr_sge(soft.mr, soft.inbox[i], CELL)};
	struct ibv_sge sge = their_bytes(i, CELL);
	struct ibv_recv_wr theirs = {ours.wr_id, NULL, &sge, 1}, *bad;

	soft.receives[i] = (struct twin_request){
		.operation = message->opcode,
		.datagram = soft.type == RDMADEV_QP_UD,
		.length = CELL,
		.ocrdma_key = message->invalidate_rkey,
	};
	soft.messages[i].length =
		message->sge.length + (soft.type == RDMADEV_QP_UD ? RDMADEV_GRH_BYTES : 0);
	soft.messages[i].imm = message->imm;
	if (soft.srq != NULL) {
		assert_int_equal(rdmadev_post_srq_burst(soft.srq, &ours, 1), 1);
		assert_int_equal(ibv_post_srq_recv(soft.their_srq, &theirs, &bad), 0);
	} else {
		assert_int_equal(rdmadev_post_recv_burst(soft.receiver.ours, &ours, 1), 1);
		assert_int_equal(ibv_post_recv(soft.receiver.theirs, &theirs, &bad), 0);
	}
}

/* Our opcodes have verbs' numbers. */
static struct rdmadev_send_wr
draw_request(bool only_sends)
{
	enum ibv_wr_opcode operation =
		only_sends ? IBV_WR_SEND : twin_draw_operation(soft.twin, soft.sender.theirs);
	uint32_t i = soft.send_count++, length = twin_below(soft.twin, MAX_MESSAGE + 1);
	struct rdmadev_send_wr wr = {
		.wr_id = (uintptr_t)&soft.sends[i],
		.remote_addr = (uintptr_t)soft.remote,
		.rkey = rdmadev_mr_rkey(soft.mr, soft.remote),
		.imm = harness_random(&soft.twin->random),
	};

	if (operation == IBV_WR_LOCAL_INV || operation == IBV_WR_BIND_MW)
		operation = IBV_WR_SEND;
	if (operation == IBV_WR_SEND_WITH_INV) {
		assert_done(rdmadev_mr_register(soft.pd, soft.remote, CELL,
						REMOTE_ACCESS | RDMADEV_ACCESS_REMOTE_INVALIDATE,
						&soft.revocable[i]));
		wr.invalidate_rkey = rdmadev_mr_rkey(soft.revocable[i], soft.remote);
	}
	if (soft.type == RDMADEV_QP_UD) {
		wr.ah = soft.ah;
		wr.remote_qp_num = rdmadev_qp_num(soft.receiver.ours);
		wr.remote_qkey = RIG_QKEY;
	}
	wr.opcode = operation;
	wr.sge = rdmadev_mr_sge(soft.mr, soft.source,
				rig_is_atomic(operation) ? sizeof(uint64_t) : length);
	if (soft.signal_all || i % 4 == 3 || twin_below(soft.twin, 2))
		wr.flags = RDMADEV_SEND_SIGNALED;
	soft.sends[i] = (struct twin_request){.queue = 1,
					      .send = true,
					      .signaled = wr.flags != 0,
					      .operation = operation,
					      .length = wr.sge.length};
	if (rig_is_send(operation) || operation == IBV_WR_RDMA_WRITE_WITH_IMM)
		post_receive(&wr);
	return wr;
}

/* Four requests, with one doorbell. */
static void
post_list(bool only_sends)
{
	struct rdmadev_send_wr ours[4];
	struct ibv_send_wr theirs[RTE_DIM(ours)], *bad;
	struct ibv_sge entries[RTE_DIM(ours)];

	for (size_t i = 0; i < RTE_DIM(ours); i++) {
		ours[i] = draw_request(only_sends);
		entries[i] = their_bytes(MOST_REQUESTS, ours[i].sge.length);
		theirs[i] = (struct ibv_send_wr){
			.wr_id = ours[i].wr_id,
			.next = i + 1 < RTE_DIM(ours) ? &theirs[i + 1] : NULL,
			.sg_list = &entries[i],
			/* A datagram with data would fill two of libmlx5's slots. */
			.num_sge = soft.type != RDMADEV_QP_UD,
			.opcode = ours[i].opcode,
			.send_flags = ours[i].flags,
			.wr.ud.ah = soft.twin->device.ah,
		};
	}
	assert_int_equal(ibv_post_send(soft.sender.theirs, theirs, &bad), 0);
	assert_int_equal(rdmadev_post_send_burst(soft.sender.ours, ours, RTE_DIM(ours)),
			 RTE_DIM(ours));
}

static struct mlx5_cqe64 *
mlx5_cqe(const struct rig_cq *cq, uint32_t index)
{
	return (struct mlx5_cqe64 *)(rig_slot(cq, index) + cq->slot_size) - 1;
}

/* libmlx5 cannot read a compressed run, so it gets the plain CQEs that the run stands for. */
static void
expand_runs(struct rig_cq *cq, uint32_t end)
{
	while (cq->produced != end) {
		struct mlx5_cqe64 title = *mlx5_cqe(cq, cq->produced);
		uint32_t count = be32toh(title.byte_cnt);
		__be32 lengths[MOST_REQUESTS];

		if ((title.op_own & RIG_MLX5_COMPRESSED) != RIG_MLX5_COMPRESSED) {
			cq->produced++;
			continue;
		}
		assert_in_range(count, 2, RTE_MIN(end - cq->produced, RTE_DIM(lengths)));
		for (uint32_t k = 0; k < count; k++)
			lengths[k] = rig_mini_of_run(cq, k)->byte_count;
		for (uint32_t k = 0; k < count; k++, cq->produced++) {
			struct mlx5_cqe64 *cqe = mlx5_cqe(cq, cq->produced);

			*cqe = title;
			cqe->byte_cnt = lengths[k];
			cqe->wqe_counter = htobe16(be16toh(title.wqe_counter) + k);
			cqe->op_own &= ~(RIG_MLX5_COMPRESSED | MLX5_CQE_OWNER_MASK);
			cqe->op_own |= (cq->produced & cq->slots) != 0;
		}
	}
}

/* What the library reads must also be what was sent, or both readers could share a mistake. */
static void
check_received(const struct twin_request *request, const struct ibv_wc *wc)
{
	size_t i = request - soft.receives;

	assert_int_equal(wc->byte_len & (request->datagram ? RIG_OCRDMA_DATAGRAM_LENGTH_MASK : ~0u),
			 soft.messages[i].length);
	assert_int_equal(wc->opcode, request->operation == IBV_WR_RDMA_WRITE_WITH_IMM
					     ? IBV_WC_RECV_RDMA_WITH_IMM
					     : IBV_WC_RECV);
	assert_int_equal(!!(wc->wc_flags & IBV_WC_WITH_IMM), twin_has_imm(request->operation));
	if (twin_has_imm(request->operation))
		assert_int_equal(be32toh(wc->imm_data), soft.messages[i].imm);
	if (request->datagram) {
		assert_int_equal(wc->src_qp, rdmadev_qp_num(soft.sender.ours));
		assert_true(wc->wc_flags & IBV_WC_GRH);
	}
	if (request->scattered)
		assert_memory_equal(soft.twin->device.data + i * CELL, soft.source, wc->byte_len);
}

/* Returns how many completions both sides gave. */
static uint32_t
compare_round(void)
{
	struct twin *twin = soft.twin;
	struct rdmadev_wc ours[2 * MOST_REQUESTS + 1];
	struct rdmadev_cq_stats stats;
	struct rdmadev_cq_info info;
	uint32_t count = 0;

	for (int idle = 0; idle < IDLE_TURNS;)
		idle = rdmadev_progress(soft.dev, RDMADEV_ALL_ENGINES) == 0 ? idle + 1 : 0;
	rdmadev_cq_info(soft.cq, &info);
	memcpy(twin->adapter->ring, info.ring, (size_t)info.slots * info.slot_size);
	for (uint32_t n = 1; n > 0; count += n)
		n = rdmadev_cq_poll_burst(soft.cq, ours + count, RTE_DIM(ours) - count);
	rdmadev_cq_stats(soft.cq, &stats);
	if (twin->config.cq_flags & RDMADEV_CQ_COMPRESSION)
		expand_runs(twin->adapter, stats.cqes);
	twin->count = 0;
	while (twin_poll_library(twin, TWIN_MAX_BURST) > 0)
		;
	assert_int_equal(twin->count, count);
	for (uint32_t i = 0; i < count; i++) {
		struct ibv_wc *theirs = &twin->stream[i];
		struct twin_request *request = twin_request_of(theirs->wr_id);
		bool received = !request->send && theirs->status == IBV_WC_SUCCESS;

		twin_next_of_queue(&ours[i], ours + count, request->queue);
		request->scattered = received && rig_is_send(request->operation) &&
				     (twin->config.cq_flags & RDMADEV_CQ_INLINE_SCATTER) &&
				     theirs->byte_len <= info.slot_size / 2;
		twin->scattered += request->scattered;
		if (received)
			check_received(request, theirs);
		twin_compare(twin->model, request, theirs, &ours[i]);
	}
	return count;
}

static uint32_t
post_round(bool only_sends)
{
	uint32_t shown = 0;

	drop_revocable_regions();
	for (size_t i = 0; i < sizeof(soft.source); i++)
		soft.source[i] = harness_random(&soft.twin->random);
	soft.send_count = soft.receive_count = 0;
	do
		post_list(only_sends);
	while (soft.send_count < MOST_REQUESTS && twin_below(soft.twin, 4) != 0);
	for (uint32_t i = 0; i < soft.send_count; i++)
		shown += soft.sends[i].signaled;
	return shown + soft.receive_count;
}

static void
run_rounds(unsigned int rounds, bool only_sends)
{
	while (rounds-- > 0) {
		uint32_t expected = post_round(only_sends);

		assert_int_equal(compare_round(), expected);
		for (uint32_t i = 0; i < expected; i++)
			assert_int_equal(soft.twin->stream[i].status, IBV_WC_SUCCESS);
	}
}

void
the_library_reads_the_soft_adapters_successes(void **state)
{
	for (enum rdmadev_qp_type type = RDMADEV_QP_RC; type <= RDMADEV_QP_UD; type++) {
		open_pairing(*state, type, false);
		run_rounds(200, false);
		close_pairing();
	}
	/* libocrdma reuses an SRQ's slots in another order than the adapter. */
	open_pairing(*state, RDMADEV_QP_RC, true);
	run_rounds(soft.twin->model->family == RIG_OCRDMA ? 1 : 200, false);
	close_pairing();
}

/* Returns false if the format cannot carry the status. */
static bool
fail_a_request(struct rdmadev_fault fault)
{
	const struct end *end = fault.recv ? &soft.receiver : &soft.sender;
	const struct twin_request *failed = (fault.recv ? soft.receives : soft.sends) + fault.after;
	const struct ibv_wc *wc = soft.twin->stream;
	uint32_t expected;

	if (rdmadev_qp_inject_fault(end->ours, &fault) != 0)
		return false;
	/* libocrdma charges an error to the oldest send, even if that succeeded unsignalled. */
	soft.signal_all = true;
	expected = post_round(true);
	/* The receiver outlives a failed sender, and keeps the buffers that were not used. */
	assert_in_range(compare_round(), fault.recv ? expected : soft.send_count, expected);
	while (wc < soft.twin->stream + soft.twin->count - 1 && wc->wr_id != (uintptr_t)failed)
		wc++;
	assert_int_equal(wc->wr_id, (uintptr_t)failed);
	if (soft.twin->model->family != RIG_OCRDMA)
		assert_int_equal(wc->vendor_err, fault.vendor_err);
	else if (fault.status == RDMADEV_WC_MW_BIND_ERR)
		return true;
	assert_int_equal(wc->status, fault.status);
	return true;
}

void
the_library_reads_the_soft_adapters_errors(void **state)
{
	unsigned int carried = 0;

	for (int status = RDMADEV_WC_LOC_LEN_ERR; status < RDMADEV_WC_STATUS_COUNT; status++)
		for (int recv = false; recv <= true; recv++) {
			open_pairing(*state, RDMADEV_QP_RC, false);
			run_rounds(status % 4, false);
			carried += fail_a_request((struct rdmadev_fault){
				recv, twin_below(soft.twin, 4), status, .vendor_err = 3 * status});
			close_pairing();
		}
	assert_true(carried > RDMADEV_WC_STATUS_COUNT);
}

void
the_library_reads_the_soft_adapters_payloads_and_runs(void **state)
{
	struct twin_config config = *(const struct twin_config *)*state;
	struct rdmadev_cq_stats stats;

	config.cq_flags = RDMADEV_CQ_INLINE_SCATTER;
	open_pairing(&config, RDMADEV_QP_RC, false);
	run_rounds(200, true);
	assert_true(soft.twin->scattered > 200);
	close_pairing();

	config.cq_flags = RDMADEV_CQ_COMPRESSION;
	open_pairing(&config, RDMADEV_QP_RC, false);
	run_rounds(200, true);
	rdmadev_cq_stats(soft.cq, &stats);
	assert_true(stats.compressed_cqes > 200);
	close_pairing();
}
