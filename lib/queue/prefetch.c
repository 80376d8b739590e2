/* SPDX-License-Identifier: BSD-3-Clause */
/* Fetching ahead for the sends that will answer a burst of completions. */
#include "queue/consumer.h"
#include "queue/qp.h"

/* Returns the QP's producer, or NULL if the completion names no QP of this CQ. */
static const struct rdv_producer *
prefetch_qp(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc)
{
	const struct rdv_wq *wq = rdv_cq_queue_of(cq, wc);
	const struct rdmadev_qp *qp;

	if (wq == &rdv_no_wq)
		return NULL;
	/* Not from wq->qp if that can be helped, since it is on a line that no poll has read. */
	if ((wq->key & RDV_KEY_ALIAS) != 0)
		qp = wq->qp;
	else if (wq->sends)
		qp = container_of(wq, struct rdmadev_qp, sq);
	else
		qp = container_of(wq, struct rdmadev_qp, rq);
	__builtin_prefetch(qp);
	__builtin_prefetch(qp->driver_line);
	__builtin_prefetch(&qp->sq.producer);
	return &qp->sq.producer;
}

static void
prefetch_slots(const struct rdv_producer *p)
{
	uint16_t head = __atomic_load_n(&p->head, __ATOMIC_RELAXED);

	if (p->entries == NULL)
		return;
	__builtin_prefetch(&p->entries[head & p->mask]);
	__builtin_prefetch(p->record);
	/* An answer is often a write and a send. */
	for (size_t i = 0; i < 2; i++)
		__builtin_prefetch((const void *)(p->wqes + ((head + i) & p->mask) * p->stride));
}

void
rdmadev_cq_prefetch_sends(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc, uint16_t n)
{
	const struct rdv_producer *producers[RDV_CHUNK];

	/* The second step needs what the first has loaded. */
	for (size_t first = 0; first < n; first += RDV_CHUNK) {
		size_t count = RTE_MIN(n - first, (size_t)RDV_CHUNK);

		for (size_t i = 0; i < count; i++)
			producers[i] = prefetch_qp(cq, &wc[first + i]);
		for (size_t i = 0; i < count; i++)
			if (producers[i] != NULL)
				prefetch_slots(producers[i]);
	}
}
