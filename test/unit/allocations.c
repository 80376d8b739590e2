/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Every control call, with each allocation failing in turn: the library's, and those that DPDK
 * makes for it. A test is one life, from opening to closing, lived once for each allocation in it.
 * The call that meets the failure must say so and then succeed when repeated, the objects must
 * work, and in the end nothing may remain.
 */
#include <dlfcn.h>
#include <search.h>
#include <stdalign.h>
#include <stdlib.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_eth_ring.h>
#include <rte_malloc.h>
#include <rte_mbuf.h>
#include <rte_memzone.h>

#include <rdmadev_soft.h>

#include "common/refusal.h"
#include "rig/adapter.h"

#define DEPTH 8
#define MANY_QPS 20 /* Enough for a CQ's table to grow. */
#define PATIENCE_MS 20000

#define NEXT(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

static bool
refuses(void)
{
	if (!harness_refuses_allocation())
		return false;
	rte_errno = ENOMEM;
	return true;
}

/* DPDK's rings, mempools and ports allocate through these three. */
void *
rte_zmalloc(const char *type, size_t size, unsigned int align)
{
	return refuses() ? NULL : NEXT(rte_zmalloc)(type, size, align);
}

const struct rte_memzone *
rte_memzone_reserve(const char *name, size_t length, int socket, unsigned int flags)
{
	return refuses() ? NULL : NEXT(rte_memzone_reserve)(name, length, socket, flags);
}

const struct rte_memzone *
rte_memzone_reserve_aligned(const char *name, size_t length, int socket, unsigned int flags,
			    unsigned int align)
{
	return refuses() ? NULL
			 : NEXT(rte_memzone_reserve_aligned)(name, length, socket, flags, align);
}

/* The library's one use of libc's heap that grows with its objects. */
void *
tsearch(const void *key, void **rootp, int (*compar)(const void *, const void *))
{
	return refuses() ? NULL : NEXT(tsearch)(key, rootp, compar);
}

static struct rte_mempool *pool;
static bool failure_is_past;
static long refusals;

/* A call may also get by without the memory: DPDK asks for less, and a handshake is repeated. */
static bool
must_repeat(int ret, const char *call, int line)
{
	bool met_failure = !failure_is_past && harness_allocation_failed();

	failure_is_past |= met_failure;
	if (ret >= 0)
		return false;
	check_outcome(ret, met_failure ? -ENOMEM : 0, call, __FILE__, line);
	if (strstr(rdmadev_last_error(), "hugepages") == NULL)
		check_message(__FILE__, line, "no memory");
	refusals++;
	return true;
}

#define persist(call)                                                                              \
	while (must_repeat((call), #call, __LINE__)) {                                             \
	}

struct site {
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	struct rdmadev_mr *mr;
	struct rdmadev_srq *srq;
	struct rdmadev_cq *cq;
	struct rdmadev_mbuf_receiver *receiver;
};

static void
open_site(struct site *site, const char *devargs)
{
	struct rdmadev_cq_attr cq = {.size = 64, .max_size = 1000, .inject_depth = 4};
	struct rdmadev_srq_attr srq = {.depth = DEPTH, .hand_back = rdmadev_mbuf_hand_back};
	struct rdmadev_mbuf_receiver_attr receiver = {.pool = pool};

	persist(rdmadev_open(devargs, &site->dev));
	persist(rdmadev_pd_create(site->dev, &site->pd));
	persist(rdmadev_mr_register_mempool(site->pd, pool, 0, &site->mr));
	persist(rdmadev_cq_create(site->dev, &cq, &site->cq));
	persist(rdmadev_cq_resize(site->cq, cq.max_size));
	persist(rdmadev_srq_create(site->pd, &srq, &site->srq));
	persist(rdmadev_srq_set_limit(site->srq, 1));
	receiver.srq = site->srq;
	receiver.region = site->mr;
	persist(rdmadev_mbuf_receiver_create(&receiver, &site->receiver));
	assert_int_equal(rdmadev_mbuf_refill(site->receiver), DEPTH);
}

/* No call that destroys may need memory, so none is repeated. */
static void
close_site(const struct site *site)
{
	rdmadev_mbuf_receiver_destroy(site->receiver);
	assert_done(rdmadev_cq_destroy(site->cq));
	assert_done(rdmadev_srq_destroy(site->srq));
	assert_done(rdmadev_mr_deregister(site->mr));
	assert_done(rdmadev_pd_destroy(site->pd));
	assert_done(rdmadev_close(site->dev));
}

static struct rdmadev_qp *
make_qp(const struct site *site, enum rdmadev_qp_type type, bool shares)
{
	struct rdmadev_qp_attr attr = {
		.type = type,
		.send_cq = site->cq,
		.recv_cq = site->cq,
		.srq = shares ? site->srq : NULL,
		.send_depth = DEPTH,
		.recv_depth = DEPTH,
		.flags = RDMADEV_QP_HAND_BACK_UNSIGNALED,
		.hand_back = rdmadev_mbuf_hand_back,
	};
	struct rdmadev_qp *qp;

	persist(rdmadev_qp_create(site->pd, &attr, &qp));
	return qp;
}

static void
discard(struct rdmadev_qp *qp)
{
	assert_done(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD));
	assert_done(rdmadev_qp_destroy(qp));
}

