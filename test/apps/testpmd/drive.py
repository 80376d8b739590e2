# SPDX-License-Identifier: BSD-3-Clause
"""Driving rdmadev-testpmd. Each test here takes: RDMADEV_TESTPMD RDMADEV_DECODE"""

import os
import pty
import re
import select
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

from programs import PATIENCE_S, eal, runnable

TESTPMD, DECODE = sys.argv[1:3]
PROMPT = "rdmadev> "
COMPLAINT = "rdmadev-testpmd: "


def command(options: str = "", lcores: int = 2, more_eal: Sequence[str] = ()) -> list[str]:
    return [TESTPMD, *eal(lcores), *more_eal, "--", f"--timeout={PATIENCE_S}", *options.split()]


def execute(arguments: Sequence[str], status: int = 0, typed: bytes = b"") -> str:
    """Returns standard output and standard error, in the order in which they were written."""
    done = subprocess.run(runnable(arguments), input=typed, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, timeout=2 * PATIENCE_S)
    output = done.stdout.decode(errors="replace")
    assert done.returncode == status, f"exit status {done.returncode}, not {status}:\n{output}"
    return output


class Transcript:
    """What each command of a script printed."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.replies = [part.partition("\n")[::2] for part in text.split(f"\n{PROMPT}")[1:]]

    def all(self, line: str) -> list[str]:
        return [reply for typed, reply in self.replies if typed == line]

    def __getitem__(self, line: str) -> str:
        [reply] = self.all(line)
        return reply


def script(text: str | bytes, options: str = "", lcores: int = 2, status: int = 0) -> Transcript:
    with NamedTemporaryFile(suffix=".cmd") as file:
        file.write(text if isinstance(text, bytes) else text.encode())
        file.flush()
        output = execute([*command(options, lcores), "--cmdline-file", file.name], status)
    assert status != 0 or COMPLAINT not in output, output
    return Transcript(output)


def stats(text: str) -> dict[str, int]:
    """The last value of each counter in some statistics."""
    return {name: int(value) for name, value in re.findall(r"([\w-]+): +(\d+)\b", text)}


def totals(text: str) -> tuple[int, int, int]:
    """Messages sent, messages received, and errors."""
    found = stats(text)
    return found["TX-messages"], found["RX-messages"], found["Errors"]


def table(text: str) -> list[dict[str, str]]:
    """The last column may be empty, or have spaces."""
    heading, *rows = [line for line in text.splitlines() if line]
    names = heading.split()
    return [dict(zip(names, [*row.split(maxsplit=len(names) - 1), ""]))
            for row in rows if row.split()[0].isdigit()]


def column(text: str, name: str) -> list[str]:
    return [row[name] for row in table(text)]


class Terminal:
    """The program on a pseudo-terminal, which is its controlling one."""

    def __init__(self, process: "subprocess.Popen[bytes]", keyboard: int) -> None:
        self.process = process
        self.keyboard = keyboard
        self.banner = self.unread = ""

    def press(self, keys: str) -> None:
        os.write(self.keyboard, keys.encode())

    def read_more(self) -> bool:
        assert select.select([self.keyboard], [], [], PATIENCE_S)[0], f"stuck at:\n{self.unread}"
        try:
            more = os.read(self.keyboard, 65536)
        except OSError:
            return False
        self.unread = re.sub("\r|\x1b\\[0K", "", self.unread + more.decode(errors="replace"))
        return bool(more)

    def expect(self, text: str) -> str:
        """Takes the output up to the end of the text."""
        while text not in self.unread:
            assert self.read_more(), f"it ended without printing {text!r}:\n{self.unread}"
        seen, _, self.unread = self.unread.partition(text)
        return seen + text

    def reply(self) -> str:
        """Takes the output up to a new prompt; one that is drawn again starts with an escape."""
        return ("\n" + self.expect(f"\n{PROMPT}")).removesuffix(PROMPT).strip("\n")

    def ask(self, line: str) -> str:
        self.press(line + "\r")
        # An event may come between two keys, so only the end of the echo is certain.
        self.expect(line[-1] + "\n")
        self.unread = "\n" + self.unread
        return self.reply()

    def order(self, *lines: str) -> str:
        """Commands that must succeed. Returns the reply to the last."""
        for line in lines:
            reply = self.ask(line)
            assert COMPLAINT not in reply, reply
        return reply

    def finish(self, status: int = 0) -> str:
        while self.read_more():
            pass
        assert self.process.wait(PATIENCE_S) == status, self.unread
        return self.unread


@contextmanager
def terminal(arguments: Sequence[str], until: str = PROMPT) -> Iterator[Terminal]:
    keyboard, device = pty.openpty()
    # The first terminal that the leader of a new session opens becomes its controlling one.
    attach = ["sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(device)]
    with subprocess.Popen([*attach, *runnable(arguments)], stdin=device, start_new_session=True,
                          pass_fds=[device]) as process:
        os.close(device)
        try:
            opened = Terminal(process, keyboard)
            opened.banner = opened.expect(until)
            yield opened
        finally:
            process.kill()
            os.close(keyboard)
