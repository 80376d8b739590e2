/* SPDX-License-Identifier: BSD-3-Clause */
/* Polls the library and the mirrors, and compares completions, doorbells, rings and buffers. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "rig/cqe_layout.h"
#include "twin.h"

#define OWNER_BIT 0x80 /* Of a slot's last byte, in the formats that expand CQEs. */
#define CONSUMER_INDEX_MASK 0xffffff
#define OCRDMA_COUNT_SHIFT 16
#define OCRDMA_COUNT_MASK 0x1fff

bool
twin_has_imm(enum ibv_wr_opcode operation)
{
	return operation == IBV_WR_SEND_WITH_IMM || operation == IBV_WR_RDMA_WRITE_WITH_IMM;
}

enum rdmadev_wc_opcode
twin_wc_opcode(enum ibv_wr_opcode operation)
{
	static const enum rdmadev_wc_opcode opcodes[] = {
		[IBV_WR_RDMA_WRITE] = RDMADEV_WC_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = RDMADEV_WC_WRITE,
		[IBV_WR_SEND] = RDMADEV_WC_SEND,
		[IBV_WR_SEND_WITH_IMM] = RDMADEV_WC_SEND,
		[IBV_WR_SEND_WITH_INV] = RDMADEV_WC_SEND,
		[IBV_WR_RDMA_READ] = RDMADEV_WC_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = RDMADEV_WC_COMPARE_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = RDMADEV_WC_FETCH_ADD,
		[IBV_WR_LOCAL_INV] = RDMADEV_WC_LOCAL_INV,
		[IBV_WR_BIND_MW] = RDMADEV_WC_BIND_MW,
	};

	return opcodes[operation];
}

static void
compare_error(const struct rig_model *model, const struct twin_request *request,
	      const struct ibv_wc *theirs, const struct rdmadev_wc *ours)
{
	/* libocrdma reports a bind error as a general one, and its CQEs have no vendor code. */
	if (model->family == RIG_OCRDMA && ours->status == RDMADEV_WC_MW_BIND_ERR)
		assert_int_equal(theirs->status, IBV_WC_GENERAL_ERR);
	else
		assert_int_equal(ours->status, theirs->status);
	if (model->family != RIG_OCRDMA)
		assert_int_equal(ours->vendor_err, theirs->vendor_err);
	/* Verbs defines no more; we also promise what was posted. */
	assert_int_equal(ours->opcode,
			 request->send ? twin_wc_opcode(request->operation) : RDMADEV_WC_RECV);
	assert_int_equal(ours->byte_len, request->length);
}

static void
compare_send(const struct rig_model *model, const struct twin_request *request,
	     const struct ibv_wc *theirs, const struct rdmadev_wc *ours)
{
	assert_int_equal(ours->byte_len, request->length);
	if (theirs->opcode == IBV_WC_RDMA_READ || theirs->opcode == IBV_WC_COMP_SWAP ||
	    theirs->opcode == IBV_WC_FETCH_ADD)
		assert_int_equal(ours->byte_len, theirs->byte_len);
	/* Verbs leaves these undefined. */
	assert_int_equal(ours->imm | ours->src_qp | ours->slid | ours->sl | ours->pkey_index |
				 ours->dlid_path_bits,
			 0);
	/* libocrdma does not say whether a send carried an immediate. */
	if (model->family == RIG_OCRDMA)
		assert_int_equal(ours->flags,
				 twin_has_imm(request->operation) ? RDMADEV_WC_WITH_IMM : 0);
	else
		assert_int_equal(ours->flags, theirs->wc_flags);
}

/* Corrects what libocrdma is known to get wrong. */
static struct ibv_wc
mend_ocrdma_receive(const struct twin_request *request, struct ibv_wc wc)
{
	if (request->datagram)
		wc.byte_len &= RIG_OCRDMA_DATAGRAM_LENGTH_MASK; /* The rest is the header's type. */
	if (request->operation == IBV_WR_SEND_WITH_INV) {
		wc.wc_flags |= IBV_WC_WITH_INV;
		wc.invalidated_rkey = request->ocrdma_key;
	}
	return wc;
}

static void
compare_receive(const struct rig_model *model, const struct twin_request *request,
		const struct ibv_wc *theirs, const struct rdmadev_wc *ours)
{
	/* A payload in the CQE lies over the fields that describe the sender. */
	unsigned int flags = request->scattered ? ~(unsigned int)IBV_WC_GRH : ~0u;

	assert_int_equal(ours->byte_len, theirs->byte_len);
	assert_int_equal(ours->flags & flags, theirs->wc_flags & flags);
	if (theirs->wc_flags & IBV_WC_WITH_IMM)
		assert_int_equal(ours->imm, be32toh(theirs->imm_data));
	if (theirs->wc_flags & IBV_WC_WITH_INV)
		assert_int_equal(ours->invalidated_rkey, theirs->invalidated_rkey);
	if (request->scattered || (model->family == RIG_OCRDMA && !request->datagram))
		return;
	assert_int_equal(ours->src_qp, theirs->src_qp);
	assert_int_equal(ours->pkey_index, theirs->pkey_index);
	assert_int_equal(ours->slid, theirs->slid);
	/* libmlx4 may not know that an XRC receive came over Ethernet, whose priority has 3 bits.
	 */
	if (!request->xrc || !model->ethernet || ours->sl != theirs->sl >> 1)
		assert_int_equal(ours->sl, theirs->sl);
	assert_int_equal(ours->dlid_path_bits, theirs->dlid_path_bits);
}

