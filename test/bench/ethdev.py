# SPDX-License-Identifier: BSD-3-Clause
"""Stock dpdk-testpmd over net_rdma beside rdmadev-perf, each as two processes on memif."""

import argparse
import json
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

from dpdk_testpmd import Testpmd, quit_both, start_testpmd
from programs import Skip, finish, read_until, run, started

SIZES = 64, 512, 1400
SECONDS = 1
BURST = 64
TARGET = 0.8
CPUS = sorted(os.sched_getaffinity(0))[-2:]


def eal(side: int) -> list[str]:
    """The second lcore does testpmd's work, while the first waits for commands."""
    return ["--no-huge", "-m256", "--no-pci", "--no-shconf", "--no-telemetry",
            "--log-level=lib.eal:error", f"--lcores=(0-1)@{CPUS[side]}"]


def memif(folder: Path, side: int) -> str:
    return f"net_memif0,role={('server', 'client')[side]},socket={folder}/memif,socket-abstract=no"


def device(side: int) -> str:
    return f"soft,port=net_memif0,ip=192.0.2.{side + 1},port_mtu=1600"


def perf_rate(folder: Path, size: int) -> float:
    def command(side: int, *words: str) -> list[str]:
        return [os.environ["RDMADEV_PERF"], *eal(side), f"--vdev={memif(folder, side)}", "--",
                *words, "--dev", device(side)]

    with started(command(0, "server", "--listen", "192.0.2.1")) as server:
        read_until(server, "192.0.2.1")
        out, _ = run(command(1, "send_bw", "--connect", "192.0.2.1", f"--size={size}",
                             f"--burst={BURST}", f"--duration={SECONDS}", "--json"))
        finish(server)
    return float(json.loads(out)["msg_per_s"])


def received_rate(receiver: Testpmd) -> float:
    """testpmd gives the rate since it was last asked."""
    for pause in SECONDS / 5, SECONDS:
        time.sleep(pause)
        receiver.type(f"show port stats {receiver.port}")
    receiver.wait_for("", "(?s)Rx-pps.*Rx-pps.*Tx-pps")
    return float(re.findall(r"Rx-pps: +(\d+)", receiver.log.read_text())[-1])


def testpmd_rate(folder: Path, size: int) -> float:
    def vdevs(side: int, role: str) -> list[str]:
        return [memif(folder, side), f"net_rdma0,{role}=192.0.2.1,dev={device(side)}"]

    common = f"set burst {BURST}", "port config all rxd 1024", "port config all txd 512"
    with (start_testpmd(folder / "log0", eal(0), vdevs(0, "listen"), *common,
                        "set fwd rxonly") as receiver,
          start_testpmd(folder / "log1", eal(1), vdevs(1, "connect"), *common,
                        "set fwd txonly retry", "set burst tx delay 0 retry 100000",
                        f"set txpkts {size}") as sender):
        for testpmd in receiver, sender:
            testpmd.wait_for_link()
            testpmd.type("start")
        rate = received_rate(receiver)
        quit_both(sender, receiver)
    return rate


def measure(size: int, rounds: int) -> tuple[float, float]:
    """The sides take turns. Returns their medians, in millions a second."""
    samples: list[list[float]] = [[], []]
    for _ in range(rounds):
        for rates, side in zip(samples, (testpmd_rate, perf_rate)):
            with tempfile.TemporaryDirectory() as folder:
                rates.append(side(Path(folder), size) / 1e6)
    return statistics.median(samples[0]), statistics.median(samples[1])


def frame_size(text: str) -> int:
    if not text.isdecimal() or not 64 <= int(text) <= 1514:
        raise argparse.ArgumentTypeError(f"{text!r} is not a frame size from 64 to 1514")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", action="store_true", help="one object a row")
    parser.add_argument("--quick", action="store_true", help="one round instead of three")
    parser.add_argument("sizes", nargs="*", type=frame_size, default=SIZES, metavar="BYTES")
    options = parser.parse_args()
    if len(CPUS) < 2:
        raise Skip("it needs two CPUs")
    for size in options.sizes:
        ours, peer = measure(size, 1 if options.quick else 3)
        if options.json:
            print(json.dumps({"name": f"ethdev.{size}", "ratio": ours / peer, "ours": ours,
                              "peer": peer, "unit": "M messages/s"}), flush=True)
        else:
            print(f"ethdev.{size}: dpdk-testpmd {ours:.2f} M frames/s, rdmadev-perf {peer:.2f}, "
                  f"ratio {ours / peer:.2f}; target {TARGET}: "
                  f"{'met' if ours / peer >= TARGET else 'NOT met'}", flush=True)


if __name__ == "__main__":
    try:
        main()
    except Skip as reason:
        print(f"the ethdev rows are left out: {reason}", file=sys.stderr)
