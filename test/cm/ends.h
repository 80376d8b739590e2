/* SPDX-License-Identifier: BSD-3-Clause */
/* A client and a server with a channel each: on one device, or on the two of the cable. */
#ifndef TEST_CM_ENDS_H
#define TEST_CM_ENDS_H

#include "net/soft/cm_wire.h"
#include "soft/site.h"

#define PORT 4420

struct end {
	struct site *site;
	struct rdmadev_cm *cm;
	struct rdmadev_cq *cq;
	struct rdmadev_srq *srq; /* Set it before the QP is made. */
	struct rdmadev_qp *qp;
	struct rdmadev_conn *conn;
};

extern struct end client, server;
extern struct rdmadev_listener *listener;
extern struct rdmadev_cm_addr server_addr;

/* Each leaves the server listening on every address, with the default backlog. */
void ends_open_loopback(const char *args);
void ends_open_cable(const char *client_args, const char *server_args);

/* The cable, or both ends on this adapter if it is set. That must have the addresses of both. */
extern const char *adapter;
void ends_open(void);

int ends_close(void **state);

#define ends_test(name) cmocka_unit_test_teardown(name, ends_close)

/* Runs the cable and both devices' handshakes once, and takes no event. */
void ends_step(void);

/* Steps until the end has an event, which must be of this type. */
struct rdmadev_cm_event expect_event(struct end *end, enum rdmadev_cm_event_type type, int error);
void expect_no_event(struct end *end);

/* Steps until the end has a completion, which must have this status. */
struct rdmadev_wc expect_completion(struct end *end, uint8_t status);

void end_make_qp(struct end *end);
void end_post_recv(struct end *end, uint64_t id);
void end_post_send(struct end *end, uint32_t length);

/* Destroys the connection and the QP. */
void end_reset(struct end *end);

/* Each makes the QP if there is none. The second waits for the request. */
void client_connect(const struct rdmadev_conn_params *params);
void server_accept(const struct rdmadev_conn_params *params);

/* Both of those, and both ESTABLISHED events. */
void ends_establish(void);

/* Sends a message each way. */
void ends_talk(void);

struct rdmadev_cm_addr addr_of(const char *text);
struct rdmadev_cm_stats stats_of(const struct end *end);

/* The message in a packet for QP 1, or NULL. */
struct cm_message *message_in(const struct rdv_soft_packet *packet);

/* Makes the cable lose the next so many messages of a kind, and count those that it sees. */
void lose(enum cm_attribute attribute, unsigned int count);
unsigned int seen(enum cm_attribute attribute);

#endif
