/* SPDX-License-Identifier: BSD-3-Clause */
/* The checks that every driver makes of a request before it writes a WQE. */
#ifndef RDV_REQUEST_H
#define RDV_REQUEST_H

#include <errno.h>

#include <rte_branch_prediction.h>
#include <rte_common.h>

#include <rdmadev_work.h>

#define RDV_WR_OPCODES 16

/* What one queue accepts. */
struct rdv_limits {
	uint32_t max_length;
	uint32_t max_inline;
	uint16_t max_more;
	uint16_t opcodes;     /* One bit an enum rdmadev_wr_opcode. */
	uint8_t forced_flags; /* RDMADEV_SEND_SIGNALED, on a QP that signals all. */
};

static __rte_always_inline bool
rdv_wr_is_atomic(uint8_t opcode)
{
	return opcode == RDMADEV_WR_COMPARE_SWAP || opcode == RDMADEV_WR_FETCH_ADD;
}

/* The opcode of a valid request's completion. */
static __rte_always_inline uint8_t
rdv_wr_wc_opcode(uint8_t opcode)
{
	static const uint8_t opcodes[RDV_WR_OPCODES] = {
		[RDMADEV_WR_WRITE] = RDMADEV_WC_WRITE,
		[RDMADEV_WR_WRITE_IMM] = RDMADEV_WC_WRITE,
		[RDMADEV_WR_SEND] = RDMADEV_WC_SEND,
		[RDMADEV_WR_SEND_IMM] = RDMADEV_WC_SEND,
		[RDMADEV_WR_SEND_INV] = RDMADEV_WC_SEND,
		[RDMADEV_WR_READ] = RDMADEV_WC_READ,
		[RDMADEV_WR_COMPARE_SWAP] = RDMADEV_WC_COMPARE_SWAP,
		[RDMADEV_WR_FETCH_ADD] = RDMADEV_WC_FETCH_ADD,
	};

	return opcodes[opcode];
}

static __rte_always_inline uint8_t
rdv_wr_wc_flags(uint8_t opcode)
{
	bool imm = opcode == RDMADEV_WR_WRITE_IMM || opcode == RDMADEV_WR_SEND_IMM;

	return imm ? RDMADEV_WC_WITH_IMM : 0;
}

/* Adds up a scatter list. Returns 0 or the errno for the post. */
static __rte_always_inline int
rdv_list_check(const struct rdv_limits *limits, const struct rdmadev_sge *first,
	       const struct rdmadev_sge *more, uint16_t num_more, uint32_t *length)
{
	uint64_t total = first->length;

	if (unlikely(num_more != 0)) {
		if (num_more > limits->max_more)
			return E2BIG;
		if (more == NULL)
			return EINVAL;
		for (uint16_t i = 0; i < num_more; i++)
			total += more[i].length;
	}
	*length = (uint32_t)total;
	return likely(total <= limits->max_length) ? 0 : EMSGSIZE;
}

/* Both return 0 and the message's length, or the errno for the post. */
static __rte_always_inline int
rdv_recv_check(const struct rdv_limits *limits, const struct rdmadev_recv_wr *wr, uint32_t *length)
{
	return rdv_list_check(limits, &wr->sge, wr->more, wr->num_more, length);
}

static __rte_always_inline int
rdv_send_check(const struct rdv_limits *limits, const struct rdmadev_send_wr *wr, uint32_t *length)
{
	int error;

	if (unlikely(wr->opcode >= RDV_WR_OPCODES || (limits->opcodes >> wr->opcode & 1) == 0))
		return EINVAL;
	if (unlikely(rdv_wr_is_atomic(wr->opcode)) &&
	    (wr->num_more != 0 || wr->sge.length != sizeof(uint64_t)))
		return EINVAL;
	error = rdv_list_check(limits, &wr->sge, wr->more, wr->num_more, length);
	if (error == 0 && (wr->flags & RDMADEV_SEND_INLINE) != 0) {
		if (wr->opcode == RDMADEV_WR_READ || rdv_wr_is_atomic(wr->opcode))
			return EINVAL;
		if (*length > limits->max_inline)
			return EMSGSIZE;
	}
	return error;
}

#endif
