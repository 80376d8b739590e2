/* SPDX-License-Identifier: BSD-3-Clause */
/* The list of all commands, and the help that is made from it. */
#include "testpmd.h"

#define COLUMNS 80
#define WRAP_INDENT 8
#define LONGEST_RANGE 60

const struct topic topics[] = {
	{"traffic", "start, stop, modes, and which lcore polls what", traffic_commands},
	{"display", "devices, ports, GIDs, P_Keys, queues, lcores and events", show_commands},
	{"stats", "counters and rates", stats_commands},
	{"devices", "opening and closing them", device_commands},
	{"queues", "CQs and shared receive queues", queue_commands},
	{"qps", "creating, draining and destroying queue pairs", qp_commands},
	{"links", "connecting queue pairs directly", link_commands},
	{"connections", "listening and connecting by IP address", connection_commands},
	{"requests", "posting and polling by hand", manual_commands},
	{"dumps", "rings and memory", dump_commands},
	{"faults", "injecting faults, and capturing frames", fault_commands},
	{"shell", "help, scripts and leaving", shell_commands},
	{0},
};

static const char *
placeholder(const struct param *param)
{
	static const char *const words[] = {
		[PARAM_FLAG] = "",
		[PARAM_NUMBER] = " N",
		[PARAM_SECONDS] = " SECONDS",
		[PARAM_PERCENT] = " PERCENT",
		[PARAM_CHOICE] = " NAME",
		[PARAM_TEXT] = " TEXT",
		[PARAM_OBJECT] = " ID",
	};

	return words[param->type];
}

static void
print_syntax(const struct step *steps, unsigned int count)
{
	int column = 0;

	for (const struct step *step = steps; step < &steps[count]; step++) {
		char text[2 * MAX_WORD];

		if (step->param == NULL)
			strlcpy(text, step->word, sizeof(text));
		else if (step->named)
			snprintf(text, sizeof(text), "[%s%s]", step->param->name,
				 placeholder(step->param));
		else
			snprintf(text, sizeof(text), step->optional ? "[<%s>]" : "<%s>",
				 step->param->name);
		if (column + 1 + strlen(text) > COLUMNS)
			column = printf("\n%*s", WRAP_INDENT, "") - 1;
		else if (column > 0)
			column += printf(" ");
		column += printf("%s", text);
	}
	putchar('\n');
}

static void
print_param(const struct param *param)
{
	char range[MAX_FAULT_TEXT], word[MAX_WORD];

	printf("      %-15s%s", param->name, param->help);
	if (param->usual != 0)
		printf("; default %" PRIu64, param->usual);
	if (param->type != PARAM_CHOICE)
		putchar('\n');
	else if (strlen(param_range(param, range, sizeof(range))) <= LONGEST_RANGE)
		printf(": %s\n", range);
	else
		printf(", such as %s; Tab lists them\n", param_choice(param, param->least, word));
}

/* Prints it if `word` is NULL or its first; with that word, in detail. */
static bool
print_command(const struct command *command, const char *word)
{
	struct step steps[MAX_STEPS];
	unsigned int count = command_steps(command, steps);

	if (word != NULL && strcasecmp(word, steps[0].word) != 0)
		return false;
	print_syntax(steps, count);
	printf("    %s\n", command->help);
	for (const struct step *step = steps; word != NULL && step < &steps[count]; step++)
		if (step->param != NULL && (step->named || step->param->type != PARAM_OBJECT))
			print_param(step->param);
	return true;
}

static void
print_overview(void)
{
	puts("To begin: start, show stats, stop. Tab completes a word, and ? lists what may "
	     "follow.\n");
	for (const struct topic *topic = topics; topic->name != NULL; topic++)
		printf("  help %-13s%s\n", topic->name, topic->summary);
	printf("  help %-13s%s\n", "all", "every command");
	printf("  help %-13s%s\n", "WORD", "the commands that start with it, and their options");
}

int
help_show(const struct value *args)
{
	const char *wanted = args[P_TOPIC].text;
	bool found = false;

	if (wanted == NULL) {
		print_overview();
		return 0;
	}
	for (const struct topic *topic = topics; topic->name != NULL; topic++) {
		bool whole = strcasecmp(wanted, "all") == 0 || strcasecmp(wanted, topic->name) == 0;

		if (whole)
			printf("%s--- %s: %s ---\n", found ? "\n" : "", topic->name,
			       topic->summary);
		for (const struct command *command = topic->commands; command->syntax != NULL;
		     command++)
			found |= print_command(command, whole ? NULL : wanted);
	}
	return found ? 0 : refuse("'%s' is no topic or command; 'help' lists them", wanted);
}
