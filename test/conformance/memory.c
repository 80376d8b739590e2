/* SPDX-License-Identifier: BSD-3-Clause */
/* Registered memory is closed until it is opened, and only as far as it is opened. */
#include <rte_mempool.h>

#include "bed.h"

#define REGION 256u

/* Tries an operation on a new connection, and returns its status. A refusal changes no byte. */
static uint8_t
try_remote(uint32_t qp_access, uint8_t opcode, uint64_t addr, uint32_t length, uint32_t rkey)
{
	struct rdmadev_qp_attr attr = qp_attr(RDMADEV_QP_RC, NULL);
	uint8_t *local = opcode == RDMADEV_WR_WRITE ? random_buffer(length) : buffer(length);
	struct rdmadev_send_wr wr = rdma_wr(opcode, local, local, length);
	uint8_t status;

	attr.access = qp_access;
	wr.remote_addr = addr;
	wr.rkey = rkey;
	if (opcode == RDMADEV_WR_FETCH_ADD)
		wr.compare_add = 1;
	status = await(post_send(make_pair_to(attr).a, wr)).status;
	if (status != RDMADEV_WC_SUCCESS && opcode != RDMADEV_WR_WRITE)
		assert_true(untouched(local, length));
	return status;
}

static const struct right {
	uint32_t access;
	uint8_t opcode;
} rights[] = {
	{RDMADEV_ACCESS_REMOTE_WRITE, RDMADEV_WR_WRITE},
	{RDMADEV_ACCESS_REMOTE_READ, RDMADEV_WR_READ},
	{RDMADEV_ACCESS_REMOTE_ATOMIC, RDMADEV_WR_FETCH_ADD},
};

static size_t
right_count(void)
{
	return RTE_DIM(rights) - (capable(RDMADEV_CAP_ATOMICS) ? 0 : 1);
}

static void
a_region_allows_only_what_was_asked_for(void)
{
	for (size_t i = 0; i < right_count(); i++) {
		const uint32_t granted[] = {0, bed.remote_access & ~rights[i].access,
					    rights[i].access};

		for (size_t j = 0; j < RTE_DIM(granted); j++) {
			uint64_t *word = (uint64_t *)random_buffer(8), before = *word;
			uint32_t rkey = rdmadev_mr_rkey(make_mr(bed.pd, word, 8, granted[j]), word);
			bool allowed = granted[j] == rights[i].access;

			assert_int_equal(try_remote(bed.remote_access, rights[i].opcode,
						    (uintptr_t)word, 8, rkey),
					 allowed ? RDMADEV_WC_SUCCESS : RDMADEV_WC_REM_ACCESS_ERR);
			assert_int_equal(*word != before,
					 allowed && rights[i].opcode != RDMADEV_WR_READ);
		}
	}
}

static void
a_qp_allows_its_peer_nothing_by_default(void)
{
	const LargestIntegralType refusals[] = {RDMADEV_WC_REM_ACCESS_ERR,
						RDMADEV_WC_REM_INV_REQ_ERR};
	uint8_t *bytes = random_buffer(8);
	uint64_t before = *(uint64_t *)bytes;

	for (size_t i = 0; i < right_count(); i++)
		assert_in_set(try_remote(0, rights[i].opcode, (uintptr_t)bytes, 8,
					 rdmadev_mr_rkey(bed.mr, bytes)),
			      refusals, RTE_DIM(refusals));
	assert_memory_equal(bytes, &before, sizeof(before));
}

static uint8_t
try_write(const void *addr, uint32_t length, uint32_t rkey)
{
	return try_remote(bed.remote_access, RDMADEV_WR_WRITE, (uintptr_t)addr, length, rkey);
}

static void
a_peer_cannot_reach_past_a_region(void)
{
	uint8_t *around = buffer(REGION + 2), *start = around + 1;
	uint32_t rkey = rdmadev_mr_rkey(make_mr(bed.pd, start, REGION, bed.remote_access), start);

	assert_int_equal(try_write(start - 1, 2, rkey), RDMADEV_WC_REM_ACCESS_ERR);
	assert_int_equal(try_write(start + 1, REGION, rkey), RDMADEV_WC_REM_ACCESS_ERR);
	assert_int_equal(try_write(start + REGION, 1, rkey), RDMADEV_WC_REM_ACCESS_ERR);
	/* Linux's Soft-RoCE once let this sum wrap, so it is tried on our own engine only. */
	if (bed.info->engines != 0)
		assert_int_equal(
			try_remote(bed.remote_access, RDMADEV_WR_WRITE, UINT64_MAX - 3, 8, rkey),
			RDMADEV_WC_REM_ACCESS_ERR);
	assert_true(untouched(around, REGION + 2));
	assert_int_equal(try_write(start, REGION, rkey), RDMADEV_WC_SUCCESS);
}

