/* SPDX-License-Identifier: BSD-3-Clause */
/* What telemetry tells of CQs, SRQs and QPs. */
#include "queue/cq.h"
#include "queue/qp.h"
#include "queue/srq.h"
#include "telemetry/telemetry.h"

#define STALLED_PER_PAGE RTE_TEL_MAX_DICT_ENTRIES

uint32_t
rdv_source_number(const struct rdv_source *source)
{
	return source->kind == RDV_SOURCE_QP ? rdmadev_qp_num(source->event.qp) : source->id;
}

static void
tell_list(const struct rdv_query *query, enum rdv_source_kind kind, const char *name)
{
	struct rdv_page page = {.from = query->number, .size = RTE_TEL_MAX_ARRAY_ENTRIES};
	const struct rdv_source *source;

	TAILQ_FOREACH(source, &query->dev->sources[kind], link)
		rdv_page_add(&page, rdv_source_number(source), NULL);
	rdv_reply_numbers(query->reply, name, &page);
}

void
rdv_tell_cqs(const struct rdv_query *query)
{
	tell_list(query, RDV_SOURCE_CQ, "cqs");
}

void
rdv_tell_srqs(const struct rdv_query *query)
{
	tell_list(query, RDV_SOURCE_SRQ, "srqs");
}

void
rdv_tell_qps(const struct rdv_query *query)
{
	tell_list(query, RDV_SOURCE_QP, "qps");
}

void
rdv_tell_cq(const struct rdv_query *query)
{
	static const char *const flags[] = {"oversubscribe", "manual_progress", "timestamps",
					    "compression", "inline_scatter"};
	struct rdmadev_cq *cq = query->source->event.cq;
	struct rte_tel_data *reply = query->reply;
	struct rdmadev_cq_info info;

	static_assert(RDMADEV_CQ_INLINE_SCATTER == 1 << (RTE_DIM(flags) - 1), "a word a bit");
	rdmadev_cq_info(cq, &info);
	rdv_reply_text(reply, "format", "%s", info.format);
	rdv_reply_text(reply, "path", "%s", rdmadev_path_name(info.path));
	rdv_reply_flags(reply, "flags", cq->attr.flags, flags, RTE_DIM(flags));
	rdv_reply_number(reply, "size", info.size);
	rdv_reply_number(reply, "reserved", info.reserved);
	rdv_reply_number(reply, "slots", info.slots);
	rdv_reply_number(reply, "slot_size", info.slot_size);
	rdv_reply_number(reply, "engine", info.engine);
	rdv_reply_number(reply, "queues", cq->users);
	rdv_reply_number(reply, "overrun", info.overrun);
	rdv_reply_poller_of(reply, cq);
}

void
rdv_tell_cq_xstats(const struct rdv_query *query)
{
	struct rdv_xstats xstats;

	rdv_reply_xstats(
		query->reply, &xstats,
		rdmadev_cq_xstats(query->source->event.cq, xstats.all, RTE_DIM(xstats.all)));
}

void
rdv_tell_srq(const struct rdv_query *query)
{
	const struct rdmadev_srq *srq = query->source->event.srq;
	struct rte_tel_data *reply = query->reply;

	rdv_reply_number(reply, "depth", srq->attr.depth);
	rdv_reply_number(reply, "outstanding", rdv_srq_outstanding(srq));
	rdv_reply_number(reply, "max_sge", srq->attr.max_sge);
	rdv_reply_number(reply, "engine", srq->attr.engine);
	rdv_reply_number(reply, "qps", srq->users);
}

static void
tell_queues(struct rte_tel_data *reply, const struct rdmadev_qp *qp)
{
	const struct rdmadev_qp_attr *attr = &qp->attr;
	struct rdmadev_qp_stats stats;

	rdmadev_qp_stats(qp, &stats);
	if (attr->send_cq != NULL) {
		rdv_reply_number(reply, "send_cq", attr->send_cq->source.id);
		rdv_reply_number(reply, "send_depth", attr->send_depth);
		rdv_reply_number(reply, "send_outstanding", stats.send.outstanding);
	}
	if (attr->recv_cq != NULL)
		rdv_reply_number(reply, "recv_cq", attr->recv_cq->source.id);
	if (attr->srq != NULL) {
		rdv_reply_number(reply, "srq", attr->srq->source.id);
	} else if (attr->recv_cq != NULL) {
		rdv_reply_number(reply, "recv_depth", attr->recv_depth);
		rdv_reply_number(reply, "recv_outstanding", stats.recv.outstanding);
	}
}

