/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's first half: the order of requests, and sends and writes into memory. */
#include "net/soft/responder.h"

#define OPERATIONS (ROCE_IS_SEND | ROCE_IS_WRITE | ROCE_IS_READ | ROCE_IS_ATOMIC)
#define MOST_DELAYED_PACKETS 16u /* The smallest window, which must not wait for an ACK. */

static bool
take_from_srq(struct rdv_soft_srq *srq, uint16_t *slot)
{
	/* Pairs with the release in rdv_soft_post_srq(). */
	if (srq->tail == srq->seen_head || srq->limit != 0)
		srq->seen_head = __atomic_load_n(&srq->head, __ATOMIC_ACQUIRE);
	if (unlikely(srq->returned_count != 0))
		*slot = srq->returned[--srq->returned_count];
	else if (srq->tail != srq->seen_head)
		*slot = srq->order[srq->tail++ & srq->wqes.mask];
	else
		return false;
	if (unlikely((uint32_t)(uint16_t)(srq->seen_head - srq->tail) + srq->returned_count <
		     srq->limit)) {
		srq->limit = 0;
		rdv_event_raise(&srq->srq->source, RDMADEV_EVENT_SRQ_LIMIT);
	}
	return true;
}

/* Fails the receive that is held, and so the QP. */
static __rte_cold uint8_t
fail_receive(struct rdv_soft_qp *qp, uint8_t status, uint8_t vendor_err, uint8_t syndrome)
{
	rdv_soft_fail(qp, (struct rdv_soft_failure){true, status, vendor_err});
	return syndrome;
}

/* Makes sure that a receive is held: an unreliable message that broke off leaves its own behind. */
static __rte_always_inline bool
find_receive(struct rdv_soft_qp *qp)
{
	struct rdv_soft_responder *resp = &qp->responder;

	if (qp->srq != NULL) {
		if (!resp->holding && !take_from_srq(qp->srq, &resp->position))
			return false;
	} else if (resp->position == resp->seen_head) {
		resp->seen_head = rdv_wq_head(&qp->qp->rq);
		if (resp->position == resp->seen_head)
			return false;
	}
	resp->holding = true;
	return true;
}

static __rte_always_inline uint8_t
hold_receive(struct rdv_soft_qp *qp)
{
	struct rdv_soft_responder *resp = &qp->responder;

	if (unlikely(qp->recv_cq == NULL))
		return ROCE_NAK_INVALID_REQUEST;
	if (!find_receive(qp))
		return ROCE_KIND_RNR;
	if (unlikely(resp->fault.status != RDMADEV_WC_SUCCESS) && resp->fault.after == 0)
		return fail_receive(qp, resp->fault.status, resp->fault.vendor_err,
				    ROCE_NAK_OPERATION);
	return RDV_SOFT_ACCEPTED;
}

static __rte_always_inline struct rdv_soft_list
held_list(const struct rdv_soft_qp *qp)
{
	return rdv_soft_recv_list(qp->srq != NULL ? &qp->srq->wqes : &qp->recvs,
				  qp->responder.position);
}

/* Completes the held receive with a message's last packet. The caller has begun the report. */
static __rte_always_inline uint8_t
complete_receive(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet,
		 struct rdv_report *report)
{
	struct rdv_soft_responder *resp = &qp->responder;

	report->wq = &qp->qp->rq;
	report->position = resp->position;
	report->solicited = (packet->bth->flags & ROCE_BTH_SOLICITED) != 0;
	if ((packet->traits & (ROCE_HAS_IMM | ROCE_HAS_INV)) != 0) {
		report->flags |= (packet->traits & ROCE_HAS_IMM) != 0 ? RDMADEV_WC_WITH_IMM
								      : RDMADEV_WC_WITH_INV;
		report->imm = rdv_soft_immediate(packet);
	}
	if (unlikely(!rdv_soft_report(qp, qp->recv_cq, report)))
		return ROCE_NAK_OPERATION;
	resp->holding = false;
	resp->position++;
	resp->fault.after -= resp->fault.after != 0;
	return RDV_SOFT_ACCEPTED;
}

