/* SPDX-License-Identifier: BSD-3-Clause */
/* Creating and destroying pollers, and the rings through which they feed workers. */
#include <sched.h>
#include <string.h>

#include <rte_cpuflags.h>
#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_malloc.h>
#include <rte_ring.h>

#include "poller/poller.h"
#include "queue/counter.h"

#define DEFAULT_MAX_CQS 4096
#define DEFAULT_QUIET_PER_LOOP 64
#define DEFAULT_IDLE_AFTER 256
#define DEFAULT_IDLE_US 50
#define DEFAULT_EVENT_INTERVAL_US 1000
#define MAX_INTERVAL_US (60 * US_PER_S)
#define MAX_RING_SIZE (1u << 24)

static pthread_mutex_t list_mutex = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, rdmadev_poller) pollers = TAILQ_HEAD_INITIALIZER(pollers);

static void
enlist(struct rdmadev_poller *poller)
{
	static uint32_t next_id;

	pthread_mutex_lock(&list_mutex);
	poller->id = next_id++;
	TAILQ_INSERT_TAIL(&pollers, poller, link);
	pthread_mutex_unlock(&list_mutex);
}

static void
delist(struct rdmadev_poller *poller)
{
	pthread_mutex_lock(&list_mutex);
	TAILQ_REMOVE(&pollers, poller, link);
	pthread_mutex_unlock(&list_mutex);
}

int
rdv_walk_pollers(int (*visit)(const struct rdmadev_poller *poller, void *arg), void *arg)
{
	const struct rdmadev_poller *poller;
	int ret = 0;

	pthread_mutex_lock(&list_mutex);
	for (poller = TAILQ_FIRST(&pollers); poller != NULL && ret == 0;
	     poller = TAILQ_NEXT(poller, link))
		ret = visit(poller, arg);
	pthread_mutex_unlock(&list_mutex);
	return ret;
}

static void
set_default(uint32_t *field, uint32_t value)
{
	if (*field == 0)
		*field = value;
}

static int
complete_attr(struct rdmadev_poller_attr *attr)
{
	struct rte_cpu_intrinsics intrinsics;

	set_default(&attr->max_cqs, DEFAULT_MAX_CQS);
	set_default(&attr->quiet_per_loop, DEFAULT_QUIET_PER_LOOP);
	set_default(&attr->idle_after, DEFAULT_IDLE_AFTER);
	set_default(&attr->idle_us, DEFAULT_IDLE_US);
	set_default(&attr->event_interval_us, DEFAULT_EVENT_INTERVAL_US);
	if (rdv_check_range("max_cqs", attr->max_cqs, 1, RDMADEV_POLLER_MAX_CQS) ||
	    rdv_check_range("quiet_per_loop", attr->quiet_per_loop, 1, RDMADEV_POLLER_MAX_CQS) ||
	    rdv_check_range("the idle policy", attr->idle, RDMADEV_IDLE_SPIN, RDMADEV_IDLE_POWER) ||
	    rdv_check_range("idle_us", attr->idle_us, 1, MAX_INTERVAL_US) ||
	    rdv_check_range("event_interval_us", attr->event_interval_us, 1, MAX_INTERVAL_US))
		return -EINVAL;
	rte_cpu_get_intrinsics_support(&intrinsics);
	if (attr->idle == RDMADEV_IDLE_POWER &&
	    !(intrinsics.power_monitor && intrinsics.power_pause))
		return rdv_fail(ENOTSUP, "this CPU lacks the power intrinsics (WAITPKG on x86); "
					 "choose another idle policy");
	return 0;
}

int
rdmadev_poller_create(const struct rdmadev_poller_attr *attr, struct rdmadev_poller **created)
{
	struct rdmadev_poller_attr settings =
		attr != NULL ? *attr : (struct rdmadev_poller_attr){0};
	struct rdmadev_poller *poller;
	size_t bytes_per_cq = sizeof(*poller->seats) + sizeof(*poller->engines);
	int rc;

	if (created == NULL)
		return rdv_fail(EINVAL, "no place for the poller was given");
	rc = complete_attr(&settings);
	if (rc != 0)
		return rc;
	poller = rdv_alloc("a poller", sizeof(*poller) + settings.max_cqs * bytes_per_cq, 0,
			   SOCKET_ID_ANY);
	if (poller == NULL)
		return -ENOMEM;
	poller->attr = settings;
	poller->event_interval = rte_get_tsc_hz() * settings.event_interval_us / US_PER_S;
	poller->engines = (struct rdv_poller_engine *)(void *)&poller->seats[settings.max_cqs];
	poller->lcore = LCORE_ID_ANY;
	enlist(poller);
	*created = poller;
	return 0;
}

int
rdmadev_poller_destroy(struct rdmadev_poller *poller)
{
	uint32_t claims;

	if (poller == NULL)
		return 0;
	if (__atomic_load_n(&poller->mode, __ATOMIC_ACQUIRE) != RDV_POLLER_FREE)
		return rdv_fail(EBUSY, "the poller is still running, or a service");
	claims = __atomic_load_n(&poller->claims, __ATOMIC_ACQUIRE);
	if (claims > 0)
		return rdv_fail(EBUSY, "the poller still has %u CQs; remove them first", claims);
	/* Whoever delivered its last CQ may still be on the way out. */
	while (__atomic_load_n(&poller->visitors, __ATOMIC_ACQUIRE) > 0)
		sched_yield();
	delist(poller);
	rte_free(poller);
	return 0;
}

void
rdmadev_poller_stats(const struct rdmadev_poller *poller, struct rdmadev_poller_stats *stats)
{
	*stats = (struct rdmadev_poller_stats){
		.busy_loops = rdv_counter_read(&poller->stats.busy_loops),
		.busy_cycles = rdv_counter_read(&poller->stats.busy_cycles),
		.idle_loops = rdv_counter_read(&poller->stats.idle_loops),
		.idle_cycles = rdv_counter_read(&poller->stats.idle_cycles),
		.completions = rdv_counter_read(&poller->stats.completions),
		.events = rdv_counter_read(&poller->stats.events),
		.ring_full = rdv_counter_read(&poller->stats.ring_full),
		.cqs = __atomic_load_n(&poller->claims, __ATOMIC_RELAXED),
	};
}

int
rdmadev_wc_ring_create(const char *name, uint32_t size, int socket_id, struct rte_ring **created)
{
	struct rte_ring *ring;

	if (name == NULL || name[0] == '\0' || strlen(name) >= RTE_RING_NAMESIZE)
		return rdv_fail(EINVAL, "a ring needs a name of 1 to %zu characters",
				RTE_RING_NAMESIZE - 1);
	if (created == NULL)
		return rdv_fail(EINVAL, "no place for the ring was given");
	if (rdv_check_range("the ring's size", size, 1, MAX_RING_SIZE) != 0)
		return -EINVAL;
	ring = rte_ring_create_elem(name, sizeof(struct rdmadev_wc), size, socket_id,
				    RING_F_MP_HTS_ENQ | RING_F_EXACT_SZ);
	if (ring == NULL) {
		int error = rte_errno;

		return rdv_fail(error, "cannot create ring '%s': %s%s", name, rte_strerror(error),
				error == ENOMEM ? "; reserve more hugepages, or raise -m" : "");
	}
	*created = ring;
	return 0;
}
