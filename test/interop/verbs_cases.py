# SPDX-License-Identifier: BSD-3-Clause
"""The verbs driver inside the guest, on Linux's Soft-RoCE."""

from lab import GuestJob, in_guest, program


def assert_passes(command: list[str]) -> None:
    with GuestJob(command) as job:
        output = job.finish(None)
    lines = [line for line in output.splitlines() if not line.startswith(("ok", "RDMADEV"))]
    assert "\n# ok - " in output and "not ok" not in output, "\n".join(lines)


def test_verbs_conforms_on_soft_roce() -> None:
    kernel = tuple(map(int, in_guest("uname -r").split(".")[:2]))
    # Debian 13's Soft-RoCE flushes a send with a bad local key, instead of failing it.
    skip = ["--skip", "memory/local_keys_are_checked_too"] if kernel >= (6, 12) else []
    assert_passes([program("CONFORMANCE"), "--scale", "2", *skip, "rxe0"])


def test_verbs_connects_on_soft_roce() -> None:
    second_addresses = "ip addr {0} 192.0.2.2/24 dev eth0 && ip addr {0} 2001:db8::2/64 dev eth0"
    in_guest(second_addresses.format("add"))
    try:
        assert_passes([program("CM_TEST"), "rxe0"])
    finally:
        in_guest(second_addresses.format("del"))


def test_verbs_survives_the_link_going_down() -> None:
    in_guest("echo 1 >/proc/sys/net/ipv6/conf/eth0/keep_addr_on_down")
    # The guest is reached through that link, so it must come back even if the test fails.
    assert_passes(["sh", "-c", '"$0" rxe0 eth0; ip link set eth0 up', program("LINK_TEST")])
