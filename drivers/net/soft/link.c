/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_errno.h>

#include "net/soft/port.h"
#include "net/soft/sanitizer.h"

/* Frames that may be on their way from one engine to all the others. */
#define FRAMES_BETWEEN_ENGINES 256u
#define MIN_RING_FRAMES 32u

/* Likewise from all the port's queues, whose senders cannot be made to wait. */
#define FRAMES_FROM_PORT 4096u
#define MAX_RING_FRAMES 1024u

#define PORT_CACHE_FRAMES 256u
#define PORT_BUFFER_UNIT 1024u /* Some adapters round their buffers down to this. */

static unsigned int
ring_capacity(const struct rdv_soft_device *device, unsigned int from, unsigned int to)
{
	unsigned int others = device->engine_count - 1u;
	unsigned int feeders = device->port.shared ? device->engine_count : device->port.queues;
	unsigned int share;

	if (from == to)
		return RDV_SOFT_BURST;
	share = from < feeders ? FRAMES_FROM_PORT / feeders / others
			       : FRAMES_BETWEEN_ENGINES / others;
	share = RTE_MAX(share, MIN_RING_FRAMES);
	return RTE_MIN(share, MAX_RING_FRAMES);
}

static int
create_ring(struct rdv_soft_device *device, unsigned int from, unsigned int to)
{
	unsigned int capacity = ring_capacity(device, from, to);
	size_t size = (size_t)rte_ring_get_memsize(rte_align32pow2(capacity + 1));
	struct rte_ring *ring = rdv_alloc("a ring of frames", size, 0, device->socket_id);

	if (ring == NULL)
		return -ENOMEM;
	rte_ring_init(ring, "rdmadev_soft", capacity,
		      RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
	device->engines[from]->lanes[to].ring = device->engines[to]->inbound[from] = ring;
	return 0;
}

/* A pool's private area. */
struct pool_private {
	struct rte_pktmbuf_pool_private layout;
	struct rte_mempool *next_orphan;
};

static int
create_pool(struct rdv_soft_device *device, unsigned int frames)
{
	static uint32_t pools;
	uint32_t room = RDV_SOFT_HEADER_ROOM + ROCE_MAX_OVERHEAD + device->mtu;
	struct rte_pktmbuf_pool_private layout = {0};
	char name[RTE_MEMPOOL_NAMESIZE];
	/* If no adapter reads the frames they may straddle pages, which halves their memory. */
	unsigned int flags = RTE_MEMPOOL_F_NO_IOVA_CONTIG;
	unsigned int cache = 0;

	if (rdv_soft_has_port(device)) {
		room = RTE_MAX(room, (uint32_t)device->port.mtu + RDV_SOFT_HEADER_ROOM);
		room = RTE_ALIGN_CEIL(room, PORT_BUFFER_UNIT);
		flags = 0;
		cache = PORT_CACHE_FRAMES;
		frames += rdv_soft_port_frames(device) + rte_lcore_count() * cache * 3 / 2;
	}
	layout.mbuf_data_room_size = (uint16_t)(RTE_PKTMBUF_HEADROOM + room);
	snprintf(name, sizeof(name), "rdmadev_soft%u",
		 __atomic_fetch_add(&pools, 1, __ATOMIC_RELAXED));
	device->pool = rte_mempool_create(
		name, frames, sizeof(struct rte_mbuf) + layout.mbuf_data_room_size, cache,
		sizeof(struct pool_private), rte_pktmbuf_pool_init, &layout, rte_pktmbuf_init, NULL,
		device->socket_id, flags);
	if (device->pool == NULL)
		return rdv_fail(ENOMEM,
				"no pool of %u frames: %s; reserve more hugepages, or raise -m",
				frames, rte_strerror(rte_errno));
	return 0;
}

/* A port may still hold frames of a closed device. That pool is freed by a later close. */
static void
retire_pool(struct rte_mempool *pool)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	static struct rte_mempool *orphans;

	pthread_mutex_lock(&mutex);
	((struct pool_private *)rte_mempool_get_priv(pool))->next_orphan = orphans;
	orphans = pool;
	for (struct rte_mempool **link = &orphans; (pool = *link) != NULL;) {
		struct pool_private *private = rte_mempool_get_priv(pool);

		if (rte_mempool_full(pool)) {
			*link = private->next_orphan;
			rte_mempool_free(pool);
		} else {
			link = &private->next_orphan;
		}
	}
	pthread_mutex_unlock(&mutex);
}