void
twin_compare(const struct rig_model *model, const struct twin_request *request,
	     const struct ibv_wc *theirs, const struct rdmadev_wc *ours)
{
	struct ibv_wc mended = model->family == RIG_OCRDMA && !request->send
				       ? mend_ocrdma_receive(request, *theirs)
				       : *theirs;

	assert_int_equal(ours->wr_id, theirs->wr_id);
	assert_int_equal(ours->qp_num, theirs->qp_num);
	if (theirs->status != IBV_WC_SUCCESS) {
		compare_error(model, request, theirs, ours);
		return;
	}
	assert_int_equal(ours->status, RDMADEV_WC_SUCCESS);
	assert_int_equal(ours->opcode, theirs->opcode);
	(request->send ? compare_send : compare_receive)(model, request, &mended, ours);
}

/* Only this interface gives timestamps. */
static int
poll_library_stamped(struct twin *twin, int burst)
{
	struct ibv_poll_cq_attr attr = {0};
	struct ibv_cq_ex *cq = twin->stamped_cq;
	int n = 0;

	if (ibv_start_poll(cq, &attr) != 0)
		return 0;
	do {
		twin->stream[twin->count + n].wr_id = cq->wr_id;
		twin->stream[twin->count + n].status = cq->status;
		twin->ticks[twin->count + n] = ibv_wc_read_completion_ts(cq);
	} while (++n < burst && ibv_next_poll(cq) == 0);
	ibv_end_poll(cq);
	return n;
}

uint32_t
twin_poll_library(struct twin *twin, uint16_t burst)
{
	static FILE *nowhere;
	FILE *output = stdout;
	int n;

	/* libmlx4 ORs into the flags of a receive with invalidate. */
	memset(&twin->stream[twin->count], 0, burst * sizeof(twin->stream[0]));
	/* libmthca prints some error CQEs. */
	if (nowhere == NULL)
		nowhere = fopen("/dev/null", "w");
	stdout = nowhere;
	n = twin->stamped_cq != NULL ? poll_library_stamped(twin, burst)
				     : ibv_poll_cq(twin->cq, burst, &twin->stream[twin->count]);
	stdout = output;
	assert_in_range(n, 0, burst);
	twin->count += n;
	assert_in_range(twin->count, 0, TWIN_MAX_STREAM);
	return n;
}

/* The adapter may overwrite a slot as soon as it is returned, even inside a compressed run. */
static void
scribble_on_returned_slots(struct twin_mirror *mirror)
{
	uint32_t returned = be32toh((uint32_t)mirror->doorbell);

	while ((mirror->scribbled & CONSUMER_INDEX_MASK) != returned) {
		assert_int_not_equal(mirror->scribbled, mirror->adapter.produced);
		memset(rig_slot(&mirror->adapter, mirror->scribbled++), 0xee,
		       mirror->adapter.slot_size - 1);
	}
}

static uint32_t
poll_mirror(struct twin *twin, struct twin_mirror *mirror, uint16_t burst)
{
	struct rdmadev_wc *wc = &mirror->stream[mirror->count];
	uint16_t n;

	memset(wc, 0xa5, burst * sizeof(*wc));
	if (twin->stamped_cq != NULL)
		n = rdmadev_cq_poll_burst_stamped(mirror->cq, wc, &mirror->ticks[mirror->count],
						  burst);
	else
		n = rdmadev_cq_poll_burst(mirror->cq, wc, burst);
	if (twin->config.mini_format != 0)
		scribble_on_returned_slots(mirror);
	mirror->count += n;
	assert_in_range(mirror->count, 0, TWIN_MAX_STREAM);
	return n;
}

static bool
has_register(const struct rig_cq *cq)
{
	return cq->doorbell == cq->arm_register;
}

static size_t
doorbell_bytes(const struct twin *twin)
{
	return rig_is_tavor(twin->model) ? sizeof(uint64_t) : sizeof(uint32_t);
}

uint32_t
twin_slots_in_register(const struct rig_cq *cq)
{
	const uint32_t *words = cq->doorbell;

	if (!has_register(cq) || words[0] == 0)
		return 0;
	if (rig_is_tavor(cq->object.model))
		return be32toh(words[1]) + 1;
	return le32toh(words[0]) >> OCRDMA_COUNT_SHIFT & OCRDMA_COUNT_MASK;
}

static size_t
ring_bytes(const struct rig_cq *cq)
{
	return (size_t)cq->slots * cq->slot_size;
}

