/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmadev-testpmd: drives RDMA devices from a prompt or a script, in the manner of testpmd. */
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "testpmd.h"

static void
start_eal(int argc, char **argv)
{
	char *plain[] = {argv[0], "--no-huge", "-m512", "--no-pci", "--no-shconf", "--"};

	if (app_first_argument(argc, argv) > 2) {
		app_start_eal(argc, argv);
		return;
	}
	puts("No EAL options were given; using --no-huge -m 512 --no-pci --no-shconf");
	app_start_eal(RTE_DIM(plain), plain);
}

/* A CQ for each lcore, and at least two, so that the ends of a pair can be moved apart. */
static int
set_up_device(const char *devargs, unsigned int pairs)
{
	unsigned int cq_count = RTE_MAX(settings.cores, 2u);
	struct device *device = device_open(devargs);
	struct value args[PARAM_COUNT];
	struct cq *made[RTE_MAX_LCORE];
	struct tuning tuning;

	if (device == NULL)
		return -1;
	values_reset(args);
	tuning = tuning_from(args);
	for (unsigned int i = 0; i < cq_count; i++)
		if ((made[i] = cq_create(device, args)) == NULL)
			return -1;
	for (unsigned int i = 0; i < pairs; i++) {
		struct qp_plan first = settings.plan, second = settings.plan;

		first.cq = made[2 * i % cq_count];
		second.cq = made[(2 * i + 1) % cq_count];
		if (pair_create(&first, &second, &tuning) == NULL)
			return -1;
	}
	printf("  %u CQs, and %u connected pair%s of %s QPs\n", cq_count, pairs,
	       pairs == 1 ? "" : "s", rdmadev_qp_type_name(settings.plan.type));
	return 0;
}

static int
set_up(const struct options *options)
{
	bool by_address = options->listen != NULL || options->connect != NULL;
	struct value args[PARAM_COUNT];

	if (lcores_create())
		return -1;
	for (unsigned int i = 0; i < options->device_count; i++)
		if (set_up_device(options->devargs[i], by_address ? 0 : options->qps))
			return -1;
	values_reset(args);
	args[P_ADDRESS].text = options->listen;
	if (options->listen != NULL && connections_listen(args))
		return -1;
	args[P_ADDRESS].text = options->connect;
	args[P_COUNT].number = options->qps;
	return options->connect != NULL ? connections_connect(args) : 0;
}

/* A listener waits for its next peer, but nothing can revive any other QP. */
static bool
run_is_over(const void *context __rte_unused)
{
	const struct qp *qp;

	if (forwarding_is_done(NULL))
		return true;
	FOR_EACH(qp, &qps)
		if (!qp->is_target && qp_state(qp) < RDMADEV_QP_ERROR)
			return false;
	return listeners.count == 0;
}

static int
judge_run(bool ended_by_itself)
{
	struct counters all = all_counters();
	const struct qp *qp;

	if (all.errors > 0)
		return refuse("%" PRIu64 " of the requests failed", all.errors);
	FOR_EACH(qp, &qps)
		if (ended_by_itself && !qp->is_target && !qp->accepted &&
		    RTE_MAX(qp->counters.tx, qp->counters.rx) < settings.count)
			return refuse("QP %u ended before it had reached --count", qp->id);
	return 0;
}

static int
run_unattended(const struct options *options)
{
	int rc;

	if (isinf(options->duration) && settings.count == 0)
		puts("Press Ctrl-C to stop");
	rc = serve_until(run_is_over, NULL, options->duration);
	forwarding_stop();
	/* A script may have asked for its failures. */
	return options->script != NULL ? 0 : judge_run(rc == 0);
}

static int
run(const struct options *options)
{
	if (options->script != NULL && shell_load(options->script))
		return -1;
	if (shell_is_over())
		return 0;
	if (options->auto_start && !forwarding() && forwarding_start(options->tx_first))
		return -1;
	if (!options->interactive && options->auto_start)
		return run_unattended(options);
	if (!options->interactive && options->script != NULL)
		return 0;
	/* As in a shell, a pipe is a script unless -i says otherwise. */
	if (!isatty(STDIN_FILENO))
		return shell_read_stdin(options->interactive);
	puts("Type 'start' to begin, or 'help'");
	terminal_run();
	return 0;
}

static int
tear_down(void)
{
	struct device *device;
	int rc = 0;

	forwarding_stop();
	FOR_EACH(device, &devices)
		rc |= device_close(device);
	lcores_destroy();
	return rc;
}

int
main(int argc, char **argv)
{
	int first = app_first_argument(argc, argv), rc;
	struct options options;

	/* So that results and complaints stay in order in a log. */
	setvbuf(stdout, NULL, _IOLBF, 0);
	/* Before EAL, so that help and mistakes need no hugepages. */
	options_parse(argc - first + 1, &argv[first - 1], &options);
	start_eal(argc, argv);
	if (lcores_check_count(settings.cores)) {
		app_stop_eal();
		return APP_EXIT_USAGE;
	}
	app_catch_interrupts();
	rc = set_up(&options) || run(&options);
	if (app_interrupted())
		puts("Interrupted");
	rc |= tear_down();
	if (fflush(stdout) != 0 || ferror(stdout))
		rc = refuse("cannot write the output");
	app_stop_eal();
	return rc == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
