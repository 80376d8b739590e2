/* SPDX-License-Identifier: BSD-3-Clause */
#include "soft/wiretap.h"

#define ONE_MS 8 /* As an ACK timeout. */

struct memo memo;

void
start(enum rdmadev_qp_type type, void (*adjust)(struct rdmadev_qp_params *),
      cable_filter_fn *filter)
{
	memset(&memo, 0, sizeof(memo));
	cable_connect(type, adjust);
	cable.filter = filter;
}

void
hasty(struct rdmadev_qp_params *params)
{
	params->send_psn = params->recv_psn = 100;
	params->ack_timeout = ONE_MS;
}

void
untimed(struct rdmadev_qp_params *params)
{
	hasty(params);
	params->ack_timeout = 0;
}

void
post(uint8_t opcode, uint32_t length)
{
	site_post(A, site_request(A, B, opcode, length));
}

void
post_at(uint8_t opcode, uint32_t offset, uint32_t length)
{
	struct rdmadev_send_wr wr = site_request(A, B, opcode, length);

	wr.sge.addr += offset;
	wr.remote_addr += offset;
	site_post(A, wr);
}

void
assert_all(const uint8_t *bytes, size_t length, uint8_t value)
{
	for (size_t i = 0; i < length; i++)
		assert_int_equal(bytes[i], value);
}

bool
keep_request(bool from_a, struct rte_mbuf *frame, struct rdv_soft_packet *packet __rte_unused)
{
	if (from_a && memo.frame == NULL)
		memo.frame = cable_frame(rte_pktmbuf_mtod(frame, void *), frame->data_len);
	return false;
}

struct rte_mbuf *
kept_copy(struct rdv_soft_packet *packet)
{
	struct rte_mbuf *frame =
		cable_frame(rte_pktmbuf_mtod(memo.frame, void *), memo.frame->data_len);

	assert_true(cable_parse(frame, packet));
	return frame;
}
