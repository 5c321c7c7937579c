"""Draw contact sheets of the pairs that the audit finds, to count the false ones by eye.

    python tests/leaks/sheets.py DATASET FOLDER [PAIRS]

A tile shows the common ground as each of the two images has it. Of more than PAIRS (by default 400), a seeded sample is
drawn.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from shipbench.datasets.audit import audit
from shipbench.datasets.copies.confirming import resampled
from shipbench.datasets.copies.placements import chain, common
from shipbench.datasets.opening import open_dataset

SIDE, COLUMNS, ROWS = 96, 8, 12


def tile(pair, samples):
    ours, theirs = samples[pair.first], samples[pair.second]
    start, end = common(pair.placement)
    size = (end - start) * (ours.width, ours.height)
    size = np.maximum(size * SIDE / size.max(), 2).astype(int)
    grid, picture = np.column_stack([np.diag((end - start) / size), start]), np.full((SIDE + 14, 2 * SIDE + 8), 255.0)
    for left, sample, lattice in ((0, ours, grid), (SIDE + 1, theirs, chain(grid, pair.placement))):
        view = resampled(cv2.imread(str(sample.path), cv2.IMREAD_GRAYSCALE), lattice, size, 0.5)
        low, high = np.percentile(view, (1, 99.5))
        picture[14 : 14 + size[1], left : left + size[0]] = (view - low) * 255 / (high - low + 1e-3)
    caption = f"{pair.first[:12]} {pair.second[:12]} {pair.overlap:.0%}"
    return cv2.putText(picture.clip(0, 255).astype(np.uint8), caption, (1, 11), cv2.FONT_HERSHEY_SIMPLEX, 0.35, 0)


def main(data, folder, most=400):
    dataset = open_dataset(data)
    samples = {sample.name: sample for sample in dataset.samples}
    pairs = [pair for pair in audit(dataset).pairs if pair.placement is not None and pair.kind != "identical"]
    chosen = np.sort(np.random.default_rng(0).permutation(len(pairs))[: int(most)])
    tiles = [tile(pairs[number], samples) for number in chosen]
    tiles += [0 * tiles[0]] * (-len(tiles) % COLUMNS)
    rows = [np.hstack(tiles[start : start + COLUMNS]) for start in range(0, len(tiles), COLUMNS)]
    Path(folder).mkdir(parents=True, exist_ok=True)
    for start in range(0, len(rows), ROWS):
        cv2.imwrite(str(Path(folder, f"pairs-{start // ROWS}.png")), np.vstack(rows[start : start + ROWS]))
    print(f"{len(chosen):,} of {len(pairs):,} pairs are drawn in {folder}.")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 2 else sys.exit(__doc__)
