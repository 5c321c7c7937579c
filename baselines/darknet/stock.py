"""The anchors of the published cfgs, in pixels. Darknet does not scale them with the input."""

from shipbench.baselines.spec import Anchors

TINY_ANCHORS: Anchors = ((10, 14), (23, 27), (37, 58), (81, 82), (135, 169), (344, 319))
# The published weights were trained with the masks 1,2,3 and 3,4,5: the first anchor is unused, the fourth used twice.
TINY_MASKED: Anchors = TINY_ANCHORS[1:4] + TINY_ANCHORS[3:]
YOLOV4_ANCHORS: Anchors = (
    (12, 16),
    (19, 36),
    (40, 28),
    (36, 75),
    (76, 55),
    (72, 146),
    (142, 110),
    (192, 243),
    (459, 401),
)