static void
keys_of_another_domain_or_a_dead_region_are_refused(void)
{
	uint8_t *bytes = buffer(8);
	struct rdmadev_mr *mr = make_mr(make_pd(), bytes, 8, bed.remote_access);
	uint32_t dead;

	assert_int_equal(try_write(bytes, 8, rdmadev_mr_rkey(mr, bytes)),
			 RDMADEV_WC_REM_ACCESS_ERR);
	assert_done(rdmadev_mr_register(bed.pd, bytes, 8, bed.remote_access, &mr));
	dead = rdmadev_mr_rkey(mr, bytes);
	assert_done(rdmadev_mr_deregister(mr));
	assert_int_equal(try_write(bytes, 8, dead), RDMADEV_WC_REM_ACCESS_ERR);
	assert_true(untouched(bytes, 8));
}

static void
local_keys_are_checked_too(void)
{
	uint8_t *bytes = buffer(REGION + 1);
	struct rdmadev_mr *mr = make_mr(bed.pd, bytes, REGION, RDMADEV_ACCESS_READ_ONLY);
	struct rdmadev_send_wr write = rdma_wr(RDMADEV_WR_WRITE, bytes, buffer(REGION + 1), 0);
	struct rdmadev_send_wr read = rdma_wr(RDMADEV_WR_READ, bytes, random_buffer(REGION), 0);
	struct rdmadev_recv_wr recv = {.sge = rdmadev_mr_sge(mr, bytes, REGION)};
	struct pair pair = make_pair(RDMADEV_QP_RC);

	write.sge = read.sge = recv.sge;
	expect_success(post_send(pair.a, write));
	write.sge.length++;
	expect(post_send(pair.a, write), RDMADEV_WC_LOC_PROT_ERR);
	expect(post_send(make_pair(RDMADEV_QP_RC).a, read), RDMADEV_WC_LOC_PROT_ERR);

	pair = make_pair(RDMADEV_QP_RC);
	assert_int_equal(post_recvs(pair.b, &recv, 1), 1);
	expect(post_send(pair.a, send_wr(random_buffer(REGION), REGION)), RDMADEV_WC_REM_OP_ERR);
	assert_int_not_equal(await(recv.wr_id).status, RDMADEV_WC_SUCCESS);
	assert_true(untouched(bytes, REGION));
}

static void
a_region_has_keys_for_its_own_bytes_only(void)
{
	uint8_t *start = buffer(REGION + 2) + 1;
	struct rdmadev_mr *mr = make_mr(bed.pd, start, REGION, 0);
	struct rdmadev_sge sge = rdmadev_mr_sge(mr, start + 7, 9);

	assert_int_equal(sge.addr, (uintptr_t)start + 7);
	assert_int_equal(sge.length, 9);
	assert_int_not_equal(sge.lkey, RDMADEV_NO_KEY);
	assert_int_equal(rdmadev_mr_lkey(mr, start + REGION - 1), sge.lkey);
	assert_int_equal(rdmadev_mr_lkey(mr, start - 1), RDMADEV_NO_KEY);
	assert_int_equal(rdmadev_mr_lkey(mr, start + REGION), RDMADEV_NO_KEY);
	assert_int_equal(rdmadev_mr_rkey(mr, start + REGION), RDMADEV_NO_KEY);
}

static void
bad_regions_are_refused(void)
{
	const uint32_t contradiction = RDMADEV_ACCESS_READ_ONLY | RDMADEV_ACCESS_REMOTE_WRITE;
	struct rdmadev_mr *mr;

	assert_refused(rdmadev_mr_register(bed.pd, bed.scratch, 0, 0, &mr), EINVAL, "region");
	assert_refused(rdmadev_mr_register(bed.pd, bed.scratch, SIZE_MAX, 0, &mr), EINVAL,
		       "region");
	assert_refused(rdmadev_mr_register(bed.pd, bed.scratch, 8, 1u << 30, &mr), EINVAL,
		       "0x40000000");
	assert_refused(rdmadev_mr_register(bed.pd, bed.scratch, 8, contradiction, &mr), EINVAL,
		       "read-only");
}

