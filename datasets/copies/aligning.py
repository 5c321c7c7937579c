"""From a rough placement to a confirmed one, where two images share their ships but little or none of their speckle.

Most ships have look-alikes, so likeness alone proves nothing. One of three things must hold too:
- A trace of the speckle shows at one zoom and one shift. Two zooms of a viewer keep other pixels of one scene.
- Several ships, or a coast, are laid out alike. Two polarisations or two dates share no speckle at all.
- The scatterers within a large ship agree.
"""

import cv2
import numpy as np
from scipy import fft

from shipbench.datasets.copies.confirming import agreement, correlation, evened, resampled, resolution
from shipbench.datasets.copies.features import Field
from shipbench.datasets.copies.placements import Match, chain, common, invert
from shipbench.datasets.dataset import Floats, Ints, Pixels

PATCH, SHIP, GROUND = 3000, 30_000, 12_000  # pixels of a grid: to fit what matched, for its detail, for all ground
SMALLEST = 12  # pixels along a side
STEPS, MOST_CHANGE = 6, 1.3
WIDE, WIDE_LIKENESS, LEAST_LIKENESS, CLOSE_LIKENESS = 150, 0.8, 0.93, 0.955
BLOCK, MOST_BLOCKS, REACH = 48, 6, 3  # pixels; blocks along a side; pixels that the ships may be off
ZOOMS = np.linspace(-0.04, 0.04, 41)
LEAST_SIGNIFICANCE = 6.0  # standard deviations; chance reaches about 4 among so many zooms and shifts
SHIP_SIGNIFICANCE, SHIP_ERROR = 7.0, 3.0  # look-alikes reach about 5; one ship fixes the zoom only roughly
UNRELATED, GROUND_LIKENESS = 0.1, 0.8
STANDS_OUT = 6  # times the median contrast
FEWEST_THINGS, LEAST_SPREAD, LEAST_AGREEMENT = 3, 0.25, 0.35


def aligned(ours: Pixels, theirs: Pixels, placement: Floats, window: Floats) -> tuple[Match | None, bool]:
    """The match, if any; and whether the two at least look much alike.

    `window` is the [2, 2] first and last corner, in the first image, of what matched.
    """
    pixels, window = resolution(ours, theirs, placement), window.clip(*common(placement))
    if ((window[1] - window[0]) * pixels).min() < SMALLEST:
        return None, False
    grid, size = _grid(window[0], window[1], pixels, PATCH)
    patches = _both(ours, theirs, placement, grid, size, 1.0)
    change, likeness = _fit_things(*patches)
    # A wide window holds several things, which rarely fit by chance, and much sea, which does not fit.
    if likeness < (WIDE_LIKENESS if ((window[1] - window[0]) * pixels).max() > WIDE else LEAST_LIKENESS):
        return None, False
    placement, is_alike = _changed(placement, grid, change), likeness >= CLOSE_LIKENESS
    if found := _by_speckle(ours, theirs, placement, window.mean(axis=0), pixels):
        return found, True
    grid, size = _grid(*common(placement), pixels, GROUND)
    views = _both(ours, theirs, placement, grid, size, 0.7)
    a, b = (view - cv2.GaussianBlur(view, (19, 19), 3) for view in views)
    if correlation(a, b) < LEAST_AGREEMENT:
        return None, is_alike
    if _same_layout(a, b):
        return Match(_changed(placement, grid, _fit_things(*views)[0])), True
    # A logo or a caption agrees in its detail too, but at one zoom, or in pictures that differ elsewhere.
    is_alone = _likeness(*views) >= GROUND_LIKENESS
    is_zoomed = abs(abs(np.linalg.det(placement[:, :2])) * theirs.size / ours.size - 1) > 0.05
    patch = _grid(window[0], window[1], pixels, SHIP)
    if is_alike and is_alone and is_zoomed and _same_scatterers(*_both(ours, theirs, placement, *patch, 0.6)):
        return Match(placement, SHIP_ERROR), True
    return None, is_alike


def traced(ours: Pixels, theirs: Pixels, placement: Floats) -> Match | None:
    """The match, if a trace of the speckle bears out a placement that is nearly exact."""
    centre = np.mean(common(placement), axis=0)
    return _by_speckle(ours, theirs, placement, centre, resolution(ours, theirs, placement) / 2)


