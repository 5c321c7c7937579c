"""What a worker and its parent tell each other."""

from pathlib import Path
from typing import Any, NamedTuple

LESS_MEMORY = "Lower `batch` or `size`."


class Request(NamedTuple):
    task: str  # "module:function"
    arguments: tuple[Any, ...]
    log: Path
    preload: tuple[str, ...] | None  # what to import before forking; None if the task must not be forked
    threads: int | None  # None leaves the libraries' own choice


class Result(NamedTuple):
    value: Any = None
    error: Exception | None = None

    def unwrap(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.value


class Trial(NamedTuple):
    """What a user's model showed when it was built and tried."""

    reads: tuple[Path, ...] = ()  # the user's files
    gflops: float = 0.0  # of a small image


class Ended(NamedTuple):
    status: int  # negative for a signal
