#!/usr/bin/env python3
"""write_reference.py [FILE]: write docs/reference.md from what the program says of itself.

Without FILE, it also writes the Python package's types of rows.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

DOCS = Path(__file__).resolve().parent
KPROF = os.environ.get("KPROF", str(DOCS.parent / "build/kprof"))
INTRODUCTION = """# Reference

Each command's options, views and columns. `docs/write_reference.py` writes this page from the program's own
descriptions, which `--help` also shows, with examples."""

Rows = list[tuple[str, str]]


def kprof(*arguments: str) -> str:
    return subprocess.run([KPROF, *arguments], capture_output=True, text=True, check=True).stdout


def completions(*words: str) -> Rows:
    """Unlike the top of --help, these do not vary with the version of CLI11."""
    lines = kprof("__complete", *words).splitlines()[1:]
    return [(name, text) for name, _, text in (line.partition("\t") for line in lines) if name != "--help"]


def listings(page: str) -> Iterator[tuple[str, Rows]]:
    for title, body in re.findall(
        r"^((?:Views|Changes|Columns|Ops|A schedule|Suites).*):\n((?:  .*\n)+)", page, re.M
    ):
        yield title, re.findall(r"  (\S+) +(.*)\n", body)


def table(title: str, rows: Iterable[tuple[str, str]]) -> str:
    escaped = ((name, re.sub(r"[|<*]", r"\\\g<0>", text)) for name, text in rows)
    return "\n".join([f"| {title} | |", "|---|---|", *(f"| `{name}` | {text} |" for name, text in escaped)])


def sections(parent: Sequence[str], first_seen: dict[str, str]) -> Iterator[str]:
    for name, purpose in completions(*parent, ""):
        words = [*parent, name]
        command, page = " ".join(["kprof", *words]), kprof(*words, "--help")
        if re.search("^subcommands:", page, re.M | re.I):
            yield from sections(words, first_seen)
            continue
        yield f"## `{command}`\n\n{purpose}."
        for title, rows in [("Options", completions(*words, "-")), *listings(page)]:
            text = table(title, rows)
            if rows and first_seen.setdefault(text, command) == command:
                yield text
            elif rows:
                yield f"{title.partition(' (')[0]}: as for `{first_seen[text]}`."


if __name__ == "__main__":
    target = Path(sys.argv[1]) if len(sys.argv) > 1 else DOCS / "reference.md"
    target.write_text("\n\n".join([INTRODUCTION, *sections([], {})]) + "\n")
    if len(sys.argv) == 1:
        (DOCS.parent / "src/python/kprof/rows.py").write_text(kprof("__rows"))
