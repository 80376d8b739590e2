#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-perf as two processes over memif. Usage: perf_remote.py RDMADEV_PERF"""

import json
import os
import re
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from subprocess import Popen
from typing import Any

from programs import eal, finish, read_until, run, run_tests, started

PERF = sys.argv[1]
SERVER_IP = {4: "192.0.2.1", 6: "2001:db8::1"}

Row = dict[str, Any]


def command(role: str, arguments: str, lcores: int = 1) -> list[str]:
    host = 1 if role == "server" else 2
    link = f"rdmadev-{threading.get_native_id()}"
    return [PERF, *eal(lcores), f"--vdev=net_memif0,role={role},socket={link}",
            "--", *arguments.split(), "--json", *([f"--lcores={lcores}"] if lcores > 1 else []),
            "--dev", f"soft,port=net_memif0,ip=192.0.2.{host}/24,ip6=2001:db8::{host}/64"]


def client(arguments: str, lcores: int = 1, version: int = 4) -> list[str]:
    return command("client", f"{arguments} --connect {SERVER_IP[version]}", lcores)


@contextmanager
def listening(arguments: str = "server", lcores: int = 1,
              version: int = 4) -> Iterator["Popen[str]"]:
    with started(command("server", f"{arguments} --listen {SERVER_IP[version]}", lcores)) as server:
        read_until(server, "listening at")
        yield server


def rows(output: tuple[str, str]) -> list[Row]:
    return [json.loads(line) for line in output[0].splitlines()]


def outcomes(output: tuple[str, str]) -> list[tuple[str, int, int, int]]:
    return [(row["test"], row["size"], row["messages"], row["errors"]) for row in rows(output)]


def test_the_manuals_two_terminals() -> None:
    page = (Path(__file__).parents[2] / "doc/perf.md").read_text().replace("\\\n", "")
    page = page.replace("rdmadev-demo", f"rdmadev-{os.getpid()}")
    cpus = sorted(os.sched_getaffinity(0))
    first, second = ([PERF, "--lcores", f"0@{cpus[-int(cpu)]}", *rest.split()] for cpu, rest in
                     re.findall(r"^build/app/rdmadev-perf -l (\d) (.*)", page, re.MULTILINE))
    with started(first) as server:
        read_until(server, "listening at")
        assert re.search(r" 64 +50000 +0 ", run([*second, "--iters", "50K"])[0])
        assert re.search(r" 64 +50000 +0 ", finish(server)[0])


def serve_once(test: str) -> None:
    size = 8 if test.startswith("atomic") else 100 if test.endswith("ud") else 3000
    expected = [(test.split()[0], size, 200, 0)]
    with listening() as server:
        options = "" if size == 8 else f"-s {size}"
        assert outcomes(run(client(f"{test} {options} -n 200 --verify"))) == expected
        assert outcomes(finish(server)) == expected


def test_the_server_runs_every_test() -> None:
    # Side by side, because each spends most of its time in parting.
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(serve_once, [
            "send_bw --srq -q 50 --cqs 7", "write_bw", "read_bw", "atomic_bw", "send_lat -c ud",
            "write_lat", "read_lat -q 9 --in-flight 2", "atomic_lat"]))


def test_all_sizes_over_ipv6_between_unequal_numbers_of_lcores() -> None:
    expected = [("send_bw", 2 ** n, 50, 0) for n in range(1, 5)]
    with listening(lcores=2, version=6) as server:
        assert outcomes(run(client("send_bw -a -s 16 -n 50 -q 7 --verify", 3, 6))) == expected
        assert outcomes(finish(server)) == expected


def test_a_server_that_sees_no_completions_outlasts_its_timeout() -> None:
    with listening("server --forever --timeout 2") as server:
        [row] = rows(run(client("write_bw --duration 3 --warmup 0")))
        server.send_signal(signal.SIGINT)
        assert outcomes(finish(server)) == [("write_bw", 64, row["messages"], 0)]


def test_rping_talks_to_itself() -> None:
    with listening("rping") as server:
        assert outcomes(run(client("rping -n 50 -s 5000"))) == [("rping", 5000, 50, 0)]
        assert outcomes(finish(server)) == [("rping", 5000, 50, 0)]


def test_a_missing_peer_times_out() -> None:
    with listening("server --timeout 1") as server:
        assert "no client came to 192.0.2.1 port 18516 in 1 s" in finish(server, 1)[1]
    with listening():
        assert "no server answered" in run(client("send_bw --port 9 --timeout 1"), 1)[1]


def test_a_client_of_another_program_is_turned_away() -> None:
    with listening() as server:
        assert "another program" in run(client("rping --port 18516"), 1)[1]
        run(client("send_bw -n 10"))
        finish(server)


def test_a_job_that_the_server_cannot_run_is_refused() -> None:
    with listening() as server:
        arguments = client("send_bw -s 1M --depth 1 --rx-depth 1000 --verify")
        assert "the server cannot run this test" in run(arguments, 1)[1]
        assert "no memory" in finish(server, 1)[1]


def test_a_server_notices_that_its_client_has_hung() -> None:
    with listening("server --forever --timeout 2") as server:
        with started(client("send_bw -D 100 --warmup 0 --progress 1")) as doomed:
            read_until(doomed, " messages")
            # Its death would take memif's rings from under the server; see doc/soft.md.
            doomed.send_signal(signal.SIGSTOP)
            read_until(server, "see --timeout")


def test_a_client_notices_that_its_server_has_stopped() -> None:
    with listening() as server, started(client("write_bw -D 100 --progress 1")) as writer:
        read_until(writer, " messages")
        server.send_signal(signal.SIGINT)
        assert "interrupted" in finish(server, 1)[1]
        assert "the server saw a fault" in finish(writer, 1)[1]


def test_pingpong_refuses_a_stranger_and_waits_for_no_one() -> None:
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        port = unused.getsockname()[1]
        pingpong = [PERF, *eal(), "--", "rc_pingpong", "--port", str(port)]
        _, err = run([*pingpong, "--connect", "127.0.0.1", "--timeout", "1"], 1)
        assert "no server answered" in err
    for greeting, words in (b"?" * 52, "not that of ibv_rc_pingpong"), (b"0000:", "hung up"), \
            (b"0000:000011:000001:" + b"0" * 32 + b"\0", "-g INDEX"):
        with started([*pingpong, "--listen", "127.0.0.1"]) as server:
            read_until(server, "listening at")
            with socket.create_connection(("127.0.0.1", port)) as stranger:
                stranger.sendall(greeting)
            assert words in finish(server, 1)[1]


run_tests(globals())
