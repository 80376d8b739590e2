/* SPDX-License-Identifier: BSD-3-Clause */
/* Shared receive queues: their life, and the producer's slow steps. */
#include <rte_malloc.h>

#include "queue/qp.h"
#include "queue/srq.h"

static uint16_t
refuse_posts(struct rdmadev_srq *srq __rte_unused, const struct rdmadev_recv_wr *wr __rte_unused,
	     uint16_t n __rte_unused)
{
	rte_errno = ENOTSUP;
	return 0;
}

static struct rdmadev_srq *
new_srq(struct rdmadev *dev, struct rdmadev_pd *pd, const struct rdmadev_srq_attr *attr)
{
	struct rdmadev_srq *srq = rdv_alloc("an SRQ", sizeof(*srq), 0, dev->info.socket_id);

	if (srq == NULL)
		return NULL;
	srq->burst.post = refuse_posts;
	srq->dev = dev;
	srq->pd = pd;
	srq->attr = *attr;
	srq->limits.max_length = UINT32_MAX;
	srq->limits.max_more = (uint16_t)(attr->max_sge - 1);
	return srq;
}

static void
free_srq(struct rdmadev_srq *srq)
{
	if (srq->pd != NULL)
		srq->dev->ops->srq_destroy(srq);
	for (struct rdv_srq_link *link = srq->links, *next; link != NULL; link = next) {
		next = link->next;
		rte_free(link->hold_room);
		rte_free(link);
	}
	rte_free(srq->entries);
	rte_free(srq);
}

static int
make_id_ring(struct rdmadev_srq *srq)
{
	uint32_t count = rte_align32pow2(srq->geometry.slots);
	int ret = rdv_geometry_check(&srq->geometry, srq->attr.depth);

	if (ret != 0)
		return ret;
	srq->entries = rdv_alloc("an SRQ's ids",
				 count * (sizeof(*srq->entries) + sizeof(*srq->free_slots)), 0,
				 srq->dev->info.socket_id);
	if (srq->entries == NULL)
		return -ENOMEM;
	srq->mask = (uint16_t)(count - 1);
	srq->free_slots = (uint16_t *)(srq->entries + count);
	for (; srq->free_tail < srq->geometry.slots; srq->free_tail++)
		srq->free_slots[srq->free_tail] = srq->free_tail;
	srq->room = (uint16_t)srq->attr.depth;
	return 0;
}

/* Finishes an SRQ whose geometry is set, or frees it. */
static int
finish_srq(struct rdmadev_srq *srq, struct rdmadev_srq **out)
{
	int ret = make_id_ring(srq);

	if (ret != 0) {
		free_srq(srq);
		return ret;
	}
	if (srq->pd != NULL)
		srq->pd->users++;
	rdv_source_add(&srq->source, srq->dev, RDV_SOURCE_SRQ,
		       (struct rdmadev_event){.srq = srq, .context = srq->attr.context});
	*out = srq;
	return 0;
}

static int
create_srq(struct rdmadev_pd *pd, struct rdmadev_srq_attr attr, struct rdmadev_srq **out)
{
	const struct rdmadev_info *info = &pd->dev->info;
	struct rdmadev_srq *srq;
	int ret = rdv_device_check(pd->dev);

	attr.max_sge = RTE_MAX(attr.max_sge, 1);
	if (ret == 0)
		ret = rdv_check_range("an SRQ's depth", attr.depth, 1, info->max_srq_depth);
	if (ret == 0)
		ret = rdv_check_range("an SRQ's max_sge", attr.max_sge, 1, info->max_sge);
	if (ret == 0)
		ret = rdv_check_range("an SRQ's engine", attr.engine, 0,
				      RTE_MAX(info->engines, 1) - 1);
	if (ret != 0)
		return ret;
	srq = new_srq(pd->dev, pd, &attr);
	if (srq == NULL)
		return -ENOMEM;
	ret = pd->dev->ops->srq_create(srq, &srq->geometry);
	if (ret != 0) {
		rte_free(srq);
		return ret;
	}
	return finish_srq(srq, out);
}

int
rdmadev_srq_create(struct rdmadev_pd *pd, const struct rdmadev_srq_attr *attr,
		   struct rdmadev_srq **srq)
{
	int ret;

	if (pd == NULL || attr == NULL || srq == NULL)
		return rdv_fail(
			EINVAL,
			"creating an SRQ needs a protection domain, attributes and a result");
	rdv_device_lock(pd->dev);
	ret = create_srq(pd, *attr, srq);
	rdv_device_unlock(pd->dev);
	return ret;
}

int
rdmadev_srq_attach(const struct rdmadev_queue_geometry *geometry,
		   const struct rdmadev_srq_attr *attr, struct rdmadev_srq **srq)
{
	struct rdmadev_srq_attr full = attr != NULL ? *attr : (struct rdmadev_srq_attr){0};
	struct rdmadev *dev = rdv_attached_device();
	struct rdmadev_srq *made;
	int ret;

	if (geometry == NULL || srq == NULL)
		return rdv_fail(EINVAL, "attaching an SRQ needs its geometry and a result");
	if (full.depth == 0)
		full.depth = geometry->slots;
	full.engine = 0;
	made = new_srq(dev, NULL, &full);
	if (made == NULL)
		return -ENOMEM;
	made->geometry = *geometry;
	rdv_device_lock(dev);
	ret = finish_srq(made, srq);
	rdv_device_unlock(dev);
	return ret;
}

