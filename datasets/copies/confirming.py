"""Whether two images show the same ground under a placement, judged by their pixels."""

import math

import cv2
import numpy as np

from shipbench.datasets.copies.features import ROOTS, Field
from shipbench.datasets.copies.placements import Match, chain, common
from shipbench.datasets.dataset import Floats, Ints, Pixels

LEAST_AGREEMENT = 0.5
CHANCE = 22  # over N pixels, unrelated ground agrees by far less than CHANCE / sqrt(N)
GRID = 10_000  # pixels; the common ground is first compared at about this size
NARROWEST, CELLS = 8, 6
QUIET = 0.004  # texture this faint counts for half
STEP = 4  # pixels; texture no longer agrees with itself so far off, but an edge does


def confirmed(ours: Pixels, theirs: Pixels, placement: Floats) -> Match | None:
    """Compression spoils the finest texture and a ship the coarsest, so up to three resolutions are tried."""
    start, end = common(placement)
    finest = (end - start) * resolution(ours, theirs, placement)
    if finest.min() < NARROWEST:
        return None
    usual = min(max((GRID / finest.prod()) ** 0.5, 4 * NARROWEST / finest.min()), 1)
    for factor in dict.fromkeys((usual, usual / 2, min(2.5 * usual, 1))):
        size = (finest * factor).astype(int)
        needed = max(LEAST_AGREEMENT, CHANCE / max(size.prod(), 1) ** 0.5)
        if size.min() < NARROWEST or needed >= 1:
            continue
        grid = np.column_stack([np.diag((end - start) / size), start])
        views = (ours, grid), (theirs, chain(grid, placement))
        a, b = (evened(resampled(grey, lattice, size, 0.7)) for grey, lattice in views)
        if (found := correlation(a, b)) >= needed and agreement(a, b, STEP) >= needed:
            return Match(placement) if _throughout(a, b, found) else Match(placement, np.inf)
        if found < 0.1:
            return None
    return None


def resolution(ours: Pixels, theirs: Pixels, placement: Floats) -> Floats:
    """The first image's width and height, in pixels of the coarser of the two."""
    return np.asarray(np.minimum(ours.shape[::-1], np.hypot(*(placement[:, :2].T * theirs.shape[::-1]).T)))


def _throughout(ours: Field, theirs: Field, usual: float) -> bool:
    """Whether the texture agrees in nearly every cell that has any."""
    cells = [min(max(side // 12, 1), CELLS) for side in ours.shape[::-1]]
    products = (ours * theirs, ours * ours, theirs * theirs)
    ab, aa, bb = (cv2.resize(product, cells, interpolation=cv2.INTER_AREA) for product in products)
    return bool(np.count_nonzero((np.minimum(aa, bb) > 0.5) & (ab < usual / 4 * np.sqrt(aa * bb))) <= 1)


def resampled(grey: Pixels, grid: Floats, size: Ints, blur: float) -> Field:
    """The roots of the grey levels on a grid of this size, which maps its pixels to the image. `blur` is in those."""
    height, width = grey.shape
    (a, b, x), (c, d, y) = (grid * ((width,), (height,))).tolist()
    columns, rows = size.tolist()
    xs, ys = ([z, z + u * columns, z + v * rows, z + u * columns + v * rows] for u, v, z in ((a, b, x), (c, d, y)))
    left, top = min(max(int(min(xs)), 0), width - 1), min(max(int(min(ys)), 0), height - 1)
    image = cv2.LUT(grey[top : max(int(max(ys)), top) + 1, left : max(int(max(xs)), left) + 1], ROOTS)
    # OpenCV counts from a pixel's centre.
    grid = np.array([[a, b, x + (a + b - 1) / 2 - left], [c, d, y + (c + d - 1) / 2 - top]])
    across, down = math.hypot(a, b), math.hypot(c, d)
    while min(across, down) >= 2:
        image, grid, across, down = cv2.pyrDown(image), grid / 2, across / 2, down / 2
    kernel = 2 * int(3 * blur * across) + 1, 2 * int(3 * blur * down) + 1
    image = cv2.GaussianBlur(image, kernel, blur * across, sigmaY=blur * down)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, grid, (columns, rows), flags=flags, borderMode=cv2.BORDER_REPLICATE))


def evened(image: Field) -> Field:
    """The fine detail, evened out so that a ship or a banner weighs no more than the area it covers."""
    detail = image - cv2.GaussianBlur(image, (9, 9), 2)
    return np.asarray(detail / np.sqrt(cv2.blur(detail * detail, (7, 7)) + np.float32(QUIET**2)), np.float32)


def agreement(ours: Field, theirs: Field, step: int) -> float:
    """Their correlation, less what remains of it a step away: stripes, bars and coasts fit in many places."""
    height, width = ours.shape
    slant, moved = round(0.7 * step), [0.0]
    for down, right in ((0, step), (step, 0), (slant, slant), (slant, -slant)):
        before, after = max(-right, 0), max(right, 0)
        moved.append(correlation(ours[: height - down, before : width - after], theirs[down:, after : width - before]))
    return correlation(ours, theirs) - max(moved)


def correlation(ours: Field, theirs: Field) -> float:
    a, b, gap = cv2.norm(ours, cv2.NORM_L2SQR), cv2.norm(theirs, cv2.NORM_L2SQR), cv2.norm(ours, theirs, cv2.NORM_L2SQR)
    return (a + b - gap) / (2 * math.sqrt(a * b) + 0.01 * ours.size)
