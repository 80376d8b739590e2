/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's first half: WQEs become packets. */
#include "net/soft/requester.h"

/*
 * A turn asks for an ACK and sends at most this part of the window. So a small window keeps both
 * ends busy at once, and a NAK is heard before the rest of it is wasted.
 */
#define TURNS_PER_WINDOW 4

#define TRAIN_FLAGS (RDMADEV_SEND_FENCE | RDMADEV_SEND_SOLICITED | RDMADEV_SEND_INLINE)

enum place {
	MIDDLE,
	FIRST,
	LAST,
	ONLY,
	PLACES
};

static const uint8_t operations[RDV_WR_OPCODES][PLACES] = {
	[RDMADEV_WR_WRITE] = {ROCE_WRITE_MIDDLE, ROCE_WRITE_FIRST, ROCE_WRITE_LAST,
			      ROCE_WRITE_ONLY},
	[RDMADEV_WR_WRITE_IMM] = {ROCE_WRITE_MIDDLE, ROCE_WRITE_FIRST, ROCE_WRITE_LAST_IMM,
				  ROCE_WRITE_ONLY_IMM},
	[RDMADEV_WR_SEND] = {ROCE_SEND_MIDDLE, ROCE_SEND_FIRST, ROCE_SEND_LAST, ROCE_SEND_ONLY},
	[RDMADEV_WR_SEND_IMM] = {ROCE_SEND_MIDDLE, ROCE_SEND_FIRST, ROCE_SEND_LAST_IMM,
				 ROCE_SEND_ONLY_IMM},
	[RDMADEV_WR_SEND_INV] = {ROCE_SEND_MIDDLE, ROCE_SEND_FIRST, ROCE_SEND_LAST_INV,
				 ROCE_SEND_ONLY_INV},
};

static __rte_always_inline void
write_reth(struct roce_bth *bth, const struct rdv_soft_wqe *wqe, uint32_t offset, uint32_t length)
{
	*(struct roce_reth *)(bth + 1) = (struct roce_reth){
		.address = rte_cpu_to_be_64(wqe->remote_addr + offset),
		.rkey = rte_cpu_to_be_32(wqe->rkey),
		.length = rte_cpu_to_be_32(length),
	};
}

/* The headers between the BTH and the payload, but for a datagram's. Returns where that goes. */
static __rte_always_inline uint8_t *
write_extensions(struct roce_bth *bth, struct roce_opcode layout, const struct rdv_soft_wqe *wqe)
{
	const uint16_t starts_write = ROCE_IS_WRITE | ROCE_STARTS;
	uint8_t *payload = (uint8_t *)(bth + 1) + layout.header_bytes;

	if (layout.header_bytes == 0)
		return payload;
	if ((layout.traits & starts_write) == starts_write)
		write_reth(bth, wqe, 0, wqe->length);
	if ((layout.traits & (ROCE_HAS_IMM | ROCE_HAS_INV)) != 0)
		((struct roce_immediate *)payload - 1)->value = rte_cpu_to_be_32(wqe->imm);
	return payload;
}

/* Builds the `index`-th packet of a send or write. NULL if its data cannot be read. */
static __rte_always_inline struct roce_bth *
build_data(struct rdv_soft_qp *qp, const struct rdv_soft_wqe *wqe, uint32_t index)
{
	uint32_t offset = index << qp->mtu_shift;
	uint32_t length = RTE_MIN(wqe->length - offset, UINT32_C(1) << qp->mtu_shift);
	bool last = offset + length == wqe->length;
	unsigned int place = (index == 0 ? FIRST : MIDDLE) | (last ? LAST : MIDDLE);
	uint8_t opcode = qp->transport | operations[wqe->opcode][place];
	struct roce_bth *bth =
		rdv_soft_frame_begin(qp->engine, &qp->path, opcode, qp->requester.psn, length);
	uint8_t *payload = write_extensions(bth, rdv_soft_opcodes[opcode], wqe);

	if ((wqe->flags & RDMADEV_SEND_SOLICITED) != 0 && last && wqe->opcode != RDMADEV_WR_WRITE)
		bth->flags |= ROCE_BTH_SOLICITED;
	if ((wqe->flags & RDMADEV_SEND_INLINE) != 0)
		memcpy(payload, (const uint8_t *)wqe->entries + offset, length);
	else if (!rdv_soft_gather(&qp->domain, rdv_soft_send_list(wqe), offset, payload, length))
		return NULL;
	return bth;
}

