/* SPDX-License-Identifier: BSD-3-Clause */
/* Finding an exchange, repeating what it said, and forgetting it. */
#include <rte_jhash.h>
#include <rte_tailq.h>

#include "net/soft/cm.h"

#define FIRST_RESEND_US 32000
#define SLOWEST_RESEND_US 512000
#define TURNS 64 /* Half a listener's usual backlog. */

/* Longer than a peer goes on repeating a message that we have answered. */
#define MEMORY_US 20000000
#define MOST_RELEASED 2048

static struct rdv_soft_bucket *
own_bucket(struct rdv_soft_cm *cm, rte_be32_t id)
{
	return &cm->by_own_id[id % RDV_SOFT_CM_BUCKETS];
}

/* Peers choose these, so they must not know which collide. */
static uint32_t
peer_hash(const struct rdv_soft_cm *cm, const struct rdmadev_gid *peer, uint32_t number)
{
	uint32_t words[sizeof(*peer) / sizeof(uint32_t) + 1] = {number};

	memcpy(&words[1], peer, sizeof(*peer));
	return rte_jhash_32b(words, RTE_DIM(words), cm->hash_seed) % RDV_SOFT_CM_BUCKETS;
}

static struct rdv_soft_exchange *
find_by_own_id(struct rdv_soft_cm *cm, rte_be32_t id)
{
	struct rdv_soft_exchange *exchange;

	LIST_FOREACH(exchange, own_bucket(cm, id), by_own_id)
		if (exchange->own_id == id)
			break;
	return exchange;
}

struct rdv_soft_exchange *
rdv_soft_exchange_find(struct rdv_soft_cm *cm, const struct rdv_soft_letter *letter)
{
	const struct cm_message *message = letter->message;
	struct rdv_soft_exchange *exchange;

	if (message->attribute == RTE_BE16(CM_REQ) || message->receiver_id == 0) {
		LIST_FOREACH(exchange,
			     &cm->by_peer_id[peer_hash(cm, &letter->from, message->sender_id)],
			     by_peer_id)
			if (exchange->peer_id == message->sender_id &&
			    rdv_soft_gid_equal(&exchange->way.gid, &letter->from))
				break;
		return exchange;
	}
	exchange = find_by_own_id(cm, message->receiver_id);
	if (exchange == NULL || !rdv_soft_gid_equal(&exchange->way.gid, &letter->from) ||
	    (exchange->peer_id != 0 && exchange->peer_id != message->sender_id))
		return NULL;
	return exchange;
}

int
rdv_soft_exchange_new(struct rdv_soft_cm *cm, const struct rdmadev_address *way, rte_be32_t peer_id,
		      struct rdv_soft_exchange **result)
{
	struct rdv_soft_exchange *exchange;
	rte_be32_t id = 0;

	/* Random, so that only a host on the path can break into a connection. */
	while (id == 0 || find_by_own_id(cm, id) != NULL) {
		int ret = rdv_soft_random(&id, sizeof(id));

		if (ret != 0)
			return ret;
	}
	exchange = rdv_alloc("a connection", sizeof(*exchange), 0, SOCKET_ID_ANY);
	if (exchange == NULL)
		return -ENOMEM;
	exchange->passive = peer_id != 0;
	exchange->own_id = id;
	exchange->peer_id = peer_id;
	exchange->transaction = id;
	exchange->way = *way;
	LIST_INSERT_HEAD(own_bucket(cm, id), exchange, by_own_id);
	if (exchange->passive)
		LIST_INSERT_HEAD(&cm->by_peer_id[peer_hash(cm, &way->gid, peer_id)], exchange,
				 by_peer_id);
	*result = exchange;
	return 0;
}

static void
unclaim(struct rdv_soft_exchange *exchange)
{
	if (exchange->peer_qp_num != 0)
		LIST_REMOVE(exchange, by_peer_qp);
	exchange->peer_qp_num = 0;
}

struct rdv_soft_exchange *
rdv_soft_exchange_claim(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
			uint32_t peer_qp_num)
{
	const struct rdmadev_gid *peer = &exchange->way.gid;
	struct rdv_soft_bucket *bucket = &cm->by_peer_qp[peer_hash(cm, peer, peer_qp_num)];
	struct rdv_soft_exchange *older;

	LIST_FOREACH(older, bucket, by_peer_qp)
		if (older->peer_qp_num == peer_qp_num && rdv_soft_gid_equal(&older->way.gid, peer))
			break;
	if (older != NULL)
		unclaim(older);
	exchange->peer_qp_num = peer_qp_num;
	LIST_INSERT_HEAD(bucket, exchange, by_peer_qp);
	return older;
}

