#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""What rdmadev-testpmd's commands do by hand, through scripts."""

import json
import re
import struct
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from drive import DECODE, column, execute, script, stats, table, totals
from programs import run_tests

FORMATS = ["mlx5", "mlx4", "tavor", "arbel", "ocrdma"]
ALL_FORMATS = "--txd 16 " + " ".join(f"--dev soft,cqe={name}" for name in FORMATS)
SENDERS = range(0, 2 * len(FORMATS), 2)  # The first QP on each of those devices.


def test_it_shows_what_there_is() -> None:
    shown = script("""
        device open soft,cqe=mlx4,mtu=1024,ip=192.0.2.7/24,ip6=2001:db8::7/64
        cq create device 1 entries 300 path scalar lcore none
        show devices
        show ports
        show port info 1
        show gids 1
        show pkeys
        show cqs
        show qps
        show lcores
        show config fwd
        show events
        device close 0
        show port info all
        """, "--txd 16 --txpkts 1K --forward-mode write")
    assert re.findall(r"CQE format: (\w+)", shown["show devices"]) == ["mlx5", "mlx4"]
    assert column(shown["show ports"], "MTU") == ["4096", "1024"]
    assert column(shown["show port info 1"], "GID") == ["::ffff:192.0.2.7"]
    assert re.search(r"RoCE v2 +2001:db8::7", shown["show gids 1"])
    assert column(shown["show pkeys"], "P_Key") == ["0xffff", "0xffff"]
    assert [(cq["Format"], cq["Lcore"], cq["Reserved"]) for cq in table(shown["show cqs"])] == [
        ("mlx5", "1", "48"), ("mlx5", "1", "48"), ("mlx4", "none", "0")]
    assert column(shown["show cqs"], "Path")[2] == "scalar"
    assert [(qp["State"], qp["Mode"], qp["Peer"]) for qp in table(shown["show qps"])] == [
        ("RTS", "write", "qp1"), ("RTS", "rxonly", "qp0")]
    assert column(shown["show lcores"], "CQs") == ["", "0 1"]
    assert stats(shown["show config fwd"])["txpkts"] == 1024
    assert shown["show events"] == "No events"
    assert column(shown["show port info all"], "Port") == ["1"]


def test_every_request_by_hand_in_every_format() -> None:
    shown = script("".join(f"""
        post recv {qp + 1} count 3
        post send {qp} text "Two  words # no comment" imm 0x1234
        post send {qp} size 20 unsignaled
        post write {qp} text window offset 2 imm 9
        post read {qp} size 6 offset 2
        post fetch_add {qp} 5 offset 16
        post compare_swap {qp} 5 77 offset 16
        post fetch_add {qp} 1 offset 16
        poll {qp} count 6
        poll {qp + 1} count 3
        dump window {qp + 1} size 17
        """ for qp in SENDERS) + "show port stats 4", ALL_FORMATS)
    for qp in SENDERS:
        assert shown[f"poll {qp} count 6"].splitlines() == [
            f"QP {qp}: send, id 0: success, 23 bytes",
            f"QP {qp}: write, id 2: success, 6 bytes",
            f'QP {qp}: read, id 3: success, 6 bytes, "window"',
            f"QP {qp}: fetch and add, id 4: success, 8 bytes, found 0",
            f"QP {qp}: compare and swap, id 5: success, 8 bytes, found 5",
            f"QP {qp}: fetch and add, id 6: success, 8 bytes, found 77",
            "6 completions"]
        first, second, third, _ = shown[f"poll {qp + 1} count 3"].splitlines()
        assert first.endswith('23 bytes, imm 0x1234, "Two  words # no comment"')
        assert second.endswith(f"20 bytes, data {bytes(range(16)).hex(' ')} ...")
        assert "write with immediate" in third and third.endswith("imm 0x9")
        window = shown[f"dump window {qp + 1} size 17"]
        assert re.search(r"\| \.\.window\.+\n +00000010: 4e ", window)
    assert totals(shown["show port stats 4"]) == (7, 3, 0)


def test_datagrams_and_shared_receive_queues() -> None:
    shown = script("""
        srq create 1 type ud rxd 4
        qp create 0 type UD
        qp create 1 type ud srq 0
        qp connect 0 1
        qp pair 0 1 type ud srq 0
        post recv 1 count 3
        srq limit 0 2
        post send 0 text one
        post send 2 text two
        poll 1 count 2
        show srqs
        show events
        qp destroy all
        srq destroy 0
        cq destroy 1
        show cqs
        """, "--qps 0")
    sender = re.search(r"number (\w+)", shown["qp create 0 type UD"])
    received = shown["poll 1 count 2"].splitlines()
    assert sender and received[0].endswith(f'from QP number {sender[1]}, "one"')
    assert received[1].startswith("QP 3: receive") and received[1].endswith('"two"')
    assert column(shown["show srqs"], "Posted") == ["1"]
    assert "SRQ 0: SRQ below its limit" in shown["show events"]
    assert [(cq["CQ"], cq["QPs"]) for cq in table(shown["show cqs"])] == [("0", "0")]


def test_a_stalled_qp_says_why_and_drains() -> None:
    shown = script("""
        qp pair 0 1 rnr_timer 31
        post recv 1
        post send 0 count 4
        show qp 0
        qp drain 0
        show qps
        qp reset 1
        post recv 1
        post send 0 text again
        poll 1 count 1
        """, "--qps 0")
    assert "Waits for: the peer to post a receive" in shown["show qp 0"], shown.text
    assert shown["qp drain 0"].splitlines() == [
        "QP 0: send, id 0: success, 64 bytes", "QP 0 drained: 1 completed, 0 failed, 3 flushed"]
    assert column(shown["show qps"], "State") == ["RETIRED", "RTS"]
    assert '"again"' in shown["poll 1 count 1"]


