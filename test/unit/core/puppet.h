/* SPDX-License-Identifier: BSD-3-Clause */
/* An adapter that does only what a test tells it to, on a ring that the library is attached to. */
#ifndef TEST_PUPPET_H
#define TEST_PUPPET_H

#include "common/refusal.h"
#include "queue/cq.h"
#include "queue/qp.h"

#define PUPPET_CQ_NUMBER 0x2a5
#define WQE_STRIDE 64u

/* One shape of one format. */
struct variant {
	const char *name;
	const char *format;
	uint32_t slot_size;
	uint32_t flags; /* enum rdmadev_ring_flags */
};

extern const struct variant variants[];
extern const unsigned int variant_count;

/* What one run of a test is about. */
struct subject {
	const struct variant *variant;
	enum rdmadev_path path;
};

struct subject_test {
	const char *name;
	void (*run)(const struct subject *subject);
	enum rdmadev_path first_path, last_path;
};

/* clang-format off */
#define ON_EVERY_PATH(test) {#test, test, RDMADEV_PATH_SCALAR, RDMADEV_PATH_COUNT - 1}
#define ON_VECTOR_PATHS(test) {#test, test, RDMADEV_PATH_SCALAR + 1, RDMADEV_PATH_COUNT - 1}
#define ON_ONE_PATH(test) {#test, test, RDMADEV_PATH_BEST, RDMADEV_PATH_BEST}
/* clang-format on */

/* subjects.c: runs each test on each variant, checks for leaks, and returns an exit status. */
int run_on_subjects(const struct subject_test *tests, size_t count);

/* How many runs a test that is ON_EVERY_PATH gets on this CPU. */
unsigned int subject_count(void);

/* Memory that ends where a page without access begins. */
void *guarded_alloc(size_t size);
void guarded_free(void *memory, size_t size);

struct puppet {
	struct rdmadev_cq *cq;
	const struct rdv_format *format;
	struct rdmadev_ring desc;
	struct rdv_ring *ring;
	uint32_t index;		/* The adapter's, of the next CQE. */
	struct rdv_place place; /* Where that goes. */
	uint64_t written;	/* Slots, from the first index on. */
	void *old_base;		/* Of the ring before a resize. */
	size_t old_bytes;
	alignas(8) uint8_t doorbell[8];
};

/* Makes an empty ring, which a guard page follows. */
void puppet_make_ring(struct puppet *puppet, const struct variant *variant, uint32_t slots,
		      uint32_t first_index);
/* Also attaches a CQ to it. */
void puppet_start(struct puppet *puppet, const struct subject *subject, uint32_t slots,
		  uint32_t first_index, uint32_t cq_flags);
void puppet_stop(struct puppet *puppet);

/* A QP with queues of this many slots, laid out as Tavor would. */
struct rdmadev_qp_geometry puppet_geometry(uint32_t number, uint32_t slots, uint16_t first_index);
/* Binds such a QP, whose positions start at 0, to the puppet's CQ. */
struct rdmadev_qp *puppet_qp(struct puppet *puppet, uint32_t number, uint32_t slots,
			     struct rdmadev_srq *srq);
struct rdmadev_srq *puppet_srq(uint32_t slots);
/* Discards and destroys a QP. */
void drop_qp(struct rdmadev_qp *qp);

/* Records one signalled send, or one receive, that is REQUEST_BYTES long. */
#define REQUEST_BYTES 4096
void record_request(struct rdmadev_qp *qp, bool send, uint64_t id);
/* What the adapter says when that request succeeds. */
struct rdv_report success_of(const struct rdmadev_qp *qp, bool send, uint16_t position);

/* Whether a slot is free. Any thread. */
bool puppet_has_room(const struct puppet *puppet);
/* Passes the next slot, and returns its CQE for the caller to write. */
void *puppet_claim(struct puppet *puppet);
/* Writes the next CQE, and returns it. */
void *puppet_write(struct puppet *puppet, const struct rdv_report *report);
void puppet_write_compressed(struct puppet *puppet, const struct rdv_report *reports, uint32_t n,
			     enum rdv_mini_format mini_format);

/* Moves to a new ring by the format's protocol. Returns what rdmadev_cq_resize_begin() does. */
int puppet_resize(struct puppet *puppet, uint32_t slots);

struct rdmadev_cq_stats puppet_stats(const struct puppet *puppet);
struct rdmadev_cq_info puppet_info(const struct puppet *puppet);

#endif
