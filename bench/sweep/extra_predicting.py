"""A worker's part in `test_on` and `corruptions`: a finished run's weights predict, and nothing trains."""

import traceback
from dataclasses import replace

import numpy as np
import torch

from shipbench.analysis.extra_store import store_extra
from shipbench.datasets.corruptions import Corruption
from shipbench.datasets.dataset import Detections
from shipbench.evaluation.matching import detection_limit
from shipbench.inference.model import class_map
from shipbench.inference.predictor import Predictor, limits_of, recorded_predictor
from shipbench.records.folder import OutputFolder
from shipbench.records.job import Extra, Job, Progress, ProgressCallback


def score_extras(job: Job, device: torch.device, tell: ProgressCallback) -> None:
    """One that fails leaves its cause in the log and a gap in its table, and costs the run nothing else."""
    folder, predictor = OutputFolder(job.root), None
    for extra in job.missing_extras(folder):
        try:
            predictor = predictor or recorded_predictor(folder.run(job.key), device)
            store_extra(folder, extra, job.key, _predict(job, extra, predictor, tell))
        except Exception:
            traceback.print_exc()


def _predict(job: Job, extra: Extra, predictor: Predictor, tell: ProgressCallback) -> Detections:
    """With the run's own limits, as `predict` has them, unless one input holds more objects than they allow."""
    record, samples = OutputFolder(job.root).record(job.key), extra.samples
    assert record.model is not None
    limit = detection_limit(samples)
    whole = (sample for sample in samples if not predictor.framing.is_scene(sample.height, sample.width))
    is_crowded = any(len(sample.labels) > record.detections for sample in whole)
    predictor.limits = replace(limits_of(record), detections=limit if is_crowded else record.detections)
    predictor.alter = Corruption(*extra.corruption) if extra.corruption else None
    most = None if extra.corruption else limit * len(job.classes)  # scoring applies the limit to each class
    found = predictor.detect(samples, lambda done: tell(Progress(f"testing on {extra.name}", done, len(samples))), most)
    labels = np.array(extra.labels)[class_map(record.model.classes, job.classes, job.key)][found.labels]
    kept = labels >= 0
    return Detections(found.images[kept], found.boxes[kept], found.scores[kept], labels[kept])
