/* SPDX-License-Identifier: BSD-3-Clause */
/* A poller for each lcore. It has CQs only while traffic runs and no command has paused it. */
#include <sched.h>
#include <stdlib.h>

#include <rte_lcore.h>

#include "testpmd.h"

#define IDLE_LOOPS_BEFORE_YIELD 1024
#define MAIN_LOOPS_AT_A_TIME 64

struct table lcores = {.noun = "lcore", .listing = "lcores"};

static unsigned int pauses;

int
lcores_create(void)
{
	/* Yielding costs a lone lcore little, and lets two share a CPU. */
	struct rdmadev_poller_attr attr = {.idle = RDMADEV_IDLE_YIELD,
					   .idle_after = IDLE_LOOPS_BEFORE_YIELD};
	unsigned int id;

	RTE_LCORE_FOREACH(id) {
		struct lcore *lcore = allocate(sizeof(*lcore));

		lcore->id = id;
		table_set(&lcores, id, lcore);
		if (check(rdmadev_poller_create(&attr, &lcore->poller), "create a poller"))
			return -1;
	}
	return 0;
}

void
lcores_destroy(void)
{
	struct lcore *lcore;

	FOR_EACH(lcore, &lcores) {
		check(rdmadev_poller_destroy(lcore->poller), "destroy a poller");
		table_set(&lcores, lcore->id, NULL);
		free(lcore);
	}
}

int
lcores_check_count(unsigned int cores)
{
	if (cores <= rte_lcore_count())
		return 0;
	return refuse("%u forwarding lcores need as many of EAL's, which has %u. Before '--', put "
		      "-l 0-%u, or let them share a CPU: --lcores '(0-%u)@0'",
		      cores, rte_lcore_count(), cores, cores);
}

/* The workers in turn. The main lcore also has the prompt to serve, so it comes last. */
struct lcore *
lcore_for(const struct cq *cq)
{
	unsigned int turn = cq->id % settings.cores, id;

	RTE_LCORE_FOREACH_WORKER(id)
		if (turn-- == 0)
			return table_get(&lcores, id);
	return table_get(&lcores, rte_get_main_lcore());
}

static bool
is_main(const struct lcore *lcore)
{
	return lcore->id == rte_get_main_lcore();
}

static void
launch(struct lcore *lcore)
{
	if (!lcore->launched)
		lcore->launched =
			is_main(lcore) || check(rdmadev_poller_launch(lcore->poller, lcore->id),
						"start an lcore") == 0;
}

static void
join(struct lcore *lcore)
{
	if (is_main(lcore))
		rdmadev_poller_release(lcore->poller);
	else
		rdmadev_poller_join(lcore->poller);
	lcore->launched = false;
}

static void
ask_to_stop(const struct lcore *lcore)
{
	if (lcore->launched && !is_main(lcore))
		rdmadev_poller_stop(lcore->poller);
}

bool
lcores_serve(const struct cq *cq)
{
	return rdmadev_cq_poller(cq->cq) != NULL;
}

void
lcores_pause(void)
{
	struct lcore *lcore;
	struct cq *cq;

	if (pauses++ > 0)
		return;
	FOR_EACH(lcore, &lcores)
		ask_to_stop(lcore);
	FOR_EACH(lcore, &lcores)
		join(lcore);
	FOR_EACH(cq, &cqs)
		if (lcores_serve(cq))
			check(rdmadev_poller_remove(cq->cq), "take a CQ from its lcore");
}

void
lcores_resume(void)
{
	/* A poll must take more than an engine delivers in a loop, or the receives run out. */
	struct rdmadev_handler handler = {.on_burst = traffic_complete,
					  .budget = RDMADEV_POLLER_MAX_BUDGET};
	const struct qp *qp;
	struct cq *cq;

	if (--pauses > 0 || !forwarding())
		return;
	/* An lcore whose QPs take no part in the traffic need not spin. */
	FOR_EACH(qp, &qps) {
		cq = qp->plan.cq;
		if (qp->stocking && !lcores_serve(cq))
			check(rdmadev_poller_add(cq->lcore->poller, cq->cq, &handler), "poll a CQ");
	}
	FOR_EACH(cq, &cqs)
		if (lcores_serve(cq))
			launch(cq->lcore);
}

bool
lcores_run_main(void)
{
	const struct lcore *lcore = table_get(&lcores, rte_get_main_lcore());
	unsigned int work = 0;

	if (!lcore->launched)
		return false;
	for (int i = 0; i < MAIN_LOOPS_AT_A_TIME; i++)
		work += rdmadev_poller_run_once(lcore->poller);
	if (work == 0)
		sched_yield();
	return true;
}

/* The other CQs' traffic does not stop for this. */
static int
move(struct cq *cq, struct lcore *to)
{
	struct lcore *from = cq->lcore;
	const struct cq *other;

	if (check(rdmadev_poller_move(cq->cq, to->poller), "move the CQ"))
		return -1;
	cq->lcore = to;
	launch(to);
	while (rdmadev_cq_poller(cq->cq) != to->poller)
		if (!lcores_run_main())
			sched_yield();
	FOR_EACH(other, &cqs)
		if (other->lcore == from && lcores_serve(other))
			return 0;
	ask_to_stop(from);
	join(from);
	return 0;
}

int
lcores_assign(struct cq *cq, struct lcore *lcore)
{
	struct qp *qp;

	if (lcore == cq->lcore)
		return 0;
	if (lcore != NULL && lcores_serve(cq))
		return move(cq, lcore);
	lcores_pause();
	cq->lcore = lcore;
	FOR_EACH(qp, &qps)
		if (qp->plan.cq == cq)
			forwarding_join(qp);
	lcores_resume();
	return 0;
}
