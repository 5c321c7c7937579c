"""Write the published results into the manual: `nox -s published`.

A page marks a place with one of these comments, and ends it with `<!-- end -->`:

    <!-- table: STUDY/TABLE KEY... -->   the table, with only those columns if any are named
    <!-- findings: STUDY -->             the findings that its report opens on
    <!-- claim: STUDY TEXT -->           the verdict on the claim whose text this is
"""

import re
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import shipbench
from shipbench.analysis.findings import findings
from shipbench.analysis.tables import Tables, write_tables
from shipbench.reports.plain import escape, markdown

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/results.md", ROOT / "docs/verdicts.md")
FIGURES = {"table3/figures/differences.png": "differences.png"}
PLACE = re.compile(r"(<!-- (table|findings|claim): ([\w-]+)[/ ]?([^\n]*?) -->\n).*?(<!-- end -->)", re.DOTALL)


@cache
def tables(folder: Path) -> Tables:
    return write_tables(folder)


def table(study: Tables, words: str) -> str:
    name, *keys = words.split()
    sheet = study.sheets[name]
    if keys:
        sheet = replace(sheet, columns=[sheet.columns[0], *(one for one in sheet.columns if one.key in keys)])
    sheet = replace(sheet, warning=None, legend=[*sheet.legend, sheet.warning or ""])
    _title, body = markdown(sheet).strip().split("\n\n", 1)
    return re.sub(r"^### (.*)", r"\1:", body, flags=re.MULTILINE)


def headlines(study: Tables, _: str) -> str:
    return "\n".join(f"- {escape(finding)}" for finding in findings(study.analysis).headlines)


def claim(study: Tables, text: str) -> str:
    (found,) = (row for row in study.sheets["verdicts"].values.to_dict("records") if row["claim"] == text)
    data = study.analysis.results.data.name
    return f"- \u201c{escape(text)}\u201d **{found['label'].capitalize()}** on `{data}`: {escape(found['measured'])}."


def filled(page: str, rebuilt: Path) -> str:
    def fill(place: re.Match[str]) -> str:
        start, kind, study, words, end = place.groups()
        write = {"table": table, "findings": headlines, "claim": claim}[kind]
        return f"{start}\n{write(tables(rebuilt / study), words)}\n\n{end}"

    return PLACE.sub(fill, page)


def main() -> None:
    rebuilt = shipbench.published(ROOT / "results/published")[0].parents[1]
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), rebuilt), encoding="utf-8")
    for figure, name in FIGURES.items():
        shutil.copyfile(rebuilt / figure, ROOT / "docs/pictures" / name)
    print(f"Rebuilt {rebuilt}, and the manual's tables.")


if __name__ == "__main__":
    main()
