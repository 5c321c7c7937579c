"""Compare every test image with every training image, by other means than the audit's. It takes minutes.

    python tests/leaks/exhaustive.py FOLDER [DATASET [SPLIT]]

1. Ground. Each pair is cross-correlated at every shift, in each of the eight mirrors and quarter turns.
2. Ships. Each test ship, in the eight turns, is compared with every bright place of every training and validation
   image, at zooms from a third to three times. Its likeliest places are then checked by the speckle around them.

The findings are printed, and the exit status is 1 if there are any. Two polarisations share no speckle, so FOLDER gets
contact sheets of the ships that look most alike, to be judged by eye. Neither search uses any code of the audit's.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

import shipbench
from shipbench.datasets.copies.finding import find_copies
from shipbench.datasets.copies.objects import count_distinct

FOLD = 256  # images are wrapped onto a square of this side, which keeps each shift's peak
SIGNIFICANT = 8  # standard deviations; chance reaches about 6.5 among the 10^10 shifts
ALIKE = 0.9  # the least correlation of one ship in two images; piers and roads that line up can pass for speckle
PATCH = 20
WINDOWS = 14 * 2 ** (np.arange(46) / 8)  # the sides of the squares that a ship is looked for in
PLACES = 400  # the brightest, for each image and window
SHORTLIST, CHECKED = 24, 4  # training images for each ship
SHEETS = 4


class Likeness(NamedTuple):
    ship: float  # the correlation of the ship
    ground: float  # of all common ground
    speckle: float  # in standard deviations
    test: int
    train: int
    matrix: np.ndarray  # from the test image's pixels to the training image's
    window: tuple  # x, y and side in the test image


def turned(image, turn):
    return np.ascontiguousarray(np.rot90(image[:, ::-1] if turn >= 4 else image, turn))


def turn_matrix(turn):
    """How `turned` moves a step in x and y."""
    across, down = (turned(grid, turn) for grid in np.meshgrid([0, 1], [0, 1]))
    return np.array([[grid[0, 1] - grid[0, 0], grid[1, 0] - grid[0, 0]] for grid in (across, down)]).T


def speckle(image):
    detail = cv2.GaussianBlur(image, (3, 3), 0.5) - cv2.GaussianBlur(image, (7, 7), 1.5)
    signs = np.sign(detail) * (np.abs(detail) > 1e-3)
    return signs - cv2.blur(signs, (9, 9))


def peak(ours, theirs):
    surface = cv2.idft(cv2.mulSpectrums(theirs, ours, 0, conjB=True), flags=cv2.DFT_REAL_OUTPUT)
    return surface, cv2.norm(surface) / surface.size**0.5 + 1e-9


def shared_ground(tests, trains):
    """[tests, trains]: the highest peak, in standard deviations."""

    def folded(image):
        padded = np.pad(image, [(0, -side % FOLD) for side in image.shape])
        spectrum = np.fft.rfft2(padded.reshape(-1, FOLD, padded.shape[1] // FOLD, FOLD).sum(axis=(0, 2)))
        # JPEG's blocks repeat in every image, so no frequency may count for more than its neighbours.
        heights = np.abs(spectrum).astype(np.float32)
        spectrum *= np.minimum(1, cv2.blur(heights, (9, 9)) / (heights + 1e-6))
        return cv2.dft(np.fft.irfft2(spectrum).astype(np.float32))

    spectra, heights = [folded(speckle(image)) for image in trains], np.zeros((len(tests), len(trains)))
    for row, image in enumerate(tests):
        ours = [folded(turned(speckle(image), turn)) for turn in range(8)]
        for column, theirs in enumerate(spectra):
            heights[row, column] = max(surface.max() / usual for surface, usual in (peak(o, theirs) for o in ours))
    return heights


def unit(patches):
    rows = patches.reshape(len(patches), -1)
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-6)


def shrunk(image, side):
    """At the zoom that makes a window a patch, and with half a patch of plain sea around it."""
    method = cv2.INTER_AREA if side > PATCH else cv2.INTER_LINEAR
    small = cv2.resize(image, None, fx=PATCH / side, fy=PATCH / side, interpolation=method)
    return cv2.GaussianBlur(np.pad(small, PATCH // 2, constant_values=np.percentile(small, 30)), (5, 5), 0.7)


def likeliest_places(ships, tests, trains):
    """[ships, trains, 5]: the best correlation, and its turn, x, y and window."""
    patches = [
        cv2.getRectSubPix(shrunk(tests[n], side), (PATCH, PATCH), (np.array([x, y]) / side + 0.5) * PATCH - 0.5)
        for n, x, y, side in ships
    ]
    templates = unit(np.array([turned(patch, turn) for patch in patches for turn in range(8)]))
    sides, best = np.array([ship[3] for ship in ships]), np.zeros((len(ships), len(trains), 5))
    for window in WINDOWS:
        rows = np.flatnonzero(np.abs(np.log(window / sides)) < np.log(3.15))
        chosen = templates.reshape(len(ships), 8, -1)[rows].reshape(-1, PATCH**2)
        for column, image in enumerate(trains if len(rows) else ()):
            small = shrunk(image, window)
            bright = (cv2.blur(small, (6, 6)) - cv2.blur(small, (PATCH, PATCH)))[PATCH // 2 :, PATCH // 2 :]
            bright = bright[: 1 - PATCH // 2, : 1 - PATCH // 2]
            # Only near a peak, so that one large ship or a coast does not take all the places.
            bright = bright * (bright >= 0.85 * cv2.dilate(bright, np.ones((7, 7), np.uint8)))
            places = np.argpartition(-bright.ravel(), min(PLACES, bright.size - 1))[:PLACES]
            ys, xs = np.divmod(places[bright.flat[places] >= bright.max() / 4], bright.shape[1])
            if not len(ys):
                continue
            found = unit(np.lib.stride_tricks.sliding_window_view(small, (PATCH, PATCH))[ys, xs])
            scores = (chosen @ found.T).reshape(len(rows), -1)
            turn, place = np.divmod(scores.argmax(axis=1), len(found))
            top = scores[np.arange(len(rows)), turn * len(found) + place]
            new = np.column_stack([top, turn, xs[place] * window / PATCH, ys[place] * window / PATCH, 0 * top + window])
            is_better = top > best[rows, column, 0]
            best[rows[is_better], column] = new[is_better]
    return best


def both(ours, theirs, matrix, centre, side, size):
    """A square of the first image, the same of the second, and where both have pixels."""
    step = side / size
    grid = np.array([[step, 0, centre[0] - side / 2], [0, step, centre[1] - side / 2], [0, 0, 1]])
    views = []
    for image, affine in ((ours, grid[:2]), (theirs, matrix @ grid)):
        while np.abs(affine[:, :2]).max() >= 1.6:
            image, affine = cv2.pyrDown(image), affine / 2
        views.append(cv2.warpAffine(image, affine, (size, size), None, cv2.WARP_INVERSE_MAP | 1, 0, np.nan))
    inside = np.isfinite(views[0] + views[1])
    return *(np.where(inside, view, view[inside].mean() if inside.any() else 0) for view in views), inside


def ground_likeness(ours, theirs, matrix, centre, side):
    a, b = (view - cv2.blur(view, (15, 15)) for view in both(ours, theirs, matrix, centre, 8 * side, 80)[:2])
    a, b = unit(np.array([cv2.blur(view, (3, 3)) for view in (a, b)]))
    return float(a @ b)


def speckle_likeness(ours, theirs, matrix, centre):
    """The highest peak within a few pixels, at the coarser image's resolution, over zooms 0.5% apart.

    The ship itself takes no part: it was chosen for looking alike.
    """
    side, best = 192 * max(1, 1 / np.abs(matrix[:, :2]).max()), 0
    a, b, inside = both(ours, theirs, matrix, centre, side, 192)
    smooth = cv2.blur(a, (5, 5))
    inside &= cv2.dilate(np.uint8(smooth > 0.7 * np.median(smooth) + 0.3 * smooth.max() + 1), np.ones((11, 11))) == 0
    spectrum, b = cv2.dft(speckle(a) * inside), speckle(b) * inside
    for zoom in np.arange(0.93, 1.07, 0.005):
        zoomed = cv2.warpAffine(b, cv2.getRotationMatrix2D((96, 96), 0, zoom), (192, 192))
        near = np.arange(-16, 17)
        surface = peak(spectrum, cv2.dft(zoomed))[0][near[:, None], near]
        best = max(best, surface[8:-8, 8:-8].max() / (1.48 * np.median(np.abs(surface)) + 5 * 192**2))
    return best


def shared_ships(ships, tests, trains):
    """For each ship, its checked look-alikes."""
    for (n, *centre, side), places in zip(ships, likeliest_places(ships, tests, trains), strict=True):
        listed = []
        for column in np.argsort(-places[:, 0])[:SHORTLIST]:
            score, turn, x, y, window = places[column]
            if score > 0:
                linear = turn_matrix(int(turn)) * window / side
                matrix = np.column_stack([linear, np.array([x, y]) - 0.5 - linear @ (np.array(centre) - 0.5)])
                ground = ground_likeness(tests[n], trains[column], matrix, centre, side)
                listed.append(Likeness(score, ground, 0, n, column, matrix, (*centre, side)))
        listed.sort(key=lambda found: -3 * found.ship - found.ground)
        yield [
            found._replace(speckle=speckle_likeness(tests[n], trains[found.train], found.matrix, centre))
            for found in listed[:CHECKED]
        ]


def draw(found, tests, trains, names, path):
    """For each: the ship in both images, and then its surroundings in both."""
    tiles = []
    for one in found:
        views = (tests[one.test], trains[one.train], one.matrix, one.window[:2])
        sides = 1.2 * one.window[2], min(8 * one.window[2], 600)
        tile = np.hstack([view for side in sides for view in both(*views, side, 96)[:2]])
        tile = np.pad(((tile - 2) * 20).clip(0, 255).astype(np.uint8), ((14, 2), (0, 8)), constant_values=255)
        caption = f"{names[0][one.test]} {names[1][one.train]} {one.ship:.3f} {one.ground:.2f} {one.speckle:.1f}"
        tiles.append(cv2.putText(tile, caption, (1, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.4, 0))
    tiles += [0 * tiles[0]] * (-len(tiles) % 4)
    cv2.imwrite(str(path), np.vstack([np.hstack(tiles[n : n + 4]) for n in range(0, len(tiles), 4)]))


def findings(test, train, folder):
    """Lines on the pairs of samples that share ground, or a ship."""
    tests, trains = (
        [np.sqrt(cv2.imread(str(sample.path), cv2.IMREAD_GRAYSCALE).astype(np.float32) + 4) for sample in part]
        for part in (test, train)
    )
    names = [[sample.name for sample in part] for part in (test, train)]
    ships = [
        (n, x + width / 2, y + height / 2, 1.3 * max(width, height) + 8)
        for n, sample in enumerate(test)
        for x, y, width, height in sample.boxes.tolist()
    ]
    print(f"{len(test)} test images with {len(ships)} ships, against {len(train)} images.", flush=True)
    checked = [found for found in shared_ships(ships, tests, trains) if found]
    for found in (max(found, key=lambda one: one.speckle) for found in checked):
        if found.speckle >= SIGNIFICANT and found.ship >= ALIKE:
            where = f"{found.window[0]:.0f}, {found.window[1]:.0f}"
            yield f"The ship at {where} of {names[0][found.test]} is in {names[1][found.train]}: {found.speckle:.1f}"
    print(f"Ships: the highest peak is {max(one.speckle for found in checked for one in found):.1f}.", flush=True)
    Path(folder).mkdir(parents=True, exist_ok=True)
    pairs = {}
    for one in sorted((found[0] for found in checked), key=lambda one: -3 * one.ship - one.ground):
        pairs.setdefault((one.test, one.train), one)
    for start in range(0, min(len(pairs), 48 * SHEETS), 48):
        draw(list(pairs.values())[start : start + 48], tests, trains, names, Path(folder, f"ships-{start:03d}.png"))
    heights = shared_ground(tests, trains)
    for row, column in np.argwhere(heights >= SIGNIFICANT):
        yield f"{names[0][row]} shares ground with {names[1][column]}: {heights[row, column]:.1f}"
    print(f"Ground: the highest peak is {heights.max():.1f}.", flush=True)


def main(folder, data="ssdd", policy="default"):
    cv2.setNumThreads(1)
    split, count = shipbench.split(data, policy), 0
    copies = find_copies(split.dataset)
    for name, part in (("train", split.train), ("val", split.val), ("test", split.test)):
        boxes, ships = sum(len(sample.boxes) for sample in part), count_distinct(copies, part)
        print(f"{name}: {len(part)} images, {boxes} boxes and, by the audit, {ships} distinct ships.")
    for count, line in enumerate(findings(split.test, split.train + split.val, folder), 1):  # noqa: B007
        print(line, flush=True)
    print(f"{count} findings.")
    return int(count > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
