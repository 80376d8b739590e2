/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Connections, as the library and the drivers see them. All of it is under the device's mutex.
 *
 * The library keeps states, events and deadlines, settles the terms and moves the QP. A driver only
 * carries the handshake: its operations say something to the peer, and it reports what comes back
 * through the calls in handshake.c.
 */
#ifndef RDV_CM_H
#define RDV_CM_H

#include <stdalign.h>

#include "rdmadev/driver.h"

struct rdv_cm_manager;

struct rdv_cm_ops {
	/* Sets `priv` and `input_fd`. */
	int (*open)(struct rdv_cm_manager *manager);
	void (*close)(struct rdv_cm_manager *manager);
	/* Takes a bounded amount of input. Returns whether it wants to run again within a tick. */
	bool (*run)(struct rdv_cm_manager *manager, bool tick);
	/* Optional: a thread was woken. Clears `input_fd`, unless the `run` that follows will. */
	void (*woken)(struct rdv_cm_manager *manager);

	/* Fills in the port. */
	int (*listen)(struct rdmadev_listener *listener);
	void (*unlisten)(struct rdmadev_listener *listener); /* Optional. */

	/*
	 * `info.local` has the source address, if one was chosen. Ends the connection, rather than
	 * failing, if it is the network that is at fault.
	 */
	int (*connect)(struct rdmadev_conn *conn);
	/* The QP is in RTS. */
	int (*accept)(struct rdmadev_conn *conn);
	/* An accepted QP has had a message, so the peer takes the connection to be established. */
	void (*confirm)(struct rdmadev_conn *conn);
	/* Breaks a handshake off; an unanswered request, with `own_data`. `release` follows. */
	void (*refuse)(struct rdmadev_conn *conn, enum rdmadev_cm_reason reason);
	void (*disconnect)(struct rdmadev_conn *conn);
	/* The driver is to forget the connection, and may finish telling the peer by itself. */
	void (*release)(struct rdmadev_conn *conn);
};

TAILQ_HEAD(rdv_conn_list, rdmadev_conn);

/* What the channels of a device share. */
struct rdv_cm_manager {
	struct rdmadev *dev;
	const struct rdv_cm_ops *ops;
	void *priv;
	int input_fd; /* Readable when the driver has input. */
	int timer_fd; /* Ticks while there are deadlines to watch. */
	bool ticking;
	bool can_sleep; /* Some channel has a descriptor. */
	bool failed;	/* The device has, and its connections were ended. */
	unsigned int channels;
	uint64_t due; /* TSC cycles: until then, polls leave the driver alone; atomic. */
	uint64_t next_tick;
	struct rdv_conn_list conns, timed;
	TAILQ_HEAD(, rdmadev_listener) listeners;
	struct rdmadev_cm_stats stats;
};

struct rdmadev_cm {
	struct rdv_cm_manager *manager;
	struct rdv_conn_list ready; /* Those with events. */
	bool has_events;	    /* Atomic. */
	bool watched;		    /* The application has its descriptor; atomic. */
	int epoll_fd, event_fd;	    /* -1 until somebody wants to sleep. */
	unsigned int users;
};

struct rdmadev_listener {
	TAILQ_ENTRY(rdmadev_listener) link;
	struct rdmadev_cm *cm;
	void *priv;
	struct rdmadev_listen_attr attr;
	struct rdv_conn_list requests; /* Unanswered. */
	uint32_t request_count;
};

struct rdv_private_data {
	alignas(uint64_t) uint8_t bytes[RDMADEV_CM_ACCEPT_DATA];
	uint16_t length;
};

/* What the peer's request or reply says, turned to this side's point of view. */
struct rdv_cm_offer {
	struct rdmadev_cm_addr local, peer;
	struct rdmadev_address path;
	uint32_t peer_qp_num;
	uint32_t send_psn, recv_psn;
	uint16_t mtu;
	uint8_t responder_reads, initiator_reads;
	uint8_t rnr_retries;
	uint8_t retries, ack_timeout; /* Of a request. */
	const void *data;
	uint16_t data_length;
};

struct rdmadev_conn {
	struct rdv_cm_manager *manager;
	struct rdmadev_cm *cm;
	struct rdmadev_listener *listener; /* While it is one of its requests. */
	void *priv;
	TAILQ_ENTRY(rdmadev_conn) link, timed_link, ready_link, request_link;

	struct rdmadev_conn_info info;
	struct rdmadev_address path;
	uint32_t send_psn, recv_psn;
	uint8_t peer_rnr_retries;
	uint32_t timeout_ms;
	uint64_t deadline; /* TSC cycles; 0 unless it is in `timed`. */

	bool answerable; /* It came as a request, and was not accepted. */
	bool accepted;
	bool known;	 /* The application has heard of it. */
	uint8_t pending; /* One bit an event type. */
	int error;	 /* Of its last event. */
	uint16_t reason;
	struct rdv_private_data own_data, peer_data, reject_data;
};

/* handshake.c: what a driver reports. */

/* Whether a listener has room for a request. If not, that counts as turned away. */
bool rdv_listener_admits(struct rdmadev_listener *listener);

/* For a listener that has room. Returns NULL for want of memory. */
struct rdmadev_conn *rdv_conn_requested(struct rdmadev_listener *listener,
					const struct rdv_cm_offer *offer);

/* Takes the QP to RTS. If it returns true the driver confirms the reply; if not, all is over. */
bool rdv_conn_replied(struct rdmadev_conn *conn, const struct rdv_cm_offer *offer);

/* Each of these may release the connection, and the last three may free it. */
void rdv_conn_established(struct rdmadev_conn *conn);
void rdv_conn_disconnected(struct rdmadev_conn *conn);
void rdv_conn_rejected(struct rdmadev_conn *conn, uint16_t reason, const void *data,
		       uint16_t length);
void rdv_conn_failed(struct rdmadev_conn *conn, int error);

/* text.c: fails with -EADDRNOTAVAIL. */
int rdv_cm_foreign_address(const struct rdmadev *dev, const struct rdmadev_cm_addr *addr);

/* text.c: whether it is "::" or "0.0.0.0". */
bool rdv_cm_ip_is_any(const struct rdmadev_gid *ip);

/* The rest is the library's own. */

/* handshake.c */
struct rdmadev_conn *rdv_conn_new(struct rdmadev_cm *cm);
void rdv_conn_free(struct rdmadev_conn *conn);
void rdv_conn_enter(struct rdmadev_conn *conn, enum rdmadev_conn_state state);
int rdv_conn_start_qp(struct rdmadev_conn *conn);
void rdv_conn_leave_listener(struct rdmadev_conn *conn);
void rdv_conn_drop_qp(struct rdmadev_conn *conn);
void rdv_conn_hang_up(struct rdmadev_conn *conn);
void rdv_conn_tick(struct rdmadev_conn *conn, uint64_t now);
void rdv_private_data_set(struct rdv_private_data *data, const void *bytes, uint16_t length);

/* channel.c: replaces the connection's unread events. */
void rdv_conn_set_pending(struct rdmadev_conn *conn, uint8_t pending);

/* manager.c */
int rdv_cm_manager_get(struct rdmadev *dev);
void rdv_cm_manager_put(struct rdv_cm_manager *manager);

/* Runs the driver, and the deadlines if a tick has passed. */
void rdv_cm_manager_run(struct rdv_cm_manager *manager, bool woken);

/* Unlocks after a call that may have started something, which the next poll is to follow up. */
void rdv_cm_manager_unlock(struct rdv_cm_manager *manager);

#define US_PER_MS 1000

uint64_t rdv_cm_cycles(uint64_t microseconds);

#endif