static struct rdmadev_mr *
receive_into_each_object(struct rte_mempool *pool)
{
	void *objects[DEPTH];
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint8_t *from = random_buffer(REGION);
	struct rdmadev_mr *mr;

	assert_non_null(pool);
	assert_done(rdmadev_mr_register_mempool(bed.pd, pool, 0, &mr));
	assert_int_equal(rte_mempool_get_bulk(pool, objects, DEPTH), 0);
	for (size_t i = 0; i < DEPTH; i++) {
		struct rdmadev_recv_wr recv = {.sge = rdmadev_mr_sge(mr, objects[i], REGION)};

		assert_int_equal(post_recvs(pair.b, &recv, 1), 1);
		expect_success(post_send(pair.a, send_wr(from, REGION)));
		expect_success(recv.wr_id);
		assert_memory_equal(objects[i], from, REGION);
	}
	return mr;
}

static void
a_whole_mempool_is_registered_in_one_call(void)
{
	struct rte_mempool *pool = rte_mempool_create("conformance", DEPTH, REGION, 0, 0, NULL,
						      NULL, NULL, NULL, SOCKET_ID_ANY, 0);

	assert_done(rdmadev_mr_deregister(receive_into_each_object(pool)));
	rte_mempool_free(pool);
}

/* Its pieces are added out of order, and some of them touch. */
static void
the_gaps_in_a_mempool_are_not_registered(void)
{
	const unsigned int places[] = {9, 0, 4, 3, 7, 12, 1, 13};
	const size_t per_piece = DEPTH / RTE_DIM(places);
	struct rte_mempool *pool =
		rte_mempool_create_empty("conformance", DEPTH, REGION, 0, 0, SOCKET_ID_ANY,
					 RTE_MEMPOOL_F_NO_SPREAD | RTE_MEMPOOL_F_NO_IOVA_CONTIG);
	uint8_t *memory;
	struct rdmadev_mr *mr;
	size_t bytes;

	assert_non_null(pool);
	assert_refused(rdmadev_mr_register_mempool(bed.pd, pool, 0, &mr), EINVAL, "populated");
	bytes = per_piece * (pool->header_size + pool->elt_size + pool->trailer_size);
	memory = RTE_PTR_ALIGN_CEIL(buffer(15 * bytes + RTE_CACHE_LINE_SIZE), RTE_CACHE_LINE_SIZE);
	for (size_t i = 0; i < RTE_DIM(places); i++)
		assert_int_equal(rte_mempool_populate_iova(pool, (char *)memory + places[i] * bytes,
							   RTE_BAD_IOVA, bytes, NULL, NULL),
				 per_piece);
	mr = receive_into_each_object(pool);
	for (unsigned int place = 0; place < 15; place++) {
		bool used = false;

		for (size_t i = 0; i < RTE_DIM(places); i++)
			used |= places[i] == place;
		assert_int_equal(rdmadev_mr_lkey(mr, memory + place * bytes) != RDMADEV_NO_KEY,
				 used);
		assert_int_equal(rdmadev_mr_lkey(mr, memory + (place + 1) * bytes - 1) !=
					 RDMADEV_NO_KEY,
				 used);
	}
	assert_done(rdmadev_mr_deregister(mr));
	rte_mempool_free(pool);
}

static void
a_read_fails_if_its_region_goes_meanwhile(void)
{
	const uint32_t length = 256 << 10;
	struct pair pair = {make_end(qp_attr(RDMADEV_QP_RC, NULL)),
			    make_end(qp_attr(RDMADEV_QP_RC, NULL))};
	struct rdmadev_qp_params forth = params_towards(pair.a, pair.b);
	struct rdmadev_qp_params back = params_towards(pair.b, pair.a);
	uint8_t *from = random_buffer(length), *to = buffer(length);
	struct rdmadev_send_wr wr = rdma_wr(RDMADEV_WR_READ, to, from, length);
	struct rdmadev_mr *mr;
	uint64_t id;

	forth.mtu = back.mtu = 256; /* More packets than one pass of an engine sends. */
	assert_done(rdmadev_qp_modify(pair.a->qp, RDMADEV_QP_RTS, &forth));
	assert_done(rdmadev_qp_modify(pair.b->qp, RDMADEV_QP_RTS, &back));
	assert_done(rdmadev_mr_register(bed.pd, from, length, RDMADEV_ACCESS_REMOTE_READ, &mr));
	wr.rkey = rdmadev_mr_rkey(mr, from);
	watch_none();
	id = post_send(pair.a, wr);
	wait_until(!untouched(to, 8));
	assert_done(rdmadev_mr_deregister(mr));
	watch(pair.a->attr.send_cq, true);
	watch(pair.b->attr.send_cq, true);
	expect(id, RDMADEV_WC_REM_ACCESS_ERR);
	assert_true(untouched(to + length - 8, 8));
}

