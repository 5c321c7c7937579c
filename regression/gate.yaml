# The study that `shipbench gate` holds against gate.baseline.json. It needs no download.
name: gate
title: Regression gate
data: simulated
split: given

# Every key that decides the result is pinned, so that a new default does not move the baseline.
recipe:
  images: 1600
  batch: 8
  size: 320
  crop: 128
  on_clutter: 0.5
  on_object: 0.8
  scale_jitter: 1.3
  aspect_jitter: 1
  gamma_jitter: 1
  flips: all
  gain_jitter: 0.2
  mosaic: 0.75
  tile: null
  mixup: 0
  mosaic_until: 1
  optimizer: muon
  lr: 6.0e-3
  final_lr: 0.01
  warmup: 0.08
  momentum: 0.9
  weight_decay: 0.05
  clip: 10
  ema: 0.05
  score_floor: 0.001
  nms_iou: 0.5

rows:
  - yolov8-n
  - yolox-tiny
