/* SPDX-License-Identifier: BSD-3-Clause */
/* The main lcore never just waits: it keeps devices, connections and reports going meanwhile. */
#include <errno.h>
#include <poll.h>

#include "testpmd.h"

#define SLICE_MS 1
/* Enough to see a few requests through, even if the thread loses its CPU for the whole slice. */
#define FEWEST_PASSES 8
#define SLICE_S ((double)SLICE_MS / MS_PER_S)

static bool
has_lcore(const struct device *device, uint16_t engine)
{
	const struct cq *cq;

	FOR_EACH(cq, &cqs)
		if (cq->device == device && cq->engine == engine && lcores_serve(cq))
			return true;
	return false;
}

/* A software device answers its peers only while somebody runs its engines. */
unsigned int
run_idle_engines(void)
{
	const struct device *device;
	unsigned int work = 0;

	FOR_EACH(device, &devices)
		for (uint16_t engine = 0; engine < device->info->engines; engine++)
			if (!has_lcore(device, engine))
				work += rdmadev_progress(device->dev, engine);
	return work;
}

bool
serve(int fd, bool may_sleep)
{
	struct pollfd input = {.fd = fd, .events = POLLIN};
	double until = now() + SLICE_S;
	struct device *device;
	bool busy = false;

	for (unsigned int pass = 0; pass < FEWEST_PASSES || now() < until; pass++) {
		bool forwards = lcores_run_main();

		if (run_idle_engines() == 0 && !forwards)
			break;
		busy = true;
	}
	events_collect();
	FOR_EACH(device, &devices)
		connections_serve(device);
	stats_print_if_due();
	return poll(&input, 1, may_sleep && !busy ? SLICE_MS : 0) > 0;
}

int
serve_until(bool (*done)(const void *), const void *context, double seconds)
{
	double deadline = now() + seconds;

	while (done == NULL || !done(context)) {
		if (app_interrupted())
			return -EINTR;
		if (now() >= deadline)
			return -ETIMEDOUT;
		serve(-1, true);
	}
	return 0;
}

bool
serve_until_readable(int fd)
{
	while (!app_interrupted())
		if (serve(fd, true))
			return true;
	return false;
}
