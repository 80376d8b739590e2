/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A stand-in for the kernel's uverbs interface. A program that is linked with it sees one RDMA
 * device for each model, served by the system's own libibverbs and vendor libraries.
 * This header is the adapter's view of what those libraries have created.
 */
#ifndef RIG_KERNEL_H
#define RIG_KERNEL_H

#include <stdbool.h>
#include <stdint.h>

#include <infiniband/verbs.h>

enum rig_family {
	RIG_MLX5,
	RIG_MLX4,
	RIG_MTHCA,
	RIG_OCRDMA
};

struct rig_model {
	const char *name;   /* As ibv_get_device_name() gives it. */
	const char *format; /* As rdmadev names its CQEs. */
	enum rig_family family;
	uint16_t pci_vendor, pci_device;
	int abi_version;
	uint32_t slot_size; /* mlx5 chooses for each CQ instead. */
	bool user_index;    /* mlx5: CQE version 1. */
	bool mem_free;	    /* mthca: Arbel rather than Tavor. */
	bool phase_change;  /* ocrdma: the valid bit flips on every lap. */
	bool ethernet;
};

/* Ends with an entry whose name is NULL. */
extern const struct rig_model rig_models[];

const struct rig_model *rig_model(const char *name);

static inline bool
rig_is_tavor(const struct rig_model *model)
{
	return model->family == RIG_MTHCA && !model->mem_free;
}

struct rig_context;

/* The start of everything that has a handle. */
struct rig_object {
	struct rig_context *context;
	const struct rig_model *model;
	uint32_t handle;
	uint32_t pd;
	uint64_t user_handle; /* What its events carry. */
	uint32_t events;      /* Raised, and not withdrawn. */
};

struct rig_cq {
	struct rig_object object;
	uint32_t number;
	uint8_t *ring;
	uint32_t slots, slot_size;
	uint32_t produced; /* Slots written, modulo 2^32. */
	void *doorbell;	   /* The record or register through which slots come back. */
	void *arm_record, *arm_register;
	uint8_t mini_format; /* mlx5: an MLX5DV_CQE_RES_FORMAT_*, or 0 for no compression. */
	bool timestamps;
	bool overrun;
};

struct rig_wq {
	uint8_t *wqes;
	uint32_t slots, stride;
	uint32_t offset;  /* Of the first WQE within its buffer. */
	uint32_t *record; /* The doorbell record of mlx5 and mlx4, big-endian. */
	uint32_t next;	  /* The position of the oldest WQE that has not been taken. */
};

struct rig_srq {
	struct rig_object object;
	uint32_t number;
	uint32_t user_index; /* mlx5 XRC. */
	bool xrc;
	struct rig_wq wq;
	uint32_t head; /* The slot of the next WQE on its list. */
	uint32_t limit;
};

struct rig_qp {
	struct rig_object object;
	uint32_t number;
	uint32_t user_index; /* mlx5. */
	enum ibv_qp_type type;
	struct rig_cq *send_cq, *recv_cq;
	struct rig_srq *srq;
	struct rig_wq sq, rq;
	bool signal_all;
	bool scatter_to_cqe;	 /* mlx5: small messages arrive in their CQEs... */
	bool scatter_replies;	 /* ...and so do the replies to reads and atomics. */
	struct ibv_qp_attr attr; /* As modified so far. */

	/* For the running adapter. */
	enum ibv_wc_status waiting_for;	    /* Why the oldest send is being retried... */
	uint64_t waiting_since;		    /* ...and since when, in ns. */
	bool established, last_wqe_reached; /* These events have been raised. */
};

/* These give NULL if there is no such object. A handle is that of the libibverbs object. */
struct rig_cq *rig_cq(uint32_t handle);
struct rig_srq *rig_srq(uint32_t handle);
struct rig_qp *rig_qp(uint32_t handle);
struct rig_qp *rig_qp_by_number(uint32_t number);

static inline bool
rig_is_send(enum ibv_wr_opcode operation)
{
	return operation == IBV_WR_SEND || operation == IBV_WR_SEND_WITH_IMM ||
	       operation == IBV_WR_SEND_WITH_INV;
}

static inline bool
rig_is_atomic(enum ibv_wr_opcode operation)
{
	return operation == IBV_WR_ATOMIC_CMP_AND_SWP || operation == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

static inline void *
rig_wqe(const struct rig_wq *wq, uint32_t position)
{
	return wq->wqes + (size_t)(position % wq->slots) * wq->stride;
}

static inline uint8_t *
rig_slot(const struct rig_cq *cq, uint32_t index)
{
	return cq->ring + (size_t)(index & (cq->slots - 1)) * cq->slot_size;
}

#endif
