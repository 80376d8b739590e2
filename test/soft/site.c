/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include <rte_cycles.h>
#include <rte_eth_ring.h>

#include "soft/site.h"

#define RING_FRAMES 2048
#define OWN_FRAMES 511
#define OWN_FRAME_BYTES 10240

struct cable cable;

void
site_open(struct site *site, const char *devargs, ...)
{
	char text[512];
	va_list values;

	va_start(values, devargs);
	vsnprintf(text, sizeof(text), devargs, values);
	va_end(values);
	*site = (struct site){.memory = aligned_alloc(RTE_CACHE_LINE_SIZE, SITE_BYTES)};
	assert_non_null(site->memory);
	memset(site->memory, 0, SITE_BYTES);
	assert_done(rdmadev_open(text, &site->dev));
	assert_done(rdmadev_pd_create(site->dev, &site->pd));
	assert_done(rdmadev_cq_create(site->dev, &(struct rdmadev_cq_attr){.size = 8 * SITE_DEPTH},
				      &site->cq));
	assert_done(rdmadev_mr_register(site->pd, site->memory, SITE_BYTES, SITE_ALL_ACCESS,
					&site->mr));
	site->lkey = rdmadev_mr_lkey(site->mr, site->memory);
	site->rkey = rdmadev_mr_rkey(site->mr, site->memory);
}

void
site_close(struct site *site)
{
	if (site->cq != NULL)
		rdmadev_cq_release(site->cq);
	site_drop_qp(site->qp);
	assert_done(rdmadev_cq_destroy(site->cq));
	assert_done(rdmadev_ah_destroy(site->ah));
	assert_done(rdmadev_mr_deregister(site->mr));
	assert_done(rdmadev_pd_destroy(site->pd));
	assert_done(rdmadev_close(site->dev));
	free(site->memory);
	*site = (struct site){0};
}

struct rdmadev_qp *
site_make_qp(struct site *site, struct rdmadev_qp_attr attr)
{
	struct rdmadev_qp *qp;

	if (attr.send_cq == NULL)
		attr.send_cq = attr.recv_cq = site->cq;
	if (attr.send_depth == 0)
		attr.send_depth = attr.recv_depth = SITE_DEPTH;
	if (attr.type == RDMADEV_QP_UD)
		attr.qkey = SITE_QKEY;
	else
		attr.access =
			attr.type == RDMADEV_QP_RC ? SITE_ALL_ACCESS : RDMADEV_ACCESS_REMOTE_WRITE;
	assert_done(rdmadev_qp_create(site->pd, &attr, &qp));
	return qp;
}

void
site_drop_qp(struct rdmadev_qp *qp)
{
	if (qp == NULL)
		return;
	assert_done(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD));
	assert_done(rdmadev_qp_destroy(qp));
}

void
site_connect(struct rdmadev_qp *a, struct rdmadev_qp *b,
	     void (*adjust)(struct rdmadev_qp_params *params))
{
	struct rdmadev_qp *qps[] = {a, b};

	for (unsigned int i = 0; i < RTE_DIM(qps); i++) {
		struct rdmadev_qp_params params;
		struct rdmadev_endpoint peer;

		assert_done(rdmadev_qp_endpoint(qps[1 - i], &peer));
		assert_done(rdmadev_qp_default_params(qps[i], &peer, &params));
		if (adjust != NULL)
			adjust(&params);
		assert_done(rdmadev_qp_modify(qps[i], RDMADEV_QP_RTS, &params));
	}
}

struct rdmadev_send_wr
site_request(const struct site *from, const struct site *to, uint8_t opcode, uint32_t length)
{
	struct rdmadev_send_wr wr = {
		.opcode = opcode,
		.flags = RDMADEV_SEND_SIGNALED,
		.sge = {(uintptr_t)from->memory, length, from->lkey},
		.remote_addr = (uintptr_t)to->memory,
		.rkey = to->rkey,
	};

	if (from->ah != NULL) {
		wr.ah = from->ah;
		wr.remote_qp_num = rdmadev_qp_num(to->qp);
		wr.remote_qkey = SITE_QKEY;
	}
	return wr;
}

void
site_post(struct site *site, struct rdmadev_send_wr wr)
{
	assert_int_equal(rdmadev_post_send_burst(site->qp, &wr, 1), 1);
}

