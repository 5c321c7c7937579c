"""Commands on whole studies."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import shipbench
from shipbench.cli.options import DATA, Device, Json, items, numbers, show


def run(
    study: Annotated[str, Argument(help="A built-in study, such as table3; a YAML file; or all.")],
    data: Annotated[str | None, Option(metavar="D", help=f"{DATA} By default the study's own.")] = None,
    profile: Annotated[str, Option(metavar="P", help="quick, cpu, paper, or one of the study's own.")] = "quick",
    models: Annotated[str | None, Option(metavar="A,B", help="Only these rows.")] = None,
    seeds: Annotated[str | None, Option(metavar="0,1", help="Train each row once with each seed.")] = None,
    steps: Annotated[int | None, Option(metavar="N", help="Train every row for N steps.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="By default results/STUDY-PROFILE.")] = None,
    device: Device = "auto",
    start: Annotated[str | None, Option(metavar="KIND", help="scratch, imagenet or coco, for every row.")] = None,
    split: Annotated[str | None, Option(metavar="S", help="default, given, a ratio such as 7:2:1, or a file.")] = None,
    validate: Annotated[bool, Option("--validate", help="Score on validation, to choose a recipe.")] = False,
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
        seeds=numbers(seeds, "--seeds"),
        steps=steps,
        out=out,
        device=device,
        start=start,
        split=split,
        validate=validate,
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
