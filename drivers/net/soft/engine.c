/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's pass: doorbells, frames in, timers, frames out. */
#include <sched.h>

#include <rte_pause.h>

#include "net/soft/port.h"
#include "net/soft/qp.h"

/* Turns that one list of a lane gets in one round, so that a pass is bounded. */
#define MAX_TURNS RDV_SOFT_BURST

/* Within one engine, a pass sees a request and its response all the way through. */
#define LOOPBACK_ROUNDS 2

/* Scanning the timers may take only a small share of the engine's time. */
#define CYCLES_BETWEEN_SCANS_PER_QP 256

#define SPINS_BEFORE_YIELD 256

int
rdv_soft_engine_create(struct rdv_soft_device *device, uint16_t index)
{
	unsigned int lanes = device->engine_count + 3;
	size_t own = RTE_CACHE_LINE_ROUNDUP(sizeof(struct rdv_soft_engine) +
					    lanes * sizeof(struct rdv_soft_lane));
	size_t bells = rdv_soft_bells_size(device->max_qps);
	size_t table = device->max_qps * sizeof(struct rdv_soft_qp *);
	uint8_t *memory = rdv_alloc("an engine", own + 2 * bells + table, 0, device->socket_id);
	struct rdv_soft_engine *engine = (struct rdv_soft_engine *)memory;

	if (engine == NULL)
		return -ENOMEM;
	engine->device = device;
	engine->index = index;
	engine->send_bells = rdv_soft_bells_at(memory + own, device->max_qps);
	engine->recv_bells = rdv_soft_bells_at(memory + own + bells, device->max_qps);
	engine->qps = (struct rdv_soft_qp **)(memory + own + 2 * bells);
	engine->port_lane = &engine->lanes[lanes - 3];
	engine->delay_lane = &engine->lanes[lanes - 2];
	engine->parking.lane = &engine->lanes[lanes - 1];
	TAILQ_INIT(&engine->timed);
	for (unsigned int i = 0; i < lanes; i++) {
		engine->lanes[i].bit = RTE_BIT32(i);
		TAILQ_INIT(&engine->lanes[i].answering);
		TAILQ_INIT(&engine->lanes[i].requesting);
	}
	device->engines[index] = engine;
	return 0;
}

void
rdv_soft_engine_destroy(struct rdv_soft_engine *engine)
{
	rte_free(engine);
}

static __rte_always_inline bool
try_lock(struct rdv_soft_engine *engine)
{
	/* Pairs with the release in rdv_soft_unlock(). */
	return !__atomic_load_n(&engine->locked, __ATOMIC_RELAXED) &&
	       !__atomic_exchange_n(&engine->locked, true, __ATOMIC_ACQUIRE);
}

void
rdv_soft_lock(struct rdv_soft_engine *engine)
{
	if (try_lock(engine))
		return;
	__atomic_fetch_add(&engine->waiters, 1, __ATOMIC_RELAXED);
	for (unsigned int spins = 0; !try_lock(engine); spins++) {
		/* The holder may have lost its CPU to this very thread. */
		if (spins < SPINS_BEFORE_YIELD)
			rte_pause();
		else
			sched_yield();
	}
	__atomic_fetch_sub(&engine->waiters, 1, __ATOMIC_RELAXED);
}

void
rdv_soft_unlock(struct rdv_soft_engine *engine)
{
	uint32_t attention = 0;

	rdv_soft_settle(engine);
	if (engine->busy_lanes != 0 || !TAILQ_EMPTY(&engine->timed) ||
	    !TAILQ_EMPTY(&engine->delay_lane->answering))
		attention |= RDV_SOFT_HAS_WORK;
	if (engine->failed_qps != 0)
		attention |= RDV_SOFT_HAS_FAILED_QPS;
	engine->now = 0;
	__atomic_store_n(&engine->attention, attention, __ATOMIC_RELAXED);
	__atomic_store_n(&engine->locked, false, __ATOMIC_RELEASE);
}

void
rdv_soft_synchronize(struct rdv_soft_device *device)
{
	for (unsigned int i = 0; i < device->engine_count; i++) {
		rdv_soft_lock(device->engines[i]);
		rdv_soft_unlock(device->engines[i]);
	}
}

void
rdv_soft_wait(struct rdv_soft_qp *qp, enum rdv_soft_wait wait, uint64_t cycles)
{
	struct rdv_soft_engine *engine = qp->engine;
	struct rdv_soft_requester *req = &qp->requester;

	if (wait != RDV_SOFT_WAIT_NONE) {
		req->deadline = rdv_soft_now(engine) + cycles;
		if (TAILQ_EMPTY(&engine->timed) || req->deadline < engine->next_scan)
			engine->next_scan = req->deadline;
		if (req->wait == RDV_SOFT_WAIT_NONE)
			TAILQ_INSERT_TAIL(&engine->timed, qp, timed_link);
	} else if (req->wait != RDV_SOFT_WAIT_NONE) {
		TAILQ_REMOVE(&engine->timed, qp, timed_link);
	}
	req->wait = wait;
}

