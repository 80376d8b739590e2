/* SPDX-License-Identifier: BSD-3-Clause */
/* The prompt, with the cmdline library's editing, history and completion. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

#include <cmdline_rdline.h>

#include "testpmd.h"

/* The editor ignores further keys. */
#define EDITOR_CAPACITY 512
/* What its completion callback returns for a line of a list. */
#define ONE_CHOICE 1
#define CLEAR_LINE "\r\033[K"

static struct rdline *editor;
static struct termios usual_mode, editing_mode;
static volatile sig_atomic_t editing;

static void
set_editing(bool wanted)
{
	editing = wanted;
	tcsetattr(STDIN_FILENO, TCSANOW, wanted ? &editing_mode : &usual_mode);
}

/* After Ctrl-Z, the shell has set the terminal up its own way. */
static void
resume_editing(int signal __rte_unused)
{
	int error = errno;

	set_editing(editing);
	errno = error;
}

static void
stop_editing(void)
{
	set_editing(false);
}

void
terminal_hide_line(void)
{
	if (editing) {
		fputs(CLEAR_LINE, stdout);
		fflush(stdout);
	}
}

void
terminal_show_line(void)
{
	if (editing) {
		rdline_redisplay(editor);
		fflush(stdout);
	}
}

static int
write_char(struct rdline *rdl __rte_unused, char c)
{
	return putchar(c) == EOF ? -1 : 1;
}

static void
execute(struct rdline *rdl, const char *typed, unsigned int size __rte_unused)
{
	char text[EDITOR_CAPACITY + 1];

	snprintf(text, sizeof(text), "%.*s", (int)strcspn(typed, "\n"), typed);
	if (text[strspn(text, " ")] != '\0')
		rdline_add_history(rdl, text);
	stop_editing();
	if (strlen(text) == EDITOR_CAPACITY)
		refuse("the line is too long");
	else
		shell_execute(text);
}

/* Returns how much of the last word has been typed. */
static size_t
find_candidates(const char *typed, struct candidates *candidates)
{
	size_t length = strlen(typed);
	char text[EDITOR_CAPACITY + 1];
	const char *prefix = "";
	struct line line;

	strlcpy(text, typed, sizeof(text));
	candidates->count = 0;
	if (line_split(text, &line) != NULL)
		return 0;
	if (line.count > 0 && !isspace((unsigned char)typed[length - 1]))
		prefix = line.words[--line.count];
	line_candidates(&line, prefix, candidates);
	return strlen(prefix);
}

/* Writes what all the candidates go on with. Returns false if that is nothing. */
static bool
continue_word(const struct candidates *candidates, size_t typed, char *text, size_t size)
{
	const char *first = candidates->list[0].word;
	size_t common = strlen(first);

	for (unsigned int i = 0; i < candidates->count; i++) {
		if (candidates->list[i].is_hint)
			return false;
		while (strncmp(first, candidates->list[i].word, common) != 0)
			common--;
	}
	snprintf(text, size, "%.*s%s", (int)(common - typed), first + typed,
		 candidates->count == 1 ? " " : "");
	return *text != '\0';
}

/* The state starts at 0 for Tab and at -1 for '?', and then counts the lines of the list. */
static int
complete(struct rdline *rdl __rte_unused, const char *typed, char *text, unsigned int size,
	 int *state)
{
	struct candidates candidates;
	size_t length = find_candidates(typed, &candidates);
	const struct candidate *candidate;

	if (*state == 0 && candidates.count > 0 && continue_word(&candidates, length, text, size))
		return RDLINE_RES_COMPLETE;
	*state = RTE_MAX(*state, 0);
	if ((unsigned int)*state >= candidates.count)
		return 0;
	candidate = &candidates.list[(*state)++];
	if (candidate->help != NULL)
		snprintf(text, size, "%-16s%s", candidate->word, candidate->help);
	else
		strlcpy(text, candidate->word, size);
	return ONE_CHOICE;
}

/* Returns false at the end of the input. */
static bool
edit_and_execute(void)
{
	int result = RDLINE_RES_SUCCESS;
	char key;

	set_editing(true);
	rdline_newline(editor, PROMPT);
	while (result != RDLINE_RES_VALIDATED) {
		fflush(stdout);
		if (!serve_until_readable(STDIN_FILENO) || read(STDIN_FILENO, &key, 1) != 1 ||
		    (result = rdline_char_in(editor, key)) == RDLINE_RES_EOF) {
			putchar('\n');
			return false;
		}
	}
	return true;
}

void
terminal_run(void)
{
	struct sigaction action = {.sa_handler = resume_editing, .sa_flags = SA_RESTART};

	editor = rdline_new(write_char, execute, complete, NULL);
	if (editor == NULL || tcgetattr(STDIN_FILENO, &usual_mode) != 0)
		err(EXIT_FAILURE, "cannot set up the terminal");
	editing_mode = usual_mode;
	editing_mode.c_lflag &= ~(ICANON | ECHO);
	editing_mode.c_cc[VMIN] = 1;
	editing_mode.c_cc[VTIME] = 0;
	atexit(stop_editing);
	sigaction(SIGCONT, &action, NULL);
	while (!shell_is_over() && edit_and_execute())
		;
	stop_editing();
	rdline_free(editor);
}
