/* SPDX-License-Identifier: BSD-3-Clause */
/* The adapter's side of a work queue: reading WQEs. All but the first two are for mlx5 and mlx4. */
#ifndef RIG_WQE_H
#define RIG_WQE_H

#include <rdmadev_work.h>

#include "kernel.h"

#define RIG_MAX_WQE_BYTES 1024

/* How many slots the send WQE at a position fills. */
uint32_t rig_send_slots(const struct rig_qp *qp, uint32_t position);

/* Takes the oldest receive of an SRQ, which must have one, and returns its slot. */
uint32_t rig_srq_take(struct rig_srq *srq);

struct rig_list {
	uint32_t count;
	uint64_t length;
	struct rdmadev_sge entries[RIG_MAX_WQE_BYTES / sizeof(struct rdmadev_sge)];
};

/* What a send WQE asks for. */
struct rig_work {
	bool malformed; /* Or of a kind that the rig does not execute. */
	uint32_t slots;
	enum ibv_wr_opcode operation;
	bool signaled, solicited;
	uint32_t imm;
	uint64_t remote_address;
	uint32_t rkey;
	uint64_t swap_add, compare;
	struct {
		uint32_t qp, qkey;
		uint16_t lid;
		uint8_t sl;
		bool global;
	} datagram;
	struct rig_list list;
	uint32_t inline_length;
	uint8_t inline_data[RIG_MAX_WQE_BYTES];
};

/* Reads the WQE at `sq.next`, if one has been posted there. */
bool rig_read_send(const struct rig_qp *qp, struct rig_work *work);

/* Of its own queue, or of its SRQ. */
uint32_t rig_receives_waiting(const struct rig_qp *qp);

/* Takes the oldest of those, and returns its position. */
uint32_t rig_take_receive(struct rig_qp *qp, struct rig_list *list);

#endif
