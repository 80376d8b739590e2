/* SPDX-License-Identifier: BSD-3-Clause */
/* The RDMA half of the target: a queue from its request to its retirement, and all it posts. */
#include <string.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "target.h"

#define CONNECT_PATIENCE_MS 30000

void
request_recycle(struct worker *worker, struct request *request)
{
	struct rdmadev_recv_wr wr = {
		.wr_id = (uintptr_t)request,
		.sge = rdmadev_mr_sge(worker->mr, &request->capsule, sizeof(request->capsule)),
	};

	if (rdmadev_post_srq_burst(worker->srq, &wr, 1) != 1)
		errx(1, "cannot post a receive: %s", rte_strerror(rte_errno));
}

static void
reject(struct rdmadev_conn *conn, enum nvme_reject_reason reason, const char *why)
{
	struct nvme_rdma_reject data = {.reason = reason};

	warnx("a host was turned away: %s", why);
	check(rdmadev_reject(conn, &data, sizeof(data)));
}

/* The QP is left to retire: its last entry comes after every completion that names the queue. */
static void
end_connection(struct queue *queue)
{
	check(rdmadev_conn_destroy(queue->conn));
	queue->conn = NULL;
	queue->closing = true;
	check(rdmadev_qp_retire(queue->qp, RDMADEV_RETIRE_DRAIN));
}

static void
accept_queue(struct worker *worker, struct rdmadev_conn *conn,
	     const struct nvme_rdma_request *asked)
{
	struct queue *queue = rte_zmalloc(NULL, sizeof(*queue), 0);
	struct nvme_rdma_accept answer = {.receives = asked->last_slot + 1};
	struct rdmadev_conn_params params = {&answer, sizeof(answer), .context = queue};
	struct rdmadev_qp_attr attr = {
		.send_cq = worker->cq,
		.recv_cq = worker->cq,
		.srq = worker->srq,
		.send_depth = SEND_DEPTH,
		.context = queue,
	};
	struct rdmadev_conn_info info;

	rdmadev_conn_info(conn, &info);
	attr.port = info.port;
	if (queue == NULL || rdmadev_qp_create(worker->pd, &attr, &queue->qp) != 0) {
		reject(conn, NVME_REJECT_NO_RESOURCES,
		       queue == NULL ? "no memory" : rdmadev_last_error());
		rte_free(queue);
		return;
	}
	queue->worker = worker;
	queue->conn = conn;
	queue->id = asked->queue_id;
	queue->depth = answer.receives;
	queue->heard_at = rte_rdtsc();
	queue->patience_ms = CONNECT_PATIENCE_MS;
	rdmadev_cm_addr_text(&info.peer, queue->peer);
	STAILQ_INIT(&queue->waiting);
	LIST_INSERT_HEAD(&worker->queues, queue, link);
	worker->queues_served++;
	if (rdmadev_accept(conn, queue->qp, &params) != 0)
		end_connection(queue);
}

void
queues_on_event(struct worker *worker, const struct rdmadev_cm_event *event)
{
	/* Private data is padded, so it is never too short for this. */
	const struct nvme_rdma_request *asked = event->private_data;
	struct queue *queue = event->context;

	if (event->type == RDMADEV_CM_ESTABLISHED)
		warnx("%s: queue %u is up", queue->peer, queue->id);
	else if (event->type != RDMADEV_CM_REQUEST && queue != NULL)
		end_connection(queue);
	else if (event->type != RDMADEV_CM_REQUEST)
		check(rdmadev_conn_destroy(event->conn)); /* It gave up on its way here. */
	else if (asked->format != 0)
		reject(event->conn, NVME_REJECT_FORMAT, "its request is not NVMe's");
	else if (asked->queue_id > MAX_IO_QUEUES)
		reject(event->conn, NVME_REJECT_QUEUE_ID, "it wants too many queues");
	else if (asked->last_slot == 0 || asked->last_slot >= QUEUE_DEPTH)
		reject(event->conn, NVME_REJECT_QUEUE_SIZE, "its queue size is out of range");
	else
		accept_queue(worker, event->conn, asked);
}

/* The connection's last event follows, whether or not the host answers. */
void
queue_close(struct queue *queue, const char *why)
{
	if (queue->closing)
		return;
	warnx("%s: closing queue %u: %s", queue->peer, queue->id, why);
	queue->closing = true;
	check(rdmadev_disconnect(queue->conn));
}

