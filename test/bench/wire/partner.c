/* SPDX-License-Identifier: BSD-3-Clause */
/* Trials between this process and a second one, each with a CPU of its own, joined by memif. */
#include <err.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_ethdev.h>

#include "wire.h"

#define MEMIF_BUFFER_BYTES 5120
#define BARE_FRAMES 2047
#define BARE_CACHE 256
#define DESCRIPTORS 1024
#define WARM_UP_SHARE 0.2
#define CONNECT_SECONDS 10

enum trial {
	STREAM,
	PING_PONG,
	BARE_STREAM,
	BARE_PING_PONG,
};

/* Shared by both processes. A byte on the socket hands it over. */
static struct {
	alignas(RTE_CACHE_LINE_SIZE) bool stop; /* Atomic. */
	alignas(RTE_CACHE_LINE_SIZE) enum trial trial;
	enum acks acks;
	struct load load;
	uint64_t received;
	struct card cards[2];
} * board;

int wire_cpus[2];

static int channel;
static bool is_partner;
static pid_t leader, partner;
static struct rdmadev *devs[2]; /* By enum acks. */
static uint16_t bare_port;
static struct rte_mempool *bare_pool;
static struct end end;

static void
meet(void)
{
	char byte = 0;

	if (send(channel, &byte, 1, MSG_NOSIGNAL) == 1 && recv(channel, &byte, 1, 0) == 1)
		return;
	if (is_partner)
		_exit(0);
	errx(1, "the second process has ended");
}

static bool
stopped(void)
{
	return __atomic_load_n(&board->stop, __ATOMIC_RELAXED);
}

static uint16_t
add_memif(unsigned int index)
{
	char name[RTE_ETH_NAME_MAX_LEN], args[192];
	uint16_t port;

	snprintf(name, sizeof(name), "net_memif%u", index);
	snprintf(args, sizeof(args), "role=%s,id=%u,socket=rdmadev-bench-%d,bsize=%u",
		 is_partner ? "client" : "server", index, (int)leader, MEMIF_BUFFER_BYTES);
	if (rte_eal_hotplug_add("vdev", name, args) != 0 ||
	    rte_eth_dev_get_port_by_name(name, &port) != 0)
		errx(1, "cannot create a memif port; is DPDK's net_memif driver installed?");
	return port;
}

/* The adapters' ports, and one just like them for bare frames. */
static void
open_ports(void)
{
	struct rte_eth_conf conf = {0};

	for (unsigned int i = 0; i < RTE_DIM(devs); i++) {
		char args[128];

		snprintf(args, sizeof(args), "soft,port=%u,port_mtu=4200,ip=192.0.2.%d%s",
			 add_memif(i), 1 + is_partner, i == DELAYED_ACKS ? ",ack_delay=50" : "");
		wire_check(rdmadev_open(args, &devs[i]), "open the adapter");
	}
	bare_port = add_memif(RTE_DIM(devs));
	bare_pool =
		rte_pktmbuf_pool_create("bare", BARE_FRAMES, BARE_CACHE, 0,
					RTE_PKTMBUF_HEADROOM + MEMIF_BUFFER_BYTES, SOCKET_ID_ANY);
	if (bare_pool == NULL || rte_eth_dev_configure(bare_port, 1, 1, &conf) != 0 ||
	    rte_eth_rx_queue_setup(bare_port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL, bare_pool) !=
		    0 ||
	    rte_eth_tx_queue_setup(bare_port, 0, DESCRIPTORS, SOCKET_ID_ANY, NULL) != 0 ||
	    rte_eth_dev_start(bare_port) != 0)
		errx(1, "cannot start a memif port");
}

static void
await_links(void)
{
	uint64_t deadline = wire_deadline(CONNECT_SECONDS);

	for (uint16_t port = 0; port <= bare_port;) {
		struct rte_eth_link link;

		if (rte_rdtsc() > deadline || rte_eth_link_get_nowait(port, &link) != 0)
			errx(1, "the memif ports did not connect");
		port += link.link_status == RTE_ETH_LINK_UP;
		usleep(1000);
	}
}

static void
join_ends(void)
{
	end_open(&end, devs[board->acks], 0, board->load, &board->cards[is_partner]);
	meet();
	end_connect(&end, &board->cards[!is_partner]);
	meet();
}

static uint16_t
drop_bare_frames(void)
{
	struct rte_mbuf *frames[WIRE_BURST];
	uint16_t n = rte_eth_rx_burst(bare_port, 0, frames, WIRE_BURST);

	rte_pktmbuf_free_bulk(frames, n);
	return n;
}

/* Writes nothing into the frames, so this is the best that memif can do. */
static void
send_bare_frames(uint16_t n)
{
	struct rte_mbuf *frames[WIRE_BURST];

	if (rte_pktmbuf_alloc_bulk(bare_pool, frames, n) != 0)
		errx(1, "the pool of frames is empty");
	for (unsigned int i = 0; i < n; i++)
		frames[i]->pkt_len = frames[i]->data_len = (uint16_t)board->load.size;
	for (uint16_t sent = 0; sent < n;)
		sent += rte_eth_tx_burst(bare_port, 0, frames + sent, n - sent);
}

