"""A run's key: a hash of all that can change its result. Its code is found by following imports, not by running it."""

import ast
import hashlib
import json
import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.metadata import PackageNotFoundError, distributions, version
from importlib.util import find_spec, resolve_name
from pathlib import Path
from typing import Any

from shipbench.baselines.openmmlab.configs import config_files
from shipbench.baselines.spec import ModelSpec
from shipbench.datasets.coco import category_ids, image_ids
from shipbench.datasets.dataset import Split
from shipbench.datasets.errors import InputError
from shipbench.records.folder import file_digest

EXTRAS = {"pytorch": None, "eager": None, "onnxruntime": "onnx", "openvino": "openvino"}


def runtime_versions(runtime: str) -> dict[str, str]:
    """The versions of what `runtime` needs besides PyTorch. Raises InputError if something is missing."""
    if runtime not in EXTRAS:
        raise InputError(f"There is no runtime {runtime!r}. Choose from: {', '.join(EXTRAS)}.")
    try:
        return {name: version(name) for name in ("onnx", runtime)} if EXTRAS[runtime] else {}
    except PackageNotFoundError as error:
        raise InputError(
            f'The runtime {runtime} is not installed. In a clone of shipbench, run: pip install ".[{EXTRAS[runtime]}]"'
        ) from error


TRAINER = "shipbench.training.execute"
# What these do to a run is all in the values that its key hashes. Editing a table's schema must rerun nothing.
PLAIN_DATA = ("shipbench.records", "shipbench.studies")


@dataclass(frozen=True)
class Sources:
    digest: str  # comments, docstrings and layout do not count
    libraries: frozenset[str]  # the other top-level modules that the code imports


def sources(factory: str, folder: str | None) -> Sources:
    """The trainer's code and the factory's: shipbench's modules, the factory's package, and those in `folder`."""
    entry = factory.partition(":")[0]
    packages = {"shipbench", entry.partition(".")[0]}
    if _locate(entry, packages, folder) is None:
        raise InputError(
            f"factory {factory}: there is no module {entry!r}. Put it beside the study file, or install it."
        )
    digests: dict[str, str] = {}
    seen, waiting = set(), [entry, TRAINER]
    while waiting:
        name = waiting.pop()
        if name in seen or name.startswith(PLAIN_DATA) or name == "shipbench":
            continue
        seen.add(name)
        if (path := _locate(name, packages, folder)) and path.suffix == ".py":
            package = name if path.stem == "__init__" else name.rpartition(".")[0]
            try:
                digests[name], imports = _parse(path.read_bytes(), package)
            except (SyntaxError, ImportError) as error:
                raise InputError(f"{path}: {error}. Correct the code.") from error
            waiting += [*imports, package]
    digest = hashlib.sha256(repr(sorted(digests.items())).encode()).hexdigest()
    return Sources(digest[:16], frozenset(name.partition(".")[0] for name in seen))


def _locate(name: str, packages: set[str], folder: str | None) -> Path | None:
    top, *rest = name.split(".")
    if not top or top in sys.stdlib_module_names:
        return None
    if top == "shipbench" and rest:  # its sub-packages lie in five folders, and import nothing heavy
        spec = find_spec(f"{top}.{rest.pop(0)}")
    else:
        spec = PathFinder.find_spec(top, [folder]) if folder else None
        if top in packages and spec is None:
            spec = find_spec(top)
    if spec is None:
        return None
    if not rest:
        return Path(spec.origin) if spec.origin else None
    bases = [Path(base, *rest) for base in spec.submodule_search_locations or ()]
    files = (file for base in bases for file in (base / "__init__.py", base.with_suffix(".py")))
    return next((file for file in files if file.is_file()), None)


@lru_cache(maxsize=1024)
def _parse(code: bytes, package: str) -> tuple[str, tuple[str, ...]]:
    tree = ast.parse(code)
    imports: list[str] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            imports += [module, *(f"{module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node, clean=False):
            del node.body[0]
    return hashlib.sha256(ast.unparse(tree).encode()).hexdigest(), tuple(imports)


# The distributions whose arithmetic a run depends on, by the module that brings them in.
LIBRARIES = {
    "cv2": ("opencv-python", "opencv-python-headless"),
    "effdet": ("effdet", "timm"),
    "mmdet": ("mmdet", "mmengine", "mmcv", "mmcv-lite"),
    "mmyolo": ("mmyolo",),
    "numpy": ("numpy",),
    "PIL": ("pillow",),
    "timm": ("timm",),
    "torch": ("torch", "torchvision"),
    "ultralytics": ("ultralytics",),
}


@cache
def _installed(name: str) -> str | None:
    return next((found.version for found in distributions(name=name)), None)


def versions(modules: Iterable[str]) -> dict[str, str]:
    names = sorted({name for module in modules for name in LIBRARIES.get(module, ())})
    return {name: version for name in names if (version := _installed(name))}


def option_files(spec: ModelSpec, folder: str | None) -> list[str]:
    """Digests of the files that a model's options name: a config with its bases, or whatever a factory reads."""
    named = (
        Path(folder or "", value) for value in spec.options.values() if isinstance(value, str) and len(value) < 250
    )
    files = [path for path in named if path.is_absolute() and path.is_file()]
    if "config" in spec.options and spec.factory.startswith("shipbench.baselines.openmmlab."):
        files = config_files(spec.options["config"])
    return [file_digest(path) for path in files]


def split_identity(split: Split) -> list[object]:
    """Stored predictions name images and classes by id, so a dataset that is exported with other ids needs others."""
    return [split.run_fingerprint, image_ids(split.test), category_ids(split.test, split.dataset.classes)]


def run_key(name: str, seed: int, **inputs: Any) -> str:
    """Such as `yolox-tiny-s0-3fa94c1b07de`: also the name of the record's folder."""
    digest = hashlib.sha256(json.dumps([seed, inputs], sort_keys=True).encode()).hexdigest()
    label = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[-40:] or "run"
    return f"{label}-s{seed}-{digest[:12]}"
