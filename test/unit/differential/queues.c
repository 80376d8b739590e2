/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates the library's queues, and attaches a mirror of each for every path. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include <infiniband/mlx5dv.h>
#include <rte_common.h>

#include "twin.h"

static struct ibv_cq *
create_library_cq(struct twin *twin, uint32_t slots)
{
	const struct twin_config *config = &twin->config;
	struct ibv_cq_init_attr_ex attr = {.cqe = slots - 1};
	struct mlx5dv_cq_init_attr mlx5 = {
		.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
		.cqe_size = config->slot_size,
	};
	struct ibv_cq_ex *cq;

	if (config->cq_flags & RDMADEV_CQ_TIMESTAMPS)
		attr.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP;
	else if (twin->model->family != RIG_MLX5)
		return rig_make_cq(&twin->device, slots);
	if (twin->model->family == RIG_MLX5)
		cq = mlx5dv_create_cq(twin->device.context, &attr, &mlx5);
	else
		cq = ibv_create_cq_ex(twin->device.context, &attr);
	assert_non_null(cq);
	twin->stamped_cq = attr.wc_flags != 0 ? cq : NULL;
	return ibv_cq_ex_to_cq(cq);
}

static void *
allocate_ring(const struct rig_cq *like, uint32_t slots)
{
	void *ring = aligned_alloc(RIG_MAX_SLOT_SIZE, (size_t)slots * like->slot_size);

	assert_non_null(ring);
	return ring;
}

/* It starts as a copy of the ring that the library prepared. */
static void
attach_mirror(struct twin *twin, struct twin_mirror *mirror, enum rdmadev_path path)
{
	const struct rig_cq *original = twin->adapter;
	struct rdmadev_cq_attr attr = {
		.flags = twin->config.cq_flags | RDMADEV_CQ_OVERSUBSCRIBE,
		.path = path,
	};
	struct rdmadev_ring ring;

	mirror->path = path;
	mirror->adapter = *original;
	mirror->adapter.mini_format = twin->config.mini_format;
	mirror->adapter.ring = allocate_ring(original, original->slots);
	memcpy(mirror->adapter.ring, original->ring, (size_t)original->slots * original->slot_size);
	mirror->adapter.arm_register = &mirror->arm_register;
	mirror->adapter.arm_record = original->arm_record != NULL ? &mirror->arm_record : NULL;
	mirror->adapter.doorbell = original->doorbell == original->arm_register
					   ? &mirror->arm_register
					   : &mirror->doorbell;
	ring = rig_ring(&mirror->adapter);
	assert_done(rdmadev_cq_attach(&ring, &attr, &mirror->cq));
}

struct twin *
twin_open(const struct twin_config *config, uint32_t slots)
{
	struct twin *twin = calloc(1, sizeof(*twin));

	assert_non_null(twin);
	twin->config = *config;
	twin->random = harness_seed();
	twin->rings_differ = config->mini_format != 0;
	rig_open(&twin->device, config->model);
	twin->model = twin->device.model;
	twin->cq = create_library_cq(twin, slots);
	twin->adapter = rig_cq(twin->cq->handle);
	for (enum rdmadev_path path = RDMADEV_PATH_SCALAR; path < RDMADEV_PATH_COUNT; path++)
		if (rdmadev_path_supported(path))
			attach_mirror(twin, &twin->mirrors[twin->mirror_count++], path);
	return twin;
}

void
twin_close(struct twin *twin)
{
	for (struct twin_qp *qp = twin->qps; qp < twin->qps + TWIN_QPS; qp++)
		if (qp->verbs != NULL)
			twin_destroy_qp(twin, qp);
	TWIN_FOREACH(twin, m) {
		assert_done(rdmadev_cq_destroy(twin->mirrors[m].cq));
		free(twin->mirrors[m].adapter.ring);
		free(twin->mirrors[m].old_ring);
	}
	for (struct twin_srq *srq = twin->srqs; srq < twin->srqs + TWIN_SRQS; srq++) {
		TWIN_FOREACH(twin, m)
			assert_done(rdmadev_srq_destroy(srq->ours[m]));
		assert_true(srq->verbs == NULL || ibv_destroy_srq(srq->verbs) == 0);
	}
	assert_true(twin->xrcd == NULL || ibv_close_xrcd(twin->xrcd) == 0);
	assert_int_equal(ibv_destroy_cq(twin->cq), 0);
	rig_close(&twin->device);
	free(twin);
}

static struct ibv_srq *
create_xrc_srq(struct twin *twin, uint32_t depth)
{
	struct ibv_xrcd_init_attr domain = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};
	struct ibv_srq_init_attr_ex attr = {
		.attr = {.max_wr = depth, .max_sge = TWIN_MAX_SGE},
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = twin->device.pd,
		.cq = twin->cq,
	};

	if (twin->xrcd == NULL)
		twin->xrcd = ibv_open_xrcd(twin->device.context, &domain);
	assert_non_null(twin->xrcd);
	attr.xrcd = twin->xrcd;
	return ibv_create_srq_ex(twin->device.context, &attr);
}

