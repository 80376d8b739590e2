/* SPDX-License-Identifier: BSD-3-Clause */
/* Channels. Events wait as bits in their connections, so they take no memory and die with them. */
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <rte_bitops.h>
#include <rte_cycles.h>
#include <rte_malloc.h>

#include "cm/cm.h"
#include "queue/hold.h"

/* A software device hears nothing unless it is run. */
#define SOFTWARE_NAP_MS 1

int
rdmadev_cm_create(struct rdmadev *dev, struct rdmadev_cm **cm)
{
	struct rdmadev_cm *made;
	int ret;

	if (dev == NULL || cm == NULL)
		return rdv_fail(EINVAL, "a channel needs a device, and a place for the handle");
	made = rdv_alloc("a connection channel", sizeof(*made), 0, SOCKET_ID_ANY);
	if (made == NULL)
		return -ENOMEM;
	rdv_device_lock(dev);
	ret = rdv_device_check(dev);
	if (ret == 0)
		ret = rdv_cm_manager_get(dev);
	made->manager = dev->cm;
	rdv_device_unlock(dev);
	if (ret != 0) {
		rte_free(made);
		return ret;
	}
	TAILQ_INIT(&made->ready);
	made->epoll_fd = made->event_fd = -1;
	*cm = made;
	return 0;
}

static void
close_descriptors(struct rdmadev_cm *cm)
{
	if (cm->epoll_fd >= 0)
		close(cm->epoll_fd);
	if (cm->event_fd >= 0)
		close(cm->event_fd);
	cm->epoll_fd = cm->event_fd = -1;
}

int
rdmadev_cm_destroy(struct rdmadev_cm *cm)
{
	struct rdmadev *dev;
	int ret = 0;

	if (cm == NULL)
		return 0;
	dev = cm->manager->dev;
	rdv_device_lock(dev);
	if (cm->users != 0) {
		ret = rdv_fail(EBUSY,
			       "the channel still has %u listeners and connections; destroy those "
			       "first",
			       cm->users);
	} else {
		close_descriptors(cm);
		rdv_cm_manager_put(cm->manager);
		rte_free(cm);
	}
	rdv_device_unlock(dev);
	return ret;
}

static void
signal_events(struct rdmadev_cm *cm)
{
	bool has_events = !TAILQ_EMPTY(&cm->ready);
	eventfd_t count;

	if (__atomic_exchange_n(&cm->has_events, has_events, __ATOMIC_RELAXED) == has_events ||
	    cm->event_fd < 0)
		return;
	if (has_events)
		eventfd_write(cm->event_fd, 1);
	else
		eventfd_read(cm->event_fd, &count);
}

void
rdv_conn_set_pending(struct rdmadev_conn *conn, uint8_t pending)
{
	struct rdmadev_cm *cm = conn->cm;

	if (conn->pending != 0 && pending == 0)
		TAILQ_REMOVE(&cm->ready, conn, ready_link);
	else if (conn->pending == 0 && pending != 0)
		TAILQ_INSERT_TAIL(&cm->ready, conn, ready_link);
	conn->pending = pending;
	signal_events(cm);
}

/* The types are numbered in the order in which they can happen. */
static struct rdmadev_cm_event
take_event(struct rdmadev_conn *conn)
{
	enum rdmadev_cm_event_type type = rte_bsf32(conn->pending);
	const struct rdv_private_data *data =
		type == RDMADEV_CM_REJECTED ? &conn->reject_data : &conn->peer_data;
	bool last = type > RDMADEV_CM_ESTABLISHED;

	rdv_conn_set_pending(conn, conn->pending & ~RTE_BIT32(type));
	conn->known = true;
	if (type != RDMADEV_CM_REQUEST && conn->info.qp != NULL)
		rdv_hold_end(conn->info.qp);
	return (struct rdmadev_cm_event){
		.type = type,
		.error = last ? conn->error : 0,
		.conn = conn,
		.qp = conn->info.qp,
		.context = conn->info.context,
		.private_data = data->bytes,
		.private_len = data->length,
		.reason = type == RDMADEV_CM_REJECTED ? conn->reason : 0,
	};
}

static uint16_t
take_events(struct rdmadev_cm *cm, struct rdmadev_cm_event *events, uint16_t n)
{
	struct rdmadev_conn *conn, *next;
	uint16_t done = 0;

	for (conn = TAILQ_FIRST(&cm->ready); conn != NULL && done < n; conn = next) {
		next = TAILQ_NEXT(conn, ready_link);
		events[done++] = take_event(conn);
	}
	return done;
}

