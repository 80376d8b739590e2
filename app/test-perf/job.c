/* SPDX-License-Identifier: BSD-3-Clause */
/* The tests, their defaults, and which jobs make sense. */
#include "perf.h"

#define MI (UINT64_C(1) << 20)
#define BANDWIDTH_DEPTH 512
#define LATENCY_DEPTH 32
#define SHALLOWEST_FOR_MANY_QPS 8
#define MESSAGES_IN_FLIGHT 4096
#define BANDWIDTH_ITERS UINT64_C(5000000)
#define LATENCY_ITERS UINT64_C(100000)
#define WARMUP_SHARE 10
#define LONGEST_WARMUP UINT64_C(100000)
/* The defaults shrink for large messages, so that a run fits in little memory and time. */
#define BYTES_IN_FLIGHT (4 * MI)
#define BYTES_IN_ALL (2048 * MI)
#define SMALLEST_OF_ALL_SIZES 2
/* The slowest link, and the slowest setting up of queues, that are not taken for a dead peer. */
#define SLOWEST_BYTES_PER_S (10 * MI)
#define SLOWEST_QUEUES_PER_S 500

#define TRAFFIC                                                                                    \
	(TAKES_ITERS | TAKES_DURATION | TAKES_MTU | TAKES_QUEUES | TAKES_VERIFY | TAKES_LCORES |   \
	 TAKES_CONNECT | TAKES_PATH)
#define BANDWIDTH (TRAFFIC | TAKES_DEPTH)
#define LATENCY (TRAFFIC | TAKES_HISTOGRAM)
#define WRITES (TAKES_SIZE | TAKES_INLINE)
#define SENDS (WRITES | TAKES_SRQ)
#define STOCK (TAKES_SIZE | TAKES_ITERS | TAKES_HISTOGRAM | TAKES_LISTEN | TAKES_CONNECT)

#define PINGPONG(type, bytes)                                                                      \
	run_pingpong, STOCK | TAKES_MTU | TAKES_INLINE | TAKES_PATH, RDMADEV_WR_SEND,              \
		.latency = true, .needs_peer = true, .transport = (type), .size = (bytes),         \
		.mtu = 1024, .iters = 1000, .port = 18515

/* A client names a test by its place here, so new ones go at the end. */
const struct test tests[] = {
	{"send_bw", "message rate and bandwidth of sends", run_traffic, BANDWIDTH | SENDS,
	 .opcode = RDMADEV_WR_SEND},
	{"write_bw", "of RDMA writes", run_traffic, BANDWIDTH | WRITES, .opcode = RDMADEV_WR_WRITE},
	{"read_bw", "of RDMA reads", run_traffic, BANDWIDTH | TAKES_SIZE,
	 .opcode = RDMADEV_WR_READ},
	{"atomic_bw", "of atomics", run_traffic, BANDWIDTH | TAKES_ATOMIC, RDMADEV_WR_FETCH_ADD,
	 .size = ATOMIC_BYTES},
	{"send_lat", "latency of sends: half a round trip", run_traffic,
	 LATENCY | TAKES_IN_FLIGHT | SENDS, RDMADEV_WR_SEND, .latency = true},
	{"write_lat", "of RDMA writes: half a round trip", run_traffic, LATENCY | WRITES,
	 RDMADEV_WR_WRITE, .latency = true},
	{"read_lat", "of RDMA reads: from post to completion", run_traffic,
	 LATENCY | TAKES_IN_FLIGHT | TAKES_SIZE, RDMADEV_WR_READ, .latency = true},
	{"atomic_lat", "of atomics: from post to completion", run_traffic,
	 LATENCY | TAKES_IN_FLIGHT | TAKES_ATOMIC, RDMADEV_WR_FETCH_ADD, .latency = true,
	 .size = ATOMIC_BYTES},
	{"poll", "the cost of polling alone, for each CQE format and path", run_poll,
	 TAKES_ITERS | TAKES_QUEUES | TAKES_DEPTH | TAKES_SRQ | TAKES_VERIFY | TAKES_PATH,
	 RDMADEV_WR_SEND, .iters = 500000},
	{"server", "the other end of a bandwidth or latency test", run_server,
	 TAKES_LISTEN | TAKES_LCORES | TAKES_FOREVER | TAKES_PATH, .needs_peer = true},
	{"rping", "either end of rping", run_rping, STOCK | TAKES_VERIFY, RDMADEV_WR_READ,
	 .latency = true, .needs_peer = true, .iters = 1000, .port = 7174},
	{"rc_pingpong", "either end of ibv_rc_pingpong", PINGPONG(RDMADEV_QP_RC, 4096)},
	{"uc_pingpong", "either end of ibv_uc_pingpong", PINGPONG(RDMADEV_QP_UC, 4096)},
	{"ud_pingpong", "either end of ibv_ud_pingpong", PINGPONG(RDMADEV_QP_UD, 1024)},
	{0},
};

