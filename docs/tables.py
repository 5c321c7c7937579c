"""Write the published tables and figure into the manual: `nox -s published`.

A page marks a place as `<!-- table: STUDY/TABLE -->`, up to `<!-- end -->`. Words after the name are the keys of the
columns to keep, or `notes` for the notes and conditions too.
"""

import re
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import shipbench
from shipbench.analysis.tables import Tables, write_tables
from shipbench.reports.plain import markdown

ROOT = Path(__file__).resolve().parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs/results.md", ROOT / "docs/verdicts.md")
FIGURES = {"table3/figures/differences.png": "differences.png"}
PLACE = re.compile(r"(<!-- table: ([\w-]+)/([\w-]+)(.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


@cache
def tables(folder: Path) -> Tables:
    return write_tables(folder)


def filled(page: str, rebuilt: Path) -> str:
    def table(place: re.Match[str]) -> str:
        sheet, words = tables(rebuilt / place[2]).sheets[place[3]], place[4].split()
        if keys := set(words) - {"notes"}:
            sheet = replace(sheet, columns=[sheet.columns[0], *(one for one in sheet.columns if one.key in keys)])
        _title, *blocks, notes = markdown(sheet).strip().split("\n\n")
        kept = [re.sub(r"^### (.*)", r"\1:", block) for block in blocks] + [notes] * ("notes" in words)
        return place[1] + "\n" + "\n\n".join(kept) + "\n\n" + place[5]

    return PLACE.sub(table, page)


def main() -> None:
    rebuilt = shipbench.published(ROOT / "results/published")[0].parents[1]
    for page in PAGES:
        page.write_text(filled(page.read_text(encoding="utf-8"), rebuilt), encoding="utf-8")
    for figure, name in FIGURES.items():
        shutil.copyfile(rebuilt / figure, ROOT / "docs" / name)
    print(f"Rebuilt {rebuilt}, and the manual's tables.")


if __name__ == "__main__":
    main()