/* Says why `length` bytes could not go to the held receive. */
static __rte_cold uint8_t
refuse_payload(struct rdv_soft_qp *qp, uint64_t length)
{
	if (length <= rdv_soft_list_length(held_list(qp)))
		return fail_receive(qp, RDMADEV_WC_LOC_PROT_ERR, 0, ROCE_NAK_OPERATION);
	/* Without a reliable connection, no sender gets to break the QP. */
	if (qp->transport != ROCE_RC)
		return ROCE_NAK_INVALID_REQUEST;
	return fail_receive(qp, RDMADEV_WC_LOC_LEN_ERR, 0, ROCE_NAK_INVALID_REQUEST);
}

static __rte_always_inline uint8_t
take_send(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_responder *resp = &qp->responder;
	struct rdv_report report = {.opcode = RDMADEV_WC_RECV};
	bool ends = (packet->traits & ROCE_ENDS) != 0;
	uint32_t length = packet->length;
	bool stored;

	if ((packet->traits & ROCE_STARTS) != 0) {
		uint8_t outcome = hold_receive(qp);

		if (unlikely(outcome != RDV_SOFT_ACCEPTED))
			return outcome;
		resp->offset = 0;
	}
	if (unlikely(length <= qp->recv_cq->inline_room) && length != 0 && resp->offset == 0) {
		report.payload = packet->payload;
		stored = rdv_soft_list_allows(&qp->domain, held_list(qp), length,
					      RDV_SOFT_LOCAL_WRITE);
	} else {
		stored = rdv_soft_scatter(&qp->domain, held_list(qp), resp->offset, packet->payload,
					  length);
	}
	if (unlikely(!stored))
		return refuse_payload(qp, (uint64_t)resp->offset + length);
	resp->offset += length;
	if (!ends)
		return RDV_SOFT_ACCEPTED;
	if (unlikely((packet->traits & ROCE_HAS_INV) != 0) &&
	    !rdv_soft_invalidate(&qp->domain, rdv_soft_immediate(packet)))
		return fail_receive(qp, RDMADEV_WC_LOC_ACCESS_ERR, 0, ROCE_NAK_ACCESS);
	report.byte_len = resp->offset;
	return complete_receive(qp, packet, &report);
}

static uint8_t
take_write(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_responder *resp = &qp->responder;
	struct rdv_report report = {.opcode = RDMADEV_WC_RECV_WRITE_IMM};
	bool with_imm = (packet->traits & ROCE_HAS_IMM) != 0;
	void *memory = NULL;

	if ((packet->traits & ROCE_STARTS) != 0) {
		const struct roce_reth *reth = rdv_soft_extension(packet);

		resp->address = rte_be_to_cpu_64(reth->address);
		resp->rkey = rte_be_to_cpu_32(reth->rkey);
		resp->left = rte_be_to_cpu_32(reth->length);
		resp->offset = 0;
		if ((qp->access & RDMADEV_ACCESS_REMOTE_WRITE) == 0 ||
		    resp->left > ROCE_MAX_MESSAGE)
			return ROCE_NAK_INVALID_REQUEST;
	}
	if ((packet->traits & ROCE_ENDS) != 0 ? packet->length != resp->left
					      : packet->length >= resp->left)
		return ROCE_NAK_INVALID_REQUEST;
	/* All that is left, so that too long a write changes nothing. Empty needs no key. */
	if (resp->left != 0) {
		memory = rdv_soft_reach(&qp->domain, resp->rkey, resp->address + resp->offset,
					resp->left, RDMADEV_ACCESS_REMOTE_WRITE);
		if (memory == NULL)
			return ROCE_NAK_ACCESS;
	}
	if (with_imm) {
		uint8_t outcome = hold_receive(qp);

		if (outcome != RDV_SOFT_ACCEPTED)
			return outcome;
	}
	if (memory != NULL)
		memcpy(memory, packet->payload, packet->length);
	resp->offset += packet->length;
	resp->left -= packet->length;
	report.byte_len = resp->offset;
	return with_imm ? complete_receive(qp, packet, &report) : RDV_SOFT_ACCEPTED;
}

