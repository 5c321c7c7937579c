"""Many small jobs on all cores, in order."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar

MOST_CORES = 8
TASK, FEW = 32, 200  # jobs that a worker takes at a time; and that are not worth starting workers for

T = TypeVar("T")
_adopted: list[Callable[[int], Any]] = []


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(min(usable, MOST_CORES, int(allowed) if allowed.isdecimal() else MOST_CORES), 1)


def each(job: Callable[[int], T], count: int) -> Iterator[T]:
    """`map(job, range(count))`. A job's side effects may be lost.

    The jobs hold the interpreter's lock half of the time, so on Linux they run in forked processes, which share the
    caller's memory. Elsewhere a fork is not safe, and threads serve.
    """
    if count <= FEW or cores() == 1:
        yield from map(job, range(count))
        return
    tasks = [range(start, min(start + TASK, count)) for start in range(0, count, TASK)]
    forks = sys.platform == "linux" and not multiprocessing.current_process().daemon
    pool: Executor = (
        ProcessPoolExecutor(cores(), multiprocessing.get_context("fork"), _adopt, (job,))
        if forks
        else ThreadPoolExecutor(cores())
    )
    try:
        with warnings.catch_warnings():
            # The workers take no lock that another thread of the caller's could hold.
            warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
            results = pool.map(partial(_run, None if forks else job), tasks)
        for task in results:
            yield from task
    finally:
        pool.shutdown(cancel_futures=True)


def _adopt(job: Callable[[int], Any]) -> None:
    _adopted.append(job)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(job: Callable[[int], T] | None, task: range) -> list[T]:
    return list(map(job or _adopted[-1], task))
