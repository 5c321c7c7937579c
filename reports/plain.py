"""Tables as Markdown and CSV."""

import re
from collections.abc import Mapping

import pandas as pd

from shipbench.reports.sheet import Cell, Sheet, cells, legend, one_line, panels


def escape(text: str) -> str:
    """Text that Markdown prints as it is."""
    return re.sub(r"([\\`*_\[\]<>|&#~$])", r"\\\1", one_line(text))


def _markdown_cell(cell: Cell) -> str:
    emphasis = {"best": "**", "tie": "*", None: ""}[cell.mark]
    detail = cell.detail if cell.value is not None or not cell.detail else f"({escape(cell.detail)})"
    return f"{emphasis}{escape(cell.text)}{emphasis} {detail}".strip()


def _pipes(sheet: Sheet) -> str:
    """A pipe table, padded so that it also reads as plain text.

    Markdown has no spanning headings: one over all the figures goes above the table, and others are repeated.
    """
    groups = {column.group for column in sheet.columns[1:] if not column.ticks}
    above = groups.pop() if len(groups) == 1 else ""
    padded = []
    for column, body in zip(sheet.columns, zip(*cells(sheet), strict=True), strict=True):
        heading = f"{column.group}: {column.heading}" if column.group and not above else column.heading
        texts = [escape(heading), *map(_markdown_cell, body)]
        width = 3 if column.prose else max(3, *map(len, texts))
        is_text = column.decimals is None
        texts = [text.ljust(width) if is_text else text.rjust(width) for text in texts]
        padded.append([texts[0], "-" * (width - 1) + ("-" if is_text else ":"), *texts[1:]])
    lines = (f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))
    return (f"### {escape(above)}\n\n" if above else "") + "\n".join(lines)


def markdown(sheet: Sheet, methods: str | None = None) -> str:
    """The measured columns, each source's quoted ones as a table of their own, and a line that links to `methods`."""
    blocks = [
        f"## {escape(sheet.title)}",
        f"**{escape(sheet.warning)}**" if sheet.warning else "",
        *map(_pipes, panels(sheet)),
        escape(legend(sheet, "Bold", "Italic")) + (f" [Methods]({methods})." if methods else ""),
    ]
    return "\n\n".join(block.strip() for block in blocks if block) + "\n"


def markdown_text(sections: Mapping[str, str]) -> str:
    """Paragraphs under their headings."""
    return "\n".join(f"## {escape(heading)}\n\n{escape(text)}\n" for heading, text in sections.items())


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
