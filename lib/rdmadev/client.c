/* SPDX-License-Identifier: BSD-3-Clause */
/* Telling clients of adapters that come and go. */
#include <rte_malloc.h>
#include <rte_string_fns.h>
#include <rte_tailq.h>

#include "rdmadev/registry.h"

struct rdmadev_client {
	TAILQ_ENTRY(rdmadev_client) link;
	struct rdmadev_client_attr attr;
	char name[RDMADEV_NAME_MAX];
};

/* An adapter that was seen while there were clients. */
struct known {
	TAILQ_ENTRY(known) link;
	struct rdmadev_adapter adapter;
	bool present; /* At the last scan. */
	bool announced;
};

/*
 * Handlers run under this mutex and not the registry's, so that one can wait for another thread to
 * close a device. It refuses a thread that already holds it.
 */
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
/* Highest priority first. */
static TAILQ_HEAD(client_list, rdmadev_client) clients = TAILQ_HEAD_INITIALIZER(clients);
static TAILQ_HEAD(, known) known = TAILQ_HEAD_INITIALIZER(known);

static int
enter(void)
{
	if (pthread_mutex_lock(&mutex) != 0)
		return rdv_fail(EDEADLK, "a client's handler cannot attach, detach, rescan, remove "
					 "or restore");
	return 0;
}

static void
forget(struct known *entry)
{
	TAILQ_REMOVE(&known, entry, link);
	rte_free(entry);
}

static int
leave(int ret)
{
	while (TAILQ_EMPTY(&clients) && !TAILQ_EMPTY(&known))
		forget(TAILQ_FIRST(&known));
	pthread_mutex_unlock(&mutex);
	return ret;
}

static void
tell_arrival(const struct rdmadev_client *client, const struct rdmadev_adapter *adapter)
{
	if (client->attr.arrived != NULL)
		client->attr.arrived(client->attr.context, adapter);
}

static void
announce_arrival(struct known *entry)
{
	const struct rdmadev_client *client;

	TAILQ_FOREACH(client, &clients, link)
		tell_arrival(client, &entry->adapter);
	entry->announced = true;
}

static void
announce_leaving(const struct known *entry)
{
	const struct rdmadev_client *client;

	TAILQ_FOREACH_REVERSE(client, &clients, client_list, link)
		if (entry->announced && client->attr.leaving != NULL)
			client->attr.leaving(client->attr.context, &entry->adapter);
}

static struct known *
find_known(const struct rdmadev_adapter *adapter)
{
	struct known *entry;

	TAILQ_FOREACH(entry, &known, link)
		if (rdv_adapter_same(&entry->adapter, adapter))
			break;
	return entry;
}

static int
note_present(const struct rdmadev_adapter *adapter, void *arg __rte_unused)
{
	struct known *entry = find_known(adapter);

	if (entry == NULL) {
		entry = rdv_alloc("a list of adapters", sizeof(*entry), 0, SOCKET_ID_ANY);
		if (entry == NULL)
			return -ENOMEM;
		entry->adapter = *adapter;
		TAILQ_INSERT_TAIL(&known, entry, link);
	}
	entry->present = true;
	return 0;
}

static int
rescan(void)
{
	struct known *entry, *next;
	int ret;

	TAILQ_FOREACH(entry, &known, link)
		entry->present = false;
	rdv_registry_lock();
	ret = rdv_adapter_scan(note_present, NULL);
	rdv_registry_unlock();
	if (ret != 0)
		return ret;
	/* New ones are last in the list, so one that took over a name follows its departure. */
	RTE_TAILQ_FOREACH_SAFE(entry, &known, link, next) {
		if (!entry->present) {
			announce_leaving(entry);
			forget(entry);
		} else if (!entry->announced) {
			announce_arrival(entry);
		}
	}
	return 0;
}

int
rdmadev_rescan(void)
{
	int ret = enter();

	return ret != 0 ? ret : leave(rescan());
}

