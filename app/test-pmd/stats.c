/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters and rates, in testpmd's layout. */
#include <stdlib.h>

#include "testpmd.h"

#define RULE_COLUMNS 76

static double started_at, report_due;

static uint64_t
read_counter(const uint64_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

void
counters_add(struct counters *sum, const struct counters *more)
{
	sum->tx += read_counter(&more->tx);
	sum->tx_bytes += read_counter(&more->tx_bytes);
	sum->rx += read_counter(&more->rx);
	sum->rx_bytes += read_counter(&more->rx_bytes);
	sum->errors += read_counter(&more->errors);
	sum->flushed += read_counter(&more->flushed);
}

static struct counters
since(struct counters later, const struct counters *earlier)
{
	return (struct counters){
		later.tx - earlier->tx,		later.tx_bytes - earlier->tx_bytes,
		later.rx - earlier->rx,		later.rx_bytes - earlier->rx_bytes,
		later.errors - earlier->errors, later.flushed - earlier->flushed,
	};
}

static struct counters
port_counters(const struct port *port)
{
	struct counters sum = port->departed;
	const struct qp *qp;

	FOR_EACH(qp, &qps)
		if (qp->plan.port == port)
			counters_add(&sum, &qp->counters);
	return sum;
}

struct counters
all_counters(void)
{
	struct counters sum = {0};
	const struct port *port;

	FOR_EACH(port, &ports) {
		struct counters counters = port_counters(port);

		counters_add(&sum, &counters);
	}
	return sum;
}

static void
print_rule(char mark, const char *title)
{
	char marks[RULE_COLUMNS + 1] = "";
	int left = (RULE_COLUMNS - (int)strlen(title)) / 2;

	memset(marks, mark, RULE_COLUMNS);
	printf("  %.*s%s%s\n", left, marks, title, marks + left + strlen(title));
}

static void
print_block(char mark, const char *title, const struct counters *counters, const char *period,
	    const struct counters *gained, double seconds)
{
	putchar('\n');
	print_rule(mark, title);
	printf("  RX-messages: %-14" PRIu64 " RX-bytes: %" PRIu64 "\n", counters->rx,
	       counters->rx_bytes);
	printf("  TX-messages: %-14" PRIu64 " TX-bytes: %" PRIu64 "\n", counters->tx,
	       counters->tx_bytes);
	printf("  Errors:      %-14" PRIu64 " Flushed:  %" PRIu64 "\n", counters->errors,
	       counters->flushed);
	printf("\n  Throughput (%s, %.3f s)\n", period, seconds);
	printf("  Rx-mps:      %-14.0f Rx-bps:   %.0f\n", (double)gained->rx / seconds,
	       (double)gained->rx_bytes * CHAR_BIT / seconds);
	printf("  Tx-mps:      %-14.0f Tx-bps:   %.0f\n", (double)gained->tx / seconds,
	       (double)gained->tx_bytes * CHAR_BIT / seconds);
	print_rule(mark, "");
}

static void
print_ports(const struct port *chosen)
{
	struct port *port;

	FOR_CHOSEN(port, &ports, chosen) {
		struct counters counters = port_counters(port);
		struct counters gained = since(counters, &port->at_show);
		double time = now();
		char title[RULE_COLUMNS];

		snprintf(title, sizeof(title), " Statistics for port %u ", port->id);
		print_block('#', title, &counters, "since last show", &gained,
			    time - port->shown_at);
		port->at_show = counters;
		port->shown_at = time;
	}
}

void
stats_begin_run(void)
{
	struct port *port;

	started_at = now();
	report_due = started_at + settings.stats_period;
	FOR_EACH(port, &ports) {
		port->at_start = port->at_show = port_counters(port);
		port->shown_at = started_at;
	}
}

void
stats_print_run(void)
{
	double seconds = now() - started_at;
	struct counters sum = {0};
	const struct port *port;

	FOR_EACH(port, &ports) {
		struct counters counters = since(port_counters(port), &port->at_start);
		char title[RULE_COLUMNS];

		snprintf(title, sizeof(title), " Forward statistics for port %u ", port->id);
		if (ports.count > 1)
			print_block('-', title, &counters, "since start", &counters, seconds);
		counters_add(&sum, &counters);
	}
	print_block('+', " Accumulated forward statistics for all ports ", &sum, "since start",
		    &sum, seconds);
}

void
stats_print_if_due(void)
{
	if (settings.stats_period == 0 || !forwarding() || now() < report_due)
		return;
	report_due = now() + settings.stats_period;
	terminal_hide_line();
	print_ports(NULL);
	terminal_show_line();
}

static int
command_show_stats(const struct value *args)
{
	print_ports(args[P_PORTS].object);
	return 0;
}

static int
command_show_fwd_stats(const struct value *args __rte_unused)
{
	if (!forwarding())
		return refuse("traffic is not running; 'show stats' has the totals");
	stats_print_run();
	return 0;
}

static int
command_clear_stats(const struct value *args)
{
	struct port *port;
	struct qp *qp;

	FOR_CHOSEN(port, &ports, args[P_PORTS].object) {
		/* The run's own totals go on: this wraps below zero, and is undone by the sum. */
		port->at_start = since(port->at_start, (struct counters[]){port_counters(port)});
		port->departed = port->at_show = (struct counters){0};
		port->shown_at = now();
		FOR_EACH(qp, &qps)
			if (qp->plan.port == port)
				qp->counters = (struct counters){0};
	}
	return 0;
}

static int
read_xstats(const struct table *kind, const void *object, struct rdmadev_xstat *xstats,
	    unsigned int n)
{
	const struct port *port = object;

	if (kind == &devices)
		return rdmadev_xstats(((const struct device *)object)->dev, xstats, n);
	if (kind == &ports)
		return rdmadev_port_xstats(port->device->dev, port->number, xstats, n);
	if (kind == &cqs)
		return rdmadev_cq_xstats(((const struct cq *)object)->cq, xstats, n);
	return rdmadev_qp_xstats(((const struct qp *)object)->qp, xstats, n);
}

static int
print_xstats(const struct table *kind, unsigned int id, bool nonzero)
{
	const void *object = table_get(kind, id);
	int room = read_xstats(kind, object, NULL, 0), count;
	struct rdmadev_xstat *xstats;

	if (check(room, "read the statistics"))
		return -1;
	xstats = allocate(room * sizeof(*xstats));
	count = read_xstats(kind, object, xstats, room);
	printf("###### Extended statistics for %s %u\n", kind->noun, id);
	for (int i = 0; i < RTE_MIN(count, room); i++)
		if (xstats[i].value != 0 || !nonzero)
			printf("%s: %" PRIu64 "\n", xstats[i].name, xstats[i].value);
	free(xstats);
	return check(count, "read the statistics");
}

static int
print_chosen_xstats(const struct table *kind, const void *chosen, const struct value *args)
{
	int rc = 0;

	for (unsigned int next = 0; table_next(kind, chosen, &next) != NULL;)
		rc |= print_xstats(kind, next - 1, args[P_NONZERO].given);
	return rc;
}

static int
command_show_port_xstats(const struct value *args)
{
	return print_chosen_xstats(&ports, args[P_PORTS].object, args);
}

static int
command_show_cq_xstats(const struct value *args)
{
	return print_chosen_xstats(&cqs, args[P_CQ].object, args);
}

static int
command_show_qp_xstats(const struct value *args)
{
	return print_chosen_xstats(&qps, args[P_QPS].object, args);
}

static int
command_show_xstats(const struct value *args)
{
	if (print_chosen_xstats(&devices, NULL, args) || command_show_port_xstats(args))
		return -1;
	return command_show_cq_xstats(args);
}

const struct command stats_commands[] = {
	{"show stats", "each port's counters, and rates since the last show",
	 .run = command_show_stats},
	{"show port stats <port|all>", "the same, for a port", .run = command_show_stats},
	{"show fwd stats all", "the totals since the start", .run = command_show_fwd_stats},
	{"show xstats [nonzero]", "the library's counters for all devices, ports and CQs",
	 .run = command_show_xstats},
	{"show port xstats <port|all> [nonzero]", "those of a port: packets, retries and drops",
	 .run = command_show_port_xstats},
	{"show cq xstats <cq> [nonzero]", "those of a CQ", .run = command_show_cq_xstats},
	{"show qp xstats <qp|all> [nonzero]", "those of a QP", .run = command_show_qp_xstats},
	{"clear stats", "set the counters of 'show stats' and 'show qps' to 0", command_clear_stats,
	 PAUSES},
	{"clear port stats <port|all>", "the same, for a port", command_clear_stats, PAUSES},
	{0},
};
