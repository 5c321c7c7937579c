"""Listing and reading a user's files, within the limits and with errors that name the file."""

import os
import re
import stat
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from shipbench.datasets import limits
from shipbench.datasets.errors import InputError

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

T = TypeVar("T")
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp"})


def walk(root: Path) -> list[Path]:
    """Every file under a folder, in name order, without hidden files and what archivers leave behind."""
    found: list[Path] = []

    def visit(folder: Path, above: tuple[str, ...]) -> None:
        real = os.path.realpath(folder)
        if real in above:  # a link to one of its own parents
            return
        if len(above) > limits.FOLDER_DEPTH:
            raise InputError(f"{folder}: deeper than the limit of {limits.FOLDER_DEPTH} folders. Give a lower folder.")
        try:
            with os.scandir(folder) as entries:
                listed = sorted((entry.name, entry.is_dir()) for entry in entries)
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}. Give a folder that you can read.") from error
        for name, is_folder in listed:
            if name.startswith(".") or name in ("__MACOSX", "Thumbs.db"):
                continue
            if is_folder:
                visit(folder / name, (*above, real))
            else:
                found.append(folder / name)
        if len(found) > limits.FILES:
            raise InputError(f"{root}: more than the limit of {limits.FILES:,} files. Give the dataset's own folder.")

    visit(root, ())
    return found


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES


def stem_of(written: str) -> str:
    """An image's stem, from its name or path as any system writes it. Only an image's extension is removed."""
    name = written.replace("\\", "/").rpartition("/")[2]
    stem, dot, suffix = name.rpartition(".")
    return composed(stem if dot + suffix.lower() in IMAGE_SUFFIXES else name)


def composed(name: str) -> str:
    """A name as valid text with composed accents: macOS stores them decomposed, and Linux allows any bytes."""
    if name.isascii():
        return name
    raw = re.sub("[\ud800-\udc7f\udd00-\udfff]", "?", name).encode(errors="surrogateescape")
    return unicodedata.normalize("NFC", raw.decode(errors="backslashreplace"))


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not a regular file. Give a file on disk.")
        if status.st_size > limit:
            raise InputError(f"{path}: {status.st_size:,} bytes is past the limit of {limit:,}. Check or divide it.")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error


def peek(path: Path) -> bytes:
    """The start of a file, to tell its format by. Nothing if it cannot be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(1 << 16)
    except OSError:
        return b""


def read_text(path: Path, limit: int) -> str:
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8 text. Save the file as UTF-8.") from error
    if "\0" in text:
        raise InputError(f"{path}: holds zero bytes, so it is not UTF-8 text. Save the file as UTF-8.")
    return text


def read_lines(path: Path, limit: int) -> list[tuple[int, str]]:
    """The stripped lines that are neither blank nor a `# comment`, each with its number."""
    lines = enumerate(map(str.strip, read_text(path, limit).splitlines()), 1)
    return [(number, line) for number, line in lines if line and line != "#" and not line.startswith("# ")]


def split_row(text: str) -> list[str]:
    """A row's fields. Commas part them unless blanks or semicolons do; then a comma is a decimal mark."""
    text = text.partition("#")[0].strip(",; \t")
    if "," not in text and ";" not in text:
        return text.split()
    fields = re.split(r" ?; ?|,? ", " ".join(text.split()))
    return fields[0].split(",") if len(fields) == 1 else fields


def read_xml(path: Path, limit: int) -> "Element":
    from lxml import etree

    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    content = read_bytes(path, limit)
    no_entities = f"{path}: declares XML entities, and the limit is none. Remove its DOCTYPE."
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        if b"<!ENTITY" in content:
            raise InputError(no_entities) from error
        raise InputError(f"{path}:{error.lineno}: {error.msg}. Correct the XML, or declare its encoding.") from error
    declared = root.getroottree().docinfo.internalDTD
    if declared is not None and declared.entities():  # type: ignore[union-attr]
        raise InputError(no_entities)
    return root


def read_json(path: Path, kind: type[T], expected: str, limit: int = limits.JSON_BYTES) -> T:
    """Typed JSON. Quoted numbers are numbers, and so are the NaN and Infinity that Python writes."""
    text = read_text(path, limit)
    try:
        try:
            return msgspec.json.decode(text, type=kind, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            import json

            return msgspec.convert(json.loads(text), kind, strict=False)
    except RecursionError as error:
        raise InputError(f"{path}: nested past Python's limit of about 1,000 levels. Give {expected}.") from error
    except ValueError as error:
        raise _unexpected(error, path, expected) from error


def convert_json(value: Any, place: str, kind: type[T], expected: str) -> T:
    """A part of decoded JSON, typed."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except ValueError as error:
        raise _unexpected(error, place, expected) from error


def _unexpected(error: ValueError, place: Path | str, expected: str) -> InputError:
    fault = re.sub(r"`|\$\.?", "", str(error))
    return InputError(f"{place}: {fault}. Give {expected}.")
