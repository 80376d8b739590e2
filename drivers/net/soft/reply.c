/* SPDX-License-Identifier: BSD-3-Clause */
/* The responder's second half: reads and atomics, and everything that it sends, in PSN order. */
#include "net/soft/responder.h"

#define CNP_INTERVAL_NS 50000

static_assert(RDV_SOFT_MAX_READS <= 16, "the masks of replies have 16 bits");

static uint8_t
prepare_read(const struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet,
	     struct rdv_soft_reply *reply)
{
	const struct roce_reth *reth = rdv_soft_extension(packet);

	reply->value = rte_be_to_cpu_64(reth->address);
	reply->rkey = rte_be_to_cpu_32(reth->rkey);
	reply->left = rte_be_to_cpu_32(reth->length);
	reply->begun = false;
	if ((qp->access & RDMADEV_ACCESS_REMOTE_READ) == 0 || reply->left > ROCE_MAX_MESSAGE)
		return ROCE_NAK_INVALID_REQUEST;
	if (reply->left != 0 && rdv_soft_reach(&qp->domain, reply->rkey, reply->value, reply->left,
					       RDMADEV_ACCESS_REMOTE_READ) == NULL)
		return ROCE_NAK_ACCESS;
	return RDV_SOFT_ACCEPTED;
}

static uint8_t
run_atomic(const struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet,
	   struct rdv_soft_reply *reply)
{
	const struct roce_atomic_eth *eth = rdv_soft_extension(packet);
	struct rdv_soft_atomic atomic = {
		.address = rte_be_to_cpu_64(eth->address),
		.rkey = rte_be_to_cpu_32(eth->rkey),
		.compare_swap = packet->bth->opcode == ROCE_COMPARE_SWAP,
		.compare = rte_be_to_cpu_64(eth->compare),
		.swap_add = rte_be_to_cpu_64(eth->swap_add),
	};
	enum rdmadev_wc_status status;

	if ((qp->access & RDMADEV_ACCESS_REMOTE_ATOMIC) == 0)
		return ROCE_NAK_INVALID_REQUEST;
	status = rdv_soft_run_atomic(&qp->domain, &atomic, &reply->value);
	if (status == RDMADEV_WC_SUCCESS)
		return RDV_SOFT_ACCEPTED;
	return status == RDMADEV_WC_REM_ACCESS_ERR ? ROCE_NAK_ACCESS : ROCE_NAK_INVALID_REQUEST;
}

static void
write_aeth(struct roce_bth *bth, uint8_t syndrome, uint32_t msn)
{
	struct roce_aeth *aeth = (struct roce_aeth *)(bth + 1);

	aeth->msn = rte_cpu_to_be_32(msn);
	aeth->syndrome = syndrome;
}

/* Builds a read's next response. Returns false if its memory has gone since it was accepted. */
static bool
build_read_response(struct rdv_soft_qp *qp, struct rdv_soft_reply *reply)
{
	static const uint8_t opcodes[2][2] = {{ROCE_READ_FIRST, ROCE_READ_ONLY},
					      {ROCE_READ_MIDDLE, ROCE_READ_LAST}};
	uint32_t length = RTE_MIN(reply->left, UINT32_C(1) << qp->mtu_shift);
	uint8_t opcode = opcodes[reply->begun][length == reply->left];
	struct roce_bth *bth =
		rdv_soft_frame_begin(qp->engine, &qp->path, opcode, reply->psn, length);

	if (opcode != ROCE_READ_MIDDLE)
		write_aeth(bth, ROCE_ACK, reply->msn);
	if (length != 0) {
		const void *memory = rdv_soft_reach(&qp->domain, reply->rkey, reply->value, length,
						    RDMADEV_ACCESS_REMOTE_READ);

		if (memory == NULL)
			return false;
		memcpy((uint8_t *)(bth + 1) + rdv_soft_opcodes[opcode].header_bytes, memory,
		       length);
	}
	reply->begun = true;
	reply->value += length;
	reply->left -= length;
	reply->psn++;
	return true;
}

