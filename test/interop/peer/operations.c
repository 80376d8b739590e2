/* SPDX-License-Identifier: BSD-3-Clause */
/* Both sides work through the same plan at once, each against the other's memory. */
#include <endian.h>
#include <stddef.h>
#include <string.h>

#include "peer.h"

#define GUARD_BYTES 5
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum style {
	PLAIN,
	SCATTERED,
	INLINE,
	STYLES
};

/* The MTU is 1024. The longest read takes more than one request. */
static const uint32_t lengths[] = {0, 1, 2, 3, 64, 1023, 1024, 1025, 2048, 4099, 70001};

static const struct kind {
	enum ibv_wr_opcode opcode;
	enum ibv_wc_opcode ours, theirs; /* The second is 0 if it takes no receive. */
	bool immediate, atomic;
} kinds[] = {
	{IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV, false, false},
	{IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, 0, false, false},
	{IBV_WR_RDMA_READ, IBV_WC_RDMA_READ, 0, false, false},
	{IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WC_FETCH_ADD, 0, false, true},
	{IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV, true, false},
	{IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE, IBV_WC_RECV_RDMA_WITH_IMM, true, false},
	{IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WC_COMP_SWAP, 0, false, true},
};

#define STEPS (STYLES * COUNT(lengths) * COUNT(kinds))

static struct step {
	const struct kind *kind;
	enum style style;
	uint32_t offset, length;
	uint64_t compare_add, swap, found; /* Atomics. */
} plan[STEPS];

static uint64_t last_sum, last_latch;

/* Every byte of an operand differs. One swap in two finds another value, and must do nothing. */
static void
plan_atomic(struct step *step, unsigned int i)
{
	uint64_t operand = UINT64_C(0x0102030405060708) * (i + 1);

	if (step->kind->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		step->found = last_sum;
		step->compare_add = operand;
		last_sum += operand;
	} else {
		step->found = last_latch;
		step->compare_add = last_latch + i % 2;
		step->swap = operand;
		if (i % 2 == 0)
			last_latch = operand;
	}
}

static void
make_plan(bool empty_reads)
{
	uint32_t offset = 0;

	last_sum = last_latch = 0;
	for (unsigned int i = 0; i < STEPS; i++) {
		struct step *step = &plan[i];

		*step = (struct step){
			.kind = &kinds[i % COUNT(kinds)],
			.length = lengths[i / COUNT(kinds) % COUNT(lengths)],
			.style = i / COUNT(kinds) / COUNT(lengths),
			.offset = offset,
		};
		if (step->kind->opcode == IBV_WR_RDMA_READ && step->length == 0 && !empty_reads)
			step->length = 1;
		if (step->kind->atomic) {
			step->style = PLAIN;
			step->length = sizeof(uint64_t);
			step->offset += -offset % sizeof(uint64_t);
			plan_atomic(step, i);
		}
		offset = step->offset + step->length + GUARD_BYTES;
	}
	expect(offset <= ARENA_BYTES);
}

static bool
fetches(const struct step *step)
{
	return step->kind->atomic || step->kind->opcode == IBV_WR_RDMA_READ;
}

static int
scatter(const struct step *step, const uint8_t *arena, struct ibv_sge list[MAX_SGE])
{
	uint32_t first =
		step->style == SCATTERED && step->length >= 3 ? step->length / 3 : step->length;
	uintptr_t address = (uintptr_t)arena + step->offset;

	list[0] = (struct ibv_sge){address, first, us.keys.lkey};
	list[1] = (struct ibv_sge){address + first, step->length - first, us.keys.lkey};
	return (list[0].length != 0) + (list[1].length != 0);
}

