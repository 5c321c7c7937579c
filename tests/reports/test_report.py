import json
import os
import shutil
import subprocess
from itertools import chain

import lxml.html
import numpy as np
import pytest
from matplotlib.font_manager import fontManager
from PIL import Image

from shipbench.analysis import disagreements
from shipbench.analysis import page as page_module
from shipbench.analysis.figures import plots
from shipbench.analysis.findings import findings
from shipbench.analysis.methods import methods
from shipbench.analysis.tables import write_tables
from shipbench.commands.report import report
from shipbench.datasets.errors import InputWarning
from shipbench.records.schema import AnchorFit, AnchorStudy
from shipbench.reports.figures.style import fonts_for
from shipbench.reports.pictures import FALSE_ALARM, HIT, MISS, TRUTH
from shipbench.reports.sheet import one_line

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FIGURES = [
    "accuracy-speed",
    "differences",
    "accuracy-size",
    "pr-curves",
    "errors",
    "losses",
    "validation-ap",
    "anchors",
    "detections",
    "grad-cam",
]


@pytest.fixture(scope="module")
def page(tmp_path_factory, build_in, awkward_names):
    speeds = (9.0, 100.0, 20.0, 3.0, 50.0)
    rows = {
        name: {"skill": 50 + i, "fps": fps} for i, (name, fps) in enumerate(zip(awkward_names, speeds, strict=False))
    }
    rows[awkward_names[-1]] = {"skill": 10, "external": True}
    study = {"title": "<script>x</script>", "claims": [{"kind": "untestable", "text": "<img src=x>", "reason": "<b>"}]}
    anchors = AnchorStudy(fits=[AnchorFit(name="stock 1", anchors=[(20, 20)], mean_iou=0.5)], train_sizes=[(10, 12)])
    # Images 0, 1 and so on are found first, so only the later subset shows misses.
    data = {"subsets": {"first": ["000"], "last": ["039"]}}
    return report(build_in(tmp_path_factory.mktemp("page"), rows, study=study, data=data, images=True, anchors=anchors))


@pytest.fixture
def without_charts(monkeypatch):
    monkeypatch.setattr(page_module, "plots", lambda analysis, sheets: [])


def test_the_page_has_its_parts_in_order_and_every_figure(page):
    tree = lxml.html.fromstring(page.read_bytes())
    assert tree.xpath("//main/*/@id")[:3] == ["findings", "table-results", "figure-accuracy-speed"]
    assert len(tree.xpath("//*[@id='findings']/li")) == 3
    parts = ["More findings", "Verdicts", "Tables", "Figures", "Disagreements", "Data audit", "Methods"]
    assert tree.xpath("//h2/text()") == parts
    assert tree.text_content().count("800 crops of 128 px") == 1
    assert tree.xpath("//figure/@id") == [f"figure-{name}" for name in FIGURES]
    assert all(link.startswith(("#", "data:")) for link in tree.xpath("//@src | //@href"))
    for name in FIGURES:
        pdf = (page.parent / f"figures/{name}.pdf").read_bytes()
        assert pdf.startswith(b"%PDF")
        assert b"/Type3" not in pdf
        with Image.open(page.parent / f"figures/{name}.png") as png:
            assert png.width == 1400


def test_names_stay_text_on_the_page(page, awkward_names):
    tree = lxml.html.fromstring(page.read_bytes())
    labels = [cell.text_content().strip() for cell in tree.xpath("//*[@id='table-results']//tbody/tr/td[1]")]
    assert [label.removesuffix("\N{SECTION SIGN}") for label in labels] == [one_line(name) for name in awkward_names]
    assert tree.xpath("//h1/text()") == ["<script>x</script>"]
    assert (len(tree.xpath("//script")), len(tree.xpath("//img"))) == (2, len(FIGURES))


