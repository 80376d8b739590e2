/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_bus_vdev.h>
#include <rte_ring.h>

#include "ends.h"

#define POOL_MBUFS 8191
#define HUB_FRAMES 1024
#define BURST 100 /* More than the driver takes in one poll. */

struct label {
	uint32_t number;
	uint16_t queue, length;
};

struct rte_mempool *ends_pool;
static struct rte_mempool *hub_pool;
static struct place {
	struct rte_ring *arrivals;
	bool unplugged; /* Atomic. */
} hub[HUB_PORTS];
static unsigned int ends_made;
static FILE *log_stream;
static char *log_text;
static size_t log_length, log_start;
static uint64_t random_state;

bool
ends_logged(const char *text)
{
	bool found;

	flockfile(log_stream);
	fflush(log_stream);
	found = strstr(log_text + log_start, text) != NULL;
	funlockfile(log_stream);
	return found;
}

void
ends_clear_log(void)
{
	flockfile(log_stream);
	fflush(log_stream);
	log_start = log_length;
	funlockfile(log_stream);
}

static uint16_t
hub_repeat(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **frames,
	   uint16_t n, void *from)
{
	if (__atomic_load_n(&((struct place *)from)->unplugged, __ATOMIC_RELAXED))
		return n;
	for (struct place *to = hub; to < hub + HUB_PORTS; to++) {
		for (uint16_t i = 0; i < n && to != from; i++) {
			struct rte_mbuf *copy =
				rte_pktmbuf_copy(frames[i], hub_pool, 0, UINT32_MAX);

			if (copy == NULL || __atomic_load_n(&to->unplugged, __ATOMIC_RELAXED) ||
			    rte_ring_enqueue(to->arrivals, copy) != 0)
				rte_pktmbuf_free(copy);
		}
	}
	return n;
}

static uint16_t
hub_deliver(uint16_t port __rte_unused, uint16_t queue __rte_unused, struct rte_mbuf **frames,
	    uint16_t n __rte_unused, uint16_t room, void *to)
{
	return (uint16_t)rte_ring_dequeue_burst(((struct place *)to)->arrivals, (void **)frames,
						room, NULL);
}

void
hub_plug(unsigned int place, bool plugged)
{
	__atomic_store_n(&hub[place].unplugged, !plugged, __ATOMIC_RELAXED);
}

