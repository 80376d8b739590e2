/* SPDX-License-Identifier: BSD-3-Clause */
/* On real hugepages, the kernel must agree that each format's ring lies in them. */
#include <stdlib.h>

#include <rte_common.h>
#include <rte_eal.h>

#include "common/refusal.h"

#define NEEDED_KB (128 * 1024)
#define SMALLEST_HUGEPAGE_KB 2048
#define PATIENCE_US 60000000

/* The number after `field` in a file of /proc, from the mapping of `addr` on if that is given. */
static unsigned long
read_field(const char *path, const void *addr, const char *field)
{
	FILE *file = fopen(path, "r");
	bool searching = addr != NULL;
	unsigned long value = 0;
	char line[512], *rest;

	while (file != NULL && fgets(line, sizeof(line), file) != NULL) {
		uintptr_t start = strtoull(line, &rest, 16);

		if (searching) {
			searching = *rest != '-' || (uintptr_t)addr < start ||
				    (uintptr_t)addr >= strtoull(rest + 1, NULL, 16);
		} else if (strncmp(line, field, strlen(field)) == 0) {
			value = strtoul(line + strlen(field), NULL, 10);
			break;
		}
	}
	if (file != NULL)
		fclose(file);
	return value;
}

static unsigned long
page_kb(const void *addr)
{
	return read_field("/proc/self/smaps", addr, "KernelPageSize:");
}

/* Sends an empty message from a QP to itself, so that the ring is seen to be the one in use. */
static void
pass_a_message(struct rdmadev_pd *pd, struct rdmadev_cq *cq)
{
	struct rdmadev_qp_attr attr = {
		.send_cq = cq, .recv_cq = cq, .send_depth = 4, .recv_depth = 4};
	struct rdmadev_send_wr send = {.opcode = RDMADEV_WR_SEND, .flags = RDMADEV_SEND_SIGNALED};
	struct rdmadev_endpoint self;
	struct rdmadev_wc wc[2];
	struct rdmadev_qp *qp;

	assert_done(rdmadev_qp_create(pd, &attr, &qp));
	assert_true(page_kb(qp) >= SMALLEST_HUGEPAGE_KB);
	assert_done(rdmadev_qp_endpoint(qp, &self));
	assert_done(rdmadev_qp_connect(qp, &self));
	assert_int_equal(rdmadev_post_recv_burst(qp, &(struct rdmadev_recv_wr){0}, 1), 1);
	assert_int_equal(rdmadev_post_send_burst(qp, &send, 1), 1);
	assert_int_equal(rdmadev_cq_poll_wait(cq, wc, 2, 2, PATIENCE_US), 2);
	assert_true(wc[0].status == RDMADEV_WC_SUCCESS && wc[1].status == RDMADEV_WC_SUCCESS);
	assert_done(rdmadev_qp_destroy(qp));
}

static void
check_format(const char *format)
{
	uint8_t first_slot[256];
	char devargs[RDMADEV_NAME_MAX];
	struct rdmadev_cq_info info;
	struct rdmadev_pd *pd;
	struct rdmadev_cq *cq;
	struct rdmadev *dev;
	const uint8_t *ring;

	snprintf(devargs, sizeof(devargs), "soft,cqe=%s", format);
	assert_done(rdmadev_open(devargs, &dev));
	assert_done(rdmadev_pd_create(dev, &pd));
	assert_done(rdmadev_cq_create(dev, &(struct rdmadev_cq_attr){.size = 1000}, &cq));
	rdmadev_cq_info(cq, &info);
	ring = info.ring;
	assert_true(page_kb(ring) >= SMALLEST_HUGEPAGE_KB);
	assert_true(page_kb(ring + (size_t)info.slots * info.slot_size - 1) >=
		    SMALLEST_HUGEPAGE_KB);
	memcpy(first_slot, ring, info.slot_size);
	pass_a_message(pd, cq);
	assert_memory_not_equal(first_slot, ring, info.slot_size);
	assert_done(rdmadev_cq_destroy(cq));
	assert_done(rdmadev_pd_destroy(pd));
	assert_done(rdmadev_close(dev));
}

static void
rings_lie_in_hugepages(void **state __rte_unused)
{
	char *argv[] = {"test",	    "--in-memory",    "--iova-mode=va",
			"--no-pci", "--no-telemetry", "--log-level=3"};
	unsigned long free_kb = read_field("/proc/meminfo", NULL, "HugePages_Free:") *
				read_field("/proc/meminfo", NULL, "Hugepagesize:");

	if (free_kb < NEEDED_KB)
		harness_skip("fewer than %d MB of hugepages are free", NEEDED_KB / 1024);
	assert_true(rte_eal_init(RTE_DIM(argv), argv) >= 0);
	assert_in_range(page_kb(&free_kb), 1, SMALLEST_HUGEPAGE_KB - 1);
	assert_non_null(rdmadev_format_name(0));
	for (unsigned int i = 0; rdmadev_format_name(i) != NULL; i++)
		check_format(rdmadev_format_name(i));
}

int
main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(rings_lie_in_hugepages)};

	cmocka_set_message_output(CM_OUTPUT_TAP);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
