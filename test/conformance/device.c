/* SPDX-License-Identifier: BSD-3-Clause */
/* The device: what it says of itself, what it lacks, and what it will not let go of. */
#include <pthread.h>

#include "bed.h"

static void
the_device_and_its_ports_describe_themselves(void)
{
	const struct rdmadev_info *info = bed.info;
	struct rdmadev_port_info port;

	assert_true(info->name[0] != '\0' && info->driver[0] != '\0');
	assert_string_equal(cq_info(make_cq(1)).format, info->cqe_format);
	assert_true(info->max_qps > 0 && info->max_sge >= 4 && info->max_reads >= 1);
	assert_done(rdmadev_port_info(bed.dev, 1, &port));
	assert_true(port.active);
	assert_memory_equal(&port.gid, &bed.port.gid, sizeof(port.gid));
	assert_in_range(port.mtu, 256, 4096);
	assert_refused(rdmadev_port_info(bed.dev, info->ports + 1, &port), EINVAL, "port");
	assert_explained("%u", info->ports + 1);
}

static void
an_unknown_device_is_named(void)
{
	struct rdmadev *dev = NULL;

	assert_refused(rdmadev_open("nonesuch", &dev), ENODEV, "nonesuch");
	assert_null(dev);
}

static void *
be_refused_elsewhere(__rte_unused void *arg)
{
	struct rdmadev_port_info port;

	rdmadev_port_info(bed.dev, UINT8_MAX, &port);
	return NULL;
}

static void
each_thread_has_its_own_last_error(void)
{
	pthread_t thread;

	an_unknown_device_is_named();
	assert_int_equal(pthread_create(&thread, NULL, be_refused_elsewhere, NULL), 0);
	assert_int_equal(pthread_join(thread, NULL), 0);
	assert_explained("nonesuch");
}

static void
every_value_has_a_name_of_its_own(void)
{
	const uint8_t opcodes[] = {RDMADEV_WC_SEND,
				   RDMADEV_WC_WRITE,
				   RDMADEV_WC_READ,
				   RDMADEV_WC_COMPARE_SWAP,
				   RDMADEV_WC_FETCH_ADD,
				   RDMADEV_WC_BIND_MW,
				   RDMADEV_WC_LOCAL_INV,
				   RDMADEV_WC_TSO,
				   RDMADEV_WC_USER,
				   RDMADEV_WC_QP_RETIRED,
				   RDMADEV_WC_RECV,
				   RDMADEV_WC_RECV_WRITE_IMM,
				   UINT8_MAX /* None. */};
	const unsigned int reasons[] = {
		RDMADEV_CM_REASON_NO_RESOURCES, RDMADEV_CM_REASON_TIMEOUT,
		RDMADEV_CM_REASON_UNSUPPORTED,	RDMADEV_CM_REASON_NO_CONNECTION,
		RDMADEV_CM_REASON_NO_LISTENER,	RDMADEV_CM_REASON_TRANSPORT,
		RDMADEV_CM_REASON_STALE,	RDMADEV_CM_REASON_MTU,
		RDMADEV_CM_REASON_APPLICATION,	UINT16_MAX /* None. */};
	const char *names[10][RDMADEV_WC_STATUS_COUNT + 2] = {0};

	for (unsigned int i = 0; i <= RDMADEV_WC_STATUS_COUNT; i++)
		assert_non_null(names[0][i] = rdmadev_wc_status_name(i));
	for (unsigned int i = 0; i < RTE_DIM(opcodes); i++)
		assert_non_null(names[1][i] = rdmadev_wc_opcode_name(opcodes[i]));
	for (unsigned int i = 0; i < RDMADEV_EVENT_TYPE_COUNT; i++)
		assert_non_null(names[2][i] = rdmadev_event_name(i));
	for (unsigned int i = 0; i <= RDMADEV_QP_RETIRED; i++)
		assert_non_null(names[3][i] = rdmadev_qp_state_name(i));
	for (unsigned int i = 0; i <= RDMADEV_QP_UD; i++)
		assert_non_null(names[4][i] = rdmadev_qp_type_name(i));
	for (unsigned int i = 0; i <= RDMADEV_WAIT_COUNT; i++)
		assert_non_null(names[5][i] = rdmadev_qp_wait_name(i));
	for (unsigned int i = 0; i <= RDMADEV_GID_ROCE_V2 + 1; i++)
		assert_non_null(names[6][i] = rdmadev_gid_type_name(i));
	for (unsigned int i = 0; i <= RDMADEV_CONN_CLOSED + 1; i++)
		assert_non_null(names[7][i] = rdmadev_conn_state_name(i));
	for (unsigned int i = 0; i <= RDMADEV_CM_FAILED + 1; i++)
		assert_non_null(names[8][i] = rdmadev_cm_event_name(i));
	for (unsigned int i = 0; i < RTE_DIM(reasons); i++)
		assert_non_null(names[9][i] = rdmadev_cm_reason_name(reasons[i]));
	for (unsigned int i = 0; i < RDMADEV_WC_STATUS_COUNT; i++)
		assert_int_equal(rdmadev_wc_status_causes(i) == NULL, i == RDMADEV_WC_SUCCESS);
	for (size_t kind = 0; kind < RTE_DIM(names); kind++)
		for (size_t i = 0; names[kind][i] != NULL; i++)
			for (size_t j = 0; j < i; j++)
				assert_string_not_equal(names[kind][i], names[kind][j]);
}

