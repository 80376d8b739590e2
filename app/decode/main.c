/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmadev-decode: explains the CQE dumps in a log. */
#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_log.h>

#include "common/app.h"
#include "dumps.h"

static const char usage[] =
	"Usage: rdmadev-decode [OPTION...] [FILE...]\n"
	"Finds the CQE hex dumps in a log, or on standard input, and explains each field.\n"
	"\n"
	"  -f, --format NAME   mlx5 (the default), mlx4, tavor, arbel or ocrdma\n"
	"  -s, --slot-size N   if slots are twice the CQE: 128 on mlx5, 64 on mlx4\n"
	"      --ethernet      the port is RoCE or Ethernet, not InfiniBand\n"
	"      --timestamps    the CQ has timestamps (mlx4)\n"
	"      --ud            receives are a UD QP's (ocrdma)\n"
	"  -j, --json          one JSON object for each CQE, each on its own line\n"
	"  -h, --help\n"
	"\n"
	"Examples:\n"
	"  dmesg | rdmadev-decode\n"
	"  rdmadev-decode --json job.log | jq .status\n"
	"  rdmadev-decode --format mlx4 report.txt\n"
	"\n"
	"Exit status: 0, or 1 if a dump is cut off or none is found, or 2 for a bad option.\n";

struct decoder {
	struct search search;
	uint32_t flags;
	bool json;
	const char *file;
	unsigned long found, cut_off;
};

static void
print_text(const struct decoder *decoder, unsigned long line,
	   const struct rdmadev_cqe_explanation *cqe)
{
	printf("%s%s:%lu: %s CQE: %s\n", decoder->found > 0 ? "\n" : "", decoder->file, line,
	       decoder->search.format.name, cqe->summary);
	app_print_cqe_fields(cqe);
}

static void
print_member(const char *name, const char *text)
{
	printf(", \"%s\": ", name);
	app_print_json_string(stdout, text);
}

static void
print_json(const struct decoder *decoder, unsigned long line,
	   const struct rdmadev_cqe_explanation *cqe)
{
	static const char *const kinds[] = {
		[RDMADEV_CQE_EMPTY] = "empty",
		[RDMADEV_CQE_SEND] = "send",
		[RDMADEV_CQE_RECV] = "receive",
		[RDMADEV_CQE_OTHER] = "other",
	};

	printf("{\"qp_num\": %u, \"status\": %u, \"vendor_err\": %u, \"line\": %lu", cqe->qp_num,
	       cqe->status, cqe->vendor_err, line);
	print_member("file", decoder->file);
	print_member("format", decoder->search.format.name);
	print_member("kind", kinds[cqe->kind]);
	print_member("summary", cqe->summary);
	if (cqe->causes != NULL)
		print_member("causes", cqe->causes);
	printf(", \"fields\": {");
	for (unsigned int i = 0; i < cqe->field_count; i++) {
		printf("%s\"%s\": {\"value\": %" PRIu64, i > 0 ? ", " : "", cqe->fields[i].name,
		       cqe->fields[i].value);
		print_member("text", cqe->fields[i].text);
		putchar('}');
	}
	puts("}}");
}

static void
explain(void *context, unsigned long line, const uint8_t *slot)
{
	struct decoder *decoder = context;
	struct rdmadev_cqe_explanation cqe;

	if (rdmadev_cqe_explain(decoder->search.format.name, slot, decoder->search.slot_size,
				decoder->flags, &cqe) != 0)
		errx(EXIT_FAILURE, "%s", rdmadev_last_error());
	if (decoder->json)
		print_json(decoder, line, &cqe);
	else
		print_text(decoder, line, &cqe);
	/* For a log that is still being written, and to keep order with the complaints. */
	fflush(stdout);
	decoder->found++;
}

static void
complain(void *context, unsigned long line, size_t bytes)
{
	struct decoder *decoder = context;

	warnx("%s:%lu: this dump is cut off, or needs another --format: it has %zu bytes in whole "
	      "rows, and each %s CQE has %u",
	      decoder->file, line, bytes, decoder->search.format.name, decoder->search.slot_size);
	decoder->cut_off++;
}