/* Executes the packet that is next in order, on RC or UC. */
static __rte_always_inline uint8_t
execute(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_responder *resp = &qp->responder;
	uint16_t operation = packet->traits & OPERATIONS;
	bool ends = (packet->traits & ROCE_ENDS) != 0;
	uint32_t mtu = UINT32_C(1) << qp->mtu_shift;
	uint8_t outcome;

	if (unlikely(resp->message != ((packet->traits & ROCE_STARTS) != 0 ? 0 : operation) ||
		     (ends ? packet->length > mtu : packet->length != mtu)))
		return ROCE_NAK_INVALID_REQUEST;
	if (operation == ROCE_IS_SEND)
		outcome = take_send(qp, packet);
	else if (operation == ROCE_IS_WRITE)
		outcome = take_write(qp, packet);
	else
		return rdv_soft_accept_fetch(qp, packet);
	if (likely(outcome == RDV_SOFT_ACCEPTED)) {
		resp->message = ends ? 0 : operation;
		resp->msn += ends;
		resp->psn++;
	}
	return outcome;
}

static __rte_cold void
count_drop(struct rdv_soft_qp *qp, uint8_t outcome)
{
	enum rdv_soft_counter reason = RDV_SOFT_DROP_ACCESS;

	if (outcome == ROCE_KIND_RNR)
		reason = RDV_SOFT_DROP_NO_RECEIVE;
	else if (outcome == ROCE_NAK_INVALID_REQUEST)
		reason = RDV_SOFT_DROP_INVALID_REQUEST;
	rdv_soft_count(qp->engine, reason);
}

static __rte_always_inline void
owe(struct rdv_soft_qp *qp, uint8_t syndrome)
{
	qp->responder.owed = syndrome;
	rdv_soft_want_to_answer(qp);
}

/* The peer has asked for an ACK. */
static __rte_always_inline void
owe_ack(struct rdv_soft_qp *qp)
{
	struct rdv_soft_engine *engine = qp->engine;
	struct rdv_soft_lane *lane = engine->delay_lane;

	if (engine->device->ack_delay == 0 || !qp->path.remote ||
	    qp->responder.psn - qp->responder.acked_psn >= MOST_DELAYED_PACKETS) {
		owe(qp, ROCE_ACK);
		return;
	}
	qp->responder.owed = ROCE_ACK;
	if (qp->answering != NULL)
		return;
	if (TAILQ_EMPTY(&lane->answering))
		engine->acks_due = rdv_soft_now(engine) + engine->device->ack_delay;
	qp->answering = lane;
	TAILQ_INSERT_TAIL(&lane->answering, qp, answering_link);
}

void
rdv_soft_refuse(struct rdv_soft_qp *qp, uint8_t syndrome)
{
	count_drop(qp, syndrome);
	if (qp->state != RDMADEV_QP_ERROR) {
		rdv_event_raise(&qp->qp->source, syndrome == ROCE_NAK_ACCESS
							 ? RDMADEV_EVENT_QP_ACCESS_ERROR
							 : RDMADEV_EVENT_QP_INVALID_REQUEST);
		rdv_soft_fail(qp, (struct rdv_soft_failure){.status = RDMADEV_WC_WR_FLUSH_ERR});
	}
	owe(qp, syndrome);
}

static __rte_noinline void
take_out_of_order(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet, uint32_t psn)
{
	struct rdv_soft_responder *resp = &qp->responder;

	if (roce_psn_distance(resp->psn, psn) > 0) {
		rdv_soft_count(qp->engine, RDV_SOFT_DROP_OUT_OF_SEQUENCE);
		if (!resp->refusing)
			owe(qp, ROCE_NAK_SEQUENCE);
		resp->refusing = true;
		return;
	}
	rdv_soft_count(qp->engine, RDV_SOFT_DUPLICATE_REQUESTS);
	if ((packet->traits & (ROCE_IS_READ | ROCE_IS_ATOMIC)) != 0)
		rdv_soft_repeat_fetch(qp, packet, psn);
	else if (resp->owed == 0)
		owe(qp, ROCE_ACK);
}

