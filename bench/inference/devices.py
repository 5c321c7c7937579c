"""Devices, and the precision that each has in hardware."""

import platform
import re
from pathlib import Path

import torch

from shipbench.datasets.errors import InputError
from shipbench.records.schema import Hardware

REDUCED = {"fp32": None, "bf16": torch.bfloat16, "fp16": torch.float16}


def pick_device(name: str) -> torch.device:
    """ "auto" is the first GPU if there is one, else the CPU."""
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    names = ["auto", "cpu", *(["cuda"] if gpus else []), *(f"cuda:{index}" for index in range(gpus))]
    if name not in names:
        raise InputError(f"--device: this machine has no device {name!r}. Choose from: {', '.join(names)}.")
    device = torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
    if device.type == "cuda":
        torch.cuda.set_device(device.index or 0)
        torch.backends.cudnn.allow_tf32 = False  # or "fp32" convolutions would keep only 11 significant bits
    return device


def precisions(device: torch.device) -> tuple[str, ...]:
    """What `device` computes natively, fastest first. Emulated bf16 is slower than fp32."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return ("bf16", "fp16", "fp32") if major >= 8 else ("fp16", "fp32") if major == 7 else ("fp32",)
    in_use = torch.backends.cpu.get_cpu_capability() == "AVX512"  # ATEN_CPU_CAPABILITY may hold a CPU below its own
    return ("bf16", "fp32") if in_use and torch.cpu._is_avx512_bf16_supported() else ("fp32",)


def hardware(device: torch.device) -> Hardware:
    if device.type == "cuda":
        return Hardware(kind="cuda", name=torch.cuda.get_device_name(device), threads=torch.get_num_threads())
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    name = named[1] if named else platform.processor() or platform.machine()
    return Hardware(kind="cpu", name=name, threads=torch.get_num_threads())


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
