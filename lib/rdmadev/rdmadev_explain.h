/* SPDX-License-Identifier: BSD-3-Clause */
/* CQEs in words, for people. */
#ifndef RDMADEV_EXPLAIN_H
#define RDMADEV_EXPLAIN_H

#include <rdmadev_work.h>

RDMADEV_API_BEGIN

#define RDMADEV_SLOT_MAX 128
#define RDMADEV_CQE_MAX_FIELDS 40
#define RDMADEV_CQE_TEXT_MAX 200

struct rdmadev_format_info {
	const char *name;
	uint32_t cqe_size;
	uint32_t max_slot_size; /**< In a larger slot the CQE is the second half. */
	bool big_endian;
};

/** What a CQE does not say of itself. */
enum rdmadev_explain_flags {
	RDMADEV_EXPLAIN_ETHERNET = 1 << 0,   /**< The port is not InfiniBand. */
	RDMADEV_EXPLAIN_TIMESTAMPS = 1 << 1, /**< The CQ has them (mlx4). */
	RDMADEV_EXPLAIN_DATAGRAM = 1 << 2,   /**< The QP is UD (ocrdma). */
};

enum rdmadev_cqe_kind {
	RDMADEV_CQE_EMPTY, /**< No adapter wrote this, or it has been wiped. */
	RDMADEV_CQE_SEND,
	RDMADEV_CQE_RECV,
	RDMADEV_CQE_OTHER, /**< It ends no request: a resize marker, a signature error... */
};

struct rdmadev_cqe_field {
	const char *name; /**< Lower case with underscores; unique in its CQE. */
	uint64_t value;
	char text[RDMADEV_CQE_TEXT_MAX];
};

struct rdmadev_cqe_explanation {
	enum rdmadev_cqe_kind kind;
	uint32_t qp_num;
	uint8_t status; /**< enum rdmadev_wc_status */
	uint8_t vendor_err;
	char summary[RDMADEV_CQE_TEXT_MAX];
	const char *causes; /**< The usual ones, if it reports a fault; otherwise NULL. */
	unsigned int field_count;
	struct rdmadev_cqe_field fields[RDMADEV_CQE_MAX_FIELDS]; /**< Those that are valid. */
};

/** These three need no EAL. `name` is a format's. */
int rdmadev_format_info(const char *name, struct rdmadev_format_info *info);

/** Explains the `size` bytes of one slot, at any alignment, as the adapter wrote them. */
int rdmadev_cqe_explain(const char *name, const void *slot, size_t size, uint32_t flags,
			struct rdmadev_cqe_explanation *explanation);

/** What usually leads to a status; NULL for success. */
const char *rdmadev_wc_status_causes(unsigned int status);

struct rdmadev_slot {
	uint32_t index; /**< In the ring. */
	bool waiting;	/**< The device has written it, and no poll has taken it. */
	uint32_t size;
	uint8_t bytes[RDMADEV_SLOT_MAX];
	struct rdmadev_cqe_explanation explanation;
};

/**
 * Copies and explains the slot that lies `ahead` of the next to be polled; negative is behind it.
 * Nobody else may be polling the CQ. It takes time in proportion to `ahead`.
 * -ENOTSUP: the CQ has no ring of ours. -ERANGE: that is more than a lap away.
 */
int rdmadev_cq_explain_slot(struct rdmadev_cq *cq, int32_t ahead, struct rdmadev_slot *slot);

RDMADEV_API_END

#endif