def _by_speckle(ours: Pixels, theirs: Pixels, placement: Floats, centre: Floats, pixels: Floats) -> Match | None:
    """`pixels` is the first image's width and height at the resolution to compare at."""
    start, end = common(placement)
    block = BLOCK if ((end - start) * pixels // BLOCK).prod() >= 16 else BLOCK // 2
    size = np.minimum((end - start) * pixels // block, MOST_BLOCKS).astype(int) * block
    if size.prod() < 6 * block**2:
        return None
    corner = (centre - size / pixels / 2).clip(start, end - size / pixels)
    grid = np.column_stack([np.diag(1 / pixels), corner])
    a, b = _both(ours, theirs, placement, grid, size, 0.5)
    if _likeness(a, b) < UNRELATED:  # a watermark that is tiled over both would pass for a trace
        return None
    change, significance = _fit_speckle(evened(a), evened(b), (centre - corner) * pixels, block)
    return Match(_changed(placement, grid, change)) if significance >= LEAST_SIGNIFICANCE else None


def _likeness(ours: Field, theirs: Field) -> float:
    return correlation(ours - cv2.mean(ours)[0], theirs - cv2.mean(theirs)[0])


def _grid(start: Floats, end: Floats, pixels: Floats, most: int) -> tuple[Floats, Ints]:
    finest = (end - start) * pixels
    size = np.maximum(finest * min((most / finest.prod()) ** 0.5, 1), SMALLEST).astype(int)
    return np.column_stack([np.diag((end - start) / size), start]), size


def _both(
    ours: Pixels, theirs: Pixels, placement: Floats, grid: Floats, size: Ints, blur: float
) -> tuple[Field, Field]:
    return resampled(ours, grid, size, blur), resampled(theirs, chain(grid, placement), size, blur)


def _changed(placement: Floats, grid: Floats, change: Floats) -> Floats:
    return chain(chain(chain(invert(grid), change), grid), placement)


def _fit_things(ours: Field, theirs: Field) -> tuple[Floats, float]:
    """Gauss-Newton steps in zoom and shift. Returns that change, in pixels, and the correlation under it."""
    ours = ours - ours.mean()
    across, down = cv2.Sobel(ours, -1, 1, 0, scale=1 / 8), cv2.Sobel(ours, -1, 0, 1, scale=1 / 8)
    ys, xs = np.indices(ours.shape, np.float32, sparse=True)
    basis = np.array([across * xs + down * ys, across, down, ours, np.ones_like(ours)], np.float32).reshape(5, -1)
    solver = cv2.invert((basis @ basis.T).astype(np.float64), flags=cv2.DECOMP_SVD)[1]
    zoom, x, y, moved, flags = 1.0, 0.0, 0.0, theirs, cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for _ in range(STEPS):
        larger, right, lower, gain, _ = (solver @ (basis @ moved.ravel())).tolist()
        if gain <= 0 or not 1 / MOST_CHANGE < (zoom := zoom * (1 - larger / gain)) < MOST_CHANGE:
            return np.eye(2, 3), 0
        x, y = x - zoom * right / gain, y - zoom * lower / gain
        change = np.array([[zoom, 0, x], [0, zoom, y]])
        moved = np.asarray(cv2.warpAffine(theirs, change, ours.shape[::-1], None, flags, cv2.BORDER_REPLICATE))
    return change, _likeness(ours, moved)


def _same_layout(ours: Field, theirs: Field) -> bool:
    """Whether what stands out of the two images' detail agrees, and is several things that lie far apart."""
    a, b = (detail > STANDS_OUT * (np.median(np.abs(detail[::2, ::2])) + 0.01) for detail in (ours, theirs))
    centres = cv2.connectedComponentsWithStats(cv2.dilate((a & b).view(np.uint8), np.ones((7, 7), np.uint8)))[3][1:]
    if len(centres) < FEWEST_THINGS or (np.ptp(centres, axis=0) / ours.shape[::-1]).min() < LEAST_SPREAD:
        return False
    return bool(agreement(ours, theirs, step=10) >= max(LEAST_AGREEMENT, len(centres) ** -0.5))


def _same_scatterers(ours: Field, theirs: Field) -> bool:
    """Whether the fine pattern within a ship agrees far better in place than a few pixels off."""
    if min(ours.shape) < 2 * SMALLEST:
        return False
    bright = cv2.GaussianBlur(ours - np.percentile(ours[::2, ::2], 20), (0, 0), 2)
    a, b = (detail - cv2.GaussianBlur(detail, (0, 0), 1.5) for detail in map(evened, (ours, theirs)))
    surface = cv2.matchTemplate(np.pad(b, 8, "wrap"), a * (bright > 0.15 * bright.max()), cv2.TM_CCORR)
    far = np.concatenate([surface[:4], surface[-4:]])
    return bool(surface[6:11, 6:11].max() > SHIP_SIGNIFICANCE * np.sqrt(np.mean(far * far)))


def _fit_speckle(ours: Field, theirs: Field, centre: Floats, block: int) -> tuple[Floats, float]:
    """The zoom about the centre and the shift, in pixels, that the blocks agree on; and how far that is from chance."""
    rows, columns = np.array(ours.shape) // block
    a, b = (fft.rfft2(image.reshape(rows, block, columns, block).swapaxes(1, 2)) for image in (ours, theirs))
    a[..., 0, :] = a[..., 0] = 0  # bars and ramps fit at every shift along them
    surfaces = fft.irfft2(a.conj() * b).reshape(-1, block**2)
    surfaces /= np.sqrt((surfaces * surfaces).mean(axis=1, keepdims=True)) + 1e-3
    places = (np.indices((rows, columns))[::-1].reshape(2, -1).T + 0.5) * block - centre
    shifts = np.arange(-REACH, REACH + 1)
    moves = (np.rint(ZOOMS[:, None, None] * places).astype(int)[..., None] + shifts) % block  # [zooms, blocks, 2, 7]
    across, down = moves[:, :, 0], moves[:, :, 1] * block + np.arange(len(places))[:, None] * block**2
    votes = surfaces.take(down[..., None] + across[..., None, :])
    zoom, y, x = np.unravel_index(votes.sum(axis=1).argmax(), votes[:, 0].shape)
    # The best blocks count no more than the rest, so a banner or a ship that two images have in common is not enough.
    best = np.sort(votes[zoom, :, y, x])
    best = np.minimum(best, max(best[len(best) // 2], 1.5))
    significance = best.sum() / len(best) ** 0.5 / max(best.std(), 1)
    change = np.column_stack([np.eye(2) * (1 + ZOOMS[zoom]), shifts[[x, y]] - ZOOMS[zoom] * centre])
    return change, float(significance)
