/* SPDX-License-Identifier: BSD-3-Clause */
/* The drivers, and the adapters that they find. */
#include <ctype.h>
#include <stdlib.h>

#include <rte_malloc.h>
#include <rte_pci.h>
#include <rte_string_fns.h>
#include <rte_tailq.h>

#include "rdmadev/devargs.h"
#include "rdmadev/registry.h"

#define GUID_DIGITS 16

struct withdrawn {
	TAILQ_ENTRY(withdrawn) link;
	struct rdmadev_adapter adapter;
	bool seen;     /* By the scan in progress. */
	bool revealed; /* On trial, while the clients are told. */
};

static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static TAILQ_HEAD(, rdv_driver) drivers = TAILQ_HEAD_INITIALIZER(drivers);
static TAILQ_HEAD(, withdrawn) withdrawn = TAILQ_HEAD_INITIALIZER(withdrawn);

void
rdv_registry_lock(void)
{
	pthread_mutex_lock(&mutex);
}

void
rdv_registry_unlock(void)
{
	pthread_mutex_unlock(&mutex);
}

void
rdv_driver_register(struct rdv_driver *driver)
{
	TAILQ_INSERT_TAIL(&drivers, driver, link);
}

const struct rdv_driver *
rdv_driver_find(const char *name)
{
	const struct rdv_driver *driver;

	TAILQ_FOREACH(driver, &drivers, link)
		if (strcasecmp(driver->name, name) == 0)
			break;
	return driver;
}

struct scan {
	rdv_adapter_fn *found;
	void *arg;
};

static int
filter(const struct rdmadev_adapter *adapter, void *arg)
{
	const struct scan *scan = arg;
	struct withdrawn *entry;

	TAILQ_FOREACH(entry, &withdrawn, link) {
		if (rdv_adapter_same(&entry->adapter, adapter)) {
			entry->seen = true;
			break;
		}
	}
	return entry == NULL || entry->revealed ? scan->found(adapter, scan->arg) : 0;
}

static void
forget(struct withdrawn *entry)
{
	TAILQ_REMOVE(&withdrawn, entry, link);
	rte_free(entry);
}

int
rdv_adapter_scan(rdv_adapter_fn *found, void *arg)
{
	const struct rdv_driver *driver;
	struct withdrawn *entry, *next;

	TAILQ_FOREACH(entry, &withdrawn, link)
		entry->seen = false;
	TAILQ_FOREACH(driver, &drivers, link) {
		int ret =
			driver->scan != NULL ? driver->scan(filter, &(struct scan){found, arg}) : 0;

		if (ret != 0)
			return ret;
	}
	RTE_TAILQ_FOREACH_SAFE(entry, &withdrawn, link, next)
		if (!entry->seen)
			forget(entry);
	return 0;
}

/* As tools print it: 0002:c903:0012:3456, 0x0002c90300123456 or 0002c90300123456. */
static bool
is_guid(const char *id, uint64_t guid)
{
	char digits[GUID_DIGITS + 1] = "";
	size_t count = 0;

	for (id += strncasecmp(id, "0x", 2) == 0 ? 2 : 0; *id != '\0'; id++) {
		if (*id == ':')
			continue;
		if (!isxdigit((unsigned char)*id) || count == GUID_DIGITS)
			return false;
		digits[count++] = *id;
	}
	return count == GUID_DIGITS && strtoull(digits, NULL, 16) == guid;
}

static bool
is_pci_address(const char *id, const char *own)
{
	struct rte_pci_addr wanted, address;

	return rte_pci_addr_parse(id, &wanted) == 0 && rte_pci_addr_parse(own, &address) == 0 &&
	       rte_pci_addr_cmp(&wanted, &address) == 0;
}

static bool
is_named(const struct rdmadev_adapter *adapter, const char *id)
{
	char copy[2 * RDMADEV_NAME_MAX];

	rte_strlcpy(copy, id, sizeof(copy));
	id = rdv_trim(copy);
	return strcasecmp(id, adapter->name) == 0 || is_guid(id, adapter->guid) ||
	       is_pci_address(id, adapter->pci_address);
}

struct search {
	const struct rdv_driver *driver; /* NULL for any. */
	const char *id;			 /* Likewise. */
	struct rdmadev_adapter *result;
	unsigned int matches;
	char matching[192], present[192];
};

