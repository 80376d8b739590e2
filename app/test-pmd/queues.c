/* SPDX-License-Identifier: BSD-3-Clause */
/* CQs and SRQs. */
#include <stdlib.h>

#include "testpmd.h"

struct table cqs = {.noun = "CQ", .listing = "cqs"};
struct table srqs = {.noun = "SRQ", .listing = "srqs"};

static struct rdmadev_cq_attr
cq_attr_from(const struct device *device, const struct value *args, unsigned int id)
{
	const struct rdmadev_info *info = device->info;
	uint32_t size = args[P_ENTRIES].number;
	uint32_t usual_max = RTE_MIN(params[P_MAX_ENTRIES].usual, info->max_cq_size);

	if (info->capabilities & RDMADEV_CAP_CQ_GROWTH)
		usual_max = size;
	return (struct rdmadev_cq_attr){
		.size = size,
		.max_size = number_or(&args[P_MAX_ENTRIES], RTE_MAX(size, usual_max)),
		.flags = (args[P_TIMESTAMPS].given ? RDMADEV_CQ_TIMESTAMPS : 0) |
			 (args[P_COMPRESSION].given ? RDMADEV_CQ_COMPRESSION : 0) |
			 (args[P_INLINE_SCATTER].given ? RDMADEV_CQ_INLINE_SCATTER : 0) |
			 (args[P_OVERSUBSCRIBE].given ? RDMADEV_CQ_OVERSUBSCRIBE : 0),
		.engine = number_or(&args[P_ENGINE], info->engines > 0 ? id % info->engines : 0),
		.path = args[P_PATH].number,
	};
}

struct cq *
cq_create(struct device *device, const struct value *args)
{
	struct cq *cq = allocate(sizeof(*cq));
	struct rdmadev_cq_attr attr;

	cq->id = table_add(&cqs, cq);
	attr = cq_attr_from(device, args, cq->id);
	attr.context = cq;
	cq->device = device;
	cq->engine = attr.engine;
	cq->flags = attr.flags;
	cq->most_entries = device->info->capabilities & RDMADEV_CAP_CQ_GROWTH
				   ? device->info->max_cq_size
				   : attr.max_size;
	cq->lcore = args[P_LCORE].given ? args[P_LCORE].object : lcore_for(cq);
	if (check(rdmadev_cq_create(device->dev, &attr, &cq->cq), "create the CQ") == 0)
		return cq;
	cq_destroy(cq);
	return NULL;
}

int
cq_destroy(struct cq *cq)
{
	if (check(rdmadev_cq_destroy(cq->cq), "destroy the CQ"))
		return -1;
	table_set(&cqs, cq->id, NULL);
	free(cq);
	return 0;
}

int
cq_make_room(struct cq *cq, uint32_t entries)
{
	struct rdmadev_cq_info info;
	uint32_t roomy;

	rdmadev_cq_info(cq->cq, &info);
	roomy = RTE_MIN(info.size + info.size / 2, cq->most_entries);
	if ((cq->flags & RDMADEV_CQ_OVERSUBSCRIBE) || info.reserved + entries <= info.size)
		return 0;
	/* With some to spare if it may, so that a thousand QPs do not take a thousand resizes. */
	return check(rdmadev_cq_resize(cq->cq, RTE_MAX(info.reserved + entries, roomy)),
		     "enlarge the CQ");
}

struct cq *
cq_least_used(const struct device *device)
{
	struct cq *cq, *best = NULL;

	FOR_EACH(cq, &cqs)
		if (cq->device == device && (best == NULL || cq->qp_count < best->qp_count))
			best = cq;
	if (best == NULL)
		refuse("device %u has no CQ; try 'cq create device %u'", device->id, device->id);
	return best;
}

static int
command_cq_create(const struct value *args)
{
	struct device *device = device_chosen(args);
	struct cq *cq = device != NULL ? cq_create(device, args) : NULL;

	if (cq == NULL)
		return -1;
	printf("CQ %u created\n", cq->id);
	return 0;
}

