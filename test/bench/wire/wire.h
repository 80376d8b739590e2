/* SPDX-License-Identifier: BSD-3-Clause */
/* The software adapter between two processes over memif, beside UCX and beside memif alone. */
#ifndef BENCH_WIRE_H
#define BENCH_WIRE_H

#include <stdalign.h>

#include <rdmadev.h>
#include <rdmadev_soft.h>

#include "../report.h"

#define WIRE_BURST 32
#define WIRE_SMALL 64 /* Bytes. */
#define WIRE_MOST_QPS 1000
#define WIRE_BUFFER_BYTES 65536

/* Exits, with the library's words, if a control call has failed. */
void wire_check(int ret, const char *doing);
void wire_drop_qp(struct rdmadev_qp *qp);

struct load {
	uint8_t opcode;
	uint32_t size;
	uint32_t qps;
	uint16_t burst; /* Requests posted to one QP before moving on to the next. */
};

/* What an end tells the other. */
struct card {
	uint64_t address;
	uint32_t rkey;
	struct rdmadev_endpoint endpoints[WIRE_MOST_QPS];
};

/* end.c: one side of a load. */
struct end {
	alignas(RTE_CACHE_LINE_SIZE) struct load load;
	struct rdmadev_pd *pd;
	struct rdmadev_cq *cq;
	struct rdmadev_mr *mr;
	uint8_t *outgoing, *incoming;
	uint32_t next_qp;
	uint64_t posted, completed, received;
	struct rdmadev_send_wr sends[WIRE_BURST];
	struct rdmadev_recv_wr recvs[WIRE_BURST];
	struct rdmadev_qp *qps[WIRE_MOST_QPS];
};

void end_open(struct end *end, struct rdmadev *dev, uint16_t engine, struct load load,
	      struct card *own);
void end_connect(struct end *end, const struct card *peer);
void end_close(struct end *end);

/* Posts as many requests as the window allows. */
void end_post(struct end *end);

/* Polls once, and reposts what was received. Returns how many messages that was. */
unsigned int end_poll(struct end *end);

/* Sends one message and does not wait for it. */
void end_ping(struct end *end);

/* Exits unless the data that arrived last is what the other end sends. */
void end_check_data(const struct end *end);

/* partner.c: the other process. It is forked before EAL starts, and sleeps between trials. */
void partner_fork(void);
void partner_connect(void);
void partner_dismiss(void);

enum acks {
	PROMPT_ACKS,
	DELAYED_ACKS,
};

/* Each runs for about `seconds`. Rates are messages, or frames, a second. */
double partner_stream(struct load load, double loss_percent, double seconds);
double partner_latency_ns(enum acks acks, double seconds);
double partner_bare_memif(uint16_t frame_bytes, double seconds);
double partner_bare_latency_ns(uint16_t frame_bytes, double seconds);

/* loopback.c */
struct loopback {
	uint16_t lcores;
	bool apart; /* Each lcore has a device, and not just an engine, of its own. */
	uint32_t idle_qps;
};

double loopback_rate(struct loopback trial, double seconds);

/* What it takes to create, connect and destroy one of so many QPs. */
double loopback_qp_life_ns(uint32_t count);

/* The CPUs of this process's first lcore, and of the partner. */
extern int wire_cpus[2];

/* ucx.c: ucx_perftest over shared memory. Returns false if it cannot be run. */
struct ucx_result {
	double latency_ns, rate;
};

bool ucx_run(const char *test, uint32_t size, unsigned long iterations, struct ucx_result *result);

static inline uint64_t
wire_deadline(double seconds)
{
	return rte_rdtsc() + (uint64_t)(seconds * (double)rte_get_tsc_hz());
}

#endif