static void
destroying_nothing_succeeds(void)
{
	assert_done(rdmadev_close(NULL));
	assert_done(rdmadev_pd_destroy(NULL));
	assert_done(rdmadev_mr_deregister(NULL));
	assert_done(rdmadev_ah_destroy(NULL));
	assert_done(rdmadev_cq_destroy(NULL));
	assert_done(rdmadev_srq_destroy(NULL));
	assert_done(rdmadev_qp_destroy(NULL));
}

static void
a_protection_domain_outlives_all_that_is_in_it(void)
{
	struct rdmadev_address address = {.gid = bed.port.gid, .lid = bed.port.lid};
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
	struct rdmadev_srq_attr srq_attr = {.depth = 1};
	struct rdmadev_pd *pd = make_pd();
	struct rdmadev_srq *srq;
	struct rdmadev_mr *mr;
	struct rdmadev_ah *ah;
	struct rdmadev_qp *qp;

	assert_done(rdmadev_mr_register(pd, bed.scratch, 1, 0, &mr));
	assert_refused(rdmadev_pd_destroy(pd), EBUSY, "protection domain");
	assert_done(rdmadev_mr_deregister(mr));
	assert_done(rdmadev_ah_create(pd, &address, &ah));
	assert_refused(rdmadev_pd_destroy(pd), EBUSY, "protection domain");
	assert_done(rdmadev_ah_destroy(ah));
	assert_done(rdmadev_srq_create(pd, &srq_attr, &srq));
	assert_refused(rdmadev_pd_destroy(pd), EBUSY, "protection domain");
	assert_done(rdmadev_srq_destroy(srq));
	assert_done(rdmadev_qp_create(pd, &attr, &qp));
	assert_refused(rdmadev_pd_destroy(pd), EBUSY, "protection domain");
	assert_done(rdmadev_qp_destroy(qp));
}

static void
what_is_in_use_is_not_destroyed(void)
{
	struct shared *shared = make_shared(DEPTH, 1);
	struct pair pair = make_pair_to(receiver_attr(NULL, 0, shared));

	assert_refused(rdmadev_srq_destroy(shared->srq), EBUSY, "QP");
	assert_refused(rdmadev_cq_destroy(pair.b->attr.recv_cq), EBUSY, "QP");
	assert_refused(rdmadev_close(bed.dev), EBUSY, "CQ");
	share_many(shared, 1);
	deliver(pair, 1);
}

static void
assert_cq_lacking(uint32_t capability, uint32_t flag, const char *word)
{
	struct rdmadev_cq_attr attr = {.size = 4, .flags = flag};
	struct rdmadev_cq *cq;

	if (capable(capability))
		make_cq_with(attr);
	else
		assert_refused(rdmadev_cq_create(bed.dev, &attr, &cq), ENOTSUP, "%s", word);
}

