/* SPDX-License-Identifier: BSD-3-Clause */
/* Results as a table, CSV or JSON, all from one list of cells. */
#include <limits.h>

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "perf.h"

#define MAX_CELLS 40
#define MAX_TITLE 160

enum cell_kind {
	CELL_TEXT,
	CELL_COUNT,
	CELL_REAL,
	CELL_FLAG
};

struct cell {
	const char *key;
	enum cell_kind kind;
	const char *text;
	double number;
	/* For the table, which leaves out a cell without a heading. */
	const char *heading;
	int width, decimals;
	double scale;
};

struct row {
	char title[MAX_TITLE];
	unsigned int count;
	struct cell cells[MAX_CELLS];
};

static struct cell *
add_number(struct row *row, const char *key, enum cell_kind kind, double number)
{
	struct cell *cell = &row->cells[row->count++];

	*cell = (struct cell){.key = key, .kind = kind, .number = number};
	return cell;
}

static struct cell *
add_text(struct row *row, const char *key, const char *text)
{
	struct cell *cell = add_number(row, key, CELL_TEXT, 0);

	cell->text = text;
	return cell;
}

static void
show(struct cell *cell, const char *heading, int width, int decimals, double scale)
{
	cell->heading = heading;
	cell->width = width;
	cell->decimals = decimals;
	cell->scale = scale;
}

static void
show_text(struct row *row, const char *key, const char *text, int width)
{
	show(add_text(row, key, text), key, width, 0, 1);
}

static void
show_count(struct row *row, const char *key, uint64_t count, int width)
{
	show(add_number(row, key, CELL_COUNT, (double)count), key, width, 0, 1);
}

static void
print_value(const struct cell *cell, enum output output)
{
	if (cell->kind == CELL_TEXT && output == OUTPUT_JSON)
		app_print_json_string(stdout, cell->text);
	else if (cell->kind == CELL_TEXT)
		app_print_csv_field(stdout, cell->text);
	else if (cell->kind == CELL_FLAG)
		fputs(cell->number != 0 ? "true" : "false", stdout);
	else
		printf(cell->kind == CELL_COUNT ? "%.0f" : "%.9g", cell->number);
}

static void
print_table_line(const struct row *row, bool headings)
{
	const char *gap = "";

	for (const struct cell *cell = row->cells; cell < &row->cells[row->count]; cell++) {
		if (cell->heading == NULL)
			continue;
		if (cell->kind == CELL_TEXT)
			printf("%s%s%-*s", gap, gap, cell->width,
			       headings ? cell->heading : cell->text);
		else if (headings)
			printf("%s%*s", gap, cell->width, cell->heading);
		else
			printf("%s%*.*f", gap, cell->width, cell->decimals,
			       cell->number * cell->scale);
		gap = " ";
	}
	putchar('\n');
}

static void
print_row(const struct row *row, enum output output)
{
	static char last_title[MAX_TITLE];

	if (output == OUTPUT_TABLE && strcmp(row->title, last_title) != 0) {
		printf("%s%s\n", last_title[0] != '\0' ? "\n" : "", row->title);
		print_table_line(row, true);
	}
	for (unsigned int i = 0; output == OUTPUT_CSV && last_title[0] == '\0' && i < row->count;
	     i++)
		printf("%s%c", row->cells[i].key, i + 1 < row->count ? ',' : '\n');
	strlcpy(last_title, row->title, sizeof(last_title));
	if (output == OUTPUT_TABLE) {
		print_table_line(row, false);
		return;
	}
	for (unsigned int i = 0; i < row->count; i++) {
		if (output == OUTPUT_JSON)
			printf("%s\"%s\": ", i == 0 ? "{" : ", ", row->cells[i].key);
		else if (i > 0)
			putchar(',');
		print_value(&row->cells[i], output);
	}
	puts(output == OUTPUT_JSON ? "}" : "");
}

static double
ratio(double amount, double per)
{
	return per > 0 ? amount / per : 0;
}

static const char *
plural(unsigned int count)
{
	return count == 1 ? "" : "s";
}

static void
start_row(struct row *row, const struct job *job, unsigned int lcores, const char *units)
{
	const char *transport = rdmadev_qp_type_name(job->transport);
	char cqs[sizeof(", 4294967295 CQs")] = "";

	if (job->cqs > 1)
		snprintf(cqs, sizeof(cqs), ", %u CQs", job->cqs);
	row->count = 0;
	snprintf(row->title, sizeof(row->title), "%s: %u %s QP%s%s%s, %u lcore%s, %s%s",
		 tests[job->test].name, job->qps, transport, plural(job->qps),
		 job->srq ? " on an SRQ" : "", cqs, lcores, plural(lcores),
		 job->verify ? "every payload checked" : "payloads not checked", units);
	add_text(row, "test", tests[job->test].name);
	add_text(row, "transport", transport);
	add_number(row, "qps", CELL_COUNT, job->qps);
	add_number(row, "cqs", CELL_COUNT, job->cqs);
	add_number(row, "depth", CELL_COUNT, job->depth);
	add_number(row, "burst", CELL_COUNT, job->burst);
	add_number(row, "lcores", CELL_COUNT, lcores);
	add_number(row, "verified", CELL_FLAG, job->verify);
}

