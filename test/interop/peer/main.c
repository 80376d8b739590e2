/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * One end of a series of connections, each of which plays a scene and checks all that it sees.
 *
 *     peer [the stack's arguments] PORT serve COUNT
 *     peer [the stack's arguments] PORT IP SCENE [IP SCENE]...
 *
 * A server then stays until it is killed, since its last answer may be lost and asked for again.
 */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "peer.h"

#define PATIENCE_S 100
#define NAP_US 200
#define REASON_NO_LISTENER 8
#define REASON_APPLICATION 28
#define LAST_ID UINT32_MAX

enum scene {
	OPERATIONS,  /* Every operation, and the client hangs up. */
	HANGUP,	     /* Those, and the server does. */
	UNCONFIRMED, /* Those, and the client's first message must stand in for its RTU. */
	UNREADY,     /* The client sends before the server has a receive. */
	TRESPASS,    /* The client writes past the end of the server's memory. */
	VANISH,	     /* The client exits without a word. Its successor has the same QP number. */
	REJECTED,
	UNHEARD, /* Nobody listens on the port. */
	SCENES
};

static const char *const scene_names[SCENES] = {
	"operations", "hangup", "unconfirmed", "unready",
	"trespass",   "vanish", "rejected",    "unheard",
};

/* The start of a connect's and an accept's private data. The rest is filled from the salt. */
struct greeting {
	struct side side;
	enum scene scene;
};

static const struct terms asked = {3, 5, 6, 17, 0x68}, granted = {4, 2, 6, 17, 0x68};

struct memory memory;
struct side us, them;

/* The next request can overtake the end of the connection before it. */
static struct news early_request;

void
fill(void *bytes, size_t length, uint32_t salt)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = (uint8_t)((salt + (uint32_t)i) * 2654435761u >> 24);
}

static void
nap(time_t since, const char *awaited)
{
	if (time(NULL) - since > PATIENCE_S) {
		stack_report();
		errx(1, "gave up waiting for %s", awaited);
	}
	usleep(NAP_US);
}

static struct news
await_news(enum news_type type)
{
	time_t since = time(NULL);
	struct news news = early_request;

	if (type == NEWS_REQUEST && news.conn != NULL) {
		early_request.conn = NULL;
		return news;
	}
	for (;;) {
		while (!stack_news(&news))
			nap(since, "an event");
		if (news.type == type)
			return news;
		if (news.type != NEWS_REQUEST)
			errx(1, "event %d with reason %d, not %d", news.type, news.reason, type);
		early_request = news;
	}
}

static struct ibv_wc
await_any_completion(void)
{
	time_t since = time(NULL);
	struct ibv_wc wc;

	while (!stack_poll(&wc))
		nap(since, "a completion");
	return wc;
}

struct ibv_wc
await_completion(enum ibv_wc_status status)
{
	struct ibv_wc wc = await_any_completion();

	if (wc.status != status) {
		stack_report();
		errx(1, "request %u: %s", (unsigned int)wc.wr_id, ibv_wc_status_str(wc.status));
	}
	return wc;
}

static void
write_greeting(uint8_t *data, size_t length, enum scene scene)
{
	fill(data, length, us.salt);
	memcpy(data, &(struct greeting){us, scene}, sizeof(struct greeting));
}

static enum scene
read_greeting(const struct news *news, size_t length)
{
	const size_t head = sizeof(struct greeting);
	uint8_t wanted[ACCEPT_DATA];
	struct greeting greeting;

	memcpy(&greeting, news->data, head);
	them = greeting.side;
	fill(wanted, length, them.salt);
	expect(memcmp(news->data + head, wanted + head, length - head) == 0);
	return greeting.scene;
}

static void
expect_terms(struct terms ours, struct terms theirs)
{
	expect(ours.responder_reads == theirs.initiator_reads);
	expect(ours.initiator_reads == theirs.responder_reads);
	expect(ours.retries == theirs.retries);
	expect(ours.ack_timeout == theirs.ack_timeout);
	expect(ours.tos == theirs.tos);
}

static void
post_empty_receive(void)
{
	stack_post_recv(&(struct ibv_recv_wr){.wr_id = LAST_ID});
}

/* It revokes the peer's key, if that has one to revoke. */
static void
post_farewell(void)
{
	stack_post_send(&(struct ibv_send_wr){
		.opcode = them.keys.revocable != 0 ? IBV_WR_SEND_WITH_INV : IBV_WR_SEND,
		.send_flags = IBV_SEND_SIGNALED,
		.invalidate_rkey = them.keys.revocable,
	});
}

/* The other side speaks last, so that only its farewell can lose its ACK to the disconnection. */
static void
hang_up(void)
{
	struct ibv_wc wc;

	post_empty_receive();
	wc = await_completion(IBV_WC_SUCCESS);
	if (us.keys.revocable != 0) {
		expect((wc.wc_flags & IBV_WC_WITH_INV) != 0);
		expect(wc.invalidated_rkey == us.keys.revocable);
	}
	post_empty_receive();
	stack_disconnect();
	await_news(NEWS_DISCONNECTED);
	expect(await_completion(IBV_WC_WR_FLUSH_ERR).wr_id == LAST_ID);
}

static void
be_hung_up_on(void)
{
	struct ibv_wc wc;

	post_empty_receive();
	post_farewell();
	await_news(NEWS_DISCONNECTED);
	do
		wc = await_any_completion();
	while (wc.wr_id != LAST_ID);
	expect(wc.status == IBV_WC_WR_FLUSH_ERR);
}

static void
send_to_the_unready(void)
{
	stack_post_send(
		&(struct ibv_send_wr){.opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED});
	memory.latch = 1;
	await_completion(IBV_WC_SUCCESS);
}

/* A read that finds the client's latch set, and one more, give its send time to be refused. */
static void
be_unready(void)
{
	struct ibv_sge sge = {(uintptr_t)&memory.latch, sizeof(memory.latch), us.keys.lkey};

	for (unsigned int seen = 0; seen < 2; seen += memory.latch) {
		stack_post_send(&(struct ibv_send_wr){
			.sg_list = &sge,
			.num_sge = 1,
			.opcode = IBV_WR_RDMA_READ,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.rdma = {them.address + offsetof(struct memory, latch), them.keys.rkey},
		});
		await_completion(IBV_WC_SUCCESS);
	}
	post_empty_receive();
	await_completion(IBV_WC_SUCCESS);
}

static void
trespass(void)
{
	struct ibv_sge sge = {(uintptr_t)memory.source, 2, us.keys.lkey};

	memory.source[0] = 1;
	stack_post_send(&(struct ibv_send_wr){
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = {them.address + sizeof(memory) - 1, them.keys.rkey},
	});
	await_completion(IBV_WC_REM_ACCESS_ERR);
	stack_disconnect();
}

static bool
has_operations(enum scene scene)
{
	return scene <= UNCONFIRMED;
}

static void
prepare(enum scene scene)
{
	us = (struct side){(uintptr_t)&memory, stack_create_qp(), us.salt * 31 + scene};
	memset(&memory, 0, sizeof(memory));
	/* Linux 6.12 cannot answer an empty read twice, so only a scene without loss has any. */
	if (has_operations(scene))
		operations_prepare(scene == UNCONFIRMED);
}

static void
play(enum scene scene, bool client)
{
	if (client && scene != UNCONFIRMED)
		stack_confirm();
	if (scene == VANISH) {
		if (client)
			_exit(0);
		await_news(NEWS_DISCONNECTED);
		return;
	}
	if (scene == TRESPASS) {
		if (client)
			trespass();
		await_news(NEWS_DISCONNECTED);
		expect(memory.fetched[ARENA_BYTES - 1] == 0);
		return;
	}
	if (has_operations(scene))
		operations_run();
	else if (client)
		send_to_the_unready();
	else
		be_unready();
	if (client && scene == UNCONFIRMED)
		stack_confirm();
	if (client != (scene == HANGUP))
		hang_up();
	else
		be_hung_up_on();
	if (has_operations(scene))
		fprintf(stderr, "checked %u operations each way\n", operations_check());
}

static void
visit(const char *ip, uint16_t port, enum scene scene)
{
	uint8_t data[CONNECT_DATA];
	struct news news;

	prepare(scene);
	write_greeting(data, sizeof(data), scene);
	stack_connect(ip, port + (scene == UNHEARD), asked, data);
	if (scene == UNHEARD) {
		expect(await_news(NEWS_REJECTED).reason == REASON_NO_LISTENER);
	} else if (scene == REJECTED) {
		news = await_news(NEWS_REJECTED);
		expect(news.reason == REASON_APPLICATION);
		expect(read_greeting(&news, REJECT_DATA) == scene);
	} else {
		news = await_news(NEWS_ESTABLISHED);
		expect(read_greeting(&news, ACCEPT_DATA) == scene);
		expect_terms(news.terms, granted);
		play(scene, true);
	}
	stack_destroy_qp();
}

static void
serve_one(void)
{
	struct news request = await_news(NEWS_REQUEST);
	enum scene scene = read_greeting(&request, CONNECT_DATA);
	uint8_t data[ACCEPT_DATA];

	expect_terms(request.terms, asked);
	if (scene == REJECTED) {
		write_greeting(data, REJECT_DATA, scene);
		stack_reject(request.conn, data);
		return;
	}
	prepare(scene);
	write_greeting(data, ACCEPT_DATA, scene);
	stack_accept(request.conn, granted, data);
	await_news(NEWS_ESTABLISHED);
	play(scene, false);
	stack_destroy_qp();
}

static void
serve(uint16_t port, unsigned long count)
{
	stack_listen(port);
	fputs("listening\n", stderr);
	while (count-- != 0)
		serve_one();
	stack_report();
	fputs("served\n", stderr);
	await_news(NEWS_REQUEST);
	errx(1, "one request too many");
}

static enum scene
scene_called(const char *name)
{
	for (enum scene scene = 0; scene < SCENES; scene++)
		if (strcmp(name, scene_names[scene]) == 0)
			return scene;
	errx(2, "there is no scene called %s", name);
}

int
main(int argc, char **argv)
{
	int next = stack_open(argc, argv, &memory, sizeof(memory)) + 1;
	uint16_t port;

	if (argc - next < 3)
		errx(2, "expected PORT serve COUNT, or PORT IP SCENE...");
	port = (uint16_t)strtoul(argv[next++], NULL, 10);
	us.salt = (uint32_t)getpid();
	if (strcmp(argv[next], "serve") == 0)
		serve(port, strtoul(argv[next + 1], NULL, 10));
	for (; next + 1 < argc; next += 2)
		visit(argv[next], port, scene_called(argv[next + 1]));
	stack_report();
	stack_close();
	return 0;
}