static void
what_the_device_lacks_is_refused(void)
{
	struct rdmadev_fault fault = {.status = RDMADEV_WC_LOC_PROT_ERR};
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, make_cq(4 * DEPTH));
	struct end *end = make_end(attr);
	struct rdmadev_mr *mr;

	assert_cq_lacking(RDMADEV_CAP_TIMESTAMPS, RDMADEV_CQ_TIMESTAMPS, "timestamps");
	assert_cq_lacking(RDMADEV_CAP_COMPRESSION, RDMADEV_CQ_COMPRESSION, "compression");
	assert_cq_lacking(RDMADEV_CAP_INLINE_SCATTER, RDMADEV_CQ_INLINE_SCATTER, "scatter");
	if (!capable(RDMADEV_CAP_ATOMICS))
		assert_refused(rdmadev_mr_register(bed.pd, bed.scratch, 8,
						   RDMADEV_ACCESS_REMOTE_ATOMIC, &mr),
			       ENOTSUP, "atomic");
	if (!capable(RDMADEV_CAP_INVALIDATE))
		assert_refused(rdmadev_mr_register(bed.pd, bed.scratch, 8,
						   RDMADEV_ACCESS_REMOTE_INVALIDATE, &mr),
			       ENOTSUP, "invalid");
	if (!capable(RDMADEV_CAP_FAULT_INJECTION)) {
		assert_refused(rdmadev_qp_inject_fault(end->qp, &fault), ENOTSUP, "fault");
		assert_refused(rdmadev_fail(bed.dev), ENOTSUP, "fault");
	}
	attr.qp_num = 0x1234;
	if (!capable(RDMADEV_CAP_CHOSEN_NUMBERS))
		assert_refused(try_make_end(attr, &end), ENOTSUP, "number");
}

static void
events_are_merged_and_come_in_order_of_priority(void)
{
	struct shared *shared = make_shared(DEPTH, 1);
	struct pair pair = make_pair_to(receiver_attr(NULL, 0, shared));
	struct rdmadev_event events[8];

	share_many(shared, 4);
	for (int i = 0; i < 2; i++) {
		assert_done(rdmadev_srq_set_limit(shared->srq, 4));
		deliver(pair, 1);
	}
	assert_done(rdmadev_qp_modify(pair.b->qp, RDMADEV_QP_ERROR, NULL));
	settle();
	assert_int_equal(rdmadev_event_poll(bed.dev, events, 0), 0);
	assert_int_equal(rdmadev_event_poll(bed.dev, events, 1), 1);
	assert_int_equal(events[0].type, RDMADEV_EVENT_QP_LAST_WQE);
	assert_int_equal(rdmadev_event_poll(bed.dev, events, RTE_DIM(events)), 1);
	assert_int_equal(events[0].type, RDMADEV_EVENT_SRQ_LIMIT);
}

/* The queues still work afterwards, and the device's closing finds no leak. */
static void
every_call_unwinds_when_memory_runs_out(void)
{
	struct rdmadev_address address = {.gid = bed.port.gid, .lid = bed.port.lid};
	struct rdmadev_cq_attr cq_attr = {.size = 100, .max_size = 200, .inject_depth = 4};
	struct rdmadev_srq_attr srq_attr = {.depth = 4};
	struct shared *shared = make_shared(DEPTH, 1);
	struct rdmadev_cq *cq, *common = make_cq(10 * DEPTH);
	long allocations = harness_live_allocations();
	struct rdmadev_srq *srq;
	struct rdmadev_mr *mr;
	struct rdmadev_ah *ah;
	struct rdmadev_pd *pd;
	struct rdmadev *dev;

	despite_each_failed_allocation(rdmadev_open(bed.devargs, &dev));
	despite_each_failed_allocation(rdmadev_pd_create(dev, &pd));
	despite_each_failed_allocation(rdmadev_mr_register(pd, bed.scratch, 8, 0, &mr));
	despite_each_failed_allocation(rdmadev_srq_create(pd, &srq_attr, &srq));
	despite_each_failed_allocation(rdmadev_cq_create(dev, &cq_attr, &cq));
	despite_each_failed_allocation(rdmadev_cq_resize(cq, cq_attr.max_size));
	despite_each_failed_allocation(rdmadev_ah_create(bed.pd, &address, &ah));
	assert_done(rdmadev_ah_destroy(ah));
	assert_done(rdmadev_cq_destroy(cq));
	assert_done(rdmadev_srq_destroy(srq));
	assert_done(rdmadev_mr_deregister(mr));
	assert_done(rdmadev_pd_destroy(pd));
	assert_done(rdmadev_close(dev));
	assert_int_equal(harness_live_allocations(), allocations);

	share_many(shared, 1);
	for (int i = 0; i < 4; i++) {
		struct rdmadev_qp_attr attr = i == 0   ? receiver_attr(common, 0, shared)
					      : i == 1 ? qp_attr(RDMADEV_QP_UD, common)
						       : qp_attr(RDMADEV_QP_RC, common);
		struct end *end = NULL;

		despite_each_failed_allocation(try_make_end(attr, &end));
		if (attr.type == RDMADEV_QP_RC)
			deliver(join(make_end(qp_attr(RDMADEV_QP_RC, NULL)), end), 1);
	}
	assert_int_equal(cq_info(common).reserved, 7 * DEPTH);
}

