"""YOLOv8n through SAHI, with shipbench's windows. It merges by its defaults, and makes no whole-scene pass."""

import numpy as np
from clocks import TimedScene
from stock_ultralytics import load

# isort: split
from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction


class Sliced(TimedScene):
    def __init__(self, weights, classes, framing, nms_iou):
        model = load(weights, classes, framing.size, "pytorch").model
        model.overrides["iou"] = nms_iou
        self.model = AutoDetectionModel.from_pretrained(
            "ultralytics", model=model, image_size=framing.size, device="cpu"
        )
        share = (framing.side - framing.step + 0.5) / framing.side  # it rounds down
        self.windows = dict.fromkeys(("slice_height", "slice_width"), framing.side)
        self.windows |= dict.fromkeys(("overlap_height_ratio", "overlap_width_ratio"), share)

    def rows(self, path, floor):
        self.model.confidence_threshold = floor
        result = get_sliced_prediction(str(path), self.model, **self.windows, perform_standard_pred=False, verbose=0)
        rows = [[*one.bbox.to_xyxy(), one.score.value, one.category.id] for one in result.object_prediction_list]
        return np.reshape(rows, (-1, 6))
