/* SPDX-License-Identifier: BSD-3-Clause */
/* Attaching refuses what it cannot decode, says why, and unwinds when memory runs out. */
#include "puppet.h"

#define SLOTS 64u

#define assert_bad_ring(field, value, ...)                                                         \
	do {                                                                                       \
		struct rdmadev_ring bad = puppet.desc;                                             \
		struct rdmadev_cq *cq;                                                             \
		bad.field = (value);                                                               \
		assert_refused(rdmadev_cq_attach(&bad, NULL, &cq), EINVAL, __VA_ARGS__);           \
	} while (0)

static void
a_bad_ring_is_refused_with_the_valid_values(const struct subject *subject)
{
	struct rdmadev_cq_attr attr = {.size = SLOTS + 1};
	struct puppet puppet;

	puppet_make_ring(&puppet, subject->variant, SLOTS, 0);
	assert_bad_ring(format, "mlx6", "mlx6");
	assert_explained("%s", subject->variant->format);
	assert_bad_ring(format, NULL, "format");
	assert_bad_ring(slots, 0, "%u", puppet.format->max_slots);
	assert_bad_ring(slots, puppet.format->max_slots + 1, "%u", puppet.format->max_slots);
	if (!puppet.format->any_slot_count)
		assert_bad_ring(slots, SLOTS - 1, "power of two");
	assert_bad_ring(slot_size, 48, "%u", puppet.format->cqe_size);
	assert_bad_ring(flags, 1u << 30, "flags");
	assert_bad_ring(base, NULL, "base");
	assert_bad_ring(base, RTE_PTR_ADD(puppet.desc.base, 8), "%u", puppet.desc.slot_size);
	assert_bad_ring(fragments, &puppet.desc.base, "fragments");
	assert_bad_ring(doorbell, NULL, "doorbell");
	assert_bad_ring(doorbell, puppet.doorbell + 1, "doorbell");
	assert_refused(rdmadev_cq_attach(NULL, NULL, &puppet.cq), EINVAL, "ring");
	assert_refused(rdmadev_cq_attach(&puppet.desc, &attr, &puppet.cq), EINVAL, "%u", SLOTS + 1);
	attr = (struct rdmadev_cq_attr){.flags = RDMADEV_CQ_COMPRESSION};
	if ((puppet.format->cq_flags & attr.flags) == 0)
		assert_refused(rdmadev_cq_attach(&puppet.desc, &attr, &puppet.cq), ENOTSUP,
			       "compression");
	assert_done(rdmadev_cq_attach(&puppet.desc, NULL, &puppet.cq));
	puppet_stop(&puppet);
}

#define assert_bad_geometry(field, value, ...)                                                     \
	do {                                                                                       \
		struct rdmadev_qp_geometry bad = geometry;                                         \
		bad.field = (value);                                                               \
		assert_refused(rdmadev_qp_attach(&bad, &attr, &qp), EINVAL, __VA_ARGS__);          \
	} while (0)

static void
a_bad_geometry_is_refused_and_reserves_nothing(const struct subject *subject)
{
	struct rdmadev_qp_geometry geometry = puppet_geometry(5, 8, 0);
	struct rdmadev_qp_attr attr = {0};
	struct rdmadev_qp *qp, *twin;
	struct puppet puppet;

	puppet_start(&puppet, subject, SLOTS, 0, 0);
	assert_refused(rdmadev_qp_attach(&geometry, &attr, &qp), EINVAL, "CQ");
	attr.send_cq = attr.recv_cq = puppet.cq;
	assert_refused(rdmadev_qp_attach(NULL, &attr, &qp), EINVAL, "geometry");
	assert_bad_geometry(qp_num, puppet.format->max_qp_num + 1, "%u", puppet.format->max_qp_num);
	assert_bad_geometry(recv.slots, 0, "32768");
	assert_bad_geometry(send.slots, 65536, "32768");
	if ((subject->variant->flags & RDMADEV_RING_USER_INDEX) != 0)
		assert_bad_geometry(user_index, 1u << 24, "index");
	if (!puppet.format->any_queue_size)
		assert_bad_geometry(recv.slots, 7, "power of two");
	if (puppet.format->namings.send == RDV_BY_ADDRESS) {
		assert_bad_geometry(send.stride, 96, "96");
		assert_bad_geometry(send.offset, 100, "100");
	}
	attr.send_depth = 9;
	assert_refused(rdmadev_qp_attach(&geometry, &attr, &qp), EINVAL, "9");
	attr.send_depth = 0;
	assert_int_equal(puppet_info(&puppet).reserved, 0);

	assert_done(rdmadev_qp_attach(&geometry, &attr, &qp));
	assert_refused(rdmadev_qp_attach(&geometry, &attr, &twin), EEXIST, "number");
	geometry = puppet_geometry(6, SLOTS, 0);
	assert_refused(rdmadev_qp_attach(&geometry, &attr, &twin), ENOSPC, "%u", 2 * SLOTS + 16);
	assert_int_equal(puppet_info(&puppet).reserved, 16);
	assert_done(rdmadev_qp_destroy(qp));
	puppet_stop(&puppet);
}