static void
a_send_revokes_a_key_that_allows_it(void)
{
	const uint32_t access = RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_REMOTE_INVALIDATE;
	uint8_t *bytes = buffer(8);
	uint32_t rkey = rdmadev_mr_rkey(make_mr(bed.pd, bytes, 8, access), bytes);
	struct rdmadev_send_wr wr = send_wr(bed.scratch, 8);
	struct pair pair = make_pair(RDMADEV_QP_RC);
	uint64_t recv = post_recv(pair.b, buffer(8), 8);
	struct rdmadev_wc wc;

	assert_int_equal(try_write(bytes, 8, rkey), RDMADEV_WC_SUCCESS);
	wr.opcode = RDMADEV_WR_SEND_INV;
	wr.invalidate_rkey = rkey;
	expect_success(post_send(pair.a, wr));
	wc = expect_success(recv);
	assert_int_equal(wc.flags & ~RDMADEV_WC_GRH, RDMADEV_WC_WITH_INV);
	assert_int_equal(wc.invalidated_rkey, rkey);
	assert_int_equal(try_write(bytes, 8, rkey), RDMADEV_WC_REM_ACCESS_ERR);

	wr.invalidate_rkey = rdmadev_mr_rkey(bed.mr, bytes);
	recv_many(pair.b, 1);
	assert_int_not_equal(await(post_send(pair.a, wr)).status, RDMADEV_WC_SUCCESS);
	assert_int_equal(try_write(bytes, 8, wr.invalidate_rkey), RDMADEV_WC_SUCCESS);
}

/* A counter with any step would give the same difference each time. */
static void
assert_unpredictable(const uint32_t *values, size_t count)
{
	size_t repeats = 0;

	for (size_t i = 2; i < count; i++)
		repeats += values[i] - values[i - 1] == values[i - 1] - values[i - 2];
	assert_true(repeats < count / 2);
}

static void
keys_and_first_psns_are_random(void)
{
	uint32_t keys[16], psns[RTE_DIM(keys)];

	for (size_t i = 0; i < RTE_DIM(keys); i++) {
		struct rdmadev_endpoint endpoint;

		assert_done(
			rdmadev_qp_endpoint(make_end(qp_attr(RDMADEV_QP_RC, NULL))->qp, &endpoint));
		psns[i] = endpoint.psn;
		keys[i] = rdmadev_mr_rkey(make_mr(bed.pd, bed.scratch, 8, 0), bed.scratch);
	}
	assert_unpredictable(keys, RTE_DIM(keys));
	assert_unpredictable(psns, RTE_DIM(psns));
}

const struct test memory_tests[] = {
	TEST(a_region_allows_only_what_was_asked_for, ONE_PATH),
	TEST(a_qp_allows_its_peer_nothing_by_default, ONE_PATH),
	TEST(a_peer_cannot_reach_past_a_region, ONE_PATH),
	TEST(keys_of_another_domain_or_a_dead_region_are_refused, ONE_PATH),
	TEST(local_keys_are_checked_too, ONE_PATH),
	TEST(a_region_has_keys_for_its_own_bytes_only, ONE_PATH),
	TEST(bad_regions_are_refused, ONE_PATH),
	TEST(a_whole_mempool_is_registered_in_one_call, ONE_PATH),
	TEST(the_gaps_in_a_mempool_are_not_registered, ONE_PATH),
	TEST(a_read_fails_if_its_region_goes_meanwhile, ONE_PATH | NEEDS_ENGINE),
	TEST(a_send_revokes_a_key_that_allows_it, RDMADEV_CAP_INVALIDATE),
	TEST(keys_and_first_psns_are_random, ONE_PATH | NEEDS_ENGINE),
	{0},
};
