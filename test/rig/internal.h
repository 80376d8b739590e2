/* SPDX-License-Identifier: BSD-3-Clause */
/* What the parts of the fake kernel share. */
#ifndef RIG_INTERNAL_H
#define RIG_INTERNAL_H

#include <pthread.h>
#include <stddef.h>
#include <sys/queue.h>

#include "kernel.h"
#include "net/soft/memory.h"

#define RIG_PAGE 4096u
#define RIG_MAX_OBJECTS 65536u /* Of each kind; also the size of the libraries' QP tables. */
#define RIG_MAX_DEPTH 32768u
#define RIG_MAX_CQ_SLOTS (1u << 22)
#define RIG_MAX_SGE 30
#define RIG_SEGMENT_BYTES 16u /* One scatter entry, and the unit of a WQE's size. */
#define RIG_MAX_MESSAGE (1u << 30)
#define RIG_MAX_MODELS 16
#define RIG_LID 1
#define RIG_GID_PREFIX (UINT64_C(0xfe80) << 48)

#define OCRDMA_WQE_BYTES 128u
#define OCRDMA_RQE_BYTES 64u

/*
 * An open device has one sparse file that serves all its mmap() calls. The low part stands for the
 * doorbell pages, whose offsets the libraries choose. Queues that the kernel allocates lie above.
 */
#define RIG_DOORBELL_BYTES (16u << 20)
#define RIG_MEMORY_BYTES (1u << 30)

struct rig_context {
	const struct rig_model *model;
	int memory_fd;
	uint8_t *memory;
	size_t memory_used;
	int event_reader, event_writer; /* -1 until the library asks for a context. */
	bool removed;
	LIST_ENTRY(rig_context) link;
};

enum rig_kind {
	RIG_PD,
	RIG_XRCD,
	RIG_MR,
	RIG_AH,
	RIG_CQ,
	RIG_SRQ,
	RIG_QP,
	RIG_KINDS
};

struct rig_mr {
	struct rig_object object;
	struct rdv_soft_region region;
	uint8_t *start;
	uint64_t iova;
};

struct rig_faults {
	bool port_down[RIG_MAX_MODELS];
	int open_error;
	uint32_t command;
	int command_error;
};

/* A write() command taken apart. Its responses are zeroed. */
struct rig_command {
	struct rig_context *context;
	const struct rig_model *model;
	const void *in;
	void *out;
	/* Extended commands only: the others keep these at the end of `in` and `out`. */
	const void *vendor_in;
	void *vendor_out;
	size_t out_bytes, vendor_out_bytes;
};

/* Returns 0 or an errno value. */
typedef int rig_handler(const struct rig_command *command);

static inline void *
rig_pointer(uint64_t address)
{
	return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline uint64_t
rig_guid(const struct rig_model *model)
{
	return UINT64_C(2) << 56 | (uint64_t)(model - rig_models + 1);
}

static inline uint32_t
rig_round_up(uint32_t n, uint32_t unit)
{
	return (n + unit - 1) / unit * unit;
}

#pragma GCC visibility push(hidden)

/* Held for every command, and for all that is declared below. */
extern pthread_mutex_t rig_mutex;

extern struct rig_faults rig_faults;
extern LIST_HEAD(rig_context_list, rig_context) rig_contexts;
extern struct rdv_soft_map rig_regions;

int rig_run_command(struct rig_context *context, const void *buffer, size_t length);

/* Gives a zeroed object the lowest free handle, which is never 0. NULL if there is none. */
void *rig_object_new(struct rig_context *context, enum rig_kind kind, size_t size);
void *rig_object_find(enum rig_kind kind, uint32_t handle);
void rig_object_free(enum rig_kind kind, uint32_t handle);
/* One past the highest handle that was ever in use. */
uint32_t rig_object_limit(enum rig_kind kind);
void rig_objects_release(const struct rig_context *context);

struct rig_mr *rig_mr_by_key(uint32_t key);

/* The memory that a QP or an SRQ can reach. */
struct rdv_soft_domain rig_domain(const struct rig_object *object);

void rig_raise(struct rig_object *object, enum ibv_event_type type);
/* Drops an object's unread events, and returns how many it had that were read. */
uint32_t rig_withdraw_events(struct rig_object *object);

uint64_t rig_now_ns(void);
/* libmlx4 reads the adapter's clock from a register. */
void rig_update_clock(const struct rig_context *context);

/* Makes a device come or go in sysfs. It needs no mutex. */
void rig_sysfs_show(const struct rig_model *model, bool shown);

/* Zeroed pages that last until the device is closed. Returns their mmap() offset, or 0. */
uint64_t rig_memory_reserve(struct rig_context *context, uint32_t bytes);

rig_handler rig_get_context, rig_query_device, rig_query_device_ex, rig_query_port;
rig_handler rig_alloc_pd, rig_open_xrcd, rig_reg_mr, rig_create_ah;
rig_handler rig_create_cq, rig_create_cq_ex, rig_resize_cq;
rig_handler rig_create_srq, rig_create_xrc_srq, rig_modify_srq;
rig_handler rig_create_qp, rig_create_qp_ex, rig_modify_qp, rig_query_qp;

/* What firmware does to a new ring. */
void rig_cq_prepare(struct rig_cq *cq);

#pragma GCC visibility pop

#endif
