/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Adding, moving and removing CQs without a lock.
 *
 * The CQ is its own message. Its `order` says what is wanted of it, and whoever changes that from
 * SEATED puts the CQ in its poller's inbox. Until it is SEATED again it is in exactly one inbox, or
 * in the hands of that inbox's runner, and later requests only replace the order.
 *
 * A claim on a poller reserves a seat and keeps the poller from being destroyed. A CQ holds one on
 * its poller, and an order to move holds one on the destination.
 */
#include <rte_ring.h>

#include "poller/poller.h"

#define DEFAULT_BUDGET 32

/* Any other order is the address of the poller to move to. */
enum order {
	ORDER_NONE, /* In no poller. */
	ORDER_SEATED,
	ORDER_ARRIVE, /* Take a seat in the poller whose inbox this is. */
	ORDER_REMOVE,
};

static struct rdmadev_poller *
destination(uintptr_t order)
{
	return order > ORDER_REMOVE ? (struct rdmadev_poller *)order : NULL;
}

/* On failure, sets *seen to the present order. */
static bool
change_order(struct rdmadev_cq *cq, uintptr_t *seen, uintptr_t order)
{
	return __atomic_compare_exchange_n(&cq->membership.order, seen, order, false,
					   __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

static void
unclaim(struct rdmadev_poller *poller)
{
	if (poller != NULL)
		__atomic_sub_fetch(&poller->claims, 1, __ATOMIC_RELEASE);
}

static int
claim(struct rdmadev_poller *poller)
{
	uint32_t claims = __atomic_load_n(&poller->claims, __ATOMIC_RELAXED);

	do {
		if (claims == poller->attr.max_cqs)
			return rdv_fail(ENOSPC, "the poller already has its max_cqs of %u", claims);
	} while (!__atomic_compare_exchange_n(&poller->claims, &claims, claims + 1, true,
					      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return 0;
}

static void
deliver(struct rdmadev_poller *poller, struct rdmadev_cq *cq)
{
	/* Once the CQ is in the inbox, its claim may go at any time. */
	__atomic_add_fetch(&poller->visitors, 1, __ATOMIC_RELAXED);
	__atomic_store_n(&cq->membership.poller, poller, __ATOMIC_RELEASE);
	cq->membership.next = __atomic_load_n(&poller->inbox, __ATOMIC_RELAXED);
	while (!__atomic_compare_exchange_n(&poller->inbox, &cq->membership.next, cq, true,
					    __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
		;
	rdv_poller_settle(poller);
	__atomic_sub_fetch(&poller->visitors, 1, __ATOMIC_RELEASE);
}

static void
finish_removal(struct rdmadev_poller *poller, struct rdmadev_cq *cq)
{
	struct rdmadev_handler handler = cq->membership.handler;

	rdv_poller_unseat(poller, cq);
	unclaim(poller);
	__atomic_store_n(&cq->membership.order, ORDER_NONE, __ATOMIC_RELEASE);
	if (handler.on_removed != NULL)
		handler.on_removed(handler.context, cq);
}

static void
obey(struct rdmadev_poller *poller, struct rdmadev_cq *cq)
{
	uintptr_t order = __atomic_load_n(&cq->membership.order, __ATOMIC_ACQUIRE);

	while (order != ORDER_REMOVE) {
		if (order == ORDER_ARRIVE) {
			rdv_poller_seat(poller, cq);
			if (change_order(cq, &order, ORDER_SEATED))
				return;
		} else if (change_order(cq, &order, ORDER_ARRIVE)) {
			rdv_poller_unseat(poller, cq);
			unclaim(poller);
			deliver(destination(order), cq);
			return;
		}
	}
	finish_removal(poller, cq);
}

void
rdv_poller_empty_inbox(struct rdmadev_poller *poller)
{
	struct rdmadev_cq *cq = __atomic_exchange_n(&poller->inbox, NULL, __ATOMIC_ACQUIRE);

	while (cq != NULL) {
		struct rdmadev_cq *next = cq->membership.next;

		obey(poller, cq);
		cq = next;
	}
}

/*
 * A sender writes the inbox and then reads the runner; one who lets go of the poller writes the
 * runner and then reads the inbox. All four are sequentially consistent, so one sees the other.
 */
void
rdv_poller_settle(struct rdmadev_poller *poller)
{
	while (__atomic_load_n(&poller->inbox, __ATOMIC_SEQ_CST) != NULL) {
		void *runner = __atomic_load_n(&poller->runner, __ATOMIC_SEQ_CST);
		bool between_own_loops = runner == rdv_self() &&
					 !__atomic_load_n(&poller->looping, __ATOMIC_RELAXED);

		if (runner != NULL && !between_own_loops)
			return;
		if (__atomic_compare_exchange_n(&poller->runner, &runner, RDV_BORROWED(poller),
						false, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED)) {
			rdv_poller_empty_inbox(poller);
			__atomic_store_n(&poller->runner, runner, __ATOMIC_SEQ_CST);
		}
	}
}

/* A poller reserves room before it polls, which only these two kinds of producer can do. */
static bool
takes_completions(const struct rte_ring *ring)
{
	enum rte_ring_sync_type sync = rte_ring_get_prod_sync_type(ring);
	ssize_t bytes = rte_ring_get_memsize_elem(sizeof(struct rdmadev_wc), ring->size);

	return (sync == RTE_RING_SYNC_ST || sync == RTE_RING_SYNC_MT_HTS) &&
	       ring->memzone != NULL && ring->memzone->len >= (size_t)bytes;
}

static int
check_handler(const struct rdmadev_handler *handler)
{
	if (handler == NULL || (handler->on_burst == NULL) == (handler->ring == NULL))
		return rdv_fail(EINVAL, "a handler needs either on_burst or a ring");
	if (handler->ring != NULL && !takes_completions(handler->ring))
		return rdv_fail(EINVAL, "ring '%s' was not made by rdmadev_wc_ring_create()",
				handler->ring->name);
	return rdv_check_range("the budget", handler->budget, 0, RDMADEV_POLLER_MAX_BUDGET);
}

int
rdmadev_poller_add(struct rdmadev_poller *poller, struct rdmadev_cq *cq,
		   const struct rdmadev_handler *handler)
{
	uintptr_t order = ORDER_NONE;
	int rc;

	if (poller == NULL || cq == NULL)
		return rdv_fail(EINVAL, "adding needs a poller and a CQ");
	rc = check_handler(handler);
	if (rc == 0)
		rc = claim(poller);
	if (rc != 0)
		return rc;
	if (!change_order(cq, &order, ORDER_ARRIVE)) {
		unclaim(poller);
		return rdv_fail(EEXIST, "the CQ is already in a poller; move it instead");
	}
	cq->membership.handler = *handler;
	if (handler->budget == 0)
		cq->membership.handler.budget = DEFAULT_BUDGET;
	deliver(poller, cq);
	return 0;
}

static int
give_order(struct rdmadev_cq *cq, uintptr_t order)
{
	uintptr_t previous = __atomic_load_n(&cq->membership.order, __ATOMIC_ACQUIRE);

	do {
		if (previous == ORDER_NONE)
			return rdv_fail(ENOENT, "the CQ is in no poller");
		if (previous == ORDER_REMOVE)
			return rdv_fail(EALREADY,
					"the CQ is already being removed from its poller");
	} while (!change_order(cq, &previous, order));
	if (previous == ORDER_SEATED)
		deliver(__atomic_load_n(&cq->membership.poller, __ATOMIC_RELAXED), cq);
	else
		unclaim(destination(previous));
	return 0;
}

int
rdmadev_poller_move(struct rdmadev_cq *cq, struct rdmadev_poller *to)
{
	int rc;

	if (cq == NULL || to == NULL)
		return rdv_fail(EINVAL, "moving needs a CQ and a poller");
	/* It needs no second seat to stay where it is, which a full poller could not give. */
	if (__atomic_load_n(&cq->membership.order, __ATOMIC_ACQUIRE) == ORDER_SEATED &&
	    rdmadev_cq_poller(cq) == to)
		return 0;
	rc = claim(to);
	if (rc != 0)
		return rc;
	rc = give_order(cq, (uintptr_t)to);
	if (rc != 0)
		unclaim(to);
	return rc;
}

int
rdmadev_poller_remove(struct rdmadev_cq *cq)
{
	if (cq == NULL)
		return rdv_fail(EINVAL, "removing needs a CQ");
	return give_order(cq, ORDER_REMOVE);
}

struct rdmadev_poller *
rdmadev_cq_poller(const struct rdmadev_cq *cq)
{
	if (!rdv_in_poller(&cq->membership))
		return NULL;
	return __atomic_load_n(&cq->membership.poller, __ATOMIC_ACQUIRE);
}