def test_detections_are_drawn_in_the_papers_colours(page):
    with Image.open(page.parent / "figures/detections.png") as png:
        pixels = np.asarray(png)[80:]  # below the legend
    truth, models = pixels[:, : 1400 // 3], pixels[:, 1400 // 3 + 30 :]
    colours = (TRUTH, HIT, FALSE_ALARM, MISS)
    assert [(truth == colour).all(axis=2).any() for colour in colours] == [True, False, False, False]
    assert [(models == colour).all(axis=2).any() for colour in colours] == [False, True, True, True]


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_in_a_browser_the_page_opens_on_the_answer_works_and_makes_no_request(page, tmp_path):
    driver = tmp_path / "driver.html"
    driver.write_text(
        f"""<iframe width="1366" height="768" src="{page.as_uri()}"></iframe><pre></pre><script>
        document.querySelector("iframe").onload = ({{ target: {{ contentDocument: page }} }}) => {{
          const table = page.querySelector("#table-results table");
          const button = [...table.querySelectorAll("button")].find((button) => button.textContent === "FPS");
          const speeds = () => [...table.tBodies[0].rows].map((row) => parseFloat(row.lastElementChild.textContent));
          const orders = [1, 2, 3].map(() => (button.click(), speeds()));
          const widths = [...page.images].map((image) => image.naturalWidth);
          const requests = page.defaultView.performance.getEntriesByType("resource").map((entry) => entry.name);
          const firstRow = table.tBodies[0].rows[0].getBoundingClientRect().bottom;
          const [menus, output] = [page.querySelectorAll("select"), page.querySelector("output")];
          [menus[0].selectedIndex, menus[1].selectedIndex] = [4, 0];
          menus[0].dispatchEvent(new Event("change"));
          const drawn = (svg) => [...svg.querySelectorAll("rect")].map((box) => box.getAttribute("class"));
          const browsed = [output.textContent, ...[...page.querySelectorAll("svg")].map(drawn)];
          page.querySelector("[data-step='1']").click();
          browsed.push(output.textContent);
          document.querySelector("iframe").width = 390;
          const phone = page.documentElement.scrollWidth;
          const seen = {{ orders, widths, requests, firstRow, browsed, phone }};
          document.querySelector("pre").textContent = JSON.stringify(seen);
        }};</script>"""
    )
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *("--allow-file-access-from-files", "--enable-logging=stderr", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    done = subprocess.run(
        [CHROMIUM, *flags, "--dump-dom", driver.as_uri()], capture_output=True, check=True, timeout=120
    )
    seen = json.loads(lxml.html.fromstring(done.stdout).findtext(".//pre"))
    assert seen["orders"] == [[100, 50, 20, 9, 3, None], [3, 9, 20, 50, 100, None], [9, 100, 20, 3, 50, None]]
    assert seen["widths"] == [1400] * len(FIGURES)
    assert seen["requests"] == []
    assert seen["firstRow"] < 768
    assert seen["phone"] <= 390
    # The first row finds objects 0 to 49, and the fifth also 50 to 53: both of images 25 and 26.
    first, *boxes, second = seen["browsed"]
    assert (first, boxes) == ("1 of 2: 025. They disagree on 2 test images.", [["hit"] * 2, ["miss"] * 2])
    assert second.startswith("2 of 2: 026.")
    assert b":CONSOLE" not in done.stderr  # where a request that the page's policy blocked would show


def test_an_up_to_date_report_is_left_alone_and_a_stale_one_is_not(output, monkeypatch, without_charts):
    folder, calls, page_files = output({"a": 40, "b": 60}), [], page_module.page_files
    monkeypatch.setattr(page_module, "page_files", lambda tables: calls.append(1) or page_files(tables))
    page = report(folder, force=False)
    write_tables(folder)
    assert report(folder, force=False) == page == folder / "report.html"
    assert len(calls) == 1
    report(folder)
    (folder / "tables/results.md").unlink()
    report(folder, force=False)
    assert len(calls) == 3
    assert (folder / "tables/results.md").exists()

    stored = len(list((folder / "derived").iterdir()))
    output({"a": 40, "b": 70})
    assert "87.5" in report(folder, force=False).read_text("utf-8")
    assert len(list((folder / "derived").iterdir())) == stored
    write_tables(output({"a": 40, "b": 20}))
    assert not page.exists()


def test_without_the_images_only_the_pictures_go(output, tmp_path, without_charts):
    folder = output({"a": 40}, images=True)
    report(folder)
    assert {path.stem for path in (folder / "figures").iterdir()} == {"detections", "grad-cam"}
    for image in tmp_path.glob("*.png"):
        image.unlink()
    assert "they need the test images" in report(folder, force=False).read_text("utf-8")
    assert not list((folder / "figures").iterdir())


def test_a_study_whose_rows_all_failed_still_gets_its_page(output):
    text = report(output({"a": {"status": {0: "failed"}}})).read_text("utf-8")
    assert "No row has finished." in text
    assert "the loss is not finite" in text


def test_a_damaged_heatmap_file_is_named_and_the_report_goes_on(output, without_charts):
    folder = output({"a": 40, "b": 50}, images=True)
    (folder / "runs/run0-0/heatmaps.npz").write_bytes(b"PK\x03\x04")
    with pytest.warns(InputWarning, match=r"heatmaps\.npz: the file is damaged"):
        report(folder)
    assert (folder / "figures/grad-cam.png").exists()


def test_rows_that_found_nothing_have_no_best_and_no_detectable_difference(output):
    tables = write_tables(output({"a": 0, "b": 0}))
    assert not tables.sheets["results"].marks
    assert not any("highest" in text or "smallest difference" in text for text in chain(*findings(tables.analysis)))


def test_a_test_set_without_objects_gets_dashes(output):
    folder = output({"a": 40, "b": 50}, images=True)
    truth = json.loads((folder / "truth.json").read_text())
    (folder / "truth.json").write_text(json.dumps(truth | {"annotations": []}))
    tree = lxml.html.fromstring(report(folder).read_bytes())
    assert tree.xpath("//*[@id='table-results']//tbody/tr[1]/td[5]")[0].text.strip() == "\N{EN DASH}"


def test_the_validation_curve_is_the_mean_and_the_range_of_the_seeds(output):
    tables = write_tables(output({"a": 40}, seeds=(0, 2)))
    plot = next(plot for plot in plots(tables.analysis, tables.sheets) if plot.name == "validation-ap")
    curves = plot.draw.keywords["curves"]
    assert curves[["images", "AP", "low", "high"]].to_numpy().tolist() == [pytest.approx([800, 0.5, 0.4, 0.6])]


def test_the_browser_keeps_to_its_budget_and_still_counts_every_disagreement(output, monkeypatch):
    monkeypatch.setattr(disagreements, "MOST_BYTES", 5000)
    found = disagreements.browser(write_tables(output({"a": 10, "b": 70}, images=True)).analysis)
    assert len(json.dumps(found["images"])) <= 5100
    assert 0 < len(found["pairs"]["0,1"]["order"]) < found["pairs"]["0,1"]["total"] == 30


def test_of_a_large_scene_the_browser_shows_the_part_where_the_rows_differ(output, monkeypatch):
    monkeypatch.setattr(disagreements, "WINDOW", 24)
    (image,) = disagreements.browser(write_tables(output({"a": 41, "b": 42}, images=True)).analysis)["images"]
    second_object = [40, 20, 16, 20]
    assert (image["name"], image["part"], image["window"]) == ("020", True, [36, 18, 24, 24])
    assert image["boxes"] == [[[], [], [second_object]], [[second_object], [], []]]


def test_cautions_on_the_data_stand_above_the_findings(output, without_charts):
    tree = lxml.html.fromstring(report(output({"a": 40}, data={"cautions": ["Half is unlabelled."]})).read_bytes())
    assert tree.xpath("//header/p[@class='warning']/text()") == ["Half is unlabelled."]


@pytest.mark.filterwarnings("error:Glyph")
def test_names_that_cannot_be_printed_give_one_warning(output, monkeypatch):
    monkeypatch.setattr(fontManager, "ttflist", [font for font in fontManager.ttflist if font.name == "DejaVu Sans"])
    monkeypatch.setattr(page_module, "plots", lambda *parts: list(plots(*parts))[:1])
    with pytest.warns(InputWarning) as warned:
        report(output({"a": 40, "\u8239\u8236": 50}))
    (message,) = (str(one.message) for one in warned)
    assert all(words in message for words in ("\u8239\u8236", "ctex", "No installed font"))


def test_a_figure_borrows_glyphs_from_other_installed_fonts():
    families, missing = fonts_for("a\N{SCRIPT SMALL G}\N{MATHEMATICAL SCRIPT CAPITAL A}")  # matplotlib ships STIX
    assert (families[0], len(families) > 1, missing) == ("DejaVu Sans", True, set())


def test_speeds_from_different_hardware_are_plotted_apart(output):
    tables = write_tables(output({"a": 40, "b": {"skill": 60, "machine": "Other"}}))
    plot = next(plot for plot in plots(tables.analysis, tables.sheets) if plot.name == "accuracy-speed")
    assert plot.draw.keywords["points"].panel.nunique() == 2


@pytest.mark.parametrize(
    ("skill", "seeds", "leader", "reading"),
    [
        (41, (0, 1), "cannot tell that from a.", "That could be noise."),
        (70, (0,), "With one seed, that may be luck.", "but one seed's luck might."),
        (70, (0, 1, 2), "more than noise explains.", "Noise does not explain the gap in AP and AP50."),
    ],
)
def test_the_findings_claim_no_more_than_the_evidence(output, skill, seeds, leader, reading):
    rows = {"a": 40, "b": skill, "brief": {"skill": 77, "images": 100}}
    found = list(chain(*findings(write_tables(output(rows, seeds=seeds)).analysis)))
    assert found[0].startswith("b has the highest AP")
    assert found[0].endswith(leader)
    assert found[1].endswith(reading)
    assert [text[:14] for text in found if "brief" in text] == ["Not comparable"]


def test_the_methods_give_the_common_recipe_and_the_exceptions(output):
    rows = {"brief": {"skill": 5, "images": 100}, "a": 40, "outside": {"skill": 9, "external": True}}
    text = " ".join(methods(write_tables(output(rows)).analysis).values())
    for words in ("100 training, 10 validation and 40 test", "800 crops of 128 px", "brief (images 100)", "torch 2.9"):
        assert words in text
    assert "We only scored outside" in text
