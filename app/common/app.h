/* SPDX-License-Identifier: BSD-3-Clause */
/* What the applications share: starting EAL, reading options, stopping, and quoting text. */
#ifndef APP_H
#define APP_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include <rdmadev.h>

/* The exit status for a bad command line. */
#define APP_EXIT_USAGE 2

/* The index of the application's first argument: after "--", or 1 if there is none. */
int app_first_argument(int argc, char **argv);

/*
 * Starts EAL with the options before "--". On failure it names the options that help, and exits.
 * It silences the library's log, unless --log-level says otherwise: print errors with app_check().
 */
void app_start_eal(int argc, char **argv);

/* Undoes that, once the devices are closed. */
void app_stop_eal(void);

/* If a control call returned an error, prints "cannot DOING: why" and returns -1; otherwise 0. */
int app_check(int rc, const char *doing);

/* rdmadev_open(), but a software device gets an engine for each lcore unless the user chose. */
int app_open_device(const char *devargs, unsigned int lcores, struct rdmadev **dev);

/* From now on SIGINT and SIGTERM only make app_interrupted() true. A second one kills. */
void app_catch_interrupts(void);
bool app_interrupted(void);

/*
 * Reads a number: hexadecimal after 0x, or decimal with an optional K, M or G, which are powers of
 * `kilo`. Returns false if it is none, or lies outside [least, most].
 */
bool app_parse_number(const char *text, uint64_t kilo, uint64_t least, uint64_t most,
		      uint64_t *number);

/*
 * getopt_long(), but it names an unknown option or a missing value, and exits. `letters` starts
 * with ':'. The values of options without a letter must be above UCHAR_MAX.
 */
int app_next_option(int argc, char **argv, const char *letters, const struct option *options);

/* The present option's value as a number, or as an index into words that end with NULL; or exits.
 */
uint64_t app_option_number(const char *option, uint64_t kilo, uint64_t least, uint64_t most);
unsigned int app_option_choice(const char *option, const char *const *words);

/* Both print text with the quotes and escapes that it needs. */
void app_print_json_string(FILE *out, const char *text);
void app_print_csv_field(FILE *out, const char *text);

/* Prints a CQE's fields, and the usual causes of its fault. */
void app_print_cqe_fields(const struct rdmadev_cqe_explanation *cqe);

#endif
