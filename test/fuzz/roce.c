/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the software adapter takes from the wire: RoCEv2, ARP, neighbour discovery and echo. The
 * input is a script of frames, posts and polls. Memory that a peer may not touch is protected.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "ledger.h"
#include "peer.h"

#define DEPTH 16
#define FIRST_QP 0x10
#define FIRST_PSN (RDMADEV_PSN_MAX - 5)
#define FIRST_RKEY 0x100
#define REMOTE_BASE 0x100000 /* What the peer calls the start of every region. */
#define MAX_MESSAGE (4 * PEER_MTU)
#define MAX_TRAIN 40
#define MAX_STEPS 128

enum goal {
	RECEIVED,
	WRITTEN,
	FETCHED,
	SERVED,
	ECHOED,
	GOALS
};

static const char *const goals[GOALS + 1] = {
	[RECEIVED] = "a receive",
	[WRITTEN] = "a write with immediate",
	[FETCHED] = "a read or atomic of ours that completed",
	[SERVED] = "a read response",
	[ECHOED] = "an echo reply",
};

/* The closed page has no access, nor have those between. */
enum page {
	OPEN_PAGE = 1,
	READABLE_PAGE = 3,
	INBOX_PAGE = 5,
	CLOSED_PAGE,
	PAGES
};

/* By remote key. */
static const struct region {
	enum page page;
	uint32_t access;
	bool foreign; /* It is in another protection domain. */
} regions[] = {
	{OPEN_PAGE, SITE_ALL_ACCESS, false},
	{OPEN_PAGE, SITE_ALL_ACCESS | RDMADEV_ACCESS_REMOTE_INVALIDATE, false},
	{READABLE_PAGE, RDMADEV_ACCESS_REMOTE_READ, false},
	{CLOSED_PAGE, 0, false},
	{CLOSED_PAGE, SITE_ALL_ACCESS, true},
};

/* By QP number. */
static const struct kind {
	enum rdmadev_qp_type type;
	enum roce_transport transport;
	uint32_t access;
	bool shares;
} kinds[] = {
	{RDMADEV_QP_RC, ROCE_RC, SITE_ALL_ACCESS, false},
	{RDMADEV_QP_RC, ROCE_RC, SITE_ALL_ACCESS, true},
	{RDMADEV_QP_UC, ROCE_UC, RDMADEV_ACCESS_REMOTE_WRITE, false},
	{RDMADEV_QP_UD, ROCE_UD, 0, true},
};

#define QPS RTE_DIM(kinds)
#define RELIABLE_QPS 2

static uint8_t *pages;
static size_t page_bytes;

static struct scene {
	struct rdmadev_pd *foreign_pd;
	struct rdmadev_mr *mrs[RTE_DIM(regions)];
	struct rdmadev_mr
		*local_mr; /* Of all pages, so that only a request's length holds it in. */
	struct rdmadev_cq *cq;
	struct rdmadev_srq *srq;
	struct rdmadev_ah *ah;
	struct end {
		struct rdmadev_qp *qp;
		uint32_t request_psn, response_psn; /* The next that an orderly peer would send. */
		uint32_t fetch_psn, fetch_bytes;    /* Of the adapter's last read or atomic. */
		bool fetch_is_atomic;
	} ends[QPS];
	uint32_t retired;
} scene;

static uint8_t *
page_at(enum page page)
{
	return pages + page * page_bytes;
}

static void
register_memory(void)
{
	struct site *site = peer.site;

	assert_done(rdmadev_pd_create(site->dev, &scene.foreign_pd));
	assert_done(rdmadev_mr_register(site->pd, pages, PAGES * page_bytes, 0, &scene.local_mr));
	for (size_t i = 0; i < RTE_DIM(regions); i++) {
		assert_done(rdmadev_mr_register(regions[i].foreign ? scene.foreign_pd : site->pd,
						page_at(regions[i].page), page_bytes,
						regions[i].access, &scene.mrs[i]));
		assert_done(rdmadev_soft_mr_set_rkey(scene.mrs[i], FIRST_RKEY + i, REMOTE_BASE));
	}
}

