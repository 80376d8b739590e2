/* SPDX-License-Identifier: BSD-3-Clause */
/* The commands, and how their parameters lead to an object. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_string_fns.h>

#include "rdmadev/devargs.h"
#include "telemetry/telemetry.h"

#define PREFIX "/rdmadev/"
#define PARAMETERS_MAX 1024 /* What telemetry reads at once. */

enum need {
	NEVER,
	OPTIONAL,
	ALWAYS,
};

/* The parameters that a command takes: perhaps a device, and then perhaps a number. */
struct syntax {
	const char *usage;
	bool device;
	enum need number;
	const char *queue; /* If the number names one, of the kind below. */
	enum rdv_source_kind kind;
};

static const struct syntax nothing = {.usage = "none"};
static const struct syntax a_device = {.usage = "DEVICE", .device = true};
static const struct syntax a_port = {.usage = "DEVICE[,PORT]", .device = true, .number = OPTIONAL};
static const struct syntax a_page = {.usage = "DEVICE[,FROM]", .device = true, .number = OPTIONAL};
static const struct syntax a_cq = {"DEVICE,CQ", true, ALWAYS, "CQ", RDV_SOURCE_CQ};
static const struct syntax an_srq = {"DEVICE,SRQ", true, ALWAYS, "SRQ", RDV_SOURCE_SRQ};
static const struct syntax a_qp = {"DEVICE,QP", true, ALWAYS, "QP", RDV_SOURCE_QP};
static const struct syntax a_page_of_pollers = {.usage = "[FROM]", .number = OPTIONAL};
static const struct syntax a_poller = {.usage = "POLLER", .number = ALWAYS};

static const struct command {
	const char *name;
	const struct syntax *syntax;
	const char *help;
	rdv_answer_fn *answer;
	rdv_answer_fn *prepare; /* Optional: runs RDV_STALL_US earlier. */
} commands[] = {
	{PREFIX "list", &nothing, "Open devices", .answer = rdv_tell_devices},
	{PREFIX "info", &a_device, "A device's limits", .answer = rdv_tell_device},
	{PREFIX "stats", &a_device, "A device's totals", .answer = rdv_tell_device_totals},
	{PREFIX "xstats", &a_device, "A device's counters", .answer = rdv_tell_device_xstats},
	{PREFIX "port_info", &a_port, "A port's state and address", .answer = rdv_tell_port},
	{PREFIX "port_xstats", &a_port, "A port's counters", .answer = rdv_tell_port_xstats},
	{PREFIX "cq_list", &a_page, "CQ ids", .answer = rdv_tell_cqs},
	{PREFIX "cq_info", &a_cq, "A CQ's size and format", .answer = rdv_tell_cq},
	{PREFIX "cq_xstats", &a_cq, "A CQ's counters", .answer = rdv_tell_cq_xstats},
	{PREFIX "srq_list", &a_page, "SRQ ids", .answer = rdv_tell_srqs},
	{PREFIX "srq_info", &an_srq, "How full an SRQ is", .answer = rdv_tell_srq},
	{PREFIX "qp_list", &a_page, "QP numbers", .answer = rdv_tell_qps},
	{PREFIX "qp_info", &a_qp, "A QP's state, and what it waits for", .answer = rdv_tell_qp},
	{PREFIX "qp_xstats", &a_qp, "A QP's counters", .answer = rdv_tell_qp_xstats},
	{PREFIX "qp_stalled", &a_page, "QPs that stand still, and why",
	 .answer = rdv_tell_stalled_qps, .prepare = rdv_look_at_qps},
	{PREFIX "cm_stats", &a_device, "Listeners and connections", .answer = rdv_tell_connections},
	{PREFIX "poller_list", &a_page_of_pollers, "Poller ids", .answer = rdv_tell_pollers},
	{PREFIX "poller_stats", &a_poller, "A poller's counters", .answer = rdv_tell_poller},
};

struct call {
	const struct command *command;
	const char *label; /* Of the device. */
	struct rdv_query query;
	rdv_answer_fn *action;
	char labels[RTE_TEL_MAX_STRING_LEN]; /* Of the devices that were passed over. */
};

