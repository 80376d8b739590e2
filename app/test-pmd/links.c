/* SPDX-License-Identifier: BSD-3-Clause */
/* Connecting QPs without a connection manager: to each other, or to a peer that is typed in. */
#include <rdmadev_soft.h>

#include "testpmd.h"

static int
tuned(const struct value *value)
{
	return value->given ? (int)value->number : -1;
}

struct tuning
tuning_from(const struct value *args)
{
	return (struct tuning){
		.mtu = tuned(&args[P_MTU]),
		.retries = tuned(&args[P_RETRIES]),
		.rnr_retries = tuned(&args[P_RNR_RETRIES]),
		.rnr_timer = tuned(&args[P_RNR_TIMER]),
		.ack_timeout = tuned(&args[P_ACK_TIMEOUT]),
	};
}

static int
either(int chosen, int usual)
{
	return chosen >= 0 ? chosen : usual;
}

static int
check_unconnected(const struct qp *qp)
{
	if (qp_check_working(qp))
		return -1;
	return qp->connected || qp->conn != NULL ? refuse("QP %u is connected already", qp->id) : 0;
}

/* A UD QP has no connection; it only learns where to send. */
static int
link_datagrams(struct qp *qp, const struct rdmadev_endpoint *peer)
{
	struct rdmadev_address address = {
		.gid = peer->gid, .lid = peer->lid, .port = qp->plan.port->number};

	return check(rdmadev_ah_create(qp->plan.cq->device->pd, &address, &qp->ah),
		     "reach the peer");
}

static int
link_connection(struct qp *qp, const struct rdmadev_endpoint *peer, const struct tuning *tuning)
{
	struct rdmadev_qp_params wanted;

	if (check(rdmadev_qp_default_params(qp->qp, peer, &wanted), "connect"))
		return -1;
	wanted.mtu = either(tuning->mtu, wanted.mtu);
	wanted.retries = either(tuning->retries, wanted.retries);
	wanted.rnr_retries = either(tuning->rnr_retries, wanted.rnr_retries);
	wanted.rnr_timer = either(tuning->rnr_timer, wanted.rnr_timer);
	wanted.ack_timeout = either(tuning->ack_timeout, wanted.ack_timeout);
	return check(rdmadev_qp_modify(qp->qp, RDMADEV_QP_RTS, &wanted), "connect");
}

static int
link_to(struct qp *qp, const struct rdmadev_endpoint *peer, struct window window,
	const struct tuning *tuning)
{
	if (qp->plan.type == RDMADEV_QP_UD ? link_datagrams(qp, peer)
					   : link_connection(qp, peer, tuning))
		return -1;
	qp->tuning = *tuning;
	qp->remote = window;
	qp->remote_qp_num = peer->qp_num;
	qp->connected = true;
	return 0;
}

static int
link_pair(struct qp *first, struct qp *second, const struct tuning *tuning)
{
	struct rdmadev_endpoint to_first, to_second;

	if (first == second)
		return refuse("a QP cannot be its own peer");
	if (first->plan.type != second->plan.type)
		return refuse("QP %u is %s, but QP %u is %s", first->id,
			      rdmadev_qp_type_name(first->plan.type), second->id,
			      rdmadev_qp_type_name(second->plan.type));
	if (check_unconnected(first) || check_unconnected(second) ||
	    check(rdmadev_qp_endpoint(first->qp, &to_first), "describe the QP") ||
	    check(rdmadev_qp_endpoint(second->qp, &to_second), "describe the QP") ||
	    link_to(first, &to_second, second->window, tuning) ||
	    link_to(second, &to_first, first->window, tuning))
		return -1;
	first->peer = second;
	second->peer = first;
	second->is_target = true;
	second->mode = mode_for(second, settings.mode);
	return 0;
}

struct qp *
pair_create(const struct qp_plan *first_plan, const struct qp_plan *second_plan,
	    const struct tuning *tuning)
{
	struct qp *first = qp_create(first_plan);
	struct qp *second = first != NULL ? qp_create(second_plan) : NULL;

	if (second != NULL && link_pair(first, second, tuning) == 0)
		return first;
	if (second != NULL)
		qp_destroy(second);
	if (first != NULL)
		qp_destroy(first);
	return NULL;
}

static void
join_pair(struct qp *first)
{
	forwarding_join(first->peer);
	forwarding_join(first);
}

static void
announce_pair(struct qp *first)
{
	printf("QP %u and QP %u are connected\n", first->id, first->peer->id);
	join_pair(first);
}

