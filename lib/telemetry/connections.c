/* SPDX-License-Identifier: BSD-3-Clause */
/* What telemetry tells of the connection manager. */
#include "cm/cm.h"
#include "telemetry/telemetry.h"

#define LISTENERS_SHOWN 128 /* As many as surely fit in a reply. */

static void
tell_listeners(struct rte_tel_data *reply, const struct rdv_cm_manager *manager)
{
	struct rte_tel_data *list = rdv_reply_list(reply, "listening_on");
	const struct rdmadev_listener *listener;
	uint64_t count = 0;

	TAILQ_FOREACH(listener, &manager->listeners, link) {
		char text[RDMADEV_CM_ADDR_TEXT];

		if (count++ < LISTENERS_SHOWN && list != NULL)
			rte_tel_data_add_array_string(
				list, rdmadev_cm_addr_text(&listener->attr.addr, text));
	}
	rdv_reply_number(reply, "listeners", count);
}

static void
tell_states(struct rte_tel_data *reply, const struct rdv_cm_manager *manager)
{
	static const char *const states[] = {
		[RDMADEV_CONN_REQUESTED] = "conns_requested",
		[RDMADEV_CONN_CONNECTING] = "conns_connecting",
		[RDMADEV_CONN_ESTABLISHED] = "conns_established",
		[RDMADEV_CONN_DISCONNECTING] = "conns_disconnecting",
		[RDMADEV_CONN_CLOSED] = "conns_closed",
	};
	uint64_t counts[RTE_DIM(states)] = {0};
	const struct rdmadev_conn *conn;

	TAILQ_FOREACH(conn, &manager->conns, link)
		counts[conn->info.state]++;
	for (size_t state = 0; state < RTE_DIM(states); state++)
		rdv_reply_number(reply, states[state], counts[state]);
}

void
rdv_tell_connections(const struct rdv_query *query)
{
	static const struct rdv_cm_manager none;
	const struct rdv_cm_manager *manager = query->dev->cm != NULL ? query->dev->cm : &none;
	struct rte_tel_data *reply = query->reply;

	rdv_reply_number(reply, "channels", manager->channels);
	tell_listeners(reply, manager);
	tell_states(reply, manager);
	rdv_reply_number(reply, "requests", manager->stats.requests);
	rdv_reply_number(reply, "turned_away", manager->stats.turned_away);
	rdv_reply_number(reply, "established", manager->stats.established);
	rdv_reply_number(reply, "timeouts", manager->stats.timeouts);
	rdv_reply_number(reply, "resent", manager->stats.resent);
	rdv_reply_number(reply, "bad_messages", manager->stats.bad_messages);
}

void
rdv_reply_connection(struct rte_tel_data *reply, struct rdmadev_conn *conn)
{
	char text[RDMADEV_CM_ADDR_TEXT];
	struct rdmadev_conn_info info;

	rdmadev_conn_info(conn, &info);
	rdv_reply_text(reply, "connection", "%s", rdmadev_conn_state_name(info.state));
	rdv_reply_text(reply, "local_address", "%s", rdmadev_cm_addr_text(&info.local, text));
	rdv_reply_text(reply, "peer_address", "%s", rdmadev_cm_addr_text(&info.peer, text));
}
