/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_malloc.h>

#include "report.h"

#define EVICTION_MULTIPLE 3 /* Of L2's size. */
#define MAX_PATTERNS 32
#define LEAST_HUGEPAGE_KB (256L * 1024)

static struct bench_options options;
static char **patterns;
static bool matched[MAX_PATTERNS];
static int pattern_count;
static uint64_t clock_cost;

static void
usage(FILE *stream, const char *program, int status)
{
	fprintf(stream,
		"usage: %s [--json] [--quick] [ROW...]\n"
		"  ROW      a row's name, with or without its group; * matches anything\n"
		"  --json   print one object a row instead of the table\n"
		"  --quick  take fewer samples\n",
		program);
	exit(status);
}

struct bench_options
bench_parse(int argc, char **argv)
{
	static const struct option known[] = {
		{"json", no_argument, NULL, 'j'},
		{"quick", no_argument, NULL, 'q'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};

	for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		if (option == 'j')
			options.json = true;
		else if (option == 'q')
			options.quick = true;
		else
			usage(option == 'h' ? stdout : stderr, argv[0], option == 'h' ? 0 : 2);
	}
	patterns = argv + optind;
	pattern_count = argc - optind;
	if (pattern_count > MAX_PATTERNS)
		errx(2, "name at most %d rows", MAX_PATTERNS);
	setvbuf(stdout, NULL, _IOLBF, 0);
	return options;
}

bool
bench_selected(const char *name)
{
	bool selected = pattern_count == 0;

	for (int i = 0; i < pattern_count; i++)
		if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0 ||
		    fnmatch(patterns[i], strchr(name, '.') + 1, FNM_CASEFOLD) == 0)
			selected = matched[i] = true;
	return selected;
}

int
bench_finish(void)
{
	for (int i = 0; i < pattern_count; i++)
		if (!matched[i]) {
			warnx("there is no row \"%s\"; doc/performance.md lists them", patterns[i]);
			return 2;
		}
	return 0;
}

static long
meminfo(const char *field)
{
	FILE *file = fopen("/proc/meminfo", "r");
	char line[128];
	long value = 0;

	if (file == NULL)
		return 0;
	while (fgets(line, sizeof(line), file) != NULL)
		if (strncmp(line, field, strlen(field)) == 0)
			value = strtol(line + strlen(field), NULL, 10);
	fclose(file);
	return value;
}

static void
measure_clock_cost(void)
{
	double samples[1001];

	for (size_t i = 0; i < RTE_DIM(samples); i++) {
		uint64_t start = bench_clock();

		samples[i] = (double)(bench_clock() - start);
	}
	clock_cost = (uint64_t)bench_median(samples, RTE_DIM(samples));
}

bool
bench_start_eal(unsigned int lcores)
{
	bool huge = meminfo("HugePages_Free:") * meminfo("Hugepagesize:") >= LEAST_HUGEPAGE_KB;
	static char map[256] = "--lcores=";
	char *argv[] = {"bench", "--no-pci",	"--no-telemetry", "--log-level=4",
			map,	 "--no-shconf", "--no-huge",	  "-m1024"};
	int argc = RTE_DIM(argv);
	unsigned int placed = 0;
	cpu_set_t cpus;

	/* From the top, since the first CPU takes most interrupts. */
	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && placed < lcores; cpu--)
		if (CPU_ISSET(cpu, &cpus)) {
			snprintf(map + strlen(map), sizeof(map) - strlen(map), "%s%u@%d",
				 placed > 0 ? "," : "", placed, cpu);
			placed++;
		}
	if (huge) {
		argc -= 3;
		argv[argc++] = "--in-memory";
	}
	if (rte_eal_init(argc, argv) < 0)
		errx(1, "EAL did not start: %s", rte_strerror(rte_errno));
	measure_clock_cost();
	if (!options.json)
		printf("EAL memory is in %s.\n",
		       huge ? "hugepages" : "small pages: too few hugepages are free");
	return placed == lcores;
}

double
bench_ns_since(uint64_t start)
{
	return ((double)(bench_clock() - start) - (double)clock_cost) * 1e9 /
	       (double)rte_get_tsc_hz();
}

void
bench_evict(void)
{
	static volatile uint8_t *buffer;
	static size_t size;

	if (buffer == NULL) {
		size = EVICTION_MULTIPLE * RTE_MAX(sysconf(_SC_LEVEL2_CACHE_SIZE), 1L << 20);
		buffer = rte_malloc(NULL, size, 0);
		if (buffer == NULL)
			errx(1, "no EAL memory with which to evict the caches");
		memset((void *)buffer, 1, size);
	}
	for (size_t i = 0; i < size; i += RTE_CACHE_LINE_SIZE)
		(void)buffer[i];
}

static int
compare(const void *a, const void *b)
{
	double x = *(const double *)a, y = *(const double *)b;

	return (x > y) - (x < y);
}

double
bench_median(double *samples, size_t count)
{
	qsort(samples, count, sizeof(*samples), compare);
	return (samples[(count - 1) / 2] + samples[count / 2]) / 2;
}

static struct bench_cell
geometric_mean(const struct bench_row *row)
{
	double ours = 0, peer = 0;

	for (unsigned int i = 0; i < row->count; i++) {
		ours += log(row->cells[i].ours);
		peer += log(row->cells[i].peer);
	}
	return (struct bench_cell){"geometric mean", exp(ours / row->count),
				   exp(peer / row->count)};
}

static double
ratio(const struct bench_row *row, const struct bench_cell *cell)
{
	return row->rate ? cell->ours / cell->peer : cell->peer / cell->ours;
}

static void
print_cell(const struct bench_row *row, const struct bench_cell *cell)
{
	printf("  %-30s %10.2f %10.2f %8.2f\n", cell->name, cell->ours, cell->peer,
	       ratio(row, cell));
}

void
bench_report(const struct bench_row *row)
{
	struct bench_cell mean = geometric_mean(row);

	if (options.json) {
		if (row->target > 0)
			printf("{\"name\": \"%s\", \"ratio\": %.3f, \"ours\": %.3f, \"peer\": "
			       "%.3f, "
			       "\"unit\": \"%s\"}\n",
			       row->name, ratio(row, &mean), mean.ours, mean.peer, row->unit);
		return;
	}
	printf("\n%s: %s against %s\n", row->name, row->ours, row->peer);
	printf("  %-30s %10s %10s %8s\n", row->unit, "ours", "peer", "ratio");
	for (unsigned int i = 0; i < row->count; i++)
		print_cell(row, &row->cells[i]);
	if (row->count > 1)
		print_cell(row, &mean);
	if (row->target > 0)
		printf("  target %g: %s\n", row->target,
		       ratio(row, &mean) >= row->target ? "met" : "NOT met");
}

void
bench_leave_out(const char *name, const char *reason)
{
	fprintf(options.json ? stderr : stdout, "\n%s is left out: %s\n", name, reason);
}