int
rdv_soft_link_open(struct rdv_soft_device *device)
{
	/* Enough for every ring and lane to be full at once, so that no engine starves another. */
	unsigned int frames = device->engine_count * (RDV_SOFT_STASH + 3 * RDV_SOFT_BURST);
	int ret;

	for (unsigned int from = 0; from < device->engine_count; from++) {
		for (unsigned int to = 0; to < device->engine_count; to++) {
			if (create_ring(device, from, to) != 0)
				return -ENOMEM;
			frames += ring_capacity(device, from, to);
		}
	}
	ret = create_pool(device, frames);
	if (ret != 0 || !rdv_soft_has_port(device))
		return ret;
	ret = rdv_soft_neighbours_create(device);
	return ret != 0 ? ret : rdv_soft_port_start(device);
}

static void
empty_engine(struct rdv_soft_engine *engine)
{
	void *frame;

	for (unsigned int from = 0; from < engine->device->engine_count; from++) {
		struct rte_ring *ring = engine->inbound[from];

		while (ring != NULL && rte_ring_sc_dequeue(ring, &frame) == 0)
			rte_pktmbuf_free(frame);
		rte_free(ring);
	}
	for (struct rdv_soft_lane *lane = engine->lanes; lane <= engine->parking.lane; lane++)
		rte_pktmbuf_free_bulk(lane->frames, lane->count);
	rte_pktmbuf_free_bulk(engine->stash, engine->stashed);
}

void
rdv_soft_link_close(struct rdv_soft_device *device)
{
	rdv_soft_port_close(device);
	rdv_soft_neighbours_destroy(device);
	rdv_soft_capture_free(device->capture);
	for (unsigned int i = 0; i < device->engine_count && device->engines[i] != NULL; i++)
		empty_engine(device->engines[i]);
	if (device->pool != NULL)
		retire_pool(device->pool);
}

static unsigned int
lane_room(const struct rdv_soft_lane *lane)
{
	const struct rte_ring *ring = lane->ring;
	uint32_t used;

	if (ring == NULL)
		return RDV_SOFT_BURST;
	used = ring->prod.tail - __atomic_load_n(&ring->cons.tail, __ATOMIC_RELAXED);
	return RTE_MIN(ring->capacity - used, (uint32_t)RDV_SOFT_BURST);
}

bool
rdv_soft_lane_refresh(const struct rdv_soft_engine *engine, struct rdv_soft_lane *lane)
{
	lane->limit = (uint16_t)rdv_soft_before_copies(engine, lane_room(lane));
	return lane->count < lane->limit;
}

bool
rdv_soft_stash_refill(struct rdv_soft_engine *engine)
{
	/*
	 * Without a port the same few frames go round and round. The unused ones then lie between
	 * two engines' frames, so that neither's CPU prefetches the other's.
	 */
	const unsigned int count =
		rdv_soft_has_port(engine->device) ? RDV_SOFT_BURST : RDV_SOFT_STASH;

	if (rte_mempool_get_bulk(engine->device->pool, (void **)engine->stash, count) != 0) {
		rdv_soft_count(engine, RDV_SOFT_NO_MBUF);
		return false;
	}
	rdv_soft_frames_acquired(engine->stash, count);
	/* With no flag set, a port reads nothing else that an earlier use may have left. */
	for (unsigned int i = 0; i < count; i++) {
		engine->stash[i]->ol_flags = 0;
		engine->stash[i]->data_off = RTE_PKTMBUF_HEADROOM;
	}
	engine->stashed = count;
	return true;
}

