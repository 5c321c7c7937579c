"""How well stock and clustered anchors cover held-out boxes."""

from collections.abc import Sequence

import numpy as np

from shipbench.baselines.anchors import best_ious, cluster_anchors
from shipbench.baselines.spec import ModelSpec
from shipbench.datasets.dataset import Split
from shipbench.records.schema import AnchorFit, AnchorStudy
from shipbench.studies.recipe import Recipe, box_sizes, framed

STOCK_SIZE = 416  # stock anchors are in pixels, so they are judged at the input size that Darknet's were made for
PLOTTED_BOXES = 2000


def study_anchors(specs: Sequence[ModelSpec], split: Split) -> AnchorStudy | None:
    """The models' stock anchors, and as many clustered on the training boxes, judged on the test boxes."""
    recipe = framed(Recipe(size=STOCK_SIZE), split.train)
    train, held_out = box_sizes(split.train, recipe), box_sizes(split.test, recipe)
    sets = {f"stock {len(spec.stock_anchors)}": spec.stock_anchors for spec in specs if spec.stock_anchors}
    if not sets or not len(held_out):
        return None
    counts = sorted({spec.anchors for spec in specs if spec.stock_anchors})
    sets |= {f"clustered {count}": cluster_anchors(train, count) for count in counts}
    ious = {name: best_ious(held_out, anchors).tolist() for name, anchors in sets.items()}
    return AnchorStudy(
        fits=tuple(
            AnchorFit(name=name, anchors=anchors, mean_iou=float(np.mean(ious[name])), ious=tuple(ious[name]))
            for name, anchors in sets.items()
        ),
        train_sizes=tuple(map(tuple, train[:: 1 + len(train) // PLOTTED_BOXES].round(1).tolist())),
        images=tuple(sample.name for sample in split.test for crowd in sample.crowd if not crowd),
    )
