/* SPDX-License-Identifier: BSD-3-Clause */
/* Copying a payload that arrived in a CQE to the buffers that an mlx5 WQE lists. */
#include <string.h>

#include "net/mlx5/mlx5_cqe.h"
#include "queue/qp.h"

#define SEGMENT_COUNT_MASK 0x3f

/* A WQE is made of 16-byte segments, of which these two kinds matter here. */
struct data_segment {
	rte_be32_t length;
	rte_be32_t lkey;
	rte_be64_t addr;
};

struct control_segment {
	uint8_t modifier_and_index[3];
	uint8_t opcode;
	uint8_t qp_num[3];
	uint8_t segments;
};

/* Segments from `first` to `end` of a queue's buffer, taken under `mask`. */
struct list {
	uint32_t first, end, mask;
};

static struct list
send_list(const struct rdv_wq *wq, uint32_t start)
{
	const struct control_segment *control =
		(const void *)((const struct data_segment *)wq->geometry.wqes + start);
	/* The control and remote address segments, and an atomic's operands. */
	uint32_t headers = control->opcode == MLX_OP_READ ? 2 : 3;

	return (struct list){
		start + headers, start + (control->segments & SEGMENT_COUNT_MASK),
		wq->geometry.slots * (wq->geometry.stride / sizeof(struct data_segment)) - 1};
}

static struct list
list_of(const struct rdv_wq *wq, uint16_t slot)
{
	uint32_t per_slot = wq->geometry.stride / sizeof(struct data_segment);
	uint32_t start = slot * per_slot;
	bool has_header = wq->link != NULL || wq->geometry.signatures;

	if (wq == &wq->qp->sq)
		return send_list(wq, start);
	return (struct list){start + has_header, start + per_slot, UINT32_MAX};
}

uint8_t
rdv_mlx5_scatter(const struct rdv_wq *wq, uint16_t slot, const void *data, uint32_t length)
{
	const struct data_segment *segments = wq->geometry.wqes;
	const struct list list = list_of(wq, slot);
	const uint8_t *from = data;

	for (uint32_t i = list.first; length != 0 && i < list.end; i++) {
		const struct data_segment *segment = &segments[i & list.mask];
		uint32_t lkey = rte_be_to_cpu_32(segment->lkey);
		uint32_t part = RTE_MIN(rte_be_to_cpu_32(segment->length), length);

		if (part == 0 && lkey == MLX_END_OF_LIST_KEY)
			break;
		if (part != 0 && (lkey == 0 || lkey != wq->geometry.null_lkey))
			memcpy((void *)(uintptr_t)rte_be_to_cpu_64(segment->addr), from, part);
		from += part;
		length -= part;
	}
	return length == 0 ? RDMADEV_WC_SUCCESS : RDMADEV_WC_LOC_LEN_ERR;
}
