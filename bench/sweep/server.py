"""The far side of a `Worker`: `python -m shipbench.sweep.server` takes pickled requests on standard input.

Importing torch and a detection library takes seconds. So, where forking is safe, this process imports them once and
forks a child for each task. Elsewhere it does one task itself, and ends.
"""

import errno
import gc
import os
import pickle
import pkgutil
import signal
import sys
import threading
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO

from shipbench.baselines.errors import ModelError
from shipbench.datasets.errors import InputError
from shipbench.records.job import OutOfMemory, ProgressCallback, RunFailed
from shipbench.sweep.messages import LESS_MEMORY, Ended, Request, Result

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def attempt(task: str, arguments: tuple[Any, ...], tell: ProgressCallback) -> Result:
    """Do a task. An error comes back as a kind that the parent can unpickle without torch."""
    try:
        return Result(value=pkgutil.resolve_name(task)(tell, *arguments))
    except Exception as error:
        with suppress(OSError):  # the disk that holds the log may be what is full
            traceback.print_exc()
        if isinstance(error, InputError | ModelError):
            return Result(error=InputError(str(error)))
        return Result(error=_failure(error))


def _failure(error: BaseException) -> RunFailed:
    message = str(error).strip().partition("\n")[0]
    if isinstance(error, RunFailed):
        return RunFailed(message)
    # torch raises a plain RuntimeError when the CPU's memory runs out.
    if isinstance(error, MemoryError) or "out of memory" in message or "can't allocate memory" in message:
        return OutOfMemory(f"it ran out of memory. {LESS_MEMORY}")
    # torch.save and safetensors each hide a failed write behind an error of their own.
    codes = [getattr(cause, "errno", None) for cause in (error, error.__context__)]
    for code in NO_ROOM:
        if code in codes or f"(os error {code})" in message:
            remedy = "Make room, and run the same command again."
            return RunFailed(f"a file could not be written: {os.strerror(code)}. {remedy}")
    return RunFailed(f"{type(error).__name__}: {message}")


def _send(replies: BinaryIO, message: object) -> None:
    replies.write(pickle.dumps(message))
    replies.flush()


def _end_with_parent(requests: int) -> None:
    """The parent sends nothing during a task, so this read returns only when the parent has gone or given up."""
    os.read(requests, 1)
    os._exit(1)


def _work(request: Request, requests: BinaryIO, replies: BinaryIO) -> None:
    threading.Thread(target=_end_with_parent, args=[requests.fileno()], daemon=True).start()
    with suppress(OSError):  # when memory runs out, Linux is to kill this process and not the command
        Path("/proc/self/oom_score_adj").write_text("1000")
    if request.threads:
        import cv2
        import torch

        torch.set_num_threads(request.threads)
        cv2.setNumThreads(request.threads)
    result = attempt(request.task, request.arguments, lambda progress: _send(replies, progress))
    with suppress(OSError):
        sys.stdout.flush()
    _send(replies, result)
    os._exit(0)  # tearing down torch takes most of a second


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # whatever a task prints must stay out of the replies
    while requests.peek(1):
        request: Request = pickle.load(requests)
        with suppress(OSError), request.log.open("ab") as log:  # on a full disk the task itself says so
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        if request.preload is None:
            _work(request, requests, replies)
        with suppress(Exception):  # the task imports them again, and reports what is wrong
            for name in (request.task, *(request.preload or ())):
                pkgutil.resolve_name(name)
        gc.freeze()  # or the child's every full collection walks, and so copies, the libraries' objects
        sys.stdout.flush()
        child = os.fork()
        if child == 0:
            _work(request, requests, replies)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        with suppress(BrokenPipeError):
            _send(replies, Ended(status))
    os._exit(0)


if __name__ == "__main__":
    main()
