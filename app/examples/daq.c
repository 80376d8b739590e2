/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A data-acquisition receiver. An instrument puts numbered frames in a ring of slots, with UC
 * writes whose immediate is the number. Other traffic on the port stays the application's.
 *
 *     rdmadev-daq EAL_OPTIONS -- DEVARGS SENDER_IP
 */
#include <err.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_malloc.h>

#include <rdmadev.h>
#include <rdmadev_soft.h>

#define SLOTS 1024
#define SLOT_BYTES 8192
#define BURST 32

#define PORT 0
#define DESCRIPTORS 1024
#define MBUFS 4095
#define MBUF_CACHE 256

struct receiver {
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	struct rdmadev_mr *mr;
	struct rdmadev_cq *cq;
	struct rdmadev_qp *qp;
	uint8_t (*slots)[SLOT_BYTES];
	uint32_t next; /* The frame that is due; it wraps, as the immediate does. */
	uint64_t frames, lost, late, oversize, sum, ordinary;
};

static volatile sig_atomic_t stopping;

static void
stop(int signal_number __rte_unused)
{
	stopping = 1;
}

static void
check(int rc)
{
	if (rc != 0)
		errx(1, "%s", rdmadev_last_error());
}

/* As in any DPDK application. */
static void
start_port(void)
{
	struct rte_mempool *pool = rte_pktmbuf_pool_create(
		"daq", MBUFS, MBUF_CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE, (int)rte_socket_id());
	struct rte_eth_conf conf = {0};

	if (pool == NULL || rte_eth_dev_configure(PORT, 1, 1, &conf) != 0 ||
	    rte_eth_rx_queue_setup(PORT, 0, DESCRIPTORS, rte_socket_id(), NULL, pool) != 0 ||
	    rte_eth_tx_queue_setup(PORT, 0, DESCRIPTORS, rte_socket_id(), NULL) != 0 ||
	    rte_eth_dev_start(PORT) != 0)
		errx(1, "cannot start Ethernet port %d", PORT);
}

/* Each write with immediate uses up a receive, which needs no buffer. */
static void
post_receives(struct receiver *r, uint16_t n)
{
	static const struct rdmadev_recv_wr receives[BURST];

	if (rdmadev_post_recv_burst(r->qp, receives, n) != n)
		errx(1, "cannot post: %s", rte_strerror(rte_errno));
}

static void
open_receiver(struct receiver *r, const char *devargs, const char *sender_ip)
{
	struct rdmadev_qp_attr qp_attr = {
		.type = RDMADEV_QP_UC,
		.recv_depth = SLOTS,
		.access = RDMADEV_ACCESS_REMOTE_WRITE,
	};
	struct rdmadev_cq_attr cq_attr = {.size = rdmadev_qp_cq_room(&qp_attr)};
	struct rdmadev_endpoint local, sender;
	struct rdmadev_gid sender_gid;

	check(rdmadev_soft_gid_parse(sender_ip, &sender_gid));
	check(rdmadev_open(devargs, &r->dev));
	r->slots = rte_calloc_socket("slots", SLOTS, SLOT_BYTES, SLOT_BYTES,
				     rdmadev_info(r->dev)->socket_id);
	if (r->slots == NULL)
		errx(1, "no memory for %d slots of %d bytes", SLOTS, SLOT_BYTES);
	check(rdmadev_pd_create(r->dev, &r->pd));
	check(rdmadev_mr_register(r->pd, r->slots, SLOTS * sizeof(*r->slots), qp_attr.access,
				  &r->mr));
	check(rdmadev_cq_create(r->dev, &cq_attr, &r->cq));
	qp_attr.recv_cq = r->cq;
	check(rdmadev_qp_create(r->pd, &qp_attr, &r->qp));
	for (int i = 0; i < SLOTS; i += BURST)
		post_receives(r, BURST);

	/* A UC receiver never answers, and takes any first PSN. Only address and MTU matter. */
	check(rdmadev_qp_endpoint(r->qp, &local));
	sender = local;
	sender.gid = sender_gid;
	check(rdmadev_qp_connect(r->qp, &sender));
	printf("qp %u key %#x address %p slots %d slot_bytes %d mtu %u\n", local.qp_num,
	       rdmadev_mr_rkey(r->mr, r->slots), (void *)r->slots, SLOTS, SLOT_BYTES, local.mtu);
}

