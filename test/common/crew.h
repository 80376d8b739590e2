/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lcores that work together in a test. They are threads registered with EAL, because the thread
 * sanitizer cannot see how EAL launches its own.
 */
#ifndef TEST_CREW_H
#define TEST_CREW_H

#include <stdbool.h>
#include <stddef.h>

struct crew_job {
	/* Does a little, and returns whether it got anywhere. Called until the crew stops. */
	bool (*step)(void *arg);
	void *arg;
};

/*
 * Runs each job on an lcore of its own, until one calls crew_finish(). Fails the test if a check
 * failed, or if no job got anywhere for `patience` seconds.
 */
void crew_run(const struct crew_job *jobs, size_t count, unsigned int patience);

void crew_finish(void);

/* cmocka's assertions work on the main thread only. This one stops the crew and returns false. */
#define crew_check(condition) crew_check_at((condition), #condition, __FILE__, __LINE__)

void crew_fail(const char *condition, const char *file, int line);

static inline bool
crew_check_at(bool holds, const char *condition, const char *file, int line)
{
	if (!holds)
		crew_fail(condition, file, line);
	return holds;
}

#endif
