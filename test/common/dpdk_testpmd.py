# SPDX-License-Identifier: BSD-3-Clause
"""Driving stock dpdk-testpmd with the plug-in that $NET_RDMA names, and captures for it."""

import os
import random
import re
import shutil
import struct
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from programs import PATIENCE_S, Skip

PCAP_HEADER = struct.pack("=IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
RECORD = struct.Struct("=IIII")


def write_capture(path: Path, frames: list[bytes]) -> None:
    path.write_bytes(PCAP_HEADER + b"".join(
        RECORD.pack(0, 0, len(frame), len(frame)) + frame for frame in frames))


def read_capture(path: Path) -> list[bytes]:
    data, at, frames = path.read_bytes(), len(PCAP_HEADER), []
    while at < len(data):
        length = RECORD.unpack_from(data, at)[2]
        at += RECORD.size + length
        frames.append(data[at - length:at])
    return frames


def random_frames(seed: int, count: int, longest: int) -> list[bytes]:
    draw = random.Random(seed)
    return [draw.randbytes(draw.choice([60, longest, draw.randint(14, longest)]))
            for _ in range(count)]


class Testpmd:
    def __init__(self, process: "subprocess.Popen[str]", log: Path, port: int) -> None:
        self.process, self.log, self.port = process, log, port

    def type(self, *lines: str) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write("".join(f"{line}\n" for line in lines))
        self.process.stdin.flush()

    def wait_for(self, command: str, pattern: str) -> None:
        """Repeats the command until the pattern has been printed."""
        deadline = time.monotonic() + PATIENCE_S
        while not re.search(pattern, self.log.read_text()):
            assert self.process.poll() is None and time.monotonic() < deadline, \
                f"no {pattern!r} in:\n{self.log.read_text()[-3000:]}"
            self.type(command)
            time.sleep(0.1)

    def wait_for_link(self) -> None:
        self.wait_for(f"show port summary {self.port}", r"net_rdma +up")

    def forward(self) -> None:
        # Otherwise io forwarding drops what a full queue does not take.
        self.type("set fwd io retry", "set burst tx delay 100 retry 1000000", "start")

    def wait_for_frames(self, count: int) -> None:
        self.wait_for(f"show port stats {self.port}", rf"RX-packets: {count} ")

    def stop(self) -> None:
        self.type("stop")
        self.wait_for("", "Accumulated forward statistics")

    def quit(self) -> str:
        self.type("quit")
        assert self.process.wait(PATIENCE_S) == 0, self.log.read_text()[-3000:]
        return self.log.read_text()


def testpmd_command(eal: list[str], vdevs: list[str], *options: str) -> list[str]:
    if not shutil.which("dpdk-testpmd"):
        raise Skip("dpdk-testpmd is not installed")
    if "NET_RDMA" not in os.environ:
        raise Skip("net_rdma was not built, for want of DPDK's driver SDK headers")
    plugin = Path(os.environ["NET_RDMA"])
    return ["env", f"LD_LIBRARY_PATH={plugin.parent}", "stdbuf", "-oL", "dpdk-testpmd", *eal,
            "-d", plugin.name, *(f"--vdev={vdev}" for vdev in vdevs), "--", "--no-flush-rx",
            "--no-mlockall", "--total-num-mbufs=8192", *options]


@contextmanager
def start_testpmd(log: Path, eal: list[str], vdevs: list[str], *commands: str) -> Iterator[Testpmd]:
    """Types the commands, and then starts the ports. The last vdev must be net_rdma's."""
    command = testpmd_command(eal, vdevs, "-i", "--disable-device-start")
    with log.open("w") as output, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=output, text=True) as process:
        try:
            testpmd = Testpmd(process, log, len(vdevs) - 1)
            testpmd.type(*commands, "port start all")
            testpmd.wait_for("show port summary all", "Number of available ports")
            assert f"Port {testpmd.port}: " in log.read_text(), log.read_text()
            yield testpmd
        finally:
            process.kill()


def quit_both(first: Testpmd, second: Testpmd) -> list[str]:
    """memif may crash a process that is using its port, or closing it, just as the peer goes."""
    first.stop()
    second.stop()
    log = first.quit()
    second.wait_for(f"show port summary {second.port}", r"(?s)Accumulated.*net_rdma +down")
    return [log, second.quit()]
