/* SPDX-License-Identifier: BSD-3-Clause */
#include <ctype.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

#include "dumps.h"
#include "row.h"

#define LONGEST_LINE 65536 /* The rest of a longer one is read as another. */
#define MOST_STRAY_LINES 3
#define MOST_REPEATS (RDMADEV_SLOT_MAX / sizeof(uint32_t))
#define ESCAPE '\033'

enum heading {
	HEADING_NONE,
	HEADING_CQE,   /* A dump must follow. */
	HEADING_OTHER, /* Drivers print WQEs beside a CQE, in the same way. */
};

struct placed_byte {
	unsigned long line;
	uint8_t value;
};

/* Rows that belong together. Until it ends, nobody knows whether it is whole. */
struct dump {
	struct row first;
	struct placed_byte *bytes;
	size_t length, room;
	bool wanted;
	bool spaced;  /* It has a blank line after each row. */
	bool crowded; /* It follows two headings. */
	unsigned int stray_lines_left;
};

struct finder {
	const struct search *search;
	struct dump dump;
	enum heading heading;
	unsigned long heading_line;
	bool two_headings;
	struct row last_row;
	bool after_row; /* That was the last line. */
};

static void
skip_colour(FILE *log)
{
	int c = getc(log);

	if (c != '[') {
		ungetc(c, log);
		return;
	}
	while (c = getc(log), isdigit(c) || c == ';')
		;
	if (!isalpha(c))
		ungetc(c, log);
}

static bool
skip_if(FILE *log, int wanted)
{
	int c = getc(log);

	if (c != wanted)
		ungetc(c, log);
	return c == wanted;
}

/*
 * Ends at LF, CR or CRLF, which add to *number, or at the "\n" of a log in JSON. It drops colours,
 * and the zero bytes of UTF-16.
 */
static bool
read_line(FILE *log, char line[LONGEST_LINE], unsigned long *number)
{
	size_t length = 0;
	int c = 0;

	while (length < LONGEST_LINE - 1 && (c = getc(log)) != EOF) {
		if (c == '\r') {
			skip_if(log, '\0');
			skip_if(log, '\n');
		}
		if (c == '\r' || c == '\n') {
			++*number;
			break;
		}
		if (c == '\\' && skip_if(log, 'n'))
			break;
		if (c == ESCAPE)
			skip_colour(log);
		else if (c != '\0')
			line[length++] = (char)c;
	}
	line[length] = '\0';
	return c != EOF || length > 0;
}

static bool
mentions(const char *line, const char *const *phrases)
{
	for (; *phrases != NULL; phrases++)
		if (strcasestr(line, *phrases) != NULL)
			return true;
	return false;
}

static enum heading
heading_of(const char *line)
{
	static const char *const cqe[] = {"got completion with error:", "dump error cqe",
					  "error cqe: at", NULL};
	static const char *const other[] = {"wqe dump", "wqe: at", "sq: at",
					    "rq: at",	"wq: at",  NULL};

	if (mentions(line, cqe))
		return HEADING_CQE;
	return mentions(line, other) ? HEADING_OTHER : HEADING_NONE;
}

static void
deliver(const struct search *search, const struct dump *dump)
{
	size_t size = search->slot_size, at = 0;

	if (dump->crowded && dump->length > size) {
		search->mixed(search->context, dump->bytes[0].line);
		return;
	}
	/* Without offsets, the missing rows may be any, so that no slot's place is known. */
	if (!dump->first.has_offset && dump->length % size != 0)
		at = dump->length;
	else if (dump->first.has_offset && dump->first.offset % size != 0)
		at = RTE_MIN(size - dump->first.offset % size, dump->length);
	if (at != 0)
		search->cut_off(search->context, dump->bytes[0].line, at);
	for (; at + size <= dump->length; at += size) {
		uint8_t slot[RDMADEV_SLOT_MAX];

		for (size_t i = 0; i < size; i++)
			slot[i] = dump->bytes[at + i].value;
		search->found(search->context, dump->bytes[at].line, slot);
	}
	if (at < dump->length)
		search->cut_off(search->context, dump->bytes[at].line, dump->length - at);
}

static void
end_dump(struct finder *finder)
{
	if (finder->dump.length > 0 && finder->dump.wanted)
		deliver(finder->search, &finder->dump);
	finder->dump.length = 0;
}

