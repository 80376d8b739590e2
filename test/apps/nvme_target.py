#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""The NVMe target without a host; the interop suite has one. Usage: nvme_target.py PROGRAM"""

import signal
import sys

from programs import eal, finish, read_until, run, run_tests, started

TARGET = sys.argv[1]


def test_it_stops_with_all_its_buffers() -> None:
    with started([TARGET, *eal(lcores=3), "--", "soft,engines=2"]) as process:
        read_until(process, ":4420")
        process.send_signal(signal.SIGINT)
        out, _ = finish(process)
    assert out.count("1024 of 1024 buffers back") == 3 and "\n0 bytes" in out, out


def test_bad_arguments_are_named() -> None:
    for arguments, status, words in (
        ("", 2, "Usage"),
        ("soft :4420 0", 2, "number of MiB"),
        ("soft :4420 1G", 2, "'1G'"),
        ("soft :4420 4096", 1, "no memory for 4096 MiB"),
        ("soft 192.0.2", 1, "192.0.2"),
        ("hard", 1, "hard"),
    ):
        err = run([TARGET, *eal(), "--", *arguments.split()], status)[1]
        assert words in err, (arguments, err)
    assert "nvme connect" in run([TARGET, "--help"])[0]


run_tests(globals())