static void
add_decoder(struct row *row, const char *format, enum rdmadev_path path, double vector_share,
	    bool show_share)
{
	show_text(row, "format", format, 6);
	show_text(row, "path", rdmadev_path_name(path), 6);
	show(add_number(row, "vector_share", CELL_REAL, vector_share),
	     show_share ? "vector%" : NULL, 7, 1, 100);
}

static void
add_rates(struct row *row, const struct job *job, const struct result *result)
{
	double rate = ratio((double)result->messages, result->seconds);
	double cycles = (double)result->busy_cycles;
	bool shown = result->latency == NULL;

	add_number(row, "seconds", CELL_REAL, result->seconds);
	show(add_number(row, "msg_per_s", CELL_REAL, rate), shown ? "Mmsg/s" : NULL, 8, 3, 1e-6);
	show(add_number(row, "gbit_per_s", CELL_REAL, rate * job->size * CHAR_BIT / 1e9),
	     shown ? "Gb/s" : NULL, 7, 2, 1);
	show(add_number(row, "cycles_per_message", CELL_REAL,
			ratio(cycles, (double)result->messages)),
	     shown ? "cyc/msg" : NULL, 8, 0, 1);
	show(add_number(row, "cycles_per_completion", CELL_REAL,
			ratio(cycles, (double)result->completions)),
	     shown ? "cyc/compl" : NULL, 9, 0, 1);
}

static void
add_latencies(struct row *row, const struct histogram *latency, double us_per_sample)
{
	static const struct {
		const char *key, *heading;
		double percent;
	} percentiles[] = {
		{"p50_us", "p50", 50},	     {"p90_us", "p90", 90},	     {"p99_us", "p99", 99},
		{"p99_9_us", "p99.9", 99.9}, {"p99_99_us", "p99.99", 99.99},
	};
	double mean = ratio((double)latency->sum, (double)latency->count);

	show(add_number(row, "min_us", CELL_REAL, (double)latency->least * us_per_sample), "min", 7,
	     3, 1);
	for (size_t i = 0; i < RTE_DIM(percentiles); i++) {
		double sample = (double)histogram_percentile(latency, percentiles[i].percent);

		show(add_number(row, percentiles[i].key, CELL_REAL, sample * us_per_sample),
		     percentiles[i].heading, 8, 3, 1);
	}
	show(add_number(row, "max_us", CELL_REAL, (double)latency->most * us_per_sample), "max", 9,
	     3, 1);
	show(add_number(row, "mean_us", CELL_REAL, mean * us_per_sample), "mean", 8, 3, 1);
}

void
report_result(const struct session *session, const struct job *job, const struct result *result)
{
	const struct options *options = session->options;
	double us_per_sample = (double)US_PER_S / (double)rte_get_tsc_hz();
	const char *units = result->latency != NULL ? "; microseconds" : "";
	struct row row;

	if (result->latency != NULL && job_echoes(job)) {
		us_per_sample /= 2;
		units = "; microseconds, one way";
	}
	start_row(&row, job, result->lcores, units);
	add_decoder(&row, result->format, result->path,
		    ratio((double)result->vector_cqes, (double)result->cqes),
		    result->latency == NULL);
	show_count(&row, "size", job->size, 7);
	show_count(&row, "messages", result->messages, 9);
	show(add_number(&row, "lost", CELL_COUNT, (double)result->lost),
	     job->transport != RDMADEV_QP_RC ? "lost" : NULL, 8, 0, 1);
	show_count(&row, "errors", result->errors, 6);
	add_rates(&row, job, result);
	if (result->latency != NULL)
		add_latencies(&row, result->latency, us_per_sample);
	show_text(&row, "device", session->devargs, 0);
	print_row(&row, options->output);
	if (result->latency != NULL && options->histogram)
		histogram_draw(result->latency, us_per_sample, "us", stdout);
	fflush(stdout);
}

void
report_poll(const struct session *session, const struct job *job, const struct poll_result *result)
{
	double ns_per_cycle = (double)NS_PER_S / (double)rte_get_tsc_hz();
	struct row row;

	start_row(&row, job, 1, "; for one completion, or one empty poll");
	add_number(&row, "burst", CELL_COUNT, job->burst);
	add_decoder(&row, result->format, result->path, result->vector_share, true);
	show_count(&row, "messages", result->messages, 9);
	show_count(&row, "errors", result->errors, 6);
	show(add_number(&row, "recv_ns", CELL_REAL, result->receive * ns_per_cycle), "recv ns", 8,
	     2, 1);
	show(add_number(&row, "recv_cycles", CELL_REAL, result->receive), "cycles", 7, 1, 1);
	show(add_number(&row, "send_ns", CELL_REAL, result->send * ns_per_cycle), "send ns", 8, 2,
	     1);
	show(add_number(&row, "send_cycles", CELL_REAL, result->send), "cycles", 7, 1, 1);
	show(add_number(&row, "empty_ns", CELL_REAL, result->empty * ns_per_cycle), "empty ns", 8,
	     2, 1);
	show_text(&row, "device", session->devargs, 0);
	print_row(&row, session->options->output);
	fflush(stdout);
}
