/* SPDX-License-Identifier: BSD-3-Clause */
/* Control operations on CQs, SRQs and QPs. */
#include "net/soft/qp.h"

#define FIRST_QP_NUM 2u
#define CQ_NUMBERS 1024u       /* What the narrowest doorbell holds; they need not differ. */
#define MIN_ADDRESS_STRIDE 64u /* Tavor and Arbel name a WQE by its address, less 6 bits. */

int
rdv_soft_cq_create(struct rdmadev_cq *cq)
{
	struct rdv_soft_device *device = cq->dev->priv;
	struct rdv_writer_config config = device->writer;
	struct rdv_soft_cq *soft = rdv_alloc("a CQ", sizeof(*soft), 0, device->socket_id);
	int ret;

	if (soft == NULL)
		return -ENOMEM;
	config.ring.cq_number = device->next_cq_num++ % CQ_NUMBERS;
	ret = rdv_writer_create(cq, &config, &soft->writer);
	if (ret != 0) {
		rte_free(soft);
		return ret;
	}
	soft->engine = device->engines[cq->attr.engine];
	soft->inline_room = rdv_writer_inline_room(soft->writer);
	cq->priv = soft;
	return 0;
}

int
rdv_soft_cq_resize(struct rdmadev_cq *cq, uint32_t size)
{
	struct rdv_soft_cq *soft = cq->priv;
	int ret;

	rdv_soft_lock(soft->engine);
	ret = rdv_writer_resize(soft->writer, size);
	rdv_soft_unlock(soft->engine);
	return ret;
}

void
rdv_soft_cq_destroy(struct rdmadev_cq *cq)
{
	struct rdv_soft_cq *soft = cq->priv;

	rdv_writer_destroy(soft->writer);
	rte_free(soft);
}

/* Shapes an array of WQEs and describes it to the library. Returns its size. */
static size_t
shape_wqes(struct rdv_soft_wqes *wqes, uint32_t least_slots, uint16_t max_sge, size_t wqe_bytes,
	   struct rdmadev_queue_geometry *geometry)
{
	geometry->slots = rte_align32pow2(RTE_MAX(least_slots, RDV_MIN_ENTRIES));
	wqes->mask = (uint16_t)(geometry->slots - 1);
	wqes->max_sge = max_sge;
	wqes->shift = (uint8_t)rte_log2_u64(wqe_bytes);
	geometry->stride = RTE_MAX(UINT32_C(1) << wqes->shift, MIN_ADDRESS_STRIDE);
	return (size_t)geometry->slots << wqes->shift;
}

int
rdv_soft_srq_create(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry)
{
	struct rdv_soft_device *device = srq->dev->priv;
	struct rdv_soft_wqes wqes;
	size_t bytes = shape_wqes(&wqes, srq->attr.depth + 1, srq->attr.max_sge,
				  srq->attr.max_sge * sizeof(struct rdmadev_sge), geometry);
	struct rdv_soft_srq *soft =
		rdv_alloc("an SRQ", sizeof(*soft) + bytes + 2 * sizeof(uint16_t) * geometry->slots,
			  0, device->socket_id);

	if (soft == NULL)
		return -ENOMEM;
	geometry->wqes = wqes.base = (uint8_t *)(soft + 1);
	soft->wqes = wqes;
	soft->order = (uint16_t *)(wqes.base + bytes);
	soft->returned = soft->order + geometry->slots;
	soft->srq = srq;
	soft->engine = device->engines[srq->attr.engine];
	srq->priv = soft;
	srq->burst.post = rdv_soft_post_srq;
	return 0;
}

int
rdv_soft_srq_set_limit(struct rdmadev_srq *srq, uint32_t limit)
{
	struct rdv_soft_srq *soft = srq->priv;

	rdv_soft_lock(soft->engine);
	soft->limit = limit;
	rdv_soft_unlock(soft->engine);
	return 0;
}

void
rdv_soft_srq_destroy(struct rdmadev_srq *srq)
{
	rte_free(srq->priv);
}

