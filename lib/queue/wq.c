/* SPDX-License-Identifier: BSD-3-Clause */
/* Setting up a work queue, and the producer's slow steps. */
#include "queue/cq.h"
#include "queue/qp.h"
#include "queue/resolve.h"
#include "queue/srq.h"
#include "rdmadev/slab.h"

#define WQE_ADDRESS_ALIGN 64u /* The bits below hold the WQE's size. */

int
rdv_geometry_check(const struct rdmadev_queue_geometry *geometry, uint32_t depth)
{
	int ret = rdv_check_range("a queue's slots", geometry->slots, 1, RDV_MAX_SLOTS);

	if (ret == 0)
		ret = rdv_check_range("a queue's depth", depth, 1, geometry->slots);
	if (ret == 0 && geometry->wqes != NULL && !rte_is_power_of_2(geometry->stride))
		ret = rdv_fail(EINVAL, "a queue's stride is %u; it must be a power of two",
			       geometry->stride);
	return ret;
}

static int
name_by_address(struct rdv_wq *wq)
{
	uint32_t stride = wq->geometry.stride != 0 ? wq->geometry.stride : WQE_ADDRESS_ALIGN;

	if (!rte_is_power_of_2(stride) || stride < WQE_ADDRESS_ALIGN || stride > UINT16_MAX ||
	    wq->geometry.offset % stride != 0)
		return rdv_fail(EINVAL,
				"a queue's stride is %u and its offset %u; the stride must be a "
				"power of two from %u to 32768, and divide the offset",
				stride, wq->geometry.offset, WQE_ADDRESS_ALIGN);
	wq->shift = (uint8_t)rte_bsf32(stride);
	wq->field = UINT32_MAX;
	wq->base = wq->geometry.offset >> wq->shift;
	return 0;
}

static int
set_naming(struct rdv_wq *wq, enum rdv_naming naming)
{
	wq->field = UINT16_MAX;
	wq->modulus = (uint16_t)(rte_align32pow2(wq->geometry.slots) - 1);
	wq->last_slot = (uint16_t)(wq->geometry.slots - 1);
	switch (naming) {
	case RDV_BY_POSITION:
		if (wq->link == NULL)
			wq->modulus = wq->last_slot = UINT16_MAX;
		break;
	case RDV_BY_ORDER:
		wq->field = wq->modulus = 0;
		break;
	case RDV_BY_ADDRESS:
		return name_by_address(wq);
	case RDV_BY_SLOT:
		break;
	case RDV_BY_TAG:
		wq->shift = 16;
		wq->base = 1;
		break;
	}
	return 0;
}

static int
make_id_ring(struct rdv_wq *wq, uint32_t depth)
{
	const struct rdmadev_queue_geometry *geometry = &wq->geometry;
	uint32_t count = RTE_MAX(rte_align32pow2(geometry->slots), RDV_MIN_ENTRIES);
	uint16_t first = rte_is_power_of_2(geometry->slots)
				 ? geometry->first_index
				 : (uint16_t)(geometry->first_index % geometry->slots);
	uint16_t interval = (uint16_t)RTE_MAX(depth / 2, 1u);

	wq->entries = rdv_slab_alloc("an id ring", count * sizeof(*wq->entries),
				     wq->qp->dev->info.socket_id);
	if (wq->entries == NULL)
		return -ENOMEM;
	wq->mask = count - 1;
	wq->tail = first;
	/* As if a lap of fillers had gone before, so that no tag matches a position to come. */
	for (uint16_t position = (uint16_t)(first - count); position != first; position++)
		wq->entries[position & wq->mask].info =
			rdv_info_make(position ^ RDV_MARK_FILLER, 0, 0, 0).word;
	wq->producer = (struct rdv_producer){
		.entries = wq->entries,
		.mask = (uint16_t)wq->mask,
		.head = first,
		.seen_tail = first,
		.room = (uint16_t)depth,
		.depth = (uint16_t)depth,
		.doorbell = wq->cq->format->namings.send == RDV_BY_ADDRESS ? RDV_ENTRY_DOORBELL : 0,
		.signal_interval = interval,
		.until_signal = interval,
		.wqes = (uintptr_t)geometry->wqes,
		.record = wq->producer.record,
		.stride = geometry->stride,
	};
	return 0;
}

static int
share_id_ring(struct rdv_wq *wq, struct rdmadev_srq *srq)
{
	wq->link = rdv_srq_link_get(srq, wq->cq);
	if (wq->link == NULL)
		return -ENOMEM;
	wq->entries = srq->entries;
	wq->mask = srq->mask;
	wq->plain_srq = true;
	wq->producer.refusal = ENOTSUP;
	return set_naming(wq, wq->cq->format->namings.srq);
}

