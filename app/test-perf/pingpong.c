/* SPDX-License-Identifier: BSD-3-Clause */
/* Either end of ibv_rc_pingpong and its kin: an exchange of addresses over TCP, then send_lat. */
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_cycles.h>

#include "run.h"
#include "waiting.h"

/* Hexadecimal text, as "LID:QPN:PSN:GID" and a NUL. */
struct greeting {
	char lid[4 + 1], qp_num[6 + 1], psn[6 + 1], gid[2 * sizeof(struct rdmadev_gid) + 1];
};

static const char DONE[] = "done";

#define RETRY_MS 100
/* The peer may need our last acknowledgement again. */
#define LINGER_MS 300

/* Waits while the device answers ARP. Fails with errno set. */
static int
wait_for(const struct session *session, int fd, short events, uint64_t deadline)
{
	struct pollfd watch = {fd, events, 0};

	while (!app_interrupted() && !has_passed(deadline)) {
		rdmadev_progress(session->dev, RDMADEV_ALL_ENGINES);
		if (poll(&watch, 1, 1) > 0)
			return 0;
	}
	errno = app_interrupted() ? EINTR : ETIMEDOUT;
	return -1;
}

static void
pause_ms(const struct session *session, unsigned int ms)
{
	wait_for(session, -1, 0, deadline_in_ms(ms));
}

static int
close_keeping_errno(int fd, int result)
{
	int error = errno;

	close(fd);
	errno = error;
	return result;
}

static int
accept_client(const struct session *session, const struct addrinfo *at, uint64_t deadline)
{
	int listener = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0);

	if (listener < 0)
		return -1;
	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
	    bind(listener, at->ai_addr, at->ai_addrlen) != 0 || listen(listener, 1) != 0)
		return close_keeping_errno(listener, -1);
	announce_listening(session->options);
	if (wait_for(session, listener, POLLIN, deadline) != 0)
		return close_keeping_errno(listener, -1);
	return close_keeping_errno(listener, accept4(listener, NULL, NULL, SOCK_NONBLOCK));
}

static int
try_server(const struct session *session, const struct addrinfo *at, uint64_t deadline)
{
	int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK, 0), error;

	if (fd < 0)
		return -1;
	if ((connect(fd, at->ai_addr, at->ai_addrlen) != 0 && errno != EINPROGRESS) ||
	    wait_for(session, fd, POLLOUT, deadline) != 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)}) != 0)
		return close_keeping_errno(fd, -1);
	errno = error;
	return error == 0 ? fd : close_keeping_errno(fd, -1);
}

static int
open_socket(const struct session *session)
{
	const struct options *options = session->options;
	const char *address = options->listen != NULL ? options->listen : options->connect;
	struct addrinfo hints = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM}, *at;
	uint64_t deadline = deadline_in(options->peer_timeout_s);
	char port[sizeof("65535")];
	int fd;

	snprintf(port, sizeof(port), "%u", options->port);
	fd = getaddrinfo(address, port, &hints, &at);
	if (fd != 0) {
		warnx("%s: %s", address, gai_strerror(fd));
		return -1;
	}
	do {
		fd = (options->listen != NULL ? accept_client : try_server)(session, at, deadline);
		if (fd >= 0 || errno != ECONNREFUSED)
			break;
		/* The server may be about to start. */
		pause_ms(session, RETRY_MS);
	} while (!has_passed(deadline) && !app_interrupted());
	if (fd < 0 && (errno == ETIMEDOUT || errno == ECONNREFUSED))
		explain_missing_peer(options);
	else if (fd < 0)
		warn("cannot use TCP address %s port %s", address, port);
	freeaddrinfo(at);
	return fd;
}

static int
receive_text(const struct session *session, int fd, void *text, size_t length)
{
	uint64_t deadline = deadline_in(session->options->timeout_s);

	for (size_t done = 0; done < length;) {
		ssize_t got = wait_for(session, fd, POLLIN, deadline) == 0
				      ? recv(fd, (char *)text + done, length - done, 0)
				      : -1;

		if (got <= 0) {
			warnx("the peer did not finish its greeting: %s",
			      got == 0 ? "it hung up" : strerror(errno));
			return -1;
		}
		done += (size_t)got;
	}
	return 0;
}