/* The peer's QPs have the same numbers. */
static void
create_end(uint32_t index, enum rdmadev_qp_state state, struct rdmadev_qp_params params)
{
	const struct kind *kind = &kinds[index];
	struct end *end = &scene.ends[index];
	struct rdmadev_qp_attr attr = {
		.type = kind->type,
		.send_cq = scene.cq,
		.recv_cq = scene.cq,
		.srq = kind->shares ? scene.srq : NULL,
		.send_depth = DEPTH,
		.recv_depth = kind->shares ? 0 : DEPTH,
		.max_send_sge = 2,
		.max_recv_sge = 2,
		.access = kind->access,
		.qkey = kind->type == RDMADEV_QP_UD ? SITE_QKEY : 0,
		.qp_num = FIRST_QP + index,
	};

	*end = (struct end){.request_psn = FIRST_PSN, .response_psn = FIRST_PSN};
	assert_done(rdmadev_qp_create(peer.site->pd, &attr, &end->qp));
	params.remote_qp_num = attr.qp_num;
	if (kind->type != RDMADEV_QP_UD)
		assert_done(rdmadev_qp_modify(end->qp, state, &params));
}

static void
set_scene(struct fuzz_input *input)
{
	static const uint32_t offloads[] = {0, RDMADEV_CQ_INLINE_SCATTER, RDMADEV_CQ_COMPRESSION};
	struct rdmadev_cq_attr cq = {.size = 2 * QPS * DEPTH, .flags = RDMADEV_CQ_MANUAL_PROGRESS};
	struct rdmadev_srq_attr srq = {.depth = DEPTH, .max_sge = 2, .hand_back = ledger_hand_back};
	struct rdmadev_qp_params params = {
		.recv_psn = FIRST_PSN, .send_psn = FIRST_PSN, .mtu = PEER_MTU, .rnr_timer = 1};

	scene = (struct scene){0};
	peer_choose(input);
	register_memory();
	if (peer.site == &cable.a)
		cq.flags |= FUZZ_PICK(input, offloads);
	cq.engine = srq.engine = fuzz_below(input, rdmadev_info(peer.site->dev)->engines);
	params.address.gid = peer.gid;
	params.responder_reads = params.initiator_reads = 1 + fuzz_below(input, 4);
	params.retries = params.rnr_retries = 7 - fuzz_below(input, 8);
	params.ack_timeout = fuzz_one_in(input, 8); /* Otherwise it never expires. */
	assert_done(rdmadev_cq_create(peer.site->dev, &cq, &scene.cq));
	assert_done(rdmadev_srq_create(peer.site->pd, &srq, &scene.srq));
	assert_done(rdmadev_ah_create(peer.site->pd, &params.address, &scene.ah));
	for (uint32_t i = 0; i < QPS; i++)
		create_end(i, fuzz_one_in(input, 16) ? RDMADEV_QP_RTR : RDMADEV_QP_RTS, params);
}

static void
hear(const struct rdv_soft_packet *packet)
{
	struct end *end = &scene.ends[(rdv_soft_dest_qp(packet) - FIRST_QP) % QPS];
	const struct roce_reth *reth = rdv_soft_extension(packet);

	if ((packet->traits & (ROCE_IS_READ | ROCE_IS_ATOMIC)) == 0)
		return;
	if ((packet->traits & ROCE_IS_RESPONSE) != 0) {
		fuzz_reach(SERVED, packet->length != 0);
		return;
	}
	end->fetch_psn = packet->psn;
	end->fetch_is_atomic = (packet->traits & ROCE_IS_ATOMIC) != 0;
	end->fetch_bytes = end->fetch_is_atomic ? 0 : rte_be_to_cpu_32(reth->length);
}