/* `usual` messages, or as many as make `bytes` if that is fewer, but at least two. */
static uint64_t
default_count(uint64_t usual, uint64_t bytes, uint64_t size)
{
	return size * usual <= bytes ? usual : RTE_MAX(bytes / size, UINT64_C(2));
}

static uint32_t
default_depth(const struct test *test, const struct job *job)
{
	uint32_t share = RTE_MAX(MESSAGES_IN_FLIGHT / job->qps, (uint32_t)SHALLOWEST_FOR_MANY_QPS);
	uint32_t usual = test->latency ? LATENCY_DEPTH : BANDWIDTH_DEPTH;

	return (uint32_t)default_count(RTE_MIN(usual, share), BYTES_IN_FLIGHT / job->qps,
				       job->size);
}

struct job
job_for_size(const struct options *options, uint32_t size)
{
	struct job job = options->job;

	job.size = size;
	if (options->test->latency && !job_echoes(&job))
		job.depth = 1;
	if (job.depth == 0)
		job.depth = default_depth(options->test, &job);
	/* A message is acknowledged before its buffer is posted again, so receivers need more. */
	if (job.rx_depth == 0)
		job.rx_depth = RTE_MIN(2 * job.depth, (uint32_t)MAX_DEPTH);
	/* Two signals in flight keep the queue from running dry. */
	job.signal_every = RTE_MIN(job.signal_every, (job.depth + 1) / 2);
	return job;
}

unsigned int
job_patience_s(const struct options *options, const struct job *job)
{
	/* The QPs share the link, so their first messages may all end together. */
	return options->timeout_s +
	       (unsigned int)((uint64_t)job->size * job->qps / SLOWEST_BYTES_PER_S) +
	       (job->qps + job->cqs) / SLOWEST_QUEUES_PER_S;
}

uint32_t
first_size(const struct options *options)
{
	return options->all_sizes ? RTE_MIN(options->job.size, (uint32_t)SMALLEST_OF_ALL_SIZES)
				  : options->job.size;
}

static uint64_t
default_iters(const struct test *test, const struct job *job)
{
	if (test->iters != 0)
		return test->iters;
	return default_count(test->latency ? LATENCY_ITERS : BANDWIDTH_ITERS, BYTES_IN_ALL,
			     job->size);
}

struct phase
measured_phase(const struct options *options, const struct job *job)
{
	if (options->iters != 0 || options->duration_s != 0)
		return (struct phase){options->iters, options->duration_s};
	return (struct phase){.messages = default_iters(options->test, job)};
}

struct phase
warmup_phase(const struct options *options, const struct job *job)
{
	uint64_t iters = default_iters(options->test, job);

	if (options->warmup != UNSET)
		return (struct phase){.messages = options->warmup};
	if (options->iters != 0)
		iters = RTE_MIN(iters, options->iters);
	return (struct phase){.messages = RTE_MIN(iters / WARMUP_SHARE, LONGEST_WARMUP)};
}

static bool
within(uint32_t value, uint32_t least, uint32_t most)
{
	return value >= least && value <= most;
}

static bool
in_range(const struct job *job)
{
	return job->test < RTE_DIM(tests) - 1 && job->transport <= RDMADEV_QP_UD &&
	       job->size <= MAX_SIZE && within(job->qps, 1, MAX_QPS) &&
	       within(job->cqs, 1, MAX_CQS) &&
	       (job->in_flight == 0 || (tests[job->test].takes & TAKES_IN_FLIGHT)) &&
	       within(job->depth, 1, MAX_DEPTH) && within(job->rx_depth, 1, MAX_DEPTH) &&
	       within(job->signal_every, 1, job->depth) && within(job->burst, 1, MAX_BURST) &&
	       job->mtu <= UINT16_MAX && (!job->srq || (tests[job->test].takes & TAKES_SRQ)) &&
	       (tests[job->test].opcode != RDMADEV_WR_FETCH_ADD || job->size == ATOMIC_BYTES);
}

const char *
job_fault(const struct job *job)
{
	const struct test *test;

	if (!in_range(job))
		return "a parameter is out of range";
	test = &tests[job->test];
	if (job->transport == RDMADEV_QP_UD && test->opcode != RDMADEV_WR_SEND)
		return "UD carries only sends";
	if (job->transport == RDMADEV_QP_UC && test->opcode != RDMADEV_WR_SEND &&
	    test->opcode != RDMADEV_WR_WRITE)
		return "UC carries only sends and writes";
	if (test->run == run_rping && !within(job->size, 1, RPING_MAX_SIZE))
		return "rping's --size is from 1 to 65535";
	if (test->opcode != RDMADEV_WR_WRITE)
		return NULL;
	if (test->latency && job->size == 0)
		return "write_lat watches a message's last byte, so --size must be at least 1";
	if (!test->latency && job->verify && job->transport == RDMADEV_QP_UC)
		return "over UC nothing keeps a write from overtaking --verify; use write_lat or "
		       "RC";
	return NULL;
}
