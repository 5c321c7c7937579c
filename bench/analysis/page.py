"""The figures' files and the page."""

from shipbench.analysis import gallery as scenes
from shipbench.analysis.figures import plots
from shipbench.analysis.findings import findings
from shipbench.analysis.methods import methods
from shipbench.analysis.notes import source, warning
from shipbench.analysis.rows import listed
from shipbench.analysis.tables import Tables
from shipbench.analysis.verdict_tables import CLAIM
from shipbench.reports.figures.style import render
from shipbench.reports.page import Illustration, Page, html


def page_files(tables: Tables) -> tuple[dict[str, bytes], bytes]:
    """The figures by their paths in the output folder, and the page."""
    analysis = tables.analysis
    results = analysis.results
    pictures = [plot for plot in (scenes.detections(analysis), scenes.heatmaps(analysis)) if plot]

    files: dict[str, bytes] = {}
    figures = []
    # A figure travels without its caption, so it says for itself what it rests on.
    single = [row for row in results.whole() if len(results.keys[row]) == 1]
    foot = source(results)
    if single:
        whose = "" if single == results.whole() else f" for {listed(results.names(single))}"
        foot += f" One seed{whose}: intervals leave out training noise."
    for plot in [*plots(analysis, tables.sheets), *pictures]:
        pdf, png = render(plot, warning(results), source(results) if plot.photograph else foot)
        files |= {f"figures/{plot.name}.pdf": pdf, f"figures/{plot.name}.png": png}
        figures.append(Illustration(plot.name, plot.caption, png, plot.photograph))

    claims = [sheet for sheet in tables.sheets.values() if sheet.columns[0].key == CLAIM.key]
    absent = results.finished() and not pictures
    page = Page(
        title=results.study.title or results.study.name,
        subtitle=[*([f"Paper: {results.study.paper}"] if results.study.paper else []), source(results)],
        warning=warning(results),
        findings=findings(analysis),
        verdicts=claims,
        tables=[sheet for sheet in tables.sheets.values() if sheet not in claims],
        figures=figures,
        omissions=["Detections and Grad-CAM maps are not shown: they need the test images, with objects in them."]
        if absent
        else [],
        audit=results.data.audit_summary,
        methods=methods(analysis),
    )
    return files, html(page).encode()
