/* SPDX-License-Identifier: BSD-3-Clause */
/* The server: it receives into mbufs from two SRQs, and sends each one back. */
#include <rte_mbuf.h>

#include <rdmadev_soft.h>

#include "soak.h"

#define LCORES 2 /* Each has a poller and an SRQ. There are as many engines. */
#define CQS 8
#define SRQ_DEPTH 512
#define SEND_DEPTH 4
#define SESSIONS (2 * CLIENTS) /* A client may be back before its last session has gone. */
#define FIRST_CQ_SIZE 600
#define MAX_CQ_SIZE 12000
#define MBUFS 8191
#define BURST 32

struct session {
	/* The main lcore's. */
	struct rdmadev_qp *qp; /* NULL while the session is free. */
	struct rdmadev_conn *conn;
	struct rdmadev_cq *cq;
	struct rdmadev_mbuf_sender *sender;
	struct hello hello;
	enum rdmadev_retire_mode mode;
	bool condemned;

	/* Its CQ's handler's. */
	uint32_t sequence;
	uint16_t waiting_count;
	struct rte_mbuf *waiting[WINDOW]; /* For room in the send queue. */
	bool retiring;
	bool gave_up; /* On its peer; atomic. */
	bool retired; /* Gives the session back to the main lcore; atomic. */
};

static struct rdmadev *dev;
static struct rdmadev_pd *pd;
static struct rte_mempool *pool;
static struct rdmadev_mr *mr;
static struct rdmadev_cm *cm;
static struct rdmadev_listener *listener;
static struct rdmadev_cq *cqs[CQS];
static struct rdmadev_srq *srqs[LCORES];
static struct rdmadev_mbuf_receiver *receivers[LCORES];
static struct rdmadev_poller *pollers[LCORES];
static struct session sessions[SESSIONS], *latest[CLIENTS];
static unsigned int session_count;
static uint32_t first_slots; /* Of each CQ. */

static void
hand_back(void *context, uint64_t wr_id, uint8_t opcode)
{
	tally(&history.server.handed_back, 1);
	rdmadev_mbuf_hand_back(context, wr_id, opcode);
}

static void
send_waiting(struct session *session)
{
	uint16_t sent = rdmadev_mbuf_send_burst(session->sender, session->waiting, NULL,
						session->waiting_count);

	require(sent == session->waiting_count || rte_errno == ENOSPC || rte_errno == EPIPE);
	tally(&history.server.posted, sent);
	session->waiting_count -= sent;
	memmove(session->waiting, session->waiting + sent,
		session->waiting_count * sizeof(struct rte_mbuf *));
}

static void
take_message(struct session *session, struct rte_mbuf *message)
{
	const struct header *header = rte_pktmbuf_mtod(message, void *);

	require(header->connection == session->hello.connection);
	require(header->sequence == session->sequence++ && session->waiting_count < WINDOW);
	session->waiting[session->waiting_count++] = message;
}

static void
handle(struct session *session, struct rdmadev_wc *wc)
{
	struct rte_mbuf *message;

	require(session != NULL && !__atomic_load_n(&session->retired, __ATOMIC_RELAXED));
	if (wc->opcode == RDMADEV_WC_QP_RETIRED) {
		rte_pktmbuf_free_bulk(session->waiting, session->waiting_count);
		__atomic_store_n(&session->retired, true, __ATOMIC_RELEASE);
		return;
	}
	require(wc->status == RDMADEV_WC_SUCCESS || wc->status == RDMADEV_WC_WR_FLUSH_ERR ||
		wc->status == RDMADEV_WC_RETRY_EXC_ERR);
	tally(wc->status == RDMADEV_WC_SUCCESS ? &history.server.succeeded : &history.server.failed,
	      1);
	if (wc->status == RDMADEV_WC_RETRY_EXC_ERR)
		__atomic_store_n(&session->gave_up, true, __ATOMIC_RELAXED);
	if (rdmadev_mbuf_complete(wc, 1, &message) != 0)
		take_message(session, message);
	if (!session->retiring)
		send_waiting(session);
}

