"""Boxes and heat drawn on images."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shipbench.datasets.dataset import Floats, Pixels, corners

Colour = tuple[int, int, int]

# As in the AFMSFFNet paper's figures 7 and 9.
TRUTH: Colour = (0, 220, 70)
HIT: Colour = (255, 225, 0)
FALSE_ALARM: Colour = (255, 40, 40)
MISS: Colour = (30, 130, 255)


def annotate(
    image: Pixels, boxes: Floats, captions: Sequence[str], colour: Colour = HIT, line: int | None = None
) -> Pixels:
    """A copy of an RGB image [H, W, 3] with boxes [N, 4] (left, top, width, height), each with its caption.

    Lines run just outside a box, so that they do not hide a ship a few pixels wide. Earlier boxes' captions lie on top.
    """
    canvas = Image.fromarray(image).convert("RGB")
    pen = ImageDraw.Draw(canvas)
    line = line or max(1, round(max(canvas.size) / 500))
    font = ImageFont.load_default(size=9 + 3 * line)
    frames = np.rint(corners(np.asarray(boxes, dtype=np.float64).reshape(-1, 4))) + np.array(
        [-line, -line, line - 1, line - 1]
    )
    frames = frames.clip(0, np.tile(canvas.size, 2) - 1)
    for frame in frames.tolist():
        pen.rectangle(frame, outline=colour, width=line)
    for (left, top, _, bottom), caption in reversed(list(zip(frames.tolist(), captions, strict=True))):
        if text := " ".join(caption.split()):
            _, _, width, height = pen.textbbox((2, 2), text, font=font)
            x = max(0, min(left, canvas.width - width - 2))
            y = top - height if top >= height else max(0, min(bottom + 1, canvas.height - height))
            pen.rectangle((x, y, x + width + 1, y + height - 1), fill=colour)
            pen.text((x + 2, y), text, fill="black", font=font)
    return np.array(canvas)