static void
bad_records_are_refused(const struct subject *subject)
{
	struct rdmadev_record records[2] = {{.index = 1}, {.index = 1}};
	struct rdmadev_srq *srq = puppet_srq(8);
	struct rdmadev_send_wr wr = {0};
	struct puppet puppet;
	struct rdmadev_qp *qp;

	puppet_start(&puppet, subject, SLOTS, 0, 0);
	qp = puppet_qp(&puppet, 5, 8, srq);
	/* A slot that is taken, and one that the SRQ lacks. */
	assert_int_equal(rdmadev_srq_record(srq, records, 2), 1);
	assert_int_equal(rte_errno, EINVAL);
	records[1].index = 8;
	assert_int_equal(rdmadev_srq_record(srq, &records[1], 1), 0);
	assert_int_equal(rte_errno, EINVAL);
	/* A WQE that is longer than its queue. */
	records[1].slots = 9;
	assert_int_equal(rdmadev_qp_record_sends(qp, records, 2), 1);
	assert_int_equal(rdmadev_qp_record_recvs(qp, records, 1), 0);
	assert_int_equal(rte_errno, ENOTSUP);
	assert_int_equal(rdmadev_post_send_burst(qp, &wr, 1), 0);
	assert_int_equal(rte_errno, ENOTSUP);
	assert_int_equal(rdmadev_post_recv_burst(qp, &(struct rdmadev_recv_wr){0}, 1), 0);
	assert_int_equal(rdmadev_post_srq_burst(srq, &(struct rdmadev_recv_wr){0}, 1), 0);
	assert_int_equal(rte_errno, ENOTSUP);
	assert_refused(rdmadev_srq_set_limit(srq, 1), ENOTSUP, "attached");
	assert_refused(rdmadev_qp_modify(qp, RDMADEV_QP_ERROR, NULL), ENOTSUP, "attached");
	drop_qp(qp);
	puppet_stop(&puppet);
	assert_done(rdmadev_srq_destroy(srq));
}

static void
a_failed_resize_command_leaves_the_ring_in_use(const struct subject *subject)
{
	struct rdv_report report;
	struct puppet puppet;
	struct rdmadev_qp *qp;
	struct rdmadev_wc wc;

	puppet_start(&puppet, subject, SLOTS, 0, 0);
	qp = puppet_qp(&puppet, 5, 8, NULL);
	if (puppet.format->resize_style == RDV_RESIZE_LOGICAL) {
		assert_refused(rdmadev_cq_resize_begin(puppet.cq, SLOTS), ENOTSUP, "ocrdma");
	} else {
		assert_refused(rdmadev_cq_resize_end(puppet.cq, &puppet.desc), EINVAL, "resize");
		assert_refused(rdmadev_cq_resize_begin(puppet.cq, 16), ENOSPC, "16");
		assert_done(rdmadev_cq_resize_begin(puppet.cq, 2 * SLOTS));
		assert_refused(rdmadev_cq_resize_begin(puppet.cq, 2 * SLOTS), EAGAIN, "resize");
		assert_done(rdmadev_cq_resize_end(puppet.cq, NULL));
	}
	assert_int_equal(puppet_info(&puppet).size, SLOTS - 1);
	record_request(qp, false, 1);
	report = success_of(qp, false, 0);
	puppet_write(&puppet, &report);
	assert_true(rdmadev_cq_poll_one(puppet.cq, &wc));
	assert_done(rdmadev_qp_destroy(qp));
	puppet_stop(&puppet);
}

static void
attaching_unwinds_when_memory_runs_out(const struct subject *subject)
{
	struct rdmadev_queue_geometry shared = {.slots = 4, .stride = WQE_STRIDE};
	struct rdmadev_cq_attr cq_attr = {.inject_depth = 4};
	struct rdmadev_srq_attr srq_attr = {.depth = 4};
	struct rdmadev_qp *qps[6];
	struct rdmadev_srq *srq;
	struct puppet puppet;

	puppet_make_ring(&puppet, subject->variant, SLOTS, 0);
	despite_each_failed_allocation(rdmadev_cq_attach(&puppet.desc, &cq_attr, &puppet.cq));
	despite_each_failed_allocation(rdmadev_srq_attach(&shared, &srq_attr, &srq));
	/* Enough for the CQ's table to grow. */
	for (uint32_t i = 0; i < RTE_DIM(qps); i++) {
		struct rdmadev_qp_geometry geometry = puppet_geometry(5 + i, 4, 0);
		struct rdmadev_qp_attr attr = {
			.send_cq = puppet.cq, .recv_cq = puppet.cq, .srq = i < 2 ? srq : NULL};

		despite_each_failed_allocation(rdmadev_qp_attach(&geometry, &attr, &qps[i]));
	}
	assert_int_equal(puppet_info(&puppet).reserved, (2 * RTE_DIM(qps) - 1) * 4);
	for (uint32_t i = 0; i < RTE_DIM(qps); i++)
		assert_done(rdmadev_qp_destroy(qps[i]));
	puppet_stop(&puppet);
	assert_done(rdmadev_srq_destroy(srq));
}

int
main(void)
{
	static const struct subject_test tests[] = {
		ON_ONE_PATH(a_bad_ring_is_refused_with_the_valid_values),
		ON_ONE_PATH(a_bad_geometry_is_refused_and_reserves_nothing),
		ON_ONE_PATH(bad_records_are_refused),
		ON_ONE_PATH(a_failed_resize_command_leaves_the_ring_in_use),
		ON_ONE_PATH(attaching_unwinds_when_memory_runs_out),
	};

	return run_on_subjects(tests, RTE_DIM(tests));
}