static void
serve(enum trial trial)
{
	if (trial >= BARE_STREAM) {
		for (uint16_t n; (n = drop_bare_frames()) != 0 || !stopped();)
			if (n != 0 && trial == BARE_PING_PONG)
				send_bare_frames(1);
		while (drop_bare_frames() != 0)
			;
		return;
	}
	join_ends();
	while (!stopped())
		if (end_poll(&end) != 0 && trial == PING_PONG)
			end_ping(&end);
	while (end_poll(&end) != 0)
		;
	end_check_data(&end);
	board->received = end.received;
	end_close(&end);
}

static void
run_partner(void)
{
	cpu_set_t cpus;

	is_partner = true;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	CPU_ZERO(&cpus);
	CPU_SET(wire_cpus[1], &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) != 0 ||
	    freopen("/dev/null", "w", stdout) == NULL)
		err(1, "cannot set the second process up");
	meet();
	bench_start_eal(1);
	open_ports();
	await_links();
	meet();
	for (;;) {
		meet();
		serve(board->trial);
		meet();
	}
}

void
partner_fork(void)
{
	int sockets[2];

	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	if (board == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
		err(1, "cannot share memory with a second process");
	leader = getpid();
	partner = fork();
	if (partner < 0)
		err(1, "cannot start a second process");
	channel = sockets[partner == 0];
	close(sockets[partner != 0]);
	if (partner == 0)
		run_partner();
}

void
partner_connect(void)
{
	open_ports();
	meet();
	await_links();
	meet();
}

void
partner_dismiss(void)
{
	close(channel);
	waitpid(partner, NULL, 0);
}

static void
begin(enum trial trial, enum acks acks, struct load load)
{
	board->acks = acks;
	board->trial = trial;
	board->load = load;
	board->stop = false;
	meet();
	if (trial < BARE_STREAM)
		join_ends();
}

static void
finish(void)
{
	__atomic_store_n(&board->stop, true, __ATOMIC_RELAXED);
	meet();
}

/* Warms up, and then gives what `step` counts in a second. */
static double
rate_of(uint64_t (*step)(void), double seconds)
{
	uint64_t count = 0, start = 0;

	for (unsigned int timed = 0; timed < 2; timed++) {
		uint64_t deadline = wire_deadline(timed ? seconds : seconds * WARM_UP_SHARE);

		start = bench_clock();
		for (count = 0; rte_rdtsc() < deadline;)
			count += step();
	}
	return (double)count * NS_PER_S / bench_ns_since(start);
}

static uint64_t
stream_step(void)
{
	uint64_t before = end.completed;

	end_post(&end);
	while (end.completed == before)
		end_poll(&end);
	return end.completed - before;
}

double
partner_stream(struct load load, double loss_percent, double seconds)
{
	struct rdmadev_soft_impairments impairments = {.loss = loss_percent, .seed = rte_rdtsc()};
	double rate;

	begin(STREAM, PROMPT_ACKS, load);
	wire_check(rdmadev_soft_impair(devs[PROMPT_ACKS], &impairments), "impair the link");
	rate = rate_of(stream_step, seconds);
	while (end.completed != end.posted)
		end_poll(&end);
	wire_check(rdmadev_soft_impair(devs[PROMPT_ACKS], &(struct rdmadev_soft_impairments){0}),
		   "mend the link");
	finish();
	if (load.opcode == RDMADEV_WR_SEND && board->received != end.posted)
		errx(1, "%lu messages were sent, and %lu arrived", end.posted, board->received);
	end_close(&end);
	return rate;
}

/* Many round trips, so that reading the clock does not count. */
static uint64_t
ping_pong_step(void)
{
	for (unsigned int i = 0; i < WIRE_BURST; i++) {
		end_ping(&end);
		while (end_poll(&end) == 0)
			;
	}
	return WIRE_BURST;
}

double
partner_latency_ns(enum acks acks, double seconds)
{
	double round_trips;

	begin(PING_PONG, acks, (struct load){RDMADEV_WR_SEND, WIRE_SMALL, 1, 1});
	round_trips = rate_of(ping_pong_step, seconds);
	finish();
	end_check_data(&end);
	end_close(&end);
	return NS_PER_S / round_trips / 2;
}

static uint64_t
bare_step(void)
{
	send_bare_frames(WIRE_BURST);
	return WIRE_BURST;
}

double
partner_bare_memif(uint16_t frame_bytes, double seconds)
{
	double rate;

	begin(BARE_STREAM, PROMPT_ACKS, (struct load){.size = frame_bytes});
	rate = rate_of(bare_step, seconds);
	finish();
	return rate;
}

static uint64_t
bare_ping_pong_step(void)
{
	for (unsigned int i = 0; i < WIRE_BURST; i++) {
		send_bare_frames(1);
		while (drop_bare_frames() == 0)
			;
	}
	return WIRE_BURST;
}

double
partner_bare_latency_ns(uint16_t frame_bytes, double seconds)
{
	double round_trips;

	begin(BARE_PING_PONG, PROMPT_ACKS, (struct load){.size = frame_bytes});
	round_trips = rate_of(bare_ping_pong_step, seconds);
	finish();
	return NS_PER_S / round_trips / 2;
}
