/* SPDX-License-Identifier: BSD-3-Clause */
/* Building replies within telemetry's limits. */
#include <arpa/inet.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <rte_version.h>

#include "telemetry/telemetry.h"

#if RTE_VERSION < RTE_VERSION_NUM(23, 3, 0, 0)
#define rte_tel_data_add_dict_uint rte_tel_data_add_dict_u64
#endif

static void
add_text(struct rte_tel_data *reply, const char *name, const char *format, va_list args)
{
	char text[RTE_TEL_MAX_STRING_LEN];

	vsnprintf(text, sizeof(text), format, args);
	/* A parameter may be quoted, and a client cannot decode half a character. */
	for (char *c = text; *c != '\0'; c++)
		if (*c < ' ' || *c > '~')
			*c = '?';
	rte_tel_data_add_dict_string(reply, name, text);
}

void
rdv_reply_text(struct rte_tel_data *reply, const char *name, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	add_text(reply, name, format, args);
	va_end(args);
}

void
rdv_reply_error(struct rte_tel_data *reply, const char *format, ...)
{
	va_list args;

	rte_tel_data_start_dict(reply);
	va_start(args, format);
	add_text(reply, "error", format, args);
	va_end(args);
}

void
rdv_reply_number(struct rte_tel_data *reply, const char *name, uint64_t value)
{
	rte_tel_data_add_dict_uint(reply, name, value);
}

void
rdv_reply_gid(struct rte_tel_data *reply, const char *name, const struct rdmadev_gid *gid)
{
	char text[INET6_ADDRSTRLEN];

	rdv_reply_text(reply, name, "%s", inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

/* Adds an empty container, to be filled afterwards. NULL if memory has run out. */
static struct rte_tel_data *
add_container(struct rte_tel_data *reply, const char *name, bool dictionary,
	      enum rte_tel_value_type type)
{
	struct rte_tel_data *container = rte_tel_data_alloc();

	if (container == NULL) {
		rdv_reply_text(reply, "error", "no memory for %s", name);
		return NULL;
	}
	if (dictionary)
		rte_tel_data_start_dict(container);
	else
		rte_tel_data_start_array(container, type);
	rte_tel_data_add_dict_container(reply, name, container, 0);
	return container;
}

struct rte_tel_data *
rdv_reply_list(struct rte_tel_data *reply, const char *name)
{
	return add_container(reply, name, false, RTE_TEL_STRING_VAL);
}

void
rdv_reply_flags(struct rte_tel_data *reply, const char *name, uint32_t flags,
		const char *const *words, size_t count)
{
	struct rte_tel_data *list = rdv_reply_list(reply, name);

	for (size_t bit = 0; list != NULL && bit < count; bit++)
		if ((flags >> bit & 1) != 0)
			rte_tel_data_add_array_string(list, words[bit]);
}

void
rdv_reply_xstats(struct rte_tel_data *reply, const struct rdv_xstats *xstats, int count)
{
	if (count < 0)
		rdv_reply_error(reply, "%s", rdmadev_last_error());
	for (int i = 0; i < count && i < (int)RTE_DIM(xstats->all); i++)
		rdv_reply_number(reply, xstats->all[i].name, xstats->all[i].value);
}

void
rdv_page_add(struct rdv_page *page, uint32_t number, const char *words)
{
	uint32_t at = page->count;

	page->total++;
	if (number < page->from)
		return;
	while (at != 0 && page->entries[at - 1].number > number)
		at--;
	if (at > page->size)
		return;
	page->count = RTE_MIN(page->count, page->size) + 1;
	memmove(&page->entries[at + 1], &page->entries[at],
		(page->count - 1 - at) * sizeof(*page->entries));
	page->entries[at] = (struct rdv_page_entry){number, words};
}

/* Returns how many entries are on this page. */
static uint32_t
add_extent(struct rte_tel_data *reply, const struct rdv_page *page)
{
	rdv_reply_number(reply, "total", page->total);
	if (page->count > page->size)
		rdv_reply_number(reply, "next", page->entries[page->size].number);
	return RTE_MIN(page->count, page->size);
}

void
rdv_reply_numbers(struct rte_tel_data *reply, const char *name, const struct rdv_page *page)
{
	uint32_t count = add_extent(reply, page);
	struct rte_tel_data *list = add_container(reply, name, false, RTE_TEL_INT_VAL);

	for (uint32_t i = 0; list != NULL && i < count; i++)
		rte_tel_data_add_array_int(list, (int)page->entries[i].number);
}

void
rdv_reply_worded(struct rte_tel_data *reply, const char *name, const struct rdv_page *page)
{
	uint32_t count = add_extent(reply, page);
	struct rte_tel_data *dictionary = add_container(reply, name, true, RTE_TEL_STRING_VAL);

	for (uint32_t i = 0; dictionary != NULL && i < count; i++) {
		char key[sizeof("4294967295")];

		snprintf(key, sizeof(key), "%u", page->entries[i].number);
		rdv_reply_text(dictionary, key, "%s", page->entries[i].words);
	}
}
