"""The command line: a thin layer over the functions of the same names in `shipbench.commands`."""

import json
import sys
import warnings
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

import typer
from typer import Argument, Option

import shipbench
from shipbench.baselines.errors import ModelError
from shipbench.datasets.errors import InputError, InputWarning

DATA = "A known dataset, such as ssdd or simulated, or a path."
Data = Annotated[str, Option(metavar="D", help=DATA)]
Part = Annotated[
    str, Option("--split", metavar="S", help="train, val, test, all, a subset such as inshore, or a split file.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON value.")]
Voc = Annotated[Literal["all-point", "11-point"] | None, Option(help="Add VOC AP.")]
Groups = Annotated[
    str | None,
    Option(metavar="G", help="A CSV file of image,group, or a pattern on the names: these images stay together."),
]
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


def run(
    study: Annotated[str, Argument(help="A built-in study, such as table3; a YAML file; or all.")],
    data: Annotated[str | None, Option(metavar="D", help=f"{DATA} By default the study's own.")] = None,
    profile: Annotated[str, Option(metavar="P", help="quick, cpu, paper, or one of the study's own.")] = "quick",
    models: Annotated[str | None, Option(metavar="A,B", help="Only these rows.")] = None,
    seeds: Annotated[str | None, Option(metavar="0,1", help="Train each row once with each; or auto.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Train every row for N steps.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default results/STUDY-PROFILE.")] = None,
    device: Device = "auto",
    start: Annotated[str | None, Option(metavar="KIND", help="scratch, imagenet or coco, for every row.")] = None,
    split: Annotated[str | None, Option(metavar="S", help="default, given, a ratio such as 7:2:1, or a file.")] = None,
    groups: Groups = None,
    validate: Annotated[bool, Option("--validate", help="Score on validation, to choose a recipe.")] = False,
    tune: Annotated[bool, Option("--tune", help="First search each row's settings on validation.")] = False,
    jobs: Annotated[int | None, Option(metavar="N", help="Runs at a time. By default, what is fastest.")] = None,
    within: Annotated[str | None, Option(metavar="MIN", help="Start only runs that end in time; or none.")] = None,
    share: Annotated[Path | None, Option(metavar="DIR", help="Reuse equal runs of the outputs under DIR.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the runs with their estimated times.")] = False,
    verify: Annotated[bool, Option("--verify", help="STUDY is a run: repeat it, and say what differs.")] = False,
    executor: Annotated[Literal["local", "slurm"], Option(help="Where the runs go.")] = "local",
    partition: Annotated[str | None, Option(metavar="NAME", help="Slurm: the partition.")] = None,
    time: Annotated[int | None, Option(metavar="MIN", help="Slurm: a job's minutes; then it is requeued.")] = None,
    gpus: Annotated[int | None, Option(metavar="N", help="Slurm: a job's GPUs.")] = None,
    cpus: Annotated[int | None, Option(metavar="N", help="Slurm: a job's cores.")] = None,
    memory: Annotated[str | None, Option(metavar="16G", help="Slurm: a job's memory.")] = None,
    sbatch: Annotated[list[str] | None, Option(metavar="KEY=VALUE", help="Slurm: any other option.")] = None,
) -> None:
    """Train, score and time a study, and write its report."""
    if verify:
        found = shipbench.verify(study, data=data, device=device, out=out)
        show(found, as_json=False)
        raise typer.Exit(0 if found.same else 1)
    outcome = shipbench.run(
        study,
        data=data,
        profile=profile,
        models=items(models),
        seeds="auto" if seeds == "auto" else numbers(seeds, "--seeds"),
        steps=steps,
        out=out,
        device=device,
        start=start,
        split=split,
        groups=groups,
        validate=validate,
        tune=tune,
        jobs=jobs,
        within=within,
        share=share,
        dry_run=dry_run,
        executor=executor,
        partition=partition,
        time=time,
        gpus=gpus,
        cpus=cpus,
        memory=memory,
        sbatch=sbatch,
    )
    raise typer.Exit(1 if outcome.failed else 0)


def report(folder: Annotated[Path, Argument(metavar="DIR", help="A study's output folder.")]) -> None:
    """Rebuild every table and figure from the records."""
    print(shipbench.report(folder))


