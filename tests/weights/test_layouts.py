"""Checkpoints in each library's own layout, served on loopback and loaded without trust."""

import copy
import struct
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from shipbench.baselines.darknet import yolov4_tiny
from shipbench.baselines.errors import ModelError
from shipbench.baselines.spec import Start, Task
from shipbench.baselines.weights.loading import load_exact, load_start
from shipbench.proposed.shipfire import model as shipfire


def serve(publisher, path):
    return Start("coco", publisher.publish(path.name, path.read_bytes()))


def assert_same(ours, theirs):
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)


def save_as_ultralytics(network, path):
    """The trainer's last.pt, after the library's own final step."""
    from ultralytics.utils.torch_utils import strip_optimizer

    torch.save({"model": None, "ema": copy.deepcopy(network).half(), "train_args": vars(network.args)}, path)
    assert strip_optimizer(path)
    network.half().float()


def test_an_ultralytics_coco_model_starts_a_one_class_model(publisher, tmp_path):
    from shipbench.baselines.ultralytics.adapter import build

    source, target = build(Task(80), "yolov8n"), build(Task(1), "yolov8n")
    save_as_ultralytics(source.network, tmp_path / "yolov8n.pt")
    start = serve(publisher, tmp_path / "yolov8n.pt")
    load_start(target, start)
    assert_same(target.network.model[:-1], source.network.model[:-1])
    assert_same(target.head.cv2, source.head.cv2)
    assert_same(target.head.cv3[0][:-1], source.head.cv3[0][:-1])
    with pytest.raises(ModelError, match="another shape"):
        load_start(build(Task(1), "yolo11n"), start)


@pytest.mark.parametrize("model", ["yolov8n", "yolo26n"])
def test_a_model_that_ultralytics_fine_tuned_is_scored_with_its_names(tmp_path, model):
    from shipbench.baselines.ultralytics.adapter import build

    tuned, target = build(Task(2), model).network, build(Task(2), model)
    tuned.load(build(Task(80), model).network, verbose=False)  # which keeps COCO's wider class branch
    tuned.names = {0: "tanker", 1: "ferry"}
    save_as_ultralytics(tuned, tmp_path / "best.pt")
    assert load_exact(target, tmp_path / "best.pt", False) == ("tanker", "ferry")
    assert_same(target.network, tuned)


def test_an_mmengine_checkpoint_gives_its_averaged_weights_and_names(publisher, tmp_path):
    from mmengine import ConfigDict, MessageHub
    from mmengine.hooks import EMAHook
    from mmengine.runner import save_checkpoint

    def network():
        return nn.Sequential(nn.Conv2d(3, 4, 1), nn.BatchNorm2d(4))

    raw, hook, hub = network(), EMAHook(), MessageHub("checkpoint")
    hook.before_run(SimpleNamespace(model=raw))
    averaged = copy.deepcopy(hook.ema_model.module)
    nn.init.zeros_(raw[0].weight)
    hub.update_scalar("train/loss", np.float32(0.5))
    hub.update_info("options", ConfigDict(lr=0.1))
    checkpoint = {
        "meta": {"dataset_meta": {"classes": ("ship", "buoy")}, "seed": np.int64(3)},
        "state_dict": raw.state_dict(),
        "message_hub": hub.state_dict(),
    }
    hook.before_save_checkpoint(None, checkpoint)
    save_checkpoint(checkpoint, str(tmp_path / "epoch_1.pth"))

    target = SimpleNamespace(network=network(), new_layers=(), own_keys=dict)
    load_start(target, serve(publisher, tmp_path / "epoch_1.pth"))
    assert_same(target.network, averaged)
    assert load_exact(target, tmp_path / "epoch_1.pth", False) == ("ship", "buoy")


def test_an_effdet_training_checkpoint_gives_its_averaged_weights(publisher, tmp_path):
    from timm.utils import CheckpointSaver

    from shipbench.baselines.efficientdet.adapter import build

    source, target = build(Task(90)), build(Task(1, anchors=((8.0, 8.0),) * 9))
    optimizer = torch.optim.SGD(target.parameters())
    saver = CheckpointSaver(nn.Linear(1, 1), optimizer, SimpleNamespace(model="d0"), source.network)
    saver._save(str(tmp_path / "last.pth.tar"), epoch=0)
    load_start(target, serve(publisher, tmp_path / "last.pth.tar"))
    assert_same(target.network.fpn, source.network.fpn)
    assert_same(target.network.box_net, source.network.box_net)


@pytest.mark.parametrize("header", [struct.pack("<3iq", 0, 2, 5, 64), struct.pack("<4i", 0, 1, 0, 64)])
def test_a_darknet_file_starts_its_own_model_and_one_with_added_layers(publisher, tmp_path, header):
    source, path = yolov4_tiny.build(Task(80)).network, tmp_path / "yolov4-tiny.weights"
    tensors = []
    for layer in source.modules():
        if isinstance(norm := getattr(layer, "norm", None), nn.BatchNorm2d):
            fields = [norm.bias, norm.weight, norm.running_mean, norm.running_var]
            tensors += [*(nn.init.uniform_(field) for field in fields), layer.conv.weight]
        elif isinstance(layer, nn.Conv2d) and layer.bias is not None:
            tensors += [layer.bias, layer.weight]
    path.write_bytes(header + b"".join(tensor.detach().numpy().tobytes() for tensor in tensors))

    same, improved = yolov4_tiny.build(Task(80)), shipfire.build(Task(1), se=True)
    load_exact(same, path, False)
    assert_same(same.network, source)
    load_start(improved, serve(publisher, path))
    assert_same(improved.backbone(), source.backbone)
    assert_same(improved.network.head16.hidden, source.head16.hidden)

    path.write_bytes(path.read_bytes()[:-4])
    with pytest.raises(ModelError, match="for no number of classes"):
        load_exact(same, path, False)