void
queues_close_silent(struct worker *worker)
{
	struct queue *queue;

	LIST_FOREACH(queue, &worker->queues, link) {
		uint64_t silent_ms =
			(rte_rdtsc() - queue->heard_at) / (rte_get_tsc_hz() / MS_PER_S);

		if (queue->patience_ms != 0 && silent_ms > queue->patience_ms)
			queue_close(queue, "the host has gone silent");
		else if (queue->controller != 0 && !controller_exists(queue->controller))
			queue_close(queue, "its admin queue has gone");
	}
}

static void
destroy_queue(struct queue *queue)
{
	struct request *request;

	while ((request = STAILQ_FIRST(&queue->waiting)) != NULL) {
		STAILQ_REMOVE_HEAD(&queue->waiting, link);
		request_recycle(queue->worker, request);
	}
	if (queue->id == 0 && queue->controller != 0)
		controller_destroy(queue->controller);
	check(rdmadev_qp_destroy(queue->qp));
	warnx("%s: queue %u is gone", queue->peer, queue->id);
	LIST_REMOVE(queue, link);
	rte_free(queue);
}

/* Only the last of a step's requests is signalled, and only it has an id. */
static uint16_t
describe_step(const struct worker *worker, struct request *request, struct rdmadev_send_wr *wr)
{
	const struct nvme_sgl *sgl = &request->capsule.command.sgl;
	uint16_t n = 0;

	if (request->step != STEP_RESPOND)
		wr[n++] = (struct rdmadev_send_wr){
			.opcode = request->step == STEP_FETCH ? RDMADEV_WR_READ : RDMADEV_WR_WRITE,
			.sge = request->payload,
			.remote_addr = sgl->address,
			.rkey = sgl->key,
		};
	if (request->step != STEP_FETCH)
		wr[n++] = (struct rdmadev_send_wr){
			.opcode = sgl->type == NVME_SGL_KEYED_ONCE ? RDMADEV_WR_SEND_INV
								   : RDMADEV_WR_SEND,
			.invalidate_rkey = sgl->key,
			.sge = rdmadev_mr_sge(worker->mr, &request->response,
					      sizeof(request->response)),
		};
	wr[n - 1].wr_id = (uintptr_t)request;
	wr[n - 1].flags = RDMADEV_SEND_SIGNALED;
	return n;
}

/* A host can send its next command before it acknowledges a response, so room can run out. */
static void
post_waiting(struct queue *queue)
{
	struct rdmadev_send_wr wr[2];
	struct request *request;

	while ((request = STAILQ_FIRST(&queue->waiting)) != NULL &&
	       rdmadev_qp_send_room(queue->qp) >= RTE_DIM(wr)) {
		uint16_t n = describe_step(queue->worker, request, wr);

		if (rdmadev_post_send_burst(queue->qp, wr, n) != n) {
			queue_close(queue, "its QP has failed");
			return;
		}
		STAILQ_REMOVE_HEAD(&queue->waiting, link);
	}
}

static void
complete(struct worker *worker, struct queue *queue, const struct rdmadev_wc *wc)
{
	struct request *request = (struct request *)(uintptr_t)wc->wr_id;

	if (wc->status != RDMADEV_WC_SUCCESS) {
		/* A flush is the effect of an error or a disconnect, which reports itself. */
		if (wc->status != RDMADEV_WC_WR_FLUSH_ERR)
			queue_close(queue, rdmadev_wc_status_name(wc->status));
		if (request != NULL)
			request_recycle(worker, request);
		return;
	}
	if (wc->opcode == RDMADEV_WC_RECV) {
		worker->commands++;
		command_start(queue, request, wc->byte_len);
	} else if (wc->opcode == RDMADEV_WC_READ) {
		command_resume(queue, request);
	} else {
		request->step = STEP_NO_ANSWER;
	}
	if (request->step == STEP_NO_ANSWER)
		request_recycle(worker, request);
	else
		STAILQ_INSERT_TAIL(&queue->waiting, request, link);
	post_waiting(queue);
}

void
queues_on_burst(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	for (uint16_t i = 0; i < n; i++) {
		if (wc[i].opcode == RDMADEV_WC_QP_RETIRED)
			destroy_queue((struct queue *)(uintptr_t)wc[i].wr_id);
		else
			complete(context, rdmadev_cq_qp_context(cq, &wc[i]), &wc[i]);
	}
}
