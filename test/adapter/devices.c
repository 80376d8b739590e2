/* SPDX-License-Identifier: BSD-3-Clause */
/* The device layer, on the fake kernel: finding adapters, use counts, clients, ports and names. */
#include <rdma/ib_user_verbs.h>

#include <rte_common.h>

#include "common/refusal.h"
#include "rig/driven.h"

#define SEEN_MAX 256

static struct rdmadev *
open_device(const char *devargs)
{
	struct rdmadev *dev = NULL;

	assert_done(rdmadev_open(devargs, &dev));
	return dev;
}

static int
model_count(void)
{
	int count = 0;

	while (rig_models[count].name != NULL)
		count++;
	return count;
}

static void
every_adapter_is_listed_with_its_driver(void **state __rte_unused)
{
	struct rdmadev_adapter adapters[32] = {0};

	assert_int_equal(rdmadev_list(NULL, 0), model_count());
	assert_int_equal(rdmadev_list(adapters, 2), model_count());
	assert_string_equal(adapters[2].name, "");
	assert_int_equal(rdmadev_list(adapters, RTE_DIM(adapters)), model_count());
	for (int i = 0; i < model_count(); i++) {
		const struct rig_model *model = rig_model(adapters[i].name);
		struct rdmadev *dev = open_device(model->name);

		assert_string_equal(adapters[i].driver,
				    model->family <= RIG_MLX4 ? model->format : "verbs");
		assert_string_equal(rdmadev_info(dev)->driver, adapters[i].driver);
		assert_string_equal(rdmadev_info(dev)->name, model->name);
		assert_int_equal(rdmadev_info(dev)->guid, adapters[i].guid);
		assert_done(rdmadev_close(dev));
	}
}

static void
an_adapter_is_found_however_it_is_written(void **state __rte_unused)
{
	static const char *const ids[] = {
		"mlx5_v0",
		" MLX5_V0\r\n",
		"0200:0000:0000:0002",
		"0x0200000000000002",
		"0200000000000002",
		"0000:02:00.0",
		"02:00.0",
	};
	struct rdmadev_adapter adapter;
	char devargs[64];

	for (size_t i = 0; i < RTE_DIM(ids); i++) {
		struct rdmadev *dev = open_device(ids[i]), *generic;

		assert_done(rdmadev_find(ids[i], &adapter));
		assert_string_equal(adapter.name, "mlx5_v0");
		assert_string_equal(adapter.pci_address, "0000:02:00.0");
		assert_string_equal(rdmadev_info(dev)->name, "mlx5_v0");
		snprintf(devargs, sizeof(devargs), " Verbs , gid_index=0, NAME = %s,", ids[i]);
		generic = open_device(devargs);
		assert_string_equal(rdmadev_info(generic)->driver, "verbs");
		assert_int_equal(rdmadev_info(generic)->guid, adapter.guid);
		assert_done(rdmadev_close(generic));
		assert_done(rdmadev_close(dev));
	}
}

static void
a_wrong_name_is_answered_with_the_right_ones(void **state __rte_unused)
{
	struct rdmadev_adapter adapter;
	struct rdmadev *dev;

	assert_refused(rdmadev_open("mlx5_9", &dev), ENODEV, "\"mlx5_9\"");
	assert_explained("mlx5_v0");
	assert_explained("verbs");
	assert_refused(rdmadev_open("", &dev), ENODEV, "mlx5_v0");
	assert_refused(rdmadev_find("0200:0000:0000:00020", &adapter), ENODEV, "no device");
	assert_refused(rdmadev_open("mlx4,name=mlx5_v0", &dev), ENODEV, "not for the mlx4 driver");
	assert_refused(rdmadev_open("mlx4", &dev), EINVAL, "mlx4_64");
	assert_refused(rdmadev_open("mlx4_64,cqe_size=128", &dev), EINVAL, "gid_index");
	assert_refused(rdmadev_open("mlx5_v0,cqe_size=32", &dev), EINVAL, "128");
	assert_refused(rdmadev_open("verbs,name=tavor,name=arbel", &dev), EINVAL, "name");
}

static int
count_device(struct rdmadev *dev __rte_unused, void *count)
{
	++*(int *)count;
	return 0;
}

static int
open_devices(void)
{
	int count = 0;

	assert_done(rdmadev_walk(count_device, &count));
	return count;
}

