/* SPDX-License-Identifier: BSD-3-Clause */
/* The peer: two ucx_perftest processes, on the same two CPUs, over shared memory. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "wire.h"

#define ATTEMPTS 100 /* The client fails until the server listens. */
#define ATTEMPT_GAP_US 50000

/* The columns of its last line of CSV. */
enum column {
	ITERATIONS,
	PERCENTILE_LATENCY_US,
	LAST_LATENCY_US,
	OVERALL_LATENCY_US,
	LAST_BANDWIDTH,
	OVERALL_BANDWIDTH,
	LAST_RATE,
	OVERALL_RATE,
	COLUMNS
};

struct run {
	const char *test;
	char size[16], iterations[24], port[8];
};

/* For their rendezvous. */
static unsigned int
free_tcp_port(void)
{
	struct sockaddr_in address = {.sin_family = AF_INET,
				      .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
	socklen_t size = sizeof(address);
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	if (fd < 0 || bind(fd, (void *)&address, size) != 0 ||
	    getsockname(fd, (void *)&address, &size) != 0)
		err(1, "cannot find a free TCP port");
	close(fd);
	return ntohs(address.sin_port);
}

/* The client writes to `output`, and the server has none. Returns -1 if it is not installed. */
static pid_t
spawn(const struct run *run, FILE *output)
{
	char cpu[16];
	const char *argv[] = {"ucx_perftest",
			      "-t",
			      run->test,
			      "-s",
			      run->size,
			      "-n",
			      run->iterations,
			      "-p",
			      run->port,
			      "-c",
			      cpu,
			      "-f",
			      "-v",
			      output != NULL ? "127.0.0.1" : NULL,
			      NULL};
	posix_spawn_file_actions_t actions;
	pid_t pid;

	snprintf(cpu, sizeof(cpu), "%d", wire_cpus[output == NULL]);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, output != NULL ? fileno(output) : STDERR_FILENO,
					 STDOUT_FILENO);
	if (posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ) != 0)
		pid = -1;
	posix_spawn_file_actions_destroy(&actions);
	return pid;
}

static bool
read_result(FILE *output, struct ucx_result *result)
{
	char line[256];

	rewind(output);
	while (fgets(line, sizeof(line), output) != NULL) {
		double values[COLUMNS];
		unsigned int count = 0;

		for (char *at = line, *end; count < COLUMNS; at = end + (*end == ',')) {
			values[count] = strtod(at, &end);
			if (end == at)
				break;
			count++;
		}
		if (count == COLUMNS) {
			*result = (struct ucx_result){values[OVERALL_LATENCY_US] * 1000,
						      values[OVERALL_RATE]};
			return true;
		}
	}
	return false;
}

bool
ucx_run(const char *test, uint32_t size, unsigned long iterations, struct ucx_result *result)
{
	struct run run = {.test = test};
	FILE *output = tmpfile();
	bool done = false;
	pid_t server;

	if (output == NULL)
		err(1, "cannot create a temporary file");
	snprintf(run.size, sizeof(run.size), "%u", size);
	snprintf(run.iterations, sizeof(run.iterations), "%lu", iterations);
	snprintf(run.port, sizeof(run.port), "%u", free_tcp_port());
	setenv("UCX_TLS", "posix,self", 1);
	server = spawn(&run, NULL);
	for (unsigned int i = 0; server > 0 && !done && i < ATTEMPTS; i++) {
		pid_t client;

		usleep(ATTEMPT_GAP_US);
		client = spawn(&run, output);
		done = client > 0 && waitpid(client, NULL, 0) == client &&
		       read_result(output, result);
	}
	if (server > 0) {
		if (!done)
			kill(server, SIGTERM);
		waitpid(server, NULL, 0);
	}
	fclose(output);
	return done;
}
