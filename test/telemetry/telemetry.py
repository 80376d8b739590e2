#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Asks running processes through stock dpdk-telemetry.py. Usage: telemetry.py SUBJECT PERF"""

import functools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from programs import PATIENCE_S, Skip, eal, run_tests

SUBJECT, PERF = sys.argv[1:3]
CLIENT = shutil.which("dpdk-telemetry.py")
KEPT = ExitStack()


class Process:
    """A program, and the client's way to it."""

    def __init__(self, process: "subprocess.Popen[str]", env: dict[str, str]) -> None:
        self.process, self.env = process, env
        self.qps: dict[str, int] = {}

    def replies(self, commands: list[str]) -> list[Any]:
        assert CLIENT and self.process.poll() is None, "the program has ended"
        out = subprocess.run([sys.executable, CLIENT], input="\n".join(commands) + "\n",
                             env=self.env, text=True, stdout=subprocess.PIPE, check=True,
                             timeout=PATIENCE_S).stdout.splitlines()
        assert len(out) == len(commands), out
        return [json.loads(line)[command.split(",")[0]] for command, line in zip(commands, out)]

    def ask(self, *commands: str) -> Any:
        replies = self.replies([f"/rdmadev/{command}" for command in commands])
        return replies if len(commands) > 1 else replies[0]

    def until(self, command: str, holds: Callable[[Any], bool]) -> Any:
        deadline = time.monotonic() + PATIENCE_S
        while not holds(reply := self.ask(command)):
            assert time.monotonic() < deadline, f"{command} still gives {reply}"
        return reply

    def qp(self, name: str, waits_for: str, device: str = "soft0") -> Any:
        return self.until(f"qp_info,{device},{self.qps[name]}",
                          lambda info: info["waits_for"] == waits_for)

    def order(self, character: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(character)
        self.process.stdin.flush()


def listens(path: str) -> bool:
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as probe:
        return probe.connect_ex(path) == 0 and probe.recv(1024) != b""


@contextmanager
def watched(program: str, *arguments: str) -> Iterator[Process]:
    """Runs a program with telemetry on, in a runtime directory of its own."""
    if CLIENT is None:
        raise Skip("dpdk-telemetry.py is not installed (Debian's dpdk-dev)")
    options = [option for option in eal(memory_mb=512) if option != "--no-telemetry"]
    # Not under $TMPDIR, which may be too long for a socket's path.
    with tempfile.TemporaryDirectory(dir="/tmp") as directory:
        env = {**os.environ, "RUNTIME_DIRECTORY": directory}
        with subprocess.Popen([program, *options, *arguments], env=env, text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                deadline = time.monotonic() + PATIENCE_S
                while not listens(f"{directory}/dpdk/rte/dpdk_telemetry.v2"):
                    assert process.poll() is None and time.monotonic() < deadline, "no socket"
                    time.sleep(0.01)
                yield Process(process, env)
            finally:
                process.kill()


@contextmanager
def subject() -> Iterator[Process]:
    with watched(SUBJECT) as it:
        assert it.process.stdout
        it.qps = json.loads(it.process.stdout.readline())
        yield it
        it.process.communicate(timeout=PATIENCE_S)
        assert it.process.returncode == 0, f"it exited with {it.process.returncode}"


@functools.cache
def unchanged() -> Process:
    """One subject for all the tests that give it no order."""
    return KEPT.enter_context(subject())


def has(reply: dict[str, Any], **wanted: Any) -> None:
    assert {key: reply.get(key) for key in wanted} == wanted, reply


def test_every_command_is_listed_documented_and_has_help() -> None:
    manual = (Path(__file__).parents[2] / "doc/telemetry.md").read_text()
    it = unchanged()
    names = [name for name in it.replies(["/"])[0] if name.startswith("/rdmadev/")]
    assert len(names) == manual.count("\n| `/rdmadev/")
    for name, text in zip(names, it.replies([f"/help,{name}" for name in names])):
        parameters = text[name].split(". Parameters: ")[1]
        assert f"| `{name}" in manual, name
        assert parameters == "none" or parameters.strip("[]") in manual, text


def test_devices_ports_and_queues_are_described() -> None:
    it = unchanged()
    assert it.ask("list") == ["soft0", "soft1", "soft2", "mlx5_v1", "mlx5_v1#2", "attached"]
    soft, direct, generic, attached = it.ask(
        "info,soft1", "info,mlx5_v1", "info,mlx5_v1#2", "info,attached")
    has(soft, driver="soft", arguments="cqe=mlx4", cqe_format="mlx4", engines=1, failed=0)
    assert {"atomics", "timestamps"} < set(soft["capabilities"]) and \
        "compression" not in soft["capabilities"]
    has(direct, driver="mlx5", name="mlx5_v1", pci_address="0000:01:00.0", engines=0)
    has(generic, driver="verbs", name="mlx5_v1", guid=direct["guid"])
    assert attached == {"name": "attached"}

    port, cqs, cq, unpolled, ring, srqs, srq = it.ask(
        "port_info,soft2,1", "cq_list,soft0", "cq_info,soft1,0", "cq_info,soft0,1",
        "cq_info,attached,0", "srq_list,soft0", "srq_info,soft0,0")
    has(port, active=1, link_layer="Ethernet", gid="::ffff:192.0.2.1", mtu=1024)
    assert cqs["total"] > 2 and cqs["cqs"] == list(range(cqs["total"])), cqs
    assert srqs == {"total": 1, "srqs": [0]}, srqs
    has(cq, format="mlx4", size=12000, reserved=16 * it.qps["crowd"], flags=[],
        queues=2 * it.qps["crowd"], overrun=0)
    has(unpolled, poller=None, queues=2)
    has(ring, format="mlx4", slots=16, slot_size=32)
    has(srq, depth=5, outstanding=0, qps=1)
    has(it.ask("cq_info,soft0,0"), poller=0)
    has(it.ask("xstats,attached"), cqs=1, qps=0)
    has(it.qp("datagrams", "nothing"), type="UD", state="RTS", peer_qp=None, window=None)


def test_a_connection_and_its_counters_are_seen_during_traffic() -> None:
    it = unchanged()
    sender, receiver = it.qps["sender"], it.qps["receiver"]
    counters = {"stats,soft0": "completions", "port_xstats,soft0": "tx_packets",
                "cq_xstats,soft0,0": "completions", "poller_stats,0": "completions",
                f"qp_xstats,soft0,{sender}": "send_posted",
                f"qp_xstats,soft0,{receiver}": "recv_posted"}
    for (command, name), before in zip(counters.items(), it.ask(*counters)):
        it.until(command, lambda now: now[name] > before[name])
    info, cm, idle_cm, pollers, poller = it.ask(
        f"qp_info,soft0,{sender:#x}", "cm_stats,soft0", "cm_stats,soft1", "poller_list",
        "poller_stats,0")
    has(info, state="RTS", peer_qp=receiver, connection="established", last_error="none",
        send_cq=0, send_depth=8, retry_limit=7)
    assert info["peer_address"].endswith(":4420"), info
    has(cm, channels=1, listeners=1, conns_established=2, requests=1)
    assert cm["listening_on"][0].endswith(":4420"), cm
    has(idle_cm, channels=0, listening_on=[], conns_established=0)
    assert pollers == {"total": 1, "pollers": [0]}
    has(poller, run_by="the application", cqs=1)
    has(it.until("stats,soft0", lambda totals: totals["errors"] > 0),
        errors=1, qps_error=2, qps_init=1, bad_cqes=0)


def test_a_stalled_qp_shows_why() -> None:
    reasons = {"starved": "the peer to post a receive", "starver": "a receive to be posted",
               "unanswered": "an acknowledgement", "unconnected": "a connection",
               "trespasser": "its destruction", "trespassed": "its destruction",
               "unpolled": "a poll of its CQ"}
    with subject() as it:
        wanted = {str(it.qps[name]): reason for name, reason in reasons.items()}
        # On a loaded machine even the QPs with traffic can stand still for a while.
        it.until("qp_stalled,soft0", lambda page: page == {"total": 7, "wait_for": wanted})
        info = {name: it.qp(name, reason) for name, reason in reasons.items()}
        starved = info["starved"]
        has(starved, state="RTS", send_outstanding=2, unacked_psn=info["starver"]["recv_psn"],
            send_psn=(starved["unacked_psn"] + 2) % 2**24, rnr_retry_limit=7, last_error="none")
        assert starved["rnr_retries"] > 0 and starved["stalled_us"] >= 90000, starved
        has(info["starver"], srq=0, recv_outstanding=None)
        has(info["unanswered"], peer_qp=it.qps["unconnected"], ack_timeout=0, retries=0)
        has(info["unconnected"], state="INIT", peer_qp=None)
        has(info["trespasser"], state="ERROR", last_error="remote access error",
            last_error_queue="send")
        has(info["trespassed"], state="ERROR", last_error="QP refused an access")
        has(it.qp("on_adapter", "the adapter, or a poll of its CQ", "mlx5_v1"),
            send_outstanding=1, peer_qp=it.qps["on_adapter"], window=None)

        has(it.qp("unresolved", "the next hop's MAC address", "soft2"),
            peer_gid="::ffff:192.0.2.2")
        it.order("d")
        it.qp("unresolved", "its port to come up", "soft2")

        it.order("rrr")
        has(it.qp("starved", "nothing"), send_outstanding=0, stalled_us=0)
        it.until("srq_info,soft0,0", lambda srq: srq["outstanding"] == 1)
        assert str(it.qps["starved"]) not in it.ask("qp_stalled,soft0")["wait_for"]


def test_long_lists_come_in_pages() -> None:
    it = unchanged()
    numbers = sorted(i * 7919 % 100003 + 2 for i in range(1, it.qps["crowd"] + 1))
    for command, key, size in ("qp_list", "qps", 512), ("qp_stalled", "wait_for", 256):
        found: list[int] = []
        page = {"next": 0}
        while "next" in page:
            page = it.ask(f"{command},soft1,{page['next']}")
            assert page["total"] == len(numbers)
            assert len(page[key]) == min(size, len(numbers) - len(found))
            found += map(int, page[key])
        assert found == numbers
    assert it.ask(f"qp_list,soft1,{numbers[-1] + 1}")["qps"] == []


def test_a_mistake_is_answered_with_its_cause() -> None:
    mistakes = {
        "info": "the parameters of /rdmadev/info are: DEVICE",
        "info,soft0,1": "are: DEVICE",
        "list,soft0": "are: none",
        "qp_info,soft0": "are: DEVICE,QP",
        "qp_info,soft0,2,3": "are: DEVICE,QP",
        "poller_stats": "are: POLLER",
        "info,soft9": 'no device "soft9"; those open are: soft0, soft1',
        "qp_stalled,soft9": 'no device "soft9"',
        'info,"\\%s\u00e9': 'no device ""\\%s??"',
        "info," + "x" * 900: "no device",
        "qp_info,soft0,999": "soft0 has no QP 999",
        "cq_xstats,soft0,9": "soft0 has no CQ 9",
        "srq_info,soft1,0": "soft1 has no SRQ 0",
        "port_info,soft0,257": "no port 257; it has 1",
        "port_xstats,attached": "no port 1; it has 0",
        "poller_stats,5": "no poller 5",
        "cq_info,soft0,-1": '"-1" is not a number',
        "cq_info,soft0,1x": '"1x" is not a number',
        "cq_info,soft0,0x": '"0x" is not a number',
        "cq_info,soft0,4294967296": "not a number from 0 to 4294967295",
    }
    it = unchanged()
    for (command, words), reply in zip(mistakes.items(), it.ask(*mistakes)):
        assert list(reply) == ["error"] and words in reply["error"], (command, reply)
    loose, exact = it.ask("cq_info, SOFT0 , 01", "cq_info,soft0,1")
    assert loose == exact and "error" not in exact


def test_objects_may_be_destroyed_meanwhile() -> None:
    commands = [f"{name},soft3" for name in ("info", "stats", "xstats", "port_info", "port_xstats",
                                             "qp_list", "cm_stats")]
    commands += ["cq_info,soft3,0", "cq_xstats,soft3,0", "srq_info,soft3,0", "qp_info,soft3,77",
                 "qp_xstats,soft3,77"]
    enough = 20
    seen: Counter[tuple[str, bool]] = Counter()
    with subject() as it:
        it.order("c")
        deadline = time.monotonic() + PATIENCE_S
        while any(seen[command, gone] < enough for command in commands for gone in (False, True)):
            assert time.monotonic() < deadline, seen
            batch = (commands + ["poller_list", "list"]) * 100
            for command, reply in zip(batch, it.ask(*batch)):
                gone = "error" in reply
                assert not gone or " no " in reply["error"], (command, reply)
                seen[command, gone] += 1
        assert it.until("poller_list", lambda page: page["total"] == 2)["pollers"][1] > 1


def test_rdmadev_perf_can_be_watched_unchanged() -> None:
    with watched(PERF, "--", "send_bw", "--qps", "3", "--duration", str(PATIENCE_S)) as it:
        first = it.until("stats,soft0", lambda totals: totals.get("completions", 0) > 0)
        it.until("stats,soft0", lambda totals: totals["completions"] > first["completions"])
        qps = it.ask("qp_list,soft0")["qps"]
        assert len(qps) >= 3
        for info in it.ask(*(f"qp_info,soft0,{number}" for number in qps)):
            has(info, state="RTS", last_error="none")


if __name__ == "__main__":
    with KEPT:
        run_tests(globals())