/* The QP's peer must take from the SRQ. */
static void
send_an_mbuf(const struct site *site, struct rdmadev_qp *qp)
{
	struct rte_mbuf *message = rte_pktmbuf_alloc(pool), *received[2];
	struct rdmadev_mbuf_sender *sender;
	struct rdmadev_wc wc[2];

	persist(rdmadev_mbuf_sender_create(qp, &site->mr, 1, &sender));
	memcpy(rte_pktmbuf_append(message, 5), "hello", 5);
	assert_int_equal(rdmadev_mbuf_send_burst(sender, &message, NULL, 1), 1);
	assert_int_equal(rdmadev_cq_poll_wait(site->cq, wc, 2, 2, PATIENCE_MS * 1000), 2);
	assert_int_equal(rdmadev_mbuf_complete(wc, 2, received), 1);
	assert_memory_equal(rte_pktmbuf_mtod(received[0], void *), "hello", 5);
	rte_pktmbuf_free(received[0]);
	rdmadev_mbuf_sender_destroy(sender);
}

static void
use_memory_and_addresses(const struct site *site)
{
	static alignas(4096) uint8_t bytes[64];
	struct rdmadev_gid_entry gid;
	struct rdmadev_port_info port;
	struct rdmadev_mr *mr;
	struct rdmadev_ah *ah;
	uint16_t pkey;

	persist(rdmadev_mr_register(site->pd, bytes, sizeof(bytes), 0, &mr));
	assert_done(rdmadev_mr_deregister(mr));
	if ((rdmadev_info(site->dev)->capabilities & RDMADEV_CAP_IOVA) != 0) {
		persist(rdmadev_mr_register_iova(site->pd, bytes, sizeof(bytes), 8192, 0, &mr));
		assert_done(rdmadev_mr_deregister(mr));
	}
	persist(rdmadev_port_refresh(site->dev, 1));
	persist(rdmadev_port_info(site->dev, 1, &port));
	persist(rdmadev_port_gid(site->dev, 1, port.gid_index, &gid));
	persist(rdmadev_port_pkey(site->dev, 1, 0, &pkey));
	persist(rdmadev_port_xstats(site->dev, 1, NULL, 0));
	persist(rdmadev_ah_create(site->pd, &(struct rdmadev_address){gid.gid, .lid = port.lid},
				  &ah));
	assert_done(rdmadev_ah_destroy(ah));
}

static void
queues_on(const char *devargs)
{
	struct rdmadev_qp *qps[MANY_QPS];
	struct rdmadev_endpoint self;
	struct site site;

	open_site(&site, devargs);
	use_memory_and_addresses(&site);
	for (int i = 0; i < MANY_QPS; i++)
		qps[i] = make_qp(&site, i % 3, i % 2 == 0);
	persist(rdmadev_qp_endpoint(qps[0], &self));
	persist(rdmadev_qp_connect(qps[0], &self));
	send_an_mbuf(&site, qps[0]);
	for (int i = 0; i < MANY_QPS; i++)
		discard(qps[i]);
	close_site(&site);
}

