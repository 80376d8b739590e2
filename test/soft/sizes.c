/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter at its largest: very many QPs, and the longest messages. */
#include <sys/mman.h>
#include <unistd.h>

#include <rte_malloc.h>

#include "net/soft/qp.h"
#include "soft/site.h"

#define MANY_QPS 10000
#define PIECE (4u << 20)

static void
ten_thousand_qps_work_and_are_small(void **state __rte_unused)
{
	static struct rdmadev_qp *qps[MANY_QPS];
	const size_t most_lines = 64;
	struct rdmadev_qp_attr attr = {.send_depth = 4, .recv_depth = 4};
	struct rte_malloc_socket_stats before, after;
	struct site *site = &cable.a;
	struct rdv_soft_engine *engine;
	uint64_t *words;

	site_open(site, "soft");
	assert_done(rdmadev_cq_resize(
		site->cq,
		MANY_QPS * rdmadev_qp_cq_room(&(struct rdmadev_qp_attr){.send_cq = site->cq,
									.recv_cq = site->cq,
									.send_depth = 4,
									.recv_depth = 4})));
	cable_expect_nothing(site);
	words = (uint64_t *)site->memory;
	rte_malloc_get_socket_stats((int)rte_socket_id(), &before);
	for (unsigned int i = 0; i < MANY_QPS; i++) {
		qps[i] = site_make_qp(site, attr);
		if (i % 2 == 1)
			site_connect(qps[i - 1], qps[i], NULL);
	}
	rte_malloc_get_socket_stats((int)rte_socket_id(), &after);
	print_message("# %zu bytes a QP, with its queues\n",
		      (after.heap_allocsz_bytes - before.heap_allocsz_bytes) / MANY_QPS);
	assert_true(after.heap_allocsz_bytes - before.heap_allocsz_bytes <
		    MANY_QPS * most_lines * RTE_CACHE_LINE_SIZE);

	for (unsigned int i = 0; i < MANY_QPS; i++) {
		struct rdmadev_send_wr wr = site_request(site, site, RDMADEV_WR_WRITE, 8);

		words[i] = i + 1;
		wr.sge.addr += i * sizeof(*words);
		wr.remote_addr += (MANY_QPS + i) * sizeof(*words);
		assert_int_equal(rdmadev_post_send_burst(qps[i], &wr, 1), 1);
	}
	for (unsigned int i = 0; i < MANY_QPS; i++)
		cable_expect(site, RDMADEV_WC_SUCCESS, RDMADEV_WC_WRITE, 8);
	assert_memory_equal(words, words + MANY_QPS, MANY_QPS * sizeof(*words));

	/* Once idle they are on no list, so a poll does not even enter the engine. */
	cable_expect_nothing(site);
	engine = ((struct rdv_soft_device *)site->dev->priv)->engines[0];
	assert_int_equal(engine->attention, 0);
	assert_false(rdv_soft_bells_rung(&engine->send_bells));
	rdmadev_cq_release(site->cq);
	for (unsigned int i = 0; i < MANY_QPS; i++)
		site_drop_qp(qps[i]);
}

/* The longest message's addresses, which show the same PIECE bytes again and again. */
static uint8_t *
map_hall_of_mirrors(void)
{
	uint8_t *start =
		mmap(NULL, ROCE_MAX_MESSAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("piece", MFD_CLOEXEC);

	assert_true(start != MAP_FAILED);
	assert_int_equal(ftruncate(fd, PIECE), 0);
	for (size_t at = 0; at < ROCE_MAX_MESSAGE; at += PIECE) {
		/* But for the last, so that an offset that wraps is found out. */
		int flags = at + PIECE < ROCE_MAX_MESSAGE ? MAP_SHARED | MAP_POPULATE
							  : MAP_PRIVATE | MAP_ANONYMOUS;

		assert_true(mmap(start + at, PIECE, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd,
				 0) != MAP_FAILED);
	}
	close(fd);
	return start;
}

/* At the smallest MTU the read takes half of all PSNs. */
static void
messages_of_2_gib_arrive(void **state)
{
	static const struct {
		uint8_t request, completion;
		uint16_t mtu;
	} cases[] = {{RDMADEV_WR_SEND, RDMADEV_WC_SEND, 4096},
		     {RDMADEV_WR_WRITE, RDMADEV_WC_WRITE, 1024},
		     {RDMADEV_WR_READ, RDMADEV_WC_READ, 256}};
	const size_t last = ROCE_MAX_MESSAGE - PIECE;
	uint8_t *source = map_hall_of_mirrors(), *sink = map_hall_of_mirrors();
	struct site *site = &cable.a;

	site_fill(source, PIECE);
	site_fill(source + last + 1, PIECE - 1);
	for (unsigned int i = 0; i < RTE_DIM(cases); i++) {
		bool read = cases[i].request == RDMADEV_WR_READ;
		uint8_t *local = read ? sink : source, *remote = read ? source : sink;
		struct rdmadev_recv_wr receive = {0};
		struct rdmadev_mr *near, *far;
		struct rdmadev_qp *peer;

		memset(sink, 0, PIECE);
		memset(sink + last, 0, PIECE);
		site_open(site, "soft,mtu=%u", cases[i].mtu);
		assert_done(rdmadev_mr_register(site->pd, local, ROCE_MAX_MESSAGE, 0, &near));
		assert_done(rdmadev_mr_register(site->pd, remote, ROCE_MAX_MESSAGE, SITE_ALL_ACCESS,
						&far));
		site->qp = site_make_qp(site, (struct rdmadev_qp_attr){0});
		peer = site_make_qp(site, (struct rdmadev_qp_attr){0});
		site_connect(site->qp, peer, NULL);
		receive.sge = rdmadev_mr_sge(far, remote, ROCE_MAX_MESSAGE);
		assert_int_equal(rdmadev_post_recv_burst(peer, &receive, 1), 1);
		site_post(site, (struct rdmadev_send_wr){
					.opcode = cases[i].request,
					.flags = RDMADEV_SEND_SIGNALED,
					.sge = rdmadev_mr_sge(near, local, ROCE_MAX_MESSAGE),
					.remote_addr = (uintptr_t)remote,
					.rkey = rdmadev_mr_rkey(far, remote),
				});
		if (cases[i].request == RDMADEV_WR_SEND)
			cable_expect(site, RDMADEV_WC_SUCCESS, RDMADEV_WC_RECV, ROCE_MAX_MESSAGE);
		cable_expect(site, RDMADEV_WC_SUCCESS, cases[i].completion, ROCE_MAX_MESSAGE);
		assert_int_equal(memcmp(sink, source, PIECE), 0);
		assert_int_equal(memcmp(sink + last, source + last, PIECE), 0);
		rdmadev_cq_release(site->cq);
		site_drop_qp(peer);
		assert_done(rdmadev_mr_deregister(near));
		assert_done(rdmadev_mr_deregister(far));
		cable_close(state);
	}
	munmap(source, ROCE_MAX_MESSAGE);
	munmap(sink, ROCE_MAX_MESSAGE);
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cable_test(ten_thousand_qps_work_and_are_small),
		cable_test(messages_of_2_gib_arrive),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
