"""Choose from the training objects which images are scenes, and the scale that keeps their objects visible."""

from collections.abc import Sequence

import numpy as np

from shipbench.datasets.dataset import Floats, Sample
from shipbench.datasets.windows import Framing

# Lengths of an object at the network's input, in pixels.
VANISHING = 8  # the models' finest stride
SMALL = 12
CLEAR = 16

CHIP = 1024  # images up to this side stay whole for as long as their objects do not vanish
PHOTOGRAPH = 8192  # the longer side of a 50-megapixel camera's picture
UNKNOWN = 4096  # what stays whole when there is no training object to go by
CLOSE = 1 / 6  # an object this long, as a share of its image, was framed by someone, and grows with the image
MARGIN = 1.5  # an image this much larger than any that was trained on whole is still of their kind
MOST_ZOOM = 4.0


def box_sizes(samples: Sequence[Sample], framing: Framing) -> Floats:
    """[N, 2]: the width and height of every object at the network's input."""
    sizes = [
        sample.boxes[~sample.crowd, 2:] * framing.size / framing.span(sample.height, sample.width) for sample in samples
    ]
    return np.concatenate([np.empty((0, 2)), *sizes])


def _objects(samples: Sequence[Sample]) -> tuple[Floats, Floats]:
    """The longer side of every object, and that of its image, in the image's pixels."""
    lengths = [sample.boxes[~sample.crowd, 2:].max(axis=1) for sample in samples]
    sides = [float(max(sample.width, sample.height)) for sample in samples]
    return np.concatenate([np.empty(0), *lengths]), np.repeat(sides, np.array(list(map(len, lengths)), int))


def whole_up_to(train: Sequence[Sample], size: int) -> int:
    """The longest side of an image that is taken whole. A model that learns from scenes alone takes none whole."""
    lengths, sides = _objects(train)
    if not len(lengths):
        return max(size, UNKNOWN)
    limit = _visible_up_to(lengths, size)
    # A large photograph of a large object is no scene: raise the limit over as many of those as outvote the specks.
    larger, which = np.unique(sides[sides > limit], return_inverse=True)
    votes = np.bincount(which, np.where(lengths * size / sides >= CLEAR, 1, -1)[sides > limit]).cumsum()
    if len(votes) and votes.max() > 0:
        limit = int(larger[votes.argmax()])
    return 0 if sides.min() > limit else limit if sides.max() > limit else like_these(train, size)


def like_these(samples: Sequence[Sample], size: int) -> int:
    """The longest side that a model takes whole if it learnt from these images, all whole."""
    lengths, sides = _objects(samples)
    close = np.median(lengths / sides) >= CLOSE
    return max(_visible_up_to(lengths, size), round(MARGIN * sides.max()), PHOTOGRAPH if close else 0)


def _visible_up_to(lengths: Floats, size: int) -> int:
    span = float(np.median(lengths)) * size
    return max(size, round(min(max(CHIP, span / CLEAR), span / VANISHING)))


def scale(train: Sequence[Sample], size: int, limit: int) -> float:
    """Scenes keep their own resolution, unless their objects are larger than need be, or too small.

    If no scene is trained on, a scene is shown at the scale at which the typical training object was seen.
    """
    lengths, sides = _objects(train)
    if not len(lengths):
        return 1.0
    if sides.max() <= limit:
        return _rounded(size / np.median(sides))
    short, median = np.maximum(np.quantile(lengths[sides > limit], [0.1, 0.5]), 1)
    ample = max(max(CLEAR, size / 12) / median, VANISHING / short)
    return _rounded(max(min(1, ample), SMALL / median))


def overlap(long: float, size: int) -> int:
    """An object of length `long` at the input lies whole in some window, if that costs under 2.6 times the work."""
    return int(min(max(8 * np.ceil(long / 8), size // 10), 3 * size // 8))


def images_in_epoch(train: Sequence[Sample]) -> int:
    """A large image of specks counts once for each object. Every row gets one count, whatever its `size`."""

    def count(sample: Sample) -> int:
        side = max(sample.width, sample.height)
        lengths = _objects([sample])[0] if side > 2 * CHIP else ()
        return len(lengths) if len(lengths) and np.median(lengths) < side / 100 else 1

    return sum(map(count, train))


def _rounded(scale: float) -> float:
    return float(f"{min(max(scale, 0.01), MOST_ZOOM):.2g}")
