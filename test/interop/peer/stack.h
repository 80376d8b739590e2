/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the peer program needs of an RDMA stack, in libibverbs' terms. It is built twice: on
 * rdmadev, and on nothing but librdmacm and libibverbs. There is one QP at a time. A failure exits.
 */
#ifndef PEER_STACK_H
#define PEER_STACK_H

#include <stdbool.h>

#include <infiniband/verbs.h>

#define QUEUE_DEPTH 256
#define MAX_SGE 2
#define MAX_INLINE 64

/* The private data that each message carries. */
#define CONNECT_DATA 56
#define ACCEPT_DATA 196
#define REJECT_DATA 148

struct terms {
	uint8_t responder_reads, initiator_reads;
	uint8_t retries, ack_timeout, tos;
};

enum news_type {
	NEWS_REQUEST,
	NEWS_ESTABLISHED,
	NEWS_DISCONNECTED,
	NEWS_REJECTED
};

struct news {
	enum news_type type;
	void *conn;
	int reason;
	struct terms terms; /* This side's, in a request and when a connect is established. */
	uint8_t data[ACCEPT_DATA];
};

struct keys {
	uint32_t lkey, rkey;
	uint32_t revocable; /* A key that the peer may invalidate, or 0. */
};

/* Returns how many arguments it took. */
int stack_open(int argc, char **argv, void *memory, size_t bytes);
void stack_close(void);
void stack_listen(uint16_t port);

struct keys stack_create_qp(void);

/* Destroys the QP and its connection. */
void stack_destroy_qp(void);

void stack_connect(const char *ip, uint16_t port, struct terms terms, const void *data);

/* Sends the handshake's last message, if the stack leaves that to the program. */
void stack_confirm(void);
void stack_accept(void *request, struct terms terms, const void *data);
void stack_reject(void *request, const void *data);
void stack_disconnect(void);
bool stack_news(struct news *news);

void stack_post_send(struct ibv_send_wr *wr);
void stack_post_recv(struct ibv_recv_wr *wr);
bool stack_poll(struct ibv_wc *wc);

/* Prints the device's counters, if it has any. */
void stack_report(void);

#endif