void
operations_prepare(bool empty_reads)
{
	make_plan(empty_reads);
	fill(memory.source, ARENA_BYTES, us.salt);
	for (unsigned int i = 0; i < STEPS; i++) {
		struct ibv_sge list[MAX_SGE];
		struct ibv_recv_wr wr = {.wr_id = i, .sg_list = list};

		if (plan[i].kind->theirs == IBV_WC_RECV)
			wr.num_sge = scatter(&plan[i], memory.landing, list);
		if (plan[i].kind->theirs != 0)
			stack_post_recv(&wr);
	}
}

static void
post(unsigned int i)
{
	const struct step *step = &plan[i];
	struct ibv_sge list[MAX_SGE];
	struct ibv_send_wr wr = {
		.wr_id = i,
		.sg_list = list,
		.num_sge = scatter(step, fetches(step) ? memory.fetched : memory.source, list),
		.opcode = step->kind->opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(us.salt + i),
		.wr.rdma = {them.address + step->offset +
				    (fetches(step) ? offsetof(struct memory, source)
						   : offsetof(struct memory, landing)),
			    them.keys.rkey},
	};

	if (step->style == INLINE && step->length <= MAX_INLINE && !fetches(step))
		wr.send_flags |= IBV_SEND_INLINE;
	if (step->kind->atomic) {
		wr.wr.atomic.remote_addr =
			them.address + (wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD
						? offsetof(struct memory, sum)
						: offsetof(struct memory, latch));
		wr.wr.atomic.compare_add = step->compare_add;
		wr.wr.atomic.swap = step->swap;
		wr.wr.atomic.rkey = them.keys.rkey;
	}
	stack_post_send(&wr);
}

static unsigned int
next_message(unsigned int i)
{
	while (i < STEPS && plan[i].kind->theirs == 0)
		i++;
	return i;
}

static void
check_message(const struct ibv_wc *wc, unsigned int i)
{
	const struct kind *kind = plan[i].kind;

	expect(wc->wr_id == i);
	expect(wc->opcode == kind->theirs);
	expect(wc->byte_len == plan[i].length);
	expect(((wc->wc_flags & IBV_WC_WITH_IMM) != 0) == kind->immediate);
	expect(!kind->immediate || be32toh(wc->imm_data) == them.salt + i);
}

void
operations_run(void)
{
	unsigned int ours = 0, theirs = next_message(0);

	for (unsigned int i = 0; i < STEPS; i++)
		post(i);
	while (ours < STEPS || theirs < STEPS) {
		struct ibv_wc wc = await_completion(IBV_WC_SUCCESS);

		if ((wc.opcode & IBV_WC_RECV) != 0) {
			expect(theirs < STEPS);
			check_message(&wc, theirs);
			theirs = next_message(theirs + 1);
		} else {
			expect(wc.wr_id == ours && wc.opcode == plan[ours].kind->ours);
			ours++;
		}
	}
}

static void
compare(const uint8_t *arena, const uint8_t *wanted)
{
	const struct step *step = plan;
	uint32_t at = 0;

	while (at < ARENA_BYTES && arena[at] == wanted[at])
		at++;
	if (at == ARENA_BYTES)
		return;
	while (step + 1 < plan + STEPS && step[1].offset <= at)
		step++;
	errx(1, "request %td, with opcode %d and %u bytes: byte %u is 0x%02x, not 0x%02x",
	     step - plan, step->kind->opcode, step->length, at - step->offset, arena[at],
	     wanted[at]);
}

unsigned int
operations_check(void)
{
	static struct memory wanted;

	memset(&wanted, 0, sizeof(wanted));
	fill(wanted.source, ARENA_BYTES, them.salt);
	for (const struct step *step = plan; step < plan + STEPS; step++)
		memcpy((fetches(step) ? wanted.fetched : wanted.landing) + step->offset,
		       step->kind->atomic ? (const void *)&step->found
					  : wanted.source + step->offset,
		       step->length);
	expect(memory.sum == last_sum);
	expect(memory.latch == last_latch);
	compare(memory.landing, wanted.landing);
	compare(memory.fetched, wanted.fetched);
	return STEPS;
}
