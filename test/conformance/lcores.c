/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Queues shared between lcores. The ledger is for one thread, so ids here are sequence numbers, and
 * the lcores share nothing but the library: any ordering that they see is its doing.
 */
#include "bed.h"
#include "common/crew.h"

#define POST_BURST 5u

static uint64_t
peek_at(const uint64_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

static uint64_t
bump(uint64_t *counter)
{
	return __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
}

/* Numbered messages from one QP to another, or to an SRQ. */
struct stream {
	struct pair pair;
	uint64_t total;
	uint64_t sends_posted, recvs_posted; /* The producer's. */
	uint64_t sent, received;	     /* The consumers'. */
};

static struct rdmadev_send_wr
numbered_send(uint64_t number)
{
	return (struct rdmadev_send_wr){.wr_id = number,
					.opcode = RDMADEV_WR_SEND_IMM,
					.flags = RDMADEV_SEND_SIGNALED,
					.imm = (uint32_t)number};
}

static bool
post_stream_sends(struct stream *stream, uint64_t limit)
{
	uint16_t count = (uint16_t)RTE_MIN(limit - stream->sends_posted, POST_BURST);
	struct rdmadev_send_wr wr[POST_BURST];

	for (uint16_t i = 0; i < count; i++)
		wr[i] = numbered_send(stream->sends_posted + i);
	count = rdmadev_post_send_burst(stream->pair.a->qp, wr, count);
	stream->sends_posted += count;
	return count != 0;
}

static bool
produce(void *arg)
{
	struct stream *stream = arg;
	uint16_t count = (uint16_t)RTE_MIN(stream->total - stream->recvs_posted, POST_BURST);
	struct rdmadev_recv_wr wr[POST_BURST] = {0};

	for (uint16_t i = 0; i < count; i++)
		wr[i].wr_id = stream->recvs_posted + i;
	count = rdmadev_post_recv_burst(stream->pair.b->qp, wr, count);
	stream->recvs_posted += count;
	return post_stream_sends(stream, stream->recvs_posted) || count != 0;
}

/* A QP that lives briefly beside the streams, with receives numbered from 0. */
struct visitor {
	struct rdmadev_qp *qp;
	uint64_t ended; /* The consumer's. */
};

#define VISITOR_RECVS 3u

struct scene {
	struct rdmadev_cq *cq;
	struct stream streams[3];
	size_t stream_count, streams_done;
	uint64_t visits, visits_begun, visits_ended;
	uint64_t random; /* The visiting lcore's. */
};

static void
visitor_recv_ended(void *context, uint64_t wr_id, uint8_t opcode)
{
	struct visitor *visitor = context;

	crew_check(opcode == RDMADEV_WC_RECV && wr_id == visitor->ended++);
}

static void
handle_visitor(struct scene *scene, const struct rdmadev_wc *wc)
{
	struct visitor *visitor = (struct visitor *)(uintptr_t)wc->wr_id;

	if (wc->opcode != RDMADEV_WC_QP_RETIRED) {
		visitor = rdmadev_cq_qp_context(scene->cq, wc);
		if (crew_check(wc->status == RDMADEV_WC_WR_FLUSH_ERR && visitor != NULL))
			visitor_recv_ended(visitor, wc->wr_id, wc->opcode);
		return;
	}
	crew_check(visitor->ended == VISITOR_RECVS);
	crew_check(rdmadev_qp_destroy(visitor->qp) == 0);
	free(visitor);
	bump(&scene->visits_ended);
}

static void
handle(struct scene *scene, const struct rdmadev_wc *wc)
{
	for (size_t i = 0; i < scene->stream_count; i++) {
		struct stream *stream = &scene->streams[i];

		if (wc->qp_num == stream->pair.a->num)
			crew_check(wc->wr_id == stream->sent++);
		else if (wc->qp_num == stream->pair.b->num)
			crew_check(wc->wr_id == stream->received++ && wc->imm == wc->wr_id);
		else
			continue;
		crew_check(wc->status == RDMADEV_WC_SUCCESS);
		scene->streams_done += stream->sent + stream->received == 2 * stream->total;
		return;
	}
	handle_visitor(scene, wc);
}

static bool
consume(void *arg)
{
	struct scene *scene = arg;
	struct rdmadev_wc wc[DEPTH];
	uint16_t count = rdmadev_cq_poll_burst(scene->cq, wc, DEPTH);

	for (uint16_t i = 0; i < count; i++)
		handle(scene, &wc[i]);
	if (scene->streams_done == scene->stream_count &&
	    peek_at(&scene->visits_ended) == scene->visits) {
		rdmadev_cq_release(scene->cq);
		crew_finish();
	}
	return count != 0;
}

/* Lets the device write CQEs while the consumer reads them. */
static bool
run_engine(__rte_unused void *arg)
{
	return rdmadev_progress(bed.dev, RDMADEV_ALL_ENGINES) != 0;
}

/* Streams of `depth` on one CQ. */
static void
add_streams(struct scene *scene, size_t count, uint32_t depth, uint64_t total)
{
	struct rdmadev_qp_attr sender = qp_attr(RDMADEV_QP_RC, scene->cq);

	sender.recv_cq = NULL;
	sender.recv_depth = 0;
	sender.send_depth = depth;
	scene->stream_count = count;
	for (size_t i = 0; i < count; i++)
		scene->streams[i] = (struct stream){
			.pair = join(make_end(sender),
				     make_end(receiver_attr(scene->cq, depth, NULL))),
			.total = total};
}

static void
one_lcore_posts_and_another_polls(void)
{
	struct scene scene = {.cq = make_cq(8 * DEPTH)};
	struct crew_job jobs[] = {{produce, &scene.streams[0]}, {consume, &scene}};

	add_streams(&scene, 1, 3 * DEPTH, scaled(10000));
	crew_run(jobs, RTE_DIM(jobs), bed.patience);
}

/* A request's room must not be free before its CQE's slot is. */
static void
a_cq_of_exactly_the_reserved_size_never_overruns(void)
{
	struct scene scene = {.cq = make_cq(2 * DEPTH - 1)};
	struct crew_job jobs[] = {
		{produce, &scene.streams[0]}, {consume, &scene}, {run_engine, NULL}};
	uint32_t size = cq_info(scene.cq).size;

	add_streams(&scene, 1, size / 2, scaled(3000));
	if (size % 2 != 0)
		make_end(receiver_attr(scene.cq, 1, NULL));
	assert_int_equal(cq_info(scene.cq).reserved, size);
	crew_run(jobs, RTE_DIM(jobs), bed.patience);
	assert_false(cq_info(scene.cq).overrun);
}

static void
several_lcores_post_to_one_cq(void)
{
	struct scene scene = {.cq = make_cq(6 * DEPTH)};
	struct crew_job jobs[] = {{produce, &scene.streams[0]},
				  {produce, &scene.streams[1]},
				  {produce, &scene.streams[2]},
				  {consume, &scene}};

	add_streams(&scene, 3, DEPTH, scaled(1000));
	crew_run(jobs, RTE_DIM(jobs), bed.patience);
}

#define MAX_VISITORS 20u
#define SMALLEST_CQ (2 * DEPTH + MAX_VISITORS * VISITOR_RECVS)

static bool
visit(void *arg)
{
	struct scene *scene = arg;
	struct rdmadev_recv_wr wr[VISITOR_RECVS] = {{.wr_id = 0}, {.wr_id = 1}, {.wr_id = 2}};
	struct rdmadev_qp_attr attr = receiver_attr(scene->cq, VISITOR_RECVS, NULL);
	struct rdmadev_cq_stats stats;
	struct visitor *visitor;
	int ret;

	if (scene->visits_begun == scene->visits ||
	    scene->visits_begun - peek_at(&scene->visits_ended) == MAX_VISITORS)
		return false;
	scene->visits_begun++;
	ret = rdmadev_cq_resize(scene->cq, SMALLEST_CQ << harness_below(&scene->random, 3));
	crew_check(ret == 0 || ret == -EAGAIN);
	rdmadev_cq_stats(scene->cq, &stats);
	crew_check(stats.unknown_qp == 0 && cq_info(scene->cq).size >= SMALLEST_CQ);

	attr.context = visitor = calloc(1, sizeof(*visitor));
	attr.hand_back = visitor_recv_ended;
	if (!crew_check(visitor != NULL && rdmadev_qp_create(bed.pd, &attr, &visitor->qp) == 0)) {
		free(visitor);
		return false;
	}
	crew_check(rdmadev_post_recv_burst(visitor->qp, wr, VISITOR_RECVS) == VISITOR_RECVS);
	return crew_check(rdmadev_qp_retire(visitor->qp, harness_below(&scene->random, 2)) == 0);
}

static void
another_lcore_binds_resizes_and_retires_under_traffic(void)
{
	struct scene scene = {
		.cq = make_cq_with(
			(struct rdmadev_cq_attr){.size = SMALLEST_CQ, .max_size = 4 * SMALLEST_CQ}),
		.visits = scaled(300),
		.random = bed.random,
	};
	struct crew_job jobs[] = {{produce, &scene.streams[0]}, {consume, &scene}, {visit, &scene}};

	add_streams(&scene, 1, DEPTH, scaled(2000));
	crew_run(jobs, RTE_DIM(jobs), bed.patience);
}

/* An SRQ's producer, who also sends, and the two lcores that it feeds. */
struct fan {
	struct shared *shared;
	uint64_t posted;
	uint8_t *seen; /* By id; two lcores that got the same one would race on it. */
	uint64_t streams_done;
	struct blade {
		struct fan *fan;
		struct stream stream;
	} blades[2];
};

static bool
feed(void *arg)
{
	struct fan *fan = arg;
	struct rdmadev_recv_wr wr = {.wr_id = fan->posted};
	struct stream *first = &fan->blades[0].stream, *second = &fan->blades[1].stream;

	if (fan->posted == first->total + second->total ||
	    rdmadev_post_srq_burst(fan->shared->srq, &wr, 1) == 0)
		return post_stream_sends(first, (fan->posted + 1) / 2) ||
		       post_stream_sends(second, fan->posted / 2);
	fan->posted++;
	return true;
}

static bool
drain_blade(void *arg)
{
	struct blade *blade = arg;
	struct stream *stream = &blade->stream;
	struct rdmadev_cq *cq = stream->pair.b->attr.recv_cq;
	struct rdmadev_wc wc[DEPTH];
	uint16_t count = rdmadev_cq_poll_burst(cq, wc, DEPTH);

	for (uint16_t i = 0; i < count; i++) {
		crew_check(wc[i].status == RDMADEV_WC_SUCCESS);
		if (wc[i].opcode == RDMADEV_WC_SEND)
			crew_check(wc[i].wr_id == stream->sent++);
		else
			crew_check(wc[i].imm == stream->received++ &&
				   wc[i].wr_id < 2 * stream->total &&
				   blade->fan->seen[wc[i].wr_id]++ == 0);
	}
	if (count != 0 && stream->sent + stream->received == 2 * stream->total &&
	    bump(&blade->fan->streams_done) == RTE_DIM(blade->fan->blades))
		crew_finish();
	return count != 0;
}

static void
one_srq_feeds_two_cqs_on_three_lcores(void)
{
	const uint64_t total = scaled(2000);
	struct fan fan = {.shared = make_shared(2 * DEPTH, 1), .seen = calloc(2, total)};
	struct crew_job jobs[] = {
		{feed, &fan}, {drain_blade, &fan.blades[0]}, {drain_blade, &fan.blades[1]}};

	for (size_t i = 0; i < RTE_DIM(fan.blades); i++) {
		struct rdmadev_cq *cq = make_cq(4 * DEPTH);
		struct pair pair = join(make_end(qp_attr(RDMADEV_QP_RC, cq)),
					make_end(receiver_attr(cq, 0, fan.shared)));

		fan.blades[i] = (struct blade){&fan, {.pair = pair, .total = total}};
	}
	crew_run(jobs, RTE_DIM(jobs), bed.patience);
	free(fan.seen);
	assert_int_equal(rdmadev_srq_room(fan.shared->srq), 2 * DEPTH);
}

struct injector {
	struct rdmadev_cq *cq;
	uint32_t number;
	uint64_t total, injected, seen;
};

static bool
inject(void *arg)
{
	struct injector *injector = arg;
	struct rdmadev_wc wc = {
		.wr_id = injector->injected, .opcode = RDMADEV_WC_USER, .imm = injector->number};

	if (injector->injected == injector->total || rdmadev_cq_inject(injector->cq, &wc, 1) == 0)
		return false;
	injector->injected++;
	return true;
}

static bool
take_injected(void *arg)
{
	struct injector *injectors = arg;
	struct rdmadev_wc wc;

	if (!rdmadev_cq_poll_one(injectors->cq, &wc))
		return false;
	crew_check(wc.imm < 2 && wc.wr_id == injectors[wc.imm].seen++);
	if (injectors[0].seen + injectors[1].seen == 2 * injectors->total)
		crew_finish();
	return true;
}

static void
any_lcores_inject_at_once(void)
{
	struct rdmadev_cq *cq =
		make_cq_with((struct rdmadev_cq_attr){.size = 1, .inject_depth = 100});
	struct injector injectors[] = {{cq, 0, scaled(2000), 0, 0}, {cq, 1, scaled(2000), 0, 0}};
	struct crew_job jobs[] = {
		{inject, &injectors[0]}, {inject, &injectors[1]}, {take_injected, injectors}};

	crew_run(jobs, RTE_DIM(jobs), bed.patience);
}

const struct test lcore_tests[] = {
	TEST(one_lcore_posts_and_another_polls, 0),
	TEST(a_cq_of_exactly_the_reserved_size_never_overruns, 0),
	TEST(several_lcores_post_to_one_cq, ONE_PATH),
	TEST(another_lcore_binds_resizes_and_retires_under_traffic, ONE_PATH),
	TEST(one_srq_feeds_two_cqs_on_three_lcores, 0),
	TEST(any_lcores_inject_at_once, ONE_PATH),
	{0},
};
