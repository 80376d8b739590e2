/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmadev-testpmd's traffic modes beside rdmadev-perf: both whole programs, with their defaults. */
#include <err.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_common.h>

#include "report.h"

#define ROUNDS 5
#define QUICK_ROUNDS 3
#define WARMUP_SHARE 10
#define TARGET 0.9
#define TEXT 256

#define EAL "--no-huge", "-m256", "--no-pci", "--no-shconf", "--no-telemetry", "--log-level=4"

static const struct mode {
	const char *row, *mode, *test;
	unsigned int senders; /* Of the two QPs. */
} modes[] = {
	{"testpmd.txonly", "txonly", "send_bw", 1},
	{"testpmd.echo", "echo", "send_bw", 2},
	{"testpmd.write", "write", "write_bw", 1},
	{"testpmd.read", "read", "read_bw", 1},
};

static const struct load {
	unsigned int size, lcores;
	unsigned long messages;
} loads[] = {{64, 1, 3000000}, {64, 2, 3000000}, {4096, 1, 300000}, {4096, 2, 300000}};

static int cpus[2];

/* From the top, since the first CPU takes most interrupts. Returns how many it found. */
static unsigned int
choose_cpus(void)
{
	unsigned int found = 0;
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = CPU_SETSIZE - 1; cpu >= 0 && found < RTE_DIM(cpus); cpu--)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	return found;
}

/* Runs a program on some input, and returns the last number that it prints after `label`. */
static double
run_for_rate(const char *const *argv, const char *input, const char *label)
{
	FILE *in = tmpfile(), *out = tmpfile();
	posix_spawn_file_actions_t actions;
	char line[BUFSIZ];
	double rate = 0;
	int status;
	pid_t pid;

	if (in == NULL || out == NULL || fputs(input, in) == EOF)
		err(1, "cannot write a temporary file");
	rewind(in);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(in), STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, fileno(out), STDOUT_FILENO);
	if (posix_spawn(&pid, argv[0], &actions, NULL, (char *const *)argv, environ) != 0 ||
	    waitpid(pid, &status, 0) != pid || status != 0)
		errx(1, "%s failed", argv[0]);
	posix_spawn_file_actions_destroy(&actions);
	rewind(out);
	while (fgets(line, sizeof(line), out) != NULL)
		if (strstr(line, label) != NULL)
			rate = strtod(strstr(line, label) + strlen(label), NULL);
	if (rate <= 0)
		errx(1, "%s printed no rate", argv[0]);
	fclose(in);
	fclose(out);
	return rate / 1e6;
}

static double
run_perf(const struct mode *mode, const struct load *load)
{
	char map[TEXT], size[TEXT], lcores[TEXT], iters[TEXT], warmup[TEXT];
	const char *argv[] = {PERF,   EAL,   map,    "--",     mode->test, size,
			      lcores, iters, warmup, "--json", NULL};

	snprintf(map, TEXT, "--lcores=0@%d,1@%d", cpus[0], cpus[1]);
	snprintf(size, TEXT, "--size=%u", load->size);
	snprintf(lcores, TEXT, "--lcores=%u", load->lcores);
	snprintf(iters, TEXT, "--iters=%lu", load->messages);
	snprintf(warmup, TEXT, "--warmup=%lu", load->messages / WARMUP_SHARE);
	return run_for_rate(argv, "", "\"msg_per_s\":");
}

/* Its main lcore only reads commands, and shares the forwarding lcores' CPUs. */
static double
run_testpmd(const struct mode *mode, const struct load *load)
{
	unsigned long count = load->messages / mode->senders;
	char map[TEXT], size[TEXT], lcores[TEXT], script[TEXT];
	const char *argv[] = {TESTPMD, EAL, map, "--", size, lcores, NULL};

	snprintf(map, TEXT, "--lcores=0@(%d,%d),1@%d,2@%d", cpus[0], cpus[1], cpus[0], cpus[1]);
	snprintf(size, TEXT, "--txpkts=%u", load->size);
	snprintf(lcores, TEXT, "--nb-cores=%u", load->lcores);
	snprintf(script, TEXT,
		 "set fwd %s\nset count %lu\nstart\nwait\nstop\nset count %lu\nstart\nwait\nstop\n",
		 mode->mode, count / WARMUP_SHARE, count);
	return run_for_rate(argv, script, "Tx-mps:");
}

static void
measure(const struct mode *mode, unsigned int rounds)
{
	struct bench_row row = {
		.name = mode->row,
		.ours = mode->mode,
		.peer = mode->test,
		.unit = "M messages/s",
		.rate = true,
		.target = TARGET,
	};

	for (const struct load *load = loads; load < &loads[RTE_DIM(loads)]; load++) {
		struct bench_cell *cell = &row.cells[row.count++];
		double ours[ROUNDS], peer[ROUNDS];

		for (unsigned int i = 0; i < rounds; i++) {
			ours[i] = run_testpmd(mode, load);
			peer[i] = run_perf(mode, load);
		}
		snprintf(cell->name, sizeof(cell->name), "%u bytes, %s", load->size,
			 load->lcores == 1 ? "one lcore" : "two lcores");
		cell->ours = bench_median(ours, rounds);
		cell->peer = bench_median(peer, rounds);
	}
	bench_report(&row);
}

int
main(int argc, char **argv)
{
	struct bench_options options = bench_parse(argc, argv);
	bool enough_cpus = choose_cpus() == RTE_DIM(cpus);

	for (const struct mode *mode = modes; mode < &modes[RTE_DIM(modes)]; mode++) {
		if (!bench_selected(mode->row))
			continue;
		if (enough_cpus)
			measure(mode, options.quick ? QUICK_ROUNDS : ROUNDS);
		else
			bench_leave_out(mode->row, "it needs two CPUs");
	}
	return bench_finish();
}
