/* SPDX-License-Identifier: BSD-3-Clause */
/* Checking that a control call fails, and says why. */
#ifndef TEST_REFUSAL_H
#define TEST_REFUSAL_H

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <rdmadev.h>

#include "common/harness.h"

/* The call must return 0. */
#define assert_done(call) check_outcome((call), 0, #call, __FILE__, __LINE__)

/* The call must return -error, with a message that contains the formatted text in any case. */
#define assert_refused(call, error, ...)                                                           \
	(check_outcome((call), -(error), #call, __FILE__, __LINE__),                               \
	 check_message(__FILE__, __LINE__, __VA_ARGS__))

/* The last refusal's message must contain this too. */
#define assert_explained(...) check_message(__FILE__, __LINE__, __VA_ARGS__)

/*
 * Makes the call with its first allocation failing, then its second, and so on. Each must be
 * refused for want of memory, until one needs no more and succeeds.
 */
#define despite_each_failed_allocation(call)                                                       \
	for (long nth = 1;                                                                         \
	     harness_fail_allocation(nth), ran_out_of_memory((call), #call, __FILE__, __LINE__);)  \
	nth++

/* Fails the test at the caller's line. Unlike cmocka's, its message reaches the TAP output. */
static inline __attribute__((format(printf, 3, 4), noreturn)) void
fail_at(const char *file, int line, const char *format, ...)
{
	char message[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	_assert_true(false, message, file, line);
	__builtin_trap();
}

#define fail_here(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)

static inline void
check_outcome(int got, int wanted, const char *call, const char *file, int line)
{
	if (got != wanted)
		fail_at(file, line, "%s gave %d (%s), not %d", call, got,
			got < 0 ? rdmadev_last_error() : "success", wanted);
}

static inline __attribute__((format(printf, 3, 4))) void
check_message(const char *file, int line, const char *format, ...)
{
	char words[128];
	va_list args;

	va_start(args, format);
	vsnprintf(words, sizeof(words), format, args);
	va_end(args);
	if (strcasestr(rdmadev_last_error(), words) == NULL)
		fail_at(file, line, "\"%s\" does not mention \"%s\"", rdmadev_last_error(), words);
}

static inline bool
ran_out_of_memory(int got, const char *call, const char *file, int line)
{
	bool ran_out = harness_allocation_failed();

	harness_fail_allocation(0);
	check_outcome(got, ran_out ? -ENOMEM : 0, call, file, line);
	if (ran_out)
		check_message(file, line, "memory");
	return ran_out;
}

#endif
