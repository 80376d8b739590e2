/* SPDX-License-Identifier: BSD-3-Clause */
#include <rte_malloc.h>

#include "rdmadev/alloc.h"
#include "rdmadev/log.h"

void *
rdv_alloc(const char *what, size_t size, size_t align, int socket_id)
{
	void *memory = rte_zmalloc_socket("rdmadev", size, (unsigned int)align, socket_id);

	if (memory == NULL)
		rdv_explain("no EAL memory for %s (%zu bytes); reserve more hugepages, or raise -m",
			    what, size);
	return memory;
}