static void
on_burst(void *context __rte_unused, struct rdmadev_cq *cq, struct rdmadev_wc *wc, uint16_t n)
{
	for (; n != 0; n--, wc++) {
		struct session *named = (struct session *)(uintptr_t)wc->wr_id;

		/* The handler is the QP's producer, so it is the one to retire it. */
		if (wc->opcode == RDMADEV_WC_USER) {
			named->retiring = true;
			require(rdmadev_qp_retire(named->qp, named->mode) == 0);
		} else if (wc->opcode == RDMADEV_WC_QP_RETIRED) {
			handle(named, wc);
		} else {
			handle(rdmadev_cq_qp_context(cq, wc), wc);
		}
	}
}

static unsigned int
refill(void *receiver)
{
	uint32_t posted = rdmadev_mbuf_refill(receiver);

	tally(&history.server.posted, posted);
	return posted;
}

static void
make_lcore(uint16_t i)
{
	struct rdmadev_srq_attr srq = {
		.depth = SRQ_DEPTH, .max_sge = 2, .engine = i, .hand_back = hand_back};
	struct rdmadev_mbuf_receiver_attr receiver = {
		.pool = pool, .region = mr, .message_size = MAX_MESSAGE};
	struct rdmadev_poller_attr poller = {.idle = RDMADEV_IDLE_SLEEP, .on_loop = refill};

	assert_done(rdmadev_srq_create(pd, &srq, &srqs[i]));
	receiver.srq = srqs[i];
	assert_done(rdmadev_mbuf_receiver_create(&receiver, &receivers[i]));
	poller.context = receivers[i];
	assert_done(rdmadev_poller_create(&poller, &pollers[i]));
	assert_done(rdmadev_poller_launch(pollers[i], i + 1));
}

static void
make_cq(unsigned int i)
{
	uint32_t has = rdmadev_info(dev)->capabilities;
	struct rdmadev_cq_attr attr = {.size = FIRST_CQ_SIZE,
				       .max_size = MAX_CQ_SIZE,
				       .inject_depth = SESSIONS,
				       .engine = i % LCORES};
	struct rdmadev_cq_info info;

	if ((i & 2) != 0 && (has & RDMADEV_CAP_COMPRESSION) != 0)
		attr.flags |= RDMADEV_CQ_COMPRESSION;
	if ((i & 4) != 0 && (has & RDMADEV_CAP_INLINE_SCATTER) != 0)
		attr.flags |= RDMADEV_CQ_INLINE_SCATTER;
	assert_done(rdmadev_cq_create(dev, &attr, &cqs[i]));
	rdmadev_cq_info(cqs[i], &info);
	first_slots = info.slots;
	assert_done(rdmadev_poller_add(pollers[i % LCORES], cqs[i],
				       &(struct rdmadev_handler){.on_burst = on_burst}));
}