static void
connections_on(const char *devargs)
{
	struct rdmadev_listen_attr attr = {.addr.port = 4420};
	struct rdmadev_conn *active, *passive = NULL;
	struct rdmadev_qp *client, *server;
	struct rdmadev_listener *listener;
	struct rdmadev_cm_event event;
	struct rdmadev_cm *cm;
	struct site site;

	open_site(&site, devargs);
	client = make_qp(&site, RDMADEV_QP_RC, false);
	server = make_qp(&site, RDMADEV_QP_RC, true);
	persist(rdmadev_cm_create(site.dev, &cm));
	persist(rdmadev_cm_fd(cm));
	persist(rdmadev_listen(cm, &attr, &listener));
	persist(rdmadev_connect(cm, client, &attr.addr, NULL, &active));
	for (int established = 0; established < 2;) {
		persist(rdmadev_cm_wait(cm, &event, PATIENCE_MS));
		if (event.type == RDMADEV_CM_REQUEST) {
			passive = event.conn;
			persist(rdmadev_accept(passive, server, NULL));
		} else {
			assert_int_equal(event.type, RDMADEV_CM_ESTABLISHED);
			established++;
		}
	}
	send_an_mbuf(&site, client);
	assert_done(rdmadev_disconnect(active));
	assert_done(rdmadev_conn_destroy(active));
	assert_done(rdmadev_conn_destroy(passive));
	assert_done(rdmadev_listener_destroy(listener));
	assert_done(rdmadev_cm_destroy(cm));
	discard(client);
	discard(server);
	close_site(&site);
}

static void
pollers_on(const char *devargs)
{
	struct rdmadev_handler handler = {0};
	struct rdmadev_poller *poller;
	struct site site;
	uint32_t service;

	open_site(&site, devargs);
	persist(rdmadev_poller_create(NULL, &poller));
	persist(rdmadev_wc_ring_create("workers", 16, SOCKET_ID_ANY, &handler.ring));
	persist(rdmadev_poller_add(poller, site.cq, &handler));
	assert_int_equal(rdmadev_cq_inject(site.cq, &(struct rdmadev_wc){0}, 1), 1);
	rdmadev_poller_run_once(poller);
	assert_int_equal(rte_ring_count(handler.ring), 1);
	persist(rdmadev_poller_service_register(poller, "poller", &service));
	assert_done(rdmadev_poller_service_unregister(poller));
	assert_done(rdmadev_poller_remove(site.cq));
	assert_done(rdmadev_poller_destroy(poller));
	rte_ring_free(handler.ring);
	close_site(&site);
}

static void
a_capture_on(const char *devargs)
{
	char directory[] = "/tmp/rdmadev-XXXXXX", path[64];
	struct rdmadev *dev;

	assert_non_null(mkdtemp(directory));
	snprintf(path, sizeof(path), "%s/frames", directory);
	persist(rdmadev_open(devargs, &dev));
	persist(rdmadev_soft_capture_start(dev, path, 0));
	assert_done(rdmadev_soft_capture_stop(dev, NULL));
	assert_done(rdmadev_close(dev));
	assert_int_equal(unlink(path) | rmdir(directory), 0);
}

static void
count_arrival(void *count, const struct rdmadev_adapter *adapter __rte_unused)
{
	++*(int *)count;
}

static void
count_departure(void *count, const struct rdmadev_adapter *adapter __rte_unused)
{
	--*(int *)count;
}

static void
removing(const char *adapter)
{
	int known = 0, all = rdmadev_list(NULL, 0);
	struct rdmadev_client_attr attr = {
		.context = &known, .arrived = count_arrival, .leaving = count_departure};
	struct rdmadev_client *client;

	persist(rdmadev_client_attach(&attr, &client));
	assert_int_equal(known, all);
	persist(rdmadev_remove(adapter));
	assert_int_equal(known, all - 1);
	persist(rdmadev_restore(adapter));
	persist(rdmadev_rescan());
	assert_int_equal(known, all);
	assert_done(rdmadev_client_detach(client));
}

