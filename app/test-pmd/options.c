/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. */
#include <err.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "testpmd.h"

#define USUAL_TIMEOUT_S 10

enum option_id {
	OPTION_INTERACTIVE,
	OPTION_SCRIPT,
	OPTION_AUTO_START,
	OPTION_TX_FIRST,
	OPTION_STATS_PERIOD,
	OPTION_DURATION,
	OPTION_DEV,
	OPTION_MODE,
	OPTION_SIZE,
	OPTION_BURST,
	OPTION_COUNT,
	OPTION_CORES,
	OPTION_QPS,
	OPTION_TYPE,
	OPTION_TXD,
	OPTION_RXD,
	OPTION_BUFFER,
	OPTION_INLINE,
	OPTION_LISTEN,
	OPTION_CONNECT,
	OPTION_TIMEOUT,
	OPTION_HELP,
	OPTIONS
};

static const struct flag {
	const char *name;
	char letter;
	const char *value; /* NULL if it has none. */
	const char *help;
	enum param_id param;
} flags[OPTIONS] = {
	{"--interactive", 'i', .help = "give a prompt, also after a script or an automatic start"},
	{"--cmdline-file", 0, "FILE", "run these commands; a bad line ends the program", P_FILE},
	{"--auto-start", 'a', .help = "start the traffic, and run until Ctrl-C or --count"},
	{"--tx-first", 0, .help = "the same, as 'start tx_first'"},
	{"--stats-period", 0, "SECONDS", "print statistics this often; without -i, implies -a",
	 P_SECONDS},
	{"--duration", 0, "SECONDS", "start, and stop after this long; not with -i", P_SECONDS},
	{"--dev", 'd', "DEVARGS", "the device; default soft. It may be repeated", P_DEVARGS},
	{"--forward-mode", 0, "MODE", "txonly (default), rxonly, echo, write or read", P_MODE},
	{"--txpkts", 0, "BYTES", "the message size; default 64", P_BYTES},
	{"--burst", 0, "N", "requests in a post; default 64", P_BURST},
	{"--count", 0, "N", "messages for each QP; default no end", P_MESSAGES},
	{"--nb-cores", 0, "N", "forwarding lcores; default 1", P_CORES},
	{"--qps", 0, "N", "pairs of QPs on each device, or connections; default 1", P_PAIRS},
	{"--type", 0, "TYPE", "rc (default), uc or ud", P_TYPE},
	{"--txd", 0, "N", "send queue depth; default 512, less for large messages", P_TXD},
	{"--rxd", 0, "N", "receive queue depth; default twice that", P_RXD},
	{"--buffer", 0, "BYTES", "in each buffer; default 4K, or --txpkts if more", P_BUFFER},
	{"--inline", 0, "BYTES", "copy messages up to this size into the request", P_INLINE},
	{"--listen", 0, "ADDRESS", "accept connections instead; the mode defaults to rxonly",
	 P_ADDRESS},
	{"--connect", 0, "ADDRESS", "connect to a listener instead", P_ADDRESS},
	{"--timeout", 0, "SECONDS", "for a peer or a completion; default 10", P_TIMEOUT},
	{"--help", 'h', .help = "print this"},
};

struct settings settings;

static void
print_help(void)
{
	puts("Usage: rdmadev-testpmd [EAL OPTIONS --] [OPTIONS]\n"
	     "Drives RDMA devices from a prompt or a script. It begins with a connected pair of "
	     "QPs,\nready for 'start'; 'help' lists the commands.\n\n"
	     "Options (numbers may end in K, M or G; an ADDRESS is IP, IP:PORT or :PORT):");
	for (const struct flag *flag = flags; flag < &flags[OPTIONS]; flag++) {
		printf(flag->letter != 0 ? "  -%c, " : "      ", flag->letter);
		printf("%s %-*s%s\n", flag->name, 23 - (int)strlen(flag->name),
		       flag->value != NULL ? flag->value : "", flag->help);
	}
	puts("\nExamples:\n"
	     "  rdmadev-testpmd\n"
	     "  rdmadev-testpmd -l 0-1 --in-memory -- -i --dev soft,cqe=mlx4\n"
	     "  rdmadev-testpmd -l 0-2 --in-memory -- --nb-cores 2 --forward-mode echo "
	     "--stats-period 1\n"
	     "  rdmadev-testpmd --no-huge -m 512 --no-pci --no-shconf -- --cmdline-file "
	     "faults.cmd\n"
	     "  rdmadev-testpmd -l 0-1 --in-memory -- -d mlx5_0 --listen 192.0.2.1 -a\n"
	     "  rdmadev-testpmd -l 0-1 --in-memory -- -d mlx5_0 --connect 192.0.2.1 --duration 10\n"
	     "\nThe exit status is 2 for a bad option, and 1 if set-up or a script fails, or a "
	     "request\nfails in a run that has no prompt and no script.");
}

