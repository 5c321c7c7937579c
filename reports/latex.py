"""Tables as booktabs LaTeX that pdflatex compiles, in any font encoding."""

import math
import string
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from shipbench.reports.sheet import (
    DASH,
    MINUS,
    PLUS_MINUS,
    TICK,
    Cell,
    Name,
    Sheet,
    body,
    cells,
    legend,
    one_line,
    panels,
    spans,
)

PACKAGES = r"\usepackage{array,booktabs,graphicx}"

_SYMBOLS = {
    **{char: "\\" + char for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},  # at the start of a row, \\ would take these as its arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "`": r"\`{}",
    DASH: r"\textendash{}",
    MINUS: "$-$",
    TICK: r"$\surd$",
    "\N{DEGREE SIGN}": r"$^\circ$",
    "\N{SUPERSCRIPT TWO}": "$^2$",
    "\N{MICRO SIGN}": r"$\mu$",
    "\N{RIGHTWARDS ARROW}": r"$\rightarrow$",
    "\N{LESS-THAN OR EQUAL TO}": r"$\leq$",
    "\N{GREATER-THAN OR EQUAL TO}": r"$\geq$",
    "\N{SECTION SIGN}": r"$^\S$",
    PLUS_MINUS: r"$\pm$",
    "\N{EM DASH}": r"\textemdash{}",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\N{DAGGER}": r"$^\dagger$",
    "\N{DOUBLE DAGGER}": r"$^\ddagger$",
    "\N{LEFT SINGLE QUOTATION MARK}": "`",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{LEFT DOUBLE QUOTATION MARK}": "``",
    "\N{RIGHT DOUBLE QUOTATION MARK}": "''",
    **dict(
        zip("ßæÆœŒøØłŁ", (rf"\{name}{{}}" for name in ("ss", "ae", "AE", "oe", "OE", "o", "O", "l", "L")), strict=True)
    ),
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)


