/* SPDX-License-Identifier: BSD-3-Clause */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_log.h>
#include <rte_string_fns.h>

#include <rdmadev.h>

#include "common/app.h"

#define INTERRUPT_THREAD_GRACE_US 100000

#define MAX_DEVARGS 1024
#define NAME_COLUMNS 18
#define TEXT_COLUMNS 76

static bool interrupted;

int
app_first_argument(int argc, char **argv)
{
	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "--") == 0)
			return i + 1;
	return 1;
}

static const char *
eal_advice(int error)
{
	switch (error) {
	case EINVAL:
		return "Check the options before '--'. With too few CPUs for -l, lcores can share "
		       "one: --lcores 0@0,1@0";
	case EACCES:
	case ENOMEM:
		return "It may lack hugepages. Reserve some (dpdk-hugepages.py --setup 512M), or "
		       "do "
		       "without by putting this first: --no-huge -m 512 --no-pci --no-shconf --";
	default:
		return "If another DPDK process is running, add --in-memory or --file-prefix NAME "
		       "before '--'";
	}
}

void
app_start_eal(int argc, char **argv)
{
	int eal_argc = RTE_MAX(app_first_argument(argc, argv) - 1, 1);
	/* EAL reorders its arguments. */
	char **eal_argv = calloc(eal_argc + 1, sizeof(*eal_argv));
	int ret;

	if (eal_argv == NULL)
		err(EXIT_FAILURE, "cannot start EAL");
	memcpy(eal_argv, argv, eal_argc * sizeof(*eal_argv));
	/* Standard output is for results. */
	rte_openlog_stream(stderr);
	rte_log_set_level_pattern("lib.rdmadev", RTE_LOG_CRIT);
	ret = rte_eal_init(eal_argc, eal_argv);
	free(eal_argv);
	if (ret < 0)
		errx(EXIT_FAILURE, "EAL did not start: %s.\n%s", rte_strerror(rte_errno),
		     eal_advice(rte_errno));
}

void
app_stop_eal(void)
{
	/* A port that has just stopped may leave work to the interrupt thread. */
	if (rte_eth_dev_count_total() > 0)
		rte_delay_us_sleep(INTERRUPT_THREAD_GRACE_US);
	rte_eal_cleanup();
}

int
app_check(int rc, const char *doing)
{
	if (rc >= 0)
		return 0;
	warnx("cannot %s: %s", doing, rdmadev_last_error());
	return -1;
}

int
app_open_device(const char *devargs, unsigned int lcores, struct rdmadev **dev)
{
	const char *driver = devargs + strspn(devargs, " \t");
	char with_engines[MAX_DEVARGS];

	if (lcores > 1 && strncasecmp(driver, "soft", strlen("soft")) == 0 &&
	    strcasestr(devargs, "engines") == NULL &&
	    snprintf(with_engines, sizeof(with_engines), "%s,engines=%u", devargs, lcores) <
		    MAX_DEVARGS)
		devargs = with_engines;
	return rdmadev_open(devargs, dev);
}

static void
note_interrupt(int signal __rte_unused)
{
	__atomic_store_n(&interrupted, true, __ATOMIC_RELAXED);
}

void
app_catch_interrupts(void)
{
	struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND};

	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

bool
app_interrupted(void)
{
	return __atomic_load_n(&interrupted, __ATOMIC_RELAXED);
}

static const char *
skip_spaces(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

bool
app_parse_number(const char *text, uint64_t kilo, uint64_t least, uint64_t most, uint64_t *number)
{
	static const char suffixes[] = "KMG";
	const char *suffix;
	uint64_t value;
	char *end;

	text = skip_spaces(text);
	if (!isdigit((unsigned char)*text))
		return false;
	errno = 0;
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	if (errno != 0)
		return false;
	text = skip_spaces(end);
	suffix = *text != '\0' ? strchr(suffixes, toupper((unsigned char)*text)) : NULL;
	if (suffix != NULL) {
		for (const char *step = suffixes; step <= suffix; step++)
			if (__builtin_mul_overflow(value, kilo, &value))
				return false;
		text = skip_spaces(text + 1);
	}
	*number = value;
	return *text == '\0' && value >= least && value <= most;
}

int
app_next_option(int argc, char **argv, const char *letters, const struct option *options)
{
	int option = getopt_long(argc, argv, letters, options, NULL);
	char letter[] = {'-', (char)optopt, '\0'};

	if (option == ':')
		errx(APP_EXIT_USAGE, "%s needs a value", argv[optind - 1]);
	if (option == '?')
		errx(APP_EXIT_USAGE, "bad option '%s'; see --help. EAL's go first, then '--'",
		     optopt > 0 && optopt <= UCHAR_MAX && strchr(letters, optopt) == NULL
			     ? letter
			     : argv[optind - 1]);
	return option;
}

uint64_t
app_option_number(const char *option, uint64_t kilo, uint64_t least, uint64_t most)
{
	uint64_t value;

	if (!app_parse_number(optarg, kilo, least, most, &value))
		errx(APP_EXIT_USAGE, "%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		     option, least, most, optarg);
	return value;
}

unsigned int
app_option_choice(const char *option, const char *const *words)
{
	const char *text = skip_spaces(optarg);
	char list[256] = "";

	for (unsigned int i = 0; words[i] != NULL; i++) {
		size_t length = strlen(words[i]);

		if (strncasecmp(text, words[i], length) == 0 && *skip_spaces(text + length) == '\0')
			return i;
		if (i > 0)
			strlcat(list, words[i + 1] != NULL ? ", " : " or ", sizeof(list));
		strlcat(list, words[i], sizeof(list));
	}
	errx(APP_EXIT_USAGE, "%s takes %s, not '%s'", option, list, optarg);
}

void
app_print_json_string(FILE *out, const char *text)
{
	fputc('"', out);
	for (; *text != '\0'; text++) {
		if (*text == '"' || *text == '\\')
			fprintf(out, "\\%c", *text);
		else if ((unsigned char)*text < ' ')
			fprintf(out, "\\u%04x", *text);
		else
			fputc(*text, out);
	}
	fputc('"', out);
}

void
app_print_csv_field(FILE *out, const char *text)
{
	/* A spreadsheet would take these for the start of a formula. */
	bool formula = *text != '\0' && strchr("=+-@\t\r", *text) != NULL;

	if (!formula && strpbrk(text, ",\"\r\n") == NULL) {
		fputs(text, out);
		return;
	}
	fputs(formula ? "\"'" : "\"", out);
	for (; *text != '\0'; text++) {
		if (*text == '"')
			fputc('"', out);
		fputc(*text, out);
	}
	fputc('"', out);
}

static void
print_wrapped(const char *name, const char *text)
{
	do {
		size_t length = strlen(text);

		if (length > TEXT_COLUMNS) {
			const char *space = memrchr(text, ' ', TEXT_COLUMNS + 1);

			length = space != NULL ? (size_t)(space - text) : TEXT_COLUMNS;
		}
		printf("  %-*s %.*s\n", NAME_COLUMNS, name, (int)length, text);
		text += length + (text[length] == ' ');
		name = "";
	} while (*text != '\0');
}

void
app_print_cqe_fields(const struct rdmadev_cqe_explanation *cqe)
{
	for (unsigned int i = 0; i < cqe->field_count; i++)
		print_wrapped(cqe->fields[i].name, cqe->fields[i].text);
	if (cqe->causes != NULL)
		print_wrapped("usual causes", cqe->causes);
}
