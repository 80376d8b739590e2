#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Count the cases in meson's JSON test logs, and name those that did not pass."""

import argparse
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

TAP_RESULT = re.compile(
    r"^(?P<failed>not )?ok\b[ \d]*(?:- )?(?P<name>.*?)(?: *# SKIP *(?P<reason>.*))?$",
    re.MULTILINE,
)
EXCUSED = "CPU lacks"


@dataclass
class Case:
    outcome: Literal["passed", "failed", "skipped"]
    name: str
    reason: str = ""


def program_cases(name: str, run: dict[str, Any]) -> list[Case]:
    """The TAP results of one program. One that prints none is a single case."""
    cases = []
    for match in TAP_RESULT.finditer(run["stdout"] or ""):
        case_name = f"{name}: {match['name']}"
        if match["failed"]:
            cases.append(Case("failed", case_name))
        elif match["reason"] is not None:
            cases.append(Case("skipped", case_name, match["reason"]))
        else:
            cases.append(Case("passed", case_name))

    result = run["result"]
    if result in ("OK", "SKIP"):
        reason = (run["stdout"] or "").strip().rpartition("\n")[2].rpartition("# SKIP ")[2]
        return cases or [Case("passed", name) if result == "OK" else Case("skipped", name, reason)]
    # A crash, a timeout or a sanitizer's report need not show in any case.
    if not any(case.outcome == "failed" for case in cases):
        cases.append(Case("failed", name, f"{result}, exit status {run['returncode']}"))
    return cases


def log_cases(log: Path) -> Iterator[Case]:
    runs = log.read_text().splitlines() if log.exists() else []
    if not runs:
        yield Case("failed", str(log), "nothing ran; see the errors above")
    for run in map(json.loads, runs):
        yield from program_cases(f"{log.parent.parent.name}: {run['name']}", run)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-skips", action="store_true",
                        help=f"count a skip as failed unless its reason starts with '{EXCUSED}'")
    parser.add_argument("logs", nargs="+", type=Path)
    args = parser.parse_args()

    totals = {"passed": 0, "failed": 0, "skipped": 0}
    for log in args.logs:
        for case in log_cases(log):
            if args.no_skips and case.outcome == "skipped" and not case.reason.startswith(EXCUSED):
                case = Case("failed", case.name, f"skipped: {case.reason}")
            totals[case.outcome] += 1
            if case.outcome != "passed":
                print(case.outcome.upper(), case.name, f"({case.reason})" if case.reason else "")
    print(f"{totals['passed']} passed, {totals['failed']} failed")
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
