/* SPDX-License-Identifier: BSD-3-Clause */
#include <sys/mman.h>
#include <unistd.h>

#include "puppet.h"

static size_t
whole_pages(size_t size)
{
	return RTE_ALIGN_CEIL(size, (size_t)getpagesize());
}

void *
guarded_alloc(size_t size)
{
	size_t open = whole_pages(size);
	uint8_t *pages =
		mmap(NULL, open + whole_pages(1), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	assert_true(pages != MAP_FAILED);
	assert_int_equal(mprotect(pages, open, PROT_READ | PROT_WRITE), 0);
	return pages + open - size;
}

void
guarded_free(void *memory, size_t size)
{
	if (memory != NULL)
		munmap((uint8_t *)memory + size - whole_pages(size),
		       whole_pages(size) + whole_pages(1));
}

static size_t
ring_bytes(const struct puppet *puppet)
{
	return (size_t)puppet->desc.slots * puppet->desc.slot_size;
}

static void
enter_new_ring(struct puppet *puppet, uint32_t slots, uint32_t index)
{
	struct rdmadev_ring *desc = &puppet->desc;

	desc->slots = slots;
	desc->base = guarded_alloc(ring_bytes(puppet));
	desc->consumer_index = puppet->index = index;
	assert_done(rdmadev_ring_format(desc));
	rdv_ring_free(puppet->ring);
	assert_done(rdv_ring_borrow(puppet->format, desc, SOCKET_ID_ANY, &puppet->ring));
	puppet->place = (struct rdv_place){index % slots, index / slots % 2 != 0};
}

void
puppet_make_ring(struct puppet *puppet, const struct variant *variant, uint32_t slots,
		 uint32_t first_index)
{
	*puppet = (struct puppet){
		.format = rdv_format_find(variant->format),
		.desc = {.format = variant->format,
			 .flags = variant->flags,
			 .slot_size = variant->slot_size,
			 .cq_number = PUPPET_CQ_NUMBER,
			 .doorbell = puppet->doorbell},
		.written = first_index,
	};
	enter_new_ring(puppet, slots, first_index);
}

void
puppet_start(struct puppet *puppet, const struct subject *subject, uint32_t slots,
	     uint32_t first_index, uint32_t cq_flags)
{
	struct rdmadev_cq_attr attr = {.flags = cq_flags, .path = subject->path};

	puppet_make_ring(puppet, subject->variant, slots, first_index);
	assert_done(rdmadev_cq_attach(&puppet->desc, &attr, &puppet->cq));
}

void
puppet_stop(struct puppet *puppet)
{
	assert_done(rdmadev_cq_destroy(puppet->cq));
	rdv_ring_free(puppet->ring);
	guarded_free(puppet->desc.base, ring_bytes(puppet));
	guarded_free(puppet->old_base, puppet->old_bytes);
}

struct rdmadev_qp_geometry
puppet_geometry(uint32_t number, uint32_t slots, uint16_t first_index)
{
	struct rdmadev_queue_geometry queue = {
		.slots = slots, .stride = WQE_STRIDE, .first_index = first_index};
	struct rdmadev_qp_geometry geometry = {number, number ^ 0x155, false, queue, queue};

	geometry.send.offset = slots * WQE_STRIDE;
	return geometry;
}

struct rdmadev_qp *
puppet_qp(struct puppet *puppet, uint32_t number, uint32_t slots, struct rdmadev_srq *srq)
{
	struct rdmadev_qp_geometry geometry = puppet_geometry(number, slots, 0);
	struct rdmadev_qp_attr attr = {.send_cq = puppet->cq, .recv_cq = puppet->cq, .srq = srq};
	struct rdmadev_qp *qp;

	assert_done(rdmadev_qp_attach(&geometry, &attr, &qp));
	return qp;
}

struct rdmadev_srq *
puppet_srq(uint32_t slots)
{
	struct rdmadev_queue_geometry geometry = {.slots = slots, .stride = WQE_STRIDE};
	struct rdmadev_srq_attr attr = {.depth = slots};
	struct rdmadev_srq *srq;

	assert_done(rdmadev_srq_attach(&geometry, &attr, &srq));
	return srq;
}

void
drop_qp(struct rdmadev_qp *qp)
{
	assert_done(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD));
	assert_done(rdmadev_qp_destroy(qp));
}

void
record_request(struct rdmadev_qp *qp, bool send, uint64_t id)
{
	struct rdmadev_record record = {
		.wr_id = id, .length = REQUEST_BYTES, .flags = send ? RDMADEV_RECORD_SIGNALED : 0};

	assert_int_equal(send ? rdmadev_qp_record_sends(qp, &record, 1)
			      : rdmadev_qp_record_recvs(qp, &record, 1),
			 1);
}

struct rdv_report
success_of(const struct rdmadev_qp *qp, bool send, uint16_t position)
{
	return (struct rdv_report){.wq = send ? &qp->sq : &qp->rq,
				   .position = position,
				   .wr_opcode = RDMADEV_WR_SEND,
				   .opcode = RDMADEV_WC_RECV};
}

bool
puppet_has_room(const struct puppet *puppet)
{
	return puppet->written - __atomic_load_n(&puppet->cq->consumed, __ATOMIC_ACQUIRE) <
	       puppet->desc.slots;
}

void *
puppet_claim(struct puppet *puppet)
{
	void *cqe = rdv_ring_cqe(puppet->ring, puppet->place.slot);

	if (!puppet_has_room(puppet))
		fail_here("the CQ overran");
	puppet->place = rdv_ring_step(puppet->ring, puppet->place, 1);
	puppet->index++;
	puppet->written++;
	return cqe;
}

void *
puppet_write(struct puppet *puppet, const struct rdv_report *report)
{
	bool odd_lap = puppet->place.odd_lap;
	void *cqe = puppet_claim(puppet);

	puppet->format->write(puppet->cq, cqe, odd_lap, report);
	return cqe;
}

void
puppet_write_compressed(struct puppet *puppet, const struct rdv_report *reports, uint32_t n,
			enum rdv_mini_format mini_format)
{
	struct rdv_place place = puppet->place;

	for (uint32_t i = 0; i < n; i++)
		puppet_claim(puppet);
	puppet->format->write_compressed(puppet->cq, puppet->ring, place, reports, n, mini_format);
}

int
puppet_resize(struct puppet *puppet, uint32_t slots)
{
	enum rdv_resize_style style = puppet->format->resize_style;
	bool odd_lap = puppet->place.odd_lap;
	int ret = rdmadev_cq_resize_begin(puppet->cq, slots);

	if (ret != 0)
		return ret;
	guarded_free(puppet->old_base, puppet->old_bytes);
	puppet->old_base = puppet->desc.base;
	puppet->old_bytes = ring_bytes(puppet);
	if (style == RDV_RESIZE_MARKER)
		puppet->format->write_marker(puppet_claim(puppet), odd_lap);
	enter_new_ring(puppet, slots,
		       style == RDV_RESIZE_WRAPPED_INDEX ? puppet->place.slot : puppet->index);
	assert_done(rdmadev_cq_resize_end(puppet->cq, &puppet->desc));
	return 0;
}

struct rdmadev_cq_stats
puppet_stats(const struct puppet *puppet)
{
	struct rdmadev_cq_stats stats;

	rdmadev_cq_stats(puppet->cq, &stats);
	return stats;
}

struct rdmadev_cq_info
puppet_info(const struct puppet *puppet)
{
	struct rdmadev_cq_info info;

	rdmadev_cq_info(puppet->cq, &info);
	return info;
}
