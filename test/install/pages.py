# SPDX-License-Identifier: BSD-3-Clause
"""The manual's pages, and the fenced blocks and links in them."""

import re
from dataclasses import dataclass
from pathlib import Path

from stage import SOURCE

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "doc").glob("*.md"))]
FENCE = re.compile(
    r"^(<!-- (?:not run: (?P<excuse>[^\n]+)|from (?P<origin>\S+)) -->\n)?"
    r"```(?P<language>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    text: str
    line: int
    excused: bool
    origin: str | None  # The file that it quotes.


def blocks(page: Path, language: str) -> list[Block]:
    text = page.read_text()
    return [Block(fence["text"], text.count("\n", 0, fence.start("text")) + 1,
                  fence["excuse"] is not None, fence["origin"])
            for fence in FENCE.finditer(text) if fence["language"] == language]


def links(page: Path) -> list[tuple[Path, str]]:
    """Each link within the project, as a file and an anchor, which may be empty."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", FENCE.sub("", page.read_text()))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
