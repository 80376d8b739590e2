/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include <rte_string_fns.h>

#include <rdmadev_common.h>

#include "rdmadev/log.h"

RTE_LOG_REGISTER(rdv_logtype, lib.rdmadev, NOTICE);

static _Thread_local char last_error[512];

void
rdv_explain(const char *format, ...)
{
	char message[sizeof(last_error)];
	va_list args;

	/* Through a copy, so that a message may quote the one before. */
	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	rte_strlcpy(last_error, message, sizeof(message));
	RDV_LOG(ERR, "%s", message);
}

const char *
rdmadev_last_error(void)
{
	return last_error;
}

int
rdv_check_range(const char *what, uint64_t value, uint64_t least, uint64_t most)
{
	if (value >= least && value <= most)
		return 0;
	return rdv_fail(EINVAL, "%s is %" PRIu64 "; it must be from %" PRIu64 " to %" PRIu64, what,
			value, least, most);
}

int
rdv_check_flags(const char *what, uint32_t flags, uint32_t known)
{
	if ((flags & ~known) == 0)
		return 0;
	return rdv_fail(EINVAL, "%s has the bits %#x; the valid ones are %#x", what, flags & ~known,
			known);
}

void
rdv_list_append(char *list, size_t size, const char *word)
{
	if (list[0] != '\0')
		rte_strlcat(list, ", ", size);
	rte_strlcat(list, word, size);
}
