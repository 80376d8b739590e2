# SPDX-License-Identifier: BSD-3-Clause
"""Stock dpdk-testpmd loads net_rdma, and forwards a capture over it between two processes."""

import re
import tempfile
from pathlib import Path

from dpdk_testpmd import quit_both, random_frames, read_capture, start_testpmd, write_capture
from programs import eal, run_tests


def forward_both_ways(count: int, longest: int, device: str, *commands: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frames = [random_frames(side, count, longest) for side in (0, 1)]

        def end(side: int, memif_role: str, role: str):
            write_capture(folder / f"in{side}", frames[side])
            return start_testpmd(folder / f"log{side}", eal(2), [
                f"net_pcap0,rx_pcap={folder}/in{side},tx_pcap={folder}/out{side}",
                f"net_memif0,role={memif_role},socket={folder}/memif,socket-abstract=no",
                f"net_rdma0,{role}=192.0.2.1,dev={device},port=net_memif0,ip=192.0.2.{side + 1}",
            ], *commands)

        with end(0, "server", "listen") as first, end(1, "client", "connect") as second:
            first.wait_for_link()
            second.wait_for_link()
            first.forward()
            second.forward()
            first.wait_for_frames(count)
            second.wait_for_frames(count)
            logs = quit_both(first, second)
        for side in 0, 1:
            assert read_capture(folder / f"out{1 - side}") == frames[side], logs[1 - side][-3000:]
            assert not re.search(r"(dropped|errors?): +[1-9]", logs[side]), logs[side][-3000:]


def test_no_frame_is_lost_or_changed() -> None:
    forward_both_ways(5000, 1514, "soft")


def test_jumbo_frames_cross_a_lossy_link() -> None:
    forward_both_ways(500, 9014, "soft,cqe=mlx4,loss=1",
                      "port config 2 rx_offload scatter on", "port config mtu 2 9000")


run_tests(globals())