static void
enlist(struct rdmadev_client *client)
{
	struct rdmadev_client *other;

	TAILQ_FOREACH(other, &clients, link) {
		if (other->attr.priority < client->attr.priority) {
			TAILQ_INSERT_BEFORE(other, client, link);
			return;
		}
	}
	TAILQ_INSERT_TAIL(&clients, client, link);
}

static int
attach(const struct rdmadev_client_attr *attr, struct rdmadev_client **result)
{
	struct rdmadev_client *client;
	const struct known *entry;
	int ret = rescan();

	if (ret != 0)
		return ret;
	client = rdv_alloc("a client", sizeof(*client), 0, SOCKET_ID_ANY);
	if (client == NULL)
		return -ENOMEM;
	client->attr = *attr;
	rte_strlcpy(client->name, attr->name != NULL ? attr->name : "unnamed",
		    sizeof(client->name));
	enlist(client);
	*result = client;
	TAILQ_FOREACH(entry, &known, link)
		tell_arrival(client, &entry->adapter);
	return 0;
}

int
rdmadev_client_attach(const struct rdmadev_client_attr *attr, struct rdmadev_client **client)
{
	int ret;

	if (attr == NULL || client == NULL)
		return rdv_fail(EINVAL, "a client needs attributes and a place for its handle");
	ret = enter();
	return ret != 0 ? ret : leave(attach(attr, client));
}

int
rdmadev_client_detach(struct rdmadev_client *client)
{
	int ret = client != NULL ? enter() : 0;

	if (ret != 0 || client == NULL)
		return ret;
	TAILQ_REMOVE(&clients, client, link);
	rte_free(client);
	return leave(0);
}

static int
ask_clients(const struct rdmadev_adapter *adapter)
{
	const struct rdmadev_client *client;

	TAILQ_FOREACH_REVERSE(client, &clients, client_list, link)
		if (client->attr.may_leave != NULL &&
		    !client->attr.may_leave(client->attr.context, adapter))
			return rdv_fail(EBUSY, "the client \"%s\" vetoed removing %s", client->name,
					adapter->name);
	return 0;
}

/* Withdrawn first, so that nobody opens it while the clients close it. */
static int
take_away(struct known *entry)
{
	unsigned int users;
	int ret;

	rdv_registry_lock();
	ret = rdv_adapter_withdraw(&entry->adapter);
	rdv_registry_unlock();
	if (ret != 0)
		return ret;
	announce_leaving(entry);
	rdv_registry_lock();
	users = rdv_adapter_users(&entry->adapter);
	if (users != 0)
		rdv_adapter_readmit(entry->adapter.name);
	rdv_registry_unlock();
	if (users == 0) {
		forget(entry);
		return 0;
	}
	announce_arrival(entry);
	return rdv_fail(EBUSY, "%s cannot be removed: it is still open (%u to close)",
			entry->adapter.name, users);
}

static int
remove_adapter(const char *id)
{
	struct rdmadev_adapter adapter;
	struct known *entry;
	int ret = rdmadev_find(id, &adapter);

	if (ret == 0)
		ret = rescan();
	if (ret != 0)
		return ret;
	entry = find_known(&adapter);
	if (entry == NULL) /* It has vanished meanwhile, and the clients know. */
		return 0;
	ret = ask_clients(&adapter);
	return ret != 0 ? ret : take_away(entry);
}

int
rdmadev_remove(const char *id)
{
	int ret = enter();

	return ret != 0 ? ret : leave(remove_adapter(id));
}

static int
restore(const char *id)
{
	bool found;
	int ret;

	rdv_registry_lock();
	found = rdv_adapter_reveal(id, true);
	rdv_registry_unlock();
	if (!found)
		return rdv_fail(ENODEV, "\"%s\" is not an adapter that was removed from use", id);
	ret = rescan();
	rdv_registry_lock();
	if (ret == 0)
		rdv_adapter_readmit(id);
	else
		rdv_adapter_reveal(id, false);
	rdv_registry_unlock();
	return ret;
}

int
rdmadev_restore(const char *id)
{
	int ret = id != NULL ? enter() : rdv_fail(EINVAL, "no adapter was named");

	return ret != 0 ? ret : leave(restore(id));
}
