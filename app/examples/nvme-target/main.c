/* SPDX-License-Identifier: BSD-3-Clause */
/* A RAM disk that hosts reach by NVMe over RDMA. The main lcore listens, and every lcore serves. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_eal.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_random.h>

#include "target.h"

#define DEFAULT_MIB 64
#define MAX_MIB (1ul << 24)
#define ROUNDS_A_SECOND 10

static const char usage[] =
	"Usage: rdmadev-nvme-target EAL_OPTIONS -- DEVARGS [ADDRESS[:PORT] [MIB]]\n"
	"Serves a RAM disk to any host that can reach it, until Ctrl-C. For example:\n"
	"  rdmadev-nvme-target -l 0-1 -- mlx5_0 192.0.2.9 1024\n"
	"  nvme connect -t rdma -a 192.0.2.9 -n " SUBSYSTEM;

static struct worker *workers[RTE_MAX_LCORE];
static unsigned int worker_count;
static struct rdmadev_cm *reception;
static struct rdmadev_listener *listener;
static atomic_bool interrupted, stopping;

static void
interrupt(int signal __rte_unused)
{
	interrupted = true;
}

static void *
allocate(struct rdmadev *dev, size_t bytes)
{
	void *memory = rte_zmalloc_socket(NULL, bytes, NVME_PAGE, rdmadev_info(dev)->socket_id);

	if (memory == NULL)
		errx(1, "no memory for %zu MiB; give EAL more (hugepages, or -m)", bytes >> 20);
	return memory;
}

/* Deals new connections to the workers in turn. */
static void
receive_hosts(void)
{
	static unsigned int turn;
	struct rdmadev_cm_event event;

	if (interrupted) {
		check(rdmadev_listener_destroy(listener));
		stopping = true;
	} else if (rdmadev_cm_poll(reception, &event, 1) > 0) {
		if (event.type != RDMADEV_CM_REQUEST ||
		    rdmadev_conn_move(event.conn, workers[turn++ % worker_count]->cm) != 0)
			check(rdmadev_conn_destroy(event.conn));
	}
}

static unsigned int
on_loop(void *context)
{
	struct worker *worker = context;
	/* Read first, so that an empty channel then means that no connection is on its way. */
	bool stop = stopping;
	struct rdmadev_cm_event event;
	struct queue *queue;

	if (worker == workers[0] && !stop)
		receive_hosts();
	if (rdmadev_cm_poll(worker->cm, &event, 1) > 0) {
		queues_on_event(worker, &event);
		return 1;
	}
	if (rte_rdtsc() > worker->next_round) {
		worker->next_round = rte_rdtsc() + rte_get_tsc_hz() / ROUNDS_A_SECOND;
		queues_close_silent(worker);
	}
	if (stop) {
		LIST_FOREACH(queue, &worker->queues, link)
			queue_close(queue, "the target is stopping");
		if (LIST_EMPTY(&worker->queues))
			rdmadev_poller_stop(worker->poller);
	}
	return 0;
}

static void
count_request(void *context, uint64_t wr_id __rte_unused, uint8_t opcode __rte_unused)
{
	((struct worker *)context)->requests_back++;
}

static struct worker *
worker_create(struct rdmadev *dev, struct rdmadev_pd *pd, const struct disk *disk, uint16_t engine)
{
	struct worker *worker = allocate(dev, sizeof(*worker));
	struct rdmadev_cq_attr cq_attr = {
		.size = QUEUES_PER_WORKER * SEND_DEPTH + REQUESTS_PER_WORKER,
		.engine = engine,
	};
	struct rdmadev_srq_attr srq_attr = {
		.depth = REQUESTS_PER_WORKER,
		.engine = engine,
		.context = worker,
		.hand_back = count_request,
	};
	struct rdmadev_poller_attr poller_attr = {
		.max_cqs = 1,
		.idle = RDMADEV_IDLE_SLEEP, /* Leave it out for the least latency. */
		.on_loop = on_loop,
		.context = worker,
	};
	struct rdmadev_handler handler = {.on_burst = queues_on_burst, .context = worker};

	worker->pd = pd;
	worker->disk = disk;
	check(rdmadev_mr_register(pd, worker->requests, sizeof(worker->requests), 0, &worker->mr));
	check(rdmadev_cm_create(dev, &worker->cm));
	check(rdmadev_cq_create(dev, &cq_attr, &worker->cq));
	check(rdmadev_srq_create(pd, &srq_attr, &worker->srq));
	check(rdmadev_poller_create(&poller_attr, &worker->poller));
	check(rdmadev_poller_add(worker->poller, worker->cq, &handler));
	for (unsigned int i = 0; i < REQUESTS_PER_WORKER; i++)
		request_recycle(worker, &worker->requests[i]);
	return worker;
}

