/* SPDX-License-Identifier: BSD-3-Clause */
/* The command line. */
#include <arpa/inet.h>
#include <err.h>
#include <stdlib.h>
#include <strings.h>

#include <rte_bitops.h>

#include "perf.h"

#define KI 1024
#define DAY_S 86400
#define DEFAULT_SIZE 64
#define LARGEST_OF_ALL_SIZES (8 * KI * KI)
#define DEFAULT_PORT 18516
#define DEFAULT_TIMEOUT_S 10
#define LISTEN_TIMEOUT_S 600
#define MOST_ITERS UINT64_C(100000000000000)
#define MOST_WARMUP 1000000000

/* Options without a letter. */
enum {
	OPTION_BURST = 256,
	OPTION_CONNECT,
	OPTION_CQS,
	OPTION_CSV,
	OPTION_FOREVER,
	OPTION_IN_FLIGHT,
	OPTION_JSON,
	OPTION_LCORES,
	OPTION_LISTEN,
	OPTION_PATH,
	OPTION_PROGRESS,
	OPTION_SRQ,
	OPTION_TIMEOUT,
	OPTION_VERIFY,
	OPTION_WARMUP,
};

static const struct flag {
	int key;
	const char *name, *value;
	uint32_t group; /* 0 if every test takes it. */
	const char *help;
} flags[] = {
	{'d', "--dev", "DEVARGS", 0, "the device; default soft. Repeat it to compare several"},
	{'s', "--size", "BYTES", TAKES_SIZE, "of each message; default 64"},
	{'a', "--all-sizes", NULL, TAKES_SIZE | TAKES_QUEUES,
	 "every power of two from 2 to --size; default 8M"},
	{'n', "--iters", "N", TAKES_ITERS, "messages in all; default 5M, or 100K for latency"},
	{'D', "--duration", "SECONDS", TAKES_DURATION, "instead of --iters"},
	{OPTION_WARMUP, "--warmup", "N", TAKES_DURATION,
	 "messages before the clock starts; default a tenth"},
	{'c', "--transport", "TYPE", TAKES_QUEUES, "rc, uc or ud; default rc"},
	{'q', "--qps", "N", TAKES_QUEUES, "queue pairs; default one for each sending lcore"},
	{OPTION_CQS, "--cqs", "N", TAKES_QUEUES | TAKES_LCORES,
	 "for the QPs of each lcore; default 1. Spare ones are polled"},
	{OPTION_IN_FLIGHT, "--in-flight", "N", TAKES_IN_FLIGHT,
	 "timed messages at once on an lcore; default one a QP"},
	{'t', "--depth", "N", TAKES_DEPTH, "requests in flight on each; default 512"},
	{'r', "--rx-depth", "N", TAKES_DEPTH, "receives posted on each; default twice --depth"},
	{'Q', "--signal-every", "N", TAKES_DEPTH | TAKES_DURATION,
	 "ask for one completion in N requests; default 32"},
	{OPTION_BURST, "--burst", "N", TAKES_DEPTH,
	 "requests in a post, completions in a poll; default 64"},
	{'I', "--inline", "BYTES", TAKES_INLINE, "copy messages up to this size into the request"},
	{OPTION_SRQ, "--srq", NULL, TAKES_SRQ, "receive through a shared queue"},
	{'m', "--mtu", "BYTES", TAKES_MTU, "256, 512, 1024, 2048 or 4096; default the port's"},
	{'x', "--gid-index", "N", TAKES_MTU, "our GID; default the port's, or the connection's"},
	{'A', "--atomic", "TYPE", TAKES_ATOMIC, "fetch_add or compare_swap; default fetch_add"},
	{OPTION_LCORES, "--lcores", "N", TAKES_LCORES,
	 "default 2 if both ends are here and EAL has 2, else 1"},
	{OPTION_PATH, "--path", "NAME", TAKES_PATH,
	 "decode CQEs with scalar, neon, avx2 or avx512"},
	{OPTION_VERIFY, "--verify", NULL, TAKES_VERIFY,
	 "check the order, length and every byte of each message"},
	{OPTION_LISTEN, "--listen", "ADDRESS", TAKES_LISTEN,
	 "wait for a client at this IP address"},
	{OPTION_CONNECT, "--connect", "ADDRESS", TAKES_CONNECT, "be the client of that server"},
	{'p', "--port", "N", 0, "default 18516, or that of the program being answered"},
	{OPTION_FOREVER, "--forever", NULL, TAKES_FOREVER, "serve one client after another"},
	{OPTION_TIMEOUT, "--timeout", "SECONDS", 0,
	 "for progress or a server, default 10; a client, 600"},
	{OPTION_PROGRESS, "--progress", "SECONDS", 0, "between reports; default 2, and 0 for none"},
	{'H', "--histogram", NULL, TAKES_HISTOGRAM,
	 "draw one after every row, not only a lone one"},
	{OPTION_CSV, "--csv", NULL, 0, "print CSV"},
	{OPTION_JSON, "--json", NULL, 0, "print one JSON object for each result"},
	{'h', "--help", NULL, 0, "print this"},
};

