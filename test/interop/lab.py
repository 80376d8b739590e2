# SPDX-License-Identifier: BSD-3-Clause
"""A network namespace in which a Linux guest, one DPDK port and the host's kernel share a bridge.

This process enters the namespace, so whatever it starts can reach nothing else.
"""

import ctypes
import os
import shlex
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from programs import PATIENCE_S, Skip, eal, run

HERE = Path(__file__).resolve().parent
GUEST = str(HERE.parent / "rig/guest")
AGENT_PORT = 2000
GUEST_LIFE_S = 600
CLONE_NEWNET = 0x40000000

# By IP version. The host's kernel is there for the stock programs' TCP exchanges.
GUEST_IP = {4: "192.0.2.1", 6: "2001:db8::1"}
SOFT_IP = {4: "192.0.2.9", 6: "2001:db8::9"}
KERNEL_IP = {4: "192.0.2.254", 6: "2001:db8::fe"}
GUEST_GID_INDEX = {4: 1, 6: 2}


def program(name: str) -> str:
    """The path of one that is built only with libibverbs."""
    if name not in os.environ:
        raise Skip("this build has no verbs driver")
    return os.environ[name]


def host_eal(lcores: int = 1, memory_mb: int = 256) -> list[str]:
    """EAL options for the one program at a time that has the DPDK port."""
    return [*eal(lcores, memory_mb), "--vdev=net_tap0,iface=dpdk0"]


def guest_eal(memory_mb: int = 64) -> list[str]:
    return ["--no-huge", f"-m{memory_mb}", "--no-pci", "--no-shconf", "--no-telemetry",
            "--log-level=lib.eal:error", "-l0"]


def soft(*more: str, versions: Sequence[int] = (4, 6)) -> str:
    """Arguments for a software adapter on that port."""
    addresses = {4: f"ip={SOFT_IP[4]}/24", 6: f"ip6={SOFT_IP[6]}/64"}
    return ",".join(["soft,port=net_tap0,mac=02:00:00:00:00:09",
                     *(addresses[version] for version in versions), *more])


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class GuestJob:
    """A command in the guest, which is killed if it outlives the block."""

    def __init__(self, command: str | Sequence[str]) -> None:
        self.command = command if isinstance(command, str) else shlex.join(command)
        assert "\n" not in self.command
        self.output = ""
        self.socket = socket.create_connection((GUEST_IP[4], AGENT_PORT), PATIENCE_S)
        self.socket.sendall(f"{self.command}\n".encode())

    def __enter__(self) -> "GuestJob":
        return self

    def __exit__(self, *_: object) -> None:
        self.socket.close()

    def wait_for(self, text: str) -> None:
        """Reads its output until that contains the text."""
        while text not in self.output:
            try:
                more = self.socket.recv(65536)
            except TimeoutError:
                more = b""
            assert more, f"{self.command} never printed {text!r}:\n{self.output}"
            self.output += more.decode(errors="replace")

    def finish(self, status: int | None = 0) -> str:
        """Waits for it, checks its exit status unless that is None, and returns its output."""
        self.wait_for("\x1e")
        self.output += self.socket.makefile().read()
        output, _, got = self.output.rpartition("\x1e")
        assert status in (None, int(got)), \
            f"{self.command} exited with {int(got)} in the guest, not {status}:\n{output}"
        return output


def in_guest(command: str | Sequence[str], status: int | None = 0) -> str:
    """Runs a shell line, or a list of words. Its stderr is merged into the output."""
    with GuestJob(command) as job:
        return job.finish(status)


def wait_for_rdma_listener(port: int) -> None:
    wait_until(lambda: any("LISTEN" in line and f":{port} " in line
                           for line in in_guest("rdma resource show cm_id").splitlines()),
               f"the guest to listen on RDMA port {port}")


def ip(line: str) -> None:
    run(["ip", *line.split()])


def enter_namespace(name: str) -> None:
    with open(f"/run/netns/{name}") as namespace:
        if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), f"cannot enter the network namespace {name}")


def build_network() -> None:
    ip("link set lo up")
    ip("link add br0 address 02:00:00:00:00:fe up type bridge mcast_snooping 0")
    ip(f"addr add {KERNEL_IP[4]}/24 dev br0")
    ip(f"addr add {KERNEL_IP[6]}/64 dev br0 nodad")
    ip("tuntap add tap1 mode tap")
    ip("tuntap add dpdk0 mode tap multi_queue")
    for tap in "tap1", "dpdk0":
        ip(f"link set {tap} master br0 up")


def agent_answers(guest: "subprocess.Popen[bytes]") -> bool:
    assert guest.poll() is None, f"the guest stopped with status {guest.returncode}"
    with socket.socket() as probe:
        probe.settimeout(0.25)
        return probe.connect_ex((GUEST_IP[4], AGENT_PORT)) == 0


@contextmanager
def lab() -> Iterator[None]:
    """Raises Skip if the guest cannot run here."""
    name = f"rdmadev-interop-{os.getpid()}"
    # Outside the namespace, since it may have to fetch the kernel.
    prepared = subprocess.run([GUEST, "-p"], stderr=subprocess.PIPE, text=True)
    if prepared.returncode == 77:
        raise Skip(prepared.stderr.strip())
    assert prepared.returncode == 0, prepared.stderr
    with ExitStack() as stack:
        ip(f"netns add {name}")
        stack.callback(ip, f"netns del {name}")
        enter_namespace(name)
        build_network()
        guest = stack.enter_context(subprocess.Popen(
            [GUEST, "-n", name, "-N", "-t", str(GUEST_LIFE_S), "/run/busybox", "nc", "-ll", "-p",
             str(AGENT_PORT), "-e", str(HERE / "agent")], stdin=subprocess.DEVNULL, stdout=2))
        stack.callback(guest.terminate)
        wait_until(lambda: agent_answers(guest), "the guest to boot")
        yield
