"""The report as one HTML page that loads nothing, and tables for a notebook."""

import base64
import hashlib
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import jinja2
import pandas as pd
from PIL import Image

from shipbench.reports.sheet import Column, Sheet, body, legend, spans

_LOADER = jinja2.PackageLoader("shipbench.reports")


@dataclass(frozen=True)
class Illustration:
    """A figure on the page."""

    name: str
    caption: str
    png: bytes
    photograph: bool = False


@dataclass(frozen=True)
class Page:
    """What the page says, in its order."""

    title: str
    source: str
    warnings: Sequence[str]
    headlines: Sequence[str]
    main_table: Sheet
    main_figure: Illustration | None
    findings: Sequence[str]
    verdicts: Sequence[Sheet]
    tables: Sequence[Sheet]
    figures: Sequence[Illustration]
    omissions: Sequence[str]  # why a figure is not there
    browser: Mapping[str, object] | None  # what `browser.js` reads
    audit: Sequence[str]
    methods: Mapping[str, str]


def data_url(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def jpeg_url(picture: Image.Image, quality: int, subsampling: int = 2) -> str:
    content = io.BytesIO()
    picture.save(content, "JPEG", quality=quality, subsampling=subsampling)
    return data_url(content.getvalue(), "jpeg")


def _figure_url(figure: Illustration) -> str:
    if figure.photograph:  # speckle makes a PNG several times as large
        return jpeg_url(Image.open(io.BytesIO(figure.png)), 88, subsampling=0)
    return data_url(figure.png, "png")


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=_LOADER, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(body=body, spans=spans, legend=legend)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment


def html(page: Page) -> str:
    """Render the page. Its content security policy admits its own script and no request at all."""
    environment = _environment()
    style, *scripts = (_LOADER.get_source(environment, name)[0] for name in ("page.css", "sort.js", "browser.js"))
    script = "\n".join(scripts)
    return environment.get_template("page.html").render(
        page=page,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        figure_url=_figure_url,
    )


def fragment(sheets: Sequence[Sheet], remarks: Sequence[str] = ()) -> str:
    """Tables to stand in another page, such as a notebook: no script and no style."""
    return _environment().get_template("fragment.html").render(sheets=sheets, remarks=remarks)


def text_table(title: str, lines: Sequence[Sequence[str]], remarks: Sequence[str] = ()) -> str:
    """A fragment of one table whose cells are printed already. The first line holds the headings."""
    columns = [Column(str(place), heading) for place, heading in enumerate(lines[0])]
    values = pd.DataFrame(lines[1:], columns=[column.key for column in columns])
    return fragment([Sheet("result", title, columns, values)], remarks)