/* Builds the request for `packets` of a read's responses from the `index`-th on, or an atomic. */
static struct roce_bth *
build_fetch(struct rdv_soft_qp *qp, const struct rdv_soft_wqe *wqe, uint32_t index,
	    uint32_t packets)
{
	bool swap = wqe->opcode == RDMADEV_WR_COMPARE_SWAP;
	uint32_t offset = index << qp->mtu_shift;
	uint32_t psn = qp->requester.psn;
	struct roce_bth *bth;

	if (wqe->opcode == RDMADEV_WR_READ) {
		bth = rdv_soft_frame_begin(qp->engine, &qp->path, ROCE_READ_REQUEST, psn, 0);
		write_reth(bth, wqe, offset,
			   RTE_MIN(wqe->length - offset, packets << qp->mtu_shift));
		return bth;
	}
	bth = rdv_soft_frame_begin(qp->engine, &qp->path, swap ? ROCE_COMPARE_SWAP : ROCE_FETCH_ADD,
				   psn, 0);
	*(struct roce_atomic_eth *)(bth + 1) = (struct roce_atomic_eth){
		.address = rte_cpu_to_be_64(wqe->remote_addr),
		.rkey = rte_cpu_to_be_32(wqe->rkey),
		.swap_add = rte_cpu_to_be_64(swap ? wqe->swap : wqe->compare_add),
		.compare = rte_cpu_to_be_64(swap ? wqe->compare_add : 0),
	};
	return bth;
}

/* Checks a request before any of it is sent. One packet's data is checked as it is copied. */
static __rte_always_inline uint8_t
check_request(const struct rdv_soft_qp *qp, const struct rdv_soft_wqe *wqe)
{
	const struct rdv_soft_requester *req = &qp->requester;
	uint32_t use = RDV_SOFT_LOCAL_READ;

	if (unlikely(req->fault.status != RDMADEV_WC_SUCCESS) &&
	    (uint16_t)(req->next - req->done) >= req->fault.after)
		return req->fault.status;
	if (rdv_soft_fetches(wqe)) {
		if (req->max_reads == 0)
			return RDMADEV_WC_LOC_QP_OP_ERR;
		use = RDV_SOFT_LOCAL_WRITE;
	} else if (likely(wqe->length <= UINT32_C(1) << qp->mtu_shift)) {
		return RDMADEV_WC_SUCCESS;
	} else if (qp->transport == ROCE_UD) {
		return RDMADEV_WC_LOC_LEN_ERR;
	} else if ((wqe->flags & RDMADEV_SEND_INLINE) != 0) {
		return RDMADEV_WC_SUCCESS;
	}
	return rdv_soft_list_allows(&qp->domain, rdv_soft_send_list(wqe), wqe->length, use)
		       ? RDMADEV_WC_SUCCESS
		       : RDMADEV_WC_LOC_PROT_ERR;
}

/* What one turn on the lane has done, and why it ended. */
struct turn {
	struct roce_bth *last;
	uint8_t status; /* Not success: the request at `next` cannot be sent. */
	bool wants_more;
};

/* Stages the next packet of a request. Returns false if the turn is over. */
static __rte_always_inline bool
send_packet(struct rdv_soft_qp *qp, struct rdv_soft_wqe *wqe, struct turn *turn)
{
	struct rdv_soft_requester *req = &qp->requester;
	struct roce_bth *bth;
	uint32_t packets = 1;

	if (!rdv_soft_lane_ready(qp->engine, qp->path.lane)) {
		turn->wants_more = true;
		return false;
	}
	if (req->next == req->fresh) {
		turn->status = check_request(qp, wqe);
		if (unlikely(turn->status != RDMADEV_WC_SUCCESS))
			return false;
		wqe->psn = req->psn;
	}
	if (rdv_soft_fetches(wqe)) {
		if (req->reads >= req->max_reads)
			return false;
		req->reads++;
		packets = rdv_soft_left_in_part(qp, wqe, req->psn - wqe->psn);
		bth = build_fetch(qp, wqe, req->psn - wqe->psn, packets);
	} else {
		bth = build_data(qp, wqe, req->psn - wqe->psn);
		if (unlikely(bth == NULL)) {
			turn->status = RDMADEV_WC_LOC_PROT_ERR;
			return false;
		}
	}
	rdv_soft_frame_commit(qp->engine, qp->path.lane);
	turn->last = bth;
	req->psn += packets;
	req->fresh += req->next == req->fresh;
	req->next += req->psn == rdv_soft_end_psn(qp, wqe);
	return true;
}

