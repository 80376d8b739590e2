/* SPDX-License-Identifier: BSD-3-Clause */
/* Changing a CQ's size, and with it perhaps its ring, while it is being polled. */
#include "queue/consumer.h"
#include "queue/qp.h"

void
rdv_cq_tidy(struct rdmadev_cq *cq)
{
	rdv_table_tidy(cq);
	/* Pairs with the release in rdv_cq_switch_ring(). */
	if (__atomic_load_n(&cq->resize_phase, __ATOMIC_ACQUIRE) == RDV_RESIZE_NONE) {
		rdv_ring_free(cq->old_ring);
		cq->old_ring = NULL;
	}
}

void
rdv_cq_switch_begin(struct rdmadev_cq *cq, uint32_t slots)
{
	cq->old_ring = cq->ring;
	__atomic_store_n(&cq->most_pending, cq->ring->slots + slots, __ATOMIC_RELAXED);
	__atomic_store_n(&cq->resize_phase, RDV_RESIZE_BEGUN, __ATOMIC_RELEASE);
}

void
rdv_cq_switch_end(struct rdmadev_cq *cq, struct rdv_ring *ring)
{
	if (ring == NULL) {
		cq->old_ring = NULL;
		__atomic_store_n(&cq->resize_phase, RDV_RESIZE_NONE, __ATOMIC_RELEASE);
		return;
	}
	cq->next_ring = ring;
	cq->capacity = ring->slots - 1;
	__atomic_store_n(&cq->resize_phase, RDV_RESIZE_ENDED, __ATOMIC_RELEASE);
	rdv_cq_close_gate(cq);
}

static void
catch_up(struct rdmadev_cq *cq)
{
	rdv_cq_settle(cq, NULL);
	rdv_qp_reap(cq->dev);
	rdv_cq_tidy(cq);
}

static int
check_ready(struct rdmadev_cq *cq, uint32_t size)
{
	uint32_t reserved;

	catch_up(cq);
	reserved = __atomic_load_n(&cq->reserved, __ATOMIC_ACQUIRE);
	if (size < reserved)
		return rdv_fail(ENOSPC, "the CQ's queues need a size of %u; %u is too small",
				reserved, size);
	if (cq->old_ring != NULL)
		return rdv_fail(EAGAIN, "the CQ has yet to be polled past its previous resize");
	return 0;
}

static int
resize(struct rdmadev_cq *cq, uint32_t size)
{
	const struct rdmadev *dev = cq->dev;
	bool logical = dev->ops == NULL || dev->ops->cq_resize == NULL;
	uint32_t most = dev->ops != NULL ? cq->attr.max_size : cq->capacity;
	int ret = rdv_device_check(dev);

	if (ret == 0)
		ret = rdv_check_range("a CQ's size", size, 1, dev->info.max_cq_size);
	if (ret != 0)
		return ret;
	if (size > most && (dev->info.capabilities & RDMADEV_CAP_CQ_GROWTH) == 0)
		return rdv_fail(ENOTSUP, "the CQ cannot grow to %u: its max_size is %u", size,
				most);
	ret = check_ready(cq, size);
	if (ret == 0 && !logical)
		ret = dev->ops->cq_resize(cq, size);
	if (ret != 0)
		return ret;
	cq->size = size;
	catch_up(cq);
	return 0;
}

int
rdmadev_cq_resize(struct rdmadev_cq *cq, uint32_t size)
{
	int ret;

	if (cq == NULL)
		return rdv_fail(EINVAL, "no CQ was given");
	rdv_device_lock(cq->dev);
	ret = resize(cq, size);
	rdv_device_unlock(cq->dev);
	return ret;
}

static int
check_attached(const struct rdmadev_cq *cq)
{
	if (cq == NULL || cq->dev->ops != NULL)
		return rdv_fail(EINVAL, "this call needs an attached CQ");
	if (cq->format->resize_style == RDV_RESIZE_LOGICAL)
		return rdv_fail(ENOTSUP, "%s keeps its ring; use rdmadev_cq_resize()",
				cq->format->name);
	return 0;
}

int
rdmadev_cq_resize_begin(struct rdmadev_cq *cq, uint32_t slots)
{
	int ret = check_attached(cq);

	if (ret == 0)
		ret = rdv_ring_check_slots(cq->format, slots);
	if (ret != 0)
		return ret;
	rdv_device_lock(cq->dev);
	ret = check_ready(cq, slots - 1);
	if (ret == 0) {
		rdv_cq_switch_begin(cq, slots);
		cq->next_slots = slots;
	}
	rdv_device_unlock(cq->dev);
	return ret;
}

static int
borrow_next_ring(struct rdmadev_cq *cq, struct rdmadev_ring desc, struct rdv_ring **ring)
{
	if (desc.slots != cq->next_slots)
		return rdv_fail(EINVAL, "the new ring has %u slots, but the resize began with %u",
				desc.slots, cq->next_slots);
	desc.slot_size = cq->slot_size;
	desc.flags = cq->ring_flags;
	return rdv_ring_borrow(cq->format, &desc, cq->dev->info.socket_id, ring);
}

static int
end_resize(struct rdmadev_cq *cq, const struct rdmadev_ring *desc)
{
	struct rdv_ring *ring = NULL;

	if (cq->next_slots == 0)
		return rdv_fail(EINVAL, "no resize of this CQ has begun");
	if (desc != NULL) {
		int ret = borrow_next_ring(cq, *desc, &ring);

		if (ret != 0)
			return ret;
		cq->size = ring->slots - 1;
	}
	cq->next_slots = 0;
	rdv_cq_switch_end(cq, ring);
	catch_up(cq);
	return 0;
}

int
rdmadev_cq_resize_end(struct rdmadev_cq *cq, const struct rdmadev_ring *ring)
{
	int ret = check_attached(cq);

	if (ret != 0)
		return ret;
	rdv_device_lock(cq->dev);
	ret = end_resize(cq, ring);
	rdv_device_unlock(cq->dev);
	return ret;
}
