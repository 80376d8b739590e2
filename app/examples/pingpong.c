/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two queue pairs pass a counter to and fro. It needs no adapter, hugepages or root:
 *
 *     rdmadev-pingpong --no-huge --no-pci --no-shconf -- [DEVARGS]
 */
#include <err.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_errno.h>

#include <rdmadev.h>

#define MESSAGES 2000
#define TIMEOUT_US 10000000

static struct player {
	struct rdmadev_qp *qp;
	struct rdmadev_endpoint endpoint;
	uint32_t inbox, outbox;
} players[2];

static struct rdmadev_mr *mr;

static void
check(int rc)
{
	if (rc != 0)
		errx(1, "%s", rdmadev_last_error());
}

/* Sends a number from one player to the other, and returns what arrived. */
static uint32_t
pass(struct player *from, struct player *to, struct rdmadev_cq *cq, uint32_t number)
{
	struct rdmadev_recv_wr recv = {.sge = rdmadev_mr_sge(mr, &to->inbox, sizeof(number))};
	struct rdmadev_send_wr send = {
		.opcode = RDMADEV_WR_SEND,
		.flags = RDMADEV_SEND_SIGNALED,
		.sge = rdmadev_mr_sge(mr, &from->outbox, sizeof(number)),
	};
	struct rdmadev_wc wc[2];

	from->outbox = number;
	if (rdmadev_post_recv_burst(to->qp, &recv, 1) != 1 ||
	    rdmadev_post_send_burst(from->qp, &send, 1) != 1)
		errx(1, "cannot post: %s", rte_strerror(rte_errno));
	/* One completion for the receive and one for the send. */
	if (rdmadev_cq_poll_wait(cq, wc, 2, 2, TIMEOUT_US) != 2)
		errx(1, "no answer");
	for (int i = 0; i < 2; i++)
		if (wc[i].status != RDMADEV_WC_SUCCESS)
			errx(1, "%s", rdmadev_wc_status_name(wc[i].status));
	return to->inbox;
}

int
main(int argc, char **argv)
{
	struct rdmadev_qp_attr qp_attr = {.type = RDMADEV_QP_RC, .send_depth = 4, .recv_depth = 4};
	struct rdmadev_cq_attr cq_attr = {.size = 2 * rdmadev_qp_cq_room(&qp_attr)};
	int eal_args = rte_eal_init(argc, argv);
	uint32_t counter = 0;
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	struct rdmadev_cq *cq;

	if (eal_args < 0)
		errx(1,
		     "EAL did not start; without hugepages, pass --no-huge --no-pci --no-shconf");
	check(rdmadev_open(eal_args + 1 < argc ? argv[eal_args + 1] : "soft", &dev));
	check(rdmadev_pd_create(dev, &pd));
	check(rdmadev_mr_register(pd, players, sizeof(players), 0, &mr));
	check(rdmadev_cq_create(dev, &cq_attr, &cq));

	qp_attr.send_cq = qp_attr.recv_cq = cq;
	for (int i = 0; i < 2; i++) {
		check(rdmadev_qp_create(pd, &qp_attr, &players[i].qp));
		check(rdmadev_qp_endpoint(players[i].qp, &players[i].endpoint));
	}
	/* Between two machines, the endpoints would cross a socket here. */
	for (int i = 0; i < 2; i++)
		check(rdmadev_qp_connect(players[i].qp, &players[1 - i].endpoint));

	for (int i = 0; i < MESSAGES; i++)
		counter = pass(&players[i % 2], &players[1 - i % 2], cq, counter + 1);
	printf("counted to %u in %d messages, through %s CQEs\n", counter, MESSAGES,
	       rdmadev_info(dev)->cqe_format);

	for (int i = 0; i < 2; i++)
		check(rdmadev_qp_destroy(players[i].qp));
	check(rdmadev_cq_destroy(cq));
	check(rdmadev_mr_deregister(mr));
	check(rdmadev_pd_destroy(pd));
	check(rdmadev_close(dev));
	return rte_eal_cleanup();
}
