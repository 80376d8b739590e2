/* SPDX-License-Identifier: BSD-3-Clause */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include <rte_lcore.h>

#include "common/crew.h"
#include "common/refusal.h"

#define MAX_JOBS 8
#define WATCH_US 1000

/* Relaxed throughout, so that the crew orders nothing that the library should. */
static bool stopped, advanced, failed;
/* EAL gives a freed lcore id out again under a lock that the thread sanitizer cannot see. */
static pthread_barrier_t registered;
static struct {
	const char *condition, *file;
	int line;
} failure;

void
crew_finish(void)
{
	__atomic_store_n(&stopped, true, __ATOMIC_RELAXED);
}

void
crew_fail(const char *condition, const char *file, int line)
{
	if (!__atomic_exchange_n(&failed, true, __ATOMIC_RELAXED)) {
		failure.condition = condition;
		failure.file = file;
		failure.line = line;
		crew_finish();
	}
}

static void *
work(void *arg)
{
	const struct crew_job *job = arg;

	crew_check(rte_thread_register() == 0);
	pthread_barrier_wait(&registered);
	while (!__atomic_load_n(&stopped, __ATOMIC_RELAXED)) {
		if (job->step(job->arg))
			__atomic_store_n(&advanced, true, __ATOMIC_RELAXED);
		else
			sched_yield();
	}
	rte_thread_unregister();
	return NULL;
}

void
crew_run(const struct crew_job *jobs, size_t count, unsigned int patience)
{
	pthread_t threads[MAX_JOBS];
	uint64_t idle_us = 0;

	assert_true(count <= MAX_JOBS);
	stopped = failed = false;
	assert_int_equal(pthread_barrier_init(&registered, NULL, count), 0);
	for (size_t i = 0; i < count; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)&jobs[i]), 0);
	while (!__atomic_load_n(&stopped, __ATOMIC_RELAXED)) {
		usleep(WATCH_US);
		idle_us = __atomic_exchange_n(&advanced, false, __ATOMIC_RELAXED)
				  ? 0
				  : idle_us + WATCH_US;
		crew_check(idle_us < patience * UINT64_C(1000000));
	}
	for (size_t i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	pthread_barrier_destroy(&registered);
	if (failed)
		fail_at(failure.file, failure.line, "%s", failure.condition);
}
