"""The format-independent document model. All text is plain: each format escapes it.

Users' templates read these attributes, so their names are part of the interface.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    import pandas as pd

    from calslope.report.figures.drawing import Drawing

SUMMARY_KEY = "summary"  # the section on the first screen, whose figures have no number
_LINE_LENGTH = 122  # characters in a full line of a printed table


@dataclass(frozen=True)
class Paragraph:
    """`text`, after the run-in heading `lead`."""

    kind: ClassVar[str] = "paragraph"
    text: str
    lead: str = ""


@dataclass(frozen=True)
class Items:
    """A list of `items`, with bullets unless it is `numbered`."""

    kind: ClassVar[str] = "items"
    items: Sequence[str]
    numbered: bool = False


@dataclass(frozen=True)
class Heading:
    """The subheading `text`."""

    kind: ClassVar[str] = "heading"
    text: str


@dataclass(frozen=True)
class Listing:
    """Preformatted `text`."""

    kind: ClassVar[str] = "listing"
    text: str


@dataclass(frozen=True)
class Table:
    """`rows` under `header`. `key` names the exported files, so it never contains a user's text."""

    kind: ClassVar[str] = "table"
    key: str
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    words: Sequence[int] = (0,)  # indices of the left-aligned text columns among `columns`
    grouped: bool = False  # whether the first column becomes a heading above each run of equal values
    label: str = ""

    @property
    def columns(self) -> Sequence[str]:
        """The headings of the displayed columns."""
        return self.header[self.grouped :]

    @property
    def groups(self) -> list[tuple[str, list[Sequence[str]]]]:
        """Each group's heading and displayed rows."""
        runs = groupby(self.rows, lambda row: row[0] if self.grouped else "")
        return [(heading, [row[self.grouped :] for row in rows]) for heading, rows in runs]

    @property
    def is_short(self) -> bool:
        """Whether page breaks are forbidden inside the table."""
        return len(self.rows) <= 25

    @property
    def padded_columns(self) -> list[int]:
        """The indices of the text columns that follow a right-aligned one."""
        return [index for index in self.words if index and index - 1 not in self.words]

    @cached_property
    def width_fractions(self) -> list[float]:
        """Each column's fraction of the text width, for formats without automatic table layout."""
        cells = list(zip(*self.rows, strict=True))[self.grouped :] or [()] * len(self.columns)
        widths = [_estimate_width(title, column) for title, column in zip(self.columns, cells, strict=True)]
        text_width = sum(width for index, width in enumerate(widths) if index in self.words)
        # Text wraps and numbers should not, so only text columns shrink when a line is full.
        text_scale = min(1.0, max(_LINE_LENGTH - (sum(widths) - text_width), 18) / max(text_width, 1))
        widths = [
            max(width * text_scale, min(width, 20)) if index in self.words else width
            for index, width in enumerate(widths)
        ]
        total_fraction = min(1.0, max(0.6, 1.4 * sum(widths) / _LINE_LENGTH))
        return [total_fraction * width / sum(widths) for width in widths]


def _estimate_width(title: str, cells: Iterable[str]) -> float:
    lengths = [len(title) // 2, *(1.2 * len(word) for word in title.split()), *map(len, cells)]
    return 3.0 + min(60, max(lengths))


@dataclass(frozen=True, eq=False)
class Figure:
    """The result of `draw`, which plots `data`. `key` names the exported files, as a table's does."""

    kind: ClassVar[str] = "figure"
    key: str
    title: str
    note: str
    alternative: str  # the alt text
    data: pd.DataFrame
    draw: Callable[[], Drawing]
    label: str = ""
    panels: Sequence[Figure] = ()  # exported as separate files, and not displayed


@dataclass(frozen=True)
class RenderedFigure:
    """A figure's `width` and `height` in inches, and its `files` by format."""

    width: float
    height: float
    files: dict[str, bytes]


type Block = Paragraph | Items | Heading | Listing | Table | Figure


@dataclass(frozen=True)
class Section:
    """`blocks` under `title`. `key` is the HTML id, and is unique in a document."""

    key: str
    title: str
    blocks: Sequence[Block]
    is_supplement: bool = False


@dataclass(frozen=True)
class Document:
    """Numbered `sections`, the supplement last. `pictures` has the rendered figures by key."""

    title: str
    sections: Sequence[Section]
    subtitle: str = ""
    footer: str = ""
    pictures: dict[str, RenderedFigure] = field(default_factory=dict)

    @property
    def tables(self) -> list[Table]:
        """The tables of all sections."""
        return [block for block in self._iterate_blocks() if isinstance(block, Table)]

    @property
    def figures(self) -> list[Figure]:
        """The displayed figures of all sections."""
        return [block for block in self._iterate_blocks() if isinstance(block, Figure)]

    @property
    def supplement(self) -> list[Section]:
        """The sections of the supplement."""
        return [section for section in self.sections if section.is_supplement]

    def _iterate_blocks(self) -> Iterator[Block]:
        return (block for section in self.sections for block in section.blocks)


class CrossReference(str):
    """`text` with the labels of those `keys` that exist, in place of its last "{}" or else at its end.

    A key is a section's key, "table:<key>" or "figure:<key>". Valid as a cell, a paragraph's text or a note.
    """

    keys: Sequence[str]

    def __new__(cls, text: str, keys: Sequence[str]) -> CrossReference:
        reference = super().__new__(cls, text)
        reference.keys = keys
        return reference


def number_sections(sections: Iterable[Section]) -> list[Section]:
    """Return the non-empty `sections`, the supplement last, with numbered tables and figures."""
    ordered = sorted((section for section in sections if section.blocks), key=lambda s: s.is_supplement)
    counts: Counter[tuple[str, str]] = Counter()
    labels = {section.key: [[section.title]] for section in ordered}

    def number_block(block: Block, section: Section) -> Block:
        if not isinstance(block, Table | Figure):
            return block
        if isinstance(block, Figure) and section.key == SUMMARY_KEY:
            return replace(block, key=f"figure-summary-{block.key}")
        prefix = "S" * section.is_supplement
        counts[block.kind, prefix] += 1
        number = counts[block.kind, prefix]
        label = f"{block.kind.title()} {prefix}{number}"
        key = f"{block.kind}-{prefix.lower()}{number:02}-{block.key}"
        labels.setdefault(f"{block.kind}:{block.key}", [[], []])[section.is_supplement].append(label)
        if isinstance(block, Table):
            return replace(block, label=label, key=key)
        panels = [replace(panel, key=f"{key}-{index}") for index, panel in enumerate(block.panels, 1)]
        return replace(block, label=label, key=key, panels=panels)

    ordered = [replace(s, blocks=[number_block(block, s) for block in s.blocks]) for s in ordered]
    return [replace(s, blocks=[_resolve_block(block, labels) for block in s.blocks]) for s in ordered]


def _resolve_block(block: Block, labels: Mapping[str, list[list[str]]]) -> Block:
    def resolve_text(text: str) -> str:
        if not isinstance(text, CrossReference):
            return text
        runs = [run for key in text.keys for run in labels.get(key, []) if run]
        joined = "; ".join(" and ".join(run) if len(run) < 3 else f"{run[0]} to {run[-1]}" for run in runs)
        return joined.join(text.rsplit("{}", 1)) if "{}" in text else text + joined

    match block:
        case Paragraph():
            return replace(block, text=resolve_text(block.text))
        case Figure():
            return replace(block, note=resolve_text(block.note))
        case Table():
            rows = [[*map(resolve_text, row)] for row in block.rows]
            return replace(block, rows=rows, note=resolve_text(block.note))
    return block
