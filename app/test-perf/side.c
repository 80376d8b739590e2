/* SPDX-License-Identifier: BSD-3-Clause */
/* A side's queues and memory. */
#include <err.h>
#include <stdlib.h>

#include <rte_malloc.h>

#include "side.h"

/* The one that ibv_ud_pingpong uses. */
#define QKEY 0x11111111
/* InfiniBand's code for 10 us: a receiver that has fallen behind soon catches up. */
#define SHORTEST_RNR_TIMER 1

struct side
side_plan(const struct session *session, const struct job *job, bool client,
	  unsigned int first_worker, unsigned int lcores)
{
	return (struct side){
		.session = session,
		.job = *job,
		.client = client,
		.leads = client,
		.path = session->options->path,
		.gid_index = session->options->gid_index,
		.first_worker = first_worker,
		.end_count = RTE_MIN(lcores, job->qps),
	};
}

/* An immediate carries the message's number where it might be lost, and announces a write. */
static enum rdmadev_wr_opcode
choose_opcode(const struct job *job)
{
	const struct test *test = &tests[job->test];

	if (test->opcode == RDMADEV_WR_FETCH_ADD && job->compare_swap)
		return RDMADEV_WR_COMPARE_SWAP;
	if (test->opcode == RDMADEV_WR_SEND && job->verify && job->transport != RDMADEV_QP_RC)
		return RDMADEV_WR_SEND_IMM;
	if (test->opcode == RDMADEV_WR_WRITE && job->verify && !test->latency)
		return RDMADEV_WR_WRITE_IMM;
	return test->opcode;
}

static uint32_t
count_landing_slots(const struct side *side)
{
	if (!side->job.verify)
		return 1;
	switch (side->opcode) {
	case RDMADEV_WR_SEND:
	case RDMADEV_WR_SEND_IMM:
		return side->job.rx_depth;
	case RDMADEV_WR_WRITE_IMM:
		/* A write's first packets land before it is found to lack a receive. */
		return side->job.rx_depth + 1;
	case RDMADEV_WR_READ:
		/* So that no buffer is read into twice running from the same place. */
		return side->job.depth + 1;
	default:
		return 1;
	}
}

static void
choose_roles(struct side *side)
{
	const struct job *job = &side->job;
	bool is_target = !side->client || job_echoes(job);

	side->opcode = choose_opcode(job);
	side->echoes = job_echoes(job);
	side->posts = side->client || side->echoes;
	side->receives = is_target && (tests[job->test].opcode == RDMADEV_WR_SEND ||
				       side->opcode == RDMADEV_WR_WRITE_IMM);
	side->watches = side->echoes && !side->receives;
	side->header = job->transport == RDMADEV_QP_UD ? RDMADEV_GRH_BYTES : 0;
	side->local_slots = job->verify ? job->depth : 1;
	side->landing_slots = count_landing_slots(side);
	side->stride = RTE_CACHE_LINE_ROUNDUP(RTE_MAX(job->size + side->header, 1u));
}

static uint32_t
remote_access(const struct side *side)
{
	if (side->client && !side->echoes)
		return 0;
	switch (tests[side->job.test].opcode) {
	case RDMADEV_WR_WRITE:
		return RDMADEV_ACCESS_REMOTE_WRITE;
	case RDMADEV_WR_READ:
		return RDMADEV_ACCESS_REMOTE_READ;
	case RDMADEV_WR_FETCH_ADD:
		return RDMADEV_ACCESS_REMOTE_ATOMIC;
	default:
		return 0;
	}
}

static uint32_t
inline_bytes(const struct side *side)
{
	return side->posts && side->job.size <= side->job.inline_max ? side->job.size : 0;
}

static int
check_limit(const char *option, uint32_t value, uint32_t most, const char *where)
{
	if (value <= most)
		return 0;
	warnx("%s can be %u at most on %s, not %u", option, most, where, value);
	return -1;
}

static int
check_device(const struct side *side)
{
	const struct rdmadev_info *info = rdmadev_info(side->session->dev);
	const struct job *job = &side->job;
	struct rdmadev_port_info port;

	if (tests[job->test].opcode == RDMADEV_WR_FETCH_ADD &&
	    !(info->capabilities & RDMADEV_CAP_ATOMICS)) {
		warnx("%s has no atomics", info->name);
		return -1;
	}
	if (app_check(rdmadev_port_info(side->session->dev, 0, &port), "read the port") ||
	    check_limit("--size", job->size, info->max_message, info->name) ||
	    check_limit("--qps", job->qps, info->max_qps, info->name) ||
	    check_limit("--depth", job->depth, info->max_queue_depth, info->name) ||
	    check_limit("--rx-depth", job->rx_depth, info->max_queue_depth, info->name) ||
	    check_limit("--inline", inline_bytes(side), info->max_inline, info->name) ||
	    check_limit("--mtu", job->mtu, port.mtu, info->name))
		return -1;
	if (job->transport == RDMADEV_QP_UD)
		return check_limit("--size", job->size, job->mtu != 0 ? job->mtu : port.mtu, "UD");
	return 0;
}

