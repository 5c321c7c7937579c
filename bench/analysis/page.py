"""The figures' files and the page."""

import warnings
from collections.abc import Collection

from shipbench.analysis import gallery as scenes
from shipbench.analysis.disagreements import browser
from shipbench.analysis.figures import plots
from shipbench.analysis.findings import findings
from shipbench.analysis.methods import methods
from shipbench.analysis.notes import filled_in, flag, source, warning
from shipbench.analysis.results import Results
from shipbench.analysis.rows import listed
from shipbench.analysis.searches import at_edges
from shipbench.analysis.tables import Tables
from shipbench.analysis.verdict_tables import CLAIM
from shipbench.datasets.errors import InputWarning
from shipbench.reports import latex
from shipbench.reports.figures.style import fonts_for, render
from shipbench.reports.page import Illustration, Page, html
from shipbench.studies.row import Row
from shipbench.studies.tables import Quoted, Table

NO_PICTURES = "Detections and Grad-CAM maps are not shown: they need the test images, with objects in them."


def page_files(tables: Tables) -> tuple[dict[str, bytes], bytes]:
    """The figures by their paths in the output folder, and the page."""
    analysis = tables.analysis
    results = analysis.results
    pictures = [plot for plot in (scenes.detections(analysis), scenes.heatmaps(analysis)) if plot]
    classes = results.store.truth[1]
    fonts, missing = fonts_for(" ".join([results.study.model_dump_json(), *classes, *results.data.paths]))
    _warn_of_names(results, classes, missing)

    files: dict[str, bytes] = {}
    figures = {}
    for plot in [*plots(analysis, tables.sheets), *pictures]:
        pdf, png = render(plot, flag(results), source(results), fonts)
        made = {"pdf": pdf, "png": png, "tex": latex.figure(plot.name, plot.caption).encode()}
        files |= {f"figures/{plot.name}.{kind}": content for kind, content in made.items()}
        figures[plot.name] = Illustration(plot.name, plot.caption, png, plot.photograph)

    main, *others = tables.sheets.values()
    claims = [sheet for sheet in others if sheet.columns[0].key == CLAIM.key]
    found, main_figure = findings(analysis), figures.pop("accuracy-speed", None)
    page = Page(
        title=results.study.title or results.study.name,
        source=source(results),
        warnings=list(filter(None, [warning(results), filled_in(results), at_edges(results), *results.data.cautions])),
        headlines=found.headlines,
        main_table=main,
        main_figure=main_figure,
        findings=found.others,
        verdicts=claims,
        tables=[sheet for sheet in others if sheet not in claims],
        figures=list(figures.values()),
        omissions=[NO_PICTURES] if results.trained_here() and not pictures else [],
        browser=browser(analysis),
        audit=results.data.audit_summary,
        methods=methods(analysis),
    )
    return files, html(page).encode()


def _warn_of_names(results: Results, classes: Collection[str], missing: Collection[str]) -> None:
    """One warning for all that the page prints, and LaTeX or a figure cannot."""
    study = results.study
    titled: list[Row | Table | Quoted] = [
        *study.rows,
        *study.tables,
        *(row for table in study.tables for row in table.quoted),
    ]
    texts = [*(one.title for one in titled if not one.latex_title), *classes, *(claim.text for claim in study.claims)]
    sentences = []
    if names := [text for text in texts if latex.unprintable(text)]:
        sentences.append(
            f"pdflatex has no glyphs for {listed(map(repr, names[:3]))}, so LaTeX tables print code points. "
            "For Chinese, load ctex or xeCJK in your paper; or give a `latex_title`."
        )
    if names := [text for text in (*results.titles.values(), *classes) if any(char in missing for char in text)]:
        sentences.append(
            f"No installed font has {listed(map(repr, names[:3]))}, so figures print boxes. Install one, such as "
            "Noto Sans CJK, and delete matplotlib's font cache."
        )
    if sentences:
        warnings.warn(" ".join(sentences), InputWarning, stacklevel=1)