static bool
drives(const struct rdv_driver *driver, const struct rdmadev_adapter *adapter)
{
	return driver == NULL || driver->scope == RDV_DRIVES_ANY_ADAPTER ||
	       strcmp(driver->name, adapter->driver) == 0;
}

static int
consider(const struct rdmadev_adapter *adapter, void *arg)
{
	struct search *search = arg;

	rdv_list_append(search->present, sizeof(search->present), adapter->name);
	if (search->id != NULL ? !is_named(adapter, search->id) : !drives(search->driver, adapter))
		return 0;
	rdv_list_append(search->matching, sizeof(search->matching), adapter->name);
	*search->result = *adapter;
	search->matches++;
	return 0;
}

static struct withdrawn *
find_withdrawn(const char *id)
{
	struct withdrawn *entry;

	TAILQ_FOREACH(entry, &withdrawn, link)
		if (is_named(&entry->adapter, id))
			break;
	return entry;
}

static int
explain_absence(const struct search *search)
{
	const char *adapters = "none (\"rdma link\" lists them; is ib_uverbs loaded?)";
	const struct rdv_driver *driver;
	char names[64] = "";

	if (search->id != NULL && find_withdrawn(search->id) != NULL)
		return rdv_fail(ENODEV, "%s was removed from use; restore it first", search->id);
	if (search->present[0] != '\0')
		adapters = search->present;
	else if (rdv_driver_find("verbs") == NULL)
		adapters = "none, because this library was built without libibverbs";
	if (search->id == NULL)
		return rdv_fail(ENODEV,
				"no adapter here is for the %s driver; the adapters are: %s",
				search->driver->name, adapters);
	TAILQ_FOREACH(driver, &drivers, link)
		rdv_list_append(names, sizeof(names), driver->name);
	return rdv_fail(ENODEV,
			"there is no device \"%s\"; the drivers are: %s; the adapters are: %s",
			search->id, names, adapters);
}

int
rdv_adapter_choose(const struct rdv_driver *driver, const char *id, struct rdmadev_adapter *adapter)
{
	struct rdmadev_adapter found;
	struct search search = {.driver = driver, .id = id, .result = &found};
	int ret = rdv_adapter_scan(consider, &search);

	if (ret != 0)
		return ret;
	if (search.matches == 0)
		return explain_absence(&search);
	if (search.matches > 1)
		return rdv_fail(EINVAL, "%u adapters fit \"%s\"; name one of: %s", search.matches,
				id != NULL ? id : driver->name, search.matching);
	if (!drives(driver, &found))
		return rdv_fail(ENODEV, "%s is not for the %s driver; open it by its name alone",
				found.name, driver->name);
	*adapter = found;
	return 0;
}

int
rdmadev_find(const char *id, struct rdmadev_adapter *adapter)
{
	int ret;

	if (id == NULL || adapter == NULL)
		return rdv_fail(EINVAL,
				"finding an adapter needs a name and a place for the result");
	rdv_registry_lock();
	ret = rdv_adapter_choose(NULL, id, adapter);
	rdv_registry_unlock();
	return ret;
}

struct listing {
	struct rdmadev_adapter *adapters;
	unsigned int room, count;
};

static int
append(const struct rdmadev_adapter *adapter, void *arg)
{
	struct listing *listing = arg;

	if (listing->count < listing->room)
		listing->adapters[listing->count] = *adapter;
	listing->count++;
	return 0;
}

int
rdmadev_list(struct rdmadev_adapter *adapters, unsigned int n)
{
	struct listing listing = {adapters, adapters != NULL ? n : 0, 0};
	int ret;

	rdv_registry_lock();
	ret = rdv_adapter_scan(append, &listing);
	rdv_registry_unlock();
	return ret != 0 ? ret : (int)listing.count;
}

int
rdv_adapter_withdraw(const struct rdmadev_adapter *adapter)
{
	struct withdrawn *entry = rdv_alloc("a removed adapter", sizeof(*entry), 0, SOCKET_ID_ANY);

	if (entry == NULL)
		return -ENOMEM;
	entry->adapter = *adapter;
	TAILQ_INSERT_TAIL(&withdrawn, entry, link);
	return 0;
}

bool
rdv_adapter_reveal(const char *id, bool revealed)
{
	struct withdrawn *entry = find_withdrawn(id);

	if (entry != NULL)
		entry->revealed = revealed;
	return entry != NULL;
}

void
rdv_adapter_readmit(const char *id)
{
	struct withdrawn *entry = find_withdrawn(id);

	if (entry != NULL)
		forget(entry);
}
