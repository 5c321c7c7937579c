"""Tables for the terminal, which fit its width by continuing in blocks rather than by cutting figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from shipbench.reports.sheet import DASH, Cell, Column, Sheet, cells, key_to, one_line

_RULE = "\N{BOX DRAWINGS LIGHT HORIZONTAL}"
# Signs as well as styles, since a pipe or a log keeps no style.
_MARKS = {"best": ("*", "bold"), "tie": ("=", "underline"), None: (" ", "")}


@dataclass(frozen=True)
class _Strip:
    """One column: two lines of heading, then its cells, all of one width."""

    group: str
    lines: list[Text]
    filled: list[bool]  # which cells are more than a dash

    @property
    def width(self) -> int:
        return self.lines[0].cell_len


def _strip(column: Column, body: Sequence[Cell]) -> _Strip:
    numeric = column.decimals is not None
    # A unit goes under its heading, which keeps a column as narrow as its figures.
    name, bracket, unit = one_line(column.heading).partition(" (")
    headings = (name, f"({unit}") if bracket else ("", name)
    lines = [Text(heading + " " * numeric, "bold") for heading in headings]
    details = max(len(cell.detail) for cell in body)
    for cell in body:
        sign, style = _MARKS[cell.mark]
        detail = cell.detail.rjust(details) + " " * bool(details)
        lines.append(Text.assemble((cell.text, style), sign * numeric, (detail, "dim")))
    width = max(line.cell_len for line in lines)
    for line in lines:
        line.align("right" if numeric else "left", width)
    return _Strip(one_line(column.group), lines, [cell.text != DASH for cell in body])


def _shortened(label: str, limit: int) -> str:
    """The end of a label holds its marks, so it is the middle that goes."""
    if cell_len(label) <= limit:
        return label
    end = label[-(limit // 4) :]
    return set_cell_size(label, limit - cell_len(end) - 1) + "\N{HORIZONTAL ELLIPSIS}" + end


def _labelled(first: Column, labels: Sequence[str], block: Sequence[_Strip]) -> list[_Strip]:
    """The block behind a column of labels, as wide as those rows need that have something in the block."""
    filled = map(any, zip(*(strip.filled for strip in block), strict=True))
    return [_strip(first, [Cell(label if kept else DASH) for label, kept in zip(labels, filled, strict=True)]), *block]


def _blocks(first: Column, labels: Sequence[str], strips: Sequence[_Strip], width: int) -> list[list[_Strip]]:
    """Runs of columns that fit the width. Those under one spanning heading are parted only if they must be."""
    blocks: list[list[_Strip]] = [[]]
    for _, members in groupby(strips, lambda strip: strip.group):
        group = list(members)
        for strip in group:
            longer = _labelled(first, labels, [*blocks[-1], *(group if strip is group[0] else [strip])])
            if blocks[-1] and sum(other.width + 1 for other in longer) > width + 1:
                blocks.append([])
            blocks[-1].append(strip)
    return [_labelled(first, labels, block) for block in blocks]


def _lines(sheet: Sheet, width: int) -> Iterator[Text]:
    """A row with nothing to show, such as a pending one, is its label alone, and only in the first block."""
    names, *others = zip(*cells(sheet), strict=True)
    labels = [_shortened(cell.text, max(24, width * 5 // 8)) for cell in names]
    strips = [_strip(column, body) for column, body in zip(sheet.columns[1:], others, strict=True)]
    for group, members in groupby(strips, lambda strip: strip.group):  # a heading may be wider than its columns
        first, *rest = members
        lacking = cell_len(group) + 2 - first.width - sum(strip.width + 1 for strip in rest)
        for line in first.lines if group else ():
            line.pad_left(max(lacking, 0))
    for later, block in enumerate(_blocks(sheet.columns[0], labels, strips, width)):
        gap = Text(" " * (1 + (sum(strip.width + 2 for strip in block) <= width)))
        over = Text(style="italic")
        for group, members in groupby(block, lambda strip: strip.group):
            span = sum(strip.width + len(gap) for strip in members) - len(gap)
            over.append((f" {group} ".center(span, _RULE) if group else " " * span) + gap.plain)
        upper, lower, *rows = (gap.join(line) for line in zip(*(strip.lines for strip in block), strict=True))
        body = [
            row if kept else Text("" if later else label, "dim")
            for row, kept, label in zip(rows, block[0].filled, labels, strict=True)
        ]
        for line in (over, upper, lower, Text(_RULE * lower.cell_len), *body):
            line.rstrip()
            if line:
                yield line
        yield Text()


@dataclass(frozen=True)
class Screen:
    """A rich renderable of some tables, with one set of notes and conditions under them all."""

    sheets: Sequence[Sheet]
    conditions: Sequence[str] = ()

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for sheet in self.sheets:
            yield Text(one_line(sheet.title), style="bold")
            if sheet.warning:
                yield Text(one_line(sheet.warning), style="bold yellow")
            yield from _lines(sheet, options.max_width)
        marks = {mark for sheet in self.sheets for mark in sheet.marks.values()}
        own = (note for sheet in self.sheets for note in sheet.notes)
        remarks = Table.grid(padding=(0, 1))
        remarks.add_column()
        remarks.add_column(overflow="fold")
        for note in filter(None, dict.fromkeys([key_to(marks, "Marked *", "Marked ="), *own, *self.conditions])):
            remarks.add_row("-", Text(one_line(note)), style="dim")
        yield remarks