void
site_post_recv(struct site *site, uint32_t offset, uint32_t length)
{
	struct rdmadev_recv_wr wr = {
		offset, {(uintptr_t)site->memory + offset, length, site->lkey}, NULL, 0};

	assert_int_equal(rdmadev_post_recv_burst(site->qp, &wr, 1), 1);
}

uint64_t
site_counter(const struct site *site, const char *name)
{
	uint64_t value = 0;

	assert_done(rdmadev_soft_counter(site->dev, name, &value));
	return value;
}

struct rdmadev_gid
site_gid(const char *text)
{
	struct rdmadev_gid gid;

	assert_done(rdmadev_soft_gid_parse(text, &gid));
	return gid;
}

void
site_fill(uint8_t *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		bytes[i] = (uint8_t)(i % 251);
}

uint64_t
site_deadline(void)
{
	return rte_get_timer_cycles() + SITE_PATIENCE_S * rte_get_timer_hz();
}

void
site_be_patient(uint64_t deadline)
{
	if (rte_get_timer_cycles() > deadline)
		fail_here("nothing happened for %d s", SITE_PATIENCE_S);
}

static struct rte_ring *
make_ring(const char *name, const char *direction)
{
	char full[RTE_RING_NAMESIZE];
	struct rte_ring *ring;

	snprintf(full, sizeof(full), "%s_%s", name, direction);
	ring = rte_ring_create(full, RING_FRAMES, SOCKET_ID_ANY, RING_F_SP_ENQ | RING_F_SC_DEQ);
	assert_non_null(ring);
	return ring;
}

void
plug_create(struct plug *plug, const char *name, struct rte_ring *rx, struct rte_ring *tx)
{
	int port;

	if (plug->rx != NULL)
		return;
	plug->rx = rx != NULL ? rx : make_ring(name, "rx");
	plug->tx = tx != NULL ? tx : make_ring(name, "tx");
	port = rte_eth_from_rings(name, &plug->rx, 1, &plug->tx, 1, 0);
	assert_true(port >= 0);
	plug->port = (uint16_t)port;
}

void
cable_open(const char *a_args, const char *b_args)
{
	plug_create(&cable.plugs[0], "a", NULL, NULL);
	plug_create(&cable.plugs[1], "b", NULL, NULL);
	if (cable.pool == NULL)
		cable.pool = rte_pktmbuf_pool_create("cable", OWN_FRAMES, 0, 0, OWN_FRAME_BYTES,
						     SOCKET_ID_ANY);
	assert_non_null(cable.pool);
	if (a_args != NULL)
		site_open(&cable.a, "soft,port=net_ring_a,%s", a_args);
	if (b_args != NULL)
		site_open(&cable.b, "soft,port=net_ring_b,%s", b_args);
}

static void
empty_ring(struct rte_ring *ring)
{
	void *frame;

	while (ring != NULL && rte_ring_dequeue(ring, &frame) == 0)
		rte_pktmbuf_free(frame);
}

int
cable_close(void **state __rte_unused)
{
	cable.filter = NULL;
	cable.watch = NULL;
	site_close(&cable.a);
	site_close(&cable.b);
	for (unsigned int i = 0; i < RTE_DIM(cable.plugs); i++) {
		empty_ring(cable.plugs[i].rx);
		empty_ring(cable.plugs[i].tx);
	}
	assert_int_equal(harness_live_allocations(), 0);
	assert_true(cable.pool == NULL || rte_mempool_full(cable.pool));
	return 0;
}

static void
make_ah(struct site *from, const struct site *to)
{
	struct rdmadev_port_info port;

	assert_done(rdmadev_port_info(to->dev, 0, &port));
	assert_done(
		rdmadev_ah_create(from->pd, &(struct rdmadev_address){.gid = port.gid}, &from->ah));
}

void
cable_join(enum rdmadev_qp_type type, void (*adjust)(struct rdmadev_qp_params *params))
{
	if (cable.a.qp == NULL) {
		cable.a.qp = site_make_qp(&cable.a, (struct rdmadev_qp_attr){.type = type});
		cable.b.qp = site_make_qp(&cable.b, (struct rdmadev_qp_attr){.type = type});
	}
	if (type == RDMADEV_QP_UD) {
		make_ah(&cable.a, &cable.b);
		make_ah(&cable.b, &cable.a);
	} else {
		site_connect(cable.a.qp, cable.b.qp, adjust);
	}
}

