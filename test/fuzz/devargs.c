/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Device arguments. The input is what follows a driver's name: first the software adapter's, then
 * that of a mock driver. So no input can open a real adapter.
 */
#include <stdlib.h>

#include "fuzz.h"
#include "net/soft/soft.h"
#include "rdmadev/devargs.h"
#include "soft/site.h"

#define MOST_ENGINES 2 /* More only take longer to open. */

enum goal {
	OPENED,
	NAMED,
	ADDRESS,
	GOALS
};

static const char *const goals[GOALS + 1] = {
	[OPENED] = "a software adapter",
	[NAMED] = "an adapter found by its name",
	[ADDRESS] = "an address",
};

static int
scan_mock(rdv_adapter_fn *found, void *arg)
{
	static const struct rdmadev_adapter adapters[] = {
		{.name = "mock_0",
		 .driver = "mock",
		 .guid = 0x0002c90300123456,
		 .pci_address = "0000:03:00.0"},
		{.name = "mock_1", .driver = "mock", .guid = 1},
	};
	int ret = found(&adapters[0], arg);

	return ret != 0 ? ret : found(&adapters[1], arg);
}

static int
open_mock(struct rdmadev *dev __rte_unused, const char *args)
{
	int ret = rdv_devargs_parse(args, NULL, 0);

	fuzz_reach(NAMED, true);
	return ret != 0 ? ret : rdv_fail(ENOTSUP, "the mock driver opens nothing");
}

static void
start(void)
{
	static struct rdv_driver mock = {.name = "mock",
					 .open = open_mock,
					 .scope = RDV_DRIVES_OWN_ADAPTERS,
					 .scan = scan_mock};

	rdv_driver_register(&mock);
	cable_open(NULL, NULL); /* For port=net_ring_a. EAL has no ports but the cable's. */
}

/* A capture would write a file of the input's choosing. */
static bool
is_fit_to_open(const char *args)
{
	static struct rdv_soft_device device;
	struct rdv_soft_extras extras = {0};

	memset(&device, 0, sizeof(device));
	return rdv_soft_configure(&device, args, &extras) != 0 ||
	       (extras.capture[0] == '\0' && device.engine_count <= MOST_ENGINES);
}

/* It must give a device, or say why not. */
static void
try_to_open(const char *driver, const char *args)
{
	static const char unexplained[] = "unexplained";
	struct rdmadev_cq *cq;
	struct rdmadev *dev;
	char *devargs;
	int ret;

	assert_true(asprintf(&devargs, "%s,%s", driver, args) > 0);
	rdv_explain(unexplained);
	ret = rdmadev_open(devargs, &dev);
	free(devargs);
	if (ret != 0) {
		assert_true(ret < 0);
		assert_string_not_equal(rdmadev_last_error(), unexplained);
		return;
	}
	fuzz_reach(OPENED, true);
	assert_done(rdmadev_cq_create(dev, &(struct rdmadev_cq_attr){.size = 100}, &cq));
	assert_int_equal(rdmadev_cq_peek(cq, 1), 0);
	assert_done(rdmadev_cq_destroy(cq));
	assert_done(rdmadev_close(dev));
}

/* The other text that users give: what is read must be written so that it reads the same. */
static void
read_address(const char *text)
{
	char written[RDMADEV_CM_ADDR_TEXT];
	struct rdmadev_cm_addr first, second;

	if (rdmadev_cm_addr_parse(text, 1, &first) != 0)
		return;
	fuzz_reach(ADDRESS, true);
	assert_done(rdmadev_cm_addr_parse(rdmadev_cm_addr_text(&first, written), 1, &second));
	assert_memory_equal(&first.ip, &second.ip, sizeof(first.ip));
	assert_int_equal(first.port, second.port);
}

static void
run(struct fuzz_input *input)
{
	char *args = strndup((const char *)input->next, fuzz_left(input));

	assert_non_null(args);
	if (is_fit_to_open(args))
		try_to_open("soft", args);
	try_to_open("mock", args);
	read_address(args);
	free(args);
}

static void
sow(fuzz_seed_fn *add)
{
	static const char *const seeds[] = {
		"cqe=mlx5,cqe_size=128,cqe_version=1,mini=stride,pad=1,fragment=16",
		"cqe=ocrdma,valid=clear,first_ci=0xfff3,first_index=65535,max_qps=4",
		" CQE = Tavor , engines=2,socket=0,mtu=256,,",
		"loss=1.5%,duplicate=2,reorder=1e1,corrupt=.5,seed=7,capture=x",
		"port=net_ring_a,ip=192.0.2.1/24,gateway=192.0.2.9,vlan=5,dscp=26,ecn=1,queues=1",
		"port=0,share=1,txq=0,port_mtu=9000,ip6=2001:db8::1/64,gateway6=2001:db8::9",
		"port=1,ip=192.0.2.1,neighbours=192.0.2.2@02:00:00:00:00:02+::2@0200:0000:0003",
		"mac=02:00:00:00:00:01,cqe=[mlx4,arbel]",
		"name=mock_0,cqe_size=64",
		"name = 0002:c903:0012:3456",
		"name=0000:03:00.0",
		"192.0.2.1:4420",
		"[2001:db8::1]:4420",
	};

	for (size_t i = 0; i < RTE_DIM(seeds); i++)
		add(seeds[i], strlen(seeds[i]));
}

const struct fuzz_target fuzz_devargs = {"devargs", run, sow, start, .short_run = 2000, goals};
