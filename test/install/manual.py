# SPDX-License-Identifier: BSD-3-Clause
"""Runs the manual's commands, compiles its code, and checks its names and links."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pages import PAGES, Block, anchors, blocks, links
from programs import run, run_tests
from stage import SOURCE, installed, need_static_dpdk

# The commands that build or test would run this test again, so they are only looked up.
PRELUDE = f"""
function ./dev {{ '{SOURCE}/dev' help | grep -E "^  $1( |$)"; }}
function meson {{ [[ $1 == test ]] && command meson "$@" --no-rebuild --list | grep .; }}
"""
FUNCTION = re.compile(r"^static .*?^}\n", re.MULTILINE | re.DOTALL)


def run_commands(page: Path) -> None:
    """In order, in a folder that looks like a built checkout."""
    with TemporaryDirectory() as folder:
        Path(folder, "build").symlink_to(os.environ["BUILD"])
        for name in "app", "doc", "test":
            Path(folder, name).symlink_to(SOURCE / name)
        for block in blocks(page, "sh"):
            if "--static" in block.text:
                need_static_dpdk()
            only_parse = ["-n"] if block.excused else []
            run(["env", "-C", folder, "bash", "-e", *only_parse, "-c", PRELUDE + block.text])


def as_program(page: Path, block: Block) -> str:
    """A fragment's statements go in a function, after the functions that it defines."""
    where = f'#line {block.line} "{page}"\n'
    if re.search(r"\bmain\(", block.text):
        return where + block.text
    statements = re.sub(r"^\s*(\.\.\.|#include .*)$", "", FUNCTION.sub("", block.text),
                        flags=re.MULTILINE)
    return "".join([f'#include "{Path(__file__).resolve().with_name("fragments.h")}"\n',
                    *FUNCTION.findall(block.text),
                    "void fragment(void) {\n", where, statements, "}\n"])


def compile_code(page: Path) -> None:
    flags = run(["pkg-config", "--cflags", "librdmadev"])[0].split()
    for block in blocks(page, "c"):
        if block.origin:
            assert block.text.replace("\t", "") in (SOURCE / block.origin).read_text().replace(
                "\t", ""), f"line {block.line} no longer quotes {block.origin}"
            continue
        Path("block.c").write_text(as_program(page, block))
        run(["cc", "-fsyntax-only", "-Wall", "-Wno-unused", "-Werror", "block.c", *flags])


def test_every_name_of_the_api_exists() -> None:
    name = re.compile(r"\b(?:rdmadev|RDMADEV)_\w+\b(?!\*|\.h)")
    known = {word for folder in ("lib", "drivers", "app", "test")
             for file in (SOURCE / folder).rglob("*.[ch]")
             for word in name.findall(file.read_text())}
    unknown = [f"{page.name}: {word}" for page in PAGES for word in name.findall(page.read_text())
               if word not in known]
    assert not unknown, unknown


def test_every_link_leads_somewhere() -> None:
    broken = [f"{page.name}: {file.name}#{anchor}" for page in PAGES for file, anchor in links(page)
              if not file.exists() or anchor and anchor not in anchors(file)]
    assert not broken, broken


def test_the_readme_lists_every_page() -> None:
    unlisted = set(PAGES[1:]) - {file for file, _ in links(PAGES[0])}
    assert not unlisted, unlisted


def page_tests() -> dict[str, Callable[[], None]]:
    checks = {"sh": ("commands_run", run_commands), "c": ("code_compiles", compile_code)}
    return {f"test_{page.stem}_{name}": partial(check, page)
            for page in PAGES for language, (name, check) in checks.items()
            if blocks(page, language)}


with installed():
    run_tests(globals() | page_tests())
