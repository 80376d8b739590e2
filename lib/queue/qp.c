/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating a QP and binding it to its CQs. */
#include <sys/random.h>

#include "queue/consumer.h"
#include "queue/qp.h"
#include "queue/srq.h"
#include "rdmadev/slab.h"

#define KNOWN_FLAGS (RDMADEV_QP_SIGNAL_ALL | RDMADEV_QP_HAND_BACK_UNSIGNALED)
#define KNOWN_ACCESS                                                                               \
	(RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_REMOTE_READ | RDMADEV_ACCESS_REMOTE_ATOMIC | \
	 RDMADEV_ACCESS_REMOTE_INVALIDATE)

#define UD_OPCODES (1 << RDMADEV_WR_SEND | 1 << RDMADEV_WR_SEND_IMM)
#define UC_OPCODES (UD_OPCODES | 1 << RDMADEV_WR_WRITE | 1 << RDMADEV_WR_WRITE_IMM)
#define RC_OPCODES (UC_OPCODES | 1 << RDMADEV_WR_READ | 1 << RDMADEV_WR_SEND_INV)
#define ATOMIC_OPCODES (1 << RDMADEV_WR_COMPARE_SWAP | 1 << RDMADEV_WR_FETCH_ADD)

uint32_t
rdmadev_qp_cq_room(const struct rdmadev_qp_attr *attr)
{
	return attr->send_depth + (attr->srq != NULL ? attr->srq->attr.depth : attr->recv_depth);
}

static const struct rdmadev_cq *
any_cq(const struct rdmadev_qp_attr *attr)
{
	return attr->send_cq != NULL ? attr->send_cq : attr->recv_cq;
}

static int
check_cq(const struct rdmadev *dev, const struct rdmadev_cq *cq, uint16_t engine)
{
	if (cq == NULL)
		return 0;
	if (cq->dev != dev)
		return rdv_fail(EINVAL, "a QP's CQs must be of its own device");
	if (cq->attr.engine != engine)
		return rdv_fail(EINVAL, "a QP's CQs are on engines %u and %u; they must share one",
				engine, cq->attr.engine);
	if (__atomic_load_n(&cq->overrun, __ATOMIC_RELAXED))
		return rdv_fail(EINVAL, "the CQ has overrun, and can serve no new QP");
	return 0;
}

static int
check_srq(const struct rdmadev_pd *pd, const struct rdmadev_qp_attr *attr)
{
	if (attr->srq == NULL)
		return 0;
	if (attr->recv_cq == NULL)
		return rdv_fail(EINVAL, "a QP with an SRQ needs a recv_cq");
	if (attr->srq->pd != pd)
		return rdv_fail(EINVAL, "a QP's SRQ must be of its own protection domain");
	if (attr->srq->attr.engine != attr->recv_cq->attr.engine)
		return rdv_fail(
			EINVAL,
			"a QP's CQs are on engine %u and its SRQ on %u; they must share one",
			attr->recv_cq->attr.engine, attr->srq->attr.engine);
	return 0;
}

/* What attached QPs have too. */
static int
check_binding(const struct rdmadev *dev, const struct rdmadev_pd *pd, struct rdmadev_qp_attr *attr)
{
	int ret = rdv_check_range("a QP's type", attr->type, RDMADEV_QP_RC, RDMADEV_QP_UD);

	if (ret == 0 && any_cq(attr) == NULL)
		return rdv_fail(EINVAL, "a QP needs a CQ: send_cq, recv_cq or both");
	if (ret == 0)
		ret = rdv_check_flags("a QP's flags", attr->flags, KNOWN_FLAGS);
	if (ret == 0 && (attr->flags & RDMADEV_QP_HAND_BACK_UNSIGNALED) != 0 &&
	    attr->hand_back == NULL)
		ret = rdv_fail(EINVAL,
			       "RDMADEV_QP_HAND_BACK_UNSIGNALED needs a hand_back function");
	if (ret == 0)
		ret = check_cq(dev, attr->send_cq, any_cq(attr)->attr.engine);
	if (ret == 0)
		ret = check_cq(dev, attr->recv_cq, any_cq(attr)->attr.engine);
	if (ret == 0)
		ret = check_srq(pd, attr);
	if (attr->send_cq == NULL)
		attr->send_depth = 0;
	if (attr->recv_cq == NULL || attr->srq != NULL)
		attr->recv_depth = 0;
	return ret;
}