/* Mostly one of a few, so that a packet's and a request's can match. */
static uint32_t
draw_length(struct fuzz_input *input, uint32_t most)
{
	static const uint32_t usual[] = {8, 0, 64, PEER_MTU, PEER_MTU + 64, 3 * PEER_MTU};
	uint32_t length =
		fuzz_one_in(input, 4) ? fuzz_below(input, most + 1) : FUZZ_PICK(input, usual);

	return length <= most ? length : PEER_MTU;
}

/* Splits `length` bytes in two pieces, each of which ends where a page does. */
static void
draw_list(struct fuzz_input *input, enum page page, uint32_t length, struct rdmadev_sge list[2])
{
	uint32_t second = fuzz_one_in(input, 4) ? length / 3 : 0;

	list[0] = rdmadev_mr_sge(scene.local_mr, page_at(page + 1) - (length - second),
				 length - second);
	list[1] = rdmadev_mr_sge(scene.local_mr, page_at(page + 1) - second, second);
}

static void
post_receives(struct fuzz_input *input)
{
	uint32_t index = fuzz_below(input, QPS), count = 1 + fuzz_below(input, DEPTH);
	struct rdmadev_sge list[2];

	draw_list(input, INBOX_PAGE, MAX_MESSAGE - draw_length(input, MAX_MESSAGE), list);
	for (; count > 0 && ledger_has_room(); count--) {
		struct rdmadev_recv_wr wr = {ledger_next_id(), list[0], &list[1],
					     list[1].length != 0};

		if ((kinds[index].shares
			     ? rdmadev_post_srq_burst(scene.srq, &wr, 1)
			     : rdmadev_post_recv_burst(scene.ends[index].qp, &wr, 1)) == 1)
			ledger_posted(true);
	}
}

static void
post_sends(struct fuzz_input *input)
{
	uint32_t index = fuzz_below(input, QPS), count = 1 + fuzz_below(input, 4);
	struct rdmadev_send_wr wr = {.ah = scene.ah, .remote_qp_num = FIRST_QP};
	struct rdmadev_sge list[2];

	wr.opcode = fuzz_below(input, RDMADEV_WR_FETCH_ADD + 1);
	wr.flags = fuzz_byte(input) & (RDMADEV_SEND_FENCE | RDMADEV_SEND_SIGNALED);
	draw_list(input, wr.opcode >= RDMADEV_WR_READ ? INBOX_PAGE : READABLE_PAGE,
		  draw_length(input, MAX_MESSAGE), list);
	wr.sge = list[0];
	wr.more = &list[1];
	wr.num_more = list[1].length != 0;
	for (; count > 0 && ledger_has_room(); count--) {
		wr.wr_id = ledger_next_id();
		if (rdmadev_post_send_burst(scene.ends[index].qp, &wr, 1) == 1)
			ledger_posted((wr.flags & RDMADEV_SEND_SIGNALED) != 0);
	}
	peer_listen(hear);
}

static rte_be32_t
draw_rkey(struct fuzz_input *input)
{
	uint32_t index = fuzz_below(input, 2 * RTE_DIM(regions));

	return rte_cpu_to_be_32(FIRST_RKEY + (index <= RTE_DIM(regions) ? index : 0));
}

/* Mostly at or near one end of a region. */
static rte_be64_t
draw_address(struct fuzz_input *input, uint32_t length)
{
	uint64_t address = REMOTE_BASE + (fuzz_one_in(input, 2) ? page_bytes - length : 0);

	if (fuzz_one_in(input, 4))
		address += (int8_t)fuzz_byte(input);
	else if (fuzz_one_in(input, 16))
		fuzz_fill(input, &address, sizeof(address));
	return rte_cpu_to_be_64(address);
}

