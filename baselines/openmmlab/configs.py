"""Finding and reading a config. Nothing here imports torch."""

import difflib
import importlib.util
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shipbench.baselines.errors import ModelError
from shipbench.baselines.replacing import replaced

LIBRARIES = ("mmdet", "mmyolo")
# What timm's ImageNet weights expect, in the units of a config.
IMAGENET_INPUT = {"mean": [123.675, 116.28, 103.53], "std": [58.395, 57.12, 57.375], "bgr_to_rgb": True}

Settings = dict[str, Any]  # a whole config, and under "files" the file and then its bases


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


def read_config(config: str, overrides: Mapping[str, Any], imports: bool = True) -> Settings:
    """A config, by path or shipped name. `overrides` has dotted keys, like the libraries' `--cfg-options`.

    Without `imports`, no module that it names is imported.
    """
    from mmengine import Config

    def locate(base: str, child: str) -> tuple[str, str | None]:
        files.append(find_base(base, Path(child)))
        return str(files[-1]), base.rpartition("::")[0] or None

    files = [find_config(config)]
    # Its own way to an `mmdet::` base needs pkg_resources, which setuptools has dropped.
    with warnings.catch_warnings(action="ignore"), replaced(Config, _get_cfg_path=locate):
        settings = Config.fromfile(files[0], import_custom_modules=imports)
    settings.merge_from_dict(dict(overrides))
    if "model" not in settings:
        raise ModelError("it has no `model`. Name a detector's config, or add one to its `_base_`.")
    return {**settings.to_dict(), "files": files}


@contextmanager
def blaming(config: str) -> Iterator[None]:
    """A config is a program, and may fail in any way. Its own modules can be imported from here on."""
    sys.path += [folder for folder in own_folders(find_config(config)) if folder not in sys.path]
    try:
        yield
    except ModelError as error:
        raise ModelError(str(error) if config in str(error) else f"{config}: {error}") from error
    except Exception as error:
        raise ModelError(
            f"{config} does not give a box detector that trains and predicts: {type(error).__name__}: {error}. "
            "Correct the config or its overrides."
        ) from error


def sections(settings: Any) -> Iterator[dict[str, Any]]:
    """Every dict in a nest of dicts and lists, outermost first."""
    if isinstance(settings, dict):
        yield settings
        settings = list(settings.values())
    if isinstance(settings, list | tuple):
        for inner in settings:
            yield from sections(inner)


def type_of(section: Mapping[str, Any] | None) -> str:
    """The name of a section's class, without its scope or module."""
    return str((section or {}).get("type")).rpartition(".")[2]


def _shipped(library: str) -> Path:
    spec = importlib.util.find_spec(library) if library in LIBRARIES else None
    if spec is None or spec.origin is None:
        raise ModelError(f"No configs are installed under `{library}::`. Use mmdet:: or mmyolo::, or give a path.")
    return Path(spec.origin).parent / ".mim" / "configs"
