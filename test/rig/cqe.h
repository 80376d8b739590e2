/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's side of a completion ring: writing CQEs. */
#ifndef RIG_CQE_H
#define RIG_CQE_H

#include "kernel.h"

#define RIG_MAX_SLOT_SIZE 128

struct rig_cqe {
	/* Its structure. */
	bool send;		      /* It ends a request of the send queue. */
	enum ibv_wr_opcode operation; /* For a receive, what the peer posted. */
	uint32_t position;	      /* Of the WQE in its queue; in an SRQ, its slot. */
	uint8_t syndrome;	      /* 0 for success; see rig_syndrome(). */
	uint16_t doorbells;	      /* Tavor errors: how many more chains it covers. */
	const void *payload;	      /* mlx5: `byte_len` bytes that travel in the slot. */

	/*
	 * If set, a slot's worth of bytes that supplies every bit which is not structure. Of the
	 * fields below, only the length of a read, an atomic or a payload is then written.
	 */
	const void *noise;

	uint32_t byte_len;
	uint32_t imm; /* Or the invalidated key; in host order. */
	uint32_t src_qp;
	uint16_t slid;
	uint8_t sl;
	bool grh;
	bool solicited;
	uint8_t vendor_err;
	uint64_t timestamp;
};

/* The code with which a model reports a status. */
uint8_t rig_syndrome(const struct rig_model *model, enum ibv_wc_status status);

/* Writes the next slot of the ring, which must be free. */
void rig_cq_write(struct rig_cq *cq, const struct rig_qp *qp, const struct rig_cqe *cqe);

/*
 * mlx5: writes n > 1 receives as one compressed run, in the CQ's mini format. They take
 * consecutive positions, and all but their lengths come from the title.
 */
void rig_cq_write_run(struct rig_cq *cq, const struct rig_qp *qp, const struct rig_cqe *title,
		      const uint32_t *lengths, uint32_t n);

/* Entry k of the run whose title is the next slot. */
struct rig_mlx5_mini *rig_mini_of_run(const struct rig_cq *cq, uint32_t k);

/* What the adapter does on a resize command. Not for ocrdma, which keeps its ring. */
void rig_cq_switch(struct rig_cq *cq, void *ring, uint32_t slots);

#endif
