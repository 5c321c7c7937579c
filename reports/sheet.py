"""A table that is ready to print, and the text of its cells, which every format shares."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, Literal

import pandas as pd

Mark = Literal["best", "tie"]
Marks = Mapping[tuple[int, str], Mark]  # by a row's position and a column's key
DASH = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
PLUS_MINUS = "\N{PLUS-MINUS SIGN}"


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


@dataclass(frozen=True, eq=False)
class Sheet:
    """A table. `values` may hold more columns than are printed; CSV gets them all, unscaled."""

    name: str
    title: str
    columns: Sequence[Column]  # the first names the rows
    values: pd.DataFrame
    marks: Marks = field(default_factory=dict)
    notes: Sequence[str] = ()
    conditions: Sequence[str] = ()  # notes on the data and the runs, which a study's tables largely share
    warning: str | None = None  # printed above the table, so that nobody misses it
    unprinted: Collection[int] = ()  # the positions of rows that only CSV gets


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


def cells(sheet: Sheet) -> list[list[Cell]]:
    """The body of a table, row by row."""
    return [
        [_cell(row, column, sheet.marks.get((position, column.key))) for column in sheet.columns]
        for position, row in enumerate(sheet.values.to_dict("records"))
        if position not in sheet.unprinted
    ]


def spans(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """Each spanning heading and how many columns it covers; nothing if there is no such heading."""
    if not any(column.group for column in columns):
        return []
    return [(group, len(list(members))) for group, members in groupby(columns, lambda column: column.group)]


def key_to(marks: Collection[Mark], best: str, tie: str) -> str:
    """What the marks mean, given how one format shows them."""
    meanings = {
        "best": f"{best} marks the best value.",
        "tie": f"{tie} marks a statistical tie: its gap to the best could be noise.",
    }
    return " ".join(meaning for mark, meaning in meanings.items() if mark in marks)


def notes(sheet: Sheet, best: str, tie: str) -> list[str]:
    """All that is printed under a table."""
    return [
        one_line(note) for note in (key_to(sheet.marks.values(), best, tie), *sheet.notes, *sheet.conditions) if note
    ]