/* Numbers are used in turn, so that a late packet seldom finds a new QP under its old one's. */
static int
choose_qp_num(struct rdv_soft_device *device, const struct rdmadev_qp *qp, uint32_t *number)
{
	uint32_t most = device->format->max_qp_num;

	*number = qp->attr.qp_num;
	if (device->qp_count == device->max_qps)
		return rdv_fail(ENOMEM, "%s has its %u QPs; open it with a larger max_qps=",
				device->dev->info.name, device->max_qps);
	if (*number == 0) {
		do {
			*number = RTE_MAX(device->next_qp_num, FIRST_QP_NUM);
			device->next_qp_num = *number == most ? 0 : *number + 1;
		} while (rdv_soft_qp_find(device, *number) != NULL);
		return 0;
	}
	if (*number > most)
		return rdv_fail(EINVAL, "QP number %u is not valid; %s CQEs hold %u to %u", *number,
				device->format->name, FIRST_QP_NUM, most);
	if (*number == ROCE_MANAGEMENT_QP && (qp->attr.type != RDMADEV_QP_UD || qp->engine != 0))
		return rdv_fail(EINVAL, "QP number 1 is kept for a UD management QP on engine 0");
	if (rdv_soft_qp_find(device, *number) != NULL)
		return rdv_fail(EEXIST, "QP number %u is in use", *number);
	return 0;
}

/* The QP and its WQEs, in one piece. */
static struct rdv_soft_qp *
allocate_qp(const struct rdv_soft_device *device, const struct rdmadev_qp_attr *attr,
	    struct rdmadev_qp_geometry *geometry)
{
	struct rdv_soft_wqes sends = {0}, recvs = {0};
	size_t send_bytes = 0, recv_bytes = 0;
	struct rdv_soft_qp *soft;

	if (attr->send_cq != NULL) {
		size_t data = RTE_MAX(attr->max_send_sge * sizeof(struct rdmadev_sge),
				      (size_t)attr->max_inline);

		send_bytes = shape_wqes(&sends, attr->send_depth, attr->max_send_sge,
					sizeof(struct rdv_soft_wqe) + data, &geometry->send);
	}
	if (attr->recv_cq != NULL && attr->srq == NULL)
		recv_bytes = shape_wqes(&recvs, attr->recv_depth, attr->max_recv_sge,
					attr->max_recv_sge * sizeof(struct rdmadev_sge),
					&geometry->recv);
	soft = rdv_alloc("a QP", sizeof(*soft) + send_bytes + recv_bytes, 0, device->socket_id);
	if (soft == NULL)
		return NULL;
	geometry->send.wqes = sends.base = (uint8_t *)(soft + 1);
	geometry->recv.wqes = recvs.base = sends.base + send_bytes;
	geometry->send.first_index = geometry->recv.first_index = device->first_index;
	soft->sends = sends;
	soft->recvs = recvs;
	return soft;
}

static void
init_qp(struct rdv_soft_device *device, struct rdv_soft_qp *soft, struct rdmadev_qp *qp)
{
	static const uint8_t transports[] = {
		[RDMADEV_QP_RC] = ROCE_RC, [RDMADEV_QP_UC] = ROCE_UC, [RDMADEV_QP_UD] = ROCE_UD};
	const struct rdmadev_qp_attr *attr = &qp->attr;
	struct rdv_soft_requester *req = &soft->requester;

	soft->qp = qp;
	soft->engine = device->engines[qp->engine];
	soft->engine_index = qp->engine;
	soft->transport = transports[attr->type];
	soft->send_cq = attr->send_cq != NULL ? attr->send_cq->priv : NULL;
	soft->recv_cq = attr->recv_cq != NULL ? attr->recv_cq->priv : NULL;
	soft->srq = attr->srq != NULL ? attr->srq->priv : NULL;
	soft->domain = (struct rdv_soft_domain){&device->regions, qp->pd};
	soft->access = attr->access;
	soft->qkey = attr->qkey;
	soft->path.lane = &soft->engine->lanes[qp->engine];
	req->done = req->next = req->fresh = req->head = device->first_index;
	soft->responder.position = soft->responder.seen_head = device->first_index;

	qp->priv = soft;
	qp->burst = (struct rdmadev_qp_burst){rdv_soft_post_send, rdv_soft_post_recv};
	qp->sq.scatter = qp->rq.scatter = rdv_soft_scatter_from_cqe;
}