static void
print_help(void)
{
	puts("Usage: rdmadev-perf [EAL OPTIONS --] TEST [OPTIONS]\n"
	     "Measures an RDMA device. Without --connect, both ends run in this process.\n\n"
	     "Tests:");
	for (const struct test *test = tests; test->name != NULL; test++)
		printf("  %-13s%s\n", test->name, test->summary);
	puts("\nOptions (numbers may end in K, M or G; defaults shrink for large messages):");
	for (const struct flag *flag = flags; flag < &flags[RTE_DIM(flags)]; flag++) {
		printf(flag->key < OPTION_BURST ? "  -%c, " : "      ", flag->key);
		printf("%s %-*s%s\n", flag->name, 19 - (int)strlen(flag->name),
		       flag->value != NULL ? flag->value : "", flag->help);
	}
	puts("\nExamples:\n"
	     "  rdmadev-perf -l 0-1 --in-memory -- send_bw --size 4K --verify\n"
	     "  rdmadev-perf -l 0 --in-memory -- write_bw --all-sizes --csv\n"
	     "  rdmadev-perf --no-huge -m 512 --no-pci --no-shconf -- send_lat\n"
	     "  rdmadev-perf --no-huge -m 512 --no-pci --no-shconf -- poll\n"
	     "  rdmadev-perf -l 0 --in-memory -- server -d mlx5_0 --listen 192.0.2.1\n"
	     "  rdmadev-perf -l 0 --in-memory -- read_lat -d mlx5_0 --connect 192.0.2.1\n\n"
	     "The exit status is 0 if all went well, 1 if not, and 2 for a bad option.");
}

static const char *
ip_address(const char *option)
{
	struct in6_addr address;

	if (inet_pton(AF_INET, optarg, &address) != 1 && inet_pton(AF_INET6, optarg, &address) != 1)
		errx(APP_EXIT_USAGE, "%s takes an IPv4 or IPv6 address, not '%s'", option, optarg);
	return optarg;
}

static enum rdmadev_path
path_option(const char *option)
{
	const char *names[RDMADEV_PATH_COUNT + 1] = {0};

	for (int path = RDMADEV_PATH_SCALAR; path < RDMADEV_PATH_COUNT; path++)
		names[path] = rdmadev_path_name(path);
	return RDMADEV_PATH_SCALAR + app_option_choice(option, &names[RDMADEV_PATH_SCALAR]);
}

/* False if the option does not describe the traffic. */
static bool
set_job_option(struct job *job, int key, const char *name)
{
	static const char *const transports[] = {"rc", "uc", "ud", NULL};
	static const char *const atomics[] = {"fetch_add", "compare_swap", NULL};
	uint64_t mtu;

	switch (key) {
	case 's':
		job->size = app_option_number(name, KI, 0, MAX_SIZE);
		break;
	case 'c':
		job->transport = app_option_choice(name, transports);
		break;
	case 'q':
		job->qps = app_option_number(name, KI, 1, MAX_QPS);
		break;
	case OPTION_CQS:
		job->cqs = app_option_number(name, KI, 1, MAX_CQS);
		break;
	case OPTION_IN_FLIGHT:
		job->in_flight = app_option_number(name, KI, 1, MAX_QPS);
		break;
	case 't':
		job->depth = app_option_number(name, KI, 1, MAX_DEPTH);
		break;
	case 'r':
		job->rx_depth = app_option_number(name, KI, 1, MAX_DEPTH);
		break;
	case 'Q':
		job->signal_every = app_option_number(name, KI, 1, MAX_DEPTH);
		break;
	case OPTION_BURST:
		job->burst = app_option_number(name, KI, 1, MAX_BURST);
		break;
	case 'I':
		job->inline_max = app_option_number(name, KI, 0, MAX_SIZE);
		break;
	case 'm':
		if (!app_parse_number(optarg, KI, 256, 4096, &mtu) || !rte_is_power_of_2(mtu))
			errx(APP_EXIT_USAGE, "%s takes 256, 512, 1024, 2048 or 4096, not '%s'",
			     name, optarg);
		job->mtu = mtu;
		break;
	case 'A':
		job->compare_swap = app_option_choice(name, atomics);
		break;
	case OPTION_SRQ:
		job->srq = true;
		break;
	case OPTION_VERIFY:
		job->verify = true;
		break;
	default:
		return false;
	}
	return true;
}

