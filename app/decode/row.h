/* SPDX-License-Identifier: BSD-3-Clause */
/* Recognising one line of a hex dump, whatever surrounds it. */
#ifndef DECODE_ROW_H
#define DECODE_ROW_H

#include <rdmadev.h>

struct row {
	uint8_t bytes[RDMADEV_SLOT_MAX];
	unsigned int length;
	unsigned int unit;     /* Bytes in each group of digits. */
	unsigned int left_out; /* Groups that looked like data, and were taken for a prefix. */
	bool has_offset;
	uint32_t offset;
};

/* Words are read in the format's byte order, as its drivers print them. */
bool row_parse(const char *line, const struct rdmadev_format_info *format, struct row *row);

#endif
