"""Tables as booktabs LaTeX that pdflatex compiles, in any font encoding."""

import string
import unicodedata
from collections.abc import Sequence

from shipbench.reports.sheet import DASH, MINUS, PLUS_MINUS, Cell, Sheet, cells, notes, one_line, spans

PACKAGES = r"\usepackage{array,booktabs,graphicx,longtable}"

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


def _character(char: str) -> str:
    if char in _SYMBOLS or char.isascii():
        return _SYMBOLS.get(char, char)
    parts = unicodedata.normalize("NFD", char)
    if parts[0] in string.ascii_letters and parts[1:] in _ACCENTS:
        return f"\\{_ACCENTS[parts[1:]]}{{{parts[0]}}}"
    return f"{{[U+{ord(char):04X}]}}"  # pdflatex stops at a character that its fonts lack


def escape(text: str) -> str:
    """Text that LaTeX prints as it is."""
    return "".join(map(_character, unicodedata.normalize("NFC", one_line(text)))).replace("--", "-{}-{}")


def _cell(cell: Cell) -> str:
    text = {"best": r"\textbf{%s}", "tie": r"\underline{%s}", None: "%s"}[cell.mark] % escape(cell.text)
    if cell.detail and cell.value is None:
        return rf"\textit{{{text}}}\newline\scriptsize {escape(cell.detail)}"
    return text + (rf"\,{{\scriptsize {escape(cell.detail)}}}" if cell.detail else "")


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


def _prose_layout(sheet: Sheet) -> str:
    """Columns that fill the line, with more room for sentences."""
    weights = [3.4 if column.prose else 1.0 for column in sheet.columns]
    return "".join(
        rf">{{\raggedright\arraybackslash}}p{{\dimexpr {weight / sum(weights):.3f}\linewidth-2\tabcolsep\relax}}"
        for weight in weights
    )


def latex(sheet: Sheet) -> str:
    """A table to \\input. Figures shrink to the line if they must; sentences wrap and run over pages."""
    title = escape(sheet.title.rstrip(".") + ".") + (rf" \textbf{{{escape(sheet.warning)}}}" if sheet.warning else "")
    caption = rf"\caption{{{title}}}\label{{tab:{sheet.name}}}"
    body = [_line([_cell(cell) for cell in row]) for row in cells(sheet)]
    footer = rf"\noindent\parbox{{\linewidth}}{{\scriptsize {escape(' '.join(notes(sheet, 'Bold', 'Underlining')))}}}"
    setup = r"\footnotesize\setlength{\tabcolsep}{4pt}"
    if _has_prose(sheet):
        lines = [
            r"\begingroup" + setup + r"\setlength{\LTcapwidth}{\linewidth}",
            rf"\begin{{longtable}}{{@{{}}{_prose_layout(sheet)}@{{}}}}",
            *(caption + r" \\", *_head(sheet), r"\endfirsthead", *_head(sheet), r"\endhead"),
            *(row + r" \addlinespace" for row in body),
            *(r"\bottomrule", r"\end{longtable}", footer, r"\par\endgroup"),
        ]
    else:
        layout = "".join("l" if column.decimals is None else "r" for column in sheet.columns)
        lines = [
            *(r"\begin{table*}[htbp]", r"\centering", caption, r"\smallskip" + setup),
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{layout}}}", *_head(sheet), *body, r"\bottomrule", r"\end{tabular}}"),
            *(r"\par\smallskip", footer, r"\end{table*}"),
        ]
    return "\n".join([f"% Needs {PACKAGES}", *lines, ""])


def document(sheets: Sequence[Sheet]) -> str:
    """A whole document that holds the tables."""
    preamble = [r"\documentclass[a4paper]{article}", r"\usepackage[margin=18mm]{geometry}", PACKAGES]
    # A long table does not float, so it would overtake the floats that still wait for a page.
    tables = [("\\clearpage\n" if _has_prose(sheet) else "") + latex(sheet) for sheet in sheets]
    return "\n".join([*preamble, r"\begin{document}", *tables, r"\end{document}", ""])
