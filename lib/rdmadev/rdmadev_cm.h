/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Connecting RC queue pairs by IP address and port, to any peer that speaks librdmacm's protocol.
 *
 * A connection reports to one channel, in this order, with exactly one of the last three:
 *
 *   REQUEST (listening side only)  ->  ESTABLISHED  ->  DISCONNECTED
 *                                  ->  REJECTED or FAILED
 *
 * No receive of its QP completes until a poll of the channel has returned ESTABLISHED or that last
 * event. Sends can be posted from ESTABLISHED on. Once a QP has left INIT, the end of its
 * connection puts it in the error state; one that is still in INIT can be connected again.
 *
 * The caller destroys every connection that it started or was told of, whatever became of it.
 */
#ifndef RDMADEV_CM_H
#define RDMADEV_CM_H

#include <rdmadev_qp.h>

RDMADEV_API_BEGIN

struct rdmadev_cm;
struct rdmadev_listener;
struct rdmadev_conn;

/** The most private data, in bytes. The peer always gets this many, padded with zeros. */
#define RDMADEV_CM_CONNECT_DATA 56
#define RDMADEV_CM_ACCEPT_DATA 196
#define RDMADEV_CM_REJECT_DATA 148

struct rdmadev_cm_addr {
	struct rdmadev_gid ip; /**< IPv6, or IPv4 mapped into it. All zeros for none. */
	uint16_t port;	       /**< In host byte order. */
};

/**
 * Reads "192.0.2.1:4420", "[2001:db8::1]:4420", ":4420", or an IP address alone, which gets
 * `default_port`. It looks no name up.
 */
int rdmadev_cm_addr_parse(const char *text, uint16_t default_port, struct rdmadev_cm_addr *addr);

#define RDMADEV_CM_ADDR_TEXT 56

/** Writes an address in the form that is read, and returns `text`. */
const char *rdmadev_cm_addr_text(const struct rdmadev_cm_addr *addr,
				 char text[RDMADEV_CM_ADDR_TEXT]);

/**
 * A channel: a queue of events, which one thread at a time polls. A device may have any number.
 * -ENOTSUP: the device has no connection manager. -EEXIST: a software device's QP 1 is in use.
 */
int rdmadev_cm_create(struct rdmadev *dev, struct rdmadev_cm **cm);

/** -EBUSY: a listener or a connection remains. */
int rdmadev_cm_destroy(struct rdmadev_cm *cm);

enum rdmadev_cm_event_type {
	RDMADEV_CM_REQUEST, /**< A new connection: accept, reject or move it. */
	RDMADEV_CM_ESTABLISHED,
	RDMADEV_CM_DISCONNECTED,
	RDMADEV_CM_REJECTED, /**< The peer refused, or withdrew its request. */
	RDMADEV_CM_FAILED,   /**< No answer, no route, or a fault on this side. */
};

/** The commonest of InfiniBand's reasons to reject. */
enum rdmadev_cm_reason {
	RDMADEV_CM_REASON_NO_RESOURCES = 3,
	RDMADEV_CM_REASON_TIMEOUT = 4,
	RDMADEV_CM_REASON_UNSUPPORTED = 5,
	RDMADEV_CM_REASON_NO_CONNECTION = 6,
	RDMADEV_CM_REASON_NO_LISTENER = 8,
	RDMADEV_CM_REASON_TRANSPORT = 9,
	RDMADEV_CM_REASON_STALE = 10,
	RDMADEV_CM_REASON_MTU = 26,
	RDMADEV_CM_REASON_APPLICATION = 28,
};

struct rdmadev_cm_event {
	enum rdmadev_cm_event_type type;
	/** 0, -ECONNREFUSED (rejected), -ETIMEDOUT, -EHOSTUNREACH, -EIO (the device failed)... */
	int error;
	struct rdmadev_conn *conn;
	struct rdmadev_qp *qp; /**< NULL before it is accepted, and once the QP is destroyed. */
	void *context;	       /**< The connection's; a request starts with its listener's. */
	/** The peer's, until the connection is destroyed. Never NULL; aligned to 8 bytes. */
	const void *private_data;
	uint16_t private_len;
	uint16_t reason; /**< REJECTED: enum rdmadev_cm_reason, or another of InfiniBand's. */
};

/**
 * Moves the device's handshakes on, takes up to n events and returns how many. A burst holds at
 * most one event of each connection. It is cheap when nothing is due, so call it on every loop.
 * It runs engine 0 of a software device, and may enter the kernel for an adapter.
 */
uint16_t rdmadev_cm_poll(struct rdmadev_cm *cm, struct rdmadev_cm_event *events, uint16_t n);

/** Sleeps until it has one event, or fails with -ETIMEDOUT or -EINTR, which it does not log. */
int rdmadev_cm_wait(struct rdmadev_cm *cm, struct rdmadev_cm_event *event, uint32_t timeout_ms);

/**
 * Returns the channel's file descriptor, which is readable when it should be polled. Do not read or
 * close it. A software device hears its port only while some lcore runs engine 0.
 */
int rdmadev_cm_fd(struct rdmadev_cm *cm);

struct rdmadev_listen_attr {
	struct rdmadev_cm_addr addr; /**< Default: all the device's addresses, and a free port. */
	uint32_t backlog;	     /**< Unanswered requests; more are turned away. Default 128. */
	void *context;
};

/** -EADDRINUSE: the port is taken. -EADDRNOTAVAIL: the address is not this device's. */
int rdmadev_listen(struct rdmadev_cm *cm, const struct rdmadev_listen_attr *attr,
		   struct rdmadev_listener **listener);

