/* SPDX-License-Identifier: BSD-3-Clause */
#include "fixture.h"

struct rdmadev *dev;
struct rdmadev_pd *pd;

static long allocations_before;

int
open_device(void **state __rte_unused)
{
	allocations_before = harness_live_allocations();
	assert_done(rdmadev_open("soft,engines=2", &dev));
	assert_done(rdmadev_pd_create(dev, &pd));
	return 0;
}

int
close_device(void **state __rte_unused)
{
	assert_done(rdmadev_pd_destroy(pd));
	assert_done(rdmadev_close(dev));
	assert_int_equal(harness_live_allocations(), allocations_before);
	return 0;
}

struct rdmadev_cq *
make_cq(uint16_t engine)
{
	struct rdmadev_cq_attr attr = {.size = CQ_SIZE, .inject_depth = CQ_SIZE, .engine = engine};
	struct rdmadev_cq *cq;

	assert_done(rdmadev_cq_create(dev, &attr, &cq));
	return cq;
}

struct rdmadev_qp *
make_qp(struct rdmadev_qp_attr attr)
{
	struct rdmadev_qp *qp;

	assert_done(rdmadev_qp_create(pd, &attr, &qp));
	return qp;
}

void
connect_qps(struct rdmadev_qp *a, struct rdmadev_qp *b)
{
	struct rdmadev_endpoint of_a, of_b;

	assert_done(rdmadev_qp_endpoint(a, &of_a));
	assert_done(rdmadev_qp_endpoint(b, &of_b));
	assert_done(rdmadev_qp_connect(a, &of_b));
	assert_done(rdmadev_qp_connect(b, &of_a));
}

void
discard_qp(struct rdmadev_qp *qp)
{
	assert_done(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD));
	assert_done(rdmadev_qp_destroy(qp));
}