void
rdv_soft_exchange_free(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	/* A disconnect whose turn has not come gets its one chance. */
	if (exchange->turns != NULL && exchange->interval == 0)
		rdv_soft_mailbox_send(cm->mailbox, &exchange->way, &exchange->last);
	rdv_soft_exchange_enter(cm, exchange, RDV_SOFT_OVER);
	if (exchange->forget_at != 0) {
		TAILQ_REMOVE(&cm->released, exchange, released_link);
		cm->released_count--;
	}
	LIST_REMOVE(exchange, by_own_id);
	if (exchange->passive)
		LIST_REMOVE(exchange, by_peer_id);
	rte_free(exchange);
}

void
rdv_soft_exchange_release(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	if (exchange->stage != RDV_SOFT_DREQ_SENT && exchange->stage != RDV_SOFT_REJ_SENT)
		rdv_soft_exchange_enter(cm, exchange, RDV_SOFT_OVER);
	unclaim(exchange);
	exchange->conn = NULL;
	exchange->forget_at = rte_get_tsc_cycles() + rdv_cm_cycles(MEMORY_US);
	TAILQ_INSERT_TAIL(&cm->released, exchange, released_link);
	if (++cm->released_count > MOST_RELEASED)
		rdv_soft_exchange_free(cm, TAILQ_FIRST(&cm->released));
}

static void
send_and_wait(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	cm->manager->stats.resent += exchange->interval != 0;
	exchange->interval = exchange->interval == 0 ? rdv_cm_cycles(FIRST_RESEND_US)
						     : RTE_MIN(2 * exchange->interval,
							       rdv_cm_cycles(SLOWEST_RESEND_US));
	exchange->resend_at = rte_get_tsc_cycles() + exchange->interval;
	TAILQ_INSERT_TAIL(&cm->resending, exchange, sending_link);
	rdv_soft_mailbox_send(cm->mailbox, &exchange->way, &exchange->last);
}

static void
give_turn(struct rdv_soft_cm *cm, struct rdv_soft_turns *turns)
{
	struct rdv_soft_exchange *next = TAILQ_FIRST(&turns->waiting);

	if (next == NULL || turns->taken == TURNS)
		return;
	TAILQ_REMOVE(&turns->waiting, next, sending_link);
	turns->taken++;
	send_and_wait(cm, next);
}

/* A reply takes no turn: the peer's requests pace it, and ours may be waiting for its like. */
static void
start_sending(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	if (exchange->stage == RDV_SOFT_REP_SENT) {
		send_and_wait(cm, exchange);
		return;
	}
	exchange->turns = &cm->turns[peer_hash(cm, &exchange->way.gid, 0) % RTE_DIM(cm->turns)];
	TAILQ_INSERT_TAIL(&exchange->turns->waiting, exchange, sending_link);
	give_turn(cm, exchange->turns);
}

static void
stop_sending(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	struct rdv_soft_turns *turns = exchange->turns;
	bool sent = exchange->resend_at != 0;

	exchange->turns = NULL;
	exchange->resend_at = 0;
	if (sent)
		TAILQ_REMOVE(&cm->resending, exchange, sending_link);
	else if (turns != NULL)
		TAILQ_REMOVE(&turns->waiting, exchange, sending_link);
	if (sent && turns != NULL) {
		turns->taken--;
		give_turn(cm, turns);
	}
}

void
rdv_soft_exchange_enter(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
			enum rdv_soft_stage stage)
{
	stop_sending(cm, exchange);
	exchange->interval = 0;
	exchange->stage = stage;
}

void
rdv_soft_exchange_say(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange,
		      enum rdv_soft_stage stage)
{
	rdv_soft_exchange_enter(cm, exchange, stage);
	if (stage == RDV_SOFT_REQ_SENT || stage == RDV_SOFT_REP_SENT || stage == RDV_SOFT_DREQ_SENT)
		start_sending(cm, exchange);
	else
		rdv_soft_mailbox_send(cm->mailbox, &exchange->way, &exchange->last);
}

void
rdv_soft_exchange_repeat(struct rdv_soft_cm *cm, struct rdv_soft_exchange *exchange)
{
	cm->manager->stats.resent++;
	rdv_soft_mailbox_send(cm->mailbox, &exchange->way, &exchange->last);
}

void
rdv_soft_exchanges_tick(struct rdv_soft_cm *cm)
{
	uint64_t now = rte_get_tsc_cycles();
	struct rdv_soft_exchange *exchange, *next;

	while ((exchange = TAILQ_FIRST(&cm->released)) != NULL && now >= exchange->forget_at)
		rdv_soft_exchange_free(cm, exchange);
	RTE_TAILQ_FOREACH_SAFE(exchange, &cm->resending, sending_link, next) {
		if (now < exchange->resend_at)
			continue;
		stop_sending(cm, exchange);
		start_sending(cm, exchange);
	}
}