def pack(
    folder: Annotated[Path, Argument(metavar="DIR", help="A study's output folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    data: Annotated[str | None, Option(metavar="D", help="Score against this dataset's labels of the images.")] = None,
) -> None:
    """Keep only what rebuilds the tables: no weights, images or labels."""
    print(shipbench.pack(folder, out, data=data))


def published(out: Annotated[Path, Option(metavar="DIR")] = Path("results/published")) -> None:
    """Rebuild shipbench's own results from its records."""
    print(*shipbench.published(out), sep="\n")


def gate(
    study: Annotated[Path, Argument(help="The study to guard.")] = Path("regression/gate.yaml"),
    baseline: Annotated[Path | None, Option(metavar="FILE", help="By default beside the study.")] = None,
    against: Annotated[str | None, Option(metavar="REV", help="The git revision to hold speed against.")] = None,
    update: Annotated[bool, Option("--update", help="Measure the baseline again, and write it.")] = False,
    only: Annotated[Literal["accuracy", "speed"] | None, Option(help="One of the two checks.")] = None,
    slowdown: Annotated[float, Option(metavar="SHARE", help="The slowdown that is allowed.")] = 0.07,
    data: Annotated[str | None, Option(metavar="D", help=f"{DATA} By default the study's own.")] = None,
    profile: Annotated[str, Option(metavar="P")] = "quick",
    seeds: Annotated[str | None, Option(metavar="0,1")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Gets the summary and the JUnit XML.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Fail if accuracy fell below a baseline, or speed below a git revision's."""
    found = shipbench.gate(
        study,
        baseline=baseline,
        against=against,
        update=update,
        only=only,
        slowdown=slowdown,
        data=data,
        profile=profile,
        seeds=numbers(seeds, "--seeds"),
        out=out,
        device=device,
    )
    show(found, as_json)
    raise typer.Exit(0 if found.passed else 1)


def evaluate(
    predictions: Annotated[Path, Argument(metavar="PRED")],
    data: Data,
    split: Part = "test",
    voc: Voc = None,
    as_json: Json = False,
) -> None:
    """Score a predictions file, or a run such as OUTPUT/ROW."""
    show(shipbench.evaluate(predictions, data, split, voc=voc), as_json)


def compare(
    a: Annotated[Path, Argument(metavar="PRED_A")],
    b: Annotated[Path, Argument(metavar="PRED_B")],
    data: Data,
    split: Part = "test",
    voc: Voc = None,
    resamples: Annotated[int, Option(metavar="N")] = 1000,
    seed: Annotated[int, Option(metavar="N", min=0, help="Of the resampling.")] = 0,
    as_json: Json = False,
) -> None:
    """B minus A, with 95% intervals. A side is a file, a run, a row with all its seeds, or several joined by commas."""
    show(shipbench.compare(a, b, data, split, voc=voc, resamples=resamples, seed=seed), as_json)


def audit(
    data: Annotated[str, Argument(metavar="D", help=DATA)],
    pictures: Annotated[Path | None, Option(metavar="DIR", help="Draw the closest leaks into DIR.")] = None,
    groups: Groups = None,
    as_json: Json = False,
) -> None:
    """Count a dataset, and find its label problems and leaks."""
    show(shipbench.audit(data, pictures=pictures, groups=groups), as_json)


def split(
    data: Annotated[str, Argument(metavar="D", help=DATA)],
    out: Annotated[Path, Option(metavar="FILE", help="The file to write.")],
    policy: Annotated[
        str, Option("--split", metavar="S", help="default, given, or a ratio such as 7:2:1.")
    ] = "default",
    seed: Annotated[int, Option(metavar="N")] = 0,
    groups: Groups = None,
) -> None:
    """Export a split as a small file to share."""
    made = shipbench.split(data, policy, seed=seed, out=out, groups=groups)
    print(f"{out}: {len(made.train)} train, {len(made.val)} val, {len(made.test)} test; split {made.fingerprint}")
    if made.leaked:
        print(f"This split leaks: {len(made.leaked):,} test images share ground with train or val.")
    if made.advice:
        print(f"{len(made.dropped):,} images were dropped for sharing ground with test. {made.advice}")


def fetch(name: Annotated[str, Argument(help="A known dataset: ssdd or sar-ship-dataset.")]) -> None:
    """Download a dataset into the cache, and check it."""
    print(shipbench.fetch(name))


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
        Literal["pytorch", "eager", "onnxruntime", "openvino"] | None, Option(help="By default each run's own.")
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
    out: Annotated[Path, Option(metavar="DIR", help="Gets the boxes and the pictures.")] = Path("predictions"),
    score: Annotated[float, Option(metavar="S", help="The lowest score to keep.")] = 0.25,
    device: Device = "auto",
    scale: Annotated[float | None, Option(metavar="Z", help="Predict in windows, with each image scaled by Z.")] = None,
    bands: Annotated[str | None, Option(metavar="B,...", help="A raster's bands, by number or name.")] = None,
) -> None:
    """Write a run's boxes for your images, and annotated pictures."""
    boxes = shipbench.predict(run, images, out=out, score=score, device=device, scale=scale, bands=bands)
    print(f"{len(boxes)} boxes in {out / 'boxes.json'}, with the pictures beside it.")


def export(
    run: Annotated[Path, Argument(help="A run record, or OUTPUT/ROW.")],
    format: Annotated[Literal["ultralytics", "mmdet", "onnx"], Option(help="A .pt file, a folder, or an .onnx file.")],
    out: Annotated[Path, Option(metavar="PATH", help="A new file or folder.")],
    images: Annotated[list[Path] | None, Option(metavar="PATH", help="To check it on; by default test images.")] = None,
    as_json: Json = False,
) -> None:
    """Write a run's weights for use outside shipbench, once they give the same boxes there."""
    show(shipbench.export(run, format, out, images=images), as_json)


# Plain help, since laying it out with rich would take longer than all the rest of starting up.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

COMMANDS = run, report, pack, published, evaluate, compare, audit, split, models, speed, predict, export, gate, fetch
for command in COMMANDS:
    app.command()(command)


@app.callback()
def _about() -> None:
    """Train, score and time object detectors on one split, with one evaluator."""


def main() -> None:
    """Exit status: 0 done, 1 a failed run, 2 bad input."""
    usual = warnings.formatwarning

    def plainly(message: Any, category: type[Warning], *place: Any, **line: Any) -> str:
        return f"warning: {message}\n" if category is InputWarning else usual(message, category, *place, **line)

    warnings.formatwarning = plainly
    try:
        app()
    except (InputError, ModelError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