static void
opens_of_one_adapter_are_counted(void **state __rte_unused)
{
	struct rdmadev *dev = open_device("mlx5_v1"), *other = open_device("mlx5_v1,cqe_size=128");
	struct rdmadev_pd *pd;

	assert_ptr_equal(open_device("mlx5,name=01:00.0"), dev);
	assert_ptr_not_equal(other, dev);
	assert_int_equal(open_devices(), 2);
	assert_done(rdmadev_close(other));
	assert_done(rdmadev_pd_create(dev, &pd));
	assert_done(rdmadev_close(dev));
	assert_refused(rdmadev_close(dev), EBUSY, "protection domain");
	assert_done(rdmadev_pd_destroy(pd));
	assert_done(rdmadev_close(dev));
	assert_int_equal(open_devices(), 0);
}

static void
a_dead_device_is_not_shared(void **state __rte_unused)
{
	struct rdmadev *dead = open_device("mlx4_64"), *fresh;
	struct rdmadev_port_info port;
	struct rdmadev_pd *pd;

	rig_remove("mlx4_64");
	rig_restore("mlx4_64");
	fresh = open_device("mlx4_64");
	assert_ptr_not_equal(fresh, dead);
	assert_int_equal(rdmadev_pd_create(dead, &pd), -EIO);
	assert_done(rdmadev_port_info(dead, 1, &port));
	assert_false(port.active);
	assert_done(rdmadev_close(dead));
	assert_done(rdmadev_close(fresh));
}

/* A client that opens "tavor" when it arrives. It notes each call in `seen`. */
struct user {
	char letter;
	bool vetoes, clings;
	struct rdmadev *dev;
	struct rdmadev_client *client;
};

static char seen[SEEN_MAX];

static bool
note(const struct user *user, const struct rdmadev_adapter *adapter, char sign)
{
	bool ours = strcmp(adapter->name, "tavor") == 0;

	if (ours)
		snprintf(strchr(seen, '\0'), sizeof(seen) - strlen(seen), "%c%c", sign,
			 user->letter);
	return ours;
}

static void
arrived(void *context, const struct rdmadev_adapter *adapter)
{
	struct user *user = context;

	assert_int_equal(rdmadev_rescan(), -EDEADLK);
	if (note(user, adapter, '+') && user->dev == NULL)
		user->dev = open_device(adapter->name);
}

static bool
may_leave(void *context, const struct rdmadev_adapter *adapter)
{
	const struct user *user = context;

	return !note(user, adapter, '?') || !user->vetoes;
}

static void
leaving(void *context, const struct rdmadev_adapter *adapter)
{
	struct user *user = context;
	struct rdmadev *dev;

	assert_int_equal(rdmadev_open(adapter->name, &dev), -ENODEV);
	if (note(user, adapter, '-') && !user->clings) {
		assert_done(rdmadev_close(user->dev));
		user->dev = NULL;
	}
}

static void
assert_seen(const char *calls)
{
	assert_string_equal(seen, calls);
	seen[0] = '\0';
}

static struct user manager = {.letter = 'm'}, ordinary = {.letter = 'o'};

static int
attach_users(void **state __rte_unused)
{
	struct rdmadev_client_attr attr = {"ordinary", 0, &ordinary, arrived, may_leave, leaving};

	assert_done(rdmadev_client_attach(&attr, &ordinary.client));
	attr = (struct rdmadev_client_attr){"manager", 1, &manager, arrived, may_leave, leaving};
	assert_done(rdmadev_client_attach(&attr, &manager.client));
	assert_seen("+o+m");
	return 0;
}

static int
detach_users(void **state __rte_unused)
{
	assert_done(rdmadev_close(manager.dev));
	assert_done(rdmadev_close(ordinary.dev));
	assert_done(rdmadev_client_detach(manager.client));
	assert_done(rdmadev_client_detach(ordinary.client));
	manager = (struct user){.letter = 'm'};
	ordinary = (struct user){.letter = 'o'};
	assert_int_equal(harness_live_allocations(), 0);
	return 0;
}

static void
removal_asks_everyone_before_it_tells_anyone(void **state __rte_unused)
{
	struct rdmadev *dev;

	assert_done(rdmadev_remove("tavor"));
	assert_seen("?o?m-o-m");
	assert_int_equal(rdmadev_list(NULL, 0), model_count() - 1);
	assert_refused(rdmadev_open("tavor", &dev), ENODEV, "restore");
	assert_done(rdmadev_rescan());
	assert_seen("");
	assert_done(rdmadev_restore("tavor"));
	assert_seen("+m+o");
	assert_refused(rdmadev_restore("tavor"), ENODEV, "tavor");
}

static void
a_veto_changes_nothing(void **state __rte_unused)
{
	manager.vetoes = true;
	assert_refused(rdmadev_remove("tavor"), EBUSY, "\"manager\"");
	assert_seen("?o?m");
	assert_int_equal(rdmadev_list(NULL, 0), model_count());
}

