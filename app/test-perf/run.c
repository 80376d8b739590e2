/* SPDX-License-Identifier: BSD-3-Clause */
/* Each lcore runs its ends on a poller. The main one also decides when the phase is over. */
#include <err.h>
#include <inttypes.h>
#include <sched.h>

#include <rte_cycles.h>
#include <rte_lcore.h>

#include "run.h"

#define LOOPS_BETWEEN_CHECKS 256
#define IDLE_LOOPS_BEFORE_YIELD 1024
/* How long an unreliable message may take before it counts as lost. */
#define STRAGGLER_MS 200

enum stage {
	STAGE_LAUNCHED,
	STAGE_STARTING,
	STAGE_RUNNING,
	STAGE_WINDING_DOWN
};

struct worker {
	alignas(RTE_CACHE_LINE_SIZE) struct crew *crew;
	struct rdmadev_poller *poller;
	struct end *ends[SIDES];
	unsigned int end_count;
	unsigned int loops;
	enum stage stage; /* The last that it has acted on; atomic. */
};

struct crew {
	struct run *run;
	struct phase phase;
	unsigned int worker_count;
	enum stage stage; /* Atomic. */
	struct worker workers[MAX_LCORES];

	/* The main lcore's. Times are in cycles. */
	struct tally before[SIDES];
	uint64_t started_at;
	uint64_t progress, progress_at;
	uint64_t reported, reported_at;
	bool client_finished, gave_up;
};

static uint64_t
read_counter(const uint64_t *counter)
{
	return __atomic_load_n(counter, __ATOMIC_RELAXED);
}

static double
seconds_in(uint64_t cycles)
{
	return (double)cycles / (double)rte_get_tsc_hz();
}

/* What a side has done in this phase. Returns whether it has done all that it set out to. */
static bool
take_tally(const struct crew *crew, unsigned int which, struct tally *tally)
{
	const struct side *side = crew->run->sides[which];
	uint64_t ended_at = crew->started_at;
	bool finished = true;

	*tally = (struct tally){
		.completed = -crew->before[which].completed,
		.received = -crew->before[which].received,
		.failed = crew->gave_up,
	};
	for (const struct end *end = side->ends; end < &side->ends[side->end_count]; end++) {
		/* First, so that a finished end's counters are final. */
		uint64_t finished_at = __atomic_load_n(&end->finished_at, __ATOMIC_ACQUIRE);

		tally->completed += read_counter(&end->completed);
		tally->received += read_counter(&end->received);
		tally->errors += read_counter(&end->errors);
		tally->failed |= __atomic_load_n(&end->failed, __ATOMIC_RELAXED);
		finished &= finished_at != 0;
		ended_at = RTE_MAX(ended_at, finished_at != 0 ? finished_at : rte_rdtsc());
	}
	tally->nanoseconds = (uint64_t)(seconds_in(ended_at - crew->started_at) * NS_PER_S);
	return finished;
}

static void
show_progress(struct crew *crew, uint64_t messages, uint64_t now)
{
	unsigned int interval_s = crew->run->session->options->progress_s;
	double seconds = seconds_in(now - crew->reported_at);

	if (interval_s == 0 || seconds < interval_s || messages == 0)
		return;
	fprintf(stderr, "%.0f s: %" PRIu64 " messages", seconds_in(now - crew->started_at),
		messages);
	if (crew->phase.messages != 0)
		fprintf(stderr, " of %" PRIu64, crew->phase.messages);
	fprintf(stderr, ", %.3f million a second\n",
		(double)(messages - crew->reported) / seconds / 1e6);
	crew->reported = messages;
	crew->reported_at = now;
}

/* Whether a server that does not know the count has had all that its client sent. */
static bool
server_is_done(const struct crew *crew, double quiet_s)
{
	const struct run *run = crew->run;

	if (!crew->client_finished)
		return false;
	return !run->sides[SERVER]->receives ||
	       run->tallies[SERVER].received >= run->tallies[CLIENT].completed ||
	       (run->job->transport != RDMADEV_QP_RC && quiet_s * MS_PER_S > STRAGGLER_MS);
}

/* Brings the tallies up to date. Returns whether the sides that lead have finished. */
static bool
look_around(struct crew *crew, uint64_t now)
{
	struct run *run = crew->run;
	enum news news = run->attend != NULL ? run->attend(run) : NEWS_NONE;
	uint64_t progress = 0, messages = 0;
	bool finished = true;

	crew->gave_up |= news == NEWS_LOST;
	crew->client_finished |= news == NEWS_FINISHED;
	for (unsigned int i = 0; i < SIDES; i++) {
		struct tally *tally = &run->tallies[i];

		if (run->sides[i] == NULL)
			continue;
		if (!take_tally(crew, i, tally) && run->sides[i]->leads)
			finished = false;
		progress += tally->completed + tally->received;
		messages = RTE_MAX(messages, tally->completed);
		messages = RTE_MAX(messages, tally->received);
	}
	if (progress != crew->progress || news != NEWS_NONE) {
		crew->progress = progress;
		crew->progress_at = now;
	}
	show_progress(crew, messages, now);
	return finished;
}