void
cable_connect(enum rdmadev_qp_type type, void (*adjust)(struct rdmadev_qp_params *params))
{
	cable_open(CABLE_A ",neighbours=192.0.2.2@02:00:00:00:00:02",
		   CABLE_B ",neighbours=192.0.2.1@02:00:00:00:00:01");
	cable_join(type, adjust);
}

bool
cable_parse(struct rte_mbuf *frame, struct rdv_soft_packet *packet)
{
	struct rdv_soft_span span;

	return rdv_soft_parse(rte_pktmbuf_mtod(frame, uint8_t *), frame->data_len, packet, &span) ==
	       RDV_SOFT_ROCE;
}

static unsigned int
carry(bool from_a)
{
	struct rte_ring *sent = cable.plugs[!from_a].tx;
	struct rdv_soft_packet packet;
	unsigned int count = 0;
	void *frame;

	for (; sent != NULL && rte_ring_dequeue(sent, &frame) == 0; count++) {
		if (cable.watch != NULL)
			cable.watch(from_a, frame);
		if (cable.filter != NULL && cable_parse(frame, &packet) &&
		    !cable.filter(from_a, frame, &packet))
			rte_pktmbuf_free(frame);
		else
			cable_inject(from_a ? &cable.b : &cable.a, frame);
	}
	return count;
}

unsigned int
cable_step(void)
{
	struct site *sites[] = {&cable.a, &cable.b};
	unsigned int count = 0;

	for (unsigned int i = 0; i < RTE_DIM(sites); i++) {
		if (sites[i]->dev != NULL)
			count += rdmadev_progress(sites[i]->dev, RDMADEV_ALL_ENGINES);
		count += carry(i == 0);
	}
	return count;
}

void
cable_settle(void)
{
	uint64_t deadline = site_deadline();

	while (cable_step() != 0)
		site_be_patient(deadline);
}

struct rdmadev_wc
cable_await(struct site *site)
{
	uint64_t deadline = site_deadline();
	struct rdmadev_wc wc;

	while (cable_step(), !rdmadev_cq_poll_one(site->cq, &wc))
		site_be_patient(deadline);
	return wc;
}

void
cable_expect(struct site *site, uint8_t status, uint8_t opcode, uint32_t length)
{
	struct rdmadev_wc wc = cable_await(site);

	assert_string_equal(rdmadev_wc_status_name(wc.status), rdmadev_wc_status_name(status));
	assert_int_equal(wc.opcode, opcode);
	assert_int_equal(wc.byte_len, length);
}

void
cable_expect_nothing(struct site *site)
{
	struct rdmadev_wc wc;

	cable_settle();
	assert_false(rdmadev_cq_poll_one(site->cq, &wc));
}

struct rte_mbuf *
cable_frame(const void *bytes, uint32_t length)
{
	struct rte_mbuf *frame = rte_pktmbuf_alloc(cable.pool);

	assert_non_null(frame);
	memcpy(rte_pktmbuf_append(frame, (uint16_t)length), bytes, length);
	return frame;
}

void
cable_inject(struct site *to, struct rte_mbuf *frame)
{
	if (to->dev == NULL || rte_ring_enqueue(cable.plugs[to == &cable.b].rx, frame) != 0)
		rte_pktmbuf_free(frame);
}

void
cable_reseal(struct rte_mbuf *frame, int extra)
{
	struct rte_ipv4_hdr *ip =
		rte_pktmbuf_mtod_offset(frame, struct rte_ipv4_hdr *, RTE_ETHER_HDR_LEN);
	struct rte_udp_hdr *udp = (struct rte_udp_hdr *)(ip + 1);
	struct rdv_soft_span span = {(uint8_t *)ip, frame->data_len + extra - RTE_ETHER_HDR_LEN,
				     false};

	frame->pkt_len = frame->data_len += extra;
	ip->total_length = rte_cpu_to_be_16((uint16_t)span.length);
	udp->dgram_len = rte_cpu_to_be_16((uint16_t)(span.length - sizeof(*ip)));
	rdv_soft_seal(&span, 1);
}
