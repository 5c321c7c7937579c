"""Every built-in model, and the model that a row stands for."""

from dataclasses import replace

from shipbench.baselines.darknet import catalog as darknet
from shipbench.baselines.efficientdet import catalog as efficientdet
from shipbench.baselines.openmmlab import catalog as openmmlab
from shipbench.baselines.spec import ModelSpec
from shipbench.baselines.ultralytics import catalog as ultralytics
from shipbench.proposed.afmsffnet import catalog as afmsffnet
from shipbench.proposed.shipfire import catalog as shipfire
from shipbench.studies.row import Row

CATALOG = {
    spec.name: spec
    for family in (darknet, openmmlab, ultralytics, efficientdet, afmsffnet, shipfire)
    for spec in family.MODELS
}
OFFERED_ANCHORS = 9  # to a user's own factory, which may ignore them


def spec_of(row: Row) -> ModelSpec:
    """The model of any row but a predictions file, with the row's options."""
    if row.mmdet:
        factory = "shipbench.baselines.openmmlab.custom:build"
        return ModelSpec("mmdet", row.title, factory, "mmdet", {"config": row.mmdet, "overrides": row.options})
    if row.factory:
        spec = ModelSpec(row.factory.replace(":", "."), row.title, row.factory, "the user", anchors=OFFERED_ANCHORS)
    else:
        spec = ultralytics.spec_for(row.ultralytics) if row.ultralytics else CATALOG[str(row.model)]
    return replace(spec, options={**spec.options, **row.options})
