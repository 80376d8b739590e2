/* SPDX-License-Identifier: BSD-3-Clause */
/* Posting and polling through the ledger, and waiting with a deadline. */
#include <sched.h>
#include <time.h>

#include "bed.h"

#define MAX_WATCHED 96
#define SMALL_MESSAGE 8
#define SETTLE_ROUNDS 16
#define ADAPTER_SETTLE_US 10000

static struct rdmadev_cq *watched_cqs[MAX_WATCHED];
static unsigned int watched_count;

struct rdmadev_sge
sge_of(const void *addr, uint32_t length)
{
	return rdmadev_mr_sge(bed.mr, addr, length);
}

struct rdmadev_send_wr
send_wr(const void *addr, uint32_t length)
{
	return (struct rdmadev_send_wr){.opcode = RDMADEV_WR_SEND,
					.flags = RDMADEV_SEND_SIGNALED,
					.sge = sge_of(addr, length)};
}

struct rdmadev_send_wr
rdma_wr(uint8_t opcode, const void *local, const void *remote, uint32_t length)
{
	struct rdmadev_send_wr wr = send_wr(local, length);

	wr.opcode = opcode;
	wr.remote_addr = (uintptr_t)remote;
	wr.rkey = rdmadev_mr_rkey(bed.mr, remote);
	return wr;
}

struct rdmadev_send_wr
datagram_wr(const struct end *to, const void *addr, uint32_t length)
{
	struct rdmadev_send_wr wr = send_wr(addr, length);

	wr.ah = make_ah();
	wr.remote_qp_num = to->num;
	wr.remote_qkey = QKEY;
	return wr;
}

struct rdmadev_send_wr
unsignaled(struct rdmadev_send_wr wr)
{
	wr.flags &= ~RDMADEV_SEND_SIGNALED;
	return wr;
}

static uint8_t
completion_opcode(uint8_t opcode)
{
	switch (opcode) {
	case RDMADEV_WR_WRITE:
	case RDMADEV_WR_WRITE_IMM:
		return RDMADEV_WC_WRITE;
	case RDMADEV_WR_READ:
		return RDMADEV_WC_READ;
	case RDMADEV_WR_COMPARE_SWAP:
		return RDMADEV_WC_COMPARE_SWAP;
	case RDMADEV_WR_FETCH_ADD:
		return RDMADEV_WC_FETCH_ADD;
	default:
		return RDMADEV_WC_SEND;
	}
}

static uint32_t
list_length(struct rdmadev_sge first, const struct rdmadev_sge *more, uint16_t num_more)
{
	uint32_t length = first.length;

	for (uint16_t i = 0; i < num_more; i++)
		length += more[i].length;
	return length;
}

uint16_t
post_sends(struct end *end, struct rdmadev_send_wr *wr, uint16_t n)
{
	bool signal_all = (end->attr.flags & RDMADEV_QP_SIGNAL_ALL) != 0;

	for (uint16_t i = 0; i < n; i++)
		wr[i].wr_id = ledger_id(i);
	n = rdmadev_post_send_burst(end->qp, wr, n);
	for (uint16_t i = 0; i < n; i++)
		ledger_enter(&end->sends, completion_opcode(wr[i].opcode),
			     list_length(wr[i].sge, wr[i].more, wr[i].num_more),
			     signal_all || (wr[i].flags & RDMADEV_SEND_SIGNALED) != 0);
	return n;
}

static struct rdmadev_recv_wr *
number_recvs(struct rdmadev_recv_wr *wr, uint16_t n)
{
	for (uint16_t i = 0; i < n; i++)
		wr[i].wr_id = ledger_id(i);
	return wr;
}

static uint16_t
enter_recvs(struct account *account, const struct rdmadev_recv_wr *wr, uint16_t n)
{
	for (uint16_t i = 0; i < n; i++)
		ledger_enter(account, RDMADEV_WC_RECV,
			     list_length(wr[i].sge, wr[i].more, wr[i].num_more), true);
	return n;
}

uint16_t
post_recvs(struct end *end, struct rdmadev_recv_wr *wr, uint16_t n)
{
	n = rdmadev_post_recv_burst(end->qp, number_recvs(wr, n), n);
	return enter_recvs(&end->recvs, wr, n);
}

uint16_t
post_shared_recvs(struct shared *shared, struct rdmadev_recv_wr *wr, uint16_t n)
{
	n = rdmadev_post_srq_burst(shared->srq, number_recvs(wr, n), n);
	return enter_recvs(&shared->recvs, wr, n);
}

static void
assert_all_taken(uint16_t taken, uint16_t n)
{
	if (taken != n)
		fail_here("a post took %u of %u: %s", taken, n, strerror(rte_errno));
}

uint64_t
post_send(struct end *end, struct rdmadev_send_wr wr)
{
	assert_all_taken(post_sends(end, &wr, 1), 1);
	return wr.wr_id;
}

uint64_t
post_recv(struct end *end, void *addr, uint32_t length)
{
	struct rdmadev_recv_wr wr = {.sge = sge_of(addr, length)};

	assert_all_taken(post_recvs(end, &wr, 1), 1);
	return wr.wr_id;
}

uint64_t
post_shared(struct shared *shared, void *addr, uint32_t length)
{
	struct rdmadev_recv_wr wr = {.sge = sge_of(addr, length)};

	assert_all_taken(post_shared_recvs(shared, &wr, 1), 1);
	return wr.wr_id;
}