static void
close_receiver(struct receiver *r)
{
	check(rdmadev_qp_retire(r->qp, RDMADEV_RETIRE_DISCARD));
	check(rdmadev_qp_destroy(r->qp));
	check(rdmadev_cq_destroy(r->cq));
	check(rdmadev_mr_deregister(r->mr));
	check(rdmadev_pd_destroy(r->pd));
	check(rdmadev_close(r->dev));
	rte_free(r->slots);
}

/* Stands in for the experiment's own code. */
static void
analyse(struct receiver *r, const uint8_t *frame, uint32_t length)
{
	uint32_t sum = 0;

	for (uint32_t i = 0; i < length; i++)
		sum += frame[i];
	r->sum += sum;
}

static void
take_frame(struct receiver *r, uint32_t number, uint32_t length)
{
	int32_t ahead = (int32_t)(number - r->next);

	/* Further back than that, the instrument has started a new run. */
	if (ahead < 0 && ahead >= -SLOTS) {
		r->late++;
		return;
	}
	if (ahead > 0)
		r->lost += (uint32_t)ahead;
	r->next = number + 1;
	if (length > SLOT_BYTES) {
		r->oversize++;
		return;
	}
	r->frames++;
	analyse(r, r->slots[number % SLOTS], length);
}

/* A burst of packets gives at most a burst of completions, so one poll keeps up. */
static void
poll_frames(struct receiver *r)
{
	struct rdmadev_wc wc[BURST];
	uint16_t n = rdmadev_cq_poll_burst(r->cq, wc, BURST);

	for (uint16_t i = 0; i < n; i++) {
		if (wc[i].status != RDMADEV_WC_SUCCESS)
			errx(1, "a receive failed: %s", rdmadev_wc_status_name(wc[i].status));
		if (wc[i].opcode == RDMADEV_WC_RECV_WRITE_IMM)
			take_frame(r, wc[i].imm, wc[i].byte_len);
	}
	if (n != 0)
		post_receives(r, n);
}

static void
poll_port(struct receiver *r)
{
	struct rte_mbuf *packets[BURST];
	uint16_t n = rte_eth_rx_burst(PORT, 0, packets, BURST);

	/* The software adapter takes its own packets out. On any other device this does nothing. */
	n = rdmadev_soft_input(r->dev, 0, packets, n);
	r->ordinary += n;
	rte_pktmbuf_free_bulk(packets, n);
}

static void
report(const struct receiver *r)
{
	printf("frames %" PRIu64 " lost %" PRIu64 " late %" PRIu64 " oversize %" PRIu64
	       " sum %" PRIu64 " ordinary %" PRIu64 "\n",
	       r->frames, r->lost, r->late, r->oversize, r->sum, r->ordinary);
}

int
main(int argc, char **argv)
{
	int eal_args = rte_eal_init(argc, argv);
	struct receiver r = {0};
	uint64_t reported;
	bool has_port;

	if (eal_args < 0 || argc - eal_args != 3)
		errx(2, "usage: rdmadev-daq EAL_OPTIONS -- DEVARGS SENDER_IP");
	setvbuf(stdout, NULL, _IOLBF, 0);
	signal(SIGINT, stop);
	signal(SIGTERM, stop);
	has_port = rte_eth_dev_is_valid_port(PORT);
	if (has_port)
		start_port();
	open_receiver(&r, argv[eal_args + 1], argv[eal_args + 2]);

	for (reported = rte_get_timer_cycles(); !stopping;) {
		if (has_port)
			poll_port(&r);
		poll_frames(&r);
		if (rte_get_timer_cycles() - reported >= rte_get_timer_hz()) {
			report(&r);
			reported = rte_get_timer_cycles();
		}
	}
	report(&r);

	close_receiver(&r);
	if (has_port && (rte_eth_dev_stop(PORT) != 0 || rte_eth_dev_close(PORT) != 0))
		errx(1, "cannot close Ethernet port %d", PORT);
	return rte_eal_cleanup();
}
