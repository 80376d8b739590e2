/* SPDX-License-Identifier: BSD-3-Clause */
/* The objects that tests make, and their teardown. */
#include <stdalign.h>

#include "bed.h"

#define ARENA_BYTES (2u << 20)
#define MAX_OBJECTS 96
#define RNR_TIMER_640_US 12
#define RNR_RETRY_FOR_EVER 7

struct bed bed;

static alignas(4096) uint8_t arena[ARENA_BYTES];
static long allocations_before_open;

static struct made {
	size_t arena_used;
	struct end *ends;
	struct rdmadev_pd *other_pd;
	struct rdmadev_ah *ah;
	struct rdmadev_mr *mrs[MAX_OBJECTS];
	struct rdmadev_cq *cqs[MAX_OBJECTS];
	struct shared shareds[MAX_OBJECTS];
	unsigned int mr_count, cq_count, shared_count;
} made;

bool
capable(uint32_t capabilities)
{
	return (bed.info->capabilities & capabilities) == capabilities;
}

uint32_t
scaled(uint32_t rounds)
{
	return RTE_MAX((uint32_t)((uint64_t)rounds * bed.scale / 100), 3u);
}

uint8_t *
buffer(size_t length)
{
	uint8_t *bytes = arena + made.arena_used;
	size_t taken = RTE_ALIGN_CEIL(length + 1, RTE_CACHE_LINE_SIZE);

	made.arena_used += taken;
	assert_true(made.arena_used <= ARENA_BYTES);
	return memset(bytes, UNTOUCHED, taken);
}

uint8_t *
random_buffer(size_t length)
{
	uint8_t *bytes = buffer(length);

	for (size_t i = 0; i < length; i++)
		bytes[i] = (uint8_t)harness_below(&bed.random, UNTOUCHED);
	return bytes;
}

bool
untouched(const uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (bytes[i] != UNTOUCHED)
			return false;
	return true;
}

struct rdmadev_mr *
make_mr(struct rdmadev_pd *pd, void *addr, size_t length, uint32_t access)
{
	assert_true(made.mr_count < MAX_OBJECTS);
	assert_done(rdmadev_mr_register(pd, addr, length, access, &made.mrs[made.mr_count]));
	return made.mrs[made.mr_count++];
}

struct rdmadev_pd *
make_pd(void)
{
	if (made.other_pd == NULL)
		assert_done(rdmadev_pd_create(bed.dev, &made.other_pd));
	return made.other_pd;
}

struct rdmadev_ah *
make_ah(void)
{
	struct rdmadev_address self = {.gid = bed.port.gid, .lid = bed.port.lid};

	if (made.ah == NULL)
		assert_done(rdmadev_ah_create(bed.pd, &self, &made.ah));
	return made.ah;
}

struct rdmadev_cq *
make_cq_with(struct rdmadev_cq_attr attr)
{
	struct rdmadev_cq *cq;

	attr.path = bed.path;
	assert_true(made.cq_count < MAX_OBJECTS);
	assert_done(rdmadev_cq_create(bed.dev, &attr, &cq));
	made.cqs[made.cq_count++] = cq;
	watch(cq, true);
	return cq;
}

struct rdmadev_cq *
make_cq(uint32_t size)
{
	return make_cq_with((struct rdmadev_cq_attr){.size = size});
}

struct rdmadev_cq_info
cq_info(struct rdmadev_cq *cq)
{
	struct rdmadev_cq_info info;

	rdmadev_cq_info(cq, &info);
	return info;
}

struct rdmadev_cq_stats
cq_stats(const struct rdmadev_cq *cq)
{
	struct rdmadev_cq_stats stats;

	rdmadev_cq_stats(cq, &stats);
	return stats;
}

struct shared *
make_shared(uint32_t depth, uint16_t max_sge)
{
	struct shared *shared = &made.shareds[made.shared_count++];
	struct rdmadev_srq_attr attr = {.depth = depth,
					.max_sge = max_sge,
					.context = shared,
					.hand_back = ledger_hand_back};

	shared->recvs.shared = true;
	assert_done(rdmadev_srq_create(bed.pd, &attr, &shared->srq));
	return shared;
}

