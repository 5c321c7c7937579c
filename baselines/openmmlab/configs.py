"""Where a config and the files that it builds on are. Nothing here imports torch or runs a config."""

import ast
import difflib
import importlib.util
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml

from shipbench.baselines.errors import ModelError

LIBRARIES = ("mmdet", "mmyolo")


def find_config(config: str) -> Path:
    """A config by its path, or by its name in a wheel: `retinanet_r50_fpn_1x_coco`, or `mmdet::retinanet/....py`."""
    path = Path(config).expanduser()
    if path.is_file():
        return path.resolve()
    library, _, name = config.rpartition("::")
    folders = [_shipped(each) for each in ([library] if library else LIBRARIES)]
    name = f"{name.removesuffix('.py')}.py"
    found = [folder / name for folder in folders if (folder / name).is_file()]
    known = [] if found else sorted(file for folder in folders for file in folder.rglob("*.py"))
    found += [file for file in known if file.name == name]
    if len(found) > 1:
        raise ModelError(f"Several configs are called {config}: {', '.join(map(str, found))}. Give the path of one.")
    if not found:
        close = difflib.get_close_matches(Path(name).stem, [file.stem for file in known], n=1)
        remedy = f"Did you mean {close[0]}?" if close else "Give the path of a config file."
        raise ModelError(f"{config} is neither a file nor a config that MMDetection or MMYOLO ships. {remedy}")
    return found[0]


def find_base(base: str, child: Path) -> Path:
    """The file that an entry of `child`'s `_base_` names."""
    library, _, name = base.rpartition("::")
    path = (_shipped(library) if library else child.parent) / name
    if not path.is_file():
        raise ModelError(f"{child}: its base {base} does not exist. Correct `_base_`; it was looked for at {path}.")
    return path.resolve()


def own_folders(config: Path) -> list[str]:
    """Where the user's modules may be without being installed: beside the config, and in the working folder."""
    return [str(config.parent), str(Path.cwd())]


def config_files(config: str) -> list[Path]:
    """The config, all its bases, and the user's modules that they import or name in `custom_imports`."""
    files = [find_config(config)]
    own = own_folders(files[0])
    modules: list[Path] = []
    for file in files:  # grows as it is read
        try:
            settings, imports, inherited = _read(file)
        except (SyntaxError, ValueError, yaml.YAMLError) as error:
            raise ModelError(
                f"{file}: {error}. Correct the config; `_base_` and `custom_imports` must be plain text or lists."
            ) from error
        bases = [find_base(base, file) for base in _listed(settings.get("_base_"))] + inherited
        files += [base for base in dict.fromkeys(bases) if base not in files]
        for name in imports:
            modules += _module_files(name, own)
        for name in _listed((settings.get("custom_imports") or {}).get("imports")):
            modules += _module_files(name, sys.path + own)
    return list(dict.fromkeys(files + modules))


def _shipped(library: str) -> Path:
    spec = importlib.util.find_spec(library) if library in LIBRARIES else None
    if spec is None or spec.origin is None:
        raise ModelError(f"No configs are installed under `{library}::`. Use mmdet:: or mmyolo::, or give a path.")
    return Path(spec.origin).parent / ".mim" / "configs"


def _listed(names: str | Sequence[str] | None) -> Sequence[str]:
    return [names] if isinstance(names, str) else names or []


def _read(file: Path) -> tuple[dict[str, Any], list[str], list[Path]]:
    """A config's `_base_` and `custom_imports`, the modules that it imports, and its bases under `read_base()`."""
    if file.suffix != ".py":
        settings = (json.loads if file.suffix == ".json" else yaml.safe_load)(file.read_bytes())
        if not isinstance(settings, dict):
            raise ValueError("this is not a config")
        return settings, [], []
    settings, imports = {}, []
    inherited: list[Path] = []
    for node in ast.parse(file.read_bytes(), file).body:
        match node:
            case ast.Assign([ast.Name("custom_imports")], ast.Call(keywords=keywords)):
                settings["custom_imports"] = {word.arg: ast.literal_eval(word.value) for word in keywords}
            case ast.Assign([ast.Name("_base_" | "custom_imports" as key)], value):
                settings[key] = ast.literal_eval(value)
            case ast.Import(names):
                imports += [alias.name for alias in names]
            case ast.ImportFrom(str(module)):
                imports.append(module)
            case ast.With(body=body):
                for line in body:
                    if isinstance(line, ast.ImportFrom) and line.module:
                        roots = [str(file.parents[line.level - 1])] if line.level else sys.path
                        inherited += _module_files(line.module, roots)
    return settings, imports, inherited


def _module_files(name: str, roots: Sequence[str]) -> Iterator[Path]:
    """A module's source, or all of a package's, found without importing it."""
    for root in roots:
        stem = Path(root).resolve().joinpath(*name.split("."))
        if stem.with_suffix(".py").is_file():
            yield stem.with_suffix(".py")
            return
        if (stem / "__init__.py").is_file():
            yield from sorted(stem.rglob("*.py"))
            return
