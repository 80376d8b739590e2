/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting a queue's records aside, and resolving them later. */
#include <rte_malloc.h>
#include <rte_tailq.h>

#include "queue/hold.h"
#include "queue/qp.h"
#include "queue/resolve.h"

/* For CQEs that fail a whole QP and name no request. */
#define SPARE_RECORDS 2

struct rdv_held {
	STAILQ_ENTRY(rdv_held) link;
	union rdv_cqe cqe;
	uint64_t tick;
};

/* Room for all of a receive queue, or for all that an SRQ gives one CQ. It is the consumer's. */
struct rdv_hold_room {
	STAILQ_HEAD(, rdv_held) free;
	struct rdv_held records[];
};

static struct rdv_hold_room **
room_of(struct rdv_wq *wq)
{
	return wq->link != NULL ? &wq->link->hold_room : &wq->hold.room;
}

int
rdv_hold_begin(struct rdmadev_qp *qp)
{
	struct rdv_hold_room **room = room_of(&qp->rq);

	if (qp->rq.cq == NULL)
		return 0;
	if (*room == NULL) {
		uint32_t count = SPARE_RECORDS + (qp->attr.srq != NULL ? qp->attr.srq->attr.depth
								       : qp->attr.recv_depth);

		*room = rdv_alloc("early completions",
				  sizeof(**room) + count * sizeof(struct rdv_held), 0,
				  qp->dev->info.socket_id);
		if (*room == NULL)
			return -ENOMEM;
		STAILQ_INIT(&(*room)->free);
		for (uint32_t i = 0; i < count; i++)
			STAILQ_INSERT_TAIL(&(*room)->free, &(*room)->records[i], link);
	}
	/* Pairs with the acquire in occupy(). */
	__atomic_store_n(&qp->rq.hold.state, RDV_HOLD_EMPTY, __ATOMIC_RELEASE);
	return 0;
}

void
rdv_hold_end(struct rdmadev_qp *qp)
{
	struct rdv_hold *hold = &qp->rq.hold;

	/* Room that the consumer has begun to use stays until the QP is freed. */
	if (__atomic_exchange_n(&hold->state, RDV_HOLD_OFF, __ATOMIC_RELEASE) == RDV_HOLD_EMPTY) {
		rte_free(hold->room);
		hold->room = NULL;
	}
}

bool
rdv_hold_is_occupied(const struct rdmadev_qp *qp)
{
	return __atomic_load_n(&qp->rq.hold.state, __ATOMIC_RELAXED) == RDV_HOLD_OCCUPIED;
}

static void
set_guarded(struct rdv_wq *wq, bool guarded)
{
	bool usual = !guarded && !wq->discarding && wq->ended_early == 0;

	wq->hold.guarded = guarded;
	rdv_wq_set_window(wq, usual && wq->link == NULL);
	wq->plain_srq = usual && wq->link != NULL;
}

void
rdv_hold_allow(struct rdv_wq *wq)
{
	STAILQ_INIT(&wq->hold.records);
	set_guarded(wq, true);
}

/* Whoever retires a QP waits for no announcement. */
static bool
is_on(const struct rdv_wq *wq)
{
	return !wq->retiring && __atomic_load_n(&wq->hold.state, __ATOMIC_ACQUIRE) != RDV_HOLD_OFF;
}

bool
rdv_hold_blocks(const struct rdv_wq *wq)
{
	return wq->hold.guarded && (is_on(wq) || !STAILQ_EMPTY(&wq->hold.records));
}

static bool
occupy(struct rdv_wq *wq)
{
	enum rdv_hold_state empty = RDV_HOLD_EMPTY;

	return !wq->retiring &&
	       __atomic_compare_exchange_n(&wq->hold.state, &empty, RDV_HOLD_OCCUPIED, false,
					   __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
}

bool
rdv_hold_take(struct rdv_wq *wq, const union rdv_cqe *cqe, uint64_t tick)
{
	bool first = STAILQ_EMPTY(&wq->hold.records);
	struct rdv_hold_room *room;
	struct rdv_held *held;

	if (first && !occupy(wq)) {
		set_guarded(wq, false);
		return false;
	}
	room = *room_of(wq);
	held = STAILQ_FIRST(&room->free);
	if (held == NULL) {
		rdv_cq_bad_entry(wq->cq, &wq->cq->stats.bad_counter);
		return true;
	}
	STAILQ_REMOVE_HEAD(&room->free, link);
	held->cqe = *cqe;
	held->tick = tick;
	STAILQ_INSERT_TAIL(&wq->hold.records, held, link);
	if (first) {
		TAILQ_INSERT_TAIL(&wq->cq->held, wq, hold.link);
		/* Nobody says when the hold ends: every poll looks. */
		__atomic_store_n(&wq->cq->gate, NULL, __ATOMIC_RELAXED);
	}
	return true;
}

static uint16_t
replay(struct rdv_wq *wq, struct rdmadev_wc *wc, uint64_t *ticks, uint16_t done, uint16_t n)
{
	struct rdmadev_wc unshown;
	struct rdv_held *held;

	while ((done < n || wq->discarding) && (held = STAILQ_FIRST(&wq->hold.records)) != NULL) {
		struct rdv_step step =
			rdv_resolve_on(wq, &held->cqe, wq->discarding ? &unshown : &wc[done]);

		if (step.shown && ticks != NULL)
			ticks[done] = held->tick;
		done += step.shown;
		if (!step.again) {
			STAILQ_REMOVE_HEAD(&wq->hold.records, link);
			STAILQ_INSERT_HEAD(&(*room_of(wq))->free, held, link);
		}
	}
	/* A receive that ended out of order may have opened the window meanwhile. */
	set_guarded(wq, !STAILQ_EMPTY(&wq->hold.records));
	if (!wq->hold.guarded)
		TAILQ_REMOVE(&wq->cq->held, wq, hold.link);
	return done;
}

uint16_t
rdv_hold_replay(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint64_t *ticks, uint16_t n)
{
	struct rdv_wq *wq, *next;
	uint16_t done = 0;

	RTE_TAILQ_FOREACH_SAFE(wq, &cq->held, hold.link, next)
		if (!is_on(wq))
			done = replay(wq, wc, ticks, done, n);
	return done;
}
