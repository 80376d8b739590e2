/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes write() commands apart and hands them out. They are trusted to be well formed. */
#include <errno.h>
#include <string.h>

#include <rte_common.h>

#include "internal.h"

static rig_handler *const handlers[] = {
	[IB_USER_VERBS_CMD_GET_CONTEXT] = rig_get_context,
	[IB_USER_VERBS_CMD_QUERY_DEVICE] = rig_query_device,
	[IB_USER_VERBS_CMD_QUERY_PORT] = rig_query_port,
	[IB_USER_VERBS_CMD_ALLOC_PD] = rig_alloc_pd,
	[IB_USER_VERBS_CMD_OPEN_XRCD] = rig_open_xrcd,
	[IB_USER_VERBS_CMD_REG_MR] = rig_reg_mr,
	[IB_USER_VERBS_CMD_CREATE_AH] = rig_create_ah,
	[IB_USER_VERBS_CMD_CREATE_CQ] = rig_create_cq,
	[IB_USER_VERBS_CMD_RESIZE_CQ] = rig_resize_cq,
	[IB_USER_VERBS_CMD_CREATE_SRQ] = rig_create_srq,
	[IB_USER_VERBS_CMD_CREATE_XSRQ] = rig_create_xrc_srq,
	[IB_USER_VERBS_CMD_MODIFY_SRQ] = rig_modify_srq,
	[IB_USER_VERBS_CMD_CREATE_QP] = rig_create_qp,
	[IB_USER_VERBS_CMD_MODIFY_QP] = rig_modify_qp,
	[IB_USER_VERBS_CMD_QUERY_QP] = rig_query_qp,
};

static rig_handler *const extended_handlers[] = {
	[IB_USER_VERBS_EX_CMD_QUERY_DEVICE] = rig_query_device_ex,
	[IB_USER_VERBS_EX_CMD_CREATE_CQ] = rig_create_cq_ex,
	[IB_USER_VERBS_EX_CMD_CREATE_QP] = rig_create_qp_ex,
};

static const uint32_t destroy_commands[RIG_KINDS] = {
	[RIG_PD] = IB_USER_VERBS_CMD_DEALLOC_PD, [RIG_XRCD] = IB_USER_VERBS_CMD_CLOSE_XRCD,
	[RIG_MR] = IB_USER_VERBS_CMD_DEREG_MR,	 [RIG_AH] = IB_USER_VERBS_CMD_DESTROY_AH,
	[RIG_CQ] = IB_USER_VERBS_CMD_DESTROY_CQ, [RIG_SRQ] = IB_USER_VERBS_CMD_DESTROY_SRQ,
	[RIG_QP] = IB_USER_VERBS_CMD_DESTROY_QP,
};

static bool
used_by_a_qp(const void *object)
{
	for (uint32_t handle = 1; handle < rig_object_limit(RIG_QP); handle++) {
		const struct rig_qp *qp = rig_qp(handle);

		if (qp != NULL &&
		    (qp->send_cq == object || qp->recv_cq == object || qp->srq == object))
			return true;
	}
	return false;
}

static int
destroy(const struct rig_command *command, enum rig_kind kind)
{
	/* Those with a response are all laid out like a QP's, and the others like a PD's. */
	const struct ib_uverbs_destroy_qp *queue = command->in;
	const struct ib_uverbs_dealloc_pd *other = command->in;
	uint32_t handle = command->out != NULL ? queue->qp_handle : other->pd_handle;
	struct rig_object *object = rig_object_find(kind, handle);

	if (object == NULL || object->context != command->context)
		return EINVAL;
	if ((kind == RIG_CQ || kind == RIG_SRQ) && used_by_a_qp(object))
		return EBUSY;
	if (kind == RIG_CQ)
		((struct ib_uverbs_destroy_cq_resp *)command->out)->async_events_reported =
			rig_withdraw_events(object);
	else if (command->out != NULL)
		((struct ib_uverbs_destroy_qp_resp *)command->out)->events_reported =
			rig_withdraw_events(object);
	rig_object_free(kind, handle);
	return 0;
}

/* Its lengths count 8-byte words. */
static int
run_extended(struct rig_command *command, const struct ib_uverbs_cmd_hdr *header)
{
	const struct ib_uverbs_ex_cmd_hdr *extension = (const void *)(header + 1);
	uint32_t number = header->command & IB_USER_VERBS_CMD_COMMAND_MASK;

	if (number >= RTE_DIM(extended_handlers) || extended_handlers[number] == NULL)
		return EOPNOTSUPP;
	command->in = extension + 1;
	command->vendor_in = (const uint64_t *)command->in + header->in_words;
	command->out = rig_pointer(extension->response);
	command->out_bytes = header->out_words * sizeof(uint64_t);
	command->vendor_out = (uint8_t *)command->out + command->out_bytes;
	command->vendor_out_bytes = extension->provider_out_words * sizeof(uint64_t);
	memset(command->out, 0, command->out_bytes + command->vendor_out_bytes);
	return extended_handlers[number](command);
}

int
rig_run_command(struct rig_context *context, const void *buffer, size_t length)
{
	const struct ib_uverbs_cmd_hdr *header = buffer;
	struct rig_command command = {context, context->model, .in = header + 1};

	if (length <= sizeof(*header))
		return EINVAL;
	if (context->removed)
		return EIO;
	if (rig_faults.command_error != 0 &&
	    (header->command & IB_USER_VERBS_CMD_COMMAND_MASK) == rig_faults.command)
		return rig_faults.command_error;
	if (header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		return run_extended(&command, header);
	/* A command with a response starts with its address. */
	if (header->out_words != 0) {
		command.out = rig_pointer(*(const uint64_t *)command.in);
		memset(command.out, 0, header->out_words * sizeof(uint32_t));
	}
	for (enum rig_kind kind = 0; kind < RIG_KINDS; kind++)
		if (header->command == destroy_commands[kind])
			return destroy(&command, kind);
	if (header->command >= RTE_DIM(handlers) || handlers[header->command] == NULL)
		return EOPNOTSUPP;
	return handlers[header->command](&command);
}
