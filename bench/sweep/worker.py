"""Tasks in processes of their own, so that a crash or an out-of-memory kill costs one row and not the table."""

import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from shipbench.records.job import OutOfMemory, Progress, ProgressCallback, RunFailed
from shipbench.sweep.messages import LESS_MEMORY, Ended, Request, Result

ENVIRONMENT = {
    # glibc hands large blocks back to the kernel, so every step would fault its activations in again.
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(1 << 32),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # activations span hundreds of MB, and miss the TLB in small pages
    # By default an idle thread spins for milliseconds, which on a shared machine starves the one that it waits for.
    "GOMP_SPINCOUNT": "10000",
    "PYTHONFAULTHANDLER": "1",
}


class Worker:
    """Does one task at a time, each in a fresh process that ends when this object closes or its program dies."""

    def __init__(self) -> None:
        self._server: subprocess.Popen[bytes] | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._stop()

    def call(
        self,
        task: str,
        *arguments: Any,
        log: Path = Path(os.devnull),
        preload: tuple[str, ...] | None = None,
        tell: ProgressCallback = lambda _: None,
        threads: int | None = None,
    ) -> Any:
        """The value of `task(tell, *arguments)`. Raises InputError or RunFailed.

        `preload` names what later tasks will import too. Leave it out for CUDA, which does not survive a fork.
        """
        if self._closed:
            raise RunFailed("the command was stopped.")
        forked = preload is not None and sys.platform == "linux"
        log.parent.mkdir(parents=True, exist_ok=True)
        server = self._server = self._server or _start()
        assert server.stdin is not None
        assert server.stdout is not None
        result, ended = None, None
        with suppress(EOFError, BrokenPipeError, ValueError, pickle.UnpicklingError):
            request = Request(task, arguments, log.absolute(), preload if forked else None, threads)
            server.stdin.write(pickle.dumps(request))
            server.stdin.flush()
            while ended is None:
                message = pickle.load(server.stdout)
                if isinstance(message, Progress):
                    tell(message)
                elif isinstance(message, Result):
                    result = message
                else:
                    ended = message
        if ended is None:
            self._stop()
            ended = Ended(server.wait())
        if result is None:
            raise _death(ended.status)
        return result.unwrap()

    def _stop(self) -> None:
        server, self._server = self._server, None
        if server is None or server.stdin is None or server.stdout is None:
            return
        with suppress(BrokenPipeError):
            server.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            server.wait(1)
        server.kill()
        server.wait()
        server.stdout.close()


def child_environment(*first: Path) -> dict[str, str]:
    """With the parent's import path, less the current folder, whose files must not shadow a library."""
    path = [*map(str, first), *(entry for entry in sys.path if Path(entry).resolve() != Path.cwd())]
    return ENVIRONMENT | dict(os.environ) | {"PYTHONPATH": os.pathsep.join(path)}


def _start() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "shipbench.sweep.server"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=child_environment(),
    )


def _death(status: int) -> RunFailed:
    if status >= 0:
        return RunFailed(f"its process ended with status {status}.")
    name = signal.Signals(-status).name
    if name == "SIGKILL":
        return OutOfMemory(f"its process was killed by {name}, most likely because it ran out of memory. {LESS_MEMORY}")
    return RunFailed(f"its process was killed by {name}.")