void
twin_create_srq(struct twin *twin, struct twin_srq *srq, uint32_t depth, bool xrc)
{
	struct rdmadev_srq_attr attr = {.depth = depth, .max_sge = TWIN_MAX_SGE};
	struct rdmadev_queue_geometry geometry;

	srq->verbs = xrc ? create_xrc_srq(twin, depth)
			 : rig_make_srq(&twin->device, depth, TWIN_MAX_SGE);
	assert_non_null(srq->verbs);
	srq->adapter = rig_srq(srq->verbs->handle);
	srq->depth = depth;
	for (uint32_t i = 0; i < depth; i++)
		srq->order[i] = &srq->requests[i];
	geometry = rig_queue_geometry(&srq->adapter->wq);
	TWIN_FOREACH(twin, m)
		assert_done(rdmadev_srq_attach(&geometry, &attr, &srq->ours[m]));
}

/* An XRC target has no queues; a message names its SRQ, which here is always the same. */
static void
create_xrc_target(struct twin *twin, struct twin_qp *qp, struct rdmadev_qp_geometry *geometry)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = twin->xrcd,
	};

	qp->verbs = ibv_create_qp_ex(twin->device.context, &attr);
	assert_non_null(qp->verbs);
	qp->adapter = rig_qp(qp->verbs->handle);
	qp->adapter->srq = qp->srq->adapter;
	*geometry = (struct rdmadev_qp_geometry){
		.qp_num = qp->srq->adapter->number,
		.user_index = qp->srq->adapter->user_index,
		.by_srq_number = true,
	};
}

static void
create_library_qp(struct twin *twin, struct twin_qp *qp, enum ibv_qp_type type, uint32_t depth)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = type,
		.send_cq = twin->cq,
		.recv_cq = twin->cq,
		.srq = qp->srq != NULL ? qp->srq->verbs : NULL,
		.cap = {depth, qp->srq != NULL ? 0 : depth, TWIN_MAX_SGE, TWIN_MAX_SGE,
			TWIN_MAX_INLINE},
	};

	qp->verbs = rig_make_qp(&twin->device, attr);
	qp->adapter = rig_qp(qp->verbs->handle);
	qp->sq.depth = attr.cap.max_send_wr;
	qp->rq.depth = attr.cap.max_recv_wr;
}

void
twin_create_qp(struct twin *twin, struct twin_qp *qp, enum ibv_qp_type type, uint32_t depth,
	       struct twin_srq *srq)
{
	struct rdmadev_qp_geometry geometry;

	*qp = (struct twin_qp){.srq = srq};
	if (type == IBV_QPT_XRC_RECV) {
		create_xrc_target(twin, qp, &geometry);
	} else {
		create_library_qp(twin, qp, type, depth);
		geometry = rig_qp_geometry(qp->adapter);
	}
	TWIN_FOREACH(twin, m) {
		struct rdmadev_qp_attr attr = {
			.type = type == IBV_QPT_UD   ? RDMADEV_QP_UD
				: type == IBV_QPT_UC ? RDMADEV_QP_UC
						     : RDMADEV_QP_RC,
			.send_cq = qp->sq.depth > 0 ? twin->mirrors[m].cq : NULL,
			.recv_cq = twin->mirrors[m].cq,
			.srq = srq != NULL ? srq->ours[m] : NULL,
		};

		assert_done(rdmadev_qp_attach(&geometry, &attr, &qp->ours[m]));
	}
}

void
twin_destroy_qp(struct twin *twin, struct twin_qp *qp)
{
	TWIN_FOREACH(twin, m) {
		struct rdmadev_qp_stats stats;
		struct rdmadev_wc wc;

		rdmadev_qp_stats(qp->ours[m], &stats);
		if (qp->failed)
			assert_int_equal(stats.send.outstanding + stats.recv.outstanding, 0);
		assert_done(rdmadev_qp_retire(qp->ours[m], RDMADEV_RETIRE_DISCARD));
		assert_done(rdmadev_qp_destroy(qp->ours[m]));
		assert_false(rdmadev_cq_poll_one(twin->mirrors[m].cq, &wc));
	}
	assert_int_equal(ibv_destroy_qp(qp->verbs), 0);
	qp->verbs = NULL;
}

void
twin_resize(struct twin *twin, uint32_t slots)
{
	assert_int_equal(ibv_resize_cq(twin->cq, (int)slots - 1), 0);
	assert_int_equal(twin->adapter->slots, slots);
	twin->rings_differ = true;
	twin->written++; /* The marker. */
	TWIN_FOREACH(twin, m) {
		struct twin_mirror *mirror = &twin->mirrors[m];
		struct rdmadev_ring ring = rig_ring(&mirror->adapter);

		free(mirror->old_ring);
		mirror->old_ring = ring.base;
		ring.base = allocate_ring(twin->adapter, slots);
		ring.slots = slots;
		ring.consumer_index = 0;
		assert_done(rdmadev_ring_format(&ring));
		assert_done(rdmadev_cq_resize_begin(mirror->cq, slots));
		rig_cq_switch(&mirror->adapter, ring.base, slots);
		/* This reads ahead, so that the old ring can be freed sooner. */
		mirror->arm_register = 0;
		assert_done(rdmadev_cq_resize_end(mirror->cq, &ring));
		mirror->returned += twin_slots_in_register(&mirror->adapter);
	}
}
