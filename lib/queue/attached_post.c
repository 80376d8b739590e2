/* SPDX-License-Identifier: BSD-3-Clause */
/* Recording the requests that the owner of an attached queue has written. */
#include <rte_bitops.h>

#include "queue/qp.h"
#include "queue/srq.h"

static uint16_t
refuse(int error)
{
	rte_errno = error;
	return 0;
}

/* The positions that one lap of a queue takes. */
static uint32_t
lap_of(const struct rdv_wq *wq)
{
	return rte_align32pow2(wq->geometry.slots);
}

/* A queue that is no power of two lacks the slots up to the next; positions pass over them. */
static void
pass_missing_slots(struct rdv_wq *wq, struct rdv_post *post)
{
	uint32_t lap = lap_of(wq), slots = wq->geometry.slots;

	if (lap != slots && (post->head & (lap - 1)) == slots)
		rdv_post_fill(wq, post, (uint16_t)(lap - slots));
}

static bool
fits(const struct rdv_wq *wq, const struct rdv_post *post, uint32_t slots)
{
	return (uint16_t)(post->head - wq->producer.seen_tail) + slots <= lap_of(wq);
}

/* Returns 0 or the errno for the call. */
static int
record_send(struct rdv_wq *wq, struct rdv_post *post, struct rdmadev_record *record)
{
	uint16_t slots = RTE_MAX(record->slots, 1);
	bool signaled = (record->flags & RDMADEV_RECORD_SIGNALED) != 0;
	bool shown = signaled || wq->qp->send_limits.forced_flags != 0;
	uint8_t flags = (record->flags & RDMADEV_RECORD_WITH_IMM) != 0 ? RDMADEV_WC_WITH_IMM : 0;

	if (record->opcode > RDMADEV_WC_TSO || (slots > 1 && lap_of(wq) != wq->geometry.slots))
		return EINVAL;
	/* It must fit behind the longest run of unsignalled sends, which nothing would end. */
	if (slots > wq->geometry.slots - (wq->producer.signal_interval - 1u))
		return E2BIG;
	if (!fits(wq, post, slots))
		return ENOSPC;
	post->until_signal = post->until_signal > slots ? post->until_signal - slots + 1 : 1;
	record->flags &= ~RDMADEV_RECORD_ADD_SIGNAL;
	if (rdv_post_send(wq, post, record->wr_id, record->length, record->opcode, flags, shown) &&
	    !signaled)
		record->flags |= RDMADEV_RECORD_ADD_SIGNAL;
	rdv_post_fill(wq, post, slots - 1);
	pass_missing_slots(wq, post);
	return 0;
}

uint16_t
rdmadev_qp_record_sends(struct rdmadev_qp *qp, struct rdmadev_record *records, uint16_t n)
{
	struct rdv_post post;
	uint16_t done;

	if (qp->pd != NULL)
		return refuse(ENOTSUP);
	/* The cached room counts requests, and says nothing of their slots. */
	rdmadev_qp_send_room(qp);
	n = rdv_post_begin(&qp->sq, &post, n);
	for (done = 0; done < n; done++) {
		int error = record_send(&qp->sq, &post, &records[done]);

		if (error != 0) {
			rte_errno = error;
			break;
		}
	}
	rdv_post_end(&qp->sq, &post, done);
	return done;
}

uint16_t
rdmadev_qp_record_recvs(struct rdmadev_qp *qp, const struct rdmadev_record *records, uint16_t n)
{
	struct rdv_post post;

	if (qp->pd != NULL)
		return refuse(ENOTSUP);
	n = rdv_post_begin(&qp->rq, &post, n);
	for (uint16_t i = 0; i < n; i++) {
		rdv_post_recv(&post, records[i].wr_id, records[i].length);
		pass_missing_slots(&qp->rq, &post);
	}
	rdv_post_end(&qp->rq, &post, n);
	return n;
}

uint16_t
rdmadev_srq_record(struct rdmadev_srq *srq, const struct rdmadev_record *records, uint16_t n)
{
	uint16_t done;

	if (srq->pd != NULL)
		return refuse(ENOTSUP);
	for (done = 0; done < n; done++, srq->room--) {
		const struct rdmadev_record *record = &records[done];

		if (srq->room == 0)
			return done + refuse(ENOSPC);
		if (record->index >= srq->geometry.slots ||
		    rdv_entry_info(&srq->entries[record->index]).tag != RDV_SRQ_FREE)
			return done + refuse(EINVAL);
		rdv_srq_post(srq, record->index, record->wr_id, record->length);
	}
	return done;
}