static void
set_output(struct options *options, enum output output)
{
	if (options->output != OUTPUT_TABLE && options->output != output)
		errx(APP_EXIT_USAGE, "give --csv or --json, not both");
	options->output = output;
}

static void
set_option(struct options *options, int key, const char *name)
{
	switch (key) {
	case 'd':
		if (options->device_count == MAX_DEVICES)
			errx(APP_EXIT_USAGE, "%s can be given %d times at most", name, MAX_DEVICES);
		options->devices[options->device_count++] = optarg;
		break;
	case 'a':
		options->all_sizes = true;
		break;
	case 'n':
		options->iters = app_option_number(name, 1000, 1, MOST_ITERS);
		break;
	case 'D':
		options->duration_s = app_option_number(name, 1000, 1, DAY_S);
		break;
	case OPTION_WARMUP:
		options->warmup = app_option_number(name, 1000, 0, MOST_WARMUP);
		break;
	case OPTION_LCORES:
		options->lcores = app_option_number(name, KI, 1, MAX_LCORES);
		break;
	case OPTION_PATH:
		options->path = path_option(name);
		break;
	case OPTION_LISTEN:
		options->listen = ip_address(name);
		break;
	case OPTION_CONNECT:
		options->connect = ip_address(name);
		break;
	case 'p':
		options->port = app_option_number(name, 1000, 1, UINT16_MAX);
		break;
	case 'x':
		options->gid_index = app_option_number(name, KI, 0, RDMADEV_MAX_GIDS - 1);
		break;
	case OPTION_FOREVER:
		options->forever = true;
		break;
	case OPTION_TIMEOUT:
		options->timeout_s = app_option_number(name, 1000, 1, DAY_S);
		break;
	case OPTION_PROGRESS:
		options->progress_s = app_option_number(name, 1000, 0, DAY_S);
		break;
	case 'H':
		options->histogram = true;
		break;
	case OPTION_CSV:
		set_output(options, OUTPUT_CSV);
		break;
	case OPTION_JSON:
		set_output(options, OUTPUT_JSON);
		break;
	default:
		print_help();
		exit(EXIT_SUCCESS);
	}
}

/* Reads the options, and marks in `given` those of `flags` that were there. */
static void
read_options(int argc, char **argv, struct options *options, bool *given)
{
	struct option long_options[RTE_DIM(flags) + 1] = {0};
	char letters[2 * RTE_DIM(flags) + 2] = ":", *end = letters + 1;
	int key;

	for (size_t i = 0; i < RTE_DIM(flags); i++) {
		bool has_value = flags[i].value != NULL;

		long_options[i] = (struct option){flags[i].name + strlen("--"), has_value, NULL,
						  flags[i].key};
		if (flags[i].key < OPTION_BURST)
			end += sprintf(end, has_value ? "%c:" : "%c", flags[i].key);
	}
	while ((key = app_next_option(argc, argv, letters, long_options)) != -1) {
		size_t i = 0;

		while (flags[i].key != key)
			i++;
		given[i] = true;
		if (!set_job_option(&options->job, key, flags[i].name))
			set_option(options, key, flags[i].name);
	}
}

static const struct test *
find_test(int count, char **names)
{
	if (count == 0)
		errx(APP_EXIT_USAGE, "name a test, such as %s; see --help", tests[0].name);
	if (count > 1)
		errx(APP_EXIT_USAGE,
		     "unexpected argument '%s'; a server's address follows --connect, "
		     "and EAL's options go first, then '--'",
		     names[1]);
	for (const struct test *test = tests; test->name != NULL; test++)
		if (strcasecmp(names[0], test->name) == 0)
			return test;
	errx(APP_EXIT_USAGE, "no test is called '%s'; try %s, or see --help", names[0],
	     tests[0].name);
}

