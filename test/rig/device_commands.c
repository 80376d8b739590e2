/* SPDX-License-Identifier: BSD-3-Clause */
/* Commands on devices, ports, domains and memory. */
#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include <rdma/mlx4-abi.h>
#include <rdma/mlx5-abi.h>
#include <rdma/mthca-abi.h>
#include <rdma/ocrdma-abi.h>

#include "internal.h"

#define CLOCK_KHZ 1000000
#define CLOCK_MASK ((UINT64_C(1) << 48) - 1)
#define MLX5_MMAP_COMMAND_SHIFT 8
#define MLX4_CLOCK_PAGE 3

/* A key is a handle above a byte that changes, and is never 0x100, which ends a scatter list. */
#define KEY_SHIFT 8
#define FIRST_KEY_INDEX 0x100

#define REMOTE_ACCESS (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC)

#define REGION_BITS 13

static struct rdv_soft_node *region_buckets[1u << REGION_BITS];
struct rdv_soft_map rig_regions = {region_buckets, REGION_BITS};

static void
describe_mlx5(struct rig_context *context, const struct mlx5_ib_alloc_ucontext_req_v2 *request,
	      struct mlx5_ib_alloc_ucontext_resp *response)
{
	size_t clock_page = MLX5_IB_MMAP_CLOCK_INFO << MLX5_MMAP_COMMAND_SHIFT;
	struct mlx5_ib_clock_info *clock = (void *)(context->memory + clock_page * RIG_PAGE);

	*response = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = RIG_MAX_OBJECTS,
		.bf_reg_size = 512,
		/* 0 would have doorbell pages allocated by ioctl(). */
		.tot_bfregs = request->total_num_bfregs,
		.cache_line_size = 64,
		.max_sq_desc_sz = 1024,
		.max_rq_desc_sz = 512,
		.max_send_wqebb = RIG_MAX_DEPTH,
		.max_recv_wr = RIG_MAX_DEPTH,
		.max_srq_recv_wr = RIG_MAX_DEPTH,
		.num_ports = 1,
		.response_length = sizeof(*response),
		.cqe_version = context->model->user_index,
		.cmds_supp_uhw =
			MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE | MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.clock_info_versions = 1 << MLX5_IB_CLOCK_INFO_V1,
	};
	/* A tick is a nanosecond since the epoch. */
	*clock = (struct mlx5_ib_clock_info){.mult = 1, .mask = UINT64_MAX};
}

static void
describe_vendor(struct rig_context *context, const void *request, void *response)
{
	const struct rig_model *model = context->model;

	switch (model->family) {
	case RIG_MLX5:
		describe_mlx5(context, request, response);
		break;
	case RIG_MLX4:
		*(struct mlx4_ib_alloc_ucontext_resp *)response =
			(struct mlx4_ib_alloc_ucontext_resp){
				.dev_caps = model->slot_size > 32 ? MLX4_USER_DEV_CAP_LARGE_CQE : 0,
				.qp_tab_size = RIG_MAX_OBJECTS,
				.cqe_size = model->slot_size,
			};
		break;
	case RIG_MTHCA:
		*(struct mthca_alloc_ucontext_resp *)response = (struct mthca_alloc_ucontext_resp){
			.qp_tab_size = RIG_MAX_OBJECTS,
			.uarc_size = model->mem_free ? 64 * RIG_PAGE : 0,
		};
		break;
	case RIG_OCRDMA:
		*(struct ocrdma_alloc_ucontext_resp *)response =
			(struct ocrdma_alloc_ucontext_resp){
				.wqe_size = OCRDMA_WQE_BYTES,
				.rqe_size = OCRDMA_RQE_BYTES,
				.max_inline_data = 64,
				.ah_tbl_page = rig_memory_reserve(context, RIG_PAGE),
				.ah_tbl_len = RIG_PAGE,
				.fw_ver = "1.0.0",
			};
		break;
	}
}

