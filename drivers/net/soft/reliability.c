/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The requester's second half on RC: acknowledgements, responses, timers and the window.
 * Recovery is go-back-N, as the protocol demands.
 */
#include "net/soft/requester.h"

#define TIMEOUT_UNIT_NS UINT64_C(4096)
#define MAX_TIMEOUT_DOUBLINGS 2 /* The protocol allows up to four times the nominal wait. */
#define MIN_PROBE_NS 20000
#define ROUND_TRIP_WEIGHT 8
#define MOST_STRAYS 1024

/* In packets. The window doubles each round trip until it first shrinks, and then creeps. */
#define MIN_WINDOW 16
#define FIRST_WINDOW 128
#define MAX_WINDOW 512
#define ACKED_PER_GROWTH 16

void
rdv_soft_requester_start(struct rdv_soft_qp *qp, const struct rdmadev_qp_params *params)
{
	struct rdv_soft_requester *req = &qp->requester;

	req->unacked = req->psn = req->fresh_psn = req->calm_psn = params->send_psn;
	req->window = FIRST_WINDOW;
	req->max_reads = params->initiator_reads;
	req->max_retries = params->retries;
	req->max_rnr_retries = params->rnr_retries;
	if (params->ack_timeout != 0)
		req->timeout = rdv_soft_cycles(TIMEOUT_UNIT_NS << params->ack_timeout);
}

static void
fail(struct rdv_soft_qp *qp, enum rdmadev_wc_status status)
{
	if (status == RDMADEV_WC_RETRY_EXC_ERR || status == RDMADEV_WC_RNR_RETRY_EXC_ERR)
		rdv_soft_count(qp->engine, RDV_SOFT_RETRIES_EXCEEDED);
	rdv_soft_fail(qp, (struct rdv_soft_failure){.status = status});
}

/*
 * A lost NAK, or a lost last packet, would cost a whole timeout: thousands of round trips. So a QP
 * that has met loss lately tries again sooner, and ever less soon, before it uses its retries.
 */
static void
start_timer(struct rdv_soft_qp *qp)
{
	struct rdv_soft_requester *req = &qp->requester;

	if (unlikely(req->congested) && req->timeouts == 0 && req->round_trip != 0) {
		uint64_t probe = (2 * req->round_trip + rdv_soft_cycles(MIN_PROBE_NS))
				 << req->probes;

		if (probe < req->timeout) {
			rdv_soft_wait(qp, RDV_SOFT_WAIT_PROBE, probe);
			return;
		}
	}
	if (req->timeout != 0)
		rdv_soft_wait(qp, RDV_SOFT_WAIT_ACK,
			      req->timeout << RTE_MIN(req->timeouts, MAX_TIMEOUT_DOUBLINGS));
}

/* Packets were just sent. Only those sent for the first time can measure the round trip. */
void
rdv_soft_await_ack(struct rdv_soft_qp *qp, bool first_time)
{
	struct rdv_soft_requester *req = &qp->requester;

	if (first_time && req->sample_time == 0) {
		req->sample_time = rdv_soft_now(qp->engine);
		req->sample_psn = req->psn;
	}
	if (req->wait == RDV_SOFT_WAIT_NONE)
		start_timer(qp);
}

static void
measure_round_trip(struct rdv_soft_qp *qp)
{
	struct rdv_soft_requester *req = &qp->requester;
	uint64_t now, sample;

	if (req->sample_time == 0 || roce_psn_distance(req->sample_psn, req->unacked) < 0)
		return;
	now = rdv_soft_now(qp->engine);
	sample = now > req->sample_time ? now - req->sample_time : 1;
	/* Down at once and up slowly: one stall of either host must not slow many recoveries. */
	if (req->round_trip == 0 || sample < req->round_trip)
		req->round_trip = sample;
	else
		req->round_trip +=
			RTE_MIN(sample - req->round_trip, 4 * req->round_trip) / ROUND_TRIP_WEIGHT;
	req->sample_time = 0;
}

static void
grow_window(struct rdv_soft_requester *req, uint32_t acked)
{
	if (likely(req->window == MAX_WINDOW))
		return;
	if (req->congested) {
		acked += req->growth;
		req->growth = acked % ACKED_PER_GROWTH;
		acked /= ACKED_PER_GROWTH;
	}
	req->window = (uint16_t)RTE_MIN(req->window + acked, (uint32_t)MAX_WINDOW);
	req->congested &= req->window != MAX_WINDOW;
}

static void
shrink_window(struct rdv_soft_requester *req)
{
	req->window = RTE_MAX(req->window / 2, MIN_WINDOW);
	req->congested = true;
	req->calm_psn = req->fresh_psn;
}

/* The next packet to send is the oldest that is not acknowledged. */
static void
go_back(struct rdv_soft_qp *qp)
{
	struct rdv_soft_requester *req = &qp->requester;

	req->psn = req->unacked;
	req->next = req->done;
	req->reads = 0;
	req->sample_time = 0;
	rdv_soft_want_to_request(qp);
}

