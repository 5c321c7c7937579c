"""A compiled or exported network finds what PyTorch's own modules find."""

import os
import subprocess
import sys
from importlib.metadata import PackageNotFoundError
from importlib.util import find_spec

import numpy as np
import pytest
import torch
from torch import nn

from shipbench import Boxes, Detector, InputError, Limits
from shipbench.baselines.errors import ModelError
from shipbench.inference.predictor import Predictor
from shipbench.inference.runtimes import onednn
from shipbench.inference.runtimes.tape import Casts, Tape
from shipbench.records import keys as extras

CPU = torch.device("cpu")
EXPORTS = [
    pytest.param(name, marks=pytest.mark.skipif(not (find_spec(name) and find_spec("onnx")), reason="needs its extra"))
    for name in ("onnxruntime", "openvino")
]
x86 = pytest.mark.skipif(not onednn.available(CPU), reason="the fused kernels are for x86")


def assert_same(predictor, reference, images):
    for image in images:
        [found], [expected] = predictor([image]), reference([image])
        assert len(expected.scores)
        np.testing.assert_allclose(found.scores, expected.scores, rtol=2e-3)
        np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.1)
        np.testing.assert_array_equal(found.labels, expected.labels)


@x86
@pytest.mark.parametrize("name", ["yolov8-n", "afmsffnet", "yolov3-tiny", "yolov7-tiny"])
def test_fused_kernels_give_the_modules_boxes(name, predictor_of, images):
    predictor = predictor_of(name)
    assert_same(predictor, predictor_of(name, "eager"), images)
    with torch.profiler.profile() as profile:
        predictor(images[:1])
    kernels = {event.name for event in profile.events()}
    assert predictor.runtime.engine == "onednn"
    assert "mkldnn::_convolution_pointwise" in kernels
    assert "aten::conv2d" not in kernels


@pytest.mark.parametrize("runtime", EXPORTS)
@pytest.mark.parametrize("name", ["yolov8-n", "yolov6-n"])
def test_an_export_gives_pytorchs_boxes(name, runtime, predictor_of, images):
    exported = predictor_of(name, runtime)
    assert exported.precision == "fp32"
    assert_same(exported, predictor_of(name, "eager"), images[::2])


@x86
@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [(2, 2, 0), (2, 1, 0), (3, 2, 1), (5, 1, 2), (13, 1, 6), ((3, 2), (1, 3), (1, 0))]
)
def test_pooling_without_indices_equals_pytorchs(kernel, stride, padding):
    pool, maps = nn.MaxPool2d(kernel, stride, padding), torch.randn(2, 3, 9, 14) - 3
    assert torch.equal(onednn.replay(Tape(pool, pool, torch.zeros_like(maps), Casts()), {})(maps), pool(maps))


class Brightness(Detector):
    """One box an image, whose score is what `layers` makes of the image."""

    replayable = True  # which is untrue of most of them

    def __init__(self, layers):
        super().__init__()
        self.network, self.layers = nn.Conv2d(3, 1, 1, bias=False), layers
        nn.init.constant_(self.network.weight, 1 / 3)

    def loss(self, batch):
        raise NotImplementedError

    def predict(self, images, limits):
        score = self.layers(self, images).reshape(1)
        return [Boxes(torch.tensor([[0.0, 0, 8, 8]]), score, torch.zeros(1))]


def plain(self, images):
    return self.run(lambda inputs: self.network(inputs).mean(), images)


def branching(self, images):
    return self.run(lambda inputs: self.network(inputs).mean() if inputs.mean() > 0.1 else inputs.sum(), images)


def through_numpy(self, images):
    return self.run(lambda inputs: torch.tensor(self.network(inputs).numpy().mean()), images)


def closure(self, images):
    return self.run(lambda _: self.network(images).mean(), images)


def two_stages(self, images):
    return self.run(torch.mean, self.run(self.network, images))


def without_run(self, images):
    return self.network(images).mean()


NOT_STATIC = [branching, through_numpy, closure, two_stages, without_run]


def assert_reads_brightness(predictor):
    for side, grey in [(32, 0), (32, 51), (32, 204), (16, 102)]:
        [found] = predictor([np.full((side, 32, 3), grey, np.uint8)])
        padding = (1 - side / 32) * 114
        assert found.scores == pytest.approx([(side / 32 * grey + padding) / 255], abs=1e-5)


@pytest.mark.parametrize("layers", [plain, *NOT_STATIC])
def test_no_value_of_one_image_is_kept_for_the_next(layers):
    assert_reads_brightness(Predictor(Brightness(layers), 32, Limits(score=0), CPU))


@pytest.mark.parametrize("runtime", EXPORTS)
@pytest.mark.parametrize("layers", NOT_STATIC)
def test_a_model_that_cannot_be_exported_says_so(layers, runtime):
    with pytest.raises(ModelError, match=f"cannot be exported to {runtime}"):
        assert_reads_brightness(Predictor(Brightness(layers), 32, Limits(score=0), CPU, runtime))


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    def absent(name):
        raise PackageNotFoundError(name)

    monkeypatch.setattr(extras, "version", absent)
    with pytest.raises(InputError, match=r'pip install "\.\[onnx\]"'):
        Predictor(Brightness(plain), 32, Limits(), CPU, "onnxruntime")


WATCHED = """
import os, runpy, sys
import numpy as np

def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto", "os.fork"):
        os._exit(3)

sys.addaudithook(refuse)
names = runpy.run_path(sys.argv[1])
for runtime in ("onnxruntime", "openvino"):
    detector = names["Brightness"](names["plain"])
    names["assert_reads_brightness"](names["Predictor"](detector, 32, names["Limits"](score=0), names["CPU"], runtime))
for entry in os.scandir("/proc/self/fd"):
    assert int(entry.name) <= 2 or not os.readlink(entry).startswith("socket:")
"""


@pytest.mark.skipif(sys.platform != "linux" or not all(map(find_spec, ["onnxruntime", "openvino"])), reason="extras")
def test_the_runtimes_open_no_socket_and_leave_no_identifier(tmp_path):
    # Both libraries are quiet by themselves where they see a CI variable.
    bare = {name: os.environ[name] for name in ("PATH", "PYTHONPATH", "OMP_NUM_THREADS") if name in os.environ}
    subprocess.run([sys.executable, "-c", WATCHED, __file__], env=bare | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
