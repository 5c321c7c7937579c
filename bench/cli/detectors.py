"""Commands on models and finished runs."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import shipbench
from shipbench.cli.options import Device, Json, show


def models(as_json: Json = False) -> None:
    """List the built-in models, with parameters and GFLOPs."""
    table = shipbench.models()
    if as_json:
        print(table.to_json(orient="records"))
        return
    print(f"{'Name':18}{'Params (M)':>10}{'GFLOPs':>9}  {'Starts':25}Source")
    for row in table.to_dict("records"):
        size = f"{row['params'] / 1e6:10.2f}{row['gflops']:9.1f}"
        print(f"{row['name']:18}{size}  {', '.join(row['starts']):25}{row['source']}")
    print("For one class and one 640 x 640 image. A multiply-add counts as two FLOPs.")


def speed(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run records, OUTPUT/ROW, or whole output folders.")],
    runtime: Annotated[
        Literal["pytorch", "onnxruntime", "openvino"] | None, Option(help="By default each run's own.")
    ] = None,
    data: Annotated[str | None, Option(metavar="D", help="The runs' dataset, if it has moved.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Time finished runs side by side, and score what was timed."""
    result = shipbench.speed(runs, runtime=runtime, device=device, data=data)
    show(result, as_json)
    raise typer.Exit(1 if result.failed else 0)


def predict(
    run: Annotated[Path, Argument(help="A run record, or OUTPUT/ROW such as results/table3-quick/afmsffnet.")],
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Image files, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets boxes.json and the pictures.")] = Path("predictions"),
    score: Annotated[float, Option(metavar="S", help="The lowest score to keep.")] = 0.25,
    device: Device = "auto",
) -> None:
    """Write a run's boxes for your images, and annotated pictures."""
    boxes = shipbench.predict(run, images, out=out, score=score, device=device)
    print(f"{len(boxes)} boxes in {out / 'boxes.json'}, with the pictures beside it.")