static int
check_sizes(const struct rdmadev *dev, struct rdmadev_qp_attr *attr)
{
	const struct rdmadev_info *info = &dev->info;
	int ret = 0;

	attr->max_send_sge = RTE_MAX(attr->max_send_sge, 1);
	attr->max_recv_sge = RTE_MAX(attr->max_recv_sge, 1);
	if (attr->send_cq != NULL)
		ret = rdv_check_range("a QP's send_depth", attr->send_depth, 1,
				      info->max_queue_depth);
	if (ret == 0 && attr->recv_cq != NULL && attr->srq == NULL)
		ret = rdv_check_range("a QP's recv_depth", attr->recv_depth, 1,
				      info->max_queue_depth);
	if (ret == 0)
		ret = rdv_check_range("a QP's max_send_sge", attr->max_send_sge, 1, info->max_sge);
	if (ret == 0)
		ret = rdv_check_range("a QP's max_recv_sge", attr->max_recv_sge, 1, info->max_sge);
	if (ret == 0)
		ret = rdv_check_range("a QP's max_inline", attr->max_inline, 0, info->max_inline);
	if (ret == 0)
		ret = rdv_check_flags("a QP's access flags", attr->access, KNOWN_ACCESS);
	if (ret == 0 && attr->qp_num != 0)
		ret = rdv_device_require(dev, RDMADEV_CAP_CHOSEN_NUMBERS, "chosen QP numbers");
	if (ret == 0)
		ret = rdv_check_range("a QP's number", attr->qp_num, 0, RDMADEV_QP_NUM_MAX);
	return ret != 0 ? ret : rdv_port_check(dev, &attr->port);
}

static void
set_limits(struct rdmadev_qp *qp)
{
	const struct rdmadev_info *info = &qp->dev->info;
	const struct rdmadev_qp_attr *attr = &qp->attr;
	const uint16_t opcodes[] = {
		[RDMADEV_QP_RC] =
			RC_OPCODES |
			((info->capabilities & RDMADEV_CAP_ATOMICS) != 0 ? ATOMIC_OPCODES : 0),
		[RDMADEV_QP_UC] = UC_OPCODES,
		[RDMADEV_QP_UD] = UD_OPCODES,
	};

	qp->send_limits = (struct rdv_limits){
		.max_length = info->max_message,
		.max_inline = attr->max_inline,
		.max_more = (uint16_t)(attr->max_send_sge - 1),
		.opcodes = opcodes[attr->type],
		.forced_flags =
			(attr->flags & RDMADEV_QP_SIGNAL_ALL) != 0 ? RDMADEV_SEND_SIGNALED : 0,
	};
	qp->recv_limits = (struct rdv_limits){
		.max_length = UINT32_MAX,
		.max_more = (uint16_t)(attr->max_recv_sge - 1),
	};
}

static uint16_t
refuse_sends(struct rdmadev_qp *qp __rte_unused, const struct rdmadev_send_wr *wr __rte_unused,
	     uint16_t n __rte_unused)
{
	rte_errno = ENOTSUP;
	return 0;
}

static uint16_t
refuse_recvs(struct rdmadev_qp *qp __rte_unused, const struct rdmadev_recv_wr *wr __rte_unused,
	     uint16_t n __rte_unused)
{
	rte_errno = ENOTSUP;
	return 0;
}

static struct rdmadev_qp *
new_qp(struct rdmadev *dev, struct rdmadev_pd *pd, const struct rdmadev_qp_attr *attr)
{
	struct rdmadev_qp *qp;

	/* Destroyed QPs may still hold the room or the number that this one needs. */
	rdv_qp_reap_from(attr->send_cq);
	rdv_qp_reap_from(attr->recv_cq);
	qp = rdv_slab_alloc("a QP", sizeof(*qp), dev->info.socket_id);
	if (qp == NULL)
		return NULL;
	qp->burst = (struct rdmadev_qp_burst){refuse_sends, refuse_recvs};
	qp->dev = dev;
	qp->pd = pd;
	qp->attr = *attr;
	qp->engine = any_cq(attr)->attr.engine;
	qp->sq.qp = qp->rq.qp = qp;
	qp->sq.cq = attr->send_cq;
	qp->rq.cq = attr->recv_cq;
	qp->sq.producer.refusal = qp->rq.producer.refusal = ENOTSUP;
	set_limits(qp);
	return qp;
}

/* A completion names its QP by number, so a queue found by user index needs both. */
static int
claim_alias(struct rdv_wq *wq, uint32_t key)
{
	wq->alias = rdv_alloc("a QP's alias", sizeof(*wq->alias), 0, wq->qp->dev->info.socket_id);
	if (wq->alias == NULL)
		return -ENOMEM;
	wq->alias->key = key | RDV_KEY_ALIAS;
	rdv_wq_set_window(wq->alias, 0);
	wq->alias->context = wq->context;
	wq->alias->qp = wq->qp;
	return rdv_table_claim(wq->cq, wq->alias);
}