static int
send_text(int fd, const void *text, size_t length)
{
	if (send(fd, text, length, MSG_NOSIGNAL) == (ssize_t)length)
		return 0;
	warn("cannot greet the peer");
	return -1;
}

static int
send_greeting(int fd, const struct rdmadev_endpoint *ours)
{
	char text[sizeof(struct greeting)];
	char *end = text + sprintf(text, "%04x:%06x:%06x:", ours->lid,
				   ours->qp_num & RDMADEV_QP_NUM_MAX, ours->psn & RDMADEV_PSN_MAX);

	for (size_t i = 0; i < sizeof(ours->gid.bytes); i++)
		end += sprintf(end, "%02x", ours->gid.bytes[i]);
	return send_text(fd, text, sizeof(text));
}

/* Clears *valid unless there are that many hexadecimal digits. */
static uint32_t
read_hex(const char *text, size_t digits, bool *valid)
{
	char copy[2 * sizeof(uint32_t) + 1] = "";

	memcpy(copy, text, digits);
	*valid &= strspn(copy, "0123456789abcdefABCDEF") == digits;
	return (uint32_t)strtoul(copy, NULL, 16);
}

/* Connects the side's QP to the one that the peer names. */
static int
receive_greeting(int fd, struct side *side)
{
	struct card peer = {.endpoint = {.mtu = (uint16_t)side->job.mtu, .max_reads = 1}};
	static const struct rdmadev_gid no_gid;
	struct rdmadev_port_info port;
	struct greeting text;
	bool valid = true;

	if (receive_text(side->session, fd, &text, sizeof(text)) ||
	    app_check(rdmadev_port_info(side->session->dev, 0, &port), "read the port"))
		return -1;
	peer.endpoint.lid = (uint16_t)read_hex(text.lid, sizeof(text.lid) - 1, &valid);
	peer.endpoint.qp_num = read_hex(text.qp_num, sizeof(text.qp_num) - 1, &valid);
	peer.endpoint.psn = read_hex(text.psn, sizeof(text.psn) - 1, &valid);
	for (size_t i = 0; i < sizeof(peer.endpoint.gid.bytes); i++)
		peer.endpoint.gid.bytes[i] = (uint8_t)read_hex(&text.gid[2 * i], 2, &valid);
	if (!valid) {
		warnx("the peer's greeting is not that of ibv_%s",
		      side->session->options->test->name);
		return -1;
	}
	if (port.ethernet && memcmp(&peer.endpoint.gid, &no_gid, sizeof(no_gid)) == 0) {
		warnx("the peer named no GID, which RoCE needs; give it -g INDEX");
		return -1;
	}
	return side_connect(side, &peer);
}

static int
exchange_addresses(struct side *side)
{
	int fd = open_socket(side->session);
	char done[sizeof(DONE)];
	bool failed;

	if (fd < 0)
		return -1;
	if (side->client)
		failed = send_greeting(fd, &side->cards->endpoint) || receive_greeting(fd, side) ||
			 send_text(fd, DONE, sizeof(DONE));
	else
		failed = receive_greeting(fd, side) || send_greeting(fd, &side->cards->endpoint) ||
			 receive_text(side->session, fd, done, sizeof(done));
	close(fd);
	return failed ? -1 : 0;
}

int
run_pingpong(const struct session *session)
{
	const struct options *options = session->options;
	struct job job = job_for_size(options, options->job.size);
	struct side side = side_plan(session, &job, options->connect != NULL, 0, 1);
	struct run run = {.session = session, .job = &job};
	unsigned int ours = side.client ? CLIENT : SERVER;
	int rc = -1;

	/* Nothing says when to stop, so both ends count. */
	side.leads = true;
	run.sides[ours] = &side;
	if (side_open(&side) == 0 && exchange_addresses(&side) == 0 &&
	    run_phase(&run, measured_phase(options, &job)) == 0) {
		/* An echo shows what the peer did. */
		run.tallies[side.client ? SERVER : CLIENT] = (struct tally){
			.completed = run.tallies[ours].received,
			.received = run.tallies[ours].received,
			.nanoseconds = run.tallies[ours].nanoseconds,
		};
		rc = run_report(&run);
		pause_ms(session, LINGER_MS);
	}
	return side_close(&side) | rc;
}
