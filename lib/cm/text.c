/* SPDX-License-Identifier: BSD-3-Clause */
/* Addresses, events and reasons as text. */
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_string_fns.h>

#include "cm/cm.h"
#include "rdmadev/devargs.h"
#include "rdmadev/port.h"

#define IPV4_OFFSET 12

static const struct rdmadev_gid any_ipv4 = {{[10] = 0xff, [11] = 0xff}};

bool
rdv_cm_ip_is_any(const struct rdmadev_gid *ip)
{
	static const struct rdmadev_gid any_ipv6;

	return memcmp(ip, &any_ipv6, sizeof(*ip)) == 0 || memcmp(ip, &any_ipv4, sizeof(*ip)) == 0;
}

static bool
parse_ip(const char *text, struct rdmadev_gid *ip)
{
	*ip = any_ipv4;
	return inet_pton(AF_INET, text, &ip->bytes[IPV4_OFFSET]) == 1 ||
	       inet_pton(AF_INET6, text[0] != '\0' ? text : "::", ip) == 1;
}

static bool
parse_port(const char *text, uint16_t *port)
{
	char *end;
	unsigned long number = strtoul(text, &end, 10);

	*port = (uint16_t)number;
	return isdigit((unsigned char)text[0]) && *end == '\0' && number <= UINT16_MAX;
}

static bool
parse(char *text, struct rdmadev_cm_addr *addr)
{
	char *colon = strrchr(text, ':');
	size_t length;

	if (text[0] == '\0')
		return false;
	/* An IPv6 address has colons of its own, so it needs brackets to have a port. */
	if (colon != NULL && (colon == strchr(text, ':') || (text[0] == '[' && colon[-1] == ']'))) {
		*colon = '\0';
		if (!parse_port(rdv_trim(colon + 1), &addr->port))
			return false;
	}
	text = rdv_trim(text);
	length = strlen(text);
	if (text[0] == '[' && text[length - 1] == ']') {
		text[length - 1] = '\0';
		text++;
	}
	return parse_ip(text, &addr->ip);
}

int
rdmadev_cm_addr_parse(const char *text, uint16_t default_port, struct rdmadev_cm_addr *addr)
{
	struct rdmadev_cm_addr parsed = {.port = default_port};
	char copy[2 * RDMADEV_CM_ADDR_TEXT];

	if (text == NULL || addr == NULL)
		return rdv_fail(EINVAL, "an address needs a text, and a place for the result");
	if (rte_strscpy(copy, text, sizeof(copy)) < 0 || !parse(rdv_trim(copy), &parsed))
		return rdv_fail(
			EINVAL,
			"\"%s\" is not an address like 192.0.2.1:4420 or [2001:db8::1]:4420", text);
	*addr = parsed;
	return 0;
}

const char *
rdmadev_cm_addr_text(const struct rdmadev_cm_addr *addr, char text[RDMADEV_CM_ADDR_TEXT])
{
	char ip[INET6_ADDRSTRLEN];

	if (rdv_gid_is_ipv4(&addr->ip))
		snprintf(text, RDMADEV_CM_ADDR_TEXT, "%s:%u",
			 inet_ntop(AF_INET, &addr->ip.bytes[IPV4_OFFSET], ip, sizeof(ip)),
			 addr->port);
	else
		snprintf(text, RDMADEV_CM_ADDR_TEXT, "[%s]:%u",
			 inet_ntop(AF_INET6, &addr->ip, ip, sizeof(ip)), addr->port);
	return text;
}

int
rdv_cm_foreign_address(const struct rdmadev *dev, const struct rdmadev_cm_addr *addr)
{
	char text[RDMADEV_CM_ADDR_TEXT];

	rdmadev_cm_addr_text(addr, text);
	*strrchr(text, ':') = '\0';
	return rdv_fail(EADDRNOTAVAIL, "%s is not an address of %s", text, dev->info.name);
}

static const char *
pick(const char *const *names, size_t count, unsigned int i)
{
	return i < count && names[i] != NULL ? names[i] : "unknown";
}

const char *
rdmadev_cm_event_name(enum rdmadev_cm_event_type type)
{
	static const char *const names[] = {
		[RDMADEV_CM_REQUEST] = "request",
		[RDMADEV_CM_ESTABLISHED] = "established",
		[RDMADEV_CM_DISCONNECTED] = "disconnected",
		[RDMADEV_CM_REJECTED] = "rejected",
		[RDMADEV_CM_FAILED] = "failed",
	};

	return pick(names, RTE_DIM(names), type);
}

const char *
rdmadev_cm_reason_name(unsigned int reason)
{
	static const char *const names[] = {
		[RDMADEV_CM_REASON_NO_RESOURCES] = "the peer lacks the resources",
		[RDMADEV_CM_REASON_TIMEOUT] = "the peer gave up waiting",
		[RDMADEV_CM_REASON_UNSUPPORTED] = "the peer does not support what was asked for",
		[RDMADEV_CM_REASON_NO_CONNECTION] = "the peer knows no such connection",
		[RDMADEV_CM_REASON_NO_LISTENER] = "nobody listens on that port",
		[RDMADEV_CM_REASON_TRANSPORT] = "the peer lacks that transport",
		[RDMADEV_CM_REASON_STALE] = "the peer has an older connection to that QP",
		[RDMADEV_CM_REASON_MTU] = "the peer's MTU is smaller",
		[RDMADEV_CM_REASON_APPLICATION] = "the peer's application refused",
	};

	return pick(names, RTE_DIM(names), reason);
}

const char *
rdmadev_conn_state_name(enum rdmadev_conn_state state)
{
	static const char *const names[] = {
		[RDMADEV_CONN_REQUESTED] = "requested",
		[RDMADEV_CONN_CONNECTING] = "connecting",
		[RDMADEV_CONN_ESTABLISHED] = "established",
		[RDMADEV_CONN_DISCONNECTING] = "disconnecting",
		[RDMADEV_CONN_CLOSED] = "closed",
	};

	return pick(names, RTE_DIM(names), state);
}

const char *
rdmadev_cm_event_text(const struct rdmadev_cm_event *event, char *text, size_t size)
{
	const char *name = rdmadev_cm_event_name(event->type);

	if (event->type == RDMADEV_CM_REJECTED)
		snprintf(text, size, "%s: %s (reason %u)", name,
			 rdmadev_cm_reason_name(event->reason), event->reason);
	else if (event->error == -ETIMEDOUT)
		snprintf(text, size, "%s: the peer did not answer in time", name);
	else if (event->error != 0)
		snprintf(text, size, "%s: %s", name, strerror(-event->error));
	else
		snprintf(text, size, "%s", name);
	return text;
}
