#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Bad commands, scripts and options for rdmadev-testpmd."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from drive import COMPLAINT, TESTPMD, Transcript, column, command, execute, script, stats, totals
from programs import run_tests

STATE = ["show config", "show qps", "show srqs", "show ports", "show listeners", "show lcores"]
SET_UP = ["qp pair 0 1 type ud", "qp pair 0 1 type uc txd 2", "qp create 0", "srq create 1",
          "device open soft,cqe=tavor", "cq create device 1", "listen :7000"]

MISTAKES = {
    "strat": "unknown command 'strat'; try 'help'",
    "show": "something is missing after 'show': expected devices, ports,",
    "show qpz": "unexpected 'qpz' after 'show': expected devices,",
    "stop now": "unexpected 'now' after 'stop': expected the end of the line",
    "help me": "'me' is no topic or command",
    "set fwd io": "takes txonly, rxonly, echo, write or read, not 'io'",
    "set burst 0": "takes a number from 1 to 256, not '0'",
    "set burst 257": "not '257'",
    "set burst 3x": "not '3x'",
    "set count -1": "not '-1'",
    "set count 99999999999999999999": "not '99999999999999999999'",
    "set txpkts 1G": "no memory for",
    "set nbcore 3": "-l 0-3",
    "set cq 0 lcore 7": "there is no lcore 7; see 'show lcores'",
    "set cq 0 lcore all": "or none, not 'all'",
    "sleep nan": "takes seconds",
    "sleep -1": "takes seconds",
    "fault link loss 100.5": "loss takes a percentage from 0 to 100",
    "fault qp 0 success": "local_length_error,",
    "post send 9": "there is no QP 9",
    "post send 0 size": "something is missing after 'size'",
    "post send 0 size 1 size 2": "size is given twice",
    "post send 0 size 4097": "QP 0 has buffers of 4096 bytes",
    "post send 0 text a size 1": "a text or a size, not both",
    'post send 0 text "open': "a quote is not closed",
    "post send 4 count 3": "QP 4 has room for 2 more, not 3",
    "post send 6": "QP 6 is not connected",
    "post recv 1 count 2000": "room for 1024 more",
    "post write 2": "UD, which carries only sends",
    "post read 4": "UC, which carries only sends and writes",
    "poll 0 count 1 timeout 10ms": "timed out: CQ 0 gave 0 of 1 completions",
    "dump window 0 offset 4090": "has only 4096 bytes",
    "cq resize 0 10": "cannot resize the CQ",
    "cq destroy 0": "QP 0 uses it",
    "cq create engine 5": "cannot create the CQ",
    "cq create device 1 timestamps": "cannot create the CQ",
    "qp create 0 srq 0": "SRQ 0 serves CQ 1, not CQ 0",
    "qp create 1 srq 0 type ud": "SRQ 0 was not created with type UD",
    "qp create 0 port 1": "on different devices",
    "qp create 0 inline 60000": "cannot create the QP",
    "qp pair 0 1 mtu 300": "the MTU is 300",
    "qp connect 6 6": "its own peer",
    "qp connect 6 0": "QP 0 is connected already",
    "qp connect 6 2": "QP 6 is RC, but QP 2 is UD",
    "qp connect 6 remote nowhere 1 1": '"nowhere" is not an IPv4 or IPv6 address',
    "qp connect 6 remote ::1 1 1 rkey 5": "both window and rkey",
    "device open soft,colour=red": "colour",
    "listen :7000": "cannot listen",
    "listen :70000": "cannot read the address",
    "connect :7001 count 3": "nobody listens on that port",
    "disconnect 0": "neither 'listen' nor 'connect'",
    "wait connections 1 timeout 10ms": "timed out: there are 0 connections",
    "wait": "no end to wait for",
    "wait rx 1": "traffic is not running",
    "capture start /dev/null": "File exists",
    "capture stop": "no capture is running",
    "load /nonexistent/script": "cannot open /nonexistent/script",
    "load /": "cannot read /",
    "show " + "x" * 9000: "the line is too long",
    "show" + " x" * 50: "too many words",
}


def at_a_prompt(lines: list[str], options: str = "") -> Transcript:
    return Transcript(execute(command(f"-i {options}"), typed="\n".join(lines).encode()))


