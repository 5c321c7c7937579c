"""Reduced precision for a library that interleaves its layers with assignment, decoding or RoI pooling."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from shipbench.baselines.detector import Detector
from shipbench.baselines.replacing import replaced

Method = tuple[object, str]


@contextmanager
def reduced_parts(detector: Detector, images: Tensor, body: Method, others: Iterable[Method]) -> Iterator[None]:
    """Send these methods through `Detector.run`, and keep all between them in fp32. `body` takes the images."""

    def reduced(call: Any, *args: Any, **kwargs: Any) -> Any:
        return detector.run(lambda _: call(*args, **kwargs), images)

    with ExitStack() as stack:
        if detector.reduced is not None:
            stack.enter_context(torch.autocast(images.device.type, enabled=False))
            stack.enter_context(replaced(body[0], **{body[1]: partial(detector.run, getattr(*body))}))
            for owner, name in others:
                if hasattr(owner, name):
                    stack.enter_context(replaced(owner, **{name: partial(reduced, getattr(owner, name))}))
        yield
