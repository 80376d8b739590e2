/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tests of pollers and mbufs share: a software device, and queues that go with it. */
#ifndef TEST_POLLER_FIXTURE_H
#define TEST_POLLER_FIXTURE_H

#include <sched.h>

#include <rte_cycles.h>

#include "common/refusal.h"

#define PATIENCE_S 60
#define QKEY 0x1234

extern struct rdmadev *dev;
extern struct rdmadev_pd *pd;

/* The device has two engines. Closing it also checks that the library has leaked nothing. */
int open_device(void **state);
int close_device(void **state);

#define DEVICE_TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

/* A CQ with room for a few QPs, and for as many injected entries. */
#define CQ_SIZE 1024
struct rdmadev_cq *make_cq(uint16_t engine);

struct rdmadev_qp *make_qp(struct rdmadev_qp_attr attr);
void connect_qps(struct rdmadev_qp *a, struct rdmadev_qp *b);
void discard_qp(struct rdmadev_qp *qp);

/* Runs `step` until the condition holds, and fails the test if that takes too long. */
#define repeat_until(condition, step)                                                              \
	for (uint64_t limit = rte_rdtsc() + PATIENCE_S * rte_get_tsc_hz(); !(condition); (step))   \
		if (rte_rdtsc() > limit)                                                           \
	fail_here("gave up waiting for %s", #condition)

#define wait_until(condition) repeat_until(condition, sched_yield())

#define LOAD(variable) __atomic_load_n(&(variable), __ATOMIC_ACQUIRE)
#define ADD(variable, n) __atomic_add_fetch(&(variable), (n), __ATOMIC_RELEASE)

#endif