int
rig_get_context(const struct rig_command *command)
{
	const struct ib_uverbs_get_context *in = command->in;
	struct ib_uverbs_get_context_resp *out = command->out;
	int events[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, events) != 0)
		return errno;
	command->context->event_reader = events[0];
	command->context->event_writer = events[1];
	out->async_fd = fcntl(events[0], F_DUPFD_CLOEXEC, 0);
	out->num_comp_vectors = 1;
	describe_vendor(command->context, in->driver_data, out->driver_data);
	return 0;
}

int
rig_query_device(const struct rig_command *command)
{
	const struct rig_model *model = command->model;
	/* An mlx4 read's WQE has less room than a send's. */
	const int read_entries = model->family == RIG_MLX4 ? RIG_MAX_SGE - 2 : RIG_MAX_SGE;

	*(struct ib_uverbs_query_device_resp *)command->out = (struct ib_uverbs_query_device_resp){
		.fw_ver = UINT64_C(1) << 32,
		.node_guid = htobe64(rig_guid(model)),
		.max_mr_size = UINT64_MAX,
		.page_size_cap = RIG_PAGE,
		.vendor_id = model->pci_vendor,
		.vendor_part_id = model->pci_device,
		.device_cap_flags = IBV_DEVICE_XRC | IBV_DEVICE_RC_RNR_NAK_GEN,
		.max_qp = RIG_MAX_OBJECTS - 1,
		.max_cq = RIG_MAX_OBJECTS - 1,
		.max_srq = RIG_MAX_OBJECTS - 1,
		.max_mr = RIG_MAX_OBJECTS - 1,
		.max_pd = RIG_MAX_OBJECTS - 1,
		.max_ah = RIG_MAX_OBJECTS - 1,
		.max_qp_wr = RIG_MAX_DEPTH / 2,
		.max_srq_wr = RIG_MAX_DEPTH - 1,
		.max_cqe = RIG_MAX_CQ_SLOTS - 1,
		.max_sge = model->family == RIG_OCRDMA ? 3 : RIG_MAX_SGE,
		.max_sge_rd = model->family == RIG_OCRDMA ? 3 : read_entries,
		.max_srq_sge = model->family == RIG_OCRDMA ? 3 : RIG_MAX_SGE,
		.max_qp_rd_atom = 16,
		.max_qp_init_rd_atom = 16,
		.atomic_cap = model->family == RIG_OCRDMA ? IBV_ATOMIC_NONE : IBV_ATOMIC_HCA,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	};
	return 0;
}

void
rig_update_clock(const struct rig_context *context)
{
	uint64_t *counter = (void *)(context->memory + MLX4_CLOCK_PAGE * RIG_PAGE);

	if (context->model->family == RIG_MLX4)
		__atomic_store_n(counter, htobe64(rig_now_ns() & CLOCK_MASK), __ATOMIC_RELAXED);
}

int
rig_query_device_ex(const struct rig_command *command)
{
	struct ib_uverbs_ex_query_device_resp *out = command->out;
	const struct mlx5_ib_query_device_resp mlx5 = {
		.response_length = sizeof(mlx5),
		.cqe_comp_caps.max_num = 64,
		.cqe_comp_caps.supported_format = MLX5_IB_CQE_RES_FORMAT_HASH |
						  MLX5_IB_CQE_RES_FORMAT_CSUM |
						  MLX5_IB_CQE_RES_FORMAT_CSUM_STRIDX,
		.flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_COMP |
			 MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_PAD,
	};
	const struct mlx4_uverbs_ex_query_device_resp mlx4 = {
		.comp_mask = MLX4_IB_QUERY_DEV_RESP_MASK_CORE_CLOCK_OFFSET,
		.response_length = sizeof(mlx4),
	};

	out->response_length = command->out_bytes;
	if (command->model->family <= RIG_MLX4 && command->out_bytes >= sizeof(*out)) {
		out->timestamp_mask = CLOCK_MASK;
		out->hca_core_clock = CLOCK_KHZ;
	}
	if (command->model->family == RIG_MLX5 && command->vendor_out_bytes >= sizeof(mlx5))
		memcpy(command->vendor_out, &mlx5, sizeof(mlx5));
	if (command->model->family == RIG_MLX4 && command->vendor_out_bytes >= sizeof(mlx4)) {
		memcpy(command->vendor_out, &mlx4, sizeof(mlx4));
		rig_update_clock(command->context);
	}
	return rig_query_device(command);
}

