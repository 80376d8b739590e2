/* SPDX-License-Identifier: BSD-3-Clause */
/* One QP that the connection manager has connected, and small messages over it. */
#ifndef PERF_CHANNEL_H
#define PERF_CHANNEL_H

#include "perf.h"

#define CHANNEL_SLOTS 16
#define CHANNEL_MESSAGE_BYTES 1024

struct channel {
	const struct session *session;
	uint32_t access;      /* What the peer may do. */
	const char *greeting; /* Optional: private data that a client must bring. */

	unsigned int patience_s; /* With a silent peer. It starts as --timeout. */
	struct rdmadev_cm *cm;
	struct rdmadev_listener *listener;
	struct rdmadev_pd *pd;
	struct rdmadev_cq *cq;
	struct rdmadev_mr *mr;
	struct channel_buffers *buffers;

	/* Of the present connection. */
	struct rdmadev_conn *conn;
	struct rdmadev_qp *qp;
	bool established, ended;
	struct rdmadev_cm_event ending;
	uint8_t status; /* Of the first completion that failed. */
	uint64_t posted, completed, arrived, taken;
	uint32_t lengths[CHANNEL_SLOTS];
};

/* Connects to the server and calls `talk`; or listens, and calls it for each client. */
int channel_run(struct channel *channel, int (*talk)(struct channel *channel));

/* Takes events and completions, and never waits. False once the connection is of no more use. */
bool channel_poll(struct channel *channel);

/* Whether the peer has disconnected, with nothing gone wrong before. */
bool channel_was_closed(struct channel *channel);

/* Says why channel_poll() gave false, and returns -1. */
int channel_explain(const struct channel *channel);

/* These wait only if all slots are in use. */
int channel_send(struct channel *channel, const void *message, uint32_t length);
int channel_post(struct channel *channel, struct rdmadev_send_wr wr);

/* Waits until all that was posted has completed. */
int channel_flush(struct channel *channel);

static inline bool
channel_has_message(const struct channel *channel)
{
	return channel->taken < channel->arrived;
}

/* Waits for a message or the end of the connection. It fails only if the time is up. */
int channel_wait(struct channel *channel);

/* Waits for a message, which must have that length. */
int channel_receive(struct channel *channel, void *message, uint32_t length);

#endif
