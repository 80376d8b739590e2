/* SPDX-License-Identifier: BSD-3-Clause */
/* The running adapter: a thread that takes each QP's sends, one whole message at a time. */
#include <err.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "adapter.h"
#include "execute.h"

#define SENDS_A_TURN 32
#define IDLE_SLEEP_US 20
#define DATAGRAM_BYTES 4096
#define OWN_QKEY (1u << 31) /* In a request: use the QP's. */
#define RNR_RETRY_FOR_EVER 7
#define ACK_TIMEOUT_UNIT_NS UINT64_C(4096)
#define RNR_TIMER_UNIT_NS UINT64_C(10000)
#define NEVER UINT64_MAX

static pthread_t thread;
static bool running;

static uint8_t *
message_buffer(uint32_t length)
{
	static uint8_t *buffer;
	static size_t size;

	if (length >= size) {
		free(buffer);
		size = 2 * (size_t)length + sizeof(uint64_t);
		buffer = malloc(size);
		if (buffer == NULL)
			err(1, "no room for a message of %u bytes", length);
	}
	return buffer;
}

static bool
fetches(const struct rig_work *work)
{
	return work->operation == IBV_WR_RDMA_READ || rig_is_atomic(work->operation);
}

/* The QP that would answer, or NULL. */
static struct rig_qp *
find_target(const struct rig_qp *qp, const struct rig_work *work)
{
	const struct rig_model *model = qp->object.model;
	bool datagram = qp->type == IBV_QPT_UD;
	struct rig_qp *target =
		rig_qp_by_number(datagram ? work->datagram.qp : qp->attr.dest_qp_num);

	if (target == NULL || target->object.model != model || target->type != qp->type ||
	    rig_faults.port_down[model - rig_models] || target->attr.qp_state < IBV_QPS_RTR ||
	    target->attr.qp_state == IBV_QPS_ERR)
		return NULL;
	if (!model->ethernet && (datagram ? work->datagram.lid : qp->attr.ah_attr.dlid) != RIG_LID)
		return NULL;
	if (datagram) {
		uint32_t qkey =
			work->datagram.qkey & OWN_QKEY ? qp->attr.qkey : work->datagram.qkey;

		return target->attr.qkey == qkey ? target : NULL;
	}
	if (qp->type == IBV_QPT_RC &&
	    (target->attr.dest_qp_num != qp->number || target->attr.rq_psn != qp->attr.sq_psn))
		return NULL;
	return target;
}

static enum ibv_wc_status
check_locally(const struct rig_qp *qp, const struct rig_work *work, uint64_t length)
{
	if (work->malformed || (qp->type != IBV_QPT_RC && fetches(work)) ||
	    (qp->type == IBV_QPT_UD && !rig_is_send(work->operation)))
		return IBV_WC_LOC_QP_OP_ERR;
	if (length > (qp->type == IBV_QPT_UD ? DATAGRAM_BYTES : RIG_MAX_MESSAGE) ||
	    (rig_is_atomic(work->operation) && length != sizeof(uint64_t)))
		return IBV_WC_LOC_LEN_ERR;
	return IBV_WC_SUCCESS;
}

/* One try. The two statuses that end in EXC_ERR mean that it may be worth another. */
static enum ibv_wc_status
transmit(struct rig_qp *qp, struct rig_work *work, struct rig_cqe *cqe)
{
	struct rdv_soft_domain domain = rig_domain(&qp->object);
	struct rdv_soft_list list = rig_translate(&work->list);
	enum ibv_wc_status status =
		check_locally(qp, work, work->list.length + work->inline_length);
	struct rig_message message = {qp, work, work->inline_data, cqe->byte_len};
	enum rdv_soft_use use = fetches(work) ? RDV_SOFT_LOCAL_WRITE : RDV_SOFT_LOCAL_READ;
	struct rig_qp *target = find_target(qp, work);

	if (status != IBV_WC_SUCCESS)
		return status;
	if (!rdv_soft_list_allows(&domain, list, work->list.length, use))
		return IBV_WC_LOC_PROT_ERR;
	if (list.count > 0)
		message.bytes = message_buffer(message.length);
	if (!fetches(work))
		rdv_soft_list_copy(&domain, list, 0, message.bytes, work->list.length, use);
	status = target != NULL ? rig_respond(target, &message) : IBV_WC_RETRY_EXC_ERR;
	if (qp->type != IBV_QPT_RC)
		return IBV_WC_SUCCESS;
	if (status != IBV_WC_SUCCESS || !fetches(work) || message.length == 0)
		return status;
	if (qp->scatter_replies && work->signaled &&
	    message.length <= rig_payload_room(qp, qp->send_cq))
		cqe->payload = message.bytes;
	else
		rdv_soft_list_copy(&domain, list, 0, message.bytes, message.length, use);
	return status;
}

