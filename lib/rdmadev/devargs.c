/* SPDX-License-Identifier: BSD-3-Clause */
#include <ctype.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "rdmadev/devargs.h"
#include "rdmadev/log.h"

char *
rdv_trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	while (isspace((unsigned char)*text))
		text++;
	return text;
}

static int
parse_choice(const struct rdv_devarg *arg, const char *value)
{
	char valid[256] = "";

	for (uint32_t i = 0; arg->choices[i] != NULL; i++) {
		if (strcasecmp(value, arg->choices[i]) == 0) {
			*arg->number = i;
			return 0;
		}
		rdv_list_append(valid, sizeof(valid), arg->choices[i]);
	}
	return rdv_fail(EINVAL, "%s=%s is not valid; choose from: %s", arg->key, value, valid);
}

static int
parse_number(const struct rdv_devarg *arg, const char *value)
{
	/* Not base 0, which would read "010" as 8. */
	int base = strncasecmp(value, "0x", 2) == 0 ? 16 : 10;
	char *end;
	unsigned long long number = strtoull(value, &end, base);

	if (!isdigit((unsigned char)value[0]) || *end != '\0' || number < arg->least ||
	    number > arg->most)
		return rdv_fail(EINVAL, "%s=%s is not valid; give a whole number from %u to %u",
				arg->key, value, arg->least, arg->most);
	*arg->number = (uint32_t)number;
	return 0;
}

static int
parse_percent(const struct rdv_devarg *arg, const char *value)
{
	char *end;
	double percent = strtod(value, &end);

	if (end == value || (*end != '\0' && strcmp(end, "%") != 0) ||
	    !(percent >= 0 && percent <= 100))
		return rdv_fail(EINVAL, "%s=%s is not valid; give a percentage from 0 to 100",
				arg->key, value);
	*arg->percent = percent;
	return 0;
}

static int
parse_value(const struct rdv_devarg *arg, const char *value)
{
	if (arg->choices != NULL)
		return parse_choice(arg, value);
	if (arg->number != NULL)
		return parse_number(arg, value);
	if (arg->percent != NULL)
		return parse_percent(arg, value);
	if (value[0] == '\0' || strlen(value) >= arg->most)
		return rdv_fail(EINVAL, "%s=%s is not valid; give 1 to %u characters", arg->key,
				value, arg->most - 1);
	rte_strlcpy(arg->text, value, arg->most);
	return 0;
}

/* `seen` has a bit for each row of the table. */
static int
parse_pair(const char *key, const char *value, const struct rdv_devarg *table, size_t count,
	   uint64_t *seen)
{
	char valid[384] = "";

	for (size_t i = 0; i < count; i++) {
		rdv_list_append(valid, sizeof(valid), table[i].key);
		if (strcasecmp(key, table[i].key) != 0)
			continue;
		if ((*seen & UINT64_C(1) << i) != 0)
			return rdv_fail(EINVAL, "the device argument %s is given twice",
					table[i].key);
		*seen |= UINT64_C(1) << i;
		return parse_value(&table[i], value);
	}
	return rdv_fail(EINVAL, "unknown device argument \"%s\"; the valid ones are: %s", key,
			count != 0 ? valid : "none");
}

int
rdv_devargs_parse(const char *args, const struct rdv_devarg *table, size_t count)
{
	struct rte_kvargs *pairs = rte_kvargs_parse(args, NULL);
	uint64_t seen = 0;
	int ret = 0;

	if (pairs == NULL)
		return rdv_fail(EINVAL, "cannot read \"%s\" as at most %d pairs like key=value,...",
				args, RTE_KVARGS_MAX);
	for (unsigned int i = 0; ret == 0 && i < pairs->count; i++) {
		struct rte_kvargs_pair *pair = &pairs->pairs[i];
		const char *key = pair->key != NULL ? rdv_trim(pair->key) : "";
		const char *value = pair->value != NULL ? rdv_trim(pair->value) : "";

		if (key[0] != '\0' || value[0] != '\0')
			ret = parse_pair(key, value, table, count, &seen);
	}
	rte_kvargs_free(pairs);
	return ret;
}
