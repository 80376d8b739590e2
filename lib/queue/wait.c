/* SPDX-License-Identifier: BSD-3-Clause */
/* Waiting without interrupts: looking at a CQ without taking from it. */
#include <rte_cycles.h>
#include <rte_pause.h>

#include "queue/consumer.h"

/* What waits in a CQ. */
struct survey {
	uint32_t count;
	bool urgent; /* An error, or something that only a poll can get past. */
	bool solicited;
};

/* Saturates rather than wraps. */
static uint64_t
cycles_of(uint64_t us)
{
	unsigned __int128 cycles = (unsigned __int128)us * rte_get_timer_hz() / US_PER_S;

	return cycles < UINT64_MAX ? (uint64_t)cycles : UINT64_MAX;
}

static void
survey_backlog(const struct rdmadev_cq *cq, struct survey *found)
{
	for (uint16_t i = cq->backlog.first; i < RDV_CHUNK; i++) {
		const union rdv_cqe *cqe = &cq->backlog.cqes[i];

		found->count += cqe->key != RDV_KEY_VOID;
		found->urgent |= cqe->wc.status != RDMADEV_WC_SUCCESS;
		/* A record does not keep the bit, and waking early is the safe mistake. */
		found->solicited |= (cqe->key & RDV_KEY_RECV) != 0;
	}
}

static void
survey_ring(const struct rdmadev_cq *cq, uint32_t limit, struct survey *found)
{
	const struct rdv_format *format = cq->format;
	bool resized = __atomic_load_n(&cq->resize_phase, __ATOMIC_ACQUIRE) == RDV_RESIZE_ENDED;
	bool every_receive = !format->solicited_bit && !cq->device_marks_solicited;
	const struct rdv_ring *ring = cq->ring;
	struct rdv_place place = rdv_cq_place(cq);
	uint32_t ahead = 0, left = ring->slots;

	while (found->count < limit && left != 0) {
		struct rdv_glance glance =
			format->glance(cq, rdv_ring_cqe(ring, place.slot), place.odd_lap, ahead);
		uint32_t slots = RTE_MIN(glance.slots, left);

		place = rdv_ring_step(ring, place, slots);
		ahead += slots;
		left -= slots;
		if (slots != 0 && !glance.marker) {
			found->count += slots;
			found->urgent |= glance.error;
			found->solicited |= glance.receive && (glance.solicited || every_receive);
		} else if (resized &&
			   (glance.marker || format->resize_style != RDV_RESIZE_MARKER)) {
			ring = cq->next_ring;
			place = rdv_cq_place_after_resize(cq, ring, (uint32_t)cq->consumed + ahead,
							  place);
			left = ring->slots;
			resized = false;
		} else {
			found->urgent |= glance.marker;
			break;
		}
	}
	found->solicited |= __atomic_load_n(&cq->solicited_until, __ATOMIC_ACQUIRE) > cq->consumed;
}

static struct survey
survey(struct rdmadev_cq *cq, uint32_t limit)
{
	struct survey found = {0};

	if (!rdv_cq_attend(cq))
		return found;
	found.count = found.urgent = rdv_cq_has_endings(cq);
	if (cq->injected != NULL) {
		/* Not rte_ring_count(), whose plain load the thread sanitizer takes for a race. */
		uint32_t injected = __atomic_load_n(&cq->injected->prod.tail, __ATOMIC_RELAXED) -
				    cq->injected->cons.tail;

		found.count += injected;
		found.solicited = injected != 0;
	}
	/* A source that cannot be looked at is read ahead, as far as there is room. */
	if (cq->format->glance == NULL && !rdv_backlog_fill(cq) &&
	    rdv_backlog_count(cq) == RDV_CHUNK)
		found.urgent = true;
	survey_backlog(cq, &found);
	if (cq->format->glance != NULL)
		survey_ring(cq, limit, &found);
	return found;
}

uint32_t
rdmadev_cq_peek(struct rdmadev_cq *cq, uint32_t limit)
{
	uint32_t count = survey(cq, limit).count;

	if (count < limit && rdv_cq_progress(cq))
		count = survey(cq, limit).count;
	return RTE_MIN(count, limit);
}

void
rdmadev_cq_moderate(struct rdmadev_cq *cq, const struct rdmadev_cq_moderation *moderation)
{
	cq->moderation = moderation != NULL ? *moderation : (struct rdmadev_cq_moderation){0};
	cq->waiting_since = 0;
}

/* Entries wait. Whether they were first seen long enough ago, with no poll since. */
static bool
has_aged(struct rdmadev_cq *cq)
{
	uint64_t now = rte_get_timer_cycles();

	if (cq->waiting_since == 0 || cq->waiting_at != cq->stats.bursts) {
		cq->waiting_since = now;
		cq->waiting_at = cq->stats.bursts;
	}
	return now - cq->waiting_since >= cycles_of(cq->moderation.age_us);
}

bool
rdv_cq_is_ready(struct rdmadev_cq *cq)
{
	const struct rdmadev_cq_moderation *moderation = &cq->moderation;
	uint32_t enough = moderation->solicited_only ? UINT32_MAX : RTE_MAX(moderation->count, 1u);
	struct survey found = survey(cq, enough);

	if (found.urgent || found.count >= enough ||
	    (moderation->solicited_only && found.solicited))
		return true;
	if (found.count == 0) {
		cq->waiting_since = 0;
		return false;
	}
	return moderation->age_us != 0 && has_aged(cq);
}

bool
rdmadev_cq_ready(struct rdmadev_cq *cq)
{
	return rdv_cq_is_ready(cq) || (rdv_cq_progress(cq) && rdv_cq_is_ready(cq));
}

bool
rdv_cq_needs_poll(struct rdmadev_cq *cq)
{
	struct survey found;

	if (!rdv_cq_gate_open(cq))
		return true;
	found = survey(cq, 1);
	return found.count != 0 || found.urgent;
}

uint16_t
rdmadev_cq_poll_wait(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t least, uint16_t n,
		     uint64_t timeout_us)
{
	uint64_t start = rte_get_timer_cycles(), timeout = cycles_of(timeout_us);
	uint16_t done = rdmadev_cq_poll_burst(cq, wc, n);

	while (done < RTE_MIN(least, n) && rte_get_timer_cycles() - start < timeout) {
		rte_pause();
		if (!rdv_cq_attend(cq))
			continue;
		if (done != 0 && !TAILQ_EMPTY(&cq->queues[RDV_WQ_FLUSHED]))
			break;
		cq->holding = done != 0;
		done += rdmadev_cq_poll_burst(cq, wc + done, n - done);
		cq->holding = false;
	}
	return done;
}

int
rdmadev_cq_arm(struct rdmadev_cq *cq, bool solicited_only, uint32_t events)
{
	if (cq->arm_register == NULL || (cq->format->has_arm_record && cq->arm_record == NULL))
		return rdv_fail(ENOTSUP, "this CQ's ring has no arm doorbell");
	cq->format->arm(cq, solicited_only, events);
	/* A CQE that came before the doorbell raises no interrupt, so look after it. */
	rte_mb();
	return survey(cq, 1).count != 0;
}
