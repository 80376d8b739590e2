/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Our mlx5 and mlx4 drivers write what the vendors' libraries write. After every burst of seeded
 * random requests, the whole ring, its record and its doorbell must be equal byte for byte.
 *
 * These differ, and the adapter ignores them:
 *   - mlx5: the compare field of a fetch-and-add, which libmlx5 leaves stale.
 *   - mlx5: which half of the register is rung, and the BlueFlame copy after its first 8 bytes.
 *   - mlx4: the VLAN of a datagram without one, and its MAC on InfiniBand: libmlx4 sets neither.
 *   - SRQ: the links of free WQEs. The libraries link a WQE when it is freed, and we when its
 *     predecessor is posted. So only posted WQEs are compared.
 * And libmlx5 draws the UDP source port of each RoCE address handle at random.
 */
#include <stdlib.h>
#include <string.h>

#include <infiniband/mlx4dv.h>
#include <infiniband/mlx5dv.h>

#include <rte_byteorder.h>
#include <rte_common.h>

#include "wqe.h"

#define MAX_DATAGRAM 4096
#define PAST_THE_COUNTER_WRAP 18000 /* Bursts, of 4 requests on average. */
#define DYNAMIC_UDP_PORTS 0xc000
#define BURSTS 400

static uint8_t payload[1024];

/* What the first side wrote, which the second must repeat. */
static struct {
	FILE *stream; /* NULL for the second. */
	char *bytes;
	size_t length, checked;
	uint32_t burst;
} trace;

static void
observe(const char *what, const void *memory, size_t length)
{
	const uint8_t *theirs = memory, *ours = (uint8_t *)trace.bytes + trace.checked;
	char message[160];
	size_t at = 0;

	if (trace.stream != NULL) {
		assert_int_equal(fwrite(memory, 1, length, trace.stream), length);
		return;
	}
	trace.checked += length;
	assert_true(trace.checked <= trace.length);
	if (memcmp(ours, theirs, length) == 0)
		return;
	while (memcmp(ours, theirs, at + 1) == 0)
		at++;
	snprintf(message, sizeof(message), "burst %u, %s, byte %zu is %#x and not the library's",
		 trace.burst, what, at, ours[at]);
	_assert_true(false, message, __FILE__, __LINE__);
}

static uint8_t
draw_opcode(const struct wqe_shape *shape, uint64_t *random)
{
	static const uint8_t opcodes[] = {RDMADEV_WR_SEND,	   RDMADEV_WR_SEND_IMM,
					  RDMADEV_WR_WRITE,	   RDMADEV_WR_WRITE_IMM,
					  RDMADEV_WR_READ,	   RDMADEV_WR_SEND_INV,
					  RDMADEV_WR_COMPARE_SWAP, RDMADEV_WR_FETCH_ADD};
	static const uint32_t allowed[] = {
		[RDMADEV_QP_RC] = 8, [RDMADEV_QP_UC] = 4, [RDMADEV_QP_UD] = 2};

	return opcodes[harness_below(random, shape->queue == WQE_SENDS ? allowed[shape->type] : 1)];
}

/* One entry in eight is empty. The whole list has at most `bytes`. */
static void
draw_list(uint64_t *random, struct rdmadev_sge *list, uint32_t count, uint32_t bytes, bool real)
{
	for (uint32_t i = 0; i < count; i++) {
		list[i].lkey = (uint32_t)harness_random(random);
		list[i].length =
			harness_below(random, 8) == 0 ? 0 : harness_below(random, bytes + 1);
		list[i].addr = real ? (uintptr_t)&payload[harness_below(random, 256)]
				    : harness_random(random);
		bytes -= list[i].length;
	}
}

static struct rdmadev_send_wr
draw_request(const struct wqe_shape *shape, uint64_t *random, struct rdmadev_sge *list)
{
	struct rdmadev_send_wr wr = {.opcode = draw_opcode(shape, random), .more = list + 1};
	bool datagram = shape->type == RDMADEV_QP_UD, atomic = rig_is_atomic(wr.opcode);
	bool inlined = shape->queue == WQE_SENDS && !atomic && wr.opcode != RDMADEV_WR_READ &&
		       harness_below(random, 3) == 0;
	uint32_t bytes = datagram ? MAX_DATAGRAM : 1u << 30;

	wr.wr_id = harness_random(random);
	wr.flags = (uint8_t)harness_below(random, RDMADEV_SEND_INLINE);
	wr.flags |= inlined ? RDMADEV_SEND_INLINE : 0;
	wr.imm = (uint32_t)harness_random(random);
	wr.remote_addr = harness_random(random);
	wr.rkey = (uint32_t)harness_random(random) & (datagram ? RDMADEV_QP_NUM_MAX : UINT32_MAX);
	wr.remote_qkey = (uint32_t)harness_random(random);
	wr.swap = harness_random(random);
	if (!atomic && harness_below(random, 2) == 0)
		wr.num_more = (uint16_t)harness_below(random, shape->max_sge);
	draw_list(random, list, wr.num_more + 1u, inlined ? shape->max_inline : bytes, inlined);
	wr.sge = list[0];
	if (atomic) {
		wr.sge.length = sizeof(uint64_t);
		wr.compare_add = harness_random(random);
	}
	return wr;
}

