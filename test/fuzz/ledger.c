/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>

#include "ledger.h"

#define MAX_REQUESTS 4096

enum fate {
	MUST_END,
	MAY_END,
	ENDED
};

static uint8_t fates[MAX_REQUESTS];
static uint32_t posted;

bool
ledger_has_room(void)
{
	return posted < MAX_REQUESTS;
}

uint64_t
ledger_next_id(void)
{
	return posted;
}

void
ledger_posted(bool shown)
{
	fates[posted++] = shown ? MUST_END : MAY_END;
}

void
ledger_hand_back(void *context __rte_unused, uint64_t id, uint8_t opcode __rte_unused)
{
	if (id >= posted || fates[id] == ENDED)
		fail_here("request %" PRIu64 " has ended before, or was never posted", id);
	fates[id] = ENDED;
}

uint32_t
ledger_complete(const struct rdmadev_wc *wc, uint16_t count)
{
	uint32_t retired = 0;

	for (uint16_t i = 0; i < count; i++) {
		assert_true(wc[i].status < RDMADEV_WC_STATUS_COUNT);
		if (wc[i].opcode == RDMADEV_WC_QP_RETIRED)
			retired++;
		else
			ledger_hand_back(NULL, wc[i].wr_id, wc[i].opcode);
	}
	return retired;
}

void
ledger_close(void)
{
	const uint8_t *lost = memchr(fates, MUST_END, posted);

	posted = 0;
	if (lost != NULL)
		fail_here("request %td never ended", lost - fates);
}
