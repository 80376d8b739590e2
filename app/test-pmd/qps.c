/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's life, with its buffers and the window that it opens to its peer. */
#include <stdlib.h>

#include <rte_malloc.h>

#include "testpmd.h"

#define KI 1024u
#define USUAL_BUFFER (4 * KI)
#define USUAL_DEPTH 512u
#define DEEPEST (32 * KI)
/* Depths shrink for large messages and many QPs, so that the buffers stay in the cache. */
#define MESSAGES_IN_FLIGHT (4 * KI)
#define SHALLOWEST_FOR_MANY_QPS 8u
#define BYTES_IN_FLIGHT (512 * KI)
#define BUFFER_BYTES_IN_FLIGHT (2 * KI * KI)
#define SHALLOWEST 2u
#define RETIREMENT_S 30
#define WINDOW_ACCESS (RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_REMOTE_READ)

struct table qps = {.noun = "QP", .listing = "qps"};

struct qp_plan
qp_plan_from(const struct value *args)
{
	const struct qp_plan *usual = &settings.plan;
	struct srq *srq = args[P_SRQ].object;

	return (struct qp_plan){
		.cq = args[P_CQ].object == NULL && srq != NULL ? srq->cq : args[P_CQ].object,
		.srq = srq,
		.port = args[P_PORT].object,
		.type = number_or(&args[P_TYPE], usual->type),
		.txd = number_or(&args[P_TXD], usual->txd),
		.rxd = number_or(&args[P_RXD], usual->rxd),
		.buffer = number_or(&args[P_BUFFER], usual->buffer),
		.max_inline = number_or(&args[P_INLINE], usual->max_inline),
		.closed = args[P_CLOSED].given,
	};
}

static uint32_t
usual_depth(uint32_t buffer)
{
	uint32_t share =
		RTE_MAX(MESSAGES_IN_FLIGHT / settings.expected_qps, SHALLOWEST_FOR_MANY_QPS);
	uint32_t bytes = RTE_MAX(settings.size, 1u);
	uint32_t fitting = RTE_MIN(BYTES_IN_FLIGHT / bytes, BUFFER_BYTES_IN_FLIGHT / buffer);

	share = RTE_MIN(share, USUAL_DEPTH);
	fitting = RTE_MAX(fitting, SHALLOWEST);
	return RTE_MIN(share, fitting);
}

struct qp_plan
qp_plan_in_full(const struct qp_plan *plan)
{
	struct qp_plan full = *plan;

	if (full.srq != NULL) {
		full.buffer = full.srq->pool.size;
		full.rxd = full.srq->pool.depth;
	}
	if (full.buffer == 0)
		full.buffer = RTE_MAX(settings.size, USUAL_BUFFER);
	if (full.txd == 0)
		full.txd = usual_depth(full.buffer);
	/* A message is acknowledged before its buffer is posted again, so receivers need more. */
	if (full.rxd == 0)
		full.rxd = RTE_MIN(2 * full.txd, DEEPEST);
	if (full.port == NULL)
		full.port = device_port(full.cq->device, 1);
	return full;
}

int
qp_plan_check(const struct qp_plan *plan)
{
	const struct srq *srq = plan->srq;

	if (plan->port != NULL && plan->port->device != plan->cq->device)
		return refuse("port %u and CQ %u are on different devices", plan->port->id,
			      plan->cq->id);
	if (srq != NULL && srq->cq != plan->cq)
		return refuse("SRQ %u serves CQ %u, not CQ %u", srq->id, srq->cq->id, plan->cq->id);
	if (srq != NULL && (srq->pool.header != 0) != (plan->type == RDMADEV_QP_UD))
		return refuse("SRQ %u was not created with type %s", srq->id,
			      rdmadev_qp_type_name(plan->type));
	return 0;
}

static uint32_t
remote_access(const struct qp_plan *plan)
{
	bool atomics = (plan->cq->device->info->capabilities & RDMADEV_CAP_ATOMICS) != 0;

	if (plan->closed || plan->type == RDMADEV_QP_UD)
		return 0;
	if (plan->type == RDMADEV_QP_UC)
		return RDMADEV_ACCESS_REMOTE_WRITE;
	return WINDOW_ACCESS | (atomics ? RDMADEV_ACCESS_REMOTE_ATOMIC : 0);
}

