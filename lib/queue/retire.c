/* SPDX-License-Identifier: BSD-3-Clause */
/* The control path's side of a QP's end. The consumer's is in binding.c. */
#include <rte_malloc.h>

#include "queue/consumer.h"
#include "queue/qp.h"
#include "queue/srq.h"
#include "rdmadev/slab.h"

static void
retire(struct rdmadev_qp *qp, enum rdmadev_retire_mode mode)
{
	struct rdv_wq *queues[2];
	unsigned int count = rdv_qp_queues(qp, queues);

	rdv_qp_failed(qp);
	if (qp->pd != NULL)
		qp->dev->ops->qp_silence(qp);
	qp->retire_mode = mode;
	rdv_qp_advance(qp, RDMADEV_QP_RETIRING);
	for (unsigned int i = 0; i < count; i++) {
		queues[i]->retire_message.run = rdv_wq_on_retire;
		rdv_cq_send(queues[i]->cq, &queues[i]->retire_message);
	}
}

int
rdmadev_qp_retire(struct rdmadev_qp *qp, enum rdmadev_retire_mode mode)
{
	int ret = qp != NULL ? rdv_check_range("the retire mode", mode, 0, RDMADEV_RETIRE_DISCARD)
			     : rdv_fail(EINVAL, "no QP was given");

	if (ret != 0)
		return ret;
	rdv_device_lock(qp->dev);
	if (rdv_qp_state(qp) == RDMADEV_QP_RETIRING)
		ret = rdv_fail(EALREADY, "QP %u has been retired before", qp->attr.qp_num);
	else
		retire(qp, mode);
	rdv_device_unlock(qp->dev);
	return ret;
}

/* Whether a receive of its SRQ may have completed unseen, with nowhere for its id to go. */
static bool
may_lose_receive(const struct rdmadev_qp *qp)
{
	const struct rdmadev_srq *srq = qp->attr.srq;
	enum rdmadev_qp_state state = rdv_qp_state(qp);

	if (srq == NULL || state == RDMADEV_QP_INIT)
		return false;
	if (state != RDMADEV_QP_RETIRING &&
	    (qp->attr.hand_back != NULL || srq->attr.hand_back != NULL))
		return false;
	return rdv_srq_has_work(srq);
}

static int
check_idle(const struct rdmadev_qp *qp)
{
	bool retiring = rdv_qp_state(qp) == RDMADEV_QP_RETIRING;

	if (rdv_qp_has_retired(qp) || (retiring && qp->retire_mode == RDMADEV_RETIRE_DISCARD))
		return 0;
	if (rdv_wq_outstanding(&qp->sq) == 0 && rdv_wq_outstanding(&qp->rq) == 0 &&
	    !may_lose_receive(qp))
		return 0;
	return rdv_fail(EBUSY, "QP %u has requests outstanding; %s", qp->attr.qp_num,
			retiring ? "poll its CQs until it has retired" : "retire it first");
}

void
rdv_qp_destroy(struct rdmadev_qp *qp)
{
	struct rdv_wq *queues[2];
	unsigned int count = rdv_qp_queues(qp, queues);
	/* Before retiring it, or a consumer on another lcore could show an entry for that. */
	uint32_t holds = __atomic_sub_fetch(&qp->holds, RDV_HOLD_USER, __ATOMIC_ACQ_REL);

	if (rdv_qp_state(qp) != RDMADEV_QP_RETIRING)
		retire(qp, RDMADEV_RETIRE_DISCARD);
	if (qp->conn != NULL)
		qp->leave_conn(qp->conn);
	rdv_source_remove(&qp->source);
	for (unsigned int i = 0; i < count; i++)
		queues[i]->cq->users--;
	if (holds == 0) {
		rdv_qp_free(qp);
		return;
	}
	/* Only the holder of the mutex frees a QP, so this one outlives the loop. */
	for (unsigned int i = 0; i < count; i++)
		rdv_cq_settle(queues[i]->cq, qp);
	rdv_qp_reap(qp->dev);
}

int
rdmadev_qp_destroy(struct rdmadev_qp *qp)
{
	struct rdmadev *dev;
	int ret;

	if (qp == NULL)
		return 0;
	dev = qp->dev;
	rdv_device_lock(dev);
	ret = check_idle(qp);
	if (ret == 0)
		rdv_qp_destroy(qp);
	rdv_device_unlock(dev);
	return ret;
}

static void
free_queue(struct rdv_wq *wq)
{
	rdv_table_unclaim(wq->cq, wq);
	if (wq->alias != NULL)
		rdv_table_unclaim(wq->cq, wq->alias);
	rte_free(wq->alias);
	rte_free(wq->hold.room);
	if (wq->link != NULL)
		wq->link->users--;
	else
		rdv_slab_free(wq->entries);
	rdv_cq_put(wq->cq);
}

void
rdv_qp_free(struct rdmadev_qp *qp)
{
	struct rdv_wq *queues[2];
	unsigned int count = rdv_qp_queues(qp, queues);

	if (qp->pd != NULL) {
		qp->dev->ops->qp_destroy(qp);
		qp->pd->users--;
	}
	if (qp->attr.srq != NULL)
		qp->attr.srq->users--;
	for (unsigned int i = 0; i < count; i++)
		free_queue(queues[i]);
	rdv_slab_free(qp);
}

void
rdv_qp_reap(struct rdmadev *dev)
{
	struct rdmadev_qp *qp, *next;

	/* Pairs with the release in bury(). */
	for (qp = __atomic_exchange_n(&dev->dead_qps, NULL, __ATOMIC_ACQUIRE); qp != NULL;
	     qp = next) {
		next = qp->next_dead;
		rdv_qp_free(qp);
	}
}

void
rdv_qp_reap_from(struct rdmadev_cq *cq)
{
	if (cq != NULL && rdv_cq_holds_dead(cq)) {
		rdv_cq_settle(cq, NULL);
		rdv_qp_reap(cq->dev);
	}
}

void
rdv_qp_reap_all(struct rdmadev *dev)
{
	struct rdv_source *source;

	TAILQ_FOREACH(source, &dev->sources[RDV_SOURCE_CQ], link)
		rdv_qp_reap_from(source->event.cq);
}
