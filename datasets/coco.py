"""Labels as one COCO file, and the ids that images and classes have in the COCO files that shipbench writes."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from shipbench.datasets.atomic import write_whole
from shipbench.datasets.dataset import Sample
from shipbench.datasets.files import stem_of
from shipbench.datasets.formats.coco import Category, Id, Image, draft_coco


def stem_number(name: str) -> int | None:
    """The number that a stem such as 000012 spells."""
    return int(name) if name.isascii() and name.isdigit() and len(name) < 19 else None


def image_ids(samples: Sequence[Sample]) -> list[Id]:
    """The ids in the dataset's own COCO file; or else the numbers that the names spell; or else the names."""
    given = [sample.image_id for sample in samples]
    ids = given if any(number is not None for number in given) else [stem_number(sample.name) for sample in samples]
    known = [number for number in ids if number is not None]
    if len(set(known)) < len(samples):
        return [sample.name for sample in samples]
    return known if len(set(map(type, known))) == 1 else [str(number) for number in known]


def source_categories(samples: Sequence[Sample]) -> dict[Id, str] | None:
    """Category id -> class, if the samples come from COCO files that agree on it."""
    tables = list({id(sample.category_ids): sample.category_ids for sample in samples}.values())
    return dict(tables[0]) if tables and tables[0] and all(table == tables[0] for table in tables) else None


def category_ids(samples: Sequence[Sample], classes: Sequence[str]) -> list[Id]:
    """Each class's id in the dataset's own COCO file, if those rise in the classes' order; or else 1, 2, 3, ..."""
    given = {name: number for number, name in (source_categories(samples) or {}).items()}
    ids = [number for name in classes if isinstance(number := given.get(name), int)]
    return list(ids if len(ids) == len(classes) and ids == sorted(ids) else range(1, len(classes) + 1))


def write_truth(samples: Sequence[Sample], classes: Sequence[str], path: Path) -> None:
    """Write labels as COCO JSON that `read_truth` restores exactly, image paths apart."""
    categories = category_ids(samples, classes)
    images, annotations = [], list[dict[str, object]]()
    for sample, number in zip(samples, image_ids(samples), strict=True):
        file_name = sample.name + (sample.path.suffix if sample.path else "")
        is_plain = sample.path is not None and stem_of(file_name) == sample.name
        images.append(Image(number, file_name, sample.width, sample.height, None if is_plain else sample.name))
        columns = (sample.boxes, sample.labels, sample.areas, sample.crowd, sample.difficult)
        for box, label, area, crowd, difficult in zip(*(column.tolist() for column in columns), strict=True):
            annotations.append(
                {
                    "id": len(annotations) + 1,  # pycocotools reads a match with id 0 as no match
                    "image_id": number,
                    "category_id": categories[label],
                    "bbox": box,
                    "area": area,
                    "iscrowd": int(crowd),
                    "difficult": int(difficult),
                }
            )
    listed = [Category(number, name) for number, name in zip(categories, classes, strict=True)]
    content = {"info": {}, "categories": listed, "images": images, "annotations": annotations}
    write_whole(path, msgspec.json.encode(content))


def read_truth(path: Path) -> tuple[tuple[Sample, ...], tuple[str, ...]]:
    """The samples of a COCO file, in the file's order and without image paths, and its classes."""
    draft = draft_coco(path, {"all": path}, {}, [])
    dataset = draft.finish()
    by_id = {sample.image_id: sample for sample in dataset.samples}
    return tuple(by_id[item.image_id] for item in draft.items), dataset.classes
