#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""rdmadev-perf with both ends in one process. Usage: perf.py RDMADEV_PERF SABOTEUR"""

import csv
import json
import math
import re
import signal
import sys
from typing import Any

from programs import eal, finish, read_until, run, run_tests, started

PERF, SABOTEUR = sys.argv[1:]
FORMATS = ["mlx5", "mlx4", "tavor", "arbel", "ocrdma"]
EVERY_FORMAT = " ".join(f"--dev soft,cqe={name}" for name in FORMATS)

Row = dict[str, Any]


def command(arguments: str, lcores: int = 1) -> list[str]:
    return [PERF, *eal(lcores), "--", *arguments.split()]


def rows(arguments: str, lcores: int = 1, status: int = 0) -> list[Row]:
    out, _ = run(command(f"{arguments} --json", lcores), status)
    return [json.loads(line) for line in out.splitlines()]


def delivered(arguments: str, messages: int, lcores: int = 1) -> list[Row]:
    """Checks that every message arrived intact."""
    found = rows(f"{arguments} --iters {messages} --verify", lcores)
    assert found, arguments
    for row in found:
        assert (row["messages"], row["errors"], row["verified"]) == (messages, 0, True), row
    return found


def test_send_bw_passes_through_every_format_on_two_lcores() -> None:
    found = delivered(f"send_bw {EVERY_FORMAT}", 5001, lcores=2)
    assert [(row["format"], row["lcores"]) for row in found] == [(name, 2) for name in FORMATS]
    for row in found:
        assert math.isclose(row["msg_per_s"], 5001 / row["seconds"], rel_tol=1e-6)
        assert math.isclose(row["gbit_per_s"], row["msg_per_s"] * 64 * 8 / 1e9, rel_tol=1e-6)
        assert row["cycles_per_completion"] > 0


def test_every_operation_has_a_rate() -> None:
    for test in ("write_bw -s 5000", "read_bw -s 5000", "atomic_bw", "atomic_bw -A compare_swap"):
        delivered(f"{test} --qps 3 --depth 24", 1000)


def test_every_operation_has_ordered_percentiles() -> None:
    keys = ["min_us", "p50_us", "p90_us", "p99_us", "p99_9_us", "p99_99_us", "max_us"]
    for test, trips in (("send_lat", 2), ("write_lat -s 5000", 2), ("read_lat", 1),
                        ("atomic_lat", 1), ("send_lat -c ud", 2), ("write_lat -c uc", 2)):
        [row] = delivered(test, 600)
        figures = [row[key] for key in keys]
        assert figures == sorted(figures) and 0 < row["min_us"] <= row["mean_us"], row
        # The samples do not overlap, so together they fit in the run.
        assert row["mean_us"] * trips * 600 <= row["seconds"] * 1e6, row


def test_queue_options_combine() -> None:
    for options in ("--srq --qps 70", "-I 64 -Q 1", "--depth 1", "-t 7 -Q 3 --burst 5 -r 2",
                    "-s 0", "-s 70000 --mtu 256 --depth 4", "--path scalar --warmup 0"):
        delivered(f"send_bw {options}", 333)
    delivered("send_bw --qps 8", 3)
    delivered("send_lat --srq --qps 4", 200)


def test_qps_take_turns_on_many_cqs() -> None:
    for test in ("send_bw --srq", "write_bw", "send_lat --in-flight 1", "read_lat --in-flight 3"):
        [row] = delivered(f"{test} --qps 150 --cqs 100", 1000)
        assert row["cqs"] == 100
    delivered("send_lat --cqs 1000", 100)
    # Timed messages that never overlap cannot add up to more than the run.
    [row] = delivered("read_lat --qps 50 --in-flight 1", 1000)
    assert row["mean_us"] * row["messages"] <= row["seconds"] * 1e6


def test_verify_notices_damage() -> None:
    sabotage = ["env", f"LD_PRELOAD={SABOTEUR}", "ASAN_OPTIONS=verify_asan_link_order=0"]
    for test in ("send_bw", "send_bw -c ud", "write_bw", "read_bw", "atomic_bw", "send_lat"):
        out, err = run([*sabotage, *command(f"{test} -n 500 --warmup 0 --verify --json")], 1)
        assert json.loads(out)["errors"] > 0 and re.search("wrong payload|found", err), err


def test_loss_is_repaired_and_a_dead_link_is_reported() -> None:
    for test in ("send_bw -s 5000", "write_bw -s 5000", "read_bw -s 5000", "atomic_bw"):
        delivered(f"{test} -d soft,loss=2", 1000)
    out, err = run(command("send_bw -d soft,loss=100 --timeout 1 --json"), 1)
    assert json.loads(out)["messages"] == 0 < json.loads(out)["errors"], out
    assert re.search("nothing has completed for 1 s|retr", err), err


def test_qps_are_spread_over_lcores() -> None:
    for test in ("send_bw --srq", "write_bw", "read_bw", "send_lat"):
        [row] = delivered(f"{test} --lcores 4 --qps 5", 100, lcores=4)
        assert row["lcores"] == 4


def test_unreliable_transports_account_for_every_message() -> None:
    for transport in ("uc", "ud"):
        [row] = rows(f"send_bw -c {transport} -n 3000 --rx-depth 4 --verify")
        assert row["messages"] + row["lost"] == 3000 and row["lost"] > 0 == row["errors"], row


def test_all_sizes_doubles_up_to_the_limit() -> None:
    found = delivered("write_bw --all-sizes --size 100K", 20)
    assert [row["size"] for row in found] == [2 ** n for n in range(1, 17)]
    assert rows("send_bw -a -c UD -m 512 -n 10")[-1]["size"] == 512