struct rte_mbuf *
rdv_soft_frame_take(struct rdv_soft_engine *engine, size_t length)
{
	struct rte_mbuf *frame;

	if (engine->stashed == 0 && !rdv_soft_stash_refill(engine))
		return NULL;
	frame = engine->stash[engine->stashed - 1];
	if (length > (size_t)frame->buf_len - frame->data_off) {
		rdv_soft_count(engine, RDV_SOFT_DROP_MALFORMED);
		return NULL;
	}
	frame->pkt_len = frame->data_len = (uint16_t)length;
	engine->stashed--;
	return frame;
}

struct rte_mbuf *
rdv_soft_frame_copy(struct rdv_soft_engine *engine, const struct rte_mbuf *frame)
{
	struct rte_mbuf *copy = rdv_soft_frame_take(engine, frame->pkt_len);

	if (copy != NULL) {
		void *to = rte_pktmbuf_mtod(copy, void *);
		const void *from = rte_pktmbuf_read(frame, 0, frame->pkt_len, to);

		if (from != to && from != NULL)
			memcpy(to, from, frame->pkt_len);
	}
	return copy;
}

/* Whether the frames can go straight back to the pool. */
static bool
are_plain(const struct rte_mempool *pool, struct rte_mbuf *const *frames, unsigned int n)
{
	for (unsigned int i = 0; i < n; i++)
		if (frames[i]->pool != pool || !rdv_soft_is_private(frames[i]))
			return false;
	return true;
}

void
rdv_soft_frames_free(struct rdv_soft_engine *engine, struct rte_mbuf **frames, unsigned int n)
{
	const struct rdv_soft_device *device = engine->device;
	bool plain;

	/* Without a port every frame is the device's own, and as it was when it left the stash. */
	if (!rdv_soft_has_port(device)) {
		unsigned int kept = RTE_MIN(n, RDV_SOFT_STASH - engine->stashed);

		memcpy(&engine->stash[engine->stashed], frames, kept * sizeof(struct rte_mbuf *));
		engine->stashed += kept;
		frames += kept;
		n -= kept;
	}
	if (n == 0)
		return;
	plain = are_plain(device->pool, frames, n);
	rdv_soft_frames_released(frames, n);
	if (plain)
		rte_mempool_put_bulk(device->pool, (void **)frames, n);
	else
		rte_pktmbuf_free_bulk(frames, n);
}

static void
enqueue(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane, struct rte_mbuf **frames,
	unsigned int n)
{
	unsigned int sent = rte_ring_sp_enqueue_burst(lane->ring, (void **)frames, n, NULL);

	lane->limit = 0;
	if (unlikely(sent != n)) {
		rdv_count(&engine->counters[RDV_SOFT_DROP_ENGINE_FULL], n - sent);
		rdv_soft_frames_free(engine, frames + sent, n - sent);
	}
}

void
rdv_soft_hand_over(struct rdv_soft_engine *engine, uint16_t to, struct rte_mbuf *frame)
{
	rdv_soft_count(engine, RDV_SOFT_HANDED_OVER);
	enqueue(engine, &engine->lanes[to], &frame, 1);
}

unsigned int
rdv_soft_lane_flush(struct rdv_soft_engine *engine, struct rdv_soft_lane *lane)
{
	struct rte_mbuf **fresh = lane->frames + lane->sealed;
	unsigned int n = lane->count - lane->sealed;
	uint64_t bytes = 0;

	if (lane->count == 0 || unlikely(lane == engine->parking.lane))
		return 0;
	rdv_soft_seal(lane->spans + lane->sealed, n);
	for (unsigned int i = 0; i < n; i++)
		bytes += fresh[i]->data_len;
	rdv_count(&engine->counters[RDV_SOFT_TX_PACKETS], n);
	rdv_count(&engine->counters[RDV_SOFT_TX_BYTES], bytes);
	lane->count = (uint16_t)(lane->sealed + rdv_soft_cross_link(engine, fresh, n,
								    RDV_SOFT_BURST - lane->sealed,
								    RDV_SOFT_OUTBOUND));
	if (lane->ring != NULL) {
		enqueue(engine, lane, lane->frames, lane->count);
		lane->count = 0;
	} else if (lane->count != 0) {
		rdv_soft_port_transmit(engine, lane);
	}
	return n;
}