static __rte_always_inline void
take_reliable(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_responder *resp = &qp->responder;
	uint32_t psn = roce_psn_extend(packet->psn, resp->psn);
	uint8_t outcome;

	if (unlikely(psn != resp->psn)) {
		take_out_of_order(qp, packet, psn);
		return;
	}
	if (unlikely(resp->refusing)) {
		/* What the NAK was to ask for has come by itself. */
		resp->refusing = false;
		resp->owed = resp->owed != 0 ? ROCE_ACK : 0;
	}
	outcome = execute(qp, packet);
	if (likely(outcome == RDV_SOFT_ACCEPTED)) {
		if ((packet->bth->ack_request & ROCE_BTH_ACK_REQUEST) != 0 &&
		    (packet->traits & ROCE_HAS_PAYLOAD) != 0)
			owe_ack(qp);
	} else if (outcome == ROCE_KIND_RNR) {
		count_drop(qp, outcome);
		resp->refusing = resp->not_ready = true;
		resp->not_ready_psn = psn;
		owe(qp, ROCE_KIND_RNR | resp->rnr_timer);
	} else {
		rdv_soft_refuse(qp, outcome);
	}
}

/* Whether whole sends need no check but of their PSNs and their receives. */
static bool
is_plain_sailing(const struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	const struct rdv_soft_responder *resp = &qp->responder;

	return (packet->bth->opcode == ROCE_SEND_ONLY ||
		packet->bth->opcode == ROCE_SEND_ONLY_IMM) &&
	       qp->state != RDMADEV_QP_ERROR && resp->message == 0 && !resp->refusing &&
	       resp->fault.status == RDMADEV_WC_SUCCESS && qp->recv_cq != NULL &&
	       (packet->length == 0 || packet->length > qp->recv_cq->inline_room) &&
	       packet->length <= UINT32_C(1) << qp->mtu_shift;
}

unsigned int
rdv_soft_take_train(struct rdv_soft_qp *qp, const struct rdv_soft_packet *leader,
		    const struct rdv_soft_span *spans, unsigned int n)
{
	struct rdv_soft_responder *resp = &qp->responder;
	const struct rdv_soft_wqes wqes = qp->srq != NULL ? qp->srq->wqes : qp->recvs;
	const size_t bth_offset = (size_t)((const uint8_t *)leader->bth - leader->ip);
	const size_t payload_offset = (size_t)(leader->payload - leader->ip);
	const bool with_imm = (leader->traits & ROCE_HAS_IMM) != 0;
	const uint32_t length = leader->length, psn = resp->psn;
	const struct rdv_soft_region *region = NULL;
	struct rdv_report report = {
		.wq = &qp->qp->rq,
		.opcode = RDMADEV_WC_RECV,
		.flags = with_imm ? RDMADEV_WC_WITH_IMM : 0,
		.solicited = (leader->bth->flags & ROCE_BTH_SOLICITED) != 0,
		.byte_len = length,
	};
	uint8_t ack_requests = 0;
	unsigned int i;

	if (!is_plain_sailing(qp, leader))
		return 0;
	for (i = 0; i < n; i++) {
		const struct roce_bth *bth = (const void *)(spans[i].ip + bth_offset);
		const uint8_t *payload = spans[i].ip + payload_offset;
		const struct rdmadev_sge *entry;

		if (((rte_be_to_cpu_32(bth->psn) ^ (psn + i)) & ROCE_24_BITS) != 0 ||
		    !find_receive(qp))
			break;
		entry = rdv_soft_wqe_at(&wqes, resp->position);
		if (region == NULL || region->node.key != entry->lkey)
			region = rdv_soft_region_find(&qp->domain, entry->lkey,
						      RDV_SOFT_LOCAL_WRITE);
		if (region == NULL || entry->length < length ||
		    !rdv_soft_region_holds(region, entry->addr, entry->length))
			break;
		rdv_soft_copy((void *)(uintptr_t)entry->addr, payload, length);
		report.position = resp->position;
		if (with_imm)
			report.imm = rte_be_to_cpu_32(
				((const struct roce_immediate *)payload - 1)->value);
		if (unlikely(!rdv_soft_report(qp, qp->recv_cq, &report)))
			break;
		resp->holding = false;
		resp->position++;
		ack_requests |= bth->ack_request;
	}
	resp->psn += i;
	resp->msn += i;
	if ((ack_requests & ROCE_BTH_ACK_REQUEST) != 0)
		owe_ack(qp);
	return i;
}

