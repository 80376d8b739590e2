/* SPDX-License-Identifier: BSD-3-Clause */
/* The first pass's rare steps, which formats share. */
#include "queue/read.h"

/* Inside a run, what a slot holds is the format's business. */
static const uint8_t all_unusual[UINT8_MAX + 1] = {[0 ... UINT8_MAX] = RDV_ROW(RDV_CLASS_UNUSUAL)};

struct rdv_place
rdv_cq_place(const struct rdmadev_cq *cq)
{
	if (cq->span_end.slot != 0)
		return (struct rdv_place){cq->span_end.slot - cq->span, cq->span_end.odd_lap};
	return (struct rdv_place){cq->ring->slots - cq->span, !cq->span_end.odd_lap};
}

void
rdv_cq_pick_classes(struct rdmadev_cq *cq)
{
	cq->classes =
		cq->run_left != 0 ? all_unusual : cq->tables.classes[rdv_cq_place(cq).odd_lap];
}

void
rdv_cq_seek(struct rdmadev_cq *cq, struct rdv_place place)
{
	const struct rdv_ring *ring = cq->ring;
	uint32_t fragment_end = ((place.slot >> ring->fragment_shift) + 1) << ring->fragment_shift;

	cq->cursor = rdv_ring_cqe(ring, place.slot);
	cq->span = RTE_MIN(fragment_end, ring->slots) - place.slot;
	cq->span_end = rdv_ring_step(ring, place, cq->span);
	rdv_cq_pick_classes(cq);
}

struct rdv_place
rdv_cq_place_after_resize(const struct rdmadev_cq *cq, const struct rdv_ring *next, uint32_t index,
			  struct rdv_place place)
{
	return rdv_ring_place(
		next, cq->format->resize_style == RDV_RESIZE_WRAPPED_INDEX ? place.slot : index);
}

void
rdv_cq_switch_ring(struct rdmadev_cq *cq)
{
	struct rdv_place place = rdv_cq_place_after_resize(
		cq, cq->next_ring, (uint32_t)cq->consumed, rdv_cq_place(cq));

	cq->ring = cq->next_ring;
	cq->switches++;
	rdv_cq_seek(cq, place);
	/* Pairs with the acquire in rdv_cq_tidy(), which frees the old ring. */
	__atomic_store_n(&cq->resize_phase, RDV_RESIZE_NONE, __ATOMIC_RELEASE);
}

uint16_t
rdv_cq_pass_marker(struct rdmadev_cq *cq, union rdv_cqe *out)
{
	enum rdv_resize_phase phase = __atomic_load_n(&cq->resize_phase, __ATOMIC_ACQUIRE);

	if (phase == RDV_RESIZE_BEGUN)
		return 0;
	rdv_cqe_make_void(out);
	rdv_cq_advance(cq, 1);
	if (phase == RDV_RESIZE_ENDED)
		rdv_cq_switch_ring(cq);
	else
		rdv_cq_bad_entry(cq, &cq->stats.bad_opcode);
	return 1;
}

void
rdv_cqe_try_srq(struct rdmadev_cq *cq, union rdv_cqe *cqe, uint32_t srq_number)
{
	uint32_t key = rdv_key(srq_number, RDV_KEY_RECV | RDV_KEY_SRQ_NUMBER);

	if ((cqe->key & RDV_KEY_RECV) != 0 && rdv_cq_find(cq, rdv_cqe_queue_key(cqe)) == NULL &&
	    rdv_cq_find(cq, key) != NULL)
		cqe->key = key | (cqe->key ^ rdv_cqe_queue_key(cqe));
}

void
rdv_cqe_scatter(struct rdmadev_cq *cq, union rdv_cqe *cqe, const void *data, uint32_t room)
{
	struct rdv_wq *wq = rdv_table_find(cq->table, cqe->key);
	uint32_t length = cqe->wc.byte_len;
	uint8_t status = RDMADEV_WC_LOC_LEN_ERR;
	union rdv_info info;
	uint16_t position;

	if (unlikely(wq == &rdv_no_wq))
		wq = rdv_cq_find(cq, cqe->key);
	/* The second pass counts a CQE that names nothing. */
	if (wq == NULL || wq->discarding || !rdv_wq_locate(wq, cqe->counter, &position))
		return;
	info = rdv_entry_info(&wq->entries[position & wq->mask]);
	if (info.opcode != RDMADEV_WC_RECV) {
		if (info.opcode < RDMADEV_WC_READ || info.opcode > RDMADEV_WC_FETCH_ADD)
			return;
		length = info.length;
	}
	if (wq->scatter == NULL || (cq->attr.flags & RDMADEV_CQ_INLINE_SCATTER) == 0) {
		rdv_cq_bad_entry(cq, &cq->stats.bad_opcode);
		status = RDMADEV_WC_GENERAL_ERR;
	} else if (length <= room) {
		status = wq->scatter(wq, position % wq->geometry.slots, data, length);
	}
	if (status != RDMADEV_WC_SUCCESS)
		rdv_cqe_spoil(cqe, status);
}
