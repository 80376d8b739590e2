/* SPDX-License-Identifier: BSD-3-Clause */
/* Completion queues. */
#ifndef RDMADEV_CQ_H
#define RDMADEV_CQ_H

#include <rdmadev_work.h>

RDMADEV_API_BEGIN

enum rdmadev_cq_flags {
	/** Let queues bind without reserving room. A full CQ then overruns, which is reported. */
	RDMADEV_CQ_OVERSUBSCRIBE = 1 << 0,
	/** Polling does not run the software device's engine; rdmadev_progress() must. */
	RDMADEV_CQ_MANUAL_PROGRESS = 1 << 1,
	RDMADEV_CQ_TIMESTAMPS = 1 << 2,
	/** The device may compress runs of CQEs. It excludes timestamps. */
	RDMADEV_CQ_COMPRESSION = 1 << 3,
	/** The device may put small payloads in the CQE; the poll copies them to their buffers. */
	RDMADEV_CQ_INLINE_SCATTER = 1 << 4,
};

/** How a CQ's entries are decoded. */
enum rdmadev_path {
	RDMADEV_PATH_BEST, /**< The widest that the CPU and EAL's SIMD limit allow. */
	RDMADEV_PATH_SCALAR,
	RDMADEV_PATH_NEON,
	RDMADEV_PATH_AVX2,
	RDMADEV_PATH_AVX512,
	RDMADEV_PATH_COUNT
};

struct rdmadev_cq_attr {
	uint32_t size;	       /**< Completions that it must hold; see rdmadev_qp_cq_room(). */
	uint32_t max_size;     /**< The largest resize that must be possible; default `size`. */
	uint32_t flags;	       /**< enum rdmadev_cq_flags */
	uint32_t inject_depth; /**< Room for rdmadev_cq_inject(); default none. */
	uint16_t engine;
	enum rdmadev_path path; /**< A named path overrides EAL's limit. */
	void *context;
};

struct rdmadev_cq_info {
	const char *format;
	enum rdmadev_path path;
	uint32_t size;	   /**< Completions that it holds; at least what was asked for. */
	uint32_t reserved; /**< Of those, how many are promised to queues. */
	uint32_t slots;
	uint32_t slot_size;
	const void *ring; /**< The first slot, until the next resize; NULL if there is no ring. */
	uint16_t engine;
	bool overrun;
	void *context;
};

struct rdmadev_cq_stats {
	uint64_t completions; /**< Entries returned by polls. */
	uint64_t bursts;      /**< Polls that returned some. */
	uint64_t cqes;	      /**< Ring slots consumed. */
	uint64_t vector_cqes; /**< Of those, decoded by a vector kernel. */
	uint64_t compressed_cqes;
	uint64_t unknown_qp;  /**< CQEs dropped because they named no bound queue. */
	uint64_t bad_counter; /**< CQEs dropped because they named no outstanding request. */
	uint64_t bad_opcode;  /**< CQEs with an unknown opcode. */
	uint64_t signature_errors;
	uint64_t errors[RDMADEV_WC_STATUS_COUNT]; /**< Failed completions, by status. */
};

/** -ENOTSUP: the device lacks a flag, or the CPU the path. */
int rdmadev_cq_create(struct rdmadev *dev, const struct rdmadev_cq_attr *attr,
		      struct rdmadev_cq **cq);

/** Nobody may be polling it. -EBUSY: a QP that was not destroyed, or a poller, uses it. */
int rdmadev_cq_destroy(struct rdmadev_cq *cq);

/**
 * Changes the size, also under traffic. No completion is lost or reordered.
 * -ENOSPC: bound queues need more. -ENOTSUP: past `max_size` without RDMADEV_CAP_CQ_GROWTH.
 * -EAGAIN: the consumer has yet to poll past the previous resize.
 */
int rdmadev_cq_resize(struct rdmadev_cq *cq, uint32_t size);

void rdmadev_cq_info(struct rdmadev_cq *cq, struct rdmadev_cq_info *info);

/** Any thread may read the counters at any time. They never go down. */
void rdmadev_cq_stats(const struct rdmadev_cq *cq, struct rdmadev_cq_stats *stats);