static void
tell_error(struct rte_tel_data *reply, const struct rdmadev_qp_status *status)
{
	if (status->error.status != RDMADEV_WC_SUCCESS) {
		rdv_reply_text(reply, "last_error", "%s",
			       rdmadev_wc_status_name(status->error.status));
		rdv_reply_text(reply, "last_error_queue", "%s",
			       status->error.recv ? "recv" : "send");
		rdv_reply_number(reply, "vendor_err", status->error.vendor_err);
	} else if (status->failure_events != 0) {
		rdv_reply_text(reply, "last_error", "%s",
			       rdmadev_event_name(rte_bsf32(status->failure_events)));
	} else {
		rdv_reply_text(reply, "last_error", "none");
	}
}

static void
tell_peer(struct rte_tel_data *reply, const struct rdmadev_qp_params *params)
{
	rdv_reply_gid(reply, "peer_gid", &params->address.gid);
	rdv_reply_number(reply, "peer_lid", params->address.lid);
	rdv_reply_number(reply, "peer_qp", params->remote_qp_num);
	rdv_reply_number(reply, "mtu", params->mtu);
}

static void
tell_retry_limits(struct rte_tel_data *reply, const struct rdmadev_qp_params *params)
{
	rdv_reply_number(reply, "ack_timeout", params->ack_timeout);
	rdv_reply_number(reply, "retry_limit", params->retries);
	rdv_reply_number(reply, "rnr_retry_limit", params->rnr_retries);
}

static void
tell_transport(struct rte_tel_data *reply, const struct rdmadev_qp_status *status)
{
	rdv_reply_number(reply, "unacked_psn", status->unacked_psn);
	rdv_reply_number(reply, "window", status->window);
	rdv_reply_number(reply, "round_trip_ns", status->round_trip_ns);
	rdv_reply_number(reply, "timeouts", status->timeouts);
	rdv_reply_number(reply, "retries", status->retries);
	rdv_reply_number(reply, "rnr_retries", status->rnr_retries);
}

void
rdv_tell_qp(const struct rdv_query *query)
{
	struct rdmadev_qp *qp = query->source->event.qp;
	struct rte_tel_data *reply = query->reply;
	struct rdmadev_qp_status status;
	bool connected;

	rdmadev_qp_status(qp, &status);
	connected = qp->attr.type != RDMADEV_QP_UD && status.params.mtu != 0;
	rdv_reply_text(reply, "type", "%s", rdmadev_qp_type_name(qp->attr.type));
	rdv_reply_text(reply, "state", "%s", rdmadev_qp_state_name(status.state));
	rdv_reply_text(reply, "waits_for", "%s", rdmadev_qp_wait_name(status.wait));
	rdv_reply_number(reply, "stalled_us", status.stalled_us);
	tell_error(reply, &status);
	tell_queues(reply, qp);
	if (qp->conn != NULL)
		rdv_reply_connection(reply, qp->conn);
	if (connected)
		tell_peer(reply, &status.params);
	if (status.has_psns) {
		rdv_reply_number(reply, "recv_psn", status.recv_psn);
		rdv_reply_number(reply, "send_psn", status.send_psn);
	}
	if (status.has_transport)
		tell_transport(reply, &status);
	if (connected && qp->attr.type == RDMADEV_QP_RC)
		tell_retry_limits(reply, &status.params);
}

void
rdv_tell_qp_xstats(const struct rdv_query *query)
{
	struct rdv_xstats xstats;

	rdv_reply_xstats(
		query->reply, &xstats,
		rdmadev_qp_xstats(query->source->event.qp, xstats.all, RTE_DIM(xstats.all)));
}

static int
note_if_stalled(struct rdmadev_qp *qp, void *page)
{
	struct rdmadev_qp_status status;

	/* A sleep may end a little early by the TSC. */
	if (rdmadev_qp_status(qp, &status) == 0 && status.stalled_us >= RDV_STALL_US * 9 / 10)
		rdv_page_add(page, rdmadev_qp_num(qp), rdmadev_qp_wait_name(status.wait));
	return 0;
}

void
rdv_look_at_qps(const struct rdv_query *query)
{
	rdmadev_walk_qps(query->dev, note_if_stalled, &(struct rdv_page){0});
}

void
rdv_tell_stalled_qps(const struct rdv_query *query)
{
	struct rdv_page page = {.from = query->number, .size = STALLED_PER_PAGE};

	rdmadev_walk_qps(query->dev, note_if_stalled, &page);
	rdv_reply_worded(query->reply, "wait_for", &page);
}
