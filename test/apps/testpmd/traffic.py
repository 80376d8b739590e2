#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-testpmd's traffic modes."""

import re

from drive import column, command, execute, script, stats, totals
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


def test_a_receiver_on_the_senders_lcore_keeps_up() -> None:
    shown = script(f"{RUN}set burst 4\n{RUN}show port xstats 0", "--count 10000")
    assert stats(shown["show port xstats 0"])["retry_rnr"] == 0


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
        set txpkts 64
        show qp 0
        qp destroy all
        set txpkts 999
        set burst 256
        qp pair 0 1 type uc txd 1 rxd 200
        qp pair 0 1 type ud txd 3 rxd 200
        {RUN}
        """, "--count 200")
    assert [(*totals(run), stats(run)["RX-bytes"]) for run in shown.all("stop")] == [
        (200, 200, 0, 0), (200, 200, 0, 200 * 70000), (400, 400, 0, 400 * 999)]
    assert "Sends outstanding: 0 of 512" in shown["show qp 0"]


def test_an_echo_returns_each_payload_and_immediate() -> None:
    texts = [f"message-{i}" * (i + 1) for i in range(6)]
    shown = script("\n".join([
        "set cq 0 lcore none", "set qp 1 fwd echo", "start", "post recv 0 count 6",
        *(f"post send 0 text {text} imm {i + 1} unsignaled" for i, text in enumerate(texts)),
        "poll 0 count 6"]), "--txd 16")
    assert re.findall(r'imm 0x(\d), "(.*)"', shown["poll 0 count 6"]) == [
        (str(i + 1), text) for i, text in enumerate(texts)]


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


def test_an_unattended_run_ends_by_itself() -> None:
    sent, received, _ = totals(execute(command("--duration 50ms")))
    assert sent == received > 0
    failed = script("qp pair 0 1 closed", "--qps 0 --forward-mode write -a")
    assert totals(failed.text)[2] == 1


run_tests(globals())