static void
set_heading(struct finder *finder, enum heading heading, unsigned long line)
{
	end_dump(finder);
	if (finder->heading == HEADING_CQE)
		finder->search->cut_off(finder->search->context, finder->heading_line, 0);
	finder->two_headings = finder->heading == HEADING_CQE && heading == HEADING_CQE;
	finder->heading = heading;
	finder->heading_line = line;
}

static bool
continues(const struct dump *dump, const struct row *row)
{
	return dump->length > 0 && row->unit == dump->first.unit &&
	       row->has_offset == dump->first.has_offset &&
	       (row->has_offset ? row->offset == dump->first.offset + dump->length
				: row->left_out == dump->first.left_out);
}

static void
take_row(struct finder *finder, const struct row *row, unsigned long line)
{
	struct dump *dump = &finder->dump;

	if (!continues(dump, row)) {
		end_dump(finder);
		dump->first = *row;
		dump->wanted = finder->heading != HEADING_OTHER;
		dump->spaced = false;
		dump->crowded = finder->heading == HEADING_CQE && finder->two_headings;
		/* A heading promises a whole dump, which other messages may interrupt. */
		dump->stray_lines_left = finder->heading == HEADING_CQE ? MOST_STRAY_LINES : 0;
		finder->heading = HEADING_NONE;
	}
	if (dump->length + row->length > dump->room) {
		dump->room = 2 * dump->room + row->length;
		dump->bytes = reallocarray(dump->bytes, dump->room, sizeof(*dump->bytes));
		if (dump->bytes == NULL)
			err(EXIT_FAILURE, "cannot hold the dump at line %lu", line);
	}
	for (unsigned int i = 0; i < row->length; i++)
		dump->bytes[dump->length++] = (struct placed_byte){line, row->bytes[i]};
	finder->last_row = *row;
}

static bool
is_blank(const char *line)
{
	while (*line != '\0' && !isalnum((unsigned char)*line))
		line++;
	return *line == '\0';
}

static void
take_text(struct finder *finder, const char *text, unsigned long line)
{
	struct dump *dump = &finder->dump;
	enum heading heading = heading_of(text);
	bool unfinished = dump->length % finder->search->slot_size != 0;

	if (heading != HEADING_NONE) {
		set_heading(finder, heading, line);
		return;
	}
	dump->spaced |= is_blank(text) && dump->length == dump->first.length;
	/* Offsets prove that rows belong together, whatever is printed between them. */
	if (unfinished && (dump->first.has_offset || (dump->spaced && is_blank(text))))
		return;
	if (unfinished && dump->length < finder->search->slot_size && dump->stray_lines_left > 0)
		dump->stray_lines_left--;
	else
		end_dump(finder);
}

/* Syslog folds equal lines, and most rows of a CQE are zeros. Returns 0 for any other line. */
static unsigned long
count_repeats(const char *text)
{
	static const char phrase[] = "message repeated ";
	const char *found = strcasestr(text, phrase);
	unsigned long repeats = found != NULL ? strtoul(found + strlen(phrase), NULL, 10) : 0;

	return repeats <= MOST_REPEATS ? repeats : 0;
}

/* A kernel's crash report has it in the shape of a row, with "<0f>" at the faulting byte. */
static bool
is_machine_code(const char *text)
{
	const char *code = strcasestr(text, "code: ");

	return code != NULL && strchr(code, '<') != NULL;
}

static void
take_line(struct finder *finder, const char *text, unsigned long line)
{
	unsigned long repeats = count_repeats(text);
	struct row row = finder->last_row;
	bool is_row = (repeats > 0 && finder->after_row) ||
		      (!is_machine_code(text) && row_parse(text, &finder->search->format, &row));

	finder->after_row = is_row;
	if (!is_row)
		take_text(finder, text, line);
	for (unsigned long i = 0; is_row && i < RTE_MAX(repeats, 1ul); i++)
		take_row(finder, &row, line);
}

void
dumps_find(FILE *log, const struct search *search)
{
	static char text[LONGEST_LINE];
	struct finder finder = {.search = search};
	unsigned long line = 1;

	for (unsigned long next = line; read_line(log, text, &next); line = next)
		take_line(&finder, text, line);
	set_heading(&finder, HEADING_NONE, line);
	free(finder.dump.bytes);
}