static void
resend(struct rdv_soft_qp *qp, enum rdv_soft_counter reason)
{
	rdv_soft_count(qp->engine, reason);
	qp->requester.retries++;
	shrink_window(&qp->requester);
	qp->requester.recovering = true;
	rdv_soft_wait(qp, RDV_SOFT_WAIT_NONE, 0);
	go_back(qp);
}

/* A peer that still answers earlier packets is not silent: a probe would add to its work. */
static void
drop_stray(struct rdv_soft_qp *qp)
{
	struct rdv_soft_requester *req = &qp->requester;

	rdv_soft_count(qp->engine, RDV_SOFT_DROP_STALE_RESPONSE);
	if (req->wait == RDV_SOFT_WAIT_PROBE && req->strays < MOST_STRAYS) {
		req->strays++;
		start_timer(qp);
	}
}

/* The peer has shown that the packet at `unacked`, or its response, was lost. */
static void
recover(struct rdv_soft_qp *qp, enum rdv_soft_counter reason)
{
	struct rdv_soft_requester *req = &qp->requester;

	if (req->recovering || req->wait == RDV_SOFT_WAIT_RNR)
		drop_stray(qp);
	else if (req->max_retries == 0)
		fail(qp, RDMADEV_WC_RETRY_EXC_ERR);
	else
		resend(qp, reason);
}

/* Everything before `psn` is done, and so are the requests before `end`. False if the QP failed. */
static bool
advance(struct rdv_soft_qp *qp, uint32_t psn, uint16_t end, const void *payload)
{
	struct rdv_soft_requester *req = &qp->requester;

	grow_window(req, psn - req->unacked);
	req->unacked = psn;
	req->timeouts = req->probes = req->rnr_naks = 0;
	req->strays = 0;
	req->recovering = false;
	measure_round_trip(qp);
	if (!rdv_soft_complete_sends(qp, end, payload))
		return false;
	if (unlikely(roce_psn_distance(req->psn, psn) > 0))
		go_back(qp);
	if (req->psn == psn)
		rdv_soft_wait(qp, RDV_SOFT_WAIT_NONE, 0);
	else
		start_timer(qp);
	if (req->next != req->head)
		rdv_soft_want_to_request(qp);
	return true;
}

/*
 * Acknowledges the packets before `psn`, but none past a read or atomic that still lacks its
 * response. Returns whether it got there.
 */
static bool
acknowledge(struct rdv_soft_qp *qp, uint32_t psn)
{
	struct rdv_soft_requester *req = &qp->requester;
	uint32_t reached = req->unacked;
	uint16_t end = req->done;

	/* The usual case: what is outstanding is sends and writes of one packet each. */
	if (req->reads == 0 && req->next == req->fresh &&
	    (uint16_t)(req->next - end) == req->psn - reached && req->psn == req->fresh_psn) {
		end += (uint16_t)(psn - reached);
		reached = psn;
	}
	while (reached != psn) {
		const struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&qp->sends, end);
		uint32_t end_psn = rdv_soft_end_psn(qp, wqe);

		if (rdv_soft_fetches(wqe))
			break;
		if (roce_psn_distance(end_psn, psn) < 0) {
			reached = psn;
		} else {
			reached = end_psn;
			end++;
		}
	}
	if (reached != req->unacked && !advance(qp, reached, end, NULL))
		return false;
	if (unlikely(reached != psn))
		recover(qp, RDV_SOFT_RETRY_MISSING_RESPONSE);
	return reached == psn;
}

/* The response to the oldest request, at the PSN `unacked`. */
static void
take_data(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_requester *req = &qp->requester;
	const struct rdv_soft_wqe *wqe = rdv_soft_wqe_at(&qp->sends, req->done);
	bool atomic = (packet->traits & ROCE_IS_ATOMIC) != 0;
	uint32_t index = req->unacked - wqe->psn;
	uint32_t offset = index << qp->mtu_shift;
	uint32_t length = RTE_MIN(wqe->length - offset, UINT32_C(1) << qp->mtu_shift);
	bool ends_part = rdv_soft_left_in_part(qp, wqe, index) == 1;
	struct rdv_soft_list list = rdv_soft_send_list(wqe);
	const void *data = packet->payload;
	uint64_t original;
	bool in_cqe;

	if (!rdv_soft_fetches(wqe) || atomic != rdv_wr_is_atomic(wqe->opcode) ||
	    ends_part != ((packet->traits & ROCE_ENDS) != 0) ||
	    (!atomic && packet->length != length)) {
		fail(qp, RDMADEV_WC_BAD_RESP_ERR);
		return;
	}
	if (atomic) {
		const struct roce_atomic_ack *ack = rdv_soft_extension(packet);

		original = rte_be_to_cpu_64(ack->original);
		data = &original;
	}
	in_cqe = wqe->length != 0 && wqe->length <= qp->send_cq->inline_room &&
		 (wqe->flags & RDMADEV_SEND_SIGNALED) != 0;
	if (in_cqe ? !rdv_soft_list_allows(&qp->domain, list, length, RDV_SOFT_LOCAL_WRITE)
		   : !rdv_soft_scatter(&qp->domain, list, offset, data, length)) {
		fail(qp, RDMADEV_WC_LOC_PROT_ERR);
		return;
	}
	/* After going back, a part counts as a read in flight only once it is asked for again. */
	req->reads -= ends_part && req->psn != req->unacked;
	advance(qp, req->unacked + 1, req->done + (offset + length == wqe->length),
		in_cqe ? data : NULL);
}

