/* SPDX-License-Identifier: BSD-3-Clause */
/* When a device's handshakes are looked after. */
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_malloc.h>
#include <rte_tailq.h>

#include "cm/cm.h"

/* However many lcores poll, the mutex and the kernel are troubled only this often. */
#define RUN_INTERVAL_US 100
#define TICK_US 1000

uint64_t
rdv_cm_cycles(uint64_t microseconds)
{
	return (uint64_t)((double)microseconds * (double)rte_get_tsc_hz() / US_PER_S);
}

static int
open_manager(struct rdv_cm_manager *manager)
{
	int ret;

	manager->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	if (manager->timer_fd < 0)
		return rdv_fail(EMFILE, "no timer could be made for connections: %s",
				strerror(errno));
	ret = manager->ops->open(manager);
	if (ret != 0)
		close(manager->timer_fd);
	return ret;
}

int
rdv_cm_manager_get(struct rdmadev *dev)
{
	struct rdv_cm_manager *manager = dev->cm;
	int ret;

	if (dev->ops->cm == NULL)
		return rdv_fail(ENOTSUP, "%s has no connection manager", dev->info.name);
	if (manager == NULL) {
		manager = rdv_alloc("a connection manager", sizeof(*manager), 0, SOCKET_ID_ANY);
		if (manager == NULL)
			return -ENOMEM;
		manager->dev = dev;
		manager->ops = dev->ops->cm;
		TAILQ_INIT(&manager->conns);
		TAILQ_INIT(&manager->timed);
		TAILQ_INIT(&manager->listeners);
		ret = open_manager(manager);
		if (ret != 0) {
			rte_free(manager);
			return ret;
		}
		dev->cm = manager;
	}
	manager->channels++;
	return 0;
}

void
rdv_cm_manager_put(struct rdv_cm_manager *manager)
{
	if (--manager->channels != 0)
		return;
	manager->ops->close(manager);
	manager->dev->cm = NULL;
	close(manager->timer_fd);
	rte_free(manager);
}

static void
set_ticking(struct rdv_cm_manager *manager, bool ticking)
{
	struct timespec period = {.tv_nsec = ticking ? TICK_US * (NS_PER_S / US_PER_S) : 0};

	if (!manager->can_sleep || manager->ticking == ticking)
		return;
	manager->ticking = ticking;
	timerfd_settime(manager->timer_fd, 0, &(struct itimerspec){period, period}, NULL);
}

static void
clear_wake_ups(struct rdv_cm_manager *manager)
{
	uint64_t ticks;

	if (manager->ticking && read(manager->timer_fd, &ticks, sizeof(ticks)) > 0)
		manager->next_tick = 0;
	if (manager->ops->woken != NULL)
		manager->ops->woken(manager);
}

static void
end_all(struct rdv_cm_manager *manager)
{
	struct rdmadev_conn *conn, *next;

	manager->failed = true;
	RTE_TAILQ_FOREACH_SAFE(conn, &manager->conns, link, next)
		if (conn->info.state != RDMADEV_CONN_CLOSED)
			rdv_conn_failed(conn, -EIO);
}

void
rdv_cm_manager_run(struct rdv_cm_manager *manager, bool woken)
{
	uint64_t now = rte_get_tsc_cycles();
	struct rdmadev_conn *conn, *next;
	bool tick, busy;

	if (woken)
		clear_wake_ups(manager);
	tick = now >= manager->next_tick;
	/* Input first, so that a channel that was not polled for long blames no peer. */
	busy = manager->ops->run(manager, tick);
	if (!manager->failed && rdv_device_has_failed(manager->dev))
		end_all(manager);
	if (tick) {
		RTE_TAILQ_FOREACH_SAFE(conn, &manager->timed, timed_link, next)
			rdv_conn_tick(conn, now);
		manager->next_tick = rte_get_tsc_cycles() + rdv_cm_cycles(TICK_US);
	}
	set_ticking(manager, busy || !TAILQ_EMPTY(&manager->timed));
	__atomic_store_n(&manager->due, now + rdv_cm_cycles(RUN_INTERVAL_US), __ATOMIC_RELAXED);
}

void
rdv_cm_manager_unlock(struct rdv_cm_manager *manager)
{
	__atomic_store_n(&manager->due, 0, __ATOMIC_RELAXED);
	set_ticking(manager, true);
	rdv_device_unlock(manager->dev);
}