static int
command_cq_resize(const struct value *args)
{
	const struct cq *cq = args[P_CQ].object;
	struct rdmadev_cq_info info;

	if (check(rdmadev_cq_resize(cq->cq, args[P_ENTRIES].number), "resize the CQ"))
		return -1;
	rdmadev_cq_info(cq->cq, &info);
	printf("CQ %u holds %u entries\n", cq->id, info.size);
	return 0;
}

/* Refuses if anything names the CQ or the SRQ, of which one is NULL. */
static int
check_unused(const struct cq *cq, const struct srq *srq)
{
	const struct listener *listener;
	const struct srq *other;
	const struct qp *qp;

	FOR_EACH(qp, &qps)
		if (cq != NULL ? qp->plan.cq == cq : qp->plan.srq == srq)
			return refuse("QP %u uses it; destroy that first", qp->id);
	FOR_EACH(listener, &listeners)
		if (cq != NULL ? listener->plan.cq == cq : listener->plan.srq == srq)
			return refuse("listener %u uses it; unlisten first", listener->id);
	FOR_EACH(other, &srqs)
		if (other->cq == cq)
			return refuse("SRQ %u uses it; destroy that first", other->id);
	return 0;
}

static int
command_cq_destroy(const struct value *args)
{
	return check_unused(args[P_CQ].object, NULL) ? -1 : cq_destroy(args[P_CQ].object);
}

/* Gets the receives that a destroyed QP had taken. */
static void
take_back(void *context, uint64_t wr_id, uint8_t opcode)
{
	struct srq *srq = context;

	if (opcode & RDMADEV_WC_RECV) {
		pool_put(&srq->pool, (uint32_t)wr_id);
		srq->pool.posted--;
	}
}

int
srq_destroy(struct srq *srq)
{
	int rc;

	if (check(rdmadev_srq_destroy(srq->pool.srq), "destroy the SRQ"))
		return -1;
	rc = pool_destroy(&srq->pool);
	table_set(&srqs, srq->id, NULL);
	free(srq);
	return rc;
}

static int
command_srq_create(const struct value *args)
{
	struct qp_plan wanted = qp_plan_from(args), plan = qp_plan_in_full(&wanted);
	struct srq *srq = allocate(sizeof(*srq));
	struct rdmadev_srq_attr attr = {
		.depth = plan.rxd,
		.engine = plan.cq->engine,
		.context = srq,
		.hand_back = take_back,
	};

	srq->id = table_add(&srqs, srq);
	srq->cq = plan.cq;
	srq->pool.header = plan.type == RDMADEV_QP_UD ? RDMADEV_GRH_BYTES : 0;
	if (pool_create(&srq->pool, plan.cq->device, plan.rxd, plan.buffer) ||
	    check(rdmadev_srq_create(plan.cq->device->pd, &attr, &srq->pool.srq),
		  "create the SRQ")) {
		srq_destroy(srq);
		return -1;
	}
	printf("SRQ %u created\n", srq->id);
	return 0;
}

static int
command_srq_limit(const struct value *args)
{
	const struct srq *srq = args[P_SRQ].object;

	return check(rdmadev_srq_set_limit(srq->pool.srq, args[P_LIMIT].number), "set the limit");
}

static int
command_srq_destroy(const struct value *args)
{
	return check_unused(NULL, args[P_SRQ].object) ? -1 : srq_destroy(args[P_SRQ].object);
}

const struct command queue_commands[] = {
	{"cq create [device] [entries] [max_entries] [lcore] [engine] [path] [timestamps] "
	 "[compression] [inline_scatter] [oversubscribe]",
	 "create a CQ, which grows as QPs need room", command_cq_create, PAUSES},
	{"cq resize <cq> <entries>", "resize it, also under traffic", .run = command_cq_resize},
	{"cq destroy <cq>", "destroy a CQ that nothing uses", command_cq_destroy, PAUSES},
	{"srq create <cq> [type] [rxd] [buffer]", "create a shared receive queue for that CQ's QPs",
	 command_srq_create, PAUSES},
	{"srq limit <srq> <limit>", "ask for an event when it runs low", .run = command_srq_limit},
	{"srq destroy <srq>", "destroy an SRQ that no QP uses", command_srq_destroy, PAUSES},
	{0},
};
