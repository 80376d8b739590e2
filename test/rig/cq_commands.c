/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands on completion queues. */
#include <errno.h>
#include <string.h>

#include <rdma/mlx4-abi.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mthca-abi.h>
#include <rdma/ocrdma-abi.h>
#include <rte_bitops.h>
#include <rte_common.h>

#include "cqe.h"
#include "internal.h"

/* Within the first doorbell page. */
#define MELLANOX_CQ_REGISTER 0x20
#define OCRDMA_CQ_REGISTER 0x120

/* Above 1023, so that both parts of ocrdma's split CQ number are in use. */
#define FIRST_CQ_NUMBER 0x500

static void
place_with_records(struct rig_cq *cq, uint64_t ring, uint64_t records)
{
	cq->ring = rig_pointer(ring);
	cq->doorbell = rig_pointer(records);
	cq->arm_record = (uint32_t *)cq->doorbell + 1;
}

static void *
arbel_record(uint64_t page, uint32_t index)
{
	return rig_pointer(page + index * sizeof(uint64_t) % RIG_PAGE);
}

/* The ring is named by the key of a region that was registered just before. */
static void
place_mthca(struct rig_cq *cq, const struct mthca_create_cq *request)
{
	cq->ring = rig_mr_by_key(request->lkey)->start;
	cq->doorbell = cq->arm_register;
	if (cq->object.model->mem_free) {
		cq->doorbell = arbel_record(request->set_db_page, request->set_db_index);
		cq->arm_record = arbel_record(request->arm_db_page, request->arm_db_index);
	}
}

/* The ring is the kernel's, and the library maps it as one large "page". */
static int
place_ocrdma(struct rig_cq *cq, struct ocrdma_create_cq_uresp *response)
{
	struct rig_context *context = cq->object.context;

	response->page_size = rig_round_up(cq->slots * cq->slot_size, RIG_PAGE);
	response->page_addr[0] = rig_memory_reserve(context, response->page_size);
	response->num_pages = 1;
	response->max_hw_cqe = cq->slots;
	response->db_page_size = RIG_PAGE;
	response->phase_change = context->model->phase_change;
	cq->ring = context->memory + response->page_addr[0];
	cq->doorbell = cq->arm_register = context->memory + OCRDMA_CQ_REGISTER;
	return response->page_addr[0] != 0 ? 0 : ENOMEM;
}

static int
place(struct rig_cq *cq, const void *request, void *response)
{
	const struct mlx5_ib_create_cq *mlx5 = request;
	const struct mlx4_ib_create_cq *mlx4 = request;

	cq->arm_register = cq->object.context->memory + MELLANOX_CQ_REGISTER;
	switch (cq->object.model->family) {
	case RIG_MLX5:
		place_with_records(cq, mlx5->buf_addr, mlx5->db_addr);
		cq->slot_size = mlx5->cqe_size;
		cq->mini_format = mlx5->cqe_comp_en ? mlx5->cqe_comp_res_format : 0;
		return 0;
	case RIG_MLX4:
		place_with_records(cq, mlx4->buf_addr, mlx4->db_addr);
		return 0;
	case RIG_MTHCA:
		place_mthca(cq, request);
		return 0;
	case RIG_OCRDMA:
		return place_ocrdma(cq, response);
	}
	return EINVAL;
}

static int
create(const struct rig_command *command, const struct ib_uverbs_ex_create_cq *in,
       const void *request, void *response)
{
	struct ib_uverbs_create_cq_resp *out = command->out;
	struct rig_cq *cq;
	int error;

	if (in->cqe >= RIG_MAX_CQ_SLOTS)
		return EINVAL;
	cq = rig_object_new(command->context, RIG_CQ, sizeof(*cq));
	if (cq == NULL)
		return ENOMEM;
	cq->object.user_handle = in->user_handle;
	cq->number = FIRST_CQ_NUMBER + cq->object.handle;
	cq->slots = rte_align32pow2(in->cqe + 1);
	cq->slot_size = command->model->slot_size;
	cq->timestamps = in->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION;
	error = place(cq, request, response);
	if (error != 0) {
		rig_object_free(RIG_CQ, cq->object.handle);
		return error;
	}
	rig_cq_prepare(cq);
	/* Every vendor's response starts with the CQ's number. */
	memcpy(response, &cq->number, sizeof(cq->number));
	out->cq_handle = cq->object.handle;
	out->cqe = cq->slots - 1;
	return 0;
}

int
rig_create_cq(const struct rig_command *command)
{
	const struct ib_uverbs_create_cq *in = command->in;
	struct ib_uverbs_create_cq_resp *out = command->out;
	struct ib_uverbs_ex_create_cq extended = {.user_handle = in->user_handle, .cqe = in->cqe};

	return create(command, &extended, in->driver_data, out->driver_data);
}

int
rig_create_cq_ex(const struct rig_command *command)
{
	struct ib_uverbs_ex_create_cq_resp *out = command->out;

	out->response_length = sizeof(*out);
	return create(command, command->in, command->vendor_in, command->vendor_out);
}

int
rig_resize_cq(const struct rig_command *command)
{
	const struct ib_uverbs_resize_cq *in = command->in;
	const struct mthca_resize_cq *mthca = (const void *)in->driver_data;
	const struct mlx4_ib_resize_cq *mlx4 = (const void *)in->driver_data; /* mlx5's too. */
	struct ib_uverbs_resize_cq_resp *out = command->out;
	struct rig_cq *cq = rig_cq(in->cq_handle);
	uint32_t slots = rte_align32pow2(in->cqe + 1);

	if (cq == NULL || in->cqe >= RIG_MAX_CQ_SLOTS)
		return EINVAL;
	out->cqe = in->cqe;
	if (command->model->family == RIG_OCRDMA)
		return slots <= cq->slots ? 0 : EINVAL;
	if (command->model->family == RIG_MTHCA)
		rig_cq_switch(cq, rig_mr_by_key(mthca->lkey)->start, slots);
	else
		rig_cq_switch(cq, rig_pointer(mlx4->buf_addr), slots);
	return 0;
}
