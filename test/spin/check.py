#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Check that each model holds in every state, and fails without any one barrier. Prints TAP."""

import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

BARRIER = re.compile(r"^#define (\w+)_BARRIER (\d+)", re.MULTILINE)
INCOMPLETE = ("Search not completed", "max search depth too small")

Result = tuple[bool, str, str]  # Whether it passed, its name, and the verifier's output.


def build_verifier(model: Path, folder: Path) -> None:
    subprocess.run(["spin", "-a", model], cwd=folder, check=True, stdout=sys.stderr)
    subprocess.run(["cc", "-w", "-DSAFETY", "-DNOREDUCE", "-o", "pan", "pan.c"], cwd=folder,
                   check=True)


def search(folder: Path, removed: str) -> str:
    return subprocess.run([folder / "pan", "-n", "-m200000", "-w20"], cwd=folder, text=True,
                          env={"REMOVED": removed}, stdout=subprocess.PIPE).stdout


def check(model: Path) -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        build_verifier(model, folder)
        output = search(folder, "0")
        states = re.search(r"(\d+) states, stored", output)
        holds = "errors: 0" in output and not any(words in output for words in INCOMPLETE)
        yield holds, f"{model.stem} holds in all {states and states[1]} states", output
        for barrier, number in BARRIER.findall(model.read_text()):
            output = search(folder, number)
            fails = re.search(r"^pan:1: assertion violated (?!- invalid)", output, re.MULTILINE)
            yield fails is not None, f"{model.stem} fails without {barrier.lower()}", output


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit("usage: check.py MODEL...")
    if shutil.which("spin") is None:
        print("1..1\nok 1 - models # SKIP spin is not installed")
        return 0
    results = [result for name in sys.argv[1:] for result in check(Path(name).resolve())]
    print(f"1..{len(results)}")
    for number, (passed, name, output) in enumerate(results, 1):
        print(f"{'ok' if passed else 'not ok'} {number} - {name}")
        if not passed:
            print(*(f"# {line}" for line in output.splitlines()), sep="\n")
    return 0 if all(passed for passed, _, _ in results) else 1


if __name__ == "__main__":
    sys.exit(main())