void
server_start(const char *devargs)
{
	char text[256];

	snprintf(text, sizeof(text), "%s,engines=%u", devargs, LCORES);
	network_open(HOSTS, text, &dev);
	pool = rte_pktmbuf_pool_create("messages", MBUFS, 64, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	assert_non_null(pool);
	assert_done(rdmadev_pd_create(dev, &pd));
	assert_done(rdmadev_mr_register_mempool(pd, pool, 0, &mr));
	for (uint16_t i = 0; i < LCORES; i++)
		make_lcore(i);
	for (unsigned int i = 0; i < CQS; i++)
		make_cq(i);
}

static int
compare_pointers(const void *a, const void *b)
{
	return memcmp(a, b, sizeof(void *));
}

/* A count alone would let one mbuf that was freed twice hide another that was lost. */
static void
assert_pool_whole(void)
{
	static void *mbufs[MBUFS];
	unsigned int lcore;

	RTE_LCORE_FOREACH(lcore)
		rte_mempool_cache_flush(rte_mempool_default_cache(pool, lcore), pool);
	assert_int_equal(rte_mempool_avail_count(pool), MBUFS);
	assert_int_equal(rte_mempool_generic_get(pool, mbufs, MBUFS, NULL), 0);
	qsort(mbufs, MBUFS, sizeof(*mbufs), compare_pointers);
	for (unsigned int i = 1; i < MBUFS; i++)
		assert_ptr_not_equal(mbufs[i - 1], mbufs[i]);
}

void
server_stop(void)
{
	for (unsigned int i = 0; i < LCORES; i++) {
		rdmadev_poller_stop(pollers[i]);
		rdmadev_poller_join(pollers[i]);
	}
	for (unsigned int i = 0; i < CQS; i++) {
		assert_done(rdmadev_poller_remove(cqs[i]));
		assert_done(rdmadev_cq_destroy(cqs[i]));
	}
	for (unsigned int i = 0; i < LCORES; i++) {
		assert_done(rdmadev_poller_destroy(pollers[i]));
		rdmadev_mbuf_receiver_destroy(receivers[i]);
		assert_done(rdmadev_srq_destroy(srqs[i]));
	}
	assert_done(rdmadev_mr_deregister(mr));
	assert_done(rdmadev_pd_destroy(pd));
	assert_done(rdmadev_close(dev));
	assert_pool_whole();
	rte_mempool_free(pool);
}

void
server_listen(void)
{
	struct rdmadev_listen_attr attr = {.backlog = CLIENTS};

	assert_done(rdmadev_cm_addr_parse(SERVER_ADDRESS, 0, &attr.addr));
	assert_done(rdmadev_cm_create(dev, &cm));
	assert_done(rdmadev_listen(cm, &attr, &listener));
}

void
server_stop_listening(void)
{
	assert_done(rdmadev_listener_destroy(listener));
	assert_done(rdmadev_cm_destroy(cm));
}

static void
condemn(struct session *session)
{
	struct rdmadev_wc order = {.wr_id = (uintptr_t)session, .opcode = RDMADEV_WC_USER};

	if (session == NULL || session->qp == NULL || session->condemned)
		return;
	session->condemned = true;
	assert_done(rdmadev_conn_destroy(session->conn));
	assert_int_equal(rdmadev_cq_inject(session->cq, &order, 1), 1);
}

static void
reap(struct session *session)
{
	if (latest[session->hello.client] == session)
		latest[session->hello.client] = NULL;
	rdmadev_mbuf_sender_destroy(session->sender);
	assert_done(rdmadev_qp_destroy(session->qp));
	*session = (struct session){0};
	session_count--;
}

static uint32_t
reserved_on(struct rdmadev_cq *cq)
{
	struct rdmadev_cq_info info;

	rdmadev_cq_info(cq, &info);
	return info.reserved;
}

/* False if the consumer has yet to pass the last resize. */
static bool
resize(struct rdmadev_cq *cq, uint32_t size)
{
	int ret = rdmadev_cq_resize(cq, RTE_MIN(size, (uint32_t)MAX_CQ_SIZE));

	if (ret != -EAGAIN)
		assert_done(ret);
	history.resizes += ret == 0;
	return ret == 0;
}

static void
open_session(struct session *session, const struct rdmadev_cm_event *request)
{
	unsigned int which = below(CQS);
	struct rdmadev_qp_attr attr = {
		.send_cq = cqs[which],
		.recv_cq = cqs[which],
		.srq = srqs[which % LCORES],
		.send_depth = SEND_DEPTH,
		.max_send_sge = 2,
		.flags = RDMADEV_QP_HAND_BACK_UNSIGNALED,
		.context = session,
		.hand_back = hand_back,
	};
	int ret;

	*session = (struct session){.conn = request->conn, .cq = cqs[which], .mode = below(2)};
	memcpy(&session->hello, request->private_data, sizeof(session->hello));
	for (uint64_t end = now_ms() + PATIENCE_S * 1000;
	     (ret = rdmadev_qp_create(pd, &attr, &session->qp)) == -ENOSPC && now_ms() < end;)
		resize(session->cq, reserved_on(session->cq) + rdmadev_qp_cq_room(&attr));
	assert_done(ret);
	session_count++;
	assert_done(rdmadev_mbuf_sender_create(session->qp, &mr, 1, &session->sender));
	ret = rdmadev_accept(session->conn, session->qp,
			     &(struct rdmadev_conn_params){.context = session});
	if (ret == -ECONNRESET)
		condemn(session);
	else
		assert_done(ret);
}

static void
take_request(const struct rdmadev_cm_event *request)
{
	const struct hello *hello = request->private_data;
	struct session *session = sessions, **slot;

	assert_true(hello->client < CLIENTS);
	slot = &latest[hello->client];
	while (session < sessions + SESSIONS && session->qp != NULL)
		session++;
	if (session == sessions + SESSIONS ||
	    (*slot != NULL && (*slot)->hello.connection > hello->connection)) {
		assert_done(rdmadev_reject(request->conn, NULL, 0));
		return;
	}
	/* A host that crashed said no goodbye. */
	condemn(*slot);
	*slot = session;
	open_session(session, request);
}

unsigned int
server_step(void)
{
	static unsigned int next;
	struct rdmadev_cm_event event;
	unsigned int done = 0;

	/* One at a time, because a request can destroy another connection. */
	for (; done < BURST && rdmadev_cm_poll(cm, &event, 1) == 1; done++) {
		if (event.type == RDMADEV_CM_REQUEST)
			take_request(&event);
		else if (event.type != RDMADEV_CM_ESTABLISHED)
			condemn(event.context);
	}
	for (unsigned int i = 0; i < 4 * BURST; i++, next = (next + 1) % SESSIONS)
		if (__atomic_load_n(&sessions[next].retired, __ATOMIC_ACQUIRE))
			reap(&sessions[next]);
		else if (__atomic_load_n(&sessions[next].gave_up, __ATOMIC_RELAXED))
			condemn(&sessions[next]);
	return done;
}

void
server_resize_a_cq(void)
{
	struct rdmadev_cq *cq = cqs[below(CQS)];

	/* Often to exactly what is reserved. */
	resize(cq, RTE_MAX(reserved_on(cq), 1u) + below(2) * below(MAX_CQ_SIZE / 2));
}

void
server_move_a_cq(void)
{
	struct rdmadev_cq *cq = cqs[below(CQS)];

	assert_done(rdmadev_poller_move(cq, pollers[rdmadev_cq_poller(cq) == pollers[0]]));
	history.moves++;
}

unsigned int
server_sessions(void)
{
	return session_count;
}

void
server_end_sessions(void)
{
	for (unsigned int i = 0; i < SESSIONS; i++)
		condemn(&sessions[i]);
}

bool
server_restore_sizes(void)
{
	for (unsigned int i = 0; i < CQS; i++) {
		struct rdmadev_cq_stats stats;
		struct rdmadev_cq_info info;

		rdmadev_cq_stats(cqs[i], &stats);
		rdmadev_cq_info(cqs[i], &info);
		assert_int_equal(stats.unknown_qp + stats.bad_counter + stats.bad_opcode, 0);
		assert_int_equal(info.reserved + info.overrun, 0);
		if (info.size != FIRST_CQ_SIZE) {
			resize(cqs[i], FIRST_CQ_SIZE);
			return false;
		}
		if (info.slots != first_slots)
			return false;
	}
	return true;
}

void
server_describe(uint32_t client)
{
	if (latest[client] != NULL)
		describe("the server's", latest[client]->qp);
}

uint64_t
server_counter(const char *name)
{
	uint64_t value;

	assert_done(rdmadev_soft_counter(dev, name, &value));
	return value;
}
