"""What runs may use: devices, precisions, cores and memory."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from shipbench.datasets.errors import InputError
from shipbench.records.job import ProgressCallback

MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # a container's


@dataclass(frozen=True)
class Machine:
    kind: str  # "cpu" or "cuda"
    devices: tuple[str, ...]
    precisions: tuple[str, ...]  # that all of them have, fastest first
    cores: int = 1
    memory: float = 0.0  # GB
    gpu_memory: float = 0.0  # GB, of the smallest GPU

    def precision(self, asked: str) -> str:
        if asked not in ("auto", *self.precisions):
            raise InputError(f"precision: {asked} is not in this hardware. Use auto, {' or '.join(self.precisions)}.")
        return self.precisions[0] if asked == "auto" else asked


def probe(_: ProgressCallback, asked: str) -> Machine:
    """A worker's task. "auto" and "cuda" mean every GPU; "cuda:0,cuda:2" names some."""
    import torch

    from shipbench.inference.devices import pick_device, precisions

    devices = [pick_device(name.strip()) for name in asked.split(",")]
    if devices == [torch.device("cuda")]:
        devices = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    if len({device.type for device in devices}) > 1:
        raise InputError(f"--device {asked}: one table cannot mix CPU and GPU runs. Name one kind.")
    common = (name for name in precisions(devices[0]) if all(name in precisions(device) for device in devices))
    gpus = [torch.cuda.get_device_properties(device).total_memory / 1e9 for device in devices if device.type == "cuda"]
    names = tuple(dict.fromkeys(map(str, devices)))
    return Machine(devices[0].type, names, tuple(common), _cores(), _memory(), min(gpus, default=0.0))


def _cores() -> int:
    """`OMP_NUM_THREADS`, as for `nproc`; else the physical cores, within the affinity mask and a container's quota."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    import joblib

    return int(min(joblib.cpu_count(), joblib.cpu_count(only_physical_cores=True)))


def _memory() -> float:
    """The limit, and not what is free now: the same command is to place its runs the same way every time."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for file in MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # no such container, or "max"
            limits.append(int(Path(file).read_text()))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["SLURM_MEM_PER_NODE"]) << 20)
    return min(limits) / 1e9
