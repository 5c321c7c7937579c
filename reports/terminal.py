"""Tables for the terminal, which fit its width by continuing in blocks rather than by cutting figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from shipbench.reports.sheet import Cell, Sheet, cells, key_to, one_line

# Signs as well as styles, since a pipe or a log keeps no style.
_MARKS = {"best": ("*", "bold"), "tie": ("=", "underline"), None: (" ", "")}


def _text(cell: Cell, numeric: bool) -> Text:
    sign, style = _MARKS[cell.mark]
    return Text.assemble((cell.text, style), sign if numeric else "", (cell.detail, "dim"))


def _blocks(sheet: Sheet, widths: Sequence[int], room: int) -> list[list[int]]:
    """The columns after the first, in runs that fit `room` and share a spanning heading."""
    blocks: list[list[int]] = []
    for _, members in groupby(range(1, len(widths)), lambda index: sheet.columns[index].group):
        blocks.append([])
        for index in members:
            if blocks[-1] and sum(widths[other] + 1 for other in (*blocks[-1], index)) > room:
                blocks.append([])
            blocks[-1].append(index)
    return blocks


def _tables(sheet: Sheet, width: int) -> RenderResult:
    numeric = [column.decimals is not None for column in sheet.columns]
    body = [[_text(cell, kind) for cell, kind in zip(row, numeric, strict=True)] for row in cells(sheet)]
    # A unit goes under its heading, which keeps a column as narrow as its figures.
    headings = [one_line(column.heading).replace(" (", "\n(").split("\n") for column in sheet.columns]
    widths = [
        max([*map(cell_len, heading), *(row[index].cell_len for row in body)]) for index, heading in enumerate(headings)
    ]
    widths[0] = min(widths[0], width // 2)
    for block in _blocks(sheet, widths, width - widths[0]):
        shown = [0, *block]
        roomy = sum(widths[index] + 2 for index in shown) <= width
        padding = (0, int(roomy), 0, 0)
        table = Table(box=box.SIMPLE_HEAD, padding=padding, pad_edge=False, show_edge=False)
        for index in shown:
            heading = Text("\n".join(headings[index]))
            table.add_column(
                heading, justify="right" if numeric[index] else "left", width=widths[index], overflow="fold"
            )
        rows = [row for row, raw in zip(body, cells(sheet), strict=True) if _says_something(sheet, raw, block)]
        for row in rows:
            table.add_row(*(row[index] for index in shown))
        if group := sheet.columns[block[0]].group:
            yield Text(one_line(group), style="italic")
        yield table
        yield Text()


def _says_something(sheet: Sheet, row: Sequence[Cell], block: Sequence[int]) -> bool:
    """A row that only has dashes is shown in the first block alone."""
    return block[0] == 1 or any(
        row[index].value is not None or sheet.columns[index].decimals is None for index in block
    )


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
            yield from _tables(sheet, options.max_width)
        marks = {mark for sheet in self.sheets for mark in sheet.marks.values()}
        own = (note for sheet in self.sheets for note in sheet.notes)
        remarks = Table.grid(padding=(0, 1))
        remarks.add_column()
        remarks.add_column(overflow="fold")
        for note in filter(None, dict.fromkeys([key_to(marks, "*", "="), *own, *self.conditions])):
            remarks.add_row("-", Text(one_line(note)), style="dim")
        yield remarks
