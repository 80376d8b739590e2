#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Two rdmadev-testpmd processes, over memif."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from drive import Terminal, column, command, execute, stats, terminal, totals
from programs import run_tests

SERVER_IP = "192.0.2.1"


def end(role: str, options: str) -> list[str]:
    host = 1 if role == "server" else 2
    return command(f"{options} --dev soft,port=net_memif0,ip=192.0.2.{host}/24",
                   more_eal=[f"--vdev=net_memif0,role={role},socket=testpmd-{os.getpid()}"])


@contextmanager
def both(server_options: str, client_options: str) -> Iterator[tuple[Terminal, Terminal]]:
    with terminal(end("server", server_options)) as server, \
            terminal(end("client", client_options)) as client:
        yield server, client


def test_every_mode_through_a_listener() -> None:
    with both(f"--listen {SERVER_IP}", f"--connect {SERVER_IP} --qps 2 --txpkts 6000 --txd 16") as (
            server, client):
        server.order("wait connections 2", "start")
        client.order("set count 500")
        for mode in "txonly", "write", "read":
            assert totals(client.order(f"set fwd {mode}", "start", "wait", "stop")) == (1000, 0, 0)
        received = server.order("wait rx 1000", "stop")
        assert totals(received) == (0, 1000, 0) and stats(received)["RX-bytes"] == 6000000
        assert "00 01 02 03" in server.order("dump window 0")
        server.order("set fwd echo", "start")
        assert totals(client.order("set fwd echo", "start tx_first", "wait", "stop")) == (
            1000, 1000, 0)
        client.press("quit\r")
        client.finish()
        server.order("wait connections 0")
        assert column(server.order("show qps"), "QP") == []
        assert column(server.order("show lcores"), "State") == ["idle", "idle"]
        server.press("quit\r")
        assert totals(server.finish()) == (1000, 1000, 0)


def test_qps_connect_by_what_show_qp_prints() -> None:
    with both("--qps 0", "--qps 0") as (server, client):
        for qp, kind in enumerate(["rc", "uc", "ud"]):
            lines = [re.findall(r"qp connect <qp> (.*)", user.order(f"qp create 0 type {kind}",
                                                                    f"show qp {qp}"))[0]
                     for user in (server, client)]
            server.order(f"qp connect {qp} {lines[1]}", f"post recv {qp}")
            client.order(f"qp connect {qp} {lines[0]}", f"post send {qp} text over-{kind}")
            assert f'"over-{kind}"' in server.order("poll 0 count 1")
        assert "success" in client.order("post write 0 text far", "poll 0 count 4")
        assert "| far" in server.order("dump window 0")


def test_two_unattended_runs_end_together() -> None:
    with terminal(end("server", f"--listen {SERVER_IP} -a --count 20000"), "forwarding") as server:
        sent = execute(end("client", f"--connect {SERVER_IP} -a --count 20000"))
        assert totals(sent) == (20000, 0, 0) and totals(server.finish()) == (0, 20000, 0)


def test_a_run_fails_if_its_peer_leaves_early() -> None:
    with terminal(end("server", f"--listen {SERVER_IP} -a --count 100"), "forwarding"):
        assert "before it had reached --count" in execute(
            end("client", f"--connect {SERVER_IP} -a --count 1000G"), 1)


def test_a_run_fails_if_a_request_does() -> None:
    with terminal(end("server", "--qps 0")) as server:
        server.order(f"listen {SERVER_IP} closed", "start")
        assert "1 of the requests failed" in execute(
            end("client", f"--connect {SERVER_IP} -a --forward-mode write"), 1)


def test_nobody_has_that_address() -> None:
    with terminal(end("server", "--qps 0")):
        assert "cannot connect to 192.0.2.99:18517" in execute(
            end("client", "--connect 192.0.2.99 --timeout 0.3"), 1)


run_tests(globals())