/*
 * The last frame held all of a send or write. Stages up to `most` of the next requests as its
 * train, while they differ from it in nothing but their addresses and immediates.
 */
static __rte_noinline unsigned int
send_train(struct rdv_soft_qp *qp, const struct rdv_soft_wqe *first, unsigned int most,
	   struct turn *turn)
{
	struct rdv_soft_requester *req = &qp->requester;
	struct rdv_soft_engine *engine = qp->engine;
	struct rdv_soft_lane *lane = qp->path.lane;
	const struct rdv_soft_wqes wqes = qp->sends;
	const uint8_t opcode = first->opcode, flags = first->flags & TRAIN_FLAGS;
	const uint32_t length = first->length, lkey = first->entries[0].lkey;
	const bool is_inline = (flags & RDMADEV_SEND_INLINE) != 0 || length == 0;
	const struct rdv_soft_region *region =
		is_inline ? NULL : rdv_soft_region_find(&qp->domain, lkey, RDV_SOFT_LOCAL_READ);
	const struct roce_opcode layout = rdv_soft_opcodes[turn->last->opcode];
	const uint32_t ip_offset = qp->path.ip_offset, bth_offset = qp->path.bth_offset;
	const uint32_t ip_length = lane->spans[lane->count - 1].length;
	const uint8_t *header = (const uint8_t *)turn->last - bth_offset;
	struct rte_mbuf **stash = &engine->stash[engine->stashed];
	struct rte_mbuf **frames = &lane->frames[lane->count];
	struct rdv_soft_span *spans = &lane->spans[lane->count];
	const uint32_t psn = req->psn;
	const uint16_t next = req->next;
	unsigned int n;

	most = RTE_MIN(most, RTE_MIN(engine->stashed, (uint32_t)(lane->limit - lane->count)));
	for (n = 0; n < most; n++) {
		struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&wqes, next + n);
		const struct rdmadev_sge *entry = wqe->entries;
		const void *data = entry;
		struct rte_mbuf *mbuf = *--stash;
		uint8_t *frame = rte_pktmbuf_mtod(mbuf, uint8_t *);
		struct roce_bth *bth = (struct roce_bth *)(frame + bth_offset);

		if (wqe->opcode != opcode || (wqe->flags & TRAIN_FLAGS) != flags ||
		    wqe->length != length)
			break;
		if (!is_inline) {
			if (region == NULL || entry->lkey != lkey || entry->length != length ||
			    !rdv_soft_region_holds(region, entry->addr, length))
				break;
			data = (const void *)(uintptr_t)entry->addr;
		}
		wqe->psn = psn + n;
		mbuf->pkt_len = mbuf->data_len = (uint16_t)(ip_offset + ip_length);
		frames[n] = mbuf;
		spans[n] = (struct rdv_soft_span){frame + ip_offset, ip_length, true};
		memcpy(frame, header, RDV_SOFT_HEADER_ROOM);
		rdv_soft_clear_padding(frame + ip_offset, ip_length);
		bth->psn = rte_cpu_to_be_32((psn + n) & ROCE_24_BITS);
		rdv_soft_copy(write_extensions(bth, layout, wqe), data, length);
	}
	if (n != 0)
		turn->last = (struct roce_bth *)(spans[n - 1].ip + bth_offset - ip_offset);
	engine->stashed -= n;
	lane->count += n;
	req->fresh_psn = req->psn = psn + n;
	req->fresh = req->next = (uint16_t)(next + n);
	return n;
}

/* How many requests may follow one that was just sent for the first time. */
static __rte_always_inline unsigned int
train_room(const struct rdv_soft_qp *qp, const struct rdv_soft_wqe *wqe)
{
	const struct rdv_soft_requester *req = &qp->requester;

	if (wqe->length > UINT32_C(1) << qp->mtu_shift || rdv_soft_fetches(wqe) ||
	    unlikely(req->fault.status != RDMADEV_WC_SUCCESS))
		return 0;
	return RTE_MIN((uint32_t)(uint16_t)(req->head - req->next),
		       req->window - (req->psn - req->unacked));
}

