"""Terminal output. Control characters in users' text are escaped, and markup is not interpreted."""

import errno
import os
import shlex
import subprocess
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from calslope.common.errors import InputError

_BIDI_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


@dataclass(frozen=True)
class OutputBlock:
    """A `title`, `lines` of text, and a table of `rows` under a `header`. Each is optional."""

    title: str = ""
    lines: list[str] = field(default_factory=list)
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)


def make_list_blocks(title: str, items: list[str]) -> list[OutputBlock]:
    """Return a bulleted list of `items` under `title`, or no block if there are no items."""
    return [OutputBlock(title, [f"- {item}" for item in items])] if items else []


def _escape_text(text: str) -> Text:
    return Text("".join(ascii(c)[1:-1] if _is_control(c) and c != "\n" else c for c in text))


def _is_control(character: str) -> bool:
    is_bidi = unicodedata.bidirectional(character) in _BIDI_CONTROLS
    return is_bidi or unicodedata.category(character) in ("Cc", "Cs")


def print_blocks(*blocks: OutputBlock, stderr: bool = False) -> None:
    """Print `blocks` to standard output, or to standard error if `stderr`."""
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 200  # so that table rows do not wrap in a log
    for block in blocks:
        if block.title:
            console.print(_escape_text("\n" + block.title), style="bold", soft_wrap=True)
        for line in block.lines:
            console.print(_escape_text(line), soft_wrap=True)
        if block.rows:
            lines = console.render_lines(_build_table(block), pad=False)
            console.out(*("".join(segment.text for segment in line).rstrip() for line in lines), sep="\n")


def _build_table(block: OutputBlock) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in block.header:
        table.add_column(_escape_text(name), overflow="fold")
    for row in block.rows:
        table.add_row(*map(_escape_text, row))
    return table


def print_message(*lines: str) -> None:
    """Print `lines` to standard output."""
    print_blocks(OutputBlock(lines=list(lines)))


def print_error(*messages: str) -> None:
    """Print each of `messages` to standard error."""
    print_blocks(OutputBlock(lines=[f"Error: {message}" for message in messages]), stderr=True)


def describe_error(error: BaseException) -> list[str]:
    """Return the user-facing messages for `error`, or none if it is an internal error."""
    if isinstance(error, InputError):
        return list(error.problems)
    if isinstance(error, MemoryError):
        return ["Out of memory. Run again with fewer `--cores`, or on a machine with more memory."]
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ["The disk is full. Free some space and run the same command again. No results were lost."]
    if isinstance(error, OSError) and error.filename:
        path = Path(error.filename)
        if path.name.startswith("."):  # a lock or temporary file, whose name would not help the user
            return [f"The directory {path.absolute().parent} is not writable: {error.strerror}."]
        return [f"{path} cannot be accessed: {error.strerror}."]
    return []


def quote_argument(path: Path) -> str:
    """Quote `path` for this platform's shell."""
    return subprocess.list2cmdline([path]) if os.name == "nt" else shlex.quote(str(path))
