"""A scene's boxes as a picture that a person can read: an overview, with close-ups of the best boxes below it."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shipbench.datasets.dataset import Floats
from shipbench.datasets.images import Reader
from shipbench.datasets.windows import around
from shipbench.reports.pictures import HIT, annotate

WIDTH = 1600
TALLEST = 2000  # of the overview
COLUMNS, MOST_ROWS = 8, 6
GAP, LINE = 4, 22  # between close-ups, and the height of a line of text
MARK = 9  # the least side of a box in the overview
LEAST_GROUND, CONTEXT = 64, 2.5  # a close-up's side in the scene's pixels, and in lengths of its box
BACKGROUND = (24, 24, 24)


def overview(image: Reader, boxes: Floats, captions: Sequence[str]) -> Image.Image:
    """`boxes` [N, 4] (left, top, width, height) come best first. A number links each close-up to its place."""
    count, pitch = min(len(boxes), COLUMNS * MOST_ROWS), WIDTH // COLUMNS
    top = _whole(image, boxes, count)
    page = Image.new("RGB", (WIDTH, top.height + 2 * LINE + -(-count // COLUMNS) * (pitch + LINE)), BACKGROUND)
    page.paste(top, ((WIDTH - top.width) // 2, 0))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(size=15)
    summary = f"{image.width:,} x {image.height:,} pixels. Boxes: {len(boxes):,}."
    summary += f" The best {count} are shown close up." if count < len(boxes) else ""
    pen.text((GAP, top.height + LINE // 2), summary, fill="white", font=font)
    for index, caption in enumerate(captions[:count]):
        row, column = divmod(index, COLUMNS)
        x, y = column * pitch + GAP // 2, top.height + 2 * LINE + row * (pitch + LINE)
        page.paste(_close_up(image, boxes[index], pitch - GAP), (x, y))
        text = " ".join(caption.split())
        text = text if len(text) <= 20 else f"{text[:12]}...{text[-5:]}"
        pen.text((x + 2, y + pitch - GAP + 2), f"{index + 1}  {text}", fill=HIT, font=font)
    return page


def _whole(image: Reader, boxes: Floats, numbered: int) -> Image.Image:
    zoom = min(WIDTH / image.width, TALLEST / image.height)
    size = max(1, round(zoom * image.width)), max(1, round(zoom * image.height))
    picture = Image.fromarray(image.reduced(4 * size[0] * size[1])).resize(size, Image.Resampling.BILINEAR)
    sides = np.maximum(zoom * boxes[:, 2:], MARK)
    marks = np.hstack([zoom * (boxes[:, :2] + boxes[:, 2:] / 2) - sides / 2, sides])
    numbers = [str(index + 1) if index < numbered else "" for index in range(len(boxes))]
    return Image.fromarray(annotate(np.asarray(picture), marks, numbers, line=2))


def _close_up(image: Reader, box: Floats, side: int) -> Image.Image:
    ground = round(max(LEAST_GROUND, CONTEXT * box[2:].max()))
    window = around(box[0] + box[2] / 2, box[1] + box[3] / 2, ground, image.height, image.width)
    zoom = side / max(window.shape)
    size = max(1, round(zoom * window.shape[1])), max(1, round(zoom * window.shape[0]))
    picture = Image.fromarray(image.read(window)).resize(size, Image.Resampling.BICUBIC)
    return Image.fromarray(annotate(np.asarray(picture), zoom * (box[None] - [window.left, window.top, 0, 0]), [""]))
