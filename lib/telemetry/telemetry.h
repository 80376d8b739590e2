/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The /rdmadev/ commands of DPDK's telemetry. They run on its threads. Whatever a command is about
 * is found, and then described, under the mutex that its destruction needs.
 */
#ifndef RDV_TELEMETRY_H
#define RDV_TELEMETRY_H

#include <rte_telemetry.h>

#include "rdmadev/driver.h"

/* A device's name, with "#2" and so on for later devices that have the same one. */
#define RDV_LABEL_MAX (RDMADEV_NAME_MAX + 12)

struct rdv_query {
	struct rte_tel_data *reply; /* A dictionary, to begin with. */
	struct rdmadev *dev;
	uint32_t number;	   /* The parameter after the device, or 0. */
	struct rdv_source *source; /* The queue that it names. */
};

typedef void rdv_answer_fn(const struct rdv_query *query);

/* devices.c */

/* As rdmadev_walk(), but with the stand-in for attached queues, and under each device's mutex. */
typedef int rdv_labelled_fn(struct rdmadev *dev, const char *label, void *arg);
int rdv_walk_labelled(rdv_labelled_fn *visit, void *arg);

rdv_answer_fn rdv_tell_devices, rdv_tell_device, rdv_tell_device_totals, rdv_tell_device_xstats,
	rdv_tell_port, rdv_tell_port_xstats;

/* queues.c */

/* A QP goes by its number, and the others by their ids. */
uint32_t rdv_source_number(const struct rdv_source *source);

rdv_answer_fn rdv_tell_cqs, rdv_tell_cq, rdv_tell_cq_xstats, rdv_tell_srqs, rdv_tell_srq,
	rdv_tell_qps, rdv_tell_qp, rdv_tell_qp_xstats;

/* The second follows the first after RDV_STALL_US, and names the QPs that have not moved. */
#define RDV_STALL_US 100000
rdv_answer_fn rdv_look_at_qps, rdv_tell_stalled_qps;

/* connections.c */

rdv_answer_fn rdv_tell_connections;

/* Adds the state and addresses of a QP's connection. */
void rdv_reply_connection(struct rte_tel_data *reply, struct rdmadev_conn *conn);

/* pollers.c */

rdv_answer_fn rdv_tell_pollers, rdv_tell_poller;

/* Adds the id of the poller that has a CQ, if any has. */
void rdv_reply_poller_of(struct rte_tel_data *reply, const struct rdmadev_cq *cq);

/* reply.c: all but the first add to a dictionary. */

/* Makes the reply {"error": message}. It must hold no container yet. */
__rte_format_printf(2, 3) void rdv_reply_error(struct rte_tel_data *reply, const char *format, ...);

void rdv_reply_number(struct rte_tel_data *reply, const char *name, uint64_t value);
__rte_format_printf(3, 4) void rdv_reply_text(struct rte_tel_data *reply, const char *name,
					      const char *format, ...);
void rdv_reply_gid(struct rte_tel_data *reply, const char *name, const struct rdmadev_gid *gid);

/* Returns an empty list of strings to fill, or NULL for want of memory. */
struct rte_tel_data *rdv_reply_list(struct rte_tel_data *reply, const char *name);

/* A list of the words for the bits that are set; `words` has one for each bit from 0 on. */
void rdv_reply_flags(struct rte_tel_data *reply, const char *name, uint32_t flags,
		     const char *const *words, size_t count);

/* Room for all the statistics that a reply can hold. */
struct rdv_xstats {
	struct rdmadev_xstat all[RTE_TEL_MAX_DICT_ENTRIES];
};

/* `count` is what the call that filled them in returned. */
void rdv_reply_xstats(struct rte_tel_data *reply, const struct rdv_xstats *xstats, int count);

/* A list can be longer than a reply, so it is told in pages: the lowest numbers from `from` on. */
struct rdv_page {
	uint32_t from, size; /* The size is at most RTE_TEL_MAX_ARRAY_ENTRIES. */
	uint32_t total, count;
	struct rdv_page_entry {
		uint32_t number;
		const char *words;
	} entries[RTE_TEL_MAX_ARRAY_ENTRIES + 1]; /* One more, where the next page starts. */
};

void rdv_page_add(struct rdv_page *page, uint32_t number, const char *words);

/* Adds "total", the entries as `name`, and "next" unless it is the last page. */
void rdv_reply_numbers(struct rte_tel_data *reply, const char *name, const struct rdv_page *page);
void rdv_reply_worded(struct rte_tel_data *reply, const char *name, const struct rdv_page *page);

#endif
