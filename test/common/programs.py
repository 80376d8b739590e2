# SPDX-License-Identifier: BSD-3-Clause
"""For tests of whole programs: EAL options that work anywhere, and results in TAP."""

import fnmatch
import os
import select
import shlex
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

PATIENCE_S = 120


class Skip(Exception):
    """Ends a test as skipped, for the reason given."""


def eal(lcores: int = 1, memory_mb: int = 256) -> list[str]:
    """Needs no root, hugepages or devices, and lets every lcore use every allowed CPU."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    return ["--no-huge", f"-m{memory_mb}", "--no-pci", "--no-shconf", "--no-telemetry",
            "--log-level=lib.eal:error", f"--lcores=(0-{lcores - 1})@({cpus})"]


def runnable(command: Sequence[str]) -> list[str]:
    """In a cross build our programs run under meson's emulator, also after `env NAME=VALUE`."""
    at = next(i for i, word in enumerate(command) if word != "env" and "=" not in word)
    ours = command[at] in sys.argv[1:] or "app/rdmadev-" in command[at]
    wrapper = os.environ.get("MESON_EXE_WRAPPER", "") if ours else ""
    return [*command[:at], *shlex.split(wrapper), *command[at:]]


@contextmanager
def started(command: Sequence[str]) -> Iterator["subprocess.Popen[str]"]:
    """A process with its output in pipes, which is killed if it outlives the block."""
    with subprocess.Popen(runnable(command), stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process: "subprocess.Popen[str]", text: str) -> str:
    """Takes a process's standard error up to the text, and no further, and returns it."""
    assert process.stderr is not None
    seen = b""
    while not seen.endswith(text.encode()):
        ready = select.select([process.stderr], [], [], PATIENCE_S)[0]
        more = os.read(process.stderr.fileno(), 1) if ready else b""
        assert more, f"{process.args!r} never printed {text!r}:\n{seen.decode()}"
        seen += more
    return seen.decode()


def finish(process: "subprocess.Popen[str]", status: int = 0) -> tuple[str, str]:
    """Waits for the process, checks its exit status, and returns what it printed."""
    out, err = process.communicate(timeout=PATIENCE_S)
    assert process.returncode == status, \
        f"{process.args!r} exited with {process.returncode}, not {status}:\n{out}{err}"
    return out, err


def run(command: Sequence[str], status: int = 0) -> tuple[str, str]:
    with started(command) as process:
        return finish(process, status)


def run_tests(names: dict[str, Any]) -> None:
    """Runs the functions called test_*, or those that match $ONLY, and exits."""
    tests: dict[str, Callable[[], None]] = {
        name.removeprefix("test_"): test for name, test in names.items()
        if name.startswith("test_") and fnmatch.fnmatch(name, f"*{os.environ.get('ONLY', '')}*")}
    failed = False
    print(f"1..{len(tests)}")
    for number, (name, test) in enumerate(tests.items(), 1):
        try:
            test()
            print(f"ok {number} - {name}", flush=True)
        except Skip as reason:
            print(f"ok {number} - {name} # SKIP {reason}", flush=True)
        except Exception:
            failed = True
            print(f"not ok {number} - {name}")
            print("".join(f"# {line}\n" for line in traceback.format_exc().splitlines()),
                  end="", flush=True)
    sys.exit(failed)
