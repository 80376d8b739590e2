/* SPDX-License-Identifier: BSD-3-Clause */
/* A CQ's ring, slot by slot, and a QP's window. */
#include <ctype.h>

#include "testpmd.h"

#define ROW_BYTES 16
#define USUAL_DUMP 64

/* In a form that rdmadev-decode reads. */
static void
print_rows(const uint8_t *bytes, uint32_t offset, uint32_t length, bool with_text)
{
	for (uint32_t row = offset, end = offset + length; row < end; row += ROW_BYTES) {
		uint32_t count = RTE_MIN(end - row, (uint32_t)ROW_BYTES);

		printf("  %08x:", row);
		for (uint32_t i = 0; i < count; i++)
			printf(" %02x", bytes[row + i]);
		if (with_text) {
			printf("%*s | ", 3 * (ROW_BYTES - count), "");
			for (uint32_t i = 0; i < count; i++)
				putchar(isprint(bytes[row + i]) ? bytes[row + i] : '.');
		}
		putchar('\n');
	}
}

static void
print_slot(const struct rdmadev_slot *slot, bool is_next, bool fields)
{
	bool empty = slot->explanation.kind == RDMADEV_CQE_EMPTY;
	const char *state = slot->waiting ? "waiting" : "polled";

	printf("%c slot %-6u", is_next ? '>' : ' ', slot->index);
	if (empty && !slot->waiting) {
		puts("empty");
		return;
	}
	printf("%-9s%s\n", state, slot->explanation.summary);
	if (fields) {
		print_rows(slot->bytes, 0, slot->size, false);
		app_print_cqe_fields(&slot->explanation);
	}
}

static int
command_dump_cq(const struct value *args)
{
	const struct cq *cq = args[P_CQ].object;
	struct rdmadev_cq_info info;
	struct rdmadev_slot slot;
	bool whole = args[P_ALL].given;
	int32_t ahead, behind;

	rdmadev_cq_info(cq->cq, &info);
	if (check(rdmadev_cq_explain_slot(cq->cq, 0, &slot), "dump the CQ"))
		return -1;
	ahead = RTE_MIN(number_or(&args[P_AHEAD], rdmadev_cq_peek(cq->cq, info.slots) + 1),
			info.slots);
	behind = RTE_MIN(args[P_BEHIND].number, info.slots - ahead);
	if (whole) {
		behind = slot.index;
		ahead = info.slots - slot.index;
	}
	printf("CQ %u: %u %s slots of %u bytes; the next to be polled is %u\n", cq->id, info.slots,
	       info.format, info.slot_size, slot.index);
	for (int32_t at = -behind; at < ahead && !app_interrupted(); at++) {
		if (check(rdmadev_cq_explain_slot(cq->cq, at, &slot), "dump the CQ"))
			return -1;
		if (at >= 0 || whole || slot.explanation.kind != RDMADEV_CQE_EMPTY)
			print_slot(&slot, at == 0, args[P_FIELDS].given);
	}
	return 0;
}

static int
command_dump_window(const struct value *args)
{
	const struct qp *qp = args[P_QP].object;
	uint64_t offset = args[P_OFFSET].number;
	uint64_t size = number_or(&args[P_SIZE], RTE_MIN(qp->window.size, (uint32_t)USUAL_DUMP));

	if (offset + size > qp->window.size)
		return refuse("the window of QP %u has only %u bytes", qp->id, qp->window.size);
	print_rows(qp->memory, offset, size, true);
	return 0;
}

const struct command dump_commands[] = {
	{"dump cq <cq> [behind] [ahead] [all] [fields]", "decode the slots of its ring",
	 command_dump_cq, PAUSES},
	{"dump window <qp> [offset] [size]", "print the memory that its peer can write and read",
	 command_dump_window, PAUSES},
	{0},
};