/* How long all the retries for this reason take. */
static uint64_t
patience_ns(const struct rig_qp *qp, enum ibv_wc_status status)
{
	const struct ibv_qp_attr *attr = &qp->attr;
	uint32_t code;

	if (status == IBV_WC_RETRY_EXC_ERR)
		return attr->timeout != 0
			       ? (attr->retry_cnt + 1) * (ACK_TIMEOUT_UNIT_NS << attr->timeout)
			       : NEVER;
	if (attr->rnr_retry == RNR_RETRY_FOR_EVER)
		return NEVER;
	/* The codes from 1 stand for 1, 2, 3, 4, 6, 8, 12... units, and 0 follows 31. */
	code = (rig_qp_by_number(attr->dest_qp_num)->attr.min_rnr_timer + 31) % 32 + 1;
	return attr->rnr_retry * RNR_TIMER_UNIT_NS * (((2 + code % 2) << code / 2) / 2);
}

static bool
will_retry(struct rig_qp *qp, enum ibv_wc_status status)
{
	if (status != IBV_WC_RETRY_EXC_ERR && status != IBV_WC_RNR_RETRY_EXC_ERR)
		return false;
	if (qp->waiting_for != status)
		qp->waiting_since = rig_now_ns();
	qp->waiting_for = status;
	return rig_now_ns() - qp->waiting_since < patience_ns(qp, status);
}

/* Returns whether it ended a request. */
static bool
run_send(struct rig_qp *qp)
{
	enum ibv_wc_status status = IBV_WC_WR_FLUSH_ERR;
	struct rig_work work;
	struct rig_cqe cqe = {.send = true, .position = qp->sq.next};

	if (!rig_read_send(qp, &work))
		return false;
	cqe.operation = work.operation;
	cqe.byte_len = work.list.length + work.inline_length;
	if (qp->attr.qp_state == IBV_QPS_RTS)
		status = transmit(qp, &work, &cqe);
	if (will_retry(qp, status))
		return false;
	qp->waiting_for = IBV_WC_SUCCESS;
	qp->sq.next += work.slots;
	/* A failure stops only the send queue of an unreliable QP. */
	if (status != IBV_WC_SUCCESS && qp->attr.qp_state == IBV_QPS_RTS)
		qp->attr.qp_state = qp->type == IBV_QPT_RC ? IBV_QPS_ERR : IBV_QPS_SQE;
	if (status != IBV_WC_SUCCESS || work.signaled)
		rig_deliver(qp, cqe, status);
	return true;
}

static bool
flush_receives(struct rig_qp *qp)
{
	bool busy = false;
	struct rig_list list;

	if (qp->srq != NULL && !qp->last_wqe_reached) {
		qp->last_wqe_reached = true;
		rig_raise(&qp->object, IBV_EVENT_QP_LAST_WQE_REACHED);
	}
	while (qp->srq == NULL && rig_receives_waiting(qp) > 0) {
		struct rig_cqe cqe = {.operation = IBV_WR_SEND,
				      .position = rig_take_receive(qp, &list)};

		rig_deliver(qp, cqe, IBV_WC_WR_FLUSH_ERR);
		busy = true;
	}
	return busy;
}

static bool
run_qp(struct rig_qp *qp)
{
	int sends = 0;

	/* libmlx4 prepares a send queue only on the way to INIT, which is when the port is set. */
	if (qp->object.model->family > RIG_MLX4 || qp->send_cq == NULL || qp->attr.port_num == 0)
		return false;
	while (qp->attr.qp_state >= IBV_QPS_RTS && sends < SENDS_A_TURN && run_send(qp))
		sends++;
	return (qp->attr.qp_state == IBV_QPS_ERR && flush_receives(qp)) || sends > 0;
}

static void *
run(void *unused __rte_unused)
{
	while (__atomic_load_n(&running, __ATOMIC_RELAXED)) {
		const struct rig_context *context;
		bool busy = false;

		pthread_mutex_lock(&rig_mutex);
		LIST_FOREACH(context, &rig_contexts, link)
			rig_update_clock(context);
		for (uint32_t handle = 1; handle < rig_object_limit(RIG_QP); handle++)
			if (rig_qp(handle) != NULL)
				busy |= run_qp(rig_qp(handle));
		rig_deliver_held();
		pthread_mutex_unlock(&rig_mutex);
		if (busy)
			sched_yield();
		else
			usleep(IDLE_SLEEP_US);
	}
	return NULL;
}

void
rig_start(void)
{
	if (!__atomic_exchange_n(&running, true, __ATOMIC_RELAXED) &&
	    pthread_create(&thread, NULL, run, NULL) != 0)
		errx(1, "cannot start the adapter's thread");
}

void
rig_stop(void)
{
	if (__atomic_exchange_n(&running, false, __ATOMIC_RELAXED))
		pthread_join(thread, NULL);
}

/* For a program that knows nothing of the rig, and gets it by LD_PRELOAD. */
__attribute__((constructor)) static void
start_if_asked(void)
{
	if (getenv("RDMADEV_RIG_RUN") != NULL)
		rig_start();
}
