/* SPDX-License-Identifier: BSD-3-Clause */
/* Trials on a device with no port. */
#include <err.h>
#include <stdlib.h>

#include <rte_launch.h>

#include "wire.h"

#define CROWD_DEPTH 4

/* QPs that are connected in pairs, and do nothing. */
struct crowd {
	struct rdmadev_pd *pd;
	struct rdmadev_cq *cq;
	struct rdmadev_qp **qps;
	uint32_t count;
};

static void
connect_to(struct rdmadev_qp *qp, struct rdmadev_qp *other)
{
	struct rdmadev_endpoint peer;

	wire_check(rdmadev_qp_endpoint(other, &peer), "describe a QP");
	wire_check(rdmadev_qp_connect(qp, &peer), "connect a QP");
}

static void
crowd_gather(struct crowd *crowd, struct rdmadev *dev, uint32_t count)
{
	struct rdmadev_cq_attr cq = {.size = (count + 1) * 3 * CROWD_DEPTH};
	struct rdmadev_qp_attr attr = {.send_depth = CROWD_DEPTH, .recv_depth = CROWD_DEPTH};

	*crowd = (struct crowd){.qps = calloc(count + 1, sizeof(struct rdmadev_qp *)),
				.count = count};
	if (crowd->qps == NULL)
		err(1, "cannot list the QPs");
	wire_check(rdmadev_pd_create(dev, &crowd->pd), "create a PD");
	wire_check(rdmadev_cq_create(dev, &cq, &crowd->cq), "create a CQ");
	attr.send_cq = attr.recv_cq = crowd->cq;
	for (uint32_t i = 0; i < count; i++)
		wire_check(rdmadev_qp_create(crowd->pd, &attr, &crowd->qps[i]), "create a QP");
	for (uint32_t i = 0; i < count; i++)
		connect_to(crowd->qps[i], crowd->qps[i ^ 1]);
}

static void
crowd_disperse(struct crowd *crowd)
{
	for (uint32_t i = 0; i < crowd->count; i++)
		wire_drop_qp(crowd->qps[i]);
	wire_check(rdmadev_cq_destroy(crowd->cq), "destroy a CQ");
	wire_check(rdmadev_pd_destroy(crowd->pd), "destroy a PD");
	free(crowd->qps);
}

double
loopback_qp_life_ns(uint32_t count)
{
	struct rdmadev *dev;
	struct crowd crowd;
	uint64_t start;
	double ns;

	wire_check(rdmadev_open("soft", &dev), "open the adapter");
	start = bench_clock();
	crowd_gather(&crowd, dev, count);
	crowd_disperse(&crowd);
	ns = bench_ns_since(start);
	wire_check(rdmadev_close(dev), "close the adapter");
	return ns / count;
}

/* Both ends of a connection, on one lcore and its engine. */
static struct loop {
	struct end from, to;
	double seconds, rate;
} loops[2];

static int
run_loop(void *argument)
{
	struct loop *loop = argument;
	uint64_t start = bench_clock(), deadline = wire_deadline(loop->seconds);

	while (rte_rdtsc() < deadline) {
		end_post(&loop->from);
		end_poll(&loop->from);
		while (end_poll(&loop->to) != 0)
			;
	}
	loop->rate = (double)loop->to.received * NS_PER_S / bench_ns_since(start);
	rdmadev_cq_release(loop->from.cq);
	rdmadev_cq_release(loop->to.cq);
	return 0;
}

static void
open_loop(struct loop *loop, struct rdmadev *dev, uint16_t engine, double seconds)
{
	const struct load load = {RDMADEV_WR_SEND, WIRE_SMALL, 1, WIRE_BURST};
	static struct card cards[2];

	end_open(&loop->from, dev, engine, load, &cards[0]);
	end_open(&loop->to, dev, engine, load, &cards[1]);
	end_connect(&loop->from, &cards[1]);
	end_connect(&loop->to, &cards[0]);
	loop->seconds = seconds;
}

double
loopback_rate(struct loopback trial, double seconds)
{
	const bool together = trial.lcores == 2 && !trial.apart;
	struct rdmadev *devs[2] = {0};
	struct crowd crowd;
	double rate = 0;

	wire_check(rdmadev_open(together ? "soft,engines=2" : "soft", &devs[0]),
		   "open the adapter");
	if (trial.apart)
		wire_check(rdmadev_open("soft", &devs[1]), "open the adapter");
	crowd_gather(&crowd, devs[0], trial.idle_qps);
	for (uint16_t i = 0; i < trial.lcores; i++)
		open_loop(&loops[i], devs[together ? 0 : i], together ? i : 0, seconds);
	if (trial.lcores == 2)
		rte_eal_remote_launch(run_loop, &loops[1], 1);
	run_loop(&loops[0]);
	rte_eal_mp_wait_lcore();
	for (uint16_t i = 0; i < trial.lcores; i++) {
		rate += loops[i].rate;
		end_check_data(&loops[i].to);
		end_close(&loops[i].from);
		end_close(&loops[i].to);
	}
	crowd_disperse(&crowd);
	for (size_t i = 0; i < RTE_DIM(devs); i++)
		wire_check(rdmadev_close(devs[i]), "close the adapter");
	return rate;
}