void
destroy_shared(struct shared *shared)
{
	assert_done(rdmadev_srq_destroy(shared->srq));
	shared->srq = NULL;
	ledger_close(&shared->recvs);
}

struct rdmadev_qp_attr
qp_attr(enum rdmadev_qp_type type, struct rdmadev_cq *cq)
{
	struct rdmadev_qp_attr attr = {
		.type = type,
		.send_depth = DEPTH,
		.recv_depth = DEPTH,
		.access = type == RDMADEV_QP_RC	  ? bed.remote_access
			  : type == RDMADEV_QP_UC ? RDMADEV_ACCESS_REMOTE_WRITE
						  : 0,
		.qkey = type == RDMADEV_QP_UD ? QKEY : 0,
		.hand_back = ledger_hand_back,
	};

	attr.send_cq = attr.recv_cq = cq != NULL ? cq : make_cq(2 * DEPTH);
	return attr;
}

struct rdmadev_qp_attr
receiver_attr(struct rdmadev_cq *cq, uint32_t depth, const struct shared *shared)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, cq);

	attr.send_cq = NULL;
	attr.send_depth = 0;
	attr.recv_depth = depth;
	attr.srq = shared != NULL ? shared->srq : NULL;
	return attr;
}

int
try_make_end(struct rdmadev_qp_attr attr, struct end **result)
{
	struct end *end = calloc(1, sizeof(*end));
	int ret;

	assert_non_null(end);
	attr.context = end;
	ret = rdmadev_qp_create(bed.pd, &attr, &end->qp);
	if (ret != 0) {
		free(end);
		return ret;
	}
	end->attr = attr;
	end->num = end->sends.qp_num = end->recvs.qp_num = rdmadev_qp_num(end->qp);
	end->next = made.ends;
	*result = made.ends = end;
	return 0;
}

struct end *
make_end(struct rdmadev_qp_attr attr)
{
	struct end *end = NULL;

	assert_done(try_make_end(attr, &end));
	return end;
}

enum rdmadev_qp_state
state_of(const struct end *end)
{
	struct rdmadev_qp_info info;

	rdmadev_qp_info(end->qp, &info);
	return info.state;
}

struct rdmadev_qp_params
params_towards(const struct end *end, const struct end *peer)
{
	struct rdmadev_endpoint endpoint;
	struct rdmadev_qp_params params;

	assert_done(rdmadev_qp_endpoint(peer->qp, &endpoint));
	assert_done(rdmadev_qp_default_params(end->qp, &endpoint, &params));
	params.rnr_timer = RNR_TIMER_640_US;
	params.rnr_retries = RNR_RETRY_FOR_EVER;
	return params;
}

struct pair
join(struct end *a, struct end *b)
{
	if (a->attr.type != RDMADEV_QP_UD) {
		struct rdmadev_qp_params forth = params_towards(a, b);
		struct rdmadev_qp_params back = params_towards(b, a);

		assert_done(rdmadev_qp_modify(a->qp, RDMADEV_QP_RTS, &forth));
		if (b != a)
			assert_done(rdmadev_qp_modify(b->qp, RDMADEV_QP_RTS, &back));
	}
	return (struct pair){a, b};
}

struct pair
make_pair_to(struct rdmadev_qp_attr attr)
{
	struct end *a = make_end(qp_attr(attr.type, NULL));

	return join(a, make_end(attr));
}

struct pair
make_pair(enum rdmadev_qp_type type)
{
	return make_pair_to(qp_attr(type, NULL));
}

void
retire(struct end *end, enum rdmadev_retire_mode mode)
{
	assert_done(rdmadev_qp_retire(end->qp, mode));
	wait_until(end->retired);
}

void
destroy_end(struct end *end)
{
	assert_done(rdmadev_qp_destroy(end->qp));
	end->qp = NULL;
}

