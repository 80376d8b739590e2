/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmadev-perf: what was asked for, the tests that do it, and their results. */
#ifndef PERF_H
#define PERF_H

#include <stdalign.h>
#include <string.h>

#include <rte_common.h>

#include <rdmadev.h>

#include "common/app.h"
#include "histogram.h"

#define MAX_DEVICES 16
#define MAX_BURST RDMADEV_POLLER_MAX_BUDGET
#define MAX_DEPTH 16384
#define MAX_QPS 65536
#define MAX_CQS (RDMADEV_POLLER_MAX_CQS / 2) /* Both sides may share a poller. */
#define MAX_LCORES 64
#define MAX_SIZE (UINT32_C(1) << 30)
#define ATOMIC_BYTES 8
#define RPING_MAX_SIZE 65535u

/* The traffic of one measurement. A client sends this to its server, so it holds no pointer. */
struct job {
	uint32_t test;	    /* An index into `tests`. */
	uint32_t transport; /* enum rdmadev_qp_type */
	uint32_t size;
	uint32_t qps;
	uint32_t cqs;	    /* On each lcore of a side. */
	uint32_t in_flight; /* Timed messages on each lcore of the client; 0 for one on each QP. */
	uint32_t depth, rx_depth; /* For each QP. */
	uint32_t signal_every;
	uint32_t burst;
	uint32_t inline_max;
	uint32_t mtu; /* 0 for the port's. */
	uint32_t srq, verify, compare_swap;
};

enum output {
	OUTPUT_TABLE,
	OUTPUT_CSV,
	OUTPUT_JSON
};

/* What the user left out is 0, or UNSET where 0 means something. */
#define UNSET UINT32_MAX

struct options {
	const struct test *test;
	struct job job;
	const char *devices[MAX_DEVICES];
	unsigned int device_count;
	const char *listen, *connect;
	uint16_t port;
	uint32_t gid_index;
	uint64_t iters, duration_s, warmup;
	unsigned int lcores, timeout_s, peer_timeout_s, progress_s;
	enum rdmadev_path path;
	enum output output;
	bool all_sizes, histogram, forever;
};

/* One device under test. */
struct session {
	const struct options *options;
	const char *devargs;
	struct rdmadev *dev;
};

/* Options that only some tests take. */
enum option_group {
	TAKES_SIZE = 1 << 0,
	TAKES_ITERS = 1 << 1,
	TAKES_MTU = 1 << 2,
	TAKES_INLINE = 1 << 3,
	TAKES_SRQ = 1 << 4,
	TAKES_ATOMIC = 1 << 5,
	TAKES_QUEUES = 1 << 6, /* How many QPs, of what kind, and the sizes to sweep. */
	TAKES_DEPTH = 1 << 7,
	TAKES_DURATION = 1 << 8,
	TAKES_VERIFY = 1 << 9,
	TAKES_LCORES = 1 << 10,
	TAKES_HISTOGRAM = 1 << 11,
	TAKES_LISTEN = 1 << 12,
	TAKES_CONNECT = 1 << 13,
	TAKES_FOREVER = 1 << 14,
	TAKES_PATH = 1 << 15,
	TAKES_IN_FLIGHT = 1 << 16,
};

struct test {
	const char *name, *summary;
	/* Returns 0, or says what went wrong and returns -1, as all functions here do. */
	int (*run)(const struct session *session);
	uint32_t takes; /* enum option_group */
	enum rdmadev_wr_opcode opcode;
	bool latency;	 /* One message at a time on each QP, and each is timed. */
	bool needs_peer; /* It cannot run both ends. */
	/* The defaults of the program that it answers. */
	enum rdmadev_qp_type transport;
	uint32_t size, mtu, iters;
	uint16_t port;
};

/* Ends with a NULL name. */
extern const struct test tests[];

int run_traffic(const struct session *session);
int run_client(const struct session *session);
int run_server(const struct session *session);
int run_poll(const struct session *session);
int run_pingpong(const struct session *session);
int run_rping(const struct session *session);

/* Zeroed EAL memory near the device; free it with rte_free(). It says so if there is none. */
void *allocate(const struct session *session, size_t bytes);

/* Exits on --help or a bad option. */
void options_parse(int argc, char **argv, struct options *options);

/* The job for one size, with the defaults that suit it. */
struct job job_for_size(const struct options *options, uint32_t size);

/* The sizes to measure are first_size(), and twice the last up to this one. */
uint32_t first_size(const struct options *options);

/* NULL if the job makes sense on some device, or else why not. It trusts nothing in the job. */
const char *job_fault(const struct job *job);

/* How long to wait for a sign of progress: --timeout, and more for what is slow by nature. */
unsigned int job_patience_s(const struct options *options, const struct job *job);

/* Whether the server answers each message with one of its own. */
static inline bool
job_echoes(const struct job *job)
{
	const struct test *test = &tests[job->test];

	return test->latency &&
	       (test->opcode == RDMADEV_WR_SEND || test->opcode == RDMADEV_WR_WRITE);
}

/* A stretch of traffic: a number of messages, or else of seconds. */
struct phase {
	uint64_t messages, seconds;
};

struct phase warmup_phase(const struct options *options, const struct job *job);
struct phase measured_phase(const struct options *options, const struct job *job);

/* What one side did in a phase. It too crosses the wire. */
struct tally {
	uint64_t completed, received;
	uint64_t errors; /* Since the job began. */
	uint64_t nanoseconds;
	uint64_t failed; /* It could go no further. */
};

struct result {
	const char *format;
	enum rdmadev_path path;
	unsigned int lcores;
	uint64_t messages, lost, errors;
	double seconds;
	uint64_t busy_cycles, completions, cqes, vector_cqes; /* In this process. */
	const struct histogram *latency;		      /* In cycles, or NULL. */
};

/* The cost of polling alone, in cycles. */
struct poll_result {
	const char *format;
	enum rdmadev_path path;
	uint64_t messages, errors;
	double vector_share;
	double receive, send, empty;
};

/* Both print one row, after a heading if it is the first of its kind. */
void report_result(const struct session *session, const struct job *job,
		   const struct result *result);
void report_poll(const struct session *session, const struct job *job,
		 const struct poll_result *result);

/* Every byte of a payload depends on its key and its own place. */
void payload_fill(uint8_t *payload, size_t length, uint64_t key);
bool payload_matches(const uint8_t *payload, size_t length, uint64_t key);

#endif
