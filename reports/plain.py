"""Tables as Markdown and CSV."""

import re

import pandas as pd

from shipbench.reports.sheet import Cell, Sheet, cells, notes, one_line


def escape(text: str) -> str:
    """Text that Markdown prints as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#~$])", r"\\\1", one_line(text))


def _markdown_cell(cell: Cell) -> str:
    emphasis = {"best": "**", "tie": "*", None: ""}[cell.mark]
    detail = cell.detail if cell.value is not None or not cell.detail else f"({escape(cell.detail)})"
    return f"{emphasis}{escape(cell.text)}{emphasis} {detail}".strip()


def markdown(sheet: Sheet) -> str:
    """A pipe table, padded so that it also reads as plain text. It has no spanning headings, so each is repeated."""
    headings = [
        escape(f"{column.group}: {column.heading}" if column.group else column.heading) for column in sheet.columns
    ]
    rows = [headings, *([_markdown_cell(cell) for cell in row] for row in cells(sheet))]
    padded = []
    for column, texts in zip(sheet.columns, zip(*rows, strict=True), strict=True):
        width = 3 if column.prose else max(3, *map(len, texts))
        if column.decimals is None:
            heading, *body = (text.ljust(width) for text in texts)
            padded.append([heading, "-" * width, *body])
        else:
            heading, *body = (text.rjust(width) for text in texts)
            padded.append([heading, "-" * (width - 1) + ":", *body])
    blocks = [
        f"## {escape(sheet.title)}",
        f"**{escape(sheet.warning)}**" if sheet.warning else "",
        "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True)),
        "\n".join(f"- {escape(note)}" for note in notes(sheet, "Bold", "Italic")),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _inert(value: object) -> object:
    # A spreadsheet runs a cell that starts like a formula, quoted or not; an apostrophe keeps it text.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


def frame_csv(frame: pd.DataFrame) -> str:
    """A DataFrame at full precision. A missing value is an empty field."""
    return (
        frame.astype(object)
        .map(_inert)
        .to_csv(index=False, header=[str(_inert(key)) for key in frame], lineterminator="\n")
    )


def csv(sheet: Sheet) -> str:
    """All of a table's values. Columns `best` and `tied` list the columns in which a row is marked."""

    def marked(mark: str) -> list[str]:
        return [
            ";".join(column.key for column in sheet.columns if sheet.marks.get((position, column.key)) == mark)
            for position in range(len(sheet.values))
        ]

    return frame_csv(sheet.values.assign(best=marked("best"), tied=marked("tie")))
