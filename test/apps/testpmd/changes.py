#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""What rdmadev-testpmd can change while several lcores forward."""

from drive import column, script, table, totals
from programs import run_tests


def test_cqs_move_and_resize_and_lose_nothing() -> None:
    changes = ["set cq 1 lcore 1", "cq resize 1 5000", "set cq 0 lcore 2", "set cq 1 lcore 0",
               "set nbcore 1", "cq resize 0 4000", "set nbcore 2", "set cq 0 lcore 0"]
    shown = script("start\n" + "".join(
        f"wait rx {1000 * i}\n{change}\nshow lcores\n" for i, change in enumerate(changes, 1))
        + "clear stats\nwait rx 1000\nshow cqs\nstop",
        "--nb-cores 2 --forward-mode echo --txd 32", 3)
    sent, received, errors = totals(shown["stop"])
    assert sent == received >= 9000 and errors == 0
    assert [column(lcores, "CQs") for lcores in shown.all("show lcores")] == [
        ["", "0 1", ""], ["", "0 1", ""], ["", "1", "0"], ["1", "", "0"],
        ["", "0 1", ""], ["", "0 1", ""], ["", "0", "1"], ["0", "", "1"]]
    for lcores in shown.all("show lcores"):
        assert all((lcore["State"] == "polling") == bool(lcore["CQs"]) for lcore in table(lcores))
    assert int(column(shown.all("show lcores")[-1], "Completions")[2]) > 0
    assert column(shown["show cqs"], "Entries") == ["4000", "5000"]


def test_qps_come_and_go_under_traffic() -> None:
    churn = "qp pair 0 1 srq 0\nwait\nqp destroy 1\nqp destroy 0\n"
    shown = script(f"""
        srq create 1 rxd 32
        qp pair 0 1 srq 0
        qp pair 0 1 srq 0
        set fwd echo
        start
        wait
        qp destroy 0
        qp drain 1
        qp destroy 1
        {churn * 3}
        stop
        set count 0
        start
        {"qp pair 0 1 srq 0;clear stats;wait rx 500;qp destroy 1;qp destroy 0;" * 5}
        stop
        start
        stop
        show srqs
        qp pair 0 1 srq 0 txd 16
        post send 1 text spare count 16
        """.replace(";", "\n"), "--qps 0 --count 300 --txd 8", 3)
    sent, received, errors = totals(shown.all("stop")[0])
    # An echo's sender may be destroyed before it has seen its last acknowledgements.
    assert (received, errors) == (3000, 0) and 3000 - 4 * 8 <= sent <= 3000
    # With the 16 spare ones that the last post needs, those are all the SRQ's buffers.
    assert column(shown["show srqs"], "Posted") == ["32"]


def test_connections_within_one_device() -> None:
    shown = script("""
        listen :4420 buffer 8K
        start
        connect :4420 count 40
        wait connections 80
        wait
        show listeners
        unlisten 0
        show fwd stats all
        disconnect all
        wait connections 0
        show qps
        """, "--qps 0 --count 50 --txd 4 --forward-mode read --nb-cores 2", 3)
    assert column(shown["show listeners"], "Accepted") == ["40"]
    assert totals(shown["show fwd stats all"]) == (4000, 0, 0)
    assert [qp["Peer"][-5:] for qp in table(shown["show qps"])] == [":4420"] * 40


run_tests(globals())
