/* SPDX-License-Identifier: BSD-3-Clause */
/* What a message does at its target. Keys, ranges and copies are the software adapter's code. */
#include <endian.h>

#include "execute.h"

#define GRH_VERSION (6u << 28)

static uint64_t
cpu_address(uint32_t key, uint64_t address)
{
	const struct rig_mr *mr = rig_mr_by_key(key);

	return mr != NULL ? address - mr->iova + (uintptr_t)mr->start : address;
}

struct rdv_soft_list
rig_translate(struct rig_list *list)
{
	for (uint32_t i = 0; i < list->count; i++)
		list->entries[i].addr = cpu_address(list->entries[i].lkey, list->entries[i].addr);
	return (struct rdv_soft_list){list->entries, list->count};
}

static uint32_t
take_receive(struct rig_qp *qp, struct rig_list *list)
{
	uint32_t position = rig_take_receive(qp, list);

	if (qp->srq != NULL && rig_receives_waiting(qp) < qp->srq->limit) {
		qp->srq->limit = 0;
		rig_raise(&qp->srq->object, IBV_EVENT_SRQ_LIMIT_REACHED);
	}
	return position;
}

/* Both ends are the same port. */
static struct ibv_grh
network_header(const struct rig_model *model)
{
	union ibv_gid gid = {.global = {htobe64(RIG_GID_PREFIX), htobe64(rig_guid(model))}};

	return (struct ibv_grh){
		.version_tclass_flow = htobe32(GRH_VERSION), .sgid = gid, .dgid = gid};
}

static enum ibv_wc_status
place(const struct rig_qp *qp, const struct rig_message *message, struct rig_list *list,
      struct rig_cqe *cqe)
{
	struct rdv_soft_domain domain =
		rig_domain(qp->srq != NULL ? &qp->srq->object : &qp->object);
	struct rdv_soft_list entries = rig_translate(list);
	struct ibv_grh grh = network_header(qp->object.model);
	uint32_t header = cqe->byte_len - message->length;

	if (cqe->byte_len > list->length)
		return IBV_WC_LOC_LEN_ERR;
	if (!rdv_soft_list_allows(&domain, entries, cqe->byte_len, RDV_SOFT_LOCAL_WRITE))
		return IBV_WC_LOC_PROT_ERR;
	if (cqe->operation == IBV_WR_SEND_WITH_INV && !rdv_soft_invalidate(&domain, cqe->imm))
		return IBV_WC_LOC_ACCESS_ERR;
	if (cqe->grh)
		rdv_soft_list_copy(&domain, entries, 0, &grh, sizeof(grh), RDV_SOFT_LOCAL_WRITE);
	if (message->length > 0 && message->length <= rig_payload_room(qp, qp->recv_cq))
		cqe->payload = message->bytes;
	else
		rdv_soft_list_copy(&domain, entries, header, message->bytes, message->length,
				   RDV_SOFT_LOCAL_WRITE);
	return IBV_WC_SUCCESS;
}

/* Uses up a receive, for a send or for the immediate of a write. */
static enum ibv_wc_status
receive(struct rig_qp *qp, const struct rig_message *message)
{
	const struct rig_work *work = message->work;
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	struct rig_list list;
	struct rig_cqe cqe = {
		.operation = work->operation,
		.position = take_receive(qp, &list),
		.byte_len = message->length,
		.imm = work->operation != IBV_WR_SEND ? work->imm : 0,
		.solicited = work->solicited,
	};

	if (qp->type == IBV_QPT_UD) {
		cqe.byte_len += RDMADEV_GRH_BYTES;
		cqe.src_qp = message->from->number;
		cqe.slid = qp->object.model->ethernet ? 0 : RIG_LID;
		cqe.sl = work->datagram.sl;
		cqe.grh = work->datagram.global;
	}
	if (rig_is_send(work->operation))
		status = place(qp, message, &list, &cqe);
	rig_deliver(qp, cqe, status);
	if (status == IBV_WC_SUCCESS)
		return status;
	qp->attr.qp_state = IBV_QPS_ERR;
	return status == IBV_WC_LOC_LEN_ERR ? IBV_WC_REM_INV_REQ_ERR : IBV_WC_REM_OP_ERR;
}

static enum ibv_wc_status
access_memory(const struct rig_qp *qp, const struct rig_message *message)
{
	const struct rig_work *work = message->work;
	struct rdv_soft_domain domain = rig_domain(&qp->object);
	uint64_t address = cpu_address(work->rkey, work->remote_address);
	bool read = work->operation == IBV_WR_RDMA_READ, atomic = rig_is_atomic(work->operation);
	uint32_t use = atomic ? IBV_ACCESS_REMOTE_ATOMIC
		       : read ? IBV_ACCESS_REMOTE_READ
			      : IBV_ACCESS_REMOTE_WRITE;
	void *memory;

	if (!(qp->attr.qp_access_flags & use))
		return IBV_WC_REM_ACCESS_ERR;
	if (atomic) {
		struct rdv_soft_atomic request = {address, work->rkey,
						  work->operation == IBV_WR_ATOMIC_CMP_AND_SWP,
						  work->compare, work->swap_add};

		return (enum ibv_wc_status)rdv_soft_run_atomic(&domain, &request,
							       (uint64_t *)message->bytes);
	}
	if (message->length == 0)
		return IBV_WC_SUCCESS;
	memory = rdv_soft_reach(&domain, work->rkey, address, message->length, use);
	if (memory == NULL)
		return IBV_WC_REM_ACCESS_ERR;
	memcpy(read ? message->bytes : memory, read ? memory : message->bytes, message->length);
	return IBV_WC_SUCCESS;
}

enum ibv_wc_status
rig_respond(struct rig_qp *target, const struct rig_message *message)
{
	enum ibv_wr_opcode operation = message->work->operation;
	bool needs_receive = rig_is_send(operation) || operation == IBV_WR_RDMA_WRITE_WITH_IMM;
	enum ibv_wc_status status = IBV_WC_SUCCESS;

	if (target->attr.qp_state == IBV_QPS_RTR && target->type != IBV_QPT_UD &&
	    !target->established) {
		target->established = true;
		rig_raise(&target->object, IBV_EVENT_COMM_EST);
	}
	if (needs_receive && rig_receives_waiting(target) == 0)
		return IBV_WC_RNR_RETRY_EXC_ERR;
	if (!rig_is_send(operation))
		status = access_memory(target, message);
	if (status == IBV_WC_SUCCESS)
		return needs_receive ? receive(target, message) : status;
	/* UC drops a bad write without a word. */
	if (target->type == IBV_QPT_RC) {
		target->attr.qp_state = IBV_QPS_ERR;
		rig_raise(&target->object, status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR
									   : IBV_EVENT_QP_REQ_ERR);
	}
	return status;
}