static int
create_memory(struct qp *qp, const struct qp_plan *plan)
{
	struct device *device = plan->cq->device;
	uint32_t size = plan->buffer;

	qp->memory = allocate_buffers(device, 2 * RTE_CACHE_LINE_ROUNDUP((size_t)size));
	qp->window = (struct window){.address = (uintptr_t)qp->memory, .size = size};
	if (qp->memory == NULL ||
	    check(rdmadev_mr_register(device->pd, qp->memory, size, remote_access(plan),
				      &qp->window_mr),
		  "register memory") ||
	    check(rdmadev_mr_register(device->pd, qp_source(qp), size, 0, &qp->source_mr),
		  "register memory"))
		return -1;
	qp->window.rkey = rdmadev_mr_rkey(qp->window_mr, qp->memory);
	for (uint32_t i = 0; i < size; i++)
		qp_source(qp)[i] = (uint8_t)i;
	if (plan->srq != NULL)
		return 0;
	qp->own_pool.header = plan->type == RDMADEV_QP_UD ? RDMADEV_GRH_BYTES : 0;
	return pool_create(&qp->own_pool, device, plan->rxd, size);
}

/* A CQ reserves an SRQ's depth only for the first of its QPs. */
static uint32_t
room_needed(const struct qp *qp, const struct rdmadev_qp_attr *attr)
{
	const struct qp *other;

	FOR_EACH(other, &qps)
		if (other != qp && other->pool == qp->pool)
			return rdmadev_qp_cq_room(attr) - qp->pool->depth;
	return rdmadev_qp_cq_room(attr);
}

static int
create_queues(struct qp *qp, const struct qp_plan *plan)
{
	struct rdmadev_qp_attr attr = {
		.type = plan->type,
		.send_cq = plan->cq->cq,
		.recv_cq = plan->cq->cq,
		.srq = qp->pool->srq,
		.send_depth = plan->txd,
		.recv_depth = plan->srq == NULL ? plan->rxd : 0,
		.max_inline = plan->max_inline,
		.access = remote_access(plan),
		.qkey = plan->type == RDMADEV_QP_UD ? QKEY : 0,
		.port = plan->port->number,
		.context = qp,
	};

	if (cq_make_room(plan->cq, room_needed(qp, &attr)) ||
	    check(rdmadev_qp_create(plan->cq->device->pd, &attr, &qp->qp), "create the QP"))
		return -1;
	qp->own_pool.qp = qp->qp;
	return 0;
}

struct qp *
qp_create(const struct qp_plan *plan)
{
	struct qp_plan full = qp_plan_in_full(plan);
	struct qp *qp;

	if (qp_plan_check(plan))
		return NULL;
	qp = allocate(sizeof(*qp));
	qp->id = table_add(&qps, qp);
	qp->plan = *plan;
	qp->plan.port = full.port;
	qp->mode = settings.mode;
	qp->pool = plan->srq != NULL ? &plan->srq->pool : &qp->own_pool;
	qp->txd = full.txd;
	qp->request_mask = rte_align32pow2(full.txd) - 1;
	qp->requests = allocate((qp->request_mask + 1) * sizeof(*qp->requests));
	STAILQ_INIT(&qp->echoes);
	plan->cq->qp_count++;
	if (create_memory(qp, &full) == 0 && create_queues(qp, &full) == 0)
		return qp;
	qp_destroy(qp);
	return NULL;
}

enum rdmadev_qp_state
qp_state(const struct qp *qp)
{
	struct rdmadev_qp_info info;

	rdmadev_qp_info(qp->qp, &info);
	return info.state;
}

int
qp_check_working(const struct qp *qp)
{
	enum rdmadev_qp_state state = qp_state(qp);

	if (state >= RDMADEV_QP_ERROR)
		return refuse("QP %u is in the state %s; try 'qp reset %u'", qp->id,
			      rdmadev_qp_state_name(state), qp->id);
	return 0;
}

