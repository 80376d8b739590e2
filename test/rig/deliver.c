/* SPDX-License-Identifier: BSD-3-Clause */
/* How the running adapter ends a request: overruns, timestamps and compression. */
#include <endian.h>
#include <time.h>

#include <rte_common.h>

#include "execute.h"

#define CONSUMER_INDEX_MASK 0xffffff
#define MAX_RUN 64
#define VENDOR_ERROR 0x5a

/* Receives of one QP that will make a compressed run. */
static struct {
	struct rig_qp *qp;
	struct rig_cqe title;
	uint32_t lengths[MAX_RUN];
	uint32_t count;
} held;

uint64_t
rig_now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}

uint32_t
rig_payload_room(const struct rig_qp *qp, const struct rig_cq *cq)
{
	return qp->scatter_to_cqe && qp->type != IBV_QPT_UD ? cq->slot_size / 2 : 0;
}

void
rig_deliver_held(void)
{
	if (held.count == 1)
		rig_cq_write(held.qp->recv_cq, held.qp, &held.title);
	else if (held.count > 1)
		rig_cq_write_run(held.qp->recv_cq, held.qp, &held.title, held.lengths, held.count);
	held.count = 0;
}

static bool
compressible(const struct rig_qp *qp, const struct rig_cqe *cqe)
{
	return !cqe->send && qp->recv_cq->mini_format != 0 && qp->srq == NULL &&
	       qp->type != IBV_QPT_UD && cqe->operation == IBV_WR_SEND && cqe->syndrome == 0 &&
	       cqe->payload == NULL && !cqe->solicited;
}

/* A CQ that has overrun takes nothing more, and fails each QP that tries. */
static bool
has_room(struct rig_qp *qp, struct rig_cq *cq)
{
	uint32_t consumed = be32toh(__atomic_load_n((uint32_t *)cq->doorbell, __ATOMIC_ACQUIRE));
	uint32_t waiting = held.count > 0 && held.qp->recv_cq == cq ? held.count : 0;

	if (!cq->overrun &&
	    ((cq->produced + waiting - consumed) & CONSUMER_INDEX_MASK) >= cq->slots) {
		cq->overrun = true;
		rig_raise(&cq->object, IBV_EVENT_CQ_ERR);
	}
	if (cq->overrun && qp->attr.qp_state != IBV_QPS_ERR) {
		qp->attr.qp_state = IBV_QPS_ERR;
		rig_raise(&qp->object, IBV_EVENT_QP_FATAL);
	}
	return !cq->overrun;
}

void
rig_deliver(struct rig_qp *qp, struct rig_cqe cqe, enum ibv_wc_status status)
{
	struct rig_cq *cq = cqe.send ? qp->send_cq : qp->recv_cq;

	cqe.timestamp = rig_now_ns();
	if (status != IBV_WC_SUCCESS) {
		cqe.syndrome = rig_syndrome(qp->object.model, status);
		cqe.vendor_err = VENDOR_ERROR;
		cqe.payload = NULL;
	}
	if (!has_room(qp, cq))
		return;
	if (!compressible(qp, &cqe)) {
		if (held.count > 0 && held.qp->recv_cq == cq)
			rig_deliver_held();
		rig_cq_write(cq, qp, &cqe);
		return;
	}
	if (held.qp != qp || held.count == MAX_RUN)
		rig_deliver_held();
	if (held.count == 0) {
		held.qp = qp;
		held.title = cqe;
	}
	held.lengths[held.count++] = cqe.byte_len;
}
