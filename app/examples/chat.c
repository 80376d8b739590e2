/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Two processes connect, and what is typed at either appears at the other, until one's input ends.
 * Without a peer it listens.
 *
 *     rdmadev-chat EAL_OPTIONS -- DEVARGS [PEER[:PORT]]
 */
#include <err.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>

#include <rdmadev.h>

#define PORT 7471
#define MESSAGE_BYTES 16384
/* The software adapter answers its peer only while it is polled. */
#define NAP_MS 1
/* Our last answer may be lost and asked for again. The listener, which may own the link, goes last.
 */
#define CALLER_LINGER_MS 100
#define LISTENER_LINGER_MS 500

static struct {
	char in[MESSAGE_BYTES], out[MESSAGE_BYTES];
} buffers;

static struct rdmadev_mr *mr;
static struct rdmadev_qp *qp;
static struct rdmadev_conn *conn;
static bool may_send, retired, failed;

static void
check(int rc)
{
	if (rc != 0)
		errx(1, "%s", rdmadev_last_error());
}

/* A QP that has failed refuses posts, and its completions say why. */
static void
check_post(uint16_t posted)
{
	if (posted == 0 && rte_errno != EPIPE)
		errx(1, "cannot post: %s", rte_strerror(rte_errno));
}

static void
post_receive(void)
{
	struct rdmadev_recv_wr wr = {.sge = rdmadev_mr_sge(mr, buffers.in, MESSAGE_BYTES)};

	check_post(rdmadev_post_recv_burst(qp, &wr, 1));
}

static void
send_input(void)
{
	struct rdmadev_send_wr wr = {.opcode = RDMADEV_WR_SEND, .flags = RDMADEV_SEND_SIGNALED};
	ssize_t length = read(STDIN_FILENO, buffers.out, MESSAGE_BYTES);

	if (length < 0)
		err(1, "cannot read the input");
	may_send = false;
	if (length == 0) {
		check(rdmadev_disconnect(conn));
		return;
	}
	wr.sge = rdmadev_mr_sge(mr, buffers.out, (uint32_t)length);
	check_post(rdmadev_post_send_burst(qp, &wr, 1));
}

static void
take_completion(const struct rdmadev_wc *wc)
{
	if (wc->opcode == RDMADEV_WC_QP_RETIRED) {
		retired = true;
	} else if (wc->status == RDMADEV_WC_SUCCESS && wc->opcode == RDMADEV_WC_RECV) {
		if (fwrite(buffers.in, 1, wc->byte_len, stdout) != wc->byte_len ||
		    fflush(stdout) != 0)
			err(1, "cannot write the output");
		post_receive();
	} else if (wc->status == RDMADEV_WC_SUCCESS) {
		may_send = true;
	} else {
		/* Only the receive that is always posted may be flushed with nothing lost. */
		if (wc->status != RDMADEV_WC_WR_FLUSH_ERR || wc->opcode != RDMADEV_WC_RECV) {
			warnx("a message was lost: %s", rdmadev_wc_status_name(wc->status));
			failed = true;
		}
		check(rdmadev_disconnect(conn));
	}
}

static void
take_event(const struct rdmadev_cm_event *event)
{
	struct rdmadev_conn_info info;
	char text[128];

	if (event->type == RDMADEV_CM_REQUEST) {
		if (conn == NULL && rdmadev_accept(event->conn, qp, NULL) == 0)
			conn = event->conn;
		else
			check(rdmadev_reject(event->conn, NULL, 0));
	} else if (event->type == RDMADEV_CM_ESTABLISHED) {
		rdmadev_conn_info(conn, &info);
		warnx("connected to %s", rdmadev_cm_addr_text(&info.peer, text));
		may_send = true;
	} else {
		warnx("%s", rdmadev_cm_event_text(event, text, sizeof(text)));
		failed |= event->type != RDMADEV_CM_DISCONNECTED;
		/* Messages may still be in the CQ. The QP's last entry comes after them. */
		check(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DRAIN));
	}
}

static void
chat(struct rdmadev_cm *cm, struct rdmadev_cq *cq)
{
	while (!retired) {
		struct pollfd input = {may_send ? STDIN_FILENO : -1, POLLIN, 0};
		struct rdmadev_cm_event event;
		struct rdmadev_wc wc;

		if (rdmadev_cm_poll(cm, &event, 1) == 1)
			take_event(&event);
		else if (rdmadev_cq_poll_one(cq, &wc))
			take_completion(&wc);
		else if (poll(&input, 1, NAP_MS) == 1)
			send_input();
	}
}

int
main(int argc, char **argv)
{
	struct rdmadev_qp_attr qp_attr = {.type = RDMADEV_QP_RC, .send_depth = 1, .recv_depth = 1};
	struct rdmadev_cq_attr cq_attr = {.size = rdmadev_qp_cq_room(&qp_attr)};
	struct rdmadev_listen_attr listen_attr = {.addr.port = PORT};
	struct rdmadev_listener *listener = NULL;
	int eal_args = rte_eal_init(argc, argv);
	struct rdmadev_cm_addr peer;
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	struct rdmadev_cq *cq;
	struct rdmadev_cm *cm;

	if (eal_args < 0)
		errx(1,
		     "EAL did not start; without hugepages, pass --no-huge --no-pci --no-shconf");
	argc -= eal_args;
	argv += eal_args;
	if (argc != 2 && argc != 3)
		errx(2, "usage: rdmadev-chat EAL_OPTIONS -- DEVARGS [PEER[:PORT]]");
	/* A virtio port raises it if its peer has gone. */
	signal(SIGPIPE, SIG_IGN);
	check(rdmadev_open(argv[1], &dev));
	check(rdmadev_pd_create(dev, &pd));
	check(rdmadev_mr_register(pd, &buffers, sizeof(buffers), 0, &mr));
	check(rdmadev_cq_create(dev, &cq_attr, &cq));
	qp_attr.send_cq = qp_attr.recv_cq = cq;
	check(rdmadev_qp_create(pd, &qp_attr, &qp));
	post_receive();

	check(rdmadev_cm_create(dev, &cm));
	if (argc == 3) {
		check(rdmadev_cm_addr_parse(argv[2], PORT, &peer));
		check(rdmadev_connect(cm, qp, &peer, NULL, &conn));
	} else {
		check(rdmadev_listen(cm, &listen_attr, &listener));
		warnx("listening on port %u", PORT);
	}
	chat(cm, cq);

	check(rdmadev_conn_destroy(conn));
	check(rdmadev_listener_destroy(listener));
	rdmadev_cm_wait(cm, &(struct rdmadev_cm_event){0},
			argc == 3 ? CALLER_LINGER_MS : LISTENER_LINGER_MS);
	check(rdmadev_cm_destroy(cm));
	check(rdmadev_qp_destroy(qp));
	check(rdmadev_cq_destroy(cq));
	check(rdmadev_mr_deregister(mr));
	check(rdmadev_pd_destroy(pd));
	check(rdmadev_close(dev));
	rte_eal_cleanup();
	return failed;
}
