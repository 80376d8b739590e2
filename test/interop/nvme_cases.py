# SPDX-License-Identifier: BSD-3-Clause
"""The NVMe target example, used by the guest kernel's own nvme-rdma."""

import os
import re
import shlex
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from subprocess import Popen

from lab import (GUEST_IP, SOFT_IP, GuestJob, guest_eal, host_eal, in_guest, ip, program, soft,
                 wait_until)
from programs import finish, read_until, started

SUBSYSTEM = "nqn.2027-01.rdmadev:ramdisk"
DISK_MIB = 40
BLOCKS = DISK_MIB * 2048


@contextmanager
def target() -> Iterator["Popen[str]"]:
    with started([os.environ["NVME_TARGET"], *host_eal(lcores=2), "--",
                  soft("engines=2"), ":4420", str(DISK_MIB)]) as process:
        read_until(process, "listening at")
        try:
            yield process
        finally:
            in_guest(f"nvme disconnect -n {SUBSYSTEM}")


def queues_served(out: str, lcores: int) -> int:
    """Also checks that each lcore had some, and that nothing has leaked."""
    counts = re.findall(r"([1-9]\d*) queues, \d+ commands, 1024 of 1024 buffers back", out)
    assert len(counts) == lcores and "\n0 bytes of EAL memory not returned" in out, out
    return sum(map(int, counts))


def stop(process: "Popen[str]") -> tuple[int, str]:
    """Returns how many queues it served, and its log."""
    process.send_signal(signal.SIGINT)
    out, err = finish(process)
    return queues_served(out, 2), err


def connect_command(address: str = SOFT_IP[4], subsystem: str = SUBSYSTEM,
                    keep_alive_s: int = 120) -> str:
    return (f"nvme connect -t rdma -a {address} -s 4420 -n {subsystem} "
            f"--keep-alive-tmo {keep_alive_s} --ctrl-loss-tmo 0")


def connect(command: str) -> tuple[str, str]:
    """Returns the devices of the controller and of the disk."""
    in_guest(command)
    devices = in_guest("until [ -b /dev/nvme*n1 ]; do sleep 0.1; done; "
                       "cd /sys/class/nvme; echo /dev/$(ls) /dev/nvme*n1").split()
    return devices[0], devices[1]


def make_data(mib: int) -> str:
    """Returns its checksum."""
    return in_guest(f"head -c {mib}M /dev/urandom | tee /run/data | cksum")


def checksum(disk: str, mib: int) -> str:
    return in_guest(f"dd if={disk} bs=1M count={mib} iflag=direct status=none | cksum")


def test_linux_writes_reads_and_resets_the_nvme_target() -> None:
    written = make_data(32)
    with target() as process:
        controller, disk = connect(connect_command())
        assert int(in_guest(f"blockdev --getsz {disk}")) == BLOCKS
        in_guest(f"dd if=/run/data of={disk} bs=1M oflag=direct conv=fsync")
        assert checksum(disk, 32) == written
        in_guest(f"nvme reset {controller}")
        # Small writes travel in their commands.
        written = make_data(1)
        in_guest(f"dd if=/run/data of={disk} bs=4K oflag=direct")
        assert checksum(disk, 1) == written
        assert "disconnected 1" in in_guest(f"nvme disconnect -n {SUBSYSTEM}")
        queues, log = stop(process)
    assert queues == log.count("is up") == log.count("is gone") == 4, log
    assert "the target is stopping" not in log, log


def test_the_nvme_target_refuses_what_is_wrong_and_lives_on() -> None:
    with target() as process:
        in_guest(connect_command(SOFT_IP[6], subsystem="nqn.2027-01.rdmadev:another"), 1)
        read_until(process, "another subsystem")
        in_guest(f"rping -c -a {SOFT_IP[4]} -p 4420 -C 1", None)
        read_until(process, "turned away")
        controller, disk = connect(connect_command(SOFT_IP[6]))
        read = f"io-passthru {disk} --opcode 2 --read --data-len 1024"
        for command, words in {
            f"{read} -n 1 --cdw10 {BLOCKS - 1} --cdw12 1": "LBA Out of Range",
            f"{read} -n 1 --cdw10 0xffffffff --cdw11 0xffffffff --cdw12 1": "LBA Out of Range",
            f"{read} -n 1 --cdw12 7": "SGL Length Invalid",
            f"io-passthru {disk} -n 1 --opcode 0x80": "Invalid Command Opcode",
            f"id-ns {controller} -n 2": "Invalid Namespace",
            f"get-log {controller} --log-id 0x70 --log-len 4": "Invalid Log Page",
        }.items():
            assert words in (output := in_guest(f"nvme {command}", None)), (command, output)
        written = make_data(2)
        in_guest(f"dd if=/run/data of={disk} bs=1M oflag=direct")
        assert checksum(disk, 2) == written

        with GuestJob(f"while dd if={disk} of=/dev/null bs=1M count=2 iflag=direct; "
                      "do :; done") as reader:
            reader.wait_for("copied")
            assert "the target is stopping" in stop(process)[1]
            reader.finish()


def test_the_nvme_target_drops_a_host_that_has_gone_silent() -> None:
    with target() as process:
        in_guest(connect_command(keep_alive_s=5))
        ip("link set dpdk0 nomaster")
        try:
            read_until(process, "the host has gone silent")
        finally:
            ip("link set dpdk0 master br0")
        wait_until(lambda: not in_guest("ls /sys/class/nvme"), "the host to give up")
        stop(process)


def test_the_nvme_target_runs_on_the_verbs_driver() -> None:
    written = make_data(2)
    command = [program("NVME_TARGET_WITH_VERBS"), *guest_eal(), "--", "rxe0", GUEST_IP[4], "2"]
    with GuestJob(f"echo $$ >/run/target; exec {shlex.join(command)}") as job:
        job.wait_for("listening at")
        try:
            _, disk = connect(connect_command(GUEST_IP[4]))
            in_guest(f"dd if=/run/data of={disk} bs=1M oflag=direct")
            assert checksum(disk, 2) == written
        finally:
            in_guest(f"nvme disconnect -n {SUBSYSTEM}")
        in_guest("kill -TERM $(</run/target)")
        assert queues_served(job.finish(), 1) == 2
