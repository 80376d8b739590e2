/* SPDX-License-Identifier: BSD-3-Clause */
/* Any number of samples in fixed memory, each kept to within 0.4%. */
#ifndef PERF_HISTOGRAM_H
#define PERF_HISTOGRAM_H

#include <stdint.h>
#include <stdio.h>

/* Each power of two is cut into this many buckets. */
#define HISTOGRAM_STEP_BITS 7
#define HISTOGRAM_BUCKETS ((64 - HISTOGRAM_STEP_BITS + 1) << HISTOGRAM_STEP_BITS)

/* Empty when zeroed. */
struct histogram {
	uint64_t count, sum, least, most;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t sample);
void histogram_merge(struct histogram *into, const struct histogram *from);

/* The smallest sample that this percentage of them do not exceed; 0 if there are none. */
uint64_t histogram_percentile(const struct histogram *histogram, double percent);

/* Draws bars, with the samples multiplied by `scale` to give `unit`s. */
void histogram_draw(const struct histogram *histogram, double scale, const char *unit, FILE *out);

#endif
