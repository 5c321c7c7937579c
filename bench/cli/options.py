"""Options that several commands take, and how a result is printed."""

import json
from typing import Annotated, Any, Literal, Protocol

from typer import Option

from shipbench.datasets.errors import InputError

DATA = "A known dataset, such as ssdd or simulated, or a path."
Data = Annotated[str, Option(metavar="D", help=DATA)]
Part = Annotated[str, Option("--split", metavar="S", help="train, val, test, or a subset such as inshore.")]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Voc = Annotated[Literal["all-point", "11-point"] | None, Option(help="Add VOC AP.")]
Device = Annotated[str, Option(metavar="DEV", help="auto, cpu, cuda or cuda:N.")]


class Printable(Protocol):
    def as_json(self) -> Any: ...

    def text(self) -> str: ...


def show(result: Printable, as_json: bool) -> None:
    print(json.dumps(result.as_json(), allow_nan=False) if as_json else result.text())


def items(text: str | None) -> list[str] | None:
    return None if text is None else [item.strip() for item in text.split(",") if item.strip()]


def numbers(text: str | None, option: str) -> list[int] | None:
    try:
        return None if text is None else [int(item) for item in items(text) or ()]
    except ValueError as error:
        raise InputError(f"{option}: {text!r} is not a list of whole numbers, such as 0,1,2.") from error