static void
attaching(const char *format)
{
	static alignas(64) uint8_t small[16][64], large[64][64];
	static uint64_t doorbell;
	struct rdmadev_ring ring = {.format = format,
				    .flags = RDMADEV_RING_USER_INDEX,
				    .slots = RTE_DIM(small),
				    .base = small,
				    .doorbell = &doorbell};
	struct rdmadev_qp_geometry geometry = {.qp_num = 5, .send.slots = 4, .recv.slots = 4};
	struct rdmadev_qp_attr attr = {0};
	struct rdmadev_qp *qp;

	persist(rdmadev_ring_format(&ring));
	persist(rdmadev_cq_attach(&ring, NULL, &attr.send_cq));
	persist(rdmadev_srq_attach(&geometry.recv, NULL, &attr.srq));
	attr.recv_cq = attr.send_cq;
	persist(rdmadev_qp_attach(&geometry, &attr, &qp));
	ring.slots = RTE_DIM(large);
	ring.base = large;
	persist(rdmadev_ring_format(&ring));
	persist(rdmadev_cq_resize_begin(attr.send_cq, ring.slots));
	persist(rdmadev_cq_resize_end(attr.send_cq, &ring));
	discard(qp);
	assert_done(rdmadev_cq_destroy(attr.send_cq));
	assert_done(rdmadev_srq_destroy(attr.srq));
}

struct life {
	const char *name;
	void (*live)(const char *argument);
	const char *argument;
};

struct holdings {
	long allocations, blocks, descriptors;
};

static struct holdings
holdings(void)
{
	struct rte_malloc_socket_stats heap;

	assert_int_equal(rte_malloc_get_socket_stats(0, &heap), 0);
	return (struct holdings){harness_live_allocations(), heap.alloc_count,
				 harness_open_descriptors()};
}

static void
live_with_each_failure(void **state)
{
	const struct life *life = *state;
	struct holdings before, after;
	long nth = 0;

	/* A port keeps the queues that it is first given. */
	harness_fail_allocation(0);
	life->live(life->argument);
	before = holdings();
	refusals = 0;
	do {
		harness_fail_allocation(++nth);
		failure_is_past = false;
		life->live(life->argument);
		after = holdings();
		if (memcmp(&after, &before, sizeof(after)) != 0 || !rte_mempool_full(pool))
			fail_here(
				"failing allocation %ld left %ld allocations, %ld of EAL's blocks, "
				"%ld descriptors and %u mbufs",
				nth, after.allocations - before.allocations,
				after.blocks - before.blocks,
				after.descriptors - before.descriptors,
				rte_mempool_in_use_count(pool));
	} while (harness_allocation_failed());
	harness_fail_allocation(0);
	printf("# %ld allocations, %ld refusals\n", nth - 1, refusals);
	assert_true(refusals != 0);
}

/* clang-format off */
#define LIFE(live, argument) {#live " " argument, live, argument}
/* clang-format on */

int
main(void)
{
	static struct life lives[] = {
		LIFE(queues_on, "soft,max_qps=64,cqe_version=1,fragment=256,engines=2"),
		LIFE(queues_on, "soft,max_qps=64,cqe=tavor"),
		LIFE(queues_on, "soft,max_qps=64,cqe=ocrdma"),
		LIFE(queues_on, "mlx5_v1"),
		LIFE(queues_on, "mlx4_64"),
		LIFE(queues_on, "verbs,name=mlx5_v1"),
		LIFE(connections_on, "soft,max_qps=64,port=net_ring_loop,ip=192.0.2.1"),
		LIFE(pollers_on, "soft,max_qps=64"),
		LIFE(a_capture_on, "soft,max_qps=64"),
		LIFE(removing, "mlx4_64"),
		LIFE(attaching, "mlx5"),
	};
	struct CMUnitTest tests[RTE_DIM(lives)];
	int failures;

	harness_init(1);
	rte_log_set_global_level(RTE_LOG_CRIT);
	pool = rte_pktmbuf_pool_create("messages", 63, 0, 0, 512, SOCKET_ID_ANY);
	if (pool == NULL || rte_eth_from_ring(rte_ring_create("loop", 64, 0, 0)) < 0)
		return 1;
	for (size_t i = 0; i < RTE_DIM(lives); i++)
		tests[i] = (struct CMUnitTest){lives[i].name, live_with_each_failure,
					       .initial_state = &lives[i]};
	rig_start();
	failures = cmocka_run_group_tests(tests, NULL, NULL);
	rig_stop();
	return failures != 0;
}
