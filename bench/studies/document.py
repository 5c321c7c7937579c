"""A YAML file as plain data that remembers the line of every value."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast

import yaml

from shipbench.datasets.errors import InputError

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 32

Place = tuple[str | int, ...]


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that offers the closest of `names`, or all of them if none is close."""
    names = list(names)
    close = get_close_matches(name.strip().lower(), names, n=1, cutoff=0.5)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def _as_data(value: Any) -> Any:
    """What a program may write in place of plain data: a path, a range, numpy's numbers, or a factory itself."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping | range):
        return dict(value) if isinstance(value, Mapping) else list(value)
    if callable(value) and hasattr(value, "__qualname__"):
        if value.__module__ == "__main__" or not value.__qualname__.isidentifier():
            raise TypeError(f"each run has its own process, so define {value.__name__} at the top of a module file")
        return f"{value.__module__}:{value.__qualname__}"
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"it holds a {type(value).__name__}. Give text, numbers, lists, dicts and paths")


@dataclass
class Document:
    """The data of a YAML file, and errors that point into it."""

    path: Path
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)
    is_file: bool = True

    @classmethod
    def read(cls, path: Path) -> "Document":
        document = cls(path)
        try:
            if path.stat().st_size > MAX_BYTES:
                raise InputError(f"{path}: larger than the limit of {MAX_BYTES:,} bytes for a study file.")
            loader = yaml.SafeLoader(path.read_bytes())
            root = loader.get_single_node()
            document.data = root and document._plain(loader, root, ())
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}.") from error
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            remedy = "Indent, and follow each colon, with plain spaces: no tabs or no-break spaces. Quote odd text."
            raise InputError(f"{path}:{line}: not valid YAML: {error.problem}. {remedy}") from error
        except yaml.YAMLError as error:
            raise InputError(f"{path}: not readable as YAML text ({error}). Save it as UTF-8.") from error
        except RecursionError as error:
            raise InputError(f"{path}: nested deeper than the limit of {MAX_DEPTH} levels.") from error
        return document

    @classmethod
    def of(cls, data: Mapping[str, Any], path: Path) -> "Document":
        """Data from Python, read as the file `path` would be. Its errors name no line."""
        document = cls(path, is_file=False)
        try:
            loader = yaml.SafeLoader(yaml.safe_dump(json.loads(json.dumps(data, default=_as_data)), sort_keys=False))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"study: {error}.") from error
        document.data = document._plain(loader, cast(yaml.Node, loader.get_single_node()), ())
        return document

    def error(self, place: Place, message: str) -> InputError:
        """An error at `place`, less the steps that the file does not hold: a missing key, or a schema's own labels."""
        known: Place = ()
        for step in place:
            known += (step,) if (*known, step) in self.lines else ()
        label = ".".join(map(str, known))
        where = f"{self.path}:{self.lines.get(known, 1)}" if self.is_file else "study"
        return InputError(f"{where}: {label + ': ' if label else ''}{message}")

    def _plain(self, loader: yaml.SafeLoader, node: yaml.Node, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if len(place) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            raise self.error(place[:1], f"past the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values.")
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(loader, item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(loader, node, place)
        kind = node.tag.rpartition(":")[2]
        # YAML 1.1 would read the ratio 7:2:1 as 25321, in base 60, and a name such as 2024-05-01 as a date.
        if kind in ("str", "timestamp") or ":" in node.value:
            return node.value
        try:
            return loader.construct_object(node)
        except (ValueError, KeyError, IndexError) as error:
            raise self.error(place, f"{node.value!r} is not a valid {kind}. Put text in quotes.") from error

    def _mapping(self, loader: yaml.SafeLoader, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.error(place, "a key must be a plain name.")
            name = key.value.strip()
            self.lines[(*place, name)] = key.start_mark.line + 1
            if name in own:
                raise self.error((*place, name), "this key is given twice. Remove one.")
            if name == "<<" and isinstance(value, yaml.MappingNode):
                merged |= self._plain(loader, value, (*place, name))
            else:
                own[name] = self._plain(loader, value, (*place, name))
        return merged | own