def test_requests_can_be_made_to_fail() -> None:
    shown = script("""
        post write 0 size 8 offset 4090
        poll 0 count 1
        show qp 0
        qp pair 0 1 closed
        post read 2
        poll 0 count 1
        qp pair 0 1 rnr_retries 0
        post send 4
        poll 0 count 1
        qp pair 0 1
        fault qp 7 local_protection_error recv after 1 vendor 0x51
        post recv 7 count 2
        post send 6 count 2
        poll 1 count 2
        show events
        clear events
        fault device 0
        show events
        show qps
        """)
    outside, closed, unready = shown.all("poll 0 count 1")
    assert "write, id 0: remote access error" in outside
    assert "Usual causes: The peer refused the rkey" in shown["show qp 0"]
    assert re.search("read, id 0: remote (access error|invalid request)", closed)
    assert "RNR retries exceeded" in unready
    assert re.search("success.*\n.*local protection error.*code 0x51", shown["poll 1 count 2"])
    before, after = shown.all("show events")
    assert "QP 1: QP refused an access" in before and "QP 7: receive failed" in before
    assert "Device 0: device failed" in after and "QP 7: receive" not in after
    assert set(column(shown["show qps"], "State")) == {"ERROR"}


def test_cq_options() -> None:
    shown = script("""
        cq create entries 4 oversubscribe
        cq create timestamps
        cq create compression inline_scatter
        qp pair 2 1
        post write 0 count 10
        poll 2 count 10
        show events
        qp pair 3 4
        post recv 3
        post send 2 text short
        dump cq 4 fields
        poll 4 count 1
        poll 3 count 1
        """, "--qps 0 --txd 16")
    assert re.findall("success|flushed", shown["poll 2 count 10"]) == \
        ["success"] * 4 + ["flushed"] * 6
    assert "CQ 2: CQ overrun" in shown["show events"]
    assert b"short".hex() in shown["dump cq 4 fields"] and '"short"' in shown["poll 4 count 1"]
    stamp = re.search(r"at (\d+) ns", shown["poll 3 count 1"])
    assert stamp and abs(int(stamp[1]) / 1e9 - time.time()) < 3600


def test_a_dump_decodes_each_slot_and_takes_none() -> None:
    shown = script("".join(f"""
        fault qp {qp} remote_operation_error after 2
        post write {qp}
        post write {qp}
        post write {qp}
        poll {qp} count 1
        dump cq {qp} behind 0 fields
        poll {qp}
        dump cq {qp} all
        """ for qp in SENDERS), ALL_FORMATS)
    for qp, name in zip(SENDERS, FORMATS):
        dump = shown[f"dump cq {qp} behind 0 fields"]
        assert re.search(r"^> slot \d+ +waiting .*: success$", dump, re.MULTILINE), dump
        assert len(re.findall(r"slot \d+ +waiting", dump)) == 2 and "usual causes" in dump
        decoded = execute([DECODE, "--json", "--format", name], typed=dump.encode())
        assert [json.loads(line)["status"] for line in decoded.splitlines()] == [0, 11], dump
        assert shown[f"poll {qp}"].count(f"QP {qp}: write, id") == 2
        whole = shown[f"dump cq {qp} all"]
        slots = re.search(r"(\d+) \w+ slots", whole)
        assert slots and "waiting" not in whole, whole
        assert re.findall(r"slot (\d+)", whole) == [str(slot) for slot in range(int(slots[1]))]


def frames_in(path: Path) -> list[bytes]:
    data, frames = path.read_bytes(), []
    while data:
        kind, length = struct.unpack_from("II", data)
        if kind == 6:
            frames.append(data[28:28 + struct.unpack_from("I", data, 20)[0]])
        data = data[length:]
    return frames


def test_a_capture_has_the_frames_between_start_and_stop() -> None:
    with TemporaryDirectory() as folder:
        first, second = Path(folder, "with space.pcapng"), Path(folder, "limited.pcapng")
        shown = script(f"""
            post write 0 text before
            poll 0 count 1
            capture start "{first}"
            post write 0 text during
            poll 0 count 1
            capture stop
            post write 0 text after
            poll 0 count 1
            start
            capture start {second} frames 50
            clear stats
            wait tx 2000
            """)
        request, acknowledgement = frames_in(first)
        assert b"during" in request and acknowledgement[42] == 0x11
        assert shown["capture stop"] == "Device 0: captured 2 frames"
        assert len(frames_in(second)) == 50 and "captured 50 frames" in shown.text


def test_the_manual_lists_every_command() -> None:
    page = (Path(__file__).parents[3] / "doc/testpmd.md").read_text()
    listed = re.findall(r"^[a-z][^\[\n]*", script("help all")["help all"], re.MULTILINE)
    missing = [line for line in listed if "`" + line.strip().replace("|", "\\|") not in page]
    assert len(listed) > 60 and not missing, missing


def test_the_manuals_sessions() -> None:
    """Numbers vary, and an ellipsis stands for lines that are left out."""
    page = (Path(__file__).parents[3] / "doc/testpmd.md").read_text()
    sessions = re.findall(r"```text\n(rdmadev> .*?)```", page, re.DOTALL)
    for session in sessions:
        output = script("\n".join(re.findall(r"^rdmadev> (.*)", session, re.MULTILINE))).text
        for line in session.splitlines():
            pattern = re.sub(r"(\\ )+", " +", re.sub(r"\d+", r"\\d+", re.escape(line.strip())))
            assert line.strip() == "..." or re.search(pattern, output), f"{line}\n{output}"
    assert len(sessions) >= 3


run_tests(globals())