static void
an_adapter_left_open_arrives_again(void **state __rte_unused)
{
	ordinary.clings = true;
	assert_refused(rdmadev_remove("tavor"), EBUSY, "still open");
	assert_seen("?o?m-o-m+m+o");
	assert_ptr_equal(manager.dev, ordinary.dev);
}

static void
a_vanished_adapter_cannot_be_vetoed(void **state __rte_unused)
{
	manager.vetoes = true;
	rig_remove("tavor");
	assert_done(rdmadev_rescan());
	assert_seen("-o-m");
	rig_restore("tavor");
	assert_done(rdmadev_rescan());
	assert_seen("+m+o");
}

static void
a_removed_adapter_is_back_once_it_is_replugged(void **state __rte_unused)
{
	assert_done(rdmadev_remove("tavor"));
	rig_remove("tavor");
	assert_done(rdmadev_rescan());
	rig_restore("tavor");
	assert_done(rdmadev_rescan());
	assert_seen("?o?m-o-m+m+o");
}

static void
the_port_cache_follows_events(void **state __rte_unused)
{
	struct rdmadev *dev = open_device("mlx5_v1");
	struct rdmadev_port_info up, now;
	struct rdmadev_event events[4];

	assert_done(rdmadev_port_info(dev, 1, &up));
	assert_true(up.active && !up.ethernet && up.lid != 0);
	assert_int_equal(up.rate_mbps, 10000);
	rig_refuse_command(IB_USER_VERBS_CMD_QUERY_PORT, EINVAL);
	assert_done(rdmadev_port_info(dev, 1, &now));
	assert_int_equal(rdmadev_port_refresh(dev, 1), -EINVAL);
	rig_refuse_command(IB_USER_VERBS_CMD_QUERY_PORT, 0);
	assert_done(rdmadev_port_info(dev, 1, &now));
	assert_int_equal(now.generation, up.generation);

	rig_set_port("mlx5_v1", false);
	assert_done(rdmadev_port_info(dev, 1, &now));
	assert_true(!now.active && now.lid == 0 && now.generation == up.generation + 1);
	rig_set_port("mlx5_v1", true);
	rig_set_port("mlx5_v1", false);
	assert_int_equal(rdmadev_event_poll(dev, events, RTE_DIM(events)), 1);
	assert_true(events->type == RDMADEV_EVENT_PORT_DOWN && events->port == 1);
	rig_set_port("mlx5_v1", true);
	assert_done(rdmadev_port_info(dev, 1, &now));
	assert_true(now.active && now.lid == up.lid);
	assert_done(rdmadev_close(dev));
}

static void
gids_and_pkeys_are_looked_up_both_ways(void **state __rte_unused)
{
	struct rdmadev *dev = open_device("mlx4_32");
	struct rdmadev_gid_entry listed, entry;
	struct rdmadev_port_info port;
	uint16_t pkey, index = 1;

	assert_done(rdmadev_port_info(dev, 1, &port));
	assert_int_equal(rdmadev_port_gids(dev, 1, NULL, 0), 1);
	assert_int_equal(rdmadev_port_gids(dev, 1, &listed, 1), 1);
	assert_true(listed.gid.bytes[0] == 0xfe && listed.type == RDMADEV_GID_INFINIBAND);
	assert_memory_equal(&listed.gid, &port.gid, sizeof(port.gid));
	assert_done(rdmadev_port_gid(dev, 1, 0, &entry));
	assert_memory_equal(&entry, &listed, sizeof(entry));
	assert_done(rdmadev_port_find_gid(dev, 1, &port.gid, &entry));
	assert_memory_equal(&entry, &listed, sizeof(entry));
	port.gid.bytes[1]++;
	assert_refused(rdmadev_port_find_gid(dev, 1, &port.gid, &entry), ENOENT, "fe81::");
	assert_refused(rdmadev_port_gid(dev, 1, 7, &entry), ENOENT, "index 7");

	assert_int_equal(rdmadev_port_pkeys(dev, 1, &pkey, 1), 1);
	assert_done(rdmadev_port_find_pkey(dev, 1, pkey, &index));
	assert_done(rdmadev_port_pkey(dev, 1, index, &pkey));
	assert_true(index == 0 && pkey == 0xffff);
	assert_refused(rdmadev_port_find_pkey(dev, 1, 0x7fff, &index), ENOENT, "0x7fff");
	assert_refused(rdmadev_port_find_pkey(dev, 1, 0x8000, &index), EINVAL, "0x8000");
	assert_refused(rdmadev_port_pkey(dev, 1, 1, &pkey), ENOENT, "index 1");
	assert_refused(rdmadev_port_pkey(dev, 2, 0, &pkey), EINVAL, "port");
	assert_done(rdmadev_close(dev));
}