static void
take_rnr_nak(struct rdv_soft_qp *qp, uint8_t timer)
{
	struct rdv_soft_requester *req = &qp->requester;

	if (req->wait == RDV_SOFT_WAIT_RNR) {
		rdv_soft_count(qp->engine, RDV_SOFT_DROP_STALE_RESPONSE);
		return;
	}
	if (req->max_rnr_retries != ROCE_RNR_RETRY_FOR_EVER &&
	    req->rnr_naks++ == req->max_rnr_retries) {
		fail(qp, RDMADEV_WC_RNR_RETRY_EXC_ERR);
		return;
	}
	rdv_soft_count(qp->engine, RDV_SOFT_RETRY_RNR);
	req->rnr_retries++;
	req->not_ready_psn = req->unacked;
	/* The peer is alive. One timer does for both waits, so neither can cut the other short. */
	req->timeouts = req->probes = 0;
	req->recovering = false;
	rdv_soft_wait(
		qp, RDV_SOFT_WAIT_RNR,
		rdv_soft_cycles(roce_rnr_microseconds(timer) * (uint64_t)(NS_PER_S / US_PER_S)));
	go_back(qp);
}

/* A NAK of the packet at `unacked`. */
static void
take_nak(struct rdv_soft_qp *qp, uint8_t syndrome)
{
	enum rdmadev_wc_status status = RDMADEV_WC_BAD_RESP_ERR;

	if ((syndrome & ROCE_SYNDROME_KIND) == ROCE_KIND_RNR) {
		take_rnr_nak(qp, syndrome & ROCE_SYNDROME_VALUE);
		return;
	}
	if (syndrome == ROCE_NAK_SEQUENCE) {
		recover(qp, RDV_SOFT_RETRY_SEQUENCE_NAK);
		return;
	}
	if (syndrome == ROCE_NAK_INVALID_REQUEST)
		status = RDMADEV_WC_REM_INV_REQ_ERR;
	else if (syndrome == ROCE_NAK_ACCESS)
		status = RDMADEV_WC_REM_ACCESS_ERR;
	else if (syndrome == ROCE_NAK_OPERATION)
		status = RDMADEV_WC_REM_OP_ERR;
	rdv_soft_count(qp->engine, RDV_SOFT_RX_FATAL_NAKS);
	fail(qp, status);
}

void
rdv_soft_take_response(struct rdv_soft_qp *qp, const struct rdv_soft_packet *packet)
{
	struct rdv_soft_requester *req = &qp->requester;
	const struct roce_aeth *aeth = rdv_soft_extension(packet);
	uint32_t psn = roce_psn_extend(packet->psn, req->unacked);
	uint8_t syndrome = (packet->traits & ROCE_HAS_AETH) != 0 ? aeth->syndrome : ROCE_ACK;

	/* A duplicate, or the answer to something that was never sent. */
	if (unlikely(psn - req->unacked >= req->fresh_psn - req->unacked)) {
		drop_stray(qp);
	} else if (unlikely((syndrome & ROCE_SYNDROME_KIND) != ROCE_KIND_ACK)) {
		if (acknowledge(qp, psn))
			take_nak(qp, syndrome);
	} else if (packet->bth->opcode == ROCE_ACKNOWLEDGE) {
		acknowledge(qp, psn + 1);
	} else if (acknowledge(qp, psn)) {
		take_data(qp, packet);
	}
}

/* At most once a round trip, because the notifications go on until the smaller window shows. */
void
rdv_soft_take_cnp(struct rdv_soft_qp *qp)
{
	struct rdv_soft_requester *req = &qp->requester;

	rdv_soft_count(qp->engine, RDV_SOFT_RX_CNPS);
	if (req->calm_psn - req->unacked - 1 >= req->fresh_psn - req->unacked)
		shrink_window(req);
}

void
rdv_soft_timer_expired(struct rdv_soft_qp *qp)
{
	struct rdv_soft_requester *req = &qp->requester;

	if (req->wait == RDV_SOFT_WAIT_PROBE) {
		req->probes++;
		resend(qp, RDV_SOFT_RETRY_PROBE);
	} else if (req->wait == RDV_SOFT_WAIT_RNR) {
		rdv_soft_wait(qp, RDV_SOFT_WAIT_NONE, 0);
		rdv_soft_want_to_request(qp);
	} else if (req->timeouts++ == req->max_retries) {
		fail(qp, RDMADEV_WC_RETRY_EXC_ERR);
	} else {
		if (qp->path.remote)
			rdv_soft_path_resolve(qp->engine, &qp->path, true);
		resend(qp, RDV_SOFT_RETRY_TIMEOUT);
	}
}
