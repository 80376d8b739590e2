#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-testpmd's traffic modes, and what can be changed under them."""

import re

from drive import column, command, execute, script, stats, table, totals
from programs import run_tests

RUN = "start\nwait\nstop\n"


def test_each_mode_moves_exactly_its_count() -> None:
    modes = ["txonly", "echo", "write", "read"]
    shown = script("".join(f"set fwd {mode}\n{RUN}" for mode in modes) + "show port xstats 0",
                   "--count 1500 --qps 3 --txpkts 100 --txd 64")
    assert [totals(run) for run in shown.all("stop")] == [
        (4500, 4500, 0), (9000, 9000, 0), (4500, 0, 0), (4500, 0, 0)]
    assert [stats(run)["TX-bytes"] for run in shown.all("stop")] == [450000, 900000, 450000, 450000]
    # The device's own count: a packet for each message, and a response to each read.
    assert stats(shown["show port xstats 0"])["tx_packets"] >= 6 * 4500


def test_the_main_lcore_alone_forwards_on_every_format() -> None:
    formats = " ".join(f"-d soft,cqe={name}" for name in ("mlx4", "tavor", "arbel", "ocrdma"))
    output = execute(command(f"{formats} -a --count 1000 --forward-mode echo --inline 64", 1))
    assert [totals(part) for part in output.split("statistics for")[1:]] == [
        *[(2000, 2000, 0)] * 4, (8000, 8000, 0)]


def test_sizes_bursts_and_transports() -> None:
    shown = script(f"""
        set txpkts 0
        {RUN}
        set txpkts 70000
        set burst 1
        {RUN}
        qp destroy all
        set txpkts 999
        set burst 256
        qp pair 0 1 type uc txd 1 rxd 200
        qp pair 0 1 type ud txd 3 rxd 200
        {RUN}
        """, "--count 200")
    assert [(*totals(run), stats(run)["RX-bytes"]) for run in shown.all("stop")] == [
        (200, 200, 0, 0), (200, 200, 0, 200 * 70000), (400, 400, 0, 400 * 999)]


def test_an_echo_returns_each_payload_and_immediate() -> None:
    texts = [f"message-{i}" * (i + 1) for i in range(6)]
    shown = script("\n".join([
        "set cq 0 lcore none", "set qp 1 fwd echo", "start", "post recv 0 count 6",
        *(f"post send 0 text {text} imm {i + 1} unsignaled" for i, text in enumerate(texts)),
        "poll 0 count 6"]), "--txd 16")
    assert re.findall(r'imm 0x(\d), "(.*)"', shown["poll 0 count 6"]) == [
        (str(i + 1), text) for i, text in enumerate(texts)]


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
        show srqs
        """.replace(";", "\n"), "--qps 0 --count 300 --txd 8", 3)
    sent, received, errors = totals(shown.all("stop")[0])
    # An echo's sender may be destroyed before it has seen its last acknowledgements.
    assert (received, errors) == (3000, 0) and 3000 - 4 * 8 <= sent <= 3000
    assert column(shown["show srqs"], "Posted") == ["32"], "a destroyed QP kept the SRQ's buffers"


def test_rc_delivers_everything_over_a_bad_link() -> None:
    shown = script(f"""
        fault link loss 2% duplicate 1 reorder 1.5 corrupt .5 seed 7
        {RUN}
        show port xstats all nonzero
        fault link
        """, "--count 3000 --txd 64")
    counters = stats(shown["show port xstats all nonzero"])
    assert totals(shown["stop"]) == (3000, 3000, 0)
    assert all(counters[f"injected_{name}"] > 0
               for name in ("losses", "duplicates", "reorders", "corruptions"))
    assert 0 not in counters.values() and "loss 0%" in shown["fault link"]


def test_a_fault_ends_one_qp_and_is_counted() -> None:
    shown = script(f"""
        fault qp 0 transport_retries_exceeded after 100 vendor 0x81
        {RUN}
        show qps
        show qp xstats 0
        qp reset all
        {RUN}
        """, "--count 1000 --qps 2 --txd 16 --forward-mode write")
    faulty, sound = shown.all("stop")
    assert totals(faulty) == (1100, 0, 1) and totals(sound) == (2000, 0, 0)
    assert stats(faulty)["Flushed"] == stats(shown["show qp xstats 0"])["send_posted"] - 101 + 32
    assert "QP 0: write failed: transport retries exceeded (vendor code 0x81)" in shown.text
    assert column(shown["show qps"], "TX-messages") == ["100", "0", "1000", "0"]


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


def test_an_unattended_run_reports_and_judges() -> None:
    output = execute(command("--duration 0.3 --stats-period 1ms --txd 16"))
    shown = [totals(part)[0] for part in output.split("Statistics for port 0")[1:]]
    sent, received, _ = totals(output)
    assert shown and shown == sorted(shown) and sent == received > 0
    failed = script("qp pair 0 1 closed", "--qps 0 --forward-mode write -a")
    assert totals(failed.text)[2] == 1, "a run whose QPs have all failed ends by itself"


run_tests(globals())