static void
complain_of_mixture(void *context, unsigned long line)
{
	struct decoder *decoder = context;

	warnx("%s:%lu: the rows of several dumps may be mixed here; separate each process's output",
	      decoder->file, line);
	decoder->cut_off++;
}

static void
choose_format(struct search *search, const char *name)
{
	struct rdmadev_format_info *format = &search->format;

	if (rdmadev_format_info(name, format) != 0)
		errx(APP_EXIT_USAGE, "%s", rdmadev_last_error());
	if (search->slot_size == 0)
		search->slot_size = format->cqe_size;
	if (search->slot_size != format->cqe_size && search->slot_size != format->max_slot_size)
		errx(APP_EXIT_USAGE, "%s has no slots of %u bytes; its largest have %u",
		     format->name, search->slot_size, format->max_slot_size);
}

static void
parse_options(int argc, char **argv, struct decoder *decoder)
{
	enum {
		ETHERNET = UCHAR_MAX + 1,
		TIMESTAMPS,
		DATAGRAM
	};
	static const struct option options[] = {
		{"format", required_argument, NULL, 'f'},
		{"slot-size", required_argument, NULL, 's'},
		{"ethernet", no_argument, NULL, ETHERNET},
		{"timestamps", no_argument, NULL, TIMESTAMPS},
		{"ud", no_argument, NULL, DATAGRAM},
		{"json", no_argument, NULL, 'j'},
		{"help", no_argument, NULL, 'h'},
		{0},
	};
	const char *format = "mlx5";
	int option;

	while ((option = getopt_long(argc, argv, "f:s:jh", options, NULL)) != -1) {
		switch (option) {
		case 'f':
			format = optarg;
			break;
		case 's':
			decoder->search.slot_size = (uint32_t)app_option_number(
				"--slot-size", 1024, 1, RDMADEV_SLOT_MAX);
			break;
		case ETHERNET:
			decoder->flags |= RDMADEV_EXPLAIN_ETHERNET;
			break;
		case TIMESTAMPS:
			decoder->flags |= RDMADEV_EXPLAIN_TIMESTAMPS;
			break;
		case DATAGRAM:
			decoder->flags |= RDMADEV_EXPLAIN_DATAGRAM;
			break;
		case 'j':
			decoder->json = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		default:
			errx(APP_EXIT_USAGE, "see --help");
		}
	}
	choose_format(&decoder->search, format);
}

static bool
decode_file(struct decoder *decoder, const char *path)
{
	bool piped = strcmp(path, "-") == 0;
	FILE *log = piped ? stdin : fopen(path, "r");
	bool read;

	decoder->file = piped ? "stdin" : path;
	if (log == NULL) {
		warn("cannot open %s", path);
		return false;
	}
	if (piped && isatty(STDIN_FILENO))
		warnx("paste the log, then press Ctrl-D");
	dumps_find(log, &decoder->search);
	read = !ferror(log);
	if (!read)
		warn("cannot read %s", decoder->file);
	if (!piped)
		fclose(log);
	return read;
}

int
main(int argc, char **argv)
{
	struct decoder decoder = {.search = {.found = explain,
					     .cut_off = complain,
					     .mixed = complain_of_mixture,
					     .context = &decoder}};
	bool read = true;

	rte_log_set_level_pattern("lib.rdmadev", RTE_LOG_CRIT);
	parse_options(argc, argv, &decoder);
	if (optind == argc)
		read = decode_file(&decoder, "-");
	for (int i = optind; i < argc; i++)
		read &= decode_file(&decoder, argv[i]);
	if (read && decoder.found + decoder.cut_off == 0)
		warnx("found no CQE dump: that is rows of hexadecimal words or bytes, 16 or more "
		      "bytes in each");
	if (ferror(stdout))
		errx(EXIT_FAILURE, "cannot write the output");
	return read && decoder.found > 0 && decoder.cut_off == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
