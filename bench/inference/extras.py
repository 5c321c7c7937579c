"""The optional packages that a runtime needs. Nothing here imports them, or torch."""

from importlib.metadata import PackageNotFoundError, version

from shipbench.datasets.errors import InputError

EXTRAS = {"pytorch": None, "onnxruntime": "onnx", "openvino": "openvino"}


def runtime_versions(runtime: str) -> dict[str, str]:
    """The versions of what `runtime` needs besides PyTorch. Raises InputError if something is missing."""
    if runtime not in EXTRAS:
        raise InputError(f"There is no runtime {runtime!r}. Choose from: {', '.join(EXTRAS)}.")
    try:
        return {name: version(name) for name in ("onnx", runtime)} if EXTRAS[runtime] else {}
    except PackageNotFoundError as error:
        raise InputError(
            f'The runtime {runtime} is not installed. In a clone of shipbench, run: pip install ".[{EXTRAS[runtime]}]"'
        ) from error
