/* SPDX-License-Identifier: BSD-3-Clause */
/* QP 1, through which the connection manager's datagrams come and go. */
#include <sys/eventfd.h>
#include <unistd.h>

#include "net/soft/cm.h"
#include "net/soft/link.h"

#define SENDS 256
#define RECEIVES 512
#define BURST 32
#define BURSTS_IN_A_RUN 8

struct incoming {
	union {
		struct rte_ipv6_hdr ipv6;
		struct {
			uint8_t zeros[RDMADEV_GRH_BYTES - sizeof(struct rte_ipv4_hdr)];
			struct rte_ipv4_hdr ipv4;
		};
	};
	struct cm_message message;
};

struct rdv_soft_mailbox {
	struct rdv_cm_manager *manager;
	struct rdv_soft_device *device;
	struct rdmadev_pd *pd;
	struct rdmadev_mr *mr;
	struct rdmadev_cq *send_cq, *recv_cq;
	struct rdmadev_qp *qp;
	uint32_t sent, completed; /* They wrap. */
	/* A software adapter's address handle is just the address, so these need no creating. */
	struct rdmadev_ah ways[SENDS];
	struct incoming incoming[RECEIVES];
};

static void
post_receive(struct rdv_soft_mailbox *mailbox, uint64_t i)
{
	struct rdmadev_recv_wr wr = {
		.wr_id = i,
		.sge = rdmadev_mr_sge(mailbox->mr, &mailbox->incoming[i], sizeof(struct incoming)),
	};

	rdmadev_post_recv_burst(mailbox->qp, &wr, 1);
}

static int
create_cq(struct rdmadev *dev, uint32_t size, struct rdmadev_cq **cq)
{
	return rdmadev_cq_create(
		dev, &(struct rdmadev_cq_attr){.size = size, .flags = RDMADEV_CQ_MANUAL_PROGRESS},
		cq);
}

static int
create_queues(struct rdv_soft_mailbox *mailbox)
{
	struct rdmadev *dev = mailbox->device->dev;
	struct rdmadev_qp_attr attr = {
		.type = RDMADEV_QP_UD,
		.send_depth = SENDS,
		.recv_depth = RECEIVES,
		.max_inline = sizeof(struct cm_message),
		.flags = RDMADEV_QP_SIGNAL_ALL,
		.qkey = CM_QKEY,
		.qp_num = ROCE_MANAGEMENT_QP,
	};
	int ret = rdmadev_pd_create(dev, &mailbox->pd);

	if (ret == 0)
		ret = rdmadev_mr_register(mailbox->pd, mailbox->incoming, sizeof(mailbox->incoming),
					  0, &mailbox->mr);
	if (ret == 0)
		ret = create_cq(dev, SENDS, &mailbox->send_cq);
	if (ret == 0)
		ret = create_cq(dev, RECEIVES, &mailbox->recv_cq);
	attr.send_cq = mailbox->send_cq;
	attr.recv_cq = mailbox->recv_cq;
	return ret != 0 ? ret : rdmadev_qp_create(mailbox->pd, &attr, &mailbox->qp);
}

int
rdv_soft_mailbox_open(struct rdv_cm_manager *manager, struct rdv_soft_mailbox **result)
{
	struct rdv_soft_device *device = manager->dev->priv;
	struct rdv_soft_mailbox *mailbox =
		rdv_alloc("the management QP", sizeof(*mailbox), 0, device->socket_id);
	int ret;

	if (mailbox == NULL)
		return -ENOMEM;
	mailbox->manager = manager;
	mailbox->device = device;
	manager->input_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	ret = manager->input_fd >= 0
		      ? create_queues(mailbox)
		      : rdv_fail(EMFILE, "no descriptor could be made for connections: %s",
				 strerror(errno));
	if (ret != 0) {
		rdv_soft_mailbox_close(mailbox);
		return ret;
	}
	for (unsigned int i = 0; i < RECEIVES; i++)
		post_receive(mailbox, i);
	*result = mailbox;
	return 0;
}

/* Takes the lock even if nothing changes: the pass that rang may not have finished its CQE. */
static void
set_bell(struct rdv_soft_mailbox *mailbox, const int *fd)
{
	struct rdv_soft_engine *engine = mailbox->device->engines[0];

	rdv_soft_lock(engine);
	engine->mail_bell = fd;
	rdv_soft_unlock(engine);
}

