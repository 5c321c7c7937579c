"""A table that is ready to print, and the text of its cells, which every format shares."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal

import pandas as pd

Mark = Literal["best", "tie"]
Marks = Mapping[tuple[int, str], Mark]  # by a row's position and a column's key
DASH = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
PLUS_MINUS = "\N{PLUS-MINUS SIGN}"
TICK = "\N{CHECK MARK}"


@dataclass(frozen=True)
class Column:
    """How one column of a DataFrame is printed."""

    key: str
    heading: str
    group: str = ""  # a heading that spans neighbouring columns
    decimals: int | None = None  # None for text
    scale: float = 1  # 100 prints a fraction as percent
    signed: bool = False
    spread: str | None = None  # the key of a standard deviation to print after the value
    bounds: tuple[str, str] | None = None  # the keys of an interval to print after the value
    prose: bool = False  # sentences, which wrap
    quoted: bool = False  # figures that were not measured here
    reason: str | None = None  # the key of a sentence to print after a text
    ticks: bool = False  # truth values
    quote: str | None = None  # the key that a quoted row has its figure under
    in_latex: bool = True


@dataclass(frozen=True)
class Name:
    """How a paper names a row, whose label starts with `title`."""

    title: str
    latex: str | None = None  # written as it is, in place of the title
    cite: str | None = None


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table. `values` may hold more columns than are printed; CSV gets them all, unscaled."""

    name: str
    title: str
    columns: Sequence[Column]  # the first names the rows
    values: pd.DataFrame
    marks: Marks = field(default_factory=dict)
    notes: Sequence[str] = ()  # in full, for the terminal and the methods
    legend: Sequence[str] = ()  # the few words that a reader needs under the table itself
    warning: str | None = None  # printed above the table, so that nobody misses it
    unprinted: Collection[int] = ()  # the positions of rows that only CSV gets
    quoted: Collection[int] = ()  # the positions of rows whose figures are all from elsewhere
    names: Mapping[int, Name] = field(default_factory=dict)  # by position
    latex_title: str | None = None
    width: Literal["column", "page"] | None = None  # in a two-column paper; None leaves it to the content


@dataclass(frozen=True)
class Cell:
    """A printed value."""

    text: str
    detail: str = ""  # the spread, the interval or the reason
    mark: Mark | None = None
    value: float | None = None  # what a number sorts by


def one_line(text: str) -> str:
    """Text without line breaks and control characters, which would end a table's row or steer a terminal."""
    return "".join(char for char in " ".join(text.split()) if unicodedata.category(char) not in ("Cc", "Cs"))


def number(value: float, decimals: int, signed: bool = False) -> str:
    """A number with a true minus sign, and no sign on zero."""
    text = f"{abs(value):,.{decimals}f}"
    if not text.strip("0."):
        return text
    return MINUS + text if value < 0 else "+" + text if signed else text


def _cell(row: Mapping[Any, Any], column: Column, mark: Mark | None) -> Cell:
    value, decimals = row[column.key], column.decimals
    if column.ticks:
        return Cell(TICK if pd.notna(value) and value else "")
    if pd.isna(value):
        return Cell(DASH)
    if decimals is None:
        reason = row[column.reason] if column.reason else None
        return Cell(one_line(str(value)), "" if pd.isna(reason) else one_line(str(reason)), mark)
    detail = ""
    if column.spread and not pd.isna(row[column.spread]):
        detail = PLUS_MINUS + number(row[column.spread] * column.scale, decimals)
    if column.bounds and not any(pd.isna(row[key]) for key in column.bounds):
        low, high = (number(row[key] * column.scale, decimals, column.signed) for key in column.bounds)
        detail = f"[{low}, {high}]"
    return Cell(number(value * column.scale, decimals, column.signed), detail, mark, float(value))


def decimals_of(figure: float) -> int:
    """As many as a paper printed, as far as the number tells."""
    return len(f"{figure:.3f}".rstrip("0").partition(".")[2])


def _quoted_cells(row: Mapping[Any, Any], columns: Sequence[Column]) -> list[Cell]:
    """A quoted figure keeps its digits, and stands only once: in the main column, if the table has one for it."""
    moved, found = {column.quote for column in columns}, []
    for column in columns:
        if column.quote and pd.notna(figure := row[column.quote]):
            decimals = max(column.decimals or 0, decimals_of(figure * column.scale))
            found.append(_cell(row, replace(column, key=column.quote, decimals=decimals), None))
        else:
            found.append(Cell(DASH) if column.key in moved else _cell(row, column, None))
    return found


def body(sheet: Sheet) -> dict[int, list[Cell]]:
    """The printed rows, by position."""
    return {
        position: _quoted_cells(row, sheet.columns)
        if position in sheet.quoted
        else [_cell(row, column, sheet.marks.get((position, column.key))) for column in sheet.columns]
        for position, row in enumerate(sheet.values.to_dict("records"))
        if position not in sheet.unprinted
    }


def cells(sheet: Sheet) -> list[list[Cell]]:
    return list(body(sheet).values())


def panels(sheet: Sheet) -> list[Sheet]:
    """The measured columns, then each source's figures as a table of its own."""
    first, *others = sheet.columns
    parts = groupby(others, lambda column: column.quoted and column.group)
    found = []
    for is_quoted, members in parts:
        columns = list(members)
        places = [sheet.columns.index(column) for column in columns]
        empty = {position for position, row in body(sheet).items() if all(row[at].text == DASH for at in places)}
        unprinted = {*sheet.unprinted, *empty} if is_quoted else sheet.unprinted
        found.append(replace(sheet, columns=[first, *columns], unprinted=unprinted))
    return [panel for panel in found if body(panel)]


def spans(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """Each spanning heading and how many columns it covers; nothing if there is no such heading."""
    if not any(column.group for column in columns):
        return []
    return [(group, len(list(members))) for group, members in groupby(columns, lambda column: column.group)]


def key_to(marks: Collection[Mark], best: str, tie: str) -> str:
    """What the marks mean, given how one format shows them."""
    meanings = {"best": f"{best}: best.", "tie": f"{tie}: within noise of the best."}
    return " ".join(meaning for mark, meaning in meanings.items() if mark in marks)


def legend(sheet: Sheet, best: str, tie: str) -> str:
    """The line under a table."""
    return one_line(" ".join([key_to(sheet.marks.values(), best, tie), *sheet.legend]))