/* After a gap, whatever is left of the message is dropped, and the next one is taken. */
static void
take_unreliable(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_responder *resp = &qp->responder;
	uint32_t psn = roce_psn_extend(packet->psn, resp->psn);
	bool starts = (packet->traits & ROCE_STARTS) != 0;
	uint8_t outcome;

	if (psn != resp->psn)
		rdv_soft_count(qp->engine, RDV_SOFT_UC_LOSSES);
	if (psn != resp->psn || starts)
		resp->message = 0;
	resp->psn = psn;
	if (!starts && resp->message == 0) {
		rdv_soft_count(qp->engine, RDV_SOFT_DROP_OUT_OF_SEQUENCE);
	} else {
		outcome = execute(qp, packet);
		if (outcome != RDV_SOFT_ACCEPTED) {
			count_drop(qp, outcome);
			resp->message = 0;
		}
	}
	resp->psn = psn + 1;
}

/* The buffer starts with the IP header: IPv6's whole, or IPv4's at the end of the 40 bytes. */
static uint8_t
store_datagram(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	const struct roce_deth *deth = rdv_soft_extension(packet);
	size_t ip_bytes = rdv_soft_is_ipv4(packet->ip) ? sizeof(struct rte_ipv4_hdr)
						       : sizeof(struct rte_ipv6_hdr);
	struct rdv_soft_list list = held_list(qp);
	uint8_t grh[RDMADEV_GRH_BYTES] = {0};
	struct rdv_report report = {
		.opcode = RDMADEV_WC_RECV,
		.flags = RDMADEV_WC_GRH,
		.byte_len = sizeof(grh) + packet->length,
		.src_qp = rte_be_to_cpu_32(deth->source_qp) & ROCE_24_BITS,
		.sl = packet->vlan_tci >> RDV_SOFT_VLAN_PRIORITY_SHIFT,
	};

	memcpy(grh + sizeof(grh) - ip_bytes, packet->ip, ip_bytes);
	if (report.byte_len > rdv_soft_list_length(list) ||
	    !rdv_soft_scatter(&qp->domain, list, 0, grh, sizeof(grh)) ||
	    !rdv_soft_scatter(&qp->domain, list, sizeof(grh), packet->payload, packet->length))
		return refuse_payload(qp, report.byte_len);
	return complete_receive(qp, packet, &report);
}

static void
take_datagram(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	const struct roce_deth *deth = rdv_soft_extension(packet);
	uint8_t outcome = ROCE_NAK_INVALID_REQUEST;

	if (rte_be_to_cpu_32(deth->qkey) != qp->qkey) {
		rdv_soft_count(qp->engine, RDV_SOFT_DROP_QKEY);
		return;
	}
	if (packet->length <= UINT32_C(1) << qp->mtu_shift)
		outcome = hold_receive(qp);
	if (outcome == RDV_SOFT_ACCEPTED)
		outcome = store_datagram(qp, packet);
	if (outcome != RDV_SOFT_ACCEPTED)
		count_drop(qp, outcome);
	else if (unlikely(qp->node.key == ROCE_MANAGEMENT_QP))
		rdv_soft_ring_mail_bell(qp->engine);
}

void
rdv_soft_take_request(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	if (unlikely(qp->state == RDMADEV_QP_RTR) && !qp->responder.established &&
	    qp->transport != ROCE_UD) {
		qp->responder.established = true;
		rdv_event_raise(&qp->qp->source, RDMADEV_EVENT_QP_ESTABLISHED);
	}
	if (likely(qp->transport == ROCE_RC))
		take_reliable(qp, packet);
	else if (qp->transport == ROCE_UC)
		take_unreliable(qp, packet);
	else
		take_datagram(qp, packet);
}
