/* SPDX-License-Identifier: BSD-3-Clause */
/* The ways to keep a poller looping: on this thread, on a worker lcore, or as a service. */
#include <sched.h>
#include <string.h>

#include <rte_cycles.h>
#include <rte_launch.h>
#include <rte_lcore.h>
#include <rte_power_intrinsics.h>
#include <rte_service_component.h>
#include <rte_string_fns.h>

#include "poller/poller.h"
#include "queue/counter.h"

static int
enter_mode(struct rdmadev_poller *poller, enum rdv_poller_mode mode)
{
	enum rdv_poller_mode seen = RDV_POLLER_FREE;

	if (poller == NULL)
		return rdv_fail(EINVAL, "no poller was given");
	if (!__atomic_compare_exchange_n(&poller->mode, &seen, mode, false, __ATOMIC_ACQUIRE,
					 __ATOMIC_RELAXED))
		return rdv_fail(EBUSY, "the poller is already %s",
				seen == RDV_POLLER_RUN ? "running" : "a service");
	return 0;
}

static void
leave_mode(struct rdmadev_poller *poller)
{
	__atomic_store_n(&poller->mode, RDV_POLLER_FREE, __ATOMIC_RELEASE);
}

static void
wait_to_take(struct rdmadev_poller *poller)
{
	while (!rdv_poller_take(poller))
		sched_yield();
}

void
rdmadev_poller_release(struct rdmadev_poller *poller)
{
	wait_to_take(poller);
	for (uint32_t i = 0; i < poller->seated; i++)
		rdv_poller_let_go(poller->seats[i].cq);
	__atomic_store_n(&poller->runner, NULL, __ATOMIC_SEQ_CST);
	rdv_poller_settle(poller);
}

/* Called with the monitor armed: an entry that came before that would not end the wait. */
static int
entry_came_first(const uint64_t value __rte_unused,
		 const uint64_t opaque[RTE_POWER_MONITOR_OPAQUE_SZ])
{
	return rdmadev_cq_peek((struct rdmadev_cq *)(uintptr_t)opaque[0], 1) > 0 ? -1 : 0;
}

static void
wait_in_low_power(struct rdmadev_poller *poller)
{
	uint64_t until = rte_rdtsc() + rte_get_tsc_hz() * poller->attr.idle_us / US_PER_S;
	struct rdmadev_cq *cq = poller->seated == 1 ? poller->seats[0].cq : NULL;

	/* Nobody would write the ring of an engine that this poller runs. */
	if (cq != NULL && cq->cursor != NULL && poller->engines[0].engine == RDV_NO_ENGINE) {
		struct rte_power_monitor_cond next_entry = {
			.addr = cq->cursor,
			.size = sizeof(*cq->cursor),
			.fn = entry_came_first,
			.opaque = {(uintptr_t)cq},
		};

		rte_power_monitor(&next_entry, until);
	} else {
		rte_power_pause(until);
	}
}

static void
wait_while_idle(struct rdmadev_poller *poller, uint64_t *now)
{
	uint64_t start = *now;

	switch (poller->attr.idle) {
	case RDMADEV_IDLE_SPIN:
		return;
	case RDMADEV_IDLE_YIELD:
		sched_yield();
		break;
	case RDMADEV_IDLE_SLEEP:
		rte_delay_us_sleep(poller->attr.idle_us);
		break;
	case RDMADEV_IDLE_POWER:
		wait_in_low_power(poller);
		break;
	}
	*now = rte_rdtsc();
	rdv_count(&poller->stats.idle_cycles, *now - start);
}