/* cmocka's own comparison is too slow to make after every poll. */
static void
assert_same(const void *ours, const void *theirs, size_t bytes)
{
	if (memcmp(ours, theirs, bytes) != 0)
		assert_memory_equal(ours, theirs, bytes);
}

uint32_t
twin_poll(struct twin *twin, uint16_t burst)
{
	bool scatter = twin->config.cq_flags & RDMADEV_CQ_INLINE_SCATTER;
	uint8_t *data = twin->device.data, buffers[sizeof(twin->device.data)];
	uint32_t theirs, most;

	if (twin->singly)
		burst = 1;
	if (has_register(twin->adapter))
		memset(twin->adapter->doorbell, 0, doorbell_bytes(twin));
	if (scatter)
		memset(data, 0, sizeof(buffers));
	most = theirs = twin_poll_library(twin, burst);
	twin->returned += twin_slots_in_register(twin->adapter);
	if (scatter)
		memcpy(buffers, data, sizeof(buffers));
	TWIN_FOREACH(twin, m) {
		struct twin_mirror *mirror = &twin->mirrors[m];
		uint32_t ours;

		mirror->arm_register = 0;
		if (scatter)
			memset(data, 0, sizeof(buffers));
		ours = poll_mirror(twin, mirror, burst);
		mirror->returned += twin_slots_in_register(&mirror->adapter);
		most = RTE_MAX(most, ours);
		if (scatter)
			assert_same(data, buffers, sizeof(buffers));
		if (twin->expanded)
			continue;
		assert_int_equal(ours, theirs);
		if (twin->rings_differ)
			continue;
		assert_same(mirror->adapter.doorbell, twin->adapter->doorbell,
			    doorbell_bytes(twin));
		assert_same(mirror->adapter.ring, twin->adapter->ring, ring_bytes(twin->adapter));
	}
	return most;
}

struct twin_request *
twin_request_of(uint64_t wr_id)
{
	return (void *)(uintptr_t)wr_id; /* NOLINT(performance-no-int-to-ptr) */
}

void
twin_next_of_queue(struct rdmadev_wc *wc, const struct rdmadev_wc *end, uint32_t queue)
{
	struct rdmadev_wc *found = wc, next;

	while (found < end - 1 && twin_request_of(found->wr_id)->queue != queue)
		found++;
	next = *found;
	memmove(wc + 1, wc, (found - wc) * sizeof(*wc));
	*wc = next;
}

static void
compare_streams(const struct twin *twin, struct twin_mirror *mirror)
{
	assert_int_equal(mirror->count, twin->count);
	for (uint32_t i = 0; i < twin->count; i++) {
		const struct ibv_wc *theirs = &twin->stream[i];
		const struct twin_request *request = twin_request_of(theirs->wr_id);
		struct rdmadev_wc *ours = &mirror->stream[i];

		/* libocrdma flushes a QP's other queue at once, and we when the ring has been read.
		 */
		if (twin->model->family == RIG_OCRDMA && theirs->status == IBV_WC_WR_FLUSH_ERR)
			twin_next_of_queue(ours, mirror->stream + mirror->count, request->queue);
		if (twin->stamped_cq == NULL) {
			twin_compare(twin->model, request, theirs, ours);
			continue;
		}
		assert_int_equal(ours->wr_id, theirs->wr_id);
		assert_int_equal(ours->status, theirs->status);
		if (theirs->status == IBV_WC_SUCCESS)
			assert_int_equal(mirror->ticks[i], twin->ticks[i]);
	}
}

/* The libraries keep an expansion's state in its CQE, so only the ownership can be compared. */
static void
compare_owners(const struct twin *twin, struct twin_mirror *mirror)
{
	const struct rig_cq *cq = twin->adapter;

	for (size_t last = cq->slot_size - 1; last < ring_bytes(cq); last += cq->slot_size)
		assert_int_equal(mirror->adapter.ring[last] & OWNER_BIT,
				 cq->ring[last] & OWNER_BIT);
	memcpy(mirror->adapter.ring, cq->ring, ring_bytes(cq));
}

void
twin_settle(struct twin *twin)
{
	while (twin_poll(twin, 1 + twin_below(twin, TWIN_MAX_BURST)) > 0)
		;
	TWIN_FOREACH(twin, m) {
		struct twin_mirror *mirror = &twin->mirrors[m];

		compare_streams(twin, mirror);
		/* A burst that spans two rings writes the register twice, and only one is seen. */
		if (!twin->rings_differ || twin->singly)
			assert_int_equal(mirror->returned, twin->returned);
		if (!has_register(twin->adapter))
			assert_same(mirror->adapter.doorbell, twin->adapter->doorbell,
				    doorbell_bytes(twin));
		if (twin->expanded && !twin->rings_differ)
			compare_owners(twin, mirror);
		mirror->count = mirror->returned = 0;
	}
	twin->completions += twin->count;
	twin->count = twin->written = twin->returned = 0;
	twin->expanded = false;
}
