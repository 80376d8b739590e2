/* SPDX-License-Identifier: BSD-3-Clause */
/* A software adapter with what a test needs on it, and a cable that the test stands in. */
#ifndef TEST_SITE_H
#define TEST_SITE_H

#include <rte_mbuf.h>
#include <rte_ring.h>

#include <rdmadev.h>
#include <rdmadev_soft.h>

#include "common/refusal.h"
#include "net/soft/packet.h"

#define SITE_BYTES (1u << 20)
#define SITE_DEPTH 256
#define SITE_QKEY 0x11111111
#define SITE_PATIENCE_S 120
#define SITE_ALL_ACCESS                                                                            \
	(RDMADEV_ACCESS_REMOTE_WRITE | RDMADEV_ACCESS_REMOTE_READ | RDMADEV_ACCESS_REMOTE_ATOMIC)

struct site {
	struct rdmadev *dev;
	struct rdmadev_pd *pd;
	struct rdmadev_cq *cq;
	struct rdmadev_qp *qp;
	struct rdmadev_mr *mr; /* Of all the memory, with all access. */
	struct rdmadev_ah *ah;
	uint8_t *memory;
	uint32_t lkey, rkey;
};

__rte_format_printf(2, 3) void site_open(struct site *site, const char *devargs, ...);
void site_close(struct site *site);

/* With the site's CQ and the usual depths where `attr` has none. */
struct rdmadev_qp *site_make_qp(struct site *site, struct rdmadev_qp_attr attr);
void site_drop_qp(struct rdmadev_qp *qp);

/* Connects two QPs to each other. `adjust` may change each one's parameters, or be NULL. */
void site_connect(struct rdmadev_qp *a, struct rdmadev_qp *b,
		  void (*adjust)(struct rdmadev_qp_params *params));

/* A signalled request on the start of both sites' memory. */
struct rdmadev_send_wr site_request(const struct site *from, const struct site *to, uint8_t opcode,
				    uint32_t length);
void site_post(struct site *site, struct rdmadev_send_wr wr);
void site_post_recv(struct site *site, uint32_t offset, uint32_t length);
uint64_t site_counter(const struct site *site, const char *name);
struct rdmadev_gid site_gid(const char *text);

/* Byte i is i % 251. */
void site_fill(uint8_t *bytes, size_t length);

/* A time by which anything must have happened, and a failure once it has passed. */
uint64_t site_deadline(void);
void site_be_patient(uint64_t deadline);

/* An ethdev port on two rings, made when it is first asked for. It is called net_ring_NAME. */
struct plug {
	struct rte_ring *rx, *tx;
	uint16_t port;
};

void plug_create(struct plug *plug, const char *name, struct rte_ring *rx, struct rte_ring *tx);

/* Sees each RoCE frame, and may change it. Returns whether it arrives. */
typedef bool cable_filter_fn(bool from_a, struct rte_mbuf *frame, struct rdv_soft_packet *packet);

/* Two sites, on ports between which the test carries every frame. */
struct cable {
	struct site a, b;
	struct plug plugs[2];
	cable_filter_fn *filter;			    /* NULL passes all. */
	void (*watch)(bool from_a, struct rte_mbuf *frame); /* Sees every frame, first. */
	struct rte_mempool *pool;			    /* For the test's own frames. */
};

extern struct cable cable;

#define CABLE_A "ip=192.0.2.1,mac=02:00:00:00:00:01"
#define CABLE_B "ip=192.0.2.2,mac=02:00:00:00:00:02"

void cable_open(const char *a_args, const char *b_args);
int cable_close(void **state);

/* Opens it on IPv4, and gives each site a QP that leads to the other's. */
void cable_connect(enum rdmadev_qp_type type, void (*adjust)(struct rdmadev_qp_params *params));
void cable_join(enum rdmadev_qp_type type, void (*adjust)(struct rdmadev_qp_params *params));

/* Runs both adapters once, and carries what they sent. Returns how many frames that was. */
unsigned int cable_step(void);

/* Steps until no frame moves. Waits for no timer. */
void cable_settle(void);

/* Steps until the site has a completion. */
struct rdmadev_wc cable_await(struct site *site);
void cable_expect(struct site *site, uint8_t status, uint8_t opcode, uint32_t length);
void cable_expect_nothing(struct site *site);

/* A copy of some bytes as a frame, and its arrival at a site. */
struct rte_mbuf *cable_frame(const void *bytes, uint32_t length);
void cable_inject(struct site *to, struct rte_mbuf *frame);

/* Changes a RoCE frame's length by `extra` bytes, and gives it the right ICRC. */
void cable_reseal(struct rte_mbuf *frame, int extra);

/* Returns false if the frame is not sound RoCE. */
bool cable_parse(struct rte_mbuf *frame, struct rdv_soft_packet *packet);

#define cable_test(name) cmocka_unit_test_teardown(name, cable_close)

#endif
