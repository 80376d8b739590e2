/* SPDX-License-Identifier: BSD-3-Clause */
#include <err.h>
#include <stdlib.h>

#include <rte_lcore.h>

#include "perf.h"

#define MAX_DEVARGS 1024

static int
test_device(const struct options *options, const char *devargs)
{
	struct session session = {.options = options, .devargs = devargs};
	int rc;

	if (app_interrupted() ||
	    app_check(app_open_device(devargs, options->lcores, &session.dev), "open the device"))
		return -1;
	rc = options->test->run(&session);
	return app_check(rdmadev_close(session.dev), "close the device") | rc;
}

static int
test_devices(const struct options *options)
{
	char devargs[MAX_DEVARGS];
	int rc = 0;

	for (unsigned int i = 0; i < options->device_count; i++)
		rc |= test_device(options, options->devices[i]);
	if (options->device_count > 0)
		return rc;
	if (options->test->run != run_poll)
		return test_device(options, "soft");
	for (unsigned int i = 0; rdmadev_format_name(i) != NULL; i++) {
		snprintf(devargs, sizeof(devargs), "soft,cqe=%s", rdmadev_format_name(i));
		rc |= test_device(options, devargs);
	}
	return rc;
}

int
main(int argc, char **argv)
{
	int first = app_first_argument(argc, argv);
	struct options options;
	int status;

	/* Before EAL, so that help and mistakes need no hugepages. */
	options_parse(argc - first + 1, &argv[first - 1], &options);
	app_start_eal(argc, argv);
	if (options.lcores == 0) {
		bool both_ends = options.test->run == run_traffic && options.connect == NULL;

		options.lcores = both_ends && rte_lcore_count() > 1 ? 2 : 1;
	}
	if (options.lcores > rte_lcore_count()) {
		warnx("--lcores %u needs as many of EAL's, which has %u. Before '--', put -l 0-%u, "
		      "or "
		      "let them share a CPU: --lcores '(0-%u)@0'",
		      options.lcores, rte_lcore_count(), options.lcores - 1, options.lcores - 1);
		app_stop_eal();
		return APP_EXIT_USAGE;
	}
	app_catch_interrupts();
	status = test_devices(&options) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
	if (status != EXIT_SUCCESS && app_interrupted())
		warnx("interrupted");
	if (fflush(stdout) != 0 || ferror(stdout)) {
		warnx("cannot write the results");
		status = EXIT_FAILURE;
	}
	app_stop_eal();
	return status;
}