void *
allocate(const struct session *session, size_t bytes)
{
	int socket_id = rdmadev_info(session->dev)->socket_id;
	void *memory = rte_zmalloc_socket("perf", bytes, RTE_CACHE_LINE_SIZE, socket_id);

	if (memory == NULL)
		warnx("no memory for %zu bytes; lower --size, --depth or --qps, or give EAL more "
		      "(hugepages, or -m)",
		      bytes);
	return memory;
}

/* The flows' landing buffers lie side by side, so that an SRQ can use them all. */
static int
create_memory(const struct side *side, struct end *end)
{
	size_t local = side->posts ? side->local_slots * side->stride : 0;
	size_t landing = !side->client || side->echoes ? side->landing_slots * side->stride : 0;
	size_t bytes = end->flow_count * (local + landing);

	end->flows = allocate(side->session, end->flow_count * sizeof(*end->flows));
	if (end->flows == NULL || (end->memory = allocate(side->session, bytes)) == NULL)
		return -1;
	/* Without hugepages a page costs a fault when first touched, which is not to be timed. */
	for (size_t at = 0; at < bytes; at += RTE_PGSIZE_4K)
		end->memory[at] = 0;
	if (side->client && tests[side->job.test].latency &&
	    (end->latency = allocate(side->session, sizeof(*end->latency))) == NULL)
		return -1;
	for (uint32_t i = 0; i < end->flow_count; i++) {
		end->flows[i].local = end->memory + i * local;
		end->flows[i].landing = end->memory + end->flow_count * local + i * landing;
	}
	if (app_check(rdmadev_mr_register(side->pd, end->memory, bytes, remote_access(side),
					  &end->mr),
		      "register memory"))
		return -1;
	end->lkey = rdmadev_mr_lkey(end->mr, end->memory);
	return 0;
}

static int
create_flow(struct side *side, struct end *end, struct flow *flow, struct rdmadev_qp_attr *attr)
{
	struct card *card = &side->cards[flow->index];
	struct rdmadev_gid_entry entry;

	attr->context = flow;
	if (app_check(rdmadev_qp_create(side->pd, attr, &flow->qp), "create a QP") ||
	    app_check(rdmadev_qp_endpoint(flow->qp, &card->endpoint), "describe a QP"))
		return -1;
	if (side->gid_index != UNSET) {
		if (app_check(rdmadev_port_gid(side->session->dev, 0, side->gid_index, &entry),
			      "use --gid-index"))
			return -1;
		card->endpoint.gid = entry.gid;
	}
	if (remote_access(side) != 0) {
		card->landing = (uintptr_t)flow->landing;
		card->rkey = rdmadev_mr_rkey(end->mr, flow->landing);
	}
	return end_stock(end, flow, attr->recv_depth);
}

/* How many of `things` the i-th of `takers` gets when they are dealt in turn. */
static uint32_t
share(uint32_t things, uint32_t takers, uint32_t i)
{
	return things / takers + (i < things % takers);
}

static int
create_cqs(struct end *end, uint16_t engine, uint32_t flow_room, uint32_t srq_room)
{
	const struct side *side = end->side;
	struct rdmadev_cq_attr attr = {
		.flags = side->cq_flags, .engine = engine, .path = side->path};

	end->cqs = allocate(side->session, side->job.cqs * sizeof(struct rdmadev_cq *));
	if (end->cqs == NULL)
		return -1;
	for (uint32_t i = 0; i < side->job.cqs; i++) {
		uint32_t flows = share(end->flow_count, side->job.cqs, i);

		attr.size = flows > 0 ? flows * flow_room + srq_room : 1;
		if (app_check(rdmadev_cq_create(side->session->dev, &attr, &end->cqs[i]),
			      "create a CQ"))
			return -1;
	}
	return 0;
}

static int
create_queues(struct side *side, struct end *end, uint32_t first_index)
{
	const struct rdmadev_info *info = rdmadev_info(side->session->dev);
	const struct job *job = &side->job;
	uint16_t engine = info->engines > 0 ? end->worker % info->engines : 0;
	struct rdmadev_srq_attr srq_attr = {.engine = engine};
	struct rdmadev_qp_attr qp_attr = {
		.type = job->transport,
		/* A QP needs some queue, even if it only serves the other side's writes or reads.
		 */
		.send_depth = side->posts ? job->depth : !side->receives,
		.recv_depth = side->receives && !job->srq ? job->rx_depth : 0,
		.max_inline = inline_bytes(side),
		.access = remote_access(side),
		.qkey = job->transport == RDMADEV_QP_UD ? QKEY : 0,
	};

	if (side->receives && job->srq) {
		srq_attr.depth = RTE_MIN(end->flow_count * job->rx_depth, info->max_srq_depth);
		if (app_check(rdmadev_srq_create(side->pd, &srq_attr, &end->srq),
			      "create an SRQ") ||
		    end_stock(end, end->flows, srq_attr.depth))
			return -1;
	}
	if (create_cqs(end, engine, rdmadev_qp_cq_room(&qp_attr), srq_attr.depth))
		return -1;
	qp_attr.srq = end->srq;
	for (uint32_t i = 0; i < end->flow_count; i++) {
		struct rdmadev_cq *cq = end->cqs[i % job->cqs];

		qp_attr.send_cq = qp_attr.send_depth > 0 ? cq : NULL;
		qp_attr.recv_cq = side->receives ? cq : NULL;
		end->flows[i].index = first_index + i * side->end_count;
		if (create_flow(side, end, &end->flows[i], &qp_attr))
			return -1;
	}
	return 0;
}

