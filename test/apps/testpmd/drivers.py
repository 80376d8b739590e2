#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-testpmd on the adapters' drivers, over the fake kernel. A third argument is the rig."""

import sys

from drive import Transcript, column, command, execute, totals
from programs import run_tests

ON_THE_RIG = ["env", f"LD_PRELOAD={sys.argv[3]}", "RDMADEV_RIG_RUN=1", "MLX5_DEBUG_FILE=/dev/null"]
MODES = ["txonly", "echo", "write", "read"]
SESSION = """
    show devices
    show gids
    post recv 1
    post send 0 text hello
    poll 1 count 1
    poll 0 count 1
    dump cq 1
    fault link loss 1
    fault qp 0 general_error
    qp pair 0 1
    set count 500
    """ + "".join(f"set fwd {mode}\nstart\nwait\nstop\n" for mode in MODES) + """
    post write 0 size 8 offset 4090
    poll 0 count 1
    qp drain 3
    qp reset all
    show qps
    """


def check_session(devargs: str, driver: str) -> str:
    """Returns what dumping a ring printed."""
    shown = Transcript(execute([*ON_THE_RIG, *command(f"-i --txd 16 --dev {devargs}")],
                               typed=SESSION.encode()))
    assert f"Driver: {driver} " in shown["show devices"] and column(shown["show gids"], "Port")
    assert '5 bytes, "hello"' in shown["poll 1 count 1"], shown.text
    assert "not a software adapter" in shown["fault link loss 1"]
    assert "cannot inject the fault" in shown["fault qp 0 general_error"]
    assert [totals(run) for run in shown.all("stop")] == [
        (1000, 1000, 0), (2000, 2000, 0), (1000, 0, 0), (1000, 0, 0)], shown.text
    assert "remote access error" in shown.all("poll 0 count 1")[1]
    assert "0 completed, 0 failed, 32 flushed" in shown["qp drain 3"]
    assert column(shown["show qps"], "State") == ["RTS"] * 4
    return shown["dump cq 1"]


def test_mlx5() -> None:
    assert "polled   receive on QP" in check_session("mlx5_v1", "mlx5")


def test_mlx4() -> None:
    assert "polled   receive on QP" in check_session("mlx4_64", "mlx4")


def test_verbs() -> None:
    assert "belongs to the adapter's library" in check_session("verbs,name=mlx5_v1", "verbs")


run_tests(globals())