static void
a_missing_argument_is_refused(void)
{
	struct end *end = make_end(qp_attr(RDMADEV_QP_RC, NULL));

	assert_refused(rdmadev_open(bed.devargs, NULL), EINVAL, "handle");
	assert_refused(rdmadev_walk(NULL, NULL), EINVAL, "function");
	assert_refused(rdmadev_walk_qps(bed.dev, NULL, NULL), EINVAL, "function");
	assert_refused(rdmadev_xstats(NULL, NULL, 0), EINVAL, "device");
	assert_refused(rdmadev_cq_xstats(NULL, NULL, 0), EINVAL, "CQ");
	assert_refused(rdmadev_qp_xstats(NULL, NULL, 0), EINVAL, "QP");
	assert_refused(rdmadev_pd_create(bed.dev, NULL), EINVAL, "protection domain");
	assert_refused(rdmadev_ah_create(bed.pd, NULL, NULL), EINVAL, "address");
	assert_refused(rdmadev_mr_register(bed.pd, bed.scratch, 1, 0, NULL), EINVAL, "result");
	assert_refused(rdmadev_mr_register_iova(NULL, bed.scratch, 1, 0, 0, NULL), EINVAL,
		       "result");
	assert_refused(rdmadev_mr_register_mempool(bed.pd, NULL, 0, NULL), EINVAL, "pool");
	assert_refused(rdmadev_cq_create(bed.dev, NULL, NULL), EINVAL, "attributes");
	assert_refused(rdmadev_cq_resize(NULL, 1), EINVAL, "CQ");
	assert_refused(rdmadev_srq_create(bed.pd, NULL, NULL), EINVAL, "attributes");
	assert_refused(rdmadev_srq_set_limit(NULL, 1), EINVAL, "SRQ");
	assert_refused(rdmadev_qp_create(bed.pd, NULL, NULL), EINVAL, "attributes");
	assert_refused(rdmadev_qp_connect(end->qp, NULL), EINVAL, "endpoint");
	assert_refused(rdmadev_qp_modify(NULL, RDMADEV_QP_ERROR, NULL), EINVAL, "QP");
	assert_refused(rdmadev_qp_retire(NULL, RDMADEV_RETIRE_DRAIN), EINVAL, "QP");
	assert_refused(rdmadev_poller_create(NULL, NULL), EINVAL, "poller");
	assert_refused(rdmadev_poller_run(NULL), EINVAL, "poller");
	assert_refused(rdmadev_poller_remove(NULL), EINVAL, "CQ");
	assert_refused(rdmadev_cm_create(bed.dev, NULL), EINVAL, "channel");
}

const struct test device_tests[] = {
	TEST(a_missing_argument_is_refused, ONE_PATH),
	TEST(the_device_and_its_ports_describe_themselves, ONE_PATH),
	TEST(an_unknown_device_is_named, ONE_PATH),
	TEST(each_thread_has_its_own_last_error, ONE_PATH),
	TEST(every_value_has_a_name_of_its_own, ONE_PATH),
	TEST(destroying_nothing_succeeds, ONE_PATH),
	TEST(a_protection_domain_outlives_all_that_is_in_it, ONE_PATH),
	TEST(what_is_in_use_is_not_destroyed, ONE_PATH),
	TEST(what_the_device_lacks_is_refused, ONE_PATH),
	TEST(every_call_unwinds_when_memory_runs_out, ONE_PATH),
	/* Only a software device has surely raised them all after a bounded time. */
	TEST(events_are_merged_and_come_in_order_of_priority,
	     ONE_PATH | NEEDS_ENGINE | RDMADEV_CAP_LAST_WQE_EVENT),
	{0},
};
