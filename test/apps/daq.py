#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""The data-acquisition example, on a port that reads a pipe. Usage: daq.py RDMADEV_DAQ"""

import os
import signal
import struct
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

from instrument import Instrument, content, fields, ipv4_udp
from programs import eal, finish, run, run_tests, started

SENDER, RECEIVER = "192.0.2.254", "192.0.2.9"
DEVICE = f"soft,port=0,share=1,mac=02:00:00:00:00:09,ip={RECEIVER}/24"
ETHERNET = bytes.fromhex("020000000009 0200000000fe 0800")
PCAP_HEADER = struct.pack("<IHH8xII", 0xA1B2C3D4, 2, 4, 65535, 1)
ORDINARY = ipv4_udp(SENDER, RECEIVER, 5000, b"slow control")
NOTHING = {"frames": 0, "lost": 0, "late": 0, "oversize": 0, "sum": 0, "ordinary": 1}


def receive(send: Callable[[Instrument], Iterable[bytes]], device: str = DEVICE) -> dict[str, int]:
    """The receiver's last report. One more ordinary packet marks the end of what was sent."""
    with TemporaryDirectory() as folder:
        wire = Path(folder, "wire")
        os.mkfifo(wire)
        command = [sys.argv[1], *eal(), f"--vdev=net_pcap0,rx_pcap={wire},tx_pcap=/dev/null",
                   "--", device, SENDER]
        with started(command) as daq:
            assert daq.stdout is not None
            with wire.open("wb") as pipe:
                pipe.write(PCAP_HEADER)
                pipe.flush()
                first_line = daq.stdout.readline()
                assert first_line, finish(daq)
                packets = [*send(Instrument(SENDER, RECEIVER, first_line)), ORDINARY]
                for packet in packets:
                    length = len(ETHERNET + packet)
                    pipe.write(struct.pack("<8xII", length, length) + ETHERNET + packet)
            while fields(daq.stdout.readline())["ordinary"] < packets.count(ORDINARY):
                pass
            daq.send_signal(signal.SIGINT)
            return fields(finish(daq)[0].splitlines()[-1])


def total(numbers: Iterable[int], length: int) -> int:
    return sum(sum(content(number, length)) for number in numbers)


def test_every_frame_arrives_among_ordinary_traffic() -> None:
    numbers = range(2500)

    def send(instrument: Instrument) -> Iterable[bytes]:
        for number in numbers:
            yield from instrument.frame(number, 2501)
            yield ORDINARY

    assert receive(send) == NOTHING | {"frames": 2500, "sum": total(numbers, 2501),
                                       "ordinary": 2501}


def test_a_frame_is_lost_with_any_of_its_packets() -> None:
    def send(instrument: Instrument) -> Iterable[bytes]:
        for number in range(10):
            packets = instrument.frame(number, 3000)
            if number in (0, 2, 4):
                del packets[number // 2]
            if number == 6:
                packets[1] = packets[1][:-1] + bytes([packets[1][-1] ^ 1])
            if number != 7:
                yield from packets

    assert receive(send, DEVICE + ",cqe=ocrdma") == NOTHING | {
        "frames": 5, "lost": 5, "sum": total([1, 3, 5, 8, 9], 3000)}


def test_late_frames_new_runs_and_the_wrap_are_told_apart() -> None:
    taken = [0, 2, 5000, 0, 1, 2**32 - 5000, 2**32 - 1, 0]
    numbers = [*taken[:2], 1, 2, *taken[2:]]
    report = receive(lambda instrument: [instrument.frame(number, 64)[0] for number in numbers])
    assert report == NOTHING | {"frames": 8, "lost": 1 + 4997 + 4998, "late": 2,
                                "sum": total(taken, 64)}


def test_a_frame_that_does_not_fit_or_has_the_wrong_key_is_not_read() -> None:
    def send(instrument: Instrument) -> Iterable[bytes]:
        yield from instrument.frame(0, 8193)
        instrument.receiver["key"] ^= 1
        yield from instrument.frame(1, 64)
        instrument.receiver["key"] ^= 1
        yield from instrument.frame(2, 8192)

    assert receive(send) == NOTHING | {"frames": 1, "lost": 1, "oversize": 1,
                                       "sum": total([2], 8192)}


def test_bad_arguments_are_explained() -> None:
    daq = [sys.argv[1], *eal(), "--vdev=net_ring0", "--"]
    assert "usage" in run([*daq, DEVICE], 2)[1]
    assert "nowhere" in run([*daq, DEVICE, "nowhere"], 1)[1]
    assert "share=1" in run([*daq, DEVICE.replace("share=1,", ""), SENDER], 1)[1]


run_tests(globals())
