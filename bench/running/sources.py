"""The code behind a run, found by following imports without running them."""

import ast
import hashlib
import sys
from dataclasses import dataclass
from functools import lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from shipbench.datasets.errors import InputError

TRAINER = "shipbench.running.execution"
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