static int
replace(struct qp *old, struct qp *fresh)
{
	unsigned int id = old->id;

	fresh->mode = old->mode;
	if (qp_destroy(old))
		return -1;
	table_set(&qps, fresh->id, NULL);
	table_set(&qps, id, fresh);
	fresh->id = id;
	return 0;
}

static struct qp_plan
plan_again(const struct qp *qp)
{
	struct qp_plan plan = qp->plan;

	if (plan.buffer < settings.size)
		plan.buffer = 0;
	return plan;
}

bool
qp_suits_size(const struct qp *qp)
{
	struct qp_plan plan = plan_again(qp), full = qp_plan_in_full(&plan);

	return full.buffer == qp->window.size && full.txd == qp->txd;
}

/* The new QPs are made first, so that a failure changes nothing. */
int
qp_reset(struct qp *qp)
{
	struct qp *first = qp->is_target && qp->peer != NULL ? qp->peer : qp, *second = first->peer;
	struct qp_plan first_plan = plan_again(first), second_plan;
	struct qp *fresh;

	if (second == NULL) {
		fresh = qp_create(&first_plan);
		return fresh != NULL ? replace(first, fresh) : -1;
	}
	second_plan = plan_again(second);
	fresh = pair_create(&first_plan, &second_plan, &first->tuning);
	if (fresh == NULL || replace(first, fresh) || replace(second, fresh->peer))
		return -1;
	join_pair(fresh);
	return 0;
}

static int
command_reset(const struct value *args)
{
	bool all = args[P_QPS].object == NULL;
	struct qp *qp;

	FOR_CHOSEN(qp, &qps, args[P_QPS].object) {
		unsigned int id = qp->id;

		if (all && qp->is_target && qp->peer != NULL)
			continue;
		if (qp_reset(qp))
			return -1;
		qp = table_get(&qps, id);
		if (qp->peer != NULL)
			printf("QP %u and QP %u are new, and connected\n", id, qp->peer->id);
		else
			printf("QP %u is new, and not connected\n", id);
		if (!all)
			break;
	}
	return 0;
}

static int
command_pair(const struct value *args)
{
	struct qp_plan first = qp_plan_from(args), second = first;
	struct tuning tuning = tuning_from(args);
	struct qp *qp;

	/* The SRQ is the receiver's. */
	first.srq = NULL;
	second.cq = args[P_TARGET_CQ].object;
	qp = pair_create(&first, &second, &tuning);
	if (qp == NULL)
		return -1;
	announce_pair(qp);
	return 0;
}

static int
command_connect(const struct value *args)
{
	struct tuning tuning = tuning_from(args);

	if (link_pair(args[P_QP].object, args[P_PEER].object, &tuning))
		return -1;
	announce_pair(args[P_QP].object);
	return 0;
}

static int
command_connect_remote(const struct value *args)
{
	struct window window = {args[P_WINDOW].number, args[P_RKEY].number, args[P_BUFFER].number};
	struct tuning tuning = tuning_from(args);
	struct qp *qp = args[P_QP].object;
	struct rdmadev_endpoint peer;

	if (args[P_WINDOW].given != args[P_RKEY].given)
		return refuse("give both window and rkey, or neither");
	/* What is not typed is taken to be as on our side. */
	if (check_unconnected(qp) || check(rdmadev_qp_endpoint(qp->qp, &peer), "describe the QP") ||
	    check(rdmadev_soft_gid_parse(args[P_GID].text, &peer.gid), "read the GID"))
		return -1;
	peer.qp_num = args[P_QP_NUM].number;
	peer.psn = args[P_PSN].number;
	peer.lid = args[P_LID].number;
	if (link_to(qp, &peer, window, &tuning))
		return -1;
	printf("QP %u is connected\n", qp->id);
	forwarding_join(qp);
	return 0;
}

#define TUNING "[mtu] [retries] [rnr_retries] [rnr_timer] [ack_timeout]"

const struct command link_commands[] = {
	{"qp pair <cq> <target_cq> [type] [txd] [rxd] [buffer] [inline] [srq] [closed] " TUNING,
	 "create two QPs and connect them; the second only answers", command_pair, PAUSES},
	{"qp connect <qp> <peer> " TUNING, "connect two QPs; the second only answers",
	 command_connect, PAUSES},
	{"qp connect <qp> remote <gid> <qp_num> <psn> [lid] [window] [rkey] [buffer] " TUNING,
	 "connect to a QP elsewhere; its 'show qp' gives these values", command_connect_remote,
	 PAUSES},
	{"qp reset <qp|all>", "replace it, and a peer in this process, with new QPs", command_reset,
	 PAUSES},
	{0},
};