/* Deadlines move on with every ACK and rarely pass, so they are kept in no order. */
static unsigned int
run_timers(struct rdv_soft_engine *engine)
{
	uint64_t earliest = UINT64_MAX;
	unsigned int expired = 0;
	struct rdv_soft_qp *qp, *next;
	uint64_t now, rest;

	if (TAILQ_EMPTY(&engine->timed))
		return 0;
	now = rest = rdv_soft_now(engine);
	if (likely(now < engine->next_scan))
		return 0;
	for (qp = TAILQ_FIRST(&engine->timed); qp != NULL; qp = next) {
		next = TAILQ_NEXT(qp, timed_link);
		if (qp->requester.deadline <= now) {
			rdv_soft_timer_expired(qp);
			expired++;
		} else {
			earliest = RTE_MIN(earliest, qp->requester.deadline);
			rest += CYCLES_BETWEEN_SCANS_PER_QP;
		}
	}
	engine->next_scan = RTE_MAX(earliest, rest);
	return expired;
}

static void
stop_requesting(struct rdv_soft_qp *qp)
{
	TAILQ_REMOVE(&qp->requesting->requesting, qp, requesting_link);
	qp->requesting = NULL;
}

static void
stop_answering(struct rdv_soft_qp *qp)
{
	TAILQ_REMOVE(&qp->answering->answering, qp, answering_link);
	qp->answering = NULL;
}

void
rdv_soft_unschedule(struct rdv_soft_qp *qp)
{
	if (qp->requesting != NULL)
		stop_requesting(qp);
	if (qp->answering != NULL)
		stop_answering(qp);
	rdv_soft_wait(qp, RDV_SOFT_WAIT_NONE, 0);
}

void
rdv_soft_recall_qps(struct rdv_soft_engine *engine, struct rdv_soft_lane *from)
{
	struct rdv_soft_lane *to = engine->port_lane;
	struct rdv_soft_qp *qp;

	TAILQ_FOREACH(qp, &from->answering, answering_link)
		qp->answering = to;
	TAILQ_FOREACH(qp, &from->requesting, requesting_link)
		qp->requesting = to;
	TAILQ_CONCAT(&to->answering, &from->answering, answering_link);
	TAILQ_CONCAT(&to->requesting, &from->requesting, requesting_link);
	engine->busy_lanes |= to->bit;
}

/* Gives the lane's QPs a turn each while it has room. Answers go first, but leave half of it. */
static unsigned int
serve_lane(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane)
{
	unsigned int limit = TAILQ_EMPTY(&lane->requesting) ? RDV_SOFT_BURST : RDV_SOFT_BURST / 2;
	unsigned int answers = 0, requests = 0;
	struct rdv_soft_qp *qp, *first_requeued = NULL;

	while (answers < MAX_TURNS && (qp = TAILQ_FIRST(&lane->answering)) != NULL &&
	       lane->count < limit && rdv_soft_lane_ready(engine, lane)) {
		answers++;
		stop_answering(qp);
		if (rdv_soft_answer(qp, limit))
			rdv_soft_want_to_answer(qp);
	}
	while (requests < MAX_TURNS && (qp = TAILQ_FIRST(&lane->requesting)) != NULL &&
	       qp != first_requeued && rdv_soft_lane_ready(engine, lane)) {
		requests++;
		stop_requesting(qp);
		if (!rdv_soft_request(qp))
			continue;
		rdv_soft_want_to_request(qp);
		if (first_requeued == NULL)
			first_requeued = qp;
	}
	return answers + requests;
}

unsigned int
rdv_soft_transmit(struct rdv_soft_engine *engine)
{
	unsigned int work = 0;

	if (unlikely(engine->parking.lane->count != 0))
		rdv_soft_unpark(engine);
	for (uint32_t busy = engine->busy_lanes; busy != 0; busy &= busy - 1)
		work += serve_lane(engine, &engine->lanes[rte_bsf32(busy)]);
	/* Apart, because one turn of a UD QP can put frames on any lane. */
	for (uint32_t busy = engine->busy_lanes; busy != 0; busy &= busy - 1) {
		struct rdv_soft_lane *lane = &engine->lanes[rte_bsf32(busy)];

		work += rdv_soft_lane_flush(engine, lane);
		if (lane->count == 0 && TAILQ_EMPTY(&lane->answering) &&
		    TAILQ_EMPTY(&lane->requesting))
			engine->busy_lanes &= ~lane->bit;
	}
	return work;
}

