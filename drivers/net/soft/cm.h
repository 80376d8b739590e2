/* SPDX-License-Identifier: BSD-3-Clause */
/* The software adapter's connection manager. All of it is under the device's mutex. */
#ifndef RDV_SOFT_CM_H
#define RDV_SOFT_CM_H

#include "cm/cm.h"
#include "net/soft/cm_wire.h"
#include "net/soft/soft.h"

extern const struct rdv_cm_ops rdv_soft_cm_ops;

/* cm_mailbox.c: QP 1. */

struct rdv_soft_mailbox;

/* A datagram that has arrived, and is as long as it should be. */
struct rdv_soft_letter {
	const struct cm_message *message;
	struct rdmadev_gid from, to;
};

int rdv_soft_mailbox_open(struct rdv_cm_manager *manager, struct rdv_soft_mailbox **result);
void rdv_soft_mailbox_close(struct rdv_soft_mailbox *mailbox);

/* Drops the message if it has no room, like the network. */
void rdv_soft_mailbox_send(struct rdv_soft_mailbox *mailbox, const struct rdmadev_address *to,
			   const struct cm_message *message);

/* Delivers a bounded number of letters. Returns whether some may still be coming or going. */
bool rdv_soft_mailbox_run(struct rdv_soft_mailbox *mailbox);

/* Clears the manager's `input_fd`, and has the engine set it from now on. */
void rdv_soft_mailbox_woken(struct rdv_soft_mailbox *mailbox);

/* cm_exchange.c: what is known of each conversation with a peer. */

enum rdv_soft_stage {
	RDV_SOFT_REQ_SENT,
	RDV_SOFT_REQ_TAKEN,
	RDV_SOFT_REP_SENT,
	RDV_SOFT_CONNECTED,
	RDV_SOFT_DREQ_SENT,
	RDV_SOFT_REJ_SENT,
	RDV_SOFT_OVER,
};

/* A few requests to a peer await their answers at a time, so that a crowd overruns nothing. */
struct rdv_soft_turns {
	unsigned int taken;
	TAILQ_HEAD(, rdv_soft_exchange) waiting;
};

/* It outlives its connection for a while, to answer repeats and to finish disconnecting. */
struct rdv_soft_exchange {
	struct rdmadev_conn *conn; /* NULL once released. */
	enum rdv_soft_stage stage;
	bool passive;
	rte_be32_t own_id, peer_id; /* The second is 0 until the peer has spoken. */
	rte_be64_t transaction;
	uint32_t qp_num;
	uint32_t peer_qp_num; /* 0 unless it is in `by_peer_qp`. */
	uint8_t stale_rejections;
	struct rdmadev_address way;
	struct rdv_soft_turns *turns; /* While it has one, or waits for one. */
	/* TSC cycles. */
	uint64_t resend_at; /* 0 unless it is in `resending`. */
	uint64_t interval;  /* 0 until `last` has been sent. */
	uint64_t forget_at; /* Once released. */
	LIST_ENTRY(rdv_soft_exchange) by_own_id, by_peer_id, by_peer_qp;
	TAILQ_ENTRY(rdv_soft_exchange) sending_link, released_link;
	struct cm_message last; /* What it said last. */
};

#define RDV_SOFT_CM_BUCKETS 2048
#define RDV_SOFT_CM_PEER_GROUPS 256

LIST_HEAD(rdv_soft_bucket, rdv_soft_exchange);

struct rdv_soft_cm {
	struct rdv_cm_manager *manager;
	struct rdv_soft_device *device;
	struct rdv_soft_mailbox *mailbox;
	uint32_t hash_seed;
	uint16_t next_port;
	uint32_t released_count;
	TAILQ_HEAD(, rdv_soft_exchange) resending, released;
	struct rdv_soft_turns turns[RDV_SOFT_CM_PEER_GROUPS]; /* By a hash of the address. */
	struct rdv_soft_bucket by_own_id[RDV_SOFT_CM_BUCKETS], by_peer_id[RDV_SOFT_CM_BUCKETS],
		by_peer_qp[RDV_SOFT_CM_BUCKETS];
};

/* `peer_id` is that of a request that has come, or 0 for one that we make. */
int rdv_soft_exchange_new(struct rdv_soft_cm *cm, const struct rdmadev_address *way,
			  rte_be32_t peer_id, struct rdv_soft_exchange **result);
void rdv_soft_exchange_free(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange);
void rdv_soft_exchange_release(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange);

/* The exchange that a letter belongs to, or NULL. */
struct rdv_soft_exchange *rdv_soft_exchange_find(struct rdv_soft_cm *cm,
						 const struct rdv_soft_letter *letter);

/* Notes that the exchange leads to this QP of its peer. Returns the one that did, or NULL. */
struct rdv_soft_exchange *rdv_soft_exchange_claim(struct rdv_soft_cm *cm,
						  struct rdv_soft_exchange *exchange,
						  uint32_t peer_qp_num);

/* Stops repeating the last message. */
void rdv_soft_exchange_enter(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
			     enum rdv_soft_stage stage);

/* Enters a stage and sends `last`, which is repeated for as long as the stage awaits an answer. */
void rdv_soft_exchange_say(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
			   enum rdv_soft_stage stage);
void rdv_soft_exchange_repeat(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange);
void rdv_soft_exchanges_tick(struct rdv_soft_cm *cm);

/* cm.c */

/* Starts a message, with its body all zeros. */
void rdv_soft_cm_head(struct cm_message *message, enum cm_attribute attribute,
		      rte_be64_t transaction, rte_be32_t own_id, rte_be32_t peer_id);

/* Starts an exchange's next message, in `last`. */
struct cm_message *rdv_soft_cm_begin(struct rdv_soft_exchange *exchange,
				     enum cm_attribute attribute);

/* Sends a new request for the connection. */
int rdv_soft_cm_request(struct rdmadev_conn *conn);

/*
 * Ends any older connection to the same QP of the same peer. That peer has lost it, most likely by
 * restarting, and its packets would reach the new QP.
 */
void rdv_soft_cm_take_peer_qp(struct rdmadev_conn *conn);

/* The listener that takes requests for an address, or NULL. */
struct rdmadev_listener *rdv_soft_cm_listener(const struct rdv_soft_cm *cm,
					      const struct rdmadev_cm_addr *addr);

/* cm_input.c */
void rdv_soft_cm_take(struct rdv_soft_cm *cm, const struct rdv_soft_letter *letter);

#endif
