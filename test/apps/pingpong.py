#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""The smallest example. Usage: pingpong.py RDMADEV_PINGPONG"""

import sys

from programs import eal, run, run_tests

PINGPONG = [sys.argv[1], *eal()]


def test_it_counts_every_message() -> None:
    assert "counted to 2000 in 2000 messages, through mlx5 CQEs" in run(PINGPONG)[0]


def test_it_takes_a_device() -> None:
    assert "through ocrdma CQEs" in run([*PINGPONG, "--", "soft,cqe=ocrdma"])[0]
    assert "nothing" in run([*PINGPONG, "--", "nothing"], 1)[1]


run_tests(globals())
