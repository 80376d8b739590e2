/* SPDX-License-Identifier: BSD-3-Clause */
/* Running commands, from a line or from a script. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "testpmd.h"

#define LONGEST_LINE 8192
#define DEEPEST_LOAD 16
#define UTF8_MARK "\xef\xbb\xbf"

struct script {
	const char *name;
	int fd;
	unsigned long line;
	char input[BUFSIZ];
	size_t at, length;
	bool after_cr;
	int error;
};

static const struct script *running; /* The innermost. */
static bool quitting;

int
refuse(const char *format, ...)
{
	char text[2 * MAX_FAULT_TEXT];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	terminal_hide_line();
	if (running != NULL)
		warnx("%s, line %lu: %s", running->name, running->line, text);
	else
		warnx("%s", text);
	terminal_show_line();
	return -1;
}

int
check(int rc, const char *doing)
{
	return rc >= 0 ? 0 : refuse("cannot %s: %s", doing, rdmadev_last_error());
}

bool
shell_is_over(void)
{
	return quitting || app_interrupted();
}

int
shell_execute(char *text)
{
	struct value args[PARAM_COUNT];
	const struct command *command;
	char fault[MAX_FAULT_TEXT];
	struct line line;
	const char *unsplit = line_split(text, &line);
	int rc;

	if (unsplit != NULL)
		return refuse("%s", unsplit);
	if (line.count == 0)
		return 0;
	command = line_parse(&line, args, fault);
	if (command == NULL)
		return refuse("%s", fault);
	if ((command->flags & ONLY_STOPPED) && forwarding())
		return refuse("traffic is running; 'stop' it first");
	if (command->flags & PAUSES)
		lcores_pause();
	rc = command->run(args);
	if (command->flags & PAUSES)
		lcores_resume();
	/* So that the next command sees what this one has set in motion. */
	serve(-1, false);
	return rc;
}

static int
read_byte(struct script *script)
{
	while (script->at == script->length) {
		ssize_t got;

		if (!serve_until_readable(script->fd))
			return EOF;
		got = read(script->fd, script->input, sizeof(script->input));
		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0) {
			script->error = got < 0 ? errno : 0;
			return EOF;
		}
		script->at = 0;
		script->length = got;
	}
	return (unsigned char)script->input[script->at++];
}

/* A line ends at LF, CR or CRLF. Returns false at the end of the script. */
static bool
read_line(struct script *script, char text[LONGEST_LINE], const char **fault)
{
	size_t length = 0;
	int c = read_byte(script);

	if (script->after_cr && c == '\n')
		c = read_byte(script);
	for (*fault = NULL; c != EOF && c != '\n' && c != '\r'; c = read_byte(script)) {
		if (c == '\0') {
			*fault = "this is not text; save the script as UTF-8";
			break;
		}
		if (length < LONGEST_LINE - 1)
			text[length++] = (char)c;
		else
			*fault = "the line is too long";
	}
	text[length] = '\0';
	script->after_cr = c == '\r';
	script->line++;
	return !app_interrupted() && script->error == 0 && (c != EOF || length > 0);
}

/* Echoes each command, so that the output reads like a session at the prompt. */
static int
run_line(char *text)
{
	if (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0)
		text += strlen(UTF8_MARK);
	text += strspn(text, " \t");
	if (*text != '\0' && *text != '#')
		printf(PROMPT "%s\n", text);
	return shell_execute(text);
}

static int
run_script(const char *name, int fd, bool lenient)
{
	struct script script = {.name = name, .fd = fd};
	const struct script *outer = running;
	char text[LONGEST_LINE];
	const char *fault;
	int rc = 0;

	running = &script;
	while ((rc == 0 || lenient) && !shell_is_over() && read_line(&script, text, &fault))
		rc = fault != NULL ? refuse("%s", fault) : run_line(text);
	running = outer;
	if (script.error != 0)
		return refuse("cannot read %s: %s", name, strerror(script.error));
	return lenient ? 0 : rc;
}

int
shell_read_stdin(bool lenient)
{
	return run_script("standard input", STDIN_FILENO, lenient);
}

int
shell_load(const char *path)
{
	static unsigned int depth;
	int fd, rc;

	if (depth == DEEPEST_LOAD)
		return refuse("scripts can be nested only %d deep", DEEPEST_LOAD);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return refuse("cannot open %s: %s", path, strerror(errno));
	depth++;
	rc = run_script(path, fd, false);
	depth--;
	close(fd);
	return rc;
}

static int
command_load(const struct value *args)
{
	return shell_load(args[P_FILE].text);
}

static int
command_sleep(const struct value *args)
{
	serve_until(NULL, NULL, args[P_SECONDS].real);
	return 0;
}

static int
command_quit(const struct value *args __rte_unused)
{
	quitting = true;
	return 0;
}

const struct command shell_commands[] = {
	{"help [<topic>]", "list the topics, or describe commands", .run = help_show},
	{"load <file>", "run a script, up to its first bad line", .run = command_load},
	{"sleep <seconds>", "wait, while traffic and connections go on", .run = command_sleep},
	{"quit", "stop, print the totals and leave; so do Ctrl-C and Ctrl-D", .run = command_quit},
	{"exit", "the same as quit", .run = command_quit},
	{0},
};
