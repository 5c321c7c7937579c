"""`shipbench.models`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from shipbench.datasets import cache
from shipbench.records.job import ProgressCallback
from shipbench.records.keys import run_key, sources
from shipbench.records.schema import Model
from shipbench.studies.catalog import CATALOG
from shipbench.sweep.worker import Worker

if TYPE_CHECKING:
    import pandas as pd

SIZE = 640


def models() -> "pd.DataFrame":
    """The catalogue, with each model's parameters for one class and its GFLOPs on one 640 x 640 image.

    The first call builds and runs every network; the cache keeps the counts until their code changes. A model whose
    extra is not installed is left out.
    """
    import pandas as pd

    rows = []
    with Worker() as worker:
        for spec in (spec for spec in CATALOG.values() if not spec.extra or find_spec(spec.extra)):
            model = Model(factory=spec.factory, options=dict(spec.options), classes=("object",))
            code = sources(model)
            key = run_key(spec.name, 0, model=model.model_dump(), source=code.digest, versions=code.versions)
            counts = cache.load(cache.entry("models", key), tuple[int, float])
            if counts is None:
                counts = worker.call(f"{__name__}:count", model, preload=("shipbench.inference.model", spec.factory))
                cache.store(cache.entry("models", key), counts)
            starts = ["scratch", *(kind for kind in ("imagenet", "coco") if getattr(spec, kind))]
            rows.append((spec.name, spec.title, *counts, spec.source, starts))
    return pd.DataFrame(rows, columns=["name", "title", "params", "gflops", "source", "starts"])


def count(_: ProgressCallback, model: Model) -> tuple[int, float]:
    """A worker's task."""
    from shipbench.inference.complexity import count_gflops, count_parameters
    from shipbench.inference.devices import pick_device, precisions
    from shipbench.inference.model import build, place

    device = pick_device("cpu")
    detector = place(build(model, SIZE), device, precisions(device)[0])
    return count_parameters(detector), count_gflops(detector, SIZE, device)
