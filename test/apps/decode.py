#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Usage: decode.py RDMADEV_DECODE"""

import json
import random
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

from programs import PATIENCE_S, run, run_tests, runnable

DECODE = sys.argv[1]
DUMPS = Path(__file__).parent / "cqe-dumps"
# Written by real adapters: queue, QP, status, vendor code, request and WQE counter.
REAL = {
    "libmlx5.txt": ("send", 0x12abe, 10, 0x88, "RDMA read", 0x0dd0),
    "libmlx5-in-build-log.txt": ("send", 0x2a8af, 9, 0x8a, "RDMA read", 0x0001),
    "dmesg-send.txt": ("send", 0x2a, 6, 0x78, "UMR", 0x14a5),
    "dmesg-receive.txt": ("receive", 0x316, 4, 0x51, "receive", 0xa717),
    "dpdk-hexdump.txt": ("send", 0x1542, 4, 0x53, "send", 0x0019),
}
TEXTS = [(DUMPS / name).read_text() for name in REAL]
QPS = [values[1] for values in REAL.values()]


def decode(log: str | bytes, *options: str, status: int = 0) -> tuple[list[Any], str]:
    done = subprocess.run(runnable([DECODE, "--json", *options]), capture_output=True,
                          timeout=PATIENCE_S,
                          input=log.encode() if isinstance(log, str) else log)
    assert done.returncode == status, (done, log)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr.decode()


def qps(log: str | bytes, *options: str, status: int = 0) -> list[int]:
    return [cqe["qp_num"] for cqe in decode(log, *options, status=status)[0]]


def rows(data: bytes) -> str:
    return "".join(f"{at:08x}: {data[at:at + 16].hex(' ')}\n" for at in range(0, len(data), 16))


def texts(log: str, *options: str) -> dict[str, str]:
    (cqe,), _ = decode(log, *options)
    return {name: field["text"] for name, field in cqe["fields"].items()} | cqe


