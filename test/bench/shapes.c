/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What polling costs as one thing at a time moves away from the usual shape: bursts of 32
 * receives, from 16 QPs in random order, on a hot mlx5 ring of 1,024 slots.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include <rte_malloc.h>
#include <rte_random.h>

#include "queue/cq.h"
#include "queue/qp.h"
#include "report.h"

#define ROUND 512u /* Completions, if the ring holds them. */
#define SAMPLES 201
#define MOST_SLOTS_A_QP 1024u
#define LENGTH 32
#define MOST_CELLS 8

#define CHECK(condition) ((condition) ? (void)0 : errx(1, "line %d: %s", __LINE__, #condition))

struct shape {
	const char *name;
	uint16_t burst;
	uint32_t slots, slot_size, fragment_slots;
	uint32_t qps;
	bool scattered;	      /* Their numbers are random, not consecutive. */
	uint32_t error_every; /* Each error ends a QP of its own. */
	uint32_t cq_flags;
};

static const struct row {
	const char *name;
	struct shape shapes[MOST_CELLS];
} rows[] = {
	{"shapes.burst",
	 {{"1", .burst = 1}, {"3", .burst = 3}, {"7", .burst = 7}, {"256", .burst = 256}}},
	{"shapes.ring",
	 {{"16 slots", .slots = 16},
	  {"64K slots", .slots = 1 << 16},
	  {"1M slots", .slots = 1 << 20},
	  {"128-byte slots", .slot_size = 128},
	  {"4 KiB fragments", .fragment_slots = 64}}},
	{"shapes.qps",
	 {{"1", .qps = 1},
	  {"16, scattered", .scattered = true},
	  {"256, scattered", .qps = 256, .scattered = true},
	  {"4,096, scattered", .qps = 4096, .scattered = true},
	  {"65,536, scattered", .qps = 65536, .scattered = true},
	  {"65,536", .qps = 65536}}},
	{"shapes.entries",
	 {{"1% errors", .error_every = 100},
	  {"timestamps", .cq_flags = RDMADEV_CQ_TIMESTAMPS},
	  {"inline scatter", .cq_flags = RDMADEV_CQ_INLINE_SCATTER}}},
};

struct receive_wqe {
	rte_be32_t length, lkey;
	rte_be64_t addr;
};

struct side {
	struct shape shape;
	struct rdmadev_cq *cq;
	struct rdv_place place;
	uint8_t *memory;
	void **fragments;
	struct rdmadev_qp **qps;
	uint32_t doorbell;
};

static uint8_t buffer[LENGTH];
static struct receive_wqe wqes[MOST_SLOTS_A_QP];

static struct rdmadev_qp *
attach_qp(const struct side *side, uint32_t number, uint32_t slots)
{
	struct rdmadev_qp_geometry geometry = {
		.qp_num = number,
		.recv = {.slots = slots, .stride = sizeof(wqes[0]), .wqes = wqes}};
	struct rdmadev_qp *qp;

	CHECK(rdmadev_qp_attach(&geometry, &(struct rdmadev_qp_attr){.recv_cq = side->cq}, &qp) ==
	      0);
	return qp;
}

static void
drop_qp(struct rdmadev_qp *qp)
{
	CHECK(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD) == 0 && rdmadev_qp_destroy(qp) == 0);
}

/* Mixes 23 bits one to one, so that no two QPs get the same number. */
static uint32_t
scatter(uint32_t number)
{
	for (int round = 0; round < 3; round++) {
		number = number * 0x5bd1e9 & RDMADEV_QP_NUM_MAX >> 1;
		number ^= number >> 11;
	}
	return number;
}

static void
attach_ring(struct side *side)
{
	const struct shape *shape = &side->shape;
	struct rdmadev_cq_attr attr = {.flags = RDMADEV_CQ_OVERSUBSCRIBE | shape->cq_flags};
	const uint32_t count = shape->slots / shape->fragment_slots;
	struct rdmadev_ring ring = {
		.format = "mlx5",
		.slots = shape->slots,
		.slot_size = shape->slot_size,
		.fragments = side->fragments = calloc(count, sizeof(void *)),
		.fragment_slots = shape->fragment_slots,
		.doorbell = &side->doorbell,
	};

	side->memory = rte_malloc(NULL, (size_t)shape->slots * shape->slot_size, shape->slot_size);
	CHECK(side->memory != NULL && side->fragments != NULL);
	for (uint32_t i = 0; i < count; i++)
		side->fragments[count - 1 - i] =
			side->memory + (size_t)i * shape->fragment_slots * shape->slot_size;
	CHECK(rdmadev_ring_format(&ring) == 0 && rdmadev_cq_attach(&ring, &attr, &side->cq) == 0);
}

static void
open_side(struct side *side, struct shape shape)
{
	shape.burst = shape.burst ?: 32;
	shape.slots = shape.slots ?: 1024;
	shape.slot_size = shape.slot_size ?: 64;
	shape.fragment_slots = shape.fragment_slots ?: shape.slots;
	shape.qps = shape.qps ?: 16;
	*side = (struct side){.shape = shape,
			      .qps = calloc(shape.qps, sizeof(struct rdmadev_qp *))};
	CHECK(side->qps != NULL);
	attach_ring(side);
	for (uint32_t i = 0; i < shape.qps; i++)
		side->qps[i] = attach_qp(side, shape.scattered ? scatter(i + 1) : i + 1,
					 RTE_MAX(MOST_SLOTS_A_QP / shape.qps, 8u));
}

