/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Makes cmocka's output one valid TAP stream. Left alone, cmocka 1.1.5 prints a plan for each
 * group, numbers each from 1, and calls a skipped test "not ok" without saying why it was skipped.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

#define SKIP_MARK "# SKIP "

static unsigned long planned, reported;
static char skip_reason[256];

static void
print_plan(void)
{
	printf("1..%lu\n", planned);
	fflush(stdout);
}

static bool
starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void
print_result(const char *line)
{
	const char *skipped = strstr(line, SKIP_MARK);
	const char *name = strpbrk(line, "-\n");

	reported++;
	if (skipped != NULL) {
		name = skipped + strlen(SKIP_MARK);
		printf("ok %lu - %.*s " SKIP_MARK "%s\n", reported, (int)strcspn(name, "\n"), name,
		       skip_reason[0] != '\0' ? skip_reason : "no reason given");
	} else {
		printf("%s %lu %s", starts_with(line, "ok") ? "ok" : "not ok", reported,
		       name != NULL ? name : "\n");
	}
	skip_reason[0] = '\0';
}

/* Stands in front of cmocka's function, which prints all of its TAP. */
void
print_message(const char *const format, ...)
{
	char line[4096];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	if (starts_with(line, "1..")) {
		static bool plan_pending;

		if (!plan_pending)
			plan_pending = atexit(print_plan) == 0;
		planned += strtoul(line + strlen("1.."), NULL, 10);
	} else if (starts_with(line, "ok ") || starts_with(line, "not ok ")) {
		print_result(line);
	} else if (!starts_with(line, "TAP version")) {
		/* Later versions print that line, which is optional, and valid only as the first.
		 */
		fputs(line, stdout);
	}
	fflush(stdout);
}

void
harness_skip(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(skip_reason, sizeof(skip_reason), format, args);
	va_end(args);
	skip();
	abort();
}
