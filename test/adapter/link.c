/* SPDX-License-Identifier: BSD-3-Clause */
/* An adapter's link goes down under traffic and comes back. For the guest, where that harms nobody.
 */
#include <err.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "conformance/bed.h"

#define MESSAGES_BEFORE 200
#define ACK_TIMEOUT_67_MS 14

static const char *interface;

static void
set_link(bool up)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);
	struct ifreq request = {0};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", interface);
	assert_int_equal(ioctl(fd, SIOCGIFFLAGS, &request), 0);
	request.ifr_flags = up ? request.ifr_flags | IFF_UP : request.ifr_flags & ~IFF_UP;
	assert_int_equal(ioctl(fd, SIOCSIFFLAGS, &request), 0);
	close(fd);
}

static void
connect_impatiently(const struct end *end, const struct end *peer)
{
	struct rdmadev_qp_params params = params_towards(end, peer);

	params.ack_timeout = ACK_TIMEOUT_67_MS;
	assert_done(rdmadev_qp_modify(end->qp, RDMADEV_QP_RTS, &params));
}

/* Keeps both queues full, and returns how many messages have been sent. */
static uint32_t
keep_busy(struct pair pair)
{
	struct rdmadev_recv_wr receive = {.sge = sge_of(bed.scratch + 8, 8)};
	struct rdmadev_send_wr send = send_wr(bed.scratch, 8);

	while (post_recvs(pair.b, &receive, 1) == 1)
		;
	while (post_sends(pair.a, &send, 1) == 1)
		;
	return pair.a->sends.successes;
}

static struct rdmadev_port_info
port_now(void)
{
	struct rdmadev_port_info port;

	assert_done(rdmadev_port_info(bed.dev, 1, &port));
	return port;
}

static bool
port_is_back(void)
{
	struct rdmadev_port_info port = port_now();

	return port.active && memcmp(&port.gid, &bed.port.gid, sizeof(port.gid)) == 0;
}

static void
the_default_gid_is_the_routable_one(void **state __rte_unused)
{
	struct rdmadev_address ipv6 = {0};
	struct rdmadev_gid_entry entries[8], entry;
	struct rdmadev_ah *ah;

	bed_set_up();
	assert_int_equal(rdmadev_port_gids(bed.dev, 1, entries, RTE_DIM(entries)), 3);
	assert_done(rdmadev_port_find_gid(bed.dev, 1, &bed.port.gid, &entry));
	assert_true(entry.index == 1 && bed.port.gid_index == 1 &&
		    entry.type == RDMADEV_GID_ROCE_V2);
	ipv6.gid = entries[2].gid;
	assert_refused(rdmadev_ah_create(bed.pd, &ipv6, &ah), EINVAL, "different IP versions");
	bed_tear_down();
}

static uint64_t
port_counter(const char *name)
{
	struct rdmadev_xstat xstats[64];
	int count = rdmadev_port_xstats(bed.dev, 1, xstats, RTE_DIM(xstats));

	for (int i = 0; i < count && i < (int)RTE_DIM(xstats); i++)
		if (strcmp(xstats[i].name, name) == 0)
			return xstats[i].value;
	fail_here("the port has no counter %s", name);
}

static void
the_kernels_counters_are_shown(void **state __rte_unused)
{
	uint64_t before;

	bed_set_up();
	before = port_counter("rdma_sends");
	deliver(make_pair(RDMADEV_QP_RC), DEPTH);
	wait_until(port_counter("rdma_sends") == before + DEPTH);
	bed_tear_down();
}

static void
every_request_ends_when_the_link_goes_down(void **state __rte_unused)
{
	struct rdmadev_qp_params params;
	struct rdmadev_event event;
	struct end *late;
	struct pair pair;

	bed_set_up();
	pair = (struct pair){make_end(qp_attr(RDMADEV_QP_RC, NULL)),
			     make_end(qp_attr(RDMADEV_QP_RC, NULL))};
	late = make_end(qp_attr(RDMADEV_QP_RC, NULL));
	params = params_towards(late, late);
	connect_impatiently(pair.a, pair.b);
	connect_impatiently(pair.b, pair.a);
	wait_until(keep_busy(pair) >= MESSAGES_BEFORE);

	set_link(false);
	wait_until((keep_busy(pair), state_of(pair.a) == RDMADEV_QP_ERROR));
	wait_until(pair.a->sends.count[OUTSTANDING] == 0);
	assert_true(pair.a->sends.flushes > 0);
	wait_until(take_event(RDMADEV_EVENT_PORT_DOWN, &event));
	assert_false(port_now().active);
	assert_refused(rdmadev_qp_modify(late->qp, RDMADEV_QP_RTS, &params), ENETDOWN, "ip link");
	retire(pair.b, RDMADEV_RETIRE_DRAIN);
	assert_true(pair.b->recvs.successes >= pair.a->sends.successes);

	set_link(true);
	wait_until(take_event(RDMADEV_EVENT_PORT_UP, &event));
	wait_until(port_is_back());
	assert_true(port_now().generation > bed.port.generation);
	deliver(make_pair(RDMADEV_QP_RC), MESSAGES_BEFORE);
	bed_tear_down();
	bed_close();
}

int
main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_default_gid_is_the_routable_one),
		cmocka_unit_test(the_kernels_counters_are_shown),
		cmocka_unit_test(every_request_ends_when_the_link_goes_down),
	};

	if (argc != 3)
		errx(2, "usage: %s DEVARGS INTERFACE", argv[0]);
	bed.devargs = argv[1];
	interface = argv[2];
	bed.patience = 30;
	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