static void
check_combination(const struct options *options, const bool *given)
{
	const struct test *test = options->test;
	bool has_peer = options->listen != NULL || options->connect != NULL;

	if (options->listen != NULL && test->run == run_traffic)
		errx(APP_EXIT_USAGE, "the client chooses the test; run: server --listen %s",
		     options->listen);
	for (size_t i = 0; i < RTE_DIM(flags); i++)
		if (given[i] && (test->takes & flags[i].group) != flags[i].group)
			errx(APP_EXIT_USAGE, "%s does not apply to %s", flags[i].name, test->name);
	if (options->listen != NULL && test->run == run_rping &&
	    (options->iters != 0 || options->job.size != UNSET))
		errx(APP_EXIT_USAGE, "rping's client chooses --size and --iters");
	if (options->iters != 0 && options->duration_s != 0)
		errx(APP_EXIT_USAGE, "give --iters or --duration, not both");
	if (options->listen != NULL && options->connect != NULL)
		errx(APP_EXIT_USAGE, "give --listen or --connect, not both");
	if (test->needs_peer && !has_peer)
		errx(APP_EXIT_USAGE, "%s needs --listen ADDRESS%s", test->name,
		     (test->takes & TAKES_CONNECT) ? " or --connect ADDRESS" : "");
	if (options->port != 0 && !has_peer)
		errx(APP_EXIT_USAGE, "--port needs --listen or --connect");
	if (options->device_count > 1 && has_peer)
		errx(APP_EXIT_USAGE, "with a peer, give --dev once");
	if (!has_peer && options->lcores > 1 && options->lcores % 2 != 0)
		errx(APP_EXIT_USAGE, "the two ends share --lcores, so give 1 or an even number");
	if (options->histogram && options->output != OUTPUT_TABLE)
		errx(APP_EXIT_USAGE, "--histogram goes with the table, not with --csv or --json");
}

static void
set_defaults(struct options *options)
{
	const struct test *test = options->test;
	unsigned int senders = options->connect != NULL ? options->lcores : options->lcores / 2;
	struct job *job = &options->job;

	job->test = (uint32_t)(test - tests);
	if (job->transport == UNSET)
		job->transport = test->transport;
	if (job->size == UNSET && options->all_sizes)
		job->size = LARGEST_OF_ALL_SIZES;
	if (job->size == UNSET)
		job->size = test->size != 0 ? test->size : DEFAULT_SIZE;
	if (job->mtu == 0)
		job->mtu = test->mtu;
	if (job->qps == 0)
		job->qps = RTE_MAX(senders, 1u);
	if (job->qps < senders && options->listen == NULL)
		errx(APP_EXIT_USAGE, "--lcores %u needs --qps %u or more", options->lcores,
		     senders);
	if (options->port == 0)
		options->port = test->port != 0 ? test->port : DEFAULT_PORT;
	options->peer_timeout_s = options->timeout_s;
	if (options->timeout_s == 0) {
		options->timeout_s = DEFAULT_TIMEOUT_S;
		options->peer_timeout_s = options->listen ? LISTEN_TIMEOUT_S : DEFAULT_TIMEOUT_S;
	}
	if (options->output == OUTPUT_TABLE && !options->all_sizes && options->device_count <= 1)
		options->histogram = true;
}

void
options_parse(int argc, char **argv, struct options *options)
{
	bool given[RTE_DIM(flags)] = {0};
	const char *fault;
	struct job job;

	*options = (struct options){
		.job = {.transport = UNSET,
			.size = UNSET,
			.cqs = 1,
			.burst = 64,
			.signal_every = 32},
		.warmup = UNSET,
		.gid_index = UNSET,
		.progress_s = 2,
	};
	read_options(argc, argv, options, given);
	options->test = find_test(argc - optind, &argv[optind]);
	check_combination(options, given);
	set_defaults(options);
	job = job_for_size(options, first_size(options));
	fault = job_fault(&job);
	if (fault != NULL)
		errx(APP_EXIT_USAGE, "%s", fault);
}
