"""How a paper names a row or a table."""

import re
from typing import Annotated

from pydantic import AfterValidator


def _keys(keys: str) -> str:
    if not re.fullmatch(r"[\w:./+-]+(, ?[\w:./+-]+)*", keys):
        raise ValueError(f"{keys!r} is no BibTeX key. Give the key alone, such as ge2021yolox, or several with commas")
    return keys.replace(" ", "")


def _latex(source: str) -> str:
    """A slip here would otherwise show only when the paper is compiled, far from its cause."""
    if re.search(r"[\x00-\x09\x0b-\x1f]", source):
        raise ValueError("YAML has turned a backslash into a control character. Put LaTeX in 'single quotes'")
    bare = re.sub(r"\\.", "", source)
    if bare.count("{") != bare.count("}") or bare.count("$") % 2:
        raise ValueError(f"the braces or dollar signs of {source!r} do not pair up")
    if special := re.search(r"[%&#]", bare):
        raise ValueError(f"write \\{special[0]} for {special[0]} in LaTeX")
    return " ".join(source.split())


Cite = Annotated[str, AfterValidator(_keys)]
Latex = Annotated[str, AfterValidator(_latex)]
