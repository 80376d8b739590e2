/* SPDX-License-Identifier: BSD-3-Clause */
#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include <rte_debug.h>
#include <rte_string_fns.h>

#include "grammar.h"

#define MOST_OBJECTS_OFFERED 16

#define FOR_EACH_COMMAND(command)                                                                  \
	for (const struct topic *topic = topics; topic->name != NULL; topic++)                     \
		for ((command) = topic->commands; (command)->syntax != NULL; (command)++)

/* How far a line follows one command's syntax. */
struct attempt {
	const struct line *line;
	struct value *args;
	unsigned int taken; /* Words. */
	bool complete;	    /* Nothing more is needed. */
	struct step next[MAX_STEPS];
	unsigned int next_count;
	char fault[MAX_FAULT_TEXT]; /* If it was a value that stopped it. */
};

static const struct param *
find_param(const char *name)
{
	for (const struct param *param = params; param < &params[PARAM_COUNT]; param++)
		if (strcmp(param->name, name) == 0)
			return param;
	rte_panic("a command has the unknown parameter %s\n", name);
}

unsigned int
command_steps(const struct command *command, struct step steps[MAX_STEPS])
{
	unsigned int count = 0;

	for (const char *at = command->syntax; *at != '\0'; at += strspn(at, "]> ")) {
		size_t brackets = strspn(at, "[<"), length = strcspn(at + brackets, "]> ");
		struct step *step = &steps[count];

		RTE_VERIFY(count++ < MAX_STEPS);
		snprintf(step->word, sizeof(step->word), "%.*s", (int)length, at + brackets);
		step->param = brackets > 0 ? find_param(step->word) : NULL;
		step->optional = *at == '[';
		step->named = brackets == 0 || at[brackets - 1] == '[';
		at += brackets + length;
	}
	return count;
}

const char *
line_split(char *text, struct line *line)
{
	for (line->count = 0;;) {
		char *end;

		while (isspace((unsigned char)*text))
			text++;
		if (*text == '\0' || *text == '#')
			return NULL;
		if (line->count == MAX_WORDS)
			return "the line has too many words";
		end = line->words[line->count++] = text;
		for (bool quoted = false;
		     quoted || (*text != '\0' && !isspace((unsigned char)*text)); text++) {
			if (*text == '\0')
				return "a quote is not closed";
			if (*text == '"')
				quoted = !quoted;
			else
				*end++ = *text;
		}
		text += *text != '\0';
		*end = '\0';
	}
}

static const char *
next_word(const struct attempt *attempt)
{
	return attempt->taken < attempt->line->count ? attempt->line->words[attempt->taken] : NULL;
}

static bool
take_word(struct attempt *attempt, const struct step *step)
{
	const char *word = next_word(attempt);
	bool matches = word != NULL && strcasecmp(word, step->word) == 0;

	attempt->taken += matches;
	return matches;
}

static bool
take_value(struct attempt *attempt, const struct step *step)
{
	const char *word = next_word(attempt);
	char name[MAX_WORD + sizeof("<>")];

	snprintf(name, sizeof(name), step->named ? "%s" : "<%s>", step->param->name);
	if (word == NULL || !param_parse(step->param, name, word,
					 &attempt->args[step->param - params], attempt->fault))
		return false;
	attempt->taken++;
	return true;
}

static void
expect(struct attempt *attempt, const struct step *step, bool named)
{
	attempt->next[attempt->next_count] = *step;
	attempt->next[attempt->next_count++].named = named;
}

static const struct step *
take_option_name(struct attempt *attempt, const struct step *steps, const struct step *end)
{
	for (const struct step *step = steps; step < end; step++)
		if (step->named && take_word(attempt, step))
			return step;
	return NULL;
}

static void
follow_options(struct attempt *attempt, const struct step *steps, const struct step *end)
{
	unsigned int first = attempt->taken;

	while (next_word(attempt) != NULL) {
		const struct step *step = take_option_name(attempt, steps, end);

		if (step == NULL && steps < end && !steps->named && attempt->taken == first)
			step = steps;
		if (step == NULL || step->param == NULL)
			break;
		if (attempt->args[step->param - params].given) {
			snprintf(attempt->fault, sizeof(attempt->fault), "%s is given twice",
				 step->word);
			return;
		}
		if (step->param->type == PARAM_FLAG) {
			attempt->args[step->param - params].given = true;
		} else if (!take_value(attempt, step)) {
			expect(attempt, step, false);
			return;
		}
	}
	attempt->complete = true;
	for (const struct step *step = steps; step < end; step++)
		if (step->named ? !attempt->args[step->param - params].given
				: attempt->taken == first)
			expect(attempt, step, step->named);
}

static void
follow(const struct command *command, const struct line *line, struct value *args,
       struct attempt *attempt)
{
	struct step steps[MAX_STEPS];
	const struct step *step = steps, *end = &steps[command_steps(command, steps)];