/** Where it listens, with the port filled in. */
struct rdmadev_cm_addr rdmadev_listener_addr(const struct rdmadev_listener *listener);

/** Rejects the requests that no poll has returned. The others live on. */
int rdmadev_listener_destroy(struct rdmadev_listener *listener);

/** In the byte-sized parameters below, where 0 means the default, this means 0. */
#define RDMADEV_CM_ZERO UINT8_MAX

/** On accepting, the defaults are what the peer asked for, and read depths are cut to that. */
struct rdmadev_conn_params {
	const void *private_data;
	uint16_t private_len;
	uint8_t responder_reads; /**< Reads and atomics that we serve at once. Default: the most. */
	uint8_t initiator_reads; /**< Those that we have in flight. Default: the most. */
	uint8_t retries;	 /**< After an ACK timeout, up to 7. Default 7. */
	uint8_t rnr_retries;	 /**< The peer's, when we have no receive. Default 7: for ever. */
	uint8_t ack_timeout;	 /**< 4.096 us << this, up to 31. Default 17: 0.54 s. */
	uint8_t tos;		 /**< The IP traffic class. Default: the device's. */
	uint32_t timeout_ms;	 /**< For connecting, and again for disconnecting. Default 10 s. */
	void *context;		 /**< Default on accepting: the one that it has. */
	struct rdmadev_gid source; /**< Our IP address, on connecting. Default: the route's. */
};

/**
 * Starts to connect an RC QP that is in INIT. `params` may be NULL. A peer without an IP address is
 * the device itself. Whatever the network does, even having no route, comes as an event.
 * -EISCONN: the QP has a connection. -EADDRNOTAVAIL: `source` is not an address of the device.
 */
int rdmadev_connect(struct rdmadev_cm *cm, struct rdmadev_qp *qp,
		    const struct rdmadev_cm_addr *peer, const struct rdmadev_conn_params *params,
		    struct rdmadev_conn **conn);

/**
 * Answers a request with an RC QP that is in INIT. Post its receives first. `params` may be NULL.
 * -ECONNRESET: the peer has withdrawn. -EALREADY: it is not an unanswered request.
 */
int rdmadev_accept(struct rdmadev_conn *conn, struct rdmadev_qp *qp,
		   const struct rdmadev_conn_params *params);

/** Refuses a request, and destroys the connection. -EALREADY: it was accepted, or is no request. */
int rdmadev_reject(struct rdmadev_conn *conn, const void *private_data, uint16_t private_len);

/**
 * Has a connection report to another channel of its device, such as that of the lcore which is to
 * own it. An unanswered request appears there as a REQUEST again.
 */
int rdmadev_conn_move(struct rdmadev_conn *conn, struct rdmadev_cm *to);

/**
 * Ends a connection and fails its QP at once, which flushes its work; DISCONNECTED follows when the
 * peer has answered or the time is up. Before it is established, this gives up: FAILED follows,
 * with -ECANCELED. It may be called again, and after the end. Destroying the QP does the same.
 */
int rdmadev_disconnect(struct rdmadev_conn *conn);

/** Disconnects or rejects if need be, and drops its unread events. The QP remains the caller's. */
int rdmadev_conn_destroy(struct rdmadev_conn *conn);

void rdmadev_conn_set_context(struct rdmadev_conn *conn, void *context);

enum rdmadev_conn_state {
	RDMADEV_CONN_REQUESTED, /**< It waits to be accepted or rejected. */
	RDMADEV_CONN_CONNECTING,
	RDMADEV_CONN_ESTABLISHED,
	RDMADEV_CONN_DISCONNECTING,
	RDMADEV_CONN_CLOSED,
};

/** The terms are this side's: as the peer asks for them in a request, and then as agreed. */
struct rdmadev_conn_info {
	enum rdmadev_conn_state state;
	struct rdmadev_cm_addr local, peer;
	uint32_t peer_qp_num;
	uint16_t mtu;
	uint8_t port; /**< The device's, on which the QP must be. */
	uint8_t responder_reads;
	uint8_t initiator_reads;
	uint8_t retries;
	uint8_t rnr_retries; /**< Ours, which the peer chose. */
	uint8_t ack_timeout;
	uint8_t tos;
	struct rdmadev_qp *qp;
	void *context;
};

void rdmadev_conn_info(struct rdmadev_conn *conn, struct rdmadev_conn_info *info);

/** Of the whole device, since it has had a channel. On an adapter the kernel keeps the last two. */
struct rdmadev_cm_stats {
	uint64_t requests;    /**< Given to a listener. */
	uint64_t turned_away; /**< For want of backlog or memory. */
	uint64_t established;
	uint64_t timeouts;
	uint64_t resent;       /**< Messages. */
	uint64_t bad_messages; /**< Malformed, or for no connection. */
};

void rdmadev_cm_stats(struct rdmadev_cm *cm, struct rdmadev_cm_stats *stats);

/** Words. Never NULL. */
const char *rdmadev_cm_event_name(enum rdmadev_cm_event_type type);
const char *rdmadev_cm_reason_name(unsigned int reason);
const char *rdmadev_conn_state_name(enum rdmadev_conn_state state);

/** What an event means, such as "rejected: nobody listens on that port". Returns `text`. */
const char *rdmadev_cm_event_text(const struct rdmadev_cm_event *event, char *text, size_t size);

RDMADEV_API_END

#endif
