/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a CQ's consumer does besides reading the ring, and how others ask it to.
 *
 * Nobody waits for the consumer. Others leave a message or a flag and close the CQ's gate, which
 * sends its next poll down the attentive path.
 */
#ifndef RDV_CONSUMER_H
#define RDV_CONSUMER_H

#include <string.h>

#include "queue/cq.h"

/* Any thread. */
void rdv_cq_close_gate(struct rdmadev_cq *cq);
void rdv_cq_send(struct rdmadev_cq *cq, struct rdv_message *message);

/*
 * Does at once what needs no poll, if the caller is the consumer or there is none. Of the destroyed
 * QPs it lets go of `only`, or with NULL of all. Under the mutex.
 */
void rdv_cq_settle(struct rdmadev_cq *cq, struct rdmadev_qp *only);

/* Lets go of every QP, all being destroyed. Nobody will poll again. Under the mutex. */
void rdv_cq_settle_last(struct rdmadev_cq *cq);

/* The rest are the consumer's. */

/* Lets a software device's engine run, if this CQ's polls do that. Returns whether it did work. */
bool rdv_cq_progress(struct rdmadev_cq *cq);

/* As rdmadev_cq_ready(), and whether a poll would have anything to do. Neither runs an engine. */
bool rdv_cq_is_ready(struct rdmadev_cq *cq);
bool rdv_cq_needs_poll(struct rdmadev_cq *cq);

/* The burst call of a CQ whose polls run its engine. */
uint16_t rdv_cq_poll_with_progress(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);

/* Makes the caller the consumer and runs the messages. False while a control call has the CQ. */
bool rdv_cq_attend(struct rdmadev_cq *cq);

void rdv_cq_run_messages(struct rdmadev_cq *cq);

/* Looks a queue up, even one that was bound since this poll began. NULL if there is none. */
struct rdv_wq *rdv_cq_find(struct rdmadev_cq *cq, uint32_t key);

static inline uint16_t
rdv_backlog_count(const struct rdmadev_cq *cq)
{
	return RDV_CHUNK - cq->backlog.first;
}

/* Puts records in front of the backlog. `ticks` may be NULL. */
void rdv_backlog_push(struct rdmadev_cq *cq, const union rdv_cqe *cqes, const uint64_t *ticks,
		      uint16_t n);

/* As an rdv_read_fn, but across a resize. `drained` says that all that was written is now read. */
uint16_t rdv_cq_read_on(struct rdmadev_cq *cq, union rdv_cqe *cqes, uint64_t *ticks, uint16_t n,
			bool *drained);

/* Reads ahead into the backlog's free room. Returns whether all that was written is now read. */
bool rdv_backlog_fill(struct rdmadev_cq *cq);

/* Points the cursor at a place of cq->ring. */
void rdv_cq_seek(struct rdmadev_cq *cq, struct rdv_place place);

/* Where the cursor is. */
struct rdv_place rdv_cq_place(const struct rdmadev_cq *cq);

/* Chooses cq->classes, which send every slot to the format while it is inside a run. */
void rdv_cq_pick_classes(struct rdmadev_cq *cq);

/* Carries on in cq->next_ring, once the old one has been read to its end. */
void rdv_cq_switch_ring(struct rdmadev_cq *cq);

/* The messages of binding and retiring a queue. */
void rdv_wq_on_bind(struct rdmadev_cq *cq, struct rdv_message *message);
void rdv_wq_on_retire(struct rdmadev_cq *cq, struct rdv_message *message);

/* Sets a fence for each queue that rdv_qp_flush() has named. */
void rdv_cq_fence_wanted(struct rdmadev_cq *cq);

/* Moves queues past their fences. The backlog is empty; `drained` says that the ring is too. */
void rdv_cq_pass_fences(struct rdmadev_cq *cq, bool drained);

/* Gives no timestamp to `count` entries from `at` on, and returns that count. */
static inline uint16_t
rdv_unstamped(uint64_t *ticks, uint16_t at, uint16_t count)
{
	if (ticks != NULL)
		memset(ticks + at, 0, count * sizeof(*ticks));
	return count;
}

/*
 * Writes up to n entries that were held or are flushed, and returns how many. With `wc` NULL, it
 * only discards. `ticks` may be NULL.
 */
uint16_t rdv_cq_flush(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint64_t *ticks, uint16_t n);

/* Writes up to n QPs' last entries and returns how many. */
uint16_t rdv_cq_unbind_flushed(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);

/* Unbinds the flushed queues of a destroyed QP, or with NULL of all. Under the mutex. */
void rdv_cq_unbind_dead(struct rdmadev_cq *cq, struct rdmadev_qp *only);

/* A CQE was lost, perhaps a signalled send's: no later one may now pass over a request unseen. */
void rdv_cq_narrow_windows(struct rdmadev_cq *cq);

/* Makes every bound queue show nothing more. */
void rdv_cq_discard_all(struct rdmadev_cq *cq);

/* Whether some queue is being flushed, retired or held. */
static inline bool
rdv_cq_has_endings(const struct rdmadev_cq *cq)
{
	return !TAILQ_EMPTY(&cq->held) || !TAILQ_EMPTY(&cq->queues[RDV_WQ_FENCED]) ||
	       !TAILQ_EMPTY(&cq->queues[RDV_WQ_FLUSHING]) ||
	       !TAILQ_EMPTY(&cq->queues[RDV_WQ_FLUSHED]);
}

/* The queue of a completion that a poll has returned; &rdv_no_wq if it has none here. */
static inline const struct rdv_wq *
rdv_cq_queue_of(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc)
{
	uint8_t alias = (cq->ring_flags & RDMADEV_RING_USER_INDEX) != 0 ? RDV_KEY_ALIAS : 0;

	return rdv_table_find(cq->table, rdv_key(wc->qp_num, alias | (wc->opcode & RDV_KEY_RECV)));
}

#endif
