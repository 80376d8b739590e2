/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding the hex dumps in a log. */
#ifndef DECODE_DUMPS_H
#define DECODE_DUMPS_H

#include <stdio.h>

#include <rdmadev.h>

struct search {
	struct rdmadev_format_info format;
	uint32_t slot_size;
	/* Lines are counted from 1. */
	void (*found)(void *context, unsigned long line, const uint8_t *slot);
	void (*cut_off)(void *context, unsigned long line, size_t bytes);
	void (*mixed)(void *context, unsigned long line); /* Dumps that were printed at once. */
	void *context;
};

/* Reads to the end of the file, or an error. */
void dumps_find(FILE *log, const struct search *search);

#endif
