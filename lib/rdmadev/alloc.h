/* SPDX-License-Identifier: BSD-3-Clause */
/* Every allocation of the library. */
#ifndef RDV_ALLOC_H
#define RDV_ALLOC_H

#include <stddef.h>

/*
 * Zeroed EAL memory, aligned to a cache line or to `align` if that is more; free it with
 * rte_free(). On failure it explains, naming `what`, and returns NULL: the caller returns -ENOMEM.
 */
void *rdv_alloc(const char *what, size_t size, size_t align, int socket_id);

#endif
