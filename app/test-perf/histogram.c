/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>
#include <math.h>

#include <rte_common.h>

#include "histogram.h"

#define STEPS (1u << HISTOGRAM_STEP_BITS)
#define MAX_BARS 20
#define BAR_WIDTH 40

static unsigned int
bucket_of(uint64_t sample)
{
	unsigned int shift = 63 - HISTOGRAM_STEP_BITS - __builtin_clzll(sample | STEPS);

	return shift * STEPS + (unsigned int)(sample >> shift);
}

/* The smallest sample of a bucket. */
static uint64_t
bucket_start(unsigned int bucket)
{
	unsigned int shift = bucket < STEPS ? 0 : RTE_MIN(bucket / STEPS - 1, 63u);

	return (uint64_t)(bucket - shift * STEPS) << shift;
}

void
histogram_add(struct histogram *histogram, uint64_t sample)
{
	if (histogram->count++ == 0 || sample < histogram->least)
		histogram->least = sample;
	histogram->most = RTE_MAX(histogram->most, sample);
	histogram->sum += sample;
	histogram->buckets[bucket_of(sample)]++;
}

void
histogram_merge(struct histogram *into, const struct histogram *from)
{
	if (from->count == 0)
		return;
	if (into->count == 0 || from->least < into->least)
		into->least = from->least;
	into->most = RTE_MAX(into->most, from->most);
	into->count += from->count;
	into->sum += from->sum;
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->buckets[i] += from->buckets[i];
}

uint64_t
histogram_percentile(const struct histogram *histogram, double percent)
{
	/* In whole hundredths of a percent, because 99.9 has no exact binary form. */
	uint64_t rank = (uint64_t)ceil((double)histogram->count * round(percent * 100) / 10000);
	unsigned int bucket = bucket_of(histogram->least);
	uint64_t seen = histogram->buckets[bucket], middle;

	while (seen < rank)
		seen += histogram->buckets[++bucket];
	middle = bucket_start(bucket) + (bucket_start(bucket + 1) - bucket_start(bucket)) / 2;
	middle = RTE_MAX(middle, histogram->least);
	return RTE_MIN(middle, histogram->most);
}

static void
draw_bar(uint64_t count, uint64_t tallest, FILE *out)
{
	/* Rounded up, so that a lone outlier shows. */
	int length = (int)ceil((double)count / (double)tallest * BAR_WIDTH);

	if (length > 0)
		fputc(' ', out);
	while (length-- > 0)
		fputc('#', out);
	fputc('\n', out);
}

void
histogram_draw(const struct histogram *histogram, double scale, const char *unit, FILE *out)
{
	/* The bars end at p99.99, so that one late sample does not squeeze all the others. */
	unsigned int last = bucket_of(histogram_percentile(histogram, 99.99));
	unsigned int first = bucket_of(histogram->least);
	unsigned int width = (last - first) / MAX_BARS + 1, bars = (last - first) / width + 1;
	uint64_t counts[MAX_BARS + 1] = {0}, tallest = 0, seen = 0;

	if (histogram->count == 0)
		return;
	for (unsigned int i = first; i <= bucket_of(histogram->most); i++) {
		unsigned int bar = RTE_MIN((i - first) / width, bars);

		counts[bar] += histogram->buckets[i];
		tallest = RTE_MAX(tallest, counts[bar]);
	}
	fprintf(out, "\n%7s %-2s %11s %9s\n", "from", unit, "samples", "so far");
	for (unsigned int bar = 0; seen < histogram->count; bar++) {
		seen += counts[bar];
		fprintf(out, "%10.3f %11" PRIu64 " %8.3f%%",
			(double)bucket_start(first + bar * width) * scale, counts[bar],
			100.0 * (double)seen / (double)histogram->count);
		draw_bar(counts[bar], tallest, out);
	}
}