int
rig_query_port(const struct rig_command *command)
{
	enum {
		PHYSICAL_POLLING = 2,
		PHYSICAL_LINK_UP = 5,
		WIDTH_4X = 2,
		SPEED_SDR = 1
	};
	const struct ib_uverbs_query_port *in = command->in;
	bool ethernet = command->model->ethernet;
	bool down = rig_faults.port_down[command->model - rig_models];

	if (in->port_num != 1)
		return EINVAL;
	*(struct ib_uverbs_query_port_resp *)command->out = (struct ib_uverbs_query_port_resp){
		.state = down ? IBV_PORT_DOWN : IBV_PORT_ACTIVE,
		.phys_state = down ? PHYSICAL_POLLING : PHYSICAL_LINK_UP,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.max_msg_sz = RIG_MAX_MESSAGE,
		.gid_tbl_len = 1,
		.pkey_tbl_len = 1,
		.lid = ethernet ? 0 : RIG_LID,
		.max_vl_num = 1,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_SDR,
		.link_layer = ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND,
	};
	return 0;
}

static int
new_handle(const struct rig_command *command, enum rig_kind kind, uint32_t *handle)
{
	const struct rig_object *object = rig_object_new(command->context, kind, sizeof(*object));

	if (object == NULL)
		return ENOMEM;
	*handle = object->handle;
	return 0;
}

int
rig_alloc_pd(const struct rig_command *command)
{
	struct ib_uverbs_alloc_pd_resp *out = command->out;
	int error = new_handle(command, RIG_PD, &out->pd_handle);

	/* Every vendor's response starts with the PD's number. */
	out->driver_data[0] = out->pd_handle;
	return error;
}

int
rig_open_xrcd(const struct rig_command *command)
{
	struct ib_uverbs_open_xrcd_resp *out = command->out;

	return new_handle(command, RIG_XRCD, &out->xrcd_handle);
}

int
rig_create_ah(const struct rig_command *command)
{
	struct ib_uverbs_create_ah_resp *out = command->out;

	return new_handle(command, RIG_AH, &out->ah_handle);
}

int
rig_reg_mr(const struct rig_command *command)
{
	static uint8_t generation;
	const struct ib_uverbs_reg_mr *in = command->in;
	struct ib_uverbs_reg_mr_resp *out = command->out;
	bool writable = in->access_flags & IBV_ACCESS_LOCAL_WRITE;
	struct rig_mr *mr;

	if (!writable && (in->access_flags & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)))
		return EINVAL;
	mr = rig_object_new(command->context, RIG_MR, sizeof(*mr));
	if (mr == NULL)
		return ENOMEM;
	mr->start = rig_pointer(in->start);
	mr->iova = in->hca_va;
	out->mr_handle = mr->object.handle;
	out->lkey = out->rkey = (mr->object.handle + FIRST_KEY_INDEX) << KEY_SHIFT | generation++;
	/* Our remote access flags have the verbs' values. */
	rdv_soft_region_init(&mr->region, out->lkey, rig_object_find(RIG_PD, in->pd_handle),
			     in->start, in->length,
			     (in->access_flags & REMOTE_ACCESS) |
				     (writable ? 0 : RDMADEV_ACCESS_READ_ONLY));
	rdv_soft_map_add(&rig_regions, &mr->region.node);
	return 0;
}

struct rig_mr *
rig_mr_by_key(uint32_t key)
{
	struct rdv_soft_node *node = rdv_soft_map_find(&rig_regions, key);

	return node != NULL ? container_of(node, struct rig_mr, region.node) : NULL;
}

struct rdv_soft_domain
rig_domain(const struct rig_object *object)
{
	return (struct rdv_soft_domain){&rig_regions, rig_object_find(RIG_PD, object->pd)};
}
