/* SPDX-License-Identifier: BSD-3-Clause */
/* The "verbs" driver: giving each object the generic data path. */
#include "net/verbs/generic.h"

static void
set_live(struct rdv_generic *generic, uint32_t serial, bool live)
{
	uint64_t *word = &generic->live[serial / RDV_SERIALS_A_WORD];
	uint64_t bit = UINT64_C(1) << serial % RDV_SERIALS_A_WORD;

	if (live)
		__atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
	else
		__atomic_fetch_and(word, ~bit, __ATOMIC_RELAXED);
}

static int
prepare_device(struct rdmadev *dev)
{
	set_live(dev->priv, RDV_GENERIC_SRQ_SERIAL, true);
	/* Half, so that a free serial number is soon found and long unused. */
	dev->info.max_qps = RTE_MIN(dev->info.max_qps, RDV_GENERIC_SERIALS / 2);
	return 0;
}

static struct ibv_cq *
create_cq(struct rdmadev_cq *cq)
{
	return ibv_create_cq(rdv_verbs_of(cq->dev)->context, (int)rdv_verbs_cq_capacity(cq), cq,
			     NULL, 0);
}

static int
adopt_cq(struct rdmadev_cq *cq)
{
	const struct ibv_cq *handle = cq->priv;

	return rdv_cq_use_reader(cq, &rdv_generic_format, (uint32_t)handle->cqe);
}

static int
adopt_qp(struct rdmadev_qp *qp, struct rdmadev_qp_geometry *geometry)
{
	struct rdv_generic *generic = qp->dev->priv;
	struct rdv_generic_qp *own = qp->priv;
	bool datagram = qp->attr.type == RDMADEV_QP_UD;

	do
		generic->last_serial = (generic->last_serial + 1) % RDV_GENERIC_SERIALS;
	while (rdv_generic_is_live(generic, generic->last_serial));
	own->serial = generic->last_serial;
	own->ticket = (union rdv_ticket){.serial = own->serial, .connected = !datagram}.wr_id;
	set_live(generic, own->serial, true);
	geometry->send.slots = rte_align32pow2(qp->attr.send_depth);
	geometry->recv.slots = rte_align32pow2(qp->attr.recv_depth);
	qp->burst.post_send = datagram ? rdv_generic_post_datagram : rdv_generic_post_send;
	qp->burst.post_recv = rdv_generic_post_recv;
	return 0;
}

static int
adopt_srq(struct rdmadev_srq *srq, struct rdmadev_queue_geometry *geometry)
{
	geometry->slots = rte_align32pow2(srq->attr.depth + 1);
	srq->burst.post = rdv_generic_post_srq;
	return 0;
}

/* A reset would be surer, but some providers then take the QP's completions out of its CQs. */
static void
give_up_serial(struct rdmadev_qp *qp)
{
	struct rdv_generic_qp *own = qp->priv;
	uint32_t serial = __atomic_exchange_n(&own->serial, 0, __ATOMIC_RELAXED);

	if (serial != 0)
		set_live(qp->dev->priv, serial, false);
}

static struct rdv_verbs_path generic_path = {
	.driver.name = "verbs",
	.device_size = sizeof(struct rdv_generic),
	.qp_size = sizeof(struct rdv_generic_qp),
	.srq_size = sizeof(struct rdv_verbs_srq),
	.ah_size = sizeof(struct rdv_verbs_ah),
	.open = prepare_device,
	.create_cq = create_cq,
	.adopt_cq = adopt_cq,
	.adopt_qp = adopt_qp,
	.adopt_srq = adopt_srq,
	.mute_qp = give_up_serial,
	.forget_qp = give_up_serial,
};

RTE_INIT(register_verbs_driver)
{
	rdv_verbs_register(&generic_path);
}