static unsigned int
receive_from(struct rdv_soft_engine *engine, unsigned int sender)
{
	struct rte_mbuf *frames[RDV_SOFT_BURST];
	unsigned int n = rte_ring_sc_dequeue_burst(engine->inbound[sender], (void **)frames,
						   RDV_SOFT_BURST, NULL);

	if (n != 0)
		rdv_soft_input(engine, frames, n);
	return n;
}

static void
answer_doorbell(void *context, uint32_t slot)
{
	struct rdv_soft_engine *engine = context;
	struct rdv_soft_qp *qp = engine->qps[slot];

	/* The flag may be from a QP that had the slot before. */
	if (qp == NULL)
		return;
	if (unlikely(qp->state == RDMADEV_QP_ERROR)) {
		rdv_soft_flush(qp);
	} else if (qp->state == RDMADEV_QP_RTS && qp->send_cq != NULL) {
		qp->requester.head = rdv_wq_head(&qp->qp->sq);
		rdv_soft_want_to_request(qp);
	}
}

static void
answer_receive_doorbell(void *context, uint32_t slot)
{
	struct rdv_soft_engine *engine = context;
	struct rdv_soft_qp *qp = engine->qps[slot];

	if (qp != NULL && qp->state == RDMADEV_QP_ERROR)
		rdv_soft_flush(qp);
}

static unsigned int
run_pass(struct rdv_soft_engine *engine)
{
	unsigned int work;

	rdv_soft_bells_answer(
		(struct rdv_soft_bell_listener){&engine->send_bells, answer_doorbell, engine},
		engine->slots_used);
	if (unlikely(engine->failed_qps != 0))
		rdv_soft_bells_answer((struct rdv_soft_bell_listener){&engine->recv_bells,
								      answer_receive_doorbell,
								      engine},
				      engine->slots_used);
	if (!TAILQ_EMPTY(&engine->delay_lane->answering) &&
	    rdv_soft_now(engine) >= engine->acks_due)
		rdv_soft_recall_qps(engine, engine->delay_lane);
	work = rdv_soft_transmit(engine);
	if (engine->polls_port)
		work += rdv_soft_port_receive(engine);
	for (unsigned int i = 0; i < engine->device->engine_count; i++)
		if (i != engine->index)
			work += receive_from(engine, i);
	for (unsigned int round = 0; round < LOOPBACK_ROUNDS; round++) {
		unsigned int frames = receive_from(engine, engine->index);

		work += frames;
		/* After the input, so that an engine that was not run for long blames no peer. */
		if (round == LOOPBACK_ROUNDS - 1 || frames == 0)
			work += run_timers(engine);
		if (engine->busy_lanes != 0)
			work += rdv_soft_transmit(engine);
		if (frames == 0)
			break;
	}
	return work;
}

/* Without the lock, and without writing anything. */
static __rte_always_inline bool
is_idle(const struct rdv_soft_engine *engine, unsigned int engines)
{
	uint32_t attention = __atomic_load_n(&engine->attention, __ATOMIC_RELAXED);

	if (engine->polls_port || rdv_soft_bells_rung(&engine->send_bells) ||
	    (attention & RDV_SOFT_HAS_WORK) != 0 ||
	    (attention != 0 && rdv_soft_bells_rung(&engine->recv_bells)))
		return false;
	for (unsigned int i = 0; i < engines; i++) {
		const struct rte_ring *ring = engine->inbound[i];

		if (__atomic_load_n(&ring->prod.tail, __ATOMIC_RELAXED) !=
		    __atomic_load_n(&ring->cons.tail, __ATOMIC_RELAXED))
			return false;
	}
	return true;
}

unsigned int
rdv_soft_run_locked(struct rdv_soft_engine *engine)
{
	return likely(!engine->dead) ? run_pass(engine) : 0;
}

static __rte_noinline unsigned int
try_pass(struct rdv_soft_engine *engine)
{
	unsigned int work;

	if (__atomic_load_n(&engine->waiters, __ATOMIC_RELAXED) != 0 || !try_lock(engine))
		return 0;
	work = rdv_soft_run_locked(engine);
	rdv_soft_unlock(engine);
	return work;
}

unsigned int
rdv_soft_progress(struct rdmadev *dev, uint16_t index)
{
	const struct rdv_soft_device *device = dev->priv;
	struct rdv_soft_engine *engine = device->engines[index];

	return is_idle(engine, device->engine_count) ? 0 : try_pass(engine);
}