static void
leave_traffic(struct qp *qp)
{
	traffic_cease(qp);
	qp->stocking = qp->connected = false;
}

/* On a CQ that is polled by hand, only the flushes of the QP being drained may go unseen. */
static bool
is_news(const struct qp *qp, const struct rdmadev_wc *wc)
{
	if (forwarding() && qp->plan.cq->lcore != NULL)
		return false;
	return qp_state(qp) < RDMADEV_QP_RETIRING ||
	       (wc->status != RDMADEV_WC_WR_FLUSH_ERR && wc->opcode != RDMADEV_WC_QP_RETIRED);
}

int
qp_drain(struct qp *qp)
{
	double deadline = now() + RETIREMENT_S;

	if (qp_state(qp) < RDMADEV_QP_RETIRING &&
	    check(rdmadev_qp_retire(qp->qp, RDMADEV_RETIRE_DRAIN), "drain the QP"))
		return -1;
	leave_traffic(qp);
	while (!qp->retired)
		if (cq_take(qp->plan.cq, MAX_BURST, is_news) == 0 && now() > deadline)
			return refuse("QP %u has not retired after %d s", qp->id, RETIREMENT_S);
	events_collect();
	return 0;
}

static int
discard(struct qp *qp)
{
	if (qp_state(qp) < RDMADEV_QP_RETIRING &&
	    check(rdmadev_qp_retire(qp->qp, RDMADEV_RETIRE_DISCARD), "retire the QP"))
		return -1;
	leave_traffic(qp);
	return check(rdmadev_qp_destroy(qp->qp), "destroy the QP");
}

int
qp_destroy(struct qp *qp)
{
	int rc = check(rdmadev_conn_destroy(qp->conn), "end the connection");

	qp->conn = NULL;
	if (qp->qp != NULL && discard(qp))
		return -1;
	/* An SRQ's buffers outlive it. */
	traffic_abandon_requests(qp);
	rc |= check(rdmadev_ah_destroy(qp->ah), "destroy the address handle");
	rc |= check(rdmadev_mr_deregister(qp->window_mr), "deregister memory");
	rc |= check(rdmadev_mr_deregister(qp->source_mr), "deregister memory");
	rc |= pool_destroy(&qp->own_pool);
	if (qp->peer != NULL)
		qp->peer->peer = NULL;
	counters_add(&qp->plan.port->departed, &qp->counters);
	qp->plan.cq->qp_count--;
	table_set(&qps, qp->id, NULL);
	rte_free(qp->memory);
	free(qp->requests);
	free(qp);
	return rc;
}

static int
command_create(const struct value *args)
{
	struct qp_plan plan = qp_plan_from(args);
	const struct qp *qp = qp_create(&plan);

	if (qp == NULL)
		return -1;
	printf("QP %u created: %s, number %#x\n", qp->id, rdmadev_qp_type_name(plan.type),
	       rdmadev_qp_num(qp->qp));
	return 0;
}

static int
command_drain(const struct value *args)
{
	struct qp *qp;

	FOR_CHOSEN(qp, &qps, args[P_QPS].object) {
		struct counters before = qp->counters;

		if (qp_drain(qp))
			return -1;
		printf("QP %u drained: %" PRIu64 " completed, %" PRIu64 " failed, %" PRIu64
		       " flushed\n",
		       qp->id, qp->counters.tx + qp->counters.rx - before.tx - before.rx,
		       qp->counters.errors - before.errors, qp->counters.flushed - before.flushed);
	}
	return 0;
}

static int
command_destroy(const struct value *args)
{
	struct qp *qp;
	int rc = 0;

	FOR_CHOSEN(qp, &qps, args[P_QPS].object)
		rc |= qp_destroy(qp);
	return rc;
}

const struct command qp_commands[] = {
	{"qp create <cq> [type] [txd] [rxd] [buffer] [inline] [srq] [port] [closed]",
	 "create a QP whose completions go to that CQ", command_create, PAUSES},
	{"qp drain <qp|all>", "stop it for good, and end each request: completed or flushed",
	 command_drain, PAUSES},
	{"qp destroy <qp|all>", "destroy it, and discard what is outstanding", command_destroy,
	 PAUSES},
	{0},
};
