/* SPDX-License-Identifier: BSD-3-Clause */
/* Listeners. */
#include <rte_malloc.h>
#include <rte_tailq.h>

#include "cm/cm.h"

#define DEFAULT_BACKLOG 128
#define MAX_BACKLOG 65536

int
rdmadev_listen(struct rdmadev_cm *cm, const struct rdmadev_listen_attr *attr,
	       struct rdmadev_listener **listener)
{
	struct rdmadev_listener *made;
	struct rdv_cm_manager *manager;
	int ret;

	if (cm == NULL || attr == NULL || listener == NULL)
		return rdv_fail(EINVAL, "listening needs a channel, attributes and a result");
	ret = rdv_check_range("the backlog", attr->backlog, 0, MAX_BACKLOG);
	if (ret != 0)
		return ret;
	made = rdv_alloc("a listener", sizeof(*made), 0, SOCKET_ID_ANY);
	if (made == NULL)
		return -ENOMEM;
	made->cm = cm;
	made->attr = *attr;
	if (attr->backlog == 0)
		made->attr.backlog = DEFAULT_BACKLOG;
	TAILQ_INIT(&made->requests);

	manager = cm->manager;
	rdv_device_lock(manager->dev);
	ret = rdv_device_check(manager->dev);
	if (ret == 0)
		ret = manager->ops->listen(made);
	if (ret == 0) {
		TAILQ_INSERT_TAIL(&manager->listeners, made, link);
		cm->users++;
		*listener = made;
	} else {
		rte_free(made);
	}
	rdv_device_unlock(manager->dev);
	return ret;
}

struct rdmadev_cm_addr
rdmadev_listener_addr(const struct rdmadev_listener *listener)
{
	return listener->attr.addr;
}

int
rdmadev_listener_destroy(struct rdmadev_listener *listener)
{
	struct rdv_cm_manager *manager;
	struct rdmadev_conn *conn, *next;

	if (listener == NULL)
		return 0;
	manager = listener->cm->manager;
	rdv_device_lock(manager->dev);
	RTE_TAILQ_FOREACH_SAFE(conn, &listener->requests, request_link, next) {
		rdv_conn_leave_listener(conn);
		if (!conn->known)
			rdv_conn_hang_up(conn);
	}
	if (manager->ops->unlisten != NULL)
		manager->ops->unlisten(listener);
	TAILQ_REMOVE(&manager->listeners, listener, link);
	listener->cm->users--;
	rte_free(listener);
	rdv_cm_manager_unlock(manager);
	return 0;
}