const char *rdmadev_path_name(enum rdmadev_path path);

/** Whether this CPU can run a path. */
bool rdmadev_path_supported(enum rdmadev_path path);

/** The name of the i-th CQE format, or NULL past the last. */
const char *rdmadev_format_name(unsigned int i);

/** The start of every CQ. Not for applications. */
struct rdmadev_cq_burst {
	uint16_t (*poll)(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);
};

/**
 * Takes up to n completions and returns how many. Entries of `wc` past those are undefined.
 * The calling thread becomes the CQ's consumer; the calls below are the consumer's too.
 */
static inline uint16_t
rdmadev_cq_poll_burst(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	return ((const struct rdmadev_cq_burst *)(const void *)cq)->poll(cq, wc, n);
}

static inline bool
rdmadev_cq_poll_one(struct rdmadev_cq *cq, struct rdmadev_wc *wc)
{
	return rdmadev_cq_poll_burst(cq, wc, 1) != 0;
}

/** Also gives each completion's time in device ticks: 0 if the device recorded none. */
uint16_t rdmadev_cq_poll_burst_stamped(struct rdmadev_cq *cq, struct rdmadev_wc *wc,
				       uint64_t *ticks, uint16_t n);

/**
 * Converts ticks to nanoseconds since the Unix epoch, or gives 0 if the CQ has no clock. They must
 * lie within half the counter's period of the clock's last reading.
 */
uint64_t rdmadev_cq_ticks_to_ns(const struct rdmadev_cq *cq, uint64_t ticks);

/**
 * Polls until it has at least `least` completions, at most n, or `timeout_us` have passed. It also
 * returns when a QP's last entry is due, which never shares a burst with that QP's completions.
 */
uint16_t rdmadev_cq_poll_wait(struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t least,
			      uint16_t n, uint64_t timeout_us);

/**
 * Counts waiting entries, up to `limit`, and takes none. It counts CQEs, of which a few give no
 * completion or several, and counts a pending flush as one.
 */
uint32_t rdmadev_cq_peek(struct rdmadev_cq *cq, uint32_t limit);

/** When a CQ is worth polling. The default is at any entry. An error always makes it ready. */
struct rdmadev_cq_moderation {
	uint32_t count;	     /**< Ready when this many entries wait... */
	uint32_t age_us;     /**< ...or one has been seen waiting this long; 0 for never. */
	bool solicited_only; /**< Instead of `count`: ready when a solicited receive waits. */
};

void rdmadev_cq_moderate(struct rdmadev_cq *cq, const struct rdmadev_cq_moderation *moderation);

/** Whether the moderation's condition holds. Takes nothing. */
bool rdmadev_cq_ready(struct rdmadev_cq *cq);

/**
 * Rings the arm doorbell, which asks the adapter for one interrupt, for applications that sleep on
 * a completion channel of their own. `events` is how many the CQ has delivered so far.
 * Returns 1 if entries already wait, otherwise 0. -ENOTSUP: the ring has no arm doorbell.
 */
int rdmadev_cq_arm(struct rdmadev_cq *cq, bool solicited_only, uint32_t events);

/**
 * The context of a completion's QP, in constant time; NULL for a QP that is not bound here.
 * It stays valid for every completion of a burst until the next poll, or the QP's destruction.
 */
void *rdmadev_cq_qp_context(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc);

/**
 * Starts to load what a send on each completion's QP will touch, so that a burst's cache misses
 * overlap. It pays when this lcore answers on hundreds of QPs, and has no other effect.
 */
void rdmadev_cq_prefetch_sends(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc,
			       uint16_t n);

/** The consumer says that it has stopped polling, so that control calls need not wait for it. */
void rdmadev_cq_release(struct rdmadev_cq *cq);

/**
 * Adds entries of the caller's own, which polls return unchanged. Any number of lcores may call.
 * Returns how many fitted; rte_errno is then ENOSPC, or ENOTSUP without an `inject_depth`.
 */
uint16_t rdmadev_cq_inject(struct rdmadev_cq *cq, const struct rdmadev_wc *wc, uint16_t n);

RDMADEV_API_END

#endif
