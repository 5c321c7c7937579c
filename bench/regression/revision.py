"""The git revision that speed is held against, as files that Python can import. The repository is only read."""

import os
import shutil
import subprocess
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shipbench.datasets.errors import InputError

MAIN_BRANCHES = ("origin/HEAD", "origin/main", "origin/master", "main", "master")
PROBE = Path("shipbench", "regression", "probe.py")


class NoRevision(Exception):
    """Speed cannot be compared. The message says why."""


@dataclass(frozen=True)
class Revision:
    repository: Path
    commit: str

    @classmethod
    def find(cls, study: Path, asked: str | None) -> "Revision":
        """By default the commit where the work left the main branch; on that branch with no edits, HEAD's parent."""
        top = _git(study.parent, "rev-parse", "--show-toplevel")
        if top is None:
            reason = f"{study} is in no git repository that can be read."
            raise NoRevision(reason) if asked is None else InputError(f"--against: {reason} Commit the study.")
        repository = Path(top).resolve()

        def commit(name: str) -> str | None:
            return _git(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")

        if asked is not None:
            if (found := commit(asked)) is None:
                raise InputError(f"--against: {repository} has no revision {asked!r}. Correct it, or fetch it.")
            return cls(repository, found)
        head = commit("HEAD")
        base = next(filter(None, (_git(repository, "merge-base", "HEAD", name) for name in MAIN_BRANCHES)), head)
        if base == head and not _git(repository, "--no-optional-locks", "status", "--porcelain", "-uno"):
            base = commit("HEAD~1")
        if base is None:
            raise NoRevision("The repository has no earlier commit. In CI, fetch the whole history.")
        return cls(repository, base)

    def __str__(self) -> str:
        return self.commit[:10]

    def export(self, study: Path, factories: Iterable[str], into: Path) -> tuple[Path, Path]:
        """The revision's own study file, and a folder that puts its code before what is installed."""
        tree, packages = into / "tree", into / "packages"
        packages.mkdir()
        tree.mkdir()
        own_index = {"GIT_INDEX_FILE": str(into / "index")}
        for command in (["read-tree", self.commit], ["checkout-index", "--all", f"--prefix={tree}/"]):
            if _git(self.repository, *command, **own_index) is None:
                raise InputError(f"{self.repository}: git cannot write out {self}. Fetch it whole, or make room.")
        older = tree / study.relative_to(self.repository)
        if not older.is_file():
            raise NoRevision(f"{self} predates the study {study.name}.")

        for name, folder in sorted(_package_folders(tree).items()):
            shutil.copytree(folder, packages.joinpath(*name.split(".")), dirs_exist_ok=True)
        for top in {factory.partition(":")[0].partition(".")[0] for factory in factories} - {"shipbench"}:
            for home in (tree, tree / "src"):
                if (home / top).is_dir():
                    shutil.copytree(home / top, packages / top, dirs_exist_ok=True)
                elif (home / f"{top}.py").is_file():
                    shutil.copy(home / f"{top}.py", packages)
        if (packages / "shipbench").exists() and not (packages / PROBE).exists():
            raise NoRevision(f"{self} predates the gate.")
        self._link_untracked(tree)
        return older, packages

    def _link_untracked(self, tree: Path) -> None:
        """A study may name data and checkpoints that git does not hold."""
        listed = _git(self.repository, "ls-files", "-z", "--others", "--directory") or ""
        for name in filter(None, listed.split("\0")):
            if not name.endswith((".py", "__pycache__/")):
                with suppress(OSError):  # the revision has a file of that name, or lacks the folder
                    (tree / name).symlink_to(self.repository / name)


def _package_folders(tree: Path) -> dict[str, Path]:
    """The packages that the project maps to folders of other names, as shipbench itself does."""
    with suppress(OSError, KeyError, tomllib.TOMLDecodeError):
        project = tomllib.loads((tree / "pyproject.toml").read_text(encoding="utf-8"))
        folders = {name: tree / folder for name, folder in project["tool"]["setuptools"]["package-dir"].items()}
        return {name: folder for name, folder in folders.items() if name and folder.is_dir()}
    return {}


def _git(folder: Path, *arguments: str, **environment: str) -> str | None:
    """The command's output, or None if it fails."""
    try:
        done = subprocess.run(
            ["git", *arguments], cwd=folder, env=os.environ | environment, capture_output=True, check=True
        )
    except (FileNotFoundError, subprocess.CalledProcessError):
        return None
    return os.fsdecode(done.stdout).strip()