def slot(size: int, fields: dict[int, str]) -> str:
    data = bytearray(size)
    for offset, digits in fields.items():
        data[offset:offset + len(digits) // 2] = bytes.fromhex(digits)
    return rows(data)


def test_real_dumps_have_their_known_values() -> None:
    for name, (kind, qp, status, vendor, request, counter) in REAL.items():
        cqe = json.loads(run([DECODE, "--json", str(DUMPS / name)])[0])
        assert (cqe["kind"], cqe["qp_num"], cqe["status"], cqe["vendor_err"]) == \
            (kind, qp, status, vendor), cqe
        assert cqe["summary"].startswith(request)
        assert cqe["fields"]["wqe_counter"]["value"] == counter


def test_text_names_the_place_the_status_and_its_causes() -> None:
    out = run([DECODE, str(DUMPS / "libmlx5.txt")])[0]
    assert "libmlx5.txt:2: mlx5 CQE: RDMA read on QP 0x12abe: remote access error" in out
    assert "The peer refused the rkey" in out


def test_logs_are_read_as_they_were_pasted() -> None:
    log = "".join(TEXTS)
    for variant in (log, log.upper(), log.lower(), log.rstrip(), "\ufeff" + log,
                    log.replace("\n", "\r\n"), log.replace("\n", "\r"), log.replace("\n", "\n\n"),
                    log.replace("\n", " \t\n"), log.replace(" ", "\u00a0"), log.replace(" ", "\t"),
                    log.replace("\n", "\r\n").encode("utf-16"), json.dumps({"log": log})):
        assert qps(variant) == QPS, variant
    for form in ("> {}", "Jan 12 10:20:30 host kernel: {}", "20240102 {}", "app_1 | {}", "1230:{}",
                 "[1,0]<stderr>:{}", "\033[31m{}\033[0m", '{{"log":"{}\\n"}}', "1.000120: {}"):
        assert qps("".join(form.format(line) + "\n" for line in log.splitlines())) == QPS, form


def test_dumps_need_no_heading_and_may_touch() -> None:
    words = "".join(TEXTS[0].splitlines(True)[1:])
    assert qps(words * 3) == [QPS[0]] * 3
    assert qps("".join(words.split())) == [QPS[0]]


def test_offsets_carry_a_dump_across_other_lines() -> None:
    assert qps(TEXTS[4].replace("\n00000020", "\neth0: link up\n00000020")) == [QPS[4]]


def test_a_wqe_beside_the_cqe_is_not_taken_for_one() -> None:
    assert qps(TEXTS[4] + "WQE DUMP: WQ size 1024, len: 64\n" + rows(bytes(range(64)))) == [QPS[4]]


def test_other_dumps_in_the_log_are_passed_over() -> None:
    oops = "[ 2.0] Code: " + "48 89 e5 " * 14 + "<0f> 0b " + "41 57 " * 10 + "\n"
    assert qps(TEXTS[4] + "MLX5 Error RQ: at [0x2000], len=64\n" + rows(bytes(range(64))) + oops
               + TEXTS[2]) == [QPS[4], QPS[2]]


def test_an_announced_dump_survives_other_messages() -> None:
    lines = TEXTS[2].splitlines(True)
    assert qps("".join([*lines[:3], "[ 2708.15] eth0: link up\n", *lines[3:]])) == [QPS[2]]
    assert qps("".join([*lines[:3], *["noise\n"] * 4, *lines[3:]]), status=1) == []


def test_rows_that_syslog_has_folded() -> None:
    heading, zeros, _, _, last = TEXTS[2].splitlines()
    for folded in f"message repeated 2 times: [ {zeros}]", "last message repeated 2 times":
        assert qps("\n".join([heading, zeros, folded, last])) == [QPS[2]]


def test_the_dumps_of_two_processes_at_once_are_not_guessed_at() -> None:
    both = zip(TEXTS[0].splitlines(True), TEXTS[2].splitlines(True))
    found, err = decode("".join(first + second for first, second in both), status=1)
    assert found == [] and "stdin:3: the rows of several dumps" in err


def test_gdb_prints_words_in_the_hosts_order() -> None:
    data = bytes.fromhex("".join(TEXTS[0].splitlines()[1:]))
    for symbol in "", " <cqe+16>":
        assert qps("".join(f"{0x7ffff0001000 + at:#x}{symbol}:" + "".join(
            f"\t{word:#010x}" for word in struct.unpack_from("<4I", data, at)) + "\n"
            for at in range(0, len(data), 16))) == [QPS[0]]


def test_a_cut_off_dump_is_reported_and_the_others_are_explained() -> None:
    for text in TEXTS[0], TEXTS[4]:
        lines = text.splitlines(True)
        damaged = ["".join(lines[:n] + lines[n + 1:]) for n in range(1, 5)]
        for cut in *damaged, lines[0], text[:text.rindex("\n", 0, -1) + 33] + "\n":
            found, err = decode(TEXTS[2] + cut + TEXTS[3], status=1)
            assert [cqe["qp_num"] for cqe in found] == QPS[2:4] and "cut off" in err, cut
    assert "stdin:2: " in decode(TEXTS[0][:-3], status=1)[1]


def test_mlx5_offloads() -> None:
    cqe = texts(slot(64, {0x0c: "cafef00d", 0x10: "44", 0x14: "beef", 0x1c: "03", 0x1d: "19",
                          0x1e: "a064", 0x2c: "000005ea", 0x39: "000123", 0x3f: "20"}))
    assert (cqe["rss_hash"], cqe["hashed_over"]) == ("0xcafef00d", "IPv4 addresses, TCP ports")
    assert (cqe["vlan"], cqe["headers"]) == ("id 100, priority 5", "VLAN tag stripped, IPv4, TCP")
    assert cqe["checksums"] == "L2 good, L3 good, L4 bad or unchecked"
    assert (cqe["checksum"], cqe["byte_len"], cqe["status"]) == ("0xbeef", "1514 (0x5ea)", 0)


def test_mlx5_signature_error() -> None:
    cqe = texts(slot(64, {0x10: "11112222333322220000000700000007", 0x20: "2000",
                          0x24: "00001234", 0x2e: "1000", 0x3b: "09", 0x3f: "c0"}))
    assert (cqe["mismatch"], cqe["guard"]) == ("guard", "found 0x3333, expected 0x1111")
    assert "0x1234" in cqe["key"] and "4096" in cqe["offset"] and cqe["qp_num"] == 9


def test_mlx5_inline_data_hides_the_fields_under_it() -> None:
    cqe = texts(slot(64, {0: "616263", 0x2f: "03", 0x3f: "24"}))
    assert cqe["inline_data"] == "616263" and "rss_hash" not in cqe
    cqe = texts(slot(128, {0: "6465", 0x6f: "02", 0x7f: "28"}), "--slot-size", "128")
    assert cqe["inline_data"] == "6465"
    assert texts(slot(64, {0x3f: "24"}))["inline_data"] == "none"


def test_mlx4() -> None:
    cqe = texts("mlx4_core: CQE contents 00000048 00000000 00000000 00000000 00000000 00000000 "
                "00078115 0000005e", "--format", "MLX4")
    assert (cqe["kind"], cqe["qp_num"], cqe["status"], cqe["vendor_err"]) == ("send", 72, 12, 0x81)
    cqe = texts(slot(32, {0: "20000048", 0x0c: "6005", 0x10: "1840", 0x13: "04", 0x1f: "01"}),
                "-f", "mlx4", "--ethernet")
    assert (cqe["vlan"], cqe["headers"], cqe["checksums"]) == \
        ("id 5, priority 3", "IPv4, UDP", "L3 good, L4 good")


def test_tavor_and_arbel_as_libmthca_prints_them() -> None:
    words = [0x404, 0, 0, 0, 0x13880002, 0, 0x1043, 0xff000000]
    log = "".join(f"  [{4 * i:2x}] {word:08x}\n" for i, word in enumerate(words))
    for name in "tavor", "arbel":
        cqe = texts(log, "--format", name)
        assert (cqe["kind"], cqe["qp_num"], cqe["status"]) == ("send", 0x404, 10)
        assert "0x1040" in cqe["wqe_address"] and ("doorbells" in cqe) == (name == "tavor")
        assert texts(slot(32, {3: "05", 0x1c: "0880"}), "-f", name)["summary"] == \
            "RDMA write on QP 0x5: success"
        assert texts(slot(32, {3: "05", 0x1c: "04000080"}), "-f", name)["summary"] == \
            "receive on QP 0x5: success"


def test_ocrdma_words_are_little_endian() -> None:
    in_memory = struct.pack("<4I", 3, 0, 33, 0x800c0000)
    for log in "00000003 00000000 00000021 800c0000", rows(in_memory):
        cqe = texts(log, "--format", "ocrdma")
        assert (cqe["kind"], cqe["qp_num"], cqe["status"]) == ("send", 33, 12)
    cqe = texts("00000000 00680000 00000021 a00c0001", "--format", "ocrdma", "--ud")
    assert cqe["status"] == 0 and "0xc0001" in cqe["src_qp"] and "104" in cqe["byte_len"]


def test_any_bytes_are_explained() -> None:
    log = rows(random.Random(1).randbytes(1 << 16))
    for name, size in ("mlx5", 64), ("mlx5", 128), ("mlx4", 32), ("tavor", 32), ("ocrdma", 16):
        assert len(qps(log, "-f", name, "-s", str(size))) == (1 << 16) // size
    assert qps(random.Random(2).randbytes(1 << 18), status=1) == []


def test_bad_input_is_named() -> None:
    assert "found no CQE" in decode("commit " + "3f" * 64 + "\n", status=1)[1]
    assert "choose from" in decode("", "--format", "mlx6", status=2)[1]
    assert "no slots of 32" in decode("", "--slot-size", "32", status=2)[1]
    assert "--jsno" in decode("", "--jsno", status=2)[1]
    assert "No such file" in decode("", str(DUMPS / "absent"), status=1)[1]
    assert "cannot read" in decode("", str(DUMPS), status=1)[1]
    assert "Examples:" in run([DECODE, "--help"])[0]


run_tests(globals())
