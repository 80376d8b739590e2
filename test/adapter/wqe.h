/* SPDX-License-Identifier: BSD-3-Clause */
/* The WQE comparison: one plan of requests, posted first by our driver and then by the library. */
#ifndef TEST_WQE_H
#define TEST_WQE_H

#include "common/harness.h"
#include "rig/driven.h"

#define WQE_DEPTH 16
#define WQE_MAX_BURST 7 /* With the last signalled, too few for rdmadev to add a signal. */
#define WQE_MAX_SGE 16

enum wqe_queue {
	WQE_SENDS,
	WQE_RECEIVES,
	WQE_SHARED,
};

struct wqe_shape {
	const char *model;
	enum wqe_queue queue;
	enum rdmadev_qp_type type;
	uint16_t max_sge;
	uint32_t max_inline;
	uint32_t bursts;
};

/* Whoever posts. Requests are in rdmadev's terms; a receive uses only the id and the list. */
struct wqe_poster {
	/* Returns the QP, whose CQ and SRQ the test reaches through it. */
	struct ibv_qp *(*open)(const struct wqe_shape *shape);
	void (*post)(const struct wqe_shape *shape, struct rdmadev_send_wr *wr, uint16_t n);
	/* Takes the one completion that is waiting, and returns its id. */
	uint64_t (*poll)(void);
	void (*close)(void);
};

extern const struct wqe_poster wqe_driver, wqe_library;

#endif
