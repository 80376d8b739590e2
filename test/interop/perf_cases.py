# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-perf against the stock programs, and against itself on Linux Soft-RoCE."""

import json
import os

from lab import (GUEST_GID_INDEX, GUEST_IP, KERNEL_IP, SOFT_IP, GuestJob, guest_eal, host_eal,
                 in_guest, program, soft, wait_for_rdma_listener)
from programs import finish, read_until, run, started

PERF = os.environ["RDMADEV_PERF"]
ITERS = 50
RPING_PORT = 7174


def on_host(arguments: str, version: int = 4) -> list[str]:
    return [PERF, *host_eal(), "--", *arguments.split(), "--timeout", "60", "--json",
            "--dev", soft(versions=[version])]


def on_rxe(arguments: str) -> list[str]:
    return [program("PERF_WITH_VERBS"), *guest_eal(), "--", *arguments.split(), "--timeout", "60",
            "--json", "--dev", "verbs,name=rxe0"]


def check(output: str, results: int = 1) -> None:
    rows = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    assert [(row["messages"], row["errors"]) for row in rows] == [(ITERS, 0)] * results, output


def stock_pingpong(transport: str, version: int, server: str = "") -> GuestJob:
    # The bridge takes a moment to use a new port. Linux waits only a second for a neighbour, and
    # nothing resends a UC or UD message.
    in_guest(f"until /run/busybox ping -c 1 -W 1 {SOFT_IP[version]}; do sleep 0.1; done")
    return GuestJob(f"ibv_{transport}_pingpong -g {GUEST_GID_INDEX[version]} -n {ITERS} {server}")


def test_perf_serves_the_stock_pingpongs() -> None:
    for transport, version in ("rc", 4), ("uc", 6), ("ud", 4):
        address = KERNEL_IP[version]
        with started(on_host(f"{transport}_pingpong -n {ITERS} --listen {address}",
                             version)) as server:
            read_until(server, "listening at")
            with stock_pingpong(transport, version, address) as job:
                assert f"{ITERS} iters" in job.finish()
            check(finish(server)[0])


def test_perf_is_a_client_of_the_stock_pingpongs() -> None:
    for transport, version in ("rc", 6), ("uc", 4), ("ud", 6):
        with started(on_host(f"{transport}_pingpong -n {ITERS} --connect {GUEST_IP[4]}",
                             version)) as client:
            with stock_pingpong(transport, version) as job:
                assert f"{ITERS} iters" in job.finish()
            check(finish(client)[0])


def test_perf_serves_stock_rping() -> None:
    for version, address in SOFT_IP.items():
        with started(on_host(f"rping --listen {address}", version)) as server:
            read_until(server, "listening at")
            output = in_guest(f"rping -c -V -v -C {ITERS} -S 3000 -a {address}")
            assert output.count("ping data") == ITERS and "mismatch" not in output, output
            check(finish(server)[0])


def test_perf_is_a_client_of_stock_rping() -> None:
    for version, address in GUEST_IP.items():
        with GuestJob(f"rping -s -S 3000 -a {address}") as job:
            wait_for_rdma_listener(RPING_PORT)
            check(run(on_host(f"rping -n {ITERS} -s 3000 --connect {address}", version))[0])
            job.finish(None)


def test_perf_runs_both_ends_on_rxe() -> None:
    for test in "send_bw -s 3000 --srq -q 2 -t 16", "poll -t 16 --path scalar":
        check(in_guest(on_rxe(f"{test} -n {ITERS} --verify")))


def test_perf_on_rxe_serves_perf_on_the_software_adapter() -> None:
    tests = ["send_bw -s 3000 -t 16", "write_bw -s 3000 -t 16", "read_bw -s 3000 -t 16",
             "atomic_bw -t 16", "write_lat"]
    with GuestJob(on_rxe(f"server --forever --listen {GUEST_IP[4]}")) as server:
        server.wait_for("listening at")
        for test in tests:
            check(run(on_host(f"{test} -n {ITERS} --verify --connect {GUEST_IP[4]}"))[0])


def test_perf_on_rxe_is_a_client_over_ipv6() -> None:
    with started(on_host(f"server --listen {SOFT_IP[6]}", 6)) as server:
        read_until(server, "listening at")
        check(in_guest(on_rxe(f"send_lat -a -s 4 -n {ITERS} --verify --connect {SOFT_IP[6]}")), 2)
        check(finish(server)[0], 2)
