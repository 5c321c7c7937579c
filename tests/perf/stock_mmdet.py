"""YOLOX-tiny through MMDetection's own Runner, pipeline and `inference_detector`, with its shipped config."""

import os
from pathlib import Path

import torch
from clocks import Rate, Timed
from safetensors.torch import load_file

from shipbench.baselines.openmmlab import workarounds  # supplies NMS, which mmcv-lite lacks
from shipbench.baselines.openmmlab.configs import find_config

with workarounds.quiet():
    from mmdet.apis import inference_detector, init_detector
    from mmengine import Config
    from mmengine.hooks import EMAHook, Hook
    from mmengine.runner import Runner


def _config(classes, size):
    """Every scale in the config becomes `size`. Its random resizing of batches would make that another size."""
    config = Config.fromfile(find_config("mmdet::yolox/yolox_tiny_8xb8-300e_coco.py"))
    config.model.bbox_head.num_classes = len(classes)
    config.model.data_preprocessor.batch_augments = None
    scales = {"img_scale": (size, size), "scale": (size, size), "border": (-size // 2, -size // 2)}
    for step in (*config.train_dataloader.dataset.pipeline, *config.test_dataloader.dataset.pipeline):
        step.update({key: value for key, value in scales.items() if key in step})
    return config


def _runner(staged, classes, size, epochs):
    """The 300-epoch schedule cut to `epochs`: one of warm-up, a cosine, and the last two with no Mosaic."""
    config = _config(classes, size)
    places = {"data_root": str(staged), "ann_file": "train.json", "data_prefix": {"img": "images/train/"}}
    config.train_dataloader.dataset.dataset.update(places, metainfo={"classes": classes})
    config.train_cfg.max_epochs = epochs
    warm_up, cosine, constant = config.param_scheduler
    last = max(2, epochs - 1)
    warm_up.update(end=1)
    cosine.update(begin=1, end=last, T_max=last)
    constant.update(begin=last, end=last + 1)
    config.custom_hooks[0].num_last_epochs = 1
    config.default_hooks.checkpoint = None
    config.update(work_dir=str(Path(f"mmdet-runs-{os.getpid()}").resolve()), randomness={"seed": 0})
    unused = {f"{stage}_{part}": None for stage in ("val", "test") for part in ("cfg", "dataloader", "evaluator")}
    config.update(unused)
    return Runner.from_cfg(config)


class Watch(Hook):
    def __init__(self, step):
        self.step = step

    def after_train_iter(self, runner, batch_idx, data_batch=None, outputs=None):
        self.step(len(data_batch["inputs"]))


def train(staged, classes, size, epochs, parts):
    """Its averaged weights' boxes on each list of images."""
    runner = _runner(staged, classes, size, epochs)
    runner.train()
    [average] = (hook.ema_model.module for hook in runner.hooks if isinstance(hook, EMAHook))
    trained = Stock(average.state_dict(), classes, size)
    return [trained.detect(paths, 0.001) for paths in parts]


def images_a_second(staged, classes, size, seconds):
    runner = _runner(staged, classes, size, 300)
    with Rate(seconds) as rate:
        runner.register_hook(Watch(rate.step), "LOWEST")
        runner.train()
    return rate.value


class Stock(Timed):
    def __init__(self, state, classes, size):
        self.model = init_detector(
            _config(classes, size), palette="random", device="cuda" if torch.cuda.is_available() else "cpu"
        )
        self.model.load_state_dict(state)

    def predict(self, image, floor):
        self.model.bbox_head.test_cfg.score_thr = floor
        return inference_detector(self.model, image)

    def rows(self, result):
        found = result.pred_instances
        return torch.column_stack([found.bboxes, found.scores, found.labels]).cpu().numpy()


def load(weights, classes, size, runtime):
    """A shipbench run's weights in the library's own model."""
    return Stock(load_file(weights), classes, size)
