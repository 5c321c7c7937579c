"""From 16-bit, float or complex samples to 8 bits. One fit for an image serves all its windows."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from shipbench.datasets.dataset import Pixels

Stretch = Literal["sar", "percentile"]
Values = NDArray[np.float32]  # NaN where there is no data
Curve = Callable[[Values], Pixels]

BLOCK = 16  # the side of a patch whose median is a local level
APART = 4  # pixels this far apart have speckle of their own, in an oversampled product too
SPECKLE = float(np.log(2))  # the mean difference of two log amplitudes of single-look sea
KNEE = 7.0  # grey is 255 tanh(amplitude / KNEE), with the sea's amplitude at 1: the sea is 36, and 20 dB more is 227
BRIGHT = 14.0  # the most that the 99th percentile's amplitude may be, so that land keeps its detail
FILL = -9999  # this and less is a mark for "no data", declared or not


def as_values(samples: NDArray[Any], nodata: float | None) -> Values:
    """Real numbers, with NaN for the declared no-data value and for the huge ones that GIS tools use."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = (np.abs(samples) if samples.dtype.kind == "c" else samples).astype(np.float32)
        missing = ~(np.abs(values) < 1e30)
        if nodata is not None:
            missing |= samples == nodata
    values[missing] = np.nan
    return values


def fit(stretch: Stretch, sample: Values, whole_numbers: bool) -> list[Curve]:
    """A curve for each band of `sample` [bands, H, W]. Missing data becomes black."""
    if stretch == "percentile":
        return [_fit_percentile(sample)] * len(sample)
    return [_fit_sar(band, whole_numbers) for band in sample]


def _fit_percentile(sample: Values) -> Curve:
    """Linear from the 0.5th to the 99.5th percentile of all bands together."""
    valid = sample[~np.isnan(sample)]
    low, high = np.percentile(valid, (0.5, 99.5)) if valid.size else (0, 0)
    if low == high and valid.size:
        low, high = valid.min(), valid.max()
    if low == high:
        return lambda values: _grey(values * 0 + 0.5)
    return lambda values: _grey((values.clip(low, high) - low) / (high - low))


def _fit_sar(band: Values, whole_numbers: bool) -> Curve:
    """Put the sea at one grey, and its speckle at one contrast.

    Amplitude, intensity and decibels differ only by a factor and an offset once they are logarithms, and so does any
    calibration. The fit takes out both, so all of them give one picture.
    """
    measured = band[(band > FILL) & (band != 0)]
    in_decibels = bool(measured.size and np.mean(measured < 0) > 0.25)
    logarithm = partial(_logarithm, in_decibels=in_decibels, whole_numbers=whole_numbers)
    logs = logarithm(band)
    valid = logs[~np.isnan(logs)]
    if not valid.size or valid.min() == valid.max():
        level = 1 if (band == 0).any() else 0.5  # a drawing on black, or a blank
        return lambda values: _grey(logarithm(values) * 0 + level)

    sea = _sea_level(logs)
    steps = np.abs(
        np.concatenate([(logs[:, APART:] - logs[:, :-APART]).ravel(), (logs[APART:] - logs[:-APART]).ravel()])
    )
    steps = steps[~np.isnan(steps)]
    spread = max(float(steps.mean()) / SPECKLE if steps.size else 0, (np.percentile(valid, 99) - sea) / np.log(BRIGHT))
    slope = np.float32(1 / (spread or float(np.ptp(valid)) / np.log(BRIGHT)))

    def curve(values: Values) -> Pixels:
        with np.errstate(over="ignore"):
            return _grey(np.tanh(np.exp((logarithm(values) - sea) * slope) / np.float32(KNEE)))

    return curve


def _logarithm(values: Values, in_decibels: bool, whole_numbers: bool) -> Values:
    """Sentinel-1's products and SNAP's fill their borders with zeros, and often do not declare it."""
    if in_decibels:
        return np.where((values > FILL) & ((values != 0) | whole_numbers), values, np.float32(np.nan))
    logs: Values = np.log(np.where(values > 0, values, np.float32(np.nan)))
    return logs


def _sea_level(logs: Values) -> np.float32:
    """The lower quartile of the patches' medians: water is the darkest ground, and need not be most of the image."""
    rows, columns = (min(BLOCK, side) for side in logs.shape)
    padded = np.pad(logs, [(0, -logs.shape[0] % rows), (0, -logs.shape[1] % columns)], constant_values=np.nan)
    patches = padded.reshape(-1, rows, padded.shape[1] // columns, columns).swapaxes(1, 2).reshape(-1, rows * columns)
    counts = (~np.isnan(patches)).sum(axis=1)
    medians = np.sort(patches, axis=1)[np.arange(len(patches)), (counts - 1) // 2]  # NaN sorts last
    return np.float32(np.percentile(medians[2 * counts >= counts.max()], 25))


def _grey(shares: NDArray[Any]) -> Pixels:
    return np.asarray(np.rint(np.fmax(shares, 0) * 255), np.uint8)  # fmax takes 0 for NaN
