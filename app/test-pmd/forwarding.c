/* SPDX-License-Identifier: BSD-3-Clause */
/* Starting, stopping and waiting for traffic, and the settings that shape it. */
#include <errno.h>

#include "testpmd.h"

#define STALL_S 2.0
/* How long a stop goes on receiving from a peer that has not stopped. */
#define LAST_RECEIVES_S 0.05

static bool running, sends_first;
static bool counting; /* Some QP has been given a count to reach in this run. */

bool
forwarding(void)
{
	return running;
}

enum mode
mode_for(const struct qp *qp, enum mode mode)
{
	return qp->is_target && mode != MODE_ECHO ? MODE_RXONLY : mode;
}

static bool
takes_part(const struct qp *qp)
{
	/* A QP that is being accepted needs its receives before it is connected. */
	return qp->plan.cq->lcore != NULL && (qp->connected || qp->conn != NULL) &&
	       qp_state(qp) < RDMADEV_QP_ERROR;
}

/* Nobody else could set going an echo between two QPs of this process. */
static bool
begins_echo(const struct qp *qp, bool tx_first)
{
	return qp->mode == MODE_ECHO && !qp->is_target && (tx_first || qp->peer != NULL);
}

static bool
generates(const struct qp *qp, bool tx_first)
{
	return qp->mode == MODE_ECHO ? begins_echo(qp, tx_first) : qp->mode != MODE_RXONLY;
}

static enum rdmadev_wr_opcode
opcode_of(enum mode mode)
{
	if (mode == MODE_WRITE)
		return RDMADEV_WR_WRITE;
	return mode == MODE_READ ? RDMADEV_WR_READ : RDMADEV_WR_SEND;
}

static int
check_mode(const struct qp *qp, bool tx_first)
{
	if (!qp->connected || !generates(qp, tx_first))
		return 0;
	if (qp_check_request(qp, opcode_of(qp->mode), settings.size))
		return -1;
	if (qp->remote.size != 0 && settings.size > qp->remote.size)
		return refuse("txpkts is %u, but the peer of QP %u has buffers of %u bytes",
			      settings.size, qp->id, qp->remote.size);
	return 0;
}

static void
set_goals(struct qp *qp)
{
	uint64_t count = settings.count != 0 && !qp->is_target ? settings.count : ENDLESS;
	uint64_t in_flight = RTE_MIN(qp->txd, qp->pool->depth);

	if (qp->mode == MODE_ECHO) {
		qp->to_generate = begins_echo(qp, sends_first) ? RTE_MIN(in_flight, count) : 0;
		qp->to_echo = count != ENDLESS ? count - qp->to_generate : ENDLESS;
	} else if (qp->mode != MODE_RXONLY) {
		qp->to_generate = count;
	}
	if (count == ENDLESS)
		return;
	qp->to_receive = qp->mode == MODE_ECHO || qp->mode == MODE_RXONLY ? count : 0;
	qp->busy = counting = true;
}

void
forwarding_join(struct qp *qp)
{
	traffic_cease(qp);
	qp->stocking = running && takes_part(qp);
	if (!qp->stocking)
		return;
	qp->model = qp_request(qp, opcode_of(qp->mode), settings.size);
	/* Two bursts in flight keep the queue from running dry. */
	qp->burst = (uint16_t)RTE_MIN(settings.burst, (qp->txd + 1) / 2);
	if (qp->connected && check_mode(qp, sends_first) == 0)
		set_goals(qp);
	traffic_push(qp);
}

static void
announce_start(unsigned int qp_count)
{
	const struct lcore *lcore;
	const struct cq *cq;

	printf("%s forwarding: %u QPs, %u-byte messages, bursts of %u\n", mode_name(settings.mode),
	       qp_count, settings.size, settings.burst);
	FOR_EACH(lcore, &lcores) {
		unsigned int found = 0;

		FOR_EACH(cq, &cqs) {
			if (cq->lcore != lcore || cq->qp_count + listeners.count == 0)
				continue;
			if (found++ == 0)
				printf("  lcore %u polls CQ %u", lcore->id, cq->id);
			else
				printf(", %u", cq->id);
		}
		if (found > 0)
			putchar('\n');
	}
}

int
forwarding_start(bool tx_first)
{
	unsigned int count = 0;
	struct qp *qp;

	if (running)
		return refuse("traffic is running already");
	FOR_EACH(qp, &qps) {
		if (!takes_part(qp))
			continue;
		if (check_mode(qp, tx_first))
			return -1;
		count++;
	}
	if (count == 0 && listeners.count == 0)
		return refuse(
			"no working QP is connected and has an lcore; see 'show qps', and try "
			"'qp reset all' or 'qp pair 0 1'");
	announce_start(count);
	lcores_pause();
	running = true;
	counting = false;
	sends_first = tx_first;
	stats_begin_run();
	FOR_EACH(qp, &qps)
		forwarding_join(qp);
	lcores_resume();
	return 0;
}

static uint64_t
outstanding(void)
{
	const struct qp *qp;
	uint64_t requests = 0;

	FOR_EACH(qp, &qps)
		if (qp->stocking)
			requests += qp->posted - qp->ended;
	return requests;
}

static unsigned int
poll_all(void)
{
	unsigned int work = run_idle_engines();
	struct cq *cq;

	FOR_EACH(cq, &cqs)
		if (cq->lcore != NULL)
			work += cq_take(cq, MAX_BURST, NULL);
	return work;
}