int
rdv_wq_init(struct rdv_wq *wq, const struct rdmadev_queue_geometry *geometry)
{
	const struct rdv_format *format = wq->cq->format;
	const struct rdmadev_qp_attr *attr = &wq->qp->attr;
	bool send = wq == &wq->qp->sq;
	bool shared = !send && attr->srq != NULL;
	uint32_t depth = send ? attr->send_depth : attr->recv_depth;
	/* Must a send CQE stop at each request that it passes over? */
	bool stepwise = format->coalesces || (attr->flags & RDMADEV_QP_HAND_BACK_UNSIGNALED) != 0;
	int ret;

	wq->geometry = shared ? attr->srq->geometry : *geometry;
	wq->context = attr->context;
	wq->sends = send;
	if (wq->scatter == NULL && wq->geometry.wqes != NULL)
		wq->scatter = format->scatter;
	if (shared)
		return share_id_ring(wq, attr->srq);

	ret = rdv_geometry_check(geometry, depth);
	if (ret != 0)
		return ret;
	if (!format->any_queue_size && !rte_is_power_of_2(geometry->slots))
		return rdv_fail(EINVAL, "a queue has %u slots; %s needs a power of two",
				geometry->slots, format->name);
	wq->window = send && !stepwise ? RDV_MAX_SLOTS : 1;
	ret = set_naming(wq, send ? format->namings.send : format->namings.recv);
	return ret != 0 ? ret : make_id_ring(wq, depth);
}

void
rdv_wq_set_window(struct rdv_wq *wq, uint16_t window)
{
	/* The usual path takes a slot for an index, which the shortest queues' are not. */
	bool open = window != 0 && (wq->modulus >= wq->mask || wq->field == 0);

	wq->window = window;
	wq->open_keys[wq->sends] = open ? wq->key : RDV_NO_KEY;
	wq->open_keys[!wq->sends] = RDV_NO_KEY;
}

static uint32_t
depth_of(const struct rdv_wq *wq)
{
	if ((wq->cq->attr.flags & RDMADEV_CQ_OVERSUBSCRIBE) != 0)
		return 0;
	return wq->link != NULL ? wq->qp->attr.srq->attr.depth : wq->producer.depth;
}

void
rdv_wq_reserve(struct rdv_wq *wq)
{
	if (wq->link == NULL || __atomic_fetch_add(&wq->link->bound, 1, __ATOMIC_RELAXED) == 0)
		__atomic_fetch_add(&wq->cq->reserved, depth_of(wq), __ATOMIC_RELAXED);
}

void
rdv_wq_unreserve(struct rdv_wq *wq)
{
	if (wq->link == NULL || __atomic_sub_fetch(&wq->link->bound, 1, __ATOMIC_RELAXED) == 0)
		__atomic_fetch_sub(&wq->cq->reserved, depth_of(wq), __ATOMIC_RELEASE);
}

uint16_t
rdv_wq_refresh(struct rdv_wq *wq)
{
	struct rdv_producer *p = &wq->producer;
	/* Pairs with the release in rdv_wq_set_tail(): the entries before it have been read. */
	uint16_t tail = __atomic_load_n(&wq->tail, __ATOMIC_ACQUIRE);
	uint16_t used = p->head - p->seen_tail;
	uint16_t ended = tail - p->seen_tail;

	/* The consumer's tail may rest on fillers that ours has already passed. */
	if (ended > used)
		ended = 0;
	for (uint16_t i = 0; p->fillers != 0 && i < used; i++) {
		uint16_t position = p->seen_tail + i;

		if (rdv_info_mark(rdv_entry_info(&p->entries[position & p->mask]), position) ==
		    RDV_MARK_FILLER) {
			p->fillers--;
			ended += i == ended;
		} else if (i >= ended) {
			break;
		}
	}
	p->seen_tail += ended;
	p->room = (uint16_t)(p->depth - (used - ended - p->fillers));
	return p->room;
}

void
rdv_wq_refuse(struct rdv_wq *wq, int error)
{
	int old = __atomic_load_n(&wq->producer.refusal, __ATOMIC_RELAXED);

	/* A queue that is absent or has failed stays so, whoever comes later. */
	while (old != ENOTSUP && old != EPIPE &&
	       !__atomic_compare_exchange_n(&wq->producer.refusal, &old, error, true,
					    __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		;
}

uint32_t
rdv_wq_outstanding(const struct rdv_wq *wq)
{
	uint16_t position = __atomic_load_n(&wq->tail, __ATOMIC_ACQUIRE);
	uint16_t head = rdv_wq_head(wq);
	uint32_t count = 0;

	for (; position != head; position++)
		count += rdv_info_mark(rdv_entry_info(&wq->entries[position & wq->mask]),
				       position) <= RDV_MARK_SILENT;
	return count;
}
