"""The command line: a thin layer over the functions of the same names in `shipbench`."""

import sys
import warnings
from typing import Any

import typer

from shipbench.baselines.errors import ModelError
from shipbench.cli import data, detectors, studies
from shipbench.datasets.errors import InputError, InputWarning

# Plain help, since laying it out with rich would take longer than all the rest of starting up.
app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    studies.run,
    studies.report,
    studies.pack,
    studies.published,
    data.evaluate,
    data.compare,
    data.audit,
    data.split,
    detectors.models,
    detectors.speed,
    detectors.predict,
    studies.gate,
    data.fetch,
):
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
