/* SPDX-License-Identifier: BSD-3-Clause */
/* Preloaded into rdmadev-perf, it damages all registered memory just before completions are
 * checked. */
#include <dlfcn.h>

#include <rdmadev.h>

#define MAX_REGIONS 8

static struct {
	uint8_t *bytes;
	size_t length;
} regions[MAX_REGIONS];
static unsigned int region_count;
static uint8_t damage;

int
rdmadev_mr_register(struct rdmadev_pd *pd, void *addr, size_t length, uint32_t access,
		    struct rdmadev_mr **mr)
{
	typeof(rdmadev_mr_register) *real = dlsym(RTLD_NEXT, __func__);

	if (region_count < MAX_REGIONS) {
		regions[region_count].bytes = addr;
		regions[region_count++].length = length;
	}
	return real(pd, addr, length, access, mr);
}

void *
rdmadev_cq_qp_context(const struct rdmadev_cq *cq, const struct rdmadev_wc *wc)
{
	typeof(rdmadev_cq_qp_context) *real = dlsym(RTLD_NEXT, __func__);

	if (++damage != 0)
		for (unsigned int i = 0; i < region_count; i++)
			for (size_t at = 0; at < regions[i].length; at++)
				regions[i].bytes[at] ^= damage;
	return real(cq, wc);
}
