"""Every built-in model, and the model that a row stands for."""

from dataclasses import replace

from shipbench.baselines.darknet import catalog as darknet
from shipbench.baselines.efficientdet import catalog as efficientdet
from shipbench.baselines.openmmlab import catalog as openmmlab
from shipbench.baselines.openmmlab import facts
from shipbench.baselines.spec import ModelSpec
from shipbench.baselines.torchvision import catalog as torchvision
from shipbench.baselines.transformers import catalog as transformers
from shipbench.baselines.ultralytics import catalog as ultralytics
from shipbench.proposed.afmsffnet import catalog as afmsffnet
from shipbench.proposed.shipfire import catalog as shipfire
from shipbench.studies.row import Row

CATALOG = {
    spec.name: spec
    for family in (darknet, openmmlab, ultralytics, efficientdet, transformers, afmsffnet, shipfire)
    for spec in family.MODELS
}
OFFERED_ANCHORS = 9  # to a user's own factory, which may ignore them


def spec_of(row: Row) -> ModelSpec:
    """The model of any row but a predictions file, with the row's options. No file is read."""
    if row.mmdet:
        factory = "shipbench.baselines.openmmlab.custom:build"
        return ModelSpec("mmdet", row.title, factory, "mmdet", {"config": row.mmdet, "overrides": row.options})
    if row.factory:
        spec = ModelSpec(row.factory.replace(":", "."), row.title, row.factory, "the user", anchors=OFFERED_ANCHORS)
    elif row.ultralytics:
        spec = ultralytics.spec_for(row.ultralytics)
    elif row.torchvision:
        spec = torchvision.spec_for(row.torchvision)
    elif row.transformers:
        spec = transformers.spec_for(row.transformers)
    else:
        spec = CATALOG[str(row.model)]
    return replace(spec, options={**spec.options, **row.options} | ({"modules": row.modules} if row.modules else {}))


def described(row: Row) -> ModelSpec:
    """`spec_of`, with what only the row's own files tell. Those of a model on the hub are fetched."""
    spec = spec_of(row)
    if row.mmdet:
        return facts.described(spec)
    if row.transformers:
        return transformers.described(spec)
    return ultralytics.described(spec) if row.ultralytics else spec