static void
close_side(struct side *side)
{
	for (uint32_t i = 0; i < side->shape.qps; i++)
		drop_qp(side->qps[i]);
	CHECK(rdmadev_cq_destroy(side->cq) == 0);
	rte_free(side->memory);
	free(side->fragments);
	free(side->qps);
}

/* Posts a receive and completes it. False if the QP is full. */
static bool
complete(struct side *side, struct rdmadev_qp *qp, uint64_t id, uint8_t status)
{
	const struct rdmadev_cq *cq = side->cq;
	const struct rdv_report report = {
		.wq = &qp->rq,
		.position = qp->rq.producer.head,
		.status = status,
		.opcode = RDMADEV_WC_RECV,
		.byte_len = LENGTH,
		.payload = rdv_cq_scatters(cq) ? "a payload that fills half a CQE" : NULL,
	};

	if (rdmadev_qp_record_recvs(qp, &(struct rdmadev_record){.wr_id = id, .length = LENGTH},
				    1) == 0)
		return false;
	cq->format->write(cq, rdv_ring_cqe(cq->ring, side->place.slot), side->place.odd_lap,
			  &report);
	side->place = rdv_ring_step(cq->ring, side->place, 1);
	return true;
}

static double
time_polling(const struct side *side, struct rdmadev_wc *wc, uint32_t count)
{
	const bool stamped = (side->shape.cq_flags & RDMADEV_CQ_TIMESTAMPS) != 0;
	const uint16_t burst = side->shape.burst;
	static uint64_t ticks[ROUND];
	uint64_t start;

	rte_mb();
	start = bench_clock();
	for (uint32_t done = 0, got; done < count; done += got) {
		got = stamped ? rdmadev_cq_poll_burst_stamped(side->cq, wc + done, ticks, burst)
			      : rdmadev_cq_poll_burst(side->cq, wc + done, burst);
		CHECK(got != 0);
	}
	return bench_ns_since(start) / count;
}

static bool
fails(const struct side *side, uint32_t index)
{
	return side->shape.error_every != 0 &&
	       index % side->shape.error_every == side->shape.error_every / 2;
}

static double
run_round(struct side *side)
{
	static alignas(RTE_CACHE_LINE_SIZE) struct rdmadev_wc wc[2 * ROUND];
	const uint32_t count = RTE_MIN(side->shape.slots, ROUND) - 1;
	struct rdmadev_qp *doomed[ROUND];
	uint32_t errors = 0;
	double ns;

	for (uint32_t i = 0; i < count; i++)
		if (fails(side, i))
			doomed[errors++] = attach_qp(side, RDMADEV_QP_NUM_MAX - i, 1);
	CHECK(rdmadev_cq_poll_burst(side->cq, wc, 1) == 0);
	for (uint32_t i = 0, next = 0; i < count;)
		i += fails(side, i) ? complete(side, doomed[next++], i, RDMADEV_WC_LOC_LEN_ERR)
				    : complete(side, side->qps[rte_rand_max(side->shape.qps)], i,
					       RDMADEV_WC_SUCCESS);
	ns = time_polling(side, wc, count);
	for (uint32_t i = 0; i < count; i++)
		CHECK(wc[i].wr_id == i && (wc[i].status != RDMADEV_WC_SUCCESS) == fails(side, i));
	while (errors > 0)
		drop_qp(doomed[--errors]);
	return ns;
}

static struct bench_cell
measure(const struct shape *shape)
{
	double ours[SAMPLES], usual[SAMPLES];
	struct side sides[2];
	struct bench_cell cell;

	open_side(&sides[0], *shape);
	open_side(&sides[1], (struct shape){0});
	for (unsigned int i = 0; i < SAMPLES; i++) {
		ours[i] = run_round(&sides[0]);
		usual[i] = run_round(&sides[1]);
	}
	close_side(&sides[0]);
	close_side(&sides[1]);
	cell = (struct bench_cell){.ours = bench_median(ours, SAMPLES),
				   .peer = bench_median(usual, SAMPLES)};
	snprintf(cell.name, sizeof(cell.name), "%s", shape->name);
	return cell;
}

int
main(int argc, char **argv)
{
	bench_parse(argc, argv);
	bench_start_eal(1);
	rte_srand(1);
	for (size_t i = 0; i < RTE_DIM(wqes); i++)
		wqes[i] = (struct receive_wqe){RTE_BE32(LENGTH), 0,
					       rte_cpu_to_be_64((uintptr_t)buffer)};
	for (const struct row *row = rows; row < rows + RTE_DIM(rows); row++) {
		struct bench_row report = {.name = row->name,
					   .ours = "rdmadev",
					   .peer = "itself in the usual shape",
					   .unit = "ns/completion"};

		if (!bench_selected(row->name))
			continue;
		for (const struct shape *shape = row->shapes; shape->name != NULL; shape++)
			report.cells[report.count++] = measure(shape);
		bench_report(&report);
	}
	return bench_finish();
}
