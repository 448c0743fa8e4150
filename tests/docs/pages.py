"""The documentation's pages, and the examples on them.

A page's `sh` and `python` blocks run in order. A comment on the line before a block changes that:

    <!-- not run: reason -->    it needs what a test cannot have
    <!-- file: NAME -->         it is the content of that file

A page starts in an empty folder with examples/ and configs/. If it links to docs/example-files.md,
it also has the files that are made there. Lines that install, or start nox or a benchmark, are
passed over.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [
    ROOT / "README.md",
    ROOT / "examples/README.md",
    *sorted(ROOT.glob("packages/*/README.md")),
    *sorted(ROOT.glob("docs/**/*.md")),
]
EXAMPLE_FILES = ROOT / "docs/example-files.md"

_RUN, _SHOWN = ("sh", "python"), ("text", "json", "toml")
_MARK = re.compile(r"<!-- (not run|file): (\S.*?) -->\s*")


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    text: str
    file: str | None


def _tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    """The blocks to run or to save. One that would escape both unmarked is an error."""
    found, mark = [], None
    for token in _tokens(page):
        if token.type in ("fence", "code_block"):
            place = f"{page.relative_to(ROOT)}:{token.map[0] + 1}"
            kind, value = mark.groups() if mark else (None, None)
            if kind is None and token.info not in _RUN + _SHOWN:
                raise ValueError(f"{place}: fence the block as one of {', '.join(_RUN + _SHOWN)}")
            if kind == "file" or (kind is None and token.info in _RUN):
                found.append(Block(place, token.info, token.content, value))
        mark = _MARK.fullmatch(token.content) if token.type == "html_block" else None
    return found


def links(page):
    """The path and the anchor of each link or picture that stays in the repository."""
    inline = (child for token in _tokens(page) for child in token.children or ())
    targets = (child.attrs.get("href") or child.attrs.get("src") for child in inline)
    parts = (target.partition("#") for target in targets if target and "://" not in target)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in parts]


def anchors(page):
    """As GitHub derives them from the headings."""
    tokens = _tokens(page)
    titles = (tokens[i + 1].content for i, t in enumerate(tokens) if t.type == "heading_open")
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
