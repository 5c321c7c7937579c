"""Build a model YAML that names the user's own layers, with the library as it is.

The library's parser knows only its own classes. So it gets a stand-in for each of the user's, which states that
layer's output channels, and the layer then takes the stand-in's place. The channels are found by running the layers.
"""

import ast
import contextlib
import importlib.util
import re
import sys
from copy import deepcopy
from difflib import get_close_matches
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from shipbench.baselines.errors import ModelError
from shipbench.baselines.ultralytics.layout import Layer, Layout, layers_of
from shipbench.baselines.ultralytics.workarounds import make_divisible, tasks

TRIAL_SIZE = 256  # at which the library, too, finds a model's strides
_WIDTH = re.compile(r"width\(\s*(\d+)\s*\)")

Classes = dict[str, type[nn.Module]]


def load_modules(file: str) -> ModuleType:
    """Run the user's file. It gets its own name if that is free, which a pickle of its classes then records."""
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise ModelError(f"modules: there is no file {file}. Give the Python file that defines the layers.")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it
    name = re.sub(r"\W|^(?=\d)", "_", path.stem)
    while not _is_free(name, path):
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, module.__spec__ = str(path), importlib.util.spec_from_file_location(name, path)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        del sys.modules[name]
        raise ModelError(f"{path} cannot be imported: {type(error).__name__}: {error}. Correct the file.") from error
    return module


def _is_free(name: str, path: Path) -> bool:
    if name in sys.modules:
        return getattr(sys.modules[name], "__file__", None) == str(path)
    found = importlib.util.find_spec(name)
    return found is None or found.origin in (None, str(path))


def own_classes(layout: Layout, module: ModuleType | None) -> Classes:
    """The user's classes that `layout` names. Every other name in it must be the library's."""
    offered = {
        name: value
        for name, value in (vars(module) if module else {}).items()
        if isinstance(value, type) and issubclass(value, nn.Module) and value is not vars(tasks).get(name)
    }
    named = {layer[2]: index for index, layer in enumerate(layers_of(layout))}
    for name, index in named.items():
        if name in offered and name in vars(tasks):
            raise ModelError(f"layer {index} is {name}, which both Ultralytics and your modules define. Rename yours.")
        if name not in offered and name not in vars(tasks) and not name.startswith(("nn.", "torchvision.ops.")):
            close = get_close_matches(name, [*offered, *filter(str.istitle, vars(tasks))], n=1, cutoff=0.75)
            remedy = "Define or import it in your modules file." if module else "Give the row `modules: FILE.py`."
            remedy = f"Did you mean {close[0]}? If not: {remedy}" if close else remedy
            raise ModelError(f"layer {index} is {name}, which Ultralytics' parser does not know. {remedy}")
    return {name: offered[name] for name in named if name in offered}


def is_ours_to_build(layer: Layer, classes: Classes) -> bool:
    """A layer of the user's, or one of the library's whose channels the file spells out."""
    return layer[2] in classes or "c1" in layer[3]


