/* SPDX-License-Identifier: BSD-3-Clause */
/* What only adapters have: their refusals, their kinds of memory and their handles. */
#include <stdalign.h>
#include <sys/resource.h>

#include <rdma/ib_user_verbs.h>

#include <rte_errno.h>
#include <rte_memory.h>

#include "common/refusal.h"
#include "rig/driven.h"

#define DEPTH 8
#define PATIENCE_US 20000000
#define IOVA UINT64_C(0x7700000000)

struct variant {
	const char *driver, *model;
};

static const struct variant *variant;
static struct rig_driven device;
static struct rdmadev_qp_attr attr;
static struct rdmadev_cq *cq;

static int
set_up(void **state)
{
	variant = *state;
	rig_driven_open(&device, variant->driver, variant->model);
	assert_done(
		rdmadev_cq_create(device.dev, &(struct rdmadev_cq_attr){.size = 8 * DEPTH}, &cq));
	attr = (struct rdmadev_qp_attr){.send_cq = cq,
					.recv_cq = cq,
					.send_depth = DEPTH,
					.recv_depth = DEPTH,
					.access = RDMADEV_ACCESS_REMOTE_WRITE};
	return 0;
}

static int
tear_down(void **state __rte_unused)
{
	assert_done(rdmadev_cq_destroy(cq));
	rig_driven_close(&device);
	assert_int_equal(harness_live_allocations(), 0);
	return 0;
}

static struct rdmadev_wc
next_completion(void)
{
	struct rdmadev_wc wc;

	assert_int_equal(rdmadev_cq_poll_wait(cq, &wc, 1, 1, PATIENCE_US), 1);
	return wc;
}

static void
no_permission_names_the_device_file(void **state __rte_unused)
{
	struct rdmadev *dev;
	int ret;

	rig_refuse_open(EACCES);
	ret = rdmadev_open("arbel", &dev);
	rig_refuse_open(0);
	assert_refused(ret, EACCES, "/dev/infiniband/uverbs");
}

static void
a_low_memlock_limit_says_how_to_raise_it(void **state __rte_unused)
{
	struct rlimit before, low;
	struct rdmadev_mr *mr;
	int ret;

	assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &before), 0);
	low = (struct rlimit){16384, before.rlim_max};
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &low), 0);
	rig_refuse_command(IB_USER_VERBS_CMD_REG_MR, ENOMEM);
	ret = rdmadev_mr_register(device.pd, &attr, sizeof(attr), 0, &mr);
	rig_refuse_command(IB_USER_VERBS_CMD_REG_MR, 0);
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &before), 0);
	assert_refused(ret, ENOMEM, "ulimit -l");
	assert_explained("16 KiB");
}

static void
a_controlled_qkey_is_not_blamed_on_memlock(void **state __rte_unused)
{
	struct rdmadev_qp *qp;
	int ret;

	rig_refuse_command(IB_USER_VERBS_CMD_MODIFY_QP, EPERM);
	ret = rdmadev_qp_create(device.pd, &attr, &qp);
	rig_refuse_command(IB_USER_VERBS_CMD_MODIFY_QP, 0);
	assert_refused(ret, EPERM, "CAP_NET_RAW");
}

static void
scatter_lists_are_no_longer_than_a_read_may_have(void **state __rte_unused)
{
	struct ibv_device_attr limits;

	assert_int_equal(ibv_query_device(rdmadev_verbs_context(device.dev), &limits), 0);
	assert_int_equal(rdmadev_info(device.dev)->max_sge, limits.max_sge_rd);
}

static void
an_iwarp_adapter_is_refused(void **state __rte_unused)
{
	struct ibv_device *listed = rdmadev_verbs_context(device.dev)->device;
	struct rdmadev *dev;
	char devargs[64];
	int ret;

	snprintf(devargs, sizeof(devargs), "%s,gid_index=0", variant->model);
	listed->transport_type = IBV_TRANSPORT_IWARP;
	ret = rdmadev_open(devargs, &dev);
	listed->transport_type = IBV_TRANSPORT_IB;
	assert_refused(ret, ENOTSUP, "neither InfiniBand nor RoCE");
}