static void
worker_destroy(struct worker *worker, unsigned int number)
{
	rdmadev_poller_join(worker->poller);
	check(rdmadev_poller_remove(worker->cq));
	check(rdmadev_poller_destroy(worker->poller));
	check(rdmadev_cm_destroy(worker->cm));
	check(rdmadev_cq_destroy(worker->cq));
	check(rdmadev_srq_destroy(worker->srq));
	check(rdmadev_mr_deregister(worker->mr));
	printf("worker %u: %" PRIu64 " queues, %" PRIu64 " commands, %" PRIu64
	       " of %u buffers back\n",
	       number, worker->queues_served, worker->commands, worker->requests_back,
	       REQUESTS_PER_WORKER);
	rte_free(worker);
}

static void
serve(struct rdmadev *dev, const struct rdmadev_listen_attr *where, size_t disk_bytes)
{
	struct disk disk = {allocate(dev, disk_bytes), disk_bytes, NULL, {rte_rand(), rte_rand()}};
	unsigned int engines = RTE_MAX(rdmadev_info(dev)->engines, 1), lcore, launched = 1;
	char text[RDMADEV_CM_ADDR_TEXT];
	struct rdmadev_cm_addr addr;
	struct rdmadev_pd *pd;

	/* Hosts get no access to the disk's memory: the target does all the reads and writes. */
	check(rdmadev_pd_create(dev, &pd));
	check(rdmadev_mr_register(pd, disk.bytes, disk.size, 0, &disk.mr));
	for (; worker_count < rte_lcore_count(); worker_count++)
		workers[worker_count] = worker_create(dev, pd, &disk, worker_count % engines);
	check(rdmadev_cm_create(dev, &reception));
	check(rdmadev_listen(reception, where, &listener));
	addr = rdmadev_listener_addr(listener);
	warnx("listening at %s as " SUBSYSTEM, rdmadev_cm_addr_text(&addr, text));

	RTE_LCORE_FOREACH_WORKER(lcore)
		check(rdmadev_poller_launch(workers[launched++]->poller, lcore));
	check(rdmadev_poller_run(workers[0]->poller));

	for (unsigned int i = 0; i < worker_count; i++)
		worker_destroy(workers[i], i);
	check(rdmadev_cm_destroy(reception));
	check(rdmadev_mr_deregister(disk.mr));
	check(rdmadev_pd_destroy(pd));
	rte_free(disk.bytes);
}

static size_t
disk_size(const char *mib_text)
{
	char *end;
	unsigned long mib = strtoul(mib_text, &end, 10);

	if (*end != '\0' || mib == 0 || mib > MAX_MIB)
		errx(2, "the size is a number of MiB from 1 to %lu, not '%s'", MAX_MIB, mib_text);
	return (size_t)mib << 20;
}

static size_t
eal_bytes_in_use(void)
{
	struct rte_malloc_socket_stats stats;
	size_t bytes = 0;

	for (unsigned int i = 0; i < rte_socket_count(); i++)
		if (rte_malloc_get_socket_stats(rte_socket_id_by_idx(i), &stats) == 0)
			bytes += stats.heap_allocsz_bytes;
	return bytes;
}

int
main(int argc, char **argv)
{
	struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND};
	struct rdmadev_listen_attr where = {.addr.port = NVME_PORT};
	size_t disk_bytes = (size_t)DEFAULT_MIB << 20, in_use;
	struct rdmadev *dev;
	int eal_args;

	if (argc == 1 || strcmp(argv[argc - 1], "--help") == 0) {
		puts(usage);
		return argc == 1 ? 2 : 0;
	}
	eal_args = rte_eal_init(argc, argv);
	if (eal_args < 0)
		errx(1, "EAL did not start; without hugepages, pass --no-huge -m 256");
	argc -= eal_args;
	argv += eal_args;
	if (argc < 2 || argc > 4)
		errx(2, "%s", usage);
	if (argc > 2)
		check(rdmadev_cm_addr_parse(argv[2], NVME_PORT, &where.addr));
	if (argc > 3)
		disk_bytes = disk_size(argv[3]);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);

	check(rdmadev_open(argv[1], &dev));
	in_use = eal_bytes_in_use();
	serve(dev, &where, disk_bytes);
	printf("%zd bytes of EAL memory not returned\n", (ssize_t)(eal_bytes_in_use() - in_use));
	check(rdmadev_close(dev));
	return rte_eal_cleanup();
}
