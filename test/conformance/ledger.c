/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>
#include <stdlib.h>

#include "common/refusal.h"
#include "ledger.h"

static struct request *requests;
static uint32_t capacity;
static uint32_t last; /* The newest request's number. */

static uint64_t
id_of(uint32_t number)
{
	return (uint64_t)~number << 32 | number;
}

uint64_t
ledger_id(uint32_t i)
{
	return id_of(last + 1 + i);
}

void
ledger_enter(struct account *account, uint8_t opcode, uint32_t length, bool signaled)
{
	if (++last >= capacity) {
		struct request *grown;

		capacity = 2 * last;
		grown = reallocarray(requests, capacity, sizeof(*requests));
		assert_non_null(grown);
		requests = grown;
	}
	requests[last] = (struct request){account, 0, length, opcode, signaled, OUTSTANDING, {0}};
	if (account->oldest == 0)
		account->oldest = last;
	else
		requests[account->newest].next = last;
	account->newest = last;
	account->count[OUTSTANDING]++;
}

static struct request *
find(uint64_t id)
{
	uint32_t number = (uint32_t)id;

	if (number == 0 || number > last || id != id_of(number))
		fail_here("the id %#" PRIx64 " was never posted", id);
	return &requests[number];
}

const struct request *
ledger_find(uint64_t id)
{
	return find(id);
}

static void
end_request(struct request *request, enum outcome outcome)
{
	if (request->outcome != OUTSTANDING)
		fail_here("request %td ended twice: as %d, then as %d", request - requests,
			  request->outcome, outcome);
	request->outcome = outcome;
	request->account->count[OUTSTANDING]--;
	request->account->count[outcome]++;
}

/* Passes the requests before `stop`, or all if it is NULL. Only a silent success may be open. */
static void
pass_over(struct account *account, const struct request *stop)
{
	while (account->oldest != 0 && &requests[account->oldest] != stop) {
		struct request *request = &requests[account->oldest];

		if (request->outcome == OUTSTANDING) {
			if (request->signaled || account->failed)
				fail_here("request %u, opcode %u, was lost", account->oldest,
					  request->opcode);
			end_request(request, IMPLIED);
		}
		account->oldest = request->next;
	}
}

static void
check_truth(const struct request *request, const struct rdmadev_wc *wc)
{
	const struct account *account = request->account;
	bool success = wc->status == RDMADEV_WC_SUCCESS;

	assert_in_range(wc->status, 0, RDMADEV_WC_STATUS_COUNT - 1);
	if (!account->shared)
		assert_int_equal(wc->qp_num, account->qp_num);
	if (success && request->opcode == RDMADEV_WC_RECV) {
		assert_in_range(wc->opcode, RDMADEV_WC_RECV, RDMADEV_WC_RECV_WRITE_IMM);
		assert_true(wc->opcode != RDMADEV_WC_RECV || wc->byte_len <= request->length);
	} else {
		assert_int_equal(wc->opcode, request->opcode);
		assert_int_equal(wc->byte_len, request->length);
	}
	if (success && !request->signaled)
		fail_here("request %td was unsignalled, yet was shown", request - requests);
	if (account->failed && wc->status != RDMADEV_WC_WR_FLUSH_ERR)
		fail_here("\"%s\" follows an error", rdmadev_wc_status_name(wc->status));
}

void
ledger_complete(const struct rdmadev_wc *wc)
{
	struct request *request = find(wc->wr_id);
	struct account *account = request->account;

	end_request(request, COMPLETED);
	check_truth(request, wc);
	request->wc = *wc;
	account->successes += wc->status == RDMADEV_WC_SUCCESS;
	account->flushes += wc->status == RDMADEV_WC_WR_FLUSH_ERR;
	if (!account->shared) {
		pass_over(account, request);
		account->failed = wc->status != RDMADEV_WC_SUCCESS;
	}
}

void
ledger_hand_back(void *context, uint64_t wr_id, uint8_t opcode)
{
	struct request *request = find(wr_id);

	assert_non_null(context);
	assert_int_equal(opcode, request->opcode);
	end_request(request, HANDED_BACK);
}

void
ledger_close(struct account *account)
{
	pass_over(account, NULL);
	assert_int_equal(account->count[OUTSTANDING], 0);
}

void
ledger_reset(void)
{
	last = 0;
}
