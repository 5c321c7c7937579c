"""What a worker finds of the machine, for a parent that does not import torch."""

from dataclasses import dataclass

from shipbench.datasets.errors import InputError
from shipbench.running.messages import Tell


@dataclass(frozen=True)
class Machine:
    kind: str  # "cpu" or "cuda"
    devices: tuple[str, ...]  # a run goes on each
    precisions: tuple[str, ...]  # that all of them have, fastest first

    def precision(self, asked: str) -> str:
        if asked not in ("auto", *self.precisions):
            raise InputError(f"precision: {asked} is not in this hardware. Use auto, {' or '.join(self.precisions)}.")
        return self.precisions[0] if asked == "auto" else asked


def probe(_: Tell, asked: str) -> Machine:
    """ "auto" and "cuda" mean every GPU; "cuda:0,cuda:2" names some."""
    import torch

    from shipbench.inference.devices import pick_device, precisions

    devices = [pick_device(name.strip()) for name in asked.split(",")]
    if devices == [torch.device("cuda")]:
        devices = [torch.device("cuda", index) for index in range(torch.cuda.device_count())]
    if len({device.type for device in devices}) > 1:
        raise InputError(f"--device {asked}: one table cannot mix CPU and GPU runs. Name one kind.")
    common = (name for name in precisions(devices[0]) if all(name in precisions(device) for device in devices))
    return Machine(devices[0].type, tuple(map(str, devices)), tuple(common))