void
rdv_soft_ring_mail_bell(const struct rdv_soft_engine *engine)
{
	if (engine->mail_bell != NULL)
		eventfd_write(*engine->mail_bell, 1);
}

void
rdv_soft_mailbox_woken(struct rdv_soft_mailbox *mailbox)
{
	const int *fd = &mailbox->manager->input_fd;
	eventfd_t rings;

	if (eventfd_read(*fd, &rings) == 0 || mailbox->device->engines[0]->mail_bell == NULL)
		set_bell(mailbox, fd);
}

void
rdv_soft_mailbox_close(struct rdv_soft_mailbox *mailbox)
{
	struct rdv_soft_engine *engine = mailbox->device->engines[0];

	/* Last words go out even if another lcore was in the engine when they were posted. */
	rdv_soft_lock(engine);
	engine->mail_bell = NULL;
	rdv_soft_run_locked(engine);
	rdv_soft_unlock(engine);
	if (mailbox->qp != NULL)
		rdmadev_qp_retire(mailbox->qp, RDMADEV_RETIRE_DISCARD);
	rdmadev_qp_destroy(mailbox->qp);
	rdmadev_cq_destroy(mailbox->recv_cq);
	rdmadev_cq_destroy(mailbox->send_cq);
	rdmadev_mr_deregister(mailbox->mr);
	rdmadev_pd_destroy(mailbox->pd);
	if (mailbox->manager->input_fd >= 0)
		close(mailbox->manager->input_fd);
	rte_free(mailbox);
}

static void
reap_sends(struct rdv_soft_mailbox *mailbox)
{
	struct rdmadev_wc wc[BURST];
	uint16_t n = BURST;

	while (n == BURST && mailbox->completed != mailbox->sent) {
		n = rdmadev_cq_poll_burst(mailbox->send_cq, wc, BURST);
		mailbox->completed += n;
	}
}

void
rdv_soft_mailbox_send(struct rdv_soft_mailbox *mailbox, const struct rdmadev_address *to,
		      const struct cm_message *message)
{
	struct rdmadev_ah *way = &mailbox->ways[mailbox->sent % SENDS];
	struct rdmadev_send_wr wr = {
		.opcode = RDMADEV_WR_SEND,
		.flags = RDMADEV_SEND_INLINE,
		.sge = {.addr = (uintptr_t)message, .length = sizeof(*message)},
		.ah = way,
		.remote_qp_num = ROCE_MANAGEMENT_QP,
		.remote_qkey = CM_QKEY,
	};

	reap_sends(mailbox);
	if (mailbox->sent - mailbox->completed == SENDS)
		return;
	*way = (struct rdmadev_ah){.pd = mailbox->pd, .address = *to};
	way->address.hop_limit = RDV_DEFAULT_HOP_LIMIT;
	mailbox->sent += rdmadev_post_send_burst(mailbox->qp, &wr, 1);
	rdv_soft_progress(mailbox->device->dev, 0);
}

static void
deliver(struct rdv_soft_mailbox *mailbox, const struct rdmadev_wc *wc)
{
	const struct incoming *incoming = &mailbox->incoming[wc->wr_id];
	const uint8_t *ip = (const uint8_t *)&incoming->ipv6;
	struct rdv_soft_letter letter = {.message = &incoming->message};

	if (!rdv_soft_is_ipv6(ip))
		ip = (const uint8_t *)&incoming->ipv4;
	letter.from = rdv_soft_source_gid(ip);
	letter.to = rdv_soft_destination_gid(ip);
	if (wc->byte_len == sizeof(*incoming) && rdv_soft_reaches(mailbox->device, &letter.from))
		rdv_soft_cm_take(mailbox->manager->priv, &letter);
	else
		mailbox->manager->stats.bad_messages++;
}

bool
rdv_soft_mailbox_run(struct rdv_soft_mailbox *mailbox)
{
	struct rdmadev_wc wc[BURST];
	uint16_t n = 1;

	for (unsigned int bursts = 0; n != 0 && bursts < BURSTS_IN_A_RUN; bursts++) {
		rdv_soft_progress(mailbox->device->dev, 0);
		n = rdmadev_cq_poll_burst(mailbox->recv_cq, wc, BURST);
		for (uint16_t i = 0; i < n; i++) {
			if (wc[i].status != RDMADEV_WC_SUCCESS)
				continue;
			deliver(mailbox, &wc[i]);
			post_receive(mailbox, wc[i].wr_id);
		}
	}
	reap_sends(mailbox);
	return n != 0 || mailbox->sent != mailbox->completed;
}