static void
erase_ignored(const struct rig_qp *qp, const struct rdmadev_send_wr *wr, void *wqe)
{
	const struct rig_model *model = qp->object.model;

	if (model->family == RIG_MLX5 && wr->opcode == RDMADEV_WR_FETCH_ADD) {
		struct mlx5_wqe_atomic_seg *atomic = RTE_PTR_ADD(
			wqe, sizeof(struct mlx5_wqe_ctrl_seg) + sizeof(struct mlx5_wqe_raddr_seg));

		atomic->compare = 0;
	} else if (model->family == RIG_MLX5 && qp->type == IBV_QPT_UD && model->ethernet) {
		struct mlx5_wqe_av *av = RTE_PTR_ADD(wqe, sizeof(struct mlx5_wqe_ctrl_seg));

		av->rlid &= RTE_BE16(DYNAMIC_UDP_PORTS);
	} else if (model->family == RIG_MLX4 && qp->type == IBV_QPT_UD) {
		struct mlx4_wqe_datagram_seg *datagram =
			RTE_PTR_ADD(wqe, sizeof(struct mlx4_wqe_ctrl_seg));

		datagram->vlan = 0;
		if (!model->ethernet)
			memset(datagram->mac, 0, sizeof(datagram->mac));
	}
}

/* Reads what was stored to the send doorbell, and clears it. */
static uint64_t
take_doorbell(struct ibv_qp *handle, enum rig_family family)
{
	struct mlx5dv_qp mlx5 = {0};
	struct mlx4dv_qp mlx4 = {0};
	uint64_t *halves[2];

	if (family == RIG_MLX4) {
		RIG_CHECK(mlx4dv_init_obj(&(struct mlx4dv_obj){.qp = {handle, &mlx4}},
					  MLX4DV_OBJ_QP) == 0);
		return __atomic_exchange_n(mlx4.sdb, 0, __ATOMIC_RELAXED);
	}
	RIG_CHECK(mlx5dv_init_obj(&(struct mlx5dv_obj){.qp = {handle, &mlx5}}, MLX5DV_OBJ_QP) == 0);
	halves[0] = mlx5.bf.reg;
	halves[1] = RTE_PTR_ADD(mlx5.bf.reg, mlx5.bf.size);
	return __atomic_exchange_n(halves[0], 0, __ATOMIC_RELAXED) |
	       __atomic_exchange_n(halves[1], 0, __ATOMIC_RELAXED);
}

static void
observe_ring(const struct rig_wq *wq)
{
	observe("the ring", wq->wqes, (size_t)wq->slots * wq->stride);
	if (wq->record != NULL)
		observe("the record", wq->record, sizeof(*wq->record));
}

/* Each of these three takes a burst as the adapter would, and gives the requests' positions. */
static void
take_sends(struct ibv_qp *handle, const struct rdmadev_send_wr *wr, uint16_t n, uint32_t *positions)
{
	struct rig_qp *qp = rig_qp(handle->handle);
	uint64_t doorbell = take_doorbell(handle, qp->object.model->family);

	for (uint16_t i = 0; i < n; i++) {
		positions[i] = qp->sq.next;
		erase_ignored(qp, &wr[i], rig_wqe(&qp->sq, qp->sq.next));
		qp->sq.next += rig_send_slots(qp, qp->sq.next);
	}
	assert_int_not_equal(doorbell, 0);
	observe("the doorbell", &doorbell, sizeof(doorbell));
	observe_ring(&qp->sq);
}

static void
take_receives(struct rig_qp *qp, uint16_t n, uint32_t *positions)
{
	for (uint16_t i = 0; i < n; i++)
		positions[i] = qp->rq.next++;
	observe_ring(&qp->rq);
}

static void
take_shared(struct rig_srq *srq, uint16_t n, uint32_t *slots)
{
	for (uint16_t i = 0; i < n; i++) {
		slots[i] = rig_srq_take(srq);
		observe("the slot's number", &slots[i], sizeof(slots[i]));
		observe("the WQE", rig_wqe(&srq->wq, slots[i]), srq->wq.stride);
	}
	observe("the record", srq->wq.record, sizeof(*srq->wq.record));
}

