# SPDX-License-Identifier: BSD-3-Clause
"""The manual's two terminals, as written and without root. Usage: chat.py RDMADEV_CHAT LIBRARY"""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

from programs import PATIENCE_S, eal, finish, read_until, run, run_tests, runnable

CHAT, LIBRARY = sys.argv[1:]
NOBODY = 65534
PAGE = (Path(__file__).parents[2] / "doc/connections.md").read_text().replace("\\\n", "")
LISTENER, CALLER = map(shlex.split, re.findall(r"^build/app/rdmadev-chat .*", PAGE, re.MULTILINE))


@contextmanager
def checkout() -> Iterator[str]:
    """A copy, since that user may not be able to read the build folder."""
    with TemporaryDirectory() as folder:
        Path(folder, "build/app").mkdir(parents=True)
        shutil.copy(CHAT, Path(folder, "build/app"))
        for library in Path(LIBRARY).parent.glob("librdmadev.so*"):
            if library.is_file():
                shutil.copy(library, Path(folder, "build"))
        if os.getuid() == 0:
            for path in Path(folder), *Path(folder).rglob("*"):
                os.chown(path, NOBODY, NOBODY)
        yield folder


@contextmanager
def terminal(folder: str, command: list[str]) -> Iterator["Popen[str]"]:
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
    environment = os.environ | {"XDG_RUNTIME_DIR": folder, "LD_LIBRARY_PATH": f"{folder}/build"}
    with Popen(runnable(command), cwd=folder, env=environment,
               stdin=PIPE, stdout=PIPE, stderr=PIPE,
               text=True, **user) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def pair(caller_command: list[str] = CALLER) -> Iterator[tuple["Popen[str]", "Popen[str]"]]:
    with checkout() as folder, terminal(folder, LISTENER) as listener:
        read_until(listener, "listening on port 7471\n")
        with terminal(folder, caller_command) as caller:
            yield listener, caller


def say(speaker: "Popen[str]", line: str) -> None:
    speaker.stdin.write(line)
    speaker.stdin.flush()


def test_lines_cross_both_ways_until_either_input_ends() -> None:
    for leaver in 0, 1:
        with pair() as ends:
            read_until(ends[0], "connected to 192.0.2.2:")
            read_until(ends[1], "connected to 192.0.2.1:7471\n")
            for speaker, hearer in ends, reversed(ends):
                say(speaker, f"héllo from {speaker.pid}\n")
                assert hearer.stdout.readline() == f"héllo from {speaker.pid}\n"
            last_words = "".join(f"{number}\n" for number in range(10000))
            say(ends[leaver], last_words)
            assert "disconnected" in finish(ends[leaver])[1]
            assert ends[1 - leaver].stdout.read() == last_words
            assert "disconnected" in finish(ends[1 - leaver])[1]


def test_a_wrong_port_is_explained() -> None:
    with pair([*CALLER[:-1], "192.0.2.1:1"]) as (_, caller):
        assert caller.wait(PATIENCE_S) == 1
        assert "nobody listens on that port" in caller.stderr.read()


def test_bad_arguments_are_named() -> None:
    assert "usage" in run([CHAT, *eal()], 2)[1]
    assert '"there" is not an address' in run([CHAT, *eal(), "--", "soft", "there"], 1)[1]


run_tests(globals())