/* Lets what is in flight arrive, so that the totals of the two ends agree. */
static void
settle(void)
{
	double deadline = now() + STALL_S;
	uint64_t left, before = UINT64_MAX;

	while ((left = outstanding()) > 0) {
		if (left < before)
			deadline = now() + STALL_S;
		before = left;
		if (now() > deadline) {
			printf("%" PRIu64 " requests are still outstanding; see 'show qps'\n",
			       left);
			break;
		}
		poll_all();
	}
	for (deadline = now() + LAST_RECEIVES_S; poll_all() > 0 && now() < deadline;)
		;
}

void
forwarding_stop(void)
{
	struct qp *qp;

	if (!running)
		return;
	lcores_pause();
	FOR_EACH(qp, &qps)
		traffic_cease(qp);
	settle();
	running = false;
	FOR_EACH(qp, &qps)
		qp->stocking = false;
	lcores_resume();
	events_collect();
	stats_print_run();
}

bool
forwarding_is_done(const void *context __rte_unused)
{
	const struct qp *qp;

	FOR_EACH(qp, &qps)
		if (__atomic_load_n(&qp->busy, __ATOMIC_ACQUIRE))
			return false;
	return counting;
}

static uint64_t
progress(void)
{
	struct counters all = all_counters();

	return all.tx + all.rx;
}

static int
wait_for(bool (*done)(const void *), const void *context, double timeout)
{
	uint64_t before;
	int rc;

	if (!running)
		return refuse("traffic is not running; 'start' it first");
	do {
		before = progress();
		rc = serve_until(done, context, timeout);
	} while (rc == -ETIMEDOUT && progress() != before);
	return rc == -ETIMEDOUT ? refuse("timed out: nothing has completed for %g s", timeout) : 0;
}

static int
command_wait(const struct value *args)
{
	if (settings.count == 0)
		return refuse("the traffic has no end to wait for; try 'set count'");
	return wait_for(forwarding_is_done, NULL, timeout_of(args));
}

static bool
has_received(const void *messages)
{
	return all_counters().rx >= *(const uint64_t *)messages;
}

static bool
has_sent(const void *messages)
{
	return all_counters().tx >= *(const uint64_t *)messages;
}

static int
command_wait_rx(const struct value *args)
{
	return wait_for(has_received, &args[P_MESSAGES].number, timeout_of(args));
}

static int
command_wait_tx(const struct value *args)
{
	return wait_for(has_sent, &args[P_MESSAGES].number, timeout_of(args));
}

static int
command_start(const struct value *args)
{
	return forwarding_start(args[P_TX_FIRST].given);
}

static int
command_stop(const struct value *args __rte_unused)
{
	if (!running)
		puts("Traffic is not running");
	forwarding_stop();
	return 0;
}

static int
command_set_fwd(const struct value *args)
{
	struct qp *qp;

	settings.mode = args[P_MODE].number;
	FOR_EACH(qp, &qps)
		qp->mode = mode_for(qp, settings.mode);
	printf("Set %s forwarding mode\n", mode_name(settings.mode));
	return 0;
}

static int
command_set_qp_fwd(const struct value *args)
{
	struct qp *qp = args[P_QP].object;

	qp->mode = args[P_MODE].number;
	return 0;
}

static int
command_set_txpkts(const struct value *args)
{
	uint32_t before = settings.size;
	bool renewed = false;
	struct qp *qp;

	settings.size = args[P_BYTES].number;
	FOR_EACH(qp, &qps) {
		if (qp->peer == NULL || qp_suits_size(qp))
			continue;
		if (qp_reset(qp)) {
			settings.size = before;
			return -1;
		}
		renewed = true;
	}
	if (renewed)
		printf("The pairs of QPs are new, with buffers and depths for %u bytes\n",
		       settings.size);
	return 0;
}

static int
command_set_burst(const struct value *args)
{
	settings.burst = args[P_BURST].number;
	return 0;
}

static int
command_set_count(const struct value *args)
{
	settings.count = args[P_MESSAGES].number;
	return 0;
}

static int
command_set_nbcore(const struct value *args)
{
	struct cq *cq;

	if (lcores_check_count(args[P_CORES].number))
		return -1;
	settings.cores = args[P_CORES].number;
	FOR_EACH(cq, &cqs)
		if (cq->lcore != NULL && lcores_assign(cq, lcore_for(cq)))
			return -1;
	return 0;
}

static int
command_set_cq_lcore(const struct value *args)
{
	return lcores_assign(args[P_CQ].object, args[P_LCORE].object);
}

const struct command traffic_commands[] = {
	{"start [tx_first]", "start the traffic", .run = command_start},
	{"stop", "let what is in flight arrive, and print the totals", .run = command_stop},
	{"wait [timeout]", "until every QP has reached the count, or failed", .run = command_wait},
	{"wait tx <messages> [timeout]", "until the statistics show that many sent",
	 .run = command_wait_tx},
	{"wait rx <messages> [timeout]", "until they show that many received",
	 .run = command_wait_rx},
	{"set fwd <mode>", "set the traffic mode of all QPs", command_set_fwd, ONLY_STOPPED},
	{"set qp <qp> fwd <mode>", "set that of one", command_set_qp_fwd, ONLY_STOPPED},
	{"set txpkts <bytes>", "set the message size", command_set_txpkts, ONLY_STOPPED},
	{"set burst <burst>", "set the burst size", command_set_burst, ONLY_STOPPED},
	{"set count <messages>", "end each QP's traffic after that many; 0 for never",
	 command_set_count, ONLY_STOPPED},
	{"set nbcore <cores>", "spread the CQs over that many lcores", .run = command_set_nbcore},
	{"set cq <cq> lcore <lcore>", "give a CQ to an lcore, also under traffic",
	 .run = command_set_cq_lcore},
	{0},
};
