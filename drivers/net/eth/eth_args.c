/* SPDX-License-Identifier: BSD-3-Clause */
/* The port's arguments: its own, and then dev=, which takes the rest. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_kvargs.h>
#include <rte_string_fns.h>

#include "eth.h"

#define DEFAULT_SERVICE_PORT 7447

enum key {
	PORT,
	LISTEN,
	CONNECT,
	MAC,
	KEYS
};

static const char *const keys[KEYS] = {"port", "listen", "connect", "mac"};

static char *
trimmed(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t\r\n");
}

static int
collect(const struct rte_eth_dev *eth, struct rte_kvargs *pairs, char *values[KEYS])
{
	for (unsigned int i = 0; i < pairs->count; i++) {
		struct rte_kvargs_pair *pair = &pairs->pairs[i];
		const char *name = pair->key != NULL ? trimmed(pair->key) : "";
		unsigned int key = 0;

		if (name[0] == '\0' && pair->value == NULL)
			continue;
		while (key < KEYS && strcasecmp(name, keys[key]) != 0)
			key++;
		if (key == KEYS)
			return rdv_eth_fail(
				eth, EINVAL,
				"unknown argument \"%s\"; the valid ones are port, listen, connect "
				"and mac, and then dev, followed by the device's own",
				name);
		if (values[key] != NULL)
			return rdv_eth_fail(eth, EINVAL, "%s is given twice", keys[key]);
		values[key] = pair->value != NULL ? trimmed(pair->value) : NULL;
		if (values[key] == NULL || values[key][0] == '\0')
			return rdv_eth_fail(eth, EINVAL, "%s needs a value", keys[key]);
	}
	return 0;
}

/* Cuts the text off before dev=, and returns what follows that; NULL if it has none. */
static char *
split_device(char *text)
{
	for (char *pair = text; *pair != '\0'; pair += strcspn(pair, ",")) {
		int length = 0;

		pair += *pair == ',';
		(void)sscanf(pair, " %*1[dD]%*1[eE]%*1[vV] =%n", &length);
		if (length != 0) {
			*pair = '\0';
			return pair + length;
		}
	}
	return NULL;
}

static int
parse_port(const struct rte_eth_dev *eth, const char *text, struct rdv_eth_args *args)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	if (*end != '\0' || number < 1 || number > UINT8_MAX)
		return rdv_eth_fail(eth, EINVAL,
				    "port=%s is not the number of an adapter's port; a software "
				    "device's DPDK port comes after it: dev=soft,port=%s",
				    text, text);
	args->port = (uint8_t)number;
	return 0;
}

static int
parse_role(const struct rte_eth_dev *eth, char *const values[KEYS], struct rdv_eth_args *args)
{
	enum key key = values[LISTEN] != NULL ? LISTEN : CONNECT;

	if (values[LISTEN] != NULL && values[CONNECT] != NULL)
		return rdv_eth_fail(eth, EINVAL, "give listen or connect, not both");
	if (values[key] == NULL)
		return 0;
	args->role = key == LISTEN ? RDV_ETH_LISTEN : RDV_ETH_CONNECT;
	if (rdmadev_cm_addr_parse(values[key], DEFAULT_SERVICE_PORT, &args->addr) != 0)
		return rdv_eth_fail(eth, EINVAL, "%s: %s", keys[key], rdmadev_last_error());
	if (args->addr.port == 0)
		return rdv_eth_fail(eth, EINVAL, "%s=%s needs a port other than 0", keys[key],
				    values[key]);
	return 0;
}

static int
parse_mac(const struct rte_eth_dev *eth, const char *text, struct rte_ether_addr *mac)
{
	if (rte_ether_unformat_addr(text, mac) != 0 || !rte_is_valid_assigned_ether_addr(mac))
		return rdv_eth_fail(eth, EINVAL,
				    "mac=%s is not a unicast address like 02:00:00:00:00:01", text);
	return 0;
}

static int
parse_own(const struct rte_eth_dev *eth, const char *text, struct rdv_eth_args *args)
{
	struct rte_kvargs *pairs = rte_kvargs_parse(text, NULL);
	char *values[KEYS] = {0};
	int ret;

	if (pairs == NULL)
		return rdv_eth_fail(eth, EINVAL, "cannot read \"%s\" as key=value,...", text);
	ret = collect(eth, pairs, values);
	if (ret == 0 && values[PORT] != NULL)
		ret = parse_port(eth, values[PORT], args);
	if (ret == 0 && values[MAC] != NULL)
		ret = parse_mac(eth, values[MAC], &args->mac);
	if (ret == 0)
		ret = parse_role(eth, values, args);
	rte_kvargs_free(pairs);
	return ret;
}

int
rdv_eth_parse(const struct rte_eth_dev *eth, const char *text, struct rdv_eth_args *args)
{
	*args = (struct rdv_eth_args){.port = 1};
	rte_eth_random_addr(args->mac.addr_bytes);
	if (rte_strscpy(args->text, text, sizeof(args->text)) < 0)
		return rdv_eth_fail(eth, EINVAL, "its arguments are longer than %zu characters",
				    sizeof(args->text) - 1);
	args->device = split_device(args->text);
	if (args->device == NULL)
		args->device = "soft";
	return parse_own(eth, args->text, args);
}
