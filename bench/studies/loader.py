"""Read and check a study file."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError

from shipbench.baselines.errors import ModelError
from shipbench.baselines.ultralytics.catalog import model_file, stock_checkpoint
from shipbench.datasets.errors import InputError
from shipbench.datasets.named_groups import is_table
from shipbench.studies.ablation import combined
from shipbench.studies.catalog import CATALOG, spec_of
from shipbench.studies.document import Document, Place, nearest
from shipbench.studies.recipe import Recipe
from shipbench.studies.row import Row
from shipbench.studies.schema import Study

BUILTIN = Path(__file__).parent / "builtin"
START_KINDS = ("scratch", "imagenet", "coco")

StudySource = str | Path | Mapping[str, Any]  # a built-in name, a file, or what such a file would hold
M = TypeVar("M", bound=BaseModel)


def builtin_studies() -> list[str]:
    return sorted(path.stem for path in BUILTIN.glob("*.yaml"))


def study_file(study: StudySource) -> Path:
    """The file of a built-in study's name, or of a path. A dict is read as if from a file in the working folder."""
    if isinstance(study, Mapping):
        return Path(re.sub(r"[^\w-]+", "-", str(study.get("name", ""))).strip("-") or "study").with_suffix(".yaml")
    if study in builtin_studies():
        return BUILTIN / f"{study}.yaml"
    path = Path(study).expanduser()
    if not path.is_file():
        raise InputError(f"{study}: no such study file or built-in study. {nearest(str(study), builtin_studies())}")
    return path


def load_study(study: StudySource) -> Study:
    """A checked study. Its paths, which the file gives from its own folder, are made absolute."""
    file = study_file(study)
    document = Document.of(study, file) if isinstance(study, Mapping) else Document.read(file)
    if not isinstance(document.data, dict):
        raise document.error((), "a study is a map with at least the key `rows`.")
    document.data.setdefault("name", document.path.stem)
    if "extends" in document.data:
        if (base := document.data.pop("extends")) not in builtin_studies():
            hint = nearest(str(base), builtin_studies())
            raise document.error(("extends",), f"there is no built-in study {base!r}. {hint}")
        document.data = Document.read(study_file(base)).data | document.data
    loaded = validate(Study, document)
    folder = document.path.resolve().parent
    rows = _rows(loaded, folder, document)
    _check_names(loaded, [row.name for row in rows], document)
    paths = {"data": _beside(folder, loaded.data), "split": _beside(folder, loaded.split)}
    paths["groups"] = _beside(folder, loaded.groups) if loaded.groups and is_table(loaded.groups) else loaded.groups
    others = tuple(dict.fromkeys(_beside(folder, name) for name in loaded.test_on))
    return loaded.model_copy(update={"rows": rows, "test_on": others, **paths})


def validate(schema: type[M], document: Document) -> M:
    """The document as `schema`, or an error with the line of its first fault."""
    try:
        return schema.model_validate(document.data)
    except ValidationError as error:
        # A misspelt key also makes the right one missing: the misspelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        place = tuple(fault["loc"])
        if fault["type"] == "extra_forbidden":
            message = f"unknown key. {nearest(str(place[-1]), _keys(schema, place[:-1]))}"
        elif fault["type"] == "missing":
            message = f"the key `{place[-1]}` is missing. Add it."
        elif fault["input"] is None:
            message = "there is no value. Give one, or remove the line."
        elif fault["type"] == "value_error":
            message = fault["msg"].removeprefix("Value error, ").rstrip(".") + "."
        else:
            message = f"{fault['msg']}, not {str(fault['input'])[:60]!r}."
        raise document.error(place, message) from error


def _schemas(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _schemas(argument)


def _keys(schema: type[BaseModel], place: Place) -> list[str]:
    """The keys that are allowed at `place`."""
    schemas = [schema]
    for step in place:
        fields = [schema.model_fields[str(step)] for schema in schemas if step in schema.model_fields]
        inner = [found for field in fields for found in _schemas(field.annotation)]
        schemas = [Recipe] if step == "recipe" else inner or schemas
    return list(dict.fromkeys(key for schema in schemas for key in _written_keys(schema)))


def _written_keys(schema: type[BaseModel]) -> list[str]:
    return [field.alias or key for key, field in schema.model_fields.items()]


def _rows(study: Study, folder: Path, document: Document) -> tuple[Row, ...]:
    """Each row with its title and paths, and an ablation as all of its rows."""
    rows: dict[str, Row] = {}
    for index, written in enumerate(study.rows):
        place = ("rows", index)
        if written.model is not None and written.model not in CATALOG:
            raise document.error(
                (*place, "model"), f"unknown model {written.model!r}. {nearest(written.model, CATALOG)}"
            )
        title = written.title or (CATALOG[written.name].title if written.name == written.model else written.name)
        try:
            if written.torchvision:
                spec_of(written)
            made = combined(written.model_copy(update={"title": title}))
        except ValueError as error:
            key = "torchvision" if isinstance(error, ModelError) else "switches"
            raise document.error((*place, key), str(error)) from error
        for row in made:
            if row.name in rows:
                raise document.error(place, f"a second row named {row.name!r}. Give each row its own `name`.")
            rows[row.name] = _complete(row, folder, document, place)
    return tuple(rows.values())


def _check_names(study: Study, names: list[str], document: Document) -> None:
    named = {"tables": [tuple(table.named) for table in study.tables], "claims": [one.rows for one in study.claims]}
    for key, parts in named.items():
        for index, rows in enumerate(parts):
            for name in rows or ():
                if name not in names:
                    raise document.error((key, index), f"the study has no row {name!r}. {nearest(name, names)}")
    files = [table.name.casefold() for table in study.tables]
    for index, name in enumerate(files):
        if name in files[:index]:
            raise document.error(("tables", index, "name"), f"a second table named {name!r}. Rename one.")
    for name, profile in study.profiles.items():
        for model in profile.models.keys() - CATALOG.keys():
            raise document.error(("profiles", name, "models", model), f"unknown model. {nearest(model, CATALOG)}")


def _beside(folder: Path, name: str | None) -> str | None:
    """The absolute path, if `name` is a file or folder as seen from `folder`; else `name`."""
    if not name:
        return name
    path = folder / Path(name.replace("\\", "/")).expanduser()
    try:
        return str(path.resolve(strict=True))
    except (OSError, ValueError):
        return name


def _model_file(folder: Path, name: str) -> str:
    path = folder / Path(name.replace("\\", "/")).expanduser()
    return str(path.parent.resolve() / path.name) if model_file(str(path)) else name


def _complete(row: Row, folder: Path, document: Document, place: Place) -> Row:
    files = ["predictions", "checkpoint", "modules"] + ([] if row.start in START_KINDS else ["start"])
    names = (*files, "mmdet", "transformers", "transfer", "split")
    changes: dict[str, Any] = {key: _beside(folder, getattr(row, key)) for key in names}
    if row.ultralytics and row.start and changes.get("start") == row.start and stock_checkpoint(row.start):
        files.remove("start")
    if row.ultralytics and isinstance(head := row.options.get("head"), str):
        changes["options"] = row.options | {"head": _model_file(folder, head)}
    changes["ultralytics"] = row.ultralytics and _model_file(folder, row.ultralytics)
    for key in files:
        if (path := changes[key]) is not None and not (Path(path).is_absolute() and Path(path).exists()):
            hint = nearest(path, START_KINDS) if key == "start" else "Paths start from the study file's folder."
            raise document.error((*place, key), f"there is no file {path!r}. {hint}")
    return row.model_copy(update=changes)
