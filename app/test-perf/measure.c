/* SPDX-License-Identifier: BSD-3-Clause */
/* From phases to results: the warm-up, the sizes, and a test with both ends in this process. */
#include <rte_cycles.h>

#include "run.h"

bool
run_can_go_on(const struct run *run)
{
	return !run->tallies[CLIENT].failed && !run->tallies[SERVER].failed && !app_interrupted();
}

int
run_report(struct run *run)
{
	const struct tally *client = &run->tallies[CLIENT], *server = &run->tallies[SERVER];
	struct result *result = &run->result;

	result->messages = client->completed;
	/* Where the server sees the messages, only those that it saw count. */
	if (tests[run->job->test].opcode == RDMADEV_WR_SEND) {
		result->messages = server->received;
		if (run->job->transport != RDMADEV_QP_RC && client->completed > server->received)
			result->lost = client->completed - server->received;
	}
	result->errors += client->errors + server->errors;
	/* A run that stalled, or lost its peer, must not read as free of errors. */
	if (result->errors == 0 && (client->failed || server->failed))
		result->errors = 1;
	result->seconds = (double)client->nanoseconds / NS_PER_S;
	report_result(run->session, run->job, result);
	return result->errors == 0 && !app_interrupted() ? 0 : -1;
}

int
run_job(struct run *run, int (*step)(struct run *run, struct phase phase))
{
	const struct options *options = run->session->options;
	struct phase warmup = warmup_phase(options, run->job);

	if (warmup.messages > 0) {
		if (step(run, warmup) != 0)
			return -1;
		if (!run_can_go_on(run))
			return run_report(run);
	}
	return step(run, measured_phase(options, run->job)) != 0 ? -1 : run_report(run);
}

int
for_each_size(const struct session *session, void *context,
	      int (*measure)(const struct session *session, const struct job *job, void *context))
{
	const struct options *options = session->options;
	uint32_t largest = options->job.size;
	struct rdmadev_port_info port;

	if (options->all_sizes && options->job.transport == RDMADEV_QP_UD) {
		if (app_check(rdmadev_port_info(session->dev, 0, &port), "read the port"))
			return -1;
		largest = RTE_MIN(largest, options->job.mtu != 0 ? options->job.mtu : port.mtu);
	}
	for (uint32_t size = first_size(options); size <= largest; size = RTE_MAX(2 * size, 1u)) {
		struct job job = job_for_size(options, size);

		if (measure(session, &job, context) != 0)
			return -1;
	}
	return 0;
}

static int
measure_locally(const struct session *session, const struct job *job, void *context __rte_unused)
{
	unsigned int lcores = session->options->lcores, each = RTE_MAX(lcores / 2, 1u);
	struct side client = side_plan(session, job, true, 0, each);
	struct side server = side_plan(session, job, false, lcores / 2, each);
	struct run run = {.session = session, .job = job, .sides = {&client, &server}};
	int rc = sides_open(&client, &server);

	if (rc == 0)
		rc = run_job(&run, run_phase);
	rc |= side_close(&client);
	return side_close(&server) | rc;
}

int
run_traffic(const struct session *session)
{
	if (session->options->connect != NULL)
		return run_client(session);
	return for_each_size(session, NULL, measure_locally);
}
