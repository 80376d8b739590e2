/* SPDX-License-Identifier: BSD-3-Clause */
/* A worker is an lcore. It owns some queues, each a connection, and the requests that they share.
 */
#ifndef TARGET_H
#define TARGET_H

#include <err.h>
#include <sys/queue.h>

#include <rdmadev.h>

#include "nvme.h"

#define SUBSYSTEM "nqn.2027-01.rdmadev:ramdisk"
#define MAX_IO_QUEUES 16 /* Of one controller. */
#define QUEUE_DEPTH 128
#define SEND_DEPTH (2 * QUEUE_DEPTH) /* A write of data and a response for each command. */
#define REQUESTS_PER_WORKER 1024
#define QUEUES_PER_WORKER 64

struct disk {
	uint8_t *bytes;
	size_t size;
	struct rdmadev_mr *mr;
	uint64_t guid[2]; /* Random, so that no host takes a new disk for the one before. */
};

enum step {
	STEP_FETCH,	/* Get the payload from the host, and then call command_resume(). */
	STEP_DELIVER,	/* Give the payload to the host, and respond. */
	STEP_RESPOND,	/* Only respond. */
	STEP_NO_ANSWER, /* The command stays outstanding for good. */
};

/* It is either on the SRQ, in its queue's `waiting` list, or the id of one posted request. */
struct request {
	struct {
		struct nvme_command command;
		uint8_t data[NVME_PAGE]; /* What came with it, or else room for a small payload. */
	} capsule;
	struct nvme_response response;
	enum step step;
	struct rdmadev_sge payload;
	STAILQ_ENTRY(request) link;
};

struct queue {
	struct worker *worker;
	struct rdmadev_conn *conn; /* NULL once it has ended. */
	struct rdmadev_qp *qp;
	STAILQ_HEAD(, request) waiting; /* For room in the send queue. */
	LIST_ENTRY(queue) link;
	char peer[RDMADEV_CM_ADDR_TEXT];
	bool closing;
	uint16_t id, depth, head;
	uint16_t controller;	/* 0 before the Connect command. */
	uint64_t heard_at;	/* In cycles. */
	uint64_t patience_ms;	/* For the next command; 0 for no limit. */
	uint32_t configuration; /* An admin queue stands for its controller. */
};

struct worker {
	struct rdmadev_pd *pd;
	const struct disk *disk;
	struct rdmadev_poller *poller;
	struct rdmadev_cm *cm;
	struct rdmadev_cq *cq;
	struct rdmadev_srq *srq;
	struct rdmadev_mr *mr;
	LIST_HEAD(, queue) queues;
	uint64_t next_round; /* In cycles. */
	uint64_t queues_served, commands, requests_back;
	struct request requests[REQUESTS_PER_WORKER];
};

static inline void
check(int rc)
{
	if (rc != 0)
		errx(1, "%s", rdmadev_last_error());
}

/* queue.c. All run on the worker's lcore. */
void request_recycle(struct worker *worker, struct request *request);
void queues_on_event(struct worker *worker, const struct rdmadev_cm_event *event);
void queues_on_burst(void *context, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n);
void queues_close_silent(struct worker *worker);
void queue_close(struct queue *queue, const char *why);

/* commands.c. The first two set the request's step. */
void command_start(struct queue *queue, struct request *request, uint32_t capsule_bytes);
void command_resume(struct queue *queue, struct request *request);
bool controller_exists(uint16_t controller);
void controller_destroy(uint16_t controller);

#endif