static int
loop_until_stopped(void *arg)
{
	struct rdmadev_poller *poller = arg;
	uint64_t idle_loops = 0;
	uint64_t now;

	wait_to_take(poller);
	now = rte_rdtsc();
	while (!__atomic_load_n(&poller->stop, __ATOMIC_ACQUIRE)) {
		/* Every quiet CQ gets a turn between two waits. */
		uint32_t sweep = (poller->seated - poller->lively) / poller->attr.quiet_per_loop;

		if (rdv_poller_loop(poller, &now) > 0) {
			idle_loops = 0;
		} else if (++idle_loops >= (uint64_t)poller->attr.idle_after + sweep) {
			idle_loops = poller->attr.idle_after - 1;
			wait_while_idle(poller, &now);
		}
	}
	__atomic_store_n(&poller->stop, false, __ATOMIC_RELAXED);
	rdmadev_poller_release(poller);
	leave_mode(poller);
	return 0;
}

int
rdmadev_poller_run(struct rdmadev_poller *poller)
{
	int rc = enter_mode(poller, RDV_POLLER_RUN);

	return rc != 0 ? rc : loop_until_stopped(poller);
}

int
rdmadev_poller_launch(struct rdmadev_poller *poller, unsigned int lcore)
{
	int rc;

	if (!rte_lcore_is_enabled(lcore) || lcore == rte_get_main_lcore())
		return rdv_fail(EINVAL, "lcore %u is not a worker; EAL's -l option chooses them",
				lcore);
	rc = enter_mode(poller, RDV_POLLER_RUN);
	if (rc != 0)
		return rc;
	/* Its last runner may be this thread, which is about to stop being one. */
	rdmadev_poller_release(poller);
	if (rte_eal_remote_launch(loop_until_stopped, poller, lcore) != 0) {
		leave_mode(poller);
		return rdv_fail(EBUSY, "lcore %u is busy", lcore);
	}
	poller->lcore = lcore;
	return 0;
}

void
rdmadev_poller_stop(struct rdmadev_poller *poller)
{
	__atomic_store_n(&poller->stop, true, __ATOMIC_RELEASE);
}

void
rdmadev_poller_join(struct rdmadev_poller *poller)
{
	if (poller->lcore == LCORE_ID_ANY)
		return;
	while (__atomic_load_n(&poller->mode, __ATOMIC_ACQUIRE) == RDV_POLLER_RUN)
		sched_yield();
	rte_eal_wait_lcore(poller->lcore);
	poller->lcore = LCORE_ID_ANY;
}

/* -EAGAIN is how a service tells EAL that it was idle. */
static int32_t
service_loop(void *poller)
{
	return rdmadev_poller_run_once(poller) > 0 ? 0 : -EAGAIN;
}

int
rdmadev_poller_service_register(struct rdmadev_poller *poller, const char *name,
				uint32_t *service_id)
{
	struct rte_service_spec spec = {
		.callback = service_loop,
		.callback_userdata = poller,
		.socket_id = (int)rte_socket_id(),
	};
	int rc;

	if (name == NULL || rte_strscpy(spec.name, name, sizeof(spec.name)) <= 0)
		return rdv_fail(EINVAL, "a service needs a name of 1 to %zu characters",
				sizeof(spec.name) - 1);
	if (service_id == NULL)
		return rdv_fail(EINVAL, "no place for the service's id was given");
	rc = enter_mode(poller, RDV_POLLER_SERVICE);
	if (rc != 0)
		return rc;
	rc = rte_service_component_register(&spec, &poller->service_id);
	if (rc != 0) {
		leave_mode(poller);
		return rdv_fail(-rc, "EAL refused service '%s': %s", name, strerror(-rc));
	}
	rdmadev_poller_release(poller);
	rte_service_component_runstate_set(poller->service_id, 1);
	*service_id = poller->service_id;
	return 0;
}

int
rdmadev_poller_service_unregister(struct rdmadev_poller *poller)
{
	if (poller == NULL ||
	    __atomic_load_n(&poller->mode, __ATOMIC_RELAXED) != RDV_POLLER_SERVICE)
		return rdv_fail(ENOENT, "the poller is not a service");
	rte_service_component_runstate_set(poller->service_id, 0);
	while (rte_service_may_be_active(poller->service_id) == 1)
		sched_yield();
	rte_service_component_unregister(poller->service_id);
	rdmadev_poller_release(poller);
	leave_mode(poller);
	return 0;
}