static bool
phase_is_over(struct crew *crew)
{
	struct run *run = crew->run;
	const struct side *server = run->sides[SERVER];
	unsigned int timeout_s = job_patience_s(run->session->options, run->job);
	uint64_t now = rte_rdtsc();
	bool finished = look_around(crew, now);
	double quiet_s = seconds_in(now - crew->progress_at);

	if (run->tallies[CLIENT].failed || run->tallies[SERVER].failed)
		return true;
	if (run->sides[CLIENT] != NULL)
		crew->client_finished = finished;
	if (finished && (server == NULL || server->leads || server_is_done(crew, quiet_s)))
		return true;
	if (quiet_s > timeout_s) {
		warnx("nothing has completed for %u s%s; see --timeout", timeout_s,
		      run->job->transport != RDMADEV_QP_RC ? ", and only RC resends a lost message"
							   : "");
		return crew->gave_up = true;
	}
	/* Only a client can end a phase in good order. */
	if (app_interrupted() && run->sides[CLIENT] == NULL)
		return crew->gave_up = true;
	if (app_interrupted() || (crew->phase.seconds != 0 && seconds_in(now - crew->started_at) >=
								      (double)crew->phase.seconds))
		__atomic_store_n(&crew->stage, STAGE_WINDING_DOWN, __ATOMIC_RELAXED);
	return false;
}

static void
stop_workers(struct crew *crew)
{
	for (unsigned int i = 0; i < crew->worker_count; i++)
		rdmadev_poller_stop(crew->workers[i].poller);
}

static unsigned int
drive_end(struct end *end, bool wind_down)
{
	const struct side *side = end->side;

	if (unlikely(wind_down) && side->leads)
		end_wind_down(end);
	/* Its engine runs on, because the peer may lack an acknowledgement. */
	if (end->completed == end->limit && side->leads && end->finished_at == 0 &&
	    (!side->echoes || end->received >= end->limit))
		__atomic_store_n(&end->finished_at, rte_rdtsc(), __ATOMIC_RELEASE);
	return end_post(end);
}

static unsigned int
on_loop(void *context)
{
	struct worker *worker = context;
	struct crew *crew = worker->crew;
	enum stage stage = __atomic_load_n(&crew->stage, __ATOMIC_RELAXED);
	bool is_new = stage != worker->stage;
	unsigned int work = 0;

	if (unlikely(is_new))
		__atomic_store_n(&worker->stage, stage, __ATOMIC_RELAXED);
	if (unlikely(stage == STAGE_STARTING))
		return 0;
	for (unsigned int i = 0; i < worker->end_count; i++)
		work += drive_end(worker->ends[i], is_new && stage == STAGE_WINDING_DOWN);
	if (worker == crew->workers && ++worker->loops % LOOPS_BETWEEN_CHECKS == 0 &&
	    phase_is_over(crew))
		stop_workers(crew);
	return work;
}

static void
on_event(void *context __rte_unused, struct rdmadev *dev, const struct rdmadev_event *event)
{
	if (event->type != RDMADEV_EVENT_QP_ESTABLISHED && event->type != RDMADEV_EVENT_PORT_UP)
		warnx("%s: %s", rdmadev_info(dev)->name, rdmadev_event_name(event->type));
}

static int
create_poller(struct crew *crew, struct worker *worker)
{
	uint32_t cqs = crew->run->job->cqs;
	/* Yielding costs a lone lcore little, and lets two share a CPU. */
	struct rdmadev_poller_attr attr = {
		.max_cqs = SIDES * cqs,
		.idle = RDMADEV_IDLE_YIELD,
		.idle_after = IDLE_LOOPS_BEFORE_YIELD,
		.on_event = worker == crew->workers ? on_event : NULL,
		.on_loop = on_loop,
		.context = worker,
	};

	worker->crew = crew;
	if (app_check(rdmadev_poller_create(&attr, &worker->poller), "create a poller"))
		return -1;
	for (unsigned int i = 0; i < worker->end_count; i++) {
		struct rdmadev_handler handler = {
			.on_burst = end_complete,
			.context = worker->ends[i],
			.budget = (uint16_t)crew->run->job->burst,
		};

		for (uint32_t cq = 0; cq < cqs; cq++)
			if (app_check(rdmadev_poller_add(worker->poller, worker->ends[i]->cqs[cq],
							 &handler),
				      "poll a CQ"))
				return -1;
	}
	return 0;
}

static void
destroy_poller(struct worker *worker)
{
	for (unsigned int i = 0; i < worker->end_count; i++) {
		const struct end *end = worker->ends[i];

		for (uint32_t cq = 0; cq < end->side->job.cqs; cq++)
			if (rdmadev_cq_poller(end->cqs[cq]) != NULL)
				rdmadev_poller_remove(end->cqs[cq]);
	}
	app_check(rdmadev_poller_destroy(worker->poller), "destroy a poller");
}