static void
a_port_that_is_down_says_what_to_check(void **state __rte_unused)
{
	struct rdmadev_endpoint self;
	struct rdmadev_qp *qp;
	int ret;

	assert_done(rdmadev_qp_create(device.pd, &attr, &qp));
	assert_done(rdmadev_qp_endpoint(qp, &self));
	rig_set_port(variant->model, false);
	ret = rdmadev_qp_connect(qp, &self);
	rig_set_port(variant->model, true);
	assert_refused(ret, ENETDOWN, "port 1 of %s is down", variant->model);
	assert_explained(rig_model(variant->model)->ethernet ? "ip link" : "subnet manager");
	assert_done(rdmadev_qp_connect(qp, &self));
	rig_driven_discard(qp);
}

static void
a_missing_source_gid_is_named(void **state __rte_unused)
{
	struct rdmadev_address address = {.lid = 1, .has_gid_index = true, .gid_index = 9};
	struct rdmadev_ah *ah;

	assert_refused(rdmadev_ah_create(device.pd, &address, &ah), EINVAL, "GID at index 9");
}

/* Opens a second device, and makes one of everything on it. */
static int
make_everything(void)
{
	struct rdmadev_qp_attr own = {.type = RDMADEV_QP_UD, .send_depth = DEPTH};
	struct rdmadev_port_info port;
	struct rdmadev_pd *pd = NULL;
	struct rdmadev_ah *ah = NULL;
	struct rdmadev_qp *qp = NULL;
	struct rdmadev *dev = NULL;
	char devargs[64];
	int ret;

	snprintf(devargs, sizeof(devargs), "%s,name=%s,gid_index=0", variant->driver,
		 variant->model);
	ret = rdmadev_open(devargs, &dev);
	ret = ret ?: rdmadev_port_info(dev, 1, &port);
	ret = ret ?: rdmadev_pd_create(dev, &pd);
	ret = ret
		      ?: rdmadev_ah_create(pd, &(struct rdmadev_address){port.gid, .lid = port.lid},
					   &ah);
	ret = ret ?: rdmadev_cq_create(dev, &(struct rdmadev_cq_attr){.size = 64}, &own.send_cq);
	ret = ret ?: rdmadev_srq_create(pd, &(struct rdmadev_srq_attr){.depth = DEPTH}, &own.srq);
	own.recv_cq = own.send_cq;
	ret = ret ?: rdmadev_qp_create(pd, &own, &qp);
	assert_done(rdmadev_qp_destroy(qp));
	assert_done(rdmadev_cq_destroy(own.send_cq));
	assert_done(rdmadev_srq_destroy(own.srq));
	assert_done(rdmadev_ah_destroy(ah));
	assert_done(rdmadev_pd_destroy(pd));
	assert_done(rdmadev_close(dev));
	return ret;
}

static void
running_out_of_memory_leaves_nothing_behind(void **state __rte_unused)
{
	long before = harness_live_allocations();

	for (long n = 1;; n++) {
		int ret;

		harness_fail_allocation(n);
		ret = make_everything();
		assert_int_equal(harness_live_allocations(), before);
		if (!harness_allocation_failed()) {
			assert_done(ret);
			break;
		}
		assert_refused(ret, ENOMEM, "EAL memory");
	}
	harness_fail_allocation(0);
}

static void
a_refused_command_leaves_nothing_behind(void **state __rte_unused)
{
	static const uint32_t commands[] = {
		IB_USER_VERBS_CMD_QUERY_PORT, IB_USER_VERBS_CMD_ALLOC_PD,
		IB_USER_VERBS_CMD_CREATE_CQ,  IB_USER_VERBS_CMD_CREATE_SRQ,
		IB_USER_VERBS_CMD_CREATE_QP,  IB_USER_VERBS_CMD_MODIFY_QP,
	};
	long before = harness_live_allocations();

	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		int ret;

		rig_refuse_command(commands[i], EBUSY);
		ret = make_everything();
		rig_refuse_command(commands[i], 0);
		assert_true(ret < 0);
		assert_explained("%s could not", variant->model);
		assert_int_equal(harness_live_allocations(), before);
	}
}