static void
run_burst(const struct wqe_shape *shape, const struct wqe_poster *poster, struct ibv_qp *handle,
	  uint64_t *random)
{
	struct rig_qp *qp = rig_qp(handle->handle);
	struct rdmadev_sge lists[WQE_MAX_BURST][WQE_MAX_SGE];
	struct rdmadev_send_wr wr[WQE_MAX_BURST];
	uint32_t positions[WQE_MAX_BURST];
	uint16_t n = (uint16_t)(1 + harness_below(random, WQE_MAX_BURST));
	bool send = shape->queue == WQE_SENDS;
	/*
	 * An SRQ's receives end in any order, which shuffles its free list. Any free slot will do
	 * for a post, and newer libmlx5 sorts them, so there they end in order.
	 */
	bool shuffle = shape->queue == WQE_SHARED && strstr(shape->model, "mlx5") == NULL;
	uint32_t first = shuffle ? harness_below(random, n) : 0;

	for (uint16_t i = 0; i < n; i++) {
		/* Our writers have a faster way with runs of like requests, so make some. */
		bool alike = i != 0 && harness_below(random, 2) == 0;

		do
			wr[i] = draw_request(shape, random, lists[i]);
		while (alike &&
		       (wr[i].opcode != wr[i - 1].opcode || wr[i].flags != wr[i - 1].flags));
	}
	wr[n - 1].flags |= RDMADEV_SEND_SIGNALED;
	poster->post(shape, wr, n);
	if (send)
		take_sends(handle, wr, n, positions);
	else if (shape->queue == WQE_RECEIVES)
		take_receives(qp, n, positions);
	else
		take_shared(qp->srq, n, positions);
	for (uint32_t k = 0; k < n; k++) {
		uint32_t i = (first + k) % n;
		struct rig_cqe cqe = {
			.send = send, .operation = wr[i].opcode, .position = positions[i]};

		if (send && (wr[i].flags & RDMADEV_SEND_SIGNALED) == 0)
			continue;
		rig_cq_write(qp->send_cq, qp, &cqe);
		assert_int_equal(poster->poll(), wr[i].wr_id);
	}
}

static void
run_side(const struct wqe_shape *shape, const struct wqe_poster *poster)
{
	struct ibv_qp *handle = poster->open(shape);
	uint64_t random = harness_seed();

	for (trace.burst = 0; trace.burst < shape->bursts; trace.burst++)
		run_burst(shape, poster, handle, &random);
	poster->close();
}

static void
compare(void **state)
{
	const struct wqe_shape *shape = *state;

	trace.checked = 0;
	trace.stream = open_memstream(&trace.bytes, &trace.length);
	assert_non_null(trace.stream);
	run_side(shape, &wqe_driver);
	assert_int_equal(fclose(trace.stream), 0);
	trace.stream = NULL;
	run_side(shape, &wqe_library);
	assert_int_equal(trace.checked, trace.length);
	free(trace.bytes);
}

int
main(void)
{
	static const char *const models[] = {"mlx5_v1", "mlx5_roce", "mlx4_32", "mlx4_roce"};
	static const char *const queues[] = {"sends", "receives", "shared receives"};
	static const struct wqe_shape kinds[] = {
		{NULL, WQE_SENDS, RDMADEV_QP_RC, 1, 0, PAST_THE_COUNTER_WRAP},
		{NULL, WQE_SENDS, RDMADEV_QP_RC, 3, 60, BURSTS},
		{NULL, WQE_SENDS, RDMADEV_QP_RC, WQE_MAX_SGE, 256, BURSTS},
		{NULL, WQE_SENDS, RDMADEV_QP_UC, 5, 100, BURSTS},
		{NULL, WQE_SENDS, RDMADEV_QP_UD, 1, 0, BURSTS},
		{NULL, WQE_SENDS, RDMADEV_QP_UD, 6, 200, BURSTS},
		{NULL, WQE_RECEIVES, RDMADEV_QP_RC, 1, 0, PAST_THE_COUNTER_WRAP},
		{NULL, WQE_RECEIVES, RDMADEV_QP_UD, 3, 0, BURSTS},
		{NULL, WQE_RECEIVES, RDMADEV_QP_RC, WQE_MAX_SGE, 0, BURSTS},
		{NULL, WQE_SHARED, RDMADEV_QP_RC, 1, 0, PAST_THE_COUNTER_WRAP},
		{NULL, WQE_SHARED, RDMADEV_QP_RC, 7, 0, BURSTS},
	};
	static struct wqe_shape shapes[RTE_DIM(models) * RTE_DIM(kinds)];
	static char names[RTE_DIM(shapes)][96];
	struct CMUnitTest tests[RTE_DIM(shapes)];
	uint64_t random = 0;

	harness_init(1);
	for (size_t i = 0; i < sizeof(payload); i++)
		payload[i] = (uint8_t)harness_random(&random);
	for (size_t i = 0; i < RTE_DIM(shapes); i++) {
		struct wqe_shape *shape = &shapes[i];

		*shape = kinds[i % RTE_DIM(kinds)];
		shape->model = models[i / RTE_DIM(kinds)];
		snprintf(names[i], sizeof(names[i]), "%s %s %s, %u entries, %u inline",
			 shape->model, rdmadev_qp_type_name(shape->type), queues[shape->queue],
			 shape->max_sge, shape->max_inline);
		tests[i] = (struct CMUnitTest){names[i], compare, NULL, NULL, shape};
	}
	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