static bool
is_posted(const struct rdmadev_srq *srq, uint32_t slot)
{
	return rdv_entry_info(&srq->entries[slot]).tag == RDV_SRQ_POSTED;
}

bool
rdv_srq_has_work(const struct rdmadev_srq *srq)
{
	for (uint32_t slot = 0; slot <= srq->mask; slot++)
		if (is_posted(srq, slot))
			return true;
	return false;
}

uint32_t
rdv_srq_outstanding(const struct rdmadev_srq *srq)
{
	uint32_t count = 0;

	for (uint32_t slot = 0; slot <= srq->mask; slot++)
		count += is_posted(srq, slot);
	return count;
}

static int
destroy_srq(struct rdmadev_srq *srq)
{
	if (srq->users != 0)
		rdv_qp_reap_all(srq->dev);
	if (srq->users != 0)
		return rdv_fail(EBUSY, "%u QPs still use the SRQ; " RDV_DEAD_QP_ADVICE, srq->users);
	for (uint32_t slot = 0; srq->attr.hand_back != NULL && slot <= srq->mask; slot++)
		if (is_posted(srq, slot))
			srq->attr.hand_back(srq->attr.context, srq->entries[slot].id,
					    RDMADEV_WC_RECV);
	if (srq->pd != NULL)
		srq->pd->users--;
	rdv_source_remove(&srq->source);
	free_srq(srq);
	return 0;
}

int
rdmadev_srq_destroy(struct rdmadev_srq *srq)
{
	struct rdmadev *dev;
	int ret;

	if (srq == NULL)
		return 0;
	dev = srq->dev;
	rdv_device_lock(dev);
	ret = destroy_srq(srq);
	rdv_device_unlock(dev);
	return ret;
}

int
rdmadev_srq_set_limit(struct rdmadev_srq *srq, uint32_t limit)
{
	int ret;

	if (srq == NULL)
		return rdv_fail(EINVAL, "no SRQ was given");
	if (srq->pd == NULL)
		return rdv_fail(ENOTSUP, "an attached SRQ's limit is its owner's business");
	rdv_device_lock(srq->dev);
	ret = rdv_device_check(srq->dev);
	if (ret == 0)
		ret = rdv_check_range("an SRQ's limit", limit, 0, srq->attr.depth);
	if (ret == 0)
		ret = srq->dev->ops->srq_set_limit(srq, limit);
	rdv_device_unlock(srq->dev);
	return ret;
}

struct rdv_srq_link *
rdv_srq_link_get(struct rdmadev_srq *srq, struct rdmadev_cq *cq)
{
	struct rdv_srq_link *link, *unused = NULL;

	for (link = srq->links; link != NULL && (link->users == 0 || link->cq != cq);
	     link = link->next)
		if (link->users == 0)
			unused = link;
	if (link == NULL)
		link = unused;
	if (link == NULL) {
		link = rdv_alloc("an SRQ's link to a CQ",
				 sizeof(*link) + (srq->mask + 1u) * sizeof(*link->slots), 0,
				 srq->dev->info.socket_id);
		if (link == NULL)
			return NULL;
		link->next = srq->links;
		__atomic_store_n(&srq->links, link, __ATOMIC_RELEASE);
	}
	link->cq = cq;
	link->users++;
	return link;
}

/* Copies up to n slots that CQs have given back into a ring, from index `at` on. */
static uint16_t
take_back(struct rdmadev_srq *srq, uint16_t *ring, uint16_t mask, uint16_t at, uint16_t n)
{
	const uint16_t link_mask = srq->mask;
	uint16_t done = 0;

	for (struct rdv_srq_link *link = __atomic_load_n(&srq->links, __ATOMIC_ACQUIRE);
	     link != NULL; link = link->next) {
		/* Pairs with the release in rdv_srq_link_give(). */
		uint16_t given = __atomic_load_n(&link->given, __ATOMIC_ACQUIRE);
		uint16_t taken = link->taken;

		for (; taken != given && done < n; taken++, done++)
			ring[(at + done) & mask] = link->slots[taken & link_mask];
		link->taken = taken;
	}
	srq->room += done;
	return done;
}

uint16_t
rdv_srq_refresh(struct rdmadev_srq *srq)
{
	srq->free_tail += take_back(srq, srq->free_slots, srq->mask, srq->free_tail, UINT16_MAX);
	return srq->room;
}

uint16_t
rdmadev_srq_reclaim(struct rdmadev_srq *srq, uint16_t *indices, uint16_t n)
{
	uint16_t done = srq->pd == NULL ? take_back(srq, indices, UINT16_MAX, 0, n) : 0;

	for (uint16_t i = 0; i < done; i++)
		__atomic_store_n(&srq->entries[indices[i]].info, RDV_SRQ_FREE, __ATOMIC_RELAXED);
	return done;
}

uint32_t
rdmadev_srq_room(struct rdmadev_srq *srq)
{
	if (__atomic_load_n(&srq->refusal, __ATOMIC_RELAXED) != 0)
		return 0;
	return srq->pd != NULL ? rdv_srq_refresh(srq) : srq->room;
}
