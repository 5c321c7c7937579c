"""The report as one HTML page that loads nothing."""

import base64
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
from PIL import Image

from shipbench.reports.sheet import Sheet, cells, notes, spans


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
    subtitle: Sequence[str]
    warning: str | None
    findings: Sequence[str]
    verdicts: Sheet | None
    tables: Sequence[Sheet]
    figures: Sequence[Illustration]
    omissions: Sequence[str]  # why a figure is not there
    audit: Sequence[str]
    methods: str


def _data_url(figure: Illustration) -> str:
    kind, content = "png", figure.png
    if figure.photograph:  # speckle makes a PNG several times as large
        smaller = io.BytesIO()
        Image.open(io.BytesIO(content)).save(smaller, "JPEG", quality=88, subsampling=0)
        kind, content = "jpeg", smaller.getvalue()
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def html(page: Page) -> str:
    """Render the page. Its content security policy admits its own script and no request at all."""
    loader = jinja2.PackageLoader("shipbench.reports")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    script, style = (loader.get_source(environment, name)[0] for name in ("sort.js", "page.css"))
    return environment.get_template("page.html").render(
        page=page,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        cells=cells,
        spans=spans,
        notes=notes,
        data_url=_data_url,
    )
