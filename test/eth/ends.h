/* SPDX-License-Identifier: BSD-3-Clause */
/* net_rdma ports as an application sees them, with frames that can be checked. */
#ifndef TEST_ETH_ENDS_H
#define TEST_ETH_ENDS_H

#include <rte_cycles.h>
#include <rte_ethdev.h>

#include "common/refusal.h"

#define END_DEPTH 64
#define END_MAX_QUEUES 8
#define END_PATIENCE_S 60
#define HUB_PORTS 3

#define wait_until(condition)                                                                      \
	for (uint64_t deadline = rte_get_timer_cycles() + END_PATIENCE_S * rte_get_timer_hz();     \
	     !(condition); sched_yield())                                                          \
		if (rte_get_timer_cycles() > deadline)                                             \
	fail_here("gave up waiting until %s", #condition)

struct end {
	char name[RTE_ETH_NAME_MAX_LEN];
	uint16_t id;
	/* Frames are numbered for each of the sender's queues. */
	uint32_t sent[END_MAX_QUEUES], received[END_MAX_QUEUES];
	uint64_t sent_bytes;
	unsigned int link_changes; /* Atomic. */
};

struct end_shape {
	uint16_t rx_queues, tx_queues;
	uint16_t mtu;
	bool scatter;
};

extern struct rte_mempool *ends_pool;

void ends_init(void);

/* A cmocka teardown. It removes every port, and checks that nothing has leaked. */
int ends_remove(void **state);

/* What has been logged since the last teardown or refusal. */
bool ends_logged(const char *text);
void ends_clear_log(void);

/* These two return what ethdev does. */
int end_try_create(struct end *end, const char *args);
int end_try_start(struct end *end, struct end_shape shape);

void end_start(struct end *end, const char *args, struct end_shape shape);

/* The same on a software device at 192.0.2.(1 + place), on a hub. `role` has the other arguments.
 */
void end_start_on_hub(struct end *end, unsigned int place, const char *device, const char *role,
		      struct end_shape shape);

/* An unplugged place neither hears nor is heard. */
void hub_plug(unsigned int place, bool plugged);

bool end_is_up(const struct end *end);
struct rte_eth_stats end_stats(const struct end *end);
uint64_t end_xstat(const struct end *end, const char *name);

/* The next frame for a queue: at least 8 bytes, in pieces of at most `piece`. */
struct rte_mbuf *end_frame(const struct end *end, uint16_t queue, struct rte_mempool *pool,
			   uint32_t length, uint32_t piece);

/* False, having freed the frame, if the port did not take it. */
bool end_offer(struct end *end, uint16_t queue, struct rte_mbuf *frame);

/* Polls every queue, and checks each frame's queue, order and bytes. Returns how many there were.
 */
unsigned int end_take(struct end *end);

bool end_has_all(const struct end *to, const struct end *from);

/* Sends frames of random lengths and pieces on every queue, until all have arrived. */
void end_transfer(struct end *from, struct end *to, unsigned int count, uint32_t longest);

#endif
