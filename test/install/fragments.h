/* SPDX-License-Identifier: BSD-3-Clause */
/* What the manual's fragments of code take for granted. */
#include <stdio.h>

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_ring.h>

#include <rdmadev.h>
#include <rdmadev_soft.h>

#define BURST 32

extern struct rdmadev *dev;
extern struct rdmadev_pd *pd;
extern struct rdmadev_mr *mr, *region;
extern struct rdmadev_cq *cq;
extern struct rdmadev_qp *qp;
extern struct rdmadev_cm *cm;
extern struct rdmadev_conn *conn;
extern struct rdmadev_poller *poller;
extern struct rdmadev_client *client;
extern struct rdmadev_mbuf_sender *sender;
extern struct rdmadev_mbuf_receiver *receiver;
extern struct rdmadev_send_wr wr[BURST];
extern struct rdmadev_wc wc[BURST];
extern struct rte_mbuf *mbufs[BURST], *frames[BURST];
extern struct rte_mempool *pool;
extern struct rte_ring *ring;
extern void *buffer;
extern uint64_t remote_addr;
extern uint32_t length, rkey, lcore;
extern uint16_t n, sent, done, port;

void handle(void *context, const struct rdmadev_wc *completion);
void start_using(void *context, const struct rdmadev_adapter *adapter);
void stop_using(void *context, const struct rdmadev_adapter *adapter);
bool is_idle(void *context, const struct rdmadev_adapter *adapter);