	*attempt = (struct attempt){.line = line, .args = args};
	values_reset(args);
	for (; step < end && !step->optional; step++) {
		if (!(step->named ? take_word(attempt, step) : take_value(attempt, step))) {
			expect(attempt, step, step->named);
			return;
		}
	}
	follow_options(attempt, step, end);
}

static void
offer(struct candidates *candidates, const char *prefix, const char *word, const char *help,
      bool is_hint)
{
	struct candidate *candidate = candidates->list;

	if (is_hint ? *prefix != '\0' : strncasecmp(word, prefix, strlen(prefix)) != 0)
		return;
	for (; candidate < &candidates->list[candidates->count]; candidate++) {
		if (strcmp(candidate->word, word) != 0)
			continue;
		/* It leads to several commands. */
		if (candidate->help != help)
			candidate->help = NULL;
		return;
	}
	if (candidates->count == MAX_CANDIDATES)
		return;
	*candidate = (struct candidate){.help = help, .is_hint = is_hint};
	strlcpy(candidate->word, word, sizeof(candidate->word));
	candidates->count++;
}

static void
offer_values(struct candidates *candidates, const char *prefix, const struct param *param)
{
	char word[MAX_WORD];

	if (param->type == PARAM_CHOICE) {
		for (unsigned int i = param->least; i <= param->most; i++)
			offer(candidates, prefix, param_choice(param, i, word), NULL, false);
		return;
	}
	snprintf(word, sizeof(word), "<%s>", param->name);
	offer(candidates, prefix, word, param->help, true);
	if (param->no_object != NULL)
		offer(candidates, prefix, param->no_object, NULL, false);
	if (param->type != PARAM_OBJECT || param->table->count > MOST_OBJECTS_OFFERED)
		return;
	for (unsigned int id = 0; id < param->table->room; id++) {
		snprintf(word, sizeof(word), "%u", id);
		if (table_get(param->table, id) != NULL)
			offer(candidates, prefix, word, NULL, false);
	}
}

void
line_candidates(const struct line *line, const char *prefix, struct candidates *candidates)
{
	struct value args[PARAM_COUNT];
	const struct command *command;
	struct attempt attempt;

	candidates->count = 0;
	FOR_EACH_COMMAND(command) {
		follow(command, line, args, &attempt);
		if (attempt.taken < line->count || attempt.fault[0] != '\0')
			continue;
		if (attempt.complete)
			offer(candidates, prefix, "[RETURN]", command->help, true);
		for (struct step *step = attempt.next; step < &attempt.next[attempt.next_count];
		     step++) {
			if (!step->named)
				offer_values(candidates, prefix, step->param);
			else
				offer(candidates, prefix, step->word,
				      step->param != NULL ? step->param->help : command->help,
				      false);
		}
	}
}

/* Names what should have come after the first `taken` words. */
static void
explain_mistake(const struct line *line, unsigned int taken, char fault[MAX_FAULT_TEXT])
{
	struct line good = *line;
	struct candidates candidates;
	FILE *text = fmemopen(memset(fault, 0, MAX_FAULT_TEXT), MAX_FAULT_TEXT - 1, "w");
	unsigned int shown = 0;

	RTE_VERIFY(text != NULL);
	good.count = taken;
	line_candidates(&good, "", &candidates);
	/* The hint stands for the objects' numbers. */
	for (unsigned int i = 0; i < candidates.count; i++)
		if (!isdigit((unsigned char)candidates.list[i].word[0]))
			candidates.list[shown++] = candidates.list[i];
	if (taken < line->count)
		fprintf(text, "unexpected '%.100s'", line->words[taken]);
	else
		fputs("something is missing", text);
	fprintf(text, " after '%.100s': expected ", line->words[taken - 1]);
	for (unsigned int i = 0; i < shown; i++) {
		const char *word = candidates.list[i].word;

		if (i > 0)
			fputs(i + 1 < shown ? ", " : " or ", text);
		fputs(*word == '[' ? "the end of the line" : word, text);
	}
	fclose(text);
}

const struct command *
line_parse(const struct line *line, struct value args[PARAM_COUNT], char fault[MAX_FAULT_TEXT])
{
	const struct command *command;
	struct attempt attempt;
	unsigned int furthest = 0;

	*fault = '\0';
	FOR_EACH_COMMAND(command) {
		follow(command, line, args, &attempt);
		if (attempt.complete && attempt.taken == line->count)
			return command;
		if (attempt.taken > furthest || (attempt.taken == furthest && *fault == '\0')) {
			furthest = attempt.taken;
			strlcpy(fault, attempt.fault, MAX_FAULT_TEXT);
		}
	}
	if (furthest == 0)
		snprintf(fault, MAX_FAULT_TEXT, "unknown command '%.100s'; try 'help'",
			 line->words[0]);
	else if (*fault == '\0')
		explain_mistake(line, furthest, fault);
	return NULL;
}
