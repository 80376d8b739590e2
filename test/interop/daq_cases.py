# SPDX-License-Identifier: BSD-3-Clause
"""The data-acquisition example on an adapter, for which Linux's Soft-RoCE stands in."""

import re
import socket

from instrument import Instrument, content
from lab import GUEST_IP, KERNEL_IP, GuestJob, guest_eal, program


def test_daq_receives_and_counts_loss_on_soft_roce() -> None:
    numbers = [number for number in range(20) if number not in (3, 11, 12)]
    total = sum(sum(content(number, 3001)) for number in numbers)
    with GuestJob([program("DAQ"), *guest_eal(), "--", "rxe0", KERNEL_IP[4]]) as daq, \
            socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW) as wire:
        daq.wait_for("frames 0 ")
        instrument = Instrument(KERNEL_IP[4], GUEST_IP[4], re.findall("qp .*", daq.output)[0])
        for number in range(20):
            packets = instrument.frame(number, 3001)
            for packet in packets if number in numbers else packets[1:]:
                wire.sendto(packet, (GUEST_IP[4], 0))
        daq.wait_for(f"frames 17 lost 3 late 0 oversize 0 sum {total} ")
