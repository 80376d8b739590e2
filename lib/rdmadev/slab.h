/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Memory for what every QP has and every burst touches.
 *
 * EAL's heap puts small blocks in the gaps between page-aligned rings. Each QP's state then lies
 * on a page of its own, at the same offset, and all compete for one set of the cache. A slab keeps
 * objects of one size together, an odd number of lines apart, so that they use every set in turn.
 */
#ifndef RDV_SLAB_H
#define RDV_SLAB_H

#include <stddef.h>

/* As rdv_alloc(), aligned to a cache line. Any thread; takes a lock. */
void *rdv_slab_alloc(const char *what, size_t size, int socket_id);

/* Takes NULL too. A slab goes back to EAL with its last object. */
void rdv_slab_free(void *object);

#endif
