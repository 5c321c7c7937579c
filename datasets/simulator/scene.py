"""One scene: the mean backscatter of sea, land and ships, seen through speckle."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from shipbench.datasets.dataset import Pixels

Field = NDArray[np.float32]
Box = tuple[int, int, int, int]  # left, top, right, bottom
Berth = tuple[float, float, float]  # x and y of a point on a pier's edge, and the direction along it


@dataclass(frozen=True)
class Scene:
    pixels: Pixels  # [H, W]
    boxes: list[Box]


def render(rng: Generator, width: int, height: int, ships: int, inshore: bool) -> Scene:
    """A scene with up to `ships` ships; one is left out if no open water is found for it."""
    sea = rng.uniform(6, 50)
    amplitude: Field = np.exp(
        rng.uniform(0.02, 0.15) * _clouds(rng, width, height, 90) + 0.07 * _clouds(rng, width, height, 7)
    )
    amplitude *= sea
    taken = np.zeros((height, width), np.uint8)
    # The resolution is the scene's, so its ships are of a kind.
    typical = min(float(np.exp(rng.normal(3.62, 0.5))) / max(ships / 4, 1) ** 0.3, min(width, height) / 2.5)
    berths = _add_land(rng, amplitude, taken, typical) if inshore else []
    _add_rocks(rng, amplitude)
    boxes = [box for _ in range(ships) if (box := _add_ship(rng, amplitude, taken, typical, berths))]
    looks, grain = rng.integers(1, 4), rng.uniform(1, 2.4)
    cells = rng.standard_exponential((looks, int(height / grain), int(width / grain)), np.float32).mean(axis=0)
    speckle = cv2.resize(np.sqrt(cells), (width, height), interpolation=cv2.INTER_LINEAR)
    seen = cv2.GaussianBlur(amplitude * speckle, (3, 3), 0.5)
    return Scene(np.clip(seen, 0, 255).astype(np.uint8), boxes)


def _clouds(rng: Generator, width: int, height: int, grain: float) -> Field:
    """Smooth noise of about unit variance, with features of about `grain` pixels."""
    coarse = rng.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return np.asarray(cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)


def _add_land(rng: Generator, amplitude: Field, taken: Pixels, typical: float) -> list[Berth]:
    """A ragged coast with fields, bright buildings and piers."""
    height, width = amplitude.shape
    seaward = rng.uniform(0, 2 * np.pi)
    ys, xs = np.ogrid[:height, :width]
    slope = ((xs * np.cos(seaward) + ys * np.sin(seaward)) / max(width, height)).astype(np.float32)
    relief = 0.07 * _clouds(rng, width, height, 120) + 0.015 * _clouds(rng, width, height, 20) - slope
    level = np.quantile(relief[::4, ::4], rng.uniform(0.5, 0.8))
    taken[relief > level] = 1
    shore = np.argwhere(np.abs(relief - level) < 0.004)
    berths = []
    for y, x in shore[rng.integers(len(shore), size=rng.integers(1, 5))] if len(shore) else ():
        angle, length, half = seaward + rng.normal(0, 0.15), typical * rng.uniform(1.2, 2.6), typical / 12 + 1
        along = np.array([np.cos(angle), np.sin(angle)])
        _fill(taken, np.array([x, y]) + along * length / 2, angle, length, 2 * half, 1)
        for side in (0, np.pi):
            edge = np.array([x, y]) + along * length * 0.65 + half * _beside(angle + side)
            berths.append((edge[0], edge[1], angle + side))
    brightness = rng.uniform(60, 100)
    ground: Field = np.exp(0.3 * _clouds(rng, width, height, 28) + 0.35 * _clouds(rng, width, height, 3))
    ground *= brightness
    streets = rng.uniform(0, np.pi)
    for _ in range(int(width * height / rng.uniform(500, 3000))):
        centre, (length, breadth) = rng.uniform(0, (width, height)), np.exp(rng.normal((1.8, 0.8), 0.55))
        _fill(ground, centre, streets + np.pi / 2 * rng.integers(2), length, breadth, rng.choice([25, 200, 330]))
    np.copyto(amplitude, ground, where=taken > 0)
    return berths


def _add_rocks(rng: Generator, amplitude: Field) -> None:
    """Small bright returns that are not ships."""
    height, width = amplitude.shape
    for _ in range(rng.poisson(width * height / 150_000)):
        _fill(
            amplitude, rng.uniform(0, (width, height)), rng.uniform(0, np.pi), rng.uniform(1, 3), rng.uniform(1, 3), 150
        )


def _add_ship(rng: Generator, amplitude: Field, taken: Pixels, typical: float, berths: list[Berth]) -> Box | None:
    height, width = amplitude.shape
    for _ in range(30):
        length = float(np.clip(typical * np.exp(rng.normal(0, 0.25)), 8, max(min(width, height) * 0.7, 8)))
        beam = length / rng.uniform(4.5, 7.5) + 3
        if berths and rng.random() < 0.6:
            x, y, heading = berths.pop(rng.integers(len(berths)))
            centre = np.array([x, y]) + (beam / 2 + 2.5) * _beside(heading)
        else:
            centre, heading = rng.uniform(0, (width, height)), rng.uniform(0, 2 * np.pi)
        outline = np.array(
            [(-0.5, -0.35), (-0.4, -0.5), (0.25, -0.5), (0.5, 0), (0.25, 0.5), (-0.4, 0.5), (-0.5, 0.35)]
        )
        hull = np.rint(_place(outline, centre, heading, length, beam)).astype(np.int32)
        (left, top), (right, bottom) = hull.min(axis=0).tolist(), (hull.max(axis=0) + 1).tolist()
        if left < 0 or top < 0 or right > width or bottom > height:
            continue
        mask = np.zeros((bottom - top, right - left), np.uint8)
        cv2.fillConvexPoly(mask, hull - (left, top), 1)
        if (taken[top:bottom, left:right] & mask).any():
            continue
        cv2.fillConvexPoly(taken, hull, 1)
        cv2.polylines(taken, [hull], True, 1, 5)
        deck = rng.uniform(110, 320) * np.exp(0.7 * _clouds(rng, right - left, bottom - top, 2 + length / 30))
        amplitude[top:bottom, left:right] += deck * cv2.GaussianBlur(mask.astype(np.float32), (3, 3), 0.7)
        for along in rng.uniform(-0.4, 0.3, rng.integers(0, 3)):
            x, y = _place(np.array([(along, 0)]), centre, heading, length, beam)[0]
            _add_sidelobes(rng, amplitude, int(x), int(y), length)
        return left, top, right, bottom
    return None


def _add_sidelobes(rng: Generator, amplitude: Field, x: int, y: int, length: float) -> None:
    """A strong reflector leaks along range and azimuth, as a sinc does: ripples that fade with distance."""
    reach, peak = int(length * rng.uniform(0.5, 1.5)), rng.uniform(80, 320)
    for line, at in ((amplitude[max(y - 1, 0) : y + 1], x), (amplitude.T[max(x - 1, 0) : x + 1], y)):
        start, end = max(at - reach, 0), min(at + reach, line.shape[1])
        distance = np.abs(np.arange(start, end) - at)
        fading = (1 - distance / reach) / (1 + distance / 6)
        line[:, start:end] += peak * rng.uniform(0.3, 1) * fading * (0.7 + 0.3 * np.cos(distance * 1.9))


def _beside(angle: float) -> NDArray[np.float64]:
    return np.array([-np.sin(angle), np.cos(angle)])


def _place(
    outline: NDArray[np.float64], centre: NDArray[np.float64], angle: float, length: float, breadth: float
) -> NDArray[np.float64]:
    """[N, 2] corners in a unit square about 0 -> [N, 2] x and y in the scene."""
    return np.asarray(
        centre + (outline * (length, breadth)) @ np.array([(np.cos(angle), np.sin(angle)), _beside(angle)])
    )


def _fill(
    canvas: Field | Pixels, centre: NDArray[np.float64], angle: float, length: float, breadth: float, value: float
) -> None:
    square = np.array([(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)])
    cv2.fillConvexPoly(canvas, np.rint(_place(square, centre, angle, length, breadth)).astype(np.int32), float(value))