class Trial:
    """The first `count` layers of `layout`, built one at a time and run on a blank image."""

    def __init__(self, layout: Layout, classes: Classes, count: int) -> None:
        self.layout, self.classes = layout, classes
        self.outputs: list[Any] = []
        self.own: dict[int, nn.Module] = {}  # unused copies of the layers that the library's parser cannot build
        with torch.no_grad():
            for index, layer in enumerate(layers_of(layout)[:count]):
                try:
                    self.outputs.append(self._run(index, layer))
                except Exception as error:
                    raise ModelError(
                        f"layer {index}, {layer[2]} with the arguments {layer[3]}, fails: {type(error).__name__}: "
                        f"{error}. In the arguments of your own layers, c1 stands for the input's channels."
                    ) from error

    @property
    def strides(self) -> list[float]:
        return [TRIAL_SIZE / output.shape[2] if isinstance(output, Tensor) else 0 for output in self.outputs]

    def inputs(self, sources: int | list[int]) -> Any:
        if not self.outputs:
            return torch.zeros(2, 3, TRIAL_SIZE, TRIAL_SIZE)
        return self.outputs[sources] if isinstance(sources, int) else [self.outputs[source] for source in sources]

    def _run(self, index: int, layer: Layer) -> Any:
        inputs = self.inputs(layer[0])
        if is_ours_to_build(layer, self.classes):
            self.own[index] = self.build(layer, inputs)
            return deepcopy(self.own[index]).eval()(inputs)
        with torch.random.fork_rng(devices=[]):
            return self.parse([*map(stand_in, self.outputs), layer])[-1].eval()(inputs)

    def parse(self, layers: list[Layer]) -> Any:
        return tasks.parse_model(deepcopy(self.layout | {"backbone": layers, "head": []}), ch=3, verbose=False)[0]

    def build(self, layer: Layer, inputs: Any) -> nn.Module:
        """Repeats follow one another, unless the layer takes their number, as `n`."""
        _, repeats, name, arguments = layer
        scales = self.layout.get("scales")
        plain = self.layout.get("depth_multiple", 1), self.layout.get("width_multiple", 1), float("inf")
        depth, width, widest = scales[self.layout["scale"]] if scales else plain
        repeats = max(round(repeats * depth), 1) if repeats > 1 else repeats

        def value(argument: Any) -> Any:
            if isinstance(argument, list):
                return list(map(value, argument))
            if not isinstance(argument, str):
                return argument
            if scaled := _WIDTH.fullmatch(argument):
                return make_divisible(min(int(scaled[1]), widest) * width, 8)
            with contextlib.suppress(ValueError, SyntaxError):  # None, as the library's files write it
                return ast.literal_eval(argument)
            return {"c1": _channels(inputs), "n": repeats, "nc": self.layout["nc"]}.get(argument, argument)

        kind = self.classes.get(name) or (getattr(nn, name[3:]) if name.startswith("nn.") else vars(tasks)[name])
        copies: list[nn.Module] = [kind(*value(arguments))]
        while len(copies) < repeats and "n" not in arguments:
            inputs = deepcopy(copies[-1]).eval()(inputs)
            copies.append(kind(*value(arguments)))
        return copies[0] if len(copies) == 1 else nn.Sequential(*copies)


def _channels(maps: Any) -> Any:
    return maps.shape[1] if isinstance(maps, Tensor) else [_channels(inner) for inner in maps]


def stand_in(output: Any) -> Layer:
    """`Index` has no weights, and the parser takes its first argument for its channels."""
    return [-1, 1, "Index", [_channels(output)]]


def assemble(kind: Any, layout: Layout, classes: Classes) -> Any:
    """What `kind(layout)` would give, if the library knew `classes`. `kind` is DetectionModel or a subclass."""
    *body, head = layers = layers_of(layout)
    trial = Trial(layout, classes, len(body))
    levels, own = trial.inputs(head[0]), trial.own
    known = [stand_in(trial.outputs[index]) if index in own else layer for index, layer in enumerate(body)]
    if is_ours_to_build(head, classes):
        built = trial.parse([*known, [head[0], 1, "Detect", ["nc"]]])  # which also tells Detect the model's generation
        own[len(body)] = trial.build(head, levels)
    else:
        built = trial.parse([*known, head])
    for index, layer in own.items():
        vars(layer).update(i=index, f=layers[index][0], type=layers[index][2])
        vars(layer)["np"] = sum(weight.numel() for weight in layer.parameters())
        built[index] = layer

    network = kind.__new__(kind)
    nn.Module.__init__(network)
    network.yaml, network.model, network.inplace = layout | {"channels": 3}, built, True
    network.names = {index: str(index) for index in range(layout["nc"])}
    sources = [(layer.i, source) for layer in built for source in ([layer.f] if isinstance(layer.f, int) else layer.f)]
    network.save = sorted(source % index for index, source in sources if source != -1)
    network.stride = torch.tensor([TRIAL_SIZE / level.shape[2] for level in levels])
    if isinstance(built[-1], tasks.Detect):
        built[-1].stride, built[-1].inplace = network.stride, True
        built[-1].bias_init()
    tasks.initialize_weights(network)
    return network
