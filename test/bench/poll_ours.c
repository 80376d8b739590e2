/* SPDX-License-Identifier: BSD-3-Clause */
/* Our side of the poll benchmark, through the public API. */
#include "poll.h"

/* Its ring is no larger than the peer's, which reserves no room for its queues either. */
static struct rdmadev_cq_attr
cq_attr(const struct poll_side *side)
{
	return (struct rdmadev_cq_attr){
		.size = side->shape->slots - 1,
		.flags = RDMADEV_CQ_OVERSUBSCRIBE | (side->compressed ? RDMADEV_CQ_COMPRESSION : 0),
		.path = side->path,
	};
}

static void
drive(struct poll_side *side)
{
	const struct poll_shape *shape = side->shape;
	struct rdmadev_cq_attr attr = cq_attr(side);
	struct rdmadev_srq_attr srq_attr = {.depth = shape->srq_depth};
	struct rdmadev_qp_attr qp_attr = {.send_depth = shape->send_depth,
					  .recv_depth = shape->recv_depth};

	rig_driven_open(&side->driven, rig_model(shape->model)->format, shape->model);
	RIG_MUST(rdmadev_cq_create(side->driven.dev, &attr, &side->cq));
	side->ring = rig_cq(rdmadev_verbs_cq(side->cq)->handle);
	RIG_CHECK(side->ring->slots == shape->slots);
	if (shape->srq_depth > 0)
		RIG_MUST(rdmadev_srq_create(side->driven.pd, &srq_attr, &side->srq));
	qp_attr.send_cq = qp_attr.recv_cq = side->cq;
	qp_attr.srq = side->srq;
	for (uint32_t i = 0; i < shape->qps; i++) {
		side->qps[i] = rig_driven_qp(&side->driven, &qp_attr);
		side->adapter_qps[i] = rig_qp(rdmadev_verbs_qp(side->qps[i])->handle);
	}
}

/* For the formats that have no driver of ours. */
static void
attach(struct poll_side *side)
{
	struct rdmadev_cq_attr attr = cq_attr(side);
	struct rdmadev_ring ring;

	poll_verbs_open(side);
	ring = rig_ring(side->ring);
	RIG_MUST(rdmadev_cq_attach(&ring, &attr, &side->cq));
	for (uint32_t i = 0; i < side->shape->qps; i++) {
		struct rdmadev_qp_geometry geometry = rig_qp_geometry(side->adapter_qps[i]);
		struct rdmadev_qp_attr qp_attr = {.send_cq = side->cq, .recv_cq = side->cq};

		RIG_MUST(rdmadev_qp_attach(&geometry, &qp_attr, &side->qps[i]));
	}
}

static void
destroy_queues(struct poll_side *side)
{
	for (uint32_t i = 0; i < side->shape->qps; i++)
		RIG_MUST(rdmadev_qp_destroy(side->qps[i]));
	RIG_MUST(rdmadev_cq_destroy(side->cq));
	RIG_MUST(rdmadev_srq_destroy(side->srq));
}

static void
stop_driving(struct poll_side *side)
{
	destroy_queues(side);
	rig_driven_close(&side->driven);
}

static void
detach(struct poll_side *side)
{
	destroy_queues(side);
	poll_verbs_close(side);
}

/* Nothing executes it, so its memory needs no key. */
static void
post(struct poll_side *side, const struct poll_request *request)
{
	struct rdmadev_qp *qp = side->qps[request->qp];
	struct rdmadev_recv_wr recv = {
		.wr_id = request->wr_id,
		.sge = {(uintptr_t)side->device.data, .length = sizeof(side->device.data)},
	};
	struct rdmadev_send_wr send = {
		.wr_id = request->wr_id,
		.opcode = RDMADEV_WR_SEND,
		.flags = request->signaled ? RDMADEV_SEND_SIGNALED : 0,
		.sge = {recv.sge.addr, .length = POLL_SEND_BYTES},
	};

	if (request->send)
		RIG_CHECK(rdmadev_post_send_burst(qp, &send, 1) == 1);
	else if (side->srq != NULL)
		RIG_CHECK(rdmadev_post_srq_burst(side->srq, &recv, 1) == 1);
	else
		RIG_CHECK(rdmadev_post_recv_burst(qp, &recv, 1) == 1);
}

static void
record(struct poll_side *side, const struct poll_request *request)
{
	struct rdmadev_qp *qp = side->qps[request->qp];
	struct rdmadev_record entry = {.wr_id = request->wr_id,
				       .length = sizeof(side->device.data)};

	poll_touch_wqe(side, request);
	if (request->send) {
		entry.length = POLL_SEND_BYTES;
		entry.opcode = RDMADEV_WC_SEND;
		entry.flags = request->signaled ? RDMADEV_RECORD_SIGNALED : 0;
		RIG_CHECK(rdmadev_qp_record_sends(qp, &entry, 1) == 1);
		RIG_CHECK(!(entry.flags & RDMADEV_RECORD_ADD_SIGNAL));
	} else {
		RIG_CHECK(rdmadev_qp_record_recvs(qp, &entry, 1) == 1);
	}
}

static __rte_always_inline uint32_t
poll_once(void *cq, uint32_t n)
{
	return rdmadev_cq_poll_burst(cq, poll_burst.records, n);
}

static void
drain(struct poll_side *side, uint32_t count, struct rdmadev_wc *kept)
{
	poll_drain(side->cq, count, side->shape->burst, kept, poll_once, poll_keep_record);
}

static void
spin(struct poll_side *side, uint32_t count)
{
	struct rdmadev_cq *cq = side->cq;

	while (count-- > 0)
		RIG_CHECK(poll_once(cq, POLL_MAX_BURST) == 0);
}

const struct poll_ops poll_driven = {
	.name = "rdmadev's driver",
	.open = drive,
	.close = stop_driving,
	.post = post,
	.drain = drain,
	.spin = spin,
};

const struct poll_ops poll_attached = {
	.name = "rdmadev, attached",
	.open = attach,
	.close = detach,
	.post = record,
	.drain = drain,
	.spin = spin,
};
