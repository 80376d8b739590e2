/* SPDX-License-Identifier: BSD-3-Clause */
/* Short words for tests in which site A talks to site B, and the test meddles on the cable. */
#ifndef TEST_WIRETAP_H
#define TEST_WIRETAP_H

#include "soft/site.h"

#define A (&cable.a)
#define B (&cable.b)
#define OK RDMADEV_WC_SUCCESS
#define GUARD 0xa5

/* What the filters remember. */
extern struct memo {
	unsigned int dropped, seen;
	uint32_t psn;
	struct rte_mbuf *frame;
} memo;

/* Connects the sites, with the memo blank. */
void start(enum rdmadev_qp_type type, void (*adjust)(struct rdmadev_qp_params *),
	   cable_filter_fn *filter);

/* Both start at PSN 100. The ACK timeout is a millisecond, or there is none. */
void hasty(struct rdmadev_qp_params *params);
void untimed(struct rdmadev_qp_params *params);

/* A signalled request from A, at the same offset in both sites' memory. */
void post(uint8_t opcode, uint32_t length);
void post_at(uint8_t opcode, uint32_t offset, uint32_t length);

void assert_all(const uint8_t *bytes, size_t length, uint8_t value);

/* Lets nothing pass, and keeps A's first frame in the memo. */
cable_filter_fn keep_request;
struct rte_mbuf *kept_copy(struct rdv_soft_packet *packet);

#endif