static struct rdmadev_xstat xstats[128];

/* Also checks that names are plain and distinct. */
static uint64_t
xstat(int count, const char *name)
{
	const struct rdmadev_xstat *found = NULL;

	assert_in_range(count, 1, RTE_DIM(xstats));
	for (int i = 0; i < count; i++) {
		assert_int_equal(strspn(xstats[i].name, "abcdefghijklmnopqrstuvwxyz_"),
				 strlen(xstats[i].name));
		for (int j = 0; j < i; j++)
			assert_string_not_equal(xstats[i].name, xstats[j].name);
		if (strcmp(xstats[i].name, name) == 0)
			found = &xstats[i];
	}
	if (found == NULL)
		fail_here("there is no statistic %s", name);
	return found->value;
}

static int
check_qp(struct rdmadev_qp *qp, void *arg __rte_unused)
{
	int count = rdmadev_qp_xstats(qp, xstats, RTE_DIM(xstats));

	assert_int_equal(xstat(count, "recv_posted"), 2);
	assert_int_equal(xstat(count, "recv_outstanding"), 1);
	assert_int_equal(xstat(count, "send_posted"), 0);
	return 1;
}

static int
check_cq(struct rdmadev_cq *cq, void *arg __rte_unused)
{
	assert_int_equal(xstat(rdmadev_cq_xstats(cq, xstats, RTE_DIM(xstats)), "completions"), 1);
	return 2;
}

static void
statistics_have_names(void **state __rte_unused)
{
	struct rdmadev_recv_wr wr[2] = {0};
	struct rdmadev_qp_attr attr = {.recv_depth = 4};
	struct rig_driven device;
	struct rdmadev_qp *qp;
	struct rdmadev_wc wc;
	struct rig_qp *view;
	int count;

	rig_driven_open(&device, "mlx5", "mlx5_v0");
	assert_done(
		rdmadev_cq_create(device.dev, &(struct rdmadev_cq_attr){.size = 4}, &attr.recv_cq));
	qp = rig_driven_qp(&device, &attr);
	view = rig_qp_by_number(rdmadev_qp_num(qp));
	assert_int_equal(rdmadev_post_recv_burst(qp, wr, 2), 2);
	rig_cq_write(view->recv_cq, view, &(struct rig_cqe){.operation = IBV_WR_SEND});
	assert_true(rdmadev_cq_poll_one(attr.recv_cq, &wc));
	assert_int_equal(rdmadev_walk_qps(device.dev, check_qp, NULL), 1);
	assert_int_equal(rdmadev_walk_cqs(device.dev, check_cq, NULL), 2);

	rig_set_port("mlx5_v0", false);
	count = rdmadev_port_xstats(device.dev, 0, xstats, RTE_DIM(xstats));
	assert_int_equal(xstat(count, "active"), 0);
	assert_int_equal(xstat(count, "port_rcv_errors") + xstat(count, "out_of_buffer"), 0);
	rig_set_port("mlx5_v0", true);
	count = rdmadev_xstats(device.dev, xstats, RTE_DIM(xstats));
	assert_int_equal(rdmadev_xstats(device.dev, NULL, 0), count);
	assert_int_equal(xstat(count, "qps"), 1);
	assert_int_equal(xstat(count, "event_port_down"), 1);
	rig_driven_discard(qp);
	assert_done(rdmadev_cq_destroy(attr.recv_cq));
	rig_driven_close(&device);
}

#define WITH_USERS(test) cmocka_unit_test_setup_teardown(test, attach_users, detach_users)

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_adapter_is_listed_with_its_driver),
		cmocka_unit_test(an_adapter_is_found_however_it_is_written),
		cmocka_unit_test(a_wrong_name_is_answered_with_the_right_ones),
		cmocka_unit_test(opens_of_one_adapter_are_counted),
		cmocka_unit_test(a_dead_device_is_not_shared),
		WITH_USERS(removal_asks_everyone_before_it_tells_anyone),
		WITH_USERS(a_veto_changes_nothing),
		WITH_USERS(an_adapter_left_open_arrives_again),
		WITH_USERS(a_vanished_adapter_cannot_be_vetoed),
		WITH_USERS(a_removed_adapter_is_back_once_it_is_replugged),
		cmocka_unit_test(the_port_cache_follows_events),
		cmocka_unit_test(gids_and_pkeys_are_looked_up_both_ways),
		cmocka_unit_test(statistics_have_names),
	};

	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
