/* SPDX-License-Identifier: BSD-3-Clause */
/* Reporting why a control call failed. */
#ifndef RDV_LOG_H
#define RDV_LOG_H

#include <errno.h>

#include <rte_common.h>
#include <rte_log.h>

extern int rdv_logtype;

#define RDV_LOG(level, format, ...)                                                                \
	rte_log(RTE_LOG_##level, (uint32_t)rdv_logtype, "RDMADEV: " format "\n", ##__VA_ARGS__)

/* Logs the message and keeps it for rdmadev_last_error(). */
__rte_format_printf(1, 2) void rdv_explain(const char *format, ...);

/* Explains, and evaluates to -error. A macro, so that compilers see that it is never 0. */
#define rdv_fail(error, ...) (rdv_explain(__VA_ARGS__), -(error))

/* Returns 0, or fails with a message naming the value and its range. */
int rdv_check_range(const char *what, uint64_t value, uint64_t least, uint64_t most);

/* Returns 0, or fails with a message naming the bits that are not among `known`. */
int rdv_check_flags(const char *what, uint32_t flags, uint32_t known);

/* Appends a word to a comma-separated list of choices. */
void rdv_list_append(char *list, size_t size, const char *word);

#endif