static void
memory_can_have_a_chosen_address(void **state __rte_unused)
{
	static alignas(4096) uint8_t bytes[64] = "at another address";
	const uint8_t *named = (const uint8_t *)(uintptr_t)IOVA;
	struct rdmadev_send_wr wr = {.opcode = RDMADEV_WR_WRITE, .flags = RDMADEV_SEND_SIGNALED};
	struct rdmadev_qp *qp = rig_driven_qp(&device, &attr);
	struct rdmadev_mr *mr;

	memset(bytes + 32, 0, 32);
	assert_refused(rdmadev_mr_register_iova(device.pd, bytes, 64, IOVA + 1, 0, &mr), EINVAL,
		       "page");
	assert_done(rdmadev_mr_register_iova(
		device.pd, bytes, sizeof(bytes), IOVA,
		RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_RELAXED_ORDERING, &mr));
	assert_int_equal(rdmadev_mr_lkey(mr, bytes), RDMADEV_NO_KEY);
	assert_ptr_equal(rdmadev_verbs_mr(mr, named)->addr, bytes);
	wr.sge = rdmadev_mr_sge(mr, named, 32);
	wr.remote_addr = IOVA + 32;
	wr.rkey = rdmadev_mr_rkey(mr, named);
	assert_int_equal(rdmadev_post_send_burst(qp, &wr, 1), 1);
	assert_int_equal(next_completion().status, RDMADEV_WC_SUCCESS);
	assert_string_equal((const char *)bytes + 32, "at another address");
	rig_driven_discard(qp);
	assert_done(rdmadev_mr_deregister(mr));
}

/* The fake kernel, like a real one before 5.12, has no such command. */
static void
a_kernel_without_dmabuf_says_so(void **state __rte_unused)
{
	struct rdmadev_mr *mr;

	assert_refused(rdmadev_mr_register_dmabuf(device.pd, -1, 0, 4096, IOVA, 0, &mr), EINVAL,
		       "descriptor");
	assert_refused(rdmadev_mr_register_dmabuf(device.pd, 0, 0, 4096, IOVA, 0, &mr), ENOTSUP,
		       "dma-buf");
}

static void
inline_scatter_excludes_memory_that_the_cpu_cannot_reach(void **state __rte_unused)
{
	static alignas(4096) uint8_t bytes[64];
	struct rdmadev_cq_attr scattering = {.size = DEPTH, .flags = RDMADEV_CQ_INLINE_SCATTER};
	struct rdmadev_qp *qp = rig_driven_qp(&device, &attr);
	struct rdmadev_mr *mr;

	if (strcmp(variant->driver, "mlx5") == 0)
		assert_false(rig_qp_by_number(rdmadev_qp_num(qp))->scatter_to_cqe);
	rig_driven_discard(qp);
	if (strcmp(variant->driver, "mlx5") != 0) {
		assert_int_equal(rdmadev_cq_create(device.dev, &scattering, &attr.recv_cq),
				 -ENOTSUP);
		return;
	}
	assert_done(rdmadev_cq_create(device.dev, &scattering, &attr.recv_cq));
	assert_done(rdmadev_mr_register(device.pd, bytes, 64, RDMADEV_ACCESS_DEVICE_MEMORY, &mr));
	assert_refused(rdmadev_qp_create(device.pd, &attr, &qp), ENOTSUP, "inline scatter");
	assert_done(rdmadev_mr_deregister(mr));
	qp = rig_driven_qp(&device, &attr);
	assert_true(rig_qp_by_number(rdmadev_qp_num(qp))->scatter_to_cqe);
	assert_refused(rdmadev_mr_register_iova(device.pd, bytes, 64, IOVA, 0, &mr), ENOTSUP,
		       "inline scatter");
	rig_driven_discard(qp);
	assert_done(rdmadev_cq_destroy(attr.recv_cq));
}

static void
direct_rings_lie_in_eal_memory(void **state __rte_unused)
{
	struct rdmadev_qp *qp = rig_driven_qp(&device, &attr);
	const struct rig_qp *view = rig_qp(rdmadev_verbs_qp(qp)->handle);
	const void *memory[] = {view->sq.wqes, view->rq.wqes, view->rq.record, view->send_cq->ring,
				view->send_cq->doorbell};

	for (size_t i = 0; i < RTE_DIM(memory); i++)
		assert_int_equal(rte_mem_virt2memseg_list(memory[i]) != NULL,
				 strcmp(variant->driver, "verbs") != 0 && !HARNESS_SANITIZED);
	rig_driven_discard(qp);
}

