/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Commands as data. One description serves parsing, completion, help and the naming of mistakes,
 * of which cmdline_parse() would say only "Bad arguments".
 */
#ifndef TESTPMD_GRAMMAR_H
#define TESTPMD_GRAMMAR_H

#include "params.h"

#define MAX_WORDS 40
#define MAX_STEPS 20
#define MAX_CANDIDATES 64

enum command_flags {
	/* It changes what the lcores use, so they stand still meanwhile. */
	PAUSES = 1 << 0,
	ONLY_STOPPED = 1 << 1,
};

struct command {
	/*
	 * Words and <values>, then at most one [<optional value>], then [options], which may be
	 * typed in any order. Values and options are named as in params.c.
	 */
	const char *syntax;
	const char *help;
	int (*run)(const struct value *args); /* Returns 0, or what refuse() does. */
	uint32_t flags;			      /* enum command_flags */
};

struct topic {
	const char *name, *summary;
	const struct command *commands; /* The last has no syntax. */
};

/* The last has no name. */
extern const struct topic topics[];

/* One element of a syntax. */
struct step {
	char word[MAX_WORD];
	const struct param *param; /* NULL for a fixed word. */
	bool optional;
	bool named; /* Its word is typed, and then its value if it has one. */
};

struct line {
	char *words[MAX_WORDS];
	unsigned int count;
};

struct candidate {
	char word[MAX_WORD];
	const char *help; /* Or NULL. */
	bool is_hint;	  /* It describes what to type. */
};

struct candidates {
	struct candidate list[MAX_CANDIDATES];
	unsigned int count;
};

/* Returns how many steps it has. */
unsigned int command_steps(const struct command *command, struct step steps[MAX_STEPS]);

/* Splits text in place, at spaces outside double quotes and up to a comment. NULL, or the fault. */
const char *line_split(char *text, struct line *line);

/* The command that a line means, with its arguments; or NULL, with the reason in `fault`. */
const struct command *line_parse(const struct line *line, struct value args[PARAM_COUNT],
				 char fault[MAX_FAULT_TEXT]);

/* What may follow the line and starts with `prefix`. */
void line_candidates(const struct line *line, const char *prefix, struct candidates *candidates);

#endif