_LETTERS = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi "
    "omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"
)
_GREEK = {
    unicodedata.lookup(f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mb', 'm')}"): name
    for name in _LETTERS.split()
}

# In points, at \footnotesize: the estimates only choose a layout, and \resizebox makes up for their error.
_CHARACTER, _PADDING, _LINE = 4.0, 8.0, 10.0
_COLUMN, _PAGE = 252.0, 516.0  # IEEEtran's
_NARROWEST_PAGE, _TALLEST = 345.0, 400.0  # the article class's text is that wide, and this leaves room on its page


def _known(char: str) -> str | None:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    if char in _GREEK:
        return rf"$\{_GREEK[char]}$"
    parts = unicodedata.normalize("NFD", char)
    if parts[0] in string.ascii_letters and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return None


def unprintable(text: str) -> set[str]:
    """The characters that plain pdflatex prints as code points."""
    return {char for char in unicodedata.normalize("NFC", one_line(text)) if _known(char) is None}


def escape(text: str) -> str:
    """Text that LaTeX prints as it is. pdflatex stops at a character that its fonts lack, so that gets a stand-in."""
    parts = []
    for is_known, run in groupby(unicodedata.normalize("NFC", one_line(text)), lambda char: bool(_known(char))):
        chars = "".join(run)
        if is_known:
            parts += [_known(char) or "" for char in chars]
            continue
        codes = r"\allowbreak".join(f"{{[U+{ord(char):04X}]}}" for char in chars)
        is_wide = all(unicodedata.east_asian_width(char) in "WF" and ord(char) < 0x10000 for char in chars)
        parts.append(rf"\ifdefined\CJKfamily {chars}\else{codes}\fi{{}}" if is_wide else codes)
    return "".join(parts).replace("--", "-{}-{}")


def _cell(cell: Cell) -> str:
    if cell.text == TICK:
        return r"\checkmark"
    text = {"best": r"\textbf{%s}", "tie": r"\underline{%s}", None: "%s"}[cell.mark] % escape(cell.text)
    if cell.detail and cell.value is None:
        return rf"\textit{{{text}}}\newline\scriptsize {escape(cell.detail)}"
    return text + (rf"\,{{\scriptsize {escape(cell.detail)}}}" if cell.detail else "")


def _label(cell: Cell, name: Name | None) -> str:
    if name is None or not cell.text.startswith(title := one_line(name.title)):
        return _cell(cell)
    marks = cell.text.removeprefix(title)
    text = f"{{{name.latex}}}" if name.latex else escape(title)
    return text + (rf"~\cite{{{name.cite}}}" if name.cite else "") + " " * marks.startswith(" ") + escape(marks)


def _line(texts: Sequence[str]) -> str:
    return " & ".join(texts) + r" \\"


def _head(sheet: Sheet) -> list[str]:
    groups, rules, first = [], [], 1
    for group, count in spans(sheet.columns):
        groups.append(rf"\multicolumn{{{count}}}{{c}}{{{escape(group)}}}")
        if group:
            rules.append(rf"\cmidrule(lr){{{first}-{first + count - 1}}}")
        first += count
    spanning = [_line(groups), " ".join(rules)] if groups else []
    return [r"\toprule", *spanning, _line([escape(column.heading) for column in sheet.columns]), r"\midrule"]


def _has_prose(sheet: Sheet) -> bool:
    return any(column.prose for column in sheet.columns)


def _shares(sheet: Sheet) -> list[float]:
    """Of the line, for columns that wrap: sentences get more room, and those with a reason most."""
    weights = [4.5 if column.reason else 3.0 if column.prose else 1.6 for column in sheet.columns]
    return [weight / sum(weights) for weight in weights]


def _length(cell: Cell) -> float:
    return _CHARACTER * (len(cell.text) + 0.9 * len(cell.detail))


def _width(sheet: Sheet) -> float:
    rows = [[Cell(column.heading) for column in sheet.columns], *cells(sheet)]
    return sum(max(map(_length, column)) + _PADDING for column in zip(*rows, strict=True))


def _pages(sheet: Sheet) -> Iterator[Sheet]:
    """A float cannot break, and a longtable cannot stand in two columns. So a long table becomes several floats."""
    widths = [share * _NARROWEST_PAGE - _PADDING if _has_prose(sheet) else math.inf for share in _shares(sheet)]
    pages: list[set[int]] = [set()]
    used = 0.0
    for position, row in body(sheet).items():
        lines = max(_length(cell) / width for cell, width in zip(row, widths, strict=True))
        height = _LINE * (1.2 * lines + 1.5 if _has_prose(sheet) else 1)
        if pages[-1] and used + height > _TALLEST:
            pages.append(set())
            used = 0.0
        pages[-1].add(position)
        used += height
    for page in pages:
        yield replace(sheet, unprinted=set(range(len(sheet.values))) - page)


def _tabular(sheet: Sheet) -> list[str]:
    """Figures shrink to the line if they must, and sentences wrap."""
    rows: list[str] = []
    for position, (label, *others) in body(sheet).items():
        if rows and position == min(sheet.quoted, default=None):
            rows.append(r"\midrule")
        rows.append(_line([_label(label, sheet.names.get(position)), *map(_cell, others)]))
    if _has_prose(sheet):
        wrapping = r">{\raggedright\arraybackslash}p{\dimexpr %.3f\linewidth-2\tabcolsep\relax}"
        layout = "".join(wrapping % (share - 0.001) for share in _shares(sheet))
        rows = [row + r" \addlinespace" for row in rows[:-1]] + rows[-1:]
    else:
        layout = "".join("c" if one.ticks else "l" if one.decimals is None else "r" for one in sheet.columns)
    return [
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *(rf"\begin{{tabular}}{{{layout}}}", *_head(sheet), *rows, r"\bottomrule", r"\end{tabular}}\par\smallskip"),
    ]


def _caption(text: str, warning: str | None, label: str) -> str:
    mark = rf" \textbf{{{escape(warning)}}}" if warning else ""
    return rf"\caption{{{text}{mark}}}\label{{{label}}}"


def latex(sheet: Sheet) -> str:
    """A table to \\input, in a paper of one column or two."""
    sheet = replace(sheet, columns=[column for column in sheet.columns if column.in_latex])
    parts = panels(sheet) if _width(sheet) > _PAGE and not _has_prose(sheet) else [sheet]
    pages = [page for part in parts for page in _pages(part)]
    together = sum(_LINE * (len(cells(page)) + 3) for page in pages)
    floats = [pages] if len(parts) > 1 and together <= _TALLEST else [[page] for page in pages]
    fits = not _has_prose(sheet) and max(map(_width, parts), default=0) <= 1.1 * _COLUMN
    environment = "table" if sheet.width == "column" or (sheet.width is None and fits) else "table*"
    label, note = f"tab:{sheet.name}", escape(legend(sheet, "Bold", "Underlined"))
    caption = _caption(sheet.latex_title or escape(sheet.title.rstrip(".") + "."), sheet.warning, label)
    continued = rf"{{\footnotesize Table~\ref{{{label}}}, continued. {escape(sheet.warning or '')}\par}}"
    ticks = [r"\providecommand{\checkmark}{$\surd$}"] * any(cell.text == TICK for row in cells(sheet) for cell in row)
    lines = [f"% Needs {PACKAGES}"]
    for later, stacked in enumerate(floats):
        lines += [rf"\begin{{{environment}}}[htbp]", r"\centering", continued if later else caption, *ticks]
        lines.append(r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}")
        lines += [line for page in stacked if cells(page) for line in _tabular(page)]
        lines += [rf"{{\scriptsize {note}\par}}"] * bool(note) + [rf"\end{{{environment}}}"]
    return "\n".join([*lines, ""])


def figure(name: str, caption: str) -> str:
    """A figure to \\input. Its file is found from the folder that holds `figures/`, or by \\graphicspath."""
    picture = rf"\includegraphics[width=\linewidth,height=0.8\textheight,keepaspectratio]{{figures/{name}.pdf}}"
    lines = [r"\begin{figure*}[htbp]", r"\centering", picture, _caption(escape(caption), None, f"fig:{name}")]
    return "\n".join([r"% Needs \usepackage{graphicx}", *lines, r"\end{figure*}", ""])


def latex_text(sections: Mapping[str, str]) -> str:
    """Paragraphs with run-in headings. Names and versions leave few places to break a line, so it may be loose."""
    paragraphs = [rf"\noindent\textbf{{{escape(head)}.}} {escape(text)}\par" for head, text in sections.items()]
    return "\n".join([r"\begin{sloppypar}", *paragraphs, r"\end{sloppypar}", ""])


def document(sheets: Sequence[Sheet], methods: Mapping[str, str]) -> str:
    """A whole document that holds the tables."""
    preamble = [r"\documentclass[a4paper]{article}", r"\usepackage[margin=18mm]{geometry}", PACKAGES]
    parts = [*map(latex, sheets), r"\clearpage", latex_text(methods)]
    return "\n".join([*preamble, r"\extrafloats{200}", r"\begin{document}", *parts, r"\end{document}", ""])