static int
claim_keys(struct rdv_wq *wq, const struct rdmadev_qp_geometry *geometry, uint8_t direction)
{
	const struct rdv_format *format = wq->cq->format;
	uint32_t key = rdv_key(geometry->qp_num, direction);
	int ret = rdv_check_range("a QP's number", geometry->qp_num, format->tombstones,
				  format->max_qp_num);

	if (ret == 0 && geometry->by_srq_number && (!format->srq_numbers || wq->link == NULL))
		ret = rdv_fail(EINVAL,
			       "by_srq_number needs an SRQ, no send_cq, and a format with XRC");
	if (ret != 0)
		return ret;
	if ((wq->cq->ring_flags & RDMADEV_RING_USER_INDEX) == 0) {
		wq->key = key | (geometry->by_srq_number ? RDV_KEY_SRQ_NUMBER : 0);
		return rdv_table_claim(wq->cq, wq);
	}
	wq->key = rdv_key(geometry->user_index, direction);
	ret = rdv_check_range("a QP's user_index", geometry->user_index, 0, RDMADEV_QP_NUM_MAX);
	if (ret == 0)
		ret = rdv_table_claim(wq->cq, wq);
	return ret != 0 || geometry->by_srq_number ? ret : claim_alias(wq, key);
}

static int
prepare_queue(struct rdv_wq *wq, const struct rdmadev_qp_geometry *geometry)
{
	bool send = wq == &wq->qp->sq;
	int ret;

	if (wq->cq == NULL)
		return 0;
	rdv_cq_tidy(wq->cq);
	ret = rdv_wq_init(wq, send ? &geometry->send : &geometry->recv);
	if (ret == 0)
		ret = claim_keys(wq, geometry, send ? 0 : RDV_KEY_RECV);
	wq->name.qp_num = geometry->qp_num;
	wq->name.number = wq->key >> 8;
	wq->name.send = send;
	wq->name.shared = wq->link != NULL;
	return ret;
}

static int
check_room(const struct rdmadev_cq *cq)
{
	uint32_t reserved = __atomic_load_n(&cq->reserved, __ATOMIC_RELAXED);
	uint32_t size = cq->next_slots != 0 ? RTE_MIN(cq->size, cq->next_slots - 1) : cq->size;

	if (reserved <= size)
		return 0;
	return rdv_fail(ENOSPC, "with this QP the CQ needs a size of %u, and has %u; resize it",
			reserved, size);
}

static int
reserve_room(struct rdv_wq *const *queues, unsigned int count)
{
	int ret = 0;

	for (unsigned int i = 0; i < count; i++)
		rdv_wq_reserve(queues[i]);
	for (unsigned int i = 0; ret == 0 && i < count; i++)
		ret = check_room(queues[i]->cq);
	for (unsigned int i = 0; ret != 0 && i < count; i++)
		rdv_wq_unreserve(queues[i]);
	return ret;
}

/* Takes a QP that its device has made to where its CQs know it. */
static int
bind_qp(struct rdmadev_qp *qp, const struct rdmadev_qp_geometry *geometry)
{
	struct rdv_wq *queues[2];
	unsigned int count = rdv_qp_queues(qp, queues);
	int ret = 0;

	qp->attr.qp_num = geometry->qp_num;
	qp->by_srq_number = geometry->by_srq_number;
	for (unsigned int i = 0; ret == 0 && i < count; i++)
		ret = prepare_queue(queues[i], geometry);
	if (qp->pd != NULL)
		rdv_wq_refuse(&qp->sq, ENOTCONN);
	if (ret == 0)
		ret = reserve_room(queues, count);
	if (ret != 0)
		return ret;
	qp->holds = RDV_HOLD_USER + count;
	for (unsigned int i = 0; i < count; i++) {
		queues[i]->cq->users++;
		queues[i]->bind_message.run = rdv_wq_on_bind;
		rdv_cq_send(queues[i]->cq, &queues[i]->bind_message);
	}
	return 0;
}

/* Finishes a QP that its device has made, or undoes everything. */
static int
finish_qp(struct rdmadev_qp *qp, const struct rdmadev_qp_geometry *geometry,
	  struct rdmadev_qp **out)
{
	struct rdv_wq *queues[2];
	int ret;

	for (unsigned int i = rdv_qp_queues(qp, queues); i-- != 0;)
		queues[i]->cq->references++;
	if (qp->pd != NULL)
		qp->pd->users++;
	if (qp->attr.srq != NULL)
		qp->attr.srq->users++;
	rdv_source_add(&qp->source, qp->dev, RDV_SOURCE_QP,
		       (struct rdmadev_event){.qp = qp, .context = qp->attr.context});
	ret = bind_qp(qp, geometry);
	if (ret != 0) {
		rdv_source_remove(&qp->source);
		rdv_qp_free(qp);
		return ret;
	}
	/* Only once it is bound: with an SRQ, a datagram can complete at once. */
	if (qp->pd != NULL && qp->attr.type == RDMADEV_QP_UD)
		ret = rdv_qp_start_datagram(qp);
	if (ret != 0)
		rdv_qp_destroy(qp);
	else
		*out = qp;
	return ret;
}

