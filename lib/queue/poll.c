/* SPDX-License-Identifier: BSD-3-Clause */
/* Putting a burst together. */
#include <string.h>

#include "queue/consumer.h"
#include "queue/resolve.h"
#include "queue/wc_ring.h"

static uint64_t *
ticks_from(uint64_t *ticks, uint16_t at)
{
	return ticks != NULL ? ticks + at : NULL;
}

static uint16_t
take_backlog(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t n)
{
	struct rdv_backlog *backlog = &cq->backlog;

	n = RTE_MIN(n, rdv_backlog_count(cq));
	memcpy(cqes, &backlog->cqes[backlog->first], n * sizeof(*cqes));
	if (ticks != NULL)
		memcpy(ticks, &backlog->ticks[backlog->first], n * sizeof(*ticks));
	backlog->first += n;
	return n;
}

/* Runs both passes on the backlog and then the ring, until n are done or the ring is empty. */
static uint16_t
take_cqes(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint64_t *ticks, uint16_t n, bool *drained)
{
	/* A device that writes nothing but nonsense must not keep us here. */
	uint64_t enough = cq->consumed + n + __atomic_load_n(&cq->most_pending, __ATOMIC_RELAXED);
	bool more = true;
	uint16_t done = 0;

	*drained = false;
	while (done < n && (rdv_backlog_count(cq) != 0 || (more && cq->consumed < enough))) {
		union rdv_cqe *cqes = (union rdv_cqe *)wc + done;
		uint16_t wanted = RTE_MIN(n - done, RDV_CHUNK), got;

		if (rdv_backlog_count(cq) != 0) {
			got = take_backlog(cq, cqes, ticks_from(ticks, done), wanted);
		} else {
			got = rdv_cq_read_on(cq, cqes, ticks_from(ticks, done), wanted, drained);
			more = got == wanted;
		}
		done += rdv_resolve(cq, cqes, ticks_from(ticks, done), got, n - done);
	}
	return done;
}

uint16_t
rdv_cq_finish_burst(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint16_t done, uint16_t got,
		    uint16_t n)
{
	bool drained;

	done = rdv_resolve_from(cq, cqes, NULL, done, got, n);
	if (got == RTE_MIN(n, RDV_CHUNK) || rdv_backlog_count(cq) != 0)
		done += take_cqes(cq, &cqes[done].wc, NULL, n - done, &drained);
	/* A CQE may have started a flush; do not answer that there is nothing. */
	if (done == 0 && !rdv_cq_gate_open(cq))
		return rdv_cq_poll_attentive(cq, &cqes->wc, n);
	return rdv_cq_count_burst(cq, done);
}

uint16_t
rdv_cq_poll_reader(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	union rdv_cqe *cqes = (union rdv_cqe *)wc;
	uint16_t got;

	if (unlikely(!rdv_cq_gate_open(cq)))
		return rdv_cq_poll_attentive(cq, wc, n);
	got = cq->read(cq, cqes, NULL, RTE_MIN(n, RDV_CHUNK));
	return got == 0 ? 0
			: rdv_cq_end_burst(cq, cqes, (uint16_t)cq->resolve(cq, cqes, got), got, n);
}

static uint16_t
take_injected(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	if (cq->injected == NULL)
		return 0;
	return (uint16_t)rte_ring_sc_dequeue_burst_elem(cq->injected, wc, sizeof(*wc), n, NULL);
}

uint16_t
rdmadev_cq_inject(struct rdmadev_cq *cq, const struct rdmadev_wc *wc, uint16_t n)
{
	struct rdmadev_wc *room;
	uint16_t done = 0, part;

	if (cq->injected == NULL) {
		rte_errno = ENOTSUP;
		return 0;
	}
	while (done < n && (part = rdv_wc_ring_reserve(cq->injected, n - done, &room)) != 0) {
		memcpy(room, wc + done, part * sizeof(*wc));
		rdv_wc_ring_publish(cq->injected, part);
		done += part;
	}
	if (done < n)
		rte_errno = ENOSPC;
	rdv_cq_close_gate(cq);
	return done;
}