int
rdv_soft_qp_create(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry)
{
	struct rdv_soft_device *device = qp->dev->priv;
	struct rdv_soft_engine *engine = device->engines[qp->engine];
	struct rdv_soft_qp *soft;
	int ret = rdv_check_range("the P_Key index", qp->attr.pkey_index, 0, 0);

	if (ret == 0)
		ret = choose_qp_num(device, qp, &geometry->qp_num);
	if (ret != 0)
		return ret;
	soft = allocate_qp(device, &qp->attr, geometry);
	if (soft == NULL)
		return -ENOMEM;
	/* Unlike the number, so that a reader that confuses the two is found out. */
	geometry->user_index = geometry->qp_num ^ 1;
	soft->node.key = geometry->qp_num;
	init_qp(device, soft, qp);

	rdv_soft_lock(engine);
	while (engine->qps[engine->first_free] != NULL)
		engine->first_free++;
	soft->slot = engine->first_free;
	engine->qps[soft->slot] = soft;
	engine->slots_used = RTE_MAX(engine->slots_used, soft->slot + 1);
	rdv_soft_unlock(engine);
	rdv_soft_map_add(&device->qps, &soft->node);
	device->qp_count++;
	return 0;
}

static int
start_receiving(struct rdv_soft_qp *soft, const struct rdmadev_qp_params *params)
{
	const struct rdv_soft_device *device = soft->engine->device;
	int ret;

	if (params->mtu > device->mtu)
		return rdv_fail(EINVAL, "a path MTU of %u is more than the port's %u", params->mtu,
				device->mtu);
	if (soft->transport != ROCE_UD) {
		ret = rdv_soft_address_check(device, &params->address);
		if (ret != 0)
			return ret;
		rdv_soft_path_init(soft->engine, &soft->path, &params->address, soft->node.key);
		rdv_soft_path_aim(soft->engine, &soft->path, params->remote_qp_num);
	}
	soft->mtu_shift = (uint8_t)rte_log2_u32(params->mtu);
	soft->responder.psn = soft->responder.acked_psn = params->recv_psn;
	soft->responder.max_reads = params->responder_reads;
	soft->responder.rnr_timer = params->rnr_timer;
	soft->state = RDMADEV_QP_RTR;
	return 0;
}

/* An ACK that is owed still goes out, but nothing more is read for the peer. */
static void
fail_by_request(struct rdv_soft_qp *soft)
{
	soft->responder.unsent = 0;
	rdv_soft_fail(soft, (struct rdv_soft_failure){.status = RDMADEV_WC_WR_FLUSH_ERR});
}

int
rdv_soft_qp_modify(struct rdmadev_qp *qp, enum rdmadev_qp_state state,
		   const struct rdmadev_qp_params *params)
{
	struct rdv_soft_qp *soft = qp->priv;
	int ret = 0;

	rdv_soft_lock(soft->engine);
	if (state == RDMADEV_QP_ERROR) {
		fail_by_request(soft);
	} else if (soft->state == RDMADEV_QP_ERROR) {
		ret = rdv_fail(EINVAL, "QP %u has failed", soft->node.key);
	} else if (state == RDMADEV_QP_RTR) {
		ret = start_receiving(soft, params);
	} else {
		rdv_soft_requester_start(soft, params);
		soft->state = RDMADEV_QP_RTS;
	}
	rdv_soft_unlock(soft->engine);
	return ret;
}

int
rdv_soft_qp_inject_fault(struct rdmadev_qp *qp, const struct rdmadev_fault *fault)
{
	struct rdv_soft_qp *soft = qp->priv;

	rdv_soft_lock(soft->engine);
	*(fault->recv ? &soft->responder.fault : &soft->requester.fault) =
		(struct rdv_soft_fault){fault->after, (uint8_t)fault->status, fault->vendor_err};
	rdv_soft_unlock(soft->engine);
	return 0;
}

void
rdv_soft_qp_silence(struct rdmadev_qp *qp)
{
	struct rdv_soft_qp *soft = qp->priv;

	rdv_soft_lock(soft->engine);
	fail_by_request(soft);
	if (soft->answering != NULL) {
		rdv_soft_want_to_answer(soft);
		rdv_soft_transmit(soft->engine);
	}
	rdv_soft_stop(soft);
	rdv_soft_unlock(soft->engine);
}

void
rdv_soft_qp_destroy(struct rdmadev_qp *qp)
{
	struct rdv_soft_qp *soft = qp->priv;
	struct rdv_soft_engine *engine = soft->engine;

	rdv_soft_map_remove(&engine->device->qps, &soft->node);
	engine->device->qp_count--;
	rdv_soft_lock(engine);
	rdv_soft_stop(soft);
	engine->qps[soft->slot] = NULL;
	engine->first_free = RTE_MIN(engine->first_free, soft->slot);
	rdv_soft_unlock(engine);
	rdv_soft_synchronize(engine->device);
	rte_free(soft);
}