/* Fills in what follows the BTH, and returns how many PSNs the packet takes. */
static uint32_t
draw_extensions(struct fuzz_input *input, struct roce_bth *bth, uint32_t payload)
{
	struct roce_opcode opcode = rdv_soft_opcodes[bth->opcode];
	struct roce_immediate *end = RTE_PTR_ADD(bth + 1, opcode.header_bytes);
	void *extension = bth + 1;
	uint32_t length = payload;

	if ((opcode.traits & ROCE_HAS_INV) != 0)
		end[-1].value = draw_rkey(input);
	if ((bth->opcode & ROCE_TRANSPORT_MASK) == ROCE_UD) {
		((struct roce_deth *)extension)->qkey = RTE_BE32(SITE_QKEY);
	} else if ((opcode.traits & ROCE_HAS_AETH) != 0) {
		((struct roce_aeth *)extension)->syndrome =
			fuzz_one_in(input, 2) ? fuzz_byte(input) : ROCE_ACK;
	} else if (opcode.header_bytes >= sizeof(struct roce_reth)) {
		/* An atomic's header starts in the same way, and so a CNP's reserved bytes may. */
		struct roce_reth *reth = extension;

		if ((opcode.traits & ROCE_IS_ATOMIC) != 0)
			length = sizeof(uint64_t);
		else if (fuzz_one_in(input, 16))
			length = fuzz_word(input);
		else if ((opcode.traits & ROCE_ENDS) == 0 || (opcode.traits & ROCE_IS_READ) != 0)
			length = draw_length(input, 2 * page_bytes);
		reth->address = draw_address(input, length);
		reth->rkey = draw_rkey(input);
		reth->length = rte_cpu_to_be_32(length);
	}
	return bth->opcode == ROCE_READ_REQUEST ? roce_packets(length, rte_log2_u32(PEER_MTU)) : 1;
}

static uint8_t
draw_opcode(struct fuzz_input *input, enum roce_transport transport)
{
	uint8_t opcode = transport | fuzz_below(input, ROCE_SEND_ONLY_INV + 2);

	if (opcode == ROCE_SEND_ONLY_INV + 1)
		return ROCE_CNP;
	return rdv_soft_opcodes[opcode].traits != 0 ? opcode : transport | ROCE_SEND_ONLY;
}

/* One packet, or a train of like ones with rising PSNs. */
static void
send_roce(struct fuzz_input *input)
{
	uint32_t index = fuzz_below(input, QPS), payload = 0, step;
	uint32_t count = fuzz_one_in(input, 4) ? 1 + fuzz_below(input, MAX_TRAIN) : 1;
	uint8_t opcode = draw_opcode(input, kinds[index].transport);
	uint16_t traits = rdv_soft_opcodes[opcode].traits;
	struct end *end = &scene.ends[index];
	uint32_t *psn = (traits & ROCE_IS_RESPONSE) != 0 ? &end->response_psn : &end->request_psn;
	struct roce_bth *bth;
	struct frame frame;

	if (fuzz_one_in(input, 4))
		*psn += (int8_t)fuzz_byte(input) / 8;
	if ((traits & ROCE_HAS_PAYLOAD) != 0)
		payload = (traits & ROCE_ENDS) != 0 ? draw_length(input, PEER_MTU + 8) : PEER_MTU;
	bth = frame_begin_roce(&frame, opcode, FIRST_QP + index, 0, payload);
	step = draw_extensions(input, bth, payload);
	for (; count > 0; count--, *psn += step) {
		bth->psn = rte_cpu_to_be_32(*psn & ROCE_24_BITS);
		bth->ack_request = count == 1 ? ROCE_BTH_ACK_REQUEST : 0;
		peer_send(input, frame);
	}
}

/* The whole response to the adapter's last read or atomic, which chance would seldom make. */
static void
send_response(struct fuzz_input *input)
{
	static const uint8_t opcodes[2][2] = {{ROCE_READ_MIDDLE, ROCE_READ_LAST},
					      {ROCE_READ_FIRST, ROCE_READ_ONLY}};
	uint32_t index = fuzz_below(input, RELIABLE_QPS);
	struct end *end = &scene.ends[index];
	uint32_t packets = roce_packets(end->fetch_bytes, rte_log2_u32(PEER_MTU));
	struct frame frame;

	end->response_psn = end->fetch_psn;
	for (uint32_t i = 0; i < packets; i++) {
		uint8_t opcode = end->fetch_is_atomic ? ROCE_ATOMIC_ACKNOWLEDGE
						      : opcodes[i == 0][i == packets - 1];

		frame_begin_roce(&frame, opcode, FIRST_QP + index, end->response_psn++,
				 RTE_MIN(end->fetch_bytes - i * PEER_MTU, PEER_MTU));
		peer_send(input, frame);
	}
}