static int
create_qp(struct rdmadev_pd *pd, struct rdmadev_qp_attr attr, struct rdmadev_qp **out)
{
	struct rdmadev *dev = pd->dev;
	struct rdmadev_qp_geometry geometry = {0};
	struct rdmadev_qp *qp;
	uint32_t psn;
	int ret = rdv_device_check(dev);

	if (ret == 0)
		ret = check_binding(dev, pd, &attr);
	if (ret == 0)
		ret = check_sizes(dev, &attr);
	if (ret == 0 && pd->unreachable != 0 &&
	    (rdv_cq_scatters(attr.send_cq) || rdv_cq_scatters(attr.recv_cq)))
		ret = rdv_fail(ENOTSUP, "a QP with inline scatter cannot share a protection domain "
					"with memory that the CPU cannot reach");
	if (ret == 0 && getrandom(&psn, sizeof(psn), 0) != sizeof(psn))
		ret = rdv_fail(EIO, "the kernel gave no random number for the first PSN");
	if (ret != 0)
		return ret;
	qp = new_qp(dev, pd, &attr);
	if (qp == NULL)
		return -ENOMEM;
	qp->first_psn = psn & RDMADEV_PSN_MAX;
	ret = dev->ops->qp_create(qp, &geometry);
	if (ret != 0) {
		rdv_slab_free(qp);
		return ret;
	}
	return finish_qp(qp, &geometry, out);
}

int
rdmadev_qp_create(struct rdmadev_pd *pd, const struct rdmadev_qp_attr *attr, struct rdmadev_qp **qp)
{
	int ret;

	if (pd == NULL || attr == NULL || qp == NULL)
		return rdv_fail(EINVAL,
				"creating a QP needs a protection domain, attributes and a result");
	rdv_device_lock(pd->dev);
	ret = create_qp(pd, *attr, qp);
	rdv_device_unlock(pd->dev);
	return ret;
}

static int
attach_qp(struct rdmadev *dev, const struct rdmadev_qp_geometry *geometry,
	  struct rdmadev_qp_attr attr, struct rdmadev_qp **out)
{
	struct rdmadev_qp *qp;
	int ret;

	if (attr.send_depth == 0)
		attr.send_depth = geometry->send.slots;
	if (attr.recv_depth == 0)
		attr.recv_depth = geometry->recv.slots;
	ret = check_binding(dev, NULL, &attr);
	if (ret != 0)
		return ret;
	qp = new_qp(dev, NULL, &attr);
	if (qp == NULL)
		return -ENOMEM;
	qp->state = RDMADEV_QP_RTS;
	return finish_qp(qp, geometry, out);
}

int
rdmadev_qp_attach(const struct rdmadev_qp_geometry *geometry, const struct rdmadev_qp_attr *attr,
		  struct rdmadev_qp **qp)
{
	struct rdmadev *dev = rdv_attached_device();
	int ret;

	if (geometry == NULL || attr == NULL || qp == NULL)
		return rdv_fail(EINVAL,
				"attaching a QP needs its geometry, attributes and a result");
	rdv_device_lock(dev);
	ret = attach_qp(dev, geometry, *attr, qp);
	rdv_device_unlock(dev);
	return ret;
}

void
rdmadev_qp_info(struct rdmadev_qp *qp, struct rdmadev_qp_info *info)
{
	*info = (struct rdmadev_qp_info){qp->attr, rdv_qp_state(qp)};
	if (rdv_qp_has_retired(qp))
		info->state = RDMADEV_QP_RETIRED;
}

uint32_t
rdmadev_qp_num(const struct rdmadev_qp *qp)
{
	return qp->attr.qp_num;
}

static struct rdmadev_queue_stats
queue_stats(const struct rdv_wq *wq)
{
	return (struct rdmadev_queue_stats){
		.posted = rdv_counter_read(&wq->producer.posted),
		.errors = rdv_counter_read(&wq->errors),
		.outstanding = rdv_wq_outstanding(wq),
	};
}

void
rdmadev_qp_stats(const struct rdmadev_qp *qp, struct rdmadev_qp_stats *stats)
{
	*stats = (struct rdmadev_qp_stats){queue_stats(&qp->sq), queue_stats(&qp->rq)};
}

static uint32_t
room(struct rdv_wq *wq)
{
	return __atomic_load_n(&wq->producer.refusal, __ATOMIC_ACQUIRE) == 0 ? rdv_wq_refresh(wq)
									     : 0;
}

uint32_t
rdmadev_qp_send_room(struct rdmadev_qp *qp)
{
	return room(&qp->sq);
}

uint32_t
rdmadev_qp_recv_room(struct rdmadev_qp *qp)
{
	return room(&qp->rq);
}
