"""The record of a row that is only a predictions file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from shipbench.datasets.dataset import Detections, Split
from shipbench.datasets.predictions import read_predictions, write_predictions
from shipbench.records.atomic import replacing
from shipbench.records.folder import OutputFolder, write
from shipbench.records.run import PREDICTIONS, RECORD, RunRecord
from shipbench.running.keys import run_key, split_identity
from shipbench.running.planning import Planner
from shipbench.studies.study import Row


@dataclass(frozen=True)
class Imported:
    record: RunRecord
    detections: Detections

    def store(self, folder: OutputFolder, split: Split) -> None:
        if not folder.has_run(self.record.key):
            with replacing(folder.run(self.record.key)) as into:
                into.mkdir()
                write_predictions(self.detections, split.test, split.dataset.classes, into / PREDICTIONS)
                write(self.record, into / RECORD)


def read_imported(planner: Planner, row: Row) -> Imported:
    split = planner.split
    found = read_predictions(
        Path(str(row.predictions)), split.test, split.dataset.classes, ignore=split.dataset.samples
    )
    columns = (found.images, found.boxes, found.scores, found.labels)
    digest = hashlib.sha256(b"".join(column.tobytes() for column in columns)).hexdigest()
    key = run_key("predictions", 0, detections=digest, split=split_identity(split))
    return Imported(planner.record(key, 0, "external", split, start_source=row.predictions), found)
