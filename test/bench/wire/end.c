/* SPDX-License-Identifier: BSD-3-Clause */
/* One side of the traffic, as an application would write it: through the public API only. */
#include <err.h>
#include <string.h>

#include <rte_malloc.h>

#include "wire.h"

#define WINDOW_MESSAGES 512u
#define WINDOW_BYTES (2u << 20)
#define PINGS_PER_SIGNAL 64

void
wire_check(int ret, const char *doing)
{
	if (ret != 0)
		errx(1, "cannot %s: %s", doing, rdmadev_last_error());
}

void
wire_drop_qp(struct rdmadev_qp *qp)
{
	wire_check(rdmadev_qp_retire(qp, RDMADEV_RETIRE_DISCARD), "retire a QP");
	wire_check(rdmadev_qp_destroy(qp), "destroy a QP");
}

static uint32_t
window(const struct load *load)
{
	return RTE_MIN(WINDOW_MESSAGES, WINDOW_BYTES / load->size);
}

static uint8_t
pattern(uint32_t offset)
{
	return (uint8_t)(offset % 251 + 1);
}

static void
post_receives(struct end *end, struct rdmadev_qp *qp, uint16_t count)
{
	if (rdmadev_post_recv_burst(qp, end->recvs, count) != count)
		errx(1, "a receive was refused");
}

void
end_open(struct end *end, struct rdmadev *dev, uint16_t engine, struct load load, struct card *own)
{
	/* Many QPs share the window, so each needs to be only as deep as two bursts. */
	uint32_t depth = load.qps == 1 ? WINDOW_MESSAGES : 2 * WIRE_BURST;
	struct rdmadev_cq_attr cq = {.size = load.qps * (3 * depth + 4), .engine = engine};

	*end = (struct end){.load = load, .outgoing = rte_zmalloc(NULL, 2 * WIRE_BUFFER_BYTES, 0)};
	if (end->outgoing == NULL)
		errx(1, "EAL has no memory for the buffers");
	end->incoming = end->outgoing + WIRE_BUFFER_BYTES;
	for (uint32_t i = 0; i < load.size; i++)
		end->outgoing[i] = pattern(i);
	wire_check(rdmadev_pd_create(dev, &end->pd), "create a PD");
	wire_check(rdmadev_cq_create(dev, &cq, &end->cq), "create a CQ");
	wire_check(rdmadev_mr_register(end->pd, end->outgoing, 2 * WIRE_BUFFER_BYTES,
				       RDMADEV_ACCESS_REMOTE_WRITE, &end->mr),
		   "register memory");
	own->address = (uintptr_t)end->incoming;
	own->rkey = rdmadev_mr_rkey(end->mr, end->incoming);
	for (unsigned int i = 0; i < WIRE_BURST; i++)
		end->recvs[i].sge = rdmadev_mr_sge(end->mr, end->incoming, load.size);
	for (uint32_t i = 0; i < load.qps; i++) {
		struct rdmadev_qp_attr attr = {.send_cq = end->cq,
					       .recv_cq = end->cq,
					       .send_depth = depth,
					       .recv_depth = 2 * depth,
					       .access = RDMADEV_ACCESS_REMOTE_WRITE,
					       .context = &end->qps[i]};

		wire_check(rdmadev_qp_create(end->pd, &attr, &end->qps[i]), "create a QP");
		wire_check(rdmadev_qp_endpoint(end->qps[i], &own->endpoints[i]), "describe a QP");
		for (uint32_t posted = 0; posted < attr.recv_depth; posted += WIRE_BURST)
			post_receives(end, end->qps[i], WIRE_BURST);
	}
}

void
end_connect(struct end *end, const struct card *peer)
{
	/* Long messages go in shorter bursts, so that several fit in the window. */
	end->load.burst = (uint16_t)RTE_MIN((uint32_t)end->load.burst, window(&end->load) / 4);
	for (uint32_t i = 0; i < end->load.qps; i++)
		wire_check(rdmadev_qp_connect(end->qps[i], &peer->endpoints[i]), "connect a QP");
	for (unsigned int i = 0; i < end->load.burst; i++)
		end->sends[i] = (struct rdmadev_send_wr){
			.opcode = end->load.opcode,
			.flags = i == end->load.burst - 1u ? RDMADEV_SEND_SIGNALED : 0,
			.sge = rdmadev_mr_sge(end->mr, end->outgoing, end->load.size),
			.remote_addr = peer->address,
			.rkey = peer->rkey,
		};
}

void
end_close(struct end *end)
{
	rdmadev_cq_release(end->cq);
	for (uint32_t i = 0; i < end->load.qps; i++)
		wire_drop_qp(end->qps[i]);
	wire_check(rdmadev_cq_destroy(end->cq), "destroy a CQ");
	wire_check(rdmadev_mr_deregister(end->mr), "deregister memory");
	wire_check(rdmadev_pd_destroy(end->pd), "destroy a PD");
	rte_free(end->outgoing);
}

void
end_post(struct end *end)
{
	const uint16_t burst = end->load.burst;
	const uint32_t most = window(&end->load);

	while (end->posted - end->completed + burst <= most) {
		if (rdmadev_post_send_burst(end->qps[end->next_qp], end->sends, burst) != burst)
			errx(1, "a request was refused");
		end->posted += burst;
		if (++end->next_qp == end->load.qps)
			end->next_qp = 0;
	}
}

void
end_ping(struct end *end)
{
	end->sends[0].flags = ++end->posted % PINGS_PER_SIGNAL == 0 ? RDMADEV_SEND_SIGNALED : 0;
	while (rdmadev_post_send_burst(end->qps[0], end->sends, 1) != 1)
		end_poll(end);
}

unsigned int
end_poll(struct end *end)
{
	struct rdmadev_wc wc[WIRE_BURST];
	uint16_t n = rdmadev_cq_poll_burst(end->cq, wc, WIRE_BURST);
	unsigned int received = 0;
	uint16_t run = 0;

	for (uint16_t i = 0; i < n; i++) {
		if (unlikely(wc[i].status != RDMADEV_WC_SUCCESS ||
			     wc[i].byte_len != end->load.size))
			errx(1, "a request of %u bytes ended with %s", wc[i].byte_len,
			     rdmadev_wc_status_name(wc[i].status));
		if (wc[i].opcode != RDMADEV_WC_RECV) {
			end->completed += end->load.burst;
			continue;
		}
		/* One post for each run of receives on a QP. */
		run++;
		if (i + 1 == n || wc[i + 1].qp_num != wc[i].qp_num ||
		    wc[i + 1].opcode != RDMADEV_WC_RECV) {
			post_receives(end,
				      *(struct rdmadev_qp **)rdmadev_cq_qp_context(end->cq, &wc[i]),
				      run);
			received += run;
			run = 0;
		}
	}
	end->received += received;
	return received;
}

void
end_check_data(const struct end *end)
{
	for (uint32_t i = 0; i < end->load.size; i++)
		if (end->incoming[i] != pattern(i))
			errx(1, "byte %u of a message arrived wrong", i);
}