static void
build_atomic_response(struct rdv_soft_qp *qp, const struct rdv_soft_reply *reply)
{
	struct roce_bth *bth = rdv_soft_frame_begin(qp->engine, &qp->path, ROCE_ATOMIC_ACKNOWLEDGE,
						    reply->first_psn, 0);

	write_aeth(bth, ROCE_ACK, reply->msn);
	((struct roce_atomic_ack *)(bth + 1))->original = rte_cpu_to_be_64(reply->value);
}

static bool
may_send(struct rdv_soft_qp *qp, unsigned int limit)
{
	return qp->path.lane->count < limit && rdv_soft_lane_ready(qp->engine, qp->path.lane);
}

/* Sends what is due of the replies, oldest first. Returns whether that was all. */
static bool
send_replies(struct rdv_soft_qp *qp, unsigned int limit)
{
	struct rdv_soft_responder *resp = &qp->responder;

	for (unsigned int i = resp->oldest_reply; resp->unsent != 0;
	     i = (i + 1) % RDV_SOFT_MAX_READS) {
		struct rdv_soft_reply *reply = &qp->replies[i];

		if ((resp->unsent & RTE_BIT32(i)) == 0)
			continue;
		do {
			if (!may_send(qp, limit))
				return false;
			if (reply->atomic) {
				build_atomic_response(qp, reply);
			} else if (!build_read_response(qp, reply)) {
				resp->unsent = 0;
				resp->psn = reply->psn;
				rdv_soft_refuse(qp, ROCE_NAK_ACCESS);
				return true;
			}
			rdv_soft_frame_commit(qp->engine, qp->path.lane);
		} while (reply->left != 0);
		resp->unsent &= ~RTE_BIT32(i);
		resp->unanswered &= ~RTE_BIT32(i);
	}
	return true;
}

uint8_t
rdv_soft_accept_fetch(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_responder *resp = &qp->responder;
	struct rdv_soft_reply reply = {
		.first_psn = resp->psn,
		.psn = resp->psn,
		.msn = resp->msn + 1,
		.atomic = (packet->traits & ROCE_IS_ATOMIC) != 0,
	};
	unsigned int index = resp->oldest_reply;
	uint8_t outcome;

	if (__builtin_popcount(resp->unanswered) >= resp->max_reads)
		return ROCE_NAK_INVALID_REQUEST;
	outcome = reply.atomic ? run_atomic(qp, packet, &reply) : prepare_read(qp, packet, &reply);
	if (outcome != RDV_SOFT_ACCEPTED)
		return outcome;
	reply.end_psn = resp->psn + roce_packets(reply.left, qp->mtu_shift);
	if (resp->psn != resp->fetches_end)
		resp->fetches_start = resp->psn;
	resp->psn = resp->fetches_end = reply.end_psn;
	resp->msn++;
	resp->owed = 0; /* The reply acknowledges all before it. */

	qp->replies[index] = reply;
	resp->oldest_reply = (index + 1) % RDV_SOFT_MAX_READS;
	resp->unsent |= RTE_BIT32(index);
	resp->unanswered |= RTE_BIT32(index);
	/* At once if there is room, so that a short read does not see the writes behind it. */
	rdv_soft_path_refresh(qp->engine, &qp->path);
	if (!send_replies(qp, RDV_SOFT_BURST))
		rdv_soft_want_to_answer(qp);
	return RDV_SOFT_ACCEPTED;
}

/* An atomic gets the result that it had. A read is read again, from where the requester says. */
void
rdv_soft_repeat_fetch(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet, uint32_t psn)
{
	bool atomic = (packet->traits & ROCE_IS_ATOMIC) != 0;

	for (unsigned int i = 0; i < RDV_SOFT_MAX_READS; i++) {
		struct rdv_soft_reply reply = qp->replies[i];

		if (psn - reply.first_psn >= reply.end_psn - reply.first_psn ||
		    reply.atomic != atomic)
			continue;
		/* A key that no longer works is refused when the response is built. */
		if (!atomic && (prepare_read(qp, packet, &reply) == ROCE_NAK_INVALID_REQUEST ||
				roce_packets(reply.left, qp->mtu_shift) > reply.end_psn - psn))
			break;
		reply.psn = psn;
		qp->replies[i] = reply;
		qp->responder.unsent |= RTE_BIT32(i);
		rdv_soft_want_to_answer(qp);
		return;
	}
	rdv_soft_count(qp->engine, RDV_SOFT_DROP_OUT_OF_SEQUENCE);
}