/* Decimal, or hexadecimal after 0x, as tools print QP numbers. */
static bool
parse_number(const char *text, uint32_t *number)
{
	unsigned long long value;
	char *end;

	if (!isdigit((unsigned char)text[0]))
		return false;
	value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
	*number = (uint32_t)value;
	return *end == '\0' && value <= UINT32_MAX;
}

static const char *
next_parameter(char **rest)
{
	return *rest != NULL ? rdv_trim(strsep(rest, ",")) : "";
}

static bool
parse(struct call *call, char *rest)
{
	const struct syntax *syntax = call->command->syntax;
	const char *number;

	call->label = syntax->device ? next_parameter(&rest) : "";
	number = next_parameter(&rest);
	if (rest != NULL || (syntax->device && call->label[0] == '\0') ||
	    syntax->number == (number[0] == '\0' ? ALWAYS : NEVER)) {
		rdv_reply_error(call->query.reply, "the parameters of %s are: %s",
				call->command->name, syntax->usage);
		return false;
	}
	if (number[0] != '\0' && !parse_number(number, &call->query.number)) {
		rdv_reply_error(call->query.reply, "\"%.64s\" is not a number from 0 to %u", number,
				UINT32_MAX);
		return false;
	}
	return true;
}

static struct rdv_source *
find_queue(const struct rdmadev *dev, enum rdv_source_kind kind, uint32_t number)
{
	struct rdv_source *source;

	TAILQ_FOREACH(source, &dev->sources[kind], link)
		if (rdv_source_number(source) == number)
			break;
	return source;
}

static int
act_if_named(struct rdmadev *dev, const char *label, void *arg)
{
	struct call *call = arg;
	const struct syntax *syntax = call->command->syntax;
	struct rdv_query *query = &call->query;

	if (strcasecmp(label, call->label) != 0) {
		rdv_list_append(call->labels, sizeof(call->labels), label);
		return 0;
	}
	query->dev = dev;
	if (syntax->queue != NULL)
		query->source = find_queue(dev, syntax->kind, query->number);
	if (syntax->queue != NULL && query->source == NULL)
		rdv_reply_error(query->reply, "%s has no %s %u", label, syntax->queue,
				query->number);
	else
		call->action(query);
	return 1;
}

static bool
act_on_device(struct call *call, rdv_answer_fn *action)
{
	call->action = action;
	call->labels[0] = '\0';
	if (rdv_walk_labelled(act_if_named, call) != 0)
		return true;
	rdv_reply_error(call->query.reply, "there is no device \"%.40s\"; those open are: %s",
			call->label, call->labels[0] != '\0' ? call->labels : "none");
	return false;
}

static void
run(struct call *call)
{
	const struct command *command = call->command;

	if (!command->syntax->device) {
		command->answer(&call->query);
		return;
	}
	if (command->prepare != NULL) {
		if (!act_on_device(call, command->prepare))
			return;
		rte_delay_us_sleep(RDV_STALL_US);
	}
	act_on_device(call, command->answer);
}

/* Even a refusal returns 0, because telemetry would put null in place of its message. */
static int
handle(const char *name, const char *parameters, struct rte_tel_data *reply)
{
	struct call call = {.command = commands, .query.reply = reply};
	char copy[PARAMETERS_MAX];

	while (strcmp(call.command->name, name) != 0)
		call.command++;
	rte_strlcpy(copy, parameters != NULL ? parameters : "", sizeof(copy));
	rte_tel_data_start_dict(reply);
	if (parse(&call, copy))
		run(&call);
	return 0;
}

RTE_INIT(register_telemetry_commands)
{
	for (size_t i = 0; i < RTE_DIM(commands); i++) {
		char help[RTE_TEL_MAX_STRING_LEN];

		snprintf(help, sizeof(help), "%s. Parameters: %s", commands[i].help,
			 commands[i].syntax->usage);
		rte_telemetry_register_cmd(commands[i].name, handle, help);
	}
}