static bool
needs_attention(const struct rdmadev_cq *cq)
{
	return rdv_backlog_count(cq) != 0 || rdv_cq_has_endings(cq) ||
	       __atomic_load_n(&cq->inbox, __ATOMIC_RELAXED) != NULL ||
	       __atomic_load_n(&cq->flush_wanted, __ATOMIC_RELAXED) ||
	       __atomic_load_n(&cq->resize_phase, __ATOMIC_RELAXED) == RDV_RESIZE_ENDED ||
	       (cq->injected != NULL &&
		__atomic_load_n(&cq->injected->prod.tail, __ATOMIC_RELAXED) !=
			cq->injected->cons.tail);
}

static void
try_to_open_gate(struct rdmadev_cq *cq)
{
	if (rdv_cq_gate_open(cq) || needs_attention(cq))
		return;
	/* See rdv_cq_close_gate(): a request that came before this is seen after it. */
	(void)__atomic_exchange_n(&cq->gate, rdv_self(), __ATOMIC_SEQ_CST);
	if (needs_attention(cq))
		__atomic_store_n(&cq->gate, NULL, __ATOMIC_RELAXED);
}

static uint16_t
poll_attentive(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint64_t *ticks, uint16_t n)
{
	uint16_t done = 0;
	bool drained;

	if (n == 0 || !rdv_cq_attend(cq))
		return 0;
	if (!cq->holding)
		done = rdv_unstamped(ticks, 0, rdv_cq_unbind_flushed(cq, wc, n));
	done += rdv_cq_flush(cq, wc + done, ticks_from(ticks, done), n - done);
	/* Injected entries and the ring take turns when either could fill every burst. */
	if (!cq->ring_first)
		done += rdv_unstamped(ticks, done, take_injected(cq, wc + done, n - done));
	cq->ring_first = done == n;

	done += take_cqes(cq, wc + done, ticks_from(ticks, done), n - done, &drained);
	if (rdv_backlog_count(cq) == 0)
		rdv_cq_pass_fences(cq, drained);
	done += rdv_cq_flush(cq, wc + done, ticks_from(ticks, done), n - done);
	done += rdv_unstamped(ticks, done, take_injected(cq, wc + done, n - done));
	/* With nothing for the caller to see first, a retirement need not wait a poll. */
	if (done == 0 && !cq->holding)
		done = rdv_unstamped(ticks, 0, rdv_cq_unbind_flushed(cq, wc, n));
	try_to_open_gate(cq);
	return rdv_cq_count_burst(cq, done);
}

uint16_t
rdv_cq_poll_attentive(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	return poll_attentive(cq, wc, NULL, n);
}

bool
rdv_cq_progress(struct rdmadev_cq *cq)
{
	return cq->burst.poll == rdv_cq_poll_with_progress &&
	       cq->dev->ops->progress(cq->dev, cq->attr.engine) != 0;
}

uint16_t
rdv_cq_poll_with_progress(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	uint16_t done = cq->poll_ring(cq, wc, n);

	return done == 0 && rdv_cq_progress(cq) ? cq->poll_ring(cq, wc, n) : done;
}

uint16_t
rdmadev_cq_poll_burst_stamped(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint64_t *ticks,
			      uint16_t n)
{
	uint16_t done = poll_attentive(cq, wc, ticks, n);

	return done == 0 && rdv_cq_progress(cq) ? poll_attentive(cq, wc, ticks, n) : done;
}

void
rdv_cq_bad_entry(struct rdmadev_cq *cq, uint64_t *counter)
{
	rdv_count(counter, 1);
	rdv_cq_narrow_windows(cq);
	rdv_event_raise(&cq->source, RDMADEV_EVENT_CQ_BAD_ENTRY);
}