/* A fence holds a request's first packet back while reads or atomics are unanswered. */
static __rte_always_inline bool
fenced(const struct rdv_soft_requester *req, const struct rdv_soft_wqe *wqe)
{
	return (wqe->flags & RDMADEV_SEND_FENCE) != 0 && req->reads != 0 && req->next == req->fresh;
}

static void
send_reliably(struct rdv_soft_qp *qp, struct turn *turn)
{
	struct rdv_soft_requester *req = &qp->requester;
	const bool first_time = req->psn == req->fresh_psn;
	unsigned int allowance = req->window / TURNS_PER_WINDOW;

	while (req->next != req->head && req->psn - req->unacked < req->window) {
		struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&qp->sends, req->next);
		bool again = req->psn != req->fresh_psn;

		if (unlikely(fenced(req, wqe)) || !send_packet(qp, wqe, turn))
			break;
		allowance--;
		if (unlikely(again)) {
			rdv_soft_count(qp->engine, RDV_SOFT_RESENT_PACKETS);
		} else {
			unsigned int room = RTE_MIN(train_room(qp, wqe), allowance);

			req->fresh_psn = req->psn;
			if (room != 0)
				allowance -= send_train(qp, wqe, room, turn);
		}
		if (unlikely(allowance == 0)) {
			turn->wants_more = true;
			break;
		}
	}
	if (turn->last != NULL) {
		turn->last->ack_request = ROCE_BTH_ACK_REQUEST;
		rdv_soft_await_ack(qp, first_time);
	}
}

static bool
same_way(const struct rdmadev_address *a, const struct rdmadev_address *b)
{
	return rdv_soft_gid_equal(&a->gid, &b->gid) && a->sl == b->sl &&
	       a->traffic_class == b->traffic_class && a->hop_limit == b->hop_limit;
}

static bool
send_datagram(struct rdv_soft_qp *qp, struct rdv_soft_wqe *wqe, struct turn *turn)
{
	uint32_t qkey = (wqe->remote_qkey & ROCE_QKEY_USE_OWN) != 0 ? qp->qkey : wqe->remote_qkey;

	if (qp->path.bth_offset == 0 || !same_way(&qp->path.address, &wqe->ah->address))
		rdv_soft_path_init(qp->engine, &qp->path, &wqe->ah->address, qp->node.key);
	rdv_soft_path_aim(qp->engine, &qp->path, wqe->remote_qp_num);
	rdv_soft_path_refresh(qp->engine, &qp->path);
	if (!send_packet(qp, wqe, turn))
		return false;
	*(struct roce_deth *)(turn->last + 1) = (struct roce_deth){
		.qkey = rte_cpu_to_be_32(qkey),
		.source_qp = rte_cpu_to_be_32(qp->node.key),
	};
	return true;
}

/* Nothing is acknowledged: a request is done once its data is in frames. */
static void
send_unreliably(struct rdv_soft_qp *qp, struct turn *turn)
{
	struct rdv_soft_requester *req = &qp->requester;

	while (req->next != req->head) {
		struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&qp->sends, req->next);

		if (!(qp->transport == ROCE_UD ? send_datagram(qp, wqe, turn)
					       : send_packet(qp, wqe, turn)))
			break;
	}
	rdv_soft_complete_sends(qp, req->next, NULL);
}

bool
rdv_soft_request(struct rdv_soft_qp *qp)
{
	struct rdv_soft_requester *req = &qp->requester;
	struct turn turn = {0};

	if (unlikely(qp->state != RDMADEV_QP_RTS || req->wait == RDV_SOFT_WAIT_RNR))
		return false;
	if (qp->transport != ROCE_UD)
		rdv_soft_path_refresh(qp->engine, &qp->path);
	if (likely(qp->transport == ROCE_RC))
		send_reliably(qp, &turn);
	else
		send_unreliably(qp, &turn);

	/* An error waits for the requests before it, whose ACK brings another turn. */
	if (unlikely(turn.status != RDMADEV_WC_SUCCESS) && req->next == req->done) {
		bool injected = turn.status == req->fault.status && req->fault.after == 0;

		rdv_soft_fail(qp, (struct rdv_soft_failure){
					  .status = turn.status,
					  .vendor_err = injected ? req->fault.vendor_err : 0,
				  });
	}
	return turn.wants_more && qp->state == RDMADEV_QP_RTS;
}
