# SPDX-License-Identifier: BSD-3-Clause
"""net_rdma on Linux's Soft-RoCE, linked to net_rdma on the software adapter."""

import shlex
import tempfile
from pathlib import Path

from dpdk_testpmd import (random_frames, read_capture, start_testpmd, testpmd_command,
                          write_capture)
from lab import GUEST_IP, GuestJob, guest_eal, soft
from programs import eal


def test_testpmd_on_soft_roce_sends_every_frame_back() -> None:
    frames = random_frames(1, 100, 1514)
    reflector = testpmd_command([*guest_eal()[:-1], "--lcores=(0-1)@0"],
                                [f"net_rdma0,listen={GUEST_IP[4]},dev=rxe0"], "--stats-period=600",
                                "--total-num-mbufs=2048")
    with tempfile.TemporaryDirectory() as name, GuestJob(shlex.join(reflector)) as job:
        folder = Path(name)
        write_capture(folder / "in", frames)
        job.wait_for("io packet forwarding")
        with start_testpmd(folder / "log", eal(2), [
            f"net_pcap0,rx_pcap={folder}/in,tx_pcap={folder}/out",
            "net_tap0,iface=dpdk0",
            f"net_rdma0,connect={GUEST_IP[4]},dev={soft()}",
        ]) as testpmd:
            testpmd.wait_for_link()
            job.wait_for("link state change")
            testpmd.forward()
            testpmd.wait_for_frames(len(frames))
            testpmd.stop()
            testpmd.quit()
        assert read_capture(folder / "out") == frames
