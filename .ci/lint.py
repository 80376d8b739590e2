#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Run the linters on the named files, or on all. `./dev lint` calls this from the top folder."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path.cwd()
BUILD = ROOT / "build"
LOG = BUILD / "meson-logs" / "lintlog.json"
TYPE_CHECK = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror"]
# Options that name outputs, and how many arguments each takes.
OUTPUT_OPTIONS = {"-MD": 0, "-c": 0, "-MQ": 1, "-MF": 1, "-o": 1}
# Options that only gcc knows, and that change no diagnostic.
GCC_TUNING = {"-mno-avx256-split-unaligned-store"}

Command = list[str]


def project_files() -> list[Path]:
    names = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], text=True)
    return [ROOT / name for name in names.split("\0") if (ROOT / name).is_file()]


def language(path: Path) -> str:
    """A file's suffix, or the one that its interpreter implies."""
    if path.suffix:
        return path.suffix
    first_line = path.read_bytes().partition(b"\n")[0].strip()
    if not first_line.startswith(b"#!"):
        return ""
    return ".py" if b"python" in first_line else ".sh" if first_line.endswith(b"sh") else ""


def compiler_flags() -> dict[Path, list[str]]:
    """The flags of each source file. One that is compiled twice is checked once."""
    flags: dict[Path, list[str]] = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        words = words[next(i for i, word in enumerate(words) if word.startswith("-")):]
        for option, arguments in OUTPUT_OPTIONS.items():
            if option in words:
                start = words.index(option)
                del words[start:start + 1 + arguments]
        words.remove(entry["file"])
        words.remove("-fdiagnostics-color=always")
        words = [word for word in words if word not in GCC_TUNING]
        flags.setdefault((BUILD / entry["file"]).resolve(), words)
    return flags


def commands_by_linter(files: list[Path]) -> dict[str, list[Command]]:
    def written_in(*languages: str) -> list[str]:
        return [str(file) for file in files if language(file) in languages]

    def one_run(command: Command, names: list[str]) -> list[Command]:
        return [command + names] if names else []

    flags = compiler_flags()
    sources = {str(file): flags[file] for file in files if file in flags}
    for name in sorted(set(written_in(".c")) - set(sources)):
        print(f"{name} is not part of this build, so only its formatting is checked")
    return {
        "clang-format": one_run(["clang-format", "--dry-run", "--Werror"], written_in(".c", ".h")),
        "shellcheck": one_run(["shellcheck"], written_in(".sh")),
        "flake8": one_run(["flake8", f"--config={ROOT / '.flake8'}"], written_in(".py")),
        "gcc": [["gcc", *args, *TYPE_CHECK, name] for name, args in sources.items()],
        "clang": [["clang", *args, *TYPE_CHECK, name] for name, args in sources.items()],
        "clang-tidy": [["clang-tidy", "--quiet", name, "--", *args]
                       for name, args in sources.items()],
    }


def passes(command: Command) -> bool:
    run = subprocess.run(command, cwd=BUILD, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                         text=True)
    if run.returncode != 0:
        print(run.stdout, end="", flush=True)
    return run.returncode == 0


def main() -> int:
    files = [Path(name) for name in sys.argv[1:]] or project_files()
    files = [inner for file in files
             for inner in (sorted(file.rglob("*")) if file.is_dir() else [file]) if inner.is_file()]
    failures = 0
    runs = []
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for linter, commands in commands_by_linter(files).items():
            if not commands:
                continue
            failed = sum(not passed for passed in pool.map(passes, commands))
            result = "FAIL" if failed else "OK"
            print(f"{linter}: {result}", flush=True)
            runs.append({"name": linter, "result": result, "returncode": failed, "stdout": ""})
            failures += failed
    # In the form of meson's test logs, for the tally.
    LOG.write_text("".join(json.dumps(run) + "\n" for run in runs))
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
