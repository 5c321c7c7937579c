import json

import cv2
import numpy as np
import pytest
from PIL import Image


class Files:
    """Writes small datasets under one folder."""

    def __init__(self, root):
        self.root = root
        self.rng = np.random.default_rng(0)

    def path(self, name):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return self.root / name

    def text(self, name, content, encoding="utf-8"):
        self.path(name).write_bytes(content.encode(encoding))
        return self.root / name

    def json(self, name, content):
        return self.text(name, json.dumps(content))

    def image(self, name, pixels=None, **options):
        """By default a 100 x 50 image unlike any other."""
        pixels = self.rng.integers(0, 255, (50, 100), np.uint8) if pixels is None else pixels
        Image.fromarray(pixels).save(self.path(name), **options)
        return self.root / name

    def sea(self, width=256, height=256, level=30):
        speckle = cv2.GaussianBlur(np.sqrt(self.rng.standard_exponential((height, width))), (3, 3), 0.7)
        return (level * speckle).clip(0, 255).astype(np.uint8)

    @staticmethod
    def object(box=(10, 10, 30, 20), name="ship", extra=""):
        corners = "".join(f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
        return f"<object>{extra}<name>{name}</name><bndbox>{corners}</bndbox></object>"

    def voc(self, stem, objects=None, head=None, pixels=None, under=""):
        with Image.open(self.image(f"{under}JPEGImages/{stem}.jpg", pixels)) as image:
            size = f"<size><width>{image.width}</width><height>{image.height}</height></size>"
        body = (size if head is None else head) + "\n" + (self.object() if objects is None else objects)
        return self.text(f"{under}Annotations/{stem}.xml", f"<annotation>\n{body}\n</annotation>")

    def lists(self, under="", **parts):
        for part, names in parts.items():
            self.text(f"{under}ImageSets/Main/{part}.txt", "\n".join(names))

    def yolo(self, stem, rows="0 .5 .5 .2 .4", pixels=None):
        self.image(f"{stem}.jpg", pixels)
        return self.text(f"{stem}.txt".replace("images/", "labels/"), rows)

    @staticmethod
    def coco(stems=("a", "b"), categories=((1, "ship"),), first_id=1):
        """One box of the first category on each image."""
        ids = range(first_id, first_id + len(stems))
        return {
            "images": [
                {"id": n, "file_name": f"{stem}.jpg", "width": 100, "height": 50}
                for n, stem in zip(ids, stems, strict=True)
            ],
            "annotations": [
                {"id": n, "image_id": n, "category_id": categories[0][0], "bbox": [10, 10, 20, 10]} for n in ids
            ],
            "categories": [{"id": number, "name": name} for number, name in categories],
        }


@pytest.fixture
def files(tmp_path):
    return Files(tmp_path / "data")


@pytest.fixture
def contents():
    """A dataset's labels as plain values: image -> rows of class, left, top, width, height."""

    def plain(dataset):
        return {
            sample.name: [
                (dataset.classes[label], *box) for label, box in zip(sample.labels, sample.boxes.tolist(), strict=True)
            ]
            for sample in dataset.samples
        }

    return plain
