/* SPDX-License-Identifier: BSD-3-Clause */
/* The cost of polling alone: the device fills the CQs while the clock stands still. */
#include <err.h>

#include <rte_cycles.h>

#include "side.h"
#include "waiting.h"

#define MOST_IN_A_ROUND 1024
#define EMPTY_ROUNDS 100
#define PER 1000
/* Every device can count this many waiting entries. */
#define ENOUGH_TO_START 32

struct meter {
	struct end *end;
	uint64_t completions;
	struct histogram rounds; /* Their costs, in cycles for PER completions. */
};

/* The median, so that a round in which the thread lost its CPU does not show. */
static double
typical_cycles(const struct meter *meter)
{
	return (double)histogram_percentile(&meter->rounds, 50) / PER;
}

static void
note_round(struct meter *meter, uint64_t start, uint32_t count)
{
	if (count > 0)
		histogram_add(&meter->rounds, (rte_rdtsc_precise() - start) * PER / count);
	meter->completions += count;
}

/* Takes what is waiting with the clock running, and handles it afterwards. */
static uint32_t
drain(struct meter *meter)
{
	static struct rdmadev_wc wc[MOST_IN_A_ROUND + MAX_BURST];
	struct end *end = meter->end;
	uint16_t burst = (uint16_t)end->side->job.burst, got;
	uint64_t start = rte_rdtsc_precise();
	uint32_t count = 0;

	do {
		got = rdmadev_cq_poll_burst(end->cqs[0], &wc[count], burst);
		count += got;
	} while (got == burst && count < MOST_IN_A_ROUND);
	note_round(meter, start, count);
	for (uint32_t i = 0; i < count; i += MAX_BURST)
		end_complete(end, end->cqs[0], &wc[i],
			     (uint16_t)RTE_MIN(count - i, (uint32_t)MAX_BURST));
	return count;
}

/* Posts all that fits, and lets the device finish it. */
static void
fill(struct end *sender, struct end *receiver, uint64_t deadline)
{
	struct rdmadev *dev = sender->side->session->dev;
	uint32_t posted = 0, expected;

	for (uint32_t more; (more = end_post(sender)) > 0;)
		posted += more;
	expected = RTE_MIN(posted, (uint32_t)ENOUGH_TO_START);
	while (rdmadev_progress(dev, 0) > 0 ||
	       (rdmadev_cq_peek(receiver->cqs[0], expected) < expected && !has_passed(deadline)))
		;
}

static int
pass_messages(struct meter *sends, struct meter *receives, uint64_t messages)
{
	struct end *sender = sends->end, *receiver = receives->end;
	unsigned int timeout_s = job_patience_s(sender->side->session->options, &sender->side->job);
	uint64_t qps = sender->flow_count, deadline = 0;
	bool moved = true;

	for (uint32_t i = 0; i < qps; i++)
		end_allow(sender, &sender->flows[i], messages / qps + (i < messages % qps));
	while (sender->completed < sender->limit || receiver->received < sender->limit) {
		if (sender->failed || receiver->failed || app_interrupted())
			return -1;
		if (moved) {
			deadline = deadline_in(timeout_s);
		} else if (has_passed(deadline)) {
			warnx("nothing has completed for %u s; see --timeout", timeout_s);
			return -1;
		}
		fill(sender, receiver, deadline);
		moved = drain(receives) > 0;
		moved |= drain(sends) > 0;
	}
	return 0;
}

static double
time_empty_polls(const struct end *end)
{
	struct rdmadev_wc wc[MAX_BURST];
	struct rdmadev_cq *cq = end->cqs[0];
	struct meter meter = {0};

	for (unsigned int round = 0; round < EMPTY_ROUNDS; round++) {
		uint64_t start = rte_rdtsc_precise();

		for (unsigned int i = 0; i < MOST_IN_A_ROUND; i++)
			rdmadev_cq_poll_burst(cq, wc, (uint16_t)end->side->job.burst);
		note_round(&meter, start, MOST_IN_A_ROUND);
	}
	return typical_cycles(&meter);
}

static int
measure(struct side *client, struct side *server)
{
	const struct options *options = client->session->options;
	struct meter sends = {.end = client->ends}, receives = {.end = server->ends};
	struct rdmadev_cq_stats stats;
	struct rdmadev_cq_info info;
	struct poll_result result;

	if (pass_messages(&sends, &receives, warmup_phase(options, &client->job).messages))
		return -1;
	sends = (struct meter){.end = sends.end};
	receives = (struct meter){.end = receives.end};
	if (pass_messages(&sends, &receives, measured_phase(options, &client->job).messages))
		return -1;
	rdmadev_cq_info(receives.end->cqs[0], &info);
	rdmadev_cq_stats(receives.end->cqs[0], &stats);
	result = (struct poll_result){
		.format = info.format,
		.path = info.path,
		.messages = receives.completions,
		.errors = sends.end->errors + receives.end->errors,
		.vector_share =
			(double)stats.vector_cqes / (double)RTE_MAX(stats.cqes, UINT64_C(1)),
		.receive = typical_cycles(&receives),
		.send = typical_cycles(&sends),
		.empty = time_empty_polls(receives.end),
	};
	report_poll(client->session, &client->job, &result);
	return result.errors == 0 ? 0 : -1;
}

static int
measure_path(const struct session *session, enum rdmadev_path path)
{
	struct job job = job_for_size(session->options, session->options->job.size);
	struct side client, server;
	int rc;

	job.signal_every = 1;
	client = side_plan(session, &job, true, 0, 1);
	server = side_plan(session, &job, false, 0, 1);
	client.path = server.path = path;
	client.cq_flags = server.cq_flags = RDMADEV_CQ_MANUAL_PROGRESS;
	rc = sides_open(&client, &server);
	if (rc == 0)
		rc = measure(&client, &server);
	rc |= side_close(&client);
	return side_close(&server) | rc;
}

int
run_poll(const struct session *session)
{
	if (session->options->path != RDMADEV_PATH_BEST)
		return measure_path(session, session->options->path);
	for (int path = RDMADEV_PATH_SCALAR; path < RDMADEV_PATH_COUNT; path++)
		if (rdmadev_path_supported(path) && measure_path(session, path) != 0)
			return -1;
	return 0;
}