def test_each_is_named_and_changes_nothing() -> None:
    shown = at_a_prompt([*SET_UP, *STATE, *MISTAKES, *STATE])
    complaints = [line for line in shown.text.splitlines() if line.startswith(COMPLAINT)]
    assert len(complaints) == len(MISTAKES), shown.text
    for number, (complaint, words) in enumerate(zip(complaints, MISTAKES.values()),
                                                len(SET_UP + STATE) + 1):
        assert words in complaint and f", line {number}: " in complaint, (words, complaint)
    for line in STATE:
        before, after = shown.all(line)
        assert before.strip() == after.strip(), line


def test_what_the_traffic_does_not_allow() -> None:
    shown = at_a_prompt([
        "set fwd read", "qp pair 0 1 type uc", "start", "qp destroy 2", "set fwd txonly",
        "set count 10", "start tx_first", "start", "set txpkts 1", "poll 0", "device close 0",
        "wait", "wait rx 11 timeout 20ms", "stop", "qp destroy all", "start"])
    unable, again, empty = shown.all("start")
    assert "QP 2 is UC" in unable and "running already" in again and "no working QP" in empty
    assert "'stop' it first" in shown["set txpkts 1"] and "'stop'" in shown["device close 0"]
    assert "lcore 1 is polling CQ 0" in shown["poll 0"]
    assert "timed out: nothing has completed" in shown["wait rx 11 timeout 20ms"]
    assert totals(shown["stop"]) == (10, 10, 0)


def test_a_missing_peer_times_out() -> None:
    shown = script("fault link loss 100\nconnect :7000 timeout 0.2\nshow qps", status=1)
    assert re.search("line 2: cannot connect to .*:7000: .*(answer|timed out)", shown.text)


def test_a_script_stops_at_its_bad_line_with_totals() -> None:
    shown = script("set count 5\r\n\r\n# comment\r\nstart\r\nwait\r\nset brust 4\r\nshow qps\r\n",
                   "-i", status=1)
    assert ".cmd, line 6: unexpected 'brust'" in shown.text and not shown.all("show qps")
    assert totals(shown.text) == (5, 5, 0)
    piped = execute(command(), 1, b"show cqs\nnonsense\nshow qps\n")
    assert "standard input, line 2: unknown command" in piped and "show qps" not in piped


def test_loaded_scripts() -> None:
    with TemporaryDirectory() as folder:
        inner, loop, wide = (Path(folder, name) for name in ("inner", "loop", "wide"))
        inner.write_text("set burst 7\nset burst seven\nset burst 8\n")
        loop.write_text(f"load {loop}\n")
        wide.write_text("set burst 9\n", encoding="utf-16")
        shown = at_a_prompt([f"load {inner}", f"load {loop}", f"load {wide}", "show config"])
    assert f"{inner}, line 2: " in shown.text and "nested only 16 deep" in shown.text
    assert f"{wide}, line 1: this is not text" in shown.text
    assert stats(shown["show config"])["burst"] == 7


def test_case_spacing_and_line_endings_change_nothing() -> None:
    shown = script(b"\xef\xbb\xbfSET  Fwd\tEcho # why\r\r  Set COUNT 0x10  \r\n\n\tStart\nwait\r"
                   b"Stop\nshow qps\nQUIT\nnonsense")
    assert totals(shown["Stop"]) == (32, 32, 0)
    assert column(shown["show qps"], "Mode") == ["echo", "echo"]


def test_bad_options() -> None:
    for options, words in {
        "--txpkts big": "--txpkts takes a number",
        "--forward-mode mac": "--forward-mode takes txonly,",
        "--stats-period soon": "--stats-period takes seconds",
        "--burst": "--burst needs a value",
        "-l 0-1": "EAL's go first",
        "script.cmd": "unexpected 'script.cmd'",
        "-i --duration 1": "not both",
        "--type ud --listen :1": "need --type rc",
        "--buffer 64 --txpkts 65": "too small",
        "--connect :1 --qps 0": "--qps",
    }.items():
        assert words in execute([TESTPMD, *options.split()], 2), options
    assert "Examples:" in execute([TESTPMD, "--help"])


def test_failures_to_start_say_what_helps() -> None:
    assert "--lcores '(0-3)@0'" in execute(command("--nb-cores 3"), 2)
    assert "--no-huge" in execute(
        [TESTPMD, "--huge-dir=/nonexistent", "--no-pci", "--no-shconf", "--"], 1)
    assert "soft" in execute(command("--dev nothing"), 1)
    assert "cannot open /nonexistent" in execute(command("--cmdline-file /nonexistent"), 1)


run_tests(globals())