static void
poll_once(struct fuzz_input *input __rte_unused)
{
	struct rdmadev_wc wc[2 * DEPTH];
	struct rdmadev_event event;
	uint16_t count;

	peer_listen(hear);
	rdmadev_event_poll(peer.site->dev, &event, 1);
	count = rdmadev_cq_poll_burst(scene.cq, wc, RTE_DIM(wc));
	scene.retired += ledger_complete(wc, count);
	for (uint16_t i = 0; i < count; i++) {
		if (wc[i].status != RDMADEV_WC_SUCCESS || wc[i].byte_len == 0)
			continue;
		fuzz_reach(RECEIVED, wc[i].opcode == RDMADEV_WC_RECV);
		fuzz_reach(WRITTEN, wc[i].opcode == RDMADEV_WC_RECV_WRITE_IMM);
		fuzz_reach(FETCHED,
			   wc[i].opcode >= RDMADEV_WC_READ && wc[i].opcode <= RDMADEV_WC_FETCH_ADD);
	}
}

static void
strike_scene(void)
{
	struct rdmadev_cq_stats stats;

	poll_once(NULL);
	for (uint32_t i = 0; i < QPS; i++)
		assert_done(rdmadev_qp_retire(scene.ends[i].qp, RDMADEV_RETIRE_DRAIN));
	for (uint32_t polls = 0; scene.retired < QPS; polls++) {
		if (polls == DEPTH)
			fail_here("a QP does not retire");
		poll_once(NULL);
	}
	/* No packet may make the adapter write a false CQE. */
	rdmadev_cq_stats(scene.cq, &stats);
	assert_int_equal(stats.unknown_qp + stats.bad_counter + stats.bad_opcode, 0);
	for (uint32_t i = 0; i < QPS; i++)
		assert_done(rdmadev_qp_destroy(scene.ends[i].qp));
	assert_done(rdmadev_cq_destroy(scene.cq));
	assert_done(rdmadev_srq_destroy(scene.srq));
	assert_done(rdmadev_ah_destroy(scene.ah));
	for (size_t i = 0; i < RTE_DIM(regions); i++)
		assert_done(rdmadev_mr_deregister(scene.mrs[i]));
	assert_done(rdmadev_mr_deregister(scene.local_mr));
	assert_done(rdmadev_pd_destroy(scene.foreign_pd));
	peer_finish();
	fuzz_reach(ECHOED, site_counter(peer.site, "echo_replies") != 0);
	ledger_close();
}

static void
run(struct fuzz_input *input)
{
	static void (*const steps[])(struct fuzz_input *) = {
		send_roce,  send_roce,	     send_roce, send_roce,     post_receives,
		post_sends, peer_send_other, poll_once, send_response,
	};

	set_scene(input);
	for (int i = 0; i < MAX_STEPS && fuzz_left(input) > 0; i++)
		FUZZ_PICK(input, steps)(input);
	strike_scene();
}

static void
start(void)
{
	page_bytes = getpagesize();
	pages = mmap(NULL, PAGES * page_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	assert_true(pages != MAP_FAILED);
	assert_int_equal(mprotect(page_at(OPEN_PAGE), page_bytes, PROT_READ | PROT_WRITE), 0);
	assert_int_equal(mprotect(page_at(READABLE_PAGE), page_bytes, PROT_READ), 0);
	assert_int_equal(mprotect(page_at(INBOX_PAGE), page_bytes, PROT_READ | PROT_WRITE), 0);
	peer_start();
}

const struct fuzz_target fuzz_roce = {"roce", run, fuzz_sow_noise, start, peer_stop, 3000, goals};