static uint16_t
poll_events(struct rdmadev_cm *cm, struct rdmadev_cm_event *events, uint16_t n, bool woken)
{
	struct rdmadev *dev = cm->manager->dev;
	uint16_t done;

	rdv_device_lock(dev);
	rdv_cm_manager_run(cm->manager, woken);
	done = take_events(cm, events, n);
	rdv_device_unlock(dev);
	return done;
}

uint16_t
rdmadev_cm_poll(struct rdmadev_cm *cm, struct rdmadev_cm_event *events, uint16_t n)
{
	struct rdv_cm_manager *manager = cm->manager;
	uint16_t done;

	/* A thread that sleeps would spin on its descriptor if this did nothing. */
	if (__atomic_load_n(&cm->watched, __ATOMIC_RELAXED))
		return poll_events(cm, events, n, true);
	if (!__atomic_load_n(&cm->has_events, __ATOMIC_RELAXED) &&
	    rte_get_tsc_cycles() < __atomic_load_n(&manager->due, __ATOMIC_RELAXED))
		return 0;
	if (pthread_mutex_trylock(&manager->dev->mutex) != 0)
		return 0;
	done = poll_events(cm, events, n, false);
	pthread_mutex_unlock(&manager->dev->mutex);
	return done;
}

static bool
watch(int epoll_fd, int fd)
{
	return epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) ==
	       0;
}

static int
open_descriptors(struct rdmadev_cm *cm)
{
	struct rdv_cm_manager *manager = cm->manager;
	int error;

	cm->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	cm->event_fd = eventfd(!TAILQ_EMPTY(&cm->ready), EFD_NONBLOCK | EFD_CLOEXEC);
	if (cm->epoll_fd >= 0 && cm->event_fd >= 0 && watch(cm->epoll_fd, cm->event_fd) &&
	    watch(cm->epoll_fd, manager->timer_fd) && watch(cm->epoll_fd, manager->input_fd)) {
		manager->can_sleep = true;
		return 0;
	}
	error = errno;
	close_descriptors(cm);
	return rdv_fail(error, "no descriptor could be made for the channel: %s", strerror(error));
}

static int
descriptor(struct rdmadev_cm *cm)
{
	int ret = 0;

	rdv_device_lock(cm->manager->dev);
	if (cm->epoll_fd < 0) {
		ret = open_descriptors(cm);
		rdv_cm_manager_run(cm->manager, true);
	}
	if (ret == 0)
		ret = cm->epoll_fd;
	rdv_device_unlock(cm->manager->dev);
	return ret;
}

int
rdmadev_cm_fd(struct rdmadev_cm *cm)
{
	int fd = cm != NULL ? descriptor(cm) : rdv_fail(EINVAL, "no channel was given");

	if (fd >= 0)
		__atomic_store_n(&cm->watched, true, __ATOMIC_RELAXED);
	return fd;
}

int
rdmadev_cm_wait(struct rdmadev_cm *cm, struct rdmadev_cm_event *event, uint32_t timeout_ms)
{
	uint64_t deadline = rte_get_tsc_cycles() + rdv_cm_cycles((uint64_t)timeout_ms * US_PER_MS);
	struct pollfd sleep = {.events = POLLIN};

	if (cm == NULL || event == NULL)
		return rdv_fail(EINVAL, "waiting needs a channel, and a place for the event");
	sleep.fd = descriptor(cm);
	if (sleep.fd < 0)
		return sleep.fd;
	while (poll_events(cm, event, 1, true) == 0) {
		uint64_t longest =
			cm->manager->dev->info.engines != 0 ? SOFTWARE_NAP_MS : INT32_MAX;
		uint64_t now = rte_get_tsc_cycles();

		if (now >= deadline)
			return -ETIMEDOUT;
		if (poll(&sleep, 1,
			 (int)RTE_MIN((deadline - now) / rdv_cm_cycles(US_PER_MS) + 1, longest)) <
		    0)
			return -errno;
	}
	return 0;
}

void
rdmadev_cm_stats(struct rdmadev_cm *cm, struct rdmadev_cm_stats *stats)
{
	rdv_device_lock(cm->manager->dev);
	*stats = cm->manager->stats;
	rdv_device_unlock(cm->manager->dev);
}