void
send_many(struct end *end, uint32_t n)
{
	struct rdmadev_send_wr wr[MAX_BURST];

	for (uint16_t count; n != 0; n -= count) {
		count = (uint16_t)RTE_MIN(n, RTE_DIM(wr));
		for (uint16_t i = 0; i < count; i++)
			wr[i] = send_wr(bed.scratch, SMALL_MESSAGE);
		assert_all_taken(post_sends(end, wr, count), count);
	}
}

struct rdmadev_recv_wr
scratch_recv_wr(void)
{
	return (struct rdmadev_recv_wr){
		.sge = sge_of(bed.scratch + SCRATCH_BYTES / 2, SCRATCH_BYTES / 2)};
}

void
recv_many(struct end *end, uint32_t n)
{
	for (struct rdmadev_recv_wr wr = scratch_recv_wr(); n != 0; n--)
		assert_all_taken(post_recvs(end, &wr, 1), 1);
}

void
share_many(struct shared *shared, uint32_t n)
{
	for (struct rdmadev_recv_wr wr = scratch_recv_wr(); n != 0; n--)
		assert_all_taken(post_shared_recvs(shared, &wr, 1), 1);
}

void
deliver(struct pair pair, uint32_t n)
{
	uint32_t goal = pair.a->sends.successes + pair.a->sends.count[OUTSTANDING];

	for (uint32_t count; n != 0; n -= count) {
		count = RTE_MIN(n, pair.a->attr.send_depth);
		goal += count;
		if (pair.b->attr.srq == NULL)
			recv_many(pair.b, count);
		send_many(pair.a, count);
		wait_until(pair.a->sends.count[OUTSTANDING] == 0);
		assert_int_equal(pair.a->sends.successes, goal);
	}
}

void
watch(struct rdmadev_cq *cq, bool watched)
{
	unsigned int i = 0;

	while (i < watched_count && watched_cqs[i] != cq)
		i++;
	if (watched && i == watched_count) {
		assert_true(watched_count < MAX_WATCHED);
		watched_cqs[watched_count++] = cq;
	} else if (!watched && i < watched_count) {
		watched_cqs[i] = watched_cqs[--watched_count];
	}
}

void
watch_none(void)
{
	watched_count = 0;
}

static void
book_retirement(const struct rdmadev_wc *wc)
{
	struct end *end = (struct end *)(uintptr_t)wc->wr_id;

	assert_int_equal(wc->status, RDMADEV_WC_SUCCESS);
	assert_int_equal(wc->qp_num, end->num);
	assert_false(end->retired);
	end->retired = true;
	ledger_close(&end->sends);
	ledger_close(&end->recvs);
}

static void
book_completion(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc)
{
	const struct end *end = rdmadev_cq_qp_context(cq, wc);

	ledger_complete(wc);
	if (end == NULL)
		fail_here("QP %u has a completion and no context", wc->qp_num);
	assert_int_equal(end->num, wc->qp_num);
	assert_false(end->retired);
	assert_ptr_equal(cq, wc->opcode & RDMADEV_WC_RECV ? end->attr.recv_cq : end->attr.send_cq);
}

void
book(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc, uint16_t n)
{
	/* It must be harmless on any entries at all. */
	rdmadev_cq_prefetch_sends(cq, wc, n);
	for (uint16_t i = 0; i < n; i++) {
		if (wc[i].opcode == RDMADEV_WC_QP_RETIRED)
			book_retirement(&wc[i]);
		else if (wc[i].opcode != RDMADEV_WC_USER)
			book_completion(cq, &wc[i]);
	}
}

uint16_t
poll_cq(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	uint16_t count = rdmadev_cq_poll_burst(cq, wc, n);

	assert_true(count <= n);
	book(cq, wc, count);
	return count;
}

void
pump(void)
{
	struct rdmadev_wc wc[MAX_BURST];
	unsigned int done = rdmadev_progress(bed.dev, RDMADEV_ALL_ENGINES);

	for (unsigned int i = 0; i < watched_count; i++)
		done += poll_cq(watched_cqs[i], wc, bed.burst);
	/* An adapter may be a thread that wants this CPU. */
	if (done == 0 && bed.info->engines == 0)
		sched_yield();
}

void
settle(void)
{
	uint64_t end = now_us() + (bed.info->engines == 0 ? ADAPTER_SETTLE_US : 0);

	for (int round = 0; round < SETTLE_ROUNDS || now_us() < end; round++)
		pump();
}

uint64_t
now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
}

uint64_t
deadline(void)
{
	return now_us() + UINT64_C(1000000) * bed.patience;
}

void
pump_before(uint64_t deadline_us, const char *what, const char *file, int line)
{
	if (now_us() > deadline_us)
		fail_at(file, line, "waited %u s for: %s", bed.patience, what);
	pump();
}

struct rdmadev_wc
await_at(uint64_t id, const char *file, int line)
{
	const struct request *request = ledger_find(id);

	for (uint64_t limit = deadline(); request->outcome == OUTSTANDING;)
		pump_before(limit, "a completion", file, line);
	if (request->outcome != COMPLETED)
		fail_at(file, line, "the request ended without a completion");
	return request->wc;
}

struct rdmadev_wc
expect_at(uint64_t id, uint8_t status, const char *file, int line)
{
	struct rdmadev_wc wc = await_at(id, file, line);

	if (wc.status != status)
		fail_at(file, line, "got \"%s\", not \"%s\"", rdmadev_wc_status_name(wc.status),
			rdmadev_wc_status_name(status));
	return wc;
}

bool
take_event(enum rdmadev_event_type type, struct rdmadev_event *event)
{
	while (rdmadev_event_poll(bed.dev, event, 1) != 0)
		if (event->type == type)
			return true;
	return false;
}
