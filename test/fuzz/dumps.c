/* SPDX-License-Identifier: BSD-3-Clause */
/* rdmadev-decode's reader, and the explanation of what it finds. The first two bytes are options.
 */
#include <ctype.h>
#include <glob.h>

#include "decode/dumps.h"
#include "fuzz.h"

#define OPTION_BYTES 2
#define EXPLAIN_FLAGS                                                                              \
	(RDMADEV_EXPLAIN_ETHERNET | RDMADEV_EXPLAIN_TIMESTAMPS | RDMADEV_EXPLAIN_DATAGRAM)
#define LARGE_SLOTS 0x80

enum goal {
	FOUND,
	CUT_OFF,
	GOALS
};

static const char *const goals[GOALS + 1] = {
	[FOUND] = "a whole dump",
	[CUT_OFF] = "a dump that is cut off",
};

struct reading {
	struct search search;
	uint32_t flags;
	size_t log_bytes, slot_bytes;
	unsigned long line;
	bool may_unfold;
};

static uint32_t
format_count(void)
{
	uint32_t count = 0;

	while (rdmadev_format_name(count) != NULL)
		count++;
	return count;
}

/* Text that fills its array has been cut short. */
static void
assert_whole(const char text[RDMADEV_CQE_TEXT_MAX])
{
	assert_in_range(strnlen(text, RDMADEV_CQE_TEXT_MAX), 1, RDMADEV_CQE_TEXT_MAX - 2);
}

static void
explain(const struct reading *reading, const void *slot)
{
	struct rdmadev_cqe_explanation cqe;

	assert_done(rdmadev_cqe_explain(reading->search.format.name, slot,
					reading->search.slot_size, reading->flags, &cqe));
	assert_in_range(cqe.kind, RDMADEV_CQE_EMPTY, RDMADEV_CQE_OTHER);
	assert_in_range(cqe.status, 0, RDMADEV_WC_STATUS_COUNT - 1);
	assert_in_range(cqe.qp_num, 0, RDMADEV_QP_NUM_MAX);
	assert_in_range(cqe.field_count, 0, RDMADEV_CQE_MAX_FIELDS);
	assert_whole(cqe.summary);
	for (unsigned int i = 0; i < cqe.field_count; i++) {
		assert_whole(cqe.fields[i].text);
		for (unsigned int j = 0; j < i; j++)
			assert_string_not_equal(cqe.fields[i].name, cqe.fields[j].name);
	}
}

/* Reports come in order, and of no more bytes than the log has digits for. */
static void
account(void *context, unsigned long line, size_t bytes)
{
	struct reading *reading = context;

	assert_in_range(line, reading->line, reading->log_bytes);
	fuzz_reach(CUT_OFF, bytes != reading->search.slot_size);
	reading->line = line;
	reading->slot_bytes += bytes;
	assert_true(reading->may_unfold || 2 * reading->slot_bytes <= reading->log_bytes);
}

static void
take_mixture(void *context, unsigned long line)
{
	account(context, line, 0);
}

/* Syslog's words for folded rows, with anything between their letters. */
static bool
may_unfold(const uint8_t *log, size_t length)
{
	const char *wanted = "message repeated";

	for (size_t i = 0; i < length && *wanted != '\0'; i++)
		wanted += tolower(log[i]) == *wanted;
	return *wanted == '\0';
}

static void
take_slot(void *context, unsigned long line, const uint8_t *slot)
{
	const struct reading *reading = context;

	fuzz_reach(FOUND, true);
	account(context, line, reading->search.slot_size);
	explain(reading, slot);
}

static void
run(struct fuzz_input *input)
{
	struct reading reading = {.search = {.found = take_slot,
					     .cut_off = account,
					     .mixed = take_mixture,
					     .context = &reading},
				  .line = 1};
	struct rdmadev_format_info *format = &reading.search.format;
	const char *name = rdmadev_format_name(fuzz_below(input, format_count()));
	uint8_t options = fuzz_byte(input);
	FILE *log;

	assert_done(rdmadev_format_info(name, format));
	reading.search.slot_size = options & LARGE_SLOTS ? format->max_slot_size : format->cqe_size;
	reading.flags = options & EXPLAIN_FLAGS;
	reading.log_bytes = fuzz_left(input);
	if (reading.log_bytes == 0)
		return;
	reading.may_unfold = may_unfold(input->next, reading.log_bytes);
	log = fmemopen((void *)input->next, reading.log_bytes, "r");
	assert_non_null(log);
	dumps_find(log, &reading.search);
	fclose(log);
	/* The bytes themselves too, because mutation seldom makes new hexadecimal numbers. */
	if (reading.log_bytes >= reading.search.slot_size)
		explain(&reading, input->end - reading.search.slot_size);
}

static void
sow(fuzz_seed_fn *add)
{
	glob_t paths;

	assert_int_equal(glob(CQE_DUMPS "/*.txt", 0, NULL, &paths), 0);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		FILE *file = fopen(paths.gl_pathv[i], "r");
		uint8_t seed[FUZZ_MAX_BYTES] = {0};
		size_t length;

		assert_non_null(file);
		length = fread(seed + OPTION_BYTES, 1, sizeof(seed) - OPTION_BYTES, file);
		fclose(file);
		for (; seed[0] < format_count(); seed[0]++)
			add(seed, OPTION_BYTES + length);
	}
	globfree(&paths);
}

const struct fuzz_target fuzz_dumps = {"dumps", run, sow, .short_run = 5000, goals};