int
side_open(struct side *side)
{
	choose_roles(side);
	if (check_device(side) ||
	    app_check(rdmadev_pd_create(side->session->dev, &side->pd), "create a PD") ||
	    (side->cards = allocate(side->session, side->job.qps * sizeof(*side->cards))) == NULL ||
	    (side->ends = allocate(side->session, side->end_count * sizeof(*side->ends))) == NULL)
		return -1;
	for (unsigned int i = 0; i < side->end_count; i++) {
		struct end *end = &side->ends[i];

		end->side = side;
		end->worker = side->first_worker + i;
		end->flow_count = share(side->job.qps, side->end_count, i);
		end->vacancies = side->client && side->job.in_flight != 0 ? side->job.in_flight
									  : MAX_QPS + 1;
		STAILQ_INIT(&end->ready);
		if (create_memory(side, end) || create_queues(side, end, i))
			return -1;
	}
	return 0;
}

static int
connect_flow(const struct side *side, struct flow *flow, const struct card *peer)
{
	struct rdmadev_address address = {
		.gid = peer->endpoint.gid,
		.lid = peer->endpoint.lid,
		.has_gid_index = side->gid_index != UNSET,
		.gid_index = side->gid_index != UNSET ? side->gid_index : 0,
	};
	struct rdmadev_qp_params params;

	if (side->job.transport == RDMADEV_QP_UD) {
		if (app_check(rdmadev_ah_create(side->pd, &address, &flow->ah), "reach the peer"))
			return -1;
		flow->model.ah = flow->ah;
		flow->model.remote_qp_num = peer->endpoint.qp_num;
		flow->model.remote_qkey = QKEY;
		return 0;
	}
	flow->model.remote_addr = peer->landing;
	flow->model.rkey = peer->rkey;
	if (app_check(rdmadev_qp_default_params(flow->qp, &peer->endpoint, &params), "connect"))
		return -1;
	if (side->job.mtu != 0)
		params.mtu = (uint16_t)side->job.mtu;
	params.address = address;
	params.rnr_timer = SHORTEST_RNR_TIMER;
	return app_check(rdmadev_qp_modify(flow->qp, RDMADEV_QP_RTS, &params), "connect");
}

int
side_connect(struct side *side, const struct card *peer_cards)
{
	for (uint32_t i = 0; i < side->job.qps; i++) {
		struct end *end = &side->ends[i % side->end_count];
		struct flow *flow = &end->flows[i / side->end_count];

		flow->model = (struct rdmadev_send_wr){
			.opcode = side->opcode,
			.flags = inline_bytes(side) > 0 ? RDMADEV_SEND_INLINE : 0,
			.sge = {(uintptr_t)flow->local, side->job.size, end->lkey},
		};
		if (connect_flow(side, flow, &peer_cards[i]))
			return -1;
		if (side->echoes && !side->leads)
			end_allow(end, flow, ENDLESS);
	}
	return 0;
}

int
sides_open(struct side *client, struct side *server)
{
	if (side_open(client) || side_open(server) || side_connect(server, client->cards))
		return -1;
	return side_connect(client, server->cards);
}

static int
close_end(struct end *end)
{
	int rc = 0;

	for (uint32_t i = 0; end->flows != NULL && i < end->flow_count; i++) {
		struct flow *flow = &end->flows[i];

		if (flow->qp != NULL)
			rc |= app_check(rdmadev_qp_retire(flow->qp, RDMADEV_RETIRE_DISCARD),
					"retire a QP");
		rc |= app_check(rdmadev_qp_destroy(flow->qp), "destroy a QP");
		rc |= app_check(rdmadev_ah_destroy(flow->ah), "destroy an address handle");
	}
	for (uint32_t i = 0; end->cqs != NULL && i < end->side->job.cqs; i++)
		rc |= app_check(rdmadev_cq_destroy(end->cqs[i]), "destroy a CQ");
	rc |= app_check(rdmadev_srq_destroy(end->srq), "destroy an SRQ");
	rc |= app_check(rdmadev_mr_deregister(end->mr), "deregister memory");
	rte_free(end->cqs);
	rte_free(end->latency);
	rte_free(end->memory);
	rte_free(end->flows);
	return rc;
}

int
side_close(struct side *side)
{
	int rc = 0;

	for (unsigned int i = 0; side->ends != NULL && i < side->end_count; i++)
		rc |= close_end(&side->ends[i]);
	rte_free(side->ends);
	rte_free(side->cards);
	return app_check(rdmadev_pd_destroy(side->pd), "destroy a PD") | rc;
}