/* Each place is a null port, whose callbacks move the frames. */
static void
build_hub(void)
{
	hub_pool = rte_pktmbuf_pool_create("hub", POOL_MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	for (uint16_t i = 0; i < HUB_PORTS; i++) {
		char name[RTE_ETH_NAME_MAX_LEN];

		snprintf(name, sizeof(name), "net_null%u", i);
		hub[i].arrivals = rte_ring_create(name, HUB_FRAMES, SOCKET_ID_ANY, 0);
		assert_int_equal(rte_vdev_init(name, "no-rx=1"), 0);
		assert_non_null(rte_eth_add_rx_callback(i, 0, hub_deliver, &hub[i]));
		assert_non_null(rte_eth_add_tx_callback(i, 0, hub_repeat, &hub[i]));
		hub_plug(i, false);
	}
}

void
ends_init(void)
{
	harness_init(1);
	random_state = harness_seed();
	log_stream = open_memstream(&log_text, &log_length);
	rte_openlog_stream(log_stream);
	rte_log_set_global_level(RTE_LOG_NOTICE);
	ends_pool = rte_pktmbuf_pool_create("ends", POOL_MBUFS, 0, 0, RTE_MBUF_DEFAULT_BUF_SIZE, 0);
	build_hub();
}

int
ends_remove(void **state __rte_unused)
{
	char name[RTE_ETH_NAME_MAX_LEN];
	void *frame;

	for (; ends_made != 0; ends_made--) {
		snprintf(name, sizeof(name), "net_rdma%u", ends_made - 1);
		assert_int_equal(rte_vdev_uninit(name), 0);
	}
	for (unsigned int i = 0; i < HUB_PORTS; i++) {
		hub_plug(i, false);
		while (rte_ring_dequeue(hub[i].arrivals, &frame) == 0)
			rte_pktmbuf_free(frame);
	}
	ends_clear_log();
	assert_int_equal(rte_mempool_in_use_count(ends_pool), 0);
	assert_int_equal(harness_live_allocations(), 0);
	return 0;
}

static int
count_link_change(uint16_t port __rte_unused, enum rte_eth_event_type type __rte_unused, void *end,
		  void *detail __rte_unused)
{
	__atomic_add_fetch(&((struct end *)end)->link_changes, 1, __ATOMIC_RELAXED);
	return 0;
}

int
end_try_create(struct end *end, const char *args)
{
	int ret;

	*end = (struct end){0};
	snprintf(end->name, sizeof(end->name), "net_rdma%u", ends_made);
	ret = rte_vdev_init(end->name, args);
	if (ret != 0)
		return ret;
	ends_made++;
	assert_int_equal(rte_eth_dev_get_port_by_name(end->name, &end->id), 0);
	rte_eth_dev_callback_unregister(end->id, RTE_ETH_EVENT_INTR_LSC, count_link_change,
					(void *)-1);
	return rte_eth_dev_callback_register(end->id, RTE_ETH_EVENT_INTR_LSC, count_link_change,
					     end);
}

int
end_try_start(struct end *end, struct end_shape shape)
{
	struct rte_eth_conf conf = {
		.rxmode = {.mtu = shape.mtu,
			   .offloads = shape.scatter ? RTE_ETH_RX_OFFLOAD_SCATTER : 0},
		.txmode.offloads = RTE_ETH_TX_OFFLOAD_MULTI_SEGS,
		.intr_conf.lsc = 1,
	};
	int ret = rte_eth_dev_configure(end->id, shape.rx_queues, shape.tx_queues, &conf);

	for (uint16_t i = 0; ret == 0 && i < shape.rx_queues; i++)
		ret = rte_eth_rx_queue_setup(end->id, i, END_DEPTH, 0, NULL, ends_pool);
	for (uint16_t i = 0; ret == 0 && i < shape.tx_queues; i++)
		ret = rte_eth_tx_queue_setup(end->id, i, END_DEPTH, 0, NULL);
	return ret != 0 ? ret : rte_eth_dev_start(end->id);
}

void
end_start(struct end *end, const char *args, struct end_shape shape)
{
	if (end_try_create(end, args) != 0 || end_try_start(end, shape) != 0) {
		fflush(log_stream);
		fail_here("%s did not start: %s", args, log_text + log_start);
	}
}

void
end_start_on_hub(struct end *end, unsigned int place, const char *device, const char *role,
		 struct end_shape shape)
{
	char args[256];

	snprintf(args, sizeof(args), "%s,dev=%s,port=net_null%u,ip=192.0.2.%u", role, device, place,
		 1 + place);
	hub_plug(place, true);
	end_start(end, args, shape);
}

bool
end_is_up(const struct end *end)
{
	struct rte_eth_link link;

	assert_int_equal(rte_eth_link_get_nowait(end->id, &link), 0);
	return link.link_status == RTE_ETH_LINK_UP;
}

struct rte_eth_stats
end_stats(const struct end *end)
{
	struct rte_eth_stats stats;

	assert_int_equal(rte_eth_stats_get(end->id, &stats), 0);
	return stats;
}

uint64_t
end_xstat(const struct end *end, const char *name)
{
	uint64_t id, value;

	assert_int_equal(rte_eth_xstats_get_id_by_name(end->id, name, &id), 0);
	assert_int_equal(rte_eth_xstats_get_by_id(end->id, &id, &value, 1), 1);
	return value;
}

static const uint8_t *
content(struct label label)
{
	static uint8_t bytes[UINT16_MAX];

	for (uint32_t i = 0; i < label.length; i++)
		bytes[i] = (uint8_t)(label.number + i * 7 + i / 251);
	return memcpy(bytes, &label, sizeof(label));
}

struct rte_mbuf *
end_frame(const struct end *end, uint16_t queue, struct rte_mempool *pool, uint32_t length,
	  uint32_t piece)
{
	const uint8_t *bytes = content((struct label){end->sent[queue], queue, (uint16_t)length});
	struct rte_mbuf *head = NULL;

	for (uint32_t at = 0; at < length; at += piece) {
		struct rte_mbuf *segment = rte_pktmbuf_alloc(pool);
		uint16_t size = (uint16_t)RTE_MIN(piece, length - at);

		assert_non_null(segment);
		memcpy(rte_pktmbuf_append(segment, size), bytes + at, size);
		if (head == NULL)
			head = segment;
		else
			assert_int_equal(rte_pktmbuf_chain(head, segment), 0);
	}
	return head;
}

bool
end_offer(struct end *end, uint16_t queue, struct rte_mbuf *frame)
{
	uint32_t length = frame->pkt_len;

	if (rte_eth_tx_burst(end->id, queue, &frame, 1) == 0) {
		rte_pktmbuf_free(frame);
		return false;
	}
	end->sent[queue]++;
	end->sent_bytes += length;
	return true;
}

static void
check_frame(struct end *end, uint16_t queue, uint16_t queues, const struct rte_mbuf *frame)
{
	static uint8_t gathered[UINT16_MAX];
	const void *bytes = rte_pktmbuf_read(frame, 0, frame->pkt_len, gathered);
	const char *fault;
	struct label label;

	if (rte_mbuf_check(frame, true, &fault) != 0)
		fail_here("a bad mbuf: %s", fault);
	memcpy(&label, bytes, sizeof(label));
	assert_true(frame->port == end->id && frame->ol_flags == 0);
	assert_int_equal(frame->pkt_len, label.length);
	assert_int_equal(label.queue % queues, queue);
	assert_int_equal(label.number, end->received[label.queue]++);
	assert_memory_equal(bytes, content(label), label.length);
}

unsigned int
end_take(struct end *end)
{
	struct rte_mbuf *frames[BURST];
	struct rte_eth_dev_info info;
	unsigned int count = 0;

	assert_int_equal(rte_eth_dev_info_get(end->id, &info), 0);
	for (uint16_t queue = 0; queue < info.nb_rx_queues; queue++) {
		uint16_t room = (uint16_t)(1 + harness_below(&random_state, BURST));
		uint16_t n = rte_eth_rx_burst(end->id, queue, frames, room);

		assert_true(n <= room);
		for (uint16_t i = 0; i < n; i++)
			check_frame(end, queue, info.nb_rx_queues, frames[i]);
		rte_pktmbuf_free_bulk(frames, n);
		count += n;
	}
	return count;
}

bool
end_has_all(const struct end *to, const struct end *from)
{
	return memcmp(to->received, from->sent, sizeof(from->sent)) == 0;
}

/* Returns how many frames the port took. */
static unsigned int
offer_burst(struct end *end, uint16_t queue, unsigned int most, uint32_t longest)
{
	uint16_t n = (uint16_t)(1 + harness_below(&random_state, RTE_MIN(most, BURST / 2u)));
	struct rte_mbuf *frames[BURST];
	uint32_t lengths[BURST];
	uint16_t taken;

	for (uint16_t i = 0; i < n; i++, end->sent[queue]++) {
		uint32_t pieces = harness_below(&random_state, 4) == 0 ? 12 : 1;

		lengths[i] = longest - harness_below(&random_state, longest - 7);
		pieces = 1 + harness_below(&random_state, pieces);
		frames[i] = end_frame(
			end, queue, ends_pool, lengths[i],
			RTE_MIN(lengths[i] / pieces + 1, (uint32_t)RTE_MBUF_DEFAULT_DATAROOM));
	}
	taken = rte_eth_tx_burst(end->id, queue, frames, n);
	rte_pktmbuf_free_bulk(&frames[taken], n - taken);
	end->sent[queue] -= n - taken;
	for (uint16_t i = 0; i < taken; i++)
		end->sent_bytes += lengths[i];
	return taken;
}

static bool
step(struct end *from, struct end *to, unsigned int *left, uint32_t longest)
{
	struct rte_eth_dev_info info;
	uint16_t queue;

	assert_int_equal(rte_eth_dev_info_get(from->id, &info), 0);
	queue = (uint16_t)harness_below(&random_state, info.nb_tx_queues);
	if (*left != 0)
		*left -= offer_burst(from, queue, *left, longest);
	else
		rte_eth_tx_done_cleanup(from->id, queue, 0);
	end_take(to);
	return *left == 0 && end_has_all(to, from);
}

void
end_transfer(struct end *from, struct end *to, unsigned int count, uint32_t longest)
{
	wait_until(end_is_up(from) && end_is_up(to));
	wait_until(step(from, to, &count, longest));
}