void
rdv_soft_note_congestion(struct rdv_soft_qp *qp)
{
	uint64_t now = rdv_soft_now(qp->engine);

	if (now < qp->responder.next_cnp)
		return;
	qp->responder.next_cnp = now + rdv_soft_cycles(CNP_INTERVAL_NS);
	qp->responder.owes_cnp = true;
	rdv_soft_want_to_answer(qp);
}

static void
send_cnp(struct rdv_soft_qp *qp)
{
	struct roce_bth *bth = rdv_soft_frame_begin(qp->engine, &qp->path, ROCE_CNP, 0, 0);

	bth->flags = 0;
	bth->congestion = ROCE_BTH_BECN;
	memset(bth + 1, 0, ROCE_CNP_RESERVED_BYTES);
	rdv_soft_frame_commit(qp->engine, qp->path.lane);
	rdv_soft_count(qp->engine, RDV_SOFT_TX_CNPS);
	qp->responder.owes_cnp = false;
}

/*
 * The last packet of a send or a write. Linux 6.1 takes an ACK with the PSN of a read or an atomic,
 * which a duplicate could draw, to complete that without its data.
 */
static uint32_t
psn_to_ack(struct rdv_soft_responder *resp)
{
	if (unlikely(resp->psn == resp->fetches_end))
		return resp->fetches_start - 1;
	/* So that meeting it again after a wrap does no harm. */
	resp->fetches_start = resp->fetches_end;
	return resp->psn - 1;
}

/* One ACK covers all that has arrived; a NAK names the packet that is expected. */
static void
send_acknowledgement(struct rdv_soft_qp *qp, uint8_t syndrome)
{
	struct rdv_soft_responder *resp = &qp->responder;
	uint32_t psn = syndrome == ROCE_ACK ? psn_to_ack(resp) : resp->psn;
	enum rdv_soft_counter counter = RDV_SOFT_TX_FATAL_NAKS;

	if (syndrome == ROCE_ACK)
		counter = RDV_SOFT_TX_ACKS;
	else if (syndrome == ROCE_NAK_SEQUENCE)
		counter = RDV_SOFT_TX_SEQUENCE_NAKS;
	else if ((syndrome & ROCE_SYNDROME_KIND) == ROCE_KIND_RNR)
		counter = RDV_SOFT_TX_RNR_NAKS;
	write_aeth(rdv_soft_frame_begin(qp->engine, &qp->path, ROCE_ACKNOWLEDGE, psn, 0), syndrome,
		   resp->msn);
	rdv_soft_frame_commit(qp->engine, qp->path.lane);
	rdv_soft_count(qp->engine, counter);
	resp->acked_psn = resp->psn;
}

bool
rdv_soft_answer(struct rdv_soft_qp *qp, unsigned int limit)
{
	struct rdv_soft_responder *resp = &qp->responder;

	if (unlikely(qp->silent))
		return false;
	rdv_soft_path_refresh(qp->engine, &qp->path);
	if (unlikely(resp->owes_cnp) && may_send(qp, limit))
		send_cnp(qp);
	if (resp->unsent != 0 && !send_replies(qp, limit))
		return true;
	/* The NAK implies this ACK, but Linux sees no progress in it, and runs out of retries. */
	if (unlikely(resp->owed == ROCE_NAK_SEQUENCE) && resp->psn != resp->acked_psn &&
	    may_send(qp, limit))
		send_acknowledgement(qp, ROCE_ACK);
	if (resp->owed != 0 && may_send(qp, limit)) {
		send_acknowledgement(qp, resp->owed);
		resp->owed = 0;
	}
	return resp->owed != 0 || resp->owes_cnp;
}