static void
the_verbs_handles_are_reachable(void **state __rte_unused)
{
	struct ibv_context *context = rdmadev_verbs_context(device.dev);
	struct rdmadev_qp *qp;

	attr.recv_depth = 0;
	assert_done(rdmadev_srq_create(device.pd, &(struct rdmadev_srq_attr){.depth = DEPTH},
				       &attr.srq));
	qp = rig_driven_qp(&device, &attr);
	assert_string_equal(ibv_get_device_name(context->device), variant->model);
	assert_ptr_equal(rdmadev_verbs_pd(device.pd)->context, context);
	assert_ptr_equal(rdmadev_verbs_ah(device.ah)->pd, rdmadev_verbs_pd(device.pd));
	assert_ptr_equal(rdmadev_verbs_qp(qp)->recv_cq, rdmadev_verbs_cq(cq));
	assert_ptr_equal(rdmadev_verbs_qp(qp)->srq, rdmadev_verbs_srq(attr.srq));
	rig_driven_discard(qp);
	rdmadev_cq_release(cq);
	assert_done(rdmadev_srq_destroy(attr.srq));
}

/* An adapter stops only the send queue of such a QP, and flushes no receive. */
static void
a_failed_datagram_send_flushes_the_receives_too(void **state __rte_unused)
{
	struct rdmadev_send_wr send = {.wr_id = 1, .opcode = RDMADEV_WR_SEND, .sge = {IOVA, 8, 1}};
	struct rdmadev_recv_wr receive = {.wr_id = 2};
	struct rdmadev_qp *qp;
	struct rdmadev_wc wc;

	attr.type = RDMADEV_QP_UD;
	attr.access = 0;
	qp = rig_driven_qp(&device, &attr);
	send.ah = device.ah;
	send.remote_qp_num = rdmadev_qp_num(qp);
	assert_int_equal(rdmadev_post_recv_burst(qp, &receive, 1), 1);
	assert_int_equal(rdmadev_post_send_burst(qp, &send, 1), 1);
	assert_int_equal(next_completion().status, RDMADEV_WC_LOC_PROT_ERR);
	wc = next_completion();
	assert_true(wc.wr_id == 2 && wc.status == RDMADEV_WC_WR_FLUSH_ERR);
	rig_driven_discard(qp);
}

int
main(void)
{
	static struct variant variants[] = {
		{"mlx5", "mlx5_v1"}, {"mlx4", "mlx4_roce"}, {"verbs", "mlx5_v0"}};
	static const struct CMUnitTest kinds[] = {
		cmocka_unit_test(no_permission_names_the_device_file),
		cmocka_unit_test(a_low_memlock_limit_says_how_to_raise_it),
		cmocka_unit_test(a_controlled_qkey_is_not_blamed_on_memlock),
		cmocka_unit_test(scatter_lists_are_no_longer_than_a_read_may_have),
		cmocka_unit_test(an_iwarp_adapter_is_refused),
		cmocka_unit_test(a_port_that_is_down_says_what_to_check),
		cmocka_unit_test(a_missing_source_gid_is_named),
		cmocka_unit_test(running_out_of_memory_leaves_nothing_behind),
		cmocka_unit_test(a_refused_command_leaves_nothing_behind),
		cmocka_unit_test(memory_can_have_a_chosen_address),
		cmocka_unit_test(a_kernel_without_dmabuf_says_so),
		cmocka_unit_test(inline_scatter_excludes_memory_that_the_cpu_cannot_reach),
		cmocka_unit_test(direct_rings_lie_in_eal_memory),
		cmocka_unit_test(the_verbs_handles_are_reachable),
		cmocka_unit_test(a_failed_datagram_send_flushes_the_receives_too),
	};
	static char names[RTE_DIM(variants) * RTE_DIM(kinds)][96];
	struct CMUnitTest tests[RTE_DIM(names)];
	int failures;

	for (size_t i = 0; i < RTE_DIM(tests); i++) {
		const struct CMUnitTest *kind = &kinds[i % RTE_DIM(kinds)];
		struct variant *on = &variants[i / RTE_DIM(kinds)];

		snprintf(names[i], sizeof(names[i]), "%s [%s]", kind->name, on->driver);
		tests[i] = (struct CMUnitTest){names[i], kind->test_func, set_up, tear_down, on};
	}
	harness_init(1);
	rig_start();
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rig_stop();
	return failures != 0;
}
