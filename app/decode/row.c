/* SPDX-License-Identifier: BSD-3-Clause */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "row.h"

#define HEX_DIGITS "0123456789abcdefABCDEF"
#define GAP " \t,\xc2\xa0" /* With the no-break space of text from a web page. */
#define WORD 4
#define ROW_STEP 16 /* Rows hold a multiple of this many bytes. */

/* Letters and digits in a row. */
struct token {
	const char *start, *digits, *end;
	size_t width; /* Of its digits; 0 unless it is all hexadecimal. */
};

/* Tokens of one width with only gaps between them. */
struct run {
	struct token before, first;
	size_t count;
};

static struct token
next_token(const char *text)
{
	struct token token;

	while (*text != '\0' && !isalnum((unsigned char)*text))
		text++;
	token.start = token.end = text;
	while (isalnum((unsigned char)*token.end))
		token.end++;
	token.digits = strncasecmp(text, "0x", 2) == 0 ? text + 2 : text;
	token.width = strspn(token.digits, HEX_DIGITS);
	if (token.digits + token.width != token.end)
		token.width = 0;
	return token;
}

static size_t
run_bytes(const struct run *run)
{
	return run->count * run->first.width / 2;
}

/* One long number is data only alone on its line: logs are full of hashes. */
static bool
is_data(const char *line, struct token token, const struct rdmadev_format_info *format)
{
	if (token.width == 2 * format->cqe_size || token.width == 2 * format->max_slot_size)
		return token.start == line + strspn(line, GAP) &&
		       token.end[strspn(token.end, GAP)] == '\0';
	return token.width == 2 || token.width == 4 || token.width == 2 * WORD;
}

static struct run
longest_run(const char *line, const struct rdmadev_format_info *format)
{
	struct token previous = {.end = line};
	struct run best = {0}, run = {0};

	for (struct token token = next_token(line); token.start != token.end;
	     previous = token, token = next_token(token.end)) {
		if (!is_data(line, token, format))
			run.count = 0;
		else if (run.count > 0 && token.width == run.first.width &&
			 previous.end + strspn(previous.end, GAP) == token.start)
			run.count++;
		else
			run = (struct run){previous, token, 1};
		if (run_bytes(&run) > run_bytes(&best))
			best = run;
	}
	return best;
}

/* "00000030: ", "0030: ", "00000030  " and libmthca's "[1c] "; but no time or line number. */
static bool
find_offset(const char *line, const struct run *run, uint32_t *offset)
{
	struct token token = run->before;
	const char *after;

	if (token.width == 0)
		return false;
	*offset = (uint32_t)strtoul(token.digits, NULL, 16);
	after = token.end + (*token.end == ':' || *token.end == ']');
	if (after + strspn(after, GAP) != run->first.start ||
	    (token.start > line && token.start[-1] == '.'))
		return false;
	if (*token.end == ']')
		return run_bytes(run) == WORD && token.width <= 2 && *offset % WORD == 0;
	return (token.width == 4 || token.width == 8) && token.digits[0] == '0' &&
	       *offset % ROW_STEP == 0;
}

/* "0x7f0000001000: 0x00000000 ...": gdb prints words as the host reads them, and ours are
 * little-endian. */
static bool
is_from_debugger(const char *line, const struct run *run)
{
	struct token address = next_token(line);

	return address.digits != address.start && address.width > 0 &&
	       address.start != run->first.start && run->first.digits != run->first.start &&
	       memchr(address.end, ':', run->first.start - address.end) != NULL;
}

static void
read_token(struct token token, bool reversed, uint8_t *bytes)
{
	size_t count = token.width / 2;

	for (size_t i = 0; i < count; i++) {
		char pair[] = {token.digits[2 * i], token.digits[2 * i + 1], '\0'};

		bytes[reversed ? count - 1 - i : i] = (uint8_t)strtoul(pair, NULL, 16);
	}
}

bool
row_parse(const char *line, const struct rdmadev_format_info *format, struct row *row)
{
	struct run run = longest_run(line, format);
	struct token token = run.first;
	size_t length = run_bytes(&run) / ROW_STEP * ROW_STEP;
	bool reversed;

	if (run.count == 0)
		return false;
	row->unit = (unsigned int)token.width / 2;
	reversed = (row->unit == WORD && !format->big_endian) || is_from_debugger(line, &run);
	row->has_offset = find_offset(line, &run, &row->offset);
	if (row->has_offset && *run.before.end == ']')
		length = WORD;
	if (length == 0 || length > sizeof(row->bytes))
		return false;
	row->length = (unsigned int)length;
	/* After an offset, what is too much belongs to the column of text at the end. */
	row->left_out = row->has_offset ? 0 : (unsigned int)(run.count - length / row->unit);
	for (unsigned int i = 0; i < row->left_out; i++)
		token = next_token(token.end);
	for (size_t at = 0; at < length; at += row->unit, token = next_token(token.end))
		read_token(token, reversed, &row->bytes[at]);
	return true;
}
