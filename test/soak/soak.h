/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An echo server on two lcores, and four hosts whose clients come and go, on a lossy network.
 * The main lcore runs the hosts and the network, and makes the server's control calls.
 */
#ifndef TEST_SOAK_H
#define TEST_SOAK_H

#include <err.h>
#include <stdlib.h>

#include <rte_common.h>
#include <rte_errno.h>

#include "common/refusal.h"

#define HOSTS 4
#define CLIENTS_PER_HOST 250
#define CLIENTS (HOSTS * CLIENTS_PER_HOST)
#define WINDOW 2	 /* Messages that a client has not had back. */
#define MAX_MESSAGE 3000 /* Three packets, and two mbufs. */
#define PATIENCE_S 120
#define SERVER_ADDRESS "192.0.2.100:4420"

/* For any lcore, unlike cmocka's assertions. */
#define require(condition)                                                                         \
	((condition) ? (void)0                                                                     \
		     : (warnx("%s:%d: failed: %s", __FILE__, __LINE__, #condition), abort()))

/* Starts every message. */
struct header {
	uint32_t connection; /* Counts the clients' attempts to connect. */
	uint32_t sequence;
};

/* A connection's private data. */
struct hello {
	uint32_t client, connection;
};

/* Each request must end in one of three ways. Atomic. */
struct ledger {
	uint64_t posted, succeeded, failed, handed_back;
};

static inline void
tally(uint64_t *counter, uint64_t n)
{
	__atomic_add_fetch(counter, n, __ATOMIC_RELAXED);
}

/* What has happened so far. */
extern struct history {
	struct ledger server, peers;
	uint64_t echoes, connections;
	uint64_t hangups, crashes; /* On purpose: of one client, and of a whole host. */
	uint64_t mishaps;	   /* Connections and attempts that ended by themselves. */
	uint64_t resizes, moves;
} history;

/* main.c */
uint32_t below(uint32_t limit);
uint64_t now_ms(void);
void describe(const char *whose, struct rdmadev_qp *qp);

/* network.c: host number HOSTS is the server. */
void network_build(void);
void network_open(unsigned int host, const char *devargs, struct rdmadev **dev);
/* Passes on the server's frames, and drops those for a host that is not up. Returns how many. */
unsigned int network_step(const bool up[HOSTS]);
/* Drops every frame. */
void network_clear(void);

/* server.c */
void server_start(const char *devargs);
void server_stop(void);
void server_listen(void);
void server_stop_listening(void);
unsigned int server_step(void);
void server_resize_a_cq(void);
void server_move_a_cq(void);
unsigned int server_sessions(void);
void server_end_sessions(void);
/* Gives every CQ its first size. False if it must be asked again. */
bool server_restore_sizes(void);
void server_describe(uint32_t client);
uint64_t server_counter(const char *name);

/* peers.c */
extern bool host_is_up[HOSTS];
/* Starts the hosts that are down, and keeps every client connected and talking. */
unsigned int peers_step(bool wanted);
void peers_hang_one_up(void);
void peers_crash_a_host(void);
unsigned int peers_connected(void);

#endif
