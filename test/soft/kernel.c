/* SPDX-License-Identifier: BSD-3-Clause */
/* ARP, neighbour discovery and echo against this machine's kernel, in a namespace of the test's
 * own. */
#include <arpa/inet.h>
#include <netinet/icmp6.h>
#include <netinet/ip_icmp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <rte_dev.h>

#include "soft/site.h"

#define SITE (&cable.a)

static bool isolated;

struct family {
	int domain, protocol;
	const char *ours, *kernels;
	uint8_t echo_request, echo_reply;
};

static struct family families[] = {
	{AF_INET, IPPROTO_ICMP, "192.0.2.1", "192.0.2.2", ICMP_ECHO, ICMP_ECHOREPLY},
	{AF_INET6, IPPROTO_ICMPV6, "2001:db8::1", "2001:db8::2", ICMP6_ECHO_REQUEST,
	 ICMP6_ECHO_REPLY},
};

static void
run(char *const *argv)
{
	int status;
	pid_t pid;

	assert_int_equal(posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ), 0);
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

#define ip(...) run((char *const[]){"ip", __VA_ARGS__, NULL})

static void
open_on_tap(void)
{
	static bool probed;

	if (!isolated)
		harness_skip("a network namespace needs root");
	if (!probed)
		assert_done(rte_dev_probe("net_tap0,iface=tap0"));
	probed = true;
	site_open(SITE, "soft,port=net_tap0,ip6=2001:db8::1," CABLE_A);
	ip("address", "replace", "192.0.2.2/24", "dev", "tap0");
	ip("address", "replace", "2001:db8::2/64", "dev", "tap0", "nodad");
	ip("neighbour", "flush", "dev", "tap0");
}

static socklen_t
socket_address(const struct family *family, const char *text, uint16_t port,
	       struct sockaddr_storage *storage)
{
	struct sockaddr_in *ipv4 = (struct sockaddr_in *)storage;
	struct sockaddr_in6 *ipv6 = (struct sockaddr_in6 *)storage;

	*storage = (struct sockaddr_storage){.ss_family = (sa_family_t)family->domain};
	ipv4->sin_port = htons(port);
	inet_pton(family->domain, text,
		  family->domain == AF_INET ? (void *)&ipv4->sin_addr : &ipv6->sin6_addr);
	return family->domain == AF_INET ? sizeof(*ipv4) : sizeof(*ipv6);
}

static ssize_t
await_datagram(int fd, void *buffer, size_t size)
{
	uint64_t deadline = site_deadline();
	ssize_t length;

	while ((length = recv(fd, buffer, size, MSG_DONTWAIT)) < 0) {
		rdmadev_progress(SITE->dev, 0);
		site_be_patient(deadline);
		usleep(100);
	}
	return length;
}

/* Ping sockets pass on only replies with the right checksum and identifier. */
static void
the_kernel_finds_us_and_we_answer_its_ping(void **state)
{
	const struct family *family = *state;
	uint8_t request[1001] = {0}, reply[2000];
	struct sockaddr_storage address;
	socklen_t size = socket_address(family, family->ours, 0, &address);
	FILE *groups;
	int fd;

	open_on_tap();
	groups = fopen("/proc/sys/net/ipv4/ping_group_range", "w");
	assert_non_null(groups);
	fprintf(groups, "%u %u\n", getgid(), getgid());
	fclose(groups);
	fd = socket(family->domain, SOCK_DGRAM, family->protocol);
	request[0] = family->echo_request;
	site_fill(request + ICMP_MINLEN, sizeof(request) - ICMP_MINLEN);
	assert_int_equal(sendto(fd, request, sizeof(request), 0, (void *)&address, size),
			 sizeof(request));
	assert_int_equal(await_datagram(fd, reply, sizeof(reply)), sizeof(request));
	assert_int_equal(reply[0], family->echo_reply);
	assert_memory_equal(reply + ICMP_MINLEN, request + ICMP_MINLEN,
			    sizeof(request) - ICMP_MINLEN);
	assert_true(site_counter(SITE, "neighbour_answers") > 0);
	close(fd);
}

static void
we_find_the_kernel_and_it_takes_our_datagram(void **state)
{
	const struct family *family = *state;
	const size_t headers = sizeof(struct roce_bth) + sizeof(struct roce_deth);
	struct sockaddr_storage address;
	socklen_t size = socket_address(family, family->kernels, ROCE_UDP_PORT, &address);
	uint8_t received[2000];
	int fd;

	open_on_tap();
	fd = socket(family->domain, SOCK_DGRAM, 0);
	assert_int_equal(bind(fd, (void *)&address, size), 0);
	/* RoCE leaves the UDP checksum out. */
	setsockopt(fd, IPPROTO_UDP, UDP_NO_CHECK6_RX, &(int){1}, sizeof(int));
	SITE->qp = site_make_qp(SITE, (struct rdmadev_qp_attr){.type = RDMADEV_QP_UD});
	assert_done(rdmadev_ah_create(
		SITE->pd, &(struct rdmadev_address){.gid = site_gid(family->kernels)}, &SITE->ah));
	site_fill(SITE->memory, 1024);
	site_post(SITE, site_request(SITE, SITE, RDMADEV_WR_SEND, 1024));
	assert_int_equal(await_datagram(fd, received, sizeof(received)),
			 headers + 1024 + ROCE_ICRC_BYTES);
	assert_memory_equal(received + headers, SITE->memory, 1024);
	assert_true(site_counter(SITE, "neighbour_queries") > 0);
	close(fd);
}

#define on_both_families(test)                                                                     \
	{#test " on IPv4", test, NULL, cable_close, &families[0]},                                 \
	{                                                                                          \
#test " on IPv6", test, NULL, cable_close, &families[1]                            \
	}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		on_both_families(the_kernel_finds_us_and_we_answer_its_ping),
		on_both_families(we_find_the_kernel_and_it_takes_our_datagram),
	};

	isolated = unshare(CLONE_NEWNET) == 0;
	harness_init(1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
