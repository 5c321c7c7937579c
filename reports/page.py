"""The report as one HTML page that loads nothing, and tables for a notebook."""

import base64
import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass

import jinja2
from PIL import Image

from shipbench.reports.sheet import Sheet, cells, notes, spans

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
    subtitle: Sequence[str]
    warning: str | None
    findings: Sequence[str]
    verdicts: Sequence[Sheet]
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


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=_LOADER, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.globals.update(cells=cells, spans=spans, notes=notes)
    return environment


def html(page: Page) -> str:
    """Render the page. Its content security policy admits its own script and no request at all."""
    environment = _environment()
    script, style = (_LOADER.get_source(environment, name)[0] for name in ("sort.js", "page.css"))
    return environment.get_template("page.html").render(
        page=page,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
        data_url=_data_url,
    )


def fragment(sheets: Sequence[Sheet], remark: str | None = None) -> str:
    """Tables to stand in another page, such as a notebook: no script and no style."""
    return _environment().get_template("fragment.html").render(sheets=sheets, remark=remark)