static void
open_device(void)
{
	allocations_before_open = harness_live_allocations();
	assert_done(rdmadev_open(bed.devargs, &bed.dev));
	bed.info = rdmadev_info(bed.dev);
	assert_done(rdmadev_port_info(bed.dev, 0, &bed.port));
	bed.remote_access = RDMADEV_ACCESS_REMOTE_READ | RDMADEV_ACCESS_REMOTE_WRITE |
			    (capable(RDMADEV_CAP_ATOMICS) ? RDMADEV_ACCESS_REMOTE_ATOMIC : 0);
	assert_done(rdmadev_pd_create(bed.dev, &bed.pd));
	assert_done(rdmadev_mr_register(bed.pd, arena, sizeof(arena), bed.remote_access, &bed.mr));
}

void
bed_set_up(void)
{
	if (bed.dev == NULL)
		open_device();
	bed.burst = DEPTH;
	bed.random = harness_seed();
	made = (struct made){0};
	bed.scratch = buffer(SCRATCH_BYTES);
	watch_none();
	ledger_reset();
}

static void
tear_down_ends(void)
{
	for (unsigned int i = 0; i < made.cq_count; i++)
		watch(made.cqs[i], true);
	for (struct end *end = made.ends; end != NULL; end = end->next)
		if (end->qp != NULL && state_of(end) < RDMADEV_QP_RETIRING)
			assert_done(rdmadev_qp_retire(end->qp, RDMADEV_RETIRE_DISCARD));
	for (struct end *end = made.ends; end != NULL; end = end->next) {
		wait_until(end->qp == NULL || end->retired);
		destroy_end(end);
	}
	for (unsigned int i = 0; i < made.cq_count; i++)
		wait_until(cq_info(made.cqs[i]).reserved == 0);
	while (made.ends != NULL) {
		struct end *end = made.ends;

		ledger_close(&end->sends);
		ledger_close(&end->recvs);
		made.ends = end->next;
		free(end);
	}
}

/* A working device writes nothing that the library has to drop. */
static void
tear_down_cq(struct rdmadev_cq *cq)
{
	struct rdmadev_cq_stats stats = cq_stats(cq);
	struct rdmadev_wc wc;

	assert_false(rdmadev_cq_poll_one(cq, &wc));
	assert_int_equal(stats.unknown_qp, 0);
	assert_int_equal(stats.bad_counter, 0);
	assert_int_equal(stats.bad_opcode, 0);
	assert_done(rdmadev_cq_destroy(cq));
}

void
bed_tear_down(void)
{
	struct rdmadev_event event;

	tear_down_ends();
	watch_none();
	for (unsigned int i = 0; i < made.shared_count; i++)
		destroy_shared(&made.shareds[i]);
	for (unsigned int i = 0; i < made.cq_count; i++)
		tear_down_cq(made.cqs[i]);
	for (unsigned int i = 0; i < made.mr_count; i++)
		assert_done(rdmadev_mr_deregister(made.mrs[i]));
	assert_done(rdmadev_ah_destroy(made.ah));
	assert_done(rdmadev_pd_destroy(made.other_pd));
	made = (struct made){0};
	/* No queue is left for an event to be about. */
	while (bed.dev != NULL && rdmadev_event_poll(bed.dev, &event, 1) != 0)
		assert_in_range(event.type, RDMADEV_EVENT_DEVICE_FATAL, RDMADEV_EVENT_PORT_CHANGED);
}

void
bed_close(void)
{
	struct rdmadev *dev = bed.dev;

	if (dev == NULL)
		return;
	bed.dev = NULL;
	assert_done(rdmadev_mr_deregister(bed.mr));
	assert_done(rdmadev_pd_destroy(bed.pd));
	assert_done(rdmadev_close(dev));
	assert_int_equal(harness_live_allocations(), allocations_before_open);
}

void
bed_abandon(void)
{
	for (struct end *end = made.ends; end != NULL; end = end->next)
		if (end->qp != NULL)
			rdmadev_qp_modify(end->qp, RDMADEV_QP_ERROR, NULL);
	bed.dev = NULL;
}
