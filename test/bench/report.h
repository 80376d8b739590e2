/* SPDX-License-Identifier: BSD-3-Clause */
/* What the benchmark groups share: options, EAL, statistics, and the table or JSON they print. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_cycles.h>

#define BENCH_MAX_CELLS 16

struct bench_options {
	bool json;
	bool quick;
};

/* One set of conditions, and the median of each side under it. */
struct bench_cell {
	char name[48];
	double ours, peer;
};

struct bench_row {
	const char *name;
	const char *ours, *peer; /* The sides, in words. */
	const char *unit;
	bool rate;     /* More is better; otherwise less is. */
	double target; /* The least ratio; a row without one is shown only in the table. */
	unsigned int count;
	struct bench_cell cells[BENCH_MAX_CELLS];
};

/* Reads [--json] [--quick] [ROW...], or explains and exits. */
struct bench_options bench_parse(int argc, char **argv);

/* Whether the command line asks for a row. */
bool bench_selected(const char *name);

/* Starts EAL with a CPU for each lcore, on hugepages if enough are free. False: too few CPUs. */
bool bench_start_eal(unsigned int lcores);

/* Reorders the samples. */
double bench_median(double *samples, size_t count);

/* Prints the geometric means over the row's cells and their ratio, higher being better for us. */
void bench_report(const struct bench_row *row);
void bench_leave_out(const char *name, const char *reason);

/* Returns the program's exit status: it fails if an argument named no row. */
int bench_finish(void);

/* Pushes everything out to the last-level cache, where an adapter's DMA leaves it. */
void bench_evict(void);

/* Reads the clock, once everything before has completed and before anything after starts. */
static inline uint64_t
bench_clock(void)
{
	uint64_t now;

	rte_rmb();
	now = rte_rdtsc();
	rte_rmb();
	return now;
}

/* The time since a bench_clock(), less what reading the clock costs. */
double bench_ns_since(uint64_t start);

#endif