def test_a_duration_ends_the_run_and_shows_progress() -> None:
    out, err = run(command("send_bw --duration 2 --progress 1 --warmup 0 --verify --json"))
    row = json.loads(out)
    assert row["seconds"] >= 2 and row["messages"] > 0 == row["errors"]
    assert re.search(r"^\d+ s: \d+ messages", err, re.MULTILINE), err


def test_an_interrupt_still_gives_the_totals() -> None:
    with started(command("send_bw -D 100 --progress 1 --warmup 0 --json", 2)) as process:
        read_until(process, " messages")
        process.send_signal(signal.SIGINT)
        out, err = finish(process, 1)
    row = json.loads(out)
    assert "interrupted" in err and row["messages"] > 0 == row["errors"] and row["seconds"] < 100


def test_poll_covers_every_format_and_path() -> None:
    found = delivered("poll", 3000)
    paths = {row["path"] for row in found}
    assert "scalar" in paths
    assert sorted((row["format"], row["path"]) for row in found) == \
        sorted((name, path) for name in FORMATS for path in paths)
    for row in found:
        assert min(row["recv_ns"], row["send_ns"], row["empty_ns"]) > 0
        assert (row["vector_share"] > 0.5) == (row["path"] != "scalar"), row


def test_csv_has_the_fields_of_json() -> None:
    arguments = "read_lat -n 10 -d soft,cqe=mlx4 -d soft"
    table = list(csv.DictReader(run(command(f"{arguments} --csv"))[0].splitlines()))
    assert [list(row) for row in table] == [list(row) for row in rows(arguments)]
    assert [(row["device"], row["messages"]) for row in table] == \
        [("soft,cqe=mlx4", "10"), ("soft", "10")]


def test_the_histogram_holds_every_sample() -> None:
    out, _ = run(command("send_lat -n 2K"))
    bars = re.findall(r"^ *[\d.]+ +(\d+) +([\d.]+)%", out, re.MULTILINE)
    assert "p99.99" in out and "#" in out, out
    assert sum(int(count) for count, _ in bars) == 2000 and bars[-1][1] == "100.000", out


def test_case_and_spaces_do_not_matter() -> None:
    out, _ = run([*command("Send_BW --json -n 5"), "-s", " 1 k ", "-d", " Soft , CQE = Tavor\t"])
    row = json.loads(out)
    assert (row["size"], row["format"], row["device"]) == (1024, "tavor", " Soft , CQE = Tavor\t")


def test_a_bad_command_line_names_its_fault_before_eal_starts() -> None:
    for arguments, words in {
        "": "name a test",
        "send_bandwidth": "send_bandwidth",
        "send_bw --sizes 1": "--sizes",
        "send_bw -z": "-z",
        "send_bw --size": "--size needs a value",
        "send_bw --size 12x": "12x",
        "send_bw --size -1": "--size takes a number",
        "send_bw --iters 0": "--iters takes a number from 1",
        "send_bw --iters 99999999999999999999": "--iters takes a number",
        "send_bw --mtu 1500": "256, 512",
        "send_bw -c xrc": "rc, uc or ud",
        "send_bw --path sse": "scalar",
        "send_bw -n 1 -D 1": "not both",
        "send_bw --csv --json": "not both",
        "send_bw --lcores 3": "even",
        "send_bw --lcores 4 --qps 1": "--qps 2",
        "send_bw 192.0.2.1": "--connect",
        "send_bw --connect 192.0.2": "IPv4 or IPv6",
        "send_bw --listen 192.0.2.1": "server --listen",
        "server": "--listen",
        "rping --connect 192.0.2.1 -s 64K": "1 to 65535",
        "read_bw -c uc": "UC carries only",
        "write_bw -c ud": "UD carries only",
        "write_bw -c uc --verify": "overtaking",
        "write_lat -s 0": "at least 1",
        "read_bw --srq": "--srq does not apply to read_bw",
        "atomic_bw -s 4": "--size does not apply",
    }.items():
        out, err = run([PERF, *arguments.split()], 2)
        assert words in err and "EAL:" not in err and not out, (arguments, err)


def test_what_the_device_cannot_do_is_explained() -> None:
    for arguments, words in {
        "send_bw -d nothing": "nothing",
        "send_bw -d soft,cqe=mlx9": "mlx9",
        "send_bw -c ud -s 5000": "--size can be 4096 at most",
        "send_bw -d soft,mtu=1024 -m 2048": "--mtu can be 1024 at most",
        "send_bw -s 60K -I 60K": "--inline can be",
        "send_bw -s 1G": "give EAL more",
    }.items():
        out, err = run(command(arguments), 1)
        assert words in err and "cannot close" not in err and not out, (arguments, err)


def test_eal_failures_name_the_option_that_helps() -> None:
    assert "-l 0-1" in run(command("send_bw --lcores 2"), 2)[1]
    no_pages = ["--no-pci", "--no-shconf", "--no-telemetry", "--huge-dir", "/nonexistent"]
    assert "--no-huge" in run([PERF, *no_pages, "--", "send_bw"], 1)[1]
    assert "--lcores" in run([PERF, "--no-huge", "--no-pci", "-l", "9999", "--", "send_bw"], 1)[1]


def test_help_has_examples() -> None:
    out, _ = run([PERF, "--help"])
    assert "Examples:" in out and "send_bw" in out and "--verify" in out


run_tests(globals())