/* Gives an end to its worker, and its flows their shares of the messages. */
static void
assign(struct crew *crew, struct end *end)
{
	struct worker *worker = &crew->workers[end->worker];
	uint64_t messages = crew->phase.messages, qps = end->side->job.qps;

	worker->ends[worker->end_count++] = end;
	crew->worker_count = RTE_MAX(crew->worker_count, end->worker + 1);
	end->finished_at = 0;
	if (end->latency != NULL)
		memset(end->latency, 0, sizeof(*end->latency));
	if (!end->side->leads)
		return;
	for (struct flow *flow = end->flows; flow < &end->flows[end->flow_count]; flow++)
		end_allow(end, flow,
			  messages == 0 ? ENDLESS
					: messages / qps + (flow->index < messages % qps));
}

/* Adds the CQs' counters to the result, or with a sign of -1 takes them away. */
static void
count_cqes(const struct crew *crew, struct result *result, int sign)
{
	uint32_t cqs = crew->run->job->cqs;

	for (const struct worker *w = crew->workers; w < &crew->workers[crew->worker_count]; w++) {
		for (uint32_t i = 0; i < w->end_count * cqs; i++) {
			struct rdmadev_cq_stats stats;

			rdmadev_cq_stats(w->ends[i / cqs]->cqs[i % cqs], &stats);
			result->cqes += sign * stats.cqes;
			result->vector_cqes += sign * stats.vector_cqes;
			result->errors +=
				sign * (stats.unknown_qp + stats.bad_counter + stats.bad_opcode);
		}
	}
}

static void
collect(struct crew *crew)
{
	struct run *run = crew->run;
	struct result *result = &run->result;
	struct rdmadev_cq_info info;

	rdmadev_cq_info(crew->workers[0].ends[0]->cqs[0], &info);
	result->format = info.format;
	result->path = info.path;
	result->lcores = crew->worker_count;
	count_cqes(crew, result, 1);
	memset(&run->latency, 0, sizeof(run->latency));
	for (const struct worker *w = crew->workers; w < &crew->workers[crew->worker_count]; w++) {
		struct rdmadev_poller_stats stats;

		rdmadev_poller_stats(w->poller, &stats);
		result->busy_cycles += stats.busy_cycles;
		result->completions += stats.completions;
		if (w->ends[0]->latency != NULL) {
			histogram_merge(&run->latency, w->ends[0]->latency);
			result->latency = &run->latency;
		}
	}
	for (unsigned int i = 0; i < SIDES; i++)
		if (run->sides[i] != NULL)
			take_tally(crew, i, &run->tallies[i]);
}

/* The clock starts once every lcore is looping. */
static int
work(struct crew *crew)
{
	unsigned int lcore = LCORE_ID_ANY;
	int rc = 0;

	for (struct worker *w = &crew->workers[1];
	     rc == 0 && w < &crew->workers[crew->worker_count]; w++) {
		lcore = rte_get_next_lcore(lcore, true, false);
		rc = app_check(rdmadev_poller_launch(w->poller, lcore), "start an lcore");
		while (rc == 0 && __atomic_load_n(&w->stage, __ATOMIC_RELAXED) != STAGE_STARTING)
			sched_yield();
	}
	if (rc == 0) {
		crew->started_at = crew->progress_at = crew->reported_at = rte_rdtsc();
		__atomic_store_n(&crew->stage, STAGE_RUNNING, __ATOMIC_RELAXED);
		rdmadev_poller_run(crew->workers[0].poller);
	} else {
		stop_workers(crew);
	}
	for (unsigned int i = 1; i < crew->worker_count; i++)
		rdmadev_poller_join(crew->workers[i].poller);
	return rc;
}

int
run_phase(struct run *run, struct phase phase)
{
	struct crew crew = {.run = run, .phase = phase, .stage = STAGE_STARTING};
	int rc = 0;

	memset(run->tallies, 0, sizeof(run->tallies));
	run->result = (struct result){0};
	for (unsigned int i = 0; i < SIDES; i++) {
		struct tally before;

		if (run->sides[i] == NULL)
			continue;
		for (unsigned int end = 0; end < run->sides[i]->end_count; end++)
			assign(&crew, &run->sides[i]->ends[end]);
		take_tally(&crew, i, &before);
		crew.before[i] = before;
	}
	count_cqes(&crew, &run->result, -1);
	for (unsigned int i = 0; i < crew.worker_count && rc == 0; i++)
		rc = create_poller(&crew, &crew.workers[i]);
	if (rc == 0)
		rc = work(&crew);
	if (rc == 0)
		collect(&crew);
	for (unsigned int i = 0; i < crew.worker_count; i++)
		destroy_poller(&crew.workers[i]);
	return rc;
}