static void
read_options(int argc, char **argv, struct value given[OPTIONS], struct options *options)
{
	struct option known[OPTIONS + 1] = {0};
	char fault[MAX_FAULT_TEXT];
	int key;

	for (int i = 0; i < OPTIONS; i++) {
		known[i] = (struct option){
			.name = flags[i].name + strlen("--"),
			.has_arg = flags[i].value != NULL ? required_argument : no_argument,
			.val = flags[i].letter != 0 ? flags[i].letter : UCHAR_MAX + 1 + i,
		};
		given[i] = (struct value){.number = params[flags[i].param].usual};
	}
	while ((key = app_next_option(argc, argv, ":iad:h", known)) != -1) {
		int i = 0;

		while (known[i].val != key)
			i++;
		given[i].given = true;
		if (flags[i].value != NULL &&
		    !param_parse(&params[flags[i].param], flags[i].name, optarg, &given[i], fault))
			errx(APP_EXIT_USAGE, "%s", fault);
		if (i == OPTION_DEV && options->device_count == MAX_DEVICES)
			errx(APP_EXIT_USAGE, "--dev can be given %d times at most", MAX_DEVICES);
		if (i == OPTION_DEV)
			options->devargs[options->device_count++] = optarg;
	}
	if (optind < argc)
		errx(APP_EXIT_USAGE, "unexpected '%s'; see --help", argv[optind]);
}

static void
check_combination(const struct value given[OPTIONS])
{
	bool by_address = given[OPTION_LISTEN].given || given[OPTION_CONNECT].given;

	if (given[OPTION_DURATION].given && given[OPTION_INTERACTIVE].given)
		errx(APP_EXIT_USAGE, "give --duration or -i, not both");
	if (by_address && settings.plan.type != RDMADEV_QP_RC)
		errx(APP_EXIT_USAGE, "--listen and --connect need --type rc");
	if (given[OPTION_CONNECT].given && given[OPTION_QPS].given && given[OPTION_QPS].number == 0)
		errx(APP_EXIT_USAGE, "--connect needs --qps of 1 or more");
	if (given[OPTION_BUFFER].given && settings.plan.buffer < settings.size)
		errx(APP_EXIT_USAGE, "--buffer is %u, too small for --txpkts %u",
		     settings.plan.buffer, settings.size);
}

void
options_parse(int argc, char **argv, struct options *options)
{
	struct value given[OPTIONS];

	*options = (struct options){.devargs = {"soft"}};
	read_options(argc, argv, given, options);
	if (given[OPTION_HELP].given) {
		print_help();
		exit(EXIT_SUCCESS);
	}
	options->device_count = RTE_MAX(options->device_count, 1u);
	options->interactive = given[OPTION_INTERACTIVE].given;
	options->tx_first = given[OPTION_TX_FIRST].given;
	options->duration = given[OPTION_DURATION].given ? given[OPTION_DURATION].real : INFINITY;
	options->auto_start = given[OPTION_AUTO_START].given || given[OPTION_DURATION].given ||
			      options->tx_first ||
			      (given[OPTION_STATS_PERIOD].given && !options->interactive);
	options->script = given[OPTION_SCRIPT].text;
	options->listen = given[OPTION_LISTEN].text;
	options->connect = given[OPTION_CONNECT].text;
	/* Enough to give every lcore one end. */
	options->qps = number_or(&given[OPTION_QPS],
				 options->connect != NULL ? given[OPTION_CORES].number
							  : (given[OPTION_CORES].number + 1) / 2);
	settings = (struct settings){
		.mode = number_or(&given[OPTION_MODE],
				  options->listen != NULL && options->connect == NULL
					  ? MODE_RXONLY
					  : MODE_TXONLY),
		.size = given[OPTION_SIZE].number,
		.burst = given[OPTION_BURST].number,
		.count = given[OPTION_COUNT].number,
		.cores = given[OPTION_CORES].number,
		.stats_period = given[OPTION_STATS_PERIOD].real,
		.timeout =
			given[OPTION_TIMEOUT].given ? given[OPTION_TIMEOUT].real : USUAL_TIMEOUT_S,
		.expected_qps = RTE_MAX(options->qps, 1u),
		.plan = {.type = given[OPTION_TYPE].number,
			 .txd = given[OPTION_TXD].number,
			 .rxd = given[OPTION_RXD].number,
			 .buffer = given[OPTION_BUFFER].number,
			 .max_inline = given[OPTION_INLINE].number},
	};
	check_combination(given);
}
